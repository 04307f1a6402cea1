/* split_job.c: the job file, which stands in for the user's.
 *
 * Names may lie in strings, in views and in stored functions, so it gets every object whose name
 * is a word of the query, or of the definition of another that it gets. */
#include "split_parts.h"

#include "../records/records.h"
#include "../sql/routine.h"

#define SPLIT_OWN_PREFIX "arraydb_own_" /* of a table in a stored function */
#define SPLIT_CELLS_SUFFIX "_cells"

typedef enum split_object_kind {
    SPLIT_CATALOGUED,
    SPLIT_DEFINITION, /* of a type or a function of the array language */
    SPLIT_TABLE,
    SPLIT_VIEW /* or a virtual table */
} split_object_kind;

typedef struct split_object {
    split_object_kind kind;
    const char *name;
    const char *word; /* that names it in a text */
    const char *text; /* its definition, or NULL */
    catalog_kind entry;
    shard_kind sharding;
    key_kind key;
    bool is_needed;
} split_object;

typedef struct split_stock {
    split_file *from;
    buffer objects;
} split_stock;

/* ---- Names in texts ---- */

static bool split_is_in_word(char c) {
    return (uint8_t)c >= 0x80 || c == '_' || (c >= '0' && c <= '9') ||
           ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* The end of the name in a text that starts with it, where its quotes may be doubled; or NULL. */
static const char *split_match(const char *text, const char *name) {
    for (; *name; name++) {
        if (sqlite3_strnicmp(text++, name, 1) != 0) return NULL;
        while (strchr("'\"`", *name) && name[1] != *name && *text == *name) {
            text++;
        }
    }
    return text;
}

bool split_mentions(const char *text, const char *name) {
    for (const char *at = text; *at; at++) {
        if (at > text && split_is_in_word(at[-1]) && split_is_in_word(*at)) continue;
        const char *after_prefix = split_match(at, SPLIT_OWN_PREFIX);
        const char *end = split_match(after_prefix ? after_prefix : at, name);
        if (!end) continue;
        const char *after_suffix = split_match(end, SPLIT_CELLS_SUFFIX);
        if (!split_is_in_word(after_suffix ? *after_suffix : *end)) return true;
    }
    return false;
}

/* ---- What the file has ---- */

static int split_stock_key(worker *w, void *context, span key, span value) {
    split_stock *stock = context;
    split_file *from = stock->from;
    split_object object = {.key = key.bytes[0]};
    object.word = object.name = arena_copy(w, &from->arena, key.bytes + 1, key.size - 1);
    if (!object.name) return ARRAYDB_NOMEM;
    catalog_entry entry = {0};
    int rc = object.key == KEY_NAME ? catalog_parse_entry(w, value, &entry)
                                    : catalog_get_text(w, from->snapshot.store, &from->arena,
                                                       object.key, object.name, &object.text);
    object.kind = object.key == KEY_NAME ? SPLIT_CATALOGUED : SPLIT_DEFINITION;
    object.entry = entry.kind;
    if (rc == ARRAYDB_OK && object.key == KEY_NAME)
        rc = shard_kind_of(w, from->snapshot, object.name, &object.sharding);
    split_append(from->split, &stock->objects, &object, sizeof object);
    return rc;
}

static void split_take_stock(split_stock *stock) {
    static const uint8_t keys[] = {KEY_NAME, KEY_TYPE, KEY_FUNCTION};
    split_file *from = stock->from;
    split *s = from->split;
    store_txn *txn = split_snapshot(from).store;
    for (size_t i = 0; i < BASE_COUNT(keys) && split_ok(s); i++) {
        split_check(s, from->w,
                    catalog_scan(from->w, txn, (span){&keys[i], 1}, split_stock_key, stock));
    }
    sqlite3_stmt *list = split_prepare(
        from,
        "SELECT name, sql, rootpage > 0 FROM \"%w\".sqlite_schema WHERE type IN ('table', 'view') "
        "AND name NOT GLOB 'sqlite_*' AND name <> '" SHARE_ANCHOR "'",
        from->schema);
    while (split_step(from, list)) {
        split_object object = {.kind = sqlite3_column_int(list, 2) ? SPLIT_TABLE : SPLIT_VIEW,
                               .name = split_format(s, "%s", sqlite3_column_text(list, 0)),
                               .text = split_format(s, "%s", sqlite3_column_text(list, 1))};
        const char *function = split_match(object.name, ROUTINE_PREFIX);
        object.word = function ? function : object.name;
        split_append(s, &stock->objects, &object, sizeof object);
    }
    sqlite3_finalize(list);
}

static bool split_is_virtual(const split_object *object) {
    return object->kind == SPLIT_VIEW && split_match(object->text, "CREATE VIRTUAL ");
}

/* Another module, such as FTS5, keeps its rows in tables whose names start with its table's. */
static bool split_is_shadow(const split_object *object, const split_object *owner) {
    if (object->kind != SPLIT_TABLE || !split_is_virtual(owner)) return false;
    const char *rest = split_match(object->name, owner->name);
    return rest && *rest == '_' && sqlite3_strlike("%using arraydb%", owner->text, 0) != 0;
}

static void split_mark_needs(split_object *objects, size_t count, const char *text) {
    for (size_t i = 0; i < count; i++) {
        objects[i].is_needed = split_mentions(text, objects[i].word);
    }
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (const split_object *user = objects; user < objects + count; user++) {
            if (!user->is_needed || !user->text || user->kind == SPLIT_TABLE) continue;
            for (split_object *used = objects; used < objects + count; used++) {
                if (used->is_needed) continue;
                used->is_needed =
                    split_mentions(user->text, used->word) || split_is_shadow(used, user);
                has_grown |= used->is_needed;
            }
        }
    }
}

/* ---- Copying ---- */

void split_copy_set(split_file *from, const char *name, split_file *to, const char *as) {
    split *s = from->split;
    array_txn txn = split_snapshot(from);
    buffer packed = {0};
    if (!split_ok(s)) return;
    split_check(s, from->w, shard_pack(from->w, txn, name, &packed));
    api_call call;
    if (split_enter(to, &call))
        split_check(s, to->w, shard_unpack(to->w, call.txn, as, (span){packed.bytes, packed.size}));
    split_leave(to, &call);
    buffer_free(from->w, &packed);
}

static int split_copy_array(split_file *from, arena *a, const char *name, array_txn to) {
    view cells;
    int rc = array_open(from->w, from->snapshot, a, name, &cells);
    return rc == ARRAYDB_OK ? array_create_as(from->w, to, name, &cells) : rc;
}

static int split_copy_records(split_file *from, arena *a, const char *name, array_txn to) {
    const row_source *rows = NULL;
    row_stream *stream = NULL;
    int rc = search_open_name(from->w, from->snapshot, a, name, &rows);
    if (rc == ARRAYDB_OK) rc = search_stream(from->w, a, rows, NULL, &stream);
    if (rc == ARRAYDB_OK) rc = records_create(from->w, to, name, &rows->table);
    return rc == ARRAYDB_OK ? records_load(from->w, to, name, stream) : rc;
}

static int split_copy_stored(split_file *from, const split_object *object, array_txn to) {
    if (object->kind == SPLIT_DEFINITION)
        return catalog_put_text(from->w, to.store, object->key, object->name, object->text);
    bool is_array = object->entry == CATALOG_ARRAY || object->entry == CATALOG_EXTERNAL_ARRAY;
    arena a = {0};
    int rc = (is_array ? split_copy_array : split_copy_records)(from, &a, object->name, to);
    arena_free(from->w, &a);
    return rc;
}

static void split_copy_table(split_file *from, const split_object *table, split_file *job) {
    split *s = from->split;
    const char *source = split_format(s, "\"%w\".\"%w\"", from->schema, table->name);
    const char *columns = split_ask(from,
                                    "SELECT group_concat(format('\"%%w\"', name)) "
                                    "FROM pragma_table_xinfo(%Q, %Q) WHERE hidden = 0",
                                    table->name, from->schema);
    if (split_probe(from, "SELECT _rowid_ FROM %s", source))
        columns = split_format(s, "_rowid_, %s", columns);
    split_execute(job, "%s", table->text);
    split_copy_rows(from, split_prepare(from, "SELECT %s FROM %s", columns, source), job,
                    split_format(s, "\"%w\"(%s)", table->name, columns));
    sqlite3_stmt *indexes = split_prepare(from,
                                          "SELECT sql FROM \"%w\".sqlite_schema WHERE type = "
                                          "'index' AND tbl_name = %Q AND sql IS NOT NULL",
                                          from->schema, table->name);
    while (split_step(from, indexes)) {
        split_execute(job, "%s", sqlite3_column_text(indexes, 0));
    }
    sqlite3_finalize(indexes);
}

static void split_copy_object(split_file *from, const split_object *object, split_file *job) {
    split *s = from->split;
    if (object->kind == SPLIT_TABLE) {
        split_copy_table(from, object, job);
    } else if (object->kind == SPLIT_VIEW) {
        /* As in a dump, so that no module makes anew what is copied. */
        split_execute(job, "INSERT INTO sqlite_schema VALUES (%Q, %Q, %Q, 0, %Q)",
                      split_is_virtual(object) ? "table" : "view", object->name, object->name,
                      object->text);
    } else if (object->sharding != SHARD_NONE) {
        split_copy_set(from, object->name, job, object->name);
    } else if (object->entry == CATALOG_COLLECTION) {
        split_refuse(s, "it names the collection %s, and tasks read only single arrays",
                     object->name);
    } else {
        api_call call;
        if (split_enter(job, &call))
            split_check(s, from->w, split_copy_stored(from, object, call.txn));
        split_leave(job, &call);
    }
}

/* A temporary table, or one of the main database, would hide one that tasks read in its place. */
static void split_refuse_temporary(split_file *from, const char *text) {
    sqlite3_stmt *list =
        split_prepare(from,
                      "SELECT name FROM (SELECT * FROM temp.sqlite_schema UNION ALL SELECT * FROM "
                      "main.sqlite_schema WHERE %Q <> 'main') WHERE type IN ('table', 'view')",
                      from->schema);
    while (split_step(from, list)) {
        const char *name = (const char *)sqlite3_column_text(list, 0);
        if (name && split_mentions(text, name))
            split_refuse(from->split,
                         "%s is temporary or in another database, and tasks see only the file",
                         name);
    }
    sqlite3_finalize(list);
}

void split_copy_needs(split_file *from, const char *text, split_file *job) {
    split *s = from->split;
    split_stock stock = {from, {0}};
    split_refuse_temporary(from, text);
    split_take_stock(&stock);
    split_object *objects = (split_object *)stock.objects.bytes;
    size_t count = stock.objects.size / sizeof *objects;
    if (split_ok(s)) {
        split_mark_needs(objects, count, text);
        sqlite3_db_config(job->sql, SQLITE_DBCONFIG_DEFENSIVE, 0, NULL);
    }
    split_execute(job, "PRAGMA writable_schema = ON; PRAGMA ignore_check_constraints = ON");
    for (size_t i = 0; i < count && split_ok(s); i++) {
        if (objects[i].is_needed) split_copy_object(from, &objects[i], job);
    }
    buffer_free(s->caller, &stock.objects);
}

/* ---- The data sets of a job ---- */

shard_set *split_find_set(split *s, const char *name) {
    for (shard_set *const *set = split_list_sets(s); *set; set++) {
        if (sqlite3_stricmp((*set)->name, name) == 0) return *set;
    }
    return NULL;
}

static void split_load_sets(split *s) {
    split_file *job = s->job;
    array_txn txn = split_snapshot(job);
    const char **names = NULL;
    size_t count = 0;
    if (split_ok(s)) split_check(s, job->w, shard_list(job->w, txn, &job->arena, &names, &count));
    s->sets = split_allocate(s, (count + 1) * sizeof(shard_set *));
    for (size_t i = 0; i < count && split_ok(s); i++) {
        split_check(s, job->w, shard_load(job->w, txn, &job->arena, names[i], &s->sets[i]));
    }
}

shard_set *const *split_list_sets(split *s) {
    static shard_set *const none[1];
    if (!s->sets) split_load_sets(s);
    return split_ok(s) ? s->sets : none;
}
