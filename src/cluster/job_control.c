/* job_control.c: what the user does with a job once it is submitted. */
#include "job_folder.h"

#ifndef _WIN32
#include "scheduler.h"

#include "../sql/share.h"

#include <stdio.h>
#include <unistd.h>

/* Microseconds. Slurm's manual asks that its controller be spared, so looks grow rarer. */
#define JOB_LEAST_NAP 200
#define JOB_LONGEST_NAP 100000
#define JOB_FIRST_LOOK 250000
#define JOB_RAREST_LOOK 30000000
#define JOB_MOST_BLIND_LOOKS 10

/* Loads a job and tries for its folder. job_free() must follow either way. */
static int job_open(job_session *s, int64_t id, job *j, job_claim *claim) {
    *j = (job){.session = s, .w = s->w, .seal = -1, .id = id};
    *claim = JOB_STRANGE;
    int rc = job_load(j);
    if (rc == ARRAYDB_OK) rc = job_claim_folder(j, claim);
    if (rc != ARRAYDB_OK || *claim == JOB_CONTESTED) return rc;
    if (*claim == JOB_STRANGE && !job_is_active(j)) return ARRAYDB_OK;

    /* Another process may have acted between the reading and the claim. */
    arena earlier = j->arena;
    const char *folder = j->folder;
    j->arena = (arena){0};
    rc = job_load(j);
    if (rc == ARRAYDB_OK && *claim == JOB_CLAIMED && (!j->folder || strcmp(folder, j->folder) != 0))
        rc = worker_fail(s->w, ARRAYDB_ERROR, "job %" PRId64 " changed while it was read", id);
    arena_free(s->w, &earlier);
    return rc;
}

/* The same, but it waits for another process as long as a writer would. */
static int job_take(job_session *s, int64_t id, job *j, job_claim *claim) {
    const arraydb_os *os = &s->w->runtime->os;
    int rc = job_open(s, id, j, claim);
    for (int64_t waited = 0; rc == ARRAYDB_OK && *claim == JOB_CONTESTED;
         waited += JOB_LONGEST_NAP / 1000) {
        if (waited >= s->file->db->busy_timeout)
            return worker_fail(s->w, ARRAYDB_BUSY, "another process is busy with job %" PRId64, id);
        job_free(j);
        os->sleep(os->context, JOB_LONGEST_NAP);
        rc = job_open(s, id, j, claim);
    }
    return rc;
}

static int job_refuse_stranger(const job *j) {
    return worker_fail(j->w, ARRAYDB_ERROR, "job %" PRId64 ": " JOB_STRANGER_NOTE, j->id);
}

int job_refresh(job_session *s, int64_t id, bool *stranger) {
    job j;
    job_claim claim;
    int rc = job_open(s, id, &j, &claim);
    if (rc == ARRAYDB_OK && claim == JOB_CLAIMED && s->may_write) rc = job_advance(&j);
    *stranger = rc == ARRAYDB_OK && claim == JOB_STRANGE && job_is_active(&j);
    job_free(&j);
    return rc;
}

/* ---- Waiting ---- */

/* While a connection is interrupted, every statement on it fails. */
static int job_check_interrupts(const job_session *s) {
    if (sqlite3_exec(s->file->share->connection, "SELECT 1", NULL, NULL, NULL) == SQLITE_INTERRUPT)
        return worker_fail(s->w, ARRAYDB_INTERRUPT, "interrupted");
    return worker_check_interrupt(s->w);
}

/* Waits a quarter as long as it has waited since `start`, or until the result is there. */
static int job_pause(job *j, uint64_t start) {
    const arraydb_os *os = &j->w->runtime->os;
    job_place place = job_place_of(j);
    const char *result = job_result_path(&place, JOB_MERGE);
    uint64_t now = os->now(os->context);
    uint64_t end = now + BASE_MIN(JOB_FIRST_LOOK + (now - start) / 4, JOB_RAREST_LOOK);
    int rc = result ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (; rc == ARRAYDB_OK && now < end; now = os->now(os->context)) {
        os->sleep(os->context, BASE_MIN(JOB_LEAST_NAP + (now - start) / 128, JOB_LONGEST_NAP));
        rc = job_check_interrupts(j->session);
        if (access(result, F_OK) == 0) break;
    }
    return rc;
}

typedef struct job_watch {
    uint64_t start;
    int blind_looks; /* in a row */
    char told[WORKER_MESSAGE_SIZE];
    bool is_over;
} job_watch;

/* A controller that is restarting, or a writer that holds the file, does not end the wait at once.
 */
static int job_look(job *j, job_watch *watch) {
    int rc = job_advance(j);
    watch->blind_looks = rc == ARRAYDB_OK ? 0 : watch->blind_looks + 1;
    if (rc != ARRAYDB_OK && (rc != ARRAYDB_ERROR || watch->blind_looks == JOB_MOST_BLIND_LOOKS))
        return rc;
    watch->is_over = rc == ARRAYDB_OK && !job_is_active(j);
    const char *news = rc == ARRAYDB_OK ? j->note : j->w->message;
    if (!watch->is_over && news && strcmp(news, watch->told) != 0) {
        (void)snprintf(watch->told, sizeof watch->told, "%s", news);
        worker_notice(j->w, "job %" PRId64 " waits: %s", j->id, watch->told);
    }
    return ARRAYDB_OK;
}

int job_wait(job_session *s, int64_t id) {
    const arraydb_os *os = &s->w->runtime->os;
    job_watch watch = {.start = os->now(os->context)};
    int rc = job_require_writing(s);
    while (rc == ARRAYDB_OK && !watch.is_over) {
        job j;
        job_claim claim;
        rc = job_open(s, id, &j, &claim);
        watch.is_over = !job_is_active(&j);
        if (rc == ARRAYDB_OK && !watch.is_over && claim != JOB_CONTESTED)
            rc = claim == JOB_CLAIMED ? job_look(&j, &watch) : job_refuse_stranger(&j);
        job_release_folder(&j);
        if (rc == ARRAYDB_OK && !watch.is_over) rc = job_pause(&j, watch.start);
        job_free(&j);
    }
    return rc;
}

/* ---- Cancelling and collecting ---- */

int job_cancel(job_session *s, int64_t id) {
    int rc = job_require_writing(s);
    if (rc != ARRAYDB_OK) return rc;
    job j;
    job_claim claim;
    rc = job_take(s, id, &j, &claim);
    if (rc == ARRAYDB_OK && job_is_active(&j)) {
        if (claim == JOB_STRANGE)
            worker_notice(s->w, "job %" PRId64 ": " JOB_STRANGER_NOTE ", so nothing is stopped",
                          id);
        rc = job_end(&j, JOB_CANCELLED);
    } else if (rc == ARRAYDB_OK) {
        rc = job_end(&j, j.state == JOB_DONE || j.state == JOB_FAILED ? JOB_REMOVED : j.state);
    }
    job_free(&j);
    return rc;
}

static int job_require_result(const job *j, job_claim claim) {
    if (j->state == JOB_FAILED) {
        return worker_fail(j->w, ARRAYDB_ERROR, "job %" PRId64 " failed: %s", j->id,
                           j->note ? j->note : "no cause is recorded");
    }
    if (j->state != JOB_DONE) {
        return worker_fail(j->w, ARRAYDB_ERROR, "job %" PRId64 " is %s, so it has no result%s",
                           j->id, job_state_name(j->state), job_is_active(j) ? " yet" : "");
    }
    return claim == JOB_CLAIMED ? ARRAYDB_OK : job_refuse_stranger(j);
}

/* It commits nothing before the answer is stored, since that would make the caller's snapshot too
 * old to write on. */
int job_collect(job_session *s, int64_t id, const char *into, arena *a, const char **result,
                split_display *display) {
    job j;
    job_claim claim;
    int rc = job_take(s, id, &j, &claim);
    if (rc == ARRAYDB_OK) rc = job_require_result(&j, claim);
    if (!into) into = j.into;
    if (rc == ARRAYDB_OK && into) rc = job_require_writing(s);
    if (rc == ARRAYDB_OK && into && !sqlite3_get_autocommit(s->file->share->connection)) {
        rc = worker_fail(s->w, ARRAYDB_MISUSE,
                         "collecting a job cannot be rolled back, so end the transaction first");
    }
    if (rc == ARRAYDB_OK) {
        *result = job_result_path(&(job_place){s->w, a, j.folder, j.round}, JOB_MERGE);
        rc = *result ? split_collect(s->w, s->file, a, *result, into, display) : ARRAYDB_NOMEM;
    }
    if (rc == ARRAYDB_OK && !display->statement && s->may_write) rc = job_end(&j, JOB_COLLECTED);
    job_free(&j);
    return rc;
}

#endif
