/* plain_array.c: random arrays, and the comparison of a query with a twin. */
#include "plain_array.h"

#include <math.h>

void plain_print(char *text, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, PLAIN_TEXT_SIZE - used, format, arguments);
    va_end(arguments);
}

box plain_domain(test_random *random, int rank, int cells) {
    box domain = {.rank = rank};
    int64_t side = (int64_t)(1.5 * pow(cells, 1.0 / rank));
    for (int axis = 0; axis < rank; axis++) {
        int64_t longest = test_random_between(random, 0, 5) ? side : 3;
        domain.lo[axis] = test_random_between(random, -side, side);
        domain.hi[axis] = domain.lo[axis] + test_random_between(random, 0, longest - 1);
    }
    return domain;
}

plain_array plain_store(arraydb *db, const char *name, test_random *random, const box *domain,
                        const arraydb_axis *axes) {
    arraydb_field field = {
        .type = (arraydb_type)test_random_between(random, ARRAYDB_BOOL, ARRAYDB_FLOAT64)};
    arraydb_schema schema = {.domain = *domain, .field_count = 1, .fields = &field};
    bool is_tiled = test_random_between(random, 0, 2) > 0;
    for (int axis = 0; axis < domain->rank; axis++) {
        if (axes) schema.axes[axis] = axes[axis];
        if (is_tiled)
            schema.axes[axis].tile = test_random_between(random, 8, 80) / domain->rank + 2;
    }
    size_t count = (size_t)box_cells(domain);
    size_t size = type_size(field.type);
    plain_array a = {*domain, malloc(count * sizeof(double))};
    uint8_t *values = malloc(count * size);
    uint8_t *nulls = malloc(count);
    size_t first_null = (size_t)test_random_between(random, 0, 2 * (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        bool is_signed = type_is_signed(field.type) || type_is_float(field.type);
        int64_t drawn =
            test_random_between(random, is_signed ? -100 : 0, field.type == ARRAYDB_BOOL ? 1 : 100);
        number value =
            type_is_float(field.type) ? (number){.f = (double)drawn / 8} : (number){.i = drawn};
        number_store(field.type, value, values + i * size);
        nulls[i] = i >= first_null && test_random_between(random, 0, 9) == 0;
        a.cells[i] = nulls[i] ? NAN : number_to_double(field.type, value);
    }
    (void)arraydb_drop(db, name);
    assert_ok(db, arraydb_create(db, name, &schema));
    assert_ok(db, arraydb_write(db, name, NULL, values, count * size, nulls));
    free(values);
    free(nulls);
    return a;
}

double plain_at(const plain_array *a, const int64_t *point) {
    for (int axis = 0; axis < a->domain.rank; axis++) {
        if (point[axis] < a->domain.lo[axis] || point[axis] > a->domain.hi[axis]) return NAN;
    }
    return a->cells[box_offset(&a->domain, point)];
}

static plain_array plain_read(arraydb *db, const char *expression, const box *domain,
                              const box *part, bool is_plain) {
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, is_plain ? 1 : 2));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_REWRITES, !is_plain));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_INSTRUCTION_SET, is_plain ? 0 : 2));
    char text[PLAIN_TEXT_SIZE] = "";
    plain_print(text, "select (double) (%s)", expression);
    arraydb_stmt *stmt;
    assert_ok(db, arraydb_prepare(db, text, &stmt, NULL));
    if (arraydb_step(stmt) != ARRAYDB_ROW) fail_msg("%s: %s", expression, arraydb_errmsg(db));
    assert_string_equal(box_format(&arraydb_column_schema(stmt, 0)->domain).text,
                        box_format(domain).text);
    size_t size = (size_t)box_cells(part) * sizeof(double);
    plain_array result = {*part, malloc(size)};
    assert_ok(db, arraydb_column_read(stmt, 0, part, result.cells, size, NULL));
    arraydb_finalize(stmt);
    return result;
}

static void plain_compare(const char *expression, const plain_array *got, plain_twin twin,
                          const void *context, double tolerance) {
    box at = got->domain;
    do {
        double cell = plain_at(got, at.lo);
        double wanted = twin(context, at.lo);
        if (isnan(wanted) ? isnan(cell) : fabs(cell - wanted) <= tolerance) continue;
        fail_msg("%s gives %.17g, not %.17g, at the start of %s", expression, cell, wanted,
                 box_format(&at).text);
    } while (box_next_point(&got->domain, at.lo));
}

static double plain_itself(const void *context, const int64_t *point) {
    return plain_at(context, point);
}

void plain_check(arraydb *db, test_random *random, const char *expression, const box *domain,
                 plain_twin twin, const void *context, double tolerance) {
    plain_array whole = plain_read(db, expression, domain, domain, false);
    plain_compare(expression, &whole, twin, context, tolerance);
    box part = *domain;
    for (int axis = 0; axis < part.rank; axis++) {
        part.lo[axis] = test_random_between(random, part.lo[axis], part.hi[axis]);
        part.hi[axis] = test_random_between(random, part.lo[axis], part.hi[axis]);
    }
    plain_array again = plain_read(db, expression, domain, &part, true);
    plain_compare(expression, &again, plain_itself, &whole, 0);
    free(whole.cells);
    free(again.cells);
}
