/* random_cellwise.c: random operations on cells. */
#include "random_query.h"

static const char *const forms[] = {
    [TWIN_ADD] = "(@ + @)",
    [TWIN_SUBTRACT] = "(@ - @)",
    [TWIN_MULTIPLY] = "(@ * @)",
    [TWIN_DIV] = "div(@, @)",
    [TWIN_MOD] = "mod(@, @)",
    [TWIN_DIVIDE] = "(@ / @)",
    [TWIN_POW] = "pow(@, @)",
    [TWIN_ATAN2] = "atan2(@, @)",
    [TWIN_NEGATE] = "(-(@))",
    [TWIN_ABS] = "abs(@)",
    [TWIN_CEIL] = "ceil(@)",
    [TWIN_FLOOR] = "floor(@)",
    [TWIN_ROUND] = "round(@)",
    [TWIN_SQRT] = "sqrt(@)",
    [TWIN_EXP] = "exp(@)",
    [TWIN_LN] = "ln(@)",
    [TWIN_LOG] = "log(@)",
    [TWIN_SIN] = "sin(@)",
    [TWIN_COS] = "cos(@)",
    [TWIN_TAN] = "tan(@)",
    [TWIN_SINH] = "sinh(@)",
    [TWIN_COSH] = "cosh(@)",
    [TWIN_TANH] = "tanh(@)",
    [TWIN_ASIN] = "arcsin(@)",
    [TWIN_ACOS] = "arccos(@)",
    [TWIN_ATAN] = "arctan(@)",
    [TWIN_AND] = "(@ and @)",
    [TWIN_OR] = "(@ or @)",
    [TWIN_XOR] = "(@ xor @)",
    [TWIN_NOT] = "(not @)",
    [TWIN_BIT] = "bit(@, @)",
    [TWIN_IS_NULL] = "(@ is null)",
    [TWIN_IS_NOT_NULL] = "(@ is not null)",
    [TWIN_OVERLAY] = "(@ overlay @)",
    [TWIN_COALESCE] = "coalesce(@, @)",
    [TWIN_EQUAL] = "(@ = @)",
    [TWIN_NOT_EQUAL] = "(@ != @)",
    [TWIN_LESS] = "(@ < @)",
    [TWIN_LESS_EQUAL] = "(@ <= @)",
    [TWIN_GREATER] = "(@ > @)",
    [TWIN_GREATER_EQUAL] = "(@ >= @)",
    [TWIN_MIN] = "(@ min @)",
    [TWIN_MAX] = "(@ max @)",
};

static const twin_node *build_unary(const request *r, twin_op op, const twin_node *x) {
    return build(r, (twin_node){op, 1, .operands = {x}}, forms[op]);
}

const twin_node *build_binary(const request *r, twin_op op, const twin_node *x,
                              const twin_node *y) {
    return build(r, (twin_node){op, 2, .operands = {x, y}}, forms[op]);
}

const twin_node *build_cast(const request *r, arraydb_type type, const twin_node *x) {
    twin_node n = {TWIN_CAST, 1, {x}, .type = type};
    return build(r, n, format_text(r, "((%s) @)", type_name(type)));
}

box partner_shape(const request *r, const box *shape) {
    if (chance(r, 55)) return *shape;
    box last_axes = {.rank =
                         shape->rank > 1 && chance(r, 40) ? (int)pick(r, 1, shape->rank - 1) : 0};
    for (int axis = 0; axis < last_axes.rank; axis++) {
        last_axes.lo[axis] = shape->lo[axis + shape->rank - last_axes.rank];
        last_axes.hi[axis] = shape->hi[axis + shape->rank - last_axes.rank];
    }
    return last_axes;
}

/* Single operands are mostly constants, as they are in real queries. */
static const twin_node *make_partner(const request *r, wanted kind) {
    request inner = *r;
    box shape = partner_shape(r, &r->shape);
    if (shape.rank == 0 && chance(r, r->shape.rank > 0 ? 75 : 30)) inner.depth = 1;
    return generate(&inner, &shape, kind);
}

static const twin_node *make_pair(const request *r, twin_op op, wanted kind) {
    const twin_node *x = generate(r, &r->shape, kind);
    bool takes_plain = kind == WANT_STRUCT && op < TWIN_EQUAL && chance(r, 40);
    const twin_node *y = chance(r, 4) ? x : make_partner(r, takes_plain ? WANT_NUMBER : kind);
    return chance(r, 70) ? build_binary(r, op, x, y) : build_binary(r, op, y, x);
}

static wanted numeric_kind(const request *r) {
    return r->kind == WANT_BOOL ? WANT_NUMBER : r->kind;
}

const twin_node *make_arithmetic(const request *r) {
    twin_op last = chance(r, 40) ? TWIN_SUBTRACT : chance(r, 85) ? TWIN_DIVIDE : TWIN_ATAN2;
    return make_pair(r, (twin_op)pick(r, TWIN_ADD, last), numeric_kind(r));
}

const twin_node *make_function(const request *r) {
    twin_op op = (twin_op)pick(r, TWIN_NEGATE, chance(r, 60) ? TWIN_SQRT : TWIN_ATAN);
    return build_unary(r, op, generate(r, &r->shape, numeric_kind(r)));
}

const twin_node *make_comparison(const request *r) {
    twin_op op = (twin_op)pick(r, TWIN_EQUAL, TWIN_GREATER_EQUAL);
    return make_pair(r, op, chance(r, 12) ? WANT_STRUCT : WANT_NUMBER);
}

/* A quotient of narrow integers against a threshold, as in a vegetation index. */
const twin_node *make_ratio(const request *r) {
    const twin_node *terms[2];
    for (int k = 0; k < 2; k++) {
        terms[k] = generate(r, &r->shape, WANT_NUMBER);
        if (type_size(terms[k]->sample->types[0]) <= 2) continue;
        terms[k] = build_cast(r, (arraydb_type)pick(r, ARRAYDB_INT8, ARRAYDB_UINT16), terms[k]);
    }
    if (chance(r, 50)) {
        const twin_node *difference = build_binary(r, TWIN_SUBTRACT, terms[0], terms[1]);
        terms[1] = build_binary(r, TWIN_ADD, terms[0], terms[1]);
        terms[0] = difference;
    }
    if (chance(r, 25))
        terms[0] = build_cast(r, (arraydb_type)pick(r, ARRAYDB_FLOAT32, ARRAYDB_FLOAT64), terms[0]);
    const twin_node *ratio = build_binary(r, TWIN_DIVIDE, terms[0], terms[1]);
    const twin_node *threshold = constant_near(r, ratio);
    if (chance(r, 40)) {
        arraydb_type type = chance(r, 70) ? ARRAYDB_FLOAT64 : ARRAYDB_FLOAT32;
        threshold = build_constant(r, type, twin_real(type, (double)pick(r, -12, 12) / 10, 0));
    }
    twin_op op = (twin_op)pick(r, chance(r, 10) ? TWIN_EQUAL : TWIN_LESS, TWIN_GREATER_EQUAL);
    return chance(r, 75) ? build_binary(r, op, ratio, threshold)
                         : build_binary(r, op, threshold, ratio);
}

const twin_node *make_logic(const request *r) {
    twin_op op = (twin_op)pick(r, TWIN_AND, chance(r, 50) ? TWIN_OR : TWIN_NOT);
    if (op == TWIN_NOT) return build_unary(r, op, generate(r, &r->shape, WANT_BOOL));
    return make_pair(r, op, WANT_BOOL);
}

const twin_node *make_bit(const request *r) {
    const twin_node *x = generate(r, &r->shape, WANT_INTEGER);
    if (chance(r, 30)) return build_binary(r, TWIN_BIT, x, make_partner(r, WANT_INTEGER));
    return build_binary(r, TWIN_BIT, x, build_integer(r, pick(r, 0, chance(r, 70) ? 7 : 70)));
}

const twin_node *make_cast(const request *r) {
    arraydb_type type = (arraydb_type)pick(r, ARRAYDB_BOOL, ARRAYDB_FLOAT64);
    return build_cast(r, type, generate(r, &r->shape, numeric_kind(r)));
}

const twin_node *make_null_test(const request *r) {
    twin_op op = chance(r, 50) ? TWIN_IS_NULL : TWIN_IS_NOT_NULL;
    return build_unary(r, op, generate(r, &r->shape, WANT_NUMBER));
}

const twin_node *make_selection(const request *r) {
    static const twin_op ops[] = {TWIN_MIN, TWIN_MAX, TWIN_OVERLAY, TWIN_COALESCE};
    if (chance(r, 85)) return make_pair(r, ops[pick_below(r, BASE_COUNT(ops))], r->kind);
    twin_node n = {TWIN_COALESCE, 3, .operands = {generate(r, &r->shape, r->kind)}};
    n.operands[1] = make_partner(r, r->kind);
    n.operands[2] = make_partner(r, r->kind);
    return build(r, n, "coalesce(@, @, @)");
}

const twin_node *make_case(const request *r) {
    const char *form = "(case";
    twin_node n = {.op = TWIN_CASE, .count = chance(r, 50) ? 3 : (int)pick(r, 2, 5)};
    int full = chance(r, 80) ? 0 : pick_below(r, n.count);
    for (int k = 0; k < n.count; k++) {
        wanted kind = k % 2 == 0 && k + 1 < n.count ? WANT_BOOL : r->kind;
        n.operands[k] = k == full ? generate(r, &r->shape, kind) : make_partner(r, kind);
        form = format_text(r, "%s %s @", form, k % 2 ? "then" : k + 1 < n.count ? "when" : "else");
    }
    return build(r, n, format_text(r, "%s end)", form));
}

/* An operation that may fail, behind a test of its own operand. */
const twin_node *make_guard(const request *r) {
    const twin_node *x = generate(r, &r->shape, WANT_INTEGER);
    const twin_node *y = make_partner(r, WANT_INTEGER);
    twin_op op = (twin_op)pick(r, TWIN_ADD, TWIN_MOD);
    const twin_node *risky = build_binary(r, op, y, x);
    const twin_node *test = op >= TWIN_DIV ? build_binary(r, TWIN_NOT_EQUAL, x, build_integer(r, 0))
                                           : build_binary(r, TWIN_LESS, x, constant_near(r, x));
    if (r->kind == WANT_BOOL) {
        return build_binary(r, TWIN_AND, test,
                            build_binary(r, TWIN_LESS, risky, constant_near(r, risky)));
    }
    return build(r, (twin_node){TWIN_CASE, 3, .operands = {test, risky, x}},
                 "(case when @ then @ else @ end)");
}

const twin_node *make_null_values(const request *r) {
    const twin_node *x = generate(r, &r->shape, numeric_kind(r));
    const twin_node *ends[2] = {constant_near(r, x)};
    ends[1] = chance(r, 50) ? ends[0] : constant_near(r, x);
    const twin_node *is_reversed = build_binary(r, TWIN_GREATER, ends[0], ends[1]);
    if (!is_reversed) return NULL;
    bool swap = is_reversed->sample->cells[0][0].value.u;
    twin_node n = {TWIN_NULL_VALUES, 3, .operands = {x, ends[swap], ends[!swap]}};
    return build(r, n, "((@) null values [@:@])");
}
