/* table.c: takes rows cell by cell, and streams them as a list, CSV, JSON or lines. The modes that
 * must see their rows before they can print one are in box.c. */
#include "shell.h"

#include <inttypes.h>

static bool shell_table_holds(const shell_table *table) {
    return table->mode.layout == SHELL_BOX || table->mode.layout == SHELL_MARKDOWN;
}

bool shell_table_is_for_eyes(const shell_table *table) {
    shell_layout layout = table->mode.layout;
    return shell_table_holds(table) ||
           (table->mode.width > 0 && (layout == SHELL_LIST || layout == SHELL_LINE));
}

bool shell_table_streams_to_terminal(const shell_table *table) {
    return table->mode.width > 0 && !shell_table_holds(table);
}

/* ---- Text ---- */

static void shell_put_plain(const shell_table *table, const char *text, size_t size) {
    shell_string visible = {0};
    if (table->mode.width > 0) shell_append_visible(&visible, text, size, "\n\t");
    fwrite(visible.bytes ? visible.bytes : text, 1, visible.bytes ? visible.size : size, stdout);
    free(visible.bytes);
}

static const char *shell_separator(const shell_table *table) {
    if (*table->mode.separator) return table->mode.separator;
    return table->mode.layout == SHELL_CSV ? "," : "|";
}

static void shell_put_csv(const shell_table *table, const shell_string *text) {
    char *field = shell_resize(NULL, 2 * text->size + 3);
    shell_put_plain(table, field,
                    arraydb_csv_field(text->bytes, text->size, shell_separator(table), field));
    free(field);
}

static void shell_put_json(const char *text, size_t size) {
    putchar('"');
    for (size_t i = 0; i < size;) {
        shell_character c = shell_decode(text + i);
        if (c.code == '"' || c.code == '\\' || c.code == '\n') {
            printf("\\%c", c.code == '\n' ? 'n' : text[i]);
        } else if (c.code == SHELL_NO_CHARACTER) {
            fputs("\\ufffd", stdout);
        } else if (shell_is_control(c.code)) {
            printf("\\u%04" PRIx32, c.code);
        } else {
            fwrite(text + i, 1, c.size, stdout);
        }
        i += c.size;
    }
    putchar('"');
}

/* ---- Numbers and arrays ---- */

/* JSON has no infinity, but it has numbers too large for a double. A struct gets its names. */
static void shell_put_json_numbers(shell_table *table, const char *text, size_t size) {
    for (const char *p = text; p < text + size; p++) {
        if (*p == 'i') {
            fputs("1e999", stdout);
        } else if (!table->in_infinity) {
            putchar(*p);
        }
        table->in_infinity = *p == 'i' || (table->in_infinity && *p != 'f');
        if (*p == '}') table->field = 0;
        if (*p == '{' || (*p == ',' && table->field > 0)) {
            const char *name = table->array->fields[table->field++].name;
            shell_put_json(name, strlen(name));
            putchar(':');
        }
    }
}

static void shell_put_numbers(shell_table *table, const char *text, size_t size) {
    if (table->mode.layout == SHELL_JSON) {
        shell_put_json_numbers(table, text, size);
    } else {
        fwrite(text, 1, size, stdout);
    }
}

/* ---- Rows ---- */

static bool shell_table_is_heading(const shell_table *table) {
    return table->count < table->columns;
}

static void shell_put_line_label(const shell_table *table, const shell_string *name) {
    size_t widest = 0;
    for (size_t i = 0; i < table->columns; i++) {
        const shell_string *other = &table->cells[i].text;
        widest = SHELL_MAX(widest, shell_width(other->bytes, other->size));
    }
    printf("%*s", (int)(widest - shell_width(name->bytes, name->size)), "");
    shell_put_plain(table, name->bytes, name->size);
    fputs(" = ", stdout);
}

static void shell_put_before_cell(const shell_table *table) {
    size_t column = (size_t)(table->count % table->columns);
    bool is_first_row = table->count < 2 * table->columns;
    const shell_string *name = &table->cells[column].text;
    if (table->mode.layout == SHELL_JSON) {
        fputs(column > 0 ? "," : is_first_row ? "[{" : ",\n{", stdout);
        shell_put_json(name->bytes, name->size);
        putchar(':');
    } else if (table->mode.layout == SHELL_LINE) {
        if (column > 0 || !is_first_row) putchar('\n');
        shell_put_line_label(table, name);
    } else if (column > 0) {
        fputs(shell_separator(table), stdout);
    }
}

static void shell_put_value(shell_table *table, const shell_string *text, shell_kind kind) {
    shell_layout layout = table->mode.layout;
    if (kind == SHELL_NULL) {
        fputs(layout == SHELL_JSON ? "null" : table->mode.null, stdout);
    } else if (kind == SHELL_NUMBER) {
        shell_put_numbers(table, text->bytes, text->size);
    } else if (layout == SHELL_JSON) {
        shell_put_json(text->bytes, text->size);
    } else if (layout == SHELL_CSV) {
        shell_put_csv(table, text);
    } else {
        shell_put_plain(table, text->bytes, text->size);
    }
}

static void shell_put_cell(shell_table *table, const shell_string *text, shell_kind kind) {
    shell_layout layout = table->mode.layout;
    bool ends_row = (table->count + 1) % table->columns == 0;
    if (!table->array) {
        shell_put_before_cell(table);
        shell_put_value(table, text, kind);
    } else if (layout == SHELL_CSV) {
        putchar('"');
    }
    if (ends_row) putchar(layout == SHELL_JSON ? '}' : '\n');
}

/* Moves the cell in progress to a place among those that are kept, and takes over its memory. */
static void shell_table_keep(shell_table *table, size_t place, shell_kind kind) {
    if (place >= table->capacity) {
        size_t capacity = 2 * place + 16;
        table->cells = shell_resize(table->cells, capacity * sizeof *table->cells);
        memset(table->cells + table->capacity, 0,
               (capacity - table->capacity) * sizeof *table->cells);
        table->capacity = capacity;
    }
    shell_string spare = table->cells[place].text;
    table->cells[place] = (shell_cell){table->text, kind};
    table->text = spare;
}

int shell_table_write(void *context, const char *text, size_t size) {
    shell_table *table = context;
    if (!table->array) {
        shell_append(&table->text, text, size);
        return 0;
    }
    shell_put_numbers(table, text, size);
    return ferror(stdout);
}

void shell_table_begin_array(shell_table *table, const arraydb_schema *schema) {
    if (shell_table_holds(table)) return;
    shell_put_before_cell(table);
    if (table->mode.layout == SHELL_CSV) putchar('"');
    table->array = schema;
}

void shell_table_end_cell(shell_table *table, shell_kind kind) {
    shell_layout layout = table->mode.layout;
    size_t column = (size_t)(table->count % table->columns);
    shell_append(&table->text, "", 0);
    if (shell_table_is_heading(table)) {
        shell_table_keep(table, column, kind);
        if (table->mode.has_headers && (layout == SHELL_LIST || layout == SHELL_CSV)) {
            shell_put_cell(table, &table->cells[column].text, SHELL_TEXT);
        }
    } else if (shell_table_holds(table)) {
        size_t slot = shell_box_slot(table, table->count / table->columns - 1);
        shell_table_keep(table, slot * table->columns + column, kind);
    } else {
        shell_put_cell(table, &table->text, kind);
    }
    table->text.size = 0;
    table->array = NULL;
    table->count++;
}

void shell_table_add(shell_table *table, const char *text) {
    shell_table_write(table, text, strlen(text));
    shell_table_end_cell(table, SHELL_TEXT);
}

void shell_table_add_blob(shell_table *table, const void *blob, size_t size) {
    static const char digits[] = "0123456789abcdef";
    const unsigned char *bytes = blob;
    if (shell_table_is_for_eyes(table)) {
        shell_format(&table->text, "(%zu bytes)", size);
    } else if (table->mode.layout == SHELL_LIST) {
        if (size > 0) shell_append(&table->text, blob, size);
    } else {
        for (size_t i = 0; i < size; i++) {
            shell_append(&table->text, (char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15]}, 2);
        }
    }
    shell_table_end_cell(table, SHELL_TEXT);
}

static void shell_table_free(shell_table *table) {
    for (size_t i = 0; i < table->capacity; i++) {
        free(table->cells[i].text.bytes);
    }
    free(table->cells);
    free(table->text.bytes);
}

void shell_table_finish(shell_table *table) {
    if (table->mode.layout == SHELL_JSON && table->columns > 0) {
        puts(table->count > table->columns ? "]" : "[]");
    } else if (shell_table_holds(table) && table->cells && !shell_table_is_heading(table)) {
        shell_box_draw(table);
    }
    shell_table_free(table);
}

void shell_table_abandon(shell_table *table) {
    bool has_rows = table->count > table->columns;
    bool is_inside_line =
        table->array ||
        (has_rows && (table->mode.layout == SHELL_JSON || table->count % table->columns != 0));
    if (is_inside_line && !shell_table_holds(table)) putchar('\n');
    shell_table_free(table);
}
