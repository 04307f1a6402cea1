/* wkt_geojson.c: reads and writes one geometry as GeoJSON (RFC 7946, and the older "crs"). */
#include "wkt.h"

#include "../geo/wkb.h"
#include "json.h"
#include "text.h"

#include <stdlib.h>

#define GEOJSON_SRID 4326

static const char *const geojson_types[] = {
    "",           "Point",           "LineString",   "Polygon",
    "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"};

/* ---- Reading ---- */

typedef struct geojson_reader {
    worker *w;
    buffer *out;
    bool has_z;
} geojson_reader;

static int geojson_refuse(worker *w, const char *fault) {
    return worker_fail(w, ARRAYDB_ERROR, "malformed GeoJSON: %s", fault);
}

static const char *geojson_text(const json *object, const char *key) {
    const json *member = json_find(object, key);
    return member && member->kind == JSON_KIND_STRING ? member->text : "";
}

/* Whether any position in a geometry, or in a list of geometries or coordinates, has a Z. */
static bool geojson_has_z(const json *node) {
    if (!node) return false;
    if (node->kind == JSON_KIND_OBJECT) {
        return geojson_has_z(json_find(node, "coordinates")) ||
               geojson_has_z(json_find(node, "geometries"));
    }
    int count = 0;
    for (const json *item = node->first; item; item = item->next) {
        if (item->kind == JSON_KIND_WORD ? ++count > 2 : geojson_has_z(item)) return true;
    }
    return false;
}

static int geojson_read_position(const geojson_reader *r, const json *list) {
    double xyz[3] = {0};
    size_t count = 0;
    for (const json *item = list->first; item; item = item->next, count++) {
        if (count == 3) return worker_fail(r->w, ARRAYDB_ERROR, WKB_REFUSAL_OF_M);
        if (item->kind != JSON_KIND_WORD ||
            !text_to_double(item->text, strlen(item->text), &xyz[count])) {
            return geojson_refuse(r->w, "a position holds something other than numbers");
        }
    }
    if (count < 2) return geojson_refuse(r->w, "a position needs two numbers");
    buffer_append(r->w, r->out, xyz, (r->has_z ? 3 : 2) * sizeof(double));
    return ARRAYDB_OK;
}

static int geojson_read_geometry(const geojson_reader *r, const json *object, int srid);

static int geojson_read_body(const geojson_reader *r, arraydb_shape shape, const json *list) {
    if (!list || list->kind != JSON_KIND_ARRAY) {
        return geojson_refuse(r->w, "its \"coordinates\" or \"geometries\" do not fit its type");
    }
    if (shape == ARRAYDB_POINT) {
        if (list->first) return geojson_read_position(r, list);
        wkb_put_points(r->w, r->out, &(wkb_points){.kind = GEO_PATH_POINT}, r->has_z);
        return ARRAYDB_OK;
    }
    size_t offset = wkb_put_count(r->w, r->out, 0);
    size_t count = 0;
    int rc = ARRAYDB_OK;
    for (const json *item = list->first; rc == ARRAYDB_OK && item; item = item->next, count++) {
        if (shape == ARRAYDB_LINESTRING) {
            rc = geojson_read_position(r, item);
        } else if (shape == ARRAYDB_POLYGON) {
            rc = geojson_read_body(r, ARRAYDB_LINESTRING, item);
        } else if (shape == ARRAYDB_GEOMETRYCOLLECTION) {
            rc = geojson_read_geometry(r, item, 0);
        } else {
            wkb_put_header(r->w, r->out, wkb_member_shape(shape), r->has_z, 0);
            rc = geojson_read_body(r, wkb_member_shape(shape), item);
        }
    }
    wkb_set_count(r->out, offset, count);
    return rc;
}

static int geojson_read_geometry(const geojson_reader *r, const json *object, int srid) {
    const char *type = geojson_text(object, "type");
    for (int shape = ARRAYDB_POINT; shape <= ARRAYDB_GEOMETRYCOLLECTION; shape++) {
        if (strcmp(type, geojson_types[shape]) != 0) continue;
        const char *key = shape == ARRAYDB_GEOMETRYCOLLECTION ? "geometries" : "coordinates";
        wkb_put_header(r->w, r->out, (arraydb_shape)shape, r->has_z, srid);
        return geojson_read_body(r, (arraydb_shape)shape, json_find(object, key));
    }
    return worker_fail(r->w, ARRAYDB_ERROR, "GeoJSON of the type '%.40s' is not a geometry", type);
}

/* A name is "EPSG:3857", "urn:ogc:def:crs:EPSG::3857" or "urn:ogc:def:crs:OGC:1.3:CRS84". */
static int geojson_read_crs(worker *w, const json *object, int *srid) {
    const json *crs = json_find(object, "crs");
    if (!crs || crs->kind != JSON_KIND_OBJECT) return ARRAYDB_OK;
    const char *name = geojson_text(json_find(crs, "properties"), "name");
    const char *colon = strrchr(name, ':');
    char *end = NULL;
    long code = colon && strstr(name, "EPSG") ? strtol(colon + 1, &end, 10) : 0;
    if (strstr(name, "CRS84")) {
        *srid = GEOJSON_SRID;
    } else if (code > 0 && code < INT32_MAX && !*end) {
        *srid = (int)code;
    } else {
        return worker_fail(w, ARRAYDB_ERROR, "the GeoJSON crs '%.60s' is not an EPSG code", name);
    }
    return ARRAYDB_OK;
}

int geojson_read(worker *w, const char *text, buffer *out) {
    arena a = {0};
    const json *root = NULL;
    size_t first = out->size;
    int srid = GEOJSON_SRID;
    int rc = json_parse(w, &a, text, &root);
    if (rc == ARRAYDB_OK) rc = geojson_read_crs(w, root, &srid);
    if (rc == ARRAYDB_OK && strcmp(geojson_text(root, "type"), "Feature") == 0) {
        root = json_find(root, "geometry");
        rc = geojson_read_crs(w, root, &srid);
    }
    if (rc == ARRAYDB_OK) {
        rc = geojson_read_geometry(&(geojson_reader){w, out, geojson_has_z(root)}, root, srid);
    }
    arena_free(w, &a);
    geo_facts facts;
    if (rc == ARRAYDB_OK) rc = buffer_status(out);
    if (rc == ARRAYDB_OK)
        rc = geo_inspect(w, (span){out->bytes + first, out->size - first}, &facts);
    if (rc != ARRAYDB_OK) out->size = first;
    return rc;
}

/* ---- Writing ---- */

typedef struct geojson_writer {
    buffer *out;
    int decimals;
} geojson_writer;

static bool geojson_is_object(const wkb_node *node) {
    return !node->parent || node->parent->shape == ARRAYDB_GEOMETRYCOLLECTION;
}

static int geojson_write_node(worker *w, void *context, const wkb_node *node) {
    buffer *out = ((geojson_writer *)context)->out;
    if (node->position > 0) wkt_put_text(w, out, ",");
    if (geojson_is_object(node)) {
        buffer_format(w, out, "{\"type\":\"%s\",", geojson_types[node->shape]);
        if (!node->parent && node->srid && node->srid != GEOJSON_SRID) {
            buffer_format(w, out,
                          "\"crs\":{\"type\":\"name\",\"properties\":{\"name\":\"EPSG:%d\"}},",
                          node->srid);
        }
        bool is_collection = node->shape == ARRAYDB_GEOMETRYCOLLECTION;
        wkt_put_text(w, out, is_collection ? "\"geometries\":" : "\"coordinates\":");
    }
    wkt_put_text(w, out, "[");
    return buffer_status(out);
}

static int geojson_write_points(worker *w, void *context, const wkb_node *node,
                                const wkb_points *p) {
    const geojson_writer *t = context;
    bool is_point = node->shape == ARRAYDB_POINT;
    if (p->kind >= GEO_PATH_SHELL) wkt_put_text(w, t->out, p->kind == GEO_PATH_HOLE ? ",[" : "[");
    for (uint32_t i = 0; i < p->count; i++) {
        double xyz[3];
        wkb_position(p, i, xyz);
        if (!is_point) wkt_put_text(w, t->out, i > 0 ? ",[" : "[");
        wkt_put_position(w, t->out, xyz, ',', t->decimals);
        if (!is_point) wkt_put_text(w, t->out, "]");
    }
    if (p->kind >= GEO_PATH_SHELL) wkt_put_text(w, t->out, "]");
    return buffer_status(t->out);
}

static int geojson_write_end(worker *w, void *context, const wkb_node *node) {
    buffer *out = ((geojson_writer *)context)->out;
    wkt_put_text(w, out, geojson_is_object(node) ? "]}" : "]");
    return buffer_status(out);
}

int geojson_write(worker *w, span wkb, int decimals, buffer *out) {
    static const wkb_visitor visitor = {geojson_write_node, geojson_write_points,
                                        geojson_write_end};
    geo_facts facts;
    int rc = geo_inspect(w, wkb, &facts);
    return rc == ARRAYDB_OK ? wkb_walk(w, wkb, &visitor, &(geojson_writer){out, decimals}) : rc;
}
