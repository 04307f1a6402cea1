/* chunks.h: box sources over a file that is decoded a chunk at a time.
 *
 * Readers ask for boxes that have nothing to do with the file's chunks, so decoded chunks are
 * kept and shared among threads: each is decoded once while the room lasts, or for good. */
#ifndef FORMAT_CHUNKS_H
#define FORMAT_CHUNKS_H

#include "../array/source.h"

typedef struct chunks_file {
    arraydb_type type;
    box domain;
    grid chunks;
    int band_count;
    bool bands_share_chunks;
    bool is_read_once; /* then what outgrows the room waits in a temporary file, and is not lost */
    bool is_in_order;  /* such a file is also decoded one piece after another, from its start */
    /* Gives the box of one band after another. Threads call it at the same time. */
    int (*decode)(worker *w, const void *context, int first_band, int band_count, const box *b,
                  void *values);
    const void *context;
} chunks_file;

/* Makes a source for each band. Together they keep about `room` bytes, until the arena ends. */
INTERNAL int chunks_sources(worker *w, arena *a, const chunks_file *file, size_t room,
                            const source **bands);

#endif
