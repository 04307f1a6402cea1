/* group_tile.c: one tile's cells go to the states of their groups.
 *
 * A place is the offset of a state in a box of results. Each point of the outer axes has one: the
 * sum of what each of its indexes, and its label, contribute. */
#include "group.h"

/* For what lies in no wanted group. Any sum with it stays negative. */
#define GROUP_NOWHERE (-(1 << 26))

static int32_t group_stride(const box *results, int axis) {
    int64_t stride = 1;
    while (++axis < results->rank) {
        stride *= box_extent(results, axis);
    }
    return (int32_t)stride;
}

/* What each index of an axis contributes to a place. */
static void group_place_axis(const group *self, const box *tile, int axis, const box *results,
                             int32_t *out) {
    const group_axis *a = &self->by.axes[axis];
    size_t count = (size_t)box_extent(tile, axis);
    if (a->role == GROUP_REDUCED || a->role == GROUP_LABELS) {
        memset(out, 0, count * sizeof *out);
        return;
    }
    int own = self->result_axes[axis];
    int32_t stride = group_stride(results, own);
    const period_run *run = a->runs.items ? period_run_at(a->runs, tile->lo[axis]) : NULL;
    for (size_t done = 0; done < count;) {
        int64_t index = tile->lo[axis] + (int64_t)done;
        int64_t label = index;
        int64_t length = 1;
        if (run) {
            label = run->label;
            length = (++run)->first - index;
        } else if (a->role == GROUP_BLOCKS) {
            int64_t offset = index - self->input->domain.lo[axis];
            label = offset / a->block;
            length = a->block - offset % a->block;
        }
        bool is_wanted = label >= results->lo[own] && label <= results->hi[own];
        int32_t place = is_wanted ? (int32_t)(label - results->lo[own]) * stride : GROUP_NOWHERE;
        for (size_t end = done + (size_t)BASE_MIN(length, (int64_t)(count - done)); done < end;) {
            out[done++] = place;
        }
    }
}

/* Finds the contributions of the outer axes, and trims from the tile the ends that no wanted group
 * needs. That may leave it empty. */
static int group_place_axes(worker *w, const group *self, box *tile, const box *results,
                            const int32_t **parts) {
    for (int axis = 0; axis < self->outer; axis++) {
        int32_t *part = scratch_allocate(w, (uint64_t)box_extent(tile, axis) * sizeof *part);
        if (!part) return ARRAYDB_NOMEM;
        group_place_axis(self, tile, axis, results, part);
        for (; tile->lo[axis] <= tile->hi[axis] && *part < 0; part++) {
            tile->lo[axis]++;
        }
        while (tile->lo[axis] <= tile->hi[axis] && part[tile->hi[axis] - tile->lo[axis]] < 0) {
            tile->hi[axis]--;
        }
        parts[axis] = part;
    }
    return ARRAYDB_OK;
}

/* Builds the places from the last axis to the first, each time repeating what is there. */
CPU_INLINE void group_sum_parts_loop(const box *points, const int32_t *const *parts,
                                     int32_t *places) {
    size_t count = 1;
    places[0] = 0;
    for (int axis = points->rank - 1; axis >= 0; axis--) {
        size_t extent = (size_t)box_extent(points, axis);
        if (count == 1 && places[0] == 0) {
            memcpy(places, parts[axis], extent * sizeof *places);
            count = extent;
            continue;
        }
        for (size_t i = extent; i-- > 0;) {
            int32_t part = parts[axis][i];
            for (size_t k = 0; k < count; k++) {
                places[i * count + k] = places[k] + part;
            }
        }
        count *= extent;
    }
}
CPU_VARIANTS(void, group_sum_parts,
             (const box *points, const int32_t *const *parts, int32_t *places),
             group_sum_parts_loop(points, parts, places))

typedef struct group_label_range {
    uint32_t lo;
    uint32_t count;
    uint32_t stride;
} group_label_range;

CPU_INLINE void group_sum_labels_loop(const cell_buffer *labels, group_label_range range,
                                      size_t count, int32_t *restrict places) {
    const uint32_t *values = labels->values;
    const uint8_t *nulls = labels->has_nulls ? labels->nulls : NULL;
    for (size_t i = 0; i < count; i++) {
        uint32_t offset = values[i] - range.lo;
        places[i] += offset < range.count ? (int32_t)(offset * range.stride) : GROUP_NOWHERE;
    }
    for (size_t i = 0; nulls && i < count; i++) {
        places[i] = nulls[i] ? GROUP_NOWHERE : places[i];
    }
}
CPU_VARIANTS(void, group_sum_labels,
             (const cell_buffer *labels, group_label_range range, size_t count, int32_t *places),
             group_sum_labels_loop(labels, range, count, places))

static int group_place_labels(worker *w, const group *self, box tile, const box *results,
                              int32_t *places) {
    static void (*const sum[])(const cell_buffer *, group_label_range, size_t, int32_t *) =
        CPU_TABLE(group_sum_labels);
    int own = 0;
    for (int axis = 0; axis < tile.rank; axis++) {
        if (axis >= self->outer) tile.hi[axis] = tile.lo[axis];
        if (self->by.axes[axis].role == GROUP_LABELS) own = self->result_axes[axis];
    }
    group_label_range range = {(uint32_t)results->lo[own], (uint32_t)box_extent(results, own),
                               (uint32_t)group_stride(results, own)};
    scratch_mark mark = scratch_save(w);
    cell_buffer labels;
    int rc = cell_buffer_allocate(w, ARRAYDB_INT32, box_cells(&tile), &labels);
    if (rc == ARRAYDB_OK) rc = source_read(w, self->labels, &tile, &labels);
    if (rc == ARRAYDB_OK) sum[w->runtime->isa](&labels, range, (size_t)box_cells(&tile), places);
    scratch_restore(w, mark);
    return rc;
}

/* How many points may be added in one call. Beyond them, which points lie side by side depends on
 * the box that was asked for, and so would the rounding. */
static size_t group_span(const group *self, const box *points) {
    size_t most = 1;
    for (int axis = points->rank - 1; axis >= 0; axis--) {
        group_role role = self->by.axes[axis].role;
        if (role == GROUP_KEPT) break;
        most *= (size_t)box_extent(points, axis);
        if (role != GROUP_REDUCED && role != GROUP_LABELS) break;
    }
    return most;
}

/* Each point has `inner` cells. Points that follow each other in the states too are one matrix. */
static void group_add_matrices(const worker *w, const group *self, const box *points,
                               const int32_t *places, aggregate_cells cells, const double *weights,
                               bins into) {
    size_t count = (size_t)box_cells(points);
    bool by_columns = self->shape == GROUP_COLUMNS;
    size_t most = by_columns ? group_span(self, points) : count;
    for (size_t first = 0, end; first < count; first = end) {
        size_t limit = first - first % most + most;
        for (end = first + 1; end < limit && places[end] == places[end - 1] + !by_columns;) {
            end++;
        }
        if (places[first] < 0) continue;
        cells.first = first * cells.columns;
        cells.rows = end - first;
        bins states = bins_at(into, (size_t)places[first]);
        (by_columns ? bins_add_columns : bins_add_rows)(w, states, &cells, weights);
    }
}

static int group_read_tile_of(worker *w, const source *s, const box *tile, cell_buffer *out) {
    int rc = cell_buffer_allocate(w, s->type, box_cells(tile), out);
    return rc == ARRAYDB_OK ? source_read(w, s, tile, out) : rc;
}

int group_add_tile(worker *w, const group *self, box tile, const box *results, bins into) {
    static void (*const sum[])(const box *, const int32_t *const *, int32_t *) =
        CPU_TABLE(group_sum_parts);
    const int32_t *parts[ARRAYDB_MAX_RANK];
    int rc = group_place_axes(w, self, &tile, results, parts);
    if (rc != ARRAYDB_OK || box_is_empty(&tile)) return rc;
    box filled = tile;
    bool occupied;
    rc = source_narrow(w, self->input, &filled, &occupied);
    if (rc != ARRAYDB_OK || !occupied) return rc;

    box points = tile;
    points.rank = self->outer;
    size_t count = (size_t)box_cells(&points);
    int32_t *places = scratch_allocate(w, count * sizeof *places);
    if (!places) return ARRAYDB_NOMEM;
    sum[w->runtime->isa](&points, parts, places);
    if (self->labels) rc = group_place_labels(w, self, tile, results, places);

    cell_buffer cells;
    cell_buffer weights = {0};
    if (rc == ARRAYDB_OK) rc = group_read_tile_of(w, self->input, &tile, &cells);
    if (rc == ARRAYDB_OK && self->weights)
        rc = group_read_tile_of(w, self->weights, &tile, &weights);
    if (rc != ARRAYDB_OK) return rc;
    if (self->shape == GROUP_SCATTERED) {
        bins_scatter(into, &cells, weights.values, places, count);
        return ARRAYDB_OK;
    }
    size_t inner = (size_t)box_cells(&tile) / count;
    group_add_matrices(w, self, &points, places, (aggregate_cells){&cells, 0, 0, inner, inner},
                       weights.values, into);
    return ARRAYDB_OK;
}
