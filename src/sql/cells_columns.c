/* cells_columns.c: the names and types of a cells table's columns. */
#include "cells.h"

typedef struct cells_namer {
    worker *worker;
    arena *arena;
    cells_columns *columns;
    sqlite3_str *declaration;
    bool failed;
} cells_namer;

static bool cells_name_is_taken(const cells_columns *columns, const char *name) {
    for (int i = 0; i < columns->count; i++) {
        if (sqlite3_stricmp(columns->list[i].name, name) == 0) return true;
    }
    return false;
}

/* Adds a column and returns its name. One that is taken, in any case, gets a number. */
static const char *cells_add_column(cells_namer *namer, cells_column column, const char *type,
                                    const char *hidden) {
    const char *wanted = column.name;
    for (int n = 2; column.name && cells_name_is_taken(namer->columns, column.name); n++) {
        column.name = arena_format(namer->worker, namer->arena, "%s_%d", wanted, n);
    }
    if (column.name) column.name = arena_text(namer->worker, namer->arena, column.name);
    if (!column.name) {
        namer->failed = true;
        return "";
    }
    namer->columns->list[namer->columns->count++] = column;
    sqlite3_str_appendf(namer->declaration, "\"%w\" %s%s COLLATE %s%s, ", column.name, type, hidden,
                        column.collation ? column.collation : "BINARY",
                        column.is_listed ? " /* listed */" : "");
    return column.name;
}

static void cells_add_axis_columns(cells_namer *namer, const arraydb_axis *axis, int n,
                                   const char *const names[2], const char *hidden) {
    cells_column column = {CELLS_COORDINATE, n, names[0], NULL,
                           axis->coordinates == ARRAYDB_COORDINATES_LISTED};
    const char *type = "REAL";
    cf_time_units units;
    if (axis->coordinates == ARRAYDB_COORDINATES_NONE) {
        column.kind = CELLS_INDEX;
        type = "INTEGER";
    } else if (cells_axis_is_time(axis, &units)) {
        column.collation = instant_collation(units.calendar);
        type = "TEXT";
    }
    cells_add_column(namer, column, type, hidden);
    cells_add_column(namer, (cells_column){CELLS_INDEX, n, names[1], NULL, false}, "INTEGER",
                     hidden);
}

static void cells_add_axis(cells_namer *namer, const arraydb_axis *axis, int n) {
    worker *w = namer->worker;
    const char *names[] = {axis->name ? axis->name : arena_format(w, namer->arena, "c%d", n),
                           axis->name ? arena_format(w, namer->arena, "%s_index", axis->name)
                                      : arena_format(w, namer->arena, "i%d", n)};
    cells_add_axis_columns(namer, axis, n, names, "");
}

/* As in the array language, lat, lon and time name those axes whatever a file calls them. */
static void cells_add_alias(cells_namer *namer, const arraydb_axis *axis, int n) {
    static const char *const names[][2] = {[ARRAYDB_ROLE_LATITUDE] = {"lat", "lat_index"},
                                           [ARRAYDB_ROLE_LONGITUDE] = {"lon", "lon_index"},
                                           [ARRAYDB_ROLE_TIME] = {"time", "time_index"}};
    if ((size_t)axis->role >= BASE_COUNT(names)) return;
    const char *const *pair = names[axis->role];
    if (!pair[0] || cells_name_is_taken(namer->columns, pair[0])) return;
    cells_add_axis_columns(namer, axis, n, pair, " HIDDEN");
}

static void cells_add_all(cells_namer *namer, const arraydb_schema *schema) {
    int rank = schema->domain.rank;
    sqlite3_str_appendall(namer->declaration, "CREATE TABLE x(");
    for (int axis = 0; axis < rank; axis++) {
        cells_add_axis(namer, &schema->axes[axis], axis);
    }
    for (int n = 0; n < schema->field_count; n++) {
        const arraydb_field *field = &schema->fields[n];
        cells_column column = {CELLS_FIELD, n, field->name ? field->name : "value", NULL, false};
        cells_add_column(namer, column, type_is_float(field->type) ? "REAL" : "INTEGER", "");
    }
    for (int axis = 0; axis < rank; axis++) {
        cells_add_alias(namer, &schema->axes[axis], axis);
    }
    /* A domain may have more cells than there are rowids, and SQLite writes to a virtual table
     * only if its key is one column. */
    const char *key = cells_add_column(namer, (cells_column){CELLS_KEY, 0, "_cell", NULL, false},
                                       "BLOB", " HIDDEN");
    sqlite3_str_appendf(namer->declaration, "PRIMARY KEY(\"%w\")) WITHOUT ROWID", key);
}

int cells_columns_of(worker *w, arena *a, const arraydb_schema *schema, cells_columns *out) {
    size_t most = 4 * (size_t)schema->domain.rank + (size_t)schema->field_count + 1;
    *out = (cells_columns){.list = arena_allocate(w, a, most * sizeof(cells_column))};
    if (!out->list) return ARRAYDB_NOMEM;
    cells_namer namer = {w, a, out, sqlite3_str_new(NULL), false};
    cells_add_all(&namer, schema);
    char *declaration = sqlite3_str_finish(namer.declaration);
    if (declaration && !namer.failed) out->declaration = arena_text(w, a, declaration);
    sqlite3_free(declaration);
    return out->declaration ? ARRAYDB_OK : worker_fail(w, ARRAYDB_NOMEM, "out of memory");
}
