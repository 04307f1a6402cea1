/* bind_coordinate.c: cutting an axis by its coordinates. */
#include "bind.h"

#include <math.h>

#define COORDINATE_BATCH 1024
#define COORDINATE_TURN 360.0

/* One axis, whose coordinates need not be in any order. */
typedef struct coordinate_line {
    graph *g;
    const frame *frame;
    int axis;
    const source *listed; /* NULL if they are regular */
    int64_t lo;
    int64_t hi;
    double first; /* the coordinates at lo and hi */
    double last;
} coordinate_line;

/* Indexes. It is empty if last < first. */
typedef struct coordinate_run {
    int64_t first;
    int64_t last;
} coordinate_run;

static bool coordinate_read(const coordinate_line *line, int64_t lo, int64_t hi, double *out) {
    box b = {1, {lo}, {hi}};
    cell_buffer cells = {.values = out};
    return graph_check(line->g, source_read(line->g->w, line->listed, &b, &cells));
}

static double coordinate_at(const coordinate_line *line, int64_t index) {
    const arraydb_axis *axis = &line->frame->axes[line->axis];
    double coordinate = axis->origin + (double)index * axis->step;
    if (line->listed) coordinate_read(line, index, index, &coordinate);
    return coordinate;
}

static double coordinate_spacing(const coordinate_line *line) {
    if (!line->listed) return fabs(line->frame->axes[line->axis].step);
    return fabs(line->last - line->first) / (double)BASE_MAX(line->hi - line->lo, 1);
}

/* A file's 0.1 may be a float32's, or the sum of steps: it should still lie in 0:0.1. */
static double coordinate_slack(const coordinate_line *line, double bound) {
    double spacing = coordinate_spacing(line);
    if (line->frame->axes[line->axis].role == ARRAYDB_ROLE_TIME && line->listed) return 0;
    return fmin(fabs(bound) * 0x1p-23, spacing > 0 ? spacing / 1000 : INFINITY) + spacing * 1e-9;
}

/* The index, which may be fractional, clamped to one past either end. */
static double coordinate_place(const coordinate_line *line, double coordinate) {
    const arraydb_axis *axis = &line->frame->axes[line->axis];
    double place = (coordinate - axis->origin) / axis->step;
    return fmin(fmax(place, (double)line->lo - 1), (double)line->hi + 1);
}

static coordinate_run coordinate_scan_range(const coordinate_line *line, double least,
                                            double greatest) {
    coordinate_run run = {line->lo, line->lo - 1};
    int64_t found = 0;
    double batch[COORDINATE_BATCH];
    for (int64_t start = line->lo; start <= line->hi; start += COORDINATE_BATCH) {
        int64_t end = BASE_MIN(start + COORDINATE_BATCH - 1, line->hi);
        if (!coordinate_read(line, start, end, batch)) return run;
        for (int64_t i = start; i <= end; i++) {
            if (!(batch[i - start] >= least && batch[i - start] <= greatest)) continue;
            if (found++ == 0) run.first = i;
            run.last = i;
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

static coordinate_run coordinate_find_range(const coordinate_line *line, double least,
                                            double greatest) {
    least -= coordinate_slack(line, least);
    greatest += coordinate_slack(line, greatest);
    if (line->listed) return coordinate_scan_range(line, least, greatest);
    double a = coordinate_place(line, least);
    double b = coordinate_place(line, greatest);
    coordinate_run run = {BASE_MAX((int64_t)ceil(fmin(a, b)), line->lo),
                          BASE_MIN((int64_t)floor(fmax(a, b)), line->hi)};
    return run.first <= run.last && least <= greatest ? run
                                                      : (coordinate_run){line->lo, line->lo - 1};
}

/* The cell that holds a coordinate, or one before the first. A cell reaches half way to each
 * neighbour, and the outer cells as far outward. A tie goes to the greater coordinate. */
static int64_t coordinate_find_cell(const coordinate_line *line, double wanted) {
    int64_t nearest = line->lo - 1;
    double distance = INFINITY;
    double best = wanted;
    if (!line->listed) {
        double place =
            fmin(fmax(coordinate_place(line, wanted), (double)line->lo), (double)line->hi);
        nearest = (int64_t)(line->last >= line->first ? floor(place + 0.5) : ceil(place - 0.5));
        best = coordinate_at(line, nearest);
    }
    double batch[COORDINATE_BATCH];
    for (int64_t start = line->lo; line->listed && start <= line->hi; start += COORDINATE_BATCH) {
        int64_t end = BASE_MIN(start + COORDINATE_BATCH - 1, line->hi);
        if (!coordinate_read(line, start, end, batch)) break;
        for (int64_t i = 0; i <= end - start; i++) {
            double away = fabs(batch[i] - wanted);
            if (!(away < distance || (away == distance && batch[i] > best))) continue;
            nearest = start + i;
            distance = away;
            best = batch[i];
        }
    }
    if (nearest != line->lo && nearest != line->hi) return nearest;
    double reach = coordinate_spacing(line);
    if (line->lo < line->hi)
        reach = fabs(coordinate_at(line, nearest + (nearest == line->lo ? 1 : -1)) - best);
    return fabs(best - wanted) <= reach / 2 + coordinate_slack(line, wanted) ? nearest
                                                                             : line->lo - 1;
}

/* ---- Longitudes ---- */

static int64_t coordinate_find_longitude(const coordinate_line *line, double wanted) {
    int64_t cell = coordinate_find_cell(line, wanted);
    if (cell >= line->lo) return cell;
    double middle = (line->first + line->last) / 2;
    return coordinate_find_cell(line, middle + remainder(wanted - middle, COORDINATE_TURN));
}

/* `moved` comes just before `stays`, with `turn` added to its coordinates. */
static node *coordinate_join(graph *g, node *cells, const box *domain, int axis,
                             coordinate_run moved, coordinate_run stays, double turn) {
    if (!cells) return NULL;
    int64_t distance = stays.first - 1 - moved.last;
    substitution s;
    substitution_reset(&s);
    s.of[axis].constant = -distance;
    node *shifted = node_substitute(g, cells, &s);
    if (turn != 0) shifted = cellwise_arithmetic(g, OPERATION_ADD, shifted, node_real(g, turn));
    operand pieces[2] = {{shifted, *domain, NULL}, {cells, *domain, NULL}};
    pieces[0].domain.hi[axis] = stays.first - 1;
    pieces[1].domain.lo[axis] = stays.first;
    return mosaic_node(g, cells->type, domain, pieces, 2);
}

/* The array cut to the end of the axis followed by its start, with coordinates that run on. */
static const value *coordinate_wrap(const coordinate_line *line, const value *array,
                                    coordinate_run moved, coordinate_run stays, double offset) {
    graph *g = line->g;
    int axis = line->axis;
    frame *f = frame_copy(g, array->frame);
    value *v = f ? value_like(g, array, f) : NULL;
    if (!v) return NULL;
    f->domain.lo[axis] = stays.first - (moved.last - moved.first + 1);
    f->domain.hi[axis] = stays.last;
    arraydb_axis *a = &f->axes[axis];
    double turn = line->last > line->first ? -COORDINATE_TURN : COORDINATE_TURN;
    double gap = coordinate_at(line, stays.first) - (coordinate_at(line, moved.last) + turn);
    if (line->listed || fabs(gap - a->step) > fabs(a->step) * 1e-6) {
        box indexes = {1, {f->domain.lo[axis]}, {f->domain.hi[axis]}};
        node *joined = coordinate_join(g, frame_coordinate(g, array->frame, axis, 0), &indexes, 0,
                                       moved, stays, turn);
        f->listed[axis] = cellwise_arithmetic(g, OPERATION_ADD, joined, node_real(g, offset));
        a->coordinates = ARRAYDB_COORDINATES_LISTED;
        a->origin = a->step = 0;
    } else {
        a->origin += offset;
    }
    for (int i = 0; i < v->count; i++) {
        v->fields[i] = array->fields[i];
        v->fields[i].node =
            coordinate_join(g, array->fields[i].node, &f->domain, axis, moved, stays, 0);
    }
    return value_done(g, v);
}

/* A range of longitudes runs eastward from its first bound, in whatever turn the axis is. */
static const value *coordinate_cut_longitudes(binder *b, const coordinate_line *line,
                                              const value *array, double west, double east,
                                              coordinate_run *out) {
    if (east < west) east += COORDINATE_TURN * ceil((west - east) / COORDINATE_TURN);
    east = fmin(east, west + COORDINATE_TURN);
    double start = fmin(line->first, line->last);
    double offset =
        COORDINATE_TURN * floor((west - start + coordinate_slack(line, west)) / COORDINATE_TURN);
    coordinate_run western = coordinate_find_range(line, west - offset, east - offset);
    /* No meridian is taken twice, though the axis or the range may hold both 0 and 360. */
    double apart = coordinate_spacing(line) / 100;
    double from = -INFINITY;
    double to = east - offset - COORDINATE_TURN;
    if (western.first <= western.last) {
        double a = coordinate_at(line, western.first) - COORDINATE_TURN;
        double z = coordinate_at(line, western.last) - COORDINATE_TURN;
        from = fmax(a, z) + apart;
        to = fmin(to, fmin(a, z) + COORDINATE_TURN - apart);
    }
    coordinate_run eastern =
        coordinate_find_range(line, fmax(from, west - offset - COORDINATE_TURN), to);
    *out = western.first <= western.last ? western : eastern;
    if (western.first > western.last || eastern.first > eastern.last) return array;
    if (!bind_need_fixed(b, value_variables(array))) return NULL;
    bool rises = line->last > line->first;
    array = rises ? coordinate_wrap(line, array, western, eastern, offset + COORDINATE_TURN)
                  : coordinate_wrap(line, array, eastern, western, offset);
    if (array)
        *out = (coordinate_run){array->frame->domain.lo[line->axis],
                                array->frame->domain.hi[line->axis]};
    return array;
}

/* ---- Entries ---- */

/* `*` leaves *out as it is, and a null makes it NaN. */
static bool coordinate_bound(binder *b, const syntax *s, double *out) {
    if (s->kind == SYNTAX_STAR) return true;
    node *n = value_need_number(b->graph, bind_expression(b, s), "a coordinate");
    n = n && bind_need_fixed(b, n->variables) ? plan_constant(b->graph, n) : NULL;
    if (n) *out = n->is_null ? NAN : number_to_double(n->type, n->value);
    return n != NULL;
}

const value *bind_coordinate_entry(binder *b, const value *array, int axis, const syntax *entry,
                                   value_bounds *out) {
    graph *g = b->graph;
    const frame *f = array->frame;
    bool is_range = entry->kind == SYNTAX_INTERVAL;
    double from = -INFINITY;
    double to = INFINITY;
    if (!coordinate_bound(b, is_range ? entry->items[0] : entry, &from)) return NULL;
    if (is_range && !coordinate_bound(b, entry->items[1], &to)) return NULL;
    coordinate_line line = {g, f, axis, .lo = f->domain.lo[axis], .hi = f->domain.hi[axis]};
    if (f->listed[axis] && !(line.listed = frame_coordinate_source(g, f, axis))) return NULL;
    coordinate_run run = {line.lo, line.lo - 1};
    if (line.lo <= line.hi && !isnan(from) && !isnan(to)) {
        line.first = coordinate_at(&line, line.lo);
        line.last = coordinate_at(&line, line.hi);
        bool wraps = f->axes[axis].role == ARRAYDB_ROLE_LONGITUDE && isfinite(from);
        if (!is_range) {
            run.last =
                wraps ? coordinate_find_longitude(&line, from) : coordinate_find_cell(&line, from);
        } else if (wraps && isfinite(to)) {
            array = coordinate_cut_longitudes(b, &line, array, from, to, &run);
        } else {
            run = coordinate_find_range(&line, fmin(from, to), fmax(from, to));
        }
    }
    *out = (value_bounds){node_integer(g, is_range ? run.first : run.last),
                          node_integer(g, run.last), is_range, true};
    return g->status == ARRAYDB_OK ? array : NULL;
}
