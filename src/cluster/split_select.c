/* split_select.c: the clauses of a SELECT. */
#include "split_select.h"

const char *split_pass(clause_token *t) {
    const char *end;
    size_t depth = 0;
    do {
        depth += clause_is(t, "(");
        depth -= depth > 0 && clause_is(t, ")");
        end = t->text + t->size;
        clause_advance(t);
    } while (depth > 0 && t->kind != CLAUSE_END);
    return end;
}

const char *split_cut(split *s, const char *start, const char *end) {
    return split_format(s, "%.*s", end > start ? (int)(end - start) : 0, start);
}

const char *split_unquote(split *s, const clause_token *t) {
    const char *text = t->kind == CLAUSE_END ? "" : clause_unquote(s->caller, &s->arena, t);
    split_check(s, s->caller, text ? ARRAYDB_OK : ARRAYDB_NOMEM);
    return text ? text : "";
}

bool split_is_one_of(const clause_token *t, const char *words) {
    for (size_t size; *words && t->kind == CLAUSE_WORD; words += size + 1) {
        size = strcspn(words, " ");
        if (size == t->size && sqlite3_strnicmp(words, t->text, (int)size) == 0) return true;
    }
    return false;
}

static bool split_is_name(const clause_token *t, const char *word) {
    clause_token inner = {CLAUSE_WORD, t->text + 1, t->size - 2};
    return clause_is(t->kind == CLAUSE_QUOTED ? &inner : t, word);
}

bool split_has_word(const char *text, const char *word) {
    for (clause_token t = clause_first(text ? text : ""); t.kind != CLAUSE_END;
         clause_advance(&t)) {
        if (split_is_name(&t, word)) return true;
    }
    return false;
}

bool split_opens_select(const clause_token *t) {
    return clause_is(t, "(") && clause_starts_select(t->text + 1);
}

static bool split_is_end(const clause_token *t) {
    return t->kind == CLAUSE_END || clause_is(t, ")") || clause_is(t, ";");
}

split_list split_parse_list(split *s, const char *text) {
    clause_token start = clause_first(text ? text : "");
    size_t most = 1;
    for (clause_token t = start; !split_is_end(&t); split_pass(&t)) {
        most += clause_is(&t, ",");
    }
    split_list list = {0, split_allocate(s, most * sizeof(const char *))};
    for (clause_token t = start; list.items && !split_is_end(&t); clause_accept(&t, ",")) {
        const char *first = t.text;
        const char *end = first;
        while (!split_is_end(&t) && !clause_is(&t, ",")) {
            end = split_pass(&t);
        }
        list.items[list.count++] = split_cut(s, first, end);
    }
    return list;
}

/* ---- Statements ---- */

/* WINDOW is no reserved word, and FROM may be that of IS DISTINCT FROM. */
static bool split_starts_clause(const clause_token *t, const clause_token *before) {
    if (clause_is(t, "window")) {
        clause_token name = clause_first(t->text + t->size);
        clause_advance(&name);
        return clause_is(&name, "as");
    }
    if (clause_is(t, "from")) return !clause_is(before, "distinct");
    return split_is_one_of(t, "where group having order limit union intersect except ");
}

/* Returns the end of the clause's last token. */
static const char *split_pass_clause(clause_token *t) {
    const char *end = t->text;
    for (clause_token before = {0}; !split_is_end(t) && !split_starts_clause(t, &before);) {
        before = *t;
        end = split_pass(t);
    }
    return end;
}

/* *end moves to that of the clause, if it is there. */
static const char *split_take_clause(split *s, clause_token *t, const char *word,
                                     const char **end) {
    bool has_by = clause_is(t, "group") || clause_is(t, "order");
    if (!clause_accept(t, word)) return NULL;
    if (has_by) clause_advance(t);
    const char *start = t->text;
    *end = split_pass_clause(t);
    return split_cut(s, start, *end);
}

bool split_has_own_word(const char *text, const char *before, const char *word) {
    bool may_match = !before;
    for (clause_token t = clause_first(text ? text : ""); t.kind != CLAUSE_END;) {
        if (may_match && split_is_name(&t, word)) return true;
        may_match = !before || clause_is(&t, before);
        if (split_opens_select(&t)) {
            split_pass(&t);
        } else {
            clause_advance(&t);
        }
    }
    return false;
}

split_select split_parse_select(split *s, const char *text) {
    clause_token t = clause_first(text);
    const char *start = t.text;
    const char *end = start;
    while (!split_is_end(&t) && !clause_is(&t, "select")) {
        end = split_pass(&t);
    }
    split_select select = {.with = split_cut(s, start, end)};
    clause_accept(&t, "select");
    select.is_distinct = clause_accept(&t, "distinct");
    clause_accept(&t, "all");
    const char *first = t.text;
    end = split_pass_clause(&t);
    const char *columns = split_cut(s, first, end);
    select.columns = split_parse_list(s, columns);
    select.head = split_cut(s, start, end);
    select.from = split_take_clause(s, &t, "from", &end);
    select.where = split_take_clause(s, &t, "where", &end);
    const char *tail = t.text;
    select.group = split_take_clause(s, &t, "group", &end);
    select.having = split_take_clause(s, &t, "having", &end);
    split_take_clause(s, &t, "window", &end);
    select.order = split_take_clause(s, &t, "order", &end);
    select.limit = split_take_clause(s, &t, "limit", &end);
    select.is_compound = !split_is_end(&t);
    select.has_window =
        split_has_own_word(columns, ")", "over") || split_has_own_word(select.order, ")", "over");
    select.tail = split_cut(s, tail, end);
    return select;
}

const char *split_compose(split *s, const split_select *select) {
    return split_format(s, "%s FROM %s%s%s %s", select->head, select->from,
                        select->where ? " WHERE " : "", select->where, select->tail);
}

/* ---- Expressions ---- */

/* Gives the last token or parenthesis, and the end of all before it. */
static clause_token split_last_token(const char *text, clause_token *before) {
    clause_token last = {0};
    for (clause_token t = clause_first(text); t.kind != CLAUSE_END;) {
        *before = last;
        last = t;
        last.size = (size_t)(split_pass(&t) - last.text);
    }
    return last;
}

bool split_is_star(const char *column) {
    clause_token before;
    clause_token last = split_last_token(column, &before);
    return clause_is(&last, "*");
}

/* A name needs no AS before it, but cannot stand inside parentheses. */
const char *split_strip_alias(split *s, const split_select *select, const char *column,
                              const char **alias) {
    *alias = NULL;
    clause_token before = {0};
    clause_token last = split_last_token(column, &before);
    if (!before.text || last.kind == CLAUSE_SYMBOL || last.kind == CLAUSE_NUMBER) return column;
    bool has_as = clause_is(&before, "as");
    if (!has_as && (select->has_window || split_probe(s->job, "%s SELECT (%s) FROM %s",
                                                      select->with, column, select->from)))
        return column;
    *alias = split_unquote(s, &last);
    const char *expression = split_cut(s, column, has_as ? before.text : last.text);
    last = split_last_token(expression, &before);
    return last.text ? split_cut(s, expression, last.text + last.size) : expression;
}

bool split_is_rowwise(split *s, const split_select *select, const char *expression) {
    return split_probe(s->job, "%s SELECT 1 FROM %s WHERE typeof((%s))", select->with, select->from,
                       expression);
}
