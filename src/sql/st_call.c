/* st_call.c: registers the ST_ functions, and takes each call from SQLite to its function. */
#include "st_call.h"

#include "../format/wkt.h"
#include "call.h"
#include "host.h"
#include "record.h"

#define ST_KEPT_BYTES ((size_t)1 << 20) /* of a buffer, between calls */

/* ---- Values ---- */

int st_read_geometry(worker *w, sqlite3_value *value, buffer *spare, span *wkb, geo_facts *facts) {
    int type = sqlite3_value_type(value);
    *wkb = (span){NULL, 0};
    if (type == SQLITE_NULL) {
        *facts = (geo_facts){.box = GEO_NO_BOX};
        return ARRAYDB_OK;
    }
    if (type != SQLITE_BLOB && type != SQLITE_TEXT) {
        return worker_fail(w, ARRAYDB_ERROR, "a geometry is WKB or WKT, not a number");
    }
    span given = {type == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value), 0};
    given.size = (size_t)sqlite3_value_bytes(value);
    if (!given.bytes && given.size) return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    if (type == SQLITE_TEXT) {
        size_t first = spare->size;
        int rc = wkt_read(w, given, 0, spare);
        if (rc != ARRAYDB_OK) return rc;
        given = (span){spare->bytes + first, spare->size - first};
    }
    *wkb = given;
    return geo_inspect(w, given, facts);
}

void st_result_geometry(sqlite3_context *context, span wkb) {
    sqlite3_result_blob64(context, wkb.bytes, wkb.size, SQLITE_TRANSIENT);
}

void st_result_point(sqlite3_context *context, double x, double y, double z, int srid) {
    uint8_t bytes[GEO_POINT_SIZE_MAX];
    st_result_geometry(context, (span){bytes, geo_write_point(x, y, z, srid, bytes)});
}

int st_give_geometry(st_call *c, int rc) {
    if (rc == ARRAYDB_OK) rc = buffer_status(c->out);
    if (rc == ARRAYDB_OK) st_result_geometry(c->context, (span){c->out->bytes, c->out->size});
    return rc;
}

int st_give_text(st_call *c, int rc) {
    if (rc == ARRAYDB_OK) rc = buffer_status(c->out);
    if (rc != ARRAYDB_OK) return rc;
    sqlite3_result_text64(c->context, (const char *)c->out->bytes, c->out->size, SQLITE_TRANSIENT,
                          SQLITE_UTF8);
    return ARRAYDB_OK;
}

int st_give_checked(st_call *c, int rc) {
    geo_facts facts;
    if (rc == ARRAYDB_OK) rc = buffer_status(c->out);
    if (rc == ARRAYDB_OK) rc = geo_inspect(c->w, (span){c->out->bytes, c->out->size}, &facts);
    if (rc == ARRAYDB_OK) rc = geo_check_bounds(c->w, facts.srid, &facts.box);
    return st_give_geometry(c, rc);
}

/* ---- Calls ---- */

static int st_refuse_argument(st_call *c, int argument, const char *wanted) {
    const unsigned char *text = sqlite3_value_text(c->values[argument]);
    bool is_blob = sqlite3_value_type(c->values[argument]) == SQLITE_BLOB;
    return worker_fail(c->w, ARRAYDB_ERROR, "argument %d must be %s, not '%.40s'", argument + 1,
                       wanted, text && !is_blob ? (const char *)text : "a blob");
}

int st_decode(st_call *c, int argument, char letter) {
    sqlite3_value *value = c->values[argument];
    if (letter == 'g') {
        st_geometry *g = &c->geometries[argument];
        return st_read_geometry(c->w, value, &c->state->spares[argument], &g->wkb, &g->facts);
    }
    if (letter == 't')
        return call_text(value) ? ARRAYDB_OK : st_refuse_argument(c, argument, "text");
    if (letter != 'n' && letter != 'i') return ARRAYDB_OK;
    int type = sqlite3_value_numeric_type(value);
    double given =
        type == SQLITE_INTEGER || type == SQLITE_FLOAT ? sqlite3_value_double(value) : NAN;
    c->numbers[argument] = given;
    if (!isfinite(given)) return st_refuse_argument(c, argument, "a finite number");
    if (letter == 'n' || (given == floor(given) && fabs(given) <= INT32_MAX)) return ARRAYDB_OK;
    return st_refuse_argument(c, argument, "an integer of 32 bits");
}

int st_require_shape(st_call *c, int argument, arraydb_shape shape) {
    arraydb_shape given = c->geometries[argument].facts.shape;
    if (given == shape) return ARRAYDB_OK;
    return worker_fail(c->w, ARRAYDB_ERROR, "it needs a %s, not a %s", geo_shape_name(shape),
                       geo_shape_name(given));
}

static void st_empty_buffer(worker *w, buffer *b) {
    if (b->failed || b->capacity > ST_KEPT_BYTES) {
        buffer_free(w, b);
        *b = (buffer){0};
    }
    b->size = 0;
}

int st_blame(st_state *state, int count, sqlite3_value **values, int rc) {
    for (int i = count - 1; rc == ARRAYDB_ERROR && state->connection && i >= 0; i--) {
        if (sqlite3_value_type(values[i]) != SQLITE_BLOB) continue;
        span wkb = {sqlite3_value_blob(values[i]), (size_t)sqlite3_value_bytes(values[i])};
        if (wkb.bytes) record_blame(&state->runtime.caller, state->connection, wkb);
    }
    return rc;
}

void st_finish(sqlite3_context *context, const st_binding *binding, int rc) {
    st_state *state = binding->state;
    worker *w = &state->runtime.caller;
    if (rc != ARRAYDB_OK) {
        char *message = NULL;
        worker_add_context(w, "%s", binding->function->name);
        int code = sql_fail(rc, w->message, &message);
        call_fail(context, code, message);
        if (rc == ARRAYDB_INTERRUPT) sqlite3_result_error_code(context, SQLITE_INTERRUPT);
    }
    atomic_store_explicit(&state->runtime.interrupted, false, memory_order_relaxed);
    st_empty_buffer(w, &state->spares[0]);
    st_empty_buffer(w, &state->spares[1]);
    st_empty_buffer(w, &state->out);
    if (!w->scratch) return;
    scratch_restore(w, (scratch_mark){0});
    scratch_trim(w);
}

static char st_letter(const char *signature, int argument) {
    for (int i = 0; i <= argument; i++) {
        if (signature[i] == '|') return signature[argument + 1];
    }
    return signature[argument];
}

static void st_dispatch(sqlite3_context *context, int count, sqlite3_value **values) {
    const st_binding *binding = sqlite3_user_data(context);
    const st_function *f = binding->function;
    for (int i = 0; i < count; i++) {
        if (sqlite3_value_type(values[i]) == SQLITE_NULL && f->signature[0] != '?') return;
    }
    st_call c;
    c.context = context;
    c.state = binding->state;
    c.w = &c.state->runtime.caller;
    c.option = f->option;
    c.count = count;
    c.values = values;
    c.out = &c.state->out;
    memset(c.numbers, 0, sizeof c.numbers);
    int rc = ARRAYDB_OK;
    for (int i = 0; rc == ARRAYDB_OK && i < count; i++) {
        rc = st_decode(&c, i, st_letter(f->signature, i));
    }
    if (rc == ARRAYDB_OK) rc = f->run(&c);
    st_finish(context, binding, st_blame(c.state, count, values, rc));
}

/* ---- The state ---- */

static const st_function *(*const st_families[])(void) = {st_relations, st_constructors,
                                                          st_accessors, st_operations, st_courses};

st_state *st_state_new(sqlite3 *db, sql_connection *connection) {
    size_t count = ST_MOST_AGGREGATES;
    for (size_t i = 0; i < BASE_COUNT(st_families); i++) {
        for (const st_function *f = st_families[i](); f->name; f++) {
            count++;
        }
    }
    st_state *state = sqlite3_malloc64(sizeof *state + count * sizeof(st_binding));
    if (!state) return NULL;
    *state = (st_state){.references = 1,
                        .connection = connection ? sql_connection_share(connection) : NULL,
                        .bindings = (st_binding *)(state + 1)};
    runtime_init(&state->runtime, NULL, arraydb_default_os());
    state->runtime.progress = host_is_interrupted;
    state->runtime.progress_context = db;
    return state;
}

void st_state_release(void *shared) {
    st_state *state = shared;
    if (!state || --state->references > 0) return;
    worker *w = &state->runtime.caller;
    st_forget_prepared(state);
    arena_free(w, &state->transform_arena);
    buffer_free(w, &state->spares[0]);
    buffer_free(w, &state->spares[1]);
    buffer_free(w, &state->out);
    runtime_destroy(&state->runtime);
    if (state->connection) sql_connection_release(state->connection);
    sqlite3_free(state);
}

static st_binding *st_binding_of(st_state *state, const st_function *function) {
    for (size_t i = state->binding_count; i-- > 0;) {
        if (state->bindings[i].function == function) return &state->bindings[i];
    }
    state->bindings[state->binding_count] = (st_binding){state, function};
    return &state->bindings[state->binding_count++];
}

st_binding *st_bind(st_state *state, const st_function *function) {
    state->references++;
    return st_binding_of(state, function);
}

void st_unbind(void *binding) {
    st_state_release(((st_binding *)binding)->state);
}

static int st_register_function(sqlite3 *db, st_state *state, const st_function *f) {
    int least = (int)strcspn(f->signature, "|");
    int most = (int)strlen(f->signature) - (f->signature[least] == '|');
    int rc = SQLITE_OK;
    for (int count = least; rc == SQLITE_OK && count <= most; count++) {
        rc = sqlite3_create_function_v2(db, f->name, count, ST_FLAGS, st_bind(state, f),
                                        st_dispatch, NULL, NULL, st_unbind);
    }
    return rc;
}

int st_register(sqlite3 *db, sql_connection *connection) {
    st_state *state = st_state_new(db, connection);
    int rc = state ? st_register_aggregates(db, state) : SQLITE_NOMEM;
    for (size_t i = 0; i < BASE_COUNT(st_families); i++) {
        for (const st_function *f = st_families[i](); rc == SQLITE_OK && f->name; f++) {
            rc = st_register_function(db, state, f);
        }
    }
    st_state_release(state);
    return rc;
}

bool st_find_predicate(st_state *state, const char *name, int count, st_overload *out) {
    for (const st_function *f = st_relations(); f->name; f++) {
        if (sqlite3_stricmp(f->name, name) != 0) continue;
        *out = (st_overload){st_dispatch, st_binding_of(state, f), RELATION_INTERSECTS,
                             .is_distance = strcmp(f->name, "ST_DWithin") == 0};
        return out->is_distance ? count == 3 : count == 2 && relation_parse(name, &out->relation);
    }
    return false;
}
