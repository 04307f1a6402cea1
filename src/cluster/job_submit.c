/* job_submit.c: reads the options of a submission, plans it, and starts its first round. */
#include "job_folder.h"

#ifndef _WIN32
#include "scheduler.h"

#include "../base/draft.h"

#include <stdlib.h>

/* ---- Balancing. Runs of neighbours share halos, and merge in the order of their units. ---- */

/* The end of the longest run from `first` that costs at most `most` and ends by `last`. */
static size_t job_run_end(const split_unit *units, size_t first, size_t last, uint64_t most) {
    for (uint64_t cost = 0; first < last; first++) {
        cost = size_add(cost, BASE_MAX(units[first].cost, 1));
        if (cost > most) break;
    }
    return first;
}

/* Whether runs that cost at most `most` hold every unit. Each leaves one for every later run. */
static bool job_try_cuts(const split_unit *units, size_t count, size_t parts, uint64_t most,
                         size_t *cuts) {
    for (size_t part = 1; part <= parts; part++) {
        cuts[part] = job_run_end(units, cuts[part - 1], count - (parts - part), most);
    }
    return cuts[parts] == count;
}

void job_balance(const split_unit *units, size_t count, size_t parts, size_t *cuts) {
    uint64_t low = 0;
    uint64_t high = UINT64_MAX;
    cuts[0] = 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (job_try_cuts(units, count, parts, middle, cuts)) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    (void)job_try_cuts(units, count, parts, high, cuts);
}

/* ---- Options ---- */

typedef struct job_options {
    const char *on;
    const char *tasks;
    const char *threads;
    const char *time;
    const char *folder;
    const char *partition;
    const char *account;
    const char *memory;
    split_request request;
} job_options;

static int job_take_option(worker *w, const char *option, job_options *o) {
    const struct {
        const char *name;
        const char **value;
    } known[] = {{"on", &o->on},           {"tasks", &o->tasks},
                 {"threads", &o->threads}, {"time", &o->time},
                 {"folder", &o->folder},   {"partition", &o->partition},
                 {"account", &o->account}, {"into", &o->request.into},
                 {"memory", &o->memory},   {"merge", &o->request.merge}};
    size_t size = strcspn(option, "=");
    for (size_t i = 0; i < BASE_COUNT(known); i++) {
        const char *name = known[i].name;
        if (strlen(name) != size || strncmp(option, name, size) != 0) continue;
        if (!option[size] || !option[size + 1])
            return worker_fail(w, ARRAYDB_ERROR, "the option %s needs a value", name);
        if (*known[i].value)
            return worker_fail(w, ARRAYDB_ERROR, "the option %s comes twice", name);
        *known[i].value = option + size + 1;
        return ARRAYDB_OK;
    }
    return worker_fail(
        w, ARRAYDB_ERROR,
        "there is no option %.*s; a job takes on, tasks, threads, time, into, merge, "
        "partition, account, memory and folder",
        (int)size, option);
}

static int job_take_count(worker *w, const char *name, const char *text, int most, int *out) {
    if (!text) return ARRAYDB_OK;
    char *end = NULL;
    long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > most) {
        return worker_fail(w, ARRAYDB_ERROR, "%s must be a whole number from 1 to %d, not \"%s\"",
                           name, most, text);
    }
    *out = (int)value;
    return ARRAYDB_OK;
}

static int job_apply_options(job *j, const job_options *o) {
    j->scheduler = o->on ? scheduler_named(o->on) : slurm_scheduler();
    if (!j->scheduler)
        return worker_fail(j->w, ARRAYDB_ERROR, "a job runs on local or slurm, not \"%s\"", o->on);
    j->time_limit = -1;
    if (o->time && !slurm_parse_time(o->time, &j->time_limit)) {
        return worker_fail(j->w, ARRAYDB_ERROR,
                           "the time must be MINUTES, MM:SS, HH:MM:SS or DAYS-HH[:MM[:SS]], and at "
                           "most a year, not \"%s\"",
                           o->time);
    }
    j->into = o->request.into;
    j->partition = o->partition;
    j->account = o->account;
    j->memory = o->memory;
    int tasks = 0;
    int rc = job_take_count(j->w, "tasks", o->tasks, JOB_MOST_TASKS, &tasks);
    j->task_count = (size_t)tasks;
    if (rc != ARRAYDB_OK) return rc;
    return job_take_count(j->w, "threads", o->threads, WORKER_MAX_THREADS, &j->threads);
}

/* ---- Planning ---- */

static int job_make_tasks(job *j, const split_units *split) {
    job_plan plan = {j->threads, j->w->runtime->budget, j->task_count, NULL};
    plan.cuts = arena_allocate(j->w, &j->arena, (j->task_count + 1) * sizeof *plan.cuts);
    j->tasks = arena_allocate(j->w, &j->arena, (j->task_count + 1) * sizeof *j->tasks);
    if (!plan.cuts || !j->tasks) return ARRAYDB_NOMEM;
    job_balance(split->units, split->count, j->task_count, plan.cuts);
    for (size_t n = 1; n <= j->task_count; n++) {
        const char *first = split->units[plan.cuts[n - 1]].shard;
        const char *last = split->units[plan.cuts[n] - 1].shard;
        bool has_one = strcmp(first, last) == 0;
        j->tasks[n].shards =
            has_one ? first : arena_format(j->w, &j->arena, "%s to %s", first, last);
        if (!j->tasks[n].shards) return ARRAYDB_NOMEM;
    }
    job_place place = job_place_of(j);
    return job_write_plan(&place, &plan);
}

static int job_prepare(job *j, const split_request *request, split_units *split) {
    job_place place = job_place_of(j);
    const char *path = job_path(&place, JOB_FILE);
    const char *draft = NULL;
    int rc = path ? draft_start(j->w, &j->arena, path, &draft) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    rc = split_plan(j->w, j->session->file, &j->arena, request, draft, split);
    rc = draft_end(j->w, draft, path, rc);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t bytes = 0;
    for (size_t i = 0; i < split->count; i++) {
        bytes = size_add(bytes, split->units[i].cost);
    }
    rc = j->scheduler->size(j, split->count, bytes);
    return rc == ARRAYDB_OK ? job_make_tasks(j, split) : rc;
}

/* Takes back a submission that has failed, and keeps the message of that. */
static int job_withdraw(job *j, bool is_entered, int rc) {
    char cause[WORKER_MESSAGE_SIZE];
    memcpy(cause, j->w->message, sizeof cause);
    if (j->round > 0) (void)j->scheduler->stop(j);
    j->state = JOB_CANCELLED;
    if (!is_entered || job_erase(j) == ARRAYDB_OK) job_tidy(j);
    return worker_fail(j->w, rc, "%s", cause);
}

static int job_launch(job *j, const job_options *o) {
    const char *parent =
        o->folder ? o->folder : arena_format(j->w, &j->arena, "%s" JOB_PARENT, j->session->path);
    int rc = parent ? job_enter(j, &o->request, parent) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return job_withdraw(j, false, rc);
    split_units split = {0};
    rc = job_prepare(j, &o->request, &split);
    if (rc == ARRAYDB_OK) rc = job_start_round(j);
    if (rc != ARRAYDB_OK) return job_withdraw(j, true, rc);
    worker_notice(j->w, "job %" PRId64 " has %zu task%s, over %zu of %zu shards", j->id,
                  j->task_count, j->task_count == 1 ? "" : "s", split.shards_read,
                  split.shards_in_all);
    return ARRAYDB_OK;
}

int job_submit(job_session *s, const char *query, const char *const *options, size_t count,
               int64_t *id) {
    job j = {.session = s, .w = s->w, .seal = -1};
    job_options o = {.request.query = query};
    int rc = job_require_writing(s);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = job_take_option(s->w, options[i], &o);
    }
    if (rc == ARRAYDB_OK) rc = job_apply_options(&j, &o);
    if (rc == ARRAYDB_OK) rc = job_launch(&j, &o);
    *id = j.id;
    job_free(&j);
    return rc;
}

#endif
