/* shard_scan.c: reads a sharded table, one shard after another. Comparisons on the key or the rowid
 * prune shards, and all are passed on, for the shard's own indexes.
 *
 * A plan is text: the columns in use, and for each comparison its column, its operator and its
 * collation, all as numbers. */
#include "shard_table.h"

#include <math.h>
#include <stdlib.h>

#define SHARD_MOST_TERMS 16
#define SHARD_MASK_BITS 64      /* in SQLite's colUsed, whose last stands for all later columns */
#define SHARD_COST_OF_FILE 20.0 /* to start on a shard that is open, in rows */
#define SHARD_ROWS_PER_KEY 10.0
#define SHARD_RANGE_KEEPS 0.25

static const struct {
    unsigned char code;
    const char *text;
    bool bounds_below;
    bool bounds_above;
} shard_operators[] = {
    {SQLITE_INDEX_CONSTRAINT_EQ, "=", true, true},  {SQLITE_INDEX_CONSTRAINT_IS, "IS", true, true},
    {SQLITE_INDEX_CONSTRAINT_GT, ">", true, false}, {SQLITE_INDEX_CONSTRAINT_GE, ">=", true, false},
    {SQLITE_INDEX_CONSTRAINT_LT, "<", false, true}, {SQLITE_INDEX_CONSTRAINT_LE, "<=", false, true},
};

/* A shard's connection has no others. */
static const char *const shard_collations[] = {"BINARY", "NOCASE", "RTRIM"};

typedef struct shard_scan {
    sqlite3_vtab_cursor base;
    call_arguments arguments;
    int argument_count;
    bool *chosen;
    bool *spared;  /* room for pruning */
    int *places;   /* of each column in the statement's rows; the rowid is first */
    buffer select; /* the statement but for the table's name, which goes at `name_at` */
    size_t name_at;
    size_t next; /* the shard */
    shard_line *line;
    sqlite3_stmt *stmt; /* NULL at the end */
} shard_scan;

static shard_table *shard_scan_table(const shard_scan *scan) {
    return (shard_table *)scan->base.pVtab;
}

/* ---- Planning ---- */

/* Adds a comparison to a plan, unless a shard cannot make it. Gives its operator, or -1. */
static int shard_plan_term(const shard_table *table, sqlite3_index_info *info, int index,
                           sqlite3_str *plan) {
    const struct sqlite3_index_constraint *c = &info->aConstraint[index];
    if (!c->usable || c->iColumn >= table->columns.count) return -1;
    for (int op = 0; op < (int)BASE_COUNT(shard_operators); op++) {
        for (int n = 0; shard_operators[op].code == c->op && n < (int)BASE_COUNT(shard_collations);
             n++) {
            if (sqlite3_stricmp(sqlite3_vtab_collation(info, index), shard_collations[n]) != 0)
                continue;
            sqlite3_str_appendf(plan, " %d %d %d", c->iColumn, op, n);
            return op;
        }
    }
    return -1;
}

int shard_scan_plan(sqlite3_vtab *base, sqlite3_index_info *info) {
    const shard_table *table = (const shard_table *)base;
    sqlite3_str *plan = sqlite3_str_new(NULL);
    sqlite3_str_appendf(plan, "%llu", info->colUsed);
    double shards = table->shards;
    double read = table->rows;
    double given = table->rows;
    int count = 0;
    for (int i = 0; i < info->nConstraint && count < SHARD_MOST_TERMS; i++) {
        int op = shard_plan_term(table, info, i, plan);
        if (op < 0) continue;
        info->aConstraintUsage[i].argvIndex = ++count; /* G1 */
        int column = info->aConstraint[i].iColumn;
        bool is_equality = shard_operators[op].bounds_below && shard_operators[op].bounds_above;
        double keeps =
            is_equality ? fmin(1, SHARD_ROWS_PER_KEY / (table->rows + 1)) : SHARD_RANGE_KEEPS;
        bool prunes = column < 0 || table->columns.each[column].is_key;
        if (prunes) shards = fmax(1, shards * keeps);
        if (column < 0 || table->columns.each[column].traits & SHARD_INDEXED) read *= keeps;
        given *= keeps;
    }
    info->estimatedCost =
        shards * SHARD_COST_OF_FILE + fmin(read, table->rows * shards / table->shards);
    info->estimatedRows = (sqlite3_int64)fmin(given, 0x1p62) + 1;
    info->idxStr = sqlite3_str_finish(plan);
    info->needToFreeIdxStr = 1;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

/* ---- The statement for each shard ---- */

static void shard_scan_list_columns(worker *w, shard_scan *scan, uint64_t used) {
    const shard_columns *columns = &shard_scan_table(scan)->columns;
    scan->select.size = 0;
    buffer_format(w, &scan->select, "SELECT %s", columns->has_rowids ? SHARD_ROWID : "0");
    for (int i = 0, count = 0; i < columns->count; i++) {
        bool is_used = used >> BASE_MIN(i, SHARD_MASK_BITS - 1) & 1 ||
                       columns->each[i].traits & SHARD_IDENTIFIES;
        scan->places[i] = is_used ? ++count : 0;
        if (is_used) buffer_format(w, &scan->select, ", %s", columns->each[i].quoted);
    }
    buffer_format(w, &scan->select, " FROM ");
    scan->name_at = scan->select.size;
    buffer_format(w, &scan->select, " WHERE 1");
}

/* The parameter after the values is the shard's shift. */
static void shard_scan_limit_ids(worker *w, shard_scan *scan, int op, int parameter) {
    sqlite3_value *value = scan->arguments.values[parameter - 1];
    if (sqlite3_value_numeric_type(value) != SQLITE_INTEGER) return;
    buffer_format(w, &scan->select, " AND " SHARD_ROWID " %s ?%d - ?%d", shard_operators[op].text,
                  parameter, scan->argument_count + 1);
    int64_t id = sqlite3_value_int64(value);
    const shard_set *set = shard_scan_table(scan)->set;
    for (size_t i = 0; i < set->count; i++) {
        if (shard_operators[op].bounds_below && set->entries[i].greatest_id < id)
            scan->chosen[i] = false;
        if (shard_operators[op].bounds_above && set->entries[i].least_id > id)
            scan->chosen[i] = false;
    }
}

/* SQLite does not say whether a number brings its affinity to a column that has none or that of
 * text. Then any text in that column may match it. */
static void shard_scan_limit_column(worker *w, shard_scan *scan, const shard_column *column, int op,
                                    int collation, int parameter) {
    sqlite3_value *value = scan->arguments.values[parameter - 1];
    bool is_numeric = column->traits & SHARD_NUMERIC;
    int type = is_numeric ? sqlite3_value_numeric_type(value) : sqlite3_value_type(value);
    bool takes_texts = !is_numeric && (type == SQLITE_INTEGER || type == SQLITE_FLOAT);
    buffer_format(w, &scan->select, " AND (%s %s ?%d COLLATE %s", column->quoted,
                  shard_operators[op].text, parameter, shard_collations[collation]);
    if (takes_texts) buffer_format(w, &scan->select, " OR unlikely(%s >= '')", column->quoted);
    buffer_format(w, &scan->select, ")");
    if (!column->is_key || (collation != 0 && type == SQLITE_TEXT)) return;
    const shard_set *set = shard_scan_table(scan)->set;
    for (size_t i = 0; takes_texts && i < set->count; i++) {
        arraydb_type greatest = set->entries[i].greatest_key.type;
        scan->spared[i] = scan->chosen[i] && (greatest == ARRAYDB_TEXT || greatest == ARRAYDB_BLOB);
    }
    shard_key key = shard_key_of(value);
    shard_prune_keys(set, shard_operators[op].bounds_below ? &key : NULL,
                     shard_operators[op].bounds_above ? &key : NULL, scan->chosen);
    for (size_t i = 0; takes_texts && i < set->count; i++) {
        scan->chosen[i] |= scan->spared[i];
    }
}

static int shard_scan_follow_plan(worker *w, shard_scan *scan, const char *plan) {
    const shard_table *table = shard_scan_table(scan);
    for (size_t i = 0; i < table->set->count; i++) {
        scan->chosen[i] = table->set->entries[i].rows > 0 && shard_is_chosen(table->allowed, i);
    }
    char *rest = NULL;
    shard_scan_list_columns(w, scan, strtoull(plan, &rest, 10));
    for (int parameter = 1; parameter <= scan->argument_count; parameter++) {
        long column = strtol(rest, &rest, 10);
        int op = (int)strtol(rest, &rest, 10);
        int collation = (int)strtol(rest, &rest, 10);
        if (column < 0) {
            shard_scan_limit_ids(w, scan, op, parameter);
        } else {
            shard_scan_limit_column(w, scan, &table->columns.each[column], op, collation,
                                    parameter);
        }
    }
    return buffer_status(&scan->select);
}

/* ---- Moving ---- */

static void shard_scan_let_go(shard_scan *scan) {
    if (!scan->line) return;
    sqlite3_reset(scan->stmt);
    sqlite3_finalize(scan->line->spare);
    scan->line->spare = scan->stmt;
    scan->line->holders--;
    scan->line = NULL;
    scan->stmt = NULL;
}

static int shard_scan_prepare(shard_scan *scan, const shard_entry *e) {
    shard_line *line = scan->line;
    const char *select = (const char *)scan->select.bytes;
    char *text = sqlite3_mprintf("%.*s\"%w\"%s", (int)scan->name_at, select, e->object,
                                 select + scan->name_at);
    int code = text ? SQLITE_OK : SQLITE_NOMEM;
    if (text && line->spare && strcmp(sqlite3_sql(line->spare), text) == 0) {
        scan->stmt = line->spare;
        line->spare = NULL;
    } else if (text) {
        code = sqlite3_prepare_v2(line->db, text, -1, &scan->stmt, NULL);
    }
    sqlite3_free(text);
    int count = code == SQLITE_OK ? sqlite3_bind_parameter_count(scan->stmt) : 0;
    for (int i = 0; i < count && code == SQLITE_OK; i++) {
        code = i < scan->argument_count
                   ? sqlite3_bind_value(scan->stmt, i + 1, scan->arguments.values[i])
                   : sqlite3_bind_int64(scan->stmt, i + 1, e->id_shift);
    }
    return code;
}

int shard_scan_next(sqlite3_vtab_cursor *base) {
    shard_scan *scan = (shard_scan *)base;
    int code = scan->stmt ? sqlite3_step(scan->stmt) : SQLITE_DONE;
    if (code == SQLITE_ROW) return SQLITE_OK;
    shard_table *table = shard_scan_table(scan);
    const shard_set *set = table->set;
    while (code == SQLITE_DONE) {
        shard_scan_let_go(scan);
        const bool *found = memchr(scan->chosen + scan->next, true, set->count - scan->next);
        if (!found) return SQLITE_OK;
        size_t shard = (size_t)(found - scan->chosen);
        scan->next = shard + 1;
        int rc = shard_table_hold(table, shard, &scan->line);
        if (rc != ARRAYDB_OK) return shard_table_status(table, rc);
        code = shard_scan_prepare(scan, &set->entries[shard]);
        if (code == SQLITE_OK) code = sqlite3_step(scan->stmt);
    }
    worker *w = shard_table_worker(table);
    int rc = shard_sql_status(w, scan->line->db, code);
    return shard_table_status(table, shard_blame(w, set, scan->line->shard, rc));
}

int shard_scan_filter(sqlite3_vtab_cursor *base, int unused, const char *plan, int count,
                      sqlite3_value **values) {
    (void)unused;
    shard_scan *scan = (shard_scan *)base;
    shard_table *table = shard_scan_table(scan);
    shard_scan_let_go(scan);
    scan->next = 0;
    scan->argument_count = count;
    int code = call_keep_arguments(&scan->arguments, count, values);
    if (code != SQLITE_OK) return code;
    int rc = shard_scan_follow_plan(shard_table_worker(table), scan, plan);
    return rc == ARRAYDB_OK ? shard_scan_next(base) : shard_table_status(table, rc);
}

int shard_scan_close(sqlite3_vtab_cursor *base) {
    shard_scan *scan = (shard_scan *)base;
    shard_table *table = shard_scan_table(scan);
    worker *w = shard_table_worker(table);
    shard_scan_let_go(scan);
    (void)call_keep_arguments(&scan->arguments, 0, NULL);
    buffer_free(w, &scan->select);
    memory_free(w, scan);
    shard_table_leave(table);
    return SQLITE_OK;
}

int shard_scan_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
    shard_table *table = (shard_table *)base;
    int rc = shard_table_enter(table);
    size_t shards = rc == ARRAYDB_OK ? table->set->count : 0;
    size_t size = sizeof(shard_scan) + (size_t)table->columns.count * sizeof(int) + 2 * shards;
    shard_scan *scan =
        rc == ARRAYDB_OK ? memory_allocate_zeroed(shard_table_worker(table), size) : NULL;
    if (!scan) {
        shard_table_leave(table);
        return shard_table_status(table, rc == ARRAYDB_OK ? ARRAYDB_NOMEM : rc);
    }
    scan->places = (int *)(scan + 1);
    scan->chosen = (bool *)(scan->places + table->columns.count);
    scan->spared = scan->chosen + shards;
    *out = &scan->base;
    return SQLITE_OK;
}

/* ---- The row ---- */

int shard_scan_eof(sqlite3_vtab_cursor *base) {
    return ((shard_scan *)base)->stmt == NULL;
}

/* What tells apart the rows of a table without rowids: the shard, and the primary key. */
static int shard_scan_identify(const shard_scan *scan, sqlite3_context *context) {
    const shard_table *table = shard_scan_table(scan);
    worker *w = shard_table_worker(table);
    buffer bytes = {0};
    buffer_append(w, &bytes, &scan->line->shard, sizeof scan->line->shard);
    for (int i = 0; i < table->columns.count; i++) {
        if (!(table->columns.each[i].traits & SHARD_IDENTIFIES)) continue;
        shard_key key = shard_key_of(sqlite3_column_value(scan->stmt, scan->places[i]));
        uint64_t head[] = {key.type, key.number.u, key.bytes.size};
        buffer_append(w, &bytes, head, sizeof head);
        if (key.bytes.size > 0) buffer_append(w, &bytes, key.bytes.bytes, key.bytes.size);
    }
    int code = bytes.failed ? SQLITE_NOMEM : SQLITE_OK;
    if (code == SQLITE_OK)
        sqlite3_result_blob64(context, bytes.bytes, bytes.size, SQLITE_TRANSIENT);
    buffer_free(w, &bytes);
    return code;
}

int shard_scan_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
    const shard_scan *scan = (const shard_scan *)base;
    if (column >= shard_scan_table(scan)->columns.count) return shard_scan_identify(scan, context);
    sqlite3_result_value(context, sqlite3_column_value(scan->stmt, scan->places[column]));
    return SQLITE_OK;
}

int shard_scan_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    const shard_scan *scan = (const shard_scan *)base;
    int64_t shift = shard_scan_table(scan)->set->entries[scan->line->shard].id_shift;
    *id = (int64_t)((uint64_t)sqlite3_column_int64(scan->stmt, 0) + (uint64_t)shift);
    return SQLITE_OK;
}
