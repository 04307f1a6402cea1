/* test_embedding.c: the memory and the stack that the library needs. */
#include "support.h"

#include "array_model.h"
#include "failing_allocator.h"

#include <pthread.h>

#define MEGABYTE ((size_t)1 << 20)
#define BUDGET (4 * MEGABYTE)
#define FRAMES 40
#define FRAME ((size_t)512 * 512)

static failing_allocator memory;

static arraydb *open_counted(const char *path) {
    arraydb_allocator allocator = failing_allocator_table(&memory);
    arraydb *db;
    assert_ok(db, arraydb_open_with(path, ARRAYDB_OPEN_CREATE, &allocator, NULL, &db));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, BUDGET));
    return db;
}

static void assert_within_budget(arraydb *db, const char *what, int rc) {
    assert_ok(db, rc);
    print_message("%5zu KiB: %s\n", memory.peak_bytes >> 10, what);
    assert_in_range(memory.peak_bytes, 0, BUDGET);
    memory.peak_bytes = memory.live_bytes;
}

static int append_noise(arraydb *db) {
    test_random random = test_random_start();
    static uint32_t cells[FRAME];
    int rc = ARRAYDB_OK;
    for (int frame = 0; frame < FRAMES && rc == ARRAYDB_OK; frame++) {
        for (size_t i = 0; i < FRAME; i++) {
            cells[i] = (uint32_t)test_random_bits(&random);
        }
        rc = arraydb_append(db, "a", 0, 1, cells, sizeof cells, NULL, NULL);
    }
    return rc;
}

static void ten_times_the_least_budget_is_handled_within_it(void **state) {
    (void)state;
    static const char *const statements[] = {
        "select avg_cells(sqrt(a)), count_cells(a > 7)",
        "select max_cells(avg_cells(a along 0))",
        "select add_cells(scale(a[0:9, *:*, *:*], 0.3, 'mean'))",
        "create array b as transpose(a[0:9, *:*, *:*], 2, 1, 0) / 2",
        "drop array b",
    };
    const char *npy = test_path("a.npy");
    const char *copy = test_path("copy.adb");
    arraydb *db = open_counted(test_path("budget.adb"));
    model_create_plain(db, "a", ARRAYDB_UINT32, (arraydb_box){3, {0}, {-1, 511, 511}},
                       ARRAYDB_OPEN_HI);
    assert_within_budget(db, "append", append_noise(db));
    for (size_t i = 0; i < BASE_COUNT(statements); i++) {
        assert_within_budget(db, statements[i], arraydb_exec(db, statements[i]));
    }
    assert_within_budget(db, "plot", arraydb_plot(db, test_path("a.png"), "a[3, *:*, *:*]"));
    assert_within_budget(db, "export", arraydb_export(db, npy, "a"));
    assert_within_budget(db, "check", arraydb_check(db, NULL, NULL));
    assert_within_budget(db, "backup", arraydb_backup(db, copy));
    assert_ok(db, arraydb_drop(db, "a"));
    assert_within_budget(db, "import", arraydb_import(db, npy, "b", NULL));
    assert_within_budget(db, "recover", arraydb_recover(db, copy, NULL, NULL));
    assert_ok(db, arraydb_drop(db, "b"));
    assert_within_budget(db, "compact", arraydb_compact(db));
    assert_ok(db, arraydb_close(db));
}

#define WIDE_FIELDS 16
#define WIDE_STEPS 12

static int select_few_cells(void *context, const arraydb_schema *schema, arraydb_selection *out) {
    (void)schema;
    *out = (arraydb_selection){.axes = {{0, 85, WIDE_STEPS, NULL}, {0, 85, WIDE_STEPS, NULL}},
                               .cells = context,
                               .size = sizeof(double[WIDE_STEPS][WIDE_STEPS][WIDE_FIELDS])};
    return 0;
}

/* A tile of them takes half of the budget. */
static void wide_cells_are_written_at_steps_within_the_budget(void **state) {
    (void)state;
    static double cells[WIDE_STEPS][WIDE_STEPS][WIDE_FIELDS];
    char names[WIDE_FIELDS][2] = {0};
    arraydb_field fields[WIDE_FIELDS];
    for (int i = 0; i < WIDE_FIELDS; i++) {
        names[i][0] = (char)('a' + i);
        fields[i] = (arraydb_field){.name = names[i], .type = ARRAYDB_FLOAT64};
    }
    arraydb_schema schema = {
        .domain = {2, {0}, {1023, 1023}}, .field_count = WIDE_FIELDS, .fields = fields};
    arraydb *db = open_counted(test_path("wide.adb"));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 4 * BUDGET));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 4));
    assert_ok(db, arraydb_create(db, "a", &schema));
    memory.peak_bytes = memory.live_bytes;
    assert_ok(db, arraydb_scatter(db, "a", select_few_cells, cells));
    assert_in_range(memory.peak_bytes, 0, 4 * BUDGET);
    assert_ok(db, arraydb_close(db));
    memory.peak_bytes = 0;
}

static void small_work_needs_far_less(void **state) {
    (void)state;
    memory.peak_bytes = 0;
    arraydb *db = open_counted(test_path("small.adb"));
    assert_within_budget(db, "open", ARRAYDB_OK);
    uint16_t cells[32 * 32];
    model_create_plain(db, "a", ARRAYDB_UINT16, (arraydb_box){3, {0}, {-1, 31, 31}},
                       ARRAYDB_OPEN_HI);
    for (size_t frame = 0; frame < 100; frame++) {
        for (size_t i = 0; i < BASE_COUNT(cells); i++) {
            cells[i] = (uint16_t)(i * i * frame);
        }
        assert_ok(db, arraydb_append(db, "a", 0, 1, cells, sizeof cells, NULL, NULL));
    }
    assert_ok(db, arraydb_exec(db, "select avg_cells(a[7, *:*, *:*])"));
    assert_in_range(memory.peak_bytes, 0, MEGABYTE);
    assert_within_budget(db, "100 frames of 32 x 32, and a query", ARRAYDB_OK);
    assert_ok(db, arraydb_close(db));
}

/* ---- The stack ---- */

#define STACK_SIZE (16 * MEGABYTE)
#define STACK_PAINT 0xa5
#define STATED_STACK (2 * MEGABYTE)
#define MOST_LEVELS 8192

/* `before` and `after` are repeated around "m". */
typedef struct nesting {
    const char *before;
    const char *after;
    int levels; /* the most that are accepted */
} nesting;

static bool accepts(arraydb *db, const nesting *n, int levels) {
    char *text = test_malloc((size_t)levels * (strlen(n->before) + strlen(n->after)) + 32);
    char *end = text + sprintf(text, "select add_cells(");
    for (int i = 0; i <= 2 * levels; i++) {
        end += sprintf(end, "%s", i < levels ? n->before : i == levels ? "m" : n->after);
    }
    sprintf(end, ")");
    int rc = arraydb_exec(db, text);
    test_free(text);
    return rc == ARRAYDB_OK;
}

static void *find_deepest(void *argument) {
    nesting *n = argument;
    arraydb *db;
    if (arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db) == ARRAYDB_OK &&
        arraydb_exec(db, "create array m as <[0:1, 0:1] 1.0, 0.0; 0.0, 1.0>") == ARRAYDB_OK) {
        for (int step = MOST_LEVELS / 2; step > 0; step /= 2) {
            if (accepts(db, n, n->levels + step)) n->levels += step;
        }
    }
    arraydb_close(db);
    return NULL;
}

static void the_deepest_expressions_fit_in_the_stated_stack(void **state) {
    (void)state;
#if defined(_WIN32) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
    !defined(__OPTIMIZE__)
    skip();
#endif
    nesting nestings[] = {
        {"(", ")", 0},
        {"", " + m", 0},
        {"sin(", ")", 0},
        {"case when m > 0 then ", " else m end", 0},
        {"(m - avg_cells(", "))", 0},
        {"(m - avg_cells(", " along 0))", 0},
        {"scale(", ", [0:1, 0:1], 'bilinear')", 0},
        {"extend(", "[0:0, *:*], [0:1, 0:1])", 0},
        {"transpose(", ")", 0},
        {"(m + m[(int64) ", "[0, 0] * 0, 0])", 0},
    };
    uint8_t *stack = test_malloc(STACK_SIZE);
    for (size_t i = 0; i < BASE_COUNT(nestings); i++) {
        memset(stack, STACK_PAINT, STACK_SIZE);
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        assert_int_equal(pthread_attr_setstack(&attributes, stack, STACK_SIZE), 0);
        assert_int_equal(pthread_create(&thread, &attributes, find_deepest, &nestings[i]), 0);
        pthread_join(thread, NULL);
        pthread_attr_destroy(&attributes);
        size_t used = STACK_SIZE;
        while (stack[STACK_SIZE - used] == STACK_PAINT) {
            used--;
        }
        print_message("%5zu KiB of stack: %d levels of %sm%s\n", used >> 10, nestings[i].levels,
                      nestings[i].before, nestings[i].after);
        assert_true(nestings[i].levels > 0 && used < STATED_STACK);
    }
    test_free(stack);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_times_the_least_budget_is_handled_within_it),
        cmocka_unit_test(wide_cells_are_written_at_steps_within_the_budget),
        cmocka_unit_test(small_work_needs_far_less),
        cmocka_unit_test(the_deepest_expressions_fit_in_the_stated_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
