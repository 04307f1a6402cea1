/* search_open.c: the rows that a text names. */
#include "search.h"

#include "../array/cache.h"
#include "../catalog/catalog.h"
#include "afar.h"
#include "records.h"
#include "search_clause.h"
#include "search_ids.h"

static int search_open_sharded(worker *w, array_txn txn, arena *a, const char *name,
                               const row_source **out) {
    const cache_shards *shards = txn.cache ? cache_external_of(txn.cache)->shards : NULL;
    if (shards) return shards->open_rows(w, txn, a, name, out);
    return worker_fail(w, ARRAYDB_ERROR, "the sharded table '%s' cannot be read here", name);
}

int search_open_name(worker *w, array_txn txn, arena *a, const char *name, const row_source **out) {
    static int (*const openers[])(worker *, array_txn, arena *, const char *,
                                  const row_source **) = {
        [CATALOG_RECORDS] = records_open,
        [CATALOG_EXTERNAL_RECORDS] = afar_open,
        [CATALOG_SHARDED_RECORDS] = search_open_sharded,
    };
    scratch_mark mark = scratch_save(w);
    catalog_entry entry;
    int rc = catalog_find(w, txn.store, name, &entry);
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK) return rc;
    bool is_known = (size_t)entry.kind < BASE_COUNT(openers) && openers[entry.kind];
    /* Of any other name, records_open() says what it is instead. */
    return openers[is_known ? entry.kind : CATALOG_RECORDS](w, txn, a, name, out);
}

static int search_require_sql(worker *w, const char *text) {
    if (w->runtime->host) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "\"%s\" needs SQL, so it needs a handle of a SQLite connection: "
                       "see arraydb_from_sqlite()",
                       text);
}

/* ---- Conditions ---- */

static int search_select_ids(worker *w, const char *name, const char *condition, search_ids *ids) {
    const row_host *host = w->runtime->host;
    arena a = {0};
    row_stream *stream = NULL;
    int rc = host->select_ids(w, host, &a, name, condition, &stream);
    while (rc == ARRAYDB_OK) {
        arraydb_rows rows;
        rc = stream->next(w, stream, &rows);
        if (rc != ARRAYDB_OK || rows.count == 0) break;
        if (stream->table.columns[0].type == ARRAYDB_INT64) {
            rc = search_ids_add(w, ids, rows.columns[0].values, rows.count);
        } else {
            rc = worker_fail(w, ARRAYDB_ERROR, "expected a condition, not \"%s\"", condition);
        }
    }
    arena_free(w, &a);
    return rc;
}

int search_where(worker *w, arena *a, const row_source *rows, const char *condition,
                 const row_source **out) {
    arena parsed = {0};
    buffer conditions = {0};
    search_ids ids = {0};
    bool is_complete;
    int rc = clause_parse(w, &parsed, rows, condition, &conditions, &is_complete);
    if (rc == ARRAYDB_OK && !is_complete) {
        rc = search_require_sql(w, condition);
        if (rc == ARRAYDB_OK) rc = search_select_ids(w, rows->name, condition, &ids);
        search_condition rest = {0};
        if (rc == ARRAYDB_OK) rc = search_ids_finish(w, &ids, &rest);
        buffer_append(w, &conditions, &rest, sizeof rest);
    }
    if (rc == ARRAYDB_OK) rc = buffer_status(&conditions);
    if (rc == ARRAYDB_OK) {
        rc = search_filter(w, a, rows, (const void *)conditions.bytes,
                           conditions.size / sizeof(search_condition), out);
    }
    search_ids_free(w, &ids);
    buffer_free(w, &conditions);
    arena_free(w, &parsed);
    return rc;
}

/* ---- Texts ---- */

static int search_open_select(worker *w, arena *a, const char *text, const row_source **out) {
    const row_host *host = w->runtime->host;
    row_stream *stream;
    int rc = search_require_sql(w, text);
    if (rc == ARRAYDB_OK) rc = host->select(w, host, a, text, &stream);
    return rc == ARRAYDB_OK ? row_source_of_stream(w, a, "the SELECT", stream, out) : rc;
}

int search_open(worker *w, array_txn txn, arena *a, const char *text, const row_source **out) {
    *out = NULL;
    if (clause_starts_select(text)) return search_open_select(w, a, text, out);
    clause_token first = clause_first(text);
    clause_token next = first;
    clause_advance(&next);
    bool has_condition = clause_accept(&next, "where");
    if ((first.kind != CLAUSE_WORD && first.kind != CLAUSE_QUOTED) ||
        has_condition != (next.kind != CLAUSE_END)) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "expected a table, a table with WHERE and a condition, or a SELECT, "
                           "not \"%s\"",
                           text);
    }
    const char *name = clause_unquote(w, a, &first);
    int rc = name ? search_open_name(w, txn, a, name, out) : ARRAYDB_NOMEM;
    return rc == ARRAYDB_OK && has_condition ? search_where(w, a, *out, next.text, out) : rc;
}
