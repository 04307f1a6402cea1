/* gather.c: cells at computed indexes, as in a lookup table.
 *
 * The wanted cells of a box are divided at the table's tile borders until each group lies close
 * together, and each group is one read. */
#include "bind.h"

/* A group is read as one box if that has at most this many cells, or this many for each member. */
#define GATHER_SMALL_BOX 4096
#define GATHER_CELLS_PER_MEMBER 256

/* Operand 0 is the table, and the others are an int64 index for each of its axes. */
typedef struct gather {
    stage base;
    cell_buffer whole; /* the table, if it is small enough to keep */
} gather;

typedef struct gather_job {
    const gather *stage;
    const source *table;
    int rank; /* the table's */
    const int64_t *indexes[ARRAYDB_MAX_RANK];
    const uint8_t *index_nulls[ARRAYDB_MAX_RANK];
    cell_buffer *out;
} gather_job;

#define GATHER_COPY(T)                                                                \
    for (size_t i = 0; i < count; i++) {                                              \
        memcpy(to + members[i] * sizeof(T), from + places[i] * sizeof(T), sizeof(T)); \
    }

static void gather_copy(size_t size, const uint8_t *from, const size_t *places, uint8_t *to,
                        const uint32_t *members, size_t count) {
    if (size == sizeof(uint8_t)) {
        GATHER_COPY(uint8_t)
    } else if (size == sizeof(uint16_t)) {
        GATHER_COPY(uint16_t)
    } else if (size == sizeof(uint32_t)) {
        GATHER_COPY(uint32_t)
    } else {
        GATHER_COPY(uint64_t)
    }
}

static void gather_from(const gather_job *job, const box *frame, const cell_buffer *cells,
                        const uint32_t *members, size_t count) {
    static const uint8_t present = 0;
    for (size_t done = 0; done < count; done += STRIP_CELLS) {
        size_t n = BASE_MIN(count - done, STRIP_CELLS);
        size_t places[STRIP_CELLS];
        memset(places, 0, n * sizeof places[0]);
        for (int axis = 0; axis < job->rank; axis++) {
            size_t extent = (size_t)box_extent(frame, axis);
            for (size_t i = 0; i < n; i++) {
                places[i] = places[i] * extent +
                            (size_t)(job->indexes[axis][members[done + i]] - frame->lo[axis]);
            }
        }
        gather_copy(type_size(job->table->type), cells->values, places, job->out->values,
                    members + done, n);
        if (!job->out->has_nulls) continue;
        if (!cells->has_nulls) memset(places, 0, n * sizeof places[0]);
        gather_copy(1, cells->has_nulls ? cells->nulls : &present, places, job->out->nulls,
                    members + done, n);
    }
}

static box gather_bounds(const gather_job *job, const uint32_t *members, size_t count) {
    box bounds = {.rank = job->rank};
    for (int axis = 0; axis < bounds.rank; axis++) {
        int64_t lo = INT64_MAX;
        int64_t hi = INT64_MIN;
        for (size_t i = 0; i < count; i++) {
            lo = BASE_MIN(lo, job->indexes[axis][members[i]]);
            hi = BASE_MAX(hi, job->indexes[axis][members[i]]);
        }
        bounds.lo[axis] = lo;
        bounds.hi[axis] = hi;
    }
    return bounds;
}

/* Where to divide a box: at a tile's border if there is one inside, else in the middle. */
static int gather_choose_cut(const grid *tiles, const box *bounds, int64_t *first_above) {
    box cover;
    grid_cover(tiles, bounds, &cover);
    const box *measure = box_cells(&cover) > 1 ? &cover : bounds;
    int axis = 0;
    for (int other = 1; other < bounds->rank; other++) {
        if (box_extent(measure, other) > box_extent(measure, axis)) axis = other;
    }
    box upper = *measure;
    upper.lo[axis] += box_extent(measure, axis) / 2;
    box cells = upper;
    if (measure == &cover) grid_cells(tiles, &upper, bounds, &cells);
    *first_above = cells.lo[axis];
    return axis;
}

static int gather_group(worker *w, const gather_job *job, uint32_t *members, size_t count) {
    box bounds = gather_bounds(job, members, count);
    uint64_t most = BASE_MIN((uint64_t)count * GATHER_CELLS_PER_MEMBER, 2 * SOURCE_TILE_CELLS);
    if (box_cells(&bounds) <= BASE_MAX(most, GATHER_SMALL_BOX)) {
        scratch_mark mark = scratch_save(w);
        cell_buffer cells;
        int rc = cell_buffer_allocate(w, job->table->type, box_cells(&bounds), &cells);
        if (rc == ARRAYDB_OK) rc = source_read(w, job->table, &bounds, &cells);
        if (rc == ARRAYDB_OK) gather_from(job, &bounds, &cells, members, count);
        scratch_restore(w, mark);
        return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
    }
    int64_t first_above;
    const int64_t *index =
        job->indexes[gather_choose_cut(&job->table->tiles, &bounds, &first_above)];
    assert(index);
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t member = members[i];
        members[i] = members[below];
        members[below] = member;
        below += index[member] < first_above;
    }
    int rc = gather_group(w, job, members, below);
    return rc == ARRAYDB_OK ? gather_group(w, job, members + below, count - below) : rc;
}

/* ---- The usual case: a small table with no nulls, and every index inside it ---- */

/* Takes one more axis into the places. Returns whether an index is outside. */
CPU_INLINE bool gather_add_axis_loop(uint64_t *restrict places, const int64_t *index, size_t count,
                                     int64_t lo, uint64_t extent) {
    uint64_t outside = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = (uint64_t)index[i] - (uint64_t)lo;
        outside |= offset >= extent;
        places[i] = places[i] * extent + offset;
    }
    return outside != 0;
}
CPU_VARIANTS(bool, gather_add_axis,
             (uint64_t * places, const int64_t *index, size_t count, int64_t lo, uint64_t extent),
             return gather_add_axis_loop(places, index, count, lo, extent))

#define GATHER_TAKE(T)                                                               \
    _Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++) {                     \
        memcpy(to + i * sizeof(T), from + (size_t)places[i] * sizeof(T), sizeof(T)); \
    }

static void gather_take(size_t size, const uint8_t *from, const uint64_t *places, uint8_t *to,
                        size_t count) {
    if (size == sizeof(uint8_t)) {
        GATHER_TAKE(uint8_t)
    } else if (size == sizeof(uint16_t)) {
        GATHER_TAKE(uint16_t)
    } else if (size == sizeof(uint32_t)) {
        GATHER_TAKE(uint32_t)
    } else {
        GATHER_TAKE(uint64_t)
    }
}

/* Returns false if this is not that case. */
static bool gather_look_up(const worker *w, const gather_job *job, size_t cells) {
    static bool (*const add_axis[CPU_ISA_COUNT])(uint64_t *, const int64_t *, size_t, int64_t,
                                                 uint64_t) = CPU_TABLE(gather_add_axis);
    const cell_buffer *table = &job->stage->whole;
    const box *domain = &job->table->domain;
    size_t size = type_size(job->table->type);
    if (!table->values || table->has_nulls) return false;
    for (size_t done = 0; done < cells; done += STRIP_CELLS) {
        size_t count = BASE_MIN(cells - done, STRIP_CELLS);
        uint64_t places[STRIP_CELLS];
        memset(places, 0, count * sizeof places[0]);
        for (int axis = 0; axis < job->rank; axis++) {
            if (job->index_nulls[axis]) return false;
            if (add_axis[w->runtime->isa](places, job->indexes[axis] + done, count,
                                          domain->lo[axis], (uint64_t)box_extent(domain, axis)))
                return false;
        }
        gather_take(size, table->values, places, (uint8_t *)job->out->values + done * size, count);
    }
    return true;
}

/* ---- Any case ---- */

static int gather_read_indexes(worker *w, gather_job *job, const box *b) {
    int rc = ARRAYDB_OK;
    for (int axis = 0; axis < job->rank && rc == ARRAYDB_OK; axis++) {
        cell_buffer buffer;
        rc = cell_buffer_allocate(w, ARRAYDB_INT64, box_cells(b), &buffer);
        if (rc == ARRAYDB_OK)
            rc = source_read(w, job->stage->base.operands[axis + 1].source, b, &buffer);
        job->indexes[axis] = buffer.values;
        job->index_nulls[axis] = buffer.has_nulls ? buffer.nulls : NULL;
    }
    return rc;
}

/* Lists the cells whose index is not null, and in the table. Returns how many. */
static size_t gather_find_members(const gather_job *job, size_t cells, uint32_t *members) {
    const box *domain = &job->table->domain;
    for (size_t i = 0; i < cells; i++) {
        members[i] = (uint32_t)i;
    }
    size_t count = cells;
    for (int axis = 0; axis < job->rank; axis++) {
        const int64_t *index = job->indexes[axis];
        const uint8_t *nulls = job->index_nulls[axis];
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            uint32_t member = members[i];
            members[kept] = member;
            kept += !(nulls && nulls[member]) && index[member] >= domain->lo[axis] &&
                    index[member] <= domain->hi[axis];
        }
        count = kept;
    }
    return count;
}

static int gather_members(worker *w, const gather_job *job, size_t cells) {
    uint32_t *members = scratch_allocate(w, cells * sizeof *members);
    if (!members) return ARRAYDB_NOMEM;
    size_t count = gather_find_members(job, cells, members);
    cell_buffer *out = job->out;
    cell_buffer_set_null(job->table->type, cells, out);
    int rc = ARRAYDB_OK;
    if (job->stage->whole.values) {
        gather_from(job, &job->table->domain, &job->stage->whole, members, count);
    } else if (count > 0) {
        rc = gather_group(w, job, members, count);
    }
    out->has_nulls = out->has_nulls && memchr(out->nulls, 1, cells);
    return rc;
}

static int gather_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    const gather *self = (const gather *)s;
    gather_job job = {.stage = self, .table = self->base.operands[0].source, .out = out};
    job.rank = job.table->domain.rank;
    size_t cells = (size_t)box_cells(b);
    scratch_mark mark = scratch_save(w);
    out->has_nulls = false;
    int rc = gather_read_indexes(w, &job, b);
    if (rc == ARRAYDB_OK && !gather_look_up(w, &job, cells)) rc = gather_members(w, &job, cells);
    scratch_restore(w, mark);
    return rc;
}

static int gather_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return stage_read_by_tile(w, s, b, gather_read_tile, out);
}

static int gather_prepare(graph *g, stage *s) {
    s->source.tiles = s->operands[1].source->tiles;
    plan_fit_tiles(&s->source.tiles, &s->source.domain);
    const source *table = s->operands[0].source;
    bool is_reused =
        box_cells(&table->domain) / GATHER_CELLS_PER_MEMBER <= box_cells(&s->source.domain);
    if (is_reused && plan_fits_memory(g, table) &&
        !plan_read_all(g, table, "a table", &((gather *)s)->whole)) {
        /* The cell at fault may be one that no index names. */
        ((gather *)s)->whole.values = NULL;
        if (g->status == ARRAYDB_ERROR) g->status = ARRAYDB_OK;
    }
    return g->status;
}

node *gather_node(binder *b, stage *table, node *const *indexes, const box *domain) {
    static const stage_kind kind = {"gather", {.read = gather_read}, gather_prepare};
    graph *g = b->graph;
    if (!table) return NULL;
    int rank = table->source.domain.rank;
    unsigned variables = 0;
    for (int axis = 0; axis < rank; axis++) {
        variables |= indexes[axis]->variables;
    }
    bind_lifted lifted;
    if (!bind_lift(b, variables, domain, &lifted)) return NULL;
    stage *s = stage_new(g, sizeof(gather), &kind, table->source.type, &lifted.domain, rank + 1);
    if (!s) return NULL;
    s->is_dense = true;
    s->operands[0] = (operand){.node = node_cells(g, table, NULL), .domain = table->source.domain};
    for (int axis = 0; axis < rank; axis++) {
        s->operands[axis + 1] =
            (operand){.node = node_substitute(g, indexes[axis], &lifted.substitution),
                      .domain = lifted.domain};
    }
    return node_cells(g, s, lifted.index);
}
