/* split.c: the four steps, as far as they are the same for every kind of query. */
#include "split.h"

#include "../sql/savepoint.h"
#include "split_select.h"

#define SPLIT_UNITS_PER_SHARD 4
#define SPLIT_LEAST_UNITS 64
#define SPLIT_MOST_UNITS 1024 /* of a range */

/* What a partial result says of itself. */
typedef struct split_receipt {
    uint8_t job[16];
    uint64_t first;
    uint64_t count;
} split_receipt;

static int split_end(split *s) {
    if (s->job) split_close(s->job);
    buffer_free(s->caller, &s->shares);
    buffer_free(s->caller, &s->units);
    arena_free(s->caller, &s->arena);
    return split_ok(s) ? ARRAYDB_OK : worker_fail(s->caller, s->status, "%s", s->message);
}

/* ---- Units ---- */

static size_t split_share_count(const split *s) {
    return s->shares.size / sizeof(split_share);
}

void split_add_unit(split *s, split_share share, uint64_t cost, const shard_set *set,
                    size_t shard) {
    split_unit unit = {BASE_MAX(cost, 1), ""};
    if (set && shard < set->count) unit.shard = shard_path(s->caller, s->plan_arena, set, shard);
    if (!unit.shard) split_fail(s, ARRAYDB_NOMEM, "out of memory");
    split_append(s, &s->shares, &share, sizeof share);
    split_append(s, &s->units, &unit, sizeof unit);
}

size_t split_join_shares(const split *s, size_t first, size_t end, split_share *out) {
    const split_share *shares = (const split_share *)s->shares.bytes;
    *out = shares[first];
    size_t next = first + 1;
    for (; next < end && shares[next].piece == out->piece && shares[next].lo - 1 == out->hi;
         next++) {
        out->hi = shares[next].hi;
    }
    return next - first;
}

split_share split_range_part(int64_t lo, int64_t hi, uint64_t n, uint64_t count) {
    uint64_t last = (uint64_t)hi - (uint64_t)lo;
    uint64_t size = last / count;
    uint64_t longer = last % count + 1; /* so many have one more */
    uint64_t start = (uint64_t)lo + n * size + n * longer / count;
    uint64_t end = (uint64_t)lo + (n + 1) * size + (n + 1) * longer / count;
    return (split_share){.lo = (int64_t)start, .hi = (int64_t)(end - 1)};
}

uint64_t split_unit_count(size_t shards, uint64_t extent) {
    uint64_t wanted = (uint64_t)shards * SPLIT_UNITS_PER_SHARD;
    while (wanted > 0 && wanted < SPLIT_LEAST_UNITS) {
        wanted *= 2;
    }
    return BASE_MIN(BASE_MIN(BASE_MAX(wanted, 1), SPLIT_MOST_UNITS), extent);
}

/* ---- Planning ---- */

static bool split_names_table(split *s, const char *text) {
    for (clause_token t = clause_first(text); t.kind != CLAUSE_END; clause_advance(&t)) {
        clause_token name = clause_first(t.text + t.size);
        if (clause_is(&t, "from") &&
            split_probe(s->job, "SELECT 1 FROM %.*s", (int)name.size, name.text))
            return true;
    }
    return false;
}

const split_kind *split_kind_of(split *s, const char *text) {
    clause_token first = clause_first(text);
    if (clause_is(&first, ".")) return split_plot_kind();
    if (split_is_one_of(&first, "insert update delete replace create drop alter "))
        split_refuse(s, SPLIT_WRITES);
    if (!clause_starts_select(text)) return split_array_kind();
    bool is_sql = !clause_is(&first, "select") || split_probe(s->job, "%s", text) ||
                  split_names_table(s, text);
    return is_sql ? split_sql_kind() : split_array_kind();
}

static void split_write_job(split *s, sql_file *file, const split_request *request,
                            const char *path) {
    split_file user;
    split_file job;
    split_borrow(s, file, &user);
    bool is_pinned = split_check(s, user.w, share_pin(file->share));
    array_txn txn = split_snapshot(&user);
    if (request->into && split_ok(s)) {
        scratch_mark mark = scratch_save(user.w);
        split_check(s, user.w, catalog_check_free(user.w, txn.store, request->into));
        scratch_restore(user.w, mark);
    }
    split_open(s, path, true, &job);
    split_copy_needs(&user, split_format(s, "%s\n%s", request->query, request->merge), &job);
    split_close(&job);
    split_close(&user);
    if (is_pinned) share_unpin(file->share);
}

int split_plan(worker *w, sql_file *file, arena *a, const split_request *request, const char *job,
               split_units *out) {
    *out = (split_units){0};
    split_file opened;
    split s = {.caller = w, .query = request->query, .job = &opened, .plan_arena = a};
    split_write_job(&s, file, request, job);
    split_open(&s, job, true, &opened);
    for (shard_set *const *set = split_list_sets(&s); *set; set++) {
        out->shards_in_all += (*set)->count;
    }
    const split_kind *kind = split_kind_of(&s, s.query);
    if (split_ok(&s)) kind->plan(&s, request);
    if (split_ok(&s)) split_put(&opened, "kind", kind->name);
    uint8_t mark[sizeof((split_receipt *)0)->job];
    sqlite3_randomness(sizeof mark, mark);
    split_put_bytes(&opened, "mark", (span){mark, sizeof mark});
    split_put(&opened, "query", s.query);
    split_put_bytes(&opened, "units", (span){s.shares.bytes, s.shares.size});
    out->count = split_share_count(&s);
    out->shards_read = s.shards_read;
    if (out->count > 0 && split_ok(&s)) {
        out->units = arena_copy(w, a, s.units.bytes, s.units.size);
        split_check(&s, w, out->units ? ARRAYDB_OK : ARRAYDB_NOMEM);
    }
    return split_end(&s);
}

/* ---- Running and merging ---- */

/* NULL after a failure. */
static const split_kind *split_open_job(split *s, const char *path) {
    const split_kind *kinds[] = {split_array_kind(), split_sql_kind(), split_plot_kind()};
    split_open(s, path, false, s->job);
    s->query = split_get(s->job, "query");
    span shares = split_get_bytes(s->job, "units");
    if (shares.size > 0) split_append(s, &s->shares, shares.bytes, shares.size);
    const char *name = split_get(s->job, "kind");
    for (size_t i = 0; name && s->query && i < BASE_COUNT(kinds); i++) {
        if (strcmp(name, kinds[i]->name) == 0) return kinds[i];
    }
    split_fail(s, ARRAYDB_ERROR, "'%s' is not a job file", path);
    return NULL;
}

static split_receipt split_make_receipt(split *s, size_t first, size_t count) {
    split_receipt receipt = {.first = first, .count = count};
    span mark = split_get_bytes(s->job, "mark");
    if (mark.size == sizeof receipt.job) memcpy(receipt.job, mark.bytes, mark.size);
    return receipt;
}

int split_run(worker *w, const char *job, size_t first, size_t count, const char *partial) {
    split_file opened;
    split_file output;
    split s = {.caller = w, .job = &opened};
    const split_kind *kind = split_open_job(&s, job);
    size_t units = split_share_count(&s);
    if (count == 0 || first > units || count > units - first) {
        split_fail(&s, ARRAYDB_MISUSE, "the job has %zu units, and not %zu from %zu on", units,
                   count, first);
    }
    split_open(&s, partial, true, &output);
    if (kind && split_ok(&s)) kind->run(&s, first, count, &output);
    split_receipt receipt = split_make_receipt(&s, first, count);
    split_put_bytes(&output, "receipt", (span){(const uint8_t *)&receipt, sizeof receipt});
    split_close(&output);
    return split_end(&s);
}

bool split_next_partial(split *s, split_file *partial, size_t *first, size_t *count) {
    split_close(partial);
    if (s->merged_partials == s->partial_count || !split_ok(s)) return false;
    const char *path = s->partials[s->merged_partials++];
    split_open(s, path, false, partial);
    span bytes = split_get_bytes(partial, "receipt");
    split_receipt receipt = {0};
    if (bytes.size == sizeof receipt) memcpy(&receipt, bytes.bytes, bytes.size);
    split_receipt expected = split_make_receipt(s, s->merged_units, (size_t)receipt.count);
    if (memcmp(receipt.job, expected.job, sizeof receipt.job) != 0) {
        split_fail(s, ARRAYDB_ERROR, "'%s' is not a partial result of this job", path);
    } else if (receipt.first != expected.first ||
               receipt.count > split_share_count(s) - s->merged_units) {
        split_fail(s, ARRAYDB_ERROR, "'%s' starts at unit %" PRIu64 ", and not at unit %zu", path,
                   receipt.first, s->merged_units);
    }
    *first = s->merged_units;
    *count = (size_t)receipt.count;
    s->merged_units += *count;
    if (!split_ok(s)) split_close(partial);
    return split_ok(s);
}

int split_merge(worker *w, const char *job, const char *const *partials, size_t count,
                const char *result) {
    split_file opened;
    split_file output;
    split s = {.caller = w, .job = &opened, .partials = partials, .partial_count = count};
    const split_kind *kind = split_open_job(&s, job);
    split_open(&s, result, true, &output);
    if (kind && split_ok(&s)) kind->merge(&s, &output);
    if (s.merged_units != split_share_count(&s)) {
        split_fail(&s, ARRAYDB_ERROR, "the partial results hold %zu of the job's %zu units",
                   s.merged_units, split_share_count(&s));
    }
    split_close(&output);
    return split_end(&s);
}

/* ---- Collecting ---- */

const char *split_define_columns(split *s, const char *const *names, const char *const *types,
                                 int count) {
    const char **distinct = split_allocate(s, (size_t)count * sizeof(const char *));
    const char *list = "";
    for (int i = 0; i < count && split_ok(s); i++) {
        distinct[i] = names[i];
        for (int earlier = 0, number = 0; earlier < i && split_ok(s); earlier++) {
            if (sqlite3_stricmp(distinct[earlier], distinct[i]) != 0) continue;
            distinct[i] = split_format(s, "%s:%d", names[i], ++number);
            earlier = -1;
        }
        list = split_format(s, "%s%s\"%w\" %s", list, i > 0 ? ", " : "", distinct[i],
                            types ? types[i] : NULL);
    }
    return list;
}

static void split_store_rows(split_file *result, const char *columns, split_file *user,
                             const char *name) {
    split *s = user->split;
    /* SQLite refuses a savepoint inside a statement that writes, but undoes that if this fails. */
    sql_savepoint point;
    int code = savepoint_begin(user->file->share, user->sql, &point);
    if (code != SQLITE_BUSY) split_check_sql(user, code);
    const char *table = split_format(s, "\"%w\".\"%w\"", user->schema, name);
    sqlite3_stmt *create = split_prepare(user, "CREATE TABLE %s(%s)", table, columns);
    split_step(user, create);
    sqlite3_finalize(create);
    split_copy_rows(result, split_prepare(result, "SELECT * FROM " SPLIT_ROWS), user, table);
    if (code != SQLITE_OK) return;
    if (split_ok(s)) split_check_sql(user, savepoint_release(&point));
    savepoint_end(&point, split_ok(s));
}

static void split_store_array(split_file *result, split_file *user, const char *name) {
    split *s = user->split;
    array_txn txn = split_snapshot(result);
    api_call call;
    view cells;
    if (split_enter(user, &call) &&
        split_check(s, user->w, array_open(user->w, txn, &call.arena, SPLIT_FIRST_ARRAY, &cells)))
        split_check(s, user->w, array_create_as(user->w, call.txn, name, &cells));
    split_leave(user, &call);
}

static void split_store(split_file *result, sql_file *file, const char *name) {
    split *s = result->split;
    split_file user;
    split_borrow(s, file, &user);
    const char *columns = split_get(result, SPLIT_NOTE_COLUMNS);
    if (columns) {
        split_store_rows(result, columns, &user, name);
    } else if (split_get(result, SPLIT_NOTE_ONE_ARRAY)) {
        split_store_array(result, &user, name);
    } else {
        split_fail(s, ARRAYDB_ERROR, SPLIT_CANNOT_STORE);
    }
    split_close(&user);
}

int split_collect(worker *w, sql_file *file, arena *a, const char *result, const char *into,
                  split_display *out) {
    *out = (split_display){0};
    split_file opened;
    split s = {.caller = w, .job = &opened};
    split_open(&s, result, false, &opened);
    if (into) {
        split_store(&opened, file, into);
        return split_end(&s);
    }
    if (split_plot_collect(&opened)) return split_end(&s);
    const char *sql = split_get(&opened, SPLIT_NOTE_SHOW_SQL);
    const char *text = sql ? sql : split_get(&opened, SPLIT_NOTE_SHOW_ARRAYS);
    if (!text) split_fail(&s, ARRAYDB_ERROR, "'%s' is not the result of a job", result);
    if (text) *out = (split_display){arena_text(w, a, text), sql != NULL};
    split_check(&s, w, out->statement ? ARRAYDB_OK : ARRAYDB_NOMEM);
    return split_end(&s);
}
