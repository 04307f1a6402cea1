/* stream.h: a list of small unsigned numbers, packed at a width for each group, with the high
 * bits of outliers kept apart as patches. */
#ifndef CODEC_STREAM_H
#define CODEC_STREAM_H

#include "../base/bytes.h"
#include "kernel.h"

/* The bytes that may be written past a writer's limit. */
#define CODEC_OVERRUN 256

/* The bytes of an array of lanes with the room that K1 asks. It starts after CODEC_SLACK of them.
 */
static inline size_t codec_lanes_room(size_t count, size_t size) {
    return (codec_groups(count) + 7) / 8 * 8 * CODEC_GROUP * size + 2 * CODEC_SLACK;
}

/* Once `at` has passed `limit`, the block is not worth packing and streams add nothing. */
typedef struct codec_writer {
    uint8_t *at;
    uint8_t *limit;
} codec_writer;

static inline void codec_write_varint(codec_writer *writer, uint64_t value) {
    writer->at += bytes_store_varint(writer->at, value);
}

/* Writes a number of 1 to 8 bytes. */
static inline void codec_write(codec_writer *writer, uint64_t value, size_t size) {
    bytes_store64(writer->at, value);
    writer->at += size;
}

/* Clears the rest of the last group of `values`. `count` is at least 1. */
INTERNAL void codec_stream_write(const codec_kernels *kernels, void *values, size_t count,
                                 codec_writer *writer);

/* Writes whole groups. Returns false for bytes that are no stream. */
INTERNAL bool codec_stream_read(const codec_kernels *kernels, bytes_reader *reader, size_t count,
                                void *values);

#endif
