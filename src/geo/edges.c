/* edges.c: builds and searches the tree of a figure's edges, and finds where two figures touch. */
#include "edges.h"

#include <stddef.h>
#include <stdlib.h>

#define EDGES_SORTED_PATHS 64 /* from so many, their order is worth choosing */
#define EDGES_SORTED_TESTS 16

void *edges_allocate(worker *w, arena *a, uint64_t size) {
    return a ? arena_allocate(w, a, size) : scratch_allocate(w, size);
}

static size_t edges_of_path(const geo_path *path) {
    return path->kind == GEO_PATH_POINT ? 1 : path->count - 1;
}

/* The run that starts at an edge of a path. */
static inline void edges_make_run(const geo_path *path, size_t edge, uint32_t polygon,
                                  edges_run *run, geo_box *box) {
    size_t left = edges_of_path(path) - edge;
    *run = (edges_run){.xy = path->xy + 2 * edge,
                       .polygon = polygon,
                       .count = (uint8_t)BASE_MIN(left, EDGES_PER_RUN),
                       .kind = (uint8_t)path->kind,
                       .starts_path = edge == 0,
                       .ends_path = left <= EDGES_PER_RUN};
    geo_box b = geo_box_of(run->xy, run->xy);
    for (size_t i = 0; i < run->count; i++) {
        const double *end = edges_end(run, i);
        geo_box_extend(&b, &(geo_box){end[0], end[1], end[0], end[1]});
    }
    *box = b;
}

/* ---- Building ---- */

typedef struct edges_rank {
    uint32_t polygon_key;
    uint32_t polygon;
    uint32_t key;
    uint32_t path;
} edges_rank;

static int edges_compare_ranks(const void *first, const void *second) {
    const edges_rank *a = first;
    const edges_rank *b = second;
    if (a->polygon_key != b->polygon_key) return a->polygon_key < b->polygon_key ? -1 : 1;
    if (a->polygon != b->polygon) return a->polygon < b->polygon ? -1 : 1;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->path > b->path) - (a->path < b->path);
}

/* The place of a value in its range, as 16 bits with a zero between each two. */
static uint32_t edges_spread(double value, double low, double high) {
    double share = (value - low) / (high - low);
    uint32_t bits = share > 0 ? (uint32_t)(share * UINT16_MAX) : 0;
    bits = (bits | bits << 8) & 0x00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f;
    bits = (bits | bits << 2) & 0x33333333;
    return (bits | bits << 1) & 0x55555555;
}

/* Islands and holes come in any order, which would make every box of the tree a large one. */
static void edges_rank_paths(const geo_figure *f, uint64_t tests, edges_rank *ranks) {
    bool sorts = f->path_count >= EDGES_SORTED_PATHS && tests >= EDGES_SORTED_TESTS;
    const geo_box *b = &f->facts.box;
    edges_rank rank = {0};
    for (; rank.path < f->path_count; rank.path++) {
        const geo_path *path = &f->paths[rank.path];
        if (sorts) {
            rank.key = edges_spread(path->xy[0], b->xmin, b->xmax) |
                       edges_spread(path->xy[1], b->ymin, b->ymax) << 1;
        }
        if (path->kind != GEO_PATH_HOLE) {
            rank.polygon = rank.path;
            rank.polygon_key = rank.key;
        }
        ranks[rank.path] = rank;
    }
    if (sorts) qsort(ranks, f->path_count, sizeof *ranks, edges_compare_ranks);
}

static int edges_fill_runs(worker *w, const geo_figure *f, uint64_t tests, edges_run *runs,
                           geo_box *boxes) {
    scratch_mark mark = scratch_save(w);
    edges_rank *ranks = scratch_allocate(w, (uint64_t)f->path_count * sizeof *ranks);
    if (!ranks) return ARRAYDB_NOMEM;
    edges_rank_paths(f, tests, ranks);
    for (size_t i = 0; i < f->path_count; i++) {
        const geo_path *path = &f->paths[ranks[i].path];
        for (size_t edge = 0; edge < edges_of_path(path); edge += EDGES_PER_RUN) {
            edges_make_run(path, edge, ranks[i].polygon, runs++, boxes++);
        }
    }
    scratch_restore(w, mark);
    return ARRAYDB_OK;
}

/* Each level's boxes follow those of the level below. */
static void edges_fill_levels(geo_index *index, geo_box *boxes, size_t count) {
    index->levels[0] = (edges_level){count, boxes};
    index->level_count = 1;
    while (count > EDGES_FANOUT) {
        geo_box *above = boxes + count;
        for (size_t i = 0; i < count; i++) {
            if (i % EDGES_FANOUT == 0) above[i / EDGES_FANOUT] = GEO_NO_BOX;
            geo_box_extend(&above[i / EDGES_FANOUT], &boxes[i]);
        }
        boxes = above;
        count = (count + EDGES_FANOUT - 1) / EDGES_FANOUT;
        index->levels[index->level_count++] = (edges_level){count, boxes};
    }
}

void edges_borrow(const geo_figure *f, geo_index *out) {
    out->figure = f;
    out->dimension = geo_dimension(f);
    out->level_count = 0;
    out->runs = NULL;
    out->grid.places = NULL;
}

int geo_index_new(worker *w, arena *a, const geo_figure *f, uint64_t tests, const geo_index **out) {
    *out = NULL;
    size_t run_count = 0;
    for (size_t i = 0; i < f->path_count; i++) {
        run_count += (edges_of_path(&f->paths[i]) + EDGES_PER_RUN - 1) / EDGES_PER_RUN;
    }
    size_t box_count = run_count;
    for (size_t count = run_count; count > EDGES_FANOUT; box_count += count) {
        count = (count + EDGES_FANOUT - 1) / EDGES_FANOUT;
    }
    geo_index *index = edges_allocate(w, a,
                                      sizeof *index + (uint64_t)box_count * sizeof(geo_box) +
                                          (uint64_t)run_count * sizeof(edges_run));
    if (!index) return ARRAYDB_NOMEM;
    geo_box *boxes = (geo_box *)(index + 1);
    edges_run *runs = (edges_run *)(boxes + box_count);
    int rc = edges_fill_runs(w, f, tests, runs, boxes);
    if (rc != ARRAYDB_OK) return rc;
    edges_borrow(f, index);
    index->runs = runs;
    edges_fill_levels(index, boxes, run_count);
    rc = locate_build_grid(w, a, index, tests);
    if (rc == ARRAYDB_OK) *out = index;
    return rc;
}

const geo_figure *geo_index_figure(const geo_index *index) {
    return index->figure;
}

/* ---- Cursors ---- */

static inline void edges_descend(edges_cursor *c, int level, size_t first) {
    const edges_level *l = &c->index->levels[level];
    size_t count = BASE_MIN(l->count - first, EDGES_FANOUT);
    unsigned waiting = 0;
    for (size_t i = 0; i < count; i++) {
        waiting |= (unsigned)edges_boxes_meet(&l->boxes[first + i], &c->window) << i;
    }
    c->level = level;
    c->first[level] = first;
    c->waiting[level] = waiting;
}

void edges_open(edges_cursor *c, const geo_index *index, const geo_box *window) {
    c->index = index;
    c->window = *window;
    c->path = 0;
    c->edge = 0;
    c->made_run.polygon = 0;
    if (index->runs) edges_descend(c, index->level_count - 1, 0);
}

static bool edges_make_next(edges_cursor *c) {
    const geo_figure *f = c->index->figure;
    c->run = &c->made_run;
    c->box = &c->made_box;
    while (c->path < f->path_count) {
        const geo_path *path = &f->paths[c->path];
        uint32_t polygon = path->kind == GEO_PATH_HOLE ? c->run->polygon : (uint32_t)c->path;
        edges_make_run(path, c->edge, polygon, &c->made_run, &c->made_box);
        c->edge = c->run->ends_path ? 0 : c->edge + EDGES_PER_RUN;
        c->path += c->run->ends_path;
        if (edges_boxes_meet(c->box, &c->window)) return true;
    }
    return false;
}

bool edges_next(edges_cursor *c) {
    const geo_index *index = c->index;
    if (!index->runs) return edges_make_next(c);
    while (c->level < index->level_count) {
        unsigned waiting = c->waiting[c->level];
        if (!waiting) {
            c->level++;
            continue;
        }
        size_t node = c->first[c->level] + (size_t)__builtin_ctz(waiting);
        c->waiting[c->level] = waiting & (waiting - 1);
        if (c->level == 0) {
            c->run = &index->runs[node];
            c->box = &index->levels[0].boxes[node];
            return true;
        }
        edges_descend(c, c->level - 1, node * EDGES_FANOUT);
    }
    return false;
}

/* ---- Two figures ---- */

/* For edges whose boxes meet. */
static bool edges_meet(const double *a, const double *b, const double *c, const double *d) {
    return geo_orientation(a, b, c) * geo_orientation(a, b, d) <= 0 &&
           geo_orientation(c, d, a) * geo_orientation(c, d, b) <= 0;
}

/* A bit for each edge whose box meets the window. */
static inline unsigned edges_near(const edges_run *run, const geo_box *window) {
    unsigned near = 0;
    for (size_t i = 0; i < run->count; i++) {
        geo_box box = geo_box_of(edges_start(run, i), edges_end(run, i));
        near |= (unsigned)edges_boxes_meet(&box, window) << i;
    }
    return near;
}

static bool edges_runs_meet(const edges_run *a, const edges_run *b, const geo_box *b_box,
                            edges_pair *met) {
    for (unsigned of_a = edges_near(a, b_box); of_a; of_a &= of_a - 1) {
        size_t i = (size_t)__builtin_ctz(of_a);
        const double *start = edges_start(a, i);
        const double *end = edges_end(a, i);
        geo_box box = geo_box_of(start, end);
        for (unsigned of_b = edges_near(b, &box); of_b; of_b &= of_b - 1) {
            size_t k = (size_t)__builtin_ctz(of_b);
            if (!edges_meet(start, end, edges_start(b, k), edges_end(b, k))) continue;
            *met = (edges_pair){{{start, end}, {edges_start(b, k), edges_end(b, k)}}};
            return true;
        }
    }
    return false;
}

bool edges_touch(const geo_index *index, const geo_index *other, edges_pair *met) {
    edges_cursor walked;
    edges_cursor found;
    for (edges_open(&walked, other, &index->figure->facts.box); edges_next(&walked);) {
        for (edges_open(&found, index, walked.box); edges_next(&found);) {
            if (edges_runs_meet(found.run, walked.run, walked.box, met)) return true;
        }
    }
    return false;
}

const double *edges_start_inside(const geo_index *paths, const geo_index *area) {
    if (area->dimension < 2) return NULL;
    const geo_figure *f = paths->figure;
    if (!paths->runs || f->path_count <= EDGES_FANOUT) {
        for (size_t i = 0; i < f->path_count; i++) {
            const double *start = f->paths[i].xy;
            if (geo_locate(area, start[0], start[1]) != GEO_OUTSIDE) return start;
        }
        return NULL;
    }
    edges_cursor c;
    for (edges_open(&c, paths, &area->figure->facts.box); edges_next(&c);) {
        if (!c.run->starts_path) continue;
        if (geo_locate(area, c.run->xy[0], c.run->xy[1]) != GEO_OUTSIDE) return c.run->xy;
    }
    return NULL;
}

/* An end of one edge that lies on the other, or else their crossing, rounded. */
static void edges_meeting_point(const edges_pair *met, double out[2]) {
    for (int i = 0; i < 4; i++) {
        const double *end = met->ends[i / 2][i % 2];
        const double *const *edge = met->ends[!(i / 2)];
        geo_box box = geo_box_of(edge[0], edge[1]);
        geo_box point = geo_box_of(end, end);
        if (!geo_box_meets(&box, &point) || geo_orientation(edge[0], edge[1], end) != 0) continue;
        memcpy(out, end, 2 * sizeof *out);
        return;
    }
    const double *a = met->ends[0][0];
    const double *b = met->ends[0][1];
    const double *c = met->ends[1][0];
    const double *d = met->ends[1][1];
    double a_aside = fabs((d[0] - c[0]) * (a[1] - c[1]) - (d[1] - c[1]) * (a[0] - c[0]));
    double b_aside = fabs((d[0] - c[0]) * (b[1] - c[1]) - (d[1] - c[1]) * (b[0] - c[0]));
    double share = fmin(a_aside / (a_aside + b_aside), 1);
    out[0] = geo_between(a[0], b[0], share);
    out[1] = geo_between(a[1], b[1], share);
}

bool edges_intersect(const geo_index *index, const geo_index *other, double shared[2]) {
    const geo_box *box = &other->figure->facts.box;
    if (!geo_box_meets(&index->figure->facts.box, box)) return false;
    const double *inside = edges_start_inside(other, index);
    if (!inside) {
        bool is_worth_a_look =
            index->grid.places || other->figure->facts.point_count > EDGES_PER_RUN;
        if (is_worth_a_look && geo_locate_box(index, box) == GEO_OUTSIDE) return false;
        edges_pair met;
        if (edges_touch(index, other, &met)) {
            if (shared) edges_meeting_point(&met, shared);
            return true;
        }
        inside = edges_start_inside(index, other);
    }
    if (inside && shared) memcpy(shared, inside, 2 * sizeof *shared);
    return inside != NULL;
}
