/* handle.c: opening and closing, options, transactions, and the frame around each call. */
#include "handle.h"

#include "../shard/shard.h"
#include "../transfer/external.h"
#include "../base/pool.h"
#include "../base/thread.h"

#define API_DEFAULT_BUSY_TIMEOUT 5000

const char *arraydb_version(void) {
    return ARRAYDB_VERSION;
}

const char *arraydb_type_name(arraydb_type type) {
    return type_name(type);
}

size_t arraydb_type_size(arraydb_type type) {
    return type_is_cell(type) ? type_size(type) : 0;
}

/* ---- The frame around a call ---- */

worker *api_start(arraydb *db) {
    worker *w = &db->runtime.caller;
    w->message[0] = '\0';
    w->error_offset = -1;
    scratch_trim(w);
    db->runtime.progress_share = 0;
    if (!db->in_script)
        atomic_store_explicit(&db->runtime.interrupted, false, memory_order_relaxed);
    return w;
}

static int api_check_open(arraydb *db) {
    if (db->store) return ARRAYDB_OK;
    return worker_fail(&db->runtime.caller, ARRAYDB_MISUSE, "the database failed to open");
}

int api_enter(arraydb *db, int mode, api_call *call) {
    *call = (api_call){.db = db, .savepoint = -1};
    if (!db) return ARRAYDB_MISUSE;
    worker *w = api_start(db);
    call->worker = w;
    call->scratch = scratch_save(w);
    call->txn.cache = db->cache;
    call->writes = mode == ARRAYDB_WRITE;
    int rc = api_check_open(db);
    if (rc == ARRAYDB_OK && db->owner) rc = db->owner->enter(db, call->writes, &call->owns_txn);
    if (rc != ARRAYDB_OK) return rc;
    if (!db->txn) {
        call->owns_txn = true;
        return store_begin(w, db->store, call->writes, &call->txn.store);
    }
    if (call->writes && !db->txn_writes) {
        return worker_fail(w, ARRAYDB_READONLY, "cannot write in a read transaction");
    }
    call->txn.store = db->txn;
    int level = -1;
    if (call->writes && !call->owns_txn) rc = store_savepoint(w, db->txn, &level);
    if (rc == ARRAYDB_OK) call->savepoint = level;
    return rc;
}

/* Undoes a failed call inside the handle's transaction, and keeps the failure's message. If this
 * fails too, the store refuses all but a rollback of the whole transaction. */
static void api_undo(api_call *call) {
    worker *w = call->worker;
    char message[WORKER_MESSAGE_SIZE];
    int offset = w->error_offset;
    memcpy(message, w->message, sizeof message);
    if (store_rollback_to(w, call->txn.store, call->savepoint) == ARRAYDB_OK) {
        (void)store_release(w, call->txn.store, call->savepoint);
    }
    memcpy(w->message, message, sizeof message);
    w->error_offset = offset;
}

static int api_end_own(api_call *call, int rc) {
    bool commits = rc == ARRAYDB_OK && call->writes;
    if (call->writes && call->db->owner) {
        int ended = call->db->owner->end(call->db, commits);
        return commits ? ended : rc;
    }
    if (commits) return store_commit(call->worker, call->txn.store);
    store_end(call->worker, call->txn.store);
    return rc;
}

int api_leave(api_call *call, int rc) {
    worker *w = call->worker;
    if (!w) return rc;
    arena_free(w, &call->arena);
    store_txn *txn = call->txn.store;
    if (call->savepoint >= 0) {
        if (rc == ARRAYDB_OK) rc = store_release(w, txn, call->savepoint);
        if (rc != ARRAYDB_OK) api_undo(call);
    } else if (call->owns_txn) {
        rc = api_end_own(call, rc);
    }
    scratch_restore(w, call->scratch);
    return rc;
}

int api_snapshot(arraydb *db, array_txn *out) {
    worker *w = &db->runtime.caller;
    *out = (array_txn){NULL, db->cache};
    int rc = api_check_open(db);
    bool began;
    if (rc == ARRAYDB_OK && db->owner) rc = db->owner->enter(db, false, &began);
    if (rc != ARRAYDB_OK) return rc;
    if (db->txn) return store_fork(w, db->txn, &out->store);
    return store_begin(w, db->store, false, &out->store);
}

/* ---- Handles ---- */

int arraydb_open(const char *path, int flags, arraydb **db) {
    return arraydb_open_with(path, flags, NULL, NULL, db);
}

int arraydb_open_with(const char *path, int flags, const arraydb_allocator *allocator,
                      const arraydb_os *os, arraydb **db) {
    if (!db) return ARRAYDB_MISUSE;
    arraydb_allocator memory = allocator ? *allocator : runtime_default_allocator();
    arraydb *handle = memory.allocate(memory.context, sizeof *handle);
    *db = handle;
    if (!handle) return ARRAYDB_NOMEM;
    *handle = (arraydb){.busy_timeout = API_DEFAULT_BUSY_TIMEOUT};
    runtime_init(&handle->runtime, &memory, os ? os : arraydb_default_os());
    worker *w = api_start(handle);
    if (!path) return worker_fail(w, ARRAYDB_MISUSE, "the path is NULL");
    int writing = ARRAYDB_OPEN_READWRITE | ARRAYDB_OPEN_CREATE;
    if (flags != ARRAYDB_OPEN_READONLY && (flags == 0 || (flags & ~writing) != 0)) {
        return worker_fail(w, ARRAYDB_MISUSE,
                           "the flags must be ARRAYDB_OPEN_READONLY, _READWRITE or _CREATE");
    }
    int rc = array_cache_new(w, &handle->cache);
    if (rc == ARRAYDB_OK) rc = store_open(w, path, flags, &handle->store);
    if (rc == ARRAYDB_OK) store_set_busy_timeout(handle->store, handle->busy_timeout);
    if (rc == ARRAYDB_OK) external_enable(handle->cache, path);
    if (rc == ARRAYDB_OK) rc = shard_enable(w, handle->cache, path);
    return rc;
}

int arraydb_close(arraydb *db) {
    if (!db) return ARRAYDB_OK;
    if (db->borrowers > 0) {
        db->borrowers--;
        return ARRAYDB_OK;
    }
    worker *w = api_start(db);
    if (db->statement_count > 0) {
        return worker_fail(w, ARRAYDB_BUSY, "cannot close: %d statements are not finalized",
                           db->statement_count);
    }
    store_end(w, db->txn);
    int rc = store_close(w, db->store);
    buffer_free(w, &db->savepoint_names);
    array_cache_free(w, db->cache);
    runtime_destroy(&db->runtime);
    arraydb_allocator allocator = db->runtime.allocator;
    allocator.release(allocator.context, db);
    return rc;
}

const char *arraydb_errmsg(arraydb *db) {
    if (!db) return "out of memory";
    return db->runtime.caller.message[0] ? db->runtime.caller.message : "not an error";
}

int arraydb_error_offset(arraydb *db) {
    return db ? db->runtime.caller.error_offset : -1;
}

void arraydb_interrupt(arraydb *db) {
    if (db) atomic_store(&db->runtime.interrupted, true);
}

void arraydb_progress(arraydb *db, int (*callback)(void *context, double share), void *context) {
    if (!db) return;
    db->runtime.progress = callback;
    db->runtime.progress_context = context;
}

void arraydb_notices(arraydb *db, void (*callback)(void *context, const char *text),
                     void *context) {
    if (!db) return;
    db->runtime.notice = callback;
    db->runtime.notice_context = context;
}

void arraydb_free(arraydb *db, void *memory) {
    if (db) memory_free(&db->runtime.caller, memory);
}

/* ---- Options ---- */

static int api_check_option(worker *w, arraydb_option option, int64_t value) {
    static const struct {
        const char *name;
        int64_t least;
        int64_t most;
    } limits[] = {
        [ARRAYDB_THREADS] = {"number of threads", 0, WORKER_MAX_THREADS},
        [ARRAYDB_MEMORY] = {"memory budget", WORKER_LEAST_BUDGET, SIZE_MAX / 2},
        [ARRAYDB_BUSY_TIMEOUT] = {"busy timeout", 0, INT32_MAX},
        [ARRAYDB_GROUP_COMMIT] = {"time between syncs", 0, INT32_MAX},
        [ARRAYDB_SUMMARIES] = {"use of summaries", 0, 1},
        [ARRAYDB_REWRITES] = {"use of rewrites", 0, 1},
        [ARRAYDB_INSTRUCTION_SET] = {"instruction set", CPU_BASELINE, CPU_ISA_COUNT - 1},
    };
    if (option < ARRAYDB_THREADS || (size_t)option >= BASE_COUNT(limits)) {
        return worker_fail(w, ARRAYDB_MISUSE, "there is no option %d", (int)option);
    }
    if (value < limits[option].least || value > limits[option].most) {
        return worker_fail(w, ARRAYDB_RANGE,
                           "the %s must be from %" PRId64 " to %" PRId64 ", not %" PRId64,
                           limits[option].name, limits[option].least, limits[option].most, value);
    }
    return ARRAYDB_OK;
}

/* The threads and caches were sized for the old settings. */
static void api_resize_runtime(arraydb *db, int threads, size_t budget) {
    pool_stop(&db->runtime);
    array_cache_clear(&db->runtime.caller, db->cache);
    db->runtime.threads = BASE_MIN(threads, WORKER_MAX_THREADS);
    db->runtime.budget = budget;
}

int arraydb_set_option(arraydb *db, arraydb_option option, int64_t value) {
    if (!db) return ARRAYDB_MISUSE;
    worker *w = api_start(db);
    runtime *rt = &db->runtime;
    int rc = api_check_open(db);
    if (rc == ARRAYDB_OK) rc = api_check_option(w, option, value);
    if (rc != ARRAYDB_OK) return rc;
    switch (option) {
    case ARRAYDB_THREADS:
        api_resize_runtime(db, value ? (int)value : thread_core_count(), rt->budget);
        break;
    case ARRAYDB_MEMORY:
        api_resize_runtime(db, rt->threads, (size_t)value);
        break;
    case ARRAYDB_BUSY_TIMEOUT:
        store_set_busy_timeout(db->store, value);
        db->busy_timeout = value;
        break;
    case ARRAYDB_GROUP_COMMIT:
        rc = store_set_group_commit(w, db->store, value);
        if (rc == ARRAYDB_OK) db->group_commit = value;
        break;
    case ARRAYDB_SUMMARIES:
        rt->use_summaries = value != 0;
        break;
    case ARRAYDB_REWRITES:
        rt->use_rewrites = value != 0;
        break;
    case ARRAYDB_INSTRUCTION_SET:
        rt->isa = BASE_MIN((cpu_isa)value, cpu_detect());
        break;
    }
    return rc;
}

int64_t arraydb_get_option(arraydb *db, arraydb_option option) {
    if (!db) return -1;
    switch (option) {
    case ARRAYDB_THREADS:
        return db->runtime.threads;
    case ARRAYDB_MEMORY:
        return (int64_t)db->runtime.budget;
    case ARRAYDB_BUSY_TIMEOUT:
        return db->busy_timeout;
    case ARRAYDB_GROUP_COMMIT:
        return db->group_commit;
    case ARRAYDB_SUMMARIES:
        return db->runtime.use_summaries;
    case ARRAYDB_REWRITES:
        return db->runtime.use_rewrites;
    case ARRAYDB_INSTRUCTION_SET:
        return db->runtime.isa;
    }
    return -1;
}

/* ---- Transactions ---- */

static bool api_is_inside(arraydb *db) {
    return db->owner ? db->owner->is_inside(db) : db->txn != NULL;
}

int api_start_outside(arraydb *db, const char *action) {
    if (!db) return ARRAYDB_MISUSE;
    worker *w = api_start(db);
    if (db->txn || api_is_inside(db)) {
        return worker_fail(w, ARRAYDB_MISUSE, "cannot %s inside a transaction", action);
    }
    return api_check_open(db);
}

static int api_start_inside(arraydb *db, const char *action) {
    if (!db) return ARRAYDB_MISUSE;
    worker *w = api_start(db);
    if (api_is_inside(db)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_MISUSE, "cannot %s: no transaction is open", action);
}

int arraydb_begin(arraydb *db, int mode) {
    int rc = api_start_outside(db, "begin");
    if (rc != ARRAYDB_OK) return rc;
    worker *w = &db->runtime.caller;
    if (mode != ARRAYDB_READ && mode != ARRAYDB_WRITE) {
        return worker_fail(w, ARRAYDB_MISUSE, "the mode must be ARRAYDB_READ or ARRAYDB_WRITE");
    }
    db->savepoint_count = 0;
    if (db->owner) return db->owner->begin(db, mode == ARRAYDB_WRITE);
    db->txn_writes = mode == ARRAYDB_WRITE;
    return store_begin(w, db->store, db->txn_writes, &db->txn);
}

int arraydb_commit(arraydb *db) {
    int rc = api_start_inside(db, "commit");
    if (rc != ARRAYDB_OK) return rc;
    if (db->owner) return db->owner->end(db, true);
    if (!db->txn_writes) return arraydb_rollback(db);
    store_txn *txn = db->txn;
    db->txn = NULL;
    return store_commit(&db->runtime.caller, txn);
}

int arraydb_rollback(arraydb *db) {
    int rc = api_start_inside(db, "roll back");
    if (rc != ARRAYDB_OK) return rc;
    if (db->owner) return db->owner->end(db, false);
    store_end(&db->runtime.caller, db->txn);
    db->txn = NULL;
    return ARRAYDB_OK;
}

int arraydb_wait(arraydb *db, int64_t milliseconds) {
    int rc = api_start_outside(db, "wait");
    return rc == ARRAYDB_OK ? store_wait(&db->runtime.caller, db->store, milliseconds) : rc;
}

int arraydb_savepoint(arraydb *db, int *level) {
    int rc = api_start_inside(db, "set a savepoint");
    if (rc != ARRAYDB_OK) return rc;
    worker *w = &db->runtime.caller;
    if (!db->owner && !db->txn_writes) {
        return worker_fail(w, ARRAYDB_READONLY, "cannot set a savepoint in a read transaction");
    }
    int made = db->savepoint_count;
    rc = db->owner ? db->owner->savepoint(db, "SAVEPOINT", made)
                   : store_savepoint(w, db->txn, &made);
    if (rc != ARRAYDB_OK) return rc;
    db->savepoint_count = made + 1;
    size_t named = (size_t)made * sizeof(api_savepoint_name);
    db->savepoint_names.size = BASE_MIN(db->savepoint_names.size, named);
    if (level) *level = made;
    return ARRAYDB_OK;
}

static int api_start_at_savepoint(arraydb *db, const char *action, int level) {
    int rc = api_start_inside(db, action);
    if (rc != ARRAYDB_OK || (level >= 0 && level < db->savepoint_count)) return rc;
    return worker_fail(&db->runtime.caller, ARRAYDB_RANGE, "there is no savepoint %d", level);
}

int arraydb_rollback_to(arraydb *db, int level) {
    int rc = api_start_at_savepoint(db, "roll back", level);
    if (rc != ARRAYDB_OK) return rc;
    rc = db->owner ? db->owner->savepoint(db, "ROLLBACK TO", level)
                   : store_rollback_to(&db->runtime.caller, db->txn, level);
    if (rc == ARRAYDB_OK) db->savepoint_count = level + 1;
    return rc;
}

int arraydb_release(arraydb *db, int level) {
    int rc = api_start_at_savepoint(db, "release a savepoint", level);
    if (rc != ARRAYDB_OK) return rc;
    rc = db->owner ? db->owner->savepoint(db, "RELEASE", level)
                   : store_release(&db->runtime.caller, db->txn, level);
    if (rc == ARRAYDB_OK) db->savepoint_count = level;
    return rc;
}
