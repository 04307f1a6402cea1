/* split_prune.c: the shards that a condition of SQL rules out. A term that is not understood rules
 * out none. */
#include "split_select.h"

/* The terms that AND joins, or none if there is an OR beside them. */
static split_list split_parse_terms(split *s, const char *condition) {
    split_list terms = {0, split_allocate(s, (strlen(condition) + 1) * sizeof(const char *))};
    for (clause_token t = clause_first(condition); terms.items;) {
        const char *start = t.text;
        clause_skip_term(&t);
        terms.items[terms.count++] = split_cut(s, start, t.text);
        if (t.kind == CLAUSE_END) return terms;
        if (!clause_accept(&t, "and")) break;
    }
    return (split_list){0};
}

/* ---- Records ---- */

/* What follows `column =` in a term, or NULL. */
static const char *split_find_equal(const split_list *terms, const char *column) {
    for (int i = 0; i < terms->count; i++) {
        clause_token t = clause_first(terms->items[i]);
        if (clause_accept(&t, column) && clause_accept(&t, "=")) return t.text;
    }
    return NULL;
}

static void split_prune_records(split *s, const split_driver *driver, bool *chosen) {
    worker *w = s->job->w;
    arena *a = &s->job->arena;
    const row_source *rows = NULL;
    if (!split_check(s, w, shard_rows(w, s->job->snapshot, a, driver->set, NULL, &rows))) return;
    split_list terms = split_parse_terms(s, driver->condition);
    const char *near = split_find_equal(&terms, "_near");
    const char *radius = split_find_equal(&terms, "_radius");
    const char *text = driver->condition;
    if (near && radius) {
        text = split_format(s, "%s AND ST_DWithin(\"%w\", %s, %s)", text,
                            rows->table.columns[rows->geometry].name, near, radius);
    }
    buffer conditions = {0};
    bool is_complete;
    int rc = clause_parse(w, a, rows, text, &conditions, &is_complete);
    if (rc == ARRAYDB_OK && conditions.size > 0) {
        rc = search_filter(w, a, rows, (const void *)conditions.bytes,
                           conditions.size / sizeof(search_condition), &rows);
    }
    if (rc == ARRAYDB_OK) rc = shard_prune_rows(w, driver->set, rows, chosen);
    buffer_free(w, &conditions);
    split_check(s, w, rc);
}

/* ---- Keys ---- */

static bool split_has_text_keys(const shard_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        arraydb_type type = set->entries[i].greatest_key.type;
        if (type == ARRAYDB_TEXT || type == ARRAYDB_BLOB) return true;
    }
    return false;
}

static bool split_has_binary_keys(split *s, const shard_set *set) {
    const char *collation = NULL;
    int code = sqlite3_table_column_metadata(s->job->sql, "main", set->name, set->key, NULL,
                                             &collation, NULL, NULL, NULL);
    return code == SQLITE_OK && sqlite3_stricmp(collation, "BINARY") == 0;
}

/* Takes a literal that no affinity changes, and that compares with the keys as they are sorted. */
static bool split_take_key(split *s, const shard_set *set, clause_token *t, shard_key *out) {
    const char *start = t->text;
    bool is_text = t->kind == CLAUSE_STRING;
    clause_accept(t, "-");
    if (!is_text && t->kind != CLAUSE_NUMBER) return false;
    if (is_text ? !split_has_binary_keys(s, set) : split_has_text_keys(set)) return false;
    const char *literal = split_cut(s, start, split_pass(t));
    sqlite3_stmt *stmt =
        split_prepare(s->job, "SELECT %s, CAST(%s AS NUMERIC) = %s", literal, literal, literal);
    bool is_sure = split_step(s->job, stmt) && !(is_text && sqlite3_column_int(stmt, 1));
    if (is_sure && is_text) {
        const char *text = split_format(s, "%s", sqlite3_column_text(stmt, 0));
        *out = (shard_key){ARRAYDB_TEXT, .bytes = {(const uint8_t *)text, strlen(text)}};
    } else if (is_sure && sqlite3_column_type(stmt, 0) == SQLITE_INTEGER) {
        *out = (shard_key){ARRAYDB_INT64, .number.i = sqlite3_column_int64(stmt, 0)};
    } else if (is_sure) {
        *out = (shard_key){ARRAYDB_FLOAT64, .number.f = sqlite3_column_double(stmt, 0)};
    }
    sqlite3_finalize(stmt);
    return is_sure;
}

/* After `key IN (`. */
static void split_prune_list(split *s, const shard_set *set, clause_token t, bool *chosen) {
    bool *any = split_allocate(s, 2 * set->count);
    if (!any) return;
    bool *one = any + set->count;
    do {
        shard_key key;
        if (!split_take_key(s, set, &t, &key)) return;
        memset(one, true, set->count);
        shard_prune_keys(set, &key, &key, one);
        for (size_t i = 0; i < set->count; i++) {
            any[i] |= one[i];
        }
    } while (clause_accept(&t, ","));
    if (!clause_accept(&t, ")") || t.kind != CLAUSE_END) return;
    for (size_t i = 0; i < set->count; i++) {
        chosen[i] &= any[i];
    }
}

static void split_prune_term(split *s, const shard_set *set, const char *term, bool *chosen) {
    clause_token t = clause_first(term);
    bool is_name = t.kind == CLAUSE_WORD || t.kind == CLAUSE_QUOTED;
    if (!is_name || sqlite3_stricmp(split_unquote(s, &t), set->key) != 0) return;
    clause_advance(&t);
    clause_token test = t;
    clause_advance(&t);
    if (clause_is(&test, "in") && clause_accept(&t, "(")) {
        split_prune_list(s, set, t, chosen);
        return;
    }
    shard_key low;
    if (!split_take_key(s, set, &t, &low)) return;
    shard_key high = low;
    bool is_between = clause_is(&test, "between");
    if (is_between && !(clause_accept(&t, "and") && split_take_key(s, set, &t, &high))) return;
    if (t.kind != CLAUSE_END) return;
    bool has_both = is_between || clause_is(&test, "=") || clause_is(&test, "==");
    bool has_low = has_both || clause_is(&test, ">") || clause_is(&test, ">=");
    bool has_high = has_both || clause_is(&test, "<") || clause_is(&test, "<=");
    if (has_low || has_high)
        shard_prune_keys(set, has_low ? &low : NULL, has_high ? &high : NULL, chosen);
}

void split_prune(split *s, const split_driver *driver, bool *chosen) {
    if (!driver->condition || !split_ok(s)) return;
    if (driver->set->kind == SHARD_RECORDS) {
        split_prune_records(s, driver, chosen);
        return;
    }
    split_list terms = split_parse_terms(s, driver->condition);
    for (int i = 0; i < terms.count && driver->set->key; i++) {
        split_prune_term(s, driver->set, terms.items[i], chosen);
    }
}
