/* space.h: decides where the writer may write.
 *
 * F1. Each byte between the header and `end` is in use, or in exactly one range of the map.
 * F2. Snapshot N sees what was born in or before commit N and died after it. A range becomes
 *     writable once no live snapshot sees it, and no later snapshot can.
 * F3. Within a transaction the same rule holds for its views (savepoints and forks), with moments
 *     for commits. A range that a view keeps is entered as dying in the next commit, which is
 *     what a fork that outlives this commit needs.
 * F4. Only whole pages are handed out, so no write shares a disk block with live data.
 * F5. Replaying the log gives the map, except that it may not know what has become writable. */
#ifndef STORE_SPACE_H
#define STORE_SPACE_H

#include "pager.h"
#include "rangemap.h"

#define SPACE_UNJUDGED UINT64_MAX /* the pin of a range not yet compared with the snapshots */

typedef enum space_policy {
    SPACE_BY_LIFETIME,
    SPACE_LOWEST, /* these two are for compaction */
    SPACE_AT_END
} space_policy;

/* All zero is a space that has not been loaded. */
typedef struct space {
    const pager *pager;
    rangemap map;
    uint64_t end;
    uint64_t commit; /* the one being made */
    space_policy policy;
    size_t unwritten_pages; /* of the tree, for which a growing file leaves room */
    buffer snapshots;       /* uint64_t: those by which the pins were set, in order */

    bool loaded;
    meta_log log;      /* how much of the log the map reflects */
    buffer log_pages;  /* page_ref */
    buffer log_tail;   /* what follows those pages, with this transaction's records */
    bool log_restarts; /* the commit will write a full list, so records are not kept */

    uint64_t moment;     /* counts the changes of this transaction */
    buffer views;        /* uint64_t: their moments, in order */
    rangemap births;     /* the moments of what was allocated while there were views */
    buffer kept;         /* space_kept, in order of death */
    uint64_t sweep_from; /* the earliest view that has ended since `kept` was looked at */
} space;

typedef struct space_mark {
    uint64_t moment;
    uint64_t end;
    size_t journal_size;
    size_t tail_size;
} space_mark;

static inline uint64_t space_birth_commit(uint64_t birth) {
    return birth / 2;
}

INTERNAL void space_destroy(worker *w, space *sp);

/* Starts the commit after `base`, given all live snapshots in order, `base` among them. */
INTERNAL int space_begin(worker *w, space *sp, const meta_record *base, const buffer *snapshots);

/* Gives back a free tail, and describes the space in `record`. Savepoints must have ended. */
INTERNAL int space_finish(worker *w, space *sp, meta_record *record);

INTERNAL int space_allocate(worker *w, space *sp, uint64_t size, store_lifetime lifetime,
                            store_extent *out);
INTERNAL int space_free(worker *w, space *sp, store_extent extent);

/* Finds new space for one page, which the caller writes. A page of the tree is sealed first. */
INTERNAL int space_place_page(worker *w, space *sp, uint8_t *page, bool seals, page_ref *out);

/* A view keeps what is in use at its moment: the present one, or that of another view. */
INTERNAL int space_add_view(worker *w, space *sp, uint64_t moment);
INTERNAL void space_drop_view(space *sp, uint64_t moment);

/* A mark needs a view at its moment. Marks are good until space_drop_marks(). */
INTERNAL space_mark space_set_mark(space *sp);
INTERNAL void space_return_to(space *sp, const space_mark *mark);
INTERNAL void space_drop_marks(space *sp);

/* ---- The log (space_log.c) ---- */

/* Brings the map up to a commit, reading only the part of the log that is new to it. */
INTERNAL int space_log_load(worker *w, space *sp, const meta_record *record);

/* Change the map and record it: a range is taken into use, or becomes what `entry` says. */
INTERNAL int space_log_take(worker *w, space *sp, uint64_t offset, uint64_t size);
INTERNAL int space_log_set(worker *w, space *sp, rangemap_entry entry);

/* Writes what does not fit in the meta record to pages. */
INTERNAL int space_log_save(worker *w, space *sp, meta_record *record);

#endif
