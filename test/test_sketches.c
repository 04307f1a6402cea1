/* test_sketches.c: what the highest bits of points decide is what their doubles would. */
#include "trial.h"

#include "../src/api/handle.h"
#include "../src/records/records.h"
#include "../src/records/search_bits.h"
#include "../src/records/sheaf.h"

#include <math.h>

#define COUNT 12000
#define SIDE 16 /* cells */

/* Points in a square, and a little around it. Its corner and its cells are exact. */
typedef struct cloud {
    arraydb *db;
    double corner[2];
    double cell;
    double xyz[3][COUNT];
    uint8_t nulls[COUNT];
    bool is_gone[COUNT];
} cloud;

/* Some lie on the edge of a cell or close to one, but none so close that rounding is forgiven. */
static double pick_coordinate(test_random *random, double corner, double cell) {
    double place = test_random_unit(random) * (SIDE + 2) - 1;
    if (fabs(place - rint(place)) < 1e-7 || test_random_between(random, 0, 999) == 0) {
        int near = (int)test_random_between(random, -24, -10);
        place = rint(place) + ldexp((double)test_random_between(random, -1, 1), near);
    }
    return corner + place * cell;
}

static size_t count_sketches(arraydb *db) {
    worker *w = &db->runtime.caller;
    scratch_mark mark = scratch_save(w);
    arena a = {0};
    buffer blocks = {0};
    array_txn txn;
    const row_source *rows;
    assert_ok(db, api_snapshot(db, &txn));
    assert_ok(db, records_open(w, txn, &a, "p", &rows));
    assert_ok(db, row_source_blocks(w, rows, NULL, NULL, &blocks));
    size_t count = 0;
    for (size_t at = 0; at < blocks.size; at += sizeof(row_node)) {
        row_block block;
        row_sketches sketches;
        assert_ok(db, rows->methods->open(w, rows, (const void *)(blocks.bytes + at), &block));
        uint64_t groups = search_bits_below(block.group_count);
        assert_ok(db, row_source_sketch(w, rows, &block, groups, &sketches));
        for (size_t i = 0; i < BASE_COUNT(sketches.of); i++) {
            count += sketches.of[i] != NULL;
        }
    }
    buffer_free(w, &blocks);
    arena_free(w, &a);
    store_end(w, txn.store);
    scratch_restore(w, mark);
    return count;
}

/* The square may hold 0 or a power of 2, across which there are no sketches. */
static void make_cloud(test_random *random, cloud *c) {
    static const arraydb_column column = {"geom", ARRAYDB_GEOMETRY};
    static const double corners[] = {-8, 120, -70, 1000, -5000, 100000};
    assert_ok(c->db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &c->db));
    c->db->runtime.isa = (cpu_isa)test_random_between(random, 0, cpu_detect());
    c->cell = ldexp(3, (int)test_random_between(random, -16, 16));
    for (int axis = 0; axis < 3; axis++) {
        double corner = corners[test_random_between(random, 0, BASE_COUNT(corners) - 1)] * c->cell;
        if (axis < 2) c->corner[axis] = corner;
        for (size_t i = 0; i < COUNT; i++) {
            c->xyz[axis][i] = pick_coordinate(random, corner, c->cell);
        }
    }
    int64_t deleted[COUNT];
    size_t deleted_count = 0;
    for (size_t i = 0; i < COUNT; i++) {
        c->nulls[i] = i % 997 == 0;
        c->is_gone[i] = c->nulls[i] || i % 101 == 0;
        if (i % 101 == 0) deleted[deleted_count++] = (int64_t)i + 1;
    }
    arraydb_values points = {.nulls = c->nulls, .x = c->xyz[0], .y = c->xyz[1]};
    if (test_random_between(random, 0, 1)) points.z = c->xyz[2];
    arraydb_table table = {1, &column, ARRAYDB_POINT, 0, NULL};
    arraydb_rows rows = {.count = COUNT, .columns = &points};
    assert_ok(c->db, arraydb_records_create(c->db, "p", &table));
    assert_ok(c->db, arraydb_records_append(c->db, "p", &rows, NULL));
    assert_ok(c->db, arraydb_records_delete(c->db, "p", deleted, deleted_count));
    assert_true(count_sketches(c->db) > 0);
}

/* Each edge lies on a point, or on the next double to either side. */
static void pick_window(test_random *random, const cloud *c, double window[4]) {
    for (int axis = 0; axis < 2; axis++) {
        double ends[2];
        for (int i = 0; i < 2; i++) {
            double on = c->xyz[axis][test_random_between(random, 0, COUNT - 1)];
            ends[i] = nextafter(on, on + c->cell * (double)test_random_between(random, -1, 1));
        }
        window[axis] = test_random_between(random, 0, 9) ? fmin(ends[0], ends[1]) : -INFINITY;
        window[axis + 2] = test_random_between(random, 0, 9) ? fmax(ends[0], ends[1]) : INFINITY;
    }
}

static void check_window(const cloud *c, const double window[4]) {
    bool is_found[COUNT] = {false};
    arraydb_cursor *cursor;
    arraydb_rows rows;
    arraydb_search search = {.window = window};
    assert_ok(c->db, arraydb_records_search(c->db, "p", &search, &cursor));
    int rc;
    while ((rc = arraydb_cursor_next(cursor, &rows)) == ARRAYDB_ROW) {
        for (size_t i = 0; i < rows.count; i++) {
            size_t row = (size_t)rows.ids[i] - 1;
            const arraydb_values *g = rows.columns;
            assert_true(!is_found[row] && g->x[i] == c->xyz[0][row] && g->y[i] == c->xyz[1][row]);
            assert_true(!g->z || g->z[i] == c->xyz[2][row]);
            is_found[row] = true;
        }
    }
    assert_int_equal(rc, ARRAYDB_DONE);
    arraydb_cursor_close(cursor);
    for (size_t i = 0; i < COUNT; i++) {
        double x = c->xyz[0][i];
        double y = c->xyz[1][i];
        bool is_inside = x >= window[0] && y >= window[1] && x <= window[2] && y <= window[3];
        if (is_found[i] != (is_inside && !c->is_gone[i])) fail_msg("the point %a %a", x, y);
    }
}

static void test_windows_find_the_points_of_a_loop(void **state) {
    (void)state;
    static cloud c;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(20); round++) {
        make_cloud(&random, &c);
        for (int i = 0; i < 40; i++) {
            double window[4];
            pick_window(&random, &c, window);
            check_window(&c, window);
        }
        assert_ok(c.db, arraydb_check(c.db, NULL, NULL));
        arraydb_close(c.db);
    }
}

/* The last cell holds its upper edge too. */
static int cell_of(const cloud *c, int axis, size_t row, int side) {
    double place = (c->xyz[axis][row] - c->corner[axis]) / (c->cell * SIDE / side);
    return place < 0 || place > side ? -1 : (int)fmin(place, side - 1);
}

static void check_density(test_random *random, const cloud *c, int side) {
    trial_array got = trial_select(
        random, c->db, "density(p, [1:%d, 1:%d], x(%.17g:%.17g), y(%.17g:%.17g))", side, side,
        c->corner[0], c->corner[0] + SIDE * c->cell, c->corner[1], c->corner[1] + SIDE * c->cell);
    int wanted[SIDE * SIDE] = {0};
    for (size_t i = 0; i < COUNT; i++) {
        int x = cell_of(c, 0, i, side);
        int y = cell_of(c, 1, i, side);
        if (x >= 0 && y >= 0 && !c->is_gone[i]) wanted[(side - 1 - y) * side + x]++;
    }
    for (size_t i = 0; i < got.count; i++) {
        trial_check(&got, i, wanted[i], 0);
    }
    free(got.cells);
}

static void test_densities_count_the_points_of_a_loop(void **state) {
    (void)state;
    static cloud c;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(40); round++) {
        make_cloud(&random, &c);
        check_density(&random, &c, SIDE);
        check_density(&random, &c, SIDE / 4);
        arraydb_close(c.db);
    }
}

/* ---- False bytes under good checksums ---- */

#define FEW 1000 /* rows, which make one block */

static arraydb *make_block(test_random *random) {
    static const arraydb_column column = {"geom", ARRAYDB_GEOMETRY};
    double xy[2][FEW];
    for (size_t i = 0; i < FEW; i++) {
        xy[0][i] = 1 + test_random_unit(random);
        xy[1][i] = -1 - test_random_unit(random);
    }
    arraydb *db;
    arraydb_table table = {1, &column, ARRAYDB_POINT, 0, NULL};
    arraydb_rows rows = {.count = FEW, .columns = &(arraydb_values){.x = xy[0], .y = xy[1]}};
    assert_ok(db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db));
    assert_ok(db, arraydb_records_create(db, "p", &table));
    assert_ok(db, arraydb_records_append(db, "p", &rows, NULL));
    return db;
}

typedef void (*forger)(test_random *random, uint8_t *block, size_t size);

/* The pieces of the rowids and of the points, by doc/format-records.md. */
static void renew_checksums(const worker *w, uint8_t *block, const sheaf_link *link) {
    bytes_reader head = {block + link->size - link->head_size, link->head_size, false};
    (void)bytes_take(&head, 3);
    for (size_t i = 0, start = 0; i < 8; i++) {
        if (i % 4 == 0) (void)bytes_take(&head, 1);
        uint8_t *checksum = (uint8_t *)bytes_take(&head, 4);
        size_t size = (size_t)bytes_read_varint(&head);
        if (head.failed || size > link->size - start) return;
        bytes_store32(checksum, store_checksum(w, block + start, size));
        start += size;
    }
}

static void forge_block(test_random *random, arraydb *db, forger forge) {
    api_call call;
    ledger t;
    sheaf_link link;
    ledger_key room;
    assert_ok(db, api_enter(db, ARRAYDB_WRITE, &call));
    worker *w = call.worker;
    assert_ok(db, ledger_open(w, call.txn, &call.arena, "p", &t));
    assert_ok(db, sheaf_get_link(w, &t, t.runs->number, 0, &link));
    uint8_t *block = scratch_allocate(w, link.size);
    assert_ok(db, sheaf_copy(w, &t, &link, block));
    forge(random, block, link.size);
    renew_checksums(w, block, &link);
    link.checksum = store_checksum(w, block, link.size);
    link.head_checksum = store_checksum(w, block + link.size - link.head_size, link.head_size);
    assert_ok(db, store_free_extent(w, call.txn.store, link.extent));
    assert_ok(db,
              sheaf_write(w, call.txn.store, (span){block, link.size}, STORE_LASTING, &link, 1));
    span key = ledger_item_key(&t, KEY_RECORD_BLOCK, t.runs->number, 0, &room);
    assert_ok(db, api_leave(&call, sheaf_put_link(w, call.txn.store, key, &link)));
}

static uint8_t *first_sketch(uint8_t *block) {
    return block + sizeof(uint16_t) + bytes_load16(block);
}

static void forge_nothing(test_random *random, uint8_t *block, size_t size) {
    (void)random, (void)size;
    assert_true(first_sketch(block)[sizeof(double)] % 8 != 0);
}

/* The slices have that bit too, so the point stays where it is. */
static void forge_mark(test_random *random, uint8_t *block, size_t size) {
    (void)random, (void)size;
    uint8_t *mark = first_sketch(block) + sizeof(double) + 1;
    while (!(*mark & 1)) {
        mark += sizeof(uint16_t);
    }
    *mark ^= 1;
}

/* Mostly in the origin and shift of a sketch, or near the start of the head. */
static void forge_any_bit(test_random *random, uint8_t *block, size_t size) {
    uint8_t *places[] = {first_sketch(block) + test_random_between(random, 0, sizeof(double)),
                         block + test_random_between(random, 0, 1),
                         block + size - test_random_between(random, 1, 700),
                         block + test_random_between(random, 0, (int64_t)size - 1)};
    *places[test_random_between(random, 0, 3)] ^= (uint8_t)(1 << test_random_between(random, 0, 7));
}

static void test_check_notices_a_mark_that_is_not_its_points(void **state) {
    (void)state;
    test_random random = test_random_start();
    arraydb *db = make_block(&random);
    forge_block(&random, db, forge_nothing);
    assert_ok(db, arraydb_check(db, NULL, NULL));
    forge_block(&random, db, forge_mark);
    assert_int_equal(arraydb_check(db, NULL, NULL), ARRAYDB_CORRUPT);
    arraydb_close(db);
}

static int read_window(arraydb *db) {
    arraydb_cursor *cursor = NULL;
    arraydb_rows rows;
    arraydb_search search = {.window = (double[]){1.1, -1.9, 1.9, -1.1}};
    int rc = arraydb_records_search(db, "p", &search, &cursor);
    while (rc == ARRAYDB_OK || rc == ARRAYDB_ROW) {
        rc = arraydb_cursor_next(cursor, &rows);
    }
    arraydb_cursor_close(cursor);
    return rc == ARRAYDB_DONE ? ARRAYDB_OK : rc;
}

static void test_false_blocks_are_survived(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(200); round++) {
        arraydb *db = make_block(&random);
        forge_block(&random, db, forge_any_bit);
        int checked = arraydb_check(db, NULL, NULL);
        assert_true(checked == ARRAYDB_OK || checked == ARRAYDB_CORRUPT);
        int rc = read_window(db);
        assert_true(rc == ARRAYDB_OK || rc == checked);
        rc = arraydb_exec(db, "select add_cells(density(p, [1:4, 1:4], x(0:3), y(-3:0)))");
        assert_true(rc == ARRAYDB_OK || rc == checked);
        arraydb_close(db);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_windows_find_the_points_of_a_loop),
        cmocka_unit_test(test_densities_count_the_points_of_a_loop),
        cmocka_unit_test(test_check_notices_a_mark_that_is_not_its_points),
        cmocka_unit_test(test_false_blocks_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
