/* call_gather.c: the aggregate array_gather(QUERY, VALUE...), which looks up a cell for each row.
 * It only notes the points as rows come, and at the end reads each tile once, on all cores. */
#include "call_pool.h"

#include "../array/lookup.h"
#include "../format/npy.h"

typedef struct call_gather {
    call_kept *kept;
    lookup_list points;
    size_t most; /* that a blob can hold */
    bool failed;
} call_gather;

static worker *call_gather_worker(const call_gather *state) {
    return &state->kept->query.file->db->runtime.caller;
}

/* Running the query in the usual way names any mistake in it, or in its parameters. */
static int call_gather_refuse(call_gather *state, int count, sqlite3_value **values,
                              char **message) {
    call_query *query = &state->kept->query;
    int rc = call_bind(query, count, values, message);
    if (rc != SQLITE_OK) return rc;
    int step = arraydb_step(query->stmt);
    arraydb_reset(query->stmt);
    bool runs = step == ARRAYDB_ROW || step == ARRAYDB_DONE;
    return sql_fail(step,
                    runs ? "array_gather() takes one cell of a stored array, as in a[$1, $2]"
                         : arraydb_errmsg(query->file->db),
                    message);
}

static int call_gather_start(call_gather *state, sqlite3_context *context, sqlite3_value *text,
                             char **message) {
    sql_connection *connection = sqlite3_user_data(context);
    int rc = call_kept_open(connection, NULL, text, &state->kept, message);
    if (rc == SQLITE_OK) rc = call_kept_bind_cell(state->kept, message);
    if (rc != SQLITE_OK || !state->kept->cell) return rc;
    state->points.field = pinpoint_field(state->kept->cell);
    state->most = (size_t)sqlite3_limit(connection->sqlite, SQLITE_LIMIT_LENGTH, -1) /
                  type_size(state->points.field->type);
    return SQLITE_OK;
}

static int call_gather_add(call_gather *state, sqlite3_context *context, int count,
                           sqlite3_value **arguments, char **message) {
    if (!state->kept) {
        int rc = call_gather_start(state, context, count > 0 ? arguments[0] : NULL, message);
        if (rc != SQLITE_OK) return rc;
    } else if (!call_kept_has_text(state->kept, arguments[0])) {
        return sql_fail(ARRAYDB_ERROR, "array_gather() takes the same query for all rows", message);
    }
    int64_t point[ARRAYDB_MAX_RANK];
    if (!call_kept_find(state->kept, count - 1, arguments + 1, point)) {
        return call_gather_refuse(state, count - 1, arguments + 1, message);
    }
    if (state->points.count == state->most) {
        return sql_fail(ARRAYDB_TOOBIG, "the array is larger than a blob may be", message);
    }
    worker *w = call_gather_worker(state);
    int rc = lookup_add(w, &state->points, point);
    return rc == ARRAYDB_OK ? SQLITE_OK : sql_fail(rc, w->message, message);
}

void call_gather_step(sqlite3_context *context, int count, sqlite3_value **arguments) {
    call_gather *state = sqlite3_aggregate_context(context, sizeof *state);
    char *message = NULL;
    int rc = state ? call_gather_add(state, context, count, arguments, &message) : SQLITE_NOMEM;
    if (rc == SQLITE_OK) return;
    if (state) state->failed = true;
    call_fail(context, rc, message);
}

static int call_gather_write(worker *w, lookup_list *points, arena *a, buffer *out) {
    arraydb_field field = {.type = points->field->type};
    arraydb_schema schema = {
        .domain = {1, {0}, {(int64_t)points->count - 1}}, .field_count = 1, .fields = &field};
    cell_buffer cells;
    view v;
    int rc = cell_buffer_allocate(w, field.type, points->count, &cells);
    if (rc == ARRAYDB_OK) rc = lookup_read(w, points, &cells);
    lookup_free(w, points);
    if (rc != ARRAYDB_OK) return rc;
    rc = view_of_memory(w, a, &schema, cells.values, cells.has_nulls ? cells.nulls : NULL, &v);
    return rc == ARRAYDB_OK ? npy_write_buffer(w, &v, out) : rc;
}

static void call_gather_give(call_gather *state, sqlite3_context *context) {
    worker *w = api_start(state->kept->query.file->db);
    scratch_mark mark = scratch_save(w);
    arena a = {0};
    buffer file = {0};
    int rc = call_gather_write(w, &state->points, &a, &file);
    if (rc == ARRAYDB_OK) {
        sqlite3_result_blob64(context, file.bytes, file.size, SQLITE_TRANSIENT);
    } else {
        char *message = NULL;
        rc = sql_fail(rc, w->message, &message);
        call_fail(context, rc, message);
    }
    buffer_free(w, &file);
    arena_free(w, &a);
    scratch_restore(w, mark);
}

void call_gather_final(sqlite3_context *context) {
    call_gather *state = sqlite3_aggregate_context(context, 0);
    if (!state || !state->kept) return;
    if (!state->failed) call_gather_give(state, context);
    lookup_free(call_gather_worker(state), &state->points);
    call_kept_free(state->kept);
}
