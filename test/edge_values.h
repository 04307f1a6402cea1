/* edge_values.h: random numbers of any cell type, rich in those that break arithmetic. */
#ifndef TEST_EDGE_VALUES_H
#define TEST_EDGE_VALUES_H

#include "support.h"

#include "../src/base/type.h"

typedef enum edge_style {
    EDGE_SMALL, /* whole numbers near 0 */
    EDGE_PLAIN, /* of any size for integers, and finite and moderate for floats */
    EDGE_WILD,  /* also extremes, neighbours of powers of two, NaN, infinities and signed zeros */
    EDGE_STYLE_COUNT
} edge_style;

number edge_value(test_random *random, arraydb_type type, edge_style style);

/* The range of an integer type, or of bool. */
int64_t edge_least(arraydb_type type);
uint64_t edge_greatest(arraydb_type type);

/* The value that the type holds after storing this one: integers wrap, and floats round. */
number edge_wrap(arraydb_type type, number value);

/* Saturates, and truncates a float. A NaN may only become a float. */
number edge_cast(arraydb_type from, arraydb_type to, number x);

/* Whether the bits are the same, or both are NaN. */
bool edge_same(arraydb_type type, number a, number b);

/* The text lives for the next few calls. */
const char *edge_text(arraydb_type type, number value);

#endif
