/* bounds.c: boxes and ranges, and the nodes that hold them. */
#include "bounds.h"

enum {
    BOUNDS_HAS_VALUES = 1,
    BOUNDS_HAS_NULLS = 2
};

/* ---- Measuring ---- */

int bounds_of_geometry(worker *w, const arraydb_values *values, size_t row, geo_box *out) {
    *out = GEO_NO_BOX;
    if (values->nulls && values->nulls[row]) return ARRAYDB_OK;
    if (values->x) {
        bool is_boxed;
        *out = bounds_of_points(values->x + row, values->y + row, 1, &is_boxed);
        return ARRAYDB_OK;
    }
    geo_facts facts;
    span wkb = {(const uint8_t *)values->values + values->offsets[row],
                (size_t)(values->offsets[row + 1] - values->offsets[row])};
    int rc = geo_inspect(w, wkb, &facts);
    if (rc == ARRAYDB_OK) *out = facts.box;
    return rc;
}

geo_box bounds_of_points(const double *x, const double *y, size_t count, bool *all_boxed) {
    geo_box box = GEO_NO_BOX;
    bool has_nan = false;
    for (size_t i = 0; i < count; i++) {
        geo_box_extend(&box, &(geo_box){x[i], y[i], x[i], y[i]});
        has_nan |= isunordered(x[i], y[i]);
    }
    *all_boxed = !has_nan;
    return box;
}

/* The first value starts the range, so that the rest need no branch. A NaN is less than none. */
#define BOUNDS_RANGE(code, T, member, W, is_null)                        \
    case code:                                                           \
        for (; i < count && !r.has_values; i++) {                        \
            W value = (W)((const T *)values->values)[i];                 \
            r.has_values = !(nulls && nulls[i]) && !(is_null);           \
            r.has_nulls |= !r.has_values;                                \
            if (r.has_values) r.min.member = r.max.member = value;       \
        }                                                                \
        for (W min = r.min.member, max = r.max.member; i < count; i++) { \
            W value = (W)((const T *)values->values)[i];                 \
            bool is_marked = nulls && nulls[i];                          \
            r.has_nulls |= is_marked | (is_null);                        \
            value = is_marked ? min : value;                             \
            r.min.member = min = value < min ? value : min;              \
            r.max.member = max = value > max ? value : max;              \
        }                                                                \
        break;
#define BOUNDS_SIGNED(code, name, T) BOUNDS_RANGE(code, T, i, int64_t, false)
#define BOUNDS_UNSIGNED(code, name, T) BOUNDS_RANGE(code, T, u, uint64_t, false)
#define BOUNDS_FLOAT(code, name, T) BOUNDS_RANGE(code, T, f, double, isnan(value) != 0)

row_range bounds_of_column(arraydb_type type, const arraydb_values *values, size_t count) {
    const uint8_t *nulls = values->nulls;
    row_range r = {0};
    size_t i = 0;
    switch (type_storage(row_number_type(type))) {
        TYPE_SIGNED(BOUNDS_SIGNED)
        TYPE_UNSIGNED(BOUNDS_UNSIGNED)
        TYPE_FLOATS(BOUNDS_FLOAT)
    default:
        r.has_values = !nulls || memchr(nulls, 0, count);
        r.has_nulls = nulls && memchr(nulls, 1, count);
    }
    return r;
}

#undef BOUNDS_RANGE
#undef BOUNDS_SIGNED
#undef BOUNDS_UNSIGNED
#undef BOUNDS_FLOAT

void bounds_clear(const arraydb_table *table, bounds *out) {
    memset(out, 0, bounds_size(table));
    out->box = GEO_NO_BOX;
    out->all_boxed = true;
}

void bounds_of_rows(const ledger *t, const arraydb_rows *rows, const geo_box *boxes, bounds *out,
                    geo_box *groups) {
    const arraydb_values *g = &rows->columns[t->geometry];
    bounds_clear(&t->table, out);
    out->count = rows->count;
    for (size_t first = 0; first < rows->count; first += ROW_GROUP) {
        size_t count = BASE_MIN(ROW_GROUP, rows->count - first);
        bool all_boxed = true;
        geo_box box = GEO_NO_BOX;
        if (g->x) box = bounds_of_points(g->x + first, g->y + first, count, &all_boxed);
        for (size_t i = first; !g->x && i < first + count; i++) {
            geo_box_extend(&box, &boxes[i]);
            all_boxed &= !geo_box_is_empty(&boxes[i]);
        }
        groups[first / ROW_GROUP] = box;
        geo_box_extend(&out->box, &box);
        out->all_boxed &= all_boxed;
    }
    for (int c = 0; c < t->table.column_count; c++) {
        out->ranges[c] = bounds_of_column(t->table.columns[c].type, &rows->columns[c], rows->count);
    }
}

void bounds_extend_range(arraydb_type column_type, row_range *r, const row_range *more) {
    arraydb_type type = row_number_type(column_type);
    if (type != ARRAYDB_NULL && more->has_values) {
        if (!r->has_values || number_less(type, more->min, r->min)) r->min = more->min;
        if (!r->has_values || number_less(type, r->max, more->max)) r->max = more->max;
    }
    r->has_values |= more->has_values;
    r->has_nulls |= more->has_nulls;
}

void bounds_extend(const arraydb_table *table, bounds *b, const bounds *other) {
    geo_box_extend(&b->box, &other->box);
    b->count += other->count;
    b->all_boxed &= other->all_boxed;
    for (int c = 0; c < table->column_count; c++) {
        bounds_extend_range(table->columns[c].type, &b->ranges[c], &other->ranges[c]);
    }
}

bool bounds_equal(const arraydb_table *table, const bounds *a, const bounds *b) {
    bool same = a->count == b->count && a->all_boxed == b->all_boxed &&
                geo_box_holds(&a->box, &b->box) && geo_box_holds(&b->box, &a->box);
    for (int c = 0; c < table->column_count && same; c++) {
        const row_range *left = &a->ranges[c];
        const row_range *right = &b->ranges[c];
        same = left->has_values == right->has_values && left->has_nulls == right->has_nulls &&
               left->min.u == right->min.u && left->max.u == right->max.u;
    }
    return same;
}

/* ---- Nodes ---- */

static span bounds_node_key(const ledger *t, uint64_t run, unsigned level, uint64_t index,
                            ledger_key *key) {
    return ledger_item_key(t, KEY_RECORD_NODE, run, index * BOUNDS_LEVELS + level, key);
}

static size_t bounds_width(const arraydb_column *column) {
    arraydb_type type = row_number_type(column->type);
    return type == ARRAYDB_NULL ? 0 : sizeof(number);
}

static void bounds_write(worker *w, const arraydb_table *table, const bounds *b, buffer *out) {
    buffer_append(w, out, &b->box, sizeof b->box);
    ledger_put_varint(w, out, b->count << 1 | b->all_boxed);
    for (int c = 0; c < table->column_count; c++) {
        const row_range *r = &b->ranges[c];
        uint8_t flags = (uint8_t)((r->has_values ? BOUNDS_HAS_VALUES : 0) |
                                  (r->has_nulls ? BOUNDS_HAS_NULLS : 0));
        buffer_append(w, out, &flags, 1);
        buffer_append(w, out, &r->min, bounds_width(&table->columns[c]));
        buffer_append(w, out, &r->max, bounds_width(&table->columns[c]));
    }
}

static void bounds_read(const arraydb_table *table, bytes_reader *in, bounds *out) {
    const uint8_t *box = bytes_take(in, sizeof out->box);
    if (box) memcpy(&out->box, box, sizeof out->box);
    uint64_t count = bytes_read_varint(in);
    out->count = count >> 1;
    out->all_boxed = count & 1;
    for (int c = 0; c < table->column_count; c++) {
        row_range *r = &out->ranges[c];
        uint64_t flags = bytes_read(in, 1);
        *r = (row_range){{0}, {0}, flags & BOUNDS_HAS_VALUES, flags & BOUNDS_HAS_NULLS};
        if (bounds_width(&table->columns[c]) == 0) continue;
        r->min.u = bytes_read(in, sizeof r->min);
        r->max.u = bytes_read(in, sizeof r->max);
    }
}

unsigned bounds_top_level(const ledger_run *run) {
    unsigned level = 0;
    while (bounds_level_size(run, level) > 1) {
        level++;
    }
    return level;
}

int bounds_read_node(worker *w, const ledger *t, const ledger_run *run, unsigned level,
                     uint64_t index, uint8_t **entries, size_t *count) {
    size_t size = bounds_size(&t->table);
    *count = (size_t)BASE_MIN(bounds_level_size(run, level) - index * BOUNDS_FANOUT, BOUNDS_FANOUT);
    *entries = scratch_allocate(w, *count * size);
    if (!*entries) return ARRAYDB_NOMEM;
    ledger_key key;
    span value;
    int rc =
        store_get(w, t->txn.store, bounds_node_key(t, run->number, level, index, &key), &value);
    if (rc != ARRAYDB_OK) return rc;
    bytes_reader in = {value.bytes, value.size, !value.bytes};
    for (size_t i = 0; i < *count && !in.failed; i++) {
        bounds_read(&t->table, &in, (bounds *)(*entries + i * size));
    }
    return in.failed || in.left > 0 ? ledger_damaged(w, t, "its tree of bounds") : ARRAYDB_OK;
}

/* Stores the entries that wait at a level as a node, whose own entry then waits at the next. */
static int bounds_tree_flush(worker *w, const ledger *t, uint64_t run, bounds_tree *tree,
                             unsigned level) {
    size_t size = bounds_size(&t->table);
    buffer *waiting = &tree->waiting[level];
    bounds *parent = buffer_extend(w, &tree->waiting[level + 1], size);
    if (!parent) return ARRAYDB_NOMEM;
    bounds_clear(&t->table, parent);
    buffer node = {0};
    for (size_t at = 0; at < waiting->size; at += size) {
        bounds_extend(&t->table, parent, (const bounds *)(waiting->bytes + at));
        bounds_write(w, &t->table, (const bounds *)(waiting->bytes + at), &node);
    }
    waiting->size = 0;
    ledger_key room;
    span key = bounds_node_key(t, run, level, tree->nodes[level]++, &room);
    int rc = buffer_status(&node);
    if (rc == ARRAYDB_OK) rc = store_put(w, t->txn.store, key, (span){node.bytes, node.size});
    buffer_free(w, &node);
    return rc;
}

int bounds_tree_add(worker *w, const ledger *t, uint64_t run, bounds_tree *tree,
                    const bounds *block) {
    size_t size = bounds_size(&t->table);
    buffer_append(w, &tree->waiting[0], block, size);
    int rc = buffer_status(&tree->waiting[0]);
    for (unsigned level = 0; rc == ARRAYDB_OK; level++) {
        if (tree->waiting[level].size < BOUNDS_FANOUT * size) break;
        rc = bounds_tree_flush(w, t, run, tree, level);
    }
    return rc;
}

int bounds_tree_finish(worker *w, const ledger *t, const ledger_run *run, bounds_tree *tree) {
    int rc = ARRAYDB_OK;
    for (unsigned level = 0; level <= bounds_top_level(run) && rc == ARRAYDB_OK; level++) {
        if (tree->waiting[level].size > 0) rc = bounds_tree_flush(w, t, run->number, tree, level);
    }
    return rc;
}

void bounds_tree_free(worker *w, bounds_tree *tree) {
    for (size_t level = 0; level < BOUNDS_LEVELS; level++) {
        buffer_free(w, &tree->waiting[level]);
    }
}
