/* source.c: the defaults of a source's methods, cell buffers, and the walk in Z-order. */
#include "source.h"

#include <math.h>

/* Asking about fewer tiles than this would cost more than it could save. */
#define SOURCE_WALK_LEAST_NARROWED 17

int source_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    out->has_nulls = false;
    return box_is_empty(b) ? ARRAYDB_OK : s->methods->read(w, s, b, out);
}

int source_narrow(worker *w, const source *s, box *b, bool *occupied) {
    *occupied = !box_is_empty(b);
    if (!*occupied || !s->methods->narrow) return ARRAYDB_OK;
    /* Operators that share operands can make one question into very many. */
    int rc = worker_check_interrupt(w);
    return rc == ARRAYDB_OK ? s->methods->narrow(w, s, b, occupied) : rc;
}

int source_summarise(worker *w, const source *s, const box *b, int parts, summary *out) {
    *out = (summary){0};
    if (box_is_empty(b)) return ARRAYDB_OK;
    if (w->runtime->use_summaries && s->methods->summarise) {
        bool known = false;
        int rc = s->methods->summarise(w, s, b, parts, out, &known);
        if (rc != ARRAYDB_OK || known) return rc;
    }
    scratch_mark mark = scratch_save(w);
    cell_buffer cells;
    int rc = cell_buffer_allocate(w, s->type, box_cells(b), &cells);
    if (rc == ARRAYDB_OK) rc = source_read(w, s, b, &cells);
    if (rc == ARRAYDB_OK) *out = cell_buffer_summarise(w, s->type, b, &cells, parts);
    scratch_restore(w, mark);
    return rc;
}

/* ---- Cell buffers ---- */

int cell_buffer_allocate(worker *w, arraydb_type type, uint64_t count, cell_buffer *out) {
    *out = (cell_buffer){.values = scratch_allocate(w, size_multiply(count, type_size(type)))};
    if (!out->values) return ARRAYDB_NOMEM;
    if (type_is_float(type)) return ARRAYDB_OK;
    out->nulls = scratch_allocate(w, count);
    return out->nulls ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

summary cell_buffer_summarise(const worker *w, arraydb_type type, const box *b,
                              const cell_buffer *cells, int parts) {
    const uint8_t *nulls = cells->has_nulls ? cells->nulls : NULL;
    return summary_of_cells(w, type, cells->values, nulls, (size_t)box_cells(b), parts);
}

void cell_buffer_fill_null(arraydb_type type, const box *part, const box *frame,
                           cell_buffer *cells) {
    static const uint8_t one = 1;
    uint8_t value[sizeof(number)] = {0};
    if (type_is_float(type)) number_store(type, (number){.f = NAN}, value);
    box_fill(part, type_size(type), value, frame, cells->values);
    cells->has_nulls = !type_is_float(type);
    if (cells->has_nulls && cells->nulls) box_fill(part, 1, &one, frame, cells->nulls);
}

void cell_buffer_set_null(arraydb_type type, size_t count, cell_buffer *cells) {
    box all = {.rank = 1, .hi = {(int64_t)count - 1}};
    cell_buffer_fill_null(type, &all, &all, cells);
}

/* ---- The walk ---- */

typedef struct source_range {
    box tiles;
    double share; /* of the whole walk */
} source_range;

struct source_walk {
    const source *const *sources;
    int source_count; /* 0 if nothing can be passed over */
    const grid *g;
    const box *within;
    size_t depth;
    source_range ahead[]; /* a stack, with the next range on top */
};

int source_walk_start(worker *w, const source *const *sources, int source_count, const grid *g,
                      const box *within, source_walk **out) {
    box tiles = {0};
    bool empty = box_is_empty(within);
    if (!empty) grid_cover(g, within, &tiles);

    /* Each bisection settles one bit in which the corners differ. */
    size_t most_depth = 1;
    for (int axis = 0; axis < tiles.rank; axis++) {
        uint64_t differing = (uint64_t)tiles.lo[axis] ^ (uint64_t)tiles.hi[axis];
        if (differing) most_depth += (size_t)(64 - __builtin_clzll(differing));
    }
    source_walk *walk = scratch_allocate(w, sizeof *walk + most_depth * sizeof walk->ahead[0]);
    *out = walk;
    if (!walk) return ARRAYDB_NOMEM;
    *walk = (source_walk){sources, source_count, g, within, empty ? 0 : 1};
    walk->ahead[0] = (source_range){tiles, 1};
    for (int i = 0; i < source_count; i++) {
        if (!sources[i]->methods->narrow) walk->source_count = 0;
    }
    return ARRAYDB_OK;
}

/* Shrinks a range of tiles to those in which some source may have a value. */
static int source_walk_narrow(worker *w, const source_walk *walk, box *tiles, bool *occupied) {
    box cells;
    box needed = {0};
    grid_cells(walk->g, tiles, walk->within, &cells);
    *occupied = false;
    for (int i = 0; i < walk->source_count && !(*occupied && box_equal(&needed, &cells)); i++) {
        box own;
        bool has_values = box_intersect(&cells, &walk->sources[i]->domain, &own);
        int rc = has_values ? source_narrow(w, walk->sources[i], &own, &has_values) : ARRAYDB_OK;
        if (rc != ARRAYDB_OK) return rc;
        if (!has_values) continue;
        if (!*occupied) needed = own;
        box_include(&needed, &own);
        *occupied = true;
    }
    if (*occupied) grid_cover(walk->g, &needed, tiles);
    return worker_check_interrupt(w);
}

int source_walk_next(worker *w, source_walk *walk, box *parts, size_t capacity, size_t *count) {
    *count = 0;
    while (*count < capacity && walk->depth > 0) {
        source_range *top = &walk->ahead[walk->depth - 1];
        bool occupied = true;
        if (walk->source_count > 0 && box_cells(&top->tiles) >= SOURCE_WALK_LEAST_NARROWED) {
            int rc = source_walk_narrow(w, walk, &top->tiles, &occupied);
            if (rc != ARRAYDB_OK) return rc;
        }
        if (occupied && box_cells(&top->tiles) > 1) {
            source_range *next = &walk->ahead[walk->depth++];
            box_bisect(&top->tiles, &next->tiles, &top->tiles);
            double first = (double)box_cells(&next->tiles);
            next->share = top->share * first / (first + (double)box_cells(&top->tiles));
            top->share -= next->share;
            continue;
        }
        if (occupied) grid_cells(walk->g, &top->tiles, walk->within, &parts[(*count)++]);
        walk->depth--;
    }
    return ARRAYDB_OK;
}

double source_walk_progress(const source_walk *walk) {
    double ahead = 0;
    for (size_t i = 0; i < walk->depth; i++) {
        ahead += walk->ahead[i].share;
    }
    return ahead < 1 ? 1 - ahead : 0;
}
