/* split_graph.c: binds an array query, finds its vertices, and follows boxes down to the shards. */
#include "split_graph.h"

#include "../query/program.h"

/* Binding computes what a domain depends on, and every step binds. This bounds that work. */
#define SPLIT_MOST_BINDING_CELLS (UINT64_C(1) << 24)

/* ---- Watching the binder ---- */

typedef struct split_meter {
    source source;
    const source *cells;
    split_graph *sg;
} split_meter;

static int split_meter_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const split_meter *meter = (const split_meter *)s;
    split_graph *sg = meter->sg;
    uint64_t cells = box_cells(b);
    if (sg->is_binding &&
        atomic_fetch_add(&sg->cells_read, cells) + cells > SPLIT_MOST_BINDING_CELLS)
        return worker_fail(w, ARRAYDB_TOOBIG, "too many cells");
    return source_read(w, meter->cells, b, out);
}

static int split_meter_narrow(worker *w, const source *s, box *b, bool *occupied) {
    return source_narrow(w, ((const split_meter *)s)->cells, b, occupied);
}

static int split_meter_summarise(worker *w, const source *s, const box *b, int parts, summary *out,
                                 bool *known) {
    const source *cells = ((const split_meter *)s)->cells;
    if (!cells->methods->summarise) return ARRAYDB_OK;
    return cells->methods->summarise(w, cells, b, parts, out, known);
}

static void split_meter_fields(split_graph *sg, graph *g, view *v) {
    static const source_methods methods = {
        .read = split_meter_read, .narrow = split_meter_narrow, .summarise = split_meter_summarise};
    size_t count = (size_t)v->schema.field_count;
    split_meter *meters = graph_allocate(g, count * sizeof *meters);
    const source **fields = graph_allocate(g, count * sizeof(const source *));
    if (!meters || !fields) return;
    for (size_t i = 0; i < count; i++) {
        meters[i] = (split_meter){*v->fields[i], v->fields[i], sg};
        meters[i].source.methods = &methods;
        fields[i] = &meters[i].source;
    }
    v->fields = fields;
}

static split_origin *split_add_origin(split_graph *sg, graph *g, const stage *s, shard_set *set) {
    split_origin *origin = graph_allocate(g, sizeof *origin);
    if (!origin) return NULL;
    *origin = (split_origin){.next = sg->origins, .stage = s, .set = set};
    sg->origins = origin;
    return origin;
}

static const value *split_watch_array(bind_watcher *self, graph *g, const char *name,
                                      view *stored) {
    split_graph *sg = (split_graph *)self;
    shard_set *set = split_find_set(sg->split, name);
    if (set && sg->split->plan_arena) split_meter_fields(sg, g, stored);
    const value *v = value_of_view(g, name, stored);
    for (int i = 0; set && v && i < v->count; i++) {
        if (v->fields[i].node->kind == NODE_CELLS)
            split_add_origin(sg, g, v->fields[i].node->stage, set);
    }
    return v;
}

static void split_watch_rows(bind_watcher *self, graph *g, stage *s, const row_source *rows,
                             const placing *grid) {
    split_graph *sg = (split_graph *)self;
    shard_set *set = split_find_set(sg->split, rows->name);
    split_origin *origin = set ? split_add_origin(sg, g, s, set) : NULL;
    if (!origin) return;
    origin->grid = grid ? graph_copy(g, grid, sizeof *grid) : NULL;
    origin->matches = graph_allocate(g, set->count);
    if (!origin->matches) return;
    memset(origin->matches, true, set->count);
    graph_check(g, shard_prune_rows(g->w, set, rows, origin->matches));
}

/* ---- Vertices ---- */

static void split_list_leaves(graph *g, node *n, int operand, buffer *edges) {
    if (n->visit == g->visit) return;
    n->visit = g->visit;
    if (n->kind == NODE_CELLS)
        buffer_append(g->w, edges, &(split_edge){n, operand, NULL}, sizeof(split_edge));
    for (int i = 0; n->kind == NODE_APPLY && i < n->count; i++) {
        split_list_leaves(g, n->operands[i], operand, edges);
    }
}

static const split_origin *split_find_origin(const split_graph *sg, const stage *s) {
    const split_origin *origin = sg->origins;
    while (origin && origin->stage != s) {
        origin = origin->next;
    }
    return origin;
}

/* NULL for a stage that depends on no shard, or that binding has planned already. */
static split_vertex *split_visit(split_graph *sg, stage *s, buffer *vertices) {
    graph *g = sg->g;
    if (s->visitor) return s->visitor == sg ? NULL : s->visitor;
    s->visitor = sg;
    buffer found = {0};
    for (int i = 0; i < s->operand_count && !s->ready; i++) {
        g->visit++;
        split_list_leaves(g, s->operands[i].node, i, &found);
    }
    graph_check(g, buffer_status(&found));
    split_edge *edges = (split_edge *)found.bytes;
    size_t count = 0;
    for (size_t i = 0; i < found.size / sizeof *edges; i++) {
        edges[i].to = split_visit(sg, edges[i].leaf->stage, vertices);
        if (edges[i].to) edges[count++] = edges[i];
    }
    const split_origin *origin = split_find_origin(sg, s);
    split_vertex *v = origin || count > 0 ? graph_allocate(g, sizeof *v) : NULL;
    if (v) {
        *v = (split_vertex){.stage = s,
                            .number = vertices->size / sizeof(split_vertex *),
                            .origin = origin,
                            .edge_count = count};
        if (count > 0) v->edges = graph_copy(g, edges, count * sizeof *edges);
        buffer_append(g->w, vertices, (const void *)&v, sizeof(split_vertex *));
        s->visitor = v;
    }
    buffer_free(g->w, &found);
    return v;
}

static box split_reach_alike(const stage *s, const box *results) {
    (void)s;
    return *results;
}

/* The stage is the column's own, since whoever shared it might read more than the column does. */
static node *split_make_root(split_graph *sg, node *n, const box *domain, buffer *vertices) {
    static const stage_division cellwise = {.reach = split_reach_alike};
    if (!n || box_is_empty(domain)) return n;
    stage *shared = n->as_stage;
    n->as_stage = NULL;
    stage *root = stage_of_node(sg->g, n, domain);
    if (root && root == n->as_stage) root->division = &cellwise;
    n->as_stage = shared;
    split_vertex *v = root ? split_visit(sg, root, vertices) : NULL;
    if (!v) return n;
    v->uses++;
    return node_cells(sg->g, root, NULL);
}

const value *split_graph_one_array(const split_graph *sg) {
    const value *v = sg->has_row && sg->column_count == 1 ? sg->columns[0] : NULL;
    return v && v->kind == VALUE_CELLS && value_rank(v) > 0 ? v : NULL;
}

split_vertex *split_graph_root(const split_graph *sg, const node *field) {
    return field->kind == NODE_CELLS && field->stage->visitor != sg ? field->stage->visitor : NULL;
}

/* ---- Boxes ---- */

/* A box joins another if that adds no cells, as in a stencil, or if there is no room. */
static void split_add_box(split_vertex *v, box b) {
    if (!box_intersect(&b, &v->stage->source.domain, &b)) return;
    for (int i = 0; i < v->box_count; i++) {
        box both = b;
        box_include(&both, &v->boxes[i]);
        bool is_tight = box_cells(&both) <= size_add(box_cells(&b), box_cells(&v->boxes[i]));
        if (!is_tight && i + 1 < SPLIT_REGION_BOXES) continue;
        v->boxes[i] = both;
        return;
    }
    v->boxes[v->box_count++] = b;
}

/* Filters, resamplings and their like read about the same part of an operand as they give. */
static box split_guess_reach(const box *domain, const box *results, const box *operand) {
    box b = *operand;
    for (int axis = 0; axis < b.rank && b.rank == domain->rank; axis++) {
        double scale = (double)box_extent(operand, axis) / (double)box_extent(domain, axis);
        b.lo[axis] += (int64_t)((double)(results->lo[axis] - domain->lo[axis]) * scale);
        b.hi[axis] -= (int64_t)((double)(domain->hi[axis] - results->hi[axis]) * scale);
    }
    return b;
}

box split_graph_reach(const stage *s, int operand, const box *results, bool is_certain) {
    if (s->division) return s->division->reach(s, results);
    const box *all = &s->operands[operand].domain;
    return is_certain ? *all : split_guess_reach(&s->source.domain, results, all);
}

static void split_follow_edge(const split_edge *edge, const box *part) {
    if (box_is_empty(part)) return;
    split_add_box(edge->to, program_image(edge->leaf->index, edge->leaf->count, part));
}

static void split_flow_down(split_graph *sg, bool is_certain) {
    for (size_t n = sg->count; n-- > 0;) {
        const split_vertex *v = sg->vertices[n];
        for (int i = 0; i < v->box_count; i++) {
            for (const split_edge *edge = v->edges; edge && edge < v->edges + v->edge_count;
                 edge++) {
                box part = split_graph_reach(v->stage, edge->operand, &v->boxes[i], is_certain);
                split_follow_edge(edge, &part);
            }
        }
    }
}

void split_graph_spread(split_graph *sg, split_vertex *v, split_way way, const box *slab,
                        bool is_certain) {
    for (size_t n = 0; n < sg->count; n++) {
        sg->vertices[n]->box_count = 0;
    }
    if (way == SPLIT_BY_RESULT) split_add_box(v, *slab);
    for (size_t i = 0; way == SPLIT_BY_OPERAND && i < v->edge_count; i++) {
        split_follow_edge(&v->edges[i], slab);
    }
    split_flow_down(sg, is_certain);
}

static box split_hull(const split_vertex *v) {
    box hull = v->boxes[0];
    for (int i = 1; i < v->box_count; i++) {
        box_include(&hull, &v->boxes[i]);
    }
    return hull;
}

/* A piece is computed over one box, so what lies under it is needed for all of that. */
static void split_find_needs(split_graph *sg) {
    for (size_t n = sg->count; n-- > 0;) {
        split_vertex *v = sg->vertices[n];
        if (v->uses > 0) split_add_box(v, v->stage->source.domain);
        v->is_needed = v->box_count > 0;
        if (!v->is_needed) continue;
        v->needed = split_hull(v);
        for (size_t i = 0; i < v->edge_count; i++) {
            box part = split_graph_reach(v->stage, v->edges[i].operand, &v->needed, true);
            split_follow_edge(&v->edges[i], &part);
        }
    }
}

box split_graph_whole(const split_vertex *v, split_way way) {
    return way == SPLIT_BY_RESULT ? v->needed : v->stage->division->reach(v->stage, &v->needed);
}

box split_graph_slab(const split_vertex *v, const split_share *share) {
    box slab = split_graph_whole(v, (split_way)share->way);
    slab.lo[share->axis] = share->lo;
    slab.hi[share->axis] = share->hi;
    return slab;
}

split_vertex *split_graph_piece(split_graph *sg, const split_share *share) {
    split_vertex *v = (uint64_t)share->piece < sg->count ? sg->vertices[share->piece] : NULL;
    bool merges = v && v->stage->division && v->stage->division->words > 0;
    if (v && v->is_needed && (share->way == SPLIT_BY_RESULT || merges)) {
        box whole = split_graph_whole(v, (split_way)share->way);
        if (share->axis >= 0 && share->axis < whole.rank && share->lo >= whole.lo[share->axis] &&
            share->hi <= whole.hi[share->axis])
            return split_ok(sg->split) ? v : NULL;
    }
    split_fail(sg->split, ARRAYDB_ERROR, "the job was planned by another version of arraydb");
    return NULL;
}

/* What is computed once and then broadcast is thereby computed only where the share needs it. */
const source *split_graph_plan(split_graph *sg, const split_share *share) {
    graph *g = sg->g;
    split_vertex *piece = split_graph_piece(sg, share);
    if (!piece) return NULL;
    box slab = split_graph_slab(piece, share);
    split_graph_spread(sg, piece, (split_way)share->way, &slab, true);
    for (size_t n = 0; n < sg->count; n++) {
        const split_vertex *v = sg->vertices[n];
        if (v->box_count == 0 || !v->stage->division) continue;
        box hull = split_hull(v);
        box part = v->stage->division->reach(v->stage, &hull);
        if (!box_is_empty(&part)) v->stage->share = graph_copy(g, &part, sizeof part);
    }
    if (share->way == SPLIT_BY_OPERAND) piece->stage->share = graph_copy(g, &slab, sizeof slab);
    const source *planned = share->way == SPLIT_BY_OPERAND
                                ? plan_stage(g, piece->stage)
                                : plan_node(g, node_cells(g, piece->stage, NULL), &slab);
    return split_graph_check(sg) ? planned : NULL;
}

/* ---- Binding ---- */

bool split_graph_check(split_graph *sg) {
    if (atomic_load(&sg->cells_read) > SPLIT_MOST_BINDING_CELLS) {
        split_refuse(sg->split,
                     "a value that its form depends on, such as a bound, the range of a histogram "
                     "or a where clause, takes more than %" PRIu64 " cells of the shards; submit "
                     "that first, and write it into the query",
                     SPLIT_MOST_BINDING_CELLS);
    }
    return split_check(sg->split, sg->split->job->w, sg->g ? sg->g->status : ARRAYDB_OK);
}

static bool split_start_query(split_graph *sg, const char *text) {
    split *s = sg->split;
    worker *w = s->job->w;
    array_txn txn = split_snapshot(s->job);
    statement *parsed = NULL;
    statement *second = NULL;
    const char *tail = "";
    if (!split_ok(s) || !split_check(s, w, query_parse(w, &sg->arena, text, &parsed, &tail)) ||
        !split_check(s, w, query_parse(w, &sg->arena, tail, &second, NULL)))
        return false;
    if (parsed && query_effect_of(parsed) == QUERY_WRITES) return split_refuse(s, SPLIT_WRITES);
    if (!parsed || second || parsed->kind != statement_select_kinds())
        return split_refuse(s, "it must be one select");
    if (!split_check(s, w, query_start(w, &sg->arena, parsed, NULL, txn, txn, &sg->query)))
        return false;
    sg->g = &sg->query->graph;
    return true;
}

static void split_bind_columns(split_graph *sg) {
    query *q = sg->query;
    graph *g = sg->g;
    const syntax *select = q->statement->syntax;
    q->binder.watcher = &sg->watcher;
    sg->has_row = rows_next(q, select);
    sg->names = graph_allocate(g, (size_t)select->count * sizeof(const char *));
    sg->columns = graph_allocate(g, (size_t)select->count * sizeof(value *));
    for (int i = 0; i < select->count && g->status == ARRAYDB_OK; i++) {
        const syntax *column = select->items[i];
        if (strcmp(column->text, "column") != 0) break;
        sg->names[sg->column_count++] = column->items[1]->text;
        g->at = column->at;
        const value *v = sg->has_row ? bind_expression(&q->binder, column->items[0]) : NULL;
        if (v && (v->kind == VALUE_TEXT || v->kind == VALUE_BLOB)) {
            split_refuse(sg->split, "%s is %s, and only arrays and numbers are computed in parts",
                         sg->names[i], value_describe(g, v));
        } else if (v) {
            sg->columns[i] = graph_copy(g, v, sizeof *v);
        }
    }
    split_origin *origins = sg->origins;
    if (sg->has_row && g->status == ARRAYDB_OK && rows_has_more(q, select))
        split_refuse(sg->split, "it gives several rows");
    sg->origins = origins;
}

static void split_root_column(split_graph *sg, value *v, buffer *vertices) {
    static const box single = {0};
    graph *g = sg->g;
    bool has_cells = v->kind == VALUE_CELLS;
    if (has_cells) v->fields = graph_copy(g, v->fields, (size_t)v->count * sizeof *v->fields);
    if (!has_cells) v->bounds = graph_copy(g, v->bounds, (size_t)v->count * sizeof *v->bounds);
    for (int i = 0; i < v->count && g->status == ARRAYDB_OK; i++) {
        if (has_cells) {
            v->fields[i].node = split_make_root(sg, v->fields[i].node, &v->frame->domain, vertices);
        } else {
            v->bounds[i].lo = split_make_root(sg, v->bounds[i].lo, &single, vertices);
            v->bounds[i].hi = split_make_root(sg, v->bounds[i].hi, &single, vertices);
        }
    }
}

static void split_find_vertices(split_graph *sg) {
    graph *g = sg->g;
    buffer vertices = {0};
    for (int i = 0; sg->has_row && i < sg->column_count; i++) {
        split_root_column(sg, sg->columns[i], &vertices);
    }
    if (graph_check(g, buffer_status(&vertices)) && vertices.size > 0)
        sg->vertices = graph_copy(g, vertices.bytes, vertices.size);
    sg->count = sg->vertices ? vertices.size / sizeof(split_vertex *) : 0;
    buffer_free(g->w, &vertices);
}

bool split_graph_open(split *s, const char *text, split_graph *out) {
    *out = (split_graph){.watcher = {split_watch_array, split_watch_rows}, .split = s};
    if (!split_start_query(out, text)) return false;
    out->is_binding = true;
    split_bind_columns(out);
    out->is_binding = false;
    if (split_graph_check(out)) split_find_vertices(out);
    if (split_graph_check(out)) split_find_needs(out);
    return split_ok(s);
}

void split_graph_close(split_graph *sg) {
    if (sg->split->job->w) arena_free(sg->split->job->w, &sg->arena);
}
