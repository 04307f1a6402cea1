/* export_rows.c: finds the rows that a text names, and writes them in the format of an extension.
 */
#include "rows.h"

#include "../base/draft.h"
#include "../catalog/catalog.h"
#include "../format/cf.h"
#include "../format/gzip.h"
#include "../query/query.h"
#include "../records/records.h"
#include "../records/search.h"
#include "output.h"

#include <errno.h>

#define TABULAR_BLANKS " \t\r\n"

typedef enum tabular_writer {
    TABULAR_CSV,
    TABULAR_TSV,
    TABULAR_JSON, /* this and those before it are for arrays too */
    TABULAR_GEOJSON,
    TABULAR_GDAL
} tabular_writer;

typedef struct tabular_format {
    const char *extension;
    tabular_writer writer;
    vector_format format;
    bool is_gzipped;
} tabular_format;

typedef struct tabular_export {
    worker *w;
    arena *arena;
    array_txn txn;
    const char *path;
    const char *text;
    const tabular_format *format;
    const row_source *records; /* or else `sql` gives the rows */
    const char *sql;
    arena reading;
    row_stream *rows;
    bool is_read;
} tabular_export;

static const tabular_format *tabular_format_of(const char *path) {
    static const tabular_format formats[] = {
        {".csv", TABULAR_CSV, 0, false},
        {".csv.gz", TABULAR_CSV, 0, true},
        {".tsv", TABULAR_TSV, 0, false},
        {".tsv.gz", TABULAR_TSV, 0, true},
        {".json", TABULAR_JSON, 0, false},
        {".json.gz", TABULAR_JSON, 0, true},
        {".geojson", TABULAR_GEOJSON, 0, false},
        {".geojson.gz", TABULAR_GEOJSON, 0, true},
        {".shp", TABULAR_GDAL, VECTOR_SHAPEFILE, false},
        {".shp.zip", TABULAR_GDAL, VECTOR_ZIP, false},
        {".gpkg", TABULAR_GDAL, VECTOR_GEOPACKAGE, false},
        {".fgb", TABULAR_GDAL, VECTOR_FLATGEOBUF, false},
        {".gpx", TABULAR_GDAL, VECTOR_GPX, false},
        {".kml", TABULAR_GDAL, VECTOR_KML, false},
    };
    for (size_t i = 0; i < BASE_COUNT(formats); i++) {
        size_t size = strlen(formats[i].extension);
        if (strlen(path) < size) continue;
        if (cf_is_one_of(path + strlen(path) - size, formats[i].extension)) return &formats[i];
    }
    return NULL;
}

/* ---- The rows ---- */

/* Takes a name, bare or in double quotes. It is empty if there is none. */
static const char *tabular_take_name(const char *text, char name[ARRAYDB_MAX_NAME + 1]) {
    bool is_quoted = *text == '"';
    size_t size = strcspn(text + is_quoted, is_quoted ? "\"" : TABULAR_BLANKS ";,()[]+-*/<>=!'");
    size_t kept = size <= ARRAYDB_MAX_NAME ? size : 0;
    memcpy(name, text + is_quoted, kept);
    name[kept] = '\0';
    text += is_quoted + size;
    text += is_quoted && *text;
    return text + strspn(text, TABULAR_BLANKS);
}

/* Takes the next name in a text, and tells what the file has under it. */
static int tabular_look_up_next(worker *w, array_txn txn, const char **at,
                                char name[ARRAYDB_MAX_NAME + 1], catalog_kind *kind) {
    const char *next = tabular_take_name(*at, name);
    catalog_entry entry = {0};
    int rc = name[0] ? catalog_find(w, txn.store, name, &entry) : ARRAYDB_OK;
    *at = next > *at ? next : *at + 1;
    *kind = entry.kind;
    return rc;
}

/* A geometry in SQL carries only a code, so a system that has none comes from the tables that the
 * SELECT names, if all of those without a code agree. */
static int tabular_inherit_system(tabular_export *job, arraydb_table *out) {
    worker *w = job->w;
    const char *crs = NULL;
    int planes = 0;
    bool agree = true;
    for (const char *at = job->sql; *at;) {
        char name[ARRAYDB_MAX_NAME + 1];
        catalog_kind kind;
        arraydb_table *table = NULL;
        int rc = tabular_look_up_next(w, job->txn, &at, name, &kind);
        if (rc == ARRAYDB_OK && catalog_is_records(kind)) {
            rc = records_describe(w, job->txn, name, &table);
            if (rc == ARRAYDB_OK) rc = arena_defer(w, job->arena, memory_free, table);
        }
        if (rc != ARRAYDB_OK) return rc;
        if (!table || table->srid != 0) continue;
        if (planes++ == 0) crs = table->crs;
        agree &= crs && table->crs && strcmp(crs, table->crs) == 0;
    }
    out->crs = agree ? crs : NULL;
    if (job->is_read || job->format->writer < TABULAR_GEOJSON) return ARRAYDB_OK;
    if (out->crs) {
        worker_notice(w, "the geometry is taken to be in the system of the table that it is from");
    } else if (job->format->writer == TABULAR_GDAL) {
        worker_notice(w, "the SELECT's geometry has no coordinate system, so the file states none");
    }
    return ARRAYDB_OK;
}

static int tabular_open_rows(tabular_export *job) {
    worker *w = job->w;
    const row_host *host = w->runtime->host;
    row_stream *rows = NULL;
    arena_free(w, &job->reading);
    int rc = job->records ? search_stream(w, &job->reading, job->records, NULL, &rows)
                          : host->select(w, host, &job->reading, job->sql, &rows);
    if (rc != ARRAYDB_OK) return rc;
    arraydb_table *table = &rows->table;
    if (job->sql && table->srid == 0 && row_column_of_type(table, ARRAYDB_GEOMETRY) >= 0) {
        rc = tabular_inherit_system(job, table);
        if (rc != ARRAYDB_OK) return rc;
    }
    arraydb_column *columns =
        arena_allocate(w, job->arena, (size_t)table->column_count * sizeof *columns);
    for (int i = 0; columns && i < table->column_count; i++) {
        columns[i] = (arraydb_column){arena_text(w, job->arena, table->columns[i].name),
                                      table->columns[i].type};
        if (!columns[i].name) return ARRAYDB_NOMEM;
    }
    rc = columns ? tabular_order(w, &job->reading, rows, &job->rows) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    job->rows->table.columns = columns;
    return vector_settle_names(w, job->arena, columns, table->column_count, -1);
}

int transfer_names_array(worker *w, array_txn txn, const char *text, bool *found) {
    *found = false;
    for (const char *at = text; *at && !*found;) {
        char name[ARRAYDB_MAX_NAME + 1];
        catalog_kind kind;
        int rc = tabular_look_up_next(w, txn, &at, name, &kind);
        if (rc != ARRAYDB_OK) return rc;
        *found = kind == CATALOG_ARRAY || kind == CATALOG_COLLECTION;
    }
    return ARRAYDB_OK;
}

/* Both languages have SELECT. What SQLite refuses is the other's, if that takes it or names an
 * array. */
static int tabular_leave_to_arrays(tabular_export *job, bool *has_rows) {
    worker *w = job->w;
    char cause[WORKER_MESSAGE_SIZE];
    memcpy(cause, w->message, sizeof cause);
    arena a = {0};
    const view *array;
    *has_rows = query_array(w, &a, job->txn, job->text, &array) != ARRAYDB_OK;
    arena_free(w, &a);
    bool is_meant = false;
    int rc = *has_rows ? transfer_names_array(w, job->txn, job->text, &is_meant) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    *has_rows &= !is_meant;
    w->error_offset = -1;
    return *has_rows ? worker_fail(w, ARRAYDB_ERROR, "%s", cause) : ARRAYDB_OK;
}

static int tabular_find_rows(tabular_export *job, bool *has_rows) {
    worker *w = job->w;
    char first[ARRAYDB_MAX_NAME + 1];
    char second[ARRAYDB_MAX_NAME + 1];
    const char *text = job->text + strspn(job->text, TABULAR_BLANKS);
    const char *rest = tabular_take_name(text, first);
    tabular_take_name(rest, second);
    bool is_name =
        first[0] && (!rest[strspn(rest, TABULAR_BLANKS ";")] || cf_is_one_of(second, "where"));
    catalog_entry entry = {0};
    int rc = is_name ? catalog_find(w, job->txn.store, first, &entry) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    if (catalog_is_records(entry.kind)) {
        size_t size = strlen(text);
        while (strchr(TABULAR_BLANKS ";", text[size - 1])) {
            size--;
        }
        text = arena_copy(w, job->arena, text, size);
        rc = text ? search_open(w, job->txn, job->arena, text, &job->records) : ARRAYDB_NOMEM;
        return rc == ARRAYDB_OK ? tabular_open_rows(job) : rc;
    }
    bool is_select = cf_is_one_of(first, "select with values");
    *has_rows = w->runtime->host && (is_select || (is_name && entry.kind != CATALOG_ARRAY));
    if (!*has_rows) return ARRAYDB_OK;
    job->sql = is_select ? text : arena_format(w, job->arena, "SELECT * FROM %s", text);
    rc = job->sql ? tabular_open_rows(job) : ARRAYDB_NOMEM;
    bool may_be_array = rc == ARRAYDB_ERROR && job->format->writer <= TABULAR_JSON;
    return may_be_array ? tabular_leave_to_arrays(job, has_rows) : rc;
}

/* ---- Text ---- */

static int tabular_write_text(tabular_export *job, sink out) {
    worker *w = job->w;
    int rc = job->format->is_gzipped ? gzip_start(w, job->arena, out, &out) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    if (job->format->writer == TABULAR_GEOJSON) {
        rc = vector_write_geojson(w, job->arena, job->rows, out);
    } else if (job->format->writer == TABULAR_JSON) {
        rc = vector_write_json(w, job->rows, out);
    } else {
        rc = csv_write(w, job->rows, job->format->writer == TABULAR_TSV ? '\t' : ',', out);
    }
    return rc == ARRAYDB_OK && job->format->is_gzipped ? gzip_finish(w, out) : rc;
}

/* ---- Files that GDAL writes, beside the draft and with the extensions that it insists on ---- */

static int tabular_give_rows(worker *w, void *context, row_stream **out) {
    (void)w;
    tabular_export *job = context;
    int rc = job->is_read && !tabular_rewind(job->rows) ? tabular_open_rows(job) : ARRAYDB_OK;
    job->is_read = true;
    *out = job->rows;
    return rc;
}

typedef struct tabular_member {
    const char *draft;
    const char *path;
    bool is_written;
} tabular_member;

static int tabular_sync_member(worker *w, tabular_member *member, bool is_needed) {
    os_file file = {0};
    int rc = os_open(w, member->draft, ARRAYDB_FILE_WRITE, &file);
    member->is_written = rc == ARRAYDB_OK;
    if (rc == ARRAYDB_OK) rc = os_sync(w, &file);
    os_close(&file);
    return rc == ARRAYDB_CANTOPEN && !is_needed ? ARRAYDB_OK : rc;
}

/* The first member is the file that the user named. A set without it is no Shapefile, so the old
 * one goes first and the new one comes last. */
static int tabular_publish(worker *w, tabular_member *members, size_t count, int rc) {
    const arraydb_os *os = &w->runtime->os;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = tabular_sync_member(w, &members[i], i == 0);
    }
    bool is_set = false;
    for (size_t i = 1; i < count; i++) {
        is_set |= members[i].is_written;
    }
    for (size_t i = is_set ? 0 : 1; i < count && rc == ARRAYDB_OK; i++) {
        int error = os->remove(os->context, members[i].path);
        if (error && error != ENOENT) rc = os_fail(w, error, "replace", members[i].path);
    }
    for (size_t i = count; i-- > 0;) {
        if (rc == ARRAYDB_OK && !members[i].is_written) continue;
        rc = draft_end(w, members[i].draft, members[i].path, rc);
    }
    return rc;
}

static int tabular_write_layer(tabular_export *job, const char *draft) {
    /* With those that an older file of the name may have, and that would not fit the new one. */
    static const char *const shapefile[] = {".shp", ".shx", ".dbf", ".prj", ".cpg",
                                            ".qix", ".sbn", ".sbx", ".qpj", NULL};
    static const char *const geopackage[] = {".gpkg", ".gpkg-journal", ".gpkg-wal", ".gpkg-shm",
                                             NULL};
    worker *w = job->w;
    const tabular_format *format = job->format;
    const char *const single[] = {format->extension, NULL};
    const char *const *extensions = format->format == VECTOR_SHAPEFILE    ? shapefile
                                    : format->format == VECTOR_GEOPACKAGE ? geopackage
                                                                          : single;
    int stem = (int)(strlen(job->path) - strlen(format->extension));
    tabular_member members[BASE_COUNT(shapefile)] = {0};
    size_t count = 0;
    for (; extensions[count]; count++) {
        tabular_member *member = &members[count];
        member->draft = arena_format(w, job->arena, "%s%s", draft, extensions[count]);
        member->path =
            count == 0 ? job->path
                       : arena_format(w, job->arena, "%.*s%s", stem, job->path, extensions[count]);
        if (!member->draft || !member->path) return ARRAYDB_NOMEM;
    }
    int start = stem;
    while (start > 0 && !strchr("/\\", job->path[start - 1])) {
        start--;
    }
    const char *layer = start < stem
                            ? arena_copy(w, job->arena, job->path + start, (size_t)(stem - start))
                            : "rows";
    if (!layer) return ARRAYDB_NOMEM;
    vector_source source = {tabular_give_rows, job};
    int rc = vector_write(w, job->arena, format->format, members[0].draft, layer, source);
    return tabular_publish(w, members, count, rc);
}

static int tabular_write(tabular_export *job) {
    worker *w = job->w;
    output file;
    int rc = output_start(w, job->arena, job->path, &file);
    if (rc != ARRAYDB_OK) return rc;
    if (job->format->writer != TABULAR_GDAL) {
        return output_finish(w, &file, tabular_write_text(job, output_sink(&file)));
    }
    rc = tabular_write_layer(job, file.temporary);
    (void)output_finish(w, &file, ARRAYDB_ABORT); /* it only kept the drafts' name for us */
    return rc;
}

int transfer_export_rows(worker *w, arena *a, array_txn txn, const char *path, const char *text,
                         bool *has_rows) {
    tabular_export job = {.w = w,
                          .arena = a,
                          .txn = txn,
                          .path = path,
                          .text = text,
                          .format = tabular_format_of(path)};
    *has_rows = job.format;
    if (!job.format) return ARRAYDB_OK;
    int rc = tabular_find_rows(&job, has_rows);
    if (rc == ARRAYDB_OK && *has_rows) {
        rc = tabular_write(&job);
        if (rc == ARRAYDB_ERROR) worker_add_context(w, "cannot write '%s'", path);
    } else if (rc == ARRAYDB_OK && job.format->writer > TABULAR_JSON) {
        rc = worker_fail(w, ARRAYDB_ERROR, "a %s file holds rows, and the query names no table%s",
                         job.format->extension, w->runtime->host ? "" : " of records");
    }
    arena_free(w, &job.reading);
    return rc;
}
