/* bind_rows.c: from arguments to row sources and grids. */
#include "bind_rows.h"

#include "../analysis/browse.h"
#include "../analysis/harvest.h"
#include "../base/pool.h"
#include "../format/cf.h"
#include "../format/text.h"
#include "../records/search.h"

/* ---- Rows ---- */

static void bind_rows_quote(worker *w, span text, char quote, buffer *sql) {
    buffer_append(w, sql, &quote, 1);
    for (size_t i = 0; i < text.size; i++) {
        if (text.bytes[i] == (uint8_t)quote) buffer_append(w, sql, &quote, 1);
        buffer_append(w, sql, &text.bytes[i], 1);
    }
    buffer_append(w, sql, &quote, 1);
}

static void bind_rows_write_number(graph *g, node *n, buffer *sql) {
    const node *known = plan_constant(g, n);
    if (!known) return;
    char text[TEXT_NUMBER_SIZE] = "NULL";
    double real = number_to_double(known->type, known->value);
    if (!known->is_null && !isnan(real)) text_of_number(known->type, known->value, text);
    /* The blank keeps a minus from starting a comment. */
    buffer_format(g->w, sql, " %s ", !isinf(real) ? text : real > 0 ? "9e999" : "-9e999");
}

/* Writes a parameter as a literal of SQL. */
static void bind_rows_write_parameter(binder *b, const syntax *s, buffer *sql) {
    graph *g = b->graph;
    const value *v = bind_expression(b, s);
    if (!v) return;
    if (v->kind == VALUE_TEXT) {
        bind_rows_quote(g->w, v->bytes, '\'', sql);
    } else if (v->kind == VALUE_BLOB) {
        buffer_format(g->w, sql, " x'");
        for (size_t i = 0; i < v->bytes.size; i++) {
            buffer_format(g->w, sql, "%02x", v->bytes.bytes[i]);
        }
        buffer_format(g->w, sql, "'");
    } else {
        bind_rows_write_number(g, value_need_number(g, v, "a parameter in a condition"), sql);
    }
}

/* The items are the table's name, and then the texts and parameters of its condition. */
static const row_source *bind_rows_where(binder *b, const syntax *s) {
    graph *g = b->graph;
    const row_source *rows = bind_rows(b, s->items[0]);
    buffer sql = {0};
    for (int i = 1; i < s->count && g->status == ARRAYDB_OK; i++) {
        if (s->items[i]->kind == SYNTAX_TEXT) {
            buffer_format(g->w, &sql, "%s", s->items[i]->text);
        } else {
            bind_rows_write_parameter(b, s->items[i], &sql);
        }
    }
    g->at = s->at;
    if (rows && graph_check(g, buffer_status(&sql)))
        graph_check(g, search_where(g->w, g->arena, rows, (const char *)sql.bytes, &rows));
    buffer_free(g->w, &sql);
    return g->status == ARRAYDB_OK ? rows : NULL;
}

static bool bind_rows_is_variable(const binder *b, const char *name) {
    for (const bind_name *known = b->names; known; known = known->outer) {
        if (strcmp(known->name, name) == 0) return true;
    }
    return false;
}

const row_source *bind_rows(binder *b, const syntax *s) {
    graph *g = b->graph;
    const row_source *rows = NULL;
    if (g->status != ARRAYDB_OK) return NULL;
    g->at = s->at;
    if (s->kind == SYNTAX_ROWS) return bind_rows_where(b, s);
    if (s->kind == SYNTAX_NAME && !bind_rows_is_variable(b, s->text))
        return graph_check(g, search_open_name(g->w, b->txn, g->arena, s->text, &rows)) ? rows
                                                                                        : NULL;
    const value *v = bind_expression(b, s);
    if (!v) return NULL;
    if (v->kind == VALUE_TEXT) {
        graph_check(g, search_open(g->w, b->txn, g->arena, (const char *)v->bytes.bytes, &rows));
    } else if (v->kind == VALUE_BLOB) {
        graph_check(g, harvest_source_of_geometry(g->w, g->arena, v->bytes, &rows));
    } else {
        graph_fail(g, ARRAYDB_ERROR, "this must be a record table, a SELECT or a geometry, not %s",
                   value_describe(g, v));
    }
    return g->status == ARRAYDB_OK ? rows : NULL;
}

int bind_rows_column(binder *b, const row_source *rows, const syntax *s, bool needs_numbers) {
    graph *g = b->graph;
    g->at = s->at;
    bool is_name = s->kind == SYNTAX_NAME || s->kind == SYNTAX_TEXT;
    int column = is_name ? row_column_named(&rows->table, s->text) : -1;
    if (!is_name) {
        graph_fail(g, ARRAYDB_ERROR, "this must name a column; a SELECT can compute one");
    } else if (column < 0) {
        graph_fail(g, ARRAYDB_ERROR, "%s has no column %s", rows->name, s->text);
    } else if (needs_numbers && !type_is_cell(rows->table.columns[column].type)) {
        graph_fail(g, ARRAYDB_ERROR, "the column %s does not hold numbers", s->text);
    }
    return g->status == ARRAYDB_OK ? column : -1;
}

/* ---- Grids ---- */

static arraydb_schema bind_rows_schema(const frame *f) {
    arraydb_schema schema = {
        .domain = f->domain, .attribute_count = f->attribute_count, .attributes = f->attributes};
    memcpy(schema.axes, f->axes, sizeof schema.axes);
    return schema;
}

frame *bind_rows_map(graph *g, const frame *array, int axes[2]) {
    arraydb_schema schema = bind_rows_schema(array);
    int x;
    int y;
    frame *f =
        graph_check(g, placing_find_axes(g->w, &schema, &x, &y)) ? frame_copy(g, NULL) : NULL;
    if (!f) return NULL;
    axes[0] = BASE_MIN(x, y);
    axes[1] = BASE_MAX(x, y);
    frame_add_axis(f, array, axes[0]);
    frame_add_axis(f, array, axes[1]);
    f->attributes = array->attributes;
    f->attribute_count = array->attribute_count;
    frame_keep_attributes(g, f, false);
    return g->status == ARRAYDB_OK ? f : NULL;
}

/* 0 for an argument such as x(0:10), 1 for y, and else -1. */
static int bind_rows_extent_axis(const syntax *s) {
    if (s->kind != SYNTAX_CALL || s->count != 1) return -1;
    return cf_is_one_of(s->text, "x lon") ? 0 : cf_is_one_of(s->text, "y lat") ? 1 : -1;
}

static void bind_rows_extent(binder *b, const syntax *s, bool may_wrap, double *least,
                             double *greatest) {
    graph *g = b->graph;
    const syntax *range = s->items[0];
    g->at = s->at;
    if (range->kind != SYNTAX_INTERVAL) {
        graph_fail(g, ARRAYDB_ERROR, "an extent is a range, as in %s(-10:30)", s->text);
        return;
    }
    double from = 0;
    double to = 0;
    if (!bind_real(b, range->items[0], "a bound", &from) ||
        !bind_real(b, range->items[1], "a bound", &to))
        return;
    if (may_wrap && to < from) to += RULER_TURN;
    *least = BASE_MIN(from, to);
    *greatest = BASE_MAX(from, to);
    if (from == to || !isfinite(to - from))
        graph_fail(g, ARRAYDB_ERROR, "an extent needs two finite bounds that differ");
}

static frame *bind_rows_new_grid(binder *b, const syntax *call, const row_source *rows,
                                 const syntax *const stated[2]) {
    graph *g = b->graph;
    arraydb_schema schema = {0};
    if (!bind_domain(b, call->items[1], "the grid", &schema.domain)) return NULL;
    if (schema.domain.rank != 2 || box_is_empty(&schema.domain)) {
        return graph_fail(g, ARRAYDB_ERROR,
                          "the grid needs rows and columns, as in [0:179, 0:359]");
    }
    browse_extent found = {GEO_NO_BOX, 0, 0};
    if (!stated[0] || !stated[1]) graph_check(g, browse_measure(g->w, rows, true, false, &found));
    geo_box extent = found.box;
    bool wraps = geo_metric_of(rows->table.srid) == GEO_SPHERE;
    if (stated[0]) bind_rows_extent(b, stated[0], wraps, &extent.xmin, &extent.xmax);
    if (stated[1]) bind_rows_extent(b, stated[1], false, &extent.ymin, &extent.ymax);
    if (g->status == ARRAYDB_OK)
        graph_check(g, placing_span(g->w, g->arena, &rows->table, extent, &schema));
    frame *f = frame_of_domain(g, &schema.domain);
    if (!f) return NULL;
    memcpy(f->axes, schema.axes, sizeof f->axes);
    f->attribute_count = schema.attribute_count;
    f->attributes = schema.attributes;
    return g->status == ARRAYDB_OK ? f : NULL;
}

frame *bind_rows_grid(binder *b, const syntax *call, const row_source *rows, const syntax **other) {
    graph *g = b->graph;
    const syntax *stated[2] = {NULL, NULL};
    *other = NULL;
    for (int i = 2; i < syntax_argument_count(call); i++) {
        int axis = bind_rows_extent_axis(call->items[i]);
        const syntax **slot = axis < 0 ? other : &stated[axis];
        g->at = call->items[i]->at;
        if (*slot) return graph_fail(g, ARRAYDB_ERROR, "%s has one of these already", call->text);
        *slot = call->items[i];
    }
    const value *like = bind_expression(b, call->items[1]);
    if (!like || like->kind != VALUE_CELLS)
        return like ? bind_rows_new_grid(b, call, rows, stated) : NULL;
    if (stated[0] || stated[1])
        return graph_fail(g, ARRAYDB_ERROR, "an array has an extent of its own; cut the array");
    g->at = call->items[1]->at;
    int axes[2];
    return bind_need_fixed(b, frame_variables(like->frame)) ? bind_rows_map(g, like->frame, axes)
                                                            : NULL;
}

bool bind_rows_place(graph *g, const frame *f, const row_source *rows, placing *out) {
    view v = {.schema = bind_rows_schema(f)};
    for (int axis = 0; axis < f->domain.rank; axis++) {
        if (f->listed[axis]) v.coordinates[axis] = frame_coordinate_source(g, f, axis);
    }
    return g->status == ARRAYDB_OK &&
           graph_check(g, placing_of_view(g->w, g->arena, &v, &rows->table, out));
}

/* ---- The stage ---- */

typedef struct bind_rows_stage {
    stage base;
    const source *cells;
} bind_rows_stage;

static int bind_rows_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    return source_read(w, ((const bind_rows_stage *)s)->cells, b, out);
}

/* Smaller tiles would only decode more blocks twice, once this is one task among many. */
static int bind_rows_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    if (pool_available(w) == 1 && box_cells(b) <= 4 * SOURCE_TILE_CELLS)
        return bind_rows_read_tile(w, s, b, out);
    return stage_read_by_tile(w, s, b, bind_rows_read_tile, out);
}

static int bind_rows_narrow(worker *w, const source *s, box *b, bool *occupied) {
    return source_narrow(w, ((const bind_rows_stage *)s)->cells, b, occupied);
}

static int bind_rows_prepare(graph *g, stage *s) {
    (void)g;
    s->source.tiles = ((const bind_rows_stage *)s)->cells->tiles;
    return ARRAYDB_OK;
}

node *bind_rows_node(graph *g, const char *name, const source *cells, bool is_dense) {
    static const stage_kind kind = {
        "records", {.read = bind_rows_read, .narrow = bind_rows_narrow}, bind_rows_prepare};
    bind_rows_stage *s = stage_new(g, sizeof *s, &kind, cells->type, &cells->domain, 0);
    if (!s) return NULL;
    s->base.name = name;
    s->base.is_dense = is_dense;
    s->cells = cells;
    return node_cells(g, &s->base, NULL);
}
