/* shard_describe.c: what the index says of an ordinary table: its columns, and a shard's bounds. */
#include "shard_link.h"

enum { /* the columns of SHARD_ASK_COLUMNS */
    SHARD_ASKED_NAME,
    SHARD_ASKED_TYPE,
    SHARD_ASKED_PLACE_IN_KEY,
    SHARD_ASKED_GENERATED,
    SHARD_ASKED_INDEXED,
    SHARD_ASKED_NO_ROWIDS
};

/* In a strict table, the type ANY is what no type is elsewhere. */
#define SHARD_ASK_COLUMNS                                                                        \
    "SELECT c.name, iif(t.strict AND c.type = 'ANY', '', c.type), c.pk, c.hidden, c.pk = 1 OR "  \
    "EXISTS (SELECT 1 FROM pragma_index_list(t.name, t.schema) AS l, pragma_index_info(l.name, " \
    "t.schema) AS i WHERE i.seqno = 0 AND i.cid = c.cid AND NOT l.partial), t.wr "               \
    "FROM pragma_table_list(%Q) AS t, pragma_table_xinfo(t.name, t.schema) AS c "                \
    "WHERE t.schema = %Q AND t.type = 'table' ORDER BY c.cid"

typedef struct shard_description {
    sqlite3_str *declaration;
    sqlite3_str *columns;
    const char *key;
    bool lacks_rowids;
} shard_description;

/* By SQLite's rules of affinity. */
static bool shard_type_is_numeric(const char *type) {
    static const char *const others[] = {"%CHAR%", "%CLOB%", "%TEXT%", "%BLOB%", ""};
    if (sqlite3_strlike("%INT%", type, 0) == 0) return true;
    for (size_t i = 0; i < BASE_COUNT(others); i++) {
        if (sqlite3_strlike(others[i], type, 0) == 0) return false;
    }
    return true;
}

static int shard_describe_column(worker *w, arena *a, sqlite3_stmt *row, const char *schema,
                                 const char *table, const char *wanted_key, shard_description *d) {
    sqlite3 *db = sqlite3_db_handle(row);
    const char *name = (const char *)sqlite3_column_text(row, SHARD_ASKED_NAME);
    const char *type = (const char *)sqlite3_column_text(row, SHARD_ASKED_TYPE);
    const char *collation = NULL;
    int code = name && type ? sqlite3_table_column_metadata(db, schema, table, name, NULL,
                                                            &collation, NULL, NULL, NULL)
                            : SQLITE_NOMEM;
    if (code != SQLITE_OK) return shard_sql_status(w, db, code);
    if (sqlite3_stricmp(name, SHARD_ROWID) == 0) {
        return worker_fail(w, ARRAYDB_ERROR, "the column %s hides the table's rowids", name);
    }
    int place = sqlite3_column_int(row, SHARD_ASKED_PLACE_IN_KEY);
    d->lacks_rowids = sqlite3_column_int(row, SHARD_ASKED_NO_ROWIDS);
    int traits = (sqlite3_column_int(row, SHARD_ASKED_INDEXED) ? SHARD_INDEXED : 0) |
                 (shard_type_is_numeric(type) ? SHARD_NUMERIC : 0) |
                 (d->lacks_rowids && place > 0 ? SHARD_IDENTIFIES : 0) |
                 (sqlite3_column_int(row, SHARD_ASKED_GENERATED) ? SHARD_GENERATED : 0);
    bool is_first = sqlite3_str_length(d->columns) == 0;
    sqlite3_str_appendf(d->columns, "%c\"%w\"", '0' + traits, name);
    sqlite3_str_appendf(d->declaration, "%s\"%w\"", is_first ? "CREATE TABLE x(" : ", ", name);
    if (type[0]) sqlite3_str_appendf(d->declaration, " \"%w\"", type);
    sqlite3_str_appendf(d->declaration, " COLLATE \"%w\"", collation);
    if (wanted_key[0] ? sqlite3_stricmp(wanted_key, name) != 0 : place != 1) return ARRAYDB_OK;
    d->key = arena_text(w, a, name);
    return d->key ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int shard_keep_text(worker *w, arena *a, sqlite3_str *text, const char **out, int rc) {
    char *finished = sqlite3_str_finish(text);
    if (rc == ARRAYDB_OK) *out = finished ? arena_text(w, a, finished) : NULL;
    sqlite3_free(finished);
    return rc == ARRAYDB_OK && !*out ? worker_fail(w, ARRAYDB_NOMEM, "out of memory") : rc;
}

int shard_describe(worker *w, arena *a, sqlite3 *db, const char *schema, const char *table,
                   shard_set *set) {
    arena asking = {0};
    shard_description d = {sqlite3_str_new(NULL), sqlite3_str_new(NULL), NULL, false};
    sqlite3_stmt *rows = NULL;
    int count = 0;
    bool has_row = false;
    int rc = shard_sql_prepare(w, &asking, db, &rows, SHARD_ASK_COLUMNS, table, schema);
    while (rc == ARRAYDB_OK && (rc = shard_sql_step(w, rows, &has_row)) == ARRAYDB_OK && has_row) {
        rc = shard_describe_column(w, a, rows, schema, table, set->key, &d);
        count++;
    }
    arena_free(w, &asking);
    bool may_be_rowid = !set->key[0] || sqlite3_stricmp(set->key, "rowid") == 0 ||
                        sqlite3_stricmp(set->key, SHARD_ROWID) == 0;
    if (!d.key && may_be_rowid && !d.lacks_rowids) d.key = SHARD_ROWID;
    if (rc == ARRAYDB_OK && count == 0) {
        rc = worker_fail(w, ARRAYDB_ERROR,
                         "no array or table that is stored in the file is named '%s'", table);
    } else if (rc == ARRAYDB_OK && !d.key) {
        rc = worker_fail(w, ARRAYDB_ERROR, "the table has no column '%s'", set->key);
    }
    if (rc == ARRAYDB_OK) set->key = d.key;
    /* A virtual table that hears of writes can have only one column for its primary key. */
    sqlite3_str_appendall(d.declaration,
                          d.lacks_rowids ? ", arraydb_row HIDDEN PRIMARY KEY) WITHOUT ROWID" : ")");
    rc = shard_keep_text(w, a, d.declaration, &set->declaration, rc);
    return shard_keep_text(w, a, d.columns, &set->columns, rc);
}

/* The size of the name in double quotes that a text starts with, or 0. */
static size_t shard_quoted_size(const char *text) {
    size_t size = 0;
    while (text[size] == '"') {
        const char *end = strchr(text + size + 1, '"');
        if (!end) return 0;
        size = (size_t)(end - text) + 1;
    }
    return size;
}

static bool shard_is_quoted(const char *quoted, const char *name) {
    for (quoted++; *name && *quoted == *name; name++) {
        quoted += *name == '"' ? 2 : 1;
    }
    return !*name && strcmp(quoted, "\"") == 0;
}

int shard_parse_columns(worker *w, arena *a, const shard_set *set, shard_columns *out) {
    const size_t least_size = 3;
    size_t most = strlen(set->columns) / least_size + 1;
    *out = (shard_columns){0, arena_allocate(w, a, most * sizeof *out->each), true};
    if (!out->each) return ARRAYDB_NOMEM;
    for (const char *at = set->columns; *at;) {
        shard_column *column = &out->each[out->count++];
        column->traits = *at++ - '0';
        size_t size = shard_quoted_size(at);
        if (size == 0)
            return worker_fail(w, ARRAYDB_CORRUPT, "the columns of '%s' are damaged", set->name);
        column->quoted = arena_copy(w, a, at, size);
        if (!column->quoted) return ARRAYDB_NOMEM;
        column->is_key = shard_is_quoted(column->quoted, set->key);
        if (column->traits & SHARD_IDENTIFIES) out->has_rowids = false;
        at += size;
    }
    return ARRAYDB_OK;
}

const char *shard_key_text(const shard_columns *columns) {
    for (int i = 0; i < columns->count; i++) {
        if (columns->each[i].is_key) return columns->each[i].quoted;
    }
    return SHARD_ROWID;
}

/* ---- Bounds ---- */

static int shard_keep_key(worker *w, arena *a, sqlite3_stmt *row, int column, shard_key *out) {
    *out = shard_key_of(sqlite3_column_value(row, column));
    if (out->bytes.size == 0) return ARRAYDB_OK;
    out->bytes.bytes = arena_copy(w, a, out->bytes.bytes, out->bytes.size);
    return out->bytes.bytes ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int shard_measure(worker *w, arena *a, arena *visit, sqlite3 *db, const shard_set *set,
                         shard_entry *e) {
    shard_columns columns;
    int rc = shard_parse_columns(w, visit, set, &columns);
    if (rc != ARRAYDB_OK) return rc;
    const char *key = shard_key_text(&columns);
    const char *id = columns.has_rowids ? SHARD_ROWID : "0";
    sqlite3_stmt *row = NULL;
    rc = shard_sql_prepare(w, visit, db, &row,
                           "WITH t(id, k) AS NOT MATERIALIZED (SELECT %s, %s COLLATE BINARY FROM "
                           "main.\"%w\") SELECT (SELECT count(*) FROM t), (SELECT min(id) FROM t), "
                           "(SELECT max(id) FROM t), (SELECT k FROM t ORDER BY k LIMIT 1), "
                           "(SELECT k FROM t ORDER BY k DESC LIMIT 1)",
                           id, key, e->object);
    if (rc == ARRAYDB_OK) rc = shard_sql_step(w, row, NULL);
    if (rc != ARRAYDB_OK) return rc;
    e->rows = (uint64_t)sqlite3_column_int64(row, 0);
    e->least_id = sqlite3_column_int64(row, 1);
    e->greatest_id = sqlite3_column_int64(row, 2);
    e->weight = e->rows > 0 ? e->identity.size : 0;
    rc = shard_keep_key(w, a, row, 3, &e->least_key);
    return rc == ARRAYDB_OK ? shard_keep_key(w, a, row, 4, &e->greatest_key) : rc;
}

int shard_survey_link(worker *w, void *home, arena *a, shard_set *set, const char *path,
                      shard_entry *e) {
    *e = (shard_entry){.path = e->path, .object = e->object};
    arena visit = {0};
    sqlite3 *db = NULL;
    shard_set own = *set;
    bool is_first = !set->declaration[0];
    int rc = shard_link_open(w, &visit, home, path, &e->identity, &db);
    if (rc == ARRAYDB_OK) {
        rc = shard_describe(w, is_first ? a : &visit, db, "main", e->object, is_first ? set : &own);
    }
    if (rc == ARRAYDB_OK && !is_first && sqlite3_stricmp(own.declaration, set->declaration) != 0) {
        rc = worker_fail(w, ARRAYDB_ERROR, "it has the columns %s, and the data set has %s",
                         own.declaration + strcspn(own.declaration, "("),
                         set->declaration + strcspn(set->declaration, "("));
    }
    if (rc == ARRAYDB_OK) rc = shard_measure(w, a, &visit, db, set, e);
    arena_free(w, &visit);
    return rc;
}
