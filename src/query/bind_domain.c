/* bind_domain.c: what an array tells of itself. */
#include "bind.h"

#include "area.h"

static const value *bind_sdom(binder *b, const syntax *call, const bind_function *f) {
    (void)f;
    const value *array =
        value_need_array(b->graph, bind_expression(b, call->items[0]), "the operand of sdom");
    if (!array || !bind_need_fixed(b, frame_variables(array->frame))) return NULL;
    return value_of_domain(b->graph, &array->frame->domain);
}

/* The axis's units and calendar become those of the cells. */
static void bind_describe_coordinates(graph *g, frame *line) {
    const char *const texts[][2] = {{"units", line->axes[0].units},
                                    {"calendar", line->axes[0].calendar}};
    arraydb_attribute *list = graph_allocate(g, BASE_COUNT(texts) * sizeof *list);
    line->attributes = list;
    for (size_t i = 0; list && i < BASE_COUNT(texts); i++) {
        if (!texts[i][1]) continue;
        list[line->attribute_count++] = (arraydb_attribute){.name = texts[i][0],
                                                            .type = ARRAYDB_TEXT,
                                                            .count = strlen(texts[i][1]),
                                                            .value = texts[i][1]};
    }
}

/* The coordinates of one axis, or its indexes if it has none, as an array with that axis alone. */
static const value *bind_coord(binder *b, const syntax *call, const bind_function *f) {
    (void)f;
    graph *g = b->graph;
    const value *array =
        value_need_array(g, bind_expression(b, call->items[0]), "the operand of coord");
    if (!array || !bind_need_fixed(b, frame_variables(array->frame))) return NULL;
    int axis = bind_axis(b, call->items[1], array->frame);
    frame *line = axis >= 0 ? frame_copy(g, NULL) : NULL;
    if (!line) return NULL;
    frame_add_axis(line, array->frame, axis);
    node *cells = frame_coordinate(g, line, 0, 0);
    if (cells) bind_describe_coordinates(g, line);
    return value_of_node(
        g, line, cells ? cells : node_variable(g, 0, line->domain.lo[0], line->domain.hi[0]));
}

/* The weights of `weighted by area`, as an array with the spatial axes alone. */
static const value *bind_cell_area(binder *b, const syntax *call, const bind_function *f) {
    (void)f;
    graph *g = b->graph;
    const value *array =
        value_need_array(g, bind_expression(b, call->items[0]), "the operand of cell_area");
    if (!array) return NULL;
    unsigned others = 0;
    for (int axis = 0; axis < value_rank(array); axis++) {
        if (!frame_is_spatial(array->frame, axis)) others |= 1u << axis;
    }
    const frame *map = bind_reduced_frame(g, array->frame, others, false);
    if (!map) return NULL;
    return value_of_node(g, map, area_of_cells(g, map->domain.rank > 0 ? map : array->frame));
}

static const value *bind_version(binder *b, const syntax *call, const bind_function *f) {
    (void)call;
    (void)f;
    static const char text[] = "arraydb " ARRAYDB_VERSION;
    return value_of_bytes(b->graph, VALUE_TEXT, (span){(const uint8_t *)text, sizeof text - 1});
}

const bind_function *bind_domain_functions(void) {
    static const bind_function table[] = {
        {"sdom", 1, 1, NULL, bind_sdom, 0},
        {"coord", 2, 2, NULL, bind_coord, 0},
        {"cell_area", 1, 1, NULL, bind_cell_area, 0},
        {"version", 0, 0, NULL, bind_version, 0},
        {0},
    };
    return table;
}
