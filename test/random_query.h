/* random_query.h: random stored arrays, and random expressions over them with their twins' values.
 */
#ifndef TEST_RANDOM_QUERY_H
#define TEST_RANDOM_QUERY_H

#include "twin.h"

#define WORLD_ARRAYS 7
#define WORLD_LARGE 10000 /* cells, from which on tiles are few and reductions are many */

/* Arrays of which most share their extents, and many their bounds and tiles. */
typedef struct world {
    arraydb *db;
    box domain;
    int64_t tile[ARRAYDB_MAX_RANK];
    bool is_named;
    int field_count; /* of every struct */
    const twin_node *arrays[WORLD_ARRAYS];
} world;

/* The twins of the arrays are made in the scratch memory of `t`. */
void world_create(world *w, test_random *random, twin *t, int64_t cells);
void world_print_array(const world *w, const twin_node *array);

/* An expression with no free variables, whose `sample` is thus its value. */
const twin_node *random_query(const world *w, test_random *random, twin *t);

/* ---- For the generator's own parts ---- */

typedef enum wanted {
    WANT_NUMBER, /* or a bool */
    WANT_INTEGER,
    WANT_BOOL,
    WANT_STRUCT
} wanted;

/* What to generate, and where. Each function gives NULL if the twin gives up. */
typedef struct request {
    const world *world;
    test_random *random;
    twin *twin;
    box shape; /* only its extents matter */
    wanted kind;
    int depth;
    int64_t repeats;    /* how often the loops around it will evaluate it */
    int first_variable; /* those before it are not to be used */
    int variable_count;
    const twin_node *variables[TWIN_MAX_VARIABLES];
    int64_t steps[TWIN_MAX_VARIABLES]; /* how many values each takes */
} request;

static inline int64_t pick(const request *r, int64_t lo, int64_t hi) {
    return test_random_between(r->random, lo, hi);
}

static inline int pick_below(const request *r, int count) {
    return (int)pick(r, 0, count - 1);
}

static inline bool chance(const request *r, int percent) {
    return pick_below(r, 100) < percent;
}

static inline bool sees_variables(const request *r) {
    return r->variable_count > r->first_variable;
}

/* Whether the loops leave time for an operand of this many cells. */
bool affords(const request *r, uint64_t cells);

/* This one never fails. */
const twin_node *generate(const request *r, const box *shape, wanted kind);

const char *format_text(const request *r, const char *format, ...) BASE_PRINTF(2, 3);

/* Evaluates a node. Each @ in `form` stands for the text of the next operand. */
const twin_node *build(const request *r, twin_node n, const char *form);
const twin_node *build_binary(const request *r, twin_op op, const twin_node *x, const twin_node *y);
const twin_node *build_cast(const request *r, arraydb_type type, const twin_node *x);
const twin_node *build_constant(const request *r, arraydb_type type, twin_cell cell);
const twin_node *build_integer(const request *r, int64_t value);

/* A constant at or beside one of the values of `x`. */
const twin_node *constant_near(const request *r, const twin_node *x);

/* The shape of an operand that is paired with one of this shape. */
box partner_shape(const request *r, const box *shape);

/* The same request with no variables in sight. */
request outside_loops(const request *r);

/* The shape that is asked for with more axes, which are marked in `is_added`. */
box enclosing_shape(const request *r, int64_t *is_added);

/* An axis by its number, or by its name. */
const char *axis_text(const request *r, const twin_node *array, int axis);

/* Trims and slices an array to the shape that is asked for. */
const twin_node *cut_to_shape(const request *r, const twin_node *array);

typedef const twin_node *production(const request *r);
production make_arithmetic, make_function, make_comparison, make_ratio, make_logic, make_bit;
production make_cast, make_null_test, make_selection, make_case, make_guard, make_null_values;
production make_field, make_subset, make_point_read, make_rearrangement, make_resize, make_concat;
production make_condenser, make_anomaly, make_marray, make_condense, make_stencil, make_windows;
production make_histogram, make_sort;

#endif
