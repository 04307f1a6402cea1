/* slab.h: a view's cells, handed over in parts that fit the budget. */
#ifndef FORMAT_SLAB_H
#define FORMAT_SLAB_H

#include "../array/view.h"

/* The cells of a box, in the layout of arraydb_read(). */
typedef struct slab {
    box box;
    size_t count;
    const uint8_t *cells;
    const uint8_t *nulls; /* NULL unless SLAB_WITH_NULLS */
} slab;

typedef int (*slab_visitor)(worker *w, void *context, const slab *part);

/* With no flag, slabs are whole tiles, and the caller's thread visits one after another. */
enum {
    SLAB_IN_ORDER = 1,   /* each slab continues the last, even if that cuts through tiles */
    SLAB_ALL_CORES = 2,  /* several threads call the visitor at once */
    SLAB_WITH_NULLS = 4, /* without it a null integer is an error */
};

INTERNAL int slab_each(worker *w, const view *v, int flags, slab_visitor visit, void *context);

/* The same with slabs made of the visitor's own `units`, in place of the view's tiles. */
INTERNAL int slab_each_of(worker *w, const view *v, const grid *units, int flags,
                          slab_visitor visit, void *context);

/* A grid of whole `units`, joined along the last axes first, with at most `cells` in a part. A
 * unit that is larger than that is cut. The domain may not be empty. */
INTERNAL grid slab_grid(const box *domain, const grid *units, uint64_t cells);

/* A source's tiles, cut if one of them is too large for a thread to hold as doubles. */
INTERNAL grid slab_tiles(const worker *w, const source *s);

/* The grid in which each cell is a part. Slabs made of those continue each other. */
INTERNAL grid slab_single_cells(void);

#endif
