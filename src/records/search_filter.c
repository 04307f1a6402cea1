/* search_filter.c: the rows of a source that meet some conditions, as a source.
 *
 * Its nodes are those of the source under it, so it keeps nothing for each. Opening a block tests
 * its rows: first all checks rule out groups by their boxes, then each reads its column for the
 * groups that still have rows, the cheapest first.
 *
 * F1. A node stays exact only if all its rows match, so an exact block needs no test. */
#include "search_check.h"

#include <stdlib.h>

/* Up to this many rowids are looked up one by one. More are found by a scan of the ids. */
#define SEARCH_MOST_LOOKUPS 512

/* A row that was looked up by its id. */
typedef struct search_hit {
    row_node node;
    size_t row;
} search_hit;

typedef struct search_subset {
    row_source source;
    const row_source *whole;
    search_check *checks;
    size_t check_count;
    search_hit *hits; /* NULL unless these are all the rows that can match; sorted by block */
    size_t hit_count;
} search_subset;

/* ---- Rows by id ---- */

static int search_compare_blocks(const row_node *a, const row_node *b) {
    if (a->part != b->part) return a->part < b->part ? -1 : 1;
    for (size_t i = 0; i < BASE_COUNT(a->place); i++) {
        if (a->place[i] != b->place[i]) return a->place[i] < b->place[i] ? -1 : 1;
    }
    return 0;
}

static int search_compare_hits(const void *a, const void *b) {
    return search_compare_blocks(&((const search_hit *)a)->node, &((const search_hit *)b)->node);
}

static int search_look_up(worker *w, arena *a, search_subset *s, const int64_t *ids, size_t count) {
    s->hits = arena_allocate(w, a, (count + 1) * sizeof *s->hits);
    if (!s->hits) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        scratch_mark mark = scratch_save(w);
        row_block block;
        size_t row;
        int rc = s->whole->methods->find(w, s->whole, ids[i], &block, &row);
        scratch_restore(w, mark);
        if (rc != ARRAYDB_OK) return rc;
        if (row == SIZE_MAX) continue;
        block.node.ranges = NULL;
        s->hits[s->hit_count++] = (search_hit){block.node, row};
    }
    qsort(s->hits, s->hit_count, sizeof *s->hits, search_compare_hits);
    return ARRAYDB_OK;
}

static int search_blocks_of_hits(worker *w, const search_subset *s, const row_node **out,
                                 size_t *count) {
    row_node *nodes = scratch_allocate(w, s->hit_count * sizeof *nodes);
    if (!nodes) return ARRAYDB_NOMEM;
    *out = nodes;
    *count = 0;
    for (size_t i = 0; i < s->hit_count; i++) {
        if (i > 0 && search_compare_hits(&s->hits[i - 1], &s->hits[i]) == 0) continue;
        nodes[(*count)++] = s->hits[i].node;
    }
    return ARRAYDB_OK;
}

static void search_keep_hits(const search_subset *s, const row_block *block, uint64_t *live) {
    uint64_t hit[ROW_BLOCK_MAX / ROW_GROUP] = {0};
    for (size_t i = 0; i < s->hit_count; i++) {
        size_t row = s->hits[i].row;
        if (search_compare_blocks(&s->hits[i].node, &block->node) != 0) continue;
        hit[row / ROW_GROUP] |= search_bit(row % ROW_GROUP);
    }
    for (size_t g = 0; g < block->group_count; g++) {
        live[g] &= hit[g];
    }
}

/* ---- The tree ---- */

/* A point that matches lies in the area. A line or polygon may reach far out of it. */
static void search_shrink_box(const search_area *area, geo_box *b) {
    geo_box shrunk = GEO_NO_BOX;
    for (int i = 0; i < area->count; i++) {
        const geo_box *limit = &area->boxes[i];
        if (!geo_box_meets(limit, b)) continue;
        geo_box shared = geo_box_shared(b, limit);
        geo_box_extend(&shrunk, &shared);
    }
    *b = shrunk;
}

static relation_verdict search_judge_node(const search_subset *s, const row_node *node) {
    relation_verdict verdict = s->hits ? RELATION_SOME : RELATION_ALL;
    for (size_t i = 0; i < s->check_count && verdict != RELATION_NONE; i++) {
        relation_verdict own = search_check_node(&s->checks[i], node);
        verdict = BASE_MIN(verdict, own);
    }
    return verdict;
}

static void search_narrow_node(const search_subset *s, relation_verdict verdict, row_node *node) {
    if (verdict == RELATION_ALL) return;
    node->was_exact |= node->is_exact;
    node->is_exact = false;
    for (size_t i = 0; s->source.table.shape == ARRAYDB_POINT && i < s->check_count; i++) {
        if (s->checks[i].has_area) search_shrink_box(&s->checks[i].area, &node->box);
    }
}

static int search_subset_children(worker *w, const row_source *source, const row_node *parent,
                                  const row_node **out, size_t *count) {
    const search_subset *s = (const search_subset *)source;
    const row_node *all;
    size_t all_count;
    int rc = s->hits ? search_blocks_of_hits(w, s, &all, &all_count)
                     : s->whole->methods->children(w, s->whole, parent, &all, &all_count);
    if (rc != ARRAYDB_OK) return rc;
    row_node *kept = scratch_allocate(w, all_count * sizeof *kept);
    if (!kept) return ARRAYDB_NOMEM;
    size_t kept_count = 0;
    const search_check *first = s->checks;
    bool has_area = s->check_count > 0 && first->has_area && !first->takes_empty;
    for (size_t i = 0; i < all_count; i++) {
        if (has_area && !search_area_meets(&first->area, &all[i].box)) continue; /* as most are */
        relation_verdict verdict = search_judge_node(s, &all[i]);
        if (verdict == RELATION_NONE) continue;
        kept[kept_count] = all[i];
        search_narrow_node(s, verdict, &kept[kept_count++]);
    }
    *out = kept;
    *count = kept_count;
    return ARRAYDB_OK;
}

/* ---- Blocks ---- */

/* Rules out some of `groups` by their boxes, and returns those whose rows the check must see. */
static uint64_t search_sort_out_groups(const worker *w, const search_check *c,
                                       const row_block *block, uint64_t *groups) {
    if (!search_check_is_spatial(c)) {
        return search_check_node(c, &block->node) == RELATION_ALL ? 0 : UINT64_MAX;
    }
    if (c->has_area && !c->takes_empty) *groups &= search_groups_meeting(w, block, &c->area);
    uint64_t open = 0;
    for (uint64_t rest = *groups; rest;) {
        size_t g = search_bits_take(&rest);
        relation_verdict verdict =
            search_check_box(c, &block->boxes[g], search_all_have_boxes(&block->node));
        *groups &= ~((uint64_t)(verdict == RELATION_NONE) << g);
        open |= (uint64_t)(verdict == RELATION_SOME) << g;
    }
    return open;
}

/* Tests the groups that their sketches can decide, and takes them out of *groups. */
static int search_test_sketches(worker *w, const row_source *rows, const search_check *c,
                                const row_block *block, uint64_t *groups, uint64_t *live) {
    scratch_mark mark = scratch_save(w);
    row_sketches sketches;
    int rc = row_source_sketch(w, rows, block, *groups, &sketches);
    for (uint64_t rest = rc == ARRAYDB_OK ? *groups : 0; rest;) {
        size_t g = search_bits_take(&rest);
        const row_sketch *sketch = sketches.of[g / ROW_SKETCH_GROUPS];
        if (sketch && search_bits_by_sketch(w, sketch, g % ROW_SKETCH_GROUPS, &c->area, &live[g])) {
            *groups &= ~search_bit(g);
        }
    }
    scratch_restore(w, mark);
    return rc;
}

static int search_test_groups(worker *w, const row_source *rows, const search_check *c,
                              const row_block *block, uint64_t groups, uint64_t *live) {
    bool is_window = groups && c->condition.test == SEARCH_WINDOW;
    int rc = is_window ? search_test_sketches(w, rows, c, block, &groups, live) : ARRAYDB_OK;
    for (uint64_t rest = groups; rest && rc == ARRAYDB_OK;) {
        search_run run = search_take_groups(rows, c->condition.column, &rest);
        scratch_mark mark = scratch_save(w);
        row_part part;
        rc = rows->methods->fetch(w, rows, block, c->condition.column, run.first, run.count, &part);
        for (size_t g = 0; g < run.count && rc == ARRAYDB_OK; g++) {
            if (!(groups & search_bit(run.first + g))) continue;
            row_part group = search_part_from(&part, c->type, g * ROW_GROUP);
            rc = search_check_rows(w, c, &group, &live[run.first + g]);
        }
        scratch_restore(w, mark);
    }
    return rc;
}

/* Makes a block of the whole source one of the subset. */
static int search_narrow_block(worker *w, const search_subset *s, row_block *block) {
    uint64_t *live = scratch_allocate(w, (block->group_count + s->check_count) * sizeof *live);
    if (!live) return ARRAYDB_NOMEM;
    uint64_t *open = live + block->group_count;
    uint64_t near = search_bits_below(block->group_count);
    for (size_t i = 0; i < s->check_count; i++) {
        open[i] = search_sort_out_groups(w, &s->checks[i], block, &near);
    }
    memset(live, 0, block->group_count * sizeof *live);
    for (uint64_t rest = near; rest;) {
        size_t g = search_bits_take(&rest);
        live[g] = block->live[g];
    }
    if (s->hits) search_keep_hits(s, block, live);
    for (size_t i = 0; i < s->check_count; i++) {
        uint64_t groups =
            open[i] & near ? open[i] & search_live_groups(live, block->group_count) : 0;
        int rc = search_test_groups(w, s->whole, &s->checks[i], block, groups, live);
        if (rc != ARRAYDB_OK) return rc;
    }
    block->live = live;
    search_narrow_node(s, RELATION_SOME, &block->node);
    return ARRAYDB_OK;
}

static int search_subset_open(worker *w, const row_source *source, const row_node *node,
                              row_block *out) {
    const search_subset *s = (const search_subset *)source;
    int rc = s->whole->methods->open(w, s->whole, node, out);
    return rc != ARRAYDB_OK || node->is_exact ? rc : search_narrow_block(w, s, out); /* F1 */
}

static int search_subset_fetch(worker *w, const row_source *source, const row_block *block,
                               int column, size_t first_group, size_t group_count, row_part *out) {
    const row_source *whole = ((const search_subset *)source)->whole;
    return whole->methods->fetch(w, whole, block, column, first_group, group_count, out);
}

static int search_subset_sketch(worker *w, const row_source *source, const row_block *block,
                                uint64_t groups, row_sketches *out) {
    return row_source_sketch(w, ((const search_subset *)source)->whole, block, groups, out);
}

static int search_subset_find(worker *w, const row_source *source, int64_t id, row_block *out,
                              size_t *row) {
    const search_subset *s = (const search_subset *)source;
    int rc = s->whole->methods->find(w, s->whole, id, out, row);
    if (rc != ARRAYDB_OK || *row == SIZE_MAX) return rc;
    rc = search_narrow_block(w, s, out);
    if (!(out->live[*row / ROW_GROUP] & search_bit(*row % ROW_GROUP))) *row = SIZE_MAX;
    return rc;
}

/* ---- Making one ---- */

static int search_check_cost(const search_check *c) {
    static const int costs[] = {
        [SEARCH_WINDOW] = 0, [SEARCH_RANGE] = 1, [SEARCH_NULL] = 1,     [SEARCH_NOT_NULL] = 1,
        [SEARCH_IDS] = 2,    [SEARCH_BYTES] = 3, [SEARCH_RELATION] = 4, [SEARCH_DISTANCE] = 4,
    };
    return costs[c->condition.test];
}

static int search_add_condition(worker *w, arena *a, search_subset *s, const search_condition *c) {
    if (!s->hits && c->test == SEARCH_IDS && !c->id_bits && c->id_count <= SEARCH_MOST_LOOKUPS) {
        return search_look_up(w, a, s, c->ids, c->id_count);
    }
    if (!s->hits && c->test == SEARCH_RANGE && c->column == ROW_IDS && c->low.i == c->high.i) {
        return search_look_up(w, a, s, &c->low.i, 1);
    }
    search_check check;
    int rc = search_check_prepare(w, a, s->whole, c, &check);
    if (rc != ARRAYDB_OK) return rc;
    size_t place = s->check_count++;
    for (; place > 0 && search_check_cost(&s->checks[place - 1]) > search_check_cost(&check);
         place--) {
        s->checks[place] = s->checks[place - 1];
    }
    s->checks[place] = check;
    return ARRAYDB_OK;
}

/* Gives a source that reads a file the box in which the first condition on places keeps rows. */
static int search_narrow(worker *w, arena *a, const search_condition *conditions, size_t count,
                         const row_source **rows) {
    for (const search_condition *c = conditions; c < conditions + count; c++) {
        geo_facts facts = {.box = c->box};
        bool is_relation = c->test == SEARCH_RELATION && c->relation != RELATION_DISJOINT;
        bool has_shape = is_relation || c->test == SEARCH_DISTANCE;
        int rc = has_shape ? geo_inspect(w, c->bytes, &facts) : ARRAYDB_OK;
        if (rc != ARRAYDB_OK) return rc;
        if (has_shape ? geo_box_is_empty(&facts.box) : c->test != SEARCH_WINDOW) continue;
        geo_box reach[2] = {facts.box};
        geo_metric metric = geo_metric_of((*rows)->table.srid);
        int boxes =
            c->test == SEARCH_DISTANCE ? geo_box_reach(metric, &facts.box, c->distance, reach) : 1;
        if (boxes == 2) geo_box_extend(&reach[0], &reach[1]);
        if (reach[0].xmin > reach[0].xmax) { /* across the antimeridian */
            reach[0] = (geo_box){-INFINITY, reach[0].ymin, INFINITY, reach[0].ymax};
        }
        if (boxes > 0) return (*rows)->methods->narrow(w, a, *rows, &reach[0], rows);
    }
    return ARRAYDB_OK;
}

int search_filter(worker *w, arena *a, const row_source *rows, const search_condition *conditions,
                  size_t count, const row_source **out) {
    static const row_source_methods methods = {
        .children = search_subset_children,
        .open = search_subset_open,
        .fetch = search_subset_fetch,
        .find = search_subset_find,
        .sketch = search_subset_sketch,
    };
    *out = rows;
    if (count == 0) return ARRAYDB_OK;
    if (rows->methods->narrow) {
        int rc = search_narrow(w, a, conditions, count, &rows);
        if (rc != ARRAYDB_OK) return rc;
    }
    search_subset *s = arena_allocate(w, a, sizeof *s);
    search_check *checks = arena_allocate(w, a, count * sizeof *checks);
    if (!s || !checks) return ARRAYDB_NOMEM;
    *s = (search_subset){.source = *rows, .whole = rows, .checks = checks};
    s->source.methods = &methods;
    for (size_t i = 0; i < count; i++) {
        int rc = search_add_condition(w, a, s, &conditions[i]);
        if (rc != ARRAYDB_OK) return rc;
    }
    *out = &s->source;
    return ARRAYDB_OK;
}
