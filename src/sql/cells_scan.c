/* cells_scan.c: steps through the cells of a box that are not null.
 *
 * It holds one part of the box at a time. A field of that part is read only when a column asks for
 * it, or to learn whether a cell that is null in the fields read so far is null in all. */
#include "cells.h"

#include <math.h>

void cells_scan_open(cells_scan *scan, const view *v) {
    scan->view = v;
    scan->empty = scratch_save(&scan->worker);
    scan->done = true;

    /* The parts are tiles, unless those are too large to hold with all their fields. */
    scan->parts = v->fields[0]->tiles;
    size_t cell_size = view_cell_size(&v->schema) + (size_t)v->schema.field_count;
    uint64_t most = BASE_MAX(worker_budget(&scan->worker) / 4 / cell_size, 1);
    for (int axis = v->schema.domain.rank - 1; axis >= 0; axis--) {
        int64_t *step = &scan->parts.step[axis];
        *step = (int64_t)BASE_MIN((uint64_t)*step, most);
        most /= (uint64_t)*step;
    }
}

static int cells_scan_read_field(cells_scan *scan, int field) {
    const source *s = scan->view->fields[field];
    cell_buffer cells;
    int rc = cell_buffer_allocate(&scan->worker, s->type, scan->part_cells, &cells);
    if (rc == ARRAYDB_OK) rc = source_read(&scan->worker, s, &scan->part, &cells);
    if (rc == ARRAYDB_OK) scan->fields[field] = cells;
    return rc;
}

static bool cells_scan_is_null(const cells_scan *scan, int field) {
    const cell_buffer *cells = &scan->fields[field];
    switch (scan->view->fields[field]->type) {
    case ARRAYDB_FLOAT32:
        return isnan(((const float *)cells->values)[scan->cell]);
    case ARRAYDB_FLOAT64:
        return isnan(((const double *)cells->values)[scan->cell]);
    default:
        return cells->has_nulls && cells->nulls[scan->cell];
    }
}

static int cells_scan_has_value(cells_scan *scan, bool *has_value) {
    *has_value = !cells_scan_is_null(scan, scan->first_field);
    for (int field = 0; !*has_value && field < scan->view->schema.field_count; field++) {
        int rc = scan->fields[field].values ? ARRAYDB_OK : cells_scan_read_field(scan, field);
        if (rc != ARRAYDB_OK) return rc;
        *has_value = !cells_scan_is_null(scan, field);
    }
    return ARRAYDB_OK;
}

/* Moves to the first cell of scan->part. */
static int cells_scan_enter_part(cells_scan *scan) {
    scratch_restore(&scan->worker, scan->after_walk);
    size_t size = (size_t)scan->view->schema.field_count * sizeof *scan->fields;
    scan->fields = scratch_allocate(&scan->worker, size);
    if (!scan->fields) return ARRAYDB_NOMEM;
    memset(scan->fields, 0, size);
    memset(scan->coordinates, 0, sizeof scan->coordinates);
    memcpy(scan->point, scan->part.lo, sizeof scan->point);
    scan->part_cells = (size_t)box_cells(&scan->part);
    scan->cell = 0;
    return cells_scan_read_field(scan, scan->first_field);
}

static int cells_scan_next_part(cells_scan *scan) {
    size_t count = 0;
    int rc = scan->walk ? source_walk_next(&scan->worker, scan->walk, &scan->part, 1, &count)
                        : ARRAYDB_OK;
    scan->done = rc != ARRAYDB_OK || count == 0;
    return scan->done ? rc : cells_scan_enter_part(scan);
}

static int cells_scan_advance(cells_scan *scan) {
    if (++scan->cell == scan->part_cells) return cells_scan_next_part(scan);
    for (int axis = scan->part.rank - 1; ++scan->point[axis] > scan->part.hi[axis]; axis--) {
        scan->point[axis] = scan->part.lo[axis];
    }
    return ARRAYDB_OK;
}

/* Goes on from a move that gave `rc` to the first cell with a value. */
static int cells_scan_settle(cells_scan *scan, int rc) {
    bool has_value = false;
    while (rc == ARRAYDB_OK && !scan->done) {
        rc = cells_scan_has_value(scan, &has_value);
        if (rc != ARRAYDB_OK || has_value) break;
        rc = cells_scan_advance(scan);
    }
    if (rc != ARRAYDB_OK) scan->done = true;
    return rc;
}

int cells_scan_start(cells_scan *scan, const box *wanted, int first_field) {
    worker *w = &scan->worker;
    scratch_restore(w, scan->empty);
    scan->after_walk = scan->empty;
    scan->walk = NULL;
    scan->first_field = first_field;
    scan->done = box_is_empty(wanted);
    if (scan->done) return ARRAYDB_OK;
    if (box_cells(wanted) == 1 || grid_part_count(&scan->parts, wanted) == 1) {
        scan->part = *wanted;
        return cells_scan_settle(scan, cells_scan_enter_part(scan));
    }
    scan->wanted = *wanted;
    int rc = source_walk_start(w, scan->view->fields, scan->view->schema.field_count, &scan->parts,
                               &scan->wanted, &scan->walk);
    scan->after_walk = scratch_save(w);
    return cells_scan_settle(scan, rc == ARRAYDB_OK ? cells_scan_next_part(scan) : rc);
}

int cells_scan_next(cells_scan *scan) {
    return cells_scan_settle(scan, cells_scan_advance(scan));
}

/* ---- Columns ---- */

static int cells_scan_coordinate(cells_scan *scan, int axis, sqlite3_context *context) {
    const box *part = &scan->part;
    if (!scan->coordinates[axis]) {
        uint64_t size = (uint64_t)box_extent(part, axis) * sizeof(double);
        double *coordinates = scratch_allocate(&scan->worker, size);
        if (!coordinates) return ARRAYDB_NOMEM;
        int rc = view_read_coordinates(&scan->worker, scan->view, axis, part->lo[axis],
                                       part->hi[axis], coordinates);
        if (rc != ARRAYDB_OK) return rc;
        scan->coordinates[axis] = coordinates;
    }
    sqlite3_result_double(context, scan->coordinates[axis][scan->point[axis] - part->lo[axis]]);
    return ARRAYDB_OK;
}

static int cells_scan_field(cells_scan *scan, int field, sqlite3_context *context) {
    int rc = scan->fields[field].values ? ARRAYDB_OK : cells_scan_read_field(scan, field);
    if (rc != ARRAYDB_OK || cells_scan_is_null(scan, field)) return rc;
    arraydb_type type = scan->view->fields[field]->type;
    const uint8_t *values = scan->fields[field].values;
    sql_result_number(context, type, number_load(type, values + scan->cell * type_size(type)));
    return ARRAYDB_OK;
}

int cells_scan_column(cells_scan *scan, const cells_column *column, sqlite3_context *context) {
    if (column->kind == CELLS_FIELD) return cells_scan_field(scan, column->number, context);
    if (column->kind == CELLS_COORDINATE)
        return cells_scan_coordinate(scan, column->number, context);
    sqlite3_result_int64(context, scan->point[column->number]);
    return ARRAYDB_OK;
}
