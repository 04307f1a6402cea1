/* cpu.c: which instruction sets this machine runs. */
#include "cpu.h"

cpu_isa cpu_detect(void) {
#ifdef CPU_X86_VARIANTS
    __builtin_cpu_init();
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
                __builtin_cpu_supports("pclmul");
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (avx2) return avx512 ? CPU_AVX512 : CPU_AVX2;
#endif
    return CPU_BASELINE;
}
