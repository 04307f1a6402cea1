/* The DE-9IM of collections, tangled lines and invalid polygons, where GEOS is no judge.
 *
 * The twin works on a lattice so fine that it holds every crossing. It cuts all edges there, and
 * locates each end, each middle and a point on either side of that. */
#include "support.h"

#include "../src/format/wkt.h"
#include "../src/geo/matrix.h"
#include "../src/geo/relation.h"

#define EXTENT 4
#define FINE (INT64_C(144403552893600) * 128) /* a multiple of all up to 2 x EXTENT x EXTENT */
#define MOST_PATHS 3
#define MOST_POINTS 6
#define MOST_SPOTS 600

typedef struct point {
    int64_t x;
    int64_t y;
} point;

typedef struct figure {
    size_t count;
    geo_path paths[MOST_PATHS];
    double xy[MOST_PATHS][2 * MOST_POINTS];
} figure;

typedef struct twin {
    const figure *figures;
    size_t edge_count;
    const double *edges[2 * MOST_PATHS * MOST_POINTS];
    size_t spot_count;
    point spots[MOST_SPOTS];
    bool is_exposed[MOST_SPOTS][2]; /* a face beside it is outside that figure */
    bool is_on_stretch[MOST_SPOTS];
    char matrix[MATRIX_SIZE + 1];
} twin;

static point fine(const double *xy) {
    return (point){(int64_t)xy[0] * FINE, (int64_t)xy[1] * FINE};
}

static point direction(const double *edge) {
    return (point){(int64_t)(edge[2] - edge[0]), (int64_t)(edge[3] - edge[1])};
}

static bool same(point a, point b) {
    return a.x == b.x && a.y == b.y;
}

static int64_t side(const double *edge, point p) {
    return direction(edge).x * (p.y - fine(edge).y) - direction(edge).y * (p.x - fine(edge).x);
}

static bool is_on(const double *edge, point p) {
    point a = fine(edge);
    point b = fine(edge + 2);
    return side(edge, p) == 0 && BASE_MIN(a.x, b.x) <= p.x && p.x <= BASE_MAX(a.x, b.x) &&
           BASE_MIN(a.y, b.y) <= p.y && p.y <= BASE_MAX(a.y, b.y);
}

static bool is_in_area(const figure *f, point p) {
    for (const geo_path *path = f->paths; path < f->paths + f->count; path++) {
        bool is_odd = false;
        for (size_t i = 0; path->kind == GEO_PATH_SHELL && i + 1 < path->count; i++) {
            const double *edge = path->xy + 2 * i;
            is_odd ^= (fine(edge).y > p.y) != (fine(edge + 2).y > p.y) &&
                      (side(edge, p) > 0) == (edge[3] > edge[1]);
        }
        if (is_odd) return true;
    }
    return false;
}

/* A row or column of the matrix. */
static int place(const figure *f, point p, bool is_exposed) {
    bool is_met = false;
    bool ends_odd = false;
    for (const geo_path *path = f->paths; is_exposed && path < f->paths + f->count; path++) {
        bool is_on_path = same(fine(path->xy), p);
        for (size_t i = 0; i + 1 < path->count; i++) {
            is_on_path |= is_on(path->xy + 2 * i, p);
        }
        if (is_on_path && path->kind == GEO_PATH_SHELL) return 1;
        is_met |= is_on_path;
        ends_odd ^= same(fine(path->xy), p) != same(fine(path->xy + 2 * (path->count - 1)), p);
    }
    return ends_odd ? 1 : is_met || !is_exposed ? 0 : 2;
}

static void note(twin *t, point p, const bool is_exposed[2], char dimension) {
    char *cell = &t->matrix[3 * place(&t->figures[0], p, is_exposed[0]) +
                            place(&t->figures[1], p, is_exposed[1])];
    if (*cell == 'F' || *cell < dimension) *cell = dimension;
}

static int compare_points(const void *first, const void *second) {
    const point *a = first;
    const point *b = second;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->y > b->y) - (a->y < b->y);
}

static void add_spot(twin *t, point p) {
    for (size_t i = 0; i < t->spot_count; i++) {
        if (same(t->spots[i], p)) return;
    }
    assert_true(t->spot_count < MOST_SPOTS);
    t->spots[t->spot_count++] = p;
}

static void add_path(twin *t, const geo_path *path) {
    for (size_t i = 0; i < path->count; i++) {
        add_spot(t, fine(path->xy + 2 * i));
        if (i + 1 == path->count) continue;
        const double *edge = path->xy + 2 * i;
        point d = direction(edge);
        for (size_t k = 0; k < t->edge_count; k++) {
            const double *other = t->edges[k];
            int64_t turn = d.x * direction(other).y - d.y * direction(other).x;
            int64_t steps = turn ? side(other, fine(edge)) / turn : -1;
            if (steps < 0 || steps > FINE) continue;
            point p = {fine(edge).x + d.x * steps, fine(edge).y + d.y * steps};
            if (is_on(other, p)) add_spot(t, p);
        }
        t->edges[t->edge_count++] = edge;
    }
}

static void note_stretch(twin *t, const double *edge, size_t from, size_t to) {
    point middle = {(t->spots[from].x + t->spots[to].x) / 2,
                    (t->spots[from].y + t->spots[to].y) / 2};
    bool beside[] = {false, false};
    for (int64_t way = -1; way <= 1; way += 2) {
        point p = {middle.x + way * direction(edge).y, middle.y - way * direction(edge).x};
        bool is_out[] = {!is_in_area(&t->figures[0], p), !is_in_area(&t->figures[1], p)};
        note(t, p, is_out, '2');
        for (int i = 0; i < 2; i++) {
            beside[i] |= is_out[i];
            t->is_exposed[from][i] |= is_out[i];
            t->is_exposed[to][i] |= is_out[i];
        }
    }
    note(t, middle, beside, '1');
    t->is_on_stretch[from] = true;
    t->is_on_stretch[to] = true;
}

static void relate(twin *t) {
    for (const figure *f = t->figures; f < t->figures + 2; f++) {
        for (size_t i = 0; i < f->count; i++) {
            add_path(t, &f->paths[i]);
        }
    }
    qsort(t->spots, t->spot_count, sizeof *t->spots, compare_points);
    for (size_t k = 0; k < t->edge_count; k++) {
        size_t last = SIZE_MAX;
        for (size_t i = 0; i < t->spot_count; i++) {
            if (!is_on(t->edges[k], t->spots[i])) continue;
            if (last != SIZE_MAX) note_stretch(t, t->edges[k], last, i);
            last = i;
        }
    }
    for (size_t i = 0; i < t->spot_count; i++) {
        for (int n = 0; n < 2 && !t->is_on_stretch[i]; n++) {
            t->is_exposed[i][n] = !is_in_area(&t->figures[n], t->spots[i]);
        }
        note(t, t->spots[i], t->is_exposed[i], '0');
    }
}

/* ---- The trial ---- */

static bool fits(const char *matrix, const char *pattern) {
    for (int i = 0; i < MATRIX_SIZE; i++) {
        if (pattern[i] == 'T' ? matrix[i] == 'F' : pattern[i] != '*' && pattern[i] != matrix[i])
            return false;
    }
    return true;
}

/* The definitions of the OGC's Simple Features. */
static bool should_hold(relation_kind kind, const char *m, int first, int second) {
    bool meet = !fits(m, "FF*FF****");
    const char *crosses = first < second ? "T*T******" : first > second ? "T*****T**" : "0********";
    const bool answers[] = {meet,
                            !meet,
                            fits(m, "T*F**F***"),
                            fits(m, "T*****FF*"),
                            meet && fits(m, "**F**F***"),
                            meet && fits(m, "******FF*"),
                            meet && m[0] == 'F',
                            (first != second || first == 1) && fits(m, crosses),
                            first == second && fits(m, first == 1 ? "1*T***T**" : "T*T***T**"),
                            fits(m, "T*F**FFF*")};
    return answers[kind];
}

/* Each ring has some area, but may cross itself and double back. */
static void draw(test_random *random, int64_t extent, figure *f) {
    f->count = (size_t)test_random_between(random, 1, MOST_PATHS);
    for (size_t n = 0; n < f->count; n++) {
        geo_path_kind kind = (geo_path_kind)((test_random_between(random, 0, 4) + 1) / 2);
        size_t count =
            kind == GEO_PATH_POINT ? 1 : (size_t)test_random_between(random, 1 + kind, 5);
        double *xy = f->xy[n];
        double area;
        do {
            for (size_t i = 0; i < 2 * count; i++) {
                xy[i] = (double)test_random_between(random, 0, extent);
            }
            memcpy(xy + 2 * count, xy, 2 * sizeof *xy);
            area = 0;
            for (size_t i = 0; i < count; i++) {
                area += xy[2 * i] * xy[2 * i + 3] - xy[2 * i + 1] * xy[2 * i + 2];
            }
        } while (kind == GEO_PATH_SHELL && area == 0);
        f->paths[n] = (geo_path){kind, count + (kind == GEO_PATH_SHELL), xy};
    }
}

static const geo_index *index_of(worker *w, const figure *f, buffer *wkb) {
    bool is_mixed = false;
    for (size_t i = 1; i < f->count; i++) {
        is_mixed |= f->paths[i].kind != f->paths[0].kind;
    }
    int first = f->count > 1 ? ARRAYDB_MULTIPOINT : ARRAYDB_POINT;
    arraydb_shape shape =
        is_mixed ? ARRAYDB_GEOMETRYCOLLECTION : (arraydb_shape)(first + (int)f->paths[0].kind);
    geo_figure *parsed = scratch_allocate(w, sizeof *parsed);
    const geo_index *index = NULL;
    wkb->size = 0;
    assert_int_equal(geo_write_paths(w, shape, f->paths, f->count, 0, wkb), ARRAYDB_OK);
    assert_int_equal(geo_parse(w, NULL, (span){wkb->bytes, wkb->size}, parsed), ARRAYDB_OK);
    assert_int_equal(geo_index_new(w, NULL, parsed, 100, &index), ARRAYDB_OK);
    return index;
}

static const char *text_of(worker *w, const geo_index *index) {
    buffer text = {0};
    assert_int_equal(wkt_write(w, geo_index_figure(index)->wkb, true, WKT_ALL_DIGITS, &text), 0);
    return (const char *)text.bytes;
}

static void check_pair(worker *w, const figure figures[2], buffer wkb[2]) {
    static twin t;
    t = (twin){.figures = figures, .matrix = "FFFFFFFF2"};
    relate(&t);
    const geo_index *a = index_of(w, &figures[0], &wkb[0]);
    const geo_index *b = index_of(w, &figures[1], &wkb[1]);
    char matrix[MATRIX_SIZE + 1];
    assert_int_equal(matrix_write(w, a, b, matrix), ARRAYDB_OK);
    if (strcmp(matrix, t.matrix) != 0)
        fail_msg("%s and %s are %s, not %s", text_of(w, a), text_of(w, b), t.matrix, matrix);
    const geo_figure *f = geo_index_figure(a);
    for (relation_kind kind = 0; kind < RELATION_COUNT; kind++) {
        bool expected =
            should_hold(kind, t.matrix, geo_dimension(f), geo_dimension(geo_index_figure(b)));
        bool holds;
        assert_int_equal(relation_test(w, b, kind, f->wkb, &holds), ARRAYDB_OK);
        if (holds != expected) fail_msg("%s is wrong for %s", relation_name(kind), matrix);
        if (f->facts.shape != ARRAYDB_POINT) continue;
        uint64_t bits;
        assert_int_equal(relation_test_points(w, b, kind, f->paths->xy, f->paths->xy + 1, 1, &bits),
                         ARRAYDB_OK);
        assert_int_equal(bits, expected);
    }
}

static void test_any_two_figures(void **state) {
    (void)state;
    static runtime rt;
    runtime_init(&rt, NULL, NULL);
    worker *w = &rt.caller;
    test_random random = test_random_start();
    buffer wkb[2] = {{0}};
    for (int round = 0; round < test_rounds(10000); round++) {
        figure figures[2];
        draw(&random, 1 + round % EXTENT, &figures[0]);
        draw(&random, 1 + round % EXTENT, &figures[1]);
        scratch_mark mark = scratch_save(w);
        check_pair(w, figures, wkb);
        scratch_restore(w, mark);
    }
    buffer_free(w, &wkb[0]);
    buffer_free(w, &wkb[1]);
    runtime_destroy(&rt);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_any_two_figures)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
