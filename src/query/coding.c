/* coding.c: the names of formats, and the options in JSON. */
#include "coding.h"

#include "../format/cf.h"
#include "../format/text.h"

static const coding_format *coding_find_format(graph *g, const char *name) {
    static const coding_format formats[] = {
        {"csv text/csv", .kind = CODING_CSV},
        {"json application/json", .kind = CODING_JSON},
        {"npy application/x-npy", .kind = CODING_NPY},
        {"png image/png", CODING_PICTURE, PLUGIN_PNG},
        {"jpeg jpg image/jpeg", CODING_PICTURE, PLUGIN_JPEG},
        {"gif image/gif", CODING_PICTURE, PLUGIN_GIF},
        {"bmp image/bmp", CODING_PICTURE, PLUGIN_BMP},
        {"tiff tif gtiff geotiff image/tiff", CODING_GRID, PLUGIN_GEOTIFF},
        {"netcdf nc application/netcdf application/x-netcdf", CODING_GRID, PLUGIN_NETCDF},
    };
    for (size_t i = 0; i < BASE_COUNT(formats); i++) {
        if (cf_is_one_of(name, formats[i].names)) return &formats[i];
    }
    return graph_fail(
        g, ARRAYDB_ERROR,
        "the format is csv, json, npy, png, jpeg, gif, bmp, tiff or netcdf, not \"%s\"", name);
}

bool coding_bind(binder *b, const syntax *call, const char *name, coding *out) {
    graph *g = b->graph;
    *out = (coding){0};
    int next = 1;
    if (!name && next < call->count)
        name = value_need_text(g, bind_expression(b, call->items[next++]), "the format");
    if (name) out->format = coding_find_format(g, name);
    if (next >= call->count) return g->status == ARRAYDB_OK;
    const char *text = value_need_text(g, bind_expression(b, call->items[next]), "the options");
    g->at = call->items[next]->at;
    if (text && text[0] && graph_check(g, json_parse(g->w, g->arena, text, &out->options)))
        out->parameters = json_find(out->options, "formatParameters");
    return g->status == ARRAYDB_OK;
}

bool coding_check_keys(graph *g, const json *object, const char *keys) {
    if (object && object->kind != JSON_KIND_OBJECT)
        graph_fail(g, ARRAYDB_ERROR, "options are a JSON object, such as {\"nodata\": 0}");
    const char *padded = graph_format(g, " %s ", keys);
    for (const json *m = object ? object->first : NULL; m && g->status == ARRAYDB_OK; m = m->next) {
        if (!strchr(m->key, ' ') && strstr(padded, graph_format(g, " %s ", m->key))) continue;
        graph_fail(g, ARRAYDB_ERROR, "there is no option \"%s\" here, %s%s", m->key,
                   keys[0] ? "only: " : "nor any other", keys);
    }
    return g->status == ARRAYDB_OK;
}

const char *coding_option(graph *g, const json *object, const char *key) {
    const json *member = json_find(object, key);
    if (!member || member->text) return member ? member->text : NULL;
    return graph_fail(g, ARRAYDB_ERROR, "the option \"%s\" takes a single value", key);
}

static bool coding_number(const json *j, arraydb_type type, number *out) {
    return j && j->text &&
           text_to_number((span){(const uint8_t *)j->text, strlen(j->text)}, type, out);
}

node *coding_nodata(graph *g, const coding *c, const value *v, int field) {
    const json *given = json_find(c->options, "nodata");
    if (!given) return NULL;
    if (given->kind == JSON_KIND_ARRAY) {
        given = given->first;
        bool is_for_all = given && !given->next;
        for (int i = 0; given && !is_for_all && i < field; i++) {
            given = given->next;
        }
    }
    arraydb_type type = v->fields[field].node->type;
    number mark;
    if (coding_number(given, type, &mark)) return node_constant(g, type, mark);
    return graph_fail(g, ARRAYDB_ERROR, "\"nodata\" needs a %s, or a list with one for each field",
                      type_name(type));
}

const value *coding_mark_nulls(graph *g, const coding *c, const value *v) {
    value *marked = v ? geometry_like(g, v, v->frame) : NULL;
    for (int i = 0; marked && i < v->count; i++) {
        node *cells = v->fields[i].node;
        node *mark = coding_nodata(g, c, v, i);
        if (!mark || mark->is_null) continue;
        marked->fields[i].node =
            cellwise_null_unless(g, cellwise_compare(g, OPERATION_NOT_EQUAL, cells, mark), cells);
    }
    return value_done(g, marked);
}

const value *coding_transpose(graph *g, const coding *c, const value *v) {
    const json *pair = json_find(c->options, "transpose");
    if (!pair || !v) return v;
    number a;
    number b;
    if (pair->kind != JSON_KIND_ARRAY || !coding_number(pair->first, ARRAYDB_UINT8, &a) ||
        !coding_number(pair->first->next, ARRAYDB_UINT8, &b) || pair->first->next->next ||
        BASE_MAX(a.i, b.i) >= value_rank(v)) {
        return graph_fail(g, ARRAYDB_ERROR,
                          "\"transpose\" needs the numbers of two axes, as in [0, 1]");
    }
    int order[ARRAYDB_MAX_RANK];
    for (int axis = 0; axis < ARRAYDB_MAX_RANK; axis++) {
        order[axis] = (int)(axis == a.i ? b.i : axis == b.i ? a.i : axis);
    }
    return geometry_permute(g, v, order);
}
