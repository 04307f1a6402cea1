/* outline.c: runs of equal cells are joined into regions, row by row. Each region collects its
 * sides, and is complete when a row has none of it. Complete ones become polygons on all cores. */
#include "outline.h"

#include "../base/pool.h"
#include "../format/convert.h"

#define OUTLINE_NONE SIZE_MAX
#define OUTLINE_SIDES_AT_ONCE 65536
#define OUTLINE_TASKS 16

/* Regions and sides lie in buffers, and those that are free in lists. */
typedef struct outline_link {
    outline_side side;
    size_t next;
} outline_link;

typedef struct outline_region {
    size_t parent; /* itself unless it was joined to another; or the next free one */
    size_t first;  /* of its sides, or OUTLINE_NONE */
    size_t last;
    int32_t seen; /* the last row that had it, or that let go of it */
} outline_region;

typedef struct outline_run {
    double value;
    int32_t end;
    size_t region; /* OUTLINE_NONE for nulls */
} outline_run;

typedef struct outline_shape {
    double value;
    size_t first_side;
    size_t side_count;
    size_t wkb_end; /* in its task's bytes */
} outline_shape;

typedef struct outline {
    row_stream base;
    arraydb_column columns[2];
    sheet sheet;
    int32_t row; /* the next; one of nulls follows the last */
    outline_run *above;
    outline_run *below;
    size_t above_count;
    buffer regions;
    size_t free_region;
    buffer links;
    size_t free_link;
    buffer shapes; /* that are complete */
    buffer sides;
    buffer wkb[OUTLINE_TASKS];
    row_builder *builder;
} outline;

static outline_region *outline_region_at(const outline *o, size_t region) {
    return (outline_region *)o->regions.bytes + region;
}

static outline_link *outline_link_at(const outline *o, size_t link) {
    return (outline_link *)o->links.bytes + link;
}

/* ---- Regions ---- */

static size_t outline_root(const outline *o, size_t region) {
    for (outline_region *r; (r = outline_region_at(o, region))->parent != region;) {
        region = r->parent = outline_region_at(o, r->parent)->parent;
    }
    return region;
}

/* Returns OUTLINE_NONE if there is no memory. */
static size_t outline_new_region(worker *w, outline *o) {
    size_t region = o->free_region;
    if (region != OUTLINE_NONE) {
        o->free_region = outline_region_at(o, region)->parent;
    } else if (buffer_extend(w, &o->regions, sizeof(outline_region))) {
        region = o->regions.size / sizeof(outline_region) - 1;
    } else {
        return OUTLINE_NONE;
    }
    *outline_region_at(o, region) = (outline_region){region, OUTLINE_NONE, OUTLINE_NONE, -1};
    return region;
}

static void outline_append(const outline *o, outline_region *to, size_t first, size_t last) {
    if (first == OUTLINE_NONE) return;
    *(to->first == OUTLINE_NONE ? &to->first : &outline_link_at(o, to->last)->next) = first;
    to->last = last;
}

static void outline_add_side(worker *w, outline *o, size_t region, outline_side side) {
    if (region == OUTLINE_NONE) return;
    size_t link = o->free_link;
    if (link != OUTLINE_NONE) {
        o->free_link = outline_link_at(o, link)->next;
    } else if (buffer_extend(w, &o->links, sizeof(outline_link))) {
        link = o->links.size / sizeof(outline_link) - 1;
    } else {
        return;
    }
    *outline_link_at(o, link) = (outline_link){side, OUTLINE_NONE};
    outline_append(o, outline_region_at(o, outline_root(o, region)), link, link);
}

static void outline_join(const outline *o, size_t kept, size_t joined) {
    kept = outline_root(o, kept);
    joined = outline_root(o, joined);
    if (kept == joined) return;
    outline_region *from = outline_region_at(o, joined);
    outline_append(o, outline_region_at(o, kept), from->first, from->last);
    *from = (outline_region){kept, OUTLINE_NONE, OUTLINE_NONE, from->seen};
}

/* Frees a region that the row at hand does not name. If it has sides, it is a complete shape. */
static void outline_release(worker *w, outline *o, const outline_run *run) {
    outline_region *r = run->region == OUTLINE_NONE ? NULL : outline_region_at(o, run->region);
    if (!r || r->seen == o->row) return;
    outline_shape shape = {run->value, o->sides.size / sizeof(outline_side), 0, 0};
    for (size_t link = r->first; link != OUTLINE_NONE; link = outline_link_at(o, link)->next) {
        buffer_append(w, &o->sides, &outline_link_at(o, link)->side, sizeof(outline_side));
        shape.side_count++;
    }
    if (shape.side_count > 0) {
        buffer_append(w, &o->shapes, &shape, sizeof shape);
        outline_link_at(o, r->last)->next = o->free_link;
        o->free_link = r->first;
    }
    *r = (outline_region){o->free_region, OUTLINE_NONE, OUTLINE_NONE, o->row};
    o->free_region = run->region;
}

/* ---- Rows ---- */

static size_t outline_find_runs(const outline *o, outline_run *runs) {
    int32_t width = o->sheet.width;
    runs[0] = (outline_run){NAN, width, OUTLINE_NONE};
    if (o->row == o->sheet.height) return 1;
    const double *cells = sheet_row(&o->sheet, o->row);
    size_t count = 0;
    for (int32_t end = 0; end < width;) {
        double value = cells[end++];
        while (end < width && (cells[end] == value || (isnan(value) && isnan(cells[end])))) {
            end++;
        }
        runs[count++] = (outline_run){value, end, OUTLINE_NONE};
    }
    return count;
}

/* Where this row meets the one above, it either joins equal runs or parts the others. */
static void outline_meet(worker *w, outline *o, bool adds_sides) {
    const outline_run *above = o->above;
    outline_run *below = o->below;
    for (int32_t start = 0, y = o->row; start < o->sheet.width;) {
        int32_t end = BASE_MIN(above->end, below->end);
        if (above->value == below->value && !adds_sides) {
            if (below->region == OUTLINE_NONE) below->region = above->region;
            outline_join(o, below->region, above->region);
        } else if (above->value != below->value && adds_sides) {
            outline_add_side(w, o, below->region, (outline_side){{start, y}, {end, y}});
            outline_add_side(w, o, above->region, (outline_side){{end, y}, {start, y}});
        }
        above += above->end == end;
        below += below->end == end;
        start = end;
    }
}

static int outline_take_row(worker *w, outline *o) {
    size_t count = outline_find_runs(o, o->below);
    outline_meet(w, o, false);
    int32_t y = o->row;
    int32_t start = 0;
    for (outline_run *run = o->below; run < o->below + count; start = run++->end) {
        if (isnan(run->value)) continue;
        run->region =
            run->region == OUTLINE_NONE ? outline_new_region(w, o) : outline_root(o, run->region);
        if (run->region == OUTLINE_NONE) return ARRAYDB_NOMEM;
        outline_region_at(o, run->region)->seen = y;
        outline_add_side(w, o, run->region, (outline_side){{start, y + 1}, {start, y}});
        outline_add_side(w, o, run->region, (outline_side){{run->end, y}, {run->end, y + 1}});
    }
    outline_meet(w, o, true);
    for (size_t i = 0; i < o->above_count; i++) {
        outline_release(w, o, &o->above[i]);
    }
    outline_run *spare = o->above;
    o->above = o->below;
    o->below = spare;
    o->above_count = count;
    o->row++;
    return o->links.failed || o->shapes.failed || o->sides.failed ? ARRAYDB_NOMEM : ARRAYDB_OK;
}

/* ---- Polygons ---- */

static size_t outline_first_shape(const outline *o, size_t task) {
    return o->shapes.size / sizeof(outline_shape) * task / OUTLINE_TASKS;
}

static int outline_write_shapes(worker *w, void *job, size_t task) {
    outline *o = job;
    buffer wkb = o->wkb[task]; /* a copy, since the tasks' buffers share cache lines */
    wkb.size = 0;
    int rc = ARRAYDB_OK;
    for (size_t i = outline_first_shape(o, task);
         rc == ARRAYDB_OK && i < outline_first_shape(o, task + 1); i++) {
        outline_shape *shape = (outline_shape *)o->shapes.bytes + i;
        rc = outline_write(w, &o->sheet, (outline_side *)o->sides.bytes + shape->first_side,
                           shape->side_count, &wkb);
        shape->wkb_end = wkb.size;
    }
    o->wkb[task] = wkb;
    return rc;
}

static void outline_add_rows(worker *w, outline *o, size_t task) {
    arraydb_type type = o->columns[0].type;
    size_t start = 0;
    for (size_t i = outline_first_shape(o, task); i < outline_first_shape(o, task + 1); i++) {
        const outline_shape *shape = (const outline_shape *)o->shapes.bytes + i;
        number cell = {0};
        convert_from_doubles(type, &shape->value, 1, &cell);
        row_add(w, o->builder, 0, &(row_value){.number = number_load(type, &cell)});
        row_add(w, o->builder, 1,
                &(row_value){.bytes = {o->wkb[task].bytes + start, shape->wkb_end - start}});
        start = shape->wkb_end;
    }
}

static int outline_next(worker *w, row_stream *base, arraydb_rows *out) {
    outline *o = (outline *)base;
    sheet *s = &o->sheet;
    o->shapes.size = o->sides.size = 0;
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && o->row <= s->height &&
           o->sides.size < OUTLINE_SIDES_AT_ONCE * sizeof(outline_side)) {
        if (o->row == s->end_row && o->row < s->height) rc = sheet_advance(w, s);
        if (rc == ARRAYDB_OK) rc = outline_take_row(w, o);
    }
    base->progress = o->row / (s->height + 1.0);
    row_builder_clear(o->builder);
    if (rc == ARRAYDB_OK) rc = pool_run(w, OUTLINE_TASKS, outline_write_shapes, o);
    for (size_t task = 0; rc == ARRAYDB_OK && task < OUTLINE_TASKS; task++) {
        outline_add_rows(w, o, task);
    }
    return rc == ARRAYDB_OK ? row_builder_rows(w, o->builder, out) : rc;
}

static void outline_free(worker *w, void *object) {
    outline *o = object;
    buffer *buffers[] = {&o->regions, &o->links, &o->shapes, &o->sides};
    for (size_t i = 0; i < BASE_COUNT(buffers); i++) {
        buffer_free(w, buffers[i]);
    }
    for (size_t task = 0; task < OUTLINE_TASKS; task++) {
        buffer_free(w, &o->wkb[task]);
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
    o->above = arena_allocate(w, a, 2 * (size_t)s->width * sizeof *o->above);
    if (!o->above) return ARRAYDB_NOMEM;
    o->below = o->above + s->width;
    o->above[0] = (outline_run){NAN, s->width, OUTLINE_NONE};
    o->free_region = o->free_link = OUTLINE_NONE;
    *out = &o->base;
    rc = arena_defer(w, a, outline_free, o);
    return rc == ARRAYDB_OK ? row_builder_new(w, a, &o->base.table, &o->builder) : rc;
}
