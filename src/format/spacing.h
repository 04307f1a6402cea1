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
    bool monotonic; /* strictly */
} spacing;

/* For an axis that has coordinates and is not empty. It reads all that are listed. */
INTERNAL int spacing_measure(worker *w, const view *v, int axis, spacing *out);

#endif
