/* scheduler.h: who runs the tasks of a round: Slurm, or processes on this machine. */
#ifndef CLUSTER_SCHEDULER_H
#define CLUSTER_SCHEDULER_H

#include "job.h"

/* What a scheduler knows of one task in the present round. All zero is nothing. */
typedef struct scheduler_sighting {
    bool is_alive;      /* waiting or running */
    bool is_late;       /* it was ended at its time limit */
    const char *remark; /* why it waits, or how it ended; or NULL */
} scheduler_sighting;

typedef struct scheduler {
    const char *name;
    /* Chooses what the user left at 0, or the time limit at -1, and keeps to its own limits. There
     * are `units`, which read `bytes`. */
    int (*size)(job *j, size_t units, uint64_t bytes);
    /* Lowers a time limit that the user did not give to the most that a task can be granted. */
    int (*cap_time)(job *j);
    /* Starts the tasks that are not done, the merge after them, and a sentry after that. */
    int (*start)(job *j);
    /* Fills in a sighting for each task, and then one for a sentry that is running, but is not the
     * caller. If it cannot tell what is alive, it fails. */
    int (*survey)(job *j, scheduler_sighting *out);
    int (*stop)(job *j);
} scheduler;

INTERNAL const scheduler *slurm_scheduler(void);
INTERNAL const scheduler *local_scheduler(void);

/* NULL if there is none. */
static inline const scheduler *scheduler_named(const char *name) {
    if (name && strcmp(name, slurm_scheduler()->name) == 0) return slurm_scheduler();
    return name && strcmp(name, local_scheduler()->name) == 0 ? local_scheduler() : NULL;
}

/* What stands for the number of a task when Slurm runs a sentry. */
#define SLURM_SENTRY "sentry"

/* Reads a time in any of Slurm's forms, such as "90", "1:30:00" or "2-12", as seconds. */
INTERNAL bool slurm_parse_time(const char *text, int64_t *out);

/* What a process of the shell does with --tasks: runs a whole round on this machine, and is then
 * its sentry. */
INTERNAL int local_run_round(worker *w, arena *a, const char *folder, int round,
                             int64_t time_limit);

#endif
