/* quilt.c: finds the place of each file in a mosaic, and writes it there. */
#include "quilt.h"

#include "../array/reshape.h"
#include "../catalog/collection.h"
#include "../format/spacing.h"
#include "transfer.h"

#include <math.h>

#define QUILT_TOLERANCE 0.01  /* of a cell, which allows for coordinates in float32 */
#define QUILT_MOST_CELLS 1e12 /* between two patches */

typedef struct quilt_piece {
    const char *path;
    box place;
    bool overlaps; /* an earlier one */
} quilt_piece;

/* The cells of one source, with those of another where they are null. */
typedef struct quilt_layers {
    source base;
    const source *top;
    const source *under;
} quilt_layers;

/* ---- Laying out ---- */

int quilt_measure(worker *w, const view *v, quilt_patch *out) {
    const arraydb_schema *schema = &v->schema;
    int north = schema->domain.rank - 2;
    *out = (quilt_patch){0};
    if (north < 0 || box_is_empty(&schema->domain)) return ARRAYDB_OK;
    const arraydb_axis *axes = &schema->axes[north];
    if (!spacing_runs_north(axes[0].role) || !spacing_runs_east(axes[1].role)) return ARRAYDB_OK;
    for (int i = 0; i < 2; i++) {
        if (!axes[i].coordinates) return ARRAYDB_OK;
        spacing found;
        int rc = spacing_measure(w, v, north + i, &found);
        if (rc != ARRAYDB_OK || !(found.deviation <= QUILT_TOLERANCE * fabs(found.step))) return rc;
        out->origin[i] = found.first;
        out->step[i] = found.step;
        out->length[i] = box_extent(&schema->domain, north + i);
    }
    out->is_placed = true;
    return ARRAYDB_OK;
}

bool quilt_lies_apart(const quilt_patch *a, const quilt_patch *b) {
    for (int i = 0; i < 2 && a->is_placed && b->is_placed; i++) {
        if (fabs(a->origin[i] - b->origin[i]) > QUILT_TOLERANCE * fabs(a->step[i])) return true;
    }
    return false;
}

static int quilt_locate(worker *w, const quilt *q, const quilt_patch *patch, box *out) {
    static const char *const directions[] = {"y", "x"};
    if (!patch->is_placed) {
        return worker_fail(w, ARRAYDB_ERROR, "it has no even map coordinates to place it by");
    }
    out->rank = 2;
    for (int i = 0; i < 2; i++) {
        double step = q->first.step[i];
        double drift = fabs(patch->step[i] - step) * (double)patch->length[i];
        if (patch->step[i] != 0 && drift > QUILT_TOLERANCE * fabs(step)) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "its cells are %.10g apart in %s, and those of '%s' %.10g",
                               patch->step[i], directions[i], q->pieces[0].path, step);
        }
        double distance = patch->origin[i] - q->first.origin[i];
        double cells = distance == 0 ? 0 : distance / step;
        if (!(fabs(cells - round(cells)) <= QUILT_TOLERANCE && fabs(cells) < QUILT_MOST_CELLS)) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "it is not on the grid of '%s': it starts %.10g cells away in %s",
                               q->pieces[0].path, cells, directions[i]);
        }
        out->lo[i] = (int64_t)round(cells);
        out->hi[i] = out->lo[i] + patch->length[i] - 1;
    }
    return ARRAYDB_OK;
}

int quilt_add(worker *w, arena *a, quilt *q, const quilt_patch *patch, const char *path) {
    if (q->count == 0) q->first = *patch;
    if ((q->count & (q->count - 1)) == 0) {
        quilt_piece *grown = arena_allocate(w, a, (2 * q->count + 1) * sizeof *grown);
        if (!grown) return ARRAYDB_NOMEM;
        if (q->count > 0) memcpy(grown, q->pieces, q->count * sizeof *grown);
        q->pieces = grown;
    }
    quilt_piece *piece = &q->pieces[q->count];
    piece->path = path;
    int rc = quilt_locate(w, q, patch, &piece->place);
    if (rc != ARRAYDB_OK) return rc;
    for (size_t i = 0; i < q->count; i++) {
        box shared;
        piece->overlaps |= box_intersect(&piece->place, &q->pieces[i].place, &shared);
        if (!box_equal(&piece->place, &q->pieces[i].place)) continue;
        return worker_fail(w, ARRAYDB_ERROR, "in a mosaic, it would cover the same cells as '%s'",
                           q->pieces[i].path);
    }
    if (piece->overlaps)
        worker_notice(w, "where files overlap, the later counts unless it is null");
    if (q->count++ == 0) q->whole = piece->place;
    box_include(&q->whole, &piece->place);
    return ARRAYDB_OK;
}

/* ---- Writing ---- */

static bool quilt_is_null(arraydb_type type, const cell_buffer *cells, size_t i) {
    if (type == ARRAYDB_FLOAT32) return isnan(((const float *)cells->values)[i]);
    if (type == ARRAYDB_FLOAT64) return isnan(((const double *)cells->values)[i]);
    return cells->has_nulls && cells->nulls[i];
}

static int quilt_read_layers(worker *w, const source *s, const box *b, cell_buffer *out) {
    const quilt_layers *layers = (const quilt_layers *)s;
    size_t count = (size_t)box_cells(b);
    size_t size = type_size(s->type);
    int rc = source_read(w, layers->top, b, out);
    if (rc != ARRAYDB_OK || (!type_is_float(s->type) && !out->has_nulls)) return rc;
    scratch_mark mark = scratch_save(w);
    cell_buffer under;
    rc = cell_buffer_allocate(w, s->type, count, &under);
    if (rc == ARRAYDB_OK) rc = source_read(w, layers->under, b, &under);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        if (!quilt_is_null(s->type, out, i) || quilt_is_null(s->type, &under, i)) continue;
        memcpy((uint8_t *)out->values + i * size, (const uint8_t *)under.values + i * size, size);
        if (out->has_nulls) out->nulls[i] = 0;
    }
    scratch_restore(w, mark);
    return rc;
}

static int quilt_lay_over(worker *w, arena *a, const view *old, view *cells) {
    static const source_methods methods = {.read = quilt_read_layers};
    size_t count = (size_t)cells->schema.field_count;
    quilt_layers *layers = arena_allocate(w, a, count * sizeof *layers);
    if (!layers) return ARRAYDB_NOMEM;
    for (size_t f = 0; f < count; f++) {
        layers[f] = (quilt_layers){*cells->fields[f], cells->fields[f], old->fields[f]};
        layers[f].base.methods = &methods;
        cells->fields[f] = &layers[f].base;
    }
    return ARRAYDB_OK;
}

static int quilt_write_over(worker *w, array_txn txn, const char *name, view *cells) {
    array_txn before = {NULL, txn.cache};
    int rc = store_fork(w, txn.store, &before.store);
    if (rc != ARRAYDB_OK) return rc;
    arena a = {0};
    view old;
    rc = array_open(w, before, &a, name, &old);
    if (rc == ARRAYDB_OK) rc = quilt_lay_over(w, &a, &old, cells);
    if (rc == ARRAYDB_OK) rc = array_write(w, txn, name, cells);
    arena_free(w, &a);
    store_end(w, before.store);
    return rc;
}

/* Gives the last two axes of a domain the cells of a place. */
static box quilt_domain(const quilt *q, box domain, const box *place) {
    for (int i = 0; i < 2; i++) {
        domain.lo[domain.rank - 2 + i] = place->lo[i] - q->whole.lo[i];
        domain.hi[domain.rank - 2 + i] = place->hi[i] - q->whole.lo[i];
    }
    return domain;
}

static int quilt_create(worker *w, array_txn txn, const quilt *q, const char *name, const view *v) {
    arraydb_schema schema = v->schema;
    int north = schema.domain.rank - 2;
    schema.domain = quilt_domain(q, schema.domain, &q->whole);
    schema.axes[0].open |= ARRAYDB_OPEN_HI;
    for (int i = 0; i < 2; i++) {
        if (q->first.step[i] == 0) continue;
        arraydb_axis *axis = &schema.axes[north + i];
        axis->coordinates = ARRAYDB_COORDINATES_REGULAR;
        axis->step = q->first.step[i];
        axis->origin = q->first.origin[i] + (double)q->whole.lo[i] * axis->step;
    }
    int rc = collection_check_not_member(w, name);
    if (rc == ARRAYDB_OK) rc = array_create(w, txn, name, &schema);
    for (int axis = 0; axis < schema.domain.rank && rc == ARRAYDB_OK; axis++) {
        if (schema.axes[axis].coordinates != ARRAYDB_COORDINATES_LISTED) continue;
        rc = array_write_coordinates(w, txn, name, axis, v->coordinates[axis]);
    }
    return rc;
}

/* An axis before those of the map is the same in all files. */
static int quilt_check_axis(worker *w, const view *own, const view *given, int axis) {
    const arraydb_axis *ours = &own->schema.axes[axis];
    bool compares = ours->coordinates && given->schema.axes[axis].coordinates;
    int rc = ARRAYDB_OK;
    for (int64_t i = 0; compares && i <= own->schema.domain.hi[axis] && rc == ARRAYDB_OK; i++) {
        double values[2] = {0};
        rc = view_read_coordinates(w, own, axis, i, i, &values[0]);
        if (rc == ARRAYDB_OK) rc = view_read_coordinates(w, given, axis, i, i, &values[1]);
        if (rc != ARRAYDB_OK || values[0] == values[1]) continue;
        rc = worker_fail(w, ARRAYDB_ERROR, "its axis %d has %.15g where the mosaic has %.15g", axis,
                         values[1], values[0]);
    }
    return rc;
}

static int quilt_check(worker *w, arena *a, array_txn txn, const char *name, const view *v) {
    view own;
    int rc = array_open(w, txn, a, name, &own);
    if (rc == ARRAYDB_OK) rc = transfer_match(w, a, &own.schema, &v->schema);
    if (rc != ARRAYDB_OK) return rc;
    const box *given = &v->schema.domain;
    bool fits = own.schema.domain.rank == given->rank;
    for (int axis = 0; rc == ARRAYDB_OK && fits && axis < given->rank - 2; axis++) {
        fits = box_extent(given, axis) == box_extent(&own.schema.domain, axis);
        if (fits) rc = quilt_check_axis(w, &own, v, axis);
    }
    if (fits) return rc;
    return worker_fail(w, ARRAYDB_ERROR, "its cells %s do not fit the mosaic's %s",
                       box_format(given).text, box_format(&own.schema.domain).text);
}

int quilt_store(worker *w, arena *a, array_txn txn, const quilt *q, size_t index, const char *name,
                const view *v) {
    const quilt_piece *piece = &q->pieces[index];
    quilt_patch patch;
    box place = {0};
    int rc = quilt_measure(w, v, &patch);
    if (rc == ARRAYDB_OK) rc = quilt_locate(w, q, &patch, &place);
    if (rc == ARRAYDB_OK && !box_equal(&place, &piece->place)) {
        rc = worker_fail(w, ARRAYDB_ERROR, "its variables lie on different grids: use --var");
    }
    if (rc != ARRAYDB_OK) return rc;
    rc = index == 0 ? quilt_create(w, txn, q, name, v) : quilt_check(w, a, txn, name, v);
    box domain = quilt_domain(q, v->schema.domain, &place);
    view moved;
    if (rc == ARRAYDB_OK) rc = reshape_move(w, a, v, &domain, &moved);
    if (rc != ARRAYDB_OK) return rc;
    return piece->overlaps ? quilt_write_over(w, txn, name, &moved)
                           : array_write(w, txn, name, &moved);
}
