/* twin.h: the array language evaluated naively, one whole array after another and cell by cell.
 *
 * It follows the language's definition, and shares no tree, type rule or kernel with src/query/.
 * It gives up on an expression that has no one right answer or that is too much work. */
#ifndef TEST_TWIN_H
#define TEST_TWIN_H

#include "edge_values.h"

#include "../src/array/box.h"
#include "../src/base/memory.h"

#define TWIN_MAX_FIELDS 3
#define TWIN_MAX_OPERANDS (1 + 2 * ARRAYDB_MAX_RANK)
#define TWIN_MAX_VARIABLES 32
#define TWIN_UNKNOWN_NAME '?'

enum { /* marks of a cell */
    TWIN_NULL = 1,
    TWIN_OVERFLOW = 2, /* these two are errors if they reach the result */
    TWIN_ZERO_DIVISOR = 4,
    TWIN_FAULTS = TWIN_OVERFLOW | TWIN_ZERO_DIVISOR,
    TWIN_ABSENT = TWIN_NULL | TWIN_FAULTS,
    TWIN_RISK = 8,        /* a null met a fault on the way here, and either may win */
    TWIN_LOOSE_ZERO = 16, /* the sign of a zero on the way here was not defined */
    TWIN_INHERITED = TWIN_RISK | TWIN_LOOSE_ZERO
};

typedef struct twin_cell {
    number value; /* never NaN */
    double slack; /* how far a right answer may lie from the value */
    unsigned marks;
} twin_cell;

/* A single value has rank 0, and a struct has several fields. */
typedef struct twin_array {
    box domain;
    char names[ARRAYDB_MAX_RANK]; /* a letter, or 0 for none */
    int field_count;
    arraydb_type types[TWIN_MAX_FIELDS];
    twin_cell *cells[TWIN_MAX_FIELDS];
} twin_array;

/* clang-format off */
typedef enum twin_op {
    /* On cells, field by field. */
    TWIN_ADD, TWIN_SUBTRACT, TWIN_MULTIPLY, TWIN_DIV, TWIN_MOD, TWIN_DIVIDE, TWIN_POW, TWIN_ATAN2,
    TWIN_NEGATE, TWIN_ABS, TWIN_CEIL, TWIN_FLOOR, TWIN_ROUND,
    TWIN_SQRT, TWIN_EXP, TWIN_LN, TWIN_LOG, TWIN_SIN, TWIN_COS, TWIN_TAN,
    TWIN_SINH, TWIN_COSH, TWIN_TANH, TWIN_ASIN, TWIN_ACOS, TWIN_ATAN,
    TWIN_AND, TWIN_OR, TWIN_XOR, TWIN_NOT, TWIN_BIT, TWIN_CAST, TWIN_IS_NULL, TWIN_IS_NOT_NULL,
    TWIN_OVERLAY, TWIN_COALESCE,
    TWIN_CASE,        /* condition, result, condition, result ... [else] */
    TWIN_NULL_VALUES, /* cells, lo, hi */
    /* On cells, with a struct as a whole. */
    TWIN_EQUAL, TWIN_NOT_EQUAL, TWIN_LESS, TWIN_LESS_EQUAL, TWIN_GREATER, TWIN_GREATER_EQUAL,
    TWIN_MIN, TWIN_MAX, TWIN_STRUCT,
    /* On arrays. */
    TWIN_LEAF, TWIN_VARIABLE, TWIN_FIELD,
    TWIN_SUBSET,    /* array, then the bounds that `list` asks for */
    TWIN_SHIFT, TWIN_EXTEND, TWIN_SCALE, TWIN_FLIP, TWIN_TRANSPOSE, TWIN_CONCAT,
    TWIN_CONDENSER, /* array [weights] */
    /* Loops. The first operand of a sort is outside its loop. */
    TWIN_MARRAY,    /* body */
    TWIN_CONDENSE,  /* [where] body */
    TWIN_SORT       /* array, key */
} twin_op;

typedef enum twin_reduction {
    TWIN_COUNT, TWIN_SOME, TWIN_ALL, TWIN_SUM, TWIN_LEAST, TWIN_GREATEST, TWIN_MEAN,
    TWIN_VAR_POP, TWIN_VAR_SAMP, TWIN_STDDEV_POP, TWIN_STDDEV_SAMP, TWIN_PRODUCT, TWIN_PARITY
} twin_reduction;
/* clang-format on */

enum { /* what a subset does to an axis, which is also how many bounds it takes */
    TWIN_WHOLE,
    TWIN_SLICE,
    TWIN_TRIM
};

typedef struct twin_node {
    twin_op op;
    int count;
    const struct twin_node *operands[TWIN_MAX_OPERANDS];
    arraydb_type type; /* of a cast */
    twin_reduction reduction;
    int index;    /* of a field, an axis, or a variable; a loop has one for each axis from here */
    bool descend; /* a sort's order */
    /* For each axis: its subset, its shift, its source in a transpose, or whether it is reduced. */
    int64_t list[ARRAYDB_MAX_RANK];
    box domain; /* of a loop, extend or scale */

    const char *text;
    uint32_t free_variables;
    const twin_array *sample; /* the value, with any free variables at the start of their loops */
} twin_node;

typedef struct twin {
    worker *w; /* values live in its scratch memory */
    int64_t variables[TWIN_MAX_VARIABLES];
    int64_t work_left;
    bool gave_up;
} twin;

/* Returns NULL if it gives up. A node with no free variables is evaluated only once. */
const twin_array *twin_evaluate(twin *t, const twin_node *n);

/* ---- For the twin's own parts ---- */

void *twin_allocate(twin *t, size_t size);

/* Takes all but its cells, which are zero, from `like`. */
twin_array *twin_make(twin *t, twin_array like);

/* Gives `to` one more axis, with the name that `axis` has in `from`. */
void twin_add_axis(twin_array *to, const twin_array *from, int axis, int64_t lo, int64_t hi);

/* The place in `a` of the cell that pairs with a point of `frame`. */
size_t twin_pair(twin *t, const twin_array *a, const twin_array *frame, const int64_t *point);

/* The cells that a cell-wise operation takes from one field of its operands. */
typedef struct twin_operands {
    int count;
    arraydb_type types[TWIN_MAX_OPERANDS];
    twin_cell cells[TWIN_MAX_OPERANDS];
} twin_operands;

arraydb_type twin_cell_type(const twin_node *n, const twin_operands *in);
twin_cell twin_compute(twin *t, twin_op op, arraydb_type type, const twin_operands *in);
twin_cell twin_real(arraydb_type type, double value, double slack);
double twin_double(arraydb_type type, number value);

/* Returns -1, 0 or 1. */
int twin_compare(arraydb_type x_type, number x, arraydb_type y_type, number y);

const twin_array *twin_cellwise(twin *t, const twin_node *n, const twin_array *const *in);
const twin_array *twin_condenser(twin *t, const twin_node *n, const twin_array *const *in);
const twin_array *twin_condense(twin *t, const twin_node *n);

/* Sets a loop's variables to a point. */
void twin_enter(twin *t, const twin_node *loop, const int64_t *point);

/* Makes `point` run over a box that is not empty. */
#define TWIN_EACH_POINT(point, b)                                                             \
    for (int64_t point[ARRAYDB_MAX_RANK], *more = memcpy(point, (b)->lo, sizeof point); more; \
         more = box_next_point(b, point) ? point : NULL)

#endif
