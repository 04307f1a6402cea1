/* search_wave.c: cuts a source into tasks, runs them, and hands on their rows in order. */
#include "search_wave.h"

#include "../base/pool.h"

#define SEARCH_TASKS_PER_THREAD 12
#define SEARCH_WAVE_SHARE 8 /* of the budget; buffers may have twice the room that they use */

/* ---- Walks ---- */

/* Puts the nodes under one on the stack, and adds up their rows. */
static int search_walk_into(worker *w, search_walk *walk, const row_node *parent, uint64_t *rows) {
    scratch_mark mark = scratch_save(w);
    const row_node *nodes;
    size_t count;
    int rc = worker_check_interrupt(w);
    if (rc == ARRAYDB_OK) rc = walk->rows->methods->children(w, walk->rows, parent, &nodes, &count);
    row_node *top = rc == ARRAYDB_OK ? buffer_extend(w, &walk->stack, count * sizeof *top) : NULL;
    *rows = 0;
    for (size_t i = 0; top && i < count; i++) {
        top[i] = nodes[count - 1 - i];
        top[i].ranges = NULL;
        *rows += top[i].count;
    }
    scratch_restore(w, mark);
    return rc == ARRAYDB_OK ? buffer_status(&walk->stack) : rc;
}

int search_walk_start(worker *w, search_walk *walk, const row_source *rows) {
    walk->rows = rows;
    walk->stack.size = 0;
    walk->passed = 0;
    return search_walk_into(w, walk, NULL, &walk->total);
}

int search_walk_next(worker *w, search_walk *walk, row_node *out, bool *found) {
    *found = false;
    while (walk->stack.size > 0 && !*found) {
        walk->stack.size -= sizeof *out;
        memcpy(out, walk->stack.bytes + walk->stack.size, sizeof *out);
        bool is_wanted = !walk->wants || walk->wants(walk->context, out);
        uint64_t still_ahead = 0;
        if (is_wanted && !out->is_block) {
            int rc = search_walk_into(w, walk, out, &still_ahead);
            if (rc != ARRAYDB_OK) return rc;
        }
        walk->passed += out->count - BASE_MIN(still_ahead, out->count);
        *found = is_wanted && out->is_block;
    }
    return ARRAYDB_OK;
}

/* ---- Waves ---- */

/* Waves grow as more is asked, and shrink if tasks cannot stop within their share. */
static size_t search_wave_size(const search_waves *s) {
    size_t size = s->methods->starts_small ? s->started : s->capacity;
    size_t affordable = s->capacity * s->task_budget / BASE_MAX(s->largest, 1);
    return BASE_MAX(BASE_MIN(BASE_MIN(size, s->capacity), affordable), 1);
}

static int search_wave_add_task(worker *w, search_waves *s) {
    search_task *task = s->tasks[s->count];
    if (!task) {
        task = arena_allocate(w, s->arena, s->methods->task_size);
        int rc = task ? s->methods->prepare(w, s->arena, s, task) : ARRAYDB_NOMEM;
        if (rc != ARRAYDB_OK) return rc;
        s->tasks[s->count] = task;
    }
    uint64_t groups = search_bits_below(s->task_groups) << search_bits_first(s->block_groups);
    *task = (search_task){.node = s->block, .groups = groups & s->block_groups, .is_new = true};
    s->block_groups &= ~groups;
    s->count++;
    s->started++;
    return ARRAYDB_OK;
}

static int search_wave_fill(worker *w, search_waves *s) {
    for (size_t i = s->head; i < s->count; i++) {
        search_task *spare = s->tasks[i - s->head];
        s->tasks[i - s->head] = s->tasks[i];
        s->tasks[i] = spare;
    }
    s->count -= s->head;
    s->head = 0;
    int rc = ARRAYDB_OK;
    for (size_t size = search_wave_size(s); s->count < size && rc == ARRAYDB_OK;) {
        if (!s->block_groups) {
            bool found;
            rc = search_walk_next(w, &s->walk, &s->block, &found);
            if (rc != ARRAYDB_OK || !found) break;
            s->block_groups = UINT64_MAX;
        }
        rc = search_wave_add_task(w, s);
    }
    return rc;
}

static int search_wave_run_task(worker *w, void *job, size_t index) {
    search_waves *s = job;
    search_task *task = s->tasks[index];
    if (task->is_done || task->rows.count > 0) return ARRAYDB_OK;
    int rc = s->methods->run(w, s, task);
    task->is_new = false;
    return rc;
}

int search_waves_next(worker *w, row_stream *stream, arraydb_rows *out) {
    search_waves *s = (search_waves *)stream;
    *out = (arraydb_rows){0};
    for (;;) {
        for (; s->head < s->count; s->head++) {
            search_task *task = s->tasks[s->head];
            if (task->rows.count > 0) {
                *out = task->rows;
                task->rows.count = 0;
                s->largest = BASE_MAX(s->largest, task->size);
                return ARRAYDB_OK;
            }
            if (!task->is_done) break; /* V1 */
        }
        stream->progress = search_walk_progress(&s->walk);
        int rc = s->started > 0 ? worker_report_progress(w, stream->progress) : ARRAYDB_OK;
        if (rc == ARRAYDB_OK) rc = search_wave_fill(w, s);
        if (rc == ARRAYDB_OK) rc = pool_run(w, s->count, search_wave_run_task, s);
        if (rc != ARRAYDB_OK || s->count == 0) return rc;
    }
}

static void search_waves_free(worker *w, void *object) {
    search_waves *s = object;
    buffer_free(w, &s->walk.stack);
}

int search_waves_start(worker *w, arena *a, const search_wave_methods *methods,
                       const row_source *rows, search_waves *s) {
    s->stream.next = search_waves_next;
    s->methods = methods;
    s->arena = a;
    s->task_groups = ROW_BLOCK_MAX / ROW_GROUP;
    s->capacity = SEARCH_TASKS_PER_THREAD * (size_t)pool_width(w->runtime);
    s->task_budget = w->runtime->budget / SEARCH_WAVE_SHARE / s->capacity;
    s->tasks = arena_allocate(w, a, s->capacity * sizeof *s->tasks);
    int rc = s->tasks ? arena_defer(w, a, search_waves_free, s) : ARRAYDB_NOMEM;
    return rc == ARRAYDB_OK ? search_walk_start(w, &s->walk, rows) : rc;
}
