/* memory.c: the heap, scratch memory, arenas and buffers. */
#include "memory.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#ifdef __SANITIZE_ADDRESS__
#define MEMORY_SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define MEMORY_SANITIZED 1
#endif
#endif

/* Under AddressSanitizer, the unused parts of our own chunks are off limits too. */
#ifdef MEMORY_SANITIZED
#include <sanitizer/asan_interface.h>
#define MEMORY_FORBID(bytes, size) ASAN_POISON_MEMORY_REGION(bytes, size)
#define MEMORY_ALLOW(bytes, size) ASAN_UNPOISON_MEMORY_REGION(bytes, size)
#define MEMORY_GUARD 1
#else
#define MEMORY_FORBID(bytes, size) ((void)0)
#define MEMORY_ALLOW(bytes, size) ((void)0)
#define MEMORY_GUARD 0
#endif

#define MEMORY_LARGEST (SIZE_MAX / 4)
#define SCRATCH_CHUNK_SIZE ((size_t)128 << 10)
#define SCRATCH_KEPT_SHARE 8
#define ARENA_FIRST_CHUNK_SIZE ((size_t)4 << 10)
#define ARENA_LARGEST_CHUNK_SIZE ((size_t)256 << 10)

static size_t memory_round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static void *memory_refuse(worker *w, uint64_t size) {
    worker_describe(w, "out of memory: could not allocate %" PRIu64 " bytes", size);
    return NULL;
}

void *memory_allocate(worker *w, uint64_t size) {
    if (size > MEMORY_LARGEST) return memory_refuse(w, size);
    const arraydb_allocator *allocator = &w->runtime->allocator;
    void *memory = allocator->allocate(allocator->context, size ? (size_t)size : 1);
    return memory ? memory : memory_refuse(w, size);
}

void *memory_allocate_zeroed(worker *w, uint64_t size) {
    void *memory = memory_allocate(w, size);
    if (memory) memset(memory, 0, (size_t)size);
    return memory;
}

void memory_free(worker *w, void *memory) {
    const arraydb_allocator *allocator = &w->runtime->allocator;
    if (memory) allocator->release(allocator->context, memory);
}

/* ---- Scratch memory ---- */

typedef struct scratch_chunk {
    struct scratch_chunk *next;
    uint8_t *bytes;
    size_t size;
    size_t used;
} scratch_chunk;

static void scratch_free_chunks(worker *w, scratch_chunk **list) {
    while (*list) {
        scratch_chunk *chunk = *list;
        *list = chunk->next;
        MEMORY_ALLOW(chunk->bytes, chunk->size);
        memory_free(w, chunk);
    }
}

/* Takes the smallest spare chunk that is large enough. */
static scratch_chunk *scratch_take_spare(worker *w, size_t size) {
    scratch_chunk **best = NULL;
    for (scratch_chunk **link = &w->spare_scratch; *link; link = &(*link)->next) {
        if ((*link)->size >= size && (!best || (*link)->size < (*best)->size)) best = link;
    }
    if (!best) return NULL;
    scratch_chunk *chunk = *best;
    *best = chunk->next;
    return chunk;
}

static scratch_chunk *scratch_new_chunk(worker *w, size_t size) {
    /* None of the spares fits, and keeping them all would let memory creep past the budget. */
    scratch_free_chunks(w, &w->spare_scratch);
    size = BASE_MAX(size, SCRATCH_CHUNK_SIZE);
    scratch_chunk *chunk = memory_allocate(w, sizeof *chunk + SCRATCH_ALIGNMENT + size);
    if (!chunk) return NULL;
    uint8_t *start = (uint8_t *)(chunk + 1);
    *chunk =
        (scratch_chunk){.bytes = start + (-(uintptr_t)start % SCRATCH_ALIGNMENT), .size = size};
    MEMORY_FORBID(chunk->bytes, size);
    return chunk;
}

scratch_mark scratch_save(const worker *w) {
    return (scratch_mark){w->scratch, w->scratch ? w->scratch->used : 0};
}

void *scratch_allocate(worker *w, uint64_t size) {
    if (size > MEMORY_LARGEST) return memory_refuse(w, size);
    size_t padded = memory_round_up((size_t)size + MEMORY_GUARD, SCRATCH_ALIGNMENT);
    scratch_chunk *chunk = w->scratch;
    if (!chunk || chunk->size - chunk->used < padded) {
        chunk = scratch_take_spare(w, padded);
        if (!chunk) chunk = scratch_new_chunk(w, padded);
        if (!chunk) return NULL;
        chunk->next = w->scratch;
        chunk->used = 0;
        w->scratch = chunk;
    }
    uint8_t *bytes = chunk->bytes + chunk->used;
    chunk->used += padded;
    MEMORY_ALLOW(bytes, (size_t)size);
    return bytes;
}

void scratch_restore(worker *w, scratch_mark mark) {
    while (w->scratch != mark.chunk) {
        scratch_chunk *chunk = w->scratch;
        w->scratch = chunk->next;
        MEMORY_FORBID(chunk->bytes, chunk->used);
        chunk->next = w->spare_scratch;
        w->spare_scratch = chunk;
    }
    if (!mark.chunk) return;
    MEMORY_FORBID(mark.chunk->bytes + mark.used, mark.chunk->used - mark.used);
    mark.chunk->used = mark.used;
}

void scratch_trim(worker *w) {
    size_t size = 0;
    for (const scratch_chunk *chunk = w->spare_scratch; chunk; chunk = chunk->next) {
        size += chunk->size;
    }
    if (size > w->runtime->budget / SCRATCH_KEPT_SHARE) scratch_free_chunks(w, &w->spare_scratch);
}

void scratch_free(worker *w) {
    scratch_free_chunks(w, &w->scratch);
    scratch_free_chunks(w, &w->spare_scratch);
}

/* ---- Arenas ---- */

typedef struct arena_chunk {
    struct arena_chunk *next;
    size_t size;
    size_t used;
    max_align_t bytes[];
} arena_chunk;

typedef struct arena_cleanup {
    struct arena_cleanup *next;
    void (*run)(worker *w, void *object);
    void *object;
} arena_cleanup;

void *arena_allocate(worker *w, arena *a, uint64_t size) {
    if (size > MEMORY_LARGEST) return memory_refuse(w, size);
    size_t padded = memory_round_up((size_t)size + MEMORY_GUARD, _Alignof(max_align_t));
    arena_chunk *chunk = a->chunk;
    if (!chunk || chunk->size - chunk->used < padded) {
        size_t usual = chunk ? 2 * chunk->size : ARENA_FIRST_CHUNK_SIZE;
        size_t chunk_size = BASE_MAX(padded, BASE_MIN(usual, ARENA_LARGEST_CHUNK_SIZE));
        chunk = memory_allocate(w, sizeof *chunk + chunk_size);
        if (!chunk) return NULL;
        *chunk = (arena_chunk){.next = a->chunk, .size = chunk_size};
        MEMORY_FORBID(chunk->bytes, chunk_size);
        a->chunk = chunk;
    }
    uint8_t *bytes = (uint8_t *)chunk->bytes + chunk->used;
    chunk->used += padded;
    MEMORY_ALLOW(bytes, (size_t)size);
    return memset(bytes, 0, (size_t)size);
}

void *arena_copy(worker *w, arena *a, const void *bytes, size_t size) {
    void *copy = arena_allocate(w, a, size_add(size, 1));
    if (copy && size) memcpy(copy, bytes, size);
    return copy;
}

char *arena_text(worker *w, arena *a, const char *text) {
    return arena_copy(w, a, text, strlen(text));
}

static size_t memory_formatted_size(const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    return (size_t)BASE_MAX(length, 0) + 1;
}

char *arena_format(worker *w, arena *a, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = memory_formatted_size(format, arguments);
    char *text = arena_allocate(w, a, size);
    if (text) vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

int arena_defer(worker *w, arena *a, void (*cleanup)(worker *w, void *object), void *object) {
    arena_cleanup *entry = arena_allocate(w, a, sizeof *entry);
    if (!entry) {
        cleanup(w, object);
        return ARRAYDB_NOMEM;
    }
    *entry = (arena_cleanup){a->cleanups, cleanup, object};
    a->cleanups = entry;
    return ARRAYDB_OK;
}

void arena_free(worker *w, arena *a) {
    for (arena_cleanup *entry = a->cleanups; entry; entry = entry->next) {
        entry->run(w, entry->object);
    }
    a->cleanups = NULL;
    while (a->chunk) {
        arena_chunk *chunk = a->chunk;
        a->chunk = chunk->next;
        MEMORY_ALLOW(chunk->bytes, chunk->size);
        memory_free(w, chunk);
    }
}

/* ---- Buffers ---- */

void *buffer_extend(worker *w, buffer *b, uint64_t size) {
    if (b->failed) return NULL;
    if (!b->bytes || size > b->capacity - b->size) {
        uint64_t capacity = BASE_MAX(size_add(b->size, size), 2 * (uint64_t)b->capacity + 64);
        uint8_t *bytes = memory_allocate(w, capacity);
        b->failed = !bytes;
        if (!bytes) return NULL;
        if (b->bytes) memcpy(bytes, b->bytes, b->size);
        memory_free(w, b->bytes);
        b->bytes = bytes;
        b->capacity = (size_t)capacity;
    }
    b->size += (size_t)size;
    return b->bytes + b->size - size;
}

void buffer_append(worker *w, buffer *b, const void *bytes, size_t size) {
    void *end = buffer_extend(w, b, size);
    if (end && size) memcpy(end, bytes, size);
}

void buffer_format(worker *w, buffer *b, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = memory_formatted_size(format, arguments);
    char *end = buffer_extend(w, b, size);
    if (end) {
        vsnprintf(end, size, format, arguments);
        b->size--;
    }
    va_end(arguments);
}

void buffer_free(worker *w, buffer *b) {
    memory_free(w, b->bytes);
    *b = (buffer){0};
}
