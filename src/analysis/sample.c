/* sample.c: points are taken in batches, and sorted so that a batch reads each tile once. */
#include "sample.h"

#include "../base/pool.h"
#include "browse.h"

#include <stdlib.h>

#define SAMPLE_BUDGET_SHARE 16
#define SAMPLE_ROWS_AT_ONCE 4096
#define SAMPLE_DAY (CF_TIME_DAY / 1000) /* in microseconds */
#define SAMPLE_SEAM (-1)

enum {
    SAMPLE_X,
    SAMPLE_Y,
    SAMPLE_T,
    SAMPLE_AXES
};

/* The two positions around a point on one axis, which are equal unless both have weight. */
typedef struct sample_taps {
    int32_t at[2];
    double share; /* of the second */
} sample_taps;

typedef struct sample_point {
    int64_t id;
    sample_taps taps[SAMPLE_AXES];
    bool is_inside;
} sample_point;

/* Adjacent points that start in one tile. */
typedef struct sample_run {
    int32_t tile[SAMPLE_AXES];
    size_t first;
    size_t count;
} sample_run;

typedef struct sample_block {
    browser base;
    const struct sample *sample;
    buffer points;
} sample_block;

typedef struct sample {
    row_stream base;
    arraydb_column columns[SAMPLE_COLUMNS];
    atlas atlas;
    const row_source *rows;
    sample_method method;
    bool matches_times;
    ruler times;
    double year; /* its length if the steps are those of a usual year, and else 0 */
    int64_t year_number;
    buffer nodes; /* row_node, of all blocks */
    size_t next_node;
    sample_block *blocks;
    size_t block_capacity;
    buffer points; /* of the batch */
    buffer runs;   /* by tile */
    buffer groups; /* the first run of each tile, and then their count */
    atlas_span steps;
    buffer values; /* a number for each point, for each of those steps */
    buffer nulls;
    size_t given; /* of those */
    row_builder *builder;
} sample;

static size_t sample_depth(const sample *s) {
    return (size_t)(s->steps.last - s->steps.first + 1);
}

/* ---- Finding the cells ---- */

/* `period` is 0 unless the last cell is followed by the first, so much later. */
static bool sample_locate(const ruler *r, sample_method method, double period, double x,
                          sample_taps *out) {
    int32_t cell = ruler_cell(r, x);
    if (period > 0 && cell == r->count) cell--;
    *out = (sample_taps){{cell, cell}, 0};
    if (!ruler_has(r, cell)) return false;
    double centre = ruler_centre(r, cell);
    if (method == SAMPLE_NEAREST || fabs(x - centre) <= r->slack * r->step) return true;
    int32_t other = x < centre ? cell - 1 : cell + 1;
    if (!ruler_has(r, other) && period == 0) return true;
    double turn = other < 0 ? -period : other == r->count ? period : 0;
    other = other < 0 ? r->count - 1 : other % r->count;
    double share = (x - centre) / (ruler_centre(r, other) + turn - centre);
    *out =
        x < centre ? (sample_taps){{other, cell}, 1 - share} : (sample_taps){{cell, other}, share};
    return true;
}

/* A model's calendar takes the same date, or the month's last day if it has no such date. */
static double sample_time(const sample *s, int64_t time) {
    const cf_time_units *units = &s->atlas.time_units;
    int64_t epoch = cf_time_day(CF_CALENDAR_PROLEPTIC, (cf_date){1970, 1, 1});
    cf_date date = cf_time_date(CF_CALENDAR_PROLEPTIC, epoch + floor_divide(time, SAMPLE_DAY));
    if (s->year > 0) date.year = s->year_number;
    int64_t next_month = cf_time_month_start(units->calendar, 12 * date.year + date.month).day;
    int64_t day = BASE_MIN(cf_time_day(units->calendar, date), next_month - 1);
    int64_t of_day = (time % SAMPLE_DAY + SAMPLE_DAY) % SAMPLE_DAY;
    double own = cf_time_number(units, (cf_instant){day, 1000 * of_day});
    return s->year > 0 ? own - s->year * floor((own - s->times.least) / s->year) : own;
}

/* A climatology has at most a year of steps, from the year 0 or 1. */
static void sample_find_year(sample *s) {
    const cf_time_units *units = &s->atlas.time_units;
    double first = ruler_centre(&s->times, 0);
    cf_instant start;
    if (!cf_time_instant(units, first, &start)) return;
    s->year_number = cf_time_date(units->calendar, start.day).year;
    if (s->year_number != 0 && s->year_number != 1) return;
    double year = cf_time_between(cf_time_month_start(units->calendar, 12 * s->year_number + 12),
                                  cf_time_month_start(units->calendar, 12 * s->year_number)) /
                  units->nanoseconds;
    if (ruler_centre(&s->times, s->times.count - 1) - first < year) s->year = year;
}

static int sample_visit(worker *w, browser *b, const row_block *block, size_t first, size_t count) {
    sample_block *own = (sample_block *)b;
    const sample *s = own->sample;
    const placing *p = &s->atlas.placing;
    const double *x;
    const double *y;
    const int64_t *ids = NULL;
    row_part times = {0};
    int rc = browse_points(w, s->rows, block, first, count, NULL, &x, &y);
    if (rc == ARRAYDB_OK)
        rc = placing_transform_copy(w, p, &x, &y, browse_row_count(block, first, count));
    if (rc == ARRAYDB_OK) rc = browse_ids(w, s->rows, block, first, count, &ids);
    if (rc == ARRAYDB_OK && s->matches_times)
        rc = s->rows->methods->fetch(w, s->rows, block, s->rows->time, first, count, &times);
    double turn = p->in_degrees && ruler_is_closed(&p->x) ? RULER_TURN : 0;
    /* The steps of a year may leave out a leap day, and still go all the way round. */
    double gap = s->year - (s->times.greatest - s->times.least);
    double year = gap < s->year / 100 ? s->year : 0;
    for (size_t row = 0; rc == ARRAYDB_OK && browse_next_row(block, first, count, &row); row++) {
        sample_point point = {.id = ids[row]};
        sample_taps *taps = point.taps;
        point.is_inside = sample_locate(&p->x, s->method, turn, x[row] + placing_shift(p, x[row]),
                                        &taps[SAMPLE_X]) &&
                          sample_locate(&p->y, s->method, 0, y[row], &taps[SAMPLE_Y]);
        if (times.values.nulls && times.values.nulls[row]) point.is_inside = false;
        if (point.is_inside && times.values.values) {
            double time = sample_time(s, ((const int64_t *)times.values.values)[row]);
            point.is_inside = sample_locate(&s->times, s->method, year, time, &taps[SAMPLE_T]);
        }
        buffer_append(w, &own->points, &point, sizeof point);
    }
    return rc == ARRAYDB_OK ? buffer_status(&own->points) : rc;
}

static int sample_load_block(worker *w, void *job, size_t index) {
    const sample *s = job;
    sample_block *block = &s->blocks[index];
    block->base = (browser){.rows = s->rows, .visit = sample_visit};
    block->sample = s;
    block->points.size = 0;
    return browse_block(w, &block->base, (const row_node *)s->nodes.bytes + s->next_node + index);
}

/* ---- Sorting by tile ---- */

/* A step, counted from 0, by its position among the times. */
static int64_t sample_step(const sample *s, int32_t position) {
    return ruler_index(&s->times, position) - s->atlas.first_step;
}

static sample_run sample_run_of(const sample *s, const sample_point *point, size_t place) {
    const ruler *rulers[] = {&s->atlas.placing.x, &s->atlas.placing.y, &s->times};
    sample_run run = {{0}, place, 1};
    for (int axis = 0; axis < (s->matches_times ? SAMPLE_AXES : SAMPLE_T); axis++) {
        const int32_t *at = point->taps[axis].at;
        run.tile[axis] = at[0] > at[1]
                             ? SAMPLE_SEAM
                             : (int32_t)atlas_tile_at(&s->atlas, rulers[axis], at[0]).first;
    }
    return run;
}

static int sample_compare_tiles(const void *a, const void *b) {
    return memcmp(((const sample_run *)a)->tile, ((const sample_run *)b)->tile,
                  sizeof((const sample_run *)a)->tile);
}

static int sample_sort(worker *w, sample *s) {
    const sample_point *points = (const sample_point *)s->points.bytes;
    s->runs.size = s->groups.size = 0;
    for (size_t i = 0; i < s->points.size / sizeof *points; i++) {
        if (!points[i].is_inside) continue;
        sample_run run = sample_run_of(s, &points[i], i);
        sample_run *last = s->runs.size ? (sample_run *)(s->runs.bytes + s->runs.size) - 1 : NULL;
        if (last && last->first + last->count == i && sample_compare_tiles(last, &run) == 0) {
            last->count++;
        } else {
            buffer_append(w, &s->runs, &run, sizeof run);
        }
    }
    sample_run *runs = (sample_run *)s->runs.bytes;
    size_t count = s->runs.size / sizeof *runs;
    if (count > 1) qsort(runs, count, sizeof *runs, sample_compare_tiles);
    for (size_t i = 0; i <= count; i++) {
        if (i == 0 || i == count || sample_compare_tiles(&runs[i - 1], &runs[i]) != 0)
            buffer_append(w, &s->groups, &i, sizeof i);
    }
    return s->runs.failed || s->groups.failed ? ARRAYDB_NOMEM : ARRAYDB_OK;
}

static int sample_load_batch(worker *w, sample *s) {
    size_t left = s->nodes.size / sizeof(row_node) - s->next_node;
    size_t count = BASE_MIN(left, s->block_capacity);
    int rc = pool_run(w, count, sample_load_block, s);
    s->next_node += count;
    s->base.progress = (double)s->next_node / (double)(s->next_node + left - count);
    s->points.size = 0;
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        const buffer *own = &s->blocks[i].points;
        if (own->size > 0) buffer_append(w, &s->points, own->bytes, own->size);
    }
    if (rc == ARRAYDB_OK) rc = buffer_status(&s->points);
    return rc == ARRAYDB_OK ? sample_sort(w, s) : rc;
}

/* ---- Reading ---- */

/* The cells around the points of one tile: on both their sides, or across a seam on one. */
typedef struct sample_cells {
    int seams; /* a bit for each axis */
    int sides; /* on those axes */
    placing_window window;
    atlas_span steps;
    cell_buffer buffer;
} sample_cells;

static int32_t sample_tap(const sample_cells *c, const sample_point *point, int axis, int side) {
    return point->taps[axis].at[c->seams >> axis & 1 ? c->sides >> axis & 1 : side];
}

static void sample_include(const sample *s, const sample_point *point, sample_cells *c) {
    c->window.x0 = BASE_MIN(c->window.x0, sample_tap(c, point, SAMPLE_X, 0));
    c->window.x1 = BASE_MAX(c->window.x1, sample_tap(c, point, SAMPLE_X, 1));
    c->window.y0 = BASE_MIN(c->window.y0, sample_tap(c, point, SAMPLE_Y, 0));
    c->window.y1 = BASE_MAX(c->window.y1, sample_tap(c, point, SAMPLE_Y, 1));
    for (int side = 0; s->matches_times && side < 2; side++) {
        int64_t step = sample_step(s, sample_tap(c, point, SAMPLE_T, side));
        c->steps = (atlas_span){BASE_MIN(c->steps.first, step), BASE_MAX(c->steps.last, step)};
    }
}

/* Adds the cell at one corner, whose bits are its sides, to the values of a point. */
static void sample_add_corner(const sample *s, const sample_cells *c, size_t place, int corner) {
    const sample_point *point = (const sample_point *)s->points.bytes + place;
    arraydb_type type = s->atlas.cells->type;
    int32_t at[SAMPLE_AXES];
    double weight = 1;
    for (int axis = 0; axis < SAMPLE_AXES; axis++) {
        int side = corner >> axis & 1;
        at[axis] = point->taps[axis].at[side];
        weight *= side ? point->taps[axis].share : 1 - point->taps[axis].share;
    }
    if (weight == 0) return;
    ptrdiff_t offset = placing_offset(&c->window, at[SAMPLE_X], at[SAMPLE_Y]);
    if (s->matches_times)
        offset +=
            (ptrdiff_t)(sample_step(s, at[SAMPLE_T]) - c->steps.first) * c->window.step_stride;
    size_t depth = sample_depth(s);
    number *values = (number *)s->values.bytes + place * depth;
    for (size_t i = 0; i < depth; i++, offset += c->window.step_stride) {
        number cell =
            number_load(type, (const uint8_t *)c->buffer.values + (size_t)offset * type_size(type));
        if (c->buffer.has_nulls) s->nulls.bytes[place * depth + i] |= c->buffer.nulls[offset];
        if (s->method == SAMPLE_NEAREST) {
            values[i] = cell;
        } else {
            values[i].f += weight * number_to_double(type, cell);
        }
    }
}

static int sample_read_sides(worker *w, const sample *s, const sample_run *runs, size_t count,
                             int seams, int sides) {
    const atlas *m = &s->atlas;
    sample_cells c = {seams, sides, {.x0 = INT32_MAX, .y0 = INT32_MAX}, s->steps, {0}};
    if (s->matches_times) c.steps.first = INT64_MAX;
    for (const sample_run *run = runs; run < runs + count; run++) {
        for (size_t i = run->first; i < run->first + run->count; i++) {
            sample_include(s, (const sample_point *)s->points.bytes + i, &c);
        }
    }
    box b = atlas_box(m, &c.window, c.steps);
    c.window = placing_window_of(&m->placing, &b);
    int rc = cell_buffer_allocate(w, m->cells->type, box_cells(&b), &c.buffer);
    if (rc == ARRAYDB_OK) rc = source_read(w, m->cells, &b, &c.buffer);
    int corners = s->method == SAMPLE_NEAREST ? 1 : s->matches_times ? 8 : 4;
    for (const sample_run *run = runs; rc == ARRAYDB_OK && run < runs + count; run++) {
        for (size_t i = run->first; i < run->first + run->count; i++) {
            for (int corner = 0; corner < corners; corner++) {
                if ((corner & seams) == sides) sample_add_corner(s, &c, i, corner);
            }
        }
    }
    return rc;
}

static int sample_read_tile(worker *w, void *job, size_t index) {
    const sample *s = job;
    const size_t *group = (const size_t *)s->groups.bytes + index;
    const sample_run *runs = (const sample_run *)s->runs.bytes + group[0];
    size_t count = group[1] - group[0];
    int seams = 0;
    for (int axis = 0; axis < SAMPLE_AXES; axis++) {
        seams |= (runs->tile[axis] == SAMPLE_SEAM) << axis;
    }
    int rc = ARRAYDB_OK;
    for (int sides = 0; rc == ARRAYDB_OK && sides <= seams; sides++) {
        if ((sides & seams) == sides) rc = sample_read_sides(w, s, runs, count, seams, sides);
    }
    return rc;
}

/* Goes on to the next steps or the next points. At the end it leaves no values. */
static int sample_advance(worker *w, sample *s) {
    int64_t step_count = s->matches_times ? 1 : s->atlas.step_count;
    int64_t first = s->steps.last + 1;
    s->given = s->values.size = s->nulls.size = 0;
    if (first >= step_count) s->points.size = 0;
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && s->points.size == 0) {
        if (step_count == 0 || s->next_node == s->nodes.size / sizeof(row_node)) return ARRAYDB_OK;
        first = 0;
        rc = sample_load_batch(w, s);
    }
    if (rc != ARRAYDB_OK) return rc;
    if (!s->matches_times) s->steps = atlas_steps_at(&s->atlas, first);
    size_t count = s->points.size / sizeof(sample_point) * sample_depth(s);
    if (!buffer_extend(w, &s->values, count * sizeof(number)) ||
        !buffer_extend(w, &s->nulls, count))
        return ARRAYDB_NOMEM;
    memset(s->values.bytes, 0, s->values.size);
    memset(s->nulls.bytes, 0, s->nulls.size);
    return pool_run(w, s->groups.size / sizeof(size_t) - 1, sample_read_tile, s);
}

/* ---- Rows ---- */

static int sample_add_rows(worker *w, sample *s) {
    const atlas *m = &s->atlas;
    size_t depth = sample_depth(s);
    size_t end = BASE_MIN(s->nulls.size, s->given + SAMPLE_ROWS_AT_ONCE);
    const cf_time_text *dates = NULL;
    int rc = s->matches_times ? ARRAYDB_OK : atlas_read_dates(w, m, s->steps, &dates);
    for (; rc == ARRAYDB_OK && s->given < end; s->given++) {
        const sample_point *point = (const sample_point *)s->points.bytes + s->given / depth;
        row_value value = {.is_null = !point->is_inside || s->nulls.bytes[s->given],
                           .number = ((const number *)s->values.bytes)[s->given]};
        row_add(w, s->builder, SAMPLE_ID, &(row_value){.number.i = point->id});
        row_add(w, s->builder, SAMPLE_VALUE, &value);
        size_t step = s->given % depth;
        if (s->matches_times) {
            row_add(w, s->builder, SAMPLE_STEP, &(row_value){.is_null = true});
            row_add(w, s->builder, SAMPLE_TIME, &(row_value){.is_null = true});
        } else {
            atlas_add_step(w, m, s->builder, SAMPLE_STEP, s->steps.first + (int64_t)step,
                           dates ? &dates[step] : NULL);
        }
    }
    return rc;
}

static int sample_next(worker *w, row_stream *base, arraydb_rows *out) {
    sample *s = (sample *)base;
    int rc = s->given == s->nulls.size ? sample_advance(w, s) : ARRAYDB_OK;
    row_builder_clear(s->builder);
    scratch_mark mark = scratch_save(w);
    if (rc == ARRAYDB_OK && s->nulls.size > 0) rc = sample_add_rows(w, s);
    scratch_restore(w, mark);
    return rc == ARRAYDB_OK ? row_builder_rows(w, s->builder, out) : rc;
}

static void sample_free(worker *w, void *object) {
    sample *s = object;
    buffer *buffers[] = {&s->nodes, &s->points, &s->runs, &s->groups, &s->values, &s->nulls};
    for (size_t i = 0; i < BASE_COUNT(buffers); i++) {
        buffer_free(w, buffers[i]);
    }
    for (size_t i = 0; s->blocks && i < s->block_capacity; i++) {
        buffer_free(w, &s->blocks[i].points);
    }
}

static int sample_prepare(worker *w, arena *a, sample *s) {
    const atlas *m = &s->atlas;
    s->matches_times = m->has_times && m->step_count > 1 && s->rows->time >= 0;
    size_t depth = 1;
    if (m->placing.step_axis >= 0 && !s->matches_times)
        depth = (size_t)BASE_MIN(m->tiles.step[m->placing.step_axis], m->step_count);
    size_t block_size = ROW_BLOCK_MAX * (2 * sizeof(sample_point) + depth * sizeof(number));
    s->block_capacity = BASE_MAX(w->runtime->budget / SAMPLE_BUDGET_SHARE / block_size, 1);
    s->blocks = arena_allocate(w, a, s->block_capacity * sizeof *s->blocks);
    if (!s->blocks) return ARRAYDB_NOMEM;
    memcpy(s->columns, sample_columns, sizeof s->columns);
    if (s->method == SAMPLE_NEAREST) s->columns[SAMPLE_VALUE].type = m->cells->type;
    s->base = (row_stream){{.column_count = SAMPLE_COLUMNS, .columns = s->columns}, sample_next, 0};
    int rc = row_builder_new(w, a, &s->base.table, &s->builder);
    if (rc == ARRAYDB_OK && s->matches_times)
        rc = ruler_of_axis(w, a, &m->view, m->placing.step_axis, RULER_PLAIN, &s->times);
    if (rc == ARRAYDB_OK && s->matches_times) sample_find_year(s);
    return rc == ARRAYDB_OK ? row_source_blocks(w, s->rows, NULL, NULL, &s->nodes) : rc;
}

int sample_stream(worker *w, arena *a, const view *v, const row_source *points,
                  sample_method method, row_stream **out) {
    sample *s = arena_allocate(w, a, sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    s->rows = points;
    s->method = method;
    *out = &s->base;
    int rc = arena_defer(w, a, sample_free, s);
    if (rc == ARRAYDB_OK) rc = atlas_open(w, a, v, &points->table, "array_sample", &s->atlas);
    return rc == ARRAYDB_OK ? sample_prepare(w, a, s) : rc;
}
