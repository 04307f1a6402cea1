/* bind_smooth.c: smooth and fill_holes, which are weighted means of the cells that are not null. */
#include "geometry.h"

#include "../analysis/ruler.h"
#include "coordinate.h"
#include "filter.h"

#define SMOOTH_MAX_REACH 4096
#define SMOOTH_DEVIATIONS 4 /* at which a Gaussian is cut off, as in SciPy */

enum {
    SMOOTH_FILLS = 1
};

typedef struct smooth_plan {
    binder *binder;
    const frame *frame;
    unsigned axes;
    unsigned closed_axes; /* of longitudes that go all the way round */
    const double *weights;
    int64_t reach;
} smooth_plan;

/* The spatial axes, or else the last two. */
static unsigned smooth_axes(binder *b, const syntax *call, const frame *f) {
    if (syntax_clause(call, "along")) return bind_along(b, call, f);
    unsigned axes = 0;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        axes |= (unsigned)frame_is_spatial(f, axis) << axis;
    }
    return axes ? axes : f->domain.rank == 1 ? 1 : 3u << (f->domain.rank - 2);
}

static bool smooth_is_closed(graph *g, const frame *f, int axis) {
    coordinate_line line;
    if (!frame_is_spatial(f, axis) || f->axes[axis].role != ARRAYDB_ROLE_LONGITUDE) return false;
    if (!coordinate_open(g, f, axis, &line)) return false;
    double spacing = coordinate_spacing(&line);
    return fabs(spacing * (double)box_extent(&f->domain, axis) - RULER_TURN) < spacing / 100;
}

static const double *smooth_weights(graph *g, double deviation, int64_t reach) {
    double *weights = graph_allocate(g, (size_t)(2 * reach + 1) * sizeof *weights);
    double total = 0;
    for (int64_t i = -reach; weights && i <= reach; i++) {
        double away = (double)i / deviation;
        total += weights[i + reach] = exp(-away * away / 2);
    }
    for (int64_t i = 0; weights && i <= 2 * reach; i++) {
        weights[i] /= total;
    }
    return weights;
}

/* A Gaussian is the product of one along each axis. */
static node *smooth_blur(const smooth_plan *plan, node *cells) {
    graph *g = plan->binder->graph;
    bind_lifted lifted;
    if (!cells || !bind_lift(plan->binder, cells->variables, &plan->frame->domain, &lifted))
        return NULL;
    cells = node_substitute(g, cells, &lifted.substitution);
    stage *blurred = NULL;
    for (unsigned axes = plan->axes; axes; axes &= axes - 1) {
        int axis = __builtin_ctz(axes);
        bool is_closed = plan->closed_axes >> axis & 1;
        convolve_kernel k = {{.rank = lifted.domain.rank},
                             plan->weights,
                             is_closed ? CONVOLVE_WRAP : CONVOLVE_CONSTANT,
                             0};
        k.offsets.lo[lifted.loop_count + axis] = -plan->reach;
        k.offsets.hi[lifted.loop_count + axis] = plan->reach;
        blurred = convolve_stage(g, (operand){.node = cells, .domain = lifted.domain}, &k);
        cells = node_cells(g, blurred, NULL);
    }
    return node_cells(g, blurred, lifted.index);
}

static node *smooth_node(const smooth_plan *plan, node *cells, bool fills) {
    graph *g = plan->binder->graph;
    arraydb_type type = cellwise_common_type(cells->type, ARRAYDB_FLOAT32);
    node *reals = cellwise_cast(g, cells, type);
    node *is_known = cellwise_not(g, cellwise_function(g, OPERATION_IS_NULL, reals));
    node *sums =
        smooth_blur(plan, cellwise_coalesce(g, reals, node_constant(g, type, (number){0})));
    node *weights = smooth_blur(plan, cellwise_cast(g, is_known, type));
    node *means = cellwise_arithmetic(g, OPERATION_DIVIDE, sums, weights);
    return fills ? cellwise_coalesce(g, reals, means) : cellwise_null_unless(g, is_known, means);
}

static const value *bind_smooth(binder *b, const syntax *call, const bind_function *self) {
    graph *g = b->graph;
    bool fills = self->variant & SMOOTH_FILLS;
    const value *array = geometry_array(b, call, 0);
    if (!array) return NULL;
    double size = 1;
    const char *what = fills ? "the reach" : "the standard deviation";
    if (syntax_argument_count(call) == 2 && !bind_real(b, call->items[1], what, &size)) return NULL;
    double most = fills ? SMOOTH_MAX_REACH : SMOOTH_MAX_REACH / SMOOTH_DEVIATIONS;
    if (!(fills ? size >= 1 : size > 0) || size > most) {
        return graph_fail(g, size > most ? ARRAYDB_TOOBIG : ARRAYDB_ERROR,
                          "%s must be %s and at most %g cells", what,
                          fills ? "at least 1" : "above 0", most);
    }
    smooth_plan plan = {b, array->frame, smooth_axes(b, call, array->frame),
                        0, NULL,         (int64_t)(fills ? size : SMOOTH_DEVIATIONS * size + 0.5)};
    plan.weights = smooth_weights(g, fills ? size / 3 : size, plan.reach);
    for (int axis = 0; axis < value_rank(array) && g->status == ARRAYDB_OK; axis++) {
        plan.closed_axes |= (unsigned)smooth_is_closed(g, array->frame, axis) << axis;
    }
    value *v = value_like(g, array, bind_reduced_frame(g, array->frame, 0, true));
    for (int i = 0; v && i < v->count && g->status == ARRAYDB_OK; i++) {
        v->fields[i].node = smooth_node(&plan, array->fields[i].node, fills);
    }
    return value_done(g, v);
}

const bind_function *bind_smooth_functions(void) {
    static const bind_function table[] = {
        {"smooth", 1, 2, "along,", bind_smooth, 0},
        {"fill_holes", 1, 2, "along,", bind_smooth, SMOOTH_FILLS},
        {0},
    };
    return table;
}
