/* join_match.c: narrows an inner row's partners from groups to rows, and tests those that are left.
 */
#include "join_match.h"

/* An outer shape that has this much WKB, and several times the inner one's, is the one to index. */
#define JOIN_LARGE_SHAPE 1024
#define JOIN_LARGER_BY 4

/* One inner row, with what its tests share. */
typedef struct join_partner {
    const leaf_row *row;
    search_area area;
    uint64_t tests; /* about how many its index will serve */
} join_partner;

search_area join_reach(const join_rule *rule, const geo_box *b) {
    if (rule->is_by_distance) return search_area_around(rule->join.metric, b, rule->distance);
    return (search_area){!geo_box_is_empty(b), {*b}};
}

uint64_t join_groups_meeting(const join_visit *v, const search_area *area) {
    search_boxes boxes = leaf_boxes_view(&v->outer->boxes);
    return v->outer->placed &
           search_bits_meeting(v->w, &boxes, search_bits_width(v->outer->placed), area);
}

/* The groups whose boxes are no larger than one, so that it may well settle them. */
static uint64_t join_smaller_groups(const leaf *outer, uint64_t groups, const geo_box *b) {
    const leaf_boxes *own = &outer->boxes;
    uint64_t smaller = 0;
    while (groups) {
        size_t g = search_bits_take(&groups);
        smaller |= (uint64_t)((own->xmax[g] - own->xmin[g] <= b->xmax - b->xmin) &
                              (own->ymax[g] - own->ymin[g] <= b->ymax - b->ymin))
                   << g;
    }
    return smaller;
}

/* ---- Tests of the rows whose boxes meet. Each clears the bits of those that fail. ---- */

static int join_test_points(join_visit *v, const join_partner *p, const leaf_group *g,
                            uint64_t *rows) {
    relation_kind kind = v->rule->relation;
    if (!p->row->shape) { /* the points are one and the same */
        if (kind == RELATION_TOUCHES || kind == RELATION_CROSSES || kind == RELATION_OVERLAPS)
            *rows = 0;
        return ARRAYDB_OK;
    }
    size_t first = search_bits_first(*rows);
    const geo_index *index;
    uint64_t holds = 0;
    int rc = leaf_index(v->w, p->row, p->tests, &index);
    if (rc == ARRAYDB_OK) {
        rc = relation_test_points(v->w, index, kind, g->boxes.xmin + first, g->boxes.ymin + first,
                                  search_bits_end(*rows) - first, &holds);
    }
    *rows &= holds << first;
    return rc;
}

/* Tests with the outer shape's own index. */
static int join_test_conversely(join_visit *v, const leaf_row *outer, const leaf_row *inner,
                                bool *holds) {
    relation_kind kind = relation_converse(v->rule->relation);
    uint64_t tests = outer->shape->wkb.size / JOIN_LARGE_SHAPE + 1;
    const geo_index *index;
    int rc = leaf_index(v->w, outer, tests, &index);
    if (rc != ARRAYDB_OK) return rc;
    if (inner->shape) return relation_test(v->w, index, kind, inner->shape->wkb, holds);
    uint64_t bits = 0;
    rc = relation_test_points(v->w, index, kind, &inner->box.xmin, &inner->box.ymin, 1, &bits);
    *holds = bits != 0;
    return rc;
}

static int join_test_shape(join_visit *v, const join_partner *p, const leaf_row *outer,
                           bool *holds) {
    assert(outer->shape);
    size_t size = outer->shape->wkb.size;
    const leaf_shape *inner = p->row->shape;
    if (!inner || (size >= JOIN_LARGE_SHAPE && size / JOIN_LARGER_BY > inner->wkb.size)) {
        return join_test_conversely(v, outer, p->row, holds);
    }
    const geo_index *index;
    int rc = leaf_index(v->w, p->row, p->tests, &index);
    if (rc != ARRAYDB_OK) return rc;
    return relation_test(v->w, index, v->rule->relation, outer->shape->wkb, holds);
}

static int join_test_shapes(join_visit *v, const join_partner *p, size_t group, uint64_t *rows) {
    for (uint64_t rest = *rows; rest;) {
        size_t i = search_bits_take(&rest);
        leaf_row outer = leaf_row_at(v->outer, group, i);
        bool holds = false;
        int rc = join_test_shape(v, p, &outer, &holds);
        if (rc != ARRAYDB_OK) return rc;
        if (!holds) *rows &= ~search_bit(i);
    }
    return ARRAYDB_OK;
}

/* `distances` gets those of the rows that pass, in their order. */
static int join_test_distances(join_visit *v, const join_partner *p, size_t group, uint64_t *rows,
                               double *distances) {
    for (uint64_t rest = *rows; rest;) {
        size_t i = search_bits_take(&rest);
        leaf_row outer = leaf_row_at(v->outer, group, i);
        bool is_left = v->rule->join.is_outer_left;
        int rc = leaf_distance(v->w, v->rule->join.metric, is_left ? &outer : p->row,
                               is_left ? p->row : &outer, distances);
        if (rc != ARRAYDB_OK) return rc;
        if (*distances <= v->rule->distance) {
            distances++;
        } else {
            *rows &= ~search_bit(i);
        }
    }
    return ARRAYDB_OK;
}

/* ---- Groups ---- */

static int join_add_rows(join_visit *v, const leaf_group *g, uint64_t rows, int64_t inner_id,
                         const double *distances) {
    if (!rows) return ARRAYDB_OK;
    size_t count = search_bits_count(rows);
    join_room room;
    int rc = join_add(v->w, &v->rule->join, v->pairs, count, &room);
    if (rc != ARRAYDB_OK) return rc;
    for (size_t i = 0; i < count; i++) {
        room.outer[i] = g->ids[search_bits_take(&rows)];
        room.inner[i] = inner_id;
    }
    if (room.distances) memcpy(room.distances, distances, count * sizeof *distances);
    return ARRAYDB_OK;
}

static int join_match_group(join_visit *v, const join_partner *p, size_t group,
                            relation_verdict verdict) {
    const leaf_group *g = &v->outer->group[group];
    double distances[ROW_GROUP];
    uint64_t rows = verdict == RELATION_NONE ? 0 : g->placed;
    int rc = ARRAYDB_OK;
    if (verdict == RELATION_SOME) rows &= search_bits_meeting(v->w, &g->boxes, ROW_GROUP, &p->area);
    if (verdict == RELATION_SOME && rows) {
        rc = v->rule->is_by_distance ? join_test_distances(v, p, group, &rows, distances)
             : g->shapes             ? join_test_shapes(v, p, group, &rows)
                                     : join_test_points(v, p, g, &rows);
    }
    if (v->rule->relation == RELATION_EQUALS && p->area.count == 0) rows = g->present & ~g->placed;
    if (v->rule->is_inverse) rows = g->present & ~rows;
    return rc == ARRAYDB_OK ? join_add_rows(v, g, rows, p->row->id, distances) : rc;
}

/* Takes the groups that their boxes settle out of *open, and into *sure if all their rows match. */
static int join_judge_groups(join_visit *v, const join_partner *p, uint64_t groups, uint64_t *open,
                             uint64_t *sure) {
    const geo_index *index;
    int rc = leaf_index(v->w, p->row, p->tests, &index);
    if (rc != ARRAYDB_OK) return rc;
    relation_verdict whole = relation_test_box(index, v->rule->relation, &v->outer->node.box);
    search_boxes boxes = leaf_boxes_view(&v->outer->boxes);
    while (groups) {
        size_t group = search_bits_take(&groups);
        geo_box b = search_box_at(&boxes, group);
        relation_verdict verdict =
            whole == RELATION_SOME ? relation_test_box(index, v->rule->relation, &b) : whole;
        if (verdict != RELATION_SOME) *open &= ~search_bit(group);
        if (verdict == RELATION_ALL) *sure |= search_bit(group);
    }
    return ARRAYDB_OK;
}

int join_match(join_visit *v, const leaf_row *inner) {
    const join_rule *rule = v->rule;
    join_partner p = {.row = inner, .area = join_reach(rule, &inner->box)};
    uint64_t open = join_groups_meeting(v, &p.area);
    uint64_t sure = 0;
    int rc = ARRAYDB_OK;
    if (open && inner->shape && !rule->is_by_distance) {
        uint64_t smaller = join_smaller_groups(v->outer, open, &inner->box);
        uint64_t if_even = search_expected_rows(&rule->join.outer, &inner->box);
        p.tests = BASE_MAX(if_even, search_bits_count(smaller) * ROW_GROUP + 1);
        rc = worker_check_interrupt(v->w);
        if (rc == ARRAYDB_OK && smaller) rc = join_judge_groups(v, &p, smaller, &open, &sure);
    }
    bool needs_all = rule->is_inverse || (rule->relation == RELATION_EQUALS && p.area.count == 0);
    uint64_t groups = needs_all ? v->outer->groups : open | sure;
    if (rc == ARRAYDB_OK) rc = leaf_need(v->w, v->outer, &v->block, groups);
    while (groups && rc == ARRAYDB_OK) {
        size_t group = search_bits_take(&groups);
        uint64_t bit = search_bit(group);
        rc = join_match_group(v, &p, group,
                              open & bit   ? RELATION_SOME
                              : sure & bit ? RELATION_ALL
                                           : RELATION_NONE);
    }
    return rc;
}
