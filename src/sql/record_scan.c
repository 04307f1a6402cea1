/* record_scan.c: the cursor of a record table. It sees the rows as they were when it was opened.
 *
 * SQLite counts a column as used even if only the index tests it, and that is usually so for the
 * geometry. Nor does it tell apart the columns from the 64th on. Such a column is left out until
 * SQLite asks for it. The search then starts again, which gives the same rows in the same order. */
#include "record.h"

#include "share.h"

#include <stddef.h>

typedef struct record_scan {
    stream_cursor cursor;
    struct record_scan *next; /* of the connection */
    const row_source *rows;
    arena lasting; /* for the rows */
    arena asked;   /* for the request */
    bool *wanted;
    buffer found; /* rowids from record_points_find(), while they stand for rows with no columns */
    uint64_t passed;                         /* rows of this search before those at hand */
    size_t choice;                           /* the next of the request's */
    sqlite3_value *given[RECORD_RADIUS + 1]; /* _near and _radius, which SQLite may read back */
    record_plan plan;
    record_request request;
} record_scan;

static void record_reset(record_scan *scan) {
    stream_cursor_clear(&scan->cursor);
    arena_free(scan->cursor.worker, &scan->asked);
    for (size_t i = 0; i < BASE_COUNT(scan->given); i++) {
        if (scan->given[i]) sqlite3_value_free(scan->given[i]);
        scan->given[i] = NULL;
    }
    scan->choice = 0;
    scan->found.size = 0;
}

int record_close(sqlite3_vtab_cursor *base) {
    record_scan *scan = (record_scan *)base;
    record_table *table = (record_table *)base->pVtab;
    record_scan **link = &table->connection->scans;
    while (*link != scan) {
        link = &(*link)->next;
    }
    *link = scan->next;
    if (--table->cursor_count == 0) record_points_clear(table);
    record_reset(scan);
    buffer_free(scan->cursor.worker, &scan->found);
    arena_free(scan->cursor.worker, &scan->lasting);
    stream_cursor_detach(&scan->cursor);
    sqlite3_free(scan);
    return SQLITE_OK;
}

static int record_open_rows(record_scan *scan, const record_table *table) {
    worker *w = scan->cursor.worker;
    scratch_mark mark = scratch_save(w);
    int rc = record_open_source(w, table, scan->cursor.txn, &scan->lasting, &scan->rows);
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK) return rc;
    scan->wanted = arena_allocate(w, &scan->lasting, (size_t)table->table.column_count);
    return scan->wanted ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

int record_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
    record_table *table = (record_table *)base;
    record_scan *scan = sqlite3_malloc64(sizeof *scan);
    if (!scan) return SQLITE_NOMEM;
    memset(scan, 0, offsetof(record_scan, plan));
    scan->cursor.base.pVtab = base;
    scan->next = table->connection->scans;
    table->connection->scans = scan;
    table->cursor_count++;
    int rc = stream_cursor_attach(&scan->cursor, table->file, table->is_own,
                                  &table->file->share->worker);
    if (rc == SQLITE_OK) rc = stream_cursor_report(&scan->cursor, record_open_rows(scan, table));
    if (rc == SQLITE_OK) {
        *out = &scan->cursor.base;
    } else {
        record_close(&scan->cursor.base);
    }
    return rc;
}

/* ---- Searches ---- */

static int record_search(record_scan *scan) {
    stream_cursor *cursor = &scan->cursor;
    record_request *request = &scan->request;
    worker *w = cursor->worker;
    arena *a = &cursor->arena;
    size_t count = request->count;
    stream_cursor_clear(cursor);
    scan->passed = 0;
    if (request->choice_count > 0) request->conditions[count++] = request->choices[scan->choice++];
    scratch_mark mark = scratch_save(w);
    const row_source *rows = scan->rows;
    int rc = count > 0 ? search_filter(w, a, rows, request->conditions, count, &rows) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK && request->near.bytes) {
        rc = search_nearest(w, a, rows, scan->wanted, request->near, request->radius,
                            &cursor->stream);
    } else if (rc == ARRAYDB_OK) {
        rc = search_stream(w, a, rows, scan->wanted, &cursor->stream);
    }
    scratch_restore(w, mark);
    return stream_cursor_report(cursor, rc);
}

/* Moves on to the next rows, of this search or a later one. */
static int record_advance(record_scan *scan) {
    stream_cursor *cursor = &scan->cursor;
    scan->passed += cursor->rows.count;
    int rc = stream_cursor_fill(cursor);
    while (rc == SQLITE_OK && cursor->rows.count == 0 &&
           scan->choice < scan->request.choice_count) {
        rc = record_search(scan);
        if (rc == SQLITE_OK) rc = stream_cursor_fill(cursor);
    }
    return rc;
}

static record_note *record_note_of(const record_scan *scan) {
    record_table *table = (record_table *)scan->cursor.base.pVtab;
    record_note *note = &table->notes[scan->plan.number % RECORD_NOTED_PLANS];
    if (note->plan != scan->plan.number) *note = (record_note){.plan = scan->plan.number};
    return note;
}

/* Adds to the columns that are wanted. */
static void record_choose_columns(record_scan *scan) {
    const record_note *note = record_note_of(scan);
    bool has_list = note->count <= RECORD_NOTED_COLUMNS;
    uint64_t sure = scan->plan.used & ~(has_list ? scan->plan.unsure : 0);
    for (int column = 0; column < scan->rows->table.column_count; column++) {
        scan->wanted[column] |= record_has_column(sure, column);
    }
    for (int i = 0; has_list && i < note->count; i++) {
        scan->wanted[note->columns[i]] = true;
    }
}

/* Comes back to the row at hand, with one more column. */
static int record_search_again(record_scan *scan, int column) {
    stream_cursor *cursor = &scan->cursor;
    uint64_t row = scan->passed + cursor->at;
    record_note *note = record_note_of(scan);
    if (note->count < RECORD_NOTED_COLUMNS) note->columns[note->count] = column;
    note->count++;
    scan->wanted[column] = true;
    record_choose_columns(scan);
    if (scan->choice > 0) scan->choice--;
    int rc = record_search(scan);
    while (rc == SQLITE_OK && scan->passed + cursor->rows.count <= row) {
        scan->passed += cursor->rows.count;
        rc = stream_cursor_fill(cursor);
        if (rc == SQLITE_OK && cursor->rows.count == 0)
            rc = sql_fail(ARRAYDB_ERROR, "the rows changed while they were read",
                          &cursor->base.pVtab->zErrMsg);
    }
    if (rc == SQLITE_OK) cursor->at = (size_t)(row - scan->passed);
    return rc;
}

static int record_keep_given(record_scan *scan, sqlite3_value **values) {
    const record_plan *plan = &scan->plan;
    for (int n = 0; n < plan->count; n++) {
        int hidden = plan->terms[n].column - scan->rows->table.column_count;
        if (hidden != RECORD_NEAR && hidden != RECORD_RADIUS) break; /* they come first */
        scan->given[hidden] = sqlite3_value_dup(values[n]);
        if (!scan->given[hidden]) return SQLITE_NOMEM;
    }
    return SQLITE_OK;
}

/* What lies at a point, for one term of the plan. */
typedef struct record_answer {
    int term; /* or -1 */
    const int64_t *ids;
    size_t count;
} record_answer;

static int record_ask_point(record_scan *scan, sqlite3_value **values, record_answer *out) {
    record_table *table = (record_table *)scan->cursor.base.pVtab;
    *out = (record_answer){.term = -1};
    for (int n = 0; n < scan->plan.count; n++) {
        const record_term *term = &scan->plan.terms[n];
        double xyz[3];
        if (!record_points_suit(table, term, values[n], xyz)) continue;
        int rc = record_points_find(scan->cursor.worker, table, scan->cursor.txn, term, xyz,
                                    &out->ids, &out->count);
        if (out->ids) out->term = n;
        return rc;
    }
    return ARRAYDB_OK;
}

/* An answer to the only term needs no search. Its values are looked up as SQLite asks for them. */
static int record_give_answer(record_scan *scan, const record_answer *answer) {
    stream_cursor *cursor = &scan->cursor;
    scan->request.choice_count = 0;
    if (answer->count == 0) return SQLITE_OK;
    buffer_append(cursor->worker, &scan->found, answer->ids, answer->count * sizeof *answer->ids);
    if (scan->found.failed) return SQLITE_NOMEM;
    cursor->rows = (arraydb_rows){.count = answer->count, .ids = (const void *)scan->found.bytes};
    return SQLITE_OK;
}

static int record_start_search(record_scan *scan, sqlite3_value **values,
                               const record_answer *answer) {
    record_request *request = &scan->request;
    worker *w = scan->cursor.worker;
    record_choose_columns(scan);
    int rc = record_keep_given(scan, values);
    if (rc != SQLITE_OK) return rc;
    rc = record_request_of(w, &scan->asked, &scan->rows->table, &scan->plan, values, answer->term,
                           request);
    request->is_empty |= answer->ids && answer->count == 0;
    if (rc == ARRAYDB_OK && answer->ids && !request->is_empty) {
        rc = record_ids_condition(w, &scan->asked, answer->ids, answer->count,
                                  &request->conditions[request->count++]);
    }
    if (rc != ARRAYDB_OK || request->is_empty) return stream_cursor_report(&scan->cursor, rc);
    rc = record_search(scan);
    return rc == SQLITE_OK ? record_advance(scan) : rc;
}

int record_filter(sqlite3_vtab_cursor *base, int unused, const char *text, int count,
                  sqlite3_value **values) {
    (void)unused;
    record_scan *scan = (record_scan *)base;
    record_reset(scan);
    record_plan_read(text, &scan->plan);
    record_answer answer;
    int rc = record_ask_point(scan, values, &answer);
    if (rc != ARRAYDB_OK) return stream_cursor_report(&scan->cursor, rc);
    if (answer.ids && count == 1 && !scan->plan.lacks_near)
        return record_give_answer(scan, &answer);
    return record_start_search(scan, values, &answer);
}

/* ---- Rows ---- */

int record_next(sqlite3_vtab_cursor *base) {
    record_scan *scan = (record_scan *)base;
    return ++scan->cursor.at < scan->cursor.rows.count ? SQLITE_OK : record_advance(scan);
}

/* It may take scratch memory. */
static int record_value_at(const record_scan *scan, int column, row_value *out) {
    const stream_cursor *cursor = &scan->cursor;
    if (scan->found.size > 0) {
        return record_points_value(cursor->worker, (record_table *)cursor->base.pVtab, cursor->txn,
                                   scan->rows, cursor->rows.ids[cursor->at], column, out);
    }
    row_get(&scan->rows->table, column, &cursor->rows.columns[column], cursor->at, out);
    return ARRAYDB_OK;
}

static int record_result_found(record_scan *scan, sqlite3_context *context, int column) {
    scratch_mark mark = scratch_save(scan->cursor.worker);
    row_value value;
    int rc = record_value_at(scan, column, &value);
    if (rc == ARRAYDB_OK)
        record_result_value(context, scan->rows->table.columns[column].type, &value);
    scratch_restore(scan->cursor.worker, mark);
    return stream_cursor_report(&scan->cursor, rc);
}

int record_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int declared) {
    record_scan *scan = (record_scan *)base;
    const arraydb_rows *rows = &scan->cursor.rows;
    const arraydb_table *table = &scan->rows->table;
    int column = record_column_of(table, declared);
    int hidden = column - table->column_count;
    if (hidden < 0) {
        if (scan->found.size > 0) return record_result_found(scan, context, column);
        int rc = scan->wanted[column] ? SQLITE_OK : record_search_again(scan, column);
        if (rc != SQLITE_OK) return rc;
        record_result(context, table, column, &rows->columns[column], scan->cursor.at);
    } else if (hidden == RECORD_DISTANCE) {
        if (rows->distances) sqlite3_result_double(context, rows->distances[scan->cursor.at]);
    } else if (scan->given[hidden]) {
        sqlite3_result_value(context, scan->given[hidden]);
    }
    return SQLITE_OK;
}

int record_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    const stream_cursor *cursor = (stream_cursor *)base;
    *id = cursor->rows.ids[cursor->at];
    return SQLITE_OK;
}

static bool record_stands_on(const record_scan *scan, span wkb) {
    const stream_cursor *cursor = &scan->cursor;
    if (cursor->at >= cursor->rows.count) return false;
    scratch_mark mark = scratch_save(cursor->worker);
    row_value value;
    bool is_same = record_value_at(scan, scan->rows->geometry, &value) == ARRAYDB_OK &&
                   value.bytes.size == wkb.size &&
                   memcmp(value.bytes.bytes, wkb.bytes, wkb.size) == 0;
    scratch_restore(cursor->worker, mark);
    return is_same;
}

void record_blame(worker *w, const sql_connection *connection, span wkb) {
    const record_scan *scan = connection->scans;
    while (scan && !record_stands_on(scan, wkb)) {
        scan = scan->next;
    }
    if (!scan) return;
    worker_add_context(w, "row %" PRId64 " of %s", scan->cursor.rows.ids[scan->cursor.at],
                       scan->rows->name);
}
