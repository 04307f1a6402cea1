/* bind_domain.c: what an array tells of itself. */
#include "bind.h"

static const value *bind_sdom(binder *b, const syntax *call, const bind_function *f) {
    (void)f;
    const value *array =
        value_need_array(b->graph, bind_expression(b, call->items[0]), "the operand of sdom");
    if (!array || !bind_need_fixed(b, frame_variables(array->frame))) return NULL;
    return value_of_domain(b->graph, &array->frame->domain);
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
    return value_of_node(
        g, line, cells ? cells : node_variable(g, 0, line->domain.lo[0], line->domain.hi[0]));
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
        {"version", 0, 0, NULL, bind_version, 0},
        {0},
    };
    return table;
}
