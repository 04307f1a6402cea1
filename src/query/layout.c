/* layout.c: the LAYOUT clause: each tiling scheme chooses cuts, and `storage` a codec. */
#include "layout.h"

#include "../array/pyramid.h"

#include <math.h>
#include <stdlib.h>

#define LAYOUT_TILE_BYTES (INT64_C(4) << 20)
#define LAYOUT_LONGEST (INT64_C(1) << 40) /* side of a tile that is worked out from a size */

/* ---- Grammar ---- */

/* [entry, ...], where an entry is an index, an interval or a star. */
static syntax *layout_parse_list(parser *p) {
    syntax *list = parser_make(p, SYNTAX_LIST, NULL);
    parser_expect(p, "[");
    do {
        bool is_star = parser_sees(p, 0, "*") && !parser_sees(p, 1, ":");
        parser_add(p, list, is_star ? parser_make(p, SYNTAX_STAR, NULL) : parse_expression(p));
        if (is_star) parser_take(p);
    } while (parser_accept(p, ","));
    parser_expect(p, "]");
    return list;
}

static syntax *layout_parse_lists(parser *p) {
    syntax *lists = parser_make(p, SYNTAX_LIST, NULL);
    do {
        parser_add(p, lists, layout_parse_list(p));
    } while (parser_sees(p, 0, ", [") && parser_accept(p, ","));
    return lists;
}

/* Takes one of some words, and makes a number of its place among them. */
static syntax *layout_parse_choice(parser *p, const char *const *words, const char *what) {
    syntax *choice = parser_make(p, SYNTAX_NUMBER, NULL);
    for (int i = 0; choice && words[i]; i++) {
        choice->number.i = i;
        if (parser_accept(p, words[i])) return choice;
    }
    return parser_expected(p, what);
}

static syntax *layout_parse_strategy(parser *p) {
    static const char *const words[] = {"no_limit", "regroup", "subtiling", "regroup_and_subtiling",
                                        NULL};
    return layout_parse_choice(p, words, "no_limit, regroup, subtiling or regroup_and_subtiling");
}

static syntax *layout_parse_index(parser *p) {
    static const char *const words[] = {"rpt_index",  "rc_index", "d_index",  "a_index", "rd_index",
                                        "rrpt_index", "tc_index", "it_index", NULL};
    return layout_parse_choice(p, words, "a kind of index such as rpt_index");
}

static syntax *layout_parse_scheme(parser *p) {
    syntax *scheme = parser_make(p, SYNTAX_LIST, NULL);
    if (!parser_clause(p, scheme, "regular", layout_parse_list) &&
        !parser_clause(p, scheme, "aligned", layout_parse_list) &&
        !parser_clause(p, scheme, "directional", layout_parse_lists) &&
        !parser_clause(p, scheme, "area of interest", layout_parse_lists) &&
        !parser_clause(p, scheme, "statistic", layout_parse_lists) &&
        !parser_clause(p, scheme, "default", NULL)) {
        parser_expected(p, "regular, aligned, directional, area of interest, statistic or default");
    }
    parser_clause(p, scheme, "with", layout_parse_strategy);
    parser_clause(p, scheme, "tile size", parse_operand);
    parser_clause(p, scheme, "border threshold", parse_operand);
    parser_clause(p, scheme, "interest threshold", parse_operand);
    return scheme;
}

static syntax *layout_parse_storage(parser *p) {
    static const char *const words[] = {"fast", "none", "compact", NULL}; /* as arraydb_codec */
    syntax *codec = layout_parse_choice(p, words, "none, fast or compact");
    return parser_sees(p, 0, "[") ? parser_add(p, codec, layout_parse_lists(p)) : codec;
}

static syntax *layout_parse_pyramid(parser *p) {
    syntax *axes = parser_make(p, SYNTAX_LIST, NULL);
    if (!parser_accept(p, "along")) return axes;
    do {
        parser_add(p, axes, parse_operand(p));
    } while (parser_accept(p, ","));
    return axes;
}

bool layout_parse(parser *p, syntax *s) {
    syntax *layout = parser_make(p, SYNTAX_CLAUSE, "layout");
    bool found = false;
    while (parser_clause(p, layout, "tiling", layout_parse_scheme) ||
           parser_clause(p, layout, "index", layout_parse_index) ||
           parser_clause(p, layout, "storage", layout_parse_storage) ||
           parser_clause(p, layout, "no pyramid", NULL) ||
           parser_clause(p, layout, "pyramid", layout_parse_pyramid)) {
        found = true;
    }
    if (found) parser_add(p, s, layout);
    return found;
}

/* ---- Tiling ---- */

static bool layout_check_rank(graph *g, const syntax *list, const char *what, int rank) {
    g->at = list->at;
    if (list->count == rank) return true;
    return graph_fail(g, ARRAYDB_ERROR, "%s has %d axes, but the array has %d", what, list->count,
                      rank);
}

/* A star is the farthest index. One number is an index, or in a shape an extent. */
static bool layout_bind_box(binder *b, const syntax *list, bool is_shape, int rank, box *out) {
    graph *g = b->graph;
    if (!layout_check_rank(g, list, is_shape ? "the tile" : "the box", rank)) return false;
    out->rank = rank;
    for (int axis = 0; axis < rank && g->status == ARRAYDB_OK; axis++) {
        const syntax *entry = list->items[axis];
        bool is_interval = entry->kind == SYNTAX_INTERVAL;
        const syntax *lo = is_interval ? entry->items[0] : entry;
        const syntax *hi = is_interval ? entry->items[1] : entry;
        out->lo[axis] = -ARRAYDB_MAX_INDEX;
        out->hi[axis] = ARRAYDB_MAX_INDEX;
        if (lo->kind != SYNTAX_STAR) bind_index(b, lo, "a bound", &out->lo[axis]);
        if (hi->kind != SYNTAX_STAR) bind_index(b, hi, "a bound", &out->hi[axis]);
        if (is_shape && !is_interval && entry->kind != SYNTAX_STAR) out->lo[axis] = 1;
    }
    g->at = list->at;
    if (box_is_empty(out)) graph_fail(g, ARRAYDB_ERROR, "the box holds no cell");
    return g->status == ARRAYDB_OK;
}

static bool layout_is_starred(const box *shape, int axis) {
    return shape->lo[axis] == -ARRAYDB_MAX_INDEX || shape->hi[axis] == ARRAYDB_MAX_INDEX;
}

/* Starred axes take all the cells that the others leave, the last first. With none, an aligned
 * shape is a ratio. */
static void layout_shape_tiles(const box *shape, bool is_aligned, double cells,
                               arraydb_schema *schema) {
    int fixed = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (layout_is_starred(shape, axis)) continue;
        cells /= (double)box_extent(shape, axis);
        fixed++;
    }
    double ratio = is_aligned && fixed == shape->rank ? pow(cells, 1.0 / fixed) * (1 + 1e-9) : 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        double side = (double)box_extent(shape, axis) * ratio;
        if (layout_is_starred(shape, axis)) {
            double length = (double)box_extent(&schema->domain, axis);
            side = schema->axes[axis].open ? cells : fmin(cells, length);
            cells /= fmax(fmin(side, length), 1);
        }
        schema->axes[axis].cut_step = (int64_t)fmax(fmin(side, (double)LAYOUT_LONGEST), 1);
    }
}

static int layout_compare_cuts(const void *a, const void *b) {
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

/* Sorts cuts, and leaves out repeats and those at the ends of all indexes. */
static void layout_set_cuts(arraydb_axis *axis, int64_t *cuts, int count) {
    qsort(cuts, (size_t)count, sizeof *cuts, layout_compare_cuts);
    axis->cuts = cuts;
    for (int i = 0; i < count; i++) {
        if (cuts[i] <= -ARRAYDB_MAX_INDEX || cuts[i] > ARRAYDB_MAX_INDEX) continue;
        if (axis->cut_count > 0 && cuts[i] == cuts[axis->cut_count - 1]) continue;
        cuts[axis->cut_count++] = cuts[i];
    }
}

/* Each point starts a tile, but the last of several ends one. */
static void layout_cut_at_points(binder *b, const syntax *points, arraydb_axis *axis) {
    graph *g = b->graph;
    if (points->count == 1 && points->items[0]->kind == SYNTAX_STAR) return;
    int64_t *cuts = graph_allocate(g, (size_t)points->count * sizeof *cuts);
    if (!cuts) return;
    for (int i = 0; i < points->count; i++) {
        if (!bind_index(b, points->items[i], "a cut", &cuts[i])) return;
        if (i > 0 && cuts[i] < cuts[i - 1]) {
            graph_fail(g, ARRAYDB_ERROR, "cuts must rise, but %" PRId64 " follows %" PRId64,
                       cuts[i], cuts[i - 1]);
        }
    }
    if (points->count > 1) cuts[points->count - 1]++;
    layout_set_cuts(axis, cuts, points->count);
}

static void layout_cut_around_areas(binder *b, const syntax *areas, arraydb_schema *schema) {
    int rank = schema->domain.rank;
    size_t count = 2 * (size_t)areas->count;
    int64_t *cuts = graph_allocate(b->graph, (size_t)rank * count * sizeof *cuts);
    if (!cuts) return;
    for (size_t i = 0; i < count; i += 2) {
        box area = {0};
        if (!layout_bind_box(b, areas->items[i / 2], false, rank, &area)) return;
        for (int axis = 0; axis < rank; axis++) {
            cuts[(size_t)axis * count + i] = area.lo[axis];
            cuts[(size_t)axis * count + i + 1] = area.hi[axis] + 1;
        }
    }
    for (int axis = 0; axis < rank; axis++) {
        layout_set_cuts(&schema->axes[axis], cuts + (size_t)axis * count, (int)count);
    }
}

static void layout_bind_tiling(binder *b, const syntax *scheme, arraydb_schema *schema) {
    graph *g = b->graph;
    int rank = schema->domain.rank;
    for (int axis = 0; axis < rank; axis++) {
        axis_forget_layout(&schema->axes[axis]);
    }
    int64_t bytes = LAYOUT_TILE_BYTES;
    const syntax *size = syntax_clause(scheme, "tile size");
    if (size && bind_index(b, size->items[0], "the tile size", &bytes) && bytes < 1) {
        graph_fail(g, ARRAYDB_ERROR, "the tile size must be positive, not %" PRId64, bytes);
    }
    if (g->status != ARRAYDB_OK || syntax_clause(scheme, "default")) return;
    const syntax *lists = scheme->items[0]->items[0];
    bool is_aligned = syntax_clause(scheme, "aligned") != NULL;
    if (is_aligned || syntax_clause(scheme, "regular")) {
        box shape = {0};
        if (!layout_bind_box(b, lists, true, rank, &shape)) return;
        double cells = (double)bytes / (double)view_cell_size(schema);
        layout_shape_tiles(&shape, is_aligned, cells, schema);
    } else if (!syntax_clause(scheme, "directional")) {
        layout_cut_around_areas(b, lists, schema);
    } else if (layout_check_rank(g, lists, "the tiling", rank)) {
        for (int axis = 0; axis < rank; axis++) {
            layout_cut_at_points(b, lists->items[axis], &schema->axes[axis]);
        }
    }
}

/* ---- Storage and pyramids ---- */

/* A region replaces those that it hides. */
static void layout_add_region(graph *g, const arraydb_region *region, arraydb_schema *schema) {
    if (schema->region_count > ARRAYDB_MAX_REGIONS) return; /* already too many to be accepted */
    arraydb_region *list = graph_allocate(g, ((size_t)schema->region_count + 1) * sizeof *list);
    if (!list) return;
    int count = 0;
    for (int i = 0; i < schema->region_count; i++) {
        if (!box_contains(&region->box, &schema->regions[i].box))
            list[count++] = schema->regions[i];
    }
    if (count > 0 || region->codec != schema->codec) list[count++] = *region;
    schema->regions = list;
    schema->region_count = count;
}

static void layout_bind_storage(binder *b, const syntax *storage, arraydb_schema *schema) {
    arraydb_region region = {.codec = (arraydb_codec)storage->number.i};
    if (storage->count == 0) {
        schema->codec = region.codec;
        schema->region_count = 0;
        return;
    }
    const syntax *boxes = storage->items[0];
    for (int i = 0; i < boxes->count; i++) {
        if (!layout_bind_box(b, boxes->items[i], false, schema->domain.rank, &region.box)) return;
        layout_add_region(b->graph, &region, schema);
    }
}

static void layout_bind_pyramid(binder *b, const syntax *axes, arraydb_schema *schema) {
    frame f = {.domain = schema->domain};
    memcpy(f.axes, schema->axes, sizeof f.axes);
    schema->pyramid_axes = axes->count > 0 ? 0 : pyramid_usual_axes(schema);
    for (int i = 0; i < axes->count; i++) {
        int axis = bind_axis(b, axes->items[i], &f);
        if (axis >= 0) schema->pyramid_axes |= 1u << axis;
    }
}

bool layout_apply(binder *b, const syntax *s, arraydb_schema *schema) {
    graph *g = b->graph;
    const syntax *layout = syntax_clause(s, "layout");
    for (int i = 0; layout && i < layout->count && g->status == ARRAYDB_OK; i++) {
        const syntax *part = layout->items[i];
        if (strcmp(part->text, "tiling") == 0) layout_bind_tiling(b, part->items[0], schema);
        if (strcmp(part->text, "storage") == 0) layout_bind_storage(b, part->items[0], schema);
        if (strcmp(part->text, "pyramid") == 0) layout_bind_pyramid(b, part->items[0], schema);
        if (strcmp(part->text, "no pyramid") == 0) schema->pyramid_axes = 0;
    }
    return g->status == ARRAYDB_OK;
}

bool layout_change(query *q, const syntax *s, const char *name) {
    graph *g = &q->graph;
    if (!syntax_clause(s, "layout") || g->status != ARRAYDB_OK) return g->status == ARRAYDB_OK;
    view array;
    return graph_check(g, array_open(g->w, q->txn, g->arena, name, &array)) &&
           layout_apply(&q->binder, s, &array.schema) &&
           graph_check(g, array_set_layout(g->w, q->txn, name, &array.schema));
}
