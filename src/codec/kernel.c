/* kernel.c: compiles lanes.h for each size of lane and each instruction set. */
#include "kernel.h"

#include "../base/bytes.h"

#ifdef CPU_X86_VARIANTS
#include <immintrin.h>
#endif

#define CODEC_VECTOR_SIZE 16
#define CODEC_TARGET CODEC_TARGET_BASELINE
#define CODEC_BITS 16
#include "lanes.h"
#define CODEC_BITS 32
#include "lanes.h"
#define CODEC_BITS 64
#include "lanes.h"
#undef CODEC_VECTOR_SIZE
#undef CODEC_TARGET

#ifdef CPU_X86_VARIANTS
#define CODEC_VECTOR_SIZE 32
#define CODEC_TARGET CPU_TARGET_AVX2
#define CODEC_BITS 16
#include "lanes.h"
#define CODEC_BITS 32
#include "lanes.h"
#define CODEC_BITS 64
#include "lanes.h"
#undef CODEC_VECTOR_SIZE
#undef CODEC_TARGET

#define CODEC_VECTOR_SIZE 64
#define CODEC_TARGET CPU_TARGET_AVX512
#define CODEC_BITS 16
#include "lanes.h"
#define CODEC_BITS 32
#include "lanes.h"
#define CODEC_BITS 64
#include "lanes.h"
#undef CODEC_VECTOR_SIZE
#undef CODEC_TARGET
#endif

const codec_kernels *codec_kernels_for(cpu_isa isa, size_t cell_size) {
    static const codec_kernels *const tables[][3] = {
        {&codec_table_16_16, &codec_table_32_16, &codec_table_64_16},
#ifdef CPU_X86_VARIANTS
        {&codec_table_16_32, &codec_table_32_32, &codec_table_64_32},
        {&codec_table_16_64, &codec_table_32_64, &codec_table_64_64},
#endif
    };
    return tables[isa % BASE_COUNT(tables)][cell_size / sizeof(uint32_t)];
}
