/* join.h: what the joins share. The outer side is cut into tasks, and each of those visits the
 * inner side, which lies on a shelf. */
#ifndef RECORDS_JOIN_H
#define RECORDS_JOIN_H

#include "search_shelf.h"
#include "search_wave.h"

/* The first member of each kind of join. */
typedef struct join_stream {
    search_waves waves;
    row_node outer; /* the box and count of that side */
    shelf *inner;
    geo_metric metric;
    bool is_outer_left;
} join_stream;

/* The first member of each kind of its tasks. */
typedef struct join_task {
    search_task task;
    buffer columns[3]; /* outer ids, inner ids, distances */
    arraydb_values values[3];
} join_task;

typedef struct join_sides {
    const row_source *left;
    const row_source *right;
    bool may_swap; /* the side with more rows is then the outer one, and else the left */
    bool has_distance;
} join_sides;

INTERNAL int join_start(worker *w, arena *a, const search_wave_methods *methods,
                        const join_sides *sides, join_stream *j);
INTERNAL int join_prepare_task(worker *w, arena *a, search_waves *s, search_task *task);

/* Makes tasks smaller, until they have at most so many rows or one group. */
INTERNAL void join_limit_tasks(join_stream *j, uint64_t rows);

/* Room for more pairs. */
typedef struct join_room {
    int64_t *outer;
    int64_t *inner;
    double *distances;
} join_room;

/* A run of a task clears its pairs, adds some until it is full or done, and publishes them. */
INTERNAL void join_clear(join_task *t);
INTERNAL int join_add(worker *w, const join_stream *j, join_task *t, size_t count, join_room *out);
INTERNAL void join_publish(const join_stream *j, join_task *t);

static inline bool join_is_full(const join_stream *j, const join_task *t) {
    return t->task.size >= j->waves.task_budget;
}

#endif
