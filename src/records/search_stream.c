/* search_stream.c: all rows of a source, a block at a time. */
#include "search.h"

#include "search_gather.h"
#include "search_wave.h"

#define SEARCH_LONE_BLOCKS 8

typedef struct search_scan {
    search_waves waves;
    const bool *wanted;
} search_scan;

typedef struct search_scan_task {
    search_task task;
    row_builder *builder;
} search_scan_task;

int search_copy_wanted(worker *w, arena *a, const row_source *rows, const bool *wanted,
                       const bool **out) {
    size_t size = (size_t)rows->table.column_count * sizeof *wanted;
    *out = wanted ? arena_copy(w, a, wanted, size) : NULL;
    return wanted && !*out ? ARRAYDB_NOMEM : ARRAYDB_OK;
}

static int search_gather_run(worker *w, const row_source *rows, const bool *wanted,
                             const row_block *block, const uint64_t *live, search_run run,
                             row_builder *into) {
    uint32_t *picks = scratch_allocate(w, run.count * ROW_GROUP * sizeof *picks);
    if (!picks) return ARRAYDB_NOMEM;
    size_t count = 0;
    for (size_t g = 0; g < run.count; g++) {
        for (uint64_t rest = live[run.first + g]; rest;) {
            picks[count++] = (uint32_t)(g * ROW_GROUP + search_bits_take(&rest));
        }
    }
    if (picks[count - 1] == count - 1) picks = NULL;
    for (int column = ROW_IDS; column < rows->table.column_count; column++) {
        if (column != ROW_IDS && wanted && !wanted[column]) continue;
        scratch_mark mark = scratch_save(w);
        row_part part;
        int rc = rows->methods->fetch(w, rows, block, column, run.first, run.count, &part);
        if (rc != ARRAYDB_OK) return rc;
        if (column == ROW_IDS) {
            row_add_ids(w, into, part.values.values, picks, count);
        } else {
            row_add_picked(w, into, column, &part.values, picks, count);
        }
        scratch_restore(w, mark);
    }
    return ARRAYDB_OK;
}

int search_gather(worker *w, const row_source *rows, const bool *wanted, const row_block *block,
                  const uint64_t *live, row_builder *into) {
    scratch_mark mark = scratch_save(w);
    int rc = ARRAYDB_OK;
    uint64_t groups = search_live_groups(live, block->group_count);
    while (groups && rc == ARRAYDB_OK) {
        rc = search_gather_run(w, rows, wanted, block, live, search_bits_take_run(&groups), into);
    }
    scratch_restore(w, mark);
    return rc;
}

static int search_scan_prepare(worker *w, arena *a, search_waves *s, search_task *task) {
    return row_builder_new(w, a, &s->stream.table, &((search_scan_task *)task)->builder);
}

static int search_scan_run(worker *w, search_waves *s, search_task *task) {
    const row_source *rows = s->walk.rows;
    row_builder *builder = ((search_scan_task *)task)->builder;
    row_builder_clear(builder);
    row_block block;
    int rc = rows->methods->open(w, rows, &task->node, &block);
    if (rc == ARRAYDB_OK) {
        rc = search_gather(w, rows, ((search_scan *)s)->wanted, &block, block.live, builder);
    }
    if (rc == ARRAYDB_OK) rc = row_builder_rows(w, builder, &task->rows);
    task->size = row_builder_size(builder);
    task->is_done = true;
    return rc;
}

int search_stream(worker *w, arena *a, const row_source *rows, const bool *wanted,
                  row_stream **out) {
    static const search_wave_methods methods = {
        .task_size = sizeof(search_scan_task),
        .lone_tasks = SEARCH_LONE_BLOCKS,
        .prepare = search_scan_prepare,
        .run = search_scan_run,
    };
    search_scan *s = arena_allocate(w, a, sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    s->waves.stream.table = rows->table;
    *out = &s->waves.stream;
    int rc = search_copy_wanted(w, a, rows, wanted, &s->wanted);
    return rc == ARRAYDB_OK ? search_waves_start(w, a, &methods, rows, &s->waves) : rc;
}
