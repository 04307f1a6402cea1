/* transfer.h: arrays to and from other files. */
#ifndef TRANSFER_TRANSFER_H
#define TRANSFER_TRANSFER_H

#include "../array/array.h"
#include "../format/cf_time.h"

/* arraydb_import_files(), in a write transaction that the caller rolls back after a failure. */
INTERNAL int transfer_import(worker *w, array_txn txn, const char *const *paths, size_t count,
                             const char *name, const arraydb_import_options *options);
INTERNAL int transfer_inspect(worker *w, arena *a, const char *path, arraydb_reporter report,
                              void *context);

/* Stores a view under a name: as a new array, or with options->append at the end of one. */
INTERNAL int transfer_store(worker *w, arena *a, array_txn txn, const char *name, const view *v,
                            const arraydb_import_options *options);

/* Finds the axis that `along` names in a view, or gives the view one if it has a single coordinate
 * of that name. Otherwise *axis is negative. */
INTERNAL int transfer_growing_axis(worker *w, arena *a, const view *v, const char *along, view *out,
                                   int *axis);

/* How some files lie along an axis. It starts as all zero. */
typedef struct transfer_order {
    bool runs_down; /* the keys, as within a file */
    bool has_time_units;
    cf_time_units time_units; /* of the keys, and of the first file */
} transfer_order;

/* Where a view starts on that axis, or NaN if it has no coordinates there. */
INTERNAL int transfer_find_key(worker *w, arena *a, const view *v, const char *along,
                               transfer_order *order, double *key);

/* Refuses cells of another coordinate system, unit or type than an array's. */
INTERNAL int transfer_match(worker *w, arena *a, const arraydb_schema *own,
                            const arraydb_schema *given);

/* arraydb_export() and arraydb_plot(). */
INTERNAL int transfer_export(worker *w, arena *a, array_txn txn, const char *path,
                             const char *text);
INTERNAL int transfer_plot(worker *w, arena *a, array_txn txn, const char *path, const char *text);

/* The layers of a plot, with their queries resolved. */
struct scene;
INTERNAL int transfer_open_scene(worker *w, arena *a, array_txn txn, const char *text,
                                 struct scene **out);

#endif
