/* nearest.c: descends a shelf, always into the nearest box first, while a box may hold a row that
 * is better than the worst one kept.
 *
 * Between points, exact distances and a heap would cost more than all the rest. So points wait,
 * known only by their keys, until they can be measured in order and few of them in vain. */
#include "nearest.h"

#include "nearest_keys.h"

/* With this many points waiting, it pays to find out how near the best of them are. */
#define NEAREST_MOST_WAITING 32

typedef struct nearest_point {
    double x;
    double y;
    int64_t id;
    const shelf_slot *block;
    size_t row;
} nearest_point;

typedef struct nearest_search {
    worker *w;
    const nearest_query *query;
    const nearest_kernels *kernels;
    int64_t reach; /* no row with a greater key can be among the best */
    size_t k;
    nearest_row *best; /* in order for as long as they come so, and then a heap, the worst first */
    size_t count;
    bool is_heap;
    size_t waiting;
    int64_t waiting_keys[ROW_GROUP];
    nearest_point points[ROW_GROUP];
} nearest_search;

int nearest_check_radius(worker *w, double radius) {
    if (radius >= 0) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "a distance must be 0 or more, not %g", radius);
}

/* ---- The best rows so far ---- */

static bool nearest_precedes(const nearest_row *a, const nearest_row *b) {
    return a->distance < b->distance || (a->distance == b->distance && a->id < b->id);
}

/* Puts a row in the place of the worst. */
static void nearest_sink(nearest_row *heap, size_t count, nearest_row row) {
    size_t at = 0;
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        child += child + 1 < count && nearest_precedes(&heap[child], &heap[child + 1]);
        if (!nearest_precedes(&row, &heap[child])) break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = row;
}

static void nearest_rise(nearest_row *heap, size_t at, nearest_row row) {
    for (; at > 0 && nearest_precedes(&heap[(at - 1) / 2], &row); at = (at - 1) / 2) {
        heap[at] = heap[(at - 1) / 2];
    }
    heap[at] = row;
}

static void nearest_make_heap(nearest_search *s) {
    for (size_t i = 0; i < s->count / 2; i++) {
        nearest_row early = s->best[i];
        s->best[i] = s->best[s->count - 1 - i];
        s->best[s->count - 1 - i] = early;
    }
    s->is_heap = true;
}

static const nearest_row *nearest_worst(const nearest_search *s) {
    return &s->best[s->is_heap ? 0 : s->count - 1];
}

static inline void nearest_offer(nearest_search *s, nearest_row row) {
    if (!(row.distance <= s->query->radius) || !nearest_precedes(&s->query->after, &row)) return;
    bool is_worst = s->count == 0 || nearest_precedes(nearest_worst(s), &row);
    if (is_worst && s->count == s->k) return;
    if (!is_worst && !s->is_heap) nearest_make_heap(s);
    if (!s->is_heap) {
        s->best[s->count++] = row;
    } else if (s->count < s->k) {
        nearest_rise(s->best, s->count++, row);
    } else {
        nearest_sink(s->best, s->count, row);
    }
    if (s->count < s->k) return;
    int64_t reach = nearest_reach_of_distance(s->query->metric, nearest_worst(s)->distance);
    s->reach = BASE_MIN(s->reach, reach);
}

static void nearest_sort_heap(nearest_row *heap, size_t count) {
    for (; count > 1; count--) {
        nearest_row worst = heap[0];
        nearest_sink(heap, count - 1, heap[count - 1]);
        heap[count - 1] = worst;
    }
}

/* ---- Points ---- */

static void nearest_measure_waiting(nearest_search *s) {
    const nearest_query *q = s->query;
    if (s->waiting == 0) return;
    s->kernels->sort(s->waiting_keys, s->waiting);
    for (size_t i = 0; i < s->waiting && s->waiting_keys[i] <= s->reach; i++) {
        const nearest_point *p = &s->points[s->waiting_keys[i] & NEAREST_POSITION];
        double distance =
            geo_distance_points(q->metric, q->from.box.xmin, q->from.box.ymin, p->x, p->y);
        nearest_offer(s, (nearest_row){distance, p->id, p->block, p->row});
    }
    s->waiting = 0;
}

static void nearest_add_points(nearest_search *s, const shelf_slot *block, size_t group,
                               const leaf_group *g, const int64_t *keys, uint64_t near) {
    bool can_estimate = s->k <= NEAREST_MOST_ESTIMATED && s->query->after.distance < 0;
    if (can_estimate && search_bits_count(near) > s->k + 2) {
        int64_t reach = nearest_reach(s->query->metric, s->kernels->estimate(keys, s->k));
        s->reach = BASE_MIN(s->reach, reach);
        near = s->kernels->within(keys, s->reach);
    }
    if (s->waiting + search_bits_count(near) > ROW_GROUP) nearest_measure_waiting(s);
    size_t waiting = s->waiting;
    for (; near; waiting++) {
        size_t i = search_bits_take(&near);
        s->waiting_keys[waiting] = (keys[i] & ~(int64_t)NEAREST_POSITION) | (int64_t)waiting;
        s->points[waiting] = (nearest_point){g->boxes.xmin[i], g->boxes.ymin[i], g->ids[i], block,
                                             group * ROW_GROUP + i};
    }
    s->waiting = waiting;
    if (!can_estimate || waiting > NEAREST_MOST_WAITING) nearest_measure_waiting(s);
}

/* ---- The descent ---- */

/* Whether an earlier search has given all that lies in a box. */
static bool nearest_is_passed(const nearest_query *q, const search_boxes *boxes, size_t position) {
    if (q->after.distance <= 0) return false;
    geo_box b = search_box_at(boxes, position);
    return geo_greatest_distance(q->metric, &q->from.box, &b) < q->after.distance;
}

static int nearest_visit_group(nearest_search *s, const shelf_slot *block, leaf *l, size_t group) {
    const nearest_query *q = s->query;
    int rc = leaf_need(s->w, l, NULL, search_bit(group));
    if (rc != ARRAYDB_OK) return rc;
    const leaf_group *g = &l->group[group];
    _Alignas(64) int64_t keys[ROW_GROUP];
    if (!g->shapes && !q->from.shape) {
        uint64_t near =
            s->kernels->point_keys(q->metric, &g->boxes, g->placed, &q->from.box, s->reach, keys);
        if (near) nearest_add_points(s, block, group, g, keys, near);
        return ARRAYDB_OK;
    }
    int64_t key = s->kernels->keys(q->metric, &g->boxes, g->placed, &q->from.box, keys);
    for (; key <= s->reach; key = s->kernels->next(keys, key)) {
        size_t i = (size_t)(key & NEAREST_POSITION);
        if (nearest_is_passed(q, &g->boxes, i)) continue;
        leaf_row row = leaf_row_at(l, group, i);
        double distance;
        rc = leaf_distance(s->w, q->metric, &q->from, &row, &distance);
        if (rc != ARRAYDB_OK) return rc;
        nearest_offer(s, (nearest_row){distance, row.id, block, group * ROW_GROUP + i});
    }
    return ARRAYDB_OK;
}

static int nearest_visit(nearest_search *s, shelf_slot *slot) {
    const nearest_query *q = s->query;
    shelf_contents inside;
    int rc = shelf_look_into(s->w, q->shelf, q->hand, slot, &inside);
    if (rc != ARRAYDB_OK) return rc;
    _Alignas(64) int64_t keys[ROW_GROUP];
    int64_t key = s->kernels->keys(q->metric, &inside.boxes, inside.placed, &q->from.box, keys);
    for (; key <= s->reach && rc == ARRAYDB_OK; key = s->kernels->next(keys, key)) {
        size_t i = (size_t)(key & NEAREST_POSITION);
        if (nearest_is_passed(q, &inside.boxes, i)) continue;
        if (!inside.leaf) {
            rc = nearest_visit(s, &inside.slots[i]);
        } else if (!q->vicinity || !vicinity_has(q->vicinity, slot, i)) {
            rc = nearest_visit_group(s, slot, inside.leaf, i);
        }
    }
    return rc;
}

/* Visits the groups of the vicinity, and then the rest of the tree if that may be near enough. */
static int nearest_visit_vicinity(nearest_search *s, const vicinity *v) {
    const nearest_query *q = s->query;
    search_boxes boxes = leaf_boxes_view(&v->boxes);
    _Alignas(64) int64_t keys[ROW_GROUP];
    int64_t key =
        s->kernels->keys(q->metric, &boxes, search_bits_below(v->count), &q->from.box, keys);
    int64_t outside = NEAREST_NO_KEY;
    for (; key <= s->reach; key = s->kernels->next(keys, key)) {
        size_t i = (size_t)(key & NEAREST_POSITION);
        if (i < VICINITY_SIDES) {
            outside = BASE_MIN(outside, key);
            continue;
        }
        leaf *l;
        int rc = shelf_leaf_of(s->w, q->shelf, q->hand, v->blocks[i], &l);
        if (rc == ARRAYDB_OK) rc = nearest_visit_group(s, v->blocks[i], l, v->groups[i]);
        if (rc != ARRAYDB_OK) return rc;
    }
    nearest_measure_waiting(s);
    return outside <= s->reach ? nearest_visit(s, &q->shelf->root) : ARRAYDB_OK;
}

int nearest_find(worker *w, const nearest_query *query, size_t k, nearest_row *rows,
                 size_t *count) {
    nearest_search s; /* its arrays are too large to clear for each search */
    s.w = w;
    s.query = query;
    s.kernels = nearest_kernels_of(w);
    s.reach = nearest_reach_of_distance(query->metric, query->radius);
    s.k = k;
    s.best = rows;
    s.count = 0;
    s.is_heap = false;
    s.waiting = 0;
    int rc = worker_check_interrupt(w);
    if (rc == ARRAYDB_OK) {
        rc = query->vicinity ? nearest_visit_vicinity(&s, query->vicinity)
                             : nearest_visit(&s, &query->shelf->root);
    }
    nearest_measure_waiting(&s);
    if (s.is_heap) nearest_sort_heap(rows, s.count);
    *count = s.count;
    return rc;
}
