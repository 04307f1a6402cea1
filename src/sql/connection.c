/* connection.c: the files that one SQLite connection has open. */
#include "share.h"

void *sql_connection_share(sql_connection *connection) {
    connection->references++;
    return connection;
}

static void sql_connection_free_if_unused(sql_connection *connection) {
    if (connection->references == 0 && !connection->files) sqlite3_free(connection);
}

void sql_connection_release(void *shared) {
    sql_connection *connection = shared;
    if (connection->references == 1) sql_file_release(connection->current);
    connection->references--;
    sql_connection_free_if_unused(connection);
}

/* A file that is not open yet, with the name by which it is known however it was spelled. */
static int sql_file_new(const char *path, sql_file **out, char **message) {
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    size_t size = sizeof(sql_file) + (size_t)vfs->mxPathname + 1;
    sql_file *file = sqlite3_malloc64(size);
    if (!file) return sql_fail(ARRAYDB_NOMEM, "out of memory", message);
    memset(file, 0, size);
    if ((vfs->xFullPathname(vfs, path, vfs->mxPathname + 1, file->path) & 0xff) != SQLITE_OK) {
        sqlite3_free(file);
        *message = sqlite3_mprintf("arraydb: cannot follow the path %s", path);
        return SQLITE_ERROR;
    }
    *out = file;
    return SQLITE_OK;
}

static void sql_file_add(sql_connection *connection, sql_file *file, sql_share *share) {
    file->connection = connection;
    file->share = share;
    share->file = file;
    file->db = share->db;
    file->references = 1;
    file->next = connection->files;
    connection->files = file;
}

static int sql_file_of_share(sql_connection *connection, sql_share *share, sql_file **out) {
    if (share->file) {
        share->file->references++;
        *out = share->file;
        return SQLITE_OK;
    }
    sql_file *file = sqlite3_malloc64(sizeof *file + 1);
    if (!file) return SQLITE_NOMEM;
    file->path[0] = '\0';
    share->references++;
    sql_file_add(connection, file, share);
    *out = file;
    return SQLITE_OK;
}

/* Finds the first schema of the VFS that has this name and this path. NULL matches any. */
static int sql_file_find(sql_connection *connection, const char *schema, const char *path,
                         sql_file **out) {
    const char *name;
    for (int i = 0; (name = sqlite3_db_name(connection->sqlite, i)) != NULL; i++) {
        const char *its_path = sqlite3_db_filename(connection->sqlite, name);
        if (schema && sqlite3_stricmp(schema, name) != 0) continue;
        if (path && (!its_path || strcmp(path, its_path) != 0)) continue;
        sql_share *share = NULL;
        int rc = share_of_schema(connection->sqlite, name, &share);
        if (rc != SQLITE_OK) return rc;
        if (share) return sql_file_of_share(connection, share, out);
    }
    return SQLITE_OK;
}

int sql_file_of_schema(sql_connection *connection, const char *schema, sql_file **out,
                       char **message) {
    *out = schema ? NULL : connection->current;
    if (*out) {
        (*out)->references++;
        return SQLITE_OK;
    }
    int rc = sql_file_find(connection, schema, NULL, out);
    return rc == SQLITE_OK ? rc : sql_fail(rc, sqlite3_errstr(rc), message);
}

static int sql_file_open_with(sql_connection *connection, const char *path, int flags,
                              sql_file **out, char **message) {
    *out = NULL;
    sql_file *file = NULL;
    int rc = sql_file_new(path, &file, message);
    if (rc == SQLITE_OK) rc = sql_file_find(connection, NULL, file->path, out); /* Q1 */
    for (sql_file *known = connection->files; rc == SQLITE_OK && !*out && known;
         known = known->next) {
        if (strcmp(known->path, file->path) != 0) continue;
        known->references++;
        *out = known;
    }
    sql_share *share = NULL;
    if (rc == SQLITE_OK && !*out) {
        rc = share_open(file->path, flags, NULL, &share, message);
        if (rc != SQLITE_OK && rc != SQLITE_NOMEM) rc = SQLITE_ERROR;
    }
    if (!share) {
        sqlite3_free(file);
        return rc;
    }
    share->connection = connection->sqlite;
    sql_file_add(connection, file, share);
    *out = file;
    return SQLITE_OK;
}

int sql_file_open(sql_connection *connection, const char *path, sql_file **out, char **message) {
    return sql_file_open_with(connection, path, ARRAYDB_OPEN_READWRITE, out, message);
}

int sql_file_create(sql_connection *connection, const char *path, sql_file **out, char **message) {
    return sql_file_open_with(connection, path, ARRAYDB_OPEN_CREATE, out, message);
}

void sql_file_release(sql_file *file) {
    if (!file || --file->references > 0) return;
    file->share->file = NULL;
    sql_file **link = &file->connection->files;
    while (*link != file) {
        link = &(*link)->next;
    }
    *link = file->next;
    sql_connection_free_if_unused(file->connection);
    share_release(file->share);
    sqlite3_free(file);
}

int sql_file_begin_reading(sql_file *file, char **message) {
    int rc = share_pin(file->share);
    if (rc != ARRAYDB_OK) return sql_fail(rc, arraydb_errmsg(file->db), message);
    file->references++;
    return SQLITE_OK;
}

void sql_file_end_reading(sql_file *file) {
    share_unpin(file->share);
    sql_file_release(file);
}

static void sql_file_end_peek(worker *w, void *txn) {
    store_end(w, txn);
}

int sql_file_peek(worker *w, const sql_file *file, arena *a, array_txn *out) {
    arraydb *db = file->db;
    *out = (array_txn){db->txn, db->cache};
    if (db->txn) return ARRAYDB_OK;
    int rc = store_begin(w, db->store, false, &out->store);
    return rc == ARRAYDB_OK ? arena_defer(w, a, sql_file_end_peek, out->store) : rc;
}
