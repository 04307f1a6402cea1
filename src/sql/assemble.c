/* assemble.c: the aggregate array_agg(INDEX..., VALUE), which builds a .npy blob from rows. */
#include "call.h"
#include "number.h"

#include "../format/npy.h"

#include <math.h>

/* It needs no file, so it has a runtime of its own. */
typedef struct assemble_state {
    runtime runtime;
    box domain;
    bool has_floats;
    buffer rows; /* each its indexes, and then an assemble_value */
} assemble_state;

typedef struct assemble_value {
    int64_t integer;
    double real;
} assemble_value;

static void assemble_fail(sqlite3_context *context, const worker *w, int rc) {
    char *message = NULL;
    rc = sql_fail(rc, w->message, &message);
    call_fail(context, rc, message);
}

static int assemble_add(worker *w, assemble_state *state, int rank, sqlite3_value **arguments) {
    if (rank < 1 || rank > ARRAYDB_MAX_RANK) {
        return worker_fail(w, ARRAYDB_ERROR, "array_agg() takes 1 to 8 indexes, and a value");
    }
    int64_t point[ARRAYDB_MAX_RANK];
    state->domain.rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        sql_number given = sql_number_of(arguments[axis]);
        if (!sql_number_is_valid(&given) || given.real != floor(given.real) || given.real < 0 ||
            given.real > INT32_MAX) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "an index of array_agg() must be a whole number from 0 to 2^31 - 1");
        }
        point[axis] = (int64_t)given.real;
        state->domain.hi[axis] = BASE_MAX(state->domain.hi[axis], point[axis]);
    }
    sql_number given = sql_number_of(arguments[rank]);
    if (given.type == SQLITE_NULL) {
        given.real = NAN;
    } else if (!sql_number_is_valid(&given)) {
        return worker_fail(w, ARRAYDB_ERROR, "a value of array_agg() must be a number or NULL");
    }
    state->has_floats |= given.type != SQLITE_INTEGER;
    assemble_value value = {given.integer, given.real};
    buffer_append(w, &state->rows, point, (size_t)rank * sizeof *point);
    buffer_append(w, &state->rows, &value, sizeof value);
    return buffer_status(&state->rows);
}

static void assemble_step(sqlite3_context *context, int count, sqlite3_value **arguments) {
    assemble_state *state = sqlite3_aggregate_context(context, sizeof *state);
    if (!state) {
        sqlite3_result_error_nomem(context);
        return;
    }
    worker *w = &state->runtime.caller;
    if (!w->runtime) {
        runtime_init(&state->runtime, NULL, arraydb_default_os());
        state->runtime.threads = 1;
    }
    int rc = assemble_add(w, state, count - 1, arguments);
    if (rc != ARRAYDB_OK) assemble_fail(context, w, rc);
}

static int assemble_place(worker *w, const assemble_state *state, arraydb_type type, number *cells,
                          uint8_t *nulls) {
    size_t point_size = (size_t)state->domain.rank * sizeof(int64_t);
    for (size_t at = 0; at < state->rows.size; at += point_size + sizeof(assemble_value)) {
        box point = {.rank = state->domain.rank};
        assemble_value value;
        memcpy(point.lo, state->rows.bytes + at, point_size);
        memcpy(&value, state->rows.bytes + at + point_size, sizeof value);
        size_t cell = box_offset(&state->domain, point.lo);
        if (!nulls[cell]) {
            memcpy(point.hi, point.lo, sizeof point.hi);
            return worker_fail(w, ARRAYDB_ERROR, "array_agg() has two rows for the cell %s",
                               box_format(&point).text);
        }
        nulls[cell] = 0;
        cells[cell] =
            type_is_float(type) ? (number){.f = value.real} : (number){.i = value.integer};
    }
    return ARRAYDB_OK;
}

static int assemble_write(worker *w, const assemble_state *state, int limit, arena *a,
                          buffer *out) {
    uint64_t count = box_cells(&state->domain);
    if (size_multiply(count, sizeof(number)) > (uint64_t)limit) {
        return worker_fail(w, ARRAYDB_TOOBIG, "the array is larger than a blob may be");
    }
    size_t row_size = (size_t)state->domain.rank * sizeof(int64_t) + sizeof(assemble_value);
    bool needs_floats = state->has_floats || state->rows.size / row_size < count;
    arraydb_field field = {.type = needs_floats ? ARRAYDB_FLOAT64 : ARRAYDB_INT64};
    number *cells = arena_allocate(w, a, count * sizeof *cells);
    uint8_t *nulls = arena_allocate(w, a, count);
    if (!cells || !nulls) return ARRAYDB_NOMEM;
    memset(nulls, 1, (size_t)count);
    arraydb_schema schema = {.domain = state->domain, .field_count = 1, .fields = &field};
    view v;
    int rc = assemble_place(w, state, field.type, cells, nulls);
    if (rc == ARRAYDB_OK)
        rc = view_of_memory(w, a, &schema, cells, needs_floats ? nulls : NULL, &v);
    return rc == ARRAYDB_OK ? npy_write_buffer(w, &v, out) : rc;
}

static void assemble_final(sqlite3_context *context) {
    assemble_state *state = sqlite3_aggregate_context(context, 0);
    if (!state) return;
    worker *w = &state->runtime.caller;
    if (state->rows.size > 0 && !state->rows.failed) {
        int limit = sqlite3_limit(sqlite3_context_db_handle(context), SQLITE_LIMIT_LENGTH, -1);
        arena a = {0};
        buffer file = {0};
        int rc = assemble_write(w, state, limit, &a, &file);
        if (rc == ARRAYDB_OK) {
            sqlite3_result_blob64(context, file.bytes, file.size, SQLITE_TRANSIENT);
        } else {
            assemble_fail(context, w, rc);
        }
        buffer_free(w, &file);
        arena_free(w, &a);
    }
    buffer_free(w, &state->rows);
    runtime_destroy(&state->runtime);
}

int assemble_register(sqlite3 *db) {
    int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;
    return sqlite3_create_function(db, "array_agg", -1, flags, NULL, NULL, assemble_step,
                                   assemble_final);
}
