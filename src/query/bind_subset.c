/* bind_subset.c: trims and slices. */
#include "declared.h"

#include <math.h>

/* A subset in the making: the result's frame, and the index that each axis of the array gets. */
typedef struct bind_cut {
    frame *frame;
    node *indexes[ARRAYDB_MAX_RANK];
    unsigned variables; /* that they use */
    bool is_inside;     /* whether every index is certain to be in the domain */
} bind_cut;

static void bind_refuse_trim(graph *g, const frame *f, int axis, int64_t lo, int64_t hi) {
    const char *interval = graph_format(g, "%" PRId64 ":%" PRId64, lo, hi);
    if (lo > hi) {
        graph_fail(g, ARRAYDB_ERROR, "the interval %s runs backwards", interval);
        return;
    }
    graph_fail(g, ARRAYDB_RANGE, "the interval %s is not inside axis %s of %s", interval,
               frame_axis_label(g, f, axis), frame_describe(g, f));
}

/* An interval of one length that slides with the loops. Returns false if it is no such thing. */
static bool bind_sliding_trim(graph *g, const frame *f, int axis, const value_bounds *entry,
                              bind_cut *cut) {
    affine lo;
    affine length;
    if (!entry->lo || !entry->hi || !entry->lo->variables) return false;
    if (!node_as_affine(entry->lo, &lo) || !node_as_affine(entry->hi, &length)) return false;
    affine_add(&length, &lo, -1);
    node_range range = {entry->lo->range.least, entry->hi->range.greatest};
    bool is_inside = range.least >= fmax((double)f->domain.lo[axis], -0x1p52) &&
                     range.greatest <= fmin((double)f->domain.hi[axis], 0x1p52);
    if (affine_variables(&length) || length.constant < 0 || !is_inside) return false;
    int kept = cut->frame->domain.rank++;
    cut->frame->domain.hi[kept] = length.constant;
    cut->frame->axes[kept].name = f->axes[axis].name;
    cut->frame->moving_lo[kept] = entry->lo;
    lo.factor[kept] = 1;
    cut->indexes[axis] = node_index(g, &lo, range);
    return true;
}

static void bind_trim(binder *b, const frame *f, int axis, const value_bounds *entry,
                      bind_cut *cut) {
    graph *g = b->graph;
    if (bind_sliding_trim(g, f, axis, entry, cut)) return;
    int64_t lo = f->domain.lo[axis];
    int64_t hi = f->domain.hi[axis];
    if (entry->lo && !bind_node_to_index(b, entry->lo, "a bound", &lo)) return;
    if (entry->hi && !bind_node_to_index(b, entry->hi, "a bound", &hi)) return;
    bool is_whole = lo == f->domain.lo[axis] && hi == f->domain.hi[axis];
    bool is_inside = lo <= hi && lo >= f->domain.lo[axis] && hi <= f->domain.hi[axis];
    if (!is_whole && !is_inside && !entry->may_miss) {
        bind_refuse_trim(g, f, axis, lo, hi);
        return;
    }
    int kept = cut->frame->domain.rank;
    frame_add_axis(cut->frame, f, axis);
    cut->frame->domain.lo[kept] = lo;
    cut->frame->domain.hi[kept] = hi;
    cut->indexes[axis] = node_variable(g, kept, lo, hi);
}

/* A single cell outside the domain is null. A slice of more is an error there, unless its place
 * moves with a loop. */
static void bind_slice(binder *b, const frame *f, int axis, node *index, bool may_miss,
                       bind_cut *cut) {
    graph *g = b->graph;
    if (!index->variables) index = plan_constant(g, index);
    if (!index) return;
    int64_t lo = f->domain.lo[axis];
    int64_t hi = f->domain.hi[axis];
    if (index->kind == NODE_CONSTANT && index->is_null) {
        index = node_integer(g, lo - 1);
    } else if (index->kind == NODE_CONSTANT) {
        int64_t place;
        if (!bind_node_to_index(b, index, "an index", &place)) return;
        if (!may_miss && (place < lo || place > hi)) {
            graph_fail(g, ARRAYDB_RANGE, "the index %" PRId64 " is not inside axis %s of %s", place,
                       frame_axis_label(g, f, axis), frame_describe(g, f));
        }
        index = node_integer(g, place);
    } else if (type_is_float(index->type)) {
        node *is_whole = cellwise_compare(g, OPERATION_EQUAL, index,
                                          cellwise_function(g, OPERATION_FLOOR, index));
        index = cellwise_require(g, index, is_whole, "an index must be a whole number");
    }
    cut->indexes[axis] = index = cellwise_cast(g, index, ARRAYDB_INT64);
    if (!index) return;
    bool is_inside = index->range.least >= (double)lo && index->range.greatest <= (double)hi &&
                     index->range.least > -0x1p53 && index->range.greatest < 0x1p53;
    if (index->kind == NODE_CONSTANT) is_inside = index->value.i >= lo && index->value.i <= hi;
    cut->is_inside = cut->is_inside && is_inside;
}

/* Reads through a stage, which gives null outside its domain. */
static node *bind_read_stage(binder *b, node *cells, const box *domain, const bind_cut *cut,
                             const affine *index) {
    graph *g = b->graph;
    if (!bind_need_fixed(b, cells->variables)) return NULL;
    stage *s = stage_of_node(g, cells, domain);
    return index ? node_cells(g, s, index) : gather_node(b, s, cut->indexes, &cut->frame->domain);
}

/* What a loop reads point by point may be a stencil's operand, whose cells should be computed only
 * once: unless that could raise an error at a cell between those that are read. */
static bool bind_is_worth_sharing(const node *cells, const bind_cut *cut) {
    return cut->variables && cells->kind == NODE_APPLY && !cells->can_fault &&
           !(cells->variables & ~NODE_AXIS_VARIABLES);
}

/* Trims and slices by index, with an entry for each axis. */
static const value *bind_subset_by_index(binder *b, const value *array,
                                         const value_bounds *entries) {
    graph *g = b->graph;
    const frame *f = array->frame;
    int rank = f->domain.rank;
    bind_cut cut = {.frame = frame_copy(g, NULL), .is_inside = true};
    if (!cut.frame) return NULL;
    bool is_point = true;
    for (int axis = 0; axis < rank; axis++) {
        is_point = is_point && !entries[axis].is_range;
    }
    substitution s;
    substitution_reset(&s);
    bool is_affine = true;
    for (int axis = 0; axis < rank; axis++) {
        if (entries[axis].is_range) {
            bind_trim(b, f, axis, &entries[axis], &cut);
        } else {
            bind_slice(b, f, axis, entries[axis].lo, is_point || entries[axis].may_miss, &cut);
        }
        if (g->status != ARRAYDB_OK || !cut.indexes[axis]) return NULL;
        cut.variables |= cut.indexes[axis]->variables;
        is_affine = node_as_affine(cut.indexes[axis], &s.of[axis]) && is_affine;
    }
    frame_inherit_attributes(g, cut.frame, f);
    value *v = value_new(g, cut.frame, array->count);
    for (int i = 0; v && i < v->count; i++) {
        node *cells = array->fields[i].node;
        bool is_direct =
            is_affine && cut.is_inside && !(is_point && bind_is_worth_sharing(cells, &cut));
        v->fields[i] = array->fields[i];
        v->fields[i].node =
            is_direct ? node_substitute(g, cells, &s)
                      : bind_read_stage(b, cells, &f->domain, &cut, is_affine ? s.of : NULL);
    }
    return value_done(g, v);
}

/* ---- Named axes: a[lat(-5:5), time(index 0)] ---- */

bool bind_names_axis(binder *b, const syntax *entry, const frame *f) {
    if (entry->kind != SYNTAX_CALL) return false;
    if (frame_find_axis(f, entry->text) >= 0) return true;
    return entry->count == 1 && !bind_find_function(entry->text) &&
           !declared_has_function(b, entry->text);
}

int bind_named_axis(binder *b, const syntax *entry, const frame *f, unsigned *named) {
    graph *g = b->graph;
    g->at = entry->at;
    if (!bind_names_axis(b, entry, f)) {
        graph_fail(g, ARRAYDB_ERROR, "a subset names all of its axes, or none");
        return -1;
    }
    int axis =
        bind_axis(b, &(syntax){.kind = SYNTAX_NAME, .at = entry->at, .text = entry->text}, f);
    if (axis < 0) return -1;
    if (*named >> axis & 1) {
        graph_fail(g, ARRAYDB_ERROR, "the axis %s is named twice", entry->text);
    } else if (entry->count != 1) {
        graph_fail(g, ARRAYDB_ERROR, "an axis takes one place or interval, as in %s(0:9)",
                   entry->text);
    }
    *named |= 1u << axis;
    return g->status == ARRAYDB_OK ? axis : -1;
}

const value *bind_index_entry(binder *b, const value *array, const syntax *s, value_bounds *out) {
    const value *v = bind_expression(b, s);
    if (v && v->kind == VALUE_INTERVAL) {
        *out = v->bounds[0];
    } else {
        *out = (value_bounds){.lo = value_need_number(b->graph, v, "an index")};
    }
    return b->graph->status == ARRAYDB_OK ? array : NULL;
}

static const value *bind_named_subset(binder *b, const value *array, const syntax *list) {
    graph *g = b->graph;
    value_bounds entries[ARRAYDB_MAX_RANK];
    for (int axis = 0; axis < ARRAYDB_MAX_RANK; axis++) {
        entries[axis] = (value_bounds){.is_range = true};
    }
    unsigned named = 0;
    for (int i = 0; i < list->count && array; i++) {
        const syntax *entry = list->items[i];
        int axis = bind_named_axis(b, entry, array->frame, &named);
        if (axis < 0) return NULL;
        const syntax *by_index = syntax_clause(entry, "index");
        const syntax *argument = by_index ? by_index->items[0] : entry->items[0];
        bool has_coordinates = array->frame->axes[axis].coordinates != ARRAYDB_COORDINATES_NONE;
        array = has_coordinates && !by_index
                    ? bind_coordinate_entry(b, array, axis, argument, &entries[axis])
                    : bind_index_entry(b, array, argument, &entries[axis]);
    }
    g->at = list->at;
    return array ? bind_subset_by_index(b, array, entries) : NULL;
}

/* ---- Any subset ---- */

/* As in sdom(a)[1] and p[0]. */
static const value *bind_entry_of_list(binder *b, const value *list, const syntax *s) {
    graph *g = b->graph;
    int64_t place;
    if (s->count != 1)
        return graph_fail(g, ARRAYDB_ERROR, "%s takes one index", value_describe(g, list));
    if (!bind_index(b, s->items[0], "an index", &place)) return NULL;
    if (place < 0 || place >= list->count) {
        return graph_fail(g, ARRAYDB_RANGE, "%s of %d axes has no entry %" PRId64,
                          value_describe(g, list), list->count, place);
    }
    if (!list->bounds[place].is_range) return value_of_node(g, NULL, list->bounds[place].lo);
    value *interval = value_list(g, VALUE_INTERVAL, 1);
    if (interval) interval->bounds[0] = list->bounds[place];
    return interval;
}

const value *bind_subset(binder *b, const syntax *s) {
    graph *g = b->graph;
    const syntax *list = s->items[1];
    const value *v = bind_expression(b, s->items[0]);
    if (!v) return NULL;
    if (v->kind == VALUE_LIST) return bind_entry_of_list(b, v, list);
    /* The variable of a loop over one axis is both a number and a point. */
    bool is_first =
        list->count == 1 && list->items[0]->kind == SYNTAX_NUMBER && list->items[0]->number.u == 0;
    if (value_is_number(v) && is_first && s->items[0]->kind == SYNTAX_NAME) return v;
    if (!value_need_array(g, v, "what is subset")) return NULL;
    if (!bind_need_fixed(b, frame_variables(v->frame))) return NULL;
    for (int i = 0; i < list->count; i++) {
        if (bind_names_axis(b, list->items[i], v->frame)) return bind_named_subset(b, v, list);
    }
    const value *entries = bind_expression(b, list);
    if (!entries) return NULL;
    if (entries->count != value_rank(v)) {
        return graph_fail(g, ARRAYDB_ERROR, "the subset has %d axes, but the array has %d: %s",
                          entries->count, value_rank(v), frame_describe(g, v->frame));
    }
    return bind_subset_by_index(b, v, entries->bounds);
}
