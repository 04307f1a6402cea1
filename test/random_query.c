/* random_query.c: building nodes, their leaves, and the choice of what to generate. */
#include "random_query.h"

#include <math.h>

#define LEAST_AFFORDABLE 2000
#define MOST_AFFORDABLE 400000
#define MOST_LITERAL_CELLS 12

static int64_t affordable_cells(const world *w) {
    return BASE_MIN(LEAST_AFFORDABLE + 10 * (int64_t)box_cells(&w->domain), MOST_AFFORDABLE);
}

bool affords(const request *r, uint64_t cells) {
    return cells <= (uint64_t)(affordable_cells(r->world) / r->repeats);
}

request outside_loops(const request *r) {
    request outside = *r;
    outside.first_variable = r->variable_count;
    outside.repeats = 1;
    return outside;
}

/* ---- Nodes ---- */

const char *format_text(const request *r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = twin_allocate(r->twin, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

const twin_node *build(const request *r, twin_node n, const char *form) {
    n.text = "";
    for (int k = 0; k < n.count; k++) {
        if (!n.operands[k]) return NULL;
        n.free_variables |= n.operands[k]->free_variables;
        int length = (int)strcspn(form, "@");
        n.text = format_text(r, "%s%.*s%s", n.text, length, form, n.operands[k]->text);
        form += length + 1;
    }
    n.text = format_text(r, "%s%s", n.text, form);
    if (n.op >= TWIN_MARRAY) n.free_variables &= (UINT32_C(1) << n.index) - 1;

    /* Nested loops share the numbers of their variables with finished ones. */
    twin t = *r->twin;
    for (int k = 0; k < r->variable_count; k++) {
        t.variables[k] = r->variables[k]->sample->cells[0][0].value.i;
    }
    n.sample = n.sample ? n.sample : twin_evaluate(&t, &n);
    r->twin->work_left = t.work_left;
    return n.sample ? memcpy(twin_allocate(r->twin, sizeof n), &n, sizeof n) : NULL;
}

static const char *literal_text(const request *r, arraydb_type type, twin_cell cell) {
    static const char *const suffixes[TYPE_LIMIT] = {"",  "",   "o", "c", "s", "us",
                                                     "l", "ul", "",  "",  "f", "d"};
    if (cell.marks & TWIN_NULL) return "null";
    if (type == ARRAYDB_BOOL) return cell.value.u ? "true" : "false";
    if (type == ARRAYDB_FLOAT64 && isinf(cell.value.f)) return edge_text(type, cell.value);
    return format_text(r, "%s%s", edge_text(type, cell.value), suffixes[type]);
}

const twin_node *build_constant(const request *r, arraydb_type type, twin_cell cell) {
    twin_array *a = twin_make(r->twin, (twin_array){.field_count = 1, .types = {type}});
    a->cells[0][0] = cell;
    const char *text = literal_text(r, type, cell);
    if (cell.marks || type == ARRAYDB_INT64 || type == ARRAYDB_UINT64) {
        text = format_text(r, "((%s) %s)", type_name(type), text);
    }
    return build(r, (twin_node){.op = TWIN_LEAF, .sample = a}, text);
}

const twin_node *build_integer(const request *r, int64_t value) {
    arraydb_type type = value == (int32_t)value ? ARRAYDB_INT32 : ARRAYDB_INT64;
    return build_constant(r, type, (twin_cell){.value.i = value});
}

/* ---- Leaves ---- */

static arraydb_type pick_type(const request *r) {
    if (r->kind == WANT_BOOL) return ARRAYDB_BOOL;
    return (arraydb_type)pick(r, ARRAYDB_BOOL,
                              r->kind == WANT_INTEGER ? ARRAYDB_UINT64 : ARRAYDB_FLOAT64);
}

static twin_cell pick_cell(const request *r, arraydb_type type) {
    edge_style style = chance(r, 75) ? EDGE_SMALL : chance(r, 50) ? EDGE_PLAIN : EDGE_WILD;
    number value = edge_value(r->random, type, style);
    return type_is_float(type) ? twin_real(type, value.f, 0) : (twin_cell){.value = value};
}

static const twin_node *make_constant(const request *r) {
    arraydb_type type = r->kind != WANT_BOOL && chance(r, 30) ? ARRAYDB_INT32 : pick_type(r);
    return build_constant(r, type,
                          chance(r, 2) ? (twin_cell){.marks = TWIN_NULL} : pick_cell(r, type));
}

const twin_node *constant_near(const request *r, const twin_node *x) {
    if (!x) return NULL;
    const twin_array *a = x->sample;
    arraydb_type type = a->types[0];
    twin_cell cell = a->cells[0][pick(r, 0, (int64_t)box_cells(&a->domain) - 1)];
    if (cell.marks & TWIN_ABSENT) cell.value.u = 0;
    if (chance(r, 50)) return build_constant(r, type, (twin_cell){.value = cell.value});
    number near = {.f = twin_double(type, cell.value) + (double)pick(r, -2, 2) / 2};
    type = (arraydb_type)pick(r, ARRAYDB_INT8, ARRAYDB_FLOAT64);
    return build_constant(r, type, (twin_cell){.value = edge_cast(ARRAYDB_FLOAT64, type, near)});
}

/* Its first cell is never null, and so gives it a type. */
static const twin_node *make_literal(const request *r) {
    arraydb_type type = pick_type(r);
    if (type == ARRAYDB_INT64 || type == ARRAYDB_UINT64) type = ARRAYDB_INT16;
    twin_array *a =
        twin_make(r->twin, (twin_array){.domain = r->shape, .field_count = 1, .types = {type}});
    const char *text = format_text(r, "<%s", box_format(&r->shape).text);
    for (size_t i = 0; i < box_cells(&r->shape); i++) {
        twin_cell *cell = &a->cells[0][i];
        *cell = pick_cell(r, type);
        if (i == 0) cell->marks = 0;
        if (i > 0 && chance(r, 10)) *cell = (twin_cell){.marks = TWIN_NULL};
        text = format_text(r, "%s%s %s", text, i > 0 ? "," : "", literal_text(r, type, *cell));
    }
    return build(r, (twin_node){.op = TWIN_LEAF, .sample = a}, format_text(r, "(%s>)", text));
}

static const twin_node *make_stored(const request *r) {
    bool is_struct = r->kind == WANT_STRUCT && chance(r, 70);
    return cut_to_shape(r, r->world->arrays[is_struct ? 0 : pick_below(r, WORLD_ARRAYS)]);
}

static const twin_node *make_leaf(const request *r) {
    if (r->shape.rank == 0) {
        if (!sees_variables(r)) return chance(r, 85) ? make_constant(r) : make_stored(r);
        if (chance(r, 60)) return make_point_read(r);
        return chance(r, 60) ? r->variables[pick(r, r->first_variable, r->variable_count - 1)]
                             : make_constant(r);
    }
    bool is_short = box_cells(&r->shape) <= MOST_LITERAL_CELLS;
    const twin_node *stored = NULL;
    for (int attempt = 0; attempt < WORLD_ARRAYS && !stored; attempt++) {
        stored = make_stored(r);
    }
    if (stored && !(is_short && chance(r, 15))) return stored;
    if (is_short) return make_literal(r);
    return r->depth >= 0 && chance(r, 50) ? make_resize(r) : make_marray(r);
}

/* Serves when all else has failed. */
static const twin_node *make_zeros(const request *r) {
    int count = r->kind == WANT_STRUCT ? r->world->field_count : 1;
    twin_array like = {.domain = r->shape,
                       .field_count = count,
                       .types = {ARRAYDB_BOOL, ARRAYDB_BOOL, ARRAYDB_BOOL}};
    const char *const cells[] = {"false", "{false, false}", "{false, false, false}"};
    const char *text = cells[count - 1];
    if (r->shape.rank > 0)
        text = format_text(r, "(marray o in %s values %s)", box_format(&r->shape).text, text);
    return build(r, (twin_node){.op = TWIN_LEAF, .sample = twin_make(r->twin, like)}, text);
}

/* ---- Choosing ---- */

static const twin_node *build_field(const request *r, const twin_node *x) {
    int index = pick_below(r, x->sample->field_count);
    bool by_name = x == r->world->arrays[0] && chance(r, 50);
    twin_node n = {TWIN_FIELD, 1, {x}, .index = index};
    return build(r, n, format_text(r, "(@).%s%d", by_name ? "f" : "", index));
}

const twin_node *make_field(const request *r) {
    return build_field(r, generate(r, &r->shape, WANT_STRUCT));
}

static const twin_node *build_struct(const request *r, const twin_node *x) {
    twin_node n = {TWIN_STRUCT, r->world->field_count, .operands = {x}};
    for (int k = 1; k < n.count; k++) {
        box shape = chance(r, 80) ? r->shape : (box){0};
        n.operands[k] = generate(r, &shape, WANT_NUMBER);
    }
    return build(r, n, n.count == 2 ? "{@, @}" : "{@, @, @}");
}

static const twin_node *coerce(const request *r, const twin_node *x) {
    if (!x || x->sample->domain.rank != r->shape.rank) return NULL;
    for (int axis = 0; axis < r->shape.rank; axis++) {
        if (box_extent(&x->sample->domain, axis) != box_extent(&r->shape, axis)) return NULL;
    }
    bool is_struct = x->sample->field_count > 1;
    if (r->kind == WANT_STRUCT) return is_struct ? x : build_struct(r, x);
    if (is_struct) return coerce(r, build_field(r, x));
    arraydb_type type = x->sample->types[0];
    if (r->kind == WANT_INTEGER && type_is_float(type)) return build_cast(r, pick_type(r), x);
    if (r->kind != WANT_BOOL || type == ARRAYDB_BOOL) return x;
    twin_op op = (twin_op)pick(r, TWIN_EQUAL, TWIN_GREATER_EQUAL);
    const twin_node *threshold = constant_near(r, x);
    return chance(r, 85) ? build_binary(r, op, x, threshold) : build_binary(r, op, threshold, x);
}

static production *choose_production(const request *r) {
    static const struct {
        production *make;
        int weights[2]; /* for numbers, and for bools */
    } choices[] = {
        {make_leaf, {14, 30}},      {make_arithmetic, {26, 8}},   {make_function, {6, 2}},
        {make_comparison, {3, 10}}, {make_ratio, {1, 5}},         {make_logic, {1, 14}},
        {make_bit, {1, 2}},         {make_cast, {5, 1}},          {make_null_test, {1, 3}},
        {make_selection, {6, 2}},   {make_case, {8, 2}},          {make_guard, {2, 1}},
        {make_null_values, {2, 1}}, {make_field, {2, 1}},         {make_subset, {6, 3}},
        {make_point_read, {3, 1}},  {make_rearrangement, {5, 2}}, {make_resize, {3, 1}},
        {make_concat, {2, 1}},      {make_condenser, {10, 4}},    {make_anomaly, {1, 1}},
        {make_marray, {4, 1}},      {make_condense, {4, 2}},      {make_stencil, {2, 1}},
        {make_windows, {2, 1}},     {make_histogram, {1, 0}},     {make_sort, {1, 1}},
    };
    for (;;) {
        int k = pick_below(r, BASE_COUNT(choices));
        if (pick_below(r, 30) < choices[k].weights[r->kind == WANT_BOOL]) return choices[k].make;
    }
}

const twin_node *generate(const request *r, const box *shape, wanted kind) {
    request inner = *r;
    inner.shape = *shape;
    inner.kind = kind;
    inner.depth--;
    for (int attempt = 0; attempt < 6 && r->twin->work_left > 0; attempt++) {
        production *make = inner.depth > 0 && attempt < 4 ? choose_production(&inner) : make_leaf;
        const twin_node *n = coerce(&inner, make(&inner));
        if (n) return n;
    }
    return make_zeros(&inner);
}

/* Most results have the arrays' own shape, lack some of its axes, or are a part of it. */
static box choose_result_shape(const request *r, bool is_reduction) {
    const box *all = &r->world->domain;
    bool is_single = is_reduction && chance(r, 60);
    bool is_part = chance(r, 25);
    box shape = {0};
    for (int axis = 0; axis < all->rank && !is_single; axis++) {
        if (chance(r, is_reduction ? 50 : 8)) continue;
        shape.lo[shape.rank] = all->lo[axis];
        shape.hi[shape.rank++] = is_part ? pick(r, all->lo[axis], all->hi[axis]) : all->hi[axis];
    }
    return shape;
}

const twin_node *random_query(const world *w, test_random *random, twin *t) {
    scratch_mark mark = scratch_save(t->w);
    for (;;) {
        request r = {.world = w, .random = random, .twin = t, .repeats = 1};
        bool is_reduction = chance(&r, box_cells(&w->domain) < WORLD_LARGE ? 35 : 65);
        t->work_left = 12 * affordable_cells(w);
        r.shape = choose_result_shape(&r, is_reduction);
        r.kind = chance(&r, 80) ? WANT_NUMBER : chance(&r, 50) ? WANT_BOOL : WANT_STRUCT;
        r.depth = (int)pick(&r, 3, 5) - is_reduction;
        const twin_node *n = is_reduction ? make_condenser(&r) : generate(&r, &r.shape, r.kind);
        if (n && n->op != TWIN_LEAF && t->work_left > 0) return n;
        scratch_restore(t->w, mark);
    }
}
