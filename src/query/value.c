/* value.c: making and checking values, and the way to and from views. */
#include "value.h"

#include "../array/stored.h"
#include "explain.h"

value *value_new(graph *g, const frame *f, int field_count) {
    static const frame scalar = {0};
    if (field_count > ARRAYDB_MAX_FIELDS) {
        return graph_fail(g, ARRAYDB_TOOBIG, "a struct may have at most %d fields",
                          ARRAYDB_MAX_FIELDS);
    }
    value *v = graph_allocate(g, sizeof *v + (size_t)field_count * sizeof *v->fields);
    if (!v) return NULL;
    *v = (value){VALUE_CELLS, field_count, f ? f : &scalar, .fields = (value_field *)(v + 1)};
    return v;
}

value *value_of_node(graph *g, const frame *f, node *n) {
    value *v = n ? value_new(g, f, 1) : NULL;
    if (v) v->fields[0].node = n;
    return v;
}

value *value_like(graph *g, const value *v, const frame *f) {
    value *copy = v ? value_new(g, f, v->count) : NULL;
    for (int i = 0; copy && i < v->count; i++) {
        copy->fields[i] = (value_field){.name = v->fields[i].name, .node = v->fields[i].node};
    }
    return copy;
}

value *value_done(const graph *g, value *v) {
    return g->status == ARRAYDB_OK ? v : NULL;
}

value *value_list(graph *g, value_kind kind, int count) {
    value *v = graph_allocate(g, sizeof *v + (size_t)count * sizeof *v->bounds);
    if (v) *v = (value){.kind = kind, .count = count, .bounds = (value_bounds *)(v + 1)};
    return v;
}

value *value_of_domain(graph *g, const box *domain) {
    value *v = value_list(g, VALUE_LIST, domain->rank);
    for (int axis = 0; v && axis < domain->rank; axis++) {
        v->bounds[axis] = (value_bounds){node_integer(g, domain->lo[axis]),
                                         node_integer(g, domain->hi[axis]), true, false};
    }
    return value_done(g, v);
}

value *value_of_bytes(graph *g, value_kind kind, span bytes) {
    value *v = graph_allocate(g, sizeof *v);
    if (v) *v = (value){.kind = kind, .bytes = bytes};
    return v;
}

value *value_of_view(graph *g, const char *name, const view *v) {
    const arraydb_schema *schema = &v->schema;
    frame *f = frame_of_domain(g, &schema->domain);
    value *cells = f ? value_new(g, f, schema->field_count) : NULL;
    if (!cells) return NULL;
    if (v->fields[0]->methods == field_methods())
        explain_array(g, ((const stored_field *)v->fields[0])->array_name);
    f->attribute_count = schema->attribute_count;
    f->attributes = schema->attributes;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        f->axes[axis] = schema->axes[axis];
        axis_forget_layout(&f->axes[axis]);
        f->listed[axis] =
            node_cells(g, stage_of_source(g, "coordinates", v->coordinates[axis]), NULL);
    }
    for (int i = 0; i < cells->count; i++) {
        const arraydb_field *field = &schema->fields[i];
        node *n = node_cells(g, stage_of_source(g, name, v->fields[i]), NULL);
        cells->fields[i] = (value_field){field->name, n, field->scale, field->offset};
    }
    return value_done(g, cells);
}

const view *value_to_view(graph *g, const value *v) {
    if (!v) return NULL;
    const frame *f = v->frame;
    view *out = graph_allocate(g, sizeof *out);
    arraydb_field *fields = graph_allocate(g, (size_t)v->count * sizeof *fields);
    const source **sources = graph_allocate(g, (size_t)v->count * sizeof(const source *));
    if (!out || !fields || !sources) return NULL;
    out->fields = sources;
    out->schema = (arraydb_schema){.domain = f->domain,
                                   .field_count = v->count,
                                   .fields = fields,
                                   .attribute_count = f->attribute_count,
                                   .attributes = f->attributes};
    for (int axis = 0; axis < f->domain.rank; axis++) {
        out->schema.axes[axis] = f->axes[axis];
        if (f->listed[axis]) out->coordinates[axis] = frame_coordinate_source(g, f, axis);
    }
    for (int i = 0; i < v->count; i++) {
        const value_field *field = &v->fields[i];
        fields[i] = (arraydb_field){field->name, field->node->type, field->scale, field->offset};
        sources[i] = plan_node(g, field->node, &f->domain);
    }
    return g->status == ARRAYDB_OK ? out : NULL;
}

value *value_substitute(graph *g, const value *v, const frame *f, const substitution *s) {
    value *moved = v ? value_new(g, f, v->count) : NULL;
    for (int i = 0; moved && i < v->count; i++) {
        moved->fields[i] = v->fields[i];
        moved->fields[i].node = node_substitute(g, v->fields[i].node, s);
    }
    return value_done(g, moved);
}

unsigned value_variables(const value *v) {
    unsigned used = v->kind == VALUE_CELLS ? frame_variables(v->frame) : 0;
    for (int i = 0; i < v->count; i++) {
        if (v->kind == VALUE_CELLS) {
            used |= v->fields[i].node->variables;
            continue;
        }
        if (v->bounds[i].lo) used |= v->bounds[i].lo->variables;
        if (v->bounds[i].hi) used |= v->bounds[i].hi->variables;
    }
    return used;
}

/* ---- Checks ---- */

const char *value_describe(graph *g, const value *v) {
    switch (v->kind) {
    case VALUE_INTERVAL:
        return "an interval";
    case VALUE_LIST:
        return v->bounds[0].is_range ? "a domain" : "a point";
    case VALUE_TEXT:
        return "text";
    case VALUE_BLOB:
        return "a blob";
    default:
        break;
    }
    if (value_is_struct(v)) return value_rank(v) ? "an array of structs" : "a struct";
    return graph_format(g, "%s %s", value_rank(v) ? "an array of" : "a single",
                        type_name(v->fields[0].node->type));
}

static const value *value_need(graph *g, const value *v, bool is_fit, const char *what,
                               const char *needed) {
    if (is_fit) return v;
    return graph_fail(g, ARRAYDB_ERROR, "%s must be %s, not %s", what, needed,
                      value_describe(g, v));
}

const value *value_need_cells(graph *g, const value *v, const char *what) {
    return v ? value_need(g, v, v->kind == VALUE_CELLS, what, "a number or an array") : NULL;
}

const value *value_need_array(graph *g, const value *v, const char *what) {
    return v ? value_need(g, v, v->kind == VALUE_CELLS && value_rank(v) > 0, what, "an array")
             : NULL;
}

node *value_need_number(graph *g, const value *v, const char *what) {
    return v && value_need(g, v, value_is_number(v), what, "a single number") ? v->fields[0].node
                                                                              : NULL;
}

const char *value_need_text(graph *g, const value *v, const char *what) {
    return v && value_need(g, v, v->kind == VALUE_TEXT, what, "text") ? (const char *)v->bytes.bytes
                                                                      : NULL;
}
