/* geometry.c: arguments, pieces and coordinates, for the operators that move cells. */
#include "geometry.h"

#include "../format/cf_time.h"
#include "../format/plugin.h"

const value *geometry_array(binder *b, const syntax *call, int argument) {
    graph *g = b->graph;
    const char *what = graph_format(g, "the operand of %s", call->text);
    const value *v = value_need_array(g, bind_expression(b, call->items[argument]), what);
    return v && bind_need_fixed(b, frame_variables(v->frame)) ? v : NULL;
}

int geometry_along(binder *b, const syntax *call, const value **array, frame **copy) {
    *array = geometry_array(b, call, 0);
    *copy = *array ? frame_copy(b->graph, (*array)->frame) : NULL;
    if (!*copy) return -1;
    const syntax *along = syntax_clause(call, "along");
    if (along && along->count == 1) return bind_axis(b, along->items[0], *copy);
    graph_fail(b->graph, ARRAYDB_ERROR, "%s needs one axis after \"along\"", call->text);
    return -1;
}

bool geometry_domain(binder *b, const syntax *s, const frame *f, box *out) {
    graph *g = b->graph;
    if (!bind_domain(b, s, "the target", out)) return false;
    if (out->rank == f->domain.rank) return true;
    graph_fail(g, ARRAYDB_ERROR, "the target has %d axes, but the array has %d: %s", out->rank,
               f->domain.rank, frame_describe(g, f));
    return false;
}

value *geometry_like(graph *g, const value *v, const frame *f) {
    value *copy = v && f ? value_new(g, f, v->count) : NULL;
    if (copy) memcpy(copy->fields, v->fields, (size_t)v->count * sizeof *v->fields);
    return copy;
}

const value *geometry_permute(graph *g, const value *v, const int *order) {
    frame *f = frame_copy(g, v->frame);
    if (!f) return NULL;
    substitution s;
    substitution_reset(&s);
    f->domain.rank = 0;
    for (int place = 0; place < value_rank(v); place++) {
        int axis = order ? order[place] : value_rank(v) - 1 - place;
        frame_add_axis(f, v->frame, axis);
        s.of[axis] = affine_variable(place, 0);
    }
    return value_substitute(g, v, f, &s);
}

node *geometry_replace(graph *g, node *n, int variable, affine index) {
    substitution s;
    substitution_reset(&s);
    s.of[variable] = index;
    return node_substitute(g, n, &s);
}

box geometry_lift_box(const bind_lifted *lifted, const box *own) {
    box b = lifted->domain;
    for (int axis = 0; axis < own->rank; axis++) {
        b.lo[lifted->loop_count + axis] = own->lo[axis];
        b.hi[lifted->loop_count + axis] = own->hi[axis];
    }
    return b;
}

node *geometry_mosaic(binder *b, const box *domain, operand *pieces, int count) {
    graph *g = b->graph;
    unsigned variables = 0;
    for (int i = 0; i < count; i++) {
        if (!pieces[i].node) return NULL;
        variables |= pieces[i].node->variables;
    }
    bind_lifted lifted;
    if (!bind_lift(b, variables, domain, &lifted)) return NULL;
    arraydb_type type = pieces[0].node->type;
    for (int i = 0; i < count; i++) {
        pieces[i].node = node_substitute(g, pieces[i].node, &lifted.substitution);
        pieces[i].domain = geometry_lift_box(&lifted, &pieces[i].domain);
    }
    node *whole = mosaic_node(g, type, &lifted.domain, pieces, count);
    return whole ? node_cells(g, whole->stage, lifted.index) : NULL;
}

static bool geometry_is_in_degrees(const frame *f) {
    for (int axis = 0; axis < f->domain.rank; axis++) {
        arraydb_role role = f->axes[axis].role;
        if (role == ARRAYDB_ROLE_LATITUDE || role == ARRAYDB_ROLE_LONGITUDE) return true;
    }
    return false;
}

bool geometry_check_crs(graph *g, const frame *a, const frame *b) {
    const char *first = frame_attribute_text(g, a, "crs");
    const char *second = frame_attribute_text(g, b, "crs");
    bool same = !first || !second || (geometry_is_in_degrees(a) && geometry_is_in_degrees(b));
    if (!same) graph_check(g, plugin_same_crs(g->w, first, second, &same));
    if (!same) {
        graph_fail(g, ARRAYDB_ERROR,
                   "the arrays are in different coordinate systems: %.*s and %.*s",
                   (int)strcspn(first, ","), first, (int)strcspn(second, ","), second);
    }
    return g->status == ARRAYDB_OK;
}

static bool geometry_same_calendar(const arraydb_axis *a, const arraydb_axis *b) {
    cf_calendar calendar = cf_time_calendar(a->calendar);
    if (calendar != cf_time_calendar(b->calendar)) return false;
    return calendar != CF_CALENDAR_UNKNOWN || syntax_same_word(a->calendar, b->calendar);
}

/* Files spell the same unit in several ways. */
static bool geometry_same_units(const arraydb_axis *a, const arraydb_axis *b) {
    static const char *const metres[] = {"m", "meter", "meters", "metre", "metres"};
    bool in_degrees = a->role == ARRAYDB_ROLE_LATITUDE || a->role == ARRAYDB_ROLE_LONGITUDE;
    if (in_degrees || !a->units || !b->units || syntax_same_word(a->units, b->units)) return true;
    int in_metres = 0;
    for (size_t i = 0; i < BASE_COUNT(metres); i++) {
        in_metres += syntax_same_word(a->units, metres[i]) + syntax_same_word(b->units, metres[i]);
    }
    return in_metres == 2;
}

static const char *geometry_describe_axis(graph *g, const arraydb_axis *a) {
    static const char *const roles[] = {
        [ARRAYDB_ROLE_NONE] = "coordinates",     [ARRAYDB_ROLE_LATITUDE] = "latitudes",
        [ARRAYDB_ROLE_LONGITUDE] = "longitudes", [ARRAYDB_ROLE_TIME] = "times",
        [ARRAYDB_ROLE_NORTHING] = "northings",   [ARRAYDB_ROLE_EASTING] = "eastings"};
    const char *text = roles[a->role];
    if (a->units) text = graph_format(g, "%s in %s", text, a->units);
    return a->calendar ? graph_format(g, "%s (%s)", text, a->calendar) : text;
}

bool geometry_match_units(graph *g, frame *f, int axis, const arraydb_axis *wanted) {
    arraydb_axis *own = &f->axes[axis];
    bool same_kind = (!own->role || !wanted->role || own->role == wanted->role) &&
                     geometry_same_calendar(own, wanted);
    if (same_kind && geometry_same_units(own, wanted)) return true;
    cf_calendar calendar = cf_time_calendar(own->calendar);
    cf_time_units from;
    cf_time_units to;
    if (!same_kind || !cf_time_parse(own->units, calendar, &from) ||
        !cf_time_parse(wanted->units, calendar, &to)) {
        graph_fail(g, ARRAYDB_ERROR, "along %s, one array has %s and the other %s",
                   frame_axis_label(g, f, axis), geometry_describe_axis(g, wanted),
                   geometry_describe_axis(g, own));
        return false;
    }
    own->units = wanted->units;
    if (!f->listed[axis]) {
        own->origin = cf_time_convert(own->origin, &from, &to);
        own->step = own->step * from.nanoseconds / to.nanoseconds;
        return true;
    }
    /* One of the ratio and its inverse is a whole number, and so is exact. */
    bool grows = from.nanoseconds >= to.nanoseconds;
    double ratio = grows ? from.nanoseconds / to.nanoseconds : to.nanoseconds / from.nanoseconds;
    node *scaled = cellwise_arithmetic(g, grows ? OPERATION_MULTIPLY : OPERATION_DIVIDE,
                                       f->listed[axis], node_real(g, ratio));
    f->listed[axis] =
        cellwise_arithmetic(g, OPERATION_ADD, scaled, node_real(g, cf_time_convert(0, &from, &to)));
    return g->status == ARRAYDB_OK;
}

void geometry_set_listed(frame *f, int axis, node *listed) {
    arraydb_axis *a = &f->axes[axis];
    if (!listed) *a = (arraydb_axis){.name = a->name, .open = a->open};
    a->coordinates = listed ? ARRAYDB_COORDINATES_LISTED : ARRAYDB_COORDINATES_NONE;
    a->origin = a->step = 0;
    f->listed[axis] = listed;
}
