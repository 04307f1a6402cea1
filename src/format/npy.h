/* npy.h: NumPy's .npy format, versions 1 to 3. */
#ifndef FORMAT_NPY_H
#define FORMAT_NPY_H

#include "../array/view.h"
#include "raw.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAGIC_SIZE 6
#define NPY_FIRST_BYTES (NPY_MAGIC_SIZE + 6) /* which tell the size of the header */

/* Whether these bytes, or the first of them, start a .npy file. */
INTERNAL bool npy_recognise(span bytes);

/* The letter of a type in a header, as the f of "<f4". */
INTERNAL char npy_type_letter(arraydb_type type);

/* A view of a whole file in memory, which it does not copy. Every axis starts at 0. */
INTERNAL int npy_view_of_bytes(worker *w, arena *a, span bytes, view *out);

/* The same for any input, which is read only as cells are asked for. */
INTERNAL int npy_view(worker *w, arena *a, const raw_input *in, view *out);

/* Appends what comes before the cells, which keeps them aligned. */
INTERNAL int npy_put_header(worker *w, const arraydb_schema *schema, buffer *out);

/* The most that is read before the cells, given NPY_FIRST_BYTES. */
INTERNAL size_t npy_head_size(const uint8_t *first);

/* npy_view() of one that starts further on. *is_unfit tells a sound file, whose values cannot be
 * cells, from other failures. */
INTERNAL int npy_view_at(worker *w, arena *a, const raw_input *in, uint64_t start, view *out,
                         bool *is_unfit);

/* Appends a whole file. Integers with nulls become floats with NaN, and the user is told. */
INTERNAL int npy_write_buffer(worker *w, const view *v, buffer *out);

/* The same into an empty file, on all cores. */
INTERNAL int npy_write_file(worker *w, const view *v, const os_file *file);

#endif
