/* cells_scan.c: steps through the cells of a box that are not null.
 *
 * It holds one part of the box at a time. A field of that part is read only when a column asks for
 * it, or to learn whether a cell that is null in the fields read so far is null in all. */
#include "cells.h"

#include <math.h>

/* The most cells in a part of an ordered scan, which is thin and so cuts through many blocks. */
#define CELLS_ORDERED_PART ((uint64_t)1 << 20)

static uint64_t cells_most_in_part(const worker *w, const view *v) {
    size_t cell_size = view_cell_size(&v->schema) + (size_t)v->schema.field_count;
    return BASE_MAX(worker_budget(w) / 4 / cell_size, 1);
}

grid cells_parts_of(const worker *w, const view *v) {
    grid parts = v->fields[0]->tiles;
    uint64_t most = cells_most_in_part(w, v);
    for (int axis = v->schema.domain.rank - 1; axis >= 0; axis--) {
        int64_t *step = &parts.step[axis];
        *step = (int64_t)BASE_MIN((uint64_t)*step, most);
        most /= (uint64_t)*step;
    }
    return parts;
}

void cells_scan_open(cells_scan *scan, arena *a, const view *v) {
    scan->view = v;
    scan->empty = scratch_save(&scan->worker);
    scan->done = true;
    scan->time_axis = NULL;
    scan->parts = cells_parts_of(&scan->worker, v);
    cells_axes_open(v, a, scan->axes);
}

static int cells_scan_read_field(cells_scan *scan, int field) {
    const source *s = scan->view->fields[field];
    cell_buffer cells;
    int rc = cell_buffer_allocate(&scan->worker, s->type, scan->part_cells, &cells);
    if (rc == ARRAYDB_OK) rc = source_read(&scan->worker, s, &scan->part, &cells);
    if (rc == ARRAYDB_OK) scan->fields[field] = cells;
    return rc;
}

static inline bool cells_scan_is_null(const cells_scan *scan, int field) {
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

static int cells_scan_need_field(cells_scan *scan, int field) {
    return scan->fields[field].values ? ARRAYDB_OK : cells_scan_read_field(scan, field);
}

static number cells_scan_number(const cells_scan *scan, int field) {
    arraydb_type type = scan->view->fields[field]->type;
    const uint8_t *values = scan->fields[field].values;
    if (type == ARRAYDB_FLOAT32)
        return (number){.f = ((const float *)(const void *)values)[scan->cell]};
    return number_load(type, values + scan->cell * type_size(type));
}

static int cells_scan_is_in_ranges(cells_scan *scan, bool *is_row) {
    *is_row = true;
    for (int i = 0; *is_row && i < scan->request.range_count; i++) {
        const cells_range *range = &scan->request.ranges[i];
        int rc = cells_scan_need_field(scan, range->field);
        if (rc != ARRAYDB_OK) return rc;
        *is_row = !cells_scan_is_null(scan, range->field);
        if (!*is_row) break;
        arraydb_type type = scan->view->fields[range->field]->type;
        double value = number_to_double(type, cells_scan_number(scan, range->field));
        *is_row = value >= range->least && value <= range->greatest;
    }
    return ARRAYDB_OK;
}

static int cells_scan_is_row(cells_scan *scan, bool *is_row) {
    if (scan->request.range_count > 0) return cells_scan_is_in_ranges(scan, is_row);
    *is_row = !cells_scan_is_null(scan, scan->request.first_field);
    for (int field = 0; !*is_row && field < scan->view->schema.field_count; field++) {
        int rc = cells_scan_need_field(scan, field);
        if (rc != ARRAYDB_OK) return rc;
        *is_row = !cells_scan_is_null(scan, field);
    }
    return ARRAYDB_OK;
}

/* ---- Parts ---- */

/* Moves to the first cell of scan->part. */
static int cells_scan_enter_part(cells_scan *scan) {
    scratch_restore(&scan->worker, scan->after_walk);
    size_t size = (size_t)scan->view->schema.field_count * sizeof *scan->fields;
    scan->fields = scratch_allocate(&scan->worker, size);
    if (!scan->fields) return ARRAYDB_NOMEM;
    memset(scan->fields, 0, size);
    memset(scan->coordinates, 0, sizeof scan->coordinates);
    bool falls = scan->request.order == CELLS_FALLING;
    memcpy(scan->point, falls ? scan->part.hi : scan->part.lo, sizeof scan->point);
    scan->part_cells = (size_t)box_cells(&scan->part);
    scan->cell = falls ? scan->part_cells - 1 : 0;
    return cells_scan_read_field(scan, scan->request.first_field);
}

/* Clears *is_wanted if a summary shows that no cell of the part is in the ranges. */
static int cells_scan_consult_summaries(cells_scan *scan, bool *is_wanted) {
    if (!scan->worker.runtime->use_summaries) return ARRAYDB_OK;
    for (int i = 0; *is_wanted && i < scan->request.range_count; i++) {
        const cells_range *range = &scan->request.ranges[i];
        const source *s = scan->view->fields[range->field];
        if (!s->methods->summarise) continue;
        box tile; /* which has a summary where a piece of it has none */
        grid_cover(&s->tiles, &scan->part, &tile);
        grid_cells(&s->tiles, &tile, &s->domain, &tile);
        summary found;
        bool known = false;
        int rc = s->methods->summarise(&scan->worker, s, &tile, SUMMARY_RANGE, &found, &known);
        if (rc != ARRAYDB_OK) return rc;
        if (!known) continue;
        *is_wanted = found.count > 0 && number_to_double(s->type, found.max) >= range->least &&
                     number_to_double(s->type, found.min) <= range->greatest;
    }
    return ARRAYDB_OK;
}

/* Shrinks a box to where some field may have a value. */
static int cells_scan_narrow(cells_scan *scan, box *b, bool *occupied) {
    box needed = *b;
    *occupied = false;
    for (int field = 0; field < scan->view->schema.field_count; field++) {
        box own = *b;
        bool has_values;
        int rc = source_narrow(&scan->worker, scan->view->fields[field], &own, &has_values);
        if (rc != ARRAYDB_OK) return rc;
        if (!has_values) continue;
        if (!*occupied) needed = own;
        box_include(&needed, &own);
        *occupied = true;
    }
    *b = needed;
    return ARRAYDB_OK;
}

/* Halves the box on top of the stack across its first long axis, until it is small enough. */
static int cells_scan_next_ordered(cells_scan *scan, size_t *count) {
    uint64_t most = BASE_MIN(cells_most_in_part(&scan->worker, scan->view), CELLS_ORDERED_PART);
    while (scan->ahead_count > 0) {
        box low = scan->ahead[--scan->ahead_count];
        bool occupied;
        int rc = cells_scan_narrow(scan, &low, &occupied);
        if (rc != ARRAYDB_OK) return rc;
        if (!occupied) continue;
        if (box_cells(&low) <= most) {
            scan->part = low;
            *count = 1;
            break;
        }
        int axis = 0;
        while (box_extent(&low, axis) == 1) {
            axis++;
        }
        box high = low;
        high.lo[axis] += box_extent(&low, axis) / 2;
        low.hi[axis] = high.lo[axis] - 1;
        bool falls = scan->request.order == CELLS_FALLING;
        scan->ahead[scan->ahead_count++] = falls ? low : high;
        scan->ahead[scan->ahead_count++] = falls ? high : low;
    }
    return ARRAYDB_OK;
}

static int cells_scan_next_part(cells_scan *scan) {
    for (bool is_wanted = false; !is_wanted;) {
        size_t count = 0;
        int rc = scan->walk ? source_walk_next(&scan->worker, scan->walk, &scan->part, 1, &count)
                            : cells_scan_next_ordered(scan, &count);
        is_wanted = count > 0;
        if (rc == ARRAYDB_OK) rc = cells_scan_consult_summaries(scan, &is_wanted);
        scan->done = rc != ARRAYDB_OK || count == 0;
        if (scan->done) return rc;
    }
    return cells_scan_enter_part(scan);
}

/* ---- Rows ---- */

static int cells_scan_retreat(cells_scan *scan) {
    if (scan->cell == 0) return cells_scan_next_part(scan);
    scan->cell--;
    for (int axis = scan->part.rank - 1; --scan->point[axis] < scan->part.lo[axis]; axis--) {
        scan->point[axis] = scan->part.hi[axis];
    }
    return ARRAYDB_OK;
}

static int cells_scan_advance(cells_scan *scan) {
    if (scan->request.order == CELLS_FALLING) return cells_scan_retreat(scan);
    if (++scan->cell == scan->part_cells) return cells_scan_next_part(scan);
    for (int axis = scan->part.rank - 1; ++scan->point[axis] > scan->part.hi[axis]; axis--) {
        scan->point[axis] = scan->part.lo[axis];
    }
    return ARRAYDB_OK;
}

/* Goes on from a move that gave `rc` to the first cell that is a row. */
static int cells_scan_settle(cells_scan *scan, int rc) {
    bool is_row = false;
    while (rc == ARRAYDB_OK && !scan->done) {
        rc = cells_scan_is_row(scan, &is_row);
        if (rc != ARRAYDB_OK || is_row) break;
        rc = cells_scan_advance(scan);
    }
    if (rc != ARRAYDB_OK) scan->done = true;
    return rc;
}

static int cells_scan_start_ordered(cells_scan *scan) {
    const box *wanted = &scan->request.wanted;
    size_t most_halvings = 64 * (size_t)wanted->rank;
    scan->ahead = scratch_allocate(&scan->worker, (most_halvings + 1) * sizeof(box));
    if (!scan->ahead) return ARRAYDB_NOMEM;
    scan->ahead[scan->ahead_count++] = *wanted;
    return ARRAYDB_OK;
}

int cells_scan_start(cells_scan *scan) {
    worker *w = &scan->worker;
    const box *wanted = &scan->request.wanted;
    const view *v = scan->view;
    scratch_restore(w, scan->empty);
    scan->after_walk = scan->empty;
    scan->walk = NULL;
    scan->ahead_count = 0;
    scan->is_plain = scan->request.order != CELLS_FALLING && scan->request.range_count == 0;
    uint64_t cells = box_cells(wanted);
    scan->done = cells == 0;
    if (scan->done) return ARRAYDB_OK;
    if (cells == 1 || grid_part_count(&scan->parts, wanted) == 1) {
        scan->part = *wanted;
        return cells_scan_settle(scan, cells_scan_enter_part(scan));
    }
    int rc = scan->request.order == CELLS_ANY_ORDER
                 ? source_walk_start(w, v->fields, v->schema.field_count, &scan->parts, wanted,
                                     &scan->walk)
                 : cells_scan_start_ordered(scan);
    scan->after_walk = scratch_save(w);
    return cells_scan_settle(scan, rc == ARRAYDB_OK ? cells_scan_next_part(scan) : rc);
}

int cells_scan_next(cells_scan *scan) {
    int last = scan->part.rank - 1;
    if (scan->is_plain && scan->point[last] < scan->part.hi[last]) {
        scan->point[last]++;
        scan->cell++;
        if (!cells_scan_is_null(scan, scan->request.first_field)) return ARRAYDB_OK;
        return cells_scan_settle(scan, ARRAYDB_OK);
    }
    return cells_scan_settle(scan, cells_scan_advance(scan));
}

/* ---- Columns ---- */

static void cells_scan_show_time(cells_scan *scan, const cells_axis *axis, double time,
                                 sqlite3_context *context) {
    if (scan->time_axis != axis || scan->time != time) {
        scan->time_axis = axis;
        scan->time = time;
        scan->time_text = cf_time_format(&axis->units, time);
    }
    const char *text = scan->time_text.text;
    if (text[0]) sqlite3_result_text(context, text, -1, SQLITE_TRANSIENT);
}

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
    double coordinate = scan->coordinates[axis][scan->point[axis] - part->lo[axis]];
    if (scan->axes[axis].is_time) {
        cells_scan_show_time(scan, &scan->axes[axis], coordinate, context);
    } else {
        sqlite3_result_double(context, coordinate);
    }
    return ARRAYDB_OK;
}

static int cells_scan_field(cells_scan *scan, int field, sqlite3_context *context) {
    int rc = cells_scan_need_field(scan, field);
    if (rc != ARRAYDB_OK || cells_scan_is_null(scan, field)) return rc;
    sql_result_number(context, scan->view->fields[field]->type, cells_scan_number(scan, field));
    return ARRAYDB_OK;
}

int cells_scan_column(cells_scan *scan, const cells_column *column, sqlite3_context *context) {
    switch (column->kind) {
    case CELLS_FIELD:
        return cells_scan_field(scan, column->number, context);
    case CELLS_COORDINATE:
        return cells_scan_coordinate(scan, column->number, context);
    case CELLS_KEY:
        sqlite3_result_blob(context, scan->point, scan->part.rank * (int)sizeof(int64_t),
                            SQLITE_TRANSIENT);
        return ARRAYDB_OK;
    default:
        sqlite3_result_int64(context, scan->point[column->number]);
        return ARRAYDB_OK;
    }
}
