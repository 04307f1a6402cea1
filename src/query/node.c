/* node.c: making nodes, sharing equal ones, folding constants, and substituting variables. */
#include "stage.h"

#include <math.h>
#include <stdio.h>

/* Each program that seeks a faulty cell repeats the search of those within it, several times. */
#define NODE_MOST_RETRYING_PROGRAMS 4

/* ---- The graph ---- */

void *graph_fail(graph *g, int code, const char *format, ...) {
    if (g->status != ARRAYDB_OK) return NULL;
    g->status = code;
    va_list arguments;
    va_start(arguments, format);
    syntax_describe(g->w, g->at, format, arguments);
    va_end(arguments);
    return NULL;
}

bool graph_check(graph *g, int rc) {
    if (g->status == ARRAYDB_OK && rc != ARRAYDB_OK) {
        g->status = rc;
        bool is_the_statements_fault = rc == ARRAYDB_ERROR || rc == ARRAYDB_NOTFOUND ||
                                       rc == ARRAYDB_RANGE || rc == ARRAYDB_TOOBIG;
        if (is_the_statements_fault) syntax_locate(g->w, g->at);
    }
    return g->status == ARRAYDB_OK;
}

/* All binding and planning passes here or through node_intern(), so both can be interrupted. */
static bool graph_may_continue(graph *g) {
    return g->status == ARRAYDB_OK && graph_check(g, worker_check_interrupt(g->w));
}

void *graph_allocate(graph *g, uint64_t size) {
    if (!graph_may_continue(g)) return NULL;
    void *memory = arena_allocate(g->w, g->arena, size);
    if (!memory) g->status = ARRAYDB_NOMEM;
    return memory;
}

void *graph_copy(graph *g, const void *bytes, size_t size) {
    void *copy = graph_allocate(g, size);
    return copy && size > 0 ? memcpy(copy, bytes, size) : copy;
}

const char *graph_format(graph *g, const char *format, ...) {
    char text[WORKER_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *copy = graph_copy(g, text, strlen(text) + 1);
    return copy ? copy : "";
}

/* ---- Sharing ---- */

static size_t node_index_size(const node *n) {
    return n->index ? (size_t)n->count * sizeof *n->index : 0;
}

static uint64_t node_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 32);
}

static size_t node_hash(const node *n) {
    uint64_t hash = node_mix(n->value.u, (uintptr_t)n->stage + n->type + 16 * n->op);
    for (int i = 0; i < n->count; i++) {
        hash = n->index
                   ? node_mix(hash + affine_variables(&n->index[i]), (uint64_t)n->index[i].constant)
                   : node_mix(hash, (uintptr_t)n->operands[i]);
    }
    return (size_t)hash;
}

static bool node_same(const node *a, const node *b) {
    if (a->kind != b->kind || a->type != b->type || a->count != b->count) return false;
    switch (a->kind) {
    case NODE_CONSTANT:
        return a->value.u == b->value.u && a->is_null == b->is_null;
    case NODE_APPLY:
        return a->op == b->op && memcmp(a->operands, b->operands, sizeof a->operands) == 0;
    default:
        /* Loops that follow each other use one variable, with different ranges. */
        return a->stage == b->stage && a->range.least == b->range.least &&
               a->range.greatest == b->range.greatest &&
               (a->count == 0 || memcmp(a->index, b->index, node_index_size(a)) == 0);
    }
}

static void node_link(graph *g, node *n) {
    node **bucket = &g->buckets[node_hash(n) & (g->bucket_count - 1)];
    n->same_hash = *bucket;
    *bucket = n;
}

static bool node_grow_table(graph *g) {
    node **old = g->buckets;
    size_t old_count = g->bucket_count;
    size_t count = BASE_MAX(4 * old_count, GRAPH_FIRST_BUCKETS);
    node **buckets = graph_allocate(g, count * sizeof(node *));
    if (!buckets) return false;
    g->buckets = buckets;
    g->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (node *moved = old[i]; moved;) {
            node *next = moved->same_hash;
            node_link(g, moved);
            moved = next;
        }
    }
    return true;
}

/* The graph's own copy of a node that is described on the stack. */
static node *node_intern(graph *g, const node *wanted) {
    if (!graph_may_continue(g)) return NULL;
    if (g->node_count >= NODE_MAX_COUNT || wanted->depth > NODE_MAX_DEPTH) {
        return graph_fail(g, ARRAYDB_TOOBIG,
                          "the expression has more than %d steps, or %d in a chain", NODE_MAX_COUNT,
                          NODE_MAX_DEPTH);
    }
    bool share = g->w->runtime->use_rewrites;
    if (share) {
        if (g->node_count >= g->bucket_count && !node_grow_table(g)) return NULL;
        node *known = g->buckets[node_hash(wanted) & (g->bucket_count - 1)];
        for (; known; known = known->same_hash) {
            if (node_same(known, wanted)) return known;
        }
    }
    node *n = graph_copy(g, wanted, sizeof *n);
    if (n && n->index) n->index = graph_copy(g, n->index, node_index_size(n));
    if (!n || g->status != ARRAYDB_OK) return NULL;
    g->node_count++;
    if (share) node_link(g, n);
    return n;
}

/* ---- Ranges ---- */

node_range node_type_range(arraydb_type type) {
    if (type_is_float(type)) return (node_range){-INFINITY, INFINITY};
    if (type == ARRAYDB_BOOL) return (node_range){0, 1};
    double half = (double)(UINT64_C(1) << (8 * type_size(type) - 1));
    return type_is_signed(type) ? (node_range){-half, half - 1} : (node_range){0, 2 * half - 1};
}

bool node_range_fits(node_range range, arraydb_type type) {
    /* The margin at 64 bits is far more than the rounding of the bounds. */
    const double widest = 0x1.8p62;
    node_range room = node_type_range(type);
    return range.least >= BASE_MAX(room.least, -widest) &&
           range.greatest <= BASE_MIN(room.greatest, widest);
}

/* ---- Leaves ---- */

node *node_constant(graph *g, arraydb_type type, number value) {
    if (type == ARRAYDB_FLOAT32) value.f = (float)value.f;
    double real = number_to_double(type, value);
    if (isnan(real)) return node_null(g, type);
    node wanted = {.kind = NODE_CONSTANT, .type = type, .value = value, .range = {real, real}};
    return node_intern(g, &wanted);
}

node *node_integer(graph *g, int64_t value) {
    return node_constant(g, ARRAYDB_INT64, (number){.i = value});
}

node *node_real(graph *g, double value) {
    return node_constant(g, ARRAYDB_FLOAT64, (number){.f = value});
}

node *node_bool(graph *g, bool value) {
    return node_constant(g, ARRAYDB_BOOL, (number){.u = value});
}

node *node_null(graph *g, arraydb_type type) {
    node wanted = {.kind = NODE_CONSTANT, .type = type, .is_null = true, .is_sparse = true};
    return node_intern(g, &wanted);
}

node *node_index(graph *g, const affine *index, node_range range) {
    node wanted = {.kind = NODE_INDEX, .type = ARRAYDB_INT64, .index = index, .count = 1};
    wanted.range = range;
    wanted.variables = affine_variables(index);
    return wanted.variables ? node_intern(g, &wanted) : node_integer(g, index->constant);
}

node *node_variable(graph *g, int variable, int64_t lo, int64_t hi) {
    affine index = affine_variable(variable, 0);
    return node_index(g, &index, (node_range){(double)lo, (double)BASE_MAX(lo, hi)});
}

node *node_cells(graph *g, stage *s, const affine *index) {
    if (!s) return NULL;
    affine own[ARRAYDB_MAX_RANK];
    node wanted = {.kind = NODE_CELLS, .type = s->source.type, .stage = s, .index = own};
    wanted.count = s->source.domain.rank;
    wanted.range = node_type_range(wanted.type);
    wanted.is_sparse = !s->is_dense;
    for (int axis = 0; axis < wanted.count; axis++) {
        own[axis] = index ? index[axis] : affine_variable(axis, 0);
        wanted.variables |= affine_variables(&own[axis]);
    }
    for (int i = 0; i < s->operand_count; i++) {
        const node *input = s->operands[i].node;
        if (!input) return NULL;
        wanted.depth = BASE_MAX(wanted.depth, input->depth + NODE_STAGE_DEPTH);
        bool is_program = !node_is_whole_stage(input, &s->operands[i].domain);
        wanted.programs = BASE_MAX(wanted.programs, input->programs + is_program);
    }
    return node_intern(g, &wanted);
}

bool node_puts_off_faults(const node *leaf) {
    return leaf->stage->kind && leaf->programs <= NODE_MOST_RETRYING_PROGRAMS;
}

bool node_is_whole_stage(const node *n, const box *domain) {
    if (n->kind != NODE_CELLS || !box_equal(domain, &n->stage->source.domain)) return false;
    for (int axis = 0; axis < n->count; axis++) {
        affine itself = affine_variable(axis, 0);
        if (memcmp(&n->index[axis], &itself, sizeof itself) != 0) return false;
    }
    return true;
}

bool node_as_affine(const node *n, affine *out) {
    if (n->kind == NODE_INDEX) {
        *out = n->index[0];
        return true;
    }
    *out = (affine){.constant = n->value.i};
    return n->kind == NODE_CONSTANT && !n->is_null && !type_is_float(n->type) &&
           node_range_fits(n->range, ARRAYDB_INT64);
}

/* ---- Operations ---- */

strip_operation node_operation(const node *n, cpu_isa isa) {
    arraydb_type types[3];
    for (int i = 0; i < 3; i++) {
        types[i] = n->operands[i]->type;
    }
    return strip_prepare(isa, n->op, n->type, types);
}

/* The value of an operation on constants, unless it faults: a `case` may never pick it. */
static node *node_fold(graph *g, const node *n) {
    struct {
        number value;
        uint8_t null;
        uint8_t fault;
    } cells[4];
    strip_room rooms[4];
    strip operands[3] = {0};
    for (int i = 0; i < 4; i++) {
        rooms[i] = (strip_room){&cells[i].value, &cells[i].null, &cells[i].fault};
    }
    for (int i = 0; i < 3; i++) {
        const node *operand = n->operands[i];
        if (operand->kind != NODE_CONSTANT) return NULL;
        operands[i] = strip_fill(operand->type, operand->value, operand->is_null, rooms[i], 1);
    }
    strip_operation o = node_operation(n, CPU_BASELINE);
    const strip *const pointers[3] = {&operands[0], &operands[1], &operands[2]};
    strip result;
    strip_apply(&o, pointers, &rooms[3], 1, &result);
    if (result.faults) return NULL;
    if (result.nulls) return node_null(g, n->type);
    return node_constant(g, n->type, number_load(n->type, result.values));
}

static bool node_is_sparse(const node *n) {
    node *const *operands = n->operands;
    if (n->op == OPERATION_IS_NULL) return false;
    if (n->op == OPERATION_SELECT) {
        return operands[1]->is_sparse && operands[2]->is_sparse && !operands[0]->can_fault;
    }
    bool last = n->operands[1]->is_sparse;
    return strip_is_strict(n->op) ? operands[0]->is_sparse || last : operands[0]->is_sparse && last;
}

static node *node_apply_at(graph *g, node wanted) {
    wanted.can_fault = wanted.fault != NULL;
    for (int i = 0; i < 3; i++) {
        const node *operand = wanted.operands[i];
        if (!operand) return NULL;
        wanted.variables |= operand->variables;
        wanted.can_fault |= operand->can_fault;
        wanted.depth = BASE_MAX(wanted.depth, operand->depth + 1);
        wanted.programs = BASE_MAX(wanted.programs, operand->programs);
    }
    wanted.is_sparse = node_is_sparse(&wanted);
    /* Folding is no option: it decides which leaves are left, and so the order of float sums. */
    const node *first = wanted.operands[0];
    if (wanted.op == OPERATION_SELECT && first->kind == NODE_CONSTANT) {
        return wanted.operands[first->value.u && !first->is_null ? 1 : 2];
    }
    node *folded = wanted.variables ? NULL : node_fold(g, &wanted);
    return folded ? folded : node_intern(g, &wanted);
}

node *node_apply(graph *g, operation op, arraydb_type type, int count, node *const *operands,
                 const node_range *range, const char *fault) {
    assert(count >= 1 && count <= 3);
    node wanted = {.kind = NODE_APPLY, .type = type, .op = op, .count = count, .at = g->at};
    for (int i = 0; i < 3; i++) {
        wanted.operands[i] = operands[BASE_MIN(i, count - 1)];
    }
    wanted.range = range ? *range : node_type_range(type);
    wanted.fault = fault;
    return g->status == ARRAYDB_OK ? node_apply_at(g, wanted) : NULL;
}

/* ---- Substitution ---- */

/* Apart, so that its indexes are not on the stack at every level of the recursion. */
__attribute__((noinline)) static node *node_substitute_leaf(graph *g, const node *n,
                                                            const substitution *s) {
    affine index[ARRAYDB_MAX_RANK] = {0};
    for (int i = 0; i < n->count; i++) {
        index[i].constant = n->index[i].constant;
        for (int v = 0; v < NODE_VARIABLES; v++) {
            if (n->index[i].factor[v] != 0) affine_add(&index[i], &s->of[v], n->index[i].factor[v]);
        }
    }
    return n->kind == NODE_INDEX ? node_index(g, index, n->range) : node_cells(g, n->stage, index);
}

__attribute__((noinline)) static node *node_with_images(graph *g, const node *n, unsigned changed) {
    node wanted = {
        .kind = NODE_APPLY, .type = n->type, .op = n->op, .count = n->count, .at = n->at};
    wanted.range = n->range;
    wanted.fault = n->fault;
    for (int i = 0; i < 3; i++) {
        node *operand = n->operands[i];
        wanted.operands[i] = operand->variables & changed ? operand->image : operand;
    }
    return node_apply_at(g, wanted);
}

static void node_make_image(graph *g, node *n, const substitution *s, unsigned changed) {
    if (!(n->variables & changed) || n->visit == g->visit) return;
    n->visit = g->visit;
    for (int i = 0; n->kind == NODE_APPLY && i < n->count; i++) {
        node_make_image(g, n->operands[i], s, changed);
    }
    n->image =
        n->kind == NODE_APPLY ? node_with_images(g, n, changed) : node_substitute_leaf(g, n, s);
}

node *node_substitute(graph *g, node *n, const substitution *s) {
    if (!n || g->status != ARRAYDB_OK) return NULL;
    unsigned changed = 0;
    for (int v = 0; v < NODE_VARIABLES; v++) {
        if (!(n->variables >> v & 1)) continue;
        affine itself = affine_variable(v, 0);
        if (memcmp(&s->of[v], &itself, sizeof itself) != 0) changed |= 1u << v;
    }
    if (!changed) return n;
    g->visit++;
    node_make_image(g, n, s, changed);
    return g->status == ARRAYDB_OK ? n->image : NULL;
}
