/* bind_clip.c: clip, by polygons, lines, curtains, corridors and subspaces. */
#include "shape.h"

#include "bind_rows.h"

#include <math.h>

/* What is left of a direction after those before it are taken out is rounding, below this share. */
#define CLIP_NEGLIGIBLE 1e-11

static bool clip_is(const syntax *s, const char *name) {
    return s->kind == SYNTAX_CALL && syntax_same_word(s->text, name);
}

/* ---- Shapes ---- */

static const shape_path *clip_bind_path(binder *b, const syntax *s, int rank, shape_path *out) {
    graph *g = b->graph;
    g->at = s->at;
    if (s->count < 2) return graph_fail(g, ARRAYDB_ERROR, "a shape needs at least two vertices");
    int64_t *vertices = graph_allocate(g, (size_t)s->count * (size_t)rank * sizeof *vertices);
    if (!vertices || !out) return NULL;
    *out = (shape_path){s->count, vertices, {0}};
    for (int i = 0; i < s->count; i++) {
        const syntax *vertex = s->items[i];
        g->at = vertex->at;
        if (vertex->count != rank) {
            return graph_fail(g, ARRAYDB_ERROR, "this vertex has %d coordinates, and needs %d",
                              vertex->count, rank);
        }
        box point = {.rank = rank};
        for (int axis = 0; axis < rank; axis++) {
            if (!bind_index(b, vertex->items[axis], "a vertex's index", vertices)) return NULL;
            point.lo[axis] = point.hi[axis] = *vertices++;
        }
        if (i == 0) out->bounds = point;
        box_include(&out->bounds, &point);
    }
    for (int axis = 0; axis < rank; axis++) {
        if (box_extent(&out->bounds, axis) - 1 <= SHAPE_MAX_SPAN) continue;
        return graph_fail(g, ARRAYDB_TOOBIG, "a shape's vertices must be less than 2^31 apart");
    }
    return out;
}

static bool clip_bind_polygon(binder *b, const syntax *s, shape_polygon *out) {
    graph *g = b->graph;
    shape_path *rings = graph_allocate(g, (size_t)s->count * sizeof *rings);
    *out = (shape_polygon){s->count, rings};
    const shape outer = {1, &(shape_polygon){1, rings}, false};
    for (int i = 0; rings && i < s->count && clip_bind_path(b, s->items[i], 2, &rings[i]); i++) {
        for (int k = 0; i > 0 && k < rings[i].count && g->status == ARRAYDB_OK; k++) {
            if (shape_holds(g, &outer, rings[i].vertices + 2 * k)) continue;
            g->at = s->items[i]->items[k]->at;
            graph_fail(g, ARRAYDB_ERROR, "a hole must lie inside its polygon's first ring");
        }
    }
    return g->status == ARRAYDB_OK;
}

/* A polygon, a multipolygon or a linestring in the plane. */
static const shape *clip_bind_shape(binder *b, const syntax *s) {
    graph *g = b->graph;
    bool is_many = clip_is(s, "multipolygon");
    shape found = {is_many ? s->count : 1, NULL, clip_is(s, "linestring")};
    if (!is_many && !found.is_line && !clip_is(s, "polygon")) {
        g->at = s->at;
        return graph_fail(g, ARRAYDB_ERROR, "a mask is a polygon, a multipolygon or a linestring");
    }
    shape_polygon *polygons = graph_allocate(g, (size_t)found.count * sizeof *polygons);
    if (!polygons) return NULL;
    found.polygons = polygons;
    if (found.is_line)
        *polygons =
            (shape_polygon){1, clip_bind_path(b, s, 2, graph_allocate(g, sizeof(shape_path)))};
    for (int i = 0; !found.is_line && i < found.count; i++) {
        if (!clip_bind_polygon(b, is_many ? s->items[i] : s, &polygons[i])) return NULL;
    }
    return graph_copy(g, &found, sizeof found);
}

/* The joint bounds of the polygons that reach a window, cut to it. Returns whether any does. */
static bool clip_bounds(const shape *s, const box *window, box *out) {
    bool reaches = false;
    for (int i = 0; i < s->count; i++) {
        box part;
        if (!box_intersect(&s->polygons[i].rings[0].bounds, window, &part)) continue;
        if (!reaches) *out = part;
        box_include(out, &part);
        reaches = true;
    }
    return reaches;
}

static bool clip_bind_projection(binder *b, const syntax *s, const frame *f, int *axes) {
    graph *g = b->graph;
    bool is_pair = clip_is(s, "projection") && s->count == 2 && syntax_argument_count(s) == 2;
    for (int i = 0; i < 2; i++) {
        axes[i] = is_pair ? bind_axis(b, s->items[i], f) : -1;
    }
    g->at = s->at;
    if (axes[0] == axes[1])
        graph_fail(g, ARRAYDB_ERROR, "this must name two axes, as in projection(1, 2)");
    return g->status == ARRAYDB_OK;
}

/* ---- The forms ---- */

static const value *clip_mask(binder *b, const value *array, const shape *s, const int *axes) {
    graph *g = b->graph;
    frame *f = s ? frame_copy(g, array->frame) : NULL;
    value *v = f ? geometry_like(g, array, f) : NULL;
    if (!v) return NULL;
    box *domain = &f->domain;
    box window = {
        2, {domain->lo[axes[0]], domain->lo[axes[1]]}, {domain->hi[axes[0]], domain->hi[axes[1]]}};
    box kept;
    if (!clip_bounds(s, &window, &kept))
        return graph_fail(g, ARRAYDB_RANGE, "the shape lies outside %s", frame_describe(g, f));
    for (int i = 0; i < 2; i++) {
        domain->lo[axes[i]] = kept.lo[i];
        domain->hi[axes[i]] = kept.hi[i];
    }
    for (int i = 0; i < v->count; i++) {
        v->fields[i].node = shape_clip(b, array->fields[i].node, domain, s, axes);
    }
    return value_done(g, v);
}

/* The cells at computed indexes, and null where those are outside. They lie on no map. */
static value *clip_sample(binder *b, const value *array, node *const *indexes, const box *domain) {
    graph *g = b->graph;
    frame *f = bind_need_fixed(b, value_variables(array)) ? frame_of_domain(g, domain) : NULL;
    value *v = f ? geometry_like(g, array, f) : NULL;
    if (!v) return NULL;
    f->attributes = array->frame->attributes;
    f->attribute_count = array->frame->attribute_count;
    for (int i = 0; i < v->count && g->status == ARRAYDB_OK; i++) {
        stage *table = stage_of_node(g, array->fields[i].node, &array->frame->domain);
        v->fields[i].node = gather_node(b, table, indexes, domain);
    }
    return value_done(g, v);
}

static const value *clip_line(binder *b, const value *array, const syntax *s, bool with_indexes) {
    graph *g = b->graph;
    int rank = value_rank(array);
    const shape_path *line = clip_bind_path(b, s, rank, graph_allocate(g, sizeof *line));
    node *indexes[ARRAYDB_MAX_RANK];
    box points = {1, {0}, {line ? shape_trace(g, line, false, indexes) - 1 : -1}};
    const value *cells = points.hi[0] >= 0 ? clip_sample(b, array, indexes, &points) : NULL;
    if (!cells || !with_indexes) return cells;
    value *v = value_new(g, frame_of_domain(g, &points), rank + cells->count);
    for (int i = 0; v && i < v->count; i++) {
        v->fields[i] =
            i < rank ? (value_field){.name = graph_format(g, "d%d", i + 1), .node = indexes[i]}
                     : cells->fields[i - rank];
        if (!v->fields[i].name) v->fields[i].name = "value";
    }
    return value_done(g, v);
}

/* corridor(projection(A, B), linestring(...), MASK [, discrete]) */
static const value *clip_corridor(binder *b, const value *array, const syntax *s) {
    static const box plane = {
        2, {-ARRAYDB_MAX_INDEX, -ARRAYDB_MAX_INDEX}, {ARRAYDB_MAX_INDEX, ARRAYDB_MAX_INDEX}};
    graph *g = b->graph;
    const syntax *last = s->count == 4 ? s->items[3] : NULL;
    bool is_discrete =
        last && last->kind == SYNTAX_NAME && syntax_same_word(last->text, "discrete");
    if ((s->count != 3 && !is_discrete) || !clip_is(s->items[1], "linestring")) {
        return graph_fail(g, ARRAYDB_ERROR,
                          "corridor takes a projection, a linestring, a mask and perhaps discrete");
    }
    int axes[2];
    if (!clip_bind_projection(b, s->items[0], array->frame, axes)) return NULL;
    const shape_path *line =
        clip_bind_path(b, s->items[1], value_rank(array), graph_allocate(g, sizeof *line));
    const shape *mask = line ? clip_bind_shape(b, s->items[2]) : NULL;
    box bounds;
    if (!mask || !clip_bounds(mask, &plane, &bounds)) return NULL;
    int64_t start[2] = {line->vertices[axes[0]], line->vertices[axes[1]]};
    g->at = s->items[1]->at;
    if (!shape_holds(g, mask, start))
        return graph_fail(g, ARRAYDB_ERROR, "the path of a corridor must start inside its mask");
    node *indexes[ARRAYDB_MAX_RANK];
    int64_t points = shape_trace(g, line, is_discrete, indexes);
    if (!points) return NULL;
    box domain = {3, {0, bounds.lo[0], bounds.lo[1]}, {points - 1, bounds.hi[0], bounds.hi[1]}};
    for (int i = 0; i < 2; i++) {
        node *moved =
            cellwise_arithmetic(g, OPERATION_SUBTRACT, indexes[axes[i]], node_integer(g, start[i]));
        node *own = node_variable(g, i + 1, bounds.lo[i], bounds.hi[i]);
        indexes[axes[i]] = cellwise_arithmetic(g, OPERATION_ADD, moved, own);
    }
    const value *moving = clip_sample(b, array, indexes, &domain);
    return moving ? clip_mask(b, moving, mask, (const int[]){1, 2}) : NULL;
}

/* Directions that span a subspace. Each moves by 1 along an axis of its own, where the others stay.
 */
typedef struct clip_basis {
    double of_axis[ARRAYDB_MAX_RANK][ARRAYDB_MAX_RANK];
    unsigned free_axes;
} clip_basis;

static void clip_eliminate(double *row, const double *direction, int axis, int rank) {
    double factor = row[axis];
    for (int i = 0; i < rank; i++) {
        row[i] -= factor * direction[i];
    }
}

/* A step of Gauss-Jordan elimination. A new direction takes the axis on which it moves most. */
static void clip_add_direction(clip_basis *basis, const int64_t *from, const int64_t *to,
                               int rank) {
    double row[ARRAYDB_MAX_RANK] = {0};
    double length = 0;
    for (int axis = 0; axis < rank; axis++) {
        row[axis] = (double)(to[axis] - from[axis]);
        length = fmax(length, fabs(row[axis]));
    }
    for (int axis = 0; axis < rank; axis++) {
        if (basis->free_axes >> axis & 1) clip_eliminate(row, basis->of_axis[axis], axis, rank);
    }
    int longest = 0;
    for (int axis = 1; axis < rank; axis++) {
        if (fabs(row[axis]) > fabs(row[longest])) longest = axis;
    }
    if (fabs(row[longest]) <= CLIP_NEGLIGIBLE * length) return;
    for (int axis = 0; axis < rank; axis++) {
        basis->of_axis[longest][axis] = row[axis] / row[longest];
    }
    for (int axis = 0; axis < rank; axis++) {
        if (basis->free_axes >> axis & 1)
            clip_eliminate(basis->of_axis[axis], basis->of_axis[longest], longest, rank);
    }
    basis->free_axes |= 1u << longest;
}

static const value *clip_subspace(binder *b, const value *array, const syntax *s) {
    graph *g = b->graph;
    int rank = value_rank(array);
    shape_path points = {0};
    if (!clip_bind_path(b, s, rank, &points)) return NULL;
    const int64_t *first = points.vertices;
    clip_basis basis = {0};
    for (int i = 1; i < points.count; i++) {
        clip_add_direction(&basis, first, first + (size_t)i * (size_t)rank, rank);
    }
    if (!basis.free_axes)
        return graph_fail(g, ARRAYDB_ERROR, "a subspace needs two different points");
    node *indexes[ARRAYDB_MAX_RANK];
    box domain = {0};
    for (int axis = 0; axis < rank; axis++) {
        node *gone = node_real(g, 0.5 + 1e-9); /* halves round up, whatever the last bits */
        domain.rank = 0;
        for (int along = 0; along < rank; along++) {
            if (!(basis.free_axes >> along & 1)) continue;
            int64_t lo = domain.lo[domain.rank] = points.bounds.lo[along];
            int64_t hi = domain.hi[domain.rank] = points.bounds.hi[along];
            affine steps = affine_variable(domain.rank++, -first[along]);
            node *term = node_index(
                g, &steps, (node_range){(double)(lo - first[along]), (double)(hi - first[along])});
            term = cellwise_arithmetic(g, OPERATION_MULTIPLY, term,
                                       node_real(g, basis.of_axis[along][axis]));
            gone = cellwise_arithmetic(g, OPERATION_ADD, gone, term);
        }
        gone = cellwise_cast(g, cellwise_function(g, OPERATION_FLOOR, gone), ARRAYDB_INT64);
        indexes[axis] = cellwise_arithmetic(g, OPERATION_ADD, gone, node_integer(g, first[axis]));
    }
    return clip_sample(b, array, indexes, &domain);
}

static const value *bind_clip(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const value *array = geometry_array(b, call, 0);
    if (!array) return NULL;
    const syntax *s = call->items[1];
    bool with_indexes = syntax_clause(call, "with coordinates") != NULL;
    int axes[2] = {0, 1};
    g->at = s->at;
    if (clip_is(s, "linestring")) return clip_line(b, array, s, with_indexes);
    if (with_indexes)
        return graph_fail(g, ARRAYDB_ERROR, "only a linestring takes \"with coordinates\"");
    if (s->kind != SYNTAX_CALL) return bind_clip_by_rows(b, array, s);
    if (clip_is(s, "subspace")) return clip_subspace(b, array, s);
    if (clip_is(s, "corridor")) return clip_corridor(b, array, s);
    if (clip_is(s, "curtain")) {
        if (s->count != 2)
            return graph_fail(g, ARRAYDB_ERROR, "curtain takes a projection and a mask");
        if (!clip_bind_projection(b, s->items[0], array->frame, axes)) return NULL;
        return clip_mask(b, array, clip_bind_shape(b, s->items[1]), axes);
    }
    if (!clip_is(s, "polygon") && !clip_is(s, "multipolygon")) {
        return graph_fail(g, ARRAYDB_ERROR,
                          "clip takes a polygon, multipolygon, linestring, curtain, corridor or "
                          "subspace, or records");
    }
    if (value_rank(array) == 2) return clip_mask(b, array, clip_bind_shape(b, s), axes);
    return graph_fail(g, ARRAYDB_ERROR,
                      "a polygon clips two axes, and the array is %s; use a curtain",
                      frame_describe(g, array->frame));
}

const bind_function *bind_clip_functions(void) {
    static const bind_function table[] = {
        {"clip", 2, 2, "with coordinates,", bind_clip, 0},
        {0},
    };
    return table;
}
