/* record_compare.c: comparisons exactly as SQL makes them, between any column and any value.
 *
 * The values of a column of numbers or times are counted by keys, which are integers in the same
 * order, so that one piece of code makes a closed range of any bound. */
#include "record.h"

#include "instant.h"
#include "number.h"

#include "../base/bytes.h"

#include <float.h>

#define RECORD_FLOAT32_INFINITY INT64_C(0x7f800000)
#define RECORD_FLOAT64_INFINITY INT64_C(0x7ff0000000000000)

/* Where a value lies among those of a column: at a key, or between that and the next on one side.
 */
typedef struct record_place {
    int64_t key;
    int side;
} record_place;

static const record_place record_after_all = {INT64_MAX, 1};
static const record_place record_before_all = {INT64_MIN, -1};

/* ---- Keys ---- */

static int64_t record_greatest_key(arraydb_type type) {
    if (type == ARRAYDB_FLOAT32) return RECORD_FLOAT32_INFINITY;
    if (type == ARRAYDB_FLOAT64) return RECORD_FLOAT64_INFINITY;
    return (int64_t)(UINT64_MAX >> (64 - 8 * type_size(type) + type_is_signed(type)));
}

static int64_t record_least_key(arraydb_type type) {
    if (type_is_float(type)) return -record_greatest_key(type);
    return type_is_signed(type) ? -record_greatest_key(type) - 1 : 0;
}

static int64_t record_key_of_float(arraydb_type type, double value) {
    uint8_t bits[sizeof value] = {0};
    number_store(type, (number){.f = fabs(value)}, bits);
    int64_t key = (int64_t)bytes_load64(bits);
    return value < 0 ? -key : key;
}

static number record_value_of_key(arraydb_type type, int64_t key) {
    if (!type_is_float(type)) return (number){.i = key};
    int64_t bits = key < 0 ? -key : key;
    double value = number_load(type, &bits).f;
    return (number){.f = key < 0 ? -value : value};
}

/* ---- Places ---- */

static record_place record_place_among_integers(const sql_number *given) {
    if (given->type == SQLITE_INTEGER) return (record_place){given->integer, 0};
    if (given->real >= 0x1p63) return record_after_all;
    if (given->real < -0x1p63) return record_before_all;
    double whole = floor(given->real);
    return (record_place){(int64_t)whole, whole < given->real};
}

static record_place record_place_among_floats(arraydb_type type, const sql_number *given) {
    double near = given->real;
    if (type == ARRAYDB_FLOAT32 && isfinite(near))
        near = (float)fmax(-FLT_MAX, fmin(near, FLT_MAX));
    int side = (given->real > near) - (given->real < near);
    if (given->type == SQLITE_INTEGER && near >= 0x1p63) {
        side = -1;
    } else if (given->type == SQLITE_INTEGER) {
        side = (given->integer > (int64_t)near) - (given->integer < (int64_t)near);
    }
    return (record_place){record_key_of_float(type, near), side};
}

static record_place record_place_of_number(arraydb_type type, sqlite3_value *value) {
    sql_number given = sql_number_of(value);
    if (!sql_number_is_valid(&given)) return record_after_all; /* as text and blobs come */
    return type_is_float(type) ? record_place_among_floats(type, &given)
                               : record_place_among_integers(&given);
}

static record_place record_place_of_time(sqlite3_value *value) {
    const cf_calendar calendar = CF_CALENDAR_PROLEPTIC;
    const void *text = sqlite3_value_type(value) == SQLITE_TEXT ? sqlite3_value_text(value) : NULL;
    cf_instant instant;
    if (!instant_read(text, sqlite3_value_bytes(value), calendar, &instant))
        return record_after_all;
    int64_t day = instant.day - cf_time_day(calendar, (cf_date){1970, 1, 1});
    record_place place = {.side = instant.nanosecond % 1000 != 0};
    if (__builtin_mul_overflow(day, CF_TIME_DAY / 1000, &place.key) ||
        __builtin_add_overflow(place.key, instant.nanosecond / 1000, &place.key))
        return day < 0 ? record_before_all : record_after_all;
    return place;
}

/* ---- Conditions ---- */

static record_match record_range_of(arraydb_type type, int op, record_place place,
                                    search_condition *out) {
    int64_t low = record_least_key(type);
    int64_t high = record_greatest_key(type);
    bool is_strict = op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_GT;
    bool skips_key = is_strict && place.side == 0;
    if (op != SQLITE_INDEX_CONSTRAINT_LT && op != SQLITE_INDEX_CONSTRAINT_LE) {
        bool is_after = place.side > 0 || skips_key;
        if (is_after && place.key == INT64_MAX) return RECORD_NO_ROWS;
        low = BASE_MAX(low, place.key + is_after);
    }
    if (op != SQLITE_INDEX_CONSTRAINT_GT && op != SQLITE_INDEX_CONSTRAINT_GE) {
        bool is_before = place.side < 0 || skips_key;
        if (is_before && place.key == INT64_MIN) return RECORD_NO_ROWS;
        high = BASE_MIN(high, place.key - is_before);
    }
    if (low > high) return RECORD_NO_ROWS;
    out->test = SEARCH_RANGE;
    out->low = record_value_of_key(type, low);
    out->high = record_value_of_key(type, high);
    return RECORD_CONDITION;
}

record_match record_compare(const arraydb_table *table, int column, int op, sqlite3_value *value,
                            search_condition *out) {
    arraydb_type type = column == ROW_IDS ? ARRAYDB_INT64 : table->columns[column].type;
    int kind = sqlite3_value_type(value);
    *out = (search_condition){.column = column};
    if (kind == SQLITE_NULL) return RECORD_NO_ROWS;
    if (type_is_cell(type))
        return record_range_of(type, op, record_place_of_number(type, value), out);
    if (kind == SQLITE_INTEGER || kind == SQLITE_FLOAT) return RECORD_ANY_ROWS;
    if (type == ARRAYDB_TIME)
        return record_range_of(ARRAYDB_INT64, op, record_place_of_time(value), out);
    if ((kind == SQLITE_TEXT) != (type == ARRAYDB_TEXT)) return RECORD_NO_ROWS;
    out->test = SEARCH_BYTES;
    out->bytes.bytes = kind == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value);
    out->bytes.size = (size_t)sqlite3_value_bytes(value);
    return RECORD_CONDITION;
}
