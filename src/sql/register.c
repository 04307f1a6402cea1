/* register.c: the entry points of the SQLite extension. */
#include "share.h"

#ifdef ARRAYDB_SQLITE_LOADABLE
#pragma GCC visibility push(hidden)
SQLITE_EXTENSION_INIT1
#pragma GCC visibility pop
#endif

#define SQL_LEAST_VERSION 3040000

/* A file that is busy or damaged says so when it is used. The empty statement clears the error,
 * with which an automatic extension would fail the open. */
static void sql_try_refresh(sql_connection *connection) {
    char *message = NULL;
    if (sql_refresh(connection, &message) != SQLITE_OK) {
        (void)sqlite3_exec(connection->sqlite, "", NULL, NULL, NULL);
    }
    sqlite3_free(message);
}

static int sql_register(sqlite3 *db, char **message) {
    if (sqlite3_libversion_number() < SQL_LEAST_VERSION) {
        if (message) *message = sqlite3_mprintf("arraydb needs SQLite 3.40 or later");
        return SQLITE_ERROR;
    }
    sql_connection *connection = sqlite3_malloc64(sizeof *connection);
    if (!connection) return SQLITE_NOMEM;
    *connection = (sql_connection){.references = 1, .sqlite = db};
    int rc = anchor_register(db);
    if (rc == SQLITE_OK) rc = sql_register_functions(db, connection);
    if (rc == SQLITE_OK) rc = sql_register_cells(db, connection);
    if (rc == SQLITE_OK) sql_try_refresh(connection);
    sql_connection_release(connection);
    return rc;
}

ARRAYDB_API int sqlite3_arraydb_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
#ifdef ARRAYDB_SQLITE_LOADABLE
    if (!api) return SQLITE_MISUSE;
    SQLITE_EXTENSION_INIT2(api)
#else
    (void)api;
#endif
    return sql_register(db, message);
}

int arraydb_sqlite_register(struct sqlite3 *connection) {
    return sqlite3_arraydb_init(connection, NULL, NULL);
}
