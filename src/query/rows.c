/* rows.c: `from` and `where`: the cross product of collections, one row at a time. */
#include "statement.h"

/* A collection, a plain array as a collection of one, or a part of the catalogue. */
typedef struct rows_source {
    const syntax *variable;
    catalog_kind kind;
    const char **texts;
    size_t place; /* from 1; 0 is before the first */
    collection_member member;
} rows_source;

typedef struct rows {
    arena memory; /* of the present row */
    scratch_mark scratch;
    bool has_started;
    bool has_ended;
    int count;
    rows_source sources[];
} rows;

/* ---- Grammar ---- */

static bool rows_sees_variable(parser *p) {
    static const char *const followers[] = {"where", "set",     "tiling",
                                            "index", "storage", "pyramid"};
    for (size_t i = 0; i < BASE_COUNT(followers); i++) {
        if (parser_sees(p, 0, followers[i])) return false;
    }
    return parser_peek(p, 0)->kind == TOKEN_WORD || parser_peek(p, 0)->kind == TOKEN_QUOTED_NAME;
}

syntax *rows_parse_source(parser *p) {
    syntax *collection = parser_name(p, "the name of an array or a collection");
    if (!collection) return NULL;
    bool has_variable = parser_accept(p, "as") || rows_sees_variable(p);
    syntax *variable = has_variable ? parser_name(p, "the name of a variable")
                                    : parser_make(p, SYNTAX_NAME, collection->text);
    if (variable && !has_variable) variable->at = collection->at;
    return parser_add(p, variable, collection);
}

void rows_parse(parser *p, syntax *s) {
    if (parser_sees(p, 0, "from")) {
        syntax *from = parser_make(p, SYNTAX_CLAUSE, "from");
        parser_take(p);
        do {
            if (from && from->count == ROWS_MAX_SOURCES) {
                parser_fail(p, parser_peek(p, 0)->at, "\"from\" may name at most %d collections",
                            ROWS_MAX_SOURCES);
            }
            parser_add(p, from, rows_parse_source(p));
        } while (parser_accept(p, ","));
        parser_add(p, s, from);
    }
    parser_clause(p, s, "where", parse_expression);
}

/* ---- Sources ---- */

static void rows_free(worker *w, void *cursor) {
    arena_free(w, &((rows *)cursor)->memory);
}

static void rows_add_source(query *q, rows *r, const syntax *variable, bool is_target) {
    graph *g = &q->graph;
    const syntax *name = variable->items[0];
    g->at = variable->at;
    for (int i = 0; i < r->count; i++) {
        if (strcmp(r->sources[i].variable->text, variable->text) != 0) continue;
        graph_fail(g, ARRAYDB_ERROR, "two variables are named %s; give one another name with as",
                   variable->text);
    }
    g->at = name->at;
    catalog_entry entry;
    if (g->status != ARRAYDB_OK ||
        !graph_check(g, catalog_find(g->w, q->binder.txn.store, name->text, &entry)))
        return;
    rows_source *added = &r->sources[r->count++];
    *added = (rows_source){.variable = variable, .kind = entry.kind};
    if (entry.kind == CATALOG_ARRAY || entry.kind == CATALOG_COLLECTION) return;
    if (!is_target && entry.kind == CATALOG_NOTHING)
        added->texts = statement_catalog_rows(&q->binder, name->text);
    if (added->texts || g->status != ARRAYDB_OK) return;
    graph_check(
        g, catalog_fail_no_array(g->w, q->binder.txn.store, name->text, "array or collection"));
}

static rows *rows_start(query *q, const syntax *s) {
    graph *g = &q->graph;
    const syntax *target = syntax_clause(s, "target");
    const syntax *from = syntax_clause(s, "from");
    size_t count = (size_t)(target ? 1 : 0) + (size_t)(from ? from->count : 0);
    rows *r = graph_allocate(g, sizeof *r + count * sizeof *r->sources);
    if (!r) return NULL;
    if (count > 0) graph_check(g, arena_defer(g->w, g->arena, rows_free, r));
    if (target) rows_add_source(q, r, target->items[0], true);
    for (int i = 0; from && i < from->count; i++) {
        rows_add_source(q, r, from->items[i], false);
    }
    r->scratch = scratch_save(g->w);
    return r;
}

/* After its last element a source is before its first again. */
static bool rows_step_source(query *q, rows_source *from) {
    bool has_next = from->texts ? from->texts[from->place] != NULL : from->place == 0;
    if (from->kind == CATALOG_COLLECTION) {
        int rc = collection_next(q->graph.w, q->binder.txn.store, from->variable->items[0]->text,
                                 &from->member);
        has_next = graph_check(&q->graph, rc) && from->member.name[0];
    }
    from->place = has_next ? from->place + 1 : 0;
    return has_next;
}

/* Counts on as an odometer does, with the last source fastest. */
static bool rows_step(query *q, rows *r) {
    int moved = r->has_started ? r->count - 1 : -1;
    while (moved >= 0 && !rows_step_source(q, &r->sources[moved])) {
        moved--;
    }
    if (r->has_started && moved < 0) return false;
    r->has_started = true;
    for (int i = moved + 1; i < r->count; i++) {
        if (q->graph.status != ARRAYDB_OK || !rows_step_source(q, &r->sources[i])) return false;
    }
    return true;
}

static const char *rows_array_name(const rows_source *from) {
    return from->kind == CATALOG_COLLECTION ? from->member.name : from->variable->items[0]->text;
}

/* ---- Rows ---- */

static void rows_define(query *q, rows *r) {
    graph *g = &q->graph;
    arena_free(g->w, &r->memory);
    *g = (graph){.w = g->w, .arena = &r->memory};
    q->binder = (binder){.graph = g,
                         .txn = q->binder.txn,
                         .parameters = q->binder.parameters,
                         .watcher = q->binder.watcher};
    for (int i = 0; i < r->count; i++) {
        const rows_source *from = &r->sources[i];
        const char *text = from->texts ? from->texts[from->place - 1] : NULL;
        g->at = from->variable->items[0]->at;
        const value *v =
            text ? value_of_bytes(g, VALUE_TEXT, (span){(const uint8_t *)text, strlen(text)})
                 : bind_array(&q->binder, rows_array_name(from));
        bind_define(&q->binder, from->variable->text, v);
    }
}

static bool rows_passes(query *q, const syntax *where) {
    graph *g = &q->graph;
    if (!where) return g->status == ARRAYDB_OK;
    const value *v = bind_expression(&q->binder, where->items[0]);
    g->at = where->items[0]->at;
    if (v && (!value_is_number(v) || v->fields->node->type != ARRAYDB_BOOL)) {
        bool is_array = v->kind == VALUE_CELLS && value_rank(v) > 0;
        graph_fail(g, ARRAYDB_ERROR, "\"where\" needs a single bool, not %s%s",
                   value_describe(g, v), is_array ? "; use some_cells() or all_cells()" : "");
    }
    const node *known = v && g->status == ARRAYDB_OK ? plan_constant(g, v->fields->node) : NULL;
    return known && !known->is_null && known->value.u;
}

bool rows_next(query *q, const syntax *s) {
    graph *g = &q->graph;
    rows *r = q->cursor = q->cursor ? q->cursor : rows_start(q, s);
    if (!r) return false;
    /* A writer takes all its rows in one call of the API, and a reader takes one. */
    if (q->statement->kind->effect == QUERY_READS) r->scratch = scratch_save(g->w);
    while (g->status == ARRAYDB_OK && !r->has_ended) {
        scratch_restore(g->w, r->scratch);
        r->has_ended = !rows_step(q, r);
        if (r->has_ended || !graph_check(g, worker_check_interrupt(g->w))) break;
        if (r->count > 0) rows_define(q, r);
        if (rows_passes(q, syntax_clause(s, "where"))) return true;
    }
    return false;
}

bool rows_has_more(query *q, const syntax *s) {
    const rows *r = q->cursor;
    if (!r || r->count == 0) return false;
    query ahead = *q;
    ahead.cursor = graph_copy(&q->graph, r, sizeof *r + (size_t)r->count * sizeof *r->sources);
    if (!ahead.cursor) return false;
    ahead.cursor->memory = (arena){0};
    ahead.cursor->scratch = scratch_save(q->graph.w);
    bool has_more = rows_next(&ahead, s);
    rows_free(q->graph.w, ahead.cursor);
    q->graph.status = ahead.graph.status;
    return has_more;
}

const char *rows_target(const query *q) {
    return rows_array_name(&q->cursor->sources[0]);
}
