/* atlas.c: the tiles and the steps of maps. */
#include "atlas.h"

#include "../format/convert.h"

#define ATLAS_LEAST_TILE_CELLS (SOURCE_TILE_CELLS / 16)
#define ATLAS_MOST_TILE_CELLS (SOURCE_TILE_CELLS * 4)
#define ATLAS_MOST_TILE_STEPS 256

static void atlas_choose_tiles(atlas *m) {
    const placing *p = &m->placing;
    m->tiles = m->cells->tiles;
    int64_t *x = &m->tiles.step[p->x.axis];
    int64_t *y = &m->tiles.step[p->y.axis];
    int64_t depth = 1;
    if (p->step_axis >= 0) {
        int64_t *steps = &m->tiles.step[p->step_axis];
        *steps = BASE_MIN(*steps, ATLAS_MOST_TILE_STEPS);
        depth = BASE_MAX(BASE_MIN(*steps, m->step_count), 1);
    }
    for (;;) {
        int64_t width = BASE_MIN(*x, p->x.count);
        int64_t height = BASE_MIN(*y, p->y.count);
        if (width * height > ATLAS_MOST_TILE_CELLS / depth) {
            *(width > height ? x : y) = (BASE_MAX(width, height) + 1) / 2;
            continue;
        }
        bool can_widen = width < p->x.count;
        bool can_heighten = height < p->y.count;
        if (width * height * depth >= ATLAS_LEAST_TILE_CELLS || !(can_widen || can_heighten))
            return;
        *(can_widen && (width < height || !can_heighten) ? x : y) *= 2;
    }
}

int atlas_open(worker *w, arena *a, const view *v, const arraydb_table *records,
               const char *function, atlas *out) {
    const char *field = v->schema.fields[0].name;
    if (field) {
        return worker_fail(w, ARRAYDB_ERROR, "%s takes plain cells, so pick one field, such as .%s",
                           function, field);
    }
    *out = (atlas){.view = *v, .cells = v->fields[0], .step_count = 1};
    placing *p = &out->placing;
    int rc = placing_of_view(w, a, v, records, p);
    if (rc != ARRAYDB_OK) return rc;
    if (p->in_degrees) ruler_keep_one_turn(&p->x);
    if (p->step_axis >= 0) {
        const arraydb_axis *axis = &v->schema.axes[p->step_axis];
        out->first_step = p->domain.lo[p->step_axis];
        out->step_count = box_extent(&p->domain, p->step_axis);
        out->has_times =
            axis->coordinates != ARRAYDB_COORDINATES_NONE && axis->units &&
            cf_time_parse(axis->units, cf_time_calendar(axis->calendar), &out->time_units);
    }
    atlas_choose_tiles(out);
    return ARRAYDB_OK;
}

/* Places are counted from the index `first`, in a direction. */
static atlas_span atlas_span_at(const atlas *m, int axis, int64_t first, int direction,
                                int64_t count, int64_t place) {
    int64_t step = m->tiles.step[axis];
    int64_t from_origin = first + direction * place - m->tiles.origin[axis];
    int64_t before = from_origin - floor_divide(from_origin, step) * step;
    if (direction < 0) before = step - 1 - before;
    return (atlas_span){BASE_MAX(place - before, 0),
                        place + BASE_MIN(step - 1 - before, count - 1 - place)};
}

atlas_span atlas_tile_at(const atlas *m, const ruler *r, int32_t position) {
    return atlas_span_at(m, r->axis, r->first, r->direction, r->count, position);
}

atlas_span atlas_steps_at(const atlas *m, int64_t step) {
    if (m->placing.step_axis < 0) return (atlas_span){0, 0};
    return atlas_span_at(m, m->placing.step_axis, m->first_step, 1, m->step_count, step);
}

box atlas_box(const atlas *m, const placing_window *v, atlas_span steps) {
    box cells = placing_box(&m->placing, v);
    int axis = m->placing.step_axis;
    if (axis < 0) return cells;
    cells.lo[axis] = m->first_step + steps.first;
    cells.hi[axis] = m->first_step + steps.last;
    return cells;
}

int atlas_read_doubles(worker *w, const atlas *m, const box *b, double *out) {
    arraydb_type type = m->cells->type;
    size_t count = (size_t)box_cells(b);
    scratch_mark mark = scratch_save(w);
    cell_buffer cells;
    int rc = cell_buffer_allocate(w, type, count, &cells);
    if (rc == ARRAYDB_OK) rc = source_read(w, m->cells, b, &cells);
    if (rc == ARRAYDB_OK) convert_to_doubles(type, cells.values, count, out);
    if (rc == ARRAYDB_OK && cells.has_nulls)
        convert_fill(ARRAYDB_FLOAT64, (number){.f = NAN}, cells.nulls, count, out);
    scratch_restore(w, mark);
    return rc;
}

int atlas_read_dates(worker *w, const atlas *m, atlas_span steps, const cf_time_text **out) {
    *out = NULL;
    if (!m->has_times) return ARRAYDB_OK;
    size_t count = (size_t)(steps.last - steps.first + 1);
    double *times = scratch_allocate(w, size_multiply(count, sizeof *times));
    cf_time_text *dates = scratch_allocate(w, size_multiply(count, sizeof *dates));
    if (!times || !dates) return ARRAYDB_NOMEM;
    int rc = view_read_coordinates(w, &m->view, m->placing.step_axis, m->first_step + steps.first,
                                   m->first_step + steps.last, times);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        dates[i] = cf_time_format(&m->time_units, times[i]);
    }
    *out = dates;
    return rc;
}

void atlas_add_step(worker *w, const atlas *m, row_builder *b, int column, int64_t step,
                    const cf_time_text *date) {
    row_value index = {.is_null = m->placing.step_axis < 0, .number.i = m->first_step + step};
    row_value text = {.is_null = !date || !date->text[0]};
    if (date) text.bytes = (span){(const uint8_t *)date->text, strlen(date->text)};
    row_add(w, b, column, &index);
    row_add(w, b, column + 1, &text);
}
