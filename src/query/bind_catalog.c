/* bind_catalog.c: what the file knows of a stored array: oid and dbinfo. */
#include "layout.h"

typedef struct info_array {
    const char *name;
    uint64_t oid;
    bool is_member;
    collection_member collection;
} info_array;

static bool info_find_array(binder *b, const syntax *call, info_array *out) {
    graph *g = b->graph;
    const value *v = bind_expression(b, call->items[0]);
    const bind_name *opened = b->arrays;
    while (opened && opened->value != v) {
        opened = opened->outer;
    }
    if (!opened) {
        graph_fail(g, ARRAYDB_ERROR,
                   "%s needs a stored array, by its name or a variable of \"from\"", call->text);
        return false;
    }
    out->name = opened->name;
    out->is_member = statement_is_member(b, out->name, &out->oid, &out->collection);
    catalog_entry entry;
    if (!graph_check(g, catalog_find(g->w, b->txn.store, out->name, &entry))) return false;
    if (!out->is_member) out->oid = entry.id;
    return true;
}

static const value *info_oid(binder *b, const syntax *call, const bind_function *f) {
    (void)f;
    info_array array;
    if (!info_find_array(b, call, &array)) return NULL;
    return value_of_node(b->graph, NULL, node_integer(b->graph, (int64_t)array.oid));
}

static void info_add_json(worker *w, buffer *out, const char *key, const char *text) {
    buffer_format(w, out, ",\"%s\":\"", key);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ') {
            buffer_format(w, out, "\\u%04x", (unsigned)*text);
        } else {
            buffer_format(w, out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
        }
    }
    buffer_format(w, out, "\"");
}

static const value *info_dbinfo(binder *b, const syntax *call, const bind_function *f) {
    (void)f;
    graph *g = b->graph;
    info_array array;
    view stored;
    if (!info_find_array(b, call, &array) ||
        !graph_check(g, array_open(g->w, b->txn, g->arena, array.name, &stored)))
        return NULL;
    const arraydb_schema *schema = &stored.schema;
    buffer type = {0};
    declared_print_cell_type(g->w, &type, schema);
    buffer json = {0};
    buffer_format(g->w, &json, "{\"oid\":%" PRIu64, array.oid);
    info_add_json(g->w, &json, "name", array.name);
    if (array.is_member) info_add_json(g->w, &json, "collection", array.collection.name);
    info_add_json(g->w, &json, "baseType", declared_keep_text(g, &type));
    info_add_json(g->w, &json, "domain", box_format(&schema->domain).text);
    buffer layout = {0};
    layout_print(g->w, &layout, schema);
    info_add_json(g->w, &json, "layout", declared_keep_text(g, &layout));
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        buffer_format(g->w, &json, ",%s%" PRId64, axis ? "" : "\"tile\":[",
                      schema->axes[axis].tile);
    }
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        buffer_format(g->w, &json, "%s%" PRId64, axis ? "," : "],\"block\":[",
                      schema->axes[axis].block);
    }
    buffer_format(g->w, &json, "],\"index\":\"z-order\"}");
    const char *text = declared_keep_text(g, &json);
    return value_of_bytes(g, VALUE_TEXT, (span){(const uint8_t *)text, strlen(text)});
}

const bind_function *bind_catalog_functions(void) {
    static const bind_function table[] = {
        {"oid", 1, 1, NULL, info_oid, 0},
        {"dbinfo", 1, 1, NULL, info_dbinfo, 0},
        {0},
    };
    return table;
}
