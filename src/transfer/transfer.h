/* transfer.h: arrays to and from other files. */
#ifndef TRANSFER_TRANSFER_H
#define TRANSFER_TRANSFER_H

#include "../array/array.h"

/* arraydb_import(), in a write transaction that the caller rolls back after a failure. */
INTERNAL int transfer_import(worker *w, array_txn txn, const char *path, const char *name,
                             const arraydb_import_options *options);

/* Stores a view under a name: as a new array, or with options->append at the end of one. */
INTERNAL int transfer_store(worker *w, arena *a, array_txn txn, const char *name, const view *v,
                            const arraydb_import_options *options);

/* arraydb_export() and arraydb_plot(). */
INTERNAL int transfer_export(worker *w, arena *a, array_txn txn, const char *path,
                             const char *text);
INTERNAL int transfer_plot(worker *w, arena *a, array_txn txn, const char *path, const char *text);

#endif
