/* resample_part.c: the weighted sums of a part, in double, by one pass for each axis with a map. */
#include "resample_part.h"

#include <math.h>

/* The pass along the last axis takes so many rows at once, to share the loads of their taps. */
#define RESAMPLE_ROWS 4
#define RESAMPLE_UNROLLED _Pragma("GCC unroll 4")

/* So many integers of 16 bits add up within an int32. */
#define RESAMPLE_MOST_PLAIN 32768
#define RESAMPLE_PLAIN_COLUMNS 256
#define RESAMPLE_LEAST_PLAIN_COLUMNS 16

/* ---- Passes ---- */

/* The taps of one result, inside the part. */
typedef struct resample_run {
    uint32_t first;
    uint32_t count;
    const double *weights;
} resample_run;

/* Cells of the shape [outer][length][inner] become [outer][count][inner]. */
typedef struct resample_pass {
    size_t outer;
    size_t length;
    size_t count;
    size_t inner;
    const resample_run *runs;
    size_t even_taps; /* of every run, if they lie end to end as their weights do, and else 0 */
    bool is_plain;    /* whether every weight is 1, and no run is longer than RESAMPLE_MOST_PLAIN */
} resample_pass;

#define RESAMPLE_KERNELS(code, name, T)                                                            \
    CPU_INLINE void resample_down_##name(const resample_pass *p, const T *restrict in,             \
                                         double *restrict out) {                                   \
        size_t inner = p->inner;                                                                   \
        for (size_t k = 0; k < p->count; k++, out += inner) {                                      \
            const T *row = in + p->runs[k].first * inner;                                          \
            double first = p->runs[k].weights[0];                                                  \
            for (size_t i = 0; i < inner; i++) {                                                   \
                out[i] = first * (double)row[i];                                                   \
            }                                                                                      \
            for (uint32_t tap = 1; tap < p->runs[k].count; tap++) {                                \
                double next = p->runs[k].weights[tap];                                             \
                row += inner;                                                                      \
                for (size_t i = 0; i < inner; i++) {                                               \
                    out[i] += next * (double)row[i];                                               \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    CPU_INLINE void resample_across_##name(const resample_pass *p, size_t rows,                    \
                                           const T *restrict in, double *restrict out) {           \
        for (size_t k = 0; k < p->count; k++) {                                                    \
            const T *cell = in + p->runs[k].first;                                                 \
            const double *weight = p->runs[k].weights;                                             \
            double sums[RESAMPLE_ROWS];                                                            \
            RESAMPLE_UNROLLED                                                                      \
            for (size_t row = 0; row < rows; row++) {                                              \
                sums[row] = weight[0] * (double)cell[row * p->length];                             \
            }                                                                                      \
            for (uint32_t tap = 1; tap < p->runs[k].count; tap++) {                                \
                RESAMPLE_UNROLLED                                                                  \
                for (size_t row = 0; row < rows; row++) {                                          \
                    sums[row] += weight[tap] * (double)cell[row * p->length + tap];                \
                }                                                                                  \
            }                                                                                      \
            RESAMPLE_UNROLLED                                                                      \
            for (size_t row = 0; row < rows; row++) {                                              \
                out[row * p->count + k] = sums[row];                                               \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    /* With a constant number of taps, the results of a row go on vectors. */                      \
    CPU_INLINE void resample_even_##name(const resample_pass *p, size_t taps,                      \
                                         const T *restrict in, double *restrict out) {             \
        const double *weight = p->runs[0].weights;                                                 \
        size_t count = p->count;                                                                   \
        for (size_t row = 0; row < p->outer; row++, out += count) {                                \
            const T *cell = in + row * p->length + p->runs[0].first;                               \
            for (size_t k = 0; k < count; k++) {                                                   \
                double sum = weight[k * taps] * (double)cell[k * taps];                            \
                RESAMPLE_UNROLLED                                                                  \
                for (size_t tap = 1; tap < taps; tap++) {                                          \
                    sum += weight[k * taps + tap] * (double)cell[k * taps + tap];                  \
                }                                                                                  \
                out[k] = sum;                                                                      \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    CPU_INLINE void resample_any_##name(const resample_pass *p, const T *in, double *out) {        \
        if (p->inner == 1 && (p->even_taps == 2 || p->even_taps == 4)) {                           \
            if (p->even_taps == 2) resample_even_##name(p, 2, in, out);                            \
            if (p->even_taps == 4) resample_even_##name(p, 4, in, out);                            \
            return;                                                                                \
        }                                                                                          \
        size_t o = 0;                                                                              \
        for (; p->inner > 1 && o < p->outer; o++) {                                                \
            resample_down_##name(p, in + o * p->length * p->inner, out + o * p->count * p->inner); \
        }                                                                                          \
        for (; o + RESAMPLE_ROWS <= p->outer; o += RESAMPLE_ROWS) {                                \
            resample_across_##name(p, RESAMPLE_ROWS, in + o * p->length, out + o * p->count);      \
        }                                                                                          \
        for (; o < p->outer; o++) {                                                                \
            resample_across_##name(p, 1, in + o * p->length, out + o * p->count);                  \
        }                                                                                          \
    }                                                                                              \
    CPU_VARIANTS(void, resample_##name, (const resample_pass *p, const void *in, double *out),     \
                 resample_any_##name(p, in, out))
TYPE_FLOATS(RESAMPLE_KERNELS)
#undef RESAMPLE_KERNELS

/* A plain pass down short integers. Their sums are exact either way, so only those are converted.
 */
#define RESAMPLE_SHORT_INTEGERS(X)   \
    X(ARRAYDB_INT8, int8, int8_t)    \
    X(ARRAYDB_UINT8, uint8, uint8_t) \
    X(ARRAYDB_INT16, int16, int16_t) \
    X(ARRAYDB_UINT16, uint16, uint16_t)
#define RESAMPLE_PLAIN_KERNEL(code, name, T)                                                 \
    CPU_INLINE void resample_add_up_##name(const T *restrict in, size_t rows, size_t stride, \
                                           size_t columns, double *restrict out) {           \
        _Alignas(64) int32_t sums[RESAMPLE_PLAIN_COLUMNS];                                   \
        const T *second = rows % 2 ? in : in + stride;                                       \
        T keep = rows % 2 ? 0 : (T)-1;                                                       \
        for (size_t i = 0; i < columns; i++) {                                               \
            sums[i] = in[i] + (T)(second[i] & keep);                                         \
        }                                                                                    \
        for (size_t row = 2 - rows % 2; row < rows; row += 2) {                              \
            for (size_t i = 0; i < columns; i++) {                                           \
                sums[i] += in[row * stride + i] + in[(row + 1) * stride + i];                \
            }                                                                                \
        }                                                                                    \
        for (size_t i = 0; i < columns; i++) {                                               \
            out[i] = sums[i];                                                                \
        }                                                                                    \
    }                                                                                        \
    CPU_INLINE void resample_plain_##name##_loop(const resample_pass *p, const T *in,        \
                                                 double *out) {                              \
        for (size_t o = 0; o < p->outer; o++, in += p->length * p->inner) {                  \
            for (size_t k = 0; k < p->count; k++, out += p->inner) {                         \
                for (size_t i = 0; i < p->inner; i += RESAMPLE_PLAIN_COLUMNS) {              \
                    resample_add_up_##name(                                                  \
                        in + p->runs[k].first * p->inner + i, p->runs[k].count, p->inner,    \
                        BASE_MIN(p->inner - i, RESAMPLE_PLAIN_COLUMNS), out + i);            \
                }                                                                            \
            }                                                                                \
        }                                                                                    \
    }                                                                                        \
    CPU_VARIANTS(void, resample_plain_##name,                                                \
                 (const resample_pass *p, const void *in, double *out),                      \
                 resample_plain_##name##_loop(p, in, out))
RESAMPLE_SHORT_INTEGERS(RESAMPLE_PLAIN_KERNEL)
#undef RESAMPLE_PLAIN_KERNEL

/* Fills in the runs and weights of an axis, and the shape of its pass. */
static int resample_plan_pass(worker *w, const resample_part *part, int axis, const size_t *shape,
                              resample_pass *out) {
    const resample_line *line = &part->lines[axis];
    int64_t lo = part->box.lo[axis];
    resample_run *runs = scratch_allocate(w, line->count * sizeof *runs);
    if (!runs) return ARRAYDB_NOMEM;
    uint64_t total = 0;
    for (size_t k = 0; k < line->count; k++) {
        const resample_taps *taps = &line->taps[line->members[k]];
        int64_t first = BASE_MAX(taps->first, lo);
        int64_t last = BASE_MIN(taps->last, part->box.hi[axis]);
        runs[k] = (resample_run){(uint32_t)(first - lo), (uint32_t)(last - first + 1), NULL};
        total += runs[k].count;
    }
    double *weights = scratch_allocate(w, total * sizeof *weights);
    if (!weights) return ARRAYDB_NOMEM;
    *out = (resample_pass){1, shape[axis], line->count, 1, runs, runs[0].count, false};
    bool is_plain = true;
    for (size_t k = 0; k < line->count; k++) {
        const resample_taps *taps = &line->taps[line->members[k]];
        runs[k].weights = weights;
        if (runs[k].count != out->even_taps ||
            runs[k].first != runs[0].first + k * out->even_taps) {
            out->even_taps = 0;
        }
        for (int64_t i = lo + runs[k].first; i < lo + runs[k].first + runs[k].count; i++) {
            bool is_end = i == taps->first || i == taps->last;
            double end = i == taps->first ? taps->first_weight : taps->last_weight;
            *weights = is_end ? end : line->map->weight(line->map, i);
            is_plain &= *weights++ == 1;
        }
        is_plain &= runs[k].count <= RESAMPLE_MOST_PLAIN;
    }
    out->is_plain = is_plain;
    for (int other = 0; other < part->box.rank; other++) {
        if (other != axis) *(other < axis ? &out->outer : &out->inner) *= shape[other];
    }
    return ARRAYDB_OK;
}

/* Cells in one of the float types, or short integers if the first pass is plain. */
typedef struct resample_cells {
    arraydb_type type;
    void *values;
} resample_cells;

static double *resample_run_passes(worker *w, const resample_pass *passes, int count,
                                   resample_cells in) {
#define RESAMPLE_FLOAT_ENTRY(code, name, T) [code] = CPU_TABLE(resample_##name),
#define RESAMPLE_PLAIN_ENTRY(code, name, T) [code] = CPU_TABLE(resample_plain_##name),
    static void (*const kernels[TYPE_LIMIT][CPU_ISA_COUNT])(const resample_pass *, const void *,
                                                            double *) = {
        TYPE_FLOATS(RESAMPLE_FLOAT_ENTRY) RESAMPLE_SHORT_INTEGERS(RESAMPLE_PLAIN_ENTRY)};
#undef RESAMPLE_FLOAT_ENTRY
#undef RESAMPLE_PLAIN_ENTRY
    double *out = NULL;
    for (const resample_pass *p = passes; p < passes + count; p++) {
        out = scratch_allocate(w, (uint64_t)p->outer * p->count * p->inner * sizeof *out);
        if (!out) return NULL;
        kernels[in.type][w->runtime->isa](p, in.values, out);
        in = (resample_cells){ARRAYDB_FLOAT64, out};
    }
    return out;
}

/* ---- Loops over whole buffers ---- */

#define RESAMPLE_FLOAT_LOOPS(code, name, T)                                                       \
    CPU_INLINE void resample_split_##name##_loop(T *restrict x, float *restrict present,          \
                                                 size_t count) {                                  \
        for (size_t i = 0; i < count; i++) {                                                      \
            T value = x[i];                                                                       \
            present[i] = isnan(value) ? 0.0f : 1.0f;                                              \
            x[i] = isnan(value) ? 0 : value;                                                      \
        }                                                                                         \
    }                                                                                             \
    CPU_INLINE void resample_divide_##name##_loop(T *restrict x, const resample_target *t,        \
                                                  size_t count) {                                 \
        const double *sums = t->sums;                                                             \
        const double *weights = t->weights;                                                       \
        for (size_t i = 0; i < count; i++) {                                                      \
            x[i] = (T)(sums[i] / (weights[i] == 0 ? NAN : weights[i]));                           \
        }                                                                                         \
    }                                                                                             \
    CPU_VARIANTS(void, resample_split_##name, (void *x, float *present, size_t count),            \
                 resample_split_##name##_loop(x, present, count))                                 \
    CPU_VARIANTS(void, resample_divide_##name, (void *x, const resample_target *t, size_t count), \
                 resample_divide_##name##_loop(x, t, count))
TYPE_FLOATS(RESAMPLE_FLOAT_LOOPS)
#undef RESAMPLE_FLOAT_LOOPS

CPU_INLINE void resample_sum_loop(double *restrict to, const double *restrict from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to[i] += from[i];
    }
}
CPU_VARIANTS(void, resample_sum, (double *to, const double *from, size_t count),
             resample_sum_loop(to, from, count))

CPU_INLINE bool resample_has_nan_loop(const double *values, size_t count) {
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++) {
        any |= (uint64_t)(isnan(values[i]) != 0);
    }
    return any != 0;
}
CPU_VARIANTS(bool, resample_has_nan, (const double *values, size_t count),
             return resample_has_nan_loop(values, count))

static void resample_add_row(const worker *w, const resample_line *line, const double *from,
                             double *to) {
    static void (*const sum[CPU_ISA_COUNT])(double *, const double *, size_t) =
        CPU_TABLE(resample_sum);
    if (resample_is_unbroken(line)) {
        sum[w->runtime->isa](to + line->members[0], from, line->count);
        return;
    }
    for (size_t i = 0; i < line->count; i++) {
        to[line->members[i]] += from[i];
    }
}

static void resample_add_rows(const worker *w, const resample_target *target,
                              const resample_part *part, const double *from, double *to) {
    const resample_line *line = &part->lines[part->box.rank - 1];
    resample_row row = {0};
    for (bool is_first = true; resample_next_row(target, part, &row, is_first); is_first = false) {
        resample_add_row(w, line, from, to + row.to);
        from += line->count;
    }
}

/* ---- Weights ---- */

static double resample_weigh(const resample_run *run, double value) {
    double sum = run->weights[0] * value;
    for (uint32_t tap = 1; tap < run->count; tap++) {
        sum += run->weights[tap] * value;
    }
    return sum;
}

/* Adds, bit for bit, what the passes would give for cells that are all 1. Until the pass along the
 * last axis, a row holds one value, which seldom differs from that of the row before. */
static int resample_weigh_rows(worker *w, const resample_target *target, const resample_part *part,
                               const resample_pass *passes) {
    int last = part->box.rank - 1;
    const resample_line *line = &part->lines[last];
    double *across = scratch_allocate(w, 2 * line->count * sizeof *across);
    if (!across) return ARRAYDB_NOMEM;
    double *later = across + line->count;
    int turn = 0;
    while (turn < target->pass_count && target->order[turn] != last) {
        turn++;
    }
    double known = -1;
    resample_row row = {0};
    for (bool is_first = true; resample_next_row(target, part, &row, is_first); is_first = false) {
        double value = 1;
        for (int i = 0; i < turn; i++) {
            value = resample_weigh(&passes[i].runs[row.at[target->order[i]]], value);
        }
        for (size_t k = 0; value != known && k < line->count; k++) {
            across[k] = line->map ? resample_weigh(&passes[turn].runs[k], value) : value;
        }
        known = value;
        const double *weights = across;
        for (int i = turn + 1; i < target->pass_count; i++) {
            for (size_t k = 0; k < line->count; k++) {
                later[k] = resample_weigh(&passes[i].runs[row.at[target->order[i]]], weights[k]);
            }
            weights = later;
        }
        resample_add_row(w, line, weights, target->weights + row.to);
    }
    return ARRAYDB_OK;
}

/* Adds the weights of the cells that are not null, and makes the others 0. */
static int resample_weigh_present(worker *w, const resample_target *target,
                                  const resample_part *part, const resample_pass *passes,
                                  resample_cells cells) {
    static void (*const split[2][CPU_ISA_COUNT])(void *, float *, size_t) = {
        CPU_TABLE(resample_split_float32), CPU_TABLE(resample_split_float64)};
    size_t count = (size_t)box_cells(&part->box);
    float *present = scratch_allocate(w, count * sizeof *present);
    if (!present) return ARRAYDB_NOMEM;
    split[cells.type == ARRAYDB_FLOAT64][w->runtime->isa](cells.values, present, count);
    const double *weights = resample_run_passes(w, passes, target->pass_count,
                                                (resample_cells){ARRAYDB_FLOAT32, present});
    if (weights) resample_add_rows(w, target, part, weights, target->weights);
    return weights ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* ---- Sums ---- */

/* The cells as the first pass takes them. As a rule that is in the result's type, with NaN for
 * null. */
static resample_cells resample_convert(worker *w, const resample_pass *first, arraydb_type type,
                                       const cell_buffer *cells, size_t count) {
    if (first->is_plain && first->inner >= RESAMPLE_LEAST_PLAIN_COLUMNS &&
        type_size(type) <= sizeof(int16_t) && !cells->has_nulls) {
        return (resample_cells){type_storage(type), cells->values};
    }
    arraydb_type wanted = resample_result_type(type, RESAMPLE_MEAN);
    if (wanted == type) return (resample_cells){type, cells->values};
    cpu_isa isa = w->runtime->isa;
    const void *from = cells->values;
    void *values = scratch_allocate(w, count * type_size(wanted));
    if (values) kernel_find_cast(isa, type, wanted)(values, from, from, from, count, NULL);
    if (values && cells->has_nulls) strip_set_nan(isa, wanted, values, cells->nulls, count);
    return (resample_cells){wanted, values};
}

int resample_add(worker *w, const resample_target *target, const resample_part *part,
                 const cell_buffer *cells) {
    static bool (*const has_nan[CPU_ISA_COUNT])(const double *, size_t) =
        CPU_TABLE(resample_has_nan);
    size_t shape[ARRAYDB_MAX_RANK] = {0};
    size_t results = 1;
    for (int axis = 0; axis < part->box.rank; axis++) {
        shape[axis] = (size_t)box_extent(&part->box, axis);
        results *= part->lines[axis].count;
    }
    resample_pass passes[ARRAYDB_MAX_RANK] = {0};
    for (int i = 0; i < target->pass_count; i++) {
        int rc = resample_plan_pass(w, part, target->order[i], shape, &passes[i]);
        if (rc != ARRAYDB_OK) return rc;
        shape[target->order[i]] = passes[i].count;
    }
    resample_cells in =
        resample_convert(w, passes, target->type, cells, (size_t)box_cells(&part->box));
    if (!in.values) return ARRAYDB_NOMEM;
    scratch_mark mark = scratch_save(w);
    const double *sums = NULL;
    if (!target->weights || !cells->has_nulls) {
        sums = resample_run_passes(w, passes, target->pass_count, in);
        if (!sums) return ARRAYDB_NOMEM;
    }
    if (!sums ||
        (target->weights && type_is_float(in.type) && has_nan[w->runtime->isa](sums, results))) {
        scratch_restore(w, mark);
        int rc = resample_weigh_present(w, target, part, passes, in);
        scratch_restore(w, mark);
        sums = rc == ARRAYDB_OK ? resample_run_passes(w, passes, target->pass_count, in) : NULL;
    } else if (target->weights && resample_weigh_rows(w, target, part, passes) != ARRAYDB_OK) {
        return ARRAYDB_NOMEM;
    }
    if (sums) resample_add_rows(w, target, part, sums, target->sums);
    return sums ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

void resample_finish(const worker *w, const resample_target *target, arraydb_type type) {
    static void (*const divide[2][CPU_ISA_COUNT])(void *, const resample_target *, size_t) = {
        CPU_TABLE(resample_divide_float32), CPU_TABLE(resample_divide_float64)};
    size_t count = (size_t)box_cells(target->box);
    const double *sums = target->sums;
    for (size_t i = 0; target->weights && !target->divides && i < count; i++) {
        target->weights[i] = target->weights[i] != 0;
    }
    if (target->weights) {
        divide[type == ARRAYDB_FLOAT64][w->runtime->isa](target->out->values, target, count);
    } else {
        kernel cast = kernel_find_cast(w->runtime->isa, ARRAYDB_FLOAT64, type);
        cast(target->out->values, sums, sums, sums, count, NULL);
    }
}
