/* foreign_schema.c: the axes, field names and attributes of a foreign variable. */
#include "foreign.h"

#include "cf.h"
#include "epoch.h"
#include "spacing.h"

#include <math.h>

typedef struct foreign_builder {
    worker *w;
    arena *arena;
    const foreign *file;
    const plugin_variable *variable;
    view *out;
    buffer attributes; /* of arraydb_attribute */
} foreign_builder;

/* ---- Axes ---- */

/* A dimension may belong to an outer group, and have its coordinates in the variable's own. */
static const plugin_variable *foreign_coordinates(const foreign *f, const char *dimension) {
    for (int i = 0; i < f->contents.variable_count; i++) {
        const plugin_variable *v = &f->contents.variables[i];
        const char *own = v->rank == 1 && v->band_count == 1 ? v->dimensions[0].path : NULL;
        if (!own || strcmp(own, dimension) != 0) continue;
        if (strcmp(foreign_name(v->path), foreign_name(dimension)) == 0) return v;
    }
    return NULL;
}

/* Listed coordinates become regular if that gives each of them back exactly. */
static int foreign_settle_coordinates(foreign_builder *b, int axis) {
    arraydb_axis *out = &b->out->schema.axes[axis];
    if (box_extent(&b->out->schema.domain, axis) == 0) return ARRAYDB_OK;
    spacing found;
    int rc = spacing_measure(b->w, b->out, axis, &found);
    if (rc != ARRAYDB_OK) return rc;
    if (!found.finite) {
        worker_notice(b->w, "axis %s has missing coordinates, so it is stored without any",
                      out->name);
        *out = (arraydb_axis){.name = out->name};
    } else if (found.deviation == 0 && found.step != 0) {
        out->coordinates = ARRAYDB_COORDINATES_REGULAR;
        out->origin = found.first;
        out->step = found.step;
    }
    if (out->coordinates != ARRAYDB_COORDINATES_LISTED) b->out->coordinates[axis] = NULL;
    return ARRAYDB_OK;
}

static int foreign_name_axis(foreign_builder *b, int axis, const char *name) {
    arraydb_axis *axes = b->out->schema.axes;
    bool repeated = false;
    for (int before = 0; before < axis; before++) {
        repeated |= axes[before].name && cf_same_word(axes[before].name, name);
    }
    axes[axis].name = repeated ? arena_format(b->w, b->arena, "%s_%d", name, axis) : name;
    return axes[axis].name ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int foreign_read_coordinates(foreign_builder *b, int axis, const plugin_variable *listed) {
    arraydb_axis *out = &b->out->schema.axes[axis];
    const source **line = &b->out->coordinates[axis];
    plugin_attributes attributes = listed->bands[0].attributes;
    out->coordinates = ARRAYDB_COORDINATES_LISTED;
    out->role = cf_role(out->name, attributes);
    out->units = cf_text(attributes, "units");
    out->calendar = cf_text(attributes, "calendar");
    bool is_long = cf_stored_type(listed, 0) == ARRAYDB_INT64;
    int rc = foreign_sources(b->w, b->arena, b->file, listed, !is_long, line, NULL);
    if (rc != ARRAYDB_OK || (*line)->type == ARRAYDB_FLOAT64) return rc;
    return epoch_convert(b->w, b->arena, *line, out, line);
}

static int foreign_add_axis(foreign_builder *b, int axis) {
    const plugin_dimension *dimension = &b->variable->dimensions[axis];
    arraydb_axis *axes = b->out->schema.axes;
    arraydb_axis *out = &axes[axis];
    *out = dimension->axis;
    if (!dimension->path) return ARRAYDB_OK;
    int rc = foreign_name_axis(b, axis, foreign_name(dimension->path));
    if (rc != ARRAYDB_OK) return rc;
    const plugin_variable *listed = foreign_coordinates(b->file, dimension->path);
    if (dimension->coordinates) {
        box line = {1, {0}, {dimension->length - 1}};
        rc = source_of_memory(b->w, b->arena, ARRAYDB_FLOAT64, &line, dimension->coordinates, NULL,
                              &b->out->coordinates[axis]);
    } else if (!listed || listed->dimensions[0].length != dimension->length) {
        return ARRAYDB_OK;
    } else if (listed->type == ARRAYDB_NULL) {
        worker_notice(b->w, "the labels of axis %s are not numbers, and are left out", out->name);
        return ARRAYDB_OK;
    } else {
        rc = foreign_read_coordinates(b, axis, listed);
    }
    for (int before = 0; before < axis; before++) {
        if (axes[before].role == out->role) out->role = ARRAYDB_ROLE_NONE;
    }
    return rc == ARRAYDB_OK ? foreign_settle_coordinates(b, axis) : rc;
}

/* ---- Fields ---- */

static bool foreign_bands_have_names(const plugin_variable *v) {
    for (int band = 0; band < v->band_count; band++) {
        const char *name = v->bands[band].name;
        if (!name || strlen(name) > ARRAYDB_MAX_NAME) return false;
        for (int before = 0; before < band; before++) {
            if (cf_same_word(v->bands[before].name, name)) return false;
        }
    }
    return true;
}

static int foreign_name_fields(foreign_builder *b, arraydb_field *fields) {
    const plugin_variable *v = b->variable;
    bool named = foreign_bands_have_names(v);
    for (int band = 0; v->band_count > 1 && band < v->band_count; band++) {
        fields[band].name =
            named ? v->bands[band].name : arena_format(b->w, b->arena, "b%d", band + 1);
        if (!fields[band].name) return ARRAYDB_NOMEM;
    }
    return ARRAYDB_OK;
}

/* ---- Attributes. The first to take a name keeps it. ---- */

static plugin_attributes foreign_attributes(const foreign_builder *b) {
    int count = (int)(b->attributes.size / sizeof(arraydb_attribute));
    return (plugin_attributes){count, (const void *)b->attributes.bytes};
}

/* With an owner, the name becomes owner_name. */
static int foreign_add(foreign_builder *b, const char *owner, arraydb_attribute attribute) {
    if (owner) attribute.name = arena_format(b->w, b->arena, "%s_%s", owner, attribute.name);
    if (!attribute.name) return ARRAYDB_NOMEM;
    if (cf_find(foreign_attributes(b), attribute.name)) return ARRAYDB_OK;
    buffer_append(b->w, &b->attributes, &attribute, sizeof attribute);
    return buffer_status(&b->attributes);
}

static int foreign_add_text(foreign_builder *b, const char *owner, const char *name,
                            const char *text) {
    if (!text) return ARRAYDB_OK;
    return foreign_add(b, owner, (arraydb_attribute){name, ARRAYDB_TEXT, strlen(text), text});
}

static int foreign_add_all(foreign_builder *b, const char *owner, plugin_attributes list) {
    int rc = ARRAYDB_OK;
    for (int i = 0; i < list.count && rc == ARRAYDB_OK; i++) {
        const char *name = list.items[i].name;
        bool ours = cf_describes_storage(name) || (!owner && strcmp(name, "crs") == 0);
        if (!ours) rc = foreign_add(b, owner, list.items[i]);
    }
    return rc;
}

static int foreign_read_single(foreign_builder *b, const plugin_variable *v, arraydb_axis *axis,
                               double *out) {
    const source *single = NULL;
    number stored = {.f = NAN};
    uint8_t is_null = 0;
    cell_buffer cell = {&stored, &is_null, false};
    bool is_long = cf_stored_type(v, 0) == ARRAYDB_INT64;
    int rc = foreign_sources(b->w, b->arena, b->file, v, !is_long, &single, NULL);
    if (rc == ARRAYDB_OK) rc = source_read(b->w, single, &single->domain, &cell);
    *out = cell.has_nulls && is_null ? NAN : stored.f;
    if (rc != ARRAYDB_OK || single->type == ARRAYDB_FLOAT64 || (cell.has_nulls && is_null))
        return rc;
    box line = {.rank = 1};
    rc = source_of_memory(b->w, b->arena, ARRAYDB_INT64, &line, &stored, NULL, &single);
    if (rc == ARRAYDB_OK) rc = epoch_convert(b->w, b->arena, single, axis, &single);
    return rc == ARRAYDB_OK ? source_read(b->w, single, &line, &(cell_buffer){.values = out}) : rc;
}

/* A single coordinate, such as the time of one map, is kept as `time`, `time_units` and
 * `time_calendar`. Coordinates that belong to no one axis have no place in an array. */
static int foreign_add_other_coordinate(foreign_builder *b, const plugin_variable *v) {
    const char *name = foreign_name(v->path);
    const char *along = v->rank == 1 ? v->dimensions[0].path : NULL;
    if (v->rank > 0 && !(along && strcmp(foreign_name(along), name) == 0)) {
        worker_notice(b->w,
                      "the coordinates '%s' of '%s' are not those of one axis, and are left out: "
                      "--var imports them",
                      v->path, b->variable->path);
    }
    if (v->rank > 0 || v->type == ARRAYDB_NULL || v->band_count > 1) return ARRAYDB_OK;
    plugin_attributes list = v->bands[0].attributes;
    arraydb_axis axis = {
        .name = name, .units = cf_text(list, "units"), .calendar = cf_text(list, "calendar")};
    double *value = arena_allocate(b->w, b->arena, sizeof *value);
    int rc = value ? foreign_read_single(b, v, &axis, value) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK || !isfinite(*value)) return rc;
    rc = foreign_add(b, NULL, (arraydb_attribute){name, ARRAYDB_FLOAT64, 1, value});
    if (rc == ARRAYDB_OK) rc = foreign_add_text(b, name, "units", axis.units);
    if (rc == ARRAYDB_OK) rc = foreign_add_text(b, name, "calendar", axis.calendar);
    return rc;
}

/* The units, if all bands agree on them. */
static const char *foreign_common_units(const plugin_variable *v) {
    const char *units = cf_text(v->bands[0].attributes, "units");
    for (int band = 1; units && band < v->band_count; band++) {
        const char *other = cf_text(v->bands[band].attributes, "units");
        if (!other || strcmp(other, units) != 0) return NULL;
    }
    return units;
}

static int foreign_add_attributes(foreign_builder *b) {
    const plugin_variable *v = b->variable;
    const plugin_contents *contents = &b->file->contents;
    const char *wkt = NULL;
    plugin_frame frame;
    int rc = b->file->table->crs(plugin_enter(b->w, b->arena, &frame), b->file->file, v, &wkt);
    rc = plugin_leave(&frame, rc);
    if (rc == ARRAYDB_OK) rc = foreign_add_text(b, NULL, "crs", wkt);
    if (rc == ARRAYDB_OK) rc = foreign_add_text(b, NULL, "units", foreign_common_units(v));
    if (rc == ARRAYDB_OK && v->band_count == 1) {
        rc = foreign_add_text(b, NULL, "long_name", v->bands[0].name);
    }
    const char *others = cf_text(v->bands[0].attributes, "coordinates");
    for (int i = 0; i < contents->variable_count && rc == ARRAYDB_OK; i++) {
        const plugin_variable *other = &contents->variables[i];
        if (cf_lists(others, foreign_name(other->path)))
            rc = foreign_add_other_coordinate(b, other);
    }
    for (int band = 0; band < v->band_count && rc == ARRAYDB_OK; band++) {
        rc = foreign_add_all(b, b->out->schema.fields[band].name, v->bands[band].attributes);
    }
    return rc == ARRAYDB_OK ? foreign_add_all(b, NULL, contents->attributes) : rc;
}

int foreign_describe(worker *w, arena *a, const foreign *f, const plugin_variable *v,
                     arraydb_field *fields, view *out) {
    foreign_builder b = {w, a, f, v, out, {0}};
    int rc = foreign_name_fields(&b, fields);
    for (int axis = 0; axis < v->rank && rc == ARRAYDB_OK; axis++) {
        rc = foreign_add_axis(&b, axis);
    }
    if (rc == ARRAYDB_OK) rc = foreign_add_attributes(&b);
    if (rc == ARRAYDB_OK && b.attributes.size > 0) {
        out->schema.attribute_count = foreign_attributes(&b).count;
        out->schema.attributes = arena_copy(w, a, b.attributes.bytes, b.attributes.size);
        if (!out->schema.attributes) rc = ARRAYDB_NOMEM;
    }
    buffer_free(w, &b.attributes);
    return rc;
}
