/* survey.c: each value has a rank, and half of them one above 0, a quarter one above 1 and so on.
 * The sample is all those of the least rank that leaves few enough. */
#include "survey.h"

#include "../array/box.h"
#include "../base/thread.h"

#include <math.h>

#define SURVEY_CAPACITY 16384
#define SURVEY_TAIL_SHARE 50   /* one value in this many, at each end, may be an outlier */
#define SURVEY_LEAST_SAMPLE 10 /* among fewer, none is */
#define SURVEY_SHUFFLE 1000003 /* a prime, so that the sample does not keep to some columns */

struct survey {
    thread_mutex mutex;
    bool is_log;
    int least_rank;
    size_t count;
    double least;
    double greatest;
    uint8_t ranks[SURVEY_CAPACITY];
    double values[SURVEY_CAPACITY + 2];
};

static void survey_free(worker *w, void *object) {
    (void)w;
    thread_mutex_destroy(&((survey *)object)->mutex);
}

int survey_new(worker *w, arena *a, bool is_log, survey **out) {
    survey *s = *out = arena_allocate(w, a, sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    s->is_log = is_log;
    s->least = INFINITY;
    s->greatest = -INFINITY;
    thread_mutex_init(&s->mutex);
    return arena_defer(w, a, survey_free, s);
}

static void survey_keep(survey *s, double value, int rank) {
    while (rank >= s->least_rank && s->count == SURVEY_CAPACITY) {
        s->least_rank++;
        s->count = 0;
        for (size_t i = 0; i < SURVEY_CAPACITY; i++) {
            if (s->ranks[i] < s->least_rank) continue;
            s->ranks[s->count] = s->ranks[i];
            s->values[s->count++] = s->values[i];
        }
    }
    if (rank < s->least_rank) return;
    s->ranks[s->count] = (uint8_t)rank;
    s->values[s->count++] = value;
}

void survey_add(survey *s, double *values, size_t count, uint64_t run) {
    double bound = s->is_log ? 0 : -INFINITY;
    double least = INFINITY;
    double greatest = -INFINITY;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        if (!(value > bound && value < INFINITY)) continue;
        values[kept++] = value;
        if (value < least) least = value;
        if (value > greatest) greatest = value;
    }
    uint64_t first = (box_hash_point((int64_t[]){(int64_t)run, 1}, 2) >> 2) + 1;
    thread_lock(&s->mutex);
    s->least = BASE_MIN(s->least, least);
    s->greatest = BASE_MAX(s->greatest, greatest);
    for (uint64_t ticket = first;; ticket++) {
        uint64_t below = (UINT64_C(1) << s->least_rank) - 1;
        ticket = (ticket + below) & ~below;
        if (ticket - first >= kept) break;
        survey_keep(s, values[(ticket - first) * SURVEY_SHUFFLE % kept], __builtin_ctzll(ticket));
    }
    thread_unlock(&s->mutex);
}

/* The value that would be at `rank` if they were sorted, by Hoare's selection. */
static double survey_select(double *values, size_t count, size_t rank) {
    ptrdiff_t wanted = (ptrdiff_t)rank;
    for (ptrdiff_t lo = 0, hi = (ptrdiff_t)count - 1; lo < hi;) {
        double pivot = values[lo + (hi - lo) / 2];
        ptrdiff_t up = lo;
        ptrdiff_t down = hi;
        while (up <= down) {
            if (values[up] < pivot) {
                up++;
            } else if (values[down] > pivot) {
                down--;
            } else {
                double moved = values[up];
                values[up++] = values[down];
                values[down--] = moved;
            }
        }
        if (wanted > down) lo = up;
        if (wanted < up) hi = down;
    }
    return values[rank];
}

survey_range survey_finish(survey *s) {
    if (s->least > s->greatest) return (survey_range){.is_empty = true};
    if (s->least_rank > 0) {
        s->values[s->count++] = s->least;
        s->values[s->count++] = s->greatest;
    }
    size_t tail = s->count < SURVEY_LEAST_SAMPLE ? 0 : (s->count - 1) / SURVEY_TAIL_SHARE + 1;
    double low = survey_select(s->values, s->count, tail);
    double high = survey_select(s->values, s->count, s->count - 1 - tail);
    survey_range range = {false, s->least, s->greatest, low, high, low, high};
    double reach = high > low ? high / 2 - low / 2 : INFINITY;
    double factor = high > low ? sqrt(high / low) : INFINITY;
    double lowest = s->is_log ? low / factor : low - reach;
    double highest = s->is_log ? high * factor : high + reach;
    for (size_t i = 0; i < s->count; i++) {
        if (s->values[i] < lowest || s->values[i] > highest) continue;
        range.low = BASE_MIN(range.low, s->values[i]);
        range.high = BASE_MAX(range.high, s->values[i]);
    }
    return range;
}
