/* sink.c: the sink that keeps its bytes in memory. */
#include "sink.h"

static int sink_append(worker *w, void *context, const void *bytes, size_t size) {
    buffer_append(w, context, bytes, size);
    return buffer_status(context);
}

sink sink_to_buffer(buffer *b) {
    return (sink){.write = sink_append, .context = b};
}
