/* statement.c: telling statements apart, and running them. */
#include "statement.h"

static void statement_parse_transaction(parser *p, syntax *s) {
    (void)s;
    parser_accept(p, "transaction");
}

static void statement_parse_savepoint(parser *p, syntax *s) {
    parser_accept(p, "savepoint");
    parser_add(p, s, parser_name(p, "the name of a savepoint"));
}

static const statement_kind *statement_transaction_kinds(void) {
    static const statement_kind table[] = {
        {"begin read", QUERY_BEGINS_READING, statement_parse_transaction, NULL, NULL},
        {"begin", QUERY_BEGINS_WRITING, statement_parse_transaction, NULL, NULL},
        {"commit", QUERY_COMMITS, statement_parse_transaction, NULL, NULL},
        {"savepoint", QUERY_SETS_SAVEPOINT, statement_parse_savepoint, NULL, NULL},
        {"release", QUERY_RELEASES_SAVEPOINT, statement_parse_savepoint, NULL, NULL},
        {"rollback to", QUERY_ROLLS_BACK_TO_SAVEPOINT, statement_parse_savepoint, NULL, NULL},
        {"rollback", QUERY_ROLLS_BACK, statement_parse_transaction, NULL, NULL},
        {0},
    };
    return table;
}

static const statement_kind *statement_find_kind(parser *p) {
    static const statement_kind *(*const tables[])(void) = {
        statement_select_kinds,  statement_update_kinds,  statement_array_kinds,
        statement_explain_kinds, statement_alter_kinds,   statement_collection_kinds,
        statement_declare_kinds, statement_catalog_kinds, statement_transaction_kinds,
    };
    for (size_t i = 0; i < BASE_COUNT(tables); i++) {
        for (const statement_kind *kind = tables[i](); kind->words; kind++) {
            if (parser_sees(p, 0, kind->words)) return kind;
        }
    }
    return NULL;
}

/* Two words in a row start no expression, so they are more likely a misspelled statement. */
static bool statement_sees_expression(parser *p) {
    if (parser_peek(p, 0)->kind != TOKEN_WORD || !parse_sees_operand(p, 1) ||
        parser_sees(p, 1, "("))
        return true;
    return parser_sees(p, 0, "not") || parser_sees(p, 0, "struct") ||
           bind_find_function(parser_peek(p, 0)->text);
}

static void statement_parse(parser *p, bool expects_query, statement *out) {
    out->kind = statement_find_kind(p);
    syntax *s = parser_make(p, SYNTAX_CALL, "statement");
    if (out->kind) {
        parser_accept(p, out->kind->words);
    } else if (expects_query || statement_sees_expression(p)) {
        out->kind = statement_select_kinds();
    } else {
        parser_expected(p, "a statement such as select, create array or drop array");
        return;
    }
    if (out->kind->parse) out->kind->parse(p, s);
    const syntax *into = s ? syntax_clause(s, "into") : NULL;
    if (into && out->kind != statement_select_kinds())
        parser_fail(p, into->at, "%s takes no \"into\"", out->kind->words);
    if (into) out->kind = statement_select_into_kind();
    if (!parser_accept(p, ";") && parser_peek(p, 0)->kind != TOKEN_END) {
        parser_expected(p, "an operator or the end of the statement");
    }
    out->syntax = s;
    out->parameter_count = p->parameter_count;
}

static int statement_parse_text(worker *w, arena *a, const char *text, bool expects_query,
                                statement **out, const char **tail) {
    *out = NULL;
    parser p = parser_start(w, a, text);
    while (parser_sees(&p, 0, ";")) {
        parser_take(&p);
    }
    statement parsed = {0};
    if (parser_peek(&p, 0)->kind != TOKEN_END) statement_parse(&p, expects_query, &parsed);
    if (p.status != ARRAYDB_OK) return p.status;
    if (tail) *tail = text + p.cursor.offset;
    if (!parsed.kind) return ARRAYDB_OK;
    *out = arena_copy(w, a, &parsed, sizeof parsed);
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

int query_parse(worker *w, arena *a, const char *text, statement **out, const char **tail) {
    return statement_parse_text(w, a, text, false, out, tail);
}

query_effect query_effect_of(const statement *s) {
    return s->kind->effect;
}

const char *query_savepoint_name(const statement *s) {
    return s->syntax->items[0]->text;
}

int query_parameter_count(const statement *s) {
    return s->parameter_count;
}

int query_start(worker *w, arena *a, const statement *s, const query_value *parameters,
                array_txn before, array_txn txn, query **out) {
    query *q = *out = arena_allocate(w, a, sizeof *q);
    if (!q) return ARRAYDB_NOMEM;
    q->statement = s;
    q->graph = (graph){.w = w, .arena = a, .at = s->syntax->at};
    q->binder = (binder){.graph = &q->graph, .txn = before, .parameters = parameters};
    q->txn = txn;
    if (s->kind->run) s->kind->run(q, s->syntax);
    return q->graph.status;
}

int query_step(query *q, query_row *row) {
    const statement *s = q->statement;
    bool has_row = s->kind->next_row && s->kind->next_row(q, s->syntax, row);
    q->rows += has_row;
    if (q->graph.status != ARRAYDB_OK) return q->graph.status;
    return has_row ? ARRAYDB_ROW : ARRAYDB_DONE;
}

static int query_arrays_with(worker *w, arena *a, array_txn txn, const char *text,
                             const query_value *parameters, int count, query_row *out) {
    statement *s;
    statement *second = NULL;
    const char *tail;
    int rc = statement_parse_text(w, a, text, true, &s, &tail);
    if (rc == ARRAYDB_OK) rc = query_parse(w, a, tail, &second, NULL);
    if (rc != ARRAYDB_OK) return rc;
    if (!s || second || s->kind->effect != QUERY_READS) {
        return worker_fail(w, ARRAYDB_ERROR, "expected one expression or select");
    }
    if (count != query_parameter_count(s)) {
        return worker_fail(w, ARRAYDB_ERROR, "parameters in the query: %d, values for them: %d",
                           query_parameter_count(s), count);
    }
    query *q;
    query_row row = {0};
    rc = query_start(w, a, s, parameters, txn, txn, &q);
    if (rc == ARRAYDB_OK) rc = query_step(q, &row);
    if (rc != ARRAYDB_ROW && rc != ARRAYDB_DONE) return rc;
    bool has_arrays = rc == ARRAYDB_ROW;
    for (int i = 0; i < row.count && has_arrays; i++) {
        const query_value *column = &row.values[i];
        has_arrays = column->type == ARRAYDB_ARRAY && column->array->schema.domain.rank > 0;
    }
    if (!has_arrays) {
        return worker_fail(w, ARRAYDB_ERROR, "the query must give one array, but gives %s",
                           rc == ARRAYDB_ROW ? "a single value" : "no row");
    }
    if (rows_has_more(q, s->syntax)) {
        return worker_fail(w, ARRAYDB_ERROR, "the query must give one array, but has several rows");
    }
    *out = row;
    return q->graph.status;
}

int query_arrays(worker *w, arena *a, array_txn txn, const char *text, query_row *out) {
    return query_arrays_with(w, a, txn, text, NULL, 0, out);
}

int query_array(worker *w, arena *a, array_txn txn, const char *text, const view **out) {
    return query_array_with(w, a, txn, text, NULL, 0, out);
}

int query_array_with(worker *w, arena *a, array_txn txn, const char *text,
                     const query_value *parameters, int count, const view **out) {
    query_row row = {0};
    *out = NULL;
    int rc = query_arrays_with(w, a, txn, text, parameters, count, &row);
    if (rc != ARRAYDB_OK) return rc;
    if (row.count != 1) return worker_fail(w, ARRAYDB_ERROR, "the query must give one array");
    *out = row.values[0].array;
    return ARRAYDB_OK;
}
