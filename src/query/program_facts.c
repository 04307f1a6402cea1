/* program_facts.c: what the summaries of tiles prove about a box of a program.
 *
 * Bounds pass through an operation that is monotonic in each operand by running its own kernel on
 * their corners, so they hold to the last bit. A step that may fault is never known, so no error
 * is lost. */
#include "program.h"

#include <math.h>
#include <stdlib.h>

/* A window over more tiles than this is not looked into. */
#define PROGRAM_MOST_SUMMARISED_TILES 27

/* `pattern` is a step whose nulls are the same cells, or one of these. */
enum {
    PROGRAM_NO_NULLS = -1,
    PROGRAM_ALL_NULL = -2,
    PROGRAM_SOME_NULLS = -3
};

static const program_facts program_nothing_known = {.pattern = PROGRAM_SOME_NULLS};
static const program_facts program_all_null = {
    .is_safe = true, .pattern = PROGRAM_ALL_NULL, .has_sum = true};

static program_facts program_single_value(number value, uint64_t cells) {
    return (program_facts){true, PROGRAM_NO_NULLS, cells, true, value, value, .is_uniform = true};
}

static wide_integer program_wide(arraydb_type type, number value) {
    return type_is_signed(type) ? wide_of_int64(value.i) : (wide_integer){value.u, 0};
}

/* Modulo 2^128, which is far beyond any sum of a box. */
static wide_integer program_wide_times(wide_integer a, wide_integer b) {
    uint64_t low_by_low = (a.low & UINT32_MAX) * (b.low & UINT32_MAX);
    uint64_t middle = (a.low >> 32) * (b.low & UINT32_MAX) + (low_by_low >> 32);
    uint64_t other = (a.low & UINT32_MAX) * (b.low >> 32) + (middle & UINT32_MAX);
    uint64_t high = (a.low >> 32) * (b.low >> 32) + (middle >> 32) + (other >> 32);
    high += (uint64_t)a.high * b.low + a.low * (uint64_t)b.high;
    return (wide_integer){a.low * b.low, (int64_t)high};
}

/* ---- Leaves ---- */

/* Whether a leaf gives each cell of its image once. */
static bool program_is_one_to_one(const node *leaf, const box *b, const box *image) {
    for (int axis = 0; axis < leaf->count; axis++) {
        if (__builtin_popcount(affine_variables(&leaf->index[axis])) > 1) return false;
    }
    unsigned seen = 0;
    for (int axis = 0; axis < leaf->count; axis++) {
        unsigned used = affine_variables(&leaf->index[axis]);
        if (used & seen || (used && llabs(leaf->index[axis].factor[__builtin_ctz(used)]) != 1))
            return false;
        seen |= used;
    }
    return box_cells(image) == box_cells(b);
}

static int program_leaf_facts(worker *w, const program *p, int step, const box *b,
                              program_facts *out) {
    const node *leaf = p->steps[step].node;
    const source *s = p->windows[p->steps[step].window].source;
    box image = program_image(leaf->index, leaf->count, b);
    box around;
    *out = box_intersect(&image, &s->domain, &around) ? program_nothing_known : program_all_null;
    if (out->is_safe || !s->methods->summarise) return ARRAYDB_OK;
    box tiles;
    grid_cover(&s->tiles, &around, &tiles);
    if (box_cells(&tiles) > PROGRAM_MOST_SUMMARISED_TILES) return ARRAYDB_OK;
    grid_cells(&s->tiles, &tiles, &s->domain, &around);
    summary all = {0};
    int parts = type_is_float(s->type) ? SUMMARY_RANGE : SUMMARY_ALL;
    for (uint64_t i = 0; i < box_cells(&tiles); i++) {
        box tile;
        grid_part(&s->tiles, &around, i, &tile);
        summary own;
        bool known = false;
        int rc = s->methods->summarise(w, s, &tile, parts, &own, &known);
        if (rc != ARRAYDB_OK || !known) return rc;
        summary_merge(s->type, &all, &own);
    }
    *out = program_all_null;
    if (all.count == 0) return ARRAYDB_OK;
    *out = (program_facts){true,
                           PROGRAM_SOME_NULLS,
                           all.count,
                           true,
                           all.min,
                           all.max,
                           .is_uniform = all.min.u == all.max.u};
    if (box_equal(&image, &around) && program_is_one_to_one(leaf, b, &image)) {
        out->pattern = step;
        out->has_sum = !type_is_float(s->type);
        out->sum = all.sum.integer;
    }
    if (all.count == box_cells(&around) && box_contains(&around, &image)) {
        out->pattern = PROGRAM_NO_NULLS;
        out->count = box_cells(b);
    }
    return ARRAYDB_OK;
}

/* ---- Operations ---- */

static bool program_excludes_zero(arraydb_type type, const program_facts *f) {
    return number_to_double(type, f->least) > 0 || number_to_double(type, f->greatest) < 0;
}

static bool program_is_finite(arraydb_type type, const program_facts *f) {
    return !type_is_float(type) || (isfinite(f->least.f) && isfinite(f->greatest.f));
}

static bool program_is_monotonic(const strip_operation *o, const program_facts *x,
                                 const program_facts *y) {
    if (o->op == OPERATION_LESS || o->op == OPERATION_LESS_EQUAL) return true;
    if (!program_is_finite(o->operand_types[0], x) || !program_is_finite(o->operand_types[1], y))
        return false;
    switch (o->op) {
    case OPERATION_DIVIDE:
    case OPERATION_RATIO_ABOVE:
    case OPERATION_RATIO_FROM:
        return program_excludes_zero(o->operand_types[1], y);
    case OPERATION_EQUAL:
    case OPERATION_NOT_EQUAL:
        return number_less(o->operand_types[0], x->greatest, y->least) ||
               number_less(o->operand_types[0], y->greatest, x->least);
    case OPERATION_CAST:
    case OPERATION_ADD:
    case OPERATION_SUBTRACT:
    case OPERATION_MULTIPLY:
    case OPERATION_ADD_CHECKED:
    case OPERATION_SUBTRACT_CHECKED:
    case OPERATION_MULTIPLY_CHECKED:
    case OPERATION_MIN:
    case OPERATION_MAX:
    case OPERATION_CEIL:
    case OPERATION_FLOOR:
    case OPERATION_ROUND:
    case OPERATION_SQRT:
    case OPERATION_AND:
    case OPERATION_OR:
    case OPERATION_AND_NOT:
    case OPERATION_REQUIRE:
    case OPERATION_CONTRAST_ABOVE:
    case OPERATION_CONTRAST_FROM:
        return true;
    default:
        return false;
    }
}

/* Sets the bounds. Returns false if a corner is flagged or NaN, as cells between may then be. */
static bool program_run_corners(const strip_operation *o, const program_facts *const *operands,
                                program_facts *out) {
    enum {
        CORNERS = 4
    };
    number cells[4][CORNERS];
    for (int i = 0; i < 3; i++) {
        arraydb_type type = o->operand_types[i];
        for (size_t corner = 0; corner < CORNERS; corner++) {
            number bound = corner >> i & 1 ? operands[i]->greatest : operands[i]->least;
            number_store(type, bound, (uint8_t *)cells[i] + corner * type_size(type));
        }
    }
    if (o->run(cells[3], cells[0], cells[1], cells[2], CORNERS, NULL)) return false;
    for (size_t corner = 0; corner < CORNERS; corner++) {
        number value = number_load(o->type, (uint8_t *)cells[3] + corner * type_size(o->type));
        if (type_is_float(o->type) && isnan(value.f)) return false;
        if (corner == 0 || number_less(o->type, value, out->least)) out->least = value;
        if (corner == 0 || number_less(o->type, out->greatest, value)) out->greatest = value;
    }
    return true;
}

/* The sum of integers passes through what is linear, if both operands have the same nulls. */
static void program_carry_sum(const node *n, const program_facts *x, const program_facts *y,
                              program_facts *out) {
    if (type_is_float(n->type) || type_is_float(n->operands[0]->type) ||
        out->pattern == PROGRAM_SOME_NULLS)
        return;
    const program_facts *operands[2] = {x, y};
    wide_integer values[2];
    wide_integer sums[2];
    for (int i = 0; i < 2; i++) {
        const program_facts *f = operands[i];
        if (!f->is_uniform && !(f->has_sum && f->pattern == out->pattern)) return;
        values[i] = program_wide(n->operands[i]->type, f->least);
        sums[i] =
            f->is_uniform ? program_wide_times(values[i], (wide_integer){out->count, 0}) : f->sum;
    }
    bool multiplies = n->op == OPERATION_MULTIPLY || n->op == OPERATION_MULTIPLY_CHECKED;
    out->has_sum = true;
    if (n->op == OPERATION_ADD || n->op == OPERATION_ADD_CHECKED) {
        out->sum = wide_add(sums[0], sums[1]);
    } else if (n->op == OPERATION_SUBTRACT || n->op == OPERATION_SUBTRACT_CHECKED) {
        out->sum = wide_add(sums[0], program_wide_times(sums[1], wide_of_int64(-1)));
    } else if (multiplies && (x->is_uniform || y->is_uniform)) {
        out->sum = program_wide_times(values[y->is_uniform], sums[!y->is_uniform]);
    } else {
        out->has_sum = n->op == OPERATION_CAST && node_range_fits(n->operands[0]->range, n->type);
        out->sum = sums[0];
    }
}

static program_facts program_strict_facts(const program_step *step,
                                          const program_facts *const *operands) {
    const program_facts *x = operands[0];
    const program_facts *y = operands[1];
    if (x->pattern == PROGRAM_ALL_NULL || y->pattern == PROGRAM_ALL_NULL) return program_all_null;
    if (!x->is_safe || !y->is_safe) return program_nothing_known;
    program_facts out = {.is_safe = !step->node->fault, .pattern = PROGRAM_SOME_NULLS};
    out.is_uniform = x->is_uniform && y->is_uniform;
    out.is_bounded = x->is_bounded && y->is_bounded &&
                     (out.is_uniform || program_is_monotonic(&step->operation, x, y)) &&
                     program_run_corners(&step->operation, operands, &out);
    if (!out.is_bounded)
        return (program_facts){.is_safe = out.is_safe, .pattern = PROGRAM_SOME_NULLS};
    out.is_safe = true;
    /* Equal float bounds may hide zeros of both signs. */
    out.is_uniform =
        out.is_uniform || (!type_is_float(step->node->type) && out.least.u == out.greatest.u);
    const program_facts *masked = x->pattern == PROGRAM_NO_NULLS ? y : x;
    if (x->pattern == PROGRAM_NO_NULLS || y->pattern == PROGRAM_NO_NULLS ||
        x->pattern == y->pattern) {
        out.pattern = masked->pattern;
        out.count = masked->count;
    }
    program_carry_sum(step->node, x, y, &out);
    return out;
}

static bool program_is_always(const program_facts *f, bool value) {
    return f->is_uniform && f->pattern == PROGRAM_NO_NULLS && f->least.u == value;
}

int program_choice(const program_facts *condition) {
    if (program_is_always(condition, true)) return 1;
    bool never = condition->pattern == PROGRAM_ALL_NULL ||
                 (condition->is_uniform && condition->least.u == 0);
    return never ? 2 : 0;
}

static program_facts program_logic_facts(const program_step *step,
                                         const program_facts *const *operands) {
    bool decider = step->node->op == OPERATION_OR;
    const program_facts *x = operands[0];
    const program_facts *y = operands[1];
    if (program_is_always(x, decider) || program_is_always(y, !decider)) return *x;
    if (program_is_always(y, decider) || program_is_always(x, !decider)) return *y;
    if (x->pattern == y->pattern && x->pattern != PROGRAM_SOME_NULLS)
        return program_strict_facts(step, operands);
    return (program_facts){.is_safe = x->is_safe && y->is_safe, .pattern = PROGRAM_SOME_NULLS};
}

static program_facts program_step_facts(const program_step *step, const program_facts *all,
                                        uint64_t cells) {
    const program_facts *const operands[3] = {&all[step->operands[0]], &all[step->operands[1]],
                                              &all[step->operands[2]]};
    const program_facts *x = operands[0];
    operation op = step->node->op;
    if (strip_is_strict(op)) return program_strict_facts(step, operands);
    if (op == OPERATION_AND || op == OPERATION_OR) return program_logic_facts(step, operands);
    if (op == OPERATION_SELECT && program_choice(x)) return *operands[program_choice(x)];
    program_facts out = program_nothing_known;
    out.is_safe = x->is_safe && operands[1]->is_safe && operands[2]->is_safe;
    if (op != OPERATION_IS_NULL || x->pattern == PROGRAM_SOME_NULLS) return out;
    if (x->pattern < 0)
        return program_single_value((number){.u = x->pattern == PROGRAM_ALL_NULL}, cells);
    return (program_facts){
        true,     PROGRAM_NO_NULLS, cells,           true,
        {.u = 0}, {.u = 1},         .has_sum = true, .sum = {cells - x->count, 0}};
}

int program_find_facts(worker *w, const program *p, const box *b, program_facts **out) {
    program_facts *facts = *out = scratch_allocate(w, (size_t)p->step_count * sizeof *facts);
    if (!facts) return ARRAYDB_NOMEM;
    uint64_t cells = box_cells(b);
    int rc = ARRAYDB_OK;
    for (int i = 0; i < p->step_count && rc == ARRAYDB_OK; i++) {
        const program_step *step = &p->steps[i];
        if (step->kind == NODE_CELLS) {
            rc = program_leaf_facts(w, p, i, b, &facts[i]);
        } else if (step->kind == NODE_APPLY) {
            facts[i] = program_step_facts(step, facts, cells);
        } else if (step->kind == NODE_INDEX) {
            facts[i] = (program_facts){true, PROGRAM_NO_NULLS, cells, .is_bounded = true};
            affine_range(step->node->index, b, &facts[i].least.i, &facts[i].greatest.i);
        } else if (step->failure) {
            facts[i] = program_nothing_known;
        } else {
            facts[i] = step->is_null ? program_all_null : program_single_value(step->value, cells);
        }
    }
    return rc;
}

bool program_is_settled(const program_facts *f, bool *is_null) {
    *is_null = f->pattern == PROGRAM_ALL_NULL;
    return *is_null || (f->is_uniform && f->pattern == PROGRAM_NO_NULLS);
}

int program_summarise(worker *w, const source *s, const box *b, int parts, summary *out,
                      bool *known) {
    const program *p = (const program *)s;
    scratch_mark mark = scratch_save(w);
    program_facts *all;
    int rc = program_find_facts(w, p, b, &all);
    program_facts f = rc == ARRAYDB_OK ? all[p->step_count - 1] : program_nothing_known;
    scratch_restore(w, mark);
    if (f.pattern == PROGRAM_SOME_NULLS) return rc;
    if (f.is_uniform && !type_is_float(s->type)) {
        f.has_sum = true;
        f.sum = program_wide_times(program_wide(s->type, f.least), (wide_integer){f.count, 0});
    }
    bool has_range = f.is_uniform || f.pattern == PROGRAM_ALL_NULL;
    *known = (has_range || !(parts & SUMMARY_RANGE)) && (f.has_sum || !(parts & SUMMARY_SUM));
    if (!*known) return rc;
    *out = (summary){.count = f.count};
    if (parts & SUMMARY_RANGE) out->min = out->max = f.least;
    if (parts & SUMMARY_SUM) out->sum.integer = f.sum;
    return rc;
}
