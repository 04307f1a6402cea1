/* upkeep.c: check, backup, compact and recover. Each is a pass over all keys, by their kind. */
#include "handle.h"

#include "../array/sweep.h"
#include "../base/draft.h"
#include "../records/custody.h"
#include "../shard/shard_pool.h"

/* Less padding than 1 part in this many is not worth rewriting everything. */
#define API_TOLERATED_PADDING 64

/* A range of keys that salvage did not find. */
typedef struct api_loss {
    span first;
    span end;
    const char *cause;
} api_loss;

/* A pass, and the state of each kind of object in it. */
typedef struct api_pass {
    upkeep shared;
    sweep arrays;
    custody records;
    buffer losses;  /* api_loss */
    bool has_pages; /* salvage has met pages of SQLite's */
    bool has_doubtful_pages;
} api_pass;

/* ---- The kinds of key ---- */

static int api_visit_last_id(worker *w, api_pass *pass, span key, span value) {
    (void)key;
    return upkeep_absorb(w, &pass->shared, upkeep_last_id(w, &pass->shared, value));
}

static int api_visit_name(worker *w, api_pass *pass, span key, span value) {
    upkeep_object object;
    int rc = upkeep_name(w, &pass->shared, key, value, &object);
    if (rc != ARRAYDB_OK) return upkeep_absorb(w, &pass->shared, rc);
    switch (object.kind) {
    case CATALOG_ARRAY:
        return sweep_array(w, &pass->arrays, object);
    case CATALOG_RECORDS:
        return custody_table(w, &pass->records, object);
    case CATALOG_COLLECTION:
        rc = upkeep_collection(w, &pass->shared, object.name, value);
        break;
    case CATALOG_EXTERNAL_ARRAY:
    case CATALOG_EXTERNAL_RECORDS:
    case CATALOG_SHARDED_RECORDS:
    case CATALOG_SHARDED_TABLE:
        rc = upkeep_add_object(w, &pass->shared, object);
        if (rc == ARRAYDB_OK) rc = upkeep_plain_object(w, &pass->shared, object.name, value);
        break;
    default:
        rc = worker_fail(w, ARRAYDB_CORRUPT, "'%s' is of an unknown kind", object.name);
    }
    return upkeep_absorb(w, &pass->shared, rc);
}

static int api_salvage_nameless(worker *w, api_pass *pass, uint64_t id) {
    span definition;
    int rc = catalog_get_definition(w, pass->shared.from, id, &definition);
    if (rc != ARRAYDB_OK && !upkeep_tolerates(&pass->shared, rc)) return rc;
    if (rc != ARRAYDB_OK || !ledger_is_definition(definition)) {
        return sweep_nameless(w, &pass->arrays, id);
    }
    upkeep_object object = {id, CATALOG_RECORDS, .nameless = true};
    rc = upkeep_choose_name(w, &pass->shared, id, &object.name);
    return rc == ARRAYDB_OK ? custody_table(w, &pass->records, object) : rc;
}

static int api_visit_definition(worker *w, api_pass *pass, span key, span value) {
    (void)value;
    bytes_reader in = {key.bytes + 1, key.size - 1, false};
    uint64_t id = key_read_number(&in);
    const upkeep_object *object = upkeep_find_object(&pass->shared, id);
    if (pass->shared.doubtful && key.bytes[0] == KEY_SPARE && object && !object->nameless) {
        return ARRAYDB_OK;
    }
    if (pass->shared.doubtful) {
        worker_describe(w, "the definition of %s is " UPKEEP_DOUBT,
                        object && object->name ? object->name : "an object");
        int rc = upkeep_report(w, &pass->shared, w->message);
        if (rc != ARRAYDB_OK) return rc;
    }
    if (object) return ARRAYDB_OK;
    if (pass->shared.task == UPKEEP_SALVAGE) return api_salvage_nameless(w, pass, id);
    worker_describe(w, "object number %" PRIu64 " has no name", id);
    return upkeep_absorb(w, &pass->shared, ARRAYDB_CORRUPT);
}

static int api_visit_tile(worker *w, api_pass *pass, span key, span value) {
    return sweep_tile(w, &pass->arrays, key, value);
}

static int api_visit_record(worker *w, api_pass *pass, span key, span value) {
    return custody_key(w, &pass->records, key, value);
}

static int api_visit_text(worker *w, api_pass *pass, span key, span value) {
    return upkeep_absorb(w, &pass->shared, upkeep_text(w, &pass->shared, key, value));
}

/* What is in a page is for SQLite to check. The pages of two files cannot be mixed. */
static int api_visit_page(worker *w, api_pass *pass, span key, span value) {
    if (pass->shared.task != UPKEEP_SALVAGE) return ARRAYDB_OK;
    int rc = ARRAYDB_OK;
    if (!pass->has_pages) {
        span there;
        rc = store_seek(w, pass->shared.to, (span){key.bytes, 1}, &there, NULL);
        if (rc == ARRAYDB_OK && key_has_prefix(there, (span){key.bytes, 1})) {
            return worker_fail(w, ARRAYDB_ERROR, "cannot recover tables into a file that has some");
        }
        pass->has_pages = true;
    }
    if (rc == ARRAYDB_OK && pass->shared.doubtful && !pass->has_doubtful_pages) {
        pass->has_doubtful_pages = true;
        rc = upkeep_report(w, &pass->shared, "pages of the SQL tables are " UPKEEP_DOUBT);
    }
    return rc == ARRAYDB_OK ? store_put(w, pass->shared.to, key, value) : rc;
}

static int api_pass_visit(worker *w, void *context, span key, span value) {
    static const struct {
        int (*visit)(worker *w, api_pass *pass, span key, span value);
        bool is_plain; /* owns no extent, so a backup copies it as it is */
    } kinds[KEY_KIND_LIMIT] = {
        [KEY_LAST_ID] = {api_visit_last_id, true},
        [KEY_NAME] = {api_visit_name, true},
        [KEY_DEFINITION] = {api_visit_definition, true},
        [KEY_TILE] = {api_visit_tile, false},
        [KEY_TYPE] = {api_visit_text, true},
        [KEY_FUNCTION] = {api_visit_text, true},
        [KEY_SQL_NAME] = {api_visit_text, true},
        [KEY_SQL_PAGE] = {api_visit_page, true},
        [KEY_RECORD_STATE] = {api_visit_record, true},
        [KEY_RECORD_BLOCK] = {api_visit_record, false},
        [KEY_RECORD_NODE] = {api_visit_record, true},
        [KEY_RECORD_IDS] = {api_visit_record, true},
        [KEY_RECORD_DEAD] = {api_visit_record, true},
        [KEY_RECORD_TAIL] = {api_visit_record, true},
        [KEY_SPARE] = {api_visit_definition, true},
    };
    api_pass *pass = context;
    size_t kind = key.size > 0 ? key.bytes[0] : 0;
    if (!kinds[kind].visit) {
        worker_describe(w, "a key is of the unknown kind %d", (int)kind);
        return upkeep_absorb(w, &pass->shared, ARRAYDB_CORRUPT);
    }
    int rc = kinds[kind].visit(w, pass, key, value);
    bool copies = kinds[kind].is_plain && pass->shared.task == UPKEEP_COPY;
    return rc == ARRAYDB_OK && copies ? store_put(w, pass->shared.to, key, value) : rc;
}

static int api_pass_start(worker *w, api_pass *pass) {
    pass->records.pass = &pass->shared;
    return sweep_start(w, &pass->arrays, &pass->shared);
}

static int api_report_lost_pages(worker *w, api_pass *pass, api_loss loss) {
    static const uint8_t kind[] = {KEY_SQL_PAGE};
    bool starts_after = loss.first.size > 0 && loss.first.bytes[0] > KEY_SQL_PAGE;
    bool ends_before = loss.end.bytes && key_compare(loss.end, (span){kind, 1}) <= 0;
    if (starts_after || ends_before) return ARRAYDB_OK;
    worker_describe(w, "pages of %s SQL tables: %s", pass->has_pages ? "the" : "any", loss.cause);
    return upkeep_report(w, &pass->shared, w->message);
}

/* What lay in a range is known only once all objects and their domains are. */
static int api_report_losses(worker *w, api_pass *pass) {
    const api_loss *losses = (const api_loss *)pass->losses.bytes;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < pass->losses.size / sizeof *losses && rc == ARRAYDB_OK; i++) {
        api_loss loss = losses[i];
        rc = upkeep_lost_names(w, &pass->shared, loss.first, loss.end, loss.cause);
        if (rc == ARRAYDB_OK) rc = api_report_lost_pages(w, pass, loss);
        if (rc == ARRAYDB_OK) rc = sweep_lost(w, &pass->arrays, loss.first, loss.end, loss.cause);
    }
    return rc;
}

/* Finishes what is queued unless the pass has failed, and frees it. */
static int api_pass_end(worker *w, api_pass *pass, int rc) {
    if (rc == ARRAYDB_OK) rc = sweep_finish(w, &pass->arrays);
    rc = custody_end(w, &pass->records, rc);
    if (rc == ARRAYDB_OK) rc = api_report_losses(w, pass);
    sweep_end(w, &pass->arrays);
    buffer_free(w, &pass->losses);
    upkeep_free(w, &pass->shared);
    return rc;
}

/* A whole pass that tolerates no damage. */
static int api_pass_run(worker *w, api_pass *pass) {
    static const uint8_t nothing[1];
    span any_key = {nothing, 0};
    scratch_mark mark = scratch_save(w);
    int rc = api_pass_start(w, pass);
    if (rc == ARRAYDB_OK) rc = catalog_scan(w, pass->shared.from, any_key, api_pass_visit, pass);
    rc = api_pass_end(w, pass, rc);
    scratch_restore(w, mark);
    return rc;
}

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

static int api_copy_to(worker *w, store_txn *from, const char *path) {
    store *copy = NULL;
    store_txn *to = NULL;
    int rc = store_open(w, path, ARRAYDB_OPEN_READWRITE, &copy);
    if (rc == ARRAYDB_OK) rc = store_begin(w, copy, true, &to);
    api_pass pass = {.shared = {.task = UPKEEP_COPY, .from = from, .to = to}};
    if (rc == ARRAYDB_OK) rc = api_pass_run(w, &pass);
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
    rc = api_copy_to(w, call.txn.store, draft);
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

static int api_note_loss(worker *w, void *context, span first, span end, const char *cause) {
    api_pass *pass = context;
    arena *a = &pass->shared.names;
    api_loss loss = {{arena_copy(w, a, first.bytes, first.size), first.size},
                     {end.bytes ? arena_copy(w, a, end.bytes, end.size) : NULL, end.size},
                     arena_text(w, a, cause)};
    if (!loss.first.bytes || (end.bytes && !loss.end.bytes) || !loss.cause) return ARRAYDB_NOMEM;
    buffer_append(w, &pass->losses, &loss, sizeof loss);
    return buffer_status(&pass->losses);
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
        store_salvage_hooks hooks = {pass, api_salvage_key, api_note_loss};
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
