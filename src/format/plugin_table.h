/* plugin_table.h: all that the library and arraydb_formats.so know of each other.
 *
 * The plug-in moves bytes, and describes every format in the words of netCDF and the CF
 * conventions. What those mean is decided once, in the library.
 *
 * Each function returns an arraydb status, and describes a failure in its `call`. Any change to
 * this file raises PLUGIN_VERSION. */
#ifndef FORMAT_PLUGIN_TABLE_H
#define FORMAT_PLUGIN_TABLE_H

#include "../../arraydb.h"

#include <stdbool.h>

#define PLUGIN_VERSION 10
#define PLUGIN_SYMBOL "arraydb_formats"
#define PLUGIN_MESSAGE_SIZE 512

typedef enum plugin_format {
    PLUGIN_GEOTIFF,
    PLUGIN_NETCDF,
    PLUGIN_HDF5, /* which the plug-in may find to be netCDF-4 */
    PLUGIN_ZARR,
    PLUGIN_COG,  /* only written */
    PLUGIN_GRIB, /* this and the next two are only read */
    PLUGIN_FITS,
    PLUGIN_NIFTI,
    PLUGIN_PNG, /* this and the rest are pictures, which are opened and converted but not created */
    PLUGIN_JPEG,
    PLUGIN_GIF,
    PLUGIN_BMP
} plugin_format;

static inline const char *plugin_format_name(plugin_format format) {
    static const char *const names[] = {"GeoTIFF", "netCDF", "HDF5", "Zarr", "COG", "GRIB",
                                        "FITS",    "NIfTI",  "PNG",  "JPEG", "GIF", "BMP"};
    return names[format];
}

typedef struct plugin_bytes {
    const void *data;
    size_t size;
} plugin_bytes;

typedef struct plugin_call {
    int thread;  /* below `threads`, and different for calls that are made at the same time */
    int threads; /* the same for all calls on one file */
    /* Zeroed memory that lasts as long as the file. The reads and writes may not take it. */
    void *(*allocate)(void *context, size_t size);
    void *context;
    char error[PLUGIN_MESSAGE_SIZE];
    char warning[PLUGIN_MESSAGE_SIZE]; /* for the user, if it is not empty */
} plugin_call;

typedef struct plugin_attributes {
    int count;
    const arraydb_attribute *items; /* text has a zero after it */
} plugin_attributes;

typedef struct plugin_band {
    const char *name;             /* may be NULL */
    plugin_attributes attributes; /* with _FillValue, scale_factor, units and so on */
    arraydb_type type;            /* 0 for its variable's; such bands share no chunks */
    uint64_t offset;              /* in a plain cell */
    bool big_endian;              /* likewise */
} plugin_band;

typedef struct plugin_dimension {
    const char *path; /* NULL, or "group/name"; a variable with that path holds its coordinates */
    int64_t length;
    int64_t chunk;             /* the cells along it that are decoded together */
    arraydb_axis axis;         /* what is known of it without such a variable */
    const double *coordinates; /* if `axis` says that they are listed */
} plugin_dimension;

/* Cells that lie uncompressed in one run, which the library reads for itself on all cores. */
typedef struct plugin_plain {
    uint64_t cell_size; /* 0 if they do not */
    uint64_t start;
    bool first_axis_fastest;
} plugin_plain;

typedef struct plugin_variable {
    const char *path;
    arraydb_type type; /* ARRAYDB_NULL unless its values are real numbers */
    int rank;          /* if above ARRAYDB_MAX_RANK, it has no dimensions */
    plugin_dimension dimensions[ARRAYDB_MAX_RANK];
    int band_count;
    const plugin_band *bands;
    bool bands_share_chunks;
    bool is_stream; /* its one chunk can be decoded in parts, at no cost if they come in order */
    plugin_plain plain;
    bool is_auxiliary;                  /* the format says that it is not the data */
    bool has_default_fill;              /* netCDF's, in cells that were never written */
    const struct plugin_variable *mask; /* NULL, or bytes that are 0 where a cell is null */
    const char *remark; /* NULL, or for the user who picks it: why it has no type, or a notice */
    void *handle;       /* the plug-in's own */
} plugin_variable;

typedef struct plugin_contents {
    int variable_count;
    const plugin_variable *variables;
    plugin_attributes attributes;
    uint64_t folder_size; /* the bytes in all its files, if it is a folder */
} plugin_contents;

/* An array to write. Its domain starts at 0, and its axes and fields all have names.
 *
 * netCDF, HDF5 and Zarr take a list of them. Axes of one name are then one, and only the first has
 * coordinates. Fields are numbered on through the list, and axes by ARRAYDB_MAX_RANK an array. */
typedef struct plugin_array {
    const arraydb_schema *schema;
    const char *crs;           /* WKT or "EPSG:n"; may be NULL */
    const void *const *nodata; /* for each field NULL, or one value of its type */
    bool is_struct;
    const double *transform;          /* NULL, or GDAL's six numbers for a GeoTIFF */
    bool has_ticks[ARRAYDB_MAX_RANK]; /* the coordinates of that axis are int64, and not doubles */
    const struct plugin_array *next;
} plugin_array;

/* A file in a zip file. */
typedef struct plugin_member {
    const char *name;
    uint64_t index;
    uint64_t size;
    uint64_t start; /* in the file, unless it is deflated */
    bool is_deflated;
    bool is_readable; /* not encrypted, nor compressed in another way */
} plugin_member;

typedef struct plugin_zip {
    void *handle; /* for one thread at a time */
    const plugin_member *members;
    int count;
} plugin_zip;

/* Returns whether it wants more. */
typedef bool (*plugin_taker)(void *context, plugin_bytes part);

typedef struct plugin_file plugin_file;

typedef struct plugin_table {
    int version;

    /* After open or create, *file must be closed unless it is NULL, even if they failed. With a
     * NULL path it reads `bytes`, which must last as long as the file. */
    int (*open)(plugin_call *call, plugin_format format, const char *path, plugin_bytes bytes,
                plugin_file **file, plugin_contents *contents);

    /* The coordinate system as WKT, or NULL. */
    int (*crs)(plugin_call *call, plugin_file *file, const plugin_variable *v, const char **wkt);

    /* Gives the box of one band after another. Threads may call it at the same time. */
    int (*read)(plugin_call *call, plugin_file *file, const plugin_variable *v, int first_band,
                int band_count, const arraydb_box *box, void *values);

    /* `chunks` starts as zeros, and receives for each axis what written boxes should be multiples
     * of. With a NULL path, close gives the bytes. */
    int (*create)(plugin_call *call, plugin_format format, const char *path,
                  const plugin_array *array, plugin_file **file, int64_t *chunks);
    int (*write)(plugin_call *call, plugin_file *file, int field, const arraydb_box *box,
                 const void *values);

    /* For netCDF and its like, and each axis that has coordinates. The box has rank 1. */
    int (*write_coordinates)(plugin_call *call, plugin_file *file, int axis, const arraydb_box *box,
                             const void *values);

    /* Whether two texts, as in plugin_array, mean one coordinate system. */
    int (*same_crs)(plugin_call *call, const char *first, const char *second, bool *same);

    /* Of such a text: its EPSG code or 0, and whether it is longitude and latitude in degrees.
     * Each may be NULL. */
    int (*describe_crs)(plugin_call *call, const char *crs, int *code, bool *is_lonlat);

    /* A transform is for one thread at a time. It works in place, and gives NaN where it fails. */
    int (*open_transform)(plugin_call *call, const char *from, const char *to, void **transform);
    int (*transform)(plugin_call *call, void *transform, double *x, double *y, size_t count);
    void (*close_transform)(void *transform);

    /* Fails if what was written could not be finished. `written` may be NULL. */
    int (*close)(plugin_call *call, plugin_file *file, plugin_bytes *written);

    /* Syncs a Zarr store and moves it to `path`, in place of another. What is left under the
     * draft's name is removed, so a NULL path discards it. */
    int (*publish_folder)(plugin_call *call, const char *draft, const char *path);

    /* A PNG as a picture of another format. */
    int (*convert)(plugin_call *call, plugin_bytes png, plugin_format format, plugin_bytes *out);

    /* The second gives a member in parts, and then fails unless its CRC agrees. The third must
     * follow even if the first fails. */
    int (*open_zip)(plugin_call *call, const char *path, plugin_zip *out);
    int (*unzip)(plugin_call *call, const plugin_zip *zip, const plugin_member *member,
                 plugin_taker take, void *context);
    void (*close_zip)(const plugin_zip *zip);

    const struct vector_table *vectors; /* see vector_table.h */
} plugin_table;

#endif
