/* box.c: draws the rows that a table has kept, as a box or in Markdown.
 *
 * On a terminal a box leaves out the middle rows of a long result and the middle columns of a wide
 * one, and says so. Elsewhere it leaves out nothing. */
#include "shell.h"

#include <ctype.h>

#define SHELL_BOX_WRAP 76      /* the widest column, where no terminal sets a width */
#define SHELL_BOX_NARROWEST 20 /* to which text is cut before columns are left out */
#define SHELL_BOX_PADDING 3    /* a bar and two blanks for each column */
#define SHELL_BOX_FEW_ROWS 3   /* with more, a terminal shows one line of each */
#define SHELL_BOX_LINES 60     /* that those few share */

typedef struct shell_box_column {
    size_t natural; /* the width at which nothing wraps */
    size_t least;
    size_t width;
    bool is_shown;
    bool has_numbers;
    const char *rest; /* what is still to be drawn of its present cell */
} shell_box_column;

typedef struct shell_box {
    shell_table *table;
    shell_box_column *columns;
    size_t gap; /* the first column that is left out, which is drawn as dots; or SIZE_MAX */
    size_t shown_columns;
    uint64_t rows;
    size_t shown_rows;
    size_t most_lines; /* of a row */
} shell_box;

static uint64_t shell_box_most_rows(const shell_table *table) {
    bool is_cut = table->mode.layout == SHELL_BOX && table->mode.width > 0;
    return is_cut && table->mode.most_rows > 0 ? table->mode.most_rows : UINT64_MAX;
}

/* The first half of the rows stay, and the later ones take turns in the second half. */
size_t shell_box_slot(const shell_table *table, uint64_t row) {
    uint64_t most = shell_box_most_rows(table);
    uint64_t head = most / 2;
    return 1 + (size_t)(row < head ? row : head + (row - head) % (most - head));
}

/* ---- The text of cells ---- */

static bool shell_is_markup(const char *text, size_t i) {
    bool is_in_word =
        i > 0 && isalnum((unsigned char)text[i - 1]) && isalnum((unsigned char)text[i + 1]);
    return strchr("\\`*[]<>&|~$", text[i]) || (text[i] == '_' && !is_in_word);
}

static void shell_escape_markup(shell_string *text) {
    shell_string out = {0};
    shell_append(&out, "", 0);
    for (size_t i = 0; i < text->size; i++) {
        if (text->bytes[i] == '\n') {
            shell_format(&out, "<br>");
            continue;
        }
        if (shell_is_markup(text->bytes, i)) shell_append(&out, "\\", 1);
        shell_append(&out, &text->bytes[i], 1);
    }
    free(text->bytes);
    *text = out;
}

static void shell_box_clean(const shell_mode *mode, shell_cell *cell) {
    if (cell->kind == SHELL_NULL) {
        shell_format(&cell->text, "%s", *mode->null || mode->width == 0 ? mode->null : "null");
    }
    shell_string visible = {0};
    shell_append_visible(&visible, cell->text.bytes, cell->text.size, "\n");
    free(cell->text.bytes);
    cell->text = visible;
    if (mode->layout == SHELL_MARKDOWN) shell_escape_markup(&cell->text);
}

typedef struct shell_box_line {
    size_t size; /* in bytes */
    size_t width;
    const char *next;
} shell_box_line;

/* The start of a line that fits a width, with one character at least. */
static shell_box_line shell_box_take(const char *text, size_t width, bool breaks_at_words) {
    shell_box_line line = {0};
    shell_box_line at_break = {0};
    while (text[line.size] && text[line.size] != '\n') {
        shell_character c = shell_decode(text + line.size);
        size_t step = shell_character_width(c.code);
        line.next = text + line.size;
        if (breaks_at_words && line.size > 0 && strchr(", ", text[line.size - 1])) at_break = line;
        if (line.size > 0 && line.width + step > width) return at_break.next ? at_break : line;
        line.width += step;
        line.size += c.size;
    }
    line.next = text + line.size + (text[line.size] == '\n');
    return line;
}

/* ---- Widths ---- */

static void shell_box_measure(shell_box *box) {
    shell_table *table = box->table;
    for (size_t i = 0; i < (box->shown_rows + 1) * table->columns; i++) {
        shell_cell *cell = &table->cells[i];
        shell_box_column *column = &box->columns[i % table->columns];
        shell_box_clean(&table->mode, cell);
        column->has_numbers |= cell->kind == SHELL_NUMBER;
        for (const char *rest = cell->text.bytes; *rest;) {
            shell_box_line line = shell_box_take(rest, SIZE_MAX, false);
            rest = line.next;
            size_t width = line.width + (*rest && box->most_lines == 1);
            /* Half a number would be another number. */
            size_t least = cell->kind == SHELL_NUMBER ? width : SHELL_BOX_NARROWEST;
            column->natural = SHELL_MAX(column->natural, width);
            column->least = SHELL_MAX(column->least, SHELL_MIN(width, least));
            if (box->most_lines == 1) break;
        }
    }
}

/* Takes columns from both ends in turn while they fit, and returns the room that is left. */
static size_t shell_box_choose_columns(shell_box *box) {
    size_t count = box->table->columns;
    size_t room = SHELL_MAX(box->table->mode.width, SHELL_BOX_NARROWEST) - 1;
    size_t needed = 0;
    for (size_t i = 0; i < count; i++) {
        needed += box->columns[i].least + SHELL_BOX_PADDING;
    }
    if (needed > room && count > 1) room -= 1 + SHELL_BOX_PADDING;
    for (size_t turn = 0; turn < count; turn++) {
        shell_box_column *column = &box->columns[turn % 2 ? count - 1 - turn / 2 : turn / 2];
        column->width =
            turn > 0 ? column->least : SHELL_MIN(column->least, room - SHELL_BOX_PADDING);
        if (column->width + SHELL_BOX_PADDING > room) {
            box->gap = (turn + 1) / 2;
            box->columns[box->gap].width = 1;
            box->shown_columns = turn;
            break;
        }
        column->is_shown = true;
        room -= column->width + SHELL_BOX_PADDING;
    }
    return room;
}

static void shell_box_fit(shell_box *box) {
    size_t room = shell_box_choose_columns(box);
    for (size_t before = 0; room != before;) {
        before = room;
        for (size_t i = 0; i < box->table->columns && room > 0; i++) {
            shell_box_column *column = &box->columns[i];
            if (!column->is_shown || column->width >= column->natural) continue;
            column->width++;
            room--;
        }
    }
}

static void shell_box_show_all(shell_box *box, size_t least, size_t most) {
    for (size_t i = 0; i < box->table->columns; i++) {
        box->columns[i].width = SHELL_MAX(least, SHELL_MIN(box->columns[i].natural, most));
        box->columns[i].is_shown = true;
    }
}

/* ---- Drawing ---- */

static void shell_repeat(const char *text, size_t count) {
    for (size_t i = 0; i < count; i++) {
        fputs(text, stdout);
    }
}

static bool shell_box_draws(const shell_box *box, size_t column) {
    return box->columns[column].is_shown || column == box->gap;
}

static void shell_box_rule(const shell_box *box, const char *left, const char *middle,
                           const char *right) {
    for (size_t i = 0; i < box->table->columns; i++) {
        if (!shell_box_draws(box, i)) continue;
        fputs(i ? middle : left, stdout);
        shell_repeat("─", box->columns[i].width + 2);
    }
    puts(right);
}

/* Draws the next line of a cell. What does not fit a last line or a preview's becomes dots. */
static void shell_box_cell_line(shell_box_column *column, shell_kind kind, bool is_last) {
    const char *text = column->rest;
    bool wraps = !is_last && kind != SHELL_PREVIEW;
    shell_box_line line = shell_box_take(text, column->width, wraps);
    bool is_cut = is_last ? *line.next : !wraps && line.size < strcspn(text, "\n");
    if (is_cut) {
        line = shell_box_take(text, SHELL_MAX(column->width, 1) - 1, false);
        line.next = shell_box_take(text, SIZE_MAX, false).next;
        line.width++;
    }
    size_t padding = column->width - SHELL_MIN(line.width, column->width);
    bool is_right = kind == SHELL_NUMBER || (kind == SHELL_NULL && column->has_numbers);
    shell_repeat(" ", is_right ? padding : 0);
    fwrite(text, 1, line.size, stdout);
    if (is_cut) fputs("…", stdout);
    shell_repeat(" ", is_right ? 0 : padding);
    column->rest = line.next;
}

/* With no cells it is the row of dots that stands for those left out. */
static void shell_box_row(shell_box *box, const shell_cell *cells, const char *bar) {
    size_t count = box->table->columns;
    for (size_t i = 0; i < count; i++) {
        box->columns[i].rest = !cells ? "⋮" : i == box->gap ? "…" : cells[i].text.bytes;
    }
    bool has_more = true;
    for (size_t line = 1; has_more && line <= box->most_lines; line++) {
        has_more = false;
        for (size_t i = 0; i < count; i++) {
            if (!shell_box_draws(box, i)) continue;
            printf("%s ", bar);
            shell_box_cell_line(&box->columns[i], cells ? cells[i].kind : SHELL_NULL,
                                line == box->most_lines);
            putchar(' ');
            has_more = has_more || *box->columns[i].rest;
        }
        puts(bar);
    }
}

static void shell_box_rows(shell_box *box, const char *bar) {
    shell_table *table = box->table;
    uint64_t hidden = box->rows - box->shown_rows;
    for (size_t i = 0; i < box->shown_rows; i++) {
        size_t head = box->shown_rows / 2;
        if (hidden > 0 && i == head) shell_box_row(box, NULL, bar);
        size_t slot = shell_box_slot(table, i < head ? i : i + hidden);
        shell_box_row(box, &table->cells[slot * table->columns], bar);
    }
}

static void shell_box_footer(const shell_box *box) {
    bool is_narrowed = box->shown_columns < box->table->columns;
    if (box->table->mode.width == 0 || (box->rows == 1 && !is_narrowed)) return;
    shell_string text = {0};
    shell_append_count(&text, box->rows);
    shell_format(&text, box->rows == 1 ? " row" : " rows");
    if (box->shown_rows < box->rows) shell_format(&text, " (%zu shown)", box->shown_rows);
    if (is_narrowed) {
        shell_format(&text, ", %zu columns (%zu shown; .mode line shows all)", box->table->columns,
                     box->shown_columns);
    }
    puts(text.bytes);
    free(text.bytes);
}

static void shell_box_draw_markdown(shell_box *box) {
    const size_t least = 3;
    shell_box_measure(box);
    shell_box_show_all(box, least, SIZE_MAX);
    shell_box_row(box, box->table->cells, "|");
    for (size_t i = 0; i < box->table->columns; i++) {
        putchar('|');
        shell_repeat("-", box->columns[i].width + 1);
        putchar(box->columns[i].has_numbers ? ':' : '-');
    }
    puts("|");
    shell_box_rows(box, "|");
}

static void shell_box_draw_frame(shell_box *box) {
    bool is_fitted = box->table->mode.width > 0;
    if (is_fitted) {
        bool has_few = box->rows <= SHELL_BOX_FEW_ROWS;
        box->most_lines = has_few ? SHELL_BOX_LINES / SHELL_MAX(box->shown_rows, 1) : 1;
    }
    shell_box_measure(box);
    if (is_fitted) {
        shell_box_fit(box);
        if (box->gap != SIZE_MAX) box->most_lines = 1;
    } else {
        shell_box_show_all(box, 0, SHELL_BOX_WRAP);
    }
    shell_box_rule(box, "┌", "┬", "┐");
    shell_box_row(box, box->table->cells, "│");
    if (box->rows > 0) shell_box_rule(box, "├", "┼", "┤");
    shell_box_rows(box, "│");
    shell_box_rule(box, "└", "┴", "┘");
    shell_box_footer(box);
}

void shell_box_draw(shell_table *table) {
    uint64_t rows = table->count / table->columns - 1;
    shell_box box = {.table = table,
                     .columns = shell_resize(NULL, table->columns * sizeof *box.columns),
                     .gap = SIZE_MAX,
                     .shown_columns = table->columns,
                     .rows = rows,
                     .shown_rows = (size_t)SHELL_MIN(rows, shell_box_most_rows(table)),
                     .most_lines = SIZE_MAX};
    memset(box.columns, 0, table->columns * sizeof *box.columns);
    if (table->mode.layout == SHELL_MARKDOWN) {
        shell_box_draw_markdown(&box);
    } else {
        shell_box_draw_frame(&box);
    }
    free(box.columns);
}
