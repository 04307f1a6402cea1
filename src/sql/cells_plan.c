/* cells_plan.c: turns a query's constraints and order into a request for a scan.
 *
 * Comparisons on indexes are applied exactly as SQL would compare. Those on coordinates and fields
 * only spare work, and SQLite tests them again. LIMIT and OFFSET are left to SQLite, which before
 * 3.46 offers them where they give wrong rows: a scan reads only as far as it is stepped.
 *
 * A plan's text has a term for each argument of xFilter, such as "i0=": the kind of column, its
 * axis or field, and the comparison. Terms of the order follow, with + or - for the comparison. Its
 * number is twice the field to read first, plus 1 if the terms just give each axis its index. */
#include "cells.h"

#include <math.h>

#define CELLS_START_COST 10 /* in rows */
#define CELLS_KIND_SIGNS "icf"
#define CELLS_COMPARISON_SIGNS "?=<[>]"
#define CELLS_INDEX_TERM_SIZE 3

/* An ordered scan of a larger domain, which must be sparse, could cost more than a sort. */
#define CELLS_MOST_ORDERED ((uint64_t)1 << 34)

/* The coordinates of a longer listed axis might not fit in memory, were they to need sorting. */
#define CELLS_MOST_SEQUENCED ((int64_t)1 << 21)

/* For a view that is not known until it is scanned. */
#define CELLS_GUESSED_EXTENT 10

static cells_comparison cells_comparison_of(int operation) {
    switch (operation) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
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

static cells_neighbours cells_neighbours_of(const sql_number *value) {
    const int64_t beyond = ARRAYDB_MAX_INDEX + 1;
    if (value->type == SQLITE_INTEGER) {
        int64_t integer = BASE_MAX(-beyond, BASE_MIN(value->integer, beyond));
        return (cells_neighbours){integer, integer};
    }
    if (value->type == SQLITE_FLOAT) {
        double real = fmax(-(double)beyond, fmin(value->real, (double)beyond));
        return (cells_neighbours){(int64_t)floor(real), (int64_t)ceil(real)};
    }
    return (cells_neighbours){beyond, beyond}; /* text and blobs sort after all numbers */
}

static void cells_bound_index(cells_comparison comparison, const sql_number *value, int axis,
                              box *b) {
    cells_neighbours near = cells_neighbours_of(value);
    int64_t lo = b->lo[axis];
    int64_t hi = b->hi[axis];
    if (comparison == CELLS_EQUAL || comparison == CELLS_AT_LEAST) lo = BASE_MAX(lo, near.above);
    if (comparison == CELLS_EQUAL || comparison == CELLS_AT_MOST) hi = BASE_MIN(hi, near.below);
    if (comparison == CELLS_GREATER) lo = BASE_MAX(lo, near.below + 1);
    if (comparison == CELLS_LESS) hi = BASE_MIN(hi, near.above - 1);
    if (value->type == SQLITE_NULL || lo > hi) {
        b->hi[axis] = b->lo[axis] - 1;
    } else {
        b->lo[axis] = lo;
        b->hi[axis] = hi;
    }
}

/* Rounding to double keeps the order, so a range with its ends included loses no row. */
static void cells_bound_field(cells_comparison comparison, const sql_number *value, int field,
                              cells_request *request) {
    if (!sql_number_is_valid(value) || request->range_count == CELLS_MOST_RANGES) return;
    cells_range range = {field, value->real, value->real};
    if (comparison == CELLS_LESS || comparison == CELLS_AT_MOST) range.least = -INFINITY;
    if (comparison == CELLS_GREATER || comparison == CELLS_AT_LEAST) range.greatest = INFINITY;
    request->ranges[request->range_count++] = range;
    request->first_field = request->ranges[0].field;
}

static int cells_apply_term(cells_scan *scan, char kind, int n, cells_comparison comparison,
                            sqlite3_value *value) {
    box *wanted = &scan->request.wanted;
    if (kind == CELLS_KIND_SIGNS[CELLS_COORDINATE]) {
        return cells_axis_narrow(&scan->worker, &scan->axes[n], comparison, value, wanted);
    }
    sql_number bound = sql_number_of(value);
    if (kind == CELLS_KIND_SIGNS[CELLS_FIELD]) {
        cells_bound_field(comparison, &bound, n, &scan->request);
    } else if (n < wanted->rank) {
        cells_bound_index(comparison, &bound, n, wanted);
    } else {
        wanted->hi[0] = wanted->lo[0] - 1; /* the column is null */
    }
    return ARRAYDB_OK;
}

static int cells_apply_order(cells_scan *scan, char kind, int axis, bool descends) {
    cells_request *request = &scan->request;
    bool falls = false;
    int rc = ARRAYDB_OK;
    if (kind == CELLS_KIND_SIGNS[CELLS_COORDINATE]) {
        int64_t *sequence;
        rc =
            cells_axis_order(&scan->worker, &scan->axes[axis], &request->wanted, &falls, &sequence);
        request->sequence = sequence;
        request->sequenced_axis = axis;
    }
    request->is_ordered = true;
    request->falling |= (unsigned)(falls != descends) << axis;
    return rc;
}

/* Returns false unless all the values are integers. */
static bool cells_take_point(cells_scan *scan, const char *plan, sqlite3_value **values) {
    for (; *plan; plan += CELLS_INDEX_TERM_SIZE, values++) {
        if (sqlite3_value_type(*values) != SQLITE_INTEGER) return false;
        scan->point[plan[1] - '0'] = sqlite3_value_int64(*values);
    }
    return true;
}

int cells_start_plan(cells_scan *scan, int number, const char *plan, sqlite3_value **values) {
    cells_request *request = &scan->request;
    request->first_field = number / 2;
    if (number % 2 && cells_take_point(scan, plan, values)) return cells_scan_start_point(scan);
    scratch_restore(&scan->worker, scan->empty);
    request->wanted = scan->view->schema.domain;
    request->is_ordered = false;
    request->falling = 0;
    request->sequence = NULL;
    request->range_count = 0;
    scan->done = true;
    while (plan && *plan) {
        char kind = *plan++;
        int n = 0;
        while (*plan >= '0' && *plan <= '9') {
            n = 10 * n + (*plan++ - '0');
        }
        char sign = *plan++;
        int comparison = CELLS_EQUAL;
        while (CELLS_COMPARISON_SIGNS[comparison] && CELLS_COMPARISON_SIGNS[comparison] != sign) {
            comparison++;
        }
        int rc = CELLS_COMPARISON_SIGNS[comparison]
                     ? cells_apply_term(scan, kind, n, (cells_comparison)comparison, *values++)
                     : cells_apply_order(scan, kind, n, sign == '-');
        if (rc != ARRAYDB_OK) return rc;
    }
    return cells_scan_start(scan);
}

/* ---- Planning ---- */

typedef struct cells_estimate {
    box known;                       /* as constants cut it */
    double shares[ARRAYDB_MAX_RANK]; /* that other bounds are taken to leave */
    bool is_fixed[ARRAYDB_MAX_RANK]; /* at one index */
    double kept;                     /* the share of the cells that bounds on fields leave */
} cells_estimate;

static int cells_first_used_field(const cells_columns *columns, sqlite3_uint64 used) {
    for (int i = 0; i < columns->count; i++) {
        bool is_used = used >> BASE_MIN(i, 63) & 1;
        if (is_used && columns->list[i].kind == CELLS_FIELD) return columns->list[i].number;
    }
    return 0;
}

static cells_comparison cells_usable_comparison(const cells_columns *columns,
                                                sqlite3_index_info *info, int i) {
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
    if (!constraint->usable || constraint->iColumn < 0) return CELLS_UNUSABLE;
    const cells_column *column = &columns->list[constraint->iColumn];
    if (column->kind > CELLS_FIELD) return CELLS_UNUSABLE;
    if (column->kind == CELLS_INDEX && constraint->op == SQLITE_INDEX_CONSTRAINT_IS) {
        return CELLS_EQUAL; /* an index is never null */
    }
    /* That would be a scan for each member. */
    if (column->kind == CELLS_FIELD && sqlite3_vtab_in(info, i, -1)) return CELLS_UNUSABLE;
    cells_comparison comparison = cells_comparison_of(constraint->op);
    if (!comparison || !column->collation) return comparison;
    const char *collation = sqlite3_vtab_collation(info, i);
    /* Texts with the same bytes are the same instant. */
    if (comparison == CELLS_EQUAL && sqlite3_stricmp(collation, "BINARY") == 0) return comparison;
    return sqlite3_stricmp(collation, column->collation) == 0 ? comparison : CELLS_UNUSABLE;
}

static void cells_estimate_term(cells_estimate *estimate, const cells_column *column,
                                cells_comparison comparison, sqlite3_index_info *info, int i) {
    const double share = 0.25;
    int n = column->number;
    sqlite3_value *constant = NULL;
    if (column->kind == CELLS_FIELD) {
        estimate->kept *= share;
    } else if (comparison == CELLS_EQUAL) {
        estimate->shares[n] = 0;
        estimate->is_fixed[n] |= column->kind == CELLS_INDEX && !sqlite3_vtab_in(info, i, -1);
    } else if (column->kind == CELLS_INDEX &&
               sqlite3_vtab_rhs_value(info, i, &constant) == SQLITE_OK &&
               sqlite3_value_type(constant) == SQLITE_INTEGER) {
        sql_number bound = {SQLITE_INTEGER, sqlite3_value_int64(constant), 0};
        cells_bound_index(comparison, &bound, n, &estimate->known);
    } else {
        estimate->shares[n] *= share;
    }
}

/* A scan can give the axes that are not fixed in their own order. Listed coordinates may repeat or
 * be out of order, so one of those must be the only term. */
static bool cells_can_order(const cells_columns *columns, const cells_estimate *estimate,
                            const sqlite3_index_info *info) {
    int next = 0;
    for (int i = 0; i < info->nOrderBy; i++) {
        if (info->aOrderBy[i].iColumn < 0) return false;
        const cells_column *column = &columns->list[info->aOrderBy[i].iColumn];
        if (column->kind > CELLS_COORDINATE) return false;
        if (column->number < next || estimate->is_fixed[column->number]) continue;
        while (estimate->is_fixed[next]) {
            next++;
        }
        if (column->number != next++) return false;
        if (column->is_listed &&
            (info->nOrderBy > 1 ||
             box_extent(&estimate->known, column->number) > CELLS_MOST_SEQUENCED)) {
            return false;
        }
    }
    return next > 0;
}

static void cells_add_order(const cells_columns *columns, const cells_estimate *estimate,
                            const sqlite3_index_info *info, sqlite3_str *plan) {
    int next = 0;
    for (int i = 0; i < info->nOrderBy; i++) {
        const cells_column *column = &columns->list[info->aOrderBy[i].iColumn];
        if (column->number < next || estimate->is_fixed[column->number]) continue;
        next = column->number + 1;
        sqlite3_str_appendf(plan, "%c%d%c", CELLS_KIND_SIGNS[column->kind], column->number,
                            info->aOrderBy[i].desc ? '-' : '+');
    }
}

static cells_estimate cells_estimate_of(const box *domain) {
    cells_estimate estimate = {.known.rank = ARRAYDB_MAX_RANK, .kept = 1};
    for (int axis = 0; axis < ARRAYDB_MAX_RANK; axis++) {
        estimate.known.hi[axis] = CELLS_GUESSED_EXTENT - 1;
        estimate.shares[axis] = 1;
    }
    if (domain) estimate.known = *domain;
    return estimate;
}

int cells_plan(const cells_columns *columns, const box *domain, int taken,
               sqlite3_index_info *info) {
    cells_estimate estimate = cells_estimate_of(domain);
    sqlite3_str *plan = sqlite3_str_new(NULL);
    unsigned indexed = 0; /* the axes that are given an index */
    for (int i = 0; i < info->nConstraint; i++) {
        cells_comparison comparison = cells_usable_comparison(columns, info, i);
        bool is_null_safe = info->aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_IS;
        if (!comparison || (is_null_safe && !domain)) continue; /* the axis may be missing */
        const cells_column *column = &columns->list[info->aConstraint[i].iColumn];
        sqlite3_str_appendf(plan, "%c%d%c", CELLS_KIND_SIGNS[column->kind], column->number,
                            CELLS_COMPARISON_SIGNS[comparison]);
        info->aConstraintUsage[i].argvIndex = ++taken;
        info->aConstraintUsage[i].omit = column->kind == CELLS_INDEX;
        cells_estimate_term(&estimate, column, comparison, info, i);
        if (column->kind == CELLS_INDEX && comparison == CELLS_EQUAL)
            indexed |= 1U << column->number;
    }
    double cells = 1;
    for (int axis = 0; axis < estimate.known.rank; axis++) {
        cells *= fmax(1, (double)box_extent(&estimate.known, axis) * estimate.shares[axis]);
    }
    cells = fmin(cells, 1e15);
    bool can_order = domain && (domain->rank == 1 || cells <= (double)CELLS_MOST_ORDERED);
    info->orderByConsumed = can_order && cells_can_order(columns, &estimate, info);
    if (info->orderByConsumed) cells_add_order(columns, &estimate, info, plan);
    bool is_point = domain && indexed + 1 == 1U << domain->rank &&
                    sqlite3_str_length(plan) == CELLS_INDEX_TERM_SIZE * domain->rank;
    int rc = sqlite3_str_errcode(plan);
    info->idxStr = sqlite3_str_finish(plan);
    info->needToFreeIdxStr = 1;
    info->idxNum = 2 * cells_first_used_field(columns, info->colUsed) + is_point;
    info->estimatedRows = (sqlite3_int64)fmax(1, cells * estimate.kept);
    info->estimatedCost = CELLS_START_COST + cells * (1 + estimate.kept) / 2;
    return rc;
}
