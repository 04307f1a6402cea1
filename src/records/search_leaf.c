/* search_leaf.c: decodes the groups of a leaf, and indexes its shapes. */
#include "search_leaf.h"

/* About the bytes that a figure with its index takes, for each byte of WKB. */
#define LEAF_INDEX_GROWTH 4
#define LEAF_INDEX_OVERHEAD 512

#define LEAF_DISTANCE_TESTS 64

/* Memory that, unlike an arena's, is not cleared first. */
typedef struct leaf_piece {
    struct leaf_piece *next;
    max_align_t bytes[];
} leaf_piece;

uint64_t leaf_boxes_set(leaf_boxes *boxes, size_t position, const geo_box *b) {
    boxes->xmin[position] = b->xmin;
    boxes->ymin[position] = b->ymin;
    boxes->xmax[position] = b->xmax;
    boxes->ymax[position] = b->ymax;
    return geo_box_is_empty(b) ? 0 : search_bit(position);
}

/* ---- Loading ---- */

/* Keeps a copy of some bytes, with zeros after them up to `room`. */
static void *leaf_keep(worker *w, leaf *l, const void *bytes, size_t size, size_t room) {
    leaf_piece *piece = memory_allocate(w, sizeof *piece + (uint64_t)room + SCRATCH_ALIGNMENT);
    if (!piece) return NULL;
    piece->next = l->pieces;
    l->pieces = piece;
    l->size += room;
    uint8_t *copy = (uint8_t *)piece->bytes + -(uintptr_t)piece->bytes % SCRATCH_ALIGNMENT;
    if (size > 0) memcpy(copy, bytes, size);
    memset(copy + size, 0, room - size);
    return copy;
}

static void *leaf_keep_words(worker *w, leaf *l, const void *words, size_t count, search_run run) {
    return leaf_keep(w, l, words, count * sizeof(int64_t), run.count * ROW_GROUP * sizeof(int64_t));
}

static int leaf_keep_points(worker *w, leaf *l, const row_part *part, size_t count,
                            search_run run) {
    static const search_area plane = {1, {{-INFINITY, -INFINITY, INFINITY, INFINITY}}};
    const double *x = leaf_keep_words(w, l, part->values.x, count, run);
    const double *y = leaf_keep_words(w, l, part->values.y, count, run);
    if (!x || !y) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < run.count; i++, x += ROW_GROUP, y += ROW_GROUP) {
        leaf_group *g = &l->group[run.first + i];
        g->boxes = (search_boxes){x, y, x, y};
        g->placed = g->present;
        if (!search_all_have_boxes(&l->node))
            g->placed &= search_bits_meeting(w, &g->boxes, ROW_GROUP, &plane);
    }
    return ARRAYDB_OK;
}

static int leaf_keep_shapes(worker *w, leaf *l, const row_part *part, size_t count,
                            search_run run) {
    const uint64_t *offsets = part->values.offsets;
    size_t size = (size_t)(offsets[count] - offsets[0]);
    const uint8_t *bytes =
        leaf_keep(w, l, size ? search_part_bytes(part, 0).bytes : NULL, size, size);
    leaf_boxes *boxes = leaf_keep(w, l, NULL, 0, run.count * sizeof *boxes);
    leaf_shape *shapes = leaf_keep(w, l, NULL, 0, run.count * ROW_GROUP * sizeof *shapes);
    if (!bytes || !boxes || !shapes) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < run.count; i++) {
        leaf_group *g = &l->group[run.first + i];
        g->boxes = leaf_boxes_view(&boxes[i]);
        g->shapes = &shapes[i * ROW_GROUP];
        g->placed = 0;
        for (uint64_t rest = g->present; rest;) {
            size_t position = search_bits_take(&rest);
            size_t row = i * ROW_GROUP + position;
            shapes[row].wkb = (span){bytes + (offsets[row] - offsets[0]),
                                     (size_t)(offsets[row + 1] - offsets[row])};
            g->placed |= leaf_boxes_set(&boxes[i], position, &part->boxes[row]);
        }
    }
    return ARRAYDB_OK;
}

static int leaf_load_run(worker *w, leaf *l, const row_block *block, search_run run) {
    const row_source *rows = l->rows;
    row_part ids;
    row_part geometry;
    int rc = rows->methods->fetch(w, rows, block, ROW_IDS, run.first, run.count, &ids);
    if (rc == ARRAYDB_OK) {
        rc = rows->methods->fetch(w, rows, block, rows->geometry, run.first, run.count, &geometry);
    }
    if (rc != ARRAYDB_OK) return rc;
    const uint64_t *live = &block->live[run.first];
    size_t count = (run.count - 1) * ROW_GROUP + search_bits_end(live[run.count - 1]);
    const int64_t *kept = leaf_keep_words(w, l, ids.values.values, count, run);
    if (!kept) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < run.count; i++) {
        leaf_group *g = &l->group[run.first + i];
        g->ids = &kept[i * ROW_GROUP];
        g->present = live[i];
        if (!geometry.values.nulls) continue;
        row_part own = search_part_from(&geometry, ARRAYDB_GEOMETRY, i * ROW_GROUP);
        g->present &= ~search_bits_null(&own, ARRAYDB_GEOMETRY, search_bits_end(live[i]));
    }
    return geometry.values.x ? leaf_keep_points(w, l, &geometry, count, run)
                             : leaf_keep_shapes(w, l, &geometry, count, run);
}

int leaf_load(worker *w, leaf *l, const row_block *block, uint64_t groups) {
    scratch_mark mark = scratch_save(w);
    thread_lock(&l->mutex);
    uint64_t missing = (l->patience-- > 0 ? groups : l->groups) & ~l->loaded;
    row_block opened;
    int rc = missing && !block ? l->rows->methods->open(w, l->rows, &l->node, &opened) : ARRAYDB_OK;
    while (missing && rc == ARRAYDB_OK) {
        search_run run = search_bits_take_run(&missing);
        rc = leaf_load_run(w, l, block ? block : &opened, run);
        if (rc == ARRAYDB_OK) l->loaded |= search_bits_below(run.count) << run.first;
    }
    thread_unlock(&l->mutex);
    scratch_restore(w, mark);
    return rc;
}

int leaf_new(worker *w, const row_source *rows, const row_node *node, const row_block *block,
             uint64_t groups, int patience, leaf **out) {
    leaf *l = memory_allocate_zeroed(w, sizeof *l);
    *out = NULL;
    if (!l) return ARRAYDB_NOMEM;
    thread_mutex_init(&l->mutex);
    l->rows = rows;
    l->node = *node;
    l->patience = patience;
    l->size = sizeof *l;
    l->groups = groups & search_live_groups(block->live, block->group_count);
    for (uint64_t rest = l->groups; rest;) {
        size_t g = search_bits_take(&rest);
        l->placed |= leaf_boxes_set(&l->boxes, g, &block->boxes[g]);
    }
    int rc = patience > 0 ? ARRAYDB_OK : leaf_load(w, l, block, l->groups);
    if (rc == ARRAYDB_OK) {
        *out = l;
    } else {
        leaf_free(w, l);
    }
    return rc;
}

void leaf_free(worker *w, leaf *l) {
    if (!l) return;
    while (l->pieces) {
        leaf_piece *piece = l->pieces;
        l->pieces = piece->next;
        memory_free(w, piece);
    }
    arena_free(w, &l->arena);
    thread_mutex_destroy(&l->mutex);
    memory_free(w, l);
}

/* ---- Shapes ---- */

static int leaf_build_index(worker *w, leaf *l, leaf_shape *shape, uint64_t tests) {
    geo_figure *figure = arena_allocate(w, &l->arena, sizeof *figure);
    const geo_index *index;
    int rc = figure ? geo_parse(w, &l->arena, shape->wkb, figure) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = geo_index_new(w, &l->arena, figure, tests, &index);
    if (rc != ARRAYDB_OK) return rc;
    l->size += LEAF_INDEX_OVERHEAD + LEAF_INDEX_GROWTH * shape->wkb.size;
    atomic_store_explicit(&shape->index, index, memory_order_release);
    return ARRAYDB_OK;
}

int leaf_index(worker *w, const leaf_row *row, uint64_t tests, const geo_index **out) {
    *out = atomic_load_explicit(&row->shape->index, memory_order_acquire);
    if (*out) return ARRAYDB_OK;
    thread_lock(&row->leaf->mutex);
    int rc = row->shape->index ? ARRAYDB_OK : leaf_build_index(w, row->leaf, row->shape, tests);
    thread_unlock(&row->leaf->mutex);
    *out = row->shape->index;
    return rc;
}

int leaf_distance(worker *w, geo_metric metric, const leaf_row *a, const leaf_row *b, double *out) {
    if (!a->shape && !b->shape) {
        *out = geo_distance_points(metric, a->box.xmin, a->box.ymin, b->box.xmin, b->box.ymin);
        return ARRAYDB_OK;
    }
    bool is_a_larger = !b->shape || (a->shape && a->shape->wkb.size >= b->shape->wkb.size);
    const leaf_row *other = is_a_larger ? b : a;
    const geo_index *index;
    int rc = leaf_index(w, is_a_larger ? a : b, LEAF_DISTANCE_TESTS, &index);
    if (rc != ARRAYDB_OK) return rc;
    if (!other->shape) {
        *out = geo_distance_to_point(metric, index, other->box.xmin, other->box.ymin);
        return ARRAYDB_OK;
    }
    scratch_mark mark = scratch_save(w);
    geo_figure figure;
    rc = geo_parse(w, NULL, other->shape->wkb, &figure);
    if (rc == ARRAYDB_OK) *out = geo_distance(metric, index, &figure);
    scratch_restore(w, mark);
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}
