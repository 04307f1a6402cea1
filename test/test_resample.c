/* test_resample.c: scale and regrid. */
#include "trial.h"

#include <math.h>

#define MOST_SIDE 512

static void add_line(arraydb *db, const char *name, arraydb_role role, const char *crs, int count,
                     const double *listed) {
    static const int16_t cells[] = {1, 2, 3, 4, 1};
    arraydb_field field = {.type = ARRAYDB_INT16};
    arraydb_axis axis = {.name = "x", .coordinates = ARRAYDB_COORDINATES_LISTED, .role = role};
    arraydb_attribute attribute = {"crs", ARRAYDB_TEXT, crs ? strlen(crs) : 0, crs};
    arraydb_schema schema = {{1, {0}, {count - 1}},   {axis}, 1, &field, crs != NULL,
                             .attributes = &attribute};
    assert_ok(db, arraydb_create(db, name, &schema));
    assert_ok(db, arraydb_write(db, name, NULL, cells, (size_t)count * sizeof *cells, NULL));
    assert_ok(db, arraydb_write_coordinates(db, name, 0, 0, count - 1, listed));
}

static void add_arrays(arraydb *db) {
    const arraydb_role lon = ARRAYDB_ROLE_LONGITUDE;
    const arraydb_role lat = ARRAYDB_ROLE_LATITUDE;
    add_line(db, "round", lon, NULL, 4, (const double[]){0, 90, 180, 270});
    add_line(db, "closed", lon, NULL, 5, (const double[]){0, 90, 180, 270, 360});
    add_line(db, "between", lon, NULL, 4, (const double[]){-135, -45, 45, 135});
    add_line(db, "pacific", lon, NULL, 3, (const double[]){90, 180, -90});
    add_line(db, "bands", lat, "EPSG:4326", 3, (const double[]){60, 0, -60});
    add_line(db, "halves", lat, "EPSG:4047", 2, (const double[]){-45, 45});
    add_line(db, "jumbled", lat, NULL, 3, (const double[]){0, 60, -30});
    add_line(db, "utm", ARRAYDB_ROLE_EASTING, "EPSG:32633", 2, (const double[]){0, 1});
    add_line(db, "mercator", ARRAYDB_ROLE_EASTING, "EPSG:3857", 2, (const double[]){0, 1});
    arraydb_field field = {.type = ARRAYDB_UINT8};
    arraydb_axis x = {
        .name = "x", .coordinates = ARRAYDB_COORDINATES_REGULAR, .origin = 5, .step = 10};
    arraydb_schema schema = {{1, {2}, {5}}, {x}, 1, .fields = &field};
    assert_ok(db, arraydb_create(db, "regular", &schema));
}

static void test_scale(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays, {"select scale(<[0:4] 1, 2, 3, 4, 5>, [0:1])", "[1,3]"},
        {"select scale(<[0:1, 0:1] 1, null; 3, 4>, [1, 2])", "[[1,1,null,null],[3,3,4,4]]"},
        {"select sdom(scale(<[-3:1] 1, 2, 3, 4, 5>, 0.5)), sdom(scale(<[1:2] 1, 2>, 3))",
         "[-2:0]|[3:8]"},
        {"select sdom(scale(<[0:1] 1, 2>, 0.1)), sdom(scale(<[40:41] 1, 2>, 0.1))",
         "[-1:-1]|[4:4]"},
        {"select scale(<[0:1] 0c, 8c>, 2, 'bilinear')", "[0.0,2.0,6.0,8.0]"},
        {"select scale(<[0:2] 0c, 8c, null>, 2, 'bilinear')", "[0.0,2.0,6.0,null,null,null]"},
        {"select scale(<[0:2] 3, 6, 12>, [0:1], 'mean')", "[4.0,10.0]"},
        {"select scale(<[0:5] 3, null, null, null, 1, 2>, 0.5, 'mean')", "[3.0,null,1.5]"},
        {"select scale(<[0:3] inf, 1, 2, 4>, 0.5, 'mean')", "[inf,3.0]"},
        {"select scale({round, 2 * round}, 0.5, 'mean')", "[{1.5,3.0},{3.5,7.0}]"},
        {"select coord(scale(regular, 0.5), x), coord(scale(round, 0.5), x)",
         "[30.0,50.0]|[45.0,225.0]"},
        {"select coord(scale(halves, 2), x)", "[-67.5,-22.5,22.5,67.5]"},
        {"select marray i in [1:2] values scale(round * i, 0.5)", "[[1,3],[2,6]]"},
        {"select scale(extend(<[0:0, 0:0] 7>, [0:999999999999, 0:999999999999]), [0:1, 0:0], "
         "'mean')",
         "[[7.0],[null]]"},
        {"select scale(round, [0:3999999999999999999])[2999999999999999999:3000000000000000000]",
         "[3,4]"},
        {"select add_cells(scale(round, 1e17))", "error: the limit is 2^50"},
        {"select scale(div(12, <[0:3] 1, 0, 3, 0>), 0.5)", "[12,4]"},
        {"select scale(div(12, <[0:3] 1, 0, 0, 4>), 0.5)", "error: division by zero"},
        {"select scale(round, 0)", "error: must be above 0"},
        {"select scale(round, 1e30)", "error: within 2^62"},
        {"select scale(round, [1, 2])", "error: a factor for each axis"},
        {"select scale(round, 2, 'cubic')", "error: not \"cubic\""});
}

/* Whole factors of short integers are summed as integers. The mean of a ramp is its middle. */
static void test_whole_factors(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL,
        {"create array a as marray p in [0:59, 0:299] values (int16) (p[0] * 1000 + p[1] - 32768);"
         "all_cells(scale(a, [0:19, 0:99], 'mean') = marray p in [0:19, 0:99] values p[0] * 3000 + "
         "p[1] * 3 - 31767)",
         "1"},
        {"all_cells(scale(a, [0:9, 0:299], 'mean') = marray p in [0:9, 0:299] values p[0] * 6000 + "
         "p[1] - 30268)",
         "1"});
}

static void test_regrid(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays,
        {"select regrid(round, between), regrid(closed, between)",
         "[3.5,2.5,1.5,2.5]|[3.5,2.5,1.5,2.5]"},
        {"select regrid(flip round along 0, between, 'mean')", "[3.5,2.5,1.5,2.5]"},
        {"select regrid(round, between, 'nearest')", "[4,1,2,3]"},
        {"select regrid(pacific, round), regrid(round, pacific)",
         "[null,1.0,2.0,3.0]|[2.0,3.0,4.0]"},
        {"select regrid(bands, halves, 'mean'), regrid(bands, halves)", "[2.5,1.5]|[2.75,1.25]"},
        {"select regrid(bands, jumbled), coord(regrid(bands, halves), lat)",
         "[2.0,1.0,2.5]|[-45.0,45.0]"},
        {"select regrid(marray t in [1:2] values bands * t, halves, 'nearest')", "[[3,1],[6,2]]"},
        {"select between - regrid(round, between)", "[-2.5,-0.5,1.5,1.5]"},
        {"select regrid(jumbled, bands)", "error: rise or fall"},
        {"select regrid(utm, mercator)", "error: EPSG:32633 and EPSG:3857"},
        {"select regrid(utm, round)", "error: one array has longitudes and the other eastings"},
        {"select regrid(<[0:0] 1>, round)", "error: an axis that both have"});
}

/* ---- Against twins, which weigh every cell of the operand on each axis ---- */

typedef struct twin {
    trial_array a;
    box target;
    int method;
    double (*weights[ARRAYDB_MAX_RANK])[MOST_SIDE]; /* [result][operand] */
} twin;

static const char *const methods[] = {"nearest", "bilinear", "mean"};

static void twin_add(const twin *t, const int64_t *point, int axis, size_t offset, double weight,
                     double *sums) {
    if (axis == t->target.rank) {
        if (t->method == 2 && isnan(t->a.cells[offset])) return;
        sums[0] += weight * t->a.cells[offset];
        sums[1] += weight;
        return;
    }
    size_t count = (size_t)box_extent(&t->a.domain, axis);
    const double *own = t->weights[axis][point[axis] - t->target.lo[axis]];
    for (size_t i = 0; i < count; i++) {
        if (own[i] > 0) twin_add(t, point, axis + 1, offset * count + i, weight * own[i], sums);
    }
}

static double twin_cell(const void *context, const int64_t *point) {
    double sums[2] = {0};
    twin_add(context, point, 0, 0, 1, sums);
    return sums[1] > 0 ? sums[0] / sums[1] : NAN;
}

static double twin_scale_weight(int method, int64_t k, int64_t i, int64_t n, int64_t m) {
    if (method == 0) return i == k * n / m;
    if (method == 2) return (double)(BASE_MIN((k + 1) * n, (i + 1) * m) - BASE_MAX(k * n, i * m));
    int64_t centre = BASE_MAX(BASE_MIN((2 * k + 1) * n - m, 2 * m * (n - 1)), 0);
    return (double)(2 * m - llabs(centre - 2 * m * i));
}

static void twin_check(arraydb *db, test_random *random, const char *start, twin *t) {
    char text[TRIAL_TEXT_SIZE] = "";
    trial_print(text, "%s, '%s')", start, methods[t->method]);
    trial_compare(db, random, text, &t->target, twin_cell, t, t->method ? 2e-5 : 0);
    for (int axis = 0; axis < t->target.rank; axis++) {
        free(t->weights[axis]);
    }
    free(t->a.cells);
}

static void test_scale_against_twin(void **state) {
    (void)state;
    test_random random = test_random_start();
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    for (int round = 0; round < test_rounds(96); round++) {
        int rank = 1 + round % 4;
        box domain = trial_domain_of_rank(&random, rank, rank == 1 ? 300 : 40000);
        twin t = {trial_store(db, "a", &random, &domain, NULL),
                  trial_domain_of_rank(&random, rank, rank == 1 || round % 5 == 0 ? 100 : 5000),
                  round % 3,
                  {0}};
        for (int axis = 0; axis < rank; axis++) {
            int64_t n = box_extent(&domain, axis);
            if (test_random_between(&random, 0, 4) == 0)
                t.target.hi[axis] = t.target.lo[axis] + n - 1;
            int64_t m = box_extent(&t.target, axis);
            t.weights[axis] = calloc((size_t)m, sizeof *t.weights[axis]);
            for (int64_t i = 0; i < n * m; i++) {
                t.weights[axis][i / n][i % n] = twin_scale_weight(t.method, i / n, i % n, n, m);
            }
        }
        char text[TRIAL_TEXT_SIZE] = "";
        trial_print(text, "scale(a, %s", box_format(&t.target).text);
        twin_check(db, &random, text, &t);
    }
    assert_ok(db, arraydb_close(db));
}

/* Cells that divide a random part of the latitudes or longitudes, or all of the longitudes. */
static arraydb_axis random_axis(test_random *random, arraydb_role role, int64_t lo, int64_t count) {
    bool is_latitude = role == ARRAYDB_ROLE_LATITUDE;
    double start =
        is_latitude ? -90 + 60 * test_random_unit(random) : 720 * test_random_unit(random) - 360;
    double span = is_latitude ? 60 + 60 * test_random_unit(random) : 360;
    if (!is_latitude && test_random_between(random, 0, 1))
        span = 100 + 100 * test_random_unit(random);
    double step = span / (double)count;
    bool descends = test_random_between(random, 0, 1);
    double first = descends ? start + span - step / 2 : start + step / 2;
    step = descends ? -step : step;
    return (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR,
                          .origin = first - (double)lo * step,
                          .step = step,
                          .role = role};
}

/* The weight of the operand's cell at `x`, if it is not at an end, for the result's at `y`. */
static double twin_regrid_weight(int method, const arraydb_axis *from, double x,
                                 const arraydb_axis *to, double y) {
    double width = fabs(from->step);
    if (method == 0) return fabs(x - y) < width / 2;
    if (method == 1) return 1 - fabs(x - y) / width;
    double lo = fmax(x - width / 2, y - fabs(to->step) / 2);
    double hi = fmin(x + width / 2, y + fabs(to->step) / 2);
    if (hi <= lo) return 0;
    return from->role == ARRAYDB_ROLE_LATITUDE ? sin(hi * M_PI / 180) - sin(lo * M_PI / 180)
                                               : hi - lo;
}

static void twin_regrid_axis(twin *t, int axis, const arraydb_axis *from, const arraydb_axis *to) {
    int64_t n = box_extent(&t->a.domain, axis);
    int64_t m = box_extent(&t->target, axis);
    int turns = from->role == ARRAYDB_ROLE_LONGITUDE ? 3 : 0;
    t->weights[axis] = calloc((size_t)m, sizeof *t->weights[axis]);
    for (int64_t k = 0; k < m; k++) {
        double *weights = t->weights[axis][k];
        double y = to->origin + (double)(t->target.lo[axis] + k) * to->step;
        bool is_inside = t->method == 2;
        for (int64_t i = 0; i < n; i++) {
            for (int turn = -turns; turn <= turns; turn++) {
                double x =
                    from->origin + (double)(t->a.domain.lo[axis] + i) * from->step + 360 * turn;
                weights[i] += fmax(twin_regrid_weight(t->method, from, x, to, y), 0);
                is_inside = is_inside || twin_regrid_weight(0, from, x, to, y) > 0;
            }
        }
        if (!is_inside) memset(weights, 0, MOST_SIDE * sizeof *weights);
    }
}

static void test_regrid_against_twin(void **state) {
    (void)state;
    test_random random = test_random_start();
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    for (int round = 0; round < test_rounds(60); round++) {
        box domain = trial_domain_of_rank(&random, 2, 30000);
        twin t = {.target = trial_domain_of_rank(&random, 2, 5000), .method = round % 3};
        domain.hi[1] += 3; /* so that half a turn is no seam */
        arraydb_axis from[2];
        arraydb_axis to[2];
        for (int axis = 0; axis < 2; axis++) {
            arraydb_role role = axis ? ARRAYDB_ROLE_LONGITUDE : ARRAYDB_ROLE_LATITUDE;
            from[axis] = random_axis(&random, role, domain.lo[axis], box_extent(&domain, axis));
            to[axis] = random_axis(&random, role, t.target.lo[axis], box_extent(&t.target, axis));
        }
        t.a = trial_store(db, "a", &random, &domain, from);
        free(trial_store(db, "b", &random, &t.target, to).cells);
        twin_regrid_axis(&t, 0, &from[0], &to[0]);
        twin_regrid_axis(&t, 1, &from[1], &to[1]);
        twin_check(db, &random, "regrid(a, b", &t);
    }
    assert_ok(db, arraydb_close(db));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_scale),
        cmocka_unit_test(test_whole_factors),
        cmocka_unit_test(test_regrid),
        cmocka_unit_test(test_scale_against_twin),
        cmocka_unit_test(test_regrid_against_twin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
