/* array.c: creates, opens, writes, resizes and drops arrays by name. */
#include "array.h"

#include "../catalog/catalog.h"
#include "../catalog/schema.h"
#include "cache.h"
#include "order.h"
#include "pyramid.h"
#include "update.h"
#include "write.h"

int array_list(worker *w, array_txn txn, arena *a, const char ***names, size_t *count) {
    return catalog_list(w, txn.store, CATALOG_ARRAY, a, names, count);
}

int array_open(worker *w, array_txn txn, arena *a, const char *name, view *out) {
    stored_array array;
    int rc = stored_open(w, txn, a, name, &array);
    *out = rc == ARRAYDB_OK ? array.view : (view){0};
    const cache_external *external = cache_external_of(txn.cache);
    if (external->shards && schema_attribute(&out->schema, SCHEMA_SHARDS)) {
        return external->shards->open_array(w, txn, a, name, out);
    }
    if (!external->open || !schema_attribute(&out->schema, SCHEMA_EXTERNAL)) return rc;
    rc = external->open(w, a, external, out);
    if (rc != ARRAYDB_OK) worker_add_context(w, "the external array '%s'", name);
    return rc;
}

int array_create(worker *w, array_txn txn, const char *name, const arraydb_schema *schema) {
    arena a = {0};
    stored_array array;
    int rc = stored_create(w, txn, &a, name, schema, &array);
    arena_free(w, &a);
    return rc;
}

int array_create_as(worker *w, array_txn txn, const char *name, const view *cells) {
    arena a = {0};
    stored_array array;
    int rc = stored_create(w, txn, &a, name, &cells->schema, &array);
    if (rc == ARRAYDB_OK) rc = write_view(w, &array, cells);
    arena_free(w, &a);
    return rc;
}

int array_write(worker *w, array_txn txn, const char *name, const view *cells) {
    arena a = {0};
    stored_array array;
    int rc = stored_open(w, txn, &a, name, &array);
    for (int axis = 0; axis < cells->schema.domain.rank && rc == ARRAYDB_OK; axis++) {
        const source *own = array.view.coordinates[axis];
        const source *given = cells->coordinates[axis];
        if (own && given) rc = order_check_growth(w, own, array.view.schema.axes[axis].role, given);
    }
    if (rc == ARRAYDB_OK) rc = write_view(w, &array, cells);
    arena_free(w, &a);
    return rc;
}

int array_write_coordinates(worker *w, array_txn txn, const char *name, int axis,
                            const source *coordinates) {
    arena a = {0};
    stored_array array = {0};
    const box *range = &coordinates->domain;
    int rc = stored_open(w, txn, &a, name, &array);
    if (rc == ARRAYDB_OK) rc = stored_check_writable(w, &array);
    const view own = array.view;
    if (rc == ARRAYDB_OK) rc = view_check_coordinates(w, &own, axis, range->lo[0], range->hi[0]);
    if (rc == ARRAYDB_OK && !own.coordinates[axis]) {
        rc = worker_fail(w, ARRAYDB_ERROR,
                         "the coordinates of axis %d of '%s' are regular, and cannot be written",
                         axis, name);
    }
    if (rc == ARRAYDB_OK) rc = write_field(w, own.coordinates[axis], coordinates);
    arena_free(w, &a);
    return rc;
}

static int array_change_attribute(worker *w, stored_array *array,
                                  const arraydb_attribute *attribute) {
    arraydb_schema schema = array->view.schema;
    size_t count = (size_t)schema.attribute_count;
    const arraydb_attribute *old = schema_attribute(&schema, attribute->name);
    size_t place = old ? (size_t)(old - schema.attributes) : count;
    arraydb_attribute *list = arena_allocate(w, array->a, (count + 1) * sizeof *list);
    if (!list) return ARRAYDB_NOMEM;
    schema.attribute_count = 0;
    for (size_t i = 0; i < BASE_MAX(count, place + 1); i++) {
        const arraydb_attribute *kept = i == place ? attribute : &schema.attributes[i];
        if (kept->type != ARRAYDB_NULL) list[schema.attribute_count++] = *kept;
    }
    schema.attributes = list;
    return stored_set_schema(w, array, &schema);
}

static int array_put_attribute(worker *w, array_txn txn, const char *name,
                               const arraydb_attribute *attribute) {
    arena a = {0};
    stored_array array;
    int rc = stored_open(w, txn, &a, name, &array);
    if (rc == ARRAYDB_OK) rc = array_change_attribute(w, &array, attribute);
    arena_free(w, &a);
    return rc;
}

int array_set_attribute(worker *w, array_txn txn, const char *name,
                        const arraydb_attribute *attribute) {
    if (attribute->name && strcmp(attribute->name, SCHEMA_SHARDS) == 0) {
        return worker_fail(w, ARRAYDB_ERROR, "the attribute name " SCHEMA_SHARDS " is reserved");
    }
    return array_put_attribute(w, txn, name, attribute);
}

int array_set_shards(worker *w, array_txn txn, const char *name, span index) {
    arraydb_type type = index.bytes ? ARRAYDB_UINT8 : ARRAYDB_NULL;
    arraydb_attribute attribute = {SCHEMA_SHARDS, type, index.size, index.bytes};
    return array_put_attribute(w, txn, name, &attribute);
}

/* ---- Forgetting cells ---- */

/* Trims the tiles in a box to the field's domain. */
static int array_trim_tiles(worker *w, spool *s, const stored_field *field, const box *cut) {
    size_t round_size = spool_round_size(w, field);
    size_t changed = 0;
    tile_search search;
    tile_search_start(&search, field, cut);
    int rc = ARRAYDB_OK;
    while (!search.finished && rc == ARRAYDB_OK) {
        scratch_mark mark = scratch_save(w);
        tile t;
        rc = tile_search_step(w, &search, &t);
        if (rc == ARRAYDB_OK && t.run_count > 0 && !box_contains(&field->base.domain, &t.bounds)) {
            rc = update_merge(w, s, field, &t);
            if (rc == ARRAYDB_OK && ++changed % round_size == 0) rc = spool_finish_round(w, s);
        }
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
        scratch_restore(w, mark);
    }
    return rc == ARRAYDB_OK ? spool_finish_round(w, s) : rc;
}

/* Forgets what a field held in its old domain but not in its present one, slab by slab. */
static int array_trim_field(worker *w, spool *s, const stored_field *field, box old) {
    const box *domain = &field->base.domain;
    int rc = ARRAYDB_OK;
    for (int axis = 0; axis < old.rank && rc == ARRAYDB_OK; axis++) {
        box below = old;
        box above = old;
        below.hi[axis] = BASE_MIN(old.hi[axis], domain->lo[axis] - 1);
        above.lo[axis] = BASE_MAX(old.lo[axis], domain->hi[axis] + 1);
        rc = array_trim_tiles(w, s, field, &below);
        if (rc == ARRAYDB_OK) rc = array_trim_tiles(w, s, field, &above);
    }
    return rc;
}

/* Forgets what the fields of `old` held, from one position on, but for what lies in the domains
 * of those of `kept`, which may be NULL. */
static int array_forget(worker *w, const stored_array *old, int first, const stored_array *kept) {
    scratch_mark mark = scratch_save(w);
    spool *s = NULL;
    int rc = spool_start(w, old->txn, &s);
    for (int i = first; i < stored_field_count(old) && rc == ARRAYDB_OK; i++) {
        const stored_field *before = stored_field_at(old, i);
        if (!before) continue;
        stored_field after = kept ? *stored_field_at(kept, i) : *before;
        if (!kept) after.base.domain.hi[0] = after.base.domain.lo[0] - 1;
        rc = array_trim_field(w, s, &after, before->base.domain);
    }
    spool_end(w, s);
    scratch_restore(w, mark);
    return rc;
}

/* Gives the array a new domain, and forgets what lies outside it. */
static int array_trim(worker *w, stored_array *array, const box *domain) {
    stored_array old = *array;
    int rc = stored_set_domain(w, array, domain);
    if (rc == ARRAYDB_OK) rc = array_forget(w, &old, 0, array);
    return rc == ARRAYDB_OK ? pyramid_refresh_edges(w, array, &old.view.schema.domain) : rc;
}

int array_resize(worker *w, array_txn txn, const char *name, const box *domain) {
    arena a = {0};
    stored_array array;
    int rc = box_check(w, domain);
    if (rc == ARRAYDB_OK) rc = stored_open(w, txn, &a, name, &array);
    if (rc == ARRAYDB_OK) rc = stored_check_writable(w, &array);
    if (rc == ARRAYDB_OK && domain->rank != array.view.schema.domain.rank) {
        rc =
            worker_fail(w, ARRAYDB_RANGE, "the domain %s has %d axes, but '%s' has %d",
                        box_format(domain).text, domain->rank, name, array.view.schema.domain.rank);
    }
    if (rc == ARRAYDB_OK) rc = array_trim(w, &array, domain);
    arena_free(w, &a);
    return rc;
}

int array_drop(worker *w, array_txn txn, const char *name) {
    arena a = {0};
    stored_array array;
    int rc = stored_open(w, txn, &a, name, &array);
    if (rc == ARRAYDB_OK) rc = array_forget(w, &array, 0, NULL);
    if (rc == ARRAYDB_OK) rc = catalog_remove(w, txn.store, name, array.id);
    arena_free(w, &a);
    return rc;
}

/* ---- Changing the layout ---- */

/* Copies the cells to a new array that takes over the name. */
static int array_retile(worker *w, const stored_array *old, const arraydb_schema *schema) {
    stored_array fresh;
    int rc = catalog_remove(w, old->txn.store, old->name, old->id);
    if (rc == ARRAYDB_OK) rc = stored_create(w, old->txn, old->a, old->name, schema, &fresh);
    if (rc == ARRAYDB_OK) rc = write_view(w, &fresh, &old->view);
    return rc == ARRAYDB_OK ? array_forget(w, old, 0, NULL) : rc;
}

static bool array_is_tiled_as(const arraydb_schema *own, const arraydb_schema *other) {
    for (int axis = 0; axis < own->domain.rank; axis++) {
        const arraydb_axis *a = &own->axes[axis];
        const arraydb_axis *b = &other->axes[axis];
        if (a->tile != b->tile || a->block != b->block || a->cut_step != b->cut_step) return false;
        if (a->cut_count != b->cut_count) return false;
        size_t size = (size_t)a->cut_count * sizeof *a->cuts;
        if (size > 0 && memcmp(a->cuts, b->cuts, size) != 0) return false;
    }
    return true;
}

/* Writes the tiles that a box touches over themselves, in the codecs that they now have. */
static int array_recode(worker *w, const stored_array *array, box cells) {
    const view *v = &array->view;
    if (!box_intersect(&cells, &v->schema.domain, &cells)) return ARRAYDB_OK;
    box tiles;
    grid_cover(&v->fields[0]->tiles, &cells, &tiles);
    int rc = ARRAYDB_OK;
    for (int i = 0; i < v->schema.field_count && rc == ARRAYDB_OK; i++) {
        stored_field part = *stored_field_at(array, i);
        grid_cells(&part.base.tiles, &tiles, &v->schema.domain, &part.base.domain);
        rc = write_field(w, v->fields[i], &part.base);
    }
    return rc;
}

/* Recodes the regions of one schema that are not also in the other, in the same order. */
static int array_recode_regions(worker *w, const stored_array *array, const arraydb_schema *own,
                                const arraydb_schema *other) {
    int rc = ARRAYDB_OK;
    int next = 0;
    for (int i = 0; i < own->region_count && rc == ARRAYDB_OK; i++) {
        const arraydb_region *region = &own->regions[i];
        int same = next;
        while (same < other->region_count &&
               (other->regions[same].codec != region->codec ||
                !box_equal(&other->regions[same].box, &region->box))) {
            same++;
        }
        if (same < other->region_count) {
            next = same + 1;
        } else {
            rc = array_recode(w, array, region->box);
        }
    }
    return rc;
}

/* Changes the codecs and the pyramid, and leaves the tiles where they are. */
static int array_change_storage(worker *w, stored_array *array, const arraydb_schema *schema) {
    stored_array old = *array;
    const arraydb_schema *before = &old.view.schema;
    int rc = stored_set_schema(w, array, schema);
    if (rc == ARRAYDB_OK && schema->codec != before->codec) {
        rc = array_recode(w, array, schema->domain);
    } else if (rc == ARRAYDB_OK) {
        rc = array_recode_regions(w, array, schema, before);
        if (rc == ARRAYDB_OK) rc = array_recode_regions(w, array, before, schema);
    }
    if (rc != ARRAYDB_OK || schema->pyramid_axes == before->pyramid_axes) return rc;
    rc = array_forget(w, &old, stored_first_layer(&old, 0), NULL);
    return rc == ARRAYDB_OK ? pyramid_refresh(w, array, &schema->domain) : rc;
}

int array_set_layout(worker *w, array_txn txn, const char *name, const arraydb_schema *schema) {
    arena a = {0};
    stored_array array;
    int rc = stored_open(w, txn, &a, name, &array);
    if (rc == ARRAYDB_OK) rc = stored_check_writable(w, &array);
    if (rc == ARRAYDB_OK && array_is_tiled_as(&array.view.schema, schema)) {
        rc = array_change_storage(w, &array, schema);
    } else if (rc == ARRAYDB_OK) {
        rc = array_retile(w, &array, schema);
    }
    arena_free(w, &a);
    return rc;
}
