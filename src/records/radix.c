/* radix.c: distributes by the highest bits that differ, so that clustered keys waste no pass. */
#include "radix.h"

#include "../base/pool.h"

#define RADIX_BITS 11
#define RADIX_BUCKETS (1U << RADIX_BITS)
#define RADIX_FEW 24                     /* these are sorted by insertion */
#define RADIX_SHARED ((size_t)128 << 10) /* all cores share a pass over more than these */
#define RADIX_SEGMENTS 8

typedef struct radix_digit {
    bool is_high;
    unsigned shift;
    uint32_t mask; /* 0 if all entries are equal */
} radix_digit;

/* Entries that lie at `from`, and are to end there too unless `moves`. */
typedef struct radix_range {
    radix_entry *from;
    radix_entry *to;
    size_t count;
    bool moves;
    size_t grain;
} radix_range;

static radix_entry radix_varying(const radix_entry *entries, size_t count, radix_entry first) {
    radix_entry varying = {0, 0};
    for (size_t i = 0; i < count; i++) {
        varying.high |= entries[i].high ^ first.high;
        varying.low |= entries[i].low ^ first.low;
    }
    return varying;
}

static radix_digit radix_choose(radix_entry varying, size_t count) {
    uint64_t word = varying.high ? varying.high : varying.low;
    if (!word) return (radix_digit){0};
    unsigned top = 64 - (unsigned)__builtin_clzll(word);
    unsigned bits = 64 - (unsigned)__builtin_clzll(count);
    bits = BASE_MIN(BASE_MIN(bits, RADIX_BITS), top);
    return (radix_digit){varying.high != 0, top - bits, (1U << bits) - 1};
}

static inline uint32_t radix_bucket(radix_digit digit, const radix_entry *entry) {
    return (uint32_t)((digit.is_high ? entry->high : entry->low) >> digit.shift) & digit.mask;
}

static void radix_count(radix_digit digit, const radix_entry *from, size_t count,
                        uint32_t *restrict counts) {
    memset(counts, 0, ((size_t)digit.mask + 1) * sizeof *counts);
    for (size_t i = 0; i < count; i++) {
        counts[radix_bucket(digit, &from[i])]++;
    }
}

static void radix_scatter(radix_digit digit, const radix_entry *from, size_t count,
                          uint32_t *restrict places, radix_entry *restrict to) {
    for (size_t i = 0; i < count; i++) {
        to[places[radix_bucket(digit, &from[i])]++] = from[i];
    }
}

/* `to` may be `from`. */
static void radix_insert(const radix_entry *from, radix_entry *to, size_t count) {
    for (size_t i = 0; i < count; i++) {
        radix_entry entry = from[i];
        size_t at = i;
        for (; at > 0 && radix_less(entry, to[at - 1]); at--) {
            to[at] = to[at - 1];
        }
        to[at] = entry;
    }
}

/* The entries from `start` to `end`, after they were distributed. */
static radix_range radix_part(radix_range r, size_t start, size_t end) {
    return (radix_range){r.to + start, r.from + start, end - start, !r.moves, r.grain};
}

static void radix_finish(radix_range r) {
    if (r.grain == 1) {
        radix_insert(r.from, r.moves ? r.to : r.from, r.count);
    } else if (r.moves) {
        memcpy(r.to, r.from, r.count * sizeof *r.to);
    }
}

static int radix_sort_alone(worker *w, radix_range r) {
    size_t few = r.grain == 1 ? RADIX_FEW : r.grain;
    radix_digit digit = {0};
    if (r.count > few) digit = radix_choose(radix_varying(r.from, r.count, *r.from), r.count);
    if (!digit.mask) {
        radix_finish(r);
        return ARRAYDB_OK;
    }
    scratch_mark mark = scratch_save(w);
    uint32_t *ends = scratch_allocate(w, ((size_t)digit.mask + 1) * sizeof *ends);
    if (!ends) return ARRAYDB_NOMEM;
    radix_count(digit, r.from, r.count, ends);
    for (uint32_t b = 0, sum = 0; b <= digit.mask; b++) {
        uint32_t count = ends[b];
        ends[b] = sum;
        sum += count;
    }
    radix_scatter(digit, r.from, r.count, ends, r.to);

    /* One pass of insertion serves all the small buckets that lie together. */
    int rc = ARRAYDB_OK;
    size_t done = 0;
    for (uint32_t b = 0, start = 0; b <= digit.mask && rc == ARRAYDB_OK; start = ends[b++]) {
        if (ends[b] - start <= few) continue;
        radix_finish(radix_part(r, done, start));
        rc = radix_sort_alone(w, radix_part(r, start, ends[b]));
        done = ends[b];
    }
    if (rc == ARRAYDB_OK) radix_finish(radix_part(r, done, r.count));
    scratch_restore(w, mark);
    return rc;
}

/* ---- Passes that all cores share ---- */

typedef struct radix_pass {
    radix_range range;
    radix_digit digit;
    radix_entry varying[RADIX_SEGMENTS];
    uint32_t places[RADIX_SEGMENTS][RADIX_BUCKETS];
} radix_pass;

static const radix_entry *radix_segment(const radix_pass *pass, size_t index, size_t *count) {
    size_t size = (pass->range.count + RADIX_SEGMENTS - 1) / RADIX_SEGMENTS;
    *count = BASE_MIN(size, pass->range.count - index * size);
    return pass->range.from + index * size;
}

static int radix_survey_task(worker *w, void *job, size_t index) {
    (void)w;
    radix_pass *pass = job;
    size_t count;
    const radix_entry *from = radix_segment(pass, index, &count);
    pass->varying[index] = radix_varying(from, count, *pass->range.from);
    return ARRAYDB_OK;
}

static int radix_count_task(worker *w, void *job, size_t index) {
    (void)w;
    radix_pass *pass = job;
    size_t count;
    const radix_entry *from = radix_segment(pass, index, &count);
    radix_count(pass->digit, from, count, pass->places[index]);
    return ARRAYDB_OK;
}

static int radix_scatter_task(worker *w, void *job, size_t index) {
    (void)w;
    radix_pass *pass = job;
    size_t count;
    const radix_entry *from = radix_segment(pass, index, &count);
    radix_scatter(pass->digit, from, count, pass->places[index], pass->range.to);
    return ARRAYDB_OK;
}

static int radix_distribute(worker *w, radix_pass *pass) {
    int rc = pool_run(w, RADIX_SEGMENTS, radix_survey_task, pass);
    if (rc != ARRAYDB_OK) return rc;
    radix_entry varying = {0, 0};
    for (size_t s = 0; s < RADIX_SEGMENTS; s++) {
        varying.high |= pass->varying[s].high;
        varying.low |= pass->varying[s].low;
    }
    pass->digit = radix_choose(varying, pass->range.count);
    rc = pool_run(w, RADIX_SEGMENTS, radix_count_task, pass);
    if (rc != ARRAYDB_OK) return rc;
    for (uint32_t b = 0, sum = 0; b <= pass->digit.mask; b++) {
        for (size_t s = 0; s < RADIX_SEGMENTS; s++) {
            uint32_t count = pass->places[s][b];
            pass->places[s][b] = sum;
            sum += count;
        }
    }
    return pool_run(w, RADIX_SEGMENTS, radix_scatter_task, pass);
}

/* Distributes until each part is small enough for one task, and lists those. */
static int radix_split(worker *w, radix_range r, buffer *parts) {
    scratch_mark mark = scratch_save(w);
    radix_pass *pass = scratch_allocate(w, sizeof *pass);
    if (!pass) return ARRAYDB_NOMEM;
    pass->range = r;
    int rc = radix_distribute(w, pass);
    const uint32_t *ends = pass->places[RADIX_SEGMENTS - 1];
    for (uint32_t b = 0, start = 0; rc == ARRAYDB_OK && b <= pass->digit.mask; start = ends[b++]) {
        radix_range part = radix_part(r, start, ends[b]);
        if (part.count > RADIX_SHARED && pass->digit.mask) {
            rc = radix_split(w, part, parts);
        } else if (part.count > 0) {
            buffer_append(w, parts, &part, sizeof part);
        }
    }
    scratch_restore(w, mark);
    return rc == ARRAYDB_OK ? buffer_status(parts) : rc;
}

static int radix_part_task(worker *w, void *parts, size_t index) {
    return radix_sort_alone(w, ((const radix_range *)parts)[index]);
}

int radix_sort_roughly(worker *w, radix_entry *entries, radix_entry *spare, size_t count,
                       size_t grain) {
    assert(count <= UINT32_MAX);
    radix_range all = {entries, spare, count, false, grain};
    if (count <= RADIX_SHARED || pool_available(w) == 1) return radix_sort_alone(w, all);
    buffer parts = {0};
    int rc = radix_split(w, all, &parts);
    if (rc == ARRAYDB_OK) rc = pool_run(w, parts.size / sizeof all, radix_part_task, parts.bytes);
    buffer_free(w, &parts);
    return rc;
}

int radix_sort(worker *w, radix_entry *entries, radix_entry *spare, size_t count) {
    return radix_sort_roughly(w, entries, spare, count, 1);
}
