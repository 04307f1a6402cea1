/* hold.c: computing a source once, so that it can be read many times. */
#include "stage.h"

#include "../array/array.h"
#include "explain.h"

/* The part of the budget that a statement's held results may take together. */
#define HOLD_BUDGET_SHARE 4

bool plan_fits_memory(const graph *g, const source *s) {
    uint64_t bytes = size_multiply(box_cells(&s->domain), type_size(s->type) + 1);
    bool is_single = box_cells(&s->domain) == 1;
    return is_single || size_add(g->held_bytes, bytes) <= g->w->runtime->budget / HOLD_BUDGET_SHARE;
}

bool plan_read_all(graph *g, const source *s, const char *what, cell_buffer *out) {
    if (!s) return false;
    if (!plan_fits_memory(g, s)) {
        graph_fail(g, ARRAYDB_TOOBIG, "%s, with the domain %s, is too large for the memory budget",
                   what, box_format(&s->domain).text);
        return false;
    }
    size_t count = (size_t)box_cells(&s->domain);
    size_t size = count * type_size(s->type);
    g->held_bytes += size + count;
    *out = (cell_buffer){.values = graph_allocate(g, size)};
    if (!type_is_float(s->type)) out->nulls = graph_allocate(g, count);
    arraydb_field field = {.type = s->type};
    view all = {{.domain = s->domain, .field_count = 1, .fields = &field}, &s, {NULL}};
    if (g->status != ARRAYDB_OK) return false;
    if (!graph_check(g, view_read(g->w, &all, NULL, out->values, size, out->nulls))) return false;
    out->has_nulls = out->nulls && memchr(out->nulls, 1, count);
    return true;
}

static const source *hold_in_memory(graph *g, const source *s) {
    cell_buffer cells;
    if (!plan_read_all(g, s, "an operand", &cells)) return NULL;
    const source *copy = NULL;
    graph_check(g, source_of_memory(g->w, g->arena, s->type, &s->domain, cells.values,
                                    cells.has_nulls ? cells.nulls : NULL, &copy));
    return copy;
}

/* A database in a file with no name. Its transaction is never committed. */
typedef struct hold_file {
    store *store;
    array_txn txn;
} hold_file;

static void hold_close_file(worker *w, void *object) {
    hold_file *file = object;
    store_end(w, file->txn.store);
    (void)store_close(w, file->store);
    array_cache_free(w, file->txn.cache);
}

bool plan_open_temporary(graph *g, array_txn *out) {
    worker *w = g->w;
    hold_file *file = graph_allocate(g, sizeof *file);
    if (!file) return false;
    int rc = arena_defer(w, g->arena, hold_close_file, file);
    if (rc == ARRAYDB_OK) rc = array_cache_new(w, &file->txn.cache);
    if (rc == ARRAYDB_OK) rc = store_open(w, NULL, ARRAYDB_OPEN_CREATE, &file->store);
    if (rc == ARRAYDB_OK) rc = store_begin(w, file->store, true, &file->txn.store);
    *out = file->txn;
    return graph_check(g, rc);
}

static const source *hold_in_file(graph *g, const source *s) {
    array_txn txn;
    if (!plan_open_temporary(g, &txn)) return NULL;
    arraydb_field field = {.type = s->type};
    view cells = {{.domain = s->domain, .field_count = 1, .fields = &field}, &s, {NULL}};
    view copy;
    int rc = array_create_as(g->w, txn, "held", &cells);
    if (rc == ARRAYDB_OK) rc = array_open(g->w, txn, g->arena, "held", &copy);
    graph_check(g, rc);
    return rc == ARRAYDB_OK ? copy.fields[0] : NULL;
}

const source *plan_hold(graph *g, stage *s, const box *part) {
    const source *whole = plan_stage(g, s);
    if (!whole || !s->kind) return whole;
    if (s->held && box_contains(&s->held->domain, part)) return s->held;
    uint64_t passes = g->passes; /* reading the copy takes none */
    const source *wanted = plan_subset_of(g, node_cells(g, s, NULL), part);
    g->passes = passes;
    if (!wanted) return NULL;
    if (box_cells(part) > 1)
        explain_remark(g, "%s is computed once, and kept in %s", s->name,
                       plan_fits_memory(g, wanted) ? "memory" : "a temporary file");
    s->held = plan_fits_memory(g, wanted) ? hold_in_memory(g, wanted) : hold_in_file(g, wanted);
    return s->held;
}
