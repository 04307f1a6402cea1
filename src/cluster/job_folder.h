/* job_folder.h: the files through which the user's process and the tasks talk.
 *
 *     seal                 whose folder this is (J3)
 *     job.adb              the job file of split.h. Local tasks are stopped when it goes
 *     plan                 the settings of tasks, and the units of each, as text
 *     round                the latest round that anybody has started (J5)
 *     script               what sbatch is given
 *     running              locked while a local process of the job lives
 *     T.adb, result.adb    the result of task T, and of the merge
 *     T.R.log              its output in round R
 *     sentry.R.log         that of the round's sentry on Slurm
 *     T.R.MARK             a line of text, by which it tells how far it came */
#ifndef CLUSTER_JOB_FOLDER_H
#define CLUSTER_JOB_FOLDER_H

#include "job.h"

#define JOB_PARENT "-jobs" /* after the name of the database, where folders lie by default */
#define JOB_FILE "job.adb"
#define JOB_RESULT "result.adb"

#define JOB_MARK_STARTED "started" /* with the host's name */
#define JOB_MARK_FAILED "failed"   /* with the cause, which another attempt may mend */
#define JOB_MARK_FAULT "fault"     /* with one that it cannot */
#define JOB_MARK_LATE "late"       /* it was killed at its time limit */
#define JOB_LOG "log"
#define JOB_TEXT_SIZE WORKER_MESSAGE_SIZE /* what is read of a mark, or of the end of a log */

/* The files of one folder in one round. The paths that it gives are NULL if memory ran out, which
 * the functions that take a path then report. */
typedef struct job_place {
    worker *w;
    arena *arena;
    const char *folder;
    int round;
} job_place;

static inline job_place job_place_of(job *j) {
    return (job_place){j->w, &j->arena, j->folder, j->round};
}

INTERNAL const char *job_path(const job_place *p, const char *name);
INTERNAL const char *job_result_path(const job_place *p, size_t task);
INTERNAL const char *job_mark_path(const job_place *p, size_t task, const char *mark);

/* When a file was written, in seconds since 1970, or 0 if it is missing. */
INTERNAL int job_file_time(const job_place *p, const char *path, double *out);

/* The last `most` bytes without white space at the end, or NULL if the file is missing. */
INTERNAL int job_read_text(const job_place *p, const char *path, size_t most, const char **out);

/* The file appears whole. It is not synced: a mark that is lost costs at most an attempt. */
INTERNAL int job_write_text(const job_place *p, const char *path, const char *text);

/* Makes a network file system drop what it remembers of the folder. */
INTERNAL void job_look_afresh(const job_place *p);

/* Moves past white space and a number. After a failure *text is NULL. */
INTERNAL size_t job_take_number(const char **text, size_t least, size_t most);

/* ---- The plan ---- */

typedef struct job_plan {
    int threads;
    size_t budget;
    size_t task_count;
    size_t *cuts; /* task T has the units from cuts[T - 1] to before cuts[T] */
} job_plan;

INTERNAL int job_write_plan(const job_place *p, const job_plan *plan);
INTERNAL int job_read_plan(const job_place *p, job_plan *out);

/* ---- job_record.c: the latest round ---- */

INTERNAL int job_write_record(job *j);

/* Takes over a round that is later than j->round, if there is one, and then sets *is_news. */
INTERNAL int job_catch_up(job *j, bool *is_news);

/* ---- The folder itself ---- */

typedef enum job_claim {
    JOB_CLAIMED,
    JOB_CONTESTED, /* another process acts for the job at this moment */
    JOB_STRANGE    /* the folder is missing, or fails J3 */
} job_claim;

/* Makes, seals and claims one, and sets j->folder. */
INTERNAL int job_make_folder(job *j, const char *parent);
INTERNAL int job_claim_folder(job *j, job_claim *out);
INTERNAL void job_release_folder(job *j); /* accepts one that is not claimed */

/* What is special to the folder's name, and so to the job among all others anywhere. */
INTERNAL const char *job_token(const job *j);

/* Leaves what the state of a job that is over still needs: the result, the logs, or no folder. */
INTERNAL void job_tidy(job *j);

#endif
