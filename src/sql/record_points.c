/* record_points.c: keeps a table's shapes ready while a statement asks what lies at one point after
 * another, as in ON ST_Contains(zones.geom, places.geom).
 *
 * A subquery opens a new cursor for each point before it closes the last, so this is the table's,
 * for as long as any cursor is open. */
#include "record.h"

#include "share.h"

#define RECORD_POINTS_UNAIDED 3 /* searches, before it pays */
#define RECORD_MEMOS 4096
#define RECORD_MEMO_BYTES 96

/* A short value of a row that was found, since the same few rows come again and again. */
typedef struct record_memo {
    uint64_t stamp;
    int64_t id;
    int column; /* from 1 */
    bool is_null;
    uint8_t size;
    number number;
    uint8_t bytes[RECORD_MEMO_BYTES];
} record_memo;

void record_points_clear(record_table *table) {
    record_points *kept = &table->points;
    worker *w = &table->file->share->worker;
    arena_free(w, &kept->arena);
    memory_free(w, kept->memos);
    store_end(w, kept->txn.store);
    *kept = (record_points){0};
}

static int record_points_start(worker *w, record_table *table, array_txn txn) {
    record_points *kept = &table->points;
    const row_source *rows = NULL;
    kept->txn.cache = txn.cache;
    scratch_mark mark = scratch_save(w);
    int rc = store_fork(w, txn.store, &kept->txn.store);
    if (rc == ARRAYDB_OK) rc = record_open_source(w, table, kept->txn, &kept->arena, &rows);
    if (rc == ARRAYDB_OK) rc = search_pointer_new(w, &kept->arena, rows, &kept->pointer);
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK) record_points_clear(table);
    return rc;
}

bool record_points_suit(const record_table *table, const record_term *term, sqlite3_value *value,
                        double xyz[3]) {
    if (table->table.shape == ARRAYDB_POINT || term->op < SQLITE_INDEX_CONSTRAINT_FUNCTION ||
        term->op == SQLITE_INDEX_CONSTRAINT_FUNCTION + RELATION_DISJOINT ||
        sqlite3_value_type(value) != SQLITE_BLOB)
        return false;
    span wkb = {sqlite3_value_blob(value), (size_t)sqlite3_value_bytes(value)};
    return wkb.bytes && row_plain_point(wkb, table->table.srid, xyz) && !isnan(xyz[0]);
}

int record_points_find(worker *w, record_table *table, array_txn txn, const record_term *term,
                       const double xyz[3], const int64_t **ids, size_t *count) {
    static const int64_t none = 0;
    record_points *kept = &table->points;
    *ids = NULL;
    *count = 0;
    if (kept->stamp != store_stamp(txn.store)) record_points_clear(table);
    kept->stamp = store_stamp(txn.store);
    if (!kept->pointer && kept->searches++ < RECORD_POINTS_UNAIDED) return ARRAYDB_OK;
    relation_kind relation = (relation_kind)(term->op - SQLITE_INDEX_CONSTRAINT_FUNCTION);
    int rc = kept->pointer ? ARRAYDB_OK : record_points_start(w, table, txn);
    if (rc == ARRAYDB_OK)
        rc = search_pointer_find(w, kept->pointer, relation, xyz[0], xyz[1], ids, count);
    if (*count == 0) *ids = &none;
    return rc;
}

/* ---- Values ---- */

static int record_points_read(worker *w, const row_source *rows, int64_t id, int column,
                              row_value *out) {
    row_block block;
    row_part part;
    size_t row = SIZE_MAX;
    int rc = rows->methods->find(w, rows, id, &block, &row);
    if (rc != ARRAYDB_OK) return rc;
    if (row == SIZE_MAX)
        return worker_fail(w, ARRAYDB_CORRUPT, "row %" PRId64 " of %s is lost", id, rows->name);
    rc = rows->methods->fetch(w, rows, &block, column, row / ROW_GROUP, 1, &part);
    if (rc == ARRAYDB_OK) row_get(&rows->table, column, &part.values, row % ROW_GROUP, out);
    return rc;
}

int record_points_value(worker *w, record_table *table, array_txn txn, const row_source *rows,
                        int64_t id, int column, row_value *out) {
    record_points *kept = &table->points;
    if (!kept->memos) kept->memos = memory_allocate_zeroed(w, RECORD_MEMOS * sizeof *kept->memos);
    if (!kept->memos) return ARRAYDB_NOMEM;
    uint64_t stamp = store_stamp(txn.store);
    record_memo *memo = &kept->memos[((uint64_t)id + 1549 * (uint64_t)column) % RECORD_MEMOS];
    if (memo->stamp == stamp && memo->id == id && memo->column == column + 1) {
        out->is_null = memo->is_null;
        out->number = memo->number;
        out->bytes = (span){memo->bytes, memo->size};
        return ARRAYDB_OK;
    }
    int rc = record_points_read(w, rows, id, column, out);
    if (rc != ARRAYDB_OK || out->bytes.size > RECORD_MEMO_BYTES) return rc;
    *memo = (record_memo){stamp,       id, column + 1, out->is_null, (uint8_t)out->bytes.size,
                          out->number, {0}};
    memcpy(memo->bytes, out->bytes.bytes, out->bytes.size);
    return ARRAYDB_OK;
}
