/* placement.c: the subset after `set`, which unlike one that is read may lie beyond the domain. */
#include "placement.h"

#include "../array/order.h"
#include "../format/cf_time.h"

#include <math.h>

/* How near to a regular axis's own time a new one must be, in steps. */
#define PLACEMENT_TIME_TOLERANCE 1e-6

typedef struct placement {
    binder *b;
    const value *target;
    value_bounds entries[ARRAYDB_MAX_RANK];
    frame *frame; /* of the result */
} placement;

/* A number is one coordinate, and a date all those from `start` up to, but without, `end`. */
typedef struct placement_span {
    double start;
    double end;
} placement_span;

/* ---- One coordinate ---- */

static bool placement_bind_span(binder *b, const arraydb_axis *axis, const syntax *s,
                                placement_span *out) {
    graph *g = b->graph;
    const value *v = bind_expression(b, s);
    if (v && v->kind == VALUE_TEXT) {
        cf_time_units units;
        cf_period period;
        if (!graph_check(g, cf_time_units_of(g->w, axis->units, axis->calendar, &units)) ||
            !graph_check(g,
                         cf_time_read(g->w, (const char *)v->bytes.bytes, units.calendar, &period)))
            return false;
        *out = (placement_span){cf_time_number(&units, period.start),
                                cf_time_number(&units, period.end)};
        return true;
    }
    const node *known = plan_constant(g, value_need_number(g, v, "a coordinate"));
    if (!known) return false;
    out->start = out->end = known->is_null ? NAN : number_to_double(known->type, known->value);
    if (!isfinite(out->start)) graph_fail(g, ARRAYDB_ERROR, "a coordinate must be a finite number");
    return g->status == ARRAYDB_OK;
}

static bool placement_read(graph *g, const frame *f, int axis, int64_t lo, int64_t hi,
                           double *out) {
    const source *line = frame_coordinate_source(g, f, axis);
    return line && graph_check(g, worker_check_interrupt(g->w)) &&
           graph_check(
               g, source_read(g->w, line, &(box){1, {lo}, {hi}}, &(cell_buffer){.values = out}));
}

static bool placement_is_beyond(graph *g, const frame *f, int axis, double coordinate) {
    const source *line = frame_coordinate_source(g, f, axis);
    order_trend trend;
    return line && graph_check(g, order_find_trend(g->w, line, f->axes[axis].role, &trend)) &&
           order_continues(&trend, coordinate);
}

static bool placement_is_within(placement_span wanted, double coordinate) {
    return coordinate == wanted.start || (coordinate > wanted.start && coordinate < wanted.end);
}

/* On an axis that grows, a timestamp that comes late must not overwrite the frame nearest to it. */
static void placement_require_match(placement *p, int axis, int64_t index, placement_span wanted) {
    graph *g = p->b->graph;
    const frame *f = p->target->frame;
    double found = NAN;
    if (index >= f->domain.lo[axis] && !placement_read(g, f, axis, index, index, &found)) return;
    if (placement_is_within(wanted, found)) return;
    graph_fail(g, ARRAYDB_RANGE,
               "axis %s has no such coordinate, and a new one must come after its last",
               frame_axis_label(g, f, axis));
}

/* The index that a coordinate outside the domain would have. */
static node *placement_extrapolate(graph *g, const frame *f, int axis, placement_span wanted) {
    const arraydb_axis *a = &f->axes[axis];
    const char *label = frame_axis_label(g, f, axis);
    if (a->coordinates != ARRAYDB_COORDINATES_REGULAR || !a->open) {
        return graph_fail(g, ARRAYDB_RANGE, "that coordinate is outside axis %s, which is not open",
                          label);
    }
    double place = (wanted.start - a->origin) / a->step;
    double index = floor(place + 0.5);
    if (a->role == ARRAYDB_ROLE_TIME && fabs(place - index) > PLACEMENT_TIME_TOLERANCE) {
        index = a->step > 0 ? ceil(place) : floor(place);
        if (!placement_is_within(wanted, a->origin + index * a->step)) {
            return graph_fail(g, ARRAYDB_RANGE,
                              "that time falls between the regular steps of axis %s", label);
        }
    }
    return node_real(g, index);
}

static void placement_bind_coordinate(placement *p, int axis, const syntax *s) {
    graph *g = p->b->graph;
    const frame *f = p->target->frame;
    value_bounds *entry = &p->entries[axis];
    bool is_single = s->kind != SYNTAX_INTERVAL;
    bool grows = is_single && f->listed[axis] && f->axes[axis].open & ARRAYDB_OPEN_HI;
    placement_span wanted = {0};
    if (is_single && !placement_bind_span(p->b, &f->axes[axis], s, &wanted)) return;
    if (grows && placement_is_beyond(g, f, axis, wanted.start)) {
        *entry = (value_bounds){.lo = node_integer(g, f->domain.hi[axis] + 1)};
        p->frame->listed[axis] = node_real(g, wanted.start);
        return;
    }
    const value *cut = bind_coordinate_entry(p->b, p->target, axis, s, entry);
    if (cut && cut != p->target) {
        graph_fail(g, ARRAYDB_ERROR, "this range wraps around; update its two parts one by one");
    }
    int64_t index;
    int64_t last;
    if (!cut || !is_single || !bind_node_to_index(p->b, entry->lo, "an index", &index) ||
        !bind_node_to_index(p->b, entry->hi, "an index", &last))
        return;
    /* A date may stand for several steps. If it finds none, it names a new one. */
    if (entry->is_range && index <= last) return;
    if (entry->is_range) index = f->domain.lo[axis] - 1;
    entry->is_range = false;
    if (grows) {
        placement_require_match(p, axis, index, wanted);
    } else if (index < f->domain.lo[axis] || index > f->domain.hi[axis]) {
        *entry = (value_bounds){.lo = placement_extrapolate(g, f, axis, wanted)};
    }
}

/* ---- The subset ---- */

static void placement_bind_named(placement *p, const syntax *list) {
    const frame *f = p->target->frame;
    unsigned named = 0;
    for (int i = 0; i < list->count; i++) {
        const syntax *entry = list->items[i];
        int axis = bind_named_axis(p->b, entry, f, &named);
        if (axis < 0) return;
        const syntax *by_index = syntax_clause(entry, "index");
        if (by_index || f->axes[axis].coordinates == ARRAYDB_COORDINATES_NONE) {
            bind_index_entry(p->b, p->target, (by_index ? by_index : entry)->items[0],
                             &p->entries[axis]);
        } else {
            placement_bind_coordinate(p, axis, entry->items[0]);
        }
    }
}

static void placement_bind_entries(placement *p, const syntax *list) {
    graph *g = p->b->graph;
    const frame *f = p->target->frame;
    for (int i = 0; i < list->count; i++) {
        if (!bind_names_axis(p->b, list->items[i], f)) continue;
        placement_bind_named(p, list);
        return;
    }
    const value *given = bind_expression(p->b, list);
    if (given && given->count != f->domain.rank) {
        graph_fail(g, ARRAYDB_ERROR, "the subset has %d axes, but the array has %d: %s",
                   given->count, f->domain.rank, frame_describe(g, f));
    } else if (given) {
        memcpy(p->entries, given->bounds, (size_t)given->count * sizeof *p->entries);
    }
}

/* ---- The cells ---- */

static bool placement_same_text(const char *a, const char *b) {
    return !a || !b || strcmp(a, b) == 0;
}

/* Indexes that have no coordinate yet take those of the cells. */
static void placement_take_coordinates(placement *p, int axis, const frame *from, int from_axis) {
    graph *g = p->b->graph;
    const frame *f = p->target->frame;
    const arraydb_axis *own = &f->axes[axis];
    const arraydb_axis *given = &from->axes[from_axis];
    bool is_inside = from->domain.lo[from_axis] >= f->domain.lo[axis] &&
                     from->domain.hi[from_axis] <= f->domain.hi[axis];
    if (!f->listed[axis] || !given->coordinates || is_inside) return;
    if (!placement_same_text(own->units, given->units) ||
        (own->units && given->units &&
         cf_time_calendar(own->calendar) != cf_time_calendar(given->calendar))) {
        graph_fail(g, ARRAYDB_ERROR,
                   "the new coordinates of axis %s are not in its units and calendar, \"%s\"",
                   frame_axis_label(g, f, axis), own->units);
    }
    node *brought = frame_coordinate(g, from, from_axis, 0);
    p->frame->listed[axis] = brought;
    /* The target's own must be read before it is written, so they are held. */
    box kept = {1, {from->domain.lo[from_axis]}, {from->domain.hi[from_axis]}};
    if (!box_intersect(&kept, &(box){1, {f->domain.lo[axis]}, {f->domain.hi[axis]}}, &kept)) return;
    const source *old = plan_node(g, f->listed[axis], &kept);
    cell_buffer held;
    if (!old || !plan_read_all(g, old, "the coordinates", &held) ||
        !graph_check(
            g, source_of_memory(g->w, g->arena, ARRAYDB_FLOAT64, &kept, held.values, NULL, &old)))
        return;
    node *own_cells = node_cells(g, stage_of_source(g, "coordinates", old), NULL);
    p->frame->listed[axis] = cellwise_coalesce(g, own_cells, brought);
}

/* The cells' axis is paired with the same indexes of the target's, as for an operator. */
static void placement_check_grid(placement *p, int axis, const frame *from, int from_axis) {
    graph *g = p->b->graph;
    const frame *f = p->target->frame;
    if (!f->axes[axis].coordinates || !from->axes[from_axis].coordinates) return;
    frame own = {0};
    frame given = {0};
    frame_add_axis(&own, f, axis);
    frame_add_axis(&given, from, from_axis);
    if (own.listed[0] && !box_intersect(&own.domain, &given.domain, &given.domain)) return;
    own.domain = given.domain;
    const value *pair[] = {value_of_node(g, &own, node_bool(g, true)),
                           value_of_node(g, &given, node_bool(g, true))};
    align_values(g, pair, 2);
}

static void placement_hold_axis(placement *p, int axis, const frame *from, int from_axis) {
    graph *g = p->b->graph;
    const value_bounds *entry = &p->entries[axis];
    box *b = &p->frame->domain;
    int64_t lo = from->domain.lo[from_axis];
    int64_t hi = from->domain.hi[from_axis];
    if (lo <= hi && ((entry->lo && lo < b->lo[axis]) || (entry->hi && hi > b->hi[axis]))) {
        graph_fail(g, ARRAYDB_RANGE,
                   "the cells %s do not lie inside the subset on axis %s; move them with shift()",
                   box_format(&from->domain).text, frame_axis_label(g, p->frame, axis));
    }
    b->lo[axis] = lo;
    b->hi[axis] = hi;
    placement_check_grid(p, axis, from, from_axis);
    placement_take_coordinates(p, axis, from, from_axis);
}

/* Sets the frame's box to the entries' bounds, and counts the trims. */
static int placement_take_bounds(placement *p) {
    box *b = &p->frame->domain;
    int trims = 0;
    for (int axis = 0; axis < b->rank; axis++) {
        const value_bounds *entry = &p->entries[axis];
        if (entry->lo) bind_node_to_index(p->b, entry->lo, "an index", &b->lo[axis]);
        if (entry->hi) bind_node_to_index(p->b, entry->hi, "an index", &b->hi[axis]);
        if (!entry->is_range) b->hi[axis] = b->lo[axis];
        if (entry->lo && entry->hi && !entry->may_miss && b->lo[axis] > b->hi[axis]) {
            graph_fail(p->b->graph, ARRAYDB_ERROR,
                       "the interval %" PRId64 ":%" PRId64 " runs backwards", b->lo[axis],
                       b->hi[axis]);
        }
        trims += entry->is_range;
    }
    return trims;
}

/* Arrays whose axes have the same names in another order are far more likely a slip than meant. */
static void placement_check_name(graph *g, const frame *target, int axis, const char *name) {
    int twin = name ? frame_find_axis(target, name) : -1;
    bool is_named_alike =
        twin >= 0 && target->axes[twin].name && strcmp(target->axes[twin].name, name) == 0;
    if (!is_named_alike || twin == axis || !target->axes[twin].coordinates) return;
    graph_fail(g, ARRAYDB_ERROR, "the cells' axis %s would go along the array's axis %s", name,
               frame_axis_label(g, target, axis));
}

const value *placement_of(binder *b, const value *target, const syntax *subset,
                          const value *cells) {
    graph *g = b->graph;
    position at = g->at;
    placement p = {b, target, .frame = frame_of_domain(g, &target->frame->domain)};
    if (!p.frame) return NULL;
    int rank = value_rank(target);
    for (int axis = 0; axis < rank; axis++) {
        p.entries[axis].is_range = true;
        p.frame->axes[axis] = target->frame->axes[axis];
    }
    if (subset) placement_bind_entries(&p, subset);
    g->at = at;
    int trims = placement_take_bounds(&p);
    if (value_rank(cells) > 0 && value_rank(cells) != trims) {
        return graph_fail(g, ARRAYDB_ERROR,
                          "the cells to assign have %d axes, but their place has %d",
                          value_rank(cells), trims);
    }
    substitution s;
    substitution_reset(&s);
    for (int axis = 0, own = 0; axis < rank && g->status == ARRAYDB_OK; axis++) {
        if (value_rank(cells) > 0 && p.entries[axis].is_range) {
            placement_check_name(g, target->frame, axis, cells->frame->axes[own].name);
            placement_hold_axis(&p, axis, cells->frame, own);
            s.of[own++] = affine_variable(axis, 0);
        }
        p.frame->axes[axis].coordinates =
            p.frame->listed[axis] ? ARRAYDB_COORDINATES_LISTED : ARRAYDB_COORDINATES_NONE;
    }
    return value_substitute(g, cells, p.frame, &s);
}
