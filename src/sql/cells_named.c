/* cells_named.c: the table NAME_cells for each array of the connection's files.
 *
 * SQLite has no hook for an unknown name, so each is an eponymous module of its own, whose table
 * is made when a statement first names it. */
#include "cells.h"

typedef struct cells_named {
    struct cells_named *next;
    sql_connection *connection;
    char *name;
    char *array;
    char *schema;       /* NULL for the file of array_open() */
    cells_table *table; /* or NULL */
    bool is_seen;       /* by the refresh in progress */
} cells_named;

int cells_named_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                        sqlite3_vtab **out, char **message) {
    (void)count;
    (void)arguments;
    cells_named *named = context;
    sql_file *file = NULL;
    int rc = sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY); /* Q3 */
    if (rc == SQLITE_OK) rc = sql_file_of_schema(named->connection, named->schema, &file, message);
    if (rc != SQLITE_OK) return rc;
    if (!file) return sql_fail(ARRAYDB_ERROR, "the file was detached", message);
    cells_table *table = NULL;
    rc = cells_connect_to(db, file, named->array, &table, message);
    if (rc != SQLITE_OK) return rc;
    if (named->table) named->table->named = NULL;
    named->table = table;
    table->named = named;
    *out = &table->base;
    return SQLITE_OK;
}

void cells_named_disconnect(cells_named *named) {
    if (named) named->table = NULL;
}

static cells_named **cells_named_list(sql_connection *connection, const char *name) {
    uint32_t hash = 0;
    for (; *name; name++) {
        hash = 31 * hash + ((uint8_t)*name | 0x20U); /* the same in either case */
    }
    return &connection->named[hash % SQL_NAMED_LISTS];
}

static void cells_named_unlink(cells_named *named) {
    cells_named **link = cells_named_list(named->connection, named->name);
    while (*link && *link != named) {
        link = &(*link)->next;
    }
    if (*link) *link = named->next;
}

static void cells_named_free(void *context) {
    cells_named *named = context;
    cells_named_unlink(named);
    if (named->table) named->table->named = NULL;
    sql_connection_release(named->connection);
    sqlite3_free(named->name);
    sqlite3_free(named->array);
    sqlite3_free(named->schema);
    sqlite3_free(named);
}

/* Statements that were prepared keep the table, and with it the module. */
static int cells_named_remove(cells_named *named) {
    sqlite3 *db = named->connection->sqlite;
    char *copy = sqlite3_mprintf("%s", named->name);
    if (!copy) return SQLITE_NOMEM;
    cells_named_unlink(named);
    int rc = sqlite3_create_module(db, copy, NULL, NULL);
    sqlite3_free(copy);
    return rc;
}

/* Takes over `name`. */
static int cells_named_add(sql_connection *connection, char *name, const char *schema,
                           const char *array) {
    cells_named *named = sqlite3_malloc64(sizeof *named);
    if (!named) {
        sqlite3_free(name);
        return SQLITE_NOMEM;
    }
    cells_named **list = cells_named_list(connection, name);
    *named = (cells_named){.next = *list,
                           .connection = sql_connection_share(connection),
                           .name = name,
                           .array = sqlite3_mprintf("%s", array),
                           .schema = schema ? sqlite3_mprintf("%s", schema) : NULL,
                           .is_seen = true};
    *list = named;
    if (!named->array || (schema && !named->schema)) {
        cells_named_free(named);
        return SQLITE_NOMEM;
    }
    return sqlite3_create_module_v2(connection->sqlite, name, cells_module(true), named,
                                    cells_named_free);
}

static bool cells_named_holds(cells_named *named, api_call *call, const char *schema,
                              const char *array) {
    if (strcmp(named->array, array) != 0 || sqlite3_stricmp(named->schema, schema) != 0)
        return false;
    if (!named->table) return true;
    view v;
    return named->table->file->db == call->db &&
           cells_open_view(call->worker, named->table, call->txn, &call->arena, &v) == ARRAYDB_OK;
}

static int cells_named_offer(sql_connection *connection, api_call *call, const char *schema,
                             const char *array) {
    /* The first name is a function's. Arrays with a # are those of collections, which are many. */
    if (sqlite3_stricmp(array, "array") == 0 || strchr(array, '#')) return SQLITE_OK;
    char *name = sqlite3_mprintf("%s_cells", array);
    if (!name) return SQLITE_NOMEM;
    cells_named *named = *cells_named_list(connection, name);
    while (named && sqlite3_stricmp(named->name, name) != 0) {
        named = named->next;
    }
    if (named && (named->is_seen || cells_named_holds(named, call, schema, array))) {
        named->is_seen = true;
        sqlite3_free(name);
        return SQLITE_OK;
    }
    if (named) cells_named_unlink(named); /* its module is replaced */
    return cells_named_add(connection, name, schema, array);
}

static int cells_named_offer_file(sql_connection *connection, const char *schema, char **message) {
    sql_file *file = NULL;
    int rc = sql_file_of_schema(connection, schema, &file, message);
    if (rc != SQLITE_OK || !file) return rc;
    api_call call;
    const char **arrays = NULL;
    size_t count = 0;
    int status = api_enter(file->db, ARRAYDB_READ, &call);
    if (status == ARRAYDB_OK)
        status = array_list(call.worker, call.txn, &call.arena, &arrays, &count);
    for (size_t i = 0; status == ARRAYDB_OK && rc == SQLITE_OK && i < count; i++) {
        rc = cells_named_offer(connection, &call, schema, arrays[i]);
    }
    status = api_leave(&call, status);
    if (status != ARRAYDB_OK) rc = sql_fail(status, arraydb_errmsg(file->db), message);
    sql_file_release(file);
    return rc;
}

int sql_refresh_cells(sql_connection *connection, char **message) {
    for (size_t i = 0; i < SQL_NAMED_LISTS; i++) {
        for (cells_named *named = connection->named[i]; named; named = named->next) {
            named->is_seen = false;
        }
    }
    int rc = connection->current ? cells_named_offer_file(connection, NULL, message) : SQLITE_OK;
    const char *schema;
    for (int i = 0; rc == SQLITE_OK && (schema = sqlite3_db_name(connection->sqlite, i)); i++) {
        rc = cells_named_offer_file(connection, schema, message);
    }
    for (size_t i = 0; i < SQL_NAMED_LISTS; i++) {
        cells_named *next;
        for (cells_named *named = connection->named[i]; named && rc == SQLITE_OK; named = next) {
            next = named->next;
            if (!named->is_seen) rc = cells_named_remove(named);
        }
    }
    return rc;
}
