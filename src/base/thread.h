/* thread.h: threads, mutexes and condition variables, or their absence.
 *
 * With ARRAYDB_NO_THREADS the library needs no pthreads: locks do nothing, no thread starts, and
 * each job runs on its caller. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include "base.h"

#ifdef ARRAYDB_NO_THREADS
typedef char thread_handle;
typedef char thread_mutex;
typedef char thread_condition;
#else
#include <pthread.h>
typedef pthread_t thread_handle;
typedef pthread_mutex_t thread_mutex;
typedef pthread_cond_t thread_condition;
#endif

/* The cores that this process may use. */
INTERNAL int thread_core_count(void);

/* A number that differs between a process and the children that it forks from now on. */
INTERNAL long thread_process(void);

/* Returns false if no thread could be started. */
INTERNAL bool thread_start(thread_handle *thread, void *(*run)(void *argument), void *argument);
INTERNAL void thread_join(thread_handle thread);

INTERNAL void thread_mutex_init(thread_mutex *mutex);
INTERNAL void thread_mutex_destroy(thread_mutex *mutex);
INTERNAL void thread_lock(thread_mutex *mutex);
INTERNAL bool thread_try_lock(thread_mutex *mutex);
INTERNAL void thread_unlock(thread_mutex *mutex);

INTERNAL void thread_condition_init(thread_condition *condition);
INTERNAL void thread_condition_destroy(thread_condition *condition);
INTERNAL void thread_wait(thread_condition *condition, thread_mutex *mutex);
INTERNAL void thread_wake_all(thread_condition *condition);

#endif
