/* plan.c: nodes and stages become sources. */
#include "program.h"

#include "explain.h"

/* A smaller tile is outweighed by its overhead, and a larger one spills out of the cache. */
#define PLAN_LEAST_TILE_CELLS (SOURCE_TILE_CELLS / 16)
#define PLAN_MOST_TILE_CELLS (SOURCE_TILE_CELLS * 4)

#define PLAN_LEAST_COMPOUNDED_PASSES 8

void plan_fit_tiles(grid *tiles, const box *domain) {
    grid_coarsen(tiles, domain, PLAN_LEAST_TILE_CELLS);
    grid_refine(tiles, domain, PLAN_MOST_TILE_CELLS);
}

void plan_shrink_tiles(grid *tiles, const box *domain, unsigned fixed, uint64_t most) {
    while (grid_tile_cells(tiles, domain) > most) {
        int longest = -1;
        int64_t length = 1;
        for (int axis = 0; axis < domain->rank; axis++) {
            int64_t own = BASE_MIN(tiles->step[axis], box_extent(domain, axis));
            if (fixed >> axis & 1 || own <= length) continue;
            longest = axis;
            length = own;
        }
        if (longest < 0) return;
        tiles->step[longest] = (tiles->step[longest] + 1) / 2;
    }
}

/* ---- Trims, slices and shifts of a source, which need no copy and keep its summaries ---- */

typedef struct plan_subset {
    source source;
    const source *whole;
    const affine *index;
} plan_subset;

static int plan_subset_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const plan_subset *subset = (const plan_subset *)s;
    box image = program_image(subset->index, subset->whole->domain.rank, b);
    return source_read(w, subset->whole, &image, out);
}

static int plan_subset_place(worker *w, const source *s, const box *b, const box *frame,
                             cell_buffer *out) {
    const plan_subset *subset = (const plan_subset *)s;
    box image = program_image(subset->index, subset->whole->domain.rank, b);
    box frame_image = program_image(subset->index, image.rank, frame);
    return subset->whole->methods->place(w, subset->whole, &image, &frame_image, out);
}

static int plan_subset_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const plan_subset *subset = (const plan_subset *)s;
    return program_narrow_leaf(w, subset->whole, subset->index, b, occupied);
}

static int plan_subset_summarise(worker *w, const source *s, const box *b, int parts, summary *out,
                                 bool *known) {
    const plan_subset *subset = (const plan_subset *)s;
    const source *whole = subset->whole;
    if (!whole->methods->summarise) return ARRAYDB_OK;
    box image = program_image(subset->index, whole->domain.rank, b);
    return whole->methods->summarise(w, whole, &image, parts, out, known);
}

/* Whether a leaf gives the cells of a box inside its stage, each once and in their order. */
static bool plan_is_subset(const node *leaf, const box *domain) {
    if (leaf->kind != NODE_CELLS || box_is_empty(domain)) return false;
    unsigned long_axes = 0;
    for (int axis = 0; axis < domain->rank; axis++) {
        if (box_extent(domain, axis) > 1) long_axes |= 1u << axis;
    }
    for (int axis = 0; axis < leaf->count; axis++) {
        unsigned used = affine_variables(&leaf->index[axis]);
        if (__builtin_popcount(used) > 1) return false;
        if (!used || box_extent(domain, __builtin_ctz(used)) == 1) continue;
        bool is_next = (long_axes & -long_axes) == used;
        if (!is_next || leaf->index[axis].factor[__builtin_ctz(used)] != 1) return false;
        long_axes &= ~used;
    }
    box image = program_image(leaf->index, leaf->count, domain);
    return !long_axes && box_contains(&leaf->stage->source.domain, &image);
}

const source *plan_subset_of(graph *g, const node *leaf, const box *domain) {
    static const source_methods methods[2] = {
        {.read = plan_subset_read,
         .narrow = plan_subset_narrow,
         .summarise = plan_subset_summarise},
        {.read = plan_subset_read,
         .narrow = plan_subset_narrow,
         .summarise = plan_subset_summarise,
         .place = plan_subset_place},
    };
    if (!leaf) return NULL;
    box image = program_image(leaf->index, leaf->count, domain);
    const source *whole = plan_stage_part(g, leaf->stage, &image);
    if (!whole) return NULL;
    if (node_is_whole_stage(leaf, domain)) return whole;
    plan_subset *subset = graph_allocate(g, sizeof *subset);
    if (!subset) return NULL;
    grid tiles = program_choose_tiles(whole, leaf->index, domain);
    subset->source = (source){&methods[whole->methods->place != NULL], leaf->type, *domain, tiles};
    subset->whole = whole;
    subset->index = leaf->index;
    return &subset->source;
}

/* ---- Planning ---- */

const source *plan_stage(graph *g, stage *s) {
    if (!s || g->status != ARRAYDB_OK) return NULL;
    if (s->ready) return s->ready;
    position outer = g->at;
    g->at = s->at;
    explain_enter_stage(g, s);
    uint64_t outer_passes = g->passes;
    g->passes = 1;
    for (int i = 0; i < s->operand_count; i++) {
        operand *input = &s->operands[i];
        input->source = plan_node(g, input->node, s->share ? s->share : &input->domain);
        if (s->share)
            input->source = stage_pad(g, input->source, input->node->type, &input->domain);
    }
    if (g->status == ARRAYDB_OK && s->kind->prepare) {
        graph_check(g, s->kind->prepare(g, s));
    } else if (g->status == ARRAYDB_OK) {
        s->source.tiles = s->operands[0].source->tiles;
        plan_fit_tiles(&s->source.tiles, &s->source.domain);
    }
    s->passes = g->passes;
    g->passes = outer_passes;
    g->stage_count++;
    explain_leave(g);
    g->at = outer;
    if (g->status == ARRAYDB_OK) s->ready = &s->source;
    return s->ready;
}

bool plan_is_compounding(const graph *g, const stage *s) {
    return s->passes >= PLAN_LEAST_COMPOUNDED_PASSES && s->passes > g->stage_count;
}

const source *plan_stage_part(graph *g, stage *s, const box *part) {
    if (!plan_stage(g, s)) return NULL;
    g->passes = size_add(g->passes, s->passes);
    if (s->expect) s->expect(g, s, part);
    return g->status == ARRAYDB_OK ? s->ready : NULL;
}

const source *plan_node(graph *g, node *n, const box *domain) {
    if (!n || g->status != ARRAYDB_OK) return NULL;
    assert(n->variables >> domain->rank == 0);
    if (!n->is_sparse && box_cells(domain) > STAGE_MAX_DENSE_CELLS) {
        return graph_fail(g, ARRAYDB_TOOBIG,
                          "every cell of %s would have to be computed, and the limit is 2^50",
                          box_format(domain).text);
    }
    /* A single cell goes through a program, which keeps it for whoever wants it next. */
    bool is_subset = n->variables && plan_is_subset(n, domain);
    explain_enter_node(g, n, domain);
    const source *planned = is_subset ? plan_subset_of(g, n, domain) : program_build(g, n, domain);
    explain_leave(g);
    return planned;
}

node *plan_constant(graph *g, node *n) {
    static const box scalar = {0};
    if (!n || n->kind == NODE_CONSTANT) return n;
    const source *s = plan_node(g, n, &scalar);
    number value = {0};
    uint8_t null = 0;
    cell_buffer cell = {&value, type_is_float(n->type) ? NULL : &null, false};
    if (!s || !graph_check(g, source_read(g->w, s, &scalar, &cell))) return NULL;
    if (cell.has_nulls && null) return node_null(g, n->type);
    return node_constant(g, n->type, number_load(n->type, &value));
}
