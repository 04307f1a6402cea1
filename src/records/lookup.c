/* lookup.c: a stored table as a row source. Its topmost nodes are the roots of its runs, and its
 * tail, which is one block in memory. */
#include "records.h"

#include "locator.h"
#include "sheaf.h"
#include "stash.h"
#include "tail.h"

/* What row_node.place holds. The tail is the run after the last. */
enum {
    LOOKUP_RUN,
    LOOKUP_LEVEL,
    LOOKUP_INDEX
};

#define LOOKUP_HEAD BOUNDS_LEVELS /* in a cache key, in the place of a node's level */
#define LOOKUP_TAIL_GROUPS (TAIL_MOST_ROWS / ROW_GROUP)

/* What the sources of one state of a table share. */
typedef struct lookup_table {
    stash_table shared;
    ledger t;
    arraydb_rows tail;
    geo_box *tail_boxes;
    geo_box tail_groups[LOOKUP_TAIL_GROUPS];
    uint64_t tail_live[LOOKUP_TAIL_GROUPS];
    row_node tail_node;
} lookup_table;

typedef struct lookup_source {
    row_source base;
    ledger t;
    const lookup_table *table;
} lookup_source;

/* ---- Nodes ---- */

/* A node's children in one block of memory: as many row_nodes, and then their ranges. */
static size_t lookup_nodes_size(const ledger *t, size_t count) {
    return count * (sizeof(row_node) + (size_t)t->table.column_count * sizeof(row_range));
}

static row_range *lookup_ranges_of(const ledger *t, row_node *nodes, size_t count, size_t index) {
    return (row_range *)(nodes + count) + index * (size_t)t->table.column_count;
}

static row_node lookup_node_of(const bounds *b, size_t run, unsigned level, uint64_t index) {
    return (row_node){.box = b->box,
                      .count = b->count,
                      .is_exact = b->all_boxed,
                      .is_block = level == 0,
                      .ranges = b->ranges,
                      .place = {run, level, index}};
}

/* The first block from `block` on that has deleted rows. */
static int lookup_next_dead(worker *w, const ledger *t, const ledger_run *run, uint64_t block,
                            uint64_t *out) {
    ledger_key room;
    span found;
    span key = ledger_item_key(t, KEY_RECORD_DEAD, run->number, block, &room);
    int rc = store_seek(w, t->txn.store, key, &found, NULL);
    span prefix = ledger_run_key(t, KEY_RECORD_DEAD, run->number, &room);
    *out = UINT64_MAX;
    if (rc != ARRAYDB_OK || !key_has_prefix(found, prefix)) return rc;
    *out = key_read_number(
        &(bytes_reader){found.bytes + prefix.size, found.size - prefix.size, false});
    return ARRAYDB_OK;
}

static int lookup_read_nodes(worker *w, const ledger *t, size_t run, unsigned level, uint64_t index,
                             row_node *out) {
    uint8_t *entries;
    size_t count;
    int rc = bounds_read_node(w, t, &t->runs[run], level, index, &entries, &count);
    uint64_t dead = t->runs[run].dead > 0 ? 0 : UINT64_MAX;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        const bounds *b = (const bounds *)(entries + i * bounds_size(&t->table));
        out[i] = lookup_node_of(b, run, level, index * BOUNDS_FANOUT + i);
        memcpy(lookup_ranges_of(t, out, count, i), b->ranges,
               (size_t)t->table.column_count * sizeof *b->ranges);
        uint64_t first = out[i].place[LOOKUP_INDEX] * bounds_blocks_under(level);
        if (dead <= first) rc = lookup_next_dead(w, t, &t->runs[run], first, &dead);
        if (dead < first + bounds_blocks_under(level)) out[i].is_exact = false;
    }
    return rc;
}

static int lookup_get_nodes(worker *w, const ledger *t, size_t run, unsigned level, uint64_t index,
                            const row_node **out, size_t *count) {
    uint64_t left = bounds_level_size(&t->runs[run], level) - index * BOUNDS_FANOUT;
    *count = (size_t)BASE_MIN(left, BOUNDS_FANOUT);
    size_t size = lookup_nodes_size(t, *count);
    row_node *nodes = scratch_allocate(w, size);
    *out = nodes;
    if (!nodes) return ARRAYDB_NOMEM;
    stash_key key = stash_key_of(t, t->runs[run].number, index, level);
    const void *kept = stash_find(w, t, STASH_INDEX, &key);
    if (kept) {
        memcpy(nodes, kept, size);
    } else {
        scratch_mark mark = scratch_save(w);
        void *room = NULL;
        int rc = lookup_read_nodes(w, t, run, level, index, nodes);
        if (rc == ARRAYDB_OK) rc = stash_add(w, t, STASH_INDEX, &key, size, &room);
        scratch_restore(w, mark);
        if (rc != ARRAYDB_OK) return rc;
        if (room) memcpy(room, nodes, size);
    }
    for (size_t i = 0; i < *count; i++) {
        nodes[i].ranges = lookup_ranges_of(t, nodes, *count, i);
    }
    return ARRAYDB_OK;
}

static int lookup_children(worker *w, const row_source *source, const row_node *parent,
                           const row_node **out, size_t *count) {
    const lookup_source *s = (const lookup_source *)source;
    const ledger *t = &s->t;
    if (parent) {
        const uint64_t *place = parent->place;
        return lookup_get_nodes(w, t, (size_t)place[LOOKUP_RUN], (unsigned)place[LOOKUP_LEVEL] - 1,
                                place[LOOKUP_INDEX], out, count);
    }
    row_node *roots = scratch_allocate(w, (t->run_count + 1) * sizeof *roots);
    *out = roots;
    *count = 0;
    if (!roots) return ARRAYDB_NOMEM;
    for (size_t run = 0; run < t->run_count; run++) {
        const row_node *root;
        size_t one;
        int rc = lookup_get_nodes(w, t, run, bounds_top_level(&t->runs[run]), 0, &root, &one);
        if (rc != ARRAYDB_OK) return rc;
        roots[run] = *root;
    }
    roots[t->run_count] = s->table->tail_node;
    *count = t->run_count + (t->tail_rows > 0);
    return ARRAYDB_OK;
}

/* ---- Blocks ---- */

/* The head lasts until the next node or head is read. */
static int lookup_get_head(worker *w, const ledger *t, const row_node *node,
                           const sheaf_head **out) {
    const ledger_run *run = &t->runs[node->place[LOOKUP_RUN]];
    stash_key key = stash_key_of(t, run->number, node->place[LOOKUP_INDEX], LOOKUP_HEAD);
    *out = stash_find_head(w, t, &key);
    if (*out) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    sheaf_head *head;
    void *room = NULL;
    int rc = sheaf_read_head(w, t, run, node->place[LOOKUP_INDEX], &head);
    if (rc == ARRAYDB_OK) rc = stash_add_head(w, t, &key, head->size, &room);
    *out = room ? memcpy(room, head, head->size) : head;
    if (room) scratch_restore(w, mark);
    return rc;
}

static bool lookup_is_tail(const lookup_source *s, const row_node *node) {
    return node->place[LOOKUP_RUN] == s->t.run_count;
}

static int lookup_open(worker *w, const row_source *source, const row_node *node, row_block *out) {
    const lookup_source *s = (const lookup_source *)source;
    if (lookup_is_tail(s, node)) {
        size_t groups = (s->table->tail.count + ROW_GROUP - 1) / ROW_GROUP;
        *out = (row_block){*node, groups, s->table->tail_groups, s->table->tail_live, s->table};
        return ARRAYDB_OK;
    }
    const sheaf_head *head;
    int rc = lookup_get_head(w, &s->t, node, &head);
    if (rc != ARRAYDB_OK) return rc;
    size_t groups = head->group_count;
    geo_box *boxes = scratch_allocate(w, groups * (sizeof *boxes + sizeof *head->live));
    if (!boxes) return ARRAYDB_NOMEM;
    *out = (row_block){*node, groups, memcpy(boxes, head->boxes, groups * sizeof *boxes),
                       memcpy(boxes + groups, head->live, groups * sizeof *head->live), NULL};
    return ARRAYDB_OK;
}

static int lookup_fetch(worker *w, const row_source *source, const row_block *block, int column,
                        size_t first_group, size_t group_count, row_part *out) {
    const lookup_source *s = (const lookup_source *)source;
    if (!lookup_is_tail(s, &block->node)) {
        const sheaf_head *head;
        int rc = lookup_get_head(w, &s->t, &block->node, &head);
        if (rc != ARRAYDB_OK) return rc;
        return sheaf_fetch(w, &s->t, head, column, first_group, group_count, out);
    }
    const lookup_table *table = s->table;
    size_t first = first_group * ROW_GROUP;
    *out = (row_part){{.values = table->tail.ids + first}, NULL};
    if (column == ROW_IDS) return ARRAYDB_OK;
    out->values = sheaf_skip(s->t.table.columns[column].type, &table->tail.columns[column], first);
    if (column == s->t.geometry && table->tail_boxes) out->boxes = table->tail_boxes + first;
    return ARRAYDB_OK;
}

static int lookup_sketch(worker *w, const row_source *source, const row_block *block,
                         uint64_t groups, row_sketches *out) {
    const lookup_source *s = (const lookup_source *)source;
    if (lookup_is_tail(s, &block->node)) return ARRAYDB_OK;
    const sheaf_head *head;
    int rc = lookup_get_head(w, &s->t, &block->node, &head);
    return rc == ARRAYDB_OK ? sheaf_sketch(w, &s->t, head, groups, out) : rc;
}

static int lookup_find(worker *w, const row_source *source, int64_t id, row_block *out,
                       size_t *row) {
    const lookup_source *s = (const lookup_source *)source;
    const ledger *t = &s->t;
    for (*row = 0; *row < s->table->tail.count; ++*row) {
        if (s->table->tail.ids[*row] == id)
            return lookup_open(w, source, &s->table->tail_node, out);
    }
    *row = SIZE_MAX;
    scratch_mark mark = scratch_save(w);
    locator_cursor *cursor = scratch_allocate(w, sizeof *cursor);
    int rc = cursor ? ARRAYDB_OK : ARRAYDB_NOMEM;
    uint64_t place = LOCATOR_NOWHERE;
    size_t run = t->run_count;
    while (rc == ARRAYDB_OK && place == LOCATOR_NOWHERE && run-- > 0) {
        cursor->count = 0;
        rc = locator_find_live(w, t, &t->runs[run], cursor, id, &place);
    }
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK || place == LOCATOR_NOWHERE) return rc;
    uint64_t block = place / ROW_BLOCK_MAX;
    const row_node *nodes;
    size_t count;
    rc = lookup_get_nodes(w, t, run, 0, block / BOUNDS_FANOUT, &nodes, &count);
    if (rc == ARRAYDB_OK) rc = lookup_open(w, source, &nodes[block % BOUNDS_FANOUT], out);
    if (rc != ARRAYDB_OK) return rc;
    if (place % ROW_BLOCK_MAX / ROW_GROUP >= out->group_count) {
        return ledger_damaged(w, t, "its column of rowids");
    }
    *row = place % ROW_BLOCK_MAX;
    return ARRAYDB_OK;
}

/* ---- Opening ---- */

static int lookup_read_tail(worker *w, lookup_table *table) {
    const ledger *t = &table->t;
    arena *a = &table->shared.memory;
    row_builder *rows;
    int rc = row_builder_new(w, a, &t->table, &rows);
    if (rc == ARRAYDB_OK) rc = tail_read(w, t, rows);
    if (rc == ARRAYDB_OK) rc = row_builder_rows(w, rows, &table->tail);
    if (rc != ARRAYDB_OK) return rc;
    size_t count = table->tail.count;
    if (count != t->tail_rows || count > TAIL_MOST_ROWS) return ledger_damaged(w, t, "its tail");
    const arraydb_values *g = &table->tail.columns[t->geometry];
    bounds *b = arena_allocate(w, a, bounds_size(&t->table));
    if (!g->x) table->tail_boxes = arena_allocate(w, a, count * sizeof(geo_box));
    if (!b || (!g->x && !table->tail_boxes)) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        table->tail_live[i / ROW_GROUP] |= (uint64_t)1 << i % ROW_GROUP;
        if (!g->x) rc = bounds_of_geometry(w, g, i, &table->tail_boxes[i]);
    }
    if (rc != ARRAYDB_OK) return ledger_damaged(w, t, "its tail");
    bounds_of_rows(t, &table->tail, table->tail_boxes, b, table->tail_groups);
    table->tail_node = lookup_node_of(b, t->run_count, 0, 0);
    return ARRAYDB_OK;
}

/* *out is set after a failure too, for the caller to release. */
static int lookup_read_table(worker *w, array_txn txn, const char *name, stash_table **out) {
    arena memory = {0};
    lookup_table *table = arena_allocate(w, &memory, sizeof *table);
    if (!table) return ARRAYDB_NOMEM;
    table->shared = (stash_table){.memory = memory, .references = 1};
    *out = &table->shared;
    int rc = ledger_open(w, txn, &table->shared.memory, name, &table->t);
    if (rc == ARRAYDB_OK && table->t.tail_rows > 0) rc = lookup_read_tail(w, table);
    table->shared.name = table->t.name;
    return rc == ARRAYDB_OK ? stash_add_table(w, txn, &table->shared) : rc;
}

int records_open(worker *w, array_txn txn, arena *a, const char *name, const row_source **out) {
    static const row_source_methods methods = {.children = lookup_children,
                                               .open = lookup_open,
                                               .fetch = lookup_fetch,
                                               .find = lookup_find,
                                               .sketch = lookup_sketch};
    *out = NULL;
    stash_table *shared = stash_find_table(txn, name);
    int rc = shared ? ARRAYDB_OK : lookup_read_table(w, txn, name, &shared);
    if (rc != ARRAYDB_OK) {
        stash_release_table(w, shared);
        return rc;
    }
    rc = arena_defer(w, a, stash_release_table, shared);
    if (rc != ARRAYDB_OK) return rc;
    lookup_source *s = arena_allocate(w, a, sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    s->table = (const lookup_table *)shared;
    s->t = s->table->t;
    s->t.txn = txn;
    s->base = (row_source){&methods, s->t.name, s->t.table, s->t.geometry, s->t.time};
    *out = &s->base;
    return ARRAYDB_OK;
}
