/* statement_alter.c: alter array: its attributes, axes, domain and name. */
#include "statement.h"

#include "../array/write.h"
#include "../catalog/schema.h"
#include "../format/cf_time.h"
#include "layout.h"

/* ---- Grammar ---- */

/* NAME = VALUE, ...: each is a name that holds its value. */
static syntax *alter_parse_settings(parser *p) {
    syntax *list = parser_make(p, SYNTAX_LIST, NULL);
    do {
        syntax *name = parser_name(p, "the name of what is set");
        parser_expect(p, "=");
        parser_add(p, list, parser_add(p, name, parse_expression(p)));
    } while (parser_accept(p, ","));
    return list;
}

static syntax *alter_parse_name(parser *p) {
    return parser_name(p, "a name");
}

static syntax *alter_parse_axis(parser *p) {
    return parser_peek(p, 0)->kind == TOKEN_NUMBER ? parse_operand(p) : alter_parse_name(p);
}

static void alter_parse(parser *p, syntax *s) {
    parser_add(p, s, parser_name(p, "the name of an array"));
    if (layout_parse(p, s)) return;
    bool is_axis = parser_clause(p, s, "axis", alter_parse_axis);
    if (parser_clause(p, s, "set", alter_parse_settings)) return;
    if (!is_axis && (parser_clause(p, s, "resize", parse_expression) ||
                     parser_clause(p, s, "rename to", alter_parse_name)))
        return;
    parser_expected(p, is_axis ? "\"set\""
                               : "\"set\", \"axis\", \"resize\", \"rename to\" or a layout");
}

/* ---- Attributes ---- */

static bool alter_is_null(graph *g, const value *v) {
    const node *known = v && value_is_number(v) ? plan_constant(g, v->fields->node) : NULL;
    return known && known->is_null;
}

/* A point such as [0, 100] has the type that holds all its numbers. */
static void alter_take_point(graph *g, const value *v, arraydb_attribute *out) {
    out->type = ARRAYDB_BOOL;
    for (int i = 0; i < v->count; i++) {
        out->type = cellwise_common_type(out->type, v->bounds[i].lo->type);
    }
    out->count = (size_t)v->count;
    uint8_t *values = graph_allocate(g, out->count * type_size(out->type));
    out->value = values;
    for (size_t i = 0; values && i < out->count; i++) {
        const node *known = plan_constant(g, cellwise_cast(g, v->bounds[i].lo, out->type));
        if (known && known->is_null)
            graph_fail(g, ARRAYDB_ERROR, "an attribute cannot hold a null");
        if (known) number_store(out->type, known->value, values + i * type_size(out->type));
    }
}

static void alter_take_cells(graph *g, const value *v, arraydb_attribute *out) {
    out->type = v->fields->node->type;
    uint64_t size = size_multiply(box_cells(&v->frame->domain), type_size(out->type));
    if (size > SCHEMA_MAX_SIZE) {
        graph_fail(g, ARRAYDB_TOOBIG, "an attribute may take at most %d MiB",
                   (int)(SCHEMA_MAX_SIZE >> 20));
    }
    const view *planned = value_to_view(g, v);
    void *values = graph_allocate(g, size);
    if (!values) return;
    graph_check(g, view_read(g->w, planned, NULL, values, (size_t)size, NULL));
    out->count = (size_t)size / type_size(out->type);
    out->value = values;
}

static bool alter_is_point(const value *v) {
    bool is_point = v->kind == VALUE_LIST;
    for (int i = 0; is_point && i < v->count; i++) {
        is_point = !v->bounds[i].is_range;
    }
    return is_point;
}

static void alter_attribute(query *q, const char *array, const syntax *setting) {
    graph *g = &q->graph;
    const value *v = bind_expression(&q->binder, setting->items[0]);
    if (!v) return;
    arraydb_attribute attribute = {.name = setting->text, .type = ARRAYDB_NULL};
    if (v->kind == VALUE_TEXT) {
        attribute = (arraydb_attribute){setting->text, ARRAYDB_TEXT, v->bytes.size, v->bytes.bytes};
    } else if (alter_is_point(v)) {
        alter_take_point(g, v, &attribute);
    } else if (v->kind != VALUE_CELLS || value_is_struct(v) || value_rank(v) > 1) {
        graph_fail(g, ARRAYDB_ERROR, "an attribute is text, a number or a row of numbers, not %s",
                   value_describe(g, v));
    } else if (!alter_is_null(g, v)) {
        alter_take_cells(g, v, &attribute);
    }
    if (g->status == ARRAYDB_OK)
        graph_check(g, array_set_attribute(g->w, q->txn, array, &attribute));
}

/* ---- Axes ---- */

typedef struct alter_axis {
    arraydb_axis axis;
    box line;     /* its indexes */
    node *listed; /* new coordinates, or NULL */
} alter_axis;

static const char *alter_text(graph *g, const value *v, const char *what) {
    return alter_is_null(g, v) ? NULL : value_need_text(g, v, what);
}

/* The place of a word in a list, whose first is also what null means. */
static int alter_choice(graph *g, const value *v, const char *what, const char *const *words) {
    const char *given = alter_text(g, v, what);
    if (!given) return 0;
    const char *all = "";
    for (int i = 0; words[i]; i++) {
        if (syntax_same_word(words[i], given)) return i;
        all = graph_format(g, "%s%s\"%s\"", all, i > 0 ? ", " : "", words[i]);
    }
    graph_fail(g, ARRAYDB_ERROR, "%s must be one of %s", what, all);
    return 0;
}

static void alter_list_coordinates(graph *g, alter_axis *change, const value *v) {
    bool is_null = alter_is_null(g, v);
    change->axis.coordinates = is_null ? ARRAYDB_COORDINATES_NONE : ARRAYDB_COORDINATES_LISTED;
    change->axis.origin = change->axis.step = 0;
    if (is_null || !value_need_array(g, v, "the coordinates")) return;
    const box *given = &v->frame->domain;
    if (value_is_struct(v) || given->rank != 1 || box_cells(given) != box_cells(&change->line)) {
        graph_fail(g, ARRAYDB_ERROR, "the coordinates must be a row of %" PRIu64 " numbers",
                   box_cells(&change->line));
        return;
    }
    substitution s;
    substitution_reset(&s);
    s.of[0].constant = given->lo[0] - change->line.lo[0];
    change->listed = cellwise_cast(g, node_substitute(g, v->fields->node, &s), ARRAYDB_FLOAT64);
}

static void alter_axis_setting(binder *b, alter_axis *change, const syntax *setting) {
    static const char *const roles[] = {"none",     "latitude", "longitude", "time",
                                        "northing", "easting",  NULL};
    static const char *const ends[] = {"none", "lo", "hi", "both", NULL};
    graph *g = b->graph;
    arraydb_axis *axis = &change->axis;
    const char *what = setting->text;
    bool is_step = syntax_same_word(what, "step");
    if (is_step || syntax_same_word(what, "origin")) {
        bind_real(b, setting->items[0], what, is_step ? &axis->step : &axis->origin);
        axis->coordinates = ARRAYDB_COORDINATES_REGULAR;
        change->listed = NULL;
        return;
    }
    const value *v = bind_expression(b, setting->items[0]);
    if (syntax_same_word(what, "name")) {
        axis->name = alter_text(g, v, what);
    } else if (syntax_same_word(what, "units")) {
        axis->units = alter_text(g, v, what);
    } else if (syntax_same_word(what, "calendar")) {
        axis->calendar = alter_text(g, v, what);
        if (cf_time_calendar(axis->calendar) == CF_CALENDAR_UNKNOWN)
            graph_fail(g, ARRAYDB_ERROR, "\"%s\" is not one of CF's calendars", axis->calendar);
    } else if (syntax_same_word(what, "role")) {
        axis->role = (arraydb_role)alter_choice(g, v, what, roles);
    } else if (syntax_same_word(what, "open")) {
        axis->open = alter_choice(g, v, what, ends);
    } else if (syntax_same_word(what, "coordinates")) {
        alter_list_coordinates(g, change, v);
    } else {
        graph_fail(g, ARRAYDB_ERROR,
                   "an axis has a name, units, calendar, role, open, origin, step and coordinates, "
                   "but no %s",
                   what);
    }
}

static void alter_write_coordinates(graph *g, const source *field, node *coordinates) {
    const source *planned = plan_node(g, coordinates, &field->domain);
    if (planned) graph_check(g, write_field(g->w, field, planned));
}

static void alter_change_axis(query *q, const char *name, const syntax *which, const syntax *list) {
    graph *g = &q->graph;
    stored_array array;
    if (!graph_check(g, stored_open(g->w, q->txn, g->arena, name, &array))) return;
    const value *old = value_of_view(g, name, &array.view);
    int axis = old ? bind_axis(&q->binder, which, old->frame) : -1;
    if (axis < 0) return;
    arraydb_schema schema = array.view.schema;
    alter_axis change = {schema.axes[axis],
                         .line = {1, {schema.domain.lo[axis]}, {schema.domain.hi[axis]}}};
    for (int i = 0; i < list->count; i++) {
        g->at = list->items[i]->at;
        alter_axis_setting(&q->binder, &change, list->items[i]);
    }
    /* Coordinates that are no longer listed must leave no tiles behind. */
    if (array.view.coordinates[axis] && change.axis.coordinates != ARRAYDB_COORDINATES_LISTED)
        alter_write_coordinates(g, array.view.coordinates[axis], node_null(g, ARRAYDB_FLOAT64));
    schema.axes[axis] = change.axis;
    if (g->status != ARRAYDB_OK || !graph_check(g, stored_set_schema(g->w, &array, &schema)))
        return;
    if (change.listed) alter_write_coordinates(g, array.view.coordinates[axis], change.listed);
}

/* ---- The domain and the name ---- */

/* A bound that is * stays as it is. */
static void alter_resize(query *q, const char *name, const value *array, const syntax *s) {
    graph *g = &q->graph;
    const value *v = bind_expression(&q->binder, s);
    box domain = array->frame->domain;
    g->at = s->at;
    bool fits = v && v->kind == VALUE_LIST && v->count == domain.rank;
    for (int axis = 0; fits && axis < domain.rank; axis++) {
        const value_bounds *entry = &v->bounds[axis];
        fits = entry->is_range;
        if (entry->lo) bind_node_to_index(&q->binder, entry->lo, "a bound", &domain.lo[axis]);
        if (entry->hi) bind_node_to_index(&q->binder, entry->hi, "a bound", &domain.hi[axis]);
    }
    if (!fits) {
        graph_fail(g, ARRAYDB_ERROR, "the new domain needs an interval for each axis of %s",
                   frame_describe(g, array->frame));
    }
    uint64_t oid;
    collection_member owner;
    declared_type type;
    if (collection_parse_member((span){(const uint8_t *)name, strlen(name)}, &oid, &owner) &&
        assign_find_collection(&q->binder, owner.name, &type))
        assign_check_bounds(g, &domain, &type);
    if (g->status == ARRAYDB_OK) graph_check(g, array_resize(g->w, q->txn, name, &domain));
}

static void alter_run(query *q, const syntax *s) {
    graph *g = &q->graph;
    g->at = s->items[0]->at;
    const value *array = bind_array(&q->binder, s->items[0]->text);
    if (!array) return;
    const char *name = q->binder.arrays->name; /* a member's, for a collection of one */
    if (syntax_clause(s, "layout")) {
        layout_change(q, s, name);
        return;
    }
    const syntax *axis = syntax_clause(s, "axis");
    const syntax *argument = s->items[s->count - 1]->items[0];
    if (axis) {
        alter_change_axis(q, name, axis->items[0], argument);
    } else if (syntax_clause(s, "resize")) {
        alter_resize(q, name, array, argument);
    } else if (syntax_clause(s, "rename to")) {
        g->at = argument->at;
        if (!graph_check(g, collection_check_not_member(g->w, argument->text))) return;
        graph_check(g, catalog_rename(g->w, q->txn.store, name, argument->text));
    } else {
        for (int i = 0; i < argument->count; i++) {
            g->at = argument->items[i]->at;
            alter_attribute(q, name, argument->items[i]);
        }
    }
}

const statement_kind *statement_alter_kinds(void) {
    static const statement_kind table[] = {
        {"alter array", QUERY_WRITES, alter_parse, alter_run, NULL},
        {0},
    };
    return table;
}
