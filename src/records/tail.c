/* tail.c: rows one after another, under keys that are numbered from 0 without a gap. */
#include "tail.h"

#include <stdlib.h>

/* What a value starts with. Text and the like start with TAIL_VALUE plus their size. */
enum {
    TAIL_NULL,
    TAIL_VALUE
};

typedef struct tail_row {
    int64_t id;
    span values;
    span whole;
} tail_row;

span tail_key(const ledger *t, uint64_t index, ledger_key *key) {
    return ledger_item_key(t, KEY_RECORD_TAIL, 0, index, key);
}

static int tail_get(worker *w, const ledger *t, uint64_t index, span *value) {
    ledger_key key;
    int rc = store_get(w, t->txn.store, tail_key(t, index, &key), value);
    return rc == ARRAYDB_OK && !value->bytes ? ledger_damaged(w, t, "its tail") : rc;
}

static int tail_put(worker *w, const ledger *t, uint64_t index, const buffer *value) {
    ledger_key key;
    int rc = buffer_status(value);
    if (rc != ARRAYDB_OK) return rc;
    return store_put(w, t->txn.store, tail_key(t, index, &key), (span){value->bytes, value->size});
}

/* False at the end, and for bytes that are no row. */
static bool tail_next(bytes_reader *in, tail_row *row) {
    if (in->left == 0) return false;
    row->whole.bytes = in->at;
    row->id = bytes_unzigzag(bytes_read_varint(in));
    uint64_t size = bytes_read_varint(in);
    row->values = (span){bytes_take(in, size), (size_t)size};
    row->whole.size = (size_t)(in->at - row->whole.bytes);
    return !in->failed;
}

/* ---- Writing ---- */

static void tail_encode(worker *w, const arraydb_table *table, const arraydb_rows *rows, size_t row,
                        buffer *out) {
    for (int c = 0; c < table->column_count; c++) {
        arraydb_type type = row_number_type(table->columns[c].type);
        row_value value;
        row_get(table, c, &rows->columns[c], row, &value);
        if (value.is_null) {
            ledger_put_varint(w, out, TAIL_NULL);
        } else if (type == ARRAYDB_NULL) {
            ledger_put_varint(w, out, TAIL_VALUE + value.bytes.size);
            buffer_append(w, out, value.bytes.bytes, value.bytes.size);
        } else {
            uint8_t bytes[1 + sizeof(number)] = {TAIL_VALUE};
            number_store(type, value.number, bytes + 1);
            buffer_append(w, out, bytes, 1 + type_size(type));
        }
    }
}

int tail_append(worker *w, ledger *t, const arraydb_rows *rows) {
    scratch_mark mark = scratch_save(w);
    buffer value = {0};
    buffer row = {0};
    span last = {0};
    int rc = ARRAYDB_OK;
    if (t->tail_keys > 0) rc = tail_get(w, t, t->tail_keys - 1, &last);
    t->tail_keys = BASE_MAX(t->tail_keys, 1);
    buffer_append(w, &value, last.bytes, last.size);
    for (size_t i = 0; i < rows->count && rc == ARRAYDB_OK; i++) {
        row.size = 0;
        tail_encode(w, &t->table, rows, i, &row);
        rc = buffer_status(&row);
        bool is_full = value.size + row.size + (size_t)2 * BYTES_VARINT_MAX > STORE_MAX_INLINE;
        if (rc == ARRAYDB_OK && value.size > 0 && is_full) {
            bool is_changed = i > 0;
            if (is_changed) rc = tail_put(w, t, t->tail_keys - 1, &value);
            t->tail_keys++;
            value.size = 0;
        }
        size_t start = value.size;
        ledger_put_varint(w, &value, bytes_zigzag(rows->ids[i]));
        ledger_put_varint(w, &value, row.size);
        buffer_append(w, &value, row.bytes, row.size);
        t->tail_rows++;
        t->tail_size += value.size - start;
    }
    if (rc == ARRAYDB_OK) rc = tail_put(w, t, t->tail_keys - 1, &value);
    buffer_free(w, &value);
    buffer_free(w, &row);
    scratch_restore(w, mark);
    return rc;
}

static int tail_compare_ids(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The bytes of deleted rows stay counted, so that the number of keys stays small too. */
int tail_delete(worker *w, ledger *t, const int64_t *ids, size_t count) {
    buffer kept = {0};
    int rc = ARRAYDB_OK;
    for (uint64_t index = 0; index < t->tail_keys && rc == ARRAYDB_OK; index++) {
        scratch_mark mark = scratch_save(w);
        span value;
        rc = tail_get(w, t, index, &value);
        bytes_reader in = {value.bytes, value.size, false};
        uint64_t before = t->tail_rows;
        kept.size = 0;
        buffer_append(w, &kept, NULL, 0);
        for (tail_row row; rc == ARRAYDB_OK && tail_next(&in, &row);) {
            if (bsearch(&row.id, ids, count, sizeof *ids, tail_compare_ids)) {
                t->tail_rows--;
            } else {
                buffer_append(w, &kept, row.whole.bytes, row.whole.size);
            }
        }
        if (rc == ARRAYDB_OK) rc = buffer_status(&kept);
        if (rc == ARRAYDB_OK && in.failed) rc = ledger_damaged(w, t, "its tail");
        if (rc == ARRAYDB_OK && t->tail_rows != before) rc = tail_put(w, t, index, &kept);
        scratch_restore(w, mark);
    }
    buffer_free(w, &kept);
    return rc == ARRAYDB_OK && t->tail_rows == 0 ? tail_clear(w, t) : rc;
}

int tail_clear(worker *w, ledger *t) {
    ledger_key key;
    bool has_keys = t->tail_keys > 0;
    t->tail_rows = 0;
    t->tail_size = 0;
    t->tail_keys = 0;
    return has_keys ? ledger_clear(w, t, ledger_table_key(t, KEY_RECORD_TAIL, &key)) : ARRAYDB_OK;
}

/* ---- Reading ---- */

static bool tail_decode(worker *w, const arraydb_table *table, const tail_row *row,
                        row_builder *to) {
    bytes_reader in = {row->values.bytes, row->values.size, false};
    row_add_ids(w, to, &row->id, NULL, 1);
    for (int c = 0; c < table->column_count; c++) {
        arraydb_type type = row_number_type(table->columns[c].type);
        uint64_t start = bytes_read_varint(&in);
        row_value value = {.is_null = start == TAIL_NULL};
        if (!value.is_null) {
            uint64_t size = type == ARRAYDB_NULL ? start - TAIL_VALUE : type_size(type);
            value.bytes = (span){bytes_take(&in, size), (size_t)size};
            if (in.failed) return false;
            if (type != ARRAYDB_NULL) value.number = number_load(type, value.bytes.bytes);
        }
        row_add(w, to, c, &value);
    }
    return !in.failed && in.left == 0;
}

int tail_read_key(worker *w, const ledger *t, uint64_t index, row_builder *to) {
    scratch_mark mark = scratch_save(w);
    span value;
    int rc = tail_get(w, t, index, &value);
    bytes_reader in = {value.bytes, value.size, false};
    for (tail_row row; rc == ARRAYDB_OK && !in.failed && tail_next(&in, &row);) {
        in.failed = !tail_decode(w, &t->table, &row, to);
    }
    scratch_restore(w, mark);
    return in.failed ? ledger_damaged(w, t, "its tail") : rc;
}

int tail_read(worker *w, const ledger *t, row_builder *to) {
    int rc = ARRAYDB_OK;
    for (uint64_t index = 0; index < t->tail_keys && rc == ARRAYDB_OK; index++) {
        rc = tail_read_key(w, t, index, to);
    }
    return rc;
}

int tail_read_ids(worker *w, const ledger *t, int64_t ids[TAIL_MOST_ROWS]) {
    size_t count = 0;
    int rc = ARRAYDB_OK;
    for (uint64_t index = 0; index < t->tail_keys && rc == ARRAYDB_OK; index++) {
        scratch_mark mark = scratch_save(w);
        span value;
        rc = tail_get(w, t, index, &value);
        bytes_reader in = {value.bytes, value.size, false};
        for (tail_row row; rc == ARRAYDB_OK && count < TAIL_MOST_ROWS && tail_next(&in, &row);) {
            ids[count++] = row.id;
        }
        scratch_restore(w, mark);
    }
    return rc == ARRAYDB_OK && count != t->tail_rows ? ledger_damaged(w, t, "its tail") : rc;
}
