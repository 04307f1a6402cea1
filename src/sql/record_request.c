/* record_request.c: turns the terms of a plan and their values into the conditions of a search. */
#include "record.h"

#include "number.h"

#include <stdlib.h>

typedef struct record_reader {
    worker *worker;
    arena *arena;
    const arraydb_table *table;
    record_request *out;
} record_reader;

/* SQLite's values last only for xFilter. */
static int record_keep_bytes(const record_reader *r, span *bytes) {
    if (!bytes->bytes && bytes->size > 0)
        return worker_fail(r->worker, ARRAYDB_NOMEM, "out of memory");
    bytes->bytes = arena_copy(r->worker, r->arena, bytes->bytes, bytes->size);
    return bytes->bytes ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int record_read_geometry(const record_reader *r, sqlite3_value *value, span *out) {
    buffer spare = {0};
    geo_facts facts;
    int rc = st_read_geometry(r->worker, value, &spare, out, &facts);
    if (rc == ARRAYDB_OK && out->bytes) {
        rc = record_keep_bytes(r, out);
    } else {
        r->out->is_empty = true;
    }
    buffer_free(r->worker, &spare);
    return rc;
}

static int record_add_hidden(const record_reader *r, int hidden, sqlite3_value *value) {
    if (hidden == RECORD_NEAR) return record_read_geometry(r, value, &r->out->near);
    if (hidden == RECORD_DISTANCE && sqlite3_value_type(value) == SQLITE_TEXT) return ARRAYDB_OK;
    sql_number given = sql_number_of(value);
    if (sql_number_is_valid(&given)) r->out->radius = fmin(r->out->radius, given.real);
    r->out->is_empty |= given.type == SQLITE_NULL || r->out->radius < 0;
    if (given.type == SQLITE_NULL || sql_number_is_valid(&given) || hidden == RECORD_DISTANCE)
        return ARRAYDB_OK;
    return worker_fail(r->worker, ARRAYDB_ERROR, "_radius must be a number");
}

/* ---- Rowids ---- */

static int record_compare_ids(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

int record_ids_condition(worker *w, arena *a, const int64_t *ids, size_t count,
                         search_condition *out) {
    int64_t *kept = arena_copy(w, a, ids, count * sizeof *ids);
    if (!kept) return ARRAYDB_NOMEM;
    if (count > 1) qsort(kept, count, sizeof *kept, record_compare_ids);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (distinct == 0 || kept[i] != kept[distinct - 1]) kept[distinct++] = kept[i];
    }
    *out = (search_condition){.test = SEARCH_IDS, .ids = kept, .id_count = distinct};
    return ARRAYDB_OK;
}

static int record_add_ids(const record_reader *r, const int64_t *ids, size_t count) {
    r->out->is_empty |= count == 0;
    return record_ids_condition(r->worker, r->arena, ids, count,
                                &r->out->conditions[r->out->count++]);
}

static int record_end_list(const record_reader *r, int code) {
    if (code == SQLITE_DONE || code == SQLITE_OK) return ARRAYDB_OK;
    return worker_fail(r->worker, code == SQLITE_NOMEM ? ARRAYDB_NOMEM : ARRAYDB_ERROR,
                       "cannot read the values after IN: %s", sqlite3_errstr(code));
}

static int record_add_id_list(const record_reader *r, sqlite3_value *list) {
    buffer ids = {0};
    sqlite3_value *value = NULL;
    int code = sqlite3_vtab_in_first(list, &value);
    for (; code == SQLITE_OK; code = sqlite3_vtab_in_next(list, &value)) {
        search_condition c;
        if (record_compare(r->table, ROW_IDS, SQLITE_INDEX_CONSTRAINT_EQ, value, &c) ==
            RECORD_CONDITION)
            buffer_append(r->worker, &ids, &c.low.i, sizeof c.low.i);
    }
    int rc = record_end_list(r, code);
    if (rc == ARRAYDB_OK) rc = buffer_status(&ids);
    if (rc == ARRAYDB_OK)
        rc = record_add_ids(r, (const void *)ids.bytes, ids.size / sizeof(int64_t));
    buffer_free(r->worker, &ids);
    return rc;
}

/* ---- Lists on columns, whose rows SQLite tests again ---- */

static bool record_has_choice(const record_request *request, size_t count,
                              const search_condition *c) {
    for (size_t i = 0; i < count; i++) {
        const search_condition *other = &request->choices[i];
        if (other->low.u == c->low.u && other->bytes.size == c->bytes.size &&
            (c->bytes.size == 0 || memcmp(other->bytes.bytes, c->bytes.bytes, c->bytes.size) == 0))
            return true;
    }
    return false;
}

static void record_widen(const arraydb_table *table, search_condition *hull,
                         const search_condition *c) {
    arraydb_type type = row_number_type(table->columns[c->column].type);
    if (hull->test != SEARCH_RANGE) {
        *hull = *c;
    } else if (number_less(type, c->low, hull->low)) {
        hull->low = c->low;
    } else if (number_less(type, hull->high, c->high)) {
        hull->high = c->high;
    }
}

/* One short list becomes a search for each value. Of any other, the index takes the range. */
static int record_add_list(const record_reader *r, int column, sqlite3_value *list) {
    record_request *out = r->out;
    bool splits = out->choice_count == 0 && !out->near.bytes;
    size_t count = 0;
    search_condition hull = {.test = SEARCH_NOT_NULL, .column = column};
    sqlite3_value *value = NULL;
    int code = sqlite3_vtab_in_first(list, &value);
    for (; code == SQLITE_OK; code = sqlite3_vtab_in_next(list, &value)) {
        search_condition c;
        record_match match =
            record_compare(r->table, column, SQLITE_INDEX_CONSTRAINT_EQ, value, &c);
        if (match == RECORD_ANY_ROWS) return ARRAYDB_OK;
        if (match == RECORD_NO_ROWS || (splits && record_has_choice(out, count, &c))) continue;
        if (c.test == SEARCH_RANGE) record_widen(r->table, &hull, &c);
        splits = splits && count < RECORD_MOST_CHOICES;
        int rc = splits && c.test == SEARCH_BYTES ? record_keep_bytes(r, &c.bytes) : ARRAYDB_OK;
        if (rc != ARRAYDB_OK) return rc;
        if (splits) out->choices[count] = c;
        count++;
    }
    out->is_empty |= count == 0;
    if (splits) {
        out->choice_count = count;
    } else {
        out->conditions[out->count++] = hull;
    }
    return record_end_list(r, code);
}

/* ---- Terms ---- */

static int record_add_comparison(const record_reader *r, const record_term *term,
                                 sqlite3_value *value) {
    search_condition c;
    record_match match = record_compare(r->table, term->column, term->op, value, &c);
    r->out->is_empty |= match == RECORD_NO_ROWS;
    if (match != RECORD_CONDITION) return ARRAYDB_OK;
    if (term->column == ROW_IDS && c.low.i == c.high.i) return record_add_ids(r, &c.low.i, 1);
    int rc = c.test == SEARCH_BYTES ? record_keep_bytes(r, &c.bytes) : ARRAYDB_OK;
    r->out->conditions[r->out->count++] = c;
    return rc;
}

static int record_add_term(const record_reader *r, const record_term *term, sqlite3_value *value) {
    int hidden = term->column - r->table->column_count;
    if (hidden >= 0) return record_add_hidden(r, hidden, value);
    if (term->is_list && term->column == ROW_IDS) return record_add_id_list(r, value);
    if (term->is_list) return record_add_list(r, term->column, value);
    bool is_relation = term->op >= SQLITE_INDEX_CONSTRAINT_FUNCTION;
    bool is_null = term->op == SQLITE_INDEX_CONSTRAINT_ISNULL;
    if (!is_relation && !is_null && term->op != SQLITE_INDEX_CONSTRAINT_ISNOTNULL)
        return record_add_comparison(r, term, value);
    search_condition *c = &r->out->conditions[r->out->count++];
    *c =
        (search_condition){.test = is_null ? SEARCH_NULL : SEARCH_NOT_NULL, .column = term->column};
    if (!is_relation) return ARRAYDB_OK;
    c->test = SEARCH_RELATION;
    c->relation = (relation_kind)(term->op - SQLITE_INDEX_CONSTRAINT_FUNCTION);
    return record_read_geometry(r, value, &c->bytes);
}

int record_request_of(worker *w, arena *a, const arraydb_table *table, const record_plan *plan,
                      sqlite3_value **values, int skipped, record_request *out) {
    out->is_empty = false;
    out->count = 0;
    out->choice_count = 0;
    out->near = (span){0};
    out->radius = INFINITY;
    if (plan->lacks_near)
        return worker_fail(w, ARRAYDB_ERROR, "_radius and _distance need WHERE _near = GEOMETRY");
    const record_reader reader = {w, a, table, out};
    int rc = ARRAYDB_OK;
    for (int n = 0; n < plan->count && rc == ARRAYDB_OK; n++) {
        if (n != skipped) rc = record_add_term(&reader, &plan->terms[n], values[n]);
    }
    return rc;
}
