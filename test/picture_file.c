/* picture_file.c: reads PNGs of bytes, with a palette or as RGBA. */
#include "picture_file.h"

#include <zlib.h>

picture_file test_picture;

typedef struct decoder {
    size_t pixel_size;
    uint32_t colours[256];
    z_stream stream;
} decoder;

static uint32_t big_endian(const uint8_t *at) {
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static void read_chunk(const uint8_t *type, uint32_t size, decoder *d) {
    const uint8_t *data = type + 4;
    assert_int_equal(crc32(0, type, size + 4), big_endian(data + size));
    if (memcmp(type, "IHDR", 4) == 0) {
        test_picture.width = big_endian(data);
        test_picture.height = big_endian(data + 4);
        d->pixel_size = data[9] == 3 ? 1 : 4;
        assert_memory_equal(data + 8, data[9] == 3 ? "\x08\3\0\0\0" : "\x08\6\0\0\0", 5);
    }
    for (size_t i = 0; memcmp(type, "PLTE", 4) == 0 && i < size / 3; i++) {
        d->colours[i] = big_endian(data + 3 * i) | 0xff;
    }
    for (uint32_t i = 0; memcmp(type, "tRNS", 4) == 0 && i < size; i++) {
        if (data[i] == 0) d->colours[i] = CLEAR;
    }
    if (memcmp(type, "IDAT", 4) == 0) {
        d->stream.next_in = (uint8_t *)data;
        d->stream.avail_in = size;
        assert_in_range(inflate(&d->stream, Z_NO_FLUSH), Z_OK, Z_STREAM_END);
    }
}

void picture_file_read(const char *path) {
    static uint8_t rows[sizeof test_picture.pixels]; /* each starts with its filter */
    size_t size = 0;
    uint8_t *bytes = sample_load(path, &size);
    assert_memory_equal(bytes, "\x89PNG\r\n\x1a\n", 8);
    assert_memory_equal(bytes + size - 8, "IEND", 4);
    decoder d = {.stream = {.next_out = rows, .avail_out = sizeof rows}};
    assert_int_equal(inflateInit(&d.stream), Z_OK);
    for (size_t at = 8; at < size; at += 12 + big_endian(bytes + at)) {
        read_chunk(bytes + at + 4, big_endian(bytes + at), &d);
    }
    size_t pitch = test_picture.width * d.pixel_size + 1;
    assert_int_equal(d.stream.total_out, test_picture.height * pitch);
    assert_true(test_picture.width * test_picture.height <= BASE_COUNT(test_picture.pixels));
    assert_int_equal(inflate(&d.stream, Z_FINISH), Z_STREAM_END);
    inflateEnd(&d.stream);
    free(bytes);
    uint32_t *pixel = test_picture.pixels;
    for (size_t y = 0; y < test_picture.height; y++) {
        uint8_t *row = rows + y * pitch;
        assert_int_equal(row[0], 2); /* the difference from the row above */
        for (size_t x = 1; y > 0 && x < pitch; x++) {
            row[x] = (uint8_t)(row[x] + (row - pitch)[x]);
        }
        for (size_t x = 1; x < pitch; x += d.pixel_size) {
            *pixel++ = d.pixel_size == 1 ? d.colours[row[x]] : big_endian(row + x);
        }
    }
}

void picture_file_plot(arraydb *db, const char *text) {
    const char *path = test_path("plot.png");
    assert_ok(db, arraydb_plot(db, path, text));
    picture_file_read(path);
}

uint32_t picture_file_at(double down, double across) {
    size_t y = BASE_MIN((size_t)(down * test_picture.height), test_picture.height - 1);
    size_t x = BASE_MIN((size_t)(across * test_picture.width), test_picture.width - 1);
    return test_picture.pixels[y * test_picture.width + x];
}

size_t picture_file_find(uint32_t colour, int ends[4]) {
    size_t count = 0;
    ends[0] = ends[1] = INT32_MAX;
    ends[2] = ends[3] = -1;
    for (size_t i = 0; i < (size_t)test_picture.width * test_picture.height; i++) {
        if (test_picture.pixels[i] != colour) continue;
        const int place[2] = {(int)(i % test_picture.width), (int)(i / test_picture.width)};
        for (int k = 0; k < 2; k++) {
            ends[k] = BASE_MIN(ends[k], place[k]);
            ends[2 + k] = BASE_MAX(ends[2 + k], place[k]);
        }
        count++;
    }
    return count;
}
