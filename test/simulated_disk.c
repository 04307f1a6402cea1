/* simulated_disk.c: each file is what readers see, what is durable, and the changes between. */
#include "simulated_disk.h"

#include <errno.h>
#include <pthread.h>

#define SECTOR 512

typedef struct disk_image {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
} disk_image;

/* A write, or with no bytes a resize to `offset`. */
typedef struct disk_change {
    size_t offset;
    size_t size;
    uint8_t *bytes;
} disk_change;

typedef struct disk_file {
    struct disk_file *next;
    char *path; /* NULL once it has no name */
    bool name_is_durable;
    disk_image seen;
    disk_image durable;
    disk_change *changes;
    size_t change_count;
} disk_file;

typedef struct disk_handle {
    simulated_disk *disk;
    disk_file *file;
    bool writable;
} disk_handle;

typedef struct disk_lock {
    struct disk_lock *next;
    const disk_handle *owner;
    uint64_t offset;
    int mode;
} disk_lock;

struct simulated_disk {
    pthread_mutex_t mutex;
    simulated_controls controls;
    disk_file *files;
    disk_lock *locks;
};

static void *checked(void *memory) {
    if (!memory) abort();
    return memory;
}

/* ---- Files ---- */

static void image_resize(disk_image *image, size_t size) {
    if (size >= image->capacity) {
        image->capacity = size + size / 2 + 1;
        image->bytes = checked(realloc(image->bytes, image->capacity));
    }
    if (size > image->size) memset(image->bytes + image->size, 0, size - image->size);
    image->size = size;
}

static void image_apply(disk_image *image, disk_change change) {
    size_t end = change.offset + change.size;
    image_resize(image, change.bytes ? BASE_MAX(image->size, end) : end);
    if (change.bytes) memcpy(image->bytes + change.offset, change.bytes, change.size);
}

static void image_assign(disk_image *image, const void *bytes, size_t size) {
    image_resize(image, size);
    if (size) memcpy(image->bytes, bytes, size);
}

static disk_file *file_find(const simulated_disk *disk, const char *path) {
    disk_file *file = disk->files;
    while (file && !(file->path && strcmp(file->path, path) == 0)) {
        file = file->next;
    }
    return file;
}

static void file_name(disk_file *file, const char *path) {
    free(file->path);
    file->path = path ? checked(strdup(path)) : NULL;
}

static disk_file *file_add(simulated_disk *disk, const char *path) {
    disk_file *file = checked(calloc(1, sizeof *file));
    file_name(file, path);
    image_resize(&file->seen, 0);
    file->next = disk->files;
    disk->files = file;
    return file;
}

static void file_change(disk_file *file, uint64_t offset, const void *bytes, size_t size) {
    disk_change change = {(size_t)offset, size, NULL};
    if (bytes) change.bytes = memcpy(checked(malloc(size + 1)), bytes, size);
    image_apply(&file->seen, change);
    file->changes = checked(realloc(file->changes, (file->change_count + 1) * sizeof change));
    file->changes[file->change_count++] = change;
}

static void file_settle(disk_file *file, bool keep) {
    for (size_t i = 0; i < file->change_count; i++) {
        if (keep) image_apply(&file->durable, file->changes[i]);
        free(file->changes[i].bytes);
    }
    file->change_count = 0;
    image_resize(&file->durable, file->seen.size);
}

/* ---- The table ---- */

/* Takes the mutex, and gives the error that this call is to fail with. */
static int disk_enter(simulated_disk *disk, bool changes) {
    simulated_controls *controls = &disk->controls;
    if (changes && controls->before_change) controls->before_change(controls->context, disk);
    pthread_mutex_lock(&disk->mutex);
    uint64_t call = ++controls->calls;
    bool fails = call == controls->fail_at ||
                 (controls->fail_at != 0 && call > controls->fail_at && controls->keeps_failing);
    if (!fails) return 0;
    controls->failures++;
    return controls->error ? controls->error : EIO;
}

static int disk_leave(simulated_disk *disk, int error) {
    pthread_mutex_unlock(&disk->mutex);
    return error;
}

static int disk_open(void *context, const char *path, int flags, void **out) {
    simulated_disk *disk = context;
    int error = disk_enter(disk, false);
    if (error) return disk_leave(disk, error);
    bool makes = (flags & (ARRAYDB_FILE_CREATE | ARRAYDB_FILE_TEMPORARY)) != 0;
    bool writable = makes || (flags & ARRAYDB_FILE_WRITE);
    disk_file *file = path ? file_find(disk, path) : NULL;
    if (writable && path && disk->controls.read_only) return disk_leave(disk, EROFS);
    if (file && (flags & ARRAYDB_FILE_EXCLUSIVE)) return disk_leave(disk, EEXIST);
    if (!file && !makes) return disk_leave(disk, ENOENT);
    disk_handle *handle = checked(malloc(sizeof *handle));
    *handle = (disk_handle){disk, file ? file : file_add(disk, path), writable};
    *out = handle;
    return disk_leave(disk, 0);
}

/* Releases a handle's lock on one byte, or with UINT64_MAX on all. */
static void disk_unlock(const disk_handle *handle, uint64_t offset) {
    for (disk_lock **link = &handle->disk->locks; *link;) {
        disk_lock *lock = *link;
        if (lock->owner == handle && (offset == UINT64_MAX || lock->offset == offset)) {
            *link = lock->next;
            free(lock);
        } else {
            link = &lock->next;
        }
    }
}

static void disk_close(void *opened) {
    disk_handle *handle = opened;
    pthread_mutex_lock(&handle->disk->mutex);
    disk_unlock(handle, UINT64_MAX);
    pthread_mutex_unlock(&handle->disk->mutex);
    free(handle);
}

static int disk_read(void *opened, void *bytes, size_t size, uint64_t offset, size_t *done) {
    const disk_handle *handle = opened;
    int error = disk_enter(handle->disk, false);
    const disk_image *image = &handle->file->seen;
    *done = error || offset >= image->size ? 0 : BASE_MIN(size, image->size - (size_t)offset);
    if (*done) memcpy(bytes, image->bytes + offset, *done);
    handle->disk->controls.reads++;
    handle->disk->controls.bytes_read += *done;
    return disk_leave(handle->disk, error);
}

static bool disk_is_full(const disk_handle *handle, uint64_t end) {
    uint64_t capacity = handle->disk->controls.capacity;
    return capacity != 0 && end > capacity && end > handle->file->seen.size;
}

static int disk_write(void *opened, const void *bytes, size_t size, uint64_t offset) {
    const disk_handle *handle = opened;
    int error = disk_enter(handle->disk, true);
    if (!handle->writable) return disk_leave(handle->disk, EBADF);
    if (!error && disk_is_full(handle, offset + size)) error = ENOSPC;
    if (error) size /= 2;
    if (size && !disk_is_full(handle, offset + size))
        file_change(handle->file, offset, bytes, size);
    handle->disk->controls.writes++;
    handle->disk->controls.bytes_written += size;
    return disk_leave(handle->disk, error);
}

static int disk_sync(void *opened) {
    const disk_handle *handle = opened;
    int error = disk_enter(handle->disk, true);
    simulated_controls *controls = &handle->disk->controls;
    bool reached = ++controls->syncs >= controls->skip_sync && controls->skip_sync != 0;
    uint64_t since = controls->syncs - controls->skip_sync;
    bool skipped = reached && (controls->skip_period ? since % controls->skip_period : since) == 0;
    if (!skipped) file_settle(handle->file, !error);
    return disk_leave(handle->disk, error);
}

static int disk_size(void *opened, uint64_t *size) {
    const disk_handle *handle = opened;
    int error = disk_enter(handle->disk, false);
    if (!error) *size = handle->file->seen.size;
    return disk_leave(handle->disk, error);
}

static int disk_truncate(void *opened, uint64_t size) {
    const disk_handle *handle = opened;
    int error = disk_enter(handle->disk, true);
    if (!handle->writable) error = EBADF;
    if (!error && disk_is_full(handle, size)) error = ENOSPC;
    if (!error) file_change(handle->file, size, NULL, 0);
    return disk_leave(handle->disk, error);
}

static bool disk_conflicts(const disk_handle *handle, uint64_t offset, uint64_t size, int mode) {
    for (const disk_lock *lock = handle->disk->locks; lock; lock = lock->next) {
        bool other = lock->owner != handle && lock->owner->file == handle->file;
        bool excludes = mode == ARRAYDB_LOCK_EXCLUSIVE || lock->mode == ARRAYDB_LOCK_EXCLUSIVE;
        if (other && excludes && lock->offset - offset < size) return true;
    }
    return false;
}

static int disk_take_lock(void *opened, uint64_t offset, int mode) {
    const disk_handle *handle = opened;
    simulated_disk *disk = handle->disk;
    if (mode == ARRAYDB_UNLOCK) {
        pthread_mutex_lock(&disk->mutex);
        disk_unlock(handle, offset);
        return disk_leave(disk, 0);
    }
    int error = disk_enter(disk, false);
    if (!error && disk_conflicts(handle, offset, 1, mode)) error = EAGAIN;
    if (error) return disk_leave(disk, error);
    disk_lock *lock = checked(malloc(sizeof *lock));
    *lock = (disk_lock){disk->locks, handle, offset, mode};
    disk->locks = lock;
    return disk_leave(disk, 0);
}

static int disk_probe(void *opened, uint64_t offset, uint64_t size, int *locked) {
    const disk_handle *handle = opened;
    int error = disk_enter(handle->disk, false);
    if (!error) *locked = disk_conflicts(handle, offset, size, ARRAYDB_LOCK_EXCLUSIVE);
    return disk_leave(handle->disk, error);
}

static int disk_sync_name(void *context, const char *path) {
    int error = disk_enter(context, true);
    disk_file *file = file_find(context, path);
    if (!error && file) file->name_is_durable = true;
    return disk_leave(context, error);
}

/* With no `to`, it removes the file. */
static int disk_rename(void *context, const char *from, const char *to) {
    int error = disk_enter(context, true);
    disk_file *file = file_find(context, from);
    if (error || !file) return disk_leave(context, error ? error : ENOENT);
    disk_file *replaced = to ? file_find(context, to) : NULL;
    if (replaced) file_name(replaced, NULL);
    file_name(file, to);
    file->name_is_durable = true;
    return disk_leave(context, 0);
}

static int disk_remove(void *context, const char *path) {
    return disk_rename(context, path, NULL);
}

arraydb_os simulated_disk_os(simulated_disk *disk) {
    return (arraydb_os){
        .context = disk,
        .open = disk_open,
        .close = disk_close,
        .read = disk_read,
        .write = disk_write,
        .sync = disk_sync,
        .size = disk_size,
        .truncate = disk_truncate,
        .lock = disk_take_lock,
        .probe = disk_probe,
        .sync_name = disk_sync_name,
        .rename = disk_rename,
        .remove = disk_remove,
        .now = arraydb_default_os()->now,
        .sleep = arraydb_default_os()->sleep,
    };
}

/* ---- Crashes ---- */

static void crash_tear(disk_image *image, disk_change change, test_random *random) {
    if (test_random_between(random, 0, 1)) {
        change.size = (size_t)test_random_between(random, 1, (int64_t)change.size);
        image_apply(image, change);
        return;
    }
    for (size_t at = 0; at < change.size; at += SECTOR) {
        disk_change sector = {change.offset + at, BASE_MIN(change.size - at, SECTOR),
                              change.bytes + at};
        if (test_random_between(random, 0, 1)) image_apply(image, sector);
    }
}

static void crash_file(const disk_file *file, disk_image *image, test_random *random) {
    image_assign(image, file->durable.bytes, file->durable.size);
    size_t *order = checked(calloc(file->change_count + 1, sizeof *order));
    bool shuffles = test_random_between(random, 0, 1);
    for (size_t i = 0; i < file->change_count; i++) {
        size_t place = shuffles ? (size_t)test_random_between(random, 0, (int64_t)i) : i;
        order[i] = order[place];
        order[place] = i;
    }
    /* The ends of the range matter most: nearly all lost, and nearly all kept. */
    double kept = (double)test_random_between(random, 0, 4) / 4;
    for (size_t i = 0; i < file->change_count; i++) {
        disk_change change = file->changes[order[i]];
        if (change.bytes && test_random_unit(random) < 0.25) {
            crash_tear(image, change, random);
        } else if (test_random_unit(random) < kept) {
            image_apply(image, change);
        }
    }
    free(order);
}

simulated_disk *simulated_disk_crash(simulated_disk *disk, test_random *random) {
    simulated_disk *after = simulated_disk_new();
    pthread_mutex_lock(&disk->mutex);
    for (const disk_file *file = disk->files; file; file = file->next) {
        if (!file->path || (!file->name_is_durable && test_random_between(random, 0, 1))) continue;
        disk_file *copy = file_add(after, file->path);
        copy->name_is_durable = true;
        crash_file(file, &copy->seen, random);
        image_assign(&copy->durable, copy->seen.bytes, copy->seen.size);
    }
    pthread_mutex_unlock(&disk->mutex);
    return after;
}

/* ---- For tests ---- */

simulated_disk *simulated_disk_new(void) {
    simulated_disk *disk = checked(calloc(1, sizeof *disk));
    pthread_mutex_init(&disk->mutex, NULL);
    return disk;
}

void simulated_disk_free(simulated_disk *disk) {
    assert_null(disk->locks);
    while (disk->files) {
        disk_file *file = disk->files;
        disk->files = file->next;
        file_settle(file, false);
        free(file->changes);
        free(file->seen.bytes);
        free(file->durable.bytes);
        free(file->path);
        free(file);
    }
    pthread_mutex_destroy(&disk->mutex);
    free(disk);
}

simulated_controls *simulated_disk_controls(simulated_disk *disk) {
    return &disk->controls;
}

void simulated_disk_arm(simulated_disk *disk, uint64_t nth, int error, bool keeps_failing) {
    simulated_controls *controls = &disk->controls;
    pthread_mutex_lock(&disk->mutex);
    controls->fail_at = nth ? controls->calls + nth : 0;
    controls->error = error;
    controls->keeps_failing = keeps_failing;
    controls->failures = 0;
    pthread_mutex_unlock(&disk->mutex);
}

uint8_t *simulated_disk_bytes(simulated_disk *disk, const char *path, size_t *size) {
    pthread_mutex_lock(&disk->mutex);
    const disk_file *file = file_find(disk, path);
    *size = file ? file->seen.size : 0;
    uint8_t *bytes = file ? file->seen.bytes : NULL;
    pthread_mutex_unlock(&disk->mutex);
    return bytes;
}

void simulated_disk_put(simulated_disk *disk, const char *path, const void *bytes, size_t size) {
    disk_file *file = file_find(disk, path);
    if (!file) file = file_add(disk, path);
    file_settle(file, false);
    file->name_is_durable = true;
    image_assign(&file->seen, bytes, size);
    image_assign(&file->durable, bytes, size);
}
