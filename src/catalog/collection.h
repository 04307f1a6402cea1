/* collection.h: named sets of arrays.
 *
 * A collection's state in the catalogue is the text of its set type. Each member is an ordinary
 * array, named by the collection, `#` and its oid in ten digits. So members lie together in the
 * order of their insertion, and whatever reads, checks or copies arrays serves them too. */
#ifndef CATALOG_COLLECTION_H
#define CATALOG_COLLECTION_H

#include "catalog.h"

#define COLLECTION_OID_DIGITS 10
#define COLLECTION_MAX_NAME 230 /* leaves room for any oid */

typedef struct collection_member {
    char name[ARRAYDB_MAX_NAME + 1];
} collection_member;

INTERNAL int collection_create(worker *w, store_txn *txn, const char *name, span type);

/* Names a member that is about to be created. */
INTERNAL int collection_new_member(worker *w, store_txn *txn, const char *collection,
                                   collection_member *out);

/* For any new name that a user gives. One like a member's would pass by its collection's type. */
INTERNAL int collection_check_not_member(worker *w, const char *name);

/* Steps to the next member. An empty name stands before the first and after the last. */
INTERNAL int collection_next(worker *w, store_txn *txn, const char *collection,
                             collection_member *member);

/* If a name has the form of a member's, gives its oid and its collection's name. */
INTERNAL bool collection_parse_member(span name, uint64_t *oid, collection_member *collection);

#endif
