/* shape_trial.h: random tables of points for the analyses, and their answers as numbers. */
#ifndef TEST_SHAPE_TRIAL_H
#define TEST_SHAPE_TRIAL_H

#include "sql_file.h"

typedef enum shape_trial_kind {
    SHAPE_TRIAL_SCATTERED, /* these five have whole coordinates, so that twins are exact */
    SHAPE_TRIAL_LATTICE,   /* with many duplicates, lines and circles */
    SHAPE_TRIAL_SLANTED,
    SHAPE_TRIAL_UPRIGHT,
    SHAPE_TRIAL_ONE_PLACE,
    SHAPE_TRIAL_GLOBE, /* these are in longitude and latitude */
    SHAPE_TRIAL_DATE_LINE,
    SHAPE_TRIAL_POLE,
    SHAPE_TRIAL_KINDS
} shape_trial_kind;

typedef struct shape_trial_row {
    double id;
    double x;
    double y;
    double seconds; /* since 1970; NaN for a null */
} shape_trial_row;

typedef struct shape_trial {
    bool is_on_sphere;
    const char *source; /* the table `p`, perhaps with a condition */
    size_t count;
    shape_trial_row *rows; /* those of the source that have a point, by id; for free() */
} shape_trial;

void shape_trial_position(test_random *random, shape_trial_kind kind, double xy[2]);

/* Makes p(geom, time, v, n, s) anew in several loads, with nulls, and perhaps deletes some. */
shape_trial shape_trial_start(test_sql *t, test_random *random, shape_trial_kind kind, int count);
const shape_trial_row *shape_trial_find(const shape_trial *trial, double id);
double shape_trial_distance(const shape_trial *trial, double x0, double y0, double x1, double y1);

/* The values of a query row by row, for free(). It runs on one thread and on three, which must give
 * the same. A null is NaN. */
double *shape_trial_ask(test_sql *t, size_t *row_count, const char *format, ...);

#endif
