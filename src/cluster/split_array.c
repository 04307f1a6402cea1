/* split_array.c: queries of the array language.
 *
 * A partial result has an array for each run of its units: a slab of cells, or partial states. A
 * result has an array for each column, in which a single value is the one cell of [0:0]. */
#include "split_graph.h"

#include "../base/pool.h"

static const box split_one_cell = {.rank = 1};

static const char *split_share_name(split *s, size_t first_unit) {
    return split_format(s, "units%llu", (unsigned long long)first_unit);
}

static const char *split_column_array(split *s, int column) {
    return split_format(s, "column%d", column);
}

static view split_view_of(const source **cells, arraydb_field *field) {
    *field = (arraydb_field){.type = (*cells)->type};
    return (view){{.domain = (*cells)->domain, .field_count = 1, .fields = field}, cells, {NULL}};
}

/* Makes an array of a view, or adds the view to it. */
static void split_write_view(split_file *f, const char *name, const view *cells, bool is_new) {
    worker *w = f->split->job->w;
    api_call call;
    if (split_enter(f, &call))
        split_check(f->split, w,
                    (is_new ? array_create_as : array_write)(w, call.txn, name, cells));
    split_leave(f, &call);
}

static size_t split_state_words(const split_vertex *v) {
    return (size_t)v->stage->division->words * (size_t)box_cells(&v->needed);
}

/* ---- Planning ---- */

static bool split_are_numbers(const split_graph *sg) {
    for (int i = 0; sg->has_row && i < sg->column_count; i++) {
        if (!value_is_number(sg->columns[i])) return false;
    }
    return true;
}

static void split_array_plan(split *s, const split_request *request) {
    split_graph sg;
    if (request->merge) split_refuse(s, "--merge is for SQL; an array query merges by itself");
    if (split_graph_open(s, s->query, &sg)) {
        if (!*split_list_sets(s)) split_refuse(s, SPLIT_NO_SHARDS);
        if (!sg.origins)
            split_refuse(s,
                         "it reads no sharded array, nor the density or raster of a sharded table");
        if (request->into && !split_are_numbers(&sg) && !split_graph_one_array(&sg))
            split_refuse(s, SPLIT_CANNOT_STORE);
        split_choose_pieces(&sg);
    }
    split_graph_close(&sg);
}

/* ---- Running ---- */

static int split_gather_tile(worker *w, const split_vertex *v, const box *tile, number *states) {
    const stage_division *division = v->stage->division;
    size_t count = (size_t)box_cells(tile);
    size_t size = (size_t)division->words * count * sizeof(number);
    number *own = scratch_allocate(w, size);
    if (!own) return ARRAYDB_NOMEM;
    memset(own, 0, size);
    int rc = division->gather(w, v->stage, tile, own);
    for (size_t word = 0; rc == ARRAYDB_OK && word < (size_t)division->words; word++) {
        box_copy(tile, sizeof(number), tile, own + word * count, &v->needed,
                 states + word * (size_t)box_cells(&v->needed));
    }
    return rc;
}

typedef struct split_gathering {
    const split_vertex *vertex;
    number *states;
} split_gathering;

static int split_gather_task(worker *w, void *argument, size_t index) {
    const split_gathering *job = argument;
    box tile;
    grid_part(&job->vertex->stage->source.tiles, &job->vertex->needed, index, &tile);
    return split_gather_tile(w, job->vertex, &tile, job->states);
}

/* The states of a stage that is planned, as a source of rank 1. */
static const source *split_gather_states(graph *g, const split_vertex *v) {
    box words = {1, {0}, {(int64_t)split_state_words(v) - 1}};
    split_gathering job = {v, graph_allocate(g, split_state_words(v) * sizeof(number))};
    size_t count = (size_t)grid_part_count(&v->stage->source.tiles, &v->needed);
    const source *states = NULL;
    if (job.states && graph_check(g, pool_run(g->w, count, split_gather_task, &job))) {
        graph_check(
            g, source_of_memory(g->w, g->arena, ARRAYDB_UINT64, &words, job.states, NULL, &states));
    }
    return states;
}

static void split_run_share(split *s, const split_share *share, const char *name,
                            split_file *partial) {
    split_graph sg;
    if (split_graph_open(s, s->query, &sg)) split_verify_share(&sg, share);
    const source *cells = split_ok(s) ? split_graph_plan(&sg, share) : NULL;
    if (cells && share->way == SPLIT_BY_OPERAND)
        cells = split_gather_states(sg.g, sg.vertices[share->piece]);
    if (split_graph_check(&sg) && cells) {
        arraydb_field field;
        view v = split_view_of(&cells, &field);
        split_write_view(partial, name, &v, true);
        split_verify_share(&sg, share);
    }
    split_graph_close(&sg);
}

static void split_array_run(split *s, size_t first, size_t count, split_file *partial) {
    for (size_t unit = first; unit < first + count && split_ok(s);) {
        split_share share;
        const char *name = split_share_name(s, unit);
        unit += split_join_shares(s, unit, first + count, &share);
        split_run_share(s, &share, name, partial);
    }
}

/* ---- Merging ---- */

/* Where the parts of a piece come together. */
typedef struct split_basin {
    bool is_piece;
    number *states;
    const char *name; /* of an array for its cells */
    bool is_column;   /* that array is in the result, and else in the spare file */
} split_basin;

typedef struct split_merger {
    split_graph sg;
    split_file *result;
    array_txn spare;
    const char **shown;  /* for each column that is written, how the result gives it */
    split_basin *basins; /* for each vertex */
} split_merger;

/* From now on the stage is this source, which has the cells that are needed of it. */
static void split_replace(split_graph *sg, const split_vertex *v, const source *cells) {
    stage *s = v->stage;
    const source *whole = stage_pad(sg->g, cells, s->source.type, &s->source.domain);
    if (whole)
        *s = (stage){.source = *whole, .name = s->name, .ready = whole, .visitor = s->visitor};
}

static void split_write_column(split_merger *m, int column) {
    split *s = m->sg.split;
    graph *g = m->sg.g;
    const value *v = m->sg.columns[column];
    if (v->kind != VALUE_CELLS) { /* a point or a domain, which shows as text */
        m->shown[column] = split_format(s, "'%s'", statement_column(g, v).bytes.bytes);
        return;
    }
    const char *name = m->shown[column] = split_column_array(s, column);
    if (value_rank(v) == 0) {
        value *cell = value_like(g, v, frame_of_domain(g, &split_one_cell));
        for (int i = 0; cell && i < v->count; i++) {
            cell->fields[i].node = plan_constant(g, v->fields[i].node);
        }
        v = value_done(g, cell);
        m->shown[column] = split_format(s, "%s[0]", name);
    }
    const view *cells = value_to_view(g, v);
    if (split_graph_check(&m->sg)) split_write_view(m->result, name, cells, true);
}

/* The column that is nothing but this piece, if no other reads it; or -1. */
static int split_find_sole_column(const split_graph *sg, const split_vertex *v) {
    for (size_t n = v->number + 1; n < sg->count; n++) {
        for (size_t i = 0; i < sg->vertices[n]->edge_count; i++) {
            if (sg->vertices[n]->edges[i].to == v) return -1;
        }
    }
    for (int i = 0; v->uses == 1 && i < sg->column_count; i++) {
        const value *column = sg->columns[i];
        if (column->kind == VALUE_CELLS && !value_is_struct(column) &&
            split_graph_root(sg, column->fields->node) == v)
            return i;
    }
    return -1;
}

/* A column's own cells go straight to the result. */
static void split_open_basin(split_merger *m, const split_vertex *v, split_way way) {
    split *s = m->sg.split;
    split_basin *basin = &m->basins[v->number];
    basin->is_piece = true;
    if (way == SPLIT_BY_OPERAND) {
        basin->states = graph_allocate(m->sg.g, split_state_words(v) * sizeof(number));
        return;
    }
    int column = split_find_sole_column(&m->sg, v);
    if (column >= 0) {
        *basin = (split_basin){true, NULL, split_column_array(s, column), true};
        split_replace(&m->sg, v, NULL);
        split_write_column(m, column);
        return;
    }
    if (!m->spare.store) plan_open_temporary(m->sg.g, &m->spare);
    basin->name = split_format(s, "piece%llu", (unsigned long long)v->number);
    const source *nothing = stage_pad(m->sg.g, NULL, v->stage->source.type, &v->needed);
    if (!split_graph_check(&m->sg)) return;
    arraydb_field field;
    view empty = split_view_of(&nothing, &field);
    graph_check(m->sg.g, array_create_as(m->sg.g->w, m->spare, basin->name, &empty));
}

static void split_merge_states(split_merger *m, const split_vertex *v, const view *states) {
    split *s = m->sg.split;
    worker *w = s->job->w;
    size_t size = split_state_words(v) * sizeof(number);
    number *more = memory_allocate(w, size);
    if (split_check(s, w, more ? view_read(w, states, NULL, more, size, NULL) : ARRAYDB_NOMEM)) {
        v->stage->division->merge(w, v->stage, m->basins[v->number].states, more,
                                  (size_t)box_cells(&v->needed));
    }
    memory_free(w, more);
}

static void split_merge_share(split_merger *m, const split_share *share, split_file *partial,
                              const char *name) {
    split *s = m->sg.split;
    worker *w = s->job->w;
    const split_basin *basin =
        (uint64_t)share->piece < m->sg.count ? &m->basins[share->piece] : NULL;
    const split_vertex *v =
        basin && basin->is_piece ? m->sg.vertices[share->piece] : split_graph_piece(&m->sg, share);
    if (!v || !basin) return;
    if (!basin->is_piece) split_open_basin(m, v, (split_way)share->way);
    array_txn txn = split_snapshot(partial);
    arena a = {0};
    view part;
    if (split_graph_check(&m->sg) && split_check(s, w, array_open(w, txn, &a, name, &part))) {
        if (basin->states) {
            split_merge_states(m, v, &part);
        } else if (basin->is_column) {
            split_write_view(m->result, basin->name, &part, false);
        } else {
            split_check(s, w, array_write(w, m->spare, basin->name, &part));
        }
    }
    arena_free(w, &a);
}

static const source *split_finish_states(graph *g, const split_vertex *v, number *states) {
    arraydb_type type = v->stage->source.type;
    size_t count = (size_t)box_cells(&v->needed);
    cell_buffer cells = {graph_allocate(g, count * type_size(type)),
                         type_is_float(type) ? NULL : graph_allocate(g, count), false};
    const source *finished = NULL;
    if (g->status == ARRAYDB_OK &&
        graph_check(g, v->stage->division->finish(g->w, v->stage, &v->needed, states, &cells))) {
        graph_check(g, source_of_memory(g->w, g->arena, type, &v->needed, cells.values,
                                        cells.has_nulls ? cells.nulls : NULL, &finished));
    }
    return finished;
}

static void split_finish_piece(split_merger *m, const split_vertex *v) {
    graph *g = m->sg.g;
    const split_basin *basin = &m->basins[v->number];
    if (basin->states) split_replace(&m->sg, v, split_finish_states(g, v, basin->states));
    if (!basin->name || basin->is_column) return;
    view cells;
    if (graph_check(g, array_open(g->w, m->spare, g->arena, basin->name, &cells)))
        split_replace(&m->sg, v, cells.fields[0]);
}

static const char *split_quote_name(split *s, const char *name) {
    const char *quoted = "";
    for (size_t size; *name; name += size) {
        size = 1 + strcspn(name + 1, "`\\");
        quoted =
            split_format(s, "%s%s%.*s", quoted, strchr("`\\", *name) ? "\\" : "", (int)size, name);
    }
    return quoted;
}

static void split_note_display(split_merger *m) {
    split *s = m->sg.split;
    const char *text = "";
    for (int i = 0; i < m->sg.column_count; i++) {
        const char *cells = m->sg.has_row ? m->shown[i] : "0";
        text = split_extend(
            s, text, split_format(s, "%s as `%s`", cells, split_quote_name(s, m->sg.names[i])));
    }
    split_put(m->result, SPLIT_NOTE_SHOW_ARRAYS,
              split_format(s, "select %s%s", text, m->sg.has_row ? "" : " where false"));
    if (split_graph_one_array(&m->sg)) split_put(m->result, SPLIT_NOTE_ONE_ARRAY, "");
}

/* Single numbers are a row of SQL too, which can be stored as a table. */
static void split_write_numbers(split_merger *m) {
    split *s = m->sg.split;
    split_put(m->result, SPLIT_NOTE_COLUMNS,
              split_define_columns(s, m->sg.names, NULL, m->sg.column_count));
    split_create_rows(m->result, m->sg.column_count);
    const char *values = "";
    for (int i = 0; i < m->sg.column_count; i++) {
        values = split_extend(s, values, split_format(s, "array_value(%Q)", m->shown[i]));
    }
    if (m->sg.has_row) split_execute(m->result, "INSERT INTO " SPLIT_ROWS " VALUES (%s)", values);
}

static void split_merge_partials(split_merger *m) {
    split *s = m->sg.split;
    split_file partial = {0};
    size_t first;
    size_t count;
    while (split_next_partial(s, &partial, &first, &count)) {
        for (size_t unit = first; unit < first + count && split_ok(s);) {
            split_share share;
            const char *name = split_share_name(s, unit);
            unit += split_join_shares(s, unit, first + count, &share);
            split_merge_share(m, &share, &partial, name);
        }
    }
}

static void split_array_merge(split *s, split_file *result) {
    split_merger m = {.result = result};
    if (split_graph_open(s, s->query, &m.sg)) {
        m.shown = split_allocate(s, (size_t)m.sg.column_count * sizeof(const char *));
        m.basins = split_allocate(s, (m.sg.count + 1) * sizeof *m.basins);
        split_merge_partials(&m);
        for (size_t n = 0; n < m.sg.count && split_graph_check(&m.sg); n++) {
            split_finish_piece(&m, m.sg.vertices[n]);
        }
        for (int i = 0; i < m.sg.column_count && split_graph_check(&m.sg); i++) {
            if (m.sg.has_row && !m.shown[i]) split_write_column(&m, i);
        }
        if (split_graph_check(&m.sg)) split_note_display(&m);
        if (split_ok(s) && split_are_numbers(&m.sg)) split_write_numbers(&m);
    }
    split_graph_close(&m.sg);
}

const split_kind *split_array_kind(void) {
    static const split_kind kind = {"array", split_array_plan, split_array_run, split_array_merge};
    return &kind;
}
