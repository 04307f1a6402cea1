/* write.c: walks a view in batches of tiles, and hands them to the workers round by round. */
#include "write.h"

#include "../base/pool.h"
#include "pyramid.h"
#include "update.h"

typedef struct write_job {
    spool *spool;
    const source *const *fields; /* stored ones */
    const source *const *cells;  /* for each of those */
    int field_count;
    box before; /* the fields' domain before this write */
    const box *batches;
    size_t batch_count;
    double done; /* the share of the work before this round, and in it */
    double round;
} write_job;

/* Writes the part of a batch that lies in one tile. */
static int write_part(worker *w, const write_job *job, const stored_field *field, const box *part,
                      const box *batch, const cell_buffer *cells) {
    cell_buffer own = *cells;
    if (!box_equal(part, batch)) {
        int rc = cell_buffer_allocate(w, field->base.type, box_cells(part), &own);
        if (rc != ARRAYDB_OK) return rc;
        box_copy(part, type_size(field->base.type), batch, cells->values, part, own.values);
        if (cells->has_nulls) box_copy(part, 1, batch, cells->nulls, part, own.nulls);
        own.has_nulls = cells->has_nulls;
    }
    return update_write(w, job->spool, field, &job->before, part, &own);
}

/* Shrinks a batch to where there are cells to write, or old ones to overwrite with nulls. */
static int write_narrow(worker *w, const source *field, const source *cells, box *batch,
                        bool *occupied) {
    box old = *batch;
    int rc = source_narrow(w, cells, batch, occupied);
    if (rc != ARRAYDB_OK || (*occupied && box_equal(batch, &old))) return rc;
    bool has_old;
    rc = source_narrow(w, field, &old, &has_old);
    if (rc != ARRAYDB_OK || !has_old) return rc;
    if (!*occupied) *batch = old;
    box_include(batch, &old);
    *occupied = true;
    return ARRAYDB_OK;
}

static int write_batch_field(worker *w, const write_job *job, int index, box batch) {
    const source *field = job->fields[index];
    bool occupied;
    int rc = write_narrow(w, field, job->cells[index], &batch, &occupied);
    if (rc != ARRAYDB_OK || !occupied) return rc;
    cell_buffer cells;
    rc = cell_buffer_allocate(w, field->type, box_cells(&batch), &cells);
    if (rc == ARRAYDB_OK) rc = source_read(w, job->cells[index], &batch, &cells);
    uint64_t part_count = grid_part_count(&field->tiles, &batch);
    for (uint64_t n = 0; n < part_count && rc == ARRAYDB_OK; n++) {
        scratch_mark mark = scratch_save(w);
        box part;
        grid_part(&field->tiles, &batch, n, &part);
        rc = write_part(w, job, (const stored_field *)field, &part, &batch, &cells);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
        scratch_restore(w, mark);
    }
    return rc;
}

/* The fields of one batch are neighbouring tasks, since they come from the same memory or file. */
static int write_task(worker *w, void *argument, size_t task) {
    const write_job *job = argument;
    size_t batch = task / (size_t)job->field_count;
    int field = (int)(task % (size_t)job->field_count);
    double share = job->done + job->round * (double)batch / (double)job->batch_count;
    int rc = worker_report_progress(w, share);
    return rc == ARRAYDB_OK ? write_batch_field(w, job, field, job->batches[batch]) : rc;
}

/* A batch is whole tiles, enough of them to span one of the source's, as far as the budget and a
 * round allow. Returns the number of tiles in it. */
static uint64_t write_choose_batches(const worker *w, const source *field, const source *cells,
                                     uint64_t most_tiles, grid *batches) {
    box tiles = {.rank = field->domain.rank};
    uint64_t tile_size = sizeof(number) + 1;
    for (int axis = 0; axis < tiles.rank; axis++) {
        int64_t wanted = BASE_MIN(cells->tiles.step[axis], box_extent(&cells->domain, axis));
        tiles.hi[axis] = (wanted - 1) / field->tiles.step[axis];
        tile_size *= (uint64_t)field->tiles.step[axis];
    }
    most_tiles = BASE_MIN(most_tiles, worker_budget(w) / 2 / tile_size);
    *batches = field->tiles;
    for (int axis = 0; axis < tiles.rank; axis++) {
        while (tiles.hi[axis] > 0 && box_cells(&tiles) > most_tiles) {
            tiles.hi[axis] /= 2;
        }
        batches->step[axis] *= box_extent(&tiles, axis);
    }
    return box_cells(&tiles);
}

static int write_rounds(worker *w, write_job *job) {
    const box *within = &job->cells[0]->domain;
    size_t count = (size_t)job->field_count;
    size_t round_size = spool_round_size(w, (const stored_field *)job->fields[0]) / count + 1;
    grid batches;
    uint64_t batch_size =
        write_choose_batches(w, job->fields[0], job->cells[0], round_size, &batches);
    uint64_t most = BASE_MAX(round_size / batch_size, (uint64_t)pool_available(w));
    size_t capacity = (size_t)BASE_MIN(most, grid_part_count(&batches, within));
    box *round = scratch_allocate(w, capacity * sizeof *round);
    const source **both = (const source **)scratch_allocate(w, 2 * count * sizeof(const source *));
    if (!round || !both) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        both[i] = job->cells[i];
        both[count + i] = job->fields[i];
    }
    source_walk *walk;
    int rc = source_walk_start(w, both, 2 * job->field_count, &batches, within, &walk);
    job->batches = round;
    while (rc == ARRAYDB_OK) {
        job->done = source_walk_progress(walk);
        rc = source_walk_next(w, walk, round, capacity, &job->batch_count);
        if (rc != ARRAYDB_OK || job->batch_count == 0) break;
        job->round = source_walk_progress(walk) - job->done;
        rc = pool_run(w, job->batch_count * count, write_task, job);
        if (rc == ARRAYDB_OK) rc = spool_finish_round(w, job->spool);
    }
    return rc;
}

static int write_fields(worker *w, const source *const *fields, const source *const *cells,
                        int count, const box *before) {
    if (box_is_empty(&cells[0]->domain)) return ARRAYDB_OK;
    write_job job = {.fields = fields, .cells = cells, .field_count = count, .before = *before};
    scratch_mark mark = scratch_save(w);
    int rc = spool_start(w, ((const stored_field *)fields[0])->txn, &job.spool);
    if (rc == ARRAYDB_OK) rc = write_rounds(w, &job);
    spool_end(w, job.spool);
    scratch_restore(w, mark);
    return rc;
}

int write_field(worker *w, const source *field, const source *cells) {
    return write_fields(w, &field, &cells, 1, &field->domain);
}

typedef struct write_piece_job {
    const write_pieces *pieces;
    const view *array;
    spool *spool;
    size_t first; /* of this round */
} write_piece_job;

static int write_piece(worker *w, void *argument, size_t task) {
    const write_piece_job *job = argument;
    const write_pieces *pieces = job->pieces;
    size_t number = job->first + task;
    arena a = {0};
    view cells;
    int rc = worker_report_progress(w, (double)number / (double)pieces->count);
    if (rc == ARRAYDB_OK) rc = pieces->make(w, pieces->context, number, &a, &cells);
    for (int i = 0; i < job->array->schema.field_count && rc == ARRAYDB_OK; i++) {
        write_job one = {.spool = job->spool,
                         .fields = job->array->fields,
                         .cells = cells.fields,
                         .before = job->array->schema.domain};
        scratch_mark mark = scratch_save(w);
        rc = write_batch_field(w, &one, i, cells.schema.domain);
        scratch_restore(w, mark);
    }
    arena_free(w, &a);
    return rc;
}

int write_each(worker *w, const stored_array *array, const write_pieces *pieces) {
    write_piece_job job = {.pieces = pieces, .array = &array->view};
    size_t field_count = (size_t)array->view.schema.field_count;
    size_t round_size = spool_round_size(w, stored_field_at(array, 0)) / field_count + 1;
    if (pieces->one_at_a_time) round_size = 1;
    scratch_mark mark = scratch_save(w);
    int rc = stored_check_writable(w, array);
    if (rc == ARRAYDB_OK) rc = spool_start(w, array->txn, &job.spool);
    for (; job.first < pieces->count && rc == ARRAYDB_OK; job.first += round_size) {
        rc = pool_run(w, BASE_MIN(round_size, pieces->count - job.first), write_piece, &job);
        if (rc == ARRAYDB_OK) rc = spool_finish_round(w, job.spool);
    }
    spool_end(w, job.spool);
    scratch_restore(w, mark);
    return rc;
}

static int write_check_types(worker *w, const stored_array *array, const arraydb_schema *given) {
    const arraydb_schema *own = &array->view.schema;
    if (given->domain.rank != own->domain.rank) {
        return worker_fail(w, ARRAYDB_ERROR, "'%s' has %d axes, but the cells to write have %d",
                           array->name, own->domain.rank, given->domain.rank);
    }
    if (given->field_count != own->field_count) {
        return worker_fail(w, ARRAYDB_ERROR, "'%s' has %d fields, but the cells to write have %d",
                           array->name, own->field_count, given->field_count);
    }
    for (int i = 0; i < own->field_count; i++) {
        if (given->fields[i].type == own->fields[i].type) continue;
        const char *field = own->fields[i].name;
        return worker_fail(w, ARRAYDB_ERROR, "'%s%s%s' holds %s, but the cells to write are %s",
                           array->name, field ? "." : "", field ? field : "",
                           type_name(own->fields[i].type), type_name(given->fields[i].type));
    }
    return box_check(w, &given->domain);
}

static int write_grow(worker *w, stored_array *array, const box *b) {
    const arraydb_schema *schema = &array->view.schema;
    box grown = schema->domain;
    for (int axis = 0; axis < b->rank; axis++) {
        int open = schema->axes[axis].open;
        if (open == (ARRAYDB_OPEN_LO | ARRAYDB_OPEN_HI) && box_extent(&grown, axis) == 0) {
            grown.lo[axis] = b->lo[axis];
            grown.hi[axis] = b->hi[axis];
        }
        if (open & ARRAYDB_OPEN_LO) grown.lo[axis] = BASE_MIN(grown.lo[axis], b->lo[axis]);
        if (open & ARRAYDB_OPEN_HI) grown.hi[axis] = BASE_MAX(grown.hi[axis], b->hi[axis]);
        if (b->lo[axis] < grown.lo[axis] || b->hi[axis] > grown.hi[axis]) {
            return worker_fail(w, ARRAYDB_RANGE,
                               "the box %s is not inside the domain %s of '%s', whose axis %d is "
                               "not open at that end",
                               box_format(b).text, box_format(&schema->domain).text, array->name,
                               axis);
        }
    }
    return box_equal(&grown, &schema->domain) ? ARRAYDB_OK : stored_set_domain(w, array, &grown);
}

int write_view(worker *w, stored_array *array, const view *cells) {
    const view *own = &array->view;
    const box *b = &cells->schema.domain;
    box before = own->schema.domain;
    int rc = stored_check_writable(w, array);
    if (rc == ARRAYDB_OK) rc = write_check_types(w, array, &cells->schema);
    if (rc != ARRAYDB_OK) return rc;
    if (!box_is_empty(b)) rc = write_grow(w, array, b);
    if (rc == ARRAYDB_OK) {
        rc = write_fields(w, own->fields, cells->fields, own->schema.field_count, &before);
    }
    for (int axis = 0; axis < b->rank && rc == ARRAYDB_OK; axis++) {
        const source *field = own->coordinates[axis];
        const source *given = cells->coordinates[axis];
        if (!field || !given || !box_contains(&field->domain, &given->domain)) continue;
        box line = {1, {before.lo[axis]}, {before.hi[axis]}};
        rc = write_fields(w, &field, &given, 1, &line);
    }
    return rc == ARRAYDB_OK ? pyramid_refresh(w, array, b) : rc;
}
