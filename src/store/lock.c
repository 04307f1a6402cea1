/* lock.c: one locked byte for the writer, one for the next writer, and one for each snapshot. */
#include "lock.h"

#include "list.h"

#include <errno.h>
#include <stdlib.h>

#define LOCK_BYTE_WRITER (UINT64_C(1) << 62)
#define LOCK_BYTE_PRESENCE (LOCK_BYTE_WRITER - 2)
#define LOCK_BYTE_QUEUE (LOCK_BYTE_WRITER + 2)
#define LOCK_BYTE_SNAPSHOTS (LOCK_BYTE_WRITER + 4)

/* In microseconds. Between them, a pause is a small share of the time waited so far. */
#define LOCK_SHORTEST_PAUSE 20
#define LOCK_LONGEST_PAUSE 1000
#define LOCK_PAUSE_SHARE 32

/* Where a probe is a brief lock, as on Windows, it can stand in a reader's way. */
#define LOCK_SNAPSHOT_MILLISECONDS 5000

typedef struct lock_hold {
    uint64_t commit;
    size_t count;
} lock_hold;

static uint64_t lock_now(const worker *w) {
    return w->runtime->os.now(w->runtime->os.context);
}

lock_patience lock_patience_start(const worker *w, int64_t milliseconds) {
    uint64_t limit = milliseconds < 0 ? UINT64_MAX : size_multiply((uint64_t)milliseconds, 1000);
    return (lock_patience){lock_now(w), limit};
}

int lock_pause(worker *w, const lock_patience *patience) {
    int rc = worker_report_progress(w, 0);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t waited = lock_now(w) - patience->start;
    if (waited >= patience->limit) return ARRAYDB_BUSY;
    uint64_t pause = BASE_MIN(LOCK_SHORTEST_PAUSE + waited / LOCK_PAUSE_SHARE, LOCK_LONGEST_PAUSE);
    w->runtime->os.sleep(w->runtime->os.context, pause);
    return ARRAYDB_OK;
}

static int lock_take(worker *w, const os_file *file, uint64_t byte, int mode,
                     const lock_patience *patience) {
    for (;;) {
        int error = file->os->lock(file->handle, byte, mode);
        if (error != EAGAIN) return error ? os_fail(w, error, "lock", file->path) : ARRAYDB_OK;
        int rc = lock_pause(w, patience);
        if (rc == ARRAYDB_BUSY) {
            worker_describe(w, "'%s' is busy: another handle is writing to it", file->path);
        }
        if (rc != ARRAYDB_OK) return rc;
    }
}

/* Nobody can act on a failure here, and a lock that stayed would block others until we close. */
static void lock_release(const os_file *file, uint64_t byte) {
    if (file->os->lock(file->handle, byte, ARRAYDB_UNLOCK) == 0) return;
    file->os->lock(file->handle, byte, ARRAYDB_UNLOCK);
}

int lock_presence(worker *w, const os_file *file) {
    lock_patience patience = lock_patience_start(w, LOCK_SNAPSHOT_MILLISECONDS);
    return lock_take(w, file, LOCK_BYTE_PRESENCE, ARRAYDB_LOCK_SHARED, &patience);
}

/* A writer that commits and begins again must pass the one that waits, and so cannot starve it. */
int lock_writer(worker *w, const os_file *file, int64_t milliseconds) {
    lock_patience patience = lock_patience_start(w, milliseconds);
    int rc = lock_take(w, file, LOCK_BYTE_QUEUE, ARRAYDB_LOCK_EXCLUSIVE, &patience);
    if (rc != ARRAYDB_OK) return rc;
    rc = lock_take(w, file, LOCK_BYTE_WRITER, ARRAYDB_LOCK_EXCLUSIVE, &patience);
    lock_release(file, LOCK_BYTE_QUEUE);
    return rc;
}

void lock_release_writer(const os_file *file) {
    lock_release(file, LOCK_BYTE_WRITER);
}

bool lock_has_waiter(const os_file *file) {
    int locked = 0;
    return file->os->probe(file->handle, LOCK_BYTE_QUEUE, 1, &locked) == 0 && locked;
}

static lock_hold *lock_find_hold(const buffer *holds, uint64_t commit) {
    for (size_t i = STORE_LIST_COUNT(*holds, lock_hold); i-- > 0;) {
        lock_hold *hold = STORE_LIST_ITEMS(*holds, lock_hold) + i;
        if (hold->commit == commit) return hold;
    }
    return NULL;
}

int lock_snapshot(worker *w, const os_file *file, buffer *holds, uint64_t commit) {
    lock_hold *hold = lock_find_hold(holds, commit);
    if (hold) {
        hold->count++;
        return ARRAYDB_OK;
    }
    lock_patience patience = lock_patience_start(w, LOCK_SNAPSHOT_MILLISECONDS);
    int rc = lock_take(w, file, LOCK_BYTE_SNAPSHOTS + commit, ARRAYDB_LOCK_SHARED, &patience);
    if (rc != ARRAYDB_OK) return rc;
    lock_hold first = {commit, 1};
    rc = store_list_add(w, holds, &first, sizeof first);
    if (rc != ARRAYDB_OK) lock_release(file, LOCK_BYTE_SNAPSHOTS + commit);
    return rc;
}

void lock_release_snapshot(const os_file *file, buffer *holds, uint64_t commit) {
    lock_hold *hold = lock_find_hold(holds, commit);
    if (--hold->count > 0) return;
    holds->size -= sizeof *hold;
    memmove(hold, holds->bytes + holds->size, sizeof *hold);
    lock_release(file, LOCK_BYTE_SNAPSHOTS + commit);
}

/* Bisects, so with no readers it takes one call. */
static int lock_find_snapshots(worker *w, const os_file *file, uint64_t first, uint64_t count,
                               buffer *list) {
    int locked = 0;
    int error = file->os->probe(file->handle, LOCK_BYTE_SNAPSHOTS + first, count, &locked);
    if (error) return os_fail(w, error, "find the readers of", file->path);
    if (!locked) return ARRAYDB_OK;
    if (count == 1) return store_list_add(w, list, &first, sizeof first);
    int rc = lock_find_snapshots(w, file, first, count / 2, list);
    if (rc != ARRAYDB_OK) return rc;
    return lock_find_snapshots(w, file, first + count / 2, count - count / 2, list);
}

static int lock_compare_commits(const void *a, const void *b) {
    uint64_t x = bytes_load64(a);
    uint64_t y = bytes_load64(b);
    return (x > y) - (x < y);
}

int lock_list_snapshots(worker *w, const os_file *file, const buffer *holds, uint64_t end,
                        buffer *list) {
    int rc = end > 0 ? lock_find_snapshots(w, file, 0, end, list) : ARRAYDB_OK;
    for (size_t i = 0; i < STORE_LIST_COUNT(*holds, lock_hold) && rc == ARRAYDB_OK; i++) {
        uint64_t commit = STORE_LIST_ITEMS(*holds, lock_hold)[i].commit;
        if (commit < end) rc = store_list_add(w, list, &commit, sizeof commit);
    }
    size_t count = STORE_LIST_COUNT(*list, uint64_t);
    if (count > 1) qsort(list->bytes, count, sizeof(uint64_t), lock_compare_commits);
    return rc;
}
