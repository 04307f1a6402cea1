/* grib_draft.c: copies the messages of one grid for GDAL, which names the fields and places the
 * grid. Those that we unpack go without their values, and a reduced grid becomes a small regular
 * one, so that GDAL can list what it could not read. */
#include "grib.h"

#define GRIB_COPIED_BYTES 4096

typedef struct grib_copy {
    const grib_message *from;
    VSILFILE *to; /* NULL while the size is measured */
    uint64_t size;
    bool has_failed;
} grib_copy;

static void grib_put(grib_copy *c, const void *bytes, size_t size) {
    c->size += size;
    if (c->to && VSIFWriteL(bytes, 1, size, c->to) != size) c->has_failed = true;
}

static void grib_put_number(grib_copy *c, uint64_t value, int size) {
    while (size-- > 0) {
        grib_put(c, &(uint8_t){(uint8_t)(value >> 8 * size)}, 1);
    }
}

/* From a place in the message. */
static void grib_pass_on(grib_copy *c, uint64_t at, uint64_t size) {
    for (uint64_t end = at + size; at < end && !c->has_failed; at += GRIB_COPIED_BYTES) {
        uint8_t bytes[GRIB_COPIED_BYTES];
        size_t part = (size_t)MIN(end - at, sizeof bytes);
        grib_load(c->from->file, c->from->at + at, bytes, part);
        if (c->from->has_idle_unit && at <= GRIB_TIME_UNIT && GRIB_TIME_UNIT < at + part) {
            bytes[GRIB_TIME_UNIT - at] = 1; /* hours */
        }
        grib_put(c, bytes, part);
    }
}

static uint64_t grib_number_at(const grib_message *m, uint64_t at, size_t size) {
    uint8_t bytes[4];
    grib_load(m->file, m->at + at, bytes, size);
    return grib_number(bytes, size);
}

static void grib_hollow_first_edition(grib_copy *c, uint64_t length) {
    static const uint8_t two_by_two[32] = {
        [2] = 32, [4] = 255, [7] = 2, [9] = 2, [12] = 1, [16] = 0x80, [22] = 1, [24] = 1, [26] = 1};
    static const uint8_t no_data[12] = {[2] = 12, [3] = 8};
    uint64_t grid = 8 + grib_number_at(c->from, 8, 3);
    grib_put(c, "GRIB", 4);
    grib_put_number(c, length, 3);
    uint64_t product = c->from->has_local_part ? GRIB_PRODUCT_BYTES : MAX(grid, 16) - 8;
    grib_put_number(c, 1, 1);
    grib_put_number(c, product, 3);
    grib_pass_on(c, 11, 4);
    grib_put_number(c, 0x80, 1); /* a grid, and no bitmap */
    grib_pass_on(c, 16, product - 8);
    if (c->from->grid.row_lengths) {
        grib_put(c, two_by_two, sizeof two_by_two);
    } else {
        grib_pass_on(c, grid, grib_number_at(c->from, grid, 3));
    }
    grib_put(c, no_data, sizeof no_data);
    grib_put(c, "7777", 4);
}

static void grib_hollow_second_edition(grib_copy *c, uint64_t length) {
    static const uint8_t two_by_two[72] = {[3] = 72, [4] = 3,   [9] = 4,  [33] = 2, [37] = 2,
                                           [49] = 1, [54] = 48, [62] = 1, [66] = 1, [70] = 1};
    static const uint8_t no_bits[12] = {0};
    const grib_message *m = c->from;
    grib_pass_on(c, 0, 8);
    grib_put_number(c, length, 8);
    for (uint64_t at = 16, size = 1; at + 4 < m->length && size > 0; at += size) {
        size = grib_number_at(m, at, 4);
        uint64_t number = grib_number_at(m, at + 4, 1);
        if (number == 3 && m->grid.row_lengths) {
            grib_put(c, two_by_two, 14);
            grib_put(c, m->grid.section + 14, 16); /* the shape of the Earth */
            grib_put(c, two_by_two + 30, sizeof two_by_two - 30);
        } else if (number < 5) {
            grib_pass_on(c, at, size);
        } else if (number == 7) {
            grib_put(c, "\0\0\0\x15\5", 5);
            grib_put_number(c, m->grid.row_lengths ? 4 : m->grid.points, 4);
            grib_put(c, no_bits, sizeof no_bits);
            grib_put(c, "\0\0\0\6\6\xff", 6);
            grib_put(c, "\0\0\0\5\7", 5);
        }
    }
    grib_put(c, "7777", 4);
}

int grib_draft(plugin_call *call, const grib_message *m, grib_grid *grid) {
    int rc = grid->draft ? ARRAYDB_OK : memory_file_on_disk(call, &grid->draft);
    if (rc != ARRAYDB_OK) return rc;
    grid->name = grid->draft;
    grib_copy c = {.from = m, .to = VSIFOpenL(grid->draft, "ab")};
    if (m->is_unpacked) {
        void (*hollow)(grib_copy *, uint64_t) =
            grid->edition == 1 ? grib_hollow_first_edition : grib_hollow_second_edition;
        grib_copy measured = {.from = m};
        hollow(&measured, 0);
        hollow(&c, measured.size);
    } else {
        grib_pass_on(&c, 0, m->length);
    }
    if (c.to && VSIFCloseL(c.to) == 0 && !c.has_failed) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_IOERR, "cannot write '%s'", grid->draft);
}
