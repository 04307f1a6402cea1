/* bind_decode.c: decode, which gives the array in the text or the bytes of a file. */
#include "coding.h"

#include "../format/foreign.h"
#include "../format/npy.h"
#include "../format/text.h"

static span decode_span(const char *text) {
    return (span){(const uint8_t *)text, strlen(text)};
}

/* ---- Text ---- */

/* As "[0:4,0:1]". */
static bool decode_domain(graph *g, const char *text, box *out) {
    char *bounds = graph_copy(g, text, strlen(text) + 1);
    if (!bounds) return false;
    int colons = 0;
    for (char *colon = strchr(bounds, ':'); colon; colon = strchr(colon, ':'), colons++) {
        *colon = ' ';
    }
    span rest = decode_span(bounds);
    number lo;
    number hi;
    *out = (box){0};
    while (out->rank < ARRAYDB_MAX_RANK &&
           text_to_number(text_next_word(&rest), ARRAYDB_INT64, &lo) &&
           text_to_number(text_next_word(&rest), ARRAYDB_INT64, &hi)) {
        out->lo[out->rank] = lo.i;
        out->hi[out->rank++] = hi.i;
    }
    if (out->rank == 0 || out->rank != colons || text_next_word(&rest).size > 0)
        graph_fail(g, ARRAYDB_ERROR, "\"domain\" is written as [0:4,0:1], not %s", text);
    return g->status == ARRAYDB_OK && graph_check(g, box_check(g->w, out));
}

static const char *decode_word(graph *g, span *rest) {
    span word = text_next_word(rest);
    return graph_format(g, "%.*s", (int)BASE_MIN(word.size, ARRAYDB_MAX_NAME), word.bytes);
}

static arraydb_type decode_type(graph *g, const char *word, span *rest) {
    if (syntax_same_word(word, "unsigned")) word = graph_format(g, "u%s", decode_word(g, rest));
    return syntax_type_named(word);
}

/* As "short" or "struct { float u, float v }". */
static bool decode_fields(graph *g, const char *text, arraydb_schema *out) {
    span rest = decode_span(text);
    size_t most = BASE_MIN(rest.size, ARRAYDB_MAX_FIELDS);
    arraydb_field *fields = graph_allocate(g, most * sizeof *fields);
    out->fields = fields;
    const char *word = decode_word(g, &rest);
    bool is_struct = syntax_same_word(word, "struct");
    if (is_struct) word = decode_word(g, &rest);
    while (fields && word[0] && (size_t)out->field_count < (is_struct ? most : 1)) {
        arraydb_field field = {.type = decode_type(g, word, &rest)};
        if (is_struct) field.name = decode_word(g, &rest);
        if (!field.type || (is_struct && !field.name[0])) break;
        fields[out->field_count++] = field;
        word = decode_word(g, &rest);
    }
    if (out->field_count == 0 || word[0]) {
        graph_fail(g, ARRAYDB_ERROR,
                   "\"basetype\" is written as short or struct { float u, float v }, not %s", text);
    }
    return g->status == ARRAYDB_OK;
}

static bool decode_text(graph *g, const coding *c, span text, view *out) {
    if (!coding_check_keys(g, c->parameters, "domain basetype")) return false;
    const char *domain = coding_option(g, c->parameters, "domain");
    const char *type = coding_option(g, c->parameters, "basetype");
    if (!domain || !type) {
        graph_fail(g, ARRAYDB_ERROR,
                   "text needs options such as {\"formatParameters\": {\"domain\": \"[0:4,0:1]\", "
                   "\"basetype\": \"short\"}}");
        return false;
    }
    arraydb_schema schema = {0};
    return decode_domain(g, domain, &schema.domain) && decode_fields(g, type, &schema) &&
           graph_check(g, text_read_view(g->w, g->arena, text, &schema, out));
}

/* ---- Files, whose content tells their format ---- */

static const plugin_variable *decode_only_variable(graph *g, const foreign *f, const char *wanted) {
    const plugin_variable *found = NULL;
    int count = 0;
    const char *names = "";
    for (int i = 0; i < f->contents.variable_count; i++) {
        const plugin_variable *v = &f->contents.variables[i];
        if (wanted && strcmp(v->path, wanted) == 0) return v;
        if (!foreign_is_data(f, v)) continue;
        names = graph_format(g, "%s%s%s", names, count++ ? ", " : "", v->path);
        found = v;
    }
    if (count == 1 && !wanted) return found;
    return graph_fail(g, ARRAYDB_ERROR, "the option \"variable\" must name one of the file's: %s",
                      count ? names : "it has none");
}

static bool decode_file(graph *g, const coding *c, span bytes, view *out) {
    worker *w = g->w;
    plugin_format format;
    if (!coding_check_keys(g, c->parameters, "")) return false;
    if (npy_recognise(bytes)) return graph_check(g, npy_view_of_bytes(w, g->arena, bytes, out));
    if (!foreign_recognise(bytes, &format)) {
        graph_fail(g, ARRAYDB_ERROR,
                   "these bytes are not npy, png, jpeg, gif, bmp, tiff or netcdf; for text, name "
                   "the format csv or json");
        return false;
    }
    raw_input input = {.bytes = bytes.bytes, .size = bytes.size};
    foreign *f = NULL;
    if (!graph_check(g, foreign_open(w, g->arena, format, &input, &f))) return false;
    const plugin_variable *v = decode_only_variable(g, f, coding_option(g, c->options, "variable"));
    return v && graph_check(g, foreign_view(w, g->arena, f, v, out));
}

/* ---- The call ---- */

static const value *bind_decode(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const value *v = bind_expression(b, call->items[0]);
    coding c;
    if (!v || !coding_bind(b, call, NULL, &c)) return NULL;
    if (!coding_check_keys(g, c.options, "formatParameters nodata transpose variable")) return NULL;
    g->at = call->at;
    /* A parameter that was a .npy file is an array already. */
    if (v->kind != VALUE_CELLS || call->items[0]->kind != SYNTAX_PARAMETER || value_rank(v) == 0) {
        if (v->kind != VALUE_TEXT && v->kind != VALUE_BLOB)
            return graph_fail(g, ARRAYDB_ERROR, "decode takes text or a blob, not %s",
                              value_describe(g, v));
        view cells;
        if (!(coding_is_text(c.format) ? decode_text : decode_file)(g, &c, v->bytes, &cells))
            return NULL;
        v = value_of_view(g, "decoded", &cells);
    }
    return coding_transpose(g, &c, coding_mark_nulls(g, &c, v));
}

const bind_function *bind_decode_functions(void) {
    static const bind_function table[] = {
        {"decode", 1, 3, NULL, bind_decode, 0},
        {0},
    };
    return table;
}
