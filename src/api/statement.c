/* statement.c: preparing statements, binding their parameters, and stepping through them. */
#include "statement.h"

static worker *api_statement_worker(arraydb_stmt *stmt) {
    return &stmt->db->runtime.caller;
}

/* ---- Preparing ---- */

static int api_parse(worker *w, arraydb_stmt *stmt, const char *text, const char **tail) {
    statement *parsed;
    int rc = query_parse(w, &stmt->parsed, text, &parsed, tail);
    if (rc != ARRAYDB_OK || !parsed) return rc;
    size_t count = (size_t)query_parameter_count(parsed);
    stmt->parameters = arena_allocate(w, &stmt->parsed, count * sizeof *stmt->parameters);
    stmt->parameter_memory = arena_allocate(w, &stmt->parsed, count * sizeof(arena));
    if (!stmt->parameters || !stmt->parameter_memory) return ARRAYDB_NOMEM;
    stmt->parameter_count = (int)count;
    stmt->statement = parsed;
    return ARRAYDB_OK;
}

int arraydb_prepare(arraydb *db, const char *text, arraydb_stmt **stmt, const char **tail) {
    if (stmt) *stmt = NULL;
    if (!db) return ARRAYDB_MISUSE;
    worker *w = api_start(db);
    if (!text || !stmt) return worker_fail(w, ARRAYDB_MISUSE, "the text or the statement is NULL");
    arraydb_stmt *made = memory_allocate_zeroed(w, sizeof *made);
    if (!made) return ARRAYDB_NOMEM;
    made->db = db;
    db->statement_count++;
    int rc = api_parse(w, made, text, tail);
    if (made->statement) {
        *stmt = made;
    } else {
        arraydb_finalize(made);
    }
    return rc;
}

int arraydb_reset(arraydb_stmt *stmt) {
    if (!stmt) return ARRAYDB_OK;
    worker *w = api_statement_worker(stmt);
    arena_free(w, &stmt->conversions);
    arena_free(w, &stmt->run);
    store_end(w, stmt->snapshot);
    stmt->snapshot = NULL;
    stmt->query = NULL;
    stmt->row = (query_row){0};
    return ARRAYDB_OK;
}

int arraydb_finalize(arraydb_stmt *stmt) {
    if (!stmt) return ARRAYDB_OK;
    worker *w = api_statement_worker(stmt);
    arraydb_reset(stmt);
    for (int i = 0; i < stmt->parameter_count; i++) {
        arena_free(w, &stmt->parameter_memory[i]);
    }
    arena_free(w, &stmt->parsed);
    stmt->db->statement_count--;
    memory_free(w, stmt);
    return ARRAYDB_OK;
}

int arraydb_stmt_readonly(arraydb_stmt *stmt) {
    if (!stmt) return 1;
    query_effect effect = query_effect_of(stmt->statement);
    return effect != QUERY_WRITES && effect != QUERY_BEGINS_WRITING;
}

/* ---- Parameters ---- */

int arraydb_bind_count(arraydb_stmt *stmt) {
    return stmt ? stmt->parameter_count : 0;
}

/* Forgets a parameter's value. A row may still point into it, so the statement must be at rest. */
static int api_unbind(arraydb_stmt *stmt, int index) {
    if (!stmt) return ARRAYDB_MISUSE;
    worker *w = api_start(stmt->db);
    if (stmt->query) return worker_fail(w, ARRAYDB_MISUSE, "reset the statement before binding");
    if (index < 1 || index > stmt->parameter_count) {
        return worker_fail(w, ARRAYDB_RANGE, "the statement has no parameter $%d", index);
    }
    arena_free(w, &stmt->parameter_memory[index - 1]);
    stmt->parameters[index - 1] = (query_value){0};
    return ARRAYDB_OK;
}

static int api_bind(arraydb_stmt *stmt, int index, query_value bound) {
    int rc = api_unbind(stmt, index);
    if (rc != ARRAYDB_OK) return rc;
    if (bound.bytes.bytes) {
        arena *memory = &stmt->parameter_memory[index - 1];
        bound.bytes.bytes =
            arena_copy(api_statement_worker(stmt), memory, bound.bytes.bytes, bound.bytes.size);
        if (!bound.bytes.bytes) return ARRAYDB_NOMEM;
    }
    stmt->parameters[index - 1] = bound;
    return ARRAYDB_OK;
}

int arraydb_bind_null(arraydb_stmt *stmt, int index) {
    return api_bind(stmt, index, (query_value){.type = ARRAYDB_NULL});
}

int arraydb_bind_int64(arraydb_stmt *stmt, int index, int64_t integer) {
    return api_bind(stmt, index, (query_value){.type = ARRAYDB_INT64, .number.i = integer});
}

int arraydb_bind_double(arraydb_stmt *stmt, int index, double real) {
    return api_bind(stmt, index, (query_value){.type = ARRAYDB_FLOAT64, .number.f = real});
}

int arraydb_bind_text(arraydb_stmt *stmt, int index, const char *text) {
    if (!text) return arraydb_bind_null(stmt, index);
    return api_bind(
        stmt, index,
        (query_value){.type = ARRAYDB_TEXT, .bytes = {(const uint8_t *)text, strlen(text)}});
}

int arraydb_bind_blob(arraydb_stmt *stmt, int index, const void *bytes, size_t size) {
    if (!bytes) return arraydb_bind_null(stmt, index);
    return api_bind(stmt, index, (query_value){.type = ARRAYDB_BLOB, .bytes = {bytes, size}});
}

int arraydb_bind_array(arraydb_stmt *stmt, int index, arraydb_type type, const arraydb_box *domain,
                       const void *cells, size_t size, const uint8_t *nulls) {
    int rc = api_unbind(stmt, index);
    if (rc != ARRAYDB_OK) return rc;
    worker *w = api_statement_worker(stmt);
    if (!domain || !type_is_cell(type)) {
        return worker_fail(w, ARRAYDB_MISUSE, "an array needs a domain and a cell type");
    }
    arena *memory = &stmt->parameter_memory[index - 1];
    arraydb_field *field = arena_copy(w, memory, &(arraydb_field){.type = type}, sizeof *field);
    view *array = arena_allocate(w, memory, sizeof *array);
    if (!field || !array) return ARRAYDB_NOMEM;
    arraydb_schema schema = {.domain = *domain, .field_count = 1, .fields = field};
    rc = view_check_memory(w, &schema, domain, cells, size);
    if (rc == ARRAYDB_OK) rc = view_of_memory(w, memory, &schema, cells, nulls, array);
    if (rc == ARRAYDB_OK)
        stmt->parameters[index - 1] = (query_value){.type = ARRAYDB_ARRAY, .array = array};
    return rc;
}

/* ---- Running ---- */

static int api_run_writer(arraydb_stmt *stmt) {
    api_call call;
    int rc = api_enter(stmt->db, ARRAYDB_WRITE, &call);
    array_txn before = {NULL, call.txn.cache};
    if (rc == ARRAYDB_OK) rc = store_fork(call.worker, call.txn.store, &before.store);
    query *run;
    if (rc == ARRAYDB_OK) {
        rc = query_start(call.worker, &call.arena, stmt->statement, stmt->parameters, before,
                         call.txn, &run);
    }
    arena_free(call.worker, &call.arena);
    store_end(call.worker, before.store);
    return api_leave(&call, rc);
}

static int api_next_row(arraydb_stmt *stmt) {
    worker *w = api_start(stmt->db);
    scratch_mark mark = scratch_save(w);
    arena_free(w, &stmt->conversions);
    int rc = ARRAYDB_OK;
    if (!stmt->query) {
        array_txn snapshot;
        rc = api_snapshot(stmt->db, &snapshot);
        stmt->snapshot = snapshot.store;
        if (rc == ARRAYDB_OK) {
            rc = query_start(w, &stmt->run, stmt->statement, stmt->parameters, snapshot, snapshot,
                             &stmt->query);
        }
    }
    if (rc == ARRAYDB_OK) rc = query_step(stmt->query, &stmt->row);
    scratch_restore(w, mark);
    if (rc != ARRAYDB_ROW) arraydb_reset(stmt);
    return rc;
}

/* ---- Savepoints by name ---- */

static int api_set_savepoint(arraydb *db, const char *name) {
    worker *w = api_start(db);
    if (!*name || strlen(name) > ARRAYDB_MAX_NAME) {
        return worker_fail(w, ARRAYDB_ERROR, "a name has 1 to %d bytes", ARRAYDB_MAX_NAME);
    }
    int level;
    int rc = arraydb_savepoint(db, &level);
    if (rc != ARRAYDB_OK) return rc;
    /* Those that the C API has set in between get empty names. */
    buffer *names = &db->savepoint_names;
    size_t added = (size_t)(level + 1) * sizeof(api_savepoint_name) - names->size;
    char *room = buffer_extend(w, names, added);
    if (!room) {
        names->failed = false;
        db->savepoint_count = level;
        (void)store_release(w, db->txn, level);
        return ARRAYDB_NOMEM;
    }
    memset(room, 0, added);
    memcpy(room + added - sizeof(api_savepoint_name), name, strlen(name) + 1);
    return ARRAYDB_OK;
}

/* Acts on the latest savepoint of that name. */
static int api_use_savepoint(arraydb *db, const char *name, int (*act)(arraydb *db, int level)) {
    const api_savepoint_name *names = (const api_savepoint_name *)db->savepoint_names.bytes;
    int named = db->txn && *name ? (int)(db->savepoint_names.size / sizeof *names) : 0;
    for (int level = BASE_MIN(named, db->savepoint_count) - 1; level >= 0; level--) {
        if (strcmp(names[level].text, name) == 0) return act(db, level);
    }
    return worker_fail(api_start(db), ARRAYDB_ERROR, "there is no savepoint named %s", name);
}

/* ---- Stepping ---- */

int arraydb_step(arraydb_stmt *stmt) {
    if (!stmt) return ARRAYDB_MISUSE;
    int rc = ARRAYDB_OK;
    switch (query_effect_of(stmt->statement)) {
    case QUERY_READS:
        return api_next_row(stmt);
    case QUERY_WRITES:
        rc = api_run_writer(stmt);
        break;
    case QUERY_BEGINS_READING:
        rc = arraydb_begin(stmt->db, ARRAYDB_READ);
        break;
    case QUERY_BEGINS_WRITING:
        rc = arraydb_begin(stmt->db, ARRAYDB_WRITE);
        break;
    case QUERY_COMMITS:
        rc = arraydb_commit(stmt->db);
        break;
    case QUERY_ROLLS_BACK:
        rc = arraydb_rollback(stmt->db);
        break;
    case QUERY_SETS_SAVEPOINT:
        rc = api_set_savepoint(stmt->db, query_savepoint_name(stmt->statement));
        break;
    case QUERY_RELEASES_SAVEPOINT:
        rc = api_use_savepoint(stmt->db, query_savepoint_name(stmt->statement), arraydb_release);
        break;
    case QUERY_ROLLS_BACK_TO_SAVEPOINT:
        rc =
            api_use_savepoint(stmt->db, query_savepoint_name(stmt->statement), arraydb_rollback_to);
        break;
    }
    return rc == ARRAYDB_OK ? ARRAYDB_DONE : rc;
}

static int api_run_script(arraydb *db, const char *text) {
    for (;;) {
        arraydb_stmt *stmt = NULL;
        int rc = worker_check_interrupt(&db->runtime.caller);
        if (rc == ARRAYDB_OK) rc = arraydb_prepare(db, text, &stmt, &text);
        if (!stmt) return rc;
        do {
            rc = arraydb_step(stmt);
        } while (rc == ARRAYDB_ROW);
        arraydb_finalize(stmt);
        if (rc != ARRAYDB_DONE) return rc;
        /* Preparing nothing could run out of memory, and so fail a call that has committed. */
        if (!text[strspn(text, "; \t\r\n")]) return ARRAYDB_OK;
    }
}

int arraydb_exec(arraydb *db, const char *text) {
    if (!db) return ARRAYDB_MISUSE;
    api_start(db);
    db->in_script = true;
    int rc = api_run_script(db, text);
    db->in_script = false;
    return rc;
}
