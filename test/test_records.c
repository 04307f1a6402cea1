/* test_records.c: what record tables accept, refuse and give back, and how they lay it out. */
#include "record_model.h"

#include "../src/api/handle.h"
#include "../src/records/hilbert.h"
#include "../src/records/ledger.h"
#include "../src/records/piece.h"
#include "failing_allocator.h"
#include "simulated_disk.h"

#define DAY INT64_C(86400000000)

static const arraydb_column two_columns[] = {{"geom", ARRAYDB_GEOMETRY}, {"time", ARRAYDB_TIME}};

typedef struct fixture {
    test_random random;
    simulated_disk *disk;
    failing_allocator allocator;
    arraydb *db;
    worker *w;
} fixture;

static void open_file(fixture *f) {
    arraydb_os os = simulated_disk_os(f->disk);
    arraydb_allocator allocator = failing_allocator_table(&f->allocator);
    assert_ok(f->db, arraydb_open_with("t.adb", ARRAYDB_OPEN_CREATE, &allocator, &os, &f->db));
    f->w = &f->db->runtime.caller;
}

static int set_up(void **state) {
    fixture *f = calloc(1, sizeof *f);
    assert_non_null(f);
    f->random = test_random_start();
    f->disk = simulated_disk_new();
    open_file(f);
    *state = f;
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    assert_ok(f->db, arraydb_check(f->db, NULL, NULL));
    assert_ok(f->db, arraydb_close(f->db));
    assert_int_equal(f->allocator.live_blocks, 0);
    simulated_disk_free(f->disk);
    free(f);
    return 0;
}

static size_t file_size(fixture *f) {
    size_t size;
    assert_non_null(simulated_disk_bytes(f->disk, "t.adb", &size));
    return size;
}

static void assert_refused(fixture *f, int rc, int wanted, const char *text) {
    assert_contains(arraydb_errmsg(f->db), text);
    assert_int_equal(rc, wanted);
}

static void create(fixture *f, const char *name, arraydb_shape shape, int srid, bool has_time) {
    arraydb_table table = {1 + has_time, two_columns, shape, srid, NULL};
    assert_ok(f->db, arraydb_records_create(f->db, name, &table));
}

static int add_points(fixture *f, const char *name, const double *x, const double *y,
                      const int64_t *ids, size_t count) {
    arraydb_rows rows = {count, &(arraydb_values){.x = x, .y = y}, ids, NULL};
    return arraydb_records_append(f->db, name, &rows, NULL);
}

static size_t from_hex(const char *hex, uint8_t *out) {
    size_t size = strlen(hex) / 2;
    for (size_t i = 0; i < size; i++) {
        out[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    }
    return size;
}

static int add_hex(fixture *f, const char *name, const char *hex) {
    uint8_t wkb[200];
    uint64_t offsets[] = {0, from_hex(hex, wkb)};
    arraydb_rows rows = {1, &(arraydb_values){.values = wkb, .offsets = offsets}, NULL, NULL};
    return arraydb_records_append(f->db, name, &rows, NULL);
}

static size_t count_rows(fixture *f, const char *name) {
    record_model m;
    assert_ok(f->db, record_model_read(f->db, name, &f->random, &m));
    size_t count = m.count;
    record_model_free(&m);
    return count;
}

/* Only its numbers are good. */
static ledger state_of(fixture *f, const char *name) {
    api_call call;
    ledger t;
    assert_ok(f->db, api_enter(f->db, ARRAYDB_READ, &call));
    assert_ok(f->db, api_leave(&call, ledger_open(f->w, call.txn, &call.arena, name, &t)));
    return t;
}

/* ---- The catalogue ---- */

static void tables_share_names_with_arrays(void **state) {
    fixture *f = *state;
    arraydb_table given = {2, two_columns, ARRAYDB_MULTIPOLYGON, 0, "LOCAL_CS[\"lab\"]"};
    assert_ok(f->db, arraydb_records_create(f->db, "zones", &given));
    create(f, "places", ARRAYDB_POINT, 4326, false);
    assert_ok(f->db, arraydb_exec(f->db, "create array a (x(0:9)) of uint8"));
    assert_refused(f, arraydb_records_create(f->db, "a", &given), ARRAYDB_ERROR, "already in use");
    assert_refused(f, arraydb_exec(f->db, "create array zones (x(0:9)) of uint8"), ARRAYDB_ERROR,
                   "already in use");
    assert_refused(f, arraydb_records_delete(f->db, "a", NULL, 0), ARRAYDB_NOTFOUND,
                   "'a' is an array, not a record table");
    assert_refused(f, arraydb_read(f->db, "zones", NULL, NULL, 0, NULL), ARRAYDB_NOTFOUND,
                   "'zones' is a record table, not an array");
    static const char *const statements[] = {"select avg_cells(zones)", "select z from zones as z",
                                             "drop array zones"};
    for (size_t i = 0; i < BASE_COUNT(statements); i++) {
        assert_refused(f, arraydb_exec(f->db, statements[i]), ARRAYDB_NOTFOUND,
                       "'zones' is a record table, not an array");
    }

    arraydb_table *table;
    assert_ok(f->db, arraydb_records_describe(f->db, "zones", &table));
    assert_true(table->column_count == 2 && table->shape == given.shape && table->srid == 0);
    assert_string_equal(table->crs, given.crs);
    assert_string_equal(table->columns[1].name, "time");
    assert_int_equal(table->columns[1].type, ARRAYDB_TIME);
    arraydb_free(f->db, table);

    api_call call;
    assert_ok(f->db, api_enter(f->db, ARRAYDB_WRITE, &call));
    assert_ok(f->db, api_leave(&call, records_rename(f->w, call.txn, "zones", "areas")));
    char **names;
    assert_ok(f->db, arraydb_records_list(f->db, &names));
    assert_true(!strcmp(names[0], "areas") && !strcmp(names[1], "places") && !names[2]);
    arraydb_free(f->db, (void *)names);
    assert_ok(f->db, arraydb_drop(f->db, "areas"));
    assert_refused(f, arraydb_records_describe(f->db, "areas", &table), ARRAYDB_NOTFOUND,
                   "no such record table: 'areas'");
}

static void bad_definitions_are_refused(void **state) {
    fixture *f = *state;
    static const struct {
        arraydb_column columns[2];
        const char *cause;
    } cases[] = {{{{"a", ARRAYDB_INT8}, {"b", ARRAYDB_TEXT}}, "one geometry column, and not 0"},
                 {{{"a", ARRAYDB_GEOMETRY}, {"b", ARRAYDB_GEOMETRY}}, "and not 2"},
                 {{{"a", ARRAYDB_GEOMETRY}, {"A", ARRAYDB_TEXT}}, "two columns are named 'A'"},
                 {{{"a", ARRAYDB_GEOMETRY}, {NULL, ARRAYDB_TEXT}}, "column 2 has no name"},
                 {{{"a", ARRAYDB_GEOMETRY}, {"b", ARRAYDB_ARRAY}}, "cannot be of type array"}};
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        arraydb_table table = {2, cases[i].columns, ARRAYDB_POINT, 0, NULL};
        assert_refused(f, arraydb_records_create(f->db, "t", &table), ARRAYDB_ERROR,
                       cases[i].cause);
    }
    arraydb_table wide = {RECORDS_MAX_COLUMNS + 1, two_columns, ARRAYDB_POINT, 0, NULL};
    assert_refused(f, arraydb_records_create(f->db, "t", &wide), ARRAYDB_TOOBIG, "limit is 1000");
}

/* ---- What goes in ---- */

#define ONE "000000000000f03f"
#define TWO "0000000000000040"
#define NOT_A_NUMBER "000000000000f87f"
#define LINE "010200000002000000" ONE ONE TWO TWO

static void a_bad_row_is_named_and_changes_nothing(void **state) {
    fixture *f = *state;
    enum {
        COUNT = 9000
    };
    static double x[COUNT];
    static double y[COUNT];
    create(f, "t", ARRAYDB_POINT, 4326, false);
    assert_ok(f->db, arraydb_begin(f->db, ARRAYDB_WRITE));
    x[0] = 180.00000000000006;
    assert_ok(f->db, add_points(f, "t", x, y, NULL, 3));
    static const struct {
        double y;
        const char *cause;
    } cases[] = {{139, "swap"}, {NAN, "not finite"}, {INFINITY, "not finite"}};
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        y[COUNT - 2] = cases[i].y;
        assert_refused(f, add_points(f, "t", x, y, NULL, COUNT), ARRAYDB_ERROR, cases[i].cause);
        assert_contains(arraydb_errmsg(f->db), "row 8999: ");
    }
    assert_refused(f, add_hex(f, "t", LINE), ARRAYDB_ERROR, "row 1: a LINESTRING in a column of");
    assert_refused(f, add_hex(f, "t", "0101000020110f0000" ONE TWO), ARRAYDB_ERROR,
                   "SRID 3857 in a table with SRID 4326");
    assert_refused(f, add_hex(f, "t", "0101000000" ONE), ARRAYDB_ERROR, "row 1: ");
    assert_refused(f, add_points(f, "t", x, NULL, NULL, 1), ARRAYDB_MISUSE, "column 'geom'");
    arraydb_values falling = {.values = "", .offsets = (uint64_t[]){1, 0}};
    assert_refused(
        f, arraydb_records_append(f->db, "t", &(arraydb_rows){1, &falling, NULL, NULL}, NULL),
        ARRAYDB_MISUSE, "offsets");
    falling.offsets = (uint64_t[]){0, RECORDS_MAX_ROW + 1};
    assert_refused(
        f, arraydb_records_append(f->db, "t", &(arraydb_rows){1, &falling, NULL, NULL}, NULL),
        ARRAYDB_TOOBIG, "the limit is");
    assert_ok(f->db, arraydb_commit(f->db));
    assert_int_equal(count_rows(f, "t"), 3);
}

static void rowids_are_never_shared_or_given_out_again(void **state) {
    fixture *f = *state;
    enum {
        COUNT = 1000
    };
    static const double zeros[COUNT];
    int64_t ids[COUNT];
    create(f, "t", ARRAYDB_POINT, 0, false);
    assert_ok(f->db, add_points(f, "t", zeros, zeros, NULL, COUNT));
    assert_ok(f->db, add_points(f, "t", zeros, zeros, (int64_t[]){INT64_MIN, 2000}, 2));
    assert_refused(f, add_points(f, "t", zeros, zeros, (int64_t[]){-1, 500}, 2), ARRAYDB_ERROR,
                   "row 2: the rowid 500 is already in use");
    assert_refused(f, add_points(f, "t", zeros, zeros, (int64_t[]){2000}, 1), ARRAYDB_ERROR,
                   "in use");
    for (int64_t step = 1; step < 100; step *= 50) {
        for (size_t count = 3; count <= COUNT; count += COUNT - 3) {
            for (size_t i = 0; i < count; i++) {
                ids[i] = 3000 + (int64_t)(i % (count - 1)) * step;
            }
            assert_refused(f, add_points(f, "t", zeros, zeros, ids, count), ARRAYDB_ERROR,
                           "two rows have the rowid 3000");
        }
    }
    assert_ok(f->db, arraydb_records_delete(f->db, "t", (int64_t[]){2000, 7, 7, 99999}, 4));
    int64_t first;
    arraydb_rows nulls = {1, &(arraydb_values){0}, NULL, NULL};
    assert_ok(f->db, arraydb_records_append(f->db, "t", &nulls, &first));
    assert_int_equal(first, 2001);
    assert_ok(f->db, add_points(f, "t", zeros, zeros, (int64_t[]){INT64_MAX}, 1));
    assert_refused(f, add_points(f, "t", zeros, zeros, NULL, 1), ARRAYDB_TOOBIG, "no rowids left");
    assert_ok(f->db, arraydb_compact(f->db));
    assert_int_equal(count_rows(f, "t"), COUNT + 2);
}

static void assert_geometry(fixture *f, const char *name, int64_t id, const char *hex) {
    api_call call;
    const row_source *s;
    row_block block;
    size_t row;
    row_part part;
    assert_ok(f->db, api_enter(f->db, ARRAYDB_READ, &call));
    assert_ok(f->db, records_open(f->w, call.txn, &call.arena, name, &s));
    assert_ok(f->db, s->methods->find(f->w, s, id, &block, &row));
    assert_ok(f->db, s->methods->fetch(f->w, s, &block, 0, 0, 1, &part));
    assert_true(part.values.x || s->table.shape != ARRAYDB_POINT);
    row_value value;
    row_get(&s->table, 0, &part.values, row, &value);
    uint8_t wanted[200];
    assert_int_equal(value.bytes.size, from_hex(hex, wanted));
    assert_memory_equal(value.bytes.bytes, wanted, value.bytes.size);
    assert_ok(f->db, api_leave(&call, ARRAYDB_OK));
}

static void geometries_come_back_as_little_endian_ewkb(void **state) {
    fixture *f = *state;
    static const struct {
        const char *table;
        int64_t id;
        const char *given;
        const char *wanted;
    } cases[] = {
        {"points", 1, "00000000013ff00000000000004000000000000000", "0101000020e6100000" ONE TWO},
        {"points", 2, "01e9030000" ONE TWO ONE, "01010000a0e6100000" ONE TWO ONE},
        {"points", 3, "0101000000" NOT_A_NUMBER NOT_A_NUMBER,
         "0101000020e6100000" NOT_A_NUMBER NOT_A_NUMBER},
        {"points", 4, "0101000080" NOT_A_NUMBER NOT_A_NUMBER NOT_A_NUMBER,
         "01010000a0e6100000" NOT_A_NUMBER NOT_A_NUMBER NOT_A_NUMBER},
        {"lines", 1, LINE, LINE},
        {"lines", 2, "010500008000000000", "010500008000000000"}};
    create(f, "points", ARRAYDB_POINT, 4326, false);
    create(f, "lines", ARRAYDB_MULTILINESTRING, 0, false);
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        assert_ok(f->db, add_hex(f, cases[i].table, cases[i].given));
        assert_geometry(f, cases[i].table, cases[i].id, cases[i].wanted);
    }
    assert_ok(f->db, arraydb_compact(f->db));
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        assert_geometry(f, cases[i].table, cases[i].id, cases[i].wanted);
    }
}

static void rows_larger_than_the_budget_are_kept(void **state) {
    fixture *f = *state;
    static const arraydb_column columns[] = {{"geom", ARRAYDB_GEOMETRY}, {"b", ARRAYDB_BLOB}};
    static const uint64_t offsets[] = {0, 5000000, 5000001, 5100000, 7000000, 7000000};
    arraydb_table table = {2, columns, ARRAYDB_POINT, 0, NULL};
    double *noise = malloc(offsets[5]);
    assert_non_null(noise);
    for (size_t i = 0; i < offsets[5] / sizeof *noise; i++) {
        noise[i] = test_random_unit(&f->random);
    }
    arraydb_values values[] = {{.x = noise, .y = noise}, {.values = noise, .offsets = offsets}};
    arraydb_rows rows = {5, values, NULL, NULL};
    record_model m = {0};
    assert_ok(f->db, arraydb_set_option(f->db, ARRAYDB_MEMORY, WORKER_LEAST_BUDGET));
    assert_ok(f->db, arraydb_records_create(f->db, "t", &table));
    assert_ok(f->db, arraydb_records_append(f->db, "t", &rows, NULL));
    record_model_append(&m, &table, &rows);
    record_model_check(f->db, "t", &f->random, &m);
    record_model_free(&m);
    free(noise);
}

/* ---- The layout ---- */

static void doubles_of_every_spread_keep_their_bits(void **state) {
    fixture *f = *state;
    unsigned sliced_widths = 0;
    for (int turn = 0; turn < 64 * ((int)cpu_detect() + 1); turn++) {
        f->db->runtime.isa = (cpu_isa)(turn / 64);
        uint64_t given[PIECE_ROWS];
        uint64_t found[PIECE_ROWS];
        uint64_t base = test_random_bits(&f->random);
        size_t count = (size_t)test_random_between(&f->random, 1, PIECE_ROWS);
        for (size_t i = 0; i < count; i++) {
            given[i] = base + (test_random_bits(&f->random) >> turn % 64);
        }
        buffer b = {0};
        assert_ok(f->db, piece_put_stream(f->w, ARRAYDB_FLOAT64, given, NULL, count, &b));
        assert_non_null(buffer_extend(f->w, &b, CODEC_PADDING));
        if (b.bytes[1] == 0x80) sliced_widths |= 1U << b.bytes[0];
        bytes_reader in = {b.bytes, b.size - CODEC_PADDING, false};
        assert_ok(f->db, piece_get_stream(f->w, &in, ARRAYDB_FLOAT64, count, found, NULL, NULL));
        assert_int_equal(in.left, 0);
        assert_memory_equal(found, given, count * sizeof *given);
        buffer_free(f->w, &b);
    }
    assert_int_equal(sliced_widths, 0xf8);
}

static void the_curve_steps_from_cell_to_cell_at_any_scale(void **state) {
    fixture *f = *state;
    enum {
        SIDE = 32,
        COUNT = SIDE * SIDE
    };
    static const double scales[] = {0x1p-60, 1, 0x1p22};
    double x[COUNT];
    double y[COUNT];
    radix_entry entries[COUNT];
    radix_entry spare[COUNT];
    for (size_t turn = 0; turn < BASE_COUNT(scales) * (cpu_detect() + 1); turn++) {
        double scale = scales[turn % BASE_COUNT(scales)];
        f->db->runtime.isa = (cpu_isa)(turn / BASE_COUNT(scales));
        for (int i = 0, line = 0; i < COUNT; line = ++i / SIDE) {
            x[i] = (i % SIDE - 15.5) * scale;
            y[i] = (line - 15.5) * scale;
        }
        assert_ok(f->db,
                  hilbert_keys(f->w, &(arraydb_values){.x = x, .y = y}, NULL, COUNT, entries));
        assert_ok(f->db, radix_sort(f->w, entries, spare, COUNT));
        int jumps = 0;
        for (size_t i = 1; i < COUNT; i++) {
            uint32_t a = hilbert_row(entries[i - 1]);
            uint32_t b = hilbert_row(entries[i]);
            jumps += fabs(x[a] - x[b]) + fabs(y[a] - y[b]) != scale;
        }
        assert_int_equal(jumps, 1); /* from the east to the west */
    }
}

typedef struct query {
    geo_box box;
    int64_t day; /* or -1 for any */
} query;

static bool query_wants(const void *context, const row_node *node) {
    const query *q = context;
    return geo_box_meets(&node->box, &q->box) &&
           (q->day < 0 ||
            (node->ranges[1].min.i <= (q->day + 1) * DAY && node->ranges[1].max.i >= q->day * DAY));
}

/* The groups that the index leaves to be read. */
static size_t count_groups(fixture *f, const char *name, query q) {
    api_call call;
    const row_source *s;
    buffer blocks = {0};
    assert_ok(f->db, api_enter(f->db, ARRAYDB_READ, &call));
    assert_ok(f->db, records_open(f->w, call.txn, &call.arena, name, &s));
    assert_ok(f->db, row_source_blocks(f->w, s, query_wants, &q, &blocks));
    size_t count = 0;
    for (size_t i = 0; i < blocks.size / sizeof(row_node); i++) {
        row_block block;
        assert_ok(f->db, s->methods->open(f->w, s, (const row_node *)blocks.bytes + i, &block));
        for (size_t g = 0; g < block.group_count; g++) {
            count += geo_box_meets(&block.boxes[g], &q.box);
        }
    }
    buffer_free(f->w, &blocks);
    assert_ok(f->db, api_leave(&call, ARRAYDB_OK));
    return count;
}

/* Uniform in a square, and over ten years if the table has a time. */
static void add_square(fixture *f, const char *name, const geo_box *b, size_t count, double step) {
    double *xy = malloc(2 * count * sizeof *xy);
    int64_t *times = malloc(count * sizeof *times);
    assert_true(xy && times);
    for (size_t i = 0; i < 2 * count; i++) {
        xy[i] =
            (i < count ? b->xmin : b->ymin) + test_random_unit(&f->random) * (b->xmax - b->xmin);
        if (step > 0) xy[i] = round(xy[i] / step) / round(1 / step);
        times[i % count] = test_random_between(&f->random, 0, 3650 * DAY);
    }
    arraydb_values columns[] = {{.x = xy, .y = xy + count}, {.values = times}};
    assert_ok(f->db, arraydb_records_append(f->db, name,
                                            &(arraydb_rows){count, columns, NULL, NULL}, NULL));
    free(xy);
    free(times);
}

static void a_small_window_meets_few_groups_in_any_units(void **state) {
    fixture *f = *state;
    static const double squares[][3] = {
        {-170, -80, 160}, {500000, 5000000, 100}, {-1e-9, 2e-9, 3e-9}, {1e6, -1e6, 1e-3}};
    assert_ok(f->db, arraydb_set_option(f->db, ARRAYDB_MEMORY, WORKER_LEAST_BUDGET));
    for (size_t i = 0; i < BASE_COUNT(squares); i++) {
        double x = squares[i][0];
        double y = squares[i][1];
        double side = squares[i][2];
        create(f, "t", ARRAYDB_POINT, 0, false);
        add_square(f, "t", &(geo_box){x, y, x + side, y + side}, 64000, 0);
        geo_box window = {x + 0.31 * side, y + 0.62 * side, x + 0.36 * side, y + 0.67 * side};
        assert_in_range(count_groups(f, "t", (query){window, -1}), 3, 20); /* of 1,000 */
        assert_ok(f->db, arraydb_drop(f->db, "t"));
    }
}

static void times_are_cut_into_bins(void **state) {
    fixture *f = *state;
    geo_box all = {0, 0, 1, 1};
    create(f, "t", ARRAYDB_POINT, 0, true);
    add_square(f, "t", &all, 64 * ROW_BLOCK_MAX, 0);
    assert_in_range(count_groups(f, "t", (query){all, 1000}), 4096 / 4, 4096 / 4 + 128);
    assert_in_range(count_groups(f, "t", (query){{0.3, 0.3, 0.301, 0.301}, -1}), 1, 30);
}

static void huge_shapes_do_not_widen_the_groups_of_small_ones(void **state) {
    fixture *f = *state;
    enum {
        COUNT = 12800,
        SIZE = 41
    };
    static uint8_t wkb[COUNT * SIZE];
    static uint64_t offsets[COUNT + 1];
    for (size_t i = 0; i < COUNT; i++) {
        double x = test_random_unit(&f->random);
        double y = test_random_unit(&f->random);
        double reach = i % 100 ? 0.001 : 2;
        size_t head = from_hex("010200000002000000", wkb + i * SIZE);
        memcpy(wkb + i * SIZE + head, (double[]){x - reach, y - reach, x + reach, y + reach}, 32);
        offsets[i + 1] = (i + 1) * SIZE;
    }
    create(f, "t", ARRAYDB_LINESTRING, 0, false);
    arraydb_rows rows = {COUNT, &(arraydb_values){.values = wkb, .offsets = offsets}, NULL, NULL};
    assert_ok(f->db, arraydb_records_append(f->db, "t", &rows, NULL));
    assert_in_range(count_groups(f, "t", (query){{0.3, 0.3, 0.3, 0.3}, -1}), 2, 8); /* of 200 */
}

static void a_large_load_keeps_to_the_budget_and_opens_lazily(void **state) {
    fixture *f = *state;
    enum {
        COUNT = 400000
    };
    assert_ok(f->db, arraydb_set_option(f->db, ARRAYDB_MEMORY, WORKER_LEAST_BUDGET));
    create(f, "t", ARRAYDB_POINT, 4326, false);
    add_square(f, "t", &(geo_box){10, 50, 11, 51}, COUNT, 1e-5);
    assert_in_range(f->allocator.peak_bytes, 0, WORKER_LEAST_BUDGET);
    assert_in_range(file_size(f), 0, 10 * COUNT); /* of which rowids take 5 or 6 bytes */
    assert_ok(f->db, arraydb_close(f->db));
    simulated_disk_controls(f->disk)->bytes_read = 0;
    open_file(f);
    assert_in_range(count_groups(f, "t", (query){{10.3, 50.3, 10.301, 50.301}, -1}), 1, 6);
    assert_in_range(simulated_disk_controls(f->disk)->bytes_read, 0, 100000);
}

static void small_commits_leave_few_runs_and_deletes_give_space_back(void **state) {
    fixture *f = *state;
    enum {
        COUNT = 20000
    };
    static int64_t ids[COUNT];
    create(f, "t", ARRAYDB_POINT, 0, false);
    for (int64_t i = 0; i < COUNT; i++) {
        add_square(f, "t", &(geo_box){0, 0, 1, 1}, 1, 0);
        ids[i] = i + 1;
    }
    assert_in_range(state_of(f, "t").run_count, 1, 4);
    assert_in_range(count_groups(f, "t", (query){{0.3, 0.3, 0.3, 0.3}, -1}), 1, 16);
    assert_in_range(file_size(f), 0, 60 * COUNT);
    assert_ok(f->db, arraydb_records_delete(f->db, "t", ids, 1));
    assert_ok(f->db, arraydb_compact(f->db));
    ledger t = state_of(f, "t");
    assert_true(t.run_count == 1 && t.tail_rows == 0);
    size_t size = file_size(f);
    assert_in_range(size, 0, 23 * COUNT);

    assert_ok(f->db, arraydb_records_delete(f->db, "t", ids, COUNT));
    assert_int_equal(state_of(f, "t").run_count, 0);
    add_square(f, "t", &(geo_box){0, 0, 1, 1}, COUNT, 0);
    assert_in_range(file_size(f), 0, size + size / 4);
}

/* ---- Streams ---- */

typedef struct repeater {
    row_stream base;
    arraydb_rows rows;
    int left;
} repeater;

static int repeat(worker *w, row_stream *stream, arraydb_rows *out) {
    (void)w;
    repeater *r = (repeater *)stream;
    *out = r->left-- > 0 ? r->rows : (arraydb_rows){0};
    return ARRAYDB_OK;
}

static void a_stream_of_any_length_gets_an_index(void **state) {
    fixture *f = *state;
    assert_ok(f->db, arraydb_set_option(f->db, ARRAYDB_MEMORY, WORKER_LEAST_BUDGET));
    for (int turns = 0; turns < 200; turns = 5 * turns + 1) {
        random_table t;
        random_table_make(&f->random, ARRAYDB_ANY_SHAPE, 4326, true, &t);
        t.columns[RANDOM_VALUE].name = "n"; /* as a SELECT may have it */
        repeater r = {{t.table, repeat, 0}, random_rows_make(&f->random, &t, 100), turns};
        record_model wanted = {0};
        for (int i = 0; i < turns; i++) {
            record_model_append(&wanted, &t.table, &r.rows);
        }
        arena a = {0};
        const row_source *s;
        record_model found;
        assert_ok(f->db, row_source_of_stream(f->w, &a, "some", &r.base, &s));
        assert_true(!strcmp(s->name, "some") &&
                    !strcmp(s->table.columns[RANDOM_KIND].name, "kind"));
        assert_ok(f->db, record_model_read_source(f->w, s, &f->random, &found));
        assert_true(record_model_equal(&found, &wanted));
        arena_free(f->w, &a);
        record_model_free(&found);
        record_model_free(&wanted);
        random_rows_free(&t, &r.rows);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(tables_share_names_with_arrays),
        TEST(bad_definitions_are_refused),
        TEST(a_bad_row_is_named_and_changes_nothing),
        TEST(rowids_are_never_shared_or_given_out_again),
        TEST(geometries_come_back_as_little_endian_ewkb),
        TEST(rows_larger_than_the_budget_are_kept),
        TEST(doubles_of_every_spread_keep_their_bits),
        TEST(the_curve_steps_from_cell_to_cell_at_any_scale),
        TEST(a_small_window_meets_few_groups_in_any_units),
        TEST(times_are_cut_into_bins),
        TEST(huge_shapes_do_not_widen_the_groups_of_small_ones),
        TEST(a_large_load_keeps_to_the_budget_and_opens_lazily),
        TEST(small_commits_leave_few_runs_and_deletes_give_space_back),
        TEST(a_stream_of_any_length_gets_an_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
