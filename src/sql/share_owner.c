/* share_owner.c: turns what the API asks of a shared handle into SQL on its connection. */
#include "share.h"

#include "record.h"
#include "words.h"

/* Reads a schema, and so locks it, without loading its tables. */
#define SHARE_TOUCH "PRAGMA \"%w\".schema_version"

/* Gives the handle the cause of a failure in the share's worker. */
static int share_report(sql_share *share, int rc) {
    if (rc == ARRAYDB_OK) return rc;
    return worker_fail(&share->db->runtime.caller, rc, "%s", share->worker.message);
}

/* SQLite has only a code for a failure in the VFS, whose cause the share's worker knows. */
static int share_report_sql(sql_share *share, int code) {
    int rc = code & 0xff;
    if (rc == SQLITE_OK || rc == SQLITE_ROW || rc == SQLITE_DONE) return ARRAYDB_OK;
    if (rc == SQLITE_NOMEM) worker_describe(&share->worker, "out of memory");
    if (!share->worker.message[0]) {
        worker_describe(&share->worker, "%s", sqlite3_errmsg(share->connection));
    }
    bool is_common = rc == SQLITE_BUSY || (rc >= SQLITE_NOMEM && rc <= SQLITE_FULL);
    return share_report(share, is_common ? rc : ARRAYDB_ERROR);
}

/* Takes the first step of a statement, which it frees. Any parameter is the share. */
static int share_start(sql_share *share, char *text, sqlite3_stmt **out) {
    share->worker.message[0] = '\0';
    *out = NULL;
    int rc = text ? sqlite3_prepare_v2(share->connection, text, -1, out, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    if (rc == SQLITE_OK && sqlite3_bind_parameter_count(*out) > 0) {
        rc = sqlite3_bind_pointer(*out, 1, share, SHARE_POINTER, NULL);
    }
    return share_report_sql(share, rc == SQLITE_OK ? sqlite3_step(*out) : rc);
}

static int share_run(sql_share *share, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    sqlite3_stmt *stmt;
    int rc = share_start(share, text, &stmt);
    sqlite3_finalize(stmt);
    return rc;
}

int share_of_schema(sqlite3 *connection, const char *schema, sql_share **out) {
    *out = NULL;
    share_request request = {ARRAYDB_VERSION, NULL};
    (void)sqlite3_file_control(connection, schema, SHARE_FILE_CONTROL, &request);
    sql_share *share = request.share;
    if (!share) return SQLITE_OK;
    if (!share->schema) share->schema = sqlite3_mprintf("%s", schema);
    if (!share->schema) return SQLITE_NOMEM;
    if (share->connection && share->connection != connection) return SQLITE_MISUSE;
    share->connection = connection;
    *out = share;
    return SQLITE_OK;
}

void share_choose_journals(sqlite3 *connection) {
    const char *name;
    for (int i = 0; (name = sqlite3_db_name(connection, i)) != NULL; i++) {
        sql_share *share = NULL;
        (void)share_of_schema(connection, name, &share);
        if (!share || share->has_chosen_journal || share->writer) continue;
        share->has_chosen_journal =
            share_run(share, "PRAGMA \"%w\".journal_mode = DELETE", name) == ARRAYDB_OK;
    }
}

/* ---- Reading ---- */

int share_pin(sql_share *share) {
    if (!share->connection) {
        return worker_fail(&share->db->runtime.caller, ARRAYDB_ERROR, "the file was detached");
    }
    int rc = ARRAYDB_OK;
    if (share->pins == 0 && share->schema) {
        rc = share_start(share, sqlite3_mprintf(SHARE_TOUCH, share->schema), &share->pin);
    } else if (share->pins == 0) {
        rc = share_report(share, share_begin_reading(share));
    }
    share->pins++;
    if (rc != ARRAYDB_OK) share_unpin(share);
    return rc;
}

void share_unpin(sql_share *share) {
    if (--share->pins > 0) return;
    sqlite3_stmt *pin = share->pin;
    share->pin = NULL;
    sqlite3_finalize(pin);
    if (!share->schema) share_end_reading(share);
}

static bool share_is_inside(arraydb *db) {
    return !sqlite3_get_autocommit(((sql_share *)db->owner_context)->connection);
}

static int share_enter_to_read(sql_share *share) {
    bool needs_lock = !share->reader && share->schema && share_is_inside(share->db);
    int rc = needs_lock ? share_run(share, SHARE_TOUCH, share->schema) : ARRAYDB_OK;
    share->arrays_were_read = true;
    return rc;
}

/* ---- Writing ---- */

static int share_reserve_directly(sql_share *share) {
    bool is_stale;
    int rc = share_reserve(share, &is_stale);
    if (is_stale) rc = share_catch_up(share);
    if (rc != ARRAYDB_OK) share_abort(share);
    return share_report(share, rc);
}

static int share_tell_anchor(sql_share *share) {
    return share_run(share, "DELETE FROM \"%w\"." SHARE_ANCHOR " WHERE note = ?",
                     share->schema ? share->schema : "main");
}

static bool share_lacks_anchor(const sql_share *share) {
    char *text = sqlite3_mprintf(
        "SELECT 1 FROM \"%w\".sqlite_schema WHERE name = '" SHARE_ANCHOR "'", share->schema);
    sqlite3_stmt *stmt = NULL;
    bool lacks = text &&
                 sqlite3_prepare_v2(share->connection, text, -1, &stmt, NULL) == SQLITE_OK &&
                 sqlite3_step(stmt) == SQLITE_DONE;
    sqlite3_finalize(stmt);
    sqlite3_free(text);
    return lacks;
}

/* A PRAGMA that names no schema reaches an attached file without telling its VFS. */
static int share_refuse_setting(sql_share *share, const char *name, const char *value) {
    if (!share->schema) return ARRAYDB_OK;
    sqlite3_stmt *stmt;
    int rc = share_start(share, sqlite3_mprintf("PRAGMA \"%w\".%s", share->schema, name), &stmt);
    if (rc == ARRAYDB_OK &&
        sqlite3_stricmp((const char *)sqlite3_column_text(stmt, 0), value) == 0) {
        rc = worker_fail(&share->db->runtime.caller, ARRAYDB_ERROR,
                         "an arraydb file cannot have %s = %s", name, value);
    }
    sqlite3_finalize(stmt);
    return rc;
}

/* H3 */
static int share_enlist(sql_share *share) {
    if (share->savepoints.size > 0) return ARRAYDB_OK;
    /* With the first, SQLite may skip the end of a commit, which is what publishes the arrays.
     * With the second, a savepoint would undo them but not the tables. */
    int rc = share_refuse_setting(share, "locking_mode", "exclusive");
    if (rc == ARRAYDB_OK) rc = share_refuse_setting(share, "journal_mode", "off");
    if (rc != ARRAYDB_OK) return rc;
    rc = share_tell_anchor(share);
    if (share->schema && !share->writer && rc != ARRAYDB_BUSY && share_lacks_anchor(share)) {
        /* A restore from an ordinary database has replaced the schema, anchor and all. */
        rc = share_run(share, "CREATE VIRTUAL TABLE \"%w\"." SHARE_ANCHOR " USING " SHARE_ANCHOR,
                       share->schema);
        if (rc == ARRAYDB_OK) rc = share_tell_anchor(share);
    }
    if (rc == ARRAYDB_OK && !share->writer) rc = share_reserve_directly(share);
    if (rc == ARRAYDB_OK && !share->is_enlisted) {
        rc = worker_fail(&share->db->runtime.caller, ARRAYDB_ERROR,
                         "cannot write arrays: another table has the name " SHARE_ANCHOR);
        if (!share->schema) share_abort(share);
    }
    return rc == ARRAYDB_OK ? share_report(share, share_savepoint(share, -1)) : rc;
}

static int share_end(arraydb *db, bool commits) {
    sql_share *share = db->owner_context;
    if (!share_is_inside(db) && !share->schema) {
        if (commits) return share_report(share, share_publish(share));
        share_abort(share);
        return ARRAYDB_OK;
    }
    int rc = commits ? share_run(share, "COMMIT") : ARRAYDB_OK;
    if (share_is_inside(db)) (void)sqlite3_exec(share->connection, "ROLLBACK", NULL, NULL, NULL);
    share->only_reads = false;
    return rc;
}

static int share_begin(arraydb *db, bool writes) {
    sql_share *share = db->owner_context;
    int rc = share_run(share, "BEGIN");
    if (rc != ARRAYDB_OK) return rc;
    rc = writes ? share_enlist(share) : share_enter_to_read(share);
    share->only_reads = !writes && share->schema;
    if (rc != ARRAYDB_OK) (void)share_end(db, false);
    return rc;
}

static int share_enter(arraydb *db, bool writes, bool *began) {
    sql_share *share = db->owner_context;
    *began = false;
    int flushed = share_report(share, share_flush(share));
    if (flushed != ARRAYDB_OK) return flushed;
    if (!writes) return share_enter_to_read(share);
    if (share->only_reads) {
        return worker_fail(&db->runtime.caller, ARRAYDB_READONLY,
                           "cannot write in a read transaction");
    }
    if (share_is_inside(db) || sqlite3_txn_state(share->connection, NULL) == SQLITE_TXN_WRITE) {
        return share_enlist(share);
    }
    if (share->writer && !share->schema) return ARRAYDB_OK; /* a call within a call */
    int rc = share->schema ? share_begin(db, true) : share_reserve_directly(share);
    *began = rc == ARRAYDB_OK;
    return rc;
}

static int share_name_savepoint(arraydb *db, const char *verb, int level) {
    return share_run(db->owner_context, "%s arraydb_%p_%d", verb, (void *)db, level);
}

/* ---- Declaring ---- */

static bool share_is_parameter(sql_word word) {
    return *word.start == '$' || strchr("?:@", word.start[-1]);
}

/* Whether a statement is a SELECT that can name no table but arraydb_exec. */
static bool share_only_executes(const char *text) {
    if (!sql_is_keyword(sql_take_word(&text), "select")) return false;
    sql_word word;
    while (!sql_is_keyword(word = sql_take_word(&text), "from")) {
        if (!word.start || sql_is_keyword(word, "select") || sql_is_keyword(word, "in")) {
            return false;
        }
    }
    if (!sql_is_keyword(sql_take_word(&text), "arraydb_exec")) return false;
    while ((word = sql_take_word(&text)).start) {
        if (!share_is_parameter(word)) return false;
    }
    return true;
}

/* A change of the schema aborts a statement in progress that has yet to open a table. */
static bool share_may_change_schema(const sql_share *share) {
    sqlite3_stmt *stmt = NULL;
    while ((stmt = sqlite3_next_stmt(share->connection, stmt)) != NULL) {
        if (!sqlite3_stmt_busy(stmt) || stmt == share->pin) continue;
        const char *text = sqlite3_sql(stmt);
        if (!text || !share_only_executes(text)) return false;
    }
    return true;
}

/* The rows can do without it, so a failure counts only if it has undone the transaction. */
static int share_declare(arraydb *db, const char *name) {
    sql_share *share = db->owner_context;
    if (!share->schema || !share_may_change_schema(share)) return ARRAYDB_OK;
    bool was_inside = share_is_inside(db);
    int rc =
        share_run(share, "CREATE VIRTUAL TABLE IF NOT EXISTS \"%w\".\"%w\" USING " RECORD_MODULE,
                  share->schema, name);
    return was_inside == share_is_inside(db) ? ARRAYDB_OK : rc;
}

const api_owner *share_owner(void) {
    static const api_owner owner = {share_enter,          share_begin,     share_end,
                                    share_name_savepoint, share_is_inside, share_declare};
    return &owner;
}
