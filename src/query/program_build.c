/* program_build.c: from a graph of nodes to steps, slots, windows and tiles. */
#include "program.h"

#include "../array/tiling.h"

#include <math.h>
#include <stdlib.h>

/* Leaves further apart than this on any axis get windows of their own. */
#define PROGRAM_MOST_HALO 32

/* ---- Steps ---- */

/* A cast that leaves the bits as they are. */
static bool program_is_relabelling(const node *n) {
    if (n->kind != NODE_APPLY || n->op != OPERATION_CAST) return false;
    const node *from = n->operands[0];
    return !type_is_float(from->type) && !type_is_float(n->type) &&
           type_size(from->type) == type_size(n->type) && node_range_fits(from->range, n->type);
}

/* Numbers the nodes so that operands come first, and puts them in `steps` if that is given. */
static void program_order(graph *g, node *n, program_step *steps, int *count) {
    if (n->visit == g->visit) return;
    n->visit = g->visit;
    int operand_count = n->kind == NODE_APPLY ? n->count : 0;
    /* The deepest operand goes first, so that the others' results are not kept waiting. */
    int deepest = 0;
    for (int i = 1; i < operand_count; i++) {
        if (n->operands[i]->depth > n->operands[deepest]->depth) deepest = i;
    }
    for (int i = 0; i < operand_count; i++) {
        program_order(g, n->operands[(deepest + i) % operand_count], steps, count);
    }
    n->step = program_is_relabelling(n) ? n->operands[0]->step : (*count)++;
    if (!steps || program_is_relabelling(n)) return;
    program_step *step = &steps[n->step];
    step->kind = n->kind;
    step->node = n;
    step->value = n->value;
    step->is_null = n->is_null;
    for (int i = 0; operand_count > 0 && i < 3; i++) {
        step->operands[i] = n->operands[i]->step;
    }
    if (operand_count > 0) step->operation = node_operation(n, g->w->runtime->isa);
}

static bool program_list_steps(graph *g, node *root, program *p) {
    int count = 0;
    g->visit++;
    program_order(g, root, NULL, &count);
    p->steps = graph_allocate(g, (size_t)count * sizeof *p->steps);
    if (!p->steps) return false;
    g->visit++;
    program_order(g, root, p->steps, &p->step_count);
    return true;
}

/* A constant is filled in once, and the result goes straight to the caller, so these have slots of
 * their own. Any other slot is free after its last use. */
static bool program_assign_slots(graph *g, program *p) {
    size_t count = (size_t)p->step_count;
    int *last_use = graph_allocate(g, 2 * count * sizeof(int));
    if (!last_use) return false;
    int *free_slots = last_use + count;
    int free_count = 0;
    for (int i = 0; i < p->step_count; i++) {
        for (int k = 0; p->steps[i].kind == NODE_APPLY && k < 3; k++) {
            last_use[p->steps[i].operands[k]] = i;
        }
    }
    for (int i = 0; i < p->step_count; i++) {
        program_step *step = &p->steps[i];
        bool reuses = free_count > 0 && step->kind != NODE_CONSTANT && i + 1 < p->step_count;
        step->slot = reuses ? free_slots[--free_count] : p->slot_count++;
        for (int k = 0; step->kind == NODE_APPLY && k < 3; k++) {
            int used = step->operands[k];
            if (last_use[used] != i || p->steps[used].kind == NODE_CONSTANT) continue;
            free_slots[free_count++] = p->steps[used].slot;
            last_use[used] = 0;
        }
    }
    return true;
}

/* ---- Windows ---- */

/* Takes a leaf into a window if it moves as the window does, and nearby. */
static bool program_join_window(program_window *window, const node *leaf) {
    if (window->stage != leaf->stage) return false;
    program_window joined = *window;
    for (int axis = 0; axis < leaf->count; axis++) {
        const affine *own = &leaf->index[axis];
        const affine *first = &window->index[axis];
        int64_t distance = (int64_t)((uint64_t)own->constant - (uint64_t)first->constant);
        /* Two slices are not a stencil: what lies between them is of no use. */
        int64_t reach = affine_variables(own) ? PROGRAM_MOST_HALO : 1;
        if (distance < -reach || distance > reach) return false;
        if (memcmp(own->factor, first->factor, sizeof own->factor) != 0) return false;
        joined.before[axis] = BASE_MAX(joined.before[axis], -distance);
        joined.after[axis] = BASE_MAX(joined.after[axis], distance);
    }
    *window = joined;
    return true;
}

/* Reads now a leaf that is the same cell everywhere. Its error waits until a cell needs it. */
static bool program_fix_leaf(graph *g, program_step *step) {
    const node *leaf = step->node;
    box cell = {.rank = leaf->count};
    for (int axis = 0; axis < cell.rank; axis++) {
        cell.lo[axis] = cell.hi[axis] = leaf->index[axis].constant;
    }
    step->kind = NODE_CONSTANT;
    step->is_null = true;
    if (!box_contains(&leaf->stage->source.domain, &cell)) return true;
    number value = {0};
    uint8_t null = 0;
    cell_buffer out = {&value, type_is_float(leaf->type) ? NULL : &null, false};
    const source *s = plan_hold(g, leaf->stage, &cell);
    if (s && graph_check(g, source_read(g->w, s, &cell, &out))) {
        step->value = number_load(leaf->type, &value);
        step->is_null = type_is_float(leaf->type) ? isnan(step->value.f) : out.has_nulls && null;
    } else if (g->status == ARRAYDB_ERROR) {
        g->status = ARRAYDB_OK;
        step->failure_offset = g->w->error_offset;
        step->failure = graph_copy(g, g->w->message, strlen(g->w->message) + 1);
    }
    return g->status == ARRAYDB_OK;
}

/* What is computed, and then broadcast, is computed only once. */
static bool program_plan_window(graph *g, program_window *window, const box *domain) {
    box needed;
    program_window_box(window, domain, &needed);
    bool overlaps = box_intersect(&needed, &window->stage->source.domain, &needed);
    if (!plan_stage(g, window->stage)) return false;
    bool is_repeated = plan_is_compounding(g, window->stage);
    for (int axis = 0; axis < domain->rank; axis++) {
        bool used = false;
        for (int i = 0; i < needed.rank; i++) {
            used = used || window->index[i].factor[axis] != 0;
        }
        is_repeated = is_repeated || (!used && box_extent(domain, axis) > 1);
    }
    window->source = overlaps && is_repeated ? plan_hold(g, window->stage, &needed)
                                             : plan_stage_part(g, window->stage, &needed);
    if (g->status == ARRAYDB_ERROR && overlaps && is_repeated && window->puts_off_faults) {
        g->status = ARRAYDB_OK;
        window->source = plan_hold_lazily(g, window->stage, &needed);
    }
    return window->source != NULL;
}

static bool program_find_windows(graph *g, program *p) {
    size_t leaf_count = 0;
    for (int i = 0; i < p->step_count; i++) {
        leaf_count += p->steps[i].kind == NODE_CELLS && p->steps[i].node->variables;
    }
    p->windows = graph_allocate(g, leaf_count * sizeof *p->windows);
    for (int i = 0; i < p->step_count && g->status == ARRAYDB_OK; i++) {
        program_step *step = &p->steps[i];
        if (step->kind != NODE_CELLS) continue;
        if (!step->node->variables) {
            program_fix_leaf(g, step);
            continue;
        }
        while (step->window < p->window_count &&
               !program_join_window(&p->windows[step->window], step->node)) {
            step->window++;
        }
        if (step->window < p->window_count) continue;
        p->windows[p->window_count++] =
            (program_window){.stage = step->node->stage,
                             .index = step->node->index,
                             .puts_off_faults = node_puts_off_faults(step->node)};
    }
    for (int i = 0; i < p->window_count && g->status == ARRAYDB_OK; i++) {
        program_plan_window(g, &p->windows[i], &p->source.domain);
    }
    return g->status == ARRAYDB_OK;
}

/* ---- Tiles ---- */

/* Takes over a stage's cuts on the axes that follow one of its own. The rest get a step of 0. */
static grid program_inherit_tiles(const source *s, const affine *index) {
    grid tiles = {0};
    for (int axis = 0; axis < s->domain.rank; axis++) {
        unsigned used = affine_variables(&index[axis]);
        if (!used) continue;
        int own = __builtin_ctz(used);
        int64_t factor = index[axis].factor[own];
        int64_t step = s->tiles.step[axis];
        if (factor != 1 && factor != -1) {
            tiles.step[own] = BASE_MAX(llabs(step / factor), 1);
            continue;
        }
        int64_t first = s->tiles.origin[axis] % step - index[axis].constant % step;
        tiles.origin[own] = (factor == 1 ? first : 1 - first) % step;
        tiles.step[own] = step;
    }
    return tiles;
}

grid program_choose_tiles(const source *s, const affine *index, const box *domain) {
    if (!s) return tiling_choose(domain, NULL, sizeof(float)).tiles;
    grid inherited = program_inherit_tiles(s, index);
    grid tiles = inherited;
    for (int axis = 0; axis < domain->rank; axis++) {
        tiles.step[axis] = BASE_MAX(tiles.step[axis], 1);
    }
    /* The axes that the source leaves free fill up the tile. */
    for (int axis = domain->rank - 1; axis >= 0; axis--) {
        if (inherited.step[axis] != 0) continue;
        while (grid_tile_cells(&tiles, domain) <= SOURCE_TILE_CELLS / 2 &&
               tiles.step[axis] < box_extent(domain, axis)) {
            tiles.step[axis] *= 2;
        }
        tiles.origin[axis] = domain->lo[axis] % BASE_MAX(tiles.step[axis], 1);
    }
    plan_fit_tiles(&tiles, domain);
    return tiles;
}

static bool program_prefers_tiles(const grid *a, const grid *b, int rank) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (a->step[axis] != b->step[axis]) return a->step[axis] > b->step[axis];
        if (a->origin[axis] != b->origin[axis]) return a->origin[axis] < b->origin[axis];
    }
    return false;
}

/* The leaf with the most cells sets the tiles, since it costs the most to read askew. Tiles fix
 * the order of float sums, so a tie may not go by the order of the steps, which rewrites change. */
static void program_set_tiles(program *p) {
    const box *domain = &p->source.domain;
    uint64_t most = 0;
    for (int i = 0; i < p->step_count; i++) {
        if (p->steps[i].kind != NODE_CELLS) continue;
        const node *leaf = p->steps[i].node;
        box needed;
        program_window_box(&(program_window){.stage = leaf->stage, .index = leaf->index}, domain,
                           &needed);
        uint64_t cells = box_cells(&needed);
        if (cells < most) continue;
        grid tiles = program_choose_tiles(leaf->stage->ready, leaf->index, domain);
        if (cells == most && !program_prefers_tiles(&tiles, &p->source.tiles, domain->rank))
            continue;
        most = cells;
        p->source.tiles = tiles;
    }
    if (most == 0) p->source.tiles = program_choose_tiles(NULL, NULL, domain);
}

/* Ranges settle only comparisons, and what depends on a bool. */
static bool program_makes_decisions(const program *p) {
    for (int i = 0; i < p->step_count; i++) {
        if (p->steps[i].node->type == ARRAYDB_BOOL && p->steps[i].kind != NODE_CONSTANT)
            return true;
    }
    return false;
}

static bool program_has_summaries(const program *p) {
    for (int i = 0; i < p->window_count; i++) {
        if (p->windows[i].source->methods->summarise) return true;
    }
    return false;
}

const source *program_build(graph *g, node *root, const box *domain) {
    program *p = graph_allocate(g, sizeof *p);
    source_methods *methods = graph_allocate(g, sizeof *methods);
    if (!p || !methods) return NULL;
    p->source = (source){.methods = methods, .type = root->type, .domain = *domain};
    /* An array with no cells is never read. */
    if (!box_is_empty(domain)) {
        if (!program_list_steps(g, root, p) || !program_find_windows(g, p)) return NULL;
        if (!program_assign_slots(g, p)) return NULL;
    }
    program_set_tiles(p);
    const runtime *rt = g->w->runtime;
    bool has_summaries = rt->use_rewrites && rt->use_summaries && program_has_summaries(p);
    bool makes_decisions = program_makes_decisions(p);
    p->consults_summaries = has_summaries && makes_decisions;
    methods->read = program_read;
    if (type_is_float(root->type)) methods->place = program_place;
    if (root->is_sparse) methods->narrow = program_narrow;
    if (has_summaries && (makes_decisions || !type_is_float(root->type)))
        methods->summarise = program_summarise;
    return &p->source;
}
