/* shard_split_array.c: cuts an array's domain into boxes of whole tiles that hold about the same
 * number of stored bytes, by halving it again and again along the axis with the most tiles. A
 * shard keeps the indexes and coordinates that its cells had. */
#include "shard_make.h"

#include "../array/stored.h"
#include "../catalog/collection.h"

#include <stdlib.h>

#define SHARD_SAMPLE_SHARE 8 /* of the budget */

/* A stored tile, and the bytes of those after it in Z-order for which it stands. */
typedef struct shard_lump {
    int64_t along; /* its index on the axis that is being cut */
    uint64_t weight;
    int64_t index[ARRAYDB_MAX_RANK];
} shard_lump;

typedef struct shard_carving {
    stored_array array;
    buffer lumps;
    size_t most_lumps;
    uint64_t stride; /* the tiles in a lump */
    uint64_t seen;
    buffer boxes;
} shard_carving;

/* ---- Choosing the boxes ---- */

static int shard_weigh_tile(worker *w, void *context, const tile *t, uint64_t size) {
    shard_carving *c = context;
    shard_lump *lumps = (shard_lump *)c->lumps.bytes;
    size_t count = c->lumps.size / sizeof *lumps;
    if (c->seen++ % c->stride != 0) {
        lumps[count - 1].weight += size;
        return ARRAYDB_OK;
    }
    if (count == c->most_lumps) {
        for (size_t i = 0; i < count / 2; i++) {
            uint64_t weight = lumps[2 * i].weight + lumps[2 * i + 1].weight;
            lumps[i] = lumps[2 * i];
            lumps[i].weight = weight;
        }
        c->lumps.size /= 2;
        c->stride *= 2;
    }
    shard_lump lump = {.weight = size};
    memcpy(lump.index, t->index, (size_t)t->frame.rank * sizeof *t->index);
    buffer_append(w, &c->lumps, &lump, sizeof lump);
    return buffer_status(&c->lumps);
}

static int shard_compare_lumps(const void *first, const void *second) {
    int64_t a = ((const shard_lump *)first)->along;
    int64_t b = ((const shard_lump *)second)->along;
    return (a > b) - (a < b);
}

/* -1 if the lumps are all at one tile. */
static int shard_longest_axis(const shard_lump *lumps, size_t count, int rank) {
    int longest = -1;
    int64_t most = 0;
    for (int axis = 0; axis < rank && count > 0; axis++) {
        int64_t lo = lumps[0].index[axis];
        int64_t hi = lo;
        for (size_t i = 1; i < count; i++) {
            lo = BASE_MIN(lo, lumps[i].index[axis]);
            hi = BASE_MAX(hi, lumps[i].index[axis]);
        }
        if (hi - lo > most) longest = axis;
        most = BASE_MAX(most, hi - lo);
    }
    return longest;
}

/* Gives the first lump after the cut that comes closest to a share of the weight, and replaces
 * that share by the cut's own. */
static size_t shard_find_cut(const shard_lump *lumps, size_t count, double *share) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += (double)lumps[i].weight;
    }
    double wanted = *share;
    double before = 0;
    size_t cut = 0;
    for (size_t i = 1; i < count; i++) {
        before += (double)lumps[i - 1].weight / total;
        if (lumps[i].along == lumps[i - 1].along) continue;
        if (cut > 0 && before - wanted >= wanted - *share) break;
        cut = i;
        *share = before;
    }
    return cut;
}

static void shard_carve(worker *w, shard_carving *c, const box *cells, shard_lump *lumps,
                        size_t count, size_t parts) {
    int axis = parts > 1 ? shard_longest_axis(lumps, count, cells->rank) : -1;
    if (axis < 0) {
        buffer_append(w, &c->boxes, cells, sizeof *cells);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        lumps[i].along = lumps[i].index[axis];
    }
    qsort(lumps, count, sizeof *lumps, shard_compare_lumps);
    parts = BASE_MIN(parts, count);
    size_t half = parts / 2;
    double share = (double)half / (double)parts;
    size_t cut = shard_find_cut(lumps, count, &share);
    size_t low_parts = (size_t)(share * (double)parts + 0.5);
    low_parts = BASE_MAX(low_parts, parts - BASE_MIN(parts - 1, count - cut));
    low_parts = BASE_MIN(low_parts, BASE_MIN(parts - 1, cut));
    box low = *cells;
    box high = *cells;
    high.lo[axis] = lumps[cut].along * c->array.view.fields[0]->tiles.step[axis];
    low.hi[axis] = high.lo[axis] - 1;
    shard_carve(w, c, &low, lumps, cut, low_parts);
    shard_carve(w, c, &high, lumps + cut, count - cut, parts - low_parts);
}

static int shard_choose_boxes(worker *w, shard_carving *c, size_t parts) {
    const view *v = &c->array.view;
    c->most_lumps = w->runtime->budget / SHARD_SAMPLE_SHARE / sizeof(shard_lump) / 2 * 2;
    c->stride = 1;
    int rc = ARRAYDB_OK;
    for (int i = 0; i < v->schema.field_count && rc == ARRAYDB_OK; i++) {
        rc = shard_visit_tiles(w, v->fields[i], shard_weigh_tile, c);
    }
    if (rc != ARRAYDB_OK) return rc;
    shard_carve(w, c, &v->schema.domain, (shard_lump *)c->lumps.bytes,
                c->lumps.size / sizeof(shard_lump), parts);
    buffer_free(w, &c->lumps);
    return buffer_status(&c->boxes);
}

/* ---- Writing ---- */

static const source *shard_crop(worker *w, arena *a, const source *field, const box *domain) {
    source *part = arena_copy(w, a, field, sizeof(stored_field));
    if (part) part->domain = *domain;
    return part;
}

static int shard_crop_view(worker *w, arena *a, const view *whole, const box *cells, view *out) {
    *out = *whole;
    out->schema.domain = *cells;
    out->schema.pyramid_axes = 0;
    size_t count = (size_t)whole->schema.field_count;
    out->fields = (const source **)arena_allocate(w, a, count * sizeof(const source *));
    if (!out->fields) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        out->fields[i] = shard_crop(w, a, whole->fields[i], cells);
        if (!out->fields[i]) return ARRAYDB_NOMEM;
    }
    for (int axis = 0; axis < cells->rank; axis++) {
        if (!whole->coordinates[axis]) continue;
        box line = {1, {cells->lo[axis]}, {cells->hi[axis]}};
        out->coordinates[axis] = shard_crop(w, a, whole->coordinates[axis], &line);
        if (!out->coordinates[axis]) return ARRAYDB_NOMEM;
    }
    return ARRAYDB_OK;
}

static int shard_fill_array(worker *w, void *context, array_txn to, size_t shard) {
    const shard_carving *c = context;
    arena a = {0};
    view part;
    int rc = shard_crop_view(w, &a, &c->array.view, (const box *)c->boxes.bytes + shard, &part);
    if (rc == ARRAYDB_OK) rc = array_create_as(w, to, c->array.name, &part);
    arena_free(w, &a);
    return rc;
}

/* The array is read through a fork, so that its coordinates outlast it. */
static int shard_swap_array(worker *w, array_txn txn, shard_maker *m, const view *whole) {
    shard_set *set = m->set;
    set->method = "tiles";
    set->rank = whole->schema.domain.rank;
    set->width = whole->schema.field_count;
    view stub;
    int rc = shard_hollow(w, &m->arena, whole, &stub);
    if (rc == ARRAYDB_OK) rc = array_drop(w, txn, set->name);
    if (rc == ARRAYDB_OK) rc = array_create_as(w, txn, set->name, &stub);
    if (rc == ARRAYDB_OK) rc = shard_save(w, txn, set);
    if (rc == ARRAYDB_OK && whole->schema.pyramid_axes) {
        worker_notice(w, "a sharded array has no pyramid, so that of %s is dropped", set->name);
    }
    return rc;
}

int shard_split_array(worker *w, array_txn txn, const shard_request *request) {
    shard_maker m;
    shard_carving c = {0};
    array_txn before = {NULL, txn.cache};
    int rc = shard_maker_start(w, txn, SHARD_ARRAY, request, &m);
    if (rc == ARRAYDB_OK && (request->by || request->like)) {
        rc = worker_fail(w, ARRAYDB_ERROR,
                         "an array is split by its tiles: --by and --like are for tables");
    }
    if (rc == ARRAYDB_OK) rc = collection_check_not_member(w, request->name);
    if (rc == ARRAYDB_OK) rc = store_fork(w, txn.store, &before.store);
    if (rc == ARRAYDB_OK) rc = stored_open(w, before, &m.arena, request->name, &c.array);
    if (rc == ARRAYDB_OK) rc = stored_check_writable(w, &c.array);
    if (rc == ARRAYDB_OK) rc = shard_choose_boxes(w, &c, request->count);
    if (rc == ARRAYDB_OK) rc = shard_maker_claim(w, &m, c.boxes.size / sizeof(box));
    if (rc == ARRAYDB_OK) rc = shard_maker_fill(w, &m, shard_fill_array, &c);
    if (rc == ARRAYDB_OK) rc = shard_swap_array(w, txn, &m, &c.array.view);
    buffer_free(w, &c.lumps);
    buffer_free(w, &c.boxes);
    store_end(w, before.store);
    return shard_maker_end(w, &m, rc);
}
