/* merge_rows.c: joins the rows of several files by the names of their columns.
 *
 * Every file is described first, and then read. Only one file of features is open at a time. */
#include "rows.h"

#include "../format/plugin.h"

typedef struct tabular_chain {
    row_stream stream;
    arena *arena;
    const arraydb_import_options *options;
    tabular_part *parts;
    size_t count;
    const arraydb_table *target;

    buffer columns; /* arraydb_column, so far */
    buffer vacant;  /* a bool for each: no value has shown its type yet */
    bool has_geometry;
    bool is_stated;
    geo_box bounds;

    size_t current;
    arena reading;       /* of the current part */
    tabular_layer layer; /* of that, once it is started */
    row_stream *rows;    /* the same in the chain's columns */
} tabular_chain;

/* ---- The current part ---- */

static int tabular_blame(worker *w, const tabular_chain *c, int rc) {
    if (rc != ARRAYDB_OK && c->count > 1)
        worker_add_context(w, "'%s'", c->parts[c->current].file.path);
    return rc;
}

static int tabular_enter_part(worker *w, tabular_chain *c) {
    tabular_part *part = &c->parts[c->current];
    tabular_file file = part->file;
    int rc = ARRAYDB_OK;
    if (!file.csv && !file.features) {
        rc = tabular_open(w, file.is_csv ? c->arena : &c->reading, c->options, &file);
    }
    if (rc != ARRAYDB_OK) return rc;
    part->file.csv = file.csv;
    vector_request request = {.where = c->options->where};
    if (part->layer) request.layer = tabular_find_layer(w, &file, part->layer);
    return request.layer < 0 ? ARRAYDB_ERROR : tabular_start(w, &file, &request, &c->layer);
}

static void tabular_leave_part(worker *w, tabular_chain *c) {
    arena_free(w, &c->reading);
    c->layer.rows = NULL;
    c->rows = NULL;
    c->current++;
}

/* ---- The table ---- */

static arraydb_type tabular_common_type(arraydb_type a, arraydb_type b) {
    if (a == b) return a;
    bool are_numbers = (a == ARRAYDB_INT64 && b == ARRAYDB_FLOAT64) ||
                       (a == ARRAYDB_FLOAT64 && b == ARRAYDB_INT64);
    return are_numbers ? ARRAYDB_FLOAT64 : ARRAYDB_TEXT;
}

/* A geometry goes with a geometry, whatever their names. */
static int tabular_counterpart(const arraydb_table *table, const arraydb_column *column) {
    int geometry =
        column->type == ARRAYDB_GEOMETRY ? row_column_of_type(table, ARRAYDB_GEOMETRY) : -1;
    return geometry >= 0 ? geometry : row_column_named(table, column->name);
}

static int tabular_add_column(worker *w, tabular_chain *c, arraydb_column column, bool is_vacant) {
    arraydb_table *table = &c->stream.table;
    int index = tabular_counterpart(table, &column);
    if (index >= 0) {
        arraydb_type *type = &((arraydb_column *)(void *)c->columns.bytes)[index].type;
        if (!is_vacant)
            *type = c->vacant.bytes[index] ? column.type : tabular_common_type(*type, column.type);
        c->vacant.bytes[index] &= is_vacant;
        return ARRAYDB_OK;
    }
    column.name = arena_text(w, c->arena, column.name);
    buffer_append(w, &c->columns, &column, sizeof column);
    buffer_append(w, &c->vacant, &is_vacant, 1);
    if (!column.name || c->columns.failed || c->vacant.failed) return ARRAYDB_NOMEM;
    table->columns = (const void *)c->columns.bytes;
    table->column_count++;
    return ARRAYDB_OK;
}

static int tabular_same_system(worker *w, const arraydb_table *own, const arraydb_table *given) {
    bool same = own->srid == given->srid && !own->crs == !given->crs;
    int rc = same && own->crs ? plugin_same_crs(w, own->crs, given->crs, &same) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK || same) return rc;
    return worker_fail(w, ARRAYDB_ERROR,
                       "its coordinate system, SRID %d, is not that of the rows before it, SRID %d",
                       given->srid, own->srid);
}

static int tabular_add_geometry(worker *w, tabular_chain *c) {
    arraydb_table *own = &c->stream.table;
    const arraydb_table *given = &c->layer.rows->table;
    if (row_column_of_type(given, ARRAYDB_GEOMETRY) < 0) return ARRAYDB_OK;
    own->shape = !c->has_geometry || own->shape == given->shape ? given->shape : ARRAYDB_ANY_SHAPE;
    c->has_geometry = true;
    if (!c->layer.is_stated) {
        geo_box_extend(&c->bounds, &c->layer.bounds);
        return ARRAYDB_OK;
    }
    if (c->is_stated) return c->options->srid ? ARRAYDB_OK : tabular_same_system(w, own, given);
    c->is_stated = true;
    own->srid = given->srid;
    own->crs = given->crs ? arena_text(w, c->arena, given->crs) : NULL;
    return given->crs && !own->crs ? ARRAYDB_NOMEM : ARRAYDB_OK;
}

static int tabular_describe_part(worker *w, tabular_chain *c) {
    int rc = tabular_enter_part(w, c);
    const csv_file *csv = c->parts[c->current].file.csv;
    for (int i = 0; rc == ARRAYDB_OK && i < c->layer.rows->table.column_count; i++) {
        rc =
            tabular_add_column(w, c, c->layer.rows->table.columns[i], csv && csv_is_vacant(csv, i));
    }
    return tabular_blame(w, c, rc == ARRAYDB_OK ? tabular_add_geometry(w, c) : rc);
}

/* Geometry that states no system is taken to be in the table's. */
static int tabular_fit_target(worker *w, tabular_chain *c) {
    arraydb_table *own = &c->stream.table;
    for (int i = 0; i < own->column_count; i++) {
        if (tabular_counterpart(c->target, &own->columns[i]) >= 0) continue;
        return worker_fail(w, ARRAYDB_ERROR, "the table has no column '%s' to append to",
                           own->columns[i].name);
    }
    if (c->options->srid) *own = (arraydb_table){.srid = BASE_MAX(c->options->srid, 0)};
    bool is_stated = c->has_geometry && (c->is_stated || c->options->srid);
    int rc = is_stated ? tabular_same_system(w, c->target, own) : ARRAYDB_OK;
    *own = *c->target;
    return rc;
}

/* ---- The rows ---- */

static int tabular_start_part(worker *w, tabular_chain *c) {
    int rc = c->layer.rows ? ARRAYDB_OK : tabular_enter_part(w, c);
    if (rc != ARRAYDB_OK) return rc;
    const tabular_file *file = &c->parts[c->current].file;
    const arraydb_table *own = &c->stream.table;
    int *origins = arena_allocate(w, &c->reading, (size_t)own->column_count * sizeof *origins);
    if (!origins) return ARRAYDB_NOMEM;
    for (int i = 0; i < own->column_count; i++) {
        const arraydb_column *column = &own->columns[i];
        origins[i] = tabular_counterpart(&c->layer.rows->table, column);
        if (origins[i] < 0) {
            worker_notice(w, "'%s' has no column '%s', which is null in its rows", file->path,
                          column->name);
        } else if (file->csv && column->type == ARRAYDB_TEXT) {
            csv_keep_text(file->csv, origins[i]);
        }
    }
    return vector_recast(w, &c->reading, c->layer.rows, own, origins, &c->rows);
}

static int tabular_chain_next(worker *w, row_stream *s, arraydb_rows *out) {
    tabular_chain *c = (tabular_chain *)s;
    *out = (arraydb_rows){0};
    while (c->current < c->count) {
        int rc = c->rows ? ARRAYDB_OK : tabular_start_part(w, c);
        if (rc == ARRAYDB_OK) rc = c->rows->next(w, c->rows, out);
        if (rc != ARRAYDB_OK) return tabular_blame(w, c, rc);
        s->progress = ((double)c->current + c->rows->progress) / (double)c->count;
        if (out->count > 0) break;
        tabular_leave_part(w, c);
    }
    return ARRAYDB_OK;
}

static void tabular_chain_free(worker *w, void *object) {
    tabular_chain *c = object;
    arena_free(w, &c->reading);
    buffer_free(w, &c->columns);
    buffer_free(w, &c->vacant);
}

int tabular_merge(worker *w, arena *a, tabular_part *parts, size_t count,
                  const arraydb_import_options *options, const arraydb_table *target,
                  row_stream **out) {
    tabular_chain *c = arena_allocate(w, a, sizeof *c);
    if (!c) return ARRAYDB_NOMEM;
    *c = (tabular_chain){.stream.next = tabular_chain_next,
                         .arena = a,
                         .options = options,
                         .parts = parts,
                         .count = count,
                         .target = target,
                         .bounds = GEO_NO_BOX};
    *out = &c->stream;
    int rc = arena_defer(w, a, tabular_chain_free, c);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = tabular_describe_part(w, c);
        if (count > 1) tabular_leave_part(w, c);
    }
    c->current = 0;
    if (rc != ARRAYDB_OK) return rc;
    if (target) return tabular_fit_target(w, c);
    return tabular_choose_system(w, options->srid, c->is_stated, &c->bounds, &c->stream.table);
}
