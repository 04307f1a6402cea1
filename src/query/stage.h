/* stage.h: whole arrays that nodes read from, and the planning that turns both into sources.
 *
 * A stage is a stored array, or an operator that is not cell-wise, such as a condenser. Binding
 * only records it. Planning, which happens when its cells are wanted, turns each of its operands
 * into a source, and then the stage is one too. An operator is written as:
 *
 *     typedef struct sort_stage { stage base; ... } sort_stage;
 *     sort_stage *s = stage_new(g, sizeof *s, &sort_kind, type, &domain, 1);
 *     s->base.operands[0] = (operand){.node = n, .domain = domain_of_n};
 *     return node_cells(g, &s->base, NULL); */
#ifndef QUERY_STAGE_H
#define QUERY_STAGE_H

#include "node.h"

/* Work that must visit every cell is refused past this many, as it would never end. */
#define STAGE_MAX_DENSE_CELLS (UINT64_C(1) << 50)

typedef struct operand {
    node *node; /* uses only the variables of the domain's axes */
    box domain;
    const source *source; /* once planned */
} operand;

typedef struct stage_kind {
    const char *name;
    source_methods methods; /* their `source` is the stage */
    /* Called once, on the caller's thread, when the operands have sources. It sets source.tiles,
     * and may read. NULL takes the tiles of the first operand. */
    int (*prepare)(graph *g, stage *s);
} stage_kind;

/* How the work of a stage divides, for those who share it out. Its operands have one domain. */
typedef struct stage_division {
    /* The cells of the operands that a box of results depends on. It needs no planning. */
    box (*reach)(const stage *s, const box *results);
    /* If results over parts of the operands merge: the numbers in a partial state, and else 0. The
     * states of some cells lie as that many columns, and all zero is the state of no cells. */
    int words;
    /* Adds to the states of a box within one of the stage's tiles. */
    int (*gather)(worker *w, const stage *s, const box *b, number *states);
    /* These two need no planning. */
    void (*merge)(const worker *w, const stage *s, number *into, number *from, size_t count);
    int (*finish)(worker *w, const stage *s, const box *b, number *states, cell_buffer *out);
} stage_division;

/* The `reach` of a stage whose every result depends on all cells. */
INTERNAL box stage_reach_all(const stage *s, const box *results);

struct stage {
    source source;
    const stage_kind *kind; /* NULL if it only stands for `ready` */
    const char *name;
    position at;
    int operand_count;
    operand *operands;
    bool is_dense;       /* it has values even where its operands have none */
    const source *ready; /* once planned */
    uint64_t passes;     /* over stages, its own included, that each of its boxes takes */
    const source *held;  /* a copy of the part that was last read over and over */
    /* If set, it hears of each part that a plan may read, and can get ready for just that. */
    void (*expect)(graph *g, stage *s, const box *part);
    grid pieces; /* what it computes at once, if stage_choose_tiles() has set that */
    const stage_division *division; /* or NULL */
    const box *share; /* if set, only this part of the operands is planned, and the rest is null */
    void *visitor;    /* for whoever walks the stages */
};

/* `size` is that of the struct that starts with the stage. It is zeroed. */
INTERNAL void *stage_new(graph *g, size_t size, const stage_kind *kind, arraydb_type type,
                         const box *domain, int operand_count);

INTERNAL stage *stage_of_source(graph *g, const char *name, const source *s);

/* The cells of a node in a domain, and null outside it. Asking again gives the same stage. */
INTERNAL stage *stage_of_node(graph *g, node *n, const box *domain);

/* These return NULL after an error. */
INTERNAL const source *plan_stage(graph *g, stage *s);
INTERNAL const source *plan_stage_part(graph *g, stage *s, const box *part);
INTERNAL const source *plan_node(graph *g, node *n, const box *domain);

/* For a leaf that gives the cells of a box inside its stage, each once and in their order. */
INTERNAL const source *plan_subset_of(graph *g, const node *leaf, const box *domain);

/* A source with at least this part of a stage, which is cheap to read again and again: it is
 * computed now, into memory or, past the budget, a temporary file. */
INTERNAL const source *plan_hold(graph *g, stage *s, const box *part);

/* The same for a part that has faulty cells: each is computed when it is first read. Only the read
 * of a single cell tells what its fault is. */
INTERNAL const source *plan_hold_lazily(graph *g, stage *s, const box *part);

/* An empty database to write to, which lasts as long as the graph. */
struct array_txn;
INTERNAL bool plan_open_temporary(graph *g, struct array_txn *out);

/* Whether the stages under this one are read so many times over, as in an iterated filter, that
 * it must be held lest the work double with each step. */
INTERNAL bool plan_is_compounding(const graph *g, const stage *s);

/* Whether what is left of a quarter of the budget holds all of a source. */
INTERNAL bool plan_fits_memory(const graph *g, const source *s);

/* Reads all of a source into the graph's arena, on all cores. `what` names it if it is too large.
 */
INTERNAL bool plan_read_all(graph *g, const source *s, const char *what, cell_buffer *out);

/* The value of a node that uses no variable, as a constant. */
INTERNAL node *plan_constant(graph *g, node *n);

/* Doubles or halves the steps of a grid until a tile is near the usual size. */
INTERNAL void plan_fit_tiles(grid *tiles, const box *domain);

/* Halves the longest steps, but for the axes with a bit in `fixed`, until a tile has at most
 * `most` cells or can get no smaller. */
INTERNAL void plan_shrink_tiles(grid *tiles, const box *domain, unsigned fixed, uint64_t most);

/* For a `read` method that works on one of its own tiles at a time: calls `read_tile` for each
 * part of the box, on all cores if it may, and puts the parts together. */
typedef int (*stage_reader)(worker *w, const source *s, const box *b, cell_buffer *out);
INTERNAL int stage_read_by_tile(worker *w, const source *s, const box *b, stage_reader read_tile,
                                cell_buffer *out);

/* Tiles order the float sums of whoever reads them, so they must not follow the budget. A stage
 * whose work on a tile takes much memory gets the tiles of a fixed budget, and pieces for the real
 * one. `fit` changes a grid, at first the stage's present tiles, to suit a worker's budget. */
typedef void (*stage_fitter)(const stage *s, size_t budget, grid *tiles);
INTERNAL void stage_choose_tiles(const worker *w, stage *s, stage_fitter fit);

/* stage_read_by_tile() for the pieces of such a stage. */
INTERNAL int stage_read_by_piece(worker *w, const source *s, const box *b, stage_reader read_piece,
                                 cell_buffer *out);

/* Reads any box of a source, with nulls where it lies outside the domain. */
INTERNAL int stage_read_padded(worker *w, const source *s, const box *b, cell_buffer *out);

/* The same as a source with a wider domain. NULL for `s` stands for no cells at all. */
INTERNAL const source *stage_pad(graph *g, const source *s, arraydb_type type, const box *domain);

/* Reads a part into the cells of a frame around it, with its `nulls`. It leaves to->has_nulls. */
INTERNAL int stage_read_into(worker *w, const source *s, const box *part, stage_reader read,
                             const box *frame, cell_buffer *to);

/* An array made of pieces that do not overlap: each operand gives the cells of its own domain,
 * and the rest are null. */
INTERNAL node *mosaic_node(graph *g, arraydb_type type, const box *domain, const operand *pieces,
                           int count);

#endif
