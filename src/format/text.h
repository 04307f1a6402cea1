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

#define TEXT_MAX_MARK 32 /* bytes */

typedef enum text_mark {
    TEXT_LIST_START,
    TEXT_LIST_END,
    TEXT_BETWEEN_LISTS,
    TEXT_BETWEEN_CELLS,
    TEXT_STRUCT_START,
    TEXT_STRUCT_END,
    TEXT_BETWEEN_FIELDS,
    TEXT_TRUE,
    TEXT_FALSE,
    TEXT_NULL,
    TEXT_INFINITY,
    TEXT_MARK_COUNT
} text_mark;

typedef struct text_style {
    const char *marks[TEXT_MARK_COUNT];
    bool has_outer_list;
    bool is_terse; /* a whole float is 2, not 2.0 */
} text_style;

/* text_write_view() with other marks. */
INTERNAL int text_write_styled(worker *w, const view *v, const text_style *style, sink out);

/* Takes the next word off a text, or gives an empty one. Blanks, commas, semicolons, quotes and
 * brackets only separate words. */
INTERNAL span text_next_word(span *text);

/* Whether a word is a value that the type holds. A bool may be t, f, true or false. */
INTERNAL bool text_to_number(span word, arraydb_type type, number *out);

/* The array whose values are the words of a text, in order. "null" and "nan" are null. */
INTERNAL int text_read_view(worker *w, arena *a, span text, const arraydb_schema *schema,
                            view *out);

#endif
