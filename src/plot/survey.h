/* survey.h: a sample of a layer's values, and a range for them that outliers do not decide.
 *
 * The sample is the same in whatever order its runs of values come, and from however many threads.
 */
#ifndef PLOT_SURVEY_H
#define PLOT_SURVEY_H

#include "../base/memory.h"

typedef struct survey survey;

typedef struct survey_range {
    bool is_empty;
    double least; /* of all */
    double greatest;
    double bulk_low; /* the 2nd and 98th percentiles */
    double bulk_high;
    double low; /* of those that lie no further from the bulk than half of its width */
    double high;
} survey_range;

/* With `is_log` it takes only positive values, and judges them by their logarithms. */
INTERNAL int survey_new(worker *w, arena *a, bool is_log, survey **out);

/* Takes the finite ones, and overwrites `values`. `run` is a number that differs between runs. */
INTERNAL void survey_add(survey *s, double *values, size_t count, uint64_t run);

/* Nothing may be added afterwards. */
INTERNAL survey_range survey_finish(survey *s);

#endif
