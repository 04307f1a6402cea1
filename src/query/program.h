/* program.h: a cell-wise expression as a box source.
 *
 * To give a box, a program reads a window of each stage that it uses, and then runs its steps
 * over one strip of cells after another. So what lies between the steps never leaves the cache. */
#ifndef QUERY_PROGRAM_H
#define QUERY_PROGRAM_H

#include "stage.h"

/* Leaves that read one stage a few cells apart, as in a stencil, share a window with a halo. */
typedef struct program_window {
    stage *stage;
    const source *source;
    const affine *index;              /* of its first leaf */
    int64_t before[ARRAYDB_MAX_RANK]; /* how far other leaves reach from that one */
    int64_t after[ARRAYDB_MAX_RANK];
    bool puts_off_faults;
} program_window;

typedef struct program_step {
    node_kind kind; /* a leaf that is the same cell everywhere has become a constant */
    const node *node;
    int slot; /* the room for its result; steps that are not needed together share one */

    number value; /* of a constant */
    bool is_null;
    const char *failure; /* why a constant could not be computed */
    int failure_offset;

    int window;

    strip_operation operation;
    int operands[3]; /* earlier steps */
} program_step;

typedef struct program {
    source source;
    int step_count;
    program_step *steps; /* the last gives the result */
    int window_count;
    program_window *windows;
    int slot_count;
    bool consults_summaries; /* whether they could spare it any reading */
} program;

INTERNAL const source *program_build(graph *g, node *root, const box *domain);

/* Tiles for a domain, which follow those of a source that it reads at `index`, if there is one. */
INTERNAL grid program_choose_tiles(const source *s, const affine *index, const box *domain);

/* The bounding box of the cells that a box reads at `index`, which has `rank` entries. */
INTERNAL box program_image(const affine *index, int rank, const box *b);

/* source_narrow() for a box that reads a source at `index`. */
INTERNAL int program_narrow_leaf(worker *w, const source *s, const affine *index, box *b,
                                 bool *occupied);

/* The cells of a window's stage that a box of the program needs. It may pass the stage's edge. */
INTERNAL void program_window_box(const program_window *window, const box *b, box *out);

INTERNAL int program_read(worker *w, const source *s, const box *b, cell_buffer *out);
INTERNAL int program_place(worker *w, const source *s, const box *b, const box *frame,
                           cell_buffer *out); /* only for floats */
INTERNAL int program_narrow(worker *w, const source *s, box *b, bool *occupied);

INTERNAL int program_summarise(worker *w, const source *s, const box *b, int parts, summary *out,
                               bool *known);

/* What is certain of a step's cells in one box, without reading any. */
typedef struct program_facts {
    bool is_safe;   /* no cell faults; all else below implies it */
    int pattern;    /* of its nulls */
    uint64_t count; /* of the other cells, if the pattern is known */
    bool is_bounded;
    number least;
    number greatest;
    bool is_uniform; /* every cell that is not null is `least` */
    bool has_sum;
    wide_integer sum;
} program_facts;

/* One for each step, in scratch memory. */
INTERNAL int program_find_facts(worker *w, const program *p, const box *b, program_facts **out);

/* Whether all cells are one value, which is `least`, or are all null. */
INTERNAL bool program_is_settled(const program_facts *f, bool *is_null);

/* The operand that a selection always takes with this condition, or 0. */
INTERNAL int program_choice(const program_facts *condition);

/* Where the cells of a box lie: the first at `start`, and the rest by strides. Axes that continue
 * each other are joined. */
typedef struct program_walk {
    int rank;
    uint64_t extent[ARRAYDB_MAX_RANK];
    int64_t stride[ARRAYDB_MAX_RANK];
    int64_t start;
} program_walk;

/* The walk that an affine function makes over a box. */
INTERNAL program_walk program_walk_of(const affine *a, const box *b);

/* Copies `count` cells from the `first` of a walk through memory. */
INTERNAL void program_copy_cells(const program_walk *walk, const void *cells, size_t size,
                                 uint64_t first, size_t count, void *room);

/* Gives those cells in place if they are adjacent there, and else in `room`. */
static inline const void *program_gather(const program_walk *walk, const void *cells, size_t size,
                                         uint64_t first, size_t count, void *room) {
    if (walk->rank == 1 && walk->stride[0] == 1) {
        return (const uint8_t *)cells + ((size_t)walk->start + (size_t)first) * size;
    }
    program_copy_cells(walk, cells, size, first, count, room);
    return room;
}

/* Shorter rows of a result are not worth placing strip by strip. */
#define PROGRAM_LEAST_PLACED_ROW 32

/* The pieces of memory that the cells of a strip go to. */
typedef struct program_rows {
    size_t count;
    struct {
        void *start;
        size_t size;
    } pieces[STRIP_CELLS / PROGRAM_LEAST_PLACED_ROW + 1];
} program_rows;

/* Lists them for a walk of such rows with the stride 1, and starts to bring them into the cache. */
INTERNAL void program_find_rows(const program_walk *walk, void *cells, size_t size, uint64_t first,
                                size_t count, program_rows *out);

/* Writes the places themselves. */
INTERNAL void program_count_off(const program_walk *walk, uint64_t first, size_t count,
                                int64_t *out);

#endif
