/* hdf5_file.h: what the readers of HDF5 and of netCDF-4, which is HDF5 too, share. */
#ifndef FORMATS_HDF5_FILE_H
#define FORMATS_HDF5_FILE_H

#include "formats.h"

#include <hdf5.h>

/* HDF5 need not be built for threads. Except where it says so, all here needs the lock. */
void hdf5_lock(void);
void hdf5_unlock(void);

/* An open file, with the data set that was last read. All zero is a closed one. */
typedef struct hdf5_file {
    hid_t id;
    hid_t links; /* a way of following links that never leaves the file */
    const char *set_path;
    hid_t set;
} hdf5_file;

bool hdf5_open(const plugin_file *file, hdf5_file *out);
void hdf5_close(hdf5_file *h);

/* Closes anything, unless it failed to open. */
void hdf5_release(hid_t id);

/* It stays open until another is asked for. The path must last as long as the file. */
hid_t hdf5_data_set(hdf5_file *h, const char *path);

/* Whether the cells of a data set lie in other files. Ask before anything else of it. */
bool hdf5_lies_outside(hid_t set);

typedef struct hdf5_survey {
    bool is_netcdf;
    bool leads_outside;
} hdf5_survey;

/* Fails for a file that HDF5 cannot open and walk. */
int hdf5_take_survey(plugin_call *call, const plugin_file *file, hdf5_survey *out);

int hdf5_attributes(plugin_call *call, hid_t object, plugin_attributes *out);

/* ---- hdf5_cells.c ---- */

/* The type that holds one of HDF5's, or ARRAYDB_NULL; and HDF5's for ours, which is not closed. */
arraydb_type hdf5_type_of(hid_t type);
hid_t hdf5_memory_type(arraydb_type type);

/* Sets v->plain and the layout of the bands, if the cells lie in one run. */
void hdf5_find_plain(hid_t set, plugin_variable *v, plugin_band *bands);

/* Reads a box of whole chunks that are no more than shuffled and deflated. It takes the lock only
 * to fetch them, so threads inflate side by side. If it returns false, the library has to read. */
bool hdf5_inflate_box(hdf5_file *h, const plugin_variable *v, const arraydb_box *box, void *values);

/* ---- hdf5_axes.c ---- */

/* Names the axes of a data set after its dimension scales or labels. */
int hdf5_follow_scales(plugin_call *call, hid_t set, plugin_variable *v);

/* If `group` is a NeXus NXdata, finds its signal among the variables and gives that its axes. */
int hdf5_follow_nexus(plugin_call *call, hdf5_file *h, const char *group,
                      plugin_attributes attributes, plugin_variable *variables, int count,
                      plugin_variable **signal);

/* HDF5 cannot close a file that has run out of room, and then crashes when the program exits. So
 * this flushes a file that is being written, and if that or an earlier write failed, it returns
 * false and sends what is left to memory. */
bool hdf5_prepare_to_close(const char *path, bool has_failed);

#endif
