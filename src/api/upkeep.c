/* upkeep.c: check, backup, compact and recover. Each is a pass over all keys, by their kind. */
#include "handle.h"

#include "../base/draft.h"
#include "../shard/shard_pool.h"
#include "../transfer/external.h"
#include "pass.h"

/* Less padding than 1 part in this many is not worth rewriting everything. */
#define API_TOLERATED_PADDING 64

/* ---- Check ---- */

/* The queue outlives the checker's transaction, so the pass reads through a fork of it. */
static int api_check_key(worker *w, void *context, store_txn *txn, store_checker *checker, span key,
                         span value) {
    api_pass *pass = context;
    pass->shared.checker = checker;
    int rc = pass->shared.from ? ARRAYDB_OK : store_fork(w, txn, &pass->shared.from);
    return rc == ARRAYDB_OK ? api_pass_visit(w, pass, key, value) : rc;
}

static int api_check_problem(worker *w, void *context, const char *text) {
    return upkeep_report(w, &((api_pass *)context)->shared, text);
}

static int api_check_store(worker *w, store *s, api_pass *pass) {
    scratch_mark mark = scratch_save(w);
    store_check_hooks hooks = {pass, api_check_key, api_check_problem};
    int rc = api_pass_start(w, pass);
    if (rc == ARRAYDB_OK) rc = store_check(w, s, &hooks, NULL);
    rc = api_pass_end(w, pass, rc);
    store_end(w, pass->shared.from);
    scratch_restore(w, mark);
    return rc;
}

/* A shard is one problem, whatever is wrong with it. */
static int api_check_shard(worker *w, upkeep *whole, const shard_set *set, size_t shard) {
    shard_file file = {0};
    api_pass pass = {.shared = {.task = UPKEEP_CHECK}};
    int rc = shard_file_open_indexed(w, set, shard, NULL, &file);
    if (rc == ARRAYDB_OK) {
        rc = api_check_store(w, file.store, &pass);
        if (rc == ARRAYDB_OK && pass.shared.problem_count > 0) {
            rc = worker_fail(w, ARRAYDB_CORRUPT, "%s", pass.shared.first_problem);
        }
        rc = shard_blame(w, set, shard, rc);
    }
    shard_file_close(w, &file);
    bool is_problem = rc != ARRAYDB_OK && rc != ARRAYDB_NOMEM && rc != ARRAYDB_INTERRUPT;
    return is_problem ? upkeep_report(w, whole, w->message) : rc;
}

static int api_check_shards(api_call *call, upkeep *whole) {
    worker *w = call->worker;
    const char **names = NULL;
    size_t count = 0;
    int rc = shard_list(w, call->txn, &call->arena, &names, &count);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        arena a = {0};
        shard_set *set = NULL;
        rc = shard_load(w, call->txn, &a, names[i], &set);
        for (size_t shard = 0; rc == ARRAYDB_OK && shard < set->count; shard++) {
            rc = api_check_shard(w, whole, set, shard);
        }
        arena_free(w, &a);
    }
    return upkeep_absorb(w, whole, rc);
}

int arraydb_check(arraydb *db, arraydb_reporter report, void *context) {
    api_pass pass = {
        .shared = {.task = UPKEEP_CHECK, .reporter = report, .reporter_context = context}};
    api_call call;
    int rc = api_enter(db, ARRAYDB_READ, &call);
    if (rc != ARRAYDB_OK) return api_leave(&call, rc);
    worker *w = call.worker;
    rc = api_check_store(w, db->store, &pass);
    if (rc == ARRAYDB_OK && pass.shared.problem_count == 0) {
        rc = api_check_shards(&call, &pass.shared);
    }
    uint64_t count = pass.shared.problem_count;
    if (rc == ARRAYDB_OK && count > 0) {
        rc = worker_fail(w, ARRAYDB_CORRUPT, "%" PRIu64 " %s: %s", count,
                         count > 1 ? "problems, the first of them" : "problem",
                         pass.shared.first_problem);
    }
    return api_leave(&call, rc);
}

/* ---- Backup ---- */

/* Whoever has the file open would go on with one that has no name, and lose all later commits. */
static int api_check_replaceable(worker *w, const char *path) {
    store_occupant occupant;
    int rc = store_inspect(w, path, &occupant);
    if (rc == ARRAYDB_OK && occupant == STORE_DATABASE_IN_USE) {
        return worker_fail(w, ARRAYDB_BUSY, "cannot replace '%s': it is in use", path);
    }
    if (rc == ARRAYDB_OK && occupant == STORE_OTHER_FILE) {
        return worker_fail(w, ARRAYDB_ERROR, "cannot replace '%s': it is not an arraydb file",
                           path);
    }
    return rc;
}

static int api_copy_to(worker *w, array_txn from, const char *path) {
    store *copy = NULL;
    store_txn *to = NULL;
    int rc = store_open(w, path, ARRAYDB_OPEN_READWRITE, &copy);
    if (rc == ARRAYDB_OK) rc = store_begin(w, copy, true, &to);
    api_pass pass = {.shared = {.task = UPKEEP_COPY, .from = from.store, .to = to}};
    if (rc == ARRAYDB_OK) rc = api_pass_run(w, &pass);
    if (rc == ARRAYDB_OK) rc = external_pass_on(w, from.cache, to, path);
    if (rc == ARRAYDB_OK) {
        rc = store_commit(w, to);
    } else {
        store_end(w, to);
    }
    int closed = store_close(w, copy);
    return rc == ARRAYDB_OK ? closed : rc;
}

static int api_mention_shards(api_call *call) {
    const char **names = NULL;
    size_t count = 0;
    int rc = shard_list(call->worker, call->txn, &call->arena, &names, &count);
    for (size_t i = 0; i < count; i++) {
        worker_notice(call->worker, "the copy has the index of %s, but not its shards", names[i]);
    }
    return rc;
}

int arraydb_backup(arraydb *db, const char *path) {
    api_call call;
    int rc = api_enter(db, ARRAYDB_READ, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, path, "the path");
    if (rc != ARRAYDB_OK) return api_leave(&call, rc);
    worker *w = call.worker;
    if (db->owner && db->txn_writes) { /* SQLite still holds the changes to tables */
        rc = worker_fail(w, ARRAYDB_MISUSE, "cannot back up in a transaction that writes with SQL");
        return api_leave(&call, rc);
    }
    const char *draft = NULL;
    rc = api_check_replaceable(w, path);
    if (rc == ARRAYDB_OK) rc = draft_start(w, &call.arena, path, &draft);
    if (rc != ARRAYDB_OK) return api_leave(&call, rc);
    rc = api_copy_to(w, call.txn, draft);
    if (rc == ARRAYDB_OK) rc = api_mention_shards(&call);
    if (rc != ARRAYDB_OK) worker_add_context(w, "cannot back up to '%s'", path);
    return api_leave(&call, draft_end(w, draft, path, rc));
}

/* ---- Compact ---- */

static int api_move_past(worker *w, void *context, store_txn *txn, uint64_t limit) {
    (void)context;
    api_pass pass = {.shared = {.task = UPKEEP_MOVE, .from = txn, .to = txn, .limit = limit}};
    return api_pass_run(w, &pass);
}

/* The store sees no waste in the padding of many small writes, so that is squeezed out here. */
static int api_merge(worker *w, store_txn *txn) {
    api_pass pass = {.shared = {.task = UPKEEP_MERGE, .from = txn, .to = txn}};
    int rc = api_pass_run(w, &pass);
    uint64_t tolerated = pass.shared.used / API_TOLERATED_PADDING + STORE_PAGE_SIZE;
    return rc == ARRAYDB_OK && pass.shared.padding > tolerated ? api_move_past(w, NULL, txn, 0)
                                                               : rc;
}

int arraydb_compact(arraydb *db) {
    int rc = api_start_outside(db, "compact");
    if (rc != ARRAYDB_OK) return rc;
    worker *w = &db->runtime.caller;
    api_call call;
    rc = api_enter(db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = api_merge(w, call.txn.store);
    rc = api_leave(&call, rc);
    return rc == ARRAYDB_OK ? store_compact(w, db->store, api_move_past, NULL) : rc;
}

/* ---- Recover ---- */

static int api_salvage_key(worker *w, void *context, span key, span value, bool doubtful) {
    ((api_pass *)context)->shared.doubtful = doubtful;
    return api_pass_visit(w, context, key, value);
}

static int api_salvage(worker *w, api_pass *pass, const char *path) {
    store *damaged = NULL;
    bool older = false;
    int rc = store_open_damaged(w, path, &damaged, &older);
    if (rc == ARRAYDB_OK && older) {
        rc = upkeep_report(w, &pass->shared,
                           "half of the header is lost, and with it perhaps the last commit");
    }
    if (rc == ARRAYDB_OK) rc = store_begin(w, damaged, false, &pass->shared.from);
    if (rc == ARRAYDB_OK) {
        store_salvage_hooks hooks = {pass, api_salvage_key, api_pass_note_loss};
        rc = api_pass_start(w, pass);
        if (rc == ARRAYDB_OK) rc = store_salvage(w, pass->shared.from, &hooks);
        rc = api_pass_end(w, pass, rc);
    }
    store_end(w, pass->shared.from);
    int closed = store_close(w, damaged);
    return rc == ARRAYDB_OK ? closed : rc;
}

int arraydb_recover(arraydb *db, const char *path, arraydb_reporter report, void *context) {
    api_pass pass = {
        .shared = {.task = UPKEEP_SALVAGE, .reporter = report, .reporter_context = context}};
    /* Pages must not change under SQLite, so it is to take this for a commit by someone else. */
    const api_owner *owner = db ? db->owner : NULL;
    int rc = owner ? api_start_outside(db, "recover") : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    if (owner) db->owner = NULL;
    api_call call;
    rc = api_enter(db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, path, "the path");
    pass.shared.to = call.txn.store;
    if (rc == ARRAYDB_OK) rc = api_salvage(call.worker, &pass, path);
    rc = api_leave(&call, rc);
    if (owner) db->owner = owner;
    return rc;
}
