/* locate_grid.c: builds the grid that says which cells lie wholly inside or outside a figure.
 *
 * Edges are drawn with a margin far wider than any rounding, so a cell that none touches is all of
 * one kind, and is of the same kind as such a neighbour. */
#include "edges.h"

#define LOCATE_LEAST_TESTS 32
#define LOCATE_EDGES_PER_TEST 4 /* that can be drawn in the time that the grid saves on a test */
#define LOCATE_CELLS_PER_TEST 4
#define LOCATE_CELLS_PER_EDGE 64
#define LOCATE_MAX_CELLS (1 << 20)
#define LOCATE_LEAST_SIDE 4
#define LOCATE_MAX_SIDE 4096
#define LOCATE_MARGIN 1e-6 /* of a cell */

/* The width and the height that all edges cover together, as multiples of the figure's. */
static void locate_measure_travel(const geo_index *index, double travel[2]) {
    const geo_box *all = &index->figure->facts.box;
    const edges_level *runs = &index->levels[0];
    travel[0] = 0;
    travel[1] = 0;
    for (size_t i = 0; i < runs->count; i++) {
        travel[0] += (runs->boxes[i].xmax - runs->boxes[i].xmin) / (all->xmax - all->xmin);
        travel[1] += (runs->boxes[i].ymax - runs->boxes[i].ymin) / (all->ymax - all->ymin);
    }
}

/* Cells are about square, and few enough that long edges take linear time to draw. */
static bool locate_size_grid(const geo_index *index, uint64_t tests, edges_grid *g) {
    const geo_box *all = &index->figure->facts.box;
    double extent[] = {all->xmax - all->xmin, all->ymax - all->ymin};
    if (!isnormal(extent[0]) || !isnormal(extent[1])) return false;
    double edges = (double)index->figure->facts.point_count + EDGES_PER_RUN;
    double cells = fmin((double)tests * LOCATE_CELLS_PER_TEST, edges * LOCATE_CELLS_PER_EDGE);
    double travel[2];
    locate_measure_travel(index, travel);
    g->origin[0] = all->xmin;
    g->origin[1] = all->ymin;
    for (int axis = 0; axis < 2; axis++) {
        double side = sqrt(fmin(cells, LOCATE_MAX_CELLS) * (extent[axis] / extent[!axis]));
        side = fmin(side, fmin(cells / LOCATE_LEAST_SIDE, EDGES_PER_RUN * edges / travel[axis]));
        g->size[axis] = (int32_t)fmin(side + LOCATE_LEAST_SIDE, LOCATE_MAX_SIDE);
        g->scale[axis] = (g->size[axis] - 2.5) / extent[axis];
    }
    return isnormal(g->scale[0]) && isnormal(g->scale[1]);
}

static int locate_list_rows(worker *w, arena *a, const geo_index *index, edges_grid *g) {
    const edges_level *runs = &index->levels[0];
    size_t rows = (size_t)g->size[1];
    uint32_t *starts = edges_allocate(w, a, (rows + 2) * sizeof *starts);
    if (!starts) return ARRAYDB_NOMEM;
    memset(starts, 0, (rows + 2) * sizeof *starts);
    for (size_t i = 0; i < runs->count; i++) {
        int32_t last = edges_cell(g, 1, runs->boxes[i].ymax);
        for (int32_t row = edges_cell(g, 1, runs->boxes[i].ymin); row <= last; row++) {
            starts[row + 2]++;
        }
    }
    for (size_t row = 0; row < rows; row++) {
        starts[row + 2] += starts[row + 1];
    }
    uint32_t *listed = edges_allocate(w, a, (uint64_t)starts[rows + 1] * sizeof *listed);
    if (!listed) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < runs->count; i++) {
        int32_t last = edges_cell(g, 1, runs->boxes[i].ymax);
        for (int32_t row = edges_cell(g, 1, runs->boxes[i].ymin); row <= last; row++) {
            listed[starts[row + 1]++] = (uint32_t)i;
        }
    }
    g->row_starts = starts;
    g->row_runs = listed;
    return ARRAYDB_OK;
}

static void locate_draw_edge(const edges_grid *g, uint8_t *places, const double *a,
                             const double *b) {
    const double *low = a[1] < b[1] ? a : b;
    const double *high = a[1] < b[1] ? b : a;
    double u0 = edges_grid_position(g, 0, low[0]);
    double v0 = edges_grid_position(g, 1, low[1]);
    double u1 = edges_grid_position(g, 0, high[0]);
    double v1 = edges_grid_position(g, 1, high[1]);
    double slope = v1 > v0 ? (u1 - u0) / (v1 - v0) : 0;
    int32_t last = (int32_t)(v1 + LOCATE_MARGIN);
    for (int32_t row = (int32_t)(v0 - LOCATE_MARGIN); row <= last; row++) {
        double bottom = row - LOCATE_MARGIN;
        double top = row + 1 + LOCATE_MARGIN;
        double enters = bottom > v0 ? u0 + (BASE_MIN(bottom, v1) - v0) * slope : u0;
        double leaves = top < v1 ? u0 + (BASE_MAX(top, v0) - v0) * slope : u1;
        int32_t east = (int32_t)(BASE_MAX(enters, leaves) + LOCATE_MARGIN);
        for (int32_t u = (int32_t)(BASE_MIN(enters, leaves) - LOCATE_MARGIN); u <= east; u++) {
            places[row * g->size[0] + u] = GEO_BOUNDARY;
        }
    }
}

/* The place of untouched cells side by side. */
static geo_place locate_place_of_span(const geo_index *index, const uint8_t *below, int32_t row,
                                      int32_t first, int32_t end) {
    for (int32_t column = first; column < end; column++) {
        if (below[column] != GEO_BOUNDARY) return (geo_place)below[column];
    }
    const edges_grid *g = &index->grid;
    double x = g->origin[0] + (first - 0.75) / g->scale[0];
    double y = g->origin[1] + (row - 0.75) / g->scale[1];
    bool is_in_cell = edges_cell(g, 0, x) == first && edges_cell(g, 1, y) == row;
    return is_in_cell ? locate_in_row(index, x, y) : GEO_BOUNDARY; /* finer than doubles are */
}

static void locate_fill_row(const geo_index *index, uint8_t *places, int32_t row) {
    int32_t width = index->grid.size[0];
    uint8_t *cells = places + row * width;
    for (int32_t first = 0; first < width; first++) {
        if (cells[first] == GEO_BOUNDARY) continue;
        const uint8_t *touched = memchr(cells + first, GEO_BOUNDARY, (size_t)(width - first));
        if (!touched) return;
        int32_t end = (int32_t)(touched - cells);
        geo_place place = locate_place_of_span(index, cells - width, row, first, end);
        memset(cells + first, (int)place, (size_t)(end - first));
        first = end;
    }
}

int locate_build_grid(worker *w, arena *a, geo_index *index, uint64_t tests) {
    edges_grid *g = &index->grid;
    uint64_t least = LOCATE_LEAST_TESTS + index->figure->facts.point_count / LOCATE_EDGES_PER_TEST;
    if (tests < least || !locate_size_grid(index, tests, g)) return ARRAYDB_OK;
    size_t cell_count = (size_t)g->size[0] * (size_t)g->size[1];
    uint8_t *places = edges_allocate(w, a, cell_count);
    int rc = places ? locate_list_rows(w, a, index, g) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    memset(places, GEO_OUTSIDE, cell_count);
    for (size_t i = 0; i < index->levels[0].count; i++) {
        const edges_run *run = &index->runs[i];
        for (size_t edge = 0; edge < run->count; edge++) {
            locate_draw_edge(g, places, edges_start(run, edge), edges_end(run, edge));
        }
    }
    for (int32_t row = 1; index->dimension == 2 && row < g->size[1] - 1; row++) {
        locate_fill_row(index, places, row);
    }
    g->places = places;
    return ARRAYDB_OK;
}
