/* record_points.c: keeps a table's shapes ready while a statement asks what lies at one point after
 * another, as in ON ST_Contains(zones.geom, places.geom).
 *
 * A subquery opens a new cursor for each point before it closes the last, so this is the table's,
 * for as long as any cursor is open. */
#include "record.h"

#include "share.h"

#define RECORD_POINTS_UNAIDED 3 /* searches, before it pays */

void record_points_clear(record_table *table) {
    record_points *kept = &table->points;
    worker *w = &table->file->share->worker;
    arena_free(w, &kept->arena);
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

/* The first condition that relates the rows to a point, or NULL. */
static search_condition *record_points_condition(record_request *request, int srid, double xyz[3]) {
    for (size_t i = 0; i < request->count; i++) {
        search_condition *c = &request->conditions[i];
        if (c->test == SEARCH_RELATION && c->relation != RELATION_DISJOINT &&
            row_plain_point(c->bytes, srid, xyz) && !isnan(xyz[0]))
            return c;
    }
    return NULL;
}

int record_points_answer(worker *w, arena *a, record_table *table, array_txn txn,
                         record_request *request) {
    record_points *kept = &table->points;
    double xyz[3];
    if (table->table.shape == ARRAYDB_POINT) return ARRAYDB_OK;
    search_condition *c = record_points_condition(request, table->table.srid, xyz);
    if (!c) return ARRAYDB_OK;
    if (kept->stamp != store_stamp(txn.store)) record_points_clear(table);
    kept->stamp = store_stamp(txn.store);
    if (!kept->pointer && kept->searches++ < RECORD_POINTS_UNAIDED) return ARRAYDB_OK;
    const int64_t *ids = NULL;
    size_t count = 0;
    int rc = kept->pointer ? ARRAYDB_OK : record_points_start(w, table, txn);
    if (rc == ARRAYDB_OK)
        rc = search_pointer_find(w, kept->pointer, c->relation, xyz[0], xyz[1], &ids, &count);
    request->is_empty |= count == 0;
    return rc == ARRAYDB_OK && count > 0 ? record_ids_condition(w, a, ids, count, c) : rc;
}
