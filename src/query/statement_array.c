/* statement_array.c: create array and drop array. */
#include "statement.h"

#define STATEMENT_TIME_UNITS "seconds since 1970-01-01 00:00:00"

/* ---- Axes: each is a clause of its name, interval or both, and then `coordinates` ---- */

static syntax *statement_parse_axis(parser *p) {
    syntax *axis = parser_make(p, SYNTAX_CLAUSE, "axis");
    token_kind first = parser_peek(p, 0)->kind;
    bool is_named = first == TOKEN_WORD || first == TOKEN_QUOTED_NAME || first == TOKEN_TEXT;
    if (is_named) parser_add(p, axis, parser_name(p, "the name of an axis"));
    if (!is_named || parser_accept(p, "(")) {
        position at = parser_peek(p, 0)->at;
        syntax *bounds = parse_expression(p);
        if (bounds && bounds->kind != SYNTAX_INTERVAL)
            parser_fail(p, at, "an axis needs bounds such as 0:99 or 0:*");
        parser_add(p, axis, bounds);
        if (is_named) parser_expect(p, ")");
    }
    if (!parser_clause(p, axis, "coordinates time", NULL))
        parser_clause(p, axis, "coordinates", NULL);
    return axis;
}

syntax *statement_parse_axes(parser *p) {
    syntax *axes = parser_make(p, SYNTAX_LIST, NULL);
    bool is_square = parser_accept(p, "[");
    if (!is_square) parser_expect(p, "(");
    do {
        parser_add(p, axes, statement_parse_axis(p));
    } while (parser_accept(p, ","));
    parser_expect(p, is_square ? "]" : ")");
    return axes;
}

/* An open axis starts with no cells, at its closed end if it has one. */
static void statement_bind_bounds(binder *b, const syntax *interval, arraydb_axis *axis,
                                  int64_t *lo, int64_t *hi) {
    bool has_lo = interval->kind == SYNTAX_INTERVAL && interval->items[0]->kind != SYNTAX_STAR;
    bool has_hi = interval->kind == SYNTAX_INTERVAL && interval->items[1]->kind != SYNTAX_STAR;
    axis->open = (has_lo ? 0 : ARRAYDB_OPEN_LO) | (has_hi ? 0 : ARRAYDB_OPEN_HI);
    if (has_lo) bind_index(b, interval->items[0], "a bound", lo);
    if (has_hi) bind_index(b, interval->items[1], "a bound", hi);
    if (!has_hi) *hi = *lo - 1;
    if (!has_lo) *lo = *hi + 1;
    if (has_lo && has_hi && *lo > *hi) {
        graph_fail(b->graph, ARRAYDB_ERROR, "the interval %" PRId64 ":%" PRId64 " runs backwards",
                   *lo, *hi);
    }
}

static arraydb_role statement_role_of_name(const char *name) {
    if (!name) return ARRAYDB_ROLE_NONE;
    if (strcmp(name, "lat") == 0 || strcmp(name, "latitude") == 0) return ARRAYDB_ROLE_LATITUDE;
    if (strcmp(name, "lon") == 0 || strcmp(name, "longitude") == 0) return ARRAYDB_ROLE_LONGITUDE;
    return ARRAYDB_ROLE_NONE;
}

bool statement_bind_axes(binder *b, const syntax *axes, arraydb_schema *schema) {
    graph *g = b->graph;
    if (axes->count > ARRAYDB_MAX_RANK) {
        graph_fail(g, ARRAYDB_TOOBIG, "an array may have at most %d axes", ARRAYDB_MAX_RANK);
        return false;
    }
    schema->domain.rank = axes->count;
    for (int i = 0; i < axes->count; i++) {
        const syntax *s = axes->items[i];
        arraydb_axis *axis = &schema->axes[i];
        g->at = s->at;
        if (s->items[0]->kind == SYNTAX_NAME) axis->name = s->items[0]->text;
        const syntax *bounds = s->items[syntax_argument_count(s) - 1];
        statement_bind_bounds(b, bounds, axis, &schema->domain.lo[i], &schema->domain.hi[i]);
        if (syntax_argument_count(s) == s->count) continue;
        bool is_time = syntax_clause(s, "coordinates time") != NULL;
        axis->coordinates = ARRAYDB_COORDINATES_LISTED;
        axis->role = is_time ? ARRAYDB_ROLE_TIME : statement_role_of_name(axis->name);
        axis->units = is_time ? STATEMENT_TIME_UNITS : NULL;
    }
    return g->status == ARRAYDB_OK;
}

/* ---- Cell types: a name, or a list of field names that each hold the name of a type ---- */

syntax *statement_parse_cell_type(parser *p) {
    if (!parser_sees(p, 0, "(")) return parse_type_name(p);
    syntax *fields = parser_make(p, SYNTAX_LIST, NULL);
    parser_take(p);
    do {
        syntax *field = parser_name(p, "the name of a field");
        parser_add(p, fields, parser_add(p, field, parse_type_name(p)));
    } while (parser_accept(p, ","));
    parser_expect(p, ")");
    return fields;
}

bool statement_bind_cell_type(binder *b, const syntax *type, arraydb_schema *schema) {
    graph *g = b->graph;
    bool is_struct = type->kind == SYNTAX_LIST;
    schema->field_count = is_struct ? type->count : 1;
    arraydb_field *fields = graph_allocate(g, (size_t)schema->field_count * sizeof *fields);
    schema->fields = fields;
    for (int i = 0; fields && i < schema->field_count; i++) {
        const syntax *name = is_struct ? type->items[i]->items[0] : type;
        fields[i].name = is_struct ? type->items[i]->text : NULL;
        fields[i].type = syntax_type_named(name->text);
        g->at = name->at;
        if (!fields[i].type) graph_fail(g, ARRAYDB_ERROR, "there is no type named %s", name->text);
    }
    return g->status == ARRAYDB_OK;
}

/* ---- create array NAME (AXES) of TYPE, and create array NAME as EXPRESSION ---- */

static void statement_parse_create(parser *p, syntax *s) {
    parser_add(p, s, parser_name(p, "a name for the array"));
    if (parser_clause(p, s, "as select", parse_expression) ||
        parser_clause(p, s, "as", parse_expression))
        return;
    if (!parser_sees(p, 0, "(") && !parser_sees(p, 0, "["))
        parser_expected(p, "\"as\", or axes in brackets");
    parser_add(p, s, statement_parse_axes(p));
    parser_expect(p, "of");
    parser_add(p, s, statement_parse_cell_type(p));
}

static void statement_create(query *q, const syntax *s) {
    graph *g = &q->graph;
    binder *b = &q->binder;
    const syntax *name = s->items[0];
    if (s->items[1]->kind == SYNTAX_CLAUSE) {
        g->at = s->items[1]->items[0]->at;
        const value *cells =
            value_need_array(g, bind_expression(b, s->items[1]->items[0]), "what is stored");
        const view *result = value_to_view(g, cells);
        g->at = name->at;
        if (result) graph_check(g, array_create_as(g->w, q->txn, name->text, result));
        return;
    }
    arraydb_schema schema = {0};
    if (!statement_bind_axes(b, s->items[1], &schema) ||
        !statement_bind_cell_type(b, s->items[2], &schema))
        return;
    g->at = name->at;
    graph_check(g, array_create(g->w, q->txn, name->text, &schema));
}

/* ---- drop array [if exists] NAME ---- */

static void statement_parse_drop(parser *p, syntax *s) {
    bool if_exists = parser_accept(p, "if exists");
    parser_add(p, s, parser_name(p, "the name of an array"));
    if (if_exists) parser_add(p, s, parser_make(p, SYNTAX_CLAUSE, "if exists"));
}

static void statement_drop(query *q, const syntax *s) {
    graph *g = &q->graph;
    g->at = s->items[0]->at;
    int rc = array_drop(g->w, q->txn, s->items[0]->text);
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
