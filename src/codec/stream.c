/* stream.c: chooses and stores the widths and patches around the packed bits. */
#include "stream.h"

#define CODEC_STREAM_PATCHED 0x80
#define CODEC_STREAM_MAX_CODE_BITS 7

/* A group is searched for outliers if it is this much wider than the block's mean. */
#define CODEC_SUSPECT_BITS 1

/* A stream without patches decodes faster, so they must shorten it by one part in so many. */
#define CODEC_PATCHED_SHARE 128

typedef struct codec_stream {
    const codec_kernels *kernels;
    void *values;
    size_t groups;
    unsigned least;     /* widths are stored as their excess over this... */
    unsigned code_bits; /* ...in this many bits each */
    size_t total_width;
    size_t narrowed_count;
    uint16_t narrowed[CODEC_MAX_GROUPS]; /* the groups that may need patches */
    _Alignas(64) uint8_t widths[CODEC_MAX_GROUPS + 64];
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

static const void *codec_stream_group(const codec_stream *stream, size_t group) {
    return (const uint8_t *)stream->values + group * CODEC_GROUP * stream->kernels->size;
}

static void codec_stream_find_outliers(codec_stream *stream) {
    size_t total = codec_stream_total(stream, 0);
    size_t mean = (total + stream->groups - 1) / stream->groups;
    size_t dropped = 0;
    uint64_t to_top_bit = (0x80 - mean - CODEC_SUSPECT_BITS) * CODEC_EACH_BYTE;
    stream->narrowed_count = 0;
    for (size_t first = 0; first < stream->groups; first += sizeof(uint64_t)) {
        uint64_t suspects = bytes_load64(stream->widths + first) + to_top_bit;
        for (suspects &= CODEC_TOP_BITS; suspects; suspects &= suspects - 1) {
            size_t group = first + (size_t)__builtin_ctzll(suspects) / 8;
            uint8_t width = (uint8_t)stream->kernels->narrow(codec_stream_group(stream, group),
                                                             stream->widths[group]);
            stream->narrowed[stream->narrowed_count] = (uint16_t)group;
            stream->narrowed_count += width < stream->widths[group];
            dropped += stream->widths[group] - width;
            stream->widths[group] = width;
        }
    }
    if (dropped == 0 || dropped * CODEC_PATCHED_SHARE >= total) return;
    stream->narrowed_count = 0;
    stream->kernels->measure(stream->values, stream->groups, stream->widths);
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
    uint64_t least = stream->least * CODEC_EACH_BYTE;
    bytes_store64(stream->widths + stream->groups, least);
    for (size_t first = 0; first < stream->groups; first += sizeof(uint64_t), out += bits) {
        uint64_t codes = bytes_load64(stream->widths + first) - least;
        codes = (codes & 0x00ff00ff00ff00ff) | (codes & 0xff00ff00ff00ff00) >> (8 - bits);
        codes = (codes & 0x0000ffff0000ffff) | (codes & 0xffff0000ffff0000) >> (16 - 2 * bits);
        codes = (codes & 0x00000000ffffffff) | (codes & 0xffffffff00000000) >> (32 - 4 * bits);
        bytes_store64(out, codes);
    }
}

static void codec_stream_write_patches(const codec_stream *stream, codec_writer *writer) {
    codec_writer out = *writer; /* which stays in registers */
    size_t next = 0;
    for (size_t i = 0; i < stream->narrowed_count && out.at <= out.limit; i++) {
        size_t group = stream->narrowed[i];
        unsigned width = stream->widths[group];
        unsigned lanes = stream->kernels->outliers(codec_stream_group(stream, group), width);
        for (; lanes; lanes &= lanes - 1) {
            size_t index = group * CODEC_GROUP + (size_t)__builtin_ctz(lanes);
            codec_write_varint(&out, index + 1 - next);
            codec_write_varint(&out, codec_lane_get(stream->values, stream->kernels->size, index) >>
                                         width);
            next = index + 1;
        }
    }
    codec_write_varint(&out, 0);
    *writer = out;
}

void codec_stream_write(const codec_kernels *kernels, void *values, size_t count,
                        codec_writer *writer) {
    if (writer->at > writer->limit) return;
    codec_stream stream;
    stream.kernels = kernels;
    stream.values = values;
    stream.groups = codec_groups(count);
    if (count % CODEC_GROUP)
        kernels->fill((uint8_t *)values + count * kernels->size, CODEC_GROUP, 0);
    kernels->measure(values, stream.groups, stream.widths);
    bytes_store64(stream.widths + stream.groups, 0);
    codec_stream_find_outliers(&stream);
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
    if (bits_size) kernels->pack(values, stream.widths, stream.groups, writer->at + codes_size);
    writer->at += codes_size + bits_size;
    if (stream.narrowed_count) codec_stream_write_patches(&stream, writer);
}

/* ---- Reading ---- */

CPU_INLINE bool codec_stream_read_patches(const codec_stream *stream, bytes_reader *reader,
                                          size_t count, size_t size) {
    uint8_t *values = stream->values;
    bytes_reader in = *reader; /* which stays in registers */
    size_t next = 0;
    for (uint64_t gap = bytes_read_varint(&in); gap; gap = bytes_read_varint(&in)) {
        if (gap > count - next) return false;
        next += (size_t)gap;
        unsigned width = stream->widths[(next - 1) / CODEC_GROUP];
        if (width == 8 * size) return false;
        uint8_t *lane = values + (next - 1) * size;
        uint64_t value = 0;
        memcpy(&value, lane, size);
        value |= bytes_read_varint(&in) << width;
        memcpy(lane, &value, size);
    }
    *reader = in;
    return !in.failed;
}

bool codec_stream_read(const codec_kernels *kernels, bytes_reader *reader, size_t count,
                       void *values) {
    const uint8_t *head = bytes_take(reader, 2);
    if (!head || head[1] > CODEC_STREAM_MAX_CODE_BITS) return false;
    codec_stream stream;
    stream.kernels = kernels;
    stream.values = values;
    stream.groups = codec_groups(count);
    stream.least = head[0] & (CODEC_STREAM_PATCHED - 1);
    stream.code_bits = head[1];
    const uint8_t *codes = bytes_take(reader, codec_stream_codes_size(&stream));
    if (!codes) return false;
    stream.total_width =
        kernels->read_widths(codes, stream.code_bits, stream.least, stream.groups, stream.widths);
    if (stream.total_width > UINT16_MAX) return false;
    const uint8_t *bits = bytes_take(reader, codec_stream_bits_size(&stream));
    if (!bits) return false;
    if (stream.total_width == 0) {
        memset(values, 0, stream.groups * CODEC_GROUP * kernels->size);
    } else {
        kernels->unpack(bits, stream.widths, stream.groups, stream.total_width, values);
    }
    if (!(head[0] & CODEC_STREAM_PATCHED)) return true;
    if (kernels->size == 2) return codec_stream_read_patches(&stream, reader, count, 2);
    if (kernels->size == 4) return codec_stream_read_patches(&stream, reader, count, 4);
    return codec_stream_read_patches(&stream, reader, count, 8);
}
