/* wkt.c: reads and writes well-known text, as PostGIS does. */
#include "wkt.h"

#include "../geo/wkb.h"
#include "text.h"

#define WKT_SHOWN 24 /* characters, in a message */
#define WKT_MOST_DECIMALS 15

/* ---- Reading ---- */

typedef struct wkt_reader {
    worker *w;
    const char *start;
    const char *at;
    const char *end;
    buffer *out;
    bool has_z;     /* what is written */
    int dimensions; /* what the text has shown, or 0 */
} wkt_reader;

static bool wkt_is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool wkt_is_blank(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* The next character that is not a blank, or 0 at the end. */
static char wkt_peek(wkt_reader *r) {
    while (r->at < r->end && wkt_is_blank(*r->at)) {
        r->at++;
    }
    return (char)(r->at < r->end ? *r->at : '\0');
}

static int wkt_expected(wkt_reader *r, const char *what) {
    wkt_peek(r);
    if (r->at == r->end) {
        return worker_fail(r->w, ARRAYDB_ERROR, "malformed WKT: it ends where it needs %s", what);
    }
    return worker_fail(r->w, ARRAYDB_ERROR, "malformed WKT: it needs %s at character %zu: '%.*s'",
                       what, (size_t)(r->at - r->start) + 1,
                       (int)BASE_MIN(r->end - r->at, WKT_SHOWN), r->at);
}

static bool wkt_accept(wkt_reader *r, char c) {
    bool found = wkt_peek(r) == c;
    r->at += found;
    return found;
}

/* `word` is in capitals. More letters may follow, as in POINTZ. */
static bool wkt_accept_word(wkt_reader *r, const char *word) {
    wkt_peek(r);
    const char *at = r->at;
    for (; *word; word++, at++) {
        if (at == r->end || (*at & ~0x20) != *word) return false;
    }
    r->at = at;
    return true;
}

static bool wkt_accept_number(wkt_reader *r, double *out) {
    wkt_peek(r);
    const char *at = r->at;
    while (at < r->end && !wkt_is_blank(*at) && *at != ',' && *at != ')' && *at != ';') {
        at++;
    }
    if (at == r->at || !text_to_double(r->at, (size_t)(at - r->at), out)) return false;
    r->at = at;
    return true;
}

static int wkt_note_dimensions(wkt_reader *r, int dimensions) {
    if (r->dimensions && r->dimensions != dimensions) {
        return worker_fail(r->w, ARRAYDB_ERROR, "malformed WKT: only some of its points have Z");
    }
    r->dimensions = dimensions;
    /* Headers without Z have been written, so the caller starts again. */
    return dimensions == 3 && !r->has_z ? ARRAYDB_DONE : ARRAYDB_OK;
}

static int wkt_read_position(wkt_reader *r) {
    double xyzm[4];
    int count = 0;
    while (count < 4 && wkt_accept_number(r, &xyzm[count])) {
        count++;
    }
    if (count < 2) return wkt_expected(r, "a number");
    if (count == 4) return worker_fail(r->w, ARRAYDB_ERROR, WKB_REFUSAL_OF_M);
    buffer_append(r->w, r->out, xyzm, (size_t)count * sizeof(double));
    return wkt_note_dimensions(r, count);
}

static int wkt_read_point(wkt_reader *r, bool may_be_bare) {
    if (wkt_accept_word(r, "EMPTY")) {
        wkb_put_points(r->w, r->out, &(wkb_points){.kind = GEO_PATH_POINT}, r->has_z);
        return ARRAYDB_OK;
    }
    if (!wkt_accept(r, '(')) return may_be_bare ? wkt_read_position(r) : wkt_expected(r, "'('");
    int rc = wkt_read_position(r);
    return rc != ARRAYDB_OK || wkt_accept(r, ')') ? rc : wkt_expected(r, "')'");
}

static int wkt_read_geometry(wkt_reader *r, int srid, int depth);
static int wkt_read_list(wkt_reader *r, arraydb_shape shape, int depth);

static int wkt_read_item(wkt_reader *r, arraydb_shape shape, int depth) {
    if (shape == ARRAYDB_LINESTRING) return wkt_read_position(r);
    if (shape == ARRAYDB_POLYGON) return wkt_read_list(r, ARRAYDB_LINESTRING, depth);
    if (shape == ARRAYDB_GEOMETRYCOLLECTION) return wkt_read_geometry(r, 0, depth + 1);
    wkb_put_header(r->w, r->out, wkb_member_shape(shape), r->has_z, 0);
    if (shape == ARRAYDB_MULTIPOINT) return wkt_read_point(r, true);
    return wkt_read_list(r, wkb_member_shape(shape), depth);
}

static int wkt_read_list(wkt_reader *r, arraydb_shape shape, int depth) {
    size_t offset = wkb_put_count(r->w, r->out, 0);
    if (wkt_accept_word(r, "EMPTY")) return ARRAYDB_OK;
    if (!wkt_accept(r, '(')) return wkt_expected(r, "'('");
    size_t count = 0;
    do {
        int rc = wkt_read_item(r, shape, depth);
        if (rc != ARRAYDB_OK) return rc;
        count++;
    } while (wkt_accept(r, ','));
    wkb_set_count(r->out, offset, count);
    return wkt_accept(r, ')') ? ARRAYDB_OK : wkt_expected(r, "',' or ')'");
}

static int wkt_read_geometry(wkt_reader *r, int srid, int depth) {
    if (depth > GEO_MAX_DEPTH) {
        return worker_fail(r->w, ARRAYDB_TOOBIG, "collections are nested more than %d deep",
                           GEO_MAX_DEPTH);
    }
    int found = ARRAYDB_GEOMETRYCOLLECTION;
    while (found && !wkt_accept_word(r, geo_shape_name((arraydb_shape)found))) {
        found--;
    }
    if (!found) return wkt_expected(r, "POINT, LINESTRING, POLYGON, or a collection of those");
    bool says_z = wkt_accept_word(r, "Z");
    if (wkt_accept_word(r, "M")) return worker_fail(r->w, ARRAYDB_ERROR, WKB_REFUSAL_OF_M);
    int rc = says_z ? wkt_note_dimensions(r, 3) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    arraydb_shape shape = (arraydb_shape)found;
    wkb_put_header(r->w, r->out, shape, r->has_z, srid);
    return shape == ARRAYDB_POINT ? wkt_read_point(r, false) : wkt_read_list(r, shape, depth);
}

static int wkt_read_text(wkt_reader *r, int srid) {
    if (wkt_accept_word(r, "SRID")) {
        double code;
        if (!wkt_accept(r, '=') || !wkt_accept_number(r, &code) || !(fabs(code) <= INT32_MAX) ||
            code != floor(code) || !wkt_accept(r, ';')) {
            return wkt_expected(r, "a code, as in SRID=4326;");
        }
        srid = (int)BASE_MAX(code, 0);
    }
    int rc = wkt_read_geometry(r, srid, 0);
    wkt_peek(r);
    return rc != ARRAYDB_OK || r->at == r->end ? rc : wkt_expected(r, "to end");
}

static int wkt_hex_digit(char c) {
    if (c >= '0' && c <= '9') return c - '0';
    return wkt_is_letter(c) && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

static int wkt_read_hex(wkt_reader *r, int srid) {
    scratch_mark mark = scratch_save(r->w);
    uint8_t *bytes = scratch_allocate(r->w, (size_t)(r->end - r->at) / 2);
    if (!bytes) return ARRAYDB_NOMEM;
    span wkb = {bytes, 0};
    for (; r->end - r->at >= 2; r->at += 2) {
        int high = wkt_hex_digit(r->at[0]);
        int low = wkt_hex_digit(r->at[1]);
        if (high < 0 || low < 0) break;
        bytes[wkb.size++] = (uint8_t)(high << 4 | low);
    }
    wkt_peek(r);
    geo_facts facts;
    int rc = r->at == r->end ? ARRAYDB_OK : wkt_expected(r, "two hexadecimal digits");
    if (rc == ARRAYDB_OK) rc = geo_inspect(r->w, wkb, &facts);
    if (rc == ARRAYDB_OK)
        rc = geo_write_canonical(r->w, wkb, facts.srid ? facts.srid : srid, r->out);
    scratch_restore(r->w, mark);
    return rc;
}

int wkt_read(worker *w, span text, int srid, buffer *out) {
    const char *start = text.size ? (const char *)text.bytes : "";
    const wkt_reader fresh = {w, start, start, start + text.size, out, false, 0};
    wkt_reader r = fresh;
    if (wkt_peek(&r) == '0') return wkt_read_hex(&r, srid);
    size_t first = out->size;
    int rc = wkt_read_text(&r, srid);
    if (rc == ARRAYDB_DONE) {
        r = fresh;
        r.has_z = true;
        out->size = first;
        rc = wkt_read_text(&r, srid);
    }
    geo_facts facts;
    if (rc == ARRAYDB_OK) rc = buffer_status(out);
    if (rc == ARRAYDB_OK)
        rc = geo_inspect(w, (span){out->bytes + first, out->size - first}, &facts);
    if (rc != ARRAYDB_OK) out->size = first;
    return rc;
}

/* ---- Writing ---- */

void wkt_put_text(worker *w, buffer *out, const char *text) {
    buffer_append(w, out, text, strlen(text) + 1);
    if (!out->failed) out->size--;
}

static double wkt_round(double value, int decimals) {
    if (decimals < 0 || decimals > WKT_MOST_DECIMALS) return value;
    double scale = pow(10, decimals);
    return fabs(value) * scale < 0x1p52 ? nearbyint(value * scale) / scale + 0.0 : value;
}

void wkt_put_position(worker *w, buffer *out, const double xyz[3], char separator, int decimals) {
    char text[3 * (TEXT_NUMBER_SIZE + 1)];
    size_t size = 0;
    for (int axis = 0; axis < (isnan(xyz[2]) ? 2 : 3); axis++) {
        number value = {.f = wkt_round(xyz[axis], decimals)};
        if (axis > 0) text[size++] = separator;
        size += text_of_number(ARRAYDB_FLOAT64, value, text + size);
        if (memcmp(text + size - 2, ".0", 2) == 0) size -= 2;
    }
    text[size] = '\0';
    wkt_put_text(w, out, text);
}

typedef struct wkt_writer {
    buffer *out;
    bool has_z;
    bool is_extended;
    int decimals;
} wkt_writer;

static int wkt_write_node(worker *w, void *context, const wkb_node *node) {
    const wkt_writer *t = context;
    if (node->position > 0) wkt_put_text(w, t->out, ",");
    if (!node->parent || node->parent->shape == ARRAYDB_GEOMETRYCOLLECTION) {
        bool says_z = t->has_z && !t->is_extended;
        wkt_put_text(w, t->out, geo_shape_name(node->shape));
        wkt_put_text(w, t->out, says_z ? " Z " : node->count == 0 ? " " : "");
    }
    wkt_put_text(w, t->out, node->count == 0 ? "EMPTY" : "(");
    return buffer_status(t->out);
}

static int wkt_write_points(worker *w, void *context, const wkb_node *node, const wkb_points *p) {
    (void)node;
    const wkt_writer *t = context;
    bool is_ring = p->kind >= GEO_PATH_SHELL;
    if (p->kind == GEO_PATH_HOLE) wkt_put_text(w, t->out, ",");
    if (is_ring) wkt_put_text(w, t->out, p->count == 0 ? "EMPTY" : "(");
    for (uint32_t i = 0; i < p->count; i++) {
        double xyz[3];
        wkb_position(p, i, xyz);
        if (i > 0) wkt_put_text(w, t->out, ",");
        wkt_put_position(w, t->out, xyz, ' ', t->decimals);
    }
    if (is_ring && p->count > 0) wkt_put_text(w, t->out, ")");
    return buffer_status(t->out);
}

static int wkt_write_end(worker *w, void *context, const wkb_node *node) {
    const wkt_writer *t = context;
    if (node->count > 0) wkt_put_text(w, t->out, ")");
    return buffer_status(t->out);
}

int wkt_write(worker *w, span wkb, bool is_extended, int decimals, buffer *out) {
    static const wkb_visitor visitor = {wkt_write_node, wkt_write_points, wkt_write_end};
    geo_facts facts;
    int rc = geo_inspect(w, wkb, &facts);
    if (rc != ARRAYDB_OK) return rc;
    if (is_extended && facts.srid) buffer_format(w, out, "SRID=%d;", facts.srid);
    return wkb_walk(w, wkb, &visitor, &(wkt_writer){out, facts.has_z, is_extended, decimals});
}
