/* bind_condense.c: the condensers, such as avg_cells(a along time weighted by w). */
#include "bind.h"

#include "area.h"
#include "condense.h"
#include "statistics.h"

/* Flags in a function's variant, beside its aggregate. */
enum {
    BIND_AGGREGATE = 0xff,
    BIND_ON_BOOLS = 0x100,
    BIND_ROOT = 0x200 /* the square root of the aggregate */
};

node *bind_reduce(binder *b, aggregate_kind kind, node *cells, const box *domain,
                  unsigned reduced) {
    graph *g = b->graph;
    node *counts =
        g->w->runtime->use_rewrites ? histogram_rewrite(b, kind, cells, domain, reduced) : NULL;
    if (counts) return counts;
    bind_lifted lifted;
    if (!cells || !bind_lift(b, cells->variables | reduced, domain, &lifted)) return NULL;
    affine index[ARRAYDB_MAX_RANK];
    unsigned reduced_axes = 0;
    int kept = 0;
    int kept_own = 0;
    for (int axis = 0; axis < lifted.domain.rank; axis++) {
        if (affine_variables(&lifted.index[axis]) & reduced) {
            reduced_axes |= 1u << axis;
        } else {
            index[kept++] =
                axis < lifted.loop_count ? lifted.index[axis] : affine_variable(kept_own++, 0);
        }
    }
    if (kind == AGGREGATE_VARIANCE || kind == AGGREGATE_SAMPLE_VARIANCE)
        cells = cellwise_cast(g, cells, ARRAYDB_FLOAT64);
    operand input = {.node = node_substitute(g, cells, &lifted.substitution),
                     .domain = lifted.domain};
    return node_cells(g, condense_stage(g, kind, input, reduced_axes), index);
}

unsigned bind_along(binder *b, const syntax *call, const frame *f) {
    const syntax *along = syntax_clause(call, "along");
    if (!along) return (1u << f->domain.rank) - 1;
    unsigned axes = 0;
    for (int i = 0; i < along->count; i++) {
        int axis = bind_axis(b, along->items[i], f);
        if (axis < 0) return 0;
        if (axes >> axis & 1) {
            graph_fail(b->graph, ARRAYDB_ERROR, "the axis %s is named twice",
                       frame_axis_label(b->graph, f, axis));
            return 0;
        }
        axes |= 1u << axis;
    }
    return axes;
}

frame *bind_reduced_frame(graph *g, const frame *f, unsigned reduced, bool keep_units) {
    frame *kept = frame_copy(g, NULL);
    if (!kept) return NULL;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        if (!(reduced >> axis & 1)) frame_add_axis(kept, f, axis);
    }
    if (kept->domain.rank == 0) return kept;
    kept->attributes = f->attributes;
    kept->attribute_count = f->attribute_count;
    frame_keep_attributes(g, kept, keep_units);
    return kept;
}

/* `area` stands for the cells' areas, unless something has that name. */
static const value *bind_weights(binder *b, const syntax *s, const frame *f) {
    graph *g = b->graph;
    const value *weights = bind_expression(b, s);
    bool is_area = s->kind == SYNTAX_NAME && syntax_same_word(s->text, "area");
    if (is_area && g->status == ARRAYDB_NOTFOUND) {
        g->status = ARRAYDB_OK;
        unsigned axes;
        return value_of_node(g, f, area_of_cells(g, f, &axes));
    }
    if (!value_need_cells(g, weights, "the weights")) return NULL;
    if (!value_is_struct(weights)) return weights;
    return graph_fail(g, ARRAYDB_ERROR, "the weights cannot be structs; pick a field");
}

static node *bind_weighted(binder *b, aggregate_kind kind, node *x, node *weight, const box *domain,
                           unsigned reduced) {
    graph *g = b->graph;
    weight = cellwise_cast(g, weight, ARRAYDB_FLOAT64);
    node *product = cellwise_arithmetic(g, OPERATION_MULTIPLY, x, weight);
    node *sum = bind_reduce(b, AGGREGATE_SUM, product, domain, reduced);
    if (kind == AGGREGATE_COUNT) return cellwise_coalesce(g, sum, node_real(g, 0));
    if (kind == AGGREGATE_SUM) return sum;
    node *is_absent = cellwise_function(g, OPERATION_IS_NULL, x);
    weight = cellwise_null_unless(g, cellwise_not(g, is_absent), weight);
    node *total = bind_reduce(b, AGGREGATE_SUM, weight, domain, reduced);
    node *mean = cellwise_arithmetic(g, OPERATION_DIVIDE, sum, total);
    if (kind == AGGREGATE_MEAN) return mean;
    substitution back;
    substitution_reset(&back);
    for (int axis = 0, kept = 0; axis < domain->rank; axis++) {
        if (!(reduced >> axis & 1)) back.of[kept++] = affine_variable(axis, 0);
    }
    node *away = cellwise_arithmetic(g, OPERATION_SUBTRACT, x, node_substitute(g, mean, &back));
    node *square = cellwise_arithmetic(g, OPERATION_MULTIPLY, away, away);
    if (kind == AGGREGATE_SAMPLE_VARIANCE) {
        node *lost = bind_weighted(b, AGGREGATE_MEAN, weight, weight, domain, reduced);
        total = cellwise_arithmetic(g, OPERATION_SUBTRACT, total, lost);
    }
    node *squares = bind_weighted(b, AGGREGATE_SUM, square, weight, domain, reduced);
    return cellwise_arithmetic(g, OPERATION_DIVIDE, squares, total);
}

static const value *bind_condenser(binder *b, const syntax *call, const bind_function *f) {
    graph *g = b->graph;
    const char *what = graph_format(g, "the operand of %s", f->name);
    const value *array = value_need_array(g, bind_expression(b, call->items[0]), what);
    if (!array) return NULL;
    const syntax *weighted = syntax_clause(call, "weighted by");
    const value *pair[2] = {array, NULL};
    const frame *whole = array->frame;
    if (weighted) {
        pair[1] = bind_weights(b, weighted->items[0], whole);
        frame *shared = pair[1] ? frame_copy(g, align_values(g, pair, 2)) : NULL;
        if (!shared) return NULL;
        shared->attributes = whole->attributes;
        shared->attribute_count = whole->attribute_count;
        whole = shared;
    }
    unsigned reduced = bind_along(b, call, whole);
    if (!reduced) return NULL;
    aggregate_kind kind = (aggregate_kind)(f->variant & BIND_AGGREGATE);
    bool keeps_units = kind == AGGREGATE_MEAN || kind == AGGREGATE_MIN || kind == AGGREGATE_MAX ||
                       (f->variant & BIND_ROOT);
    value *v = value_like(g, array, bind_reduced_frame(g, whole, reduced, keeps_units));
    for (int i = 0; v && i < v->count; i++) {
        node *cells = pair[0]->fields[i].node;
        if ((f->variant & BIND_ON_BOOLS) && !cellwise_check_bool(g, cells, f->name)) return NULL;
        node *result =
            weighted ? bind_weighted(b, kind, cells, pair[1]->fields->node, &whole->domain, reduced)
                     : bind_reduce(b, kind, cells, &whole->domain, reduced);
        v->fields[i].node =
            f->variant & BIND_ROOT ? cellwise_function(g, OPERATION_SQRT, result) : result;
    }
    return value_done(g, v);
}

const bind_function *bind_condense_functions(void) {
    static const char clauses[] = "along,";
    static const char weighted[] = "along,weighted by,";
    static const bind_function table[] = {
        {"count_cells", 1, 1, weighted, bind_condenser, AGGREGATE_COUNT | BIND_ON_BOOLS},
        {"some_cells", 1, 1, clauses, bind_condenser, AGGREGATE_MAX | BIND_ON_BOOLS},
        {"all_cells", 1, 1, clauses, bind_condenser, AGGREGATE_MIN | BIND_ON_BOOLS},
        {"add_cells", 1, 1, weighted, bind_condenser, AGGREGATE_SUM},
        {"avg_cells", 1, 1, weighted, bind_condenser, AGGREGATE_MEAN},
        {"min_cells", 1, 1, clauses, bind_condenser, AGGREGATE_MIN},
        {"max_cells", 1, 1, clauses, bind_condenser, AGGREGATE_MAX},
        {"var_pop", 1, 1, weighted, bind_condenser, AGGREGATE_VARIANCE},
        {"var_samp", 1, 1, weighted, bind_condenser, AGGREGATE_SAMPLE_VARIANCE},
        {"stddev_pop", 1, 1, weighted, bind_condenser, AGGREGATE_VARIANCE | BIND_ROOT},
        {"stddev_samp", 1, 1, weighted, bind_condenser, AGGREGATE_SAMPLE_VARIANCE | BIND_ROOT},
        {0},
    };
    return table;
}
