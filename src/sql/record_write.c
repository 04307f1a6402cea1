/* record_write.c: INSERT, UPDATE and DELETE on a record table. A row is checked in full before the
 * batch is changed, since SQLite sets no savepoint for a statement of one row. */
#include "record_batch.h"

#include "../records/records.h"

typedef struct record_change {
    worker *worker;
    const record_table *table;
    record_batch *batch;
    bool removes;  /* the row `from` */
    bool replaces; /* a row that has the rowid `to` */
    bool has_conflict;
    int64_t from;
    int64_t to;
} record_change;

static int record_choose_id(record_change *change, sqlite3_value *given) {
    worker *w = change->worker;
    record_cell id = {.kind = SQLITE_NULL};
    int rc = ARRAYDB_OK;
    if (sqlite3_value_type(given) != SQLITE_NULL)
        rc = record_convert(w, given, ARRAYDB_INT64, &change->batch->spare, &id);
    change->to = id.kind == SQLITE_NULL ? change->batch->next_id : id.number.i;
    if (rc == ARRAYDB_OK && id.kind == SQLITE_NULL && change->removes)
        rc = worker_fail(w, ARRAYDB_ERROR, "it cannot be null");
    if (rc == ARRAYDB_OK && change->to == INT64_MAX)
        rc = worker_fail(w, ARRAYDB_RANGE, "it must be less than %" PRId64, INT64_MAX);
    if (rc != ARRAYDB_OK) worker_add_context(w, "%s, the rowid", change->table->name);
    return rc;
}

static int record_check_vacant(record_change *change) {
    if (change->to >= change->batch->next_id) return ARRAYDB_OK;
    if (change->removes && change->to == change->from) return ARRAYDB_OK;
    int rc = record_batch_finds(change->worker, change->batch, change->to, &change->replaces);
    if (rc != ARRAYDB_OK || !change->replaces) return rc;
    if (sqlite3_vtab_on_conflict(change->table->connection->sqlite) == SQLITE_REPLACE) return rc;
    change->has_conflict = true;
    return worker_fail(change->worker, ARRAYDB_ERROR, "%s already has the rowid %" PRId64,
                       change->table->name, change->to);
}

/* A batch cannot take back a row that it has added, so then it is stored first. */
static int record_make_removable(record_change *change) {
    if (!(change->removes && record_batch_has_added(change->batch, change->from)) &&
        !(change->replaces && record_batch_has_added(change->batch, change->to)))
        return ARRAYDB_OK;
    int rc = record_batch_flush(change->table->file->share);
    return rc == ARRAYDB_OK ? record_batch_open(change->table, &change->batch) : rc;
}

static int record_put_value(record_change *change, int column, sqlite3_value *value) {
    worker *w = change->worker;
    record_batch *batch = change->batch;
    const arraydb_table *table = &batch->rows->table;
    arraydb_type type = table->columns[column].type;
    record_cell cell;
    batch->spare.size = 0;
    batch->spare.failed = false;
    int rc = record_convert(w, value, type, &batch->spare, &cell);
    if (rc == ARRAYDB_OK && type == ARRAYDB_GEOMETRY && cell.kind != SQLITE_NULL)
        rc = records_check_geometry(w, table, cell.bytes);
    if (rc == ARRAYDB_OK) {
        record_log_put(w, &batch->added, &cell);
    } else {
        worker_add_context(w, "%s, row %" PRId64 ", column %s", change->table->name, change->to,
                           table->columns[column].name);
    }
    return rc;
}

static int record_put_row(record_change *change, sqlite3_value **values) {
    record_log *log = &change->batch->added;
    int count = change->table->table.column_count;
    for (int hidden = 0; hidden < RECORD_HIDDEN_COUNT && !change->removes; hidden++) {
        if (sqlite3_value_type(values[hidden]) == SQLITE_NULL) continue;
        return worker_fail(change->worker, ARRAYDB_ERROR,
                           "_near, _radius and _distance are for searches, and hold nothing");
    }
    int rc = record_log_start_row(change->worker, log, change->to);
    for (int column = 0; column < count && rc == ARRAYDB_OK; column++) {
        rc = record_put_value(change, column, values[RECORD_HIDDEN_COUNT + column]);
    }
    return record_log_end_row(log, change->to, rc);
}

static int record_apply(record_change *change, int count, sqlite3_value **values) {
    bool adds = count > 1;
    change->removes = sqlite3_value_type(values[0]) != SQLITE_NULL;
    if (change->removes) change->from = sqlite3_value_int64(values[0]);
    int rc = record_batch_open(change->table, &change->batch);
    if (rc == ARRAYDB_OK && adds) rc = record_choose_id(change, values[1]);
    if (rc == ARRAYDB_OK && adds) rc = record_check_vacant(change);
    if (rc == ARRAYDB_OK) rc = record_make_removable(change);
    if (rc == ARRAYDB_OK && adds) rc = record_put_row(change, values + 2);
    if (rc != ARRAYDB_OK) return rc;
    if (change->removes) record_batch_mark_deleted(change->batch, change->from);
    if (change->replaces) record_batch_mark_deleted(change->batch, change->to);
    if (adds) record_batch_mark_added(change->batch, change->to);
    return ARRAYDB_OK;
}

int record_update(sqlite3_vtab *base, int count, sqlite3_value **values, sqlite3_int64 *rowid) {
    record_table *table = (record_table *)base;
    if (!table->file) return record_check_file(table);
    record_change change = {.worker = &table->file->share->worker, .table = table};
    int rc = record_apply(&change, count, values);
    *rowid = change.to;
    if (rc == ARRAYDB_OK) return SQLITE_OK;
    rc = sql_fail(rc, change.worker->message, &base->zErrMsg);
    return change.has_conflict ? SQLITE_CONSTRAINT_ROWID : rc;
}
