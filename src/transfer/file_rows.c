/* file_rows.c: tells a file of rows by its content, opens it, and lists and starts its layers. */
#include "rows.h"

#include "../format/gzip.h"

#define TABULAR_HEAD_BYTES 4096
#define TABULAR_LISTED_BYTES 600 /* of the names of layers in a message */
#define TABULAR_DEGREES 4326

/* ---- Opening ---- */

static int tabular_look(worker *w, const char *path, tabular_file *out, bool *has_rows) {
    uint8_t bytes[TABULAR_HEAD_BYTES];
    span head = {bytes, sizeof bytes};
    arena a = {0};
    raw_input input;
    *out = (tabular_file){.path = path};
    int rc = raw_input_open(w, &a, path, &input);
    if (rc == ARRAYDB_OK) rc = gzip_peek(w, &input, bytes, &head.size, &out->is_gzipped);
    bool is_known = rc == ARRAYDB_OK && vector_recognise(head, &out->format);
    if (is_known && out->format == VECTOR_ZIP && !out->is_gzipped) {
        const unzip_archive *zip = NULL;
        rc = unzip_open(w, &a, path, &zip);
        out->is_zipped_csv = rc == ARRAYDB_OK && tabular_zipped_extensions(zip);
    }
    arena_free(w, &a);
    out->is_csv = !is_known || out->is_zipped_csv;
    *has_rows = is_known || (rc == ARRAYDB_OK && csv_recognise(head));
    return rc;
}

int transfer_recognise_rows(worker *w, const char *path, bool *has_rows) {
    tabular_file file;
    return tabular_look(w, path, &file, has_rows);
}

int tabular_identify(worker *w, const char *path, tabular_file *out) {
    bool has_rows; /* if not, the reader of CSV says why it is no text */
    return tabular_look(w, path, out, &has_rows);
}

static int tabular_unpack(worker *w, arena *a, const char **path) {
    raw_input input;
    int rc = raw_input_open(w, a, *path, &input);
    if (rc == ARRAYDB_OK) rc = gzip_unpack(w, a, &input, true, &input);
    if (rc == ARRAYDB_OK) *path = input.file->path;
    return rc;
}

int tabular_open(worker *w, arena *a, const arraydb_import_options *options, tabular_file *file) {
    if (file->is_csv && (options->where || (options->variable && !file->is_zipped_csv))) {
        return worker_fail(w, ARRAYDB_ERROR, "--var and --where are not for CSV");
    }
    if (file->is_zipped_csv) return tabular_open_zipped(w, a, options, file);
    if (file->is_csv) return csv_open(w, a, file->path, file->path, options, &file->csv);
    if (options->x || options->y || options->time || options->dates || options->decimal) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "--x, --y, --time, --dates and --decimal are for CSV, and this is %s",
                           vector_format_name(file->format));
    }
    const char *path = file->path;
    int rc = file->is_gzipped ? tabular_unpack(w, a, &path) : ARRAYDB_OK;
    return rc == ARRAYDB_OK
               ? vector_open(w, a, file->format, path, options->encoding, &file->features)
               : rc;
}

/* ---- Layers ---- */

int tabular_find_layer(worker *w, const tabular_file *file, const char *name) {
    if (file->is_csv) return 0; /* it was chosen as the zip file was opened */
    vector_contents contents = vector_layers(file->features);
    for (int i = 0; i < contents.layer_count; i++) {
        if (strcmp(contents.names[i], name) == 0) return i;
    }
    buffer names = {0};
    for (int i = 0; i < contents.layer_count && names.size < TABULAR_LISTED_BYTES; i++) {
        buffer_format(w, &names, "%s%s", i > 0 ? ", " : "", contents.names[i]);
    }
    worker_describe(w, "no layer is named '%s'; the file has %s%s", name,
                    names.bytes ? (const char *)names.bytes : "none",
                    names.size < TABULAR_LISTED_BYTES ? "" : " and more");
    buffer_free(w, &names);
    return -1;
}

int tabular_start(worker *w, const tabular_file *file, const vector_request *request,
                  tabular_layer *out) {
    if (file->is_csv) {
        row_stream *rows = csv_rows(file->csv);
        *out = (tabular_layer){rows, csv_bounds(file->csv), rows->table.srid != 0, -1};
        return ARRAYDB_OK;
    }
    vector_layer layer;
    int rc = vector_start(w, file->features, request, &layer, &out->rows);
    if (rc != ARRAYDB_OK) return rc;
    if (layer.names_remote_system) {
        worker_notice(
            w, "'%s' names its coordinate system by an address or a file, which is never opened",
            file->path);
    }
    out->bounds = (geo_box){layer.bounds[0], layer.bounds[1], layer.bounds[2], layer.bounds[3]};
    out->is_stated = layer.table.srid != 0 || layer.table.crs;
    out->count = layer.count;
    return ARRAYDB_OK;
}

static void tabular_guess_system(worker *w, const geo_box *b, arraydb_table *table) {
    if (geo_box_is_empty(b) || geo_check_bounds(w, TABULAR_DEGREES, b) == ARRAYDB_OK) {
        table->srid = TABULAR_DEGREES;
        worker_notice(w, "the file states no coordinate system, so its geometry is taken for "
                         "longitude and latitude; --srid says otherwise");
        return;
    }
    worker_notice(w,
                  "the file states no coordinate system, and x from %.9g to %.9g with y from %.9g "
                  "to %.9g does not fit longitude and latitude, so its geometry is taken for a "
                  "plane; --srid says otherwise",
                  b->xmin, b->xmax, b->ymin, b->ymax);
}

int tabular_choose_system(worker *w, int srid, bool is_stated, const geo_box *bounds,
                          arraydb_table *table) {
    if (row_column_of_type(table, ARRAYDB_GEOMETRY) < 0) {
        if (srid == 0) return ARRAYDB_OK;
        return worker_fail(w, ARRAYDB_ERROR,
                           "--srid is for geometry, and none was found: name the columns of "
                           "coordinates with --x and --y");
    }
    if (srid != 0) {
        if (table->srid != 0 && table->srid != srid) {
            worker_notice(
                w, "--srid takes the place of the file's own EPSG:%d, and transforms nothing",
                table->srid);
        }
        table->srid = BASE_MAX(srid, 0);
        table->crs = NULL;
    } else if (table->crs) {
        worker_notice(w, "the coordinate system has no EPSG code, so it is kept as text, and the "
                         "geometry lies in a plane");
    } else if (!is_stated) {
        tabular_guess_system(w, bounds, table);
    }
    return ARRAYDB_OK;
}

/* ---- Listing ---- */

static int tabular_report(worker *w, const char *name, const tabular_layer *layer,
                          arraydb_reporter report, void *context) {
    const arraydb_table *table = &layer->rows->table;
    bool has_geometry = row_column_of_type(table, ARRAYDB_GEOMETRY) >= 0;
    buffer line = {0};
    buffer_format(w, &line, "%s|%s|", name, has_geometry ? geo_shape_name(table->shape) : "table");
    if (layer->count >= 0) buffer_format(w, &line, "%" PRId64, layer->count);
    for (int i = 0; i < table->column_count; i++) {
        const arraydb_column *column = &table->columns[i];
        buffer_format(w, &line, "%s%s %s", i > 0 ? ", " : "|", column->name,
                      type_name(column->type));
    }
    int rc = buffer_status(&line);
    if (rc == ARRAYDB_OK && report && report(context, (const char *)line.bytes)) {
        rc = worker_fail(w, ARRAYDB_INTERRUPT, "interrupted");
    }
    buffer_free(w, &line);
    return rc;
}

static int tabular_list_zipped(worker *w, arena *a, tabular_file file, arraydb_reporter report,
                               void *context) {
    const unzip_archive *zip = NULL;
    int rc = unzip_open(w, a, file.path, &zip);
    const char *extensions = rc == ARRAYDB_OK ? tabular_zipped_extensions(zip) : NULL;
    for (int i = 0; extensions && i < zip->contents.count && rc == ARRAYDB_OK; i++) {
        if (!tabular_is_zipped(&zip->contents.members[i], extensions)) continue;
        arena own = {0};
        arraydb_import_options options = {.variable = zip->contents.members[i].name};
        tabular_layer layer;
        rc = tabular_open(w, &own, &options, &file);
        if (rc == ARRAYDB_OK) rc = tabular_start(w, &file, &(vector_request){0}, &layer);
        if (rc == ARRAYDB_OK) rc = tabular_report(w, options.variable, &layer, report, context);
        arena_free(w, &own);
    }
    return rc;
}

int transfer_inspect_rows(worker *w, arena *a, const char *path, arraydb_reporter report,
                          void *context) {
    static const arraydb_import_options defaults = {0};
    static const char *const unnamed[] = {""};
    tabular_file file;
    int rc = tabular_identify(w, path, &file);
    if (rc == ARRAYDB_OK && file.is_zipped_csv)
        return tabular_list_zipped(w, a, file, report, context);
    if (rc == ARRAYDB_OK) rc = tabular_open(w, a, &defaults, &file);
    if (rc != ARRAYDB_OK) return rc;
    vector_contents contents =
        file.is_csv ? (vector_contents){1, unnamed} : vector_layers(file.features);
    for (int i = 0; i < contents.layer_count && rc == ARRAYDB_OK; i++) {
        tabular_layer layer;
        rc = tabular_start(w, &file, &(vector_request){.layer = i}, &layer);
        if (rc == ARRAYDB_OK) rc = tabular_report(w, contents.names[i], &layer, report, context);
    }
    return rc;
}
