/* vector.h: files of features as streams of rows, and what their readers and writers share. */
#ifndef FORMAT_VECTOR_H
#define FORMAT_VECTOR_H

#include "row.h"
#include "sink.h"
#include "vector_table.h"

/* ---- Reading, through the plug-in ---- */

typedef struct vector_file vector_file;

/* Tells a format by the first bytes of a file. Any zip file passes. */
INTERNAL bool vector_recognise(span head, vector_format *out);

INTERNAL int vector_load(worker *w, vector_format format, const vector_table **out);

/* The file stays open until the arena ends. `encoding` may be NULL. */
INTERNAL int vector_open(worker *w, arena *a, vector_format format, const char *path,
                         const char *encoding, vector_file **out);
INTERNAL vector_contents vector_layers(const vector_file *file);

/* These two end any stream that the file gave before. The new one reads ahead on another thread.
 * Its table has the system's code if there is one. */
INTERNAL int vector_start(worker *w, vector_file *file, const vector_request *request,
                          vector_layer *layer, row_stream **out);
INTERNAL int vector_is_empty(worker *w, vector_file *file, int layer, bool *is_empty);

/* ---- Writing ---- */

/* The rows to write, from the first each time that it is called. */
typedef struct vector_source {
    int (*open)(worker *w, void *context, row_stream **out);
    void *context;
} vector_source;

/* Writes a layer through the plug-in, at a path that has the format's extension. What the format
 * cannot hold is refused, or changed with a notice. */
INTERNAL int vector_write(worker *w, arena *a, vector_format format, const char *path,
                          const char *layer, vector_source source);

/* An array of objects, or a GeoJSON FeatureCollection. They need no plug-in but to transform. */
INTERNAL int vector_write_json(worker *w, row_stream *rows, sink out);
INTERNAL int vector_write_geojson(worker *w, arena *a, row_stream *rows, sink out);

/* ---- Columns ---- */

/* Adds _2, _3 and so on to names that another column has, in any case. The geometry and the
 * column `favoured`, which may be -1, keep theirs. */
INTERNAL int vector_settle_names(worker *w, arena *a, arraydb_column *columns, int count,
                                 int favoured);

/* Appends a value that is not null as text: ISO 8601, WKT, or hexadecimal for a blob. */
INTERNAL int vector_append_text(worker *w, arraydb_type type, const row_value *value, buffer *out);

/* The same rows as another table's, which it copies but for the columns. Column i comes from
 * origins[i], or is null if that is -1. A value that its new type cannot hold exactly is an
 * error. Geometry passes as it is. */
INTERNAL int vector_recast(worker *w, arena *a, row_stream *rows, const arraydb_table *table,
                           const int *origins, row_stream **out);

/* The same rows with their geometry as WKB that names no system, and if `to_degrees` in longitude
 * and latitude. A plane stays as it is, with a notice. */
INTERNAL int vector_reproject(worker *w, arena *a, row_stream *rows, bool to_degrees,
                              row_stream **out);

/* Writes a stream as text on all cores, in order. `put` appends one row, the first with index 0. */
typedef int (*vector_row_writer)(worker *w, const void *context, const arraydb_rows *rows,
                                 size_t row, uint64_t index, buffer *out);
INTERNAL int vector_write_lines(worker *w, row_stream *rows, vector_row_writer put,
                                const void *context, sink out);

#endif
