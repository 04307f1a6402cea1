/* record_plan.c: chooses the constraints that the index takes.
 *
 * The plan's text says in words what it does, for EXPLAIN QUERY PLAN. The record_plan itself
 * follows the text's zero. */
#include "record.h"

#include "instant.h"

typedef struct record_planner {
    const arraydb_table *table;
    sqlite3_index_info *info;
    record_plan plan;
    sqlite3_value *literals[RECORD_MOST_TERMS];
} record_planner;

int record_find_function(sqlite3_vtab *base, int count, const char *name,
                         void (**function)(sqlite3_context *, int, sqlite3_value **),
                         void **argument) {
    record_table *table = (record_table *)base;
    relation_kind kind;
    if (count != 2 || sqlite3_strnicmp(name, "ST_", 3) != 0 || !relation_parse(name, &kind))
        return 0;
    if (!table->functions)
        table->functions = st_state_new(table->connection->sqlite, table->connection);
    st_overload overload;
    if (!table->functions || !st_find_predicate(table->functions, name, count, &overload)) return 0;
    *function = overload.function;
    *argument = overload.argument;
    return SQLITE_INDEX_CONSTRAINT_FUNCTION + (int)overload.relation;
}

/* ---- Constraints ---- */

static sqlite3_value *record_literal(sqlite3_index_info *info, int i) {
    sqlite3_value *value = NULL;
    return sqlite3_vtab_rhs_value(info, i, &value) == SQLITE_OK ? value : NULL;
}

/* Unless it `is_exact`, SQLite tests each row again. */
static void record_take(record_planner *p, int i, bool is_list, bool is_exact) {
    const struct sqlite3_index_constraint *constraint = &p->info->aConstraint[i];
    int n = p->plan.count++;
    int column = record_column_of(p->table, constraint->iColumn);
    p->plan.terms[n] = (record_term){column, constraint->op, is_list};
    p->literals[n] = record_literal(p->info, i);
    p->info->aConstraintUsage[i].argvIndex = n + 1;
    p->info->aConstraintUsage[i].omit = is_exact;
    if (is_exact && column >= 0 && column < RECORD_LAST_BIT)
        p->plan.unsure |= UINT64_C(1) << column;
    if (is_list) (void)sqlite3_vtab_in(p->info, i, 1);
}

/* SQLITE_NOTFOUND if the statement does not set the column, and _CONSTRAINT if not in this order
 * of its tables. */
static int record_take_hidden(record_planner *p, int hidden) {
    int rc = SQLITE_NOTFOUND;
    for (int i = 0; i < p->info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &p->info->aConstraint[i];
        if (constraint->iColumn != hidden) continue;
        if (constraint->op != SQLITE_INDEX_CONSTRAINT_EQ) continue;
        rc = SQLITE_CONSTRAINT;
        if (!constraint->usable) continue;
        record_take(p, i, false, true);
        return SQLITE_OK;
    }
    return rc;
}

static bool record_is_upper_bound(int op) {
    return op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE;
}

static bool record_is_comparison(int op) {
    return op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_GT ||
           op == SQLITE_INDEX_CONSTRAINT_GE || record_is_upper_bound(op);
}

static void record_offer_comparison(record_planner *p, int i, arraydb_type type) {
    const struct sqlite3_index_constraint *constraint = &p->info->aConstraint[i];
    bool is_list = sqlite3_vtab_in(p->info, i, -1);
    if (type_is_cell(type)) { /* SQL rounds the greatest values of a uint64 */
        record_take(p, i, is_list, type != ARRAYDB_UINT64 && (!is_list || constraint->iColumn < 0));
        return;
    }
    bool is_time = type == ARRAYDB_TIME;
    const char *collation = is_time ? instant_collation(CF_CALENDAR_PROLEPTIC) : "BINARY";
    if (type == ARRAYDB_GEOMETRY || (!is_time && constraint->op != SQLITE_INDEX_CONSTRAINT_EQ) ||
        sqlite3_stricmp(sqlite3_vtab_collation(p->info, i), collation) != 0)
        return;
    sqlite3_value *literal = is_list ? NULL : record_literal(p->info, i);
    int kind = type == ARRAYDB_BLOB ? SQLITE_BLOB : SQLITE_TEXT;
    record_take(p, i, is_list, literal && sqlite3_value_type(literal) == kind);
}

static void record_offer(record_planner *p, int i, bool has_near) {
    int column = record_column_of(p->table, p->info->aConstraint[i].iColumn);
    int op = p->info->aConstraint[i].op;
    int hidden = column - p->table->column_count;
    if (op == SQLITE_INDEX_CONSTRAINT_LIMIT || op == SQLITE_INDEX_CONSTRAINT_OFFSET) return;
    if (hidden >= 0) {
        p->plan.lacks_near |= !has_near;
        if (hidden == RECORD_DISTANCE && record_is_upper_bound(op)) record_take(p, i, false, false);
        return;
    }
    arraydb_type type = column < 0 ? ARRAYDB_INT64 : p->table->columns[column].type;
    if (op >= SQLITE_INDEX_CONSTRAINT_FUNCTION) {
        if (type == ARRAYDB_GEOMETRY) record_take(p, i, false, true);
    } else if (op == SQLITE_INDEX_CONSTRAINT_ISNULL || op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL) {
        if (column >= 0) record_take(p, i, false, true);
    } else if (record_is_comparison(op)) {
        record_offer_comparison(p, i, type);
    }
}

/* A nearest search gives its rows by distance, and then by rowid. */
static void record_take_order(record_planner *p, bool has_near) {
    const struct sqlite3_index_orderby *order = p->info->aOrderBy;
    int count = p->info->nOrderBy;
    if (count == 0 || order[0].iColumn != RECORD_DISTANCE) return;
    p->plan.lacks_near |= !has_near;
    bool ties_agree = count == 1 || (order[1].iColumn < 0 && !order[1].desc);
    p->info->orderByConsumed = has_near && !order[0].desc && ties_agree;
}

/* ---- The text ---- */

static const char *record_op_text(const record_term *term) {
    switch (term->op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return term->is_list ? "in (?)" : "= ?";
    case SQLITE_INDEX_CONSTRAINT_GT:
        return "> ?";
    case SQLITE_INDEX_CONSTRAINT_GE:
        return ">= ?";
    case SQLITE_INDEX_CONSTRAINT_LT:
        return "< ?";
    case SQLITE_INDEX_CONSTRAINT_LE:
        return "<= ?";
    case SQLITE_INDEX_CONSTRAINT_ISNULL:
        return "is null";
    default:
        return "is not null";
    }
}

static void record_describe_term(sqlite3_str *out, const arraydb_table *table,
                                 const record_term *term) {
    int hidden = term->column - table->column_count;
    if (hidden >= 0) {
        sqlite3_str_appendall(out, hidden == RECORD_NEAR ? "nearest first" : "within a radius");
        return;
    }
    const char *name = term->column == ROW_IDS ? "rowid" : table->columns[term->column].name;
    if (term->op < SQLITE_INDEX_CONSTRAINT_FUNCTION) {
        sqlite3_str_appendf(out, "%s %s", name, record_op_text(term));
    } else {
        relation_kind kind = (relation_kind)(term->op - SQLITE_INDEX_CONSTRAINT_FUNCTION);
        sqlite3_str_appendf(out, "ST_%s(%s, ?)", relation_name(kind), name);
    }
}

static char *record_plan_write(const arraydb_table *table, const record_plan *plan) {
    sqlite3_str *out = sqlite3_str_new(NULL);
    sqlite3_str_appendall(out, plan->count > 0 ? "search " : "all rows");
    for (int n = 0; n < plan->count; n++) {
        if (n > 0) sqlite3_str_appendall(out, " and ");
        record_describe_term(out, table, &plan->terms[n]);
    }
    int read = 0;
    for (int column = 0; column < BASE_MIN(table->column_count, RECORD_LAST_BIT + 1); column++) {
        if (!record_has_column(plan->used, column)) continue;
        const char *name = table->columns[column].name;
        if (column == RECORD_LAST_BIT) name = "later columns as needed";
        sqlite3_str_appendf(out, read++ > 0 ? ", %s" : "; read %s", name);
    }
    if (read == 0) sqlite3_str_appendall(out, "; read no column");
    sqlite3_str_appendchar(out, 1, '\0');
    sqlite3_str_append(out, (const char *)plan, sizeof *plan);
    return sqlite3_str_finish(out);
}

void record_plan_read(const char *text, record_plan *out) {
    memcpy(out, text + strlen(text) + 1, sizeof *out);
}

int record_best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    record_table *table = (record_table *)base;
    int rc = record_check_file(table);
    if (rc != SQLITE_OK) return rc;
    record_planner p = {.table = &table->table, .info = info};
    p.plan.used = info->colUsed >> RECORD_HIDDEN_COUNT;
    p.plan.names_near = info->colUsed >> RECORD_NEAR & 1;
    int near = record_take_hidden(&p, RECORD_NEAR);
    int radius = record_take_hidden(&p, RECORD_RADIUS);
    if (near == SQLITE_CONSTRAINT || radius == SQLITE_CONSTRAINT) return SQLITE_CONSTRAINT;
    bool has_near = near == SQLITE_OK;
    p.plan.lacks_near = radius == SQLITE_OK && !has_near;
    for (int i = 0; i < info->nConstraint && p.plan.count < RECORD_MOST_TERMS; i++) {
        if (info->aConstraint[i].usable && info->aConstraintUsage[i].argvIndex == 0)
            record_offer(&p, i, has_near);
    }
    record_take_order(&p, has_near);
    p.plan.unsure |= UINT64_C(1) << RECORD_LAST_BIT;
    p.plan.number = ++table->plan_count;
    record_estimate(table, &p.plan, p.literals, info);
    info->idxStr = record_plan_write(p.table, &p.plan);
    info->needToFreeIdxStr = 1;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}
