/* connection.c: the files that one SQLite connection has open. */
#include "sql.h"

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

int sql_file_open(sql_connection *connection, const char *path, sql_file **out, char **message) {
    *out = NULL;
    sql_file *file = NULL;
    int rc = sql_file_new(path, &file, message);
    if (rc != SQLITE_OK) return rc;
    for (sql_file *known = connection->files; known; known = known->next) {
        if (strcmp(known->path, file->path) != 0) continue;
        sqlite3_free(file);
        known->references++;
        *out = known;
        return SQLITE_OK;
    }
    rc = arraydb_open(file->path, ARRAYDB_OPEN_READONLY, &file->db);
    if (rc != ARRAYDB_OK) {
        rc = sql_fail(rc, file->db ? arraydb_errmsg(file->db) : "out of memory", message);
        arraydb_close(file->db);
        sqlite3_free(file);
        return rc;
    }
    file->connection = connection;
    file->references = 1;
    file->next = connection->files;
    connection->files = file;
    *out = file;
    return SQLITE_OK;
}

void sql_file_release(sql_file *file) {
    if (!file || --file->references > 0) return;
    sql_file **link = &file->connection->files;
    while (*link != file) {
        link = &(*link)->next;
    }
    *link = file->next;
    sql_connection_free_if_unused(file->connection);
    arraydb_close(file->db);
    sqlite3_free(file);
}

int sql_file_begin_reading(sql_file *file, char **message) {
    int rc = file->readers == 0 ? arraydb_begin(file->db, ARRAYDB_READ) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return sql_fail(rc, arraydb_errmsg(file->db), message);
    file->readers++;
    file->references++;
    return SQLITE_OK;
}

void sql_file_end_reading(sql_file *file) {
    if (--file->readers == 0) arraydb_rollback(file->db);
    sql_file_release(file);
}
