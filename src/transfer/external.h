/* external.h: arrays whose cells stay in another file, and are read from there. */
#ifndef TRANSFER_EXTERNAL_H
#define TRANSFER_EXTERNAL_H

#include "../array/array.h"

/* Lets a handle's cache open such arrays, given the path by which its database was opened. */
INTERNAL void external_enable(array_cache *cache, const char *database);

/* The three texts that start a reference to a file: whose it is, how the file was, and its path. */
INTERNAL int external_refer(worker *w, arena *a, array_txn txn, const char *path,
                            const char **origin);

/* Enters a file in the catalogue. It may take the place of another external array. */
INTERNAL int external_register(worker *w, array_txn txn, const char *path, const char *name,
                               const arraydb_import_options *options);

/* Lets a backup that is being written at `path` read the files that its original may. */
INTERNAL int external_pass_on(worker *w, array_cache *original, store_txn *backup,
                              const char *path);

#endif
