/* record_compare.c: comparisons exactly as SQL makes them, between any column and any value. */
#include "record.h"

#include "instant.h"
#include "number.h"

#include "../records/search_clause.h"

static unsigned record_comparison(int op) {
    switch (op) {
    case SQLITE_INDEX_CONSTRAINT_LT:
        return CLAUSE_LESS;
    case SQLITE_INDEX_CONSTRAINT_LE:
        return CLAUSE_LESS | CLAUSE_EQUAL;
    case SQLITE_INDEX_CONSTRAINT_GT:
        return CLAUSE_GREATER;
    case SQLITE_INDEX_CONSTRAINT_GE:
        return CLAUSE_GREATER | CLAUSE_EQUAL;
    default:
        return CLAUSE_EQUAL;
    }
}

/* For a value with which all of a column's compare alike. */
static record_match record_match_all(unsigned comparison, clause_operator alike) {
    return comparison & alike ? RECORD_CONDITION : RECORD_NO_ROWS;
}

static record_match record_narrow(search_condition *range, arraydb_type type, unsigned comparison,
                                  arraydb_type given_type, number given) {
    if (!clause_narrow(range, type, comparison, given_type, given)) return RECORD_ANY_ROWS;
    return number_less(type, range->high, range->low) ? RECORD_NO_ROWS : RECORD_CONDITION;
}

/* Text that spells no number comes after all numbers, as blobs do. */
static record_match record_compare_number(arraydb_type type, unsigned comparison,
                                          sqlite3_value *value, search_condition *range) {
    sql_number given = sql_number_of(value);
    if (given.type == SQLITE_INTEGER)
        return record_narrow(range, type, comparison, ARRAYDB_INT64, (number){.i = given.integer});
    if (given.type == SQLITE_FLOAT)
        return record_narrow(range, type, comparison, ARRAYDB_FLOAT64, (number){.f = given.real});
    return record_match_all(comparison, CLAUSE_LESS);
}

/* Likewise text that is no time. A time may lie between two microseconds. */
static record_match record_compare_time(unsigned comparison, sqlite3_value *value,
                                        search_condition *range) {
    const cf_calendar calendar = CF_CALENDAR_PROLEPTIC;
    const void *text = sqlite3_value_type(value) == SQLITE_TEXT ? sqlite3_value_text(value) : NULL;
    cf_instant instant;
    if (!instant_read(text, sqlite3_value_bytes(value), calendar, &instant))
        return record_match_all(comparison, CLAUSE_LESS);
    int64_t day = instant.day - cf_time_day(calendar, (cf_date){1970, 1, 1});
    number time;
    if (__builtin_mul_overflow(day, CF_TIME_DAY / 1000, &time.i) ||
        __builtin_add_overflow(time.i, instant.nanosecond / 1000, &time.i))
        return record_match_all(comparison, day < 0 ? CLAUSE_GREATER : CLAUSE_LESS);
    if (instant.nanosecond % 1000 != 0) {
        if (comparison == CLAUSE_EQUAL) return RECORD_NO_ROWS;
        comparison = comparison & CLAUSE_LESS ? CLAUSE_LESS | CLAUSE_EQUAL : CLAUSE_GREATER;
    }
    return record_narrow(range, ARRAYDB_INT64, comparison, ARRAYDB_INT64, time);
}

record_match record_compare(const arraydb_table *table, int column, int op, sqlite3_value *value,
                            search_condition *out) {
    arraydb_type type = column == ROW_IDS ? ARRAYDB_INT64 : table->columns[column].type;
    int kind = sqlite3_value_type(value);
    *out = clause_whole_range(column, row_number_type(type));
    if (kind == SQLITE_NULL) return RECORD_NO_ROWS;
    if (type_is_cell(type)) return record_compare_number(type, record_comparison(op), value, out);
    if (kind == SQLITE_INTEGER || kind == SQLITE_FLOAT) return RECORD_ANY_ROWS;
    if (type == ARRAYDB_TIME) return record_compare_time(record_comparison(op), value, out);
    if ((kind == SQLITE_TEXT) != (type == ARRAYDB_TEXT)) return RECORD_NO_ROWS;
    out->test = SEARCH_BYTES;
    out->bytes.bytes = kind == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value);
    out->bytes.size = (size_t)sqlite3_value_bytes(value);
    return RECORD_CONDITION;
}
