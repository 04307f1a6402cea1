/* climatology.h: an array over a cycle, such as the months of the year, meets a time axis. */
#ifndef QUERY_CLIMATOLOGY_H
#define QUERY_CLIMATOLOGY_H

#include "value.h"

/* Gives `v` the time axis of `timed` in place of its cycle, so that each time has the cells of its
 * date, or nulls if the cycle lacks that. Returns `v` itself if the two are no such pair. */
INTERNAL const value *climatology_match(graph *g, const value *v, const frame *timed);

#endif
