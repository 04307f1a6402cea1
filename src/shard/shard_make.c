/* shard_make.c: names, claims, fills and discards the files of a split. */
#include "shard_make.h"

#include "../base/os.h"

#include <ctype.h>
#include <errno.h>

#define SHARD_LONGEST_STEM 64

int shard_maker_start(worker *w, array_txn txn, shard_kind kind, const shard_request *request,
                      shard_maker *out) {
    *out = (shard_maker){.request = request, .home = cache_external_of(txn.cache)->home};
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

/* ---- Names ---- */

/* A text with only what any file system takes. */
static void shard_stem(const char *name, char stem[SHARD_LONGEST_STEM + 1]) {
    size_t size = 0;
    for (; name[size] && size < SHARD_LONGEST_STEM; size++) {
        unsigned char c = (unsigned char)name[size];
        stem[size] = (char)(c < 0x80 && isalnum(c) ? c : '_');
    }
    stem[size] = '\0';
}

/* K3 */
static const char *shard_draft_path(worker *w, shard_maker *m, size_t shard) {
    char stem[SHARD_LONGEST_STEM + 1];
    char home[SHARD_LONGEST_STEM + 1];
    shard_stem(m->set->name, stem);
    shard_stem(m->home, home);
    return arena_format(w, &m->arena, "%s/.arraydb-%s-%s-%05zu.part", m->request->directory, home,
                        stem, shard);
}

/* The names of a later series do not match the pattern of an earlier one's. */
static const char *shard_final_path(worker *w, shard_maker *m, int series, size_t shard) {
    char stem[SHARD_LONGEST_STEM + 1];
    shard_stem(m->set->name, stem);
    const char *folder = m->request->directory;
    if (series == 1) return arena_format(w, &m->arena, "%s/%s-%05zu.adb", folder, stem, shard);
    return arena_format(w, &m->arena, "%s/%s.%d-%05zu.adb", folder, stem, series, shard);
}

/* K1. Returns an errno value. */
static int shard_create_file(worker *w, const char *path) {
    const arraydb_os *os = &w->runtime->os;
    void *file;
    int error = os->open(os->context, path,
                         ARRAYDB_FILE_WRITE | ARRAYDB_FILE_CREATE | ARRAYDB_FILE_EXCLUSIVE, &file);
    if (!error) os->close(file);
    return error;
}

/* Removes the last of some files until `count` are left. */
static void shard_remove_files(worker *w, const char **paths, size_t *made, size_t count) {
    const arraydb_os *os = &w->runtime->os;
    while (*made > count) {
        os->remove(os->context, paths[--*made]);
    }
}

/* ---- Drafts ---- */

/* Drafts come from the first to the last and go the other way, so a gap past `count` is the end. */
static int shard_sweep_drafts(worker *w, shard_maker *m, size_t count) {
    const arraydb_os *os = &w->runtime->os;
    int error = 0;
    for (size_t i = 0; i <= count || !error; i++) {
        const char *path = shard_draft_path(w, m, i);
        if (!path) return ARRAYDB_NOMEM;
        error = os->remove(os->context, path);
        if (error && error != ENOENT) return os_fail(w, error, "remove", path);
    }
    return ARRAYDB_OK;
}

int shard_maker_claim(worker *w, shard_maker *m, size_t count) {
    shard_set *set = m->set;
    m->paths = (const char **)arena_allocate(w, &m->arena, count * sizeof *m->paths);
    m->names = (const char **)arena_allocate(w, &m->arena, count * sizeof *m->names);
    int rc = m->paths && m->names ? shard_reserve(w, &m->arena, set, count) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = shard_make_folder(w, &m->arena, m->request->directory);
    if (rc == ARRAYDB_OK) rc = shard_sweep_drafts(w, m, count);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        m->paths[i] = shard_draft_path(w, m, i);
        if (!m->paths[i]) return ARRAYDB_NOMEM;
        int error = shard_create_file(w, m->paths[i]);
        if (error) return os_fail(w, error, "create", m->paths[i]);
        m->made++;
        set->entries[set->count++] = (shard_entry){.object = set->name};
        rc = worker_check_interrupt(w);
    }
    return rc;
}

void shard_maker_keep(worker *w, shard_maker *m, size_t count) {
    shard_remove_files(w, m->paths, &m->made, count);
    if (m->set) m->set->count = m->made;
}

/* ---- Publishing ---- */

/* Takes all names of a series, or none if *obstacle has one of them. */
static int shard_take_names(worker *w, shard_maker *m, int series, const char **obstacle) {
    *obstacle = NULL;
    for (; m->named < m->made; m->named++) {
        const char *path = m->names[m->named] = shard_final_path(w, m, series, m->named);
        if (!path) return ARRAYDB_NOMEM;
        int error = shard_create_file(w, path);
        if (!error) continue;
        if (error != EEXIST) return os_fail(w, error, "create", path);
        *obstacle = path;
        shard_remove_files(w, m->names, &m->named, 0);
        break;
    }
    return worker_check_interrupt(w);
}

int shard_maker_publish(worker *w, shard_maker *m) {
    const arraydb_os *os = &w->runtime->os;
    const char *first_obstacle;
    int rc = shard_take_names(w, m, 1, &first_obstacle);
    const char *obstacle = first_obstacle;
    for (int series = 2; rc == ARRAYDB_OK && obstacle; series++) {
        rc = shard_take_names(w, m, series, &obstacle);
    }
    for (size_t i = m->made; rc == ARRAYDB_OK && i-- > 0;) {
        int error = os->rename(os->context, m->paths[i], m->names[i]);
        if (error) return os_fail(w, error, "create", m->names[i]);
        m->set->entries[i].path = shard_stored_path(w, &m->arena, m->set, m->names[i]);
        if (!m->set->entries[i].path) return ARRAYDB_NOMEM;
    }
    if (rc == ARRAYDB_OK && first_obstacle) {
        worker_notice(w, "'%s' exists and is left alone, so the shards are '%s' and so on",
                      first_obstacle, m->names[0]);
    }
    return rc;
}

/* ---- Filling ---- */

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
    return rc == ARRAYDB_OK ? shard_maker_publish(w, m) : rc;
}

int shard_maker_end(worker *w, shard_maker *m, int rc) {
    if (rc != ARRAYDB_OK) {
        shard_maker_keep(w, m, 0);
        shard_remove_files(w, m->names, &m->named, 0);
        worker_add_context(w, "cannot shard '%s'", m->request->name);
    } else if (m->made < m->request->count) {
        worker_notice(w, "%s fills only %zu of the %zu shards", m->request->name, m->made,
                      m->request->count);
    }
    arena_free(w, &m->arena);
    return rc;
}
