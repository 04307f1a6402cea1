/* st_constructor.c: geometries from numbers, text and bytes, and back; and changes of their form.
 */
#include "st_call.h"

#include "../format/wkt.h"
#include "../geo/wkb.h"

/* As in PostGIS, a negative code means none. */
static int st_srid_argument(const st_call *c, int argument) {
    return (int)fmax(c->numbers[argument], 0);
}

/* ---- From numbers ---- */

static int st_give_point(st_call *c, double z, int srid) {
    geo_box box = geo_box_of(c->numbers, c->numbers);
    st_result_point(c->context, c->numbers[0], c->numbers[1], z, srid);
    return geo_check_bounds(c->w, srid, &box);
}

static int st_point(st_call *c) {
    return st_give_point(c, NAN, st_srid_argument(c, 2));
}

static int st_point_z(st_call *c) {
    return st_give_point(c, c->numbers[2], st_srid_argument(c, 3));
}

static int st_make_point(st_call *c) {
    if (c->count == 4) return worker_fail(c->w, ARRAYDB_ERROR, WKB_REFUSAL_OF_M);
    return st_give_point(c, c->count == 3 ? c->numbers[2] : NAN, 0);
}

static int st_make_envelope(st_call *c) {
    geo_box box = {c->numbers[0], c->numbers[1], c->numbers[2], c->numbers[3]};
    return st_give_checked(c, geo_write_envelope(c->w, &box, st_srid_argument(c, 4), c->out));
}

/* ---- To and from text and bytes ---- */

/* A geometry in any form, in the system of the second argument if there is one. */
static int st_with_srid(st_call *c) {
    const st_geometry *g = &c->geometries[0];
    wkb_form form = {.srid = c->count > 1 ? st_srid_argument(c, 1) : g->facts.srid,
                     .has_z = g->facts.has_z};
    int rc = geo_check_bounds(c->w, form.srid, &g->facts.box);
    return st_give_geometry(c, rc == ARRAYDB_OK ? wkb_rewrite(c->w, g->wkb, form, c->out) : rc);
}

static int st_from_geojson(st_call *c) {
    const char *text = (const char *)sqlite3_value_text(c->values[0]);
    return st_give_checked(c, geojson_read(c->w, text, c->out));
}

static int st_decimals_argument(const st_call *c) {
    return c->count > 1 ? (int)fmax(c->numbers[1], 0) : WKT_ALL_DIGITS;
}

static int st_as_text(st_call *c) {
    int decimals = st_decimals_argument(c);
    return st_give_text(c, wkt_write(c->w, c->geometries[0].wkb, c->option, decimals, c->out));
}

static int st_as_geojson(st_call *c) {
    int decimals = st_decimals_argument(c);
    return st_give_text(c, geojson_write(c->w, c->geometries[0].wkb, decimals, c->out));
}

static int st_as_binary(st_call *c) {
    const st_geometry *g = &c->geometries[0];
    wkb_form form = {g->facts.srid, g->facts.has_z, .is_iso = c->option};
    return st_give_geometry(c, wkb_rewrite(c->w, g->wkb, form, c->out));
}

/* ---- Changes of form ---- */

static int st_force_dimensions(st_call *c) {
    const st_geometry *g = &c->geometries[0];
    wkb_form form = {.srid = g->facts.srid, .has_z = c->option == 3};
    return st_give_geometry(c, wkb_rewrite(c->w, g->wkb, form, c->out));
}

static int st_multi(st_call *c) {
    const st_geometry *g = &c->geometries[0];
    if (wkb_has_members(g->facts.shape)) return st_with_srid(c);
    wkb_put_header(c->w, c->out, wkb_multi_shape(g->facts.shape), g->facts.has_z, g->facts.srid);
    wkb_put_count(c->w, c->out, g->facts.point_count > 0);
    if (g->facts.point_count == 0) return st_give_geometry(c, ARRAYDB_OK);
    return st_give_geometry(c, geo_write_canonical(c->w, g->wkb, 0, c->out));
}

static int st_put_ring(worker *w, void *out, const wkb_node *node, const wkb_points *points) {
    wkb_put_points(w, out, points, node->has_z);
    return ARRAYDB_OK;
}

static int st_make_polygon(st_call *c) {
    const st_geometry *g = &c->geometries[0];
    int rc = st_require_shape(c, 0, ARRAYDB_LINESTRING);
    if (rc != ARRAYDB_OK) return rc;
    wkb_put_header(c->w, c->out, ARRAYDB_POLYGON, g->facts.has_z, g->facts.srid);
    wkb_put_count(c->w, c->out, 1);
    return st_give_checked(c,
                           wkb_walk(c->w, g->wkb, &(wkb_visitor){.points = st_put_ring}, c->out));
}

typedef struct st_extraction {
    arraydb_shape shape;
    size_t count;
    buffer *out;
} st_extraction;

static int st_extract_member(worker *w, void *context, const wkb_node *node) {
    st_extraction *e = context;
    if (node->shape != e->shape || node->count == 0) return ARRAYDB_OK;
    e->count++;
    return geo_write_canonical(w, node->bytes, 0, e->out);
}

static int st_collection_extract(st_call *c) {
    geo_figure f;
    int rc = geo_parse(c->w, NULL, c->geometries[0].wkb, &f);
    if (rc != ARRAYDB_OK) return rc;
    int type = c->count > 1 ? (int)c->numbers[1] : BASE_MAX(geo_dimension(&f), 0) + 1;
    if (type < ARRAYDB_POINT || type > ARRAYDB_POLYGON) {
        return worker_fail(c->w, ARRAYDB_ERROR, "the type must be 1, 2 or 3, not %d", type);
    }
    st_extraction e = {(arraydb_shape)type, 0, c->out};
    if (f.facts.shape == e.shape)
        return st_give_geometry(c, geo_write_canonical(c->w, f.wkb, f.facts.srid, c->out));
    wkb_put_header(c->w, c->out, wkb_multi_shape(e.shape), f.facts.has_z, f.facts.srid);
    size_t offset = wkb_put_count(c->w, c->out, 0);
    rc = wkb_walk(c->w, f.wkb, &(wkb_visitor){.leave = st_extract_member}, &e);
    wkb_set_count(c->out, offset, e.count);
    return st_give_geometry(c, rc);
}

static int st_move_points(worker *w, void *context, double *x, double *y, size_t count) {
    (void)w;
    const st_call *c = context;
    bool flips = c->option;
    for (size_t i = 0; i < count; i++) {
        double old_x = x[i];
        x[i] = flips ? y[i] : x[i] + c->numbers[1];
        y[i] = flips ? old_x : y[i] + c->numbers[2];
    }
    return ARRAYDB_OK;
}

static int st_move(st_call *c) {
    const st_geometry *g = &c->geometries[0];
    return st_give_checked(c, wkb_move(c->w, g->wkb, g->facts.srid, st_move_points, c, c->out));
}

const st_function *st_constructors(void) {
    static const st_function functions[] = {
        {"ST_Point", "nn|i", st_point, 0},
        {"ST_PointZ", "nnn|i", st_point_z, 0},
        {"ST_MakePoint", "nn|nn", st_make_point, 0},
        {"ST_MakeEnvelope", "nnnn|i", st_make_envelope, 0},
        {"ST_MakeLine", "gg", st_make_line_pair, 0},
        {"ST_MakePolygon", "g", st_make_polygon, 0},
        {"ST_Collect", "??", st_collect_pair, 0},
        {"ST_GeomFromText", "g|i", st_with_srid, 0},
        {"ST_GeometryFromText", "g|i", st_with_srid, 0},
        {"ST_GeomFromEWKT", "g", st_with_srid, 0},
        {"ST_GeomFromWKB", "g|i", st_with_srid, 0},
        {"ST_GeomFromEWKB", "g", st_with_srid, 0},
        {"ST_GeomFromGeoJSON", "t", st_from_geojson, 0},
        {"ST_AsText", "g|i", st_as_text, false},
        {"ST_AsEWKT", "g|i", st_as_text, true},
        {"ST_AsGeoJSON", "g|i", st_as_geojson, 0},
        {"ST_AsBinary", "g", st_as_binary, true},
        {"ST_AsEWKB", "g", st_as_binary, false},
        {"ST_SetSRID", "gi", st_with_srid, 0},
        {"ST_Force2D", "g", st_force_dimensions, 2},
        {"ST_Force3D", "g", st_force_dimensions, 3},
        {"ST_Multi", "g", st_multi, 0},
        {"ST_CollectionExtract", "g|i", st_collection_extract, 0},
        {"ST_Translate", "gnn", st_move, false},
        {"ST_FlipCoordinates", "g", st_move, true},
        {0}};
    return functions;
}
