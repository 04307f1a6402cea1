/* mend.h: checks, copies and salvages one tile. Copies go to a spool, under the keys of `to`. */
#ifndef ARRAY_MEND_H
#define ARRAY_MEND_H

#include "../catalog/upkeep.h"
#include "spool.h"

/* Reads every block, and compares the summary with the cells. */
INTERNAL int mend_check(worker *w, const stored_field *field, const tile *t);

/* Copies a tile as one run. *unreadable tells a failure to read from a failure to write. */
INTERNAL int mend_copy(worker *w, spool *s, const stored_field *from, const stored_field *to,
                       const tile *t, bool *unreadable);

/* Copies the readable blocks of a tile, and reports the others. Only worker 0 may. */
INTERNAL int mend_salvage(worker *w, upkeep *pass, spool *s, const stored_field *from,
                          const stored_field *to, const tile *t);

/* Reports the boxes of a field whose tiles have keys from `first` up to but without `end`. */
INTERNAL int mend_report_keys(worker *w, upkeep *pass, const stored_field *field, span first,
                              span end, const char *cause);

#endif
