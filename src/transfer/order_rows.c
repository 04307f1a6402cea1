/* order_rows.c: puts rows back in the order of their ids, where that can be done in memory. A
 * record table keeps its rows by place, and users expect them as they went in. */
#include "rows.h"

#include <stdlib.h>

#define TABULAR_ORDER_SHARE 3 /* of the budget; buffers that double may take as much again */
#define TABULAR_ORDER_BATCH 8192

typedef struct tabular_rank {
    int64_t id;
    uint32_t row;
} tabular_rank;

typedef struct tabular_ordered {
    row_stream stream;
    row_stream *rest; /* NULL if all rows are held */
    arraydb_rows held;
    tabular_rank *ranks; /* NULL for the order in which they came */
    size_t given;
    row_builder *batch;
} tabular_ordered;

static int tabular_compare_ranks(const void *first, const void *second) {
    int64_t a = ((const tabular_rank *)first)->id;
    int64_t b = ((const tabular_rank *)second)->id;
    return (a > b) - (a < b);
}

/* Ids with few gaps, as most are, find their places without a comparison. */
static void tabular_rank_dense(const arraydb_rows *rows, int64_t least, size_t range,
                               tabular_rank *ranks) {
    for (size_t i = 0; i < rows->count; i++) {
        ranks[rows->ids[i] - least].row = (uint32_t)i + 1;
    }
    for (size_t i = 0, count = 0; i < range; i++) {
        if (ranks[i].row > 0) ranks[count++].row = ranks[i].row - 1;
    }
}

static int tabular_rank_rows(worker *w, arena *a, tabular_ordered *o) {
    const arraydb_rows *rows = &o->held;
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    for (size_t i = 0; i < rows->count; i++) {
        least = BASE_MIN(rows->ids[i], least);
        greatest = BASE_MAX(rows->ids[i], greatest);
    }
    uint64_t reach = (uint64_t)greatest - (uint64_t)least;
    bool is_dense = reach < rows->count + rows->count / 2;
    size_t room = is_dense ? (size_t)reach + 1 : rows->count;
    o->ranks = arena_allocate(w, a, (uint64_t)room * sizeof *o->ranks);
    if (!o->ranks) return ARRAYDB_NOMEM;
    if (is_dense) {
        tabular_rank_dense(rows, least, room, o->ranks);
        return ARRAYDB_OK;
    }
    for (size_t i = 0; i < rows->count; i++) {
        o->ranks[i] = (tabular_rank){rows->ids[i], (uint32_t)i};
    }
    qsort(o->ranks, rows->count, sizeof *o->ranks, tabular_compare_ranks);
    return ARRAYDB_OK;
}

static int tabular_ordered_next(worker *w, row_stream *s, arraydb_rows *out) {
    tabular_ordered *o = (tabular_ordered *)s;
    size_t count = BASE_MIN(o->held.count - o->given, TABULAR_ORDER_BATCH);
    *out = (arraydb_rows){0};
    if (count == 0) {
        if (o->rest) s->progress = o->rest->progress;
        return o->rest ? o->rest->next(w, o->rest, out) : ARRAYDB_OK;
    }
    uint32_t picks[TABULAR_ORDER_BATCH];
    for (size_t i = 0; i < count; i++) {
        picks[i] = o->ranks ? o->ranks[o->given + i].row : (uint32_t)(o->given + i);
    }
    o->given += count;
    if (!o->rest) s->progress = (double)o->given / (double)o->held.count;
    row_builder_clear(o->batch);
    for (int i = 0; i < s->table.column_count; i++) {
        row_add_picked(w, o->batch, i, &o->held.columns[i], picks, count);
    }
    return row_builder_rows(w, o->batch, out);
}

int tabular_order(worker *w, arena *a, row_stream *rows, row_stream **out) {
    tabular_ordered *o = arena_allocate(w, a, sizeof *o);
    if (!o) return ARRAYDB_NOMEM;
    *o = (tabular_ordered){.stream = {.table = rows->table, .next = tabular_ordered_next},
                           .rest = rows};
    *out = &o->stream;
    row_builder *held = NULL;
    int rc = row_builder_new(w, a, &o->stream.table, &held);
    if (rc == ARRAYDB_OK) rc = row_builder_new(w, a, &o->stream.table, &o->batch);
    size_t room = BASE_MIN(w->runtime->budget / TABULAR_ORDER_SHARE, UINT32_MAX / 2);
    for (size_t count = 0;
         rc == ARRAYDB_OK && row_builder_size(held) + count * sizeof *o->ranks < room;) {
        arraydb_rows some;
        rc = rows->next(w, rows, &some);
        if (rc != ARRAYDB_OK || some.count == 0) o->rest = NULL;
        if (!o->rest) break;
        for (int i = 0; i < rows->table.column_count; i++) {
            row_add_picked(w, held, i, &some.columns[i], NULL, some.count);
        }
        if (some.ids) row_add_ids(w, held, some.ids, NULL, some.count);
        count += some.count;
        rc = worker_check_interrupt(w);
    }
    if (rc == ARRAYDB_OK) rc = row_builder_rows(w, held, &o->held);
    if (rc != ARRAYDB_OK || !o->held.ids) return rc;
    if (!o->rest) return tabular_rank_rows(w, a, o);
    worker_notice(w, "the rows are too many to sort in memory, and go by place; SELECT with ORDER "
                     "BY rowid sorts them");
    return ARRAYDB_OK;
}

bool tabular_rewind(row_stream *ordered) {
    tabular_ordered *o = (tabular_ordered *)ordered;
    o->given = 0;
    return !o->rest;
}
