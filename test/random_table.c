/* random_table.c: writes its own WKB, so that it owes nothing to the code under test. */
#include "random_table.h"

#include "../src/base/type.h"

#include <math.h>

#define RANDOM_YEAR INT64_C(31557600000000)

typedef struct random_bytes {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
} random_bytes;

static void random_put(random_bytes *b, const void *bytes, size_t size) {
    if (!b->bytes || b->size + size > b->capacity) {
        b->capacity = 2 * (b->size + size) + 8;
        uint8_t *grown = realloc(b->bytes, b->capacity);
        if (!grown) abort();
        b->bytes = grown;
    }
    memcpy(b->bytes + b->size, bytes, size);
    b->size += size;
}

static void random_put32(random_bytes *b, uint32_t value) {
    random_put(b, &value, sizeof value);
}

static bool random_one_in(test_random *random, int64_t n) {
    return test_random_between(random, 1, n) == 1;
}

void random_table_make(test_random *random, arraydb_shape shape, int srid, bool has_time,
                       random_table *out) {
    static const char *const others[] = {"a", "b", "c", "d"};
    *out = (random_table){.columns = {{"geom", ARRAYDB_GEOMETRY},
                                      {"n", ARRAYDB_INT32},
                                      {"v", ARRAYDB_FLOAT64},
                                      {"kind", ARRAYDB_TEXT},
                                      {"time", ARRAYDB_TIME}}};
    int count = RANDOM_TIME + has_time;
    for (int64_t i = 0, more = test_random_between(random, 0, 4); i < more; i++) {
        int64_t type = test_random_between(random, ARRAYDB_BOOL, ARRAYDB_BLOB);
        out->columns[count++] = (arraydb_column){others[i], (arraydb_type)type};
    }
    out->table = (arraydb_table){count, out->columns, shape, srid, NULL};
    out->spread = (random_spread)test_random_between(random, 0, RANDOM_SPREADS - 1);
    out->has_nulls = !random_one_in(random, 3);
}

/* ---- Geometry ---- */

static void random_place(test_random *random, random_spread spread, double at[2]) {
    for (int axis = 0; axis < 2; axis++) {
        double limit = axis ? 90 : 180;
        double unit = test_random_unit(random);
        if (spread == RANDOM_CLUSTERED) {
            double centre = (double)test_random_between(random, -1, 1) * limit * 0.6;
            at[axis] = centre + (unit - 0.5) * pow(test_random_unit(random), 3) * limit / 2;
        } else if (spread == RANDOM_ON_GRID) {
            at[axis] = (double)test_random_between(random, -8, 8);
        } else if (spread == RANDOM_AT_ENDS) {
            double inset = random_one_in(random, 10) ? 0 : unit * unit * (axis ? 90 : 5);
            at[axis] = random_one_in(random, 2) ? limit - inset : inset - limit;
        } else {
            at[axis] = axis ? -33.875 : 151.2;
        }
    }
}

typedef struct random_shaper {
    test_random *random;
    random_spread spread;
    random_bytes *out;
    bool has_z;
    double at[2];
    double size;
} random_shaper;

static void random_put_vertex(random_shaper *s, double across, double up) {
    double vertex[3] = {s->at[0] + across * s->size, s->at[1] + up * s->size, across + up};
    random_put(s->out, vertex, (s->has_z ? 3 : 2) * sizeof *vertex);
}

/* Star-shaped, or on the grid a square. It lies within one size of the centre. */
static void random_put_ring(random_shaper *s, double scale) {
    static const double square[][2] = {{-1, -1}, {1, -1}, {1, 1}, {-1, 1}, {-1, -1}};
    bool is_square = s->spread == RANDOM_ON_GRID || scale < 1;
    uint32_t sides = is_square ? 4 : (uint32_t)test_random_between(s->random, 5, 12);
    random_put32(s->out, sides + 1);
    for (uint32_t i = 0; i <= sides; i++) {
        double turn = 2 * M_PI * (i % sides) / sides;
        double reach = i % sides ? 0.6 + 0.4 * test_random_unit(s->random) : 1;
        if (is_square) {
            random_put_vertex(s, square[i][0] * scale, square[i][1] * scale);
        } else {
            random_put_vertex(s, reach * cos(turn), reach * sin(turn));
        }
    }
}

static void random_put_shape(random_shaper *s, arraydb_shape shape, int srid, bool is_empty);

/* The parts lie side by side, so that polygons do not touch. */
static void random_put_parts(random_shaper *s, arraydb_shape shape) {
    uint32_t count = (uint32_t)test_random_between(s->random, 1, 3);
    random_put32(s->out, count);
    for (uint32_t i = 0; i < count; i++) {
        random_shaper part = *s;
        part.size = s->size / 4;
        part.at[0] += ((double)i - 1) * 0.75 * s->size;
        int64_t single = shape == ARRAYDB_GEOMETRYCOLLECTION
                             ? test_random_between(s->random, ARRAYDB_POINT, ARRAYDB_POLYGON)
                             : (int64_t)shape - ARRAYDB_POLYGON;
        random_put_shape(&part, (arraydb_shape)single, 0, false);
    }
}

static void random_put_shape(random_shaper *s, arraydb_shape shape, int srid, bool is_empty) {
    random_put(s->out, "\1", 1);
    random_put32(s->out, shape | (s->has_z ? 0x80000000 : 0) | (srid ? 0x20000000 : 0));
    if (srid) random_put32(s->out, (uint32_t)srid);
    if (shape == ARRAYDB_POINT && is_empty) {
        random_put(s->out, (double[]){NAN, NAN, NAN}, (s->has_z ? 3 : 2) * sizeof(double));
    } else if (shape == ARRAYDB_POINT) {
        random_put_vertex(s, 0, 0);
    } else if (is_empty) {
        random_put32(s->out, 0);
    } else if (shape == ARRAYDB_LINESTRING) {
        uint32_t count = (uint32_t)test_random_between(s->random, 2, 5);
        random_put32(s->out, count);
        for (uint32_t i = 0; i < count; i++) {
            random_put_vertex(s, i % 2 ? 1 : -1, (double)test_random_between(s->random, -1, 1));
        }
    } else if (shape == ARRAYDB_POLYGON) {
        bool has_hole = random_one_in(s->random, 4);
        random_put32(s->out, 1U + has_hole);
        random_put_ring(s, 1);
        if (has_hole) random_put_ring(s, 0.25);
    } else {
        random_put_parts(s, shape);
    }
}

static void random_put_geometry(test_random *random, const random_table *t, random_bytes *out) {
    arraydb_shape shape = t->table.shape;
    if (shape == ARRAYDB_ANY_SHAPE) {
        shape = (arraydb_shape)test_random_between(random, 1, ARRAYDB_GEOMETRYCOLLECTION);
    } else if (shape > ARRAYDB_POLYGON && shape < ARRAYDB_GEOMETRYCOLLECTION) {
        if (random_one_in(random, 4)) shape = (arraydb_shape)(shape - ARRAYDB_POLYGON);
    }
    random_shaper s = {random, t->spread, out, random_one_in(random, 20), {0, 0}, 1};
    random_place(random, t->spread, s.at);
    if (t->spread != RANDOM_ON_GRID) s.size = pow(10, -3 * test_random_unit(random));
    if (random_one_in(random, 200)) s.size = 60;
    for (int axis = 0; axis < 2 && shape != ARRAYDB_POINT; axis++) {
        double limit = (axis ? 90 : 180) - s.size;
        s.at[axis] = BASE_MAX(BASE_MIN(s.at[axis], limit), -limit);
    }
    random_put_shape(&s, shape, t->table.srid, t->has_nulls && random_one_in(random, 50));
}

static void random_make_points(test_random *random, const random_table *t, size_t count,
                               arraydb_values *out) {
    bool has_z = random_one_in(random, 4);
    double *x = malloc((3 * count + 1) * sizeof *x);
    assert_non_null(x);
    for (size_t i = 0; i < count; i++) {
        double at[2] = {NAN, NAN};
        if (!t->has_nulls || !random_one_in(random, 50)) random_place(random, t->spread, at);
        x[i] = at[0];
        x[count + i] = at[1];
        x[2 * count + i] = random_one_in(random, 2) ? NAN : at[0] - at[1];
    }
    out->x = x;
    out->y = x + count;
    out->z = has_z ? x + 2 * count : NULL;
}

/* ---- Other columns ---- */

static void random_put_value(test_random *random, const random_table *t, int column,
                             random_bytes *out) {
    static const char *const words[] = {"cafe", "bar", "Caf\xc3\xa9", "", "filling station"};
    arraydb_type type = t->columns[column].type;
    uint64_t bits[4];
    for (size_t i = 0; i < BASE_COUNT(bits); i++) {
        bits[i] = test_random_bits(random);
    }
    if (column == RANDOM_GEOM) {
        random_put_geometry(random, t, out);
    } else if (column == RANDOM_COUNT) {
        random_put32(out, (uint32_t)test_random_between(random, -50, 50));
    } else if (type == ARRAYDB_FLOAT64) {
        random_put(out, &(double){(double)(bits[0] % 1000) / 100}, sizeof(double));
    } else if (type == ARRAYDB_FLOAT32) {
        random_put(out, &(float){(float)test_random_unit(random) - 0.5F}, sizeof(float));
    } else if (column == RANDOM_KIND) {
        const char *word = words[bits[0] % BASE_COUNT(words)];
        random_put(out, word, strlen(word));
    } else if (type == ARRAYDB_TIME) {
        int64_t time = test_random_between(random, 40 * RANDOM_YEAR, 50 * RANDOM_YEAR);
        random_put(out, &time, sizeof time);
    } else if (type == ARRAYDB_TEXT) {
        char text[32];
        random_put(out, text,
                   (size_t)snprintf(text, sizeof text, "%" PRIx64, bits[0] >> bits[1] % 64));
    } else if (type == ARRAYDB_BLOB) {
        random_put(out, bits, (size_t)test_random_between(random, 0, sizeof bits));
    } else {
        if (type == ARRAYDB_BOOL) bits[0] &= 1;
        random_put(out, bits, type_size(type));
    }
}

static void random_make_column(test_random *random, const random_table *t, int column, size_t count,
                               arraydb_values *out) {
    arraydb_type type = t->columns[column].type;
    if (t->has_nulls && random_one_in(random, 2)) {
        uint8_t *nulls = malloc(count + 1);
        assert_non_null(nulls);
        int64_t rarity = random_one_in(random, 2) ? 10 : 500;
        for (size_t i = 0; i < count; i++) {
            nulls[i] = random_one_in(random, rarity);
        }
        out->nulls = nulls;
    }
    if (column == RANDOM_GEOM && t->table.shape == ARRAYDB_POINT) {
        random_make_points(random, t, count, out);
        return;
    }
    random_bytes values = {0};
    random_bytes offsets = {0};
    bool has_offsets = !type_is_cell(type) && type != ARRAYDB_TIME;
    random_put(&values, "", 0);
    for (size_t i = 0; i <= count; i++) {
        if (has_offsets) random_put(&offsets, &(uint64_t){values.size}, sizeof(uint64_t));
        if (i < count) random_put_value(random, t, column, &values);
    }
    out->values = values.bytes;
    out->offsets = (const void *)offsets.bytes;
}

arraydb_rows random_rows_make(test_random *random, const random_table *t, size_t count) {
    arraydb_values *columns = calloc(RANDOM_MOST_COLUMNS, sizeof *columns);
    assert_non_null(columns);
    for (int c = 0; c < t->table.column_count; c++) {
        random_make_column(random, t, c, count, &columns[c]);
    }
    return (arraydb_rows){count, columns, NULL, NULL};
}

void random_rows_free(const random_table *t, arraydb_rows *rows) {
    for (int c = 0; c < t->table.column_count; c++) {
        const arraydb_values *v = &rows->columns[c];
        free((void *)v->values);
        free((void *)v->nulls);
        free((void *)v->offsets);
        free((void *)v->x);
    }
    free((void *)rows->columns);
    *rows = (arraydb_rows){0};
}

static arraydb_values random_skip(arraydb_type type, arraydb_values v, size_t rows) {
    if (v.nulls) v.nulls += rows;
    if (v.x) {
        return (arraydb_values){
            .nulls = v.nulls, .x = v.x + rows, .y = v.y + rows, .z = v.z ? v.z + rows : NULL};
    }
    if (v.offsets) {
        v.offsets += rows;
    } else {
        v.values = (const uint8_t *)v.values + rows * (type == ARRAYDB_TIME ? 8 : type_size(type));
    }
    return v;
}

arraydb_rows random_table_store(arraydb *db, const char *name, test_random *random,
                                const random_table *t, size_t count) {
    arraydb_rows rows = random_rows_make(random, t, count);
    assert_ok(db, arraydb_records_create(db, name, &t->table));
    for (size_t first = 0; first < count;) {
        arraydb_values columns[RANDOM_MOST_COLUMNS];
        for (int c = 0; c < t->table.column_count; c++) {
            columns[c] = random_skip(t->columns[c].type, rows.columns[c], first);
        }
        size_t left = count - first;
        arraydb_rows some = {left > 40 ? left - left / 8 : left, columns, NULL, NULL};
        assert_ok(db, arraydb_records_append(db, name, &some, NULL));
        first += some.count;
    }
    return rows;
}
