/* host_column.c: what the values of a column have in common. */
#include "host_column.h"

#include "number.h"

#define HOST_EXACT (INT64_C(1) << 53)

void host_column_start(host_column *column, const char *name, const char *declared) {
    *column = (host_column){.declared = ARRAYDB_NULL};
    if (declared) {
        column->declared = record_type_named(declared, NULL);
    } else if (sqlite3_stricmp(name, "geom") == 0 || sqlite3_stricmp(name, "geometry") == 0) {
        column->declared = ARRAYDB_GEOMETRY; /* for an expression that gives no rows */
    }
}

static bool host_number_fits(const record_cell *cell, arraydb_type type) {
    if (cell->kind == SQLITE_FLOAT) {
        double value = cell->number.f;
        return type == ARRAYDB_FLOAT64 ||
               (type == ARRAYDB_FLOAT32 && (double)(float)value == value);
    }
    number n;
    sql_number given = {.type = SQLITE_INTEGER, .integer = cell->number.i};
    return type_is_cell(type) && !type_is_float(type) && sql_number_to_integer(&given, type, &n);
}

/* Unless it is declared as one, text is a time only if nothing of it would change. */
static bool host_is_time(worker *w, const host_column *column, span text) {
    int64_t time;
    if (row_time_read(w, text, &time) != ARRAYDB_OK) return false;
    char written[ROW_TIME_SIZE];
    return column->declared == ARRAYDB_TIME || (row_time_write(time, written) == text.size &&
                                                memcmp(written, text.bytes, text.size) == 0);
}

static bool host_is_geometry(worker *w, host_column *column, span blob) {
    geo_facts facts;
    if (geo_inspect(w, blob, &facts) != ARRAYDB_OK) return false;
    bool is_first = column->geometry_count++ == 0;
    column->shape = is_first || column->shape == facts.shape ? facts.shape : ARRAYDB_ANY_SHAPE;
    if (column->srid == 0) column->srid = facts.srid;
    if (facts.srid != 0 && facts.srid != column->srid) column->other_srid = facts.srid;
    return true;
}

void host_column_see(worker *w, host_column *column, const record_cell *cell) {
    if (cell->kind == SQLITE_NULL) return;
    column->kinds |= 1U << cell->kind;
    if (cell->kind == SQLITE_TEXT) {
        column->has_plain_text = column->has_plain_text || !host_is_time(w, column, cell->bytes);
    } else if (cell->kind == SQLITE_BLOB) {
        column->has_plain_blob =
            column->has_plain_blob || !host_is_geometry(w, column, cell->bytes);
    } else {
        column->misfits = column->misfits || !host_number_fits(cell, column->declared);
        column->has_long_integer |= cell->kind == SQLITE_INTEGER &&
                                    (cell->number.i > HOST_EXACT || cell->number.i < -HOST_EXACT);
    }
}

arraydb_type host_column_type(const host_column *column) {
    unsigned kinds = column->kinds;
    if (kinds == 0) return column->declared == ARRAYDB_NULL ? ARRAYDB_TEXT : column->declared;
    if (kinds == 1U << SQLITE_BLOB && !column->has_plain_blob) return ARRAYDB_GEOMETRY;
    if (kinds == 1U << SQLITE_TEXT && !column->has_plain_text) return ARRAYDB_TIME;
    if (kinds & 1U << SQLITE_BLOB) return ARRAYDB_BLOB;
    if (kinds & 1U << SQLITE_TEXT) return ARRAYDB_TEXT;
    if (!column->misfits) return column->declared;
    if (kinds == 1U << SQLITE_INTEGER) return ARRAYDB_INT64;
    return column->has_long_integer ? ARRAYDB_TEXT : ARRAYDB_FLOAT64;
}
