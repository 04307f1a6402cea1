/* outline.c: all cores find the runs of equal cells in a band, one joins those into regions, and
 * all turn the regions that are complete into polygons. */
#include "outline.h"

#include "../base/pool.h"
#include "../format/convert.h"

#define OUTLINE_SIDES_AT_ONCE 65536
#define OUTLINE_TASKS 16

/* The polygons of some adjacent shapes. */
typedef struct outline_task {
    buffer sides;
    buffer wkb;
    buffer ends; /* of each polygon in those bytes */
} outline_task;

typedef struct outline {
    row_stream base;
    arraydb_column columns[2];
    sheet sheet;
    int32_t *ends; /* of the runs in each row of the band */
    outline_labels labels;
    size_t first_shape; /* of those that are being given */
    size_t end_shape;
    outline_task tasks[OUTLINE_TASKS];
    row_builder *builder;
} outline;

/* ---- Runs ---- */

static int32_t *outline_ends_of(const outline *o, int32_t row) {
    return o->ends + (size_t)(row - o->sheet.first_row) * (size_t)o->sheet.width;
}

static int outline_find_runs(worker *w, void *job, size_t index) {
    (void)w;
    const outline *o = job;
    int32_t row = o->sheet.first_row + (int32_t)index;
    int32_t width = o->sheet.width;
    const double *cells = sheet_row(&o->sheet, row);
    int32_t *ends = outline_ends_of(o, row);
    for (int32_t i = 1; i < width; i++) {
        if (cells[i] != cells[i - 1] && !(isnan(cells[i]) && isnan(cells[i - 1]))) *ends++ = i;
    }
    *ends = width;
    return ARRAYDB_OK;
}

static int outline_take_row(worker *w, outline *o) {
    sheet *s = &o->sheet;
    int32_t row = o->labels.row;
    if (row == s->height) return outline_label_row(w, &o->labels, NULL, &s->width);
    if (row == s->end_row) {
        int rc = sheet_advance(w, s);
        if (rc == ARRAYDB_OK) rc = pool_run(w, (size_t)(s->end_row - row), outline_find_runs, o);
        if (rc != ARRAYDB_OK) return rc;
    }
    return outline_label_row(w, &o->labels, sheet_row(s, row), outline_ends_of(o, row));
}

/* ---- Polygons ---- */

static const outline_shape *outline_shape_at(const outline *o, size_t shape) {
    return (const outline_shape *)o->labels.shapes.bytes + shape;
}

static size_t outline_first_shape(const outline *o, size_t task) {
    return o->first_shape + (o->end_shape - o->first_shape) * task / OUTLINE_TASKS;
}

static int outline_write_shapes(worker *w, void *job, size_t index) {
    outline *o = job;
    outline_task task = o->tasks[index]; /* a copy, since the tasks share cache lines */
    task.wkb.size = task.ends.size = 0;
    int rc = ARRAYDB_OK;
    for (size_t i = outline_first_shape(o, index);
         rc == ARRAYDB_OK && i < outline_first_shape(o, index + 1); i++) {
        const outline_shape *shape = outline_shape_at(o, i);
        const outline_side *items = (const outline_side *)o->labels.items.bytes + shape->first_item;
        task.sides.size = 0;
        rc = aside_expand(w, &o->labels.aside, items, shape->item_count, &task.sides);
        if (rc != ARRAYDB_OK) break;
        rc = outline_write(w, &o->sheet, (outline_side *)task.sides.bytes,
                           task.sides.size / sizeof *items, &task.wkb);
        buffer_append(w, &task.ends, &task.wkb.size, sizeof task.wkb.size);
    }
    buffer_free(w, &task.sides);
    o->tasks[index] = task;
    return rc == ARRAYDB_OK ? buffer_status(&task.ends) : rc;
}

static void outline_add_rows(worker *w, outline *o, size_t index) {
    arraydb_type type = o->columns[0].type;
    outline_task *task = &o->tasks[index];
    const size_t *ends = (const size_t *)task->ends.bytes;
    const outline_shape *shapes = outline_shape_at(o, outline_first_shape(o, index));
    for (size_t i = 0, start = 0; i < task->ends.size / sizeof *ends; start = ends[i++]) {
        number cell = {0};
        convert_from_doubles(type, &shapes[i].value, 1, &cell);
        row_add(w, o->builder, 0, &(row_value){.number = number_load(type, &cell)});
        row_add(w, o->builder, 1,
                &(row_value){.bytes = {task->wkb.bytes + start, ends[i] - start}});
    }
    if (task->wkb.size > OUTLINE_SIDES_AT_ONCE * sizeof(outline_side)) buffer_free(w, &task->wkb);
}

static int outline_find_shapes(worker *w, outline *o) {
    outline_labels *labels = &o->labels;
    o->end_shape = labels->shapes.size = labels->items.size = 0;
    uint64_t enough = labels->side_count + OUTLINE_SIDES_AT_ONCE;
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && labels->row <= o->sheet.height && labels->side_count < enough) {
        rc = outline_take_row(w, o);
    }
    o->base.progress = labels->row / (o->sheet.height + 1.0);
    return rc;
}

static int outline_next(worker *w, row_stream *base, arraydb_rows *out) {
    outline *o = (outline *)base;
    const buffer *shapes = &o->labels.shapes;
    int rc = o->end_shape * sizeof(outline_shape) == shapes->size ? outline_find_shapes(w, o)
                                                                  : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    /* One row may complete many large shapes. */
    o->first_shape = o->end_shape;
    for (uint64_t sides = 0; o->end_shape * sizeof(outline_shape) < shapes->size &&
                             sides < 2 * (uint64_t)OUTLINE_SIDES_AT_ONCE;) {
        sides += outline_shape_at(o, o->end_shape++)->side_count;
    }
    row_builder_clear(o->builder);
    if (o->first_shape == o->end_shape) return row_builder_rows(w, o->builder, out);
    rc = pool_run(w, OUTLINE_TASKS, outline_write_shapes, o);
    for (size_t task = 0; rc == ARRAYDB_OK && task < OUTLINE_TASKS; task++) {
        outline_add_rows(w, o, task);
    }
    return rc == ARRAYDB_OK ? row_builder_rows(w, o->builder, out) : rc;
}

static void outline_free(worker *w, void *object) {
    outline *o = object;
    for (size_t task = 0; task < OUTLINE_TASKS; task++) {
        buffer_free(w, &o->tasks[task].wkb);
        buffer_free(w, &o->tasks[task].ends);
    }
}

int outline_stream(worker *w, arena *a, const view *v, row_stream **out) {
    outline *o = arena_allocate(w, a, sizeof *o);
    int rc = o ? sheet_open(w, a, v, "polygonize", &o->sheet) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    const sheet *s = &o->sheet;
    memcpy(o->columns, outline_columns, sizeof o->columns);
    o->columns[0].type = s->atlas.cells->type;
    o->base = (row_stream){{2, o->columns, ARRAYDB_POLYGON, s->srid, s->crs}, outline_next, 0};
    size_t rows = (size_t)BASE_MIN(s->most_rows, s->height);
    o->ends = arena_allocate(w, a, rows * (size_t)s->width * sizeof *o->ends);
    *out = &o->base;
    rc = o->ends ? arena_defer(w, a, outline_free, o) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = outline_start_labels(w, a, s->width, &o->labels);
    return rc == ARRAYDB_OK ? row_builder_new(w, a, &o->base.table, &o->builder) : rc;
}
