/* search_stream.c: all rows of a source, a block at a time. */
#include "search.h"

#include "search_gather.h"
#include "search_wave.h"

/* The first blocks are read by the caller alone, so that a small search wakes no thread. Their rows
 * are joined into batches of about this size, so that it mostly has one. */
#define SEARCH_LONE_BLOCKS 8
#define SEARCH_LONE_BYTES ((size_t)16 << 10)

typedef struct search_scan {
    search_waves waves;
    const bool *wanted;
    row_builder *first_rows;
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

/* Lists the rows of some groups, from the first of those. Returns NULL if they have no gaps. */
static const uint32_t *search_pick_rows(const uint64_t *live, search_run run, uint32_t *picks,
                                        size_t *count) {
    size_t n = 0;
    for (size_t g = 0; g < run.count; g++) {
        uint32_t first = (uint32_t)g * ROW_GROUP;
        uint64_t rest = live[run.first + g];
        if (rest == UINT64_MAX) {
            for (uint32_t i = 0; i < ROW_GROUP; i++) {
                picks[n + i] = first + i;
            }
            n += ROW_GROUP;
            continue;
        }
        while (rest) {
            picks[n++] = first + (uint32_t)search_bits_take(&rest);
        }
    }
    *count = n;
    return n == 0 || picks[n - 1] == n - 1 ? NULL : picks;
}

static int search_gather_column(worker *w, const row_source *rows, int column,
                                const row_block *block, const uint64_t *live, uint64_t groups,
                                row_builder *into) {
    uint32_t *room = scratch_allocate(w, ROW_BLOCK_MAX * sizeof *room);
    if (!room) return ARRAYDB_NOMEM;
    while (groups) {
        search_run run = search_take_groups(rows, column, &groups);
        size_t count;
        const uint32_t *picks = search_pick_rows(live, run, room, &count);
        row_part part;
        int rc = rows->methods->fetch(w, rows, block, column, run.first, run.count, &part);
        if (rc != ARRAYDB_OK) return rc;
        if (column == ROW_IDS) {
            row_add_ids(w, into, part.values.values, picks, count);
        } else {
            row_add_picked(w, into, column, &part.values, picks, count);
        }
    }
    return ARRAYDB_OK;
}

int search_gather(worker *w, const row_source *rows, const bool *wanted, const row_block *block,
                  const uint64_t *live, row_builder *into) {
    uint64_t groups = search_live_groups(live, block->group_count);
    int rc = ARRAYDB_OK;
    for (int column = ROW_IDS; groups && column < rows->table.column_count && rc == ARRAYDB_OK;
         column++) {
        if (column != ROW_IDS && wanted && !wanted[column]) continue;
        scratch_mark mark = scratch_save(w);
        rc = search_gather_column(w, rows, column, block, live, groups, into);
        scratch_restore(w, mark);
    }
    return rc;
}

static int search_scan_prepare(worker *w, arena *a, search_waves *s, search_task *task) {
    return row_builder_new(w, a, &s->stream.table, &((search_scan_task *)task)->builder);
}

static int search_scan_block(worker *w, const search_scan *s, const row_node *node,
                             row_builder *into) {
    const row_source *rows = s->waves.walk.rows;
    scratch_mark mark = scratch_save(w);
    row_block block;
    int rc = rows->methods->open(w, rows, node, &block);
    if (rc == ARRAYDB_OK) rc = search_gather(w, rows, s->wanted, &block, block.live, into);
    scratch_restore(w, mark);
    return rc;
}

static int search_scan_run(worker *w, search_waves *s, search_task *task) {
    row_builder *builder = ((search_scan_task *)task)->builder;
    row_builder_clear(builder);
    int rc = search_scan_block(w, (search_scan *)s, &task->node, builder);
    if (rc == ARRAYDB_OK) rc = row_builder_rows(w, builder, &task->rows);
    task->size = row_builder_size(builder);
    task->is_done = true;
    return rc;
}

static int search_scan_next(worker *w, row_stream *stream, arraydb_rows *out) {
    search_scan *s = (search_scan *)stream;
    search_waves *waves = &s->waves;
    *out = (arraydb_rows){0};
    row_builder_clear(s->first_rows);
    size_t size = 0;
    bool found = true;
    while (found && waves->started < SEARCH_LONE_BLOCKS && size < SEARCH_LONE_BYTES) {
        row_node node;
        int rc = search_walk_next(w, &waves->walk, &node, &found);
        if (rc == ARRAYDB_OK && found) rc = search_scan_block(w, s, &node, s->first_rows);
        if (rc != ARRAYDB_OK) return rc;
        waves->started += found;
        size = row_builder_size(s->first_rows);
    }
    waves->largest = BASE_MAX(waves->largest, size);
    stream->progress = search_walk_progress(&waves->walk);
    int rc = row_builder_rows(w, s->first_rows, out);
    if (rc != ARRAYDB_OK || out->count > 0 || !found) return rc;
    return search_waves_next(w, stream, out);
}

int search_stream(worker *w, arena *a, const row_source *rows, const bool *wanted,
                  row_stream **out) {
    static const search_wave_methods methods = {
        .task_size = sizeof(search_scan_task),
        .starts_small = true,
        .prepare = search_scan_prepare,
        .run = search_scan_run,
    };
    search_scan *s = arena_allocate(w, a, sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    s->waves.stream.table = rows->table;
    *out = &s->waves.stream;
    int rc = search_copy_wanted(w, a, rows, wanted, &s->wanted);
    if (rc == ARRAYDB_OK) rc = row_builder_new(w, a, &s->waves.stream.table, &s->first_rows);
    if (rc == ARRAYDB_OK) rc = search_waves_start(w, a, &methods, rows, &s->waves);
    s->waves.stream.next = search_scan_next;
    return rc;
}

/* ---- Places alone ---- */

typedef struct search_places {
    row_stream stream;
    row_stream *whole;
    int column;
} search_places;

static int search_places_next(worker *w, row_stream *stream, arraydb_rows *out) {
    const search_places *s = (const search_places *)stream;
    int rc = s->whole->next(w, s->whole, out);
    if (rc == ARRAYDB_OK && out->count > 0) out->columns += s->column;
    return rc;
}

int search_index_places(worker *w, arena *a, const row_source *rows, const row_source **out) {
    search_places s = {{rows->table, search_places_next, 0}, NULL, rows->geometry};
    s.stream.table.columns += rows->geometry;
    s.stream.table.column_count = 1;
    arena reading = {0};
    bool *wanted = arena_allocate(w, &reading, (size_t)rows->table.column_count * sizeof *wanted);
    if (!wanted) return ARRAYDB_NOMEM;
    wanted[rows->geometry] = true;
    int rc = search_stream(w, &reading, rows, wanted, &s.whole);
    if (rc == ARRAYDB_OK) rc = row_source_of_stream(w, a, rows->name, &s.stream, out);
    arena_free(w, &reading);
    return rc;
}
