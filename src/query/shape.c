/* shape.c: masks and paths, computed for one box at a time. */
#include "shape.h"

#include "program.h"

#include <stdlib.h>

#define SHAPE_EDGES_UNCHECKED 1024 /* between looks for an interruption */
#define SHAPE_POINTS_A_TILE 4      /* few, so that a tile of a corridor lies close together */

static const int64_t *shape_vertex(const shape_path *path, int i) {
    return path->vertices + (size_t)i * (size_t)path->bounds.rank;
}

static int64_t shape_steps(const int64_t *p, const int64_t *q, int rank) {
    int64_t steps = 0;
    for (int axis = 0; axis < rank; axis++) {
        steps = BASE_MAX(steps, llabs(q[axis] - p[axis]));
    }
    return steps;
}

/* The line rule on one axis. */
static int64_t shape_point(int64_t p, int64_t q, int64_t k, int64_t steps) {
    if (steps == 0) return p;
    int64_t gone = (2 * k * llabs(q - p) + steps - 1) / (2 * steps);
    return q < p ? p - gone : p + gone;
}

/* ---- Masks: a byte for each cell of a window, which is 1 where the shape is not ---- */

typedef struct shape_mask {
    box window;
    uint8_t *outside;
} shape_mask;

static size_t shape_offset(const box *window, int64_t y, int64_t x) {
    return (size_t)((y - window->lo[0]) * box_extent(window, 1) + x - window->lo[1]);
}

static int shape_new_mask(worker *w, const box *window, int value, shape_mask *out) {
    *out = (shape_mask){*window, scratch_allocate(w, box_cells(window))};
    if (!out->outside) return ARRAYDB_NOMEM;
    memset(out->outside, value, (size_t)box_cells(window));
    return ARRAYDB_OK;
}

/* An edge of a ring starts from the end that is lower on its longer axis. */
static void shape_draw_edge(const shape_mask *mask, const int64_t *p, const int64_t *q,
                            bool of_ring) {
    const box *window = &mask->window;
    for (int axis = 0; axis < 2; axis++) {
        if (BASE_MAX(p[axis], q[axis]) < window->lo[axis]) return;
        if (BASE_MIN(p[axis], q[axis]) > window->hi[axis]) return;
    }
    int along = llabs(q[1] - p[1]) > llabs(q[0] - p[0]);
    int across = !along;
    const int64_t *from = of_ring && q[along] < p[along] ? q : p;
    const int64_t *to = from == p ? q : p;
    int64_t steps = llabs(q[along] - p[along]);
    int64_t last = BASE_MIN(BASE_MAX(p[along], q[along]), window->hi[along]);
    int64_t at[2];
    at[along] = BASE_MAX(BASE_MIN(p[along], q[along]), window->lo[along]);
    for (; at[along] <= last; at[along]++) {
        at[across] = shape_point(from[across], to[across], llabs(at[along] - from[along]), steps);
        if (at[across] >= window->lo[across] && at[across] <= window->hi[across])
            mask->outside[shape_offset(window, at[0], at[1])] = 0;
    }
}

/* Toggles, in each row that an edge crosses, the first cell past it. */
static void shape_cross_edge(const shape_mask *toggles, const int64_t *p, const int64_t *q) {
    const box *window = &toggles->window;
    if (BASE_MIN(p[1], q[1]) >= window->hi[1]) return;
    int64_t height = llabs(q[0] - p[0]);
    if (height == 0) return;
    bool is_before = BASE_MAX(p[1], q[1]) < window->lo[1];
    const int64_t *top = p[0] < q[0] ? p : q;
    const int64_t *bottom = top == p ? q : p;
    int64_t last = BASE_MIN(bottom[0] - 1, window->hi[0]);
    for (int64_t y = BASE_MAX(top[0], window->lo[0]); y <= last; y++) {
        int64_t x = window->lo[1];
        if (!is_before) {
            int64_t gone = floor_divide((y - top[0]) * (bottom[1] - top[1]), height);
            x = BASE_MAX(x, top[1] + gone + 1);
        }
        if (x <= window->hi[1]) toggles->outside[shape_offset(window, y, x)] ^= 1;
    }
}

/* Sets the cells inside a ring, by the even-odd rule. */
static int shape_fill_ring(worker *w, const shape_mask *mask, const shape_path *ring, int value) {
    box part;
    if (!box_intersect(&mask->window, &ring->bounds, &part)) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    shape_mask toggles;
    int rc = shape_new_mask(w, &part, 0, &toggles);
    for (int i = 0; i < ring->count && rc == ARRAYDB_OK; i++) {
        shape_cross_edge(&toggles, shape_vertex(ring, i ? i - 1 : ring->count - 1),
                         shape_vertex(ring, i));
        if (i % SHAPE_EDGES_UNCHECKED == 0) rc = worker_check_interrupt(w);
    }
    size_t width = (size_t)box_extent(&part, 1);
    for (int64_t y = part.lo[0]; y <= part.hi[0] && rc == ARRAYDB_OK; y++) {
        const uint8_t *row = toggles.outside + shape_offset(&part, y, part.lo[1]);
        uint8_t *to = mask->outside + shape_offset(&mask->window, y, part.lo[1]);
        for (size_t x = 0; x < width;) {
            const uint8_t *enters = memchr(row + x, 1, width - x);
            if (!enters) break;
            size_t first = (size_t)(enters - row);
            const uint8_t *leaves = memchr(enters + 1, 1, width - first - 1);
            size_t end = leaves ? (size_t)(leaves - row) : width;
            memset(to + first, value, end - first);
            x = end + 1;
        }
    }
    scratch_restore(w, mark);
    return rc;
}

static int shape_draw_polygon(worker *w, const shape_mask *mask, const shape_polygon *polygon,
                              bool is_line) {
    int rc = ARRAYDB_OK;
    for (int i = 0; i < polygon->count && !is_line && rc == ARRAYDB_OK; i++) {
        rc = shape_fill_ring(w, mask, &polygon->rings[i], i > 0);
    }
    for (const shape_path *ring = polygon->rings; ring < polygon->rings + polygon->count; ring++) {
        for (int i = is_line; i < ring->count && rc == ARRAYDB_OK; i++) {
            const int64_t *before = shape_vertex(ring, i ? i - 1 : ring->count - 1);
            shape_draw_edge(mask, before, shape_vertex(ring, i), !is_line);
            if (i % SHAPE_EDGES_UNCHECKED == 0) rc = worker_check_interrupt(w);
        }
    }
    return rc;
}

/* Each polygon is drawn apart, so that its holes take nothing from the others. */
static int shape_draw(worker *w, const shape *s, const box *window, shape_mask *out) {
    int rc = shape_new_mask(w, window, 1, out);
    for (int i = 0; i < s->count && rc == ARRAYDB_OK; i++) {
        box part;
        if (!box_intersect(window, &s->polygons[i].rings[0].bounds, &part)) continue;
        scratch_mark mark = scratch_save(w);
        shape_mask own;
        rc = shape_new_mask(w, &part, 1, &own);
        if (rc == ARRAYDB_OK) rc = shape_draw_polygon(w, &own, &s->polygons[i], s->is_line);
        size_t width = (size_t)box_extent(&part, 1);
        for (int64_t y = part.lo[0]; y <= part.hi[0] && rc == ARRAYDB_OK; y++) {
            const uint8_t *restrict from = own.outside + shape_offset(&part, y, part.lo[1]);
            uint8_t *restrict to = out->outside + shape_offset(window, y, part.lo[1]);
            for (size_t x = 0; x < width; x++) {
                to[x] &= from[x];
            }
        }
        scratch_restore(w, mark);
    }
    return rc;
}

bool shape_holds(graph *g, const shape *s, const int64_t *point) {
    box cell = {2, {point[0], point[1]}, {point[0], point[1]}};
    scratch_mark mark = scratch_save(g->w);
    shape_mask mask;
    int rc = shape_draw(g->w, s, &cell, &mask);
    bool holds = rc == ARRAYDB_OK && !mask.outside[0];
    scratch_restore(g->w, mark);
    return graph_check(g, rc) && holds;
}

/* ---- Clipping ---- */

typedef struct shape_clipper {
    stage base;
    const shape *shape;
    int axes[2];
} shape_clipper;

static box shape_project(const shape_clipper *c, const box *b) {
    return (box){2, {b->lo[c->axes[0]], b->lo[c->axes[1]]}, {b->hi[c->axes[0]], b->hi[c->axes[1]]}};
}

/* Makes null the cells of a box that its mask leaves out. */
static void shape_apply(const worker *w, const shape_clipper *c, const shape_mask *mask,
                        const box *b, cell_buffer *out) {
    affine place = {0};
    affine row = affine_variable(c->axes[0], -mask->window.lo[0]);
    affine column = affine_variable(c->axes[1], -mask->window.lo[1]);
    affine_add(&place, &row, box_extent(&mask->window, 1));
    affine_add(&place, &column, 1);
    program_walk walk = program_walk_of(&place, b);
    arraydb_type type = c->base.source.type;
    size_t cells = (size_t)box_cells(b);
    if (!type_is_float(type) && !out->has_nulls) memset(out->nulls, 0, cells);
    out->has_nulls = !type_is_float(type);
    for (size_t done = 0; done < cells; done += STRIP_CELLS) {
        size_t count = BASE_MIN(cells - done, STRIP_CELLS);
        uint8_t room[STRIP_CELLS];
        const uint8_t *outside = program_gather(&walk, mask->outside, 1, done, count, room);
        if (type_is_float(type)) {
            strip_set_nan(w->runtime->isa, type, (uint8_t *)out->values + done * type_size(type),
                          outside, count);
            continue;
        }
        uint8_t *restrict nulls = out->nulls + done;
        for (size_t i = 0; i < count; i++) {
            nulls[i] |= outside[i];
        }
    }
}

static int shape_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    const shape_clipper *c = (const shape_clipper *)s;
    box window = shape_project(c, b);
    size_t size = (size_t)box_cells(&window);
    scratch_mark mark = scratch_save(w);
    shape_mask mask;
    int rc = shape_draw(w, c->shape, &window, &mask);
    if (rc == ARRAYDB_OK && !memchr(mask.outside, 0, size)) {
        cell_buffer_set_null(s->type, (size_t)box_cells(b), out);
    } else if (rc == ARRAYDB_OK) {
        rc = source_read(w, c->base.operands[0].source, b, out);
        if (rc == ARRAYDB_OK && memchr(mask.outside, 1, size)) shape_apply(w, c, &mask, b, out);
    }
    scratch_restore(w, mark);
    return rc;
}

static int shape_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return stage_read_by_tile(w, s, b, shape_read_tile, out);
}

static int shape_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const shape_clipper *c = (const shape_clipper *)s;
    box window = shape_project(c, b);
    box part;
    *occupied = false;
    for (int i = 0; i < c->shape->count && !*occupied; i++) {
        *occupied = box_intersect(&window, &c->shape->polygons[i].rings[0].bounds, &part);
    }
    return *occupied ? source_narrow(w, c->base.operands[0].source, b, occupied) : ARRAYDB_OK;
}

node *shape_clip(binder *b, node *cells, const box *domain, const shape *s, const int *axes) {
    static const stage_kind kind = {"clip", {.read = shape_read, .narrow = shape_narrow}, NULL};
    graph *g = b->graph;
    if (cells && cells->can_fault) {
        /* The tiles on the edge are computed whole, but what is left out must raise no error. */
        node *is_kept = shape_clip(b, node_bool(g, true), domain, s, axes);
        cells = cellwise_null_unless(g, is_kept, cells);
    }
    bind_lifted lifted;
    if (!cells || !bind_lift(b, cells->variables, domain, &lifted)) return NULL;
    shape_clipper *c = stage_new(g, sizeof *c, &kind, cells->type, &lifted.domain, 1);
    if (!c) return NULL;
    c->base.operands[0] =
        (operand){.node = node_substitute(g, cells, &lifted.substitution), .domain = lifted.domain};
    c->base.is_dense = !cells->is_sparse;
    c->shape = s;
    c->axes[0] = lifted.loop_count + axes[0];
    c->axes[1] = lifted.loop_count + axes[1];
    return node_cells(g, &c->base, lifted.index);
}

/* ---- The points of a line ---- */

typedef struct shape_tracer {
    source source;
    const shape_path *line;
    const int64_t *reached; /* the number of the point at each vertex */
    int axis;
} shape_tracer;

static int shape_trace_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    (void)w;
    const shape_tracer *t = (const shape_tracer *)s;
    int end = 1; /* the vertex that ends the present segment */
    for (int last = t->line->count - 1; end < last;) {
        int middle = end + (last - end) / 2;
        bool is_behind = t->reached[middle] < b->lo[0];
        end = is_behind ? middle + 1 : end;
        last = is_behind ? last : middle;
    }
    int64_t *indexes = out->values;
    for (int64_t k = b->lo[0]; k <= b->hi[0]; k++) {
        while (t->reached[end] < k) {
            end++;
        }
        int64_t start = t->reached[end - 1];
        *indexes++ =
            shape_point(shape_vertex(t->line, end - 1)[t->axis],
                        shape_vertex(t->line, end)[t->axis], k - start, t->reached[end] - start);
    }
    out->has_nulls = false;
    return ARRAYDB_OK;
}

int64_t shape_trace(graph *g, const shape_path *line, bool only_vertices, node **indexes) {
    static const source_methods methods = {.read = shape_trace_read};
    int64_t *reached = graph_allocate(g, (size_t)line->count * sizeof *reached);
    if (!reached) return 0;
    for (int i = 1; i < line->count; i++) {
        int64_t steps =
            shape_steps(shape_vertex(line, i - 1), shape_vertex(line, i), line->bounds.rank);
        reached[i] = reached[i - 1] + (only_vertices ? BASE_MIN(steps, 1) : steps);
    }
    box points = {1, {0}, {reached[line->count - 1]}};
    for (int axis = 0; axis < line->bounds.rank; axis++) {
        shape_tracer t = {
            {&methods, ARRAYDB_INT64, points, {{0}, {SHAPE_POINTS_A_TILE}}}, line, reached, axis};
        indexes[axis] =
            node_cells(g, stage_of_source(g, "line", graph_copy(g, &t, sizeof t)), NULL);
    }
    return g->status == ARRAYDB_OK ? points.hi[0] + 1 : 0;
}
