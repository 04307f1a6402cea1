/* call_gather.c: the aggregate array_gather(QUERY, VALUE...), which looks up a cell for each row.
 * It only notes the points as rows come, and at the end reads each tile once, on all cores. */
#include "call_pool.h"

#include "../array/lookup.h"
#include "../format/npy.h"

#define CALL_GATHER_BATCH 256

typedef struct call_gather {
    call_kept *kept;
    lookup_list points;
    size_t most; /* that a blob can hold */
    bool failed;
    size_t waiting; /* the points in the batch, which the list lacks */
    int64_t batch[CALL_GATHER_BATCH * ARRAYDB_MAX_RANK];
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
    worker *w = call_gather_worker(state);
    rc = lookup_start(w, pinpoint_field(state->kept->cell), &state->points);
    if (rc != ARRAYDB_OK) return sql_fail(rc, w->message, message);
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
    const source *field = state->points.field;
    if (!field || !call_kept_find(state->kept, count - 1, arguments + 1,
                                  state->batch + state->waiting * (size_t)field->domain.rank)) {
        return call_gather_refuse(state, count - 1, arguments + 1, message);
    }
    if (state->points.count + state->waiting == state->most) {
        return sql_fail(ARRAYDB_TOOBIG, "the array is larger than a blob may be", message);
    }
    if (++state->waiting < CALL_GATHER_BATCH) return SQLITE_OK;
    state->waiting = 0;
    worker *w = call_gather_worker(state);
    int rc = lookup_add(w, &state->points, state->batch, CALL_GATHER_BATCH);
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

static int call_gather_give_cells(worker *w, const arraydb_schema *schema, const cell_buffer *cells,
                                  sqlite3_context *context) {
    arena a = {0};
    buffer file = {0};
    view v;
    int rc =
        view_of_memory(w, &a, schema, cells->values, cells->has_nulls ? cells->nulls : NULL, &v);
    if (rc == ARRAYDB_OK) rc = npy_write_buffer(w, &v, &file);
    if (rc == ARRAYDB_OK) sqlite3_result_blob64(context, file.bytes, file.size, SQLITE_TRANSIENT);
    buffer_free(w, &file);
    arena_free(w, &a);
    return rc;
}

/* The cells are read straight into a blob, which serves unless they are integers with nulls. */
static int call_gather_read(worker *w, lookup_list *points, span header,
                            const arraydb_schema *schema, sqlite3_context *context) {
    arraydb_type type = points->field->type;
    uint64_t size = header.size + (uint64_t)points->count * type_size(type);
    uint8_t *nulls = type_is_float(type) ? NULL : scratch_allocate(w, points->count);
    uint8_t *blob = nulls || type_is_float(type) ? sqlite3_malloc64(size) : NULL;
    if (!blob) return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    memcpy(blob, header.bytes, header.size);
    cell_buffer cells = {blob + header.size, nulls, false};
    int rc = lookup_read(w, points, &cells);
    lookup_free(w, points);
    if (rc == ARRAYDB_OK && !cells.has_nulls) {
        sqlite3_result_blob64(context, blob, size, sqlite3_free);
        return rc;
    }
    if (rc == ARRAYDB_OK) rc = call_gather_give_cells(w, schema, &cells, context);
    sqlite3_free(blob);
    return rc;
}

static void call_gather_give(call_gather *state, sqlite3_context *context) {
    worker *w = api_start(state->kept->query.file->db);
    scratch_mark mark = scratch_save(w);
    lookup_list *points = &state->points;
    int rc = lookup_add(w, points, state->batch, state->waiting);
    arraydb_field field = {.type = points->field->type};
    arraydb_schema schema = {
        .domain = {1, {0}, {(int64_t)points->count - 1}}, .field_count = 1, .fields = &field};
    buffer header = {0};
    if (rc == ARRAYDB_OK) rc = npy_put_header(w, &schema, &header);
    if (rc == ARRAYDB_OK)
        rc = call_gather_read(w, points, (span){header.bytes, header.size}, &schema, context);
    if (rc != ARRAYDB_OK) {
        char *message = NULL;
        rc = sql_fail(rc, w->message, &message);
        call_fail(context, rc, message);
    }
    buffer_free(w, &header);
    scratch_restore(w, mark);
}

void call_gather_final(sqlite3_context *context) {
    call_gather *state = sqlite3_aggregate_context(context, 0);
    if (!state || !state->kept) return;
    if (!state->failed) call_gather_give(state, context);
    lookup_free(call_gather_worker(state), &state->points);
    call_kept_free(state->kept);
}
