/* harvest.h: a stream whose rows are made from numbered items, on all cores and in their order. */
#ifndef ANALYSIS_HARVEST_H
#define ANALYSIS_HARVEST_H

#include "../records/row_source.h"

typedef struct harvest_plan {
    arraydb_table table;
    size_t count; /* of items, each of which may give any number of rows */
    size_t slice; /* items that one task takes */
    int (*add)(worker *w, const void *context, size_t item, row_builder *out);
    const void *context; /* lasts as long as the stream */
} harvest_plan;

INTERNAL int harvest_stream(worker *w, arena *a, const harvest_plan *plan, row_stream **out);

/* A stream of one row with the column `geom`, which is null for no bytes. It copies them. */
INTERNAL int harvest_geometry(worker *w, arena *a, const arraydb_table *like, span wkb,
                              row_stream **out);

/* A source whose one row is this geometry, which may be any bytes. */
INTERNAL int harvest_source_of_geometry(worker *w, arena *a, span wkb, const row_source **out);

/* A table of these columns, in the system of another. */
static inline arraydb_table harvest_table(const arraydb_table *like, const arraydb_column *columns,
                                          int count, arraydb_shape shape) {
    return (arraydb_table){count, columns, shape, like->srid, like->crs};
}

static inline void harvest_integer(worker *w, row_builder *b, int column, int64_t value) {
    row_add(w, b, column, &(row_value){.number.i = value});
}

static inline void harvest_real(worker *w, row_builder *b, int column, double value) {
    row_add(w, b, column, &(row_value){.number.f = value});
}

#endif
