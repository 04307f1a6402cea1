/* bind_condense.c: the condensers, such as avg_cells(a along time weighted by w). */
#include "bind.h"

#include "bind_group.h"
#include "condense.h"
#include "statistics.h"

#include <math.h>

/* Flags in a function's variant, beside its aggregate. */
enum {
    BIND_AGGREGATE = 0xff,
    BIND_ON_BOOLS = 0x100,
    BIND_ROOT = 0x200 /* the square root of the aggregate */
};

/* To a count, null is as good as false. So `x is not null` can be a test that every value passes,
 * which passes over the holes of x. */
static node *bind_counted(graph *g, node *cells) {
    bool is_negation = cells && cells->kind == NODE_APPLY && cells->op == OPERATION_AND_NOT &&
                       cells->operands[0]->kind == NODE_CONSTANT && cells->operands[0]->value.u;
    const node *test = is_negation ? cells->operands[1] : NULL;
    if (!test || test->kind != NODE_APPLY || test->op != OPERATION_IS_NULL) return cells;
    node *x = test->operands[0];
    node *least = cellwise_cast(g, node_real(g, -INFINITY), x->type);
    if (x->type == ARRAYDB_BOOL) least = node_bool(g, false);
    return cellwise_compare(g, OPERATION_LESS_EQUAL, least, x);
}

node *bind_reduce(binder *b, aggregate_kind kind, node *cells, const box *domain,
                  unsigned reduced) {
    graph *g = b->graph;
    node *counts =
        g->w->runtime->use_rewrites ? histogram_rewrite(b, kind, cells, domain, reduced) : NULL;
    if (counts) return counts;
    if (kind == AGGREGATE_COUNT) cells = bind_counted(g, cells);
    bool fails_by_turn =
        cells && cells->can_fault && (cells->variables & ~NODE_AXIS_VARIABLES & ~reduced);
    if (fails_by_turn && b->guard) cells = cellwise_null_unless(g, b->guard, cells);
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
    frame_inherit_attributes(g, kept, f);
    frame_keep_attributes(g, kept, keep_units);
    return kept;
}

static const value *bind_condenser(binder *b, const syntax *call, const bind_function *f) {
    graph *g = b->graph;
    const char *what = graph_format(g, "the operand of %s", f->name);
    const value *array = value_need_array(g, bind_expression(b, call->items[0]), what);
    aggregate_kind kind = (aggregate_kind)(f->variant & BIND_AGGREGATE);
    if (kind != AGGREGATE_SUM && kind != AGGREGATE_MEAN)
        array = complex_need_real(g, array, f->name);
    bool keeps_units = kind == AGGREGATE_MEAN || kind == AGGREGATE_MIN || kind == AGGREGATE_MAX ||
                       (f->variant & BIND_ROOT);
    bind_groups *groups = graph_allocate(g, sizeof *groups);
    if (!array || !groups || !bind_condenser_clauses(b, call, array, keeps_units, groups))
        return NULL;
    value *v = value_like(g, array, groups->result);
    for (int i = 0; v && i < v->count; i++) {
        node *cells = groups->array->fields[i].node;
        if ((f->variant & BIND_ON_BOOLS) && !cellwise_check_bool(g, cells, f->name)) return NULL;
        if (kind == AGGREGATE_SUM && value_is_complex(array))
            cells = cellwise_cast(g, cells, ARRAYDB_FLOAT64);
        node *result = bind_reduce_groups(b, kind, cells, groups);
        v->fields[i].node =
            f->variant & BIND_ROOT ? cellwise_function(g, OPERATION_SQRT, result) : result;
    }
    return value_done(g, v);
}

const bind_function *bind_condense_functions(void) {
    static const char clauses[] = "along,by,of,";
    static const char weighted[] = "along,by,of,weighted by,";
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
