/* st_operation.c: the functions that GEOS or the plug-in computes. */
#include "st_call.h"

#include "../format/text.h"
#include "../geo/bridge.h"

#define ST_MOST_SEGMENTS 10000 /* of a quarter circle */
#define ST_MOST_TRANSFORMS 128 /* that are kept: enough for every UTM zone */

static int st_overlay(st_call *c) {
    return st_give_geometry(c, bridge_overlay(c->w, (bridge_overlay_kind)c->option,
                                              c->geometries[0].wkb, c->geometries[1].wkb, c->out));
}

static int st_derive(st_call *c) {
    const st_geometry *g = &c->geometries[0];
    bridge_derivation kind = (bridge_derivation)c->option;
    double tolerance = c->numbers[1];
    if (tolerance < 0) return worker_fail(c->w, ARRAYDB_ERROR, "the tolerance is negative");
    bool may_change_point = kind == BRIDGE_BOUNDARY || kind == BRIDGE_LINE_MERGE ||
                            (kind == BRIDGE_CENTROID && g->facts.has_z);
    if (g->facts.shape == ARRAYDB_POINT && !may_change_point) {
        return st_give_geometry(c, geo_write_canonical(c->w, g->wkb, g->facts.srid, c->out));
    }
    /* No degree is longer than one of latitude, so nothing moves by more than those metres. */
    if (geo_metric_of(g->facts.srid) == GEO_SPHERE) tolerance /= GEO_DEGREE * GEO_EARTH_RADIUS;
    return st_give_geometry(c, bridge_derive(c->w, kind, g->wkb, tolerance, c->out));
}

static int st_validity(st_call *c) {
    char reason[BRIDGE_MESSAGE_SIZE] = "";
    bool is_point = c->geometries[0].facts.shape == ARRAYDB_POINT;
    int rc = is_point ? ARRAYDB_OK : bridge_validity(c->w, c->geometries[0].wkb, reason);
    if (c->option) {
        sqlite3_result_text(c->context, reason[0] ? reason : "Valid Geometry", -1,
                            SQLITE_TRANSIENT);
    } else {
        sqlite3_result_int(c->context, !reason[0]);
    }
    return rc;
}

/* ---- Buffers ---- */

/* Whether a setting starts with a key; if so, its value is a number. */
static bool st_read_setting(const char *setting, size_t size, const char *key, double *out) {
    size_t length = strlen(key);
    return size > length && sqlite3_strnicmp(setting, key, (int)length) == 0 &&
           text_to_double(setting + length, size - length, out);
}

static bool st_apply_setting(const char *setting, size_t size, bridge_style *style,
                             double *segments) {
    static const struct {
        const char *text;
        int cap;
        int join;
    } choices[] = {{"endcap=round", 1, 0},  {"endcap=flat", 2, 0}, {"endcap=butt", 2, 0},
                   {"endcap=square", 3, 0}, {"join=round", 0, 1},  {"join=mitre", 0, 2},
                   {"join=miter", 0, 2},    {"join=bevel", 0, 3}};
    for (size_t i = 0; i < BASE_COUNT(choices); i++) {
        if (strlen(choices[i].text) != size) continue;
        if (sqlite3_strnicmp(setting, choices[i].text, (int)size) != 0) continue;
        if (choices[i].cap) style->cap = choices[i].cap;
        if (choices[i].join) style->join = choices[i].join;
        return true;
    }
    return st_read_setting(setting, size, "", segments) ||
           st_read_setting(setting, size, "quad_segs=", segments) ||
           st_read_setting(setting, size, "mitre_limit=", &style->mitre_limit) ||
           st_read_setting(setting, size, "miter_limit=", &style->mitre_limit);
}

/* From a number of segments, or text such as 'quad_segs=4 endcap=flat'. */
static int st_read_style(st_call *c, bridge_style *style) {
    const char *at = (const char *)sqlite3_value_text(c->values[2]);
    if (!at) return worker_fail(c->w, ARRAYDB_NOMEM, "out of memory");
    double segments = style->quarter_segments;
    for (size_t size; *(at += strspn(at, " ")); at += size) {
        size = strcspn(at, " ");
        if (st_apply_setting(at, size, style, &segments) && isfinite(style->mitre_limit)) continue;
        return worker_fail(c->w, ARRAYDB_ERROR,
                           "'%.*s' is not a setting of quad_segs, endcap, join or mitre_limit",
                           (int)BASE_MIN(size, 40), at);
    }
    if (!(segments >= 1 && segments <= ST_MOST_SEGMENTS)) {
        return worker_fail(c->w, ARRAYDB_ERROR, "a quarter circle takes 1 to %d segments, not %g",
                           ST_MOST_SEGMENTS, segments);
    }
    style->quarter_segments = (int)segments;
    return ARRAYDB_OK;
}

static int st_buffer(st_call *c) {
    bridge_style style = BRIDGE_ROUND_STYLE;
    int rc = c->count > 2 ? st_read_style(c, &style) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK)
        rc = bridge_buffer(c->w, c->geometries[0].wkb, c->numbers[1], &style, c->out);
    return st_give_geometry(c, rc);
}

/* ---- Reprojection ---- */

typedef struct st_transform {
    struct st_transform *next;
    const char *from;
    const char *to;
    projection *projection;
} st_transform;

static int st_find_transform(st_call *c, const char *from, const char *to, projection **out) {
    st_state *state = c->state;
    int count = 0;
    for (const st_transform *t = state->transforms; t; t = t->next, count++) {
        *out = t->projection;
        if (strcmp(t->to, to) == 0 && strcmp(t->from, from) == 0) return ARRAYDB_OK;
    }
    arena *a = &state->transform_arena;
    if (count == ST_MOST_TRANSFORMS || count == 0) {
        arena_free(c->w, a);
        state->transforms = NULL;
    }
    int rc = projection_new(c->w, a, from, to, out);
    if (rc != ARRAYDB_OK) return rc;
    st_transform made = {state->transforms, arena_text(c->w, a, from), arena_text(c->w, a, to),
                         *out};
    st_transform *kept = arena_copy(c->w, a, &made, sizeof made);
    if (!made.from || !made.to || !kept) return ARRAYDB_NOMEM;
    state->transforms = kept;
    return ARRAYDB_OK;
}

/* A system that is given as a code, or as text. The code of WKT is 0. */
static int st_read_system(st_call *c, int argument, char name[PROJECTION_NAME_SIZE],
                          const char **crs, int *srid) {
    bool is_text = sqlite3_value_numeric_type(c->values[argument]) == SQLITE_TEXT;
    int rc = st_decode(c, argument, is_text ? 't' : 'i');
    if (rc != ARRAYDB_OK) return rc;
    *srid = (int)c->numbers[argument];
    *crs = is_text ? (const char *)sqlite3_value_text(c->values[argument])
                   : projection_name(*srid, name);
    bool is_code = is_text && sqlite3_strnicmp(*crs, "EPSG:", 5) == 0;
    return is_code ? projection_srid_of(c->w, *crs, srid) : ARRAYDB_OK;
}

static int st_reproject(st_call *c) {
    const st_geometry *g = &c->geometries[0];
    char names[2][PROJECTION_NAME_SIZE];
    const char *from = projection_name(g->facts.srid, names[0]);
    const char *to = NULL;
    int from_srid = g->facts.srid;
    int to_srid = 0;
    if (c->count == 2 && from_srid == 0) {
        return worker_fail(c->w, ARRAYDB_ERROR,
                           "the geometry has no SRID; give it one with ST_SetSRID");
    }
    int rc = c->count == 3 ? st_read_system(c, 1, names[0], &from, &from_srid) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK) rc = st_read_system(c, c->count - 1, names[1], &to, &to_srid);
    if (rc == ARRAYDB_OK) rc = geo_check_bounds(c->w, from_srid, &g->facts.box);
    if (rc != ARRAYDB_OK) return rc;
    if (strcmp(from, to) == 0) {
        return st_give_geometry(c, geo_write_canonical(c->w, g->wkb, to_srid, c->out));
    }
    projection *p = NULL;
    rc = st_find_transform(c, from, to, &p);
    if (rc == ARRAYDB_OK) rc = projection_apply_wkb(c->w, p, g->wkb, to_srid, c->out);
    return st_give_geometry(c, rc);
}

const st_function *st_operations(void) {
    static const st_function functions[] = {
        {"ST_Intersection", "gg", st_overlay, BRIDGE_INTERSECTION},
        {"ST_Union", "gg", st_overlay, BRIDGE_UNION},
        {"ST_Difference", "gg", st_overlay, BRIDGE_DIFFERENCE},
        {"ST_SymDifference", "gg", st_overlay, BRIDGE_SYMMETRIC_DIFFERENCE},
        {"ST_UnaryUnion", "g", st_derive, BRIDGE_UNARY_UNION},
        {"ST_ConvexHull", "g", st_derive, BRIDGE_CONVEX_HULL},
        {"ST_Centroid", "g", st_derive, BRIDGE_CENTROID},
        {"ST_PointOnSurface", "g", st_derive, BRIDGE_POINT_ON_SURFACE},
        {"ST_Boundary", "g", st_derive, BRIDGE_BOUNDARY},
        {"ST_MakeValid", "g", st_derive, BRIDGE_MAKE_VALID},
        {"ST_LineMerge", "g", st_derive, BRIDGE_LINE_MERGE},
        {"ST_Normalize", "g", st_derive, BRIDGE_NORMALIZE},
        {"ST_Reverse", "g", st_derive, BRIDGE_REVERSE},
        {"ST_Simplify", "gn", st_derive, BRIDGE_SIMPLIFY},
        {"ST_SimplifyPreserveTopology", "gn", st_derive, BRIDGE_SIMPLIFY_KEEPING_TOPOLOGY},
        {"ST_IsValid", "g", st_validity, false},
        {"ST_IsValidReason", "g", st_validity, true},
        {"ST_Buffer", "gn|v", st_buffer, 0},
        {"ST_Transform", "gv|v", st_reproject, 0},
        {0}};
    return functions;
}
