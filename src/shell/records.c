/* records.c: what the shell knows of record tables: how to list them, and when SQL needs one
 * declared. */
#include "shell.h"

#include <ctype.h>

typedef void shell_records_visitor(const char *name, const arraydb_table *table, void *context);

static bool shell_visit_records(shell *sh, const char *only, shell_records_visitor *visit,
                                void *context) {
    char **names = NULL;
    bool ok = shell_check(sh, arraydb_records_list(sh->db, &names), NULL);
    for (char **name = names; ok && *name; name++) {
        if (only && strcmp(only, *name) != 0) continue;
        arraydb_table *table = NULL;
        ok = shell_check(sh, arraydb_records_describe(sh->db, *name, &table), NULL);
        if (ok) visit(*name, table, context);
        arraydb_free(sh->db, table);
    }
    arraydb_free(sh->db, (void *)names);
    return ok;
}

/* ---- .list and .schema ---- */

static void shell_add_quoted(shell_string *out, const char *text, char quote) {
    shell_append(out, &quote, 1);
    for (; *text; text++) {
        shell_append(out, text, 1);
        if (*text == quote) shell_append(out, text, 1);
    }
    shell_append(out, &quote, 1);
}

/* SQLite does not parse a virtual table's arguments, so a keyword needs no quotes there. */
static void shell_add_column_name(shell_string *out, const char *name) {
    bool is_plain = isalpha((unsigned char)*name) || *name == '_';
    for (const char *p = name; *p; p++) {
        is_plain = is_plain && (isalnum((unsigned char)*p) || *p == '_');
    }
    if (is_plain) {
        shell_format(out, "%s", name);
    } else {
        shell_add_quoted(out, name, '"');
    }
}

static void shell_add_columns(shell_string *out, const arraydb_table *table) {
    static const char *const shapes[] = {
        "geometry",   "point",           "linestring",   "polygon",
        "multipoint", "multilinestring", "multipolygon", "geometrycollection"};
    for (int i = 0; i < table->column_count; i++) {
        arraydb_type type = table->columns[i].type;
        shell_format(out, i > 0 ? ", " : "(");
        shell_add_column_name(out, table->columns[i].name);
        shell_format(out, " %s",
                     type == ARRAYDB_GEOMETRY ? shapes[table->shape] : arraydb_type_name(type));
    }
    if (table->srid != 0) shell_format(out, ", srid=%d", table->srid);
}

static void shell_list_one(const char *name, const arraydb_table *table, void *listing) {
    shell_string text = {0};
    shell_add_columns(&text, table);
    shell_format(&text, ")");
    shell_table_add(listing, name);
    shell_table_add(listing, "records");
    shell_table_add(listing, text.bytes);
    free(text.bytes);
}

bool shell_list_records(shell *sh, shell_table *listing) {
    return shell_visit_records(sh, NULL, shell_list_one, listing);
}

static void shell_add_declaration(shell_string *out, const char *schema, const char *name) {
    shell_format(out, "CREATE VIRTUAL TABLE %s", schema);
    shell_add_quoted(out, name, '"');
    shell_format(out, " USING arraydb_records");
}

typedef struct shell_printing {
    shell *sh;
    bool found;
} shell_printing;

static void shell_add_origin(shell *sh, shell_string *out, const char *name) {
    arraydb_stmt *stmt = NULL;
    (void)arraydb_prepare(sh->db, "show external tables", &stmt, NULL);
    while (stmt && arraydb_step(stmt) == ARRAYDB_ROW) {
        if (strcmp(arraydb_column_text(stmt, SHELL_OBJECT_NAME), name) != 0) continue;
        const char *path = arraydb_column_text(stmt, SHELL_OBJECT_DEFINITION);
        shell_add_external(out, path, strlen(path));
    }
    arraydb_finalize(stmt);
}

static void shell_print_one(const char *name, const arraydb_table *table, void *context) {
    shell_printing *printing = context;
    shell_string text = {0};
    shell_add_declaration(&text, "", name);
    shell_add_columns(&text, table);
    if (table->crs) {
        shell_format(&text, ", crs=");
        shell_add_quoted(&text, table->crs, '\'');
    }
    shell_format(&text, ");");
    shell_add_origin(printing->sh, &text, name);
    shell_print_line(stdout, text.bytes);
    free(text.bytes);
    printing->found = true;
}

bool shell_print_records(shell *sh, const char *only, bool *found) {
    shell_printing printing = {sh, false};
    bool ok = shell_visit_records(sh, only, shell_print_one, &printing);
    *found |= printing.found;
    return ok;
}

/* ---- Declaring ---- */

/* The statements of a trigger's body count too. */
static bool shell_trigger_mentions(const char *text, const char *name) {
    while (!shell_mentions(text, name)) {
        while (shell_next_token(&text).size > 0) {
        }
        if (!*text++ || shell_accept(&text, "end")) return false;
    }
    return true;
}

bool shell_needs_declarations(const char *text) {
    if (shell_accept(&text, "drop") || shell_accept(&text, "alter"))
        return shell_accept(&text, "table");
    if (!shell_accept(&text, "create")) return false;
    return shell_accept(&text, "view") || shell_accept(&text, "trigger");
}

bool shell_declare_records(shell *sh, const char *text) {
    const char *start = text;
    bool is_trigger = shell_accept(&start, "create") && shell_accept(&start, "trigger");
    char **names = NULL;
    bool ok = shell_check(sh, arraydb_records_list(sh->db, &names), NULL);
    for (char **name = names; ok && *name; name++) {
        if (!(is_trigger ? shell_trigger_mentions : shell_mentions)(text, *name)) continue;
        shell_string statement = {0};
        int changes;
        shell_add_declaration(&statement, "IF NOT EXISTS main.", *name);
        ok = shell_sql_change(sh, statement.bytes, NULL, &changes);
        free(statement.bytes);
    }
    arraydb_free(sh->db, (void *)names);
    return ok;
}
