/* intake.h: a file of grids in any format, open, with the variables that were chosen of it. */
#ifndef TRANSFER_INTAKE_H
#define TRANSFER_INTAKE_H

#include "../format/foreign.h"
#include "../format/npz.h"

/* It lives in its arena. */
typedef struct intake {
    os_file folder;         /* only a name, for the input of a Zarr store */
    raw_input input;        /* the same, or what it was unpacked to */
    const char *raw;        /* the layout of bare cells, or NULL */
    foreign *container;     /* NULL for bare cells and .npy */
    npz_file *archive;      /* if it is .npz; then the container has nothing but contents */
    bool is_one_plain_file; /* neither a folder nor packed */
    int count;
    const plugin_variable **chosen; /* NULL without a container */
} intake;

/* Whether the content is that of a grid. A file that is not may well hold rows. */
INTERNAL int intake_recognise(worker *w, const char *path, bool *is_grid);

/* `raw` may be NULL. Nothing is chosen yet. */
INTERNAL int intake_open(worker *w, arena *a, const char *path, const char *raw, intake **out);

/* Chooses the variable of a name, or with NULL all that hold data. */
INTERNAL int intake_choose(worker *w, arena *a, intake *in, const char *variable);

/* The cells of one that was chosen. The arena may end before the intake's. */
INTERNAL int intake_view(worker *w, arena *a, const intake *in, int index, view *out);

/* Tells of each variable as "name|type|shape|description", those that hold data first. */
INTERNAL int intake_list(worker *w, arena *a, const intake *in, arraydb_reporter report,
                         void *context);

#endif
