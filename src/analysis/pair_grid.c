/* pair_grid.c: clears most points of a block at once, by a grid that has many more cells than
 * there are points. Each is entered in the cells from itself to its margins, so two that are close
 * share a cell. */
#include "pair.h"

#include "../records/search_leaf.h"

#define PAIR_GRID_SIDE 256
#define PAIR_GRID_CELLS ((size_t)PAIR_GRID_SIDE * PAIR_GRID_SIDE)
#define PAIR_GRID_ENTRIES ((size_t)2 * ROW_BLOCK_MAX)
#define PAIR_GRID_TESTS \
    ((size_t)16 * ROW_BLOCK_MAX) /* after these, the boxes of groups do better */

typedef struct pair_grid {
    const leaf *leaf;
    double margins[2];
    double scales[2];
    uint64_t *suspects;
    size_t entry_count;
    size_t tests;
    uint16_t heads[PAIR_GRID_CELLS]; /* entries count from 1 */
    uint16_t earlier[PAIR_GRID_ENTRIES + 1];
    uint16_t rows[PAIR_GRID_ENTRIES + 1];
} pair_grid;

/* The first and last cells of each point of a group. One that is not placed gets any. */
CPU_INLINE void pair_grid_place_body(const pair_grid *g, const search_boxes *points,
                                     int32_t *restrict first, int32_t *restrict last) {
    const double top = PAIR_GRID_SIDE - 1;
    const geo_box *box = &g->leaf->node.box;
    for (size_t i = 0; i < ROW_GROUP; i++) {
        double x = points->xmin[i];
        double y = points->ymin[i];
        double at[] = {(x - box->xmin) * g->scales[0], (y - box->ymin) * g->scales[1],
                       (x + g->margins[0] - box->xmin) * g->scales[0],
                       (y + g->margins[1] - box->ymin) * g->scales[1]};
        int32_t cell[4];
        for (size_t k = 0; k < 4; k++) {
            double low = BASE_MAX(at[k], 0);
            cell[k] = (int32_t)BASE_MIN(low, top);
        }
        first[i] = cell[1] * PAIR_GRID_SIDE + cell[0];
        last[i] = cell[3] * PAIR_GRID_SIDE + cell[2];
    }
}

CPU_VARIANTS(void, pair_grid_place,
             (const pair_grid *g, const search_boxes *points, int32_t *first, int32_t *last),
             pair_grid_place_body(g, points, first, last))

static void pair_grid_compare(pair_grid *g, size_t row, size_t entry) {
    const search_boxes *own = &g->leaf->group[row / ROW_GROUP].boxes;
    for (; entry; entry = g->earlier[entry], g->tests++) {
        size_t other = g->rows[entry];
        const search_boxes *b = &g->leaf->group[other / ROW_GROUP].boxes;
        if (fabs(b->xmin[other % ROW_GROUP] - own->xmin[row % ROW_GROUP]) > g->margins[0]) continue;
        if (fabs(b->ymin[other % ROW_GROUP] - own->ymin[row % ROW_GROUP]) > g->margins[1]) continue;
        g->suspects[row / ROW_GROUP] |= search_bit(row % ROW_GROUP);
        g->suspects[other / ROW_GROUP] |= search_bit(other % ROW_GROUP);
    }
}

static inline void pair_grid_enter(pair_grid *g, size_t row, int32_t cell) {
    uint16_t head = g->heads[cell];
    if (head) pair_grid_compare(g, row, head);
    size_t entry = ++g->entry_count;
    g->earlier[entry] = head;
    g->rows[entry] = (uint16_t)row;
    g->heads[cell] = (uint16_t)entry;
}

/* Returns false if it gives up. */
static bool pair_grid_fill(const worker *w, pair_grid *g) {
    static void (*const place[])(const pair_grid *, const search_boxes *, int32_t *, int32_t *) =
        CPU_TABLE(pair_grid_place);
    for (uint64_t groups = g->leaf->placed; groups;) {
        size_t index = search_bits_take(&groups);
        const leaf_group *group = &g->leaf->group[index];
        bool has_room = g->entry_count + (size_t)4 * ROW_GROUP <= PAIR_GRID_ENTRIES;
        if (group->shapes || !has_room || g->tests > PAIR_GRID_TESTS) return false;
        int32_t first[ROW_GROUP];
        int32_t last[ROW_GROUP];
        place[w->runtime->isa](g, &group->boxes, first, last);
        for (uint64_t rest = group->placed; rest;) {
            size_t i = search_bits_take(&rest);
            size_t row = index * ROW_GROUP + i;
            pair_grid_enter(g, row, first[i]);
            int32_t step = last[i] - first[i];
            if (step == 0) continue;
            pair_grid_enter(g, row, last[i]);
            if (step == 1 || step == PAIR_GRID_SIDE) continue;
            if (step != PAIR_GRID_SIDE + 1) return false;
            pair_grid_enter(g, row, first[i] + 1);
            pair_grid_enter(g, row, first[i] + PAIR_GRID_SIDE);
        }
    }
    return true;
}

int pair_grid_suspects(worker *w, const leaf *l, const double margins[2], uint64_t *suspects) {
    const geo_box *box = &l->node.box;
    const double sides[] = {box->xmax - box->xmin, box->ymax - box->ymin};
    const size_t size = ROW_GROUP * sizeof *suspects;
    memset(suspects, 0xff, size);
    if (!isfinite(sides[0] + sides[1] + margins[0] + margins[1])) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    pair_grid *g = scratch_allocate(w, sizeof *g);
    if (!g) return ARRAYDB_NOMEM;
    memset(g, 0, offsetof(pair_grid, earlier));
    memset(suspects, 0, size);
    g->leaf = l;
    g->suspects = suspects;
    for (int axis = 0; axis < 2; axis++) {
        g->margins[axis] = margins[axis];
        g->scales[axis] = 1 / fmax(sides[axis] / PAIR_GRID_SIDE, 8 * margins[axis]);
    }
    if (!pair_grid_fill(w, g)) memset(suspects, 0xff, size);
    scratch_restore(w, mark);
    return ARRAYDB_OK;
}
