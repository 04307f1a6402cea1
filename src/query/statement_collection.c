/* statement_collection.c: making, changing and dropping collections, and insert and delete. */
#include "layout.h"

#include "../array/stored.h"

static span members_span(const char *text) {
    return (span){(const uint8_t *)text, strlen(text)};
}

static bool members_need_collection(binder *b, const syntax *name, declared_type *type) {
    graph *g = b->graph;
    g->at = name->at;
    if (assign_find_collection(b, name->text, type)) return true;
    catalog_entry entry;
    if (g->status != ARRAYDB_OK ||
        !graph_check(g, catalog_find(g->w, b->txn.store, name->text, &entry)))
        return false;
    if (entry.kind == CATALOG_ARRAY)
        graph_fail(g, ARRAYDB_ERROR, "'%s' is a single array, not a collection", name->text);
    graph_fail(g, ARRAYDB_NOTFOUND, "no such collection: '%s'", name->text);
    return false;
}

/* ---- create collection NAME TYPE ---- */

static void members_parse_create(parser *p, syntax *s) {
    parser_add(p, s, parser_name(p, "a name for the collection"));
    statement_parse_definition(p, s, declared_parse_type);
}

static void members_create(query *q, const syntax *s) {
    graph *g = &q->graph;
    declared_type type;
    if (!statement_check_type(&q->binder, s->items[1], &type) ||
        !declared_need_level(g, &type, DECLARED_SET))
        return;
    g->at = s->items[0]->at;
    span text = members_span(s->items[2]->text);
    graph_check(g, collection_create(g->w, q->txn.store, s->items[0]->text, text));
}

/* ---- insert into NAME values EXPRESSION, and select EXPRESSION into NAME ---- */

static void members_parse_insert(parser *p, syntax *s) {
    parser_add(p, s, parser_name(p, "the name of a collection"));
    if (!parser_clause(p, s, "values", parse_expression)) parser_expect(p, "values");
    layout_parse(p, s);
}

static void members_add(query *q, const char *collection, const declared_type *type,
                        const value *cells) {
    graph *g = &q->graph;
    if (!cells || !assign_check_bounds(g, &cells->frame->domain, type)) return;
    const view *planned = value_to_view(g, assign_convert(&q->binder, cells, type));
    if (!planned) return;
    view member = *planned;
    assign_axes(&member.schema, type);
    if (!layout_apply(&q->binder, q->statement->syntax, &member.schema)) return;
    collection_member named;
    if (graph_check(g, collection_new_member(g->w, q->txn.store, collection, &named)))
        graph_check(g, array_create_as(g->w, q->txn, named.name, &member));
}

static const value *members_bind_cells(query *q, const syntax *s) {
    q->graph.at = s->at;
    return value_need_array(&q->graph, bind_expression(&q->binder, s), "what is stored");
}

static void members_insert(query *q, const syntax *s) {
    declared_type type;
    if (!members_need_collection(&q->binder, s->items[0], &type)) return;
    members_add(q, s->items[0]->text, &type, members_bind_cells(q, s->items[1]->items[0]));
}

/* A collection of arrays with these cells and this many axes, and with no bounds. */
static void members_create_for(query *q, const char *name, const value *cells) {
    graph *g = &q->graph;
    arraydb_field *fields = graph_allocate(g, (size_t)cells->count * sizeof *fields);
    if (!fields) return;
    for (int i = 0; i < cells->count; i++) {
        fields[i].name = cells->fields[i].name;
        fields[i].type = cells->fields[i].node->type;
    }
    buffer type = {0};
    buffer_format(g->w, &type, "set (");
    declared_print_cell_type(g->w, &type,
                             &(arraydb_schema){.field_count = cells->count, .fields = fields});
    for (int axis = 0; axis < value_rank(cells); axis++) {
        buffer_format(g->w, &type, "%s*:*", axis > 0 ? ", " : " mdarray [");
    }
    buffer_format(g->w, &type, "])");
    span text = members_span(declared_keep_text(g, &type));
    if (g->status == ARRAYDB_OK) graph_check(g, collection_create(g->w, q->txn.store, name, text));
}

static void members_select_into(query *q, const syntax *s) {
    graph *g = &q->graph;
    const syntax *into = syntax_clause(s, "into");
    const syntax *name = into->items[0];
    if (into != s->items[1]) {
        g->at = s->items[1]->at;
        graph_fail(g, ARRAYDB_ERROR, "select ... into takes one column");
    }
    while (rows_next(q, s)) {
        const value *cells = members_bind_cells(q, s->items[0]->items[0]);
        catalog_entry entry;
        if (!cells || !graph_check(g, catalog_find(g->w, q->txn.store, name->text, &entry))) return;
        if (entry.kind == CATALOG_NOTHING) members_create_for(q, name->text, cells);
        declared_type type;
        if (!members_need_collection(&(binder){.graph = g, .txn = q->txn}, name, &type)) return;
        g->at = s->items[0]->at;
        members_add(q, name->text, &type, cells);
    }
}

const statement_kind *statement_select_into_kind(void) {
    static const statement_kind kind = {"select", QUERY_WRITES, NULL, members_select_into, NULL};
    return &kind;
}

/* ---- delete from NAME [[as] VARIABLE] [where CONDITION], and drop collection NAME ---- */

static void members_parse_delete(parser *p, syntax *s) {
    syntax *target = parser_make(p, SYNTAX_CLAUSE, "target");
    parser_add(p, s, parser_add(p, target, rows_parse_source(p)));
    parser_clause(p, s, "where", parse_expression);
}

static void members_delete(query *q, const syntax *s) {
    while (rows_next(q, s)) {
        graph_check(&q->graph, array_drop(q->graph.w, q->txn, rows_target(q)));
    }
}

/* Steps through a collection as it was before the statement. */
static bool members_next(query *q, const char *collection, collection_member *member) {
    graph *g = &q->graph;
    return g->status == ARRAYDB_OK && graph_check(g, worker_check_interrupt(g->w)) &&
           graph_check(g, collection_next(g->w, q->binder.txn.store, collection, member)) &&
           member->name[0];
}

static void members_drop(query *q, const syntax *s) {
    graph *g = &q->graph;
    const char *name = s->items[0]->text;
    g->at = s->items[0]->at;
    catalog_entry entry;
    if (!graph_check(g, catalog_find(g->w, q->txn.store, name, &entry))) return;
    if (entry.kind == CATALOG_ARRAY) {
        graph_check(g, array_drop(g->w, q->txn, name));
    } else if (entry.kind == CATALOG_COLLECTION) {
        graph_check(g, catalog_remove(g->w, q->txn.store, name, entry.id));
        for (collection_member member = {""}; members_next(q, name, &member);) {
            graph_check(g, array_drop(g->w, q->txn, member.name));
        }
    } else if (!syntax_clause(s, "if exists")) {
        graph_fail(g, ARRAYDB_NOTFOUND, "no such collection: '%s'", name);
    }
}

/* ---- alter collection NAME set type TYPE ---- */

static void members_parse_alter(parser *p, syntax *s) {
    syntax *name = parser_name(p, "the name of a collection");
    parser_add(p, s, name);
    parser_expect(p, "set type");
    statement_parse_definition(p, s, declared_parse_type);
    /* The statement runs through the members as rows. */
    syntax *variable = parser_add(p, parser_make(p, SYNTAX_NAME, "member"), name);
    parser_add(p, s, parser_add(p, parser_make(p, SYNTAX_CLAUSE, "target"), variable));
}

static void members_check_successor(graph *g, const arraydb_schema *old,
                                    const declared_type *type) {
    const arraydb_schema *next = &type->schema;
    bool is_alike = old->domain.rank == next->domain.rank && old->field_count == next->field_count;
    for (int i = 0; is_alike && i < old->field_count; i++) {
        is_alike = old->fields[i].type == next->fields[i].type;
    }
    if (!is_alike) {
        graph_fail(g, ARRAYDB_ERROR, "the new type must have the same cells and as many axes");
        return;
    }
    for (int axis = 0; axis < old->domain.rank; axis++) {
        int closed = ~next->axes[axis].open;
        bool cuts_lo = closed & ARRAYDB_OPEN_LO && next->domain.lo[axis] > old->domain.lo[axis];
        bool cuts_hi = closed & ARRAYDB_OPEN_HI && next->domain.hi[axis] < old->domain.hi[axis];
        if (cuts_lo || cuts_hi || closed & old->axes[axis].open)
            graph_fail(g, ARRAYDB_ERROR, "the new type has narrower bounds on axis %d", axis);
    }
}

static void members_retype(query *q, const char *name, const declared_type *type) {
    graph *g = &q->graph;
    const value *cells = assign_convert(&q->binder, bind_array(&q->binder, name), type);
    if (!cells || !assign_check_bounds(g, &cells->frame->domain, type)) return;
    const view *marked = type->null_values ? value_to_view(g, cells) : NULL;
    if (marked) graph_check(g, array_write(g->w, q->txn, name, marked));
    stored_array array;
    if (g->status != ARRAYDB_OK ||
        !graph_check(g, stored_open(g->w, q->txn, g->arena, name, &array)))
        return;
    arraydb_schema schema = array.view.schema;
    arraydb_field *fields = graph_copy(g, schema.fields, (size_t)cells->count * sizeof *fields);
    if (!fields) return;
    for (int i = 0; i < cells->count; i++) {
        fields[i].name = cells->fields[i].name;
    }
    schema.fields = fields;
    assign_axes(&schema, type);
    graph_check(g, stored_set_schema(g->w, &array, &schema));
}

static void members_alter(query *q, const syntax *s) {
    graph *g = &q->graph;
    const char *name = s->items[0]->text;
    declared_type old;
    declared_type type;
    if (!members_need_collection(&q->binder, s->items[0], &old) ||
        !statement_check_type(&q->binder, s->items[1], &type) ||
        !declared_need_level(g, &type, DECLARED_SET))
        return;
    members_check_successor(g, &old.schema, &type);
    catalog_entry entry;
    if (g->status != ARRAYDB_OK || !graph_check(g, catalog_find(g->w, q->txn.store, name, &entry)))
        return;
    entry.state = members_span(s->items[2]->text);
    graph_check(g, catalog_put(g->w, q->txn.store, name, &entry));
    while (rows_next(q, s)) {
        members_retype(q, rows_target(q), &type);
    }
}

const statement_kind *statement_collection_kinds(void) {
    static const statement_kind table[] = {
        {"create collection", QUERY_WRITES, members_parse_create, members_create, NULL},
        {"drop collection", QUERY_WRITES, statement_parse_drop, members_drop, NULL},
        {"alter collection", QUERY_WRITES, members_parse_alter, members_alter, NULL},
        {"insert into", QUERY_WRITES, members_parse_insert, members_insert, NULL},
        {"delete from", QUERY_WRITES, members_parse_delete, members_delete, NULL},
        {0},
    };
    return table;
}
