/* matrix.c: the edges of two figures cut the plane into spots, stretches and faces. Each stretch
 * ends at a spot and each face has a stretch, so the stars of all vertices and crossings show the
 * whole matrix. No point is ever constructed, and so nothing is rounded.
 *
 * A spot is passed over if it can show only cells that are known. */
#include "matrix.h"

#include "edges.h"
#include "star.h"

typedef struct matrix_job {
    worker *w;
    const geo_index *figures[2];
    star star;
    star_cells cells;
    star_cells refuting; /* any one of these settles the answer, */
    star_cells proving;  /* and so do all of these */
    int rc;
} matrix_job;

static const geo_place matrix_order[] = {GEO_INSIDE, GEO_BOUNDARY, GEO_OUTSIDE};

static star_cells matrix_cell(int position, int dimension) {
    return star_cell(matrix_order[position / 3], matrix_order[position % 3], dimension);
}

/* The highest bit of a cell, which only that dimension or a higher one sets. */
static star_cells matrix_from(int position, int dimension) {
    return dimension > 2 ? 0 : matrix_cell(position, 0) << dimension;
}

static bool matrix_knows(const matrix_job *m, star_cells cells) {
    return (m->cells & cells) == cells;
}

static bool matrix_is_over(const matrix_job *m) {
    return m->rc != ARRAYDB_OK || (m->cells & m->refuting) || matrix_knows(m, m->proving);
}

static void matrix_visit(matrix_job *m, star_spot spot) {
    if (m->rc == ARRAYDB_OK) m->rc = worker_check_interrupt(m->w);
    if (m->rc == ARRAYDB_OK) m->rc = star_survey(m->w, &m->star, m->figures, &spot, &m->cells);
}

/* ---- Vertices ---- */

/* All that a vertex of one figure can show where the other has one place all around it. */
static star_cells matrix_column(const matrix_job *m, int own, geo_place other, bool ends_line) {
    int dimension = m->figures[own]->dimension;
    int dimensions[] = {
        [GEO_INSIDE] = dimension, [GEO_BOUNDARY] = dimension - 1, [GEO_OUTSIDE] = 2};
    star_cells cells = 0;
    for (geo_place place = GEO_OUTSIDE; place <= GEO_BOUNDARY; place++) {
        if (place == GEO_BOUNDARY && dimension < 2 && !ends_line) continue;
        cells |= own == 0 ? star_cell(place, other, dimensions[place])
                          : star_cell(other, place, dimensions[place]);
    }
    return cells;
}

static void matrix_visit_vertex(matrix_job *m, int own, const double *xy, bool ends_line) {
    const geo_index *other = m->figures[!own];
    arraydb_shape shape = other->figure->facts.shape;
    geo_place place = geo_locate(other, xy[0], xy[1]);
    bool is_in_area =
        place == GEO_INSIDE && (shape == ARRAYDB_POLYGON || shape == ARRAYDB_MULTIPOLYGON);
    bool is_even = place == GEO_OUTSIDE || is_in_area;
    if (is_even && matrix_knows(m, matrix_column(m, own, place, ends_line))) return;
    matrix_visit(m, star_vertex(xy));
}

static void matrix_visit_vertices(matrix_job *m, int own) {
    const geo_index *index = m->figures[own];
    const geo_box *other = &m->figures[!own]->figure->facts.box;
    star_cells apart[] = {matrix_column(m, own, GEO_OUTSIDE, false),
                          matrix_column(m, own, GEO_OUTSIDE, index->dimension > 0)};
    for (size_t r = 0; r < index->levels[0].count && !matrix_is_over(m); r++) {
        const edges_run *run = &index->runs[r];
        bool starts = run->kind == GEO_PATH_LINE && run->starts_path;
        bool ends = run->kind == GEO_PATH_LINE && run->ends_path;
        if (matrix_knows(m, apart[starts || ends]) &&
            !edges_boxes_meet(&index->levels[0].boxes[r], other))
            continue;
        for (size_t i = 0; i < run->count; i++) {
            matrix_visit_vertex(m, own, edges_start(run, i), starts && i == 0);
        }
        if (ends) matrix_visit_vertex(m, own, edges_end(run, run->count - 1u), true);
    }
}

/* ---- Crossings ---- */

static bool matrix_separates(const double *edge, const double *other) {
    return geo_orientation(edge, edge + 2, other) * geo_orientation(edge, edge + 2, other + 2) < 0;
}

/* With `is_one`, both are of one figure, and each pair of edges comes in both orders. */
static void matrix_cross_runs(matrix_job *m, const edges_run *a, const edges_cursor *b,
                              bool is_one) {
    if (a->kind == GEO_PATH_POINT || b->run->kind == GEO_PATH_POINT) return;
    if (is_one && a->kind == GEO_PATH_LINE && b->run->kind == GEO_PATH_LINE) return;
    for (size_t i = 0; i < a->count; i++) {
        const double *first = edges_start(a, i);
        geo_box box = geo_box_of(first, first + 2);
        if (!edges_boxes_meet(&box, b->box)) continue;
        for (size_t j = is_one && a == b->run ? i + 2 : 0; j < b->run->count; j++) {
            const double *second = edges_start(b->run, j);
            geo_box other = geo_box_of(second, second + 2);
            if (edges_boxes_meet(&box, &other) && matrix_separates(first, second) &&
                matrix_separates(second, first))
                matrix_visit(m, star_crossing(first, second));
        }
    }
}

/* It stops once it knows `enough`. */
static void matrix_visit_crossings(matrix_job *m, const geo_index *first, const geo_index *second,
                                   star_cells enough) {
    geo_box shared =
        geo_box_shared(&m->figures[0]->figure->facts.box, &m->figures[1]->figure->facts.box);
    edges_cursor a;
    edges_open(&a, first, &shared);
    while (!matrix_is_over(m) && !matrix_knows(m, enough) && edges_next(&a)) {
        edges_cursor b;
        for (edges_open(&b, second, a.box); edges_next(&b);) {
            if (first != second || a.run <= b.run) matrix_cross_runs(m, a.run, &b, first == second);
        }
        if (m->rc == ARRAYDB_OK) m->rc = worker_check_interrupt(m->w);
    }
}

/* All that a crossing of the two can show, unless it is also a spot of one of them. */
static star_cells matrix_of_crossing(int first, int second) {
    static const char *const texts[2][2] = {{"0F1FFF1F2", "101FFF212"}, {"1F20F11F2", "212101212"}};
    const char *text = texts[first - 1][second - 1];
    star_cells cells = 0;
    for (int i = 0; i < MATRIX_SIZE; i++) {
        if (text[i] != 'F') cells |= matrix_cell(i, text[i] - '0');
    }
    return cells;
}

/* ---- The whole ---- */

static void matrix_visit_all(matrix_job *m) {
    const geo_index *const *f = m->figures;
    matrix_visit_vertices(m, 0);
    matrix_visit_vertices(m, 1);
    if (!geo_box_meets(&f[0]->figure->facts.box, &f[1]->figure->facts.box)) return;
    if (f[0]->dimension > 0 && f[1]->dimension > 0 && f[0] != f[1])
        matrix_visit_crossings(m, f[0], f[1], matrix_of_crossing(f[0]->dimension, f[1]->dimension));

    /* Where a figure crosses its own rings outside the other's box, its vertices show as much. */
    for (int i = 0; i < 2; i++) {
        if (f[i]->dimension == 2) matrix_visit_crossings(m, f[i], f[i], UINT32_MAX);
    }
}

static int matrix_run(matrix_job *m) {
    scratch_mark mark = scratch_save(m->w);
    m->cells = star_cell(GEO_OUTSIDE, GEO_OUTSIDE, 2);
    for (int i = 0; i < 2 && m->rc == ARRAYDB_OK; i++) {
        const geo_index *given = m->figures[i];
        if (!given->runs) m->rc = geo_index_new(m->w, NULL, given->figure, 1, &m->figures[i]);
    }
    if (m->rc == ARRAYDB_OK) matrix_visit_all(m);
    star_free(m->w, &m->star);
    scratch_restore(m->w, mark);
    return m->rc;
}

int matrix_write(worker *w, const geo_index *first, const geo_index *second,
                 char out[MATRIX_SIZE + 1]) {
    matrix_job m = {.w = w, .figures = {first, second}, .proving = UINT32_MAX};
    int rc = matrix_run(&m);
    for (int i = 0; i < MATRIX_SIZE; i++) {
        out[i] = "F012"[__builtin_popcount(m.cells & matrix_cell(i, 2))];
    }
    out[MATRIX_SIZE] = '\0';
    return rc;
}

int matrix_fits(worker *w, const geo_index *first, const geo_index *second, const char *pattern,
                bool *out) {
    matrix_job m = {.w = w, .figures = {first, second}};
    star_cells needed = 0;
    for (int i = 0; i < MATRIX_SIZE; i++) {
        int wanted = pattern[i] | 0x20;
        if (wanted == 't') needed |= matrix_from(i, 0);
        if (wanted == 'f') m.refuting |= matrix_from(i, 0);
        if (wanted < '0' || wanted > '2') continue;
        needed |= matrix_from(i, wanted - '0');
        m.refuting |= matrix_from(i, wanted - '0' + 1);
    }
    m.proving = m.refuting ? UINT32_MAX : needed;
    int rc = matrix_run(&m);
    *out = matrix_knows(&m, needed) && !(m.cells & m.refuting);
    return rc;
}
