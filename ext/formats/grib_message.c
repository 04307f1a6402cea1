/* grib_message.c: finds the grid of a GRIB message and how its fields are packed, and with that
 * who can read it. GDAL would print about a form that it does not know.
 *
 *     edition 1: "GRIB" length:3 1 | product | grid? | bitmap? | data | "7777"
 *     edition 2: "GRIB" . . . 2 length:8 | 1 | 2? | 3 grid | 4 product | 5 packing | 6 bitmap |
 *                7 data | more fields, from 2, 3 or 4 on | "7777"
 *
 * A section starts with its length, in 3 bytes or in 4 and its number. The places within them are
 * those of WMO's Manual on Codes, less 1. */
#include "grib.h"

#include <math.h>

#define GRIB_MOST_GAUSSIAN 8000
#define GRIB_MOST_BITS 32
#define GRIB_HAS_CCSDS (GDAL_VERSION_NUM >= GDAL_COMPUTE_VERSION(3, 8, 0))

static const char grib_irregular[] = "the grid is spectral, or is reduced but not Gaussian and "
                                     "global: make it regular first, as with cdo";
static const char grib_unknown_packing[] =
    "the values are packed in a way that cannot be read here: repack them, as with "
    "grib_set -r -s packingType=grid_simple";

void grib_load(VSILFILE *file, uint64_t at, void *out, size_t size) {
    size_t done = VSIFSeekL(file, at, SEEK_SET) == 0 ? VSIFReadL(out, 1, size, file) : 0;
    memset((char *)out + done, 0, size - done);
}

int grib_add_packing(grib_grid *grid, const grib_packing *packing) {
    size_t count = grid->field_count;
    if ((count & (count - 1)) == 0) { /* the room doubles */
        grib_packing *grown = VSIRealloc(grid->packings, MAX(2 * count, 1) * sizeof *grown);
        if (!grown) return ARRAYDB_NOMEM;
        grid->packings = grown;
    }
    grid->packings[grid->field_count++] = *packing;
    return ARRAYDB_OK;
}

static bool grib_is_among(uint64_t code, const uint16_t *codes, size_t size) {
    for (size_t i = 0; i < size / sizeof *codes; i++) {
        if (codes[i] == code) return true;
    }
    return false;
}

/* A sign and a magnitude. */
static int grib_signed(const uint8_t *bytes, size_t size) {
    int magnitude = (int)(grib_number(bytes, size) & ((1U << (8 * size - 1)) - 1));
    return bytes[0] & 0x80 ? -magnitude : magnitude;
}

/* As for ecCodes, a field of no bits has its value in the reference, whatever the scales. */
static void grib_set_scales(grib_packing *p, const uint8_t *binary, const uint8_t *decimal) {
    bool is_constant = p->bits == 0 && p->form != GRIB_COMPLEX;
    p->binary_scale = is_constant ? 1 : ldexp(1, grib_signed(binary, 2));
    p->decimal_scale = is_constant ? 1 : pow(10, -grib_signed(decimal, 2));
}

/* Counts the points of a reduced grid, or gives it a flaw unless it covers the globe. */
static void grib_study_rows(grib_message *m, uint64_t rows, uint64_t west, double east) {
    grib_grid *grid = &m->grid;
    uint64_t longest = 0;
    bool has_all_rows = grid->gaussian > 0 && rows == 2 * (uint64_t)grid->gaussian;
    grid->points = 0;
    for (uint64_t row = 0; has_all_rows && row < rows;) {
        uint8_t bytes[512];
        grib_load(m->file, grid->row_lengths + 2 * row, bytes, sizeof bytes);
        for (size_t i = 0; i < sizeof bytes && row < rows; i += 2, row++) {
            grid->points += grib_number(bytes + i, 2);
            longest = MAX(longest, grib_number(bytes + i, 2));
        }
    }
    bool goes_round = longest > 0 && west == 0 && east + 1.5 * 360 / (double)longest > 360;
    if (!goes_round || grid->scanning != 0) grid->flaw = grib_irregular;
}

static int grib_parallels(uint64_t count) {
    return count <= GRIB_MOST_GAUSSIAN ? (int)count : 0;
}

/* ---- Edition 1 ---- */

/* Moves *at past the section, and returns its length. */
static uint64_t grib_old_section(const grib_message *m, uint64_t *at, uint8_t *head, size_t size) {
    grib_load(m->file, *at, head, size);
    *at += grib_number(head, 3);
    return grib_number(head, 3);
}

static void grib_study_old_grid(grib_message *m, uint64_t *at) {
    grib_grid *grid = &m->grid;
    uint8_t head[28];
    uint64_t start = *at;
    grib_old_section(m, at, head, sizeof head);
    memcpy(grid->section + 5, head + 5, sizeof head - 5);
    uint64_t columns = grib_number(head + 6, 2);
    uint64_t rows = grib_number(head + 8, 2);
    grid->points = columns * rows;
    grid->scanning = head[27];
    if (head[5] == 4) grid->gaussian = grib_parallels(grib_number(head + 25, 2));
    grid->north = MAX(grib_signed(head + 10, 3), grib_signed(head + 17, 3)) / 1e3;
    if (head[5] == 50) grid->flaw = grib_irregular;
    if (columns != 0xffff) return;
    grid->row_lengths = start + head[4] - 1 + 4 * (uint64_t)head[3];
    grib_study_rows(m, rows, grib_number(head + 13, 3), (double)grib_number(head + 20, 3) / 1e3);
}

/* IBM's: a sign, a power of 16, and a fraction. */
static double grib_old_float(const uint8_t *bytes) {
    double magnitude = ldexp((double)grib_number(bytes + 1, 3), 4 * ((bytes[0] & 0x7f) - 64) - 24);
    return bytes[0] & 0x80 ? -magnitude : magnitude;
}

static int grib_study_first_edition(grib_message *m) {
    static const uint16_t units[] = {0, 1, 2, 10, 11, 12, 254};
    uint8_t product[GRIB_PRODUCT_BYTES];
    uint8_t bitmap[6] = {0};
    uint8_t data[11];
    grib_packing p = {0};
    uint64_t at = m->at + 8;
    uint64_t size = grib_old_section(m, &at, product, sizeof product);
    bool is_ecmwf_or_ncep_ensemble = product[4] == 98 || (product[4] == 7 && product[25] == 2);
    m->has_local_part = size > sizeof product && !is_ecmwf_or_ncep_ensemble;
    if (product[7] & 0x80) grib_study_old_grid(m, &at);
    if (product[7] & 0x40) {
        p.bitmap_start = at + sizeof bitmap;
        p.bitmap_size = grib_old_section(m, &at, bitmap, sizeof bitmap) - sizeof bitmap;
    }
    p.start = at + sizeof data;
    p.size = grib_old_section(m, &at, data, sizeof data) - sizeof data;
    p.bits = data[10];
    p.reference = grib_old_float(data + 6);
    grib_set_scales(&p, data + 4, product + 26);
    bool is_whole = at <= m->at + m->length && p.size < m->length && p.bitmap_size < m->length;
    if (is_whole && !(data[3] & 0xd0) && grib_number(bitmap + 4, 2) == 0) p.form = GRIB_SIMPLE;

    /* GDAL would take second-order packing for simple. */
    if ((data[3] & 0xc0) && !m->grid.flaw) m->grid.flaw = grib_unknown_packing;
    const uint8_t *unit = product + GRIB_TIME_UNIT - 8;
    if (!grib_is_among(*unit, units, sizeof units)) {
        m->has_idle_unit = grib_number(unit + 1, 2) == 0;
        if (!m->has_idle_unit) m->grid.flaw = "the forecast's step is in a unit that GDAL lacks";
    }
    return grib_add_packing(&m->grid, &p);
}

/* ---- Edition 2 ---- */

static int grib_find_scanning(const uint8_t *section, uint64_t form) {
    if (form == 0 || form == 1 || form == 40) return section[71];
    if (form == 20 || form == 30 || form == 31) return section[64];
    return form == 10 || form == 12 ? section[59] : -1;
}

static void grib_study_grid(grib_message *m, uint64_t at, uint64_t size) {
    static const uint16_t known[] = {0, 1, 10, 12, 20, 30, 31, 40, 90, 110, 140, 32769};
    grib_grid *grid = &m->grid;
    const uint8_t *section = grid->section;
    grib_load(m->file, at, grid->section, (size_t)MIN(size, GRIB_GRID_BYTES));
    uint64_t form = grib_number(section + 12, 2);
    grid->points = grib_number(section + 6, 4);
    grid->scanning = grib_find_scanning(section, form);
    if (form == 40) grid->gaussian = grib_parallels(grib_number(section + 67, 4));
    grid->north = MAX(grib_signed(section + 46, 4), grib_signed(section + 55, 4)) / 1e6;
    if (!grib_is_among(form, known, sizeof known)) {
        grid->flaw = form == 50 ? grib_irregular : "the grid is of a kind that GDAL lacks";
    }
    if (section[10] == 0) return;
    grid->row_lengths = at + GRIB_GRID_BYTES;
    grib_study_rows(m, grib_number(section + 34, 4), grib_number(section + 50, 4),
                    (double)grib_number(section + 59, 4) / 1e6);
    if (section[10] != 2 || grid->points != grib_number(section + 6, 4)) {
        grid->flaw = grib_irregular;
    }
}

static void grib_study_packing(grib_grid *grid, const uint8_t *section, grib_packing *p) {
    static const uint16_t known[] = {0, 2, 3, 40, 41, 42, 40000, 40010};
    uint64_t form = grib_number(section + 9, 2);
    uint32_t bits = (uint32_t)grib_number(section + 11, 4);
    float reference;
    memcpy(&reference, &bits, sizeof reference);
    *p = (grib_packing){.reference = reference, .bits = section[19]};
    memcpy(p->section, section, sizeof p->section);
    if (form == 0) p->form = GRIB_SIMPLE;
    if ((form == 2 || form == 3) && grib_number(section + 31, 4) > 0) p->form = GRIB_COMPLEX;
    if (form == 42) p->form = GRIB_CCSDS;
    grib_set_scales(p, section + 15, section + 17);
    bool has_floats = form == 4 && (section[11] == 1 || section[11] == 2); /* of 32 or 64 bits */
    bool is_known =
        has_floats || grib_is_among(form, known, sizeof known) || (GRIB_HAS_CCSDS && form == 200);
    if (!is_known && !grid->flaw) grid->flaw = grib_unknown_packing;
}

/* GDAL opens what should be JPEG 2000 with any driver, and prints if none can. */
static bool grib_lacks_picture(const grib_packing *p, const uint8_t *data) {
    uint64_t form = grib_number(p->section + 9, 2);
    if ((form != 40 && form != 40000) || p->bits == 0) return false;
    bool is_marked =
        memcmp(data, "\xff\x4f\xff\x51", 4) == 0 || memcmp(data, "\0\0\0\x0cjP  ", 8) == 0;
    return !is_marked || !GDALGetDriverByName("JP2OpenJPEG");
}

static int grib_study_second_edition(grib_message *m) {
    grib_packing p = {0};
    grib_packing earlier = {0}; /* whose bitmap a later field may share */
    int rc = ARRAYDB_OK;
    for (uint64_t at = 16, size = 0; at + 4 < m->length && rc == ARRAYDB_OK; at += size) {
        uint8_t head[sizeof p.section];
        grib_load(m->file, m->at + at, head, sizeof head);
        size = grib_number(head, 4);
        if (size < 5U + (head[4] == 6) || size > m->length - 4 - at) {
            m->grid.flaw = "a GRIB message is damaged or truncated";
            break;
        }
        if (head[4] == 3) grib_study_grid(m, m->at + at, size);
        if (head[4] == 5) grib_study_packing(&m->grid, head, &p);
        if (head[4] == 6 && head[5] == 0) {
            earlier = (grib_packing){.bitmap_start = m->at + at + 6, .bitmap_size = size - 6};
        }
        if (head[4] == 6 && head[5] != 255) {
            p.bitmap_start = earlier.bitmap_start;
            p.bitmap_size = earlier.bitmap_size;
            if (!p.bitmap_start || (head[5] != 0 && head[5] != 254)) p.form = GRIB_BY_GDAL;
        }
        if (head[4] != 7) continue;
        if (grib_lacks_picture(&p, head + 5)) m->grid.flaw = grib_unknown_packing;
        p.start = m->at + at + 5;
        p.size = size - 5;
        rc = grib_add_packing(&m->grid, &p);
    }
    return rc;
}

/* ---- Either ---- */

int grib_study(grib_message *m) {
    grib_grid *grid = &m->grid;
    grid->scanning = -1;
    int rc = grid->edition == 1 ? grib_study_first_edition(m) : grib_study_second_edition(m);
    bool is_beyond_gdal = grid->row_lengths != 0;
    m->is_unpacked = grid->scanning == 0 || grid->scanning == GRIB_SOUTH_FIRST;
    for (size_t i = 0; i < grid->field_count; i++) {
        const grib_packing *p = &grid->packings[i];
        m->is_unpacked &= p->form != GRIB_BY_GDAL && p->bits <= GRIB_MOST_BITS;
        is_beyond_gdal |= p->form == GRIB_CCSDS && !GRIB_HAS_CCSDS;
    }
    for (size_t i = 0; i < grid->field_count && !m->is_unpacked; i++) {
        grid->packings[i].form = GRIB_BY_GDAL;
    }
    if (is_beyond_gdal && !m->is_unpacked && !grid->flaw) grid->flaw = grib_unknown_packing;
    m->needs_draft = is_beyond_gdal || m->has_idle_unit || (m->has_local_part && m->is_unpacked);
    return rc;
}
