/* formats.h: what the parts of the plug-in share. */
#ifndef FORMATS_FORMATS_H
#define FORMATS_FORMATS_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

/* GCC's -O2 would leave the loops over cells scalar. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-trapping-math", "vect-cost-model=dynamic")
#endif

#include "../../src/format/plugin_table.h"

#include <cpl_conv.h>
#include <cpl_string.h>
#include <gdal.h>
#include <ogr_srs_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORMATS_HAS_INT8 (GDAL_VERSION_NUM >= GDAL_COMPUTE_VERSION(3, 7, 0))

/* One format's part of the table. A file is its own struct, which starts with a plugin_file.
 * What a format has no use for is NULL. */
typedef struct formats_driver {
    size_t file_size;
    bool uses_hdf5; /* so all but `read` is called with its lock */
    int (*open)(plugin_call *call, plugin_file *file, plugin_contents *contents);
    int (*crs)(plugin_call *call, plugin_file *file, const plugin_variable *v, const char **wkt);
    int (*read)(plugin_call *call, plugin_file *file, const plugin_variable *v, int first_band,
                int band_count, const arraydb_box *box, void *values);
    int (*create)(plugin_call *call, plugin_file *file, const plugin_array *array, int64_t *chunks);
    int (*write)(plugin_call *call, plugin_file *file, int field, const arraydb_box *box,
                 const void *values);
    int (*write_coordinates)(plugin_call *call, plugin_file *file, int axis, const arraydb_box *box,
                             const void *values);
    int (*close)(plugin_call *call, plugin_file *file);
} formats_driver;

struct plugin_file {
    const formats_driver *driver;
    const char *path; /* in a form that GDAL can only take for a local file */
    plugin_format format;
    bool is_ours;      /* whether the path is made up, and the file goes when it is closed */
    plugin_bytes lent; /* what is read at such a path */
};

extern const formats_driver tiff_reader;
extern const formats_driver tiff_writer;
extern const formats_driver multidim_reader;
extern const formats_driver multidim_writer;
extern const formats_driver hdf5_reader;
extern const formats_driver grib_reader;
extern const formats_driver sky_reader;   /* FITS */
extern const formats_driver brain_reader; /* NIfTI */

extern const struct vector_table vector_functions;

/* The frame around each call. Within it GDAL fetches no address on this thread, but sets *asked,
 * unless that is NULL. */
void table_enter_watching(plugin_call *call, bool *asked);
int table_leave(plugin_call *call, int rc);

/* A path that GDAL can only take for a local file, or NULL. */
const char *table_local_path(plugin_call *call, const char *path);

/* Describes a failure, with GDAL's own message after it if there is one. */
#define formats_fail(call, code, ...) (formats_describe(call, __VA_ARGS__), (code))
void formats_describe(plugin_call *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Memory that lasts as long as the file. NULL is ARRAYDB_NOMEM, and has been described. */
void *formats_allocate(plugin_call *call, size_t count, size_t size);
char *formats_text(plugin_call *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Sets a pointer to a function of a library under GDAL, or to NULL. */
void formats_find_function(const char *name, void *pointer);

/* ARRAYDB_NULL and GDT_Unknown where the other side has no such type. */
arraydb_type formats_type_of(GDALDataType type);
GDALDataType formats_gdal_type(arraydb_type type);
size_t formats_type_size(arraydb_type type);

/* Attributes, while they are collected. The first failure stays in `rc`. */
typedef struct formats_list {
    plugin_call *call;
    int rc;
    int count;
    int capacity;
    arraydb_attribute *items;
} formats_list;

/* These copy what they are given. Text that is NULL or empty adds nothing. */
void formats_add(formats_list *list, const char *name, arraydb_type type, size_t count,
                 const void *value);
void formats_add_text(formats_list *list, const char *name, const char *text);
int formats_end_list(const formats_list *list, plugin_attributes *out);

/* NULL if there is none of that name, or for the second if it is not text. */
const arraydb_attribute *formats_find(plugin_attributes list, const char *name);
const char *formats_find_text(plugin_attributes list, const char *name);

/* Variables, while they are collected. Free `items` with VSIFree(). */
typedef struct formats_variables {
    int count;
    int capacity;
    plugin_variable *items;
} formats_variables;

/* Adds one of no type and one plain band, which stays in place until the next. NULL is no memory.
 */
plugin_variable *formats_add_variable(plugin_call *call, formats_variables *list, const char *path);

/* A box as planes of its last two axes: their number, and which of the variable's the n-th is. */
int64_t formats_count_planes(const arraydb_box *box);
int64_t formats_find_plane(const plugin_variable *v, const arraydb_box *box, int64_t n);

/* A coordinate system that an attribute may state, as WKT. *wkt is NULL if it is not understood. */
int formats_stated_crs(plugin_call *call, const char *text, const char **wkt);

/* Between a coordinate system, which may be NULL, and its text. Release what the second gives. */
int formats_crs_text(plugin_call *call, OGRSpatialReferenceH crs, const char **wkt);
int formats_parse_crs(plugin_call *call, const char *text, OGRSpatialReferenceH *crs);

/* The table's functions of the same names. */
int reproject_describe_crs(plugin_call *call, const char *text, int *code, bool *is_lonlat);
int reproject_open_transform(plugin_call *call, const char *from, const char *to, void **transform);
void reproject_transform(void *transform, double *x, double *y, size_t count);
void reproject_close_transform(void *transform);

/* What GDAL calls a format. */
const char *formats_driver_name(plugin_format format);

/* A new path in GDAL's memory, or NULL; the same in a private temporary folder; and a file at the
 * first kind that holds the caller's bytes. */
const char *memory_file_name(plugin_call *call);
int memory_file_on_disk(plugin_call *call, const char **name);
int memory_file_lend(plugin_call *call, const char *name, plugin_bytes bytes);

/* Removes such a file. First, if rc is ARRAYDB_OK and `out` is not NULL, it gives its bytes. */
int memory_file_end(plugin_call *call, const char *name, int rc, plugin_bytes *out);
int memory_file_convert(plugin_call *call, plugin_bytes png, plugin_format format,
                        plugin_bytes *out);

/* Gives the two axes of a raster its coordinates, or those of pixels if its grid is rotated. */
int tiff_describe_axes(plugin_call *call, GDALDatasetH dataset, plugin_dimension *plane);

typedef struct tiff_pages {
    int count;
    uint64_t *offsets; /* of their directories; NULL if there is one */
    bool big_endian;
    size_t offset_size;
    uint64_t file_size;
    const char *escaped_path; /* for XML */
} tiff_pages;

int tiff_find_pages(plugin_call *call, const char *path, GDALDatasetH dataset, tiff_pages *out);

/* Writes a file in memory by which "/vsisparse/NAME" is the TIFF from that page on. */
bool tiff_map_page(const tiff_pages *pages, int64_t page, const char *name);

/* Puts the axes of several pages before the two of a variable. */
void tiff_add_page_axes(const tiff_pages *pages, GDALDatasetH dataset, plugin_variable *v);

/* The table's open_zip, unzip and close_zip. */
int member_open_zip(plugin_call *call, const char *path, plugin_zip *out);
int member_read(plugin_call *call, const plugin_zip *zip, const plugin_member *member,
                plugin_taker take, void *context);
void member_close_zip(const plugin_zip *zip);

/* Adds the bytes in a store to *size, and fails if it has links. */
int zarr_measure(plugin_call *call, const char *path, uint64_t *size);
int zarr_publish(plugin_call *call, const char *draft, const char *path);

/* Reads or writes a box of a multidimensional array, in the array's own type. */
bool multidim_transfer(GDALRWFlag direction, GDALMDArrayH array, const arraydb_box *box,
                       void *values);

#endif
