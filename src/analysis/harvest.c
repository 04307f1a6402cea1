/* harvest.c: fills a wave of slices at a time, and hands them on one by one. */
#include "harvest.h"

#include "../base/pool.h"

#define HARVEST_SLICES_PER_THREAD 8

typedef struct harvester {
    row_stream stream;
    harvest_plan plan;
    row_builder **builders;
    size_t capacity;
    size_t first_item; /* of this wave */
    size_t filled;
    size_t given;
} harvester;

static int harvest_slice(worker *w, void *job, size_t index) {
    const harvester *t = job;
    size_t first = t->first_item + index * t->plan.slice;
    size_t end = BASE_MIN(first + t->plan.slice, t->plan.count);
    row_builder_clear(t->builders[index]);
    int rc = worker_check_interrupt(w);
    for (size_t item = first; item < end && rc == ARRAYDB_OK; item++) {
        scratch_mark mark = scratch_save(w);
        rc = t->plan.add(w, t->plan.context, item, t->builders[index]);
        scratch_restore(w, mark);
    }
    return rc;
}

static int harvest_next(worker *w, row_stream *stream, arraydb_rows *out) {
    harvester *t = (harvester *)stream;
    const harvest_plan *plan = &t->plan;
    *out = (arraydb_rows){0};
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && out->count == 0) {
        if (t->given < t->filled) {
            rc = row_builder_rows(w, t->builders[t->given++], out);
            continue;
        }
        t->first_item = BASE_MIN(t->first_item + t->filled * plan->slice, plan->count);
        size_t left = (plan->count - t->first_item + plan->slice - 1) / plan->slice;
        t->filled = BASE_MIN(left, t->capacity);
        t->given = 0;
        if (left == 0) break;
        stream->progress = (double)t->first_item / (double)plan->count;
        rc = pool_run(w, t->filled, harvest_slice, t);
    }
    return rc;
}

int harvest_stream(worker *w, arena *a, const harvest_plan *plan, row_stream **out) {
    size_t capacity = HARVEST_SLICES_PER_THREAD * (size_t)pool_width(w->runtime);
    capacity = BASE_MIN(capacity, plan->count / plan->slice + 1);
    harvester *t = arena_allocate(w, a, sizeof *t);
    row_builder **builders = (row_builder **)arena_allocate(w, a, capacity * sizeof *builders);
    if (!t || !builders) return ARRAYDB_NOMEM;
    *t = (harvester){.stream = {plan->table, harvest_next, 0},
                     .plan = *plan,
                     .builders = builders,
                     .capacity = capacity};
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < capacity && rc == ARRAYDB_OK; i++) {
        rc = row_builder_new(w, a, &t->stream.table, &builders[i]);
    }
    *out = &t->stream;
    return rc;
}

static int harvest_add_geometry(worker *w, const void *context, size_t item, row_builder *out) {
    (void)item;
    const span *wkb = context;
    row_add(w, out, 0, &(row_value){.is_null = wkb->size == 0, .bytes = *wkb});
    return ARRAYDB_OK;
}

int harvest_geometry(worker *w, arena *a, const arraydb_table *like, span wkb, row_stream **out) {
    static const arraydb_column column = {"geom", ARRAYDB_GEOMETRY};
    span *copy = arena_allocate(w, a, sizeof *copy);
    if (!copy) return ARRAYDB_NOMEM;
    if (wkb.size > 0) *copy = (span){arena_copy(w, a, wkb.bytes, wkb.size), wkb.size};
    if (wkb.size > 0 && !copy->bytes) return ARRAYDB_NOMEM;
    harvest_plan plan = {harvest_table(like, &column, 1, ARRAYDB_ANY_SHAPE), 1, 1,
                         harvest_add_geometry, copy};
    return harvest_stream(w, a, &plan, out);
}

int harvest_source_of_geometry(worker *w, arena *a, span wkb, const row_source **out) {
    geo_facts facts;
    row_stream *stream = NULL;
    int rc = geo_inspect(w, wkb, &facts);
    if (rc == ARRAYDB_OK)
        rc = harvest_geometry(w, a, &(arraydb_table){.srid = facts.srid}, wkb, &stream);
    if (rc != ARRAYDB_OK) return rc;
    stream->table.shape = facts.shape;
    return row_source_of_stream(w, a, "the geometry", stream, out);
}
