/* append.c: places a view after the end of an axis, once its coordinates are known to fit. */
#include "array.h"

#include "../catalog/schema.h"
#include "order.h"
#include "reshape.h"
#include "write.h"

#include <float.h>
#include <math.h>

#define APPEND_CHUNK 1024 /* coordinates are compared so many at a time */

/* Two grids are the same if they differ by less than this share of a cell, or by the rounding of
 * coordinates that a file held as float32. */
#define APPEND_GRID_TOLERANCE 1e-3

/* The coordinates of an axis of a view, regular or listed, at other indexes. */
typedef struct append_line {
    source base;
    view v;
    int axis;
} append_line;

static int append_line_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const append_line *line = (const append_line *)s;
    int64_t lo = line->v.schema.domain.lo[line->axis] + (b->lo[0] - s->domain.lo[0]);
    out->has_nulls = false;
    return view_read_coordinates(w, &line->v, line->axis, lo, lo + (b->hi[0] - b->lo[0]),
                                 out->values);
}

static const source *append_make_line(worker *w, arena *a, const view *v, int axis, int64_t lo) {
    static const source_methods methods = {.read = append_line_read};
    append_line *line = arena_allocate(w, a, sizeof *line);
    if (!line) return NULL;
    box domain = {1, {lo}, {lo + box_extent(&v->schema.domain, axis) - 1}};
    grid tiles = {.step = {SOURCE_TILE_CELLS}};
    *line = (append_line){{&methods, ARRAYDB_FLOAT64, domain, tiles}, *v, axis};
    return &line->base;
}

/* ---- Checks ---- */

typedef struct append_job {
    stored_array array;
    int axis;
    const view *cells;
    box place;
} append_job;

static bool append_has_coordinates(const view *v, int axis) {
    return v->coordinates[axis] || v->schema.axes[axis].coordinates == ARRAYDB_COORDINATES_REGULAR;
}

/* Reads the next coordinates of an axis, from the one at `position` in it. */
static int append_read_chunk(worker *w, const view *v, int axis, int64_t position, double *out,
                             int64_t *count) {
    int64_t lo = v->schema.domain.lo[axis] + position;
    *count = BASE_MIN(APPEND_CHUNK, v->schema.domain.hi[axis] - lo + 1);
    int rc = worker_check_interrupt(w);
    return rc == ARRAYDB_OK ? view_read_coordinates(w, v, axis, lo, lo + *count - 1, out) : rc;
}

static int append_check_same(worker *w, const char *what, const char *own, const char *given) {
    if (!own || !given || strcmp(own, given) == 0) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "%s '%s' in the array, but '%s' in the new cells", what,
                       own, given);
}

static const char *append_units(worker *w, arena *a, const arraydb_schema *schema, int *rc) {
    const arraydb_attribute *units = schema_attribute(schema, "units");
    if (!units || units->type != ARRAYDB_TEXT) return NULL;
    const char *text = arena_copy(w, a, units->value, units->count);
    if (!text) *rc = ARRAYDB_NOMEM;
    return text;
}

static int append_check_fields(worker *w, const append_job *job) {
    const arraydb_schema *own = &job->array.view.schema;
    const arraydb_schema *given = &job->cells->schema;
    int rc = ARRAYDB_OK;
    const char *own_units = append_units(w, job->array.a, own, &rc);
    const char *given_units = append_units(w, job->array.a, given, &rc);
    if (rc == ARRAYDB_OK) rc = append_check_same(w, "the units are", own_units, given_units);
    int count = BASE_MIN(own->field_count, given->field_count);
    for (int i = 0; i < count && count > 1 && rc == ARRAYDB_OK; i++) {
        rc = append_check_same(w, "a field is", own->fields[i].name, given->fields[i].name);
    }
    return rc;
}

/* Checks that an axis which does not grow has the same coordinates in the view. */
static int append_check_grid(worker *w, const append_job *job, int axis) {
    const view *own = &job->array.view;
    if (!append_has_coordinates(own, axis) || !append_has_coordinates(job->cells, axis)) {
        return ARRAYDB_OK;
    }
    double ours[APPEND_CHUNK];
    double theirs[APPEND_CHUNK];
    int64_t count = 0;
    int rc = ARRAYDB_OK;
    for (int64_t at = 0; at < box_extent(&job->place, axis) && rc == ARRAYDB_OK; at += count) {
        rc = append_read_chunk(w, own, axis, at, ours, &count);
        if (rc == ARRAYDB_OK) rc = append_read_chunk(w, job->cells, axis, at, theirs, &count);
        for (int64_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            double spacing = count > 1 ? fabs(ours[i] - ours[i ? i - 1 : 1]) : 0;
            double rounding = FLT_EPSILON * fabs(ours[i]);
            if (count > 1) rounding = fmin(rounding, spacing / 4);
            if (fabs(ours[i] - theirs[i]) > fmax(APPEND_GRID_TOLERANCE * spacing, rounding)) {
                rc = worker_fail(w, ARRAYDB_ERROR,
                                 "the new cells are on another grid: axis %d has %.15g where the "
                                 "array has %.15g",
                                 axis, theirs[i], ours[i]);
            }
        }
    }
    return rc;
}

/* Works out where the view goes. */
static int append_place(worker *w, append_job *job) {
    const box *own = &job->array.view.schema.domain;
    const box *given = &job->cells->schema.domain;
    int axis = job->axis;
    if (axis < 0 || axis >= own->rank) {
        return worker_fail(w, ARRAYDB_RANGE, "no axis %d in an array of %d", axis, own->rank);
    }
    job->place = *own;
    bool fits = given->rank == own->rank;
    for (int i = 0; i < own->rank && fits; i++) {
        fits = i == axis || box_extent(given, i) == box_extent(own, i);
    }
    if (!fits) {
        return worker_fail(w, ARRAYDB_ERROR, "the new cells %s do not fit %s along axis %d",
                           box_format(given).text, box_format(own).text, axis);
    }
    int64_t count = box_extent(given, axis);
    if (count > ARRAYDB_MAX_INDEX - own->hi[axis]) {
        return worker_fail(w, ARRAYDB_TOOBIG, "axis %d would pass the index %" PRId64, axis,
                           ARRAYDB_MAX_INDEX);
    }
    job->place.lo[axis] = own->hi[axis] + 1;
    job->place.hi[axis] = own->hi[axis] + count;
    int rc = append_check_fields(w, job);
    for (int i = 0; i < own->rank && rc == ARRAYDB_OK; i++) {
        if (i != axis) rc = append_check_grid(w, job, i);
    }
    return rc;
}

/* ---- The coordinates of the axis that grows ---- */

static int append_find_trend(worker *w, const append_job *job, order_trend *trend) {
    const view *own = &job->array.view;
    int axis = job->axis;
    const source *line = own->coordinates[axis];
    if (!line) line = append_make_line(w, job->array.a, own, axis, own->schema.domain.lo[axis]);
    return line ? order_find_trend(w, line, own->schema.axes[axis].role, trend) : ARRAYDB_NOMEM;
}

static const char *append_calendar(const arraydb_axis *axis) {
    return axis->calendar ? axis->calendar : "standard";
}

/* Checks the new coordinates, and finds whether the array's regular ones give them too. */
static int append_check_order(worker *w, const append_job *job, bool *regular) {
    const arraydb_axis *own = &job->array.view.schema.axes[job->axis];
    const arraydb_axis *given = &job->cells->schema.axes[job->axis];
    *regular = own->coordinates == ARRAYDB_COORDINATES_REGULAR;
    order_trend trend;
    int rc = append_check_same(w, "coordinates are in", own->units, given->units);
    if (rc == ARRAYDB_OK && own->units && given->units) {
        rc = append_check_same(w, "the calendar is", append_calendar(own), append_calendar(given));
    }
    if (rc == ARRAYDB_OK) rc = append_find_trend(w, job, &trend);
    double chunk[APPEND_CHUNK];
    int64_t count = 0;
    for (int64_t at = 0; at < box_extent(&job->place, job->axis) && rc == ARRAYDB_OK; at += count) {
        rc = append_read_chunk(w, job->cells, job->axis, at, chunk, &count);
        for (int64_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            rc = order_follow(w, &trend, chunk[i]);
            double offset = (double)(job->place.lo[job->axis] + at + i) * own->step;
            double rounding = 4 * DBL_EPSILON * (fabs(own->origin) + fabs(offset));
            *regular = *regular && fabs(own->origin + offset - chunk[i]) <= rounding;
        }
    }
    return rc;
}

static int append_list_coordinates(worker *w, append_job *job) {
    stored_array *array = &job->array;
    arraydb_schema schema = array->view.schema;
    const source *old =
        append_make_line(w, array->a, &array->view, job->axis, schema.domain.lo[job->axis]);
    if (!old) return ARRAYDB_NOMEM;
    schema.axes[job->axis].coordinates = ARRAYDB_COORDINATES_LISTED;
    schema.axes[job->axis].origin = 0;
    schema.axes[job->axis].step = 0;
    int rc = stored_set_schema(w, array, &schema);
    return rc == ARRAYDB_OK ? write_field(w, array->view.coordinates[job->axis], old) : rc;
}

/* An empty axis has no cells that lack a coordinate, so it can start to list them. */
static int append_adopt_axis(worker *w, append_job *job) {
    arraydb_schema schema = job->array.view.schema;
    if (box_extent(&schema.domain, job->axis) > 0) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "axis %d has no coordinates, so those of the new cells would be lost",
                           job->axis);
    }
    arraydb_axis *own = &schema.axes[job->axis];
    const arraydb_axis *given = &job->cells->schema.axes[job->axis];
    own->coordinates = ARRAYDB_COORDINATES_LISTED;
    if (!own->role) own->role = given->role;
    if (!own->units) own->units = given->units;
    if (!own->calendar) own->calendar = given->calendar;
    return stored_set_schema(w, &job->array, &schema);
}

/* Sets *out to the coordinates to write, if there are any. */
static int append_take_coordinates(worker *w, append_job *job, const source **out) {
    int axis = job->axis;
    arraydb_coordinates kind = job->array.view.schema.axes[axis].coordinates;
    bool given = append_has_coordinates(job->cells, axis);
    *out = NULL;
    if (!given && kind == ARRAYDB_COORDINATES_LISTED) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "axis %d lists its coordinates, but the new cells have none", axis);
    }
    if (!given) return ARRAYDB_OK;
    bool regular = false;
    int rc = kind == ARRAYDB_COORDINATES_NONE ? append_adopt_axis(w, job) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK) rc = append_check_order(w, job, &regular);
    if (rc != ARRAYDB_OK || regular) return rc;
    if (kind == ARRAYDB_COORDINATES_REGULAR) rc = append_list_coordinates(w, job);
    if (rc != ARRAYDB_OK) return rc;
    *out = append_make_line(w, job->array.a, job->cells, axis, job->place.lo[axis]);
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int append_write(worker *w, append_job *job) {
    stored_array *array = &job->array;
    view moved;
    int rc = reshape_move(w, array->a, job->cells, &job->place, &moved);
    if (rc == ARRAYDB_OK) rc = append_take_coordinates(w, job, &moved.coordinates[job->axis]);
    if (rc == ARRAYDB_OK && !(array->view.schema.axes[job->axis].open & ARRAYDB_OPEN_HI)) {
        arraydb_schema opened = array->view.schema;
        opened.axes[job->axis].open |= ARRAYDB_OPEN_HI;
        rc = stored_set_schema(w, array, &opened);
    }
    return rc == ARRAYDB_OK ? write_view(w, array, &moved) : rc;
}

int array_append(worker *w, array_txn txn, const char *name, int axis, const view *cells) {
    arena a = {0};
    append_job job = {.axis = axis, .cells = cells};
    int rc = stored_open(w, txn, &a, name, &job.array);
    if (rc == ARRAYDB_OK) {
        rc = append_place(w, &job);
        if (rc == ARRAYDB_OK && !box_is_empty(&job.place)) rc = append_write(w, &job);
        if (rc == ARRAYDB_ERROR) worker_add_context(w, "cannot append to '%s'", name);
    }
    arena_free(w, &a);
    return rc;
}
