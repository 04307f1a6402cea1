/* vector_table.h: the plug-in's functions for files of features. The rules are plugin_table.h's.
 *
 * Columns are bool, int32, int64, float64, text, blob, time or geometry, which is the last. */
#ifndef FORMAT_VECTOR_TABLE_H
#define FORMAT_VECTOR_TABLE_H

#include "plugin_table.h"

#include <stdatomic.h>

typedef enum vector_format {
    VECTOR_SHAPEFILE,
    VECTOR_ZIP, /* of Shapefiles, or to read of KML too */
    VECTOR_GEOJSON,
    VECTOR_GEOPACKAGE,
    VECTOR_FLATGEOBUF,
    VECTOR_GPX,
    VECTOR_KML,
    VECTOR_OSM_XML,
    VECTOR_OSM_PBF
} vector_format;

static inline const char *vector_format_name(vector_format format) {
    static const char *const names[] = {"Shapefile",  "zip",           "GeoJSON",
                                        "GeoPackage", "FlatGeobuf",    "GPX",
                                        "KML",        "OpenStreetMap", "OpenStreetMap"};
    return names[format];
}

static inline bool vector_is_osm(vector_format format) {
    return format == VECTOR_OSM_XML || format == VECTOR_OSM_PBF;
}

/* To other formats, an empty geometry is written as none. */
static inline bool vector_keeps_empty(vector_format format) {
    return format == VECTOR_GEOJSON || format == VECTOR_GEOPACKAGE;
}

typedef struct vector_contents {
    int layer_count;
    const char *const *names;
} vector_contents;

typedef struct vector_request {
    int layer;
    const char *where;              /* as in arraydb_import_options, or NULL */
    const double *window;           /* west, south, east and north, or NULL */
    bool wants_ids;                 /* that do not depend on the other members */
    const atomic_bool *interrupted; /* for vector_start() to set: it stops a long read */
} vector_request;

typedef struct vector_layer {
    arraydb_table
        table; /* its srid is -1 for a plane, and 0 if the system has no code or is unknown */
    double bounds[4]; /* only if it is unknown */
    int64_t count;    /* of all its features, or -1 */
    bool names_remote_system;
} vector_layer;

/* A column's room in a Shapefile. */
typedef struct vector_room {
    int width;
    int decimals;
} vector_room;

typedef struct vector_design {
    const char *name;
    arraydb_table table;
    const vector_room *rooms;
    bool has_z;
} vector_design;

typedef struct vector_reader vector_reader;
typedef struct vector_writer vector_writer;

typedef struct vector_table {
    /* After open or create, *out must be closed or finished unless it is NULL, even if they failed.
     */
    int (*open)(plugin_call *call, vector_format format, const char *path, const char *encoding,
                vector_reader **out, vector_contents *contents);

    /* Goes to the first feature of a layer. */
    int (*start)(plugin_call *call, vector_reader *reader, const vector_request *request,
                 vector_layer *out);

    /* Gives up to `most` rows, and none only at the end. They last until the next call but one,
     * which any one thread may make. */
    int (*read)(plugin_call *call, vector_reader *reader, size_t most, arraydb_rows *out,
                double *progress);
    void (*close)(plugin_call *call, vector_reader *reader);

    /* The path has the format's extension. Geometry is WKB with no system, or coordinates. */
    int (*create)(plugin_call *call, vector_format format, const char *path,
                  const vector_design *design, vector_writer **out);
    int (*write)(plugin_call *call, vector_writer *writer, const arraydb_rows *rows);
    int (*finish)(plugin_call *call, vector_writer *writer);
} vector_table;

#endif
