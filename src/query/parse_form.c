/* parse_form.c: calls, and the forms that have keywords of their own.
 *
 * Each becomes a call whose arguments come first, and its clauses after them. */
#include "parser.h"

/* `along` and the clauses that may follow it inside a call. */
static void parse_call_clauses(parser *p, syntax *call) {
    if (parser_sees(p, 0, "along")) {
        syntax *along = parser_make(p, SYNTAX_CLAUSE, "along");
        parser_take(p);
        do {
            parser_add(p, along, parse_operand(p));
        } while (parser_accept(p, ","));
        parser_add(p, call, along);
    }
    parser_clause(p, call, "weighted by", parse_expression);
    if (parser_clause(p, call, "by", parse_expression)) {
        parser_clause(p, call, "of", parse_expression);
        parser_clause(p, call, "weighted by", parse_expression);
    }
}

static bool parse_sees_index_keyword(parser *p) {
    if (!parser_sees(p, 0, "index")) return false;
    return parse_sees_operand(p, 1) || parser_sees(p, 1, "* :") || parser_sees(p, 1, "-");
}

/* TABLE where CONDITION, which is in SQL */
static syntax *parse_rows(parser *p) {
    syntax *rows = parser_make(p, SYNTAX_ROWS, NULL);
    parser_add(p, rows, parser_name(p, "a table"));
    parser_expect(p, "where");
    for (int depth = 0; p->status == ARRAYDB_OK;) {
        int start = p->cursor.offset;
        lexer_skip_sql(p, &depth);
        parser_add(p, rows, parser_make_text(p, start, p->cursor.offset));
        if (parser_peek(p, 0)->kind != TOKEN_PARAMETER) break;
        parser_add(p, rows, parse_parameter(p));
    }
    return rows;
}

static syntax *parse_argument(parser *p) {
    token_kind kind = parser_peek(p, 0)->kind;
    bool is_name = kind == TOKEN_WORD || kind == TOKEN_QUOTED_NAME;
    return is_name && parser_sees(p, 1, "where") ? parse_rows(p) : parse_expression(p);
}

static syntax *parse_call(parser *p, syntax *call) {
    parser_expect(p, "(");
    if (parse_sees_index_keyword(p)) {
        parser_clause(p, call, "index", parse_expression);
    } else if (!parser_sees(p, 0, ")")) {
        do {
            parser_add(p, call, parse_argument(p));
        } while (parser_accept(p, ","));
        parse_call_clauses(p, call);
    }
    if (!parser_accept(p, ")")) return parser_expected(p, "\",\" or \")\"");
    parser_clause(p, call, "with coordinates", NULL);
    return call;
}

/* case [SUBJECT] when A then B ... [else C] end */
static syntax *parse_case(parser *p, syntax *call) {
    if (!parser_sees(p, 0, "when")) parser_add(p, call, parse_expression(p));
    do {
        syntax *branch = parser_make(p, SYNTAX_CLAUSE, "when");
        parser_expect(p, "when");
        parser_add(p, branch, parse_expression(p));
        parser_expect(p, "then");
        parser_add(p, call, parser_add(p, branch, parse_expression(p)));
    } while (parser_sees(p, 0, "when"));
    parser_clause(p, call, "else", parse_expression);
    if (!parser_accept(p, "end")) return parser_expected(p, "\"when\", \"else\" or \"end\"");
    return call;
}

/* VARIABLE in DOMAIN {, VARIABLE in DOMAIN} */
static void parse_iterators(parser *p, syntax *call) {
    do {
        syntax *iterator = parser_make(p, SYNTAX_CLAUSE, "in");
        parser_add(p, iterator, parser_name(p, "the name of a variable"));
        parser_expect(p, "in");
        parser_add(p, call, parser_add(p, iterator, parse_expression(p)));
    } while (parser_accept(p, ","));
}

static void parse_required(parser *p, syntax *call, const char *keyword,
                           syntax *(*parse)(parser *p)) {
    if (!parser_clause(p, call, keyword, parse)) parser_expect(p, keyword);
}

static syntax *parse_marray(parser *p, syntax *call) {
    parse_iterators(p, call);
    parse_required(p, call, "values", parse_expression);
    return call;
}

static syntax *parse_condense(parser *p, syntax *call) {
    parser_add(p, call, parser_make(p, SYNTAX_NAME, parser_peek(p, 0)->text));
    parser_take(p);
    parser_expect(p, "over");
    parse_iterators(p, call);
    parser_clause(p, call, "where", parse_expression);
    parse_required(p, call, "using", parse_expression);
    return call;
}

static syntax *parse_axis(parser *p) {
    if (parser_peek(p, 0)->kind == TOKEN_NUMBER) return parse_operand(p);
    return parser_name(p, "the name or number of an axis");
}

/* concat A with B ... along AXIS, and flip A along AXIS */
static syntax *parse_along(parser *p, syntax *call) {
    do {
        parser_add(p, call, parse_expression(p));
    } while (parser_accept(p, "with"));
    parse_required(p, call, "along", parse_axis);
    return call;
}

static syntax *parse_variable(parser *p) {
    return parser_name(p, "the name of a variable");
}

/* sort A along AXIS as VARIABLE [asc | desc] by RANK */
static syntax *parse_sort(parser *p, syntax *call) {
    parse_along(p, call);
    parse_required(p, call, "as", parse_variable);
    if (!parser_accept(p, "asc")) parser_clause(p, call, "desc", NULL);
    parse_required(p, call, "by", parse_expression);
    return call;
}

/* ---- Shapes for clip(): vertices are lists of blank-separated coordinates ---- */

static syntax *parse_vertex(parser *p) {
    syntax *vertex = parser_make(p, SYNTAX_LIST, NULL);
    do {
        bool bracketed = parser_accept(p, "(");
        parser_add(p, vertex, bracketed ? parse_expression(p) : parse_operand(p));
        if (bracketed) parser_expect(p, ")");
    } while (p->status == ARRAYDB_OK && !parser_sees(p, 0, ",") && !parser_sees(p, 0, ")"));
    return vertex;
}

/* Fills `parent` with lists that are nested `depth` deep around vertices. */
static syntax *parse_vertices(parser *p, syntax *parent, int depth) {
    parser_expect(p, "(");
    do {
        syntax *item = depth == 0 ? parse_vertex(p)
                                  : parse_vertices(p, parser_make(p, SYNTAX_LIST, NULL), depth - 1);
        parser_add(p, parent, item);
    } while (parser_accept(p, ","));
    parser_expect(p, ")");
    return parent;
}

static syntax *parse_line(parser *p, syntax *call) {
    return parse_vertices(p, call, 0);
}

static syntax *parse_polygon(parser *p, syntax *call) {
    return parse_vertices(p, call, 1);
}

static syntax *parse_multipolygon(parser *p, syntax *call) {
    return parse_vertices(p, call, 2);
}

/* ---- Telling a form from a name ---- */

static bool parse_always(parser *p) {
    (void)p;
    return true;
}

static bool parse_before_iterator(parser *p) {
    return parser_sees(p, 2, "in");
}

static bool parse_before_over(parser *p) {
    return parser_sees(p, 2, "over");
}

static bool parse_before_operand(parser *p) {
    return parse_sees_operand(p, 1);
}

static bool parse_before_bracket(parser *p) {
    return parser_sees(p, 1, "(");
}

static const struct {
    const char *word;
    bool (*applies)(parser *p);
    syntax *(*parse)(parser *p, syntax *call);
} parse_forms[] = {
    {"case", parse_always, parse_case},
    {"marray", parse_before_iterator, parse_marray},
    {"condense", parse_before_over, parse_condense},
    {"concat", parse_before_operand, parse_along},
    {"flip", parse_before_operand, parse_along},
    {"sort", parse_before_operand, parse_sort},
    {"linestring", parse_before_bracket, parse_line},
    {"subspace", parse_before_bracket, parse_line},
    {"polygon", parse_before_bracket, parse_polygon},
    {"multipolygon", parse_before_bracket, parse_multipolygon},
};

syntax *parse_form(parser *p) {
    for (size_t i = 0; i < BASE_COUNT(parse_forms); i++) {
        if (!parser_sees(p, 0, parse_forms[i].word) || !parse_forms[i].applies(p)) continue;
        syntax *call = parser_make(p, SYNTAX_CALL, parse_forms[i].word);
        parser_take(p);
        return parse_forms[i].parse(p, call);
    }
    syntax *name = parser_name(p, "a name");
    if (!name || !parser_sees(p, 0, "(")) return name;
    name->kind = SYNTAX_CALL;
    return parse_call(p, name);
}
