/* bind.c: names, literals and lists, and values that must be known now. */
#include "bind.h"

#include "../catalog/collection.h"
#include "../format/npy.h"

#include <math.h>

/* ---- Names ---- */

static const bind_name *bind_link(binder *b, const char *name, const value *v,
                                  const bind_name *outer) {
    return v ? graph_copy(b->graph, &(bind_name){name, v, outer}, sizeof(bind_name)) : NULL;
}

static const value *bind_look_up(const bind_name *names, const char *name) {
    for (; names; names = names->outer) {
        if (strcmp(names->name, name) == 0) return names->value;
    }
    return NULL;
}

bool bind_define(binder *b, const char *name, const value *v) {
    const bind_name *names = bind_link(b, name, v, b->names);
    if (names) b->names = names;
    return names != NULL;
}

/* For a name that is no array's. If it is no collection's either, that failure stands. */
static const value *bind_only_member(binder *b, const char *name) {
    graph *g = b->graph;
    catalog_entry entry;
    int rc = catalog_find(g->w, b->txn.store, name, &entry);
    if (rc == ARRAYDB_OK && entry.kind != CATALOG_COLLECTION) rc = ARRAYDB_NOTFOUND;
    collection_member first = {""};
    if (rc == ARRAYDB_OK) rc = collection_next(g->w, b->txn.store, name, &first);
    collection_member second = first;
    if (rc == ARRAYDB_OK) rc = collection_next(g->w, b->txn.store, name, &second);
    if (!graph_check(g, rc)) return NULL;
    if (first.name[0] && !second.name[0]) return bind_array(b, graph_format(g, "%s", first.name));
    return graph_fail(g, ARRAYDB_ERROR, "the collection '%s' holds %s, so it needs \"from\"", name,
                      first.name[0] ? "several arrays" : "no array");
}

const value *bind_array(binder *b, const char *name) {
    graph *g = b->graph;
    const value *known = bind_look_up(b->arrays, name);
    if (known) return known;
    view stored;
    if (g->status != ARRAYDB_OK) return NULL;
    int rc = array_open(g->w, b->txn, g->arena, name, &stored);
    if (rc == ARRAYDB_NOTFOUND) return bind_only_member(b, name);
    if (!graph_check(g, rc)) return NULL;
    const value *v = b->watcher ? b->watcher->array(b->watcher, g, name, &stored)
                                : value_of_view(g, name, &stored);
    const bind_name *arrays = bind_link(b, name, v, b->arrays);
    if (!arrays) return NULL;
    b->arrays = arrays;
    return arrays->value;
}

static const value *bind_parameter(binder *b, int index) {
    graph *g = b->graph;
    const query_value *bound = b->parameters ? &b->parameters[index - 1] : NULL;
    if (!bound || !bound->type) return graph_fail(g, ARRAYDB_ERROR, "$%d has no value", index);
    if (type_is_cell(bound->type))
        return value_of_node(g, NULL, node_constant(g, bound->type, bound->number));
    if (bound->type == ARRAYDB_NULL) return value_of_node(g, NULL, node_null(g, ARRAYDB_BOOL));
    if (bound->type == ARRAYDB_ARRAY) return value_of_view(g, "parameter", bound->array);
    if (bound->type == ARRAYDB_TEXT) return value_of_bytes(g, VALUE_TEXT, bound->bytes);
    if (!npy_recognise(bound->bytes)) return value_of_bytes(g, VALUE_BLOB, bound->bytes);
    view file;
    if (!graph_check(g, npy_view_of_bytes(g->w, g->arena, bound->bytes, &file))) return NULL;
    return value_of_view(g, "parameter", &file);
}

/* ---- Intervals and lists ---- */

static node *bind_bound(binder *b, const syntax *s) {
    if (s->kind == SYNTAX_STAR) return NULL;
    return value_need_number(b->graph, bind_expression(b, s), "a bound");
}

static const value *bind_interval(binder *b, const syntax *s) {
    value *v = value_list(b->graph, VALUE_INTERVAL, 1);
    if (!v) return NULL;
    v->bounds->lo = bind_bound(b, s->items[0]);
    v->bounds->hi = bind_bound(b, s->items[1]);
    v->bounds->is_range = true;
    return value_done(b->graph, v);
}

static const value *bind_list(binder *b, const syntax *s) {
    graph *g = b->graph;
    value *v = value_list(g, VALUE_LIST, s->count);
    for (int i = 0; v && i < s->count; i++) {
        const value *item = bind_expression(b, s->items[i]);
        if (!item) return NULL;
        /* As in a[p] and a[sdom(b)]. */
        if (item->kind == VALUE_LIST && s->count == 1) return item;
        if (item->kind == VALUE_INTERVAL || (item->kind == VALUE_LIST && item->count == 1)) {
            v->bounds[i] = item->bounds[0];
        } else {
            g->at = s->items[i]->at;
            v->bounds[i].lo = value_need_number(g, item, "an index");
        }
    }
    return value_done(g, v);
}

static const value *bind_by_kind(binder *b, const syntax *s) {
    graph *g = b->graph;
    switch (s->kind) {
    case SYNTAX_NUMBER:
        return value_of_node(g, NULL, node_constant(g, s->type, s->number));
    case SYNTAX_NULL: /* a bool gives way to any type that it meets */
        return value_of_node(g, NULL, node_null(g, ARRAYDB_BOOL));
    case SYNTAX_TEXT:
        return value_of_bytes(g, VALUE_TEXT, (span){(const uint8_t *)s->text, strlen(s->text)});
    case SYNTAX_NAME: {
        const value *variable = bind_look_up(b->names, s->text);
        return variable ? variable : bind_array(b, s->text);
    }
    case SYNTAX_PARAMETER:
        return bind_parameter(b, (int)s->number.u);
    case SYNTAX_INTERVAL:
        return bind_interval(b, s);
    case SYNTAX_LIST:
        return bind_list(b, s);
    case SYNTAX_STRUCT:
        return bind_struct(b, s);
    case SYNTAX_ARRAY:
        return bind_array_literal(b, s);
    case SYNTAX_CAST:
        return bind_cast(b, s);
    case SYNTAX_FIELD:
        return bind_field(b, s);
    case SYNTAX_SUBSET:
        return bind_subset(b, s);
    case SYNTAX_CALL:
        return bind_call(b, s);
    case SYNTAX_ROWS:
        return graph_fail(g, ARRAYDB_ERROR, "only density, rasterize and clip take records");
    default:
        return graph_fail(g, ARRAYDB_ERROR, "* can only be one bound of an interval, as in *:*");
    }
}

const value *bind_expression(binder *b, const syntax *s) {
    graph *g = b->graph;
    if (g->status != ARRAYDB_OK) return NULL;
    position outer = g->at;
    g->at = s->at;
    /* The parser has seen to one text, but functions bring in others. */
    if (b->depth > SYNTAX_MAX_DEPTH) {
        return graph_fail(g, ARRAYDB_TOOBIG, "the expression is nested more than %d deep",
                          SYNTAX_MAX_DEPTH);
    }
    b->depth++;
    const value *v = bind_by_kind(b, s);
    b->depth--;
    g->at = outer;
    assert(v || g->status != ARRAYDB_OK);
    return g->status == ARRAYDB_OK ? v : NULL;
}

/* ---- Values that must be known now ---- */

bool bind_need_fixed(binder *b, unsigned variables) {
    if (b->graph->status != ARRAYDB_OK) return false;
    b->unwinding = variables & ~NODE_AXIS_VARIABLES;
    if (b->unwinding) b->graph->status = BIND_UNWINDING;
    return !b->unwinding;
}

const value *bind_fixed_array(binder *b, const syntax *s, const char *what) {
    const value *v = value_need_array(b->graph, bind_expression(b, s), what);
    return v && bind_need_fixed(b, value_variables(v)) ? v : NULL;
}

static const node *bind_compute(binder *b, node *n, const char *what) {
    if (!n || !bind_need_fixed(b, n->variables)) return NULL;
    n = plan_constant(b->graph, n);
    if (n && n->is_null) return graph_fail(b->graph, ARRAYDB_ERROR, "%s is null", what);
    return n;
}

bool bind_node_to_index(binder *b, node *n, const char *what, int64_t *out) {
    const node *known = bind_compute(b, n, what);
    if (!known) return false;
    double real = number_to_double(known->type, known->value);
    if (real != floor(real)) {
        graph_fail(b->graph, ARRAYDB_ERROR, "%s must be a whole number", what);
        return false;
    }
    *out = type_is_float(known->type) ? (int64_t)fmax(fmin(real, 0x1p62), -0x1p62) : known->value.i;
    if (real > 0x1p62 || *out > ARRAYDB_MAX_INDEX || *out < -ARRAYDB_MAX_INDEX) {
        graph_fail(b->graph, ARRAYDB_TOOBIG, "%s must lie within 2^62 of 0", what);
        return false;
    }
    return true;
}

bool bind_index(binder *b, const syntax *s, const char *what, int64_t *out) {
    return bind_node_to_index(b, value_need_number(b->graph, bind_expression(b, s), what), what,
                              out);
}

bool bind_real(binder *b, const syntax *s, const char *what, double *out) {
    const node *known =
        bind_compute(b, value_need_number(b->graph, bind_expression(b, s), what), what);
    if (known) *out = number_to_double(known->type, known->value);
    return known != NULL;
}

bool bind_domain(binder *b, const syntax *s, const char *what, box *out) {
    graph *g = b->graph;
    const value *v = bind_expression(b, s);
    if (!v) return false;
    if (v->kind != VALUE_LIST && v->kind != VALUE_INTERVAL) {
        graph_fail(g, ARRAYDB_ERROR, "%s must be a domain such as [0:9, 0:4], not %s", what,
                   value_describe(g, v));
    } else if (v->count > ARRAYDB_MAX_RANK) {
        graph_fail(g, ARRAYDB_TOOBIG, "%s has more than %d axes", what, ARRAYDB_MAX_RANK);
    }
    *out = (box){.rank = v->count};
    for (int axis = 0; axis < out->rank && g->status == ARRAYDB_OK; axis++) {
        const value_bounds *entry = &v->bounds[axis];
        if (!entry->is_range || !entry->lo || !entry->hi) {
            graph_fail(g, ARRAYDB_ERROR, "%s needs both bounds on each axis, as in [0:9, 0:4]",
                       what);
        } else if (bind_node_to_index(b, entry->lo, "a bound", &out->lo[axis]) &&
                   bind_node_to_index(b, entry->hi, "a bound", &out->hi[axis]) &&
                   out->lo[axis] > out->hi[axis] + 1) {
            graph_fail(g, ARRAYDB_ERROR, "the interval %" PRId64 ":%" PRId64 " runs backwards",
                       out->lo[axis], out->hi[axis]);
        }
    }
    return g->status == ARRAYDB_OK;
}

int bind_axis(binder *b, const syntax *s, const frame *f) {
    graph *g = b->graph;
    bool by_name = s->kind == SYNTAX_NAME || s->kind == SYNTAX_TEXT;
    int64_t axis = by_name ? frame_find_axis(f, s->text) : -1;
    if (!by_name && !bind_index(b, s, "an axis", &axis)) return -1;
    if (axis >= 0 && axis < f->domain.rank) return (int)axis;
    g->at = s->at;
    graph_fail(g, ARRAYDB_ERROR, "there is no axis %s in %s",
               by_name ? s->text : graph_format(g, "%" PRId64, axis), frame_describe(g, f));
    return -1;
}

/* ---- Stages inside loops ---- */

static void bind_lift_axis(bind_lifted *out, int variable, int64_t lo, int64_t hi) {
    int axis = out->domain.rank++;
    out->domain.lo[axis] = lo;
    out->domain.hi[axis] = hi;
    out->index[axis] = affine_variable(variable, 0);
    out->substitution.of[variable] = affine_variable(axis, 0);
}

void bind_guard(binder *b, node *condition, bool holds) {
    if (!condition || !condition->variables || (condition->variables & NODE_AXIS_VARIABLES)) return;
    graph *g = b->graph;
    node *needed = cellwise_select(g, condition, node_bool(g, holds), node_bool(g, !holds));
    b->guard = b->guard ? cellwise_logic(g, OPERATION_AND, b->guard, needed) : needed;
}

bool bind_lift(binder *b, unsigned variables, const box *domain, bind_lifted *out) {
    unsigned loops = variables >> NODE_FIRST_LOOP;
    out->loop_count = __builtin_popcount(loops);
    if (out->loop_count + domain->rank > ARRAYDB_MAX_RANK) return bind_need_fixed(b, variables);
    out->domain.rank = 0;
    substitution_reset(&out->substitution);
    for (int loop = 0; loop < b->loops.rank; loop++) {
        if (loops >> loop & 1)
            bind_lift_axis(out, NODE_FIRST_LOOP + loop, b->loops.lo[loop], b->loops.hi[loop]);
    }
    for (int axis = 0; axis < domain->rank; axis++) {
        bind_lift_axis(out, axis, domain->lo[axis], domain->hi[axis]);
    }
    return true;
}
