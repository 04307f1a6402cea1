/* st_prepared.c: keeps the geometries that come again and again, parsed and indexed.
 *
 * SQLite tells a function only of constants. So geometries are known by their bytes, which also
 * finds the outer row of a join, and the rows of an inner table that is read many times. */
#include "st_call.h"

#include "../base/bytes.h"

#define ST_PREPARED_BYTES ((size_t)8 << 20) /* of values; past it, all are forgotten */
#define ST_PREPARED_OVERHEAD 2048
#define ST_PREPARED_GROWTH 32 /* of the uses, from one index to the next and finer one */
#define ST_PREPARED_FINEST (1 << 15)

typedef struct st_prepared {
    struct st_prepared *next;
    arena arena;
    span key; /* the argument as it came */
    bool is_text;
    uintptr_t serial;
    uint64_t uses;
    uint64_t next_index; /* the use at which it is made */
    geo_figure figure;
    const geo_index *index;
} st_prepared;

static void st_free_prepared(worker *w, st_prepared *p) {
    arena_free(w, &p->arena);
    memory_free(w, p);
}

void st_forget_prepared(st_state *state) {
    for (size_t i = 0; i < ST_PREPARED_LISTS; i++) {
        while (state->prepared[i]) {
            st_prepared *p = state->prepared[i];
            state->prepared[i] = p->next;
            st_free_prepared(&state->runtime.caller, p);
        }
    }
    state->constants[0] = NULL;
    state->constants[1] = NULL;
    state->prepared_size = 0;
}

/* The bytes of a blob or a text, and else none. */
static span st_key_of(sqlite3_value *value) {
    int type = sqlite3_value_type(value);
    const uint8_t *bytes = type == SQLITE_BLOB   ? sqlite3_value_blob(value)
                           : type == SQLITE_TEXT ? sqlite3_value_text(value)
                                                 : NULL;
    return (span){bytes, bytes ? (size_t)sqlite3_value_bytes(value) : 0};
}

static st_prepared **st_list_of(st_state *state, span key) {
    uint64_t hash = key.size;
    for (size_t i = 0; key.size >= 32 && i < 4; i++) {
        size_t offset = (i < 2 ? key.size / 2 : key.size - 32) + 8 * i;
        hash = (hash ^ hash >> 29 ^ bytes_load64(key.bytes + offset)) * 0x9e3779b97f4a7c15u;
    }
    return &state->prepared[(hash ^ hash >> 40) % ST_PREPARED_LISTS];
}

static st_prepared *st_find_prepared(st_call *c, int argument) {
    st_prepared *p = c->state->constants[argument];
    if (p && (uintptr_t)sqlite3_get_auxdata(c->context, argument) == p->serial) return p;
    span key = st_key_of(c->values[argument]);
    bool is_text = sqlite3_value_type(c->values[argument]) == SQLITE_TEXT;
    for (p = key.bytes ? *st_list_of(c->state, key) : NULL; p; p = p->next) {
        if (p->key.size != key.size || p->is_text != is_text) continue;
        if (memcmp(p->key.bytes, key.bytes, key.size) == 0) return p;
    }
    return NULL;
}

static int st_add_prepared(st_call *c, int argument, st_prepared **out) {
    st_state *state = c->state;
    span key = st_key_of(c->values[argument]);
    span wkb = c->geometries[argument].wkb;
    st_prepared *p = memory_allocate_zeroed(c->w, sizeof *p);
    if (!p) return ARRAYDB_NOMEM;
    p->is_text = sqlite3_value_type(c->values[argument]) == SQLITE_TEXT;
    p->key = (span){arena_copy(c->w, &p->arena, key.bytes, key.size), key.size};
    wkb.bytes = p->is_text ? arena_copy(c->w, &p->arena, wkb.bytes, wkb.size) : p->key.bytes;
    int rc =
        p->key.bytes && wkb.bytes ? geo_parse(c->w, &p->arena, wkb, &p->figure) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) {
        st_free_prepared(c->w, p);
        return rc;
    }
    st_prepared **list = st_list_of(state, key);
    p->serial = ++state->serial;
    p->next = *list;
    *list = p;
    state->prepared_size += wkb.size + ST_PREPARED_OVERHEAD;
    *out = p;
    return ARRAYDB_OK;
}

static int st_use_prepared(st_call *c, int argument, st_prepared *p) {
    /* SQLite keeps this mark only for a constant, which then needs no comparing of bytes. Setting
     * it costs an allocation, so that is seldom tried. */
    if (++p->uses % ST_PREPARED_GROWTH == 2) {
        c->state->constants[argument] = p;
        sqlite3_set_auxdata(c->context, argument, (void *)p->serial, NULL);
    }
    if (p->uses < p->next_index) return ARRAYDB_OK;
    const geo_index *finer;
    int rc = geo_index_new(c->w, &p->arena, &p->figure, p->uses * 8, &finer);
    if (rc != ARRAYDB_OK) return rc;
    p->index = finer;
    p->next_index = p->uses < ST_PREPARED_FINEST ? p->uses * ST_PREPARED_GROWTH : UINT64_MAX;
    return ARRAYDB_OK;
}

/* Neither is known. Either may be the one that comes again, so both are kept, but for a point. */
static int st_add_pair(st_call *c, st_prepared *found[2]) {
    if (c->state->prepared_size > ST_PREPARED_BYTES) st_forget_prepared(c->state);
    int rc = st_decode(c, 0, 'g');
    if (rc == ARRAYDB_OK) rc = st_decode(c, 1, 'g');
    if (rc != ARRAYDB_OK) return rc;
    int larger = c->geometries[1].facts.point_count >= c->geometries[0].facts.point_count;
    rc = st_add_prepared(c, larger, &found[larger]);
    bool keeps_both = c->geometries[!larger].facts.point_count > 1 ||
                      sqlite3_value_type(c->values[!larger]) == SQLITE_TEXT;
    return rc == ARRAYDB_OK && keeps_both ? st_add_prepared(c, !larger, &found[!larger]) : rc;
}

int st_prepare_pair(st_call *c, st_pair *out) {
    st_prepared *found[] = {st_find_prepared(c, 0), st_find_prepared(c, 1)};
    int rc = found[0] || found[1] ? ARRAYDB_OK : st_add_pair(c, found);
    if (rc != ARRAYDB_OK) return rc;
    int chosen = !found[0] || (found[1] && found[1]->figure.facts.point_count >=
                                               found[0]->figure.facts.point_count);
    st_prepared *p = found[chosen];
    assert(p);
    rc = st_use_prepared(c, chosen, p);
    *out = (st_pair){p->index, chosen, st_key_of(c->values[!chosen])};
    if (rc != ARRAYDB_OK || sqlite3_value_type(c->values[!chosen]) == SQLITE_BLOB) return rc;
    if (!found[!chosen]) rc = st_decode(c, !chosen, 'g');
    out->other = found[!chosen] ? found[!chosen]->figure.wkb : c->geometries[!chosen].wkb;
    return rc;
}
