/* st_aggregate.c: many geometries into one. Each aggregate passes over NULL, and is NULL of none.
 *
 * A group grows one value: a collection of its members, or a line through its points. A union
 * shrinks that value now and then, and a hull keeps only its corners, so their memory follows the
 * result and not the rows. */
#include "st_call.h"

#include "../analysis/dissolve.h"
#include "../analysis/hull.h"
#include "../geo/wkb.h"

#define ST_UNION_BYTES ((size_t)16 << 20) /* that are gathered before they are merged */
#define ST_HEADER_SIZE 9                  /* of a value with no system, up to its count */

typedef enum st_group_kind {
    ST_GROUP_COLLECT,
    ST_GROUP_UNION,
    ST_GROUP_LINE,
    ST_GROUP_HULL,
    ST_GROUP_EXTENT
} st_group_kind;

/* All zero is one of no rows. */
typedef struct st_group {
    st_group_kind kind;
    bool has_rows;
    bool has_failed;
    geo_facts facts; /* the shape is that of all rows, or else a collection */
    buffer value;    /* with no system; its header is written last */
    size_t count;    /* of its members or points */
    size_t shrunk_size;
    frontier hull;
} st_group;

static void st_group_free(worker *w, st_group *group) {
    buffer_free(w, &group->value);
    buffer_free(w, &group->hull.points);
}

static int st_group_add_points(worker *w, void *context, const wkb_node *node,
                               const wkb_points *p) {
    (void)node;
    st_group *group = context;
    size_t size = (group->facts.has_z ? 3 : 2) * sizeof(double);
    for (uint32_t i = 0; i < p->count && !group->value.failed; i++) {
        double xyz[3];
        wkb_position(p, i, xyz);
        bool joins = i == 0 && p->kind == GEO_PATH_LINE && group->count > 0;
        if (joins &&
            memcmp(group->value.bytes + group->value.size - size, (void *)xyz, size) == 0) {
            continue;
        }
        buffer_append(w, &group->value, xyz, size);
        group->count++;
    }
    return buffer_status(&group->value);
}

static int st_group_append(worker *w, st_group *group, span wkb) {
    if (group->value.size == 0 && !buffer_extend(w, &group->value, ST_HEADER_SIZE)) {
        return ARRAYDB_NOMEM;
    }
    if (group->kind == ST_GROUP_LINE) {
        return wkb_walk(w, wkb, &(wkb_visitor){.points = st_group_add_points}, group);
    }
    group->count++;
    return wkb_rewrite(w, wkb, (wkb_form){.has_z = group->facts.has_z}, &group->value);
}

/* Gives the value its header. */
static int st_group_close(worker *w, st_group *group, span *out) {
    arraydb_shape shape = group->facts.shape;
    shape = wkb_has_members(shape) ? ARRAYDB_GEOMETRYCOLLECTION : wkb_multi_shape(shape);
    if (group->kind == ST_GROUP_UNION) shape = ARRAYDB_GEOMETRYCOLLECTION;
    if (group->kind == ST_GROUP_LINE) shape = ARRAYDB_LINESTRING;
    buffer *value = &group->value;
    if (shape == ARRAYDB_LINESTRING && group->count == 1) { /* a line needs two */
        double xyz[3];
        memcpy(xyz, value->bytes + ST_HEADER_SIZE, value->size - ST_HEADER_SIZE);
        buffer_append(w, value, xyz, value->size - ST_HEADER_SIZE);
        group->count++;
    }
    size_t size = value->size;
    value->size = 0;
    wkb_put_header(w, value, shape, group->facts.has_z, 0);
    wkb_put_count(w, value, group->count);
    value->size = size;
    *out = (span){value->bytes, size};
    return buffer_status(value);
}

/* The result so far, with no system. It lives in the group, or in `spare`. */
static int st_group_result(worker *w, st_group *group, buffer *spare, span *out) {
    int rc;
    if (group->kind == ST_GROUP_HULL) {
        frontier_rule rule = hull_rule();
        rc = frontier_reduce(w, &rule, &group->hull);
        if (rc == ARRAYDB_OK) rc = hull_write(w, &group->hull, 0, spare);
    } else {
        rc = st_group_close(w, group, out);
        if (rc != ARRAYDB_OK || group->kind != ST_GROUP_UNION) return rc;
        rc = dissolve_value(w, *out, spare);
    }
    *out = (span){spare->bytes, spare->size};
    return rc;
}

static int st_group_shrink(worker *w, st_group *group, buffer *spare) {
    span result;
    int rc = st_group_result(w, group, spare, &result);
    if (rc != ARRAYDB_OK) return rc;
    group->value.size = 0;
    group->count = 0;
    group->shrunk_size = result.size;
    return st_group_append(w, group, result);
}

static int st_group_check(worker *w, st_group *group, const geo_facts *facts) {
    if (group->kind == ST_GROUP_LINE && facts->shape != ARRAYDB_LINESTRING &&
        facts->shape != ARRAYDB_POINT && facts->shape != ARRAYDB_MULTIPOINT) {
        return worker_fail(w, ARRAYDB_ERROR, "a line is made of points and lines, not of a %s",
                           geo_shape_name(facts->shape));
    }
    geo_facts *all = &group->facts;
    if (!group->has_rows) *all = *facts;
    group->has_rows = true;
    if (facts->shape != all->shape) all->shape = ARRAYDB_GEOMETRYCOLLECTION;
    if (facts->has_z != all->has_z && facts->point_count > 0 && group->kind != ST_GROUP_EXTENT) {
        if (!geo_box_is_empty(&all->box)) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "only some of the geometries have Z; use ST_Force2D or ST_Force3D");
        }
        all->has_z = facts->has_z;
    }
    geo_box_extend(&all->box, &facts->box);
    return geo_common_srid(w, all->srid, facts->srid, &all->srid);
}

static int st_group_add(st_state *state, st_group *group, const st_geometry *g) {
    worker *w = &state->runtime.caller;
    int rc = st_group_check(w, group, &g->facts);
    bool has_rings = g->facts.shape == ARRAYDB_POLYGON || g->facts.shape >= ARRAYDB_MULTIPOLYGON;
    if (rc == ARRAYDB_OK && group->kind == ST_GROUP_UNION && has_rings)
        rc = bridge_check_polygons(w, g->wkb);
    if (rc != ARRAYDB_OK || group->kind == ST_GROUP_EXTENT) return rc;
    if (group->kind == ST_GROUP_HULL) {
        frontier_rule rule = hull_rule();
        return frontier_add_shape(w, &rule, &group->hull, g->wkb, 0);
    }
    rc = st_group_append(w, group, g->wkb);
    bool is_due = group->kind == ST_GROUP_UNION &&
                  group->value.size >= ST_UNION_BYTES + 2 * group->shrunk_size;
    return rc == ARRAYDB_OK && is_due ? st_group_shrink(w, group, &state->out) : rc;
}

static int st_group_give(sqlite3_context *context, st_state *state, st_group *group) {
    worker *w = &state->runtime.caller;
    const geo_facts *all = &group->facts;
    buffer *out = &state->out;
    bool needs_points = group->kind == ST_GROUP_EXTENT || group->kind == ST_GROUP_HULL;
    if (!group->has_rows || (needs_points && geo_box_is_empty(&all->box))) return ARRAYDB_OK;
    int rc;
    if (group->kind == ST_GROUP_EXTENT) {
        rc = st_write_extent(w, &all->box, all->srid, out);
    } else {
        span result;
        state->spares[0].size = 0;
        rc = st_group_result(w, group, &state->spares[0], &result);
        if (rc == ARRAYDB_OK) rc = geo_write_canonical(w, result, all->srid, out);
    }
    if (rc == ARRAYDB_OK) st_result_geometry(context, (span){out->bytes, out->size});
    return rc;
}

/* ---- Of two arguments ---- */

static int st_group_of_pair(st_call *c, st_group_kind kind) {
    st_group group = {.kind = kind};
    int rc = st_group_add(c->state, &group, &c->geometries[0]);
    if (rc == ARRAYDB_OK) rc = st_group_add(c->state, &group, &c->geometries[1]);
    if (rc == ARRAYDB_OK) rc = st_group_give(c->context, c->state, &group);
    st_group_free(c->w, &group);
    return rc;
}

int st_make_line_pair(st_call *c) {
    return st_group_of_pair(c, ST_GROUP_LINE);
}

int st_collect_pair(st_call *c) {
    int rc = st_decode(c, 0, 'g');
    if (rc == ARRAYDB_OK) rc = st_decode(c, 1, 'g');
    if (rc != ARRAYDB_OK) return rc;
    span first = c->geometries[0].wkb;
    span second = c->geometries[1].wkb;
    if (first.bytes && second.bytes) return st_group_of_pair(c, ST_GROUP_COLLECT);
    if (first.bytes || second.bytes) st_result_geometry(c->context, first.bytes ? first : second);
    return ARRAYDB_OK;
}

/* ---- Of rows ---- */

static void st_aggregate_step(sqlite3_context *context, int count, sqlite3_value **values) {
    const st_binding *binding = sqlite3_user_data(context);
    st_state *state = binding->state;
    st_group *group = sqlite3_aggregate_context(context, sizeof *group);
    if (!group) {
        sqlite3_result_error_nomem(context);
        return;
    }
    group->kind = (st_group_kind)binding->function->option;
    st_geometry g;
    int rc = st_read_geometry(&state->runtime.caller, values[0], state->spares, &g.wkb, &g.facts);
    if (rc == ARRAYDB_OK && g.wkb.bytes) rc = st_group_add(state, group, &g);
    group->has_failed |= rc != ARRAYDB_OK;
    st_finish(context, binding, st_blame(state, count, values, rc));
}

static void st_aggregate_end(sqlite3_context *context) {
    const st_binding *binding = sqlite3_user_data(context);
    st_group *group = sqlite3_aggregate_context(context, 0);
    if (!group) return;
    if (!group->has_failed)
        st_finish(context, binding, st_group_give(context, binding->state, group));
    st_group_free(&binding->state->runtime.caller, group);
}

int st_register_aggregates(sqlite3 *db, st_state *state) {
    static const st_function aggregates[] = {{"ST_Collect", "g", NULL, ST_GROUP_COLLECT},
                                             {"ST_Union", "g", NULL, ST_GROUP_UNION},
                                             {"ST_MakeLine", "g", NULL, ST_GROUP_LINE},
                                             {"ST_ConvexHullAgg", "g", NULL, ST_GROUP_HULL},
                                             {"ST_Extent", "g", NULL, ST_GROUP_EXTENT}};
    _Static_assert(BASE_COUNT(aggregates) <= ST_MOST_AGGREGATES, "the state has room for them");
    int rc = SQLITE_OK;
    for (const st_function *f = aggregates;
         rc == SQLITE_OK && f < aggregates + BASE_COUNT(aggregates); f++) {
        rc = sqlite3_create_function_v2(db, f->name, 1, ST_FLAGS, st_bind(state, f), NULL,
                                        st_aggregate_step, st_aggregate_end, st_unbind);
    }
    return rc;
}
