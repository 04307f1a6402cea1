/* files.c: the calls of the API that read and write other files. */
#include "handle.h"

#include "../catalog/catalog.h"
#include "../format/csv.h"
#include "../transfer/transfer.h"

int arraydb_import_files(arraydb *db, const char *const *paths, size_t count, const char *name,
                         const arraydb_import_options *options) {
    api_call call;
    int rc = api_enter(db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, count ? (const void *)paths : NULL, "the path");
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = api_require(&call, paths[i], "the path");
    }
    if (rc == ARRAYDB_OK) rc = api_require(&call, name, "the name");
    if (rc == ARRAYDB_OK) rc = transfer_import(call.worker, call.txn, paths, count, name, options);
    catalog_entry made = {CATALOG_NOTHING, 0, {NULL, 0}};
    if (rc == ARRAYDB_OK && db->owner) rc = catalog_find(call.worker, call.txn.store, name, &made);
    rc = api_leave(&call, rc);
    return rc == ARRAYDB_OK && catalog_is_records(made.kind) ? db->owner->declare(db, name) : rc;
}

int arraydb_import(arraydb *db, const char *path, const char *name,
                   const arraydb_import_options *options) {
    return arraydb_import_files(db, &path, 1, name, options);
}

int arraydb_inspect(arraydb *db, const char *path, arraydb_reporter report, void *context) {
    api_call call;
    int rc = api_enter(db, ARRAYDB_READ, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, path, "the path");
    if (rc == ARRAYDB_OK) rc = api_require(&call, report ? db : NULL, "the reporter");
    if (rc == ARRAYDB_OK) rc = transfer_inspect(call.worker, &call.arena, path, report, context);
    return api_leave(&call, rc);
}

static int files_enter_to_write(arraydb *db, const char *path, const char *text, api_call *call) {
    int rc = api_enter(db, ARRAYDB_READ, call);
    if (rc == ARRAYDB_OK) rc = api_require(call, path, "the path");
    return rc == ARRAYDB_OK ? api_require(call, text, "the query") : rc;
}

int arraydb_export(arraydb *db, const char *path, const char *query) {
    api_call call;
    int rc = files_enter_to_write(db, path, query, &call);
    if (rc == ARRAYDB_OK) rc = transfer_export(call.worker, &call.arena, call.txn, path, query);
    return api_leave(&call, rc);
}

int arraydb_plot(arraydb *db, const char *path, const char *query) {
    api_call call;
    int rc = files_enter_to_write(db, path, query, &call);
    if (rc == ARRAYDB_OK) rc = transfer_plot(call.worker, &call.arena, call.txn, path, query);
    return api_leave(&call, rc);
}

size_t arraydb_csv_field(const char *text, size_t size, const char *separator, char *out) {
    return csv_write_field((span){(const uint8_t *)text, size}, separator, (uint8_t *)out);
}
