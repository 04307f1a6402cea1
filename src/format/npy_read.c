/* npy_read.c: understands the header of a .npy file.
 *
 * The file has the magic, two bytes of version, the header's size in two bytes (version 1) or
 * four, the header, and the cells. The header is a Python literal, in Latin-1 before version 3:
 *
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
 *
 * For structs, 'descr' is a list such as [('u', '<f4'), ('', '|V4'), ('v', '<f8')]. */
#include "npy.h"

#include "../base/bytes.h"

#include <stdlib.h>

#define NPY_MAX_HEADER ((uint64_t)1 << 20)
#define NPY_MAX_CELL_SIZE ((uint64_t)1 << 30)

typedef struct npy_parser {
    worker *w;
    arena *arena;
    const char *at; /* the header has a zero after it */
    bool latin1;
    bool is_unfit;
    raw_layout layout;
    buffer names;  /* of const char * */
    buffer fields; /* of raw_field */
} npy_parser;

bool npy_recognise(span bytes) {
    return bytes.size >= NPY_MAGIC_SIZE && memcmp(bytes.bytes, NPY_MAGIC, NPY_MAGIC_SIZE) == 0;
}

char npy_type_letter(arraydb_type type) {
    if (type == ARRAYDB_BOOL) return 'b';
    if (type_is_float(type)) return 'f';
    return type_is_signed(type) ? 'i' : 'u';
}

/* How much of a text a message can show. */
static int npy_shown(const char *text) {
    int shown = 0;
    while (shown < 20 && text[shown] >= ' ' && text[shown] <= '~') {
        shown++;
    }
    return shown;
}

static int npy_malformed(npy_parser *p) {
    return worker_fail(p->w, ARRAYDB_ERROR, "the .npy header is malformed at \"%.*s\"",
                       npy_shown(p->at), p->at);
}

static bool npy_sees(npy_parser *p, const char *text) {
    p->at += strspn(p->at, " \t\r\n");
    return strncmp(p->at, text, strlen(text)) == 0;
}

static bool npy_accept(npy_parser *p, const char *text) {
    if (!npy_sees(p, text)) return false;
    p->at += strlen(text);
    return true;
}

static int npy_expect(npy_parser *p, const char *text) {
    return npy_accept(p, text) ? ARRAYDB_OK : npy_malformed(p);
}

/* Parses items with commas between them, and perhaps after the last. */
static int npy_list(npy_parser *p, const char *open, int (*item)(npy_parser *p),
                    const char *close) {
    int rc = npy_expect(p, open);
    while (rc == ARRAYDB_OK && !npy_accept(p, close)) {
        rc = item(p);
        if (rc == ARRAYDB_OK && !npy_sees(p, close)) rc = npy_expect(p, ",");
    }
    return rc;
}

/* Gives a string as UTF-8. Python 2 wrote a u before some. */
static int npy_string(npy_parser *p, const char **out) {
    char text[ARRAYDB_MAX_NAME + 3];
    size_t size = 0;
    npy_accept(p, "u");
    if (!npy_sees(p, "'") && !npy_sees(p, "\"")) return npy_malformed(p);
    char quote = *p->at++;
    for (; *p->at != quote; p->at++) {
        if (*p->at == '\\' && (p->at[1] == '\\' || p->at[1] == quote)) {
            p->at++;
        } else if (*p->at == '\\' || *p->at == '\0') {
            return npy_malformed(p);
        }
        uint8_t c = (uint8_t)*p->at;
        bool two_bytes = p->latin1 && c >= 0x80;
        if (two_bytes) text[size++] = (char)(0xc0 | c >> 6);
        text[size++] = (char)(two_bytes ? c & 0xbf : c);
        if (size > ARRAYDB_MAX_NAME) {
            return worker_fail(p->w, ARRAYDB_TOOBIG,
                               "a name in the .npy header is longer than %d bytes",
                               ARRAYDB_MAX_NAME);
        }
    }
    p->at++;
    *out = arena_copy(p->w, p->arena, text, size);
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int npy_refuse_type(npy_parser *p, const char *format, char letter) {
    p->is_unfit = true;
    const char *what = "values of an unknown type";
    if (letter == 'O') what = "Python objects";
    if (letter == 'c') what = "complex numbers";
    if (letter == 'f') what = "long doubles";
    if (letter == 'S' || letter == 'U') what = "strings";
    if (letter == 'M' || letter == 'm') what = "dates or durations";
    return worker_fail(p->w, ARRAYDB_ERROR,
                       "the file holds %s ('%s'), and cells are bools, integers or floats: "
                       "convert it with astype()",
                       what, format);
}

/* Parses a format such as '<f4' and adds it to the cell. A void with an empty name is padding. */
static int npy_format(npy_parser *p, const char *name) {
    const char *format = NULL;
    int rc = npy_string(p, &format);
    if (rc != ARRAYDB_OK) return rc;
    const char *letter = format + strspn(format, "<>|=");
    char *end = NULL;
    uint64_t size = *letter ? strtoull(letter + 1, &end, 10) : 0;
    if (!end || *end || size > NPY_MAX_CELL_SIZE) return npy_refuse_type(p, format, *letter);

    raw_field field = {.offset = p->layout.cell_size, .big_endian = format[0] == '>'};
    p->layout.cell_size += size;
    if (*letter == 'V' && name && !*name) return ARRAYDB_OK;
    field.half = *letter == 'f' && size == 2;
    if (field.half) field.type = ARRAYDB_FLOAT32;
    for (arraydb_type type = ARRAYDB_BOOL; type <= ARRAYDB_FLOAT64; type++) {
        if (npy_type_letter(type) == *letter && type_size(type) == size) field.type = type;
    }
    if (!field.type) return npy_refuse_type(p, format, *letter);
    if (p->fields.size / sizeof field == ARRAYDB_MAX_FIELDS) {
        return worker_fail(p->w, ARRAYDB_TOOBIG, "the file has more than %d fields",
                           ARRAYDB_MAX_FIELDS);
    }
    buffer_append(p->w, &p->names, &name, sizeof name);
    buffer_append(p->w, &p->fields, &field, sizeof field);
    return p->names.failed ? ARRAYDB_NOMEM : buffer_status(&p->fields);
}

/* A name, or a title and a name in brackets. */
static int npy_field_name(npy_parser *p, const char **name) {
    if (!npy_accept(p, "(")) return npy_string(p, name);
    int rc = npy_string(p, name);
    if (rc == ARRAYDB_OK) rc = npy_expect(p, ",");
    if (rc == ARRAYDB_OK) rc = npy_string(p, name);
    return rc == ARRAYDB_OK ? npy_expect(p, ")") : rc;
}

static int npy_field(npy_parser *p) {
    const char *name = NULL;
    int rc = npy_expect(p, "(");
    if (rc == ARRAYDB_OK) rc = npy_field_name(p, &name);
    if (rc == ARRAYDB_OK) rc = npy_expect(p, ",");
    if (rc != ARRAYDB_OK) return rc;
    bool nested = npy_sees(p, "[");
    if (!nested) rc = npy_format(p, name);
    if (rc != ARRAYDB_OK) return rc;
    if (nested || (npy_accept(p, ",") && !npy_sees(p, ")"))) {
        p->is_unfit = true;
        return worker_fail(p->w, ARRAYDB_ERROR,
                           "field '%s' is itself %s, and a field holds one number", name,
                           nested ? "a struct" : "an array");
    }
    return npy_expect(p, ")");
}

static int npy_extent(npy_parser *p) {
    box *domain = &p->layout.domain;
    if (*p->at < '0' || *p->at > '9') return npy_malformed(p);
    char *end = NULL;
    uint64_t extent = strtoull(p->at, &end, 10);
    p->at = end + (*end == 'L'); /* from Python 2 */
    if (domain->rank == ARRAYDB_MAX_RANK) {
        return worker_fail(p->w, ARRAYDB_TOOBIG, "the file's array has more than %d axes",
                           ARRAYDB_MAX_RANK);
    }
    if (extent > (uint64_t)ARRAYDB_MAX_INDEX) {
        return worker_fail(p->w, ARRAYDB_TOOBIG, "the .npy header gives axis %d an absurd length",
                           domain->rank);
    }
    domain->hi[domain->rank++] = (int64_t)extent - 1;
    return ARRAYDB_OK;
}

static int npy_entry(npy_parser *p) {
    const char *start = p->at;
    const char *key = NULL;
    int rc = npy_string(p, &key);
    if (rc == ARRAYDB_OK) rc = npy_expect(p, ":");
    if (rc != ARRAYDB_OK) return rc;
    if (strcmp(key, "descr") == 0 && p->layout.cell_size == 0) {
        return npy_sees(p, "[") ? npy_list(p, "[", npy_field, "]") : npy_format(p, NULL);
    }
    if (strcmp(key, "shape") == 0 && p->layout.domain.rank < 0) {
        p->layout.domain.rank = 0;
        return npy_list(p, "(", npy_extent, ")");
    }
    if (strcmp(key, "fortran_order") == 0) {
        p->layout.first_axis_fastest = npy_accept(p, "True");
        return p->layout.first_axis_fastest ? ARRAYDB_OK : npy_expect(p, "False");
    }
    p->at = start;
    return npy_malformed(p);
}

/* Finds the header's text, and the start of the cells. */
static uint64_t npy_stated_size(const uint8_t *first) {
    const uint8_t *length = first + NPY_MAGIC_SIZE + 2;
    return first[NPY_MAGIC_SIZE] == 1 ? bytes_load16(length) : bytes_load32(length);
}

size_t npy_head_size(const uint8_t *first) {
    return NPY_FIRST_BYTES + (size_t)BASE_MIN(npy_stated_size(first), NPY_MAX_HEADER);
}

static int npy_load_header(npy_parser *p, const raw_input *in, uint64_t start) {
    uint8_t first[NPY_FIRST_BYTES] = {0};
    size_t known = (size_t)BASE_MIN(in->size - start, sizeof first);
    int rc = known > 0 ? raw_input_read(p->w, in, start, known, first) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    if (!npy_recognise((span){first, known})) {
        return worker_fail(p->w, ARRAYDB_ERROR, "the bytes are not a .npy file");
    }
    int version = first[NPY_MAGIC_SIZE];
    if (known == sizeof first && (version < 1 || version > 3)) {
        return worker_fail(p->w, ARRAYDB_ERROR, "version %d of .npy is unknown", version);
    }
    uint64_t size = npy_stated_size(first);
    uint64_t offset = start + (version == 1 ? sizeof first - 2 : sizeof first);
    if (size > NPY_MAX_HEADER) {
        return worker_fail(p->w, ARRAYDB_TOOBIG,
                           "the .npy header claims an absurd size of %" PRIu64 " bytes", size);
    }
    if (offset + size > in->size) {
        return worker_fail(p->w, ARRAYDB_ERROR, "the file is truncated within its .npy header");
    }
    char *text = arena_allocate(p->w, p->arena, size + 1);
    if (!text) return ARRAYDB_NOMEM;
    p->at = text;
    p->latin1 = version < 3;
    p->layout.start = offset + size;
    return raw_input_read(p->w, in, offset, (size_t)size, text);
}

static int npy_make_view(npy_parser *p, const raw_input *in, view *out) {
    size_t count = p->fields.size / sizeof(raw_field);
    if (count == 0 || p->layout.domain.rank < 0) {
        return worker_fail(p->w, ARRAYDB_ERROR, "the .npy header gives no %s",
                           count == 0 ? "type" : "shape");
    }
    if (p->layout.domain.rank == 0) {
        p->is_unfit = true;
        return worker_fail(p->w, ARRAYDB_ERROR,
                           "the file holds a single value, and an array has 1 to %d axes",
                           ARRAYDB_MAX_RANK);
    }
    const raw_field *stored = (const void *)p->fields.bytes;
    const char *const *names = (const void *)p->names.bytes;
    arraydb_field *fields = arena_allocate(p->w, p->arena, count * sizeof *fields);
    const source **sources = arena_allocate(p->w, p->arena, count * sizeof(const source *));
    if (!fields || !sources) return ARRAYDB_NOMEM;
    for (size_t f = 0; f < count; f++) {
        fields[f] = (arraydb_field){.name = names[f], .type = stored[f].type};
        int rc = raw_source(p->w, p->arena, in, &p->layout, &stored[f], &sources[f]);
        if (rc != ARRAYDB_OK) return rc;
    }
    *out = (view){
        .schema = {.domain = p->layout.domain, .field_count = (int)count, .fields = fields},
        .fields = sources,
    };
    uint64_t unread =
        in->size - p->layout.start - box_cells(&p->layout.domain) * p->layout.cell_size;
    if (unread > 0) {
        worker_notice(p->w, "%" PRIu64 " bytes after the first array of the .npy file are left out",
                      unread);
    }
    return ARRAYDB_OK;
}

int npy_view_at(worker *w, arena *a, const raw_input *in, uint64_t start, view *out,
                bool *is_unfit) {
    npy_parser p = {.w = w, .arena = a, .layout.domain.rank = -1};
    int rc = npy_load_header(&p, in, start);
    if (rc == ARRAYDB_OK) rc = npy_list(&p, "{", npy_entry, "}");
    if (rc == ARRAYDB_OK) rc = npy_make_view(&p, in, out);
    buffer_free(w, &p.names);
    buffer_free(w, &p.fields);
    *is_unfit = p.is_unfit;
    return rc;
}

int npy_view(worker *w, arena *a, const raw_input *in, view *out) {
    bool is_unfit;
    return npy_view_at(w, a, in, 0, out, &is_unfit);
}

int npy_view_of_bytes(worker *w, arena *a, span bytes, view *out) {
    return npy_view(w, a, &(raw_input){.bytes = bytes.bytes, .size = bytes.size}, out);
}
