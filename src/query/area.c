/* area.c: a cell reaches half way to each neighbour, and an outer cell as far outward. */
#include "area.h"

#include <math.h>

#define AREA_POLE 90.0
#define AREA_TURN 360.0
#define AREA_RADIAN (3.14159265358979323846 / 180)

static node *area_with(graph *g, operation op, node *x, double y) {
    return cellwise_arithmetic(g, op, x, node_real(g, y));
}

/* The distance from each coordinate to the one `side` places on, or null if there is none. A trim
 * of a stored axis still sees the neighbours that were cut away, so its cells keep their sizes. */
static node *area_gap(graph *g, const frame *f, int axis, int side) {
    const arraydb_axis *a = &f->axes[axis];
    node *own = f->listed[axis];
    if (!own) return node_real(g, side * a->step);
    box line = {1, {f->domain.lo[axis]}, {f->domain.hi[axis]}};
    substitution s;
    substitution_reset(&s);
    s.of[0].constant = side;
    node *table = own->kind == NODE_CELLS ? own : node_cells(g, stage_of_node(g, own, &line), NULL);
    node *gap = cellwise_arithmetic(g, OPERATION_SUBTRACT, node_substitute(g, table, &s), own);
    if (a->role != ARRAYDB_ROLE_LONGITUDE) return gap;
    /* From 359 to 0 is one degree. */
    node *size = cellwise_function(g, OPERATION_ABS, gap);
    node *wraps = cellwise_compare(g, OPERATION_LESS, node_real(g, AREA_TURN / 2), size);
    return cellwise_select(g, wraps, area_with(g, OPERATION_SUBTRACT, size, AREA_TURN), size);
}

/* The same, but an outer cell mirrors its other side. */
static node *area_reach(graph *g, const frame *f, int axis, int side) {
    node *mirrored = cellwise_negate(g, area_gap(g, f, axis, -side));
    return cellwise_coalesce(g, area_gap(g, f, axis, side), mirrored);
}

static node *area_width(graph *g, const frame *f, int axis) {
    node *before = cellwise_function(g, OPERATION_ABS, area_reach(g, f, axis, -1));
    node *after = cellwise_function(g, OPERATION_ABS, area_reach(g, f, axis, 1));
    return area_with(g, OPERATION_DIVIDE, cellwise_arithmetic(g, OPERATION_ADD, before, after), 2);
}

/* The sine of the latitude at which cells end. The last row of a listed axis, such as a Gaussian
 * grid's, goes on to the pole if there is no room for another. */
static node *area_edge_sine(graph *g, const frame *f, int axis, int side) {
    node *centre = frame_coordinate(g, f, axis, 0);
    node *reach = area_reach(g, f, axis, side);
    node *edge =
        cellwise_arithmetic(g, OPERATION_ADD, centre, area_with(g, OPERATION_DIVIDE, reach, 2));
    node *next = cellwise_arithmetic(g, OPERATION_ADD, centre, reach);
    node *is_polar = cellwise_compare(g, OPERATION_LESS, node_real(g, AREA_POLE + 1e-3),
                                      cellwise_function(g, OPERATION_ABS, next));
    if (f->listed[axis]) edge = cellwise_select(g, is_polar, next, edge);
    edge = area_with(g, OPERATION_MAX, area_with(g, OPERATION_MIN, edge, AREA_POLE), -AREA_POLE);
    return cellwise_function(g, OPERATION_SIN, area_with(g, OPERATION_MULTIPLY, edge, AREA_RADIAN));
}

/* One axis's factor in the area, as a function of variable 0. The axes of a rotated pole count as
 * projected, but are in degrees. */
static node *area_factor(graph *g, const frame *f, int axis) {
    const arraydb_axis *a = &f->axes[axis];
    bool in_degrees = a->units && strncmp(a->units, "degree", strlen("degree")) == 0;
    if (a->role == ARRAYDB_ROLE_LATITUDE || (a->role == ARRAYDB_ROLE_NORTHING && in_degrees)) {
        node *band = cellwise_arithmetic(g, OPERATION_SUBTRACT, area_edge_sine(g, f, axis, 1),
                                         area_edge_sine(g, f, axis, -1));
        return area_with(g, OPERATION_DIVIDE, cellwise_function(g, OPERATION_ABS, band), 2);
    }
    bool is_longitude = a->role == ARRAYDB_ROLE_LONGITUDE || in_degrees;
    return area_with(g, OPERATION_DIVIDE, area_width(g, f, axis), is_longitude ? AREA_TURN : 1);
}

node *area_of_cells(graph *g, const frame *f) {
    node *area = NULL;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        if (!frame_is_spatial(f, axis)) continue;
        /* A lone coordinate has no extent, and so no say. */
        node *factor = cellwise_coalesce(g, area_factor(g, f, axis), node_real(g, 1));
        if (factor && factor->variables) {
            /* As a stage it is computed once for each row or column, not for each cell. */
            box line = {1, {f->domain.lo[axis]}, {f->domain.hi[axis]}};
            affine index = affine_variable(axis, 0);
            factor = node_cells(g, stage_of_node(g, factor, &line), &index);
        }
        area = area ? cellwise_arithmetic(g, OPERATION_MULTIPLY, area, factor) : factor;
    }
    if (area || g->status != ARRAYDB_OK) return area;
    return graph_fail(g, ARRAYDB_ERROR,
                      "cell areas need coordinates of latitude and longitude, or of a projection, "
                      "and %s has none",
                      frame_describe(g, f));
}
