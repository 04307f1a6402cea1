/* npz.h: NumPy's .npz, which is a zip file of .npy files. */
#ifndef FORMAT_NPZ_H
#define FORMAT_NPZ_H

#include "../array/view.h"
#include "unzip.h"

typedef struct npz_file {
    raw_input input;
    const unzip_archive *zip;
    plugin_contents contents; /* a variable for each array, with just its name, type and shape */
} npz_file;

/* By the first bytes of a file. */
INTERNAL bool npz_recognise(span head);

/* The input is a file with a name, and must outlive the arena. */
INTERNAL int npz_open(worker *w, arena *a, const raw_input *input, npz_file **out);

/* An array that is compressed waits in a temporary file until the arena ends. */
INTERNAL int npz_view(worker *w, arena *a, const npz_file *file, const plugin_variable *v,
                      view *out);

/* The type and shape of an array, as a variable that has no cells. */
INTERNAL plugin_variable npz_outline(const char *name, const arraydb_schema *schema);

#endif
