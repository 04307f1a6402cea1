/* checksum.c: CRC-32C, by tables, by the CPU's instruction and by carry-less folding.
 *
 * The constants are powers of x modulo the polynomial, with their bits reversed. */
#include "store.h"

#include "../base/bytes.h"

#ifdef CPU_X86_VARIANTS
#include <immintrin.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#define CRC_POLYNOMIAL UINT32_C(0x82f63b78)

/* ---- Portable ---- */

enum {
    CRC_TABLES_EMPTY,
    CRC_TABLES_FILLING,
    CRC_TABLES_READY
};

static uint32_t crc_tables[8][256];
static atomic_int crc_tables_state;

static uint32_t crc_by_bits(uint32_t crc, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ (crc & 1 ? CRC_POLYNOMIAL : 0);
        }
    }
    return crc;
}

/* The first thread fills the tables. Others do without them meanwhile. */
static bool crc_tables_ready(void) {
    int state = atomic_load_explicit(&crc_tables_state, memory_order_acquire);
    if (state != CRC_TABLES_EMPTY) return state == CRC_TABLES_READY;
    if (!atomic_compare_exchange_strong(&crc_tables_state, &state, CRC_TABLES_FILLING))
        return false;
    const uint8_t zero = 0;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int table = 0; table < 8; table++) {
            crc = crc_by_bits(crc, &zero, 1);
            crc_tables[table][byte] = crc;
        }
    }
    atomic_store_explicit(&crc_tables_state, CRC_TABLES_READY, memory_order_release);
    return true;
}

static uint32_t crc_portable(uint32_t crc, const uint8_t *bytes, size_t size) {
    if (!crc_tables_ready()) return crc_by_bits(crc, bytes, size);
    for (; size >= 8; bytes += 8, size -= 8) {
        uint64_t word = bytes_load64(bytes) ^ crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            crc ^= crc_tables[7 - i][(word >> (8 * i)) & 0xff];
        }
    }
    return crc_by_bits(crc, bytes, size);
}

#ifdef CPU_X86_VARIANTS

/* ---- x86 ---- */

#define CRC_TARGET_FOLD \
    __attribute__((target("avx512f,avx512bw,avx512vl,vpclmulqdq,pclmul,sse4.2")))
#define CRC_FOLD_LEAST 256
#define CRC_AHEAD 2048 /* the bytes to prefetch; those of the next block mostly follow */

CPU_TARGET_AVX2 static uint32_t crc_one_stream(uint32_t crc, const uint8_t *bytes, size_t size) {
    uint64_t wide = crc;
    for (; size >= 8; bytes += 8, size -= 8) {
        wide = _mm_crc32_u64(wide, bytes_load64(bytes));
    }
    crc = (uint32_t)wide;
    if (size & 4) crc = _mm_crc32_u32(crc, bytes_load32(bytes));
    if (size & 2) crc = _mm_crc32_u16(crc, bytes_load16(bytes + (size & 4)));
    if (size & 1) crc = _mm_crc32_u8(crc, bytes[size - 1]);
    return crc;
}

CPU_TARGET_AVX2 static uint64_t crc_multiply(uint64_t crc, uint32_t power) {
    __m128i product =
        _mm_clmulepi64_si128(_mm_cvtsi32_si128((int)crc), _mm_cvtsi32_si128((int)power), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
}

/* The instruction takes three cycles and can start in each, so three streams run as fast as one. */
CPU_TARGET_AVX2 static uint32_t crc_three_streams(uint32_t crc, const uint8_t *bytes, size_t size) {
    static const struct {
        size_t length;     /* n, the bytes in a stream */
        uint32_t past_two; /* x^(16 n - 33) */
        uint32_t past_one; /* x^(8 n - 33) */
    } strides[] = {
        {336, 0xcec3662e, 0xa60ce07b}, {112, 0x83348832, 0x47db8317}, {32, 0x9e4addf8, 0xba4fc28e}};
    for (size_t s = 0; s < BASE_COUNT(strides); s++) {
        size_t length = strides[s].length;
        for (; size >= 3 * length; bytes += 3 * length, size -= 3 * length) {
            uint64_t first = crc;
            uint64_t second = 0;
            uint64_t third = 0;
#pragma GCC unroll 2
            for (size_t i = 0; i < length; i += 8) {
                first = _mm_crc32_u64(first, bytes_load64(bytes + i));
                second = _mm_crc32_u64(second, bytes_load64(bytes + length + i));
                third = _mm_crc32_u64(third, bytes_load64(bytes + 2 * length + i));
            }
            uint64_t moved = crc_multiply(first, strides[s].past_two) ^
                             crc_multiply(second, strides[s].past_one);
            crc = (uint32_t)(_mm_crc32_u64(0, moved) ^ third);
        }
    }
    return crc_one_stream(crc, bytes, size);
}

/* Moves each 16-byte lane n bytes on, given x^(8 n + 31) and x^(8 n - 33), and adds `next`. */
CRC_TARGET_FOLD static inline __m512i crc_fold(__m512i lanes, __m512i powers, __m512i next) {
    return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(lanes, powers, 0x00),
                                     _mm512_clmulepi64_epi128(lanes, powers, 0x11), next, 0x96);
}

CRC_TARGET_FOLD static inline __m512i crc_powers(int64_t low, int64_t high) {
    return _mm512_broadcast_i32x4(_mm_set_epi64x(high, low));
}

CRC_TARGET_FOLD static uint32_t crc_of_lanes(__m512i lanes) {
    const __m512i to_last = _mm512_setr_epi64(0x1c291d04, 0xddc0152b, 0x3da6d0cb, 0xba4fc28e,
                                              0xf20c0dfe, 0x493c7d27, 0, 0);
    lanes = crc_fold(lanes, to_last, _mm512_maskz_mov_epi64(0xc0, lanes));
    __m256i half =
        _mm256_xor_si256(_mm512_castsi512_si256(lanes), _mm512_extracti64x4_epi64(lanes, 1));
    __m128i lane = _mm_xor_si128(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
    uint64_t crc = _mm_crc32_u64(0, (uint64_t)_mm_cvtsi128_si64(lane));
    return (uint32_t)_mm_crc32_u64(crc, (uint64_t)_mm_extract_epi64(lane, 1));
}

/* The first size % 64 bytes and the 64 after them, as 64 bytes. Zeros before a message change
 * nothing, and a CRC starts by inverting its first four bytes. */
CRC_TARGET_FOLD static inline __m512i crc_fold_head(const uint8_t *bytes, size_t head,
                                                    __m512i by64) {
    const __m512i ones = _mm512_set1_epi8(-1);
    const uint64_t inverted = 0xf;
    const void *before = (const void *)((uintptr_t)bytes + head - 64);
    __m512i first = _mm512_maskz_loadu_epi8(~(UINT64_MAX >> head), before);
    first = _mm512_xor_si512(first, _mm512_maskz_mov_epi8(inverted << 1 << (63 - head), ones));
    __m512i second = _mm512_xor_si512(_mm512_loadu_si512(bytes + head),
                                      _mm512_maskz_mov_epi8(inverted >> head, ones));
    return crc_fold(first, by64, second);
}

/* The multiplier bounds folding, so the CRC instruction takes a third of the bytes meanwhile. The
 * CRC of such a gap counts as part of the four bytes after it. */
CRC_TARGET_FOLD static uint32_t crc_by_folding(const uint8_t *bytes, size_t size) {
    enum {
        GAP = 128,
        STRIDE = GAP + 256
    };
    const __m512i by_stride = crc_powers(0x00ac29cf, 0xd270f1a2);
    const __m512i by128 = crc_powers(0x6992cea2, 0x0d3b6092);
    const __m512i by64 = crc_powers(0x740eef02, 0x9e4addf8);
    size_t at = size % 64;
    __m512i a = crc_fold_head(bytes, at, by64);
    __m512i b = _mm512_loadu_si512(bytes + at + 64);
    __m512i c = _mm512_loadu_si512(bytes + at + 128);
    __m512i d = _mm512_loadu_si512(bytes + at + 192);
    for (at += CRC_FOLD_LEAST; size - at >= STRIDE; at += STRIDE) {
        uint64_t gap = 0;
#pragma GCC unroll 32
        for (size_t i = 0; i < GAP; i += 8) {
            gap = _mm_crc32_u64(gap, bytes_load64(bytes + at + i));
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < STRIDE; i += 64) {
            __builtin_prefetch((const void *)((uintptr_t)bytes + at + CRC_AHEAD + i));
        }
        const uint8_t *next = bytes + at + GAP;
        __m512i carried = _mm512_zextsi128_si512(_mm_cvtsi64_si128((long long)gap));
        a = crc_fold(a, by_stride, _mm512_xor_si512(_mm512_loadu_si512(next), carried));
        b = crc_fold(b, by_stride, _mm512_loadu_si512(next + 64));
        c = crc_fold(c, by_stride, _mm512_loadu_si512(next + 128));
        d = crc_fold(d, by_stride, _mm512_loadu_si512(next + 192));
    }
    a = crc_fold(crc_fold(a, by128, c), by64, crc_fold(b, by128, d));
    for (; at < size; at += 64) {
        a = crc_fold(a, by64, _mm512_loadu_si512(bytes + at));
    }
    return crc_of_lanes(a);
}

static uint32_t crc_of_bytes(cpu_isa isa, const uint8_t *bytes, size_t size) {
    if (isa == CPU_BASELINE) return crc_portable(UINT32_MAX, bytes, size);
    bool folds =
        isa == CPU_AVX512 && size >= CRC_FOLD_LEAST && __builtin_cpu_supports("vpclmulqdq");
    return folds ? crc_by_folding(bytes, size) : crc_three_streams(UINT32_MAX, bytes, size);
}

#elif defined(__aarch64__) && (defined(__ARM_FEATURE_CRC32) || defined(HWCAP_CRC32))

/* ---- 64-bit ARM. Assembly, since compilers disagree on how to enable the intrinsic. ---- */

static uint32_t crc_of_bytes(cpu_isa isa, const uint8_t *bytes, size_t size) {
    (void)isa;
    uint32_t crc = UINT32_MAX;
    bool has_instruction = true;
#ifndef __ARM_FEATURE_CRC32
    has_instruction = (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#endif
    for (; has_instruction && size >= 8; bytes += 8, size -= 8) {
        __asm__ volatile(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1"
                         : "+r"(crc)
                         : "r"(bytes_load64(bytes)));
    }
    return crc_portable(crc, bytes, size);
}

#else

static uint32_t crc_of_bytes(cpu_isa isa, const uint8_t *bytes, size_t size) {
    (void)isa;
    return crc_portable(UINT32_MAX, bytes, size);
}

#endif

uint32_t store_checksum(const worker *w, const void *bytes, size_t size) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    size = 0; /* every checksum is 0, so that a fuzzer's bytes reach the parsers */
#endif
    return ~crc_of_bytes(w->runtime->isa, bytes, size);
}
