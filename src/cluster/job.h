/* job.h: a submitted query, from its plan to its collection. doc/cluster.md is the manual.
 *
 * A job has tasks 1 to N, each a range of units, and its merge, which is task 0. It goes in rounds.
 * A round starts every task that has no result, and the next follows once none of them is alive.
 * Either the user's process starts it, or the round's sentry: a process that runs after the round,
 * knows the job only from its folder, and never ends it.
 *
 * J1. A task is done exactly if its result is in the job's folder, whatever a scheduler says. A
 *     result appears by rename and has one name, so it is whole, and is counted once.
 * J2. The tables tell of a folder before anything is in it, and of a round before it starts. The
 *     scheduler knows a round by a name that follows from them. So the user's process may die at
 *     any point, and leaves nothing that the next cannot find.
 * J3. A file may come from anyone. Nothing is run, written or removed for a job unless its folder
 *     is the user's, and is sealed for this very file and job. Nothing in a folder is executed.
 * J4. Of the user's processes, only the holder of the seal's lock acts for a job.
 * J5. The folder too tells of a round before it starts, and the user's process starts none while a
 *     sentry runs. No lock reaches across hosts, so both may yet start one round, which J1 allows.
 *
 * Results are arraydb's. */
#ifndef CLUSTER_JOB_H
#define CLUSTER_JOB_H

#include "split.h"

#define JOB_MERGE 0
#define JOB_MOST_TASKS 10000
#define JOB_MOST_ATTEMPTS 3
#define JOB_MOST_SECONDS (366 * 86400)
#define JOB_STRANGER_NOTE "its folder is gone, or was made by another user or for another file"

typedef enum job_state {
    JOB_PLANNING,
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_MERGING,
    JOB_DONE, /* from here on, a job or an attempt is over */
    JOB_FAILED,
    JOB_LOST,
    JOB_TIMED_OUT,
    JOB_CANCELLED,
    JOB_REMOVED,
    JOB_COLLECTED,
    JOB_UNKNOWN
} job_state;

typedef struct job_task {
    job_state state;
    int attempts;
    const char *shards; /* its first and last, for messages; NULL for the merge */
    const char *error;  /* of its latest attempt that failed, or NULL */
    /* What was last seen of it, for job_save(). Times are seconds since 1970, or 0. */
    const char *host;
    double started;
    double ended;
    bool has_changed;
} job_task;

/* One call's way to the submission tables. The connection is its own, since the statement that
 * made the call keeps an old snapshot, and the file need not be a database of the user's one. */
typedef struct job_session {
    worker *w;
    sql_file *file;
    const char *path;
    sqlite3 *tables;
    bool may_write;
} job_session;

typedef struct job {
    job_session *session; /* NULL in a sentry */
    worker *w;
    arena arena;
    int seal; /* a descriptor, for J4, or -1 */

    int64_t id;
    job_state state;
    const char *note; /* why it failed or waits, or NULL */
    bool has_changed;
    const char *folder;
    const char *into;

    const struct scheduler *scheduler;
    int round;
    const char *scheduler_ids; /* of this round, with commas, or NULL */
    int64_t time_limit;        /* seconds for each task, or 0 for no limit */
    int threads;
    const char *partition;
    const char *account;
    const char *memory;

    size_t task_count;
    job_task *tasks; /* task_count + 1 */
} job;

static inline bool job_is_active(const job *j) {
    return j->state < JOB_DONE;
}

static inline bool job_is_in_sentry(const job *j) {
    return !j->session;
}

/* ---- job_tables.c ---- */

INTERNAL const char *job_state_name(job_state state);

/* job_disconnect() must follow either way. */
INTERNAL int job_connect(worker *w, sql_file *file, job_session *out);
INTERNAL void job_disconnect(job_session *s);
INTERNAL int job_require_writing(const job_session *s);

/* It takes a format of sqlite3_mprintf(). *out is NULL for a file that has no tables of jobs. */
INTERNAL int job_select(job_session *s, sqlite3_stmt **out, const char *format, ...);

/* Finalizes the statement, and gives `rc` or else its failure. */
INTERNAL int job_end_select(job_session *s, sqlite3_stmt *stmt, int rc);

/* Enters a job that is about to be planned, and makes its folder inside `parent`. */
INTERNAL int job_enter(job *j, const split_request *request, const char *parent);
INTERNAL int job_erase(job *j);

/* Replaces what `j` holds with the rows of job j->id. job_free() must follow either way. */
INTERNAL int job_load(job *j);
INTERNAL void job_free(job *j);

/* Commits what has changed. */
INTERNAL int job_save(job *j);

/* ---- job_submit.c ---- */

/* Each option is "name=value". A job that is refused leaves nothing behind. */
INTERNAL int job_submit(job_session *s, const char *query, const char *const *options, size_t count,
                        int64_t *id);

/* Cuts units into `parts` runs, none empty, whose greatest cost is the least possible. Run i is
 * from cuts[i] to before cuts[i + 1]. */
INTERNAL void job_balance(const split_unit *units, size_t count, size_t parts, size_t *cuts);

/* ---- job_round.c ---- */

INTERNAL int job_start_round(job *j);

/* Brings the tables up to date with a job that the caller has claimed, and retries or ends it. */
INTERNAL int job_advance(job *j);

/* What a sentry does once its round is over: starts the next, if one may help. */
INTERNAL int job_run_sentry(worker *w, const struct scheduler *by, const char *folder, int round);

/* Stops what still runs, records the state, and removes the files that it does not need. */
INTERNAL int job_end(job *j, job_state state);

/* ---- job_control.c ---- */

/* job_advance() by number. A job that is not the user's is left alone, and *stranger tells so. */
INTERNAL int job_refresh(job_session *s, int64_t id, bool *stranger);

/* Refreshes until the job is over, in whatever way. */
INTERNAL int job_wait(job_session *s, int64_t id);
INTERNAL int job_cancel(job_session *s, int64_t id);

/* `into` may be NULL for the name given at submission. *result is the path for `display`. */
INTERNAL int job_collect(job_session *s, int64_t id, const char *into, arena *a,
                         const char **result, split_display *display);

/* ---- job_task.c: what a process of the shell does with --task ---- */

/* The handle only carries the plan's settings, and the message. */
INTERNAL int job_run_task(arraydb *db, arena *a, const char *folder, int round, size_t task);

#endif
