/* shard_rows.c: a sharded record table as a row source. The top of its tree comes from the index:
 * level 0 has a node for each shard, and each higher one for BOUNDS_FANOUT of those below. Under a
 * shard's node lies that shard's own tree.
 *
 * R1. A file may be closed as soon as a method returns, so nothing given out points into it. */
#include "shard_pool.h"

#include "../records/bounds.h"

#define SHARD_SEVERAL UINT32_MAX /* as a node's part */

/* What row_node.place holds. A stored table leaves the last at 0. */
enum {
    SHARD_AT_INDEX = 0,
    SHARD_AT_HEIGHT = 3 /* the level plus 1 */
};

typedef struct shard_source {
    row_source base;
    const shard_set *set;
    shard_pool *pool;
    unsigned top;
    uint8_t *levels[BOUNDS_LEVELS]; /* of bounds; with a count of 0 for what is not chosen */
    size_t sizes[BOUNDS_LEVELS];
    atomic_size_t last_found; /* the shard of the last rowid, and so likely of the next */
} shard_source;

static void *shard_copy_to_scratch(worker *w, const void *bytes, size_t size) {
    void *copy = scratch_allocate(w, size + 1);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

/* ---- The tree ---- */

static bounds *shard_bounds_at(const shard_source *s, unsigned level, size_t index) {
    return (bounds *)(s->levels[level] + index * bounds_size(&s->base.table));
}

static int shard_add_level(worker *w, arena *a, shard_source *s, size_t size) {
    s->sizes[s->top] = size;
    s->levels[s->top] = arena_allocate(w, a, size_multiply(size, bounds_size(&s->base.table)));
    if (!s->levels[s->top]) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < size; i++) {
        bounds_clear(&s->base.table, shard_bounds_at(s, s->top, i));
    }
    return ARRAYDB_OK;
}

static int shard_build_levels(worker *w, arena *a, shard_source *s, const bool *chosen) {
    int rc = shard_add_level(w, a, s, s->set->count);
    for (size_t i = 0; i < s->set->count && rc == ARRAYDB_OK; i++) {
        if (!shard_is_chosen(chosen, i)) continue;
        const shard_entry *e = &s->set->entries[i];
        bounds *b = shard_bounds_at(s, 0, i);
        b->box = e->bounds;
        b->count = e->rows;
        b->all_boxed = e->all_boxed;
        memcpy(b->ranges, e->ranges, (size_t)s->set->width * sizeof *e->ranges);
    }
    while (rc == ARRAYDB_OK && s->sizes[s->top] > BOUNDS_FANOUT) {
        unsigned below = s->top++;
        rc = shard_add_level(w, a, s, (s->sizes[below] - 1) / BOUNDS_FANOUT + 1);
        for (size_t i = 0; i < s->sizes[below] && rc == ARRAYDB_OK; i++) {
            bounds_extend(&s->base.table, shard_bounds_at(s, s->top, i / BOUNDS_FANOUT),
                          shard_bounds_at(s, below, i));
        }
    }
    return rc;
}

static int shard_nodes_of_index(worker *w, const shard_source *s, unsigned level, size_t first,
                                const row_node **out, size_t *count) {
    row_node *nodes = scratch_allocate(w, BOUNDS_FANOUT * sizeof *nodes);
    if (!nodes) return ARRAYDB_NOMEM;
    *out = nodes;
    *count = 0;
    for (size_t i = first; i < BASE_MIN(first + BOUNDS_FANOUT, s->sizes[level]); i++) {
        const bounds *b = shard_bounds_at(s, level, i);
        if (b->count == 0) continue;
        nodes[(*count)++] =
            (row_node){.box = b->box,
                       .count = b->count,
                       .is_exact = b->all_boxed,
                       .ranges = b->ranges,
                       .part = level == 0 ? (uint32_t)i : SHARD_SEVERAL,
                       .place = {[SHARD_AT_INDEX] = i, [SHARD_AT_HEIGHT] = level + 1}};
    }
    return ARRAYDB_OK;
}

/* R1 */
static int shard_keep_ranges(worker *w, const shard_source *s, row_node *node) {
    if (!node->ranges) return ARRAYDB_OK;
    node->ranges =
        shard_copy_to_scratch(w, node->ranges, (size_t)s->set->width * sizeof *node->ranges);
    return node->ranges ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int shard_nodes_of_file(worker *w, const shard_source *s, const shard_file *file,
                               const row_node *parent, const row_node **out, size_t *count) {
    int rc = file->rows->methods->children(w, file->rows, parent, out, count);
    if (rc != ARRAYDB_OK) return rc;
    row_node *nodes = shard_copy_to_scratch(w, *out, *count * sizeof *nodes);
    if (!nodes) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < *count && rc == ARRAYDB_OK; i++) {
        nodes[i].part = (uint32_t)file->shard;
        if (!parent) rc = shard_keep_ranges(w, s, &nodes[i]);
    }
    *out = nodes;
    return rc;
}

static int shard_children(worker *w, const row_source *source, const row_node *parent,
                          const row_node **out, size_t *count) {
    const shard_source *s = (const shard_source *)source;
    if (!parent) return shard_nodes_of_index(w, s, s->top, 0, out, count);
    unsigned height = (unsigned)parent->place[SHARD_AT_HEIGHT];
    if (height > 1) {
        size_t first = (size_t)parent->place[SHARD_AT_INDEX] * BOUNDS_FANOUT;
        return shard_nodes_of_index(w, s, height - 2, first, out, count);
    }
    shard_file *file;
    int rc = shard_pool_hold(w, s->pool, parent->part, &file);
    if (rc != ARRAYDB_OK) return rc;
    rc = shard_nodes_of_file(w, s, file, height == 1 ? NULL : parent, out, count);
    return shard_pool_let_go(w, s->pool, file, rc);
}

/* ---- Blocks ---- */

/* R1 */
static int shard_keep_block(worker *w, row_block *block) {
    if (!block->detail) return ARRAYDB_OK;
    block->boxes = shard_copy_to_scratch(w, block->boxes, block->group_count * sizeof(geo_box));
    block->live = shard_copy_to_scratch(w, block->live, block->group_count * sizeof(uint64_t));
    return block->boxes && block->live ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int shard_open_block(worker *w, const row_source *source, const row_node *node,
                            row_block *out) {
    const shard_source *s = (const shard_source *)source;
    shard_file *file;
    int rc = shard_pool_hold(w, s->pool, node->part, &file);
    if (rc != ARRAYDB_OK) return rc;
    rc = file->rows->methods->open(w, file->rows, node, out);
    if (rc == ARRAYDB_OK) rc = shard_keep_block(w, out);
    return shard_pool_let_go(w, s->pool, file, rc);
}

/* Moves an array, if there is one, to scratch memory. */
static const void *shard_keep_array(worker *w, const void *array, size_t size, int *rc) {
    const void *copy = array ? shard_copy_to_scratch(w, array, size) : NULL;
    if (array && !copy) *rc = ARRAYDB_NOMEM;
    return copy;
}

/* R1 */
static int shard_keep_part(worker *w, arraydb_type type, size_t rows, row_part *part) {
    arraydb_values *v = &part->values;
    int rc = ARRAYDB_OK;
    size_t size = v->offsets ? (size_t)v->offsets[rows] : 0;
    if (row_number_type(type) != ARRAYDB_NULL) size = rows * type_size(row_number_type(type));
    v->values = shard_keep_array(w, v->values, size, &rc);
    v->nulls = shard_keep_array(w, v->nulls, rows, &rc);
    v->offsets = shard_keep_array(w, v->offsets, (rows + 1) * sizeof *v->offsets, &rc);
    v->x = shard_keep_array(w, v->x, rows * sizeof *v->x, &rc);
    v->y = shard_keep_array(w, v->y, rows * sizeof *v->y, &rc);
    v->z = shard_keep_array(w, v->z, rows * sizeof *v->z, &rc);
    part->boxes = shard_keep_array(w, part->boxes, rows * sizeof *part->boxes, &rc);
    return rc;
}

static int shard_shift_ids(worker *w, int64_t shift, size_t rows, row_part *part) {
    const uint64_t *own = part->values.values;
    uint64_t *ids = scratch_allocate(w, rows * sizeof *ids);
    if (!ids) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < rows; i++) {
        ids[i] = own[i] + (uint64_t)shift;
    }
    part->values.values = ids;
    return ARRAYDB_OK;
}

static int shard_fetch(worker *w, const row_source *source, const row_block *block, int column,
                       size_t first_group, size_t group_count, row_part *out) {
    const shard_source *s = (const shard_source *)source;
    shard_file *file;
    int rc = shard_pool_hold(w, s->pool, block->node.part, &file);
    if (rc != ARRAYDB_OK) return rc;
    rc = file->rows->methods->fetch(w, file->rows, block, column, first_group, group_count, out);
    size_t rows =
        (size_t)BASE_MIN(group_count * ROW_GROUP, block->node.count - first_group * ROW_GROUP);
    int64_t shift = s->set->entries[file->shard].id_shift;
    if (rc == ARRAYDB_OK && column == ROW_IDS && shift != 0) {
        rc = shard_shift_ids(w, shift, rows, out);
    } else if (rc == ARRAYDB_OK && block->detail) {
        arraydb_type type = column == ROW_IDS ? ARRAYDB_INT64 : source->table.columns[column].type;
        rc = shard_keep_part(w, type, rows, out);
    }
    return shard_pool_let_go(w, s->pool, file, rc);
}

static int shard_sketch(worker *w, const row_source *source, const row_block *block,
                        uint64_t groups, row_sketches *out) {
    const shard_source *s = (const shard_source *)source;
    shard_file *file;
    int rc = shard_pool_hold(w, s->pool, block->node.part, &file);
    if (rc != ARRAYDB_OK) return rc;
    return shard_pool_let_go(w, s->pool, file,
                             row_source_sketch(w, file->rows, block, groups, out));
}

static int shard_find_in(worker *w, const shard_source *s, size_t shard, int64_t id, row_block *out,
                         size_t *row) {
    const shard_entry *e = &s->set->entries[shard];
    if (id < e->least_id || id > e->greatest_id || shard_bounds_at(s, 0, shard)->count == 0) {
        return ARRAYDB_OK;
    }
    shard_file *file;
    int rc = shard_pool_hold(w, s->pool, shard, &file);
    if (rc != ARRAYDB_OK) return rc;
    int64_t own_id = (int64_t)((uint64_t)id - (uint64_t)e->id_shift);
    rc = file->rows->methods->find(w, file->rows, own_id, out, row);
    if (rc == ARRAYDB_OK && *row != SIZE_MAX) {
        out->node.part = (uint32_t)shard;
        rc = shard_keep_block(w, out);
        if (rc == ARRAYDB_OK) rc = shard_keep_ranges(w, s, &out->node);
    }
    return shard_pool_let_go(w, s->pool, file, rc);
}

static int shard_find_row(worker *w, const row_source *source, int64_t id, row_block *out,
                          size_t *row) {
    shard_source *s = (shard_source *)source;
    size_t count = s->set->count;
    size_t start = atomic_load_explicit(&s->last_found, memory_order_relaxed);
    *row = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t shard = start + i - (start + i < count ? 0 : count);
        int rc = shard_find_in(w, s, shard, id, out, row);
        if (*row != SIZE_MAX) atomic_store_explicit(&s->last_found, shard, memory_order_relaxed);
        if (rc != ARRAYDB_OK || *row != SIZE_MAX) return rc;
    }
    return ARRAYDB_OK;
}

/* ---- Opening and pruning ---- */

static int shard_prepare_rows(worker *w, const void *context, shard_file *file) {
    const shard_source *s = context;
    const char *name = s->set->entries[file->shard].object;
    int rc = records_open(w, file->txn, &file->arena, name, &file->rows);
    return rc == ARRAYDB_OK ? shard_match_tables(w, &s->base.table, &file->rows->table) : rc;
}

int shard_match_tables(worker *w, const arraydb_table *own, const arraydb_table *given) {
    if (given->column_count != own->column_count) {
        return worker_fail(w, ARRAYDB_ERROR, "it has %d columns, and the data set has %d",
                           given->column_count, own->column_count);
    }
    for (int c = 0; c < own->column_count; c++) {
        const arraydb_column *theirs = &given->columns[c];
        if (theirs->type == own->columns[c].type && row_column_named(own, theirs->name) == c)
            continue;
        return worker_fail(w, ARRAYDB_ERROR, "its column %d is %s %s, and the data set's is %s %s",
                           c + 1, theirs->name, type_name(theirs->type), own->columns[c].name,
                           type_name(own->columns[c].type));
    }
    if (given->srid != own->srid ||
        strcmp(given->crs ? given->crs : "", own->crs ? own->crs : "") != 0) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "its coordinate system (SRID %d) is not the data set's (SRID %d)",
                           given->srid, own->srid);
    }
    if (own->shape == ARRAYDB_ANY_SHAPE || given->shape == own->shape) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "its geometries are of another shape than the data set's");
}

int shard_rows(worker *w, array_txn txn, arena *a, shard_set *set, const bool *chosen,
               const row_source **out) {
    static const row_source_methods methods = {.children = shard_children,
                                               .open = shard_open_block,
                                               .fetch = shard_fetch,
                                               .find = shard_find_row,
                                               .sketch = shard_sketch};
    shard_source *s = arena_allocate(w, a, sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    arraydb_table *table = NULL;
    int rc = records_describe(w, txn, set->name, &table);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, memory_free, table);
    if (rc != ARRAYDB_OK) return rc;
    if (table->column_count != set->width) {
        return worker_fail(w, ARRAYDB_CORRUPT, "the index of '%s' does not fit its columns",
                           set->name);
    }
    s->base = (row_source){&methods, set->name, *table, row_column_of_type(table, ARRAYDB_GEOMETRY),
                           row_column_of_type(table, ARRAYDB_TIME)};
    s->set = set;
    *out = &s->base;
    rc = shard_build_levels(w, a, s, chosen);
    return rc == ARRAYDB_OK ? shard_pool_new(w, a, set, shard_prepare_rows, s, &s->pool) : rc;
}

static int shard_mark_reached(worker *w, const row_source *rows, const row_node *parent,
                              bool *reached) {
    scratch_mark mark = scratch_save(w);
    const row_node *nodes = NULL;
    size_t count = 0;
    int rc = rows->methods->children(w, rows, parent, &nodes, &count);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        if (nodes[i].part == SHARD_SEVERAL) {
            rc = shard_mark_reached(w, rows, &nodes[i], reached);
        } else {
            reached[nodes[i].part] = true;
        }
    }
    scratch_restore(w, mark);
    return rc;
}

int shard_prune_rows(worker *w, const shard_set *set, const row_source *rows, bool *chosen) {
    bool *reached = memory_allocate_zeroed(w, set->count * sizeof *reached);
    int rc = reached ? shard_mark_reached(w, rows, NULL, reached) : ARRAYDB_NOMEM;
    for (size_t i = 0; i < set->count && rc == ARRAYDB_OK; i++) {
        chosen[i] = chosen[i] && reached[i];
    }
    memory_free(w, reached);
    return rc;
}
