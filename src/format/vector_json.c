/* vector_json.c: writes rows as JSON and GeoJSON. GDAL's writer would round some coordinates, and
 * make a null of an empty point. */
#include "vector.h"

#include "csv.h"
#include "wkt.h"

typedef struct vector_json {
    const arraydb_table *table;
    int geometry; /* the column that makes each row a Feature's, or -1 */
    bool has_features;
    atomic_bool *has_empty_point;
} vector_json;

static void vector_json_put(worker *w, const char *text, buffer *out) {
    buffer_append(w, out, text, strlen(text));
}

static int vector_json_string(worker *w, span text, buffer *out) {
    if (csv_valid_size(text) < text.size) {
        return worker_fail(w, ARRAYDB_ERROR, "a text is not UTF-8, which JSON must be");
    }
    size_t start = 0;
    vector_json_put(w, "\"", out);
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.bytes[i];
        if (c >= ' ' && c != '"' && c != '\\') continue;
        buffer_append(w, out, text.bytes + start, i - start);
        buffer_format(w, out, c < ' ' ? "\\u%04x" : "\\%c", c);
        start = i + 1;
    }
    buffer_append(w, out, text.bytes + start, text.size - start);
    vector_json_put(w, "\"", out);
    return ARRAYDB_OK;
}

static int vector_json_value(worker *w, arraydb_type type, const row_value *value, buffer *out) {
    if (value->is_null) {
        vector_json_put(w, "null", out);
        return ARRAYDB_OK;
    }
    if (type_is_float(type) && isinf(value->number.f)) {
        vector_json_put(w, value->number.f > 0 ? "1e999" : "-1e999", out); /* as SQLite does */
        return ARRAYDB_OK;
    }
    if (type == ARRAYDB_TEXT) return vector_json_string(w, value->bytes, out);
    const char *quote = type_is_cell(type) ? "" : "\"";
    vector_json_put(w, quote, out);
    int rc = vector_append_text(w, type, value, out);
    vector_json_put(w, quote, out);
    return rc;
}

static int vector_json_object(worker *w, const vector_json *json, const arraydb_rows *rows,
                              size_t row, buffer *out) {
    const char *before = "";
    int rc = ARRAYDB_OK;
    vector_json_put(w, "{", out);
    for (int i = 0; i < json->table->column_count && rc == ARRAYDB_OK; i++) {
        if (i == json->geometry) continue;
        const arraydb_column *column = &json->table->columns[i];
        row_value value;
        row_get(json->table, i, &rows->columns[i], row, &value);
        vector_json_put(w, before, out);
        rc =
            vector_json_string(w, (span){(const uint8_t *)column->name, strlen(column->name)}, out);
        vector_json_put(w, ":", out);
        if (rc == ARRAYDB_OK) rc = vector_json_value(w, column->type, &value, out);
        before = ",";
    }
    vector_json_put(w, "}", out);
    return rc;
}

/* Readers take a point with no coordinates for a null, so it becomes an empty collection. */
static int vector_json_geometry(worker *w, const vector_json *json, const arraydb_rows *rows,
                                size_t row, buffer *out) {
    row_value value = {.is_null = true};
    double xyz[3];
    int column = json->geometry;
    if (column >= 0) row_get(json->table, column, &rows->columns[column], row, &value);
    if (value.is_null) return vector_json_value(w, ARRAYDB_GEOMETRY, &value, out);
    if (!row_plain_point(value.bytes, 0, xyz) || !isnan(xyz[0])) {
        return geojson_write(w, value.bytes, WKT_ALL_DIGITS, out);
    }
    atomic_store(json->has_empty_point, true);
    vector_json_put(w, "{\"type\":\"GeometryCollection\",\"geometries\":[]}", out);
    return ARRAYDB_OK;
}

static int vector_json_row(worker *w, const void *context, const arraydb_rows *rows, size_t row,
                           uint64_t index, buffer *out) {
    const vector_json *json = context;
    vector_json_put(w, index > 0 ? ",\n" : "\n", out);
    if (!json->has_features) return vector_json_object(w, json, rows, row, out);
    vector_json_put(w, "{\"type\":\"Feature\",\"properties\":", out);
    int rc = vector_json_object(w, json, rows, row, out);
    vector_json_put(w, ",\"geometry\":", out);
    if (rc == ARRAYDB_OK) rc = vector_json_geometry(w, json, rows, row, out);
    vector_json_put(w, "}", out);
    return rc;
}

static int vector_json_write(worker *w, row_stream *rows, const vector_json *json, sink out) {
    const char *start = json->has_features ? "{\"type\":\"FeatureCollection\",\"features\":[" : "[";
    const char *end = json->has_features ? "\n]}\n" : "\n]\n";
    int rc = out.write(w, out.context, start, strlen(start));
    if (rc == ARRAYDB_OK) rc = vector_write_lines(w, rows, vector_json_row, json, out);
    return rc == ARRAYDB_OK ? out.write(w, out.context, end, strlen(end)) : rc;
}

int vector_write_json(worker *w, row_stream *rows, sink out) {
    return vector_json_write(w, rows, &(vector_json){.table = &rows->table, .geometry = -1}, out);
}

int vector_write_geojson(worker *w, arena *a, row_stream *rows, sink out) {
    int rc = vector_reproject(w, a, rows, true, &rows);
    if (rc != ARRAYDB_OK) return rc;
    atomic_bool has_empty_point = false;
    vector_json json = {&rows->table, row_column_of_type(&rows->table, ARRAYDB_GEOMETRY), true,
                        &has_empty_point};
    rc = vector_json_write(w, rows, &json, out);
    if (rc == ARRAYDB_OK && atomic_load(&has_empty_point)) {
        worker_notice(w, "GeoJSON has no POINT EMPTY, so that is written as an empty collection");
    }
    return rc;
}
