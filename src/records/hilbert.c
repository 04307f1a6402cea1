/* hilbert.c: keys along the curve. */
#include "hilbert.h"

#include "../base/bytes.h"
#include "../base/pool.h"
#include "bounds.h"

#define HILBERT_STEP 4   /* bits of x and of y for each look-up */
#define HILBERT_STEPS 11 /* of which the first 7 fill one word */
#define HILBERT_WORD_STEPS 7
#define HILBERT_SCALES 256 /* each 4 times the one before, with 1 in the middle */
#define HILBERT_OCTAVES 3  /* of size in one class */
#define HILBERT_NO_BOX 255 /* the class of null and empty geometries */
#define HILBERT_TASK_ROWS 16384
#define HILBERT_BIAS 1023 /* of a double's exponent */

/* The state says how the square is turned. */
enum {
    HILBERT_SWAPPED = 1,
    HILBERT_FLIPPED = 2
};

typedef struct hilbert_job {
    const arraydb_values *geometry;
    size_t count;
    radix_entry *out;
    /* From a state and bits of x and y to the next state and bits along the curve. */
    uint16_t table[4 << 2 * HILBERT_STEP];
} hilbert_job;

/* Makes the table for one more bit from the one for `bits`, or for the first from none. */
static void hilbert_widen(const uint16_t *narrow, unsigned bits, uint16_t *wide) {
    unsigned side = 1U << bits;
    for (unsigned corner = 0; corner < 16; corner++) {
        unsigned state = corner >> 2;
        unsigned flip = state & HILBERT_FLIPPED ? 1 : 0;
        unsigned x = (corner >> 1 & 1) ^ flip;
        unsigned y = (corner & 1) ^ flip;
        unsigned across = state & HILBERT_SWAPPED ? y : x;
        unsigned up = state & HILBERT_SWAPPED ? x : y;
        unsigned digit = (3 * across) ^ up;
        unsigned next = up ? state : state ^ HILBERT_SWAPPED ^ (across ? HILBERT_FLIPPED : 0);
        for (unsigned i = 0; i < side * side; i++) {
            unsigned rest = narrow[next * side * side + i];
            unsigned wide_x = (corner >> 1 & 1) * side + (i >> bits);
            unsigned wide_y = (corner & 1) * side + (i & (side - 1));
            unsigned along = digit << 2 * bits | (rest & (side * side - 1));
            wide[((state << (bits + 1)) + wide_x) * 2 * side + wide_y] =
                (uint16_t)(rest >> 2 * bits << (2 * bits + 2) | along);
        }
    }
}

static void hilbert_make_table(hilbert_job *job) {
    uint16_t narrow[BASE_COUNT(job->table) / 4] = {0, 1, 2, 3};
    for (unsigned bits = 0; bits < HILBERT_STEP; bits++) {
        hilbert_widen(narrow, bits, job->table);
        memcpy(narrow, job->table, sizeof narrow);
    }
}

static inline int hilbert_exponent(double magnitude) {
    return (int)(bytes_load64(&magnitude) >> 52) - HILBERT_BIAS;
}

static inline radix_entry hilbert_key(const uint16_t *table, double x, double y, uint64_t class) {
    enum {
        BITS = HILBERT_STEP * HILBERT_STEPS,
        DIGITS = (1 << 2 * HILBERT_STEP) - 1,
        LOW = (1 << HILBERT_STEP) - 1
    };
    uint64_t quadrant = (uint64_t)(x < 0) << 1 | (uint64_t)((x < 0) != (y < 0));
    x = fabs(x);
    y = fabs(y);
    int scale = (hilbert_exponent(BASE_MAX(x, y)) + HILBERT_SCALES + 2) / 2;
    scale = BASE_MIN(BASE_MAX(scale, 0), HILBERT_SCALES - 1);
    uint64_t power = (uint64_t)(HILBERT_BIAS + BITS - (2 * scale - HILBERT_SCALES)) << 52;
    double factor;
    memcpy(&factor, &power, sizeof factor);
    const double most = (double)(((uint64_t)1 << BITS) - 1);
    uint64_t column = (uint64_t)(int64_t)BASE_MIN(x * factor, most);
    uint64_t line = (uint64_t)(int64_t)BASE_MIN(y * factor, most);

    uint64_t words[2] = {0, 0};
    unsigned state = 0;
#pragma GCC unroll 11
    for (int step = 0; step < HILBERT_STEPS; step++) {
        int shift = BITS - HILBERT_STEP * (step + 1);
        unsigned found =
            table[state | (column >> shift & LOW) << HILBERT_STEP | (line >> shift & LOW)];
        uint64_t *word = &words[step >= HILBERT_WORD_STEPS];
        *word = *word << 2 * HILBERT_STEP | (found & DIGITS);
        state = found & ~(unsigned)DIGITS;
    }
    radix_entry key = {(uint64_t)scale << 46 | words[0] >> 10,
                       words[0] << 54 | words[1] >> 2 << 24};
    /* Every other quadrant runs inward, so that the curves join at the origin. */
    uint64_t reverse = quadrant & 1 ? 0 : UINT64_MAX;
    key.high = (key.high ^ reverse >> 10) | quadrant << 54 | class << 56;
    key.low ^= reverse << 24;
    return key;
}

static radix_entry hilbert_key_of_box(const uint16_t *table, const geo_box *b) {
    if (geo_box_is_empty(b)) return (radix_entry){(uint64_t)HILBERT_NO_BOX << 56, 0};
    double size = BASE_MAX(b->xmax - b->xmin, b->ymax - b->ymin);
    int class = (hilbert_exponent(fabs(size)) + HILBERT_OCTAVES * 128) / HILBERT_OCTAVES;
    class = BASE_MIN(BASE_MAX(class, 0), HILBERT_NO_BOX - 1);
    return hilbert_key(table, b->xmin / 2 + b->xmax / 2, b->ymin / 2 + b->ymax / 2,
                       (uint64_t) class);
}

static int hilbert_task(worker *w, void *context, size_t index) {
    const hilbert_job *job = context;
    const arraydb_values *g = job->geometry;
    size_t end = BASE_MIN(job->count, (index + 1) * HILBERT_TASK_ROWS);
    for (size_t i = index * HILBERT_TASK_ROWS; i < end; i++) {
        radix_entry key;
        if (g->x && !isnan(g->x[i]) && !(g->nulls && g->nulls[i])) {
            key = hilbert_key(job->table, g->x[i], g->y[i], 0);
        } else {
            geo_box b;
            int rc = bounds_of_geometry(w, g, i, &b);
            if (rc != ARRAYDB_OK) return rc;
            key = hilbert_key_of_box(job->table, &b);
        }
        job->out[i] = (radix_entry){key.high, key.low | i};
    }
    return ARRAYDB_OK;
}

int hilbert_keys(worker *w, const arraydb_values *geometry, size_t count, radix_entry *out) {
    assert(count <= HILBERT_MAX_ROWS);
    hilbert_job job = {geometry, count, out, {0}};
    hilbert_make_table(&job);
    return pool_run(w, (count + HILBERT_TASK_ROWS - 1) / HILBERT_TASK_ROWS, hilbert_task, &job);
}
