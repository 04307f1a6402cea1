/* cells_named.c: the tables that a connection's files offer by name: NAME_cells for each array, and
 * NAME for each record table.
 *
 * SQLite has no hook for an unknown name, so each is an eponymous module of its own, whose table
 * is made when a statement first names it. */
#include "cells.h"

#include "record.h"
#include "share.h"

#include "../catalog/catalog.h"
#include "../records/records.h"

typedef struct cells_named {
    struct cells_named *next;
    sql_connection *connection;
    char *name;
    char *object;
    char *schema; /* NULL for the file of array_open() */
    bool is_records;
    bool is_seen;           /* by the refresh in progress */
    bool is_ambiguous;      /* two files have that record table */
    const sql_share *share; /* only to compare */
    cells_table *cells;     /* whichever is connected, if any */
    record_table *records;
} cells_named;

/* ---- Their tables ---- */

static void cells_named_let_go(cells_named *named) {
    if (named->cells) named->cells->named = NULL;
    if (named->records) named->records->named = NULL;
    cells_named_disconnect(named);
}

int cells_named_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                        sqlite3_vtab **out, char **message) {
    (void)count;
    (void)arguments;
    cells_named *named = context;
    if (named->is_ambiguous) { /* SQLite would give this table for either file's name */
        *message =
            sqlite3_mprintf("arraydb: two files have the record table %s, so declare the one "
                            "you mean: CREATE VIRTUAL TABLE SCHEMA.%s USING " RECORD_MODULE,
                            named->name, named->name);
        return SQLITE_ERROR;
    }
    sql_file *file = NULL;
    int rc = sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY); /* Q3 */
    if (rc == SQLITE_OK) rc = sql_file_of_schema(named->connection, named->schema, &file, message);
    if (rc != SQLITE_OK) return rc;
    if (!file) return sql_fail(ARRAYDB_ERROR, "the file was detached", message);
    cells_named_let_go(named);
    if (named->is_records) {
        rc = record_connect_to(named->connection, file, named->object, &named->records, message);
        if (rc == SQLITE_OK) named->records->named = named;
        *out = (sqlite3_vtab *)named->records;
    } else {
        rc = cells_connect_to(db, file, named->object, &named->cells, message);
        if (rc == SQLITE_OK) named->cells->named = named;
        *out = (sqlite3_vtab *)named->cells;
    }
    return rc;
}

void cells_named_disconnect(cells_named *named) {
    if (!named) return;
    named->cells = NULL;
    named->records = NULL;
}

/* ---- Their modules ---- */

static cells_named **cells_named_list(sql_connection *connection, const char *name) {
    uint32_t hash = 0;
    for (; *name; name++) {
        hash = 31 * hash + ((uint8_t)*name | 0x20U); /* the same in either case */
    }
    return &connection->named[hash % SQL_NAMED_LISTS];
}

static cells_named *cells_named_find(sql_connection *connection, const char *name) {
    cells_named *named = *cells_named_list(connection, name);
    while (named && sqlite3_stricmp(named->name, name) != 0) {
        named = named->next;
    }
    return named;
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
    cells_named_let_go(named);
    sql_connection_release(named->connection);
    sqlite3_free(named->name);
    sqlite3_free(named->object);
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

int cells_named_withdraw(sql_connection *connection, const sql_file *file, const char *name) {
    cells_named *named = cells_named_find(connection, name);
    if (!named || !named->is_records || strcmp(named->object, name) != 0) return SQLITE_OK;
    bool is_of_file = named->schema ? sqlite3_stricmp(named->schema, file->share->schema) == 0
                                    : connection->current == file;
    return is_of_file ? cells_named_remove(named) : SQLITE_OK;
}

/* ---- Offering ---- */

typedef struct cells_offerer {
    sql_connection *connection;
    const char *only; /* the name of one record table, in any case; or NULL */
    bool has_added;
    char *modules; /* the names of all others, each with a zero; NULL until they are needed */
    int modules_size;
    /* The file at hand */
    const char *schema;
    sql_file *file;
    array_txn txn;
} cells_offerer;

static int cells_named_list_modules(cells_offerer *o) {
    sqlite3_stmt *stmt = NULL;
    int rc = sqlite3_prepare_v2(o->connection->sqlite, "PRAGMA module_list", -1, &stmt, NULL);
    if (rc != SQLITE_OK) return rc;
    sqlite3_str *list = sqlite3_str_new(NULL);
    sqlite3_str_append(list, RECORD_MODULE, sizeof RECORD_MODULE);
    while (sqlite3_step(stmt) == SQLITE_ROW) {
        const char *name = (const char *)sqlite3_column_text(stmt, 0);
        if (name && !cells_named_find(o->connection, name))
            sqlite3_str_append(list, name, (int)strlen(name) + 1);
    }
    o->modules_size = sqlite3_str_length(list);
    o->modules = sqlite3_str_finish(list);
    rc = sqlite3_finalize(stmt);
    return o->modules ? rc : SQLITE_NOMEM;
}

/* A record table named "rtree" or "spatial_join" must not take the place of that module. */
static int cells_named_check_free(cells_offerer *o, const char *name, bool *is_free) {
    int rc = o->modules ? SQLITE_OK : cells_named_list_modules(o);
    *is_free = rc == SQLITE_OK;
    for (int at = 0; *is_free && at < o->modules_size; at += (int)strlen(o->modules + at) + 1) {
        *is_free = sqlite3_stricmp(o->modules + at, name) != 0;
    }
    return rc;
}

static int cells_named_add(cells_offerer *o, const char *name, const char *object,
                           bool is_records) {
    cells_named *named = sqlite3_malloc64(sizeof *named);
    char *copy = sqlite3_mprintf("%s", name);
    if (!named || !copy) {
        sqlite3_free(named);
        sqlite3_free(copy);
        return SQLITE_NOMEM;
    }
    cells_named **list = cells_named_list(o->connection, name);
    *named = (cells_named){.next = *list,
                           .connection = sql_connection_share(o->connection),
                           .name = copy,
                           .object = sqlite3_mprintf("%s", object),
                           .schema = o->schema ? sqlite3_mprintf("%s", o->schema) : NULL,
                           .is_records = is_records,
                           .is_seen = true,
                           .share = o->file->share};
    *list = named;
    if (!named->object || (o->schema && !named->schema)) {
        cells_named_free(named);
        return SQLITE_NOMEM;
    }
    o->has_added = true;
    return sqlite3_create_module_v2(o->connection->sqlite, name,
                                    is_records ? record_module(true) : cells_module(true), named,
                                    cells_named_free);
}

/* Whether its table, if it is connected, is of that file and still has the right columns. */
static bool cells_named_is_current(const cells_named *named, sql_file *file, array_txn txn) {
    worker *w = &file->share->worker;
    scratch_mark mark = scratch_save(w);
    arena a = {0};
    view v;
    const row_source *rows;
    bool is_current = true;
    if (named->cells) {
        is_current = named->cells->file == file &&
                     cells_open_view(w, named->cells, txn, &a, &v) == ARRAYDB_OK;
    } else if (named->records) {
        is_current = named->records->file == file &&
                     record_open_source(w, named->records, txn, &a, &rows) == ARRAYDB_OK;
    }
    arena_free(w, &a);
    scratch_restore(w, mark);
    return is_current;
}

static int cells_named_offer(cells_offerer *o, const char *name, const char *object,
                             bool is_records) {
    cells_named *named = cells_named_find(o->connection, name);
    if (named && named->is_seen) {
        if (!is_records || named->is_ambiguous || named->share == o->file->share) return SQLITE_OK;
        cells_named_unlink(named); /* it may be connected */
        int rc = cells_named_add(o, name, object, true);
        if (rc == SQLITE_OK) cells_named_find(o->connection, name)->is_ambiguous = true;
        return rc;
    }
    if (named && !named->is_ambiguous && named->share == o->file->share &&
        strcmp(named->object, object) == 0 && sqlite3_stricmp(named->schema, o->schema) == 0 &&
        cells_named_is_current(named, o->file, o->txn)) {
        named->is_seen = true;
        return SQLITE_OK;
    }
    bool is_free = true;
    int rc = is_records && !named ? cells_named_check_free(o, name, &is_free) : SQLITE_OK;
    if (named) cells_named_unlink(named); /* its module is replaced */
    return is_free ? cells_named_add(o, name, object, is_records) : rc;
}

static int cells_named_offer_array(cells_offerer *o, const char *array) {
    /* The first name is a function's. Arrays with a # are those of collections, which are many. */
    if (sqlite3_stricmp(array, "array") == 0 || strchr(array, '#')) return SQLITE_OK;
    char name[ARRAYDB_MAX_NAME + sizeof "_cells"];
    sqlite3_snprintf(sizeof name, name, "%s_cells", array);
    return cells_named_offer(o, name, array, false);
}

/* One that is asked for in its own case needs no list. The result is arraydb's. */
static int cells_named_list_records(worker *w, cells_offerer *o, arena *a, const char ***names,
                                    size_t *count) {
    catalog_entry entry = {CATALOG_NOTHING, 0, {NULL, 0}};
    int rc = o->only ? catalog_find(w, o->txn.store, o->only, &entry) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    if (entry.kind == CATALOG_NOTHING) return records_list(w, o->txn, a, names, count);
    const row_source *rows;
    rc = search_open_name(w, o->txn, a, o->only, &rows);
    *names = &o->only;
    *count = rc == ARRAYDB_OK;
    return ARRAYDB_OK;
}

static int cells_named_offer_file(cells_offerer *o, char **message) {
    worker *w = &o->file->share->worker;
    scratch_mark mark = scratch_save(w);
    arena a = {0};
    const char **tables = NULL;
    const char **arrays = NULL;
    size_t table_count = 0;
    size_t array_count = 0;
    int status = sql_file_peek(w, o->file, &a, &o->txn);
    if (status == ARRAYDB_OK) status = cells_named_list_records(w, o, &a, &tables, &table_count);
    if (status == ARRAYDB_OK && !o->only) status = array_list(w, o->txn, &a, &arrays, &array_count);
    int rc = status == ARRAYDB_OK ? SQLITE_OK : sql_fail(status, w->message, message);
    for (size_t i = 0; rc == SQLITE_OK && i < table_count; i++) {
        if (!o->only || sqlite3_stricmp(tables[i], o->only) == 0)
            rc = cells_named_offer(o, tables[i], tables[i], true);
    }
    for (size_t i = 0; rc == SQLITE_OK && i < array_count; i++) {
        rc = cells_named_offer_array(o, arrays[i]);
    }
    arena_free(w, &a);
    scratch_restore(w, mark);
    return rc;
}

/* The file of array_open() comes first, and then each database. */
static int cells_named_offer_all(cells_offerer *o, char **message) {
    int rc = SQLITE_OK;
    for (int i = o->connection->current ? -1 : 0; rc == SQLITE_OK; i++) {
        o->schema = i < 0 ? NULL : sqlite3_db_name(o->connection->sqlite, i);
        if (i >= 0 && !o->schema) break;
        o->file = NULL;
        rc = sql_file_of_schema(o->connection, o->schema, &o->file, message);
        if (rc == SQLITE_OK && o->file) rc = cells_named_offer_file(o, message);
        sql_file_release(o->file);
    }
    sqlite3_free(o->modules);
    return rc;
}

/* ---- Refreshing ---- */

static int cells_named_remove_unseen(sql_connection *connection) {
    int rc = SQLITE_OK;
    for (size_t i = 0; i < SQL_NAMED_LISTS; i++) {
        cells_named *next;
        for (cells_named *named = connection->named[i]; named && rc == SQLITE_OK; named = next) {
            next = named->next;
            if (!named->is_seen) rc = cells_named_remove(named);
        }
    }
    return rc;
}

static void cells_named_mark(sql_connection *connection, bool (*keeps)(const cells_named *named)) {
    for (size_t i = 0; i < SQL_NAMED_LISTS; i++) {
        for (cells_named *named = connection->named[i]; named; named = named->next) {
            named->is_seen = keeps && keeps(named);
        }
    }
}

int sql_refresh_cells(sql_connection *connection, char **message) {
    cells_named_mark(connection, NULL);
    int rc = cells_named_offer_all(&(cells_offerer){.connection = connection}, message);
    return rc == SQLITE_OK ? cells_named_remove_unseen(connection) : rc;
}

static bool cells_named_has_right_columns(const cells_named *named) {
    if (!named->records) return !named->is_ambiguous;
    sql_file *file = named->records->file;
    worker *w = &file->share->worker;
    arena a = {0};
    array_txn txn;
    bool is_right = file->share->connection && sql_file_peek(w, file, &a, &txn) == ARRAYDB_OK &&
                    cells_named_is_current(named, file, txn);
    arena_free(w, &a);
    return is_right;
}

int sql_refresh_table(sql_connection *connection, const char *name, bool *learned, char **message) {
    cells_named_mark(connection, cells_named_has_right_columns);
    int rc = cells_named_remove_unseen(connection);
    cells_offerer offerer = {.connection = connection, .only = name};
    if (rc == SQLITE_OK && *name) rc = cells_named_offer_all(&offerer, message);
    *learned = offerer.has_added;
    if (rc == SQLITE_OK && sqlite3_strlike("%_cells", name, 0) == 0 &&
        !cells_named_find(connection, name)) {
        rc = sql_refresh_cells(connection, message);
        *learned = cells_named_find(connection, name) != NULL;
    }
    if (rc != SQLITE_OK || *learned || !strchr(name, '.')) return rc;
    return sql_refresh_table(connection, strchr(name, '.') + 1, learned, message);
}
