/* shard_make.c: names, claims, fills and discards the files of a split. */
#include "shard_make.h"

#include "../base/os.h"

#include <ctype.h>
#include <errno.h>

#define SHARD_LONGEST_STEM 64

int shard_maker_start(worker *w, array_txn txn, shard_kind kind, const shard_request *request,
                      shard_maker *out) {
    *out = (shard_maker){.request = request};
    if (request->count < 1 || request->count > SHARD_MAX_COUNT) {
        return worker_fail(w, ARRAYDB_RANGE, "the number of shards must be from 1 to %d",
                           SHARD_MAX_COUNT);
    }
    if (!request->directory[0]) return worker_fail(w, ARRAYDB_ERROR, "the directory has no name");
    shard_kind already;
    int rc = shard_kind_of(w, txn, request->name, &already);
    if (rc == ARRAYDB_OK && already != SHARD_NONE) {
        return worker_fail(w, ARRAYDB_ERROR, "it is sharded already");
    }
    return rc == ARRAYDB_OK ? shard_new(w, txn, &out->arena, kind, request->name, 0, &out->set)
                            : rc;
}

/* The data set's name, with only what any file system takes. */
static void shard_stem(const char *name, char stem[SHARD_LONGEST_STEM + 1]) {
    size_t size = 0;
    for (; name[size] && size < SHARD_LONGEST_STEM; size++) {
        unsigned char c = (unsigned char)name[size];
        stem[size] = (char)(c < 0x80 && isalnum(c) ? c : '_');
    }
    stem[size] = '\0';
}

/* K1 */
static int shard_claim_file(worker *w, const char *path) {
    const arraydb_os *os = &w->runtime->os;
    void *file;
    int error = os->open(os->context, path,
                         ARRAYDB_FILE_WRITE | ARRAYDB_FILE_CREATE | ARRAYDB_FILE_EXCLUSIVE, &file);
    if (error == EEXIST) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "'%s' exists, and no file is replaced: remove it, or name another "
                           "directory",
                           path);
    }
    if (error) return os_fail(w, error, "create", path);
    os->close(file);
    return ARRAYDB_OK;
}

int shard_maker_claim(worker *w, shard_maker *m, size_t count) {
    shard_set *set = m->set;
    char stem[SHARD_LONGEST_STEM + 1];
    shard_stem(set->name, stem);
    m->paths = (const char **)arena_allocate(w, &m->arena, count * sizeof *m->paths);
    int rc = m->paths ? shard_reserve(w, &m->arena, set, count) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = shard_make_folder(w, &m->arena, m->request->directory);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        m->paths[i] = arena_format(w, &m->arena, "%s/%s-%05zu.adb", m->request->directory, stem, i);
        rc = m->paths[i] ? shard_claim_file(w, m->paths[i]) : ARRAYDB_NOMEM;
        if (rc != ARRAYDB_OK) break;
        m->made++;
        const char *stored = shard_stored_path(w, &m->arena, set, m->paths[i]);
        set->entries[set->count++] = (shard_entry){.path = stored, .object = set->name};
        rc = stored ? worker_check_interrupt(w) : ARRAYDB_NOMEM;
    }
    return rc;
}

static int shard_write_file(worker *w, const char *path, shard_filler fill, void *context,
                            size_t shard) {
    store *file = NULL;
    array_txn to = {NULL, NULL};
    int rc = array_cache_new(w, &to.cache);
    if (rc == ARRAYDB_OK) rc = store_open(w, path, ARRAYDB_OPEN_READWRITE, &file);
    if (rc == ARRAYDB_OK) rc = store_begin(w, file, true, &to.store);
    if (rc == ARRAYDB_OK) rc = fill(w, context, to, shard);
    if (rc == ARRAYDB_OK) {
        rc = store_commit(w, to.store);
    } else {
        store_end(w, to.store);
    }
    array_cache_free(w, to.cache);
    int closed = store_close(w, file);
    return rc == ARRAYDB_OK ? closed : rc;
}

/* The user sees one job, and not one for each shard. */
typedef struct shard_progress {
    int (*report)(void *context, double share);
    void *context;
    size_t done;
    size_t count;
} shard_progress;

static int shard_report_progress(void *context, double share) {
    const shard_progress *p = context;
    return p->report(p->context, ((double)p->done + share) / (double)p->count);
}

int shard_maker_fill(worker *w, shard_maker *m, shard_filler fill, void *context) {
    runtime *rt = w->runtime;
    shard_progress p = {rt->progress, rt->progress_context, 0, m->set->count};
    if (rt->progress) rt->progress = shard_report_progress;
    rt->progress_context = &p;
    int rc = ARRAYDB_OK;
    for (; p.done < p.count && rc == ARRAYDB_OK; p.done++) {
        scratch_mark mark = scratch_save(w);
        arena a = {0};
        array_txn file;
        rt->progress_share = 0;
        rc = worker_report_progress(w, 0);
        if (rc == ARRAYDB_OK) rc = shard_write_file(w, m->paths[p.done], fill, context, p.done);
        if (rc == ARRAYDB_OK) rc = shard_visit_file(w, &a, m->paths[p.done], &file);
        if (rc == ARRAYDB_OK) {
            rc = shard_survey(w, &m->arena, file, m->set->kind, &m->set->entries[p.done]);
        }
        arena_free(w, &a);
        scratch_restore(w, mark);
    }
    rt->progress = p.report;
    rt->progress_context = p.context;
    return rc;
}

void shard_maker_keep(worker *w, shard_maker *m, size_t count) {
    const arraydb_os *os = &w->runtime->os;
    while (m->made > count) {
        os->remove(os->context, m->paths[--m->made]);
        m->set->count = m->made;
    }
}

int shard_maker_end(worker *w, shard_maker *m, int rc) {
    if (rc != ARRAYDB_OK) {
        shard_maker_keep(w, m, 0);
        worker_add_context(w, "cannot shard '%s'", m->request->name);
    } else if (m->made < m->request->count) {
        worker_notice(w, "%s fills only %zu of the %zu shards", m->request->name, m->made,
                      m->request->count);
    }
    arena_free(w, &m->arena);
    return rc;
}
