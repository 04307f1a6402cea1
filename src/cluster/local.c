/* local.c: a round as processes on this machine.
 *
 * One detached process of the shell starts the tasks, and is their sentry. Each has a locked file
 * as its standard input, so the lock tells whether any lives, and no process id is ever stored. A
 * sentry hands its own on to the next round. */
#include "scheduler.h"

#ifndef _WIN32
#include "child.h"
#include "job_folder.h"

#include "../base/os.h"
#include "../base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOCAL_LOCK "running"
#define LOCAL_LEAST_NAP 200 /* microseconds */
#define LOCAL_LONGEST_NAP 20000
#define LOCAL_STOP_NAPS 100

/* ---- The scheduler ---- */

static int local_size(job *j, size_t units, uint64_t bytes) {
    (void)bytes;
    size_t cores = (size_t)BASE_MIN(thread_core_count(), WORKER_MAX_THREADS);
    if (!j->task_count) j->task_count = BASE_MAX(cores / (size_t)BASE_MAX(j->threads, 1), 1);
    j->task_count = BASE_MIN(j->task_count, units);
    if (!j->threads) j->threads = (int)BASE_MAX(cores / BASE_MAX(j->task_count, 1), 1);
    j->time_limit = BASE_MAX(j->time_limit, 0);
    return ARRAYDB_OK;
}

static int local_cap_time(job *j) {
    (void)j;
    return ARRAYDB_OK;
}

/* Fails with ARRAYDB_BUSY while a process of the job lives. */
static int local_lock(job *j, int *out) {
    job_place place = job_place_of(j);
    const char *path = job_path(&place, LOCAL_LOCK);
    if (!path) return ARRAYDB_NOMEM;
    *out = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (*out < 0) return os_fail(j->w, errno, "open", path);
    if (flock(*out, LOCK_EX | LOCK_NB) == 0) return ARRAYDB_OK;
    int error = errno;
    close(*out);
    if (error != EWOULDBLOCK) return os_fail(j->w, error, "lock", path);
    return worker_fail(j->w, ARRAYDB_BUSY, "tasks of job %" PRId64 " are still running", j->id);
}

static int local_is_alive(job *j, bool *out) {
    *out = false;
    if (job_is_in_sentry(j)) return ARRAYDB_OK;
    int lock = -1;
    int rc = local_lock(j, &lock);
    if (rc == ARRAYDB_OK) close(lock);
    *out = rc == ARRAYDB_BUSY;
    return *out ? ARRAYDB_OK : rc;
}

static int local_start(job *j) {
    child_command command = {.w = j->w, .arena = &j->arena};
    int rc = child_add_shell(&command);
    child_add_word(&command, "--tasks");
    child_add_word(&command, j->folder);
    child_add(&command, "%d", j->round);
    child_add(&command, "%" PRId64, j->time_limit);
    if (rc == ARRAYDB_OK && job_is_in_sentry(j)) return child_run(&command, STDIN_FILENO, NULL);
    int lock = -1;
    if (rc == ARRAYDB_OK) rc = local_lock(j, &lock);
    if (rc != ARRAYDB_OK) return rc;
    rc = child_run(&command, lock, NULL);
    close(lock);
    return rc;
}

static int local_survey(job *j, scheduler_sighting *out) {
    bool is_alive = false;
    int rc = local_is_alive(j, &is_alive);
    for (size_t task = 0; task <= j->task_count; task++) {
        out[task].is_alive = is_alive;
    }
    return rc;
}

/* Tasks whose starter was killed run to their end, and then find no folder to publish in. */
static int local_stop(job *j) {
    const arraydb_os *os = &j->w->runtime->os;
    job_place place = job_place_of(j);
    const char *file = job_path(&place, JOB_FILE);
    if (!file) return ARRAYDB_NOMEM;
    bool is_alive = false;
    int rc = local_is_alive(j, &is_alive);
    if (is_alive) (void)unlink(file);
    for (int nap = 0; nap < LOCAL_STOP_NAPS && rc == ARRAYDB_OK && is_alive; nap++) {
        os->sleep(os->context, LOCAL_LONGEST_NAP);
        rc = local_is_alive(j, &is_alive);
    }
    return rc;
}

const scheduler *local_scheduler(void) {
    static const scheduler local = {"local",     local_size,   local_cap_time,
                                    local_start, local_survey, local_stop};
    return &local;
}

/* ---- In the detached process ---- */

typedef struct local_slot {
    long process; /* 0 if the slot is free */
    size_t task;
    uint64_t start;
    bool is_late;
} local_slot;

typedef struct local_round {
    job_place place;
    uint64_t time_limit; /* microseconds, or 0 */
    const char *job_file;
    local_slot slots[WORKER_MAX_THREADS];
    size_t slot_count;
    size_t busy;
} local_round;

static uint64_t local_now(const local_round *r) {
    const arraydb_os *os = &r->place.w->runtime->os;
    return os->now(os->context);
}

static int local_start_task(local_round *r, size_t task, local_slot *slot) {
    const job_place *p = &r->place;
    double finished = 0;
    int rc = job_file_time(p, job_result_path(p, task), &finished);
    if (rc != ARRAYDB_OK || finished > 0) return rc;
    child_command command = {.w = p->w, .arena = p->arena};
    rc = child_add_shell(&command);
    if (rc != ARRAYDB_OK) return rc;
    child_add_word(&command, "--task");
    child_add_word(&command, p->folder);
    child_add(&command, "%d", p->round);
    child_add(&command, "%zu", task);
    const char *path = job_mark_path(p, task, JOB_LOG);
    if (!path) return ARRAYDB_NOMEM;
    int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0) return os_fail(p->w, errno, "create", path);
    *slot = (local_slot){.task = task, .start = local_now(r)};
    rc = child_start(&command, (const int[]){STDIN_FILENO, log, log}, &slot->process);
    close(log);
    if (rc == ARRAYDB_OK) r->busy++;
    return rc;
}

/* Frees the slot if its task has ended, and says what the task could not say itself. */
static void local_tend(local_round *r, local_slot *slot, bool stops) {
    const job_place *p = &r->place;
    slot->is_late |= r->time_limit && local_now(r) - slot->start > r->time_limit;
    if (stops || slot->is_late) (void)kill((pid_t)slot->process, SIGKILL);
    int status = 0;
    if (waitpid((pid_t)slot->process, &status, WNOHANG) == 0) return;
    slot->process = 0;
    r->busy--;
    if (stops || !WIFSIGNALED(status)) return;
    const char *mark = slot->is_late ? JOB_MARK_LATE : JOB_MARK_FAILED;
    const char *cause = arena_format(p->w, p->arena, "killed by signal %d", WTERMSIG(status));
    (void)job_write_text(p, job_mark_path(p, slot->task, mark), cause);
}

/* Naps grow with the time since a task last ended, and so delay the next by a small share. */
static void local_run_tasks(local_round *r, size_t next, size_t last) {
    const job_place *p = &r->place;
    const arraydb_os *os = &p->w->runtime->os;
    uint64_t last_event = local_now(r);
    while (next <= last || r->busy > 0) {
        bool stops = access(r->job_file, F_OK) != 0;
        if (stops) next = last + 1;
        for (local_slot *slot = r->slots; slot < r->slots + r->slot_count; slot++) {
            if (slot->process) local_tend(r, slot, stops);
            for (; !slot->process && next <= last; next++) {
                last_event = local_now(r);
                if (local_start_task(r, next, slot) == ARRAYDB_OK) continue;
                slot->process = 0;
                (void)job_write_text(p, job_mark_path(p, next, JOB_MARK_FAILED), p->w->message);
            }
        }
        uint64_t nap = LOCAL_LEAST_NAP + (local_now(r) - last_event) / 128;
        if (r->busy > 0) os->sleep(os->context, BASE_MIN(nap, LOCAL_LONGEST_NAP));
    }
}

int local_run_round(worker *w, arena *a, const char *folder, int round, int64_t time_limit) {
    local_round r = {.place = {w, a, folder, round}, .time_limit = (uint64_t)time_limit * 1000000};
    job_plan plan;
    int rc = job_read_plan(&r.place, &plan);
    if (rc != ARRAYDB_OK) return rc;
    r.job_file = job_path(&r.place, JOB_FILE);
    if (!r.job_file) return ARRAYDB_NOMEM;
    int cores = BASE_MIN(thread_core_count(), WORKER_MAX_THREADS);
    r.slot_count = (size_t)BASE_MAX(cores / plan.threads, 1);
    local_run_tasks(&r, 1, plan.task_count);
    double finished = 1;
    for (size_t task = 1; task <= plan.task_count && finished > 0; task++) {
        rc = job_file_time(&r.place, job_result_path(&r.place, task), &finished);
    }
    if (finished > 0) local_run_tasks(&r, JOB_MERGE, JOB_MERGE);
    return rc == ARRAYDB_OK ? job_run_sentry(w, local_scheduler(), folder, round) : rc;
}

#endif
