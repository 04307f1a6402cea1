/* gzip.h: gzip as a stream, as a temporary file for formats that are not read in order, and as a
 * sink. */
#ifndef FORMAT_GZIP_H
#define FORMAT_GZIP_H

#include "raw.h"
#include "sink.h"

/* Gives the bytes of a file in order, unpacked if it is gzip. It is for one thread. */
typedef struct gzip_reader gzip_reader;

/* The input must outlive the arena. */
INTERNAL int gzip_open(worker *w, arena *a, const raw_input *in, gzip_reader **out);

/* *size is less afterwards only at the end. */
INTERNAL int gzip_read(worker *w, gzip_reader *r, uint8_t *out, size_t *size);
INTERNAL double gzip_progress(const gzip_reader *r);

/* One such read of the start, by which a format is told. */
INTERNAL int gzip_peek(worker *w, const raw_input *in, uint8_t *out, size_t *size, bool *is_packed);

/* Unpacks all of it to a temporary file, which lasts until the arena ends. Only for the plug-in
 * does it need a name. */
INTERNAL int gzip_unpack(worker *w, arena *a, const raw_input *in, bool needs_name, raw_input *out);

/* A sink that compresses. gzip_finish() writes the end. */
INTERNAL int gzip_start(worker *w, arena *a, sink out, sink *packer);
INTERNAL int gzip_finish(worker *w, sink packer);

#endif
