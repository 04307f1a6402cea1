/* statement_array.c: create array and drop array. */
#include "layout.h"

/* ---- create array NAME [(AXES)] of TYPE, and create array NAME as EXPRESSION ---- */

static void statement_parse_create(parser *p, syntax *s) {
    parser_add(p, s, parser_name(p, "a name for the array"));
    if (parser_clause(p, s, "as", NULL) && s) {
        parser_accept(p, "select");
        parser_add(p, s, parse_expression(p));
        rows_parse(p, s);
        layout_parse(p, s);
        return;
    }
    if (parser_sees(p, 0, "(") || parser_sees(p, 0, "[")) {
        parser_add(p, s, declared_parse_axes(p));
    } else if (!parser_sees(p, 0, "of")) {
        parser_expected(p, "\"as\", or axes in brackets");
    }
    if (!parser_clause(p, s, "of", declared_parse_type)) parser_expect(p, "of");
    layout_parse(p, s);
}

static const view *statement_bind_cells(query *q, const syntax *s) {
    graph *g = &q->graph;
    const syntax *cells = s->items[2];
    bool has_row = rows_next(q, s);
    g->at = cells->at;
    if (!has_row || rows_has_more(q, s)) {
        return graph_fail(g, ARRAYDB_ERROR, "the query must give one array, but has %s",
                          has_row ? "several rows; use select ... into" : "no row");
    }
    return value_to_view(g,
                         value_need_array(g, bind_expression(&q->binder, cells), "what is stored"));
}

static bool statement_bind_schema(binder *b, const syntax *s, arraydb_schema *out) {
    const syntax *named = syntax_clause(s, "of")->items[0];
    bool has_axes = s->items[1]->kind == SYNTAX_LIST;
    declared_type type;
    b->graph->at = named->at;
    if (!declared_bind_type(b, named, &type) ||
        !declared_need_level(b->graph, &type, has_axes ? DECLARED_CELL : DECLARED_ARRAY))
        return false;
    *out = type.schema;
    return !has_axes || declared_bind_axes(b, s->items[1], out);
}

static void statement_create(query *q, const syntax *s) {
    graph *g = &q->graph;
    const syntax *name = s->items[0];
    g->at = name->at;
    if (!graph_check(g, collection_check_not_member(g->w, name->text))) return;
    if (syntax_clause(s, "as")) {
        const view *result = statement_bind_cells(q, s);
        view stored = result ? *result : (view){0};
        if (!result || !layout_apply(&q->binder, s, &stored.schema)) return;
        g->at = name->at;
        graph_check(g, array_create_as(g->w, q->txn, name->text, &stored));
        return;
    }
    arraydb_schema schema;
    if (!statement_bind_schema(&q->binder, s, &schema) || !layout_apply(&q->binder, s, &schema))
        return;
    g->at = name->at;
    graph_check(g, array_create(g->w, q->txn, name->text, &schema));
}

/* ---- drop array [if exists] NAME ---- */

void statement_parse_drop(parser *p, syntax *s) {
    bool if_exists = parser_accept(p, "if exists");
    parser_add(p, s, parser_name(p, "a name"));
    if (if_exists) parser_add(p, s, parser_make(p, SYNTAX_CLAUSE, "if exists"));
}

static void statement_drop(query *q, const syntax *s) {
    graph *g = &q->graph;
    const char *name = s->items[0]->text;
    g->at = s->items[0]->at;
    declared_type type;
    if (assign_find_collection(&q->binder, name, &type)) {
        graph_fail(g, ARRAYDB_ERROR, "'%s' is a collection; use drop collection", name);
    }
    if (g->status != ARRAYDB_OK) return;
    int rc = array_drop(g->w, q->txn, name);
    if (rc != ARRAYDB_NOTFOUND || !syntax_clause(s, "if exists")) graph_check(g, rc);
}

const statement_kind *statement_array_kinds(void) {
    static const statement_kind table[] = {
        {"create array", QUERY_WRITES, statement_parse_create, statement_create, NULL},
        {"drop array", QUERY_WRITES, statement_parse_drop, statement_drop, NULL},
        {0},
    };
    return table;
}
