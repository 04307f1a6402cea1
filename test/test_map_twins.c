/* Records joined with arrays, each beside a twin that goes through every cell. */
#include "random_map.h"

#include <math.h>

#define ZONES 4
#define POINTS 300
#define RADIUS 6371008.8
#define RADIAN (3.14159265358979323846 / 180)

static sqlite3_stmt *start(const random_map *m, const char *sql) {
    sqlite3_stmt *stmt;
    random_map_vary(m);
    if (sqlite3_prepare_v2(m->t->connection, sql, -1, &stmt, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(m->t->connection));
    return stmt;
}

/* After the last row it finalizes the statement. */
static bool step(sqlite3_stmt *stmt) {
    int rc = sqlite3_step(stmt);
    if (rc == SQLITE_ROW) return true;
    if (rc != SQLITE_DONE) fail_msg("%s", sqlite3_errmsg(sqlite3_db_handle(stmt)));
    sqlite3_finalize(stmt);
    return false;
}

static void expect(sqlite3_stmt *stmt, int column, double wanted, double tolerance) {
    bool is_null = sqlite3_column_type(stmt, column) == SQLITE_NULL;
    double got = is_null ? NAN : sqlite3_column_double(stmt, column);
    if (is_null ? isnan(wanted) : fabs(got - wanted) <= tolerance) return;
    fail_msg("row %d: %s is %.17g, not %.17g", sqlite3_column_int(stmt, 0),
             sqlite3_column_name(stmt, column), got, wanted);
}

static double cell_at(const random_map *m, int x, int y, int t) {
    return m->a.cells[random_map_place(m, &m->a, x, y, t)];
}

static GEOSGeometry *any_shape_in(const random_map *m, sqlite3_stmt *stmt, int column) {
    const unsigned char *bytes = sqlite3_column_blob(stmt, column);
    GEOSGeometry *g =
        GEOSGeomFromWKB_buf_r(m->geos, bytes, (size_t)sqlite3_column_bytes(stmt, column));
    assert_non_null(g);
    return g;
}

static GEOSGeometry *shape_in(const random_map *m, sqlite3_stmt *stmt, int column) {
    GEOSGeometry *g = any_shape_in(m, stmt, column);
    assert_int_equal(GEOSisValid_r(m->geos, g), 1);
    return g;
}

/* ---- zonal_stats ---- */

static double *shares_of(const random_map *m, const GEOSGeometry *zone) {
    double *shares = calloc((size_t)(m->x.count * m->y.count), sizeof *shares);
    const GEOSPreparedGeometry *prepared = GEOSPrepare_r(m->geos, zone);
    for (int i = 0; shares && i < m->x.count * m->y.count; i++) {
        GEOSGeometry *cell = random_map_cell_shape(m, i % m->x.count, i / m->x.count);
        shares[i] = GEOSPreparedIntersects_r(m->geos, prepared, cell);
        if (shares[i] > 0 && !GEOSPreparedContainsProperly_r(m->geos, prepared, cell)) {
            GEOSGeometry *part = GEOSIntersection_r(m->geos, zone, cell);
            double whole = 1;
            assert_true(GEOSArea_r(m->geos, part, &shares[i]) && GEOSArea_r(m->geos, cell, &whole));
            shares[i] /= whole;
            GEOSGeom_destroy_r(m->geos, part);
        }
        GEOSGeom_destroy_r(m->geos, cell);
    }
    GEOSPreparedGeom_destroy_r(m->geos, prepared);
    return shares;
}

static double area_of(const random_map *m, int x, int y) {
    double width = m->x.edges[x + 1] - m->x.edges[x];
    const double *edges = m->y.edges + y;
    if (!m->is_lonlat) return width * (edges[1] - edges[0]);
    return RADIUS * RADIUS * width * RADIAN * (sin(edges[1] * RADIAN) - sin(edges[0] * RADIAN));
}

static void check_zone(const random_map *m, const double *shares, sqlite3_stmt *row) {
    double sums[4] = {0}; /* count, sum, weight, and weighted sum */
    double least = NAN;
    double greatest = NAN;
    bool has_slivers = false; /* that one may round away, and the other not */
    for (int i = 0; i < m->x.count * m->y.count; i++) {
        double value = cell_at(m, i % m->x.count, i / m->x.count, sqlite3_column_int(row, 7));
        has_slivers |= shares[i] > 1e-15 && shares[i] < 1e-10;
        if (isnan(value) || shares[i] < 1e-12) continue;
        double weight = shares[i] * area_of(m, i % m->x.count, i / m->x.count);
        const double terms[4] = {shares[i], shares[i] * value, weight, weight * value};
        for (int k = 0; k < 4; k++) {
            sums[k] += terms[k];
        }
        least = fmin(least, value);
        greatest = fmax(greatest, value);
    }
    double slack = 1e-10 * (1 + sums[0]);
    expect(row, 1, sums[0], slack);
    expect(row, 6, sums[2], 2 * slack * area_of(m, 0, 0));
    if (has_slivers) return;
    expect(row, 2, isnan(least) ? NAN : sums[1], 100 * slack);
    expect(row, 3, sums[3] / sums[2], 1000 * slack / sums[0]);
    expect(row, 4, least, 0);
    expect(row, 5, greatest, 0);
}

static void test_zonal_statistics_have_the_shares_of_geos(void **state) {
    static const char exact[] = "select group_concat(quote(count) || quote(sum) || quote(mean) ||"
                                " quote(weight)) from zonal_stats('a', 'shapes')";
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(30); round++) {
        random_map m = random_map_start(*state, &random, round % 15 == 14 ? 130 : 14, true);
        double *shares[ZONES];
        for (int i = 0; i < ZONES; i++) {
            GEOSGeometry *zone = random_map_add_zone(&m, i);
            shares[i] = shares_of(&m, zone);
            GEOSGeom_destroy_r(m.geos, zone);
        }
        sqlite3_stmt *rows = start(&m, "select * from zonal_stats('a', 'shapes')");
        int count = 0;
        for (; step(rows); count++) {
            check_zone(&m, shares[sqlite3_column_int(rows, 0)], rows);
        }
        assert_int_equal(count, ZONES * m.steps);
        char *first = sqlite3_mprintf("%s", test_sql_run(m.t, exact));
        random_map_vary(&m);
        assert_rows(m.t, first, exact);
        sqlite3_free(first);
        for (int i = 0; i < ZONES; i++) {
            free(shares[i]);
        }
        random_map_end(&m);
    }
}

/* ---- rasterize ---- */

/* Flips *is_inside for each edge that a ray to the east crosses. Returns whether it starts on one.
 */
static bool is_on_ring(const random_map *m, const GEOSGeometry *ring, double x, double y,
                       bool *is_inside) {
    double xy[14] = {0};
    GEOSCoordSeq_copyToBuffer_r(m->geos, GEOSGeom_getCoordSeq_r(m->geos, ring), xy, 0, 0);
    for (const double *a = xy; a < xy + 2 * (GEOSGeomGetNumPoints_r(m->geos, ring) - 1); a += 2) {
        int side = GEOSOrientationIndex_r(m->geos, a[0], a[1], a[2], a[3], x, y);
        if (side == 0 && (x - a[0]) * (x - a[2]) <= 0 && (y - a[1]) * (y - a[3]) <= 0) return true;
        if ((a[1] <= y) != (a[3] <= y)) *is_inside ^= (side > 0) == (a[3] > a[1]);
    }
    return false;
}

static bool covers(const random_map *m, const GEOSGeometry *zone, double x, double y) {
    for (int i = 0; i < GEOSGetNumGeometries_r(m->geos, zone); i++) {
        const GEOSGeometry *polygon = GEOSGetGeometryN_r(m->geos, zone, i);
        bool is_inside = false;
        for (int k = -1; k < GEOSGetNumInteriorRings_r(m->geos, polygon); k++) {
            const GEOSGeometry *ring = k < 0 ? GEOSGetExteriorRing_r(m->geos, polygon)
                                             : GEOSGetInteriorRingN_r(m->geos, polygon, k);
            if (is_on_ring(m, ring, x, y, &is_inside)) return true;
        }
        if (is_inside) return true;
    }
    return false;
}

static void test_polygons_take_the_centres_that_they_cover(void **state) {
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(25); round++) {
        random_map m = random_map_start(*state, &random, 14, true);
        GEOSGeometry *zones[ZONES] = {NULL};
        for (int i = ZONES - 1; i >= 0; i--) {
            GEOSGeom_destroy_r(m.geos, random_map_add_zone(&m, i));
        }
        for (sqlite3_stmt *rows = start(&m, "select rowid, geom from shapes"); step(rows);) {
            zones[sqlite3_column_int(rows, 0)] = any_shape_in(&m, rows, 1);
        }
        trial_array ids = trial_select(&random, m.t->db, "rasterize(shapes, a)");
        trial_array values = trial_select(&random, m.t->db, "rasterize(shapes, a, n)");
        for (int i = 0; i < m.x.count * m.y.count; i++) {
            double x = m.x.centres[i % m.x.count];
            double y = m.y.centres[i / m.x.count];
            double wanted = NAN;
            for (int id = 0; id < ZONES; id++) {
                for (int turn = -m.is_lonlat; turn <= m.is_lonlat; turn++) {
                    if (covers(&m, zones[id], x + 360 * turn, y)) wanted = id;
                }
            }
            size_t place = random_map_place(&m, &ids, i % m.x.count, i / m.x.count, 0);
            trial_check(&ids, place, wanted, 0);
            trial_check(&values, place, -wanted, 0);
        }
        for (int i = 0; i < ZONES; i++) {
            GEOSGeom_destroy_r(m.geos, zones[i]);
        }
        free(ids.cells);
        free(values.cells);
        random_map_end(&m);
    }
}

/* The part of a line within a cell, without the upper edges unless they are the map's. */
static bool line_enters(const random_map *m, const double *ends, double shift, const int cell[2]) {
    double from = 0;
    double to = 1;
    const random_ruler *rulers[2] = {&m->x, &m->y};
    for (int pass = 0; pass < 2; pass++) {
        for (int k = 0; k < 2; k++) {
            const double *edges = rulers[k]->edges + cell[k];
            double first = ends[k] + (k ? 0 : shift);
            double way = ends[k + 2] - ends[k];
            double middle = first + way * (from + to) / 2;
            bool is_outer = cell[k] == rulers[k]->count - 1;
            if (pass == 1 && !is_outer && middle > edges[1] - 1e-11) return false;
            if (way == 0 && (first < edges[0] || first > edges[1])) return false;
            if (way == 0) continue;
            from = fmax(from, (edges[way < 0] - first) / way);
            to = fmin(to, (edges[way > 0] - first) / way);
        }
    }
    return from <= to;
}

static void test_lines_take_the_cells_that_they_pass(void **state) {
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(60); round++) {
        random_map m = random_map_start(*state, &random, round % 10 ? 6 : 300, false);
        double ends[4];
        random_map_point(&m, ends);
        random_map_point(&m, ends + 2);
        char text[TRIAL_TEXT_SIZE] = "";
        trial_print(text, "%.17g %.17g, %.17g %.17g", ends[0], ends[1], ends[2], ends[3]);
        assert_rows(m.t, "", "insert into shapes(geom) values ('LINESTRING(%s)')", text);
        trial_array got = trial_select(&random, m.t->db, "rasterize(shapes, a) /* %s */", text);
        for (int i = 0; i < m.x.count * m.y.count; i++) {
            const int cell[2] = {i % m.x.count, i / m.x.count};
            bool enters = false;
            for (int turn = -m.is_lonlat; turn <= m.is_lonlat; turn++) {
                enters |= line_enters(&m, ends, 360 * turn, cell);
            }
            trial_check(&got, random_map_place(&m, &got, cell[0], cell[1], 0), enters ? 1 : NAN, 0);
        }
        free(got.cells);
        random_map_end(&m);
    }
}

/* ---- density and array_sample ---- */

typedef struct point {
    double xy[2];
    double n;
    int hour; /* of 2020 */
} point;

/* Many of them repeat, so that whole groups fall into one cell. */
static void add_points(const random_map *m, point *points, int count) {
    assert_rows(m->t, "",
                "drop table shapes; create virtual table shapes using"
                " arraydb_records(geom point, n real, time time, srid=%d); begin",
                m->is_lonlat ? 4326 : 0);
    sqlite3_stmt *insert = start(m, "insert into shapes values (ST_Point(?, ?), ?,"
                                    " datetime('2020-01-01', ? || ' hours'))");
    for (int i = 0; i < count; i++) {
        point *p = &points[i];
        *p = (point){.n = i % 7 ? (double)test_random_between(m->random, -50, 50) : NAN,
                     .hour = i == 0   ? 0
                             : i == 1 ? 119
                                      : (int)test_random_between(m->random, 0, 119)};
        random_map_point(m, p->xy);
        if (i > 2 && i % 3) memcpy(p->xy, points[i % 3].xy, sizeof p->xy);
        const double values[] = {p->xy[0], p->xy[1], p->n, p->hour};
        for (int k = 0; k < 4; k++) {
            sqlite3_bind_double(insert, k + 1, values[k]);
        }
        assert_int_equal(sqlite3_step(insert), SQLITE_DONE);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    assert_rows(m->t, "", "insert into shapes(geom) values (null), ('POINT EMPTY'); commit");
    if (count > POINTS)
        assert_rows(m->t, "", "delete from shapes where n is null and time is null");
}

static void check_density(const random_map *m, const point *points, int count, int kind) {
    static const char *const kinds[] = {"count(*)", "count(n)", "sum(n)",
                                        "avg(n)",   "min(n)",   "max(n)"};
    bool by_day = test_random_between(m->random, 0, 1);
    bool filters = !by_day && test_random_between(m->random, 0, 1);
    trial_array got =
        trial_select(m->random, m->t->db, "density(shapes%s, a, %s%s)",
                     filters ? " where n > -9" : "", kinds[kind], by_day ? " by day" : "");
    double(*cells)[4] = calloc(got.count, sizeof *cells); /* count, sum, min and max */
    for (const point *p = points; cells && p < points + count; p++) {
        double xy[2] = {p->xy[0], p->xy[1]};
        int x = random_map_cell(m, &m->x, &xy[0]);
        int y = random_map_cell(m, &m->y, &xy[1]);
        if (x < 0 || y < 0 || (filters && !(p->n > -9)) || (kind > 0 && isnan(p->n))) continue;
        double *cell = cells[random_map_place(m, &got, x, y, p->hour / 24)];
        cell[2] = cell[0] == 0 ? p->n : fmin(cell[2], p->n);
        cell[3] = cell[0] == 0 ? p->n : fmax(cell[3], p->n);
        cell[1] += p->n;
        cell[0]++;
    }
    for (size_t i = 0; cells && i < got.count; i++) {
        const double *c = cells[i];
        const double wanted[] = {c[0], c[0], c[1], c[1] / c[0], c[2], c[3]};
        trial_check(&got, i, kind > 1 && c[0] == 0 ? NAN : wanted[kind], 0);
    }
    free(cells);
    free(got.cells);
}

static void test_densities_are_those_of_a_loop(void **state) {
    static point points[20 * POINTS];
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(12); round++) {
        random_map m = random_map_start(*state, &random, 70, false);
        int count = round % 3 ? POINTS : (int)BASE_COUNT(points);
        add_points(&m, points, count);
        for (int kind = -2; kind < 6; kind++) {
            check_density(&m, points, count, BASE_MAX(kind, 0));
        }
        random_map_end(&m);
    }
}

/* The weight of a cell is a tent between its neighbours' centres. */
static double tent(const random_map *m, const random_ruler *r, int cell, double at) {
    const double *c = r->centres;
    int last = r->count - 1;
    bool is_closed = m->is_lonlat && r == &m->x && r->edges[r->count] - r->edges[0] == 360;
    if (is_closed && (at < c[0] || at > c[last])) {
        double share = (at < c[0] ? at + 360 - c[last] : at - c[last]) / (c[0] + 360 - c[last]);
        return cell == 0 ? share : cell == last ? 1 - share : 0;
    }
    at = fmin(fmax(at, c[0]), c[last]);
    if (at == c[cell]) return 1;
    return fmax(1 - (at - c[cell]) / (c[at < c[cell] ? cell - 1 : cell + 1] - c[cell]), 0);
}

static double sample_of(const random_map *m, const point *p, bool is_linear) {
    double xy[2] = {p->xy[0], p->xy[1]};
    int x = random_map_cell(m, &m->x, &xy[0]);
    int y = random_map_cell(m, &m->y, &xy[1]);
    double day = m->step_axis < 0 ? 0 : p->hour / 24.0;
    if (x < 0 || y < 0 || day > m->steps - 0.5) return NAN;
    day = fmin(day, m->steps - 1);
    if (!is_linear) return cell_at(m, x, y, (int)(day + 0.5));
    double sum = 0;
    for (int i = 0; i < m->x.count * m->y.count * m->steps; i++) {
        const int at[3] = {i % m->x.count, i / m->x.count % m->y.count,
                           i / m->x.count / m->y.count};
        double weight = fmax(1 - fabs(day - at[2]), 0) * tent(m, &m->y, at[1], xy[1]);
        if (weight > 0) weight *= tent(m, &m->x, at[0], xy[0]);
        if (weight > 0) sum += weight * cell_at(m, at[0], at[1], at[2]);
    }
    return sum;
}

static void test_samples_are_those_of_a_loop(void **state) {
    point points[POINTS];
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(20); round++) {
        random_map m = random_map_start(*state, &random, round % 10 ? 20 : 150, true);
        add_points(&m, points, POINTS);
        for (int is_linear = 0; is_linear < 2; is_linear++) {
            sqlite3_stmt *rows = start(&m, "select id, value from array_sample('a', 'shapes', ?)");
            sqlite3_bind_text(rows, 1, is_linear ? "bilinear" : "nearest", -1, SQLITE_STATIC);
            int count = 0;
            for (; step(rows); count++) {
                int id = sqlite3_column_int(rows, 0);
                expect(rows, 1, id > POINTS ? NAN : sample_of(&m, &points[id - 1], is_linear),
                       1e-9);
            }
            assert_int_equal(count, POINTS + 2);
        }
        random_map_end(&m);
    }
}

/* ---- polygonize and contours ---- */

static int flood(const random_map *m, int *labels, int x, int y, double value) {
    if (x < 0 || y < 0 || x == m->x.count || y == m->y.count || labels[y * m->x.count + x])
        return 0;
    if ((cell_at(m, x, y, 0) > 10) != value || isnan(cell_at(m, x, y, 0))) return 0;
    labels[y * m->x.count + x] = 1;
    return 1 + flood(m, labels, x - 1, y, value) + flood(m, labels, x + 1, y, value) +
           flood(m, labels, x, y - 1, value) + flood(m, labels, x, y + 1, value);
}

static void test_polygons_are_valid_and_give_the_cells_back(void **state) {
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(16); round++) {
        random_map m = random_map_start(*state, &random, round % 8 ? 20 : 90, false);
        assert_rows(m.t, "",
                    "insert into shapes(geom, n) select geom, value from polygonize('a > 10')");
        trial_array got = trial_select(&random, m.t->db, "rasterize(shapes, a, n)");
        int *labels = calloc(got.count, sizeof *labels);
        int regions = 0;
        double area = 0;
        for (int i = 0; labels && i < m.x.count * m.y.count; i++) {
            int x = i % m.x.count;
            int y = i / m.x.count;
            double value = isnan(cell_at(&m, x, y, 0)) ? NAN : (double)(cell_at(&m, x, y, 0) > 10);
            trial_check(&got, random_map_place(&m, &got, x, y, 0), value, 0);
            regions += flood(&m, labels, x, y, value) > 0;
            if (!isnan(value))
                area += (m.x.edges[x + 1] - m.x.edges[x]) * (m.y.edges[y + 1] - m.y.edges[y]);
        }
        for (sqlite3_stmt *rows = start(&m, "select geom from shapes"); step(rows); regions--) {
            GEOSGeometry *g = shape_in(&m, rows, 0);
            double own = 0;
            GEOSArea_r(m.geos, g, &own);
            area -= own;
            GEOSGeom_destroy_r(m.geos, g);
        }
        assert_true(area == 0);
        if (!m.is_lonlat) assert_int_equal(regions, 0);
        free(labels);
        free(got.cells);
        random_map_end(&m);
    }
}

static bool square_is_known(const random_map *m, int x, int y) {
    if (x < 0 || y < 0 || x + 1 >= m->x.count || y + 1 >= m->y.count) return false;
    return !isnan(cell_at(m, x, y, 0) + cell_at(m, x + 1, y, 0) + cell_at(m, x, y + 1, 0) +
                  cell_at(m, x + 1, y + 1, 0));
}

/* Adds up the crossings of a level: their count, x, y, and how many end a line. */
static void sum_crossings(const random_map *m, double level, double sums[4]) {
    for (int i = 0; i < 2 * m->x.count * m->y.count; i++) {
        int up = i % 2;
        int x = i / 2 % m->x.count;
        int y = i / 2 / m->x.count;
        int squares = square_is_known(m, x, y) + square_is_known(m, x - up, y - !up);
        if (squares == 0) continue;
        double from = cell_at(m, x, y, 0);
        double to = cell_at(m, x + !up, y + up, 0);
        if ((from < level) == (to < level)) continue;
        double share = (level - from) / (to - from);
        sums[0]++;
        sums[1] += m->x.centres[x] + share * (m->x.centres[x + !up] - m->x.centres[x]);
        sums[2] += m->y.centres[y] + share * (m->y.centres[y + up] - m->y.centres[y]);
        sums[3] += squares == 1;
    }
}

static void subtract_line(const random_map *m, const GEOSGeometry *line, double sums[4]) {
    const GEOSCoordSequence *points = GEOSGeom_getCoordSeq_r(m->geos, line);
    bool is_closed = GEOSisClosed_r(m->geos, line);
    for (int i = is_closed; i < GEOSGeomGetNumPoints_r(m->geos, line); i++) {
        double xy[2] = {0};
        GEOSCoordSeq_getXY_r(m->geos, points, (unsigned)i, &xy[0], &xy[1]);
        sums[0]--;
        sums[1] -= xy[0];
        sums[2] -= xy[1];
    }
    sums[3] -= is_closed ? 0 : 2;
    assert_int_equal(GEOSisSimple_r(m->geos, line), 1);
}

static void test_contours_pass_each_crossing_once(void **state) {
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(16); round++) {
        random_map m = random_map_start(*state, &random, round % 8 == 7 ? 400 : 20, false);
        if (m.is_lonlat)
            assert_ok(m.t->db, arraydb_exec(m.t->db, "alter array a axis x set role = 'none'"));
        double sums[4] = {0};
        sum_crossings(&m, 10.3, sums);
        sqlite3_stmt *rows = start(&m, "select level, geom from contours('a', 1000, 10.3)");
        while (step(rows)) {
            expect(rows, 0, 10.3, 0);
            GEOSGeometry *line = shape_in(&m, rows, 1);
            subtract_line(&m, line, sums);
            GEOSGeom_destroy_r(m.geos, line);
        }
        assert_true(sums[0] == 0 && sums[3] == 0 && fabs(sums[1]) + fabs(sums[2]) < 1e-4);
        /* These levels pass through centres. */
        for (rows = start(&m, "select geom from contours('a', '[1, 0]') limit 300"); step(rows);) {
            GEOSGeom_destroy_r(m.geos, shape_in(&m, rows, 0));
        }
        random_map_end(&m);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SQL_FILE(test_zonal_statistics_have_the_shares_of_geos),
        TEST_IN_SQL_FILE(test_polygons_take_the_centres_that_they_cover),
        TEST_IN_SQL_FILE(test_lines_take_the_cells_that_they_pass),
        TEST_IN_SQL_FILE(test_densities_are_those_of_a_loop),
        TEST_IN_SQL_FILE(test_samples_are_those_of_a_loop),
        TEST_IN_SQL_FILE(test_polygons_are_valid_and_give_the_cells_back),
        TEST_IN_SQL_FILE(test_contours_pass_each_crossing_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
