/* frame.c: the domain, axes and attributes of a value. */
#include "value.h"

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

void frame_keep_attributes(graph *g, frame *f, bool keep_units) {
    if (!f || f->attribute_count == 0) return;
    arraydb_attribute *kept = graph_allocate(g, 2 * sizeof *kept);
    int count = 0;
    for (int i = 0; kept && count < 2 && i < f->attribute_count; i++) {
        const char *name = f->attributes[i].name;
        bool stays = strcmp(name, "crs") == 0 || (keep_units && strcmp(name, "units") == 0);
        if (stays) kept[count++] = f->attributes[i];
    }
    f->attributes = kept;
    f->attribute_count = count;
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
