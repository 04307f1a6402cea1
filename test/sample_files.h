/* sample_files.h: small files in other formats, written byte by byte from their specifications,
 * and what the tests of import and export share. */
#ifndef TEST_SAMPLE_FILES_H
#define TEST_SAMPLE_FILES_H

#include "support.h"

#include <math.h>

/* An array of doubles, and its length, as two arguments or members. */
#define NUMBERS(...) (const double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)

/* Each of these makes a file with test_path(), and returns its path. */
const char *sample_bytes(const char *name, const void *bytes, size_t size);
const char *sample_npy(const char *name, int version, const char *header, const void *cells,
                       size_t size);

/* The whole of a file, with a zero after it. Free it. */
uint8_t *sample_load(const char *path, size_t *size);

typedef struct sample_attribute {
    const char *name;
    arraydb_type type; /* text, or a type of classic netCDF */
    const void *value; /* text, or doubles */
    size_t count;
} sample_attribute;

typedef struct sample_variable {
    const char *name;
    const char *dimensions; /* their numbers, as "01" */
    arraydb_type type;
    const double *values;
    size_t count;
    sample_attribute attributes[6];
} sample_variable;

/* Each list ends at an entry with no name. */
typedef struct sample_netcdf_file {
    struct {
        const char *name;
        uint32_t length;
    } dimensions[5];
    sample_variable variables[8];
} sample_netcdf_file;

const char *sample_netcdf(const char *name, const sample_netcdf_file *file);

/* One band in one strip. */
typedef struct sample_tiff_file {
    arraydb_type type;
    uint32_t width;
    const double *values;
    size_t count;
    const char *nodata;
    const char *metadata; /* GDAL's XML */
    int epsg;             /* of a projected system; 0 leaves the image unplaced */
    bool pixel_is_point;
    double x; /* the tie point of the first cell */
    double y;
    double cell_size;
    double shear;
} sample_tiff_file;

const char *sample_tiff(const char *name, const sample_tiff_file *file);

/* Runs a command, such as one of GDAL's, and returns its output, which lives until the next. */
const char *sample_run(const char *format, ...) BASE_PRINTF(1, 2);

/* A cmocka fixture whose state is a database in memory. */
int sample_open(void **state);
int sample_close(void **state);
#define sample_test(name) cmocka_unit_test_setup_teardown(name, sample_open, sample_close)

/* All notices since the last call. */
const char *sample_notices(void);

/* The first column of a statement's first row, as text that lives until the next call. */
const char *sample_select(arraydb *db, const char *statement);

/* A text attribute of a schema, or "". */
const char *sample_attribute_text(const arraydb_schema *schema, const char *name);

#define assert_select(db, statement, expected) \
    assert_string_equal(sample_select(db, statement), expected)

#define assert_refused(db, call, part)             \
    do {                                           \
        assert_int_not_equal(call, ARRAYDB_OK);    \
        assert_contains(arraydb_errmsg(db), part); \
    } while (0)

#endif
