/* split_sql.c: queries of SQL. A partial result has the rows that a task's statement gives. */
#include "split_select.h"

#define SPLIT_MODEL "arraydb_model"

static const char *const split_driver_names[] = {
    [SPLIT_SHARDS] = "shards", [SPLIT_RANGE] = "range", [SPLIT_ZONES] = "zones"};

static bool split_is_driven_by(split *s, split_driver_kind kind) {
    const char *name = split_get(s->job, "driver");
    return name && strcmp(name, split_driver_names[kind]) == 0;
}

/* Makes the table for the tasks' rows, and the views through which the merge reads it. The first
 * part of a compound gives no rows, but gives the columns their collations, and its OFFSET keeps
 * SQLite from taking it apart. */
static void split_create_gathered(split *s) {
    split_file *job = s->job;
    const char *none = "SELECT * FROM (SELECT * FROM " SPLIT_MODEL " LIMIT 0) WHERE 0";
    split_execute(job, "CREATE TEMP VIEW " SPLIT_MODEL "%s AS %s", split_get(job, "names"),
                  split_get(job, "model"));
    split_execute(job, "CREATE TEMP TABLE " SPLIT_ROWS " AS %s", none);
    split_execute(job,
                  "CREATE TEMP VIEW " SPLIT_GATHERED " AS %s UNION ALL SELECT * FROM " SPLIT_ROWS
                  " LIMIT -1 OFFSET 0",
                  none);
    const char *partials = split_get(job, "partials");
    if (partials) split_execute(job, "CREATE TEMP VIEW partials AS %s", partials);
}

/* ---- Planning ---- */

static sqlite3_stmt *split_prepare_select(split *s, const char *text, const char *what) {
    static const char *const outsiders[] = {"arraydb_exec", "array_open", "load_extension"};
    sqlite3_stmt *stmt = NULL;
    const char *tail = "";
    if (!clause_starts_select(text)) split_refuse(s, "%s must be one SELECT", what);
    if (!split_ok(s)) return NULL;
    split_check_sql(s->job, sqlite3_prepare_v2(s->job->sql, text, -1, &stmt, &tail));
    if (clause_first(tail + strspn(tail, "; \t\r\n")).kind != CLAUSE_END)
        split_refuse(s, "%s must be one SELECT", what);
    if (!sqlite3_stmt_readonly(stmt)) split_refuse(s, SPLIT_WRITES);
    if (sqlite3_bind_parameter_count(stmt) > 0) split_refuse(s, "%s has parameters", what);
    for (size_t i = 0; i < BASE_COUNT(outsiders); i++) {
        if (split_has_word(text, outsiders[i]))
            split_refuse(s, "%s calls %s(), and tasks only read this file", what, outsiders[i]);
    }
    return stmt;
}

/* Notes the columns of the answer, and finalizes the statement that has them. */
static void split_note_columns(split *s, sqlite3_stmt *stmt) {
    int count = sqlite3_column_count(stmt);
    const char **names = split_allocate(s, 2 * (size_t)count * sizeof(const char *));
    const char *list = "";
    for (int i = 0; names && i < count; i++) {
        const char *type = sqlite3_column_decltype(stmt, i);
        names[i] = split_format(s, "%s", sqlite3_column_name(stmt, i));
        /* Outside a strict table, ANY would turn texts into numbers. */
        bool has_type = type && *type && sqlite3_stricmp(type, "ANY") != 0;
        names[count + i] = has_type ? split_format(s, "\"%w\"", type) : "";
        list = split_format(s, "%s%sc%d AS \"%w\"", list, i > 0 ? ", " : "", i, names[i]);
    }
    sqlite3_finalize(stmt);
    if (!names) return;
    split_put(s->job, SPLIT_NOTE_COLUMNS, split_define_columns(s, names, names + count, count));
    split_put(s->job, SPLIT_NOTE_SHOW_SQL, split_format(s, "SELECT %s FROM " SPLIT_ROWS, list));
}

static void split_plan_shards(split *s, const split_driver *driver) {
    const shard_set *set = driver->set;
    bool *chosen = split_allocate(s, set->count + 1);
    if (!chosen) return;
    memset(chosen, true, set->count);
    split_prune(s, driver, chosen);
    for (size_t i = 0; i < set->count; i++) {
        s->shards_read -= !chosen[i];
        split_share share = {.lo = (int64_t)i, .hi = (int64_t)i};
        if (chosen[i]) split_add_unit(s, share, set->entries[i].weight, set, i);
    }
    split_put(s->job, "set", set->name);
    split_copy_set(s->job, set->name, s->job, SPLIT_PART);
    split_execute(s->job, set->kind == SHARD_TABLE ? "CREATE VIRTUAL TABLE " SPLIT_PART
                                                     " USING arraydb_sharded"
                                                   : "SELECT arraydb_refresh()");
}

/* Which shards a range reads is not known, so each is taken to read its share of all. */
static void split_plan_range(split *s, const split_driver *driver) {
    uint64_t weight = 0;
    for (shard_set *const *set = split_list_sets(s); *set; set++) {
        for (size_t i = 0; i < (*set)->count; i++) {
            weight = size_add(weight, (*set)->entries[i].weight);
        }
    }
    uint64_t extent = size_add((uint64_t)driver->hi - (uint64_t)driver->lo, 1);
    uint64_t count = split_unit_count(s->shards_read, extent);
    for (uint64_t n = 0; n < count; n++) {
        split_add_unit(s, split_range_part(driver->lo, driver->hi, n, count), weight / count,
                       split_list_sets(s)[0], 0);
    }
}

static split_statements split_plan_driver(split *s, const split_select *whole, bool has_merge) {
    split_select divided = *whole;
    split_driver driver = {0};
    split_statements statements = {0};
    if (!split_find_driver(s, &divided, has_merge, &driver)) return statements;
    split_put(s->job, "driver", split_driver_names[driver.kind]);
    const char *text = split_compose(s, &divided);
    if (driver.kind == SPLIT_ZONES || driver.task_call) {
        statements = (split_statements){
            driver.task_call ? split_format(s, "SELECT * FROM %s", driver.task_call) : NULL,
            split_format(s, "SELECT * FROM %s", driver.whole_call), "", text};
        if (has_merge) split_put(s->job, "partials", text);
    } else if (has_merge) {
        statements = (split_statements){text, split_compose(s, whole), "", NULL};
        split_put(s->job, "partials", "SELECT * FROM " SPLIT_GATHERED);
    } else {
        split_rewrite(s, whole, &divided, &driver, &statements);
    }
    if (driver.kind == SPLIT_ZONES) {
        split_zonal_plan(s, &driver);
        return statements;
    }
    for (shard_set *const *set = split_list_sets(s); *set; set++) {
        s->shards_read += (*set)->count;
    }
    (driver.kind == SPLIT_SHARDS ? split_plan_shards : split_plan_range)(s, &driver);
    return statements;
}

static void split_sql_plan(split *s, const split_request *request) {
    split_file *job = s->job;
    sqlite3_stmt *stmt = split_prepare_select(s, s->query, "it");
    if (request->merge) {
        sqlite3_finalize(stmt);
    } else {
        split_note_columns(s, stmt);
    }
    if (!*split_list_sets(s)) split_refuse(s, SPLIT_NO_SHARDS);
    split_select whole = split_parse_select(s, s->query);
    if (!request->merge) split_check_chance(s, &whole);
    split_statements statements = split_plan_driver(s, &whole, request->merge != NULL);
    if (request->merge) statements.merge = request->merge;
    split_put(job, "task", statements.task);
    split_put(job, "model", statements.model);
    split_put(job, "names", statements.names);
    split_put(job, "merge", statements.merge);
    if (statements.task) sqlite3_finalize(split_prepare(job, "%s", statements.task));
    if (!statements.merge) return;
    split_create_gathered(s);
    stmt = split_prepare_select(s, statements.merge, "the merge");
    if (request->merge) {
        split_note_columns(s, stmt);
    } else {
        sqlite3_finalize(stmt);
    }
}

/* ---- Running ---- */

/* A failure of the statement may be for a shard that has changed since, which is then the cause. */
static void split_verify(split *s, const shard_set *set, const bool *chosen) {
    worker *w = s->job->w;
    int rc = s->status == ARRAYDB_INTERRUPT ? ARRAYDB_OK : shard_verify(w, set, chosen);
    if (rc != ARRAYDB_OK) s->status = ARRAYDB_OK;
    split_check(s, w, rc);
}

static void split_run_shards(split *s, size_t first, size_t count, split_file *to) {
    split_file *job = s->job;
    const char *name = split_get(job, "set");
    const shard_set *set = name ? split_find_set(s, name) : NULL;
    bool *chosen = set ? split_allocate(s, set->count + 1) : NULL;
    if (!chosen) {
        split_fail(s, ARRAYDB_ERROR, "the job lacks its data set");
        return;
    }
    const split_share *shares = (const split_share *)s->shares.bytes;
    for (size_t unit = first; unit < first + count; unit++) {
        if ((uint64_t)shares[unit].lo < set->count) chosen[shares[unit].lo] = true;
    }
    split_verify(s, set, chosen);
    if (!split_ok(s) ||
        !split_check(s, job->w,
                     shard_confine(job->w, job->file->db->cache, SPLIT_PART, chosen, set->count)))
        return;
    split_copy_rows(job, split_prepare(job, "%s", split_get(job, "task")), to, SPLIT_ROWS);
    split_verify(s, set, chosen);
}

static void split_run_range(split *s, const split_share *share, split_file *partial) {
    sqlite3_stmt *rows = split_prepare(s->job, "%s", split_get(s->job, "task"));
    if (rows) {
        sqlite3_bind_int64(rows, 1, share->lo);
        sqlite3_bind_int64(rows, 2, share->hi);
    }
    split_copy_rows(s->job, rows, partial, SPLIT_ROWS);
}

static int split_width(split *s, const char *note) {
    sqlite3_stmt *stmt = split_prepare(s->job, "%s", split_get(s->job, note));
    int width = sqlite3_column_count(stmt);
    sqlite3_finalize(stmt);
    return width;
}

static void split_sql_run(split *s, size_t first, size_t count, split_file *partial) {
    bool is_zonal = split_is_driven_by(s, SPLIT_ZONES);
    split_create_rows(partial, split_width(s, is_zonal ? "model" : "task"));
    split_share share;
    split_join_shares(s, first, first + count, &share);
    if (is_zonal) {
        split_zonal_run(s, &share, first == 0, partial);
    } else if (split_is_driven_by(s, SPLIT_RANGE)) {
        split_run_range(s, &share, partial);
    } else {
        split_run_shards(s, first, count, partial);
    }
}

/* ---- Merging ---- */

static void split_sql_merge(split *s, split_file *result) {
    split_file *job = s->job;
    const char *merge = split_get(job, "merge");
    if (merge) split_create_gathered(s);
    split_create_rows(result, split_width(s, merge ? "merge" : "task"));
    split_put(result, SPLIT_NOTE_COLUMNS, split_get(job, SPLIT_NOTE_COLUMNS));
    split_put(result, SPLIT_NOTE_SHOW_SQL, split_get(job, SPLIT_NOTE_SHOW_SQL));
    split_execute(job, "BEGIN");
    /* Over no shards a statement may still give a row, as count(*) does. */
    if (s->shares.size == 0 && split_ok(s)) split_run_shards(s, 0, 0, merge ? job : result);
    split_file partial = {0};
    size_t first;
    size_t count;
    while (split_next_partial(s, &partial, &first, &count)) {
        split_copy_rows(&partial, split_prepare(&partial, "SELECT * FROM " SPLIT_ROWS),
                        merge ? job : result, SPLIT_ROWS);
    }
    if (merge) split_copy_rows(job, split_prepare(job, "%s", merge), result, SPLIT_ROWS);
}

const split_kind *split_sql_kind(void) {
    static const split_kind kind = {"sql", split_sql_plan, split_sql_run, split_sql_merge};
    return &kind;
}
