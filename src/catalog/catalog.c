/* catalog.c: names, ids and definitions in the store's tree. */
#include "catalog.h"

typedef struct catalog_key {
    uint8_t bytes[1 + ARRAYDB_MAX_NAME];
} catalog_key;

/* The name may not be longer than ARRAYDB_MAX_NAME. */
static span catalog_name_key(key_kind kind, const char *name, catalog_key *key) {
    span text = {(const uint8_t *)name, strlen(name)};
    key->bytes[0] = (uint8_t)kind;
    memcpy(key->bytes + 1, text.bytes, text.size);
    return (span){key->bytes, 1 + text.size};
}

static span catalog_definition_key(uint64_t id, catalog_key *key) {
    key->bytes[0] = KEY_DEFINITION;
    return (span){key->bytes, 1 + key_store_number(key->bytes + 1, id)};
}

static span catalog_spare_key(uint64_t id, key_kind copied, catalog_key *key) {
    size_t size = catalog_definition_key(id, key).size;
    key->bytes[0] = KEY_SPARE;
    key->bytes[size] = (uint8_t)copied;
    return (span){key->bytes, size + 1};
}

int catalog_parse_entry(worker *w, span value, catalog_entry *out) {
    bytes_reader reader = {value.bytes, value.size, false};
    out->kind = (catalog_kind)bytes_read(&reader, 1);
    out->id = bytes_read_varint(&reader);
    out->state = (span){reader.at, reader.left};
    if (reader.failed || out->kind == CATALOG_NOTHING) {
        return worker_fail(w, ARRAYDB_CORRUPT, "an entry of the catalogue is damaged");
    }
    return ARRAYDB_OK;
}

int catalog_find(worker *w, store_txn *txn, const char *name, catalog_entry *out) {
    *out = (catalog_entry){CATALOG_NOTHING, 0, {NULL, 0}};
    if (strlen(name) > ARRAYDB_MAX_NAME) return ARRAYDB_OK;
    catalog_key key;
    span value;
    int rc = store_get(w, txn, catalog_name_key(KEY_NAME, name, &key), &value);
    return rc == ARRAYDB_OK && value.bytes ? catalog_parse_entry(w, value, out) : rc;
}

int catalog_get_definition(worker *w, store_txn *txn, uint64_t id, span *out) {
    catalog_key key;
    int rc = store_get(w, txn, catalog_definition_key(id, &key), out);
    if (rc == ARRAYDB_CORRUPT || rc == ARRAYDB_IOERR) {
        rc = store_get(w, txn, catalog_spare_key(id, KEY_DEFINITION, &key), out);
    }
    if (rc != ARRAYDB_OK || out->bytes) return rc;
    return worker_fail(w, ARRAYDB_CORRUPT, "the definition of object %" PRIu64 " is missing", id);
}

static bool catalog_is_utf8(const uint8_t *text) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    while (*text) {
        uint32_t point = *text++;
        if (point < 0x80) continue;
        if (point < 0xc0 || point >= 0xf8) return false;
        int trailing = 1 + (point >= 0xe0) + (point >= 0xf0);
        point &= 0x3fU >> trailing;
        for (int i = 0; i < trailing; i++) {
            if ((*text & 0xc0) != 0x80) return false;
            point = point << 6 | (*text++ & 0x3fU);
        }
        bool is_surrogate = point >= 0xd800 && point < 0xe000;
        if (point < least[trailing] || point > 0x10ffff || is_surrogate) return false;
    }
    return true;
}

int catalog_get_spare_name(worker *w, store_txn *txn, uint64_t id, span *out) {
    catalog_key key;
    return store_get(w, txn, catalog_spare_key(id, KEY_NAME, &key), out);
}

static int catalog_check_name(worker *w, const char *name) {
    if (!*name) return worker_fail(w, ARRAYDB_ERROR, "a name cannot be empty");
    if (strlen(name) > ARRAYDB_MAX_NAME) {
        return worker_fail(w, ARRAYDB_TOOBIG, "a name of %" PRIu64 " bytes: the limit is %d",
                           (uint64_t)strlen(name), ARRAYDB_MAX_NAME);
    }
    if (!catalog_is_utf8((const uint8_t *)name)) {
        return worker_fail(w, ARRAYDB_ERROR, "a name must be valid UTF-8");
    }
    return ARRAYDB_OK;
}

int catalog_check_free(worker *w, store_txn *txn, const char *name) {
    catalog_entry taken;
    int rc = catalog_check_name(w, name);
    if (rc == ARRAYDB_OK) rc = catalog_find(w, txn, name, &taken);
    catalog_key key;
    span table = {0};
    if (rc == ARRAYDB_OK)
        rc = store_get(w, txn, catalog_name_key(KEY_SQL_NAME, name, &key), &table);
    if (rc != ARRAYDB_OK || (taken.kind == CATALOG_NOTHING && !table.bytes)) return rc;
    return worker_fail(w, ARRAYDB_ERROR, "the name '%s' is already in use", name);
}

int catalog_fail_no_array(worker *w, store_txn *txn, const char *name, const char *wanted) {
    catalog_entry entry;
    catalog_key key;
    span table = {0};
    int rc = catalog_find(w, txn, name, &entry);
    if (rc == ARRAYDB_OK && strlen(name) <= ARRAYDB_MAX_NAME)
        rc = store_get(w, txn, catalog_name_key(KEY_SQL_NAME, name, &key), &table);
    if (rc != ARRAYDB_OK) return rc;
    if (catalog_is_records(entry.kind))
        return worker_fail(w, ARRAYDB_NOTFOUND, "'%s' is a record table, not an array", name);
    if (table.bytes || entry.kind == CATALOG_SHARDED_TABLE) {
        return worker_fail(w, ARRAYDB_NOTFOUND, "'%s' is not an array: it takes SQL to read it",
                           name);
    }
    return worker_fail(w, ARRAYDB_NOTFOUND, "no such %s: '%s'", wanted, name);
}

int catalog_take_id(worker *w, store_txn *txn, uint64_t above, uint64_t *id) {
    static const uint8_t counter[] = {KEY_LAST_ID};
    span last;
    int rc = store_get(w, txn, (span){counter, sizeof counter}, &last);
    if (rc != ARRAYDB_OK) return rc;
    bytes_reader reader = {last.bytes, last.size, false};
    uint64_t given = bytes_read_varint(&reader);
    *id = BASE_MAX(given, above) + 1;
    uint8_t value[BYTES_VARINT_MAX];
    size_t size = bytes_store_varint(value, *id);
    return store_put(w, txn, (span){counter, sizeof counter}, (span){value, size});
}

static int catalog_put_spare_name(worker *w, store_txn *txn, uint64_t id, const char *name) {
    catalog_key key;
    span text = {(const uint8_t *)name, strlen(name)};
    return store_put(w, txn, catalog_spare_key(id, KEY_NAME, &key), text);
}

int catalog_reserve(worker *w, store_txn *txn, const char *name, uint64_t *id) {
    int rc = catalog_check_free(w, txn, name);
    if (rc == ARRAYDB_OK) rc = catalog_take_id(w, txn, 0, id);
    return rc == ARRAYDB_OK ? catalog_put_spare_name(w, txn, *id, name) : rc;
}

int catalog_put(worker *w, store_txn *txn, const char *name, const catalog_entry *entry) {
    scratch_mark mark = scratch_save(w);
    uint8_t *value = scratch_allocate(w, 1 + BYTES_VARINT_MAX + entry->state.size);
    if (!value) return ARRAYDB_NOMEM;
    value[0] = (uint8_t)entry->kind;
    size_t size = 1 + bytes_store_varint(value + 1, entry->id);
    memcpy(value + size, entry->state.bytes, entry->state.size);
    catalog_key key;
    int rc = store_put(w, txn, catalog_name_key(KEY_NAME, name, &key),
                       (span){value, size + entry->state.size});
    scratch_restore(w, mark);
    return rc;
}

int catalog_put_definition(worker *w, store_txn *txn, uint64_t id, span definition) {
    catalog_key key;
    int rc = store_put(w, txn, catalog_definition_key(id, &key), definition);
    if (rc != ARRAYDB_OK) return rc;
    return store_put(w, txn, catalog_spare_key(id, KEY_DEFINITION, &key), definition);
}

int catalog_remove(worker *w, store_txn *txn, const char *name, uint64_t id) {
    catalog_key key;
    int rc = store_delete(w, txn, catalog_name_key(KEY_NAME, name, &key));
    if (rc == ARRAYDB_OK) rc = store_delete(w, txn, catalog_definition_key(id, &key));
    if (rc == ARRAYDB_OK) rc = store_delete(w, txn, catalog_spare_key(id, KEY_NAME, &key));
    if (rc == ARRAYDB_OK) rc = store_delete(w, txn, catalog_spare_key(id, KEY_DEFINITION, &key));
    return rc;
}

int catalog_rename(worker *w, store_txn *txn, const char *from, const char *to) {
    catalog_entry entry;
    catalog_key key;
    int rc = catalog_find(w, txn, from, &entry);
    if (rc == ARRAYDB_OK && entry.kind == CATALOG_NOTHING) {
        return worker_fail(w, ARRAYDB_NOTFOUND, "nothing is named '%s'", from);
    }
    if (rc == ARRAYDB_OK) rc = catalog_check_free(w, txn, to);
    if (rc == ARRAYDB_OK) rc = catalog_put(w, txn, to, &entry);
    if (rc == ARRAYDB_OK) rc = catalog_put_spare_name(w, txn, entry.id, to);
    return rc == ARRAYDB_OK ? store_delete(w, txn, catalog_name_key(KEY_NAME, from, &key)) : rc;
}

int catalog_get_text(worker *w, store_txn *txn, arena *a, key_kind kind, const char *name,
                     const char **out) {
    *out = NULL;
    if (strlen(name) > ARRAYDB_MAX_NAME) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    catalog_key key;
    span text;
    int rc = store_get(w, txn, catalog_name_key(kind, name, &key), &text);
    if (rc == ARRAYDB_OK && text.bytes) {
        *out = arena_copy(w, a, text.bytes, text.size);
        if (!*out) rc = ARRAYDB_NOMEM;
    }
    scratch_restore(w, mark);
    return rc;
}

int catalog_put_text(worker *w, store_txn *txn, key_kind kind, const char *name, const char *text) {
    int rc = catalog_check_name(w, name);
    if (rc != ARRAYDB_OK) return rc;
    catalog_key room;
    span key = catalog_name_key(kind, name, &room);
    if (!text) return store_delete(w, txn, key);
    return store_put(w, txn, key, (span){(const uint8_t *)text, strlen(text)});
}

int catalog_scan(worker *w, store_txn *txn, span prefix, catalog_visitor visit, void *context) {
    uint8_t next[STORE_MAX_KEY + 1];
    span from = prefix;
    int rc = ARRAYDB_OK;
    for (bool more = true; more && rc == ARRAYDB_OK;) {
        scratch_mark mark = scratch_save(w);
        span key;
        span value;
        rc = worker_check_interrupt(w);
        if (rc == ARRAYDB_OK) rc = store_seek(w, txn, from, &key, &value);
        more = rc == ARRAYDB_OK && key_has_prefix(key, prefix);
        if (more) {
            memcpy(next, key.bytes, key.size);
            next[key.size] = 0;
            from = (span){next, key.size + 1};
            rc = visit(w, context, key, value);
        }
        scratch_restore(w, mark);
    }
    return rc;
}

typedef struct catalog_listing {
    catalog_kind kind;
    arena *a;
    buffer names;
} catalog_listing;

static int catalog_list_name(worker *w, void *context, span key, span value) {
    catalog_listing *listing = context;
    catalog_entry entry;
    int rc = catalog_parse_entry(w, value, &entry);
    if (rc != ARRAYDB_OK) return rc;
    catalog_kind kind = catalog_is_records(entry.kind) ? CATALOG_RECORDS : entry.kind;
    if (kind != listing->kind) return ARRAYDB_OK;
    const char *name = arena_copy(w, listing->a, key.bytes + 1, key.size - 1);
    if (!name) return ARRAYDB_NOMEM;
    buffer_append(w, &listing->names, (const void *)&name, sizeof name);
    return buffer_status(&listing->names);
}

int catalog_list(worker *w, store_txn *txn, catalog_kind kind, arena *a, const char ***names,
                 size_t *count) {
    static const uint8_t prefix[] = {KEY_NAME};
    catalog_listing listing = {.kind = kind, .a = a};
    *names = NULL;
    *count = 0;
    int rc = catalog_scan(w, txn, (span){prefix, sizeof prefix}, catalog_list_name, &listing);
    size_t size = listing.names.size;
    if (rc == ARRAYDB_OK) *names = (const char **)arena_allocate(w, a, size + sizeof **names);
    if (rc == ARRAYDB_OK && !*names) rc = ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK && size > 0) {
        memcpy((void *)*names, listing.names.bytes, size);
        *count = size / sizeof **names;
    }
    buffer_free(w, &listing.names);
    return rc;
}
