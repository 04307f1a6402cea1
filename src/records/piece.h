/* piece.h: one column of a few groups of rows, as bytes. A piece is the unit of decoding. */
#ifndef RECORDS_PIECE_H
#define RECORDS_PIECE_H

#include "../codec/codec.h"
#include "ledger.h"

#define PIECE_ROWS 256 /* at most */

/* Readers give ARRAYDB_CORRUPT for bytes that are no piece, and need CODEC_PADDING after them.
 * Writers take nulls that are 0 or 1, or NULL. */

INTERNAL int piece_malformed(worker *w);

/* ---- Streams, of which pieces and other parts are made: a size, then a block of the codec ---- */

INTERNAL int piece_put_stream(worker *w, arraydb_type type, const void *values,
                              const uint8_t *nulls, size_t count, buffer *out);

/* `nulls` may be NULL if there can be none. Else it is written only if there are some. */
INTERNAL int piece_get_stream(worker *w, bytes_reader *in, arraydb_type type, size_t count,
                              void *values, uint8_t *nulls, bool *has_nulls);

/* Four streams. */
INTERNAL int piece_put_boxes(worker *w, const geo_box *boxes, size_t count, buffer *out);
INTERNAL int piece_get_boxes(worker *w, bytes_reader *in, size_t count, geo_box *out);

/* ---- Numbers, or points, which have a lane for each coordinate ---- */

#define PIECE_LANES 3

typedef struct piece_lanes {
    arraydb_type type;
    size_t count;
    uint8_t *values[PIECE_LANES];
    uint8_t *nulls;
} piece_lanes;

/* Both work on the rows from `first`. */
INTERNAL int piece_put_lanes(worker *w, const piece_lanes *lanes, size_t first, size_t count,
                             buffer *out);
INTERNAL int piece_get_lanes(worker *w, bytes_reader *in, const piece_lanes *lanes, size_t first,
                             size_t count, bool *has_nulls);

/* ---- Text, blobs and WKB ---- */

INTERNAL int piece_put_bytes(worker *w, const arraydb_values *values, size_t first, size_t count,
                             buffer *out);

/* It takes all the rest of the input. The values lie there or in scratch memory. */
INTERNAL int piece_get_bytes(worker *w, bytes_reader *in, size_t count, span *values,
                             uint8_t *nulls, bool *has_nulls);

#endif
