/* join_walk.c: joins by a relation or a distance. Each task walks the inner tree with the box of
 * its block, and once that is open with those of its groups, down to single inner rows.
 *
 * J1. An outer row is in one task, which meets each inner row once, so no pair comes twice. */
#include "search.h"

#include "join_match.h"
#include "nearest.h"

#define JOIN_OUTER_PATIENCE 8
#define JOIN_INNER_PATIENCE 2

/* A distance may give each row many partners, and a task that is full holds up those after it. */
#define JOIN_DISTANCE_TASK_ROWS 1024

typedef struct join_walk_task {
    join_task pairs;
    shelf_slot *slot; /* where it is in the inner tree */
    size_t position;  /* the first slot or row of that which is not done */
} join_walk_task;

typedef struct join_walker {
    join_visit visit;
    join_walk_task *task;
    shelf_hand hand;
    search_area area;   /* where the partners of all its rows lie */
    bool is_exhaustive; /* a pair may have boxes that do not meet, or none */
} join_walker;

static int join_open_outer(join_walker *k) {
    join_visit *v = &k->visit;
    if (v->outer) return ARRAYDB_OK;
    const row_source *rows = v->rule->join.waves.walk.rows;
    const search_task *task = &k->task->pairs.task;
    int rc = rows->methods->open(v->w, rows, &task->node, &v->block);
    if (rc == ARRAYDB_OK)
        rc = leaf_new(v->w, rows, &task->node, &v->block, task->groups, JOIN_OUTER_PATIENCE,
                      &v->outer);
    if (rc != ARRAYDB_OK) return rc;
    geo_box own = GEO_NO_BOX;
    for (uint64_t rest = v->outer->placed; rest;) {
        geo_box_extend(&own, &v->block.boxes[search_bits_take(&rest)]);
    }
    k->area = join_reach(v->rule, &own);
    k->is_exhaustive &= v->outer->groups != 0;
    return ARRAYDB_OK;
}

/* Of some boxes from a position on, those that meet the area. */
static uint64_t join_candidates(const join_walker *k, const search_boxes *boxes, uint64_t all,
                                size_t from) {
    all &= ~search_bits_below(from);
    if (k->is_exhaustive || !all) return all;
    return all & search_bits_meeting(k->visit.w, boxes, search_bits_width(all), &k->area);
}

/* A block's box may be mostly empty, as when it spans a jump of the curve. */
static bool join_is_near_a_group(const join_walker *k, const search_boxes *boxes, size_t position) {
    if (k->is_exhaustive || !k->visit.outer) return true;
    geo_box b = search_box_at(boxes, position);
    search_area area = join_reach(k->visit.rule, &b);
    return join_groups_meeting(&k->visit, &area) != 0;
}

static void join_leave_slot(join_walk_task *t) {
    t->position = t->slot->position + 1;
    t->slot = t->slot->parent;
}

static void join_walk_branch(join_walker *k, const shelf_contents *inside) {
    join_walk_task *t = k->task;
    for (uint64_t rest = join_candidates(k, &inside->boxes, inside->used, t->position); rest;) {
        size_t i = search_bits_take(&rest);
        if (!join_is_near_a_group(k, &inside->boxes, i)) continue;
        t->slot = &inside->slots[i];
        t->position = 0;
        return;
    }
    join_leave_slot(t);
}

static bool join_walker_is_full(const join_walker *k) {
    return join_is_full(&k->visit.rule->join, &k->task->pairs);
}

static int join_walk_group(join_walker *k, leaf *inner, size_t group) {
    join_walk_task *t = k->task;
    int rc = worker_check_interrupt(k->visit.w);
    if (rc == ARRAYDB_OK) rc = leaf_need(k->visit.w, inner, NULL, search_bit(group));
    if (rc != ARRAYDB_OK) return rc;
    const leaf_group *g = &inner->group[group];
    size_t from = t->position / ROW_GROUP == group ? t->position % ROW_GROUP : 0;
    uint64_t rows = join_candidates(k, &g->boxes, k->is_exhaustive ? g->present : g->placed, from);
    if (rows) rc = join_open_outer(k);
    while (rows && rc == ARRAYDB_OK && !join_walker_is_full(k)) {
        size_t i = search_bits_take(&rows);
        leaf_row row = leaf_row_at(inner, group, i);
        if (!(g->placed & search_bit(i))) row.box = GEO_NO_BOX;
        rc = join_match(&k->visit, &row);
        t->position = group * ROW_GROUP + i + 1;
    }
    return rc;
}

static int join_walk_leaf(join_walker *k, const shelf_contents *inside) {
    size_t from = k->task->position / ROW_GROUP;
    for (uint64_t rest = join_candidates(k, &inside->boxes, inside->used, from); rest;) {
        size_t group = search_bits_take(&rest);
        if (!join_is_near_a_group(k, &inside->boxes, group)) continue;
        int rc = join_walk_group(k, inside->leaf, group);
        if (rc != ARRAYDB_OK || join_walker_is_full(k)) return rc;
    }
    join_leave_slot(k->task);
    return ARRAYDB_OK;
}

/* Moves down or up the inner tree by one slot, unless the task fills up first. */
static int join_walk_step(join_walker *k) {
    shelf_contents inside;
    int rc =
        shelf_look_into(k->visit.w, k->visit.rule->join.inner, &k->hand, k->task->slot, &inside);
    if (rc != ARRAYDB_OK) return rc;
    if (inside.leaf) return join_walk_leaf(k, &inside);
    join_walk_branch(k, &inside);
    return ARRAYDB_OK;
}

/* Empty geometries are equal, though they have no boxes to meet. */
static int join_look_for_empties(join_walker *k) {
    int rc = join_open_outer(k);
    leaf *outer = k->visit.outer;
    if (rc == ARRAYDB_OK) rc = leaf_need(k->visit.w, outer, &k->visit.block, outer->groups);
    for (size_t g = 0; rc == ARRAYDB_OK && g < ROW_GROUP; g++) {
        k->is_exhaustive |= outer->group[g].present != outer->group[g].placed;
    }
    return rc;
}

static int join_walk_run(worker *w, search_waves *s, search_task *task) {
    const join_rule *rule = (const join_rule *)s;
    join_walk_task *t = (join_walk_task *)task;
    if (task->is_new) {
        t->slot = &rule->join.inner->root;
        t->position = 0;
    }
    join_clear(&t->pairs);
    join_walker k = {.visit = {.w = w, .rule = rule, .pairs = &t->pairs},
                     .task = t,
                     .area = join_reach(rule, &task->node.box),
                     .is_exhaustive = rule->is_inverse};
    int rc = ARRAYDB_OK;
    if (rule->relation == RELATION_EQUALS && !search_all_have_boxes(&task->node))
        rc = join_look_for_empties(&k);
    while (rc == ARRAYDB_OK && t->slot && !join_walker_is_full(&k)) {
        rc = join_walk_step(&k);
    }
    shelf_let_go(rule->join.inner, &k.hand);
    leaf_free(w, k.visit.outer);
    task->is_done = !t->slot;
    if (rc == ARRAYDB_OK) join_publish(&rule->join, &t->pairs);
    return rc;
}

/* ---- Making one ---- */

static bool join_wants_node(const void *context, const row_node *node) {
    const join_rule *rule = context;
    if (rule->is_inverse || (rule->relation == RELATION_EQUALS && !search_all_have_boxes(node)))
        return true;
    search_area area = join_reach(rule, &node->box);
    return search_area_meets(&area, &rule->join.inner->root.node.box);
}

static int join_walk_start(worker *w, arena *a, const join_sides *sides, join_rule **out) {
    static const search_wave_methods methods = {
        .task_size = sizeof(join_walk_task),
        .prepare = join_prepare_task,
        .run = join_walk_run,
    };
    join_rule *rule = arena_allocate(w, a, sizeof *rule);
    int rc = rule ? join_start(w, a, &methods, sides, &rule->join) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    rule->join.waves.walk.wants = join_wants_node;
    rule->join.waves.walk.context = rule;
    rule->join.inner->patience = JOIN_INNER_PATIENCE;
    *out = rule;
    return ARRAYDB_OK;
}

int join_relation(worker *w, arena *a, const row_source *left, const row_source *right,
                  relation_kind relation, row_stream **out) {
    join_rule *rule;
    int rc = join_walk_start(w, a, &(join_sides){left, right, .may_swap = true}, &rule);
    if (rc != ARRAYDB_OK) return rc;
    rule->is_inverse = relation == RELATION_DISJOINT;
    if (rule->is_inverse) relation = RELATION_INTERSECTS;
    rule->relation = rule->join.is_outer_left ? relation : relation_converse(relation);
    *out = &rule->join.waves.stream;
    return ARRAYDB_OK;
}

int join_distance(worker *w, arena *a, const row_source *left, const row_source *right,
                  double distance, row_stream **out) {
    join_rule *rule;
    join_sides sides = {left, right, .may_swap = true, .has_distance = true};
    int rc = nearest_check_radius(w, distance);
    if (rc == ARRAYDB_OK) rc = join_walk_start(w, a, &sides, &rule);
    if (rc != ARRAYDB_OK) return rc;
    rule->is_by_distance = true;
    rule->distance = distance;
    join_limit_tasks(&rule->join, JOIN_DISTANCE_TASK_ROWS);
    *out = &rule->join.waves.stream;
    return ARRAYDB_OK;
}
