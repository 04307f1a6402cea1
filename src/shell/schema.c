/* schema.c: .list and .schema. */
#include "shell.h"

#include <ctype.h>
#include <inttypes.h>

/* The attribute of an external array, whose third line is the path of its file. */
#define SHELL_EXTERNAL "arraydb_external"

/* Writes text between quotes, as the array language reads it, but always on one line. */
static void shell_quote(shell_string *out, const char *text, size_t size, char quote) {
    shell_append(out, &quote, 1);
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\n') {
            shell_format(out, "\\n");
        } else if ((unsigned char)text[i] < ' ') {
            shell_format(out, " ");
        } else {
            bool is_escaped = text[i] == quote || (text[i] == '\\' && quote == '"');
            if (is_escaped) shell_append(out, quote == '"' ? "\\" : &quote, 1);
            shell_append(out, &text[i], 1);
        }
    }
    shell_append(out, &quote, 1);
}

static void shell_add_text(shell_string *out, const char *text) {
    shell_quote(out, text, strlen(text), '"');
}

static void shell_add_name(shell_string *out, const char *name) {
    bool plain = !isdigit((unsigned char)*name);
    for (const char *p = name; *p; p++) {
        plain = plain && (isalnum((unsigned char)*p) || *p == '_');
    }
    if (plain) {
        shell_format(out, "%s", name);
    } else {
        shell_quote(out, name, strlen(name), '`');
    }
}

/* Has the library spell numbers, so that they look as they do in results. */
static bool shell_add_numbers(shell *sh, shell_string *out, arraydb_type type, const void *values,
                              size_t count) {
    arraydb_box domain = {.rank = 1, .hi = {(int64_t)count - 1}};
    arraydb_stmt *stmt = NULL;
    int rc = arraydb_prepare(sh->db, count == 1 ? "select $1[0]" : "select $1", &stmt, NULL);
    size_t size = count * arraydb_type_size(type);
    if (rc == ARRAYDB_OK) rc = arraydb_bind_array(stmt, 1, type, &domain, values, size, NULL);
    if (rc == ARRAYDB_OK) rc = arraydb_step(stmt);
    if (rc == ARRAYDB_ROW) {
        const char *text = arraydb_column_text(stmt, 0);
        shell_format(out, "%s", text ? text : "null");
    }
    bool ok = rc == ARRAYDB_ROW || shell_check(sh, rc, NULL);
    arraydb_finalize(stmt);
    return ok;
}

bool shell_add_date(shell *sh, shell_string *out, const arraydb_axis *axis, double coordinate) {
    static const char midnight[] = "T00:00:00Z";
    if (axis->role != ARRAYDB_ROLE_TIME || !axis->units) return false;
    arraydb_stmt *stmt = NULL;
    (void)arraydb_prepare(sh->db, "select iso_time($1, $2, $3)", &stmt, NULL);
    arraydb_bind_double(stmt, 1, coordinate);
    arraydb_bind_text(stmt, 2, axis->units);
    arraydb_bind_text(stmt, 3, axis->calendar ? axis->calendar : "standard");
    const char *date = arraydb_step(stmt) == ARRAYDB_ROW ? arraydb_column_text(stmt, 0) : NULL;
    const char *end = date ? strstr(date, midnight) : NULL;
    if (date) shell_append(out, date, end ? (size_t)(end - date) : strlen(date));
    arraydb_finalize(stmt);
    return date != NULL;
}

const arraydb_attribute *shell_find_attribute(const arraydb_schema *schema, const char *name) {
    for (int i = 0; i < schema->attribute_count; i++) {
        const arraydb_attribute *attribute = &schema->attributes[i];
        if (attribute->type == ARRAYDB_TEXT && strcmp(attribute->name, name) == 0) return attribute;
    }
    return NULL;
}

void shell_add_external(shell_string *out, const char *path, size_t size) {
    shell_format(out, "\n-- external: read from ");
    shell_quote(out, path, size, '"');
}

static void shell_add_reference(shell_string *out, const arraydb_attribute *reference) {
    shell_string text = {0};
    shell_append(&text, reference->value, reference->count);
    const char *path = text.bytes;
    for (int line = 0; line < 2; line++) {
        path += strcspn(path, "\n");
        path += *path != '\0';
    }
    shell_add_external(out, path, strcspn(path, "\n"));
    free(text.bytes);
}

void shell_add_type(shell_string *out, const arraydb_schema *schema) {
    bool is_struct = schema->fields[0].name;
    for (int i = 0; i < schema->field_count; i++) {
        if (is_struct) {
            shell_format(out, "%s", i ? ", " : "(");
            shell_add_name(out, schema->fields[i].name);
        }
        shell_format(out, is_struct ? " %s" : "%s", arraydb_type_name(schema->fields[i].type));
    }
    if (is_struct) shell_format(out, ")");
}

static void shell_add_domain(shell_string *out, const arraydb_box *domain) {
    for (int axis = 0; axis < domain->rank; axis++) {
        shell_format(out, "%c%" PRId64 ":%" PRId64, axis ? ',' : '[', domain->lo[axis],
                     domain->hi[axis]);
    }
    shell_format(out, "]");
}

static void shell_add_bound(shell_string *out, int64_t bound, bool open) {
    if (open) {
        shell_format(out, "*");
    } else {
        shell_format(out, "%" PRId64, bound);
    }
}

static void shell_add_axis(shell_string *out, const arraydb_schema *schema, int n) {
    const arraydb_axis *axis = &schema->axes[n];
    if (axis->name) {
        shell_add_name(out, axis->name);
        shell_format(out, "(");
    }
    shell_add_bound(out, schema->domain.lo[n], axis->open & ARRAYDB_OPEN_LO);
    shell_format(out, ":");
    shell_add_bound(out, schema->domain.hi[n], axis->open & ARRAYDB_OPEN_HI);
    if (axis->name) shell_format(out, ")");
    if (axis->coordinates == ARRAYDB_COORDINATES_LISTED) {
        shell_format(out, axis->role == ARRAYDB_ROLE_TIME ? " coordinates time" : " coordinates");
    }
}

/* As "-- lat: latitude from -90.0 to 90.0 by 0.5 in "degrees_north"". */
static bool shell_add_coordinates(shell *sh, shell_string *out, const char *name,
                                  const arraydb_schema *schema, int n) {
    static const char *const roles[] = {"coordinates", "latitude", "longitude",
                                        "time",        "northing", "easting"};
    const arraydb_axis *axis = &schema->axes[n];
    if (axis->coordinates == ARRAYDB_COORDINATES_NONE) return true;
    shell_format(out, "\n-- axis ");
    if (axis->name) {
        shell_add_name(out, axis->name);
    } else {
        shell_format(out, "%d", n);
    }
    shell_format(out, ": %s", roles[axis->role]);
    int64_t ends[2] = {schema->domain.lo[n], schema->domain.hi[n]};
    for (int end = 0; end < 2 && ends[0] <= ends[1]; end++) {
        double coordinate = 0;
        int rc = arraydb_read_coordinates(sh->db, name, n, ends[end], ends[end], &coordinate);
        if (!shell_check(sh, rc, NULL)) return false;
        shell_format(out, end ? " to " : " from ");
        if (shell_add_date(sh, out, axis, coordinate)) continue;
        if (!shell_add_numbers(sh, out, ARRAYDB_FLOAT64, &coordinate, 1)) return false;
    }
    if (axis->coordinates == ARRAYDB_COORDINATES_REGULAR) {
        shell_format(out, " by ");
        if (!shell_add_numbers(sh, out, ARRAYDB_FLOAT64, &axis->step, 1)) return false;
    }
    if (axis->units) {
        shell_format(out, ", units ");
        shell_add_text(out, axis->units);
    }
    if (axis->calendar) {
        shell_format(out, ", calendar ");
        shell_add_text(out, axis->calendar);
    }
    return true;
}

static bool shell_add_attribute(shell *sh, shell_string *out, const arraydb_attribute *attribute) {
    shell_format(out, "\n-- ");
    shell_add_name(out, attribute->name);
    shell_format(out, " = ");
    if (attribute->type == ARRAYDB_TEXT) {
        shell_quote(out, attribute->value, attribute->count, '"');
    } else if (!shell_add_numbers(sh, out, attribute->type, attribute->value, attribute->count)) {
        return false;
    }
    return true;
}

/* ---- One array at a time ---- */

typedef bool shell_visitor(shell *sh, const char *name, const arraydb_schema *schema,
                           void *context);

static bool shell_print_schema(shell *sh, const char *name, const arraydb_schema *schema,
                               void *context) {
    (void)context;
    shell_string out = {0};
    shell_format(&out, "create array ");
    shell_add_name(&out, name);
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        shell_format(&out, axis ? ", " : " (");
        shell_add_axis(&out, schema, axis);
    }
    shell_format(&out, ") of ");
    shell_add_type(&out, schema);
    char *layout = NULL;
    bool ok = shell_check(sh, arraydb_layout(sh->db, name, &layout), NULL);
    if (ok && *layout) shell_format(&out, " %s", layout);
    arraydb_free(sh->db, layout);
    shell_format(&out, ";");
    const arraydb_attribute *reference = shell_find_attribute(schema, SHELL_EXTERNAL);
    if (reference) shell_add_reference(&out, reference);
    shell_format(&out, "\n-- domain ");
    shell_add_domain(&out, &schema->domain);
    for (int axis = 0; ok && axis < schema->domain.rank; axis++) {
        ok = shell_add_coordinates(sh, &out, name, schema, axis);
    }
    for (int i = 0; ok && i < schema->attribute_count; i++) {
        if (&schema->attributes[i] == reference) continue;
        ok = shell_add_attribute(sh, &out, &schema->attributes[i]);
    }
    if (ok) shell_print_line(stdout, out.bytes);
    free(out.bytes);
    return ok;
}

static bool shell_list_array(shell *sh, const char *name, const arraydb_schema *schema,
                             void *table) {
    (void)sh;
    shell_string text = {0};
    shell_table_add(table, name);
    shell_add_type(&text, schema);
    shell_table_add(table, text.bytes);
    text.size = 0;
    shell_add_domain(&text, &schema->domain);
    shell_table_add(table, text.bytes);
    free(text.bytes);
    return true;
}

static bool shell_visit(shell *sh, const char *name, shell_visitor *visitor, void *context) {
    arraydb_schema *schema = NULL;
    bool ok = shell_check(sh, arraydb_describe(sh->db, name, &schema), NULL) &&
              visitor(sh, name, schema, context);
    arraydb_free(sh->db, schema);
    return ok;
}

/* ---- All objects ---- */

typedef struct shell_listing {
    const char *only; /* a name, or NULL for all */
    shell_visitor *visit_array;
    void (*visit_other)(arraydb_stmt *object, void *context);
    void *context;
} shell_listing;

static bool shell_visit_objects(shell *sh, const shell_listing *listing) {
    arraydb_stmt *stmt = NULL;
    int rc = arraydb_prepare(sh->db, "show objects", &stmt, NULL);
    bool ok = true;
    bool found = false;
    while (stmt && ok && (rc = arraydb_step(stmt)) == ARRAYDB_ROW) {
        const char *name = arraydb_column_text(stmt, SHELL_OBJECT_NAME);
        if (listing->only && strcmp(listing->only, name) != 0) continue;
        found = true;
        if (arraydb_column_type(stmt, SHELL_OBJECT_DEFINITION) == ARRAYDB_NULL) {
            ok = shell_visit(sh, name, listing->visit_array, listing->context);
        } else {
            listing->visit_other(stmt, listing->context);
        }
    }
    ok = ok && (rc == ARRAYDB_DONE || shell_check(sh, rc, NULL));
    arraydb_finalize(stmt);
    if (!ok || found || !listing->only) return ok;
    /* The name may be that of an array in a collection. */
    return shell_visit(sh, listing->only, listing->visit_array, listing->context);
}

static void shell_print_ended(const char *statement) {
    shell_string text = {0};
    shell_format(&text, "%s;", statement);
    shell_print_line(stdout, text.bytes);
    free(text.bytes);
}

static void shell_print_statement(arraydb_stmt *object, void *context) {
    (void)context;
    shell_print_ended(arraydb_column_text(object, SHELL_OBJECT_STATEMENT));
}

static void shell_list_other(arraydb_stmt *object, void *table) {
    const char *definition = arraydb_column_text(object, SHELL_OBJECT_DEFINITION);
    shell_table_add(table, arraydb_column_text(object, SHELL_OBJECT_NAME));
    if (arraydb_column_type(object, SHELL_OBJECT_ARRAYS) == ARRAYDB_NULL) {
        shell_table_add(table, arraydb_column_text(object, SHELL_OBJECT_KIND));
        shell_table_add(table, definition);
        return;
    }
    int64_t count = arraydb_column_int64(object, SHELL_OBJECT_ARRAYS);
    shell_string text = {0};
    shell_format(&text, "%" PRId64 " array%s", count, count == 1 ? "" : "s");
    shell_table_add(table, definition);
    shell_table_add(table, text.bytes);
    free(text.bytes);
}

/* ---- Tables ---- */

#define SHELL_USER_TABLES                                                                   \
    "main.sqlite_schema AS s WHERE s.name NOT GLOB 'sqlite_*' AND s.name <> 'arraydb_file'" \
    " AND s.name NOT GLOB 'arraydb_function *'"                                             \
    " AND (s.rootpage > 0 OR s.name NOT IN (SELECT name FROM arraydb_record_tables))"

#define SHELL_OWN_FUNCTIONS \
    "arraydb_functions WHERE 'arraydb_function ' || name IN (SELECT name FROM main.sqlite_schema)"

static void shell_print_definition(void *found, const char *text) {
    shell_print_ended(text);
    *(bool *)found = true;
}

static void shell_list_value(void *table, const char *text) {
    shell_table_add(table, text);
}

/* The prompt has said that a file is new, so there it is simply empty. */
static bool shell_open_to_describe(shell *sh) {
    return shell_open(sh, sh->interactive ? SHELL_ANY : SHELL_EXISTING);
}

bool shell_command_schema(shell *sh, const shell_arguments *arguments) {
    if (!shell_open_to_describe(sh)) return false;
    const char *only = arguments->count ? arguments->words[0] : NULL;
    const char *query = "SELECT sql FROM " SHELL_USER_TABLES
                        " AND (?1 IS NULL OR ?1 IN (name, tbl_name)) ORDER BY rowid";
    bool found = false;
    if (!shell_print_records(sh, only, &found)) return false;
    if (!shell_sql_visit(sh, query, only, shell_print_definition, &found)) return false;
    query = "SELECT printf('CREATE SQL FUNCTION \"%w\"(%s) AS %s', name, args, body) || "
            "iif(instr(body, '--'), char(10), '') FROM " SHELL_OWN_FUNCTIONS
            " AND (?1 IS NULL OR name = ?1)";
    if (!shell_sql_visit(sh, query, only, shell_print_definition, &found)) return false;
    shell_listing arrays = {only, shell_print_schema, shell_print_statement, NULL};
    return ((only && found) || shell_visit_objects(sh, &arrays)) && shell_print_shards(sh, only);
}

bool shell_command_list(shell *sh, const shell_arguments *arguments) {
    (void)arguments;
    if (!shell_open_to_describe(sh)) return false;
    shell_table table = {.mode = sh->mode, .columns = 3};
    shell_table_add(&table, "name");
    shell_table_add(&table, "type");
    shell_table_add(&table, "domain");
    bool ok =
        shell_visit_objects(sh, &(shell_listing){NULL, shell_list_array, shell_list_other, &table});
    ok = ok && shell_list_records(sh, &table);
    const char *query = "SELECT name, type, '' FROM " SHELL_USER_TABLES
                        " AND type IN ('table', 'view') ORDER BY name";
    ok = ok && shell_sql_visit(sh, query, NULL, shell_list_value, &table);
    query = "SELECT name, 'sql function', '(' || args || ')' FROM " SHELL_OWN_FUNCTIONS
            " ORDER BY name";
    ok = ok && shell_sql_visit(sh, query, NULL, shell_list_value, &table);
    (ok ? shell_table_finish : shell_table_abandon)(&table);
    return ok;
}
