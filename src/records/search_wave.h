/* search_wave.h: a stream whose rows are computed on all cores, a wave of tasks at a time.
 *
 * A task is some groups of a block. It may stop when it has its share of the budget in rows, and
 * then goes on in a later wave.
 *
 * V1. All rows of a task come before those of the next, so no order depends on the threads. */
#ifndef RECORDS_SEARCH_WAVE_H
#define RECORDS_SEARCH_WAVE_H

#include "search_bits.h"

/* ---- The blocks of a source in order, with no scratch memory kept between them ---- */

typedef struct search_walk {
    const row_source *rows;
    row_node_test wants; /* may be NULL */
    const void *context;
    buffer stack;    /* row_nodes, the next one last */
    uint64_t total;  /* rows, at most */
    uint64_t passed; /* of those */
} search_walk;

/* The walk may have been used before, or be all zero but for `wants` and its context. */
INTERNAL int search_walk_start(worker *w, search_walk *walk, const row_source *rows);
INTERNAL int search_walk_next(worker *w, search_walk *walk, row_node *out, bool *found);

static inline double search_walk_progress(const search_walk *walk) {
    return (double)walk->passed / (double)BASE_MAX(walk->total, 1);
}

/* ---- Waves ---- */

/* The first member of each kind of task. Tasks are used again, with the memory that they hold. */
typedef struct search_task {
    row_node node;
    uint64_t groups;
    bool is_new; /* else it goes on where it stopped */
    bool is_done;
    arraydb_rows rows; /* of its last run, until they are handed on */
    size_t size;       /* their bytes */
} search_task;

typedef struct search_waves search_waves;

typedef struct search_wave_methods {
    size_t task_size;
    bool starts_small; /* a wave has no more tasks than were started before it */
    int (*prepare)(worker *w, arena *a, search_waves *s, search_task *task); /* once for each */
    int (*run)(worker *w, search_waves *s, search_task *task);
} search_wave_methods;

/* The first member of each kind of such a stream. */
struct search_waves {
    row_stream stream;
    const search_wave_methods *methods;
    arena *arena;
    search_walk walk;
    size_t task_groups; /* in a task: a power of two */
    size_t task_budget; /* bytes of rows, after which a task should stop */
    row_node block;     /* being cut into tasks */
    uint64_t block_groups;
    search_task **tasks; /* those from `head` to `count` are under way */
    size_t head;
    size_t count;
    size_t capacity;
    size_t started;
    size_t largest; /* size of a task's rows so far */
};

/* Sets all but stream.table. Tasks are whole blocks until task_groups is changed. */
INTERNAL int search_waves_start(worker *w, arena *a, const search_wave_methods *methods,
                                const row_source *rows, search_waves *s);
INTERNAL int search_waves_next(worker *w, row_stream *stream, arraydb_rows *out);

#endif
