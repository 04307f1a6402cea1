/* resample_part.h: what one box of the operand gives to a box of results. */
#ifndef QUERY_RESAMPLE_PART_H
#define QUERY_RESAMPLE_PART_H

#include "resample.h"

/* One axis of a box of results. */
typedef struct resample_line {
    const resample_map *map;
    const resample_taps *taps; /* of each of its cells */
    const uint32_t *members;   /* in order, those that have a tap in the part */
    size_t count;
} resample_line;

/* A box of the operand, and the results that it adds to. */
typedef struct resample_part {
    box box;
    resample_line lines[ARRAYDB_MAX_RANK];
} resample_part;

/* The box of results in the making. */
typedef struct resample_target {
    const box *box;
    arraydb_type type; /* of the operand */
    const int *order;  /* the axes that have a map, in the order of their passes */
    int pass_count;
    cell_buffer *out;
    double *sums;
    double *weights; /* only for a mean or a sum */
    bool divides;
} resample_target;

/* Copies the nearest cells to target->out, which starts all null. */
INTERNAL int resample_copy(worker *w, const resample_target *target, const resample_part *part,
                           const cell_buffer *cells);

/* Adds to the sums, and to the weights if there are any. */
INTERNAL int resample_add(worker *w, const resample_target *target, const resample_part *part,
                          const cell_buffer *cells);

/* Turns the sums into results of a float type. */
INTERNAL void resample_finish(const worker *w, const resample_target *target, arraydb_type type);

/* ---- The rows of a part's results ---- */

typedef struct resample_row {
    size_t at[ARRAYDB_MAX_RANK]; /* among the members of each axis */
    size_t to;                   /* where it starts among the results */
    size_t from;                 /* where the row of its first taps starts in the part */
} resample_row;

static inline bool resample_next_row(const resample_target *target, const resample_part *part,
                                     resample_row *row, bool is_first) {
    int last = part->box.rank - 1;
    int axis = last - 1;
    for (; !is_first && axis >= 0 && ++row->at[axis] == part->lines[axis].count; axis--) {
        row->at[axis] = 0;
    }
    row->to = row->from = 0;
    for (int outer = 0; outer < last; outer++) {
        uint32_t member = part->lines[outer].members[row->at[outer]];
        size_t tap = (size_t)(part->lines[outer].taps[member].first - part->box.lo[outer]);
        row->to = (row->to + member) * (size_t)box_extent(target->box, outer + 1);
        row->from = (row->from + tap) * (size_t)box_extent(&part->box, outer + 1);
    }
    return is_first || axis >= 0;
}

static inline bool resample_is_unbroken(const resample_line *line) {
    return line->members[line->count - 1] - line->members[0] == line->count - 1;
}

#endif
