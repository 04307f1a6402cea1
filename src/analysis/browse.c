/* browse.c: the walk down a tree of bounds, and the exact extent of rows. */
#include "browse.h"

#include "../geo/bridge.h"
#include "../geo/wkb.h"

/* ---- The walk ---- */

/* Reading so many groups in vain costs less than a further read. */
#define BROWSE_MOST_BRIDGED 12

int browse_block(worker *w, browser *b, const row_node *node) {
    scratch_mark outer = scratch_save(w);
    row_block block = {0};
    int rc = worker_check_interrupt(w);
    if (rc == ARRAYDB_OK) rc = b->rows->methods->open(w, b->rows, node, &block);
    uint64_t live[ROW_BLOCK_MAX / ROW_GROUP];
    assert(block.group_count <= BASE_COUNT(live));
    for (size_t group = 0; rc == ARRAYDB_OK && group < block.group_count; group++) {
        bool is_wanted = block.live[group] && (!b->wants || b->wants(b, &block, group));
        live[group] = is_wanted ? block.live[group] : 0;
    }
    block.live = live;
    for (size_t first = 0; rc == ARRAYDB_OK && first < block.group_count; first++) {
        if (!live[first]) continue;
        size_t last = first;
        for (size_t next = first + 1; next < block.group_count; next++) {
            if (live[next] && next - last - 1 <= BROWSE_MOST_BRIDGED) last = next;
        }
        scratch_mark mark = scratch_save(w);
        rc = b->visit(w, b, &block, first, last + 1 - first);
        scratch_restore(w, mark);
        first = last;
    }
    scratch_restore(w, outer);
    return rc;
}

/* Gives the order in which to take some nodes, in scratch memory. */
typedef int (*browse_sorter)(worker *w, const browser *b, const row_node *nodes, size_t count,
                             const size_t **order);

static int browse_below(worker *w, browser *b, const row_node *parent, browse_sorter sort) {
    scratch_mark mark = scratch_save(w);
    const row_node *nodes;
    const size_t *order = NULL;
    size_t count = 0;
    int rc = b->rows->methods->children(w, b->rows, parent, &nodes, &count);
    if (rc == ARRAYDB_OK && sort && count > 1) rc = sort(w, b, nodes, count, &order);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        const row_node *node = &nodes[order ? order[i] : i];
        if (b->enters && !b->enters(b, node)) continue;
        rc = node->is_block ? browse_block(w, b, node) : browse_below(w, b, node, sort);
    }
    scratch_restore(w, mark);
    return rc;
}

int browse_rows(worker *w, browser *b) {
    return browse_below(w, b, NULL, NULL);
}

/* ---- Columns ---- */

int browse_ids(worker *w, const row_source *rows, const row_block *block, size_t first,
               size_t count, const int64_t **ids) {
    row_part part = {0};
    int rc = rows->methods->fetch(w, rows, block, ROW_IDS, first, count, &part);
    *ids = part.values.values;
    return rc;
}

static int browse_refuse_shape(worker *w, const row_source *rows, const row_block *block,
                               size_t group, size_t row, const char *function) {
    const int64_t *ids;
    int rc = browse_ids(w, rows, block, group, 1, &ids);
    if (rc != ARRAYDB_OK) return rc;
    return worker_fail(w, ARRAYDB_ERROR,
                       "%s takes points, and row %" PRId64 " of %s is none; select its ST_Centroid",
                       function, ids[row], rows->name);
}

static int browse_note_position(worker *w, void *xyz, const wkb_node *node, const wkb_points *p) {
    (void)w, (void)node;
    if (p->count > 0) wkb_position(p, 0, xyz);
    return ARRAYDB_OK;
}

/* Leaves xyz as it is for an empty geometry, and for one that has many points unless it may pick.
 */
static int browse_position_of(worker *w, span wkb, bool may_pick, double xyz[3], bool *has_many) {
    static const wkb_visitor visitor = {.points = browse_note_position};
    geo_facts facts;
    int rc = geo_inspect(w, wkb, &facts);
    if (rc != ARRAYDB_OK) return rc;
    *has_many = facts.point_count > 1;
    if (!*has_many) return wkb_walk(w, wkb, &visitor, xyz);
    if (!may_pick) return ARRAYDB_OK;
    buffer point = {0};
    rc = bridge_derive(w, BRIDGE_POINT_ON_SURFACE, wkb, 0, &point);
    if (rc == ARRAYDB_OK) rc = wkb_walk(w, (span){point.bytes, point.size}, &visitor, xyz);
    buffer_free(w, &point);
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}

int browse_positions(worker *w, const row_source *rows, const row_block *block, size_t first,
                     size_t count, const char *function, arraydb_values *out) {
    row_part part = {0};
    int rc = rows->methods->fetch(w, rows, block, rows->geometry, first, count, &part);
    *out = part.values;
    if (rc != ARRAYDB_OK || (out->x && !out->nulls)) return rc;
    size_t size = count * ROW_GROUP;
    double *lanes = scratch_allocate(w, 3 * size * sizeof *lanes);
    if (!lanes) return ARRAYDB_NOMEM;
    *out = (arraydb_values){.x = lanes, .y = lanes + size, .z = lanes + 2 * size};
    for (size_t i = 0; i < 3 * size; i++) {
        lanes[i] = NAN;
    }
    for (size_t row = 0; browse_next_row(block, first, count, &row); row++) {
        row_value value;
        row_get(&rows->table, rows->geometry, &part.values, row, &value);
        if (value.is_null) continue;
        double xyz[] = {NAN, NAN, NAN};
        bool has_many = false;
        rc = browse_position_of(w, value.bytes, !function, xyz, &has_many);
        if (rc != ARRAYDB_OK) return rc;
        if (has_many && function) {
            return browse_refuse_shape(w, rows, block, first + row / ROW_GROUP, row % ROW_GROUP,
                                       function);
        }
        for (size_t axis = 0; axis < 3; axis++) {
            lanes[axis * size + row] = xyz[axis];
        }
    }
    return ARRAYDB_OK;
}

int browse_points(worker *w, const row_source *rows, const row_block *block, size_t first,
                  size_t count, const char *function, const double **x, const double **y) {
    arraydb_values points;
    int rc = browse_positions(w, rows, block, first, count, function, &points);
    *x = points.x;
    *y = points.y;
    return rc;
}

/* ---- The extent ---- */

#define BROWSE_SIDES 6

typedef struct browse_measurer {
    browser base;
    bool wants_box;
    bool wants_times;
    browse_extent found;
} browse_measurer;

static bool browse_adds_times(const browse_measurer *m, const row_node *node) {
    if (!m->wants_times) return false;
    if (!node->ranges) return true;
    const row_range *range = &node->ranges[m->base.rows->time];
    return range->has_values &&
           (range->min.i < m->found.first_time || range->max.i > m->found.last_time);
}

static bool browse_adds(const browse_measurer *m, const row_node *node, const geo_box *b) {
    if (geo_box_is_empty(b)) return false;
    return (m->wants_box && !geo_box_holds(&m->found.box, b)) || browse_adds_times(m, node);
}

static bool browse_measure_enters(browser *b, const row_node *node) {
    return browse_adds((browse_measurer *)b, node, &node->box);
}

static bool browse_measure_wants(browser *b, const row_block *block, size_t group) {
    return browse_adds((browse_measurer *)b, &block->node, &block->boxes[group]);
}

static int browse_measure_visit(worker *w, browser *b, const row_block *block, size_t first,
                                size_t count) {
    browse_measurer *m = (browse_measurer *)b;
    const row_source *rows = b->rows;
    row_part shapes;
    row_part times = {0};
    int rc = rows->methods->fetch(w, rows, block, rows->geometry, first, count, &shapes);
    if (rc == ARRAYDB_OK && m->wants_times)
        rc = rows->methods->fetch(w, rows, block, rows->time, first, count, &times);
    const double *x = shapes.values.x;
    const double *y = shapes.values.y;
    for (size_t row = 0; rc == ARRAYDB_OK && browse_next_row(block, first, count, &row); row++) {
        geo_box own = x ? (geo_box){x[row], y[row], x[row], y[row]} : shapes.boxes[row];
        if (geo_box_is_empty(&own) || (shapes.values.nulls && shapes.values.nulls[row])) continue;
        geo_box_extend(&m->found.box, &own);
        if (!times.values.values || (times.values.nulls && times.values.nulls[row])) continue;
        int64_t time = ((const int64_t *)times.values.values)[row];
        m->found.first_time = BASE_MIN(m->found.first_time, time);
        m->found.last_time = BASE_MAX(m->found.last_time, time);
    }
    return rc;
}

/* How far a node reaches to one side. */
static double browse_reach(const browse_measurer *m, const row_node *node, int side) {
    const double of_box[] = {-node->box.xmin, -node->box.ymin, node->box.xmax, node->box.ymax};
    if (side < 4) return m->wants_box ? of_box[side] : 0;
    if (!m->wants_times || !node->ranges) return 0;
    const row_range *range = &node->ranges[m->base.rows->time];
    if (!range->has_values) return -INFINITY;
    return side == 4 ? -(double)range->min.i : (double)range->max.i;
}

/* The outermost nodes come first, and then mostly hold the rest. */
static int browse_outermost_first(worker *w, const browser *b, const row_node *nodes, size_t count,
                                  const size_t **out) {
    const browse_measurer *m = (const browse_measurer *)b;
    size_t *order = scratch_allocate(w, count * sizeof *order);
    if (!order) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        order[i] = i;
    }
    size_t placed = 0;
    for (int side = 0; side < BROWSE_SIDES; side++) {
        size_t best = 0;
        for (size_t i = 1; i < count; i++) {
            if (browse_reach(m, &nodes[order[i]], side) >
                browse_reach(m, &nodes[order[best]], side))
                best = i;
        }
        if (best < placed) continue;
        size_t outermost = order[best];
        order[best] = order[placed];
        order[placed++] = outermost;
    }
    *out = order;
    return ARRAYDB_OK;
}

int browse_measure(worker *w, const row_source *rows, bool wants_box, bool wants_times,
                   browse_extent *out) {
    browse_measurer m = {{rows, browse_measure_enters, browse_measure_wants, browse_measure_visit},
                         wants_box,
                         wants_times,
                         {GEO_NO_BOX, INT64_MAX, INT64_MIN}};
    int rc = browse_below(w, &m.base, NULL, browse_outermost_first);
    *out = m.found;
    return rc;
}
