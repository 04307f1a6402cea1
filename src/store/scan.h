/* scan.h: finds the leaves of a tree whose upper pages are lost, by their seals.
 *
 * S1. A sealed page that the commit does not list as free belongs to the commit.
 * S2. Any other sealed page is an older version, or part of a transaction that was rolled back.
 * S3. For each key, the leaf that counts is one of the commit, or else the newest around the key.
 */
#ifndef STORE_SCAN_H
#define STORE_SCAN_H

#include "space.h"

typedef struct scan_leaf {
    page_ref ref;
    bool is_current; /* by S1 */
    span first;
    span end; /* the successor of its last key */
} scan_leaf;

/* All zero is an empty scan. */
typedef struct scan {
    bool has_failed_read;
    arena keys;
    buffer leaves;   /* scan_leaf, those that count most last */
    buffer bounds;   /* span: the `first` and `end` of all leaves, in order */
    rangemap owners; /* over indexes of `bounds`, with the index of a leaf as the birth */
} scan;

/* Reads the whole file of a commit. scan_free() must follow, also after a failure. */
INTERNAL int scan_file(worker *w, const pager *p, const meta_record *record, scan *out);
INTERNAL void scan_free(worker *w, scan *s);

/* The leaf for a key by S3, or NULL. The answer holds up to *end, whose bytes are NULL for no
 * bound. */
INTERNAL const scan_leaf *scan_find(const scan *s, span key, span *end);

#endif
