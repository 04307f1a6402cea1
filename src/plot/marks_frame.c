/* marks_frame.c: the system and the bounds of records.
 *
 * Shapes on both sides of the antimeridian are shown together, if that is much narrower. */
#include "marks.h"

#include "../analysis/browse.h"
#include "../format/projection.h"

#define MARKS_LEAST_SAVING 90.0 /* degrees */

/* The longitudes around the prime meridian that no shape has, as far as they have been seen. */
typedef struct marks_gap {
    browser base;
    double west;
    double east;
    double needed; /* a narrower gap is of no use */
} marks_gap;

static bool marks_gap_meets(const marks_gap *gap, const geo_box *b) {
    return gap->east - gap->west >= gap->needed && b->xmax > gap->west && b->xmin < gap->east;
}

static bool marks_gap_enters(browser *b, const row_node *node) {
    return marks_gap_meets((marks_gap *)b, &node->box);
}

static bool marks_gap_wants(browser *b, const row_block *block, size_t group) {
    return marks_gap_meets((marks_gap *)b, &block->boxes[group]);
}

static void marks_gap_narrow(marks_gap *gap, const geo_path *path) {
    for (size_t i = 0; i < path->count; i++) {
        double x = path->xy[2 * i];
        if (x < 0) gap->west = BASE_MAX(gap->west, x);
        if (x >= 0) gap->east = BASE_MIN(gap->east, x);
        if ((x < 0) != (path->xy[0] < 0)) gap->west = gap->east = 0;
    }
}

static int marks_gap_visit(worker *w, browser *b, const row_block *block, size_t first,
                           size_t count) {
    row_part part;
    const arraydb_values *values = &part.values;
    int rc = b->rows->methods->fetch(w, b->rows, block, b->rows->geometry, first, count, &part);
    for (size_t row = 0; rc == ARRAYDB_OK && browse_next_row(block, first, count, &row); row++) {
        row_value value;
        geo_figure figure = {0};
        row_get(&b->rows->table, b->rows->geometry, values, row, &value);
        scratch_mark mark = scratch_save(w);
        if (!value.is_null) rc = geo_parse(w, NULL, value.bytes, &figure);
        for (size_t i = 0; rc == ARRAYDB_OK && i < figure.path_count; i++) {
            marks_gap_narrow((marks_gap *)b, &figure.paths[i]);
        }
        scratch_restore(w, mark);
    }
    return rc;
}

static int marks_span_antimeridian(worker *w, const row_source *rows, geo_box *bounds) {
    if (!(bounds->xmin < 0 && bounds->xmax > 0)) return ARRAYDB_OK;
    marks_gap gap = {{rows, marks_gap_enters, marks_gap_wants, marks_gap_visit},
                     bounds->xmin,
                     bounds->xmax,
                     RULER_TURN - (bounds->xmax - bounds->xmin) + MARKS_LEAST_SAVING};
    int rc = browse_rows(w, &gap.base);
    if (rc != ARRAYDB_OK || gap.east - gap.west < gap.needed) return rc;
    bounds->xmin = gap.east;
    bounds->xmax = gap.west + RULER_TURN;
    return ARRAYDB_OK;
}

int marks_make_frame(worker *w, marks *m, const layer_frame *given) {
    const arraydb_table *table = &m->rows->table;
    layer_frame *frame = &m->base.frame;
    bool is_lonlat = geo_metric_of(table->srid) == GEO_SPHERE;
    int rc = ARRAYDB_OK;
    if (table->srid <= 0 && table->crs) rc = projection_is_lonlat(w, table->crs, &is_lonlat);
    *frame = given ? *given
                   : (layer_frame){.x.kind = is_lonlat ? TICKS_LONGITUDES : TICKS_NUMBERS,
                                   .y.kind = is_lonlat ? TICKS_LATITUDES : TICKS_NUMBERS,
                                   .system = {.srid = table->srid, .crs = table->crs},
                                   .is_lonlat = is_lonlat,
                                   .in_degrees = is_lonlat,
                                   .is_equal = true};
    browse_extent extent = {.box = GEO_NO_BOX};
    if (rc == ARRAYDB_OK) rc = browse_measure(w, m->rows, true, false, &extent);
    frame->bounds = extent.box;
    bool sets_view = m->base.index == 0 && is_lonlat;
    return rc == ARRAYDB_OK && sets_view ? marks_span_antimeridian(w, m->rows, &frame->bounds) : rc;
}
