/* contour.c: marching squares. The tiles of a band stitch their own lines, on all cores. Those are
 * then stitched to each other, and to the lines that were left open by the band before. */
#include "contour.h"

#include "../base/pool.h"
#include "aside.h"

#include <float.h>
#include <stdlib.h>

#define CONTOUR_TILE_WIDTH 256
#define CONTOUR_MOST_SEGMENTS (1 << 21) /* in a tile, which is 128 to a cell */
#define CONTOUR_NO_RANK INT64_MIN
#define CONTOUR_MOST_RANK 0x1p52
#define CONTOUR_MOST_KEPT 16 /* points of an open line; a longer one keeps only its ends */
#define CONTOUR_BYTES_AT_ONCE (1 << 20)

/* A crossing is named by its link: twice the number of its first cell, and 1 if it is upright. */
typedef struct contour_chain {
    int64_t level;
    uint64_t from;
    uint64_t to;
    size_t first; /* of its points */
    size_t count;
} contour_chain;

typedef struct contour_set {
    buffer chains;
    buffer points; /* pairs of doubles */
} contour_set;

typedef struct contour {
    row_stream base;
    sheet sheet;
    contour_levels levels;
    contour_set *tiles; /* and after them the open lines */
    size_t tile_count;
    contour_set stitched;
    size_t sorted_out; /* of its chains */
    aside middles;
    buffer line;
    buffer wkb;
    row_builder *builder;
} contour;

#define CONTOUR_POINT_SIZE (2 * sizeof(double))

static void contour_free_set(worker *w, contour_set *set) {
    buffer_free(w, &set->chains);
    buffer_free(w, &set->points);
}

static int contour_status(const contour_set *set) {
    return set->chains.failed || set->points.failed ? ARRAYDB_NOMEM : ARRAYDB_OK;
}

static const double *contour_points(const contour_set *set, const contour_chain *chain) {
    return (const double *)set->points.bytes + 2 * chain->first;
}

static void contour_add(worker *w, contour_set *set, contour_chain chain, const double *xy) {
    chain.first = set->points.size / CONTOUR_POINT_SIZE;
    buffer_append(w, &set->chains, &chain, sizeof chain);
    buffer_append(w, &set->points, xy, chain.count * CONTOUR_POINT_SIZE);
}

/* ---- Stitching ---- */

typedef struct contour_link {
    contour_chain chain;
    const double *xy;
    struct contour_link *next;
    bool follows;
    bool is_used;
} contour_link;

static int contour_compare(const void *a, const void *b) {
    const contour_chain *first = &((const contour_link *)a)->chain;
    const contour_chain *second = &((const contour_link *)b)->chain;
    if (first->level != second->level) return first->level < second->level ? -1 : 1;
    return (first->from > second->from) - (first->from < second->from);
}

/* A line through a centre crosses several links at that one point. */
static void contour_follow(worker *w, contour_link *link, contour_set *out) {
    contour_chain whole = link->chain;
    whole.first = out->points.size / CONTOUR_POINT_SIZE;
    const double *last = NULL;
    for (; link && !link->is_used; link = link->next) {
        link->is_used = true;
        whole.to = link->chain.to;
        for (const double *at = link->xy; at < link->xy + 2 * link->chain.count; at += 2) {
            if (!last || last[0] != at[0] || last[1] != at[1])
                buffer_append(w, &out->points, at, CONTOUR_POINT_SIZE);
            last = at;
        }
    }
    whole.count = out->points.size / CONTOUR_POINT_SIZE - whole.first;
    buffer_append(w, &out->chains, &whole, sizeof whole);
}

static int contour_stitch(worker *w, const contour_set *sets, size_t set_count, contour_set *out) {
    out->chains.size = out->points.size = 0;
    size_t count = 0;
    for (size_t i = 0; i < set_count; i++) {
        count += sets[i].chains.size / sizeof(contour_chain);
    }
    if (count == 0) return ARRAYDB_OK;
    contour_link *links = memory_allocate(w, size_multiply(count, sizeof *links));
    if (!links) return ARRAYDB_NOMEM;
    contour_link *end = links;
    for (const contour_set *set = sets; set < sets + set_count; set++) {
        const contour_chain *chains = (const contour_chain *)set->chains.bytes;
        for (size_t i = 0; i < set->chains.size / sizeof *chains; i++) {
            *end++ = (contour_link){.chain = chains[i], .xy = contour_points(set, &chains[i])};
        }
    }
    qsort(links, count, sizeof *links, contour_compare);
    for (contour_link *link = links; link < end; link++) {
        contour_link wanted = {.chain = {.level = link->chain.level, .from = link->chain.to}};
        link->next = bsearch(&wanted, links, count, sizeof *links, contour_compare);
        if (link->next) link->next->follows = true;
    }
    /* What is left after the lines with a start are rings. */
    for (int pass = 0; pass < 2; pass++) {
        for (contour_link *link = links; link < end; link++) {
            if (!link->is_used && (pass == 1 || !link->follows)) contour_follow(w, link, out);
        }
    }
    memory_free(w, links);
    return contour_status(out);
}

/* ---- Squares ---- */

static double contour_level(const contour_levels *levels, int64_t rank) {
    return levels->count ? levels->values[rank] : levels->base + (double)rank * levels->interval;
}

/* The number of the greatest level that is at most a value. Beyond any limit it is not exact. */
static int64_t contour_rank(const contour_levels *levels, double value) {
    if (!isfinite(value)) return CONTOUR_NO_RANK;
    if (levels->count == 0) {
        double estimate = floor((value - levels->base) / levels->interval);
        int64_t rank = (int64_t)BASE_MAX(BASE_MIN(estimate, CONTOUR_MOST_RANK), -CONTOUR_MOST_RANK);
        return rank - (contour_level(levels, rank) > value) +
               (contour_level(levels, rank + 1) <= value);
    }
    size_t below = 0;
    for (size_t end = levels->count; below < end;) {
        size_t middle = below + (end - below) / 2;
        if (levels->values[middle] <= value) {
            below = middle + 1;
        } else {
            end = middle;
        }
    }
    return (int64_t)below - 1;
}

/* Most cells lie between the same two levels as the one before. */
static void contour_rank_row(const contour_levels *levels, const double *cells, int32_t count,
                             int64_t *out) {
    int64_t rank = CONTOUR_NO_RANK;
    double low = NAN;
    double high = NAN;
    for (int32_t i = 0; i < count; i++) {
        if (!(cells[i] >= low && cells[i] < high)) {
            rank = contour_rank(levels, cells[i]);
            low = high = NAN;
            if (rank != CONTOUR_NO_RANK) {
                bool is_listed = levels->count > 0;
                low = is_listed && rank < 0 ? -DBL_MAX : contour_level(levels, rank);
                high = is_listed && rank + 1 == (int64_t)levels->count
                           ? INFINITY
                           : contour_level(levels, rank + 1);
            }
        }
        out[i] = rank;
    }
}

/* Its corners go round from the first cell, along the row. Side i follows corner i. */
typedef struct contour_square {
    int32_t row;
    int32_t column;
    double values[4];
    int64_t ranks[4];
} contour_square;

static uint64_t contour_cross(const sheet *s, const contour_square *q, int side, double level,
                              double xy[2]) {
    static const int ends[4][2] = {{0, 1}, {1, 2}, {3, 2}, {0, 3}};
    bool is_upright = side % 2;
    int32_t row = q->row + (side == 2);
    int32_t column = q->column + (side == 1);
    double from = q->values[ends[side][0]];
    double share = (level / 2 - from / 2) / (q->values[ends[side][1]] / 2 - from / 2);
    xy[0] = s->centres[column];
    xy[1] = sheet_row_centre(s, row);
    double to = is_upright ? sheet_row_centre(s, row + 1) : s->centres[column + 1];
    xy[is_upright] = share < 1 ? xy[is_upright] + share * (to - xy[is_upright]) : to;
    return 2 * ((uint64_t)row * (uint64_t)s->width + (uint64_t)column) + is_upright;
}

/* A line runs from a side that goes down to one that goes up. In a saddle the mean decides. */
static void contour_march(worker *w, const contour *c, const contour_square *q, int64_t rank,
                          contour_set *out) {
    double level = contour_level(&c->levels, rank);
    const double *v = q->values;
    int turn = v[0] / 4 + v[1] / 4 + v[2] / 4 + v[3] / 4 >= level ? 1 : 3;
    for (int side = 0; side < 4; side++) {
        if (q->ranks[side] < rank || q->ranks[(side + 1) % 4] >= rank) continue;
        int other = (side + turn) % 4;
        while (q->ranks[other] >= rank || q->ranks[(other + 1) % 4] < rank) {
            other = (other + turn) % 4;
        }
        double xy[4];
        contour_chain chain = {rank, contour_cross(&c->sheet, q, side, level, xy),
                               contour_cross(&c->sheet, q, other, level, xy + 2), 0, 2};
        contour_add(w, out, chain, xy);
    }
}

static int contour_march_row(worker *w, const contour *c, int32_t row, int32_t first, int32_t count,
                             const int64_t *above, const int64_t *below, contour_set *out) {
    const double *upper = sheet_row(&c->sheet, row) + first;
    const double *lower = sheet_row(&c->sheet, row + 1) + first;
    for (int32_t i = 0; i + 1 < count; i++) {
        if (!((above[i] ^ above[i + 1]) | (below[i] ^ below[i + 1]) | (above[i] ^ below[i])))
            continue;
        int64_t least =
            BASE_MIN(BASE_MIN(above[i], above[i + 1]), BASE_MIN(below[i], below[i + 1]));
        int64_t most = BASE_MAX(BASE_MAX(above[i], above[i + 1]), BASE_MAX(below[i], below[i + 1]));
        if (least == CONTOUR_NO_RANK) continue;
        if (most - least > CONTOUR_MAX_LEVELS ||
            out->chains.size / sizeof(contour_chain) > CONTOUR_MOST_SEGMENTS)
            return worker_fail(w, ARRAYDB_TOOBIG,
                               "the levels are too close for this array's slopes");
        contour_square q = {row,
                            first + i,
                            {upper[i], upper[i + 1], lower[i + 1], lower[i]},
                            {above[i], above[i + 1], below[i + 1], below[i]}};
        for (int64_t rank = least + 1; rank <= most; rank++) {
            contour_march(w, c, &q, rank, out);
        }
    }
    return contour_status(out);
}

static int contour_trace_tile(worker *w, void *job, size_t index) {
    const contour *c = job;
    const sheet *s = &c->sheet;
    int32_t first = (int32_t)index * CONTOUR_TILE_WIDTH;
    int32_t count = BASE_MIN(s->width - first, CONTOUR_TILE_WIDTH + 1);
    int64_t ranks[2][CONTOUR_TILE_WIDTH + 1] = {0};
    contour_set segments = {0};
    int32_t top = BASE_MAX(s->first_row - 1, 0);
    int rc = ARRAYDB_OK;
    for (int32_t row = top; rc == ARRAYDB_OK && row < s->end_row; row++) {
        contour_rank_row(&c->levels, sheet_row(s, row) + first, count, ranks[row % 2]);
        if (row == top) continue;
        rc = contour_march_row(w, c, row - 1, first, count, ranks[(row - 1) % 2], ranks[row % 2],
                               &segments);
    }
    if (rc == ARRAYDB_OK) rc = contour_stitch(w, &segments, 1, &c->tiles[index]);
    contour_free_set(w, &segments);
    return rc;
}

/* ---- Rows ---- */

static bool contour_may_go_on(const sheet *s, uint64_t crossing) {
    return s->end_row < s->height && crossing / 2 / (uint64_t)s->width == (uint64_t)s->end_row - 1;
}

static int contour_trace_band(worker *w, contour *c) {
    int rc = sheet_advance(w, &c->sheet);
    if (rc == ARRAYDB_OK) rc = pool_run(w, c->tile_count, contour_trace_tile, c);
    if (rc == ARRAYDB_OK) rc = contour_stitch(w, c->tiles, c->tile_count + 1, &c->stitched);
    contour_set *open = &c->tiles[c->tile_count];
    open->chains.size = open->points.size = c->sorted_out = 0;
    return rc;
}

static int contour_keep_open(worker *w, contour *c, contour_chain chain) {
    contour_set *open = &c->tiles[c->tile_count];
    const double *xy = contour_points(&c->stitched, &chain);
    if (chain.count <= CONTOUR_MOST_KEPT) {
        contour_add(w, open, chain, xy);
        return contour_status(open);
    }
    const double *last = xy + 2 * (chain.count - 1);
    double brief[] = {xy[0], xy[1], 0, 0, last[0], last[1]};
    int rc = aside_put(w, &c->middles, xy + 2, chain.count - 2, brief + 2);
    chain.count = BASE_COUNT(brief) / 2;
    contour_add(w, open, chain, brief);
    return rc == ARRAYDB_OK ? contour_status(open) : rc;
}

static int contour_add_row(worker *w, contour *c, const contour_chain *chain) {
    c->line.size = c->wkb.size = 0;
    int rc =
        aside_expand(w, &c->middles, contour_points(&c->stitched, chain), chain->count, &c->line);
    geo_path path = {GEO_PATH_LINE, c->line.size / CONTOUR_POINT_SIZE,
                     (const double *)c->line.bytes};
    if (rc == ARRAYDB_OK)
        rc = geo_write_paths(w, ARRAYDB_LINESTRING, &path, 1, c->sheet.srid, &c->wkb);
    if (rc != ARRAYDB_OK) return rc;
    row_add(w, c->builder, 0, &(row_value){.number.f = contour_level(&c->levels, chain->level)});
    row_add(w, c->builder, 1, &(row_value){.bytes = {c->wkb.bytes, c->wkb.size}});
    return ARRAYDB_OK;
}

static int contour_next(worker *w, row_stream *base, arraydb_rows *out) {
    contour *c = (contour *)base;
    const sheet *s = &c->sheet;
    row_builder_clear(c->builder);
    int rc = ARRAYDB_OK;
    for (size_t bytes = 0; rc == ARRAYDB_OK && bytes < CONTOUR_BYTES_AT_ONCE;) {
        if (c->sorted_out == c->stitched.chains.size / sizeof(contour_chain)) {
            if (bytes > 0 || s->end_row == s->height) break;
            rc = contour_trace_band(w, c);
            continue;
        }
        const contour_chain *chain =
            (const contour_chain *)c->stitched.chains.bytes + c->sorted_out++;
        if (chain->from != chain->to &&
            (contour_may_go_on(s, chain->from) || contour_may_go_on(s, chain->to))) {
            rc = contour_keep_open(w, c, *chain);
        } else if (chain->count > 1) {
            rc = contour_add_row(w, c, chain);
            bytes += c->wkb.size;
        }
    }
    base->progress = (double)c->sheet.end_row / c->sheet.height;
    return rc == ARRAYDB_OK ? row_builder_rows(w, c->builder, out) : rc;
}

static void contour_free(worker *w, void *object) {
    contour *c = object;
    for (size_t i = 0; i <= c->tile_count; i++) {
        contour_free_set(w, &c->tiles[i]);
    }
    contour_free_set(w, &c->stitched);
    aside_free(w, &c->middles);
    buffer_free(w, &c->line);
    buffer_free(w, &c->wkb);
}

int contour_stream(worker *w, arena *a, const view *v, const contour_levels *levels,
                   row_stream **out) {
    contour *c = arena_allocate(w, a, sizeof *c);
    int rc = c ? sheet_open(w, a, v, "contours", &c->sheet) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    c->base = (row_stream){
        {2, contour_columns, ARRAYDB_LINESTRING, c->sheet.srid, c->sheet.crs}, contour_next, 0};
    c->levels = *levels;
    c->tile_count = (size_t)(c->sheet.width + CONTOUR_TILE_WIDTH - 2) / CONTOUR_TILE_WIDTH;
    c->tiles = arena_allocate(w, a, (c->tile_count + 1) * sizeof *c->tiles);
    *out = &c->base;
    rc = c->tiles ? arena_defer(w, a, contour_free, c) : ARRAYDB_NOMEM;
    return rc == ARRAYDB_OK ? row_builder_new(w, a, &c->base.table, &c->builder) : rc;
}
