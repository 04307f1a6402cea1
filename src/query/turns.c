/* turns.c: single values are computed into a table, and arrays are stacked as a mosaic. */
#include "turns.h"

/* Each of these gives one field as an array, whose first axes are the loop's. */

static node *turns_table(graph *g, const value *const *bodies, int field, const box *loop) {
    size_t count = (size_t)box_cells(loop);
    arraydb_type type = bodies[0]->fields[field].node->type;
    uint8_t *values = graph_allocate(g, count * type_size(type));
    uint8_t *nulls = graph_allocate(g, count);
    for (size_t turn = 0; turn < count; turn++) {
        if (!values || !nulls || !graph_check(g, worker_check_interrupt(g->w))) return NULL;
        const node *cell = plan_constant(g, bodies[turn]->fields[field].node);
        if (!cell) return NULL;
        nulls[turn] = cell->is_null;
        number_store(type, cell->value, values + turn * type_size(type));
    }
    const source *cells = NULL;
    graph_check(g, source_of_memory(g->w, g->arena, type, loop, values, nulls, &cells));
    return node_cells(g, stage_of_source(g, "loop", cells), NULL);
}

static node *turns_stack(graph *g, const value *const *bodies, int field, const box *loop) {
    const box *first = &bodies[0]->frame->domain;
    box all = *loop;
    for (int axis = 0; axis < first->rank; axis++, all.rank++) {
        all.lo[all.rank] = first->lo[axis];
        all.hi[all.rank] = first->hi[axis];
    }
    int count = (int)box_cells(loop);
    operand *pieces = graph_allocate(g, (size_t)count * sizeof *pieces);
    box at = all;
    for (int turn = 0; pieces && turn < count; turn++, box_next_point(loop, at.lo)) {
        memcpy(at.hi, at.lo, (size_t)loop->rank * sizeof *at.lo);
        substitution s;
        substitution_reset(&s);
        for (int axis = 0; axis < first->rank; axis++) {
            int64_t distance = bodies[turn]->frame->domain.lo[axis] - first->lo[axis];
            s.of[axis] = affine_variable(loop->rank + axis, distance);
        }
        node *cells = node_substitute(g, bodies[turn]->fields[field].node, &s);
        pieces[turn] = (operand){.node = cells, .domain = at};
    }
    return mosaic_node(g, bodies[0]->fields[field].node->type, &all, pieces, count);
}

static bool turns_are_alike(const value *a, const value *b) {
    bool is_alike = a->count == b->count && value_rank(a) == value_rank(b);
    for (int axis = 0; is_alike && axis < value_rank(a); axis++) {
        is_alike = box_extent(&a->frame->domain, axis) == box_extent(&b->frame->domain, axis);
    }
    for (int i = 0; is_alike && i < a->count; i++) {
        is_alike = a->fields[i].node->type == b->fields[i].node->type;
    }
    return is_alike;
}

const value *turns_join(graph *g, const value *const *bodies, const box *loop, int first) {
    int rank = value_rank(bodies[0]);
    if (loop->rank + rank > ARRAYDB_MAX_RANK) {
        return graph_fail(g, ARRAYDB_TOOBIG,
                          "the loop and its body have more than %d axes together",
                          ARRAYDB_MAX_RANK);
    }
    for (uint64_t turn = 1, count = box_cells(loop); turn < count; turn++) {
        if (turns_are_alike(bodies[0], bodies[turn])) continue;
        return graph_fail(g, ARRAYDB_ERROR,
                          "the body of a loop must have the same extents and type at every point, "
                          "not %s and then %s",
                          frame_describe(g, bodies[0]->frame),
                          frame_describe(g, bodies[turn]->frame));
    }
    substitution s;
    substitution_reset(&s);
    for (int axis = 0; axis < loop->rank + rank; axis++) {
        s.of[axis] = affine_variable(axis < loop->rank ? first + axis : axis - loop->rank, 0);
    }
    value *v = value_like(g, bodies[0], bodies[0]->frame);
    for (int i = 0; v && i < v->count; i++) {
        node *cells = rank == 0 ? turns_table(g, bodies, i, loop) : turns_stack(g, bodies, i, loop);
        v->fields[i].node = node_substitute(g, cells, &s);
    }
    return value_done(g, v);
}
