/* weave.c: loops with a constant number of fields, which the compiler turns into shuffles. */
#include "weave.h"

#define WEAVE_WIDTHS(X) X(8) X(16) X(32) X(64)

#define WEAVE_KERNEL(bits)                                                                     \
    CPU_INLINE void weave_fixed##bits(const void *const *fields, size_t field_count, size_t n, \
                                      uint##bits##_t *restrict out) {                          \
        const uint##bits##_t *restrict first = fields[0];                                      \
        const uint##bits##_t *restrict second = fields[1];                                     \
        const uint##bits##_t *restrict third = fields[field_count > 2 ? 2 : 0];                \
        const uint##bits##_t *restrict fourth = fields[field_count > 3 ? 3 : 0];               \
        for (size_t i = 0; i < n; i++) {                                                       \
            out[field_count * i] = first[i];                                                   \
            out[field_count * i + 1] = second[i];                                              \
            if (field_count > 2) out[field_count * i + 2] = third[i];                          \
            if (field_count > 3) out[field_count * i + 3] = fourth[i];                         \
        }                                                                                      \
    }                                                                                          \
    CPU_INLINE void weave_any##bits(const void *const *fields, int field_count, size_t n,      \
                                    void *out) {                                               \
        if (field_count == 2) weave_fixed##bits(fields, 2, n, out);                            \
        if (field_count == 3) weave_fixed##bits(fields, 3, n, out);                            \
        if (field_count == 4) weave_fixed##bits(fields, 4, n, out);                            \
    }                                                                                          \
    CPU_VARIANTS(void, weave##bits,                                                            \
                 (const void *const *fields, int field_count, size_t n, void *restrict out),   \
                 weave_any##bits(fields, field_count, n, out))
WEAVE_WIDTHS(WEAVE_KERNEL)
#undef WEAVE_KERNEL

#define WEAVE_APART_KERNEL(bits)                                                             \
    CPU_INLINE void weave_apart_fixed##bits(                                                 \
        uint##bits##_t *restrict first, uint##bits##_t *restrict second,                     \
        uint##bits##_t *restrict third, uint##bits##_t *restrict fourth, size_t field_count, \
        size_t n, const uint##bits##_t *restrict in) {                                       \
        for (size_t i = 0; i < n; i++) {                                                     \
            first[i] = in[field_count * i];                                                  \
            second[i] = in[field_count * i + 1];                                             \
            if (field_count > 2) third[i] = in[field_count * i + 2];                         \
            if (field_count > 3) fourth[i] = in[field_count * i + 3];                        \
        }                                                                                    \
    }                                                                                        \
    CPU_INLINE void weave_apart_any##bits(void *const *f, int field_count, size_t n,         \
                                          const void *in) {                                  \
        if (field_count == 2) weave_apart_fixed##bits(f[0], f[1], NULL, NULL, 2, n, in);     \
        if (field_count == 3) weave_apart_fixed##bits(f[0], f[1], f[2], NULL, 3, n, in);     \
        if (field_count == 4) weave_apart_fixed##bits(f[0], f[1], f[2], f[3], 4, n, in);     \
    }                                                                                        \
    CPU_VARIANTS(void, weave_apart##bits,                                                    \
                 (void *const *fields, int field_count, size_t n, const void *in),           \
                 weave_apart_any##bits(fields, field_count, n, in))
WEAVE_WIDTHS(WEAVE_APART_KERNEL)
#undef WEAVE_APART_KERNEL

void weave(cpu_isa isa, const void *const *fields, int field_count, size_t size, size_t count,
           void *out) {
#define WEAVE_ENTRY(bits) [(bits) / 8] = CPU_TABLE(weave##bits),
    static void (*const kernels[][CPU_ISA_COUNT])(const void *const *, int, size_t,
                                                  void *restrict) = {WEAVE_WIDTHS(WEAVE_ENTRY)};
#undef WEAVE_ENTRY
    kernels[size][isa](fields, field_count, count, out);
}

void weave_apart(cpu_isa isa, void *const *fields, int field_count, size_t size, size_t count,
                 const void *in) {
#define WEAVE_ENTRY(bits) [(bits) / 8] = CPU_TABLE(weave_apart##bits),
    static void (*const kernels[][CPU_ISA_COUNT])(void *const *, int, size_t,
                                                  const void *) = {WEAVE_WIDTHS(WEAVE_ENTRY)};
#undef WEAVE_ENTRY
    kernels[size][isa](fields, field_count, count, in);
}
