/* selection.c: cuts a selection into pieces that each lie in one tile, and moves their cells
 * between the caller's memory and the box around the piece. */
#include "selection.h"

#include "../base/pool.h"
#include "pyramid.h"
#include "write.h"

#define SELECTION_DIGIT_BITS 11

typedef struct selection_point {
    uint64_t tile; /* its number, which wraps if the domain has over 2^64 tiles */
    size_t number;
} selection_point;

typedef struct selection_job {
    const view *array;
    const arraydb_selection *s;
    const grid *tiles;
    size_t cell_size;
    size_t point_count;               /* 1 if no axis is listed */
    size_t point_cells;               /* in the caller's memory for each point */
    size_t strides[ARRAYDB_MAX_RANK]; /* of the stepped axes there, in cells */
    selection_point *points;
    /* The points, and each stepped axis, fall into runs that share a tile. These are size_t, where
     * each run starts and then where the last ends. */
    buffer point_runs;
    buffer runs[ARRAYDB_MAX_RANK];
    size_t piece_count;
    bool may_repeat_tiles; /* since their numbers wrap */
    atomic_bool may_have_nulls;
} selection_job;

typedef struct selection_piece {
    box box;
    const size_t *points; /* its run */
    box steps;            /* which of each stepped axis; 0:0 on a listed one */
    uint8_t *cells;       /* of the box */
    uint8_t *nulls;
    bool is_full; /* known to have no null */
} selection_piece;

/* ---- Checking ---- */

static int selection_refuse_index(worker *w, const box *domain, int axis) {
    return worker_fail(w, ARRAYDB_RANGE, "an index on axis %d is not inside the domain %s", axis,
                       box_format(domain).text);
}

static int selection_check_axis(worker *w, const box *domain, int axis, const arraydb_pick *pick) {
    int64_t lo = domain->lo[axis];
    int64_t hi = domain->hi[axis];
    if (pick->count < 0 || (!pick->indexes && pick->step < 1)) {
        return worker_fail(w, ARRAYDB_MISUSE, "axis %d needs a count, and a step from 1", axis);
    }
    for (int64_t i = 0; pick->indexes && i < pick->count; i++) {
        if (pick->indexes[i] < lo || pick->indexes[i] > hi) {
            return selection_refuse_index(w, domain, axis);
        }
    }
    if (pick->indexes || pick->count == 0) return ARRAYDB_OK;
    bool fits = pick->first >= lo && pick->first <= hi &&
                pick->count - 1 <= (hi - pick->first) / pick->step;
    return fits ? ARRAYDB_OK : selection_refuse_index(w, domain, axis);
}

static int selection_measure(worker *w, selection_job *job) {
    const box *domain = &job->array->schema.domain;
    int64_t points = -1;
    uint64_t cells = 1;
    for (int axis = domain->rank - 1; axis >= 0; axis--) {
        const arraydb_pick *pick = &job->s->axes[axis];
        int rc = selection_check_axis(w, domain, axis, pick);
        if (rc != ARRAYDB_OK) return rc;
        if (pick->indexes && points >= 0 && points != pick->count) {
            return worker_fail(w, ARRAYDB_MISUSE, "the lists of indexes differ in length");
        }
        if (pick->indexes) points = pick->count;
        job->strides[axis] = (size_t)cells;
        if (!pick->indexes) cells = size_multiply(cells, (uint64_t)pick->count);
    }
    job->cell_size = view_cell_size(&job->array->schema);
    job->point_count = points < 0 ? 1 : (size_t)points;
    job->point_cells = (size_t)cells;
    uint64_t needed = size_multiply(size_multiply(cells, job->point_count), job->cell_size);
    if (needed == job->s->size && needed != UINT64_MAX && (needed == 0 || job->s->cells)) {
        return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_MISUSE,
                       "the selected cells take %" PRIu64 " bytes, but the buffer has %" PRIu64,
                       needed, job->s->cells ? (uint64_t)job->s->size : 0);
}

static bool selection_is_box(const selection_job *job, box *out) {
    out->rank = job->array->schema.domain.rank;
    for (int axis = 0; axis < out->rank; axis++) {
        const arraydb_pick *pick = &job->s->axes[axis];
        if (pick->indexes || (pick->step > 1 && pick->count > 1)) return false;
        out->lo[axis] = pick->first;
        out->hi[axis] = pick->first + pick->count - 1;
    }
    return true;
}

/* ---- Cutting ---- */

static int64_t selection_tile(const selection_job *job, int axis, int64_t index) {
    return floor_divide(index - job->tiles->origin[axis], job->tiles->step[axis]);
}

/* Numbers the tiles of the listed axes, and returns how many there are, or UINT64_MAX. */
static uint64_t selection_number_tiles(const selection_job *job, selection_point *points) {
    const box *domain = &job->array->schema.domain;
    uint64_t total = 1;
    for (size_t i = 0; i < job->point_count; i++) {
        points[i] = (selection_point){0, i};
    }
    for (int axis = 0; axis < domain->rank; axis++) {
        const int64_t *indexes = job->s->axes[axis].indexes;
        if (!indexes) continue;
        int64_t first = selection_tile(job, axis, domain->lo[axis]);
        /* An odd factor loses no bits when it wraps. */
        uint64_t count = (uint64_t)(selection_tile(job, axis, domain->hi[axis]) - first + 1) | 1;
        for (size_t i = 0; i < job->point_count; i++) {
            uint64_t place = (uint64_t)(selection_tile(job, axis, indexes[i]) - first);
            points[i].tile = points[i].tile * count + place;
        }
        total = size_multiply(total, count);
    }
    return total;
}

/* A stable sort by tile, which may exchange job->points and *spare. */
static void selection_sort(selection_job *job, selection_point **spare, uint64_t tile_count) {
    const uint64_t mask = (1U << SELECTION_DIGIT_BITS) - 1;
    for (int shift = 0; shift < 64 && (tile_count - 1) >> shift; shift += SELECTION_DIGIT_BITS) {
        size_t starts[(1U << SELECTION_DIGIT_BITS) + 1] = {0};
        selection_point *from = job->points;
        for (size_t i = 0; i < job->point_count; i++) {
            starts[((from[i].tile >> shift) & mask) + 1]++;
        }
        for (size_t digit = 0; digit < mask; digit++) {
            starts[digit + 1] += starts[digit];
        }
        for (size_t i = 0; i < job->point_count; i++) {
            (*spare)[starts[(from[i].tile >> shift) & mask]++] = from[i];
        }
        job->points = *spare;
        *spare = from;
    }
}

static bool selection_share_tile(const selection_job *job, size_t a, size_t b) {
    for (int axis = 0; axis < job->array->schema.domain.rank; axis++) {
        const int64_t *indexes = job->s->axes[axis].indexes;
        if (!indexes) continue;
        if (selection_tile(job, axis, indexes[a]) != selection_tile(job, axis, indexes[b])) {
            return false;
        }
    }
    return true;
}

static void selection_add_start(worker *w, buffer *runs, size_t start) {
    buffer_append(w, runs, &start, sizeof start);
}

static size_t selection_run_count(const buffer *runs) {
    return runs->size / sizeof(size_t) - 1;
}

static int selection_cut_points(worker *w, selection_job *job) {
    uint64_t size = size_multiply(job->point_count, sizeof *job->points);
    job->points = memory_allocate(w, size);
    selection_point *spare = job->points ? memory_allocate(w, size) : NULL;
    if (!spare) return ARRAYDB_NOMEM;
    uint64_t tile_count = selection_number_tiles(job, job->points);
    selection_sort(job, &spare, tile_count);
    memory_free(w, spare);
    job->may_repeat_tiles = tile_count == UINT64_MAX;
    const selection_point *points = job->points;
    for (size_t i = 0; i < job->point_count; i++) {
        if (i > 0 && points[i - 1].tile == points[i].tile &&
            (!job->may_repeat_tiles ||
             selection_share_tile(job, points[i - 1].number, points[i].number))) {
            continue;
        }
        selection_add_start(w, &job->point_runs, i);
    }
    selection_add_start(w, &job->point_runs, job->point_count);
    return buffer_status(&job->point_runs);
}

static int selection_cut_steps(worker *w, selection_job *job, int axis) {
    const arraydb_pick *pick = &job->s->axes[axis];
    int64_t tile_step = job->tiles->step[axis];
    int64_t count = pick->indexes ? 1 : pick->count;
    selection_add_start(w, &job->runs[axis], 0);
    for (int64_t i = 0; !pick->indexes;) {
        int64_t index = pick->first + i * pick->step;
        int64_t start = job->tiles->origin[axis] + selection_tile(job, axis, index) * tile_step;
        i += (tile_step - 1 - (index - start)) / pick->step + 1;
        if (i >= count) break;
        selection_add_start(w, &job->runs[axis], (size_t)i);
    }
    selection_add_start(w, &job->runs[axis], (size_t)count);
    return buffer_status(&job->runs[axis]);
}

static int selection_cut(worker *w, selection_job *job) {
    job->tiles = &job->array->fields[0]->tiles;
    int rc = selection_cut_points(w, job);
    if (rc != ARRAYDB_OK) return rc;
    job->piece_count = selection_run_count(&job->point_runs);
    for (int axis = 0; axis < job->array->schema.domain.rank; axis++) {
        rc = selection_cut_steps(w, job, axis);
        if (rc != ARRAYDB_OK) return rc;
        job->piece_count *= selection_run_count(&job->runs[axis]);
    }
    return ARRAYDB_OK;
}

static void selection_free(worker *w, selection_job *job) {
    memory_free(w, job->points);
    buffer_free(w, &job->point_runs);
    for (int axis = 0; axis < ARRAYDB_MAX_RANK; axis++) {
        buffer_free(w, &job->runs[axis]);
    }
}

/* ---- One piece ---- */

static void selection_bound_points(const selection_job *job, int axis, selection_piece *piece) {
    piece->box.lo[axis] = INT64_MAX;
    piece->box.hi[axis] = INT64_MIN;
    for (size_t i = piece->points[0]; i < piece->points[1]; i++) {
        int64_t index = job->s->axes[axis].indexes[job->points[i].number];
        piece->box.lo[axis] = BASE_MIN(piece->box.lo[axis], index);
        piece->box.hi[axis] = BASE_MAX(piece->box.hi[axis], index);
    }
}

static void selection_locate(const selection_job *job, size_t number, selection_piece *piece) {
    int rank = job->array->schema.domain.rank;
    piece->box.rank = piece->steps.rank = rank;
    for (int axis = rank - 1; axis >= 0; axis--) {
        size_t run_count = selection_run_count(&job->runs[axis]);
        const size_t *run = (const size_t *)job->runs[axis].bytes + number % run_count;
        piece->steps.lo[axis] = (int64_t)run[0];
        piece->steps.hi[axis] = (int64_t)run[1] - 1;
        number /= run_count;
    }
    piece->points = (const size_t *)job->point_runs.bytes + number;
    for (int axis = 0; axis < rank; axis++) {
        const arraydb_pick *pick = &job->s->axes[axis];
        if (pick->indexes) {
            selection_bound_points(job, axis, piece);
        } else {
            piece->box.lo[axis] = pick->first + piece->steps.lo[axis] * pick->step;
            piece->box.hi[axis] = pick->first + piece->steps.hi[axis] * pick->step;
        }
    }
}

/* Reads the box around a piece into scratch memory. */
static int selection_load(worker *w, const selection_job *job, selection_piece *piece) {
    const view *from = job->array;
    size_t count = (size_t)box_cells(&piece->box);
    bool are_floats = true;
    for (int field = 0; field < from->schema.field_count; field++) {
        are_floats &= type_is_float(from->fields[field]->type);
    }
    bool has_nulls = job->s->nulls || !are_floats;
    piece->cells = scratch_allocate(w, size_multiply(count, job->cell_size));
    piece->nulls = has_nulls
                       ? scratch_allocate(w, size_multiply(count, (size_t)from->schema.field_count))
                       : NULL;
    if (!piece->cells || (has_nulls && !piece->nulls)) return ARRAYDB_NOMEM;
    return view_read_counted(w, from, &piece->box, piece->cells, count * job->cell_size,
                             piece->nulls, &piece->is_full);
}

/* A run of cells that lies at steps in a piece's box, and side by side in the caller's memory. */
typedef struct selection_row {
    size_t inside;
    size_t step;
    size_t outside;
    box line;
} selection_row;

typedef int (*selection_mover)(worker *w, const selection_job *job, const selection_piece *piece,
                               const selection_row *row);

static int selection_visit(worker *w, const selection_job *job, const selection_piece *piece,
                           selection_mover move) {
    int last = piece->box.rank - 1;
    const arraydb_pick *picks = job->s->axes;
    box starts = piece->steps;
    starts.hi[last] = starts.lo[last];
    selection_row row = {.line = {1, {piece->steps.lo[last]}, {piece->steps.hi[last]}}};
    row.step = box_cells(&row.line) > 1 ? (size_t)picks[last].step : 1;
    for (size_t i = piece->points[0]; i < piece->points[1]; i++) {
        size_t point = job->points[i].number;
        box at = starts;
        do {
            int64_t cell[ARRAYDB_MAX_RANK];
            row.outside = point * job->point_cells;
            for (int axis = 0; axis <= last; axis++) {
                const arraydb_pick *pick = &picks[axis];
                cell[axis] =
                    pick->indexes ? pick->indexes[point] : pick->first + at.lo[axis] * pick->step;
                row.outside += (size_t)at.lo[axis] * job->strides[axis];
            }
            row.inside = box_offset(&piece->box, cell);
            int rc = move(w, job, piece, &row);
            if (rc != ARRAYDB_OK) return rc;
        } while (box_next_point(&starts, at.lo));
    }
    return ARRAYDB_OK;
}

static void selection_copy(const selection_row *row, size_t size, const uint8_t *from,
                           size_t from_step, uint8_t *to, size_t to_step) {
    const box *line = &row->line;
    if (line->lo[0] == line->hi[0]) {
        memcpy(to, from, size);
    } else {
        box_copy_field(line, size, line, from, from_step, line, to, to_step);
    }
}

/* ---- Reading ---- */

static void selection_take(const selection_row *row, size_t size, const uint8_t *from,
                           uint8_t *to) {
    selection_copy(row, size, from + row->inside * size, row->step * size, to + row->outside * size,
                   size);
}

static int selection_refuse_nulls(worker *w, const selection_job *job, const selection_piece *piece,
                                  const selection_row *row) {
    size_t fields = (size_t)job->array->schema.field_count;
    size_t count = (size_t)box_cells(&row->line);
    for (size_t field = 0; field < fields; field++) {
        if (type_is_float(job->array->fields[field]->type)) continue;
        const uint8_t *nulls = piece->nulls + row->inside * fields + field;
        for (size_t i = 0; i < count; i++) {
            if (!nulls[i * row->step * fields]) continue;
            return worker_fail(w, ARRAYDB_ERROR,
                               "a cell is null, and there is no `nulls` buffer to say so");
        }
    }
    return ARRAYDB_OK;
}

static int selection_read_row(worker *w, const selection_job *job, const selection_piece *piece,
                              const selection_row *row) {
    selection_take(row, job->cell_size, piece->cells, job->s->cells);
    if (!piece->nulls) return ARRAYDB_OK;
    if (!job->s->nulls) return selection_refuse_nulls(w, job, piece, row);
    selection_take(row, (size_t)job->array->schema.field_count, piece->nulls, job->s->nulls);
    return ARRAYDB_OK;
}

static int selection_read_piece(worker *w, void *argument, size_t number) {
    selection_job *job = argument;
    selection_piece piece;
    selection_locate(job, number, &piece);
    int rc = worker_report_progress(w, (double)number / (double)job->piece_count);
    if (rc == ARRAYDB_OK) rc = selection_load(w, job, &piece);
    if (rc != ARRAYDB_OK) return rc;
    if (!piece.is_full && !job->may_have_nulls) job->may_have_nulls = true;
    return selection_visit(w, job, &piece, selection_read_row);
}

int selection_read(worker *w, const view *v, const arraydb_selection *s) {
    selection_job job = {.array = v, .s = s};
    box b;
    if (s->is_full) *s->is_full = 0;
    int rc = selection_measure(w, &job);
    if (rc != ARRAYDB_OK || s->size == 0) return rc;
    bool is_full;
    if (selection_is_box(&job, &b)) {
        rc = view_read_counted(w, v, &b, s->cells, s->size, s->nulls, &is_full);
    } else {
        rc = selection_cut(w, &job);
        if (rc == ARRAYDB_OK) rc = pool_run(w, job.piece_count, selection_read_piece, &job);
        is_full = !job.may_have_nulls;
        selection_free(w, &job);
    }
    if (rc == ARRAYDB_OK && s->is_full) *s->is_full = is_full;
    return rc;
}

/* ---- Writing ---- */

static void selection_give(const selection_row *row, size_t size, const uint8_t *from,
                           uint8_t *to) {
    selection_copy(row, size, from + row->outside * size, size, to + row->inside * size,
                   row->step * size);
}

static int selection_write_row(worker *w, const selection_job *job, const selection_piece *piece,
                               const selection_row *row) {
    static const uint8_t none[ARRAYDB_MAX_FIELDS];
    (void)w;
    size_t fields = (size_t)job->array->schema.field_count;
    selection_give(row, job->cell_size, job->s->cells, piece->cells);
    if (job->s->nulls) {
        selection_give(row, fields, job->s->nulls, piece->nulls);
    } else if (piece->nulls) {
        selection_copy(row, fields, none, 0, piece->nulls + row->inside * fields,
                       row->step * fields);
    }
    return ARRAYDB_OK;
}

/* A piece that spans most of its tile takes all of it, which then need not be read again. */
static void selection_widen(const selection_job *job, selection_piece *piece) {
    box index;
    box whole;
    grid_cover(job->tiles, &piece->box, &index);
    grid_cells(job->tiles, &index, &job->array->schema.domain, &whole);
    if (2 * box_cells(&piece->box) >= box_cells(&whole)) piece->box = whole;
}

static int selection_make_piece(worker *w, const void *argument, size_t number, arena *a,
                                view *out) {
    const selection_job *job = argument;
    selection_piece piece;
    selection_locate(job, number, &piece);
    selection_widen(job, &piece);
    int rc = selection_load(w, job, &piece);
    if (rc == ARRAYDB_OK) rc = selection_visit(w, job, &piece, selection_write_row);
    if (rc != ARRAYDB_OK) return rc;
    return view_of_cells(w, a, &job->array->schema, &piece.box, piece.cells, piece.nulls, out);
}

/* Whether every worker has room for all fields of a tile, with their nulls. */
static bool selection_fits_workers(const worker *w, const selection_job *job) {
    const arraydb_schema *schema = &job->array->schema;
    uint64_t cells = grid_tile_cells(job->tiles, &schema->domain);
    return size_multiply(cells, job->cell_size + (size_t)schema->field_count) <= worker_budget(w);
}

static int selection_write_pieces(worker *w, array_txn txn, const char *name,
                                  const selection_job *job) {
    arena a = {0};
    stored_array array;
    bool one_at_a_time = job->may_repeat_tiles || !selection_fits_workers(w, job);
    write_pieces pieces = {job->piece_count, one_at_a_time, selection_make_piece, job};
    int rc = stored_open(w, txn, &a, name, &array);
    if (rc == ARRAYDB_OK) rc = write_each(w, &array, &pieces);
    bool has_pyramid = job->array->schema.pyramid_axes != 0;
    for (size_t number = 0; has_pyramid && number < pieces.count && rc == ARRAYDB_OK; number++) {
        selection_piece piece;
        selection_locate(job, number, &piece);
        rc = pyramid_refresh(w, &array, &piece.box);
    }
    arena_free(w, &a);
    return rc;
}

static int selection_write_box(worker *w, array_txn txn, const char *name, const selection_job *job,
                               const box *b) {
    arena a = {0};
    view given;
    int rc = view_of_cells(w, &a, &job->array->schema, b, job->s->cells, job->s->nulls, &given);
    if (rc == ARRAYDB_OK) rc = array_write(w, txn, name, &given);
    arena_free(w, &a);
    return rc;
}

int selection_write(worker *w, array_txn txn, const char *name, const view *array,
                    const arraydb_selection *s) {
    selection_job job = {.array = array, .s = s};
    box b;
    int rc = selection_measure(w, &job);
    if (rc != ARRAYDB_OK || s->size == 0) return rc;
    if (selection_is_box(&job, &b)) return selection_write_box(w, txn, name, &job, &b);
    rc = selection_cut(w, &job);
    if (rc == ARRAYDB_OK) rc = selection_write_pieces(w, txn, name, &job);
    selection_free(w, &job);
    return rc;
}
