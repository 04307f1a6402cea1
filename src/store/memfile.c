/* memfile.c: a file as chunks of memory that never move, so that reading takes no lock. */
#include "memfile.h"

#include "../base/thread.h"

#include <errno.h>

#define MEMFILE_CHUNK ((size_t)64 << 10)

typedef struct memfile_index {
    struct memfile_index *outgrown; /* kept, since a reader may still be in it */
    size_t capacity;
    uint8_t *chunks[];
} memfile_index;

typedef struct memfile {
    const arraydb_allocator *allocator;
    thread_mutex mutex; /* for changes of size */
    _Atomic(memfile_index *) index;
    size_t chunk_count;
    atomic_size_t size;
} memfile;

static int memfile_open(void *context, const char *path, int flags, void **out) {
    (void)path;
    (void)flags;
    const arraydb_allocator *allocator = context;
    memfile *file = allocator->allocate(allocator->context, sizeof *file);
    if (!file) return ENOMEM;
    *file = (memfile){.allocator = allocator};
    thread_mutex_init(&file->mutex);
    *out = file;
    return 0;
}

static int memfile_add_chunk(memfile *file) {
    const arraydb_allocator *allocator = file->allocator;
    memfile_index *index = file->index;
    if (!index || file->chunk_count == index->capacity) {
        size_t capacity = 2 * file->chunk_count + 16;
        memfile_index *larger =
            allocator->allocate(allocator->context, sizeof *larger + capacity * sizeof(uint8_t *));
        if (!larger) return ENOMEM;
        larger->outgrown = index;
        larger->capacity = capacity;
        if (index) memcpy(larger->chunks, index->chunks, file->chunk_count * sizeof(uint8_t *));
        file->index = larger;
        index = larger;
    }
    uint8_t *chunk = allocator->allocate(allocator->context, MEMFILE_CHUNK);
    if (!chunk) return ENOMEM;
    index->chunks[file->chunk_count++] = chunk;
    return 0;
}

/* New bytes are not cleared: the store writes all that it later reads. */
static int memfile_truncate(void *handle, uint64_t size) {
    memfile *file = handle;
    if (size > SIZE_MAX / 2) return ENOMEM;
    size_t needed = ((size_t)size + MEMFILE_CHUNK - 1) / MEMFILE_CHUNK;
    while (file->chunk_count < needed) {
        int error = memfile_add_chunk(file);
        if (error) return error;
    }
    const memfile_index *index = file->index;
    while (file->chunk_count > needed) {
        file->allocator->release(file->allocator->context, index->chunks[--file->chunk_count]);
    }
    file->size = (size_t)size;
    return 0;
}

static void memfile_close(void *handle) {
    memfile *file = handle;
    const arraydb_allocator *allocator = file->allocator;
    memfile_truncate(file, 0);
    for (memfile_index *index = file->index; index;) {
        memfile_index *outgrown = index->outgrown;
        allocator->release(allocator->context, index);
        index = outgrown;
    }
    thread_mutex_destroy(&file->mutex);
    allocator->release(allocator->context, file);
}

/* Finds a byte, and lowers *size to what follows it in its chunk. */
static uint8_t *memfile_locate(memfile *file, uint64_t offset, size_t *size) {
    const memfile_index *index = file->index;
    size_t within = (size_t)offset % MEMFILE_CHUNK;
    *size = BASE_MIN(*size, MEMFILE_CHUNK - within);
    return index->chunks[(size_t)offset / MEMFILE_CHUNK] + within;
}

static int memfile_read(void *handle, void *bytes, size_t size, uint64_t offset, size_t *done) {
    memfile *file = handle;
    size_t end = file->size;
    size = offset < end ? BASE_MIN(size, end - (size_t)offset) : 0;
    for (*done = 0; *done < size;) {
        size_t part = size - *done;
        const uint8_t *from = memfile_locate(file, offset + *done, &part);
        memcpy((uint8_t *)bytes + *done, from, part);
        *done += part;
    }
    return 0;
}

static int memfile_write(void *handle, const void *bytes, size_t size, uint64_t offset) {
    memfile *file = handle;
    thread_lock(&file->mutex);
    int error = offset + size > file->size ? memfile_truncate(file, offset + size) : 0;
    thread_unlock(&file->mutex);
    for (size_t done = 0; !error && done < size;) {
        size_t part = size - done;
        uint8_t *to = memfile_locate(file, offset + done, &part);
        memcpy(to, (const uint8_t *)bytes + done, part);
        done += part;
    }
    return error;
}

static int memfile_size(void *handle, uint64_t *size) {
    *size = ((memfile *)handle)->size;
    return 0;
}

static int memfile_sync(void *handle) {
    (void)handle;
    return 0;
}

static int memfile_sync_name(void *context, const char *path) {
    (void)path;
    return memfile_sync(context);
}

static int memfile_lock(void *handle, uint64_t offset, int mode) {
    (void)handle;
    (void)offset;
    (void)mode;
    return 0;
}

static int memfile_probe(void *handle, uint64_t offset, uint64_t size, int *locked) {
    (void)handle;
    (void)offset;
    (void)size;
    *locked = 0;
    return 0;
}

arraydb_os memfile_os(arraydb_allocator *allocator) {
    return (arraydb_os){
        .context = allocator,
        .open = memfile_open,
        .close = memfile_close,
        .read = memfile_read,
        .write = memfile_write,
        .sync = memfile_sync,
        .size = memfile_size,
        .truncate = memfile_truncate,
        .lock = memfile_lock,
        .probe = memfile_probe,
        .sync_name = memfile_sync_name,
    };
}
