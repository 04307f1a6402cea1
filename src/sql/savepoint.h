/* savepoint.h: makes the statements that a function of SQL runs count together or not at all.
 * Results are SQLite's. */
#ifndef SQL_SAVEPOINT_H
#define SQL_SAVEPOINT_H

#include "share.h"

typedef struct sql_savepoint {
    sql_share *share;
    sqlite3 *db;
    sqlite3_stmt *writer;
    bool is_alone; /* it started the transaction */
} sql_savepoint;

/* Gives SQLITE_BUSY inside a statement that writes. After a success, savepoint_end() must follow.
 */
INTERNAL int savepoint_begin(sql_share *share, sqlite3 *db, sql_savepoint *out);
INTERNAL int savepoint_release(sql_savepoint *point);

/* Unless the release has succeeded, it undoes all since the beginning. */
INTERNAL void savepoint_end(sql_savepoint *point, bool is_released);

#endif
