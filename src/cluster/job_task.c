/* job_task.c: one attempt at one task, in a process of its own. It never sees the user's file. */
#include "job_folder.h"

#ifndef _WIN32
#include "../base/draft.h"

#include <unistd.h>

#define JOB_HOST_SIZE 256

static int job_merge_results(const job_place *p, const job_plan *plan, const char *file,
                             const char *draft) {
    const char **partials =
        arena_allocate(p->w, p->arena, (plan->task_count + 1) * sizeof *partials);
    if (!partials) return ARRAYDB_NOMEM;
    job_look_afresh(p);
    for (size_t task = 1; task <= plan->task_count; task++) {
        double finished = 0;
        partials[task - 1] = job_result_path(p, task);
        int rc = job_file_time(p, partials[task - 1], &finished);
        if (rc != ARRAYDB_OK) return rc;
        if (finished == 0)
            return worker_fail(p->w, ARRAYDB_IOERR, "the result of task %zu is missing", task);
    }
    return split_merge(p->w, file, partials, plan->task_count, draft);
}

static int job_compute(arraydb *db, const job_place *p, size_t task, const char *draft) {
    job_plan plan;
    int rc = job_read_plan(p, &plan);
    if (rc != ARRAYDB_OK) return rc;
    if (task > plan.task_count) return worker_fail(p->w, ARRAYDB_ERROR, "there is no such task");
    const char *file = job_path(p, JOB_FILE);
    if (!file) return ARRAYDB_NOMEM;
    rc = arraydb_set_option(db, ARRAYDB_THREADS, plan.threads);
    if (rc == ARRAYDB_OK) rc = arraydb_set_option(db, ARRAYDB_MEMORY, (int64_t)plan.budget);
    if (rc != ARRAYDB_OK) return rc;
    if (task == JOB_MERGE) return job_merge_results(p, &plan, file, draft);
    size_t first = plan.cuts[task - 1];
    return split_run(p->w, file, first, plan.cuts[task] - first, draft);
}

/* A result that another attempt has published meanwhile stays, since the merge may be reading it.
 */
static int job_attempt(arraydb *db, const job_place *p, size_t task, const char *result) {
    char host[JOB_HOST_SIZE] = "";
    (void)gethostname(host, sizeof host - 1);
    const char *draft = NULL;
    int rc = job_write_text(p, job_mark_path(p, task, JOB_MARK_STARTED), host);
    if (rc == ARRAYDB_OK) rc = draft_start(p->w, p->arena, result, &draft);
    if (rc != ARRAYDB_OK) return rc;
    rc = job_compute(db, p, task, draft);
    if (access(result, F_OK) != 0) return draft_end(p->w, draft, result, rc);
    (void)unlink(draft);
    return ARRAYDB_OK;
}

int job_run_task(arraydb *db, arena *a, const char *folder, int round, size_t task) {
    worker *w = &db->runtime.caller;
    const job_place place = {w, a, folder, round};
    const char *result = job_result_path(&place, task);
    const char *answer = job_result_path(&place, JOB_MERGE);
    if (!result || !answer) return ARRAYDB_NOMEM;
    if (access(result, F_OK) == 0 || access(answer, F_OK) == 0) return ARRAYDB_OK;
    int rc = job_attempt(db, &place, task, result);
    if (rc == ARRAYDB_OK) return rc;
    bool may_mend = rc == ARRAYDB_IOERR || rc == ARRAYDB_FULL || rc == ARRAYDB_NOMEM ||
                    rc == ARRAYDB_BUSY || rc == ARRAYDB_INTERRUPT; /* U4 */
    char cause[WORKER_MESSAGE_SIZE];
    memcpy(cause, w->message, sizeof cause);
    const char *mark = job_mark_path(&place, task, may_mend ? JOB_MARK_FAILED : JOB_MARK_FAULT);
    (void)job_write_text(&place, mark, cause);
    return worker_fail(w, rc, "%s", cause);
}

#endif
