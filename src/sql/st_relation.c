/* st_relation.c: the predicates and distances of two geometries. */
#include "st_call.h"

#include "../geo/matrix.h"

#define ST_DEGREES_SRID 4326

typedef enum st_distance_kind {
    ST_DISTANCE,
    ST_DISTANCE_ON_SPHERE,
    ST_DISTANCE_WITHIN,
    ST_DISTANCE_CLOSEST_POINT,
    ST_DISTANCE_SHORTEST_LINE
} st_distance_kind;

static bool st_is_point(sqlite3_value *value, double xyz[3], int *srid) {
    if (sqlite3_value_type(value) != SQLITE_BLOB) return false;
    const uint8_t *bytes = sqlite3_value_blob(value);
    return bytes && geo_read_point((span){bytes, (size_t)sqlite3_value_bytes(value)}, xyz, srid);
}

typedef struct st_points {
    double xyz[2][3];
    int srids[2];
} st_points;

static bool st_are_points(const st_call *c, st_points *p) {
    return st_is_point(c->values[0], p->xyz[0], &p->srids[0]) &&
           st_is_point(c->values[1], p->xyz[1], &p->srids[1]);
}

static int st_relate_points(st_call *c, relation_kind kind, const st_points *p) {
    bool same = p->xyz[0][0] == p->xyz[1][0] && p->xyz[0][1] == p->xyz[1][1];
    bool never = kind == RELATION_TOUCHES || kind == RELATION_CROSSES || kind == RELATION_OVERLAPS;
    sqlite3_result_int(c->context, !never && same != (kind == RELATION_DISJOINT));
    int srid;
    return geo_common_srid(c->w, p->srids[0], p->srids[1], &srid);
}

static int st_predicate(st_call *c) {
    relation_kind kind = (relation_kind)c->option;
    st_points points;
    if (st_are_points(c, &points)) return st_relate_points(c, kind, &points);
    st_pair pair;
    int rc = st_prepare_pair(c, &pair);
    if (rc != ARRAYDB_OK) return rc;
    bool holds;
    if (pair.prepared == 0) kind = relation_converse(kind);
    rc = relation_test(c->w, pair.index, kind, pair.other, &holds);
    sqlite3_result_int(c->context, holds);
    return rc;
}

/* ---- The matrix ---- */

/* In the order of the arguments. */
static int st_index_pair(st_call *c, const geo_index *out[2]) {
    geo_figure *other = scratch_allocate(c->w, sizeof *other);
    st_pair pair;
    int srid;
    int rc = other ? st_prepare_pair(c, &pair) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = geo_parse(c->w, NULL, pair.other, other);
    if (rc == ARRAYDB_OK) rc = geo_index_new(c->w, NULL, other, 1, &out[!pair.prepared]);
    if (rc != ARRAYDB_OK) return rc;
    out[pair.prepared] = pair.index;
    return geo_common_srid(c->w, geo_index_figure(out[0])->facts.srid,
                           geo_index_figure(out[1])->facts.srid, &srid);
}

static int st_give_match(st_call *c, const char *pattern) {
    if (strlen(pattern) != MATRIX_SIZE || strspn(pattern, "012TFtf*") != MATRIX_SIZE) {
        return worker_fail(c->w, ARRAYDB_ERROR,
                           "a pattern is nine of 0, 1, 2, T, F and *, not '%.40s'", pattern);
    }
    const geo_index *pair[2];
    bool fits = false;
    int rc = st_index_pair(c, pair);
    if (rc == ARRAYDB_OK) rc = matrix_fits(c->w, pair[0], pair[1], pattern, &fits);
    sqlite3_result_int(c->context, fits);
    return rc;
}

static int st_relate(st_call *c) {
    if (c->count == 3) return st_give_match(c, (const char *)sqlite3_value_text(c->values[2]));
    const geo_index *pair[2];
    char matrix[MATRIX_SIZE + 1];
    int rc = st_index_pair(c, pair);
    if (rc == ARRAYDB_OK) rc = matrix_write(c->w, pair[0], pair[1], matrix);
    if (rc == ARRAYDB_OK) sqlite3_result_text(c->context, matrix, -1, SQLITE_TRANSIENT);
    return rc;
}

static int st_contains_properly(st_call *c) {
    return st_give_match(c, "T**FF*FF*");
}

/* ---- Distances ---- */

/* A value that takes the other's system must fit it too. */
static int st_choose_metric(st_call *c, const int srids[2], const geo_box *a, const geo_box *b,
                            geo_metric *metric) {
    int srid;
    int rc = geo_common_srid(c->w, srids[0], srids[1], &srid);
    if (c->option == ST_DISTANCE_ON_SPHERE && srid == 0) srid = ST_DEGREES_SRID;
    *metric = geo_metric_of(srid);
    if (rc == ARRAYDB_OK && c->option == ST_DISTANCE_ON_SPHERE && *metric == GEO_PLANE) {
        return worker_fail(c->w, ARRAYDB_ERROR, "SRID %d is not longitude and latitude", srid);
    }
    if (rc != ARRAYDB_OK || *metric == GEO_PLANE) return rc;
    rc = geo_check_bounds(c->w, srid, a);
    return rc == ARRAYDB_OK ? geo_check_bounds(c->w, srid, b) : rc;
}

static int st_distance_of_points(st_call *c, const st_points *p) {
    const double *a = p->xyz[0];
    const double *b = p->xyz[1];
    geo_box boxes[] = {geo_box_of(a, a), geo_box_of(b, b)};
    geo_metric metric;
    int rc = st_choose_metric(c, p->srids, &boxes[0], &boxes[1], &metric);
    double distance = geo_distance_points(metric, a[0], a[1], b[0], b[1]);
    if (c->option == ST_DISTANCE_WITHIN) {
        sqlite3_result_int(c->context, distance <= c->numbers[2]);
    } else {
        sqlite3_result_double(c->context, distance);
    }
    return rc;
}

/* Two geometries of any shape, ready to be measured. */
typedef struct st_measured {
    st_pair pair;
    geo_figure other;
    geo_metric metric;
    int srid;
    bool has_empty;
} st_measured;

static int st_prepare_measure(st_call *c, st_measured *m) {
    int rc = st_prepare_pair(c, &m->pair);
    if (rc == ARRAYDB_OK) rc = geo_parse(c->w, NULL, m->pair.other, &m->other);
    if (rc != ARRAYDB_OK) return rc;
    const geo_facts *own = &geo_index_figure(m->pair.index)->facts;
    int srids[2];
    srids[m->pair.prepared] = own->srid;
    srids[!m->pair.prepared] = m->other.facts.srid;
    m->srid = srids[0] ? srids[0] : srids[1];
    m->has_empty = own->point_count == 0 || m->other.path_count == 0;
    return st_choose_metric(c, srids, &own->box, &m->other.facts.box, &m->metric);
}

static int st_distance(st_call *c) {
    st_points points;
    if (st_are_points(c, &points)) return st_distance_of_points(c, &points);
    st_measured m;
    int rc = st_prepare_measure(c, &m);
    if (rc != ARRAYDB_OK) return rc;
    if (c->option == ST_DISTANCE_WITHIN) {
        bool is_within = geo_is_within_distance(m.metric, m.pair.index, &m.other, c->numbers[2]);
        sqlite3_result_int(c->context, is_within);
    } else if (!m.has_empty) {
        sqlite3_result_double(c->context, geo_distance(m.metric, m.pair.index, &m.other));
    }
    return ARRAYDB_OK;
}

static int st_give_gap(st_call *c) {
    st_measured m;
    int rc = st_prepare_measure(c, &m);
    if (rc != ARRAYDB_OK || m.has_empty) return rc;
    geo_gap gap = geo_least_gap(m.metric, m.pair.index, &m.other);
    const double *first = gap.ends[m.pair.prepared];
    const double *second = gap.ends[!m.pair.prepared];
    if (c->option == ST_DISTANCE_CLOSEST_POINT) {
        st_result_point(c->context, first[0], first[1], NAN, m.srid);
        return ARRAYDB_OK;
    }
    geo_path line = {GEO_PATH_LINE, 2, (double[]){first[0], first[1], second[0], second[1]}};
    return st_give_geometry(c, geo_write_paths(c->w, ARRAYDB_LINESTRING, &line, 1, m.srid, c->out));
}

const st_function *st_relations(void) {
    static const st_function functions[] = {
        {"ST_Intersects", "vv", st_predicate, RELATION_INTERSECTS},
        {"ST_Disjoint", "vv", st_predicate, RELATION_DISJOINT},
        {"ST_Within", "vv", st_predicate, RELATION_WITHIN},
        {"ST_Contains", "vv", st_predicate, RELATION_CONTAINS},
        {"ST_CoveredBy", "vv", st_predicate, RELATION_COVERED_BY},
        {"ST_Covers", "vv", st_predicate, RELATION_COVERS},
        {"ST_Touches", "vv", st_predicate, RELATION_TOUCHES},
        {"ST_Crosses", "vv", st_predicate, RELATION_CROSSES},
        {"ST_Overlaps", "vv", st_predicate, RELATION_OVERLAPS},
        {"ST_Equals", "vv", st_predicate, RELATION_EQUALS},
        {"ST_ContainsProperly", "vv", st_contains_properly, 0},
        {"ST_Relate", "vv|t", st_relate, 0},
        {"ST_Distance", "vv", st_distance, ST_DISTANCE},
        {"ST_DistanceSphere", "vv", st_distance, ST_DISTANCE_ON_SPHERE},
        {"ST_DWithin", "vvn", st_distance, ST_DISTANCE_WITHIN},
        {"ST_ClosestPoint", "vv", st_give_gap, ST_DISTANCE_CLOSEST_POINT},
        {"ST_ShortestLine", "vv", st_give_gap, ST_DISTANCE_SHORTEST_LINE},
        {0}};
    return functions;
}
