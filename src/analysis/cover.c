/* cover.c: each edge adds the area to its east in a row of cells, or takes it away.
 *
 * Which of the two is decided by a sweep from the west, since the direction of a ring says nothing
 * where it crosses itself. Edges that are linked in x form a cluster. A vertical line between two
 * clusters crosses no edge, so it is inside the same polygons all along. A cluster is cut across at
 * its vertices and crossings, and falls into smaller ones, until its edges lie side by side. */
#include "cover.h"

#include <float.h>

/* Shares this near to 0 or 1 come from rounding. */
#define COVER_NEGLIGIBLE 0x1p-42
#define COVER_CUTS_PER_CHECK 4096
#define COVER_LONGEST_CHAIN 8

/* The part of an edge within some band. A level one only links its neighbours. */
typedef struct cover_piece {
    double low[2];
    double high[2];
    double key; /* for sorting */
    uint32_t part;
    int32_t y;
} cover_piece;

typedef struct cover_sweep {
    worker *w;
    const ruler *x;
    uint8_t *is_inside; /* each part, just west of the pieces at hand */
    size_t inside_count;
    double per_height; /* of the row */
    int32_t first;     /* the cells that the present pieces touch */
    int32_t last;
    double *own;     /* for each of them, what the edges within it add */
    double *carried; /* and what they add to all cells from this one on */
    unsigned cuts;
} cover_sweep;

static double cover_west(const cover_piece *p) {
    return BASE_MIN(p->low[0], p->high[0]);
}

static double cover_east(const cover_piece *p) {
    return BASE_MAX(p->low[0], p->high[0]);
}

/* Shell's sort, since most rows have a few pieces and qsort() would take most of the time. */
static void cover_sort(cover_piece *pieces, size_t count) {
    size_t gap = 1;
    while (gap < count / 6) {
        gap = 3 * gap + 1;
    }
    for (; gap > 0; gap /= 3) {
        for (size_t i = gap; i < count; i++) {
            if (pieces[i - gap].key <= pieces[i].key) continue;
            cover_piece moved = pieces[i];
            size_t k = i;
            for (; k >= gap && pieces[k - gap].key > moved.key; k -= gap) {
                pieces[k] = pieces[k - gap];
            }
            pieces[k] = moved;
        }
    }
}

/* Keeps the part of an edge between two levels, and returns whether that matters. */
static inline bool cover_clip(const double *low, const double *high, double bottom, double top,
                              cover_piece *out) {
    if (high[1] <= bottom || low[1] >= top) return false;
    out->low[0] = low[1] < bottom ? footprint_x_at(low, high, bottom) : low[0];
    out->low[1] = BASE_MAX(low[1], bottom);
    out->high[0] = high[1] > top ? footprint_x_at(low, high, top) : high[0];
    out->high[1] = BASE_MIN(high[1], top);
    out->key = cover_west(out);
    return true;
}

/* ---- Areas ---- */

static void cover_add_edge(cover_sweep *s, const cover_piece *p, double sign) {
    double rise = sign * (p->high[1] - p->low[1]) * s->per_height;
    double west = cover_west(p);
    double east = cover_east(p);
    int32_t cell = ruler_find(s->x, west);
    for (double from = west; cell <= s->last; cell++) {
        double edge = ruler_edge(s->x, cell + 1);
        double to = BASE_MIN(east, edge);
        double part = to - from == east - west ? rise : rise * (to - from) / (east - west);
        s->carried[cell + 1 - s->first] += part;
        if (cell >= 0) {
            double width = edge - ruler_edge(s->x, cell);
            s->own[cell - s->first] += part * ((edge - from) + (edge - to)) / (2 * width);
        }
        if (east <= edge) return;
        from = edge;
    }
}

/* Crosses an edge. Returns 1 if that enters the covered area, -1 if it leaves it, and else 0. */
static int cover_cross(cover_sweep *s, const cover_piece *p) {
    s->is_inside[p->part] ^= 1;
    if (s->is_inside[p->part]) return s->inside_count++ == 0;
    return -(--s->inside_count == 0);
}

/* Crosses the pieces that reach the top of their band. Doing it twice changes nothing. */
static void cover_cross_top(cover_sweep *s, const cover_piece *pieces, size_t count, double top) {
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].high[1] == top) cover_cross(s, &pieces[i]);
    }
}

/* ---- Clusters ---- */

static void cover_consider(double y, double bottom, double top, double *best) {
    double middle = (bottom + top) / 2;
    if (y > bottom && y < top && !(fabs(*best - middle) <= fabs(y - middle))) *best = y;
}

/* The level of the vertex or crossing that is nearest to the middle of the band. It is NaN if there
 * is none, and then the pieces are sorted from west to east. */
static double cover_find_cut(cover_piece *pieces, size_t count, double bottom, double top) {
    double best = NAN;
    for (size_t i = 0; i < count; i++) {
        cover_consider(pieces[i].low[1], bottom, top, &best);
        cover_consider(pieces[i].high[1], bottom, top, &best);
        pieces[i].key = pieces[i].low[0] + pieces[i].high[0];
    }
    if (!isnan(best)) return best;
    cover_sort(pieces, count);
    for (size_t i = 1; i < count; i++) {
        double below = pieces[i].low[0] - pieces[i - 1].low[0];
        double above = pieces[i].high[0] - pieces[i - 1].high[0];
        double rounding = 8 * DBL_EPSILON * (fabs(pieces[i].low[0]) + fabs(pieces[i].high[0]));
        if (BASE_MIN(below, above) >= -rounding) continue;
        cover_consider(bottom + (top - bottom) * (below / (below - above)), bottom, top, &best);
    }
    return best;
}

static int cover_band(cover_sweep *s, cover_piece *pieces, size_t count, double bottom, double top);

static int cover_half(cover_sweep *s, const cover_piece *pieces, size_t count, double bottom,
                      double top, bool is_last) {
    scratch_mark mark = scratch_save(s->w);
    cover_piece *own = scratch_allocate(s->w, count * sizeof *own);
    if (!own) return ARRAYDB_NOMEM;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        own[kept].part = pieces[i].part;
        kept += cover_clip(pieces[i].low, pieces[i].high, bottom, top, &own[kept]);
    }
    cover_sort(own, kept);
    int rc = cover_band(s, own, kept, bottom, top);
    if (!is_last) cover_cross_top(s, own, kept, top);
    scratch_restore(s->w, mark);
    return rc;
}

/* If no two pieces lie side by side, they are one ring passing through, and need no cut. */
static bool cover_take_chain(cover_sweep *s, const cover_piece *pieces, size_t count) {
    if (count > COVER_LONGEST_CHAIN) return false;
    const cover_piece *upright = NULL;
    for (const cover_piece *a = pieces; a < pieces + count; a++) {
        for (const cover_piece *b = pieces; b < a; b++) {
            if (a->low[1] < b->high[1] && b->low[1] < a->high[1]) return false;
        }
        if (a->low[1] < a->high[1]) upright = a;
    }
    int sign = upright ? cover_cross(s, upright) : 0;
    for (size_t i = 0; sign && i < count; i++) {
        cover_add_edge(s, &pieces[i], sign);
    }
    return true;
}

static int cover_cluster(cover_sweep *s, cover_piece *pieces, size_t count, double bottom,
                         double top) {
    if (cover_take_chain(s, pieces, count)) return ARRAYDB_OK;
    double cut = cover_find_cut(pieces, count, bottom, top);
    if (isnan(cut)) {
        for (size_t i = 0; i < count; i++) {
            int sign = cover_cross(s, &pieces[i]);
            if (sign) cover_add_edge(s, &pieces[i], sign);
        }
        return ARRAYDB_OK;
    }
    int rc = ++s->cuts % COVER_CUTS_PER_CHECK ? ARRAYDB_OK : worker_check_interrupt(s->w);
    if (rc == ARRAYDB_OK) rc = cover_half(s, pieces, count, bottom, cut, false);
    return rc == ARRAYDB_OK ? cover_half(s, pieces, count, cut, top, true) : rc;
}

/* Takes pieces in the order of their west ends, and leaves the sweep east of them. */
static int cover_band(cover_sweep *s, cover_piece *pieces, size_t count, double bottom,
                      double top) {
    int rc = ARRAYDB_OK;
    for (size_t first = 0, end = 0; rc == ARRAYDB_OK && first < count; first = end) {
        double east = cover_east(&pieces[end++]);
        for (; end < count && cover_west(&pieces[end]) <= east; end++) {
            east = BASE_MAX(east, cover_east(&pieces[end]));
        }
        rc = cover_cluster(s, pieces + first, end - first, bottom, top);
    }
    return rc;
}

/* ---- Rows ---- */

static inline void cover_emit(worker *w, cover_run run, size_t start, buffer *out) {
    if (run.x0 > run.x1 || !(run.share > COVER_NEGLIGIBLE)) return;
    if (run.share > 1 - COVER_NEGLIGIBLE) run.share = 1;
    cover_run *last = out->size > start ? (cover_run *)(out->bytes + out->size) - 1 : NULL;
    if (last && last->share == run.share && last->x1 + 1 == run.x0) {
        last->x1 = run.x1;
        return;
    }
    cover_run *added = buffer_extend(w, out, sizeof run);
    if (added) *added = run;
}

/* For pieces that touch the cells from s->first to s->last, which no other piece does. */
static int cover_cells(cover_sweep *s, cover_piece *pieces, size_t count, const double levels[2],
                       size_t start, buffer *out) {
    size_t width = (size_t)(s->last - s->first) + 2;
    scratch_mark mark = scratch_save(s->w);
    s->own = scratch_allocate(s->w, size_multiply(width, 2 * sizeof *s->own));
    if (!s->own) return ARRAYDB_NOMEM;
    memset(s->own, 0, 2 * width * sizeof *s->own);
    s->carried = s->own + width;
    int32_t y = pieces->y;
    double share = s->inside_count > 0;
    int rc = cover_band(s, pieces, count, levels[0], levels[1]);
    for (int32_t x = s->first; x <= s->last; x++) {
        share += s->carried[x - s->first];
        cover_emit(s->w, (cover_run){share + s->own[x - s->first], y, x, x}, start, out);
    }
    scratch_restore(s->w, mark);
    return rc;
}

static int cover_row(cover_sweep *s, const ruler *rows, cover_piece *pieces, size_t count,
                     buffer *out) {
    int32_t y = pieces->y;
    const double levels[2] = {ruler_edge(rows, y), ruler_edge(rows, y + 1)};
    s->per_height = 1 / (levels[1] - levels[0]);
    cover_sort(pieces, count);
    size_t start = out->size;
    int32_t done = 0;
    int rc = ARRAYDB_OK;
    for (size_t first = 0, end = 0; rc == ARRAYDB_OK && first < count; first = end) {
        int32_t west = ruler_find(s->x, cover_west(&pieces[first]));
        int32_t east = west;
        for (; end < count; end++) {
            double edge = east < s->x->count ? ruler_edge(s->x, east + 1) : INFINITY;
            if (cover_west(&pieces[end]) >= edge) break;
            if (cover_east(&pieces[end]) >= edge) east = ruler_find(s->x, cover_east(&pieces[end]));
        }
        if (s->inside_count > 0) cover_emit(s->w, (cover_run){1, y, done, west - 1}, start, out);
        done = east + 1;
        s->first = BASE_MAX(west, 0);
        s->last = BASE_MIN(east, s->x->count - 1);
        if (s->first <= s->last) {
            rc = cover_cells(s, pieces + first, end - first, levels, start, out);
        } else {
            cover_cross_top(s, pieces + first, end - first, levels[1]);
        }
    }
    return rc == ARRAYDB_OK ? buffer_status(out) : rc;
}

/* ---- Cutting edges into rows ---- */

static void cover_cut_stretch(worker *w, const ruler *rows, const footprint_stretch *stretch,
                              uint32_t part, const int32_t range[2], buffer *pieces) {
    for (const double *a = stretch->xy; a + 2 < stretch->xy + 2 * stretch->count; a += 2) {
        const double *low = a[1] <= a[3] ? a : a + 2;
        const double *high = a[1] <= a[3] ? a + 2 : a;
        int32_t y = ruler_find(rows, low[1]);
        for (y = BASE_MAX(y, range[0]); y <= range[1]; y++) {
            double bottom = ruler_edge(rows, y);
            cover_piece *piece = high[1] > bottom ? buffer_extend(w, pieces, sizeof *piece) : NULL;
            if (!piece) break;
            piece->part = part;
            piece->y = y;
            cover_clip(low, high, bottom, ruler_edge(rows, y + 1), piece);
        }
    }
}

static void cover_cut(worker *w, const placing *p, const footprint *f, const int32_t range[2],
                      buffer *pieces) {
    geo_box band = {p->x.least, ruler_edge(&p->y, range[0]), p->x.greatest,
                    ruler_edge(&p->y, range[1] + 1)};
    for (size_t i = 0; i < f->part_count; i++) {
        const footprint_part *part = &f->parts[i];
        if (part->kind != GEO_PATH_SHELL || !geo_box_meets(&part->box, &band)) continue;
        for (size_t k = 0; k < part->stretch_count; k++) {
            const footprint_stretch *stretch = &part->stretches[k];
            if (stretch->box.ymax <= band.ymin || stretch->box.ymin >= band.ymax) continue;
            cover_cut_stretch(w, &p->y, stretch, (uint32_t)i, range, pieces);
        }
    }
}

static int cover_by_row(worker *w, const placing *p, const footprint *f, const int32_t range[2],
                        const buffer *cut, buffer *out) {
    const cover_piece *pieces = (const cover_piece *)cut->bytes;
    size_t count = cut->size / sizeof *pieces;
    size_t rows = (size_t)(range[1] - range[0]) + 1;
    cover_piece *sorted = scratch_allocate(w, cut->size);
    size_t *ends = scratch_allocate(w, size_multiply(rows + 1, sizeof *ends));
    cover_sweep s = {.w = w, .x = &p->x, .is_inside = scratch_allocate(w, f->part_count)};
    if (!sorted || !ends || !s.is_inside) return ARRAYDB_NOMEM;
    memset(s.is_inside, 0, f->part_count);
    memset(ends, 0, (rows + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++) {
        ends[pieces[i].y - range[0] + 1]++;
    }
    for (size_t row = 0; row < rows; row++) {
        ends[row + 1] += ends[row];
    }
    for (size_t i = 0; i < count; i++) {
        sorted[ends[pieces[i].y - range[0]]++] = pieces[i];
    }
    int rc = ARRAYDB_OK;
    for (size_t row = 0, first = 0; rc == ARRAYDB_OK && row < rows; first = ends[row++]) {
        if (ends[row] > first) rc = cover_row(&s, &p->y, sorted + first, ends[row] - first, out);
    }
    return rc;
}

int cover_rows(worker *w, const placing *p, const footprint *f, int32_t y0, int32_t y1,
               buffer *out) {
    int32_t south = ruler_find(&p->y, f->box.ymin);
    int32_t north = ruler_find(&p->y, f->box.ymax);
    const int32_t range[2] = {BASE_MAX(y0, south), BASE_MIN(y1, north)};
    if (range[0] > range[1]) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    buffer pieces = {0};
    cover_cut(w, p, f, range, &pieces);
    int rc = buffer_status(&pieces);
    if (rc == ARRAYDB_OK && pieces.size > 0) rc = cover_by_row(w, p, f, range, &pieces, out);
    buffer_free(w, &pieces);
    scratch_restore(w, mark);
    return rc;
}
