/* source.h: the box source, through which all cells flow.
 *
 * One field of a stored array, a variable in a foreign file and each operator of the language is
 * a source. It lives in an arena, and any number of workers may call it at once. */
#ifndef ARRAY_SOURCE_H
#define ARRAY_SOURCE_H

#include "../base/memory.h"
#include "box.h"
#include "summary.h"

/* The usual number of cells in a tile: a few boxes of this size stay in the second-level cache. */
#define SOURCE_TILE_CELLS 65536

/* The cells of one box, last axis fastest, aligned to their type.
 *
 * A float's null is NaN: floats have no `nulls`, and has_nulls is false. For other types `nulls`
 * is room for a byte a cell, which holds 0 or 1 if has_nulls, and nothing of meaning otherwise.
 * The value under a null is arbitrary. A bool is 0 or 1. */
typedef struct cell_buffer {
    void *values;
    uint8_t *nulls;
    bool has_nulls;
} cell_buffer;

typedef struct source source;

/* Each takes a box that is inside the domain and not empty. Only `read` is required. */
typedef struct source_methods {
    /* Fills `out`, and sets out->has_nulls. Its memory use is in proportion to the box. */
    int (*read)(worker *w, const source *s, const box *b, cell_buffer *out);

    /* Shrinks the box, leaving out only nulls, or clears *occupied, which starts true, if all of
     * it is null. It may do less than it could, but must be quick for a box of any size. */
    int (*narrow)(worker *w, const source *s, box *b, bool *occupied);

    /* If it knows `parts` of the box's summary without reading, bit for bit as
     * summary_of_cells() would give them, it fills `out` and sets *known, which starts false. */
    int (*summarise)(worker *w, const source *s, const box *b, int parts, summary *out,
                     bool *known);

    /* As `read`, but into memory that holds the cells of a frame around the box, and with 0 under
     * a null. out->nulls may be NULL. It saves view_read() a copy. */
    int (*place)(worker *w, const source *s, const box *b, const box *frame, cell_buffer *out);
} source_methods;

/* The first member of each kind of source. */
struct source {
    const source_methods *methods;
    arraydb_type type;
    box domain;
    grid tiles; /* the boxes that it gives best; a file's rows may be larger than a usual tile */
};

/* These accept any source, and supply the defaults for what it lacks. */
INTERNAL int source_read(worker *w, const source *s, const box *b, cell_buffer *out);
INTERNAL int source_narrow(worker *w, const source *s, box *b, bool *occupied);

/* From the source's own knowledge if the handle allows it, else by reading the box at once. */
INTERNAL int source_summarise(worker *w, const source *s, const box *b, int parts, summary *out);

/* Room for `count` cells in scratch memory. */
INTERNAL int cell_buffer_allocate(worker *w, arraydb_type type, uint64_t count, cell_buffer *out);
INTERNAL void cell_buffer_set_null(arraydb_type type, size_t count, cell_buffer *cells);

/* summary_of_cells() for a buffer that holds the cells of a box. */
INTERNAL summary cell_buffer_summarise(const worker *w, arraydb_type type, const box *b,
                                       const cell_buffer *cells, int parts);

/* Makes one part of a frame null, with 0 under the nulls. It writes no other byte of `nulls`. */
INTERNAL void cell_buffer_fill_null(arraydb_type type, const box *part, const box *frame,
                                    cell_buffer *cells);

/* Visits the parts into which a grid cuts a box, in Z-order of their tiles, and passes over
 * ranges in which all of the sources are null. So it takes time for the data, not the domain.
 * A part that it gives may still be all null: source_narrow() tells. */
typedef struct source_walk source_walk;

/* The walk lives in scratch memory, and keeps its arguments' pointers. */
INTERNAL int source_walk_start(worker *w, const source *const *sources, int source_count,
                               const grid *g, const box *within, source_walk **out);

/* Gives up to `capacity` further parts. *count is less than that only at the end. */
INTERNAL int source_walk_next(worker *w, source_walk *walk, box *parts, size_t capacity,
                              size_t *count);

/* The share of the box that is behind the walk, from 0 to 1. */
INTERNAL double source_walk_progress(const source_walk *walk);

#endif
