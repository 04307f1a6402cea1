/* complex.c: complex numbers, which are structs of exactly the fields `re` and `im`. */
#include "value.h"

typedef struct complex_parts {
    node *re;
    node *im;
} complex_parts;

bool value_is_complex(const value *v) {
    return v->count == 2 && value_is_struct(v) && strcmp(v->fields[0].name, "re") == 0 &&
           strcmp(v->fields[1].name, "im") == 0;
}

value *value_of_complex(graph *g, const frame *f, node *re, node *im) {
    value *v = re && im ? value_new(g, f, 2) : NULL;
    if (!v) return NULL;
    arraydb_type type = cellwise_common_type(re->type, im->type);
    v->fields[0] = (value_field){.name = "re", .node = cellwise_cast(g, re, type)};
    v->fields[1] = (value_field){.name = "im", .node = cellwise_cast(g, im, type)};
    return value_done(g, v);
}

static bool complex_is_floating(const value *v) {
    return type_is_float(v->fields[0].node->type) ||
           type_is_float(v->fields[v->count - 1].node->type);
}

/* The imaginary part of a real number is 0, or null along with it. */
static complex_parts complex_parts_of(graph *g, const value *v, arraydb_type type) {
    node *re = cellwise_convert(g, v->fields[0].node, type);
    if (v->count == 2) return (complex_parts){re, cellwise_convert(g, v->fields[1].node, type)};
    node *is_null = cellwise_function(g, OPERATION_IS_NULL, re);
    return (complex_parts){
        re, cellwise_select(g, is_null, node_null(g, type), node_constant(g, type, (number){0}))};
}

/* a * b, plus or minus c * d. */
static node *complex_products(graph *g, node *a, node *b, operation op, node *c, node *d) {
    node *first = cellwise_arithmetic(g, OPERATION_MULTIPLY, a, b);
    return cellwise_arithmetic(g, op, first, cellwise_arithmetic(g, OPERATION_MULTIPLY, c, d));
}

/* The larger part of a float, by which both are divided so that their squares cannot overflow. */
static node *complex_scale(graph *g, complex_parts z) {
    node *re = cellwise_function(g, OPERATION_ABS, z.re);
    return cellwise_arithmetic(g, OPERATION_MAX, re, cellwise_function(g, OPERATION_ABS, z.im));
}

static complex_parts complex_shrink(graph *g, complex_parts z, node *scale) {
    return (complex_parts){cellwise_arithmetic(g, OPERATION_DIVIDE, z.re, scale),
                           cellwise_arithmetic(g, OPERATION_DIVIDE, z.im, scale)};
}

/* A power of two that brings a very large or small number near 1, which rounds nothing. */
static complex_parts complex_tame(graph *g, complex_parts z, complex_parts judged, node **scale) {
    node *size = complex_scale(g, judged);
    node *is_huge = cellwise_compare(g, OPERATION_LESS, node_real(g, 0x1p500), size);
    node *is_tiny = cellwise_compare(g, OPERATION_LESS, size, node_real(g, 0x1p-500));
    *scale = cellwise_select(g, is_huge, node_real(g, 0x1p600),
                             cellwise_select(g, is_tiny, node_real(g, 0x1p-600), node_real(g, 1)));
    return complex_shrink(g, z, *scale);
}

static complex_parts complex_divide(graph *g, complex_parts x, complex_parts y, bool floating) {
    if (floating) {
        node *scale;
        x = complex_tame(g, x, y, &scale);
        y = complex_tame(g, y, y, &scale);
    }
    node *norm = complex_products(g, y.re, y.re, OPERATION_ADD, y.im, y.im);
    node *re = complex_products(g, x.re, y.re, OPERATION_ADD, x.im, y.im);
    node *im = complex_products(g, x.im, y.re, OPERATION_SUBTRACT, x.re, y.im);
    return (complex_parts){cellwise_arithmetic(g, OPERATION_QUOTIENT, re, norm),
                           cellwise_arithmetic(g, OPERATION_QUOTIENT, im, norm)};
}

const value *complex_arithmetic(graph *g, operation op, const frame *f, const value *left,
                                const value *right) {
    if ((value_is_struct(left) && !value_is_complex(left)) ||
        (value_is_struct(right) && !value_is_complex(right))) {
        return graph_fail(g, ARRAYDB_ERROR, "a complex number does not pair with another struct");
    }
    bool floating =
        op == OPERATION_DIVIDE || complex_is_floating(left) || complex_is_floating(right);
    complex_parts x = complex_parts_of(g, left, floating ? ARRAYDB_FLOAT64 : ARRAYDB_INT64);
    complex_parts y = complex_parts_of(g, right, floating ? ARRAYDB_FLOAT64 : ARRAYDB_INT64);
    complex_parts z;
    if (op == OPERATION_ADD || op == OPERATION_SUBTRACT) {
        z = (complex_parts){cellwise_arithmetic(g, op, x.re, y.re),
                            cellwise_arithmetic(g, op, x.im, y.im)};
    } else if (op == OPERATION_MULTIPLY) {
        z.re = complex_products(g, x.re, y.re, OPERATION_SUBTRACT, x.im, y.im);
        z.im = complex_products(g, x.re, y.im, OPERATION_ADD, x.im, y.re);
    } else if (op == OPERATION_DIVIDE || op == OPERATION_QUOTIENT) {
        z = complex_divide(g, x, y, floating);
    } else {
        return complex_refuse(g);
    }
    bool is_wide = type_size(left->fields->node->type) == sizeof(int64_t) ||
                   type_size(right->fields->node->type) == sizeof(int64_t);
    arraydb_type type = floating ? ARRAYDB_FLOAT64 : is_wide ? ARRAYDB_INT64 : ARRAYDB_INT32;
    return value_of_complex(g, f, cellwise_convert(g, z.re, type), cellwise_convert(g, z.im, type));
}

node *complex_size(graph *g, const value *v) {
    node *scale;
    complex_parts z = complex_parts_of(g, v, ARRAYDB_FLOAT64);
    z = complex_tame(g, z, z, &scale);
    node *root = cellwise_function(g, OPERATION_SQRT,
                                   complex_products(g, z.re, z.re, OPERATION_ADD, z.im, z.im));
    return cellwise_arithmetic(g, OPERATION_MULTIPLY, root, scale);
}

const value *complex_widen(graph *g, const value *v) {
    if (!v || value_is_struct(v)) return v;
    complex_parts z = complex_parts_of(g, v, v->fields->node->type);
    return value_of_complex(g, v->frame, z.re, z.im);
}

const value *complex_need_real(graph *g, const value *v, const char *name) {
    if (!v || !value_is_complex(v)) return v;
    return graph_fail(g, ARRAYDB_ERROR, "%s takes no complex numbers; take abs(), .re or .im",
                      name);
}

void *complex_refuse(graph *g) {
    return graph_fail(g, ARRAYDB_ERROR,
                      "complex numbers only have + - * / div = != and abs; take .re or .im");
}
