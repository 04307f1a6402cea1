/* reduction.c: samples, sums and counts of groups of cells, a stored tile at a time. */
#include "reduction.h"

box reduction_coarsen(const box *b, unsigned axes) {
    box coarse = *b;
    for (int axis = 0; axis < b->rank; axis++) {
        if (!(axes >> axis & 1)) continue;
        coarse.lo[axis] = b->lo[axis] >> PYRAMID_SHIFT;
        coarse.hi[axis] = box_extent(b, axis) ? b->hi[axis] >> PYRAMID_SHIFT : coarse.lo[axis] - 1;
    }
    return coarse;
}

/* The finer cells that a box stands for. */
static box reduction_refine(const reduction *r, const box *b) {
    box fine = *b;
    for (int axis = 0; axis < b->rank; axis++) {
        if (!(r->axes >> axis & 1)) continue;
        fine.lo[axis] = b->lo[axis] * PYRAMID_STEP;
        fine.hi[axis] = b->hi[axis] * PYRAMID_STEP + PYRAMID_STEP - 1;
    }
    box_intersect(&fine, &r->finer->domain, &fine);
    return fine;
}

static int reduction_last_axis(const reduction *r) {
    return 31 - __builtin_clz(r->axes);
}

/* A line of finer cells along the last reduced axis. An item is all cells on the axes after it. */
typedef struct reduction_line {
    size_t from; /* offsets in cells */
    size_t to;
    size_t items;
    size_t item_cells;
    size_t phase; /* the place of the first item in its group */
} reduction_line;

#define REDUCTION_TYPES(X)      \
    X(ARRAYDB_INT8, int8_t)     \
    X(ARRAYDB_INT16, int16_t)   \
    X(ARRAYDB_UINT16, uint16_t) \
    X(ARRAYDB_INT32, int32_t)   \
    X(ARRAYDB_UINT32, uint32_t) \
    X(ARRAYDB_INT64, int64_t)   \
    X(ARRAYDB_UINT8, uint8_t)

#define REDUCTION_ADD(type, T)                                                      \
    static void reduction_add_##T(reduction_line line, const T *restrict from,      \
                                  int64_t *restrict to) {                           \
        bool is_plain = line.item_cells == 1 && line.phase == 0;                    \
        size_t groups = is_plain ? line.items / PYRAMID_STEP : 0;                   \
        for (size_t i = 0; i < groups; i++) {                                       \
            const T *group = from + PYRAMID_STEP * i;                               \
            to[i] += (int64_t)group[0] + group[1] + group[2] + group[3];            \
        }                                                                           \
        for (size_t i = groups * PYRAMID_STEP; i < line.items; i++) {               \
            int64_t *sums = to + (i + line.phase) / PYRAMID_STEP * line.item_cells; \
            for (size_t cell = 0; cell < line.item_cells; cell++) {                 \
                sums[cell] += from[i * line.item_cells + cell];                     \
            }                                                                       \
        }                                                                           \
    }
REDUCTION_TYPES(REDUCTION_ADD)
#undef REDUCTION_ADD

static void reduction_add(reduction_line line, arraydb_type type, const void *cells,
                          int64_t *sums) {
    switch (type == ARRAYDB_BOOL ? ARRAYDB_UINT8 : type) {
#define REDUCTION_CASE(type, T)                                                \
    case type:                                                                 \
        reduction_add_##T(line, (const T *)cells + line.from, sums + line.to); \
        break;
        REDUCTION_TYPES(REDUCTION_CASE)
#undef REDUCTION_CASE
    default:
        assert(false);
    }
}

/* Copies the first item of each group that starts in the line. */
static void reduction_sample(reduction_line line, size_t size, const uint8_t *from, uint8_t *to) {
    size_t skipped = (PYRAMID_STEP - line.phase) % PYRAMID_STEP;
    if (skipped >= line.items) return;
    box groups = {.rank = 1, .hi = {(int64_t)((line.items - skipped - 1) / PYRAMID_STEP)}};
    size_t item = line.item_cells * size;
    box_copy_field(&groups, item, &groups, from + line.from * size + skipped * item,
                   PYRAMID_STEP * item, &groups, to + line.to * size + (skipped ? item : 0), item);
}

/* Where one read puts its cells: samples go to `cells`, and the other parts to `sums`. */
typedef struct reduction_target {
    const box *frame;
    cell_buffer *cells;
    int64_t *sums;
} reduction_target;

static void reduction_take_lines(const reduction *r, const box *piece, arraydb_type type,
                                 const cell_buffer *cells, const reduction_target *target) {
    int last = reduction_last_axis(r);
    reduction_line line = {.items = (size_t)box_extent(piece, last),
                           .phase = (size_t)(piece->lo[last] & (PYRAMID_STEP - 1))};
    box starts = *piece;
    for (int axis = last; axis < piece->rank; axis++) {
        starts.hi[axis] = starts.lo[axis];
    }
    line.item_cells = (size_t)(box_cells(piece) / box_cells(&starts)) / line.items;
    int64_t point[ARRAYDB_MAX_RANK];
    memcpy(point, piece->lo, sizeof point);
    do {
        int64_t coarse[ARRAYDB_MAX_RANK];
        bool is_sampled = true;
        for (int axis = 0; axis < piece->rank; axis++) {
            bool is_reduced = r->axes >> axis & 1;
            coarse[axis] = is_reduced ? point[axis] >> PYRAMID_SHIFT : point[axis];
            if (is_reduced && axis < last && point[axis] % PYRAMID_STEP != 0) is_sampled = false;
        }
        line.to = box_offset(target->frame, coarse);
        if (target->sums) {
            reduction_add(line, type, cells->values, target->sums);
        } else if (is_sampled) {
            reduction_sample(line, type_size(type), cells->values, target->cells->values);
            if (cells->nulls) reduction_sample(line, 1, cells->nulls, target->cells->nulls);
        }
        line.from += line.items * line.item_cells;
    } while (box_next_point(&starts, point));
}

/* Reads the cells of a piece, or to count them a byte of 1 for each that is not null. */
static int reduction_take_piece(worker *w, const reduction *r, const box *piece,
                                const reduction_target *target) {
    const source *finer = r->finer;
    size_t count = (size_t)box_cells(piece);
    summary stored = {0};
    bool known = false;
    int rc = finer->methods->summarise(w, finer, piece, 0, &stored, &known);
    if (rc != ARRAYDB_OK || (known && stored.count == 0 && !type_is_float(finer->type))) return rc;
    cell_buffer cells;
    rc = cell_buffer_allocate(w, finer->type, count, &cells);
    bool needs_cells = !(r->counts_cells && known && stored.count == count);
    if (rc == ARRAYDB_OK && needs_cells) rc = source_read(w, finer, piece, &cells);
    if (rc != ARRAYDB_OK) return rc;
    if (cells.nulls && !cells.has_nulls) memset(cells.nulls, 0, count);
    if (r->counts_cells) {
        uint8_t *restrict present = cells.values;
        const uint8_t *restrict nulls = cells.nulls;
        for (size_t i = 0; nulls && i < count; i++) {
            present[i] = nulls[i] ^ 1;
        }
    }
    reduction_take_lines(r, piece, r->counts_cells ? ARRAYDB_UINT8 : finer->type, &cells, target);
    return ARRAYDB_OK;
}

static void reduction_store_sums(arraydb_type type, const int64_t *restrict sums, size_t count,
                                 cell_buffer *out) {
    uint8_t *restrict nulls = out->nulls;
    int32_t *restrict narrow = out->values;
    for (size_t i = 0; i < count; i++) {
        nulls[i] = sums[i] == 0;
    }
    for (size_t i = 0; type == ARRAYDB_INT32 && i < count; i++) {
        narrow[i] = (int32_t)sums[i];
    }
}

static int reduction_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const reduction *r = (const reduction *)s;
    size_t count = (size_t)box_cells(b);
    scratch_mark mark = scratch_save(w);
    reduction_target target = {b, out, NULL};
    if (r->part == PYRAMID_SAMPLES) {
        cell_buffer_set_null(s->type, count, out);
    } else {
        size_t size = count * sizeof *target.sums;
        target.sums = s->type == ARRAYDB_INT64 ? out->values : scratch_allocate(w, size);
        if (!target.sums) return ARRAYDB_NOMEM;
        memset(target.sums, 0, size);
    }
    box fine = reduction_refine(r, b);
    grid pieces = r->finer->tiles;
    for (int axis = reduction_last_axis(r) + 1; axis < b->rank; axis++) {
        pieces.origin[axis] = b->lo[axis];
        pieces.step[axis] = box_extent(b, axis);
    }
    int rc = ARRAYDB_OK;
    for (uint64_t n = 0, end = grid_part_count(&pieces, &fine); n < end && rc == ARRAYDB_OK; n++) {
        scratch_mark inner = scratch_save(w);
        box piece;
        grid_part(&pieces, &fine, n, &piece);
        rc = reduction_take_piece(w, r, &piece, &target);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
        scratch_restore(w, inner);
    }
    if (target.sums) reduction_store_sums(s->type, target.sums, count, out);
    out->has_nulls = out->nulls && memchr(out->nulls, 1, count);
    scratch_restore(w, mark);
    return rc;
}

static int reduction_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const reduction *r = (const reduction *)s;
    box fine = reduction_refine(r, b);
    int rc = source_narrow(w, r->finer, &fine, occupied);
    if (rc == ARRAYDB_OK && *occupied) *b = reduction_coarsen(&fine, r->axes);
    return rc;
}

reduction reduction_make(const stored_field *field, int layer) {
    static const source_methods methods = {.read = reduction_read, .narrow = reduction_narrow};
    bool is_first = layer <= PYRAMID_PARTS;
    reduction r = {
        .base = pyramid_layer(field, layer)->base,
        .finer = is_first ? &field->base : &pyramid_layer(field, layer - PYRAMID_PARTS)->base,
        .axes = field->pyramid_axes,
        .part = (pyramid_part)((layer - 1) % PYRAMID_PARTS),
    };
    r.base.methods = &methods;
    r.counts_cells = is_first && r.part == PYRAMID_COUNTS;
    return r;
}
