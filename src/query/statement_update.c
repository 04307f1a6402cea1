/* statement_update.c: update NAME set NAME[SUBSET] assign CELLS, and update NAME LAYOUT. */
#include "layout.h"

#include "placement.h"

static void assignment_parse(parser *p, syntax *s) {
    syntax *target = parser_make(p, SYNTAX_CLAUSE, "target");
    parser_add(p, s, parser_add(p, target, rows_parse_source(p)));
    if (layout_parse(p, s)) {
        parser_clause(p, s, "where", parse_expression);
        return;
    }
    if (!parser_clause(p, s, "set", parse_operand)) parser_expected(p, "\"set\" or a layout");
    if (!parser_clause(p, s, "assign", parse_expression)) parser_expect(p, "assign");
    rows_parse(p, s);
    if (p->status != ARRAYDB_OK) return;
    const char *variable = target->items[0]->text;
    const syntax *set = syntax_clause(s, "set")->items[0];
    const syntax *name = set->kind == SYNTAX_SUBSET ? set->items[0] : set;
    if (name->kind != SYNTAX_NAME || strcmp(name->text, variable) != 0)
        parser_fail(p, set->at, "expected %s, or a subset of it, after \"set\"", variable);
}

/* Where the box lies just after the end of an axis, an append checks the order of its coordinates.
 * Returns that axis, or -1. */
static int assignment_appended_axis(const box *domain, const frame *written) {
    int found = -1;
    for (int axis = 0; axis < domain->rank; axis++) {
        const box *b = &written->domain;
        if (b->lo[axis] == domain->lo[axis] && b->hi[axis] == domain->hi[axis]) continue;
        if (found >= 0 || b->lo[axis] != domain->hi[axis] + 1 || !written->listed[axis] ||
            !(written->axes[axis].open & ARRAYDB_OPEN_HI))
            return -1;
        found = axis;
    }
    return found;
}

static void assignment_write(query *q, const syntax *s, const declared_type *set_type) {
    graph *g = &q->graph;
    binder *b = &q->binder;
    const char *name = rows_target(q);
    const syntax *assigned = syntax_clause(s, "assign")->items[0];
    const syntax *set = syntax_clause(s, "set")->items[0];
    /* Earlier rows may have made it grow, so the place is found in the array as it is now. */
    view now;
    if (!graph_check(g, array_open(g->w, q->txn, g->arena, name, &now))) return;
    const value *target = value_of_view(g, name, &now);
    declared_type type = {.schema = now.schema,
                          .null_values = set_type ? set_type->null_values : NULL};
    g->at = assigned->at;
    const value *cells = assign_convert(b, bind_expression(b, assigned), &type);
    g->at = set->at;
    const syntax *subset = set->kind == SYNTAX_SUBSET ? set->items[1] : NULL;
    const value *placed = target && cells ? placement_of(b, target, subset, cells) : NULL;
    if (!placed || box_is_empty(&placed->frame->domain)) return;
    if (set_type && !assign_check_bounds(g, &placed->frame->domain, set_type)) return;
    int axis = assignment_appended_axis(&now.schema.domain, placed->frame);
    const view *planned = value_to_view(g, placed);
    if (!planned) return;
    graph_check(g, axis >= 0 ? array_append(g->w, q->txn, name, axis, planned)
                             : array_write(g->w, q->txn, name, planned));
}

static void assignment_run(query *q, const syntax *s) {
    const syntax *name = syntax_clause(s, "target")->items[0]->items[0];
    declared_type type;
    q->graph.at = name->at;
    bool is_collection = assign_find_collection(&q->binder, name->text, &type);
    while (rows_next(q, s)) {
        if (syntax_clause(s, "layout")) {
            layout_change(q, s, rows_target(q));
        } else {
            assignment_write(q, s, is_collection ? &type : NULL);
        }
    }
}

const statement_kind *statement_update_kinds(void) {
    static const statement_kind table[] = {
        {"update", QUERY_WRITES, assignment_parse, assignment_run, NULL},
        {0},
    };
    return table;
}
