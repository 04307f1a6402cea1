/* relation.c: decides relations by quick tests where those are enough, which they are for points,
 * for intersection, and for figures whose edges do not touch. The matrix decides the rest. */
#include "relation.h"

#include "edges.h"
#include "matrix.h"
#include "star.h"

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

/* Whether only something that reaches all round a figure can stand in that relation to it. */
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

/* Whether a point on a ring may turn out to be inside, and the relation cares. */
static bool relation_minds_seams(const geo_index *index, relation_kind kind) {
    return index->dimension == 2 && (kind == RELATION_WITHIN || kind == RELATION_TOUCHES);
}

int relation_test_points(worker *w, const geo_index *index, relation_kind kind, const double *x,
                         const double *y, size_t count, uint64_t *holds) {
    uint8_t places[64];
    assert(count <= BASE_COUNT(places));
    unsigned wanted = relation_places(index, kind);
    uint64_t bits = 0;
    if (wanted) geo_locate_points(w, index, x, y, count, places);
    bool refines = relation_minds_seams(index, kind) && memchr(places, GEO_BOUNDARY, count);
    for (size_t i = 0; refines && i < count; i++) {
        geo_place place = (geo_place)places[i];
        int rc =
            place == GEO_BOUNDARY ? star_refine_place(w, index, x[i], y[i], &place) : ARRAYDB_OK;
        if (rc != ARRAYDB_OK) return rc;
        places[i] = (uint8_t)place;
    }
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

/* ---- Figures. RELATION_SOME leaves the answer to the matrix. ---- */

static relation_verdict relation_verdict_of(bool holds) {
    return holds ? RELATION_ALL : RELATION_NONE;
}

/* A bit for each place that the start of a path takes. It stops at one that is outside. */
static unsigned relation_start_places(const geo_figure *f, const geo_index *index) {
    unsigned places = 0;
    for (size_t i = 0; i < f->path_count && !(places & 1u << GEO_OUTSIDE); i++) {
        places |= 1u << geo_locate(index, f->paths[i].xy[0], f->paths[i].xy[1]);
    }
    return places;
}

/* Whether `outer` covers `inner`, and if `strictly` also shares some of its interior with it. */
static relation_verdict relation_cover(const geo_index *outer, const geo_index *inner,
                                       bool strictly) {
    const geo_figure *f = inner->figure;
    if (!geo_box_holds(&outer->figure->facts.box, &f->facts.box)) return RELATION_NONE;
    geo_box rectangle;
    if (outer->figure->path_count == 1 && geo_path_is_rectangle(outer->figure->paths, &rectangle) &&
        (!strictly || inner->dimension == 2)) {
        return RELATION_ALL;
    }
    unsigned places = relation_start_places(f, outer);
    if (places & 1u << GEO_OUTSIDE) return RELATION_NONE;
    if (inner->dimension == 0)
        return !strictly || places & 1u << GEO_INSIDE ? RELATION_ALL : RELATION_SOME;
    edges_pair met;
    bool is_clear =
        places == 1u << GEO_INSIDE && outer->dimension == 2 &&
        !(outer->runs ? edges_touch(outer, inner, &met) : edges_touch(inner, outer, &met));
    return is_clear && !edges_start_inside(outer, inner) ? RELATION_ALL : RELATION_SOME;
}

/* For touches, crosses and overlaps. */
static relation_verdict relation_meet_partly(const geo_index *index, const geo_index *other,
                                             relation_kind kind) {
    if (kind == RELATION_OVERLAPS && index->dimension != other->dimension) return RELATION_NONE;
    if (kind == RELATION_CROSSES && index->dimension == other->dimension && other->dimension != 1) {
        return RELATION_NONE;
    }
    return edges_intersect(index, other, NULL) ? RELATION_SOME : RELATION_NONE;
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
        return relation_verdict_of(edges_intersect(index, other, NULL) ==
                                   (kind == RELATION_INTERSECTS));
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

/* What the matrix of figures that meet must fit, with the rows for the first. */
static const char *relation_pattern(relation_kind kind, int first, int second) {
    switch (kind) {
    case RELATION_WITHIN:
        return "T*F**F***";
    case RELATION_CONTAINS:
        return "T*****FF*";
    case RELATION_COVERED_BY:
        return "**F**F***";
    case RELATION_COVERS:
        return "******FF*";
    case RELATION_TOUCHES:
        return "F********";
    case RELATION_CROSSES:
        return first < second ? "T*T******" : first > second ? "T*****T**" : "0********";
    case RELATION_OVERLAPS:
        return first == 1 ? "1*T***T**" : "T*T***T**";
    default:
        return "**F**FFF*";
    }
}

/* Whether so many points of one figure may be located in the other that scans would be slow. */
static bool relation_indexes_other(const geo_figure *own, const geo_figure *other) {
    return other->facts.point_count >= RELATION_INDEXED_POINTS && own->path_count > EDGES_FANOUT &&
           geo_box_meets(&own->facts.box, &other->facts.box);
}

static int relation_test_figure(worker *w, const geo_index *index, relation_kind kind,
                                const geo_figure *f, bool *holds) {
    geo_index bare;
    const geo_index *other = &bare;
    edges_borrow(f, &bare);
    if (relation_indexes_other(index->figure, f)) {
        int rc = geo_index_new(w, NULL, f, 1, &other);
        if (rc != ARRAYDB_OK) return rc;
    }
    relation_verdict verdict = relation_decide(index, other, kind);
    *holds = verdict == RELATION_ALL;
    if (verdict != RELATION_SOME) return ARRAYDB_OK;
    const char *pattern = relation_pattern(kind, other->dimension, index->dimension);
    return matrix_fits(w, other, index, pattern, holds);
}

int relation_test(worker *w, const geo_index *index, relation_kind kind, span other, bool *holds) {
    double xyz[3];
    int srid;
    *holds = false;
    if (geo_read_point(other, xyz, &srid)) {
        geo_place place = geo_locate(index, xyz[0], xyz[1]);
        int rc = geo_common_srid(w, srid, index->figure->facts.srid, &srid);
        if (rc == ARRAYDB_OK && place == GEO_BOUNDARY && relation_minds_seams(index, kind))
            rc = star_refine_place(w, index, xyz[0], xyz[1], &place);
        *holds = relation_places(index, kind) >> place & 1;
        return rc;
    }
    scratch_mark mark = scratch_save(w);
    geo_figure f;
    int rc = geo_parse(w, NULL, other, &f);
    if (rc == ARRAYDB_OK) rc = geo_common_srid(w, f.facts.srid, index->figure->facts.srid, &srid);
    if (rc == ARRAYDB_OK) rc = relation_test_figure(w, index, kind, &f, holds);
    scratch_restore(w, mark);
    return rc;
}
