/* shard_partition.c: the grid, sort-tile-recursive, k-d and Hilbert partitions of a sample. */
#include "shard_partition.h"

#include "../records/hilbert.h"
#include "../records/search_bits.h"

#include <math.h>
#include <stdlib.h>

/* The sample has about so many rows, as far as its share of the budget holds them. */
#define SHARD_LEAST_SAMPLE 16384
#define SHARD_SAMPLE_EACH 128
#define SHARD_SPOTS_SHARE 8

typedef enum shard_scheme {
    SHARD_GRID,
    SHARD_STR,
    SHARD_KD,
    SHARD_HILBERT,
    SHARD_SCHEMES
} shard_scheme;

/* A row's place: x and y as integers that sort alike, or first its key on the curve. */
typedef struct shard_spot {
    int64_t at[2];
    int64_t id;
} shard_spot;

/* The parts before `middle` have the rows that come before `first` on the axis. */
typedef struct shard_cut {
    int axis;
    shard_spot first;
    size_t middle;
} shard_cut;

struct shard_partition {
    const row_source *rows;
    shard_scheme scheme;
    size_t parts;
    size_t slices; /* along x, of a grid or STR */
    geo_box extent;
    shard_cut *cuts; /* in preorder */
};

/* ---- Spots ---- */

static int64_t shard_sortable(double value) {
    int64_t bits = (number){.f = value + 0.0}.i;
    return isnan(value) ? INT64_MIN : SUMMARY_ORDER(bits, INT64_MAX);
}

static bool shard_comes_before(const shard_spot *a, const shard_spot *b, int axis) {
    return a->at[axis] < b->at[axis] || (a->at[axis] == b->at[axis] && a->id < b->id);
}

static int shard_centres(worker *w, const row_part *part, size_t count, arraydb_values *out) {
    double *x = scratch_allocate(w, 2 * count * sizeof *x);
    if (!x) return ARRAYDB_NOMEM;
    double *y = x + count;
    const arraydb_values *v = &part->values;
    for (size_t i = 0; i < count; i++) {
        x[i] = y[i] = NAN;
        if (v->nulls && v->nulls[i]) continue;
        if (v->x) {
            x[i] = v->x[i];
            y[i] = v->y[i];
        } else if (part->boxes && !geo_box_is_empty(&part->boxes[i])) {
            x[i] = part->boxes[i].xmin / 2 + part->boxes[i].xmax / 2;
            y[i] = part->boxes[i].ymin / 2 + part->boxes[i].ymax / 2;
        }
    }
    *out = (arraydb_values){.x = x, .y = y};
    return ARRAYDB_OK;
}

/* Of the rows of some groups, in scratch memory. */
static int shard_find_spots(worker *w, const shard_partition *p, const row_block *block,
                            search_run run, shard_spot **out, size_t *count) {
    const row_source *rows = p->rows;
    *count = (size_t)BASE_MIN(run.count * ROW_GROUP, block->node.count - run.first * ROW_GROUP);
    shard_spot *spots = scratch_allocate(w, *count * sizeof *spots);
    radix_entry *keys = scratch_allocate(w, *count * sizeof *keys);
    if (!spots || !keys) return ARRAYDB_NOMEM;
    row_part ids;
    row_part shapes;
    arraydb_values centres;
    int rc = rows->methods->fetch(w, rows, block, ROW_IDS, run.first, run.count, &ids);
    if (rc == ARRAYDB_OK) {
        rc = rows->methods->fetch(w, rows, block, rows->geometry, run.first, run.count, &shapes);
    }
    if (rc == ARRAYDB_OK) rc = shard_centres(w, &shapes, *count, &centres);
    if (rc == ARRAYDB_OK && p->scheme == SHARD_HILBERT)
        rc = hilbert_keys(w, &centres, NULL, *count, keys);
    if (rc != ARRAYDB_OK) return rc;
    for (size_t i = 0; i < *count; i++) {
        spots[i] = (shard_spot){{shard_sortable(centres.x[i]), shard_sortable(centres.y[i])},
                                ((const int64_t *)ids.values.values)[i]};
        if (p->scheme == SHARD_HILBERT) spots[i].at[0] = (int64_t)keys[i].high;
    }
    *out = spots;
    return ARRAYDB_OK;
}

static uint32_t shard_part_of(const shard_partition *p, const shard_spot *spot) {
    const shard_cut *cut = p->cuts;
    size_t first = 0;
    for (size_t end = p->parts; end - first > 1;) {
        size_t middle = cut->middle;
        if (shard_comes_before(spot, &cut->first, cut->axis)) {
            cut++;
            end = middle;
        } else {
            cut += middle - first;
            first = middle;
        }
    }
    return (uint32_t)first;
}

int shard_partition_assign(worker *w, const shard_partition *p, const row_block *block,
                           uint64_t groups, uint32_t *parts) {
    int rc = ARRAYDB_OK;
    while (groups && rc == ARRAYDB_OK) {
        scratch_mark mark = scratch_save(w);
        search_run run = search_take_groups(p->rows, p->rows->geometry, &groups);
        shard_spot *spots = NULL;
        size_t count = 0;
        rc = shard_find_spots(w, p, block, run, &spots, &count);
        for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
            parts[run.first * ROW_GROUP + i] = shard_part_of(p, &spots[i]);
        }
        scratch_restore(w, mark);
    }
    return rc;
}

/* ---- The sample: every so-manyth row in the stored order, which follows the map ---- */

typedef struct shard_sample {
    uint64_t stride;
    uint64_t wait; /* the rows to pass over before the next */
    buffer spots;
} shard_sample;

static int shard_sample_group(worker *w, const shard_partition *p, const row_block *block,
                              size_t group, shard_sample *sample) {
    uint64_t live = block->live[group];
    uint64_t live_count = (uint64_t)__builtin_popcountll(live);
    if (sample->wait >= live_count) {
        sample->wait -= live_count;
        return ARRAYDB_OK;
    }
    shard_spot *spots = NULL;
    size_t count;
    int rc = shard_find_spots(w, p, block, (search_run){group, 1}, &spots, &count);
    while (live && rc == ARRAYDB_OK) {
        size_t row = search_bits_take(&live);
        if (sample->wait-- > 0) continue;
        sample->wait = sample->stride - 1;
        buffer_append(w, &sample->spots, &spots[row], sizeof *spots);
    }
    return rc;
}

static int shard_take_sample(worker *w, shard_partition *p, const row_node *blocks, size_t count,
                             shard_sample *sample) {
    uint64_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        rows += blocks[i].count;
        geo_box_extend(&p->extent, &blocks[i].box);
    }
    uint64_t wanted = BASE_MAX(SHARD_LEAST_SAMPLE, SHARD_SAMPLE_EACH * (uint64_t)p->parts);
    wanted = BASE_MIN(wanted, w->runtime->budget / SHARD_SPOTS_SHARE / sizeof(shard_spot));
    sample->stride = rows / wanted + 1;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK && p->scheme != SHARD_GRID; i++) {
        scratch_mark mark = scratch_save(w);
        row_block block;
        rc = p->rows->methods->open(w, p->rows, &blocks[i], &block);
        for (size_t g = 0; rc == ARRAYDB_OK && g < block.group_count; g++) {
            rc = shard_sample_group(w, p, &block, g, sample);
        }
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
        scratch_restore(w, mark);
    }
    return rc == ARRAYDB_OK ? buffer_status(&sample->spots) : rc;
}

/* ---- The cuts ---- */

static int shard_compare_x(const void *a, const void *b) {
    return shard_comes_before(b, a, 0) - shard_comes_before(a, b, 0);
}

static int shard_compare_y(const void *a, const void *b) {
    return shard_comes_before(b, a, 1) - shard_comes_before(a, b, 1);
}

static int shard_wider_axis(const shard_spot *spots, size_t count) {
    double width[2];
    for (int axis = 0; axis < 2; axis++) {
        double lo = INFINITY;
        double hi = -INFINITY;
        for (size_t i = 0; i < count; i++) {
            number value = {.i = SUMMARY_ORDER(spots[i].at[axis], INT64_MAX)};
            lo = fmin(lo, value.f);
            hi = fmax(hi, value.f);
        }
        width[axis] = hi - lo;
    }
    return width[1] > width[0];
}

static size_t shard_slice_start(const shard_partition *p, size_t slice) {
    return slice * p->parts / p->slices;
}

static size_t shard_slice_of(const shard_partition *p, size_t part) {
    return ((part + 1) * p->slices - 1) / p->parts;
}

/* Cuts between slices until one is left, and then across that. Sets a grid's place too. */
static shard_cut shard_cut_slices(const shard_partition *p, size_t first, size_t end) {
    size_t slice = shard_slice_of(p, first);
    size_t slices = shard_slice_of(p, end - 1) + 1 - slice;
    shard_cut cut = {.axis = slices == 1, .first.id = INT64_MIN};
    size_t start = shard_slice_start(p, slice);
    cut.middle = cut.axis ? (first + end) / 2 : shard_slice_start(p, slice + slices / 2);
    double share =
        cut.axis ? (double)(cut.middle - start) / (double)(shard_slice_start(p, slice + 1) - start)
                 : (double)cut.middle / (double)p->parts;
    const geo_box *b = &p->extent;
    cut.first.at[0] = shard_sortable(b->xmin * (1 - share) + b->xmax * share);
    cut.first.at[1] = shard_sortable(b->ymin * (1 - share) + b->ymax * share);
    return cut;
}

static void shard_choose_cuts(const shard_partition *p, shard_cut *cut, size_t first, size_t end,
                              shard_spot *spots, size_t count) {
    if (end - first < 2) return;
    *cut = (shard_cut){.middle = (first + end) / 2};
    if (p->scheme == SHARD_GRID || p->scheme == SHARD_STR) *cut = shard_cut_slices(p, first, end);
    if (p->scheme == SHARD_KD) cut->axis = shard_wider_axis(spots, count);
    size_t before = (size_t)((uint64_t)count * (cut->middle - first) / (end - first));
    if (count > 0) {
        qsort(spots, count, sizeof *spots, cut->axis ? shard_compare_y : shard_compare_x);
        cut->first = spots[before];
    }
    shard_choose_cuts(p, cut + 1, first, cut->middle, spots, before);
    shard_choose_cuts(p, cut + (cut->middle - first), cut->middle, end,
                      count > 0 ? spots + before : NULL, count - before);
}

int shard_partition_new(worker *w, arena *a, const row_source *rows, const row_node *blocks,
                        size_t block_count, const char *by, size_t parts,
                        const shard_partition **out) {
    static const char *const names[SHARD_SCHEMES] = {"grid", "str", "kd", "hilbert"};
    int scheme = 0;
    while (scheme < SHARD_SCHEMES && strcmp(by, names[scheme]) != 0) {
        scheme++;
    }
    if (scheme == SHARD_SCHEMES) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "a record table is split by grid, str, kd or hilbert, not \"%s\"", by);
    }
    shard_partition *p = arena_allocate(w, a, sizeof *p);
    shard_cut *cuts = arena_allocate(w, a, parts * sizeof *cuts);
    if (!p || !cuts) return ARRAYDB_NOMEM;
    size_t slices = (size_t)ceil(sqrt((double)parts));
    *p = (shard_partition){rows, (shard_scheme)scheme, parts, slices, GEO_NO_BOX, cuts};
    *out = p;
    shard_sample sample = {0};
    int rc = shard_take_sample(w, p, blocks, block_count, &sample);
    if (rc == ARRAYDB_OK) {
        shard_choose_cuts(p, cuts, 0, parts, (shard_spot *)sample.spots.bytes,
                          sample.spots.size / sizeof(shard_spot));
    }
    buffer_free(w, &sample.spots);
    return rc;
}
