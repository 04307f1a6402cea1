/* record_value.c: types and values between SQL and rows. */
#include "record_value.h"

#include "instant.h"
#include "number.h"
#include "st.h"

#include <float.h>

#define RECORD_SHOWN 60 /* bytes of a value in a message */

/* ---- Declarations ---- */

static bool record_starts_with_word(const char *text, const char *word) {
    size_t size = strlen(word);
    return strcspn(text, " \t\r\n(") == size && sqlite3_strnicmp(text, word, (int)size) == 0;
}

arraydb_type record_type_named(const char *declared, arraydb_shape *shape) {
    static const arraydb_column others[] = {
        {"INTEGER", ARRAYDB_INT64}, {"INT", ARRAYDB_INT64},      {"BIGINT", ARRAYDB_INT64},
        {"REAL", ARRAYDB_FLOAT64},  {"DOUBLE", ARRAYDB_FLOAT64}, {"FLOAT", ARRAYDB_FLOAT64},
        {"BOOLEAN", ARRAYDB_BOOL},  {"TEXT", ARRAYDB_TEXT},      {"VARCHAR", ARRAYDB_TEXT},
        {"BLOB", ARRAYDB_BLOB},     {"TIME", ARRAYDB_TIME},      {"TIMESTAMP", ARRAYDB_TIME},
        {"DATETIME", ARRAYDB_TIME}};
    for (arraydb_shape s = ARRAYDB_ANY_SHAPE; s <= ARRAYDB_GEOMETRYCOLLECTION; s++) {
        if (!record_starts_with_word(declared, geo_shape_name(s))) continue;
        if (shape) *shape = s;
        return ARRAYDB_GEOMETRY;
    }
    for (arraydb_type type = ARRAYDB_BOOL; type_is_cell(type); type++) {
        if (record_starts_with_word(declared, type_name(type))) return type;
    }
    for (size_t i = 0; i < BASE_COUNT(others); i++) {
        if (record_starts_with_word(declared, others[i].name)) return others[i].type;
    }
    return ARRAYDB_NULL;
}

/* SQLite would make numbers of what it compares with a bare TIME, POINT or GEOMETRY. */
static const char *record_declared_type(arraydb_type type) {
    switch (type) {
    case ARRAYDB_INT64:
        return "INTEGER";
    case ARRAYDB_FLOAT64:
        return "REAL";
    case ARRAYDB_TEXT:
        return "TEXT";
    case ARRAYDB_BLOB:
        return "BLOB";
    case ARRAYDB_TIME:
        return "TIME TEXT";
    case ARRAYDB_GEOMETRY:
        return "GEOMETRY BLOB";
    default:
        return type_is_cell(type) ? type_name(type) : "";
    }
}

void record_declare(sqlite3_str *out, const arraydb_column *columns, int count) {
    for (int i = 0; i < count; i++) {
        sqlite3_str_appendf(out, "%s\"%w\" %s", i > 0 ? ", " : "", columns[i].name,
                            record_declared_type(columns[i].type));
        if (columns[i].type == ARRAYDB_TIME)
            sqlite3_str_appendf(out, " COLLATE %s", instant_collation(CF_CALENDAR_PROLEPTIC));
    }
}

/* ---- From rows to SQL ---- */

typedef struct record_shown {
    record_cell cell;
    char text[ROW_TIME_SIZE];
} record_shown;

static void record_show(arraydb_type type, const row_value *value, record_shown *out) {
    record_cell *cell = &out->cell;
    *cell = (record_cell){SQLITE_BLOB, value->number, value->bytes};
    if (value->is_null) {
        cell->kind = SQLITE_NULL;
    } else if (type == ARRAYDB_TIME) {
        cell->kind = SQLITE_TEXT;
        cell->bytes = (span){(uint8_t *)out->text, row_time_write(cell->number.i, out->text)};
    } else if (type == ARRAYDB_TEXT) {
        cell->kind = SQLITE_TEXT;
    } else if (type == ARRAYDB_UINT64 && cell->number.u > INT64_MAX) {
        *cell = (record_cell){.kind = SQLITE_FLOAT, .number.f = (double)cell->number.u};
    } else if (type_is_cell(type)) {
        cell->kind = type_is_float(type) ? SQLITE_FLOAT : SQLITE_INTEGER;
    }
}

void record_result_value(sqlite3_context *context, arraydb_type type, const row_value *value) {
    record_shown shown;
    record_show(type, value, &shown);
    const record_cell *cell = &shown.cell;
    const void *bytes = cell->bytes.bytes;
    if (type == ARRAYDB_UINT64 && cell->kind == SQLITE_FLOAT && sqlite3_vtab_nochange(context)) {
        /* An UPDATE of other columns gives this back, and must not round it. */
        (void)text_of_number(ARRAYDB_UINT64, value->number, shown.text);
        sqlite3_result_text(context, shown.text, -1, SQLITE_TRANSIENT);
    } else if (cell->kind == SQLITE_INTEGER) {
        sqlite3_result_int64(context, cell->number.i);
    } else if (cell->kind == SQLITE_FLOAT) {
        sqlite3_result_double(context, cell->number.f);
    } else if (cell->kind == SQLITE_TEXT) {
        sqlite3_result_text64(context, bytes, cell->bytes.size, SQLITE_TRANSIENT, SQLITE_UTF8);
    } else if (cell->kind == SQLITE_BLOB) {
        sqlite3_result_blob64(context, bytes, cell->bytes.size, SQLITE_TRANSIENT);
    } else {
        sqlite3_result_null(context);
    }
}

static __attribute__((noinline)) void record_result_any(sqlite3_context *context,
                                                        const arraydb_table *table, int column,
                                                        const arraydb_values *values, size_t row) {
    row_value value;
    row_get(table, column, values, row, &value);
    record_result_value(context, table->columns[column].type, &value);
}

void record_result(sqlite3_context *context, const arraydb_table *table, int column,
                   const arraydb_values *values, size_t row) {
    bool is_plain = values->values && !values->nulls;
    if (is_plain && table->columns[column].type == ARRAYDB_INT64) {
        sqlite3_result_int64(context, ((const int64_t *)values->values)[row]);
    } else if (is_plain && table->columns[column].type == ARRAYDB_FLOAT64) {
        sqlite3_result_double(context, ((const double *)values->values)[row]);
    } else {
        record_result_any(context, table, column, values, row);
    }
}

int record_bind(sqlite3_stmt *stmt, const arraydb_table *table, int column,
                const arraydb_values *values, size_t row) {
    row_value value;
    row_get(table, column, values, row, &value);
    record_shown shown;
    record_show(table->columns[column].type, &value, &shown);
    const record_cell *cell = &shown.cell;
    const void *bytes = cell->bytes.bytes;
    int n = column + 1;
    switch (cell->kind) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(stmt, n, cell->number.i);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(stmt, n, cell->number.f);
    case SQLITE_TEXT:
        return sqlite3_bind_text64(stmt, n, bytes, cell->bytes.size, SQLITE_TRANSIENT, SQLITE_UTF8);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(stmt, n, bytes, cell->bytes.size, SQLITE_TRANSIENT);
    default:
        return sqlite3_bind_null(stmt, n);
    }
}

/* ---- From SQL to rows ---- */

int record_cell_of(worker *w, sqlite3_value *value, record_cell *out) {
    *out = (record_cell){.kind = sqlite3_value_type(value)};
    if (out->kind == SQLITE_INTEGER) {
        out->number.i = sqlite3_value_int64(value);
    } else if (out->kind == SQLITE_FLOAT) {
        out->number.f = sqlite3_value_double(value);
    } else if (out->kind != SQLITE_NULL) {
        const void *bytes =
            out->kind == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value);
        size_t size = (size_t)sqlite3_value_bytes(value);
        if (!bytes && (size > 0 || out->kind == SQLITE_TEXT))
            return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
        out->bytes = (span){bytes ? bytes : "", size};
    }
    return ARRAYDB_OK;
}

span record_spell(const record_cell *cell, char text[TEXT_NUMBER_SIZE]) {
    arraydb_type type = cell->kind == SQLITE_FLOAT ? ARRAYDB_FLOAT64 : ARRAYDB_INT64;
    return (span){(const uint8_t *)text, text_of_number(type, cell->number, text)};
}

static int record_refuse(worker *w, const record_cell *cell, arraydb_type type) {
    char text[TEXT_NUMBER_SIZE];
    const char *name = type_name(type);
    if (type == ARRAYDB_TIME) name = "time, which is text such as '2008-06-16T12:30:00Z'";
    if (cell->kind == SQLITE_BLOB)
        return worker_fail(w, ARRAYDB_ERROR, "a blob is not a valid %s", name);
    span shown = cell->kind == SQLITE_TEXT ? cell->bytes : record_spell(cell, text);
    return worker_fail(w, ARRAYDB_ERROR, "'%.*s' is not a valid %s",
                       (int)BASE_MIN(shown.size, RECORD_SHOWN), shown.bytes, name);
}

static bool record_to_float(const sql_number *given, arraydb_type type, number *out) {
    bool is_narrow = type == ARRAYDB_FLOAT32;
    out->f = given->real;
    if (is_narrow && isfinite(out->f) && fabs(out->f) > FLT_MAX) return false;
    if (given->type != SQLITE_INTEGER) return given->type == SQLITE_FLOAT;
    double kept = is_narrow ? (double)(float)out->f : out->f;
    return kept < 0x1p63 && (int64_t)kept == given->integer;
}

static int record_to_number(worker *w, sqlite3_value *value, arraydb_type type, record_cell *cell) {
    number n;
    bool fits = cell->kind == SQLITE_TEXT && text_to_number(cell->bytes, type, &n);
    if (!fits) {
        sql_number given = sql_number_of(value);
        fits = type_is_float(type) ? record_to_float(&given, type, &n)
                                   : sql_number_to_integer(&given, type, &n);
    }
    if (fits) {
        *cell = (record_cell){type_is_float(type) ? SQLITE_FLOAT : SQLITE_INTEGER, n, {0}};
        return ARRAYDB_OK;
    }
    int rc = record_cell_of(w, value, cell); /* again, since SQLite has converted it in place */
    return rc == ARRAYDB_OK ? record_refuse(w, cell, type) : rc;
}

static int record_to_text(worker *w, buffer *spare, record_cell *cell) {
    char *text = buffer_extend(w, spare, TEXT_NUMBER_SIZE);
    if (!text) return ARRAYDB_NOMEM;
    cell->bytes = record_spell(cell, text);
    cell->kind = SQLITE_TEXT;
    return ARRAYDB_OK;
}

int record_convert(worker *w, sqlite3_value *value, arraydb_type type, buffer *spare,
                   record_cell *out) {
    int rc = record_cell_of(w, value, out);
    if (rc != ARRAYDB_OK || out->kind == SQLITE_NULL) return rc;
    bool is_text = out->kind == SQLITE_TEXT;
    bool is_blob = out->kind == SQLITE_BLOB;
    if (type == ARRAYDB_FLOAT64 && out->kind == SQLITE_FLOAT) return ARRAYDB_OK;
    if (type == ARRAYDB_INT64 && out->kind == SQLITE_INTEGER) return ARRAYDB_OK;
    if (is_blob && (type == ARRAYDB_BLOB || type == ARRAYDB_GEOMETRY)) return ARRAYDB_OK;
    if (is_text && (type == ARRAYDB_BLOB || type == ARRAYDB_TEXT)) return ARRAYDB_OK;
    if (is_text && out->bytes.size == 0) { /* as a CSV file has it */
        out->kind = SQLITE_NULL;
        return ARRAYDB_OK;
    }
    if (type_is_cell(type)) return record_to_number(w, value, type, out);
    if (type == ARRAYDB_TEXT && !is_blob) return record_to_text(w, spare, out);
    if (type == ARRAYDB_TIME && is_text) {
        out->kind = SQLITE_INTEGER;
        return row_time_read(w, out->bytes, &out->number.i);
    }
    if (type != ARRAYDB_GEOMETRY || !is_text) return record_refuse(w, out, type);
    geo_facts facts;
    out->kind = SQLITE_BLOB;
    return st_read_geometry(w, value, spare, &out->bytes, &facts);
}
