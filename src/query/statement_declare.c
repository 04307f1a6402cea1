/* statement_declare.c: creating and dropping types and functions. */
#include "statement.h"

#include "../catalog/schema.h"

void statement_parse_definition(parser *p, syntax *s, syntax *(*parse)(parser *p)) {
    position start = parser_peek(p, 0)->at;
    parser_add(p, s, parse(p));
    if (p->parameter_count > 0) parser_fail(p, start, "a stored definition cannot use parameters");
    if (p->status == ARRAYDB_OK) parser_add(p, s, parser_make_text(p, start.offset, p->taken_end));
}

static const char *declare_noun(key_kind kind) {
    return kind == KEY_TYPE ? "type" : "function";
}

/* The items are the name, the definition and its text. */
static bool declare_store(query *q, const syntax *s, key_kind kind, bool is_built_in) {
    graph *g = &q->graph;
    const char *name = s->items[0]->text;
    g->at = s->items[0]->at;
    if (is_built_in || (!syntax_clause(s, "replace") && declared_find(&q->binder, kind, name)))
        graph_fail(g, ARRAYDB_ERROR, "there is already a %s named %s", declare_noun(kind), name);
    return g->status == ARRAYDB_OK &&
           graph_check(g, catalog_put_text(g->w, q->txn.store, kind, name, s->items[2]->text));
}

/* Returns whether there was one to remove. */
static bool declare_remove(query *q, const syntax *s, key_kind kind) {
    graph *g = &q->graph;
    const char *name = s->items[0]->text;
    const char *text;
    g->at = s->items[0]->at;
    if (!graph_check(g, catalog_get_text(g->w, q->txn.store, g->arena, kind, name, &text)))
        return false;
    if (text) return graph_check(g, catalog_put_text(g->w, q->txn.store, kind, name, NULL));
    bool is_built_in = kind == KEY_TYPE
                           ? syntax_type_named(name) || declared_find(&q->binder, kind, name)
                           : bind_find_function(name) != NULL;
    if (is_built_in) {
        graph_fail(g, ARRAYDB_ERROR, "the %s %s is built in", declare_noun(kind), name);
    } else if (!syntax_clause(s, "if exists")) {
        graph_fail(g, ARRAYDB_ERROR, "there is no %s named %s", declare_noun(kind), name);
    }
    return false;
}

/* ---- create type NAME as TYPE, and drop type ---- */

static void declare_parse_type(parser *p, syntax *s) {
    parser_add(p, s, parser_name(p, "a name for the type"));
    parser_expect(p, "as");
    statement_parse_definition(p, s, declared_parse_type);
}

static bool declare_is_literal(const syntax *s) {
    bool is_literal = s->kind == SYNTAX_NUMBER || s->kind == SYNTAX_STAR ||
                      s->kind == SYNTAX_INTERVAL || s->kind == SYNTAX_LIST ||
                      (s->kind == SYNTAX_CALL && strcmp(s->text, "unary -") == 0);
    for (int i = 0; i < s->count; i++) {
        is_literal = is_literal && declare_is_literal(s->items[i]);
    }
    return is_literal;
}

/* A type is bound anew at each use, and must mean the same each time. */
static void declare_check_literals(graph *g, const syntax *s) {
    bool is_nulls = s->kind == SYNTAX_CLAUSE && strcmp(s->text, "null values") == 0;
    if ((is_nulls || s->kind == SYNTAX_INTERVAL) &&
        !declare_is_literal(is_nulls ? s->items[0] : s)) {
        g->at = s->at;
        graph_fail(g, ARRAYDB_ERROR, "the bounds and null values of a type must be plain numbers");
    }
    for (int i = 0; i < s->count; i++) {
        declare_check_literals(g, s->items[i]);
    }
}

bool statement_check_type(binder *b, const syntax *s, declared_type *out) {
    graph *g = b->graph;
    declare_check_literals(g, s);
    g->at = s->at;
    if (!declared_bind_type(b, s, out)) return false;
    if (out->null_values) bind_expression(b, out->null_values);
    arraydb_schema schema = out->schema;
    schema.domain.rank = BASE_MAX(schema.domain.rank, 1);
    return g->status == ARRAYDB_OK && graph_check(g, schema_check(g->w, &schema));
}

static void declare_type(query *q, const syntax *s) {
    declared_type type;
    if (statement_check_type(&q->binder, s->items[1], &type))
        declare_store(q, s, KEY_TYPE, syntax_type_named(s->items[0]->text) != 0);
}

static bool declare_mentions(const syntax *s, const char *type) {
    if (s->kind == SYNTAX_CAST && strcmp(s->text, type) == 0) return true;
    for (int i = 0; i < s->count; i++) {
        if (declare_mentions(s->items[i], type)) return true;
    }
    return false;
}

static void declare_refuse_user(binder *b, const statement_object *object, void *context) {
    const char *type = *(const char **)context;
    bool is_function = strcmp(object->kind, "function") == 0;
    const syntax *s = declared_parse(b->graph, object->definition,
                                     is_function ? declared_parse_function : declared_parse_type);
    if (!s || !declare_mentions(s, type)) return;
    graph_fail(b->graph, ARRAYDB_ERROR, "the type %s is in use by the %s %s", type, object->kind,
               object->name);
}

static void declare_drop_type(query *q, const syntax *s) {
    static const key_kind users[] = {KEY_TYPE, KEY_FUNCTION, KEY_NAME};
    const char *name = s->items[0]->text;
    if (!declare_remove(q, s, KEY_TYPE)) return;
    for (size_t i = 0; i < BASE_COUNT(users); i++) {
        statement_visit(&q->binder, users[i], declare_refuse_user, (void *)&name);
    }
}

/* ---- create [or replace] function NAME(ARGUMENTS) as BODY, and drop function ---- */

static void declare_parse_function(parser *p, syntax *s) {
    parser_add(p, s, parser_name(p, "a name for the function"));
    statement_parse_definition(p, s, declared_parse_function);
}

static void declare_parse_replacement(parser *p, syntax *s) {
    declare_parse_function(p, s);
    parser_add(p, s, parser_make(p, SYNTAX_CLAUSE, "replace"));
}

static void declare_function(query *q, const syntax *s) {
    const char *name = s->items[0]->text;
    if (!declare_store(q, s, KEY_FUNCTION, bind_find_function(name) != NULL)) return;
    /* Loading it finds out whether it calls itself or is too large. */
    declared_has_function(&(binder){.graph = &q->graph, .txn = q->txn}, name);
}

static void declare_drop_function(query *q, const syntax *s) {
    declare_remove(q, s, KEY_FUNCTION);
}

const statement_kind *statement_declare_kinds(void) {
    static const statement_kind table[] = {
        {"create type", QUERY_WRITES, declare_parse_type, declare_type, NULL},
        {"drop type", QUERY_WRITES, statement_parse_drop, declare_drop_type, NULL},
        {"create function", QUERY_WRITES, declare_parse_function, declare_function, NULL},
        {"create or replace function", QUERY_WRITES, declare_parse_replacement, declare_function,
         NULL},
        {"drop function", QUERY_WRITES, statement_parse_drop, declare_drop_function, NULL},
        {0},
    };
    return table;
}
