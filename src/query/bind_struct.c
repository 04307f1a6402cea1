/* bind_struct.c: literals of structs and arrays, fields, and casts. */
#include "declared.h"

/* ---- Structs ---- */

/* A field is called what `as` says, else after the array or field that fills it, else f0, f1... */
static const char *bind_field_name(graph *g, const syntax *item, int place) {
    if (item->kind == SYNTAX_CLAUSE) return item->items[1]->text;
    bool has_name = item->kind == SYNTAX_NAME || (item->kind == SYNTAX_FIELD && item->text);
    return has_name ? item->text : graph_format(g, "f%d", place);
}

static int bind_find_field(const value *v, int count, const char *name) {
    for (int i = 0; i < count; i++) {
        if (v->fields[i].name && strcmp(v->fields[i].name, name) == 0) return i;
    }
    return -1;
}

/* A struct inside a struct is spread out, as outer_inner. */
const value *bind_struct(binder *b, const syntax *s) {
    graph *g = b->graph;
    const value **items = graph_allocate(g, (size_t)s->count * sizeof(const value *));
    if (!items) return NULL;
    int total = 0;
    for (int i = 0; i < s->count && total <= ARRAYDB_MAX_FIELDS; i++) {
        const syntax *item = s->items[i];
        items[i] = bind_expression(b, item->kind == SYNTAX_CLAUSE ? item->items[0] : item);
        if (!value_need_cells(g, items[i], "a field")) return NULL;
        total += items[i]->count;
    }
    value *v = value_new(g, NULL, total);
    if (!v || !(v->frame = align_values(g, items, s->count))) return NULL;
    int place = 0;
    for (int i = 0; i < s->count; i++) {
        const char *outer = bind_field_name(g, s->items[i], i);
        for (int k = 0; k < items[i]->count; k++, place++) {
            value_field field = items[i]->fields[k];
            field.name = field.name ? graph_format(g, "%s_%s", outer, field.name) : outer;
            if (bind_find_field(v, place, field.name) >= 0) {
                field.name = graph_format(g, "%s_%d", field.name, place);
            }
            v->fields[place] = field;
        }
    }
    return value_done(g, v);
}

static const value *bind_interval_end(graph *g, const value *interval, const char *name) {
    bool is_lo = name && syntax_same_word(name, "lo");
    if (!is_lo && !(name && syntax_same_word(name, "hi"))) {
        return graph_fail(g, ARRAYDB_ERROR, "an interval has the fields lo and hi");
    }
    node *end = is_lo ? interval->bounds->lo : interval->bounds->hi;
    return end ? value_of_node(g, NULL, end) : graph_fail(g, ARRAYDB_ERROR, "that bound is *");
}

const value *bind_field(binder *b, const syntax *s) {
    graph *g = b->graph;
    const value *v = bind_expression(b, s->items[0]);
    if (!v) return NULL;
    if (v->kind == VALUE_INTERVAL) return bind_interval_end(g, v, s->text);
    if (v->kind != VALUE_CELLS || !value_is_struct(v)) {
        return graph_fail(g, ARRAYDB_ERROR, "%s has no fields", value_describe(g, v));
    }
    int place =
        s->text ? bind_find_field(v, v->count, s->text) : (int)BASE_MIN(s->number.u, INT32_MAX);
    if (place < 0 || place >= v->count) {
        const char *names = v->fields[0].name;
        for (int i = 1; i < v->count; i++) {
            names = graph_format(g, "%s, %s", names, v->fields[i].name);
        }
        return graph_fail(g, ARRAYDB_ERROR, "there is no field %s among %s",
                          s->text ? s->text : graph_format(g, "%" PRIu64, s->number.u), names);
    }
    value *field = value_new(g, v->frame, 1);
    if (!field) return NULL;
    field->fields[0] = v->fields[place];
    field->fields[0].name = NULL;
    return field;
}

value *bind_spread(graph *g, const value *v, const arraydb_schema *type) {
    value *spread = v ? value_new(g, v->frame, type->field_count) : NULL;
    if (!spread) return NULL;
    for (int i = 0; i < spread->count; i++) {
        spread->fields[i].name = type->fields[i].name;
    }
    if (value_is_complex(spread)) v = complex_widen(g, v);
    if (v && value_is_struct(v) && v->count != spread->count) {
        return graph_fail(g, ARRAYDB_ERROR, "a struct of %d fields does not fit a type of %d",
                          v->count, spread->count);
    }
    for (int i = 0; v && i < spread->count; i++) {
        spread->fields[i] = v->fields[value_is_struct(v) ? i : 0];
        spread->fields[i].name = type->fields[i].name;
    }
    return value_done(g, spread);
}

const value *bind_cast(binder *b, const syntax *s) {
    graph *g = b->graph;
    declared_type named;
    if (!declared_bind_type(b, s, &named) || !declared_need_level(g, &named, DECLARED_CELL))
        return NULL;
    arraydb_type type = named.schema.fields[0].type;
    const value *v = value_need_cells(g, bind_expression(b, s->items[0]), "what is cast");
    frame *f = v ? frame_copy(g, v->frame) : NULL;
    frame_keep_attributes(g, f, type != ARRAYDB_BOOL);
    bool is_struct = named.schema.fields[0].name != NULL;
    if (is_struct) v = bind_spread(g, v, &named.schema);
    value *cast = f ? value_like(g, v, f) : NULL;
    for (int i = 0; cast && i < cast->count; i++) {
        type = named.schema.fields[is_struct ? i : 0].type;
        cast->fields[i].node = cellwise_cast(g, v->fields[i].node, type);
    }
    return value_done(g, cast);
}

/* ---- Array literals ---- */

static bool bind_is_complex_literal(const syntax *cell) {
    return cell->kind == SYNTAX_CALL && cell->count == 2 && syntax_argument_count(cell) == 2 &&
           syntax_same_word(cell->text, "complex");
}

static bool bind_has_fields(const syntax *cell) {
    return cell->kind == SYNTAX_STRUCT || bind_is_complex_literal(cell);
}

/* The literal of one field of one cell; NULL if the cell is not made of `count` literals. */
static const syntax *bind_literal_field(const syntax *cell, int field, int count, bool is_struct) {
    if (is_struct && cell->kind != SYNTAX_NULL) {
        if (!bind_has_fields(cell) || cell->count != count) return NULL;
        cell = cell->items[field];
        if (cell->kind == SYNTAX_CLAUSE) cell = cell->items[0];
    }
    return cell->kind == SYNTAX_NUMBER || cell->kind == SYNTAX_NULL ? cell : NULL;
}

static node *bind_literal_cells(graph *g, const syntax *s, const value *v, int field,
                                bool is_struct) {
    size_t count = (size_t)s->count - 1;
    arraydb_type type = ARRAYDB_BOOL;
    for (size_t i = 0; i < count; i++) {
        const syntax *cell = bind_literal_field(s->items[i + 1], field, v->count, is_struct);
        if (!cell) {
            g->at = s->items[i + 1]->at;
            return graph_fail(g, ARRAYDB_ERROR,
                              "the cells of an array literal must be plain numbers, or "
                              "structs of as many; use marray to compute them");
        }
        if (cell->kind == SYNTAX_NUMBER) type = cellwise_common_type(type, cell->type);
    }
    uint8_t *values = graph_allocate(g, count * type_size(type));
    uint8_t *nulls = graph_allocate(g, count);
    for (size_t i = 0; values && nulls && i < count; i++) {
        const syntax *cell = bind_literal_field(s->items[i + 1], field, v->count, is_struct);
        nulls[i] = cell->kind == SYNTAX_NULL;
        if (nulls[i]) continue;
        if (cell->type == ARRAYDB_UINT64 && type == ARRAYDB_INT64 && cell->number.i < 0) {
            g->at = cell->at;
            return graph_fail(g, ARRAYDB_ERROR,
                              "this does not fit int64, which the other cells need");
        }
        number real = {.f = number_to_double(cell->type, cell->number)};
        number_store(type, type_is_float(type) ? real : cell->number, values + i * type_size(type));
    }
    const source *cells = NULL;
    if (g->status != ARRAYDB_OK) return NULL;
    graph_check(g,
                source_of_memory(g->w, g->arena, type, &v->frame->domain, values, nulls, &cells));
    return node_cells(g, stage_of_source(g, "literal", cells), NULL);
}

const value *bind_array_literal(binder *b, const syntax *s) {
    graph *g = b->graph;
    box domain;
    if (!bind_domain(b, s->items[0], "the domain of an array literal", &domain)) return NULL;
    if (box_cells(&domain) != (uint64_t)s->count - 1) {
        return graph_fail(g, ARRAYDB_ERROR, "the domain %s has %" PRIu64 " cells, but %d are given",
                          box_format(&domain).text, box_cells(&domain), s->count - 1);
    }
    const syntax *model = s->items[1];
    for (int i = 2; i < s->count && model->kind == SYNTAX_NULL; i++) {
        model = s->items[i];
    }
    bool is_struct = bind_has_fields(model);
    value *v = value_new(g, frame_of_domain(g, &domain), is_struct ? model->count : 1);
    for (int i = 0; v && i < v->count; i++) {
        if (is_struct) v->fields[i].name = bind_field_name(g, model->items[i], i);
        if (bind_is_complex_literal(model)) v->fields[i].name = i ? "im" : "re";
        v->fields[i].node = bind_literal_cells(g, s, v, i, is_struct);
    }
    return value_done(g, v);
}
