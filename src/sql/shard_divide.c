/* shard_divide.c: splits an ordinary table in one pass, in the order of its key. A shard ends when
 * it has its share of the rows and the key changes, or where that of another table does. */
#include "shard_link.h"

#include "../catalog/catalog.h"
#include "share.h"

#define SHARD_ROWS_PER_REPORT 4096

typedef struct shard_division {
    shard_maker maker;
    sql_file *home;
    sqlite3 *db;
    const char *schema;
    const char *name;
    shard_columns columns;
    const char *collation;  /* of the key */
    const shard_set *model; /* for --like, or NULL */
    const char *list;       /* the columns that are copied */
    int width;              /* of that list; the key comes after it */
    uint64_t total;
    uint64_t done;
    arena reading; /* has the next three */
    sqlite3_stmt *definitions;
    sqlite3_stmt *rows;
    sqlite3_stmt *same; /* whether two keys are equal */
    bool has_row;
} shard_division;

/* ---- Getting ready ---- */

/* DROP TABLE would lose a trigger, delete the rows that refer to the table, stop guarding those
 * that it refers to, and break what names one of its indexes. */
#define SHARD_ASK_DEPENDENTS                                                                       \
    "WITH s AS (SELECT * FROM \"%w\".sqlite_schema), own AS (SELECT * FROM s WHERE tbl_name = ?1 " \
    "COLLATE NOCASE) SELECT 'the trigger ' || name FROM own WHERE type = 'trigger' "               \
    "UNION ALL SELECT 'a foreign key of ' || s.name FROM pragma_foreign_keys AS p, s, "            \
    "pragma_foreign_key_list(s.name, %Q) AS k WHERE p.foreign_keys AND s.type = 'table' AND "      \
    "?1 COLLATE NOCASE IN (s.name, k.\"table\") "                                                  \
    "UNION ALL SELECT 'INDEXED BY in the ' || s.type || ' ' || s.name FROM s, own WHERE s.type "   \
    "IN "                                                                                          \
    "('view', 'trigger') AND own.type = 'index' AND lower(s.sql) GLOB '*indexed*by*' AND "         \
    "instr(lower(s.sql), lower(own.name))"

static int shard_check_dependents(worker *w, shard_division *d) {
    sqlite3_stmt *found = NULL;
    bool has_row = false;
    int rc = shard_sql_prepare(w, &d->reading, d->db, &found, SHARD_ASK_DEPENDENTS, d->schema,
                               d->schema);
    if (rc == ARRAYDB_OK)
        rc = shard_sql_status(w, d->db, sqlite3_bind_text(found, 1, d->name, -1, SQLITE_STATIC));
    if (rc == ARRAYDB_OK) rc = shard_sql_step(w, found, &has_row);
    if (!has_row) return rc;
    return worker_fail(w, ARRAYDB_ERROR, "%s needs the table to stay in this file",
                       (const char *)sqlite3_column_text(found, 0));
}

static int shard_check_model(worker *w, const shard_division *d) {
    const shard_set *model = d->model;
    bool rises = model->kind == SHARD_TABLE;
    const shard_entry *before = NULL;
    for (const shard_entry *e = model->entries; rises && e < model->entries + model->count; e++) {
        if (e->rows == 0) continue;
        rises = !before || shard_key_compare(&before->greatest_key, &e->least_key) < 0;
        before = e;
    }
    if (!rises)
        return worker_fail(w, ARRAYDB_ERROR,
                           "'%s' is not a table whose keys rise from shard to shard", model->name);
    if (sqlite3_stricmp(d->collation, "BINARY") == 0) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "--like needs a key with the collation BINARY");
}

static int shard_start_division(worker *w, shard_division *d, const shard_request *request) {
    shard_maker *m = &d->maker;
    shard_set *model = NULL;
    api_call call;
    int rc =
        api_enter(d->home->db, ARRAYDB_WRITE, &call); /* so that no one else writes meanwhile */
    if (rc == ARRAYDB_OK) rc = shard_maker_start(w, call.txn, SHARD_TABLE, request, m);
    if (rc == ARRAYDB_OK && request->like)
        rc = shard_load(w, call.txn, &m->arena, request->like, &model);
    int left = api_leave(&call, rc);
    if (rc != ARRAYDB_OK || left != ARRAYDB_OK) return rc != ARRAYDB_OK ? rc : left;
    d->model = model;
    m->set->method = "key";
    if (request->by || model) m->set->key = request->by ? request->by : model->key;
    rc = shard_describe(w, &m->arena, d->db, d->schema, d->name, m->set);
    if (rc == ARRAYDB_OK) rc = shard_parse_columns(w, &m->arena, m->set, &d->columns);
    if (rc != ARRAYDB_OK) return rc;
    const char *collation = NULL;
    rc = shard_sql_status(w, d->db,
                          sqlite3_table_column_metadata(d->db, d->schema, d->name, m->set->key,
                                                        NULL, &collation, NULL, NULL, NULL));
    if (rc != ARRAYDB_OK) return rc;
    d->collation = arena_text(w, &m->arena, collation);
    if (!d->collation) return ARRAYDB_NOMEM;
    rc = shard_check_dependents(w, d);
    return rc == ARRAYDB_OK && model ? shard_check_model(w, d) : rc;
}

static int shard_list_copied(worker *w, shard_division *d) {
    buffer list = {0};
    d->width = d->columns.has_rowids;
    buffer_format(w, &list, "%s", d->width ? SHARD_ROWID : "");
    for (int i = 0; i < d->columns.count; i++) {
        if (d->columns.each[i].traits & SHARD_GENERATED) continue;
        buffer_format(w, &list, "%s%s", d->width++ ? ", " : "", d->columns.each[i].quoted);
    }
    d->list = list.failed ? NULL : arena_copy(w, &d->maker.arena, list.bytes, list.size);
    buffer_free(w, &list);
    return d->list ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int shard_start_reading(worker *w, shard_division *d) {
    arena *a = &d->reading;
    const char *key = shard_key_text(&d->columns);
    sqlite3_stmt *count = NULL;
    int rc = shard_list_copied(w, d);
    if (rc == ARRAYDB_OK) {
        rc = shard_sql_prepare(w, a, d->db, &count, "SELECT count(*) FROM \"%w\".\"%w\"", d->schema,
                               d->name);
    }
    if (rc == ARRAYDB_OK) rc = shard_sql_step(w, count, NULL);
    if (rc != ARRAYDB_OK) return rc;
    d->total = (uint64_t)sqlite3_column_int64(count, 0);
    rc = shard_sql_prepare(w, a, d->db, &d->definitions,
                           "SELECT sql FROM \"%w\".sqlite_schema WHERE type = ? AND tbl_name = %Q "
                           "COLLATE NOCASE AND sql NOT NULL",
                           d->schema, d->name);
    if (rc == ARRAYDB_OK) {
        rc = shard_sql_prepare(w, a, d->db, &d->same, "SELECT ? IS ? COLLATE \"%w\"", d->collation);
    }
    if (rc == ARRAYDB_OK) {
        rc =
            shard_sql_prepare(w, a, d->db, &d->rows, "SELECT %s, %s FROM \"%w\".\"%w\" ORDER BY %s",
                              d->list, key, d->schema, d->name, key);
    }
    return rc == ARRAYDB_OK ? shard_sql_step(w, d->rows, &d->has_row) : rc;
}

/* ---- One shard ---- */

static int shard_copy_definitions(worker *w, const shard_division *d, sqlite3 *to,
                                  const char *type) {
    sqlite3_reset(d->definitions);
    sqlite3_bind_text(d->definitions, 1, type, -1, SQLITE_STATIC);
    bool has_row = false;
    int rc;
    while ((rc = shard_sql_step(w, d->definitions, &has_row)) == ARRAYDB_OK && has_row) {
        rc = shard_sql_run(w, to, "%s", sqlite3_column_text(d->definitions, 0));
        if (rc != ARRAYDB_OK) break;
    }
    return rc;
}

/* SQLite makes no index of its own for a join with a virtual table, so the key must have one. */
static int shard_index_key(worker *w, const shard_division *d, sqlite3 *to) {
    for (const shard_column *c = d->columns.each; c < d->columns.each + d->columns.count; c++) {
        if (!c->is_key || c->traits & SHARD_INDEXED) continue;
        return shard_sql_run(w, to, "CREATE INDEX \"arraydb_key_of_%w\" ON \"%w\"(%s)", d->name,
                             d->name, c->quoted);
    }
    return ARRAYDB_OK;
}

static int shard_prepare_insert(worker *w, arena *a, const shard_division *d, sqlite3 *to,
                                sqlite3_stmt **out) {
    buffer marks = {0};
    for (int i = 0; i < d->width; i++) {
        buffer_format(w, &marks, "%s?", i ? ", " : "");
    }
    int rc = buffer_status(&marks);
    if (rc == ARRAYDB_OK) {
        rc = shard_sql_prepare(w, a, to, out, "INSERT OR ABORT INTO \"%w\"(%s) VALUES (%s)",
                               d->name, d->list, marks.bytes);
    }
    buffer_free(w, &marks);
    return rc;
}

static int shard_copy_row(worker *w, shard_division *d, sqlite3_stmt *insert) {
    int code = SQLITE_OK;
    for (int i = 0; i < d->width && code == SQLITE_OK; i++) {
        code = sqlite3_bind_value(insert, i + 1, sqlite3_column_value(d->rows, i));
    }
    int rc = shard_sql_status(w, sqlite3_db_handle(insert), code);
    if (rc == ARRAYDB_OK) rc = shard_sql_step(w, insert, NULL);
    sqlite3_reset(insert);
    if (rc != ARRAYDB_OK || ++d->done % SHARD_ROWS_PER_REPORT != 0) return rc;
    return worker_report_progress(w, (double)d->done / (double)d->total);
}

static int shard_bind_key(worker *w, const shard_division *d, int parameter) {
    sqlite3_reset(d->same);
    sqlite3_value *key = sqlite3_column_value(d->rows, d->width);
    return shard_sql_status(w, d->db, sqlite3_bind_value(d->same, parameter, key));
}

static int shard_copy_share(worker *w, shard_division *d, sqlite3_stmt *insert, size_t shard) {
    uint64_t left = d->maker.set->count - shard;
    uint64_t end = d->done + (d->total - d->done + left - 1) / left;
    int rc = ARRAYDB_OK;
    while (d->has_row && rc == ARRAYDB_OK) {
        if (d->done >= end) {
            rc = shard_bind_key(w, d, 2);
            if (rc == ARRAYDB_OK) rc = shard_sql_step(w, d->same, NULL);
            if (rc != ARRAYDB_OK || !sqlite3_column_int(d->same, 0)) break;
        }
        rc = shard_copy_row(w, d, insert);
        if (rc == ARRAYDB_OK && d->done == end) rc = shard_bind_key(w, d, 1);
        if (rc == ARRAYDB_OK) rc = shard_sql_step(w, d->rows, &d->has_row);
    }
    return rc;
}

/* The keys up to the least of the model's next shard. */
static int shard_copy_alike(worker *w, shard_division *d, sqlite3_stmt *insert, size_t shard) {
    const shard_entry *end = d->model->entries + d->model->count;
    const shard_entry *next = d->model->entries + shard + 1;
    while (next < end && next->rows == 0) {
        next++;
    }
    int rc = ARRAYDB_OK;
    while (d->has_row && rc == ARRAYDB_OK) {
        shard_key key = shard_key_of(sqlite3_column_value(d->rows, d->width));
        if (next < end && shard_key_compare(&key, &next->least_key) >= 0) break;
        rc = shard_copy_row(w, d, insert);
        if (rc == ARRAYDB_OK) rc = shard_sql_step(w, d->rows, &d->has_row);
    }
    return rc;
}

static int shard_write_table(worker *w, shard_division *d, size_t shard) {
    arena a = {0};
    sqlite3 *to = NULL;
    sqlite3_stmt *insert = NULL;
    int rc = shard_link_open(w, &a, d->home, d->maker.paths[shard], NULL, &to);
    if (rc == ARRAYDB_OK) rc = shard_sql_run(w, to, "PRAGMA ignore_check_constraints = ON");
    if (rc == ARRAYDB_OK) rc = shard_copy_definitions(w, d, to, "table");
    if (rc == ARRAYDB_OK) rc = shard_prepare_insert(w, &a, d, to, &insert);
    if (rc == ARRAYDB_OK)
        rc = (d->model ? shard_copy_alike : shard_copy_share)(w, d, insert, shard);
    if (rc == ARRAYDB_OK) rc = shard_copy_definitions(w, d, to, "index");
    if (rc == ARRAYDB_OK) rc = shard_index_key(w, d, to);
    if (rc == ARRAYDB_OK) rc = shard_sql_run(w, to, "COMMIT");
    if (rc != ARRAYDB_OK) worker_add_context(w, "'%s'", d->maker.paths[shard]);
    arena_free(w, &a);
    return rc;
}

/* ---- The whole ---- */

static int shard_write_tables(worker *w, shard_division *d) {
    shard_maker *m = &d->maker;
    size_t count = (size_t)BASE_MIN(m->request->count, BASE_MAX(d->total, 1));
    if (d->model && d->model->count > m->request->count) {
        return worker_fail(w, ARRAYDB_ERROR, "'%s' has %zu shards, so the count cannot be less",
                           d->model->name, d->model->count);
    }
    int rc = shard_maker_claim(w, m, d->model ? d->model->count : count);
    m->set->declaration = ""; /* for the first shard to give, which knows its new index */
    for (size_t i = 0; i < m->set->count && rc == ARRAYDB_OK; i++) {
        rc = shard_write_table(w, d, i);
        if (rc == ARRAYDB_OK) {
            rc = shard_survey_link(w, d->home, &m->arena, m->set, m->paths[i], &m->set->entries[i]);
        }
        if (!d->has_row && !d->model) shard_maker_keep(w, m, i + 1);
    }
    return rc == ARRAYDB_OK ? shard_maker_publish(w, m) : rc;
}

static int shard_swap_table(worker *w, const shard_division *d) {
    int rc = shard_sql_run(w, d->db, "DROP TABLE \"%w\".\"%w\"", d->schema, d->name);
    if (rc == ARRAYDB_ERROR) worker_add_context(w, "no other statement may be reading the file");
    if (rc != ARRAYDB_OK) return rc;
    api_call call;
    rc = api_enter(d->home->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = catalog_put_text(w, call.txn.store, KEY_SQL_NAME, d->name, NULL);
    if (rc == ARRAYDB_OK) rc = shard_save(w, call.txn, d->maker.set);
    rc = api_leave(&call, rc);
    if (rc != ARRAYDB_OK) return rc;
    return shard_sql_run(w, d->db, "CREATE VIRTUAL TABLE \"%w\".\"%w\" USING " SHARD_MODULE,
                         d->schema, d->name);
}

int shard_divide(worker *w, sql_file *home, const shard_request *request) {
    shard_division d = {.maker.request = request,
                        .home = home,
                        .db = home->connection->sqlite,
                        .schema = home->share->schema,
                        .name = request->name};
    int rc = shard_start_division(w, &d, request);
    if (rc == ARRAYDB_OK) rc = shard_start_reading(w, &d);
    if (rc == ARRAYDB_OK) rc = shard_write_tables(w, &d);
    arena_free(w, &d.reading);
    if (rc == ARRAYDB_OK) rc = shard_swap_table(w, &d);
    return shard_maker_end(w, &d.maker, rc);
}
