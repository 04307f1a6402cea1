/* test_box.c: copies between frames, Z-order, the walk and the default tiling. */
#include "support.h"

#include "../src/array/source.h"
#include "../src/array/tiling.h"
#include "../src/array/zorder.h"
#include "../src/catalog/key.h"
#include "array_model.h"

/* The definition: the first bit that differs, highest first and axis 0 first, decides. */
static int plain_zorder(int rank, const int64_t *a, const int64_t *b) {
    for (int bit = 63; bit >= 0; bit--) {
        for (int axis = 0; axis < rank; axis++) {
            int left = (int)((uint64_t)a[axis] >> bit & 1);
            int right = (int)((uint64_t)b[axis] >> bit & 1);
            if (left != right) return bit == 63 ? right - left : left - right;
        }
    }
    return 0;
}

static box small_box(test_random *random, int rank) {
    box world = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        world.lo[axis] = test_random_between(random, -9, 3);
        world.hi[axis] = world.lo[axis] + (rank > 3 ? 2 : 11);
    }
    return model_random_box(random, &world);
}

static void copies_move_just_the_part(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(2000); round++) {
        box from = small_box(&random, (int)test_random_between(&random, 0, 6));
        box part = model_random_box(&random, &from);
        box to = part;
        box other = small_box(&random, from.rank);
        if (from.rank < 4) box_include(&to, &other);
        size_t size = (size_t)test_random_between(&random, 1, 9);
        size_t from_size = (size_t)box_cells(&from) * size;
        size_t to_count = (size_t)box_cells(&to);
        uint8_t *cells = test_malloc(from_size);
        uint8_t *got = test_calloc(to_count, size);
        uint8_t *expected = test_calloc(to_count, size);
        for (size_t i = 0; i < from_size; i++) {
            cells[i] = (uint8_t)test_random_bits(&random);
        }
        bool fills = round % 2;
        box point = part;
        do {
            size_t place = fills ? 0 : box_offset(&from, point.lo);
            memcpy(expected + box_offset(&to, point.lo) * size, cells + place * size, size);
        } while (box_next_point(&part, point.lo));
        if (fills) box_fill(&part, size, cells, &to, got);
        if (!fills) box_copy(&part, size, &from, cells, &to, got);
        assert_memory_equal(got, expected, to_count * size);
        test_free(cells);
        test_free(got);
        test_free(expected);
    }
}

static void keys_sort_in_zorder(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(20000); round++) {
        int rank = (int)test_random_between(&random, 1, ARRAYDB_MAX_RANK);
        int64_t limit = ARRAYDB_MAX_INDEX >> test_random_between(&random, 0, 61);
        int64_t a[ARRAYDB_MAX_RANK];
        int64_t b[ARRAYDB_MAX_RANK];
        for (int axis = 0; axis < rank; axis++) {
            a[axis] = test_random_between(&random, -limit, limit);
            b[axis] = a[axis] >> test_random_between(&random, 0, 3);
            if (round % 4 == 0) b[axis] = test_random_between(&random, -limit, limit);
        }
        uint8_t bytes[2][ZORDER_MAX_KEY];
        span first = {bytes[0], zorder_encode(rank, a, bytes[0])};
        span second = {bytes[1], zorder_encode(rank, b, bytes[1])};
        int order = key_compare(first, second);
        assert_int_equal((order > 0) - (order < 0), plain_zorder(rank, a, b));
        assert_true(zorder_decode(rank, first, b));
        assert_memory_equal(a, b, (size_t)rank * sizeof a[0]);
    }
    uint8_t key[ZORDER_MAX_KEY];
    assert_int_equal(zorder_encode(3, (int64_t[]){91, 2, 5}, key), 2 + 3);
}

static void advancing_finds_the_next_point_of_a_box(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(1000); round++) {
        int rank = (int)test_random_between(&random, 1, 4);
        box range = small_box(&random, rank);
        box start = small_box(&random, rank);
        box point = range;
        box best = {0};
        do {
            if (plain_zorder(rank, point.lo, start.lo) < 0) continue;
            if (best.rank == 0 || plain_zorder(rank, point.lo, best.lo) < 0) best = point;
        } while (box_next_point(&range, point.lo));
        assert_int_equal(zorder_advance(&range, start.lo), best.rank > 0);
        assert_memory_equal(start.lo, best.lo, (size_t)best.rank * sizeof best.lo[0]);
    }
}

static void the_walk_gives_each_part_once_in_zorder(void **state) {
    (void)state;
    test_random random = test_random_start();
    runtime rt;
    runtime_init(&rt, NULL, NULL);
    for (int round = 0; round < test_rounds(300); round++) {
        box within = small_box(&random, (int)test_random_between(&random, 0, 5));
        grid g;
        for (int axis = 0; axis < within.rank; axis++) {
            g.origin[axis] = test_random_between(&random, -5, 5);
            g.step[axis] = round % 9 ? test_random_between(&random, 1, 4) : INT64_MAX;
        }
        source_walk *walk;
        assert_int_equal(source_walk_start(&rt.caller, NULL, 0, &g, &within, &walk), ARRAYDB_OK);
        uint64_t cells = 0;
        box last = {0};
        for (uint64_t n = 0; n < grid_part_count(&g, &within); n++) {
            box part;
            box index;
            size_t count;
            assert_int_equal(source_walk_next(&rt.caller, walk, &part, 1, &count), ARRAYDB_OK);
            assert_true(count == 1 && box_contains(&within, &part));
            grid_cover(&g, &part, &index);
            assert_int_equal(box_cells(&index), 1);
            assert_true(n == 0 || plain_zorder(within.rank, last.lo, index.lo) < 0);
            cells += box_cells(&part);
            last = index;
        }
        assert_int_equal(cells, box_cells(&within));
        assert_true(source_walk_progress(walk) == 1);
    }
    runtime_destroy(&rt);
}

static void default_tiles_suit_the_shape(void **state) {
    (void)state;
    static const struct {
        int rank;
        int64_t extents[4]; /* 0 is an open axis */
        int64_t tile[4];
        int64_t block[4];
    } cases[] = {
        {1, {0}, {65536}, {4096}},
        {1, {100}, {100}, {100}},
        {2, {8192, 8192}, {256, 256}, {64, 64}},
        {2, {37, 49}, {37, 49}, {37, 49}},
        {2, {1000000, 3}, {16384, 3}, {1024, 3}},
        {3, {365, 361, 720}, {4, 128, 128}, {4, 16, 32}},
        {3, {0, 37, 49}, {32, 37, 49}, {4, 19, 32}},
        {3, {1000, 37, 49}, {32, 37, 49}, {16, 5, 32}},
        {4, {1000, 5, 30, 30}, {16, 5, 30, 30}, {16, 1, 8, 30}},
        {3, {2000, 3000, 3}, {128, 128, 3}, {32, 32, 3}},
        {4, {1, 1, 90, 180}, {1, 1, 90, 180}, {1, 1, 64, 64}},
        {4, {0, 20, 180, 360}, {1, 4, 128, 128}, {1, 4, 16, 32}},
    };
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        box domain = {.rank = cases[i].rank};
        arraydb_axis axes[ARRAYDB_MAX_RANK] = {{0}};
        for (int axis = 0; axis < domain.rank; axis++) {
            domain.hi[axis] = cases[i].extents[axis] - 1;
            axes[axis].open = cases[i].extents[axis] ? 0 : ARRAYDB_OPEN_HI;
        }
        tiling chosen = tiling_choose(&domain, axes, sizeof(float));
        for (int axis = 0; axis < domain.rank; axis++) {
            assert_int_equal(chosen.tiles.step[axis], cases[i].tile[axis]);
            assert_int_equal(chosen.block[axis], cases[i].block[axis]);
        }
    }
}

static void colour_pictures_get_square_blocks(void **state) {
    (void)state;
    arraydb_axis open[4] = {{0}};
    for (size_t axis = 0; axis < BASE_COUNT(open); axis++) {
        open[axis].open = ARRAYDB_OPEN_HI;
    }
    tiling picture = tiling_choose(&(box){3, {0}, {699, 899, 2}}, open, 1);
    assert_true(picture.block[0] == 32 && picture.block[1] == 32 && picture.block[2] == 3);
    tiling film = tiling_choose(&(box){4, {0}, {99, 699, 899, 2}}, open, 1);
    assert_true(film.block[0] == 1 && film.block[1] == 32 && film.block[2] == 32);
}

static void default_tiles_are_never_tiny_or_huge(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(20000); round++) {
        box domain = {.rank = (int)test_random_between(&random, 1, ARRAYDB_MAX_RANK)};
        for (int axis = 0; axis < domain.rank; axis++) {
            int64_t most = INT64_C(1) << test_random_between(&random, 0, round % 2 ? 4 : 12);
            domain.hi[axis] = test_random_between(&random, 0, most - 1);
        }
        tiling chosen = tiling_choose(&domain, NULL, sizeof(float));
        uint64_t tile = 1;
        uint64_t block = 1;
        for (int axis = 0; axis < domain.rank; axis++) {
            tile *= (uint64_t)chosen.tiles.step[axis];
            block *= (uint64_t)chosen.block[axis];
        }
        assert_in_range(tile, BASE_MIN(box_cells(&domain), 32768), 131072);
        assert_in_range(block, BASE_MIN(box_cells(&domain), 512), 8192);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_move_just_the_part),
        cmocka_unit_test(keys_sort_in_zorder),
        cmocka_unit_test(advancing_finds_the_next_point_of_a_box),
        cmocka_unit_test(the_walk_gives_each_part_once_in_zorder),
        cmocka_unit_test(default_tiles_suit_the_shape),
        cmocka_unit_test(colour_pictures_get_square_blocks),
        cmocka_unit_test(default_tiles_are_never_tiny_or_huge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
