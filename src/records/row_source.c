/* row_source.c: what serves every row source. */
#include "row_source.h"

#include "sorter.h"

#define ROW_SOURCE_TABLE "rows"
#define ROW_SOURCE_SHARE 16 /* of the budget, for an index in memory */

static int row_source_descend(worker *w, const row_source *s, const row_node *parent,
                              row_node_test wants, const void *context, buffer *out) {
    scratch_mark mark = scratch_save(w);
    const row_node *nodes = NULL;
    size_t count = 0;
    int rc = worker_check_interrupt(w);
    if (rc == ARRAYDB_OK) rc = s->methods->children(w, s, parent, &nodes, &count);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        if (wants && !wants(context, &nodes[i])) continue;
        if (nodes[i].is_block) {
            row_node block = nodes[i];
            block.ranges = NULL;
            buffer_append(w, out, &block, sizeof block);
            rc = buffer_status(out);
        } else {
            rc = row_source_descend(w, s, &nodes[i], wants, context, out);
        }
    }
    scratch_restore(w, mark);
    return rc;
}

int row_source_blocks(worker *w, const row_source *s, row_node_test wants, const void *context,
                      buffer *out) {
    return row_source_descend(w, s, NULL, wants, context, out);
}

/* ---- The index of a stream ---- */

/* A stream whose first rows were read ahead, to learn whether it is short. */
typedef struct row_source_replay {
    row_stream base;
    row_stream *rest; /* NULL at its end */
    arraydb_rows first;
} row_source_replay;

static int row_source_replay_next(worker *w, row_stream *stream, arraydb_rows *out) {
    row_source_replay *r = (row_source_replay *)stream;
    *out = r->first;
    r->first.count = 0;
    if (out->count > 0 || !r->rest) return ARRAYDB_OK;
    stream->progress = r->rest->progress;
    return r->rest->next(w, r->rest, out);
}

static int row_source_read_ahead(worker *w, arena *a, row_source_replay *r) {
    row_builder *ahead = NULL;
    int rc = row_builder_new(w, a, &r->base.table, &ahead);
    while (rc == ARRAYDB_OK && r->rest &&
           row_builder_size(ahead) < w->runtime->budget / ROW_SOURCE_SHARE) {
        scratch_mark mark = scratch_save(w);
        arraydb_rows some;
        rc = r->rest->next(w, r->rest, &some);
        if (rc == ARRAYDB_OK && some.count == 0) r->rest = NULL;
        if (rc == ARRAYDB_OK && r->rest) {
            sheaf_add_rows(w, &r->base.table, ahead, &some, NULL, some.count);
            rc = row_builder_rows(w, ahead, &r->first);
        }
        scratch_restore(w, mark);
    }
    return rc;
}

/* The columns of a SELECT may share a name, or have none. */
static int row_source_create(worker *w, arena *a, array_txn txn, arraydb_table table) {
    arraydb_column *columns = arena_allocate(w, a, (size_t)table.column_count * sizeof *columns);
    if (!columns) return ARRAYDB_NOMEM;
    for (int c = 0; c < table.column_count; c++) {
        columns[c] = (arraydb_column){arena_format(w, a, "%d", c + 1), table.columns[c].type};
        if (!columns[c].name) return ARRAYDB_NOMEM;
    }
    table.columns = columns;
    return records_create(w, txn, ROW_SOURCE_TABLE, &table);
}

static void row_source_free_cache(worker *w, void *cache) {
    array_cache_free(w, cache);
}

/* Gives a source the names that its maker knows it by. */
static int row_source_rename(worker *w, arena *a, row_source *s, const char *name,
                             const arraydb_table *table) {
    arraydb_column *columns = arena_allocate(w, a, (size_t)table->column_count * sizeof *columns);
    s->name = arena_text(w, a, name);
    if (!columns || !s->name) return ARRAYDB_NOMEM;
    for (int c = 0; c < table->column_count; c++) {
        const arraydb_column *given = &table->columns[c];
        columns[c] =
            (arraydb_column){arena_text(w, a, given->name ? given->name : ""), given->type};
        if (!columns[c].name) return ARRAYDB_NOMEM;
    }
    s->table.columns = columns;
    return ARRAYDB_OK;
}

int row_source_of_stream(worker *w, arena *a, const char *name, row_stream *rows,
                         const row_source **out) {
    *out = NULL;
    arena loading = {0};
    array_txn txn = {NULL, NULL};
    row_source_replay replay = {{rows->table, row_source_replay_next, 0}, rows, {0}};
    int rc = row_source_read_ahead(w, &loading, &replay);
    if (rc == ARRAYDB_OK) rc = sorter_open_store(w, a, replay.rest ? NULL : ":memory:", &txn.store);
    if (rc == ARRAYDB_OK) rc = array_cache_new(w, &txn.cache);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, row_source_free_cache, txn.cache);
    if (rc == ARRAYDB_OK) rc = row_source_create(w, &loading, txn, rows->table);
    if (rc == ARRAYDB_OK) rc = records_load(w, txn, ROW_SOURCE_TABLE, &replay.base);
    arena_free(w, &loading);
    const row_source *s = NULL;
    if (rc == ARRAYDB_OK) rc = records_open(w, txn, a, ROW_SOURCE_TABLE, &s);
    if (rc == ARRAYDB_OK) rc = row_source_rename(w, a, (row_source *)s, name, &rows->table);
    if (rc == ARRAYDB_OK) *out = s;
    return rc;
}
