/* pair_span.c: the farthest vertices of two shapes, by two trees of boxes over their lists. */
#include "pair.h"

#include "../records/search_leaf.h"

#define PAIR_SPAN_LEAF 8 /* vertices */

/* Node n has the children 2n and 2n + 1, and the root is 1. */
typedef struct pair_span_tree {
    double *xy;
    size_t count;
    size_t leaves;
    geo_box *boxes;
} pair_span_tree;

typedef struct pair_span_search {
    geo_metric metric;
    pair_span_tree trees[2];
    double least;
    double best;
} pair_span_search;

/* In scratch memory. */
static int pair_span_plant(worker *w, const leaf_row *row, pair_span_tree *t) {
    geo_path point = {GEO_PATH_POINT, 1, (const double[]){row->box.xmin, row->box.ymin}};
    geo_figure figure = {.facts.point_count = 1, .path_count = 1, .paths = &point};
    int rc = row->shape ? geo_parse(w, NULL, row->shape->wkb, &figure) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    *t = (pair_span_tree){.leaves = 1};
    while (t->leaves * PAIR_SPAN_LEAF < figure.facts.point_count) {
        t->leaves *= 2;
    }
    t->xy = scratch_allocate(w, 2 * (uint64_t)figure.facts.point_count * sizeof *t->xy);
    t->boxes = scratch_allocate(w, 2 * (uint64_t)t->leaves * sizeof *t->boxes);
    if (!t->xy || !t->boxes) return ARRAYDB_NOMEM;
    for (const geo_path *path = figure.paths; path < figure.paths + figure.path_count; path++) {
        memcpy(t->xy + 2 * t->count, path->xy, 2 * path->count * sizeof *t->xy);
        t->count += path->count;
    }
    for (size_t node = 0; node < 2 * t->leaves; node++) {
        t->boxes[node] = GEO_NO_BOX;
    }
    for (size_t i = 0; i < t->count; i++) {
        geo_box own = geo_box_of(t->xy + 2 * i, t->xy + 2 * i);
        geo_box_extend(&t->boxes[t->leaves + i / PAIR_SPAN_LEAF], &own);
    }
    for (size_t node = 2 * t->leaves; node-- > 2;) {
        geo_box_extend(&t->boxes[node / 2], &t->boxes[node]);
    }
    return ARRAYDB_OK;
}

static void pair_span_meet_leaves(pair_span_search *s, const size_t nodes[2]) {
    const double *from[2];
    const double *end[2];
    for (int k = 0; k < 2; k++) {
        const pair_span_tree *t = &s->trees[k];
        size_t first = (nodes[k] - t->leaves) * PAIR_SPAN_LEAF;
        from[k] = t->xy + 2 * first;
        end[k] = t->xy + 2 * BASE_MIN(first + PAIR_SPAN_LEAF, t->count);
    }
    for (const double *a = from[0]; a < end[0]; a += 2) {
        for (const double *b = from[1]; b < end[1]; b += 2) {
            s->best = fmax(s->best, geo_distance_points(s->metric, a[0], a[1], b[0], b[1]));
        }
    }
}

static double pair_span_bound(const pair_span_search *s, const size_t nodes[2]) {
    const geo_box *a = &s->trees[0].boxes[nodes[0]];
    const geo_box *b = &s->trees[1].boxes[nodes[1]];
    if (geo_box_is_empty(a) || geo_box_is_empty(b)) return -INFINITY;
    return geo_greatest_distance(s->metric, a, b);
}

/* Halves the node that has more vertices, and takes the more promising half first. */
static int pair_span_descend(worker *w, pair_span_search *s, const size_t nodes[2], double bound) {
    if (bound < s->least || bound <= s->best) return ARRAYDB_OK;
    const size_t leaves[] = {s->trees[0].leaves, s->trees[1].leaves};
    if (nodes[0] >= leaves[0] && nodes[1] >= leaves[1]) {
        pair_span_meet_leaves(s, nodes);
        return worker_check_interrupt(w);
    }
    int side = nodes[0] >= leaves[0] ||
               (nodes[1] < leaves[1] && leaves[1] / nodes[1] > leaves[0] / nodes[0]);
    size_t halves[2][2] = {{nodes[0], nodes[1]}, {nodes[0], nodes[1]}};
    halves[0][side] = 2 * nodes[side];
    halves[1][side] = 2 * nodes[side] + 1;
    const double bounds[] = {pair_span_bound(s, halves[0]), pair_span_bound(s, halves[1])};
    int first = bounds[1] > bounds[0];
    int rc = pair_span_descend(w, s, halves[first], bounds[first]);
    return rc == ARRAYDB_OK ? pair_span_descend(w, s, halves[!first], bounds[!first]) : rc;
}

int pair_span(worker *w, geo_metric metric, const leaf_row *a, const leaf_row *b, double least,
              double *out) {
    if (!a->shape && !b->shape) return leaf_distance(w, metric, a, b, out);
    *out = geo_greatest_distance(metric, &a->box, &b->box);
    if (*out < least) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    pair_span_search s = {.metric = metric, .least = least, .best = -INFINITY};
    int rc = pair_span_plant(w, a, &s.trees[0]);
    if (rc == ARRAYDB_OK) rc = pair_span_plant(w, b, &s.trees[1]);
    if (rc == ARRAYDB_OK) rc = pair_span_descend(w, &s, (const size_t[]){1, 1}, *out);
    scratch_restore(w, mark);
    *out = s.best;
    return rc;
}
