/* climatology.c: the climatology is computed once and held, and each read copies slices of it. */
#include "climatology.h"

#include "period.h"

#include <math.h>

#define CLIMATOLOGY_PLACES 367 /* one more than the greatest place of any cycle */

/* Its operand is the climatology, whose indexes along `axis` are the runs' labels. */
typedef struct climatology {
    stage base;
    int axis;
    period_runs runs;
    const source *held; /* the part of it that plans have asked for */
} climatology;

/* Copies each of `rows` rows `times` times over, to places `pitch` bytes apart. */
static void climatology_repeat(const uint8_t *from, size_t rows, size_t size, size_t times,
                               uint8_t *to, size_t pitch) {
    for (size_t row = 0; row < rows; row++, to += pitch) {
        memcpy(to, from + row * size, size);
        for (size_t done = 1; done < times; done *= 2) {
            memcpy(to + done * size, to, BASE_MIN(done, times - done) * size);
        }
    }
}

static int climatology_read_slice(worker *w, const climatology *self, box b, int64_t label,
                                  cell_buffer *out) {
    b.lo[self->axis] = b.hi[self->axis] = label == PERIOD_NO_LABEL ? 0 : label;
    size_t count = (size_t)box_cells(&b);
    const source *table = self->base.operands[0].source;
    if (label == PERIOD_NO_LABEL) {
        cell_buffer_set_null(table->type, count, out);
        return ARRAYDB_OK;
    }
    if (self->held && box_contains(&self->held->domain, &b)) table = self->held;
    int rc = source_read(w, table, &b, out);
    if (rc == ARRAYDB_OK && out->nulls && !out->has_nulls) memset(out->nulls, 0, count);
    return rc;
}

static int climatology_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const climatology *self = (const climatology *)s;
    int axis = self->axis;
    box before = *b;
    before.rank = axis;
    size_t rows = (size_t)box_cells(&before);
    size_t pitch = (size_t)box_cells(b) / rows;
    size_t inner = pitch / (size_t)box_extent(b, axis);
    size_t size = type_size(s->type);
    scratch_mark mark = scratch_save(w);
    cell_buffer slice;
    int rc = cell_buffer_allocate(w, s->type, rows * inner, &slice);
    out->has_nulls = false;
    for (const period_run *run = period_run_at(self->runs, b->lo[axis]);
         run->first <= b->hi[axis] && rc == ARRAYDB_OK; run++) {
        int64_t first = BASE_MAX(run->first, b->lo[axis]);
        size_t times = (size_t)(BASE_MIN(run[1].first, b->hi[axis] + 1) - first);
        size_t offset = (size_t)(first - b->lo[axis]) * inner;
        rc = climatology_read_slice(w, self, *b, run->label, &slice);
        if (rc != ARRAYDB_OK) break;
        climatology_repeat(slice.values, rows, inner * size, times,
                           (uint8_t *)out->values + offset * size, pitch * size);
        if (type_is_float(s->type)) continue;
        climatology_repeat(slice.nulls, rows, inner, times, out->nulls + offset, pitch);
        out->has_nulls = out->has_nulls || slice.has_nulls;
    }
    scratch_restore(w, mark);
    return rc;
}

static int climatology_prepare(graph *g, stage *s) {
    const climatology *self = (const climatology *)s;
    grid *tiles = &s->source.tiles;
    *tiles = s->operands[0].source->tiles;
    tiles->origin[self->axis] = 0;
    tiles->step[self->axis] = 1;
    while (grid_tile_cells(tiles, &s->source.domain) <= SOURCE_TILE_CELLS / 2 &&
           tiles->step[self->axis] < box_extent(&s->source.domain, self->axis)) {
        tiles->step[self->axis] *= 2;
    }
    return g->status;
}

/* Holds only the region and the dates that will be read. */
static void climatology_expect(graph *g, stage *s, const box *part) {
    climatology *self = (climatology *)s;
    int axis = self->axis;
    box needed;
    if (!box_intersect(part, &s->source.domain, &needed)) return;
    int64_t least = INT64_MAX;
    int64_t greatest = PERIOD_NO_LABEL;
    for (const period_run *run = period_run_at(self->runs, needed.lo[axis]);
         run->first <= needed.hi[axis]; run++) {
        if (run->label != PERIOD_NO_LABEL) least = BASE_MIN(least, run->label);
        greatest = BASE_MAX(greatest, run->label);
    }
    if (greatest < least) return;
    needed.lo[axis] = least;
    needed.hi[axis] = greatest;
    if (self->held) box_include(&needed, &self->held->domain);
    const operand *table = &s->operands[0];
    stage *whole = stage_of_node(g, table->node, &table->domain);
    if (!plan_stage(g, whole)) return;
    self->held = plan_hold(g, whole, &needed);
    /* The cell at fault may be one that the result does not need. */
    if (g->status == ARRAYDB_ERROR) g->status = ARRAYDB_OK;
}

/* Finds the index that each place of a cycle has along an axis. Returns false if the axis has
 * other coordinates, as the hours of a forecast may be. */
static bool climatology_find_indexes(graph *g, const frame *f, int axis, const period_cycle *cycle,
                                     int64_t *indexes) {
    for (int place = 0; place < CLIMATOLOGY_PLACES; place++) {
        indexes[place] = PERIOD_NO_LABEL;
    }
    coordinate_line line;
    if (!coordinate_open(g, f, axis, &line)) return false;
    for (int64_t index = line.lo; index <= line.hi; index++) {
        double place = coordinate_at(&line, index);
        if (!(place >= cycle->least && place <= cycle->greatest) || place != floor(place))
            return false;
        if (indexes[(int)place] != PERIOD_NO_LABEL) return false;
        indexes[(int)place] = index;
    }
    return true;
}

static const value *climatology_spread(graph *g, const value *v, int axis, const frame *timed,
                                       int time, period_runs runs) {
    static const stage_kind kind = {"match dates", {.read = climatology_read}, climatology_prepare};
    if (value_variables(v) & ~NODE_AXIS_VARIABLES) {
        return graph_fail(g, ARRAYDB_ERROR,
                          "a climatology that changes with a loop cannot be matched by date");
    }
    frame *f = frame_copy(g, v->frame);
    value *spread = f ? value_like(g, v, f) : NULL;
    if (!spread) return NULL;
    f->domain.rank = axis;
    frame_add_axis(f, timed, time);
    f->domain.rank = value_rank(v);
    for (int i = 0; i < v->count; i++) {
        node *cells = v->fields[i].node;
        climatology *self = stage_new(g, sizeof *self, &kind, cells->type, &f->domain, 1);
        if (!self) return NULL;
        self->base.operands[0] = (operand){cells, v->frame->domain, NULL};
        self->base.is_dense = true;
        self->base.expect = climatology_expect;
        self->axis = axis;
        self->runs = runs;
        spread->fields[i].node = node_cells(g, &self->base, NULL);
    }
    return value_done(g, spread);
}

const value *climatology_match(graph *g, const value *v, const frame *timed) {
    const frame *f = v->frame;
    int time = frame_find_time(timed);
    if (time < 0 || frame_find_time(f) >= 0) return v;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        const period_cycle *cycle = period_cycle_of_axis(&f->axes[axis]);
        if (!cycle || frame_find_axis(timed, cycle->axis) >= 0) continue;
        int64_t indexes[CLIMATOLOGY_PLACES];
        if (!climatology_find_indexes(g, f, axis, cycle, indexes)) continue;
        cf_time_units units;
        period_runs runs;
        if (f->axes[axis].calendar && !frame_check_calendars(g, &timed->axes[time], &f->axes[axis]))
            return NULL;
        if (!period_units_of_axis(g, timed, time, &units)) return NULL;
        if (!period_label_axis(g, timed, time, &units, cycle->unit, &runs)) return NULL;
        period_fold(units.calendar, cycle, runs);
        for (period_run *run = runs.items; run < runs.items + runs.count; run++) {
            if (run->label != PERIOD_NO_LABEL) run->label = indexes[run->label];
        }
        return climatology_spread(g, v, axis, timed, time, runs);
    }
    return g->status == ARRAYDB_OK ? v : NULL;
}
