/* number.h: a value of SQL as a column of numbers takes it. */
#ifndef SQL_NUMBER_H
#define SQL_NUMBER_H

#include "sql.h"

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

#endif
