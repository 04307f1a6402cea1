/* aggregate.c: feeding partial states, and their final values. */
#include "aggregate.h"

#include <math.h>

/* The states of one block of columns or rows, before they are merged into their totals. */
typedef struct aggregate_block {
    _Alignas(64) double count[AGGREGATE_BLOCK];
    number first[AGGREGATE_BLOCK];
    number second[AGGREGATE_BLOCK];
} aggregate_block;

static aggregate_states aggregate_states_of(aggregate_block *block) {
    return (aggregate_states){block->count, block->first, block->second};
}

static bool aggregate_is_extreme(aggregate a) {
    return a.kind == AGGREGATE_MIN || a.kind == AGGREGATE_MAX;
}

static bool aggregate_is_variance(aggregate a) {
    return a.kind == AGGREGATE_VARIANCE || a.kind == AGGREGATE_SAMPLE_VARIANCE;
}

const char *aggregate_name(aggregate_kind kind) {
    static const char *const names[] = {"count",   "sum",     "mean",     "minimum",
                                        "maximum", "product", "variance", "sample_variance"};
    return names[kind];
}

arraydb_type aggregate_result_type(aggregate a) {
    if (aggregate_is_extreme(a)) return a.type;
    if (a.kind == AGGREGATE_MEAN || type_is_float(a.type)) return ARRAYDB_FLOAT64;
    return type_is_signed(a.type) ? ARRAYDB_INT64 : ARRAYDB_UINT64;
}

void aggregate_clear(aggregate a, aggregate_states states, size_t count) {
    memset(states.count, 0, count * sizeof *states.count);
    memset(states.first, 0, count * sizeof *states.first);
    bool has_second =
        aggregate_is_variance(a) || !(type_is_float(a.type) || aggregate_is_extreme(a));
    if (has_second) memset(states.second, 0, count * sizeof *states.second);
}

int aggregate_allocate(worker *w, aggregate a, size_t count, aggregate_states *out) {
    uint64_t size = size_multiply(count, sizeof(number));
    out->count = scratch_allocate(w, size);
    out->first = scratch_allocate(w, size);
    out->second = scratch_allocate(w, size);
    if (!out->count || !out->first || !out->second) return ARRAYDB_NOMEM;
    aggregate_clear(a, *out, count);
    return ARRAYDB_OK;
}

void aggregate_merge(const worker *w, aggregate a, aggregate_states into, aggregate_states from,
                     size_t count) {
    aggregate_find_kernels(w->runtime->isa, a).merge(into, from, count);
}

/* ---- Adding cells ---- */

static const void *aggregate_values(aggregate a, const cell_buffer *buffer, size_t first) {
    return (const uint8_t *)buffer->values + first * type_size(a.type);
}

static const uint8_t *aggregate_nulls(const cell_buffer *buffer, size_t first) {
    return buffer->has_nulls ? buffer->nulls + first : NULL;
}

/* Products are too rare for kernels of their own: each cell becomes a state, and is merged. */
static void aggregate_multiply(const worker *w, aggregate a, aggregate_states into,
                               const cell_buffer *buffer, size_t first, size_t count,
                               size_t stride) {
    aggregate_merge_kernel merge = aggregate_find_kernels(w->runtime->isa, a).merge;
    for (size_t i = first; count > 0; count--, i += stride) {
        number exact = number_load(a.type, aggregate_values(a, buffer, i));
        number real = {.f = number_to_double(a.type, exact)};
        double one = 1;
        if (isnan(real.f) || (buffer->has_nulls && buffer->nulls[i])) continue;
        merge(into, (aggregate_states){&one, &real, &exact}, 1);
    }
}

void aggregate_add_columns(const worker *w, aggregate a, aggregate_states into,
                           const aggregate_cells *cells) {
    aggregate_kernels kernels = aggregate_find_kernels(w->runtime->isa, a);
    if (!kernels.columns) {
        for (size_t k = 0; k < cells->columns; k++) {
            aggregate_multiply(w, a, aggregate_states_at(into, k), cells->buffer, cells->first + k,
                               cells->rows, cells->row_stride);
        }
        return;
    }
    aggregate_block block;
    for (size_t row = 0; row < cells->rows; row += AGGREGATE_MOST_ROWS) {
        for (size_t column = 0; column < cells->columns; column += AGGREGATE_BLOCK) {
            aggregate_cells part = *cells;
            part.first += row * cells->row_stride + column;
            part.rows = BASE_MIN(cells->rows - row, AGGREGATE_MOST_ROWS);
            part.columns = BASE_MIN(cells->columns - column, AGGREGATE_BLOCK);
            kernels.columns(
                aggregate_states_of(&block), aggregate_values(a, part.buffer, part.first),
                aggregate_nulls(part.buffer, part.first), &part, a.kind == AGGREGATE_MAX);
            kernels.merge(aggregate_states_at(into, column), aggregate_states_of(&block),
                          part.columns);
        }
    }
}

void aggregate_pay_rows(aggregate_states states, size_t count, uint64_t rows) {
    for (size_t k = 0; rows > 0 && k < count; k++) {
        states.count[k] += (double)rows;
    }
}

int aggregate_summary_parts(aggregate a) {
    if (a.kind == AGGREGATE_PRODUCT || aggregate_is_variance(a)) return 0;
    return aggregate_is_extreme(a) ? SUMMARY_RANGE : SUMMARY_SUM;
}

static void aggregate_set_summary(aggregate a, const summary *s, aggregate_states out) {
    *out.count = (double)s->count;
    if (aggregate_is_extreme(a)) {
        bool largest = a.kind == AGGREGATE_MAX;
        out.first->u = s->count > 0 ? aggregate_key(a.type, largest ? s->max : s->min, largest) : 0;
    } else if (type_is_float(a.type)) {
        out.first->f = s->sum.real;
    } else {
        out.first->u = s->sum.integer.low;
        out.second->i = s->sum.integer.high;
    }
}

void aggregate_add_summary(const worker *w, aggregate a, aggregate_states into, const summary *s) {
    double count;
    number first;
    number second;
    aggregate_states state = {&count, &first, &second};
    aggregate_set_summary(a, s, state);
    aggregate_merge(w, a, into, state, 1);
}

static void aggregate_set_variance(const worker *w, const double *cells, size_t count,
                                   aggregate_states out) {
    enum {
        BATCH = 2048
    };
    summary all = summary_of_cells(w, ARRAYDB_FLOAT64, cells, NULL, count, SUMMARY_SUM);
    double mean = all.sum.real / (double)BASE_MAX(all.count, 1);
    *out.count = (double)all.count;
    out.first->f = mean;
    out.second->f = isfinite(mean) ? 0 : NAN;
    for (size_t done = 0; done < count; done += BATCH) {
        _Alignas(64) double squares[BATCH];
        size_t n = BASE_MIN(count - done, BATCH);
        for (size_t i = 0; i < n; i++) {
            squares[i] = (cells[done + i] - mean) * (cells[done + i] - mean);
        }
        out.second->f +=
            summary_of_cells(w, ARRAYDB_FLOAT64, squares, NULL, n, SUMMARY_SUM).sum.real;
    }
}

void aggregate_add_rows(const worker *w, aggregate a, aggregate_states into,
                        const aggregate_cells *cells) {
    int parts = aggregate_summary_parts(a);
    aggregate_block block;
    for (size_t row = 0; row < cells->rows; row += AGGREGATE_BLOCK) {
        size_t rows = BASE_MIN(cells->rows - row, AGGREGATE_BLOCK);
        for (size_t k = 0; k < rows; k++) {
            aggregate_states state = aggregate_states_at(aggregate_states_of(&block), k);
            size_t first = cells->first + (row + k) * cells->row_stride;
            const void *values = aggregate_values(a, cells->buffer, first);
            if (parts) {
                const uint8_t *nulls = aggregate_nulls(cells->buffer, first);
                summary s = summary_of_cells(w, a.type, values, nulls, cells->columns, parts);
                aggregate_set_summary(a, &s, state);
            } else if (aggregate_is_variance(a)) {
                aggregate_set_variance(w, values, cells->columns, state);
            } else {
                aggregate_clear(a, state, 1);
                aggregate_multiply(w, a, state, cells->buffer, first, cells->columns, 1);
            }
        }
        aggregate_merge(w, a, aggregate_states_at(into, row), aggregate_states_of(&block), rows);
    }
}

/* ---- Results ---- */

static double aggregate_wide_to_double(uint64_t low, int64_t high) {
    bool is_small = high == ((int64_t)low < 0 ? -1 : 0);
    return is_small ? (double)(int64_t)low : (double)high * 0x1p64 + (double)low;
}

/* 0 / 0 is NaN, which is the null of a state with no cells. */
static void aggregate_finish_real(aggregate a, aggregate_states s, size_t count, double *out) {
    if (aggregate_is_variance(a)) {
        double lost = a.kind == AGGREGATE_SAMPLE_VARIANCE ? 1 : 0;
        for (size_t k = 0; k < count; k++) {
            out[k] = s.second[k].f / (s.count[k] > 1 ? s.count[k] - lost : s.count[k]);
        }
    } else if (a.kind != AGGREGATE_MEAN) {
        for (size_t k = 0; k < count; k++) {
            out[k] = s.count[k] > 0 ? s.first[k].f : NAN;
        }
    } else if (type_is_float(a.type)) {
        for (size_t k = 0; k < count; k++) {
            out[k] = s.first[k].f / s.count[k];
        }
    } else {
        for (size_t k = 0; k < count; k++) {
            out[k] = aggregate_wide_to_double(s.first[k].u, s.second[k].i) / s.count[k];
        }
    }
}

/* Returns whether every result fits. */
static bool aggregate_finish_integer(aggregate a, aggregate_states s, size_t count, uint64_t *out) {
    bool is_signed = type_is_signed(a.type);
    bool fits = true;
    for (size_t k = 0; k < count; k++) {
        if (a.kind == AGGREGATE_PRODUCT) {
            /* The estimate is close, and a product that wrapped is off by 2^64 or more. */
            double exact = is_signed ? (double)s.second[k].i : (double)s.second[k].u;
            fits = fits && fabs(s.first[k].f - exact) < 0x1p62;
            out[k] = s.second[k].u;
        } else {
            fits = fits && s.second[k].i == (is_signed && s.first[k].i < 0 ? -1 : 0);
            out[k] = s.first[k].u;
        }
    }
    return fits;
}

#define AGGREGATE_FINISH_EXTREME(code, name, T)                                         \
    case code:                                                                          \
        for (size_t k = 0; k < count; k++) {                                            \
            number value = {.u = s.first[k].u ^ aggregate_key(code, zero, largest)};    \
            if (type_is_float(code)) value.i = SUMMARY_ORDER(value.i, INT64_MAX);       \
            ((T *)out)[k] =                                                             \
                type_is_float(code) ? (T)(s.count[k] > 0 ? value.f : NAN) : (T)value.i; \
        }                                                                               \
        break;

static void aggregate_finish_extreme(aggregate a, aggregate_states s, size_t count, void *out) {
    const number zero = {0};
    bool largest = a.kind == AGGREGATE_MAX;
    switch (type_storage(a.type)) {
        TYPE_NUMBERS(AGGREGATE_FINISH_EXTREME)
    default:
        break;
    }
}

int aggregate_finish(worker *w, aggregate a, aggregate_states states, size_t count,
                     cell_buffer *out) {
    arraydb_type type = aggregate_result_type(a);
    if (aggregate_is_extreme(a)) {
        aggregate_finish_extreme(a, states, count, out->values);
    } else if (type_is_float(type)) {
        aggregate_finish_real(a, states, count, out->values);
    } else if (!aggregate_finish_integer(a, states, count, out->values)) {
        return worker_fail(w, ARRAYDB_ERROR, "the %s overflows %s; cast its cells with (float64)",
                           a.kind == AGGREGATE_PRODUCT ? "product" : "sum", type_name(type));
    }
    out->has_nulls = false;
    if (type_is_float(type) || a.kind == AGGREGATE_COUNT) return ARRAYDB_OK;
    uint8_t *restrict nulls = out->nulls;
    for (size_t k = 0; k < count; k++) {
        nulls[k] = states.count[k] == 0;
    }
    out->has_nulls = memchr(nulls, 1, count) != NULL;
    return ARRAYDB_OK;
}
