/* view.h: a whole array, wherever its cells come from: a schema and a source for each field.
 *
 * Stored arrays, foreign files and results are all views, so storing, reading, exporting and
 * drawing are each written once. A view lives in an arena. */
#ifndef ARRAY_VIEW_H
#define ARRAY_VIEW_H

#include "source.h"

typedef struct view {
    arraydb_schema schema;
    const source **fields; /* each with the schema's domain and its field's type */
    /* For each axis with listed coordinates, a float64 source of rank 1 over its indexes. */
    const source *coordinates[ARRAYDB_MAX_RANK];
} view;

/* A view of memory in the layout of arraydb_write(), which it does not copy. The memory holds the
 * schema's domain, and need not be aligned. Listed coordinates are left for the caller to set. */
INTERNAL int view_of_memory(worker *w, arena *a, const arraydb_schema *schema, const void *cells,
                            const uint8_t *nulls, view *out);

/* The same for one box of an array, with its fields and tiling but no coordinates. */
INTERNAL int view_of_cells(worker *w, arena *a, const arraydb_schema *array, const box *b,
                           const void *cells, const uint8_t *nulls, view *out);

/* The same for one plain field. */
INTERNAL int source_of_memory(worker *w, arena *a, arraydb_type type, const box *domain,
                              const void *values, const uint8_t *nulls, const source **out);

/* Leaves the tiling of an axis to be chosen anew. */
static inline void axis_forget_layout(arraydb_axis *axis) {
    axis->tile = axis->block = axis->cut_step = 0;
    axis->cut_count = 0;
    axis->cuts = NULL;
}

/* The bytes in one cell, with all its fields. */
INTERNAL size_t view_cell_size(const arraydb_schema *schema);

/* arraydb_read() for any view, with the same checks: on all cores, and within the budget. */
INTERNAL int view_read(worker *w, const view *v, const box *b, void *cells, size_t size,
                       uint8_t *nulls);

/* The same, and *is_full tells that no cell is null, if that is known without a look at them. */
INTERNAL int view_read_counted(worker *w, const view *v, const box *b, void *cells, size_t size,
                               uint8_t *nulls, bool *is_full);

/* arraydb_read_coordinates() for any view. */
INTERNAL int view_read_coordinates(worker *w, const view *v, int axis, int64_t lo, int64_t hi,
                                   double *out);

/* The checks that reads share with writes: that memory fits a box of such an array, and that an
 * axis has coordinates at these indexes. */
INTERNAL int view_check_memory(worker *w, const arraydb_schema *schema, const box *b,
                               const void *cells, size_t size);
INTERNAL int view_check_coordinates(worker *w, const view *v, int axis, int64_t lo, int64_t hi);

#endif
