/* bind_coordinate.c: cutting an axis by its coordinates. */
#include "bind.h"

#include "period.h"

#include <math.h>

#define COORDINATE_TURN 360.0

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

/* One end of a range, or a single place. */
typedef struct coordinate_bound {
    double number;    /* NaN for a null */
    const char *date; /* NULL unless it is text */
} coordinate_bound;

/* `*` leaves *out as it is. */
static bool coordinate_bind_bound(binder *b, const syntax *s, coordinate_bound *out) {
    if (s->kind == SYNTAX_STAR) return true;
    const value *v = bind_expression(b, s);
    if (v && v->kind == VALUE_TEXT) {
        out->date =
            graph_format(b->graph, "%.*s", (int)v->bytes.size, (const char *)v->bytes.bytes);
        return true;
    }
    node *n = value_need_number(b->graph, v, "a coordinate");
    n = n && bind_need_fixed(b, n->variables) ? plan_constant(b->graph, n) : NULL;
    if (n) out->number = n->is_null ? NAN : number_to_double(n->type, n->value);
    return n != NULL;
}

/* A number is an instant, and one too large for a date lies beyond all dates. */
static bool coordinate_period(graph *g, const cf_time_units *units, coordinate_bound bound,
                              cf_period *out) {
    if (!bound.date) {
        if (!cf_time_instant(units, bound.number, &out->start))
            out->start = (cf_instant){bound.number < 0 ? INT64_MIN / 4 : INT64_MAX / 4, 0};
        out->end = out->start;
        return true;
    }
    return graph_check(g, cf_time_read(g->w, bound.date, units->calendar, out));
}

static void coordinate_cut_dates(const coordinate_line *line, const coordinate_bound *bounds,
                                 bool *is_range, coordinate_run *out) {
    graph *g = line->g;
    cf_time_units units;
    cf_period periods[2];
    if (!period_units_of_axis(g, line->frame, line->axis, &units)) return;
    if (!coordinate_period(g, &units, bounds[0], &periods[0])) return;
    if (!*is_range) {
        *out = period_find_date(line, &units, periods[0], is_range);
        return;
    }
    if (!coordinate_period(g, &units, bounds[1], &periods[1])) return;
    for (int i = 0; i < 2; i++) {
        if (cf_time_between(periods[i].end, periods[i].start) == 0) periods[i].end.nanosecond++;
    }
    bool is_reversed = cf_time_between(periods[1].end, periods[0].start) <= 0;
    *out = period_find_range(line, &units,
                             (cf_period){periods[is_reversed].start, periods[!is_reversed].end});
}

static int64_t coordinate_find_place(const coordinate_line *line, double wanted) {
    bool wraps = line->frame->axes[line->axis].role == ARRAYDB_ROLE_LONGITUDE && isfinite(wanted);
    return wraps ? coordinate_find_longitude(line, wanted) : coordinate_find_cell(line, wanted);
}

bool bind_coordinate_cell(const coordinate_line *line, double wanted, const char *date,
                          int64_t *out) {
    coordinate_run run = {line->lo, line->lo - 1};
    bool is_range = false;
    if (date) {
        coordinate_cut_dates(line, (coordinate_bound[2]){{0, date}}, &is_range, &run);
    } else if (!isnan(wanted) && line->lo <= line->hi) {
        run.last = coordinate_find_place(line, wanted);
    }
    *out = run.last;
    return !is_range && line->g->status == ARRAYDB_OK;
}

const value *bind_coordinate_entry(binder *b, const value *array, int axis, const syntax *entry,
                                   value_bounds *out) {
    graph *g = b->graph;
    bool is_range = entry->kind == SYNTAX_INTERVAL;
    coordinate_bound bounds[2] = {{-INFINITY, NULL}, {INFINITY, NULL}};
    coordinate_line line;
    if (!coordinate_bind_bound(b, is_range ? entry->items[0] : entry, &bounds[0])) return NULL;
    if (is_range && !coordinate_bind_bound(b, entry->items[1], &bounds[1])) return NULL;
    if (!coordinate_open(g, array->frame, axis, &line)) return NULL;
    double from = bounds[0].number;
    double to = bounds[1].number;
    bool is_null = isnan(from) || isnan(to);
    coordinate_run run = {line.lo, line.lo - 1};
    if (!is_null && (bounds[0].date || bounds[1].date)) {
        coordinate_cut_dates(&line, bounds, &is_range, &run);
    } else if (!is_null && line.lo <= line.hi) {
        bool wraps = array->frame->axes[axis].role == ARRAYDB_ROLE_LONGITUDE && isfinite(from);
        if (!is_range) {
            run.last = coordinate_find_place(&line, from);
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
