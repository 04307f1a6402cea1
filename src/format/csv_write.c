/* csv_write.c: writes rows so that csv_open() reads the same back, and no spreadsheet runs them. */
#include "csv_parts.h"

#include "vector.h"

typedef struct csv_writer {
    const arraydb_table *table;
    char separator;
} csv_writer;

/* Any separator is quoted, since a reader may take another for the file's. */
static bool csv_needs_quotes(span text) {
    static const bool is_special[256] = {['"'] = true,  [','] = true,  [';'] = true,  ['|'] = true,
                                         ['\t'] = true, ['\r'] = true, ['\n'] = true, [0] = true};
    if (text.size == 0 || text.bytes[text.size - 1] == ' ') return true;
    if (text.bytes[0] == ' ' || text.bytes[0] == '#') return true;
    for (size_t i = 0; i < text.size; i++) {
        if (is_special[text.bytes[i]]) return true;
    }
    return csv_classify(text).readings & CSV_NUMBER;
}

static bool csv_holds(span text, const char *part) {
    size_t size = strlen(part);
    for (size_t at = 0; at + size <= text.size; at++) {
        if (memcmp(text.bytes + at, part, size) == 0) return true;
    }
    return false;
}

size_t csv_write_field(span text, const char *separator, uint8_t *out) {
    bool is_quoted = csv_needs_quotes(text) || (separator && csv_holds(text, separator));
    uint8_t *at = out;
    if (is_quoted) *at++ = '"';
    if (csv_needs_guard(text)) *at++ = '\'';
    if (!is_quoted) {
        memcpy(at, text.bytes, text.size);
        return (size_t)(at - out) + text.size;
    }
    for (size_t i = 0; i < text.size; i++) {
        if (text.bytes[i] == '"') *at++ = '"';
        *at++ = text.bytes[i];
    }
    *at++ = '"';
    return (size_t)(at - out);
}

void csv_put_text(worker *w, span text, buffer *out) {
    size_t start = out->size;
    uint8_t *room = buffer_extend(w, out, 2 * (uint64_t)text.size + 3);
    if (room) out->size = start + csv_write_field(text, NULL, room);
}

static int csv_put_value(worker *w, arraydb_type type, const row_value *value, buffer *out) {
    if (type == ARRAYDB_TEXT) {
        csv_put_text(w, value->bytes, out);
        return ARRAYDB_OK;
    }
    bool is_point = type == ARRAYDB_GEOMETRY && value->bytes.bytes == value->point;
    bool is_quoted = type == ARRAYDB_BLOB || (type == ARRAYDB_GEOMETRY && !is_point);
    if (is_quoted) buffer_append(w, out, "\"", 1);
    int rc = vector_append_text(w, type, value, out);
    if (is_quoted) buffer_append(w, out, "\"", 1);
    return rc;
}

/* Readers pass over a row with nothing in it, so one of nulls alone spells one of them out. */
static void csv_put_null_row(worker *w, const csv_writer *writer, buffer *out) {
    const arraydb_table *table = writer->table;
    int spelled = 0;
    while (spelled + 1 < table->column_count && table->columns[spelled].type == ARRAYDB_TEXT) {
        spelled++;
    }
    bool is_text = table->columns[spelled].type == ARRAYDB_TEXT;
    for (int i = 0; i < table->column_count; i++) {
        if (i > 0) buffer_append(w, out, &writer->separator, 1);
        if (i == spelled) buffer_append(w, out, is_text ? "\"\"" : "NA", 2);
    }
}

static int csv_put_row(worker *w, const void *context, const arraydb_rows *rows, size_t row,
                       uint64_t index, buffer *out) {
    (void)index;
    const csv_writer *writer = context;
    const arraydb_table *table = writer->table;
    size_t start = out->size;
    bool has_value = false;
    int rc = ARRAYDB_OK;
    for (int i = 0; i < table->column_count && rc == ARRAYDB_OK; i++) {
        row_value value;
        row_get(table, i, &rows->columns[i], row, &value);
        if (i > 0) buffer_append(w, out, &writer->separator, 1);
        if (!value.is_null) rc = csv_put_value(w, table->columns[i].type, &value, out);
        has_value |= !value.is_null;
    }
    if (!has_value) {
        out->size = start;
        csv_put_null_row(w, writer, out);
    }
    buffer_append(w, out, "\n", 1);
    return rc;
}

int csv_write(worker *w, row_stream *rows, char separator, sink out) {
    const arraydb_table *table = &rows->table;
    int geometry = row_column_of_type(table, ARRAYDB_GEOMETRY);
    if (geometry >= 0 && (table->crs || (table->srid != 0 && table->srid != 4326))) {
        worker_notice(w, "CSV does not hold the coordinate system: give --srid to import it");
    }
    /* GDAL, and so QGIS, knows a geometry by this name alone. */
    bool is_renamed =
        geometry == row_column_named(table, "geom") && row_column_named(table, "WKT") < 0;
    buffer header = {0};
    for (int i = 0; i < table->column_count; i++) {
        const char *name = i == geometry && is_renamed ? "WKT" : table->columns[i].name;
        csv_put_text(w, (span){(const uint8_t *)name, strlen(name)}, &header);
        buffer_append(w, &header, i + 1 < table->column_count ? &separator : "\n", 1);
    }
    int rc = buffer_status(&header);
    if (rc == ARRAYDB_OK) rc = out.write(w, out.context, header.bytes, header.size);
    buffer_free(w, &header);
    csv_writer writer = {table, separator};
    return rc == ARRAYDB_OK ? vector_write_lines(w, rows, csv_put_row, &writer, out) : rc;
}
