/* afar.c: an external table has the definition of a stored one, and for its state a reference to a
 * layer of a file: format, layer and count as varints, four doubles of bounds, and five texts.
 *
 * A search with a window indexes just what GDAL's spatial filter gives. Any other use indexes the
 * whole layer, once for each source. Rowids are the features' ids, so the two agree.
 *
 * A1. The file is opened only after the handle's `check`, which holds the reference to the database
 *     file and the user that made it, and to the file as it was. */
#include "afar.h"

#include "../array/cache.h"
#include "../base/thread.h"
#include "ledger.h"

#define AFAR_ROOT UINT32_MAX /* as a node's part: the one above the whole layer's tree */
#define AFAR_MOST_WINDOWS 16 /* after these, as in a join, one index of all is quicker */

typedef struct afar_source {
    row_source base;
    afar_reference reference;
    const cache_external *handle;
    thread_mutex mutex; /* guards the rest */
    arena arena;
    vector_file *file;
    int windows;
    _Atomic(const row_source *) whole;
} afar_source;

/* ---- The reference ---- */

#define AFAR_TEXTS(r) \
    { &(r)->origin[0], &(r)->origin[1], &(r)->origin[2], &(r)->where, &(r)->encoding }

static int afar_encode(worker *w, const afar_reference *reference, buffer *state) {
    ledger_put_varint(w, state, reference->format);
    ledger_put_varint(w, state, (uint64_t)reference->layer);
    ledger_put_varint(w, state, reference->count);
    buffer_append(w, state, &reference->bounds, sizeof reference->bounds);
    const char *const *texts[] = AFAR_TEXTS(reference);
    for (size_t i = 0; i < BASE_COUNT(texts); i++) {
        buffer_append(w, state, *texts[i], strlen(*texts[i]) + 1);
    }
    return buffer_status(state);
}

int afar_create(worker *w, array_txn txn, const char *name, const arraydb_table *table,
                const afar_reference *reference) {
    catalog_entry entry;
    int rc = catalog_find(w, txn.store, name, &entry);
    if (rc == ARRAYDB_OK && entry.kind == CATALOG_EXTERNAL_RECORDS) {
        worker_notice(w, "the external table %s is registered anew", name);
        rc = records_drop(w, txn, name);
    }
    buffer state = {0};
    if (rc == ARRAYDB_OK) rc = afar_encode(w, reference, &state);
    if (rc == ARRAYDB_OK)
        rc = ledger_create_external(w, txn, name, table, (span){state.bytes, state.size});
    buffer_free(w, &state);
    return rc;
}

static int afar_parse(worker *w, arena *a, const char *name, span state, afar_reference *out) {
    bytes_reader in = {arena_copy(w, a, state.bytes, state.size), state.size, false};
    if (!in.at) return ARRAYDB_NOMEM;
    uint64_t format = bytes_read_varint(&in);
    uint64_t layer = bytes_read_varint(&in);
    out->count = bytes_read_varint(&in);
    const uint8_t *bounds = bytes_take(&in, sizeof out->bounds);
    if (bounds) memcpy(&out->bounds, bounds, sizeof out->bounds);
    const char **texts[] = AFAR_TEXTS(out);
    for (size_t i = 0; i < BASE_COUNT(texts); i++) {
        *texts[i] = ledger_read_text(&in);
    }
    out->format = (vector_format)BASE_MIN(format, VECTOR_KML);
    out->layer = (int)BASE_MIN(layer, INT32_MAX);
    if (!in.failed && format <= VECTOR_KML) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_CORRUPT, "table '%s': its reference is damaged", name);
}

int afar_get_reference(worker *w, array_txn txn, arena *a, const char *name, afar_reference *out) {
    *out = (afar_reference){0};
    catalog_entry entry;
    scratch_mark mark = scratch_save(w);
    int rc = catalog_find(w, txn.store, name, &entry);
    if (rc == ARRAYDB_OK && entry.kind == CATALOG_EXTERNAL_RECORDS)
        rc = afar_parse(w, a, name, entry.state, out);
    scratch_restore(w, mark);
    return rc;
}

int afar_path(worker *w, array_txn txn, arena *a, const char *name, const char **out) {
    afar_reference reference;
    int rc = afar_get_reference(w, txn, a, name, &reference);
    *out = rc == ARRAYDB_OK ? reference.origin[2] : NULL;
    return rc;
}

int afar_put_reference(worker *w, array_txn txn, const char *name,
                       const afar_reference *reference) {
    catalog_entry entry;
    buffer state = {0};
    scratch_mark mark = scratch_save(w);
    int rc = catalog_find(w, txn.store, name, &entry);
    if (rc == ARRAYDB_OK) rc = afar_encode(w, reference, &state);
    entry.state = (span){state.bytes, state.size};
    if (rc == ARRAYDB_OK) rc = catalog_put(w, txn.store, name, &entry);
    scratch_restore(w, mark);
    buffer_free(w, &state);
    return rc;
}

/* ---- Reading the file ---- */

static bool afar_has_columns(const arraydb_table *own, const arraydb_table *found) {
    bool same = own->column_count == found->column_count;
    for (int i = 0; same && i < own->column_count; i++) {
        same = own->columns[i].type == found->columns[i].type &&
               strcmp(own->columns[i].name, found->columns[i].name) == 0;
    }
    return same;
}

static int afar_open_file(worker *w, afar_source *s) {
    const afar_reference *r = &s->reference;
    if (!s->handle || !s->handle->check)
        return worker_fail(w, ARRAYDB_ERROR, "it cannot be read here");
    vector_file *file = NULL;
    int rc = s->handle->check(w, &s->arena, s->handle, r->origin); /* A1 */
    if (rc == ARRAYDB_OK) {
        rc = vector_open(w, &s->arena, r->format, r->origin[2], r->encoding[0] ? r->encoding : NULL,
                         &file);
    }
    if (rc == ARRAYDB_OK) s->file = file;
    return rc;
}

static int afar_index_features(worker *w, arena *a, afar_source *s, const double *window,
                               const row_source **out) {
    const afar_reference *r = &s->reference;
    int rc = s->file ? ARRAYDB_OK : afar_open_file(w, s);
    if (rc != ARRAYDB_OK) return rc;
    vector_request request = {.layer = r->layer,
                              .where = r->where[0] ? r->where : NULL,
                              .window = window,
                              .wants_ids = true};
    vector_layer layer;
    row_stream *rows = NULL;
    bool has_layer = r->layer < vector_layers(s->file).layer_count;
    if (has_layer) rc = vector_start(w, s->file, &request, &layer, &rows);
    if (rc != ARRAYDB_OK) return rc;
    if (!has_layer || !afar_has_columns(&s->base.table, &rows->table)) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "'%s' now has other columns; .import --external registers it anew",
                           r->origin[2]);
    }
    rows->table = s->base.table;
    return row_source_of_stream(w, a, s->base.name, rows, out);
}

/* The user heard the file's notices when it was registered. */
static int afar_read(worker *w, arena *a, afar_source *s, const double *window,
                     const row_source **out) {
    void (*notice)(void *, const char *) = w->runtime->notice;
    w->runtime->notice = NULL;
    int rc = afar_index_features(w, a, s, window, out);
    w->runtime->notice = notice;
    if (rc != ARRAYDB_OK) worker_add_context(w, "external table '%s'", s->base.name);
    return rc;
}

static int afar_whole(worker *w, const row_source *source, const row_source **out) {
    afar_source *s = (afar_source *)source;
    *out = atomic_load(&s->whole);
    if (*out) return ARRAYDB_OK;
    thread_lock(&s->mutex);
    *out = atomic_load(&s->whole);
    int rc = *out ? ARRAYDB_OK : afar_read(w, &s->arena, s, NULL, out);
    if (rc == ARRAYDB_OK) atomic_store(&s->whole, *out);
    thread_unlock(&s->mutex);
    return rc;
}

/* ---- The source ---- */

/* GDAL makes a polygon of the window, which must be finite and have an area. */
static int afar_narrow(worker *w, arena *a, const row_source *source, const geo_box *box,
                       const row_source **out) {
    afar_source *s = (afar_source *)source;
    const geo_box *all = &s->reference.bounds;
    geo_box part = {BASE_MAX(box->xmin, all->xmin), BASE_MAX(box->ymin, all->ymin),
                    BASE_MIN(box->xmax, all->xmax), BASE_MIN(box->ymax, all->ymax)};
    *out = source;
    if (!geo_box_meets(box, all)) part = (geo_box){0, 0, 0, 0}; /* any will do, and none matches */
    if (geo_box_holds(&part, all) && !geo_box_is_empty(all)) return ARRAYDB_OK;
    double margin =
        1e-9 * (1 + fabs(part.xmin) + fabs(part.xmax) + fabs(part.ymin) + fabs(part.ymax));
    double window[] = {part.xmin - margin, part.ymin - margin, part.xmax + margin,
                       part.ymax + margin};
    thread_lock(&s->mutex);
    bool is_worth = !atomic_load(&s->whole) && s->windows < AFAR_MOST_WINDOWS;
    s->windows += is_worth;
    int rc = is_worth ? afar_read(w, a, s, window, out) : ARRAYDB_OK;
    thread_unlock(&s->mutex);
    return rc;
}

static int afar_children(worker *w, const row_source *source, const row_node *parent,
                         const row_node **out, size_t *count) {
    const afar_reference *r = &((const afar_source *)source)->reference;
    if (!parent) {
        row_node *root = scratch_allocate(w, sizeof *root);
        if (!root) return ARRAYDB_NOMEM;
        *root = (row_node){.box = r->bounds, .count = r->count, .part = AFAR_ROOT};
        *out = root;
        *count = r->count > 0;
        return ARRAYDB_OK;
    }
    const row_source *whole;
    int rc = afar_whole(w, source, &whole);
    if (rc != ARRAYDB_OK) return rc;
    return whole->methods->children(w, whole, parent->part == AFAR_ROOT ? NULL : parent, out,
                                    count);
}

static int afar_open_block(worker *w, const row_source *source, const row_node *node,
                           row_block *out) {
    const row_source *whole;
    int rc = afar_whole(w, source, &whole);
    return rc == ARRAYDB_OK ? whole->methods->open(w, whole, node, out) : rc;
}

static int afar_fetch(worker *w, const row_source *source, const row_block *block, int column,
                      size_t first_group, size_t group_count, row_part *out) {
    const row_source *whole;
    int rc = afar_whole(w, source, &whole);
    if (rc != ARRAYDB_OK) return rc;
    return whole->methods->fetch(w, whole, block, column, first_group, group_count, out);
}

static int afar_find(worker *w, const row_source *source, int64_t id, row_block *out, size_t *row) {
    const row_source *whole;
    int rc = afar_whole(w, source, &whole);
    return rc == ARRAYDB_OK ? whole->methods->find(w, whole, id, out, row) : rc;
}

static void afar_free(worker *w, void *object) {
    afar_source *s = object;
    arena_free(w, &s->arena);
    thread_mutex_destroy(&s->mutex);
}

int afar_open(worker *w, array_txn txn, arena *a, const char *name, const row_source **out) {
    static const row_source_methods methods = {.children = afar_children,
                                               .open = afar_open_block,
                                               .fetch = afar_fetch,
                                               .find = afar_find,
                                               .narrow = afar_narrow};
    *out = NULL;
    afar_source *s = arena_allocate(w, a, sizeof *s);
    const char *kept_name = arena_text(w, a, name);
    if (!s || !kept_name) return ARRAYDB_NOMEM;
    arraydb_table *table = NULL;
    catalog_entry entry;
    int rc = records_describe(w, txn, name, &table);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, memory_free, table);
    scratch_mark mark = scratch_save(w);
    if (rc == ARRAYDB_OK) rc = catalog_find(w, txn.store, name, &entry);
    if (rc == ARRAYDB_OK) rc = afar_parse(w, a, name, entry.state, &s->reference);
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK) return rc;
    s->base = (row_source){&methods, kept_name, *table, row_column_of_type(table, ARRAYDB_GEOMETRY),
                           row_column_of_type(table, ARRAYDB_TIME)};
    s->handle = txn.cache ? cache_external_of(txn.cache) : NULL;
    thread_mutex_init(&s->mutex);
    *out = &s->base;
    return arena_defer(w, a, afar_free, s);
}
