/* foreign_write.c: prepares views for a format of the plug-in, and hands it over in slabs. */
#include "foreign.h"

#include "../array/reshape.h"
#include "../base/draft.h"
#include "../catalog/schema.h"
#include "cf.h"
#include "cf_time.h"
#include "convert.h"
#include "dense.h"
#include "slab.h"
#include "spacing.h"

#include <math.h>

/* Listed coordinates pass for regular within this share of a cell, which allows for float32. */
#define FOREIGN_GRID_TOLERANCE 0.01
#define FOREIGN_COORDINATE_RUN 2048

/* One of the arrays of a file. */
typedef struct foreign_writer {
    worker *w;
    arena *arena;
    view cells;
    arraydb_schema schema; /* as the plug-in sees it */
    plugin_array array;
    double transform[6];
} foreign_writer;

typedef struct foreign_output {
    worker *w;
    arena *arena;
    plugin_format format;
    const plugin_table *table;
    plugin_file *file;
    foreign_writer *writers;
    int count;
    const foreign_writer *current;
    int field;            /* the one that is being written, among all the file's */
    plugin_bytes written; /* of a file with no path */
} foreign_output;

static bool foreign_is_tiff(plugin_format format) {
    return format == PLUGIN_GEOTIFF || format == PLUGIN_COG;
}

static int foreign_make_regular(foreign_writer *out, int index) {
    arraydb_axis *axis = &out->schema.axes[index];
    spacing found;
    int rc = spacing_measure(out->w, &out->cells, index, &found);
    if (rc != ARRAYDB_OK) return rc;
    if (!found.finite || !(found.deviation < FOREIGN_GRID_TOLERANCE * fabs(found.step))) {
        return worker_fail(out->w, ARRAYDB_ERROR,
                           "a GeoTIFF has evenly spaced coordinates, and those of axis %d are "
                           "not: export to netCDF",
                           index);
    }
    axis->coordinates = ARRAYDB_COORDINATES_REGULAR;
    axis->origin = found.first;
    axis->step = found.step;
    return ARRAYDB_OK;
}

/* The coordinates of a rotated grid are pixels of the image that its geotransform places. */
static int foreign_make_transform(foreign_writer *out) {
    const arraydb_axis *y = &out->schema.axes[0];
    const arraydb_axis *x = &out->schema.axes[1];
    const arraydb_attribute *turned = schema_attribute(&out->cells.schema, "geotransform");
    bool is_turned = turned && turned->type == ARRAYDB_FLOAT64 && turned->count == 6 &&
                     cf_is_one_of(x->units, "pixels") && cf_is_one_of(y->units, "pixels");
    if (is_turned && strcmp(y->name, "column") == 0) {
        return worker_fail(out->w, ARRAYDB_ERROR,
                           "a GeoTIFF has the axes (row, column): export to netCDF");
    }
    double t[6] = {0, 1, 0, 0, 0, 1};
    if (is_turned) memcpy(t, turned->value, sizeof t);
    double left = x->origin - x->step / 2;
    double top = y->origin - y->step / 2;
    for (int i = 0; i < 6; i += 3) {
        out->transform[i] = t[i] + t[i + 1] * left + t[i + 2] * top;
        out->transform[i + 1] = t[i + 1] * x->step + 0.0; /* not -0 */
        out->transform[i + 2] = t[i + 2] * y->step + 0.0;
    }
    out->array.transform = out->transform;
    if (!is_turned) return ARRAYDB_OK;
    return cf_schema_text(out->w, out->arena, &out->cells.schema, "geotransform_crs",
                          &out->array.crs);
}

static int foreign_place_geotiff(foreign_writer *out) {
    arraydb_axis *y = &out->schema.axes[0];
    arraydb_axis *x = &out->schema.axes[1];
    if (spacing_runs_east(y->role) && spacing_runs_north(x->role)) {
        return worker_fail(out->w, ARRAYDB_ERROR,
                           "a GeoTIFF has the axes (y, x), and these are (x, y): export to netCDF");
    }
    if (!y->coordinates != !x->coordinates) {
        return worker_fail(
            out->w, ARRAYDB_ERROR,
            "a GeoTIFF has coordinates on both axes or on neither: export to netCDF");
    }
    if (!x->coordinates) return ARRAYDB_OK;
    int rc = foreign_make_regular(out, 0);
    if (rc == ARRAYDB_OK) rc = foreign_make_regular(out, 1);
    bool in_degrees = y->role == ARRAYDB_ROLE_LATITUDE && x->role == ARRAYDB_ROLE_LONGITUDE;
    if (rc == ARRAYDB_OK && in_degrees && !out->array.crs) {
        out->array.crs = "EPSG:4326";
        worker_notice(out->w, "the array has no crs, so its degrees are written as WGS 84");
    }
    return rc == ARRAYDB_OK ? foreign_make_transform(out) : rc;
}

/* In netCDF, axes and variables share their names. */
static int foreign_name_parts(foreign_writer *out, const char *name, bool is_alone) {
    arraydb_schema *schema = &out->schema;
    size_t count = (size_t)schema->field_count;
    arraydb_field *fields = arena_copy(out->w, out->arena, schema->fields, count * sizeof *fields);
    if (!fields) return ARRAYDB_NOMEM;
    schema->fields = fields;
    out->array.is_struct = fields[0].name != NULL;
    for (size_t f = 0; f < count && out->array.is_struct && !is_alone; f++) {
        fields[f].name = arena_format(out->w, out->arena, "%s_%s", name, fields[f].name);
        if (!fields[f].name) return ARRAYDB_NOMEM;
    }
    if (!fields[0].name) fields[0].name = name;
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        const char **own = &schema->axes[axis].name;
        if (!*own) *own = arena_format(out->w, out->arena, "dim_%d", axis);
        if (!*own) return ARRAYDB_NOMEM;
        if (!out->array.is_struct && strcmp(*own, fields[0].name) == 0) fields[0].name = "data";
    }
    return ARRAYDB_OK;
}

static int foreign_choose_attributes(foreign_writer *out, plugin_format format) {
    const arraydb_schema *own = &out->cells.schema;
    arraydb_attribute *kept =
        arena_allocate(out->w, out->arena, ((size_t)own->attribute_count + 1) * sizeof *kept);
    if (!kept) return ARRAYDB_NOMEM;
    out->schema.attributes = kept;
    out->schema.attribute_count = 0;
    for (int i = 0; i < own->attribute_count; i++) {
        const char *name = own->attributes[i].name;
        if (cf_describes_storage(name) || strcmp(name, "crs") == 0) continue;
        if (foreign_is_tiff(format) && cf_is_one_of(name, "geotransform geotransform_crs"))
            continue;
        kept[out->schema.attribute_count++] = own->attributes[i];
    }
    return cf_schema_text(out->w, out->arena, own, "crs", &out->array.crs);
}

static int foreign_take_cells(foreign_writer *out, plugin_format format, const view *v) {
    view whole = *v;
    int rc = ARRAYDB_OK;
    if (foreign_is_tiff(format)) {
        rc = reshape_to_plane(out->w, out->arena, v, "a GeoTIFF", &whole);
    } else if (box_is_empty(&v->schema.domain)) {
        rc = worker_fail(out->w, ARRAYDB_ERROR, "the domain %s has no cells to write",
                         box_format(&v->schema.domain).text);
    }
    int flags = foreign_is_tiff(format) ? DENSE_ONE_TYPE : DENSE_NO_INT8;
    if (rc == ARRAYDB_OK) {
        rc = dense_with_nodata(out->w, out->arena, &whole, flags, &out->cells, &out->array.nodata);
    }
    out->schema = out->cells.schema;
    out->array.schema = &out->schema;
    return rc;
}

/* The plug-in counts from 0. */
static box foreign_from_zero(const box *domain, const box *b) {
    box moved = *b;
    for (int axis = 0; axis < b->rank; axis++) {
        moved.lo[axis] -= domain->lo[axis];
        moved.hi[axis] -= domain->lo[axis];
    }
    return moved;
}

/* ---- Axes that several arrays have ---- */

static int foreign_same_axis(const foreign_writer *a, int a_axis, const foreign_writer *b,
                             int b_axis, bool *same) {
    const arraydb_axis *ours = &a->cells.schema.axes[a_axis];
    const arraydb_axis *theirs = &b->cells.schema.axes[b_axis];
    int64_t length = box_extent(&a->cells.schema.domain, a_axis);
    *same = length == box_extent(&b->cells.schema.domain, b_axis) &&
            !ours->coordinates == !theirs->coordinates &&
            strcmp(ours->units ? ours->units : "", theirs->units ? theirs->units : "") == 0 &&
            cf_time_calendar(ours->calendar) == cf_time_calendar(theirs->calendar);
    int rc = ARRAYDB_OK;
    double runs[2][FOREIGN_COORDINATE_RUN];
    for (int64_t at = 0; at < length && *same && ours->coordinates; at += FOREIGN_COORDINATE_RUN) {
        int64_t last = BASE_MIN(length - at, FOREIGN_COORDINATE_RUN) - 1;
        int64_t a_lo = a->cells.schema.domain.lo[a_axis] + at;
        int64_t b_lo = b->cells.schema.domain.lo[b_axis] + at;
        rc = view_read_coordinates(a->w, &a->cells, a_axis, a_lo, a_lo + last, runs[0]);
        if (rc == ARRAYDB_OK)
            rc = view_read_coordinates(a->w, &b->cells, b_axis, b_lo, b_lo + last, runs[1]);
        if (rc != ARRAYDB_OK) return rc;
        for (int64_t i = 0; i <= last; i++) {
            *same &= runs[0][i] == runs[1][i];
        }
    }
    return rc;
}

/* An axis is the same as an earlier array's of its name, or else it gets another name. */
static int foreign_share_axis(foreign_output *out, int index, int axis) {
    foreign_writer *own = &out->writers[index];
    arraydb_axis *ours = &own->schema.axes[axis];
    bool is_taken = false;
    for (const foreign_writer *other = out->writers; other < own; other++) {
        for (int k = 0; k < other->schema.domain.rank; k++) {
            const char *given = other->cells.schema.axes[k].name;
            if (strcmp(given ? given : other->schema.axes[k].name, ours->name) != 0) continue;
            bool same = false;
            int rc = foreign_same_axis(own, axis, other, k, &same);
            if (same) *ours = (arraydb_axis){.name = other->schema.axes[k].name};
            if (rc != ARRAYDB_OK || same) return rc;
            is_taken = true;
        }
    }
    if (is_taken) ours->name = arena_format(out->w, out->arena, "%s_%d", ours->name, index + 1);
    return ours->name ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* xarray rounds times that are doubles in parts of a second, so whole ones go as integers. */
static int foreign_find_ticks(foreign_writer *own, int axis) {
    const arraydb_axis *given = &own->schema.axes[axis];
    const box *domain = &own->cells.schema.domain;
    cf_time_units units;
    bool are_whole = given->coordinates && given->units &&
                     cf_time_parse(given->units, cf_time_calendar(given->calendar), &units) &&
                     units.nanoseconds < (double)CF_TIME_SECOND;
    double run[FOREIGN_COORDINATE_RUN];
    for (int64_t at = domain->lo[axis]; are_whole && at <= domain->hi[axis];
         at += FOREIGN_COORDINATE_RUN) {
        int64_t last = BASE_MIN(at + FOREIGN_COORDINATE_RUN - 1, domain->hi[axis]);
        int rc = view_read_coordinates(own->w, &own->cells, axis, at, last, run);
        if (rc != ARRAYDB_OK) return rc;
        for (int64_t i = 0; i <= last - at; i++) {
            are_whole &= run[i] == floor(run[i]) && fabs(run[i]) < 0x1p63;
        }
    }
    own->array.has_ticks[axis] = are_whole;
    return ARRAYDB_OK;
}

/* ---- Writing ---- */

static int foreign_write_slab(worker *w, void *context, const slab *part) {
    const foreign_output *out = context;
    box b = foreign_from_zero(&out->current->cells.schema.domain, &part->box);
    plugin_frame frame;
    int rc =
        out->table->write(plugin_enter(w, NULL, &frame), out->file, out->field, &b, part->cells);
    return plugin_leave(&frame, rc);
}

static int foreign_write_fields(foreign_output *out, const int64_t *chunks) {
    const view *cells = &out->current->cells;
    int rc = ARRAYDB_OK;
    for (int f = 0; f < cells->schema.field_count && rc == ARRAYDB_OK; f++, out->field++) {
        view one = *cells;
        one.fields += f;
        one.schema.fields += f;
        one.schema.field_count = 1;
        grid units = one.fields[0]->tiles;
        for (int axis = 0; axis < one.schema.domain.rank && chunks[axis] > 0; axis++) {
            units.origin[axis] = one.schema.domain.lo[axis];
            units.step[axis] = chunks[axis];
        }
        rc = slab_each_of(out->w, &one, &units, 0, foreign_write_slab, out);
    }
    return rc;
}

/* `place` is that of the axis among all the file's. */
static int foreign_write_coordinates(foreign_output *out, int axis, int place) {
    const foreign_writer *own = out->current;
    if (own->schema.axes[axis].coordinates == ARRAYDB_COORDINATES_NONE) return ARRAYDB_OK;
    int64_t lo = own->cells.schema.domain.lo[axis];
    int64_t last = own->schema.domain.hi[axis];
    double run[FOREIGN_COORDINATE_RUN];
    int rc = ARRAYDB_OK;
    for (int64_t first = 0; first <= last && rc == ARRAYDB_OK; first += FOREIGN_COORDINATE_RUN) {
        box b = {1, {first}, {BASE_MIN(first + FOREIGN_COORDINATE_RUN - 1, last)}};
        rc = view_read_coordinates(out->w, &own->cells, axis, lo + b.lo[0], lo + b.hi[0], run);
        if (rc != ARRAYDB_OK) return rc;
        int64_t ticks[FOREIGN_COORDINATE_RUN];
        bool has_ticks = own->array.has_ticks[axis];
        if (has_ticks) convert_from_doubles(ARRAYDB_INT64, run, (size_t)box_cells(&b), ticks);
        plugin_frame frame;
        rc = out->table->write_coordinates(plugin_enter(out->w, NULL, &frame), out->file, place, &b,
                                           has_ticks ? (void *)ticks : run);
        rc = plugin_leave(&frame, rc);
    }
    return rc;
}

static int foreign_write_file(foreign_output *out, const char *path) {
    size_t axis_count = (size_t)out->count * ARRAYDB_MAX_RANK;
    int64_t *chunks = arena_allocate(out->w, out->arena, axis_count * sizeof *chunks);
    if (!chunks) return ARRAYDB_NOMEM;
    plugin_frame frame;
    int rc = out->table->create(plugin_enter(out->w, out->arena, &frame), out->format, path,
                                &out->writers[0].array, &out->file, chunks);
    rc = plugin_leave(&frame, rc);
    for (int i = 0; i < out->count && rc == ARRAYDB_OK; i++) {
        out->current = &out->writers[i];
        int first_axis = i * ARRAYDB_MAX_RANK;
        int rank = foreign_is_tiff(out->format) ? 0 : out->current->schema.domain.rank;
        for (int axis = 0; axis < rank && rc == ARRAYDB_OK; axis++) {
            rc = foreign_write_coordinates(out, axis, first_axis + axis);
        }
        if (rc == ARRAYDB_OK) rc = foreign_write_fields(out, chunks + first_axis);
    }
    if (!out->file) return rc;
    int closed = out->table->close(plugin_enter(out->w, out->arena, &frame), out->file,
                                   rc == ARRAYDB_OK ? &out->written : NULL);
    return rc == ARRAYDB_OK ? plugin_leave(&frame, closed) : rc;
}

static int foreign_prepare(foreign_output *out, int index, const foreign_array *given) {
    foreign_writer *own = &out->writers[index];
    *own = (foreign_writer){.w = out->w, .arena = out->arena};
    if (index > 0) own[-1].array.next = &own->array;
    int rc = foreign_take_cells(own, out->format, given->cells);
    if (rc == ARRAYDB_OK) rc = foreign_name_parts(own, given->name, out->count == 1);
    if (rc == ARRAYDB_OK) rc = foreign_choose_attributes(own, out->format);
    if (rc == ARRAYDB_OK && foreign_is_tiff(out->format)) rc = foreign_place_geotiff(own);
    for (int axis = 0; rc == ARRAYDB_OK && axis < own->schema.domain.rank; axis++) {
        rc = foreign_share_axis(out, index, axis);
        if (rc == ARRAYDB_OK) rc = foreign_find_ticks(own, axis);
    }
    own->schema.domain = foreign_from_zero(&own->schema.domain, &own->schema.domain);
    return rc;
}

static int foreign_write_all(foreign_output *out, const char *path, const foreign_array *arrays) {
    int count = out->count;
    out->writers = arena_allocate(out->w, out->arena, (size_t)count * sizeof *out->writers);
    int rc = out->writers ? plugin_load(out->w, out->format, &out->table) : ARRAYDB_NOMEM;
    for (int i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = foreign_prepare(out, i, &arrays[i]);
    }
    return rc == ARRAYDB_OK ? foreign_write_file(out, path) : rc;
}

int foreign_write(worker *w, arena *a, plugin_format format, const char *path,
                  const foreign_array *arrays, int count) {
    foreign_output out = {.w = w, .arena = a, .format = format, .count = count};
    return foreign_write_all(&out, path, arrays);
}

int foreign_write_folder(worker *w, arena *a, const char *path, const foreign_array *arrays,
                         int count) {
    const plugin_table *table = NULL;
    const char *draft = NULL;
    int rc = plugin_load(w, PLUGIN_ZARR, &table);
    if (rc == ARRAYDB_OK) rc = draft_start(w, a, path, &draft);
    if (rc != ARRAYDB_OK) return rc;
    rc = foreign_write(w, a, PLUGIN_ZARR, draft, arrays, count);
    plugin_frame frame;
    int moved =
        table->publish_folder(plugin_enter(w, NULL, &frame), draft, rc == ARRAYDB_OK ? path : NULL);
    return rc == ARRAYDB_OK ? plugin_leave(&frame, moved) : rc;
}

int foreign_write_buffer(worker *w, arena *a, plugin_format format, const view *v, const char *name,
                         buffer *out) {
    foreign_output file = {.w = w, .arena = a, .format = format, .count = 1};
    int rc = foreign_write_all(&file, NULL, &(foreign_array){v, name});
    if (rc != ARRAYDB_OK) return rc;
    buffer_append(w, out, file.written.data, file.written.size);
    return buffer_status(out);
}

int foreign_convert(worker *w, arena *a, span png, plugin_format format, buffer *out) {
    const plugin_table *table = NULL;
    int rc = plugin_load(w, format, &table);
    if (rc != ARRAYDB_OK) return rc;
    plugin_frame frame;
    plugin_bytes made = {0};
    rc = table->convert(plugin_enter(w, a, &frame), (plugin_bytes){png.bytes, png.size}, format,
                        &made);
    if (plugin_leave(&frame, rc) != ARRAYDB_OK) return rc;
    buffer_append(w, out, made.data, made.size);
    return buffer_status(out);
}
