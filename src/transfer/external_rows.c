/* external_rows.c: registers a layer of a file as an external table. It is read through once, so
 * that its faults show now, and its count and bounds are known. */
#include "rows.h"

#include "../records/afar.h"
#include "external.h"

static int tabular_choose_layer(worker *w, const tabular_file *file, const char *name, int *out) {
    *out = name ? tabular_find_layer(w, file, name) : 0;
    if (name) return *out < 0 ? ARRAYDB_ERROR : ARRAYDB_OK;
    int count = vector_layers(file->features).layer_count;
    int filled = 0;
    for (int i = 0; i < count && count > 1; i++) {
        bool is_empty;
        int rc = vector_is_empty(w, file->features, i, &is_empty);
        if (rc != ARRAYDB_OK) return rc;
        if (!is_empty) *out = i;
        filled += !is_empty;
    }
    if (filled <= 1) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "it has %d layers: choose one with --var", filled);
}

static int tabular_measure(worker *w, row_stream *s, afar_reference *out) {
    int geometry = row_column_of_type(&s->table, ARRAYDB_GEOMETRY);
    if (geometry < 0) return worker_fail(w, ARRAYDB_ERROR, "an external table needs a geometry");
    for (;;) {
        arraydb_rows rows;
        int rc = s->next(w, s, &rows);
        if (rc != ARRAYDB_OK || rows.count == 0) return rc;
        for (size_t i = 0; i < rows.count && rc == ARRAYDB_OK; i++) {
            row_value value;
            geo_facts facts = {.box = GEO_NO_BOX};
            row_get(&s->table, geometry, &rows.columns[geometry], i, &value);
            if (!value.is_null) rc = geo_inspect(w, value.bytes, &facts);
            if (rc != ARRAYDB_OK) worker_add_context(w, "row %" PRIu64, out->count + i + 1);
            geo_box_extend(&out->bounds, &facts.box);
        }
        out->count += rows.count;
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, s->progress);
        if (rc != ARRAYDB_OK) return rc;
    }
}

int tabular_register(worker *w, arena *a, array_txn txn, const char *path, const char *name,
                     const arraydb_import_options *options) {
    tabular_file file;
    int rc = tabular_identify(w, path, &file);
    if (rc != ARRAYDB_OK) return rc;
    if (file.is_csv || file.is_gzipped || vector_is_osm(file.format)) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "CSV, OpenStreetMap and gzipped files cannot be external");
    }
    afar_reference reference = {.where = options->where ? options->where : "",
                                .encoding = options->encoding ? options->encoding : "",
                                .format = file.format,
                                .bounds = GEO_NO_BOX};
    tabular_layer layer;
    rc = external_refer(w, a, txn, path, reference.origin);
    if (rc == ARRAYDB_OK) rc = tabular_open(w, a, options, &file);
    if (rc == ARRAYDB_OK) rc = tabular_choose_layer(w, &file, options->variable, &reference.layer);
    vector_request request = {.layer = reference.layer, .where = options->where};
    if (rc == ARRAYDB_OK) rc = tabular_start(w, &file, &request, &layer);
    if (rc == ARRAYDB_OK) rc = tabular_measure(w, layer.rows, &reference);
    if (rc != ARRAYDB_OK) return rc;
    arraydb_table table = layer.rows->table;
    rc = tabular_choose_system(w, options->srid, layer.is_stated, &reference.bounds, &table);
    if (rc == ARRAYDB_OK && !geo_box_is_empty(&reference.bounds))
        rc = geo_check_bounds(w, table.srid, &reference.bounds);
    return rc == ARRAYDB_OK ? afar_create(w, txn, name, &table, &reference) : rc;
}
