/* census.h: what the index tells of the columns of a row source, made exact by decoding only the
 * blocks whose bounds do not tell. */
#ifndef ANALYSIS_CENSUS_H
#define ANALYSIS_CENSUS_H

#include "../records/row_source.h"

#define CENSUS_MOST_BINS 65536

/* What the top of the index tells at once. Deletions and filters leave it too large. */
typedef struct census_survey {
    uint64_t count;
    geo_box extent;
    row_range *ranges; /* for each column; NULL if they are not wanted */
} census_survey;

INTERNAL int census_survey_rows(worker *w, const row_source *rows, census_survey *out);

/* A partial state. All zero is that of no rows. */
typedef struct census_tally {
    uint64_t count; /* of values */
    uint64_t nulls;
    row_range range; /* of numbers and times */
} census_tally;

INTERNAL void census_merge(arraydb_type type, census_tally *into, const census_tally *other);
INTERNAL int census_count(worker *w, const row_source *rows, int column, census_tally *out);

/* Rows of `bin`, `low`, `high` and `count`, for equal bins of a column of numbers or times. A bin
 * holds its low edge, and the last its high one too. An end that is NaN is that of the values. */
INTERNAL int census_histogram(worker *w, arena *a, const row_source *rows, int column, int64_t bins,
                              const double ends[2], row_stream **out);

#endif
