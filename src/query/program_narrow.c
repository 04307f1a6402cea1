/* program_narrow.c: which part of a box a program may fill, from what its stages tell. */
#include "program.h"

typedef struct program_extent {
    bool occupied;
    box box;
} program_extent;

/* Shrinks `b` to where an index stays between lo and hi, if it follows a single variable. */
static void program_restrict(const affine *index, int64_t lo, int64_t hi, box *b) {
    unsigned used = affine_variables(index);
    if (__builtin_popcount(used) != 1) return;
    int axis = __builtin_ctz(used);
    if (index->factor[axis] != 1 && index->factor[axis] != -1) return;
    int64_t least;
    int64_t greatest;
    affine_range(index, b, &least, &greatest);
    int64_t below = BASE_MAX(lo - least, 0);
    int64_t above = BASE_MAX(greatest - hi, 0);
    b->lo[axis] += index->factor[axis] > 0 ? below : above;
    b->hi[axis] -= index->factor[axis] > 0 ? above : below;
}

int program_narrow_leaf(worker *w, const source *s, const affine *index, box *b, bool *occupied) {
    box image = program_image(index, s->domain.rank, b);
    *occupied = box_intersect(&image, &s->domain, &image);
    int rc = *occupied ? source_narrow(w, s, &image, occupied) : ARRAYDB_OK;
    for (int axis = 0; axis < image.rank && rc == ARRAYDB_OK && *occupied; axis++) {
        program_restrict(&index[axis], image.lo[axis], image.hi[axis], b);
        *occupied = !box_is_empty(b);
    }
    return rc;
}

static program_extent program_combine(const program_step *step, const program_extent *extents) {
    const node *n = step->node;
    program_extent first = extents[step->operands[n->op == OPERATION_SELECT]];
    const program_extent *last = &extents[step->operands[1 + (n->op == OPERATION_SELECT)]];
    if (strip_is_strict(n->op)) {
        first.occupied =
            first.occupied && last->occupied && box_intersect(&first.box, &last->box, &first.box);
        return first;
    }
    if (!first.occupied) return *last;
    if (last->occupied) box_include(&first.box, &last->box);
    return first;
}

int program_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const program *p = (const program *)s;
    scratch_mark mark = scratch_save(w);
    program_extent *extents = scratch_allocate(w, (size_t)p->step_count * sizeof *extents);
    if (!extents) return ARRAYDB_NOMEM;
    int rc = ARRAYDB_OK;
    program_extent extent = {true, *b};
    for (int i = 0; i < p->step_count && rc == ARRAYDB_OK; i++) {
        const program_step *step = &p->steps[i];
        extent = (program_extent){true, *b};
        if (step->kind == NODE_CONSTANT) {
            extent.occupied = !step->is_null || step->failure;
        } else if (step->kind == NODE_CELLS) {
            rc = program_narrow_leaf(w, p->windows[step->window].source, step->node->index,
                                     &extent.box, &extent.occupied);
        } else if (step->node->is_sparse) {
            extent = program_combine(step, extents);
        }
        extents[i] = extent;
    }
    *occupied = extent.occupied;
    if (extent.occupied) *b = extent.box;
    scratch_restore(w, mark);
    return rc;
}
