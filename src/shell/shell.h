/* shell.h: the state of the shell, and what its files share. It uses only the public API.
 *
 * A function that returns bool has told the user why before it returns false. */
#ifndef SHELL_SHELL_H
#define SHELL_SHELL_H

#ifndef _XOPEN_SOURCE
#define _XOPEN_SOURCE 700
#endif

#include "../../arraydb.h"

#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __MINGW32__
#define SHELL_PRINTF(text, first) __attribute__((format(__MINGW_PRINTF_FORMAT, text, first)))
#else
#define SHELL_PRINTF(text, first) __attribute__((format(printf, text, first)))
#endif

#define SHELL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SHELL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SHELL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SHELL_SPACE " \t\r\n\f\v"
#define SHELL_MARK_SIZE 32
#define SHELL_USUAL_WIDTH 80 /* of a terminal */

typedef enum shell_layout {
    SHELL_LIST,
    SHELL_BOX,
    SHELL_CSV,
    SHELL_JSON,
    SHELL_LINE,
    SHELL_MARKDOWN
} shell_layout;

/* How rows are printed. */
typedef struct shell_mode {
    shell_layout layout;
    bool has_headers;                /* for a list and CSV */
    char separator[SHELL_MARK_SIZE]; /* empty for the layout's own */
    char null[SHELL_MARK_SIZE];
    uint64_t most_rows; /* of a box on a terminal; 0 for all */
    size_t width;       /* of the terminal, or 0 if the output is none */
} shell_mode;

/* Times are in seconds. */
typedef struct shell_progress {
    double start;
    double due; /* the next drawing */
    double share;
    double since; /* the start of the present pass, and the share then */
    double first_share;
    size_t width; /* of what is on the screen */
    bool is_muted;
} shell_progress;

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
    bool shows_progress;
    bool is_quiet; /* failures are not reported, while words are gathered */
    bool outputs_once;
    int own_output; /* a descriptor of standard output while a file has its place, or 0 */
    char *opened;   /* the memory of `path` after .open */
    shell_progress progress;
    struct shell_parameter *parameters;
    shell_mode mode;
    int64_t threads;
    int64_t memory;     /* 0 for the default */
    long line;          /* where the command starts in a script, or 0 */
    const char *script; /* the file that .read is in, or NULL */
    int script_depth;
} shell;

/* ---- string.c ---- */

/* Text that grows. All zero is empty. The shell exits when memory runs out. */
typedef struct shell_string {
    char *bytes; /* NULL, or with a zero after it */
    size_t size;
    size_t capacity;
} shell_string;

_Noreturn void shell_out_of_memory(void);
void *shell_resize(void *memory, size_t size);
void shell_append(shell_string *s, const char *bytes, size_t size);
void shell_format(shell_string *s, const char *format, ...) SHELL_PRINTF(2, 3);
void shell_format_list(shell_string *s, const char *format, va_list arguments) SHELL_PRINTF(2, 0);

/* Appends a path, with the home folder in place of a ~ before its first slash. */
void shell_append_path(shell_string *s, const char *path);

/* Whether a byte is the first of a UTF-8 character. */
static inline bool shell_starts_character(char byte) {
    return ((unsigned char)byte & 0xc0) != 0x80;
}

/* ---- text.c. Any text here has a zero after its end. ---- */

#define SHELL_NO_CHARACTER UINT32_MAX /* for a byte that is not UTF-8 */

typedef struct shell_character {
    uint32_t code;
    size_t size;
} shell_character;

void shell_use_utf8(void);
shell_character shell_decode(const char *text);
bool shell_is_control(uint32_t code);

/* In the columns of a terminal. That of a stream is 0 unless it is one. */
size_t shell_character_width(uint32_t code);
size_t shell_width(const char *text, size_t size);
size_t shell_terminal_width(FILE *stream);

/* Spells out what could steer a terminal, as \x1b, but for the characters in `kept`. */
void shell_append_visible(shell_string *out, const char *text, size_t size, const char *kept);

/* For text that may come from a file: on a terminal it is spelled out so. */
void shell_print_line(FILE *stream, const char *text);

/* With commas between the thousands. */
void shell_append_count(shell_string *out, uint64_t count);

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
void shell_notify(shell *sh, const char *text);

/* Reports the handle's error unless rc is ARRAYDB_OK, with a caret in `query` if that is given. */
bool shell_check(shell *sh, int rc, const char *query);

/* Flushes standard output, and fails if any of it could not be written. */
bool shell_output_ok(shell *sh);

double shell_seconds(void);

/* Before each statement or command. It returns the time, for shell_report_time() after it. */
double shell_start_work(shell *sh);
void shell_report_time(shell *sh, double start);

/* Ctrl-C stops the call in progress and sets this. */
extern volatile sig_atomic_t shell_interrupted;
void shell_catch_interrupts(void);

/* ---- progress.c ---- */

void shell_start_progress(shell *sh);
int shell_on_progress(void *context, double share);

/* Takes the bar off the screen, before something is printed. If muted it stays off. */
void shell_clear_progress(shell *sh);
void shell_mute_progress(shell *sh);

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

bool shell_is_in_word(char byte);

/* Moves past white space, comments and the token. */
shell_token shell_next_token(const char **text);
bool shell_token_is(shell_token token, const char *lower_case);

/* Moves past the next token only if it is this one. */
bool shell_accept(const char **text, const char *lower_case);

/* Appends a name without its quotes. It is false, silently, if the token is no name. */
bool shell_token_name(shell_token token, shell_string *name);

/* Whether the first statement has a name, in any case and any quotes. */
bool shell_mentions(const char *text, const char *name);

/* ---- words.c, hint.c and complete.c ---- */

struct shell_command;

/* All zero is empty. */
typedef struct shell_words {
    char **items;
    size_t count;
    size_t capacity;
} shell_words;

enum { /* kinds of words */
    SHELL_KEYWORDS = 1,
    SHELL_ARRAY_FUNCTIONS = 2,
    SHELL_SQL_FUNCTIONS = 4,
    SHELL_OBJECTS = 8,
    SHELL_TABLES = 16,  /* those that come by themselves, such as x_cells and zonal_stats */
    SHELL_MEMBERS = 32, /* fields, axes and columns */
    SHELL_ALL_WORDS = 63
};

void shell_add_word(shell_words *words, const char *word, size_t size);
void shell_free_words(shell_words *words);

/* The members are those of the objects that the statement `text` names. It may run statements. */
void shell_gather_words(shell *sh, unsigned kinds, const char *text, shell_words *words);

/* Prints "Did you mean", if one of the words is near enough. */
bool shell_guess(const shell_words *words, shell_token typed);

/* Prints the line of `text` that holds `place`, and a caret under it. */
void shell_show_caret(const char *text, const char *place);

/* After an error in `text`, prints a caret and any guess. `message` must outlive other calls on the
 * database, and `offset` is -1 if unknown. */
void shell_explain(shell *sh, const char *message, const char *text, int offset);

/* It starts all zero. */
typedef struct shell_completion {
    shell_words words;
    size_t typed;             /* the bytes before the cursor that they start with */
    size_t folder;            /* how many of those name a folder */
    shell_string replacement; /* for those bytes */
} shell_completion;

void shell_gather_options(const struct shell_command *command, shell_words *words);
void shell_complete(shell *sh, const char *text, size_t cursor, shell_completion *out);

/* ---- sql_function.c: CREATE SQL FUNCTION and DROP SQL FUNCTION ---- */

bool shell_is_sql_function(const char *text);
bool shell_run_sql_function(shell *sh, const char *text, const char **tail);

/* ---- table.c, box.c and preview.c: rows on standard output ---- */

typedef enum shell_kind {
    SHELL_TEXT,
    SHELL_NUMBER,
    SHELL_NULL,
    SHELL_PREVIEW /* lines that must not wrap */
} shell_kind;

typedef struct shell_cell {
    shell_string text;
    shell_kind kind;
} shell_cell;

/* Takes cells row by row, of which the first `columns` are the headings. It starts with those two
 * members, and the rest zero. */
typedef struct shell_table {
    shell_mode mode;
    size_t columns;
    uint64_t count;    /* of the cells that have ended */
    shell_string text; /* the cell in progress */
    shell_cell *cells; /* the headings, and after them the rows that a box will show */
    size_t capacity;
    const arraydb_schema *array; /* while one is being streamed */
    int field;                   /* these two follow its text, to make JSON of it */
    bool in_infinity;
} shell_table;

/* Whether large arrays and blobs are better described than printed. */
bool shell_table_is_for_eyes(const shell_table *table);
bool shell_table_streams_to_terminal(const shell_table *table);

/* A sink for arraydb_column_print(), which adds to a table's cell in progress. */
int shell_table_write(void *context, const char *text, size_t size);
void shell_table_begin_array(shell_table *table, const arraydb_schema *schema);
void shell_table_end_cell(shell_table *table, shell_kind kind);

/* Each of these ends a cell. */
void shell_table_add(shell_table *table, const char *text);
void shell_table_add_blob(shell_table *table, const void *blob, size_t size);

/* Both free the table. The first prints what is left to print, and the second is for an error. */
void shell_table_finish(shell_table *table);
void shell_table_abandon(shell_table *table);

/* Which row of table->cells holds a row of the result. */
size_t shell_box_slot(const shell_table *table, uint64_t row);
void shell_box_draw(shell_table *table);

bool shell_is_large(const arraydb_schema *schema);

/* Returns a code of the library's, and reports nothing. */
int shell_add_preview(shell *sh, shell_string *out, arraydb_stmt *stmt, int column);

/* ---- output.c ---- */

/* It is false, silently, if there is no such mode. */
bool shell_set_layout(shell *sh, const char *name);
bool shell_set_mark(shell *sh, char mark[SHELL_MARK_SIZE], const char *text);
bool shell_restore_output(shell *sh);

/* Ends a .once after a statement, or after a command that has printed something. */
bool shell_end_once(shell *sh, bool was_statement);

/* ---- parameter.c ---- */

typedef struct shell_parameter {
    struct shell_parameter *next;
    shell_string name; /* without its $, :, @ or ? */
    arraydb_type type;
    shell_string text; /* or the bytes of a blob */
    int64_t integer;
    double real;
} shell_parameter;

/* NULL if it has no value, which the second reports. */
const shell_parameter *shell_find_parameter(shell *sh, const char *name);
const shell_parameter *shell_need_parameter(shell *sh, const char *name);
int shell_bind_parameters(shell *sh, arraydb_stmt *stmt);
void shell_clear_parameters(shell *sh);

/* ---- sql.c ---- */

/* Opens a file as a SQLite database too. It says nothing if it cannot. */
bool shell_sql_connect(const char *path, int flags, struct sqlite3 **sql, arraydb **db);
void shell_sql_interrupt(void); /* for a signal handler; it reaches into long functions */
void shell_sql_close(struct sqlite3 *sql);

/* Lets Ctrl-C stop SQL, and the progress bar follow it. */
void shell_sql_watch(shell *sh);
bool shell_sql_is_in_transaction(shell *sh);
void shell_sql_keywords(shell_words *words);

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

/* ---- input.c and editor.c ---- */

/* It overwrites the text. */
bool shell_run_argument(shell *sh, char *text);
bool shell_run_script(shell *sh, FILE *file);
bool shell_run_file(shell *sh, const char *path);

/* Neither an error nor Ctrl-C ends this. */
void shell_run_prompt(shell *sh);

typedef struct shell_editor shell_editor;

shell_editor *shell_editor_open(shell *sh);
void shell_editor_close(shell_editor *editor);
void shell_editor_remember(shell_editor *editor, const char *text);

/* Whether more has been typed already, as when text is pasted. */
bool shell_editor_has_input(void);

/* Both are false, silently, at the end of the input, after an error and after Ctrl-C. `pending` is
 * the statement that the entry continues, or NULL. */
bool shell_read_line(FILE *file, shell_string *line);
bool shell_editor_read(shell_editor *editor, const char *pending, shell_string *entry);

/* ---- schema.c ---- */

enum { /* the columns of `show objects` and its kin */
    SHELL_OBJECT_KIND,
    SHELL_OBJECT_NAME,
    SHELL_OBJECT_DEFINITION,
    SHELL_OBJECT_STATEMENT,
    SHELL_OBJECT_ARRAYS
};

void shell_add_type(shell_string *out, const arraydb_schema *schema);

/* One of text, or NULL. */
const arraydb_attribute *shell_find_attribute(const arraydb_schema *schema, const char *name);

/* It is false, silently, unless the axis has times. */
bool shell_add_date(shell *sh, shell_string *out, const arraydb_axis *axis, double coordinate);

/* Adds the comment that says where an external array or table lies. */
void shell_add_external(shell_string *out, const char *path, size_t size);

/* ---- statement.c ---- */

/* ---- shard.c ---- */

/* Prints a comment for each data set that is sharded, or only for one. */
bool shell_print_shards(shell *sh, const char *only);

/* ---- statement.c and command.c ---- */

bool shell_run_statements(shell *sh, const char *text);

/* ---- command.c and help.c: dot commands ---- */

typedef struct shell_arguments {
    int count;
    char **words;
    const char *query; /* the rest of the line, for a command that takes one */
} shell_arguments;

enum { /* shell_command.flags */
    SHELL_TAKES_QUERY = 1,
    SHELL_TIMED = 2,
    SHELL_TAKES_REST = 4 /* as a query, but it may be empty and it keeps its quotes */
};

/* Tab completes what the usage spells out: options, choices, FILE, NAME and QUERY. */
typedef struct shell_command {
    const char *name;
    const char *usage;
    const char *summary;
    bool (*run)(shell *sh, const shell_arguments *arguments);
    int least; /* words */
    int most;
    int flags;
} shell_command;

/* Runs one line that starts with a dot, and overwrites it. */
bool shell_run_command(shell *sh, char *line);

/* Cuts the next word off the text. Either quote holds a word with spaces in it. */
bool shell_next_word(shell *sh, char **text, char **word);
char *shell_unquote_query(char *text);

/* The table ends with a NULL name. A name has its dot. */
const shell_command *shell_all_commands(void);
const shell_command *shell_find_command(const char *name, size_t size);
bool shell_starts_with_command(const char *text);
bool shell_takes_paths(const shell_command *command);
void shell_gather_commands(shell_words *words);

/* Fails for a word that is none of `known`, which it frees. */
bool shell_fail_unknown(shell *sh, const char *noun, const char *word, shell_words *known);

/* A topic's name has no dot. The text is NULL if there is none. */
const char *shell_topic_text(const char *name);
void shell_gather_topics(shell_words *words);

bool shell_command_help(shell *sh, const shell_arguments *arguments);
bool shell_command_mode(shell *sh, const shell_arguments *arguments);
bool shell_command_separator(shell *sh, const shell_arguments *arguments);
bool shell_command_nullvalue(shell *sh, const shell_arguments *arguments);
bool shell_command_print(shell *sh, const shell_arguments *arguments);
bool shell_command_output(shell *sh, const shell_arguments *arguments);
bool shell_command_once(shell *sh, const shell_arguments *arguments);
bool shell_command_param(shell *sh, const shell_arguments *arguments);
bool shell_command_read(shell *sh, const shell_arguments *arguments);
bool shell_command_open(shell *sh, const shell_arguments *arguments);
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

/* ---- jobs.c ---- */

bool shell_command_submit(shell *sh, const shell_arguments *arguments);
bool shell_command_jobs(shell *sh, const shell_arguments *arguments);
bool shell_command_cancel(shell *sh, const shell_arguments *arguments);
bool shell_command_collect(shell *sh, const shell_arguments *arguments);

/* Whether the program's arguments are those with which a job starts it, to run tasks. */
bool shell_is_task(char **arguments, int count);
bool shell_run_task(char **arguments);

#endif
