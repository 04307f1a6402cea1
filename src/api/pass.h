/* pass.h: one pass over all keys of a file, to check, copy, merge, move or salvage them. */
#ifndef API_PASS_H
#define API_PASS_H

#include "../array/sweep.h"
#include "../records/custody.h"

/* A pass, and the state of each kind of object in it. */
typedef struct api_pass {
    upkeep shared;
    sweep arrays;
    custody records;
    buffer losses;  /* the ranges of keys that salvage did not find */
    bool has_pages; /* salvage has met pages of SQLite's */
    bool has_doubtful_pages;
} api_pass;

/* api_pass_end() must follow either way. */
INTERNAL int api_pass_start(worker *w, api_pass *pass);

/* The context of these is the pass. */
INTERNAL int api_pass_visit(worker *w, void *context, span key, span value);
INTERNAL int api_pass_note_loss(worker *w, void *context, span first, span end, const char *cause);

/* Finishes what is queued unless the pass has failed, and frees it. */
INTERNAL int api_pass_end(worker *w, api_pass *pass, int rc);

/* A whole pass that tolerates no damage. */
INTERNAL int api_pass_run(worker *w, api_pass *pass);

#endif
