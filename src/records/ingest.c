/* ingest.c: the checks on new rows. Messages count rows from 1, through the whole load. */
#include "ingest.h"

#include "../geo/wkb.h"
#include "settle.h"
#include "tail.h"

/* A step ends after this many rows or bytes, and then the sorter may spill. */
#define INGEST_STEP_ROWS 4096
#define INGEST_STEP_BYTES ((uint64_t)128 << 10)

/* ---- Geometry ---- */

static int ingest_check_shape(worker *w, arraydb_shape wanted, arraydb_shape given) {
    enum {
        TO_MULTI = ARRAYDB_MULTIPOINT - ARRAYDB_POINT
    };
    bool is_its_single = given <= ARRAYDB_POLYGON && given + TO_MULTI == wanted;
    if (wanted == ARRAYDB_ANY_SHAPE || wanted == given || is_its_single) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "a %s in a column of type %s", geo_shape_name(given),
                       geo_shape_name(wanted));
}

static int ingest_inspect(worker *w, const arraydb_table *table, span wkb, geo_facts *facts) {
    int rc = geo_inspect(w, wkb, facts);
    if (rc == ARRAYDB_OK) rc = ingest_check_shape(w, table->shape, facts->shape);
    if (rc != ARRAYDB_OK) return rc;
    if (facts->srid != 0 && facts->srid != table->srid) {
        return worker_fail(w, ARRAYDB_ERROR, "a geometry with SRID %d in a table with SRID %d",
                           facts->srid, table->srid);
    }
    return geo_box_is_empty(&facts->box) ? rc : geo_check_bounds(w, table->srid, &facts->box);
}

int records_check_geometry(worker *w, const arraydb_table *table, span wkb) {
    geo_facts facts;
    return ingest_inspect(w, table, wkb, &facts);
}

static int ingest_blame(worker *w, const ingest *in, size_t row, int rc) {
    if (rc != ARRAYDB_OK && rc != ARRAYDB_NOMEM) {
        worker_add_context(w, "row %" PRIu64, in->count + row + 1);
    }
    return rc;
}

static int ingest_check_point(worker *w, const arraydb_table *table, const arraydb_values *g,
                              size_t row) {
    if (g->nulls && g->nulls[row]) return ARRAYDB_OK;
    double x = g->x[row];
    double y = g->y[row];
    int rc = ingest_check_shape(w, table->shape, ARRAYDB_POINT);
    if (rc != ARRAYDB_OK || (isnan(x) && isnan(y))) return rc;
    if (!isfinite(x) || !isfinite(y) || (g->z && isinf(g->z[row]))) {
        return worker_fail(w, ARRAYDB_ERROR, "a coordinate is not finite");
    }
    return geo_check_bounds(w, table->srid, &(geo_box){x, y, x, y});
}

/* Two corners speak for all points, unless one is odd. */
static int ingest_add_points(worker *w, ingest *in, const arraydb_values *g, size_t count) {
    const arraydb_table *table = &in->t->table;
    bool is_plain;
    geo_box b = bounds_of_points(g->x, g->y, count, &is_plain);
    arraydb_values corners = {.x = (double[]){b.xmin, b.xmax}, .y = (double[]){b.ymin, b.ymax}};
    for (size_t i = 0; g->z && i < count; i++) {
        is_plain &= !isinf(g->z[i]);
    }
    is_plain = is_plain && ingest_check_point(w, table, &corners, 0) == ARRAYDB_OK &&
               ingest_check_point(w, table, &corners, 1) == ARRAYDB_OK;
    for (size_t i = 0; !is_plain && i < count; i++) {
        int rc = ingest_check_point(w, table, g, i);
        if (rc != ARRAYDB_OK) return ingest_blame(w, in, i, rc);
    }
    row_add_picked(w, in->sorter->rows, in->t->geometry, g, NULL, count);
    return ARRAYDB_OK;
}

/* Gives the geometry as the table stores it. */
static int ingest_make_canonical(worker *w, const arraydb_table *table, span *wkb, geo_facts *facts,
                                 buffer *room) {
    int rc = ingest_inspect(w, table, *wkb, facts);
    if (rc != ARRAYDB_OK) return rc;
    room->size = 0;
    rc = wkb_rewrite(w, *wkb, (wkb_form){.srid = table->srid, .has_z = facts->has_z}, room);
    *wkb = (span){room->bytes, room->size};
    return rc;
}

static int ingest_add_wkb(worker *w, ingest *in, const arraydb_values *g, size_t count) {
    const ledger *t = in->t;
    buffer room = {0};
    arraydb_rows held; /* with the ids of these rows */
    int rc = row_builder_rows(w, in->sorter->rows, &held);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        row_value value;
        geo_facts facts = {.box = GEO_NO_BOX};
        row_get(&t->table, t->geometry, g, i, &value);
        if (!value.is_null) rc = ingest_make_canonical(w, &t->table, &value.bytes, &facts, &room);
        if (rc == ARRAYDB_OK) row_add(w, in->sorter->rows, t->geometry, &value);
        if (facts.shape != ARRAYDB_POINT)
            sorter_note_box(w, in->sorter, held.count - count + i, &facts.box);
        rc = ingest_blame(w, in, i, rc);
    }
    buffer_free(w, &room);
    return rc;
}

/* ---- Rowids ---- */

static int ingest_prepare_lookups(worker *w, ingest *in) {
    int64_t *ids = arena_allocate(w, in->memory, TAIL_MOST_ROWS * sizeof *ids);
    in->cursors = ids ? memory_allocate(w, in->t->run_count * sizeof *in->cursors) : NULL;
    int rc = in->cursors ? arena_defer(w, in->memory, memory_free, in->cursors) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    for (size_t i = 0; i < in->t->run_count; i++) {
        in->cursors[i].count = 0;
    }
    in->tail_ids = ids;
    return tail_read_ids(w, in->t, ids);
}

int ingest_has_id(worker *w, ingest *in, int64_t id, bool *out) {
    const ledger *t = in->t;
    *out = false;
    if (id > t->last_id || t->run_count + t->tail_rows == 0) return ARRAYDB_OK;
    int rc = in->tail_ids ? ARRAYDB_OK : ingest_prepare_lookups(w, in);
    for (size_t i = 0; rc == ARRAYDB_OK && i < t->tail_rows; i++) {
        *out |= in->tail_ids[i] == id;
    }
    for (size_t i = 0; i < t->run_count && rc == ARRAYDB_OK && !*out; i++) {
        uint64_t place;
        rc = locator_find_live(w, t, &t->runs[i], &in->cursors[i], id, &place);
        *out = rc == ARRAYDB_OK && place != LOCATOR_NOWHERE;
    }
    return rc;
}

static int ingest_check_ids(worker *w, ingest *in, const int64_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++) {
        bool is_used;
        int rc = ingest_has_id(w, in, ids[i], &is_used);
        if (rc != ARRAYDB_OK) return rc;
        if (is_used) {
            rc = worker_fail(w, ARRAYDB_ERROR, "the rowid %" PRId64 " is already in use", ids[i]);
            return ingest_blame(w, in, i, rc);
        }
        in->ids_rise &= ids[i] > in->last_id;
        in->last_id = BASE_MAX(in->last_id, ids[i]);
    }
    return ARRAYDB_OK;
}

static int ingest_add_ids(worker *w, ingest *in, const int64_t *ids, size_t count) {
    if (ids) {
        row_add_ids(w, in->sorter->rows, ids, NULL, count);
        return ingest_check_ids(w, in, ids, count);
    }
    if ((uint64_t)(INT64_MAX - in->last_id) < count) {
        return worker_fail(w, ARRAYDB_TOOBIG, "table '%s' has no rowids left", in->t->name);
    }
    int64_t *numbers = scratch_allocate(w, count * sizeof *numbers);
    if (!numbers) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = in->last_id + 1 + (int64_t)i;
    }
    in->last_id += (int64_t)count;
    row_add_ids(w, in->sorter->rows, numbers, NULL, count);
    return ARRAYDB_OK;
}

/* ---- Rows ---- */

int ingest_start(worker *w, arena *a, ledger *t, ingest *out) {
    *out = (ingest){.t = t, .memory = a, .last_id = t->last_id, .ids_rise = true};
    return sorter_new(w, a, t, &out->sorter);
}

static bool ingest_is_bytes(const arraydb_column *column, const arraydb_values *values) {
    return row_number_type(column->type) == ARRAYDB_NULL &&
           !(column->type == ARRAYDB_GEOMETRY && values->x);
}

static int ingest_check_pointers(worker *w, const arraydb_table *table, const arraydb_rows *rows) {
    if (!rows->columns) return worker_fail(w, ARRAYDB_MISUSE, "the rows have no columns");
    for (int c = 0; c < table->column_count; c++) {
        const arraydb_column *column = &table->columns[c];
        const arraydb_values *v = &rows->columns[c];
        bool is_given = column->type == ARRAYDB_GEOMETRY ? v->y != NULL : v->values != NULL;
        if (ingest_is_bytes(column, v)) {
            is_given = v->offsets && (v->values || v->offsets[rows->count] == 0);
        }
        bool is_all_null = !v->values && !v->offsets && !v->x && !v->y;
        if (!is_given && !is_all_null) {
            return worker_fail(w, ARRAYDB_MISUSE, "column '%s' lacks some of its arrays",
                               column->name);
        }
    }
    return ARRAYDB_OK;
}

/* Shortens a step to what is worth its bytes, and checks the sizes of its rows. */
static int ingest_measure(worker *w, const ingest *in, const arraydb_values *columns,
                          size_t *count) {
    const arraydb_table *table = &in->t->table;
    bool has_bytes = false;
    for (int c = 0; c < table->column_count; c++) {
        has_bytes |= columns[c].offsets != NULL;
    }
    uint64_t total = 0;
    for (size_t i = 0; has_bytes && i < *count; i++) {
        uint64_t size = 0;
        for (int c = 0; c < table->column_count; c++) {
            const uint64_t *offsets = columns[c].offsets;
            if (offsets && offsets[i + 1] < offsets[i]) {
                worker_describe(w, "the offsets of column '%s' fall", table->columns[c].name);
                return ingest_blame(w, in, i, ARRAYDB_MISUSE);
            }
            if (offsets) size = size_add(size, offsets[i + 1] - offsets[i]);
        }
        if (size > RECORDS_MAX_ROW) {
            worker_describe(w, "it has %" PRIu64 " bytes: the limit is %" PRIu64, size,
                            RECORDS_MAX_ROW);
            return ingest_blame(w, in, i, ARRAYDB_TOOBIG);
        }
        total += size;
        if (total >= INGEST_STEP_BYTES) *count = i + 1;
    }
    return ARRAYDB_OK;
}

/* Takes some rows from `first`, and says how many. */
static int ingest_step(worker *w, ingest *in, const arraydb_rows *rows, size_t first,
                       size_t *count) {
    const arraydb_table *table = &in->t->table;
    size_t column_count = (size_t)table->column_count;
    size_t most = BASE_MIN(INGEST_STEP_BYTES / sizeof(number) / column_count, INGEST_STEP_ROWS);
    *count = BASE_MIN(most, rows->count - first);
    arraydb_values *columns = scratch_allocate(w, column_count * sizeof *columns);
    if (!columns) return ARRAYDB_NOMEM;
    for (size_t c = 0; c < column_count; c++) {
        columns[c] = sheaf_skip(table->columns[c].type, &rows->columns[c], first);
        if (columns[c].offsets && !columns[c].values) columns[c].values = "";
    }
    int rc = ingest_measure(w, in, columns, count);
    if (rc == ARRAYDB_OK) rc = ingest_add_ids(w, in, rows->ids ? rows->ids + first : NULL, *count);
    for (int c = 0; c < table->column_count && rc == ARRAYDB_OK; c++) {
        if (c != in->t->geometry) {
            row_add_picked(w, in->sorter->rows, c, &columns[c], NULL, *count);
        } else if (columns[c].x) {
            rc = ingest_add_points(w, in, &columns[c], *count);
        } else {
            rc = ingest_add_wkb(w, in, &columns[c], *count);
        }
    }
    in->count += *count;
    return rc;
}

int ingest_add(worker *w, ingest *in, const arraydb_rows *rows) {
    int rc = rows->count > 0 ? ingest_check_pointers(w, &in->t->table, rows) : ARRAYDB_OK;
    size_t count = 0;
    for (size_t first = 0; first < rows->count && rc == ARRAYDB_OK; first += count) {
        scratch_mark mark = scratch_save(w);
        rc = worker_check_interrupt(w);
        if (rc == ARRAYDB_OK) rc = ingest_step(w, in, rows, first, &count);
        if (rc == ARRAYDB_OK) rc = sorter_relieve(w, in->sorter);
        scratch_restore(w, mark);
    }
    return rc;
}

/* Among more rows than the tail takes, the column of rowids finds those that came twice. */
static int ingest_check_distinct(worker *w, const arraydb_rows *rows) {
    for (size_t i = 1; i < rows->count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (rows->ids[earlier] == rows->ids[i]) return locator_refuse_twin(w, rows->ids[i]);
        }
    }
    return ARRAYDB_OK;
}

int ingest_finish(worker *w, ingest *in) {
    ledger *t = in->t;
    if (in->count == 0) return ARRAYDB_OK;
    t->last_id = in->last_id;
    arraydb_rows rows;
    int rc = row_builder_rows(w, in->sorter->rows, &rows);
    if (rc != ARRAYDB_OK) return rc;
    if (rows.count < in->count ||
        !tail_has_room(t, rows.count, row_builder_size(in->sorter->rows))) {
        return settle_add_run(w, in->sorter);
    }
    if (!in->ids_rise) rc = ingest_check_distinct(w, &rows);
    if (rc == ARRAYDB_OK) rc = tail_append(w, t, &rows);
    return rc == ARRAYDB_OK ? ledger_save_tail(w, t) : rc;
}
