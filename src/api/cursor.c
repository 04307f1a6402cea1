/* cursor.c: searching a record table from C. */
#include "handle.h"

#include "../records/search.h"

struct arraydb_cursor {
    arraydb *db;
    arena arena; /* which holds the cursor too */
    store_txn *snapshot;
    row_stream *rows;
    uint64_t left; /* rows until the limit */
    int failure;   /* a cursor that has failed gives no more rows */
};

static int api_search_filter(worker *w, arena *a, const arraydb_search *search,
                             const row_source **rows) {
    search_condition conditions[3];
    size_t count = 0;
    const double *edges = search->window;
    if (edges) {
        if (isnan(edges[0]) || isnan(edges[2]) || !(edges[1] <= edges[3])) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "a window is west, south, east and north, not %g, %g, %g and %g",
                               edges[0], edges[1], edges[2], edges[3]);
        }
        if (edges[0] > edges[2] && geo_metric_of((*rows)->table.srid) != GEO_SPHERE) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "%s lies in a plane, so a window cannot run from %g back to %g",
                               (*rows)->name, edges[0], edges[2]);
        }
        conditions[count++] = (search_condition){.test = SEARCH_WINDOW,
                                                 .box = {edges[0], edges[1], edges[2], edges[3]}};
    }
    if (search->times) {
        if ((*rows)->time < 0)
            return worker_fail(w, ARRAYDB_ERROR, "%s has no column of times", (*rows)->name);
        conditions[count++] = (search_condition){.test = SEARCH_RANGE,
                                                 .column = (*rows)->time,
                                                 .low.i = search->times[0],
                                                 .high.i = search->times[1]};
    }
    if (search->id) {
        conditions[count++] =
            (search_condition){.test = SEARCH_IDS, .ids = search->id, .id_count = 1};
    }
    int rc = search_filter(w, a, *rows, conditions, count, rows);
    return rc == ARRAYDB_OK && search->where ? search_where(w, a, *rows, search->where, rows) : rc;
}

static int api_search_columns(worker *w, arena *a, const row_source *rows, const char *const *names,
                              bool **out) {
    *out = arena_allocate(w, a, (size_t)rows->table.column_count * sizeof **out);
    if (!*out) return ARRAYDB_NOMEM;
    for (; *names; names++) {
        int column = row_column_named(&rows->table, *names);
        if (column < 0)
            return worker_fail(w, ARRAYDB_RANGE, "%s has no column %s", rows->name, *names);
        (*out)[column] = true;
    }
    return ARRAYDB_OK;
}

static int api_search_start(worker *w, arraydb_cursor *cursor, const char *name,
                            const arraydb_search *search) {
    arena *a = &cursor->arena;
    array_txn txn;
    int rc = api_snapshot(cursor->db, &txn);
    cursor->snapshot = txn.store;
    const row_source *rows;
    bool *wanted = NULL;
    if (rc == ARRAYDB_OK) rc = search_open_name(w, txn, a, name, &rows);
    if (rc == ARRAYDB_OK) rc = api_search_filter(w, a, search, &rows);
    if (rc == ARRAYDB_OK && search->columns)
        rc = api_search_columns(w, a, rows, search->columns, &wanted);
    if (rc != ARRAYDB_OK) return rc;
    if (!search->around) return search_stream(w, a, rows, wanted, &cursor->rows);
    uint8_t point[GEO_POINT_SIZE_MAX];
    size_t size = geo_write_point(search->around[0], search->around[1], NAN, 0, point);
    return search_nearest(w, a, rows, wanted, (span){point, size},
                          search->radius ? *search->radius : (double)INFINITY, &cursor->rows);
}

int arraydb_records_search(arraydb *db, const char *name, const arraydb_search *search,
                           arraydb_cursor **cursor) {
    static const arraydb_search everything = {0};
    if (cursor) *cursor = NULL;
    if (!db) return ARRAYDB_MISUSE;
    worker *w = api_start(db);
    if (!name || !cursor) return worker_fail(w, ARRAYDB_MISUSE, "the name or the cursor is NULL");
    if (!search) search = &everything;
    if (search->radius && !search->around) {
        return worker_fail(w, ARRAYDB_MISUSE, "a search with a radius needs a point to be around");
    }
    arena a = {0};
    arraydb_cursor *made = arena_allocate(w, &a, sizeof *made);
    if (!made) return ARRAYDB_NOMEM;
    *made =
        (arraydb_cursor){.db = db, .arena = a, .left = search->limit ? search->limit : UINT64_MAX};
    db->statement_count++;
    scratch_mark mark = scratch_save(w);
    int rc = api_search_start(w, made, name, search);
    scratch_restore(w, mark);
    if (rc == ARRAYDB_OK) {
        *cursor = made;
    } else {
        arraydb_cursor_close(made);
    }
    return rc;
}

int arraydb_cursor_next(arraydb_cursor *cursor, arraydb_rows *rows) {
    if (rows) *rows = (arraydb_rows){0};
    if (!cursor) return ARRAYDB_MISUSE;
    worker *w = api_start(cursor->db);
    if (!rows) return worker_fail(w, ARRAYDB_MISUSE, "the rows are NULL");
    if (cursor->failure) return worker_fail(w, cursor->failure, "the cursor has failed before");
    if (cursor->left == 0) return ARRAYDB_DONE;
    cursor->failure = cursor->rows->next(w, cursor->rows, rows);
    if (cursor->failure) return cursor->failure;
    rows->count = (size_t)BASE_MIN(rows->count, cursor->left);
    cursor->left -= rows->count;
    return rows->count > 0 ? ARRAYDB_ROW : ARRAYDB_DONE;
}

int arraydb_cursor_close(arraydb_cursor *cursor) {
    if (!cursor) return ARRAYDB_OK;
    arraydb_cursor last = *cursor;
    worker *w = &last.db->runtime.caller;
    arena_free(w, &last.arena);
    store_end(w, last.snapshot);
    last.db->statement_count--;
    return ARRAYDB_OK;
}
