/* custody.c: what each task does with a table and with its keys. */
#include "custody.h"

#include "settle.h"

#define CUSTODY_EXTENT_BYTES ((size_t)512 << 10)

/* ---- Tables ---- */

/* A name from an old page may come with an old state, so then the spare is the better guess. */
static int custody_open(worker *w, upkeep *pass, arena *a, const upkeep_object *object, ledger *out,
                        bool *is_spare) {
    array_txn from = {pass->from, NULL};
    *is_spare = object->nameless || object->doubtful;
    if (*is_spare) {
        int rc = ledger_open_spare(w, from, a, object->id, object->name, out);
        if (object->nameless || !upkeep_tolerates(pass, rc)) return rc;
    }
    return ledger_open(w, from, a, object->name, out);
}

static int custody_merge(worker *w, arena *a, ledger *t) {
    sorter *s;
    int rc = sorter_new(w, a, t, &s);
    return rc == ARRAYDB_OK ? settle_all(w, s) : rc;
}

int custody_table(worker *w, custody *c, upkeep_object object) {
    upkeep *pass = c->pass;
    arena a = {0};
    ledger t;
    bool is_spare;
    int rc = custody_open(w, pass, &a, &object, &t, &is_spare);
    if (rc != ARRAYDB_OK) {
        object.kind = CATALOG_NOTHING;
        rc = upkeep_absorb(w, pass, rc);
    } else if (pass->task == UPKEEP_CHECK) {
        rc = custody_check(w, pass, &t);
    } else if (pass->task == UPKEEP_MERGE) {
        rc = custody_merge(w, &a, &t);
    } else if (pass->task == UPKEEP_SALVAGE) {
        rc = custody_salvage(w, pass, &t, is_spare);
    }
    arena_free(w, &a);
    return rc == ARRAYDB_OK ? upkeep_add_object(w, pass, object) : rc;
}

/* ---- Blocks ---- */

typedef struct custody_waiting {
    ledger_key key;
    size_t size;
} custody_waiting;

static int custody_flush(worker *w, custody *c) {
    sheaf_link *links = (sheaf_link *)c->links.bytes;
    const custody_waiting *keys = (const custody_waiting *)c->keys.bytes;
    size_t count = c->links.size / sizeof *links;
    if (count == 0) return ARRAYDB_OK;
    store_txn *to = c->pass->to;
    int rc = sheaf_write(w, to, (span){c->bytes.bytes, c->bytes.size}, STORE_LASTING, links, count);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = sheaf_put_link(w, to, (span){keys[i].key.bytes, keys[i].size}, &links[i]);
    }
    c->bytes.size = 0;
    c->links.size = 0;
    c->keys.size = 0;
    return rc;
}

static int custody_copy_block(worker *w, custody *c, uint64_t run, uint64_t block,
                              const sheaf_link *link) {
    custody_waiting *waiting = buffer_extend(w, &c->keys, sizeof *waiting);
    uint8_t *bytes = buffer_extend(w, &c->bytes, link->size);
    buffer_append(w, &c->links, link, sizeof *link);
    if (!waiting || !bytes || c->links.failed) return ARRAYDB_NOMEM;
    waiting->size = ledger_item_key(&c->t, KEY_RECORD_BLOCK, run, block, &waiting->key).size;
    int rc = sheaf_explain(w, &c->t, run, block, sheaf_copy(w, &c->t, link, bytes));
    if (rc == ARRAYDB_OK && c->pass->task == UPKEEP_MOVE) {
        rc = store_free_extent(w, c->pass->to, link->extent);
    }
    return rc == ARRAYDB_OK && c->bytes.size >= CUSTODY_EXTENT_BYTES ? custody_flush(w, c) : rc;
}

static int custody_block(worker *w, custody *c, uint64_t run, uint64_t block, span value) {
    upkeep *pass = c->pass;
    sheaf_link link;
    int rc = sheaf_parse_link(w, &c->t, value, &link);
    if (rc != ARRAYDB_OK) return rc;
    if (pass->task == UPKEEP_CHECK) return store_claim(w, pass->checker, link.extent);
    if (pass->task == UPKEEP_MERGE) {
        pass->used += link.size;
        pass->padding += link.extent.size - link.size;
        return ARRAYDB_OK;
    }
    bool stays = pass->task == UPKEEP_MOVE && link.extent.offset + link.extent.size <= pass->limit;
    return stays ? ARRAYDB_OK : custody_copy_block(w, c, run, block, &link);
}

/* ---- Keys ---- */

static bool custody_owns(const ledger *t, key_kind kind, uint64_t run, uint64_t item) {
    if (kind == KEY_RECORD_STATE) return true;
    if (kind == KEY_RECORD_TAIL) return run == 0 && item < t->tail_keys;
    bool is_block = kind == KEY_RECORD_BLOCK || kind == KEY_RECORD_DEAD;
    for (size_t i = 0; i < t->run_count; i++) {
        if (t->runs[i].number == run) return !is_block || item < t->runs[i].blocks;
    }
    return false;
}

static int custody_report_doubt(worker *w, custody *c, const upkeep_object *object) {
    if (!c->pass->doubtful || !object || object->id == c->doubted) return ARRAYDB_OK;
    c->doubted = object->id;
    worker_describe(w, "table '%s': some of its rows are " UPKEEP_DOUBT, object->name);
    return upkeep_report(w, c->pass, w->message);
}

static int custody_visit(worker *w, custody *c, span key, span value) {
    key_kind kind = (key_kind)key.bytes[0];
    bytes_reader in = {key.bytes + 1, key.size - 1, false};
    uint64_t id = key_read_number(&in);
    uint64_t run = key_read_number(&in);
    uint64_t item = key_read_number(&in);
    const upkeep_object *object = upkeep_find_object(c->pass, id);
    if (c->pass->task == UPKEEP_SALVAGE) return custody_report_doubt(w, c, object);
    if (object && object->kind == CATALOG_NOTHING) return ARRAYDB_OK;
    if (!object || object->kind != CATALOG_RECORDS) {
        return worker_fail(w, ARRAYDB_CORRUPT, "a key belongs to the unknown table number %" PRIu64,
                           id);
    }
    if (c->t.id != id) {
        arena_free(w, &c->memory);
        int rc = ledger_open(w, (array_txn){c->pass->from, NULL}, &c->memory, object->name, &c->t);
        if (rc != ARRAYDB_OK) c->t.id = 0;
        if (rc != ARRAYDB_OK) return rc;
    }
    if (!custody_owns(&c->t, kind, run, item)) {
        return worker_fail(w, ARRAYDB_CORRUPT, "table '%s' has a key that it does not use",
                           c->t.name);
    }
    return kind == KEY_RECORD_BLOCK ? custody_block(w, c, run, item, value) : ARRAYDB_OK;
}

int custody_key(worker *w, custody *c, span key, span value) {
    return upkeep_absorb(w, c->pass, custody_visit(w, c, key, value));
}

int custody_end(worker *w, custody *c, int rc) {
    if (rc == ARRAYDB_OK) rc = custody_flush(w, c);
    arena_free(w, &c->memory);
    buffer_free(w, &c->bytes);
    buffer_free(w, &c->links);
    buffer_free(w, &c->keys);
    return rc;
}
