/* shell.h: the state of the shell, and what its files share. It uses only the public API.
 *
 * A function that returns bool has told the user why before it returns false. */
#ifndef SHELL_SHELL_H
#define SHELL_SHELL_H

#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include "../../arraydb.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHELL_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define SHELL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SHELL_SPACE " \t\r\n\f\v"

typedef enum shell_mode {
    SHELL_LIST,
    SHELL_BOX
} shell_mode;

typedef enum shell_language {
    SHELL_AUTO,
    SHELL_ARRAYS,
    SHELL_SQL
} shell_language;

typedef struct shell {
    const char *path;
    arraydb *db;
    struct sqlite3 *sql; /* shares the transactions of `db`; NULL in the minimal build */
    arraydb_stmt *float_printer;
    shell_language language;
    /* The file is missing and nothing has been written, so `db` is an empty one in memory. */
    bool stand_in;
    /* The tables NAME_cells are those of the arrays, and no statement since could change that. */
    bool knows_cells;
    bool offers_records; /* SQL has learned of a record table by its name */
    bool readonly;
    bool interactive;
    bool timer;
    bool quit;
    bool progress_shown;
    shell_mode mode;
    int64_t threads;
    int64_t memory; /* 0 for the default */
    long line;      /* where the command starts in a script on standard input, or 0 */
} shell;

/* ---- string.c ---- */

/* Text that grows. All zero is empty. The shell exits when memory runs out. */
typedef struct shell_string {
    char *bytes; /* NULL, or with a zero after it */
    size_t size;
    size_t capacity;
} shell_string;

void *shell_resize(void *memory, size_t size);
void shell_append(shell_string *s, const char *bytes, size_t size);
void shell_format(shell_string *s, const char *format, ...) SHELL_PRINTF(2, 3);

/* Whether a byte is the first of a UTF-8 character. */
static inline bool shell_starts_character(char byte) {
    return ((unsigned char)byte & 0xc0) != 0x80;
}

/* ---- session.c: the database, errors and Ctrl-C ---- */

typedef enum shell_need {
    SHELL_ANY,      /* an empty database will do for a missing file */
    SHELL_EXISTING, /* a missing file is an error */
    SHELL_WRITABLE  /* a missing file is created */
} shell_need;

/* Makes sh->db ready. It may become another handle, so no statement may be open. */
bool shell_open(shell *sh, shell_need need);
bool shell_close(shell *sh);

bool shell_fail(shell *sh, const char *format, ...) SHELL_PRINTF(2, 3);

/* Reports the handle's error unless rc is ARRAYDB_OK, with a caret in `query` if that is given. */
bool shell_check(shell *sh, int rc, const char *query);

/* Prints the line of `text` that holds `place`, and a caret under it. */
void shell_show_caret(const char *text, const char *place);

/* Flushes standard output, and fails if any of it could not be written. */
bool shell_output_ok(shell *sh);

void shell_clear_progress(shell *sh);

/* Around a statement or command, for .timer. */
double shell_seconds(void);
void shell_report_time(shell *sh, double start);

/* Ctrl-C stops the call in progress and sets this. */
extern volatile sig_atomic_t shell_interrupted;
void shell_catch_interrupts(void);

/* ---- scan.c: where statements end ---- */

typedef struct shell_scan {
    char quote;   /* that of an open string, or 0 */
    char last;    /* the last byte that is neither white space nor comment, or 0 */
    bool comment; /* inside a block comment */
    bool literal; /* inside an array literal, whose rows end in semicolons too */
} shell_scan;

/* Follows one more line of a statement. All zero is the start. */
void shell_scan_line(shell_scan *scan, const char *line);
bool shell_scan_is_blank(const shell_scan *scan);
bool shell_scan_is_complete(const shell_scan *scan);

/* ---- token.c: the words of SQL ---- */

/* A word, something in quotes, or one other byte. It is empty at the end of a statement. */
typedef struct shell_token {
    const char *start;
    size_t size;
} shell_token;

/* Moves past white space, comments and the token. */
shell_token shell_next_token(const char **text);
bool shell_token_is(shell_token token, const char *lower_case);

/* Moves past the next token only if it is this one. */
bool shell_accept(const char **text, const char *lower_case);

/* Appends a name without its quotes. It is false, silently, if the token is no name. */
bool shell_token_name(shell_token token, shell_string *name);

/* ---- sql_function.c: CREATE SQL FUNCTION and DROP SQL FUNCTION ---- */

bool shell_is_sql_function(const char *text);
bool shell_run_sql_function(shell *sh, const char *text, const char **tail);

/* ---- table.c: rows on standard output ---- */

/* Takes cells row by row, of which the first `columns` are the headings. */
typedef struct shell_table {
    shell_mode mode;
    size_t columns;
    size_t count;             /* of the cells that have ended */
    shell_string text;        /* the cell in progress, for a box */
    struct shell_cell *cells; /* those that have ended, for a box */
    size_t capacity;
    bool cut; /* the cell in progress is too long for a box */
} shell_table;

/* A sink for arraydb_column_print(), which adds to a table's cell in progress. */
int shell_table_write(void *context, const char *text, size_t size);
void shell_table_end_cell(shell_table *table, bool is_number);
void shell_table_add(shell_table *table, const char *text);

/* Prints what is left to print, and frees the table. */
void shell_table_finish(shell_table *table);

/* ---- sql.c ---- */

/* Opens a file as a SQLite database too. It says nothing if it cannot. */
bool shell_sql_connect(const char *path, int flags, struct sqlite3 **sql, arraydb **db);
void shell_sql_close(struct sqlite3 *sql);

/* Lets SQL know the tables of cells, if the text seems to name one. */
void shell_sql_offer_cells(shell *sh, const char *text);

/* A trigger's body has semicolons that end no statement. */
bool shell_sql_is_inside_trigger(const char *text);

/* Both are for the first statement of `text`. */
bool shell_is_sql(shell *sh, const char *text);
bool shell_run_sql(shell *sh, const char *text, const char **tail);

/* Runs a statement that gives no rows and whose parameters are text, and counts its changes. */
bool shell_sql_change(shell *sh, const char *statement, const shell_string *values, int *changes);

/* Visits each value of each row, of which the minimal build has none. `name` is any parameter. */
typedef void shell_row_visitor(void *context, const char *text);
bool shell_sql_visit(shell *sh, const char *query, const char *name, shell_row_visitor *visit,
                     void *context);

/* ---- records.c ---- */

bool shell_list_records(shell *sh, shell_table *listing);

/* Prints the statement that would create each, or only one. It sets *found if there is any. */
bool shell_print_records(shell *sh, const char *only, bool *found);

/* SQLite drops, renames and lets stored SQL use only a table that its schema declares. The first
 * tells whether a statement is of such a kind, and the second declares those that it names. */
bool shell_needs_declarations(const char *text);
bool shell_declare_records(shell *sh, const char *text);

/* ---- statement.c and command.c ---- */

bool shell_run_statements(shell *sh, const char *text);

/* Runs one line that starts with a dot, and overwrites it. */
bool shell_run_command(shell *sh, char *line);

/* ---- files.c and schema.c: dot commands ---- */

typedef struct shell_arguments {
    int count;
    char **words;
    const char *query; /* the rest of the line, for a command that takes one */
} shell_arguments;

bool shell_command_import(shell *sh, const shell_arguments *arguments);
bool shell_command_export(shell *sh, const shell_arguments *arguments);
bool shell_command_plot(shell *sh, const shell_arguments *arguments);
bool shell_command_check(shell *sh, const shell_arguments *arguments);
bool shell_command_backup(shell *sh, const shell_arguments *arguments);
bool shell_command_compact(shell *sh, const shell_arguments *arguments);
bool shell_command_recover(shell *sh, const shell_arguments *arguments);
bool shell_command_shard(shell *sh, const shell_arguments *arguments);
bool shell_command_list(shell *sh, const shell_arguments *arguments);
bool shell_command_schema(shell *sh, const shell_arguments *arguments);

#endif
