/* sweep.c: follows a pass from array to array, and queues their tiles for the workers. */
#include "sweep.h"

#include "../base/pool.h"
#include "mend.h"
#include "pyramid.h"
#include "run.h"

/* In the queue, this is followed by the tile's key and value. */
typedef struct sweep_queued {
    int position; /* of the field, as for stored_field_at() */
    size_t key_size;
    size_t value_size;
} sweep_queued;

typedef struct sweep_item {
    int position;
    span key;
    span value;
    bool damaged; /* so that worker 0, which alone may report, must do it again */
} sweep_item;

typedef struct sweep_round {
    sweep *s;
    sweep_item *items;
} sweep_round;

int sweep_start(worker *w, sweep *s, upkeep *pass) {
    *s = (sweep){.pass = pass};
    int rc = array_cache_new(w, &s->from_cache);
    if (rc == ARRAYDB_OK) rc = array_cache_new(w, &s->to_cache);
    if (rc != ARRAYDB_OK || !pass->to) return rc;
    return spool_start(w, (array_txn){pass->to, s->to_cache}, &s->spool);
}

void sweep_end(worker *w, sweep *s) {
    spool_end(w, s->spool);
    arena_free(w, &s->arrays);
    buffer_free(w, &s->queue);
    array_cache_free(w, s->from_cache);
    array_cache_free(w, s->to_cache);
}

/* ---- The queue ---- */

static int sweep_do_item(worker *w, void *argument, size_t index) {
    const sweep_round *round = argument;
    const sweep *s = round->s;
    sweep_item *item = &round->items[index];
    const stored_field *from = stored_field_at(&s->from, item->position);
    bool unreadable = true;
    tile t;
    int rc = tile_parse(w, from, item->key, item->value, &t);
    if (rc == ARRAYDB_OK && s->pass->task == UPKEEP_CHECK) {
        rc = mend_check(w, from, &t);
    } else if (rc == ARRAYDB_OK) {
        rc = mend_copy(w, s->spool, from, stored_field_at(&s->to, item->position), &t, &unreadable);
    }
    item->damaged = unreadable && upkeep_tolerates(s->pass, rc);
    return item->damaged ? ARRAYDB_OK : rc;
}

static int sweep_redo_item(worker *w, const sweep *s, const sweep_item *item) {
    const stored_field *from = stored_field_at(&s->from, item->position);
    tile t;
    int rc = tile_parse(w, from, item->key, item->value, &t);
    if (rc != ARRAYDB_OK) return rc;
    if (s->pass->task == UPKEEP_CHECK) return upkeep_absorb(w, s->pass, mend_check(w, from, &t));
    return mend_salvage(w, s->pass, s->spool, from, stored_field_at(&s->to, item->position), &t);
}

static int sweep_run_queue(worker *w, sweep *s) {
    size_t count = s->queue_count;
    if (count == 0) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    sweep_round round = {s, scratch_allocate(w, count * sizeof *round.items)};
    if (!round.items) return ARRAYDB_NOMEM;
    const uint8_t *at = s->queue.bytes;
    for (size_t i = 0; i < count; i++) {
        sweep_queued queued;
        memcpy(&queued, at, sizeof queued);
        span key = {at + sizeof queued, queued.key_size};
        span value = {key.bytes + key.size, queued.value_size};
        round.items[i] = (sweep_item){queued.position, key, value, false};
        at = value.bytes + value.size;
    }
    s->queue.size = 0;
    s->queue_count = 0;
    int rc = pool_run(w, count, sweep_do_item, &round);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        scratch_mark inner = scratch_save(w);
        if (round.items[i].damaged) rc = sweep_redo_item(w, s, &round.items[i]);
        scratch_restore(w, inner);
    }
    scratch_restore(w, mark);
    return rc;
}

/* A round goes on from one array to the next, so that small arrays share their pages. */
static int sweep_finish_round(worker *w, sweep *s) {
    s->round_count = 0;
    int rc = sweep_run_queue(w, s);
    return rc == ARRAYDB_OK && s->spool ? spool_finish_round(w, s->spool) : rc;
}

/* ---- Arrays ---- */

static int sweep_open_source(worker *w, sweep *s, arena *a, const upkeep_object *object,
                             bool unbounded, stored_array *out) {
    array_txn from = {s->pass->from, s->from_cache};
    if (unbounded) return stored_open_by_id(w, from, a, object->id, object->name, out);
    return stored_open(w, from, a, object->name, out);
}

int sweep_array(worker *w, sweep *s, upkeep_object object) {
    upkeep *pass = s->pass;
    arena a = {0};
    stored_array array;
    int rc = sweep_open_source(w, s, &a, &object, object.nameless, &array);
    if (rc != ARRAYDB_OK) {
        object.kind = CATALOG_NOTHING;
        rc = upkeep_absorb(w, pass, rc);
    } else if (pass->task == UPKEEP_SALVAGE) {
        if (object.nameless) {
            box *domain = &array.view.schema.domain;
            *domain = (box){.rank = domain->rank, .hi = {-1, -1, -1, -1, -1, -1, -1, -1}};
        }
        rc = array_create(w, (array_txn){pass->to, s->to_cache}, object.name, &array.view.schema);
        if (rc == ARRAYDB_OK && object.doubtful) {
            worker_describe(w, "array '%s': its name and domain are " UPKEEP_DOUBT, object.name);
            rc = upkeep_report(w, pass, w->message);
        }
    } else if (pass->task == UPKEEP_CHECK) {
        rc = upkeep_absorb(w, pass, pyramid_check(w, &array));
    }
    arena_free(w, &a);
    return rc == ARRAYDB_OK ? upkeep_add_object(w, pass, object) : rc;
}

int sweep_nameless(worker *w, sweep *s, uint64_t id) {
    upkeep_object object = {id, CATALOG_ARRAY, .nameless = true};
    int rc = upkeep_choose_name(w, s->pass, id, &object.name);
    if (rc != ARRAYDB_OK) return rc;
    worker_describe(w,
                    "array '%s': its domain is lost, and becomes that of the cells that are left",
                    object.name);
    rc = upkeep_report(w, s->pass, w->message);
    return rc == ARRAYDB_OK ? sweep_array(w, s, object) : rc;
}

static int sweep_close(worker *w, sweep *s) {
    int rc = sweep_run_queue(w, s);
    if (rc == ARRAYDB_OK && s->is_open && s->grows && s->seen.rank > 0) {
        rc = stored_set_domain(w, &s->to, &s->seen);
    }
    arena_free(w, &s->arrays);
    s->is_open = false;
    return rc;
}

/* A salvaged array may have lost cells, so its pyramid is not copied but made anew. */
static int sweep_rebuild_pyramids(worker *w, sweep *s) {
    size_t count;
    const upkeep_object *objects = upkeep_objects(s->pass, &count);
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        if (objects[i].kind != CATALOG_ARRAY) continue;
        rc = stored_open(w, (array_txn){s->pass->to, s->to_cache}, &s->arrays, objects[i].name,
                         &s->to);
        if (rc == ARRAYDB_OK) rc = pyramid_refresh(w, &s->to, &s->to.view.schema.domain);
        arena_free(w, &s->arrays);
    }
    return rc;
}

int sweep_finish(worker *w, sweep *s) {
    int rc = sweep_close(w, s);
    if (rc == ARRAYDB_OK) rc = sweep_finish_round(w, s);
    return rc == ARRAYDB_OK && s->pass->task == UPKEEP_SALVAGE ? sweep_rebuild_pyramids(w, s) : rc;
}

/* Each array is an equal share of the progress, and each tile of its domain one of that. */
static void sweep_start_progress(sweep *s, const upkeep_object *object) {
    size_t count;
    const upkeep_object *objects = upkeep_objects(s->pass, &count);
    const view *v = &s->from.view;
    double tiles = (double)grid_part_count(&v->fields[0]->tiles, &v->schema.domain);
    s->share = (double)(object - objects) / (double)count;
    s->share_per_tile = 1 / ((double)count * (tiles * stored_field_count(&s->from) + 1));
}

/* Opens the array that the next tiles belong to, unless it is unreadable. */
static int sweep_open(worker *w, sweep *s, uint64_t id) {
    upkeep *pass = s->pass;
    int rc = sweep_close(w, s);
    if (rc != ARRAYDB_OK) return rc;
    if (pass->task == UPKEEP_SALVAGE && !upkeep_find_object(pass, id)) {
        rc = sweep_nameless(w, s, id);
        if (rc != ARRAYDB_OK) return rc;
    }
    const upkeep_object *object = upkeep_find_object(pass, id);
    if (!object) {
        rc = upkeep_add_object(w, pass, (upkeep_object){.id = id, .kind = CATALOG_NOTHING});
        if (rc != ARRAYDB_OK) return rc;
        worker_describe(w, "all tiles of array number %" PRIu64 ": its definition is missing", id);
        return upkeep_absorb(w, pass, ARRAYDB_CORRUPT);
    }
    if (object->kind != CATALOG_ARRAY) return ARRAYDB_OK;
    s->grows = object->nameless || object->doubtful;
    rc = sweep_open_source(w, s, &s->arrays, object, s->grows, &s->from);
    if (rc == ARRAYDB_OK && pass->to) {
        rc = stored_open(w, (array_txn){pass->to, s->to_cache}, &s->arrays, object->name, &s->to);
    }
    if (rc != ARRAYDB_OK) return rc;
    s->is_open = true;
    s->seen = (box){0};
    if (object->doubtful && !box_is_empty(&s->to.view.schema.domain)) {
        s->seen = s->to.view.schema.domain;
    }
    sweep_start_progress(s, object);
    return ARRAYDB_OK;
}

/* ---- Tiles ---- */

/* Finds the field with a key's number and layer. */
static int sweep_find_field(worker *w, const stored_array *array, uint64_t number, uint64_t layer,
                            int *position) {
    const arraydb_schema *schema = &array->view.schema;
    uint64_t axis = number - TILE_COORDINATES;
    *position = -1;
    if (number < (uint64_t)schema->field_count && layer <= (uint64_t)PYRAMID_LAYERS) {
        *position = layer ? stored_first_layer(array, (int)number) + (int)layer - 1 : (int)number;
    } else if (axis < (uint64_t)schema->domain.rank) {
        *position = schema->field_count + (int)axis;
    }
    if (*position >= 0 && stored_field_at(array, *position)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_CORRUPT, "array '%s' has a tile of no field", array->name);
}

static bool sweep_has_work(const upkeep *pass, const tile *t) {
    if (pass->task == UPKEEP_MERGE) return t->run_count > 1;
    if (pass->task != UPKEEP_MOVE) return true;
    for (int i = 0; i < t->run_count; i++) {
        const tile_run *run = &t->runs[i];
        if (!run->bytes && run->extent.offset + run->extent.size > pass->limit) return true;
    }
    return false;
}

/* Coordinates follow the cells, and serve nothing if none of those is left. */
static int sweep_grow(worker *w, sweep *s, const stored_field *field, const tile *t) {
    if (field->number < TILE_COORDINATES) {
        if (s->seen.rank == 0) s->seen = t->bounds;
        box_include(&s->seen, &t->bounds);
        return ARRAYDB_OK;
    }
    if (s->seen.rank == 0) {
        return worker_fail(w, ARRAYDB_CORRUPT, "array '%s': all its cells are lost", s->from.name);
    }
    int axis = field->number - TILE_COORDINATES;
    s->seen.lo[axis] = BASE_MIN(s->seen.lo[axis], t->bounds.lo[0]);
    s->seen.hi[axis] = BASE_MAX(s->seen.hi[axis], t->bounds.hi[0]);
    return ARRAYDB_OK;
}

/* Notes what a tile owns and covers. */
static int sweep_account(worker *w, sweep *s, const stored_field *field, const tile *t) {
    int rc = ARRAYDB_OK;
    for (int i = 0; s->pass->checker && i < t->run_count && rc == ARRAYDB_OK; i++) {
        if (!t->runs[i].bytes) rc = store_claim(w, s->pass->checker, t->runs[i].extent);
    }
    if (rc == ARRAYDB_OK && !box_contains(&field->base.domain, &t->bounds)) {
        worker_describe(w, "the tile has cells outside the domain");
        tile_add_context(w, field, &t->bounds);
        return ARRAYDB_CORRUPT;
    }
    if (s->pass->task == UPKEEP_MERGE && t->run_count == 1 && !t->runs[0].bytes) {
        s->pass->used += t->runs[0].extent.size;
        s->pass->padding += t->runs[0].extent.size - run_used_size(&t->runs[0]);
    }
    if (rc == ARRAYDB_OK && s->grows) rc = sweep_grow(w, s, field, t);
    if (rc != ARRAYDB_OK || !s->pass->doubtful) return rc;
    worker_describe(w, UPKEEP_DOUBT);
    tile_add_context(w, field, &t->bounds);
    return upkeep_report(w, s->pass, w->message);
}

int sweep_tile(worker *w, sweep *s, span key, span value) {
    bytes_reader in = {key.bytes + 1, key.size - 1, false};
    uint64_t id = key_read_number(&in);
    uint64_t number = key_read_number(&in);
    uint64_t layer = bytes_read(&in, 1);
    if (layer > 0 && s->pass->task == UPKEEP_SALVAGE) return ARRAYDB_OK;
    int rc = s->is_open && s->from.id == id ? ARRAYDB_OK : sweep_open(w, s, id);
    if (rc != ARRAYDB_OK || !s->is_open) return rc;
    sweep_queued queued = {.key_size = key.size, .value_size = value.size};
    tile t;
    rc = sweep_find_field(w, &s->from, number, layer, &queued.position);
    if (rc != ARRAYDB_OK) return upkeep_absorb(w, s->pass, rc);
    const stored_field *field = stored_field_at(&s->from, queued.position);
    rc = tile_parse(w, field, key, value, &t);
    if (rc == ARRAYDB_OK) rc = sweep_account(w, s, field, &t);
    if (rc != ARRAYDB_OK) return upkeep_absorb(w, s->pass, rc);
    s->share = BASE_MIN(s->share + s->share_per_tile, 1);
    if (!s->pass->checker) rc = worker_report_progress(w, s->share);
    if (rc != ARRAYDB_OK || !sweep_has_work(s->pass, &t)) return rc;
    buffer_append(w, &s->queue, &queued, sizeof queued);
    buffer_append(w, &s->queue, key.bytes, key.size);
    buffer_append(w, &s->queue, value.bytes, value.size);
    if (s->queue.failed) return ARRAYDB_NOMEM;
    s->queue_count++;
    return ++s->round_count < spool_round_size(w, field) ? ARRAYDB_OK : sweep_finish_round(w, s);
}

/* Whether an array may have tiles in a range of keys. */
static bool sweep_may_touch(uint64_t id, span first, span end) {
    uint8_t bytes[2 + KEY_NUMBER_MAX] = {KEY_TILE};
    span lo = {bytes, 1 + key_store_number(bytes + 1, id)};
    span hi = {bytes, lo.size + 1};
    bytes[lo.size] = UINT8_MAX;
    return (!first.bytes || key_compare(first, hi) < 0) && (!end.bytes || key_compare(lo, end) < 0);
}

int sweep_lost(worker *w, sweep *s, span first, span end, const char *cause) {
    size_t count;
    const upkeep_object *objects = upkeep_objects(s->pass, &count);
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        if (objects[i].kind != CATALOG_ARRAY || !sweep_may_touch(objects[i].id, first, end))
            continue;
        arena a = {0};
        stored_array array;
        rc = stored_open(w, (array_txn){s->pass->to, s->to_cache}, &a, objects[i].name, &array);
        for (int at = 0; rc == ARRAYDB_OK && at < stored_first_layer(&array, 0); at++) {
            if (!stored_field_at(&array, at)) continue;
            stored_field field = *stored_field_at(&array, at);
            field.array_id = objects[i].id; /* as in the damaged file's keys */
            scratch_mark mark = scratch_save(w);
            rc = mend_report_keys(w, s->pass, &field, first, end, cause);
            scratch_restore(w, mark);
        }
        arena_free(w, &a);
    }
    return rc;
}
