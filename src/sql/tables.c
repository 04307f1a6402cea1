/* tables.c: arraydb_exec(), and the catalogue of arrays and record tables. */
#include "roster.h"

#include "host.h"
#include "record.h"

#include "../records/records.h"

/* ---- arraydb_exec() ---- */

static int tables_run(roster *rows, call_query *query, char **message) {
    int step;
    for (int64_t row = 1; (step = arraydb_step(query->stmt)) == ARRAYDB_ROW; row++) {
        for (int column = 0; column < arraydb_column_count(query->stmt); column++) {
            query_value value;
            int rc = call_column(query, column, &value, message);
            if (rc != SQLITE_OK) return rc;
            roster_add_integer(rows, row);
            roster_add_text(rows, arraydb_column_name(query->stmt, column));
            roster_add(rows, value);
        }
    }
    if (step == ARRAYDB_DONE) return SQLITE_OK;
    return sql_fail(step, arraydb_errmsg(query->file->db), message);
}

#define TABLES_BLANKS " \t\r\n"

char *tables_next_word(char **rest) {
    char *word = *rest + strspn(*rest, TABLES_BLANKS);
    if (!*word) return NULL;
    char *end = *word == '\'' || *word == '"' ? strchr(word + 1, *word) : NULL;
    if (end) {
        word++;
    } else {
        end = word + strcspn(word, TABLES_BLANKS);
    }
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return word;
}

/* The lines of .import --list, as rows. */
typedef struct tables_listing {
    roster *rows;
    int64_t count;
} tables_listing;

static int tables_add_line(void *context, const char *text) {
    tables_listing *listing = context;
    roster_add_integer(listing->rows, ++listing->count);
    roster_add_text(listing->rows, "variable");
    roster_add_text(listing->rows, text);
    return 0;
}

static int tables_status(arraydb *db, int status, char **message) {
    return status == ARRAYDB_OK ? SQLITE_OK : sql_fail(status, arraydb_errmsg(db), message);
}

static int tables_import(roster *rows, arraydb *db, char *rest, char **message) {
    char **words = (char **)sqlite3_malloc64((strlen(rest) + 1) * sizeof *words);
    if (!words) return SQLITE_NOMEM;
    int count = 0;
    while ((words[count] = tables_next_word(&rest))) {
        count++;
    }
    arraydb_import_command command;
    int rc = arraydb_import_parse(words, count, &command);
    if (rc != ARRAYDB_OK) {
        rc = sql_fail(rc, command.error, message);
    } else if (command.name) {
        rc = arraydb_import_files(db, command.paths, command.path_count, command.name,
                                  &command.options);
        rc = tables_status(db, rc, message);
    } else {
        rc = arraydb_inspect(db, command.paths[0], tables_add_line, &(tables_listing){rows, 0});
        rc = tables_status(db, rc, message);
    }
    sqlite3_free((void *)words);
    return rc;
}

static int tables_command(roster *rows, arraydb *db, char *rest, char **message) {
    const char *verb = tables_next_word(&rest);
    if (verb && strcmp(verb, ".import") == 0) return tables_import(rows, db, rest, message);
    const char *path = verb ? tables_next_word(&rest) : NULL;
    if (path && strcmp(verb, ".export") == 0) {
        return tables_status(db, arraydb_export(db, path, rest), message);
    }
    if (path && strcmp(verb, ".plot") == 0) {
        return tables_status(db, arraydb_plot(db, path, rest), message);
    }
    return sql_fail(
        ARRAYDB_MISUSE,
        "expected .import [OPTIONS] FILE... NAME, .export FILE QUERY or .plot FILE QUERY", message);
}

static int tables_exec_command(roster *rows, sql_connection *connection, const char *text,
                               int parameter_count, char **message) {
    if (parameter_count > 0) {
        return sql_fail(ARRAYDB_MISUSE, "a dot command takes no parameters", message);
    }
    sql_file *file = NULL;
    char *copy = sqlite3_mprintf("%s", text);
    int rc = copy ? call_file(connection, &file, message) : SQLITE_NOMEM;
    if (rc == SQLITE_OK) rc = tables_command(rows, file->db, copy, message);
    sql_file_release(file);
    sqlite3_free(copy);
    return rc;
}

static int tables_exec(roster *rows, sql_connection *connection, int count,
                       sqlite3_value **arguments, char **message) {
    const char *text = count > 0 ? call_text(arguments[0]) : NULL;
    if (host_is_selecting(connection))
        return sql_fail(ARRAYDB_ERROR, "SQL inside a text cannot use arraydb_exec", message);
    int rc;
    if (text && text[strspn(text, TABLES_BLANKS)] == '.') {
        rc = tables_exec_command(rows, connection, text, count - 1, message);
    } else {
        call_query query;
        rc = call_open(connection, text, true, &query, message);
        if (rc == SQLITE_OK) rc = call_bind(&query, count - 1, arguments + 1, message);
        if (rc == SQLITE_OK) rc = tables_run(rows, &query, message);
        call_close(&query);
    }
    return rc == SQLITE_OK ? sql_refresh_cells(connection, message) : rc;
}

/* ---- The catalogue ---- */

typedef void (*tables_describer)(roster *rows, const char *name, const arraydb_schema *schema);

/* Each adds the rows of one file, and gives a result of arraydb's. */
typedef int (*tables_lister)(roster *rows, api_call *call, tables_describer describe);

static int tables_list_arrays(roster *rows, api_call *call, tables_describer describe) {
    const char **names = NULL;
    size_t count = 0;
    int rc = array_list(call->worker, call->txn, &call->arena, &names, &count);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        arraydb_schema *schema = NULL;
        rc = array_describe(call->worker, call->txn, names[i], &schema);
        if (rc == ARRAYDB_OK) describe(rows, names[i], schema);
        memory_free(call->worker, schema);
    }
    return rc;
}

static int tables_describe_records(roster *rows, worker *w, const char *name,
                                   const row_source *source) {
    census_survey survey = {0};
    int rc = census_survey_rows(w, source, &survey);
    const arraydb_table *table = &source->table;
    roster_add_text(rows, name);
    roster_add_text(rows, table->columns[source->geometry].name);
    roster_add_text(rows, geo_shape_name(table->shape));
    roster_add_integer(rows, table->srid);
    roster_add_text(rows, table->crs);
    roster_add_text(rows, source->time >= 0 ? table->columns[source->time].name : NULL);
    roster_add_integer(rows, (int64_t)survey.count);
    const geo_box *b = &survey.extent;
    const double edges[] = {b->xmin, b->ymin, b->xmax, b->ymax};
    for (size_t i = 0; i < BASE_COUNT(edges); i++) {
        arraydb_type type = geo_box_is_empty(b) ? ARRAYDB_NULL : ARRAYDB_FLOAT64;
        roster_add(rows, (query_value){.type = type, .number.f = edges[i]});
    }
    return rc;
}

static int tables_list_records(roster *rows, api_call *call, tables_describer unused) {
    (void)unused;
    worker *w = call->worker;
    const char **names = NULL;
    size_t count = 0;
    int rc = records_list(w, call->txn, &call->arena, &names, &count);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        arena a = {0};
        const row_source *source = NULL;
        rc = search_open_name(w, call->txn, &a, names[i], &source);
        if (rc == ARRAYDB_OK) rc = tables_describe_records(rows, w, names[i], source);
        arena_free(w, &a);
    }
    return rc;
}

static int tables_describe_all(roster *rows, sql_connection *connection, tables_lister list,
                               tables_describer describe, char **message) {
    sql_file *file = NULL;
    int rc = call_file(connection, &file, message);
    if (rc != SQLITE_OK) return rc;
    api_call call;
    rc = api_enter(file->db, ARRAYDB_READ, &call);
    if (rc == ARRAYDB_OK) rc = list(rows, &call, describe);
    rc = tables_status(file->db, api_leave(&call, rc), message);
    sql_file_release(file);
    return rc;
}

static void tables_describe_array(roster *rows, const char *name, const arraydb_schema *schema) {
    double cells = 1;
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        cells *= (double)box_extent(&schema->domain, axis);
    }
    roster_add_text(rows, name);
    roster_add_text(rows, schema->fields[0].name ? "struct" : type_name(schema->fields[0].type));
    roster_add_integer(rows, schema->domain.rank);
    roster_add_text(rows, box_format(&schema->domain).text);
    if (box_cells(&schema->domain) <= INT64_MAX) {
        roster_add_integer(rows, (int64_t)box_cells(&schema->domain));
    } else {
        roster_add(rows, (query_value){.type = ARRAYDB_FLOAT64, .number.f = cells});
    }
}

static void tables_describe_fields(roster *rows, const char *name, const arraydb_schema *schema) {
    for (int n = 0; n < schema->field_count; n++) {
        roster_add_text(rows, name);
        roster_add_integer(rows, n);
        roster_add_text(rows, schema->fields[n].name);
        roster_add_text(rows, type_name(schema->fields[n].type));
    }
}

static void tables_describe_axes(roster *rows, const char *name, const arraydb_schema *schema) {
    static const char *const kinds[] = {NULL, "regular", "listed"};
    for (int n = 0; n < schema->domain.rank; n++) {
        const arraydb_axis *axis = &schema->axes[n];
        bool is_regular = axis->coordinates == ARRAYDB_COORDINATES_REGULAR;
        arraydb_type type = is_regular ? ARRAYDB_FLOAT64 : ARRAYDB_NULL;
        roster_add_text(rows, name);
        roster_add_integer(rows, n);
        roster_add_text(rows, axis->name);
        roster_add_integer(rows, schema->domain.lo[n]);
        roster_add_integer(rows, schema->domain.hi[n]);
        roster_add_text(rows, kinds[axis->coordinates]);
        roster_add(rows, (query_value){.type = type, .number.f = axis->origin});
        roster_add(rows, (query_value){.type = type, .number.f = axis->step});
        roster_add_text(rows, axis->units);
        roster_add_text(rows, axis->calendar);
    }
}

/* One that has several numbers has a row for each. */
static void tables_describe_attributes(roster *rows, const char *name,
                                       const arraydb_schema *schema) {
    for (int n = 0; n < schema->attribute_count; n++) {
        const arraydb_attribute *attribute = &schema->attributes[n];
        const uint8_t *bytes = attribute->value;
        bool is_text = attribute->type == ARRAYDB_TEXT;
        for (size_t i = 0; i < (is_text ? 1 : attribute->count); i++) {
            query_value value = {.type = attribute->type};
            if (is_text) {
                value.bytes = (span){bytes, attribute->count};
            } else {
                value.number = number_load(value.type, bytes + i * type_size(value.type));
            }
            roster_add_text(rows, name);
            roster_add_text(rows, attribute->name);
            roster_add_integer(rows, (int64_t)i);
            roster_add(rows, value);
        }
    }
}

#define TABLES_FILL(name, list, describe)                                      \
    static int name(roster *rows, sql_connection *connection, int count,       \
                    sqlite3_value **arguments, char **message) {               \
        (void)count;                                                           \
        (void)arguments;                                                       \
        return tables_describe_all(rows, connection, list, describe, message); \
    }
TABLES_FILL(tables_arrays, tables_list_arrays, tables_describe_array)
TABLES_FILL(tables_fields, tables_list_arrays, tables_describe_fields)
TABLES_FILL(tables_axes, tables_list_arrays, tables_describe_axes)
TABLES_FILL(tables_attributes, tables_list_arrays, tables_describe_attributes)
TABLES_FILL(tables_records, tables_list_records, NULL)

int tables_register(sql_connection *connection) {
    static const roster_kind kinds[] = {
        {"arraydb_exec", "CREATE TABLE x(row, name, value, " CALL_ARGUMENT_COLUMNS ")", 3,
         tables_exec, NULL},
        {"arraydb_arrays", "CREATE TABLE x(name, type, rank, domain, cells)", 5, tables_arrays,
         NULL},
        {"arraydb_record_tables",
         "CREATE TABLE x(name, geometry, shape, srid, crs, time, rows, xmin, ymin, xmax, ymax)", 11,
         tables_records, NULL},
        {"arraydb_fields", "CREATE TABLE x(array, field, name, type)", 4, tables_fields, NULL},
        {"arraydb_axes",
         "CREATE TABLE x(array, axis, name, lo, hi, coordinates, origin, step, units, calendar)",
         10, tables_axes, NULL},
        {"arraydb_attributes", "CREATE TABLE x(array, name, position, value)", 4, tables_attributes,
         NULL}};
    int rc = SQLITE_OK;
    for (size_t i = 0; i < BASE_COUNT(kinds) && rc == SQLITE_OK; i++) {
        rc = roster_register(connection, &kinds[i]);
    }
    return rc;
}
