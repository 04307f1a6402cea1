/* statement_catalog.c: the objects in a file: RAS_TYPES and its kin, and the show statements. */
#include "statement.h"

#include "../records/afar.h"

/* ---- Visiting objects ---- */

typedef struct listing_visit {
    const binder *outer;
    statement_visitor visit;
    void *context;
} listing_visit;

bool statement_is_member(binder *b, const char *name, uint64_t *oid, collection_member *owner) {
    catalog_entry entry;
    return collection_parse_member((span){(const uint8_t *)name, strlen(name)}, oid, owner) &&
           graph_check(b->graph, catalog_find(b->graph->w, b->txn.store, owner->name, &entry)) &&
           entry.kind == CATALOG_COLLECTION;
}

static const char *listing_copy(graph *g, span text) {
    char *copy = graph_allocate(g, text.size + 1);
    return copy && text.size > 0 ? memcpy(copy, text.bytes, text.size) : "";
}

/* Returns false for what is not to be visited. */
static bool listing_read(binder *b, span key, span stored, statement_object *out) {
    graph *g = b->graph;
    out->name = listing_copy(g, (span){key.bytes + 1, key.size - 1});
    if (key.bytes[0] != KEY_NAME) {
        out->kind = key.bytes[0] == KEY_TYPE ? "type" : "function";
        out->definition = listing_copy(g, stored);
        return true;
    }
    catalog_entry entry;
    if (!graph_check(g, catalog_parse_entry(g->w, stored, &entry))) return false;
    bool is_collection = entry.kind == CATALOG_COLLECTION;
    out->kind = is_collection ? "collection" : "array";
    out->definition = is_collection ? listing_copy(g, entry.state) : NULL;
    uint64_t oid;
    collection_member owner;
    return is_collection ||
           (entry.kind == CATALOG_ARRAY && !statement_is_member(b, out->name, &oid, &owner));
}

static int listing_visit_key(worker *w, void *context, span key, span stored) {
    const listing_visit *job = context;
    arena memory = {0};
    graph g = {.w = w, .arena = &memory, .at = job->outer->graph->at};
    binder b = {.graph = &g, .txn = job->outer->txn};
    statement_object object;
    if (listing_read(&b, key, stored, &object) && g.status == ARRAYDB_OK)
        job->visit(&b, &object, job->context);
    arena_free(w, &memory);
    return g.status;
}

void statement_visit(binder *b, key_kind kind, statement_visitor visit, void *context) {
    graph *g = b->graph;
    uint8_t prefix = (uint8_t)kind;
    listing_visit job = {b, visit, context};
    if (g->status != ARRAYDB_OK) return;
    graph_check(g, catalog_scan(g->w, b->txn.store, (span){&prefix, 1}, listing_visit_key, &job));
}

/* The statement that creates an object which is not an array. */
static const char *listing_statement(graph *g, const statement_object *object) {
    buffer text = {0};
    buffer_format(g->w, &text, "create %s ", object->kind);
    declared_print_name(g->w, &text, object->name);
    const char *link = strcmp(object->kind, "type") == 0 ? " as " : " ";
    buffer_format(g->w, &text, "%s%s", strcmp(object->kind, "function") ? link : "",
                  object->definition);
    return declared_keep_text(g, &text);
}

/* ---- The collections whose names start with RAS_ ---- */

typedef struct listing_texts {
    graph *g;
    unsigned levels; /* of the types to list */
    buffer list;
} listing_texts;

static void listing_add_text(binder *b, const statement_object *object, void *context) {
    listing_texts *texts = context;
    graph *g = b->graph;
    const char *text = object->name;
    if (texts->levels) {
        declared_type type;
        const syntax *s = declared_parse(g, object->definition, declared_parse_type);
        if (!declared_bind_type(b, s, &type) || !(texts->levels >> type.level & 1)) return;
        text = listing_statement(g, object);
    }
    text = graph_copy(texts->g, text, strlen(text) + 1);
    buffer_append(g->w, &texts->list, (const void *)&text, sizeof text);
}

const char **statement_catalog_rows(binder *b, const char *name) {
    static const struct {
        const char *name;
        unsigned levels;
    } parts[] = {
        {"RAS_COLLECTIONNAMES", 0},
        {"RAS_STRUCT_TYPES", 1u << DECLARED_CELL},
        {"RAS_MARRAY_TYPES", 1u << DECLARED_ARRAY},
        {"RAS_SET_TYPES", 1u << DECLARED_SET},
        {"RAS_TYPES", ~0u},
    };
    size_t part = 0;
    while (!syntax_same_word(parts[part].name, name)) {
        if (++part == BASE_COUNT(parts)) return NULL;
    }
    graph *g = b->graph;
    listing_texts texts = {.g = g, .levels = parts[part].levels};
    for (const declared_predefined *type = declared_predefined_types(); texts.levels && type->name;
         type++) {
        listing_add_text(b, &(statement_object){"type", type->name, type->definition}, &texts);
    }
    statement_visit(b, texts.levels ? KEY_TYPE : KEY_NAME, listing_add_text, &texts);
    const char *end = NULL;
    buffer_append(g->w, &texts.list, (const void *)&end, sizeof end);
    graph_check(g, buffer_status(&texts.list));
    const char **list = (const char **)graph_copy(g, texts.list.bytes, texts.list.size);
    buffer_free(g->w, &texts.list);
    return list;
}

/* ---- show objects: a row for each, in an order in which they can be created ---- */

enum {
    LISTING_KIND,
    LISTING_NAME,
    LISTING_DEFINITION,
    LISTING_STATEMENT,
    LISTING_ARRAYS,
    LISTING_COLUMNS
};

typedef struct listing_row {
    query_value values[LISTING_COLUMNS];
    struct listing_row *next;
} listing_row;

typedef struct listing_rows {
    graph *g;
    listing_row *first;
    listing_row **end;
} listing_rows;

static query_value listing_column(graph *g, const char *text) {
    if (!text) return (query_value){.type = ARRAYDB_NULL};
    span bytes = {graph_copy(g, text, strlen(text) + 1), strlen(text)};
    return (query_value){.type = ARRAYDB_TEXT, .bytes = bytes};
}

static query_value listing_count_arrays(binder *b, const statement_object *object) {
    query_value count = {.type = ARRAYDB_INT64, .number.i = object->definition ? 0 : 1};
    if (!object->definition) return count;
    if (strcmp(object->kind, "collection") != 0) return (query_value){.type = ARRAYDB_NULL};
    collection_member member = {""};
    while (
        graph_check(b->graph, collection_next(b->graph->w, b->txn.store, object->name, &member)) &&
        member.name[0]) {
        count.number.i++;
    }
    return count;
}

static bool listing_has_type(const listing_rows *shown, const char *name) {
    for (const listing_row *row = shown->first; row; row = row->next) {
        if (strcmp((const char *)row->values[LISTING_NAME].bytes.bytes, name) == 0) return true;
    }
    return false;
}

static void listing_add_row(binder *b, const statement_object *object, void *context);

static void listing_add_used_types(binder *b, const syntax *s, listing_rows *shown) {
    graph *g = b->graph;
    if (!s || g->status != ARRAYDB_OK) return;
    statement_object used = {"type", s->text, NULL};
    if (s->kind == SYNTAX_CAST)
        graph_check(
            g, catalog_get_text(g->w, b->txn.store, g->arena, KEY_TYPE, s->text, &used.definition));
    if (used.definition) listing_add_row(b, &used, shown);
    for (int i = 0; i < s->count; i++) {
        listing_add_used_types(b, s->items[i], shown);
    }
}

static void listing_add_row(binder *b, const statement_object *object, void *context) {
    listing_rows *shown = context;
    if (strcmp(object->kind, "type") == 0) {
        /* Binding it refuses the endless nesting that a damaged file might hold. */
        const syntax *s = declared_parse(b->graph, object->definition, declared_parse_type);
        if (listing_has_type(shown, object->name) || !declared_bind_type(b, s, &(declared_type){0}))
            return;
        listing_add_used_types(b, s, shown);
    }
    graph *g = shown->g;
    listing_row *row = graph_allocate(g, sizeof *row);
    if (!row) return;
    row->values[LISTING_KIND] = listing_column(g, object->kind);
    row->values[LISTING_NAME] = listing_column(g, object->name);
    row->values[LISTING_DEFINITION] = listing_column(g, object->definition);
    row->values[LISTING_STATEMENT] =
        listing_column(g, object->definition ? listing_statement(b->graph, object) : NULL);
    row->values[LISTING_ARRAYS] = listing_count_arrays(b, object);
    *shown->end = row;
    shown->end = &row->next;
}

static void listing_show(query *q, const syntax *s) {
    (void)s;
    listing_rows shown = {.g = &q->graph, .end = &shown.first};
    statement_visit(&q->binder, KEY_TYPE, listing_add_row, &shown);
    statement_visit(&q->binder, KEY_FUNCTION, listing_add_row, &shown);
    statement_visit(&q->binder, KEY_NAME, listing_add_row, &shown);
    q->state = shown.first;
}

/* A row for something that no statement of this language creates. */
static void listing_add_given(listing_rows *shown, const statement_object *object) {
    listing_row *row = graph_allocate(shown->g, sizeof *row);
    if (!row) return;
    const char *texts[LISTING_COLUMNS] = {object->kind, object->name, object->definition};
    for (int i = 0; i < LISTING_COLUMNS; i++) {
        row->values[i] = listing_column(shown->g, texts[i]);
    }
    *shown->end = row;
    shown->end = &row->next;
}

static void listing_show_functions(query *q, const syntax *s) {
    (void)s;
    listing_rows shown = {.g = &q->graph, .end = &shown.first};
    const bind_function *table;
    for (size_t i = 0; (table = bind_function_table(i)); i++) {
        for (const bind_function *f = table; f->name; f++) {
            listing_add_given(&shown, &(statement_object){"function", f->name, NULL});
        }
    }
    statement_visit(&q->binder, KEY_FUNCTION, listing_add_row, &shown);
    q->state = shown.first;
}

static void listing_show_external(query *q, const syntax *s) {
    (void)s;
    graph *g = &q->graph;
    listing_rows shown = {.g = g, .end = &shown.first};
    const char **names = NULL;
    size_t count = 0;
    graph_check(g, records_list(g->w, q->binder.txn, g->arena, &names, &count));
    for (size_t i = 0; i < count && g->status == ARRAYDB_OK; i++) {
        const char *path = NULL;
        graph_check(g, afar_path(g->w, q->binder.txn, g->arena, names[i], &path));
        if (path) listing_add_given(&shown, &(statement_object){"external table", names[i], path});
    }
    q->state = shown.first;
}

static bool listing_next_row(query *q, const syntax *s, query_row *row) {
    static const char *const names[] = {"kind", "name", "definition", "statement", "arrays"};
    (void)s;
    listing_row *next = q->state;
    if (!next) return false;
    *row = (query_row){LISTING_COLUMNS, names, next->values};
    q->state = next->next;
    return true;
}

const statement_kind *statement_catalog_kinds(void) {
    static const statement_kind table[] = {
        {"show objects", QUERY_READS, NULL, listing_show, listing_next_row},
        {"show functions", QUERY_READS, NULL, listing_show_functions, listing_next_row},
        {"show external tables", QUERY_READS, NULL, listing_show_external, listing_next_row},
        {0},
    };
    return table;
}
