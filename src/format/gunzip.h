/* gunzip.h: a gzipped file as a temporary one, for the formats that are not read in order. */
#ifndef FORMAT_GUNZIP_H
#define FORMAT_GUNZIP_H

#include "raw.h"

static inline bool gunzip_recognise(span head) {
    return head.size >= 2 && head.bytes[0] == 0x1f && head.bytes[1] == 0x8b;
}

/* Unpacks up to *size bytes of the start, and sets *size to their number. */
INTERNAL int gunzip_head(worker *w, const raw_input *in, uint8_t *out, size_t *size);

/* Unpacks all of it to a temporary file, which lasts until the arena ends. Only for the plug-in
 * does it need a name. */
INTERNAL int gunzip_file(worker *w, arena *a, const raw_input *in, bool needs_name, raw_input *out);

#endif
