/* sink.h: where a writer sends its bytes, in order. */
#ifndef FORMAT_SINK_H
#define FORMAT_SINK_H

#include "../base/memory.h"

typedef struct sink {
    int (*write)(worker *w, void *context, const void *bytes, size_t size);
    void *context;
} sink;

/* Appends to a buffer, which must outlive the sink. */
INTERNAL sink sink_to_buffer(buffer *b);

#endif
