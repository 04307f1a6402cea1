/* record_cost.c: how many rows a plan gives and what it costs, in SQLite's units, by the counts,
 * boxes and ranges at the top of the index. Values are taken to be spread evenly. */
#include "record_batch.h"

#define RECORD_COST_START 100 /* of a search */
#define RECORD_COST_ROW 3     /* that SQLite gets */
#define RECORD_COST_TEST 0.1  /* of a row, by a condition */
#define RECORD_COST_SHUNNED 1e6

/* The shares of the rows that terms keep, where their values are not known. */
#define RECORD_SHARE_PLACE 0.001
#define RECORD_SHARE_EQUAL 0.01
#define RECORD_SHARE_BOUND 0.25
#define RECORD_LIST_SIZE 10

/* ---- The survey ---- */

/* A failure leaves a poor estimate, and the statement tells of it when it runs. */
static void record_update_survey(record_table *table) {
    worker *w = &table->file->share->worker;
    scratch_mark mark = scratch_save(w);
    arena a = {0};
    array_txn txn;
    const row_source *rows = NULL;
    if (sql_file_peek(w, table->file, &a, &txn) == ARRAYDB_OK &&
        store_stamp(txn.store) != table->survey_stamp &&
        record_open_source(w, table, txn, &a, &rows) == ARRAYDB_OK &&
        census_survey_rows(w, rows, &table->survey) == ARRAYDB_OK)
        table->survey_stamp = store_stamp(txn.store);
    arena_free(w, &a);
    scratch_restore(w, mark);
}

/* ---- Shares of the rows ---- */

static double record_overlap(double least, double most, double low, double high) {
    if (low > most || high < least) return 0;
    double share = (fmin(high, most) - fmax(low, least)) / (most - least);
    return isfinite(share) ? share : 1;
}

static double record_share_of_box(const census_survey *survey, const geo_box *b) {
    const geo_box *all = &survey->extent;
    return record_overlap(all->xmin, all->xmax, b->xmin, b->xmax) *
           record_overlap(all->ymin, all->ymax, b->ymin, b->ymax);
}

static double record_share_of_relation(record_table *table, int op, sqlite3_value *literal) {
    if (op == SQLITE_INDEX_CONSTRAINT_FUNCTION + RELATION_DISJOINT) return 1 - RECORD_SHARE_PLACE;
    worker *w = &table->file->share->worker;
    buffer spare = {0};
    span wkb = {0};
    geo_facts facts;
    bool is_known = literal && st_read_geometry(w, literal, &spare, &wkb, &facts) == ARRAYDB_OK;
    is_known = is_known && wkb.bytes;
    buffer_free(w, &spare);
    return is_known ? record_share_of_box(&table->survey, &facts.box) : RECORD_SHARE_PLACE;
}

static double record_share_of_radius(const record_table *table, sqlite3_value *literal) {
    const geo_box *all = &table->survey.extent;
    if (!literal || geo_box_is_empty(all)) return RECORD_SHARE_PLACE;
    double x = all->xmin / 2 + all->xmax / 2;
    double y = all->ymin / 2 + all->ymax / 2;
    geo_box reach[2];
    double radius = fmax(sqlite3_value_double(literal), 0);
    int count =
        geo_box_reach(geo_metric_of(table->table.srid), &(geo_box){x, y, x, y}, radius, reach);
    return count > 0 ? record_share_of_box(&table->survey, reach) : 0;
}

/* The bounds that literals set on a column count as one range. */
static double record_share_of_column(const record_table *table, const record_plan *plan,
                                     sqlite3_value *const *literals, int column) {
    arraydb_type type = row_number_type(table->table.columns[column].type);
    const row_range *range = &table->survey.ranges[column];
    double share = 1;
    double low = -INFINITY;
    double high = INFINITY;
    for (int n = 0; n < plan->count; n++) {
        const record_term *term = &plan->terms[n];
        if (term->column != column || term->op >= SQLITE_INDEX_CONSTRAINT_FUNCTION) continue;
        if (term->op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL) continue;
        search_condition c;
        if (term->op == SQLITE_INDEX_CONSTRAINT_EQ || term->op == SQLITE_INDEX_CONSTRAINT_ISNULL) {
            share *= term->is_list ? RECORD_SHARE_EQUAL * RECORD_LIST_SIZE : RECORD_SHARE_EQUAL;
        } else if (literals[n] && range->has_values &&
                   record_compare(&table->table, column, term->op, literals[n], &c) ==
                       RECORD_CONDITION) {
            low = fmax(low, number_to_double(type, c.low));
            high = fmin(high, number_to_double(type, c.high));
        } else {
            share *= RECORD_SHARE_BOUND;
        }
    }
    if (!range->has_values) return share;
    return share * fmax(0, record_overlap(number_to_double(type, range->min),
                                          number_to_double(type, range->max), low, high));
}

static bool record_is_first_on_column(const record_plan *plan, int n) {
    for (int i = 0; i < n; i++) {
        if (plan->terms[i].column == plan->terms[n].column) return false;
    }
    return true;
}

/* ---- Plans ---- */

void record_estimate(record_table *table, const record_plan *plan, sqlite3_value *const *literals,
                     sqlite3_index_info *info) {
    record_update_survey(table);
    int own = table->table.column_count;
    int time = row_column_of_type(&table->table, ARRAYDB_TIME);
    double all = fmax(1, (double)(table->survey.count + record_batch_count(table)));
    double tested = all; /* the rows that the index leaves */
    double kept = 1;     /* the share of those that other columns keep */
    double nearby = all; /* the rows within a _radius */
    bool has_near = false;
    for (int n = 0; n < plan->count; n++) {
        const record_term *term = &plan->terms[n];
        if (term->column == own + RECORD_NEAR) {
            has_near = true;
        } else if (term->column >= own) {
            double share = record_share_of_radius(table, literals[n]);
            tested *= share;
            if (term->column == own + RECORD_RADIUS) nearby *= share;
        } else if (term->column == ROW_IDS && term->op == SQLITE_INDEX_CONSTRAINT_EQ) {
            tested = fmin(tested, term->is_list ? RECORD_LIST_SIZE : 1);
            if (!term->is_list) info->idxFlags = SQLITE_INDEX_SCAN_UNIQUE;
        } else if (term->column == ROW_IDS) {
            kept *= RECORD_SHARE_BOUND;
        } else if (term->op >= SQLITE_INDEX_CONSTRAINT_FUNCTION) {
            tested *= record_share_of_relation(table, term->op, literals[n]);
        } else if (record_is_first_on_column(plan, n)) {
            double share = record_share_of_column(table, plan, literals, term->column);
            *(term->column == time ? &tested : &kept) *= share;
        }
    }
    double rows = fmax(1, tested * kept);
    info->estimatedRows = (sqlite3_int64)fmin(rows, 1e18);
    info->estimatedCost = RECORD_COST_START + RECORD_COST_TEST * tested + RECORD_COST_ROW * rows;
    /* A search for each arm of an OR would lose the order by distance. So other terms make a
     * nearest search no cheaper, and an arm that old versions of SQLite plan without _near is
     * shunned. */
    if (has_near) info->estimatedCost = RECORD_COST_START + RECORD_COST_ROW * nearby;
    if (plan->names_near && !has_near) info->estimatedCost *= RECORD_COST_SHUNNED;
}
