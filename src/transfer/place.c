/* place.c: makes an array of a file's cells, or fits them to the end of one.
 *
 * array_append() compares shapes, types and coordinates. What is settled here needs a knowledge
 * of files: which axis grows, a frame's time, units of time, and coordinate systems. */
#include "transfer.h"

#include "../catalog/collection.h"
#include "../catalog/schema.h"
#include "../format/cf.h"
#include "../format/cf_time.h"
#include "../format/plugin.h"
#include "../array/reshape.h"

#include <math.h>

#define PLACE_NO_AXIS (-1)

typedef struct place_job {
    worker *w;
    arena *arena;
    view cells;
} place_job;

/* The coordinates of an axis of a view, in other units of time. */
typedef struct place_times {
    source base;
    view cells;
    int axis;
    cf_time_units from;
    cf_time_units to;
} place_times;

/* By name, by role or by number. */
static int place_find_axis(const arraydb_schema *schema, const char *along) {
    if (!along) return 0;
    int rank = schema->domain.rank;
    arraydb_role role = cf_role(along, (plugin_attributes){0});
    int found =
        along[0] >= '0' && along[0] < '0' + rank && !along[1] ? along[0] - '0' : PLACE_NO_AXIS;
    for (int axis = 0; axis < rank; axis++) {
        if (schema->axes[axis].name && cf_same_word(schema->axes[axis].name, along)) return axis;
        if (role != ARRAYDB_ROLE_NONE && schema->axes[axis].role == role) found = axis;
    }
    return found;
}

static int place_frame_text(place_job *job, const char *axis, const char *what, const char **out) {
    const char *name = arena_format(job->w, job->arena, "%s_%s", axis, what);
    return name ? cf_schema_text(job->w, job->arena, &job->cells.schema, name, out) : ARRAYDB_NOMEM;
}

/* Gives a frame the axis that it lacks, with the single coordinate of that name if it has one. */
static int place_add_axis(place_job *job, int index, const char *name) {
    int rc = reshape_add_axis(job->w, job->arena, &job->cells, index, &job->cells);
    if (rc != ARRAYDB_OK) return rc;
    arraydb_axis *axis = &job->cells.schema.axes[index];
    axis->name = name;
    const arraydb_attribute *single = name ? schema_attribute(&job->cells.schema, name) : NULL;
    if (!single || single->type != ARRAYDB_FLOAT64 || single->count != 1) return ARRAYDB_OK;
    rc = place_frame_text(job, name, "units", &axis->units);
    if (rc == ARRAYDB_OK) rc = place_frame_text(job, name, "calendar", &axis->calendar);
    if (rc != ARRAYDB_OK) return rc;
    arraydb_attribute units = {"units", ARRAYDB_TEXT, 1, axis->units};
    axis->role = cf_role(name, (plugin_attributes){axis->units != NULL, &units});
    axis->coordinates = ARRAYDB_COORDINATES_LISTED;
    return source_of_memory(job->w, job->arena, ARRAYDB_FLOAT64, &(box){.rank = 1}, single->value,
                            NULL, &job->cells.coordinates[index]);
}

/* The attributes that gave a frame its coordinate would be false of the whole array. */
static int place_drop_frame_attributes(place_job *job, const char *axis) {
    arraydb_schema *schema = &job->cells.schema;
    size_t length = strlen(axis);
    arraydb_attribute *kept =
        arena_allocate(job->w, job->arena, ((size_t)schema->attribute_count + 1) * sizeof *kept);
    if (!kept) return ARRAYDB_NOMEM;
    int count = 0;
    for (int i = 0; i < schema->attribute_count; i++) {
        const char *name = schema->attributes[i].name;
        bool of_axis = strncmp(name, axis, length) == 0 &&
                       (!name[length] || cf_is_one_of(name + length, "_units _calendar"));
        if (!of_axis) kept[count++] = schema->attributes[i];
    }
    schema->attributes = kept;
    schema->attribute_count = count;
    return ARRAYDB_OK;
}

static int place_new_array(place_job *job, array_txn txn, const char *name, const char *along) {
    int axis = place_find_axis(&job->cells.schema, along);
    int rc = collection_check_not_member(job->w, name);
    if (rc != ARRAYDB_OK) return rc;
    if (axis == PLACE_NO_AXIS) {
        bool is_name = along[0] && (along[0] < '0' || along[0] > '9');
        if (!is_name || job->cells.schema.domain.rank == ARRAYDB_MAX_RANK) {
            return worker_fail(job->w, ARRAYDB_ERROR, "the file has no axis '%s'", along);
        }
        axis = 0;
        rc = place_add_axis(job, axis, along);
        if (rc == ARRAYDB_OK) rc = place_drop_frame_attributes(job, along);
    }
    job->cells.schema.axes[axis].open |= ARRAYDB_OPEN_HI;
    return rc == ARRAYDB_OK ? array_create_as(job->w, txn, name, &job->cells) : rc;
}

static int place_read_times(worker *w, const source *s, const box *b, cell_buffer *out) {
    const place_times *times = (const place_times *)s;
    double *values = out->values;
    int rc = view_read_coordinates(w, &times->cells, times->axis, b->lo[0], b->hi[0], values);
    for (int64_t i = 0; rc == ARRAYDB_OK && i < box_extent(b, 0); i++) {
        values[i] = cf_time_convert(values[i], &times->from, &times->to);
    }
    out->has_nulls = false;
    return rc;
}

static int place_match_calendar(worker *w, const arraydb_axis *own, arraydb_axis *given) {
    const char *ours = own->calendar ? own->calendar : "standard";
    const char *theirs = given->calendar ? given->calendar : "standard";
    cf_calendar calendar = cf_time_calendar(ours);
    given->calendar = own->calendar;
    if (calendar ? calendar == cf_time_calendar(theirs) : cf_same_word(ours, theirs)) {
        return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_ERROR, "its calendar is %s, and the array's is %s", theirs, ours);
}

static int place_convert_times(place_job *job, int axis, const arraydb_axis *own) {
    static const source_methods methods = {.read = place_read_times};
    arraydb_axis *given = &job->cells.schema.axes[axis];
    if (own->role != ARRAYDB_ROLE_TIME || !own->units || !given->coordinates) return ARRAYDB_OK;
    int rc = place_match_calendar(job->w, own, given);
    if (rc != ARRAYDB_OK || (given->units && strcmp(own->units, given->units) == 0)) return rc;

    place_times *times = arena_allocate(job->w, job->arena, sizeof *times);
    if (!times) return ARRAYDB_NOMEM;
    cf_calendar calendar = cf_time_calendar(own->calendar);
    if (!given->units || !cf_time_parse(given->units, calendar, &times->from) ||
        !cf_time_parse(own->units, calendar, &times->to)) {
        return worker_fail(job->w, ARRAYDB_ERROR,
                           "its times, in '%s', cannot be converted to the array's '%s'",
                           given->units ? given->units : "", own->units);
    }
    const box *domain = &job->cells.schema.domain;
    box line = {1, {domain->lo[axis]}, {domain->hi[axis]}};
    times->base = (source){&methods, ARRAYDB_FLOAT64, line, {.step = {SOURCE_TILE_CELLS}}};
    times->cells = job->cells;
    times->axis = axis;
    given->coordinates = ARRAYDB_COORDINATES_LISTED;
    given->units = own->units;
    job->cells.coordinates[axis] = &times->base;
    return ARRAYDB_OK;
}

/* Axes in another order may well have the same lengths. Those with a role may differ in name. */
static int place_match_axis(worker *w, const arraydb_axis *own, const arraydb_axis *given,
                            int axis) {
    bool have_roles = own->role && given->role;
    bool have_names = own->name && given->name;
    if (have_roles ? own->role == given->role
                   : !have_names || cf_same_word(own->name, given->name)) {
        return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_ERROR,
                       "its axis '%s' is of another kind than the array's axis %d, '%s'",
                       given->name ? given->name : "", axis, own->name ? own->name : "");
}

static bool place_numbers_differ(const arraydb_attribute *own, const arraydb_attribute *given) {
    if (!given || !type_is_cell(own->type) || given->type != own->type) return false;
    size_t size = own->count * type_size(own->type);
    return given->count != own->count || (size > 0 && memcmp(own->value, given->value, size) != 0);
}

static int place_match_text(worker *w, arena *a, const arraydb_schema *own,
                            const arraydb_schema *given, const char *name) {
    const char *ours = NULL;
    const char *theirs = NULL;
    int rc = cf_schema_text(w, a, own, name, &ours);
    if (rc == ARRAYDB_OK) rc = cf_schema_text(w, a, given, name, &theirs);
    if (rc != ARRAYDB_OK || !ours || !theirs || strcmp(ours, theirs) == 0) return rc;
    if (strcmp(name, "units") == 0) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "the units are '%s' in the array, but '%s' in the file", ours, theirs);
    }
    bool same = false;
    rc = plugin_same_crs(w, ours, theirs, &same);
    if (rc != ARRAYDB_OK || same) return rc;
    return worker_fail(w, ARRAYDB_ERROR, "its crs is %.*s..., and the array's is %.*s...",
                       (int)strcspn(theirs, ","), theirs, (int)strcspn(ours, ","), ours);
}

int transfer_match(worker *w, arena *a, const arraydb_schema *own, const arraydb_schema *given) {
    const arraydb_attribute *turned = schema_attribute(own, "geotransform");
    if (turned && place_numbers_differ(turned, schema_attribute(given, "geotransform"))) {
        return worker_fail(w, ARRAYDB_ERROR, "its rotated grid lies elsewhere than the array's");
    }
    if (own->field_count != given->field_count) {
        return worker_fail(w, ARRAYDB_ERROR, "it has %d bands, and the array has %d",
                           given->field_count, own->field_count);
    }
    for (int f = 0; f < own->field_count; f++) {
        if (own->fields[f].type == given->fields[f].type) continue;
        return worker_fail(w, ARRAYDB_ERROR, "it holds %s, and the array holds %s",
                           type_name(given->fields[f].type), type_name(own->fields[f].type));
    }
    int rc = place_match_text(w, a, own, given, "crs");
    return rc == ARRAYDB_OK ? place_match_text(w, a, own, given, "units") : rc;
}

/* A number such as a height or a range that the files disagree on is false of the whole. */
static int place_drop_disputed(place_job *job, array_txn txn, const char *name,
                               const arraydb_schema *own) {
    int rc = ARRAYDB_OK;
    for (int i = 0; i < own->attribute_count && rc == ARRAYDB_OK; i++) {
        const arraydb_attribute *ours = &own->attributes[i];
        if (!place_numbers_differ(ours, schema_attribute(&job->cells.schema, ours->name))) continue;
        arraydb_attribute none = {.name = ours->name, .type = ARRAYDB_NULL};
        rc = array_set_attribute(job->w, txn, name, &none);
        if (rc != ARRAYDB_OK) break;
        worker_notice(job->w, "the files differ in '%s', so %s no longer has that attribute",
                      ours->name, name);
    }
    return rc;
}

static int place_at_end(place_job *job, array_txn txn, const char *name, const arraydb_schema *own,
                        const char *along) {
    int rank = own->domain.rank;
    int axis = place_find_axis(own, along);
    if (axis == PLACE_NO_AXIS) {
        return worker_fail(job->w, ARRAYDB_ERROR, "the array '%s' has no axis '%s'", name, along);
    }
    int rc = transfer_match(job->w, job->arena, own, &job->cells.schema);
    if (rc == ARRAYDB_OK && job->cells.schema.domain.rank == rank - 1) {
        rc = place_add_axis(job, axis, own->axes[axis].name);
    }
    for (int i = 0; i < rank && job->cells.schema.domain.rank == rank && rc == ARRAYDB_OK; i++) {
        rc = place_match_axis(job->w, &own->axes[i], &job->cells.schema.axes[i], i);
        if (rc == ARRAYDB_OK) rc = place_convert_times(job, i, &own->axes[i]);
    }
    if (rc == ARRAYDB_OK) rc = array_append(job->w, txn, name, axis, &job->cells);
    return rc == ARRAYDB_OK ? place_drop_disputed(job, txn, name, own) : rc;
}

int transfer_growing_axis(worker *w, arena *a, const view *v, const char *along, view *out,
                          int *axis) {
    place_job job = {w, a, *v};
    int rc = ARRAYDB_OK;
    *axis = place_find_axis(&v->schema, along);
    if (*axis == PLACE_NO_AXIS && v->schema.domain.rank < ARRAYDB_MAX_RANK) {
        rc = place_add_axis(&job, 0, along);
        if (job.cells.schema.axes[0].coordinates) *axis = 0;
    }
    *out = job.cells;
    return rc;
}

static double place_in_first_units(transfer_order *order, const arraydb_axis *axis, double key) {
    cf_time_units units;
    if (!axis->units || !cf_time_parse(axis->units, cf_time_calendar(axis->calendar), &units)) {
        return key;
    }
    if (!order->has_time_units) order->time_units = units;
    order->has_time_units = true;
    bool agrees = units.calendar == order->time_units.calendar;
    return agrees ? cf_time_convert(key, &units, &order->time_units) : key;
}

int transfer_find_key(worker *w, arena *a, const view *v, const char *along, transfer_order *order,
                      double *key) {
    view line;
    int axis = 0;
    int rc = transfer_growing_axis(w, a, v, along, &line, &axis);
    *key = NAN;
    if (rc != ARRAYDB_OK || axis < 0 || !line.schema.axes[axis].coordinates) return rc;
    int64_t lo = line.schema.domain.lo[axis];
    int64_t count = BASE_MIN(box_extent(&line.schema.domain, axis), 2);
    double first[2] = {NAN, NAN};
    rc = view_read_coordinates(w, &line, axis, lo, lo + count - 1, first);
    order->runs_down |= first[1] < first[0];
    *key = place_in_first_units(order, &line.schema.axes[axis], first[0]);
    return rc;
}

int transfer_store(worker *w, arena *a, array_txn txn, const char *name, const view *v,
                   const arraydb_import_options *options) {
    place_job job = {w, a, *v};
    arraydb_schema *own = NULL;
    int rc = options->append ? array_describe(w, txn, name, &own) : ARRAYDB_NOTFOUND;
    if (rc == ARRAYDB_NOTFOUND) return place_new_array(&job, txn, name, options->along);
    if (rc == ARRAYDB_OK) rc = place_at_end(&job, txn, name, own, options->along);
    memory_free(w, own);
    return rc;
}
