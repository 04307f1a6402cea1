/* reshape.c: the source that renumbers another's axes. */
#include "reshape.h"

#define RESHAPE_NEW (-1)

typedef struct reshape_source {
    source base;
    const source *inner;
    int from[ARRAYDB_MAX_RANK]; /* for each axis, the inner one or RESHAPE_NEW */
} reshape_source;

static box reshape_inward(const reshape_source *r, const box *b) {
    box inner = r->inner->domain;
    for (int axis = 0; axis < b->rank; axis++) {
        if (r->from[axis] == RESHAPE_NEW) continue;
        inner.lo[r->from[axis]] = b->lo[axis];
        inner.hi[r->from[axis]] = b->hi[axis];
    }
    return inner;
}

static box reshape_outward(const int *from, int rank, const box *inner) {
    box b = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        if (from[axis] == RESHAPE_NEW) continue;
        b.lo[axis] = inner->lo[from[axis]];
        b.hi[axis] = inner->hi[from[axis]];
    }
    return b;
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
    *b = reshape_outward(r->from, b->rank, &inner);
    return rc;
}

static int reshape_view(worker *w, arena *a, const view *v, const int *from, int rank, view *out) {
    static const source_methods methods = {.read = reshape_read, .narrow = reshape_narrow};
    size_t count = (size_t)v->schema.field_count;
    reshape_source *sources = arena_allocate(w, a, count * sizeof *sources);
    view shaped = {.schema = v->schema, .fields = arena_allocate(w, a, count * sizeof(source *))};
    if (!sources || !shaped.fields) return ARRAYDB_NOMEM;
    shaped.schema.domain = reshape_outward(from, rank, &v->schema.domain);
    memset(shaped.schema.axes, 0, sizeof shaped.schema.axes);
    for (int axis = 0; axis < rank; axis++) {
        if (from[axis] == RESHAPE_NEW) continue;
        shaped.schema.axes[axis] = v->schema.axes[from[axis]];
        shaped.coordinates[axis] = v->coordinates[from[axis]];
    }
    for (size_t f = 0; f < count; f++) {
        reshape_source *r = &sources[f];
        r->inner = v->fields[f];
        r->base = (source){.methods = &methods, r->inner->type, shaped.schema.domain};
        for (int axis = 0; axis < rank; axis++) {
            bool is_new = from[axis] == RESHAPE_NEW;
            r->from[axis] = from[axis];
            r->base.tiles.origin[axis] = is_new ? 0 : r->inner->tiles.origin[from[axis]];
            r->base.tiles.step[axis] = is_new ? 1 : r->inner->tiles.step[from[axis]];
        }
        shaped.fields[f] = &r->base;
    }
    *out = shaped;
    return ARRAYDB_OK;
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
