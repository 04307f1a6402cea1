/* dense.h: views with a value in place of each null, for formats that have no nulls.
 *
 * Both functions refuse a view that is too large for any file, and tell the user of each type
 * that they change. */
#ifndef FORMAT_DENSE_H
#define FORMAT_DENSE_H

#include "../array/view.h"

/* Each integer or bool field that has a null becomes the smallest float that holds its values
 * exactly, with NaN for null. */
INTERNAL int dense_with_nan(worker *w, arena *a, const view *v, view *out);

enum {
    DENSE_ONE_TYPE = 1, /* all fields get the same type and the same mark */
    DENSE_NO_INT8 = 2
};

/* Floats keep their NaN. For integers the mark is an end of the type's range that no cell
 * reaches; if they reach both, the type is widened. A bool becomes a uint8. *nodata has for each
 * field its mark, as a value of its new type, or NULL if it needs none. */
INTERNAL int dense_with_nodata(worker *w, arena *a, const view *v, int flags, view *out,
                               const void *const **nodata);

#endif
