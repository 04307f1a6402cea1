/* aggregate_kernel.c: the states of a block of columns, and the merging of states. */
#include "aggregate.h"

#include <float.h>
#include <math.h>

#ifdef CPU_X86_VARIANTS
#include <immintrin.h>
#endif

#define AGGREGATE_COLUMN_PARAMETERS                                                                \
    (aggregate_states out, const void *values, const uint8_t *nulls, const aggregate_cells *shape, \
     bool largest)

/* Each kernel is a body in which `masked` is a constant. */
#define AGGREGATE_COLUMN_KERNEL(name, can_mask)                                               \
    CPU_VARIANTS(void, name, AGGREGATE_COLUMN_PARAMETERS,                                     \
                 (can_mask) && nulls ? name##_body(out, values, nulls, true, *shape, largest) \
                                     : name##_body(out, values, NULL, false, *shape, largest))
#define AGGREGATE_BODY(name, T)                                                              \
    CPU_INLINE void name##_body(aggregate_states out, const T *values, const uint8_t *nulls, \
                                bool masked, aggregate_cells shape,                          \
                                __attribute__((unused)) bool largest)

/* Runs a statement for each cell, row after row, with its column k, its value, and whether it is
 * missing. Counts the missing ones. */
#define AGGREGATE_EACH_CELL(T, statement)                                   \
    int32_t missing_count[AGGREGATE_BLOCK];                                 \
    memset(missing_count, 0, shape.columns * sizeof missing_count[0]);      \
    for (size_t row = 0; row < shape.rows; row++) {                         \
        size_t start = row * shape.row_stride;                              \
        for (size_t k = 0; k < shape.columns; k++) {                        \
            T value = values[start + k];                                    \
            bool missing = masked ? nulls[start + k] != 0 : value != value; \
            missing_count[k] += missing;                                    \
            statement;                                                      \
        }                                                                   \
    }                                                                       \
    for (size_t k = 0; k < shape.columns; k++) {                            \
        out.count[k] = (int32_t)shape.rows - missing_count[k];              \
    }

/* ---- Sums ---- */

#define AGGREGATE_FLOAT_SUM(code, name, T)                    \
    AGGREGATE_BODY(aggregate_sum_##name, T) {                 \
        double *restrict sum = &out.first->f;                 \
        memset(sum, 0, shape.columns * sizeof *sum);          \
        AGGREGATE_EACH_CELL(T, sum[k] += missing ? 0 : value) \
    }                                                         \
    AGGREGATE_COLUMN_KERNEL(aggregate_sum_##name, false)
TYPE_FLOATS(AGGREGATE_FLOAT_SUM)

/* Rows are added four at a time, with zeros for any that are missing. A NaN shows in the sums of a
 * block, and from there on the columns are taken with care, a few vectors at once. */
#define AGGREGATE_LANES 32
#define AGGREGATE_ON_CREDIT(code, name, T)                                                        \
    CPU_INLINE bool aggregate_four_rows_##name(double *restrict sums, bool are_first,             \
                                               const T *values, size_t rows, size_t stride,       \
                                               size_t columns) {                                  \
        _Alignas(64) static const T zeros[AGGREGATE_BLOCK] = {0};                                 \
        const T *second = rows > 1 ? values + stride : zeros;                                     \
        const T *third = rows > 2 ? values + 2 * stride : zeros;                                  \
        const T *fourth = rows > 3 ? values + 3 * stride : zeros;                                 \
        int64_t spoiled = 0;                                                                      \
        for (size_t k = 0; k < columns; k++) {                                                    \
            double start = are_first ? values[k] : sums[k] + values[k];                           \
            sums[k] = start + second[k] + third[k] + fourth[k];                                   \
            spoiled |= sums[k] != sums[k];                                                        \
        }                                                                                         \
        return !spoiled;                                                                          \
    }                                                                                             \
    /* Returns false, having added nothing, if it may have met a NaN. */                          \
    CPU_INLINE bool aggregate_block_##name(double *restrict total, const T *values, size_t rows,  \
                                           size_t stride, size_t columns) {                       \
        _Alignas(64) double sums[AGGREGATE_BLOCK];                                                \
        bool is_clean = aggregate_four_rows_##name(sums, true, values, rows, stride, columns);    \
        for (size_t row = 4; is_clean && row < rows; row += 4) {                                  \
            is_clean = aggregate_four_rows_##name(sums, false, values + row * stride, rows - row, \
                                                  stride, columns);                               \
        }                                                                                         \
        for (size_t k = 0; is_clean && k < columns; k++) {                                        \
            total[k] += sums[k];                                                                  \
        }                                                                                         \
        return is_clean;                                                                          \
    }                                                                                             \
    CPU_INLINE void aggregate_all_lanes_##name(aggregate_states into, const T *values,            \
                                               aggregate_cells shape) {                           \
        size_t whole = shape.columns - shape.columns % AGGREGATE_LANES;                           \
        size_t k = 0;                                                                             \
        while (k < whole &&                                                                       \
               aggregate_block_##name(&into.first[k].f, values + k, shape.rows, shape.row_stride, \
                                      BASE_MIN(whole - k, AGGREGATE_BLOCK))) {                    \
            k = BASE_MIN(k + AGGREGATE_BLOCK, whole);                                             \
        }                                                                                         \
        for (; k < whole; k += AGGREGATE_LANES) {                                                 \
            aggregate_careful_lanes_##name(&into.first[k].f, &into.count[k], values + k,          \
                                           shape.rows, shape.row_stride, AGGREGATE_LANES);        \
        }                                                                                         \
        aggregate_careful_lanes_##name(&into.first[k].f, &into.count[k], values + k, shape.rows,  \
                                       shape.row_stride, shape.columns - k);                      \
    }                                                                                             \
    CPU_VARIANTS(void, aggregate_credit_##name,                                                   \
                 (aggregate_states into, const void *values, const aggregate_cells *shape),       \
                 aggregate_all_lanes_##name(into, values, *shape))
#define AGGREGATE_CAREFUL_LANES(code, name, T)                                                     \
    CPU_INLINE void aggregate_careful_lanes_##name(double *restrict total, double *restrict count, \
                                                   const T *values, size_t rows, size_t stride,    \
                                                   size_t lanes) {                                 \
        double sum[AGGREGATE_LANES] = {0};                                                         \
        T missing[AGGREGATE_LANES] = {0};                                                          \
        for (size_t row = 0; row < rows; row++) {                                                  \
            _Pragma("GCC unroll 4") for (size_t k = 0; k < lanes; k++) {                           \
                T value = values[row * stride + k];                                                \
                sum[k] += value != value ? 0 : value;                                              \
                missing[k] += value != value ? 1 : 0;                                              \
            }                                                                                      \
        }                                                                                          \
        _Pragma("GCC unroll 4") for (size_t k = 0; k < lanes; k++) {                               \
            total[k] += sum[k];                                                                    \
            count[k] -= missing[k];                                                                \
        }                                                                                          \
    }
TYPE_FLOATS(AGGREGATE_CAREFUL_LANES)
TYPE_FLOATS(AGGREGATE_ON_CREDIT)

#ifdef CPU_X86_VARIANTS
/* The same sums, up to the first that is NaN. Returns how many columns it has added. Compilers
 * widen float32 by way of shuffles, which makes this a fifth slower. */
CPU_TARGET_AVX512 static size_t aggregate_add_floats(double *total, const float *values,
                                                     aggregate_cells shape) {
    enum {
        PARTS = AGGREGATE_LANES / 8
    };
    size_t k = 0;
    for (; k + AGGREGATE_LANES <= shape.columns; k += AGGREGATE_LANES) {
        __m512d sums[PARTS];
        const float *at = values + k;
#pragma GCC unroll 4
        for (size_t i = 0; i < PARTS; i++) {
            sums[i] = _mm512_cvtps_pd(_mm256_loadu_ps(at + 8 * i));
        }
        for (size_t row = 1; row < shape.rows; row++) {
            at += shape.row_stride;
#pragma GCC unroll 4
            for (size_t i = 0; i < PARTS; i++) {
                sums[i] += _mm512_cvtps_pd(_mm256_loadu_ps(at + 8 * i));
            }
        }
        if (_mm512_cmpunord_pd_mask(sums[0], sums[1]) | _mm512_cmpunord_pd_mask(sums[2], sums[3]))
            break;
#pragma GCC unroll 4
        for (size_t i = 0; i < PARTS; i++) {
            _mm512_storeu_pd(total + k + 8 * i, _mm512_loadu_pd(total + k + 8 * i) + sums[i]);
        }
    }
    return k;
}
#endif

bool aggregate_add_columns_on_credit(const worker *w, aggregate a, aggregate_states into,
                                     const aggregate_cells *cells) {
    static void (*const kernels[2][CPU_ISA_COUNT])(aggregate_states, const void *,
                                                   const aggregate_cells *) = {
        CPU_TABLE(aggregate_credit_float32), CPU_TABLE(aggregate_credit_float64)};
    if (!type_is_float(a.type) || (a.kind != AGGREGATE_SUM && a.kind != AGGREGATE_MEAN))
        return false;
    assert(cells->rows < (1 << FLT_MANT_DIG)); /* nulls are counted in the cells' type */
    size_t size = type_size(a.type);
    const uint8_t *values = (const uint8_t *)cells->buffer->values + cells->first * size;
    aggregate_cells rest = *cells;
    size_t done = 0;
#ifdef CPU_X86_VARIANTS
    if (a.type == ARRAYDB_FLOAT32 && w->runtime->isa == CPU_AVX512) {
        done = aggregate_add_floats(&into.first->f, (const void *)values, rest);
    }
#endif
    rest.columns -= done;
    kernels[a.type == ARRAYDB_FLOAT64][w->runtime->isa](aggregate_states_at(into, done),
                                                        values + done * size, &rest);
    return true;
}

/* X(code, name, type, accumulator) */
#define AGGREGATE_INTEGERS(X)                    \
    X(ARRAYDB_INT8, int8, int8_t, int32_t)       \
    X(ARRAYDB_UINT8, uint8, uint8_t, int32_t)    \
    X(ARRAYDB_INT16, int16, int16_t, int32_t)    \
    X(ARRAYDB_UINT16, uint16, uint16_t, int32_t) \
    X(ARRAYDB_INT32, int32, int32_t, int64_t)    \
    X(ARRAYDB_UINT32, uint32, uint32_t, int64_t) \
    X(ARRAYDB_INT64, int64, int64_t, int64_t)    \
    X(ARRAYDB_UINT64, uint64, uint64_t, int64_t)

#define AGGREGATE_INTEGER_SUM(code, name, T, A)                                                \
    CPU_INLINE void aggregate_add_##name(A *lower, A *upper, T value, bool missing) {          \
        T cell = (T)(value & (T)((T)missing - 1));                                             \
        *lower += sizeof(T) == 8 ? (A)(uint32_t)cell : (A)cell;                                \
        if (sizeof(T) == 8) *upper += (A)(cell >> (4 * sizeof(T)));                            \
    }                                                                                          \
    AGGREGATE_BODY(aggregate_sum_##name, T) {                                                  \
        A lower[AGGREGATE_BLOCK];                                                              \
        A upper[AGGREGATE_BLOCK];                                                              \
        memset(lower, 0, shape.columns * sizeof(A));                                           \
        if (sizeof(T) == 8) memset(upper, 0, shape.columns * sizeof(A));                       \
        AGGREGATE_EACH_CELL(T, aggregate_add_##name(&lower[k], &upper[k], value, missing))     \
        for (size_t k = 0; k < shape.columns; k++) {                                           \
            wide_integer sum =                                                                 \
                sizeof(T) == 8 ? wide_of_halves(upper[k], lower[k]) : wide_of_int64(lower[k]); \
            out.first[k].u = sum.low;                                                          \
            out.second[k].i = sum.high;                                                        \
        }                                                                                      \
    }                                                                                          \
    AGGREGATE_COLUMN_KERNEL(aggregate_sum_##name, true)
AGGREGATE_INTEGERS(AGGREGATE_INTEGER_SUM)

/* ---- Minimum and maximum. Both look for the largest of an unsigned key as wide as the cell. ----
 */

#define AGGREGATE_EXTREME(code, name, T, U, is_float)                                            \
    CPU_INLINE U aggregate_narrow_key_##name(T value, U flip) {                                  \
        const U sign = (U)((U)1 << (8 * sizeof(U) - 1));                                         \
        U bits;                                                                                  \
        memcpy(&bits, &value, sizeof bits);                                                      \
        U order = (is_float) && (bits & sign) ? (U)-1 : (T)-1 < (T)1 ? sign : 0;                 \
        return (U)(bits ^ order ^ flip);                                                         \
    }                                                                                            \
    CPU_INLINE number aggregate_widen_key_##name(U key, U flip) {                                \
        const U sign = (U)((U)1 << (8 * sizeof(U) - 1));                                         \
        U bits = (U)(key ^ flip);                                                                \
        bits ^= (is_float) && !(bits & sign) ? (U)-1 : (T)-1 < (T)1 ? sign : 0;                  \
        T value;                                                                                 \
        memcpy(&value, &bits, sizeof value);                                                     \
        return (is_float) ? (number){.f = (double)value} : (number){.i = (int64_t)value};        \
    }                                                                                            \
    CPU_INLINE U aggregate_better_##name(U best, T value, U flip, bool missing) {                \
        U key = (U)(aggregate_narrow_key_##name(value, flip) & (U)((U)missing - 1));             \
        return BASE_MAX(best, key);                                                              \
    }                                                                                            \
    AGGREGATE_BODY(aggregate_extreme_##name, T) {                                                \
        U best[AGGREGATE_BLOCK];                                                                 \
        U flip = largest ? 0 : (U)-1;                                                            \
        memset(best, 0, shape.columns * sizeof(U));                                              \
        AGGREGATE_EACH_CELL(T, best[k] = aggregate_better_##name(best[k], value, flip, missing)) \
        for (size_t k = 0; k < shape.columns; k++) {                                             \
            uint64_t key =                                                                       \
                aggregate_key(code, aggregate_widen_key_##name(best[k], flip), largest);         \
            out.first[k].u = missing_count[k] == (int32_t)shape.rows ? 0 : key;                  \
        }                                                                                        \
    }                                                                                            \
    AGGREGATE_COLUMN_KERNEL(aggregate_extreme_##name, !(is_float))
#define AGGREGATE_SIGNED_EXTREME(code, name, T) AGGREGATE_EXTREME(code, name, T, u##T, false)
#define AGGREGATE_UNSIGNED_EXTREME(code, name, T) AGGREGATE_EXTREME(code, name, T, T, false)
TYPE_SIGNED(AGGREGATE_SIGNED_EXTREME)
TYPE_UNSIGNED(AGGREGATE_UNSIGNED_EXTREME)
AGGREGATE_EXTREME(ARRAYDB_FLOAT32, float32, float, uint32_t, true)
AGGREGATE_EXTREME(ARRAYDB_FLOAT64, float64, double, uint64_t, true)

/* ---- Variance, in two passes over cells that are in the cache ---- */

AGGREGATE_BODY(aggregate_variance, double) {
    aggregate_sum_float64_body(out, values, nulls, masked, shape, largest);
    double *restrict mean = &out.first->f;
    double *restrict squares = &out.second->f;
    for (size_t k = 0; k < shape.columns; k++) {
        mean[k] /= BASE_MAX(out.count[k], 1);
        squares[k] = 0;
    }
    AGGREGATE_EACH_CELL(double, squares[k] += missing ? 0 : (value - mean[k]) * (value - mean[k]))
}
AGGREGATE_COLUMN_KERNEL(aggregate_variance, false)

/* ---- Merging ---- */

/* A step works on copies, since the compiler will not vectorise a loop over unions in memory. */
#define AGGREGATE_MERGE_KERNEL(name, step, has_second)                                          \
    CPU_INLINE void name##_loop(double *restrict count, uint64_t *restrict first,               \
                                uint64_t *restrict second, aggregate_states from, size_t n) {   \
        const uint64_t *from_first = &from.first->u;                                            \
        const uint64_t *from_second = &from.second->u;                                          \
        for (size_t k = 0; k < n; k++) {                                                        \
            number own[2] = {{.u = first[k]}, {.u = (has_second) ? second[k] : 0}};             \
            number other[2] = {{.u = from_first[k]}, {.u = (has_second) ? from_second[k] : 0}}; \
            step(count[k], &own[0], &own[1],                                                    \
                 (aggregate_states){from.count + k, &other[0], &other[1]});                     \
            first[k] = own[0].u;                                                                \
            if (has_second) second[k] = own[1].u;                                               \
            count[k] += from.count[k];                                                          \
        }                                                                                       \
    }                                                                                           \
    CPU_VARIANTS(void, name, (aggregate_states into, aggregate_states from, size_t count),      \
                 name##_loop(into.count, &into.first->u, &into.second->u, from, count))
#define AGGREGATE_STEP(name)                                                  \
    CPU_INLINE void name(__attribute__((unused)) double count, number *first, \
                         __attribute__((unused)) number *second, aggregate_states other)

AGGREGATE_STEP(aggregate_step_real) {
    first->f += other.first->f;
}

AGGREGATE_STEP(aggregate_step_integer) {
    wide_integer sum = wide_add((wide_integer){first->u, second->i},
                                (wide_integer){other.first->u, other.second->i});
    first->u = sum.low;
    second->i = sum.high;
}

AGGREGATE_STEP(aggregate_step_extreme) {
    first->u = BASE_MAX(first->u, other.first->u);
}

/* The update of Chan, Golub and LeVeque. */
AGGREGATE_STEP(aggregate_step_variance) {
    double share = *other.count / BASE_MAX(count + *other.count, 1);
    double distance = other.first->f - first->f;
    first->f += distance * share;
    second->f += other.second->f + distance * share * count * distance;
}

/* An integer's product in double only tells whether the exact one fits, so it is kept finite:
 * infinity times a later 0 would not be 0. */
AGGREGATE_STEP(aggregate_step_integer_product) {
    if (*other.count == 0) return;
    double size = count == 0 ? other.first->f : first->f * other.first->f;
    first->f = fabs(size) > 0x1p100 ? copysign(0x1p100, size) : size;
    second->u = count == 0 ? other.second->u : second->u * other.second->u;
}

AGGREGATE_STEP(aggregate_step_real_product) {
    if (*other.count != 0) first->f = count == 0 ? other.first->f : first->f * other.first->f;
}

AGGREGATE_MERGE_KERNEL(aggregate_merge_real, aggregate_step_real, false)
AGGREGATE_MERGE_KERNEL(aggregate_merge_integer, aggregate_step_integer, true)
AGGREGATE_MERGE_KERNEL(aggregate_merge_extreme, aggregate_step_extreme, false)
AGGREGATE_MERGE_KERNEL(aggregate_merge_variance, aggregate_step_variance, true)
AGGREGATE_MERGE_KERNEL(aggregate_merge_integer_product, aggregate_step_integer_product, true)
AGGREGATE_MERGE_KERNEL(aggregate_merge_real_product, aggregate_step_real_product, false)

#define AGGREGATE_SUM_ENTRY(code, name, T) [code] = CPU_TABLE(aggregate_sum_##name),
#define AGGREGATE_EXTREME_ENTRY(code, name, T) [code] = CPU_TABLE(aggregate_extreme_##name),

aggregate_kernels aggregate_find_kernels(cpu_isa isa, aggregate a) {
    typedef const aggregate_column_kernel columns[CPU_ISA_COUNT];
    typedef const aggregate_merge_kernel merges[CPU_ISA_COUNT];
    static columns sums[TYPE_LIMIT] = {TYPE_NUMBERS(AGGREGATE_SUM_ENTRY)};
    static columns extremes[TYPE_LIMIT] = {TYPE_NUMBERS(AGGREGATE_EXTREME_ENTRY)};
    static columns variance = CPU_TABLE(aggregate_variance);
    static merges merge_sums[] = {CPU_TABLE(aggregate_merge_integer),
                                  CPU_TABLE(aggregate_merge_real)};
    static merges merge_products[] = {CPU_TABLE(aggregate_merge_integer_product),
                                      CPU_TABLE(aggregate_merge_real_product)};
    static merges merge_extreme = CPU_TABLE(aggregate_merge_extreme);
    static merges merge_variance = CPU_TABLE(aggregate_merge_variance);
    arraydb_type type = type_storage(a.type);
    switch (a.kind) {
    case AGGREGATE_MIN:
    case AGGREGATE_MAX:
        return (aggregate_kernels){extremes[type][isa], merge_extreme[isa]};
    case AGGREGATE_PRODUCT:
        return (aggregate_kernels){NULL, merge_products[type_is_float(type)][isa]};
    case AGGREGATE_VARIANCE:
    case AGGREGATE_SAMPLE_VARIANCE:
        return (aggregate_kernels){variance[isa], merge_variance[isa]};
    default:
        return (aggregate_kernels){sums[type][isa], merge_sums[type_is_float(type)][isa]};
    }
}
