/* extreme.c: where the least or greatest cell is. Of equal cells the first counts. */
#include "statistics.h"

#include "../base/pool.h"
#include "series.h"

#define EXTREME_NOWHERE INT64_MIN

/* ---- Along one axis, which is the input's first ---- */

typedef struct extreme_series {
    series_stage base;
    bool largest;
} extreme_series;

typedef struct extreme_job {
    const source *input;
    const box *frame;
    bool largest;
    size_t width;
    void *best;
    int64_t *places;
} extreme_job;

#define EXTREME_PARAMETERS \
    (const extreme_job *job, const cell_buffer *cells, int64_t lo, int64_t hi)

#define EXTREME_KERNEL(code, name, T)                                                            \
    CPU_INLINE void extreme_row_##name(T *restrict best, int64_t *restrict places, size_t width, \
                                       const T *x, const uint8_t *nulls, int64_t place,          \
                                       bool largest) {                                           \
        for (size_t k = 0; k < width; k++) {                                                     \
            bool present = type_is_float(code) ? x[k] == x[k] : nulls[k] == 0;                   \
            bool beats = largest ? x[k] > best[k] : x[k] < best[k];                              \
            bool takes = present & (beats | (places[k] == EXTREME_NOWHERE));                     \
            best[k] = takes ? x[k] : best[k];                                                    \
            places[k] = takes ? place : places[k];                                               \
        }                                                                                        \
    }                                                                                            \
    CPU_INLINE void extreme_rows_##name EXTREME_PARAMETERS {                                     \
        for (int64_t place = lo; place <= hi; place++) {                                         \
            size_t first = (size_t)(place - lo) * job->width;                                    \
            const T *x = (const T *)cells->values + first;                                       \
            const uint8_t *nulls = cells->has_nulls ? cells->nulls + first : cells->nulls;       \
            if (job->largest) {                                                                  \
                extreme_row_##name(job->best, job->places, job->width, x, nulls, place, true);   \
            } else {                                                                             \
                extreme_row_##name(job->best, job->places, job->width, x, nulls, place, false);  \
            }                                                                                    \
        }                                                                                        \
    }                                                                                            \
    CPU_VARIANTS(void, extreme_add_##name, EXTREME_PARAMETERS,                                   \
                 extreme_rows_##name(job, cells, lo, hi))
TYPE_NUMBERS(EXTREME_KERNEL)

#define EXTREME_ENTRY(code, name, T) [code] = CPU_TABLE(extreme_add_##name),

static int extreme_add_part(worker *w, void *argument, size_t slot, const box *part) {
    static void(*const kernels[TYPE_LIMIT][CPU_ISA_COUNT])
        EXTREME_PARAMETERS = {TYPE_NUMBERS(EXTREME_ENTRY)};
    (void)slot;
    const extreme_job *job = argument;
    box rows = *job->frame;
    rows.lo[0] = part->lo[0];
    rows.hi[0] = part->hi[0];
    cell_buffer cells;
    int rc = series_fetch(w, job->input, &rows, &cells);
    if (rc != ARRAYDB_OK) return rc;
    if (cells.nulls && !cells.has_nulls) memset(cells.nulls, 0, job->width); /* serves each row */
    kernels[type_storage(job->input->type)][w->runtime->isa](job, &cells, rows.lo[0], rows.hi[0]);
    return ARRAYDB_OK;
}

static int extreme_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    const extreme_series *self = (const extreme_series *)s;
    box frame = series_input_box(&self->base, b);
    extreme_job job = {self->base.base.operands[0].source, &frame, self->largest,
                       (size_t)box_cells(b), .places = out->values};
    scratch_mark mark = scratch_save(w);
    job.best = scratch_allocate(w, job.width * sizeof(number));
    if (!job.best) return ARRAYDB_NOMEM;
    memset(job.best, 0, job.width * sizeof(number));
    for (size_t k = 0; k < job.width; k++) {
        job.places[k] = EXTREME_NOWHERE;
    }
    int rc = series_scan(w, job.input, &frame, 1, extreme_add_part, &job);
    for (size_t k = 0; k < job.width; k++) {
        out->nulls[k] = job.places[k] == EXTREME_NOWHERE;
    }
    out->has_nulls = memchr(out->nulls, 1, job.width) != NULL;
    scratch_restore(w, mark);
    return rc;
}

static int extreme_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return stage_read_by_tile(w, s, b, extreme_read_tile, out);
}

node *extreme_along(binder *b, node *cells, const box *domain, int axis, bool largest) {
    static const stage_kind kind = {
        "place of extreme", {.read = extreme_read, .narrow = series_narrow}, series_prepare};
    series_layout layout;
    if (!series_arrange(b, cells, domain, 1u << axis, false, 0, &layout)) return NULL;
    extreme_series *self = series_new(b->graph, sizeof *self, &kind, ARRAYDB_INT64, &layout);
    if (!self) return NULL;
    self->largest = largest;
    return node_cells(b->graph, &self->base.base, layout.index);
}

/* ---- Of all cells. A tile is searched only if its summary shows that it may hold the place. ----
 */

typedef struct extreme_whole {
    stage base;
    bool largest;
    const int64_t *kept;
    const uint8_t *kept_nulls;
} extreme_whole;

typedef struct extreme_find {
    bool is_found;
    number value;
    int64_t point[ARRAYDB_MAX_RANK];
} extreme_find;

typedef struct extreme_search {
    const source *input;
    bool largest;
    extreme_find *finds; /* for each slot */
} extreme_search;

static bool extreme_precedes(const extreme_search *search, const extreme_find *a,
                             const extreme_find *b) {
    if (!a->is_found || !b->is_found) return a->is_found;
    arraydb_type type = search->input->type;
    bool are_zeros = type_is_float(type) && a->value.f == b->value.f;
    if (!are_zeros && a->value.u != b->value.u)
        return number_less(type, a->value, b->value) != search->largest;
    for (int axis = 0; axis < search->input->domain.rank; axis++) {
        if (a->point[axis] != b->point[axis]) return a->point[axis] < b->point[axis];
    }
    return false;
}

/* The first of some cells that equals a value. One does. */
static size_t extreme_first_equal(const worker *w, arraydb_type type, const cell_buffer *cells,
                                  size_t count, number value) {
    number copies[STRIP_CELLS];
    uint8_t equal[STRIP_CELLS];
    strip wanted = strip_fill(type, value, false, (strip_room){copies, equal, NULL},
                              BASE_MIN(count, STRIP_CELLS));
    kernel compare = kernel_find(w->runtime->isa, OPERATION_EQUAL, type_storage(type));
    for (size_t done = 0; done < count; done += STRIP_CELLS) {
        size_t n = BASE_MIN(count - done, STRIP_CELLS);
        const void *x = (const uint8_t *)cells->values + done * type_size(type);
        compare(equal, x, wanted.values, x, n, NULL);
        const uint8_t *first = memchr(equal, 1, n);
        for (size_t i = first ? (size_t)(first - equal) : n; i < n; i++) {
            if (equal[i] && !(cells->has_nulls && cells->nulls[done + i])) return done + i;
        }
    }
    return 0;
}

/* The best that a summary promises for a box. */
static extreme_find extreme_promise(const extreme_search *search, const summary *s, const box *b) {
    extreme_find find = {s->count > 0, search->largest ? s->max : s->min, {0}};
    memcpy(find.point, b->lo, sizeof find.point);
    return find;
}

static int extreme_search_part(worker *w, void *argument, size_t slot, const box *part) {
    const extreme_search *search = argument;
    const source *s = search->input;
    extreme_find *best = &search->finds[slot];
    summary range = {0};
    bool known = false;
    int rc = w->runtime->use_summaries && s->methods->summarise
                 ? s->methods->summarise(w, s, part, SUMMARY_RANGE, &range, &known)
                 : ARRAYDB_OK;
    extreme_find find = extreme_promise(search, &range, part);
    if (rc != ARRAYDB_OK || (known && !extreme_precedes(search, &find, best))) return rc;
    cell_buffer cells;
    rc = series_fetch(w, s, part, &cells);
    if (rc != ARRAYDB_OK) return rc;
    if (!known) range = cell_buffer_summarise(w, s->type, part, &cells, SUMMARY_RANGE);
    find = extreme_promise(search, &range, part);
    if (!extreme_precedes(search, &find, best)) return ARRAYDB_OK;
    size_t place = extreme_first_equal(w, s->type, &cells, (size_t)box_cells(part), find.value);
    for (int axis = part->rank - 1; axis >= 0; axis--) {
        find.point[axis] += (int64_t)(place % (size_t)box_extent(part, axis));
        place /= (size_t)box_extent(part, axis);
    }
    if (extreme_precedes(search, &find, best)) *best = find;
    return ARRAYDB_OK;
}

static int extreme_search_all(worker *w, const extreme_whole *self, extreme_find *best) {
    size_t slots = (size_t)pool_available(w);
    scratch_mark mark = scratch_save(w);
    extreme_search search = {self->base.operands[0].source, self->largest,
                             scratch_allocate(w, slots * sizeof *best)};
    if (!search.finds) return ARRAYDB_NOMEM;
    memset(search.finds, 0, slots * sizeof *best);
    int rc =
        series_scan(w, search.input, &search.input->domain, slots, extreme_search_part, &search);
    for (size_t slot = 0; slot < slots; slot++) {
        if (extreme_precedes(&search, &search.finds[slot], best)) *best = search.finds[slot];
    }
    scratch_restore(w, mark);
    return rc;
}

static int extreme_read_point(worker *w, const source *s, const box *b, cell_buffer *out) {
    const extreme_whole *self = (const extreme_whole *)s;
    extreme_find best = {.is_found = self->kept && !self->kept_nulls[0]};
    int rc = self->kept ? ARRAYDB_OK : extreme_search_all(w, self, &best);
    box_copy(b, sizeof(int64_t), &s->domain, self->kept ? self->kept : best.point, b, out->values);
    if (!best.is_found) cell_buffer_set_null(s->type, (size_t)box_cells(b), out);
    return rc;
}

static int extreme_prepare_point(graph *g, stage *s) {
    extreme_whole *self = (extreme_whole *)s;
    s->source.tiles.step[0] = ARRAYDB_MAX_RANK;
    self->kept = series_keep(g, s, &self->kept_nulls);
    return g->status;
}

/* In parts, each cell's state is the whole find. */
enum {
    EXTREME_AT_FOUND,
    EXTREME_AT_VALUE,
    EXTREME_AT_POINT,
    EXTREME_WORDS = EXTREME_AT_POINT + ARRAYDB_MAX_RANK
};

static extreme_find extreme_load(const number *states, size_t count) {
    extreme_find find = {states[EXTREME_AT_FOUND * count].u, states[EXTREME_AT_VALUE * count], {0}};
    for (size_t axis = 0; axis < ARRAYDB_MAX_RANK; axis++) {
        find.point[axis] = states[(EXTREME_AT_POINT + axis) * count].i;
    }
    return find;
}

static int extreme_gather(worker *w, const stage *s, const box *b, number *states) {
    const extreme_whole *self = (const extreme_whole *)s;
    const source *input = s->operands[0].source;
    extreme_find best = {0};
    int rc = self->kept ? ARRAYDB_OK : extreme_search_all(w, self, &best);
    if (self->kept && !self->kept_nulls[0]) {
        box cell = {.rank = input->domain.rank};
        for (int axis = 0; axis < cell.rank; axis++) {
            cell.lo[axis] = cell.hi[axis] = best.point[axis] = self->kept[axis];
        }
        cell_buffer found;
        rc = series_fetch(w, input, &cell, &found);
        best.is_found = rc == ARRAYDB_OK;
        if (best.is_found) best.value = number_load(input->type, found.values);
    }
    size_t count = (size_t)box_cells(b);
    for (size_t i = 0; i < count; i++) {
        states[EXTREME_AT_FOUND * count + i].u = best.is_found;
        states[EXTREME_AT_VALUE * count + i] = best.value;
        for (size_t axis = 0; axis < ARRAYDB_MAX_RANK; axis++) {
            states[(EXTREME_AT_POINT + axis) * count + i].i = best.point[axis];
        }
    }
    return rc;
}

static void extreme_merge(const worker *w, const stage *s, number *into, number *from,
                          size_t count) {
    (void)w;
    source input = {.type = s->operands[0].node->type, .domain = s->operands[0].domain};
    extreme_search search = {&input, ((const extreme_whole *)s)->largest, NULL};
    extreme_find best = extreme_load(into, count);
    extreme_find other = extreme_load(from, count);
    if (extreme_precedes(&search, &other, &best))
        memcpy(into, from, EXTREME_WORDS * count * sizeof *into);
}

static int extreme_finish(worker *w, const stage *s, const box *b, number *states,
                          cell_buffer *out) {
    (void)w;
    extreme_find best = extreme_load(states, (size_t)box_cells(b));
    box_copy(b, sizeof(int64_t), &s->source.domain, best.point, b, out->values);
    out->has_nulls = false;
    if (!best.is_found) cell_buffer_set_null(s->source.type, (size_t)box_cells(b), out);
    return ARRAYDB_OK;
}

stage *extreme_point(graph *g, operand input, bool largest) {
    static const stage_kind kind = {
        "point of extreme", {.read = extreme_read_point}, extreme_prepare_point};
    static const stage_division division = {stage_reach_all, EXTREME_WORDS, extreme_gather,
                                            extreme_merge, extreme_finish};
    box axes = {1, {0}, {input.domain.rank - 1}};
    extreme_whole *self = stage_new(g, sizeof *self, &kind, ARRAYDB_INT64, &axes, 1);
    if (!self) return NULL;
    self->base.operands[0] = input;
    self->base.is_dense = true;
    self->base.division = &division;
    self->largest = largest;
    return &self->base;
}
