/* pool.h: runs numbered tasks on all cores. */
#ifndef BASE_POOL_H
#define BASE_POOL_H

#include "worker.h"

typedef int (*pool_task)(worker *w, void *job, size_t index);

/* Runs task 0 to count - 1, each once, starting them in order, and returns when all have ended.
 * The caller takes tasks too. A single task, and a call from inside a task, run on the caller.
 * Scratch memory that a task takes is released after it.
 *
 * After a failure or an interruption no more tasks start. The error returned is that of the
 * lowest task, so it does not depend on the number of threads. */
INTERNAL int pool_run(worker *w, size_t count, pool_task task, void *job);

/* The threads that a job gets: those that were asked for, as far as the budget feeds them. */
INTERNAL int pool_width(const runtime *rt);

/* The threads that a pool_run() by this worker would get now: 1 inside a task. */
INTERNAL int pool_available(const worker *w);

/* Ends the threads. The next job starts new ones. */
INTERNAL void pool_stop(runtime *rt);

#endif
