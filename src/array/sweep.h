/* sweep.h: the arrays' share of a pass over all keys. Tiles are queued and done on all cores. */
#ifndef ARRAY_SWEEP_H
#define ARRAY_SWEEP_H

#include "../catalog/upkeep.h"
#include "spool.h"
#include "stored.h"

typedef struct sweep {
    upkeep *pass;
    array_cache *from_cache;
    array_cache *to_cache;
    spool *spool;
    arena arrays;
    bool is_open; /* whether `from` and `to` are the array whose tiles are being visited */
    stored_array from;
    stored_array to;
    bool grows; /* its domain is lost or out of date, and is made to hold its tiles */
    box seen;   /* that domain so far, or rank 0 */
    double share;
    double share_per_tile;
    buffer queue; /* tiles of the open array */
    size_t queue_count;
    size_t round_count; /* tiles that are queued, or in the spool's round */
} sweep;

/* sweep_end() must follow, also after a failure. */
INTERNAL int sweep_start(worker *w, sweep *s, upkeep *pass);

/* Does the tiles that are still queued. */
INTERNAL int sweep_finish(worker *w, sweep *s);
INTERNAL void sweep_end(worker *w, sweep *s);

/* Visit an array that has a name; a definition that has none; and a tile. */
INTERNAL int sweep_array(worker *w, sweep *s, upkeep_object object);
INTERNAL int sweep_nameless(worker *w, sweep *s, uint64_t id);
INTERNAL int sweep_tile(worker *w, sweep *s, span key, span value);

/* Reports the boxes whose tiles lay in a lost range of keys, as store_salvage() gave it. That
 * needs the domains, so it follows sweep_finish(). */
INTERNAL int sweep_lost(worker *w, sweep *s, span first, span end, const char *cause);

#endif
