/* bind_sort.c: sort, which puts the slices of an array in the order of their ranks. */
#include "resample.h"

#define SORT_DIGIT_BITS 11
#define SORT_DIGITS (1 << SORT_DIGIT_BITS)
#define SORT_BYTES_A_SLICE 36
#define SORT_UNCHECKED (1 << 20) /* items that are moved between looks for an interruption */

/* The index that each slice comes from. Its operand is their ranks. */
typedef struct sort_order {
    stage base;
    bool descends;
    uint32_t *places; /* counted from the first slice */
} sort_order;

/* Keys, and the place that each came from. */
typedef struct sort_items {
    uint64_t *keys;
    uint32_t *places;
} sort_items;

/* Turns the bits of a widened number into some that have its order when they are unsigned. */
static uint64_t sort_key(arraydb_type type, uint64_t bits) {
    const uint64_t sign = UINT64_C(1) << 63;
    if (!type_is_float(type)) return type_is_signed(type) ? bits ^ sign : bits;
    return bits & sign ? 0 - bits : bits | sign; /* -0 and 0 are equal */
}

/* One stable pass of a radix sort. */
static int sort_by_digit(worker *w, sort_items from, sort_items to, size_t count, int shift) {
    uint32_t starts[SORT_DIGITS] = {0};
    for (size_t i = 0; i < count; i++) {
        starts[from.keys[i] >> shift & (SORT_DIGITS - 1)]++;
    }
    uint32_t before = 0;
    for (size_t digit = 0; digit < SORT_DIGITS; digit++) {
        uint32_t own = starts[digit];
        starts[digit] = before;
        before += own;
    }
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        uint32_t place = starts[from.keys[i] >> shift & (SORT_DIGITS - 1)]++;
        to.keys[place] = from.keys[i];
        to.places[place] = from.places[i];
        if (i % SORT_UNCHECKED == 0) rc = worker_check_interrupt(w);
    }
    return rc;
}

/* Orders the places, and passes over the bits that all keys share. */
static int sort_places(worker *w, sort_items items, sort_items spare, size_t count) {
    uint32_t *home = items.places;
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        differing |= items.keys[i] ^ items.keys[0];
    }
    int rc = ARRAYDB_OK;
    while (differing && rc == ARRAYDB_OK) {
        int shift = __builtin_ctzll(differing);
        rc = sort_by_digit(w, items, spare, count, shift);
        differing &= ~((uint64_t)(SORT_DIGITS - 1) << shift);
        sort_items sorted = spare;
        spare = items;
        items = sorted;
    }
    memmove(home, items.places, count * sizeof *home);
    return rc;
}

static int sort_ranks(worker *w, const sort_order *order, size_t count) {
    const source *ranks = order->base.operands[0].source;
    sort_items items = {scratch_allocate(w, count * sizeof(uint64_t)), order->places};
    sort_items spare = {scratch_allocate(w, count * sizeof(uint64_t)),
                        scratch_allocate(w, count * sizeof(uint32_t))};
    uint8_t *nulls = scratch_allocate(w, count);
    if (!items.keys || !spare.keys || !spare.places || !nulls) return ARRAYDB_NOMEM;
    arraydb_field field = {.type = ranks->type};
    view all = {{.domain = ranks->domain, .field_count = 1, .fields = &field}, &ranks, {NULL}};
    int rc = view_read(w, &all, NULL, items.keys, count * sizeof(uint64_t), nulls);
    if (rc != ARRAYDB_OK) return rc;
    size_t ranked = 0;
    for (size_t i = 0; i < count; i++) {
        if (nulls[i]) continue;
        uint64_t key = sort_key(ranks->type, items.keys[i]);
        items.keys[ranked] = order->descends ? ~key : key;
        items.places[ranked++] = (uint32_t)i;
    }
    for (size_t i = 0, next = ranked; next < count; i++) {
        if (nulls[i]) items.places[next++] = (uint32_t)i;
    }
    return sort_places(w, items, spare, ranked);
}

static int sort_prepare(graph *g, stage *s) {
    sort_order *order = (sort_order *)s;
    size_t count = (size_t)box_cells(&s->source.domain);
    s->source.tiles = (grid){{s->source.domain.lo[0]}, {SOURCE_TILE_CELLS}};
    order->places = graph_allocate(g, count * sizeof *order->places);
    if (!order->places) return g->status;
    scratch_mark mark = scratch_save(g->w);
    int rc = sort_ranks(g->w, order, count);
    scratch_restore(g->w, mark);
    return rc;
}

static int64_t sort_index_at(const sort_order *order, int64_t index) {
    int64_t lo = order->base.source.domain.lo[0];
    return lo + order->places[index - lo];
}

static int sort_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    (void)w;
    int64_t *indexes = out->values;
    for (int64_t i = b->lo[0]; i <= b->hi[0]; i++) {
        *indexes++ = sort_index_at((const sort_order *)s, i);
    }
    out->has_nulls = false;
    return ARRAYDB_OK;
}

static int sort_find(worker *w, const resample_map *map, int64_t lo, size_t count,
                     resample_taps *out) {
    (void)w;
    for (size_t i = 0; i < count; i++) {
        int64_t index = sort_index_at((const sort_order *)map->needs, lo + (int64_t)i);
        out[i] = (resample_taps){index, index, 1, 1};
    }
    return ARRAYDB_OK;
}

/* ---- Binding ---- */

static syntax sort_clause(position at, const char *keyword, syntax **items, int count) {
    return (syntax){SYNTAX_CLAUSE, at, keyword, .count = count, .items = items};
}

/* The ranks are `marray VARIABLE in LO:HI values RANK`. */
static node *sort_bind_ranks(binder *b, const syntax *call, const box *line) {
    graph *g = b->graph;
    position at = call->at;
    const bind_name *outer = b->names;
    syntax domain = {.kind = SYNTAX_NAME, .at = at, .text = "the sorted axis"};
    syntax *iterator[] = {syntax_clause(call, "as")->items[0], &domain};
    syntax in = sort_clause(at, "in", iterator, 2);
    syntax values = sort_clause(at, "values", syntax_clause(call, "by")->items, 1);
    syntax *clauses[] = {&in, &values};
    syntax marray = {SYNTAX_CALL, at, "marray", .count = 2, .items = clauses};
    bind_define(b, domain.text, value_of_domain(g, line));
    const value *ranks = bind_expression(b, &marray);
    b->names = outer;
    if (!ranks || !bind_need_fixed(b, value_variables(ranks))) return NULL;
    if (value_rank(ranks) != 1 || value_is_struct(ranks))
        return graph_fail(g, ARRAYDB_ERROR, "the rank after \"by\" must be a single number");
    node *n = ranks->fields[0].node;
    bool is_real = type_is_float(n->type);
    return cellwise_cast(g, n,
                         is_real ? ARRAYDB_FLOAT64 : type_integer(8, type_is_signed(n->type)));
}

static stage *sort_bind_order(binder *b, const syntax *call, const box *line) {
    static const stage_kind kind = {"sort", {.read = sort_read}, sort_prepare};
    graph *g = b->graph;
    uint64_t most = BASE_MIN(g->w->runtime->budget / SORT_BYTES_A_SLICE, UINT32_MAX);
    if (box_cells(line) > most) {
        return graph_fail(g, ARRAYDB_TOOBIG,
                          "the memory budget has room to sort %" PRIu64 " slices, not %" PRIu64,
                          most, box_cells(line));
    }
    node *ranks = sort_bind_ranks(b, call, line);
    sort_order *order = stage_new(g, sizeof *order, &kind, ARRAYDB_INT64, line, 1);
    if (!order) return NULL;
    order->base.operands[0] = (operand){.node = ranks, .domain = *line};
    order->base.is_dense = true;
    order->descends = syntax_clause(call, "desc") != NULL;
    return &order->base;
}

/* Single cells are looked up, which keeps a small table in memory. */
static node *sort_line(binder *b, node *cells, stage *order) {
    const box *line = &order->source.domain;
    node *index = node_cells(b->graph, order, NULL);
    if (!cells || !index || !bind_need_fixed(b, cells->variables)) return NULL;
    return gather_node(b, stage_of_node(b->graph, cells, line), &index, line);
}

static const value *bind_sort(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const value *array;
    frame *f;
    int axis = geometry_along(b, call, &array, &f);
    if (axis < 0) return NULL;
    box line = {1, {f->domain.lo[axis]}, {f->domain.hi[axis]}};
    if (box_is_empty(&line)) return array;
    stage *order = sort_bind_order(b, call, &line);
    if (!order) return NULL;
    if (f->axes[axis].coordinates)
        geometry_set_listed(f, axis, sort_line(b, frame_coordinate(g, f, axis, 0), order));
    if (f->domain.rank > 1) {
        resample_map map = {line.lo[0], line.hi[0], 1, .needs = order, .find = sort_find};
        const resample_map *maps[ARRAYDB_MAX_RANK] = {0};
        maps[axis] = graph_copy(g, &map, sizeof map);
        return resample_value(b, array, f, maps, RESAMPLE_NEAREST);
    }
    value *v = geometry_like(g, array, f);
    for (int i = 0; v && i < v->count; i++) {
        v->fields[i].node = sort_line(b, array->fields[i].node, order);
    }
    return value_done(g, v);
}

const bind_function *bind_sort_functions(void) {
    static const bind_function table[] = {
        {"sort", 1, 1, "along,as,desc,by,", bind_sort, 0},
        {0},
    };
    return table;
}
