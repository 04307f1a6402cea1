/* piece.h: one column of a few groups of rows, as bytes. A piece is the unit of decoding. */
#ifndef RECORDS_PIECE_H
#define RECORDS_PIECE_H

#include "../codec/codec.h"
#include "ledger.h"

#define PIECE_ROWS ROW_SKETCH_ROWS /* at most */

/* Readers give ARRAYDB_CORRUPT for bytes that are no piece, and need CODEC_PADDING after them.
 * Writers take nulls that are 0 or 1, or NULL. */

INTERNAL int piece_malformed(worker *w);

/* ---- Streams, of which pieces and other parts are made: a size, then a block of the codec ---- */

INTERNAL int piece_put_stream(worker *w, arraydb_type type, const void *values,
                              const uint8_t *nulls, size_t count, buffer *out);

/* `nulls` may be NULL if there can be none. Else it is written only if there are some. */
INTERNAL int piece_get_stream(worker *w, bytes_reader *in, arraydb_type type, size_t count,
                              void *values, uint8_t *nulls, bool *has_nulls);

#define PIECE_SLICED 0x8000 /* in the place of a stream's size, with the bytes of a value */

/* Overwrites a stream of doubles with slices and returns their size, or returns 0 if that would be
 * more than allowed. The room that the codec asks for is enough. */
INTERNAL size_t piece_put_slices(const worker *w, const void *doubles, size_t count, size_t allowed,
                                 uint8_t *stream);
INTERNAL int piece_get_slices(worker *w, bytes_reader *in, size_t width, size_t count, void *out);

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

/* Both work on the rows from `first`. Points may leave their highest bits in `sketch`, unless that
 * is NULL, and are then for piece_get_sketched(). */
INTERNAL int piece_put_lanes(worker *w, const piece_lanes *lanes, size_t first, size_t count,
                             buffer *out, buffer *sketch);
INTERNAL int piece_get_lanes(worker *w, bytes_reader *in, const piece_lanes *lanes, size_t first,
                             size_t count, bool *has_nulls);

/* Replaces the streams of x and y, from `start` on, if the points allow it and it is no longer. */
INTERNAL void piece_try_sketch(worker *w, const piece_lanes *lanes, size_t first, size_t count,
                               size_t start, buffer *out, buffer *sketch);
INTERNAL int piece_get_sketch(worker *w, bytes_reader *sketch, size_t count, row_sketch *out);
INTERNAL int piece_get_sketched(worker *w, bytes_reader *sketch, bytes_reader *in,
                                const piece_lanes *lanes, size_t first, size_t count);

/* ---- Text, blobs and WKB ---- */

INTERNAL int piece_put_bytes(worker *w, const arraydb_values *values, size_t first, size_t count,
                             buffer *out);

/* It takes all the rest of the input. The values lie there or in scratch memory. */
INTERNAL int piece_get_bytes(worker *w, bytes_reader *in, size_t count, span *values,
                             uint8_t *nulls, bool *has_nulls);

#endif
