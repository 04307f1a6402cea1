/* cells_plan.c: turns comparisons on index columns into a box, exactly as SQL would compare.
 *
 * A plan has two characters for each argument of xFilter: the axis, and the comparison. */
#include "cells.h"

#include <math.h>

typedef enum cells_comparison {
    CELLS_UNUSABLE = 0,
    CELLS_EQUAL = '=',
    CELLS_LESS = '<',
    CELLS_AT_MOST = '[',
    CELLS_GREATER = '>',
    CELLS_AT_LEAST = ']'
} cells_comparison;

/* The cost of starting a scan, in rows. */
#define CELLS_START_COST 10

static cells_comparison cells_comparison_of(int operation) {
    switch (operation) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
    case SQLITE_INDEX_CONSTRAINT_IS: /* the same, since an index is never null */
        return CELLS_EQUAL;
    case SQLITE_INDEX_CONSTRAINT_LT:
        return CELLS_LESS;
    case SQLITE_INDEX_CONSTRAINT_LE:
        return CELLS_AT_MOST;
    case SQLITE_INDEX_CONSTRAINT_GT:
        return CELLS_GREATER;
    case SQLITE_INDEX_CONSTRAINT_GE:
        return CELLS_AT_LEAST;
    default:
        return CELLS_UNUSABLE;
    }
}

/* The integers at or next to a value on each side, held to just beyond the range of indexes. */
typedef struct cells_neighbours {
    int64_t below;
    int64_t above;
} cells_neighbours;

static cells_neighbours cells_neighbours_of(sqlite3_value *value, int type) {
    const int64_t beyond = ARRAYDB_MAX_INDEX + 1;
    if (type == SQLITE_INTEGER) {
        int64_t integer = sqlite3_value_int64(value);
        integer = BASE_MAX(-beyond, BASE_MIN(integer, beyond));
        return (cells_neighbours){integer, integer};
    }
    if (type == SQLITE_FLOAT) {
        double real = fmax(-(double)beyond, fmin(sqlite3_value_double(value), (double)beyond));
        return (cells_neighbours){(int64_t)floor(real), (int64_t)ceil(real)};
    }
    return (cells_neighbours){beyond, beyond}; /* text and blobs sort after all numbers */
}

static int cells_bound(cells_comparison comparison, sqlite3_value *value, int axis, box *b) {
    int type = sqlite3_value_type(value);
    sqlite3_value *copy = NULL;
    if (type == SQLITE_TEXT) {
        /* Text that spells a number counts as that number. SQLite converts it in place. */
        copy = sqlite3_value_dup(value);
        if (!copy) return SQLITE_NOMEM;
        value = copy;
        type = sqlite3_value_numeric_type(copy);
    }
    cells_neighbours near = cells_neighbours_of(value, type);
    sqlite3_value_free(copy);
    int64_t lo = b->lo[axis];
    int64_t hi = b->hi[axis];
    if (comparison == CELLS_EQUAL || comparison == CELLS_AT_LEAST) lo = BASE_MAX(lo, near.above);
    if (comparison == CELLS_EQUAL || comparison == CELLS_AT_MOST) hi = BASE_MIN(hi, near.below);
    if (comparison == CELLS_GREATER) lo = BASE_MAX(lo, near.below + 1);
    if (comparison == CELLS_LESS) hi = BASE_MIN(hi, near.above - 1);
    if (type == SQLITE_NULL || lo > hi) {
        b->hi[axis] = b->lo[axis] - 1;
    } else {
        b->lo[axis] = lo;
        b->hi[axis] = hi;
    }
    return SQLITE_OK;
}

int cells_apply_plan(const char *plan, sqlite3_value **values, box *b) {
    int rc = SQLITE_OK;
    for (; plan && *plan && rc == SQLITE_OK; plan += 2) {
        rc = cells_bound((cells_comparison)plan[1], *values++, plan[0] - '0', b);
    }
    return rc;
}

static int cells_first_used_field(const cells_columns *columns, sqlite3_uint64 used) {
    for (int i = 0; i < columns->count; i++) {
        bool is_used = used >> BASE_MIN(i, 63) & 1;
        if (is_used && columns->list[i].kind == CELLS_FIELD) return columns->list[i].number;
    }
    return 0;
}

int cells_plan(const cells_columns *columns, const box *domain, sqlite3_index_info *info) {
    char *plan = sqlite3_malloc(2 * info->nConstraint + 1);
    if (!plan) return SQLITE_NOMEM;
    info->idxStr = plan;
    info->needToFreeIdxStr = 1;
    info->idxNum = cells_first_used_field(columns, info->colUsed);

    /* For the estimate: constants cut the box, and any other bound is taken to leave a quarter. */
    box known = *domain;
    double shares[ARRAYDB_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    int rc = SQLITE_OK;
    int used = 0;
    for (int i = 0; i < info->nConstraint && rc == SQLITE_OK; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        cells_comparison comparison = cells_comparison_of(constraint->op);
        if (!constraint->usable || !comparison || constraint->iColumn < 0) continue;
        const cells_column *column = &columns->list[constraint->iColumn];
        if (column->kind != CELLS_INDEX) continue;
        *plan++ = (char)('0' + column->number);
        *plan++ = (char)comparison;
        info->aConstraintUsage[i].argvIndex = ++used;
        info->aConstraintUsage[i].omit = 1;
        sqlite3_value *constant = NULL;
        if (sqlite3_vtab_rhs_value(info, i, &constant) == SQLITE_OK) {
            rc = cells_bound(comparison, constant, column->number, &known);
        } else {
            shares[column->number] *= comparison == CELLS_EQUAL ? 0 : 0.25;
        }
    }
    *plan = '\0';

    double rows = 1;
    for (int axis = 0; axis < known.rank; axis++) {
        rows *= fmax(1, (double)box_extent(&known, axis) * shares[axis]);
    }
    rows = fmin(rows, 1e15);
    info->estimatedRows = (sqlite3_int64)rows;
    info->estimatedCost = CELLS_START_COST + rows;
    return rc;
}
