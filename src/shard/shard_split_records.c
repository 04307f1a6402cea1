/* shard_split_records.c: splits a record table in two passes. The first reads places and rowids,
 * and finds which groups of each block have rows for which shard. The second loads each shard from
 * just those, so the table is read about once however many shards there are. */
#include "shard_make.h"

#include "../base/pool.h"
#include "../base/thread.h"
#include "../records/records.h"
#include "../records/search_bits.h"
#include "shard_partition.h"

#include <stdlib.h>

#define SHARD_AT_GROUPS 3 /* in row_node.place, where a stored table has nothing */

/* The groups of one block that have rows for one part. */
typedef struct shard_share {
    uint32_t part;
    size_t block;
    uint64_t groups;
} shard_share;

typedef struct shard_sorting {
    const row_source *rows;
    const shard_partition *partition;
    buffer blocks;      /* row_node */
    thread_mutex mutex; /* guards the shares while they are found */
    buffer shares;
    size_t next; /* the first share of the next shard */
} shard_sorting;

/* ---- Where rows go ---- */

static int shard_compare_shares(const void *first, const void *second) {
    const shard_share *a = first;
    const shard_share *b = second;
    if (a->part != b->part) return a->part < b->part ? -1 : 1;
    return (a->block > b->block) - (a->block < b->block);
}

static int shard_find_shares(worker *w, void *job, size_t index) {
    shard_sorting *s = job;
    uint32_t *parts = scratch_allocate(w, ROW_BLOCK_MAX * sizeof *parts);
    shard_share *shares = scratch_allocate(w, ROW_BLOCK_MAX * sizeof *shares);
    if (!parts || !shares) return ARRAYDB_NOMEM;
    row_block block;
    int rc = s->rows->methods->open(w, s->rows, (const row_node *)s->blocks.bytes + index, &block);
    if (rc != ARRAYDB_OK) return rc;
    rc = shard_partition_assign(w, s->partition, &block, search_bits_below(block.group_count),
                                parts);
    size_t count = 0;
    for (size_t g = 0; rc == ARRAYDB_OK && g < block.group_count; g++) {
        for (uint64_t rest = block.live[g]; rest;) {
            uint32_t part = parts[g * ROW_GROUP + search_bits_take(&rest)];
            size_t after = count;
            while (after > 0 && shares[after - 1].part != part) {
                after--;
            }
            if (after == 0) shares[count] = (shard_share){part, index, 0};
            shares[after ? after - 1 : count++].groups |= search_bit(g);
        }
    }
    if (count == 0) return rc;
    thread_lock(&s->mutex);
    buffer_append(w, &s->shares, shares, count * sizeof *shares);
    if (s->shares.failed) rc = worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    thread_unlock(&s->mutex);
    return rc;
}

/* Sets *filled to the number of parts that get rows. */
static int shard_sort_out(worker *w, arena *a, shard_sorting *s, const char *by, size_t parts,
                          size_t *filled) {
    int rc = row_source_blocks(w, s->rows, NULL, NULL, &s->blocks);
    size_t block_count = s->blocks.size / sizeof(row_node);
    if (rc == ARRAYDB_OK) {
        rc = shard_partition_new(w, a, s->rows, (const row_node *)s->blocks.bytes, block_count, by,
                                 parts, &s->partition);
    }
    if (rc == ARRAYDB_OK) rc = pool_run(w, block_count, shard_find_shares, s);
    shard_share *shares = (shard_share *)s->shares.bytes;
    size_t count = s->shares.size / sizeof *shares;
    *filled = 0;
    if (rc != ARRAYDB_OK || count == 0) return rc;
    qsort(shares, count, sizeof *shares, shard_compare_shares);
    for (size_t i = 0; i < count; i++) {
        *filled += i == 0 || shares[i].part != shares[i - 1].part;
    }
    return ARRAYDB_OK;
}

/* ---- The rows of one part, as a source that can only be scanned ---- */

typedef struct shard_portion {
    row_source base;
    const shard_sorting *sorting;
    const shard_share *shares;
    size_t count;
} shard_portion;

static int shard_portion_children(worker *w, const row_source *source, const row_node *parent,
                                  const row_node **out, size_t *count) {
    (void)parent;
    const shard_portion *p = (const shard_portion *)source;
    row_node *nodes = scratch_allocate(w, p->count * sizeof *nodes);
    if (!nodes) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < p->count; i++) {
        nodes[i] = ((const row_node *)p->sorting->blocks.bytes)[p->shares[i].block];
        nodes[i].is_exact = false;
        nodes[i].place[SHARD_AT_GROUPS] = p->shares[i].groups;
    }
    *out = nodes;
    *count = p->count;
    return ARRAYDB_OK;
}

static int shard_portion_open(worker *w, const row_source *source, const row_node *node,
                              row_block *out) {
    const shard_portion *p = (const shard_portion *)source;
    const row_source *whole = p->sorting->rows;
    uint64_t groups = node->place[SHARD_AT_GROUPS];
    uint32_t *parts = scratch_allocate(w, ROW_BLOCK_MAX * sizeof *parts);
    uint64_t *live = scratch_allocate(w, ROW_BLOCK_MAX / ROW_GROUP * sizeof *live);
    int rc = parts && live ? whole->methods->open(w, whole, node, out) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = shard_partition_assign(w, p->sorting->partition, out, groups, parts);
    if (rc != ARRAYDB_OK) return rc;
    for (size_t g = 0; g < out->group_count; g++) {
        live[g] = 0;
        for (uint64_t rest = groups & search_bit(g) ? out->live[g] : 0; rest;) {
            size_t row = search_bits_take(&rest);
            live[g] |= (uint64_t)(parts[g * ROW_GROUP + row] == p->shares->part) << row;
        }
    }
    out->live = live;
    return ARRAYDB_OK;
}

static int shard_portion_fetch(worker *w, const row_source *source, const row_block *block,
                               int column, size_t first_group, size_t group_count, row_part *out) {
    const row_source *whole = ((const shard_portion *)source)->sorting->rows;
    return whole->methods->fetch(w, whole, block, column, first_group, group_count, out);
}

static int shard_fill_records(worker *w, void *context, array_txn to, size_t shard) {
    static const row_source_methods methods = {.children = shard_portion_children,
                                               .open = shard_portion_open,
                                               .fetch = shard_portion_fetch};
    (void)shard;
    shard_sorting *s = context;
    size_t left = s->shares.size / sizeof(shard_share) - s->next;
    int rc = records_create(w, to, s->rows->name, &s->rows->table);
    if (rc != ARRAYDB_OK || left == 0) return rc;
    shard_portion p = {*s->rows, s, (const shard_share *)s->shares.bytes + s->next, 1};
    p.base.methods = &methods;
    while (p.count < left && p.shares[p.count].part == p.shares->part) {
        p.count++;
    }
    s->next += p.count;
    arena a = {0};
    row_stream *stream = NULL;
    rc = search_stream(w, &a, &p.base, NULL, &stream);
    if (rc == ARRAYDB_OK) rc = records_load(w, to, s->rows->name, stream);
    arena_free(w, &a);
    return rc;
}

int shard_split_records(worker *w, array_txn txn, const shard_request *request) {
    shard_maker m;
    shard_sorting s = {0};
    thread_mutex_init(&s.mutex);
    const char *by = request->by ? request->by : "str";
    size_t filled = 0;
    int rc = shard_maker_start(w, txn, SHARD_RECORDS, request, &m);
    if (rc == ARRAYDB_OK && request->like) {
        rc = worker_fail(w, ARRAYDB_ERROR, "--like is for ordinary tables");
    }
    if (rc == ARRAYDB_OK) rc = records_open(w, txn, &m.arena, request->name, &s.rows);
    if (rc == ARRAYDB_OK) rc = shard_sort_out(w, &m.arena, &s, by, request->count, &filled);
    if (rc == ARRAYDB_OK) rc = shard_maker_claim(w, &m, BASE_MAX(filled, 1));
    if (rc == ARRAYDB_OK) rc = shard_maker_fill(w, &m, shard_fill_records, &s);
    if (rc == ARRAYDB_OK) {
        m.set->method = by;
        m.set->width = s.rows->table.column_count;
        rc = records_drop(w, txn, request->name);
    }
    if (rc == ARRAYDB_OK) rc = records_create(w, txn, request->name, &s.rows->table);
    if (rc == ARRAYDB_OK) rc = shard_save(w, txn, m.set);
    buffer_free(w, &s.blocks);
    buffer_free(w, &s.shares);
    thread_mutex_destroy(&s.mutex);
    return shard_maker_end(w, &m, rc);
}
