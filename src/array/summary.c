/* summary.c: count, range and sum of a run of cells, on vectors. */
#include "summary.h"

#include <math.h>

/* Cells are taken this many at a time, so that narrow accumulators cannot overflow. It is a
 * multiple of SUMMARY_LANES. */
#define SUMMARY_BATCH 32768

typedef void (*summary_kernel)(const void *values, const uint8_t *nulls, size_t count, int parts,
                               summary *out);

static bool summary_less(arraydb_type type, number a, number b) {
    if (!type_is_float(type)) return number_less(type, a, b);
    return SUMMARY_ORDER(a.i, INT64_MAX) < SUMMARY_ORDER(b.i, INT64_MAX);
}

void summary_merge(arraydb_type type, summary *into, const summary *other) {
    if (other->count == 0) return;
    if (into->count == 0 || summary_less(type, other->min, into->min)) into->min = other->min;
    if (into->count == 0 || summary_less(type, into->max, other->max)) into->max = other->max;
    if (type_is_float(type)) {
        into->sum.real += other->sum.real;
    } else {
        into->sum.integer = wide_add(into->sum.integer, other->sum.integer);
    }
    into->count += other->count;
}

/* ---- Integers. `masked` is a constant where these are inlined. ---- */

/* X(code, name, type, accumulator of a batch, least value, greatest value) */
#define SUMMARY_INTEGERS(X)                                         \
    X(ARRAYDB_INT8, int8, int8_t, int32_t, INT8_MIN, INT8_MAX)      \
    X(ARRAYDB_UINT8, uint8, uint8_t, int32_t, 0, UINT8_MAX)         \
    X(ARRAYDB_INT16, int16, int16_t, int32_t, INT16_MIN, INT16_MAX) \
    X(ARRAYDB_UINT16, uint16, uint16_t, int32_t, 0, UINT16_MAX)     \
    X(ARRAYDB_INT32, int32, int32_t, int64_t, INT32_MIN, INT32_MAX) \
    X(ARRAYDB_UINT32, uint32, uint32_t, int64_t, 0, UINT32_MAX)     \
    X(ARRAYDB_INT64, int64, int64_t, int64_t, INT64_MIN, INT64_MAX) \
    X(ARRAYDB_UINT64, uint64, uint64_t, int64_t, 0, UINT64_MAX)

/* Counts the bytes that are 1, except where `masked` and a null says not to. */
CPU_INLINE size_t summary_count_ones(const uint8_t *bytes, const uint8_t *nulls, bool masked,
                                     size_t count) {
    enum {
        LANES = 64
    };
    size_t found = 0;
    size_t done = 0;
    while (count - done >= LANES) {
        uint8_t lanes[LANES] = {0};
        size_t end = done + BASE_MIN((count - done) / LANES, UINT8_MAX) * LANES;
        for (; done < end; done += LANES) {
#pragma GCC unroll 4
            for (size_t lane = 0; lane < LANES; lane++) {
                uint8_t one =
                    masked ? bytes[done + lane] & (nulls[done + lane] ^ 1) : bytes[done + lane];
                lanes[lane] = (uint8_t)(lanes[lane] + one);
            }
        }
        uint16_t total = 0;
        for (size_t lane = 0; lane < LANES; lane++) {
            total = (uint16_t)(total + lanes[lane]);
        }
        found += total;
    }
    for (; done < count; done++) {
        found += bytes[done] && !(masked && nulls[done]);
    }
    return found;
}

CPU_INLINE size_t summary_count_nulls(const uint8_t *nulls, size_t count) {
    return summary_count_ones(nulls, NULL, false, count);
}

CPU_INLINE void summary_all_bools(const uint8_t *cells, const uint8_t *nulls, size_t count,
                                  int parts, summary *out) {
    size_t ones = nulls ? summary_count_ones(cells, nulls, true, count)
                        : summary_count_ones(cells, NULL, false, count);
    out->count = count - (nulls ? summary_count_nulls(nulls, count) : 0);
    if (parts & SUMMARY_SUM) out->sum.integer.low = ones;
    if (parts & SUMMARY_RANGE) out->min.u = ones > 0 && ones == out->count;
    if (parts & SUMMARY_RANGE) out->max.u = ones > 0;
}
CPU_VARIANTS(void, summary_of_bools,
             (const void *values, const uint8_t *nulls, size_t count, int parts, summary *out),
             summary_all_bools(values, nulls, count, parts, out))

#define SUMMARY_INTEGER_KERNEL(code, name, T, A, least, greatest)                                  \
    CPU_INLINE summary summary_batch_##name(const T *cells, const uint8_t *nulls, bool masked,     \
                                            size_t count, int parts) {                             \
        summary out = {.count = count - (masked ? summary_count_nulls(nulls, count) : 0)};         \
        if (parts & SUMMARY_RANGE) {                                                               \
            T min = greatest;                                                                      \
            T max = least;                                                                         \
            for (size_t i = 0; i < count; i++) {                                                   \
                T keep = masked ? (T)((T)nulls[i] - 1) : (T)-1;                                    \
                T for_min = (T)((cells[i] & keep) | ((T)(greatest) & (T)~keep));                   \
                T for_max = (T)((cells[i] & keep) | ((T)(least) & (T)~keep));                      \
                min = BASE_MIN(min, for_min);                                                      \
                max = BASE_MAX(max, for_max);                                                      \
            }                                                                                      \
            out.min.i = (int64_t)min;                                                              \
            out.max.i = (int64_t)max;                                                              \
        }                                                                                          \
        if (parts & SUMMARY_SUM) {                                                                 \
            A lower = 0;                                                                           \
            A upper = 0;                                                                           \
            for (size_t i = 0; i < count; i++) {                                                   \
                T cell = masked ? (T)(cells[i] & (T)((T)nulls[i] - 1)) : cells[i];                 \
                lower += sizeof(T) == 8 ? (A)(uint32_t)cell : (A)cell;                             \
                upper += sizeof(T) == 8 ? (A)(cell >> (4 * sizeof(T))) : 0;                        \
            }                                                                                      \
            out.sum.integer = wide_of_halves(upper, lower);                                        \
        }                                                                                          \
        return out;                                                                                \
    }                                                                                              \
    CPU_INLINE void summary_all_##name(const T *cells, const uint8_t *nulls, size_t count,         \
                                       int parts, summary *out) {                                  \
        for (size_t done = 0; done < count; done += SUMMARY_BATCH) {                               \
            size_t n = BASE_MIN(count - done, SUMMARY_BATCH);                                      \
            summary batch = nulls                                                                  \
                                ? summary_batch_##name(cells + done, nulls + done, true, n, parts) \
                                : summary_batch_##name(cells + done, NULL, false, n, parts);       \
            summary_merge(code, out, &batch);                                                      \
        }                                                                                          \
    }                                                                                              \
    CPU_VARIANTS(                                                                                  \
        void, summary_of_##name,                                                                   \
        (const void *values, const uint8_t *nulls, size_t count, int parts, summary *out),         \
        summary_all_##name(values, nulls, count, parts, out))
SUMMARY_INTEGERS(SUMMARY_INTEGER_KERNEL)

/* ---- Floats ---- */

CPU_INLINE double summary_add_lanes(double *lanes) {
#pragma GCC unroll 8
    for (size_t half = SUMMARY_LANES / 2; half > 0; half /= 2) {
        for (size_t lane = 0; lane < half; lane++) {
            lanes[lane] += lanes[lane + half];
        }
    }
    return lanes[0];
}

/* Bits is the signed integer of the same size, in which the range is found. */
#define SUMMARY_FLOAT_KERNEL(name, T, Bits, greatest)                                           \
    CPU_INLINE void summary_range_##name(const T *cells, size_t count, summary *out) {          \
        Bits min = greatest;                                                                    \
        Bits max = -(greatest);                                                                 \
        for (size_t i = 0; i < count; i++) {                                                    \
            Bits bits;                                                                          \
            memcpy(&bits, &cells[i], sizeof bits);                                              \
            Bits key = SUMMARY_ORDER(bits, greatest);                                           \
            Bits keep = cells[i] == cells[i] ? -1 : 0;                                          \
            Bits for_min = (key & keep) | ((greatest) & ~keep);                                 \
            Bits for_max = (key & keep) | (-(greatest) & ~keep);                                \
            min = BASE_MIN(min, for_min);                                                       \
            max = BASE_MAX(max, for_max);                                                       \
        }                                                                                       \
        Bits ends[2] = {SUMMARY_ORDER(min, greatest), SUMMARY_ORDER(max, greatest)};            \
        T range[2];                                                                             \
        memcpy(range, ends, sizeof range);                                                      \
        out->min.f = range[0];                                                                  \
        out->max.f = range[1];                                                                  \
    }                                                                                           \
    CPU_INLINE double summary_sum_##name(const T *cells, size_t count, bool skip_nulls) {       \
        double lanes[SUMMARY_LANES] = {0};                                                      \
        size_t whole = count - count % SUMMARY_LANES;                                           \
        for (size_t i = 0; i < whole; i += SUMMARY_LANES) {                                     \
            _Pragma("GCC unroll 4") for (size_t lane = 0; lane < SUMMARY_LANES; lane++) {       \
                T cell = cells[i + lane];                                                       \
                lanes[lane] += skip_nulls && cell != cell ? 0 : cell;                           \
            }                                                                                   \
        }                                                                                       \
        for (size_t lane = 0; lane < count - whole; lane++) {                                   \
            T cell = cells[whole + lane];                                                       \
            lanes[lane] += skip_nulls && cell != cell ? 0 : cell;                               \
        }                                                                                       \
        return summary_add_lanes(lanes);                                                        \
    }                                                                                           \
    CPU_INLINE void summary_all_##name(const T *cells, size_t count, int parts, summary *out) { \
        /* Most boxes have no null, and the plain sum proves it. */                             \
        double sum = summary_sum_##name(cells, count, false);                                   \
        out->count = count;                                                                     \
        for (size_t done = 0; isnan(sum) && done < count; done += SUMMARY_BATCH) {              \
            Bits found = 0;                                                                     \
            size_t end = BASE_MIN(count, done + SUMMARY_BATCH);                                 \
            for (size_t i = done; i < end; i++) {                                               \
                found += cells[i] != cells[i];                                                  \
            }                                                                                   \
            out->count -= (uint64_t)found;                                                      \
        }                                                                                       \
        if (out->count == 0) return;                                                            \
        if (parts & SUMMARY_SUM) {                                                              \
            out->sum.real = out->count < count ? summary_sum_##name(cells, count, true) : sum;  \
        }                                                                                       \
        if (parts & SUMMARY_RANGE) summary_range_##name(cells, count, out);                     \
    }                                                                                           \
    CPU_VARIANTS(                                                                               \
        void, summary_of_##name,                                                                \
        (const void *values, const uint8_t *nulls, size_t count, int parts, summary *out),      \
        (void)nulls;                                                                            \
        summary_all_##name(values, count, parts, out))
SUMMARY_FLOAT_KERNEL(float32, float, int32_t, INT32_MAX)
SUMMARY_FLOAT_KERNEL(float64, double, int64_t, INT64_MAX)

summary summary_of_cells(const worker *w, arraydb_type type, const void *values,
                         const uint8_t *nulls, size_t count, int parts) {
#define SUMMARY_ENTRY(code, name, T) [code] = CPU_TABLE(summary_of_##name),
    static const summary_kernel kernels[TYPE_LIMIT][CPU_ISA_COUNT] = {
        [ARRAYDB_BOOL] = CPU_TABLE(summary_of_bools), TYPE_NUMBERS(SUMMARY_ENTRY)};
#undef SUMMARY_ENTRY
    summary out = {0};
    kernels[type][w->runtime->isa](values, nulls, count, parts, &out);
    return out;
}
