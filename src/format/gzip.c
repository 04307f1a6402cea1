/* gzip.c: the one user of zlib for gzip files, which may have several members. */
#include "gzip.h"

#include <zlib.h>

#define GZIP_PACKED_BYTES 65536
#define GZIP_COPIED_BYTES ((size_t)256 << 10)
#define GZIP_WINDOW (16 + MAX_WBITS) /* the 16 asks for gzip's frame */

static void *gzip_allocate(void *w, unsigned count, unsigned size) {
    return memory_allocate(w, (uint64_t)count * size);
}

static void gzip_free(void *w, void *memory) {
    memory_free(w, memory);
}

/* ---- Reading ---- */

struct gzip_reader {
    const raw_input *in;
    uint64_t offset;
    bool is_packed;
    bool is_between_members;
    z_stream stream;
    uint8_t *packed;
};

static void gzip_close(worker *w, void *object) {
    (void)w;
    inflateEnd(&((gzip_reader *)object)->stream);
}

int gzip_open(worker *w, arena *a, const raw_input *in, gzip_reader **out) {
    gzip_reader *r = *out = arena_allocate(w, a, sizeof *r);
    if (!r) return ARRAYDB_NOMEM;
    uint8_t mark[2] = {0};
    int rc = in->size < sizeof mark ? ARRAYDB_OK : raw_input_read(w, in, 0, sizeof mark, mark);
    *r = (gzip_reader){.in = in,
                       .is_packed = mark[0] == 0x1f && mark[1] == 0x8b,
                       .stream = {.zalloc = gzip_allocate, .zfree = gzip_free, .opaque = w}};
    if (rc != ARRAYDB_OK || !r->is_packed) return rc;
    r->packed = arena_allocate(w, a, GZIP_PACKED_BYTES);
    if (!r->packed || inflateInit2(&r->stream, GZIP_WINDOW) != Z_OK) return ARRAYDB_NOMEM;
    return arena_defer(w, a, gzip_close, r);
}

static int gzip_take(worker *w, gzip_reader *r, uint8_t *out, size_t *size) {
    *size = (size_t)BASE_MIN(r->in->size - r->offset, *size);
    r->offset += *size;
    return *size > 0 ? raw_input_read(w, r->in, r->offset - *size, *size, out) : ARRAYDB_OK;
}

static int gzip_refill(worker *w, gzip_reader *r) {
    size_t size = GZIP_PACKED_BYTES;
    int rc = gzip_take(w, r, r->packed, &size);
    r->stream.next_in = r->packed;
    r->stream.avail_in = (uInt)size;
    return rc;
}

/* As for gzip itself, zeros may follow the last member. */
int gzip_read(worker *w, gzip_reader *r, uint8_t *out, size_t *size) {
    if (!r->is_packed) return gzip_take(w, r, out, size);
    z_stream *stream = &r->stream;
    stream->next_out = out;
    stream->avail_out = (uInt)*size;
    while (stream->avail_out > 0) {
        int rc = stream->avail_in == 0 ? gzip_refill(w, r) : ARRAYDB_OK;
        if (rc != ARRAYDB_OK) return rc;
        if (r->is_between_members && (stream->avail_in == 0 || stream->next_in[0] == 0)) break;
        int status = inflate(stream, Z_NO_FLUSH);
        r->is_between_members = status == Z_STREAM_END;
        if (r->is_between_members) status = inflateReset(stream);
        if (status == Z_MEM_ERROR) return ARRAYDB_NOMEM;
        if (status == Z_OK) continue;
        return worker_fail(w, ARRAYDB_ERROR, "the gzip file is %s",
                           status == Z_BUF_ERROR ? "truncated" : "damaged");
    }
    *size -= stream->avail_out;
    return ARRAYDB_OK;
}

double gzip_progress(const gzip_reader *r) {
    return (double)r->offset / (double)BASE_MAX(r->in->size, 1);
}

int gzip_peek(worker *w, const raw_input *in, uint8_t *out, size_t *size, bool *is_packed) {
    arena a = {0};
    gzip_reader *r;
    int rc = gzip_open(w, &a, in, &r);
    *is_packed = rc == ARRAYDB_OK && r->is_packed;
    if (rc == ARRAYDB_OK) rc = gzip_read(w, r, out, size);
    arena_free(w, &a);
    return rc;
}

/* ---- A temporary file ---- */

static int gzip_copy(worker *w, const raw_input *in, raw_input *out) {
    arena a = {0};
    gzip_reader *r = NULL;
    uint8_t *bytes = arena_allocate(w, &a, GZIP_COPIED_BYTES);
    int rc = bytes ? gzip_open(w, &a, in, &r) : ARRAYDB_NOMEM;
    size_t size = GZIP_COPIED_BYTES;
    while (rc == ARRAYDB_OK && size == GZIP_COPIED_BYTES) {
        rc = gzip_read(w, r, bytes, &size);
        if (rc == ARRAYDB_OK) rc = os_write(w, out->file, bytes, size, out->size);
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, 0);
        out->size += size;
    }
    arena_free(w, &a);
    return rc;
}

int gzip_unpack(worker *w, arena *a, const raw_input *in, bool needs_name, raw_input *out) {
    os_file *file = NULL;
    int rc = raw_make_temporary(w, a, needs_name, &file);
    if (rc != ARRAYDB_OK) return rc;
    raw_input unpacked = {.file = file};
    rc = gzip_copy(w, in, &unpacked);
    *out = unpacked;
    return rc;
}

/* ---- Writing ---- */

typedef struct gzip_packer {
    z_stream stream;
    sink out;
    uint8_t packed[GZIP_PACKED_BYTES];
} gzip_packer;

static int gzip_pack_input(worker *w, gzip_packer *p, int flush) {
    int rc = ARRAYDB_OK;
    do {
        p->stream.next_out = p->packed;
        p->stream.avail_out = sizeof p->packed;
        (void)deflate(&p->stream, flush); /* it has all its memory, and so cannot fail */
        rc = p->out.write(w, p->out.context, p->packed, sizeof p->packed - p->stream.avail_out);
    } while (rc == ARRAYDB_OK && p->stream.avail_out == 0);
    return rc;
}

static int gzip_pack(worker *w, void *context, const void *bytes, size_t size) {
    gzip_packer *p = context;
    int rc = ARRAYDB_OK;
    for (size_t at = 0; at < size && rc == ARRAYDB_OK; at += GZIP_PACKED_BYTES) {
        p->stream.next_in = (uint8_t *)bytes + at;
        p->stream.avail_in = (unsigned)BASE_MIN(size - at, GZIP_PACKED_BYTES);
        rc = gzip_pack_input(w, p, Z_NO_FLUSH);
    }
    return rc;
}

static void gzip_packer_free(worker *w, void *object) {
    (void)w;
    deflateEnd(&((gzip_packer *)object)->stream);
}

int gzip_start(worker *w, arena *a, sink out, sink *packer) {
    gzip_packer *p = arena_allocate(w, a, sizeof *p);
    if (!p) return ARRAYDB_NOMEM;
    p->stream = (z_stream){.zalloc = gzip_allocate, .zfree = gzip_free, .opaque = w};
    p->out = out;
    if (deflateInit2(&p->stream, 3, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
        return ARRAYDB_NOMEM;
    }
    *packer = (sink){gzip_pack, p};
    return arena_defer(w, a, gzip_packer_free, p);
}

int gzip_finish(worker *w, sink packer) {
    return gzip_pack_input(w, packer.context, Z_FINISH);
}
