/* search_range.c: comparisons with a number, as closed ranges in a column's own type. */
#include "search_clause.h"

#define CLAUSE_INT64_END 0x1p63
#define CLAUSE_EXACT_END 0x1p53 /* a double holds every integer below it */

search_condition clause_whole_range(int column, arraydb_type type) {
    search_condition range = {.test = SEARCH_RANGE, .column = column};
    if (type_is_float(type)) {
        range.low.f = -INFINITY;
        range.high.f = INFINITY;
    } else {
        range.low.i = type_is_signed(type) ? INT64_MIN : 0;
        range.high.u = type_is_signed(type) ? INT64_MAX : UINT64_MAX;
    }
    return range;
}

/* The value of a type that is nearest to a literal, and on which side of the literal it lies. */
typedef struct clause_nearest {
    number value;
    clause_operator side;
} clause_nearest;

static clause_operator clause_side(bool is_less, bool is_greater) {
    return is_less ? CLAUSE_LESS : is_greater ? CLAUSE_GREATER : CLAUSE_EQUAL;
}

static clause_nearest clause_nearest_float(arraydb_type literal_type, number literal) {
    if (literal_type == ARRAYDB_FLOAT64) return (clause_nearest){literal, CLAUSE_EQUAL};
    double rounded = (double)literal.i;
    if (rounded >= CLAUSE_INT64_END) return (clause_nearest){{.f = rounded}, CLAUSE_GREATER};
    int64_t whole = (int64_t)rounded;
    return (clause_nearest){{.f = rounded}, clause_side(whole<literal.i, whole> literal.i)};
}

static clause_nearest clause_nearest_integer(arraydb_type type, arraydb_type literal_type,
                                             number literal) {
    clause_nearest nearest = {literal, CLAUSE_EQUAL};
    if (literal_type == ARRAYDB_FLOAT64) {
        if (literal.f >= CLAUSE_INT64_END) {
            nearest = (clause_nearest){{.i = INT64_MAX}, CLAUSE_LESS};
        } else if (literal.f < -CLAUSE_INT64_END) {
            nearest = (clause_nearest){{.i = INT64_MIN}, CLAUSE_GREATER};
        } else {
            double whole = floor(literal.f);
            nearest =
                (clause_nearest){{.i = (int64_t)whole}, clause_side(whole < literal.f, false)};
        }
    }
    if (!type_is_signed(type) && nearest.value.i < 0) return (clause_nearest){{0}, CLAUSE_GREATER};
    return nearest;
}

/* Moves to the next value up or down, unless there is none. */
static bool clause_step(arraydb_type type, bool is_up, number *value) {
    search_condition all = clause_whole_range(0, type);
    if (value->u == (is_up ? all.high.u : all.low.u)) return false;
    if (type_is_float(type)) {
        value->f = nextafter(value->f, is_up ? INFINITY : -INFINITY);
    } else {
        value->u += is_up ? 1 : UINT64_MAX;
    }
    return true;
}

bool clause_narrow(search_condition *range, arraydb_type type, unsigned comparison,
                   arraydb_type literal_type, number literal) {
    /* SQL sees the greatest of these as floats. */
    if (type == ARRAYDB_UINT64 && number_to_double(literal_type, literal) >= CLAUSE_EXACT_END) {
        return false;
    }
    clause_nearest nearest = type_is_float(type)
                                 ? clause_nearest_float(literal_type, literal)
                                 : clause_nearest_integer(type, literal_type, literal);
    bool is_in = comparison & nearest.side;
    bool has_values = true;
    if (!(comparison & CLAUSE_LESS)) {
        number low = nearest.value;
        if (!is_in) has_values = clause_step(type, true, &low);
        if (number_less(type, range->low, low)) range->low = low;
    }
    if (!(comparison & CLAUSE_GREATER)) {
        number high = nearest.value;
        if (!is_in) has_values &= clause_step(type, false, &high);
        if (number_less(type, high, range->high)) range->high = high;
    }
    if (!has_values) {
        search_condition all = clause_whole_range(0, type);
        range->low = all.high;
        range->high = all.low;
    }
    return true;
}
