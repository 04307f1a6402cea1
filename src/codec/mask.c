/* mask.c: masks of nulls.
 *
 * A coast moves little from row to row, and not at all from plane to plane. So each word is
 * stored as its XOR with an earlier one, and two levels of flags leave out those that are 0. */
#include "mask.h"

/* Establishes K2, and counts. */
static void codec_mask_finish(codec_mask *mask, size_t count) {
    size_t groups = codec_groups(count);
    mask->words[groups - 1] &= (uint16_t)codec_mask_within(count - (groups - 1) * CODEC_GROUP);
    mask->words[groups] = 0;
    uint16_t nulls = 0;
    for (size_t group = 0; group < groups; group++) {
        nulls = (uint16_t)(nulls + codec_count_bits(mask->words[group]));
    }
    mask->nulls = nulls;
}

void codec_mask_from_flags(codec_mask *mask, uint8_t *flags, size_t count) {
    memset(flags + count, 0, CODEC_GROUP);
    uint8_t *bytes = (uint8_t *)mask->words;
    for (size_t i = 0; i < codec_groups(count) * sizeof(uint16_t); i++) {
        bytes[i] = (uint8_t)(bytes_load64(flags + 8 * i) * 0x0102040810204080 >> 56);
    }
    codec_mask_finish(mask, count);
}

void codec_mask_to_flags(const codec_mask *mask, size_t count, uint8_t *flags) {
    const uint8_t *bytes = (const uint8_t *)mask->words;
    for (size_t i = 0; i < (count + 7) / 8; i++) {
        uint64_t own_bit = bytes[i] * (uint64_t)0x0101010101010101 & 0x8040201008040201;
        bytes_store64(flags + 8 * i, (own_bit + 0x7f7f7f7f7f7f7f7f) >> 7 & 0x0101010101010101);
    }
}

void codec_mask_invert(codec_mask *mask, size_t count) {
    for (size_t group = 0; group < codec_groups(count); group++) {
        mask->words[group] ^= UINT16_MAX;
    }
    codec_mask_finish(mask, count);
}

void codec_mask_set_all(codec_mask *mask, size_t count) {
    memset(mask->words, UINT8_MAX, codec_groups(count) * sizeof(uint16_t));
    codec_mask_finish(mask, count);
}

size_t codec_mask_first_live(const codec_mask *mask) {
    size_t group = 0;
    while (mask->words[group] == UINT16_MAX) {
        group++;
    }
    return group * CODEC_GROUP + (size_t)__builtin_ctz(~(unsigned)mask->words[group]);
}

/* How many words back the same place is in the row above, and in the plane behind. */
typedef struct codec_mask_lags {
    size_t row;
    size_t plane;
} codec_mask_lags;

static codec_mask_lags codec_mask_lags_of(const codec_shape *shape) {
    size_t plane = shape->rows * shape->columns;
    bool whole_rows = shape->rows > 1 && shape->columns % CODEC_GROUP == 0;
    return (codec_mask_lags){whole_rows ? shape->columns / CODEC_GROUP : 1,
                             plane % CODEC_GROUP == 0 ? plane / CODEC_GROUP : CODEC_MAX_GROUPS};
}

static uint16_t codec_mask_guess(const codec_mask *mask, codec_mask_lags lags, size_t group) {
    if (group >= lags.plane) return mask->words[group - lags.plane];
    return group >= lags.row ? mask->words[group - lags.row] : 0;
}

/* Writes a run's flags and its changes that are not 0. Returns false, and keeps nothing, if all
 * are. */
static bool codec_mask_write_run(const codec_mask *mask, codec_mask_lags lags, size_t first,
                                 size_t count, codec_writer *writer) {
    unsigned flags = 0;
    uint8_t *at = writer->at + sizeof(uint16_t);
    for (size_t i = 0; i < count; i++) {
        uint16_t change = mask->words[first + i] ^ codec_mask_guess(mask, lags, first + i);
        bytes_store16(at, change);
        at += change ? sizeof change : 0;
        flags |= (change ? 1U : 0U) << i;
    }
    if (!flags) return false;
    bytes_store16(writer->at, (uint16_t)flags);
    writer->at = at;
    return true;
}

void codec_mask_write(const codec_mask *mask, const codec_layout *layout, codec_writer *writer) {
    size_t groups = codec_groups(layout->count);
    size_t runs = codec_groups(groups);
    codec_mask_lags lags = codec_mask_lags_of(&layout->shape);
    uint8_t *top = writer->at;
    writer->at += (runs + 7) / 8;
    uint32_t runs_present = 0;
    for (size_t run = 0; run < runs; run++) {
        size_t first = run * CODEC_GROUP;
        if (codec_mask_write_run(mask, lags, first, BASE_MIN(groups - first, CODEC_GROUP),
                                 writer)) {
            runs_present |= (uint32_t)1 << run;
        }
    }
    memcpy(top, &runs_present, (runs + 7) / 8);
}

bool codec_mask_read(codec_mask *mask, const codec_layout *layout, bytes_reader *reader) {
    size_t groups = codec_groups(layout->count);
    size_t runs = codec_groups(groups);
    memset(mask->words, 0, groups * sizeof(uint16_t));
    for (uint64_t top = bytes_read(reader, (runs + 7) / 8); top; top &= top - 1) {
        size_t first = (size_t)__builtin_ctzll(top) * CODEC_GROUP;
        for (uint64_t flags = bytes_read(reader, sizeof(uint16_t)); flags; flags &= flags - 1) {
            size_t group = first + (size_t)__builtin_ctzll(flags);
            if (group >= groups) return false;
            mask->words[group] = (uint16_t)bytes_read(reader, sizeof(uint16_t));
        }
    }
    codec_mask_lags lags = codec_mask_lags_of(&layout->shape);
    for (size_t group = 0; group < groups; group++) {
        mask->words[group] ^= codec_mask_guess(mask, lags, group);
    }
    codec_mask_finish(mask, layout->count);
    return !reader->failed;
}
