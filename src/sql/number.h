/* number.h: a value of SQL as a column of numbers takes it. */
#ifndef SQL_NUMBER_H
#define SQL_NUMBER_H

#include "sql.h"

#include <math.h>

typedef struct sql_number {
    int type; /* SQLite's. Text that spells a number counts as that number. */
    int64_t integer;
    double real; /* for an integer too */
} sql_number;

static inline bool sql_number_is_valid(const sql_number *n) {
    return n->type == SQLITE_INTEGER || n->type == SQLITE_FLOAT;
}

/* SQLite converts the value in place. A copy from sqlite3_value_dup() will not do: some versions
 * crash on converting one. */
static inline sql_number sql_number_of(sqlite3_value *value) {
    sql_number n = {.type = sqlite3_value_type(value)};
    if (n.type == SQLITE_TEXT) n.type = sqlite3_value_numeric_type(value);
    if (n.type == SQLITE_INTEGER) {
        n.integer = sqlite3_value_int64(value);
        n.real = (double)n.integer;
    } else if (n.type == SQLITE_FLOAT) {
        n.real = sqlite3_value_double(value);
    }
    return n;
}

/* Whether a value is a whole number in the range of an integer type. */
static inline bool sql_number_to_integer(const sql_number *given, arraydb_type type, number *out) {
    if (given->type == SQLITE_INTEGER) {
        out->i = given->integer;
    } else if (given->type != SQLITE_FLOAT || given->real != floor(given->real)) {
        return false;
    } else if (given->real >= -0x1p63 && given->real < 0x1p63) {
        out->i = (int64_t)given->real;
    } else {
        bool fits = type == ARRAYDB_UINT64 && given->real > 0 && given->real < 0x1p64;
        out->u = fits ? (uint64_t)given->real : 0;
        return fits;
    }
    if (type == ARRAYDB_BOOL) return out->u <= 1;
    uint8_t stored[sizeof(number)];
    number_store(type, *out, stored);
    return number_load(type, stored).i == out->i && (out->i >= 0 || type_is_signed(type));
}

#endif
