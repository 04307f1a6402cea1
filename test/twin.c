/* twin.c: the walk over an expression, and the operations that move cells. */
#include "twin.h"

void *twin_allocate(twin *t, size_t size) {
    void *memory = scratch_allocate(t->w, size);
    if (!memory) abort();
    return memory;
}

twin_array *twin_make(twin *t, twin_array like) {
    size_t count = (size_t)box_cells(&like.domain);
    t->work_left -= (int64_t)count * like.field_count + 1;
    twin_array *a = twin_allocate(t, sizeof *a);
    *a = like;
    for (int f = 0; f < like.field_count; f++) {
        size_t size = count * sizeof(twin_cell);
        a->cells[f] = memset(twin_allocate(t, size), 0, size);
    }
    return a;
}

void twin_add_axis(twin_array *to, const twin_array *from, int axis, int64_t lo, int64_t hi) {
    int last = to->domain.rank++;
    to->names[last] = from->names[axis];
    to->domain.lo[last] = lo;
    to->domain.hi[last] = hi;
}

void twin_enter(twin *t, const twin_node *loop, const int64_t *point) {
    memcpy(&t->variables[loop->index], point, (size_t)loop->domain.rank * sizeof *point);
}

/* Copies the cell of `from` at a point to place `i`, or a null if the point is outside. */
static void fetch(twin_array *to, size_t i, const twin_array *from, const int64_t *point) {
    bool is_inside = true;
    for (int axis = 0; axis < from->domain.rank; axis++) {
        is_inside &= point[axis] >= from->domain.lo[axis] && point[axis] <= from->domain.hi[axis];
    }
    for (int f = 0; f < to->field_count; f++) {
        to->cells[f][i] = is_inside ? from->cells[f][box_offset(&from->domain, point)]
                                    : (twin_cell){.marks = TWIN_NULL};
    }
}

/* ---- Subsets ---- */

static int64_t index_of(const twin_array *bound) {
    return edge_cast(bound->types[0], ARRAYDB_INT64, bound->cells[0][0].value).i;
}

static const twin_array *read_point(twin *t, twin_array like, const twin_array *a, const box *part,
                                    unsigned index_marks) {
    twin_array *out = twin_make(t, like);
    fetch(out, 0, a, part->lo);
    bool is_ambiguous = (index_marks & TWIN_NULL) && (index_marks & TWIN_FAULTS);
    if (is_ambiguous) index_marks = TWIN_NULL | TWIN_RISK;
    for (int f = 0; f < out->field_count; f++) {
        if (index_marks & TWIN_ABSENT) out->cells[f][0] = (twin_cell){0};
        out->cells[f][0].marks |= index_marks;
    }
    return out;
}

static const twin_array *subset(twin *t, const twin_node *n, const twin_array *const *in) {
    const twin_array *a = in[0];
    int64_t indexes[TWIN_MAX_OPERANDS] = {0};
    unsigned marks = 0;
    for (int k = 1; k < n->count; k++) {
        indexes[k] = index_of(in[k]);
        marks |= in[k]->cells[0][0].marks;
    }
    const int64_t *bounds = indexes + 1;
    twin_array like = *a;
    like.domain.rank = 0;
    box part = a->domain;
    for (int axis = 0; axis < part.rank; axis++) {
        if (n->list[axis] != TWIN_WHOLE) {
            part.lo[axis] = bounds[0];
            part.hi[axis] = bounds[n->list[axis] - 1];
            bounds += n->list[axis];
        }
        if (n->list[axis] != TWIN_SLICE)
            twin_add_axis(&like, a, axis, part.lo[axis], part.hi[axis]);
        t->gave_up |= part.lo[axis] > part.hi[axis];
    }
    if (like.domain.rank == 0) return read_point(t, like, a, &part, marks);
    t->gave_up |= (marks & (TWIN_ABSENT | TWIN_RISK)) || !box_contains(&a->domain, &part);
    if (t->gave_up) return NULL;
    twin_array *out = twin_make(t, like);
    TWIN_EACH_POINT(point, &part) {
        fetch(out, box_offset(&part, point), a, point);
    }
    return out;
}

/* ---- Rearranging ---- */

static twin_array rearranged_shape(const twin_node *n, const twin_array *a) {
    twin_array like = *a;
    like.domain.rank = 0;
    for (int axis = 0; axis < a->domain.rank; axis++) {
        int source = n->op == TWIN_TRANSPOSE ? (int)n->list[axis] : axis;
        int64_t shift = n->op == TWIN_SHIFT ? n->list[axis] : 0;
        twin_add_axis(&like, a, source, a->domain.lo[source] + shift, a->domain.hi[source] + shift);
    }
    if (n->op == TWIN_EXTEND || n->op == TWIN_SCALE) like.domain = n->domain;
    return like;
}

static void find_source(const twin_node *n, const box *from, const int64_t *point,
                        int64_t *source) {
    for (int axis = 0; axis < from->rank; axis++) {
        int64_t i = point[axis];
        if (n->op == TWIN_SHIFT) i -= n->list[axis];
        if (n->op == TWIN_FLIP && axis == n->index) i = from->lo[axis] + (from->hi[axis] - i);
        if (n->op == TWIN_SCALE) {
            int64_t k = i - n->domain.lo[axis];
            i = from->lo[axis] + k * box_extent(from, axis) / box_extent(&n->domain, axis);
        }
        source[n->op == TWIN_TRANSPOSE ? n->list[axis] : axis] = i;
    }
}

static const twin_array *rearrange(twin *t, const twin_node *n, const twin_array *a) {
    twin_array *out = twin_make(t, rearranged_shape(n, a));
    int64_t source[ARRAYDB_MAX_RANK] = {0};
    TWIN_EACH_POINT(point, &out->domain) {
        find_source(n, &a->domain, point, source);
        fetch(out, box_offset(&out->domain, point), a, source);
    }
    return out;
}

static const twin_array *concat(twin *t, int along, const twin_array *a, const twin_array *b) {
    size_t rank = (size_t)a->domain.rank;
    twin_array like = *a;
    like.domain.hi[along] += box_extent(&b->domain, along);
    if (memcmp(a->names, b->names, rank) != 0) memset(like.names, TWIN_UNKNOWN_NAME, rank);
    t->gave_up |= a->names[0] && b->names[0] && like.names[0] == TWIN_UNKNOWN_NAME;
    t->gave_up |= memcmp(a->types, b->types, (size_t)a->field_count * sizeof *a->types) != 0;
    twin_array *out = twin_make(t, like);
    TWIN_EACH_POINT(point, &out->domain) {
        bool is_first = point[along] <= a->domain.hi[along];
        int64_t source[ARRAYDB_MAX_RANK] = {0};
        for (size_t axis = 0; axis < rank; axis++) {
            source[axis] = point[axis] - a->domain.lo[axis] + b->domain.lo[axis];
        }
        source[along] -= box_extent(&a->domain, along);
        fetch(out, box_offset(&out->domain, point), is_first ? a : b, is_first ? point : source);
    }
    return out;
}

/* ---- Loops ---- */

static const twin_array *marray(twin *t, const twin_node *n, const twin_node *body) {
    twin_array like = *body->sample;
    like.domain = n->domain;
    memset(like.names, 0, sizeof like.names);
    twin_array *out = twin_make(t, like);
    TWIN_EACH_POINT(point, &n->domain) {
        scratch_mark mark = scratch_save(t->w);
        twin_enter(t, n, point);
        const twin_array *cell = twin_evaluate(t, body);
        if (!cell) return NULL;
        fetch(out, box_offset(&n->domain, point), cell, point);
        scratch_restore(t->w, mark);
    }
    return out;
}

static const twin_array *sort(twin *t, const twin_node *n) {
    const twin_array *a = twin_evaluate(t, n->operands[0]);
    const twin_array *keys = marray(t, n, n->operands[1]);
    if (t->gave_up) return NULL;
    int axis = (int)n->list[0];
    size_t count = (size_t)box_cells(&n->domain);
    size_t *order = twin_allocate(t, count * sizeof *order);
    const twin_cell *key = keys->cells[0];
    arraydb_type type = keys->types[0];
    t->gave_up |= a->domain.lo[axis] != n->domain.lo[0];
    for (size_t i = 0; i < count; i++) {
        t->gave_up |= (key[i].marks & (TWIN_ABSENT | TWIN_RISK)) || key[i].slack > 0;
        size_t place = i;
        for (; place > 0; place--) {
            int sign = twin_compare(type, key[i].value, type, key[order[place - 1]].value);
            if (sign != (n->descend ? 1 : -1)) break;
            order[place] = order[place - 1];
        }
        order[place] = i;
    }
    twin_array *out = twin_make(t, *a);
    TWIN_EACH_POINT(point, &a->domain) {
        int64_t source[ARRAYDB_MAX_RANK];
        memcpy(source, point, sizeof source);
        source[axis] = a->domain.lo[axis] + (int64_t)order[point[axis] - a->domain.lo[axis]];
        fetch(out, box_offset(&a->domain, point), a, source);
    }
    return out;
}

/* ---- The walk ---- */

static const twin_array *variable(twin *t, int index) {
    twin_array *out = twin_make(t, (twin_array){.field_count = 1, .types = {ARRAYDB_INT64}});
    out->cells[0][0].value.i = t->variables[index];
    return out;
}

static const twin_array *field(twin *t, const twin_array *a, int index) {
    twin_array *out = twin_allocate(t, sizeof *out);
    *out = *a;
    out->field_count = 1;
    out->types[0] = a->types[index];
    out->cells[0] = a->cells[index];
    return out;
}

static const twin_array *apply(twin *t, const twin_node *n) {
    if (n->op == TWIN_VARIABLE) return variable(t, n->index);
    if (n->op == TWIN_MARRAY) return marray(t, n, n->operands[0]);
    if (n->op == TWIN_CONDENSE) return twin_condense(t, n);
    if (n->op == TWIN_SORT) return sort(t, n);
    const twin_array *in[TWIN_MAX_OPERANDS];
    int k = 0;
    do {
        in[k] = twin_evaluate(t, n->operands[k]);
        if (!in[k]) return NULL;
    } while (++k < n->count);
    if (n->op <= TWIN_STRUCT) return twin_cellwise(t, n, in);
    if (n->op == TWIN_FIELD) return field(t, in[0], n->index);
    if (n->op == TWIN_SUBSET) return subset(t, n, in);
    if (n->op == TWIN_CONCAT) return concat(t, n->index, in[0], in[k - 1]);
    if (n->op == TWIN_CONDENSER) return twin_condenser(t, n, in);
    return rearrange(t, n, in[0]);
}

const twin_array *twin_evaluate(twin *t, const twin_node *n) {
    if (n->sample && !n->free_variables) return n->sample;
    t->gave_up |= t->work_left < 0;
    const twin_array *result = t->gave_up ? NULL : apply(t, n);
    return t->gave_up ? NULL : result;
}
