/* chunks.c: the cache of decoded chunks. It works in pieces: one chunk, or several small ones.
 *
 * C1. A slot's key, state and users change only under the mutex. Its values are written by the
 *     thread that claimed it while it is loading, and only read while it is ready.
 * C2. A thread uses one slot at a time, and there is a slot for each thread, so a thread that
 *     wants a new piece always finds a slot without users.
 * C3. In a file that is read once, a piece with unread cells that loses its slot is spilled. It is
 *     in the list of those from that moment, and is read only once it is ready there.
 * C4. In a file that is decoded in order, the first `decoded` pieces have been loaded once. A
 * thread that wants a later one loads all up to that, while the others work on what they have. */
#include "chunks.h"

#include "../base/pool.h"
#include "../base/thread.h"
#include "raw.h"
#include "slab.h"

#define CHUNKS_PIECE_BYTES ((size_t)256 << 10)
#define CHUNKS_MAX_SLOTS 1024

typedef enum chunks_state {
    CHUNKS_EMPTY,
    CHUNKS_LOADING,
    CHUNKS_READY
} chunks_state;

typedef struct chunks_slot {
    box piece;
    uint64_t key;
    chunks_state state;
    int users;
    uint64_t unread; /* cells; a slot that has given them all is the first to be used again */
    uint64_t last_use;
    uint8_t *values;
} chunks_slot;

/* Its number in the list gives its place in the temporary file. */
typedef struct chunks_spilled {
    uint64_t key;
    chunks_state state;
    uint64_t unread;
} chunks_spilled;

#define CHUNKS_NOT_SPILLED SIZE_MAX

/* A thread's hold on a piece: a slot, or else a place in the temporary file, or neither. */
typedef struct chunks_hold {
    chunks_slot *slot;
    bool loads;   /* the thread has to fill the slot */
    size_t place; /* with a slot, where its old piece has to go first */
} chunks_hold;

typedef struct chunks_cache {
    chunks_file file;
    grid pieces;
    grid tiles; /* what readers are advised to ask for */
    int piece_bands;
    size_t piece_size;
    thread_mutex mutex;
    thread_condition loaded;
    thread_mutex order; /* held while `decoded` grows */
    _Atomic uint64_t decoded;
    os_file spill_file;
    buffer spilled; /* of chunks_spilled */
    uint64_t clock;
    size_t slot_count; /* those that have been used */
    size_t most_slots;
    chunks_slot slots[];
} chunks_cache;

typedef struct chunks_source {
    source base;
    chunks_cache *cache;
    int band;
} chunks_source;

/* Tells a piece from all others by its first cell. The caller has limited the domain's size. */
static uint64_t chunks_key(const chunks_cache *c, const box *piece, int first_band) {
    uint64_t key = (uint64_t)first_band;
    for (int axis = 0; axis < piece->rank; axis++) {
        key = key * (uint64_t)box_extent(&c->file.domain, axis) + (uint64_t)piece->lo[axis];
    }
    return key;
}

static chunks_slot *chunks_find(chunks_cache *c, uint64_t key) {
    for (size_t i = 0; i < c->slot_count; i++) {
        if (c->slots[i].key == key && c->slots[i].state != CHUNKS_EMPTY) return &c->slots[i];
    }
    return NULL;
}

static chunks_slot *chunks_spare_slot(chunks_cache *c) {
    chunks_slot *oldest = NULL;
    for (size_t i = 0; i < c->slot_count; i++) {
        chunks_slot *slot = &c->slots[i];
        if (slot->users > 0) continue;
        if (slot->state == CHUNKS_EMPTY || slot->unread == 0) return slot;
        if (!oldest || slot->last_use < oldest->last_use) oldest = slot;
    }
    return oldest && c->slot_count == c->most_slots ? oldest : &c->slots[c->slot_count++];
}

static chunks_spilled *chunks_spilled_at(const chunks_cache *c, size_t place) {
    return (chunks_spilled *)(void *)c->spilled.bytes + place;
}

/* The place of a piece, or with `wants_empty` one that is free. */
static size_t chunks_find_spilled(const chunks_cache *c, uint64_t key, bool wants_empty) {
    for (size_t place = 0; place < c->spilled.size / sizeof(chunks_spilled); place++) {
        const chunks_spilled *spilled = chunks_spilled_at(c, place);
        bool is_empty = spilled->state == CHUNKS_EMPTY;
        if (wants_empty ? is_empty : !is_empty && spilled->key == key) return place;
    }
    return CHUNKS_NOT_SPILLED;
}

/* Lists the piece of a slot as on its way to the temporary file. */
static int chunks_reserve_place(worker *w, chunks_cache *c, const chunks_slot *slot, size_t *out) {
    int rc = ARRAYDB_OK;
    if (!c->spill_file.handle) {
        rc = os_open(w, NULL, ARRAYDB_FILE_WRITE | ARRAYDB_FILE_TEMPORARY, &c->spill_file);
    }
    if (rc != ARRAYDB_OK) return rc;
    size_t place = chunks_find_spilled(c, 0, true);
    if (place == CHUNKS_NOT_SPILLED) {
        place = c->spilled.size / sizeof(chunks_spilled);
        if (!buffer_extend(w, &c->spilled, sizeof(chunks_spilled))) return ARRAYDB_NOMEM;
    }
    *chunks_spilled_at(c, place) = (chunks_spilled){slot->key, CHUNKS_LOADING, slot->unread};
    *out = place;
    return ARRAYDB_OK;
}

static int chunks_claim(worker *w, chunks_cache *c, const box *piece, uint64_t key,
                        chunks_hold *hold) {
    chunks_slot *slot = chunks_spare_slot(c);
    if (c->file.is_read_once && slot->state == CHUNKS_READY && slot->unread > 0) {
        int rc = chunks_reserve_place(w, c, slot, &hold->place);
        if (rc != ARRAYDB_OK) return rc;
    }
    slot->piece = *piece;
    slot->key = key;
    slot->state = CHUNKS_LOADING;
    slot->unread = box_cells(piece) * (uint64_t)c->piece_bands;
    hold->slot = slot;
    hold->loads = true;
    return ARRAYDB_OK;
}

/* Returns whether another thread is busy with the piece. */
static bool chunks_look_up(chunks_cache *c, uint64_t key, chunks_hold *hold) {
    hold->slot = chunks_find(c, key);
    hold->place = hold->slot ? CHUNKS_NOT_SPILLED : chunks_find_spilled(c, key, false);
    if (hold->slot) return hold->slot->state == CHUNKS_LOADING;
    return hold->place != CHUNKS_NOT_SPILLED &&
           chunks_spilled_at(c, hold->place)->state == CHUNKS_LOADING;
}

/* If another thread is busy with the piece, it waits or holds nothing. */
static int chunks_take(worker *w, chunks_cache *c, const box *piece, int first_band, bool wait,
                       chunks_hold *hold) {
    uint64_t key = chunks_key(c, piece, first_band);
    int rc = ARRAYDB_OK;
    thread_lock(&c->mutex);
    bool is_busy = chunks_look_up(c, key, hold);
    while (wait && is_busy) {
        thread_wait(&c->loaded, &c->mutex);
        is_busy = chunks_look_up(c, key, hold);
    }
    if (is_busy) {
        *hold = (chunks_hold){.place = CHUNKS_NOT_SPILLED};
    } else if (!hold->slot && hold->place == CHUNKS_NOT_SPILLED) {
        rc = chunks_claim(w, c, piece, key, hold);
    }
    if (hold->slot) hold->slot->users++;
    thread_unlock(&c->mutex);
    return rc;
}

static int chunks_spill(worker *w, chunks_cache *c, const chunks_hold *hold) {
    uint64_t offset = (uint64_t)hold->place * c->piece_size;
    int rc = os_write(w, &c->spill_file, hold->slot->values, c->piece_size, offset);
    thread_lock(&c->mutex);
    chunks_spilled_at(c, hold->place)->state = rc == ARRAYDB_OK ? CHUNKS_READY : CHUNKS_EMPTY;
    thread_unlock(&c->mutex);
    thread_wake_all(&c->loaded);
    return rc;
}

static int chunks_load(worker *w, chunks_cache *c, const chunks_hold *hold, int first_band) {
    chunks_slot *slot = hold->slot;
    int rc = hold->place == CHUNKS_NOT_SPILLED ? ARRAYDB_OK : chunks_spill(w, c, hold);
    if (!slot->values) slot->values = memory_allocate(w, c->piece_size);
    if (rc == ARRAYDB_OK) rc = slot->values ? worker_check_interrupt(w) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) {
        rc = c->file.decode(w, c->file.context, first_band, c->piece_bands, &slot->piece,
                            slot->values);
    }
    thread_lock(&c->mutex);
    slot->state = rc == ARRAYDB_OK ? CHUNKS_READY : CHUNKS_EMPTY;
    thread_unlock(&c->mutex);
    thread_wake_all(&c->loaded);
    return rc;
}

/* Packs a part of a piece whose band starts at `start` in the temporary file. */
static int chunks_read_spilled(worker *w, const chunks_cache *c, uint64_t start, const box *piece,
                               box part, void *values) {
    raw_layout layout = {.domain.rank = piece->rank, .start = start};
    layout.cell_size = type_size(c->file.type);
    for (int axis = 0; axis < piece->rank; axis++) {
        layout.domain.hi[axis] = piece->hi[axis] - piece->lo[axis];
        part.lo[axis] -= piece->lo[axis];
        part.hi[axis] -= piece->lo[axis];
    }
    return raw_read_box(w, &(raw_input){.file = &c->spill_file}, &layout,
                        &(raw_field){.type = c->file.type}, &part, values);
}

static void chunks_release(chunks_cache *c, const chunks_hold *hold, uint64_t cells) {
    thread_lock(&c->mutex);
    if (hold->slot) {
        hold->slot->users--;
        hold->slot->unread -= BASE_MIN(hold->slot->unread, cells);
        hold->slot->last_use = ++c->clock;
    } else {
        chunks_spilled *spilled = chunks_spilled_at(c, hold->place);
        spilled->unread -= BASE_MIN(spilled->unread, cells);
        if (spilled->unread == 0) spilled->state = CHUNKS_EMPTY;
    }
    thread_unlock(&c->mutex);
}

/* Copies the n-th of the pieces that a box touches, unless it would have to wait and may not. */
static int chunks_copy(worker *w, const chunks_source *s, const box *b, uint64_t n, bool wait,
                       void *values, bool *copied) {
    chunks_cache *c = s->cache;
    box part;
    box index;
    box piece;
    grid_part(&c->pieces, b, n, &part);
    grid_cover(&c->pieces, &part, &index);
    grid_cells(&c->pieces, &index, &c->file.domain, &piece);
    int first_band = c->file.bands_share_chunks ? 0 : s->band;
    chunks_hold hold = {0};
    int rc = chunks_take(w, c, &piece, first_band, wait, &hold);
    *copied = hold.slot || hold.place != CHUNKS_NOT_SPILLED;
    if (rc != ARRAYDB_OK || !*copied) return rc;

    size_t size = type_size(c->file.type);
    size_t offset = (size_t)(s->band - first_band) * (size_t)box_cells(&piece) * size;
    if (hold.slot) {
        if (hold.loads) rc = chunks_load(w, c, &hold, first_band);
        if (rc == ARRAYDB_OK) box_copy(&part, size, &piece, hold.slot->values + offset, b, values);
    } else {
        scratch_mark mark = scratch_save(w);
        void *packed = scratch_allocate(w, box_cells(&part) * size);
        uint64_t start = (uint64_t)hold.place * c->piece_size + offset;
        rc = packed ? chunks_read_spilled(w, c, start, &piece, part, packed) : ARRAYDB_NOMEM;
        if (rc == ARRAYDB_OK) box_copy(&part, size, &part, packed, b, values);
        scratch_restore(w, mark);
    }
    chunks_release(c, &hold, box_cells(&part));
    return rc;
}

static int chunks_decode_up_to(worker *w, chunks_cache *c, const box *b) {
    box before = c->file.domain;
    before.hi[0] = b->hi[0];
    uint64_t count = grid_part_count(&c->pieces, &before);
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && c->decoded < count) {
        thread_lock(&c->order);
        if (c->decoded < count) {
            box piece;
            chunks_hold hold = {0};
            grid_part(&c->pieces, &c->file.domain, c->decoded, &piece);
            rc = chunks_take(w, c, &piece, 0, true, &hold);
            if (rc == ARRAYDB_OK && hold.loads) rc = chunks_load(w, c, &hold, 0);
            if (hold.slot) chunks_release(c, &hold, 0);
            c->decoded += rc == ARRAYDB_OK;
        }
        thread_unlock(&c->order);
    }
    return rc;
}

/* Threads that want the same pieces share the decoding: each first passes over those that
 * another is busy with. */
static int chunks_read(worker *w, const source *base, const box *b, cell_buffer *out) {
    const chunks_source *s = (const chunks_source *)base;
    uint64_t count = grid_part_count(&s->cache->pieces, b);
    scratch_mark mark = scratch_save(w);
    bool *copied = scratch_allocate(w, count * sizeof *copied);
    int rc = copied ? ARRAYDB_OK : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK && s->cache->file.is_in_order) rc = chunks_decode_up_to(w, s->cache, b);
    for (uint64_t n = 0; n < count && rc == ARRAYDB_OK; n++) {
        rc = chunks_copy(w, s, b, n, false, out->values, &copied[n]);
    }
    for (uint64_t n = 0; n < count && rc == ARRAYDB_OK; n++) {
        if (!copied[n]) rc = chunks_copy(w, s, b, n, true, out->values, &copied[n]);
    }
    scratch_restore(w, mark);
    out->has_nulls = false;
    return rc;
}

static void chunks_free(worker *w, void *cache) {
    chunks_cache *c = cache;
    for (size_t i = 0; i < c->slot_count; i++) {
        memory_free(w, c->slots[i].values);
    }
    os_close(&c->spill_file);
    buffer_free(w, &c->spilled);
    thread_condition_destroy(&c->loaded);
    thread_mutex_destroy(&c->order);
    thread_mutex_destroy(&c->mutex);
}

static int chunks_new_cache(worker *w, arena *a, const chunks_file *file, size_t room,
                            chunks_cache **out) {
    const box *domain = &file->domain;
    size_t threads = (size_t)pool_width(w->runtime);
    int bands = file->bands_share_chunks ? file->band_count : 1;
    size_t cell_size = type_size(file->type) * (size_t)bands;
    uint64_t wanted =
        BASE_MAX(grid_tile_cells(&file->chunks, domain), CHUNKS_PIECE_BYTES / cell_size);
    grid pieces = slab_grid(domain, &file->chunks, BASE_MIN(wanted, room / threads / cell_size));
    size_t piece_size = (size_t)grid_tile_cells(&pieces, domain) * cell_size;
    uint64_t all = size_multiply(grid_part_count(&pieces, domain), (uint64_t)file->band_count);
    size_t slots = (size_t)BASE_MIN(BASE_MIN(room / piece_size, CHUNKS_MAX_SLOTS), all);
    slots = BASE_MAX(slots, threads);

    chunks_cache *c = arena_allocate(w, a, sizeof *c + slots * sizeof c->slots[0]);
    if (!c) return ARRAYDB_NOMEM;
    c->file = *file;
    c->pieces = pieces;

    /* Threads read the bands of one box side by side, so it needs pieces for each to decode. */
    size_t sharers = BASE_MIN((size_t)bands, threads);
    size_t together = sharers > 1 ? BASE_MAX(BASE_MIN(2 * sharers, slots / 2), 1) : 1;
    c->tiles = slab_grid(domain, &pieces, grid_tile_cells(&pieces, domain) * together);
    c->piece_bands = bands;
    c->piece_size = piece_size;
    c->most_slots = slots;
    thread_mutex_init(&c->mutex);
    thread_mutex_init(&c->order);
    thread_condition_init(&c->loaded);
    *out = c;
    return arena_defer(w, a, chunks_free, c);
}

int chunks_sources(worker *w, arena *a, const chunks_file *file, size_t room,
                   const source **bands) {
    static const source_methods methods = {.read = chunks_read};
    chunks_source *sources = arena_allocate(w, a, (size_t)file->band_count * sizeof *sources);
    if (!sources) return ARRAYDB_NOMEM;
    chunks_cache *cache = NULL;
    int rc = box_is_empty(&file->domain) ? ARRAYDB_OK : chunks_new_cache(w, a, file, room, &cache);
    for (int band = 0; band < file->band_count; band++) {
        grid tiles = cache ? cache->tiles : file->chunks;
        sources[band] = (chunks_source){{&methods, file->type, file->domain, tiles}, cache, band};
        bands[band] = &sources[band].base;
    }
    return rc;
}
