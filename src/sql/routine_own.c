/* routine_own.c: lets a stored function read the arrays of the file that holds it.
 *
 * A view may not name array_value() or NAME_cells, which can be of any file. So a body is stored
 * with a prefix before those names. What the longer names stand for is allowed in any view, but
 * only reads, and only while a function of the same file is running. */
#include "routine.h"

#include "cells.h"
#include "words.h"

#define ROUTINE_OWN "arraydb_own_"
#define ROUTINE_CELLS "_cells"

/* The module of one table. */
typedef struct routine_twin {
    struct routine_twin *next;
    routine_own *own;
    const char *schema; /* of the first function that named it */
    char name[];
} routine_twin;

/* ---- The names in a text of SQL ---- */

static bool routine_is_marked(sql_word word) {
    return strncmp(word.start, ROUTINE_OWN, strlen(ROUTINE_OWN)) == 0;
}

static bool routine_ends_in_cells(sql_word word) {
    const int size = (int)strlen(ROUTINE_CELLS);
    return word.end - word.start > size &&
           sqlite3_strnicmp(word.end - size, ROUTINE_CELLS, size) == 0;
}

/* The array whose table has this name, for sqlite3_free(). NULL if there is none. */
static char *routine_find_array(const sql_file *file, const char *table) {
    size_t size = strlen(table) - strlen(ROUTINE_CELLS);
    const char **arrays = NULL;
    size_t count = 0;
    char *found = NULL;
    api_call call;
    int rc = api_enter(file->db, ARRAYDB_READ, &call);
    if (rc == ARRAYDB_OK) rc = array_list(call.worker, call.txn, &call.arena, &arrays, &count);
    for (size_t i = 0; rc == ARRAYDB_OK && !found && i < count; i++) {
        if (strlen(arrays[i]) != size || sqlite3_strnicmp(arrays[i], table, (int)size) != 0)
            continue;
        found = sqlite3_mprintf("%s", arrays[i]);
    }
    (void)api_leave(&call, rc);
    return found;
}

static bool routine_schema_has(sqlite3 *db, const char *schema, const char *name) {
    char *text = sqlite3_mprintf(
        "SELECT 1 FROM \"%w\".sqlite_schema WHERE name = %Q COLLATE NOCASE", schema, name);
    sqlite3_stmt *stmt = NULL;
    bool has = text && sqlite3_prepare_v2(db, text, -1, &stmt, NULL) == SQLITE_OK &&
               sqlite3_step(stmt) == SQLITE_ROW;
    sqlite3_finalize(stmt);
    sqlite3_free(text);
    return has;
}

static bool routine_needs_mark(const sql_file *file, const char *schema, sql_word word,
                               const char *rest) {
    char *name = sql_spell_word(word);
    char *array = name && routine_ends_in_cells(word) ? routine_find_array(file, name) : NULL;
    bool is_call = rest[strspn(rest, " \t\r\n")] == '(';
    bool needs = is_call ? sqlite3_stricmp(name, "array_value") == 0
                         : array && !routine_schema_has(file->connection->sqlite, schema, name);
    sqlite3_free(array);
    sqlite3_free(name);
    return needs;
}

char *routine_own_mark(const sql_file *file, const char *schema, const char *body) {
    sqlite3_str *out = sqlite3_str_new(NULL);
    const char *rest = body;
    for (sql_word word; file && (word = sql_take_word(&rest)).start;) {
        if (!routine_needs_mark(file, schema, word, rest)) continue;
        sqlite3_str_append(out, body, (int)(word.start - body));
        sqlite3_str_appendall(out, ROUTINE_OWN);
        body = word.start;
    }
    char *start = sqlite3_str_value(out);
    char *marked = sqlite3_str_errcode(out) ? NULL : sqlite3_mprintf("%s%s", start, body);
    sqlite3_free(sqlite3_str_finish(out));
    return marked;
}

void routine_own_unmark(char *text) {
    const char *rest = text;
    const char *copied = text;
    for (sql_word word; (word = sql_take_word(&rest)).start;) {
        if (!routine_is_marked(word)) continue;
        size_t size = (size_t)(word.start - copied);
        text = (char *)memmove(text, copied, size) + size;
        copied = word.start + strlen(ROUTINE_OWN);
    }
    memmove(text, copied, strlen(copied) + 1);
}

/* ---- What the longer names stand for ---- */

static int routine_refuse_outsider(char **message) {
    return sql_fail(ARRAYDB_ERROR, "only a stored function may read its file's arrays so", message);
}

void routine_own_value(sqlite3_context *context, int count, sqlite3_value **arguments) {
    const routine_own *own = sqlite3_user_data(context);
    if (own->file) {
        runtime *rt = &own->file->db->runtime;
        const struct row_host *host = rt->host;
        rt->host = NULL; /* Q3: SQL inside the query could read the connection's other files */
        call_pool_value(own->queries, own->connection, own->file, context, count, arguments);
        rt->host = host;
        return;
    }
    char *message = NULL;
    int rc = routine_refuse_outsider(&message);
    call_fail(context, rc, message);
}

int routine_own_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                        sqlite3_vtab **out, char **message) {
    (void)count;
    (void)arguments;
    const routine_twin *twin = context;
    int rc = sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
    sql_file *file = twin->own->file;
    if (rc == SQLITE_OK && file) {
        file->references++;
    } else if (rc == SQLITE_OK) { /* ALTER TABLE wants the columns of all that any view names */
        rc = sql_file_of_schema(twin->own->connection, twin->schema, &file, message);
    }
    if (rc != SQLITE_OK) return rc;
    if (!file) return routine_refuse_outsider(message);
    const char *name = twin->name + strlen(ROUTINE_OWN);
    char *array = routine_find_array(file, name);
    if (!array) {
        sql_file_release(file);
        *message = sqlite3_mprintf("no such table: %s", name);
        return SQLITE_ERROR;
    }
    cells_table *table = NULL;
    rc = cells_connect_to(db, file, array, &table, message);
    sqlite3_free(array);
    if (rc == SQLITE_OK) table->permitted = &twin->own->file;
    *out = (sqlite3_vtab *)table;
    return rc;
}

static int routine_own_add(routine_own *own, const char *schema, const char *name) {
    for (const routine_twin *twin = own->twins; twin; twin = twin->next) {
        if (sqlite3_stricmp(twin->name, name) == 0) return SQLITE_OK;
    }
    size_t size = strlen(name) + 1;
    routine_twin *twin = sqlite3_malloc64(sizeof *twin + size + strlen(schema) + 1);
    if (!twin) return SQLITE_NOMEM;
    *twin = (routine_twin){own->twins, own, twin->name + size};
    memcpy(twin->name + size, schema, strlen(schema) + 1);
    memcpy(twin->name, name, size);
    own->twins = twin;
    return sqlite3_create_module(own->connection->sqlite, name, cells_module_for_routines(), twin);
}

int routine_own_provide(routine_own *own, const char *schema, const char *definition,
                        bool *reads_arrays) {
    int rc = SQLITE_OK;
    *reads_arrays = false;
    for (sql_word word; rc == SQLITE_OK && (word = sql_take_word(&definition)).start;) {
        if (!routine_is_marked(word)) continue;
        *reads_arrays = true;
        sql_word unmarked = {word.start + strlen(ROUTINE_OWN), word.end, word.quote};
        if (!routine_ends_in_cells(unmarked)) continue;
        char *name = sql_spell_word(word);
        rc = name ? routine_own_add(own, schema, name) : SQLITE_NOMEM;
        sqlite3_free(name);
    }
    return rc;
}

void routine_own_forget(routine_own *own, bool is_closing) {
    while (own->twins) {
        routine_twin *twin = own->twins;
        own->twins = twin->next;
        if (!is_closing)
            (void)sqlite3_create_module(own->connection->sqlite, twin->name, NULL, NULL);
        sqlite3_free(twin);
    }
}
