/* vector_write.c: surveys rows for what a format cannot hold, designs a layer that loses nothing
 * unsaid, and has the plug-in write it. */
#include "vector.h"

#include "plugin.h"
#include "text.h"

#include <stdlib.h>

#define VECTOR_DBF_WIDTH 254
#define VECTOR_DBF_WHOLE 1e17 /* GDAL reads wider integers as floats */
#define VECTOR_DAY INT64_C(86400000000)
#define VECTOR_MILLISECOND 1000
#define VECTOR_SHAPE_BIT(shape) (1U << (shape))

/* What the values of a column need. */
typedef struct vector_need {
    double greatest; /* magnitude */
    int decimals;
    size_t size;     /* of the longest text or blob */
    bool has_blanks; /* an empty text, or one with a blank at an end */
    bool has_clock;
    bool is_fine; /* a time with parts of a millisecond, or a year that GDAL cannot write */
} vector_need;

typedef struct vector_plan {
    worker *w;
    arena *arena;
    vector_format format;
    const char *format_name;
    arraydb_table source;
    int geometry;
    vector_need *needs;
    unsigned shapes; /* a bit for each */
    geo_box bounds;
    bool has_flat;
    uint64_t first_null; /* rows, from 1 */
    uint64_t first_empty;
    vector_design design;
    int *origins;
} vector_plan;

/* ---- The survey ---- */

/* Those after the point, in the shortest form that reads back. */
static int vector_decimals(double value) {
    char text[TEXT_NUMBER_SIZE];
    text_of_number(ARRAYDB_FLOAT64, (number){.f = value}, text);
    const char *point = strchr(text, '.');
    const char *exponent = strchr(text, 'e');
    int count = point ? (int)strspn(point + 1, "0123456789") : 0;
    return count - (exponent ? (int)strtol(exponent + 1, NULL, 10) : 0);
}

static int vector_survey_value(vector_plan *p, arraydb_type type, const row_value *value,
                               vector_need *need) {
    span bytes = value->bytes;
    if (type == ARRAYDB_TIME) {
        int64_t day = floor_divide(value->number.i, VECTOR_DAY);
        need->has_clock |= value->number.i % VECTOR_DAY != 0;
        need->is_fine |=
            value->number.i % VECTOR_MILLISECOND != 0 || day < -719162 || day > 2932896;
    } else if (type_is_cell(type)) {
        double real = number_to_double(type, value->number);
        need->greatest = BASE_MAX(fabs(real), need->greatest);
        if (!type_is_float(type) || p->format != VECTOR_SHAPEFILE) return ARRAYDB_OK;
        int decimals = vector_decimals(real);
        need->decimals = BASE_MAX(decimals, need->decimals);
    } else {
        need->size = BASE_MAX(bytes.size, need->size);
        if (type != ARRAYDB_TEXT) return ARRAYDB_OK;
        need->has_blanks |=
            bytes.size == 0 || bytes.bytes[0] == ' ' || bytes.bytes[bytes.size - 1] == ' ';
        if (!memchr(bytes.bytes, 0, bytes.size)) return ARRAYDB_OK;
        return worker_fail(p->w, ARRAYDB_ERROR, "GDAL would cut a text at its zero byte");
    }
    return ARRAYDB_OK;
}

static int vector_survey_geometry(vector_plan *p, const row_value *value, uint64_t row) {
    if (value->is_null) {
        if (!p->first_null) p->first_null = row;
        return ARRAYDB_OK;
    }
    geo_facts facts;
    int rc = geo_inspect(p->w, value->bytes, &facts);
    if (rc != ARRAYDB_OK) return rc;
    bool is_empty = geo_box_is_empty(&facts.box);
    if (is_empty && !p->first_empty) p->first_empty = row;
    if (is_empty && !vector_keeps_empty(p->format)) return ARRAYDB_OK;
    p->shapes |= VECTOR_SHAPE_BIT(facts.shape);
    p->design.has_z |= facts.has_z;
    p->has_flat |= !facts.has_z && !is_empty;
    geo_box_extend(&p->bounds, &facts.box);
    return ARRAYDB_OK;
}

static int vector_survey_column(vector_plan *p, const arraydb_rows *rows, int column,
                                uint64_t passed) {
    for (size_t i = 0; i < rows->count; i++) {
        row_value value;
        row_get(&p->source, column, &rows->columns[column], i, &value);
        int rc = ARRAYDB_OK;
        if (column == p->geometry) {
            rc = vector_survey_geometry(p, &value, passed + i + 1);
        } else if (!value.is_null) {
            rc = vector_survey_value(p, p->source.columns[column].type, &value, &p->needs[column]);
        }
        if (rc == ARRAYDB_OK) continue;
        worker_add_context(p->w, "row %" PRIu64 ", column '%s'", passed + i + 1,
                           p->source.columns[column].name);
        return rc;
    }
    return ARRAYDB_OK;
}

static int vector_survey(vector_plan *p, row_stream *s) {
    p->source = s->table;
    p->geometry = row_column_of_type(&s->table, ARRAYDB_GEOMETRY);
    p->needs = arena_allocate(p->w, p->arena, (size_t)s->table.column_count * sizeof *p->needs);
    int rc = p->needs ? ARRAYDB_OK : ARRAYDB_NOMEM;
    arraydb_rows rows = {0};
    for (uint64_t passed = 0; rc == ARRAYDB_OK; passed += rows.count) {
        rc = s->next(p->w, s, &rows);
        if (rc != ARRAYDB_OK || rows.count == 0) break;
        for (int i = 0; i < s->table.column_count && rc == ARRAYDB_OK; i++) {
            rc = vector_survey_column(p, &rows, i, passed);
        }
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(p->w);
    }
    return rc;
}

/* ---- The design ---- */

static bool vector_is_markup(vector_format format) {
    return format == VECTOR_GPX || format == VECTOR_KML;
}

static bool vector_has_only(const vector_plan *p, arraydb_shape first, arraydb_shape second) {
    return !(p->shapes & ~(VECTOR_SHAPE_BIT(first) | VECTOR_SHAPE_BIT(second)));
}

static int vector_refuse(const vector_plan *p, const char *what, uint64_t row, const char *remedy) {
    return worker_fail(p->w, ARRAYDB_ERROR,
                       "row %" PRIu64 " has %s geometry, which %s cannot hold: leave such rows out "
                       "with WHERE %s, or write .gpkg, .geojson or .csv",
                       row, what, p->format_name, remedy);
}

/* Shapefile and GPX have one kind of shape in a layer, and no multiple lines or polygons apart. */
static int vector_design_shape(vector_plan *p) {
    arraydb_shape *shape = &p->design.table.shape;
    bool is_one = p->shapes && !(p->shapes & (p->shapes - 1));
    if (p->shapes) *shape = is_one ? (arraydb_shape)__builtin_ctz(p->shapes) : ARRAYDB_ANY_SHAPE;
    if (p->format != VECTOR_SHAPEFILE && p->format != VECTOR_GPX) return ARRAYDB_OK;
    if (vector_has_only(p, ARRAYDB_POINT, ARRAYDB_POINT)) {
        *shape = ARRAYDB_POINT;
    } else if (vector_has_only(p, ARRAYDB_LINESTRING, ARRAYDB_MULTILINESTRING)) {
        *shape = ARRAYDB_MULTILINESTRING;
    } else if (p->format == VECTOR_GPX) {
        return worker_fail(p->w, ARRAYDB_ERROR, "GPX holds only points, or only lines");
    } else if (vector_has_only(p, ARRAYDB_POLYGON, ARRAYDB_MULTIPOLYGON)) {
        *shape = ARRAYDB_MULTIPOLYGON;
    } else if (*shape != ARRAYDB_MULTIPOINT) {
        return worker_fail(p->w, ARRAYDB_ERROR,
                           "a Shapefile holds only points, only multipoints, only lines or only "
                           "polygons: choose one with WHERE, or write .gpkg or .geojson");
    }
    return ARRAYDB_OK;
}

/* GDAL would drop such a row from FlatGeobuf, and put a waypoint of GPX at (0, 0). */
static int vector_design_gaps(const vector_plan *p) {
    bool is_gpx = p->format == VECTOR_GPX;
    if (p->format == VECTOR_FLATGEOBUF || (is_gpx && p->design.table.shape == ARRAYDB_POINT)) {
        if (p->first_empty)
            return vector_refuse(p, "an empty", p->first_empty, "NOT ST_IsEmpty(geom)");
        if (p->first_null) return vector_refuse(p, "a null", p->first_null, "geom IS NOT NULL");
    }
    if (is_gpx && p->first_null) {
        worker_notice(p->w, "GPX has no null geometry, so row %" PRIu64 " is an empty track",
                      p->first_null);
    } else if (!is_gpx && p->first_empty) {
        worker_notice(p->w, "%s has no empty geometry, so that of row %" PRIu64 " becomes null",
                      p->format_name, p->first_empty);
    }
    return ARRAYDB_OK;
}

static int vector_design_geometry(vector_plan *p) {
    const arraydb_table *source = &p->source;
    if (p->format == VECTOR_GEOPACKAGE) return vector_design_shape(p);
    if (p->geometry < 0) {
        return worker_fail(p->w, ARRAYDB_ERROR, "the rows have no geometry, which %s needs",
                           p->format_name);
    }
    int rc = vector_design_shape(p);
    if (rc == ARRAYDB_OK) rc = vector_design_gaps(p);
    if (rc != ARRAYDB_OK) return rc;
    bool is_plane = source->srid == 0 && !source->crs;
    bool fits =
        geo_box_is_empty(&p->bounds) || geo_box_holds(&(geo_box){-180, -90, 180, 90}, &p->bounds);
    if (vector_is_markup(p->format) && is_plane && !fits) {
        return worker_fail(p->w, ARRAYDB_ERROR,
                           "%s needs longitude and latitude, and the geometry has no system to "
                           "transform from",
                           p->format_name);
    }
    if (vector_is_markup(p->format)) {
        worker_notice(p->w, "%s keeps 15 digits of each %s", p->format_name,
                      p->format == VECTOR_GPX ? "coordinate" : "number");
    } else if (p->design.has_z && p->has_flat) {
        worker_notice(p->w, "%s has Z for all geometries or none, so those without get 0",
                      p->format_name);
    }
    return ARRAYDB_OK;
}

static int vector_whole_digits(const vector_need *need) {
    return need->greatest < 1 ? 1 : (int)log10(BASE_MIN(need->greatest, 1e300)) + 1;
}

/* The type in the file, which is text where no other holds all the values. */
static arraydb_type vector_design_type(const vector_plan *p, arraydb_type type,
                                       const vector_need *need, vector_room *room) {
    bool is_dbf = p->format == VECTOR_SHAPEFILE;
    bool is_rich = !is_dbf && !vector_is_markup(p->format);
    if (p->format == VECTOR_GPX && type != ARRAYDB_BOOL) return ARRAYDB_TEXT; /* it has no types */
    if (type == ARRAYDB_TIME) {
        bool fits = !need->is_fine && (is_rich || (is_dbf && !need->has_clock));
        return fits ? type : ARRAYDB_TEXT;
    }
    if (type == ARRAYDB_BLOB) return is_rich ? type : ARRAYDB_TEXT;
    if (!type_is_cell(type)) return ARRAYDB_TEXT;
    if (type == ARRAYDB_BOOL) return type;
    room->width = vector_whole_digits(need) + 1;
    if (type_is_float(type)) {
        room->decimals = BASE_MAX(need->decimals, 1);
        room->width += room->decimals + 1;
        return is_dbf && room->width > VECTOR_DBF_WIDTH ? ARRAYDB_TEXT : ARRAYDB_FLOAT64;
    }
    if (!is_rich && need->greatest <= INT32_MAX) return ARRAYDB_INT32;
    if (is_dbf) return need->greatest < VECTOR_DBF_WHOLE ? ARRAYDB_INT64 : ARRAYDB_TEXT;
    return is_rich && (type != ARRAYDB_UINT64 || need->greatest < 0x1p63) ? ARRAYDB_INT64
                                                                          : ARRAYDB_TEXT;
}

static int vector_design_column(vector_plan *p, int origin, arraydb_column *column,
                                vector_room *room) {
    const arraydb_column *from = &p->source.columns[origin];
    const vector_need *need = &p->needs[origin];
    *column = (arraydb_column){from->name, vector_design_type(p, from->type, need, room)};
    if (column->type == ARRAYDB_TEXT && from->type != ARRAYDB_TEXT && p->format != VECTOR_GPX) {
        *room = (vector_room){0};
        worker_notice(p->w,
                      "the column '%s' is written as text, since %s has no type for its values",
                      from->name, p->format_name);
    }
    if (p->format != VECTOR_SHAPEFILE) return ARRAYDB_OK;
    if (from->type == ARRAYDB_TEXT) room->width = (int)BASE_MIN(BASE_MAX(need->size, 1), INT32_MAX);
    if (need->has_blanks) {
        worker_notice(p->w,
                      "a Shapefile drops the blanks around text in the column '%s', and reads "
                      "empty text as null",
                      from->name);
    }
    if (need->size * (from->type == ARRAYDB_TEXT ? 1 : 2) <= VECTOR_DBF_WIDTH) return ARRAYDB_OK;
    return worker_fail(
        p->w, ARRAYDB_ERROR,
        "the column '%s' has a value of %zu bytes, and a Shapefile holds %d as text: "
        "write .gpkg or .geojson",
        from->name, need->size, VECTOR_DBF_WIDTH);
}

static int vector_design_layer(vector_plan *p) {
    size_t count = (size_t)p->source.column_count;
    arraydb_column *columns = arena_allocate(p->w, p->arena, count * sizeof *columns);
    vector_room *rooms = arena_allocate(p->w, p->arena, count * sizeof *rooms);
    p->origins = arena_allocate(p->w, p->arena, count * sizeof *p->origins);
    if (!columns || !rooms || !p->origins) return ARRAYDB_NOMEM;
    p->design.table = p->source;
    p->design.table.columns = columns;
    p->design.rooms = rooms;
    int rc = vector_design_geometry(p);
    int next = 0;
    for (int i = 0; i < p->source.column_count && rc == ARRAYDB_OK; i++) {
        if (i == p->geometry) continue;
        p->origins[next] = i;
        rc = vector_design_column(p, i, &columns[next], &rooms[next]);
        next++;
    }
    if (p->geometry >= 0) {
        p->origins[count - 1] = p->geometry;
        columns[count - 1] = p->source.columns[p->geometry];
    }
    return rc;
}

/* ---- Writing ---- */

static int vector_write_rows(worker *w, const vector_table *table, vector_writer *writer,
                             row_stream *s) {
    bool has_warned = false;
    for (;;) {
        arraydb_rows rows;
        plugin_frame frame;
        int rc = s->next(w, s, &rows);
        if (rc != ARRAYDB_OK || rows.count == 0) return rc;
        rc = table->write(plugin_enter(w, NULL, &frame), writer, &rows);
        if (has_warned) frame.call.warning[0] = '\0';
        has_warned |= frame.call.warning[0] != '\0';
        rc = plugin_leave(&frame, rc);
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, s->progress);
        if (rc != ARRAYDB_OK) return rc;
    }
}

int vector_write(worker *w, arena *a, vector_format format, const char *path, const char *layer,
                 vector_source source) {
    vector_format rules = format == VECTOR_ZIP ? VECTOR_SHAPEFILE : format;
    vector_plan p = {.w = w,
                     .arena = a,
                     .format = rules,
                     .format_name = vector_format_name(rules),
                     .bounds = GEO_NO_BOX,
                     .design.name = layer};
    const vector_table *table = NULL;
    row_stream *rows = NULL;
    int rc = vector_load(w, rules, &table);
    if (rc == ARRAYDB_OK) rc = source.open(w, source.context, &rows);
    if (rc == ARRAYDB_OK) rc = vector_survey(&p, rows);
    if (rc == ARRAYDB_OK) rc = vector_design_layer(&p);
    if (rc == ARRAYDB_OK) rc = source.open(w, source.context, &rows);
    if (rc == ARRAYDB_OK) rc = vector_recast(w, a, rows, &p.design.table, p.origins, &rows);
    if (rc == ARRAYDB_OK) rc = vector_reproject(w, a, rows, vector_is_markup(format), &rows);
    if (rc != ARRAYDB_OK) return rc;
    if (vector_is_markup(format)) p.design.table.srid = 4326;
    vector_writer *writer = NULL;
    plugin_frame frame;
    rc = plugin_leave(&frame,
                      table->create(plugin_enter(w, a, &frame), format, path, &p.design, &writer));
    if (rc == ARRAYDB_OK) rc = vector_write_rows(w, table, writer, rows);
    if (!writer) return rc;
    int finished = table->finish(plugin_enter(w, NULL, &frame), writer);
    return rc == ARRAYDB_OK ? plugin_leave(&frame, finished) : rc;
}
