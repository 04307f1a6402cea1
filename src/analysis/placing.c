/* placing.c: the axes and the system of a map. */
#include "placing.h"

#include "../format/cf.h"
#include "../format/plugin.h"
#include "../format/projection.h"
#include "../format/spacing.h"

#define PLACING_LATTICE 17     /* the points on each side with which a box is transformed */
#define PLACING_MARGIN 0.05    /* for what bulges between them */
#define PLACING_NEAR_POLE 89.9 /* many projections cannot hold the poles themselves */
#define PLACING_MOST_TURNS 1000

/* ---- Axes ---- */

static int placing_axis_named(const arraydb_schema *schema, const char *names) {
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        if (cf_is_one_of(schema->axes[axis].name, names)) return axis;
    }
    return -1;
}

int placing_find_axes(worker *w, const arraydb_schema *schema, int *x_axis, int *y_axis) {
    int x = -1;
    int y = -1;
    int last[2] = {-1, -1};
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        arraydb_role role = schema->axes[axis].role;
        if (spacing_runs_east(role)) x = axis;
        if (spacing_runs_north(role)) y = axis;
        if (role == ARRAYDB_ROLE_TIME) continue;
        last[0] = last[1];
        last[1] = axis;
    }
    bool has_roles = x >= 0 || y >= 0;
    if (x < 0) x = placing_axis_named(schema, "x lon longitude");
    if (y < 0) y = placing_axis_named(schema, "y lat latitude");
    if (!has_roles && (x < 0 || y < 0)) {
        y = last[0];
        x = last[1];
    }
    *x_axis = x;
    *y_axis = y;
    if (x >= 0 && y >= 0 && x != y) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "the array is not a map: it needs one axis from west to east and one from "
                       "south to north");
}

static int placing_find_steps(worker *w, const arraydb_schema *schema, placing *p) {
    int best = -1;
    p->step_axis = -1;
    for (int axis = 0; axis < p->domain.rank; axis++) {
        if (axis == p->x.axis || axis == p->y.axis) continue;
        int claim =
            box_extent(&p->domain, axis) != 1 ? 2 : schema->axes[axis].role == ARRAYDB_ROLE_TIME;
        if (claim == 2 && best == 2) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "the array %s has more than one axis besides its map; slice the "
                               "others",
                               box_format(&p->domain).text);
        }
        if (claim <= best) continue;
        best = claim;
        p->step_axis = axis;
    }
    return ARRAYDB_OK;
}

/* ---- Systems ---- */

/* Each worker makes its own when it first needs them. */
typedef struct placing_transforms {
    const char *records;
    struct {
        arena arena;
        projection *each_way[2];
    } of[WORKER_MAX_THREADS];
} placing_transforms;

static void placing_free_transforms(worker *w, void *object) {
    placing_transforms *t = object;
    for (int i = 0; i < WORKER_MAX_THREADS; i++) {
        arena_free(w, &t->of[i].arena);
    }
}

static int placing_project(worker *w, const placing *p, bool is_back, double *x, double *y,
                           size_t count) {
    placing_transforms *t = p->transforms;
    projection **own = &t->of[w->index].each_way[is_back];
    const char *ends[2] = {t->records, p->crs ? p->crs : "EPSG:4326"};
    int rc = ARRAYDB_OK;
    if (!*own) rc = projection_new(w, &t->of[w->index].arena, ends[is_back], ends[!is_back], own);
    return rc == ARRAYDB_OK ? projection_apply(w, *own, x, y, count) : rc;
}

int placing_transform(worker *w, const placing *p, double *x, double *y, size_t count) {
    return p->transforms ? placing_project(w, p, false, x, y, count) : ARRAYDB_OK;
}

int placing_transform_copy(worker *w, const placing *p, const double **x, const double **y,
                           size_t count) {
    if (!p->transforms) return ARRAYDB_OK;
    double *copy = scratch_allocate(w, 2 * count * sizeof *copy);
    if (!copy) return ARRAYDB_NOMEM;
    *x = memcpy(copy, *x, count * sizeof *copy);
    *y = memcpy(copy + count, *y, count * sizeof *copy);
    return placing_transform(w, p, copy, copy + count, count);
}

/* *crs is NULL if the table states no system. */
static int placing_system_of(worker *w, arena *a, const arraydb_table *records, const char **crs,
                             bool *is_lonlat) {
    char name[PROJECTION_NAME_SIZE];
    *crs = records->crs;
    *is_lonlat = geo_metric_of(records->srid) == GEO_SPHERE;
    if (records->srid <= 0) return *crs ? projection_is_lonlat(w, *crs, is_lonlat) : ARRAYDB_OK;
    *crs = arena_text(w, a, projection_name(records->srid, name));
    return *crs ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int placing_match(worker *w, arena *a, const arraydb_axis *x_axis,
                         const arraydb_table *records, placing *p) {
    const char *theirs;
    int rc = placing_system_of(w, a, records, &theirs, &p->records_are_lonlat);
    if (rc != ARRAYDB_OK) return rc;
    if (!theirs) p->records_are_lonlat = p->in_degrees;
    if (!theirs || (p->is_lonlat && p->records_are_lonlat)) return ARRAYDB_OK;
    if (x_axis->coordinates == ARRAYDB_COORDINATES_NONE) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "the array has no coordinates, so records in %.60s have no place on it",
                           theirs);
    }
    if (!p->crs && !p->is_lonlat) {
        if (p->records_are_lonlat && x_axis->role == ARRAYDB_ROLE_EASTING) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "the array is projected and has no crs, so longitudes and latitudes "
                               "have no place on it");
        }
        p->in_degrees = p->is_lonlat = p->records_are_lonlat;
        return ARRAYDB_OK;
    }
    int code = projection_named_code(theirs);
    bool same = p->crs && code != 0 && code == projection_named_code(p->crs);
    if (!same && p->crs && p->is_lonlat == p->records_are_lonlat)
        rc = plugin_same_crs(w, p->crs, theirs, &same);
    if (rc != ARRAYDB_OK || same) return rc;
    p->transforms = arena_allocate(w, a, sizeof *p->transforms);
    if (!p->transforms) return ARRAYDB_NOMEM;
    p->transforms->records = theirs;
    return arena_defer(w, a, placing_free_transforms, p->transforms);
}

static int placing_read_system(worker *w, arena *a, const arraydb_schema *schema,
                               const arraydb_axis *x_axis, placing *p) {
    int rc = cf_schema_text(w, a, schema, "crs", &p->crs);
    p->is_lonlat = x_axis->role == ARRAYDB_ROLE_LONGITUDE;
    if (rc == ARRAYDB_OK && p->crs && x_axis->role == ARRAYDB_ROLE_NONE)
        rc = projection_is_lonlat(w, p->crs, &p->is_lonlat);
    bool has_angles = x_axis->units && strncmp(x_axis->units, "degree", strlen("degree")) == 0;
    p->in_degrees = p->is_lonlat || has_angles;
    p->is_lonlat |= has_angles && x_axis->role == ARRAYDB_ROLE_NONE && !p->crs;
    return rc;
}

/* Models write kilometres beside a system that is in metres. */
static ruler_kind placing_ruler_kind(const placing *p, const arraydb_axis *axis, ruler_kind angle) {
    if (p->in_degrees) return angle;
    bool in_km = cf_is_one_of(axis->units, "km kilometer kilometers kilometre kilometres");
    return in_km && p->crs && !strstr(p->crs, "ilomet") ? RULER_KILOMETRES : RULER_PLAIN;
}

int placing_of_view(worker *w, arena *a, const view *v, const arraydb_table *records,
                    placing *out) {
    const arraydb_schema *schema = &v->schema;
    *out = (placing){.domain = schema->domain};
    int x;
    int y;
    int rc = placing_find_axes(w, schema, &x, &y);
    if (rc == ARRAYDB_OK) rc = placing_read_system(w, a, schema, &schema->axes[x], out);
    if (rc == ARRAYDB_OK && records) rc = placing_match(w, a, &schema->axes[x], records, out);
    if (rc != ARRAYDB_OK) return rc;
    rc = ruler_of_axis(w, a, v, x, placing_ruler_kind(out, &schema->axes[x], RULER_LONGITUDE),
                       &out->x);
    if (rc != ARRAYDB_OK) return rc;
    rc = ruler_of_axis(w, a, v, y, placing_ruler_kind(out, &schema->axes[y], RULER_LATITUDE),
                       &out->y);
    return rc == ARRAYDB_OK ? placing_find_steps(w, schema, out) : rc;
}

/* ---- New grids ---- */

/* `from` is the outer edge of the first index, and `to` that of the last. */
static void placing_span_axis(arraydb_schema *schema, int axis, double from, double to) {
    arraydb_axis *a = &schema->axes[axis];
    a->coordinates = ARRAYDB_COORDINATES_REGULAR;
    a->step = (to - from) / (double)BASE_MAX(box_extent(&schema->domain, axis), 1);
    a->origin = from + (0.5 - (double)schema->domain.lo[axis]) * a->step;
}

static void placing_widen(double *least, double *greatest, double limit) {
    if (*least > *greatest) *least = *greatest = 0.5;
    if (*least < *greatest) return;
    *least = BASE_MAX(*least - 0.5, -limit);
    *greatest = BASE_MIN(*greatest + 0.5, limit);
}

int placing_span(worker *w, arena *a, const arraydb_table *records, geo_box extent,
                 arraydb_schema *schema) {
    const char *crs;
    bool is_lonlat;
    int rc = placing_system_of(w, a, records, &crs, &is_lonlat);
    if (rc != ARRAYDB_OK) return rc;
    placing_widen(&extent.xmin, &extent.xmax, INFINITY);
    placing_widen(&extent.ymin, &extent.ymax, is_lonlat ? RULER_POLE : INFINITY);
    if (is_lonlat && BASE_MAX(-extent.ymin, extent.ymax) > RULER_POLE + GEO_DEGREE_SLACK)
        return worker_fail(w, ARRAYDB_ERROR, "the extent reaches beyond latitude 90");
    int y = schema->domain.rank - 2;
    int x = y + 1;
    schema->axes[y] =
        (arraydb_axis){.name = "y",
                       .role = is_lonlat ? ARRAYDB_ROLE_LATITUDE : ARRAYDB_ROLE_NORTHING,
                       .units = is_lonlat ? "degrees_north" : NULL};
    schema->axes[x] =
        (arraydb_axis){.name = "x",
                       .role = is_lonlat ? ARRAYDB_ROLE_LONGITUDE : ARRAYDB_ROLE_EASTING,
                       .units = is_lonlat ? "degrees_east" : NULL};
    placing_span_axis(schema, y, extent.ymax, extent.ymin);
    placing_span_axis(schema, x, extent.xmin, extent.xmax);
    if (!crs) return ARRAYDB_OK;
    arraydb_attribute attribute = {"crs", ARRAYDB_TEXT, strlen(crs), crs};
    schema->attribute_count = 1;
    schema->attributes = arena_copy(w, a, &attribute, sizeof attribute);
    return schema->attributes ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* ---- Turns ---- */

double placing_shift(const placing *p, double x) {
    if (!p->in_degrees) return 0;
    double slack = p->x.slack * p->x.step / 2;
    if (x < p->x.least - slack) return RULER_TURN * ceil((p->x.least - slack - x) / RULER_TURN);
    double end = p->x.greatest + slack;
    return x > end ? -RULER_TURN * ceil((x - end) / RULER_TURN) : 0;
}

bool placing_turns(bool wraps, const geo_box *b, const geo_box *window, int *first, int *last) {
    *first = *last = 0;
    if (!wraps) return geo_box_meets(b, window);
    if (!(b->ymin <= window->ymax && window->ymin <= b->ymax)) return false;
    double from = fmax(ceil((window->xmin - b->xmax) / RULER_TURN), -PLACING_MOST_TURNS);
    double to = fmin(floor((window->xmax - b->xmin) / RULER_TURN), PLACING_MOST_TURNS);
    if (!(from <= to)) return false;
    *first = (int)from;
    *last = (int)to;
    return true;
}

bool placing_meets(const placing *p, const geo_box *reach, const geo_box *b) {
    int first;
    int last;
    if (geo_box_meets(reach, b)) return true;
    return p->records_are_lonlat && placing_turns(true, b, reach, &first, &last);
}

/* ---- Windows ---- */

static ptrdiff_t placing_stride(const box *cells, int axis) {
    int64_t stride = 1;
    for (int later = axis + 1; later < cells->rank; later++) {
        stride *= box_extent(cells, later);
    }
    return (ptrdiff_t)stride;
}

static void placing_range(const ruler *r, const box *cells, int32_t *first, int32_t *last) {
    int32_t of_lo = ruler_position(r, cells->lo[r->axis]);
    int32_t of_hi = ruler_position(r, cells->hi[r->axis]);
    *first = BASE_MIN(of_lo, of_hi);
    *last = BASE_MAX(of_lo, of_hi);
}

placing_window placing_window_of(const placing *p, const box *cells) {
    placing_window v = {.x_stride = placing_stride(cells, p->x.axis) * p->x.direction,
                        .y_stride = placing_stride(cells, p->y.axis) * p->y.direction,
                        .step_stride = p->step_axis < 0 ? 0 : placing_stride(cells, p->step_axis)};
    placing_range(&p->x, cells, &v.x0, &v.x1);
    placing_range(&p->y, cells, &v.y0, &v.y1);
    if (v.x_stride < 0) v.corner -= (v.x1 - v.x0) * v.x_stride;
    if (v.y_stride < 0) v.corner -= (v.y1 - v.y0) * v.y_stride;
    return v;
}

static void placing_set_range(const ruler *r, int32_t first, int32_t last, box *cells) {
    cells->lo[r->axis] = ruler_index(r, r->direction > 0 ? first : last);
    cells->hi[r->axis] = ruler_index(r, r->direction > 0 ? last : first);
}

box placing_box(const placing *p, const placing_window *v) {
    box cells = p->domain;
    placing_set_range(&p->x, v->x0, v->x1, &cells);
    placing_set_range(&p->y, v->y0, v->y1, &cells);
    return cells;
}

/* ---- Reach ---- */

static geo_box placing_pad(geo_box b, double dx, double dy) {
    return (geo_box){b.xmin - dx, b.ymin - dy, b.xmax + dx, b.ymax + dy};
}

/* A pole within the cells brings in all longitudes. */
static int placing_add_poles(worker *w, const placing *p, const geo_box *own, geo_box *reach) {
    double x[2] = {0, 0};
    double y[2] = {-RULER_POLE, RULER_POLE};
    int rc = placing_transform(w, p, x, y, 2);
    if (rc != ARRAYDB_OK) return rc;
    reach->ymin = fmax(reach->ymin, -RULER_POLE);
    reach->ymax = fmin(reach->ymax, RULER_POLE);
    for (int i = 0; i < 2; i++) {
        int first;
        int last;
        double pole = i ? RULER_POLE : -RULER_POLE;
        geo_box at = {x[i], y[i], x[i], y[i]};
        if (!placing_turns(p->in_degrees, &at, own, &first, &last)) continue;
        geo_box_extend(reach, &(geo_box){-RULER_TURN / 2, pole, RULER_TURN / 2, pole});
    }
    if (reach->xmax - reach->xmin < RULER_TURN) return ARRAYDB_OK;
    reach->xmin = -RULER_TURN / 2;
    reach->xmax = RULER_TURN / 2;
    return ARRAYDB_OK;
}

static int placing_reach_back(worker *w, const placing *p, const geo_box *own, geo_box *out) {
    enum {
        count = PLACING_LATTICE * PLACING_LATTICE
    };
    double x[count];
    double y[count];
    for (int i = 0; i < count; i++) {
        int row = i / PLACING_LATTICE;
        x[i] = own->xmin + (own->xmax - own->xmin) * (i % PLACING_LATTICE) / (PLACING_LATTICE - 1);
        y[i] = own->ymin + (own->ymax - own->ymin) * row / (PLACING_LATTICE - 1);
    }
    int rc = placing_project(w, p, true, x, y, count);
    if (rc != ARRAYDB_OK) return rc;
    geo_box found = GEO_NO_BOX;
    geo_box eastward = GEO_NO_BOX; /* with longitudes from 0 to 360 */
    bool is_whole = true;
    for (int i = 0; i < count; i++) {
        is_whole &= !isnan(x[i]);
        double east = x[i] < 0 ? x[i] + RULER_TURN : x[i];
        geo_box_extend(&found, &(geo_box){x[i], y[i], x[i], y[i]});
        geo_box_extend(&eastward, &(geo_box){east, y[i], east, y[i]});
    }
    double width = found.xmax - found.xmin;
    if (p->records_are_lonlat && eastward.xmax - eastward.xmin < width / 2) found = eastward;
    *out = placing_pad(found, 2 * PLACING_MARGIN * (found.xmax - found.xmin),
                       PLACING_MARGIN * (found.ymax - found.ymin));
    if (!is_whole) *out = (geo_box){-INFINITY, -INFINITY, INFINITY, INFINITY};
    if (!p->records_are_lonlat) return ARRAYDB_OK;
    if (is_whole) {
        out->ymin = fmax(out->ymin, fmin(found.ymin, -PLACING_NEAR_POLE));
        out->ymax = fmin(out->ymax, fmax(found.ymax, PLACING_NEAR_POLE));
    }
    return placing_add_poles(w, p, own, out);
}

geo_box placing_window_bounds(const placing *p, const placing_window *v) {
    geo_box own = {ruler_edge(&p->x, v->x0), ruler_edge(&p->y, v->y0), ruler_edge(&p->x, v->x1 + 1),
                   ruler_edge(&p->y, v->y1 + 1)};
    return placing_pad(own, 2 * p->x.slack * p->x.step, 2 * p->y.slack * p->y.step);
}

int placing_reach(worker *w, const placing *p, const box *cells, geo_box *out) {
    placing_window v = placing_window_of(p, cells);
    geo_box own = *out = placing_window_bounds(p, &v);
    return p->transforms ? placing_reach_back(w, p, &own, out) : ARRAYDB_OK;
}
