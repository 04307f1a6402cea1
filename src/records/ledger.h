/* ledger.h: a record table's definition and state, and its keys. doc/format-records.md gives the
 * bytes.
 *
 * L1. Each row lies in the tail or in one run. A run never changes but for its delete bitmaps.
 * L2. Of the rows with one rowid, at most one is not deleted.
 * L3. Runs are listed oldest first, and each is larger than all later ones together. */
#ifndef RECORDS_LEDGER_H
#define RECORDS_LEDGER_H

#include "../catalog/catalog.h"
#include "records.h"

#define LEDGER_MAX_RUNS 64 /* by L3 */

typedef struct ledger_run {
    uint64_t number;
    uint64_t rows; /* with the deleted ones */
    uint64_t dead;
    uint64_t blocks;
    uint64_t size; /* of its rows in memory */
    int64_t least_id;
    int64_t greatest_id;
} ledger_run;

typedef struct ledger {
    array_txn txn; /* its cache may be NULL */
    const char *name;
    uint64_t id;
    arraydb_table table;
    int geometry;
    int time;
    int64_t last_id; /* the greatest rowid ever, or 0 */
    uint64_t last_run;
    uint64_t tail_rows;
    uint64_t tail_size;
    uint64_t tail_keys;
    size_t run_count;
    ledger_run *runs; /* with room for one more */
} ledger;

/* The ledger lives in the arena. */
INTERNAL int ledger_open(worker *w, array_txn txn, arena *a, const char *name, ledger *out);

/* Without the catalogue's entry. The state is the spare one, whose tail may be out of date. */
INTERNAL int ledger_open_spare(worker *w, array_txn txn, arena *a, uint64_t id, const char *name,
                               ledger *out);

/* Enters a table whose state is a reference to another file. */
INTERNAL int ledger_create_external(worker *w, array_txn txn, const char *name,
                                    const arraydb_table *table, span reference);

/* Takes a text and the zero after it, or gives NULL. */
INTERNAL const char *ledger_read_text(bytes_reader *in);

/* Whether a definition in the catalogue is that of a record table. */
INTERNAL bool ledger_is_definition(span definition);

/* Stores the state. Its spare may be left behind only by a change to the tail. */
INTERNAL int ledger_save(worker *w, const ledger *t);
INTERNAL int ledger_save_tail(worker *w, const ledger *t);

/* Says that a part of the table is damaged, and returns ARRAYDB_CORRUPT. */
#define ledger_damaged(w, t, what) \
    worker_fail(w, ARRAYDB_CORRUPT, "table '%s': %s is damaged", (t)->name, what)

/* ---- Keys ---- */

typedef struct ledger_key {
    uint8_t bytes[1 + 3 * KEY_NUMBER_MAX];
} ledger_key;

INTERNAL span ledger_table_key(const ledger *t, key_kind kind, ledger_key *key);
INTERNAL span ledger_run_key(const ledger *t, key_kind kind, uint64_t run, ledger_key *key);
INTERNAL span ledger_item_key(const ledger *t, key_kind kind, uint64_t run, uint64_t item,
                              ledger_key *key);

/* Removes all keys with a prefix. */
INTERNAL int ledger_clear(worker *w, const ledger *t, span prefix);

/* ---- Writing numbers, for all parts of the format ---- */

static inline void ledger_put_varint(worker *w, buffer *b, uint64_t value) {
    uint8_t bytes[BYTES_VARINT_MAX];
    buffer_append(w, b, bytes, bytes_store_varint(bytes, value));
}

/* A signed number as an unsigned one that sorts alike, and back. */
static inline uint64_t ledger_bias(int64_t value) {
    return (uint64_t)value ^ (uint64_t)1 << 63;
}

static inline int64_t ledger_unbias(uint64_t value) {
    return (int64_t)(value ^ (uint64_t)1 << 63);
}

#endif
