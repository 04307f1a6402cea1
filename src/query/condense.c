/* condense.c: reducing axes, tile by tile on all cores.
 *
 * The input's axes are brought into the order [outer] [reduced] [inner], so that a tile is a
 * stack of matrices. With inner axes each column is a result, and without them each row.
 *
 * C1. Tiles are grouped into chunks by their place alone. A chunk's tiles are added in order to a
 *     state of its own, and chunks are merged in Z-order. So a float result is the same whatever
 *     the threads, the budget, the summaries, or the box that is asked for. */
#include "condense.h"

#include "../base/pool.h"

#define CONDENSE_MOST_CHUNK_TILES 16
#define CONDENSE_WANTED_CHUNKS 32 /* so that even a small input feeds many cores */
#define CONDENSE_MOST_ROUND 512   /* chunks between two merges */

/* To clear and merge a state costs as much as to add some rows, so thin tiles form longer chunks.
 */
#define CONDENSE_LEAST_CHUNK_ROWS 64
#define CONDENSE_AMPLE_CHUNK_ROWS 256

/* Below these lengths, rows and columns are too short for vectors. */
#define CONDENSE_LONG_ROW 32
#define CONDENSE_MANY_COLUMNS 16

typedef struct condense {
    stage base;
    aggregate aggregate;
    unsigned reduced;
    struct condense *sibling; /* another of the same node */
    /* From here on, axes are those of `input`. */
    const source *input;
    int outer;
    int reduced_count;
    grid tiles;
    grid chunks;
} condense;

/* The chunks that are in progress for one box of results. */
typedef struct condense_round {
    const condense *c;
    const box *chunks;
    aggregate_states states; /* `width` for each chunk */
    size_t width;
    double share_before; /* of the whole job; negative if this box is only a part of it */
    double share_each;
} condense_round;

static int condense_input_axis(const condense *c, int axis) {
    return axis < c->outer ? axis : axis + c->reduced_count;
}

static box condense_input_box(const condense *c, const box *results) {
    box b = c->input->domain;
    for (int axis = 0; axis < results->rank; axis++) {
        b.lo[condense_input_axis(c, axis)] = results->lo[axis];
        b.hi[condense_input_axis(c, axis)] = results->hi[axis];
    }
    return b;
}

static size_t condense_cells(const box *b, int from, int to) {
    size_t cells = 1;
    for (int axis = from; axis < to; axis++) {
        cells *= (size_t)box_extent(b, axis);
    }
    return cells;
}

static int condense_add_tile(worker *w, const condense *c, const box *tile, aggregate_states into,
                             uint64_t *rows_owed) {
    box filled = *tile;
    bool occupied;
    int rc = source_narrow(w, c->input, &filled, &occupied);
    if (rc != ARRAYDB_OK || !occupied) return rc;
    bool is_total = c->reduced_count == tile->rank;
    int parts = aggregate_summary_parts(c->aggregate);
    if (is_total && parts) {
        summary s;
        rc = source_summarise(w, c->input, &filled, parts, &s);
        if (rc == ARRAYDB_OK) aggregate_add_summary(w, c->aggregate, into, &s);
        return rc;
    }
    cell_buffer buffer;
    rc = cell_buffer_allocate(w, c->input->type, box_cells(tile), &buffer);
    if (rc == ARRAYDB_OK) rc = source_read(w, c->input, tile, &buffer);
    if (rc != ARRAYDB_OK) return rc;
    int inner_start = c->outer + c->reduced_count;
    size_t outer = condense_cells(tile, 0, c->outer);
    size_t reduced = condense_cells(tile, c->outer, inner_start);
    size_t inner = condense_cells(tile, inner_start, tile->rank);
    if (inner_start == tile->rank) {
        aggregate_add_rows(w, c->aggregate, into,
                           &(aggregate_cells){&buffer, 0, outer, reduced, reduced});
        return ARRAYDB_OK;
    }
    bool on_credit = false;
    for (size_t i = 0; i < outer; i++) {
        aggregate_cells matrix = {&buffer, i * reduced * inner, reduced, inner, inner};
        aggregate_states states = aggregate_states_at(into, i * inner);
        on_credit = aggregate_add_columns_on_credit(w, c->aggregate, states, &matrix);
        if (!on_credit) aggregate_add_columns(w, c->aggregate, states, &matrix);
    }
    if (on_credit) *rows_owed += reduced;
    return ARRAYDB_OK;
}

static int condense_add_chunk(worker *w, const condense *c, const box *chunk,
                              aggregate_states into) {
    int rc = ARRAYDB_OK;
    uint64_t rows_owed = 0;
    uint64_t count = grid_part_count(&c->tiles, chunk);
    for (uint64_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        box tile;
        grid_part(&c->tiles, chunk, i, &tile);
        scratch_mark mark = scratch_save(w);
        rc = condense_add_tile(w, c, &tile, into, &rows_owed);
        scratch_restore(w, mark);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
    }
    size_t width = condense_cells(chunk, 0, c->outer) *
                   condense_cells(chunk, c->outer + c->reduced_count, chunk->rank);
    aggregate_pay_rows(into, width, rows_owed);
    return rc;
}

static int condense_chunk_task(worker *w, void *argument, size_t index) {
    const condense_round *round = argument;
    aggregate_states states = aggregate_states_at(round->states, index * round->width);
    aggregate_clear(round->c->aggregate, states, round->width);
    int rc = ARRAYDB_OK;
    if (round->share_before >= 0)
        rc = worker_report_progress(w, round->share_before + round->share_each * (double)index);
    return rc == ARRAYDB_OK ? condense_add_chunk(w, round->c, &round->chunks[index], states) : rc;
}

static int condense_add_chunks(worker *w, const condense *c, const box *input, size_t width,
                               aggregate_states totals) {
    bool is_alone = pool_available(w) == 1;
    size_t capacity = worker_budget(w) / 4 / (width * AGGREGATE_STATE_SIZE);
    capacity = is_alone ? 1 : BASE_MAX(BASE_MIN(capacity, CONDENSE_MOST_ROUND), 1);
    capacity = (size_t)BASE_MIN(capacity, grid_part_count(&c->chunks, input));
    box *chunks = scratch_allocate(w, capacity * sizeof *chunks);
    condense_round round = {.c = c, .chunks = chunks, .width = width};
    source_walk *walk = NULL;
    int rc = chunks ? aggregate_allocate(w, c->aggregate, capacity * width, &round.states)
                    : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = source_walk_start(w, &c->input, 1, &c->chunks, input, &walk);
    for (size_t count = capacity; count == capacity && rc == ARRAYDB_OK;) {
        round.share_before =
            width == box_cells(&c->base.source.domain) ? source_walk_progress(walk) : -1;
        rc = source_walk_next(w, walk, chunks, capacity, &count);
        round.share_each = (source_walk_progress(walk) - round.share_before) / (double)capacity;
        if (rc == ARRAYDB_OK) rc = pool_run(w, count, condense_chunk_task, &round);
        for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            aggregate_merge(w, c->aggregate, totals, aggregate_states_at(round.states, i * width),
                            width);
        }
    }
    return rc;
}

static int condense_add_box(worker *w, const condense *c, const box *b, aggregate_states totals) {
    box input = condense_input_box(c, b);
    if (box_is_empty(&input)) return ARRAYDB_OK;
    return grid_part_count(&c->chunks, &input) == 1
               ? condense_add_chunk(w, c, &input, totals)
               : condense_add_chunks(w, c, &input, (size_t)box_cells(b), totals);
}

static int condense_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    const condense *c = (const condense *)s;
    size_t width = (size_t)box_cells(b);
    scratch_mark mark = scratch_save(w);
    aggregate_states totals;
    int rc = aggregate_allocate(w, c->aggregate, width, &totals);
    if (rc == ARRAYDB_OK) rc = condense_add_box(w, c, b, totals);
    if (rc == ARRAYDB_OK) rc = aggregate_finish(w, c->aggregate, totals, width, out);
    if (rc == ARRAYDB_ERROR) syntax_locate(w, c->base.at);
    scratch_restore(w, mark);
    return rc;
}

static int condense_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return stage_read_by_tile(w, s, b, condense_read_tile, out);
}

static int condense_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const condense *c = (const condense *)s;
    if (c->aggregate.kind == AGGREGATE_COUNT) return ARRAYDB_OK;
    box input = condense_input_box(c, b);
    int rc = source_narrow(w, c->input, &input, occupied);
    for (int axis = 0; axis < b->rank && rc == ARRAYDB_OK && *occupied; axis++) {
        b->lo[axis] = input.lo[condense_input_axis(c, axis)];
        b->hi[axis] = input.hi[condense_input_axis(c, axis)];
    }
    return rc;
}

/* ---- In parts ---- */

static box condense_reach(const stage *s, const box *results) {
    box b = s->operands[0].domain;
    for (int axis = 0, kept = 0; axis < b.rank; axis++) {
        if (((const condense *)s)->reduced >> axis & 1) continue;
        b.lo[axis] = results->lo[kept];
        b.hi[axis] = results->hi[kept++];
    }
    return b;
}

static int condense_gather(worker *w, const stage *s, const box *b, number *states) {
    return condense_add_box(w, (const condense *)s, b,
                            aggregate_states_in(states, (size_t)box_cells(b)));
}

static void condense_merge(const worker *w, const stage *s, number *into, number *from,
                           size_t count) {
    aggregate_merge(w, ((const condense *)s)->aggregate, aggregate_states_in(into, count),
                    aggregate_states_in(from, count), count);
}

static int condense_finish(worker *w, const stage *s, const box *b, number *states,
                           cell_buffer *out) {
    size_t count = (size_t)box_cells(b);
    return aggregate_finish(w, ((const condense *)s)->aggregate, aggregate_states_in(states, count),
                            count, out);
}

/* ---- Planning ---- */

/* How many kept axes should come before the reduced ones. It keeps their order if that is quick. */
static int condense_choose_outer(const condense *c, const source *input, const grid *tiles) {
    uint64_t reduced = 1;
    uint64_t kept = 1;
    uint64_t inner = 1;
    int kept_count = 0;
    int before = -1; /* the kept axes before the first reduced one */
    bool adjacent = true;
    for (int axis = 0; axis < input->domain.rank; axis++) {
        uint64_t extent = (uint64_t)BASE_MIN(tiles->step[axis], box_extent(&input->domain, axis));
        if (c->reduced >> axis & 1) {
            if (before < 0) before = kept_count;
            adjacent = adjacent && before == kept_count;
            reduced *= extent;
            inner = 1;
        } else {
            kept_count++;
            kept *= extent;
            inner *= extent;
        }
    }
    if (inner >= CONDENSE_MANY_COLUMNS) return adjacent ? BASE_MAX(before, 0) : 0;
    return reduced >= CONDENSE_LONG_ROW || kept < CONDENSE_MANY_COLUMNS ? kept_count : 0;
}

static const source *condense_reorder(graph *g, const condense *c, const source *input) {
    affine index[ARRAYDB_MAX_RANK];
    box domain = {.rank = input->domain.rank};
    int kept = 0;
    int reduced = 0;
    for (int axis = 0; axis < domain.rank; axis++) {
        int place = c->reduced >> axis & 1 ? c->outer + reduced++ : condense_input_axis(c, kept++);
        index[axis] = affine_variable(place, 0);
        domain.lo[place] = input->domain.lo[axis];
        domain.hi[place] = input->domain.hi[axis];
    }
    node *moved = node_cells(g, stage_of_source(g, "operand", input), index);
    return moved && node_is_whole_stage(moved, &domain) ? input : plan_node(g, moved, &domain);
}

static void condense_choose_chunks(condense *c) {
    const box *domain = &c->input->domain;
    c->chunks = c->tiles;
    if (box_is_empty(domain)) return;
    uint64_t most = grid_part_count(&c->tiles, domain) / CONDENSE_WANTED_CHUNKS;
    uint64_t rows = 1;
    for (int axis = c->outer; axis < c->outer + c->reduced_count; axis++) {
        rows *= (uint64_t)BASE_MIN(c->tiles.step[axis], box_extent(domain, axis));
    }
    most = BASE_MIN(most, BASE_MAX(CONDENSE_MOST_CHUNK_TILES, CONDENSE_AMPLE_CHUNK_ROWS / rows));
    most = BASE_MAX(most, CONDENSE_LEAST_CHUNK_ROWS / rows);
    uint64_t tiles = 1;
    for (int axis = c->outer + c->reduced_count - 1; axis >= c->outer; axis--) {
        while (2 * tiles <= most && c->chunks.step[axis] < box_extent(domain, axis)) {
            c->chunks.step[axis] *= 2;
            tiles *= 2;
        }
    }
}

static int condense_prepare(graph *g, stage *s) {
    condense *c = (condense *)s;
    const source *input = s->operands[0].source;
    grid tiles = input->tiles;
    plan_fit_tiles(&tiles, &input->domain);
    c->outer = condense_choose_outer(c, input, &tiles);
    c->input = condense_reorder(g, c, input);
    if (!c->input) return g->status;
    c->tiles = c->input->tiles;
    plan_fit_tiles(&c->tiles, &c->input->domain);
    condense_choose_chunks(c);
    for (int axis = 0; axis < s->source.domain.rank; axis++) {
        s->source.tiles.origin[axis] = c->tiles.origin[condense_input_axis(c, axis)];
        s->source.tiles.step[axis] = c->tiles.step[condense_input_axis(c, axis)];
    }
    return ARRAYDB_OK;
}

stage *condense_stage(graph *g, aggregate_kind kind, operand input, unsigned reduced) {
    static const stage_kind condenser = {
        "condense", {.read = condense_read, .narrow = condense_narrow}, condense_prepare};
    static const stage_division division = {condense_reach, AGGREGATE_WORDS, condense_gather,
                                            condense_merge, condense_finish};
    if (!input.node) return NULL;
    box domain = {0};
    for (int axis = 0; axis < input.domain.rank; axis++) {
        if (reduced >> axis & 1) continue;
        domain.lo[domain.rank] = input.domain.lo[axis];
        domain.hi[domain.rank] = input.domain.hi[axis];
        domain.rank++;
    }
    for (condense *known = input.node->condensers; known; known = known->sibling) {
        bool is_same = known->aggregate.kind == kind && known->reduced == reduced;
        if (is_same && box_equal(&known->base.operands[0].domain, &input.domain))
            return &known->base;
    }
    aggregate a = {kind, input.node->type};
    condense *c = stage_new(g, sizeof *c, &condenser, aggregate_result_type(a), &domain, 1);
    if (!c) return NULL;
    c->base.operands[0] = input;
    c->base.is_dense = kind == AGGREGATE_COUNT || !input.node->is_sparse;
    c->base.division = &division;
    c->base.name = aggregate_name(kind);
    c->sibling = input.node->condensers;
    if (g->w->runtime->use_rewrites) input.node->condensers = c;
    c->aggregate = a;
    c->reduced = reduced;
    c->reduced_count = input.domain.rank - domain.rank;
    return &c->base;
}
