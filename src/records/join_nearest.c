/* join_nearest.c: the k nearest right rows of each left row. Left rows come in the order of their
 * curve, so a search finds its leaves where the one before it left them. */
#include "search.h"

#include "join.h"
#include "nearest.h"
#include "search_gather.h"

#define JOIN_NEAREST_TASK_PAIRS 16384

/* With a left row for every so many right ones, most groups of a leaf will be needed. */
#define JOIN_NEAREST_DENSE 1024

/* A vicinity reaches somewhat farther than recent neighbours did, whose distances fade by a share
 * with each row. */
#define JOIN_NEAREST_MARGIN 1.25
#define JOIN_NEAREST_MEMORY 0.85
#define JOIN_NEAREST_LEAST_SHARING 4

/* From so many rows, a table with a time is cut into periods that each search must visit. */
#define JOIN_NEAREST_MANY_PERIODS (8 * ROW_BLOCK_MAX)
#define JOIN_NEAREST_ROWS_PER_SEARCH                            \
    64 /* that are indexed anew in the time that this costs one \
        */

typedef struct join_nearest_stream {
    join_stream join;
    uint64_t k;
    double radius;
    bool is_dense;
} join_nearest_stream;

typedef struct join_nearest_task {
    join_task pairs;
    size_t row;     /* of the block, the first that is not done */
    uint64_t given; /* pairs of that row */
    nearest_row last;
} join_nearest_task;

/* One run of a task. */
typedef struct join_nearest_run {
    worker *w;
    const join_nearest_stream *stream;
    join_nearest_task *task;
    nearest_query query;
    shelf_hand hand;
    nearest_row *found;
    size_t room;
    vicinity vicinity;
    size_t vicinity_end; /* the first row that it is not for */
    size_t sharing;      /* rows for the next one */
    double farthest;     /* of the neighbours lately */
} join_nearest_run;

static void join_nearest_go_to(join_nearest_task *t, size_t row) {
    t->row = row;
    t->given = 0;
    t->last = NEAREST_START;
}

/* Finds a vicinity for the present row and as many after it in its group as one can serve. */
static int join_nearest_share(join_nearest_run *r, const leaf_group *g) {
    size_t first = r->task->row % ROW_GROUP;
    for (;; r->sharing /= 2) {
        size_t end = BASE_MIN(first + r->sharing, ROW_GROUP);
        geo_box places = GEO_NO_BOX;
        for (uint64_t rest = g->placed & search_bits_below(end) & ~search_bits_below(first);
             rest;) {
            geo_box b = search_box_at(&g->boxes, search_bits_take(&rest));
            geo_box_extend(&places, &b);
        }
        int rc = vicinity_find(r->w, r->query.shelf, &r->hand, r->query.metric, &places,
                               JOIN_NEAREST_MARGIN * r->farthest, &r->vicinity);
        if (rc != ARRAYDB_OK) return rc;
        if (r->vicinity.count == 0 && r->sharing > JOIN_NEAREST_LEAST_SHARING) continue;
        r->query.vicinity = r->vicinity.count > 0 ? &r->vicinity : NULL;
        r->vicinity_end = r->task->row - first + end;
        if (r->vicinity.count == 0) r->farthest = 0;
        if (r->query.vicinity && r->vicinity.count < ROW_GROUP / 2 && r->sharing < ROW_GROUP)
            r->sharing *= 2;
        return ARRAYDB_OK;
    }
}

/* Adds the next pairs of the present row, as many as there is room for. */
static int join_nearest_round(join_nearest_run *r) {
    const join_nearest_stream *j = r->stream;
    join_nearest_task *t = r->task;
    size_t k = (size_t)BASE_MIN(j->k - t->given, r->room);
    size_t count;
    join_room pairs;
    r->query.after = t->last;
    int rc = nearest_find(r->w, &r->query, k, r->found, &count);
    if (rc == ARRAYDB_OK) rc = join_add(r->w, &j->join, &t->pairs, count, &pairs);
    if (rc != ARRAYDB_OK) return rc;
    for (size_t i = 0; i < count; i++) {
        pairs.outer[i] = r->query.from.id;
        pairs.inner[i] = r->found[i].id;
        pairs.distances[i] = r->found[i].distance;
    }
    double last = count == k ? r->found[k - 1].distance : j->radius;
    r->farthest = BASE_MAX(last, JOIN_NEAREST_MEMORY * r->farthest);
    t->given += count;
    if (count < k || t->given == j->k) {
        join_nearest_go_to(t, t->row + 1);
    } else {
        t->last = r->found[count - 1];
    }
    return ARRAYDB_OK;
}

static int join_nearest_step(join_nearest_run *r, leaf *left) {
    join_nearest_task *t = r->task;
    size_t group = t->row / ROW_GROUP;
    uint64_t rest = left->group[group].placed >> (t->row % ROW_GROUP);
    if (!(rest & 1)) {
        join_nearest_go_to(t, rest ? t->row + search_bits_first(rest) : (group + 1) * ROW_GROUP);
        return ARRAYDB_OK;
    }
    r->query.from = leaf_row_at(left, group, t->row % ROW_GROUP);
    bool shares = r->stream->is_dense && t->row >= r->vicinity_end;
    int rc = shares ? join_nearest_share(r, &left->group[group]) : ARRAYDB_OK;
    return rc == ARRAYDB_OK ? join_nearest_round(r) : rc;
}

static int join_nearest_rows(worker *w, const join_nearest_stream *j, join_nearest_task *t,
                             leaf *left) {
    join_nearest_run r = {.w = w, .stream = j, .task = t, .sharing = JOIN_NEAREST_LEAST_SHARING};
    r.query = (nearest_query){
        .shelf = j->join.inner, .hand = &r.hand, .metric = j->join.metric, .radius = j->radius};
    r.room = (size_t)BASE_MIN(j->k, j->join.waves.task_budget / sizeof *r.found);
    r.found = scratch_allocate(w, r.room * sizeof *r.found);
    int rc = r.found ? ARRAYDB_OK : ARRAYDB_NOMEM;
    while (rc == ARRAYDB_OK && t->row < ROW_BLOCK_MAX && !join_is_full(&j->join, &t->pairs)) {
        rc = join_nearest_step(&r, left);
    }
    shelf_let_go(j->join.inner, &r.hand);
    t->pairs.task.is_done = t->row == ROW_BLOCK_MAX;
    return rc;
}

static int join_nearest_run_task(worker *w, search_waves *s, search_task *task) {
    const join_nearest_stream *j = (const join_nearest_stream *)s;
    join_nearest_task *t = (join_nearest_task *)task;
    const row_source *rows = s->walk.rows;
    if (task->is_new) join_nearest_go_to(t, j->k > 0 ? 0 : ROW_BLOCK_MAX);
    join_clear(&t->pairs);
    row_block block;
    leaf *left = NULL;
    int rc = rows->methods->open(w, rows, &task->node, &block);
    if (rc == ARRAYDB_OK) rc = leaf_new(w, rows, &task->node, &block, task->groups, 0, &left);
    if (rc == ARRAYDB_OK) rc = join_nearest_rows(w, j, t, left);
    if (rc == ARRAYDB_OK) join_publish(&j->join, &t->pairs);
    leaf_free(w, left);
    return rc;
}

/* Bounds do not tell how many rows a filter keeps. */
static int join_nearest_count(worker *w, const row_source *rows, uint64_t enough, uint64_t *out) {
    arena a = {0};
    row_stream *ids = NULL;
    const bool *none = arena_allocate(w, &a, (size_t)rows->table.column_count * sizeof *none);
    int rc = none ? search_stream(w, &a, rows, none, &ids) : ARRAYDB_NOMEM;
    arraydb_rows some = {.count = 1};
    for (*out = 0; rc == ARRAYDB_OK && some.count > 0 && *out < enough; *out += some.count) {
        rc = ids->next(w, ids, &some);
    }
    arena_free(w, &a);
    return rc;
}

/* Many searches repay an index of the right side by place alone. */
static int join_nearest_shed_time(worker *w, arena *a, const row_source *left,
                                  const row_source **right) {
    row_node all = {0};
    int rc = (*right)->time < 0 ? ARRAYDB_OK : search_survey(w, *right, &all);
    if (rc != ARRAYDB_OK || all.count < JOIN_NEAREST_MANY_PERIODS) return rc;
    uint64_t enough = all.count / JOIN_NEAREST_ROWS_PER_SEARCH;
    uint64_t searches;
    rc = join_nearest_count(w, left, enough, &searches);
    return rc == ARRAYDB_OK && searches >= enough ? search_index_places(w, a, *right, right) : rc;
}

int join_nearest(worker *w, arena *a, const row_source *left, const row_source *right, int64_t k,
                 double radius, row_stream **out) {
    static const search_wave_methods methods = {
        .task_size = sizeof(join_nearest_task),
        .prepare = join_prepare_task,
        .run = join_nearest_run_task,
    };
    if (k < 0)
        return worker_fail(w, ARRAYDB_ERROR,
                           "the number of neighbours must be 0 or more, not %" PRId64, k);
    join_nearest_stream *j = arena_allocate(w, a, sizeof *j);
    join_sides sides = {.left = left, .right = right, .has_distance = true};
    int rc = j ? nearest_check_radius(w, radius) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = join_nearest_shed_time(w, a, left, &sides.right);
    if (rc == ARRAYDB_OK) rc = join_start(w, a, &methods, &sides, &j->join);
    if (rc != ARRAYDB_OK) return rc;
    shelf *inner = j->join.inner;
    j->k = BASE_MIN((uint64_t)k, inner->root.node.count);
    j->radius = radius;
    j->is_dense = j->join.outer.count >= inner->root.node.count / JOIN_NEAREST_DENSE;
    if (!j->is_dense) inner->patience = NEAREST_PATIENCE;
    join_limit_tasks(&j->join, JOIN_NEAREST_TASK_PAIRS / BASE_MAX(j->k, 1));
    *out = &j->join.waves.stream;
    return ARRAYDB_OK;
}
