/* bind_records.c: density, rasterize, and clip by records. */
#include "bind_rows.h"

#include "../analysis/browse.h"
#include "../analysis/burn.h"
#include "../analysis/density.h"
#include "../format/cf.h"
#include "../format/text.h"
#include "geometry.h"
#include "period.h"

#define HEAT_MAX_STEPS 1000000
#define HEAT_SECOND INT64_C(1000000)
#define HEAT_DAY (86400 * HEAT_SECOND)
#define HEAT_WEEK (7 * HEAT_DAY)
#define HEAT_FIRST_MONDAY (4 * HEAT_DAY)
#define HEAT_FURTHEST_TIME (INT64_C(1) << 60)

/* ---- Steps in time ---- */

/* The calendar's periods, or with PERIOD_UNITS steps of one length, of which one starts at
 * `origin`.
 */
typedef struct heat_pace {
    period_unit unit;
    int64_t length;
    int64_t origin;
} heat_pace;

static int64_t heat_epoch(void) {
    return cf_time_day(CF_CALENDAR_PROLEPTIC, (cf_date){1970, 1, 1});
}

static int64_t heat_step_of(heat_pace pace, int64_t time) {
    if (pace.unit == PERIOD_UNITS) return floor_divide(time - pace.origin, pace.length);
    int64_t day = floor_divide(time, HEAT_DAY);
    cf_instant instant = {heat_epoch() + day, (time - day * HEAT_DAY) * 1000};
    return period_number(CF_CALENDAR_PROLEPTIC, pace.unit, instant);
}

static int64_t heat_start_of(heat_pace pace, int64_t step) {
    if (pace.unit == PERIOD_UNITS) return pace.origin + step * pace.length;
    cf_instant start = period_start(CF_CALENDAR_PROLEPTIC, pace.unit, step);
    return (start.day - heat_epoch()) * HEAT_DAY + start.nanosecond / 1000;
}

/* As "6 hours", in microseconds; 0 if it is none. */
static double heat_read_duration(graph *g, const char *text) {
    size_t digits = strspn(text, "0123456789.");
    double count = 1;
    if (digits > 0 && !text_to_double(text, digits, &count)) return 0;
    const char *unit = text + digits + strspn(text + digits, " ");
    if (cf_is_one_of(unit, "week weeks")) return count * HEAT_WEEK;
    cf_time_units units;
    if (!cf_time_parse(graph_format(g, "%s since 1970-01-01", unit), CF_CALENDAR_PROLEPTIC, &units))
        return 0;
    return count * units.nanoseconds / 1000;
}

static bool heat_bind_pace(binder *b, const syntax *s, heat_pace *out) {
    graph *g = b->graph;
    g->at = s->at;
    const char *text =
        s->kind == SYNTAX_NAME ? s->text : value_need_text(g, bind_expression(b, s), "a time step");
    if (!text) return false;
    *out = (heat_pace){period_unit_named(text), 0, 0};
    if (out->unit != PERIOD_UNITS) return true;
    double length = round(heat_read_duration(g, text));
    if (!(length >= 1 && length <= (double)HEAT_FURTHEST_TIME)) {
        graph_fail(g, ARRAYDB_ERROR,
                   "a time step is year, season, month, week, day, hour, minute or a duration such "
                   "as \"6 hours\", not %s",
                   text);
        return false;
    }
    out->length = (int64_t)length;
    if (out->length % HEAT_WEEK == 0) out->origin = HEAT_FIRST_MONDAY;
    return true;
}

/* As `along time by` does, it stamps a period of the calendar with its start. Any other step has
 * its middle, since a date selects the nearest stamp. */
static void heat_stamp(graph *g, heat_pace pace, const int64_t *starts, frame *f) {
    arraydb_axis *axis = &f->axes[0];
    *axis = (arraydb_axis){.name = "time",
                           .coordinates = ARRAYDB_COORDINATES_REGULAR,
                           .role = ARRAYDB_ROLE_TIME,
                           .units = "seconds since 1970-01-01",
                           .calendar = "proleptic_gregorian"};
    size_t count = (size_t)box_extent(&f->domain, 0);
    if (pace.unit == PERIOD_UNITS) {
        axis->step = (double)pace.length / HEAT_SECOND;
        axis->origin = (double)starts[0] / HEAT_SECOND + axis->step / 2;
        return;
    }
    double *stamps = graph_allocate(g, (count + 1) * sizeof *stamps);
    for (size_t i = 0; stamps && i < count; i++) {
        stamps[i] = (double)starts[i] / HEAT_SECOND;
    }
    const source *listed;
    if (stamps && graph_check(g, source_of_memory(g->w, g->arena, ARRAYDB_FLOAT64, &f->domain,
                                                  stamps, NULL, &listed))) {
        geometry_set_listed(f, 0, node_cells(g, stage_of_source(g, "coordinates", listed), NULL));
    }
}

/* Puts a time axis, from the first row's step to the last's, before the map. */
static frame *heat_add_steps(binder *b, const syntax *by, const frame *map,
                             density_request *request) {
    graph *g = b->graph;
    heat_pace pace;
    if (!heat_bind_pace(b, by->items[0], &pace)) return NULL;
    if (request->rows->time < 0)
        return graph_fail(g, ARRAYDB_ERROR, "%s has no column of times", request->rows->name);
    browse_extent found;
    if (!graph_check(g, browse_measure(g->w, request->rows, false, true, &found))) return NULL;
    bool has_times = found.first_time <= found.last_time;
    if (has_times &&
        (found.first_time < -HEAT_FURTHEST_TIME || found.last_time > HEAT_FURTHEST_TIME))
        return graph_fail(g, ARRAYDB_TOOBIG, "times must lie within 36,000 years of 1970");
    int64_t first = heat_step_of(pace, has_times ? found.first_time : 0);
    int64_t count = has_times ? heat_step_of(pace, found.last_time) - first + 1 : 0;
    if (count > HEAT_MAX_STEPS) {
        return graph_fail(g, ARRAYDB_TOOBIG,
                          "that makes %" PRId64 " time steps, and the limit is %d", count,
                          HEAT_MAX_STEPS);
    }
    int64_t *starts = graph_allocate(g, (size_t)(count + 1) * sizeof *starts);
    frame *f = frame_of_domain(g, &(box){1, {0}, {count - 1}});
    if (!starts || !f) return NULL;
    for (int64_t i = 0; i <= count; i++) {
        starts[i] = heat_start_of(pace, first + i);
    }
    request->starts = starts;
    heat_stamp(g, pace, starts, f);
    frame_add_axis(f, map, 0);
    frame_add_axis(f, map, 1);
    f->attributes = map->attributes;
    f->attribute_count = map->attribute_count;
    return g->status == ARRAYDB_OK ? f : NULL;
}

/* ---- density ---- */

static bool heat_bind_aggregate(binder *b, const syntax *s, density_request *request) {
    static const char *const names[] = {[DENSITY_COUNT] = "count",
                                        [DENSITY_SUM] = "sum",
                                        [DENSITY_MEAN] = "avg mean",
                                        [DENSITY_MIN] = "min",
                                        [DENSITY_MAX] = "max"};
    for (size_t i = 0; s->kind == SYNTAX_CALL && s->count == 1 && i < BASE_COUNT(names); i++) {
        if (!cf_is_one_of(s->text, names[i])) continue;
        request->kind = (density_kind)i;
        if (i == DENSITY_COUNT && s->items[0]->kind == SYNTAX_STAR) return true;
        request->column = bind_rows_column(b, request->rows, s->items[0], i != DENSITY_COUNT);
        return request->column >= 0;
    }
    b->graph->at = s->at;
    graph_fail(b->graph, ARRAYDB_ERROR,
               "density takes an extent, as in lon(-10:30), and the count, sum, avg, min or max of "
               "a column, as in avg(mag)");
    return false;
}

static const value *bind_density(binder *b, const syntax *call, const bind_function *self) {
    graph *g = b->graph;
    density_request request = {.rows = bind_rows(b, call->items[0]), .column = -1};
    const syntax *wanted = NULL;
    const frame *f = request.rows ? bind_rows_grid(b, call, request.rows, &wanted) : NULL;
    if (!f || (wanted && !heat_bind_aggregate(b, wanted, &request))) return NULL;
    const syntax *by = syntax_clause(call, "by");
    if (by) f = heat_add_steps(b, by, f, &request);
    g->at = call->at;
    const source *cells;
    if (!f || !bind_rows_place(g, f, request.rows, &request.placing) ||
        !graph_check(g, density_source(g->w, g->arena, &request, &cells))) {
        return NULL;
    }
    node *n = bind_rows_node(g, self->name, cells, request.kind == DENSITY_COUNT);
    if (n && b->watcher) b->watcher->rows(b->watcher, g, n->stage, request.rows, &request.placing);
    return value_of_node(g, f, n);
}

/* ---- rasterize and clip ---- */

static const source *bind_burn(graph *g, const row_source *rows, const frame *map, int column) {
    placing p;
    const source *cells = NULL;
    if (bind_rows_place(g, map, rows, &p))
        graph_check(g, burn_source(g->w, g->arena, rows, &p, column, &cells));
    return g->status == ARRAYDB_OK ? cells : NULL;
}

static const value *bind_rasterize(binder *b, const syntax *call, const bind_function *self) {
    graph *g = b->graph;
    const row_source *rows = bind_rows(b, call->items[0]);
    const syntax *named = NULL;
    const frame *f = rows ? bind_rows_grid(b, call, rows, &named) : NULL;
    int column = f && named ? bind_rows_column(b, rows, named, true) : -1;
    if (!f || g->status != ARRAYDB_OK) return NULL;
    g->at = call->at;
    const source *cells = bind_burn(g, rows, f, column);
    node *n = cells ? bind_rows_node(g, self->name, cells, false) : NULL;
    if (n && b->watcher) b->watcher->rows(b->watcher, g, n->stage, rows, NULL);
    return value_of_node(g, f, n);
}

const value *bind_clip_by_rows(binder *b, const value *array, const syntax *s) {
    graph *g = b->graph;
    int axes[2];
    const row_source *rows = bind_rows(b, s);
    const frame *map = rows ? bind_rows_map(g, array->frame, axes) : NULL;
    const source *cells = map ? bind_burn(g, rows, map, -1) : NULL;
    box kept;
    if (!cells || !graph_check(g, burn_bounds(g->w, cells, &kept))) return NULL;
    if (box_is_empty(&kept)) {
        return graph_fail(g, ARRAYDB_RANGE, "no geometry of %s reaches %s", rows->name,
                          frame_describe(g, array->frame));
    }
    frame *f = frame_copy(g, array->frame);
    value *v = geometry_like(g, array, f);
    node *ids = bind_rows_node(g, "rasterize", cells, false);
    if (!v || !ids) return NULL;
    affine index[2];
    for (int i = 0; i < 2; i++) {
        f->domain.lo[axes[i]] = kept.lo[i];
        f->domain.hi[axes[i]] = kept.hi[i];
        index[i] = affine_variable(axes[i], 0);
    }
    ids = node_cells(g, ids->stage, index);
    node *is_covered = cellwise_compare(g, OPERATION_EQUAL, ids, ids); /* or null */
    for (int i = 0; i < v->count; i++) {
        v->fields[i].node = cellwise_null_unless(g, is_covered, array->fields[i].node);
    }
    return value_done(g, v);
}

const bind_function *bind_records_functions(void) {
    static const bind_function table[] = {
        {"density", 2, 5, "by,", bind_density, 0},
        {"rasterize", 2, 5, NULL, bind_rasterize, 0},
        {0},
    };
    return table;
}
