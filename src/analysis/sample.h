/* sample.h: an array's values at points, and at their times. */
#ifndef ANALYSIS_SAMPLE_H
#define ANALYSIS_SAMPLE_H

#include "../records/row_source.h"
#include "atlas.h"

typedef enum sample_method {
    SAMPLE_NEAREST,
    SAMPLE_LINEAR /* between centres, and null if a cell with any weight is */
} sample_method;

enum {
    SAMPLE_ID,
    SAMPLE_VALUE,
    SAMPLE_STEP,
    SAMPLE_TIME,
    SAMPLE_COLUMNS
};

/* With float64 values. A stream of nearest cells has the array's type instead. */
static const arraydb_column sample_columns[SAMPLE_COLUMNS] = {{"id", ARRAYDB_INT64},
                                                              {"value", ARRAYDB_FLOAT64},
                                                              {"step", ARRAYDB_INT64},
                                                              {"time", ARRAYDB_TEXT}};

/* A row for each point, which is null beyond the array's edge. If the points and the array's steps
 * both have times, it is for the point's time. Otherwise there is a row for each step. */
INTERNAL int sample_stream(worker *w, arena *a, const view *v, const row_source *points,
                           sample_method method, row_stream **out);

#endif
