/* hilbert.c: keys along the curve, computed for all bits of a point at once and for many points in
 * a vector. */
#include "hilbert.h"

#include "../base/bytes.h"
#include "../base/pool.h"

#define HILBERT_BITS 44 /* of x and of y. Even, since each level turns the curve over. */
#define HILBERT_MASK (((uint64_t)1 << HILBERT_BITS) - 1)
#define HILBERT_SCALES 256 /* each 4 times the one before, with 1 in the middle */
#define HILBERT_OCTAVES 3  /* of size in one class */
#define HILBERT_NO_BOX 255 /* the class of null and empty geometries */
#define HILBERT_BIAS 1023  /* of a double's exponent */
#define HILBERT_STRIP 256
#define HILBERT_TASK_ROWS 16384

CPU_INLINE int64_t hilbert_exponent(uint64_t bits) {
    return (int64_t)(bits << 1 >> 53) - HILBERT_BIAS;
}

/* The square at a level is perhaps swapped across its diagonal, and perhaps flipped about its
 * centre. Going down a level changes those two bits by an affine map:
 *
 *     where x = y:   swap' = swap + flip + x + 1    flip' = flip
 *     elsewhere:     swap' = flip + y + 1           flip' = swap + y + 1
 *
 * This holds such a map at each bit of its words. */
typedef struct hilbert_maps {
    uint64_t matrix[2][2];
    uint64_t offset[2];
} hilbert_maps;

/* Puts before each map the one that is `levels` higher. */
CPU_INLINE hilbert_maps hilbert_compose(hilbert_maps m, int levels) {
    hilbert_maps out;
#pragma GCC unroll 2
    for (int row = 0; row < 2; row++) {
        uint64_t by_swap = m.matrix[row][0];
        uint64_t by_flip = m.matrix[row][1];
        out.matrix[row][0] =
            (by_swap & m.matrix[0][0] >> levels) ^ (by_flip & m.matrix[1][0] >> levels);
        out.matrix[row][1] =
            (by_swap & m.matrix[0][1] >> levels) ^ (by_flip & m.matrix[1][1] >> levels);
        out.offset[row] =
            (by_swap & m.offset[0] >> levels) ^ (by_flip & m.offset[1] >> levels) ^ m.offset[row];
    }
    return out;
}

/* Moves bit i of 32 to bit 2i. */
CPU_INLINE uint64_t hilbert_spread(uint64_t v) {
    v = (v | v << 16) & 0x0000ffff0000ffff;
    v = (v | v << 8) & 0x00ff00ff00ff00ff;
    v = (v | v << 4) & 0x0f0f0f0f0f0f0f0f;
    v = (v | v << 2) & 0x3333333333333333;
    return (v | v << 1) & 0x5555555555555555;
}

/* The 88 bits along the curve: the first 64, and the other 24. */
CPU_INLINE radix_entry hilbert_along(uint64_t x, uint64_t y) {
    enum {
        REST = HILBERT_BITS - 32,
        REST_MASK = (1 << REST) - 1
    };
    uint64_t differ = x ^ y;
    uint64_t not_y = y ^ HILBERT_MASK;
    hilbert_maps m = {{{~differ, UINT64_MAX}, {differ, ~differ}}, {not_y, not_y & differ}};
#pragma GCC unroll 6
    for (int doubling = 0; doubling < 6; doubling++) {
        m = hilbert_compose(m, 1 << doubling);
    }
    uint64_t across = x ^ m.offset[1] >> 1 ^ (differ & m.offset[0] >> 1);
    return (radix_entry){hilbert_spread(across >> REST) << 1 | hilbert_spread(differ >> REST),
                         hilbert_spread(across & REST_MASK) << 1 |
                             hilbert_spread(differ & REST_MASK)};
}

CPU_INLINE int64_t hilbert_clamp(int64_t value, int64_t most) {
    int64_t raised = BASE_MAX(value, 0);
    return BASE_MIN(raised, most);
}

/* The first bits of a double's magnitude, as a fraction of 2^octave. */
CPU_INLINE uint64_t hilbert_cell(uint64_t bits, int64_t octave) {
    const uint64_t one = (uint64_t)1 << 52;
    int64_t shift = hilbert_clamp(52 - HILBERT_BITS + octave - hilbert_exponent(bits), 63);
    return ((bits & (one - 1)) | one) >> shift & HILBERT_MASK;
}

/* Of the bits of two doubles, and without the size class. */
CPU_INLINE radix_entry hilbert_key(uint64_t x, uint64_t y) {
    uint64_t west = x >> 63;
    uint64_t is_odd = (x ^ y) >> 63;
    int64_t of_x = hilbert_exponent(x);
    int64_t of_y = hilbert_exponent(y);
    int64_t octaves =
        hilbert_clamp(BASE_MAX(of_x, of_y) + HILBERT_SCALES + 2, 2 * HILBERT_SCALES - 1);
    uint64_t scale = (uint64_t)octaves / 2;
    int64_t octave = (int64_t)(2 * scale) - HILBERT_SCALES;
    radix_entry along = hilbert_along(hilbert_cell(x, octave), hilbert_cell(y, octave));

    /* Every other quadrant runs inward, so that the curves join at the origin. */
    uint64_t reverse = is_odd - 1;
    uint64_t high = (scale << 46 | along.high >> 18) ^ reverse >> 10;
    uint64_t low = (along.high << 46 | along.low >> 2 << 24) ^ reverse << 24;
    return (radix_entry){west << 55 | is_odd << 54 | high, low};
}

typedef struct hilbert_strip {
    uint64_t x[HILBERT_STRIP]; /* the bits of doubles */
    uint64_t y[HILBERT_STRIP];
    uint64_t high[HILBERT_STRIP]; /* the size class, and then the rest too */
    uint64_t low[HILBERT_STRIP];
} hilbert_strip;

CPU_INLINE void hilbert_fill(hilbert_strip *s) {
    for (size_t i = 0; i < HILBERT_STRIP; i++) {
        radix_entry key = hilbert_key(s->x[i], s->y[i]);
        s->high[i] |= key.high;
        s->low[i] = key.low;
    }
}

CPU_VARIANTS(void, hilbert_fill, (hilbert_strip * s), hilbert_fill(s))

static void hilbert_place(hilbert_strip *s, size_t i, const geo_box *b) {
    bool is_empty = geo_box_is_empty(b);
    double size = BASE_MAX(b->xmax - b->xmin, b->ymax - b->ymin);
    int64_t size_class =
        floor_divide(hilbert_exponent(bytes_load64(&size)), HILBERT_OCTAVES) + HILBERT_NO_BOX / 2;
    size_class = hilbert_clamp(size_class, HILBERT_NO_BOX - 1);
    s->x[i] = is_empty ? 0 : bytes_load64(&(double){b->xmin / 2 + b->xmax / 2});
    s->y[i] = is_empty ? 0 : bytes_load64(&(double){b->ymin / 2 + b->ymax / 2});
    s->high[i] = (uint64_t)(is_empty ? HILBERT_NO_BOX : size_class) << 56;
}

typedef struct hilbert_job {
    const arraydb_values *geometry;
    const geo_box *boxes;
    size_t count;
    radix_entry *out;
} hilbert_job;

static void hilbert_load(const hilbert_job *job, size_t first, size_t count, hilbert_strip *s) {
    const arraydb_values *g = job->geometry;
    for (size_t i = 0; i < count; i++) {
        size_t row = first + i;
        if (!g->x) {
            hilbert_place(s, i, &job->boxes[row]);
        } else if (isnan(g->x[row]) || (g->nulls && g->nulls[row])) {
            hilbert_place(s, i, &GEO_NO_BOX);
        } else {
            s->x[i] = bytes_load64(&g->x[row]);
            s->y[i] = bytes_load64(&g->y[row]);
            s->high[i] = 0;
        }
    }
}

static int hilbert_task(worker *w, void *context, size_t index) {
    static void (*const fill[CPU_ISA_COUNT])(hilbert_strip *) = CPU_TABLE(hilbert_fill);
    const hilbert_job *job = context;
    hilbert_strip s = {0};
    size_t end = BASE_MIN(job->count, (index + 1) * HILBERT_TASK_ROWS);
    for (size_t first = index * HILBERT_TASK_ROWS; first < end; first += HILBERT_STRIP) {
        size_t count = BASE_MIN(HILBERT_STRIP, end - first);
        hilbert_load(job, first, count, &s);
        fill[w->runtime->isa](&s);
        for (size_t i = 0; i < count; i++) {
            job->out[first + i] = (radix_entry){s.high[i], s.low[i] | (first + i)};
        }
    }
    return ARRAYDB_OK;
}

int hilbert_keys(worker *w, const arraydb_values *geometry, const geo_box *boxes, size_t count,
                 radix_entry *out) {
    assert(count <= HILBERT_MAX_ROWS);
    hilbert_job job = {geometry, boxes, count, out};
    return pool_run(w, (count + HILBERT_TASK_ROWS - 1) / HILBERT_TASK_ROWS, hilbert_task, &job);
}
