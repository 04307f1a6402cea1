/* zonal_rows.c: zonal states, merged and as rows. */
#include "zonal.h"

#define ZONAL_ROWS_AT_ONCE 4096

void zonal_merge(zonal_state *into, const zonal_state *other) {
    if (other->count == 0) return;
    into->min = into->count == 0 ? other->min : BASE_MIN(into->min, other->min);
    into->max = into->count == 0 ? other->max : BASE_MAX(into->max, other->max);
    into->count += other->count;
    into->sum += other->sum;
    into->weight += other->weight;
    into->weighted += other->weighted;
}

void zonal_add_row(worker *w, row_builder *b, int64_t id, const zonal_state *state) {
    /* Rounding must not carry the mean of equal cells past them. */
    double mean = state->weighted / state->weight;
    if (mean < state->min) mean = state->min;
    if (mean > state->max) mean = state->max;
    const double values[ZONAL_STEP] = {
        [ZONAL_COUNT] = state->count, [ZONAL_SUM] = state->sum, [ZONAL_MEAN] = mean,
        [ZONAL_MIN] = state->min,     [ZONAL_MAX] = state->max, [ZONAL_WEIGHT] = state->weight};
    row_add(w, b, ZONAL_ID, &(row_value){.number.i = id});
    for (int column = ZONAL_COUNT; column < ZONAL_STEP; column++) {
        bool is_null = state->count == 0 && column != ZONAL_COUNT && column != ZONAL_WEIGHT;
        row_add(w, b, column, &(row_value){.number.f = is_null ? NAN : values[column]});
    }
}

typedef struct zonal_rows {
    row_stream base;
    zonal *run;
    row_builder *builder;
    zonal_results results;
    size_t given; /* of their states */
} zonal_rows;

static size_t zonal_rows_steps(const zonal_rows *s) {
    return (size_t)(s->results.steps.last - s->results.steps.first + 1);
}

static int zonal_rows_add(worker *w, zonal_rows *s) {
    const atlas *m = zonal_atlas(s->run);
    size_t steps = zonal_rows_steps(s);
    size_t end =
        BASE_MIN(s->results.zone_count * steps, s->given + BASE_MAX(steps, ZONAL_ROWS_AT_ONCE));
    const cf_time_text *dates;
    int rc = atlas_read_dates(w, m, s->results.steps, &dates);
    for (; rc == ARRAYDB_OK && s->given < end; s->given++) {
        size_t step = s->given % steps;
        zonal_add_row(w, s->builder, s->results.ids[s->given / steps],
                      &s->results.states[s->given]);
        atlas_add_step(w, m, s->builder, ZONAL_STEP, s->results.steps.first + (int64_t)step,
                       dates ? &dates[step] : NULL);
    }
    return rc;
}

static int zonal_rows_next(worker *w, row_stream *base, arraydb_rows *out) {
    zonal_rows *s = (zonal_rows *)base;
    int rc = ARRAYDB_OK;
    if (s->given == s->results.zone_count * zonal_rows_steps(s)) {
        s->given = 0;
        rc = zonal_next(w, s->run, &s->results);
        base->progress = zonal_progress(s->run);
    }
    row_builder_clear(s->builder);
    scratch_mark mark = scratch_save(w);
    if (rc == ARRAYDB_OK && s->results.zone_count > 0) rc = zonal_rows_add(w, s);
    scratch_restore(w, mark);
    return rc == ARRAYDB_OK ? row_builder_rows(w, s->builder, out) : rc;
}

int zonal_stream(worker *w, arena *a, zonal *z, row_stream **out) {
    zonal_rows *s = arena_allocate(w, a, sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    *s = (zonal_rows){
        .base = {{.column_count = ZONAL_COLUMNS, .columns = zonal_columns}, zonal_rows_next, 0},
        .run = z};
    *out = &s->base;
    return row_builder_new(w, a, &s->base.table, &s->builder);
}
