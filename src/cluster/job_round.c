/* job_round.c: finds out how far a round has come, and decides what follows it. */
#include "job_folder.h"

#ifndef _WIN32
#include "scheduler.h"

#define JOB_TIME_GROWTH 4

static bool job_same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void job_set(job *j, job_state state, const char *note) {
    j->has_changed |= state != j->state || !job_same_text(note, j->note);
    j->state = state;
    j->note = note;
}

static size_t job_count(const job *j, job_state state) {
    size_t count = 0;
    for (size_t task = 1; task <= j->task_count; task++) {
        count += j->tasks[task].state == state;
    }
    return count;
}

/* ---- Ending ---- */

/* A sentry may start a round until it is itself stopped, so the folder is read after that. */
static int job_stop_rounds(job *j) {
    int rc = ARRAYDB_OK;
    for (bool is_news = true; is_news && rc == ARRAYDB_OK;) {
        rc = j->scheduler->stop(j);
        if (rc == ARRAYDB_OK) rc = job_catch_up(j, &is_news);
    }
    return rc;
}

int job_end(job *j, job_state state) {
    bool may_run = state != JOB_DONE && job_is_active(j) && j->round > 0 && j->seal >= 0;
    int rc = may_run ? job_stop_rounds(j) : ARRAYDB_OK;
    /* A failure is told even then. What still runs will find no job file. */
    if (rc != ARRAYDB_OK && state != JOB_FAILED) return rc;
    if (rc != ARRAYDB_OK) worker_notice(j->w, "%s", j->w->message);
    for (size_t task = 0; j->state != JOB_PLANNING && task <= j->task_count; task++) {
        if (j->tasks[task].state >= JOB_DONE) continue;
        j->tasks[task].state = JOB_CANCELLED;
        j->tasks[task].has_changed = true;
    }
    job_set(j, state, state == JOB_FAILED || j->state == JOB_FAILED ? j->note : NULL);
    rc = job_save(j);
    if (rc == ARRAYDB_OK) job_tidy(j);
    return rc;
}

static const char *job_name_task(job *j, size_t number) {
    const char *shards = j->tasks[number].shards;
    if (number == JOB_MERGE) return "the merge";
    return arena_format(j->w, &j->arena, "task %zu (%s)", number, shards ? shards : "");
}

static int job_give_up(job *j, size_t number, bool is_fault) {
    const job_task *task = &j->tasks[number];
    const char *name = job_name_task(j, number);
    const char *cause = task->error ? task->error : job_state_name(task->state);
    if (!name) return ARRAYDB_NOMEM;
    j->note = is_fault ? cause
                       : arena_format(j->w, &j->arena, "%s gave no result in %d attempts: %s", name,
                                      task->attempts, cause);
    j->has_changed = true;
    return j->note ? job_end(j, JOB_FAILED) : ARRAYDB_NOMEM;
}

/* ---- Starting ---- */

/* The merge follows every round, but an attempt of it counts only once it has something to do. */
static bool job_is_due(const job *j, size_t task, size_t done) {
    return j->tasks[task].state != JOB_DONE && (task != JOB_MERGE || done == j->task_count);
}

/* J2 and J5 */
static int job_note_round(job *j) {
    int rc = job_write_record(j);
    return rc == ARRAYDB_OK && !job_is_in_sentry(j) ? job_save(j) : rc;
}

int job_start_round(job *j) {
    size_t done = job_count(j, JOB_DONE);
    for (size_t n = 0; n <= j->task_count; n++) {
        job_task *task = &j->tasks[n];
        if (task->state == JOB_DONE) continue;
        *task = (job_task){JOB_QUEUED, task->attempts + job_is_due(j, n, done), task->shards,
                           task->error, .has_changed = true};
    }
    j->round++;
    j->scheduler_ids = NULL;
    job_set(j, JOB_QUEUED, NULL);
    int rc = job_note_round(j);
    if (rc == ARRAYDB_OK) rc = j->scheduler->start(j);
    return rc == ARRAYDB_OK && j->scheduler_ids ? job_note_round(j) : rc;
}

/* A refusal uses up the attempt, so that one which lasts ends the job with its cause. */
static int job_note_refusal(job *j) {
    const char *cause = arena_text(j->w, &j->arena, j->w->message);
    if (!cause) return ARRAYDB_NOMEM;
    worker_notice(j->w, "job %" PRId64 ": %s", j->id, cause);
    size_t done = job_count(j, JOB_DONE);
    for (size_t n = 0; n <= j->task_count && !j->scheduler_ids; n++) {
        if (!job_is_due(j, n, done)) continue;
        j->tasks[n].state = JOB_FAILED;
        j->tasks[n].error = cause;
        j->tasks[n].has_changed = true;
    }
    return job_save(j);
}

/* A task that is due and has had all its attempts, or SIZE_MAX. */
static size_t job_find_spent(const job *j) {
    size_t done = job_count(j, JOB_DONE);
    for (size_t n = j->task_count + 1; n-- > 0;) {
        if (job_is_due(j, n, done) && j->tasks[n].attempts >= JOB_MOST_ATTEMPTS) return n;
    }
    return SIZE_MAX;
}

/* Names the first of the tasks that have had the most attempts. */
static int job_tell_of_retry(job *j) {
    size_t example = JOB_MERGE;
    for (size_t n = 1; n <= j->task_count; n++) {
        if (j->tasks[n].attempts > j->tasks[example].attempts) example = n;
    }
    if (j->tasks[JOB_MERGE].attempts > 0) example = JOB_MERGE;
    const char *name = job_name_task(j, example);
    if (!name) return ARRAYDB_NOMEM;
    const char *cause = j->tasks[example].error;
    worker_notice(j->w, "job %" PRId64 ": %s: %s; what was not done is submitted again", j->id,
                  name, cause ? cause : "no result");
    return ARRAYDB_OK;
}

static int job_retry(job *j) {
    size_t done = job_count(j, JOB_DONE);
    bool needs_time = false;
    for (size_t n = 0; n <= j->task_count; n++) {
        needs_time |= job_is_due(j, n, done) && j->tasks[n].state == JOB_TIMED_OUT;
    }
    /* Only for tidiness: a merge or a sentry may wait in vain, or a task be held. */
    (void)j->scheduler->stop(j);
    if (needs_time) j->time_limit = BASE_MIN(j->time_limit * JOB_TIME_GROWTH, JOB_MOST_SECONDS);
    int rc = needs_time ? j->scheduler->cap_time(j) : ARRAYDB_OK;
    return rc == ARRAYDB_OK ? job_start_round(j) : rc;
}

/* ---- Looking ---- */

/* What is known of an attempt that ended without a word: from the scheduler, and from its log. */
static int job_explain_loss(job *j, size_t number, const char *remark, const char **out) {
    job_place place = job_place_of(j);
    const char *log = NULL;
    int rc = job_read_text(&place, job_mark_path(&place, number, JOB_LOG), JOB_TEXT_SIZE, &log);
    if (rc != ARRAYDB_OK) return rc;
    const char *line = log && strchr(log, '\n') ? strrchr(log, '\n') + 1 : log;
    bool has_line = line && *line;
    *out = arena_format(j->w, &j->arena, "it was lost%s%s%s%s", remark ? " as " : "",
                        remark ? remark : "", has_line ? ": " : "", has_line ? line : "");
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* Sets the state and the error of a task that has no result. */
static int job_judge(job *j, size_t number, const scheduler_sighting *sighting, bool *is_fault) {
    job_place p = job_place_of(j);
    job_task *task = &j->tasks[number];
    const char *mark = NULL;
    const char *cause = NULL;
    static const char *const marks[] = {JOB_MARK_FAULT, JOB_MARK_LATE, JOB_MARK_FAILED};
    for (size_t i = 0; i < BASE_COUNT(marks) && !cause; i++) {
        mark = marks[i];
        const char *path = job_mark_path(&p, number, mark);
        int rc = job_read_text(&p, path, JOB_TEXT_SIZE, &cause);
        if (rc == ARRAYDB_OK && cause) rc = job_file_time(&p, path, &task->ended);
        if (rc != ARRAYDB_OK) return rc;
    }
    *is_fault = cause && strcmp(mark, JOB_MARK_FAULT) == 0;
    if (!*is_fault && (sighting->is_late || (cause && strcmp(mark, JOB_MARK_LATE) == 0))) {
        task->state = JOB_TIMED_OUT;
        task->error =
            arena_format(j->w, &j->arena, "it ran out of its %" PRId64 " s", j->time_limit);
        return task->error ? ARRAYDB_OK : ARRAYDB_NOMEM;
    }
    if (cause) {
        task->state = JOB_FAILED;
        task->error = cause;
    } else if (sighting->is_alive) {
        task->state = task->started > 0 ? JOB_RUNNING : JOB_QUEUED;
    } else if (task->state < JOB_DONE) { /* else it keeps what the scheduler has since forgotten */
        task->state = JOB_LOST;
        return job_explain_loss(j, number, sighting->remark, &task->error);
    }
    return ARRAYDB_OK;
}

static int job_observe(job *j, size_t number, const scheduler_sighting *sighting, bool *is_fault) {
    job_place p = job_place_of(j);
    job_task *task = &j->tasks[number];
    const job_task before = *task;
    if (number != JOB_MERGE) p.round = task->attempts; /* a sentry may have gone on without it */
    const char *start = job_mark_path(&p, number, JOB_MARK_STARTED);
    double finished = 0;
    int rc = job_file_time(&p, job_result_path(&p, number), &finished);
    if (rc == ARRAYDB_OK) rc = job_file_time(&p, start, &task->started);
    if (rc == ARRAYDB_OK && task->started > 0)
        rc = job_read_text(&p, start, JOB_TEXT_SIZE, &task->host);
    if (finished > 0) {
        task->state = JOB_DONE;
        task->ended = finished;
    } else if (rc == ARRAYDB_OK) {
        rc = job_judge(j, number, sighting, is_fault);
    }
    task->attempts = BASE_MAX(task->attempts, 1);
    task->has_changed |= task->state != before.state || task->attempts != before.attempts ||
                         !job_same_text(task->error, before.error);
    return rc;
}

/* The scheduler is asked before the folder, so that a task which ends between them is not lost,
 * and a round that a sentry starts is not missed. */
static int job_survey(job *j, scheduler_sighting **out) {
    int rc = ARRAYDB_OK;
    for (bool is_news = true; is_news && rc == ARRAYDB_OK;) {
        job_place place = job_place_of(j);
        *out = arena_allocate(j->w, &j->arena, (j->task_count + 2) * sizeof **out);
        if (!*out) return ARRAYDB_NOMEM;
        double finished = 0;
        rc = job_file_time(&place, job_result_path(&place, JOB_MERGE), &finished);
        if (rc == ARRAYDB_OK && finished == 0) rc = j->scheduler->survey(j, *out);
        if (rc == ARRAYDB_OK) rc = job_catch_up(j, &is_news);
        if (rc == ARRAYDB_OK && is_news) rc = job_tell_of_retry(j);
    }
    return rc;
}

typedef struct job_outlook {
    size_t fault;                     /* a task that no attempt can mend, or SIZE_MAX */
    const scheduler_sighting *living; /* of anything that must be waited for, or NULL */
} job_outlook;

/* Sets the states of the tasks. */
static int job_take_stock(job *j, job_outlook *out) {
    *out = (job_outlook){.fault = SIZE_MAX};
    scheduler_sighting *sightings = NULL;
    int rc = job_survey(j, &sightings);
    if (rc != ARRAYDB_OK) return rc;
    const scheduler_sighting *sentry = &sightings[j->task_count + 1];
    if (sentry->is_alive) out->living = sentry;
    size_t done = 0;
    for (size_t step = 1; step <= j->task_count + 1 && rc == ARRAYDB_OK; step++) {
        size_t n = step % (j->task_count + 1); /* the merge comes last */
        bool is_fault = false;
        if (job_is_due(j, n, done)) rc = job_observe(j, n, &sightings[n], &is_fault);
        if (is_fault && out->fault == SIZE_MAX) out->fault = n;
        if (job_is_due(j, n, done) && sightings[n].is_alive) out->living = &sightings[n];
        done += j->tasks[n].state == JOB_DONE;
    }
    return rc;
}

static int job_retry_or_give_up(job *j) {
    size_t spent = job_find_spent(j);
    if (spent != SIZE_MAX) return job_give_up(j, spent, false);
    int round = j->round;
    int rc = job_retry(j);
    if (rc == ARRAYDB_OK) return job_tell_of_retry(j);
    bool is_refused = j->round > round && (rc == ARRAYDB_ERROR || rc == ARRAYDB_CANTOPEN);
    return is_refused ? job_note_refusal(j) : rc;
}

int job_advance(job *j) {
    if (!job_is_active(j)) {
        if (j->state != JOB_UNKNOWN) job_tidy(j); /* in case whoever ended it was killed */
        return ARRAYDB_OK;
    }
    if (j->state == JOB_PLANNING) {
        j->note = "the submission was cut short before any task started";
        return job_end(j, JOB_FAILED);
    }
    job_outlook outlook;
    int rc = job_take_stock(j, &outlook);
    if (rc != ARRAYDB_OK) return rc;
    if (j->tasks[JOB_MERGE].state == JOB_DONE) return job_end(j, JOB_DONE);
    if (outlook.fault != SIZE_MAX) return job_give_up(j, outlook.fault, true);
    if (!outlook.living) return job_retry_or_give_up(j);
    job_state state = job_count(j, JOB_QUEUED) == j->task_count ? JOB_QUEUED : JOB_RUNNING;
    if (job_count(j, JOB_DONE) == j->task_count) state = JOB_MERGING;
    job_set(j, state, outlook.living->remark);
    return job_save(j);
}

/* ---- The sentry ---- */

/* It loads nothing if the job is over. A result goes only after the job file has gone. */
static int job_load_from_folder(job *j) {
    job_place place = job_place_of(j);
    double finished = 0;
    double planned = 0;
    int rc = job_file_time(&place, job_result_path(&place, JOB_MERGE), &finished);
    if (rc == ARRAYDB_OK) rc = job_file_time(&place, job_path(&place, JOB_FILE), &planned);
    if (rc != ARRAYDB_OK || finished > 0 || planned == 0) return rc;
    job_plan plan;
    rc = job_read_plan(&place, &plan);
    if (rc != ARRAYDB_OK) return rc;
    j->threads = plan.threads;
    j->task_count = plan.task_count;
    j->tasks = arena_allocate(j->w, &j->arena, (j->task_count + 1) * sizeof *j->tasks);
    bool is_news;
    return j->tasks ? job_catch_up(j, &is_news) : ARRAYDB_NOMEM;
}

/* Some sites let no node submit. That uses up no attempt, since the user's process may succeed. */
static int job_retry_unattended(job *j) {
    job before = *j;
    before.tasks = arena_copy(j->w, &j->arena, j->tasks, (j->task_count + 1) * sizeof *j->tasks);
    int rc = before.tasks ? job_retry(j) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK || j->scheduler_ids || !before.tasks) return rc;
    before.arena = j->arena;
    *j = before;
    (void)job_write_record(j);
    return rc;
}

static int job_follow_round(job *j) {
    int round = j->round;
    job_outlook outlook;
    int rc = job_take_stock(j, &outlook);
    if (rc != ARRAYDB_OK || j->round != round || outlook.living) return rc;
    bool may_help = j->tasks[JOB_MERGE].state != JOB_DONE && outlook.fault == SIZE_MAX &&
                    job_find_spent(j) == SIZE_MAX;
    return may_help ? job_retry_unattended(j) : ARRAYDB_OK;
}

int job_run_sentry(worker *w, const scheduler *by, const char *folder, int round) {
    job j = {.w = w, .seal = -1, .state = JOB_RUNNING, .folder = folder, .scheduler = by};
    int rc = job_load_from_folder(&j);
    if (rc == ARRAYDB_OK && j.tasks && j.round == round) rc = job_follow_round(&j);
    job_free(&j);
    return rc;
}

#endif
