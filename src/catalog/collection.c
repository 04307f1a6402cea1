/* collection.c: the names of a collection's members. */
#include "collection.h"

#include <stdio.h>

int collection_create(worker *w, store_txn *txn, const char *name, span type) {
    if (strlen(name) > COLLECTION_MAX_NAME) {
        return worker_fail(w, ARRAYDB_TOOBIG, "the name of a collection may have at most %d bytes",
                           COLLECTION_MAX_NAME);
    }
    catalog_entry entry = {.kind = CATALOG_COLLECTION, .state = type};
    int rc = collection_check_not_member(w, name);
    if (rc == ARRAYDB_OK) rc = catalog_check_free(w, txn, name);
    if (rc == ARRAYDB_OK) rc = catalog_take_id(w, txn, 0, &entry.id);
    return rc == ARRAYDB_OK ? catalog_put(w, txn, name, &entry) : rc;
}

int collection_new_member(worker *w, store_txn *txn, const char *collection,
                          collection_member *out) {
    uint64_t oid;
    int rc = catalog_take_id(w, txn, 0, &oid);
    if (rc != ARRAYDB_OK) return rc;
    snprintf(out->name, sizeof out->name, "%.*s#%0*" PRIu64, COLLECTION_MAX_NAME, collection,
             COLLECTION_OID_DIGITS, oid);
    return ARRAYDB_OK;
}

int collection_check_not_member(worker *w, const char *name) {
    uint64_t oid;
    collection_member owner;
    if (!collection_parse_member((span){(const uint8_t *)name, strlen(name)}, &oid, &owner))
        return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "a name like '%s' is kept for a collection's member; use insert into", name);
}

bool collection_parse_member(span name, uint64_t *oid, collection_member *collection) {
    size_t start = name.size;
    while (start > 0 && name.bytes[start - 1] >= '0' && name.bytes[start - 1] <= '9') {
        start--;
    }
    if (name.size > ARRAYDB_MAX_NAME || name.size - start < COLLECTION_OID_DIGITS || start < 2 ||
        name.bytes[start - 1] != '#') {
        return false;
    }
    *oid = 0;
    for (size_t i = start; i < name.size; i++) {
        *oid = *oid * 10 + (uint64_t)(name.bytes[i] - '0');
    }
    memcpy(collection->name, name.bytes, start - 1);
    collection->name[start - 1] = '\0';
    return true;
}

static int collection_check_member(worker *w, const char *collection, span name, span value,
                                   bool *is_member) {
    uint64_t oid;
    collection_member owner;
    catalog_entry entry;
    int rc = catalog_parse_entry(w, value, &entry);
    *is_member = rc == ARRAYDB_OK && entry.kind == CATALOG_ARRAY &&
                 collection_parse_member(name, &oid, &owner) && strcmp(owner.name, collection) == 0;
    return rc;
}

int collection_next(worker *w, store_txn *txn, const char *collection, collection_member *member) {
    char start[STORE_MAX_KEY];
    snprintf(start, sizeof start, "%c%s#", KEY_NAME, collection);
    span prefix = {(const uint8_t *)start, strlen(start)};
    int rc = ARRAYDB_OK;
    for (bool is_done = false; !is_done && rc == ARRAYDB_OK;) {
        /* With its zero, a name is the least key that follows it. */
        char last[1 + sizeof member->name] = {KEY_NAME};
        size_t size = strlen(member->name);
        memcpy(last + 1, member->name, size);
        scratch_mark mark = scratch_save(w);
        span key;
        span value;
        rc = store_seek(w, txn, size ? (span){(const uint8_t *)last, size + 2} : prefix, &key,
                        &value);
        is_done = rc != ARRAYDB_OK || !key_has_prefix(key, prefix) || key.size > sizeof *member ||
                  memchr(key.bytes, 0, key.size);
        member->name[0] = '\0';
        if (!is_done) {
            span name = {key.bytes + 1, key.size - 1};
            memcpy(member->name, name.bytes, name.size);
            member->name[name.size] = '\0';
            rc = collection_check_member(w, collection, name, value, &is_done);
        }
        scratch_restore(w, mark);
    }
    return rc;
}
