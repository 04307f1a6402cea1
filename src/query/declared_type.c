/* declared_type.c: cell, array and set types: their grammar, and what they stand for. */
#include "declared.h"

#define DECLARED_TIME_UNITS "seconds since 1970-01-01 00:00:00"

/* ---- Definitions as text ---- */

#define DECLARED_ARRAYS(prefix, cell, suffix, set, axes) \
    {prefix suffix, cell " mdarray [" axes "]"}, {       \
        prefix set, "set (" prefix suffix ")"            \
    }
#define DECLARED_FAMILY(prefix, cell)                          \
    DECLARED_ARRAYS(prefix, cell, "String", "Set1", "x"),      \
        DECLARED_ARRAYS(prefix, cell, "Image", "Set", "x, y"), \
        DECLARED_ARRAYS(prefix, cell, "Cube", "Set3", "x, y, z")

const declared_predefined *declared_predefined_types(void) {
    static const declared_predefined table[] = {
        {"CInt16", "(re short, im short)"},
        {"CInt32", "(re long, im long)"},
        {"CFloat32", "(re float, im float)"},
        {"CFloat64", "(re double, im double)"},
        {"RGBPixel", "(red char, green char, blue char)"},
        DECLARED_FAMILY("Bool", "bool"),
        DECLARED_FAMILY("Grey", "char"),
        DECLARED_FAMILY("Octet", "octet"),
        DECLARED_FAMILY("Short", "short"),
        DECLARED_FAMILY("UShort", "ushort"),
        DECLARED_FAMILY("Long", "long"),
        DECLARED_FAMILY("ULong", "ulong"),
        DECLARED_FAMILY("Float", "float"),
        DECLARED_FAMILY("Double", "double"),
        DECLARED_FAMILY("RGB", "RGBPixel"),
        DECLARED_ARRAYS("Float", "float", "Cube4", "Set4", "x, y, z, t"),
        DECLARED_ARRAYS("Gauss1", "CFloat32", "Image", "Set", "x, y"),
        DECLARED_ARRAYS("Gauss2", "CFloat64", "Image", "Set", "x, y"),
        DECLARED_ARRAYS("CInt16", "CInt16", "Image", "Set", "x, y"),
        DECLARED_ARRAYS("CInt32", "CInt32", "Image", "Set", "x, y"),
        {0},
    };
    return table;
}

const char *declared_find(binder *b, key_kind kind, const char *name) {
    graph *g = b->graph;
    for (const declared_predefined *type = declared_predefined_types();
         kind == KEY_TYPE && type->name; type++) {
        if (syntax_same_word(type->name, name)) return type->definition;
    }
    const char *text = NULL;
    if (g->status != ARRAYDB_OK) return NULL;
    graph_check(g, catalog_get_text(g->w, b->txn.store, g->arena, kind, name, &text));
    return text;
}

void declared_place(syntax *s, position at) {
    s->at = at;
    for (int i = 0; i < s->count; i++) {
        declared_place(s->items[i], at);
    }
}

syntax *declared_parse(graph *g, const char *text, syntax *(*parse)(parser *p)) {
    if (!text || g->status != ARRAYDB_OK) return NULL;
    parser p = parser_start(g->w, g->arena, text);
    syntax *s = parse(&p);
    if (parser_peek(&p, 0)->kind != TOKEN_END || p.parameter_count > 0)
        parser_expected(&p, "the end");
    if (p.status == ARRAYDB_OK) {
        declared_place(s, g->at);
        return s;
    }
    if (p.status != ARRAYDB_NOMEM) {
        g->w->error_offset = -1;
        p.status = worker_fail(g->w, ARRAYDB_CORRUPT, "a stored definition is damaged: %s", text);
    }
    graph_check(g, p.status);
    return NULL;
}

void declared_print_name(worker *w, buffer *out, const char *name) {
    static const char word[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
    if (name[0] > '9' && !name[strspn(name, word)]) {
        buffer_format(w, out, "%s", name);
        return;
    }
    buffer_format(w, out, "`");
    for (; *name; name++) {
        buffer_format(w, out, "%c%s", *name, *name == '`' ? "`" : "");
    }
    buffer_format(w, out, "`");
}

void declared_print_cell_type(worker *w, buffer *out, const arraydb_schema *schema) {
    if (!schema->fields[0].name) {
        buffer_format(w, out, "%s", type_name(schema->fields[0].type));
        return;
    }
    for (int i = 0; i < schema->field_count; i++) {
        buffer_format(w, out, "%s", i > 0 ? ", " : "(");
        declared_print_name(w, out, schema->fields[i].name);
        buffer_format(w, out, " %s", type_name(schema->fields[i].type));
    }
    buffer_format(w, out, ")");
}

const char *declared_keep_text(graph *g, buffer *text) {
    const char *kept = NULL;
    if (graph_check(g, buffer_status(text)) && text->bytes)
        kept = graph_copy(g, text->bytes, text->size + 1);
    buffer_free(g->w, text);
    return kept ? kept : "";
}

/* ---- Axes: each is a clause of its name, interval or both, and then `coordinates` ---- */

static syntax *declared_parse_axis(parser *p) {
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

syntax *declared_parse_axes(parser *p) {
    syntax *axes = parser_make(p, SYNTAX_LIST, NULL);
    bool is_square = parser_accept(p, "[");
    if (!is_square) parser_expect(p, "(");
    do {
        parser_add(p, axes, declared_parse_axis(p));
    } while (parser_accept(p, ","));
    parser_expect(p, is_square ? "]" : ")");
    return axes;
}

/* An open axis starts with no cells, at its closed end if it has one. */
static void declared_bind_bounds(binder *b, const syntax *interval, arraydb_axis *axis, int64_t *lo,
                                 int64_t *hi) {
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

static arraydb_role declared_role_of_name(const char *name) {
    if (!name) return ARRAYDB_ROLE_NONE;
    if (strcmp(name, "lat") == 0 || strcmp(name, "latitude") == 0) return ARRAYDB_ROLE_LATITUDE;
    if (strcmp(name, "lon") == 0 || strcmp(name, "longitude") == 0) return ARRAYDB_ROLE_LONGITUDE;
    return ARRAYDB_ROLE_NONE;
}

bool declared_bind_axes(binder *b, const syntax *axes, arraydb_schema *schema) {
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
        declared_bind_bounds(b, bounds, axis, &schema->domain.lo[i], &schema->domain.hi[i]);
        if (syntax_argument_count(s) == s->count) continue;
        bool is_time = syntax_clause(s, "coordinates time") != NULL;
        axis->coordinates = ARRAYDB_COORDINATES_LISTED;
        axis->role = is_time ? ARRAYDB_ROLE_TIME : declared_role_of_name(axis->name);
        axis->units = is_time ? DECLARED_TIME_UNITS : NULL;
    }
    return g->status == ARRAYDB_OK;
}

/* ---- Types ---- */

static syntax *declared_parse_name(parser *p) {
    syntax *name = parse_type_name(p);
    if (name) name->kind = SYNTAX_CAST;
    return name;
}

/* A list of the fields' names, each of which holds its type. */
static syntax *declared_parse_fields(parser *p) {
    syntax *fields = parser_make(p, SYNTAX_LIST, NULL);
    parser_expect(p, "(");
    do {
        syntax *field = parser_name(p, "the name of a field");
        parser_add(p, fields, parser_add(p, field, declared_parse_name(p)));
    } while (parser_accept(p, ","));
    parser_expect(p, ")");
    return fields;
}

static syntax *declared_parse_array_type(parser *p) {
    syntax *cell = parser_sees(p, 0, "(") ? declared_parse_fields(p) : declared_parse_name(p);
    if (!parser_sees(p, 0, "mdarray")) return cell;
    syntax *array = parser_add(p, parser_make(p, SYNTAX_CALL, "mdarray"), cell);
    parser_take(p);
    return parser_add(p, array, declared_parse_axes(p));
}

static syntax *declared_parse_null_values(parser *p) {
    if (!parser_sees(p, 0, "[")) return parser_expected(p, "a list such as [0, 250:255]");
    return parse_operand(p);
}

syntax *declared_parse_type(parser *p) {
    if (!parser_sees(p, 0, "set (")) return declared_parse_array_type(p);
    syntax *set = parser_make(p, SYNTAX_CALL, "set");
    parser_accept(p, "set (");
    parser_add(p, set, declared_parse_array_type(p));
    parser_clause(p, set, "null values", declared_parse_null_values);
    parser_expect(p, ")");
    return set;
}

bool declared_need_level(graph *g, const declared_type *type, declared_level level) {
    static const char *const names[] = {"a cell type", "an array type", "a set type"};
    if (type->level != level) {
        graph_fail(g, ARRAYDB_ERROR, "%s is needed here, not %s", names[level], names[type->level]);
    }
    return g->status == ARRAYDB_OK;
}

static void declared_bind_name(binder *b, const char *name, declared_type *out) {
    graph *g = b->graph;
    arraydb_field plain = {.type = syntax_type_named(name)};
    if (plain.type) {
        out->schema.field_count = 1;
        out->schema.fields = graph_copy(g, &plain, sizeof plain);
        return;
    }
    const char *text = declared_find(b, KEY_TYPE, name);
    if (!text) graph_fail(g, ARRAYDB_ERROR, "there is no type named %s", name);
    declared_bind_type(b, declared_parse(g, text, declared_parse_type), out);
}

/* A struct inside a struct is spread out, as outer_inner. */
static void declared_bind_fields(binder *b, const syntax *list, declared_type *out) {
    graph *g = b->graph;
    buffer fields = {0};
    for (int i = 0; i < list->count; i++) {
        declared_type part;
        if (!declared_bind_type(b, list->items[i]->items[0], &part) ||
            !declared_need_level(g, &part, DECLARED_CELL))
            break;
        for (int k = 0; k < part.schema.field_count; k++) {
            arraydb_field field = part.schema.fields[k];
            const char *outer = list->items[i]->text;
            field.name = field.name ? graph_format(g, "%s_%s", outer, field.name) : outer;
            buffer_append(g->w, &fields, &field, sizeof field);
        }
        out->schema.field_count += part.schema.field_count;
        if (out->schema.field_count > ARRAYDB_MAX_FIELDS) {
            graph_fail(g, ARRAYDB_TOOBIG, "a struct may have at most %d fields",
                       ARRAYDB_MAX_FIELDS);
        }
    }
    graph_check(g, buffer_status(&fields));
    out->schema.fields = graph_copy(g, fields.bytes, fields.size);
    buffer_free(g->w, &fields);
}

static void declared_bind_container(binder *b, const syntax *s, declared_type *out) {
    bool is_set = strcmp(s->text, "set") == 0;
    if (!declared_bind_type(b, s->items[0], out) ||
        !declared_need_level(b->graph, out, is_set ? DECLARED_ARRAY : DECLARED_CELL))
        return;
    out->level = is_set ? DECLARED_SET : DECLARED_ARRAY;
    if (!is_set) declared_bind_axes(b, s->items[1], &out->schema);
    if (is_set && s->count > 1) out->null_values = s->items[1]->items[0];
}

bool declared_bind_type(binder *b, const syntax *s, declared_type *out) {
    graph *g = b->graph;
    *out = (declared_type){0};
    if (!s || g->status != ARRAYDB_OK) return false;
    position outer = g->at;
    g->at = s->at;
    if (b->type_depth++ >= DECLARED_MAX_DEPTH) {
        graph_fail(g, ARRAYDB_TOOBIG, "types are nested more than %d deep", DECLARED_MAX_DEPTH);
    } else if (s->kind == SYNTAX_CAST) {
        declared_bind_name(b, s->text, out);
    } else if (s->kind == SYNTAX_LIST) {
        declared_bind_fields(b, s, out);
    } else {
        declared_bind_container(b, s, out);
    }
    b->type_depth--;
    g->at = outer;
    return g->status == ARRAYDB_OK;
}
