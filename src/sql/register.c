/* register.c: the entry points of the SQLite extension. */
#include "record.h"
#include "routine.h"
#include "shard_link.h"
#include "st.h"
#include "stream_function.h"
#include "stream_shapes.h"
#include "vfs.h"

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
    const char *path = sqlite3_db_filename(connection->sqlite, "main");
    bool defers = path && *path && sqlite3_uri_boolean(path, "defer_cells", 0);
    share_choose_journals(connection->sqlite);
    int rc =
        defers ? routine_refresh(connection->sqlite, &message) : sql_refresh(connection, &message);
    if (rc != SQLITE_OK) (void)sqlite3_exec(connection->sqlite, "", NULL, NULL, NULL);
    sqlite3_free(message);
}

static int sql_register(sqlite3 *db, sql_file **main_file, char **message) {
    if (sqlite3_libversion_number() < SQL_LEAST_VERSION) {
        if (message) *message = sqlite3_mprintf("arraydb needs SQLite 3.40 or later");
        return SQLITE_ERROR;
    }
    sql_connection *connection = sqlite3_malloc64(sizeof *connection);
    if (!connection) return SQLITE_NOMEM;
    *connection = (sql_connection){.references = 1, .sqlite = db};
    int rc = vfs_register();
    if (rc == SQLITE_OK) rc = anchor_register(db);
    if (rc == SQLITE_OK) rc = names_register(db);
    if (rc == SQLITE_OK) rc = sql_register_functions(db, connection);
    if (rc == SQLITE_OK) rc = st_register(db, connection);
    if (rc == SQLITE_OK) rc = sql_register_cells(db, connection);
    if (rc == SQLITE_OK) rc = record_register(connection);
    if (rc == SQLITE_OK) rc = stream_join_register(connection);
    if (rc == SQLITE_OK) rc = stream_shapes_register(connection);
    if (rc == SQLITE_OK) rc = zonal_function_register(connection);
    if (rc == SQLITE_OK) rc = shard_register(connection);
    if (rc == SQLITE_OK) rc = sql_register_jobs(connection);
    if (rc == SQLITE_OK) sql_try_refresh(connection);
    if (rc == SQLITE_OK && main_file) {
        rc = sql_file_of_schema(connection, "main", main_file, message);
    }
    sql_connection_release(connection);
    return rc;
}

int sql_register_main(sqlite3 *db, sql_file **out) {
    char *message = NULL;
    int rc = sql_register(db, out, &message);
    sqlite3_free(message);
    return rc;
}

ARRAYDB_API int sqlite3_arraydb_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
#ifdef ARRAYDB_SQLITE_LOADABLE
    if (!api) return SQLITE_MISUSE;
    SQLITE_EXTENSION_INIT2(api)
#else
    (void)api;
#endif
    int rc = sql_register(db, NULL, message);
#ifdef ARRAYDB_SQLITE_LOADABLE
    if (rc == SQLITE_OK) rc = SQLITE_OK_LOAD_PERMANENTLY; /* the VFS outlives this connection */
#endif
    return rc;
}

int arraydb_sqlite_register(struct sqlite3 *connection) {
    return connection ? sql_register(connection, NULL, NULL) : vfs_register();
}

int arraydb_from_sqlite(struct sqlite3 *connection, const char *schema, arraydb **db) {
    if (!db) return SQLITE_MISUSE;
    *db = NULL;
    sql_share *share = NULL;
    int rc =
        connection ? share_of_schema(connection, schema ? schema : "main", &share) : SQLITE_MISUSE;
    if (rc != SQLITE_OK) return rc;
    if (!share) return SQLITE_NOTADB;
    share->db->borrowers++;
    *db = share->db;
    return SQLITE_OK;
}

/* The tables NAME_cells are deferred, since a file may have many arrays and no use for SQL. */
static char *sql_uri_of_path(const char *path) {
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, "file:");
    bool is_memory = strcmp(path, ":memory:") == 0;
    for (const char *p = is_memory ? "memory" : path; *p; p++) {
        sqlite3_str_appendf(uri, "%%%02x", (unsigned char)*p);
    }
    sqlite3_str_appendf(uri, "?defer_cells=1&memory=%d", is_memory);
    return sqlite3_str_finish(uri);
}

/* `lent` is NULL to have the VFS open the file. */
static int sql_connect(const char *path, int mode, arraydb *lent, sqlite3 **out) {
    char *uri = sql_uri_of_path(path);
    int rc = uri ? vfs_register() : SQLITE_NOMEM;
    vfs_file_lend(lent);
    /* With a shared cache, SQLite would take another connection's file in place of opening one. */
    mode |= SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE;
    if (rc == SQLITE_OK) rc = sqlite3_open_v2(uri, out, mode, vfs_name());
    vfs_file_lend(NULL);
    sqlite3_free(uri);
    if (rc == SQLITE_OK) rc = arraydb_sqlite_register(*out);
    sql_share *share = NULL;
    if (rc == SQLITE_OK) rc = share_of_schema(*out, "main", &share);
    if (share) return sqlite3_busy_timeout(*out, (int)share->db->busy_timeout);
    sqlite3_close(*out);
    *out = NULL;
    return rc == SQLITE_OK ? SQLITE_NOTADB : rc;
}

int arraydb_sqlite_open(const char *path, int flags, struct sqlite3 **connection, arraydb **db) {
    if (!connection || !db) return SQLITE_MISUSE;
    *connection = NULL;
    *db = NULL;
    if (!path || !*path) return SQLITE_CANTOPEN;
    int mode = flags == ARRAYDB_OPEN_READONLY ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    if (flags == ARRAYDB_OPEN_CREATE) mode |= SQLITE_OPEN_CREATE;
    int rc = sql_connect(path, mode, NULL, connection);
    return rc == SQLITE_OK ? arraydb_from_sqlite(*connection, NULL, db) : rc;
}

int arraydb_sqlite_connect(arraydb *db, struct sqlite3 **connection) {
    if (!connection) return SQLITE_MISUSE;
    *connection = NULL;
    if (!db || !db->store || db->owner || db->txn) return SQLITE_MISUSE;
    int mode = store_is_read_only(db->store) ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    return sql_connect(store_path(db->store), mode, db, connection);
}
