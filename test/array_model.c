/* array_model.c: the plain twin of a stored array. */
#include "array_model.h"

#include <math.h>

#define MODEL_OPEN_BOTH (ARRAYDB_OPEN_LO | ARRAYDB_OPEN_HI)

static bool model_chance(test_random *random, int one_in) {
    return test_random_between(random, 1, one_in) == 1;
}

size_t model_box_cells(const arraydb_box *box) {
    size_t cells = 1;
    for (int axis = 0; axis < box->rank; axis++) {
        cells *= (size_t)(box->hi[axis] - box->lo[axis] + 1);
    }
    return cells;
}

/* The place in the world of the n-th cell of a box. */
static size_t model_place(const array_model *m, const arraydb_box *box, size_t n) {
    size_t place = 0;
    size_t stride = 1;
    for (int axis = box->rank - 1; axis >= 0; axis--) {
        size_t extent = (size_t)(box->hi[axis] - box->lo[axis] + 1);
        place += ((size_t)(box->lo[axis] - m->world.lo[axis]) + n % extent) * stride;
        stride *= (size_t)(m->world.hi[axis] - m->world.lo[axis] + 1);
        n /= extent;
    }
    return place;
}

static void model_store(arraydb_type type, double real, uint64_t bits, uint8_t *to) {
    float narrow = (float)real;
    if (type == ARRAYDB_FLOAT32) {
        memcpy(to, &narrow, sizeof narrow);
    } else if (type == ARRAYDB_FLOAT64) {
        memcpy(to, &real, sizeof real);
    } else {
        memcpy(to, &bits, arraydb_type_size(type));
    }
}

/* Sets a cell of the world. With no `cell`, all its fields are null. */
static void model_set(array_model *m, size_t place, const uint8_t *cell, const uint8_t *nulls) {
    size_t offset = 0;
    for (int i = 0; i < m->schema.field_count; i++) {
        arraydb_type type = m->fields[i].type;
        uint8_t *to = m->cells + place * m->cell_size + offset;
        bool is_null = !cell || (nulls && nulls[i]);
        m->nulls[place * (size_t)m->schema.field_count + (size_t)i] = is_null;
        if (is_null) {
            model_store(type, NAN, 0, to);
        } else if (type == ARRAYDB_BOOL) {
            *to = cell[offset] != 0;
        } else {
            memcpy(to, cell + offset, arraydb_type_size(type));
        }
        offset += arraydb_type_size(type);
    }
}

arraydb_box model_random_box(test_random *random, const arraydb_box *within) {
    arraydb_box box = *within;
    bool tiny = model_chance(random, 4);
    for (int axis = 0; axis < box.rank; axis++) {
        if (box.hi[axis] < box.lo[axis] || (!tiny && model_chance(random, 3))) continue;
        box.lo[axis] = test_random_between(random, box.lo[axis], box.hi[axis]);
        int64_t last = tiny ? BASE_MIN(box.lo[axis] + 1, box.hi[axis]) : box.hi[axis];
        box.hi[axis] = test_random_between(random, box.lo[axis], last);
    }
    return box;
}

static void model_choose_axis(array_model *m, test_random *random, int axis, int64_t extent,
                              bool own_tiling) {
    const int64_t starts[] = {0,
                              0,
                              1,
                              -extent / 2,
                              -extent - 5,
                              1000,
                              -ARRAYDB_MAX_INDEX,
                              ARRAYDB_MAX_INDEX - extent + 1};
    m->world.lo[axis] = starts[test_random_between(random, 0, BASE_COUNT(starts) - 1)];
    m->world.hi[axis] = m->world.lo[axis] + extent - 1;
    arraydb_axis *own = &m->schema.axes[axis];
    own->open = model_chance(random, 2) ? 0 : (int)test_random_between(random, 1, MODEL_OPEN_BOTH);
    int64_t lo = m->world.lo[axis];
    int64_t hi = m->world.hi[axis];
    if (own->open & ARRAYDB_OPEN_LO) lo = test_random_between(random, lo, lo + extent / 2);
    if (own->open & ARRAYDB_OPEN_HI) hi = test_random_between(random, lo - 1, hi);
    m->schema.domain.lo[axis] = lo;
    m->schema.domain.hi[axis] = hi;
    if (!own_tiling) return;
    int64_t longest_block = (int64_t)pow(8192, 1.0 / m->world.rank);
    own->tile = test_random_between(random, extent / 5 + 1, extent + (m->world.rank < 5));
    int64_t block = test_random_between(random, own->tile / 6 + 1, own->tile + 1);
    own->block = model_chance(random, 5) ? 0 : BASE_MIN(block, longest_block);
}

void model_create(array_model *m, test_random *random, arraydb *db, const char *name, int cells) {
    static const char *const field_names[MODEL_MAX_FIELDS] = {"u", "v", "w", "p", "q"};
    int rank = (int)test_random_between(random, 1, model_chance(random, 3) ? ARRAYDB_MAX_RANK : 3);
    *m = (array_model){.name = name, .schema.domain.rank = rank, .world.rank = rank};
    bool own_tiling = !model_chance(random, 4);
    double left = cells;
    for (int axis = 0; axis < rank; axis++) {
        double even = pow(left, 1.0 / (rank - axis));
        int64_t extent = (int64_t)(even * (0.4 + test_random_unit(random))) + 1;
        if (model_chance(random, 8)) extent = test_random_between(random, 1, 3);
        model_choose_axis(m, random, axis, extent, own_tiling);
        left /= (double)extent;
    }
    bool alike = model_chance(random, 2);
    m->schema.fields = m->fields;
    m->schema.field_count =
        model_chance(random, 4) ? (int)test_random_between(random, 2, MODEL_MAX_FIELDS) : 1;
    for (int i = 0; i < MODEL_MAX_FIELDS && i < m->schema.field_count; i++) {
        m->fields[i].name = m->schema.field_count > 1 ? field_names[i] : NULL;
        m->fields[i].type =
            (arraydb_type)test_random_between(random, ARRAYDB_BOOL, ARRAYDB_FLOAT64);
        if (alike) m->fields[i].type = m->fields[0].type;
        m->cell_size += arraydb_type_size(m->fields[i].type);
    }
    size_t count = model_box_cells(&m->world);
    m->cells = test_malloc(count * m->cell_size);
    m->nulls = test_malloc(count * (size_t)m->schema.field_count);
    for (size_t place = 0; place < count; place++) {
        model_set(m, place, NULL, NULL);
    }
    assert_ok(db, arraydb_create(db, name, &m->schema));
}

void model_free(array_model *m) {
    test_free(m->cells);
    test_free(m->nulls);
}

/* Smooth or noisy cells, with no nulls, scattered ones, long stretches of them, or nothing else. */
static void model_make_cells(const array_model *m, test_random *random, size_t count,
                             uint8_t *cells, uint8_t *nulls) {
    uint64_t base = test_random_bits(random);
    uint64_t noise = model_chance(random, 3) ? UINT64_MAX : model_chance(random, 3) ? 0 : 7;
    int pattern = (int)test_random_between(random, 0, 6);
    size_t stretch = (size_t)test_random_between(random, 1, (int64_t)count);
    for (size_t n = 0; n < count; n++) {
        for (int i = 0; i < m->schema.field_count; i++) {
            uint64_t drawn = test_random_bits(random);
            uint64_t bits = base + (drawn & noise) + (noise ? n : 0);
            model_store(m->fields[i].type, (double)(int32_t)bits / 7, bits, cells);
            cells += arraydb_type_size(m->fields[i].type);
            bool is_null = pattern == 0 || (pattern == 1 && drawn >> 62 == 0) ||
                           (pattern == 2 && n / stretch % 2 == 0);
            *nulls++ = is_null ? (uint8_t)(drawn >> 8 | 1) : 0;
        }
    }
}

/* Writes a box, or appends it if an axis is given. */
static void model_write(array_model *m, test_random *random, arraydb *db, const arraydb_box *box,
                        int axis) {
    size_t count = model_box_cells(box);
    size_t fields = (size_t)m->schema.field_count;
    size_t size = count * m->cell_size;
    uint8_t *memory = test_malloc(size + 1);
    uint8_t *cells = memory + model_chance(random, 4); /* so at times unaligned */
    uint8_t *mask = test_malloc(count * fields);
    model_make_cells(m, random, count, cells, mask);
    const uint8_t *nulls = model_chance(random, 3) ? NULL : mask;
    if (axis < 0) {
        assert_ok(db, arraydb_write(db, m->name, box, cells, size, nulls));
    } else {
        int64_t frames = box->hi[axis] - box->lo[axis] + 1;
        assert_ok(db, arraydb_append(db, m->name, axis, frames, cells, size, nulls, NULL));
    }
    for (size_t n = 0; n < count; n++) {
        model_set(m, model_place(m, box, n), cells + n * m->cell_size,
                  nulls ? nulls + n * fields : NULL);
    }
    arraydb_box *domain = &m->schema.domain;
    for (int i = 0; i < box->rank; i++) {
        bool anywhere = m->schema.axes[i].open == MODEL_OPEN_BOTH && domain->hi[i] < domain->lo[i];
        if (anywhere || box->lo[i] < domain->lo[i]) domain->lo[i] = box->lo[i];
        if (anywhere || box->hi[i] > domain->hi[i]) domain->hi[i] = box->hi[i];
    }
    test_free(memory);
    test_free(mask);
}

static void model_resize(array_model *m, test_random *random, arraydb *db) {
    arraydb_box domain = model_random_box(random, &m->world);
    assert_ok(db, arraydb_resize(db, m->name, &domain));
    m->schema.domain = domain;
    size_t count = model_box_cells(&m->world);
    bool *kept = test_calloc(count, sizeof *kept);
    for (size_t n = 0; n < model_box_cells(&domain); n++) {
        kept[model_place(m, &domain, n)] = true;
    }
    for (size_t place = 0; place < count; place++) {
        if (!kept[place]) model_set(m, place, NULL, NULL);
    }
    test_free(kept);
}

/* Appends a few times along an axis, as far as the world goes. */
static void model_append(array_model *m, test_random *random, arraydb *db, int axis) {
    for (int64_t times = test_random_between(random, 1, 30); times > 0; times--) {
        arraydb_box frames = m->schema.domain;
        frames.lo[axis] = frames.hi[axis] + 1;
        frames.hi[axis] += model_chance(random, 4) ? 2 : 1;
        if (frames.hi[axis] > m->world.hi[axis] || model_box_cells(&frames) == 0) return;
        model_write(m, random, db, &frames, axis);
    }
}

void model_change(array_model *m, test_random *random, arraydb *db) {
    int axis = (int)test_random_between(random, 0, m->world.rank - 1);
    if (model_chance(random, 25)) {
        model_resize(m, random, db);
    } else if ((m->schema.axes[axis].open & ARRAYDB_OPEN_HI) && model_chance(random, 3)) {
        model_append(m, random, db, axis);
    } else {
        arraydb_box reach = m->schema.domain;
        for (int i = 0; i < reach.rank; i++) {
            if (model_chance(random, 2) && reach.hi[i] >= reach.lo[i]) continue;
            if (m->schema.axes[i].open & ARRAYDB_OPEN_LO) reach.lo[i] = m->world.lo[i];
            if (m->schema.axes[i].open & ARRAYDB_OPEN_HI) reach.hi[i] = m->world.hi[i];
        }
        arraydb_box box = model_random_box(random, &reach);
        if (model_box_cells(&box) > 0) model_write(m, random, db, &box, -1);
    }
}

void model_check_box(const array_model *m, arraydb *db, const arraydb_box *box) {
    size_t count = model_box_cells(box);
    size_t fields = (size_t)m->schema.field_count;
    size_t size = count * m->cell_size;
    uint8_t *cells = test_malloc(size);
    uint8_t *nulls = test_malloc(count * fields);
    assert_ok(db, arraydb_read(db, m->name, box, cells, size, nulls));
    bool has_null_integer = false;
    for (size_t n = 0; n < count; n++) {
        size_t place = model_place(m, box, n);
        if (memcmp(cells + n * m->cell_size, m->cells + place * m->cell_size, m->cell_size) != 0 ||
            memcmp(nulls + n * fields, m->nulls + place * fields, fields) != 0) {
            fail_msg("cell %zu of %zu in a box of '%s' differs", n, count, m->name);
        }
        for (size_t i = 0; i < fields; i++) {
            has_null_integer |= nulls[n * fields + i] && m->fields[i].type < ARRAYDB_FLOAT32;
        }
    }
    uint8_t *unmasked = test_malloc(size);
    int rc = arraydb_read(db, m->name, box, unmasked, size, NULL);
    assert_int_equal(rc, has_null_integer ? ARRAYDB_ERROR : ARRAYDB_OK);
    assert_true(has_null_integer || memcmp(unmasked, cells, size) == 0);
    test_free(unmasked);
    test_free(cells);
    test_free(nulls);
}

void model_check(const array_model *m, arraydb *db) {
    arraydb_schema *schema;
    assert_ok(db, arraydb_describe(db, m->name, &schema));
    for (int axis = 0; axis < m->world.rank; axis++) {
        assert_int_equal(schema->domain.lo[axis], m->schema.domain.lo[axis]);
        assert_int_equal(schema->domain.hi[axis], m->schema.domain.hi[axis]);
    }
    arraydb_free(db, schema);
    model_check_box(m, db, &m->schema.domain);
}

arraydb *model_open(const char *file_name) {
    arraydb *db;
    assert_ok(db, arraydb_open(test_path(file_name), ARRAYDB_OPEN_CREATE, &db));
    return db;
}

arraydb *model_open_on(simulated_disk *disk, const char *path, const arraydb_allocator *allocator) {
    arraydb_os os = simulated_disk_os(disk);
    arraydb *db;
    assert_ok(db, arraydb_open_with(path, ARRAYDB_OPEN_CREATE, allocator, &os, &db));
    return db;
}

size_t model_size_on(simulated_disk *disk, const char *path) {
    size_t size;
    assert_non_null(simulated_disk_bytes(disk, path, &size));
    return size;
}

void model_create_plain(arraydb *db, const char *name, arraydb_type type, arraydb_box domain,
                        int open) {
    arraydb_field field = {.type = type};
    arraydb_schema schema = {.domain = domain, .field_count = 1, .fields = &field};
    schema.axes[0].open = open;
    assert_ok(db, arraydb_create(db, name, &schema));
}

int64_t model_length(arraydb *db, const char *name) {
    arraydb_schema *schema;
    assert_ok(db, arraydb_describe(db, name, &schema));
    int64_t extent = schema->domain.hi[0] - schema->domain.lo[0] + 1;
    arraydb_free(db, schema);
    return extent;
}
