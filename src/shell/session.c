/* session.c: the shell's database, its errors and notices, and Ctrl-C.
 *
 * A missing file is created only by the first command that writes, so that a mistyped name in a
 * query leaves nothing behind. */
#include "shell.h"

#include <errno.h>
#include <unistd.h>

volatile sig_atomic_t shell_interrupted;
static arraydb *_Atomic shell_interruptible;

static void shell_on_interrupt(int signal_number) {
    (void)signal_number;
    shell_interrupted = 1;
    arraydb *db = shell_interruptible;
    if (db) arraydb_interrupt(db);
    shell_sql_interrupt();
}

void shell_catch_interrupts(void) {
#ifdef _WIN32
    signal(SIGINT, shell_on_interrupt);
#else
    /* Without SA_RESTART, so that it also ends a wait for input. */
    struct sigaction action = {.sa_handler = shell_on_interrupt};
    sigaction(SIGINT, &action, NULL);
#endif
}

/* ---- Standard error ---- */

/* Keeps the two streams in order where they go to one place. */
static void shell_start_message(shell *sh) {
    shell_clear_progress(sh);
    fflush(stdout);
}

void shell_notify(shell *sh, const char *text) {
    shell_start_message(sh);
    fputs("Notice: ", stderr);
    shell_print_line(stderr, text);
}

static void shell_on_notice(void *sh, const char *text) {
    shell_notify(sh, text);
}

double shell_seconds(void) {
    const arraydb_os *os = arraydb_default_os();
    return (double)os->now(os->context) / 1e6;
}

double shell_start_work(shell *sh) {
    sh->mode.width = shell_terminal_width(stdout);
    shell_start_progress(sh);
    return sh->progress.start;
}

void shell_report_time(shell *sh, double start) {
    double elapsed = shell_seconds() - start;
    shell_start_message(sh);
    if (sh->timer) fprintf(stderr, "Time: %.3f ms\n", 1000 * elapsed);
}

bool shell_fail(shell *sh, const char *format, ...) {
    if (sh->is_quiet) return false;
    shell_start_message(sh);
    shell_string text = {0};
    shell_format(&text, "Error");
    if (sh->line > 0) shell_format(&text, " in the command on line %ld", sh->line);
    if (sh->script) shell_format(&text, " of %s", sh->script);
    shell_format(&text, ": ");
    va_list arguments;
    va_start(arguments, format);
    shell_format_list(&text, format, arguments);
    va_end(arguments);
    shell_print_line(stderr, text.bytes);
    free(text.bytes);
    return false;
}

bool shell_output_ok(shell *sh) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return true;
    return shell_fail(sh, "cannot write the output: %s", strerror(errno));
}

bool shell_check(shell *sh, int rc, const char *query) {
    if (rc == ARRAYDB_OK) return true;
    int offset = query ? arraydb_error_offset(sh->db) : -1;
    shell_string message = {0};
    if (sh->stand_in && rc == ARRAYDB_NOTFOUND && !sh->interactive) {
        shell_format(&message, "cannot open '%s': %s", sh->path, strerror(ENOENT));
    } else {
        shell_format(&message, "%s", arraydb_errmsg(sh->db));
    }
    shell_fail(sh, "%s", message.bytes);
    shell_explain(sh, message.bytes, query ? query : "", offset);
    free(message.bytes);
    return false;
}

/* ---- The database ---- */

bool shell_close(shell *sh) {
    if (!sh->db) return true;
    shell_interruptible = NULL;
    if (arraydb_rollback(sh->db) == ARRAYDB_OK) {
        shell_notify(sh, "the transaction was not committed, so it is rolled back");
    }
    arraydb_finalize(sh->float_printer);
    shell_sql_close(sh->sql);
    int rc = arraydb_close(sh->db);
    sh->float_printer = NULL;
    sh->sql = NULL;
    sh->db = NULL;
    sh->stand_in = false;
    sh->knows_cells = false;
    sh->offers_records = false;
    return rc == ARRAYDB_OK || shell_fail(sh, "cannot close '%s' (error %d)", sh->path, rc);
}

static bool shell_connect(shell *sh, const char *path, int flags) {
    arraydb *db = NULL;
    struct sqlite3 *sql = NULL;
    /* Where SQLite cannot open the file, a plain handle tells why. */
    int rc =
        shell_sql_connect(path, flags, &sql, &db) ? ARRAYDB_OK : arraydb_open(path, flags, &db);
    if (rc == ARRAYDB_OK && sh->threads) rc = arraydb_set_option(db, ARRAYDB_THREADS, sh->threads);
    if (rc == ARRAYDB_OK && sh->memory) rc = arraydb_set_option(db, ARRAYDB_MEMORY, sh->memory);
    if (rc != ARRAYDB_OK) {
        shell_fail(sh, "%s", db ? arraydb_errmsg(db) : "out of memory");
        shell_sql_close(sql);
        arraydb_close(db);
        return false;
    }
    arraydb_notices(db, shell_on_notice, sh);
    if (sh->shows_progress) arraydb_progress(db, shell_on_progress, sh);
    bool closed = shell_close(sh);
    sh->db = db;
    sh->sql = sql;
    shell_sql_watch(sh);
    return closed;
}

static bool shell_find_database(shell *sh, shell_need need) {
    if (sh->db && !sh->stand_in) return true;
    if (strcmp(sh->path, ":memory:") == 0) return shell_connect(sh, sh->path, ARRAYDB_OPEN_CREATE);
    if (sh->readonly) return shell_connect(sh, sh->path, ARRAYDB_OPEN_READONLY);
    int obstacle = access(sh->path, W_OK) == 0 ? 0 : errno;
    if (obstacle == 0) return shell_connect(sh, sh->path, ARRAYDB_OPEN_READWRITE);
    if (obstacle != ENOENT || need == SHELL_EXISTING) {
        return shell_connect(sh, sh->path, ARRAYDB_OPEN_READONLY);
    }
    if (need == SHELL_WRITABLE) return shell_connect(sh, sh->path, ARRAYDB_OPEN_CREATE);
    if (!sh->db) sh->stand_in = shell_connect(sh, ":memory:", ARRAYDB_OPEN_CREATE);
    return sh->stand_in;
}

bool shell_open(shell *sh, shell_need need) {
    bool ok = shell_find_database(sh, need);
    shell_interruptible = sh->db;
    return ok;
}
