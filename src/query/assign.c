/* assign.c: fitting cells to the type of the array or collection that is to hold them. */
#include "statement.h"

bool assign_find_collection(binder *b, const char *name, declared_type *type) {
    graph *g = b->graph;
    catalog_entry entry;
    if (g->status != ARRAYDB_OK ||
        !graph_check(g, catalog_find(g->w, b->txn.store, name, &entry)) ||
        entry.kind != CATALOG_COLLECTION)
        return false;
    const char *text = arena_copy(g->w, g->arena, entry.state.bytes, entry.state.size);
    if (!text) return graph_check(g, ARRAYDB_NOMEM);
    return declared_bind_type(b, declared_parse(g, text, declared_parse_type), type) &&
           declared_need_level(g, type, DECLARED_SET);
}

/* Whether every value that x can have is one of the type's. */
static bool assign_always_fits(const node *x, arraydb_type type) {
    if (x->type == type || x->type == ARRAYDB_BOOL) return true;
    if (type_is_float(type)) return type_size(type) > type_size(x->type);
    return type != ARRAYDB_BOOL && !type_is_float(x->type) && node_range_fits(x->range, type);
}

/* Integers and single numbers are tested as they come. Arrays of floats would seldom pass. */
static node *assign_cast(graph *g, node *x, arraydb_type type, bool is_array) {
    node *cast = cellwise_cast(g, x, type);
    if (!cast || assign_always_fits(x, type)) return cast;
    const char *fault = graph_format(
        g, "storing this %s as %s would change a value; if that is meant, cast it with (%s)",
        type_name(x->type), type_name(type), type_name(type));
    if (is_array && type_is_float(x->type)) {
        return graph_fail(g, ARRAYDB_ERROR,
                          "storing %s cells as %s could change them; cast them with (%s)",
                          type_name(x->type), type_name(type), type_name(type));
    }
    /* Either test alone is blind where a cast saturates or a comparison rounds. */
    node *kept = cellwise_compare(g, OPERATION_EQUAL, cellwise_cast(g, cast, x->type), x);
    if (type_is_float(type) || type_is_float(x->type))
        kept =
            cellwise_logic(g, OPERATION_AND, kept, cellwise_compare(g, OPERATION_EQUAL, cast, x));
    return cellwise_require(g, cast, kept, fault);
}

value *assign_convert(binder *b, const value *v, const declared_type *type) {
    graph *g = b->graph;
    const arraydb_schema *schema = &type->schema;
    if (!value_need_cells(g, v, "what is stored")) return NULL;
    if (value_rank(v) > 0 && !value_is_struct(v) && schema->field_count > 1) {
        return graph_fail(g, ARRAYDB_ERROR, "the cells to store must be structs of %d fields",
                          schema->field_count);
    }
    if (type->null_values) v = bind_null_values(g, v, bind_expression(b, type->null_values));
    value *fit = bind_spread(g, v, schema);
    for (int i = 0; fit && i < fit->count; i++) {
        value_field *field = &fit->fields[i];
        bool is_array = value_rank(fit) > 0;
        if (field->node->type != schema->fields[i].type) field->scale = field->offset = 0;
        if (!is_array) field->node = plan_constant(g, field->node);
        field->node = assign_cast(g, field->node, schema->fields[i].type, is_array);
    }
    return value_done(g, fit);
}

bool assign_check_bounds(graph *g, const box *domain, const declared_type *type) {
    const box *bounds = &type->schema.domain;
    if (domain->rank != bounds->rank) {
        graph_fail(g, ARRAYDB_ERROR, "the array has %d axes, but the collection's type has %d",
                   domain->rank, bounds->rank);
        return false;
    }
    for (int axis = 0; axis < bounds->rank; axis++) {
        int open = type->schema.axes[axis].open;
        bool is_below = !(open & ARRAYDB_OPEN_LO) && domain->lo[axis] < bounds->lo[axis];
        bool is_above = !(open & ARRAYDB_OPEN_HI) && domain->hi[axis] > bounds->hi[axis];
        if (!is_below && !is_above) continue;
        graph_fail(g, ARRAYDB_RANGE,
                   "the domain %s passes %" PRId64
                   ", the bound of the collection's type on axis %d",
                   box_format(domain).text, is_below ? bounds->lo[axis] : bounds->hi[axis], axis);
    }
    return g->status == ARRAYDB_OK;
}

/* A raster's (y, x) must not become a type's (x, y), or x would cut it by northings. */
static bool assign_takes_names(const arraydb_schema *member, const arraydb_schema *type) {
    bool has_names = false;
    for (int axis = 0; axis < type->domain.rank; axis++) {
        const char *name = type->axes[axis].name;
        has_names = has_names || name;
        for (int other = 0; name && other < type->domain.rank; other++) {
            const arraydb_axis *own = &member->axes[other];
            if (other != axis && own->coordinates && own->name && strcmp(own->name, name) == 0)
                return false;
        }
    }
    return has_names;
}

void assign_axes(arraydb_schema *member, const declared_type *type) {
    const box *bounds = &type->schema.domain;
    bool takes_names = assign_takes_names(member, &type->schema);
    for (int axis = 0; axis < bounds->rank; axis++) {
        const arraydb_axis *wanted = &type->schema.axes[axis];
        arraydb_axis *own = &member->axes[axis];
        if (takes_names) own->name = wanted->name;
        if (!own->coordinates && wanted->coordinates) {
            own->coordinates = wanted->coordinates;
            own->role = wanted->role;
            own->units = wanted->units;
        }
        own->open = wanted->open;
        if (member->domain.lo[axis] > bounds->lo[axis]) own->open |= ARRAYDB_OPEN_LO;
        if (member->domain.hi[axis] < bounds->hi[axis]) own->open |= ARRAYDB_OPEN_HI;
    }
}
