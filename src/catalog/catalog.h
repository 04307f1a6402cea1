/* catalog.h: the one name space of a file.
 *
 * C1. A name leads to an object's kind, its id, and the state that writes change, which is small.
 *     The definition, which may be long, has a key of its own.
 * C2. No committed id is given out twice.
 * C3. A definition and a name have spares at the far end of the tree, so that no one page
 *     costs an object. */
#ifndef CATALOG_CATALOG_H
#define CATALOG_CATALOG_H

#include "../store/store.h"
#include "key.h"

typedef enum catalog_kind {
    CATALOG_NOTHING,
    CATALOG_ARRAY,
    CATALOG_COLLECTION,
    CATALOG_RECORDS,
    CATALOG_EXTERNAL_ARRAY,
    CATALOG_EXTERNAL_RECORDS,
    CATALOG_SHARDED_RECORDS,
    CATALOG_SHARDED_TABLE /* which a virtual table of the same name declares */
} catalog_kind;

/* A record table, wherever its rows lie. */
static inline bool catalog_is_records(catalog_kind kind) {
    return kind == CATALOG_RECORDS || kind == CATALOG_EXTERNAL_RECORDS ||
           kind == CATALOG_SHARDED_RECORDS;
}

typedef struct catalog_entry {
    catalog_kind kind;
    uint64_t id;
    span state;
} catalog_entry;

/* What these give is in scratch memory. A missing name has the kind CATALOG_NOTHING. */
INTERNAL int catalog_find(worker *w, store_txn *txn, const char *name, catalog_entry *out);

/* Always fails, and tells what has the name instead. `wanted` is a noun, such as "array". */
INTERNAL int catalog_fail_no_array(worker *w, store_txn *txn, const char *name, const char *wanted);
INTERNAL int catalog_get_definition(worker *w, store_txn *txn, uint64_t id, span *out);

/* The spare of a name, or no bytes. For salvage. */
INTERNAL int catalog_get_spare_name(worker *w, store_txn *txn, uint64_t id, span *out);

/* For the value of a name that was found some other way. */
INTERNAL int catalog_parse_entry(worker *w, span value, catalog_entry *out);

/* Checks that a name is well formed and free, and gives out an id for its object. */
INTERNAL int catalog_reserve(worker *w, store_txn *txn, const char *name, uint64_t *id);

/* Its two halves, for what needs no spare keys. The id is greater than `above` too. */
INTERNAL int catalog_check_free(worker *w, store_txn *txn, const char *name);
INTERNAL int catalog_take_id(worker *w, store_txn *txn, uint64_t above, uint64_t *id);

INTERNAL int catalog_put(worker *w, store_txn *txn, const char *name, const catalog_entry *entry);
INTERNAL int catalog_put_definition(worker *w, store_txn *txn, uint64_t id, span definition);
INTERNAL int catalog_remove(worker *w, store_txn *txn, const char *name, uint64_t id);
INTERNAL int catalog_rename(worker *w, store_txn *txn, const char *from, const char *to);

/* Types and functions are texts, each kind with names of its own. NULL is for a missing one, and
 * removes one. */
INTERNAL int catalog_get_text(worker *w, store_txn *txn, arena *a, key_kind kind, const char *name,
                              const char **out);
INTERNAL int catalog_put_text(worker *w, store_txn *txn, key_kind kind, const char *name,
                              const char *text);

/* The names of one kind of object, in byte order, with NULL after them. Record tables include
 * the external and the sharded ones. */
INTERNAL int catalog_list(worker *w, store_txn *txn, catalog_kind kind, arena *a,
                          const char ***names, size_t *count);

/* Calls `visit` for each key with a prefix, in order. It may change the tree, and the scratch
 * memory that it takes is released. */
typedef int (*catalog_visitor)(worker *w, void *context, span key, span value);
INTERNAL int catalog_scan(worker *w, store_txn *txn, span prefix, catalog_visitor visit,
                          void *context);

#endif
