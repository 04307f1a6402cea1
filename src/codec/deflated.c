/* deflated.c: splits numbers into a symbol for zlib and a rest, and joins them again. */
#include "deflated.h"

#include <zlib.h>

#define CODEC_DEFLATED 0x80 /* the second byte, which no other stream has */
#define CODEC_DEFLATED_HEAD 4
#define CODEC_DEFLATED_WINDOW_BITS 14
#define CODEC_DEFLATED_MEMORY_LEVEL 8
#define CODEC_DEFLATED_LEAST 48 /* bytes; a table of codes would outweigh any gain on fewer */

/* It must save one part in so many, since it is several times slower to read. */
#define CODEC_DEFLATED_SAVING 64

static voidpf codec_zlib_allocate(voidpf w, uInt count, uInt size) {
    return scratch_allocate(w, (uint64_t)count * size);
}

static void codec_zlib_release(voidpf w, voidpf memory) {
    (void)w;
    (void)memory;
}

/* Its memory is scratch, so it needs no call to end it. */
static z_stream codec_zlib_start(worker *w) {
    return (z_stream){.zalloc = codec_zlib_allocate, .zfree = codec_zlib_release, .opaque = w};
}

/* One way to split the numbers. */
typedef struct codec_split {
    unsigned shift;
    int strategy;
} codec_split;

typedef struct codec_deflater {
    z_stream zlib;
    const codec_kernels *kernels;
    const void *values;
    size_t count;
    uint8_t *symbols;
    void *rests;
} codec_deflater;

/* Returns the size, or more than `room`. */
static size_t codec_deflate(codec_deflater *d, codec_split split, uint8_t *out, size_t room) {
    size_t size = d->kernels->size;
    for (size_t i = 0; i < d->count; i++) {
        uint64_t value = codec_lane_get(d->values, size, i);
        uint64_t symbol = BASE_MIN(value >> split.shift, UINT8_MAX);
        d->symbols[i] = (uint8_t)symbol;
        codec_lane_set(d->rests, size, i, value - (symbol << split.shift));
    }
    z_stream *zlib = &d->zlib;
    deflateReset(zlib);
    zlib->next_out = out + CODEC_DEFLATED_HEAD;
    zlib->avail_out = (uInt)(room - CODEC_DEFLATED_HEAD);
    zlib->avail_in = 0;
    if (deflateParams(zlib, Z_DEFAULT_COMPRESSION, split.strategy) != Z_OK) return SIZE_MAX;
    zlib->next_in = d->symbols;
    zlib->avail_in = (uInt)d->count;
    if (deflate(zlib, Z_FINISH) != Z_STREAM_END) return SIZE_MAX;
    codec_writer writer = {out, out + room};
    uint64_t head = split.shift | CODEC_DEFLATED << 8 | (uint64_t)zlib->total_out << 16;
    bytes_store32(out, (uint32_t)head);
    writer.at = zlib->next_out;
    codec_stream_write(d->kernels, d->rests, d->count, &writer);
    return (size_t)(writer.at - out);
}

/* Few symbols, which cost a short table, serve noise. As many as fit serve values that recur. */
static void codec_choose_splits(const codec_deflater *d, codec_split splits[2]) {
    size_t total_bits = 0;
    size_t nonzero = 0;
    uint64_t all = 0;
    for (size_t i = 0; i < d->count; i++) {
        uint64_t value = codec_lane_get(d->values, d->kernels->size, i);
        total_bits += codec_bit_length(value);
        nonzero += value != 0;
        all |= value;
    }
    unsigned usual = (unsigned)(total_bits / BASE_MAX(nonzero, 1));
    unsigned widest = BASE_MIN(codec_bit_length(all), usual + 6);
    splits[0] = (codec_split){BASE_MAX(usual, 2) - 2, Z_RLE};
    splits[1] = (codec_split){BASE_MAX(widest, 8) - 8, Z_DEFAULT_STRATEGY};
    if (nonzero > d->count - d->count / 4) splits[0].strategy = Z_HUFFMAN_ONLY;
}

int codec_deflated_write(worker *w, const codec_kernels *kernels, void *values, size_t count,
                         codec_writer *writer) {
    uint8_t *start = writer->at;
    codec_stream_write(kernels, values, count, writer);
    uint8_t *end = BASE_MIN(writer->at, writer->limit);
    if (end - start < CODEC_DEFLATED_LEAST) return ARRAYDB_OK;
    size_t room = (size_t)(end - start);
    room -= room / CODEC_DEFLATED_SAVING + 1;
    codec_deflater d = {codec_zlib_start(w), kernels, values, count, NULL, NULL};
    d.symbols = scratch_allocate(w, count);
    uint8_t *rests = scratch_allocate(w, codec_lanes_room(count, kernels->size));
    uint8_t *trial = scratch_allocate(w, room + CODEC_OVERRUN);
    if (!d.symbols || !rests || !trial) return ARRAYDB_NOMEM;
    d.rests = rests + CODEC_SLACK;
    if (deflateInit2(&d.zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -CODEC_DEFLATED_WINDOW_BITS,
                     CODEC_DEFLATED_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    }
    codec_split splits[2];
    codec_choose_splits(&d, splits);
    for (size_t i = 0; i < BASE_COUNT(splits); i++) {
        size_t size = codec_deflate(&d, splits[i], trial, room);
        if (size > room) continue;
        memcpy(start, trial, size);
        writer->at = start + size;
        room = size - 1;
    }
    return ARRAYDB_OK;
}

bool codec_is_deflated(const bytes_reader *reader) {
    return reader->left >= 2 && reader->at[1] == CODEC_DEFLATED;
}

static int codec_inflate(worker *w, span bytes, uint8_t *symbols, size_t count) {
    z_stream zlib = codec_zlib_start(w);
    zlib.next_in = (Bytef *)bytes.bytes;
    zlib.avail_in = (uInt)bytes.size;
    zlib.next_out = symbols;
    zlib.avail_out = (uInt)count;
    int status = inflateInit2(&zlib, -CODEC_DEFLATED_WINDOW_BITS);
    if (status == Z_OK) status = inflate(&zlib, Z_FINISH);
    if (status == Z_MEM_ERROR) return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    bool is_whole = status == Z_STREAM_END && zlib.avail_in == 0 && zlib.avail_out == 0;
    return is_whole ? ARRAYDB_OK : ARRAYDB_CORRUPT;
}

int codec_deflated_read(worker *w, const codec_kernels *kernels, bytes_reader *reader, size_t count,
                        void *values) {
    uint32_t head = (uint32_t)bytes_read(reader, CODEC_DEFLATED_HEAD);
    unsigned shift = head & UINT8_MAX;
    span bytes = {bytes_take(reader, head >> 16), head >> 16};
    size_t size = kernels->size;
    if (reader->failed || shift >= 8 * size || !codec_stream_read(kernels, reader, count, values)) {
        return ARRAYDB_CORRUPT;
    }
    uint8_t *symbols = scratch_allocate(w, count);
    int rc = symbols ? codec_inflate(w, bytes, symbols, count) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
#define CODEC_JOIN(T)                                                           \
    for (size_t i = 0; size == sizeof(T) && i < count; i++) {                   \
        ((T *)values)[i] = (T)(((T *)values)[i] + (T)((T)symbols[i] << shift)); \
    }
    CODEC_JOIN(uint16_t)
    CODEC_JOIN(uint32_t)
    CODEC_JOIN(uint64_t)
#undef CODEC_JOIN
    return ARRAYDB_OK;
}
