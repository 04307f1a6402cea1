/* split_driver.c: finds the source of a FROM that tasks can divide, and rewrites it.
 *
 * A sharded table comes first. Failing that, the rows of another table are divided, each of which
 * then looks into the shards. */
#include "split_select.h"

#define SPLIT_MOST_NESTING 8
#define SPLIT_JOIN_WORDS "natural left right full inner cross outer "

/* One of the things that a FROM joins. */
typedef struct split_source {
    const char *start; /* these two bound it, without its alias */
    const char *end;
    const char *name;  /* NULL for a parenthesis */
    const char *alias; /* or NULL */
    const char *inner; /* after its parenthesis, if it has one */
    bool has_schema;
    bool is_optional; /* it is on the right of a LEFT JOIN */
} split_source;

typedef struct split_search {
    split *split;
    bool looks_anywhere;
    split_driver *driver;
    const char *with; /* of the whole statement */
} split_search;

/* ---- Sources ---- */

/* Reads the source at hand, and passes all up to the next. */
static split_source split_take_source(split *s, clause_token *t, bool *next_is_optional) {
    split_source source = {.start = t->text, .is_optional = *next_is_optional};
    if (!clause_is(t, "(")) {
        clause_token name = *t;
        source.end = split_pass(t);
        source.has_schema = clause_accept(t, ".");
        if (source.has_schema) {
            name = *t;
            source.end = split_pass(t);
        }
        source.name = split_unquote(s, &name);
    }
    if (clause_is(t, "(")) {
        source.inner = t->text + 1;
        source.end = split_pass(t);
    }
    bool has_as = clause_accept(t, "as");
    bool is_name = t->kind != CLAUSE_END && t->kind != CLAUSE_SYMBOL;
    if (has_as || (is_name && !split_is_one_of(t, SPLIT_JOIN_WORDS "join on using indexed not "))) {
        source.alias = split_unquote(s, t);
        clause_advance(t);
    }
    *next_is_optional = false;
    while (t->kind != CLAUSE_END && !clause_is(t, ",") && !clause_is(t, "join")) {
        *next_is_optional =
            split_is_one_of(t, SPLIT_JOIN_WORDS) && (*next_is_optional || clause_is(t, "left"));
        split_pass(t);
    }
    *next_is_optional &= clause_is(t, "join");
    clause_advance(t);
    return source;
}

/* Whether a join outside parentheses has one of these words. */
static bool split_joins_by(const char *from, const char *words) {
    bool has_word = false;
    for (clause_token t = clause_first(from); t.kind != CLAUSE_END; split_pass(&t)) {
        if (has_word && clause_is(&t, "join")) return true;
        has_word =
            split_is_one_of(&t, words) || (has_word && split_is_one_of(&t, SPLIT_JOIN_WORDS));
    }
    return false;
}

static const char *split_source_name(const split_source *source) {
    return source->alias ? source->alias : source->name;
}

/* The new text keeps the old name. */
static void split_replace_source(split *s, split_select *select, const split_source *source,
                                 const char *text) {
    const char *naming =
        source->name && !source->alias ? split_format(s, " AS \"%w\"", source->name) : "";
    select->from = split_format(s, "%s%s%s%s", split_cut(s, select->from, source->start), text,
                                naming, source->end);
}

/* The SELECT of a common table or a view that has no list of columns: the text after its AS. */
static const char *split_find_body(const split_search *search, const split_source *source,
                                   bool *is_common) {
    split *s = search->split;
    clause_token t = clause_first(search->with);
    clause_advance(&t);
    clause_accept(&t, "recursive");
    split_list tables = split_parse_list(s, t.text);
    for (int i = 0; i < tables.count && !source->has_schema; i++) {
        t = clause_first(tables.items[i]);
        *is_common = sqlite3_stricmp(split_unquote(s, &t), source->name) == 0;
        if (!*is_common) continue;
        clause_advance(&t);
        if (!clause_accept(&t, "as")) return NULL;
        clause_accept(&t, "not");
        clause_accept(&t, "materialized");
        return t.text + 1;
    }
    /* Common tables could hide the names in a view. */
    const char *view = split_ask(
        s->job, "SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = %Q COLLATE NOCASE",
        source->name);
    t = clause_first(view && !*search->with ? view : "");
    while (t.kind != CLAUSE_END && !clause_is(&t, "(") && !clause_is(&t, "as")) {
        clause_advance(&t);
    }
    return clause_accept(&t, "as") ? t.text : NULL;
}

/* ---- Ranges ---- */

static bool split_ask_range(split *s, const char *table, split_driver *driver) {
    sqlite3_stmt *stmt =
        split_prepare(s->job, "SELECT min(_rowid_), max(_rowid_) FROM main.\"%w\"", table);
    if (split_step(s->job, stmt)) {
        *driver = (split_driver){SPLIT_RANGE, .lo = sqlite3_column_int64(stmt, 0),
                                 .hi = sqlite3_column_int64(stmt, 1)};
    }
    sqlite3_finalize(stmt);
    return split_ok(s);
}

/* A view and a function have no rowids to speak of. */
static bool split_has_rowids(split *s, const char *name) {
    split_file *job = s->job;
    const char *is_stored = split_ask(job,
                                      "SELECT 1 FROM sqlite_schema WHERE rootpage > 0 AND type = "
                                      "'table' AND name = %Q COLLATE NOCASE",
                                      name);
    bool is_records =
        split_probe(job, "SELECT _near, _radius FROM main.\"%w\"", name) &&
        !split_ask(job,
                   "SELECT 1 FROM sqlite_schema WHERE type = 'view' AND name = %Q COLLATE NOCASE",
                   name);
    bool is_hidden = split_ask(
        job, "SELECT 1 FROM pragma_table_xinfo(%Q) WHERE name = '_rowid_' COLLATE NOCASE", name);
    return (is_stored || is_records) && !is_hidden &&
           split_probe(job, "SELECT _rowid_ FROM main.\"%w\"", name);
}

static void split_limit_range(split *s, split_select *select, const split_source *source,
                              const char *column) {
    select->where =
        split_format(s, "\"%w\".\"%w\" BETWEEN ?1 AND ?2 AND (%s)", split_source_name(source),
                     column, select->where ? select->where : "1");
}

/* The table of a sharded array's cells is divided along the first axis. */
static bool split_try_cells(split *s, split_select *select, const split_source *source,
                            split_driver *driver) {
    split_file *job = s->job;
    for (shard_set *const *set = split_list_sets(s); *set; set++) {
        const char *table = split_format(s, "%s_cells", (*set)->name);
        if ((*set)->kind != SHARD_ARRAY || sqlite3_stricmp(table, source->name) != 0 ||
            split_ask(job, "SELECT 1 FROM sqlite_schema WHERE name = %Q COLLATE NOCASE", table))
            continue;
        view cells;
        if (!split_check(s, job->w,
                         array_open(job->w, job->snapshot, &job->arena, (*set)->name, &cells)))
            return false;
        const box *domain = &cells.schema.domain;
        const char *axis = cells.schema.axes[0].name;
        *driver = (split_driver){SPLIT_RANGE, *set, .lo = domain->lo[0],
                                 .hi = BASE_MAX(domain->hi[0], domain->lo[0])};
        split_limit_range(s, select, source, axis ? split_format(s, "%s_index", axis) : "i0");
        return true;
    }
    return false;
}

/* ---- Functions, whose rows come from texts ---- */

/* An argument as 'table' or 'table WHERE condition'. */
typedef struct split_rows {
    const char *table; /* NULL if it is anything else */
    const char *condition;
} split_rows;

static const char *split_literal(split *s, const char *argument) {
    clause_token t = clause_first(argument);
    bool is_alone = t.kind == CLAUSE_STRING && clause_first(t.text + t.size).kind == CLAUSE_END;
    return is_alone ? split_unquote(s, &t) : NULL;
}

static split_rows split_parse_rows(split *s, const char *argument) {
    const char *text = split_literal(s, argument);
    if (!text || clause_starts_select(text)) return (split_rows){0};
    clause_token t = clause_first(text);
    split_rows rows = {split_unquote(s, &t), NULL};
    clause_advance(&t);
    if (clause_accept(&t, "where")) rows.condition = t.text;
    return rows.condition || t.kind == CLAUSE_END ? rows : (split_rows){0};
}

/* The new text of an argument, if its rows can be divided. */
static const char *split_divide_rows(split *s, const char *argument, bool by_range,
                                     split_driver *driver) {
    split_rows rows = split_parse_rows(s, argument);
    shard_set *set = rows.table ? split_find_set(s, rows.table) : NULL;
    const char *condition = rows.condition ? split_format(s, "(%s\n)", rows.condition) : NULL;
    /* A condition that names the table would not find it under another name. */
    if (set && set->kind == SHARD_RECORDS &&
        !(condition && split_mentions(condition, rows.table))) {
        *driver = (split_driver){SPLIT_SHARDS, set, .condition = condition};
        return split_format(s, "'" SPLIT_PART "%s%q'", condition ? " WHERE " : "",
                            condition ? condition : "");
    }
    if (!by_range || !rows.table || set || !split_has_rowids(s, rows.table) ||
        !split_ask_range(s, rows.table, driver))
        return NULL;
    return split_format(s, "%Q || ?1 || ' AND ' || ?2 || %Q",
                        split_format(s, "\"%w\" WHERE _rowid_ BETWEEN ", rows.table),
                        condition ? split_format(s, " AND %s", condition) : "");
}

/* Bit n is set if a function's rows are those that it gives for each row of argument n alone. */
static unsigned split_divisible_arguments(const char *name) {
    static const struct {
        const char *name;
        unsigned arguments;
    } functions[] = {{"spatial_join", 1 | 2},
                     {"nearest_join", 1},
                     {"tube", 1},
                     {"zonal_stats", 2},
                     {"array_sample", 2}};
    for (size_t i = 0; i < BASE_COUNT(functions); i++) {
        if (sqlite3_stricmp(name, functions[i].name) == 0) return functions[i].arguments;
    }
    return 0;
}

static bool split_try_function(split *s, split_select *select, const split_source *source,
                               bool by_range, split_driver *driver) {
    split_list arguments = split_parse_list(s, source->inner);
    unsigned divisible = split_divisible_arguments(source->name);
    const char *divided = NULL;
    const char *list = "";
    for (int i = 0; i < arguments.count; i++) {
        const char *own = i < 2 && divisible >> i & 1 && !divided
                              ? split_divide_rows(s, arguments.items[i], by_range, driver)
                              : NULL;
        if (own) divided = own;
        list = split_extend(s, list, own ? own : arguments.items[i]);
    }
    if (divided)
        split_replace_source(s, select, source, split_format(s, "%s(%s)", source->name, list));
    return divided != NULL;
}

/* What gives a function's rows from those that it gave for parts, or NULL. */
static const char *split_merge_whole(split *s, const char *name, const split_list *arguments) {
    if (sqlite3_stricmp(name, "convex_hull") == 0)
        return "(SELECT ST_ConvexHullAgg(geom) AS geom FROM " SPLIT_ROWS ")";
    if (sqlite3_stricmp(name, "polygon_union") == 0)
        return "(SELECT ST_Union(geom) AS geom FROM " SPLIT_ROWS ")";
    if (sqlite3_stricmp(name, "column_histogram") == 0 && arguments->count == 5) {
        for (int i = 2; i < arguments->count; i++) { /* a null would stand for the task's own */
            if (!split_probe(s->job, "SELECT %s", arguments->items[i]) ||
                !split_ask(s->job, "SELECT %s", arguments->items[i]))
                return NULL;
        }
        return "(SELECT bin, low, high, sum(count) AS count FROM " SPLIT_ROWS " GROUP BY bin)";
    }
    if (sqlite3_stricmp(name, "skyline") != 0) return NULL;
    const char *candidates =
        split_format(s, "\"%w\" WHERE _rowid_ IN (SELECT id FROM " SPLIT_ROWS ")",
                     split_parse_rows(s, arguments->items[0]).table);
    return split_format(s, "skyline(%Q, %s)", candidates,
                        arguments->count > 1 ? arguments->items[1] : "NULL");
}

static bool split_try_whole(split *s, split_select *select, const split_source *source,
                            split_driver *driver) {
    split_list arguments = split_parse_list(s, source->inner);
    split_driver own = {0};
    const char *list =
        arguments.count > 0 ? split_divide_rows(s, arguments.items[0], false, &own) : NULL;
    const char *merged = list ? split_merge_whole(s, source->name, &arguments) : NULL;
    if (!merged) return false;
    for (int i = 1; i < arguments.count; i++) {
        if (!split_probe(s->job, "SELECT %s", arguments.items[i])) return false;
        list = split_extend(s, list, arguments.items[i]);
    }
    *driver = own;
    driver->task_call = split_format(s, "%s(%s)", source->name, list);
    driver->whole_call = split_cut(s, source->start, source->end);
    split_replace_source(s, select, source, merged);
    return true;
}

static bool split_try_zones(split *s, split_select *select, const split_source *source,
                            split_driver *driver) {
    split_list arguments = split_parse_list(s, source->inner);
    if (sqlite3_stricmp(source->name, "zonal_stats") != 0 || arguments.count != 2) return false;
    const char *array = split_literal(s, arguments.items[0]);
    const char *zones = split_literal(s, arguments.items[1]);
    if (!array || !zones || !split_zonal_divides(s, array)) return false;
    *driver = (split_driver){SPLIT_ZONES, .array = array, .zones = zones,
                             .whole_call = split_cut(s, source->start, source->end)};
    split_replace_source(s, select, source, split_zonal_merge());
    return true;
}

/* ---- The search ---- */

/* Whether its rows are those of its FROM, one for one and in no order. */
static bool split_is_plain(const split_search *search, split_select select) {
    split *s = search->split;
    if (select.is_distinct || select.has_window || *select.tail) return false;
    if (split_is_near(&select)) return false;
    select.with = search->with;
    for (int i = 0; i < select.columns.count; i++) {
        const char *column = select.columns.items[i];
        const char *alias;
        if (!split_is_star(column) &&
            !split_is_rowwise(s, &select, split_strip_alias(s, &select, column, &alias)))
            return false;
    }
    return true;
}

static bool split_search_from(const split_search *search, split_select *select, bool by_range,
                              int depth);

static bool split_try_subquery(const split_search *search, split_select *select,
                               const split_source *source, const char *body, bool by_range,
                               int depth) {
    split *s = search->split;
    if (depth == SPLIT_MOST_NESTING || !clause_starts_select(body)) return false;
    split_select inner = split_parse_select(s, body);
    if (*inner.with || inner.is_compound || !inner.from) return false;
    if (!search->looks_anywhere && !split_is_plain(search, inner)) return false;
    if (!split_search_from(search, &inner, by_range, depth + 1)) return false;
    search->driver->name = NULL;
    split_replace_source(s, select, source, split_format(s, "(%s)", split_compose(s, &inner)));
    return true;
}

/* The terms of WHERE that are about this source, as they would be without its name. */
static const char *split_own_condition(split *s, const split_select *select, const char *name) {
    if (!select->where || split_joins_by(select->from, "natural ") ||
        split_has_word(select->from, "using"))
        return NULL;
    const char *condition = "";
    const char *rest = select->where;
    for (clause_token t = clause_first(rest); t.kind != CLAUSE_END; clause_advance(&t)) {
        clause_token next = clause_first(t.text + t.size);
        if (!clause_is(&next, ".") || sqlite3_stricmp(split_unquote(s, &t), name) != 0) continue;
        condition = split_format(s, "%s%s", condition, split_cut(s, rest, t.text));
        rest = next.text + 1;
    }
    return split_format(s, "%s%s", condition, rest);
}

static bool split_try_table(split *s, split_select *select, const split_source *source,
                            bool by_range, split_driver *driver) {
    shard_set *set = split_find_set(s, source->name);
    if (set && set->kind != SHARD_ARRAY) {
        const char *name = split_source_name(source);
        *driver = (split_driver){SPLIT_SHARDS, set, name,
                                 .condition = split_own_condition(s, select, name)};
        split_replace_source(s, select, source, SPLIT_PART);
        return true;
    }
    if (split_try_cells(s, select, source, driver)) return true;
    if (!by_range || !split_has_rowids(s, source->name) ||
        !split_ask_range(s, source->name, driver))
        return false;
    driver->name = split_source_name(source);
    split_limit_range(s, select, source, "_rowid_");
    return true;
}

static bool split_search_from(const split_search *search, split_select *select, bool by_range,
                              int depth) {
    split *s = search->split;
    if (split_joins_by(select->from, "right full ")) return false;
    bool is_optional = false;
    for (clause_token t = clause_first(select->from); t.kind != CLAUSE_END && split_ok(s);) {
        split_source source = split_take_source(s, &t, &is_optional);
        bool is_call = source.name && source.inner;
        if (is_call && depth == 0 &&
            (split_try_zones(s, select, &source, search->driver) ||
             split_try_whole(s, select, &source, search->driver)))
            return true;
        if (source.is_optional) continue;
        bool is_common = false;
        const char *body = is_call       ? NULL
                           : source.name ? split_find_body(search, &source, &is_common)
                                         : source.inner;
        if (body && split_try_subquery(search, select, &source, body, by_range, depth)) return true;
        if (is_call && split_try_function(s, select, &source, by_range, search->driver))
            return true;
        if (!body && !is_call && !is_common && source.name &&
            split_try_table(s, select, &source, by_range, search->driver))
            return true;
    }
    return false;
}

bool split_find_driver(split *s, split_select *select, bool looks_anywhere, split_driver *out) {
    split_search search = {s, looks_anywhere, out, select->with};
    if (select->is_compound)
        return split_refuse(s, "it is a compound SELECT; submit each of its parts");
    if (select->from && split_joins_by(select->from, "right full ")) {
        return split_refuse(s, "no task can tell which rows a RIGHT or FULL JOIN leaves unmatched; "
                               "write it as a LEFT JOIN");
    }
    if (select->from && (split_search_from(&search, select, false, 0) ||
                         split_search_from(&search, select, true, 0)))
        return split_ok(s);
    return split_refuse(
        s, "its FROM has nothing to divide among tasks: a table, the cells of a "
           "sharded array, a plain selection from those, or a function whose parts merge");
}
