/* slab.c: cuts a view into slabs and reads them. */
#include "slab.h"

#include "../base/pool.h"

/* A slab of this size is still in the cache when it is visited. */
#define SLAB_USUAL_BYTES ((uint64_t)1 << 20)

/* A visitor that writes to a file needs runs of about this many bytes to be quick. */
#define SLAB_RUN_BYTES 32768

typedef struct slab_job {
    const view *view;
    int flags;
    grid grid;
    size_t count;
    slab_visitor visit;
    void *context;
} slab_job;

grid slab_single_cells(void) {
    grid g = {0};
    for (int axis = 0; axis < ARRAYDB_MAX_RANK; axis++) {
        g.step[axis] = 1;
    }
    return g;
}

grid slab_grid(const box *domain, const grid *units, uint64_t cells) {
    grid g = *units;
    uint64_t held = 1;
    for (int axis = domain->rank - 1; axis >= 0; axis--) {
        uint64_t step = (uint64_t)BASE_MIN(g.step[axis], box_extent(domain, axis));
        step = BASE_MIN(step, BASE_MAX(cells / held, 1));
        assert(step > 0);
        if (step < (uint64_t)g.step[axis]) g.origin[axis] = domain->lo[axis];
        g.step[axis] = (int64_t)step;
        held *= step;
    }
    for (int axis = domain->rank - 1; axis >= 0; axis--) {
        held /= (uint64_t)g.step[axis];
        uint64_t room = BASE_MAX(cells / held, 1);
        if (room < (uint64_t)box_extent(domain, axis)) {
            g.step[axis] *= (int64_t)room / g.step[axis];
            break;
        }
        g.origin[axis] = domain->lo[axis];
        g.step[axis] = box_extent(domain, axis);
        held *= (uint64_t)g.step[axis];
    }
    return g;
}

grid slab_tiles(const worker *w, const source *s) {
    uint64_t most = worker_budget(w) / (3 * sizeof(double));
    return grid_tile_cells(&s->tiles, &s->domain) > most ? slab_grid(&s->domain, &s->tiles, most)
                                                         : s->tiles;
}

/* The cells in a row of tiles that has runs of `run` cells, or that spans the whole domain. */
static uint64_t slab_tile_row(const box *domain, const grid *tiles, uint64_t run) {
    uint64_t cells = 1;
    for (int axis = domain->rank - 1; axis >= 0; axis--) {
        uint64_t wanted = BASE_MAX((uint64_t)tiles->step[axis], run);
        uint64_t step = BASE_MIN(wanted, (uint64_t)box_extent(domain, axis));
        cells = size_multiply(cells, step);
        run /= step;
    }
    return cells;
}

static grid slab_plan(const worker *w, const view *v, const grid *units, int flags) {
    const box *domain = &v->schema.domain;
    uint64_t cell_size = view_cell_size(&v->schema);
    if (flags & SLAB_WITH_NULLS) cell_size += (uint64_t)v->schema.field_count;
    uint64_t most = worker_budget(w) / 2 / cell_size;
    if (!(flags & SLAB_ALL_CORES)) return slab_grid(domain, units, most);
    uint64_t row = slab_tile_row(domain, units, SLAB_RUN_BYTES / cell_size);
    uint64_t wanted = BASE_MAX(row, SLAB_USUAL_BYTES / cell_size);
    return slab_grid(domain, units, BASE_MIN(wanted, most));
}

static int slab_visit(worker *w, void *argument, size_t index) {
    const slab_job *job = argument;
    const arraydb_schema *schema = &job->view->schema;
    slab part = {0};
    grid_part(&job->grid, &schema->domain, index, &part.box);
    part.count = (size_t)box_cells(&part.box);
    size_t size = part.count * view_cell_size(schema);
    size_t null_size = job->flags & SLAB_WITH_NULLS ? part.count * (size_t)schema->field_count : 0;
    uint8_t *cells = scratch_allocate(w, size + null_size);
    if (!cells) return ARRAYDB_NOMEM;
    uint8_t *nulls = null_size > 0 ? cells + size : NULL;
    part.cells = cells;
    part.nulls = nulls;
    int rc = view_read(w, job->view, &part.box, cells, size, nulls);
    if (rc == ARRAYDB_OK) rc = job->visit(w, job->context, &part);
    if (rc == ARRAYDB_OK) rc = worker_report_progress(w, (double)index / (double)job->count);
    return rc;
}

int slab_each_of(worker *w, const view *v, const grid *units, int flags, slab_visitor visit,
                 void *context) {
    const box *domain = &v->schema.domain;
    if (box_is_empty(domain)) return ARRAYDB_OK;
    slab_job job = {v, flags, slab_plan(w, v, units, flags), 0, visit, context};
    job.count = (size_t)BASE_MIN(grid_part_count(&job.grid, domain), SIZE_MAX);
    if (flags & SLAB_ALL_CORES) return pool_run(w, job.count, slab_visit, &job);

    int rc = ARRAYDB_OK;
    for (size_t index = 0; index < job.count && rc == ARRAYDB_OK; index++) {
        scratch_mark mark = scratch_save(w);
        rc = slab_visit(w, &job, index);
        scratch_restore(w, mark);
    }
    return rc;
}

int slab_each(worker *w, const view *v, int flags, slab_visitor visit, void *context) {
    grid units = flags & SLAB_IN_ORDER ? slab_single_cells() : v->fields[0]->tiles;
    return slab_each_of(w, v, &units, flags, visit, context);
}
