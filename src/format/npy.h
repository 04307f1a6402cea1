/* npy.h: NumPy's .npy format, versions 1 to 3. */
#ifndef FORMAT_NPY_H
#define FORMAT_NPY_H

#include "../array/view.h"

/* Whether these bytes, or the first of them, start a .npy file. */
INTERNAL bool npy_recognise(span bytes);

/* A view of a whole file in memory, which it does not copy. Every axis starts at 0. */
INTERNAL int npy_view_of_bytes(worker *w, arena *a, span bytes, view *out);

/* Appends a whole file. Integers with nulls become floats with NaN, and the user is told. */
INTERNAL int npy_write_buffer(worker *w, const view *v, buffer *out);

#endif
