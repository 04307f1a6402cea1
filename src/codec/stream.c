/* stream.c: chooses and stores the widths and patches around the packed bits. */
#include "stream.h"

#define CODEC_STREAM_PATCHED 0x80
#define CODEC_STREAM_MAX_CODE_BITS 7
#define CODEC_EACH_BYTE 0x0101010101010101

/* A group is searched for outliers if it is this much wider than the block's mean. */
#define CODEC_SUSPECT_BITS 2
#define CODEC_MAX_GROUP_PATCHES 3

/* In bits: two bytes at least, and a charge for the decoder's time. */
#define CODEC_PATCH_COST 22

typedef struct codec_stream {
    size_t groups;
    unsigned least;     /* widths are stored as their excess over this... */
    unsigned code_bits; /* ...in this many bits each */
    size_t total_width;
    size_t narrowed_count;
    uint16_t narrowed[CODEC_MAX_GROUPS]; /* the groups that may need patches */
    uint8_t widths[CODEC_MAX_GROUPS + sizeof(uint64_t)];
} codec_stream;

static size_t codec_stream_codes_size(const codec_stream *stream) {
    return (stream->groups * stream->code_bits + 7) / 8;
}

static size_t codec_stream_bits_size(const codec_stream *stream) {
    return (stream->total_width + 7) / 8 * CODEC_GROUP;
}

/* ---- Writing ---- */

/* The sum of the widths, if none were below `least`. */
static unsigned codec_stream_total(const codec_stream *stream, uint8_t least) {
    uint16_t total = 0;
    for (size_t group = 0; group < stream->groups; group++) {
        uint8_t width = stream->widths[group];
        total = (uint16_t)(total + (uint8_t)BASE_MAX(width, least));
    }
    return total;
}

/* The cheapest width for a group, if the values above it are patched. */
static uint8_t codec_stream_narrow(const void *values, size_t size, size_t group) {
    uint64_t top[CODEC_MAX_GROUP_PATCHES + 1] = {0};
    for (size_t lane = 0; lane < CODEC_GROUP; lane++) {
        uint64_t value = codec_lane_get(values, size, group * CODEC_GROUP + lane);
#pragma GCC unroll 4
        for (size_t rank = 0; rank < BASE_COUNT(top); rank++) {
            uint64_t lower = BASE_MIN(value, top[rank]);
            top[rank] = BASE_MAX(value, top[rank]);
            value = lower;
        }
    }
    unsigned widest = codec_bit_length(top[0]);
    unsigned best = widest;
    unsigned best_cost = widest * CODEC_GROUP;
    for (unsigned patches = 1; patches <= CODEC_MAX_GROUP_PATCHES; patches++) {
        unsigned width = codec_bit_length(top[patches]);
        unsigned cost =
            width * CODEC_GROUP + patches * (CODEC_PATCH_COST + (widest - width) / 8 * 8);
        if (cost < best_cost) {
            best = width;
            best_cost = cost;
        }
    }
    return (uint8_t)best;
}

static void codec_stream_find_outliers(codec_stream *stream, const void *values, size_t size) {
    size_t mean = (codec_stream_total(stream, 0) + stream->groups - 1) / stream->groups;
    uint64_t to_top_bit = (0x80 - mean - CODEC_SUSPECT_BITS) * CODEC_EACH_BYTE;
    stream->narrowed_count = 0;
    for (size_t first = 0; first < stream->groups; first += sizeof(uint64_t)) {
        uint64_t suspects = bytes_load64(stream->widths + first) + to_top_bit;
        for (suspects &= 0x80 * (uint64_t)CODEC_EACH_BYTE; suspects; suspects &= suspects - 1) {
            size_t group = first + (size_t)__builtin_ctzll(suspects) / 8;
            uint8_t width = codec_stream_narrow(values, size, group);
            stream->narrowed[stream->narrowed_count] = (uint16_t)group;
            stream->narrowed_count += width < stream->widths[group];
            stream->widths[group] = width;
        }
    }
}

/* Shorter codes cover fewer widths, so the narrowest groups are widened where that is cheaper. */
static void codec_stream_choose_codes(codec_stream *stream) {
    size_t groups = stream->groups;
    uint8_t narrowest = UINT8_MAX;
    uint8_t widest = 0;
    for (size_t group = 0; group < groups; group++) {
        uint8_t width = stream->widths[group];
        narrowest = width < narrowest ? width : narrowest;
        widest = width > widest ? width : widest;
    }
    stream->least = narrowest;
    stream->code_bits = codec_bit_length((unsigned)(widest - narrowest));
    stream->total_width = codec_stream_total(stream, 0);
    while (stream->code_bits > 0) {
        uint8_t least = (uint8_t)(widest + 1 - (1 << (stream->code_bits - 1)));
        size_t total = codec_stream_total(stream, least);
        if ((total - stream->total_width) * CODEC_GROUP > groups) break;
        stream->least = least;
        stream->code_bits--;
        stream->total_width = total;
    }
    uint8_t least = (uint8_t)stream->least;
    for (size_t group = 0; group < groups; group++) {
        uint8_t width = stream->widths[group];
        stream->widths[group] = width > least ? width : least;
    }
}

/* Eight codes at a time go from a byte each to `code_bits` each, in three steps. */
static void codec_stream_write_codes(codec_stream *stream, uint8_t *out) {
    unsigned bits = stream->code_bits;
    uint64_t least = stream->least * (uint64_t)CODEC_EACH_BYTE;
    bytes_store64(stream->widths + stream->groups, least);
    for (size_t first = 0; first < stream->groups; first += sizeof(uint64_t), out += bits) {
        uint64_t codes = bytes_load64(stream->widths + first) - least;
        codes = (codes & 0x00ff00ff00ff00ff) | (codes & 0xff00ff00ff00ff00) >> (8 - bits);
        codes = (codes & 0x0000ffff0000ffff) | (codes & 0xffff0000ffff0000) >> (16 - 2 * bits);
        codes = (codes & 0x00000000ffffffff) | (codes & 0xffffffff00000000) >> (32 - 4 * bits);
        bytes_store64(out, codes);
    }
}

static void codec_stream_write_patches(const codec_stream *stream, const void *values, size_t size,
                                       codec_writer *writer) {
    size_t next = 0;
    for (size_t i = 0; i < stream->narrowed_count && writer->at <= writer->limit; i++) {
        size_t group = stream->narrowed[i];
        unsigned width = stream->widths[group];
        if (width == 8 * size) continue;
        for (size_t index = group * CODEC_GROUP; index < (group + 1) * CODEC_GROUP; index++) {
            uint64_t high = codec_lane_get(values, size, index) >> width;
            if (high == 0) continue;
            codec_write_varint(writer, index + 1 - next);
            codec_write_varint(writer, high);
            next = index + 1;
        }
    }
    codec_write_varint(writer, 0);
}

void codec_stream_write(const codec_kernels *kernels, void *values, size_t count,
                        codec_writer *writer) {
    if (writer->at > writer->limit) return;
    codec_stream stream;
    stream.groups = codec_groups(count);
    if (count % CODEC_GROUP)
        kernels->fill((uint8_t *)values + count * kernels->size, CODEC_GROUP, 0);
    kernels->measure(values, stream.groups, stream.widths);
    bytes_store64(stream.widths + stream.groups, 0);
    codec_stream_find_outliers(&stream, values, kernels->size);
    codec_stream_choose_codes(&stream);

    size_t codes_size = codec_stream_codes_size(&stream);
    size_t bits_size = codec_stream_bits_size(&stream);
    if (codes_size + bits_size > (size_t)(writer->limit - writer->at)) {
        writer->at = writer->limit + 1;
        return;
    }
    codec_write(writer, stream.least | (stream.narrowed_count ? CODEC_STREAM_PATCHED : 0), 1);
    codec_write(writer, stream.code_bits, 1);
    codec_stream_write_codes(&stream, writer->at);
    kernels->pack(values, stream.widths, stream.groups, writer->at + codes_size);
    writer->at += codes_size + bits_size;
    if (stream.narrowed_count) codec_stream_write_patches(&stream, values, kernels->size, writer);
}

/* ---- Reading ---- */

/* Returns false if a width is above `widest`. */
static bool codec_stream_read_codes(codec_stream *stream, const uint8_t *in, unsigned widest) {
    const unsigned bits = stream->code_bits;
    const size_t groups = stream->groups;
    const uint64_t fours = ((uint64_t)1 << 4 * bits) - 1;
    const uint64_t twos = (((uint64_t)1 << 2 * bits) - 1) * 0x0000000100000001;
    const uint64_t ones = (((uint64_t)1 << bits) - 1) * 0x0001000100010001;
    const uint64_t least = stream->least * (uint64_t)CODEC_EACH_BYTE;
    const uint64_t to_top_bit = (0x7f - widest) * (uint64_t)CODEC_EACH_BYTE;
    uint64_t too_wide = 0;
    size_t total = 0;
    for (size_t first = 0; first < groups; first += sizeof(uint64_t), in += bits) {
        uint64_t codes = bytes_load64(in);
        codes = (codes & fours) | (codes >> 4 * bits & fours) << 32;
        codes = (codes & twos) | (codes >> 2 * bits & twos) << 16;
        codes = (codes & ones) | (codes >> bits & ones) << 8;
        uint64_t widths = codes + least;
        if (groups - first < sizeof widths) widths &= ((uint64_t)1 << 8 * (groups - first)) - 1;
        too_wide |= widths | (widths + to_top_bit);
        total += codec_sum_bytes(widths);
        bytes_store64(stream->widths + first, widths);
    }
    stream->total_width = total;
    return !(too_wide & 0x80 * (uint64_t)CODEC_EACH_BYTE);
}

static bool codec_stream_read_patches(const codec_stream *stream, bytes_reader *reader,
                                      size_t count, void *values, size_t size) {
    size_t next = 0;
    for (uint64_t gap = bytes_read_varint(reader); gap; gap = bytes_read_varint(reader)) {
        if (gap > count - next) return false;
        next += (size_t)gap;
        size_t index = next - 1;
        unsigned width = stream->widths[index / CODEC_GROUP];
        if (width == 8 * size) return false;
        uint64_t high = bytes_read_varint(reader) << width;
        codec_lane_set(values, size, index, codec_lane_get(values, size, index) | high);
    }
    return !reader->failed;
}

bool codec_stream_read(const codec_kernels *kernels, bytes_reader *reader, size_t count,
                       void *values) {
    const uint8_t *head = bytes_take(reader, 2);
    if (!head || head[1] > CODEC_STREAM_MAX_CODE_BITS) return false;
    codec_stream stream;
    stream.groups = codec_groups(count);
    stream.least = head[0] & (CODEC_STREAM_PATCHED - 1);
    stream.code_bits = head[1];
    const uint8_t *codes = bytes_take(reader, codec_stream_codes_size(&stream));
    if (!codes || !codec_stream_read_codes(&stream, codes, 8 * (unsigned)kernels->size)) {
        return false;
    }
    const uint8_t *bits = bytes_take(reader, codec_stream_bits_size(&stream));
    if (!bits) return false;
    kernels->unpack(bits, stream.widths, stream.groups, stream.total_width, values);
    if (!(head[0] & CODEC_STREAM_PATCHED)) return true;
    return codec_stream_read_patches(&stream, reader, count, values, kernels->size);
}
