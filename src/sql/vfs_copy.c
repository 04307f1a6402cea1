/* vfs_copy.c: refuses SQLite's copies of a whole file, which would lack its arrays and records.
 *
 * SQLite does not announce them, so each is known by what its connection is running when it takes
 * the lock. Whatever is not recognised goes ahead. So does .dump, since sqlite3 would hide a
 * refusal, and leave a dump that lacks the tables too. */
#include "vfs.h"

#include "words.h"

int vfs_holds_objects(worker *w, store_txn *txn, bool *holds) {
    static const uint8_t kind[] = {KEY_NAME};
    span prefix = {kind, sizeof kind};
    scratch_mark mark = scratch_save(w);
    span found;
    int rc = store_seek(w, txn, prefix, &found, NULL);
    *holds = rc == ARRAYDB_OK && key_has_prefix(found, prefix);
    scratch_restore(w, mark);
    return rc;
}

/* The text of the newest statement in progress, or NULL. */
static const char *vfs_running_text(sqlite3 *connection) {
    /* With SQLITE_ENABLE_API_ARMOR, one that is closed but still has statements lists nothing. */
    if (!sqlite3_db_name(connection, 0)) return "";
    sqlite3_stmt *stmt = sqlite3_next_stmt(connection, NULL);
    while (stmt && !sqlite3_stmt_busy(stmt)) {
        stmt = sqlite3_next_stmt(connection, stmt);
    }
    const char *text = sqlite3_sql(stmt);
    return stmt && !text ? "" : text;
}

/* VACUUM begins a transaction before it locks its source. An earlier lock is for its argument, or
 * for the schema of a file that it does not copy. */
static bool vfs_is_vacuuming_into(sqlite3 *connection, const char *text) {
    if (sqlite3_get_autocommit(connection)) return false;
    if (!sql_is_keyword(sql_take_word(&text), "vacuum")) return false;
    if (sql_is_keyword(sql_take_word(&text), "into")) return true;
    return sql_is_keyword(sql_take_word(&text), "into"); /* after a schema's name */
}

static int vfs_refuse_copy(vfs_pages *pages) {
    worker_describe(&pages->share->worker, SHARE_NO_COPIES);
    return vfs_report(pages->share, ARRAYDB_ERROR, SQLITE_AUTH);
}

/* A lock with no statement is for a backup, a restore or a look at the schema. Only the first goes
 * on to read page 2 so. There must be such a page, then, and SQLite must not have it cached. But
 * dropping the cache restarts a backup, so that is done only when it is needed. */
static void vfs_watch(vfs_pages *pages, bool watches) {
    if (watches != pages->is_watched || pages->has_served) pages->counter += 2;
    if (watches) pages->count = BASE_MAX(pages->count, 2);
    pages->is_watched = watches;
    pages->has_served = false;
}

int vfs_copy_check_lock(vfs_pages *pages) {
    if (!pages->connection) return SQLITE_OK;
    const char *text = vfs_running_text(*pages->connection);
    bool may_copy = !text || vfs_is_vacuuming_into(*pages->connection, text);
    sql_share *share = pages->share;
    bool would_lack = false;
    int rc = may_copy ? vfs_holds_objects(&share->worker, share->reader, &would_lack) : ARRAYDB_OK;
    if (would_lack && text) return vfs_refuse_copy(pages);
    vfs_watch(pages, would_lack);
    return vfs_report(share, rc, SQLITE_IOERR_RDLOCK);
}

int vfs_copy_check_read(vfs_pages *pages, uint64_t number) {
    if (!pages->is_watched || number == 1 || pages->share->writer) return SQLITE_OK;
    if (!vfs_running_text(*pages->connection)) return vfs_refuse_copy(pages);
    pages->has_served = true;
    return SQLITE_OK;
}

/* A statement gets here only if a PRAGMA that named no schema has made SQLite keep its lock. It
 * would make the page that was added real. A restore replaces all pages. */
int vfs_copy_check_write(vfs_pages *pages) {
    pages->has_served = pages->is_watched;
    bool has_added = pages->count > vfs_load(pages->first + VFS_AT_PAGE_COUNT, 4);
    if (!pages->is_watched || !has_added || !vfs_running_text(*pages->connection)) {
        return SQLITE_OK;
    }
    worker_describe(&pages->share->worker, "an arraydb file cannot have locking_mode = exclusive");
    return vfs_report(pages->share, ARRAYDB_ERROR, SQLITE_IOERR_LOCK);
}
