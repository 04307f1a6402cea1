/* caption.h: a file's names and units, as a reader would write them. */
#ifndef PLOT_CAPTION_H
#define PLOT_CAPTION_H

#include "style.h"

#define CAPTION_CELSIUS "\302\260C"
#define CAPTION_FAHRENHEIT "\302\260F"

/* Usual symbols and raised powers: "m" for "METERS". *out is NULL if the text, which may be NULL,
 * names no unit. */
INTERNAL int caption_of_units(worker *w, arena *a, const char *units, const char **out);

/* Its "long_name", unless that shouts, else its "standard_name" in words, else NULL. */
INTERNAL int caption_of_array(worker *w, arena *a, const arraydb_schema *schema, const char **out);

#endif
