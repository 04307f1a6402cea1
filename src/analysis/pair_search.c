/* pair_search.c: each block is a task, which meets itself and the later blocks that could hold a
 * better partner. On the sphere, the farthest from a point is the closest to its antipode, so one
 * search serves both. A pair's cost is its distance, or for the farthest the negative of that.
 *
 * P1. Of equal pairs, the first that the earliest task meets wins. Bounds only leave pairs out and
 *     never reorder them, so the threads do not matter, and equal pairs need no search. */
#include "pair.h"

#include "../base/pool.h"
#include "../geo/sphere.h"
#include "../records/search_shelf.h"

#define PAIR_PATIENCE 2
#define PAIR_STRETCHES_PER_THREAD 16
#define PAIR_FEW_ROWS 4 /* are quicker to measure than to bound */

typedef struct pair_job {
    shelf *shelf;
    geo_metric metric;
    bool is_farthest;
    buffer blocks;  /* pointers to their slots */
    size_t stretch; /* of adjacent blocks that one thread takes, so that threads seldom meet */
    thread_mutex mutex;
    pair_answer *best;
    size_t best_rank; /* 0 for the caller's pair, and else its task's index and 1 */
} pair_job;

typedef struct pair_task {
    worker *w;
    pair_job *job;
    size_t rank;
    shelf_slot *slot;
    shelf_hand own_hand;
    shelf_hand other_hand;
    double limit;      /* the greatest cost that would win */
    double margins[2]; /* in x and y, within which a partner lies of a row or its antipode */
    pair_answer found;
} pair_task;

/* ---- Bounds ---- */

static double pair_cost(const pair_job *job, double distance) {
    return job->is_farthest ? -distance : distance;
}

/* A plane has no antipodes, so there the margins of the farthest hold everything. */
static double pair_most(const pair_job *job) {
    return job->metric == GEO_SPHERE ? SPHERE_HALF_CIRCLE : INFINITY;
}

static void pair_tighten(pair_task *t, double limit) {
    if (limit > t->limit) return;
    t->limit = limit;
    double reach = t->job->is_farthest ? pair_most(t->job) + limit + 1e-6 : fmax(limit, 0);
    t->margins[0] = t->margins[1] = reach * (1 + 1e-12);
    if (t->job->metric == GEO_PLANE) return;
    const geo_box *own = &t->slot->node.box;
    double latitude = fmax(-own->ymin, own->ymax);
    reach = fmin(reach, SPHERE_HALF_CIRCLE);
    geo_box around[2];
    geo_box_reach(GEO_SPHERE, &(geo_box){0, latitude, 0, latitude}, reach, around);
    t->margins[0] = around[0].xmax + 1e-12;
    t->margins[1] = reach / (GEO_EARTH_RADIUS * GEO_DEGREE) + 1e-11;
}

/* Gives the job what the task has found, and takes what others have. */
static void pair_confer(pair_task *t) {
    pair_job *job = t->job;
    thread_lock(&job->mutex);
    double cost = job->best->is_found ? pair_cost(job, job->best->distance) : INFINITY;
    double own = pair_cost(job, t->found.distance);
    if (t->found.is_found && (own < cost || (own == cost && t->rank < job->best_rank))) {
        *job->best = t->found;
        job->best_rank = t->rank;
        cost = own;
    }
    bool wins_ties = t->rank < job->best_rank;
    thread_unlock(&job->mutex);
    pair_tighten(t, wins_ties ? cost : nextafter(cost, -INFINITY)); /* P1 */
}

static bool pair_is_settled(const pair_task *t) {
    return t->limit < (t->job->is_farthest ? -pair_most(t->job) : 0);
}

/* Where the partners of what is in a box may lie. */
static search_area pair_area(const pair_task *t, geo_box b) {
    if (t->job->is_farthest) {
        double turn = b.xmin > 0 ? -180 : 180;
        b = (geo_box){b.xmin + turn, -b.ymax, b.xmax + turn, -b.ymin};
    }
    b = (geo_box){b.xmin - t->margins[0], b.ymin - t->margins[1], b.xmax + t->margins[0],
                  b.ymax + t->margins[1]};
    if (t->job->metric == GEO_PLANE) return (search_area){1, {b}};
    bool wraps_west = b.xmin <= -180 + GEO_DEGREE_SLACK;
    bool wraps_east = b.xmax >= 180 - GEO_DEGREE_SLACK;
    if (wraps_west && wraps_east) return (search_area){1, {{-INFINITY, b.ymin, INFINITY, b.ymax}}};
    double turn = wraps_west ? 360 : -360;
    return (search_area){1 + (wraps_west || wraps_east),
                         {b, {b.xmin + turn, b.ymin, b.xmax + turn, b.ymax}}};
}

static uint64_t pair_near(const pair_task *t, geo_box b, const search_boxes *boxes,
                          uint64_t among) {
    if (!among) return 0;
    search_area area = pair_area(t, b);
    return among & search_bits_meeting(t->w, boxes, search_bits_width(among), &area);
}

/* A closer test than the area, which pays only where that is much larger than the box. */
static bool pair_may_win(const pair_task *t, const geo_box *a, const geo_box *b) {
    const pair_job *job = t->job;
    if (pair_is_settled(t)) return false;
    if (t->margins[1] < BASE_MAX(a->xmax - a->xmin, a->ymax - a->ymin)) return true;
    if (a->xmin == a->xmax && a->ymin == a->ymax && b->xmin == b->xmax && b->ymin == b->ymax) {
        double distance = geo_distance_points(job->metric, a->xmin, a->ymin, b->xmin, b->ymin);
        return pair_cost(job, distance) <= t->limit;
    }
    if (job->is_farthest) return -geo_greatest_distance(job->metric, a, b) <= t->limit;
    return geo_least_distance(job->metric, a, b) <= t->limit;
}

/* ---- Rows ---- */

typedef struct pair_side {
    leaf *leaf;
    size_t group;
    uint64_t rows;
} pair_side;

static int pair_measure(pair_task *t, const leaf_row *a, const leaf_row *b) {
    double distance;
    int rc = t->job->is_farthest ? pair_span(t->w, t->job->metric, a, b, -t->limit, &distance)
                                 : leaf_distance(t->w, t->job->metric, a, b, &distance);
    if (rc != ARRAYDB_OK || pair_cost(t->job, distance) > t->limit) return rc;
    t->found = (pair_answer){true, {a->id, b->id}, distance};
    pair_tighten(t, nextafter(pair_cost(t->job, distance), -INFINITY));
    return ARRAYDB_OK;
}

static geo_box pair_box_of(const search_boxes *boxes, uint64_t rows) {
    geo_box all = GEO_NO_BOX;
    while (rows) {
        geo_box own = search_box_at(boxes, search_bits_take(&rows));
        geo_box_extend(&all, &own);
    }
    return all;
}

static int pair_meet_groups(pair_task *t, pair_side a, pair_side b) {
    const leaf_group *own = &a.leaf->group[a.group];
    const leaf_group *other = &b.leaf->group[b.group];
    search_boxes groups = leaf_boxes_view(&b.leaf->boxes);
    geo_box other_box = search_box_at(&groups, b.group);
    uint64_t rows = pair_near(t, other_box, &own->boxes, a.rows & own->placed);
    /* The boxes of groups overlap far more often than their rows come near. */
    if (search_bits_count(rows) > PAIR_FEW_ROWS && own != other) {
        geo_box reached = pair_box_of(&own->boxes, rows);
        b.rows = pair_near(t, reached, &other->boxes, b.rows & other->placed);
        rows = b.rows ? pair_near(t, pair_box_of(&other->boxes, b.rows), &own->boxes, rows) : 0;
    }
    int rc = ARRAYDB_OK;
    while (rows && rc == ARRAYDB_OK && !pair_is_settled(t)) {
        size_t i = search_bits_take(&rows);
        uint64_t among = b.rows & other->placed & (own == other ? rows : UINT64_MAX);
        uint64_t partners = pair_near(t, search_box_at(&own->boxes, i), &other->boxes, among);
        if (!partners) continue;
        leaf_row row = leaf_row_at(a.leaf, a.group, i);
        if (search_bits_count(partners) > PAIR_FEW_ROWS && !pair_may_win(t, &row.box, &other_box))
            continue;
        while (partners && rc == ARRAYDB_OK) {
            leaf_row partner = leaf_row_at(b.leaf, b.group, search_bits_take(&partners));
            rc = pair_measure(t, &row, &partner);
        }
    }
    return rc;
}

/* The rows of each group that may be in a pair within the task's own block. */
static int pair_find_suspects(pair_task *t, leaf *own, uint64_t *suspects) {
    int rc = leaf_need(t->w, own, NULL, own->placed);
    double width = own->node.box.xmax - own->node.box.xmin;
    bool may_wrap = t->job->metric == GEO_SPHERE && width + t->margins[0] >= 360;
    if (rc != ARRAYDB_OK || t->job->is_farthest || may_wrap) return rc;
    return pair_grid_suspects(t->w, own, t->margins, suspects);
}

static int pair_meet_block(pair_task *t, shelf_slot *slot) {
    leaf *own;
    leaf *other;
    uint64_t suspects[ROW_GROUP];
    memset(suspects, 0xff, sizeof suspects);
    pair_confer(t);
    int rc = shelf_leaf_of(t->w, t->job->shelf, &t->own_hand, t->slot, &own);
    if (rc == ARRAYDB_OK) rc = shelf_leaf_of(t->w, t->job->shelf, &t->other_hand, slot, &other);
    if (rc == ARRAYDB_OK && own == other) rc = pair_find_suspects(t, own, suspects);
    if (rc != ARRAYDB_OK) return rc;
    search_boxes own_boxes = leaf_boxes_view(&own->boxes);
    search_boxes other_boxes = leaf_boxes_view(&other->boxes);
    uint64_t groups = pair_near(t, slot->node.box, &own_boxes, own->placed);
    while (groups && rc == ARRAYDB_OK) {
        uint64_t among = own == other ? groups : other->placed;
        size_t g = search_bits_take(&groups);
        geo_box box = search_box_at(&own_boxes, g);
        uint64_t partners = suspects[g] ? pair_near(t, box, &other_boxes, among) : 0;
        while (partners && rc == ARRAYDB_OK) {
            size_t h = search_bits_take(&partners);
            geo_box partner = search_box_at(&other_boxes, h);
            if (!suspects[h] || !pair_may_win(t, &box, &partner)) continue;
            rc = leaf_need(t->w, own, NULL, search_bit(g));
            if (rc == ARRAYDB_OK) rc = leaf_need(t->w, other, NULL, search_bit(h));
            if (rc != ARRAYDB_OK) break;
            rc = pair_meet_groups(t, (pair_side){own, g, suspects[g]},
                                  (pair_side){other, h, suspects[h]});
        }
    }
    return rc == ARRAYDB_OK ? worker_check_interrupt(t->w) : rc;
}

/* ---- Blocks ---- */

static bool pair_is_later(const row_node *a, const row_node *b) {
    if (a->part != b->part) return a->part > b->part;
    for (size_t i = 0; i < BASE_COUNT(a->place); i++) {
        if (a->place[i] != b->place[i]) return a->place[i] > b->place[i];
    }
    return false;
}

static int pair_descend(pair_task *t, shelf_slot *slot) {
    const row_node *own = &t->slot->node;
    if (slot->node.is_block && !pair_is_later(&slot->node, own)) return ARRAYDB_OK;
    if (!pair_may_win(t, &own->box, &slot->node.box)) return ARRAYDB_OK;
    if (slot->node.is_block) return pair_meet_block(t, slot);
    shelf_contents under;
    int rc = shelf_look_into(t->w, t->job->shelf, &t->other_hand, slot, &under);
    uint64_t slots = rc == ARRAYDB_OK ? pair_near(t, own->box, &under.boxes, under.placed) : 0;
    while (slots && rc == ARRAYDB_OK) {
        rc = pair_descend(t, &under.slots[search_bits_take(&slots)]);
    }
    return rc;
}

static int pair_run_task(worker *w, pair_job *job, size_t index) {
    shelf_slot *slot = ((shelf_slot **)job->blocks.bytes)[index];
    pair_task t = {.w = w, .job = job, .rank = index + 1, .slot = slot, .limit = INFINITY};
    pair_confer(&t);
    const geo_box *box = &slot->node.box;
    search_area area = pair_area(&t, *box);
    bool meets_itself = search_area_meets(&area, box) && pair_may_win(&t, box, box);
    int rc = meets_itself ? pair_meet_block(&t, slot) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK) rc = pair_descend(&t, &job->shelf->root);
    pair_confer(&t);
    shelf_let_go(job->shelf, &t.own_hand);
    shelf_let_go(job->shelf, &t.other_hand);
    return rc;
}

static size_t pair_block_count(const pair_job *job) {
    return job->blocks.size / sizeof(shelf_slot *);
}

static int pair_run_stretch(worker *w, void *context, size_t index) {
    pair_job *job = context;
    size_t end = BASE_MIN((index + 1) * job->stretch, pair_block_count(job));
    int rc = ARRAYDB_OK;
    for (size_t block = index * job->stretch; rc == ARRAYDB_OK && block < end; block++) {
        scratch_mark mark = scratch_save(w);
        rc = pair_run_task(w, job, block);
        scratch_restore(w, mark);
    }
    return rc;
}

static int pair_list_blocks(worker *w, pair_job *job, shelf_slot *slot) {
    if (slot->node.is_block) {
        buffer_append(w, &job->blocks, (const void *)&slot, sizeof(shelf_slot *));
        return buffer_status(&job->blocks);
    }
    shelf_contents under;
    int rc = shelf_look_into(w, job->shelf, NULL, slot, &under);
    for (uint64_t rest = rc == ARRAYDB_OK ? under.placed : 0; rest && rc == ARRAYDB_OK;) {
        rc = pair_list_blocks(w, job, &under.slots[search_bits_take(&rest)]);
    }
    return rc;
}

int pair_search(worker *w, const row_source *rows, bool is_farthest, pair_answer *best) {
    pair_job job = {.metric = geo_metric_of(rows->table.srid),
                    .is_farthest = is_farthest,
                    .best = best,
                    .best_rank = best->is_found ? 0 : SIZE_MAX};
    arena a = {0};
    thread_mutex_init(&job.mutex);
    int rc = shelf_new(w, &a, rows, &job.shelf);
    if (rc == ARRAYDB_OK) {
        job.shelf->patience = PAIR_PATIENCE;
        rc = pair_list_blocks(w, &job, &job.shelf->root);
    }
    size_t count = pair_block_count(&job);
    job.stretch = count / (PAIR_STRETCHES_PER_THREAD * (size_t)pool_available(w)) + 1;
    if (rc == ARRAYDB_OK)
        rc = pool_run(w, (count + job.stretch - 1) / job.stretch, pair_run_stretch, &job);
    thread_mutex_destroy(&job.mutex);
    buffer_free(w, &job.blocks);
    arena_free(w, &a);
    return rc;
}
