/* grib_check.c: walks the frames of a GRIB file's messages, for what GDAL passes over in silence:
 * a message that is cut off, one on another grid than the first, and Gaussian latitudes.
 *
 *     edition 1: "GRIB" length:3 1 | length:3 . . . . flags ... | length:3 . . kind ... | ...
 * "7777" edition 2: "GRIB" . . . 2 length:8 | length:4 number ... | ...                     "7777"
 */
#include "grib_check.h"

#include <math.h>

#define GRIB_WINDOW 4096
#define GRIB_GRID_BYTES 72 /* of a grid's section, which say where its points are */
#define GRIB_MOST_GAUSSIAN 8000

typedef struct grib_walk {
    VSILFILE *file;
    uint64_t size;
    uint64_t at; /* the message at hand */
    uint64_t length;
    int edition;
    uint8_t grid[GRIB_GRID_BYTES];
} grib_walk;

/* What lies past the end reads as zeros. */
static void grib_load(const grib_walk *walk, uint64_t at, uint8_t *out, size_t size) {
    memset(out, 0, size);
    if (at < walk->size && VSIFSeekL(walk->file, at, SEEK_SET) == 0) {
        VSIFReadL(out, 1, size, walk->file);
    }
}

static uint64_t grib_number(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        value = value << 8 | bytes[i];
    }
    return value;
}

/* Padding and headings may lie between messages. */
static bool grib_find_message(grib_walk *walk) {
    uint8_t window[GRIB_WINDOW];
    for (size_t size = 32; walk->at < walk->size; size = sizeof window) {
        grib_load(walk, walk->at, window, size);
        for (size_t i = 0; i + 16 <= size; i++, walk->at++) {
            if (memcmp(window + i, "GRIB", 4) != 0) continue;
            walk->edition = window[i + 7];
            walk->length = walk->edition == 1 ? grib_number(window + i + 4, 3)
                                              : grib_number(window + i + 8, 8);
            return true;
        }
    }
    return false;
}

static void grib_load_grid(grib_walk *walk) {
    uint8_t head[8];
    memset(walk->grid, 0, sizeof walk->grid);
    if (walk->edition == 1) {
        grib_load(walk, walk->at + 8, head, sizeof head);
        uint64_t section = walk->at + 8 + grib_number(head, 3);
        if (head[7] & 0x80) grib_load(walk, section + 5, walk->grid + 5, 23);
        return;
    }
    for (uint64_t at = 16; at < walk->length;) {
        grib_load(walk, walk->at + at, head, sizeof head);
        uint64_t size = grib_number(head, 4);
        if (head[4] == 3)
            grib_load(walk, walk->at + at, walk->grid, (size_t)MIN(size, GRIB_GRID_BYTES));
        if (head[4] == 3 || size == 0) return;
        at += size;
    }
}

static int grib_study_grid(plugin_call *call, const grib_walk *walk, grib_facts *out) {
    const uint8_t *grid = walk->grid;
    bool is_old = walk->edition == 1;
    if (is_old ? grib_number(grid + 6, 2) == 0xffff : grid[10] != 0) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "the grid is reduced, with rows of different lengths: make it regular "
                            "first, as with cdo setgridtype,regular");
    }
    bool is_gaussian = is_old ? grid[5] == 4 : grib_number(grid + 12, 2) == 40;
    uint64_t parallels = is_old ? grib_number(grid + 25, 2) : grib_number(grid + 67, 4);
    out->gaussian = is_gaussian && parallels <= GRIB_MOST_GAUSSIAN ? (int)parallels : 0;
    return ARRAYDB_OK;
}

static int grib_check_messages(plugin_call *call, grib_walk *walk, grib_facts *out) {
    grib_walk first = *walk;
    int rc = ARRAYDB_OK;
    for (int64_t number = 1; rc == ARRAYDB_OK && grib_find_message(walk); number++) {
        uint8_t end[4] = {0};
        if (walk->length > 16 && walk->length <= walk->size - walk->at) {
            grib_load(walk, walk->at + walk->length - sizeof end, end, sizeof end);
        }
        if (memcmp(end, "7777", sizeof end) != 0) {
            return formats_fail(call, ARRAYDB_ERROR, "GRIB message %lld is damaged or truncated",
                                (long long)number);
        }
        grib_load_grid(walk);
        if (number == 1) {
            first = *walk;
            rc = grib_study_grid(call, walk, out);
        }
        if (memcmp(first.grid, walk->grid, sizeof first.grid) != 0) {
            return formats_fail(call, ARRAYDB_ERROR,
                                "GRIB message %lld has another grid or edition than the first: "
                                "split the file, as with grib_copy",
                                (long long)number);
        }
        walk->at += walk->length;
        out->end = walk->at;
    }
    return rc;
}

int grib_check(plugin_call *call, const char *path, grib_facts *out) {
    *out = (grib_facts){0};
    grib_walk walk = {.file = VSIFOpenL(path, "rb")};
    if (!walk.file) return formats_fail(call, ARRAYDB_CANTOPEN, "cannot open '%s'", path);
    VSIFSeekL(walk.file, 0, SEEK_END);
    walk.size = VSIFTellL(walk.file);
    int rc = grib_check_messages(call, &walk, out);
    VSIFCloseL(walk.file);
    return rc;
}

/* They are the roots of the Legendre polynomial of twice that degree, found by Newton's method. */
double grib_gaussian_latitude(int parallels, double near) {
    int degree = 2 * parallels;
    double index = round((90 - near) / 180 * (degree + 0.5) + 0.25);
    double x = cos(M_PI * (fmin(fmax(index, 1), degree) - 0.25) / (degree + 0.5));
    for (int step = 0; step < 4; step++) {
        double before = 1;
        double value = x;
        for (int k = 2; k <= degree; k++) {
            double next = ((2 * k - 1) * x * value - (k - 1) * before) / k;
            before = value;
            value = next;
        }
        x -= value * (x * x - 1) / (degree * (x * value - before));
    }
    return asin(x) * 180 / M_PI;
}
