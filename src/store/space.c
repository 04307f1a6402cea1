/* space.c: allocation, and the rules by which freed bytes become writable again. */
#include "space.h"

#include "list.h"

/* A shorter free tail stays, since a sync costs more after the size has changed. */
#define SPACE_LEAST_TRIM ((uint64_t)16 * STORE_PAGE_SIZE)

/* A large file leaves room for many pages at once, so that a cold read finds them side by side. */
#define SPACE_CLUMP_SHARE 256
#define SPACE_LARGEST_CLUMP ((uint64_t)32 * STORE_PAGE_SIZE)

/* A range that was born and freed in this transaction, and that a view still sees. */
typedef struct space_kept {
    store_extent extent;
    uint64_t born; /* moments */
    uint64_t died;
} space_kept;

void space_destroy(worker *w, space *sp) {
    rangemap_free(w, &sp->map);
    rangemap_free(w, &sp->births);
    buffer_free(w, &sp->snapshots);
    buffer_free(w, &sp->log_pages);
    buffer_free(w, &sp->log_tail);
    buffer_free(w, &sp->views);
    buffer_free(w, &sp->kept);
}

/* The index of the first number in an ordered list that is not less than `least`. */
static size_t space_rank(const buffer *list, uint64_t least) {
    size_t lo = 0;
    size_t hi = STORE_LIST_COUNT(*list, uint64_t);
    while (lo < hi) {
        size_t middle = (lo + hi) / 2;
        if (STORE_LIST_ITEMS(*list, uint64_t)[middle] < least) {
            lo = middle + 1;
        } else {
            hi = middle;
        }
    }
    return lo;
}

/* That number itself, or UINT64_MAX. */
static uint64_t space_first_from(const buffer *list, uint64_t least) {
    size_t index = space_rank(list, least);
    bool exists = index < STORE_LIST_COUNT(*list, uint64_t);
    return exists ? STORE_LIST_ITEMS(*list, uint64_t)[index] : UINT64_MAX;
}

static rangemap_entry space_writable(uint64_t offset, uint64_t size, uint64_t birth) {
    return (rangemap_entry){
        .offset = offset, .size = size, .lifetime = (store_lifetime)(birth % 2)};
}

/* ---- Snapshots (F2) ---- */

/* A pin is its snapshot plus 1. Only ranges whose snapshot may have ended are looked at, so
 * what an idle reader keeps costs later commits nothing. */
static int space_judge(worker *w, space *sp, const buffer *snapshots) {
    uint64_t least_pin = SPACE_UNJUDGED;
    for (size_t i = STORE_LIST_COUNT(sp->snapshots, uint64_t); i-- > 0;) {
        uint64_t old = STORE_LIST_ITEMS(sp->snapshots, uint64_t)[i];
        if (space_first_from(snapshots, old) != old) least_pin = old + 1;
    }
    rangemap_entry entry = {0};
    while (rangemap_next_pinned(&sp->map, rangemap_end(&entry), least_pin, &entry)) {
        uint64_t oldest = space_first_from(snapshots, space_birth_commit(entry.birth));
        if (oldest < entry.death) {
            entry.pin = oldest + 1;
        } else {
            entry = space_writable(entry.offset, entry.size, entry.birth);
        }
        int rc = rangemap_set(w, &sp->map, entry);
        if (rc != ARRAYDB_OK) return rc;
    }
    sp->snapshots.size = 0;
    return store_list_add(w, &sp->snapshots, snapshots->bytes, snapshots->size);
}

int space_begin(worker *w, space *sp, const meta_record *base, const buffer *snapshots) {
    space_drop_marks(sp);
    rangemap_reset(&sp->births);
    sp->commit = base->commit + 1;
    sp->policy = SPACE_BY_LIFETIME;
    sp->moment = 0;
    sp->views.size = 0;
    sp->kept.size = 0;
    sp->sweep_from = UINT64_MAX;
    int rc = space_log_load(w, sp, base);
    if (rc == ARRAYDB_OK) rc = space_judge(w, sp, snapshots);
    sp->loaded = rc == ARRAYDB_OK;
    return rc;
}

/* ---- Views (F3) ---- */

int space_add_view(worker *w, space *sp, uint64_t moment) {
    size_t at = space_rank(&sp->views, moment + 1) * sizeof moment;
    size_t later = sp->views.size - at;
    int rc = store_list_add(w, &sp->views, &moment, sizeof moment);
    if (rc != ARRAYDB_OK) return rc;
    memmove(sp->views.bytes + at + sizeof moment, sp->views.bytes + at, later);
    bytes_store64(sp->views.bytes + at, moment);
    return ARRAYDB_OK;
}

void space_drop_view(space *sp, uint64_t moment) {
    size_t at = space_rank(&sp->views, moment) * sizeof moment;
    sp->views.size -= sizeof moment;
    memmove(sp->views.bytes + at, sp->views.bytes + at + sizeof moment, sp->views.size - at);
    sp->sweep_from = BASE_MIN(sp->sweep_from, moment);
    if (sp->views.size == 0) rangemap_reset(&sp->births);
}

static bool space_is_viewed(const space *sp, const space_kept *kept) {
    return space_first_from(&sp->views, kept->born) < kept->died;
}

/* The number of kept ranges that had died by a moment. */
static size_t space_kept_until(const space *sp, uint64_t moment) {
    size_t count = STORE_LIST_COUNT(sp->kept, space_kept);
    while (count > 0 && STORE_LIST_ITEMS(sp->kept, space_kept)[count - 1].died > moment) {
        count--;
    }
    return count;
}

/* Makes writable what only the views that have ended saw. A range that a failure or a rollback
 * drops from the list merely waits for the next commit. */
static int space_sweep(worker *w, space *sp) {
    space_kept *list = STORE_LIST_ITEMS(sp->kept, space_kept);
    size_t count = STORE_LIST_COUNT(sp->kept, space_kept);
    size_t left = space_kept_until(sp, sp->sweep_from);
    int rc = ARRAYDB_OK;
    for (size_t i = left; i < count && rc == ARRAYDB_OK; i++) {
        store_extent extent = list[i].extent;
        if (space_is_viewed(sp, &list[i])) {
            list[left++] = list[i];
        } else {
            rc = space_log_set(w, sp, space_writable(extent.offset, extent.size, extent.birth));
        }
    }
    sp->kept.size = left * sizeof *list;
    sp->sweep_from = UINT64_MAX;
    return rc;
}

/* Dates an allocation only as later than every view, so that neighbours merge. */
static int space_note_birth(worker *w, space *sp, const store_extent *extent) {
    size_t count = STORE_LIST_COUNT(sp->views, uint64_t);
    if (count == 0) return ARRAYDB_OK;
    uint64_t born = STORE_LIST_ITEMS(sp->views, uint64_t)[count - 1] + 1;
    rangemap_entry entry = {.offset = extent->offset, .size = extent->size, .birth = born};
    return rangemap_set(w, &sp->births, entry);
}

static uint64_t space_birth_moment(const space *sp, store_extent extent) {
    rangemap_entry entry;
    bool known = rangemap_next(&sp->births, extent.offset, &entry) &&
                 entry.offset <= extent.offset &&
                 rangemap_end(&entry) >= extent.offset + extent.size;
    return known ? entry.birth : 0;
}

space_mark space_set_mark(space *sp) {
    sp->map.journaling = true;
    return (space_mark){sp->moment, sp->end, sp->map.journal.size, sp->log_tail.size};
}

void space_return_to(space *sp, const space_mark *mark) {
    rangemap_undo(&sp->map, mark->journal_size);
    sp->moment = mark->moment;
    sp->end = mark->end;
    sp->log_tail.size = mark->tail_size;
    sp->kept.size = space_kept_until(sp, mark->moment) * sizeof(space_kept);
}

void space_drop_marks(space *sp) {
    sp->map.journaling = false;
    sp->map.journal.size = 0;
}

/* ---- Allocating and freeing ---- */

/* Where the writable pages at the end of the file begin. */
static uint64_t space_tail(const space *sp) {
    rangemap_entry last;
    bool writable = rangemap_next(&sp->map, sp->end - 1, &last) && last.death == 0;
    return writable ? page_round_up(last.offset) : sp->end;
}

/* Short-lived data keeps returning to the holes that it left. Lasting data would fill those
 * badly and drive it on to make new ones, so it takes them only when they have grown large. */
static uint64_t space_choose(const space *sp, uint64_t size, store_lifetime lifetime) {
    if (sp->policy == SPACE_AT_END) return sp->end;
    store_lifetime other = lifetime == STORE_LASTING ? STORE_SHORT_LIVED : STORE_LASTING;
    uint64_t offset = space_tail(sp);
    rangemap_entry hole;
    if (rangemap_first_fit(&sp->map, lifetime, size, &hole)) {
        offset = page_round_up(hole.offset);
        if (sp->policy == SPACE_BY_LIFETIME) return offset;
    }
    bool may_mix = sp->policy == SPACE_LOWEST || lifetime == STORE_SHORT_LIVED ||
                   sp->map.writable[STORE_SHORT_LIVED] > sp->end / 4;
    if (may_mix && rangemap_first_fit(&sp->map, other, size, &hole)) {
        offset = BASE_MIN(offset, page_round_up(hole.offset));
    }
    return offset;
}

/* The tree's pages are written last. At the end of the file, a cut would take them all and leave
 * the data unreadable, so they get room among the data as the file grows. */
static int space_leave_room(worker *w, space *sp, store_extent *extent) {
    uint64_t wanted = (uint64_t)sp->unwritten_pages * STORE_PAGE_SIZE;
    uint64_t present = sp->map.writable[STORE_SHORT_LIVED];
    if (sp->policy != SPACE_BY_LIFETIME || wanted <= present) return ARRAYDB_OK;
    uint64_t clump = BASE_MIN(sp->end / SPACE_CLUMP_SHARE, SPACE_LARGEST_CLUMP);
    uint64_t room = page_round_up(BASE_MAX(wanted - present, clump));
    extent->offset += room;
    return space_log_set(w, sp, space_writable(sp->end, room, STORE_SHORT_LIVED));
}

int space_allocate(worker *w, space *sp, uint64_t size, store_lifetime lifetime,
                   store_extent *out) {
    sp->moment++;
    int rc = space_sweep(w, sp);
    if (rc != ARRAYDB_OK) return rc;
    size = page_round_up(size);
    *out = (store_extent){space_choose(sp, size, lifetime), size, 2 * sp->commit + lifetime};
    if (out->offset < sp->end) {
        rc = space_log_take(w, sp, out->offset, size);
    } else if (lifetime == STORE_LASTING) {
        rc = space_leave_room(w, sp, out);
    }
    sp->end = BASE_MAX(sp->end, out->offset + size);
    return rc == ARRAYDB_OK ? space_note_birth(w, sp, out) : rc;
}

int space_place_page(worker *w, space *sp, uint8_t *page, bool seals, page_ref *out) {
    store_extent extent;
    int rc = space_allocate(w, sp, STORE_PAGE_SIZE, STORE_SHORT_LIVED, &extent);
    if (rc != ARRAYDB_OK) return rc;
    if (seals) page_seal(w, page, extent.offset, sp->commit);
    *out = (page_ref){extent.offset, extent.birth, store_checksum(w, page, STORE_PAGE_SIZE), NULL};
    return ARRAYDB_OK;
}

int space_free(worker *w, space *sp, store_extent extent) {
    sp->moment++;
    int rc = pager_check_range(w, sp->pager, sp->end, extent.offset, extent.size);
    if (rc != ARRAYDB_OK || extent.size == 0) return rc;
    uint64_t born = space_birth_commit(extent.birth);
    if (born == 0 || born > sp->commit) {
        return pager_damaged(w, sp->pager, "an extent has an impossible birth", extent.offset);
    }
    if (rangemap_overlaps(&sp->map, extent.offset, extent.size)) {
        return pager_damaged(w, sp->pager, "space is both used and free", extent.offset);
    }
    rangemap_entry entry = {extent.offset, extent.size,    extent.birth,
                            sp->commit,    SPACE_UNJUDGED, STORE_LASTING};
    if (born == sp->commit) {
        space_kept kept = {extent, space_birth_moment(sp, extent), sp->moment};
        if (space_is_viewed(sp, &kept)) {
            entry.death++;
            rc = store_list_add(w, &sp->kept, &kept, sizeof kept);
        } else {
            entry = space_writable(extent.offset, extent.size, extent.birth);
        }
    }
    return rc == ARRAYDB_OK ? space_log_set(w, sp, entry) : rc;
}

int space_finish(worker *w, space *sp, meta_record *record) {
    int rc = space_sweep(w, sp);
    uint64_t tail = space_tail(sp);
    uint64_t least = sp->policy == SPACE_BY_LIFETIME ? SPACE_LEAST_TRIM : STORE_PAGE_SIZE;
    if (rc == ARRAYDB_OK && sp->end - tail >= least) {
        rc = space_log_take(w, sp, tail, sp->end - tail);
        sp->end = tail;
    }
    if (rc == ARRAYDB_OK) rc = space_log_save(w, sp, record);
    record->size = sp->end;
    return rc;
}
