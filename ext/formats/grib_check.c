/* grib_check.c: walks the frames of a GRIB file's messages, for what GDAL passes over in silence or
 * prints about: a message that is cut off, one on another grid than the first, one in a form that
 * it does not know, and Gaussian latitudes.
 *
 *     edition 1: "GRIB" length:3 1 | length:3 . . . . flags ... | length:3 . . kind ... | "7777"
 *     edition 2: "GRIB" . . . 2 length:8 | length:4 number ... | ... | "7777"
 */
#include "grib_check.h"

#include <math.h>

#define GRIB_WINDOW 4096
#define GRIB_MOST_GAUSSIAN 8000
#define GRIB_TIME_UNIT 25 /* its place in a message of edition 1; two periods follow */
#define GRIB_HAS_CCSDS (GDAL_VERSION_NUM >= GDAL_COMPUTE_VERSION(3, 8, 0))

typedef struct grib_walk {
    VSILFILE *file;
    uint64_t size;
    uint64_t at; /* the message at hand */
    uint64_t length;
    grib_grid grid;
    bool has_idle_unit; /* of time, which GDAL does not know, and in which nothing is counted */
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
            walk->grid = (grib_grid){.edition = window[i + 7]};
            walk->length = walk->grid.edition == 1 ? grib_number(window + i + 4, 3)
                                                   : grib_number(window + i + 8, 8);
            return true;
        }
    }
    return false;
}

/* ---- One message ---- */

static const char grib_reduced[] =
    "the grid is reduced or spectral, and has no rows of one length: "
    "make it regular first, as with cdo setgridtype,regular";

static bool grib_is_among(uint64_t code, const uint16_t *codes, size_t size) {
    for (size_t i = 0; i < size / sizeof *codes; i++) {
        if (codes[i] == code) return true;
    }
    return false;
}

static void grib_study_first_edition(grib_walk *walk) {
    static const uint16_t units[] = {0, 1, 2, 10, 11, 12, 254};
    grib_grid *grid = &walk->grid;
    uint8_t head[GRIB_TIME_UNIT + 3];
    grib_load(walk, walk->at, head, sizeof head);
    uint64_t section = walk->at + 8 + grib_number(head + 8, 3);
    if (head[15] & 0x80) grib_load(walk, section + 5, grid->section + 5, 23);
    if (grid->section[5] == 4) grid->gaussian = (int)grib_number(grid->section + 25, 2);
    if (grib_number(grid->section + 6, 2) == 0xffff || grid->section[5] == 50) {
        grid->flaw = grib_reduced;
    }
    if (grib_is_among(head[GRIB_TIME_UNIT], units, sizeof units)) return;
    walk->has_idle_unit = grib_number(head + GRIB_TIME_UNIT + 1, 2) == 0;
    if (!walk->has_idle_unit) grid->flaw = "the forecast's step is in a unit that GDAL lacks";
}

static void grib_study_grid(grib_grid *grid) {
    static const uint16_t known[] = {0, 1, 10, 12, 20, 30, 31, 40, 90, 110, 140, 32769};
    uint64_t form = grib_number(grid->section + 12, 2);
    if (form == 40) grid->gaussian = (int)MIN(grib_number(grid->section + 67, 4), INT32_MAX);
    if (!grib_is_among(form, known, sizeof known))
        grid->flaw = "the grid is of a kind that GDAL lacks";
    if (grid->section[10] != 0 || form == 50) grid->flaw = grib_reduced;
}

static bool grib_knows_packing(const uint8_t *section) {
    static const uint16_t known[] = {0, 2, 3, 40, 41, 40000, 40010};
    uint64_t form = grib_number(section + 9, 2);
    if (form == 4) return section[11] == 1 || section[11] == 2; /* floats of 32 or 64 bits */
    return grib_is_among(form, known, sizeof known) ||
           (GRIB_HAS_CCSDS && (form == 42 || form == 200));
}

static void grib_study_second_edition(grib_walk *walk) {
    grib_grid *grid = &walk->grid;
    for (uint64_t at = 16, size = 1; at + 4 < walk->length && size > 0; at += size) {
        uint8_t head[12];
        grib_load(walk, walk->at + at, head, sizeof head);
        size = grib_number(head, 4);
        if (head[4] == 3) {
            grib_load(walk, walk->at + at, grid->section, (size_t)MIN(size, GRIB_GRID_BYTES));
            grib_study_grid(grid);
        }
        if (head[4] == 5 && !grid->flaw && !grib_knows_packing(head)) {
            grid->flaw = "the values are packed in a way that this GDAL lacks, such as CCSDS: "
                         "repack them, as with grib_set -r -s packingType=grid_simple";
        }
    }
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
    walk->has_idle_unit = false;
    (own->edition == 1 ? grib_study_first_edition : grib_study_second_edition)(walk);
    if (own->gaussian > GRIB_MOST_GAUSSIAN) own->gaussian = 0;
    for (*index = 0; *index < facts->count; ++*index) {
        grib_grid *other = &facts->grids[*index];
        if (other->edition != own->edition) continue;
        if (memcmp(other->section, own->section, sizeof own->section) != 0) continue;
        if (!other->flaw) other->flaw = own->flaw;
        return ARRAYDB_OK;
    }
    if (facts->count == GRIB_MOST_GRIDS) {
        return formats_fail(call, ARRAYDB_TOOBIG, "it has over %d grids", GRIB_MOST_GRIDS);
    }
    facts->grids[facts->count++] = *own;
    return ARRAYDB_OK;
}

/* ---- The file ---- */

static int grib_copy_message(plugin_call *call, const grib_walk *walk, grib_grid *grid) {
    int rc = grid->draft ? ARRAYDB_OK : memory_file_on_disk(call, &grid->draft);
    if (rc != ARRAYDB_OK) return rc;
    grid->name = grid->draft;
    VSILFILE *copy = VSIFOpenL(grid->draft, "ab");
    bool is_written = copy;
    for (uint64_t done = 0; is_written && done < walk->length; done += GRIB_WINDOW) {
        uint8_t bytes[GRIB_WINDOW];
        size_t size = (size_t)MIN(walk->length - done, sizeof bytes);
        grib_load(walk, walk->at + done, bytes, size);
        if (done == 0 && walk->has_idle_unit) bytes[GRIB_TIME_UNIT] = 1;
        is_written = VSIFWriteL(bytes, 1, size, copy) == size;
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
    for (int64_t number = 1; rc == ARRAYDB_OK && grib_find_message(&walk); number++) {
        int index = 0;
        rc = grib_study_message(call, &walk, number, facts, &index);
        if (rc == ARRAYDB_OK && is_copying && !facts->grids[index].flaw) {
            rc = grib_copy_message(call, &walk, &facts->grids[index]);
        }
        *copies |= index > 0 || walk.has_idle_unit;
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
