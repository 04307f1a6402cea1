/* random_table.h: seeded random record tables and rows, with the cases that indexes get wrong:
 * duplicates, points on a grid, the antimeridian and the poles, huge shapes among tiny ones, and
 * null, empty and Z geometries. */
#ifndef TEST_RANDOM_TABLE_H
#define TEST_RANDOM_TABLE_H

#include "support.h"

/* Every table starts with these. */
enum {
    RANDOM_GEOM,  /* "geom" */
    RANDOM_COUNT, /* "n": int32 from -50 to 50 */
    RANDOM_VALUE, /* "v": float64, in hundredths */
    RANDOM_KIND,  /* "kind": text, of a few words */
    RANDOM_TIME   /* "time", within ten years of 2010; or the first of the others */
};

#define RANDOM_MOST_COLUMNS 9

typedef enum random_spread {
    RANDOM_CLUSTERED,
    RANDOM_ON_GRID, /* whole degrees near 0, so that points lie on edges and vertices */
    RANDOM_AT_ENDS, /* near the antimeridian and the poles */
    RANDOM_AT_ONE_POINT,
    RANDOM_SPREADS
} random_spread;

/* It must not move. Coordinates always could be degrees. */
typedef struct random_table {
    arraydb_table table;
    arraydb_column columns[RANDOM_MOST_COLUMNS];
    random_spread spread; /* a test may change these two */
    bool has_nulls;
} random_table;

/* The spread, the nulls, and up to four more columns of any type are random. */
void random_table_make(test_random *random, arraydb_shape shape, int srid, bool has_time,
                       random_table *out);

/* Rows without ids. Geometries are little-endian EWKB in the table's system, or coordinates in a
 * table of points. Polygons are valid. */
arraydb_rows random_rows_make(test_random *random, const random_table *t, size_t count);
void random_rows_free(const random_table *t, arraydb_rows *rows);

/* Creates the table and fills it in a few appends, so that it has runs and a tail. Row i of the
 * result has the rowid i + 1. */
arraydb_rows random_table_store(arraydb *db, const char *name, test_random *random,
                                const random_table *t, size_t count);

#endif
