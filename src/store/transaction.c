/* transaction.c: beginning and ending, savepoints and forks.
 *
 * T1. A reader locks its snapshot, and then sees that it is still the newest commit. So a writer
 *     that finds no lock on an older commit knows that none will come.
 * T2. A fork of a writer with changes sees parts of two commits, and locks both. */
#include "state.h"

#include "list.h"

/* A savepoint may keep this many changed pages in memory, however many others do. */
#define STORE_FEW_NODES 16

typedef struct store_saved {
    page_ref root;
    uint64_t stamp;
    space_mark mark;
} store_saved;

static bool store_is_writer(const store_txn *txn) {
    return txn->tree.space != NULL;
}

/* ---- Beginning ---- */

static int store_lock_newest(worker *w, store *s) {
    for (;;) {
        uint64_t commit = s->head.commit;
        int rc = lock_snapshot(w, &s->pager.file, &s->holds, commit);
        if (rc != ARRAYDB_OK) return rc;
        bool locked;
        rc = publish_status(w, &s->publisher, &locked);
        if (rc == ARRAYDB_OK && !locked) rc = store_refresh(w, s);
        if (rc == ARRAYDB_OK && s->head.commit == commit) return ARRAYDB_OK; /* T1 */
        lock_release_snapshot(&s->pager.file, &s->holds, commit);
        if (rc != ARRAYDB_OK) return rc;
    }
}

/* The publisher is asked before the kernel, as a commit that it has left behind is under T1. */
/* Lists as uint64_t, in order, the snapshots that the writer must keep. */
static int store_list_snapshots(worker *w, store *s, buffer *list) {
    int rc = store_list_add(w, list, &s->head.commit, sizeof s->head.commit);
    if (rc == ARRAYDB_OK) rc = publish_list_snapshots(w, &s->publisher, list);
    if (rc != ARRAYDB_OK) return rc;
    return lock_list_snapshots(w, &s->pager.file, &s->holds, s->head.commit, list);
}

static int store_lock_for_writing(worker *w, store *s) {
    if (s->read_only)
        return worker_fail(w, ARRAYDB_READONLY, "'%s' is open only for reading", s->path);
    if (s->writer.txn) {
        return worker_fail(w, ARRAYDB_BUSY, "'%s' is busy: this handle is already writing to it",
                           s->path);
    }
    bool fresh;
    int rc = publish_enter(w, &s->publisher, s->busy_timeout, &fresh);
    if (rc != ARRAYDB_OK) return rc;
    if (fresh) {
        s->survey.can_watch = false; /* the publisher needs a survey of every copy */
        rc = store_refresh(w, s);
        if (rc == ARRAYDB_OK) rc = publish_adopt(w, &s->publisher, &s->head, &s->survey);
    }
    buffer snapshots = {0};
    if (rc == ARRAYDB_OK) rc = store_list_snapshots(w, s, &snapshots);
    if (rc == ARRAYDB_OK) rc = space_begin(w, &s->space, &s->head, &snapshots);
    buffer_free(w, &snapshots);
    if (rc != ARRAYDB_OK) publish_leave(&s->publisher);
    return rc;
}

int store_begin(worker *w, store *s, bool write, store_txn **out) {
    *out = NULL;
    int rc = store_check_process(w, s);
    if (rc != ARRAYDB_OK) return rc;
    store_txn *txn = memory_allocate(w, sizeof *txn);
    if (!txn) return ARRAYDB_NOMEM;
    rc = write ? store_lock_for_writing(w, s) : store_lock_newest(w, s);
    if (rc != ARRAYDB_OK) {
        memory_free(w, txn);
        return rc;
    }
    pager_fit(w, &s->pager);
    foresight_forget(&s->foresight);
    *txn = (store_txn){
        .store = s,
        .tree = {&s->pager, s->head.root, s->head.size, write ? &s->space : NULL, &s->node_count},
        .stamp = s->head_stamp,
        .snapshot = s->head.commit,
        .lock_count = write ? 0 : 1,
    };
    if (write) {
        s->writer.txn = txn;
        s->writer.health = STORE_SOUND;
        s->writer.spilled = false;
        s->writer.expected = 0;
        s->writer.nodes_after_spill = s->node_count;
    }
    s->seen = s->head.commit;
    *out = txn;
    return ARRAYDB_OK;
}

uint64_t store_stamp(const store_txn *txn) {
    return txn->stamp;
}

/* ---- The writer's health and memory ---- */

static int store_require_writer(worker *w, const store_txn *txn) {
    if (store_is_writer(txn)) return store_check_process(w, txn->store);
    return worker_fail(w, ARRAYDB_READONLY, "cannot write to '%s' in a transaction that only reads",
                       txn->store->path);
}

int store_check_writer(worker *w, const store_txn *txn) {
    int rc = store_require_writer(w, txn);
    const store_writer *writer = &txn->store->writer;
    if (rc != ARRAYDB_OK || writer->health == STORE_SOUND) return rc;
    return worker_fail(w, ARRAYDB_ABORT, "the transaction can only be rolled back: %s",
                       writer->cause);
}

int store_note_failure(const worker *w, store *s, int rc) {
    store_writer *writer = &s->writer;
    if (rc == ARRAYDB_OK || writer->health == STORE_DOOMED) return rc;
    writer->health = rc == ARRAYDB_IOERR || rc == ARRAYDB_FULL ? STORE_DOOMED : STORE_HALF_CHANGED;
    writer->failure = rc;
    memcpy(writer->cause, w->message, strlen(w->message) + 1);
    return rc;
}

/* Writes out the changed pages if more than `limit` are in memory, and it would free some. */
static int store_spill(worker *w, store_txn *txn, size_t limit) {
    store *s = txn->store;
    store_writer *writer = &s->writer;
    writer->nodes_after_spill = BASE_MIN(writer->nodes_after_spill, s->node_count);
    if (s->node_count <= BASE_MAX(limit, writer->nodes_after_spill + STORE_FEW_NODES))
        return ARRAYDB_OK;
    writer->spilled = true;
    int rc = btree_flush(w, &txn->tree);
    writer->nodes_after_spill = s->node_count;
    return store_note_failure(w, s, rc);
}

int store_changed(worker *w, store_txn *txn, int rc) {
    store *s = txn->store;
    s->space.moment++;
    txn->stamp = ++s->last_stamp;
    txn->unreadable = rc != ARRAYDB_OK;
    return rc == ARRAYDB_OK ? store_spill(w, txn, pager_budget(w)) : store_note_failure(w, s, rc);
}

/* No spill can free the pages that savepoints and forks hold, so they get half of the budget. */
static int store_prepare_view(worker *w, store_txn *txn) {
    int rc = store_check_writer(w, txn);
    return rc == ARRAYDB_OK ? store_spill(w, txn, pager_budget(w) / 2) : rc;
}

/* ---- Forks ---- */

static void store_detach_view(store *s, store_txn **link) {
    store_txn *view = *link;
    *link = view->next_view;
    view->is_view = false;
    space_drop_view(&s->space, view->moment);
}

/* Ends the forks that saw changes after a moment. */
static void store_abort_views(store *s, uint64_t moment) {
    for (store_txn **link = &s->writer.views; *link;) {
        if ((*link)->moment > moment) {
            (*link)->unreadable = true;
            store_detach_view(s, link);
        } else {
            link = &(*link)->next_view;
        }
    }
}

/* Has the writer keep space for a new fork of itself, or of one of its forks. */
static int store_attach_view(worker *w, store_txn *parent, store_txn *view) {
    store *s = parent->store;
    view->moment = parent->moment;
    int rc = ARRAYDB_OK;
    if (store_is_writer(parent)) {
        rc = store_prepare_view(w, parent);
        view->moment = s->space.moment;
    }
    if (rc != ARRAYDB_OK || view->moment == 0) return rc;
    rc = space_add_view(w, &s->space, view->moment);
    if (rc != ARRAYDB_OK) return rc;
    view->is_view = true;
    view->next_view = s->writer.views;
    s->writer.views = view;
    return ARRAYDB_OK;
}

int store_fork(worker *w, store_txn *txn, store_txn **out) {
    *out = NULL;
    store *s = txn->store;
    int rc = store_check_readable(w, txn);
    if (rc != ARRAYDB_OK) return rc;
    store_txn *copy = memory_allocate(w, sizeof *copy);
    if (!copy) return ARRAYDB_NOMEM;
    *copy = (store_txn){.store = s, .stamp = txn->stamp, .snapshot = txn->snapshot};
    if (store_is_writer(txn) || txn->is_view) rc = store_attach_view(w, txn, copy);
    copy->tree =
        (btree){&s->pager, btree_retain(txn->tree.root), txn->tree.end, NULL, &s->node_count};
    int lock_count = copy->is_view ? 2 : BASE_MAX(txn->lock_count, 1); /* T2 */
    while (rc == ARRAYDB_OK && copy->lock_count < lock_count) {
        rc = lock_snapshot(w, &s->pager.file, &s->holds,
                           copy->snapshot + (uint64_t)copy->lock_count);
        if (rc == ARRAYDB_OK) copy->lock_count++;
    }
    if (rc != ARRAYDB_OK) store_end(w, copy);
    if (rc == ARRAYDB_OK) *out = copy;
    return rc;
}

/* ---- Savepoints ---- */

static size_t store_savepoint_count(const store *s) {
    return STORE_LIST_COUNT(s->writer.savepoints, store_saved);
}

static void store_keep_savepoints(worker *w, store_txn *txn, size_t count) {
    store *s = txn->store;
    for (size_t i = store_savepoint_count(s); i-- > count;) {
        const store_saved *saved = STORE_LIST_ITEMS(s->writer.savepoints, store_saved) + i;
        btree_release(w, &txn->tree, saved->root);
        space_drop_view(&s->space, saved->mark.moment);
    }
    s->writer.savepoints.size = count * sizeof(store_saved);
    if (count == 0) space_drop_marks(&s->space);
}

int store_savepoint(worker *w, store_txn *txn, int *level) {
    store *s = txn->store;
    *level = -1;
    int rc = store_prepare_view(w, txn);
    if (rc == ARRAYDB_OK) rc = space_add_view(w, &s->space, s->space.moment);
    if (rc != ARRAYDB_OK) return rc;
    store_saved saved = {txn->tree.root, txn->stamp, space_set_mark(&s->space)};
    rc = store_list_add(w, &s->writer.savepoints, &saved, sizeof saved);
    if (rc != ARRAYDB_OK) {
        space_drop_view(&s->space, s->space.moment);
        return rc;
    }
    btree_retain(saved.root);
    *level = (int)store_savepoint_count(s) - 1;
    return ARRAYDB_OK;
}

static int store_check_level(worker *w, const store_txn *txn, int level) {
    int rc = store_require_writer(w, txn);
    if (rc != ARRAYDB_OK || (level >= 0 && (size_t)level < store_savepoint_count(txn->store)))
        return rc;
    return worker_fail(w, ARRAYDB_MISUSE, "there is no savepoint at level %d", level);
}

int store_rollback_to(worker *w, store_txn *txn, int level) {
    store *s = txn->store;
    int rc = store_check_level(w, txn, level);
    if (rc != ARRAYDB_OK) return rc;
    store_keep_savepoints(w, txn, (size_t)level + 1);
    const store_saved *saved = STORE_LIST_ITEMS(s->writer.savepoints, store_saved) + level;
    store_abort_views(s, saved->mark.moment);
    space_return_to(&s->space, &saved->mark);
    btree_release(w, &txn->tree, txn->tree.root);
    txn->tree.root = btree_retain(saved->root);
    txn->tree.end = s->space.end;
    txn->stamp = saved->stamp;
    txn->unreadable = false;
    if (s->writer.health == STORE_HALF_CHANGED) s->writer.health = STORE_SOUND;
    return ARRAYDB_OK;
}

int store_release(worker *w, store_txn *txn, int level) {
    int rc = store_check_level(w, txn, level);
    if (rc == ARRAYDB_OK) store_keep_savepoints(w, txn, (size_t)level);
    return rc;
}

/* ---- Ending ---- */

static void store_end_writer(worker *w, store_txn *txn) {
    store *s = txn->store;
    store_keep_savepoints(w, txn, 0);
    bool rolls_back = s->head.commit == txn->snapshot;
    if (rolls_back) {
        store_abort_views(s, 0);
        if (s->space.moment > 0) s->space.loaded = false;
        /* Another handle may commit other pages under the same offsets and births. */
        if (s->writer.spilled) pager_drop_caches(w, &s->pager);
    }
    while (s->writer.views) {
        store_detach_view(s, &s->writer.views);
    }
    s->writer.txn = NULL;
    if (!store_is_inherited(s)) publish_leave(&s->publisher);
}

void store_end(worker *w, store_txn *txn) {
    if (!txn) return;
    store *s = txn->store;
    if (store_is_writer(txn)) store_end_writer(w, txn);
    if (txn->is_view) {
        store_txn **link = &s->writer.views;
        while (*link != txn) {
            assert(*link);
            link = &(*link)->next_view;
        }
        store_detach_view(s, link);
    }
    for (int i = 0; i < txn->lock_count && !store_is_inherited(s); i++) {
        lock_release_snapshot(&s->pager.file, &s->holds, txn->snapshot + (uint64_t)i);
    }
    btree_release(w, &txn->tree, txn->tree.root);
    memory_free(w, txn);
}

static int store_commit_changes(worker *w, store_txn *txn) {
    store *s = txn->store;
    int rc = store_check_writer(w, txn);
    if (rc != ARRAYDB_OK || s->space.moment == 0) return rc;
    store_keep_savepoints(w, txn, 0);
    s->writer.spilled = true;
    meta_record record = {.commit = s->space.commit};
    rc = btree_flush(w, &txn->tree);
    record.root = txn->tree.root;
    if (rc == ARRAYDB_OK) rc = space_finish(w, &s->space, &record);
    if (rc == ARRAYDB_OK) rc = publish_submit(w, &s->publisher, &record);
    if (rc != ARRAYDB_OK) return rc;
    s->head = record;
    s->head_stamp = txn->stamp;
    s->seen = record.commit;
    s->survey.can_watch = false;
    return ARRAYDB_OK;
}

int store_commit(worker *w, store_txn *txn) {
    int rc = store_is_writer(txn) ? store_commit_changes(w, txn) : ARRAYDB_OK;
    store_end(w, txn);
    return rc;
}
