/* test_plot.c: the pixels of pictures of arrays, and the canvases behind them. */
#include "failing_allocator.h"
#include "picture_file.h"

#include "../src/plot/canvas.h"

#include <errno.h>
#include <unistd.h>

static void plot(arraydb *db, const char *text) {
    char bare[256];
    snprintf(bare, sizeof bare, "--bare --image %s", text);
    picture_file_plot(db, bare);
}

static void assert_corners(uint32_t top_left, uint32_t top_right, uint32_t bottom_left,
                           uint32_t bottom_right) {
    assert_int_equal(picture_file_at(0, 0), top_left);
    assert_int_equal(picture_file_at(0, 1), top_right);
    assert_int_equal(picture_file_at(1, 0), bottom_left);
    assert_int_equal(picture_file_at(1, 1), bottom_right);
}

static void store(arraydb *db, arraydb_schema schema, const double *cells, size_t count) {
    static const arraydb_field field = {.type = ARRAYDB_FLOAT64};
    schema.field_count = 1;
    schema.fields = &field;
    arraydb_drop(db, "a");
    assert_ok(db, arraydb_create(db, "a", &schema));
    if (cells) assert_ok(db, arraydb_write(db, "a", NULL, cells, count * sizeof *cells, NULL));
}

static void plot_square(arraydb *db, arraydb_role first, double first_step, arraydb_role second,
                        double second_step) {
    arraydb_schema schema = {.domain = {3, {7, 0, -1}, {7, 1, 0}}};
    schema.axes[1] = (arraydb_axis){
        .coordinates = ARRAYDB_COORDINATES_REGULAR, .step = first_step, .role = first};
    schema.axes[2] = (arraydb_axis){
        .coordinates = ARRAYDB_COORDINATES_REGULAR, .step = second_step, .role = second};
    store(db, schema, NUMBERS(1, 2, NAN, 3));
    plot(db, "a");
}

static void north_is_up_and_east_is_right(void **state) {
    arraydb *db = *state;
    plot_square(db, ARRAYDB_ROLE_NONE, 1, ARRAYDB_ROLE_NONE, 1);
    assert_corners(LOWEST, MIDDLE, CLEAR, HIGHEST);
    plot(db, "--flip a");
    assert_corners(CLEAR, HIGHEST, LOWEST, MIDDLE);
    plot_square(db, ARRAYDB_ROLE_NORTHING, -1, ARRAYDB_ROLE_EASTING, 1);
    assert_corners(LOWEST, MIDDLE, CLEAR, HIGHEST);
    assert_true(test_picture.width == 1024 && test_picture.height == 1024);
    plot_square(db, ARRAYDB_ROLE_LATITUDE, 1, ARRAYDB_ROLE_LONGITUDE, 2);
    assert_corners(CLEAR, HIGHEST, LOWEST, MIDDLE);
    assert_true(test_picture.width == 1024 && test_picture.height == 512);
    plot_square(db, ARRAYDB_ROLE_LATITUDE, -1, ARRAYDB_ROLE_LONGITUDE, -1);
    assert_corners(MIDDLE, LOWEST, HIGHEST, CLEAR);
    plot_square(db, ARRAYDB_ROLE_LONGITUDE, 1, ARRAYDB_ROLE_LATITUDE, 1);
    assert_corners(MIDDLE, HIGHEST, LOWEST, CLEAR);
}

static void outliers_do_not_wash_out_the_range(void **state) {
    arraydb *db = *state;
    double cells[201];
    for (int i = 0; i <= 200; i++) {
        cells[i] = i;
    }
    cells[20] = 1e30;
    cells[180] = -INFINITY;
    store(db, (arraydb_schema){.domain = {2, {0, 0}, {0, 200}}}, cells, BASE_COUNT(cells));
    plot(db, "a");
    assert_corners(LOWEST, HIGHEST, LOWEST, HIGHEST);
    assert_int_equal(picture_file_at(0, 0.5), MIDDLE);
    assert_int_equal(picture_file_at(0, 20.5 / 201), HIGHEST);
    assert_int_equal(picture_file_at(0, 180.5 / 201), LOWEST);
}

static int channel(uint32_t colour, char name) {
    return (int)(colour >> (name == 'r' ? 24 : name == 'g' ? 16 : 8) & 0xff);
}

static void both_signs_diverge_from_zero(void **state) {
    arraydb *db = *state;
    arraydb_schema schema = {.domain = {2, {0, 0}, {1, 1}}};
    store(db, schema, NUMBERS(-9000, -0.01, 0.01, 5000));
    plot(db, "a");
    assert_true(channel(picture_file_at(0, 0), 'b') > 2 * channel(picture_file_at(0, 0), 'r'));
    assert_true(channel(picture_file_at(1, 1), 'r') > 2 * channel(picture_file_at(1, 1), 'b'));
    assert_true(channel(picture_file_at(0, 1), 'r') > 240 &&
                channel(picture_file_at(1, 0), 'b') > 240);

    schema.attribute_count = 1;
    schema.attributes = &(arraydb_attribute){"units", ARRAYDB_TEXT, 6, "METERS"};
    store(db, schema, NUMBERS(-9000, -0.01, 0.01, 5000));
    plot(db, "a");
    assert_true(channel(picture_file_at(0, 1), 'b') > channel(picture_file_at(0, 1), 'g'));
    assert_true(channel(picture_file_at(1, 0), 'g') > channel(picture_file_at(1, 0), 'b') + 40);

    schema.attributes = &(arraydb_attribute){"units", ARRAYDB_TEXT, 4, "degC"};
    store(db, schema, NUMBERS(-20, 10, 10, 40));
    plot(db, "a");
    assert_corners(LOWEST, MIDDLE, MIDDLE, HIGHEST);
    store(db, schema, NUMBERS(-4, 0, 0, 2));
    plot(db, "a");
    assert_true(channel(picture_file_at(0, 1), 'r') > 240);
}

/* Each pixel covers 2 x 2 cells, whose mean is 1, 2 or 3 by thirds of the array's rows. */
static void large_arrays_show_block_means(void **state) {
    arraydb *db = *state;
    enum {
        HEIGHT = 600,
        WIDTH = 3000
    };
    static double cells[HEIGHT * WIDTH];
    for (int i = 0; i < HEIGHT * WIDTH; i++) {
        int third = i / WIDTH / (HEIGHT / 3);
        double swing = i % 2 ? i % WIDTH / 2 : -(i % WIDTH / 2);
        cells[i] = i / WIDTH % 2 && third == 1 ? NAN : 1 + third + swing;
    }
    store(db, (arraydb_schema){.domain = {2, {-3, 5}, {HEIGHT - 4, WIDTH + 4}}}, cells,
          BASE_COUNT(cells));
    for (int64_t budget = 4 << 20; budget <= 256 << 20; budget *= 64) {
        assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, budget));
        plot(db, "a");
        assert_true(test_picture.width == WIDTH / 2 && test_picture.height == HEIGHT / 2);
        for (int i = 0; i < 3 * 97; i++) {
            uint32_t expected = (uint32_t[]){LOWEST, MIDDLE, HIGHEST}[i / 97];
            assert_int_equal(picture_file_at((i + 1) / 291.5, i % 97 / 96.0), expected);
        }
    }
}

static void sparse_and_empty_arrays(void **state) {
    arraydb *db = *state;
    const int64_t far = 1000000000;
    store(db, (arraydb_schema){.domain = {2, {0, 0}, {far, far}}}, NULL, 0);
    plot(db, "a[0:9, 0:9]");
    assert_corners(CLEAR, CLEAR, CLEAR, CLEAR);
    assert_contains(sample_notices(), "blank");
    assert_ok(db, arraydb_write(db, "a", &(arraydb_box){2, {0, 0}, {0, 0}}, &(double){1}, 8, NULL));
    plot(db, "a[0:0, 0:0]");
    assert_corners(MIDDLE, MIDDLE, MIDDLE, MIDDLE);
    assert_ok(db, arraydb_write(db, "a", &(arraydb_box){2, {far, far}, {far, far}}, &(double){2}, 8,
                                NULL));
    plot(db, "--size 500 a");
    assert_corners(LOWEST, CLEAR, CLEAR, HIGHEST);
    assert_refused(db, arraydb_export(db, test_path("all.npy"), "a"), "too large");
}

static void options_set_the_scale(void **state) {
    arraydb *db = *state;
    store(db, (arraydb_schema){.domain = {2, {0, 0}, {1, 1}}}, NUMBERS(1, 10, 100, -1));
    plot(db, "--log a");
    assert_corners(LOWEST, MIDDLE, HIGHEST, CLEAR);
    plot(db, "--range=0:20 --size 40x20 a");
    assert_corners(picture_file_at(0.4, 0.4), MIDDLE, HIGHEST, LOWEST);
    assert_true(test_picture.width == 40 && test_picture.height == 20);
    plot(db, "--colours -magma --range 1:100 a;");
    assert_int_equal(picture_file_at(0, 0), 0xfcfdbfff);
    assert_int_equal(picture_file_at(1, 0), 0x000004ff);
}

static void three_fields_are_red_green_and_blue(void **state) {
    arraydb *db = *state;
    store(db, (arraydb_schema){.domain = {2, {0, 0}, {1, 1}}}, NUMBERS(10, 200, NAN, 30));
    plot(db, "(uint8)a, (uint8)(a + 1), (uint8)(255 - a)");
    assert_corners(0x0a0bf5ff, 0xc8c937ff, CLEAR, 0x1e1fe1ff);
    plot(db, "{a, -a, a}");
    assert_int_equal(picture_file_at(0, 0), 0x00ff00ff);
    assert_int_equal(picture_file_at(0, 1), 0xff00ffff);
    store(db, (arraydb_schema){.domain = {3, {0, 0, 0}, {1, 1, 2}}},
          NUMBERS(1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 1, 1));
    plot(db, "a");
    assert_corners(0xff0000ff, 0x00ff00ff, 0x0000ffff, WHITE);
}

/* Four cells from 0 to 360 degrees east. */
static void longitudes_a_turn_apart_line_up(void **state) {
    arraydb *db = *state;
    arraydb_schema schema = {.domain = {2, {0, 0}, {0, 3}}};
    schema.axes[0] = (arraydb_axis){
        .coordinates = ARRAYDB_COORDINATES_REGULAR, .step = 180, .role = ARRAYDB_ROLE_LATITUDE};
    schema.axes[1] = (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR,
                                    .origin = 45,
                                    .step = 90,
                                    .role = ARRAYDB_ROLE_LONGITUDE};
    store(db, schema, NUMBERS(1, 2, NAN, 3));
    plot(db, "--size 360 --extent -180:180,-90:90 a");
    for (int x = 0; x < 360; x++) {
        assert_int_equal(test_picture.pixels[x],
                         ((uint32_t[]){CLEAR, HIGHEST, LOWEST, MIDDLE}[x / 90]));
    }
    plot(db, "--extent 170:-170,-10:10 a");
    assert_corners(MIDDLE, CLEAR, MIDDLE, CLEAR);
}

static void axes_and_a_colour_bar_surround_the_cells(void **state) {
    arraydb *db = *state;
    store(db, (arraydb_schema){.domain = {2, {0, 0}, {1, 1}}}, NUMBERS(1, 2, NAN, 3));
    picture_file_plot(db, "--size 500x400 --title 'it''s \xff; fine' a");
    assert_true(test_picture.width == 500 && test_picture.height == 400);
    assert_corners(WHITE, WHITE, WHITE, WHITE);
    int null[4];
    int low[4];
    int high[4];
    size_t count = picture_file_find(CLEAR, null);
    int side = null[2] - null[0] + 1;
    assert_in_range(side, 150, 200);
    assert_in_range(count, side * (side - 1), side * (side + 1));

    /* The bar stands to the right, and rises. */
    picture_file_find(LOWEST, low);
    picture_file_find(HIGHEST, high);
    assert_int_equal(low[0], null[0]);
    assert_true(low[2] > null[2] + side && low[2] == high[2]);
    assert_true(low[3] > null[1] && high[1] < null[1]);
    assert_true(picture_file_find(0x292929ff, low) > 0); /* text */
}

static void the_bar_of_a_constant_has_one_colour(void **state) {
    arraydb *db = *state;
    int ends[4];
    store(db, (arraydb_schema){.domain = {2, {0, 0}, {1, 1}}}, NUMBERS(5, 5, 5, 5));
    picture_file_plot(db, "--size 400 a");
    assert_true(picture_file_find(MIDDLE, ends) > 0);
    assert_int_equal(picture_file_find(LOWEST, ends) + picture_file_find(HIGHEST, ends), 0);
}

static void a_series_of_nulls_is_said_to_be_blank(void **state) {
    arraydb *db = *state;
    store(db, (arraydb_schema){.domain = {1, {0}, {1}}}, NUMBERS(NAN, NAN));
    picture_file_plot(db, "--size 300 --histogram a");
    assert_contains(sample_notices(), "layer 1 is blank");
    picture_file_plot(db, "--size 300 a");
    assert_contains(sample_notices(), "layer 1 is blank");
    int ends[4];
    assert_int_equal(picture_file_find(0xe6e6e6ff, ends) / 100, 0); /* no grid */
}

static void no_array_is_drawn_at_the_coordinates_of_another(void **state) {
    arraydb *db = *state;
    arraydb_schema schema = {.domain = {1, {0}, {3}}};
    schema.axes[0] = (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR, .step = 10};
    store(db, schema, NUMBERS(1, 2, 4, 3));
    picture_file_plot(db, "--size 300 a, -a");
    assert_null(strstr(sample_notices(), "paired"));
    picture_file_plot(db, "--size 300 a[0:1], shift(a[2:3], [-2])");
    assert_contains(sample_notices(), "paired by their indexes");
}

/* The label of the axis is all that could tell the first picture from the second. */
static void series_in_other_units_share_no_label(void **state) {
    arraydb *db = *state;
    static const arraydb_field field = {.type = ARRAYDB_FLOAT64};
    static const char *const units[] = {"K", "m"};
    for (int i = 0; i < 2; i++) {
        arraydb_attribute given = {"units", ARRAYDB_TEXT, 1, units[i]};
        arraydb_schema schema = {.domain = {1, {0}, {1}},
                                 .field_count = 1,
                                 .fields = &field,
                                 .attribute_count = 1,
                                 .attributes = &given};
        assert_ok(db, arraydb_create(db, units[i], &schema));
        assert_ok(db,
                  arraydb_write(db, units[i], NULL, (double[]){i, 2}, 2 * sizeof(double), NULL));
    }
    size_t white[3];
    int ends[4];
    static const char *const plots[] = {"K; m", "--ylabel '' K; m", "--ylabel K K; m"};
    for (size_t i = 0; i < BASE_COUNT(plots); i++) {
        picture_file_plot(db, plots[i]);
        white[i] = picture_file_find(WHITE, ends);
    }
    assert_true(white[0] == white[1] && white[0] != white[2]);
}

static void assert_always_the_same(arraydb *db, const char *name, const char *text) {
    size_t sizes[2];
    uint8_t *files[2];
    for (int i = 0; i < 2; i++) {
        const char *path = test_path(name);
        assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, i ? 1 : 4));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, i ? 4 << 20 : 256 << 20));
        assert_ok(db, arraydb_plot(db, path, text));
        files[i] = sample_load(path, &sizes[i]);
    }
    assert_int_equal(sizes[0], sizes[1]);
    assert_memory_equal(files[0], files[1], sizes[0]);
    free(files[0]);
    free(files[1]);
}

static void threads_and_the_budget_change_no_byte(void **state) {
    assert_always_the_same(
        *state, "same.png",
        "marray i in [0:299, 0:2999] values sin(i[0] * i[1] / 9000.0) + i[0] / 30");
    assert_always_the_same(
        *state, "same.gif",
        "--size 300 marray i in [0:10, 0:19, 0:29] values sin(i[0] + i[1] * i[2])");
}

/* Noise does not deflate, and its 5 MB of rows make more pieces than are deflated at once. */
static void a_large_picture_is_one_stream(void **state) {
    enum {
        SIDE = 1100
    };
    arraydb *db = *state;
    static uint8_t cells[SIDE * SIDE][3];
    test_random random = test_random_start();
    for (size_t i = 0; i < sizeof cells; i++) {
        cells[i / 3][i % 3] = (uint8_t)test_random_bits(&random);
    }
    static const arraydb_field fields[] = {
        {"r", .type = ARRAYDB_UINT8}, {"g", .type = ARRAYDB_UINT8}, {"b", .type = ARRAYDB_UINT8}};
    arraydb_schema schema = {
        .domain = {2, {0, 0}, {SIDE - 1, SIDE - 1}}, .field_count = 3, .fields = fields};
    assert_ok(db, arraydb_create(db, "noise", &schema));
    assert_ok(db, arraydb_write(db, "noise", NULL, cells, sizeof cells, NULL));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 3));
    const char *path = test_path("noise.png");
    assert_ok(db, arraydb_export(db, path, "{noise.r, noise.g, noise.b, 255c}"));
    picture_file_read(path);
    for (size_t i = 0; i < BASE_COUNT(cells); i++) {
        uint32_t colour = (uint32_t)cells[i][0] << 16 | (uint32_t)cells[i][1] << 8 | cells[i][2];
        assert_int_equal(test_picture.pixels[i], colour << 8 | 0xff);
    }
}

static void mistakes_are_named(void **state) {
    static const char *const cases[][2] = {
        {"--sise 3 a", "no option --sise; it has --size"},
        {"--size 3 a", "from 16 to 16384"},
        {"--size 60x60 a", "no room"},
        {"--range 5:1 a", "LOW:HIGH"},
        {"--log --range 0:1 a", "above 0"},
        {"--extent 1:2 a", "WEST:EAST"},
        {"--extent 2:1,0:1 a", "cannot be drawn"},
        {"--colours jet a", "viridis, magma"},
        {"--title 'open a", "never ends"},
        {"--title", "needs a value"},
        {"--log", "expected a query"},
        {" ; ", "expected one expression"},
        {"a --log", "--log must stand before the query"},
        {"--by x a", "no --by"},
        {"a; a[0, *:*]", "layer 2 has no place on layer 1"},
        {"a; nothing", "column 4: no such array"},
        {"a div 0", "column 3: expected an operator"},
        {"a[0, 0]", "gives a single value"},
        {"{a, a}", "pick one"},
        {"a, a[0:0, *:*]", "one domain"},
        {"marray i in [0:1, 0:1, 0:1] values 1", "write a .gif"},
    };
    arraydb *db = *state;
    store(db, (arraydb_schema){.domain = {2, {0, 0}, {1, 1}}}, NUMBERS(1, 2, NAN, 3));
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        assert_refused(db, arraydb_plot(db, test_path("no.png"), cases[i][0]), cases[i][1]);
    }
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    static const char *const plots[][2] = {
        {"a.png", "--size 400x120 --by v p; --heat p"},
        {"a.png", "--bare --size 32 a[0, *:*]; --scatter a, a; --histogram a"},
        {"a.gif", "--bare --size 32 marray i in [0:1, 0:1, 0:1] values i[0]"},
        {"a.html", "a; --levels 1 p; --heat --levels 2 p"},
    };
    static failing_allocator memory;
    arraydb_allocator allocator = failing_allocator_table(&memory);
    arraydb *db;
    assert_ok(db, arraydb_open_with(":memory:", ARRAYDB_OPEN_CREATE, &allocator, NULL, &db));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    store(db, (arraydb_schema){.domain = {2, {0, 0}, {1, 1}}}, NUMBERS(1, 2, NAN, 3));
    const double places[] = {0, 1};
    const arraydb_column columns[] = {{"geom", ARRAYDB_GEOMETRY}, {"v", ARRAYDB_FLOAT64}};
    const arraydb_values values[] = {{.x = places, .y = places}, {.values = places}};
    assert_ok(
        db, arraydb_records_create(db, "p", &(arraydb_table){2, columns, ARRAYDB_POINT, 0, NULL}));
    assert_ok(
        db, arraydb_records_append(db, "p", &(arraydb_rows){.count = 2, .columns = values}, NULL));
    for (size_t i = 0; i < BASE_COUNT(plots); i++) {
        const char *path = test_path(plots[i][0]);
        int rc = ARRAYDB_NOMEM;
        for (size_t nth = 1; rc != ARRAYDB_OK; nth++) {
            assert_int_equal(rc, ARRAYDB_NOMEM);
            failing_allocator_arm(&memory, nth, true);
            rc = arraydb_plot(db, path, plots[i][1]);
        }
    }
    failing_allocator_arm(&memory, 0, false);
    assert_int_equal(arraydb_close(db), ARRAYDB_OK);
    assert_int_equal(memory.live_blocks, 0);
}

/* Tiles lie in real folders, so this disk is the real one but for the last steps of a map. */
static enum {
    FAILS_TO_SYNC_PAGE,
    FAILS_TO_RENAME,
    FAILS_TO_SYNC_NAME,
    FAILS_NOWHERE
} failure;

static int sync_or_fail(void *file) {
    return failure == FAILS_TO_SYNC_PAGE ? EIO : arraydb_default_os()->sync(file);
}

static int rename_or_fail(void *context, const char *from, const char *to) {
    int error = failure == FAILS_TO_RENAME ? EIO : arraydb_default_os()->rename(context, from, to);
    return failure == FAILS_TO_SYNC_NAME ? EIO : error;
}

static bool has_tiles(const char *page, int version) {
    char path[4096];
    snprintf(path, sizeof path, "%.*s_tiles/v%d/0-0-0-0-0.png", (int)(strrchr(page, '.') - page),
             page, version);
    return access(path, F_OK) == 0;
}

/* After a rename that fails, a loss of power may leave either page. */
static void a_page_never_loses_its_tiles(void **state) {
    (void)state;
    arraydb_os os = *arraydb_default_os();
    os.sync = sync_or_fail;
    os.rename = rename_or_fail;
    failure = FAILS_NOWHERE;
    arraydb *db;
    assert_ok(db, arraydb_open_with(":memory:", ARRAYDB_OPEN_CREATE, NULL, &os, &db));
    store(db, (arraydb_schema){.domain = {2, {0, 0}, {1, 1}}}, NUMBERS(1, 2, NAN, 3));
    const char *page = test_path("kept.html");
    failure = FAILS_TO_SYNC_NAME;
    assert_int_equal(arraydb_plot(db, page, "a"), ARRAYDB_IOERR);
    assert_true(access(page, F_OK) == 0 && has_tiles(page, 1));
    assert_int_equal(arraydb_plot(db, page, "a"), ARRAYDB_IOERR);
    assert_true(has_tiles(page, 1) && has_tiles(page, 2));
    failure = FAILS_TO_RENAME;
    assert_int_equal(arraydb_plot(db, page, "a"), ARRAYDB_IOERR);
    assert_true(has_tiles(page, 2));
    failure = FAILS_TO_SYNC_PAGE;
    assert_int_equal(arraydb_plot(db, page, "a"), ARRAYDB_IOERR);
    assert_true(has_tiles(page, 2) && !has_tiles(page, 4));
    failure = FAILS_NOWHERE;
    assert_ok(db, arraydb_plot(db, page, "a"));
    for (int version = 1; version <= 5; version++) {
        assert_int_equal(has_tiles(page, version), version == 5);
    }
    assert_int_equal(arraydb_close(db), ARRAYDB_OK);
}

static void canvases_merge_after_a_trip_through_bytes(void **state) {
    (void)state;
    runtime rt;
    runtime_init(&rt, NULL, arraydb_default_os());
    worker *w = &rt.caller;
    canvas whole;
    canvas part;
    canvas half;
    buffer bytes = {0};
    assert_int_equal(canvas_new(w, NULL, CANVAS_MEANS, (draw_window){0, 0, 4, 1}, &whole), 0);
    assert_int_equal(canvas_new(w, NULL, CANVAS_MEANS, (draw_window){2, 0, 3, 1}, &part), 0);
    memcpy(whole.pixels, (double[]){0, 5, 10, 0, 0, 1, 1, 0}, 8 * sizeof(double));
    memcpy(part.pixels, (double[]){2, 7, 9, 3, 1, 1}, 6 * sizeof(double));
    assert_int_equal(canvas_save(w, &part, &bytes), 0);
    assert_int_equal(canvas_load(w, NULL, (span){bytes.bytes, bytes.size - 1}, &part),
                     ARRAYDB_CORRUPT);
    assert_int_equal(canvas_load(w, NULL, (span){bytes.bytes, bytes.size}, &part), 0);
    canvas_merge(&whole, &part);
    double means[4];
    canvas_values(&whole, 0, 0, means);
    assert_true(isnan(means[0]) && means[1] == 5 && means[2] == 3 && means[3] == 7);
    assert_int_equal(canvas_new(w, NULL, CANVAS_MEANS, (draw_window){0, 0, 2, 1}, &half), 0);
    canvas_reduce(&half, &whole);
    canvas_values(&half, 0, 0, means);
    assert_true(means[0] == 5 && means[1] == 19.0 / 5);
    assert_int_equal(canvas_over(0x80800000, 0xff0000ff), 0xff80007f);
    buffer_free(w, &bytes);
    runtime_destroy(&rt);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sample_test(north_is_up_and_east_is_right),
        sample_test(outliers_do_not_wash_out_the_range),
        sample_test(both_signs_diverge_from_zero),
        sample_test(large_arrays_show_block_means),
        sample_test(sparse_and_empty_arrays),
        sample_test(options_set_the_scale),
        sample_test(three_fields_are_red_green_and_blue),
        sample_test(longitudes_a_turn_apart_line_up),
        sample_test(axes_and_a_colour_bar_surround_the_cells),
        sample_test(the_bar_of_a_constant_has_one_colour),
        sample_test(a_series_of_nulls_is_said_to_be_blank),
        sample_test(no_array_is_drawn_at_the_coordinates_of_another),
        sample_test(series_in_other_units_share_no_label),
        sample_test(threads_and_the_budget_change_no_byte),
        sample_test(a_large_picture_is_one_stream),
        sample_test(mistakes_are_named),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(a_page_never_loses_its_tiles),
        cmocka_unit_test(canvases_merge_after_a_trip_through_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
