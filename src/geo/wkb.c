/* wkb.c: walks and writes the structure of WKB. */
#include "wkb.h"

#define WKB_LEAST_MEMBER_SIZE 9

typedef struct wkb_walker {
    worker *w;
    bytes_reader in;
    const wkb_visitor *visitor;
    void *context;
} wkb_walker;

static int wkb_cut_short(const wkb_walker *k) {
    return worker_fail(k->w, ARRAYDB_ERROR, "malformed WKB: it ends too soon");
}

static uint32_t wkb_read_word(wkb_walker *k, bool is_swapped) {
    const uint8_t *bytes = bytes_take(&k->in, sizeof(uint32_t));
    uint32_t word = bytes ? bytes_load32(bytes) : 0;
    return is_swapped ? __builtin_bswap32(word) : word;
}

static int wkb_refuse_type(worker *w, uint32_t type) {
    static const char *const names[] = {
        "CIRCULARSTRING", "COMPOUNDCURVE", "CURVEPOLYGON",      "MULTICURVE", "MULTISURFACE",
        "CURVE",          "SURFACE",       "POLYHEDRALSURFACE", "TIN",        "TRIANGLE"};
    uint32_t index = type % WKB_ISO_Z - (ARRAYDB_GEOMETRYCOLLECTION + 1);
    if (type >= 4 * WKB_ISO_Z || index >= BASE_COUNT(names)) {
        return worker_fail(w, ARRAYDB_ERROR, "malformed WKB: %" PRIu32 " is no geometry type",
                           type);
    }
    return worker_fail(w, ARRAYDB_ERROR, "the geometry type %s is not supported", names[index]);
}

static int wkb_read_header(wkb_walker *k, wkb_node *node, bool *is_swapped) {
    uint64_t order = bytes_read(&k->in, 1);
    if (order > 1) {
        return worker_fail(k->w, ARRAYDB_ERROR, "malformed WKB: its byte order is %d, not 0 or 1",
                           (int)order);
    }
    *is_swapped = order == 0;
    uint32_t word = wkb_read_word(k, *is_swapped);
    int32_t srid = word & WKB_HAS_SRID ? (int32_t)wkb_read_word(k, *is_swapped) : 0;
    if (k->in.failed) return wkb_cut_short(k);

    uint32_t type = word & ~(WKB_HAS_Z | WKB_HAS_M | WKB_HAS_SRID);
    uint32_t shape = type % WKB_ISO_Z;
    if (type >= 4 * WKB_ISO_Z || shape == 0 || shape > ARRAYDB_GEOMETRYCOLLECTION) {
        return wkb_refuse_type(k->w, type);
    }
    if ((word & WKB_HAS_M) || type >= 2 * WKB_ISO_Z) {
        return worker_fail(k->w, ARRAYDB_ERROR, WKB_REFUSAL_OF_M);
    }
    node->shape = (arraydb_shape)shape;
    node->has_z = (word & WKB_HAS_Z) || type >= WKB_ISO_Z;
    node->srid = BASE_MAX(srid, 0);

    arraydb_shape outer = node->parent ? node->parent->shape : ARRAYDB_GEOMETRYCOLLECTION;
    if (outer == ARRAYDB_GEOMETRYCOLLECTION || wkb_member_shape(outer) == node->shape) {
        return ARRAYDB_OK;
    }
    return worker_fail(k->w, ARRAYDB_ERROR, "malformed WKB: a %s holds a %s", geo_shape_name(outer),
                       geo_shape_name(node->shape));
}

static int wkb_take_points(wkb_walker *k, wkb_points *p) {
    p->bytes = bytes_take(&k->in, (uint64_t)p->count * (p->has_z ? 3 : 2) * sizeof(double));
    return k->in.failed ? wkb_cut_short(k) : ARRAYDB_OK;
}

static int wkb_visit_points(const wkb_walker *k, const wkb_node *node, const wkb_points *p) {
    return k->visitor->points ? k->visitor->points(k->w, k->context, node, p) : ARRAYDB_OK;
}

/* Sets the node's count, and takes the positions of a point or a line. */
static int wkb_read_count(wkb_walker *k, wkb_node *node, wkb_points *p) {
    if (node->shape == ARRAYDB_POINT) {
        p->kind = GEO_PATH_POINT;
        p->count = 1;
        int rc = wkb_take_points(k, p);
        if (rc != ARRAYDB_OK) return rc;
        if (isnan(wkb_coordinate(p, 0, 0)) && isnan(wkb_coordinate(p, 0, 1))) p->count = 0;
        node->count = p->count;
        return ARRAYDB_OK;
    }
    node->count = wkb_read_word(k, p->is_swapped);
    if (node->shape == ARRAYDB_LINESTRING) {
        p->kind = GEO_PATH_LINE;
        p->count = node->count;
        return wkb_take_points(k, p);
    }
    size_t least = node->shape == ARRAYDB_POLYGON ? sizeof(uint32_t) : WKB_LEAST_MEMBER_SIZE;
    return k->in.failed || node->count > k->in.left / least ? wkb_cut_short(k) : ARRAYDB_OK;
}

static int wkb_walk_rings(wkb_walker *k, const wkb_node *node, wkb_points *p) {
    int rc = ARRAYDB_OK;
    for (uint32_t i = 0; rc == ARRAYDB_OK && i < node->count; i++) {
        p->kind = i == 0 ? GEO_PATH_SHELL : GEO_PATH_HOLE;
        p->count = wkb_read_word(k, p->is_swapped);
        rc = wkb_take_points(k, p);
        if (rc == ARRAYDB_OK) rc = wkb_visit_points(k, node, p);
    }
    return rc;
}

static int wkb_walk_node(wkb_walker *k, const wkb_node *parent, uint32_t position, int depth) {
    if (depth > GEO_MAX_DEPTH) {
        return worker_fail(k->w, ARRAYDB_TOOBIG, "collections are nested more than %d deep",
                           GEO_MAX_DEPTH);
    }
    wkb_node node = {.parent = parent, .position = position, .bytes = {k->in.at, 0}};
    wkb_points points = {0};
    int rc = wkb_read_header(k, &node, &points.is_swapped);
    points.has_z = node.has_z;
    if (rc == ARRAYDB_OK) rc = wkb_read_count(k, &node, &points);
    if (rc == ARRAYDB_OK && k->visitor->enter) rc = k->visitor->enter(k->w, k->context, &node);
    if (rc != ARRAYDB_OK) return rc;

    if (wkb_has_members(node.shape)) {
        for (uint32_t i = 0; rc == ARRAYDB_OK && i < node.count; i++) {
            rc = wkb_walk_node(k, &node, i, depth + 1);
        }
    } else if (node.shape == ARRAYDB_POLYGON) {
        rc = wkb_walk_rings(k, &node, &points);
    } else {
        rc = wkb_visit_points(k, &node, &points);
    }
    node.bytes.size = (size_t)(k->in.at - node.bytes.bytes);
    return rc == ARRAYDB_OK && k->visitor->leave ? k->visitor->leave(k->w, k->context, &node) : rc;
}

int wkb_walk(worker *w, span wkb, const wkb_visitor *visitor, void *context) {
    wkb_walker k = {w, {wkb.bytes, wkb.size, false}, visitor, context};
    if (wkb.size == 0) return wkb_cut_short(&k);
    int rc = wkb_walk_node(&k, NULL, 0, 0);
    if (rc != ARRAYDB_OK || k.in.left == 0) return rc;
    return worker_fail(w, ARRAYDB_ERROR, "malformed WKB: %zu bytes follow its end", k.in.left);
}

/* ---- Writing ---- */

static void wkb_put_type(worker *w, buffer *out, uint32_t type) {
    uint8_t bytes[5] = {1};
    bytes_store32(bytes + 1, type);
    buffer_append(w, out, bytes, sizeof bytes);
}

void wkb_put_header(worker *w, buffer *out, arraydb_shape shape, bool has_z, int srid) {
    wkb_put_type(w, out, (uint32_t)shape | (has_z ? WKB_HAS_Z : 0) | (srid ? WKB_HAS_SRID : 0));
    if (srid) wkb_put_count(w, out, (size_t)srid);
}

size_t wkb_put_count(worker *w, buffer *out, size_t count) {
    size_t offset = out->size;
    uint32_t word = (uint32_t)count;
    buffer_append(w, out, &word, sizeof word);
    return offset;
}

void wkb_set_count(buffer *out, size_t offset, size_t count) {
    if (!out->failed) bytes_store32(out->bytes + offset, (uint32_t)count);
}

void wkb_put_points(worker *w, buffer *out, const wkb_points *points, bool has_z) {
    size_t size = (has_z ? 3 : 2) * sizeof(double);
    if (points->kind != GEO_PATH_POINT) {
        wkb_put_count(w, out, points->count);
    } else if (points->count == 0) {
        buffer_append(w, out, (double[]){NAN, NAN, NAN}, size);
    }
    if (points->count == 0) return;
    if (!points->is_swapped && points->has_z == has_z) {
        buffer_append(w, out, points->bytes, points->count * size);
        return;
    }
    for (uint32_t i = 0; i < points->count; i++) {
        double xyz[3];
        wkb_position(points, i, xyz);
        if (!points->has_z) xyz[2] = 0;
        buffer_append(w, out, xyz, size);
    }
}

void wkb_put_empty(worker *w, buffer *out, arraydb_shape shape, bool has_z, int srid) {
    wkb_points none = {.kind = shape == ARRAYDB_POINT ? GEO_PATH_POINT : GEO_PATH_LINE};
    wkb_put_header(w, out, shape, has_z, srid);
    wkb_put_points(w, out, &none, has_z);
}

typedef struct wkb_rewriter {
    wkb_form form;
    buffer *out;
} wkb_rewriter;

static int wkb_rewrite_node(worker *w, void *context, const wkb_node *node) {
    const wkb_rewriter *r = context;
    if (r->form.is_iso) {
        wkb_put_type(w, r->out, (uint32_t)node->shape + (r->form.has_z ? WKB_ISO_Z : 0));
    } else {
        wkb_put_header(w, r->out, node->shape, r->form.has_z, node->parent ? 0 : r->form.srid);
    }
    if (node->shape >= ARRAYDB_POLYGON) wkb_put_count(w, r->out, node->count);
    return buffer_status(r->out);
}

static int wkb_rewrite_points(worker *w, void *context, const wkb_node *node,
                              const wkb_points *points) {
    (void)node;
    const wkb_rewriter *r = context;
    wkb_put_points(w, r->out, points, r->form.has_z);
    return buffer_status(r->out);
}

int wkb_rewrite(worker *w, span wkb, wkb_form form, buffer *out) {
    static const wkb_visitor visitor = {wkb_rewrite_node, wkb_rewrite_points, NULL};
    return wkb_walk(w, wkb, &visitor, &(wkb_rewriter){form, out});
}

typedef struct wkb_motion {
    wkb_mover move;
    void *context;
    buffer *out;
} wkb_motion;

static int wkb_move_points(worker *w, void *context, const wkb_node *node, const wkb_points *p) {
    (void)node;
    const wkb_motion *m = context;
    scratch_mark mark = scratch_save(w);
    double *x = scratch_allocate(w, (uint64_t)p->count * 2 * sizeof *x);
    if (!x) return ARRAYDB_NOMEM;
    double *y = x + p->count;
    for (size_t i = 0; i < p->count; i++) {
        x[i] = wkb_coordinate(p, i, 0);
        y[i] = wkb_coordinate(p, i, 1);
    }
    int rc = m->move(w, m->context, x, y, p->count);
    uint8_t *at = m->out->bytes + (p->bytes - m->out->bytes);
    for (size_t i = 0; i < p->count; i++, at += (p->has_z ? 3 : 2) * sizeof *x) {
        memcpy(at, (double[]){x[i], y[i]}, 2 * sizeof *x);
    }
    scratch_restore(w, mark);
    return rc;
}

int wkb_move(worker *w, span wkb, int srid, wkb_mover move, void *context, buffer *out) {
    static const wkb_visitor visitor = {.points = wkb_move_points};
    size_t first = out->size;
    int rc = geo_write_canonical(w, wkb, srid, out);
    if (rc != ARRAYDB_OK) return rc;
    span copy = {out->bytes + first, out->size - first};
    return wkb_walk(w, copy, &visitor, &(wkb_motion){move, context, out});
}
