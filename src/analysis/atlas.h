/* atlas.h: an array that is read as maps: one, or one for each step of a cube. */
#ifndef ANALYSIS_ATLAS_H
#define ANALYSIS_ATLAS_H

#include "../format/cf_time.h"
#include "../format/row.h"
#include "placing.h"

typedef struct atlas {
    view view;
    const source *cells;
    placing placing; /* without longitudes that repeat the first ones */
    grid tiles;      /* the source's own, unless those are far from the usual size */
    int64_t first_step;
    int64_t step_count; /* 1 if there is no such axis */
    bool has_times;
    cf_time_units time_units;
} atlas;

/* `records` may be NULL. `function` is for messages. */
INTERNAL int atlas_open(worker *w, arena *a, const view *v, const arraydb_table *records,
                        const char *function, atlas *out);

/* The positions, or the steps counted from 0, that share a tile with this one. */
typedef struct atlas_span {
    int64_t first;
    int64_t last;
} atlas_span;

INTERNAL atlas_span atlas_tile_at(const atlas *m, const ruler *r, int32_t position);
INTERNAL atlas_span atlas_steps_at(const atlas *m, int64_t step);

/* The cells of a window in some steps. */
INTERNAL box atlas_box(const atlas *m, const placing_window *v, atlas_span steps);

/* Reads them with NaN for the nulls. */
INTERNAL int atlas_read_doubles(worker *w, const atlas *m, const box *b, double *out);

/* The dates of some steps in scratch memory, or NULL if the steps have none. They are text, since
 * a model's calendar may have 30 February. */
INTERNAL int atlas_read_dates(worker *w, const atlas *m, atlas_span steps,
                              const cf_time_text **out);

/* Adds a step's index to a column, and its date, which may be NULL, to the next. */
INTERNAL void atlas_add_step(worker *w, const atlas *m, row_builder *b, int column, int64_t step,
                             const cf_time_text *date);

#endif
