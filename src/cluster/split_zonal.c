/* split_zonal.c: zonal_stats() of a sharded array. A task has all zones, and a slab of the cells.
 */
#include "split_graph.h"
#include "split_select.h"

#include "../analysis/zonal.h"
#include "../sql/stream_function.h"

/* The first task gives every zone and step, in the order that the function has. */
const char *split_zonal_merge(void) {
    return "(SELECT zone_id, total(count) AS count, sum(sum) AS sum, "
           "max(min(min), min(max(max), sum(mean * weight) / sum(weight))) AS mean, "
           "min(min) AS min, max(max) AS max, total(weight) AS weight, step, time "
           "FROM " SPLIT_ROWS " AS parts GROUP BY zone_id, step ORDER BY min(parts.rowid) "
           "LIMIT -1 OFFSET 0)";
}

/* NULL unless the one column is a plain array that depends on shards. */
static split_vertex *split_zonal_vertex(const split_graph *sg) {
    const value *v = split_graph_one_array(sg);
    return v && v->count == 1 ? split_graph_root(sg, v->fields->node) : NULL;
}

bool split_zonal_divides(split *s, const char *array) {
    split_graph sg;
    bool divides = split_graph_open(s, array, &sg) && split_zonal_vertex(&sg);
    split_graph_close(&sg);
    return divides;
}

void split_zonal_plan(split *s, const split_driver *driver) {
    split_graph sg;
    if (split_graph_open(s, driver->array, &sg)) split_choose_slabs(&sg, split_zonal_vertex(&sg));
    split_graph_close(&sg);
    split_put(s->job, "array", driver->array);
    split_put(s->job, "zones", driver->zones);
}

static int split_zonal_open(const stream_call *call, row_stream **out) {
    const row_source *zones = NULL;
    zonal *run = NULL;
    int rc = stream_argument_rows(call, 0, &zones);
    if (rc == ARRAYDB_OK)
        rc = zonal_start(call->worker, call->arena, call->function->context, zones,
                         ZONAL_WEIGHTED_TOO, &run);
    return rc == ARRAYDB_OK ? zonal_stream(call->worker, call->arena, run, out) : rc;
}

/* The array, with nulls outside the slab. */
static const view *split_zonal_slab(split_graph *sg, const split_share *share) {
    graph *g = sg->g;
    const source *slab = split_graph_plan(sg, share);
    if (!slab) return NULL;
    value *v = sg->columns[0];
    const source *cells = stage_pad(g, slab, slab->type, &v->frame->domain);
    v->fields->node = node_cells(g, stage_of_source(g, "slab", cells), NULL);
    return value_to_view(g, value_done(g, v));
}

void split_zonal_run(split *s, const split_share *share, bool is_first, split_file *partial) {
    split_file *job = s->job;
    const char *zones = split_get(job, "zones");
    const char *array = split_get(job, "array");
    stream_function *part = arena_allocate(s->caller, &s->arena, sizeof *part);
    if (!array || !split_check(s, s->caller, part ? ARRAYDB_OK : ARRAYDB_NOMEM) || !part) return;
    *part = (stream_function){SPLIT_ZONAL_PART, {"zones"},        1,   zonal_columns,
                              ZONAL_COLUMNS,    split_zonal_open, NULL};
    split_graph sg;
    if (split_graph_open(s, array, &sg)) split_verify_share(&sg, share);
    if (split_ok(s)) part->context = split_zonal_slab(&sg, share);
    if (split_graph_check(&sg) &&
        split_check_sql(job, stream_function_register(job->file->connection, part))) {
        sqlite3_stmt *rows = split_prepare(
            job, "SELECT * FROM " SPLIT_ZONAL_PART "(%Q) WHERE %d OR count > 0", zones, is_first);
        split_copy_rows(job, rows, partial, SPLIT_ROWS);
        split_verify_share(&sg, share);
    }
    split_graph_close(&sg);
}
