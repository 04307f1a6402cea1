/* ranking.c: keys, and selection among keys in memory. */
#include "ranking.h"

#include <math.h>

#define RANKING_FEW_KEYS 12 /* are sorted outright */

/* ---- Keys ---- */

CPU_INLINE uint64_t ranking_key(arraydb_type type, uint64_t bits) {
    uint64_t sign = UINT64_C(1) << (8 * type_size(type) - 1);
    uint64_t all = sign | (sign - 1);
    if (type_is_float(type)) return bits ^ (bits & sign ? all : sign);
    return BASE_MIN(type_is_signed(type) ? bits ^ sign : bits, RANKING_NULL - 1);
}

double ranking_value(arraydb_type type, uint64_t key) {
    uint64_t sign = UINT64_C(1) << (8 * type_size(type) - 1);
    if (!type_is_float(type))
        return type_is_signed(type) ? (double)(int64_t)(key - sign) : (double)key;
    number bits = {.u = key & sign ? key ^ sign : ~key};
    if (type == ARRAYDB_FLOAT64) return bits.f;
    uint32_t low = (uint32_t)bits.u;
    float single;
    memcpy(&single, &low, sizeof single);
    return single;
}

#define RANKING_KEY_PARAMETERS \
    (const cell_buffer *cells, size_t first, size_t stride, size_t count, uint64_t *keys)

#define RANKING_KEYS(code, name, T, U)                                                            \
    CPU_INLINE size_t ranking_loop_##name(const T *x, const uint8_t *nulls, bool masked,          \
                                          size_t stride, size_t count, uint64_t *restrict keys) { \
        size_t present = 0;                                                                       \
        for (size_t i = 0; i < count; i++) {                                                      \
            T value = x[i * stride];                                                              \
            U bits;                                                                               \
            memcpy(&bits, &value, sizeof bits);                                                   \
            bool missing = masked ? nulls[i * stride] != 0 : value != value;                      \
            keys[i] = ranking_key(code, bits) | (missing ? RANKING_NULL : 0);                     \
            present += keys[i] != RANKING_NULL;                                                   \
        }                                                                                         \
        return present;                                                                           \
    }                                                                                             \
    CPU_INLINE size_t ranking_any_##name RANKING_KEY_PARAMETERS {                                 \
        const T *x = (const T *)cells->values + first;                                            \
        if (!type_is_float(code) && cells->has_nulls)                                             \
            return ranking_loop_##name(x, cells->nulls + first, true, stride, count, keys);       \
        if (stride == 1) return ranking_loop_##name(x, NULL, false, 1, count, keys);              \
        return ranking_loop_##name(x, NULL, false, stride, count, keys);                          \
    }                                                                                             \
    CPU_VARIANTS(size_t, ranking_keys_##name, RANKING_KEY_PARAMETERS,                             \
                 return ranking_any_##name(cells, first, stride, count, keys))
#define RANKING_SIGNED_KEYS(code, name, T) RANKING_KEYS(code, name, T, u##T)
#define RANKING_UNSIGNED_KEYS(code, name, T) RANKING_KEYS(code, name, T, T)
TYPE_SIGNED(RANKING_SIGNED_KEYS)
TYPE_UNSIGNED(RANKING_UNSIGNED_KEYS)
RANKING_KEYS(ARRAYDB_FLOAT32, float32, float, uint32_t)
RANKING_KEYS(ARRAYDB_FLOAT64, float64, double, uint64_t)

#define RANKING_KEYS_ENTRY(code, name, T) [code] = CPU_TABLE(ranking_keys_##name),

size_t ranking_keys(const worker *w, arraydb_type type, const cell_buffer *cells, size_t first,
                    size_t stride, size_t count, uint64_t *keys) {
    static size_t(*const kernels[TYPE_LIMIT][CPU_ISA_COUNT])
        RANKING_KEY_PARAMETERS = {TYPE_NUMBERS(RANKING_KEYS_ENTRY)};
    return kernels[type_storage(type)][w->runtime->isa](cells, first, stride, count, keys);
}

/* ---- One series ---- */

static void ranking_sort(uint64_t *keys, size_t count) {
    for (size_t i = 1; i < count; i++) {
        uint64_t key = keys[i];
        for (size_t k = 0; k < i; k++) {
            uint64_t other = keys[k];
            keys[k] = BASE_MIN(key, other);
            key = BASE_MAX(key, other);
        }
        keys[i] = key;
    }
}

/* Moves the keys up to a bound to the front, and returns their count. It has no branch to miss. */
static size_t ranking_partition(uint64_t *keys, size_t count, uint64_t bound) {
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = keys[i];
        keys[i] = keys[front];
        keys[front] = key;
        front += key <= bound;
    }
    return front;
}

/* The keys from place `first` up to `end`, which lie between `least` and `greatest`. */
typedef struct ranking_part {
    size_t first;
    size_t end;
    uint64_t least;
    uint64_t greatest;
} ranking_part;

/* Usually the median of three keys. After a poor cut it is the middle of the keys' true range, so
 * no input takes more than two cuts for each bit. */
static uint64_t ranking_choose_bound(const uint64_t *keys, ranking_part *part, bool by_range) {
    size_t count = part->end - part->first;
    keys += part->first;
    if (!by_range) {
        uint64_t samples[3] = {keys[count / 4], keys[count / 2], keys[count - count / 4]};
        ranking_sort(samples, 3);
        return BASE_MIN(samples[1], part->greatest - 1);
    }
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (size_t i = 0; i < count; i++) {
        least = BASE_MIN(least, keys[i]);
        greatest = BASE_MAX(greatest, keys[i]);
    }
    part->least = least;
    part->greatest = greatest;
    return least + (greatest - least) / 2;
}

static void ranking_select_part(uint64_t *keys, ranking_part part, bool by_range,
                                ranking_target *targets, size_t target_count) {
    if (target_count == 0) return;
    size_t count = part.end - part.first;
    uint64_t bound = count > RANKING_FEW_KEYS ? ranking_choose_bound(keys, &part, by_range) : 0;
    if (count <= RANKING_FEW_KEYS || part.least == part.greatest) {
        if (part.least != part.greatest) ranking_sort(keys + part.first, count);
        for (size_t i = 0; i < target_count; i++) {
            targets[i].key = keys[targets[i].rank];
        }
        return;
    }
    size_t cut = part.first + ranking_partition(keys + part.first, count, bound);
    size_t before = 0;
    while (before < target_count && targets[before].rank < cut) {
        before++;
    }
    size_t most = count - count / 16 - 1;
    ranking_select_part(keys, (ranking_part){part.first, cut, part.least, bound},
                        cut - part.first > most, targets, before);
    ranking_select_part(keys, (ranking_part){cut, part.end, bound + 1, part.greatest},
                        part.end - cut > most, targets + before, target_count - before);
}

void ranking_select(uint64_t *keys, size_t count, ranking_target *targets, size_t target_count) {
    ranking_select_part(keys, (ranking_part){0, count, 0, UINT64_MAX}, false, targets,
                        target_count);
}

/* ---- Many series: each lane bisects its range until a bound parts the rank from the next ---- */

#define RANKING_EACH_LANE for (size_t k = 0; k < RANKING_LANES; k++)
#define RANKING_EACH_KEY(block)                      \
    for (size_t row = 0; row < (block)->rows; row++) \
    RANKING_EACH_LANE

#define RANKING_BLOCK(U)                                                                      \
    CPU_INLINE void ranking_offsets_##U(const ranking_block *block, U *restrict offsets) {    \
        RANKING_EACH_KEY(block) {                                                             \
            uint64_t key = block->keys[row * RANKING_LANES + k];                              \
            offsets[row * RANKING_LANES + k] =                                                \
                (U)(key == RANKING_NULL ? key : key - block->least[k]);                       \
        }                                                                                     \
    }                                                                                         \
    CPU_INLINE void ranking_count_##U(const ranking_block *block, const U *bounds,            \
                                      U *restrict counts) {                                   \
        const U *offsets = block->offsets;                                                    \
        RANKING_EACH_LANE counts[k] = 0;                                                      \
        for (size_t row = 0; row < block->rows; row++, offsets += RANKING_LANES) {            \
            RANKING_EACH_LANE counts[k] = (U)(counts[k] + (offsets[k] <= bounds[k]));         \
        }                                                                                     \
    }                                                                                         \
    /* The nearest keys up to a bound and above it. Those on the other side wrap around. */   \
    CPU_INLINE void ranking_neighbours_##U(const ranking_block *block, const U *bounds,       \
                                           uint64_t *below, uint64_t *above) {                \
        U down[RANKING_LANES], up[RANKING_LANES];                                             \
        RANKING_EACH_LANE down[k] = up[k] = (U)-1;                                            \
        RANKING_EACH_KEY(block) {                                                             \
            U gap = (U)(bounds[k] - ((const U *)block->offsets)[row * RANKING_LANES + k]);    \
            down[k] = BASE_MIN(down[k], gap);                                                 \
            U rise = (U)(0 - gap - 1);                                                        \
            up[k] = BASE_MIN(up[k], rise);                                                    \
        }                                                                                     \
        RANKING_EACH_LANE {                                                                   \
            below[k] = block->least[k] + bounds[k] - down[k];                                 \
            above[k] = block->least[k] + bounds[k] + up[k] + 1;                               \
        }                                                                                     \
    }                                                                                         \
    CPU_INLINE void ranking_bisect_##U(const ranking_block *block, const uint64_t *ranks,     \
                                       uint64_t *keys, uint64_t *next_keys) {                 \
        U lo[RANKING_LANES], hi[RANKING_LANES], middle[RANKING_LANES], counts[RANKING_LANES]; \
        U wanted[RANKING_LANES];                                                              \
        RANKING_EACH_LANE {                                                                   \
            wanted[k] = (U)(ranks[k] + 1);                                                    \
            lo[k] = 0;                                                                        \
            hi[k] = (U)block->spread[k];                                                      \
        }                                                                                     \
        for (U open = 1; open;) {                                                             \
            open = 0;                                                                         \
            RANKING_EACH_LANE middle[k] = (U)(lo[k] + (U)(hi[k] - lo[k]) / 2);                \
            ranking_count_##U(block, middle, counts);                                         \
            RANKING_EACH_LANE {                                                               \
                U top = counts[k] >= wanted[k] ? middle[k] : hi[k];                           \
                U above = (U)(middle[k] + (middle[k] < top));                                 \
                U bottom = counts[k] > wanted[k] ? lo[k] : above;                             \
                lo[k] = bottom;                                                               \
                hi[k] = top;                                                                  \
                open |= (U)(top - bottom);                                                    \
            }                                                                                 \
        }                                                                                     \
        ranking_count_##U(block, lo, counts);                                                 \
        ranking_neighbours_##U(block, lo, keys, next_keys);                                   \
        RANKING_EACH_LANE next_keys[k] = counts[k] > ranks[k] + 1 ? keys[k] : next_keys[k];   \
    }
RANKING_BLOCK(uint16_t)
RANKING_BLOCK(uint32_t)
RANKING_BLOCK(uint64_t)

CPU_INLINE void ranking_prepare_body(ranking_block *block) {
    uint64_t least[RANKING_LANES];
    uint64_t beyond[RANKING_LANES] = {0}; /* the greatest plus 1, to which a null wraps as 0 */
    uint64_t present[RANKING_LANES] = {0};
    RANKING_EACH_LANE least[k] = RANKING_NULL;
    RANKING_EACH_KEY(block) {
        uint64_t key = block->keys[row * RANKING_LANES + k];
        least[k] = BASE_MIN(least[k], key);
        beyond[k] = BASE_MAX(beyond[k], key + 1);
        present[k] += key != RANKING_NULL;
    }
    uint64_t widest = 0;
    RANKING_EACH_LANE {
        block->least[k] = least[k];
        block->present[k] = present[k];
        block->spread[k] = beyond[k] - 1 - least[k];
        widest |= block->spread[k];
    }
    /* An offset that equals a null's does no harm, since nulls rank last. */
    block->offset_size = widest <= UINT16_MAX ? 2 : widest <= UINT32_MAX ? 4 : 8;
    if (block->offset_size == 2) ranking_offsets_uint16_t(block, block->offsets);
    if (block->offset_size == 4) ranking_offsets_uint32_t(block, block->offsets);
    if (block->offset_size == 8) ranking_offsets_uint64_t(block, block->offsets);
}
CPU_VARIANTS(void, ranking_prepare, (ranking_block * block), ranking_prepare_body(block))

void ranking_block_prepare(const worker *w, ranking_block *block) {
    static void (*const kernels[CPU_ISA_COUNT])(ranking_block *) = CPU_TABLE(ranking_prepare);
    kernels[w->runtime->isa](block);
}

#define RANKING_BISECT_PARAMETERS \
    (const ranking_block *block, const uint64_t *ranks, uint64_t *keys, uint64_t *next_keys)

CPU_INLINE void ranking_bisect_body RANKING_BISECT_PARAMETERS {
    if (block->offset_size == 2) ranking_bisect_uint16_t(block, ranks, keys, next_keys);
    if (block->offset_size == 4) ranking_bisect_uint32_t(block, ranks, keys, next_keys);
    if (block->offset_size == 8) ranking_bisect_uint64_t(block, ranks, keys, next_keys);
}
CPU_VARIANTS(void, ranking_bisect, RANKING_BISECT_PARAMETERS,
             ranking_bisect_body(block, ranks, keys, next_keys))

void ranking_block_select(const worker *w, const ranking_block *block, const uint64_t *ranks,
                          uint64_t *keys, uint64_t *next_keys) {
    static void(*const kernels[CPU_ISA_COUNT]) RANKING_BISECT_PARAMETERS =
        CPU_TABLE(ranking_bisect);
    kernels[w->runtime->isa](block, ranks, keys, next_keys);
}
