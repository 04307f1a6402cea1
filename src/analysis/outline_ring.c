/* outline_ring.c: joins the sides of a region into rings.
 *
 * Where a region touches itself at a corner, a ring turns right, away from it. So each ring goes
 * round one piece of the surroundings, and may touch another ring but never itself. */
#include "outline.h"

#include <stdlib.h>

static int outline_compare_corners(const int32_t a[2], const int32_t b[2]) {
    if (a[1] != b[1]) return a[1] < b[1] ? -1 : 1;
    return (a[0] > b[0]) - (a[0] < b[0]);
}

static int outline_compare_sides(const void *a, const void *b) {
    const outline_side *first = a;
    const outline_side *second = b;
    int order = outline_compare_corners(first->from, second->from);
    return order ? order : outline_compare_corners(first->to, second->to);
}

/* Positive for a turn to the left, and 0 for none. */
static int64_t outline_turn(const outline_side *a, const outline_side *b) {
    return (int64_t)(a->to[0] - a->from[0]) * (b->to[1] - b->from[1]) -
           (int64_t)(a->to[1] - a->from[1]) * (b->to[0] - b->from[0]);
}

static size_t outline_after(const outline_side *sides, size_t count, const outline_side *side) {
    size_t first = 0;
    for (size_t end = count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (outline_compare_corners(sides[middle].from, side->to) < 0) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    bool has_choice =
        first + 1 < count && outline_compare_corners(sides[first + 1].from, side->to) == 0;
    return has_choice && outline_turn(side, &sides[first + 1]) < 0 ? first + 1 : first;
}

/* Writes the corners of a ring, and returns their count. */
static size_t outline_follow(const sheet *s, const outline_side *sides, size_t count, size_t start,
                             uint8_t *is_used, double *xy) {
    size_t corners = 0;
    for (size_t at = start; !is_used[at];) {
        is_used[at] = 1;
        size_t next = outline_after(sides, count, &sides[at]);
        if (outline_turn(&sides[at], &sides[next]) != 0) {
            xy[2 * corners] = s->edges[sides[at].to[0]];
            xy[2 * corners++ + 1] = sheet_row_edge(s, sides[at].to[1]);
        }
        at = next;
    }
    memcpy(xy + 2 * corners, xy, 2 * sizeof *xy);
    /* Shells go counter-clockwise on the map. */
    for (size_t i = 0, k = corners; s->atlas.placing.y.direction < 0 && i < k; i++, k--) {
        double swapped[2] = {xy[2 * i], xy[2 * i + 1]};
        memcpy(xy + 2 * i, xy + 2 * k, sizeof swapped);
        memcpy(xy + 2 * k, swapped, sizeof swapped);
    }
    return corners + 1;
}

int outline_write(worker *w, const sheet *s, outline_side *sides, size_t count, buffer *out) {
    qsort(sides, count, sizeof *sides, outline_compare_sides);
    size_t most_rings = count / 4;
    scratch_mark mark = scratch_save(w);
    double *xy = scratch_allocate(w, size_multiply(count + most_rings, 2 * sizeof *xy));
    geo_path *rings = scratch_allocate(w, size_multiply(most_rings, sizeof *rings));
    uint8_t *is_used = scratch_allocate(w, count);
    int rc = ARRAYDB_NOMEM;
    if (xy && rings && is_used) {
        memset(is_used, 0, count);
        size_t ring_count = 0;
        for (size_t i = 0; i < count; i++) {
            if (is_used[i]) continue;
            size_t corners = outline_follow(s, sides, count, i, is_used, xy);
            rings[ring_count++] = (geo_path){i == 0 ? GEO_PATH_SHELL : GEO_PATH_HOLE, corners, xy};
            xy += 2 * corners;
        }
        rc = geo_write_paths(w, ARRAYDB_POLYGON, rings, ring_count, s->srid, out);
    }
    scratch_restore(w, mark);
    return rc;
}
