/* statement_select.c: select, and values as columns. */
#include "statement.h"

#include "../format/text.h"

static syntax *select_parse_collection(parser *p) {
    return parser_name(p, "the name of a collection");
}

/* Each column is a clause that is named as `as` says, or else by its own text. */
static void select_parse(parser *p, syntax *s) {
    do {
        syntax *column = parser_make(p, SYNTAX_CLAUSE, "column");
        int start = parser_peek(p, 0)->at.offset;
        parser_add(p, column, parse_expression(p));
        syntax *name = parser_accept(p, "as") ? parser_name(p, "a name for the column")
                                              : parser_make_text(p, start, p->taken_end);
        parser_add(p, s, parser_add(p, column, name));
    } while (parser_accept(p, ","));
    parser_clause(p, s, "into", select_parse_collection);
    rows_parse(p, s);
}

static void select_print_bound(graph *g, node *bound, buffer *out) {
    char text[TEXT_NUMBER_SIZE] = "*";
    const node *known = plan_constant(g, bound);
    if (known && !known->is_null) text_of_number(known->type, known->value, text);
    buffer_format(g->w, out, "%s", known && known->is_null ? "null" : text);
}

/* As 0:9, [0:9,-2:2] or [4,1]. */
static span select_print_bounds(graph *g, const value *v) {
    buffer text = {0};
    bool is_list = v->kind == VALUE_LIST;
    for (int i = 0; i < v->count; i++) {
        buffer_format(g->w, &text, "%s", i > 0 ? "," : is_list ? "[" : "");
        select_print_bound(g, v->bounds[i].lo, &text);
        if (!v->bounds[i].is_range) continue;
        buffer_format(g->w, &text, ":");
        select_print_bound(g, v->bounds[i].hi, &text);
    }
    buffer_format(g->w, &text, "%s", is_list ? "]" : "");
    span printed = {0};
    if (graph_check(g, buffer_status(&text)))
        printed = (span){graph_copy(g, text.bytes, text.size + 1), text.size};
    buffer_free(g->w, &text);
    return printed;
}

query_value statement_column(graph *g, const value *v) {
    if (!v) return (query_value){.type = ARRAYDB_NULL};
    switch (v->kind) {
    case VALUE_TEXT:
        return (query_value){.type = ARRAYDB_TEXT, .bytes = v->bytes};
    case VALUE_BLOB:
        return (query_value){.type = ARRAYDB_BLOB, .bytes = v->bytes};
    case VALUE_INTERVAL:
    case VALUE_LIST:
        return (query_value){.type = ARRAYDB_TEXT, .bytes = select_print_bounds(g, v)};
    default:
        break;
    }
    if (value_is_number(v)) {
        const node *known = plan_constant(g, v->fields->node);
        if (!known || known->is_null) return (query_value){.type = ARRAYDB_NULL};
        return (query_value){.type = known->type, .number = known->value};
    }
    /* A single struct is computed now, like a single number, so that its errors are the step's. */
    value *known = value_rank(v) == 0 ? value_like(g, v, NULL) : NULL;
    for (int i = 0; known && i < known->count; i++) {
        known->fields[i].node = plan_constant(g, known->fields[i].node);
    }
    return (query_value){.type = ARRAYDB_ARRAY,
                         .array = value_to_view(g, known ? value_done(g, known) : v)};
}

static bool select_next_row(query *q, const syntax *s, query_row *row) {
    graph *g = &q->graph;
    if (!rows_next(q, s)) return false;
    int count = 0;
    while (count < s->count && strcmp(s->items[count]->text, "column") == 0) {
        count++;
    }
    const char **names = graph_allocate(g, (size_t)count * sizeof(const char *));
    query_value *values = graph_allocate(g, (size_t)count * sizeof *values);
    for (int i = 0; names && values && i < count; i++) {
        const syntax *column = s->items[i];
        g->at = column->at;
        names[i] = column->items[1]->text;
        values[i] = statement_column(g, bind_expression(&q->binder, column->items[0]));
    }
    *row = (query_row){count, names, values};
    return true;
}

const statement_kind *statement_select_kinds(void) {
    static const statement_kind table[] = {
        {"select", QUERY_READS, select_parse, NULL, select_next_row}, /* also a bare expression */
        {0},
    };
    return table;
}
