/* trial.c: storing random arrays, and reading results as doubles. */
#include "trial.h"

#include <math.h>

static char statement[TRIAL_TEXT_SIZE];

void trial_print(char *text, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, TRIAL_TEXT_SIZE - used, format, arguments);
    va_end(arguments);
}

box trial_domain_of_rank(test_random *random, int rank, int cells) {
    box domain = {.rank = rank};
    int64_t side = (int64_t)(1.5 * pow(cells, 1.0 / rank));
    for (int axis = 0; axis < rank; axis++) {
        int64_t longest = test_random_between(random, 0, 5) ? side : 3;
        domain.lo[axis] = test_random_between(random, -side, side);
        domain.hi[axis] = domain.lo[axis] + test_random_between(random, 0, longest - 1);
    }
    return domain;
}

box trial_random_domain(test_random *random, int64_t cells) {
    box domain = {.rank = (int)test_random_between(random, 1, 3)};
    int start = (int)test_random_between(random, 0, 2);
    for (int i = 0; i < domain.rank; i++) {
        int axis = (start + i) % domain.rank;
        double share = i + 1 < domain.rank ? 0.8 * test_random_unit(random) : 1;
        int64_t extent = (int64_t)pow((double)cells, share);
        cells /= extent;
        domain.lo[axis] = test_random_between(random, -70, 70);
        domain.hi[axis] = domain.lo[axis] + extent - 1;
    }
    return domain;
}

static number trial_random_value(test_random *random, arraydb_type type, int64_t spread) {
    int64_t most =
        type == ARRAYDB_BOOL ? 1 : (INT64_C(1) << BASE_MIN(8 * type_size(type) - 1, 30)) - 1;
    most = BASE_MIN(most, spread);
    bool has_sign = type_is_signed(type) || type_is_float(type);
    int64_t whole = test_random_between(random, has_sign ? -most : 0, most);
    return type_is_float(type) ? (number){.f = (float)whole / 8} : (number){.i = whole};
}

/* No value is further from 0 than `spread`. */
static trial_array trial_store_spread(arraydb *db, const char *name, test_random *random,
                                      const box *domain, const arraydb_axis *axes, int64_t spread) {
    arraydb_type type =
        (arraydb_type)test_random_between(random, ARRAYDB_BOOL, ARRAYDB_FLOAT64 + 2);
    if (type > ARRAYDB_FLOAT64) type = ARRAYDB_FLOAT32;
    size_t count = (size_t)box_cells(domain);
    trial_array a = {type, *domain, count, malloc(count * sizeof(double))};
    uint8_t *values = malloc(count * type_size(type));
    uint8_t *nulls = malloc(count);
    assert_true(a.cells && values && nulls);
    static const double null_shares[] = {0, 0, 0.01, 0.5, 0.999};
    double null_share = null_shares[test_random_between(random, 0, BASE_COUNT(null_shares) - 1)];
    for (size_t i = 0; i < count; i++) {
        number value = trial_random_value(random, type, spread);
        number_store(type, value, values + i * type_size(type));
        nulls[i] = test_random_unit(random) < null_share || (null_share > 0.1 && i < count / 3);
        a.cells[i] = nulls[i] ? NAN : number_to_double(type, value);
    }
    arraydb_field field = {.type = type};
    arraydb_schema schema = {.domain = *domain, .field_count = 1, .fields = &field};
    bool is_tiled = test_random_bits(random) & 1;
    int64_t tile_scale = domain->rank == 1 ? 16 : domain->rank == 2 ? 4 : 1;
    for (int axis = 0; axis < domain->rank; axis++) {
        if (axes) schema.axes[axis] = axes[axis];
        if (is_tiled) schema.axes[axis].tile = test_random_between(random, 4, 20) * tile_scale;
    }
    (void)arraydb_drop(db, name);
    assert_ok(db, arraydb_create(db, name, &schema));
    assert_ok(db, arraydb_write(db, name, NULL, values, count * type_size(type), nulls));
    free(values);
    free(nulls);
    return a;
}

trial_array trial_store(arraydb *db, const char *name, test_random *random, const box *domain,
                        const arraydb_axis *axes) {
    return trial_store_spread(db, name, random, domain, axes, 100);
}

arraydb *trial_random_database(test_random *random, const box *domain, trial_array *a) {
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    int64_t spread = INT64_C(1) << test_random_between(random, 0, 30);
    *a = trial_store_spread(db, "a", random, domain, NULL, spread);
    return db;
}

double trial_at(const trial_array *a, const int64_t *point) {
    for (int axis = 0; axis < a->domain.rank; axis++) {
        if (point[axis] < a->domain.lo[axis] || point[axis] > a->domain.hi[axis]) return NAN;
    }
    return a->cells[box_offset(&a->domain, point)];
}

/* Reads a box in up to 2^cuts parts, in any order. */
static void trial_read(test_random *random, arraydb *db, arraydb_stmt *stmt, box b, int cuts,
                       trial_array *out) {
    int axis = (int)test_random_between(random, 0, b.rank - 1);
    if (cuts > 0 && box_extent(&b, axis) > 1) {
        box halves[2] = {b, b};
        halves[1].lo[axis] = test_random_between(random, b.lo[axis] + 1, b.hi[axis]);
        halves[0].hi[axis] = halves[1].lo[axis] - 1;
        uint64_t first = test_random_bits(random) & 1;
        trial_read(random, db, stmt, halves[first], cuts - 1, out);
        trial_read(random, db, stmt, halves[!first], cuts - 1, out);
        return;
    }
    size_t count = (size_t)box_cells(&b);
    size_t size = type_size(out->type);
    uint8_t *values = malloc(count * (size + 1));
    assert_non_null(values);
    uint8_t *nulls = values + count * size;
    assert_ok(db, arraydb_column_read(stmt, 0, &b, values, count * size, nulls));
    box at = b;
    for (size_t i = 0; i < count; i++, box_next_point(&b, at.lo)) {
        double value = number_to_double(out->type, number_load(out->type, values + i * size));
        out->cells[box_offset(&out->domain, at.lo)] = nulls[i] ? NAN : value;
    }
    free(values);
}

static trial_array trial_run(test_random *random, arraydb *db, bool varies) {
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS,
                                     varies ? test_random_between(random, 1, 3) : 2));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, varies ? 4 << 20 : 256 << 20));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_INSTRUCTION_SET,
                                     varies ? test_random_between(random, 0, 2) : 2));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_SUMMARIES, !varies));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_REWRITES, !varies));
    arraydb_stmt *stmt;
    assert_ok(db, arraydb_prepare(db, statement, &stmt, NULL));
    if (arraydb_step(stmt) != ARRAYDB_ROW) fail_msg("%s: %s", statement, arraydb_errmsg(db));
    trial_array out = {.type = arraydb_column_type(stmt, 0)};
    if (out.type == ARRAYDB_ARRAY) {
        const arraydb_schema *schema = arraydb_column_schema(stmt, 0);
        out = (trial_array){.type = schema->fields[0].type, .domain = schema->domain};
    }
    out.count = (size_t)box_cells(&out.domain);
    out.cells = calloc(out.count, sizeof *out.cells);
    assert_non_null(out.cells);
    if (out.domain.rank > 0) {
        trial_read(random, db, stmt, out.domain, varies ? 3 : 0, &out);
    } else {
        out.cells[0] = out.type == ARRAYDB_NULL ? NAN : arraydb_column_double(stmt, 0);
    }
    arraydb_finalize(stmt);
    return out;
}

trial_array trial_select(test_random *random, arraydb *db, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int start = snprintf(statement, sizeof statement, "select ");
    vsnprintf(statement + start, sizeof statement - (size_t)start, format, arguments);
    va_end(arguments);
    trial_array usual = trial_run(random, db, false);
    trial_array varied = trial_run(random, db, true);
    assert_true(box_equal(&usual.domain, &varied.domain));
    for (size_t i = 0; i < usual.count; i++) {
        trial_check(&varied, i, usual.cells[i], 0);
    }
    free(varied.cells);
    return usual;
}

void trial_check(const trial_array *got, size_t place, double wanted, double tolerance) {
    assert_true(place < got->count);
    double cell = got->cells[place];
    if (isnan(wanted) ? isnan(cell) : cell == wanted || fabs(cell - wanted) <= tolerance) return;
    fail_msg("%s: cell %zu of %s is %.17g, not %.17g", statement, place,
             box_format(&got->domain).text, cell, wanted);
}

void trial_compare(arraydb *db, test_random *random, const char *expression, const box *domain,
                   trial_twin twin, const void *context, double tolerance) {
    trial_array got = trial_select(random, db, "%s", expression);
    assert_string_equal(box_format(&got.domain).text, box_format(domain).text);
    box at = *domain;
    for (size_t i = 0; i < got.count; i++, box_next_point(domain, at.lo)) {
        trial_check(&got, i, twin(context, at.lo), tolerance);
    }
    free(got.cells);
}
