/* pair.c: chooses the search, and finds the farthest pair of a plane on its hull. */
#include "pair.h"

#include "harvest.h"
#include "hull.h"

/* Returns their distance, also if they are of one row. */
static double pair_keep_farther(geo_metric metric, const frontier_point *a, const frontier_point *b,
                                pair_answer *best) {
    double distance = geo_distance_points(metric, a->xy[0], a->xy[1], b->xy[0], b->xy[1]);
    if (a->id != b->id && (!best->is_found || distance > best->distance))
        *best = (pair_answer){true, {a->id, b->id}, distance};
    return distance;
}

static double pair_slope(const frontier_point *west, const frontier_point *east) {
    return (east->xy[1] - west->xy[1]) / fabs(east->xy[0] - west->xy[0]);
}

/* Rotating calipers: the two chains are merged by the slopes of their edges. Returns the
 * diameter. */
static double pair_turn_calipers(geo_metric metric, const frontier *hull, pair_answer *best) {
    const frontier_point *p = frontier_points(hull);
    size_t n = hull->count;
    double diameter = 0;
    for (size_t lower = 0, upper = hull->turn; lower < hull->turn || upper < n;) {
        diameter = fmax(diameter, pair_keep_farther(metric, &p[lower], &p[upper % n], best));
        bool moves_lower = upper == n;
        if (lower < hull->turn && upper < n) {
            moves_lower =
                pair_slope(&p[lower], &p[lower + 1]) <= pair_slope(&p[(upper + 1) % n], &p[upper]);
        }
        lower += moves_lower;
        upper += !moves_lower;
    }
    return diameter;
}

static int pair_farthest(worker *w, const row_source *rows, pair_answer *best) {
    geo_metric metric = geo_metric_of(rows->table.srid);
    frontier_rule rule = hull_rule();
    frontier hull;
    int rc = frontier_search(w, rows, &rule, &hull);
    double diameter = rc == ARRAYDB_OK ? pair_turn_calipers(metric, &hull, best) : 0;
    buffer_free(w, &hull.points);
    if (rc != ARRAYDB_OK) return rc;
    if (hull.count < 2) return pair_search(w, rows, false, best); /* all pairs are equal */
    /* The hull's pair is only a start on the sphere, or if one row has both ends of the diameter.
     */
    bool is_final = metric == GEO_PLANE && best->is_found && best->distance == diameter;
    return is_final ? ARRAYDB_OK : pair_search(w, rows, true, best);
}

static int pair_add(worker *w, const void *context, size_t item, row_builder *out) {
    (void)item;
    const pair_answer *best = context;
    harvest_integer(w, out, 0, BASE_MIN(best->ids[0], best->ids[1]));
    harvest_integer(w, out, 1, BASE_MAX(best->ids[0], best->ids[1]));
    harvest_real(w, out, 2, best->distance);
    return ARRAYDB_OK;
}

int pair_stream(worker *w, arena *a, const row_source *rows, bool is_farthest, row_stream **out) {
    static const arraydb_column columns[] = {
        {"left_id", ARRAYDB_INT64}, {"right_id", ARRAYDB_INT64}, {"distance", ARRAYDB_FLOAT64}};
    pair_answer *best = arena_allocate(w, a, sizeof *best);
    if (!best) return ARRAYDB_NOMEM;
    int rc = is_farthest ? pair_farthest(w, rows, best) : pair_search(w, rows, false, best);
    harvest_plan plan = {{.column_count = BASE_COUNT(columns), .columns = columns},
                         best->is_found,
                         1,
                         pair_add,
                         best};
    return rc == ARRAYDB_OK ? harvest_stream(w, a, &plan, out) : rc;
}
