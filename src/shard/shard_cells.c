/* shard_cells.c: a sharded array as a view. A binary tree of boxes, over the shards in their order,
 * finds those that a box touches. */
#include "shard_pool.h"

#include "../array/reshape.h"
#include "../array/stored.h"
#include "../catalog/schema.h"

/* Once so many shards have cells in a box, it is narrowed by the index alone. */
#define SHARD_MOST_NARROWED 2

typedef struct shard_array {
    const shard_set *set;
    const arraydb_field *fields;
    shard_pool *pool;
    box *tree; /* in preorder; empty around shards that have no cells or are not chosen */
} shard_array;

typedef struct shard_field {
    source base;
    const shard_array *array;
    int number;
} shard_field;

/* ---- Finding shards ---- */

typedef struct shard_branch {
    size_t node;
    size_t first; /* of its shards */
    size_t count;
} shard_branch;

static shard_branch shard_left(shard_branch b) {
    return (shard_branch){b.node + 1, b.first, b.count / 2};
}

static shard_branch shard_right(shard_branch b) {
    size_t half = b.count / 2;
    return (shard_branch){b.node + 2 * half, b.first + half, b.count - half};
}

static void shard_plant(shard_array *array, const bool *chosen, shard_branch b) {
    box *own = &array->tree[b.node];
    if (b.count == 1) {
        const shard_entry *e = &array->set->entries[b.first];
        *own = e->cells;
        if (e->weight == 0 || !shard_is_chosen(chosen, b.first)) own->hi[0] = own->lo[0] - 1;
        return;
    }
    shard_plant(array, chosen, shard_left(b));
    shard_plant(array, chosen, shard_right(b));
    const box *left = &array->tree[shard_left(b).node];
    const box *right = &array->tree[shard_right(b).node];
    *own = box_is_empty(left) ? *right : *left;
    if (!box_is_empty(right)) box_include(own, right);
}

/* Lists up to `most` shards that have cells in a box. */
static void shard_collect(const shard_array *array, shard_branch b, const box *cells, size_t most,
                          size_t *found, size_t *count) {
    box both;
    if (*count == most || !box_intersect(&array->tree[b.node], cells, &both)) return;
    if (b.count == 1) {
        found[(*count)++] = b.first;
        return;
    }
    shard_collect(array, shard_left(b), cells, most, found, count);
    shard_collect(array, shard_right(b), cells, most, found, count);
}

static size_t shard_touched(const shard_array *array, const box *cells, size_t most,
                            size_t *found) {
    size_t count = 0;
    shard_collect(array, (shard_branch){0, 0, array->set->count}, cells, most, found, &count);
    return count;
}

/* ---- One shard ---- */

/* To the shard's own indexes if `sign` is -1, and back if it is 1. */
static box shard_shifted(const shard_entry *e, const box *b, int sign) {
    box moved = *b;
    for (int axis = 0; axis < b->rank; axis++) {
        uint64_t shift = (uint64_t)(sign * e->shift[axis]);
        moved.lo[axis] = (int64_t)((uint64_t)b->lo[axis] + shift);
        moved.hi[axis] = (int64_t)((uint64_t)b->hi[axis] + shift);
    }
    return moved;
}

static int shard_prepare_cells(worker *w, const void *context, shard_file *file) {
    const shard_array *array = context;
    const shard_set *set = array->set;
    const shard_entry *e = &set->entries[file->shard];
    stored_array own;
    int rc = stored_open(w, file->txn, &file->arena, e->object, &own);
    if (rc != ARRAYDB_OK) return rc;
    view *v = &file->cells;
    *v = own.view;
    if (v->schema.domain.rank == set->rank - 1 && set->axis < set->rank) {
        rc = reshape_add_axis(w, &file->arena, &own.view, set->axis, v);
    }
    box expected = shard_shifted(e, &e->cells, -1);
    bool fits = box_equal(&v->schema.domain, &expected) && v->schema.field_count == set->width;
    for (int i = 0; fits && i < set->width; i++) {
        fits = v->schema.fields[i].type == array->fields[i].type;
    }
    if (rc != ARRAYDB_OK || fits) return rc;
    return worker_fail(w, ARRAYDB_CORRUPT, "its array is not the one that the index describes");
}

/* One field of a shard that is held, and a part of a box in its own indexes. */
typedef struct shard_visit {
    shard_file *file;
    const shard_entry *entry;
    const source *cells;
    box part;
} shard_visit;

static int shard_enter(worker *w, const shard_field *field, size_t shard, const box *b,
                       shard_visit *out) {
    int rc = shard_pool_hold(w, field->array->pool, shard, &out->file);
    if (rc != ARRAYDB_OK) return rc;
    out->entry = &field->array->set->entries[shard];
    out->cells = out->file->cells.fields[field->number];
    box_intersect(&out->entry->cells, b, &out->part);
    out->part = shard_shifted(out->entry, &out->part, -1);
    return ARRAYDB_OK;
}

static int shard_place_by_copy(worker *w, const shard_visit *visit, const box *frame,
                               cell_buffer *out) {
    const box *part = &visit->part;
    size_t count = (size_t)box_cells(part);
    size_t size = type_size(visit->cells->type);
    cell_buffer own;
    int rc = cell_buffer_allocate(w, visit->cells->type, count, &own);
    if (rc == ARRAYDB_OK) rc = source_read(w, visit->cells, part, &own);
    if (rc != ARRAYDB_OK) return rc;
    for (size_t i = 0; own.has_nulls && i < count; i++) {
        if (own.nulls[i]) memset((uint8_t *)own.values + i * size, 0, size);
    }
    box_copy(part, size, part, own.values, frame, out->values);
    out->has_nulls = own.has_nulls;
    if (own.has_nulls && out->nulls) box_copy(part, 1, part, own.nulls, frame, out->nulls);
    return ARRAYDB_OK;
}

static int shard_place_part(worker *w, const shard_field *field, size_t shard, const box *b,
                            const box *frame, cell_buffer *out) {
    shard_visit visit;
    int rc = shard_enter(w, field, shard, b, &visit);
    if (rc != ARRAYDB_OK) return rc;
    scratch_mark mark = scratch_save(w);
    box own_frame = shard_shifted(visit.entry, frame, -1);
    const source_methods *methods = visit.cells->methods;
    rc = methods->place ? methods->place(w, visit.cells, &visit.part, &own_frame, out)
                        : shard_place_by_copy(w, &visit, &own_frame, out);
    scratch_restore(w, mark);
    return shard_pool_let_go(w, field->array->pool, visit.file, rc);
}

/* ---- The source ---- */

static int shard_place_parts(worker *w, const shard_field *field, const size_t *shards,
                             size_t count, const box *b, const box *frame, cell_buffer *out) {
    static const uint8_t zero = 0;
    const shard_entry *entries = field->array->set->entries;
    uint64_t covered = 0;
    box part;
    for (size_t i = 0; i < count; i++) {
        box_intersect(&entries[shards[i]].cells, b, &part);
        covered += box_cells(&part); /* D1 */
    }
    out->has_nulls = false;
    if (covered != box_cells(b)) cell_buffer_fill_null(field->base.type, b, frame, out);
    bool has_mask = out->nulls && !type_is_float(field->base.type);
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        cell_buffer own = {out->values, out->nulls, false};
        rc = shard_place_part(w, field, shards[i], b, frame, &own);
        out->has_nulls |= own.has_nulls;
        box_intersect(&entries[shards[i]].cells, b, &part);
        if (has_mask && !own.has_nulls && !box_equal(&part, b)) {
            box_fill(&part, 1, &zero, frame, out->nulls);
        }
    }
    return rc;
}

static int shard_place(worker *w, const source *s, const box *b, const box *frame,
                       cell_buffer *out) {
    const shard_field *field = (const shard_field *)s;
    size_t most = (size_t)BASE_MIN(field->array->set->count, box_cells(b));
    scratch_mark mark = scratch_save(w);
    size_t *shards = scratch_allocate(w, most * sizeof *shards);
    if (!shards) return ARRAYDB_NOMEM;
    size_t count = shard_touched(field->array, b, most, shards);
    int rc = shard_place_parts(w, field, shards, count, b, frame, out);
    scratch_restore(w, mark);
    return rc;
}

static int shard_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return shard_place(w, s, b, b, out);
}

typedef struct shard_narrowing {
    const shard_field *field;
    const box *within;
    box needed;
    int found;
} shard_narrowing;

static int shard_narrow_one(worker *w, const shard_field *field, size_t shard, box *b,
                            bool *occupied) {
    shard_visit visit;
    int rc = shard_enter(w, field, shard, b, &visit);
    if (rc != ARRAYDB_OK) return rc;
    rc = source_narrow(w, visit.cells, &visit.part, occupied);
    *b = shard_shifted(visit.entry, &visit.part, 1);
    return shard_pool_let_go(w, field->array->pool, visit.file, rc);
}

/* Shards that lie wholly in the box are not opened. Of the others, any number may be empty there:
 * the long, thin ones of a sparse array mostly are. */
static int shard_narrow_branch(worker *w, shard_narrowing *n, shard_branch b) {
    const box *node = &n->field->array->tree[b.node];
    box own;
    if (!box_intersect(node, n->within, &own)) return ARRAYDB_OK;
    bool occupied = true;
    int rc = ARRAYDB_OK;
    if (n->found < SHARD_MOST_NARROWED && !box_equal(&own, node)) {
        if (b.count > 1) {
            rc = shard_narrow_branch(w, n, shard_left(b));
            return rc == ARRAYDB_OK ? shard_narrow_branch(w, n, shard_right(b)) : rc;
        }
        rc = shard_narrow_one(w, n->field, b.first, &own, &occupied);
    }
    if (rc != ARRAYDB_OK || !occupied) return rc;
    if (n->found++ == 0) n->needed = own;
    box_include(&n->needed, &own);
    return ARRAYDB_OK;
}

static int shard_narrow(worker *w, const source *s, box *b, bool *occupied) {
    shard_narrowing n = {.field = (const shard_field *)s, .within = b};
    int rc = shard_narrow_branch(w, &n, (shard_branch){0, 0, n.field->array->set->count});
    *occupied = n.found > 0;
    if (*occupied) *b = n.needed;
    return rc;
}

static int shard_summarise(worker *w, const source *s, const box *b, int parts, summary *out,
                           bool *known) {
    const shard_field *field = (const shard_field *)s;
    size_t shards[2];
    size_t count = shard_touched(field->array, b, BASE_COUNT(shards), shards);
    if (count == 0) {
        *out = (summary){0};
        *known = true;
    }
    if (count != 1 || !box_contains(&field->array->set->entries[shards[0]].cells, b)) {
        return ARRAYDB_OK;
    }
    shard_visit visit;
    int rc = shard_enter(w, field, shards[0], b, &visit);
    if (rc != ARRAYDB_OK) return rc;
    const source_methods *methods = visit.cells->methods;
    if (methods->summarise) rc = methods->summarise(w, visit.cells, &visit.part, parts, out, known);
    return shard_pool_let_go(w, field->array->pool, visit.file, rc);
}

static int shard_make_fields(worker *w, arena *a, const shard_array *array, view *v) {
    static const source_methods methods = {shard_read, shard_narrow, shard_summarise, shard_place};
    size_t count = (size_t)v->schema.field_count;
    shard_field *fields = arena_allocate(w, a, count * sizeof *fields);
    if (!fields) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        fields[i] = (shard_field){*v->fields[i], array, (int)i};
        fields[i].base.methods = &methods;
        v->fields[i] = &fields[i].base;
    }
    return ARRAYDB_OK;
}

int shard_view(worker *w, array_txn txn, arena *a, shard_set *set, const bool *chosen, view *out) {
    stored_array stub;
    int rc = stored_open(w, txn, a, set->name, &stub);
    if (rc != ARRAYDB_OK) return rc;
    *out = stub.view;
    arraydb_schema *schema = &out->schema;
    if (set->rank != schema->domain.rank || set->width != schema->field_count) {
        return worker_fail(w, ARRAYDB_CORRUPT, "the index of '%s' does not fit its schema",
                           set->name);
    }
    size_t size = (size_t)schema->attribute_count * sizeof *schema->attributes;
    schema->attributes = arena_copy(w, a, schema->attributes, size);
    shard_array *array = arena_allocate(w, a, sizeof *array);
    box *tree = arena_allocate(w, a, 2 * set->count * sizeof *tree);
    if (!schema->attributes || !array || !tree) return ARRAYDB_NOMEM;
    schema_remove_attribute(schema, SCHEMA_SHARDS);
    *array = (shard_array){set, schema->fields, NULL, tree};
    shard_plant(array, chosen, (shard_branch){0, 0, set->count});
    rc = shard_pool_new(w, a, set, shard_prepare_cells, array, &array->pool);
    return rc == ARRAYDB_OK ? shard_make_fields(w, a, array, out) : rc;
}
