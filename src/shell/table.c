/* table.c: prints rows. A list streams; a box holds its rows to find their widths. */
#include "shell.h"

#define SHELL_BOX_WIDTH 72   /* characters in a line of a cell */
#define SHELL_BOX_BYTES 1400 /* of one cell; the rest is left out */

typedef struct shell_cell {
    char *text;
    const char *rest; /* what is still to be drawn */
    bool is_number;
} shell_cell;

int shell_table_write(void *context, const char *text, size_t size) {
    shell_table *table = context;
    if (table->mode == SHELL_LIST) {
        return table->count >= table->columns && fwrite(text, 1, size, stdout) != size;
    }
    size_t kept = 0;
    while (kept < size &&
           (table->text.size + kept < SHELL_BOX_BYTES || !shell_starts_character(text[kept]))) {
        kept++;
    }
    shell_append(&table->text, text, kept);
    table->cut = kept < size;
    return table->cut;
}

static void shell_box_keep_cell(shell_table *table, bool is_number) {
    shell_format(&table->text, "%s", table->cut ? "…" : "");
    /* A file's text must not steer the terminal. */
    for (size_t i = 0; i < table->text.size; i++) {
        char *byte = &table->text.bytes[i];
        if ((unsigned char)*byte < ' ' && *byte != '\n') *byte = ' ';
    }
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 16;
        table->cells = shell_resize(table->cells, table->capacity * sizeof *table->cells);
    }
    table->cells[table->count] = (shell_cell){table->text.bytes, table->text.bytes, is_number};
    table->text = (shell_string){0};
    table->cut = false;
}

void shell_table_end_cell(shell_table *table, bool is_number) {
    if (table->mode == SHELL_BOX) {
        shell_box_keep_cell(table, is_number);
    } else if (table->count >= table->columns) {
        putchar((table->count + 1) % table->columns ? '|' : '\n');
    }
    table->count++;
}

void shell_table_add(shell_table *table, const char *text) {
    shell_table_write(table, text, strlen(text));
    shell_table_end_cell(table, false);
}

/* ---- Boxes ---- */

typedef struct shell_box_line {
    size_t size;  /* in bytes */
    size_t width; /* in characters */
    const char *next;
} shell_box_line;

/* The first line of a cell's text. One that is too long breaks after a comma or a space. */
static shell_box_line shell_box_wrap(const char *text) {
    shell_box_line line = {0};
    shell_box_line at_break = {0};
    for (; text[line.size] && text[line.size] != '\n'; line.size++) {
        if (!shell_starts_character(text[line.size])) continue;
        line.next = text + line.size;
        if (line.size > 0 && strchr(", ", text[line.size - 1])) at_break = line;
        if (line.width == SHELL_BOX_WIDTH) return at_break.next ? at_break : line;
        line.width++;
    }
    line.next = text + line.size + (text[line.size] == '\n');
    return line;
}

static void shell_box_rule(size_t columns, const size_t *widths, const char *left,
                           const char *middle, const char *right) {
    for (size_t column = 0; column < columns; column++) {
        fputs(column ? middle : left, stdout);
        for (size_t i = 0; i < widths[column] + 2; i++) {
            fputs("─", stdout);
        }
    }
    puts(right);
}

static void shell_box_row(size_t columns, const size_t *widths, shell_cell *cells) {
    for (bool more = true; more;) {
        more = false;
        for (size_t column = 0; column < columns; column++) {
            shell_cell *cell = &cells[column];
            shell_box_line line = shell_box_wrap(cell->rest);
            int padding = (int)(widths[column] - line.width);
            int before = cell->is_number ? padding : 0;
            printf("│ %*s%.*s%*s ", before, "", (int)line.size, cell->rest, padding - before, "");
            cell->rest = line.next;
            more = more || *cell->rest;
        }
        puts("│");
    }
}

static void shell_box_draw(shell_table *table) {
    size_t columns = table->columns;
    size_t *widths = shell_resize(NULL, columns * sizeof *widths);
    memset(widths, 0, columns * sizeof *widths);
    for (size_t i = 0; i < table->count; i++) {
        for (const char *rest = table->cells[i].text; *rest;) {
            shell_box_line line = shell_box_wrap(rest);
            if (line.width > widths[i % columns]) widths[i % columns] = line.width;
            rest = line.next;
        }
    }
    shell_box_rule(columns, widths, "┌", "┬", "┐");
    for (size_t i = 0; i + columns <= table->count; i += columns) {
        if (i == columns) shell_box_rule(columns, widths, "├", "┼", "┤");
        shell_box_row(columns, widths, &table->cells[i]);
    }
    shell_box_rule(columns, widths, "└", "┴", "┘");
    free(widths);
}

void shell_table_finish(shell_table *table) {
    if (table->cells) {
        if (table->columns > 0 && table->count >= 2 * table->columns) shell_box_draw(table);
        for (size_t i = 0; i < table->count; i++) {
            free(table->cells[i].text);
        }
    }
    free(table->cells);
    free(table->text.bytes);
}
