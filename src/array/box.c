/* box.c: the arithmetic of boxes and grids, and copies between frames. */
#include "box.h"

#include <stdio.h>

uint64_t box_cells(const box *b) {
    uint64_t cells = 1;
    for (int axis = 0; axis < b->rank; axis++) {
        if (b->hi[axis] < b->lo[axis]) return 0;
        cells = size_multiply(cells, (uint64_t)box_extent(b, axis));
    }
    return cells;
}

bool box_is_empty(const box *b) {
    for (int axis = 0; axis < b->rank; axis++) {
        if (b->hi[axis] < b->lo[axis]) return true;
    }
    return false;
}

bool box_equal(const box *a, const box *b) {
    if (a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->lo[axis] != b->lo[axis] || a->hi[axis] != b->hi[axis]) return false;
    }
    return true;
}

bool box_contains(const box *outer, const box *inner) {
    for (int axis = 0; axis < outer->rank; axis++) {
        if (inner->lo[axis] < outer->lo[axis] || inner->hi[axis] > outer->hi[axis]) return false;
    }
    return true;
}

bool box_intersect(const box *a, const box *b, box *out) {
    bool shared = true;
    out->rank = a->rank;
    for (int axis = 0; axis < a->rank; axis++) {
        int64_t lo = BASE_MAX(a->lo[axis], b->lo[axis]);
        int64_t hi = BASE_MIN(a->hi[axis], b->hi[axis]);
        shared = shared && lo <= hi;
        out->lo[axis] = lo;
        out->hi[axis] = BASE_MAX(hi, lo - 1);
    }
    return shared;
}

void box_include(box *b, const box *other) {
    for (int axis = 0; axis < b->rank; axis++) {
        b->lo[axis] = BASE_MIN(b->lo[axis], other->lo[axis]);
        b->hi[axis] = BASE_MAX(b->hi[axis], other->hi[axis]);
    }
}

size_t box_offset(const box *frame, const int64_t *point) {
    size_t offset = 0;
    for (int axis = 0; axis < frame->rank; axis++) {
        offset = offset * (size_t)box_extent(frame, axis) + (size_t)(point[axis] - frame->lo[axis]);
    }
    return offset;
}

int box_check(worker *w, const box *b) {
    if (b->rank < 0 || b->rank > ARRAYDB_MAX_RANK) {
        return worker_fail(w, b->rank < 0 ? ARRAYDB_MISUSE : ARRAYDB_TOOBIG,
                           "%d axes: the limit is %d", b->rank, ARRAYDB_MAX_RANK);
    }
    for (int axis = 0; axis < b->rank; axis++) {
        int64_t lo = b->lo[axis];
        int64_t hi = b->hi[axis];
        if (lo < -ARRAYDB_MAX_INDEX || lo > ARRAYDB_MAX_INDEX || hi > ARRAYDB_MAX_INDEX) {
            return worker_fail(w, ARRAYDB_TOOBIG, "%s has an index more than %" PRId64 " from 0",
                               box_format(b).text, ARRAYDB_MAX_INDEX);
        }
        if (hi < lo - 1) {
            return worker_fail(w, ARRAYDB_RANGE, "%s ends before it starts on axis %d",
                               box_format(b).text, axis);
        }
    }
    return ARRAYDB_OK;
}

box_text box_format(const box *b) {
    box_text out = {"["};
    size_t used = 1;
    for (int axis = 0; axis < b->rank; axis++) {
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64 ":%" PRId64,
                                 axis ? "," : "", b->lo[axis], b->hi[axis]);
    }
    out.text[used] = ']';
    return out;
}

void box_bisect(const box *b, box *low, box *high) {
    int cut_axis = 0;
    int cut_bit = -1;
    for (int axis = 0; axis < b->rank; axis++) {
        uint64_t differing = (uint64_t)b->lo[axis] ^ (uint64_t)b->hi[axis];
        int bit = differing ? 63 - __builtin_clzll(differing) : -1;
        if (bit > cut_bit) {
            cut_bit = bit;
            cut_axis = axis;
        }
    }
    assert(cut_bit >= 0);
    int64_t middle = (int64_t)((uint64_t)b->hi[cut_axis] >> cut_bit << cut_bit);
    box whole = *b;
    *low = whole;
    *high = whole;
    low->hi[cut_axis] = middle - 1;
    high->lo[cut_axis] = middle;
}

/* ---- Copies ---- */

/* One of the nested loops of a copy. Strides are in bytes. */
typedef struct box_loop {
    size_t count;
    size_t from_stride;
    size_t to_stride;
} box_loop;

/* Lists the loops over a part, innermost first, joining those that are adjacent on both sides. */
static int box_plan_loops(const box *part, const box *from_frame, size_t from_stride,
                          const box *to_frame, size_t to_stride, box_loop *loops) {
    int depth = 1;
    loops[0] = (box_loop){1, from_stride, to_stride};
    for (int axis = part->rank - 1; axis >= 0; axis--) {
        size_t count = (size_t)box_extent(part, axis);
        box_loop *inner = &loops[depth - 1];
        if (inner->count == 1) {
            *inner = (box_loop){count, from_stride, to_stride};
        } else if (inner->count * inner->from_stride == from_stride &&
                   inner->count * inner->to_stride == to_stride) {
            inner->count *= count;
        } else if (count > 1) {
            loops[depth++] = (box_loop){count, from_stride, to_stride};
        }
        from_stride *= (size_t)box_extent(from_frame, axis);
        to_stride *= (size_t)box_extent(to_frame, axis);
    }
    return depth;
}

/* Inlined with a constant size, each memcpy() is one move and a fill is a vector loop. */
CPU_INLINE void box_move_items(box_loop loop, size_t size, const uint8_t *restrict from,
                               uint8_t *restrict to) {
    if (loop.from_stride == 0 && loop.to_stride == size) {
        for (size_t i = 0; i < loop.count; i++) {
            memcpy(to + i * size, from, size);
        }
        return;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < loop.count; i++) {
        memcpy(to + i * loop.to_stride, from + i * loop.from_stride, size);
    }
}

/* Moves items of `half` to twice that many bytes as two pieces that overlap, without a call. */
CPU_INLINE void box_move_halves(box_loop loop, size_t size, size_t half,
                                const uint8_t *restrict from, uint8_t *restrict to) {
    for (size_t i = 0; i < loop.count; i++) {
        const uint8_t *item = from + i * loop.from_stride;
        memcpy(to + i * loop.to_stride, item, half);
        memcpy(to + i * loop.to_stride + size - half, item + size - half, half);
    }
}

static void box_run_inner_loop(box_loop loop, size_t size, const uint8_t *from, uint8_t *to) {
    if (size > 64) {
        box_move_items(loop, size, from, to);
    } else if (size > 32) {
        box_move_halves(loop, size, 32, from, to);
    } else if (size > 16) {
        box_move_halves(loop, size, 16, from, to);
    } else if (size > 8) {
        box_move_halves(loop, size, 8, from, to);
    } else if (size == 8) {
        box_move_items(loop, 8, from, to);
    } else if (size > 4) {
        box_move_halves(loop, size, 4, from, to);
    } else if (size == 4) {
        box_move_items(loop, 4, from, to);
    } else if (size == 3) {
        box_move_halves(loop, size, 2, from, to);
    } else if (size == 2) {
        box_move_items(loop, 2, from, to);
    } else {
        box_move_items(loop, 1, from, to);
    }
}

static void box_run_loops(const box_loop *loops, int depth, size_t size, const uint8_t *from,
                          uint8_t *to) {
    if (depth == 0) {
        memcpy(to, from, size);
        return;
    }
    size_t turns[ARRAYDB_MAX_RANK] = {0};
    for (;;) {
        box_run_inner_loop(loops[0], size, from, to);
        int level = 1;
        for (; level < depth && turns[level] + 1 == loops[level].count; level++) {
            from -= turns[level] * loops[level].from_stride;
            to -= turns[level] * loops[level].to_stride;
            turns[level] = 0;
        }
        if (level >= depth) return;
        turns[level]++;
        from += loops[level].from_stride;
        to += loops[level].to_stride;
    }
}

void box_copy_field(const box *part, size_t size, const box *from_frame, const void *from,
                    size_t from_pitch, const box *to_frame, void *to, size_t to_pitch) {
    if (box_is_empty(part)) return;
    const uint8_t *first = (const uint8_t *)from + box_offset(from_frame, part->lo) * from_pitch;
    uint8_t *target = (uint8_t *)to + box_offset(to_frame, part->lo) * to_pitch;
    box_loop loops[ARRAYDB_MAX_RANK];
    int depth = box_plan_loops(part, from_frame, from_pitch, to_frame, to_pitch, loops);
    if (loops[0].from_stride == size && loops[0].to_stride == size) {
        box_run_loops(loops + 1, depth - 1, size * loops[0].count, first, target);
    } else {
        box_run_loops(loops, depth, size, first, target);
    }
}

void box_copy(const box *part, size_t cell_size, const box *from_frame, const void *from,
              const box *to_frame, void *to) {
    box_copy_field(part, cell_size, from_frame, from, cell_size, to_frame, to, cell_size);
}

void box_fill(const box *part, size_t cell_size, const void *cell, const box *frame, void *to) {
    box_copy_field(part, cell_size, part, cell, 0, frame, to, cell_size);
}

/* ---- Grids ---- */

static int64_t grid_index(const grid *g, int axis, int64_t cell) {
    int64_t step = g->step[axis];
    int64_t offset = cell - g->origin[axis];
    bool shift_divides = offset >= 0 && (step & (step - 1)) == 0;
    return shift_divides ? offset >> __builtin_ctzll((uint64_t)step) : floor_divide(offset, step);
}

/* The first cell of a tile, or if that is beyond any index, a number that is too. */
static int64_t grid_cut(const grid *g, int axis, int64_t tile) {
    int64_t cut;
    if (__builtin_mul_overflow(tile, g->step[axis], &cut) ||
        __builtin_add_overflow(cut, g->origin[axis], &cut) || cut == INT64_MIN) {
        return tile < 0 ? -INT64_MAX : INT64_MAX;
    }
    return cut;
}

void grid_cover(const grid *g, const box *cells, box *tiles) {
    tiles->rank = cells->rank;
    for (int axis = 0; axis < cells->rank; axis++) {
        tiles->lo[axis] = grid_index(g, axis, cells->lo[axis]);
        tiles->hi[axis] = grid_index(g, axis, cells->hi[axis]);
    }
}

void grid_cells(const grid *g, const box *tiles, const box *within, box *cells) {
    cells->rank = tiles->rank;
    for (int axis = 0; axis < tiles->rank; axis++) {
        int64_t lo = grid_cut(g, axis, tiles->lo[axis]);
        int64_t hi = grid_cut(g, axis, tiles->hi[axis] + 1) - 1;
        cells->lo[axis] = BASE_MAX(lo, within->lo[axis]);
        cells->hi[axis] = BASE_MIN(hi, within->hi[axis]);
    }
}

void grid_part(const grid *g, const box *within, uint64_t n, box *part) {
    box tiles;
    grid_cover(g, within, &tiles);
    for (int axis = tiles.rank - 1; axis >= 0; axis--) {
        uint64_t extent = (uint64_t)box_extent(&tiles, axis);
        tiles.lo[axis] += (int64_t)(n % extent);
        tiles.hi[axis] = tiles.lo[axis];
        n /= extent;
    }
    grid_cells(g, &tiles, within, part);
}

uint64_t grid_part_count(const grid *g, const box *within) {
    if (box_is_empty(within)) return 0;
    box tiles;
    grid_cover(g, within, &tiles);
    return box_cells(&tiles);
}

uint64_t grid_tile_cells(const grid *g, const box *within) {
    uint64_t cells = 1;
    for (int axis = 0; axis < within->rank; axis++) {
        cells = size_multiply(cells, (uint64_t)BASE_MIN(g->step[axis], box_extent(within, axis)));
    }
    return cells;
}

void grid_coarsen(grid *g, const box *within, uint64_t least) {
    for (int axis = within->rank - 1; axis >= 0; axis--) {
        while (grid_tile_cells(g, within) < least && g->step[axis] < box_extent(within, axis)) {
            g->step[axis] *= 2;
        }
    }
}

void grid_refine(grid *g, const box *within, uint64_t most) {
    for (int axis = 0; axis < within->rank; axis++) {
        while (grid_tile_cells(g, within) > most && g->step[axis] > 1) {
            g->step[axis] = (BASE_MIN(g->step[axis], box_extent(within, axis)) + 1) / 2;
        }
    }
}
