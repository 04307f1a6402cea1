/* spacing.h: how evenly the coordinates of an axis lie. */
#ifndef FORMAT_SPACING_H
#define FORMAT_SPACING_H

#include "../array/view.h"

typedef struct spacing {
    double first;
    double last;
    double step;      /* the mean; 0 for one listed coordinate */
    double deviation; /* the largest distance from first + i * step */
    bool finite;
} spacing;

static inline bool spacing_runs_north(arraydb_role role) {
    return role == ARRAYDB_ROLE_LATITUDE || role == ARRAYDB_ROLE_NORTHING;
}

static inline bool spacing_runs_east(arraydb_role role) {
    return role == ARRAYDB_ROLE_LONGITUDE || role == ARRAYDB_ROLE_EASTING;
}

/* For an axis that has coordinates and is not empty. It reads all that are listed. */
INTERNAL int spacing_measure(worker *w, const view *v, int axis, spacing *out);

#endif
