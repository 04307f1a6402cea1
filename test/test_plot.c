/* test_plot.c: the pixels of plots, decoded here by the PNG specification. */
#include "sample_files.h"

#include <zlib.h>

/* As red, green, blue and alpha. The first three are viridis at 0, 0.5 and 1. */
#define LOWEST 0x440154ff
#define MIDDLE 0x21918cff
#define HIGHEST 0xfde725ff
#define CLEAR 0

static struct {
    uint32_t width;
    uint32_t height;
    uint32_t colours[256];
    uint8_t rows[2048 * 2049]; /* each starts with its filter */
} picture;

static uint32_t big_endian(const uint8_t *at) {
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static void read_chunk(const uint8_t *type, uint32_t size, z_stream *stream) {
    const uint8_t *data = type + 4;
    assert_int_equal(crc32(0, type, size + 4), big_endian(data + size));
    if (memcmp(type, "IHDR", 4) == 0) {
        picture.width = big_endian(data);
        picture.height = big_endian(data + 4);
        assert_memory_equal(data + 8, "\x08\3\0\0\0", 5);
    }
    for (uint32_t i = 0; memcmp(type, "PLTE", 4) == 0 && i < size / 3; i++) {
        picture.colours[i] = big_endian(data + 3 * i) | 0xff;
    }
    for (uint32_t i = 0; memcmp(type, "tRNS", 4) == 0 && i < size; i++) {
        if (data[i] == 0) picture.colours[i] = CLEAR;
    }
    if (memcmp(type, "IDAT", 4) == 0) {
        stream->next_in = (uint8_t *)data;
        stream->avail_in = size;
        assert_in_range(inflate(stream, Z_NO_FLUSH), Z_OK, Z_STREAM_END);
    }
}

static void plot(arraydb *db, const char *query) {
    const char *path = test_path("plot.png");
    assert_ok(db, arraydb_plot(db, path, query));
    size_t size = 0;
    uint8_t *bytes = sample_load(path, &size);
    assert_memory_equal(bytes, "\x89PNG\r\n\x1a\n", 8);
    assert_memory_equal(bytes + size - 8, "IEND", 4);
    z_stream stream = {.next_out = picture.rows, .avail_out = sizeof picture.rows};
    assert_int_equal(inflateInit(&stream), Z_OK);
    for (size_t at = 8; at < size; at += 12 + big_endian(bytes + at)) {
        read_chunk(bytes + at + 4, big_endian(bytes + at), &stream);
    }
    size_t pitch = picture.width + 1;
    assert_int_equal(stream.total_out, picture.height * pitch);
    inflateEnd(&stream);
    free(bytes);
    for (size_t y = 1; y < picture.height; y++) {
        uint8_t *row = picture.rows + y * pitch;
        assert_int_equal(row[0], 2); /* the difference from the row above */
        for (size_t x = 1; x < pitch; x++) {
            row[x] = (uint8_t)(row[x] + (row - pitch)[x]);
        }
    }
}

/* At shares of the height and the width. */
static uint32_t pixel(double down, double across) {
    size_t y = (size_t)(down * (picture.height - 1));
    size_t x = (size_t)(across * (picture.width - 1));
    return picture.colours[picture.rows[y * (picture.width + 1) + 1 + x]];
}

static void assert_corners(uint32_t top_left, uint32_t top_right, uint32_t bottom_left,
                           uint32_t bottom_right) {
    assert_int_equal(pixel(0, 0), top_left);
    assert_int_equal(pixel(0, 1), top_right);
    assert_int_equal(pixel(1, 0), bottom_left);
    assert_int_equal(pixel(1, 1), bottom_right);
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
    plot_square(db, ARRAYDB_ROLE_NONE, 1, ARRAYDB_ROLE_NONE, -1);
    assert_corners(LOWEST, MIDDLE, CLEAR, HIGHEST);
    assert_true(picture.width == 1024 && picture.height == 1024);
    plot_square(db, ARRAYDB_ROLE_NORTHING, -1, ARRAYDB_ROLE_EASTING, 1);
    assert_corners(LOWEST, MIDDLE, CLEAR, HIGHEST);
    plot_square(db, ARRAYDB_ROLE_LATITUDE, 1, ARRAYDB_ROLE_LONGITUDE, 2);
    assert_corners(CLEAR, HIGHEST, LOWEST, MIDDLE);
    assert_true(picture.width == 1024 && picture.height == 512);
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
    assert_int_equal(pixel(0, 0.5), MIDDLE);
    assert_int_equal(pixel(0, 20.5 / 201), HIGHEST);
    assert_int_equal(pixel(0, 180.5 / 201), LOWEST);
}

static int channel(uint32_t colour, char name) {
    return (int)(colour >> (name == 'r' ? 24 : name == 'g' ? 16 : 8) & 0xff);
}

static void both_signs_diverge_from_zero(void **state) {
    arraydb *db = *state;
    arraydb_schema schema = {.domain = {2, {0, 0}, {1, 1}}};
    store(db, schema, NUMBERS(-9000, -0.01, 0.01, 5000));
    plot(db, "a");
    assert_true(channel(pixel(0, 0), 'b') > 2 * channel(pixel(0, 0), 'r'));
    assert_true(channel(pixel(1, 1), 'r') > 2 * channel(pixel(1, 1), 'b'));
    assert_true(channel(pixel(0, 1), 'r') > 240 && channel(pixel(1, 0), 'b') > 240);

    schema.attribute_count = 1;
    schema.attributes = &(arraydb_attribute){"units", ARRAYDB_TEXT, 6, "METERS"};
    store(db, schema, NUMBERS(-9000, -0.01, 0.01, 5000));
    plot(db, "a");
    assert_true(channel(pixel(0, 1), 'b') > channel(pixel(0, 1), 'g'));
    assert_true(channel(pixel(1, 0), 'g') > channel(pixel(1, 0), 'b') + 40);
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
        assert_true(picture.width == WIDTH / 2 && picture.height == HEIGHT / 2);
        for (int i = 0; i < 3 * 97; i++) {
            uint32_t expected = (uint32_t[]){LOWEST, MIDDLE, HIGHEST}[i / 97];
            assert_int_equal(pixel((i + 1) / 291.5, i % 97 / 96.0), expected);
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
    plot(db, "a");
    assert_corners(LOWEST, CLEAR, CLEAR, HIGHEST);
    assert_refused(db, arraydb_plot(db, test_path("line.png"), "a[0, *:*]"), "two axes");
    assert_refused(db, arraydb_export(db, test_path("all.npy"), "a"), "too large");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sample_test(north_is_up_and_east_is_right), sample_test(outliers_do_not_wash_out_the_range),
        sample_test(both_signs_diverge_from_zero),  sample_test(large_arrays_show_block_means),
        sample_test(sparse_and_empty_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
