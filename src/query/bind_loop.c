/* bind_loop.c: marray and condense.
 *
 * A loop's body is bound once, as a function of the loop's variables. A marray then renames them
 * as its axes, and a condense reduces them. */
#include "bind.h"

#include "turns.h"

#include <math.h>

/* A condense of at most this many points, inside another loop, is written out as a stencil,
 * unless with the stencils in its body that makes too many terms. */
#define LOOP_MOST_UNROLLED 256
#define LOOP_MOST_TERMS 4096

/* The most points, in all such loops together, at which a body must be bound anew. */
#define LOOP_MOST_TURNS 50000

typedef struct loop {
    const syntax *call;
    box domain;
    int first; /* its first variable */
    int iterator_count;
    const char *iterators[ARRAYDB_MAX_RANK];
    int ranks[ARRAYDB_MAX_RANK]; /* of each iterator */
    const value *(*body)(binder *b, const syntax *call);
    uint64_t body_terms; /* of the largest stencil in its body, or 1 */
} loop;

static unsigned loop_variables(const loop *l) {
    return ((1u << l->domain.rank) - 1) << l->first;
}

static bool loop_bind_domain(binder *b, loop *l) {
    l->first = NODE_FIRST_LOOP + b->loops.rank;
    for (int i = 0; i < l->call->count; i++) {
        const syntax *iterator = l->call->items[i];
        if (iterator->kind != SYNTAX_CLAUSE || strcmp(iterator->text, "in") != 0) continue;
        box part;
        if (!bind_domain(b, iterator->items[1], "the domain of a loop", &part)) return false;
        if (b->loops.rank + l->domain.rank + part.rank > ARRAYDB_MAX_RANK) {
            if (!bind_need_fixed(b, ((1u << b->loops.rank) - 1) << NODE_FIRST_LOOP)) return false;
            graph_fail(b->graph, ARRAYDB_TOOBIG, "a loop may have at most %d axes",
                       ARRAYDB_MAX_RANK);
            return false;
        }
        l->iterators[l->iterator_count] = iterator->items[0]->text;
        l->ranks[l->iterator_count++] = part.rank;
        for (int axis = 0; axis < part.rank; axis++, l->domain.rank++) {
            l->domain.lo[l->domain.rank] = part.lo[axis];
            l->domain.hi[l->domain.rank] = part.hi[axis];
        }
    }
    return true;
}

/* Binds the body at one point, or with NULL for all points at once. */
static const value *loop_bind_body(binder *b, const loop *l, const int64_t *point) {
    graph *g = b->graph;
    const bind_name *outer_names = b->names;
    int outer_rank = b->loops.rank;
    int axis = 0;
    for (int i = 0; i < l->iterator_count; i++) {
        value *variable = value_list(g, VALUE_LIST, l->ranks[i]);
        for (int k = 0; variable && k < l->ranks[i]; k++, axis++) {
            int64_t lo = l->domain.lo[axis];
            int64_t hi = l->domain.hi[axis];
            variable->bounds[k].lo =
                point ? node_integer(g, point[axis]) : node_variable(g, l->first + axis, lo, hi);
            if (point) continue;
            b->loops.lo[b->loops.rank] = lo;
            b->loops.hi[b->loops.rank++] = hi;
        }
        if (variable && variable->count == 1)
            variable = value_of_node(g, NULL, variable->bounds->lo);
        bind_define(b, l->iterators[i], variable);
    }
    const value *body = value_need_cells(g, l->body(b, l->call), "the body of a loop");
    b->names = outer_names;
    b->loops.rank = outer_rank;
    return body;
}

/* ---- One turn at a time, where the body's shape depends on the turn ---- */

static const value *loop_bind_each_turn(binder *b, const loop *l) {
    graph *g = b->graph;
    uint64_t turns = box_cells(&l->domain);
    b->turns = size_add(b->turns, turns);
    if (b->turns > LOOP_MOST_TURNS || turns == 0) {
        return graph_fail(g, ARRAYDB_TOOBIG,
                          "a bound or an option in this loop depends on the loop, and such loops "
                          "must have between 1 and %d points in all",
                          LOOP_MOST_TURNS);
    }
    const value **bodies = graph_allocate(g, turns * sizeof *bodies);
    box at = l->domain;
    for (size_t place = 0; place < turns; place++, box_next_point(&l->domain, at.lo)) {
        if (!bodies) return NULL;
        const value *body = loop_bind_body(b, l, at.lo);
        if (!body || !bind_need_fixed(b, value_variables(body) | frame_variables(body->frame))) {
            return NULL;
        }
        bodies[place] = body;
    }
    return turns_join(g, bodies, &l->domain, l->first);
}

static node *loop_term(graph *g, const loop *l, node *cells, const int64_t *point) {
    substitution s;
    substitution_reset(&s);
    for (int axis = 0; axis < l->domain.rank; axis++) {
        s.of[l->first + axis] = (affine){.constant = point[axis]};
    }
    return node_substitute(g, cells, &s);
}

/* A body whose domain moves with the loop gives the result that of the first turn. */
static const value *loop_settle_domain(binder *b, const loop *l, const value *body) {
    graph *g = b->graph;
    if (!body || !(frame_variables(body->frame) & loop_variables(l))) return body;
    frame *f = frame_copy(g, body->frame);
    substitution s;
    substitution_reset(&s);
    for (int axis = 0; f && axis < f->domain.rank; axis++) {
        node *lo = loop_term(g, l, f->moving_lo[axis], l->domain.lo);
        bool settles = lo && lo->kind == NODE_CONSTANT;
        f->moving_lo[axis] = settles ? NULL : lo;
        if (!settles) continue;
        frame_shift_axis(g, f, axis, lo->value.i);
        s.of[axis].constant = -lo->value.i;
    }
    return value_substitute(g, body, f, &s);
}

/* The body as a function of the loop's variables. */
static const value *loop_bind(binder *b, loop *l) {
    if (!loop_bind_domain(b, l)) return NULL;
    uint64_t outer_terms = b->stencil_terms;
    b->stencil_terms = 1;
    const value *body = loop_settle_domain(b, l, loop_bind_body(b, l, NULL));
    l->body_terms = b->stencil_terms;
    b->stencil_terms = BASE_MAX(outer_terms, l->body_terms);
    if (b->graph->status != BIND_UNWINDING || !(b->unwinding & loop_variables(l))) return body;
    b->graph->status = ARRAYDB_OK;
    return loop_bind_each_turn(b, l);
}

/* ---- marray ---- */

static const value *loop_marray_body(binder *b, const syntax *call) {
    return bind_expression(b, syntax_clause(call, "values")->items[0]);
}

/* A body that is an array adds its axes after the loop's. */
static const value *bind_marray(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    loop l = {.call = call, .body = loop_marray_body};
    const value *body = loop_bind(b, &l);
    frame *f = body ? frame_of_domain(g, &l.domain) : NULL;
    if (!f) return NULL;
    if (l.domain.rank + value_rank(body) > ARRAYDB_MAX_RANK) {
        return graph_fail(g, ARRAYDB_TOOBIG, "an array may have at most %d axes", ARRAYDB_MAX_RANK);
    }
    if (box_cells(&l.domain) > STAGE_MAX_DENSE_CELLS) {
        return graph_fail(g, ARRAYDB_TOOBIG, "the marray over %s has more than 2^50 cells",
                          box_format(&l.domain).text);
    }
    substitution s;
    substitution_reset(&s);
    for (int axis = 0; axis < l.domain.rank; axis++) {
        s.of[l.first + axis] = affine_variable(axis, 0);
    }
    for (int axis = 0; axis < value_rank(body); axis++) {
        s.of[axis] = affine_variable(f->domain.rank, 0);
        frame_add_axis(f, body->frame, axis);
    }
    return value_substitute(g, body, f, &s);
}

/* ---- condense ---- */

typedef struct loop_condenser {
    const char *name;
    aggregate_kind kind;
    bool on_bools;
    int neutral; /* what a point that fails `where` counts as; -1 for null */
} loop_condenser;

static const loop_condenser *loop_find_condenser(const char *name) {
    static const loop_condenser condensers[] = {
        {"+", AGGREGATE_SUM, false, 0},    {"*", AGGREGATE_PRODUCT, false, 1},
        {"min", AGGREGATE_MIN, false, -1}, {"max", AGGREGATE_MAX, false, -1},
        {"and", AGGREGATE_MIN, true, 1},   {"or", AGGREGATE_MAX, true, 0},
        {"xor", AGGREGATE_SUM, true, 0},
    };
    for (size_t i = 0; i < BASE_COUNT(condensers); i++) {
        if (syntax_same_word(name, condensers[i].name)) return &condensers[i];
    }
    return NULL;
}

static const value *loop_condense_body(binder *b, const syntax *call) {
    graph *g = b->graph;
    const syntax *where = syntax_clause(call, "where");
    const syntax *term = syntax_clause(call, "using")->items[0];
    if (!where) return bind_expression(b, term);
    node *passes = value_need_number(g, bind_expression(b, where->items[0]), "the condition");
    if (!cellwise_check_bool(g, passes, "\"where\"")) return NULL;
    node *outer_guard = b->guard;
    bind_guard(b, passes, true);
    const value *body = value_need_cells(g, bind_expression(b, term), "the body of a loop");
    b->guard = outer_guard;
    if (!body) return NULL;
    int neutral = loop_find_condenser(call->items[0]->text)->neutral;
    node *otherwise = neutral < 0 ? node_null(g, ARRAYDB_BOOL) : node_bool(g, neutral);
    value *v = value_like(g, body, body->frame);
    for (int i = 0; v && i < v->count; i++) {
        v->fields[i].node = cellwise_select(g, passes, body->fields[i].node, otherwise);
    }
    return value_done(g, v);
}

/* Integers are added in the narrowest lanes that cannot overflow. NULL if there are none. */
static node *loop_unrolled_sum(graph *g, const loop *l, node *cells) {
    double terms = (double)box_cells(&l->domain);
    node_range range = {fmin(cells->range.least, 0) * terms,
                        fmax(cells->range.greatest, 0) * terms};
    arraydb_type type = ARRAYDB_FLOAT64;
    if (!type_is_float(cells->type)) {
        type = node_range_fits(range, ARRAYDB_INT32) ? ARRAYDB_INT32 : ARRAYDB_INT64;
        if (!node_range_fits(range, type)) return NULL;
    }
    node *widened = cellwise_cast(g, cells, type);
    box at = l->domain;
    node *sum = loop_term(g, l, widened, at.lo);
    while (box_next_point(&l->domain, at.lo)) {
        node *operands[2] = {sum, loop_term(g, l, widened, at.lo)};
        sum = node_apply(g, OPERATION_ADD_PRESENT, type, 2, operands, &range, NULL);
    }
    return cellwise_cast(g, sum, aggregate_result_type((aggregate){AGGREGATE_SUM, cells->type}));
}

static node *loop_unrolled_extreme(graph *g, const loop *l, operation op, node *cells) {
    box at = l->domain;
    node *best = loop_term(g, l, cells, at.lo);
    while (box_next_point(&l->domain, at.lo)) {
        node *term = loop_term(g, l, cells, at.lo);
        best = cellwise_arithmetic(g, op, cellwise_coalesce(g, best, term),
                                   cellwise_coalesce(g, term, best));
    }
    return best;
}

static node *loop_reduce(binder *b, const loop *l, aggregate_kind kind, node *cells,
                         const box *domain) {
    graph *g = b->graph;
    if (!cells) return NULL;
    uint64_t points = box_cells(&l->domain);
    bool is_stencil = points > 0 && points <= LOOP_MOST_UNROLLED &&
                      points * l->body_terms <= LOOP_MOST_TERMS &&
                      (cells->variables & ~NODE_AXIS_VARIABLES & ~loop_variables(l));
    node *unrolled = NULL;
    if (is_stencil && kind == AGGREGATE_SUM) unrolled = loop_unrolled_sum(g, l, cells);
    if (is_stencil && (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX)) {
        unrolled = loop_unrolled_extreme(
            g, l, kind == AGGREGATE_MIN ? OPERATION_MIN : OPERATION_MAX, cells);
    }
    if (unrolled) {
        b->stencil_terms = BASE_MAX(b->stencil_terms, points * l->body_terms);
        return unrolled;
    }
    box outer = b->loops;
    for (int axis = 0; axis < l->domain.rank; axis++, b->loops.rank++) {
        b->loops.lo[b->loops.rank] = l->domain.lo[axis];
        b->loops.hi[b->loops.rank] = l->domain.hi[axis];
    }
    node *result = bind_reduce(b, kind, cells, domain, loop_variables(l));
    b->loops = outer;
    if (g->status != BIND_UNWINDING) return result;
    b->unwinding &= ~loop_variables(l);
    if (b->unwinding) return NULL;
    g->status = ARRAYDB_OK;
    return graph_fail(g, ARRAYDB_TOOBIG, "the loop and its body have more than %d axes together",
                      ARRAYDB_MAX_RANK);
}

static const value *bind_condense(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const loop_condenser *condenser = loop_find_condenser(call->items[0]->text);
    if (!condenser) {
        return graph_fail(g, ARRAYDB_ERROR, "condense takes +, *, min, max, and, or or xor, not %s",
                          call->items[0]->text);
    }
    loop l = {.call = call, .body = loop_condense_body};
    const value *body = loop_bind(b, &l);
    if (condenser->kind != AGGREGATE_SUM)
        body = complex_need_real(g, body, graph_format(g, "condense %s", condenser->name));
    value *v = body ? value_like(g, body, bind_reduced_frame(g, body->frame, 0, false)) : NULL;
    bool orders = !condenser->on_bools && condenser->neutral < 0;
    node *still_best = NULL; /* structs are ordered by their first field, then by the next... */
    for (int i = 0; v && i < v->count; i++) {
        node *cells = body->fields[i].node;
        if (condenser->on_bools && !cellwise_check_bool(g, cells, condenser->name)) return NULL;
        if (value_is_complex(body)) cells = cellwise_cast(g, cells, ARRAYDB_FLOAT64);
        if (still_best) cells = cellwise_null_unless(g, still_best, cells);
        node *result = loop_reduce(b, &l, condenser->kind, cells, &body->frame->domain);
        if (orders && i + 1 < v->count)
            still_best = cellwise_compare(g, OPERATION_EQUAL, cells, result);
        bool is_parity = condenser->on_bools && condenser->kind == AGGREGATE_SUM;
        v->fields[i].node = is_parity ? cellwise_bit(g, result, node_integer(g, 0)) : result;
    }
    return value_done(g, v);
}

const bind_function *bind_loop_functions(void) {
    static const bind_function table[] = {
        {"marray", 0, 0, "in,values,", bind_marray, 0},
        {"condense", 1, 1, "in,where,using,", bind_condense, 0},
        {0},
    };
    return table;
}
