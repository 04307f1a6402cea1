/* names.c: keeps tables and arrays from sharing a name. Every commit does so, and
 * arraydb_claim_names() does it sooner, where the cause of a refusal can be told. */
#include "vfs.h"

#include "call.h"

static int names_forget_one(worker *w, void *txn, span key, span value) {
    (void)value;
    return store_delete(w, txn, key);
}

int names_forget(worker *w, store_txn *txn) {
    static const uint8_t prefix[] = {KEY_SQL_NAME};
    return catalog_scan(w, txn, (span){prefix, sizeof prefix}, names_forget_one, txn);
}

int names_claim(worker *w, store_txn *txn, const char *name, const char *kind) {
    if (!*name || strlen(name) > ARRAYDB_MAX_NAME || strcmp(name, SHARE_ANCHOR) == 0) {
        return ARRAYDB_OK;
    }
    scratch_mark mark = scratch_save(w);
    catalog_entry entry = {CATALOG_NOTHING, 0, {NULL, 0}};
    int rc = strcmp(kind, NAMES_VIRTUAL) == 0 ? catalog_find(w, txn, name, &entry) : ARRAYDB_OK;
    bool declares_records = catalog_is_records(entry.kind) || entry.kind == CATALOG_SHARDED_TABLE;
    if (rc == ARRAYDB_OK && !declares_records) rc = catalog_check_free(w, txn, name);
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK || declares_records) return rc;
    return catalog_put_text(w, txn, KEY_SQL_NAME, name, kind);
}

/* The caller learns of a failed step when it finalizes the statement. */
static int names_claim_rows(arraydb *db, sqlite3_stmt *rows, char **message) {
    api_call call;
    int rc = api_enter(db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = names_forget(call.worker, call.txn.store);
    while (rc == ARRAYDB_OK && sqlite3_step(rows) == SQLITE_ROW) {
        const char *name = (const char *)sqlite3_column_text(rows, 0);
        const char *kind = sqlite3_column_int(rows, 1) ? "view" : "table";
        if (sqlite3_column_int(rows, 2)) kind = NAMES_VIRTUAL;
        rc = name ? names_claim(call.worker, call.txn.store, name, kind)
                  : worker_fail(call.worker, ARRAYDB_NOMEM, "out of memory");
    }
    rc = api_leave(&call, rc);
    return rc == ARRAYDB_OK ? SQLITE_OK : sql_fail(rc, arraydb_errmsg(db), message);
}

static int names_claim_schema(sqlite3 *connection, const char *schema, char **message) {
    sql_share *share = NULL;
    int rc = share_of_schema(connection, schema, &share);
    if (rc != SQLITE_OK || !share || !share->writer) return rc;
    char *text = sqlite3_mprintf(
        "SELECT name, type = 'view', type = 'table' AND rootpage = 0 FROM \"%w\".sqlite_schema"
        " WHERE type IN ('table', 'view')",
        schema);
    sqlite3_stmt *rows = NULL;
    rc = text ? sqlite3_prepare_v2(connection, text, -1, &rows, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    if (rc == SQLITE_OK) rc = names_claim_rows(share->db, rows, message);
    int ended = sqlite3_finalize(rows);
    return rc == SQLITE_OK ? ended : rc;
}

static void names_claim_all(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    (void)arguments;
    sqlite3 *connection = sqlite3_context_db_handle(context);
    char *message = NULL;
    int rc = SQLITE_OK;
    const char *schema;
    for (int i = 0; rc == SQLITE_OK && (schema = sqlite3_db_name(connection, i)); i++) {
        rc = names_claim_schema(connection, schema, &message);
    }
    if (rc == SQLITE_OK) return;
    call_fail(context, rc, message ? message : sqlite3_mprintf("%s", sqlite3_errstr(rc)));
}

int names_register(sqlite3 *connection) {
    int rc =
        sqlite3_create_function(connection, "arraydb_claim_names", 0,
                                SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, names_claim_all, NULL, NULL);
    return rc == SQLITE_BUSY ? SQLITE_OK : rc; /* it is there from an earlier load */
}
