/* vector_read.c: tells the formats of features apart, and makes a stream of a layer, whose next
 * batch GDAL reads on a thread of its own while the caller stores this one. */
#include "vector.h"

#include "../base/pool.h"
#include "../base/thread.h"
#include "csv.h"
#include "plugin.h"
#include "projection.h"
#include "raw.h"

#define VECTOR_FIRST_BATCH 1024 /* rows; they double, so that the two threads overlap soon */
#define VECTOR_BATCH 8192

/* ---- Formats ---- */

/* The first element of XML, after any declaration and comments. */
static bool vector_recognise_markup(span head, vector_format *out) {
    static const struct {
        const char *name;
        vector_format format;
    } roots[] = {{"<gpx", VECTOR_GPX}, {"<kml", VECTOR_KML}, {"<osm", VECTOR_OSM_XML}};
    const char *end = "";
    for (size_t at = 0; at < head.size; at++) {
        if (!raw_has(head, at, end, strlen(end))) continue;
        end = raw_has(head, at, "<!--", 4) ? "-->" : "";
        if (head.bytes[at] != '<' || *end || raw_has(head, at, "<?", 2)) continue;
        for (size_t i = 0; i < BASE_COUNT(roots); i++) {
            *out = roots[i].format;
            if (raw_has(head, at, roots[i].name, strlen(roots[i].name))) return true;
        }
        break;
    }
    return false;
}

bool vector_recognise(span head, vector_format *out) {
    static const struct {
        size_t offset;
        const char *bytes;
        size_t size;
        vector_format format;
    } marks[] = {{0, "\0\0\x27\x0a", 4, VECTOR_SHAPEFILE},
                 {0, "PK\x03\x04", 4, VECTOR_ZIP},
                 {0, "SQLite format 3", 16, VECTOR_GEOPACKAGE},
                 {0, "fgb\x03", 4, VECTOR_FLATGEOBUF},
                 {6, "OSMHeader", 9, VECTOR_OSM_PBF}};
    for (size_t i = 0; i < BASE_COUNT(marks); i++) {
        *out = marks[i].format;
        if (raw_has(head, marks[i].offset, marks[i].bytes, marks[i].size)) return true;
    }
    size_t at = raw_has(head, 0, "\xef\xbb\xbf", 3) ? 3 : 0;
    while (at < head.size && head.bytes[at] && strchr(" \t\r\n\x1e", head.bytes[at])) {
        at++;
    }
    *out = VECTOR_GEOJSON;
    if (raw_has(head, at, "{", 1)) return true;
    return raw_has(head, at, "<", 1) && vector_recognise_markup(head, out);
}

int vector_load(worker *w, vector_format format, const vector_table **out) {
    const plugin_table *table = NULL;
    int rc = plugin_load_for(w, vector_format_name(format), &table);
    if (rc == ARRAYDB_OK) *out = table->vectors;
    return rc;
}

/* ---- A file ---- */

/* One call of the plug-in's `read`. */
typedef struct vector_batch {
    plugin_frame frame;
    size_t most;
    arraydb_rows rows;
    double progress;
    int rc;
} vector_batch;

struct vector_file {
    row_stream stream;
    arena *arena;
    const vector_table *table;
    vector_reader *reader;
    vector_contents contents;
    vector_batch batch;
    thread_handle thread;
    bool is_reading_ahead;
    bool has_warned;
    bool has_ended;
    uint64_t passed; /* rows */
};

static void *vector_read_batch(void *argument) {
    vector_file *file = argument;
    vector_batch *b = &file->batch;
    b->rc = file->table->read(&b->frame.call, file->reader, b->most, &b->rows, &b->progress);
    return NULL;
}

static void vector_wait(vector_file *file) {
    if (file->is_reading_ahead) thread_join(file->thread);
    file->is_reading_ahead = false;
}

static void vector_close(worker *w, void *object) {
    vector_file *file = object;
    plugin_frame frame;
    vector_wait(file);
    if (file->reader) file->table->close(plugin_enter(w, NULL, &frame), file->reader);
}

int vector_open(worker *w, arena *a, vector_format format, const char *path, const char *encoding,
                vector_file **out) {
    vector_file *file = arena_allocate(w, a, sizeof *file);
    if (!file) return ARRAYDB_NOMEM;
    file->arena = a;
    *out = file;
    int rc = vector_load(w, format, &file->table);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, vector_close, file);
    if (rc != ARRAYDB_OK) return rc;
    plugin_frame frame;
    return plugin_leave(&frame, file->table->open(plugin_enter(w, a, &frame), format, path,
                                                  encoding, &file->reader, &file->contents));
}

vector_contents vector_layers(const vector_file *file) {
    return file->contents;
}

/* ---- A layer ---- */

/* GDAL passes on the bytes of a Shapefile that names no encoding. */
static int vector_check_text(worker *w, const vector_file *file, const arraydb_rows *rows) {
    const arraydb_table *table = &file->stream.table;
    for (int i = 0; i < table->column_count && rows->count > 0; i++) {
        const arraydb_values *values = &rows->columns[i];
        if (table->columns[i].type != ARRAYDB_TEXT) continue;
        size_t size = (size_t)values->offsets[rows->count];
        size_t valid = csv_valid_size((span){values->values, size});
        if (valid == size) continue;
        size_t row = 0;
        while (values->offsets[row + 1] <= valid) {
            row++;
        }
        return worker_fail(w, ARRAYDB_ERROR,
                           "row %" PRIu64 ", column '%s' is not UTF-8: name a Shapefile's "
                           "encoding, as in --encoding windows-1252",
                           file->passed + row + 1, table->columns[i].name);
    }
    return ARRAYDB_OK;
}

static int vector_next(worker *w, row_stream *s, arraydb_rows *out) {
    vector_file *file = (vector_file *)s;
    vector_batch *b = &file->batch;
    *out = (arraydb_rows){0};
    if (file->has_ended) return ARRAYDB_OK;
    if (!file->is_reading_ahead) {
        plugin_enter(w, NULL, &b->frame);
        vector_read_batch(file);
    }
    vector_wait(file);
    if (file->has_warned) b->frame.call.warning[0] = '\0';
    file->has_warned |= b->frame.call.warning[0] != '\0';
    int rc = plugin_leave(&b->frame, b->rc);
    if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
    if (rc != ARRAYDB_OK) return rc;
    *out = b->rows;
    s->progress = b->progress;
    file->has_ended = out->count == 0;
    b->most = BASE_MIN(2 * b->most, VECTOR_BATCH);
    if (!file->has_ended && pool_width(w->runtime) > 1) {
        plugin_enter(w, NULL, &b->frame);
        file->is_reading_ahead = thread_start(&file->thread, vector_read_batch, file);
    }
    rc = vector_check_text(w, file, out);
    file->passed += out->count;
    return rc;
}

static int vector_rewind(worker *w, vector_file *file, const vector_request *request,
                         vector_layer *layer) {
    plugin_frame frame;
    vector_wait(file);
    file->has_ended = false;
    file->has_warned = false;
    file->passed = 0;
    file->batch.most = VECTOR_FIRST_BATCH;
    plugin_call *call = plugin_enter(w, file->arena, &frame);
    vector_request stoppable = *request;
    stoppable.interrupted = &w->runtime->interrupted;
    return plugin_leave(&frame, file->table->start(call, file->reader, &stoppable, layer));
}

int vector_start(worker *w, vector_file *file, const vector_request *request, vector_layer *layer,
                 row_stream **out) {
    int rc = vector_rewind(w, file, request, layer);
    if (rc != ARRAYDB_OK) return rc;
    arraydb_table *table = &layer->table;
    arraydb_column *columns =
        arena_copy(w, file->arena, table->columns, (size_t)table->column_count * sizeof *columns);
    if (!columns) return ARRAYDB_NOMEM;
    table->columns = columns;
    rc = vector_settle_names(w, file->arena, columns, table->column_count, -1);
    if (rc == ARRAYDB_OK && table->crs) rc = projection_srid_of(w, table->crs, &table->srid);
    if (table->srid > 0) table->crs = NULL;
    file->stream = (row_stream){.table = *table, .next = vector_next};
    file->stream.table.srid = BASE_MAX(table->srid, 0);
    *out = &file->stream;
    return rc;
}

int vector_is_empty(worker *w, vector_file *file, int layer, bool *is_empty) {
    vector_layer described;
    vector_batch *b = &file->batch;
    int rc = vector_rewind(w, file, &(vector_request){.layer = layer}, &described);
    file->has_ended = true;
    *is_empty = rc == ARRAYDB_OK && described.count == 0;
    if (rc != ARRAYDB_OK || described.count > 0) return rc;
    b->most = 1;
    plugin_enter(w, NULL, &b->frame);
    vector_read_batch(file);
    *is_empty = b->rows.count == 0;
    return plugin_leave(&b->frame, b->rc);
}
