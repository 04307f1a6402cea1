/* foreign.h: the variables of a file that the plug-in reads, as views. */
#ifndef FORMAT_FOREIGN_H
#define FORMAT_FOREIGN_H

#include "../array/view.h"
#include "netcdf3.h"
#include "plugin.h"
#include "raw.h"

typedef struct foreign {
    const plugin_table *table;
    plugin_file *file;
    plugin_contents contents;
    raw_input input;
    netcdf3_file classic; /* all zero for other formats */
    bool is_read_once;    /* set by a caller that will ask for each cell once, as an import does */
} foreign;

/* Tell a format by its first bytes: among those that can be read from memory, and among those that
 * a file is imported as. */
INTERNAL bool foreign_recognise(span head, plugin_format *out);
INTERNAL bool foreign_recognise_file(span head, plugin_format *out);

/* Whether it is a header that has no cells. The caller then replaces the open file's `input`. */
INTERNAL bool foreign_is_nifti_pair(span head);

/* The file stays open until the arena ends. */
INTERNAL int foreign_open(worker *w, arena *a, plugin_format format, const raw_input *input,
                          foreign **out);

/* The last part of "group/name". */
INTERNAL const char *foreign_name(const char *path);

/* Whether a variable is there for its own sake, and not as another's coordinates or bounds. */
INTERNAL bool foreign_is_data(const foreign *f, const plugin_variable *v);

INTERNAL const char *foreign_why_no_type(const plugin_variable *v);

/* Decoded chunks are kept in the arena, which may be another than the file's and end sooner. */
INTERNAL int foreign_view(worker *w, arena *a, const foreign *f, const plugin_variable *v,
                          view *out);

/* An array to write. Where variables have names, one that is not of structs gets this one. */
typedef struct foreign_array {
    const view *cells;
    const char *name;
} foreign_array;

/* Writes a file at `path`. netCDF, HDF5 and Zarr take more than one array. */
INTERNAL int foreign_write(worker *w, arena *a, plugin_format format, const char *path,
                           const foreign_array *arrays, int count);

/* The same for a Zarr store, which appears at `path` whole or not at all. */
INTERNAL int foreign_write_folder(worker *w, arena *a, const char *path,
                                  const foreign_array *arrays, int count);

/* Appends a file of one array to a buffer. */
INTERNAL int foreign_write_buffer(worker *w, arena *a, plugin_format format, const view *v,
                                  const char *name, buffer *out);

/* Appends a PNG as a picture of another format. */
INTERNAL int foreign_convert(worker *w, arena *a, span png, plugin_format format, buffer *out);

/* ---- For the parts of foreign_view() ---- */

/* A source for each band, unpacked; as float64 if `as_double`. `fields` may be NULL. */
INTERNAL int foreign_sources(worker *w, arena *a, const foreign *f, const plugin_variable *v,
                             bool as_double, const source **sources, arraydb_field *fields);

/* Gives a view that has its domain and fields their names, its axes and its attributes. */
INTERNAL int foreign_describe(worker *w, arena *a, const foreign *f, const plugin_variable *v,
                              arraydb_field *fields, view *out);

#endif
