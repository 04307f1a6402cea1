/* frontier.c: reads the most promising blocks in rounds, each twice as large as the last, and
 * after each drops the nodes that the frontier now covers. No round depends on the threads. */
#include "frontier.h"

#include "../base/pool.h"
#include "../geo/wkb.h"
#include "../records/search_bits.h"
#include "browse.h"
#include "census.h"

#include <stdlib.h>

#define FRONTIER_LONE_BLOCKS 8 /* a round of no more is not worth waking a thread */
#define FRONTIER_MOST_BLOCKS 512

typedef struct frontier_node {
    row_node node;
    geo_box box; /* as the rule sees it */
    double promise;
} frontier_node;

typedef struct frontier_task {
    row_node node;
    frontier found;
} frontier_task;

typedef struct frontier_job {
    const row_source *rows;
    const frontier_rule *rule;
    geo_box extent;
    frontier *known; /* from earlier rounds */
    buffer waiting;  /* frontier_nodes */
    frontier_task *tasks;
    size_t task_count;
} frontier_job;

static int frontier_compare_points(const void *first, const void *second) {
    const frontier_point *a = first;
    const frontier_point *b = second;
    if (a->xy[0] != b->xy[0]) return a->xy[0] < b->xy[0] ? -1 : 1;
    if (a->xy[1] != b->xy[1]) return a->xy[1] < b->xy[1] ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

int frontier_reduce(worker *w, const frontier_rule *rule, frontier *f) {
    size_t count = f->points.size / sizeof(frontier_point);
    if (f->points.failed || count == f->count) return buffer_status(&f->points);
    qsort(f->points.bytes, count, sizeof(frontier_point), frontier_compare_points);
    int rc = rule->reduce(w, f, count);
    f->points.size = f->count * sizeof(frontier_point);
    return rc;
}

static geo_box frontier_face(const frontier_rule *rule, const geo_box *b) {
    const double *signs = rule->signs;
    return geo_box_of((double[]){b->xmin * signs[0], b->ymin * signs[1]},
                      (double[]){b->xmax * signs[0], b->ymax * signs[1]});
}

/* ---- Vertices ---- */

/* Where those of a row go. */
typedef struct frontier_intake {
    const frontier_rule *rule;
    const frontier *known; /* NULL, or another whose cover counts too */
    frontier *found;
    int64_t id;
} frontier_intake;

static bool frontier_is_open(const frontier_intake *in, const geo_box *b) {
    if (geo_box_is_empty(b)) return false;
    geo_box faced = frontier_face(in->rule, b);
    if (in->known && in->rule->covers(in->known, &faced)) return false;
    return !in->rule->covers(in->found, &faced);
}

static int frontier_offer(worker *w, const frontier_intake *in, double x, double y, double z) {
    if (!frontier_is_open(in, &(geo_box){x, y, x, y})) return ARRAYDB_OK;
    frontier *found = in->found;
    frontier_point p = {{x * in->rule->signs[0], y * in->rule->signs[1]}, z, in->id};
    buffer_append(w, &found->points, &p, sizeof p);
    bool is_due = found->points.size / sizeof p >= 2 * found->count + ROW_GROUP / 2;
    return is_due ? frontier_reduce(w, in->rule, found) : buffer_status(&found->points);
}

static int frontier_offer_path(worker *w, void *intake, const wkb_node *node, const wkb_points *p) {
    (void)node;
    int rc = ARRAYDB_OK;
    for (uint32_t i = 0; rc == ARRAYDB_OK && i < p->count; i++) {
        double xyz[3];
        wkb_position(p, i, xyz);
        rc = frontier_offer(w, intake, xyz[0], xyz[1], xyz[2]);
    }
    return rc;
}

static int frontier_offer_shape(worker *w, frontier_intake *in, span wkb) {
    int rc = wkb_walk(w, wkb, &(wkb_visitor){.points = frontier_offer_path}, in);
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}

int frontier_add_shape(worker *w, const frontier_rule *rule, frontier *f, span wkb, int64_t id) {
    return frontier_offer_shape(w, &(frontier_intake){rule, NULL, f, id}, wkb);
}

/* ---- One block ---- */

static int frontier_read_group(worker *w, const row_source *rows, const row_block *block,
                               size_t group, frontier_intake *in) {
    const int64_t *ids;
    row_part part = {0};
    const arraydb_values *v = &part.values;
    int rc = browse_ids(w, rows, block, group, 1, &ids);
    if (rc == ARRAYDB_OK)
        rc = rows->methods->fetch(w, rows, block, rows->geometry, group, 1, &part);
    for (size_t i = 0; rc == ARRAYDB_OK && browse_next_row(block, group, 1, &i); i++) {
        if (v->nulls && v->nulls[i]) continue;
        in->id = ids[i];
        if (v->x) {
            rc = frontier_offer(w, in, v->x[i], v->y[i], v->z ? v->z[i] : NAN);
        } else if (frontier_is_open(in, &part.boxes[i])) {
            rc = frontier_offer_shape(w, in, search_part_bytes(&part, i));
        }
    }
    return rc == ARRAYDB_OK ? frontier_reduce(w, in->rule, in->found) : rc;
}

/* Leaves the groups that are still open, and returns the most promising, or SIZE_MAX. */
static size_t frontier_sift_groups(const frontier_job *job, const row_block *block,
                                   const frontier_intake *in, uint64_t *groups) {
    size_t best = SIZE_MAX;
    double most = 0;
    for (uint64_t rest = *groups; rest;) {
        size_t g = search_bits_take(&rest);
        if (!frontier_is_open(in, &block->boxes[g])) {
            *groups &= ~search_bit(g);
            continue;
        }
        geo_box faced = frontier_face(job->rule, &block->boxes[g]);
        double promise = job->rule->promise(&faced, &job->extent);
        if (best != SIZE_MAX && promise <= most) continue;
        best = g;
        most = promise;
    }
    return best;
}

static int frontier_run_task(worker *w, void *context, size_t index) {
    const frontier_job *job = context;
    frontier_task *task = &job->tasks[index];
    row_block block;
    int rc = job->rows->methods->open(w, job->rows, &task->node, &block);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t groups = search_live_groups(block.live, block.group_count);
    frontier_intake in = {job->rule, job->known, &task->found, 0};
    while (rc == ARRAYDB_OK) {
        size_t group = frontier_sift_groups(job, &block, &in, &groups);
        if (group == SIZE_MAX) break;
        groups &= ~search_bit(group);
        scratch_mark mark = scratch_save(w);
        rc = frontier_read_group(w, job->rows, &block, group, &in);
        scratch_restore(w, mark);
    }
    return rc;
}

/* ---- Rounds ---- */

static size_t frontier_waiting_count(const frontier_job *job) {
    return job->waiting.size / sizeof(frontier_node);
}

static int frontier_compare_nodes(const void *first, const void *second) {
    double a = ((const frontier_node *)first)->promise;
    double b = ((const frontier_node *)second)->promise;
    return (a > b) - (a < b);
}

/* Of the waiting nodes from `first` on, keeps the open ones, with the most promising last. */
static void frontier_sift_nodes(frontier_job *job, size_t first) {
    frontier_node *nodes = (frontier_node *)job->waiting.bytes;
    size_t kept = first;
    for (size_t i = first; i < frontier_waiting_count(job); i++) {
        if (!job->rule->covers(job->known, &nodes[i].box)) nodes[kept++] = nodes[i];
    }
    job->waiting.size = kept * sizeof *nodes;
    if (kept > first) qsort(nodes + first, kept - first, sizeof *nodes, frontier_compare_nodes);
}

static int frontier_expand(worker *w, frontier_job *job, const row_node *parent) {
    scratch_mark mark = scratch_save(w);
    const row_node *nodes;
    size_t count;
    size_t first = frontier_waiting_count(job);
    int rc = job->rows->methods->children(w, job->rows, parent, &nodes, &count);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        if (geo_box_is_empty(&nodes[i].box)) continue;
        frontier_node n = {nodes[i], frontier_face(job->rule, &nodes[i].box), 0};
        n.node.ranges = NULL;
        n.promise = job->rule->promise(&n.box, &job->extent);
        buffer_append(w, &job->waiting, &n, sizeof n);
    }
    scratch_restore(w, mark);
    frontier_sift_nodes(job, first);
    return rc == ARRAYDB_OK ? buffer_status(&job->waiting) : rc;
}

/* Takes one block from under each of the most promising nodes. */
static int frontier_pick(worker *w, frontier_job *job, size_t wanted) {
    size_t count = BASE_MIN(wanted, frontier_waiting_count(job));
    job->waiting.size -= count * sizeof(frontier_node);
    for (size_t i = 0; i < count; i++) {
        job->tasks[i].node = ((frontier_node *)(job->waiting.bytes + job->waiting.size))[i].node;
    }
    job->task_count = 0;
    for (size_t i = 0; i < count; i++) {
        row_node node = job->tasks[i].node;
        while (!node.is_block) {
            size_t before = job->waiting.size;
            int rc = frontier_expand(w, job, &node);
            if (rc != ARRAYDB_OK) return rc;
            if (job->waiting.size == before) break;
            job->waiting.size -= sizeof(frontier_node);
            node = ((frontier_node *)(job->waiting.bytes + job->waiting.size))->node;
        }
        if (node.is_block) job->tasks[job->task_count++] = (frontier_task){.node = node};
    }
    return ARRAYDB_OK;
}

static int frontier_run_round(worker *w, frontier_job *job, size_t blocks) {
    int rc = frontier_pick(w, job, blocks);
    bool is_shared = job->task_count > FRONTIER_LONE_BLOCKS;
    if (rc == ARRAYDB_OK && is_shared) rc = pool_run(w, job->task_count, frontier_run_task, job);
    for (size_t i = 0; rc == ARRAYDB_OK && !is_shared && i < job->task_count; i++) {
        scratch_mark mark = scratch_save(w);
        rc = frontier_run_task(w, job, i);
        scratch_restore(w, mark);
    }
    for (size_t i = 0; i < job->task_count; i++) {
        buffer *found = &job->tasks[i].found.points;
        if (found->size > 0) buffer_append(w, &job->known->points, found->bytes, found->size);
        buffer_free(w, found);
    }
    if (rc == ARRAYDB_OK) rc = frontier_reduce(w, job->rule, job->known);
    if (rc == ARRAYDB_OK) frontier_sift_nodes(job, 0);
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}

int frontier_search(worker *w, const row_source *rows, const frontier_rule *rule, frontier *out) {
    *out = (frontier){0};
    scratch_mark mark = scratch_save(w);
    frontier_job job = {.rows = rows, .rule = rule, .known = out};
    job.tasks = scratch_allocate(w, FRONTIER_MOST_BLOCKS * sizeof *job.tasks);
    census_survey survey = {0};
    int rc = job.tasks ? census_survey_rows(w, rows, &survey) : ARRAYDB_NOMEM;
    job.extent = frontier_face(rule, &survey.extent);
    if (rc == ARRAYDB_OK) rc = frontier_expand(w, &job, NULL);
    size_t blocks = 1;
    while (rc == ARRAYDB_OK && job.waiting.size > 0) {
        rc = frontier_run_round(w, &job, blocks);
        blocks = BASE_MIN(2 * blocks, FRONTIER_MOST_BLOCKS);
    }
    buffer_free(w, &job.waiting);
    scratch_restore(w, mark);
    return rc;
}
