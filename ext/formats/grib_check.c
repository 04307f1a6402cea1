/* grib_check.c: walks the frames of a GRIB file's messages, for what GDAL passes over in silence or
 * prints about: a message that is cut off, one on another grid than the first, one in a form that
 * it does not know, Gaussian latitudes, and bitmaps. GDAL unpacks the values, from an amended copy
 * of the messages if it would misread them.
 *
 *     edition 1: "GRIB" length:3 1 | product | grid? | bitmap? | data | "7777"
 *     edition 2: "GRIB" . . . 2 length:8 | ... | 3 grid | 4 | 5 packing | 6 | 7 data | ... | "7777"
 *
 * A section starts with its length, in 3 bytes or in 4 and its number. The places within them are
 * those of WMO's Manual on Codes, less 1.
 */
#include "grib_check.h"

#include <math.h>

#define GRIB_WINDOW 4096
#define GRIB_MOST_GAUSSIAN 8000
#define GRIB_HAS_CCSDS (GDAL_VERSION_NUM >= GDAL_COMPUTE_VERSION(3, 8, 0))

/* Flags of scanning */
#define GRIB_EAST_FIRST 0x80
#define GRIB_SOUTH_FIRST 0x40
#define GRIB_BY_COLUMNS 0x20
#define GRIB_TO_AND_FRO 0x10

/* What a section of a bitmap says in place of one */
#define GRIB_SAME_BITMAP 254

/* Places in a message of edition 1 */
#define GRIB_TIME_UNIT 25 /* two periods follow */
#define GRIB_DECIMAL_SCALE 34
#define GRIB_LOCAL_PART 36

typedef struct grib_walk {
    VSILFILE *file;
    uint64_t size;
    uint64_t at; /* the message at hand */
    uint64_t length;
    grib_grid grid;
    bool has_idle_unit;     /* of time, which GDAL does not know, and in which nothing is counted */
    uint64_t local_size;    /* of a local part that GDAL would print about */
    uint64_t decimal_scale; /* their places, if they are a constant's and GDAL would apply them */
    uint64_t binary_scale;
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

/* A sign and a magnitude. */
static int grib_signed(const uint8_t *bytes, size_t size) {
    int magnitude = (int)(grib_number(bytes, size) & ((1U << (8 * size - 1)) - 1));
    return bytes[0] & 0x80 ? -magnitude : magnitude;
}

/* Padding and headings may lie between messages. */
static bool grib_find_message(grib_walk *walk) {
    uint8_t window[GRIB_WINDOW];
    for (size_t size = 32; walk->at < walk->size; size = sizeof window) {
        grib_load(walk, walk->at, window, size);
        for (size_t i = 0; i + 16 <= size; i++, walk->at++) {
            if (memcmp(window + i, "GRIB", 4) != 0) continue;
            *walk = (grib_walk){walk->file, walk->size, walk->at, .grid.edition = window[i + 7]};
            walk->length = walk->grid.edition == 1 ? grib_number(window + i + 4, 3)
                                                   : grib_number(window + i + 8, 8);
            return true;
        }
    }
    return false;
}

/* ---- One message ---- */

#define GRIB_REPACK ": repack them, as with grib_set -r -s packingType=grid_simple"

static const char grib_unknown_packing[] =
    "the values are packed in a way that this GDAL lacks" GRIB_REPACK;
static const char grib_damaged[] = "a GRIB message is damaged or truncated";
static const char grib_reduced[] =
    "the grid is reduced or spectral, and has no rows of one length: "
    "make it regular first, as with cdo setgridtype,regular or cdo sp2gp";

static bool grib_is_among(uint64_t code, const uint16_t *codes, size_t size) {
    for (size_t i = 0; i < size / sizeof *codes; i++) {
        if (codes[i] == code) return true;
    }
    return false;
}

/* A field of no bits has its value in the reference, as ecCodes writes and reads it. */
static bool grib_is_scaled_constant(int bits, const uint8_t *reference, const uint8_t *scale) {
    return bits == 0 && grib_signed(reference, 4) != 0 && grib_signed(scale, 2) != 0;
}

static void grib_study_old_product(grib_walk *walk, const uint8_t *head) {
    static const uint16_t units[] = {0, 1, 2, 10, 11, 12, 254};
    uint64_t end = 8 + grib_number(head + 8, 3);
    bool is_ecmwf_or_ncep_ensemble = head[12] == 98 || (head[12] == 7 && head[33] == 2);
    bool is_noticed = end > 48;
    bool is_understood = end >= 53 && is_ecmwf_or_ncep_ensemble;
    if (is_noticed && !is_understood) walk->local_size = end - GRIB_LOCAL_PART;
    if (grib_is_among(head[GRIB_TIME_UNIT], units, sizeof units)) return;
    walk->has_idle_unit = grib_number(head + GRIB_TIME_UNIT + 1, 2) == 0;
    if (!walk->has_idle_unit) walk->grid.flaw = "the forecast's step is in a unit that GDAL lacks";
}

static void grib_study_first_edition(grib_walk *walk) {
    grib_grid *grid = &walk->grid;
    const uint8_t *section = grid->section;
    uint8_t head[GRIB_LOCAL_PART];
    grib_load(walk, walk->at, head, sizeof head);
    grib_study_old_product(walk, head);
    grid->field_count = 1;
    bool has_grid = head[15] & 0x80;
    bool has_bitmap = head[15] & 0x40;
    uint64_t at = 8 + grib_number(head + 8, 3);
    uint8_t data[11] = {0};
    if (has_grid) grib_load(walk, walk->at + at + 5, grid->section + 5, 23);
    for (int i = 0; i < has_grid + has_bitmap + 1; i++) { /* up to the data */
        grib_load(walk, walk->at + at, data, sizeof data);
        at += grib_number(data, 3);
    }
    if (grib_is_scaled_constant(data[10], data + 6, head + GRIB_DECIMAL_SCALE)) {
        walk->decimal_scale = GRIB_DECIMAL_SCALE;
    }
    if (grib_is_scaled_constant(data[10], data + 6, data + 4)) {
        walk->binary_scale = at - grib_number(data, 3) + 4;
    }

    /* GDAL would take these for simple packing. */
    if (data[3] & 0x10) grid->flaw = grib_unknown_packing;
    if (data[3] & 0x40) {
        grid->flaw = "the values are in second-order packing, which GDAL lacks" GRIB_REPACK;
    }
    if (section[5] == 4) grid->gaussian = (int)grib_number(section + 25, 2);
    grid->north = MAX(grib_signed(section + 10, 3), grib_signed(section + 17, 3)) / 1e3;
    if (grib_number(section + 6, 2) == 0xffff || section[5] == 50) grid->flaw = grib_reduced;
    if (at > walk->length) grid->flaw = grib_damaged;
}

static void grib_study_grid(grib_grid *grid) {
    static const struct {
        uint16_t form;
        uint8_t scanning; /* the place of its flags */
    } known[] = {{0, 71},  {1, 71},  {10, 59}, {12, 59},  {20, 64},  {30, 64},
                 {31, 64}, {40, 71}, {90, 63}, {110, 56}, {140, 63}, {32769, 71}};
    uint64_t form = grib_number(grid->section + 12, 2);
    if (form == 40) grid->gaussian = (int)MIN(grib_number(grid->section + 67, 4), INT32_MAX);
    grid->north = MAX(grib_signed(grid->section + 46, 4), grib_signed(grid->section + 55, 4)) / 1e6;
    grid->scanning = -1;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].form == form) grid->scanning = grid->section[known[i].scanning];
    }
    if (grid->scanning < 0) grid->flaw = "the grid is of a kind that GDAL lacks";
    if (grid->section[10] != 0 || form == 50) grid->flaw = grib_reduced;
}

/* Given the starts of a field's sections 5 and 7. GDAL opens what should be JPEG 2000 with any
 * driver, and prints if none can. */
static const char *grib_packing_flaw(const uint8_t *packing, const uint8_t *data) {
    uint64_t form = grib_number(packing + 9, 2);
    bool is_known = form == 0 || form == 2 || form == 3 || form == 41 || form == 40010;
    if (form == 4) is_known = packing[11] == 1 || packing[11] == 2; /* floats of 32 or 64 bits */
    if (form == 42 || form == 200) is_known = GRIB_HAS_CCSDS;
    if (form == 40 || form == 40000) {
        bool is_marked = memcmp(data + 5, "\xff\x4f\xff\x51", 4) == 0 ||
                         memcmp(data + 5, "\0\0\0\x0cjP  ", 8) == 0;
        is_known = packing[19] == 0 || (is_marked && GDALGetDriverByName("JP2OpenJPEG"));
    }
    if (is_known) return NULL;
    return form == 42 ? "the values are in CCSDS packing, which needs GDAL 3.8" GRIB_REPACK
                      : grib_unknown_packing;
}

static void grib_study_scale(grib_walk *walk, const uint8_t *packing, uint64_t at) {
    uint64_t form = grib_number(packing + 9, 2);
    bool has_one_width = form == 0 || (form >= 40 && form != 200);
    if (!has_one_width || !grib_is_scaled_constant(packing[19], packing + 11, packing + 17)) return;
    if (walk->decimal_scale) walk->grid.flaw = grib_unknown_packing; /* twice in one message */
    walk->decimal_scale = at + 17;
}

/* Complex packing may have a missing value of its own, which GDAL then gives the gaps too. */
static int grib_note_bitmap(plugin_call *call, grib_grid *grid, const uint8_t *packing,
                            uint64_t start) {
    uint64_t form = grib_number(packing + 9, 2);
    if (form == 200 || ((form == 2 || form == 3) && packing[22] != 0)) return ARRAYDB_OK;
    grib_bitmap *bitmap = formats_allocate(call, 1, sizeof *bitmap);
    if (!bitmap) return ARRAYDB_NOMEM;
    *bitmap = (grib_bitmap){grid->bitmaps, grid->field_count, start};
    grid->bitmaps = bitmap;
    return ARRAYDB_OK;
}

static int grib_study_second_edition(plugin_call *call, grib_walk *walk) {
    grib_grid *grid = &walk->grid;
    uint8_t packing[23] = {0};
    uint64_t bitmap = 0; /* the start of the message's last one */
    for (uint64_t at = 16, size = 0; at + 4 < walk->length && !grid->flaw; at += size) {
        uint8_t head[sizeof packing];
        grib_load(walk, walk->at + at, head, sizeof head);
        size = grib_number(head, 4);
        if (size < 5 || size > walk->length - 4 - at) {
            grid->flaw = grib_damaged;
        } else if (head[4] == 3) {
            grib_load(walk, walk->at + at, grid->section, (size_t)MIN(size, GRIB_GRID_BYTES));
            grib_study_grid(grid);
        } else if (head[4] == 5) {
            memcpy(packing, head, sizeof packing);
            grib_study_scale(walk, packing, at);
        } else if (head[4] == 6 && (head[5] == 0 || head[5] == GRIB_SAME_BITMAP)) {
            if (head[5] == 0) bitmap = walk->at + at + 6;
            int rc = bitmap ? grib_note_bitmap(call, grid, packing, bitmap) : ARRAYDB_OK;
            if (rc != ARRAYDB_OK) return rc;
        } else if (head[4] == 7) {
            grid->flaw = grib_packing_flaw(packing, head);
            grid->field_count++;
        }
    }
    return ARRAYDB_OK;
}

static void grib_join(grib_grid *grid, grib_grid *own) {
    if (!grid->flaw) grid->flaw = own->flaw;
    while (own->bitmaps) {
        grib_bitmap *bitmap = own->bitmaps;
        own->bitmaps = bitmap->next;
        bitmap->next = grid->bitmaps;
        bitmap->field += grid->field_count;
        grid->bitmaps = bitmap;
    }
    grid->field_count += own->field_count;
}

/* Gives its grid's place in the list, which it joins if it is new. */
static int grib_study_message(plugin_call *call, grib_walk *walk, int64_t number, grib_facts *facts,
                              int *index) {
    uint8_t end[4] = {0};
    if (walk->length > 16 && walk->length <= walk->size - walk->at) {
        grib_load(walk, walk->at + walk->length - sizeof end, end, sizeof end);
    }
    if (memcmp(end, "7777", sizeof end) != 0) {
        return formats_fail(call, ARRAYDB_ERROR, "GRIB message %lld is damaged or truncated",
                            (long long)number);
    }
    grib_grid *own = &walk->grid;
    if (own->edition == 1) {
        grib_study_first_edition(walk);
    } else {
        int rc = grib_study_second_edition(call, walk);
        if (rc != ARRAYDB_OK) return rc;
    }
    if (walk->decimal_scale) {
        snprintf(call->warning, sizeof call->warning,
                 "GRIB message %lld is a constant, so its decimal scale is ignored, as by ecCodes",
                 (long long)number);
    }
    if (own->gaussian > GRIB_MOST_GAUSSIAN) own->gaussian = 0;
    for (*index = 0; *index < facts->count; ++*index) {
        grib_grid *other = &facts->grids[*index];
        if (other->edition != own->edition) continue;
        if (memcmp(other->section, own->section, sizeof own->section) != 0) continue;
        grib_join(other, own);
        return ARRAYDB_OK;
    }
    if (facts->count == GRIB_MOST_GRIDS) {
        return formats_fail(call, ARRAYDB_TOOBIG, "it has over %d grids", GRIB_MOST_GRIDS);
    }
    facts->grids[facts->count++] = *own;
    return ARRAYDB_OK;
}

/* ---- The file ---- */

static void grib_shorten(uint8_t *length, uint64_t by) {
    uint64_t value = grib_number(length, 3) - by;
    for (int i = 0; i < 3; i++) {
        length[i] = (uint8_t)(value >> 8 * (2 - i));
    }
}

static void grib_clear_scale(uint64_t place, uint64_t at, uint8_t *bytes, size_t size) {
    for (uint64_t i = place; place > 0 && i < place + 2; i++) {
        if (i >= at && i - at < size) bytes[i - at] = 0;
    }
}

static bool grib_needs_amending(const grib_walk *walk) {
    return walk->has_idle_unit || walk->local_size || walk->decimal_scale || walk->binary_scale;
}

/* Takes what GDAL would print about or misread out of the bytes at some place in the message. */
static void grib_amend(const grib_walk *walk, uint64_t at, uint8_t *bytes, size_t size) {
    if (at == 0 && walk->has_idle_unit) bytes[GRIB_TIME_UNIT] = 1; /* hours */
    if (at == 0 && walk->local_size > 0) {
        grib_shorten(bytes + 4, walk->local_size);
        grib_shorten(bytes + 8, walk->local_size);
    }
    grib_clear_scale(walk->decimal_scale, at, bytes, size);
    grib_clear_scale(walk->binary_scale, at, bytes, size);
}

static int grib_copy_message(plugin_call *call, const grib_walk *walk, grib_grid *grid) {
    int rc = grid->draft ? ARRAYDB_OK : memory_file_on_disk(call, &grid->draft);
    if (rc != ARRAYDB_OK) return rc;
    grid->name = grid->draft;
    VSILFILE *copy = VSIFOpenL(grid->draft, "ab");
    bool is_written = copy;
    for (uint64_t at = 0; is_written && at < walk->length;) {
        uint8_t bytes[GRIB_WINDOW];
        size_t size = (size_t)MIN(walk->length - at, at == 0 ? GRIB_LOCAL_PART : sizeof bytes);
        grib_load(walk, walk->at + at, bytes, size);
        grib_amend(walk, at, bytes, size);
        is_written = VSIFWriteL(bytes, 1, size, copy) == size;
        at += size + (at == 0 ? walk->local_size : 0);
    }
    if (copy && VSIFCloseL(copy) != 0) is_written = false;
    return is_written ? ARRAYDB_OK
                      : formats_fail(call, ARRAYDB_IOERR, "cannot write '%s'", grid->draft);
}

/* One that does not copy finds out whether there is need to. *end is that of the last message. */
static int grib_walk_messages(plugin_call *call, grib_walk walk, bool *copies, grib_facts *facts,
                              uint64_t *end) {
    bool is_copying = *copies;
    int rc = ARRAYDB_OK;
    for (int i = 0; i < facts->count; i++) {
        facts->grids[i].field_count = 0;
        facts->grids[i].bitmaps = NULL;
    }
    for (int64_t number = 1; rc == ARRAYDB_OK && grib_find_message(&walk); number++) {
        int index = 0;
        rc = grib_study_message(call, &walk, number, facts, &index);
        if (rc == ARRAYDB_OK && is_copying && !facts->grids[index].flaw) {
            rc = grib_copy_message(call, &walk, &facts->grids[index]);
        }
        *copies |= index > 0 || grib_needs_amending(&walk);
        walk.at += walk.length;
        *end = walk.at;
    }
    return rc;
}

/* GDAL is shown the file only up to its last message, since it prints about what follows. */
int grib_check(plugin_call *call, const char *path, grib_facts *out) {
    grib_walk walk = {.file = VSIFOpenL(path, "rb")};
    if (!walk.file) return formats_fail(call, ARRAYDB_CANTOPEN, "cannot open '%s'", path);
    VSIFSeekL(walk.file, 0, SEEK_END);
    walk.size = VSIFTellL(walk.file);
    bool copies = false;
    uint64_t end = 0;
    int rc = grib_walk_messages(call, walk, &copies, out, &end);
    if (rc == ARRAYDB_OK && copies) rc = grib_walk_messages(call, walk, &copies, out, &end);
    VSIFCloseL(walk.file);
    if (rc != ARRAYDB_OK || copies) return rc;
    if (out->count == 0) return formats_fail(call, ARRAYDB_ERROR, "the GRIB file is truncated");
    out->grids[0].name = formats_text(call, "/vsisubfile/0_%llu,%s", (unsigned long long)end, path);
    return out->grids[0].name ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

int64_t grib_point_of_cell(const grib_grid *grid, int64_t height, int64_t width, int64_t y,
                           int64_t x) {
    if (grid->scanning & GRIB_EAST_FIRST) x = width - 1 - x;
    if (grid->scanning & GRIB_SOUTH_FIRST) y = height - 1 - y;
    bool by_columns = grid->scanning & GRIB_BY_COLUMNS;
    int64_t line = by_columns ? x : y;
    int64_t along = by_columns ? y : x;
    int64_t length = by_columns ? height : width;
    if ((grid->scanning & GRIB_TO_AND_FRO) && line % 2 == 1) along = length - 1 - along;
    return line * length + along;
}

/* They are the roots of the Legendre polynomial whose degree is the number of rows on the globe,
 * found by Newton's method. */
double grib_gaussian_latitude(const grib_grid *grid, int64_t row) {
    int degree = 2 * grid->gaussian;
    double index = round((90 - grid->north) / 180 * (degree + 0.5) + 0.25) + (double)row;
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
