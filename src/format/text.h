/* text.h: numbers and arrays as text, the same in every locale. */
#ifndef FORMAT_TEXT_H
#define FORMAT_TEXT_H

#include "../array/view.h"
#include "sink.h"

#define TEXT_NUMBER_SIZE 32

/* Writes a number and a zero after it, and returns its length. A float takes the shortest form
 * that reads back exactly as its type, spelled as in Python: 2.0, 0.1, 1e+16, inf, nan. */
INTERNAL size_t text_of_number(arraydb_type type, number value, char out[TEXT_NUMBER_SIZE]);

/* Whether all of the text is a decimal number, "inf", "infinity" or "nan", with or without a
 * sign. It is rounded correctly, to infinity if it is too large. */
INTERNAL bool text_to_double(const char *text, size_t size, double *out);

/* Streams an array as [[1,2],[3,null]], with a struct as {1,2.5}. One of rank 0 is its bare cell,
 * and one with no cells is []. */
INTERNAL int text_write_view(worker *w, const view *v, sink out);

#endif
