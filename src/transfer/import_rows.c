/* import_rows.c: chooses the layers of files of rows, and stores each as a table. */
#include "rows.h"

#include "../catalog/catalog.h"
#include "../records/records.h"

typedef struct tabular_import {
    worker *w;
    arena arena;
    array_txn txn;
    const arraydb_import_options *options;
    size_t count; /* of files */
    buffer found; /* a tabular_part for each layer that has rows, in the order of the files */
} tabular_import;

/* ---- One table ---- */

static const char *tabular_probe_text(worker *w, arena *a, const char *name) {
    char *quoted = arena_allocate(w, a, 2 * strlen(name) + 1);
    for (char *at = quoted; at && *name; name++) {
        if (*name == '"') *at++ = '"';
        *at++ = *name;
    }
    return quoted ? arena_format(w, a, "SELECT * FROM \"%s\" LIMIT 0", quoted) : NULL;
}

static int tabular_refuse_namesake(worker *w, void *context, span key, span value) {
    const char *const *name = context;
    catalog_entry entry = {.kind = CATALOG_RECORDS};
    int rc = key.bytes[0] == KEY_NAME ? catalog_parse_entry(w, value, &entry) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK || !catalog_is_records(entry.kind)) return rc;
    char taken[ARRAYDB_MAX_NAME + 1] = {0};
    memcpy(taken, key.bytes + 1, BASE_MIN(key.size - 1, ARRAYDB_MAX_NAME));
    if (!row_same_name(taken, *name)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "the name '%s' is already in use, as '%s'", *name, taken);
}

/* SQL ignores case, and would read a table whose name differs only in that in place of this one. */
static int tabular_check_free(worker *w, store_txn *txn, const char *name) {
    static const uint8_t kinds[] = {KEY_NAME, KEY_SQL_NAME};
    int rc = catalog_check_free(w, txn, name);
    for (size_t i = 0; i < BASE_COUNT(kinds) && rc == ARRAYDB_OK; i++) {
        rc = catalog_scan(w, txn, (span){&kinds[i], 1}, tabular_refuse_namesake, (void *)&name);
    }
    return rc;
}

/* What the rows are appended to: a record table, or an ordinary one, which SQLite fits them to. */
static int tabular_find_target(tabular_import *job, arena *a, const char *name,
                               arraydb_table **records, const arraydb_table **ordinary) {
    worker *w = job->w;
    const row_host *host = w->runtime->host;
    catalog_entry entry = {0};
    int rc = job->options->append ? catalog_find(w, job->txn.store, name, &entry) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    if (catalog_is_records(entry.kind)) return records_describe(w, job->txn, name, records);
    if (job->options->append && entry.kind == CATALOG_NOTHING && host) {
        row_stream *none = NULL;
        const char *sql = tabular_probe_text(w, a, name);
        rc = sql ? host->select(w, host, a, sql, &none) : ARRAYDB_NOMEM;
        if (rc == ARRAYDB_OK) *ordinary = &none->table;
        if (rc != ARRAYDB_ERROR) return rc;
    }
    return tabular_check_free(w, job->txn.store, name);
}

/* A column that the table has as text gets the file's own spelling, such as 1.50. */
static int tabular_keep_texts(tabular_import *job, arena *a, const arraydb_table *ordinary,
                              tabular_part *parts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        tabular_file *file = &parts[i].file;
        if (!file->is_csv) continue;
        int rc = tabular_open(job->w, a, job->options, file);
        if (rc != ARRAYDB_OK) return rc;
        const arraydb_table *given = &csv_rows(file->csv)->table;
        for (int c = 0; c < given->column_count; c++) {
            int own = row_column_named(ordinary, given->columns[c].name);
            if (own < 0) continue;
            if (ordinary->columns[own].type == ARRAYDB_TEXT) csv_keep_text(file->csv, c);
            if (type_is_cell(ordinary->columns[own].type)) csv_expect_numbers(file->csv, c);
        }
    }
    return ARRAYDB_OK;
}

static int tabular_store_rows(tabular_import *job, const char *name, row_stream *rows,
                              bool has_records, bool has_ordinary) {
    worker *w = job->w;
    const row_host *host = w->runtime->host;
    if (!has_ordinary && row_column_of_type(&rows->table, ARRAYDB_GEOMETRY) >= 0) {
        int rc = has_records ? ARRAYDB_OK : records_create(w, job->txn, name, &rows->table);
        return rc == ARRAYDB_OK ? records_load(w, job->txn, name, rows) : rc;
    }
    if (host) return host->store(w, host, name, rows, has_ordinary);
    return worker_fail(
        w, ARRAYDB_ERROR,
        "it has no geometry, and an ordinary table needs SQL: import it in the shell "
        "or through SQLite, or name its coordinates with --x and --y");
}

static int tabular_store(tabular_import *job, const char *name, tabular_part *parts, size_t count) {
    arena a = {0};
    arraydb_table *records = NULL;
    const arraydb_table *ordinary = NULL;
    row_stream *rows = NULL;
    int rc = tabular_find_target(job, &a, name, &records, &ordinary);
    if (rc == ARRAYDB_OK && ordinary) rc = tabular_keep_texts(job, &a, ordinary, parts, count);
    if (rc == ARRAYDB_OK)
        rc = tabular_merge(job->w, &a, parts, count, job->options, records, &rows);
    if (rc == ARRAYDB_OK) rc = tabular_store_rows(job, name, rows, records, ordinary);
    arena_free(job->w, &a);
    memory_free(job->w, records);
    return rc;
}

/* ---- Layers ---- */

static bool tabular_may_have_layers(const tabular_file *file) {
    return !file->is_csv && file->format != VECTOR_SHAPEFILE && file->format != VECTOR_GEOJSON &&
           file->format != VECTOR_FLATGEOBUF;
}

static void tabular_add_part(tabular_import *job, const tabular_file *file, const char *layer) {
    tabular_part part = {*file, layer ? arena_text(job->w, &job->arena, layer) : NULL};
    if (job->count > 1) part.file.features = NULL;
    buffer_append(job->w, &job->found, &part, sizeof part);
    job->found.failed |= layer && !part.layer;
}

/* Finding out that a layer of OpenStreetMap is empty would take as long as reading it. */
static int tabular_find_parts(tabular_import *job, tabular_file file) {
    if (job->options->variable || !tabular_may_have_layers(&file)) {
        tabular_add_part(job, &file, job->options->variable);
        return buffer_status(&job->found);
    }
    arena own = {0};
    int rc = tabular_open(job->w, job->count > 1 ? &own : &job->arena, job->options, &file);
    vector_contents contents =
        rc == ARRAYDB_OK ? vector_layers(file.features) : (vector_contents){0};
    size_t before = job->found.size;
    for (int i = 0; i < contents.layer_count && rc == ARRAYDB_OK; i++) {
        bool is_empty = false;
        if (contents.layer_count > 1 && !vector_is_osm(file.format)) {
            rc = vector_is_empty(job->w, file.features, i, &is_empty);
        }
        if (!is_empty) tabular_add_part(job, &file, contents.names[i]);
    }
    if (rc == ARRAYDB_OK && job->found.size == before) tabular_add_part(job, &file, NULL);
    arena_free(job->w, &own);
    return rc == ARRAYDB_OK ? buffer_status(&job->found) : rc;
}

/* NAME_layer, with an underscore for whatever a query would have to quote. */
static const char *tabular_long_name(tabular_import *job, const char *name, const char *layer) {
    char *joined = arena_format(job->w, &job->arena, "%s_%s", name, layer);
    for (char *c = joined ? joined + strlen(name) : NULL; c && *c; c++) {
        bool is_letter = (unsigned)(*c | 0x20) - 'a' < 26 || (*c & 0x80);
        if (!is_letter && (*c < '0' || *c > '9')) *c = '_';
    }
    return joined;
}

static bool tabular_same_layer(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Stores the parts of each name together, after moving them to the front of those that are left. */
static int tabular_store_layers(tabular_import *job, const char *name, tabular_part *parts,
                                size_t count) {
    int rc = ARRAYDB_OK;
    for (size_t same = 0; count > 0 && rc == ARRAYDB_OK; parts += same, count -= same) {
        const char *layer = parts[0].layer;
        same = 0;
        for (size_t i = 0; i < count; i++) {
            if (!tabular_same_layer(parts[i].layer, layer)) continue;
            tabular_part moved = parts[i];
            memmove(parts + same + 1, parts + same, (i - same) * sizeof *parts);
            parts[same++] = moved;
        }
        const char *table = layer ? tabular_long_name(job, name, layer) : name;
        rc = table ? tabular_store(job, table, parts, same) : ARRAYDB_NOMEM;
        if (layer && rc == ARRAYDB_OK)
            worker_notice(job->w, "the layer '%s' is now in the table %s", layer, table);
        if (layer && rc != ARRAYDB_OK) worker_add_context(job->w, "layer '%s'", layer);
    }
    return rc;
}

static int tabular_import_all(tabular_import *job, const wildcard_list *files, const char *name) {
    const arraydb_import_options *options = job->options;
    if (options->along)
        return worker_fail(job->w, ARRAYDB_ERROR, "--along is for grids, and this has rows");
    if (options->external && (files->count > 1 || options->append)) {
        return worker_fail(job->w, ARRAYDB_ERROR, "an external table is one file, and cannot grow");
    }
    if (options->external) {
        return tabular_register(job->w, &job->arena, job->txn, files->paths[0], name, options);
    }
    for (size_t i = 0; i < files->count; i++) {
        tabular_file file;
        int rc = tabular_identify(job->w, files->paths[i], &file);
        if (rc == ARRAYDB_OK) rc = tabular_find_parts(job, file);
        if (rc != ARRAYDB_OK && files->count > 1)
            worker_add_context(job->w, "'%s'", files->paths[i]);
        if (rc != ARRAYDB_OK) return rc;
    }
    tabular_part *parts = (void *)job->found.bytes;
    size_t count = job->found.size / sizeof *parts;
    return count == files->count ? tabular_store(job, name, parts, count)
                                 : tabular_store_layers(job, name, parts, count);
}

int transfer_import_rows(worker *w, array_txn txn, const wildcard_list *files, const char *name,
                         const arraydb_import_options *options) {
    tabular_import job = {.w = w, .txn = txn, .options = options, .count = files->count};
    int rc = tabular_import_all(&job, files, name);
    if (rc != ARRAYDB_OK && files->count == 1)
        worker_add_context(w, "cannot import '%s'", files->paths[0]);
    if (rc != ARRAYDB_OK && files->count > 1) worker_add_context(w, "cannot import the files");
    buffer_free(w, &job.found);
    arena_free(w, &job.arena);
    return rc;
}
