/* test_expressions.c: random expressions give what the twin gives, and the same bits whatever the
 * options and whichever box is read.
 *
 * Each set of arrays has a seed of its own, which a failure prints: ARRAYDB_TEST_SEED starts there.
 * The failure's arrays are kept in a database file, to be queried with the shell. */
#include "array_model.h"
#include "random_query.h"

#include <math.h>

#define EXPRESSIONS_PER_WORLD 25
#define MOST_FAILURES 12
#define FAILURE_FILE TEST_BUILD_FOLDER "/test/failed_expression.adb"

typedef struct variant {
    bool rewrites;
    bool summaries;
    int threads;
    int isa;
    bool is_cramped; /* in memory */
    bool reads_part;
} variant;

typedef struct checker {
    world world;
    twin twin;
    test_random random; /* for variants and boxes */
    box part;           /* that was last read */
    bool is_refused;    /* for passing a limit, as loops within loops sometimes do */
    char problem[2 * WORKER_MESSAGE_SIZE];
} checker;

static bool complain(checker *c, const char *format, ...) BASE_PRINTF(2, 3);

static bool complain(checker *c, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(c->problem, sizeof c->problem, format, arguments);
    va_end(arguments);
    return false;
}

/* ---- The library's answer ---- */

static void set_options(arraydb *db, variant v) {
    assert_ok(db, arraydb_set_option(db, ARRAYDB_REWRITES, v.rewrites));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_SUMMARIES, v.summaries));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, v.threads));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_INSTRUCTION_SET, v.isa));
    size_t budget = v.is_cramped ? WORKER_LEAST_BUDGET : WORKER_DEFAULT_BUDGET;
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, (int64_t)budget));
}

static bool check_type(checker *c, arraydb_type got, arraydb_type wanted_type) {
    if (got == wanted_type) return true;
    return complain(c, "the type is %s, not %s", arraydb_type_name(got), type_name(wanted_type));
}

static bool check_description(checker *c, arraydb_stmt *stmt, const twin_array *a) {
    const arraydb_schema *schema = arraydb_column_schema(stmt, 0);
    if (!schema) {
        arraydb_type type = arraydb_column_type(stmt, 0);
        if (a->domain.rank > 0 || a->field_count > 1) return complain(c, "it is no array");
        return type == ARRAYDB_NULL || check_type(c, type, a->types[0]);
    }
    if (!box_equal(&schema->domain, &a->domain)) {
        return complain(c, "the domain is %s, not %s", box_format(&schema->domain).text,
                        box_format(&a->domain).text);
    }
    if (schema->field_count != a->field_count)
        return complain(c, "it has %d fields", schema->field_count);
    for (int f = 0; f < a->field_count; f++) {
        if (!check_type(c, schema->fields[f].type, a->types[f])) return false;
    }
    return true;
}

static twin_cell read_number(arraydb_stmt *stmt) {
    arraydb_type type = arraydb_column_type(stmt, 0);
    if (type == ARRAYDB_NULL) return (twin_cell){.marks = TWIN_NULL};
    if (type_is_float(type)) return (twin_cell){.value.f = arraydb_column_double(stmt, 0)};
    if (type != ARRAYDB_UINT64) return (twin_cell){.value.i = arraydb_column_int64(stmt, 0)};
    return (twin_cell){.value.u = strtoull(arraydb_column_text(stmt, 0), NULL, 10)};
}

/* Reads the cells of the box that `out` has. */
static int read_cells(checker *c, arraydb_stmt *stmt, twin_array *out) {
    if (!arraydb_column_schema(stmt, 0)) {
        out->cells[0][0] = read_number(stmt);
        return ARRAYDB_OK;
    }
    size_t count = (size_t)box_cells(&out->domain);
    size_t size = 0;
    for (int f = 0; f < out->field_count; f++) {
        size += count * type_size(out->types[f]);
    }
    uint8_t *values = twin_allocate(&c->twin, size);
    uint8_t *nulls = twin_allocate(&c->twin, count * (size_t)out->field_count);
    int rc = arraydb_column_read(stmt, 0, &out->domain, values, size, nulls);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        for (int f = 0; f < out->field_count; f++) {
            out->cells[f][i].value = number_load(out->types[f], values);
            out->cells[f][i].marks = *nulls++ ? TWIN_NULL : 0;
            values += type_size(out->types[f]);
        }
    }
    return rc;
}

/* ---- Comparing ---- */

static unsigned marks_in(const twin_array *a, const box *part) {
    unsigned marks = 0;
    TWIN_EACH_POINT(point, part) {
        for (int f = 0; f < a->field_count; f++) {
            marks |= a->cells[f][box_offset(&a->domain, point)].marks;
        }
    }
    return marks;
}

static bool has_moving_array(const twin_node *n) {
    bool has = n->free_variables && n->sample->domain.rank > 0;
    for (int k = 0; k < n->count; k++) {
        has |= has_moving_array(n->operands[k]);
    }
    return has;
}

/* A single value is computed once, for all the cells that may use it. An array that a loop indexes
 * is computed in whole boxes, with the cells between those that are used. A marray that is
 * planned anew for each point, as a moving array may ask, computes all its cells. */
static bool may_raise_anyway(const twin_node *n) {
    const twin_array *a = n->sample;
    bool may = a->domain.rank == 0 && (marks_in(a, &a->domain) & TWIN_RISK);
    bool is_indexed = n->op == TWIN_SUBSET && n->free_variables;
    if (is_indexed) a = n->operands[0]->sample;
    if (is_indexed || (n->op == TWIN_MARRAY && has_moving_array(n->operands[0]))) {
        may |= (marks_in(a, &a->domain) & TWIN_FAULTS) != 0;
    }
    for (int k = 0; k < n->count; k++) {
        may |= may_raise_anyway(n->operands[k]);
    }
    return may;
}

/* A plan is made for the whole result, so reading a part may raise the error of another part. */
static bool check_error(checker *c, const twin_node *n) {
    unsigned marks = marks_in(n->sample, &n->sample->domain);
    const char *message = arraydb_errmsg(c->world.db);
    unsigned fault = strstr(message, "overflows") ? TWIN_OVERFLOW : 0;
    if (strstr(message, "division by zero")) fault = TWIN_ZERO_DIVISOR;
    bool is_allowed = (marks & (fault | TWIN_RISK)) || may_raise_anyway(n);
    return (fault && is_allowed) || complain(c, "it fails with: %s", message);
}

static bool agrees(arraydb_type type, twin_cell got, twin_cell wanted_cell, bool in_every_bit) {
    if ((got.marks | wanted_cell.marks) & TWIN_NULL)
        return got.marks & wanted_cell.marks & TWIN_NULL;
    if (got.value.u == wanted_cell.value.u) return true;
    if (in_every_bit || !type_is_float(type)) return false;
    if (wanted_cell.slack == 0 && !(wanted_cell.marks & TWIN_LOOSE_ZERO)) return false;
    return fabs(got.value.f - wanted_cell.value.f) <= wanted_cell.slack;
}

static const char *cell_text(arraydb_type type, twin_cell cell) {
    return cell.marks & TWIN_NULL ? "null" : edge_text(type, cell.value);
}

static bool check_cells(checker *c, const twin_array *got, const twin_array *all, bool is_plain) {
    size_t i = 0;
    TWIN_EACH_POINT(point, &got->domain) {
        size_t place = box_offset(&all->domain, point);
        for (int f = 0; f < got->field_count; f++) {
            arraydb_type type = got->types[f];
            twin_cell other = all->cells[f][place];
            if (agrees(type, got->cells[f][i], other, is_plain)) continue;
            return complain(c, "field %d of cell %zu is %s, but %s gives %s", f, place,
                            cell_text(type, got->cells[f][i]),
                            is_plain ? "the plain run" : "the twin", cell_text(type, other));
        }
        i++;
    }
    return true;
}

/* Sets *got to NULL after an error that is in order. */
static bool check_variant(checker *c, const twin_node *n, variant v, twin_array **got) {
    arraydb *db = c->world.db;
    twin_array like = *n->sample;
    if (v.reads_part) like.domain = model_random_box(&c->random, &like.domain);
    c->part = like.domain;
    *got = twin_make(&c->twin, like);
    unsigned marks = marks_in(n->sample, &like.domain);
    set_options(db, v);
    arraydb_stmt *stmt = NULL;
    int rc = arraydb_prepare(db, n->text, &stmt, NULL);
    if (rc == ARRAYDB_OK) rc = arraydb_step(stmt);
    bool is_right = rc != ARRAYDB_ROW || check_description(c, stmt, n->sample);
    if (rc == ARRAYDB_ROW && is_right) rc = read_cells(c, stmt, *got);
    if (is_right && rc != ARRAYDB_OK) {
        c->is_refused |= rc == ARRAYDB_TOOBIG;
        is_right = rc == ARRAYDB_TOOBIG || check_error(c, n);
        *got = NULL;
    } else if (is_right) {
        is_right = marks & TWIN_FAULTS ? complain(c, "it raises no error")
                                       : check_cells(c, *got, n->sample, false);
    }
    arraydb_finalize(stmt);
    return is_right;
}

static variant random_variant(test_random *random) {
    uint64_t bits = test_random_bits(random);
    return (variant){bits & 1, bits & 2, bits & 4 ? 2 : 1, (int)((bits >> 8) % CPU_ISA_COUNT),
                     bits & 8, true};
}

static bool check_expression(checker *c, const twin_node *n, bool reports) {
    const variant variants[] = {
        {false, false, 1, CPU_BASELINE, false, false}, {true, true, 2, CPU_AVX512, false, false},
        {true, false, 1, CPU_AVX2, false, false},      {false, true, 2, CPU_AVX2, true, false},
        {true, true, 1, CPU_BASELINE, false, true},    random_variant(&c->random),
    };
    twin_array *plain = NULL;
    for (size_t k = 0; k < BASE_COUNT(variants); k++) {
        variant v = variants[k];
        twin_array *got;
        bool is_right = check_variant(c, n, v, &got);
        if (k == 0) plain = got;
        if (is_right && (!got || !plain || check_cells(c, got, plain, true))) continue;
        if (!reports) return false;
        fprintf(stderr, "select %s\n", n->text);
        print_error("%s\nwith rewrites %d, summaries %d, threads %d, instruction set %d, %s "
                    "memory, reading %s\n",
                    c->problem, v.rewrites, v.summaries, v.threads, v.isa,
                    v.is_cramped ? "least" : "usual", box_format(&c->part).text);
        return false;
    }
    return true;
}

/* ---- Reporting ---- */

static bool check_from(checker *c, const twin_node *n, test_random start, bool reports) {
    c->random = start;
    return check_expression(c, n, reports);
}

static const twin_node *smallest_failure(checker *c, const twin_node *n, test_random start) {
    for (int k = 0; k < n->count; k++) {
        const twin_node *inner = smallest_failure(c, n->operands[k], start);
        if (inner) return inner;
    }
    return n->free_variables || check_from(c, n, start, false) ? NULL : n;
}

static bool uses(const twin_node *n, const twin_node *array) {
    for (int k = 0; k < n->count; k++) {
        if (uses(n->operands[k], array)) return true;
    }
    return n == array;
}

static void report(checker *c, const twin_node *n, test_random start, uint64_t seed) {
    print_error("ARRAYDB_TEST_SEED=%" PRIu64 " fails: %s\n", seed, c->problem);
    const twin_node *smallest = smallest_failure(c, n, start);
    if (smallest) n = smallest;
    if (check_from(c, n, start, true)) fprintf(stderr, "only sometimes: select %s\n", n->text);
    for (int k = 0; k < WORLD_ARRAYS; k++) {
        if (uses(n, c->world.arrays[k])) world_print_array(&c->world, c->world.arrays[k]);
    }
    assert_ok(c->world.db, arraydb_backup(c->world.db, FAILURE_FILE));
    print_error("The arrays are in " FAILURE_FILE "\n\n");
}

/* ---- The test ---- */

typedef struct tally {
    int expressions;
    int errors; /* expressions that must raise one */
    int refusals;
    int failures;
} tally;

static void check_world(worker *w, uint64_t seed, int64_t least, int64_t most, tally *total) {
    test_random random = {seed};
    checker c = {.twin.w = w};
    double cells = (double)least * pow((double)most / (double)least, test_random_unit(&random));
    world_create(&c.world, &random, &c.twin, (int64_t)cells);
    bool is_right = true;
    for (int round = 0; round < EXPRESSIONS_PER_WORLD && is_right; round++) {
        scratch_mark mark = scratch_save(w);
        const twin_node *n = random_query(&c.world, &random, &c.twin);
        test_random start = {test_random_bits(&random)};
        c.is_refused = false;
        is_right = check_from(&c, n, start, false);
        if (!is_right) report(&c, n, start, seed);
        total->expressions++;
        total->errors += (marks_in(n->sample, &n->sample->domain) & TWIN_FAULTS) != 0;
        total->refusals += c.is_refused;
        total->failures += !is_right;
        scratch_restore(w, mark);
    }
    assert_ok(c.world.db, arraydb_close(c.world.db));
    scratch_free(w);
}

static void check_worlds(int count, int64_t least_cells, int64_t most_cells) {
    runtime rt;
    runtime_init(&rt, NULL, NULL);
    uint64_t seed = test_random_start().state;
    tally total = {0};
    for (int round = 0; round < test_rounds(count) && total.failures < MOST_FAILURES; round++) {
        check_world(&rt.caller, seed++, least_cells, most_cells, &total);
    }
    runtime_destroy(&rt);
    print_message("%d expressions: %d must raise an error, and %d passed a limit\n",
                  total.expressions, total.errors, total.refusals);
    assert_int_equal(total.failures, 0);
    assert_in_range(total.refusals, 0, 1 + total.expressions / 200);
}

static void test_small_arrays(void **state) {
    (void)state;
    check_worlds(80, 4, 2000);
}

/* A plan joins small tiles, so only these have several to skip or to share among threads. */
static void test_large_arrays(void **state) {
    (void)state;
    check_worlds(3, WORLD_LARGE, 8 * WORLD_LARGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_small_arrays),
        cmocka_unit_test(test_large_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
