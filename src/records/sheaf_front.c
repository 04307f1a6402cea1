/* sheaf_front.c: the front of a block, which is the pieces of its rowids with the sketches of their
 * points. A filter, the rowids and the points all need it in turn, so a worker keeps what it has
 * read of its last. */
#include "sheaf.h"

#include "piece.h"
#include "search_bits.h"
#include "stash.h"

typedef struct sheaf_front {
    stash_key key;
    uint64_t verified; /* pieces */
    uint8_t bytes[SHEAF_FRONT_MAX + CODEC_PADDING];
} sheaf_front;

static const uint32_t *sheaf_front_entry(const sheaf_head *head, size_t piece) {
    return head->directory + head->directory[1] + 2 * piece;
}

static stash_key sheaf_front_key(const sheaf_front *front, size_t piece) {
    stash_key key = front->key;
    key.detail = piece;
    return key;
}

static void sheaf_front_recall(const worker *w, const ledger *t, const sheaf_head *head,
                               uint64_t pieces, sheaf_front *front) {
    while (pieces) {
        size_t piece = search_bits_take(&pieces);
        stash_key key = sheaf_front_key(front, piece);
        const void *kept = stash_find(w, t, STASH_ROWS, &key);
        if (!kept) continue;
        const uint32_t *entry = sheaf_front_entry(head, piece);
        memcpy(front->bytes + entry[0], kept, entry[2] - entry[0]);
        front->verified |= search_bit(piece);
    }
}

static int sheaf_front_load(worker *w, const ledger *t, const sheaf_head *head, search_run run,
                            bool is_cached, sheaf_front *front) {
    uint32_t start = *sheaf_front_entry(head, run.first);
    uint32_t end = *sheaf_front_entry(head, run.first + run.count);
    int rc = store_read(w, t->txn.store, head->offset + start, end - start, front->bytes + start);
    for (size_t piece = run.first; piece < run.first + run.count && rc == ARRAYDB_OK; piece++) {
        const uint32_t *entry = sheaf_front_entry(head, piece);
        span bytes = {front->bytes + entry[0], entry[2] - entry[0]};
        rc = sheaf_verify(w, bytes.bytes, bytes.size, entry[1]);
        if (rc != ARRAYDB_OK) break;
        front->verified |= search_bit(piece);
        stash_key key = sheaf_front_key(front, piece);
        void *room = NULL;
        if (is_cached) rc = stash_add(w, t, STASH_ROWS, &key, bytes.size, &room);
        if (room) memcpy(room, bytes.bytes, bytes.size);
    }
    return rc;
}

int sheaf_read_front(worker *w, const ledger *t, const sheaf_head *head, uint64_t pieces,
                     const uint8_t **out) {
    sheaf_front *front = stash_desk(w, t, sizeof *front, offsetof(sheaf_front, bytes));
    if (!front) return ARRAYDB_NOMEM;
    *out = front->bytes;
    stash_key key = stash_key_of(t, head->run, head->block, 1); /* unlike a cleared one */
    if (memcmp(&key, &front->key, sizeof key) != 0) {
        front->key = key;
        front->verified = 0;
    }
    bool is_cached = search_bits_count(pieces) <= SHEAF_CACHED_PIECES;
    if (is_cached) sheaf_front_recall(w, t, head, pieces & ~front->verified, front);
    pieces &= ~front->verified;
    pieces |= pieces << 1 & pieces >> 1 & ~front->verified; /* cheaper than a further read */
    int rc = ARRAYDB_OK;
    while (pieces && rc == ARRAYDB_OK) {
        rc = sheaf_front_load(w, t, head, search_bits_take_run(&pieces), is_cached, front);
    }
    return rc;
}

bytes_reader sheaf_open_ids(const sheaf_head *head, const uint8_t *front, size_t piece) {
    const uint32_t *entry = sheaf_front_entry(head, piece);
    return (bytes_reader){front + entry[0], entry[2] - entry[0], false};
}

bytes_reader sheaf_open_sketch(const sheaf_head *head, const uint8_t *front, size_t piece) {
    bytes_reader in = sheaf_open_ids(head, front, piece);
    (void)bytes_take(&in, (size_t)bytes_read(&in, sizeof(uint16_t)));
    return in;
}

int sheaf_sketch(worker *w, const ledger *t, const sheaf_head *head, uint64_t groups,
                 row_sketches *out) {
    uint64_t pieces = 0;
    for (size_t piece = 0; groups; piece++, groups >>= ROW_SKETCH_GROUPS) {
        pieces |= (uint64_t)((groups & search_bits_below(ROW_SKETCH_GROUPS)) != 0) << piece;
    }
    pieces &= head->sketched;
    if (!pieces) return ARRAYDB_OK;
    row_sketch *sketch = scratch_allocate(w, search_bits_count(pieces) * sizeof *sketch);
    const uint8_t *front = NULL;
    int rc = sketch ? sheaf_read_front(w, t, head, pieces, &front) : ARRAYDB_NOMEM;
    for (; pieces && rc == ARRAYDB_OK; sketch++) {
        size_t piece = search_bits_take(&pieces);
        bytes_reader in = sheaf_open_sketch(head, front, piece);
        rc = piece_get_sketch(w, &in, BASE_MIN(PIECE_ROWS, head->count - piece * PIECE_ROWS),
                              sketch);
        out->of[piece] = sketch;
    }
    return sheaf_explain(w, t, head->run, head->block, rc);
}
