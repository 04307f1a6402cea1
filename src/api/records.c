/* records.c: the calls of the API that create, describe and change record tables. */
#include "handle.h"

#include "../catalog/collection.h"
#include "../records/records.h"

int arraydb_records_create(arraydb *db, const char *name, const arraydb_table *table) {
    api_call call;
    int rc = api_enter_named(db, ARRAYDB_WRITE, name, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, table, "the table");
    if (rc == ARRAYDB_OK) rc = collection_check_not_member(call.worker, name);
    if (rc == ARRAYDB_OK) rc = records_create(call.worker, call.txn, name, table);
    return api_leave(&call, rc);
}

int arraydb_records_list(arraydb *db, char ***names) {
    return api_list(db, records_list, names);
}

int arraydb_records_describe(arraydb *db, const char *name, arraydb_table **table) {
    if (table) *table = NULL;
    api_call call;
    int rc = api_enter_named(db, ARRAYDB_READ, name, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, (const void *)table, "the place for the table");
    if (rc == ARRAYDB_OK) rc = records_describe(call.worker, call.txn, name, table);
    return api_leave(&call, rc);
}

int arraydb_records_append(arraydb *db, const char *name, const arraydb_rows *rows,
                           int64_t *first_id) {
    api_call call;
    int rc = api_enter_named(db, ARRAYDB_WRITE, name, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, rows, "the batch of rows");
    if (rc == ARRAYDB_OK) rc = records_append(call.worker, call.txn, name, rows, first_id);
    return api_leave(&call, rc);
}

int arraydb_records_delete(arraydb *db, const char *name, const int64_t *ids, size_t count) {
    api_call call;
    int rc = api_enter_named(db, ARRAYDB_WRITE, name, &call);
    if (rc == ARRAYDB_OK && count > 0) rc = api_require(&call, ids, "the list of rowids");
    if (rc == ARRAYDB_OK) rc = records_delete(call.worker, call.txn, name, ids, count);
    return api_leave(&call, rc);
}
