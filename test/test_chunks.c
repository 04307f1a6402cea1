/* test_chunks.c: however a file is walked and however small the room, an import decodes each chunk
 * once. */
#include "support.h"

#include "../src/base/pool.h"
#include "../src/format/chunks.h"

enum {
    ROWS = 96,
    COLUMNS = 4096,
    BANDS = 2,
    STRIP = 128 /* columns that a reader takes at once, down all the rows */
};

static atomic_size_t decoded_cells;

static int32_t cell_at(int band, int64_t row, int64_t column) {
    return (int32_t)(((int64_t)band * ROWS + row) * COLUMNS + column);
}

static int decode(worker *w, const void *context, int first_band, int band_count, const box *b,
                  void *values) {
    (void)w;
    (void)context;
    int32_t *out = values;
    for (int band = first_band; band < first_band + band_count; band++) {
        box at = *b;
        do {
            *out++ = cell_at(band, at.lo[0], at.lo[1]);
        } while (box_next_point(b, at.lo));
    }
    decoded_cells += (size_t)box_cells(b) * (size_t)band_count;
    return ARRAYDB_OK;
}

static int read_strip(worker *w, void *bands, size_t task) {
    int band = (int)(task % BANDS);
    int64_t first = (int64_t)(task / BANDS) * STRIP;
    box strip = {2, {0, first}, {ROWS - 1, first + STRIP - 1}};
    cell_buffer cells;
    int rc = cell_buffer_allocate(w, ARRAYDB_INT32, box_cells(&strip), &cells);
    if (rc == ARRAYDB_OK) rc = source_read(w, ((const source **)bands)[band], &strip, &cells);
    for (int i = 0; rc == ARRAYDB_OK && i < ROWS * STRIP; i++) {
        if (((const int32_t *)cells.values)[i] == cell_at(band, i / STRIP, first + i % STRIP))
            continue;
        rc = worker_fail(w, ARRAYDB_ERROR, "a wrong cell");
    }
    return rc;
}

static void rows_that_outgrow_the_room_are_decoded_once(void **state) {
    (void)state;
    for (int round = 0; round < test_rounds(8); round++) {
        runtime rt;
        runtime_init(&rt, NULL, arraydb_default_os());
        rt.threads = 1 + round % 4;
        chunks_file file = {.type = ARRAYDB_INT32,
                            .domain = {2, {0, 0}, {ROWS - 1, COLUMNS - 1}},
                            .chunks.step = {1, COLUMNS},
                            .band_count = BANDS,
                            .bands_share_chunks = round / 4 % 2,
                            .is_read_once = true,
                            .decode = decode};
        arena a = {0};
        const source *bands[BANDS];
        decoded_cells = 0;
        assert_int_equal(chunks_sources(&rt.caller, &a, &file, 600000, bands), ARRAYDB_OK);
        size_t tasks = (size_t)COLUMNS / STRIP * BANDS;
        assert_int_equal(pool_run(&rt.caller, tasks, read_strip, (void *)bands), ARRAYDB_OK);
        assert_int_equal(decoded_cells, ROWS * COLUMNS * BANDS);
        arena_free(&rt.caller, &a);
        runtime_destroy(&rt);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_that_outgrow_the_room_are_decoded_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
