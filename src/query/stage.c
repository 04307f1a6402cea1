/* stage.c: making stages, and what their `read` methods share. */
#include "stage.h"

#include "../array/tiling.h"
#include "../base/pool.h"

/* A worker's share of the default budget, on two cores. */
#define STAGE_AMPLE_BUDGET ((size_t)64 << 20)

void *stage_new(graph *g, size_t size, const stage_kind *kind, arraydb_type type, const box *domain,
                int operand_count) {
    stage *s = graph_allocate(g, size);
    operand *operands = graph_allocate(g, (size_t)operand_count * sizeof *operands);
    if (!s || !operands) return NULL;
    *s = (stage){
        .source = {.methods = &kind->methods, .type = type, .domain = *domain},
        .kind = kind,
        .name = kind->name,
        .at = g->at,
        .operand_count = operand_count,
        .operands = operands,
    };
    return s;
}

stage *stage_of_source(graph *g, const char *name, const source *s) {
    stage *wrapper = s ? graph_allocate(g, sizeof *wrapper) : NULL;
    if (wrapper) *wrapper = (stage){.source = *s, .name = name, .ready = s};
    return wrapper;
}

box stage_reach_all(const stage *s, const box *results) {
    (void)results;
    return s->operands[0].domain;
}

static void stage_paste(arraydb_type type, const box *part, const cell_buffer *from,
                        const box *frame, cell_buffer *to) {
    static const uint8_t zero = 0;
    box_copy(part, type_size(type), part, from->values, frame, to->values);
    if (from->has_nulls) {
        box_copy(part, 1, part, from->nulls, frame, to->nulls);
    } else if (!type_is_float(type)) {
        box_fill(part, 1, &zero, frame, to->nulls);
    }
}

int stage_read_into(worker *w, const source *s, const box *part, stage_reader read,
                    const box *frame, cell_buffer *to) {
    scratch_mark mark = scratch_save(w);
    cell_buffer cells;
    int rc = cell_buffer_allocate(w, s->type, box_cells(part), &cells);
    if (rc == ARRAYDB_OK) rc = read(w, s, part, &cells);
    if (rc == ARRAYDB_OK) stage_paste(s->type, part, &cells, frame, to);
    scratch_restore(w, mark);
    return rc;
}

int stage_read_padded(worker *w, const source *s, const box *b, cell_buffer *out) {
    if (box_contains(&s->domain, b)) return source_read(w, s, b, out);
    cell_buffer_set_null(s->type, (size_t)box_cells(b), out);
    box inside;
    if (!box_intersect(b, &s->domain, &inside)) return ARRAYDB_OK;
    return stage_read_into(w, s, &inside, source_read, b, out);
}

typedef struct stage_padding {
    source source;
    const source *inner;
} stage_padding;

static int stage_padding_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const source *inner = ((const stage_padding *)s)->inner;
    if (inner) return stage_read_padded(w, inner, b, out);
    cell_buffer_set_null(s->type, (size_t)box_cells(b), out);
    return ARRAYDB_OK;
}

static int stage_padding_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const source *inner = ((const stage_padding *)s)->inner;
    box inside;
    *occupied = inner && box_intersect(b, &inner->domain, &inside);
    if (!*occupied) return ARRAYDB_OK;
    *b = inside;
    return source_narrow(w, inner, b, occupied);
}

static int stage_padding_summarise(worker *w, const source *s, const box *b, int parts,
                                   summary *out, bool *known) {
    const source *inner = ((const stage_padding *)s)->inner;
    if (!inner || !inner->methods->summarise || !box_contains(&inner->domain, b)) return ARRAYDB_OK;
    return inner->methods->summarise(w, inner, b, parts, out, known);
}

const source *stage_pad(graph *g, const source *s, arraydb_type type, const box *domain) {
    static const source_methods methods = {.read = stage_padding_read,
                                           .narrow = stage_padding_narrow,
                                           .summarise = stage_padding_summarise};
    if (g->status != ARRAYDB_OK) return NULL;
    if (s && box_equal(&s->domain, domain)) return s;
    stage_padding *padding = graph_allocate(g, sizeof *padding);
    if (!padding) return NULL;
    grid tiles = s ? s->tiles : tiling_choose(domain, NULL, type_size(type)).tiles;
    *padding = (stage_padding){{&methods, type, *domain, tiles}, s};
    return &padding->source;
}

typedef struct stage_tiled_read {
    const source *s;
    const grid *tiles;
    const box *frame;
    stage_reader read_tile;
    cell_buffer *out;
} stage_tiled_read;

static int stage_read_tile(worker *w, void *argument, size_t index) {
    const stage_tiled_read *job = argument;
    box part;
    grid_part(job->tiles, job->frame, index, &part);
    return stage_read_into(w, job->s, &part, job->read_tile, job->frame, job->out);
}

static int stage_read_by_grid(worker *w, const source *s, const grid *tiles, const box *b,
                              stage_reader read_tile, cell_buffer *out) {
    size_t count = (size_t)grid_part_count(tiles, b);
    if (count == 1) return read_tile(w, s, b, out);
    stage_tiled_read job = {s, tiles, b, read_tile, out};
    int rc = ARRAYDB_OK;
    if (count >= 2 * (size_t)pool_available(w)) {
        rc = pool_run(w, count, stage_read_tile, &job);
    } else {
        /* Too few to keep all cores busy, so leave the cores to the work inside each. */
        for (size_t index = 0; index < count && rc == ARRAYDB_OK; index++) {
            rc = stage_read_tile(w, &job, index);
        }
    }
    out->has_nulls =
        rc == ARRAYDB_OK && !type_is_float(s->type) && memchr(out->nulls, 1, (size_t)box_cells(b));
    return rc;
}

int stage_read_by_tile(worker *w, const source *s, const box *b, stage_reader read_tile,
                       cell_buffer *out) {
    return stage_read_by_grid(w, s, &s->tiles, b, read_tile, out);
}

void stage_choose_tiles(const worker *w, stage *s, stage_fitter fit) {
    s->pieces = s->source.tiles;
    fit(s, BASE_MIN(worker_budget(w), STAGE_AMPLE_BUDGET), &s->pieces);
    fit(s, STAGE_AMPLE_BUDGET, &s->source.tiles);
}

int stage_read_by_piece(worker *w, const source *s, const box *b, stage_reader read_piece,
                        cell_buffer *out) {
    return stage_read_by_grid(w, s, &((const stage *)s)->pieces, b, read_piece, out);
}

static int stage_forward_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return source_read(w, ((const stage *)s)->operands[0].source, b, out);
}

static int stage_forward_narrow(worker *w, const source *s, box *b, bool *occupied) {
    return source_narrow(w, ((const stage *)s)->operands[0].source, b, occupied);
}

stage *stage_of_node(graph *g, node *n, const box *domain) {
    static const stage_kind kind = {
        "shared", {.read = stage_forward_read, .narrow = stage_forward_narrow}, NULL};
    if (!n) return NULL;
    if (node_is_whole_stage(n, domain)) return n->stage;
    if (n->as_stage && box_equal(&n->as_stage->source.domain, domain)) return n->as_stage;
    stage *s = stage_new(g, sizeof *s, &kind, n->type, domain, 1);
    if (!s) return NULL;
    s->operands[0] = (operand){.node = n, .domain = *domain};
    s->is_dense = !n->is_sparse;
    n->as_stage = s;
    return s;
}
