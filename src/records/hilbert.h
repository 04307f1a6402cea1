/* hilbert.h: the order in which rows are stored.
 *
 * A Hilbert curve that starts at the origin can be continued outward without end, so one curve
 * covers a quadrant at every scale. A key is a place along it as a floating-point number:
 *
 *     8 bits size class | 2 bits quadrant | 8 bits scale | 86 bits along the curve | 24 bits free
 *
 * The size class keeps large geometries apart from small ones. Only speed depends on keys. */
#ifndef RECORDS_HILBERT_H
#define RECORDS_HILBERT_H

#include "../format/row.h"
#include "radix.h"

#define HILBERT_MAX_ROWS ((size_t)1 << 24)

/* Gives each row its key, with its index in the free bits, on all cores. WKB needs its boxes. */
INTERNAL int hilbert_keys(worker *w, const arraydb_values *geometry, const geo_box *boxes,
                          size_t count, radix_entry *out);

static inline uint32_t hilbert_row(radix_entry entry) {
    return (uint32_t)(entry.low & (HILBERT_MAX_ROWS - 1));
}

#endif
