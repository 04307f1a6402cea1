/* memory.h: the heap, scratch memory and arenas, all from the handle's allocator.
 *
 * Whatever returns NULL here has described the failure, so the caller returns ARRAYDB_NOMEM.
 * Sizes are 64-bit so that a saturated size_multiply() fails here instead of wrapping. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include "worker.h"

INTERNAL void *memory_allocate(worker *w, uint64_t size);
INTERNAL void *memory_allocate_zeroed(worker *w, uint64_t size);
INTERNAL void memory_free(worker *w, void *memory); /* accepts NULL */

/* Scratch memory is a stack for each worker, so that hot paths reuse warm memory and never call
 * the allocator. It is aligned for any vector and is not cleared.
 *
 *     scratch_mark mark = scratch_save(w);
 *     void *cells = scratch_allocate(w, size);
 *     ...
 *     scratch_restore(w, mark); */
#define SCRATCH_ALIGNMENT 64

typedef struct scratch_mark {
    struct scratch_chunk *chunk;
    size_t used;
} scratch_mark;

INTERNAL scratch_mark scratch_save(const worker *w);
INTERNAL void *scratch_allocate(worker *w, uint64_t size);
INTERNAL void scratch_restore(worker *w, scratch_mark mark);
INTERNAL void scratch_free(worker *w);
INTERNAL void scratch_trim(worker *w); /* frees what a later call might miss from the budget */

/* An arena holds objects that die together, such as those of a statement. All zero is an empty
 * arena. It is for one thread at a time. */
typedef struct arena {
    struct arena_chunk *chunk;
    struct arena_cleanup *cleanups;
} arena;

INTERNAL void *arena_allocate(worker *w, arena *a, uint64_t size);              /* zeroed */
INTERNAL void *arena_copy(worker *w, arena *a, const void *bytes, size_t size); /* adds a zero */
INTERNAL char *arena_text(worker *w, arena *a, const char *text);
INTERNAL char *arena_format(worker *w, arena *a, const char *format, ...) BASE_PRINTF(3, 4);

/* Has `cleanup` called when the arena is freed, latest first; or at once if this call fails. */
INTERNAL int arena_defer(worker *w, arena *a, void (*cleanup)(worker *w, void *object),
                         void *object);

/* Leaves the arena empty and ready for use. */
INTERNAL void arena_free(worker *w, arena *a);

/* Bytes that grow at the end. All zero is an empty buffer. After a failure it takes no more and
 * `failed` stays set, so a writer appends freely and asks buffer_status() once. */
typedef struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
    bool failed;
} buffer;

/* Adds `size` bytes for the caller to fill, and returns them. */
INTERNAL void *buffer_extend(worker *w, buffer *b, uint64_t size);
INTERNAL void buffer_append(worker *w, buffer *b, const void *bytes, size_t size);

/* Keeps a zero after the text, which `size` does not count. */
INTERNAL void buffer_format(worker *w, buffer *b, const char *format, ...) BASE_PRINTF(3, 4);
INTERNAL void buffer_free(worker *w, buffer *b);

static inline int buffer_status(const buffer *b) {
    return b->failed ? ARRAYDB_NOMEM : ARRAYDB_OK;
}

#endif
