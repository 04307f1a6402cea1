/* job_function.c: the table-valued functions that submit, follow and collect jobs. No view, trigger
 * or stored function can call them. */
#include "job.h"

#include "../sql/host.h"
#include "../sql/roster.h"

typedef struct job_call {
    roster *rows;
    sql_file *file;
    worker *w;
    arena arena;
    job_session session;
    int count;
    sqlite3_value **arguments;
} job_call;

#ifndef _WIN32
#include "scheduler.h"

/* ---- Arguments ---- */

static int job_text_argument(const job_call *call, int n, const char **out) {
    *out = n < call->count ? call_text(call->arguments[n]) : NULL;
    return *out ? ARRAYDB_OK
                : worker_fail(call->w, ARRAYDB_ERROR, "argument %d must be text", n + 1);
}

static int job_number_argument(const job_call *call, int n, int64_t most, int64_t *out) {
    bool is_whole =
        n < call->count && sqlite3_value_numeric_type(call->arguments[n]) == SQLITE_INTEGER;
    *out = is_whole ? sqlite3_value_int64(call->arguments[n]) : -1;
    if (*out >= 0 && *out <= most) return ARRAYDB_OK;
    const char *text =
        n < call->count ? (const char *)sqlite3_value_text(call->arguments[n]) : NULL;
    return worker_fail(call->w, ARRAYDB_ERROR, "expected a number%s, not \"%s\"",
                       n == 0 ? " of a job" : "", text ? text : "");
}

static int job_begin(job_call *call, int64_t *id) {
    int rc = job_number_argument(call, 0, INT64_MAX, id);
    return rc == ARRAYDB_OK ? job_connect(call->w, call->file, &call->session) : rc;
}

/* ---- The states of jobs ---- */

enum { /* of JOB_STATUS_COLUMNS */
    JOB_AT_STATE = 1,
    JOB_AT_NOTE = 9,
    JOB_STATUS_WIDTH
};

#define JOB_STATUS_COLUMNS \
    "job, state, scheduler, tasks, done, round, submitted, seconds, query, note"

static void job_add_column(roster *rows, sqlite3_stmt *stmt, int column) {
    if (sqlite3_column_type(stmt, column) == SQLITE_INTEGER) {
        roster_add_integer(rows, sqlite3_column_int64(stmt, column));
    } else {
        roster_add_text(rows, (const char *)sqlite3_column_text(stmt, column));
    }
}

static int job_add_status(job_call *call, int64_t id, bool is_stranger) {
    sqlite3_stmt *stmt = NULL;
    int rc = job_select(
        &call->session, &stmt,
        "SELECT j.job, j.state, scheduler, count(task), count(task) FILTER (WHERE t.state = %Q), "
        "round, submitted, unixepoch(coalesce(j.ended, 'now')) - unixepoch(submitted), text, note "
        "FROM arraydb_jobs AS j LEFT JOIN arraydb_queries USING (query) "
        "LEFT JOIN arraydb_tasks AS t ON t.job = j.job AND task > 0 WHERE j.job = %lld GROUP BY 1",
        job_state_name(JOB_DONE), (long long)id);
    bool has_row = stmt && sqlite3_step(stmt) == SQLITE_ROW;
    for (int column = 0; has_row && column < JOB_STATUS_WIDTH; column++) {
        if (is_stranger && column == JOB_AT_STATE) {
            roster_add_text(call->rows, job_state_name(JOB_UNKNOWN));
        } else if (is_stranger && column == JOB_AT_NOTE) {
            roster_add_text(call->rows, JOB_STRANGER_NOTE);
        } else {
            job_add_column(call->rows, stmt, column);
        }
    }
    return job_end_select(&call->session, stmt, rc);
}

/* The numbers are read first, since a refresh cannot write while a statement keeps a snapshot. */
static int job_list(job_session *s, buffer *ids) {
    sqlite3_stmt *stmt = NULL;
    int rc = job_select(s, &stmt, "SELECT job FROM arraydb_jobs ORDER BY job");
    while (stmt && sqlite3_step(stmt) == SQLITE_ROW) {
        int64_t id = sqlite3_column_int64(stmt, 0);
        buffer_append(s->w, ids, &id, sizeof id);
    }
    return job_end_select(s, stmt, rc == ARRAYDB_OK ? buffer_status(ids) : rc);
}

/* One job that cannot be refreshed does not hide the others. */
static int job_show_all(job_call *call) {
    buffer ids = {0};
    int rc = job_connect(call->w, call->file, &call->session);
    if (rc == ARRAYDB_OK) rc = job_list(&call->session, &ids);
    if (rc == ARRAYDB_OK && ids.size > 0 && job_require_writing(&call->session) != ARRAYDB_OK)
        worker_notice(call->w, "the states may be out of date: %s", call->w->message);
    for (size_t at = 0; at < ids.size && rc == ARRAYDB_OK; at += sizeof(int64_t)) {
        int64_t id;
        memcpy(&id, ids.bytes + at, sizeof id);
        bool is_stranger = false;
        rc = job_refresh(&call->session, id, &is_stranger);
        if (rc != ARRAYDB_OK && rc != ARRAYDB_NOMEM && rc != ARRAYDB_INTERRUPT) {
            worker_notice(call->w, "job %" PRId64 " is not up to date: %s", id, call->w->message);
            rc = ARRAYDB_OK;
        }
        if (rc == ARRAYDB_OK) rc = job_add_status(call, id, is_stranger);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(call->w);
    }
    buffer_free(call->w, &ids);
    return rc;
}

/* ---- The functions ---- */

static int job_call_submit(job_call *call) {
    const char *texts[CALL_MOST_ARGUMENTS];
    int rc = job_text_argument(call, 0, &texts[0]);
    for (int n = 1; n < call->count && rc == ARRAYDB_OK; n++) {
        rc = job_text_argument(call, n, &texts[n]);
    }
    int64_t id = 0;
    if (rc == ARRAYDB_OK) rc = job_connect(call->w, call->file, &call->session);
    if (rc == ARRAYDB_OK)
        rc = job_submit(&call->session, texts[0], texts + 1, (size_t)call->count - 1, &id);
    roster_add_integer(call->rows, id);
    return rc;
}

static int job_call_status(job_call *call) {
    if (call->count == 0) return job_show_all(call);
    int64_t id = 0;
    bool is_stranger = false;
    int rc = job_begin(call, &id);
    if (rc == ARRAYDB_OK) rc = job_refresh(&call->session, id, &is_stranger);
    return rc == ARRAYDB_OK ? job_add_status(call, id, is_stranger) : rc;
}

static int job_call_wait(job_call *call) {
    int64_t id = 0;
    int rc = job_begin(call, &id);
    if (rc == ARRAYDB_OK) rc = job_wait(&call->session, id);
    return rc == ARRAYDB_OK ? job_add_status(call, id, false) : rc;
}

static int job_call_cancel(job_call *call) {
    int64_t id = 0;
    int rc = job_begin(call, &id);
    if (rc == ARRAYDB_OK) rc = job_cancel(&call->session, id);
    return rc == ARRAYDB_OK ? job_add_status(call, id, false) : rc;
}

static int job_call_collect(job_call *call) {
    int64_t id = 0;
    const char *into = NULL;
    const char *result = NULL;
    split_display display = {0};
    int rc = job_begin(call, &id);
    if (rc == ARRAYDB_OK && call->count > 1) rc = job_text_argument(call, 1, &into);
    if (rc == ARRAYDB_OK)
        rc = job_collect(&call->session, id, into, &call->arena, &result, &display);
    if (rc != ARRAYDB_OK || !display.statement) return rc;
    roster_add_text(call->rows, result);
    roster_add_text(call->rows, display.is_sql ? "sql" : "array");
    roster_add_text(call->rows, display.statement);
    return ARRAYDB_OK;
}

/* The arguments are those of the shell's --task or --tasks, after the option itself. */
static int job_call_work(job_call *call) {
    const char *option = NULL;
    const char *folder = NULL;
    const char *task = NULL;
    int64_t round = 0;
    int64_t last = 0;
    int rc = job_text_argument(call, 0, &option);
    if (rc == ARRAYDB_OK) rc = job_text_argument(call, 1, &folder);
    if (rc == ARRAYDB_OK) rc = job_number_argument(call, 2, INT16_MAX, &round);
    if (rc == ARRAYDB_OK) rc = job_text_argument(call, 3, &task);
    if (rc == ARRAYDB_OK && strcmp(task, SLURM_SENTRY) == 0)
        return job_run_sentry(call->w, slurm_scheduler(), folder, (int)round);
    if (rc == ARRAYDB_OK) rc = job_number_argument(call, 3, JOB_MOST_SECONDS, &last);
    if (rc != ARRAYDB_OK) return rc;
    if (strcmp(option, "--tasks") == 0)
        return local_run_round(call->w, &call->arena, folder, (int)round, last);
    return job_run_task(call->file->db, &call->arena, folder, (int)round, (size_t)last);
}

static int job_run_call(job_call *call, int (*run)(job_call *call)) {
    int rc = run(call);
    job_disconnect(&call->session);
    return rc;
}

#define JOB_RUN(call, run) job_run_call(call, run)

#else

#define JOB_STATUS_COLUMNS "job"
#define JOB_STATUS_WIDTH 1
#define JOB_RUN(call, run) worker_fail((call)->w, ARRAYDB_ERROR, "jobs need a POSIX system")

#endif

static int job_enter_call(job_call *call, sql_connection *connection, char **message) {
    if (host_is_selecting(connection))
        return sql_fail(ARRAYDB_ERROR, "SQL inside a text cannot use jobs", message);
    int rc = call_file(connection, &call->file, message);
    if (rc == SQLITE_OK) call->w = api_start(call->file->db);
    return rc;
}

static int job_leave_call(job_call *call, int status, char **message) {
    int rc = status == ARRAYDB_OK ? SQLITE_OK : sql_fail(status, call->w->message, message);
    arena_free(call->w, &call->arena);
    sql_file_release(call->file);
    return rc;
}

#define JOB_FILL(name, run)                                                                \
    static int name(roster *rows, sql_connection *connection, int count,                   \
                    sqlite3_value **arguments, char **message) {                           \
        job_call call = {.rows = rows, .count = count, .arguments = arguments};            \
        int rc = job_enter_call(&call, connection, message);                               \
        return rc == SQLITE_OK ? job_leave_call(&call, JOB_RUN(&call, run), message) : rc; \
    }
JOB_FILL(job_fill_submit, job_call_submit)
JOB_FILL(job_fill_status, job_call_status)
JOB_FILL(job_fill_wait, job_call_wait)
JOB_FILL(job_fill_cancel, job_call_cancel)
JOB_FILL(job_fill_collect, job_call_collect)
JOB_FILL(job_fill_work, job_call_work)

#define JOB_DECLARE(columns) "CREATE TABLE x(" columns ", " CALL_ARGUMENT_COLUMNS ")"

int sql_register_jobs(sql_connection *connection) {
    static const roster_kind kinds[] = {
        {"arraydb_submit", JOB_DECLARE("job"), 1, job_fill_submit, NULL},
        {"arraydb_status", JOB_DECLARE(JOB_STATUS_COLUMNS), JOB_STATUS_WIDTH, job_fill_status,
         NULL},
        {"arraydb_wait", JOB_DECLARE(JOB_STATUS_COLUMNS), JOB_STATUS_WIDTH, job_fill_wait, NULL},
        {"arraydb_cancel", JOB_DECLARE(JOB_STATUS_COLUMNS), JOB_STATUS_WIDTH, job_fill_cancel,
         NULL},
        {"arraydb_collect", JOB_DECLARE("file, language, statement"), 3, job_fill_collect, NULL},
        {"arraydb_work", JOB_DECLARE("unused"), 1, job_fill_work, NULL}};
    int rc = SQLITE_OK;
    for (size_t i = 0; i < BASE_COUNT(kinds) && rc == SQLITE_OK; i++) {
        rc = roster_register(connection, &kinds[i]);
    }
    return rc;
}
