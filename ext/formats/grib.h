/* grib.h: what GDAL does not tell of a GRIB file, and the fields that are unpacked without it. */
#ifndef FORMATS_GRIB_H
#define FORMATS_GRIB_H

#include "formats.h"

#define GRIB_MOST_GRIDS 32
#define GRIB_GRID_BYTES 72    /* of a grid's section, which say where its points are */
#define GRIB_PRODUCT_BYTES 28 /* in edition 1, without a local part */
#define GRIB_TIME_UNIT 25     /* its place in a message of edition 1; two periods follow */

typedef enum grib_form {
    GRIB_BY_GDAL,
    GRIB_SIMPLE,
    GRIB_COMPLEX,
    GRIB_CCSDS
} grib_form;

/* Each value is (reference + integer * binary_scale) * decimal_scale. */
typedef struct grib_packing {
    grib_form form;
    uint64_t start; /* of the integers, in the file */
    uint64_t size;
    uint64_t bitmap_start; /* 0 if each point has a value */
    uint64_t bitmap_size;
    double reference;
    double binary_scale;
    double decimal_scale;
    unsigned bits;
    uint8_t section[49]; /* number 5 of edition 2, with the settings of the other forms */
} grib_packing;

/* The messages of one edition on one grid. GDAL reads only one such from a file. */
typedef struct grib_grid {
    int edition;
    uint8_t section[GRIB_GRID_BYTES];
    int gaussian; /* the parallels from pole to equator, or 0 if the grid is not Gaussian */
    double north; /* the latitude of its northern row, if it is Gaussian */
    int scanning; /* its flags, or -1 if their place is not known */
    uint64_t points;
    uint64_t row_lengths;   /* where a reduced grid lists them, in two bytes each; else 0 */
    grib_packing *packings; /* for each of GDAL's bands */
    size_t field_count;
    const char *flaw;  /* why they cannot be read, or NULL */
    const char *name;  /* by which GDAL can open these and nothing else */
    const char *draft; /* their copy, if they need one */
} grib_grid;

typedef struct grib_facts {
    int count;
    grib_grid grids[GRIB_MOST_GRIDS];
} grib_facts;

#define GRIB_SOUTH_FIRST 0x40 /* of the flags of scanning */

static inline uint64_t grib_number(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        value = value << 8 | bytes[i];
    }
    return value;
}

/* Up to 32 bits, from any bit on. 8 bytes from there must be readable. */
static inline uint32_t grib_bits(const uint8_t *bytes, uint64_t at, unsigned count) {
    uint64_t word;
    memcpy(&word, bytes + at / 8, sizeof word);
    CPL_MSBPTR64(&word);
    return (uint32_t)(word << at % 8 >> 1 >> (63 - count));
}

/* ---- grib_check.c ---- */

/* Fails unless all messages are whole. The facts need grib_forget() even then. */
int grib_check(plugin_call *call, const char *path, grib_facts *out);
void grib_forget(plugin_call *call, grib_facts *facts);

/* ---- grib_message.c ---- */

typedef struct grib_message {
    VSILFILE *file;
    uint64_t at;
    uint64_t length;
    grib_grid grid;      /* with the packings of this message alone */
    bool is_unpacked;    /* by us, in all its fields */
    bool has_idle_unit;  /* of time, which GDAL does not know, and in which nothing is counted */
    bool has_local_part; /* of its product in edition 1, which GDAL would print about */
    bool needs_draft;
} grib_message;

/* What lies past the end reads as zeros. */
void grib_load(VSILFILE *file, uint64_t at, void *out, size_t size);

/* Fills in the rest, given the place, the length and the edition. Free the grid's packings. */
int grib_study(grib_message *m);
int grib_add_packing(grib_grid *grid, const grib_packing *packing);

/* ---- grib_draft.c ---- */

/* Adds a message to the draft of its grid, in a form that GDAL can list. */
int grib_draft(plugin_call *call, const grib_message *m, grib_grid *grid);

/* ---- grib_unpack.c ---- */

/* Rows and columns of a field, north first. A reduced grid is one row. */
typedef struct grib_window {
    int64_t height; /* these two are the whole field's */
    int64_t width;
    bool is_south_first; /* in the file */
    const int64_t *lo;
    const int64_t *hi;
} grib_window;

/* Threads may call it at the same time. It describes no failure. */
int grib_unpack(const char *path, const grib_packing *packing, const grib_window *window,
                float *out);

/* ---- grib_complex.c ---- */

#define GRIB_MISSING UINT32_C(0x80000000) /* among integers, which are otherwise signed */

/* Returns false unless the bytes hold just `count` integers. */
bool grib_expand_groups(const grib_packing *p, const uint8_t *bytes, size_t count, uint32_t *out);

/* ---- grib_gaussian.c ---- */

/* The latitude of a row, counted from the grid's northern one. */
double grib_gaussian_latitude(const grib_grid *grid, int64_t row);

/* The latitudes, or else the longitudes, of some points of a reduced grid. */
int grib_place_points(plugin_call *call, const char *path, const grib_grid *grid, bool is_latitude,
                      const arraydb_box *box, double *out);

#endif
