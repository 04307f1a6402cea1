/* random_geometry.c: random subsets, point reads and rearrangements. */
#include "random_query.h"

#define MOST_PLANS 2000

/* Whether the loops are short enough to be planned anew for each point. */
static bool affords_plans(const request *r) {
    return r->repeats <= MOST_PLANS;
}

/* ---- Indexes ---- */

/* Axes mostly follow the variables in order, as they do in real loops. */
static int pick_variable(const request *r, int place) {
    int visible = r->variable_count - r->first_variable;
    return r->first_variable + (chance(r, 85) ? place % visible : pick_below(r, visible));
}

typedef struct affine_index {
    const twin_node *node;
    int64_t least;
    int64_t span;
} affine_index;

static affine_index make_term(const request *r, int variable) {
    static const int64_t factors[] = {-1, -1, 2, 2, 3, -2};
    int64_t factor = chance(r, 82) ? 1 : factors[pick_below(r, BASE_COUNT(factors))];
    const twin_node *node = r->variables[variable];
    int64_t first = factor * node->sample->cells[0][0].value.i;
    int64_t travel = factor * (r->steps[variable] - 1);
    if (factor != 1) node = build_binary(r, TWIN_MULTIPLY, build_integer(r, factor), node);
    return (affine_index){node, first + BASE_MIN(travel, 0), llabs(travel)};
}

/* One variable, or its sum with that of an inner loop. */
static affine_index make_affine(const request *r, int axis, int rank) {
    affine_index index = make_term(r, pick_variable(r, axis));
    bool has_inner = r->variable_count - r->first_variable > axis + rank;
    if (!chance(r, has_inner ? 80 : 5)) return index;
    affine_index inner = make_term(r, pick_variable(r, axis + rank));
    return (affine_index){build_binary(r, TWIN_ADD, index.node, inner.node),
                          index.least + inner.least, index.span + inner.span};
}

static const twin_node *build_offset(const request *r, const twin_node *index, int64_t offset) {
    if (offset == 0) return index;
    return build_binary(r, offset > 0 ? TWIN_ADD : TWIN_SUBTRACT, index,
                        build_integer(r, llabs(offset)));
}

static const twin_node *build_wrapped(const request *r, const twin_node *x, int64_t lo,
                                      int64_t hi) {
    const twin_node *remainder =
        build_binary(r, TWIN_MOD, build_cast(r, ARRAYDB_UINT16, x), build_integer(r, hi - lo + 1));
    return build_offset(r, remainder, lo);
}

/* An index that moves with the loops and stays from lo to hi, or NULL. */
static const twin_node *make_moving_index(const request *r, int axis, int rank, int64_t lo,
                                          int64_t hi) {
    if (!sees_variables(r) || lo == hi || chance(r, 10)) return NULL;
    affine_index index = make_affine(r, axis, rank);
    if (index.span > hi - lo)
        return affords_plans(r) && chance(r, 20) ? build_wrapped(r, index.node, lo, hi) : NULL;
    return build_offset(r, index.node, pick(r, lo, hi - index.span) - index.least);
}

/* ---- Subsets ---- */

/* Finds axes of `from`, in order, that are long enough to stand for those of `shape`. */
static bool choose_kept_axes(const request *r, const box *from, const box *shape, bool *kept) {
    for (int attempt = 0; attempt < 4; attempt++) {
        int found = 0;
        for (int axis = 0; axis < from->rank; axis++) {
            int64_t spare =
                found < shape->rank ? box_extent(from, axis) - box_extent(shape, found) : -1;
            bool is_last_chance = shape->rank - found >= from->rank - axis;
            kept[axis] = spare >= 0 && (is_last_chance || chance(r, spare == 0 ? 90 : 30));
            found += kept[axis];
        }
        if (found == shape->rank) return true;
    }
    return false;
}

/* Adds the bounds that leave `extent` cells of an axis, or with 0 a slice. Returns their form. */
static const char *cut_axis(const request *r, twin_node *n, int axis, int64_t extent) {
    const box *from = &n->operands[0]->sample->domain;
    if (extent == box_extent(from, axis) && chance(r, 85)) return "*:*";
    int64_t last_start = from->hi[axis] - BASE_MAX(extent - 1, 0);
    const twin_node *lo = make_moving_index(r, axis, from->rank, from->lo[axis], last_start);
    int64_t start = pick(r, from->lo[axis], last_start);
    n->list[axis] = extent > 0 ? TWIN_TRIM : TWIN_SLICE;
    n->operands[n->count++] = lo ? lo : build_integer(r, start);
    if (extent == 0) return "@";
    n->operands[n->count++] =
        lo ? build_offset(r, lo, extent - 1) : build_integer(r, start + extent - 1);
    return "@:@";
}

static bool has_known_names(const twin_node *array) {
    return array->sample->names[0] && array->sample->names[0] != TWIN_UNKNOWN_NAME;
}

const char *axis_text(const request *r, const twin_node *array, int axis) {
    if (has_known_names(array) && chance(r, 70))
        return format_text(r, "%c", array->sample->names[axis]);
    return format_text(r, "%d", axis);
}

const twin_node *cut_to_shape(const request *r, const twin_node *array) {
    const box *from = &array->sample->domain;
    bool kept[ARRAYDB_MAX_RANK];
    if (!choose_kept_axes(r, from, &r->shape, kept)) return NULL;
    twin_node n = {TWIN_SUBSET, 1, .operands = {array}};
    bool by_name = has_known_names(array) && chance(r, 50);
    const char *form = "";
    for (int axis = 0, found = 0; axis < from->rank; axis++) {
        const char *entry = cut_axis(r, &n, axis, kept[axis] ? box_extent(&r->shape, found++) : 0);
        if (by_name && n.list[axis] == TWIN_WHOLE) continue;
        if (by_name) entry = format_text(r, "%c(index %s)", array->sample->names[axis], entry);
        form = format_text(r, "%s%s%s", form, *form ? ", " : "", entry);
    }
    return n.count == 1 ? array : build(r, n, format_text(r, "(@)[%s]", form));
}

/* An operand that a loop moves would have no fixed bounds to cut it by. */
static const twin_node *generate_fixed(const request *r, const box *shape) {
    request outside = outside_loops(r);
    bool moves = chance(r, 15) && affords_plans(r) && affords(r, box_cells(shape));
    return generate(moves ? r : &outside, shape, r->kind);
}

box enclosing_shape(const request *r, int64_t *is_added) {
    const box *all = &r->world->domain;
    bool kept[ARRAYDB_MAX_RANK];
    box shape = r->shape;
    memset(is_added, 0, ARRAYDB_MAX_RANK * sizeof *is_added);
    if (shape.rank < all->rank && chance(r, 90) && choose_kept_axes(r, all, &shape, kept)) {
        bool is_whole = chance(r, sees_variables(r) ? 30 : 80);
        shape = *all;
        for (int axis = 0, found = 0; axis < all->rank; axis++) {
            is_added[axis] = !kept[axis];
            if (kept[axis]) shape.hi[axis] = shape.lo[axis] + box_extent(&r->shape, found++) - 1;
            if (!kept[axis] && !is_whole) shape.hi[axis] = pick(r, all->lo[axis], all->hi[axis]);
        }
    } else if (shape.rank < ARRAYDB_MAX_RANK) {
        int added = pick_below(r, ++shape.rank);
        for (int axis = shape.rank - 1; axis > added; axis--) {
            shape.lo[axis] = shape.lo[axis - 1];
            shape.hi[axis] = shape.hi[axis - 1];
        }
        is_added[added] = true;
        shape.lo[added] = -1;
        shape.hi[added] = pick(r, -1, 2);
    }
    return shape;
}

const twin_node *make_subset(const request *r) {
    int64_t is_added[ARRAYDB_MAX_RANK];
    bool kept[ARRAYDB_MAX_RANK];
    box shape = r->world->domain;
    if (chance(r, 25) || !choose_kept_axes(r, &shape, &r->shape, kept)) {
        shape = r->shape.rank > 0 && chance(r, 70) ? r->shape : enclosing_shape(r, is_added);
        int axis = pick_below(r, shape.rank);
        shape.hi[axis] += pick(r, 0, 3);
    }
    request outside = outside_loops(r);
    return affords(&outside, box_cells(&shape)) ? cut_to_shape(r, generate_fixed(r, &shape)) : NULL;
}

/* An index that may leave the axis. */
static const twin_node *make_free_index(const request *r, const box *domain, int axis) {
    int64_t lo = domain->lo[axis];
    int64_t hi = domain->hi[axis];
    if (r->depth >= 0 && chance(r, 12)) {
        const twin_node *gathered = generate(r, &(box){0}, WANT_INTEGER);
        if (gathered->sample->types[0] == ARRAYDB_BOOL || chance(r, 70))
            return build_wrapped(r, gathered, lo - 1, hi);
        return gathered;
    }
    if (!sees_variables(r) || chance(r, 8))
        return build_integer(r, pick(r, lo - chance(r, 10), hi));
    affine_index index = make_affine(r, axis, domain->rank);
    int64_t spare = hi - lo - index.span;
    int64_t start = lo + pick(r, BASE_MIN(spare, 0), BASE_MAX(spare, 0));
    if (chance(r, 25)) start += pick(r, -2, 2);
    return build_offset(r, index.node, start - index.least);
}

const twin_node *make_point_read(const request *r) {
    if (r->shape.rank > 0) return NULL;
    const twin_node *array =
        r->world->arrays[r->kind == WANT_STRUCT ? 0 : pick_below(r, WORLD_ARRAYS)];
    if (r->depth > 0) array = generate_fixed(r, &array->sample->domain);
    const box *domain = &array->sample->domain;
    twin_node n = {TWIN_SUBSET, 1 + domain->rank, .operands = {array}};
    const char *form = "(@)[@";
    for (int axis = 0; axis < domain->rank; axis++) {
        n.list[axis] = TWIN_SLICE;
        n.operands[1 + axis] = make_free_index(r, domain, axis);
        form = format_text(r, "%s%s", form, axis + 1 < domain->rank ? ", @" : "]");
    }
    return build(r, n, form);
}

/* ---- Rearranging ---- */

static const char *list_text(const request *r, const int64_t *list) {
    const char *text = "[";
    for (int axis = 0; axis < r->shape.rank; axis++) {
        text = format_text(r, "%s%" PRId64 "%s", text, list[axis],
                           axis + 1 < r->shape.rank ? ", " : "]");
    }
    return text;
}

static const twin_node *make_transpose(const request *r) {
    twin_node n = {.op = TWIN_TRANSPOSE, .count = 1};
    for (int axis = 0; axis < r->shape.rank; axis++) {
        int other = pick_below(r, axis + 1);
        n.list[axis] = n.list[other];
        n.list[other] = axis;
    }
    box shape = r->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.lo[n.list[axis]] = r->shape.lo[axis];
        shape.hi[n.list[axis]] = r->shape.hi[axis];
    }
    n.operands[0] = generate(r, &shape, r->kind);
    return build(r, n, format_text(r, "transpose(@, %s)", list_text(r, n.list)));
}

const twin_node *make_rearrangement(const request *r) {
    if (r->shape.rank == 0) return NULL;
    if (r->shape.rank > 1 && chance(r, 40)) return make_transpose(r);
    twin_node n = {TWIN_FLIP, 1, .operands = {generate(r, &r->shape, r->kind)}};
    if (chance(r, 50)) {
        n.index = pick_below(r, r->shape.rank);
        return build(r, n,
                     format_text(r, "(flip @ along %s)", axis_text(r, n.operands[0], n.index)));
    }
    n.op = TWIN_SHIFT;
    for (int axis = 0; axis < r->shape.rank; axis++) {
        n.list[axis] = pick(r, -7, 7);
    }
    return build(r, n, format_text(r, "shift(@, %s)", list_text(r, n.list)));
}

const twin_node *make_resize(const request *r) {
    if (r->shape.rank == 0) return NULL;
    const box *all = &r->world->domain;
    box shape = r->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t extent =
            box_extent(all, (axis + ARRAYDB_MAX_RANK * all->rank - shape.rank) % all->rank);
        if (shape.rank > all->rank) extent = BASE_MIN(extent, box_extent(&r->shape, axis));
        shape.hi[axis] = shape.lo[axis] + (chance(r, 60) ? extent : pick(r, 1, extent)) - 1;
    }
    twin_node n = {chance(r, 50) ? TWIN_EXTEND : TWIN_SCALE, 1, .domain = r->shape};
    n.operands[0] = generate_fixed(r, &shape);
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t spare = box_extent(&shape, axis) - box_extent(&r->shape, axis);
        int64_t start = pick(r, BASE_MIN(spare, 0), BASE_MAX(spare, 0));
        if (chance(r, 25)) start += pick(r, -2, 2);
        n.domain.lo[axis] = n.operands[0]->sample->domain.lo[axis] + start;
        n.domain.hi[axis] = n.domain.lo[axis] + box_extent(&r->shape, axis) - 1;
    }
    const char *name = n.op == TWIN_EXTEND ? "extend" : "scale";
    return build(r, n, format_text(r, "%s(@, %s)", name, box_format(&n.domain).text));
}

const twin_node *make_concat(const request *r) {
    if (r->shape.rank == 0) return NULL;
    int axis = pick_below(r, r->shape.rank);
    if (box_extent(&r->shape, axis) < 2) return NULL;
    box head = r->shape;
    box tail = r->shape;
    tail.lo[axis] = pick(r, head.lo[axis] + 1, head.hi[axis]);
    head.hi[axis] = tail.lo[axis] - 1;
    const twin_node *x = generate(r, &head, r->kind);
    const twin_node *y = generate(r, &tail, r->kind);
    if (x->sample->types[0] != y->sample->types[0]) y = build_cast(r, x->sample->types[0], y);
    twin_node n = {TWIN_CONCAT, 2, {x, y}, .index = axis};
    return build(r, n, format_text(r, "(concat @ with @ along %d)", axis));
}
