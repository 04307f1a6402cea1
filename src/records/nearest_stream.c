/* nearest_stream.c: all rows in order of distance, found in rounds that grow as more are asked. */
#include "search.h"

#include "nearest.h"
#include "search_check.h"
#include "search_gather.h"

#include <stdlib.h>

#define NEAREST_FIRST_ROUND 16
#define NEAREST_ROUND_GROWTH 4
#define NEAREST_ROUND_SHARE 16 /* of the budget */
#define NEAREST_BATCH_ROWS 4096

typedef struct nearest_stream {
    row_stream stream;
    const bool *wanted;
    nearest_query query;
    leaf_shape shape;
    buffer found; /* nearest_rows of this round */
    size_t given; /* of those */
    size_t round; /* the size of the next, or 0 after the last */
    buffer distances;
    row_builder *stored; /* the batch, in the order of the source */
    row_builder *sorted; /* and in ours */
} nearest_stream;

static int nearest_next_round(worker *w, nearest_stream *s) {
    s->found.size = 0;
    s->given = 0;
    nearest_row *rows = buffer_extend(w, &s->found, s->round * sizeof *rows);
    if (!rows) return ARRAYDB_NOMEM;
    shelf_hand hand = {0};
    size_t count = 0;
    s->query.hand = &hand;
    int rc = nearest_find(w, &s->query, s->round, rows, &count);
    shelf_let_go(s->query.shelf, &hand);
    s->query.hand = NULL;
    s->found.size = rc == ARRAYDB_OK ? count * sizeof *rows : 0;
    if (rc != ARRAYDB_OK) return rc;
    if (count > 0) s->query.after = rows[count - 1];
    size_t most = w->runtime->budget / NEAREST_ROUND_SHARE / sizeof *rows;
    s->round = count < s->round ? 0 : BASE_MIN(s->round * NEAREST_ROUND_GROWTH, most);
    return ARRAYDB_OK;
}

/* ---- The columns of a batch ---- */

static int nearest_compare_places(const void *a, const void *b) {
    const nearest_row *first = *(const nearest_row *const *)a;
    const nearest_row *second = *(const nearest_row *const *)b;
    if (first->block != second->block)
        return (uintptr_t)first->block < (uintptr_t)second->block ? -1 : 1;
    return (first->row > second->row) - (first->row < second->row);
}

static int nearest_gather_block(worker *w, nearest_stream *s, const row_node *node,
                                const uint64_t *live) {
    const row_source *rows = s->query.shelf->rows;
    scratch_mark mark = scratch_save(w);
    row_block block;
    int rc = rows->methods->open(w, rows, node, &block);
    if (rc == ARRAYDB_OK) rc = search_gather(w, rows, s->wanted, &block, live, s->stored);
    scratch_restore(w, mark);
    return rc;
}

/* Reads the rows block by block, and notes where each has gone. */
static int nearest_gather(worker *w, nearest_stream *s, const nearest_row *batch, size_t count,
                          uint32_t *picks) {
    const nearest_row **order = scratch_allocate(w, count * sizeof *order);
    if (!order) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        order[i] = &batch[i];
    }
    qsort(order, count, sizeof *order, nearest_compare_places);
    row_builder_clear(s->stored);
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK;) {
        const shelf_slot *block = order[i]->block;
        uint64_t live[ROW_BLOCK_MAX / ROW_GROUP] = {0};
        for (; i < count && order[i]->block == block; i++) {
            live[order[i]->row / ROW_GROUP] |= search_bit(order[i]->row % ROW_GROUP);
            picks[order[i] - batch] = (uint32_t)i;
        }
        rc = nearest_gather_block(w, s, &block->node, live);
    }
    return rc;
}

static int nearest_build_batch(worker *w, nearest_stream *s, const nearest_row *batch, size_t count,
                               arraydb_rows *out) {
    s->distances.size = 0;
    double *distances = buffer_extend(w, &s->distances, count * sizeof *distances);
    uint32_t *picks = scratch_allocate(w, count * sizeof *picks);
    arraydb_rows stored;
    int rc = distances && picks ? nearest_gather(w, s, batch, count, picks) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = row_builder_rows(w, s->stored, &stored);
    if (rc != ARRAYDB_OK) return rc;
    row_builder_clear(s->sorted);
    row_add_ids(w, s->sorted, stored.ids, picks, count);
    for (int c = 0; c < s->stream.table.column_count; c++) {
        if (!s->wanted || s->wanted[c])
            row_add_picked(w, s->sorted, c, &stored.columns[c], picks, count);
    }
    for (size_t i = 0; i < count; i++) {
        distances[i] = batch[i].distance;
    }
    rc = row_builder_rows(w, s->sorted, out);
    if (rc == ARRAYDB_OK) out->distances = distances;
    return rc;
}

/* ---- The stream ---- */

static int nearest_stream_next(worker *w, row_stream *stream, arraydb_rows *out) {
    nearest_stream *s = (nearest_stream *)stream;
    *out = (arraydb_rows){0};
    scratch_mark mark = scratch_save(w);
    bool is_spent = s->given == s->found.size / sizeof(nearest_row);
    int rc = is_spent && s->round > 0 ? nearest_next_round(w, s) : ARRAYDB_OK;
    size_t count = BASE_MIN(s->found.size / sizeof(nearest_row) - s->given, NEAREST_BATCH_ROWS);
    if (rc == ARRAYDB_OK && count > 0) {
        const nearest_row *found = (const void *)s->found.bytes;
        rc = nearest_build_batch(w, s, &found[s->given], count, out);
        s->given += out->count;
    }
    scratch_restore(w, mark);
    return rc;
}

static void nearest_stream_free(worker *w, void *object) {
    nearest_stream *s = object;
    buffer_free(w, &s->found);
    buffer_free(w, &s->distances);
}

static int nearest_stream_aim(worker *w, arena *a, const row_source *rows, span geometry,
                              nearest_stream *s) {
    const geo_index *index;
    int rc = search_index_operand(w, a, rows, geometry, &index, &s->query.metric);
    if (rc != ARRAYDB_OK) return rc;
    const geo_figure *figure = geo_index_figure(index);
    s->shape.wkb = figure->wkb;
    s->shape.index = index;
    s->query.from.box = figure->facts.box;
    s->query.from.shape = figure->facts.shape == ARRAYDB_POINT ? NULL : &s->shape;
    s->round = geo_box_is_empty(&figure->facts.box) ? 0 : NEAREST_FIRST_ROUND;
    /* Whichever has no system takes the other's, which must be able to hold it. */
    int srid = rows->table.srid ? rows->table.srid : figure->facts.srid;
    rc = geo_check_bounds(w, srid, &figure->facts.box);
    return rc == ARRAYDB_OK ? geo_check_bounds(w, srid, &s->query.shelf->root.node.box) : rc;
}

int search_nearest(worker *w, arena *a, const row_source *rows, const bool *wanted, span geometry,
                   double radius, row_stream **out) {
    nearest_stream *s = arena_allocate(w, a, sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    s->stream = (row_stream){.table = rows->table, .next = nearest_stream_next};
    s->query.radius = radius;
    s->query.after = NEAREST_START;
    int rc = nearest_check_radius(w, radius);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, nearest_stream_free, s);
    if (rc == ARRAYDB_OK) rc = shelf_new(w, a, rows, &s->query.shelf);
    if (rc == ARRAYDB_OK) rc = nearest_stream_aim(w, a, rows, geometry, s);
    if (rc == ARRAYDB_OK) rc = search_copy_wanted(w, a, rows, wanted, &s->wanted);
    if (rc == ARRAYDB_OK) rc = row_builder_new(w, a, &s->stream.table, &s->stored);
    if (rc == ARRAYDB_OK) rc = row_builder_new(w, a, &s->stream.table, &s->sorted);
    if (rc != ARRAYDB_OK) return rc;
    s->query.shelf->patience = NEAREST_PATIENCE;
    *out = &s->stream;
    return ARRAYDB_OK;
}
