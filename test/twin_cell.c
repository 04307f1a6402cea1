/* twin_cell.c: the result type and the value of each operation on single cells. */
#include "twin.h"

#include <float.h>
#include <math.h>

#define FUNCTION_ULPS 4

/* ---- Types ---- */

static bool needs_double(arraydb_type type) {
    return type != ARRAYDB_FLOAT32 && type_size(type) >= 4;
}

static arraydb_type real_type(arraydb_type x, arraydb_type y) {
    return needs_double(x) || needs_double(y) ? ARRAYDB_FLOAT64 : ARRAYDB_FLOAT32;
}

static arraydb_type arithmetic_type(twin_op op, arraydb_type x, arraydb_type y) {
    if (type_is_float(x) || type_is_float(y)) return real_type(x, y);
    size_t widest = BASE_MAX(type_size(x), type_size(y));
    bool is_signed = op == TWIN_SUBTRACT || type_is_signed(x) || type_is_signed(y);
    return type_integer(widest < 4 ? 2 * widest : widest, is_signed);
}

static bool holds(arraydb_type wide, arraydb_type narrow) {
    if (type_is_float(wide)) return wide == ARRAYDB_FLOAT64 || !needs_double(narrow);
    if (type_is_float(narrow)) return false;
    return edge_least(wide) <= edge_least(narrow) && edge_greatest(wide) >= edge_greatest(narrow);
}

static bool is_condition(twin_op op, const twin_operands *in, int k) {
    return op == TWIN_CASE && k % 2 == 0 && k + 1 < in->count;
}

/* No integer holds both a uint64 and a signed one: they meet in int64, which may overflow. */
static arraydb_type common_type(twin_op op, const twin_operands *in) {
    bool any_float = false;
    for (int k = 0; k < in->count; k++) {
        any_float |= type_is_float(in->types[k]);
    }
    arraydb_type last = any_float ? ARRAYDB_FLOAT64 : ARRAYDB_UINT64;
    for (arraydb_type type = ARRAYDB_BOOL; type <= last; type++) {
        bool holds_all = true;
        for (int k = 0; k < in->count; k++) {
            holds_all &= is_condition(op, in, k) || holds(type, in->types[k]);
        }
        if (holds_all) return type;
    }
    return ARRAYDB_INT64;
}

arraydb_type twin_cell_type(const twin_node *n, const twin_operands *in) {
    twin_op op = n->op;
    arraydb_type x = in->types[0];
    arraydb_type y = in->types[in->count - 1];
    if (op <= TWIN_MOD) return arithmetic_type(op, x, y);
    if (op <= TWIN_ATAN2 || (op >= TWIN_SQRT && op <= TWIN_ATAN)) return real_type(x, y);
    if (op == TWIN_NEGATE) return arithmetic_type(TWIN_MULTIPLY, x, ARRAYDB_INT8);
    if (op <= TWIN_ROUND || op == TWIN_NULL_VALUES) return x;
    if (op == TWIN_CAST) return n->type;
    bool selects = op == TWIN_OVERLAY || op == TWIN_COALESCE || op == TWIN_CASE;
    return selects || op == TWIN_MIN || op == TWIN_MAX ? common_type(op, in) : ARRAYDB_BOOL;
}

/* ---- Values ---- */

static twin_cell marked(unsigned marks) {
    return (twin_cell){.marks = marks};
}

static twin_cell whole(uint64_t value) {
    return (twin_cell){.value.u = value};
}

double twin_double(arraydb_type type, number value) {
    return edge_cast(type, ARRAYDB_FLOAT64, value).f;
}

twin_cell twin_real(arraydb_type type, double value, double slack) {
    if (isnan(value)) return marked(TWIN_NULL);
    number rounded = edge_wrap(type, (number){.f = value});
    if (slack == 0 || isinf(rounded.f)) return (twin_cell){.value = rounded};
    bool is_single = type == ARRAYDB_FLOAT32;
    double ulp = is_single ? fmax(fabs(value) * FLT_EPSILON, FLT_TRUE_MIN)
                           : fmax(fabs(value) * DBL_EPSILON, DBL_TRUE_MIN);
    return (twin_cell){.value = rounded, .slack = slack + FUNCTION_ULPS * ulp};
}

/* A long double holds every 64-bit integer on the platforms that are tested. */
static long double exactly(arraydb_type type, number x) {
    if (type_is_float(type)) return x.f;
    return type_is_signed(type) ? (long double)x.i : (long double)x.u;
}

int twin_compare(arraydb_type x_type, number x, arraydb_type y_type, number y) {
    if (type_is_float(x_type) || type_is_float(y_type)) {
        long double a = exactly(x_type, x);
        long double b = exactly(y_type, y);
        return (a > b) - (a < b);
    }
    bool x_is_negative = type_is_signed(x_type) && x.i < 0;
    bool y_is_negative = type_is_signed(y_type) && y.i < 0;
    if (x_is_negative != y_is_negative) return x_is_negative ? -1 : 1;
    return (x.u > y.u) - (x.u < y.u);
}

static twin_cell promote(twin_cell x, arraydb_type from, arraydb_type to) {
    if (x.marks & TWIN_ABSENT) return x;
    if (from == ARRAYDB_UINT64 && type_is_signed(to) && x.value.i < 0) return marked(TWIN_OVERFLOW);
    x.value = edge_cast(from, to, x.value);
    return x;
}

static twin_cell promoted(const twin_operands *in, int k, arraydb_type to) {
    return promote(in->cells[k], in->types[k], to);
}

static twin_cell integer_arithmetic(twin_op op, arraydb_type type, number x, number y) {
    bool is_signed = type_is_signed(type);
    bool overflows = false;
    number r;
    if (op == TWIN_ADD) {
        overflows = is_signed ? __builtin_add_overflow(x.i, y.i, &r.i)
                              : __builtin_add_overflow(x.u, y.u, &r.u);
    } else if (op == TWIN_SUBTRACT) {
        overflows = __builtin_sub_overflow(x.i, y.i, &r.i);
    } else if (op == TWIN_MULTIPLY || (op == TWIN_DIV && is_signed && y.i == -1)) {
        overflows = is_signed ? __builtin_mul_overflow(x.i, y.i, &r.i)
                              : __builtin_mul_overflow(x.u, y.u, &r.u);
    } else if (y.u == 0) {
        return marked(TWIN_ZERO_DIVISOR);
    } else if (is_signed) {
        r.i = op == TWIN_DIV ? x.i / y.i : y.i == -1 ? 0 : x.i % y.i;
    } else {
        r.u = op == TWIN_DIV ? x.u / y.u : x.u % y.u;
    }
    return overflows || edge_wrap(type, r).u != r.u ? marked(TWIN_OVERFLOW) : whole(r.u);
}

/* Operands of int32 arithmetic may be uint32, so they are held in 64 bits. */
static twin_cell integer_operation(twin_op op, arraydb_type type, number x, number y) {
    const number zero = {0};
    bool is_less = twin_compare(type, x, type, y) < 0;
    if (op <= TWIN_MOD) return integer_arithmetic(op, type, x, y);
    if (op == TWIN_MIN || op == TWIN_MAX) return whole(is_less == (op == TWIN_MIN) ? x.u : y.u);
    bool negates = op == TWIN_NEGATE || (op == TWIN_ABS && type_is_signed(type) && x.i < 0);
    return negates ? integer_arithmetic(TWIN_SUBTRACT, type, zero, x) : whole(x.u);
}

static double real_value(twin_op op, double x, double y) {
    static double (*const functions[])(double) = {fabs, ceil,  floor, round, sqrt, exp,
                                                  log,  log10, sin,   cos,   tan,  sinh,
                                                  cosh, tanh,  asin,  acos,  atan};
    switch (op) {
    case TWIN_ADD:
        return x + y;
    case TWIN_SUBTRACT:
        return x - y;
    case TWIN_MULTIPLY:
        return x * y;
    case TWIN_DIV:
    case TWIN_DIVIDE:
        return y == 0 ? NAN : x / y;
    case TWIN_MOD:
        return fmod(x, y);
    case TWIN_POW:
        return pow(x, y);
    case TWIN_ATAN2:
        return atan2(x, y);
    case TWIN_NEGATE:
        return -x;
    case TWIN_MIN:
        return fmin(x, y);
    case TWIN_MAX:
        return fmax(x, y);
    default:
        return functions[op - TWIN_ABS](x);
    }
}

static twin_cell real_operation(twin *t, twin_op op, arraydb_type type, twin_cell x, twin_cell y) {
    bool sees_zeros = op == TWIN_POW || op == TWIN_ATAN2;
    bool is_rounded = sees_zeros || (op >= TWIN_EXP && op <= TWIN_ATAN);
    bool has_zero = x.value.f == 0 || y.value.f == 0;
    t->gave_up |= sees_zeros && has_zero && ((x.marks | y.marks) & TWIN_LOOSE_ZERO);
    double slack = is_rounded ? DBL_TRUE_MIN : x.slack + y.slack;
    twin_cell r = twin_real(type, real_value(op, x.value.f, y.value.f), slack);
    if (has_zero && (op == TWIN_MIN || op == TWIN_MAX)) r.marks |= TWIN_LOOSE_ZERO;
    return r;
}

static twin_cell arithmetic(twin *t, twin_op op, arraydb_type type, const twin_operands *in) {
    arraydb_type held = type == ARRAYDB_INT32 ? ARRAYDB_INT64 : type;
    twin_cell x = promoted(in, 0, held);
    twin_cell y = promoted(in, in->count - 1, held);
    if ((x.marks | y.marks) & TWIN_FAULTS) return marked(TWIN_OVERFLOW);
    if (type_is_float(type)) return real_operation(t, op, type, x, y);
    return integer_operation(op, type, x.value, y.value);
}

static twin_cell strict_operation(twin *t, twin_op op, arraydb_type type, const twin_operands *in) {
    number x = in->cells[0].value;
    number y = in->cells[in->count - 1].value;
    int order = twin_compare(in->types[0], x, in->types[in->count - 1], y);
    const number zero = {0};
    switch (op) {
    case TWIN_EQUAL:
        return whole(order == 0);
    case TWIN_NOT_EQUAL:
    case TWIN_XOR:
        return whole(order != 0);
    case TWIN_LESS:
        return whole(order < 0);
    case TWIN_LESS_EQUAL:
        return whole(order <= 0);
    case TWIN_GREATER:
        return whole(order > 0);
    case TWIN_GREATER_EQUAL:
        return whole(order >= 0);
    case TWIN_NOT:
        return whole(!x.u);
    case TWIN_BIT:
        t->gave_up |= type_is_signed(in->types[1]) && y.i < 0;
        if (type_is_signed(in->types[0]) && x.i < 0) return whole(0);
        return whole(y.u < 64 ? (x.u >> y.u) & 1 : 0);
    case TWIN_CAST:
        if (type == ARRAYDB_BOOL) return whole(twin_compare(in->types[0], x, type, zero) != 0);
        return (twin_cell){.value = edge_cast(in->types[0], type, x)};
    default:
        return arithmetic(t, op, type, in);
    }
}

/* ---- Operations that look at nulls ---- */

static bool is_known(twin_cell x, uint64_t truth) {
    return !(x.marks & TWIN_ABSENT) && x.value.u == truth;
}

static twin_cell three_valued(twin_cell x, twin_cell y, bool decisive) {
    if (is_known(x, decisive) || is_known(y, decisive)) return whole(decisive);
    unsigned marks = (x.marks | y.marks) & TWIN_ABSENT;
    if (marks & TWIN_FAULTS) return marked(marks & TWIN_FAULTS);
    return marks ? marked(TWIN_NULL) : whole(!decisive);
}

static twin_cell choose_branch(arraydb_type type, const twin_operands *in) {
    for (int k = 0; k + 1 < in->count; k += 2) {
        if (in->cells[k].marks & TWIN_FAULTS) return in->cells[k];
        if (is_known(in->cells[k], true)) return promoted(in, k + 1, type);
    }
    return in->count % 2 ? promoted(in, in->count - 1, type) : marked(TWIN_NULL);
}

static twin_cell first_present(arraydb_type type, const twin_operands *in) {
    for (int k = 0; k < in->count; k++) {
        if (!(in->cells[k].marks & TWIN_NULL)) return promoted(in, k, type);
    }
    return marked(TWIN_NULL);
}

/* The bounds are rounded as a float32 cell would hold them. */
static bool is_listed(const twin_operands *in) {
    int orders[3];
    for (int k = 1; k < 3; k++) {
        arraydb_type type = in->types[0] == ARRAYDB_FLOAT32 ? ARRAYDB_FLOAT32 : in->types[k];
        orders[k] =
            twin_compare(in->types[0], in->cells[0].value, type, promoted(in, k, type).value);
    }
    return orders[1] >= 0 && orders[2] <= 0;
}

static twin_cell overlay(arraydb_type type, const twin_operands *in) {
    const number zero = {0};
    twin_cell top = in->cells[1];
    bool is_zero = twin_compare(in->types[1], top.value, ARRAYDB_BOOL, zero) == 0;
    bool is_clear = top.marks & TWIN_ABSENT ? top.marks & TWIN_NULL : is_zero;
    return promoted(in, is_clear ? 0 : 1, type);
}

/* A null in any operand hides a fault in another. */
static twin_cell any_operation(twin *t, twin_op op, arraydb_type type, const twin_operands *in,
                               unsigned marks) {
    twin_cell x = in->cells[0];
    switch (op) {
    case TWIN_AND:
    case TWIN_OR:
        return three_valued(x, in->cells[1], op == TWIN_OR);
    case TWIN_IS_NULL:
    case TWIN_IS_NOT_NULL:
        if (marks & TWIN_FAULTS) return x;
        return whole((bool)(marks & TWIN_NULL) == (op == TWIN_IS_NULL));
    case TWIN_CASE:
        return choose_branch(type, in);
    case TWIN_COALESCE:
        return first_present(type, in);
    case TWIN_OVERLAY:
        return overlay(type, in);
    case TWIN_NULL_VALUES:
        return !(marks & TWIN_ABSENT) && is_listed(in) ? marked(TWIN_NULL) : x;
    default:
        if (marks & TWIN_NULL) return marked(TWIN_NULL);
        if (marks & TWIN_FAULTS) return marked(marks & TWIN_FAULTS);
        return strict_operation(t, op, type, in);
    }
}

/* Any other use of a rounded value could magnify its error without bound. */
static bool bears_slack(twin_op op) {
    return op == TWIN_ADD || op == TWIN_SUBTRACT || op == TWIN_NEGATE || op == TWIN_ABS ||
           op == TWIN_MIN || op == TWIN_MAX || op == TWIN_CASE || op == TWIN_COALESCE ||
           op == TWIN_IS_NULL || op == TWIN_IS_NOT_NULL;
}

twin_cell twin_compute(twin *t, twin_op op, arraydb_type type, const twin_operands *in) {
    unsigned marks = 0;
    for (int k = 0; k < in->count; k++) {
        const twin_cell *x = &in->cells[k];
        marks |= x->marks;
        t->gave_up |= x->slack > 0 && (!bears_slack(op) || fabs(x->value.f) > FLT_MAX / 1e9);
    }
    twin_cell r = any_operation(t, op, type, in, marks);
    r.marks |= marks & TWIN_INHERITED;
    return r;
}
