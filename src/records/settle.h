/* settle.h: decides when runs are merged. Each of these saves the ledger. */
#ifndef RECORDS_SETTLE_H
#define RECORDS_SETTLE_H

#include "sorter.h"

/* Makes a run of the sorter's rows and the tail. */
INTERNAL int settle_add_run(worker *w, sorter *s);

/* Merges until L3 holds, and no run is half deleted. */
INTERNAL int settle_runs(worker *w, sorter *s);

/* Leaves at most one run, with no deleted row, and no tail. */
INTERNAL int settle_all(worker *w, sorter *s);

#endif
