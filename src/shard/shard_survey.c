/* shard_survey.c: finds the bounds of a shard. It reads an array's summaries, and a table's rowids
 * and the top of its tree. */
#include "shard_make.h"

#include "../array/stored.h"
#include "../records/bounds.h"

static void shard_end_visit(worker *w, void *object) {
    shard_file *file = object;
    array_cache *cache = file->txn.cache;
    shard_file_close(w, file);
    array_cache_free(w, cache);
}

int shard_visit_file(worker *w, arena *a, const char *path, array_txn *out) {
    shard_file *file = arena_allocate(w, a, sizeof *file);
    int rc = file ? arena_defer(w, a, shard_end_visit, file) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = array_cache_new(w, &file->txn.cache);
    if (rc == ARRAYDB_OK) rc = shard_file_open(w, path, file->txn.cache, 1, file);
    if (rc == ARRAYDB_OK) *out = file->txn;
    return rc;
}

/* ---- Arrays ---- */

int shard_visit_tiles(worker *w, const source *field, shard_tile_visitor visit, void *context) {
    if (box_is_empty(&field->domain)) return ARRAYDB_OK;
    tile_search search;
    tile_search_start(&search, (const stored_field *)field, &field->domain);
    int rc = ARRAYDB_OK;
    while (!search.finished && rc == ARRAYDB_OK) {
        scratch_mark mark = scratch_save(w);
        tile t;
        rc = tile_search_step(w, &search, &t);
        uint64_t size = 0;
        for (int i = 0; rc == ARRAYDB_OK && i < t.run_count; i++) {
            size += t.runs[i].encoded.size + (t.runs[i].extent.offset ? t.runs[i].extent.size : 0);
        }
        if (size > 0) rc = visit(w, context, &t, size);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
        scratch_restore(w, mark);
    }
    return rc;
}

typedef struct shard_tally {
    const source *field;
    summary *total;
    uint64_t *weight;
} shard_tally;

static int shard_tally_tile(worker *w, void *context, const tile *t, uint64_t size) {
    const shard_tally *tally = context;
    summary own = t->summary;
    int rc =
        t->has_sum ? ARRAYDB_OK : source_summarise(w, tally->field, &t->bounds, SUMMARY_ALL, &own);
    if (rc == ARRAYDB_OK) summary_merge(tally->field->type, tally->total, &own);
    *tally->weight += size;
    return rc;
}

static int shard_survey_array(worker *w, arena *a, arena *visit, array_txn file, shard_entry *e) {
    stored_array array;
    int rc = stored_open(w, file, visit, e->object, &array);
    if (rc == ARRAYDB_OK) rc = stored_check_writable(w, &array); /* so its cells lie here */
    if (rc != ARRAYDB_OK) return rc;
    int count = array.view.schema.field_count;
    summary *summaries = arena_allocate(w, a, (size_t)count * sizeof *summaries);
    if (!summaries) return ARRAYDB_NOMEM;
    e->cells = array.view.schema.domain;
    e->summaries = summaries;
    for (int i = 0; i < count && rc == ARRAYDB_OK; i++) {
        shard_tally tally = {array.view.fields[i], &summaries[i], &e->weight};
        rc = shard_visit_tiles(w, tally.field, shard_tally_tile, &tally);
    }
    return rc;
}

/* ---- Record tables ---- */

static int shard_survey_ids(worker *w, arena *visit, const row_source *rows, shard_entry *e) {
    bool *wanted = arena_allocate(w, visit, (size_t)rows->table.column_count * sizeof *wanted);
    row_stream *stream = NULL;
    int rc = wanted ? search_stream(w, visit, rows, wanted, &stream) : ARRAYDB_NOMEM;
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    while (rc == ARRAYDB_OK) {
        arraydb_rows some;
        rc = stream->next(w, stream, &some);
        if (rc != ARRAYDB_OK || some.count == 0) break;
        for (size_t i = 0; i < some.count; i++) {
            least = BASE_MIN(least, some.ids[i]);
            greatest = BASE_MAX(greatest, some.ids[i]);
        }
        e->rows += some.count;
        e->least_id = least;
        e->greatest_id = greatest;
    }
    return rc;
}

static int shard_survey_records(worker *w, arena *a, arena *visit, array_txn file, shard_entry *e) {
    const row_source *rows = NULL;
    const row_node *roots = NULL;
    size_t count = 0;
    int rc = records_open(w, file, visit, e->object, &rows);
    if (rc == ARRAYDB_OK) rc = rows->methods->children(w, rows, NULL, &roots, &count);
    if (rc != ARRAYDB_OK) return rc;
    const arraydb_table *table = &rows->table;
    bounds *all = arena_allocate(w, a, bounds_size(table));
    bounds *one = scratch_allocate(w, bounds_size(table));
    if (!all || !one) return ARRAYDB_NOMEM;
    bounds_clear(table, all);
    for (size_t i = 0; i < count; i++) {
        one->box = roots[i].box;
        one->count = roots[i].count;
        one->all_boxed = roots[i].is_exact;
        memcpy(one->ranges, roots[i].ranges, (size_t)table->column_count * sizeof *one->ranges);
        bounds_extend(table, all, one);
    }
    e->bounds = all->box;
    e->all_boxed = all->all_boxed;
    e->ranges = all->ranges;
    e->weight = count > 0 ? e->identity.size : 0;
    return shard_survey_ids(w, visit, rows, e);
}

int shard_survey(worker *w, arena *a, array_txn file, shard_kind kind, shard_entry *e) {
    *e =
        (shard_entry){.path = e->path, .object = e->object, .identity = store_identify(file.store)};
    scratch_mark mark = scratch_save(w);
    arena visit = {0};
    int rc =
        (kind == SHARD_ARRAY ? shard_survey_array : shard_survey_records)(w, a, &visit, file, e);
    arena_free(w, &visit);
    scratch_restore(w, mark);
    return rc;
}
