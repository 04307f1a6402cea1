/* join.c: the sides of a join, and the pairs of its tasks. */
#include "join.h"

#include <stdio.h>

/* A side with few rows is still cut into about so many tasks, since its rows may be large. */
#define JOIN_LEAST_TASKS 32

static const arraydb_column join_columns[] = {
    {"left_id", ARRAYDB_INT64}, {"right_id", ARRAYDB_INT64}, {"distance", ARRAYDB_FLOAT64}};

/* Rows with no system take the other side's, which must be able to hold them. */
static int join_survey(worker *w, const row_source *rows, int srid, row_node *out) {
    int rc = search_survey(w, rows, out);
    return rc == ARRAYDB_OK && rows->table.srid != srid ? geo_check_bounds(w, srid, &out->box) : rc;
}

static int join_common_srid(worker *w, const arraydb_table *left, const arraydb_table *right,
                            int *out) {
    int rc = geo_common_srid(w, left->srid, right->srid, out);
    if (rc != ARRAYDB_OK || (!left->crs && !right->crs) || (left->srid && right->srid)) return rc;
    bool differ = left->crs && right->crs ? strcmp(left->crs, right->crs) != 0 : *out != 0;
    if (!differ) return ARRAYDB_OK;
    char code[32];
    snprintf(code, sizeof code, "SRID %d", *out);
    return worker_fail(w, ARRAYDB_ERROR, "the coordinate systems differ: %.200s and %.200s",
                       left->crs ? left->crs : code, right->crs ? right->crs : code);
}

int join_start(worker *w, arena *a, const search_wave_methods *methods, const join_sides *sides,
               join_stream *j) {
    int srid;
    row_node left;
    row_node right;
    int rc = join_common_srid(w, &sides->left->table, &sides->right->table, &srid);
    if (rc == ARRAYDB_OK) rc = join_survey(w, sides->left, srid, &left);
    if (rc == ARRAYDB_OK) rc = join_survey(w, sides->right, srid, &right);
    if (rc == ARRAYDB_ERROR)
        worker_add_context(w, "cannot join %s with %s", sides->left->name, sides->right->name);
    if (rc != ARRAYDB_OK) return rc;
    j->metric = geo_metric_of(srid);
    j->is_outer_left = !sides->may_swap || left.count >= right.count;
    j->outer = j->is_outer_left ? left : right;
    j->waves.stream.table =
        (arraydb_table){.column_count = sides->has_distance ? 3 : 2, .columns = join_columns};
    rc = shelf_new(w, a, j->is_outer_left ? sides->right : sides->left, &j->inner);
    if (rc == ARRAYDB_OK) {
        rc = search_waves_start(w, a, methods, j->is_outer_left ? sides->left : sides->right,
                                &j->waves);
    }
    if (rc == ARRAYDB_OK) join_limit_tasks(j, j->outer.count / JOIN_LEAST_TASKS);
    return rc;
}

void join_limit_tasks(join_stream *j, uint64_t rows) {
    while (j->waves.task_groups > 1 && j->waves.task_groups * ROW_GROUP > rows) {
        j->waves.task_groups /= 2;
    }
}

/* ---- Pairs ---- */

static void join_free_task(worker *w, void *object) {
    join_task *t = object;
    for (size_t i = 0; i < BASE_COUNT(t->columns); i++) {
        buffer_free(w, &t->columns[i]);
    }
}

int join_prepare_task(worker *w, arena *a, search_waves *s, search_task *task) {
    (void)s;
    return arena_defer(w, a, join_free_task, task);
}

void join_clear(join_task *t) {
    t->task.size = 0;
    for (size_t i = 0; i < BASE_COUNT(t->columns); i++) {
        t->columns[i].size = 0;
    }
}

int join_add(worker *w, const join_stream *j, join_task *t, size_t count, join_room *out) {
    void *ends[BASE_COUNT(t->columns)] = {0};
    for (int i = 0; i < j->waves.stream.table.column_count; i++) {
        ends[i] = buffer_extend(w, &t->columns[i], count * sizeof(int64_t));
        if (!ends[i]) return worker_fail(w, ARRAYDB_NOMEM, "out of memory for the pairs of a join");
        t->task.size += count * sizeof(int64_t);
    }
    *out = (join_room){ends[0], ends[1], ends[2]};
    return ARRAYDB_OK;
}

void join_publish(const join_stream *j, join_task *t) {
    t->values[0].values = t->columns[j->is_outer_left ? 0 : 1].bytes;
    t->values[1].values = t->columns[j->is_outer_left ? 1 : 0].bytes;
    t->values[2].values = t->columns[2].bytes;
    t->task.rows =
        (arraydb_rows){.count = t->columns[0].size / sizeof(int64_t), .columns = t->values};
}
