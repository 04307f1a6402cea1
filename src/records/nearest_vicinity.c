/* nearest_vicinity.c: lists the groups that meet an area. */
#include "nearest_vicinity.h"

typedef struct vicinity_search {
    worker *w;
    shelf *shelf;
    shelf_hand *hand;
    search_area area;
    vicinity *found;
} vicinity_search;

static void vicinity_add_groups(vicinity *v, shelf_slot *block, const search_boxes *boxes,
                                uint64_t groups) {
    for (; groups && v->count < ROW_GROUP; v->count++) {
        size_t group = search_bits_take(&groups);
        geo_box b = search_box_at(boxes, group);
        leaf_boxes_set(&v->boxes, v->count, &b);
        v->blocks[v->count] = block;
        v->groups[v->count] = (uint8_t)group;
    }
    if (groups) v->count = 0;
}

static int vicinity_visit(vicinity_search *s, shelf_slot *slot) {
    shelf_contents inside;
    int rc = shelf_look_into(s->w, s->shelf, s->hand, slot, &inside);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t near = inside.placed & search_bits_meeting(s->w, &inside.boxes,
                                                        search_bits_width(inside.placed), &s->area);
    if (inside.leaf) vicinity_add_groups(s->found, slot, &inside.boxes, near);
    while (inside.slots && near && s->found->count > 0 && rc == ARRAYDB_OK) {
        rc = vicinity_visit(s, &inside.slots[search_bits_take(&near)]);
    }
    return rc;
}

int vicinity_find(worker *w, shelf *s, shelf_hand *hand, geo_metric metric, const geo_box *places,
                  double distance, vicinity *out) {
    vicinity_search search = {w, s, hand, search_area_around(metric, places, distance), out};
    out->count = 0;
    if (search.area.count != 1) return ARRAYDB_OK;
    geo_box in = search.area.boxes[0];
    const geo_box *all = &s->root.node.box;
    geo_box outside[VICINITY_SIDES] = {
        {BASE_MIN(all->xmin, in.xmin), in.ymin, in.xmin, in.ymax},
        {in.xmax, in.ymin, BASE_MAX(all->xmax, in.xmax), in.ymax},
        {all->xmin, BASE_MIN(all->ymin, in.ymin), all->xmax, in.ymin},
        {all->xmin, in.ymax, all->xmax, BASE_MAX(all->ymax, in.ymax)},
    };
    if (geo_box_is_empty(all) || !isfinite(in.xmax - in.xmin + in.ymax - in.ymin))
        return ARRAYDB_OK;
    for (; out->count < VICINITY_SIDES; out->count++) {
        leaf_boxes_set(&out->boxes, out->count, &outside[out->count]); /* N1 */
    }
    return vicinity_visit(&search, &s->root);
}

bool vicinity_has(const vicinity *v, const shelf_slot *block, size_t group) {
    for (size_t i = VICINITY_SIDES; i < v->count; i++) {
        if (v->blocks[i] == block && v->groups[i] == group) return true;
    }
    return false;
}
