/* frame.c: the domain, axes and attributes of a value. */
#include "value.h"

#include "../format/cf.h"
#include "../format/cf_time.h"

frame *frame_copy(graph *g, const frame *f) {
    return f ? graph_copy(g, f, sizeof *f) : graph_allocate(g, sizeof *f);
}

frame *frame_of_domain(graph *g, const box *domain) {
    frame *f = frame_copy(g, NULL);
    if (f) f->domain = *domain;
    return f;
}

unsigned frame_variables(const frame *f) {
    unsigned used = 0;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        if (f->moving_lo[axis]) used |= f->moving_lo[axis]->variables;
    }
    return used;
}

void frame_add_axis(frame *f, const frame *from, int axis) {
    int last = f->domain.rank++;
    f->domain.lo[last] = from->domain.lo[axis];
    f->domain.hi[last] = from->domain.hi[axis];
    f->axes[last] = from->axes[axis];
    f->listed[last] = from->listed[axis];
    f->moving_lo[last] = from->moving_lo[axis];
}

static node *frame_move_listed(graph *g, node *listed, affine index) {
    substitution s;
    substitution_reset(&s);
    s.of[0] = index;
    return node_substitute(g, listed, &s);
}

void frame_shift_axis(graph *g, frame *f, int axis, int64_t distance) {
    f->domain.lo[axis] += distance;
    f->domain.hi[axis] += distance;
    f->axes[axis].origin -= (double)distance * f->axes[axis].step;
    f->listed[axis] = frame_move_listed(g, f->listed[axis], affine_variable(0, -distance));
}

const char *frame_attribute_text(graph *g, const frame *f, const char *name) {
    arraydb_schema holder = {.attribute_count = f->attribute_count, .attributes = f->attributes};
    const char *text = NULL;
    graph_check(g, cf_schema_text(g->w, g->arena, &holder, name, &text));
    return text;
}

/* Keeps the attributes that a list names, or those that it does not. */
static void frame_filter_attributes(graph *g, frame *f, const char *names, bool keep) {
    if (!f || f->attribute_count == 0) return;
    arraydb_attribute *kept = graph_allocate(g, (size_t)f->attribute_count * sizeof *kept);
    int count = 0;
    for (int i = 0; kept && i < f->attribute_count; i++) {
        if (cf_lists(names, f->attributes[i].name) == keep) kept[count++] = f->attributes[i];
    }
    f->attributes = kept;
    f->attribute_count = count;
}

#define FRAME_PLACE "crs geotransform geotransform_crs"

void frame_keep_attributes(graph *g, frame *f, bool keep_units) {
    frame_filter_attributes(g, f, keep_units ? FRAME_PLACE " units calendar" : FRAME_PLACE, true);
}

static int frame_count_spatial(const frame *f) {
    int count = 0;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        count += frame_is_spatial(f, axis);
    }
    return count;
}

void frame_inherit_attributes(graph *g, frame *f, const frame *from) {
    f->attributes = from->attributes;
    f->attribute_count = from->attribute_count;
    bool is_map = f->domain.rank >= BASE_MIN(from->domain.rank, 2) &&
                  frame_count_spatial(f) >= frame_count_spatial(from);
    if (!is_map) frame_filter_attributes(g, f, "crs", false);
}

int frame_find_axis(const frame *f, const char *name) {
    static const char *const role_names[] = {[ARRAYDB_ROLE_LATITUDE] = "lat",
                                             [ARRAYDB_ROLE_LONGITUDE] = "lon",
                                             [ARRAYDB_ROLE_TIME] = "time"};
    int by_role = -1;
    for (int axis = f->domain.rank - 1; axis >= 0; axis--) {
        const arraydb_axis *a = &f->axes[axis];
        if (a->name && strcmp(a->name, name) == 0) return axis;
        bool has_role_name = a->role >= ARRAYDB_ROLE_LATITUDE && a->role <= ARRAYDB_ROLE_TIME;
        if (has_role_name && strcmp(role_names[a->role], name) == 0) by_role = axis;
    }
    return by_role;
}

bool frame_is_spatial(const frame *f, int axis) {
    const arraydb_axis *a = &f->axes[axis];
    return a->coordinates != ARRAYDB_COORDINATES_NONE && a->role != ARRAYDB_ROLE_NONE &&
           a->role != ARRAYDB_ROLE_TIME;
}

/* The standard and the proleptic calendar agree since 1582, and writers use them alike. */
bool frame_check_calendars(graph *g, const arraydb_axis *a, const arraydb_axis *b) {
    const char *names[2] = {a->calendar ? a->calendar : "standard",
                            b->calendar ? b->calendar : "standard"};
    cf_calendar known[2];
    for (int i = 0; i < 2; i++) {
        known[i] = cf_time_calendar(names[i]);
        if (known[i] == CF_CALENDAR_PROLEPTIC) known[i] = CF_CALENDAR_STANDARD;
    }
    if (known[0] ? known[0] == known[1] : cf_same_word(names[0], names[1])) return true;
    graph_fail(g, ARRAYDB_ERROR, "the operands are in different calendars: %s and %s", names[0],
               names[1]);
    return false;
}

bool frame_is_time(const frame *f, int axis) {
    const arraydb_axis *a = &f->axes[axis];
    return a->coordinates != ARRAYDB_COORDINATES_NONE && a->role == ARRAYDB_ROLE_TIME;
}

int frame_find_time(const frame *f) {
    for (int axis = 0; axis < f->domain.rank; axis++) {
        if (frame_is_time(f, axis)) return axis;
    }
    return -1;
}

const char *frame_axis_label(graph *g, const frame *f, int axis) {
    return f->axes[axis].name ? f->axes[axis].name : graph_format(g, "%d", axis);
}

const char *frame_describe(graph *g, const frame *f) {
    const char *names = "";
    bool any_name = false;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        any_name = any_name || f->axes[axis].name;
        names = graph_format(g, "%s%s%s", names, axis ? ", " : "", frame_axis_label(g, f, axis));
    }
    box_text domain = box_format(&f->domain);
    return any_name ? graph_format(g, "(%s) %s", names, domain.text)
                    : graph_format(g, "%s", domain.text);
}

node *frame_coordinate(graph *g, const frame *f, int axis, int variable) {
    const arraydb_axis *a = &f->axes[axis];
    if (a->coordinates != ARRAYDB_COORDINATES_REGULAR) {
        return frame_move_listed(g, f->listed[axis], affine_variable(variable, 0));
    }
    node *index = node_variable(g, variable, f->domain.lo[axis], f->domain.hi[axis]);
    node *distance = cellwise_arithmetic(g, OPERATION_MULTIPLY, index, node_real(g, a->step));
    return cellwise_arithmetic(g, OPERATION_ADD, node_real(g, a->origin), distance);
}

const source *frame_coordinate_source(graph *g, const frame *f, int axis) {
    box indexes = {1, {f->domain.lo[axis]}, {f->domain.hi[axis]}};
    return plan_node(g, frame_coordinate(g, f, axis, 0), &indexes);
}
