/* store.c: opening and closing, and following the commits of other handles. */
#include "state.h"

#include "memfile.h"

#include <errno.h>

#define STORE_MEMORY_PATH ":memory:"
#define STORE_TEMPORARY_NAME "(temporary file)"
#define STORE_DEFAULT_BUSY_TIMEOUT 5000

static int store_open_file(worker *w, store *s, int flags) {
    bool writes = (flags & (ARRAYDB_OPEN_READWRITE | ARRAYDB_OPEN_CREATE)) != 0;
    int mode = writes ? ARRAYDB_FILE_WRITE : 0;
    if (flags & ARRAYDB_OPEN_CREATE) mode |= ARRAYDB_FILE_CREATE;
    void *handle = NULL;
    int error = s->os.open(s->os.context, s->path, mode, &handle);
    /* As in SQLite, a file that may only be read is opened so, and the first write fails. */
    bool forbidden = writes && (error == EACCES || error == EPERM || error == EROFS);
    if (forbidden && s->os.open(s->os.context, s->path, 0, &handle) == 0) error = 0;
    if (error) return os_fail(w, error, "open", s->path);
    s->read_only = !writes || forbidden;
    s->pager.file = (os_file){&s->os, handle, s->path};
    return s->read_only ? ARRAYDB_OK : lock_presence(w, &s->pager.file);
}

/* A file with no name is gone after a crash, so nothing in it is ever synced. */
static int store_open_temporary(worker *w, store *s) {
    arraydb_os unsynced = memfile_os(&s->allocator);
    s->os.sync = unsynced.sync;
    s->os.sync_name = unsynced.sync_name;
    s->os.write_back = NULL;
    void *handle = NULL;
    int error = s->os.open(s->os.context, NULL, ARRAYDB_FILE_TEMPORARY, &handle);
    if (error) return os_fail(w, error, "open", NULL);
    s->pager.file = (os_file){&s->os, handle, s->path};
    return ARRAYDB_OK;
}

/* *out is set after a failure too, unless memory ran out. */
static int store_new(worker *w, const char *path, int flags, store **out) {
    bool is_temporary = !path;
    if (is_temporary) path = STORE_TEMPORARY_NAME;
    size_t path_size = strlen(path) + 1;
    store *s = memory_allocate_zeroed(w, sizeof *s + path_size);
    *out = s;
    if (!s) return ARRAYDB_NOMEM;
    memcpy(s->path, path, path_size);
    s->allocator = w->runtime->allocator;
    s->process = thread_process();
    s->in_memory = strcmp(path, STORE_MEMORY_PATH) == 0;
    s->os = s->in_memory ? memfile_os(&s->allocator) : w->runtime->os;
    s->busy_timeout = STORE_DEFAULT_BUSY_TIMEOUT;
    s->space.pager = &s->pager;
    thread_mutex_init(&s->writer.mutex);
    foresight_init(&s->foresight, &s->pager.file);
    publish_init(&s->publisher, &s->pager.file);
    pager_fit(w, &s->pager);
    return is_temporary ? store_open_temporary(w, s) : store_open_file(w, s, flags);
}

static int store_finish_opening(worker *w, store *s, int rc, store **out) {
    if (rc != ARRAYDB_OK) store_close(w, s);
    *out = rc == ARRAYDB_OK ? s : NULL;
    return rc;
}

/* The first writer gives a blank file its header. If another is at it, there is no need to wait. */
static int store_create(worker *w, store *s) {
    store_txn *txn;
    s->busy_timeout = 0;
    int rc = store_begin(w, s, true, &txn);
    s->busy_timeout = STORE_DEFAULT_BUSY_TIMEOUT;
    store_end(w, txn);
    return rc == ARRAYDB_BUSY ? ARRAYDB_OK : rc;
}

int store_open(worker *w, const char *path, int flags, store **out) {
    store *s;
    int rc = store_new(w, path, flags, &s);
    if (rc == ARRAYDB_OK) rc = store_refresh(w, s);
    if (rc == ARRAYDB_OK && s->survey.blank && !s->read_only) rc = store_create(w, s);
    if (rc == ARRAYDB_OK) s->seen = s->head.commit;
    return store_finish_opening(w, s, rc, out);
}

static int store_skip_lock(void *file, uint64_t offset, int mode) {
    (void)file;
    (void)offset;
    (void)mode;
    return 0;
}

arraydb_os store_os_without_locks(const arraydb_os *os) {
    arraydb_os unlocked = *os;
    unlocked.lock = store_skip_lock;
    return unlocked;
}

int store_open_sealed(worker *w, const char *path, uint64_t stamp, store **out) {
    store *s;
    int rc = store_new(w, path, ARRAYDB_OPEN_READONLY, &s);
    if (rc == ARRAYDB_OK) rc = store_refresh(w, s);
    if (rc == ARRAYDB_OK) {
        s->os = store_os_without_locks(&s->os);
        s->frozen = true;
        s->head_stamp = stamp;
        s->pager.is_one_of_many = true;
    }
    return store_finish_opening(w, s, rc, out);
}

store_identity store_identify(const store_txn *txn) {
    return (store_identity){txn->snapshot, txn->tree.end, txn->tree.root.checksum};
}

/* With no header, nothing is reachable and nothing is known to be free. A scan may find leaves. */
static int store_do_without_header(worker *w, store *s, int refusal) {
    char message[WORKER_MESSAGE_SIZE];
    memcpy(message, w->message, sizeof message);
    page_ref nowhere = {.offset = 1};
    s->head = (meta_record){.commit = META_MAX_COMMIT - 1,
                            .root = nowhere,
                            .log = {.page_count = 1, .last_page = nowhere}};
    scan found = {0};
    int rc = os_size(w, &s->pager.file, &s->head.size);
    if (rc == ARRAYDB_OK) rc = scan_file(w, &s->pager, &s->head, &found);
    bool is_empty = found.leaves.size == 0;
    if (rc == ARRAYDB_OK && is_empty && found.has_failed_read) rc = ARRAYDB_IOERR;
    scan_free(w, &found);
    return rc == ARRAYDB_OK && is_empty ? worker_fail(w, refusal, "%s", message) : rc;
}

static int store_use_damaged_header(worker *w, store *s, int refusal, bool *older) {
    int slots;
    int rc = meta_read_damaged(w, &s->pager.file, &s->head, &slots);
    s->frozen = true;
    *older = slots == 1 && !page_ref_is_empty(s->head.root);
    if (rc != ARRAYDB_OK) return rc;
    if (slots < 2 && !*older) return store_do_without_header(w, s, refusal);
    return ARRAYDB_OK;
}

int store_open_damaged(worker *w, const char *path, store **out, bool *older) {
    *older = false;
    store *s;
    int rc = store_new(w, path, ARRAYDB_OPEN_READONLY, &s);
    if (rc != ARRAYDB_OK) return store_finish_opening(w, s, rc, out);
    rc = store_refresh(w, s);
    if (pager_is_damage(rc) || rc == ARRAYDB_NOTADB) rc = store_use_damaged_header(w, s, rc, older);
    return store_finish_opening(w, s, rc, out);
}

int store_inspect(worker *w, const char *path, store_occupant *out) {
    *out = STORE_NOTHING;
    const arraydb_os *os = &w->runtime->os;
    void *file = NULL;
    int error = os->open(os->context, path, 0, &file);
    if (error) return error == ENOENT ? ARRAYDB_OK : os_fail(w, error, "replace", path);
    uint8_t head[sizeof STORE_MAGIC];
    size_t size = 0;
    int locked = 0;
    error = os->read(file, head, sizeof head, 0, &size);
    bool is_database = size == sizeof head && memcmp(head, STORE_MAGIC, sizeof head) == 0;
    if (!error && (is_database || size == 0)) error = os->probe(file, 0, INT64_MAX, &locked);
    os->close(file);
    if (size > 0) *out = is_database ? STORE_DATABASE : STORE_OTHER_FILE;
    if (locked) *out = STORE_DATABASE_IN_USE;
    return error ? os_fail(w, error, "replace", path) : ARRAYDB_OK;
}

int store_check_process(worker *w, const store *s) {
    if (!store_is_inherited(s)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_MISUSE,
                       "'%s' was opened before a fork: the child must open it for itself", s->path);
}

int store_close(worker *w, store *s) {
    if (!s) return ARRAYDB_OK;
    bool is_own = !store_is_inherited(s);
    assert(!s->writer.txn && (s->holds.size == 0 || !is_own) && s->node_count == 0);
    int rc = is_own ? publish_destroy(w, &s->publisher) : ARRAYDB_OK;
    if (is_own) foresight_destroy(&s->foresight);
    pager_drop_caches(w, &s->pager);
    os_close(&s->pager.file);
    space_destroy(w, &s->space);
    buffer_free(w, &s->holds);
    buffer_free(w, &s->writer.savepoints);
    thread_mutex_destroy(&s->writer.mutex);
    memory_free(w, s);
    return rc;
}

const char *store_path(const store *s) {
    return s->path;
}

bool store_is_read_only(const store *s) {
    return s->read_only;
}

void store_set_busy_timeout(store *s, int64_t milliseconds) {
    s->busy_timeout = BASE_MAX(milliseconds, 0);
}

int store_set_group_commit(worker *w, store *s, int64_t milliseconds) {
    if (s->in_memory || s->read_only) return ARRAYDB_OK;
    int rc = store_check_process(w, s);
    return rc == ARRAYDB_OK ? publish_set_interval(w, &s->publisher, milliseconds) : rc;
}

int store_sync(worker *w, store *s) {
    int rc = store_check_process(w, s);
    return rc == ARRAYDB_OK ? publish_flush(w, &s->publisher) : rc;
}

int store_refresh(worker *w, store *s) {
    bool same = s->frozen;
    int rc = same ? ARRAYDB_OK : meta_unchanged(w, &s->pager.file, &s->survey, &same);
    if (rc != ARRAYDB_OK || same) return rc;
    meta_record record;
    meta_survey survey;
    rc = meta_read(w, &s->pager.file, &record, &survey);
    if (rc != ARRAYDB_OK) return rc;
    if (record.commit < s->head.commit) {
        return worker_fail(w, ARRAYDB_CORRUPT, "'%s' was overwritten or damaged while it was open",
                           s->path);
    }
    if (record.commit != s->head.commit || s->head_stamp == 0) {
        s->head = record;
        s->head_stamp = ++s->last_stamp;
    }
    s->survey = survey;
    return ARRAYDB_OK;
}

int store_wait(worker *w, store *s, int64_t milliseconds) {
    lock_patience patience = lock_patience_start(w, milliseconds);
    for (;;) {
        bool locked;
        int rc = store_check_process(w, s);
        if (rc == ARRAYDB_OK) rc = publish_status(w, &s->publisher, &locked);
        if (rc == ARRAYDB_OK && !locked) rc = store_refresh(w, s);
        if (rc != ARRAYDB_OK) return rc;
        if (s->head.commit > s->seen) break;
        rc = lock_pause(w, &patience);
        if (rc == ARRAYDB_BUSY) {
            worker_describe(w, "nothing was committed to '%s' within %" PRId64 " ms", s->path,
                            milliseconds);
        }
        if (rc != ARRAYDB_OK) return rc;
    }
    s->seen = s->head.commit;
    return ARRAYDB_OK;
}
