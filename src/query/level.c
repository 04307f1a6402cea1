/* level.c: puts a level of a pyramid in the place of the stored cells that an expression reads.
 *
 * On each axis whose step is a multiple of the level's, the array's index becomes lo + step * u.
 * A level serves if all indexes on the pyramids' axes are then multiples of its step. */
#include "level.h"

#include "../array/pyramid.h"

#include <float.h>

#define LEVEL_MOST_NODES 256 /* of an expression, counted as a tree */

typedef struct level_search {
    graph *g;
    int level;
    int64_t step;
    pyramid_part part;
    unsigned reduced; /* the array's axes that take the step */
    int nodes_left;
    bool is_used;
} level_search;

/* Divides an index by the step, if it is always a multiple of it. */
static bool level_divide(const level_search *search, affine *index) {
    unsigned variables = affine_variables(index);
    if (variables & ~search->reduced || __builtin_popcount(variables) > 1) return false;
    if (index->constant % search->step != 0) return false;
    index->constant /= search->step;
    if (variables) index->factor[__builtin_ctz(variables)] /= search->step;
    return true;
}

/* A sum stands for all the cells of a step, so each reduced axis must be one of the pyramid's. */
static bool level_covers(const level_search *search, const affine *index, int count,
                         unsigned axes) {
    unsigned covered = 0;
    for (int axis = 0; axis < count; axis++) {
        unsigned variables = affine_variables(&index[axis]) & search->reduced;
        if (!(axes >> axis & 1)) {
            if (variables) return false;
            continue;
        }
        if (!variables || variables & covered) return false;
        if (index[axis].factor[__builtin_ctz(variables)] != 1) return false;
        covered |= variables;
    }
    return covered == search->reduced;
}

/* The layer of a stored leaf, or NULL. */
static const source *level_layer(const level_search *search, const node *n, unsigned *axes) {
    if (n->kind != NODE_CELLS || n->stage->kind || !n->stage->ready) return NULL;
    return pyramid_find(n->stage->ready, search->level, search->part, axes);
}

static node *level_replace_leaf(level_search *search, const node *n) {
    unsigned axes = 0;
    const source *layer = level_layer(search, n, &axes);
    if (!layer) return NULL;
    affine index[ARRAYDB_MAX_RANK];
    for (int axis = 0; axis < n->count; axis++) {
        index[axis] = n->index[axis];
        if ((axes >> axis & 1) && !level_divide(search, &index[axis])) return NULL;
    }
    if (search->part != PYRAMID_SAMPLES && !level_covers(search, index, n->count, axes))
        return NULL;
    graph *g = search->g;
    const char *name =
        graph_format(g, "%s (pyramid, 1 in %" PRId64 ")", n->stage->name, search->step);
    search->is_used = true;
    return node_cells(g, stage_of_source(g, name, layer), index);
}

/* NULL if some leaf has no level that serves. */
static node *level_replace(level_search *search, node *n) {
    if (!n || search->nodes_left-- <= 0) return NULL;
    if (n->kind == NODE_INDEX || !(n->variables & NODE_AXIS_VARIABLES)) return n;
    if (n->kind == NODE_CELLS) return level_replace_leaf(search, n);
    node *operands[BASE_COUNT(n->operands)];
    for (int i = 0; i < n->count; i++) {
        operands[i] = level_replace(search, n->operands[i]);
        if (!operands[i]) return NULL;
    }
    return node_apply(search->g, n->op, n->type, n->count, operands, &n->range, n->fault);
}

/* The axes that a node gives to the pyramids that it reads. */
static unsigned level_pyramid_variables(level_search *search, const node *n) {
    unsigned variables = 0;
    unsigned axes = 0;
    if (search->nodes_left-- <= 0) return 0;
    bool is_layered = level_layer(search, n, &axes) != NULL;
    for (int i = 0; i < n->count; i++) {
        if (n->kind == NODE_APPLY) variables |= level_pyramid_variables(search, n->operands[i]);
        if (is_layered && (axes >> i & 1)) variables |= affine_variables(&n->index[i]);
    }
    return variables & NODE_AXIS_VARIABLES;
}

static const value *level_try(graph *g, const value *array, const box *target, int level,
                              pyramid_part part) {
    level_search search = {g, level, INT64_C(1) << (level * PYRAMID_SHIFT), part, 0, 0, false};
    for (int i = 0; i < array->count; i++) {
        search.nodes_left = LEVEL_MOST_NODES;
        search.reduced |= level_pyramid_variables(&search, array->fields[i].node);
    }
    box domain = array->frame->domain;
    substitution s;
    substitution_reset(&s);
    for (int axis = 0; axis < domain.rank; axis++) {
        if (!(search.reduced >> axis & 1)) continue;
        int64_t from = box_extent(&domain, axis);
        int64_t to = box_extent(target, axis);
        if (from % to != 0 || from / to % search.step != 0) return NULL;
        s.of[axis].factor[axis] = search.step;
        s.of[axis].constant = domain.lo[axis];
        domain.lo[axis] = 0;
        domain.hi[axis] = from / search.step - 1;
    }
    if (!search.reduced) return NULL;
    value *v = geometry_like(g, array, frame_of_domain(g, &domain));
    for (int i = 0; v && i < v->count; i++) {
        search.nodes_left = LEVEL_MOST_NODES;
        v->fields[i].node = level_replace(&search, node_substitute(g, array->fields[i].node, &s));
        if (!v->fields[i].node) return NULL;
    }
    return search.is_used ? value_done(g, v) : NULL;
}

static bool level_is_allowed(const graph *g, const value *array, const box *target) {
    return g->w->runtime->use_rewrites && !box_is_empty(&array->frame->domain) &&
           !box_is_empty(target);
}

const value *level_samples(graph *g, const value *array, const box *target) {
    for (int i = 0; i < array->count; i++) {
        if (array->fields[i].node->can_fault) return NULL; /* in a cell between the samples, too */
    }
    const value *samples = NULL;
    for (int level = PYRAMID_LEVELS; level > 0 && level_is_allowed(g, array, target); level--) {
        samples = level_try(g, array, target, level, PYRAMID_SAMPLES);
        if (samples) break;
    }
    return samples;
}

/* Whether all weights are 1, and no sum can be rounded, in whatever order it is made. */
static bool level_sums_are_exact(const value *array, const box *target) {
    uint64_t taps = 1;
    for (int axis = 0; axis < target->rank; axis++) {
        int64_t from = box_extent(&array->frame->domain, axis);
        if (from % box_extent(target, axis) != 0) return false;
        taps = size_multiply(taps, (uint64_t)(from / box_extent(target, axis)));
    }
    for (int i = 0; i < array->count; i++) {
        const node *n = array->fields[i].node;
        int spare_bits = DBL_MANT_DIG - 8 * (int)type_size(n->type);
        if (n->kind != NODE_CELLS || spare_bits < 0 || taps > UINT64_C(1) << spare_bits)
            return false;
        if (!(n->variables & NODE_AXIS_VARIABLES)) return false;
    }
    return true;
}

const value *level_sums(graph *g, const value *array, const box *target, const value **counts) {
    if (!level_is_allowed(g, array, target) || !level_sums_are_exact(array, target)) return NULL;
    for (int level = PYRAMID_LEVELS; level > 0; level--) {
        const value *sums = level_try(g, array, target, level, PYRAMID_SUMS);
        *counts = sums ? level_try(g, array, target, level, PYRAMID_COUNTS) : NULL;
        if (*counts) return sums;
    }
    return NULL;
}
