/* pyramid.c: the layers of a pyramid as stored fields, and their upkeep. */
#include "pyramid.h"

#include "../base/pool.h"
#include "reduction.h"
#include "write.h"

#define PYRAMID_CHECKED_TILES 64 /* in one round */

unsigned pyramid_usual_axes(const arraydb_schema *schema) {
    int last = schema->domain.rank - 1;
    unsigned axes = 0;
    for (int axis = last; axis >= 0 && __builtin_popcount(axes) < 2; axis--) {
        int64_t extent = box_extent(&schema->domain, axis);
        bool is_short = extent <= TILING_MAX_CHANNELS && !schema->axes[axis].open;
        if (is_short || tiling_holds_colours(&schema->domain, axis)) continue;
        if (schema->axes[axis].role != ARRAYDB_ROLE_TIME) axes |= 1u << axis;
    }
    return axes ? axes : 1u << last;
}

/* ---- Layers ---- */

/* The type of a part, or 0 if the level has none. */
static arraydb_type pyramid_type(const stored_field *field, int level, pyramid_part part) {
    arraydb_type type = field->base.type;
    if (part == PYRAMID_SAMPLES) return type;
    int count_bits = level * PYRAMID_SHIFT * __builtin_popcount(field->pyramid_axes);
    int sum_bits = count_bits + 8 * (int)type_size(type);
    if (type_is_float(type) || sum_bits >= 64) return 0;
    return (part == PYRAMID_SUMS ? sum_bits : count_bits + 1) < 32 ? ARRAYDB_INT32 : ARRAYDB_INT64;
}

int pyramid_make_layers(worker *w, arena *a, stored_field *field) {
    stored_field *layers = arena_allocate(w, a, (size_t)PYRAMID_LAYERS * sizeof *layers);
    if (!layers) return ARRAYDB_NOMEM;
    box domain = field->base.domain;
    for (int i = 0; i < PYRAMID_LAYERS; i++) {
        pyramid_part part = (pyramid_part)(i % PYRAMID_PARTS);
        if (part == PYRAMID_SAMPLES) domain = reduction_coarsen(&domain, field->pyramid_axes);
        layers[i] = *field;
        layers[i].base.type = pyramid_type(field, i / PYRAMID_PARTS + 1, part);
        layers[i].base.domain = domain;
        layers[i].layer = i + 1;
        layers[i].tiling.cuts = NULL;
        layers[i].storage = (tile_storage){0};
        layers[i].layers = NULL;
    }
    field->layers = layers;
    return ARRAYDB_OK;
}

const stored_field *pyramid_layer(const stored_field *field, int layer) {
    return field->layers && field->layers[layer - 1].base.type ? &field->layers[layer - 1] : NULL;
}

const source *pyramid_find(const source *s, int level, pyramid_part part, unsigned *axes) {
    if (s->methods != field_methods()) return NULL;
    const stored_field *field = (const stored_field *)s;
    *axes = field->pyramid_axes;
    return (const source *)pyramid_layer(field, (level - 1) * PYRAMID_PARTS + (int)part + 1);
}

/* ---- Upkeep ---- */

static int pyramid_refresh_field(worker *w, const stored_field *field, box changed) {
    int rc = ARRAYDB_OK;
    for (int i = 1; i <= PYRAMID_LAYERS && rc == ARRAYDB_OK; i++) {
        const stored_field *layer = pyramid_layer(field, i);
        if (!layer) continue;
        reduction cells = reduction_make(field, i);
        if (cells.part == PYRAMID_SAMPLES) changed = reduction_coarsen(&changed, cells.axes);
        cells.base.domain = changed;
        rc = write_field(w, &layer->base, &cells.base);
    }
    return rc;
}

int pyramid_refresh(worker *w, const stored_array *array, const box *changed) {
    const arraydb_schema *schema = &array->view.schema;
    int rc = ARRAYDB_OK;
    for (int i = 0; schema->pyramid_axes && i < schema->field_count && rc == ARRAYDB_OK; i++) {
        rc = pyramid_refresh_field(w, stored_field_at(array, i), *changed);
    }
    return rc;
}

int pyramid_refresh_edges(worker *w, const stored_array *array, const box *before) {
    const box *domain = &array->view.schema.domain;
    int rc = ARRAYDB_OK;
    for (int axis = 0; axis < domain->rank && !box_is_empty(domain) && rc == ARRAYDB_OK; axis++) {
        if (!(array->view.schema.pyramid_axes >> axis & 1)) continue;
        box low = *domain;
        box high = *domain;
        low.hi[axis] = low.lo[axis];
        high.lo[axis] = high.hi[axis];
        if (domain->lo[axis] > before->lo[axis]) rc = pyramid_refresh(w, array, &low);
        if (rc == ARRAYDB_OK && domain->hi[axis] < before->hi[axis]) {
            rc = pyramid_refresh(w, array, &high);
        }
    }
    return rc;
}

/* ---- Checking ---- */

typedef struct pyramid_comparison {
    const source *sides[2]; /* the stored layer, and what it should be */
    box parts[PYRAMID_CHECKED_TILES];
} pyramid_comparison;

static int pyramid_compare(worker *w, void *argument, size_t index) {
    const pyramid_comparison *c = argument;
    const box *part = &c->parts[index];
    arraydb_type type = c->sides[0]->type;
    size_t count = (size_t)box_cells(part);
    cell_buffer cells[2];
    for (int side = 0; side < 2; side++) {
        int rc = cell_buffer_allocate(w, type, count, &cells[side]);
        if (rc == ARRAYDB_OK) rc = source_read(w, c->sides[side], part, &cells[side]);
        if (rc != ARRAYDB_OK) return rc;
        if (cells[side].nulls && !cells[side].has_nulls) memset(cells[side].nulls, 0, count);
    }
    if (memcmp(cells[0].values, cells[1].values, count * type_size(type)) == 0 &&
        (!cells[0].nulls || !cells[1].nulls ||
         memcmp(cells[0].nulls, cells[1].nulls, count) == 0)) {
        return ARRAYDB_OK;
    }
    worker_describe(w, "it does not agree with the cells that it stands for");
    tile_add_context(w, (const stored_field *)c->sides[0], part);
    return ARRAYDB_CORRUPT;
}

static int pyramid_check_layer(worker *w, const stored_field *field, int layer) {
    reduction wanted = reduction_make(field, layer);
    pyramid_comparison c = {.sides = {&pyramid_layer(field, layer)->base, &wanted.base}};
    scratch_mark mark = scratch_save(w);
    source_walk *walk;
    int rc = source_walk_start(w, c.sides, 2, &wanted.base.tiles, &wanted.base.domain, &walk);
    for (size_t count = 1; count > 0 && rc == ARRAYDB_OK;) {
        rc = source_walk_next(w, walk, c.parts, PYRAMID_CHECKED_TILES, &count);
        if (rc == ARRAYDB_OK && count > 0) rc = pool_run(w, count, pyramid_compare, &c);
    }
    scratch_restore(w, mark);
    return rc;
}

int pyramid_check(worker *w, const stored_array *array) {
    int rc = ARRAYDB_OK;
    for (int i = 0; i < array->view.schema.field_count; i++) {
        const stored_field *field = stored_field_at(array, i);
        for (int layer = 1; layer <= PYRAMID_LAYERS && rc == ARRAYDB_OK; layer++) {
            if (pyramid_layer(field, layer)) rc = pyramid_check_layer(w, field, layer);
        }
    }
    return rc;
}
