/* The analyses of whole tables against twins that try every row, pair or moment. */
#include "shape_trial.h"

#include <math.h>

#define MANY 9000 /* rows, for several blocks */
#define FIXES 6
#define MOMENTS 400

typedef void (*check)(test_sql *t, test_random *random, shape_trial_kind kind,
                      const shape_trial *p);

/* Each kind of table with next to no rows and with some, and two kinds in a round with many. */
static void try_tables(test_sql *t, int kinds, int some, int many, check body) {
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(1); round++) {
        for (int n = 0; n < 2 * kinds + 2; n++) {
            int count = n < kinds ? n % 5 : (int)test_random_between(&random, 5, some);
            shape_trial_kind kind = (shape_trial_kind)((n + round) % kinds);
            if (n >= 2 * kinds) count = many;
            if (n > 2 * kinds) kind = (shape_trial_kind)test_random_between(&random, 1, kinds - 1);
            shape_trial p = shape_trial_start(t, &random, kind, count);
            body(t, &random, kind, &p);
            free(p.rows);
        }
    }
}

static void check_hull(test_sql *t, const shape_trial *p) {
    assert_rows(t, "1",
                "select ST_Normalize(geom) is (select "
                "ST_Normalize(ST_ConvexHull(ST_Collect(geom))) from %s)"
                " from convex_hull(%Q)",
                p->source, p->source);
}

static void check_skyline(test_sql *t, const shape_trial *p, const char *direction) {
    double east = direction[1] == 'e' ? 1 : -1;
    double north = direction[0] == 'n' ? 1 : -1;
    size_t count;
    double *found = shape_trial_ask(
        t, &count, "select id, ST_X(geom), ST_Y(geom) from skyline(%Q, %Q) order by 1", p->source,
        direction);
    size_t expected = 0;
    for (const shape_trial_row *a = p->rows; a < p->rows + p->count; a++) {
        bool is_beaten = false;
        for (const shape_trial_row *b = p->rows; b < p->rows + p->count && !is_beaten; b++) {
            double x = (b->x - a->x) * east;
            double y = (b->y - a->y) * north;
            is_beaten = x >= 0 && y >= 0 && x + y > 0;
        }
        if (is_beaten) continue;
        assert_true(expected < count);
        assert_memory_equal(&found[3 * expected++], a, 3 * sizeof *found);
    }
    assert_int_equal(count, expected);
    free(found);
}

static void check_frontiers(test_sql *t, test_random *random, shape_trial_kind kind,
                            const shape_trial *p) {
    static const char *const directions[] = {"ne", "nw", "se", "sw"};
    (void)kind;
    check_hull(t, p);
    check_skyline(t, p, directions[test_random_between(random, 0, 3)]);
}

static void test_hulls_and_skylines(void **state) {
    try_tables(*state, SHAPE_TRIAL_KINDS, 900, MANY, check_frontiers);
}

/* The least and greatest distances, by the chords between all pairs. */
static void try_all_pairs(const shape_trial *p, double out[2]) {
    double(*at)[3] = calloc(p->count + 1, sizeof *at);
    const double degree = acos(-1) / 180;
    for (size_t i = 0; i < p->count; i++) {
        const shape_trial_row *r = &p->rows[i];
        at[i][0] = p->is_on_sphere ? cos(r->y * degree) * cos(r->x * degree) : r->x;
        at[i][1] = p->is_on_sphere ? cos(r->y * degree) * sin(r->x * degree) : r->y;
        at[i][2] = p->is_on_sphere ? sin(r->y * degree) : 0;
    }
    double squares[] = {INFINITY, -1};
    for (size_t i = 0; i < p->count; i++) {
        for (size_t j = 0; j < i; j++) {
            const double d[] = {at[i][0] - at[j][0], at[i][1] - at[j][1], at[i][2] - at[j][2]};
            double square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
            if (square >= squares[0] && square <= squares[1]) continue;
            double distance =
                shape_trial_distance(p, p->rows[i].x, p->rows[i].y, p->rows[j].x, p->rows[j].y);
            if (square < squares[0]) out[0] = distance;
            if (square > squares[1]) out[1] = distance;
            squares[0] = fmin(squares[0], square);
            squares[1] = fmax(squares[1], square);
        }
    }
    free(at);
}

static void check_pairs(test_sql *t, test_random *random, shape_trial_kind kind,
                        const shape_trial *p) {
    (void)random, (void)kind;
    double expected[2] = {0};
    try_all_pairs(p, expected);
    for (int i = 0; i < 2; i++) {
        size_t count;
        double *pair = shape_trial_ask(t, &count, "select * from %s_pair(%Q)",
                                       i ? "farthest" : "closest", p->source);
        assert_int_equal(count, p->count > 1);
        if (count == 1) {
            const shape_trial_row *a = shape_trial_find(p, pair[0]);
            const shape_trial_row *b = shape_trial_find(p, pair[1]);
            assert_true(a < b);
            assert_true(fabs(pair[2] - expected[i]) < 1e-6);
            assert_true(fabs(pair[2] - shape_trial_distance(p, a->x, a->y, b->x, b->y)) < 1e-6);
        }
        free(pair);
    }
}

static void test_pairs(void **state) {
    try_tables(*state, SHAPE_TRIAL_KINDS, 900, MANY, check_pairs);
}

/* Exact for the whole coordinates of the tables. */
static double twice_area(const shape_trial_row *a, const shape_trial_row *b,
                         const shape_trial_row *c) {
    return (b->x - a->x) * (c->y - a->y) - (b->y - a->y) * (c->x - a->x);
}

static void check_empty_circle(const shape_trial *p, const shape_trial_row *const corners[3]) {
    for (const shape_trial_row *d = p->rows; d < p->rows + p->count; d++) {
        double inside = 0;
        for (int i = 0; i < 3; i++) {
            double x = corners[i]->x - d->x;
            double y = corners[i]->y - d->y;
            inside += (x * x + y * y) * twice_area(d, corners[(i + 1) % 3], corners[(i + 2) % 3]);
            if (x == 0 && y == 0 && d->id < corners[i]->id) fail_msg("%g is a lower id", d->id);
        }
        if (inside > 0) fail_msg("%g is in a circle", d->id);
    }
}

/* Triangles with empty circles that tile the hull are a Delaunay triangulation. */
static void check_triangles(test_sql *t, const shape_trial *p) {
    size_t count;
    double *found = shape_trial_ask(
        t, &count, "select id1, id2, id3, ST_Area(geom) from delaunay(%Q)", p->source);
    double area = 0;
    for (const double *row = found; row < found + 4 * count; row += 4) {
        const shape_trial_row *const corners[] = {
            shape_trial_find(p, row[0]), shape_trial_find(p, row[1]), shape_trial_find(p, row[2])};
        assert_true(row[3] > 0 && twice_area(corners[0], corners[1], corners[2]) == 2 * row[3]);
        assert_true(row[0] < row[1] && row[0] < row[2]);
        check_empty_circle(p, corners);
        area += row[3];
    }
    free(found);
    assert_rows(t, "1|1",
                "select total(ST_Area(geom)) = %.1f, total(ST_Area(geom)) = (select "
                "total(ST_Area(geom)) from"
                " polygon_union('select geom from delaunay(''%q'')')) from convex_hull(%Q)",
                area, p->source, p->source);
}

/* Cells that fill the extent, and whose corners have no nearer site, are the Voronoi cells. */
static void check_cells(test_sql *t, const shape_trial *p) {
    const char *extent = "ST_MakeEnvelope(-2100, -2000, 3000, 3100)";
    assert_rows(t, p->count ? "1|1|1" : "|0|",
                "select sum(count) = %d, abs(total(ST_Area(geom)) - 5100 * 5100) < 1e-3,"
                " min(ST_IsValid(geom)) from voronoi(%Q, %s)",
                (int)p->count, p->source, extent);
    size_t count;
    double *found = shape_trial_ask(t, &count,
                                    "select c.id, value ->> 0, value ->> 1 from voronoi(%Q, %s) c,"
                                    " json_each(ST_AsGeoJSON(geom), '$.coordinates[0]')",
                                    p->source, extent);
    for (const double *row = found; row < found + 3 * count; row += 3) {
        const shape_trial_row *site = shape_trial_find(p, row[0]);
        double own = shape_trial_distance(p, site->x, site->y, row[1], row[2]);
        for (const shape_trial_row *r = p->rows; r < p->rows + p->count; r++) {
            if (shape_trial_distance(p, r->x, r->y, row[1], row[2]) < own - 1e-6)
                fail_msg("%g is nearer", r->id);
        }
    }
    free(found);
}

static void check_meshes(test_sql *t, test_random *random, shape_trial_kind kind,
                         const shape_trial *p) {
    (void)random, (void)kind;
    check_triangles(t, p);
    check_cells(t, p);
}

static void test_triangles_and_cells(void **state) {
    try_tables(*state, SHAPE_TRIAL_GLOBE, 200, 1200, check_meshes);
}

/* The distance from a row to the track at a share of one leg. */
static double distance_on_leg(const shape_trial *p, const shape_trial_row *leg, double share,
                              const shape_trial_row *row) {
    double east = p->is_on_sphere ? remainder(leg[1].x - leg[0].x, 360) : leg[1].x - leg[0].x;
    return shape_trial_distance(p, row->x, row->y, leg[0].x + share * east,
                                leg[0].y + share * (leg[1].y - leg[0].y));
}

/* The least distance at many moments of a period. *step gets the most by which that is too far. */
static double try_moments(const shape_trial *p, const shape_trial_row *fixes,
                          const shape_trial_row *row, double from, double to, double *step) {
    double least = INFINITY;
    *step = 0;
    for (const shape_trial_row *leg = fixes; leg < fixes + FIXES - 1; leg++) {
        if (leg[0].seconds > to || leg[1].seconds < from) continue;
        double duration = leg[1].seconds - leg[0].seconds;
        double start = duration > 0 ? fmax((from - leg[0].seconds) / duration, 0) : 0;
        double end = duration > 0 ? fmin((to - leg[0].seconds) / duration, 1) : 1;
        double last = NAN;
        for (int i = 0; i <= MOMENTS; i++) {
            double distance = distance_on_leg(p, leg, start + (end - start) * i / MOMENTS, row);
            least = fmin(least, distance);
            *step = fmax(*step, fabs(distance - last));
            last = distance;
        }
    }
    return least;
}

static void check_tube(test_sql *t, test_random *random, shape_trial_kind kind,
                       const shape_trial *p) {
    shape_trial_row fixes[FIXES];
    assert_rows(t, "", "drop table if exists track; create table track(geom, time time)");
    for (int i = 0; i < FIXES; i++) {
        double xy[2];
        shape_trial_position(random, kind, xy);
        double pause = i == 3 ? 0 : (double)test_random_between(random, 1, 300);
        fixes[i] = (shape_trial_row){0, xy[0], xy[1], (i ? fixes[i - 1].seconds : 0) + pause};
        assert_rows(
            t, "", "insert into track values (ST_Point(%!.17g, %!.17g), datetime(%f, 'unixepoch'))",
            xy[0], xy[1], fixes[i].seconds);
    }
    double radius = round(distance_on_leg(p, fixes, 0.5, &fixes[2]) / 3);
    int slack = (int)test_random_between(random, 0, 2) * 20;
    size_t count;
    double *found =
        shape_trial_ask(t, &count,
                        "select id, distance, (julianday(time) - 2440587.5) * 86400 from"
                        " tube(%Q, 'select * from track', %f, %d) order by 1",
                        p->source, radius, slack);
    const double *next = found;
    for (const shape_trial_row *r = p->rows; r < p->rows + p->count; r++) {
        const double *hit = next < found + 3 * count && next[0] == r->id ? next : NULL;
        if (hit) next += 3;
        if (test_random_between(random, 0, (int64_t)p->count / 150) > 0) continue;
        double step;
        double least = try_moments(p, fixes, r, r->seconds - slack, r->seconds + slack, &step);
        if (!hit) {
            assert_true(least > radius - 1e-6);
            continue;
        }
        assert_true(hit[1] <= radius && hit[1] <= least + 1e-6 && hit[1] >= least - step - 1e-6);
        assert_true(isnan(r->seconds) || fabs(hit[2] - r->seconds) <= slack + 1e-3);
        double then = try_moments(p, fixes, r, hit[2] - 1e-3, hit[2] + 1e-3, &step);
        assert_true(then - step <= hit[1] + 1e-6);
    }
    assert_ptr_equal(next, found + 3 * count);
    free(found);
}

static void test_tubes(void **state) {
    try_tables(*state, SHAPE_TRIAL_KINDS, 100, MANY, check_tube);
}

static void check_census(test_sql *t, test_random *random, shape_trial_kind kind,
                         const shape_trial *p) {
    static const char *const columns[] = {"time", "v", "n"};
    (void)kind;
    const char *c = columns[test_random_between(random, 0, 2)];
    assert_rows(t, "1 1 1",
                "select (count, nulls, min, max) is (select count(%s), count(*) - count(%s), "
                "min(%s), max(%s) from %s) from column_stats(%Q, %Q);"
                "select (count, nulls) is (select count(s), count(*) - count(s) from %s) from "
                "column_stats(%Q, 's');"
                "select (count, xmin, ymax) is (select count(geom), min(ST_X(geom)), "
                "max(ST_Y(geom)) from %s) from column_stats(%Q) where name = 'geom'",
                c, c, c, c, p->source, p->source, c, p->source, p->source, p->source, p->source);
    assert_rows(t, "1",
                "with h as materialized (select * from column_histogram(%Q, %Q, %d)), r as "
                "materialized (select %s as x from %s)"
                " select total(count) = (select count(x) from r) and 0 = total(count != (select "
                "count(*) from r where"
                " x >= low and (x < high or bin = (select max(bin) from h)))) from h",
                p->source, c, (int)test_random_between(random, 1, 5), c, p->source);
}

static void test_statistics(void **state) {
    try_tables(*state, SHAPE_TRIAL_KINDS, 900, MANY, check_census);
}

/* Squares on a lattice share edges and corners and enclose holes. Larger ones overlap them. */
static void test_unions(void **state) {
    test_sql *t = *state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(8); round++) {
        int side = round % 8 < 2 ? 42 : (int)test_random_between(&random, 1, 12);
        assert_rows(t, "",
                    "drop table if exists q; create virtual table q using arraydb_records(geom "
                    "geometry); begin");
        for (int i = 0; i < side * side; i++) {
            if (test_random_between(&random, 0, 4) == 0) continue;
            int size = round % 2 && test_random_between(&random, 0, 30) == 0 ? 2 : 1;
            bool is_split = round % 4 == 3 && test_random_between(&random, 0, 9) == 0;
            int x = i % side;
            int y = i / side;
            assert_rows(t, "", "insert into q values (%s(ST_MakeEnvelope(%d, %d, %d, %d%s)))",
                        i % 3 ? "" : "ST_Reverse", x, y, x + size, y + size, is_split ? ".5" : "");
        }
        assert_rows(t, "", "commit; delete from q where rowid %% 50 = 0");
        assert_rows(
            t, "1",
            "select coalesce(ST_IsValid(geom) and ST_Equals(geom, whole), geom is whole)"
            " from polygon_union('q'), (select ST_UnaryUnion(ST_Collect(geom)) as whole from q)");
        size_t count;
        free(shape_trial_ask(
            t, &count, "select length(geom), ST_X(ST_Centroid(geom)) from polygon_union('q')"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SQL_FILE(test_hulls_and_skylines),  TEST_IN_SQL_FILE(test_pairs),
        TEST_IN_SQL_FILE(test_triangles_and_cells), TEST_IN_SQL_FILE(test_tubes),
        TEST_IN_SQL_FILE(test_statistics),          TEST_IN_SQL_FILE(test_unions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
