/* split_choice.c: chooses the pieces of an array query by their estimated time, and makes units. */
#include "split_graph.h"

#include <math.h>

/* Pieces are chosen before the number of tasks is, so it is taken to be that of the shards. */
#define SPLIT_LEAST_TASKS 4
#define SPLIT_MOST_TASKS 256

#define SPLIT_TRANSFER 2     /* the work of handing a cell to the merge, in cells computed */
#define SPLIT_ROW_WORK 4     /* and that of putting a row on a grid */
#define SPLIT_USELESS 0.95   /* if a slab takes this share of all the work, there is just one */
#define SPLIT_LOPSIDED 0.4   /* and from this share on, the user is told */
#define SPLIT_NOTABLE 0x1p24 /* cells */

/* ---- Work, in cells ---- */

static double split_cells(const box *b) {
    double cells = box_is_empty(b) ? 0 : 1;
    for (int axis = 0; axis < b->rank && cells > 0; axis++) {
        cells *= (double)box_extent(b, axis);
    }
    return cells;
}

static double split_origin_work(const split_vertex *v, const box *b) {
    const source *cells = &v->stage->source;
    const shard_set *set = v->origin->set;
    if (set->kind == SHARD_ARRAY) {
        box tiles;
        box whole_tiles;
        grid_cover(&cells->tiles, b, &tiles);
        grid_cells(&cells->tiles, &tiles, &cells->domain, &whole_tiles);
        return split_cells(&whole_tiles);
    }
    double rows = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (v->origin->matches[i]) rows += (double)set->entries[i].rows;
    }
    return SPLIT_ROW_WORK * rows * split_cells(b) / split_cells(&cells->domain);
}

static double split_own_work(const split_vertex *v, const box *b) {
    if (v->origin) return split_origin_work(v, b);
    box part = split_graph_reach(v->stage, 0, b, false);
    return split_cells(&part);
}

static double split_work(split_graph *sg, split_vertex *piece, split_way way, const box *slab) {
    split_graph_spread(sg, piece, way, slab, false);
    double work = way == SPLIT_BY_OPERAND ? split_cells(slab) : 0;
    for (size_t n = 0; n < sg->count; n++) {
        const split_vertex *v = sg->vertices[n];
        for (int i = 0; i < v->box_count; i++) {
            work += split_own_work(v, &v->boxes[i]);
        }
    }
    return work;
}

static size_t split_shard_count(const split_graph *sg) {
    size_t most = 0;
    for (const split_origin *origin = sg->origins; origin; origin = origin->next) {
        most = BASE_MAX(most, origin->set->count);
    }
    return most;
}

static uint64_t split_task_count(const split_graph *sg) {
    return BASE_MIN(BASE_MAX(split_shard_count(sg), SPLIT_LEAST_TASKS), SPLIT_MOST_TASKS);
}

/* That of a task in the middle. */
static double split_task_work(split_graph *sg, split_vertex *v, split_way way, int axis) {
    box slab = split_graph_whole(v, way);
    uint64_t count = BASE_MIN(split_task_count(sg), (uint64_t)box_extent(&slab, axis));
    split_share part = split_range_part(slab.lo[axis], slab.hi[axis], count / 2, count);
    slab.lo[axis] = part.lo;
    slab.hi[axis] = part.hi;
    return split_work(sg, v, way, &slab);
}

/* ---- Choosing ---- */

static void split_try(split_graph *sg, split_vertex *v, split_way way, double transfer) {
    box whole = split_graph_whole(v, way);
    for (int axis = 0; axis < whole.rank && !box_is_empty(&whole); axis++) {
        double time = split_task_work(sg, v, way, axis) + SPLIT_TRANSFER * transfer;
        if (time >= v->time) continue;
        v->time = time;
        v->way = way;
        v->axis = axis;
    }
}

/* The vertices under it have their times. */
static void split_choose_way(split_graph *sg, split_vertex *v) {
    v->way = SPLIT_IN_MERGE;
    v->time = v->origin ? INFINITY : split_own_work(v, &v->needed);
    for (size_t i = 0; i < v->edge_count; i++) {
        bool is_new = true;
        for (size_t earlier = 0; earlier < i && is_new; earlier++) {
            is_new = v->edges[earlier].to != v->edges[i].to;
        }
        if (is_new) v->time += v->edges[i].to->time;
    }
    double cells = split_cells(&v->needed);
    split_try(sg, v, SPLIT_BY_RESULT, cells);
    const stage_division *division = v->stage->division;
    if (division && division->words > 0 && cells <= (double)SPLIT_MOST_STATES)
        split_try(sg, v, SPLIT_BY_OPERAND, cells * division->words * (double)split_task_count(sg));
}

/* ---- The shards that a spread reads ---- */

/* The share of an interval that lies in another, but more than nothing. */
static double split_overlap(double lo, double hi, double other_lo, double other_hi) {
    double share = (fmin(hi, other_hi) - fmax(lo, other_lo)) / (hi - lo);
    return share > 0 && share <= 1 ? share : 1;
}

/* Adds the share of each shard that a box reads. */
static void split_weigh_box(split_graph *sg, const split_vertex *v, const box *b, double *shares) {
    const split_origin *origin = v->origin;
    geo_box reach = GEO_NO_BOX;
    if (origin->grid) graph_check(sg->g, placing_reach(sg->g->w, origin->grid, b, &reach));
    for (size_t i = 0; i < origin->set->count; i++) {
        const shard_entry *entry = &origin->set->entries[i];
        const geo_box *own = &entry->bounds;
        box both;
        if (!origin->matches) {
            if (box_intersect(b, &entry->cells, &both))
                shares[i] += split_cells(&both) / split_cells(&entry->cells);
        } else if (origin->matches[i] && !origin->grid) {
            shares[i] += split_cells(b) / split_cells(&v->stage->source.domain);
        } else if (origin->matches[i] && placing_meets(origin->grid, &reach, own)) {
            shares[i] += split_overlap(own->xmin, own->xmax, reach.xmin, reach.xmax) *
                         split_overlap(own->ymin, own->ymax, reach.ymin, reach.ymax);
        }
    }
}

/* Sets `shares` for one data set. */
static void split_weigh_set(split_graph *sg, const shard_set *set, double *shares) {
    memset(shares, 0, set->count * sizeof *shares);
    for (size_t n = 0; n < sg->count; n++) {
        const split_vertex *v = sg->vertices[n];
        for (int i = 0; v->origin && v->origin->set == set && i < v->box_count; i++) {
            split_weigh_box(sg, v, &v->boxes[i], shares);
        }
    }
}

static double *split_room_for_shares(split_graph *sg) {
    size_t most = 1;
    for (shard_set *const *set = split_list_sets(sg->split); *set; set++) {
        most = BASE_MAX(most, (*set)->count);
    }
    return split_allocate(sg->split, most * sizeof(double));
}

void split_verify_share(split_graph *sg, const split_share *share) {
    split *s = sg->split;
    double *shares = split_room_for_shares(sg);
    split_vertex *v = split_graph_piece(sg, share);
    if (!v) return;
    box slab = split_graph_slab(v, share);
    split_graph_spread(sg, v, (split_way)share->way, &slab, false);
    for (shard_set *const *set = split_list_sets(s); *set; set++) {
        bool *chosen = split_allocate(s, (*set)->count);
        if (!chosen) return;
        split_weigh_set(sg, *set, shares);
        for (size_t i = 0; i < (*set)->count; i++) {
            chosen[i] = shares[i] > 0;
        }
        split_check(s, s->job->w, shard_verify(s->job->w, *set, chosen));
    }
}

/* ---- Units ---- */

typedef struct split_tally {
    double *shares;
    bool *is_read; /* for the shards of all data sets, one after the other */
    double bytes;  /* this and the rest are of the latest spread */
    size_t shards;
    const shard_set *main_set;
    size_t main_shard;
} split_tally;

static void split_tally_spread(split_graph *sg, split_tally *tally) {
    *tally = (split_tally){.shares = tally->shares, .is_read = tally->is_read};
    bool *is_read = tally->is_read;
    double most = -1;
    for (shard_set *const *set = split_list_sets(sg->split); *set; is_read += (*set++)->count) {
        split_weigh_set(sg, *set, tally->shares);
        for (size_t i = 0; i < (*set)->count; i++) {
            if (tally->shares[i] == 0) continue;
            double bytes = tally->shares[i] * (double)(*set)->entries[i].weight;
            sg->split->shards_read += !is_read[i];
            is_read[i] = true;
            tally->shards++;
            tally->bytes += bytes;
            if (bytes <= most) continue;
            most = bytes;
            tally->main_set = *set;
            tally->main_shard = i;
        }
    }
}

static void split_add_piece(split_graph *sg, split_vertex *v, split_tally *tally,
                            bool may_be_empty) {
    split *s = sg->split;
    box whole = split_graph_whole(v, v->way);
    double part = split_task_work(sg, v, v->way, v->axis);
    double all = split_work(sg, v, v->way, &whole);
    split_tally_spread(sg, tally);
    if (tally->shards == 0 && !may_be_empty) return; /* the merge then needs no shard either */
    uint64_t extent = part > SPLIT_USELESS * all ? 1 : (uint64_t)box_extent(&whole, v->axis);
    if (all > SPLIT_NOTABLE && part > SPLIT_LOPSIDED * all) {
        worker_notice(s->caller, "%s",
                      extent == 1 ? "one task does most of the work, since a value depends on all "
                                    "of it and has no partial state"
                                  : "each task repeats a condenser that all its cells depend on; "
                                    "it may be quicker to submit that first");
    }
    uint64_t count = split_unit_count(tally->shards, extent);
    for (uint64_t n = 0; n < count && split_graph_check(sg); n++) {
        split_share share = split_range_part(whole.lo[v->axis], whole.hi[v->axis], n, count);
        share.piece = (int64_t)v->number;
        share.way = v->way;
        share.axis = v->axis;
        box slab = split_graph_slab(v, &share);
        split_graph_spread(sg, v, v->way, &slab, false);
        split_tally_spread(sg, tally);
        split_add_unit(s, share, (uint64_t)fmin(tally->bytes, 0x1p62), tally->main_set,
                       tally->main_shard);
    }
}

static bool split_start_tally(split_graph *sg, split_tally *out) {
    size_t count = 1;
    for (shard_set *const *set = split_list_sets(sg->split); *set; set++) {
        count += (*set)->count;
    }
    *out = (split_tally){.shares = split_room_for_shares(sg),
                         .is_read = split_allocate(sg->split, count)};
    return out->shares && out->is_read;
}

void split_choose_pieces(split_graph *sg) {
    split_tally tally;
    if (!split_start_tally(sg, &tally)) return;
    for (size_t n = 0; n < sg->count; n++) {
        if (sg->vertices[n]->is_needed) split_choose_way(sg, sg->vertices[n]);
    }
    for (size_t n = sg->count; n-- > 0;) {
        split_vertex *v = sg->vertices[n];
        if (v->uses == 0 || !v->is_needed) continue;
        if (v->way != SPLIT_IN_MERGE) split_add_piece(sg, v, &tally, false);
        for (size_t i = 0; v->way == SPLIT_IN_MERGE && i < v->edge_count; i++) {
            v->edges[i].to->uses++;
        }
    }
}

void split_choose_slabs(split_graph *sg, split_vertex *v) {
    split_tally tally;
    if (!split_start_tally(sg, &tally)) return;
    v->time = INFINITY;
    split_try(sg, v, SPLIT_BY_RESULT, 0);
    split_add_piece(sg, v, &tally, true);
}
