/* share.c: the reader, the writer and the savepoints that a connection has on a file. */
#include "share.h"

#include "batch.h"
#include "host.h"
#include "record_batch.h"

typedef struct share_saved {
    int level; /* SQLite's */
    int store_level;
} share_saved;

static sql_share *share_new(arraydb *db) {
    sql_share *share = sqlite3_malloc64(sizeof *share);
    if (!share) return NULL;
    *share = (sql_share){.db = db, .worker.runtime = &db->runtime, .references = 1};
    db->owner = share_owner();
    db->owner_context = share;
    db->runtime.host = host_of_connections();
    return share;
}

int share_open(const char *path, int flags, const arraydb_os *os, sql_share **out, char **message) {
    arraydb *db = NULL;
    int rc = arraydb_open_with(path, flags, NULL, os, &db);
    *out = rc == ARRAYDB_OK ? share_new(db) : NULL;
    if (*out) return ARRAYDB_OK;
    (void)sql_fail(rc, arraydb_errmsg(rc == ARRAYDB_OK ? NULL : db), message);
    arraydb_close(db);
    return rc == ARRAYDB_OK ? ARRAYDB_NOMEM : rc;
}

sql_share *share_borrow(arraydb *db) {
    sql_share *share = share_new(db);
    if (share) db->borrowers++;
    return share;
}

void share_disown(sql_share *share) {
    if (!share->db->owner) return;
    share_abort(share);
    share_end_reading(share);
    share->db->owner = NULL;
    share->db->runtime.host = NULL;
    share->connection = NULL;
}

void share_release(sql_share *share) {
    if (--share->references > 0) return;
    share_disown(share);
    buffer_free(&share->worker, &share->savepoints);
    scratch_free(&share->worker);
    arraydb_close(share->db);
    sqlite3_free(share->schema);
    sqlite3_free(share);
}

/* ---- The reader and the writer ---- */

/* H1 */
static void share_lend(sql_share *share) {
    share->db->txn = share->writer ? share->writer : share->reader;
    share->db->txn_writes = share->writer != NULL;
}

static void share_set_reader(sql_share *share, store_txn *reader) {
    store_end(&share->worker, share->reader);
    share->reader = reader;
    share_lend(share);
}

int share_begin_reading(sql_share *share) {
    store_txn *reader;
    int rc = store_begin(&share->worker, share->db->store, false, &reader);
    share_set_reader(share, reader);
    share->arrays_were_read = false;
    return rc;
}

void share_end_reading(sql_share *share) {
    share_set_reader(share, NULL);
    share->only_reads = false;
}

int share_reserve(sql_share *share, bool *is_stale) {
    int rc = store_begin(&share->worker, share->db->store, true, &share->writer);
    *is_stale = rc == ARRAYDB_OK && share->reader &&
                store_stamp(share->reader) != store_stamp(share->writer);
    share_lend(share);
    return rc;
}

int share_catch_up(sql_share *share) {
    if (share->arrays_were_read) {
        return worker_fail(&share->worker, ARRAYDB_BUSY,
                           "cannot write: the file has changed since this transaction read it");
    }
    store_txn *reader;
    int rc = store_fork(&share->worker, share->writer, &reader);
    if (rc == ARRAYDB_OK) share_set_reader(share, reader);
    return rc;
}

static void share_forget_writer(sql_share *share) {
    share->has_lost_cells = false;
    share->writer = NULL;
    share->savepoints.size = 0;
    share->savepoints.failed = false;
    share->db->savepoint_count = 0;
    share_lend(share);
}

int share_flush(sql_share *share) {
    int rc = share->spares_batch ? ARRAYDB_OK : batch_flush(share);
    return rc == ARRAYDB_OK ? record_batch_flush(share) : rc;
}

static void share_discard(sql_share *share) {
    batch_discard(share);
    record_batch_discard(share);
}

void share_abort(sql_share *share) {
    share_discard(share);
    store_end(&share->worker, share->writer);
    share_forget_writer(share);
}

int share_publish(sql_share *share) {
    if (!share->writer) return ARRAYDB_OK;
    worker *w = &share->worker;
    store_txn *next = NULL;
    int rc = share->reader ? store_fork(w, share->writer, &next) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) {
        share_abort(share);
        return rc;
    }
    rc = store_commit(w, share->writer);
    share_forget_writer(share);
    if (rc == ARRAYDB_OK) {
        share_set_reader(share, next);
    } else {
        store_end(w, next);
    }
    return rc;
}

/* ---- Savepoints. The first is where the share joined, and stands for all that came before. ----
 */

static share_saved *share_saved_list(const sql_share *share, size_t *count) {
    *count = share->savepoints.size / sizeof(share_saved);
    return (share_saved *)share->savepoints.bytes;
}

int share_release_savepoint(sql_share *share, int level) {
    size_t count;
    const share_saved *list = share_saved_list(share, &count);
    size_t kept = count;
    while (kept > 1 && list[kept - 1].level >= level) {
        kept--;
    }
    if (kept == count) return ARRAYDB_OK;
    share->savepoints.size = kept * sizeof *list;
    return store_release(&share->worker, share->writer, list[kept].store_level);
}

int share_savepoint(sql_share *share, int level) {
    if (!share->writer) return ARRAYDB_OK;
    share_saved saved = {.level = level};
    int rc = share_flush(share);
    if (rc == ARRAYDB_OK) rc = share_release_savepoint(share, level);
    if (rc == ARRAYDB_OK) rc = store_savepoint(&share->worker, share->writer, &saved.store_level);
    if (rc != ARRAYDB_OK) return rc;
    buffer_append(&share->worker, &share->savepoints, &saved, sizeof saved);
    return buffer_status(&share->savepoints);
}

int share_rollback_to(sql_share *share, int level) {
    share_discard(share);
    size_t count;
    const share_saved *list = share_saved_list(share, &count);
    if (count == 0) return ARRAYDB_OK;
    while (count > 1 && list[count - 1].level != level) {
        count--;
    }
    share->savepoints.size = count * sizeof *list;
    return store_rollback_to(&share->worker, share->writer, list[count - 1].store_level);
}
