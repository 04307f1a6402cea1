/* pair_grid.c: clears most points of a block at once, by a hashed grid that has many more cells
 * than there are points. Each is entered in the cells from itself to its margins, so two that are
 * close share a cell. */
#include "pair.h"

#include "../records/search_leaf.h"

#define PAIR_GRID_SIDE 32767   /* cells, at most */
#define PAIR_GRID_STRIDE 40503 /* between rows of cells: the slots over the golden ratio */
#define PAIR_GRID_SLOTS 65536
#define PAIR_GRID_ENTRIES ((size_t)2 * ROW_BLOCK_MAX)
#define PAIR_GRID_TESTS \
    ((size_t)16 * ROW_BLOCK_MAX) /* after these, the boxes of groups do better */

typedef struct pair_grid {
    const leaf *leaf;
    double margins[2];
    double scales[2];
    uint64_t *suspects;
    size_t tests;
    uint16_t heads[PAIR_GRID_SLOTS]; /* entries count from 1 */
    uint16_t earlier[PAIR_GRID_ENTRIES + 1];
    uint16_t rows[PAIR_GRID_ENTRIES + 1];
} pair_grid;

CPU_INLINE int32_t pair_grid_cell(double at) {
    double low = BASE_MAX(at, 0);
    return (int32_t)BASE_MIN(low, PAIR_GRID_SIDE);
}

/* The first and last cells of each point of a group. Returns a bit for those where they differ. */
CPU_INLINE uint64_t pair_grid_place_body(const pair_grid *g, const search_boxes *points,
                                         int32_t *restrict first, int32_t *restrict last) {
    const double *restrict x = points->xmin;
    const double *restrict y = points->ymin;
    const geo_box box = g->leaf->node.box;
    const double scales[] = {g->scales[0], g->scales[1]};
    const double margins[] = {g->margins[0], g->margins[1]};
    uint64_t straddlers = 0;
    for (uint64_t i = 0; i < ROW_GROUP; i++) {
        first[i] = pair_grid_cell((y[i] - box.ymin) * scales[1]) * PAIR_GRID_STRIDE +
                   pair_grid_cell((x[i] - box.xmin) * scales[0]);
        last[i] = pair_grid_cell((y[i] + margins[1] - box.ymin) * scales[1]) * PAIR_GRID_STRIDE +
                  pair_grid_cell((x[i] + margins[0] - box.xmin) * scales[0]);
        straddlers |= (uint64_t)(first[i] != last[i]) << i;
    }
    return straddlers;
}

CPU_VARIANTS(uint64_t, pair_grid_place,
             (const pair_grid *g, const search_boxes *points, int32_t *first, int32_t *last),
             return pair_grid_place_body(g, points, first, last))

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

/* Takes the count of entries, and returns it with this one. */
static inline size_t pair_grid_enter(pair_grid *g, size_t count, size_t row, int32_t cell) {
    uint16_t *head = &g->heads[(uint32_t)cell % PAIR_GRID_SLOTS];
    g->earlier[++count] = *head;
    g->rows[count] = (uint16_t)row;
    if (*head) pair_grid_compare(g, row, *head);
    *head = (uint16_t)count;
    return count;
}

/* Returns false if it gives up. */
static bool pair_grid_fill(const worker *w, pair_grid *g) {
    static uint64_t (*const place[])(const pair_grid *, const search_boxes *, int32_t *,
                                     int32_t *) = CPU_TABLE(pair_grid_place);
    size_t count = 0;
    for (uint64_t groups = g->leaf->placed; groups;) {
        size_t index = search_bits_take(&groups);
        const leaf_group *group = &g->leaf->group[index];
        bool has_room = count + (size_t)4 * ROW_GROUP <= PAIR_GRID_ENTRIES;
        if (group->shapes || !has_room || g->tests > PAIR_GRID_TESTS) return false;
        int32_t first[ROW_GROUP];
        int32_t last[ROW_GROUP];
        uint64_t straddlers = place[w->runtime->isa](g, &group->boxes, first, last);
        for (uint64_t rest = group->placed; rest;) {
            size_t i = search_bits_take(&rest);
            count = pair_grid_enter(g, count, index * ROW_GROUP + i, first[i]);
        }
        for (uint64_t rest = group->placed & straddlers; rest;) {
            size_t i = search_bits_take(&rest);
            size_t row = index * ROW_GROUP + i;
            count = pair_grid_enter(g, count, row, last[i]);
            int32_t step = last[i] - first[i];
            if (step == 1 || step == PAIR_GRID_STRIDE) continue;
            if (step != PAIR_GRID_STRIDE + 1) return false;
            count = pair_grid_enter(g, count, row, first[i] + 1);
            count = pair_grid_enter(g, count, row, first[i] + PAIR_GRID_STRIDE);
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
        /* Few points straddle wide cells, and few share narrow ones. */
        double least = fmax(sides[axis] / PAIR_GRID_SIDE, 8 * margins[axis]);
        g->scales[axis] = 1 / fmax(least, fmin(sides[axis] / 2048, 256 * margins[axis]));
    }
    if (!pair_grid_fill(w, g)) memset(suspects, 0xff, size);
    scratch_restore(w, mark);
    return ARRAYDB_OK;
}
