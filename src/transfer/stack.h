/* stack.h: files of grids as arrays: one file, a series, a stack of frames or a mosaic. */
#ifndef TRANSFER_STACK_H
#define TRANSFER_STACK_H

#include "../array/array.h"
#include "wildcard.h"

INTERNAL int stack_import(worker *w, array_txn txn, const wildcard_list *files, const char *name,
                          const arraydb_import_options *options);

#endif
