/* jobs.c: .submit, .jobs, .cancel and .collect, and the processes that run tasks. The work is done
 * by the library's table-valued functions. doc/cluster.md is the manual. */
#include "shell.h"

#include <errno.h>
#include <unistd.h>

enum { /* the columns of arraydb_collect() */
    SHELL_RESULT_FILE,
    SHELL_RESULT_LANGUAGE,
    SHELL_RESULT_STATEMENT,
    SHELL_JOB_COLUMNS
};

/* ---- Calling a function ---- */

/* Arguments in SQL, with commas between them, and the first columns of what comes back. */
typedef struct shell_job_call {
    shell_string arguments;
    shell_string columns[SHELL_JOB_COLUMNS];
    size_t count;
} shell_job_call;

static void shell_add_job_argument(shell_job_call *call, const char *text) {
    shell_format(&call->arguments, "%s'", call->arguments.size ? ", " : "");
    for (; *text; text++) {
        shell_append(&call->arguments, text, 1);
        if (*text == '\'') shell_append(&call->arguments, text, 1);
    }
    shell_format(&call->arguments, "'");
}

static void shell_take_job_column(void *context, const char *text) {
    shell_job_call *call = context;
    if (call->count < SHELL_JOB_COLUMNS) shell_format(&call->columns[call->count++], "%s", text);
}

static void shell_free_job_call(shell_job_call *call) {
    free(call->arguments.bytes);
    for (size_t i = 0; i < call->count; i++) {
        free(call->columns[i].bytes);
    }
}

static bool shell_call_job(shell *sh, const char *function, shell_job_call *call, bool prints) {
    if (!shell_open(sh, SHELL_EXISTING)) return false;
    shell_string query = {0};
    shell_format(&query, "SELECT * FROM %s(%s)", function,
                 call->arguments.bytes ? call->arguments.bytes : "");
    const char *tail = NULL;
    bool ok = prints || !sh->sql /* which says what the minimal build lacks */
                  ? shell_run_sql(sh, query.bytes, &tail)
                  : shell_sql_visit(sh, query.bytes, NULL, shell_take_job_column, call);
    free(query.bytes);
    return ok;
}

/* `job` may be NULL. */
static bool shell_call_for_job(shell *sh, const char *function, const char *job, bool prints) {
    shell_job_call call = {0};
    if (job) shell_add_job_argument(&call, job);
    bool ok = shell_call_job(sh, function, &call, prints);
    shell_free_job_call(&call);
    return ok;
}

/* ---- Collecting ---- */

static bool shell_show_result(shell *sh, const shell_string *columns) {
    bool is_sql = strcmp(columns[SHELL_RESULT_LANGUAGE].bytes, "sql") == 0;
    shell result = {.path = columns[SHELL_RESULT_FILE].bytes,
                    .readonly = true,
                    .language = is_sql ? SHELL_SQL : SHELL_ARRAYS,
                    .mode = sh->mode,
                    .interactive = sh->interactive,
                    .line = sh->line};
    bool ok = shell_run_statements(&result, columns[SHELL_RESULT_STATEMENT].bytes);
    ok = shell_close(&result) && ok;
    return shell_open(sh, SHELL_EXISTING) && ok; /* so that Ctrl-C reaches it again */
}

static bool shell_collect(shell *sh, const char *job, const char *into, bool waits) {
    if (!shell_call_for_job(sh, waits ? "arraydb_wait" : "arraydb_status", job, false)) {
        if (waits && shell_interrupted)
            fprintf(stderr, "Job %s goes on: .collect takes it up, and .cancel stops it.\n", job);
        return false;
    }
    shell_job_call call = {0};
    shell_add_job_argument(&call, job);
    if (into) shell_add_job_argument(&call, into);
    bool ok = shell_call_job(sh, "arraydb_collect", &call, false);
    if (ok && call.count == SHELL_JOB_COLUMNS) ok = shell_show_result(sh, call.columns);
    shell_free_job_call(&call);
    return ok;
}

bool shell_command_collect(shell *sh, const shell_arguments *arguments) {
    const char *job = NULL;
    const char *into = NULL;
    bool waits = false;
    bool is_understood = true;
    for (int i = 0; i < arguments->count; i++) {
        const char *word = arguments->words[i];
        if (strcmp(word, "--wait") == 0) {
            waits = true;
        } else if (strcmp(word, "--into") == 0 && i + 1 < arguments->count) {
            into = arguments->words[++i];
        } else {
            is_understood &= !job && *word != '-';
            job = word;
        }
    }
    if (!job || !is_understood) return shell_fail(sh, "usage: .collect [--wait] [--into NAME] JOB");
    return shell_collect(sh, job, into, waits);
}

bool shell_command_jobs(shell *sh, const shell_arguments *arguments) {
    return shell_call_for_job(sh, "arraydb_status", arguments->count ? arguments->words[0] : NULL,
                              true);
}

bool shell_command_cancel(shell *sh, const shell_arguments *arguments) {
    return shell_call_for_job(sh, "arraydb_cancel", arguments->words[0], false);
}

/* ---- Submitting ---- */

/* Takes the options off the front of the text, each as "name=value". */
static bool shell_read_job_options(shell *sh, char **text, shell_job_call *options, bool *waits) {
    while (strncmp(*text, "--", 2) == 0) {
        char *name = NULL;
        char *value = NULL;
        if (!shell_next_word(sh, text, &name)) return false;
        if (strcmp(name, "--wait") == 0) {
            *waits = true;
            continue;
        }
        if (!strchr(name, '=') && !shell_next_word(sh, text, &value)) return false;
        shell_string option = {0};
        shell_format(&option, "%s%s", name + 2, value ? "=" : "");
        if (value && strcmp(name, "--folder") == 0) {
            shell_append_path(&option, value);
        } else if (value) {
            shell_format(&option, "%s", value);
        }
        shell_add_job_argument(options, option.bytes);
        free(option.bytes);
    }
    return **text || shell_fail(sh, "a query must follow the options of .submit");
}

bool shell_command_submit(shell *sh, const shell_arguments *arguments) {
    shell_string line = {0};
    shell_format(&line, "%s", arguments->query);
    char *query = line.bytes;
    shell_job_call options = {0};
    shell_job_call call = {0};
    bool waits = false;
    bool ok = shell_read_job_options(sh, &query, &options, &waits);
    if (ok) {
        shell_add_job_argument(&call, shell_unquote_query(query));
        if (options.arguments.size) shell_format(&call.arguments, ", %s", options.arguments.bytes);
        ok = shell_call_job(sh, "arraydb_submit", &call, !waits);
    }
    if (ok && waits) ok = shell_collect(sh, call.columns[0].bytes, NULL, true);
    shell_free_job_call(&call);
    shell_free_job_call(&options);
    free(line.bytes);
    return ok;
}

/* ---- --task FOLDER ROUND TASK, and --tasks FOLDER ROUND SECONDS ---- */

#define SHELL_TASK_WORDS 4

bool shell_is_task(char **arguments, int count) {
    return count == SHELL_TASK_WORDS &&
           (strcmp(arguments[0], "--task") == 0 || strcmp(arguments[0], "--tasks") == 0);
}

/* Goes on in a process that outlives both its starter and the terminal. */
static bool shell_detach(shell *sh) {
#ifdef _WIN32
    return sh != NULL;
#else
    pid_t process = fork();
    if (process < 0) return shell_fail(sh, "cannot start a process: %s", strerror(errno));
    if (process > 0) _exit(EXIT_SUCCESS);
    (void)setsid();
    return chdir("/") == 0 || shell_fail(sh, "cannot leave the folder: %s", strerror(errno));
#endif
}

bool shell_run_task(char **arguments) {
    shell sh = {.path = ":memory:"};
    shell_job_call call = {0};
    for (int i = 0; i < SHELL_TASK_WORDS; i++) {
        shell_add_job_argument(&call, arguments[i]);
    }
    bool ok = (strcmp(arguments[0], "--tasks") != 0 || shell_detach(&sh)) &&
              shell_call_job(&sh, "arraydb_work", &call, false);
    shell_free_job_call(&call);
    return shell_close(&sh) && ok;
}
