/* cells_scan.c: steps through the cells of a box that are not null.
 *
 * It holds one part of the box at a time. A field of that part is read only when a column asks for
 * it, or to learn whether a cell that is null in the fields read so far is null in all. */
#include "cells.h"

#include <math.h>

/* The parts of an ordered scan are thin and cut through many blocks, so they should be large. They
 * start small and grow, so that a LIMIT reads little. */
#define CELLS_FIRST_ORDERED_PART 1024
#define CELLS_ORDERED_GROWTH 8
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

static inline bool cells_is_null(arraydb_type type, const cell_buffer *cells, size_t at) {
    switch (type) {
    case ARRAYDB_FLOAT32:
        return isnan(((const float *)cells->values)[at]);
    case ARRAYDB_FLOAT64:
        return isnan(((const double *)cells->values)[at]);
    default:
        return cells->has_nulls && cells->nulls[at];
    }
}

static inline bool cells_scan_is_null(const cells_scan *scan, int field) {
    return cells_is_null(scan->view->fields[field]->type, &scan->fields[field], scan->cell);
}

static int cells_scan_need_field(cells_scan *scan, int field) {
    return scan->fields[field].values ? ARRAYDB_OK : cells_scan_read_field(scan, field);
}

static int cells_scan_is_in_ranges(cells_scan *scan, bool *is_row) {
    *is_row = true;
    for (int i = 0; *is_row && i < scan->request.range_count; i++) {
        const cells_range *range = &scan->request.ranges[i];
        int rc = cells_scan_need_field(scan, range->field);
        if (rc != ARRAYDB_OK) return rc;
        arraydb_type type = scan->view->fields[range->field]->type;
        lookup_value cell = lookup_value_at(type, &scan->fields[range->field], scan->cell);
        double real = number_to_double(type, cell.number);
        *is_row = !cell.is_null && real >= range->least && real <= range->greatest;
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

static bool cells_scan_falls(const cells_scan *scan, int axis) {
    return scan->request.falling >> axis & 1;
}

/* Moves to the first cell of scan->part. */
static int cells_scan_enter_part(cells_scan *scan) {
    scratch_restore(&scan->worker, scan->after_walk);
    size_t size = (size_t)scan->view->schema.field_count * sizeof *scan->fields;
    scan->fields = scratch_allocate(&scan->worker, size);
    if (!scan->fields) return ARRAYDB_NOMEM;
    memset(scan->fields, 0, size);
    memset(scan->coordinates, 0, sizeof scan->coordinates);
    for (int axis = 0; axis < scan->part.rank; axis++) {
        scan->point[axis] =
            cells_scan_falls(scan, axis) ? scan->part.hi[axis] : scan->part.lo[axis];
    }
    scan->part_cells = (size_t)box_cells(&scan->part);
    scan->cell = box_offset(&scan->part, scan->point);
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

/* Returns whether the stack has a box, after giving it the next slice of a sequence if need be. */
static bool cells_scan_has_more(cells_scan *scan) {
    const cells_request *request = &scan->request;
    if (scan->ahead_count > 0 || !request->sequence) return scan->ahead_count > 0;
    int axis = request->sequenced_axis;
    int64_t left = box_extent(&request->wanted, axis) - scan->sequence_done;
    if (left == 0) return false;
    box *slice = &scan->ahead[scan->ahead_count++];
    *slice = request->wanted;
    int64_t at = cells_scan_falls(scan, axis) ? left - 1 : scan->sequence_done;
    slice->lo[axis] = slice->hi[axis] = request->sequence[at];
    scan->sequence_done++;
    return true;
}

/* Halves the box on top of the stack across its first long axis, until it is small enough. */
static int cells_scan_next_ordered(cells_scan *scan, size_t *count) {
    uint64_t most = BASE_MIN(cells_most_in_part(&scan->worker, scan->view), scan->next_part_size);
    scan->next_part_size = BASE_MIN(most * CELLS_ORDERED_GROWTH, CELLS_ORDERED_PART);
    while (cells_scan_has_more(scan)) {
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
        bool falls = cells_scan_falls(scan, axis);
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

static int cells_scan_advance(cells_scan *scan) {
    const box *part = &scan->part;
    size_t stride = 1;
    for (int axis = part->rank - 1; axis >= 0; axis--) {
        bool falls = cells_scan_falls(scan, axis);
        if (scan->point[axis] != (falls ? part->lo : part->hi)[axis]) {
            scan->point[axis] += falls ? -1 : 1;
            scan->cell = falls ? scan->cell - stride : scan->cell + stride;
            return ARRAYDB_OK;
        }
        size_t back = (size_t)(part->hi[axis] - part->lo[axis]) * stride;
        scan->point[axis] = (falls ? part->hi : part->lo)[axis];
        scan->cell = falls ? scan->cell + back : scan->cell - back;
        stride += back;
    }
    return cells_scan_next_part(scan);
}

/* Finds how far the cells that follow a row are rows too. */
static void cells_scan_find_run(cells_scan *scan) {
    int last = scan->part.rank - 1;
    if (scan->request.range_count > 0 || cells_scan_falls(scan, last)) return;
    size_t end = scan->cell + (size_t)(scan->part.hi[last] - scan->point[last]) + 1;
    const cell_buffer *cells = &scan->fields[scan->request.first_field];
    size_t at = scan->cell + 1;
    while (at < end && !cells_is_null(scan->first_type, cells, at)) {
        at++;
    }
    scan->run_end = at;
}

/* Goes on from a move that gave `rc` to the first cell that is a row. */
static int cells_scan_settle(cells_scan *scan, int rc) {
    bool is_row = false;
    scan->run_end = 0;
    while (rc == ARRAYDB_OK && !scan->done) {
        rc = cells_scan_is_row(scan, &is_row);
        if (rc != ARRAYDB_OK || is_row) break;
        rc = cells_scan_advance(scan);
    }
    if (rc != ARRAYDB_OK) scan->done = true;
    if (scan->done) return rc;
    int field = scan->request.first_field;
    scan->first_type = scan->view->fields[field]->type;
    scan->first_values = scan->fields[field].values;
    scan->has_first = !cells_scan_is_null(scan, field);
    if (scan->has_first) cells_scan_find_run(scan);
    return rc;
}

static int cells_scan_start_ordered(cells_scan *scan) {
    const box *wanted = &scan->request.wanted;
    size_t most_halvings = 64 * (size_t)wanted->rank;
    scan->ahead = scratch_allocate(&scan->worker, (most_halvings + 1) * sizeof(box));
    if (!scan->ahead) return ARRAYDB_NOMEM;
    if (!scan->request.sequence) scan->ahead[scan->ahead_count++] = *wanted;
    scan->sequence_done = 0;
    scan->next_part_size = CELLS_FIRST_ORDERED_PART;
    return ARRAYDB_OK;
}

int cells_scan_start_point(cells_scan *scan) {
    const view *v = scan->view;
    scan->is_point = true;
    scan->run_end = 0;
    scan->first_type = v->fields[scan->request.first_field]->type;
    scan->first_values = NULL;
    lookup_value any;
    int rc = lookup_cell(&scan->worker, v->fields[scan->request.first_field], scan->point, &any);
    scan->has_first = rc == ARRAYDB_OK && !any.is_null;
    if (scan->has_first) scan->first_value = any.number;
    for (int field = 0; any.is_null && rc == ARRAYDB_OK && field < v->schema.field_count; field++) {
        rc = lookup_cell(&scan->worker, v->fields[field], scan->point, &any);
    }
    scan->done = rc != ARRAYDB_OK || any.is_null;
    return rc;
}

int cells_scan_start(cells_scan *scan) {
    worker *w = &scan->worker;
    const box *wanted = &scan->request.wanted;
    const view *v = scan->view;
    scan->after_walk = scratch_save(w);
    scan->walk = NULL;
    scan->ahead_count = 0;
    scan->is_point = false;
    uint64_t cells = box_cells(wanted);
    scan->done = cells == 0;
    if (scan->done) return ARRAYDB_OK;
    if (cells == 1) {
        memcpy(scan->point, wanted->lo, sizeof scan->point);
        return cells_scan_start_point(scan);
    }
    if (!scan->request.sequence && grid_part_count(&scan->parts, wanted) == 1) {
        scan->part = *wanted;
        return cells_scan_settle(scan, cells_scan_enter_part(scan));
    }
    int rc = scan->request.is_ordered ? cells_scan_start_ordered(scan)
                                      : source_walk_start(w, v->fields, v->schema.field_count,
                                                          &scan->parts, wanted, &scan->walk);
    scan->after_walk = scratch_save(w);
    return cells_scan_settle(scan, rc == ARRAYDB_OK ? cells_scan_next_part(scan) : rc);
}

int cells_scan_leave_run(cells_scan *scan) {
    if (!scan->is_point) return cells_scan_settle(scan, cells_scan_advance(scan));
    scan->done = true;
    return ARRAYDB_OK;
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

static int cells_scan_read_coordinate(cells_scan *scan, int axis, double *out) {
    const box *part = &scan->part;
    int64_t index = scan->point[axis];
    if (scan->is_point) {
        return cells_axis_at(&scan->worker, &scan->axes[axis], index, out);
    }
    if (!scan->coordinates[axis]) {
        uint64_t size = (uint64_t)box_extent(part, axis) * sizeof(double);
        double *coordinates = scratch_allocate(&scan->worker, size);
        if (!coordinates) return ARRAYDB_NOMEM;
        int rc = view_read_coordinates(&scan->worker, scan->view, axis, part->lo[axis],
                                       part->hi[axis], coordinates);
        if (rc != ARRAYDB_OK) return rc;
        scan->coordinates[axis] = coordinates;
    }
    *out = scan->coordinates[axis][index - part->lo[axis]];
    return ARRAYDB_OK;
}

static int cells_scan_coordinate(cells_scan *scan, int axis, sqlite3_context *context) {
    double coordinate;
    int rc = cells_scan_read_coordinate(scan, axis, &coordinate);
    if (rc != ARRAYDB_OK) return rc;
    if (scan->axes[axis].is_time) {
        cells_scan_show_time(scan, &scan->axes[axis], coordinate, context);
    } else {
        sqlite3_result_double(context, coordinate);
    }
    return ARRAYDB_OK;
}

static int cells_scan_field(cells_scan *scan, int field, sqlite3_context *context) {
    const source *s = scan->view->fields[field];
    lookup_value cell;
    int rc = ARRAYDB_OK;
    if (scan->is_point) {
        rc = lookup_cell(&scan->worker, s, scan->point, &cell);
    } else {
        rc = cells_scan_need_field(scan, field);
        if (rc == ARRAYDB_OK) cell = lookup_value_at(s->type, &scan->fields[field], scan->cell);
    }
    if (rc == ARRAYDB_OK && !cell.is_null) sql_result_number(context, s->type, cell.number);
    return rc;
}

int cells_scan_column(cells_scan *scan, const cells_column *column, sqlite3_context *context) {
    switch (column->kind) {
    case CELLS_FIELD:
        return cells_scan_field(scan, column->number, context);
    case CELLS_COORDINATE:
        return cells_scan_coordinate(scan, column->number, context);
    case CELLS_KEY:
        sqlite3_result_blob(context, scan->point,
                            scan->view->schema.domain.rank * (int)sizeof(int64_t),
                            SQLITE_TRANSIENT);
        return ARRAYDB_OK;
    default:
        sqlite3_result_int64(context, scan->point[column->number]);
        return ARRAYDB_OK;
    }
}
