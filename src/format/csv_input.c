/* csv_input.c: the bytes of a file through zlib, if it is gzip, and through iconv, if its
 * byte-order mark or the user names an encoding other than UTF-8. None is ever guessed. */
#include "csv_parts.h"

#include "../base/bytes.h"
#include "gzip.h"

#include <errno.h>

#if defined(__linux__) || defined(__FreeBSD__) /* elsewhere it is a library of its own */
#define CSV_HAS_ICONV 1
#include <iconv.h>
#endif

#define CSV_MOST_GROWTH 4 /* bytes of UTF-8 for one of another encoding */

struct csv_input {
    raw_input file;
    gzip_reader *reader;
    const char *encoding; /* NULL for UTF-8 */
    void *converter;
    buffer held; /* unpacked, and not yet given or converted */
};

static bool csv_has_wide_mark(span head) {
    return raw_has(head, 0, "\xff\xfe", 2) || raw_has(head, 0, "\xfe\xff", 2);
}

bool csv_recognise(span head) {
    if (csv_has_wide_mark(head)) return true;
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

static int csv_read_bytes(worker *w, csv_input *in, size_t size, buffer *out) {
    uint8_t *room = buffer_extend(w, out, size);
    if (!room) return ARRAYDB_NOMEM;
    size_t done = size;
    int rc = gzip_read(w, in->reader, room, &done);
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
    if (raw_has(head, 0, "\xef\xbb\xbf", 3)) {
        csv_drop_held(in, 3);
    } else if (csv_has_wide_mark(head)) {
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
    buffer_free(w, &in->held);
}

int csv_input_open(worker *w, arena *a, const char *path, const char *encoding, csv_input **out) {
    csv_input *in = arena_allocate(w, a, sizeof *in);
    if (!in) return ARRAYDB_NOMEM;
    *out = in;
    int rc = arena_defer(w, a, csv_input_close, in);
    if (rc == ARRAYDB_OK) rc = raw_input_open(w, a, path, &in->file);
    if (rc == ARRAYDB_OK) rc = gzip_open(w, a, &in->file, &in->reader);
    return rc == ARRAYDB_OK ? csv_choose_encoding(w, in, encoding) : rc;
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
    return gzip_progress(in->reader);
}
