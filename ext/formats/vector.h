/* vector.h: what the parts of the plug-in for files of features share. */
#ifndef FORMATS_VECTOR_H
#define FORMATS_VECTOR_H

#include "formats.h"

#include "../../src/format/vector_table.h"

#include <math.h>
#include <ogr_api.h>

#define VECTOR_FEATURE_ID (-1) /* as the field of a column */
#define VECTOR_GEOMETRY (-2)
#define VECTOR_DATE_IN_UTC 100 /* OGR's flag of a time zone, which counts quarters of an hour */

/* What the names of KML's own fields start with: its times, and those of a feature's look. */
#define VECTOR_KML_TIME "kml_"
#define VECTOR_KML_LOOK "kml:"

/* Bytes that grow at the end. */
typedef struct vector_bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
} vector_bytes;

/* A column of a batch. */
typedef struct vector_pile {
    vector_bytes fixed; /* numbers, offsets or coordinates, then nulls */
    vector_bytes bytes;
    uint8_t *nulls;
    bool has_nulls;
    bool has_z;
} vector_pile;

/* A key, and the values that it may have. */
typedef struct vector_tag {
    const char *key;
    const char *value; /* NULL for any */
    int field;         /* or -1 */
    int other_tags;    /* the field in which OpenStreetMap has the rest, or -1 */
    const char *pair;  /* as it is spelled there */
} vector_tag;

typedef struct vector_place {
    const char *path; /* of its dataset, which is one of several in a zip file */
    int index;
} vector_place;

struct vector_reader {
    vector_format format;
    const char *encoding;
    vector_place *places; /* of each layer */
    const char *open_path;
    GDALDatasetH dataset;
    bool asked_for_address;
    char **text_times; /* the names of fields of times that GDAL gives as their text */

    OGRLayerH layer;
    arraydb_table table;
    int *fields; /* of each column */
    OGRFieldType *field_types;
    vector_tag tag;
    bool has_condition;
    bool wants_ids;
    const atomic_bool *interrupted;
    int64_t count;     /* or -1 */
    bool checks_count; /* every one of them must come */
    int64_t passed;
    bool has_ended;
    bool ids_only_count;        /* as far as was seen, so they are no column */
    struct vector_arrow *arrow; /* NULL if the features come one by one */
    double progress;

    bool may_have_twin;
    struct vector_twin *twin;
    int64_t next_id; /* in a Shapefile, ids count its features, and those that were deleted */
    int64_t end_id;  /* where the twin's begin, or INT64_MAX */

    int side; /* of the two batches, the one that was given last */
    vector_pile *piles[2];
    arraydb_values *values[2];
    vector_bytes ids[2];
};

/* Frame each call, as table_enter_watching() and table_leave() do. */
void vector_enter(plugin_call *call, bool *asked);
int vector_leave(plugin_call *call, int rc);

const char *vector_driver_name(vector_format format);

/* Makes the dataset at a path the open one. */
int vector_open_dataset(plugin_call *call, vector_reader *r, const char *path);
void vector_free_batches(vector_reader *r);

/* ---- vector_batch.c, for vector_arrow.c and vector_twin.c ---- */

bool vector_push(vector_bytes *b, const void *bytes, size_t size);
int vector_take_geometry(plugin_call *call, const vector_reader *r, OGRGeometryH geometry,
                         vector_pile *pile, size_t most, size_t row);
int vector_read_batch(plugin_call *call, vector_reader *r, size_t most, arraydb_rows *out);

/* ---- vector_twin.c ---- */

int vector_read_with_twin(plugin_call *call, vector_reader *r, size_t most, arraydb_rows *out);
void vector_stop_twin(vector_reader *r);

/* ---- vector_arrow.c ---- */

/* Sets r->arrow if the layer, which is about to be read whole, suits. */
void vector_start_arrow(vector_reader *r);
void vector_stop_arrow(vector_reader *r);

/* Fills the batch that has been started. */
int vector_read_arrow(plugin_call *call, vector_reader *r, size_t most, size_t *count);

/* ---- vector_time.c ---- */

/* Opens a GeoJSON file again, with r->text_times, if GDAL would round its times. */
int vector_keep_fine_times(plugin_call *call, vector_reader *r);

/* In microseconds since 1970. The second is false for a text that is no time. */
int64_t vector_time_of(const OGRField *field);
bool vector_parse_time(const char *text, int64_t *out);

/* ---- The table's functions ---- */

int vector_start_layer(plugin_call *call, vector_reader *r, const vector_request *request,
                       vector_layer *out);
int vector_read_features(plugin_call *call, vector_reader *r, size_t most, arraydb_rows *out,
                         double *progress);
int vector_create_file(plugin_call *call, vector_format format, const char *path,
                       const vector_design *design, vector_writer **out);
int vector_write_features(plugin_call *call, vector_writer *writer, const arraydb_rows *rows);
int vector_finish_file(plugin_call *call, vector_writer *writer);

#endif
