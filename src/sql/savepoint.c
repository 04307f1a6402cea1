/* savepoint.c: a savepoint that is undone even after an interruption. */
#include "savepoint.h"

#define SAVEPOINT_NAME "arraydb_function"

int savepoint_begin(sql_share *share, sqlite3 *db, sql_savepoint *out) {
    *out = (sql_savepoint){share, db, NULL, sqlite3_get_autocommit(db)};
    int code = sqlite3_prepare_v2(db, "BEGIN IMMEDIATE", -1, &out->writer, NULL);
    if (code == SQLITE_OK) code = sqlite3_exec(db, "SAVEPOINT " SAVEPOINT_NAME, NULL, NULL, NULL);
    if (code != SQLITE_OK) sqlite3_finalize(out->writer);
    return code;
}

int savepoint_release(sql_savepoint *point) {
    return sqlite3_exec(point->db, "RELEASE " SAVEPOINT_NAME, NULL, NULL, NULL);
}

/* After an interruption, or without memory, SQLite compiles nothing until the caller's statement
 * ends, not even ROLLBACK. But it rolls back for a statement that writes and then fails, as
 * `writer` will. If that does not end the transaction either, it must at least never be committed.
 */
static void savepoint_undo(sql_savepoint *point) {
    const char *undo = "ROLLBACK TO " SAVEPOINT_NAME "; RELEASE " SAVEPOINT_NAME;
    if (sqlite3_exec(point->db, undo, NULL, NULL, NULL) == SQLITE_OK) return;
    if (point->is_alone && sqlite3_exec(point->db, "ROLLBACK", NULL, NULL, NULL) == SQLITE_OK)
        return;
    (void)sqlite3_step(point->writer);
    sqlite3_reset(point->writer);
    if (point->share->writer) point->share->has_lost_cells = true;
}

void savepoint_end(sql_savepoint *point, bool is_released) {
    if (!is_released && !sqlite3_get_autocommit(point->db)) savepoint_undo(point);
    sqlite3_finalize(point->writer);
}
