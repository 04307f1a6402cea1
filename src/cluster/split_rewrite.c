/* split_rewrite.c: the statement of a task, and that which merges the rows of all tasks.
 *
 * A task gives the result's own columns in their places, so that its clauses find them by name and
 * by number, and then whatever else the merge needs. The merge knows column n as arraydb_n. */
#include "split_select.h"

#include <stdlib.h>

#define SPLIT_ADVICE "; say how with --merge SQL"

typedef struct split_column {
    const char *task; /* its expression; NULL for one of the columns of a star */
    const char *model;
    const char *alias;
    const char *merged; /* of a column of the result: how the merge computes it */
} split_column;

typedef struct split_writer {
    split *split;
    const split_select *select;
    buffer columns;
    int result_count;
    const char *task_list;
    const char *model_list;
    bool has_aggregate;
} split_writer;

static int split_column_count(const split_writer *wr) {
    return (int)(wr->columns.size / sizeof(split_column));
}

static split_column *split_columns(const split_writer *wr) {
    return (split_column *)wr->columns.bytes;
}

static const char *split_column_name(split *s, int column) {
    return split_format(s, "arraydb_%d", column);
}

/* The merge's name for an expression that each task computes. */
static const char *split_ship(split_writer *wr, const char *task, const char *model) {
    split *s = wr->split;
    int count = split_column_count(wr);
    for (int i = 0; i < count; i++) {
        const split_column *known = &split_columns(wr)[i];
        if (known->task && known->model && strcmp(known->task, task) == 0)
            return split_column_name(s, i);
    }
    split_append(s, &wr->columns, &(split_column){.task = task, .model = model},
                 sizeof(split_column));
    wr->task_list = split_extend(s, wr->task_list, task);
    wr->model_list = split_extend(s, wr->model_list, model);
    return split_column_name(s, count);
}

/* ---- Aggregates ---- */

/* `rest` is the parenthesis and any FILTER. */
static const char *split_ship_call(split_writer *wr, const char *name, const char *rest) {
    return split_ship(wr, split_format(wr->split, "%s%s", name, rest), "NULL");
}

/* Infinities of both signs add up to NULL, which the merge must not take for a sum of nothing. */
static const char *split_merge_sum(split_writer *wr, const clause_token *name, const char *rest) {
    split *s = wr->split;
    if (split_draws(s, rest))
        split_refuse(s, "a task would draw random() twice for a sum or a mean" SPLIT_ADVICE);
    const char *adder = clause_is(name, "sum") ? "sum" : "total";
    const char *sum = split_ship_call(wr, adder, rest);
    const char *count = split_ship_call(wr, "count", rest);
    return split_format(s, "(CASE total(%s > 0 AND %s IS NULL) WHEN 0 THEN %s(%s)%s END)", count,
                        sum, adder, sum,
                        clause_is(name, "avg") ? split_format(s, " / sum(%s)", count) : "");
}

static const char *split_merge_call(split_writer *wr, const clause_token *name,
                                    const char *arguments, const char *rest) {
    split *s = wr->split;
    const char *function = split_unquote(s, name);
    clause_token word = {CLAUSE_WORD, function, strlen(function)};
    clause_token first = clause_first(arguments);
    bool is_idempotent = split_is_one_of(&word, "min max st_union st_extent st_convexhullagg ");
    wr->has_aggregate = true;
    if (clause_is(&first, "distinct") && !is_idempotent) {
        split_refuse(s,
                     "two tasks may count the same value in %s(DISTINCT ...); select the "
                     "distinct values, and aggregate them with --merge SQL",
                     function);
    }
    if (split_has_word(arguments, "collate"))
        split_refuse(s, "%s() has a COLLATE inside it" SPLIT_ADVICE, function);
    if (split_is_one_of(&first, "distinct all ")) clause_advance(&first);
    if (is_idempotent) {
        const char *task = split_format(s, "%s%s", function, rest);
        return split_format(s, "%s(%s)", function, split_ship(wr, task, first.text));
    }
    if (clause_is(&word, "count"))
        return split_format(s, "sum(%s)", split_ship_call(wr, "count", rest));
    if (split_is_one_of(&word, "sum total avg ")) return split_merge_sum(wr, &word, rest);
    split_refuse(s, "the results of %s() over parts do not merge by themselves" SPLIT_ADVICE,
                 function);
    return "";
}

/* What merges the aggregate at hand, which it passes; or NULL if none is. */
static const char *split_take_aggregate(split_writer *wr, clause_token *t) {
    split *s = wr->split;
    clause_token name = *t;
    clause_token after = clause_first(t->text + t->size);
    if ((t->kind != CLAUSE_WORD && t->kind != CLAUSE_QUOTED) || !clause_is(&after, "("))
        return NULL;
    const char *start = after.text;
    if (!split_ask(s->job,
                   "SELECT 1 FROM pragma_function_list WHERE name = %Q COLLATE NOCASE AND type <> "
                   "'s' AND narg IN (-1, %d)",
                   split_unquote(s, t), split_parse_list(s, start + 1).count))
        return NULL;
    const char *end = split_pass(&after);
    const char *arguments = split_cut(s, start + 1, end - 1);
    clause_token filter = after;
    if (clause_accept(&filter, "filter") && clause_is(&filter, "(")) {
        end = split_pass(&filter);
        after = filter;
    }
    *t = after;
    return split_merge_call(wr, &name, split_format(s, "%s\n", arguments),
                            split_cut(s, start, end));
}

/* ---- Names ---- */

/* The name at hand with those before its dots, which it passes; or NULL if it is no name. */
static const char *split_take_name(split *s, clause_token *t, const char **last) {
    clause_token next = clause_first(t->text + t->size);
    bool is_blob = next.kind == CLAUSE_STRING && next.text == t->text + t->size;
    bool is_name = t->kind == CLAUSE_WORD || t->kind == CLAUSE_QUOTED;
    if (!is_name || is_blob || clause_is(&next, "(")) return NULL;
    const char *start = t->text;
    *last = split_unquote(s, t);
    const char *end = split_pass(t);
    while (clause_accept(t, ".")) {
        *last = NULL;
        end = split_pass(t);
    }
    return split_cut(s, start, end);
}

/* In these quotes it can be neither a keyword nor a string. */
static bool split_is_column(const split_writer *wr, const char *name) {
    return name && !strchr(name, '`') &&
           split_is_rowwise(wr->split, wr->select, split_format(wr->split, "`%s`", name));
}

static int split_find_alias(const split_writer *wr, const char *name) {
    for (int i = 0; name && i < wr->result_count; i++) {
        const char *alias = split_columns(wr)[i].alias;
        if (alias && sqlite3_stricmp(alias, name) == 0) return i;
    }
    return -1;
}

/* What a name in an expression becomes, or NULL if it stays. `bare` is NULL if it has dots. */
typedef const char *(*split_namer)(split_writer *wr, const char *name, const char *bare);

static const char *split_expand_alias(split_writer *wr, const char *name, const char *bare) {
    (void)name;
    int column = split_find_alias(wr, bare);
    if (column < 0 || split_is_column(wr, bare)) return NULL;
    return split_format(wr->split, "(%s)", split_columns(wr)[column].task);
}

static const char *split_ship_name(split_writer *wr, const char *name, const char *bare) {
    return !bare || split_is_column(wr, bare) ? split_ship(wr, name, name) : NULL;
}

static void split_check_subquery(split_writer *wr, const char *subquery) {
    split *s = wr->split;
    int had_strings = 0;
    sqlite3_db_config(s->job->sql, SQLITE_DBCONFIG_DQS_DML, -1, &had_strings);
    sqlite3_db_config(s->job->sql, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    bool stands_alone = split_probe(s->job, "%s SELECT EXISTS %s", wr->select->with, subquery);
    sqlite3_db_config(s->job->sql, SQLITE_DBCONFIG_DQS_DML, had_strings, NULL);
    if (!stands_alone)
        split_refuse(s, "a correlated subquery stands beside an aggregate" SPLIT_ADVICE);
}

/* Copies an expression with other names, and if it `merges` with merged aggregates. */
static const char *split_transcribe(split_writer *wr, const char *expression, split_namer rename,
                                    bool merges) {
    split *s = wr->split;
    const char *text = "";
    const char *rest = expression;
    bool is_keyword = false; /* a collation or a type */
    for (clause_token t = clause_first(expression); t.kind != CLAUSE_END && split_ok(s);) {
        clause_token start = t;
        const char *other = merges ? split_take_aggregate(wr, &t) : NULL;
        const char *bare = NULL;
        const char *name = other || is_keyword ? NULL : split_take_name(s, &t, &bare);
        if (name) other = rename(wr, name, bare);
        if (split_opens_select(&start)) {
            const char *subquery = split_cut(s, start.text, split_pass(&t));
            if (merges) split_check_subquery(wr, subquery);
        }
        if (t.text == start.text) clause_advance(&t);
        is_keyword = split_is_one_of(&start, "as collate ");
        if (!other) continue;
        text = split_format(s, "%s%s %s ", text, split_cut(s, rest, start.text), other);
        rest = t.text;
    }
    return split_format(s, "%s%s", text, rest);
}

/* How the merge computes an expression over the columns of FROM. */
static const char *split_translate(split_writer *wr, const char *expression) {
    if (split_is_rowwise(wr->split, wr->select, expression))
        return split_ship(wr, expression, expression);
    return split_transcribe(wr, expression, split_ship_name, true);
}

/* ---- GROUP BY and ORDER BY ---- */

/* The result column that a term is, but for any parentheses and COLLATE; or -1. */
static int split_find_result(split_writer *wr, const char *term, bool prefers_alias,
                             const char **collation) {
    split *s = wr->split;
    clause_token t = clause_first(term);
    bool has_sign = false;
    while (clause_is(&t, "(") || clause_is(&t, "+")) {
        has_sign |= clause_is(&t, "+");
        clause_advance(&t);
    }
    clause_token core = t;
    *collation = "";
    for (clause_advance(&t); t.kind != CLAUSE_END; clause_advance(&t)) {
        if (clause_accept(&t, "collate")) {
            *collation = split_format(s, " COLLATE %.*s", (int)t.size, t.text);
        } else if (!clause_is(&t, ")")) {
            return -1;
        }
    }
    if (core.kind == CLAUSE_NUMBER) {
        const char *number = split_cut(s, core.text, core.text + core.size);
        const char *place =
            split_ask(s->job, "SELECT %s WHERE typeof(%s) = 'integer'", number, number);
        long column = place ? strtol(place, NULL, 10) : 0;
        return column >= 1 && column <= wr->result_count ? (int)column - 1 : -1;
    }
    bool is_name = core.kind == CLAUSE_WORD || core.kind == CLAUSE_QUOTED;
    return is_name && prefers_alias && !has_sign ? split_find_alias(wr, split_unquote(s, &core))
                                                 : -1;
}

static const char *split_translate_term(split_writer *wr, const char *term, bool prefers_alias) {
    const char *collation;
    int column = split_find_result(wr, term, prefers_alias, &collation);
    if (column >= 0)
        return split_format(wr->split, "(%s)%s", split_columns(wr)[column].merged, collation);
    return split_translate(wr, split_transcribe(wr, term, split_expand_alias, false));
}

/* Where ASC, DESC or NULLS starts in a term of ORDER BY, or its end. */
static const char *split_find_direction(const char *term, const char **end) {
    clause_token t = clause_first(term);
    for (*end = split_pass(&t); t.kind != CLAUSE_END; *end = split_pass(&t)) {
        clause_token rest = t;
        if (split_is_one_of(&rest, "asc desc ")) clause_advance(&rest);
        if (clause_accept(&rest, "nulls")) clause_advance(&rest);
        bool follows_operator = strchr("+-*/%<>=|&~.", (*end)[-1]) != NULL;
        if (rest.kind == CLAUSE_END && !follows_operator) break;
    }
    return t.text;
}

static const char *split_translate_terms(split_writer *wr, const char *clause, bool is_order) {
    split *s = wr->split;
    split_list terms = split_parse_list(s, clause);
    const char *list = "";
    for (int i = 0; i < terms.count && split_ok(s); i++) {
        const char *term = terms.items[i];
        const char *end = term + strlen(term);
        const char *direction = is_order ? split_find_direction(term, &end) : "";
        const char *merged = split_translate_term(wr, split_cut(s, term, end), is_order);
        list = split_extend(s, list, split_format(s, "%s %s", merged, direction));
    }
    return list;
}

/* ---- The statements ---- */

static void split_add_result(split_writer *wr, const char *text) {
    split *s = wr->split;
    const split_select *select = wr->select;
    split_column column = {0};
    int count = 1;
    if (split_is_star(text)) {
        count = split_probe(s->job, "%s SELECT %s FROM %s", select->with, text, select->from);
    } else {
        column.task = split_strip_alias(s, select, text, &column.alias);
        if (split_is_rowwise(s, select, column.task)) column.model = column.task;
    }
    bool is_shipped = !column.task || column.model;
    wr->task_list = split_extend(s, wr->task_list, is_shipped ? text : "NULL");
    wr->model_list = split_extend(s, wr->model_list, is_shipped ? text : "NULL");
    for (int i = 0; i < count && split_ok(s); i++) {
        column.merged = is_shipped ? split_column_name(s, wr->result_count) : NULL;
        split_append(s, &wr->columns, &column, sizeof column);
        wr->result_count += split_ok(s);
    }
}

static const char *split_translate_results(split_writer *wr) {
    split *s = wr->split;
    for (int i = 0; i < wr->select->columns.count; i++) {
        split_add_result(wr, wr->select->columns.items[i]);
    }
    const char *list = "";
    for (int i = 0; i < wr->result_count; i++) {
        const char *merged = split_columns(wr)[i].merged;
        if (!merged) {
            merged = split_transcribe(wr, split_columns(wr)[i].task, split_ship_name, true);
            if (!wr->has_aggregate) split_refuse(s, "a column is not of one row" SPLIT_ADVICE);
        }
        split_columns(wr)[i].merged = merged;
        list = split_extend(s, list, merged);
    }
    return list;
}

static const char *split_clause(split *s, const char *words, const char *text) {
    return text && *text ? split_format(s, " %s %s", words, text) : "";
}

/* A task must give the rows that OFFSET passes over too. */
static const char *split_task_limit(split *s, const split_select *select) {
    split_list both = split_parse_list(s, select->limit);
    const char *limit = both.count == 2 ? both.items[1] : select->limit;
    const char *offset = both.count == 2 ? both.items[0] : "0";
    for (clause_token t = clause_first(select->limit); t.kind != CLAUSE_END; split_pass(&t)) {
        if (!clause_is(&t, "offset")) continue;
        limit = split_cut(s, select->limit, t.text);
        offset = t.text + t.size;
    }
    return split_ask(s->job,
                     "%s SELECT CASE WHEN n < 0 THEN -1 ELSE CAST(n + max(o, 0) AS INTEGER) END "
                     "FROM (SELECT CAST((%s) AS NUMERIC) AS n, CAST((%s) AS NUMERIC) AS o)",
                     select->with, limit, offset);
}

/* A nearest search gives its rows by distance and then by rowid, whether it is asked to or not. */
static const char *split_order_by_distance(split_writer *wr, const split_driver *driver,
                                           const char *order) {
    split *s = wr->split;
    const split_select *select = wr->select;
    if (!split_is_near(select)) return order;
    bool is_alone = driver->name && split_parse_list(s, select->from).count == 1 &&
                    !split_has_word(select->from, "join");
    if (!is_alone || select->is_distinct) {
        if (select->limit && !select->order)
            split_refuse(s, "it needs an ORDER BY to tell which rows its LIMIT keeps");
        return order;
    }
    const char *distance = split_format(s, "\"%w\"._distance", driver->name);
    const char *id = split_format(s, "\"%w\"._rowid_", driver->name);
    if (!split_is_rowwise(s, select, distance)) return order;
    order = split_extend(s, order, split_ship(wr, distance, distance));
    return split_extend(s, order, split_ship(wr, id, id));
}

/* Gives what follows the WHERE of a task, and what follows the FROM of the merge. */
static const char *split_merge_rows(split_writer *wr, const split_driver *driver,
                                    const char **task_tail) {
    split *s = wr->split;
    const split_select *select = wr->select;
    const char *order = split_translate_terms(wr, select->order, true);
    order = split_order_by_distance(wr, driver, order);
    if (select->is_distinct && split_column_count(wr) > wr->result_count)
        split_refuse(s, "with DISTINCT, ORDER BY must name columns of the result");
    *task_tail = "";
    if (select->limit) {
        *task_tail = split_format(s, "%s LIMIT %s", split_clause(s, "ORDER BY", select->order),
                                  split_task_limit(s, select));
    }
    return split_format(s, "%s%s", split_clause(s, "ORDER BY", order),
                        split_clause(s, "LIMIT", select->limit));
}

static const char *split_merge_groups(split_writer *wr, const char **task_tail) {
    split *s = wr->split;
    const split_select *select = wr->select;
    const char *groups =
        split_clause(s, "GROUP BY", split_translate_terms(wr, select->group, false));
    if (!select->group) {
        /* A task without rows still gives one, whose bare columns must not be the answer's. */
        const char *count = split_ship(wr, "count(*)", "NULL");
        groups = split_format(
            s, " WHERE %s > 0 OR NOT EXISTS (SELECT 1 FROM " SPLIT_GATHERED " WHERE %s > 0)", count,
            count);
    }
    const char *having =
        select->having ? split_transcribe(wr, select->having, split_expand_alias, false) : NULL;
    if (having) having = split_translate(wr, having);
    const char *order = split_translate_terms(wr, select->order, true);
    *task_tail = split_clause(s, "GROUP BY", select->group);
    return split_format(s, "%s%s%s%s", groups, split_clause(s, "HAVING", having),
                        split_clause(s, "ORDER BY", order),
                        split_clause(s, "LIMIT", select->limit));
}

void split_rewrite(split *s, const split_select *whole, const split_select *divided,
                   const split_driver *driver, split_statements *out) {
    if (whole->has_window)
        split_refuse(s, "a window function needs rows of other tasks; use it in --merge SQL");
    split_writer wr = {s, whole, .task_list = "", .model_list = ""};
    const char *results = split_translate_results(&wr);
    bool has_groups = wr.has_aggregate || whole->group || whole->having;
    const char *task_tail;
    const char *tail = has_groups ? split_merge_groups(&wr, &task_tail)
                                  : split_merge_rows(&wr, driver, &task_tail);
    const char *distinct = whole->is_distinct ? "DISTINCT " : "";
    const char *names = "";
    for (int i = 0; i < split_column_count(&wr); i++) {
        names = split_extend(s, names, split_column_name(s, i));
    }
    *out = (split_statements){
        .task = split_format(s, "%s SELECT %s%s FROM %s%s%s", whole->with,
                             has_groups ? "" : distinct, wr.task_list, divided->from,
                             split_clause(s, "WHERE", divided->where), task_tail),
        .model = split_format(s, "%s SELECT %s FROM %s%s", whole->with, wr.model_list, whole->from,
                              split_clause(s, "WHERE", whole->where)),
        .names = split_format(s, "(%s)", names)};
    if (*tail || *distinct) {
        out->merge = split_format(s, "%s SELECT %s%s FROM " SPLIT_GATHERED "%s", whole->with,
                                  distinct, results, tail);
    }
    buffer_free(s->caller, &wr.columns);
}
