/* footprint.c: laying the parts of a geometry on a grid. */
#include "footprint.h"

#define FOOTPRINT_STRETCH_EDGES 32

typedef struct footprint_builder {
    worker *w;
    arena *arena;
    const placing *placing;
    const geo_box *reach;
    buffer parts;
    footprint *out;
} footprint_builder;

static geo_box footprint_bounds(const double *xy, size_t count) {
    geo_box b = GEO_NO_BOX;
    for (size_t i = 0; i < count; i++, xy += 2) {
        geo_box_extend(&b, &(geo_box){xy[0], xy[1], xy[0], xy[1]});
    }
    return b;
}

static geo_box footprint_bounds_of_paths(const geo_path *paths, size_t count) {
    geo_box b = GEO_NO_BOX;
    for (size_t i = 0; i < count; i++) {
        geo_box own = footprint_bounds(paths[i].xy, paths[i].count);
        geo_box_extend(&b, &own);
    }
    return b;
}

/* Cuts a path into stretches, and returns how many. */
static size_t footprint_cut(const double *xy, size_t count, footprint_stretch *out) {
    size_t made = 0;
    for (size_t at = 0; at < count && (at == 0 || at + 1 < count); at += FOOTPRINT_STRETCH_EDGES) {
        size_t own = BASE_MIN(count - at, FOOTPRINT_STRETCH_EDGES + 1);
        out[made++] = (footprint_stretch){footprint_bounds(xy + 2 * at, own), own, xy + 2 * at};
    }
    return made;
}

static int footprint_copy_part(footprint_builder *b, const geo_path *paths, size_t count,
                               double shift) {
    size_t points = 0;
    for (size_t i = 0; i < count; i++) {
        points += paths[i].count;
    }
    size_t size = 2 * points * sizeof(double) +
                  (points / FOOTPRINT_STRETCH_EDGES + count) * sizeof(footprint_stretch);
    double *xy = arena_allocate(b->w, b->arena, size);
    if (!xy) return ARRAYDB_NOMEM;
    footprint_stretch *stretches = (footprint_stretch *)(xy + 2 * points);
    footprint_part part = {paths->kind, GEO_NO_BOX, 0, stretches};
    for (const geo_path *path = paths; path < paths + count; xy += 2 * path++->count) {
        for (size_t i = 0; i < 2 * path->count; i += 2) {
            xy[i] = ruler_snap(&b->placing->x, path->xy[i] + shift);
            xy[i + 1] = ruler_snap(&b->placing->y, path->xy[i + 1]);
        }
        part.stretch_count += footprint_cut(xy, path->count, stretches + part.stretch_count);
    }
    for (size_t i = 0; i < part.stretch_count; i++) {
        geo_box_extend(&part.box, &stretches[i].box);
    }
    geo_box_extend(&b->out->box, &part.box);
    b->out->size += size + sizeof part;
    buffer_append(b->w, &b->parts, &part, sizeof part);
    return buffer_status(&b->parts);
}

/* For paths in the grid's system. */
static int footprint_add_part(footprint_builder *b, const geo_path *paths, size_t count) {
    const placing *p = b->placing;
    geo_box own = footprint_bounds_of_paths(paths, count);
    geo_box window = p->transforms ? placing_bounds(p) : *b->reach;
    int first;
    int last;
    if (!placing_turns(p->in_degrees, &own, &window, &first, &last)) return ARRAYDB_OK;
    /* A point on the seam is in one cell. */
    if (paths->kind == GEO_PATH_POINT)
        return footprint_copy_part(b, paths, count, placing_shift(p, own.xmin));
    int rc = ARRAYDB_OK;
    for (int turn = first; rc == ARRAYDB_OK && turn <= last; turn++) {
        rc = footprint_copy_part(b, paths, count, turn * RULER_TURN);
    }
    return rc;
}

static int footprint_add_bent(footprint_builder *b, const geo_path *paths, size_t count,
                              double shift) {
    geo_path *bent = scratch_allocate(b->w, count * sizeof *bent);
    int rc = bent ? ARRAYDB_OK : ARRAYDB_NOMEM;
    buffer points = {0};
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        size_t before = points.size;
        rc = footprint_bend(b->w, b->placing, b->reach, &paths[i], shift, &points);
        bent[i] = (geo_path){paths[i].kind, (points.size - before) / (2 * sizeof(double)), NULL};
    }
    const double *xy = (const double *)points.bytes;
    for (size_t i = 0; rc == ARRAYDB_OK && xy && i < count; xy += 2 * bent[i++].count) {
        bent[i].xy = xy;
    }
    if (rc == ARRAYDB_OK && points.size > 0) rc = footprint_add_part(b, bent, count);
    buffer_free(b->w, &points);
    return rc;
}

/* For paths in the records' system. */
static int footprint_add_foreign(footprint_builder *b, const geo_path *paths, size_t count) {
    geo_box own = footprint_bounds_of_paths(paths, count);
    int first;
    int last;
    if (!placing_turns(b->placing->records_are_lonlat, &own, b->reach, &first, &last))
        return ARRAYDB_OK;
    int rc = ARRAYDB_OK;
    for (int turn = first; rc == ARRAYDB_OK && turn <= last; turn++) {
        rc = footprint_add_bent(b, paths, count, turn * RULER_TURN);
    }
    return rc;
}

int footprint_lay(worker *w, arena *a, const placing *p, const geo_box *reach, span wkb, int64_t id,
                  footprint *out) {
    *out = (footprint){.id = id, .box = GEO_NO_BOX, .size = sizeof *out};
    footprint_builder b = {w, a, p, reach, {0}, out};
    scratch_mark mark = scratch_save(w);
    geo_figure figure = {0};
    int rc = geo_parse(w, NULL, wkb, &figure);
    for (size_t first = 0, end = 1; rc == ARRAYDB_OK && first < figure.path_count; first = end++) {
        while (end < figure.path_count && figure.paths[end].kind == GEO_PATH_HOLE) {
            end++;
        }
        rc = (p->transforms ? footprint_add_foreign : footprint_add_part)(&b, figure.paths + first,
                                                                          end - first);
    }
    if (rc == ARRAYDB_OK && b.parts.size > 0) {
        out->parts = arena_copy(w, a, b.parts.bytes, b.parts.size);
        out->part_count = b.parts.size / sizeof *out->parts;
        if (!out->parts) rc = ARRAYDB_NOMEM;
    }
    if (rc == ARRAYDB_ERROR) worker_add_context(w, "row %" PRId64, id);
    buffer_free(w, &b.parts);
    scratch_restore(w, mark);
    return rc;
}

/* ---- Rows ---- */

static bool footprint_is_near(const browser *base, const geo_box *bounds) {
    const footprint_browser *b = (const footprint_browser *)base;
    return !b->nearby || placing_meets(b->placing, b->nearby, bounds);
}

static bool footprint_enters(browser *b, const row_node *node) {
    return footprint_is_near(b, &node->box);
}

static bool footprint_wants(browser *b, const row_block *block, size_t group) {
    return footprint_is_near(b, &block->boxes[group]);
}

/* A plain point needs no memory of its own. */
static int footprint_take_point(worker *w, footprint_browser *b, double x, double y, int64_t id,
                                const row_value *value) {
    int rc = placing_transform(w, b->placing, &x, &y, 1);
    const double xy[2] = {x + placing_shift(b->placing, x), y};
    footprint_stretch stretch = {geo_box_of(xy, xy), 1, xy};
    footprint_part part = {GEO_PATH_POINT, stretch.box, 1, &stretch};
    footprint f = {id, stretch.box, 1, &part, 0};
    return rc == ARRAYDB_OK ? b->take(w, b, &f, value) : rc;
}

static int footprint_take_row(worker *w, footprint_browser *b, const row_part *shapes, size_t row,
                              int64_t id, const row_value *value) {
    const row_source *rows = b->base.rows;
    const double *x = shapes->values.x;
    const double *y = shapes->values.y;
    geo_box bounds = x ? (geo_box){x[row], y[row], x[row], y[row]} : shapes->boxes[row];
    if (!footprint_is_near(&b->base, &bounds)) return ARRAYDB_OK;
    row_value shape;
    row_get(&rows->table, rows->geometry, &shapes->values, row, &shape);
    if (x && !shape.is_null && !b->arena)
        return footprint_take_point(w, b, x[row], y[row], id, value);
    footprint f = {.id = id, .box = GEO_NO_BOX, .size = sizeof f};
    arena brief = {0};
    int rc = ARRAYDB_OK;
    if (!shape.is_null)
        rc = footprint_lay(w, b->arena ? b->arena : &brief, b->placing, b->reach, shape.bytes, id,
                           &f);
    if (rc == ARRAYDB_OK) rc = b->take(w, b, &f, value);
    arena_free(w, &brief);
    return rc;
}

static int footprint_visit_group(worker *w, footprint_browser *b, const row_block *block,
                                 size_t group) {
    const row_source *rows = b->base.rows;
    const int64_t *ids;
    row_part shapes;
    row_part values;
    int rc = browse_ids(w, rows, block, group, 1, &ids);
    if (rc == ARRAYDB_OK)
        rc = rows->methods->fetch(w, rows, block, rows->geometry, group, 1, &shapes);
    if (rc == ARRAYDB_OK && b->column >= 0)
        rc = rows->methods->fetch(w, rows, block, b->column, group, 1, &values);
    for (size_t row = 0; rc == ARRAYDB_OK && browse_next_row(block, group, 1, &row); row++) {
        row_value value = {.number.i = ids[row]};
        if (b->column >= 0) row_get(&rows->table, b->column, &values.values, row, &value);
        rc = footprint_take_row(w, b, &shapes, row, ids[row], &value);
    }
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}

/* A group at a time, since geometries may be large. */
static int footprint_visit(worker *w, browser *b, const row_block *block, size_t first,
                           size_t count) {
    int rc = ARRAYDB_OK;
    for (size_t group = first; rc == ARRAYDB_OK && group < first + count; group++) {
        if (!block->live[group]) continue;
        scratch_mark mark = scratch_save(w);
        rc = footprint_visit_group(w, (footprint_browser *)b, block, group);
        scratch_restore(w, mark);
    }
    return rc;
}

footprint_browser footprint_browser_of(const row_source *rows, const placing *p,
                                       const geo_box *reach, const geo_box *nearby) {
    return (footprint_browser){.base = {rows, footprint_enters, footprint_wants, footprint_visit},
                               .placing = p,
                               .reach = reach,
                               .nearby = nearby,
                               .column = -1};
}
