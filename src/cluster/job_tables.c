/* job_tables.c: the submission tables in the user's file. */
#include "job_folder.h"

#ifndef _WIN32
#include "scheduler.h"

#include "../sql/share.h"

#include <stdarg.h>
#include <unistd.h>

#define JOB_TIME(arguments) "strftime('%%Y-%%m-%%dT%%H:%%M:%%fZ', " arguments ")"
#define JOB_NOW JOB_TIME("'now'")
#define JOB_GIVEN_TIME JOB_TIME("nullif(%.3f, 0), 'unixepoch'")

static const char job_schema[] =
    "CREATE TABLE IF NOT EXISTS arraydb_queries(query INTEGER PRIMARY KEY, text TEXT, merge TEXT);"
    "CREATE TABLE IF NOT EXISTS arraydb_jobs(job INTEGER PRIMARY KEY, query INTEGER, state TEXT, "
    "note TEXT, target TEXT, folder TEXT, scheduler TEXT, round INTEGER, scheduler_ids TEXT, "
    "time_limit INTEGER, threads INTEGER, partition TEXT, account TEXT, memory TEXT, "
    "submitted TEXT, ended TEXT);"
    "CREATE TABLE IF NOT EXISTS arraydb_tasks(job INTEGER, task INTEGER, state TEXT, "
    "attempts INTEGER, shards TEXT, host TEXT, started TEXT, ended TEXT, error TEXT, "
    "PRIMARY KEY (job, task)) WITHOUT ROWID";

const char *job_state_name(job_state state) {
    static const char *const names[] = {
        [JOB_PLANNING] = "planning", [JOB_QUEUED] = "queued",       [JOB_RUNNING] = "running",
        [JOB_MERGING] = "merging",   [JOB_DONE] = "done",           [JOB_FAILED] = "failed",
        [JOB_LOST] = "lost",         [JOB_TIMED_OUT] = "timed out", [JOB_CANCELLED] = "cancelled",
        [JOB_REMOVED] = "removed",   [JOB_COLLECTED] = "collected", [JOB_UNKNOWN] = "unknown"};
    return names[state];
}

/* ---- The connection ---- */

static int job_report(const job_session *s, int code) {
    if (code == SQLITE_OK) return ARRAYDB_OK;
    return worker_fail(s->w, code == SQLITE_NOMEM ? ARRAYDB_NOMEM : ARRAYDB_ERROR,
                       "the tables of jobs in '%s': %s", s->path, sqlite3_errmsg(s->tables));
}

int job_connect(worker *w, sql_file *file, job_session *out) {
    const sql_share *share = file->share;
    *out = (job_session){.w = w, .file = file, .path = file->path};
    bool is_read_only = false;
    if (share->schema) {
        const char *path = sqlite3_db_filename(share->connection, share->schema);
        if (path && *path && !sqlite3_uri_boolean(path, "memory", 0)) out->path = path;
        is_read_only = sqlite3_db_readonly(share->connection, share->schema) != 0;
    }
    if (!*out->path || access(out->path, F_OK) != 0)
        return worker_fail(w, ARRAYDB_ERROR, "jobs need a database that is a file");
    out->may_write = !is_read_only && access(out->path, W_OK) == 0 && !share->writer;
    int mode = out->may_write ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
    int code = sqlite3_open_v2(out->path, &out->tables, mode, "arraydb");
    if (code != SQLITE_OK) return job_report(out, code);
    sqlite3_busy_timeout(out->tables, (int)file->db->busy_timeout);
    /* J3: none of the SQL that the file holds is run. */
    sqlite3_db_config(out->tables, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(out->tables, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(out->tables, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return ARRAYDB_OK;
}

void job_disconnect(job_session *s) {
    sqlite3_close(s->tables);
    s->tables = NULL;
}

int job_require_writing(const job_session *s) {
    if (s->may_write) return ARRAYDB_OK;
    if (s->file->share->writer) {
        return worker_fail(s->w, ARRAYDB_MISUSE,
                           "a job cannot be rolled back, so commit what has been written first");
    }
    return worker_fail(s->w, ARRAYDB_READONLY, "'%s' is read-only, and jobs are recorded there",
                       s->path);
}

static int job_execute(job_session *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (!text) return worker_fail(s->w, ARRAYDB_NOMEM, "out of memory");
    int code = sqlite3_exec(s->tables, text, NULL, NULL, NULL);
    sqlite3_free(text);
    return job_report(s, code);
}

int job_select(job_session *s, sqlite3_stmt **out, const char *format, ...) {
    *out = NULL;
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (!text) return worker_fail(s->w, ARRAYDB_NOMEM, "out of memory");
    int code = sqlite3_prepare_v2(s->tables, text, -1, out, NULL);
    sqlite3_free(text);
    bool has_no_jobs = strcmp(sqlite3_errmsg(s->tables), "no such table: arraydb_jobs") == 0;
    return has_no_jobs ? ARRAYDB_OK : job_report(s, code);
}

int job_end_select(job_session *s, sqlite3_stmt *stmt, int rc) {
    int code = sqlite3_finalize(stmt);
    return rc == ARRAYDB_OK ? job_report(s, code) : rc;
}

static int job_end_transaction(job_session *s, int rc) {
    if (rc == ARRAYDB_OK) rc = job_execute(s, "COMMIT");
    if (rc != ARRAYDB_OK) (void)sqlite3_exec(s->tables, "ROLLBACK", NULL, NULL, NULL);
    return rc;
}

/* ---- Writing ---- */

int job_enter(job *j, const split_request *request, const char *parent) {
    job_session *s = j->session;
    int rc = job_execute(
        s,
        "BEGIN IMMEDIATE; %s; INSERT INTO arraydb_queries(text, merge) SELECT %Q, %Q "
        "EXCEPT SELECT text, merge FROM arraydb_queries; "
        "INSERT INTO arraydb_jobs(query, state, target, scheduler, round, partition, account, "
        "memory, submitted) SELECT min(query), %Q, %Q, %Q, 0, %Q, %Q, %Q, " JOB_NOW
        " FROM arraydb_queries WHERE text = %Q AND merge IS %Q",
        job_schema, request->query, request->merge, job_state_name(JOB_PLANNING), j->into,
        j->scheduler->name, j->partition, j->account, j->memory, request->query, request->merge);
    j->id = sqlite3_last_insert_rowid(s->tables);
    if (rc == ARRAYDB_OK) rc = job_make_folder(j, parent);
    if (rc == ARRAYDB_OK) {
        /* The number may have been that of a job whose row the user deleted. */
        rc = job_execute(s,
                         "UPDATE arraydb_jobs SET folder = %Q WHERE job = %lld; "
                         "DELETE FROM arraydb_tasks WHERE job = %lld",
                         j->folder, (long long)j->id, (long long)j->id);
    }
    return job_end_transaction(s, rc);
}

int job_erase(job *j) {
    int rc =
        job_execute(j->session,
                    "BEGIN IMMEDIATE; DELETE FROM arraydb_jobs WHERE job = %lld; "
                    "DELETE FROM arraydb_tasks WHERE job NOT IN (SELECT job FROM arraydb_jobs);"
                    "DELETE FROM arraydb_queries "
                    "WHERE query NOT IN (SELECT query FROM arraydb_jobs)",
                    (long long)j->id);
    return job_end_transaction(j->session, rc);
}

static int job_save_task(job *j, size_t number) {
    const job_task *task = &j->tasks[number];
    return job_execute(j->session,
                       "REPLACE INTO arraydb_tasks(job, task, state, attempts, shards, host, "
                       "started, ended, error) VALUES (%lld, %lld, %Q, %d, %Q, %Q, " JOB_GIVEN_TIME
                       ", " JOB_GIVEN_TIME ", %Q)",
                       (long long)j->id, (long long)number, job_state_name(task->state),
                       task->attempts, task->shards, task->host, task->started, task->ended,
                       task->error);
}

/* A job whose merge is done ended with that, however much later it is found out. */
static int job_save_row(job *j) {
    return job_execute(
        j->session,
        "UPDATE arraydb_jobs SET state = %Q, note = %Q, round = %d, scheduler_ids = %Q, "
        "time_limit = nullif(%lld, 0), threads = %d, ended = CASE WHEN %d THEN coalesce(ended, "
        "(SELECT ended FROM arraydb_tasks AS t WHERE t.job = arraydb_jobs.job AND task = "
        "0), " JOB_NOW ") END WHERE job = %lld",
        job_state_name(j->state), j->note, j->round, j->scheduler_ids, (long long)j->time_limit,
        j->threads, !job_is_active(j), (long long)j->id);
}

int job_save(job *j) {
    size_t count = j->tasks ? j->task_count + 1 : 0;
    for (size_t task = 0; task < count; task++) {
        j->has_changed |= j->tasks[task].has_changed;
    }
    if (!j->has_changed) return ARRAYDB_OK;
    int rc = job_execute(j->session, "BEGIN IMMEDIATE");
    for (size_t task = 0; task < count && rc == ARRAYDB_OK; task++) {
        if (j->tasks[task].has_changed) rc = job_save_task(j, task);
        j->tasks[task].has_changed = false;
    }
    if (rc == ARRAYDB_OK) rc = job_save_row(j);
    j->has_changed = false;
    return job_end_transaction(j->session, rc);
}

/* ---- Reading. The rows may have been edited in any way. ---- */

/* Takes the columns of a row in turn. */
typedef struct job_row {
    job *job;
    sqlite3_stmt *stmt;
    int column;
    bool lacks_memory;
} job_row;

static const char *job_next_text(job_row *row) {
    const char *text = (const char *)sqlite3_column_text(row->stmt, row->column++);
    if (!text) return NULL;
    text = arena_text(row->job->w, &row->job->arena, text);
    row->lacks_memory |= !text;
    return text;
}

static int job_next_integer(job_row *row, int least, int most) {
    sqlite3_int64 value = sqlite3_column_int64(row->stmt, row->column++);
    return (int)BASE_MAX(least, BASE_MIN(value, most));
}

static job_state job_next_state(job_row *row) {
    const char *name = job_next_text(row);
    for (int state = 0; name && state < JOB_UNKNOWN; state++) {
        if (strcmp(name, job_state_name((job_state)state)) == 0) return (job_state)state;
    }
    return JOB_UNKNOWN;
}

static int job_take_row(job *j, sqlite3_stmt *stmt) {
    job_row row = {.job = j, .stmt = stmt};
    j->state = job_next_state(&row);
    j->note = job_next_text(&row);
    j->into = job_next_text(&row);
    j->folder = job_next_text(&row);
    j->scheduler = scheduler_named(job_next_text(&row));
    j->round = job_next_integer(&row, 0, INT16_MAX);
    j->scheduler_ids = job_next_text(&row);
    j->time_limit = job_next_integer(&row, 0, JOB_MOST_SECONDS);
    j->threads = job_next_integer(&row, 1, WORKER_MAX_THREADS);
    j->partition = job_next_text(&row);
    j->account = job_next_text(&row);
    j->memory = job_next_text(&row);
    j->task_count = (size_t)job_next_integer(&row, 0, JOB_MOST_TASKS);
    if (!j->scheduler) j->folder = NULL; /* so that nothing is done for it */
    j->tasks = arena_allocate(j->w, &j->arena, (j->task_count + 1) * sizeof *j->tasks);
    return j->tasks && !row.lacks_memory ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int job_load_tasks(job *j) {
    sqlite3_stmt *stmt = NULL;
    int rc = job_select(j->session, &stmt,
                        "SELECT task, state, attempts, shards, host, error, "
                        "(julianday(started) - julianday(0, 'unixepoch')) * 86400, "
                        "(julianday(ended) - julianday(0, 'unixepoch')) * 86400 "
                        "FROM arraydb_tasks WHERE job = %lld",
                        (long long)j->id);
    while (rc == ARRAYDB_OK && sqlite3_step(stmt) == SQLITE_ROW) {
        job_row row = {.job = j, .stmt = stmt};
        job_task *task = &j->tasks[job_next_integer(&row, 0, (int)j->task_count)];
        task->state = job_next_state(&row);
        task->attempts = job_next_integer(&row, 0, INT16_MAX);
        task->shards = job_next_text(&row);
        task->host = job_next_text(&row);
        task->error = job_next_text(&row);
        task->started = sqlite3_column_double(stmt, row.column);
        task->ended = sqlite3_column_double(stmt, row.column + 1);
        if (row.lacks_memory) rc = ARRAYDB_NOMEM;
    }
    return job_end_select(j->session, stmt, rc);
}

int job_load(job *j) {
    arena_free(j->w, &j->arena);
    *j = (job){.session = j->session, .w = j->w, .seal = j->seal, .id = j->id};
    sqlite3_stmt *stmt = NULL;
    int rc = job_select(j->session, &stmt,
                        "SELECT state, note, target, folder, scheduler, round, scheduler_ids, "
                        "time_limit, threads, partition, account, memory, "
                        "(SELECT max(task) FROM arraydb_tasks AS t WHERE t.job = j.job) "
                        "FROM arraydb_jobs AS j WHERE job = %lld",
                        (long long)j->id);
    bool is_found = stmt && sqlite3_step(stmt) == SQLITE_ROW;
    if (is_found) rc = job_take_row(j, stmt);
    if (is_found && rc == ARRAYDB_OK) rc = job_load_tasks(j);
    rc = job_end_select(j->session, stmt, rc);
    if (rc != ARRAYDB_OK || is_found) return rc;
    return worker_fail(j->w, ARRAYDB_ERROR, "there is no job %" PRId64, j->id);
}

void job_free(job *j) {
    job_release_folder(j);
    arena_free(j->w, &j->arena);
}

#endif
