/* declared_function.c: calls of stored functions, whose bodies are bound in the caller's graph. */
#include "declared.h"

typedef struct declared_function {
    const char *name;
    syntax *definition;
    bool is_measured;
    uint64_t parts; /* with the bodies of those that it calls */
    struct declared_function *next;
} declared_function;

syntax *declared_parse_function(parser *p) {
    syntax *s = parser_make(p, SYNTAX_LIST, NULL);
    parser_expect(p, "(");
    for (bool more = !parser_sees(p, 0, ")"); more; more = parser_accept(p, ",")) {
        syntax *name = parser_name(p, "the name of an argument");
        if (name && s->count == DECLARED_MAX_ARGUMENTS) {
            parser_fail(p, name->at, "a function may have at most %d arguments",
                        DECLARED_MAX_ARGUMENTS);
        }
        for (int i = 0; name && i < s->count; i++) {
            if (strcmp(s->items[i]->text, name->text) == 0)
                parser_fail(p, name->at, "two arguments are named %s", name->text);
        }
        parser_add(p, s, name);
    }
    parser_expect(p, ")");
    if (!parser_clause(p, s, "as", parse_expression)) parser_expect(p, "as");
    return s;
}

static declared_function *declared_load(binder *b, const char *name, int depth);

/* Each function is measured once, so this is quick however large the answer. */
static uint64_t declared_measure(binder *b, const syntax *s, int depth) {
    graph *g = b->graph;
    if (depth > SYNTAX_MAX_DEPTH) {
        graph_fail(g, ARRAYDB_TOOBIG, "the functions are nested more than %d deep",
                   SYNTAX_MAX_DEPTH);
    }
    uint64_t parts = 1;
    if (s->kind == SYNTAX_CALL && !bind_find_function(s->text)) {
        const declared_function *called = declared_load(b, s->text, depth + 1);
        if (called) parts = called->parts;
    }
    for (int i = 0; i < s->count && g->status == ARRAYDB_OK; i++) {
        parts = size_add(parts, declared_measure(b, s->items[i], depth + 1));
    }
    return parts;
}

/* NULL, with no error, if there is none of that name. */
static declared_function *declared_load(binder *b, const char *name, int depth) {
    graph *g = b->graph;
    for (declared_function *f = b->functions; f; f = f->next) {
        if (strcmp(f->name, name) != 0) continue;
        return f->is_measured ? f
                              : graph_fail(g, ARRAYDB_ERROR, "the function %s calls itself", name);
    }
    syntax *s = declared_parse(g, declared_find(b, KEY_FUNCTION, name), declared_parse_function);
    declared_function *f = s ? graph_allocate(g, sizeof *f) : NULL;
    if (!f) return NULL;
    *f = (declared_function){.name = name, .definition = s, .next = b->functions};
    b->functions = f;
    f->parts = declared_measure(b, syntax_clause(s, "as")->items[0], depth);
    f->is_measured = true;
    if (f->parts > DECLARED_MAX_PARTS) {
        graph_fail(g, ARRAYDB_TOOBIG,
                   "with the functions that it calls, the function %s has more than %d parts", name,
                   DECLARED_MAX_PARTS);
    }
    return g->status == ARRAYDB_OK ? f : NULL;
}

bool declared_has_function(binder *b, const char *name) {
    return declared_load(b, name, 0) != NULL;
}

const value *declared_call(binder *b, const syntax *call) {
    graph *g = b->graph;
    const declared_function *f = declared_load(b, call->text, 0);
    if (!f) return graph_fail(g, ARRAYDB_ERROR, "there is no function named %s", call->text);
    int wanted = f->definition->count - 1;
    int count = syntax_argument_count(call);
    if (count < call->count)
        return graph_fail(g, ARRAYDB_ERROR, "%s takes no \"%s\"", f->name,
                          call->items[count]->text);
    if (count != wanted) {
        return graph_fail(g, ARRAYDB_ERROR, "%s takes %d argument%s, not %d", f->name, wanted,
                          wanted == 1 ? "" : "s", count);
    }
    /* The body sees its arguments and the stored arrays, but not the caller's variables. */
    const bind_name *arguments = NULL;
    for (int i = 0; i < count; i++) {
        bind_name given = {f->definition->items[i]->text, bind_expression(b, call->items[i]),
                           arguments};
        arguments = graph_copy(g, &given, sizeof given);
    }
    syntax *body = f->definition->items[wanted]->items[0];
    position at = call->at;
    at.function = f->name;
    declared_place(body, at);
    const bind_name *outer = b->names;
    b->names = arguments;
    const value *result = bind_expression(b, body);
    b->names = outer;
    return result;
}
