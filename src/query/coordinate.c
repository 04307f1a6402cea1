/* coordinate.c: bisecting and scanning the coordinates of an axis. */
#include "coordinate.h"

#include <math.h>

#define COORDINATE_BATCH 256

/* A trim, shift or flip of a stored axis is sorted if that is, which the handle may know. */
static order_kind coordinate_order(const coordinate_line *line) {
    graph *g = line->g;
    if (!line->listed) return line->frame->axes[line->axis].step < 0 ? ORDER_FALLING : ORDER_RISING;
    const node *leaf = line->frame->listed[line->axis];
    order_kind found = ORDER_NONE;
    if (leaf->kind == NODE_CELLS && leaf->count == 1 && !leaf->stage->kind &&
        !isnan(line->first + line->last)) {
        graph_check(g, order_of_coordinates(g->w, leaf->stage->ready, &found));
    }
    if (found != ORDER_NONE) return line->last < line->first ? ORDER_FALLING : ORDER_RISING;
    graph_check(g, order_of_coordinates(g->w, line->listed, &found));
    return found;
}

bool coordinate_open(graph *g, const frame *f, int axis, coordinate_line *out) {
    *out = (coordinate_line){
        g, f, axis, NULL, ORDER_RISING, .lo = f->domain.lo[axis], .hi = f->domain.hi[axis]};
    if (f->listed[axis]) out->listed = frame_coordinate_source(g, f, axis);
    if (g->status == ARRAYDB_OK && out->lo <= out->hi) {
        out->first = coordinate_at(out, out->lo);
        out->last = coordinate_at(out, out->hi);
        if (g->status == ARRAYDB_OK) out->order = coordinate_order(out);
    }
    return g->status == ARRAYDB_OK;
}

static bool coordinate_read(const coordinate_line *line, int64_t lo, int64_t hi, double *out) {
    graph *g = line->g;
    const arraydb_axis *axis = &line->frame->axes[line->axis];
    for (int64_t index = lo; !line->listed && index <= hi; index++) {
        out[index - lo] = axis->origin + (double)index * axis->step;
    }
    if (!line->listed) return true;
    box b = {1, {lo}, {hi}};
    cell_buffer cells = {.values = out};
    return g->status == ARRAYDB_OK && graph_check(g, source_read(g->w, line->listed, &b, &cells));
}

double coordinate_at(const coordinate_line *line, int64_t index) {
    double coordinate = NAN;
    coordinate_read(line, index, index, &coordinate);
    return coordinate;
}

double coordinate_spacing(const coordinate_line *line) {
    if (!line->listed) return fabs(line->frame->axes[line->axis].step);
    return fabs(line->last - line->first) / (double)BASE_MAX(line->hi - line->lo, 1);
}

/* A file's 0.1 may be a float32's, or the sum of steps: it should still lie in 0:0.1. */
double coordinate_slack(const coordinate_line *line, double bound) {
    double spacing = coordinate_spacing(line);
    if (line->frame->axes[line->axis].role == ARRAYDB_ROLE_TIME && line->listed) return 0;
    if (isnan(spacing)) return 0;
    return fmin(fabs(bound) * 0x1p-23, spacing > 0 ? spacing / 1000 : INFINITY) + spacing * 1e-9;
}

/* Reads the batch that starts at an index, and returns its size, which is 0 at the end. */
static int64_t coordinate_read_batch(const coordinate_line *line, int64_t start, double *batch) {
    int64_t count = BASE_MIN(COORDINATE_BATCH, line->hi - start + 1);
    bool goes_on = count > 0 && graph_check(line->g, worker_check_interrupt(line->g->w));
    return goes_on && coordinate_read(line, start, start + count - 1, batch) ? count : 0;
}

/* ---- Ranges ---- */

static coordinate_run coordinate_scan(const coordinate_line *line, coordinate_test test,
                                      const void *range) {
    coordinate_run run = {line->lo, line->lo - 1};
    int64_t found = 0;
    double batch[COORDINATE_BATCH] = {0};
    for (int64_t start = line->lo, count; (count = coordinate_read_batch(line, start, batch));
         start += count) {
        for (int64_t i = 0; i < count; i++) {
            if (isnan(batch[i]) || test(range, batch[i]) != 0) continue;
            if (found++ == 0) run.first = start + i;
            run.last = start + i;
        }
    }
    if (found != run.last - run.first + 1) {
        graph_fail(line->g, ARRAYDB_ERROR,
                   "the coordinates of %s are out of order, so this range is not in one piece; cut "
                   "it by index",
                   frame_axis_label(line->g, line->frame, line->axis));
    }
    return run;
}

/* The first index that has reached a range, if `side` is 0, or has passed it, if `side` is 1. */
static int64_t coordinate_bisect(const coordinate_line *line, coordinate_test test,
                                 const void *range, int side) {
    int direction = line->order == ORDER_FALLING ? -1 : 1;
    int64_t lo = line->lo;
    for (int64_t end = line->hi + 1; lo < end;) {
        int64_t middle = lo + (end - lo) / 2;
        if (direction * test(range, coordinate_at(line, middle)) >= side) {
            end = middle;
        } else {
            lo = middle + 1;
        }
    }
    return lo;
}

coordinate_run coordinate_find(const coordinate_line *line, coordinate_test test,
                               const void *range) {
    if (line->order == ORDER_NONE) return coordinate_scan(line, test, range);
    coordinate_run run = {coordinate_bisect(line, test, range, 0),
                          coordinate_bisect(line, test, range, 1) - 1};
    return run.first <= run.last ? run : (coordinate_run){line->lo, line->lo - 1};
}

static int coordinate_test_bounds(const void *range, double coordinate) {
    const double *bounds = range;
    return coordinate < bounds[0] ? -1 : coordinate > bounds[1];
}

coordinate_run coordinate_find_range(const coordinate_line *line, double least, double greatest) {
    double bounds[2] = {least, greatest};
    if (isfinite(least)) bounds[0] -= coordinate_slack(line, least);
    if (isfinite(greatest)) bounds[1] += coordinate_slack(line, greatest);
    return coordinate_find(line, coordinate_test_bounds, bounds);
}

/* ---- Single cells ---- */

int64_t coordinate_find_nearest(const coordinate_line *line, double wanted) {
    int64_t nearest = line->lo - 1;
    double distance = INFINITY;
    double best = wanted;
    coordinate_line part = *line;
    if (line->order != ORDER_NONE) {
        int64_t next =
            coordinate_bisect(line, coordinate_test_bounds, (double[]){wanted, wanted}, 0);
        part.lo = BASE_MAX(next - 1, line->lo);
        part.hi = BASE_MIN(next, line->hi);
    }
    double batch[COORDINATE_BATCH] = {0};
    for (int64_t start = part.lo, count; (count = coordinate_read_batch(&part, start, batch));
         start += count) {
        for (int64_t i = 0; i < count; i++) {
            double away = fabs(batch[i] - wanted);
            if (!(away < distance || (away == distance && batch[i] > best))) continue;
            nearest = start + i;
            distance = away;
            best = batch[i];
        }
    }
    return nearest;
}

int64_t coordinate_find_cell(const coordinate_line *line, double wanted) {
    int64_t nearest = coordinate_find_nearest(line, wanted);
    if (nearest < line->lo || (nearest != line->lo && nearest != line->hi)) return nearest;
    double best = coordinate_at(line, nearest);
    double reach = coordinate_spacing(line);
    if (line->lo < line->hi)
        reach = fabs(coordinate_at(line, nearest + (nearest == line->lo ? 1 : -1)) - best);
    return fabs(best - wanted) <= reach / 2 + coordinate_slack(line, wanted) ? nearest
                                                                             : line->lo - 1;
}
