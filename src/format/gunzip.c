/* gunzip.c: inflates the members of a gzip file, one after another. */
#include "gunzip.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#define GUNZIP_INPUT_BYTES 65536
#define GUNZIP_OUTPUT_BYTES ((size_t)256 << 10)
#define GUNZIP_ONLY_GZIP 16 /* added to the window's bits */

typedef struct gunzip_reader {
    worker *w;
    const raw_input *in;
    z_stream stream;
    uint8_t *input;
    uint64_t offset;
    bool is_between_members;
} gunzip_reader;

/* zlib's memory goes when the caller restores the scratch stack. */
static voidpf gunzip_allocate(voidpf w, uInt count, uInt size) {
    return scratch_allocate(w, (uint64_t)count * size);
}

static void gunzip_release(voidpf w, voidpf memory) {
    (void)w;
    (void)memory;
}

static int gunzip_start(worker *w, const raw_input *in, gunzip_reader *r) {
    *r = (gunzip_reader){
        .w = w,
        .in = in,
        .stream = {.zalloc = gunzip_allocate, .zfree = gunzip_release, .opaque = w},
        .input = scratch_allocate(w, GUNZIP_INPUT_BYTES),
    };
    bool started = r->input && inflateInit2(&r->stream, MAX_WBITS + GUNZIP_ONLY_GZIP) == Z_OK;
    return started ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int gunzip_refill(gunzip_reader *r) {
    size_t size = (size_t)BASE_MIN(r->in->size - r->offset, GUNZIP_INPUT_BYTES);
    r->stream.next_in = r->input;
    r->stream.avail_in = (uInt)size;
    r->offset += size;
    return size > 0 ? raw_input_read(r->w, r->in, r->offset - size, size, r->input) : ARRAYDB_OK;
}

/* *size is less afterwards only at the end. As for gzip, zeros may follow the last member. */
static int gunzip_read(gunzip_reader *r, uint8_t *out, size_t *size) {
    z_stream *stream = &r->stream;
    stream->next_out = out;
    stream->avail_out = (uInt)*size;
    while (stream->avail_out > 0) {
        int rc = stream->avail_in == 0 ? gunzip_refill(r) : ARRAYDB_OK;
        if (rc != ARRAYDB_OK) return rc;
        if (r->is_between_members && (stream->avail_in == 0 || stream->next_in[0] == 0)) break;
        int status = inflate(stream, Z_NO_FLUSH);
        r->is_between_members = status == Z_STREAM_END;
        if (r->is_between_members) status = inflateReset(stream);
        if (status == Z_MEM_ERROR) return ARRAYDB_NOMEM;
        if (status == Z_OK) continue;
        return worker_fail(r->w, ARRAYDB_ERROR, "the gzip file is %s",
                           status == Z_BUF_ERROR ? "truncated" : "damaged");
    }
    *size -= stream->avail_out;
    return ARRAYDB_OK;
}

int gunzip_head(worker *w, const raw_input *in, uint8_t *out, size_t *size) {
    scratch_mark mark = scratch_save(w);
    gunzip_reader r;
    int rc = gunzip_start(w, in, &r);
    if (rc == ARRAYDB_OK) rc = gunzip_read(&r, out, size);
    scratch_restore(w, mark);
    return rc;
}

static int gunzip_copy(worker *w, const raw_input *in, raw_input *out) {
    gunzip_reader r;
    uint8_t *bytes = scratch_allocate(w, GUNZIP_OUTPUT_BYTES);
    int rc = bytes ? gunzip_start(w, in, &r) : ARRAYDB_NOMEM;
    size_t size = GUNZIP_OUTPUT_BYTES;
    while (rc == ARRAYDB_OK && size == GUNZIP_OUTPUT_BYTES) {
        rc = gunzip_read(&r, bytes, &size);
        if (rc == ARRAYDB_OK) rc = os_write(w, out->file, bytes, size, out->size);
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, 0);
        out->size += size;
    }
    return rc;
}

static void gunzip_remove(worker *w, void *object) {
    (void)w;
    os_file *file = object;
    if (file->path) (void)unlink(file->path);
    os_close(file);
}

/* Only its owner can open it, since the folder is everyone's. */
static int gunzip_make_named(worker *w, arena *a, os_file *file) {
    const char *folder = getenv("TMPDIR");
    char *path = arena_format(w, a, "%s/arraydb-XXXXXX", folder ? folder : "/tmp");
    if (!path) return ARRAYDB_NOMEM;
    int made = mkstemp(path);
    if (made < 0) return os_fail(w, errno, "create", path);
    close(made);
    int rc = os_open(w, path, ARRAYDB_FILE_WRITE, file);
    file->path = path;
    return rc;
}

int gunzip_file(worker *w, arena *a, const raw_input *in, bool needs_name, raw_input *out) {
    os_file *file = arena_allocate(w, a, sizeof *file);
    int rc = file ? arena_defer(w, a, gunzip_remove, file) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    rc = needs_name ? gunzip_make_named(w, a, file)
                    : os_open(w, NULL, ARRAYDB_FILE_WRITE | ARRAYDB_FILE_TEMPORARY, file);
    if (rc != ARRAYDB_OK) return rc;
    raw_input unpacked = {.file = file};
    scratch_mark mark = scratch_save(w);
    rc = gunzip_copy(w, in, &unpacked);
    scratch_restore(w, mark);
    *out = unpacked;
    return rc;
}
