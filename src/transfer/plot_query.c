/* plot_query.c: runs a layer's query in the language that it is written in. */
#include "transfer.h"

#include "../catalog/catalog.h"
#include "../format/cf.h"
#include "../plot/scene.h"
#include "../query/query.h"
#include "../records/search.h"
#include "../records/search_clause.h"
#include "rows.h"

/* ---- Several arrays in one layer ---- */

static int plot_compare_coordinates(worker *w, const view *v, const view *other, int axis,
                                    bool *is_same) {
    const arraydb_axis *own = &v->schema.axes[axis];
    const arraydb_axis *theirs = &other->schema.axes[axis];
    const box *domain = &v->schema.domain;
    *is_same = true;
    if (own->coordinates == ARRAYDB_COORDINATES_NONE ||
        theirs->coordinates == ARRAYDB_COORDINATES_NONE || box_is_empty(domain))
        return ARRAYDB_OK;
    cf_time_units times[2];
    bool is_time = own->units && theirs->units &&
                   cf_time_parse(own->units, cf_time_calendar(own->calendar), &times[0]) &&
                   cf_time_parse(theirs->units, cf_time_calendar(theirs->calendar), &times[1]);

    /* The ends tell, and a hundredth of a step allows for coordinates that were rounded. */
    double ends[2][2];
    int rc = ARRAYDB_OK;
    for (int i = 0; i < 2 && rc == ARRAYDB_OK; i++) {
        int64_t at = i ? domain->hi[axis] : domain->lo[axis];
        rc = view_read_coordinates(w, v, axis, at, at, &ends[0][i]);
        if (rc == ARRAYDB_OK) rc = view_read_coordinates(w, other, axis, at, at, &ends[1][i]);
        if (rc == ARRAYDB_OK && is_time)
            ends[1][i] = cf_time_convert(ends[1][i], &times[1], &times[0]);
    }
    if (rc != ARRAYDB_OK || box_extent(domain, axis) == 1) return rc;
    double slack = fabs(ends[0][1] - ends[0][0]) / (double)box_extent(domain, axis) / 100;
    *is_same = fabs(ends[0][0] - ends[1][0]) <= slack && fabs(ends[0][1] - ends[1][1]) <= slack;
    return ARRAYDB_OK;
}

/* No array is drawn at the places or dates of another. */
static int plot_share_axes(worker *w, view *joined, const view *v) {
    int rc = ARRAYDB_OK;
    for (int axis = 0; axis < v->schema.domain.rank && rc == ARRAYDB_OK; axis++) {
        bool is_same;
        rc = plot_compare_coordinates(w, joined, v, axis, &is_same);
        if (rc != ARRAYDB_OK || is_same) continue;
        worker_notice(w, "the arrays of a layer have different coordinates, so they are paired by "
                         "their indexes; \";\" parts layers");
        joined->schema.axes[axis] = (arraydb_axis){0};
    }
    return rc;
}

/* Keeps an attribute of the first array, or with `needs_all` one that all of them have alike. */
static int plot_share_text(worker *w, arena *a, const query_row *row, const char *name,
                           bool needs_all, arraydb_attribute *kept, int *count) {
    const char *first = NULL;
    int rc = cf_schema_text(w, a, &row->values[0].array->schema, name, &first);
    for (int i = 1; i < row->count && needs_all && first && rc == ARRAYDB_OK; i++) {
        const char *text = NULL;
        rc = cf_schema_text(w, a, &row->values[i].array->schema, name, &text);
        if (!text || strcmp(text, first) != 0) first = NULL;
    }
    if (first) kept[(*count)++] = (arraydb_attribute){name, ARRAYDB_TEXT, strlen(first), first};
    return rc;
}

/* Several arrays of one domain are the fields of one. */
static int plot_join_arrays(worker *w, arena *a, const query_row *row, const view **out) {
    size_t count = (size_t)row->count;
    view *joined = arena_copy(w, a, row->values[0].array, sizeof *joined);
    arraydb_field *fields = arena_allocate(w, a, count * sizeof *fields);
    const source **sources = (const source **)arena_allocate(w, a, count * sizeof(const source *));
    arraydb_attribute *kept = arena_allocate(w, a, 2 * sizeof *kept);
    if (!joined || !fields || !sources || !kept) return ARRAYDB_NOMEM;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        const view *v = row->values[i].array;
        if (v->schema.field_count > 1 || !box_equal(&v->schema.domain, &joined->schema.domain)) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "the arrays of one layer need one domain and one field each; \";\" "
                               "parts layers");
        }
        fields[i] = (arraydb_field){.name = row->names[i], .type = v->fields[0]->type};
        sources[i] = v->fields[0];
        if (i > 0) rc = plot_share_axes(w, joined, v);
    }
    int kept_count = 0;
    if (rc == ARRAYDB_OK) rc = plot_share_text(w, a, row, "crs", false, kept, &kept_count);
    if (rc == ARRAYDB_OK) rc = plot_share_text(w, a, row, "units", true, kept, &kept_count);
    joined->schema.field_count = row->count;
    joined->schema.fields = fields;
    joined->fields = sources;
    joined->schema.attribute_count = kept_count;
    joined->schema.attributes = kept;
    *out = joined;
    return rc;
}

/* ---- Queries ---- */

static int plot_open_arrays(worker *w, arena *a, array_txn txn, const char *text,
                            layer_input *out) {
    query_row row = {0};
    int rc = query_arrays(w, a, txn, text, &row);
    if (rc != ARRAYDB_OK) return rc;
    *out = (layer_input){.array = row.values[0].array};
    return row.count > 1 ? plot_join_arrays(w, a, &row, &out->array) : ARRAYDB_OK;
}

/* Both languages have SELECT. What SQLite refuses is the other's, if it takes it or is meant. */
static int plot_open_select(worker *w, arena *a, array_txn txn, const char *text, const char *sql,
                            layer_input *out) {
    const row_host *host = w->runtime->host;
    out->sql = sql;
    int rc = host->select(w, host, a, sql, &out->rows);
    if (rc != ARRAYDB_ERROR) return rc;
    char cause[WORKER_MESSAGE_SIZE];
    memcpy(cause, w->message, sizeof cause);
    rc = plot_open_arrays(w, a, txn, text, out);
    /* Of a bare name, the array language says best what is wrong. */
    bool is_meant = text != sql && strstr(cause, "no such table");
    if ((rc != ARRAYDB_ERROR && rc != ARRAYDB_NOTFOUND) || is_meant) return rc;
    int found = transfer_names_array(w, txn, text, &is_meant);
    if (found != ARRAYDB_OK || is_meant) return found != ARRAYDB_OK ? found : rc;
    w->error_offset = -1;
    return worker_fail(w, ARRAYDB_ERROR, "%s", cause);
}

static int plot_resolve(worker *w, arena *a, void *context, const char *text, layer_input *out) {
    array_txn txn = *(const array_txn *)context;
    const row_host *host = w->runtime->host;
    if (host && clause_starts_select(text)) return plot_open_select(w, a, txn, text, text, out);
    clause_token first = clause_first(text);
    clause_token second = first;
    clause_advance(&second);
    bool is_name = (first.kind == CLAUSE_WORD || first.kind == CLAUSE_QUOTED) &&
                   (second.kind == CLAUSE_END || clause_is(&second, "where"));
    if (!is_name) return plot_open_arrays(w, a, txn, text, out);
    const char *name = clause_unquote(w, a, &first);
    catalog_entry entry = {0};
    int rc = name ? catalog_find(w, txn.store, name, &entry) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    if (catalog_is_records(entry.kind)) return search_open(w, txn, a, text, &out->records);
    if (entry.kind != CATALOG_NOTHING || !host) return plot_open_arrays(w, a, txn, text, out);
    const char *sql = arena_format(w, a, "SELECT * FROM %s", text);
    return sql ? plot_open_select(w, a, txn, text, sql, out) : ARRAYDB_NOMEM;
}

int transfer_open_scene(worker *w, arena *a, array_txn txn, const char *text, scene **out) {
    return scene_open(w, a, text, plot_resolve, &txn, out);
}
