/* call_pool.c: array_value(), with its queries parsed once, and bound once if they name a cell. */
#include "call_pool.h"

#include "../array/lookup.h"
#include "batch.h"

#define CALL_POOL_SIZE 64

/* ---- One query ---- */

static void call_kept_unbind(call_kept *kept) {
    worker *w = &kept->query.file->db->runtime.caller;
    arena_free(w, &kept->binding);
    store_end(w, kept->snapshot);
    kept->snapshot = NULL;
    kept->cell = NULL;
}

void call_kept_free(call_kept *kept) {
    if (!kept) return;
    if (kept->snapshot) call_kept_unbind(kept);
    call_close(&kept->query);
    sqlite3_free(kept);
}

int call_kept_open(sql_connection *connection, sql_file *file, sqlite3_value *text, call_kept **out,
                   char **message) {
    *out = NULL;
    const char *given = text ? call_text(text) : NULL;
    size_t size = given ? strlen(given) : 0;
    call_kept *kept = sqlite3_malloc64(sizeof *kept + size);
    if (!kept) return SQLITE_NOMEM;
    *kept = (call_kept){.asked = file, .size = size};
    if (given) memcpy(kept->text, given, size);
    int rc = file ? call_open_in(file, given, false, &kept->query, message)
                  : call_open(connection, given, false, &kept->query, message);
    if (rc == SQLITE_OK) {
        *out = kept;
    } else {
        call_kept_free(kept);
    }
    return rc;
}

bool call_kept_has_text(const call_kept *kept, sqlite3_value *text) {
    if (sqlite3_value_type(text) != SQLITE_TEXT) return false;
    const void *bytes = sqlite3_value_text(text);
    return bytes && (size_t)sqlite3_value_bytes(text) == kept->size &&
           memcmp(bytes, kept->text, kept->size) == 0;
}

/* Whether the query can do without the cells that SQL has written and the file still lacks. */
static bool call_kept_spares_batch(const call_kept *kept) {
    const sql_batch *batch = kept->query.file->share->batch;
    worker *w = &kept->query.file->db->runtime.caller;
    return batch && !pinpoint_may_read(w, batch->before, kept->query.stmt->statement, batch->array);
}

static bool call_kept_is_current(const call_kept *kept) {
    const sql_file *file = kept->query.file;
    if (!file->db->txn || store_stamp(file->db->txn) != store_stamp(kept->snapshot)) return false;
    const sql_batch *batch = file->share->batch;
    return !batch || !batch_holds(batch, pinpoint_field(kept->cell));
}

int call_kept_bind_cell(call_kept *kept, char **message) {
    if (kept->is_bound && (!kept->cell || call_kept_is_current(kept))) return SQLITE_OK;
    call_kept_unbind(kept);
    sql_file *file = kept->query.file;
    worker *w = api_start(file->db);
    array_txn txn;
    file->share->spares_batch = call_kept_spares_batch(kept);
    int rc = api_snapshot(file->db, &txn);
    file->share->spares_batch = false;
    kept->is_bound = rc == ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return sql_fail(rc, arraydb_errmsg(file->db), message);
    kept->snapshot = txn.store;
    scratch_mark mark = scratch_save(w);
    kept->cell = pinpoint_open(w, &kept->binding, txn, kept->query.stmt->statement);
    scratch_restore(w, mark);
    kept->takes_point = kept->cell && pinpoint_takes_point(kept->cell);
    if (!kept->cell) call_kept_unbind(kept);
    return SQLITE_OK;
}

static bool call_kept_find_any(call_kept *kept, int count, sqlite3_value **values, int64_t *point) {
    query_value parameters[PINPOINT_MOST_PARAMETERS];
    for (int i = 0; i < count; i++) {
        query_value *parameter = &parameters[i];
        int type = sqlite3_value_type(values[i]);
        if (type == SQLITE_INTEGER) {
            parameter->type = ARRAYDB_INT64;
            parameter->number.i = sqlite3_value_int64(values[i]);
        } else if (type == SQLITE_FLOAT) {
            parameter->type = ARRAYDB_FLOAT64;
            parameter->number.f = sqlite3_value_double(values[i]);
        } else if (type == SQLITE_NULL) {
            parameter->type = ARRAYDB_NULL;
        } else {
            const char *text = call_text(values[i]);
            if (!text) return false;
            parameter->type = ARRAYDB_TEXT;
            parameter->bytes = (span){(const uint8_t *)text, strlen(text)};
        }
    }
    return pinpoint_find(kept->cell, parameters, point);
}

bool call_kept_find(call_kept *kept, int count, sqlite3_value **values, int64_t *point) {
    if (!kept->cell || count != kept->query.stmt->parameter_count) return false;
    bool is_plain = kept->takes_point;
    for (int i = 0; is_plain && i < count; i++) {
        if (sqlite3_value_type(values[i]) != SQLITE_INTEGER)
            return call_kept_find_any(kept, count, values, point);
        point[i] = sqlite3_value_int64(values[i]);
        is_plain = point[i] >= -ARRAYDB_MAX_INDEX && point[i] <= ARRAYDB_MAX_INDEX;
    }
    return is_plain || call_kept_find_any(kept, count, values, point);
}

static int call_kept_give_cell(call_kept *kept, const int64_t *point, sqlite3_context *context,
                               char **message) {
    worker *w = &kept->query.file->db->runtime.caller;
    const source *field = pinpoint_field(kept->cell);
    lookup_value cell;
    int rc = lookup_cell(w, field, point, &cell);
    if (rc != ARRAYDB_OK) return sql_fail(rc, w->message, message);
    if (!cell.is_null) sql_result_number(context, field->type, cell.number);
    return SQLITE_OK;
}

static int call_kept_give_any(call_kept *kept, sqlite3_context *context, char **message) {
    call_query *query = &kept->query;
    query->file->share->spares_batch = call_kept_spares_batch(kept);
    int step = arraydb_step(query->stmt);
    query->file->share->spares_batch = false;
    if (step == ARRAYDB_ROW && arraydb_column_count(query->stmt) == 1) {
        query_value result;
        int rc = call_column(query, 0, &result, message);
        if (rc != SQLITE_OK) return rc;
        call_result(context, &result);
        step = arraydb_step(query->stmt);
    }
    if (step == ARRAYDB_DONE) return SQLITE_OK;
    if (step != ARRAYDB_ROW) return sql_fail(step, arraydb_errmsg(query->file->db), message);
    return sql_fail(ARRAYDB_ERROR, "the query of array_value() gives more than one value", message);
}

static int call_kept_run(call_kept *kept, sqlite3_context *context, int count,
                         sqlite3_value **values, char **message) {
    int rc = call_kept_bind_cell(kept, message);
    if (rc != SQLITE_OK) return rc;
    int64_t point[ARRAYDB_MAX_RANK];
    if (call_kept_find(kept, count, values, point)) {
        return call_kept_give_cell(kept, point, context, message);
    }
    rc = call_bind(&kept->query, count, values, message);
    if (rc == SQLITE_OK) rc = call_kept_give_any(kept, context, message);
    arraydb_reset(kept->query.stmt);
    return rc;
}

/* ---- The pool ---- */

/* Takes a query off the list, or else returns NULL and leaves room for one more. */
static call_kept *call_pool_take(call_pool *pool, const sql_file *file, sqlite3_value *text) {
    call_kept **link = &pool->first;
    for (int passed = 1; *link; link = &(*link)->next, passed++) {
        call_kept *kept = *link;
        bool is_wanted = text && kept->asked == file && call_kept_has_text(kept, text);
        if (!is_wanted && passed < CALL_POOL_SIZE) continue;
        *link = kept->next;
        if (is_wanted) return kept;
        call_kept_free(kept);
        break;
    }
    return NULL;
}

void call_pool_value(call_pool *pool, sql_connection *connection, sql_file *file,
                     sqlite3_context *context, int count, sqlite3_value **arguments) {
    sqlite3_value *text = count > 0 ? arguments[0] : NULL;
    char *message = NULL;
    call_kept *kept = call_pool_take(pool, file, text);
    int rc = kept ? SQLITE_OK : call_kept_open(connection, file, text, &kept, &message);
    if (kept) {
        kept->next = pool->first;
        pool->first = kept;
        rc = call_kept_run(kept, context, count - 1, arguments + 1, &message);
    }
    if (rc != SQLITE_OK) call_fail(context, rc, message);
}

void call_pool_clear(call_pool *pool) {
    while (pool->first) {
        call_kept *kept = pool->first;
        pool->first = kept->next;
        call_kept_free(kept);
    }
}
