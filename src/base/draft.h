/* draft.h: a file that is written under another name, so that it appears whole or not at all. */
#ifndef BASE_DRAFT_H
#define BASE_DRAFT_H

#include "memory.h"

/* Makes an empty file beside `path`, and gives its name. draft_end() must follow a success. */
INTERNAL int draft_start(worker *w, arena *a, const char *path, const char **draft);

/* If rc is ARRAYDB_OK, moves the draft, which its writer has synced and closed, to `path`. Else,
 * or if that fails, removes it. Returns the final status. */
INTERNAL int draft_end(worker *w, const char *draft, const char *path, int rc);

#endif
