/* search_twin.c: keeps a copy of each row of a table, with its geometry as GEOS has it. */
#include "search_twin.h"

#define GEOS_USE_ONLY_R_API
#include <geos_c.h>

static GEOSContextHandle_t search_twin_geos(void) {
    static GEOSContextHandle_t context;
    if (!context) context = GEOS_init_r();
    return context;
}

static void *search_twin_resize(void *memory, size_t size) {
    void *resized = realloc(memory, size + 1);
    if (!resized) abort();
    return resized;
}

/* ---- Rows ---- */

static search_twin_row *search_twin_copy(const search_twin *t, const arraydb_rows *rows, size_t i,
                                         int64_t id) {
    GEOSContextHandle_t geos = search_twin_geos();
    search_twin_row *row = search_twin_resize(NULL, sizeof *row);
    *row = (search_twin_row){.id = id};
    for (int c = 0; c <= RANDOM_TIME; c++) {
        span *bytes = &row->values[c].bytes;
        row_get(&t->table.table, c, &rows->columns[c], i, &row->values[c]);
        bytes->bytes = memcpy(search_twin_resize(NULL, bytes->size), bytes->bytes, bytes->size);
    }
    const row_value *wkb = &row->values[RANDOM_GEOM];
    if (wkb->is_null) return row;
    row->geometry = GEOSGeomFromWKB_buf_r(geos, wkb->bytes.bytes, wkb->bytes.size);
    assert_non_null(row->geometry);
    row->is_placed = !GEOSisEmpty_r(geos, row->geometry);
    row->is_point = row->is_placed && GEOSGeomTypeId_r(geos, row->geometry) == GEOS_POINT;
    if (row->is_point) {
        GEOSGeomGetX_r(geos, row->geometry, &row->x);
        GEOSGeomGetY_r(geos, row->geometry, &row->y);
    }
    return row;
}

static void search_twin_free_row(search_twin_row *row) {
    for (int c = 0; c <= RANDOM_TIME; c++) {
        free((void *)row->values[c].bytes.bytes);
    }
    if (row->geometry) GEOSGeom_destroy_r(search_twin_geos(), row->geometry);
    free(row);
}

static int search_twin_compare_rows(const void *a, const void *b) {
    int64_t first = (*(search_twin_row *const *)a)->id;
    int64_t second = (*(search_twin_row *const *)b)->id;
    return (first > second) - (first < second);
}

static void search_twin_append(arraydb *db, test_random *random, search_twin *t, size_t count,
                               const int64_t *ids) {
    arraydb_rows rows = random_rows_make(random, &t->table, count);
    rows.ids = ids;
    assert_ok(db, arraydb_records_append(db, t->name, &rows, NULL));
    t->rows = search_twin_resize(t->rows, (t->count + count) * sizeof *t->rows);
    for (size_t i = 0; i < count; i++) {
        t->rows[t->count++] = search_twin_copy(t, &rows, i, ids ? ids[i] : ++t->last_id);
    }
    qsort(t->rows, t->count, sizeof *t->rows, search_twin_compare_rows);
    rows.ids = NULL;
    random_rows_free(&t->table, &rows);
}

/* Deletes some rows, and puts new values under half of their ids. */
static void search_twin_change(arraydb *db, test_random *random, search_twin *t) {
    int64_t *ids = search_twin_resize(NULL, t->count * sizeof *ids);
    int64_t one_in = test_random_between(random, 0, 1) ? 8 : 2000;
    size_t gone = 0;
    for (size_t i = 0; i < t->count; i++) {
        t->rows[i - gone] = t->rows[i];
        if (test_random_between(random, 1, one_in) > 1) continue;
        ids[gone++] = t->rows[i]->id;
        search_twin_free_row(t->rows[i]);
    }
    t->count -= gone;
    assert_ok(db, arraydb_records_delete(db, t->name, ids, gone));
    if (gone > 1) search_twin_append(db, random, t, gone / 2, ids);
    free(ids);
}

void search_twin_store(arraydb *db, const char *name, test_random *random, arraydb_shape shape,
                       int srid, random_spread spread, size_t count, search_twin *out) {
    *out = (search_twin){.name = name};
    random_table_make(random, shape, srid, true, &out->table);
    out->table.spread = spread;
    assert_ok(db, arraydb_records_create(db, name, &out->table.table));
    for (size_t part = count - count / 8; part > 0; part /= 9) {
        search_twin_append(db, random, out, part, NULL);
        if (test_random_between(random, 0, 2) == 0) search_twin_change(db, random, out);
    }
}

void search_twin_free(search_twin *t) {
    for (size_t i = 0; i < t->count; i++) {
        search_twin_free_row(t->rows[i]);
    }
    free(t->rows);
}

const search_twin_row *search_twin_find(const search_twin *t, int64_t id) {
    search_twin_row wanted;
    wanted.id = id;
    const search_twin_row *key = &wanted;
    search_twin_row **found =
        bsearch(&key, t->rows, t->count, sizeof *t->rows, search_twin_compare_rows);
    return found ? *found : NULL;
}

const search_twin_row *search_twin_pick(test_random *random, const search_twin *t) {
    for (;;) {
        const search_twin_row *row = t->rows[test_random_between(random, 0, (int64_t)t->count - 1)];
        if (row->geometry) return row;
    }
}

/* ---- Answers ---- */

static search_twin_answer search_twin_of_geos(int answer) {
    return answer == 2 ? SEARCH_TWIN_EITHER : answer ? SEARCH_TWIN_YES : SEARCH_TWIN_NO;
}

static bool search_twin_is_collection(const search_twin_row *row) {
    return GEOSGeomTypeId_r(search_twin_geos(), row->geometry) == GEOS_GEOMETRYCOLLECTION;
}

/* GEOS errs where members meet. test_relations.c has the judge of these answers. */
static search_twin_answer search_twin_relate_collections(const search_twin_row *a,
                                                         relation_kind kind,
                                                         const search_twin_row *b) {
    static runtime rt;
    runtime_init(&rt, NULL, NULL);
    geo_figure figure;
    const geo_index *index = NULL;
    bool holds = false;
    assert_int_equal(geo_parse(&rt.caller, NULL, b->values[RANDOM_GEOM].bytes, &figure),
                     ARRAYDB_OK);
    assert_int_equal(geo_index_new(&rt.caller, NULL, &figure, 1, &index), ARRAYDB_OK);
    assert_int_equal(relation_test(&rt.caller, index, kind, a->values[RANDOM_GEOM].bytes, &holds),
                     ARRAYDB_OK);
    runtime_destroy(&rt);
    return search_twin_of_geos(holds);
}

search_twin_answer search_twin_relate(const search_twin_row *a, relation_kind kind,
                                      const search_twin_row *b) {
    static char (*const tests[])(GEOSContextHandle_t, const GEOSGeometry *,
                                 const GEOSGeometry *) = {
        [RELATION_INTERSECTS] = GEOSIntersects_r, [RELATION_DISJOINT] = GEOSDisjoint_r,
        [RELATION_WITHIN] = GEOSWithin_r,         [RELATION_CONTAINS] = GEOSContains_r,
        [RELATION_COVERED_BY] = GEOSCoveredBy_r,  [RELATION_COVERS] = GEOSCovers_r,
        [RELATION_TOUCHES] = GEOSTouches_r,       [RELATION_CROSSES] = GEOSCrosses_r,
        [RELATION_OVERLAPS] = GEOSOverlaps_r,     [RELATION_EQUALS] = GEOSEquals_r};
    if (!a->geometry || !b->geometry) return SEARCH_TWIN_NO;
    if ((search_twin_is_collection(a) || search_twin_is_collection(b)) &&
        GEOSIntersects_r(search_twin_geos(), a->geometry, b->geometry))
        return search_twin_relate_collections(a, kind, b);
    return search_twin_of_geos(tests[kind](search_twin_geos(), a->geometry, b->geometry));
}

search_twin_answer search_twin_meets(const search_twin_row *row, geo_box window) {
    if (!row->is_placed) return SEARCH_TWIN_NO;
    if (window.xmin > window.xmax) {
        search_twin_answer east =
            search_twin_meets(row, (geo_box){window.xmin, window.ymin, 999, window.ymax});
        search_twin_answer west =
            search_twin_meets(row, (geo_box){-999, window.ymin, window.xmax, window.ymax});
        return BASE_MAX(east, west);
    }
    if (row->is_point)
        return search_twin_of_geos(
            geo_box_holds(&window, &(geo_box){row->x, row->y, row->x, row->y}));
    GEOSContextHandle_t geos = search_twin_geos();
    GEOSGeometry *box =
        GEOSGeom_createRectangle_r(geos, window.xmin, window.ymin, window.xmax, window.ymax);
    search_twin_answer answer = search_twin_of_geos(GEOSIntersects_r(geos, row->geometry, box));
    GEOSGeom_destroy_r(geos, box);
    return answer;
}

static double search_twin_arc(const search_twin_row *a, const search_twin_row *b) {
    double turn = (b->x - a->x) * GEO_DEGREE;
    double from = a->y * GEO_DEGREE;
    double to = b->y * GEO_DEGREE;
    double sine = hypot(cos(to) * sin(turn), cos(from) * sin(to) - sin(from) * cos(to) * cos(turn));
    return GEO_EARTH_RADIUS * atan2(sine, sin(from) * sin(to) + cos(from) * cos(to) * cos(turn));
}

double search_twin_distance(worker *w, int srid, const search_twin_row *a,
                            const search_twin_row *b) {
    double distance = INFINITY;
    if (!a->is_placed || !b->is_placed) return distance;
    if (a->is_point && b->is_point)
        return srid ? search_twin_arc(a, b) : hypot(a->x - b->x, a->y - b->y);
    if (srid == 0) {
        assert_true(GEOSDistance_r(search_twin_geos(), a->geometry, b->geometry, &distance));
        return distance;
    }
    scratch_mark mark = scratch_save(w);
    geo_figure figures[2];
    const geo_index *index;
    assert_int_equal(geo_parse(w, NULL, a->values[RANDOM_GEOM].bytes, &figures[0]), ARRAYDB_OK);
    assert_int_equal(geo_parse(w, NULL, b->values[RANDOM_GEOM].bytes, &figures[1]), ARRAYDB_OK);
    assert_int_equal(geo_index_new(w, NULL, &figures[0], 1, &index), ARRAYDB_OK);
    distance = geo_distance(GEO_SPHERE, index, &figures[1]);
    scratch_restore(w, mark);
    return distance;
}

bool search_twin_is_close(int srid, double first, double second) {
    return fabs(first - second) <= (srid ? 1e-5 : 1e-11) + 1e-9 * BASE_MIN(first, second);
}

search_twin_answer search_twin_is_within(int srid, double distance, double limit) {
    if (distance == 0) return SEARCH_TWIN_YES;
    if (search_twin_is_close(srid, distance, limit)) return SEARCH_TWIN_EITHER;
    return distance < limit ? SEARCH_TWIN_YES : SEARCH_TWIN_NO;
}

/* ---- Calls ---- */

arraydb *search_twin_database(test_random *random) {
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, test_random_between(random, 1, 3)));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY,
                                     INT64_C(4) << test_random_between(random, 20, 24)));
    assert_ok(db,
              arraydb_set_option(db, ARRAYDB_INSTRUCTION_SET, test_random_between(random, 0, 2)));
    return db;
}

const row_source *search_twin_open(api_call *call, const char *text) {
    const row_source *rows;
    assert_ok(call->db, search_open(call->worker, call->txn, &call->arena, text, &rows));
    return rows;
}

int search_twin_read(worker *w, row_stream *stream, search_twin_pairs *out) {
    *out = (search_twin_pairs){0, search_twin_resize(NULL, 0)};
    for (;;) {
        arraydb_rows rows;
        scratch_mark before = scratch_save(w);
        int rc = stream->next(w, stream, &rows);
        assert_true(scratch_save(w).chunk == before.chunk && scratch_save(w).used == before.used);
        if (rc != ARRAYDB_OK || rows.count == 0) return rc;
        const int64_t *left = rows.ids ? rows.ids : rows.columns[0].values;
        const int64_t *right = rows.ids ? NULL : rows.columns[1].values;
        const double *distances =
            right && stream->table.column_count > 2 ? rows.columns[2].values : rows.distances;
        out->pairs = search_twin_resize(out->pairs, (out->count + rows.count) * sizeof *out->pairs);
        for (size_t i = 0; i < rows.count; i++) {
            out->pairs[out->count++] =
                (search_twin_pair){left[i], right ? right[i] : 0, distances ? distances[i] : 0};
        }
    }
}

static int search_twin_compare_pairs(const void *a, const void *b) {
    const search_twin_pair *first = a;
    const search_twin_pair *second = b;
    if (first->left != second->left) return first->left < second->left ? -1 : 1;
    return (first->right > second->right) - (first->right < second->right);
}

void search_twin_sort(search_twin_pairs *p) {
    qsort(p->pairs, p->count, sizeof *p->pairs, search_twin_compare_pairs);
}
