/* program_walk.c: strided cells into strips. It is all that broadcasts, flips, transposes and
 * stencils cost. */
#include "program.h"

/* Rows shorter than this are not worth a call. */
#define PROGRAM_LONG_ROW 16

#define PROGRAM_CACHE_LINE 64

program_walk program_walk_of(const affine *a, const box *b) {
    program_walk walk = {.start = affine_at(a, b->rank, b->lo)};
    for (int axis = 0; axis < b->rank; axis++) {
        uint64_t extent = (uint64_t)box_extent(b, axis);
        if (extent == 1) continue;
        int last = walk.rank - 1;
        bool continues =
            last >= 0 && (uint64_t)walk.stride[last] == extent * (uint64_t)a->factor[axis];
        if (!continues) walk.extent[walk.rank++] = 1;
        walk.extent[walk.rank - 1] *= extent;
        walk.stride[walk.rank - 1] = a->factor[axis];
    }
    if (walk.rank == 0) return (program_walk){1, {1}, {1}, walk.start};
    return walk;
}

typedef struct program_cursor {
    uint64_t index[ARRAYDB_MAX_RANK];
    uint64_t place; /* wraps as an affine does */
} program_cursor;

static program_cursor program_seek(const program_walk *walk, uint64_t first) {
    program_cursor cursor = {.place = (uint64_t)walk->start};
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        cursor.index[axis] = axis == 0 ? first : first % walk->extent[axis];
        cursor.place += cursor.index[axis] * (uint64_t)walk->stride[axis];
        if (axis > 0) first /= walk->extent[axis];
    }
    return cursor;
}

/* Returns how many of the wanted cells lie in the present row, and where; then moves past them. */
static inline size_t program_next_row(const program_walk *walk, program_cursor *cursor,
                                      size_t wanted, int64_t *place) {
    int axis = walk->rank - 1;
    size_t count = (size_t)BASE_MIN(wanted, walk->extent[axis] - cursor->index[axis]);
    *place = (int64_t)cursor->place;
    for (; axis > 0; axis--) {
        cursor->place -= cursor->index[axis] * (uint64_t)walk->stride[axis];
        cursor->index[axis] = 0;
        if (cursor->index[axis - 1] + 1 == walk->extent[axis - 1]) continue;
        cursor->index[axis - 1]++;
        cursor->place += (uint64_t)walk->stride[axis - 1];
        break;
    }
    return count;
}

#define PROGRAM_GATHER(bits)                                                          \
    typedef uint##bits##_t __attribute__((may_alias)) program_bits##bits;             \
    static void program_gather##bits(const program_walk *walk, program_cursor cursor, \
                                     const program_bits##bits *cells, size_t count,   \
                                     program_bits##bits *restrict out) {              \
        ptrdiff_t stride = (ptrdiff_t)walk->stride[walk->rank - 1];                   \
        while (count > 0) {                                                           \
            int64_t place;                                                            \
            size_t row = program_next_row(walk, &cursor, count, &place);              \
            const program_bits##bits *from = cells + place;                           \
            if (stride == 1 && row >= PROGRAM_LONG_ROW) {                             \
                memcpy(out, from, row * sizeof *out);                                 \
            } else if (stride == 0) {                                                 \
                for (size_t i = 0; i < row; i++) {                                    \
                    out[i] = *from;                                                   \
                }                                                                     \
            } else if (stride == -1) {                                                \
                for (size_t i = 0; i < row; i++) {                                    \
                    out[i] = *(from - i);                                             \
                }                                                                     \
            } else {                                                                  \
                for (size_t i = 0; i < row; i++) {                                    \
                    out[i] = from[(ptrdiff_t)i * stride];                             \
                }                                                                     \
            }                                                                         \
            out += row;                                                               \
            count -= row;                                                             \
        }                                                                             \
    }
PROGRAM_GATHER(8)
PROGRAM_GATHER(16)
PROGRAM_GATHER(32)
PROGRAM_GATHER(64)

void program_copy_cells(const program_walk *walk, const void *cells, size_t size, uint64_t first,
                        size_t count, void *room) {
    program_cursor cursor = program_seek(walk, first);
    switch (size) {
    case 1:
        program_gather8(walk, cursor, cells, count, room);
        break;
    case 2:
        program_gather16(walk, cursor, cells, count, room);
        break;
    case 4:
        program_gather32(walk, cursor, cells, count, room);
        break;
    default:
        program_gather64(walk, cursor, cells, count, room);
    }
}

void program_find_rows(const program_walk *walk, void *cells, size_t size, uint64_t first,
                       size_t count, program_rows *out) {
    program_cursor cursor = program_seek(walk, first);
    size_t found = 0;
    for (; count > 0; found++) {
        assert(found < BASE_COUNT(out->pieces));
        int64_t place;
        size_t row = program_next_row(walk, &cursor, count, &place);
        uint8_t *start = (uint8_t *)cells + (size_t)place * size;
        out->pieces[found].start = start;
        out->pieces[found].size = row * size;
        for (size_t at = 0; at < row * size; at += PROGRAM_CACHE_LINE) {
            __builtin_prefetch(start + at);
        }
        __builtin_prefetch(start + row * size - 1);
        count -= row;
    }
    out->count = found;
}

void program_count_off(const program_walk *walk, uint64_t first, size_t count, int64_t *out) {
    program_cursor cursor = program_seek(walk, first);
    uint64_t stride = (uint64_t)walk->stride[walk->rank - 1];
    while (count > 0) {
        int64_t place;
        size_t row = program_next_row(walk, &cursor, count, &place);
        uint64_t next = (uint64_t)place;
        for (size_t i = 0; i < row; i++) {
            out[i] = (int64_t)next;
            next += stride;
        }
        out += row;
        count -= row;
    }
}
