/* output.h: a file that appears under its name whole, or not at all. */
#ifndef TRANSFER_OUTPUT_H
#define TRANSFER_OUTPUT_H

#include "../base/os.h"
#include "../format/sink.h"

typedef struct output {
    const char *path;
    const char *temporary; /* beside `path`; another library may write it by this name */
    os_file file;          /* the same, open and empty */
    uint64_t size;         /* written through the sink */
    bool may_be_in_place;  /* its rename was tried, which can fail after it has taken effect */
} output;

/* Refuses to replace a database. output_finish() must follow, unless it fails. */
INTERNAL int output_start(worker *w, arena *a, const char *path, output *out);

INTERNAL sink output_sink(output *out);

/* Empties the file. The context is that of its sink. */
INTERNAL int output_rewind(worker *w, void *context);

/* Syncs and renames the file if rc is ARRAYDB_OK, and else removes it. Returns the final status. */
INTERNAL int output_finish(worker *w, output *out, int rc);

#endif
