/* cellwise.c: result types, and the casts and checks around each kernel. */
#include "cellwise.h"

#include <math.h>

static node *cellwise_pair(graph *g, operation op, arraydb_type type, node *x, node *y,
                           const node_range *range, const char *fault) {
    return node_apply(g, op, type, 2, (node *[]){x, y}, range, fault);
}

static node *cellwise_zero(graph *g, arraydb_type type) {
    return node_constant(g, type, (number){0});
}

static node_range cellwise_clamp(node_range range, arraydb_type type) {
    node_range room = node_type_range(type);
    return (node_range){fmin(fmax(range.least, room.least), room.greatest),
                        fmin(fmax(range.greatest, room.least), room.greatest)};
}

/* ---- Types ---- */

node *cellwise_cast(graph *g, node *x, arraydb_type type) {
    if (!x) return NULL;
    if (x->kind == NODE_CONSTANT && x->is_null) return node_null(g, type);
    if (x->type == type) return x;
    if (type == ARRAYDB_BOOL)
        return cellwise_compare(g, OPERATION_NOT_EQUAL, x, cellwise_zero(g, x->type));
    if (type_is_float(x->type) || type_is_float(type)) {
        return node_apply(g, OPERATION_CAST, type, 1, &x, NULL, NULL);
    }
    /* Both signs share one widening, from which the other is free. */
    if (!type_is_signed(x->type) && !type_is_signed(type) && type_size(type) > type_size(x->type)) {
        x = cellwise_cast(g, x, type_integer(type_size(type), true));
        if (!x) return NULL;
    }
    node_range range = cellwise_clamp(x->range, type);
    return node_apply(g, OPERATION_CAST, type, 1, &x, &range, NULL);
}

static bool cellwise_fits_float32(arraydb_type type) {
    return type == ARRAYDB_FLOAT32 || type_size(type) <= 2;
}

static arraydb_type cellwise_float_type(arraydb_type a, arraydb_type b) {
    return cellwise_fits_float32(a) && cellwise_fits_float32(b) ? ARRAYDB_FLOAT32 : ARRAYDB_FLOAT64;
}

arraydb_type cellwise_common_type(arraydb_type a, arraydb_type b) {
    if (a == b || b == ARRAYDB_BOOL) return a;
    if (a == ARRAYDB_BOOL) return b;
    if (type_is_float(a) || type_is_float(b)) return cellwise_float_type(a, b);
    bool is_signed = type_is_signed(a) || type_is_signed(b);
    size_t a_size = type_size(a) * (is_signed && !type_is_signed(a) ? 2 : 1);
    size_t b_size = type_size(b) * (is_signed && !type_is_signed(b) ? 2 : 1);
    return type_integer(BASE_MIN(BASE_MAX(a_size, b_size), sizeof(int64_t)), is_signed);
}

/* rasql's table, carried on to 64 bits. */
static arraydb_type cellwise_integer_type(operation op, arraydb_type a, arraydb_type b) {
    size_t widest = BASE_MAX(type_size(a), type_size(b));
    bool is_signed = type_is_signed(a) || type_is_signed(b) || op == OPERATION_SUBTRACT;
    return type_integer(widest <= 2 ? 2 * widest : widest, is_signed);
}

static const char *cellwise_overflow(arraydb_type type) {
    switch (type) {
    case ARRAYDB_INT8:
    case ARRAYDB_INT16:
        return "the result overflows its type; cast the operand with (int32)";
    case ARRAYDB_INT32:
        return "the result overflows int32; cast an operand with (int64)";
    case ARRAYDB_UINT32:
        return "the result overflows uint32; cast an operand with (int64)";
    case ARRAYDB_INT64:
        return "the result overflows int64; cast an operand with (float64)";
    default:
        return "the result overflows uint64; cast an operand with (float64)";
    }
}

node *cellwise_convert(graph *g, node *x, arraydb_type type) {
    if (!x || x->type == type || type_is_float(type) || node_range_fits(x->range, type)) {
        return cellwise_cast(g, x, type);
    }
    node *narrowed = cellwise_cast(g, x, type);
    node *back = cellwise_cast(g, narrowed, x->type);
    node *kept = cellwise_pair(g, OPERATION_EQUAL, ARRAYDB_BOOL, back, x, NULL, NULL);
    return cellwise_require(g, narrowed, kept, cellwise_overflow(type));
}

/* ---- Arithmetic ---- */

static node_range cellwise_range(operation op, node_range x, node_range y) {
    double size = fmax(-x.least, x.greatest);
    bool any_negative = x.least < 0 || y.least < 0;
    switch (op) {
    case OPERATION_ADD:
        return (node_range){x.least + y.least, x.greatest + y.greatest};
    case OPERATION_SUBTRACT:
        return (node_range){x.least - y.greatest, x.greatest - y.least};
    case OPERATION_QUOTIENT:
        return (node_range){any_negative ? -size : 0, size};
    case OPERATION_REMAINDER:
        size = fmin(size, fmax(-y.least, y.greatest));
        return (node_range){x.least < 0 ? -size : 0, size};
    default:
        break;
    }
    node_range product = {INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        double value = (corner & 1 ? x.least : x.greatest) * (corner & 2 ? y.least : y.greatest);
        product = (node_range){fmin(product.least, value), fmax(product.greatest, value)};
    }
    return product;
}

/* A bound that was rounded is moved outward, so that cancellation cannot make it wrong. */
static node_range cellwise_safe_range(node_range range) {
    double slack = fmax(-range.least, range.greatest) * 0x1p-52;
    if (slack < 1) return range;
    return (node_range){range.least == 0 ? 0 : range.least - slack, range.greatest + slack};
}

/* Sums of indexes stay indexes, so that `a[2 * i + 1]` is known for a strided read. */
static node *cellwise_affine(graph *g, operation op, const node *x, const node *y,
                             node_range range) {
    affine left;
    affine right;
    bool is_index = x->kind == NODE_INDEX || y->kind == NODE_INDEX;
    if (!is_index || !node_as_affine(x, &left) || !node_as_affine(y, &right)) return NULL;
    if (op == OPERATION_ADD || op == OPERATION_SUBTRACT) {
        affine_add(&left, &right, op == OPERATION_ADD ? 1 : -1);
        return node_index(g, &left, range);
    }
    if (op != OPERATION_MULTIPLY || x->kind == y->kind) return NULL;
    affine product = {0};
    bool left_varies = x->kind == NODE_INDEX;
    affine_add(&product, left_varies ? &left : &right,
               left_varies ? right.constant : left.constant);
    return node_index(g, &product, range);
}

static operation cellwise_checked(operation op) {
    switch (op) {
    case OPERATION_ADD:
        return OPERATION_ADD_CHECKED;
    case OPERATION_SUBTRACT:
        return OPERATION_SUBTRACT_CHECKED;
    case OPERATION_MULTIPLY:
        return OPERATION_MULTIPLY_CHECKED;
    default:
        return op;
    }
}

/* The type in which to compute: the result's own, unless an operand or the kernel needs more. */
static arraydb_type cellwise_working_type(operation op, const node *x, const node *y,
                                          arraydb_type result) {
    bool divides = op == OPERATION_QUOTIENT || op == OPERATION_REMAINDER;
    if (divides && type_size(result) < sizeof(int32_t)) return ARRAYDB_INT32;
    bool holds_operands = node_range_fits(x->range, result) && node_range_fits(y->range, result);
    return holds_operands || type_size(result) == sizeof(int64_t) ? result : ARRAYDB_INT64;
}

static node *cellwise_integers(graph *g, operation op, node *x, node *y) {
    arraydb_type result = cellwise_integer_type(op, x->type, y->type);
    arraydb_type type = cellwise_working_type(op, x, y, result);
    node_range range =
        cellwise_range(op, cellwise_safe_range(x->range), cellwise_safe_range(y->range));
    bool is_safe = node_range_fits(range, type);
    node *index = is_safe ? cellwise_affine(g, op, x, y, range) : NULL;
    if (index) return index;

    bool divides = op == OPERATION_QUOTIENT || op == OPERATION_REMAINDER;
    if (divides && y->range.least <= 0 && y->range.greatest >= 0) {
        y = cellwise_require(g, y, cellwise_cast(g, y, ARRAYDB_BOOL), "integer division by zero");
    }
    if (y && is_safe && x->type == y->type && kernel_find_widening(CPU_BASELINE, op, x->type)) {
        return cellwise_pair(g, op, result, x, y, &range, NULL);
    }
    x = cellwise_convert(g, x, type);
    y = cellwise_convert(g, y, type);
    range = cellwise_clamp(range, type);
    const char *fault = is_safe || op == OPERATION_REMAINDER ? NULL : cellwise_overflow(result);
    node *value = cellwise_pair(g, is_safe ? op : cellwise_checked(op), type, x, y, &range, fault);
    return cellwise_convert(g, value, result);
}

static node *cellwise_extreme(graph *g, operation op, node *x, node *y) {
    arraydb_type type = cellwise_common_type(x->type, y->type);
    double (*pick)(double, double) = op == OPERATION_MIN ? fmin : fmax;
    node_range range = {pick(x->range.least, y->range.least),
                        pick(x->range.greatest, y->range.greatest)};
    range = cellwise_clamp(range, type);
    return cellwise_pair(g, op, type, cellwise_convert(g, x, type), cellwise_convert(g, y, type),
                         &range, NULL);
}

node *cellwise_arithmetic(graph *g, operation op, node *x, node *y) {
    if (!x || !y) return NULL;
    if (op == OPERATION_MIN || op == OPERATION_MAX) return cellwise_extreme(g, op, x, y);
    bool needs_floats = op == OPERATION_DIVIDE || op == OPERATION_POWER || op == OPERATION_ATAN2;
    if (!needs_floats && !type_is_float(x->type) && !type_is_float(y->type)) {
        return cellwise_integers(g, op, x, y);
    }
    arraydb_type type = cellwise_float_type(x->type, y->type);
    x = cellwise_cast(g, x, type);
    y = cellwise_cast(g, y, type);
    return cellwise_pair(g, op == OPERATION_QUOTIENT ? OPERATION_DIVIDE : op, type, x, y, NULL,
                         NULL);
}

node *cellwise_negate(graph *g, node *x) {
    return cellwise_arithmetic(g, OPERATION_MULTIPLY, x,
                               node_constant(g, ARRAYDB_INT8, (number){.i = -1}));
}

static node *cellwise_integer_abs(graph *g, node *x) {
    if (x->range.least >= 0) return x;
    node *size = cellwise_arithmetic(g, OPERATION_MAX, x, cellwise_negate(g, x));
    return cellwise_convert(g, size, x->type);
}

node *cellwise_function(graph *g, operation op, node *x) {
    if (!x) return NULL;
    if (op == OPERATION_IS_NULL) return node_apply(g, op, ARRAYDB_BOOL, 1, &x, NULL, NULL);
    if (!type_is_float(x->type)) {
        if (op == OPERATION_ABS) return cellwise_integer_abs(g, x);
        if (op == OPERATION_CEIL || op == OPERATION_FLOOR || op == OPERATION_ROUND) return x;
    }
    arraydb_type type = cellwise_float_type(x->type, x->type);
    x = cellwise_cast(g, x, type);
    return node_apply(g, op, type, 1, &x, NULL, NULL);
}

node *cellwise_bit(graph *g, node *x, node *place) {
    if (!x || !place) return NULL;
    if (type_is_float(x->type) || type_is_float(place->type)) {
        return graph_fail(g, ARRAYDB_ERROR, "bit needs integers, not %s",
                          type_name(type_is_float(x->type) ? x->type : place->type));
    }
    if (place->range.least < 0) {
        node *counts =
            cellwise_compare(g, OPERATION_LESS_EQUAL, cellwise_zero(g, place->type), place);
        place = cellwise_require(g, place, counts, "bits are counted from 0");
    }
    /* As in rasql, a negative number has no bits. */
    arraydb_type type = type_integer(type_size(x->type), false);
    return cellwise_pair(g, OPERATION_BIT, ARRAYDB_BOOL, cellwise_cast(g, x, type),
                         cellwise_cast(g, place, type), NULL, NULL);
}

/* ---- Comparisons ---- */

/* No type holds both a uint64 and a negative number, so the sign is looked at first. */
static node *cellwise_compare_signs(graph *g, operation op, node *x, node *y) {
    bool x_is_signed = type_is_signed(x->type);
    node *with_sign = x_is_signed ? x : y;
    node *negative =
        cellwise_compare(g, OPERATION_LESS, with_sign, cellwise_zero(g, with_sign->type));
    x = cellwise_cast(g, x, ARRAYDB_UINT64);
    y = cellwise_cast(g, y, ARRAYDB_UINT64);
    node *by_size = cellwise_pair(g, op, ARRAYDB_BOOL, x, y, NULL, NULL);
    bool holds_if_negative = op == OPERATION_NOT_EQUAL || (op != OPERATION_EQUAL && x_is_signed);
    if (holds_if_negative)
        return cellwise_pair(g, OPERATION_MAX, ARRAYDB_BOOL, by_size, negative, NULL, NULL);
    return cellwise_pair(g, OPERATION_AND_NOT, ARRAYDB_BOOL, by_size, negative, NULL, NULL);
}

/* Whether rounding an integer to float64 could change how it compares with a float. */
static bool cellwise_rounding_matters(const node *whole, const node *real) {
    if (type_is_float(whole->type) || !type_is_float(real->type)) return false;
    if (real->kind == NODE_CONSTANT && fabs(number_to_double(real->type, real->value)) < 0x1p53)
        return false;
    return fmax(-whole->range.least, whole->range.greatest) >= 0x1p53;
}

/* Rounding keeps order, so only a tie needs the integers. The rounded number is kept below the top
 * of its type, so that a float which ties with it fits that type. */
static node *cellwise_compare_exactly(graph *g, operation op, node *x, node *y) {
    bool x_is_whole = !type_is_float(x->type);
    node *whole = x_is_whole ? x : y;
    node *real = cellwise_cast(g, x_is_whole ? y : x, ARRAYDB_FLOAT64);
    node *top = node_real(g, nextafter(type_is_signed(whole->type) ? 0x1p63 : 0x1p64, 0));
    node *rounded = cellwise_arithmetic(g, OPERATION_MIN, whole, top);
    node *tied = cellwise_cast(g, real, whole->type);
    node *by_integers = cellwise_compare(g, op, x_is_whole ? x : tied, x_is_whole ? tied : y);
    node *by_floats =
        cellwise_compare(g, op, x_is_whole ? rounded : real, x_is_whole ? real : rounded);
    return cellwise_select(g, cellwise_compare(g, OPERATION_EQUAL, rounded, real), by_integers,
                           by_floats);
}

node *cellwise_compare(graph *g, operation op, node *x, node *y) {
    if (!x || !y) return NULL;
    node *quicker = g->w->runtime->use_rewrites ? rewrite_comparison(g, op, x, y) : NULL;
    if (quicker) return quicker;
    if (cellwise_rounding_matters(x, y) || cellwise_rounding_matters(y, x))
        return cellwise_compare_exactly(g, op, x, y);
    arraydb_type type = cellwise_common_type(x->type, y->type);
    if (!type_is_float(type)) {
        bool x_fits = node_range_fits(x->range, y->type);
        bool y_fits = node_range_fits(y->range, x->type);
        if (x_fits && (!y_fits || type_size(y->type) < type_size(x->type))) {
            type = y->type;
        } else if (y_fits) {
            type = x->type;
        } else if (type_is_signed(type) &&
                   (x->type == ARRAYDB_UINT64 || y->type == ARRAYDB_UINT64)) {
            return cellwise_compare_signs(g, op, x, y);
        }
        type = type_storage(type);
    }
    return cellwise_pair(g, op, ARRAYDB_BOOL, cellwise_cast(g, x, type), cellwise_cast(g, y, type),
                         NULL, NULL);
}

/* ---- Logic and choice ---- */

bool cellwise_check_bool(graph *g, const node *x, const char *name) {
    if (!x || x->type == ARRAYDB_BOOL) return x != NULL;
    graph_fail(g, ARRAYDB_ERROR, "%s needs a bool, not %s; compare it with something", name,
               type_name(x->type));
    return false;
}

node *cellwise_logic(graph *g, operation op, node *x_bool, node *y_bool) {
    return cellwise_pair(g, op, ARRAYDB_BOOL, x_bool, y_bool, NULL, NULL);
}

node *cellwise_not(graph *g, node *x_bool) {
    return cellwise_pair(g, OPERATION_AND_NOT, ARRAYDB_BOOL, node_bool(g, true), x_bool, NULL,
                         NULL);
}

node *cellwise_select(graph *g, node *condition_bool, node *yes, node *no) {
    if (!yes || !no) return NULL;
    arraydb_type type = cellwise_common_type(yes->type, no->type);
    yes = cellwise_convert(g, yes, type);
    no = cellwise_convert(g, no, type);
    if (!yes || !no) return NULL;
    node_range range = {fmin(yes->range.least, no->range.least),
                        fmax(yes->range.greatest, no->range.greatest)};
    return node_apply(g, OPERATION_SELECT, type, 3, (node *[]){condition_bool, yes, no}, &range,
                      NULL);
}

node *cellwise_null_unless(graph *g, node *condition_bool, node *x) {
    return x ? cellwise_select(g, condition_bool, x, node_null(g, x->type)) : NULL;
}

node *cellwise_coalesce(graph *g, node *x, node *otherwise) {
    return cellwise_select(g, cellwise_function(g, OPERATION_IS_NULL, x), otherwise, x);
}

node *cellwise_require(graph *g, node *x, node *condition_bool, const char *fault) {
    return x ? cellwise_pair(g, OPERATION_REQUIRE, x->type, x, condition_bool, &x->range, fault)
             : NULL;
}
