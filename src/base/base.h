/* base.h: what every module needs first: feature macros, linkage and float rules. */
#ifndef BASE_BASE_H
#define BASE_BASE_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif

/* Set in the source, since users compile it with flags of their own. A fused multiply-add would
 * make results depend on the CPU, and GCC's -O2 leaves most of our loops scalar. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off", "no-trapping-math", "vect-cost-model=dynamic")
#endif

#include "../../arraydb.h"

#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

/* Marks the declaration of a function that other modules call, but users do not. */
#if defined(ARRAYDB_AMALGAMATION) && !defined(ARRAYDB_EXPOSE_INTERNALS)
#define INTERNAL static __attribute__((unused))
#else
#define INTERNAL
#endif

#if defined(__MINGW32__) && \
    !defined(__clang__) /* where plain printf means Microsoft's, without %zu */
#define BASE_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define BASE_PRINTF(text, first) __attribute__((format(printf, text, first)))
#endif
#define BASE_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define BASE_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BASE_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Bytes that someone else owns. */
typedef struct span {
    const uint8_t *bytes;
    size_t size;
} span;

/* Size arithmetic saturates, so that one comparison with a limit also catches an overflow. */
static inline uint64_t size_multiply(uint64_t a, uint64_t b) {
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static inline uint64_t size_add(uint64_t a, uint64_t b) {
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

/* Division that rounds down, for a positive divisor. */
static inline int64_t floor_divide(int64_t a, int64_t divisor) {
    return a / divisor - (a % divisor < 0);
}

/* The x87 unit rounds twice, so 32-bit x86 code computes with SSE2, as 64-bit code does. */
#if defined(__i386__) && !defined(__SSE2_MATH__)
#ifdef __clang__
#error "compile arraydb with -msse2"
#else
#pragma GCC target("sse2", "fpmath=sse")
#endif
#endif

/* MinGW's own versions of these draw a warning about floats for every double. */
#ifdef __MINGW32__
#include <math.h>
#undef isfinite
#undef isinf
#undef isnan
#undef isnormal
#undef signbit
#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf(x)
#define isnan(x) __builtin_isnan(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)
#endif

#endif
