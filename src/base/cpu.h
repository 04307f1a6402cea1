/* cpu.h: one function body compiled for each instruction set, and chosen at run time. */
#ifndef BASE_CPU_H
#define BASE_CPU_H

#include "base.h"

typedef enum cpu_isa {
    CPU_BASELINE,
    CPU_AVX2,   /* with BMI2, SSE4.2 and PCLMUL */
    CPU_AVX512, /* F, BW, DQ and VL */
    CPU_ISA_COUNT
} cpu_isa;

/* The widest set that this machine runs. */
INTERNAL cpu_isa cpu_detect(void);

/* A body that takes on the instruction set of the function that calls it. */
#define CPU_INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__) && !defined(ARRAYDB_BASELINE_ONLY)
#define CPU_X86_VARIANTS 1
#define CPU_TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt,sse4.2,pclmul")))
#define CPU_TARGET_AVX512 \
    __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx2,bmi,bmi2,popcnt,pclmul")))

/* Defines name_baseline, name_avx2 and name_avx512, which each run the statement `body`. */
#define CPU_VARIANTS(result, name, parameters, body)           \
    static result name##_baseline parameters {                 \
        body;                                                  \
    }                                                          \
    CPU_TARGET_AVX2 static result name##_avx2 parameters {     \
        body;                                                  \
    }                                                          \
    CPU_TARGET_AVX512 static result name##_avx512 parameters { \
        body;                                                  \
    }

/* Initialises an array of those, indexed by cpu_isa. */
#define CPU_TABLE(name) \
    { name##_baseline, name##_avx2, name##_avx512 }
#else
#define CPU_VARIANTS(result, name, parameters, body) \
    static result name##_baseline parameters {       \
        body;                                        \
    }
#define CPU_TABLE(name) \
    { name##_baseline, name##_baseline, name##_baseline }
#endif

#endif
