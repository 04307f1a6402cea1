/* mask.h: which cells of a block are null, as bits and as stored. */
#ifndef CODEC_MASK_H
#define CODEC_MASK_H

#include "stream.h"

typedef struct codec_mask {
    size_t nulls;
    uint16_t words[CODEC_MAX_GROUPS + 1]; /* as in K2 */
} codec_mask;

/* The most that codec_mask_write() takes. */
static inline size_t codec_mask_bound(size_t count) {
    size_t flag_words = codec_groups(codec_groups(count));
    return (flag_words + 7) / 8 + (flag_words + codec_groups(count)) * sizeof(uint16_t);
}

/* Flags are a byte for each cell, with room to the end of the last group. */
INTERNAL void codec_mask_from_flags(codec_mask *mask, uint8_t *flags, size_t count);
INTERNAL void codec_mask_to_flags(const codec_mask *mask, size_t count, uint8_t *flags);

/* Swaps nulls and other cells. */
INTERNAL void codec_mask_invert(codec_mask *mask, size_t count);
INTERNAL void codec_mask_set_all(codec_mask *mask, size_t count);

/* The first cell that is not null. There must be one. */
INTERNAL size_t codec_mask_first_live(const codec_mask *mask);

/* Writing does not heed the limit. Reading returns false for bytes that are no mask. */
INTERNAL void codec_mask_write(const codec_mask *mask, const codec_layout *layout,
                               codec_writer *writer);
INTERNAL bool codec_mask_read(codec_mask *mask, const codec_layout *layout, bytes_reader *reader);

#endif
