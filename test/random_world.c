/* random_world.c: stored arrays whose tiles differ in range, or are constant, null or unwritten. */
#include "random_query.h"

#include "array_model.h"

#include <math.h>

#define MOST_TILES 48
#define MOST_PRINTED_CELLS 400

static const char *const axis_names[ARRAYDB_MAX_RANK] = {"s", "t", "u", "v", "w", "x", "y", "z"};
static const char *const field_names[TWIN_MAX_FIELDS] = {"f0", "f1", "f2"};

static int64_t roll(test_random *random, int64_t sides) {
    return test_random_between(random, 0, sides - 1);
}

/* ---- Shapes ---- */

static void move_axis(box *b, int axis, int64_t lo) {
    b->hi[axis] += lo - b->lo[axis];
    b->lo[axis] = lo;
}

static box choose_domain(test_random *random, int64_t cells) {
    box b = {.rank = 1 + (int)roll(random, roll(random, 10) ? 4 : ARRAYDB_MAX_RANK)};
    bool starts_at_zero = roll(random, 3) == 0;
    double left = (double)cells;
    for (int axis = 0; axis < b.rank; axis++) {
        double share = pow(left, 1.0 / (b.rank - axis));
        if (axis + 1 < b.rank) share *= 0.3 + 1.4 * test_random_unit(random);
        b.hi[axis] = (int64_t)fmax(share - 0.5, 0);
        left /= (double)box_extent(&b, axis);
        int64_t reach = roll(random, 20) ? 12 : INT64_C(1) << 33;
        if (!starts_at_zero) move_axis(&b, axis, test_random_between(random, -reach, reach));
    }
    return b;
}

static void choose_tile(test_random *random, const box *domain, int64_t *tile) {
    int64_t tiles_left =
        1 + roll(random, box_cells(domain) < WORLD_LARGE ? MOST_TILES : MOST_TILES / 3);
    int first = (int)roll(random, domain->rank);
    for (int k = 0; k < domain->rank; k++) {
        int axis = (first + k) % domain->rank;
        int64_t extent = box_extent(domain, axis);
        int64_t parts = 1 + roll(random, BASE_MIN(tiles_left, domain->rank > 1 ? 6 : 20));
        tiles_left = BASE_MAX(tiles_left / parts, 1);
        tile[axis] = (extent + parts - 1) / parts + (parts == 1 ? roll(random, 3) : 0);
    }
}

/* The last array lacks the first axes, and the one before has a margin. */
static box vary_domain(const world *w, test_random *random, int index) {
    int dropped = index == WORLD_ARRAYS - 1 ? (int)roll(random, w->domain.rank) : 0;
    bool moves = roll(random, 6) == 0;
    box b = {.rank = w->domain.rank - dropped};
    for (int axis = 0; axis < b.rank; axis++) {
        b.lo[axis] = w->domain.lo[axis + dropped];
        b.hi[axis] = w->domain.hi[axis + dropped];
        if (moves) move_axis(&b, axis, test_random_between(random, -9, 9));
        if (index == WORLD_ARRAYS - 2 && axis < 4) b.hi[axis] += roll(random, 4);
    }
    return b;
}

/* ---- Cells ---- */

typedef struct palette {
    edge_style style;
    bool has_nulls;
    bool has_holes;
} palette;

static twin_cell cell_of(arraydb_type type, number value) {
    return type_is_float(type) ? twin_real(type, value.f, 0) : (twin_cell){.value = value};
}

static void paint(test_random *random, palette p, twin_array *a, int field, const box *part) {
    arraydb_type type = a->types[field];
    int64_t null_percent = !p.has_nulls || roll(random, 2) ? 0 : roll(random, 3) ? 20 : 100;
    bool is_scattered = roll(random, 4) == 0;
    int64_t spread = roll(random, 4) ? roll(random, 12) : 0;
    number level = edge_value(random, type, p.style);
    double base = twin_double(type, level) * (p.style == EDGE_SMALL ? 8 : 1);
    TWIN_EACH_POINT(point, part) {
        number value = level;
        if (is_scattered) {
            value = edge_value(random, type, p.style);
        } else if (spread > 0 && isfinite(base)) {
            double step = type_is_float(type) ? 0.25 : 1;
            value.f = base + step * (double)roll(random, spread + 1);
            value = edge_cast(ARRAYDB_FLOAT64, type, value);
        }
        twin_cell *cell = &a->cells[field][box_offset(&a->domain, point)];
        *cell = cell_of(type, value);
        if (roll(random, 100) < null_percent) *cell = (twin_cell){.marks = TWIN_NULL};
    }
}

static void write_part(const world *w, twin *t, const twin_node *array, const box *part) {
    const twin_array *a = array->sample;
    size_t count = (size_t)box_cells(part) * (size_t)a->field_count;
    scratch_mark mark = scratch_save(t->w);
    uint8_t *cells = twin_allocate(t, count * sizeof(number));
    uint8_t *nulls = twin_allocate(t, count);
    size_t size = 0;
    size_t i = 0;
    TWIN_EACH_POINT(point, part) {
        for (int f = 0; f < a->field_count; f++) {
            twin_cell cell = a->cells[f][box_offset(&a->domain, point)];
            number_store(a->types[f], cell.value, cells + size);
            size += type_size(a->types[f]);
            nulls[i++] = cell.marks & TWIN_NULL;
        }
    }
    assert_ok(w->db, arraydb_write(w->db, array->text, part, cells, size, nulls));
    scratch_restore(t->w, mark);
}

static void fill(const world *w, test_random *random, twin *t, const twin_node *array,
                 twin_array *a, const grid *tiles) {
    static const edge_style styles[] = {EDGE_SMALL, EDGE_SMALL, EDGE_SMALL, EDGE_SMALL,
                                        EDGE_PLAIN, EDGE_PLAIN, EDGE_WILD};
    palette p = {.style = styles[roll(random, BASE_COUNT(styles))]};
    p.has_nulls = roll(random, 5) < 2;
    p.has_holes = roll(random, 5) == 0;
    uint64_t tile_count = grid_part_count(tiles, &a->domain);
    uint64_t patches = roll(random, 4) == 0;
    for (uint64_t n = 0; n < tile_count + patches; n++) {
        box part = model_random_box(random, &a->domain);
        if (n < tile_count) grid_part(tiles, &a->domain, n, &part);
        bool is_hole = n < tile_count && p.has_holes && roll(random, 2);
        for (int f = 0; f < a->field_count; f++) {
            const twin_cell null = {.marks = TWIN_NULL};
            if (is_hole) box_fill(&part, sizeof null, &null, &a->domain, a->cells[f]);
            if (!is_hole) paint(random, p, a, f, &part);
        }
        if (!is_hole) write_part(w, t, array, &part);
    }
}

static const twin_node *create_array(const world *w, test_random *random, twin *t, int index) {
    static const char *const names[WORLD_ARRAYS] = {"a", "b", "c", "d", "e", "f", "g"};
    twin_array like = {.domain = vary_domain(w, random, index),
                       .field_count = index == 0 ? w->field_count : 1};
    arraydb_field fields[TWIN_MAX_FIELDS];
    for (int f = 0; f < like.field_count; f++) {
        like.types[f] =
            (arraydb_type)test_random_between(random, ARRAYDB_BOOL, ARRAYDB_FLOAT64 + 1);
        if (!type_is_cell(like.types[f])) like.types[f] = ARRAYDB_FLOAT32;
        fields[f] =
            (arraydb_field){.name = index == 0 ? field_names[f] : NULL, .type = like.types[f]};
    }
    arraydb_schema schema = {
        .domain = like.domain, .field_count = like.field_count, .fields = fields};
    int dropped = w->domain.rank - like.domain.rank;
    grid tiles = {0};
    memcpy(tiles.step, w->tile + dropped, (size_t)like.domain.rank * sizeof *w->tile);
    if (roll(random, 3) == 0) choose_tile(random, &like.domain, tiles.step);
    bool is_default = roll(random, 12) == 0;
    for (int axis = 0; axis < like.domain.rank; axis++) {
        const char *name = w->is_named ? axis_names[axis + dropped] : NULL;
        schema.axes[axis] = (arraydb_axis){.name = name, .tile = is_default ? 0 : tiles.step[axis]};
        if (name) like.names[axis] = name[0];
    }
    assert_ok(w->db, arraydb_create(w->db, names[index], &schema));
    twin_array *a = twin_make(t, like);
    twin_node *array = twin_allocate(t, sizeof *array);
    *array = (twin_node){.op = TWIN_LEAF, .text = names[index], .sample = a};
    fill(w, random, t, array, a, &tiles);
    return array;
}

void world_create(world *w, test_random *random, twin *t, int64_t cells) {
    *w = (world){.domain = choose_domain(random, cells)};
    w->is_named = roll(random, 4) == 0;
    w->field_count = (int)test_random_between(random, 2, TWIN_MAX_FIELDS);
    choose_tile(random, &w->domain, w->tile);
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &w->db), ARRAYDB_OK);
    assert_ok(w->db, arraydb_begin(w->db, ARRAYDB_WRITE));
    for (int index = 0; index < WORLD_ARRAYS; index++) {
        w->arrays[index] = create_array(w, random, t, index);
    }
    assert_ok(w->db, arraydb_commit(w->db));
}

void world_print_array(const world *w, const twin_node *array) {
    const twin_array *a = array->sample;
    arraydb_schema *schema;
    assert_ok(w->db, arraydb_describe(w->db, array->text, &schema));
    print_error("%s is %s in tiles of", array->text, box_format(&a->domain).text);
    for (int axis = 0; axis < a->domain.rank; axis++) {
        print_error(" %.1s%" PRId64, &a->names[axis], schema->axes[axis].tile);
    }
    arraydb_free(w->db, schema);
    size_t count = (size_t)box_cells(&a->domain);
    for (int f = 0; f < a->field_count; f++) {
        print_error("\n    %s:", type_name(a->types[f]));
        for (size_t i = 0; i < count && count <= MOST_PRINTED_CELLS; i++) {
            twin_cell cell = a->cells[f][i];
            print_error(" %s", cell.marks ? "null" : edge_text(a->types[f], cell.value));
        }
    }
    print_error("\n");
}
