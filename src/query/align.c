/* align.c: pairing the cells of operands: by position, by broadcasting, and never across grids. */
#include "value.h"

#include "climatology.h"
#include "geometry.h"

#include <math.h>

/* Coordinates agree within this share of a cell: one file may hold in float32 what another
 * computes from a step. */
#define ALIGN_TOLERANCE 0.01
#define ALIGN_BATCH 512

static bool align_same_axis(const arraydb_axis *a, const arraydb_axis *b) {
    if (a->role != ARRAYDB_ROLE_NONE && a->role == b->role) return true;
    return a->name && b->name && strcmp(a->name, b->name) == 0;
}

int align_by_name(const frame *f, const frame *target, int *places) {
    unsigned taken = 0;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        places[axis] = -1;
        for (int other = 0; other < target->domain.rank && places[axis] < 0; other++) {
            if (taken >> other & 1 || !align_same_axis(&f->axes[axis], &target->axes[other]))
                continue;
            places[axis] = other;
            taken |= 1u << other;
        }
    }
    return __builtin_popcount(taken);
}

/* By name if every axis has a twin. Else from the right, where no name speaks against it; arrays
 * of one rank may name their axes differently. */
static bool align_axes(const frame *f, const frame *target, int *places) {
    int rank = f->domain.rank;
    if (align_by_name(f, target, places) == rank) return true;
    int first = target->domain.rank - rank;
    for (int axis = 0; axis < rank; axis++) {
        bool both_named = f->axes[axis].name && target->axes[first + axis].name;
        if (places[axis] >= 0 ? places[axis] != first + axis : both_named && first > 0)
            return false;
        places[axis] = first + axis;
    }
    return true;
}

/* The source of an axis's coordinates, and the index of its first cell. */
typedef struct align_line {
    const source *source;
    int64_t lo;
} align_line;

static bool align_read(graph *g, align_line line, int64_t first, int64_t count, double *out) {
    box b = {1, {line.lo + first}, {line.lo + first + count - 1}};
    cell_buffer cells = {.values = out};
    return line.source && graph_check(g, source_read(g->w, line.source, &b, &cells));
}

bool align_coordinates_agree(graph *g, const frame *a, int a_axis, const frame *b, int b_axis) {
    const arraydb_axis *x = &a->axes[a_axis];
    const arraydb_axis *y = &b->axes[b_axis];
    align_line left = {NULL, a->domain.lo[a_axis]};
    align_line right = {NULL, b->domain.lo[b_axis]};
    if (left.lo == right.lo && a->listed[a_axis] == b->listed[b_axis] && x->origin == y->origin &&
        x->step == y->step) {
        return true;
    }
    left.source = frame_coordinate_source(g, a, a_axis);
    right.source = frame_coordinate_source(g, b, b_axis);
    int64_t count = box_extent(&a->domain, a_axis);
    /* Two straight lines that meet at both ends are one. */
    bool both_regular = !a->listed[a_axis] && !b->listed[b_axis];
    double spacing = fabs(x->step != 0 ? x->step : y->step);
    for (int64_t first = 0; first < count; first += ALIGN_BATCH) {
        if (both_regular && first > 0) first = BASE_MAX(first, count - ALIGN_BATCH);
        double xs[ALIGN_BATCH];
        double ys[ALIGN_BATCH];
        int64_t n = BASE_MIN(count - first, ALIGN_BATCH);
        if (!align_read(g, left, first, n, xs) || !align_read(g, right, first, n, ys)) return false;
        for (int64_t i = 0; i < n; i++) {
            if (i + 1 < n) spacing = fabs(xs[i + 1] - xs[i]);
            double distance = xs[i] - ys[i];
            if (x->role == ARRAYDB_ROLE_LONGITUDE) distance = remainder(distance, 360);
            if (fabs(distance) > (spacing > 0 ? ALIGN_TOLERANCE * spacing : 1e-6 * fabs(xs[i])))
                return false;
        }
    }
    return true;
}

/* The target learns from an operand's axis what it lacks itself. */
static void align_adopt(graph *g, frame *target, int place, const frame *f, int axis) {
    arraydb_axis *own = &target->axes[place];
    const char *name = own->name;
    bool name_is_free = f->axes[axis].name && frame_find_axis(target, f->axes[axis].name) < 0;
    if (own->coordinates == ARRAYDB_COORDINATES_NONE &&
        f->axes[axis].coordinates != ARRAYDB_COORDINATES_NONE) {
        frame moved = {0};
        frame_add_axis(&moved, f, axis);
        frame_shift_axis(g, &moved, 0, target->domain.lo[place] - f->domain.lo[axis]);
        *own = moved.axes[0];
        target->listed[place] = moved.listed[0];
    }
    own->name = name || !name_is_free ? name : f->axes[axis].name;
}

/* Files name the same degrees on many spheres and ellipsoids, so those never plainly differ. */
static bool align_is_in_degrees(const frame *f) {
    for (int axis = 0; axis < f->domain.rank; axis++) {
        arraydb_role role = f->axes[axis].role;
        if (role == ARRAYDB_ROLE_LATITUDE || role == ARRAYDB_ROLE_LONGITUDE) return true;
    }
    return false;
}

static const value *align_operand(graph *g, frame *target, const value *v) {
    const frame *f = v->frame;
    if (!(align_is_in_degrees(f) && align_is_in_degrees(target)) &&
        !geometry_check_crs(g, target, f))
        return NULL;
    int places[ARRAYDB_MAX_RANK];
    bool fits = align_axes(f, target, places);
    for (int axis = 0; fits && axis < f->domain.rank; axis++) {
        fits = box_extent(&f->domain, axis) == box_extent(&target->domain, places[axis]);
    }
    if (!fits) {
        return graph_fail(g, ARRAYDB_ERROR, "the operands' domains do not match: %s and %s",
                          frame_describe(g, target), frame_describe(g, f));
    }
    substitution s;
    substitution_reset(&s);
    for (int axis = 0; axis < f->domain.rank; axis++) {
        int place = places[axis];
        if (frame_is_spatial(f, axis) && frame_is_spatial(target, place) &&
            !align_coordinates_agree(g, target, place, f, axis)) {
            return graph_fail(g, ARRAYDB_ERROR,
                              "the operands lie on different grids along %s; use regrid() to bring "
                              "one onto the other's",
                              frame_axis_label(g, target, place));
        }
        if (frame_is_time(f, axis) && frame_is_time(target, place) &&
            !frame_check_calendars(g, &target->axes[place], &f->axes[axis])) {
            return NULL;
        }
        align_adopt(g, target, place, f, axis);
        s.of[axis] = affine_variable(place, f->domain.lo[axis] - target->domain.lo[place]);
    }
    if (target->attribute_count == 0) {
        target->attributes = f->attributes;
        target->attribute_count = f->attribute_count;
        frame_keep_attributes(g, target, false);
    }
    return value_substitute(g, v, target, &s);
}

static bool align_climatologies(graph *g, const value **values, int count) {
    const frame *timed = NULL;
    for (int i = 0; i < count && !timed; i++) {
        if (frame_find_time(values[i]->frame) >= 0) timed = values[i]->frame;
    }
    for (int i = 0; i < count && timed && g->status == ARRAYDB_OK; i++) {
        values[i] = climatology_match(g, values[i], timed);
    }
    return g->status == ARRAYDB_OK;
}

const frame *align_values(graph *g, const value **values, int count) {
    int first_widest = 0;
    for (int i = 0; i < count; i++) {
        if (!value_need_cells(g, values[i], "an operand")) return NULL;
        if (value_rank(values[i]) > value_rank(values[first_widest])) first_widest = i;
    }
    if (!align_climatologies(g, values, count)) return NULL;
    const frame *widest = values[first_widest]->frame;
    frame *target = NULL;
    for (int i = 0; i < count && g->status == ARRAYDB_OK; i++) {
        bool is_aligned = values[i]->frame == widest || value_rank(values[i]) == 0;
        bool has_only_crs =
            widest->attribute_count == 1 && strcmp(widest->attributes->name, "crs") == 0;
        if (is_aligned && (widest->attribute_count == 0 || has_only_crs)) continue;
        if (!target) {
            target = frame_copy(g, widest);
            frame_keep_attributes(g, target, false);
        }
        if (target && !is_aligned) values[i] = align_operand(g, target, values[i]);
    }
    if (g->status != ARRAYDB_OK) return NULL;
    return target ? target : widest;
}
