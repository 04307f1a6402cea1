/* record_model.c: reads a table through its tree, and checks every promise of row_source.h. */
#include "record_model.h"

#include "../src/api/handle.h"

#define RECORD_MODEL_DEPTH 16

static uint64_t record_model_mix(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    }
    return (hash ^ size) * 0x9e3779b97f4a7c15;
}

static uint64_t record_model_hash(uint64_t hash, arraydb_type type, const row_value *v) {
    if (v->is_null) return record_model_mix(~hash, NULL, 0);
    if (row_number_type(type) != ARRAYDB_NULL) return record_model_mix(hash, &v->number, 8);
    return record_model_mix(hash, v->bytes.bytes, v->bytes.size);
}

static int record_model_compare(const void *left, const void *right) {
    int64_t a = ((const record_model_row *)left)->id;
    int64_t b = ((const record_model_row *)right)->id;
    return (a > b) - (a < b);
}

static record_model_row *record_model_grow(record_model *m, size_t more) {
    record_model_row *rows = realloc(m->rows, (m->count + more + 1) * sizeof *rows);
    if (!rows) abort();
    m->rows = rows;
    return rows + m->count;
}

void record_model_append(record_model *m, const arraydb_table *table, const arraydb_rows *rows) {
    record_model_row *added = record_model_grow(m, rows->count);
    bool is_sorted = true;
    for (size_t i = 0; i < rows->count; i++) {
        added[i] = (record_model_row){rows->ids ? rows->ids[i] : m->last_id + 1, 0};
        is_sorted &= added[i].id > m->last_id;
        m->last_id = BASE_MAX(m->last_id, added[i].id);
        for (int c = 0; c < table->column_count; c++) {
            row_value value;
            row_get(table, c, &rows->columns[c], i, &value);
            added[i].hash = record_model_hash(added[i].hash, table->columns[c].type, &value);
        }
    }
    m->count += rows->count;
    if (!is_sorted) qsort(m->rows, m->count, sizeof *m->rows, record_model_compare);
}

const record_model_row *record_model_find(const record_model *m, int64_t id) {
    record_model_row key = {id, 0};
    return m->count ? bsearch(&key, m->rows, m->count, sizeof key, record_model_compare) : NULL;
}

void record_model_delete(record_model *m, const int64_t *ids, size_t count) {
    bool *is_gone = calloc(m->count + 1, sizeof *is_gone);
    assert_non_null(is_gone);
    for (size_t i = 0; i < count; i++) {
        const record_model_row *row = record_model_find(m, ids[i]);
        if (row) is_gone[row - m->rows] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < m->count; i++) {
        if (!is_gone[i]) m->rows[kept++] = m->rows[i];
    }
    m->count = kept;
    free(is_gone);
}

bool record_model_equal(const record_model *a, const record_model *b) {
    return a->count == b->count &&
           (a->count == 0 || memcmp(a->rows, b->rows, a->count * sizeof *a->rows) == 0);
}

record_model record_model_copy(const record_model *m) {
    record_model copy = {.last_id = m->last_id};
    record_model_row *rows = record_model_grow(&copy, m->count);
    if (m->count > 0) memcpy(rows, m->rows, m->count * sizeof *rows);
    copy.count = m->count;
    return copy;
}

void record_model_free(record_model *m) {
    free(m->rows);
    *m = (record_model){0};
}

/* ---- Reading ---- */

typedef struct record_model_walk {
    worker *w;
    const row_source *s;
    test_random *random;
    record_model *out;
    const row_node *path[RECORD_MODEL_DEPTH];
    size_t depth;
} record_model_walk;

static void record_model_check_box(const record_model_walk *k, const row_value *v,
                                   const geo_box *group, const geo_box *own) {
    geo_facts facts = {.box = GEO_NO_BOX};
    if (!v->is_null) assert_int_equal(geo_inspect(k->w, v->bytes, &facts), ARRAYDB_OK);
    bool is_empty = geo_box_is_empty(&facts.box);
    if (own) assert_true(is_empty ? geo_box_is_empty(own) : geo_box_holds(own, &facts.box));
    assert_true(is_empty || geo_box_holds(group, &facts.box));
    for (size_t i = 0; i < k->depth; i++) {
        assert_true(is_empty ? !k->path[i]->is_exact : geo_box_holds(&k->path[i]->box, &facts.box));
    }
}

static void record_model_check_range(const record_model_walk *k, int column, const row_value *v) {
    arraydb_type type = row_number_type(k->s->table.columns[column].type);
    for (size_t i = 0; i < k->depth && type != ARRAYDB_NULL; i++) {
        const row_range *r = &k->path[i]->ranges[column];
        assert_true(v->is_null ? r->has_nulls
                               : r->has_values && !number_less(type, v->number, r->min) &&
                                     !number_less(type, r->max, v->number));
    }
}

/* Adds one column of some groups to the hashes of a block's rows. */
static int record_model_read_groups(const record_model_walk *k, const row_block *block, int column,
                                    size_t first, size_t count, record_model_row *rows) {
    row_part part;
    int rc = k->s->methods->fetch(k->w, k->s, block, column, first, count, &part);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count * ROW_GROUP; i++) {
        size_t group = first + i / ROW_GROUP;
        record_model_row *row = &rows[first * ROW_GROUP + i];
        if (!(block->live[group] >> i % ROW_GROUP & 1)) continue;
        if (column == ROW_IDS) {
            *row = (record_model_row){((const int64_t *)part.values.values)[i], 0};
            continue;
        }
        row_value value;
        row_get(&k->s->table, column, &part.values, i, &value);
        row->hash = record_model_hash(row->hash, k->s->table.columns[column].type, &value);
        record_model_check_range(k, column, &value);
        if (column != k->s->geometry) continue;
        assert_true(part.values.x || (part.boxes && k->s->table.shape != ARRAYDB_POINT));
        record_model_check_box(k, &value, &block->boxes[group], part.boxes ? &part.boxes[i] : NULL);
    }
    return rc;
}

static int record_model_read_block(const record_model_walk *k, const row_node *node) {
    row_block block;
    int rc = k->s->methods->open(k->w, k->s, node, &block);
    if (rc != ARRAYDB_OK) return rc;
    record_model_row *rows = record_model_grow(k->out, ROW_BLOCK_MAX);
    for (int column = ROW_IDS; column < k->s->table.column_count; column++) {
        int64_t most = test_random_bits(k->random) % 2 ? 6 : 64;
        for (size_t first = 0; first < block.group_count && rc == ARRAYDB_OK;) {
            size_t count = (size_t)test_random_between(k->random, 1, most);
            count = BASE_MIN(count, block.group_count - first);
            scratch_mark mark = scratch_save(k->w);
            rc = record_model_read_groups(k, &block, column, first, count, rows);
            scratch_restore(k->w, mark);
            first += count;
        }
    }
    for (size_t i = 0; rc == ARRAYDB_OK && i < block.group_count * ROW_GROUP; i++) {
        if (block.live[i / ROW_GROUP] >> i % ROW_GROUP & 1) k->out->rows[k->out->count++] = rows[i];
    }
    return rc;
}

static int record_model_descend(record_model_walk *k, const row_node *parent) {
    scratch_mark mark = scratch_save(k->w);
    const row_node *nodes;
    size_t count;
    int rc = k->s->methods->children(k->w, k->s, parent, &nodes, &count);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        size_t before = k->out->count;
        k->path[k->depth++] = &nodes[i];
        rc = nodes[i].is_block ? record_model_read_block(k, &nodes[i])
                               : record_model_descend(k, &nodes[i]);
        k->depth--;
        size_t found = k->out->count - before;
        assert_true(rc != ARRAYDB_OK || found == nodes[i].count ||
                    (found < nodes[i].count && !nodes[i].is_exact));
    }
    scratch_restore(k->w, mark);
    return rc;
}

static int record_model_look_up(const record_model_walk *k, int64_t id) {
    scratch_mark mark = scratch_save(k->w);
    row_block block;
    size_t row;
    int rc = k->s->methods->find(k->w, k->s, id, &block, &row);
    if (rc == ARRAYDB_OK) assert_int_equal(row != SIZE_MAX, record_model_find(k->out, id) != NULL);
    if (rc == ARRAYDB_OK && row != SIZE_MAX) {
        row_part part;
        assert_true(block.live[row / ROW_GROUP] >> row % ROW_GROUP & 1);
        rc = k->s->methods->fetch(k->w, k->s, &block, ROW_IDS, row / ROW_GROUP, 1, &part);
        if (rc == ARRAYDB_OK) {
            assert_int_equal(((const int64_t *)part.values.values)[row % ROW_GROUP], id);
        }
    }
    scratch_restore(k->w, mark);
    return rc;
}

int record_model_read_source(worker *w, const row_source *s, test_random *random,
                             record_model *out) {
    *out = (record_model){0};
    record_model_walk k = {w, s, random, out, {NULL}, 0};
    int rc = record_model_descend(&k, NULL);
    if (out->count > 0) qsort(out->rows, out->count, sizeof *out->rows, record_model_compare);
    for (int i = 0; i < 20 && rc == ARRAYDB_OK; i++) {
        uint64_t near =
            out->count ? (uint64_t)out->rows[test_random_bits(random) % out->count].id : 0;
        rc = record_model_look_up(&k, (int64_t)(near + (uint64_t)(i % 3) - 1));
    }
    return rc;
}

int record_model_read(arraydb *db, const char *name, test_random *random, record_model *out) {
    *out = (record_model){0};
    api_call call;
    const row_source *s;
    int rc = api_enter(db, ARRAYDB_READ, &call);
    if (rc == ARRAYDB_OK) rc = records_open(call.worker, call.txn, &call.arena, name, &s);
    if (rc == ARRAYDB_OK) rc = record_model_read_source(call.worker, s, random, out);
    return api_leave(&call, rc);
}

void record_model_check(arraydb *db, const char *name, test_random *random, const record_model *m) {
    record_model found;
    assert_ok(db, record_model_read(db, name, random, &found));
    assert_int_equal(found.count, m->count);
    assert_true(record_model_equal(&found, m));
    record_model_free(&found);
}
