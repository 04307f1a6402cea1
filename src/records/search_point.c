/* search_point.c: walks a shelf down to the rows whose boxes hold a point, and tests those. */
#include "search_point.h"

#include "search_shelf.h"

#define SEARCH_POINTER_TESTS 4096 /* that a shape's index may expect */

struct search_pointer {
    shelf *shelf;
    shelf_hand hand;
    buffer ids;
    relation_kind relation; /* of the point to a row */
    search_area area;       /* the point */
};

static void search_pointer_free(worker *w, void *object) {
    search_pointer *p = object;
    shelf_let_go(p->shelf, &p->hand);
    buffer_free(w, &p->ids);
}

int search_pointer_new(worker *w, arena *a, const row_source *rows, search_pointer **out) {
    search_pointer *p = arena_allocate(w, a, sizeof *p);
    *out = p;
    int rc = p ? shelf_new(w, a, rows, &p->shelf) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    p->shelf->patience = ROW_GROUP; /* the points may be few and far apart */
    return arena_defer(w, a, search_pointer_free, p);
}

static int search_pointer_test(worker *w, search_pointer *p, const leaf_row *row) {
    relation_kind kind = p->relation;
    const geo_box *point = &p->area.boxes[0];
    uint64_t holds =
        kind != RELATION_TOUCHES && kind != RELATION_CROSSES && kind != RELATION_OVERLAPS;
    if (row->shape) { /* else it is the same point */
        const geo_index *index;
        int rc = leaf_index(w, row, SEARCH_POINTER_TESTS, &index);
        if (rc == ARRAYDB_OK)
            rc = relation_test_points(w, index, kind, &point->xmin, &point->ymin, 1, &holds);
        if (rc != ARRAYDB_OK) return rc;
    }
    if (holds) buffer_append(w, &p->ids, &row->id, sizeof row->id);
    return buffer_status(&p->ids);
}

static uint64_t search_pointer_hits(const worker *w, const search_pointer *p,
                                    const search_boxes *boxes, uint64_t placed) {
    return placed ? placed & search_bits_meeting(w, boxes, search_bits_width(placed), &p->area) : 0;
}

static int search_pointer_visit_leaf(worker *w, search_pointer *p, leaf *l, uint64_t groups) {
    int rc = leaf_need(w, l, NULL, groups);
    while (groups && rc == ARRAYDB_OK) {
        size_t g = search_bits_take(&groups);
        uint64_t rows = search_pointer_hits(w, p, &l->group[g].boxes, l->group[g].placed);
        while (rows && rc == ARRAYDB_OK) {
            leaf_row row = leaf_row_at(l, g, search_bits_take(&rows));
            rc = search_pointer_test(w, p, &row);
        }
    }
    return rc;
}

static int search_pointer_visit(worker *w, search_pointer *p, shelf_slot *slot) {
    shelf_contents inside;
    int rc = shelf_look_into(w, p->shelf, &p->hand, slot, &inside);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t hits = search_pointer_hits(w, p, &inside.boxes, inside.placed);
    if (inside.leaf) return search_pointer_visit_leaf(w, p, inside.leaf, hits);
    while (hits && rc == ARRAYDB_OK) {
        rc = search_pointer_visit(w, p, &inside.slots[search_bits_take(&hits)]);
    }
    return rc;
}

int search_pointer_find(worker *w, search_pointer *p, relation_kind relation, double x, double y,
                        const int64_t **ids, size_t *count) {
    assert(relation != RELATION_DISJOINT);
    p->relation = relation_converse(relation);
    p->area = (search_area){1, {{x, y, x, y}}};
    p->ids.size = 0;
    int rc = search_pointer_visit(w, p, &p->shelf->root);
    *ids = (const void *)p->ids.bytes;
    *count = p->ids.size / sizeof **ids;
    return rc;
}
