/* csv_input.c: the bytes of a file through zlib, if it is gzip, and through iconv, if its
 * byte-order mark or the user names an encoding other than UTF-8. None is ever guessed. */
#include "csv_parts.h"

#include "../base/bytes.h"
#include "../base/os.h"

#include <errno.h>
#include <zlib.h>

#if defined(__linux__) || defined(__FreeBSD__) /* elsewhere it is a library of its own */
#define CSV_HAS_ICONV 1
#include <iconv.h>
#endif

#define CSV_INPUT_STEP 65536
#define CSV_GZIP_WINDOW (16 + MAX_WBITS)
#define CSV_MOST_GROWTH 4 /* bytes of UTF-8 for one of another encoding */

struct csv_input {
    os_file file;
    uint64_t size;
    uint64_t offset;
    bool is_packed;
    bool is_inside_member;
    z_stream unpacker;
    const char *encoding; /* NULL for UTF-8 */
    void *converter;
    buffer held; /* unpacked, and not yet given or converted */
    uint8_t packed[CSV_INPUT_STEP];
};

static bool csv_starts(span text, const char *start) {
    return text.size >= strlen(start) && memcmp(text.bytes, start, strlen(start)) == 0;
}

bool csv_recognise(span head) {
    if (csv_starts(head, "\x1f\x8b") || csv_starts(head, "\xff\xfe")) return true;
    if (csv_starts(head, "\xfe\xff")) return true;
    size_t controls = 0;
    for (size_t i = 0; i < head.size; i++) {
        controls += head.bytes[i] < '\t';
    }
    return head.size > 0 && controls <= head.size / 100;
}

/* The size of the character at the start of a text, or 0 if that is not one. */
static size_t csv_character_size(const uint8_t *at, size_t left) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (at[0] < 0x80) return 1;
    size_t size = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc0 || at[0] > 0xf4 || size > left) return 0;
    uint32_t code = at[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if (at[i] >> 6 != 2) return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    return code >= least[size] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? size : 0;
}

size_t csv_valid_size(span text) {
    size_t at = 0;
    while (at < text.size) {
        size_t left = text.size - at;
        bool is_ascii = left >= 8 && !(bytes_load64(text.bytes + at) & 0x8080808080808080);
        size_t step = is_ascii ? 8 : csv_character_size(text.bytes + at, left);
        if (step == 0) break;
        at += step;
    }
    return at;
}

/* ---- gzip ---- */

static void *csv_zlib_allocate(void *w, unsigned count, unsigned size) {
    return memory_allocate(w, (uint64_t)count * size);
}

static void csv_zlib_free(void *w, void *memory) {
    memory_free(w, memory);
}

static int csv_refill(worker *w, csv_input *in) {
    size_t done = 0;
    int rc = os_read_some(w, &in->file, in->packed, sizeof in->packed, in->offset, &done);
    in->offset += done;
    in->unpacker.next_in = in->packed;
    in->unpacker.avail_in = (unsigned)done;
    return rc;
}

/* Files that were joined with cat have several members. */
static int csv_unpack(worker *w, csv_input *in, uint8_t *out, size_t size, size_t *done) {
    z_stream *z = &in->unpacker;
    z->next_out = out;
    z->avail_out = (unsigned)size;
    while (z->avail_out > 0) {
        int rc = z->avail_in > 0 ? ARRAYDB_OK : csv_refill(w, in);
        if (rc != ARRAYDB_OK) return rc;
        if (z->avail_in == 0 && !in->is_inside_member) break;
        int status = inflate(z, Z_NO_FLUSH);
        in->is_inside_member = status != Z_STREAM_END;
        if (status == Z_STREAM_END) status = inflateReset(z);
        if (status == Z_MEM_ERROR) return ARRAYDB_NOMEM;
        if (status == Z_OK) continue;
        return worker_fail(w, ARRAYDB_ERROR, "its gzip data is %s",
                           status == Z_BUF_ERROR ? "truncated" : "damaged");
    }
    *done = size - z->avail_out;
    return ARRAYDB_OK;
}

static int csv_read_bytes(worker *w, csv_input *in, size_t size, buffer *out) {
    uint8_t *room = buffer_extend(w, out, size);
    if (!room) return ARRAYDB_NOMEM;
    size_t done = 0;
    int rc = in->is_packed ? csv_unpack(w, in, room, size, &done)
                           : os_read_some(w, &in->file, room, size, in->offset, &done);
    if (!in->is_packed) in->offset += done;
    out->size -= size - done;
    return rc;
}

/* ---- Encodings ---- */

static void csv_drop_held(csv_input *in, size_t size) {
    in->held.size -= size;
    memmove(in->held.bytes, in->held.bytes + size, in->held.size);
}

#ifdef CSV_HAS_ICONV

static int csv_start_converter(worker *w, csv_input *in) {
    iconv_t converter = strchr(in->encoding, '/') ? NULL : iconv_open("UTF-8", in->encoding);
    if (!converter || (intptr_t)converter == -1) {
        return worker_fail(w, ARRAYDB_ERROR, "the encoding '%s' is not known", in->encoding);
    }
    in->converter = converter;
    return ARRAYDB_OK;
}

static int csv_convert(worker *w, csv_input *in, size_t size, buffer *out) {
    size_t before = in->held.size;
    int rc = csv_read_bytes(w, in, size, &in->held);
    if (rc != ARRAYDB_OK || in->held.size == 0) return rc;
    size_t room = CSV_MOST_GROWTH * in->held.size;
    char *to = buffer_extend(w, out, room);
    if (!to) return ARRAYDB_NOMEM;
    char *from = (char *)in->held.bytes;
    size_t left = in->held.size;
    bool stopped = iconv(in->converter, &from, &left, &to, &room) == SIZE_MAX;
    bool is_invalid = stopped && (errno == EILSEQ || in->held.size < before + size);
    out->size -= room;
    csv_drop_held(in, in->held.size - left);
    return is_invalid ? worker_fail(w, ARRAYDB_ERROR, "its text is not valid %s", in->encoding)
                      : ARRAYDB_OK;
}

#else

static int csv_start_converter(worker *w, csv_input *in) {
    return worker_fail(w, ARRAYDB_ERROR, "this system has no iconv to read %s: save it as UTF-8",
                       in->encoding);
}

#endif

static int csv_choose_encoding(worker *w, csv_input *in, const char *stated) {
    int rc = csv_read_bytes(w, in, 4, &in->held);
    if (rc != ARRAYDB_OK) return rc;
    span head = {in->held.bytes, in->held.size};
    if (csv_starts(head, "\xef\xbb\xbf")) {
        csv_drop_held(in, 3);
    } else if (csv_starts(head, "\xff\xfe") || csv_starts(head, "\xfe\xff")) {
        in->encoding = head.size == 4 && !head.bytes[2] && !head.bytes[3] ? "UTF-32" : "UTF-16";
    } else {
        in->encoding = stated;
    }
    return in->encoding ? csv_start_converter(w, in) : ARRAYDB_OK;
}

/* ---- The input ---- */

static void csv_input_close(worker *w, void *object) {
    csv_input *in = object;
#ifdef CSV_HAS_ICONV
    if (in->converter) iconv_close(in->converter);
#endif
    if (in->is_packed) inflateEnd(&in->unpacker);
    buffer_free(w, &in->held);
    os_close(&in->file);
}

int csv_input_open(worker *w, arena *a, const char *path, const char *encoding, csv_input **out) {
    csv_input *in = arena_allocate(w, a, sizeof *in);
    if (!in) return ARRAYDB_NOMEM;
    *out = in;
    size_t done = 0;
    int rc = arena_defer(w, a, csv_input_close, in);
    if (rc == ARRAYDB_OK) rc = os_open(w, path, 0, &in->file);
    if (rc == ARRAYDB_OK) rc = os_size(w, &in->file, &in->size);
    if (rc == ARRAYDB_OK) rc = os_read_some(w, &in->file, in->packed, 2, 0, &done);
    if (rc != ARRAYDB_OK) return rc;
    if (csv_starts((span){in->packed, done}, "\x1f\x8b")) {
        in->unpacker = (z_stream){.zalloc = csv_zlib_allocate, .zfree = csv_zlib_free, .opaque = w};
        if (inflateInit2(&in->unpacker, CSV_GZIP_WINDOW) != Z_OK) return ARRAYDB_NOMEM;
        in->is_packed = true;
    }
    return csv_choose_encoding(w, in, encoding);
}

int csv_input_read(worker *w, csv_input *in, size_t size, buffer *out) {
#ifdef CSV_HAS_ICONV
    if (in->converter) return csv_convert(w, in, size, out);
#endif
    if (in->held.size > 0) buffer_append(w, out, in->held.bytes, in->held.size);
    in->held.size = 0;
    return csv_read_bytes(w, in, size, out);
}

double csv_input_progress(const csv_input *in) {
    return (double)in->offset / (double)BASE_MAX(in->size, 1);
}

/* ---- Writing gzip ---- */

typedef struct csv_packer {
    z_stream stream;
    sink out;
    uint8_t packed[CSV_INPUT_STEP];
} csv_packer;

static int csv_pack_input(worker *w, csv_packer *p, int flush) {
    int rc = ARRAYDB_OK;
    do {
        p->stream.next_out = p->packed;
        p->stream.avail_out = sizeof p->packed;
        (void)deflate(&p->stream, flush); /* it has all its memory, and so cannot fail */
        rc = p->out.write(w, p->out.context, p->packed, sizeof p->packed - p->stream.avail_out);
    } while (rc == ARRAYDB_OK && p->stream.avail_out == 0);
    return rc;
}

static int csv_pack(worker *w, void *context, const void *bytes, size_t size) {
    csv_packer *p = context;
    int rc = ARRAYDB_OK;
    for (size_t at = 0; at < size && rc == ARRAYDB_OK; at += CSV_INPUT_STEP) {
        p->stream.next_in = (uint8_t *)bytes + at;
        p->stream.avail_in = (unsigned)BASE_MIN(size - at, CSV_INPUT_STEP);
        rc = csv_pack_input(w, p, Z_NO_FLUSH);
    }
    return rc;
}

static void csv_packer_free(worker *w, void *object) {
    (void)w;
    deflateEnd(&((csv_packer *)object)->stream);
}

int csv_gzip_start(worker *w, arena *a, sink out, sink *packer) {
    csv_packer *p = arena_allocate(w, a, sizeof *p);
    if (!p) return ARRAYDB_NOMEM;
    p->stream = (z_stream){.zalloc = csv_zlib_allocate, .zfree = csv_zlib_free, .opaque = w};
    p->out = out;
    if (deflateInit2(&p->stream, 3, Z_DEFLATED, CSV_GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
        return ARRAYDB_NOMEM;
    }
    *packer = (sink){csv_pack, p};
    return arena_defer(w, a, csv_packer_free, p);
}

int csv_gzip_finish(worker *w, sink packer) {
    return csv_pack_input(w, packer.context, Z_FINISH);
}
