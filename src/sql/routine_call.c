/* routine_call.c: calls stored functions. SQLite cannot redefine a function while a statement
 * runs, so a name is registered once, and its view is looked up by each statement that calls it. */
#include "routine.h"

#define ROUTINE_MOST_DEPTH 100
#define ROUTINE_POINTER "arraydb_routines"

/* Data under a negative number lasts for the statement, whatever the arguments. */
#define ROUTINE_AUXDATA (-0x616462)

/* A prepared view. One that is running is off the list, so a recursive call prepares another. */
typedef struct routine_prepared {
    struct routine_prepared *next;
    const struct routine *routine;
    sqlite3_stmt *stmt;
    char *schema;
    sql_file *file; /* whose snapshot it holds, if it reads arrays */
} routine_prepared;

/* The views that one outermost statement has prepared. */
typedef struct routine_pool {
    routine_prepared *idle;
    call_pool queries;
} routine_pool;

typedef struct routine_frame {
    routine_pool *pool;
    int depth;
    int count;
    sqlite3_value **arguments;
} routine_frame;

/* One for a connection, which owns it through arraydb_argument(). */
typedef struct routine_state {
    struct routine *routines;
    const routine_frame *frame; /* of the call in progress, or NULL */
    const char *schema;         /* of the function that is called there */
    routine_own own;
} routine_state;

typedef struct routine {
    struct routine *next;
    routine_state *state;
    char name[];
} routine;

static void routine_prepared_free(routine_prepared *prepared) {
    sqlite3_finalize(prepared->stmt);
    if (prepared->file) sql_file_end_reading(prepared->file);
    sqlite3_free(prepared->schema);
    sqlite3_free(prepared);
}

static void routine_pool_free(void *object) {
    routine_pool *pool = object;
    call_pool_clear(&pool->queries);
    while (pool->idle) {
        routine_prepared *prepared = pool->idle;
        pool->idle = prepared->next;
        routine_prepared_free(prepared);
    }
    sqlite3_free(pool);
}

static int routine_hold_file(routine_prepared *prepared, const char *schema, char **message) {
    sql_file *file = NULL;
    int rc = sql_file_of_schema(prepared->routine->state->own.connection, schema, &file, message);
    if (file) rc = sql_file_begin_reading(file, message);
    if (rc == SQLITE_OK) prepared->file = file;
    sql_file_release(file);
    return rc;
}

static int routine_prepare_view(sqlite3 *db, routine_prepared *prepared, const char *schema,
                                char **message) {
    const routine *r = prepared->routine;
    char *text = sqlite3_mprintf("SELECT * FROM \"%w\".\"" ROUTINE_PREFIX "%w\"", schema, r->name);
    if (!text) return SQLITE_NOMEM;
    sql_file *outer = r->state->own.file;
    r->state->own.file = prepared->file;
    int rc = sqlite3_prepare_v2(db, text, -1, &prepared->stmt, NULL);
    r->state->own.file = outer;
    sqlite3_free(text);
    if (rc != SQLITE_OK) *message = sqlite3_mprintf("%s", sqlite3_errmsg(db));
    return rc;
}

static int routine_prepare(sqlite3 *db, routine_prepared *prepared, char **message) {
    const routine *r = prepared->routine;
    char *schema = NULL;
    char *definition = NULL;
    bool reads_arrays = false;
    int rc = routine_find(db, r->name, &schema, &definition, message);
    if (rc == SQLITE_OK && !schema) {
        *message = sqlite3_mprintf("it no longer exists");
        rc = SQLITE_ERROR;
    }
    prepared->schema = schema;
    if (rc == SQLITE_OK) rc = routine_guard(db, schema, r->name, message);
    if (rc == SQLITE_OK)
        rc = routine_own_provide(&r->state->own, schema, definition, &reads_arrays);
    if (rc == SQLITE_OK && reads_arrays) rc = routine_hold_file(prepared, schema, message);
    if (rc == SQLITE_OK) rc = routine_prepare_view(db, prepared, schema, message);
    sqlite3_free(definition);
    return rc;
}

static int routine_take(sqlite3 *db, const routine *r, routine_pool *pool, routine_prepared **out,
                        char **message) {
    for (routine_prepared **link = &pool->idle; *link; link = &(*link)->next) {
        if ((*link)->routine != r) continue;
        *out = *link;
        *link = (*link)->next;
        return SQLITE_OK;
    }
    routine_prepared *prepared = sqlite3_malloc64(sizeof *prepared);
    if (!prepared) return SQLITE_NOMEM;
    *prepared = (routine_prepared){.routine = r};
    int rc = routine_prepare(db, prepared, message);
    if (rc == SQLITE_OK) {
        *out = prepared;
    } else {
        routine_prepared_free(prepared);
    }
    return rc;
}

/* Only the innermost function is named, and the others pass its message on. */
static void routine_fail(sqlite3_context *context, int rc, const char *cause) {
    const routine *r = sqlite3_user_data(context);
    const char *start = "in the function ";
    bool is_named = strncmp(cause, start, strlen(start)) == 0;
    call_fail(context, rc,
              is_named ? sqlite3_mprintf("%s", cause)
                       : sqlite3_mprintf("%s%s: %s", start, r->name, cause));
    if (rc == SQLITE_INTERRUPT) sqlite3_result_error_code(context, rc);
}

static void routine_step(sqlite3_context *context, routine_prepared *prepared,
                         const routine_frame *frame) {
    routine_state *state = prepared->routine->state;
    const routine_state outer = *state;
    state->frame = frame;
    state->schema = prepared->schema;
    state->own.file = prepared->file;
    state->own.queries = &frame->pool->queries;
    int rc = sqlite3_step(prepared->stmt);
    state->frame = outer.frame;
    state->schema = outer.schema;
    state->own.file = outer.own.file;
    if (rc != SQLITE_ROW) {
        routine_fail(context, rc, sqlite3_errmsg(sqlite3_context_db_handle(context)));
    } else if (sqlite3_column_int(prepared->stmt, 1) != frame->count) {
        routine_fail(context, SQLITE_ERROR, "wrong number of arguments");
    } else {
        sqlite3_result_value(context, sqlite3_column_value(prepared->stmt, 0));
    }
    sqlite3_reset(prepared->stmt);
}

static void routine_run(sqlite3_context *context, const routine *r, const routine_frame *frame) {
    routine_prepared *prepared = NULL;
    char *message = NULL;
    int rc = routine_take(sqlite3_context_db_handle(context), r, frame->pool, &prepared, &message);
    if (rc != SQLITE_OK) {
        routine_fail(context, rc, message ? message : sqlite3_errstr(rc));
        sqlite3_free(message);
        return;
    }
    if (r->state->schema && strcmp(r->state->schema, prepared->schema) != 0) {
        routine_fail(context, SQLITE_ERROR,
                     "a function of another database may not call it"); /* Q3 */
    } else {
        routine_step(context, prepared, frame);
    }
    prepared->next = frame->pool->idle;
    frame->pool->idle = prepared;
}

static void routine_call(sqlite3_context *context, int count, sqlite3_value **arguments) {
    const routine *r = sqlite3_user_data(context);
    const routine_frame *outer = r->state->frame;
    routine_frame frame = {outer ? outer->pool : sqlite3_get_auxdata(context, ROUTINE_AUXDATA),
                           outer ? outer->depth + 1 : 1, count, arguments};
    if (frame.depth > ROUTINE_MOST_DEPTH) {
        routine_fail(context, SQLITE_ERROR, "calls are nested more than 100 deep");
        return;
    }
    if (frame.pool) {
        routine_run(context, r, &frame);
        return;
    }
    frame.pool = sqlite3_malloc64(sizeof *frame.pool);
    if (!frame.pool) {
        sqlite3_result_error_nomem(context);
        return;
    }
    *frame.pool = (routine_pool){0};
    routine_run(context, r, &frame);
    sqlite3_set_auxdata(context, ROUTINE_AUXDATA, frame.pool, routine_pool_free);
}

/* ---- The connection's state. It is found through SQL, so that loading twice shares it. ---- */

static void routine_argument(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    routine_state *state = sqlite3_user_data(context);
    routine_state **asked = (routine_state **)sqlite3_value_pointer(arguments[0], ROUTINE_POINTER);
    int n = sqlite3_value_int(arguments[0]);
    if (asked) {
        *asked = state;
    } else if (state->frame && n >= 1 && n <= state->frame->count) {
        sqlite3_result_value(context, state->frame->arguments[n - 1]);
    }
}

static int routine_find_state(sqlite3 *db, routine_state **out) {
    sqlite3_stmt *stmt = NULL;
    *out = NULL;
    int rc = sqlite3_prepare_v2(db, "SELECT arraydb_argument(?)", -1, &stmt, NULL);
    if (rc != SQLITE_OK) return rc;
    sqlite3_bind_pointer(stmt, 1, (void *)out, ROUTINE_POINTER, NULL);
    sqlite3_step(stmt);
    return sqlite3_finalize(stmt);
}

static void routine_state_free(void *object) {
    routine_state *state = object;
    while (state->routines) {
        routine *r = state->routines;
        state->routines = r->next;
        sqlite3_free(r);
    }
    routine_own_forget(&state->own, true);
    sql_connection_release(state->own.connection);
    sqlite3_free(state);
}

/* Names are compared as SQLite compares them. */
static int routine_is_function(sqlite3 *db, const char *name, bool *is_function) {
    sqlite3_stmt *stmt = NULL;
    *is_function = false;
    int rc = sqlite3_prepare_v2(db, "PRAGMA function_list", -1, &stmt, NULL);
    while (rc == SQLITE_OK && !*is_function && sqlite3_step(stmt) == SQLITE_ROW) {
        *is_function = sqlite3_stricmp((const char *)sqlite3_column_text(stmt, 0), name) == 0;
    }
    return rc == SQLITE_OK ? sqlite3_finalize(stmt) : rc;
}

/* A later load of the extension takes the state over. */
static int routine_adopt_state(sql_connection *connection) {
    routine_state *state;
    int rc = routine_find_state(connection->sqlite, &state);
    if (rc != SQLITE_OK || !state) return rc;
    sql_connection_release(state->own.connection);
    state->own.connection = sql_connection_share(connection);
    return SQLITE_OK;
}

int routine_register_calls(sql_connection *connection) {
    const int flags = SQLITE_UTF8 | SQLITE_INNOCUOUS;
    sqlite3 *db = connection->sqlite;
    bool is_there;
    int rc = routine_is_function(db, "arraydb_argument", &is_there);
    if (rc != SQLITE_OK) return rc;
    if (is_there) return routine_adopt_state(connection);
    routine_state *state = sqlite3_malloc64(sizeof *state);
    if (!state) return SQLITE_NOMEM;
    *state = (routine_state){.own.connection = sql_connection_share(connection)};
    rc = sqlite3_create_function_v2(db, "arraydb_argument", 1, flags, state, routine_argument, NULL,
                                    NULL, routine_state_free);
    if (rc != SQLITE_OK) return rc;
    return sqlite3_create_function(db, "arraydb_own_array_value", -1, flags, &state->own,
                                   routine_own_value, NULL, NULL);
}

int routine_provide_tables(sqlite3 *db, const char *schema, const char *definition) {
    routine_state *state;
    bool reads_arrays;
    int rc = routine_find_state(db, &state);
    if (rc != SQLITE_OK || !state) return rc;
    return routine_own_provide(&state->own, schema, definition, &reads_arrays);
}

void routine_forget_tables(sqlite3 *db) {
    routine_state *state;
    if (routine_find_state(db, &state) == SQLITE_OK && state)
        routine_own_forget(&state->own, false);
}

int routine_declare(sqlite3 *db, const char *name) {
    routine_state *state;
    int rc = routine_find_state(db, &state);
    if (rc != SQLITE_OK || !state) return rc == SQLITE_OK ? SQLITE_ERROR : rc;
    for (const routine *known = state->routines; known; known = known->next) {
        if (sqlite3_stricmp(known->name, name) == 0) return SQLITE_OK;
    }
    bool is_taken;
    rc = routine_is_function(db, name, &is_taken);
    if (rc != SQLITE_OK) return rc;
    size_t size = strlen(name) + 1;
    /* SQLite calls these for operators, whether they are defined or not. */
    is_taken |= sqlite3_stricmp(name, "regexp") == 0 || sqlite3_stricmp(name, "match") == 0;
    if (is_taken || size == 1 || size > ARRAYDB_MAX_NAME) return SQLITE_CONSTRAINT;
    routine *r = sqlite3_malloc64(sizeof *r + size);
    if (!r) return SQLITE_NOMEM;
    *r = (routine){state->routines, state};
    memcpy(r->name, name, size);
    /* Its body can do no more than the view that calls it. */
    rc = sqlite3_create_function(db, name, -1, SQLITE_UTF8 | SQLITE_INNOCUOUS, r, routine_call,
                                 NULL, NULL);
    if (rc == SQLITE_OK) {
        state->routines = r;
    } else {
        sqlite3_free(r);
    }
    return rc;
}
