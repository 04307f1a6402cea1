/* cells_write.c: INSERT, UPDATE and DELETE on a cells table. A row is checked in full before the
 * batch is changed, since SQLite sets no savepoint for a statement of one row. */
#include "batch.h"

#include <float.h>
#include <math.h>

typedef struct cells_change {
    worker *worker;
    const cells_table *table;
    sql_batch *batch;
    sqlite3_value **values; /* for each column */
    bool is_update;
    int64_t from[ARRAYDB_MAX_RANK]; /* for an update or a delete */
    int64_t to[ARRAYDB_MAX_RANK];
    bool is_placed[ARRAYDB_MAX_RANK];
    uint8_t *cell;
    uint8_t *other; /* room for one more */
    bool has_conflict;
} cells_change;

static int cells_refuse(worker *w, sqlite3_value *value, const char *what) {
    const char *text = (const char *)sqlite3_value_text(value);
    return worker_fail(w, ARRAYDB_ERROR, "'%s' is not a valid %s", text ? text : "", what);
}

/* A CSV file has empty text for a null. */
static bool cells_is_missing(sqlite3_value *value) {
    int type = sqlite3_value_type(value);
    return type == SQLITE_NULL || (type == SQLITE_TEXT && sqlite3_value_bytes(value) == 0);
}

static int cells_set_field(cells_change *change, int field, uint8_t *place, sqlite3_value *value) {
    if (sqlite3_value_nochange(value)) return ARRAYDB_OK;
    bool is_null = cells_is_missing(value);
    change->cell[change->batch->values_size + (size_t)field] = is_null;
    if (is_null) return ARRAYDB_OK;
    arraydb_type type = change->batch->view.fields[field]->type;
    sql_number given = sql_number_of(value);
    number n = {.f = given.real};
    bool overflows = type == ARRAYDB_FLOAT32 && isfinite(n.f) && fabs(n.f) > FLT_MAX;
    bool fits = type_is_float(type) ? sql_number_is_valid(&given) && !overflows
                                    : sql_number_to_integer(&given, type, &n);
    if (!fits) return cells_refuse(change->worker, value, type_name(type));
    number_store(type, n, place);
    return ARRAYDB_OK;
}

static int cells_read_index(worker *w, sqlite3_value *value, int64_t *index) {
    number n;
    sql_number given = sql_number_of(value);
    if (!sql_number_to_integer(&given, ARRAYDB_INT64, &n) || n.i < -ARRAYDB_MAX_INDEX ||
        n.i > ARRAYDB_MAX_INDEX) {
        return cells_refuse(w, value, "index");
    }
    *index = n.i;
    return ARRAYDB_OK;
}

/* An axis has several columns. Those that an INSERT gives, or an UPDATE changes, must agree. */
static int cells_set_place(cells_change *change, const cells_column *column, sqlite3_value *value) {
    worker *w = change->worker;
    int axis = column->number;
    bool may_be_missing = !change->is_update || column->kind == CELLS_COORDINATE;
    if (sqlite3_value_nochange(value) || (may_be_missing && cells_is_missing(value))) {
        return ARRAYDB_OK;
    }
    int64_t index = change->is_update ? change->from[axis] : change->to[axis];
    bool has_guess = change->is_update || change->is_placed[axis];
    int rc = column->kind == CELLS_INDEX
                 ? cells_read_index(w, value, &index)
                 : cells_axis_find(w, &change->batch->axes[axis], value, has_guess, &index);
    if (rc != ARRAYDB_OK || (change->is_update && index == change->from[axis])) return rc;
    if (change->is_placed[axis] && index != change->to[axis]) {
        return worker_fail(w, ARRAYDB_ERROR, "another column gives another place on that axis");
    }
    change->to[axis] = index;
    change->is_placed[axis] = true;
    return ARRAYDB_OK;
}

static int cells_set_columns(cells_change *change, cells_kind kind) {
    const cells_columns *columns = &change->table->columns;
    uint8_t *place = change->cell;
    for (int i = 0; i < columns->count; i++) {
        const cells_column *column = &columns->list[i];
        if (column->kind != kind) continue;
        int rc = kind == CELLS_FIELD
                     ? cells_set_field(change, column->number, place, change->values[i])
                     : cells_set_place(change, column, change->values[i]);
        if (rc != ARRAYDB_OK) {
            worker_add_context(change->worker, "column %s", column->name);
            return rc;
        }
        if (kind == CELLS_FIELD)
            place += type_size(change->batch->view.fields[column->number]->type);
    }
    return ARRAYDB_OK;
}

static int cells_read_row(cells_change *change) {
    int rc = cells_set_columns(change, CELLS_INDEX); /* first, since coordinates may repeat */
    if (rc == ARRAYDB_OK) rc = cells_set_columns(change, CELLS_COORDINATE);
    if (rc == ARRAYDB_OK) rc = cells_set_columns(change, CELLS_FIELD);
    for (int axis = 0; axis < change->batch->domain.rank && rc == ARRAYDB_OK; axis++) {
        if (change->is_update || change->is_placed[axis]) continue;
        rc = worker_fail(change->worker, ARRAYDB_ERROR, "a row needs its %s or its %s",
                         change->table->columns.list[2 * (size_t)axis].name,
                         change->table->columns.list[2 * (size_t)axis + 1].name);
    }
    return rc == ARRAYDB_OK ? batch_check_point(change->worker, change->batch, change->to) : rc;
}

static int cells_check_vacant(cells_change *change) {
    const sql_batch *batch = change->batch;
    if (sqlite3_vtab_on_conflict(change->table->sqlite) == SQLITE_REPLACE) return ARRAYDB_OK;
    int rc = batch_get(change->worker, batch, change->to, change->other);
    if (rc != ARRAYDB_OK) return rc;
    if (!memchr(change->other + batch->values_size, 0, batch->cell_size - batch->values_size)) {
        return ARRAYDB_OK;
    }
    box b = {.rank = batch->domain.rank};
    memcpy(b.lo, change->to, sizeof b.lo);
    memcpy(b.hi, change->to, sizeof b.hi);
    change->has_conflict = true;
    return worker_fail(change->worker, ARRAYDB_ERROR,
                       "the cell %s of '%s' has a value: use OR REPLACE to overwrite it",
                       box_format(&b).text, batch->array);
}

static void cells_clear(cells_change *change) {
    sql_batch *batch = change->batch;
    memset(change->other, 1, batch->cell_size);
    batch_put(batch, change->from, change->other);
}

static int cells_read_key(cells_change *change, sqlite3_value *key) {
    size_t size = (size_t)change->batch->domain.rank * sizeof(int64_t);
    const void *bytes = sqlite3_value_blob(key);
    if (!bytes || (size_t)sqlite3_value_bytes(key) != size) {
        return worker_fail(change->worker, ARRAYDB_ERROR, "the row has no key");
    }
    memcpy(change->from, bytes, size);
    memcpy(change->to, bytes, size);
    return batch_check_point(change->worker, change->batch, change->from);
}

static int cells_apply(cells_change *change, int count, sqlite3_value **values) {
    sql_batch *batch = change->batch;
    change->cell = scratch_allocate(change->worker, 2 * batch->cell_size);
    if (!change->cell) return ARRAYDB_NOMEM;
    memset(change->cell, 0, batch->cell_size);
    change->other = change->cell + batch->cell_size;
    change->is_update = sqlite3_value_type(values[0]) != SQLITE_NULL;
    int rc = change->is_update ? cells_read_key(change, values[0]) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    if (count == 1) {
        cells_clear(change);
        return ARRAYDB_OK;
    }
    change->values = values + 2;
    if (change->is_update) rc = batch_get(change->worker, batch, change->from, change->cell);
    if (rc == ARRAYDB_OK) rc = cells_read_row(change);
    bool moves = change->is_update && memcmp(change->from, change->to, sizeof change->to) != 0;
    if (rc == ARRAYDB_OK && (moves || !change->is_update)) rc = cells_check_vacant(change);
    if (rc != ARRAYDB_OK) return rc;
    if (moves) cells_clear(change);
    batch_put(batch, change->to, change->cell);
    return ARRAYDB_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is SQLite's. */
int cells_update(sqlite3_vtab *base, int count, sqlite3_value **values, sqlite3_int64 *rowid) {
    (void)rowid;
    cells_table *table = (cells_table *)base;
    worker *w = &table->file->share->worker;
    cells_change change = {.worker = w, .table = table};
    int rc = batch_open(table, &change.batch);
    scratch_mark mark = scratch_save(w);
    if (rc == ARRAYDB_OK) rc = cells_apply(&change, count, values);
    scratch_restore(w, mark);
    if (rc == ARRAYDB_OK) return SQLITE_OK;
    rc = sql_fail(rc, w->message, &base->zErrMsg);
    return change.has_conflict ? SQLITE_CONSTRAINT : rc;
}
