/* reshape.c: the source that renumbers another's axes and indexes. */
#include "reshape.h"

#define RESHAPE_NEW (-1)

typedef struct reshape_source {
    source base;
    const source *inner;
    int from[ARRAYDB_MAX_RANK]; /* for each axis, the inner one or RESHAPE_NEW */
} reshape_source;

/* What is added to an index of the inner axis. */
static int64_t reshape_shift(const reshape_source *r, int axis) {
    return r->base.domain.lo[axis] - r->inner->domain.lo[r->from[axis]];
}

static box reshape_inward(const reshape_source *r, const box *b) {
    box inner = r->inner->domain;
    for (int axis = 0; axis < b->rank; axis++) {
        if (r->from[axis] == RESHAPE_NEW) continue;
        inner.lo[r->from[axis]] = b->lo[axis] - reshape_shift(r, axis);
        inner.hi[r->from[axis]] = b->hi[axis] - reshape_shift(r, axis);
    }
    return inner;
}

static int reshape_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const reshape_source *r = (const reshape_source *)s;
    box inner = reshape_inward(r, b);
    return source_read(w, r->inner, &inner, out);
}

static int reshape_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const reshape_source *r = (const reshape_source *)s;
    box inner = reshape_inward(r, b);
    int rc = source_narrow(w, r->inner, &inner, occupied);
    for (int axis = 0; axis < b->rank && rc == ARRAYDB_OK && *occupied; axis++) {
        if (r->from[axis] == RESHAPE_NEW) continue;
        b->lo[axis] = inner.lo[r->from[axis]] + reshape_shift(r, axis);
        b->hi[axis] = inner.hi[r->from[axis]] + reshape_shift(r, axis);
    }
    return rc;
}

/* Gives `shaped`, whose domain is set, the fields of `v`. */
static int reshape_fields(worker *w, arena *a, const view *v, const int *from, view *shaped) {
    static const source_methods methods = {.read = reshape_read, .narrow = reshape_narrow};
    size_t count = (size_t)v->schema.field_count;
    reshape_source *sources = arena_allocate(w, a, count * sizeof *sources);
    shaped->fields = (const source **)arena_allocate(w, a, count * sizeof(const source *));
    if (!sources || !shaped->fields) return ARRAYDB_NOMEM;
    for (size_t f = 0; f < count; f++) {
        reshape_source *r = &sources[f];
        r->inner = v->fields[f];
        r->base = (source){.methods = &methods, r->inner->type, shaped->schema.domain};
        grid *tiles = &r->base.tiles;
        for (int axis = 0; axis < r->base.domain.rank; axis++) {
            r->from[axis] = from[axis];
            tiles->step[axis] = 1;
            if (from[axis] == RESHAPE_NEW) continue;
            tiles->step[axis] = r->inner->tiles.step[from[axis]];
            tiles->origin[axis] =
                r->inner->tiles.origin[from[axis]] + reshape_shift(r, axis) % tiles->step[axis];
        }
        shaped->fields[f] = &r->base;
    }
    return ARRAYDB_OK;
}

static int reshape_view(worker *w, arena *a, const view *v, const int *from, int rank, view *out) {
    view shaped = {.schema = v->schema};
    shaped.schema.domain = (box){.rank = rank};
    memset(shaped.schema.axes, 0, sizeof shaped.schema.axes);
    for (int axis = 0; axis < rank; axis++) {
        if (from[axis] == RESHAPE_NEW) continue;
        shaped.schema.domain.lo[axis] = v->schema.domain.lo[from[axis]];
        shaped.schema.domain.hi[axis] = v->schema.domain.hi[from[axis]];
        shaped.schema.axes[axis] = v->schema.axes[from[axis]];
        shaped.coordinates[axis] = v->coordinates[from[axis]];
    }
    int rc = reshape_fields(w, a, v, from, &shaped);
    if (rc == ARRAYDB_OK) *out = shaped;
    return rc;
}

int reshape_move(worker *w, arena *a, const view *v, const box *domain, view *out) {
    view moved = {.schema = v->schema};
    moved.schema.domain = *domain;
    int from[ARRAYDB_MAX_RANK];
    for (int axis = 0; axis < ARRAYDB_MAX_RANK; axis++) {
        from[axis] = axis;
        moved.schema.axes[axis].coordinates = ARRAYDB_COORDINATES_NONE;
    }
    int rc = reshape_fields(w, a, v, from, &moved);
    if (rc == ARRAYDB_OK) *out = moved;
    return rc;
}

int reshape_add_axis(worker *w, arena *a, const view *v, int axis, view *out) {
    int rank = v->schema.domain.rank + 1;
    int from[ARRAYDB_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        from[i] = i == axis ? RESHAPE_NEW : i - (i > axis);
    }
    return reshape_view(w, a, v, from, rank, out);
}

int reshape_to_plane(worker *w, arena *a, const view *v, const char *product, view *out) {
    const box *domain = &v->schema.domain;
    int from[ARRAYDB_MAX_RANK];
    int rank = 0;
    for (int axis = 0, spare = domain->rank - 2; axis < domain->rank; axis++) {
        if (spare > 0 && box_extent(domain, axis) == 1) {
            spare--;
        } else {
            from[rank++] = axis;
        }
    }
    if (rank != 2) {
        return worker_fail(w, ARRAYDB_ERROR, "%s has two axes, and the domain is %s%s", product,
                           box_format(domain).text, rank > 2 ? ": take a slice of it" : "");
    }
    if (box_is_empty(domain)) {
        return worker_fail(w, ARRAYDB_ERROR, "%s needs cells, and the domain %s has none", product,
                           box_format(domain).text);
    }
    if (domain->rank > 2) return reshape_view(w, a, v, from, rank, out);
    *out = *v;
    return ARRAYDB_OK;
}
