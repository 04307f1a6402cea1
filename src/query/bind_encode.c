/* bind_encode.c: encode and csv, which give an array as the text or the bytes of a file. */
#include "coding.h"

#include "../format/foreign.h"
#include "../format/npy.h"
#include "../format/picture.h"
#include "../format/text.h"

#define ENCODE_MAX_BYTES 1000000000

static int encode_check_size(worker *w, uint64_t size) {
    if (size <= ENCODE_MAX_BYTES) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_TOOBIG,
                       "encode takes and gives at most 1 GB; take a part, or export to a file");
}

/* ---- Text ---- */

static int encode_append(worker *w, void *context, const void *bytes, size_t size) {
    buffer *out = context;
    int rc = encode_check_size(w, size_add(out->size, size));
    if (rc != ARRAYDB_OK) return rc;
    buffer_append(w, out, bytes, size);
    return buffer_status(out);
}

/* The one of two words that an option is, or `usual`. */
static bool encode_choice(graph *g, const coding *c, const char *key, const char *no,
                          const char *yes, bool usual) {
    const char *text = coding_option(g, c->parameters, key);
    if (text && strcmp(text, no) != 0 && strcmp(text, yes) != 0)
        graph_fail(g, ARRAYDB_ERROR, "the option \"%s\" is %s or %s, not %s", key, no, yes, text);
    return text ? strcmp(text, yes) == 0 : usual;
}

static text_style encode_bind_style(graph *g, const coding *c, bool is_complex) {
    /* JSON has no word for infinity, and this number reads back as it. */
    static const text_style styles[] = {
        [CODING_CSV] = {{"{", "}", ",", ",", "\"", "\"", " ", "t", "f", "null", "inf"},
                        false,
                        true},
        [CODING_JSON] = {{"[", "]", ",", ",", "\"", "\"", " ", "true", "false", "null", "9e999"},
                         true,
                         true},
    };
    static const char *const keys[TEXT_MARK_COUNT] = {
        "dimensionStart",   "dimensionEnd",   "dimensionSeparator", "valueSeparator",
        "structValueStart", "structValueEnd", "componentSeparator", "trueValue",
        "falseValue",       "nullValue"};
    text_style style = styles[c->format->kind];
    if (is_complex && c->format->kind == CODING_CSV) {
        style.marks[TEXT_STRUCT_START] = "(";
        style.marks[TEXT_STRUCT_END] = ")";
        style.marks[TEXT_BETWEEN_FIELDS] = ",";
    }
    const char *known = "order outerDelimiters";
    for (size_t i = 0; c->parameters && keys[i]; i++) {
        known = graph_format(g, "%s %s", known, keys[i]);
        const char *mark = coding_option(g, c->parameters, keys[i]);
        if (mark) style.marks[i] = mark;
        if (mark && strlen(mark) > TEXT_MAX_MARK)
            graph_fail(g, ARRAYDB_TOOBIG, "the option \"%s\" has more than %d bytes", keys[i],
                       TEXT_MAX_MARK);
    }
    coding_check_keys(g, c->parameters, known);
    style.has_outer_list =
        encode_choice(g, c, "outerDelimiters", "false", "true", style.has_outer_list);
    return style;
}

static void encode_text(graph *g, const coding *c, const value *v, buffer *out) {
    text_style style = encode_bind_style(g, c, value_is_complex(v));
    if (encode_choice(g, c, "order", "outer_inner", "inner_outer", false))
        v = geometry_permute(g, v, NULL);
    const view *cells = value_to_view(g, v);
    if (!cells) return;
    /* Each value takes a digit, and nearly always a separator. */
    uint64_t values = size_multiply(box_cells(&v->frame->domain), (uint64_t)v->count);
    int rc =
        encode_check_size(g->w, size_multiply(values, style.marks[TEXT_BETWEEN_CELLS][0] ? 2 : 1));
    if (rc == ARRAYDB_OK) rc = text_write_styled(g->w, cells, &style, (sink){encode_append, out});
    if (rc == ARRAYDB_OK) buffer_format(g->w, out, "%s", "");
    graph_check(g, rc == ARRAYDB_OK ? buffer_status(out) : rc);
}

/* ---- Files ---- */

/* "metadata" is an object of texts, or one text. They take the place of attributes of their names.
 */
static const value *encode_add_metadata(graph *g, const coding *c, const value *v) {
    const json *given = json_find(c->options, "metadata");
    if (!given) return v;
    const json *first = given->kind == JSON_KIND_OBJECT ? given->first : given;
    size_t room = (size_t)v->frame->attribute_count;
    for (const json *m = first; m; m = m->next) {
        room++;
    }
    frame *f = frame_copy(g, v->frame);
    arraydb_attribute *all = graph_allocate(g, room * sizeof *all);
    if (!f || !all) return NULL;
    f->attributes = all;
    f->attribute_count = 0;
    for (int i = 0; i < v->frame->attribute_count; i++) {
        const arraydb_attribute *own = &v->frame->attributes[i];
        if (!json_find(first == given ? c->options : given, own->name))
            all[f->attribute_count++] = *own;
    }
    for (const json *m = first; m; m = first == given ? NULL : m->next) {
        if (!m->text)
            return graph_fail(g, ARRAYDB_ERROR, "\"metadata\" is a text, or an object of texts");
        all[f->attribute_count++] =
            (arraydb_attribute){m->key, ARRAYDB_TEXT, strlen(m->text), m->text};
    }
    return geometry_like(g, v, f);
}

static int encode_picture(worker *w, arena *a, plugin_format format, const view *v, buffer *out) {
    if (format == PLUGIN_PNG) return picture_write(w, a, v, true, out);
    buffer png = {0};
    int rc = picture_write(w, a, v, false, &png);
    if (rc == ARRAYDB_OK) rc = foreign_convert(w, a, (span){png.bytes, png.size}, format, out);
    buffer_free(w, &png);
    return rc;
}

static void encode_file(graph *g, const coding *c, const value *v, buffer *out) {
    const coding_format *format = c->format;
    if (!coding_check_keys(g, c->parameters, "")) return;
    if (format->kind != CODING_NPY &&
        !value_need_array(g, v, "what is encoded as a picture or a grid"))
        return;
    const view *cells = value_to_view(g, encode_add_metadata(g, c, v));
    if (!cells) return;
    arena a = {0};
    uint64_t size = size_multiply(box_cells(&cells->schema.domain), view_cell_size(&cells->schema));
    int rc = encode_check_size(g->w, size);
    if (rc == ARRAYDB_OK && format->kind == CODING_NPY) {
        rc = npy_write_buffer(g->w, cells, out);
    } else if (rc == ARRAYDB_OK && format->kind == CODING_PICTURE) {
        rc = encode_picture(g->w, &a, format->foreign, cells, out);
    } else if (rc == ARRAYDB_OK) {
        rc = foreign_write_buffer(g->w, &a, format->foreign, cells, "data", out);
    }
    arena_free(g->w, &a);
    graph_check(g, rc == ARRAYDB_OK ? encode_check_size(g->w, out->size) : rc);
}

/* ---- The call ---- */

static const value *encode_fill_nulls(graph *g, const coding *c, const value *v) {
    /* These mark nulls themselves, with a value that no cell has. */
    if (c->format->kind == CODING_GRID) return coding_mark_nulls(g, c, v);
    value *filled = v ? geometry_like(g, v, v->frame) : NULL;
    for (int i = 0; filled && i < v->count; i++) {
        node *mark = coding_nodata(g, c, v, i);
        if (mark) filled->fields[i].node = cellwise_coalesce(g, v->fields[i].node, mark);
    }
    return value_done(g, filled);
}

static const value *bind_encode(binder *b, const syntax *call, const bind_function *self) {
    graph *g = b->graph;
    const value *v = value_need_cells(g, bind_expression(b, call->items[0]), "what is encoded");
    coding c;
    if (!v || !bind_need_fixed(b, value_variables(v))) return NULL;
    if (!coding_bind(b, call, self->variant ? self->name : NULL, &c)) return NULL;
    if (!coding_check_keys(g, c.options, "formatParameters metadata nodata transpose")) return NULL;
    v = encode_fill_nulls(g, &c, coding_transpose(g, &c, v));
    if (!v) return NULL;
    g->at = call->at;
    buffer out = {0};
    (coding_is_text(c.format) ? encode_text : encode_file)(g, &c, v, &out);
    if (out.bytes) graph_check(g, arena_defer(g->w, g->arena, memory_free, out.bytes));
    return value_of_bytes(g, coding_is_text(c.format) ? VALUE_TEXT : VALUE_BLOB,
                          (span){out.bytes, out.size});
}

const bind_function *bind_encode_functions(void) {
    static const bind_function table[] = {
        {"encode", 2, 3, NULL, bind_encode, false},
        {"csv", 1, 2, NULL, bind_encode, true}, /* whether the name is the format */
        {0},
    };
    return table;
}
