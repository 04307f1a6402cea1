/* bins.c: weighted states, and scattering. The rest is aggregate.c's. */
#include "bins.h"

#include <math.h>

/* A row is added as columns this wide, which are then merged. */
#define BINS_LANES 32

#define BINS_SAMPLE 256
#define BINS_LONG_RUN 8

static bool bins_is_variance(bins t) {
    return t.aggregate.kind == AGGREGATE_VARIANCE || t.aggregate.kind == AGGREGATE_SAMPLE_VARIANCE;
}

void bins_clear(bins t, size_t count) {
    aggregate_clear(t.aggregate, t.states, count);
    if (t.is_weighted && bins_is_variance(t)) memset(t.squared_weights, 0, count * sizeof(double));
}

int bins_allocate(worker *w, bins *t, size_t count) {
    int rc = aggregate_allocate(w, t->aggregate, count, &t->states);
    if (rc != ARRAYDB_OK || !t->is_weighted) return rc;
    t->squared_weights = scratch_allocate(w, size_multiply(count, sizeof(double)));
    if (!t->squared_weights) return ARRAYDB_NOMEM;
    bins_clear(*t, count);
    return ARRAYDB_OK;
}

/* ---- Weighted states ---- */

/* Merges cells of some weight, mean and sum of squares into a state, after West. */
CPU_INLINE void bins_add_spread(double *total, double *mean, double *squares, double weight,
                                double other_mean, double other_squares) {
    double sum = *total + weight;
    double share = weight / (sum > 0 ? sum : 1);
    double distance = other_mean - *mean;
    *mean += distance * share;
    *squares += other_squares + distance * share * *total * distance;
    *total = sum;
}

CPU_INLINE void bins_weigh(bool is_variance, double *restrict total, double *restrict first,
                           double *restrict second, double *restrict squared_weights,
                           const double *cells, const double *weights, size_t count) {
    for (size_t k = 0; k < count; k++) {
        bool counts = (cells[k] == cells[k]) & (fabs(weights[k]) > 0);
        double weight = counts ? weights[k] : 0;
        double cell = counts ? cells[k] : 0;
        if (is_variance) {
            bins_add_spread(&total[k], &first[k], &second[k], weight, cell, 0);
            squared_weights[k] += weight * weight;
        } else {
            total[k] += weight;
            first[k] += weight * cell;
        }
    }
}

CPU_INLINE void bins_weigh_rows(bool is_variance, bins t, const aggregate_cells *shape,
                                const double *weights) {
    const double *cells = shape->buffer->values;
    for (size_t row = 0; row < shape->rows; row++) {
        size_t first = shape->first + row * shape->row_stride;
        bins_weigh(is_variance, t.states.count, &t.states.first->f, &t.states.second->f,
                   t.squared_weights, cells + first, weights + first, shape->columns);
    }
}

CPU_VARIANTS(void, bins_weigh_columns,
             (bins t, const aggregate_cells *shape, const double *weights),
             bins_is_variance(t) ? bins_weigh_rows(true, t, shape, weights)
                                 : bins_weigh_rows(false, t, shape, weights))

void bins_merge(const worker *w, bins into, bins from, size_t count) {
    aggregate_states a = into.states;
    aggregate_states b = from.states;
    if (!into.is_weighted || !bins_is_variance(into)) {
        aggregate_merge(w, into.aggregate, a, b, count);
        return;
    }
    for (size_t k = 0; k < count; k++) {
        bins_add_spread(&a.count[k], &a.first[k].f, &a.second[k].f, b.count[k], b.first[k].f,
                        b.second[k].f);
        into.squared_weights[k] += from.squared_weights[k];
    }
}

/* A sample's weights tell how reliable its cells are, not how often they were seen, so that their
 * scale does not matter. */
int bins_finish(worker *w, bins t, size_t count, cell_buffer *out) {
    if (!t.is_weighted) return aggregate_finish(w, t.aggregate, t.states, count, out);
    const number *sums = bins_is_variance(t) ? t.states.second : t.states.first;
    double *results = out->values;
    for (size_t k = 0; k < count; k++) {
        double total = t.states.count[k];
        bool is_sample = t.aggregate.kind == AGGREGATE_SAMPLE_VARIANCE;
        /* As without weights, a sample of one cell has the variance 0. */
        if (is_sample && total * total > t.squared_weights[k])
            total -= t.squared_weights[k] / total;
        results[k] = total != 0 ? sums[k].f / total : NAN;
    }
    out->has_nulls = false;
    return ARRAYDB_OK;
}

/* ---- Matrices ---- */

void bins_add_columns(const worker *w, bins into, const aggregate_cells *cells,
                      const double *weights) {
    static void (*const weigh[])(bins, const aggregate_cells *, const double *) =
        CPU_TABLE(bins_weigh_columns);
    if (weights) {
        weigh[w->runtime->isa](into, cells, weights);
    } else if (aggregate_add_columns_on_credit(w, into.aggregate, into.states, cells)) {
        aggregate_pay_rows(into.states, cells->columns, cells->rows);
    } else {
        aggregate_add_columns(w, into.aggregate, into.states, cells);
    }
}

void bins_add_rows(const worker *w, bins into, const aggregate_cells *cells,
                   const double *weights) {
    if (!weights) {
        aggregate_add_rows(w, into.aggregate, into.states, cells);
        return;
    }
    _Alignas(64) double totals[2][BINS_LANES];
    _Alignas(64) number sums[2][BINS_LANES];
    bins lanes = {into.aggregate, true, {totals[0], sums[0], sums[1]}, totals[1]};
    size_t rest = cells->columns % BINS_LANES;
    for (size_t row = 0; row < cells->rows; row++) {
        size_t first = cells->first + row * cells->row_stride;
        aggregate_cells body = {cells->buffer, first, cells->columns / BINS_LANES, BINS_LANES,
                                BINS_LANES};
        aggregate_cells tail = {cells->buffer, first + cells->columns - rest, 1, rest, rest};
        bins_clear(lanes, BINS_LANES);
        bins_add_columns(w, lanes, &body, weights);
        bins_add_columns(w, lanes, &tail, weights);
        for (size_t half = BINS_LANES / 2; half > 0; half /= 2) {
            bins_merge(w, lanes, bins_at(lanes, half), half);
        }
        bins_merge(w, bins_at(into, row), lanes, 1);
    }
}

/* ---- Scattering ---- */

CPU_INLINE void bins_add_cell(aggregate_kind kind, arraydb_type type, number cell, number *first,
                              number *second) {
    if (kind != AGGREGATE_SUM) {
        uint64_t key = aggregate_key(type, cell, kind == AGGREGATE_MAX);
        first->u = BASE_MAX(first->u, key);
    } else if (type_is_float(type)) {
        first->f += cell.f;
    } else {
        wide_integer wide =
            type_is_signed(type) ? wide_of_int64(cell.i) : (wide_integer){cell.u, 0};
        wide_integer sum = wide_add((wide_integer){first->u, second->i}, wide);
        first->u = sum.low;
        second->i = sum.high;
    }
}

/* Following a run of equal places keeps its state in registers, but the end of each is a missed
 * branch. The sums are the same either way. */
static bool bins_has_long_runs(const int32_t *places, size_t count) {
    size_t end = BASE_MIN(count, count / 2 + BINS_SAMPLE);
    size_t ends = 0;
    for (size_t i = count / 2 + 1; i < end; i++) {
        ends += places[i] != places[i - 1];
    }
    return ends * BINS_LONG_RUN < end - count / 2;
}

#define BINS_SCATTER(code, name, T)                                                               \
    CPU_INLINE void bins_scatter_##name(aggregate_kind kind, bool by_runs, aggregate_states into, \
                                        const T *cells, const uint8_t *nulls,                     \
                                        const int32_t *places, size_t count) {                    \
        bool is_wide = kind == AGGREGATE_SUM && !type_is_float(code);                             \
        for (size_t i = 0; i < count;) {                                                          \
            int32_t place = places[i];                                                            \
            if (place < 0) {                                                                      \
                i++;                                                                              \
                continue;                                                                         \
            }                                                                                     \
            number first = into.first[place];                                                     \
            number second = is_wide ? into.second[place] : first;                                 \
            int32_t added = 0;                                                                    \
            do {                                                                                  \
                T cell = cells[i];                                                                \
                if (type_is_float(code) ? cell != cell : nulls && nulls[i]) continue;             \
                number wide = type_is_float(code) ? (number){.f = (double)cell}                   \
                                                  : (number){.i = (int64_t)cell};                 \
                bins_add_cell(kind, code, wide, &first, &second);                                 \
                added++;                                                                          \
            } while (++i < count && by_runs && places[i] == place);                               \
            into.count[place] += added;                                                           \
            into.first[place] = first;                                                            \
            if (is_wide) into.second[place] = second;                                             \
        }                                                                                         \
    }
TYPE_NUMBERS(BINS_SCATTER)

#define BINS_SCATTER_CASE(code, name, T)                                                          \
    case code:                                                                                    \
        if (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX) {                                     \
            bins_scatter_##name(kind, by_runs, into.states, values, nulls, places, count);        \
        } else if (by_runs) {                                                                     \
            bins_scatter_##name(AGGREGATE_SUM, true, into.states, values, nulls, places, count);  \
        } else {                                                                                  \
            bins_scatter_##name(AGGREGATE_SUM, false, into.states, values, nulls, places, count); \
        }                                                                                         \
        break;

static void bins_scatter_reals(bins into, const double *cells, const double *weights,
                               const int32_t *places, size_t count) {
    bool is_variance = bins_is_variance(into);
    for (size_t i = 0; i < count; i++) {
        if (places[i] < 0 || isnan(cells[i])) continue;
        aggregate_states state = aggregate_states_at(into.states, (size_t)places[i]);
        if (weights) {
            bins_weigh(is_variance, state.count, &state.first->f, &state.second->f,
                       &into.squared_weights[places[i]], &cells[i], &weights[i], 1);
        } else {
            bins_add_spread(state.count, &state.first->f, &state.second->f, 1, cells[i], 0);
        }
    }
}

void bins_scatter(bins into, const cell_buffer *cells, const double *weights, const int32_t *places,
                  size_t count) {
    aggregate_kind kind = into.aggregate.kind;
    assert(kind != AGGREGATE_PRODUCT);
    if (weights || bins_is_variance(into)) {
        bins_scatter_reals(into, cells->values, weights, places, count);
        return;
    }
    const void *values = cells->values;
    const uint8_t *nulls = cells->has_nulls ? cells->nulls : NULL;
    bool by_runs = bins_has_long_runs(places, count);
    switch (type_storage(into.aggregate.type)) {
        TYPE_NUMBERS(BINS_SCATTER_CASE)
    default:
        break;
    }
}
