/* tabulate.h: an array with its coordinates, as text for other programs. */
#ifndef FORMAT_TABULATE_H
#define FORMAT_TABULATE_H

#include "../array/view.h"
#include "sink.h"

/* A header, and a row for each cell: its coordinate or index on each axis, then its fields. A null
 * is empty and a time is ISO 8601. `name` heads the values of an array that is not of structs. */
INTERNAL int tabulate_csv(worker *w, arena *a, const view *v, const char *name, sink out);

/* An object with name, dims, coords, attrs and data, as xarray's DataArray.from_dict() takes. A
 * struct is a list, and "fields" names its members. */
INTERNAL int tabulate_json(worker *w, arena *a, const view *v, const char *name, sink out);

#endif
