/* foreign_write.c: prepares a view for a format of the plug-in, and hands it over in slabs. */
#include "foreign.h"

#include "cf.h"
#include "dense.h"
#include "../array/reshape.h"
#include "slab.h"
#include "spacing.h"

#include <math.h>

/* Listed coordinates pass for regular within this share of a cell, which allows for float32. */
#define FOREIGN_GRID_TOLERANCE 0.01
#define FOREIGN_COORDINATE_RUN 4096

typedef struct foreign_writer {
    worker *w;
    arena *arena;
    const plugin_table *table;
    plugin_file *file;
    view cells;
    arraydb_schema schema; /* as the plug-in sees it */
    plugin_array array;
    plugin_bytes written; /* of a file with no path */
    int field;            /* the one that is being written */
} foreign_writer;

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
    return rc;
}

/* In netCDF, axes and variables share their names. */
static int foreign_name_parts(foreign_writer *out, const char *name) {
    arraydb_schema *schema = &out->schema;
    size_t count = (size_t)schema->field_count;
    arraydb_field *fields = arena_copy(out->w, out->arena, schema->fields, count * sizeof *fields);
    if (!fields) return ARRAYDB_NOMEM;
    schema->fields = fields;
    out->array.is_struct = fields[0].name != NULL;
    if (!fields[0].name) fields[0].name = name;
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        const char **own = &schema->axes[axis].name;
        if (!*own) *own = arena_format(out->w, out->arena, "dim_%d", axis);
        if (!*own) return ARRAYDB_NOMEM;
        if (!out->array.is_struct && strcmp(*own, fields[0].name) == 0) fields[0].name = "data";
    }
    return ARRAYDB_OK;
}

static int foreign_choose_attributes(foreign_writer *out) {
    const arraydb_schema *own = &out->cells.schema;
    arraydb_attribute *kept =
        arena_allocate(out->w, out->arena, ((size_t)own->attribute_count + 1) * sizeof *kept);
    if (!kept) return ARRAYDB_NOMEM;
    out->schema.attributes = kept;
    out->schema.attribute_count = 0;
    for (int i = 0; i < own->attribute_count; i++) {
        const char *name = own->attributes[i].name;
        if (cf_describes_storage(name) || strcmp(name, "crs") == 0) continue;
        kept[out->schema.attribute_count++] = own->attributes[i];
    }
    return cf_schema_text(out->w, out->arena, own, "crs", &out->array.crs);
}

static int foreign_take_cells(foreign_writer *out, plugin_format format, const view *v) {
    view whole = *v;
    int rc = ARRAYDB_OK;
    if (format == PLUGIN_GEOTIFF) {
        rc = reshape_to_plane(out->w, out->arena, v, "a GeoTIFF", &whole);
    } else if (box_is_empty(&v->schema.domain)) {
        rc = worker_fail(out->w, ARRAYDB_ERROR, "the domain %s has no cells to write",
                         box_format(&v->schema.domain).text);
    }
    int flags = format == PLUGIN_GEOTIFF ? DENSE_ONE_TYPE : DENSE_NO_INT8;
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

static int foreign_write_slab(worker *w, void *context, const slab *part) {
    const foreign_writer *out = context;
    box b = foreign_from_zero(&out->cells.schema.domain, &part->box);
    plugin_frame frame;
    int rc =
        out->table->write(plugin_enter(w, NULL, &frame), out->file, out->field, &b, part->cells);
    return plugin_leave(&frame, rc);
}

static int foreign_write_fields(foreign_writer *out, const int64_t *chunks) {
    int rc = ARRAYDB_OK;
    for (out->field = 0; out->field < out->schema.field_count && rc == ARRAYDB_OK; out->field++) {
        view one = out->cells;
        one.fields += out->field;
        one.schema.fields += out->field;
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

static int foreign_write_coordinates(foreign_writer *out, int axis) {
    if (out->schema.axes[axis].coordinates == ARRAYDB_COORDINATES_NONE) return ARRAYDB_OK;
    int64_t lo = out->cells.schema.domain.lo[axis];
    int64_t last = out->schema.domain.hi[axis];
    double run[FOREIGN_COORDINATE_RUN];
    int rc = ARRAYDB_OK;
    for (int64_t first = 0; first <= last && rc == ARRAYDB_OK; first += FOREIGN_COORDINATE_RUN) {
        box b = {1, {first}, {BASE_MIN(first + FOREIGN_COORDINATE_RUN - 1, last)}};
        rc = view_read_coordinates(out->w, &out->cells, axis, lo + b.lo[0], lo + b.hi[0], run);
        if (rc != ARRAYDB_OK) return rc;
        plugin_frame frame;
        rc = out->table->write_coordinates(plugin_enter(out->w, NULL, &frame), out->file, axis, &b,
                                           run);
        rc = plugin_leave(&frame, rc);
    }
    return rc;
}

static int foreign_write_file(foreign_writer *out, plugin_format format, const char *path) {
    int64_t chunks[ARRAYDB_MAX_RANK] = {0};
    out->schema.domain = foreign_from_zero(&out->schema.domain, &out->schema.domain);
    plugin_frame frame;
    int rc = out->table->create(plugin_enter(out->w, out->arena, &frame), format, path, &out->array,
                                &out->file, chunks);
    rc = plugin_leave(&frame, rc);
    for (int axis = 0; format == PLUGIN_NETCDF && axis < out->schema.domain.rank; axis++) {
        if (rc == ARRAYDB_OK) rc = foreign_write_coordinates(out, axis);
    }
    if (rc == ARRAYDB_OK) rc = foreign_write_fields(out, chunks);
    if (!out->file) return rc;
    int closed = out->table->close(plugin_enter(out->w, out->arena, &frame), out->file,
                                   rc == ARRAYDB_OK ? &out->written : NULL);
    return rc == ARRAYDB_OK ? plugin_leave(&frame, closed) : rc;
}

static int foreign_write_view(foreign_writer *out, plugin_format format, const char *path,
                              const view *v, const char *name) {
    int rc = plugin_load(out->w, format, &out->table);
    if (rc == ARRAYDB_OK) rc = foreign_take_cells(out, format, v);
    if (rc == ARRAYDB_OK) rc = foreign_name_parts(out, name);
    if (rc == ARRAYDB_OK) rc = foreign_choose_attributes(out);
    if (rc == ARRAYDB_OK && format == PLUGIN_GEOTIFF) rc = foreign_place_geotiff(out);
    return rc == ARRAYDB_OK ? foreign_write_file(out, format, path) : rc;
}

int foreign_write(worker *w, arena *a, plugin_format format, const char *path, const view *v,
                  const char *name) {
    return foreign_write_view(&(foreign_writer){.w = w, .arena = a}, format, path, v, name);
}

int foreign_write_buffer(worker *w, arena *a, plugin_format format, const view *v, const char *name,
                         buffer *out) {
    foreign_writer writer = {.w = w, .arena = a};
    int rc = foreign_write_view(&writer, format, NULL, v, name);
    if (rc != ARRAYDB_OK) return rc;
    buffer_append(w, out, writer.written.data, writer.written.size);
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
