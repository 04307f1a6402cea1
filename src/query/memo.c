/* memo.c: holds the cells of a source as they are read, where some are at fault and so it cannot be
 * computed all at once. */
#include "stage.h"

#include "../base/thread.h"

enum { /* what is known of a cell. The first two are also its byte in a mask of nulls */
    MEMO_VALUE,
    MEMO_NULL,
    MEMO_UNKNOWN,
    MEMO_FAULTY
};

typedef struct memo_cells {
    thread_mutex mutex;
    void *values;
    uint8_t *states;
} memo_cells;

typedef struct memo {
    source source;
    const source *inner;
    memo_cells *cells;
} memo;

/* With no `read`, the cells are faulty. */
static void memo_put(const memo *m, const box *b, const cell_buffer *read) {
    const box *domain = &m->source.domain;
    uint8_t state = read ? MEMO_VALUE : MEMO_FAULTY;
    thread_lock(&m->cells->mutex);
    if (read) box_copy(b, type_size(m->source.type), b, read->values, domain, m->cells->values);
    if (read && read->has_nulls) {
        box_copy(b, 1, b, read->nulls, domain, m->cells->states);
    } else {
        box_fill(b, 1, &state, domain, m->cells->states);
    }
    thread_unlock(&m->cells->mutex);
}

static void memo_get(const memo *m, const box *b, void *values, uint8_t *states) {
    thread_lock(&m->cells->mutex);
    box_copy(b, type_size(m->source.type), &m->source.domain, m->cells->values, b, values);
    box_copy(b, 1, &m->source.domain, m->cells->states, b, states);
    thread_unlock(&m->cells->mutex);
}

/* Reads a box, or as much of it as comes before a faulty cell. `room` can hold the box. */
static int memo_learn(worker *w, const memo *m, const box *b, cell_buffer *room) {
    int rc = source_read(w, m->inner, b, room);
    if (rc == ARRAYDB_OK) memo_put(m, b, room);
    if (rc != ARRAYDB_ERROR) return rc;
    if (box_cells(b) == 1) {
        memo_put(m, b, NULL);
        return rc;
    }
    box low;
    box high;
    box_bisect(b, &low, &high);
    rc = memo_learn(w, m, &low, room);
    return rc == ARRAYDB_OK ? memo_learn(w, m, &high, room) : rc;
}

static int memo_read_with(worker *w, const memo *m, const box *b, uint8_t *states,
                          cell_buffer *out) {
    size_t count = (size_t)box_cells(b);
    memo_get(m, b, out->values, states);
    bool has_fault = memchr(states, MEMO_FAULTY, count);
    if (has_fault && count > 1) return worker_fail(w, ARRAYDB_ERROR, "a cell is at fault");
    if (has_fault || memchr(states, MEMO_UNKNOWN, count)) {
        int rc = memo_learn(w, m, b, out);
        if (rc != ARRAYDB_OK) return rc;
        memo_get(m, b, out->values, states);
    }
    out->has_nulls = memchr(states, MEMO_NULL, count);
    if (out->has_nulls) memcpy(out->nulls, states, count);
    return ARRAYDB_OK;
}

static int memo_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    scratch_mark mark = scratch_save(w);
    uint8_t *states = scratch_allocate(w, (size_t)box_cells(b));
    int rc = states ? memo_read_with(w, (const memo *)s, b, states, out) : ARRAYDB_NOMEM;
    scratch_restore(w, mark);
    return rc;
}

static void memo_release(worker *w, void *object) {
    (void)w;
    thread_mutex_destroy(&((memo_cells *)object)->mutex);
}

const source *plan_hold_lazily(graph *g, stage *s, const box *part) {
    static const source_methods methods = {.read = memo_read};
    const source *inner = plan_subset_of(g, node_cells(g, s, NULL), part);
    if (!inner || !plan_fits_memory(g, inner)) return inner;
    size_t count = (size_t)box_cells(part);
    g->held_bytes += count * (type_size(inner->type) + 1);
    memo *m = graph_allocate(g, sizeof *m);
    memo_cells *cells = graph_allocate(g, sizeof *cells);
    if (!m || !cells) return NULL;
    cells->values = graph_allocate(g, count * type_size(inner->type));
    cells->states = graph_allocate(g, count);
    if (!cells->values || !cells->states) return NULL;
    memset(cells->states, MEMO_UNKNOWN, count);
    thread_mutex_init(&cells->mutex);
    *m = (memo){{&methods, inner->type, *part, inner->tiles}, inner, cells};
    return graph_check(g, arena_defer(g->w, g->arena, memo_release, cells)) ? &m->source : NULL;
}
