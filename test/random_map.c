/* random_map.c: random grids and shapes. */
#include "random_map.h"

#include <math.h>

static int random_map_up_to(test_random *random, int most) {
    return (int)test_random_between(random, 0, most);
}

static void random_map_rule(test_random *random, double start, double step, bool is_uneven,
                            random_ruler *r) {
    r->falls = random_map_up_to(random, 1);
    for (int i = 0; i < r->count; i++) {
        bool moves = is_uneven && i > 1 && i < r->count - 2;
        r->centres[i] = start + (i + 0.5 + (moves ? random_map_up_to(random, 1) / 4.0 : 0)) * step;
        r->edges[i] = i == 0 ? start : (r->centres[i - 1] + r->centres[i]) / 2;
    }
    r->edges[r->count] = start + r->count * step;
}

static void random_map_describe(const random_ruler *r, const box *domain, bool is_listed,
                                arraydb_axis *axis) {
    axis->coordinates = is_listed ? ARRAYDB_COORDINATES_LISTED : ARRAYDB_COORDINATES_REGULAR;
    if (is_listed) return;
    axis->step = (r->edges[1] - r->edges[0]) * (r->falls ? -1 : 1);
    axis->origin =
        r->centres[r->falls ? r->count - 1 : 0] - (double)domain->lo[r->axis] * axis->step;
}

static void random_map_list(const random_map *m, const random_ruler *r) {
    double listed[RANDOM_MAP_MOST];
    for (int i = 0; i < r->count; i++) {
        listed[i] = r->centres[r->falls ? r->count - 1 - i : i];
    }
    const box *domain = &m->a.domain;
    assert_ok(m->t->db, arraydb_write_coordinates(m->t->db, "a", r->axis, domain->lo[r->axis],
                                                  domain->hi[r->axis], listed));
}

static void random_map_lay(random_map *m, int most, const bool is_listed[2]) {
    test_random *random = m->random;
    m->x.count = 2 + random_map_up_to(random, most - 2);
    m->y.count = 2 + random_map_up_to(random, most - 2);
    double x_step = ldexp(1, random_map_up_to(random, 2) - 2);
    if (m->is_lonlat && random_map_up_to(random, 1)) {
        m->x.count = 1 << (int)log2(m->x.count);
        x_step = 360.0 / m->x.count;
    }
    double y_step = ldexp(1, -(int)ceil(log2(m->y.count / 128.0)));
    x_step = fmin(x_step, m->x.count * x_step > 360 ? 0.5 : x_step);
    random_map_rule(random, 90 * random_map_up_to(random, 3) - 181, x_step, is_listed[0], &m->x);
    random_map_rule(random, -60, fmin(y_step, 8), is_listed[1], &m->y);
}

random_map random_map_start(test_sql *t, test_random *random, int most, bool may_have_steps) {
    random_map m = {t,         random, GEOS_init_r(), random_map_up_to(random, 1), .step_axis = -1,
                    .steps = 1};
    const bool is_listed[2] = {!random_map_up_to(random, 2), !random_map_up_to(random, 2)};
    random_map_lay(&m, most, is_listed);
    box domain = {.rank = 2};
    arraydb_axis axes[ARRAYDB_MAX_RANK] = {0};
    if (may_have_steps && random_map_up_to(random, 1)) {
        m.step_axis = random_map_up_to(random, domain.rank++);
        m.steps = 2 + random_map_up_to(random, 3);
        domain.hi[m.step_axis] = m.steps - 1;
        axes[m.step_axis] =
            (arraydb_axis){"time", .coordinates = ARRAYDB_COORDINATES_REGULAR, .step = 1,
                           .role = ARRAYDB_ROLE_TIME, .units = "days since 2020-01-01"};
    }
    random_ruler *rulers[2] = {&m.x, &m.y};
    int first = random_map_up_to(random, 3) > 0;
    for (int i = 0, axis = 0; i < 2; i++, axis++) {
        int which = i ^ first;
        axis += axis == m.step_axis;
        rulers[which]->axis = axis;
        domain.lo[axis] = test_random_between(random, -9, 9);
        domain.hi[axis] = domain.lo[axis] + rulers[which]->count - 1;
        axes[axis].name = which ? "y" : "x";
        if (m.is_lonlat) axes[axis].role = which ? ARRAYDB_ROLE_LATITUDE : ARRAYDB_ROLE_LONGITUDE;
        random_map_describe(rulers[which], &domain, is_listed[which], &axes[axis]);
    }
    m.a = trial_store(t->db, "a", random, &domain, axes);
    for (int i = 0; i < 2; i++) {
        if (is_listed[i]) random_map_list(&m, rulers[i]);
    }
    assert_rows(t, "",
                "drop table if exists shapes; create virtual table shapes using"
                " arraydb_records(geom geometry, n real, time time, srid=%d)",
                m.is_lonlat ? 4326 : 0);
    return m;
}

void random_map_end(random_map *m) {
    GEOS_finish_r(m->geos);
    free(m->a.cells);
}

size_t random_map_place(const random_map *m, const trial_array *a, int x, int y, int step) {
    int64_t point[ARRAYDB_MAX_RANK] = {step, step, step};
    int x_axis = m->x.axis;
    int y_axis = m->y.axis;
    if (a != &m->a) {
        x_axis = a->domain.rank - 2 + (m->x.axis > m->y.axis);
        y_axis = a->domain.rank - 2 + (m->y.axis > m->x.axis);
    }
    point[x_axis] = m->a.domain.lo[m->x.axis] + (m->x.falls ? m->x.count - 1 - x : x);
    point[y_axis] = m->a.domain.lo[m->y.axis] + (m->y.falls ? m->y.count - 1 - y : y);
    return box_offset(&a->domain, point);
}

static double random_map_coordinate(const random_map *m, const random_ruler *r) {
    int cell = random_map_up_to(m->random, r->count - 1);
    double size = r->edges[cell + 1] - r->edges[cell];
    switch (random_map_up_to(m->random, 3)) {
    case 0:
        return r->edges[cell + random_map_up_to(m->random, 1)];
    case 1:
        return r->centres[cell];
    default:
        return r->centres[cell] + size * (double)test_random_between(m->random, -256, 256) / 128;
    }
}

void random_map_point(const random_map *m, double xy[2]) {
    xy[0] = random_map_coordinate(m, &m->x);
    xy[1] = random_map_coordinate(m, &m->y);
    if (m->is_lonlat) xy[0] = remainder(xy[0], 360);
    if (m->is_lonlat) xy[1] = fmin(xy[1], 90);
}

int random_map_cell(const random_map *m, const random_ruler *r, double *coordinate) {
    bool wraps = m->is_lonlat && r == &m->x;
    while (wraps && *coordinate < r->edges[0]) {
        *coordinate += 360;
    }
    if (wraps && *coordinate > r->edges[r->count]) *coordinate -= 360;
    for (int i = 0; i < r->count; i++) {
        if (*coordinate >= r->edges[i] && *coordinate < r->edges[i + 1]) return i;
    }
    return *coordinate == r->edges[r->count] ? r->count - 1 : -1;
}

GEOSGeometry *random_map_cell_shape(const random_map *m, int x, int y) {
    return GEOSGeom_createRectangle_r(m->geos, m->x.edges[x], m->y.edges[y], m->x.edges[x + 1],
                                      m->y.edges[y + 1]);
}

/* It takes both operands. */
static GEOSGeometry *random_map_combine(const random_map *m, GEOSGeometry *a, GEOSGeometry *b,
                                        bool is_union) {
    /* In floating point, GEOS now and then gives a wrong area for edges that nearly coincide. */
    GEOSGeometry *both =
        (is_union ? GEOSUnionPrec_r : GEOSSymDifferencePrec_r)(m->geos, a, b, 0x1p-38);
    assert_non_null(both);
    GEOSGeom_destroy_r(m->geos, a);
    GEOSGeom_destroy_r(m->geos, b);
    if (GEOSGeomTypeId_r(m->geos, both) != GEOS_GEOMETRYCOLLECTION) return both;
    /* Slivers may have collapsed to lines, which a further overlay would refuse. */
    GEOSGeometry *area = GEOSBuffer_r(m->geos, both, 0, 1);
    GEOSGeom_destroy_r(m->geos, both);
    return area;
}

/* By the even-odd rule, a ring covers what an odd number of the triangles of a fan do. */
static GEOSGeometry *random_map_toggle(const random_map *m, GEOSGeometry *area, const double *xy,
                                       size_t count, double shift) {
    for (const double *b = xy + 2, *c = xy + 4; c < xy + 2 * count; b = c, c += 2) {
        if ((b[0] - xy[0]) * (c[1] - xy[1]) == (b[1] - xy[1]) * (c[0] - xy[0])) continue;
        const double corners[] = {xy[0] + shift, xy[1], b[0] + shift,  b[1],
                                  c[0] + shift,  c[1],  xy[0] + shift, xy[1]};
        GEOSGeometry *ring = GEOSGeom_createLinearRing_r(
            m->geos, GEOSCoordSeq_copyFromBuffer_r(m->geos, corners, 4, 0, 0));
        area = random_map_combine(m, area, GEOSGeom_createPolygon_r(m->geos, ring, NULL, 0), false);
    }
    return area;
}

static GEOSGeometry *random_map_add_polygon(const random_map *m, char *text) {
    GEOSGeometry *area = GEOSGeom_createEmptyPolygon_r(m->geos);
    int rings = 1 + !random_map_up_to(m->random, 2);
    for (int ring = 0; ring < rings; ring++) {
        double xy[14] = {0};
        size_t count = 3 + (size_t)random_map_up_to(m->random, 3);
        bool is_tiny = !random_map_up_to(m->random, 5);
        for (size_t i = 0; i < 2 * count; i += 2) {
            random_map_point(m, xy + i);
            for (size_t k = 0; is_tiny && i > 0 && k < 2; k++) {
                xy[i + k] = xy[k] + (xy[i + k] - xy[k]) / 256;
            }
            trial_print(text, "%s%.17g %.17g,", i > 0 ? "" : ring ? ",(" : "((", xy[i], xy[i + 1]);
        }
        trial_print(text, "%.17g %.17g)", xy[0], xy[1]);
        for (int turn = -m->is_lonlat; turn <= m->is_lonlat; turn++) {
            area = random_map_toggle(m, area, xy, count, 360 * turn);
        }
    }
    trial_print(text, ")");
    return area;
}

GEOSGeometry *random_map_add_zone(const random_map *m, int id) {
    char text[TRIAL_TEXT_SIZE] = "";
    GEOSGeometry *area = random_map_add_polygon(m, text);
    for (int more = random_map_up_to(m->random, 4) - 2; more > 0; more--) {
        trial_print(text, ",");
        area = random_map_combine(m, area, random_map_add_polygon(m, text), true);
    }
    assert_rows(m->t, "", "insert into shapes(rowid, geom, n) values (%d, 'MULTIPOLYGON(%s)', %d)",
                id, text, -id);
    return area;
}

void random_map_vary(const random_map *m) {
    arraydb *db = m->t->db;
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1 + random_map_up_to(m->random, 3)));
    assert_ok(db,
              arraydb_set_option(db, ARRAYDB_MEMORY, 4 << (20 + random_map_up_to(m->random, 6))));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_INSTRUCTION_SET, random_map_up_to(m->random, 2)));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_SUMMARIES, random_map_up_to(m->random, 1)));
}
