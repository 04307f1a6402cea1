/* relation.c: decides relations with the edge index where that is enough, which it is for points,
 * for intersection, and for figures whose edges do not touch. Prepared GEOS decides the rest. */
#include "relation.h"

#include "bridge.h"
#include "edges.h"

#define RELATION_INDEXED_POINTS 64 /* from so many, the other figure may repay an index too */

static const char *const relation_names[] = {"Intersects", "Disjoint", "Within",  "Contains",
                                             "CoveredBy",  "Covers",   "Touches", "Crosses",
                                             "Overlaps",   "Equals"};

const char *relation_name(relation_kind kind) {
    return relation_names[kind];
}

/* What follows the letters of `word` in a text, or NULL if it starts otherwise. */
static const char *relation_skip(const char *text, const char *word) {
    for (; *word; word++, text++) {
        text += strspn(text, "_");
        if ((*text | 0x20) != (*word | 0x20)) return NULL;
    }
    return text;
}

bool relation_parse(const char *name, relation_kind *out) {
    const char *bare = relation_skip(name, "st");
    for (int kind = 0; kind < RELATION_COUNT; kind++) {
        const char *rest = relation_skip(bare ? bare : name, relation_names[kind]);
        if (!rest || *rest) continue;
        *out = (relation_kind)kind;
        return true;
    }
    return false;
}

relation_kind relation_converse(relation_kind kind) {
    switch (kind) {
    case RELATION_WITHIN:
        return RELATION_CONTAINS;
    case RELATION_CONTAINS:
        return RELATION_WITHIN;
    case RELATION_COVERED_BY:
        return RELATION_COVERS;
    case RELATION_COVERS:
        return RELATION_COVERED_BY;
    default:
        return kind;
    }
}

/* Whether only something that reaches all round the probe can stand in that relation to it. */
static bool relation_encloses(relation_kind kind) {
    return kind == RELATION_CONTAINS || kind == RELATION_COVERS || kind == RELATION_EQUALS;
}

/* ---- Points and boxes ---- */

/* A bit for each place at which a point stands in the relation. */
static unsigned relation_places(const geo_index *index, relation_kind kind) {
    const unsigned met = 1u << GEO_INSIDE | 1u << GEO_BOUNDARY;
    const geo_box *b = &index->figure->facts.box;
    if (relation_encloses(kind)) return b->xmin == b->xmax && b->ymin == b->ymax ? met : 0;
    if (kind == RELATION_INTERSECTS || kind == RELATION_COVERED_BY) return met;
    if (kind == RELATION_DISJOINT) return 1u << GEO_OUTSIDE;
    if (kind == RELATION_WITHIN) return 1u << GEO_INSIDE;
    return kind == RELATION_TOUCHES ? 1u << GEO_BOUNDARY : 0;
}

int relation_test_points(worker *w, const geo_index *index, relation_kind kind, const double *x,
                         const double *y, size_t count, uint64_t *holds) {
    uint8_t places[64];
    assert(count <= BASE_COUNT(places));
    unsigned wanted = relation_places(index, kind);
    uint64_t bits = 0;
    if (wanted) geo_locate_points(w, index, x, y, count, places);
    for (size_t i = 0; wanted && i < count; i++) {
        bits |= (uint64_t)(wanted >> places[i] & 1) << i;
    }
    for (size_t i = 0; kind == RELATION_EQUALS && index->dimension < 0 && i < count; i++) {
        bits |= (uint64_t)(isnan(x[i]) != 0) << i;
    }
    *holds = bits;
    return ARRAYDB_OK;
}

relation_verdict relation_test_box(const geo_index *index, relation_kind kind, const geo_box *b) {
    if (relation_encloses(kind)) {
        bool may = index->dimension >= 0 && geo_box_holds(b, &index->figure->facts.box);
        return may ? RELATION_SOME : RELATION_NONE;
    }
    geo_place place = geo_locate_box(index, b);
    if (place == GEO_BOUNDARY) return RELATION_SOME;
    return relation_places(index, kind) >> place & 1 ? RELATION_ALL : RELATION_NONE;
}

/* ---- Figures. RELATION_SOME leaves the answer to GEOS. ---- */

static relation_verdict relation_verdict_of(bool holds) {
    return holds ? RELATION_ALL : RELATION_NONE;
}

/* A bit for each place that a vertex takes, or with `only_starts` the start of a path. It stops at
 * one that is outside. */
static unsigned relation_vertex_places(const geo_figure *f, const geo_index *index,
                                       bool only_starts) {
    unsigned places = 0;
    for (const geo_path *path = f->paths; path < f->paths + f->path_count; path++) {
        for (size_t i = 0; i < (only_starts ? 1 : path->count); i++) {
            places |= 1u << geo_locate(index, path->xy[2 * i], path->xy[2 * i + 1]);
            if (places & 1u << GEO_OUTSIDE) return places;
        }
    }
    return places;
}

static bool relation_is_rectangle(const geo_figure *f) {
    if (f->facts.point_count != 5 || f->paths->kind != GEO_PATH_SHELL || f->path_count != 1) {
        return false;
    }
    const double *xy = f->paths->xy;
    return (xy[0] == xy[2] && xy[3] == xy[5] && xy[4] == xy[6] && xy[7] == xy[1]) ||
           (xy[1] == xy[3] && xy[2] == xy[4] && xy[5] == xy[7] && xy[6] == xy[0]);
}

/* Whether `outer` covers `inner`, and if `strictly` also shares some of its interior with it. */
static relation_verdict relation_cover(const geo_index *outer, const geo_index *inner,
                                       bool strictly) {
    const geo_figure *f = inner->figure;
    if (!geo_box_holds(&outer->figure->facts.box, &f->facts.box)) return RELATION_NONE;
    if (relation_is_rectangle(outer->figure) && (!strictly || inner->dimension == 2)) {
        return RELATION_ALL;
    }
    unsigned places = relation_vertex_places(f, outer, true);
    if (places & 1u << GEO_OUTSIDE) return RELATION_NONE;
    if (inner->dimension == 0) return relation_verdict_of(!strictly || places & 1u << GEO_INSIDE);

    if (places == 1u << GEO_INSIDE && outer->dimension == 2 &&
        !(outer->runs ? edges_touch(outer, inner) : edges_touch(inner, outer))) {
        if (!edges_start_inside(outer, inner)) return RELATION_ALL;
        /* It surrounds a hole, unless that is a member of a collection. */
        if (outer->figure->facts.shape != ARRAYDB_GEOMETRYCOLLECTION) return RELATION_NONE;
    }
    places = relation_vertex_places(f, outer, false);
    return places & 1u << GEO_OUTSIDE ? RELATION_NONE : RELATION_SOME;
}

/* For touches, crosses and overlaps. */
static relation_verdict relation_meet_partly(const geo_index *index, const geo_index *other,
                                             relation_kind kind) {
    if (kind == RELATION_OVERLAPS && index->dimension != other->dimension) return RELATION_NONE;
    if (kind == RELATION_CROSSES && index->dimension == other->dimension && other->dimension != 1) {
        return RELATION_NONE;
    }
    edges_contact contact = edges_find_contact(index, other, EDGES_GRAZING);
    if (contact == EDGES_CROSSING && index->figure->facts.shape != ARRAYDB_GEOMETRYCOLLECTION &&
        other->figure->facts.shape != ARRAYDB_GEOMETRYCOLLECTION) {
        /* Each then lies partly on either side of the other. */
        return relation_verdict_of(kind == RELATION_CROSSES ||
                                   (kind == RELATION_OVERLAPS && index->dimension == 2));
    }
    if (contact != EDGES_APART) return RELATION_SOME;
    if (kind == RELATION_TOUCHES || !edges_intersect(index, other)) return RELATION_NONE;
    if (index->figure->path_count == 1 && other->figure->path_count == 1) return RELATION_NONE;
    return relation_cover(index, other, false) == RELATION_ALL ? RELATION_NONE : RELATION_SOME;
}

static relation_verdict relation_equal(const geo_figure *a, const geo_figure *b) {
    if (!geo_box_holds(&a->facts.box, &b->facts.box) ||
        !geo_box_holds(&b->facts.box, &a->facts.box)) {
        return RELATION_NONE;
    }
    bool same = a->wkb.size == b->wkb.size && memcmp(a->wkb.bytes, b->wkb.bytes, a->wkb.size) == 0;
    return same ? RELATION_ALL : RELATION_SOME;
}

static relation_verdict relation_decide(const geo_index *index, const geo_index *other,
                                        relation_kind kind) {
    if (index->dimension < 0 || other->dimension < 0) {
        return relation_verdict_of(
            kind == RELATION_DISJOINT ||
            (kind == RELATION_EQUALS && index->dimension == other->dimension));
    }
    switch (kind) {
    case RELATION_INTERSECTS:
    case RELATION_DISJOINT:
        return relation_verdict_of(edges_intersect(index, other) == (kind == RELATION_INTERSECTS));
    case RELATION_WITHIN:
    case RELATION_COVERED_BY:
        return relation_cover(index, other, kind == RELATION_WITHIN);
    case RELATION_CONTAINS:
    case RELATION_COVERS:
        return relation_cover(other, index, kind == RELATION_CONTAINS);
    case RELATION_EQUALS:
        return relation_equal(index->figure, other->figure);
    default:
        return relation_meet_partly(index, other, kind);
    }
}

/* ---- Probes ---- */

struct relation_probe {
    const geo_index *index;
#ifdef ARRAYDB_WITH_GEOS
    GEOSGeometry *geometry; /* these two are made on first need */
    const GEOSPreparedGeometry *prepared;
#endif
};

int relation_probe_new(worker *w, const geo_index *index, relation_probe **out) {
    *out = memory_allocate(w, sizeof **out);
    if (!*out) return ARRAYDB_NOMEM;
    **out = (relation_probe){.index = index};
    return ARRAYDB_OK;
}

void relation_probe_free(worker *w, relation_probe *probe) {
#ifdef ARRAYDB_WITH_GEOS
    if (probe && probe->geometry) {
        bridge b;
        if (bridge_begin(w, &b) == ARRAYDB_OK) {
            if (probe->prepared) GEOSPreparedGeom_destroy_r(b.geos, probe->prepared);
            bridge_free(&b, probe->geometry);
        }
        bridge_end(&b);
    }
#endif
    memory_free(w, probe);
}

#ifdef ARRAYDB_WITH_GEOS

static int relation_ask_geos(worker *w, relation_probe *probe, relation_kind kind, span other,
                             bool *holds) {
    static char (*const tests[])(GEOSContextHandle_t, const GEOSPreparedGeometry *,
                                 const GEOSGeometry *) = {
        GEOSPreparedIntersects_r, GEOSPreparedDisjoint_r,  GEOSPreparedWithin_r,
        GEOSPreparedContains_r,   GEOSPreparedCoveredBy_r, GEOSPreparedCovers_r,
        GEOSPreparedTouches_r,    GEOSPreparedCrosses_r,   GEOSPreparedOverlaps_r};
    GEOSGeometry *g = NULL;
    bridge b;
    int rc = bridge_begin(w, &b);
    if (rc == ARRAYDB_OK && !probe->geometry) {
        rc = bridge_read_merged(&b, probe->index->figure->wkb, &probe->geometry);
    }
    if (rc == ARRAYDB_OK && !probe->prepared) {
        probe->prepared = GEOSPrepare_r(b.geos, probe->geometry);
        if (!probe->prepared) rc = bridge_fail(&b);
    }
    if (rc == ARRAYDB_OK) rc = bridge_read_merged(&b, other, &g);
    if (rc == ARRAYDB_OK) {
        int answer = kind == RELATION_EQUALS
                         ? GEOSEquals_r(b.geos, probe->geometry, g)
                         : tests[relation_converse(kind)](b.geos, probe->prepared, g);
        *holds = answer == 1;
        if (answer == 2) rc = bridge_fail_on(&b, probe->geometry, g);
    }
    bridge_free(&b, g);
    bridge_end(&b);
    return rc;
}

#else

static int relation_ask_geos(worker *w, relation_probe *probe, relation_kind kind, span other,
                             bool *holds) {
    (void)probe, (void)kind, (void)other;
    *holds = false;
    return bridge_missing(w, "a relation between lines or polygons whose edges touch");
}

#endif

/* Whether so many points of the probe may be located in the other that scans would be slow. */
static bool relation_indexes_other(const geo_figure *probe, const geo_figure *other,
                                   relation_kind kind) {
    size_t located = relation_encloses(kind) ? probe->facts.point_count : probe->path_count;
    return other->facts.point_count >= RELATION_INDEXED_POINTS && located > EDGES_FANOUT &&
           geo_box_meets(&probe->facts.box, &other->facts.box);
}

int relation_test(worker *w, relation_probe *probe, relation_kind kind, span other, bool *holds) {
    const geo_figure *own = probe->index->figure;
    double xyz[3];
    int srid;
    *holds = false;
    if (geo_read_point(other, xyz, &srid)) {
        *holds =
            relation_places(probe->index, kind) >> geo_locate(probe->index, xyz[0], xyz[1]) & 1;
        return geo_common_srid(w, srid, own->facts.srid, &srid);
    }
    scratch_mark mark = scratch_save(w);
    geo_figure f;
    geo_index bare;
    const geo_index *index = &bare;
    int rc = geo_parse(w, NULL, other, &f);
    if (rc == ARRAYDB_OK) rc = geo_common_srid(w, f.facts.srid, own->facts.srid, &srid);
    edges_borrow(&f, &bare);
    if (rc == ARRAYDB_OK && relation_indexes_other(own, &f, kind)) {
        rc = geo_index_new(w, NULL, &f, 1, &index);
    }
    relation_verdict verdict =
        rc == ARRAYDB_OK ? relation_decide(probe->index, index, kind) : RELATION_NONE;
    scratch_restore(w, mark);
    *holds = verdict == RELATION_ALL;
    return verdict == RELATION_SOME ? relation_ask_geos(w, probe, kind, other, holds) : rc;
}
