/* publish.c: the two syncs of a commit, and the thread that does them for a group. */
#include "publish.h"

#include "list.h"

/* How often, in microseconds, the thread looks whether it should sync early. */
#define PUBLISH_TICK 2000

void publish_init(publisher *p, const os_file *file) {
    p->file = file;
    thread_mutex_init(&p->mutex);
    thread_condition_init(&p->changed);
}

/* ---- With the mutex held ---- */

static int publish_report(worker *w, const publisher *p) {
    if (p->failure == ARRAYDB_OK) return ARRAYDB_OK;
    return worker_fail(w, p->failure, "%s; the last %s may be lost, and the file must be reopened",
                       p->cause, p->lost_commits ? "commits" : "commit");
}

static void publish_fail(const worker *w, publisher *p, int rc) {
    p->failure = rc;
    p->waiting.exists = false;
    memcpy(p->cause, w->message, strlen(w->message) + 1);
}

/* Cuts off what no commit needs. A failure only leaves the file long. */
static void publish_trim(const publisher *p) {
    if (p->failure != ARRAYDB_OK || !p->durable.exists) return;
    uint64_t needed = p->durable.size;
    if (p->syncing.exists) needed = BASE_MAX(needed, p->syncing.size);
    if (p->waiting.exists) needed = BASE_MAX(needed, p->waiting.size);
    uint64_t size = 0;
    const os_file *file = p->file;
    if (file->os->size(file->handle, &size) == 0 && size > needed) {
        file->os->truncate(file->handle, needed);
    }
}

static void publish_settle(publisher *p) {
    if (p->writing || !p->locked) return;
    publish_trim(p);
    if (p->waiting.exists || p->syncing.exists) return;
    lock_release_writer(p->file);
    p->locked = false;
}

static void publish_sync_waiting(worker *w, publisher *p) {
    while (p->syncing.exists) {
        thread_wait(&p->changed, &p->mutex);
    }
    if (!p->waiting.exists) return;
    uint8_t bytes[META_SLOT_SIZE];
    memcpy(bytes, p->waiting_slot, sizeof bytes);
    int slot = 1 - p->slot;
    p->syncing = p->waiting;
    p->waiting.exists = false;
    thread_unlock(&p->mutex);
    int rc = os_sync(w, p->file); /* D1 */
    if (rc == ARRAYDB_OK)
        rc = meta_write(w, p->file, bytes, sizeof bytes, (uint64_t)slot * META_SLOT_SIZE);
    thread_lock(&p->mutex);
    if (rc == ARRAYDB_OK) {
        p->durable = p->syncing;
        p->slot = slot;
    } else {
        p->lost_commits = p->interval > 0;
        publish_fail(w, p, rc);
    }
    p->syncing.exists = false;
    publish_settle(p);
    thread_wake_all(&p->changed);
}

/* ---- The thread ---- */

static void *publish_run(void *argument) {
    publisher *p = argument;
    const arraydb_os *os = p->file->os;
    worker w = {0}; /* only for messages */
    thread_lock(&p->mutex);
    while (!p->stopping) {
        if (!p->waiting.exists) {
            thread_wait(&p->changed, &p->mutex);
            continue;
        }
        uint64_t now = os->now(os->context);
        if (now >= p->due || lock_has_waiter(p->file)) {
            publish_sync_waiting(&w, p);
            continue;
        }
        uint64_t pause = BASE_MIN(p->due - now, PUBLISH_TICK);
        thread_unlock(&p->mutex);
        os->sleep(os->context, pause);
        thread_lock(&p->mutex);
    }
    thread_unlock(&p->mutex);
    return NULL;
}

/* The thread may be in a pause, which the caller can use before it joins it. */
static void publish_dismiss_thread(publisher *p) {
    thread_lock(&p->mutex);
    p->stopping = true;
    thread_wake_all(&p->changed);
    thread_unlock(&p->mutex);
}

static void publish_join_thread(publisher *p) {
    if (p->has_thread) thread_join(p->thread);
    p->has_thread = false;
    p->stopping = false;
}

/* ---- For the handle's thread ---- */

int publish_flush(worker *w, publisher *p) {
    thread_lock(&p->mutex);
    publish_sync_waiting(w, p);
    int rc = publish_report(w, p);
    thread_unlock(&p->mutex);
    return rc;
}

/* With no thread, a group could wait for ever, so each commit is synced. */
int publish_set_interval(worker *w, publisher *p, int64_t milliseconds) {
    publish_dismiss_thread(p);
    int rc = publish_flush(w, p);
    publish_join_thread(p);
    if (rc != ARRAYDB_OK) return rc;
    p->has_thread = milliseconds > 0 && thread_start(&p->thread, publish_run, p);
    thread_lock(&p->mutex);
    p->interval = p->has_thread ? size_multiply((uint64_t)milliseconds, 1000) : 0;
    thread_unlock(&p->mutex);
    return ARRAYDB_OK;
}

int publish_destroy(worker *w, publisher *p) {
    publish_dismiss_thread(p);
    int rc = publish_flush(w, p);
    publish_join_thread(p);
    thread_condition_destroy(&p->changed);
    thread_mutex_destroy(&p->mutex);
    return p->lost_commits ? rc : ARRAYDB_OK; /* else the commit that failed has said so */
}

int publish_status(worker *w, publisher *p, bool *locked) {
    thread_lock(&p->mutex);
    *locked = p->locked;
    int rc = publish_report(w, p);
    thread_unlock(&p->mutex);
    return rc;
}

int publish_enter(worker *w, publisher *p, int64_t busy_timeout, bool *fresh) {
    thread_lock(&p->mutex);
    if (p->locked && lock_has_waiter(p->file)) publish_sync_waiting(w, p);
    int rc = publish_report(w, p);
    *fresh = !p->locked;
    p->writing = rc == ARRAYDB_OK && p->locked;
    thread_unlock(&p->mutex);
    if (rc != ARRAYDB_OK || !*fresh) return rc;
    rc = lock_writer(w, p->file, busy_timeout);
    if (rc != ARRAYDB_OK) return rc;
    thread_lock(&p->mutex);
    p->locked = true;
    p->writing = true;
    p->durable.exists = false;
    thread_unlock(&p->mutex);
    return ARRAYDB_OK;
}

void publish_leave(publisher *p) {
    thread_lock(&p->mutex);
    p->writing = false;
    publish_settle(p);
    thread_unlock(&p->mutex);
}

/* Another writer may have died between writing its record and syncing it. */
int publish_adopt(worker *w, publisher *p, const meta_record *record, const meta_survey *survey) {
    thread_lock(&p->mutex);
    bool known = p->durable.size > 0 && p->durable.number == record->commit;
    int rc = survey->blank ? meta_create(w, p->file) : meta_mend(w, p->file, record, survey);
    if (rc == ARRAYDB_OK && !survey->blank && !known) {
        rc = os_sync(w, p->file);
        if (rc != ARRAYDB_OK) publish_fail(w, p, rc);
    }
    if (rc == ARRAYDB_OK) p->durable = (publish_commit){true, record->commit, record->size};
    p->slot = survey->slot;
    thread_unlock(&p->mutex);
    return rc;
}

int publish_list_snapshots(worker *w, publisher *p, buffer *list) {
    thread_lock(&p->mutex);
    uint64_t commits[] = {p->durable.number, p->syncing.number};
    size_t count = p->syncing.exists ? 2 : 1;
    thread_unlock(&p->mutex);
    return store_list_add(w, list, commits, count * sizeof *commits);
}

int publish_submit(worker *w, publisher *p, const meta_record *record) {
    const arraydb_os *os = p->file->os;
    thread_lock(&p->mutex);
    if (p->failure == ARRAYDB_OK) {
        bool starts_group = p->interval > 0 && !p->waiting.exists;
        meta_encode(w, record, p->waiting_slot);
        p->waiting = (publish_commit){true, record->commit, record->size};
        if (starts_group) {
            p->due = size_add(os->now(os->context), p->interval);
            thread_wake_all(&p->changed);
        }
        if (p->interval == 0) publish_sync_waiting(w, p);
    }
    int rc = publish_report(w, p);
    thread_unlock(&p->mutex);
    return rc;
}
