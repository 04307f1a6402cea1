/* shard_function.c: arraydb_shard(), arraydb_adopt() and arraydb_refresh_shards(), and the table
 * arraydb_shards.
 *
 * They are scalar functions because SQLite drops no table while a statement that has a FROM is
 * running, and splitting an ordinary table drops it. */
#include "shard_link.h"

#include "../catalog/catalog.h"
#include "../transfer/adopt.h"
#include "../transfer/wildcard.h"
#include "host.h"
#include "roster.h"
#include "savepoint.h"

#define SHARD_FIXED_ARGUMENTS 3 /* of arraydb_adopt(), before its files */

typedef struct shard_call {
    worker *w;
    arena arena;
    sql_file *file;
    sqlite3_value **values;
    const char **texts; /* NULL for a null, and past the end */
    int count;
    int64_t result;
} shard_call;

typedef struct shard_function {
    const char *name;
    const char *usage;
    int least; /* arguments, which are not null */
    int most;
    int (*run)(shard_call *c);
} shard_function;

typedef struct shard_binding {
    sql_connection *connection;
    const shard_function *function;
} shard_binding;

static int shard_need_schema(const shard_call *c) {
    if (c->file->share->schema) return ARRAYDB_OK;
    return worker_fail(c->w, ARRAYDB_ERROR,
                       "no array or record table has that name, and ordinary tables need the file "
                       "to be opened as a database");
}

static int shard_count_shards(shard_call *c, const char *name) {
    api_call call;
    shard_set *set = NULL;
    int rc = api_enter(c->file->db, ARRAYDB_READ, &call);
    if (rc == ARRAYDB_OK) rc = shard_load(c->w, call.txn, &call.arena, name, &set);
    if (rc == ARRAYDB_OK) c->result = (int64_t)set->count;
    return api_leave(&call, rc);
}

/* ---- Splitting ---- */

/* SQL takes a table's name in any case, and the catalogue in only one. */
static int shard_spell_as_declared(shard_call *c, const char **name) {
    arena a = {0};
    sqlite3_stmt *found = NULL;
    bool has_row = false;
    int rc = shard_sql_prepare(c->w, &a, c->file->connection->sqlite, &found,
                               "SELECT name FROM pragma_table_list(%Q) WHERE schema = %Q", *name,
                               c->file->share->schema);
    if (rc == ARRAYDB_OK) rc = shard_sql_step(c->w, found, &has_row);
    const char *declared = has_row ? (const char *)sqlite3_column_text(found, 0) : NULL;
    const char *kept = declared ? arena_text(c->w, &c->arena, declared) : NULL;
    if (kept) *name = kept;
    arena_free(c->w, &a);
    return has_row && !kept ? worker_fail(c->w, ARRAYDB_NOMEM, "out of memory") : rc;
}

static int shard_run_split(shard_call *c) {
    bool is_whole = sqlite3_value_numeric_type(c->values[1]) == SQLITE_INTEGER;
    int64_t count = is_whole ? sqlite3_value_int64(c->values[1]) : 0;
    shard_request request = {c->texts[0], (size_t)BASE_MIN(BASE_MAX(count, 0), SHARD_MAX_COUNT + 1),
                             c->texts[2], c->texts[3], c->texts[4]};
    api_call call;
    catalog_entry entry = {0};
    int rc = api_enter(c->file->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = catalog_find(c->w, call.txn.store, request.name, &entry);
    bool is_array = entry.kind == CATALOG_ARRAY;
    if (rc == ARRAYDB_OK && is_array) rc = shard_split_array(c->w, call.txn, &request);
    if (rc == ARRAYDB_OK && catalog_is_records(entry.kind)) {
        rc = shard_split_records(c->w, call.txn, &request);
    }
    rc = api_leave(&call, rc);
    if (rc == ARRAYDB_OK && !is_array && !catalog_is_records(entry.kind)) {
        rc = shard_need_schema(c);
        if (rc == ARRAYDB_OK) rc = shard_spell_as_declared(c, &request.name);
        if (rc == ARRAYDB_OK) rc = shard_divide(c->w, c->file, &request);
    }
    return rc == ARRAYDB_OK ? shard_count_shards(c, request.name) : rc;
}

/* ---- Adopting and indexing anew ---- */

static int shard_list_files(shard_call *c, shard_adoption *adoption) {
    const char **patterns = c->texts + SHARD_FIXED_ARGUMENTS;
    size_t count = 0;
    while (patterns[count]) {
        count++;
    }
    if (count == 0 || SHARD_FIXED_ARGUMENTS + count != (size_t)c->count) {
        return worker_fail(c->w, ARRAYDB_MISUSE, "expected the paths of files to adopt");
    }
    wildcard_list files = {0};
    int rc = wildcard_expand(c->w, &c->arena, patterns, count, &files);
    adoption->paths = files.paths;
    adoption->count = files.count;
    return rc;
}

static int shard_run_adopt(shard_call *c) {
    const char *name = c->texts[0];
    shard_adoption adoption = {name, .object = c->texts[1] ? c->texts[1] : name, .by = c->texts[2]};
    shard_surveyor sql = {shard_survey_link, c->file};
    shard_kind kind = SHARD_NONE;
    shard_kind before = SHARD_NONE;
    api_call call;
    int rc = api_enter(c->file->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = shard_list_files(c, &adoption);
    if (rc == ARRAYDB_OK) rc = shard_kind_of(c->w, call.txn, name, &before);
    if (rc == ARRAYDB_OK) rc = shard_adoption_kind(c->w, call.txn, &adoption, &kind);
    if (rc == ARRAYDB_OK && kind == SHARD_TABLE) rc = shard_need_schema(c);
    if (rc == ARRAYDB_OK) {
        rc = kind == SHARD_ARRAY ? adopt_arrays(c->w, call.txn, &adoption)
                                 : shard_adopt_tables(c->w, call.txn, kind, &adoption, &sql);
    }
    rc = api_leave(&call, rc);
    if (rc == ARRAYDB_OK && kind == SHARD_TABLE && before == SHARD_NONE) {
        rc = shard_sql_run(c->w, c->file->connection->sqlite,
                           "CREATE VIRTUAL TABLE \"%w\".\"%w\" USING " SHARD_MODULE,
                           c->file->share->schema, name);
    }
    return rc == ARRAYDB_OK ? shard_count_shards(c, name) : rc;
}

static int shard_run_refresh(shard_call *c) {
    shard_surveyor sql = {shard_survey_link, c->file};
    shard_set *set = NULL;
    size_t changed = 0;
    api_call call;
    int rc = api_enter(c->file->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = shard_load(c->w, call.txn, &call.arena, c->texts[0], &set);
    if (rc == ARRAYDB_OK)
        rc = shard_refresh(c->w, call.txn, &call.arena, set, c->texts[1], &sql, &changed);
    if (rc == ARRAYDB_OK && changed > 0 && set->kind == SHARD_ARRAY &&
        strcmp(set->method, SHARD_ADOPTED) == 0) {
        rc = adopt_again(c->w, call.txn, &call.arena, set);
    }
    c->result = (int64_t)changed;
    return api_leave(&call, rc);
}

/* ---- The frame around each ---- */

static int shard_take_arguments(shard_call *c, const shard_function *function) {
    const size_t most_optional = 3;
    c->texts = (const char **)arena_allocate(
        c->w, &c->arena, ((size_t)c->count + most_optional + 1) * sizeof *c->texts);
    if (!c->texts) return ARRAYDB_NOMEM;
    bool fits = c->count >= function->least && c->count <= function->most;
    for (int i = 0; fits && i < c->count; i++) {
        int type = sqlite3_value_type(c->values[i]);
        const char *text = type == SQLITE_INTEGER ? (const char *)sqlite3_value_text(c->values[i])
                                                  : call_text(c->values[i]);
        fits = text || (type == SQLITE_NULL && i >= function->least);
        if (!text) continue;
        c->texts[i] = arena_text(c->w, &c->arena, text);
        if (!c->texts[i]) return ARRAYDB_NOMEM;
    }
    if (fits) return ARRAYDB_OK;
    return worker_fail(c->w, ARRAYDB_MISUSE, "usage: %s(%s)", function->name, function->usage);
}

/* The catalogue and SQL's schema change together or not at all. */
static int shard_run_atomically(shard_call *c, const shard_function *function, char **message) {
    sqlite3 *db = c->file->connection->sqlite;
    sql_savepoint point;
    int rc = shard_take_arguments(c, function);
    if (rc == ARRAYDB_OK)
        rc = shard_sql_status(c->w, db, savepoint_begin(c->file->share, db, &point));
    if (rc != ARRAYDB_OK) return sql_fail(rc, c->w->message, message);
    rc = function->run(c);
    if (rc == ARRAYDB_OK) rc = shard_sql_status(c->w, db, savepoint_release(&point));
    int code = rc == ARRAYDB_OK ? SQLITE_OK : sql_fail(rc, c->w->message, message);
    savepoint_end(&point, rc == ARRAYDB_OK);
    return code;
}

static void shard_function_call(sqlite3_context *context, int count, sqlite3_value **values) {
    const shard_binding *binding = sqlite3_user_data(context);
    shard_call c = {.values = values, .count = count};
    char *message = NULL;
    int rc =
        host_is_selecting(binding->connection)
            ? sql_fail(ARRAYDB_ERROR, "SQL inside a text cannot make or index shards", &message)
            : call_file(binding->connection, &c.file, &message);
    if (rc == SQLITE_OK) {
        c.w = api_start(c.file->db);
        rc = shard_run_atomically(&c, binding->function, &message);
        arena_free(c.w, &c.arena);
    }
    sql_file_release(c.file);
    if (rc == SQLITE_OK) rc = sql_refresh_cells(binding->connection, &message);
    if (rc == SQLITE_OK) {
        sqlite3_result_int64(context, c.result);
    } else {
        call_fail(context, rc, message);
    }
}

static void shard_binding_free(void *context) {
    shard_binding *binding = context;
    sql_connection_release(binding->connection);
    sqlite3_free(binding);
}

/* ---- The catalogue ---- */

static void shard_add_key(roster *rows, const shard_key *key) {
    span bytes = key->bytes;
    if (key->type != ARRAYDB_TEXT && key->type != ARRAYDB_BLOB) bytes.bytes = NULL;
    roster_add(rows, (query_value){.type = key->type, .number = key->number, .bytes = bytes});
}

static void shard_add_row(roster *rows, const shard_set *set, size_t shard, const char *path) {
    static const char *const kinds[] = {NULL, "array", "records", "table"};
    const shard_entry *e = &set->entries[shard];
    roster_add_text(rows, set->name);
    roster_add_integer(rows, (int64_t)shard);
    roster_add_text(rows, kinds[set->kind]);
    roster_add_text(rows, set->method);
    roster_add_text(rows, path);
    roster_add_text(rows, e->object);
    roster_add_integer(rows, (int64_t)e->identity.size);
    roster_add_integer(
        rows,
        (int64_t)(set->kind == SHARD_ARRAY && set->width > 0 ? e->summaries->count : e->rows));
    roster_add_text(rows, set->kind == SHARD_ARRAY ? box_format(&e->cells).text : NULL);
    const double edges[] = {e->bounds.xmin, e->bounds.ymin, e->bounds.xmax, e->bounds.ymax};
    bool has_box = set->kind == SHARD_RECORDS && !geo_box_is_empty(&e->bounds);
    for (size_t i = 0; i < BASE_COUNT(edges); i++) {
        roster_add(rows, (query_value){.type = has_box ? ARRAYDB_FLOAT64 : ARRAYDB_NULL,
                                       .number.f = edges[i]});
    }
    roster_add_text(rows, set->kind == SHARD_TABLE ? set->key : NULL);
    shard_add_key(rows, &e->least_key);
    shard_add_key(rows, &e->greatest_key);
}

static int shard_add_set(roster *rows, worker *w, array_txn txn, const char *name) {
    arena a = {0};
    shard_set *set = NULL;
    int rc = shard_load(w, txn, &a, name, &set);
    for (size_t i = 0; rc == ARRAYDB_OK && i < set->count; i++) {
        const char *path = shard_path(w, &a, set, i);
        if (path) shard_add_row(rows, set, i, path);
        if (!path) rc = ARRAYDB_NOMEM;
    }
    arena_free(w, &a);
    return rc;
}

static int shard_fill_catalogue(roster *rows, sql_connection *connection, int count,
                                sqlite3_value **arguments, char **message) {
    (void)count;
    (void)arguments;
    sql_file *file = NULL;
    int rc = call_file(connection, &file, message);
    if (rc != SQLITE_OK) return rc;
    const char **names = NULL;
    size_t name_count = 0;
    api_call call;
    rc = api_enter(file->db, ARRAYDB_READ, &call);
    if (rc == ARRAYDB_OK) rc = shard_list(call.worker, call.txn, &call.arena, &names, &name_count);
    for (size_t i = 0; i < name_count && rc == ARRAYDB_OK; i++) {
        rc = shard_add_set(rows, call.worker, call.txn, names[i]);
    }
    rc = api_leave(&call, rc);
    if (rc != ARRAYDB_OK) rc = sql_fail(rc, arraydb_errmsg(file->db), message);
    sql_file_release(file);
    return rc;
}

int shard_register(sql_connection *connection) {
    static const shard_function functions[] = {
        {"arraydb_shard", "name, count, directory [, by [, like]]", 3, 5, shard_run_split},
        {"arraydb_adopt", "name, object, by, file...", 1, INT32_MAX, shard_run_adopt},
        {"arraydb_refresh_shards", "name [, directory]", 1, 2, shard_run_refresh}};
    static const roster_kind catalogue = {
        "arraydb_shards",
        "CREATE TABLE x(name, shard, kind, method, path, object, bytes, count, domain, xmin, ymin, "
        "xmax, ymax, key, least_key, greatest_key)",
        16, shard_fill_catalogue, NULL};
    int rc = roster_register(connection, &catalogue);
    for (size_t i = 0; i < BASE_COUNT(functions) && rc == SQLITE_OK; i++) {
        shard_binding *binding = sqlite3_malloc64(sizeof *binding);
        if (!binding) return SQLITE_NOMEM;
        *binding = (shard_binding){sql_connection_share(connection), &functions[i]};
        rc = sqlite3_create_function_v2(connection->sqlite, functions[i].name, -1,
                                        SQLITE_UTF8 | SQLITE_DIRECTONLY, binding,
                                        shard_function_call, NULL, NULL, shard_binding_free);
    }
    return rc == SQLITE_OK ? shard_table_register(connection) : rc;
}
