/* bare.c: understands a stated layout, and holds it to the size of the file. */
#include "bare.h"

#include <stdlib.h>

typedef struct bare_parser {
    const char *at;
    raw_layout layout;
    raw_field field;
    int free_axis; /* the one of length *, or -1 */
    bool has_offset;
} bare_parser;

static bool bare_accept(bare_parser *p, const char *text) {
    p->at += strspn(p->at, " ");
    if (strncmp(p->at, text, strlen(text)) != 0) return false;
    p->at += strlen(text);
    return true;
}

static bool bare_number(bare_parser *p, uint64_t *out) {
    p->at += strspn(p->at, " ");
    if (*p->at < '0' || *p->at > '9') return false;
    char *end = NULL;
    *out = strtoull(p->at, &end, 10);
    p->at = end;
    return *out <= (uint64_t)ARRAYDB_MAX_INDEX;
}

static bool bare_parse_type(bare_parser *p) {
    p->field.half = bare_accept(p, "float16");
    if (p->field.half) p->field.type = ARRAYDB_FLOAT32;
    for (arraydb_type type = ARRAYDB_BOOL; !p->field.type && type <= ARRAYDB_FLOAT64; type++) {
        if (bare_accept(p, type_name(type))) p->field.type = type;
    }
    p->layout.cell_size = p->field.half ? 2 : type_size(p->field.type);
    return p->field.type != 0;
}

static bool bare_parse_shape(bare_parser *p) {
    box *domain = &p->layout.domain;
    if (!bare_accept(p, "[")) return false;
    do {
        uint64_t length = 1;
        if (domain->rank == ARRAYDB_MAX_RANK) return false;
        if (p->free_axis < 0 && bare_accept(p, "*")) {
            p->free_axis = domain->rank;
        } else if (!bare_number(p, &length) || length == 0) {
            return false;
        }
        domain->hi[domain->rank++] = (int64_t)length - 1;
    } while (bare_accept(p, ","));
    return bare_accept(p, "]");
}

static bool bare_parse_extras(bare_parser *p) {
    for (p->at += strspn(p->at, " ,"); *p->at; p->at += strspn(p->at, " ,")) {
        if (bare_accept(p, "big")) {
            p->field.big_endian = true;
        } else if (bare_accept(p, "fortran")) {
            p->layout.first_axis_fastest = true;
        } else if (bare_accept(p, "offset=")) {
            p->has_offset = true;
            if (!bare_number(p, &p->layout.start)) return false;
        } else if (!bare_accept(p, "little")) {
            return false;
        }
    }
    return true;
}

/* A wrong type or shape would give nonsense, and the size is the only sign of one. */
static int bare_fit(worker *w, bare_parser *p, uint64_t file_size) {
    box *domain = &p->layout.domain;
    uint64_t room = file_size - BASE_MIN(p->layout.start, file_size);
    uint64_t size = size_multiply(box_cells(domain), p->layout.cell_size);
    if (p->free_axis >= 0 && size > 0 && room >= size) {
        domain->hi[p->free_axis] = (int64_t)(room / size) - 1;
        size *= room / size;
    }
    if (size == room) return ARRAYDB_OK;
    if (size < room && p->has_offset && p->free_axis < 0) {
        worker_notice(w, "%" PRIu64 " bytes after the cells are left out", room - size);
        return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_ERROR,
                       "the cells %s take %" PRIu64 " bytes, and the file has %" PRIu64 "%s",
                       box_format(domain).text, size, room,
                       p->has_offset ? " after the offset"
                       : size < room ? "; if it has a header, add offset=BYTES"
                                     : "");
}

int bare_view(worker *w, arena *a, const raw_input *in, const char *layout, view *out) {
    bare_parser p = {.at = layout, .free_axis = -1};
    if (!bare_parse_type(&p) || !bare_parse_shape(&p) || !bare_parse_extras(&p)) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "raw cells are described as uint16[100,512,512], then perhaps big, "
                           "fortran or offset=BYTES; \"%s\" goes wrong at \"%s\"",
                           layout, p.at);
    }
    int rc = bare_fit(w, &p, in->size);
    if (rc != ARRAYDB_OK) return rc;
    arraydb_field *field = arena_allocate(w, a, sizeof *field);
    const source **cells = (const source **)arena_allocate(w, a, sizeof(const source *));
    if (!field || !cells) return ARRAYDB_NOMEM;
    field->type = p.field.type;
    *out = (view){.schema = {.domain = p.layout.domain, .field_count = 1, .fields = field},
                  .fields = cells};
    return raw_source(w, a, in, &p.layout, &p.field, cells);
}
