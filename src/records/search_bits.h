/* search_bits.h: tests of up to 64 rows or groups at once, each of which has a bit in one word. */
#ifndef RECORDS_SEARCH_BITS_H
#define RECORDS_SEARCH_BITS_H

#include "row_source.h"

_Static_assert(ROW_BLOCK_MAX / ROW_GROUP <= 64, "one word has a bit for each group of a block");

static inline uint64_t search_bit(size_t position) {
    return UINT64_C(1) << position;
}

static inline uint64_t search_bits_below(size_t count) {
    return count < 64 ? search_bit(count) - 1 : UINT64_MAX;
}

/* For the baseline, GCC's own is a call into its library. */
static inline size_t search_bits_count(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return (size_t)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

/* These three need a bit that is set. */
static inline size_t search_bits_first(uint64_t bits) {
    return (size_t)__builtin_ctzll(bits);
}

static inline size_t search_bits_end(uint64_t bits) {
    return 64 - (size_t)__builtin_clzll(bits);
}

static inline size_t search_bits_take(uint64_t *bits) {
    size_t position = search_bits_first(*bits);
    *bits &= *bits - 1;
    return position;
}

/* So many positions hold all the bits that are set, and suit vector loops. */
static inline size_t search_bits_width(uint64_t bits) {
    return (search_bits_end(bits | 1) + 15) / 16 * 16;
}

typedef struct search_run {
    size_t first;
    size_t count;
} search_run;

/* Takes the lowest run of adjacent bits. */
static inline search_run search_bits_take_run(uint64_t *bits) {
    size_t first = search_bits_first(*bits);
    uint64_t gaps = ~(*bits >> first);
    size_t count = gaps ? search_bits_first(gaps) : 64;
    *bits &= ~search_bits_below(first + count);
    return (search_run){first, count};
}

/* The same, but across gaps so short that to skip them would decode no less of a column. Some of
 * its groups may then have no rows. */
INTERNAL search_run search_take_groups(const row_source *rows, int column, uint64_t *groups);

static inline bool search_all_have_boxes(const row_node *node) {
    return node->is_exact || node->was_exact;
}

/* A node with the box and count of all rows. */
INTERNAL int search_survey(worker *w, const row_source *rows, row_node *out);

/* The rows of a node that would lie in a box if they were spread evenly. */
INTERNAL uint64_t search_expected_rows(const row_node *all, const geo_box *b);

/* The groups that have rows. */
INTERNAL uint64_t search_live_groups(const uint64_t *live, size_t group_count);

/* The same column from a later row on. */
INTERNAL row_part search_part_from(const row_part *part, arraydb_type type, size_t row);

static inline span search_part_bytes(const row_part *part, size_t row) {
    const uint64_t *offsets = part->values.offsets;
    const uint8_t *bytes = part->values.values;
    return (span){bytes + offsets[row], (size_t)(offsets[row + 1] - offsets[row])};
}

INTERNAL uint64_t search_bits_null(const row_part *part, arraydb_type type, size_t count);
INTERNAL uint64_t search_bits_in_range(const worker *w, arraydb_type type, const void *values,
                                       size_t count, number low, number high);

/* Boxes with an array for each side. For points, xmax is xmin and ymax is ymin. */
typedef struct search_boxes {
    const double *xmin;
    const double *ymin;
    const double *xmax;
    const double *ymax;
} search_boxes;

CPU_INLINE geo_box search_box_at(const search_boxes *b, size_t i) {
    return (geo_box){b->xmin[i], b->ymin[i], b->xmax[i], b->ymax[i]};
}

/* A box, or two that lie on either side of the antimeridian. */
typedef struct search_area {
    int count;
    geo_box boxes[2];
} search_area;

/* geo_box_meets() with no branch, for loops in which each would be a guess. */
CPU_INLINE bool search_boxes_meet(geo_box a, geo_box b) {
    return (a.xmin <= b.xmax) & (b.xmin <= a.xmax) & (a.ymin <= b.ymax) & (b.ymin <= a.ymax);
}

static inline bool search_area_meets(const search_area *area, const geo_box *b) {
    return (area->count > 0 && search_boxes_meet(area->boxes[0], *b)) ||
           (area->count > 1 && search_boxes_meet(area->boxes[1], *b));
}

/* All that is within a distance of a box, which may be empty. */
INTERNAL search_area search_area_around(geo_metric metric, const geo_box *b, double distance);

/* A NaN meets nothing. */
INTERNAL uint64_t search_groups_meeting(const worker *w, const row_block *block,
                                        const search_area *area);
INTERNAL uint64_t search_bits_meeting(const worker *w, const search_boxes *boxes, size_t count,
                                      const search_area *area);

/* Clears the bits of the points outside an area, for one group of a sketch. It returns false if
 * some that are left lie too near to an edge to tell. */
INTERNAL bool search_bits_by_sketch(const worker *w, const row_sketch *sketch, size_t group,
                                    const search_area *area, uint64_t *live);

#endif
