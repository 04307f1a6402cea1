/* shard_adopt.c: indexes tables in files that were made apart, and shards that have changed. */
#include "shard_adopt.h"

#include "../catalog/catalog.h"
#include "../records/records.h"

#include <stdlib.h>

/* Shifts the rowids of a shard past those of all others, if their ranges meet. */
static int shard_separate_ids(worker *w, shard_set *set, size_t shard) {
    shard_entry *e = &set->entries[shard];
    bool meets = false;
    int64_t greatest = INT64_MIN;
    for (const shard_entry *other = set->entries; other < set->entries + set->count; other++) {
        if (other == e || other->rows == 0) continue;
        meets |= other->least_id <= e->greatest_id && e->least_id <= other->greatest_id;
        greatest = BASE_MAX(greatest, other->greatest_id);
    }
    if (!meets || e->rows == 0) return ARRAYDB_OK;
    int64_t shift;
    if (__builtin_sub_overflow(greatest, e->least_id, &shift) ||
        __builtin_add_overflow(shift, 1, &shift) ||
        __builtin_add_overflow(e->greatest_id, shift, &e->greatest_id) ||
        __builtin_add_overflow(e->id_shift, shift, &e->id_shift)) {
        return worker_fail(w, ARRAYDB_TOOBIG, "there are no rowids left for its rows");
    }
    e->least_id += shift;
    return ARRAYDB_OK;
}

static int shard_match_records(worker *w, array_txn txn, shard_set *set, array_txn file,
                               const char *object) {
    arraydb_table *own = NULL;
    arraydb_table *given = NULL;
    int rc = records_describe(w, file, object, &given);
    if (rc == ARRAYDB_OK && set->count == 0) {
        set->width = given->column_count;
        rc = records_create(w, txn, set->name, given);
    }
    if (rc == ARRAYDB_OK) rc = records_describe(w, txn, set->name, &own);
    if (rc == ARRAYDB_OK) rc = shard_match_tables(w, own, given);
    memory_free(w, own);
    memory_free(w, given);
    return rc;
}

static int shard_survey_table(worker *w, array_txn txn, arena *a, shard_set *set, const char *path,
                              const shard_surveyor *sql, shard_entry *e) {
    arena visit = {0};
    array_txn file;
    int rc = shard_visit_file(w, &visit, path, &file);
    if (rc == ARRAYDB_OK && set->kind == SHARD_TABLE) {
        rc = sql->survey(w, sql->context, a, set, path, e);
    } else if (rc == ARRAYDB_OK) {
        rc = shard_match_records(w, txn, set, file, e->object);
        if (rc == ARRAYDB_OK) rc = shard_survey(w, a, file, SHARD_RECORDS, e);
    }
    arena_free(w, &visit);
    return rc;
}

/* A table with no other key has its rowids for keys, as the data set numbers them. */
static int shard_settle_ids(worker *w, shard_set *set, size_t shard) {
    shard_entry *e = &set->entries[shard];
    int rc = shard_separate_ids(w, set, shard);
    if (strcmp(set->key, SHARD_ROWID) == 0) {
        e->least_key.number.i = e->least_id;
        e->greatest_key.number.i = e->greatest_id;
    }
    return rc;
}

/* ---- Adopting ---- */

static int shard_kind_in_file(worker *w, arena *a, const char *path, const char *object,
                              shard_kind *out) {
    array_txn file;
    catalog_entry entry;
    const char *table = NULL;
    int rc = shard_visit_file(w, a, path, &file);
    if (rc == ARRAYDB_OK) rc = catalog_find(w, file.store, object, &entry);
    if (rc == ARRAYDB_OK) rc = catalog_get_text(w, file.store, a, KEY_SQL_NAME, object, &table);
    if (rc != ARRAYDB_OK) return rc;
    if (table) *out = SHARD_TABLE;
    if (entry.kind == CATALOG_ARRAY) *out = SHARD_ARRAY;
    if (entry.kind == CATALOG_RECORDS) *out = SHARD_RECORDS;
    if (*out != SHARD_NONE) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "'%s' stores no array or table named '%s': name one with --var", path,
                       object);
}

int shard_adoption_kind(worker *w, array_txn txn, const shard_adoption *adoption, shard_kind *out) {
    int rc = shard_kind_of(w, txn, adoption->name, out);
    if (rc != ARRAYDB_OK || *out != SHARD_NONE) return rc;
    arena a = {0};
    rc = catalog_check_free(w, txn.store, adoption->name);
    if (rc == ARRAYDB_OK) rc = shard_kind_in_file(w, &a, adoption->paths[0], adoption->object, out);
    arena_free(w, &a);
    return rc;
}

int shard_adoption_start(worker *w, array_txn txn, arena *a, shard_kind kind,
                         const shard_adoption *adoption, shard_set **out) {
    int rc = shard_load(w, txn, a, adoption->name, out);
    if (rc == ARRAYDB_NOTFOUND) rc = shard_new(w, txn, a, kind, adoption->name, 0, out);
    /* Saving makes the index this file's own, which must not vouch for another's paths. */
    for (size_t i = 0; rc == ARRAYDB_OK && i < (*out)->count; i++) {
        rc = shard_check_path(w, *out, i);
    }
    return rc == ARRAYDB_OK ? shard_reserve(w, a, *out, adoption->count) : rc;
}

static int shard_compare_places(const void *first, const void *second) {
    const shard_entry *a = *(const shard_entry *const *)first;
    const shard_entry *b = *(const shard_entry *const *)second;
    int order = strcmp(a->path, b->path);
    return order ? order : strcmp(a->object, b->object);
}

int shard_adoption_finish(worker *w, array_txn txn, const shard_set *set) {
    const void **sorted = (const void **)memory_allocate(w, set->count * sizeof *sorted);
    if (!sorted) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < set->count; i++) {
        sorted[i] = &set->entries[i];
    }
    qsort((void *)sorted, set->count, sizeof *sorted, shard_compare_places);
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < set->count && rc == ARRAYDB_OK; i++) {
        const char *path = ((const shard_entry *)sorted[i])->path;
        if (strcmp(path, set->handle->file) == 0) {
            rc = worker_fail(w, ARRAYDB_ERROR, "a file cannot be a shard of itself");
        } else if (i > 0 && shard_compare_places((const void *)&sorted[i - 1],
                                                 (const void *)&sorted[i]) == 0) {
            rc = worker_fail(w, ARRAYDB_ERROR, "'%s' is a shard of '%s' already", path, set->name);
        }
    }
    memory_free(w, (void *)sorted);
    return rc == ARRAYDB_OK ? shard_save(w, txn, set) : rc;
}

int shard_adopt_tables(worker *w, array_txn txn, shard_kind kind, const shard_adoption *adoption,
                       const shard_surveyor *sql) {
    arena a = {0};
    shard_set *set = NULL;
    int rc = shard_adoption_start(w, txn, &a, kind, adoption, &set);
    if (rc == ARRAYDB_OK && adoption->by && (kind == SHARD_RECORDS || set->count > 0)) {
        rc = worker_fail(w, ARRAYDB_ERROR, "--by is for the first files of an ordinary table");
    }
    if (rc == ARRAYDB_OK && adoption->by) set->key = adoption->by;
    for (size_t i = 0; i < adoption->count && rc == ARRAYDB_OK; i++) {
        const char *path = adoption->paths[i];
        shard_entry *e = &set->entries[set->count];
        *e = (shard_entry){.path = shard_stored_path(w, &a, set, path), .object = adoption->object};
        rc = e->path ? shard_survey_table(w, txn, &a, set, path, sql, e) : ARRAYDB_NOMEM;
        if (rc == ARRAYDB_OK) rc = shard_settle_ids(w, set, set->count++);
        if (rc != ARRAYDB_OK) worker_add_context(w, "cannot adopt '%s'", path);
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, (double)i / (double)adoption->count);
    }
    if (rc == ARRAYDB_OK) {
        set->method = SHARD_ADOPTED;
        rc = shard_adoption_finish(w, txn, set);
    }
    arena_free(w, &a);
    return rc;
}

/* ---- Indexing anew ---- */

static int shard_resurvey_array(worker *w, arena *a, const shard_set *set, array_txn file,
                                shard_entry *e) {
    shard_entry fresh = *e;
    int rc = shard_survey(w, a, file, SHARD_ARRAY, &fresh);
    if (rc != ARRAYDB_OK) return rc;
    arraydb_schema *schema = NULL;
    rc = array_describe(w, file, e->object, &schema);
    bool fits =
        rc == ARRAYDB_OK && schema->field_count == set->width && fresh.cells.rank == set->rank;
    memory_free(w, schema);
    for (int axis = 0; fits && axis < set->rank; axis++) {
        fits = fresh.cells.lo[axis] == e->cells.lo[axis] - e->shift[axis] &&
               fresh.cells.hi[axis] == e->cells.hi[axis] - e->shift[axis];
    }
    if (rc != ARRAYDB_OK) return rc;
    if (!fits)
        return worker_fail(w, ARRAYDB_ERROR, "its array has another domain or other fields now");
    e->identity = fresh.identity;
    e->weight = fresh.weight;
    e->summaries = fresh.summaries;
    return ARRAYDB_OK;
}

/* It keeps its shift if that still sets its rowids apart. */
static int shard_resurvey_table(worker *w, array_txn txn, arena *a, shard_set *set, size_t shard,
                                const char *path, const shard_surveyor *sql) {
    shard_entry *e = &set->entries[shard];
    int64_t shift = e->id_shift;
    int rc = shard_survey_table(w, txn, a, set, path, sql, e);
    int64_t least;
    int64_t greatest;
    if (rc == ARRAYDB_OK && !__builtin_add_overflow(e->least_id, shift, &least) &&
        !__builtin_add_overflow(e->greatest_id, shift, &greatest)) {
        e->least_id = least;
        e->greatest_id = greatest;
        e->id_shift = shift;
    }
    if (rc == ARRAYDB_OK) rc = shard_settle_ids(w, set, shard);
    if (rc == ARRAYDB_OK && e->id_shift != shift) {
        worker_notice(w, "the rows of '%s' have new rowids in %s, from %" PRId64, e->path,
                      set->name, e->least_id);
    }
    return rc;
}

static int shard_relocate(worker *w, arena *a, const shard_set *set, const char *directory,
                          shard_entry *e) {
    const char *slash = strrchr(e->path, '/');
    const char *moved = arena_format(w, a, "%s/%s", directory, slash ? slash + 1 : e->path);
    const char *stored = moved ? shard_stored_path(w, a, set, moved) : NULL;
    if (stored) e->path = stored;
    return stored ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int shard_refresh_one(worker *w, array_txn txn, arena *a, shard_set *set, size_t shard,
                             const shard_surveyor *sql, size_t *changed) {
    arena visit = {0};
    array_txn file;
    const char *path = shard_path(w, &visit, set, shard);
    int rc = path ? shard_visit_file(w, &visit, path, &file) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK &&
        shard_check_identity(w, set, shard, store_identify(file.store)) != ARRAYDB_OK) {
        ++*changed;
        if (set->kind != SHARD_ARRAY) {
            rc = shard_resurvey_table(w, txn, a, set, shard, path, sql);
        } else if (strcmp(set->method, SHARD_ADOPTED) != 0) {
            rc = shard_resurvey_array(w, a, set, file, &set->entries[shard]);
        }
    }
    arena_free(w, &visit);
    return rc;
}

int shard_refresh(worker *w, array_txn txn, arena *a, shard_set *set, const char *directory,
                  const shard_surveyor *sql, size_t *changed) {
    *changed = 0;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < set->count && rc == ARRAYDB_OK; i++) {
        if (directory) rc = shard_relocate(w, a, set, directory, &set->entries[i]);
        if (rc == ARRAYDB_OK) rc = shard_refresh_one(w, txn, a, set, i, sql, changed);
        if (rc != ARRAYDB_OK) worker_add_context(w, "cannot index '%s'", set->entries[i].path);
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, (double)i / (double)set->count);
    }
    if (*changed > 0 && set->kind == SHARD_TABLE)
        set->method = SHARD_ADOPTED; /* keys may overlap */
    return rc == ARRAYDB_OK ? shard_adoption_finish(w, txn, set) : rc;
}
