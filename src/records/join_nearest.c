/* join_nearest.c: the k nearest right rows of each left row. Left rows come in the order of their
 * curve, so a search finds its leaves where the one before it left them. */
#include "search.h"

#include "join.h"
#include "nearest.h"

#define JOIN_NEAREST_TASK_PAIRS 16384

/* With a left row for every so many right ones, most groups of a leaf will be needed. */
#define JOIN_NEAREST_DENSE 1024

typedef struct join_nearest_stream {
    join_stream join;
    uint64_t k;
    double radius;
} join_nearest_stream;

typedef struct join_nearest_task {
    join_task pairs;
    size_t row;     /* of the block, the first that is not done */
    uint64_t given; /* pairs of that row */
    nearest_row last;
} join_nearest_task;

static void join_nearest_go_to(join_nearest_task *t, size_t row) {
    t->row = row;
    t->given = 0;
    t->last = NEAREST_START;
}

/* Adds the next pairs of a row, as many as `found` has room for. */
static int join_nearest_round(worker *w, const join_nearest_stream *j, join_nearest_task *t,
                              nearest_query *query, nearest_row *found, size_t room) {
    size_t k = (size_t)BASE_MIN(j->k - t->given, room);
    size_t count;
    join_room pairs;
    query->after = t->last;
    int rc = nearest_find(w, query, k, found, &count);
    if (rc == ARRAYDB_OK) rc = join_add(w, &j->join, &t->pairs, count, &pairs);
    if (rc != ARRAYDB_OK) return rc;
    for (size_t i = 0; i < count; i++) {
        pairs.outer[i] = query->from.id;
        pairs.inner[i] = found[i].id;
        pairs.distances[i] = found[i].distance;
    }
    t->given += count;
    if (count < k || t->given == j->k) {
        join_nearest_go_to(t, t->row + 1);
    } else {
        t->last = found[count - 1];
    }
    return ARRAYDB_OK;
}

static int join_nearest_rows(worker *w, const join_nearest_stream *j, join_nearest_task *t,
                             leaf *left) {
    size_t room = (size_t)BASE_MIN(j->k, j->join.waves.task_budget / sizeof(nearest_row));
    nearest_row *found = scratch_allocate(w, room * sizeof *found);
    if (!found) return ARRAYDB_NOMEM;
    shelf_hand hand = {0};
    nearest_query query = {
        .shelf = j->join.inner, .hand = &hand, .metric = j->join.metric, .radius = j->radius};
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && t->row < ROW_BLOCK_MAX && !join_is_full(&j->join, &t->pairs)) {
        size_t group = t->row / ROW_GROUP;
        uint64_t rest = left->group[group].placed >> (t->row % ROW_GROUP);
        if (rest & 1) {
            query.from = leaf_row_at(left, group, t->row % ROW_GROUP);
            rc = join_nearest_round(w, j, t, &query, found, room);
        } else {
            join_nearest_go_to(t,
                               rest ? t->row + search_bits_first(rest) : (group + 1) * ROW_GROUP);
        }
    }
    shelf_let_go(j->join.inner, &hand);
    t->pairs.task.is_done = t->row == ROW_BLOCK_MAX;
    return rc;
}

static int join_nearest_run(worker *w, search_waves *s, search_task *task) {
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

int join_nearest(worker *w, arena *a, const row_source *left, const row_source *right, int64_t k,
                 double radius, row_stream **out) {
    static const search_wave_methods methods = {
        .task_size = sizeof(join_nearest_task),
        .prepare = join_prepare_task,
        .run = join_nearest_run,
    };
    if (k < 0)
        return worker_fail(w, ARRAYDB_ERROR,
                           "the number of neighbours must be 0 or more, not %" PRId64, k);
    join_nearest_stream *j = arena_allocate(w, a, sizeof *j);
    join_sides sides = {.left = left, .right = right, .has_distance = true};
    int rc = j ? nearest_check_radius(w, radius) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = join_start(w, a, &methods, &sides, &j->join);
    if (rc != ARRAYDB_OK) return rc;
    shelf *inner = j->join.inner;
    j->k = BASE_MIN((uint64_t)k, inner->root.node.count);
    j->radius = radius;
    if (j->join.waves.walk.total < inner->root.node.count / JOIN_NEAREST_DENSE)
        inner->patience = NEAREST_PATIENCE;
    join_limit_tasks(&j->join, JOIN_NEAREST_TASK_PAIRS / BASE_MAX(j->k, 1));
    *out = &j->join.waves.stream;
    return ARRAYDB_OK;
}
