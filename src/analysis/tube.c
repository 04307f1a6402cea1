/* tube.c: nodes, groups and rows each ask the track's tree what passes near them in their time. */
#include "tube.h"

#include "../geo/sphere.h"
#include "../records/search_bits.h"
#include "browse.h"
#include "harvest.h"

#define TUBE_HALVINGS 50
#define TUBE_INDEX_TESTS 64

typedef struct tube_job {
    const row_source *rows;
    tube_track track;
    geo_metric metric;
    double radius;
    int64_t slack;
    buffer blocks; /* tube_blocks */
} tube_job;

typedef struct tube_block {
    row_node node;
    int64_t times[2]; /* of the track that matter to it */
} tube_block;

/* What is asked of the track, and for a row the best answer so far. */
typedef struct tube_probe {
    const tube_job *job;
    geo_box box;
    int64_t times[2];
    const geo_index *shape; /* NULL for a point */
    double distance;        /* the radius at first */
    size_t piece;           /* SIZE_MAX at first */
    tube_piece part;        /* of that piece, within the times */
    double share;           /* of that part, for a point */
} tube_probe;

static tube_probe tube_probe_of(const tube_job *job, geo_box box, const int64_t times[2]) {
    return (tube_probe){job, box, {times[0], times[1]}, .distance = job->radius, .piece = SIZE_MAX};
}

static void tube_widen(const tube_job *job, int64_t first, int64_t last, int64_t out[2]) {
    if (__builtin_sub_overflow(first, job->slack, &out[0])) out[0] = INT64_MIN;
    if (__builtin_add_overflow(last, job->slack, &out[1])) out[1] = INT64_MAX;
}

/* No piece under the node is nearer in the probe's time. It is NaN if there is none. */
static double tube_bound(const tube_probe *p, size_t node) {
    const tube_bounds *b = &p->job->track.nodes[node];
    if (b->times[0] > p->times[1] || b->times[1] < p->times[0] || geo_box_is_empty(&b->box))
        return NAN;
    if (p->job->metric == GEO_PLANE) return geo_least_distance(GEO_PLANE, &p->box, &b->box);
    return sphere_box_bound(&p->box, &b->box) * (1 - 1e-7) - 1e-7;
}

static bool tube_may_pass(const tube_probe *p, size_t node) {
    if (!(tube_bound(p, node) <= p->distance)) return false;
    return node >= p->job->track.leaves || tube_may_pass(p, 2 * node) ||
           tube_may_pass(p, 2 * node + 1);
}

/* ---- One row ---- */

static tube_piece tube_part(const tube_piece *whole, double start, double end) {
    tube_piece part = *whole;
    for (int k = 0; k < 2; k++) {
        part.from[k] = tube_between(whole->from[k], whole->to[k], start);
        part.to[k] = tube_between(whole->from[k], whole->to[k], end);
        part.shares[k] = tube_between(whole->shares[0], whole->shares[1], k ? end : start);
    }
    return part;
}

/* A leg that takes no time is everywhere on its way at once. */
static tube_piece tube_part_within(const tube_piece *p, const int64_t times[2]) {
    double length = p->shares[1] - p->shares[0];
    double ends[] = {0, 1};
    for (int k = 0; k < 2 && p->times[0] < p->times[1] && length > 0; k++) {
        int64_t time = BASE_MIN(BASE_MAX(times[k], p->times[0]), p->times[1]);
        ends[k] = fmin(fmax((tube_share_at(p, time) - p->shares[0]) / length, 0), 1);
    }
    return tube_part(p, ends[0], ends[1]);
}

static double tube_distance_to_shape(const tube_probe *p, const tube_piece *part) {
    const double xy[] = {part->from[0], part->from[1], part->to[0], part->to[1]};
    geo_path path = {GEO_PATH_LINE, 2, xy};
    geo_figure line = {
        .facts = {.shape = ARRAYDB_LINESTRING, .box = geo_box_of(xy, xy + 2), .point_count = 2},
        .path_count = 1,
        .paths = &path};
    return geo_distance(p->job->metric, p->shape, &line);
}

static double tube_nearest_share(geo_metric metric, const tube_piece *part, const double xy[2]) {
    const double way[] = {part->to[0] - part->from[0], part->to[1] - part->from[1]};
    double size = fmax(fabs(way[0]), fabs(way[1]));
    if (size == 0) return 0;
    if (metric == GEO_SPHERE) return sphere_nearest_share(part->from, part->to, xy);
    const double unit[] = {way[0] / size, way[1] / size};
    double along = (xy[0] - part->from[0]) * unit[0] + (xy[1] - part->from[1]) * unit[1];
    return fmin(fmax(along / (way[0] * unit[0] + way[1] * unit[1]), 0), 1);
}

static void tube_measure(tube_probe *p, size_t piece) {
    tube_piece part = tube_part_within(&p->job->track.pieces[piece], p->times);
    double share = 0;
    double distance;
    if (p->shape) {
        distance = tube_distance_to_shape(p, &part);
    } else {
        const double xy[] = {p->box.xmin, p->box.ymin};
        share = tube_nearest_share(p->job->metric, &part, xy);
        distance = geo_distance_points(p->job->metric, xy[0], xy[1],
                                       tube_between(part.from[0], part.to[0], share),
                                       tube_between(part.from[1], part.to[1], share));
    }
    if (!(distance < p->distance || (distance == p->distance && piece < p->piece))) return;
    p->distance = distance;
    p->piece = piece;
    p->part = part;
    p->share = share;
}

static void tube_descend(tube_probe *p, size_t node) {
    size_t leaves = p->job->track.leaves;
    if (node >= leaves) {
        tube_measure(p, node - leaves);
        return;
    }
    const double bounds[] = {tube_bound(p, 2 * node), tube_bound(p, 2 * node + 1)};
    size_t nearer = bounds[1] < bounds[0];
    if (bounds[nearer] <= p->distance) tube_descend(p, 2 * node + nearer);
    if (bounds[!nearer] <= p->distance) tube_descend(p, 2 * node + !nearer);
}

/* A shape may be equally near for a while. The first half that is as near is halved again. */
static int64_t tube_when(const tube_probe *p) {
    tube_piece part = p->part;
    for (int i = 0; p->shape && i < TUBE_HALVINGS; i++) {
        if (tube_time_at(&part, part.shares[0]) == tube_time_at(&part, part.shares[1])) break;
        tube_piece first = tube_part(&part, 0, 0.5);
        bool is_in_first = tube_distance_to_shape(p, &first) <= p->distance * (1 + 1e-14);
        part = is_in_first ? first : tube_part(&part, 0.5, 1);
    }
    int64_t time = tube_time_at(&part, tube_between(part.shares[0], part.shares[1], p->share));
    return BASE_MIN(BASE_MAX(time, p->times[0]), p->times[1]);
}

static int tube_test_row(worker *w, tube_probe *p, span wkb, int64_t id, row_builder *out) {
    if (geo_box_is_empty(&p->box) || !(tube_bound(p, 1) <= p->distance)) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    geo_figure figure;
    int rc = ARRAYDB_OK;
    bool is_near = !wkb.bytes || tube_may_pass(p, 1);
    if (wkb.bytes && is_near) {
        rc = geo_parse(w, NULL, wkb, &figure);
        if (rc == ARRAYDB_OK && figure.facts.point_count > 1)
            rc = geo_index_new(w, NULL, &figure, TUBE_INDEX_TESTS, &p->shape);
    }
    if (rc == ARRAYDB_OK && is_near) tube_descend(p, 1);
    if (p->piece != SIZE_MAX) {
        harvest_integer(w, out, 0, id);
        harvest_real(w, out, 1, p->distance);
        harvest_integer(w, out, 2, tube_when(p));
    }
    scratch_restore(w, mark);
    return rc;
}

/* ---- Blocks ---- */

typedef struct tube_browser {
    browser base;
    tube_job *job;
    worker *w;
    const tube_block *block;
    row_builder *out;
} tube_browser;

static bool tube_wants(browser *b, const row_block *block, size_t group) {
    const tube_browser *t = (const tube_browser *)b;
    tube_probe p = tube_probe_of(t->job, block->boxes[group], t->block->times);
    return !geo_box_is_empty(&p.box) && tube_may_pass(&p, 1);
}

static int tube_visit(worker *w, browser *b, const row_block *block, size_t first, size_t count) {
    const tube_browser *t = (const tube_browser *)b;
    const row_source *rows = b->rows;
    const int64_t *ids;
    row_part shapes;
    row_part times = {0};
    const arraydb_values *v = &shapes.values;
    int rc = browse_ids(w, rows, block, first, count, &ids);
    if (rc == ARRAYDB_OK)
        rc = rows->methods->fetch(w, rows, block, rows->geometry, first, count, &shapes);
    if (rc == ARRAYDB_OK && rows->time >= 0)
        rc = rows->methods->fetch(w, rows, block, rows->time, first, count, &times);
    const int64_t *time = times.values.values;
    for (size_t i = 0; rc == ARRAYDB_OK && browse_next_row(block, first, count, &i); i++) {
        if (v->nulls && v->nulls[i]) continue;
        int64_t period[] = {INT64_MIN, INT64_MAX};
        if (time && !(times.values.nulls && times.values.nulls[i]))
            tube_widen(t->job, time[i], time[i], period);
        geo_box box = v->x ? (geo_box){v->x[i], v->y[i], v->x[i], v->y[i]} : shapes.boxes[i];
        tube_probe p = tube_probe_of(t->job, box, period);
        rc = tube_test_row(w, &p, v->x ? (span){0} : search_part_bytes(&shapes, i), ids[i], t->out);
        if (rc == ARRAYDB_OK && !v->x) rc = worker_check_interrupt(w);
    }
    return rc;
}

static int tube_add_block(worker *w, const void *context, size_t item, row_builder *out) {
    tube_job *job = (tube_job *)context;
    const tube_block *block = &((const tube_block *)job->blocks.bytes)[item];
    tube_browser t = {{job->rows, NULL, tube_wants, tube_visit}, job, w, block, out};
    return browse_block(w, &t.base, &block->node);
}

static bool tube_enters(browser *b, const row_node *node) {
    const tube_browser *t = (const tube_browser *)b;
    tube_block block = {*node, {INT64_MIN, INT64_MAX}};
    const row_range *range =
        node->ranges && b->rows->time >= 0 ? &node->ranges[b->rows->time] : NULL;
    if (range && range->has_values && !range->has_nulls)
        tube_widen(t->job, range->min.i, range->max.i, block.times);
    tube_probe p = tube_probe_of(t->job, node->box, block.times);
    if (geo_box_is_empty(&p.box) || !tube_may_pass(&p, 1)) return false;
    block.node.ranges = NULL;
    if (node->is_block) buffer_append(t->w, &t->job->blocks, &block, sizeof block);
    return !node->is_block;
}

static void tube_free(worker *w, void *object) {
    buffer_free(w, &((tube_job *)object)->blocks);
}

int tube_stream(worker *w, arena *a, const row_source *rows, const row_source *track, double radius,
                int64_t slack, row_stream **out) {
    static const arraydb_column columns[] = {
        {"id", ARRAYDB_INT64}, {"distance", ARRAYDB_FLOAT64}, {"time", ARRAYDB_TIME}};
    int srid;
    tube_job *job = arena_allocate(w, a, sizeof *job);
    int rc = job ? arena_defer(w, a, tube_free, job) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = geo_common_srid(w, rows->table.srid, track->table.srid, &srid);
    if (rc != ARRAYDB_OK) return rc;
    *job =
        (tube_job){.rows = rows, .metric = geo_metric_of(srid), .radius = radius, .slack = slack};
    tube_browser lister = {.base = {.rows = rows, .enters = tube_enters}, .job = job, .w = w};
    rc = tube_track_read(w, a, track, job->metric, &job->track);
    if (rc == ARRAYDB_OK) rc = browse_rows(w, &lister.base);
    if (rc == ARRAYDB_OK) rc = buffer_status(&job->blocks);
    harvest_plan plan = {{.column_count = BASE_COUNT(columns), .columns = columns},
                         job->blocks.size / sizeof(tube_block),
                         1,
                         tube_add_block,
                         job};
    return rc == ARRAYDB_OK ? harvest_stream(w, a, &plan, out) : rc;
}
