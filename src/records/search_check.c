/* search_check.c: what a check says of bounds, and of the rows that bounds leave open. */
#include "search_check.h"

/* ---- Bounds ---- */

static bool search_area_holds(const search_area *area, const geo_box *b) {
    return (area->count > 0 && geo_box_holds(&area->boxes[0], b)) ||
           (area->count > 1 && geo_box_holds(&area->boxes[1], b));
}

static relation_verdict search_judge_distance(const search_check *c, const geo_box *b) {
    const geo_box *operand = &geo_index_figure(c->index)->facts.box;
    double distance = c->condition.distance;
    if (geo_least_distance(c->metric, operand, b) > distance) return RELATION_NONE;
    bool is_near = geo_greatest_distance(c->metric, operand, b) <= distance ||
                   geo_locate_box(c->index, b) == GEO_INSIDE;
    return is_near ? RELATION_ALL : RELATION_SOME;
}

/* Of the geometries that are not empty. */
static relation_verdict search_judge_box(const search_check *c, const geo_box *b) {
    if (geo_box_is_empty(b)) return RELATION_NONE;
    if (c->has_area && !search_area_meets(&c->area, b)) return RELATION_NONE;
    if (c->condition.test == SEARCH_WINDOW) {
        return search_area_holds(&c->area, b) ? RELATION_ALL : RELATION_SOME;
    }
    if (c->condition.test == SEARCH_DISTANCE) return search_judge_distance(c, b);
    return relation_test_box(c->index, c->condition.relation, b);
}

relation_verdict search_check_box(const search_check *c, const geo_box *b, bool all_have_boxes) {
    relation_verdict verdict = search_judge_box(c, b);
    if (all_have_boxes || (verdict == RELATION_NONE && !c->takes_empty)) return verdict;
    return RELATION_SOME;
}

static relation_verdict search_judge_range(const search_check *c, const row_range *range) {
    arraydb_type type = row_number_type(c->type);
    number low = c->condition.low;
    number high = c->condition.high;
    if (!range->has_values || number_less(type, range->max, low) ||
        number_less(type, high, range->min)) {
        return RELATION_NONE;
    }
    bool sticks_out = number_less(type, range->min, low) || number_less(type, high, range->max);
    return sticks_out || range->has_nulls ? RELATION_SOME : RELATION_ALL;
}

static relation_verdict search_judge_nulls(const search_check *c, bool has_values, bool has_nulls) {
    bool wants_nulls = c->condition.test == SEARCH_NULL;
    if (!(wants_nulls ? has_nulls : has_values)) return RELATION_NONE;
    return has_values && has_nulls ? RELATION_SOME : RELATION_ALL;
}

relation_verdict search_check_node(const search_check *c, const row_node *node) {
    if (search_check_is_spatial(c))
        return search_check_box(c, &node->box, search_all_have_boxes(node));
    search_test test = c->condition.test;
    bool is_about_nulls = test == SEARCH_NULL || test == SEARCH_NOT_NULL;
    if (is_about_nulls && c->type == ARRAYDB_GEOMETRY) {
        return search_judge_nulls(c, true, !search_all_have_boxes(node));
    }
    if (c->condition.column == ROW_IDS || !node->ranges ||
        row_number_type(c->type) == ARRAYDB_NULL) {
        return RELATION_SOME;
    }
    const row_range *range = &node->ranges[c->condition.column];
    if (is_about_nulls) return search_judge_nulls(c, range->has_values, range->has_nulls);
    return search_judge_range(c, range);
}

/* ---- Windows on lines and polygons. Unlike GEOS, this needs no valid polygon. ---- */

static bool search_edge_meets(const double a[2], const double b[2], const geo_box *box) {
    geo_box edge = geo_box_of(a, b);
    if (!geo_box_meets(&edge, box)) return false;
    /* It misses only if the two corners farthest from its line lie on one side. */
    bool rises = (a[0] < b[0]) == (a[1] < b[1]);
    double west[2] = {box->xmin, rises ? box->ymax : box->ymin};
    double east[2] = {box->xmax, rises ? box->ymin : box->ymax};
    return geo_orientation(a, b, west) * geo_orientation(a, b, east) <= 0;
}

static int search_figure_meets(worker *w, const geo_figure *f, const geo_box *window, bool *meets) {
    const geo_box *own = &f->facts.box;
    if (!geo_box_meets(own, window)) return ARRAYDB_OK;
    geo_box box = {BASE_MAX(own->xmin, window->xmin), BASE_MAX(own->ymin, window->ymin),
                   BASE_MIN(own->xmax, window->xmax), BASE_MIN(own->ymax, window->ymax)};
    for (size_t p = 0; p < f->path_count; p++) {
        const double *xy = f->paths[p].xy;
        for (size_t i = 0; i < f->paths[p].count; i++) {
            *meets = search_edge_meets(&xy[2 * (i - (i > 0))], &xy[2 * i], &box);
            if (*meets) return ARRAYDB_OK;
        }
    }
    const geo_index *index;
    int rc = geo_index_new(w, NULL, f, 1, &index);
    if (rc == ARRAYDB_OK) *meets = geo_locate(index, box.xmin, box.ymin) != GEO_OUTSIDE;
    return rc;
}

/* ---- Geometries ---- */

static int search_test_geometry(worker *w, const search_check *c, span wkb, bool *holds) {
    if (c->condition.test == SEARCH_RELATION)
        return relation_test(w, c->index, c->condition.relation, wkb, holds);
    scratch_mark mark = scratch_save(w);
    geo_figure figure;
    int rc = geo_parse(w, NULL, wkb, &figure);
    if (rc == ARRAYDB_OK && c->condition.test == SEARCH_DISTANCE) {
        *holds = geo_is_within_distance(c->metric, c->index, &figure, c->condition.distance);
    } else {
        for (int i = 0; rc == ARRAYDB_OK && !*holds && i < c->area.count; i++) {
            rc = search_figure_meets(w, &figure, &c->area.boxes[i], holds);
        }
    }
    scratch_restore(w, mark);
    return rc;
}

static int search_check_geometries(worker *w, const search_check *c, const row_part *group,
                                   uint64_t *live) {
    for (uint64_t rest = *live; rest;) {
        size_t row = search_bits_take(&rest);
        relation_verdict verdict = search_judge_box(c, &group->boxes[row]);
        bool holds =
            geo_box_is_empty(&group->boxes[row]) ? c->takes_empty : verdict == RELATION_ALL;
        if (verdict == RELATION_SOME) {
            int rc = worker_check_interrupt(w);
            if (rc == ARRAYDB_OK)
                rc = search_test_geometry(w, c, search_part_bytes(group, row), &holds);
            if (rc != ARRAYDB_OK) return rc;
        }
        if (!holds) *live &= ~search_bit(row);
    }
    return ARRAYDB_OK;
}

static int search_check_points(worker *w, const search_check *c, const double *x, const double *y,
                               uint64_t *live) {
    size_t count = search_bits_end(*live);
    if (c->condition.test == SEARCH_RELATION) {
        uint64_t holds = 0;
        int rc = relation_test_points(w, c->index, c->condition.relation, x, y, count, &holds);
        *live &= holds;
        return rc;
    }
    *live &= search_bits_meeting(w, &(search_boxes){x, y, x, y}, count, &c->area);
    for (uint64_t rest = c->condition.test == SEARCH_DISTANCE ? *live : 0; rest;) {
        size_t row = search_bits_take(&rest);
        double distance = geo_distance_to_point(c->metric, c->index, x[row], y[row]);
        if (!(distance <= c->condition.distance)) *live &= ~search_bit(row);
    }
    return ARRAYDB_OK;
}

/* ---- Other columns ---- */

static bool search_has_id(const search_check *c, int64_t id) {
    if (c->condition.id_bits) {
        uint64_t position = (uint64_t)id - c->condition.low.u;
        return c->condition.id_bits[position / 64] & search_bit(position % 64);
    }
    const int64_t *first = c->condition.ids;
    for (size_t count = c->condition.id_count; count > 1; count -= count / 2) {
        first += first[count / 2] <= id ? count / 2 : 0;
    }
    return *first == id;
}

static bool search_row_matches(const search_check *c, const row_part *group, size_t row) {
    if (c->condition.test == SEARCH_IDS) {
        return search_has_id(c, ((const int64_t *)group->values.values)[row]);
    }
    span wanted = c->condition.bytes;
    span found = search_part_bytes(group, row);
    return found.size == wanted.size &&
           (found.size == 0 || memcmp(found.bytes, wanted.bytes, found.size) == 0);
}

int search_check_rows(worker *w, const search_check *c, const row_part *group, uint64_t *live) {
    const arraydb_values *v = &group->values;
    search_test test = c->condition.test;
    size_t count = search_bits_end(*live);
    /* No range holds a NaN, so for those the mask of nulls is enough. */
    uint64_t nulls = search_bits_null(group, test == SEARCH_RANGE ? ARRAYDB_NULL : c->type, count);
    *live &= test == SEARCH_NULL ? nulls : ~nulls;
    if (!*live || test == SEARCH_NULL || test == SEARCH_NOT_NULL) return ARRAYDB_OK;
    if (search_check_is_spatial(c)) {
        return v->x ? search_check_points(w, c, v->x, v->y, live)
                    : search_check_geometries(w, c, group, live);
    }
    if (test != SEARCH_BYTES) {
        *live &= search_bits_in_range(w, row_number_type(c->type), v->values, count,
                                      c->condition.low, c->condition.high);
    }
    for (uint64_t rest = test == SEARCH_RANGE ? 0 : *live; rest;) {
        size_t row = search_bits_take(&rest);
        if (!search_row_matches(c, group, row)) *live &= ~search_bit(row);
    }
    return ARRAYDB_OK;
}
