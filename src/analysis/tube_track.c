/* tube_track.c: from fixes to pieces, and the tree over those. */
#include "tube.h"

#include "../geo/sphere.h"
#include "browse.h"

#include <stdlib.h>

typedef struct tube_fix {
    int64_t time;
    int64_t id;
    double xy[2];
} tube_fix;

typedef struct tube_reader {
    browser base;
    buffer fixes;
} tube_reader;

static int tube_visit_fixes(worker *w, browser *b, const row_block *block, size_t first,
                            size_t count) {
    const row_source *rows = b->rows;
    buffer *fixes = &((tube_reader *)b)->fixes;
    const double *x;
    const double *y;
    const int64_t *ids;
    row_part times;
    int rc = browse_points(w, rows, block, first, count, "the track of tube()", &x, &y);
    if (rc == ARRAYDB_OK && rows->time < 0) {
        rc = worker_fail(w, ARRAYDB_ERROR,
                         "the track of tube() needs a column of times, such as "
                         "2005-08-29T12:00:00Z, and %s has none",
                         rows->name);
    }
    if (rc == ARRAYDB_OK) rc = browse_ids(w, rows, block, first, count, &ids);
    if (rc == ARRAYDB_OK)
        rc = rows->methods->fetch(w, rows, block, rows->time, first, count, &times);
    for (size_t i = 0; rc == ARRAYDB_OK && browse_next_row(block, first, count, &i); i++) {
        if (isnan(x[i]) || (times.values.nulls && times.values.nulls[i])) continue;
        tube_fix fix = {((const int64_t *)times.values.values)[i], ids[i], {x[i], y[i]}};
        buffer_append(w, fixes, &fix, sizeof fix);
    }
    return rc == ARRAYDB_OK ? buffer_status(fixes) : rc;
}

static int tube_compare_fixes(const void *first, const void *second) {
    const tube_fix *a = first;
    const tube_fix *b = second;
    if (a->time != b->time) return a->time < b->time ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* Appends a piece as so many that each is short enough for sphere_nearest_share(). */
static void tube_add_short_pieces(worker *w, const tube_piece *whole, buffer *out) {
    double degrees = fmax(fabs(whole->to[0] - whole->from[0]), fabs(whole->to[1] - whole->from[1]));
    int count = (int)fmax(ceil(degrees / SPHERE_PIECE), 1);
    for (int i = 0; i < count; i++) {
        tube_piece p = *whole;
        for (int k = 0; k < 2; k++) {
            p.from[k] = tube_between(whole->from[k], whole->to[k], (double)i / count);
            p.to[k] = tube_between(whole->from[k], whole->to[k], (double)(i + 1) / count);
            p.shares[k] = tube_between(whole->shares[0], whole->shares[1], (double)(i + k) / count);
        }
        buffer_append(w, out, &p, sizeof p);
    }
}

static void tube_add_leg(worker *w, geo_metric metric, const tube_fix *a, const tube_fix *b,
                         buffer *out) {
    tube_piece leg = {{a->xy[0], a->xy[1]}, {b->xy[0], b->xy[1]}, {0, 1}, {a->time, b->time}};
    if (metric == GEO_PLANE) {
        buffer_append(w, out, &leg, sizeof leg);
        return;
    }
    if (fabs(b->xy[0] - a->xy[0]) > 180) { /* the short way is across the antimeridian */
        double edge = copysign(180, a->xy[0]);
        double before = fabs(edge - a->xy[0]);
        double share = before > 0 ? before / (before + fabs(edge + b->xy[0])) : 0;
        double y = tube_between(a->xy[1], b->xy[1], share);
        tube_piece first = {{a->xy[0], a->xy[1]}, {edge, y}, {0, share}, {a->time, b->time}};
        tube_add_short_pieces(w, &first, out);
        leg.from[0] = -edge;
        leg.from[1] = y;
        leg.shares[0] = share;
    }
    tube_add_short_pieces(w, &leg, out);
}

static int tube_index(worker *w, arena *a, const buffer *pieces, tube_track *out) {
    size_t count = pieces->size / sizeof *out->pieces;
    out->leaves = 1;
    while (out->leaves < count) {
        out->leaves *= 2;
    }
    out->pieces = count > 0 ? arena_copy(w, a, pieces->bytes, pieces->size) : NULL;
    out->nodes = arena_allocate(w, a, 2 * (uint64_t)out->leaves * sizeof *out->nodes);
    if (!out->nodes || (count > 0 && !out->pieces)) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < out->leaves; i++) {
        tube_bounds *b = &out->nodes[out->leaves + i];
        *b = (tube_bounds){GEO_NO_BOX, {INT64_MAX, INT64_MIN}};
        if (i >= count) continue;
        const tube_piece *p = &out->pieces[i];
        *b = (tube_bounds){geo_box_of(p->from, p->to),
                           {tube_time_at(p, p->shares[0]), tube_time_at(p, p->shares[1])}};
    }
    for (size_t n = out->leaves; n-- > 1;) {
        const tube_bounds *later = &out->nodes[2 * n + 1];
        out->nodes[n] = out->nodes[2 * n];
        geo_box_extend(&out->nodes[n].box, &later->box);
        out->nodes[n].times[1] = BASE_MAX(out->nodes[n].times[1], later->times[1]);
    }
    return ARRAYDB_OK;
}

int tube_track_read(worker *w, arena *a, const row_source *rows, geo_metric metric,
                    tube_track *out) {
    tube_reader reader = {.base = {.rows = rows, .visit = tube_visit_fixes}};
    buffer pieces = {0};
    int rc = browse_rows(w, &reader.base);
    tube_fix *fixes = (tube_fix *)reader.fixes.bytes;
    size_t count = rc == ARRAYDB_OK ? reader.fixes.size / sizeof *fixes : 0;
    if (count > 0) qsort(fixes, count, sizeof *fixes, tube_compare_fixes);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        geo_box place = geo_box_of(fixes[i].xy, fixes[i].xy);
        if (metric == GEO_SPHERE) rc = geo_check_bounds(w, 4326, &place);
        if (rc != ARRAYDB_OK || (i == 0 && count > 1)) continue;
        tube_add_leg(w, metric, &fixes[i - (i > 0)], &fixes[i], &pieces);
        rc = buffer_status(&pieces);
    }
    if (rc == ARRAYDB_OK) rc = tube_index(w, a, &pieces, out);
    buffer_free(w, &pieces);
    buffer_free(w, &reader.fixes);
    return rc;
}
