/* thread.c: the few thread primitives that we use, over pthreads. */
#include "thread.h"

#ifdef ARRAYDB_NO_THREADS
#define THREAD_CALL(call, object) ((void)(object))
#else
#define THREAD_CALL(call, object) ((void)(call))
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#endif

#include <unistd.h>

/* Expressions are evaluated by recursion, and some C libraries give a thread only 128 KiB. */
#define THREAD_STACK_SIZE ((size_t)8 << 20)

int thread_core_count(void) {
#if defined(ARRAYDB_NO_THREADS)
    return 1;
#elif defined(__linux__)
    cpu_set_t allowed; /* a batch system grants fewer cores than the machine has */
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
#elif defined(_WIN32)
    return pthread_num_processors_np();
#else
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (int)count : 1;
#endif
}

#if defined(_WIN32)
long thread_process(void) {
    return 0;
}
#elif defined(ARRAYDB_NO_THREADS)
long thread_process(void) {
    return getpid();
}
#else
static atomic_long thread_forks;

static void thread_count_fork(void) {
    thread_forks++;
}

static void thread_watch_forks(void) {
    pthread_atfork(NULL, NULL, thread_count_fork);
}

/* Every read asks, so getpid() would cost too much. */
long thread_process(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, thread_watch_forks);
    return thread_forks;
}
#endif

bool thread_start(thread_handle *thread, void *(*run)(void *argument), void *argument) {
#ifdef ARRAYDB_NO_THREADS
    (void)thread;
    (void)run;
    (void)argument;
    return false;
#else
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
#ifdef _WIN32
    int error = pthread_create(thread, &attributes, run, argument);
#else
    /* The application's signals belong on the application's threads. */
    sigset_t all;
    sigset_t saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
#endif
    pthread_attr_destroy(&attributes);
    return error == 0;
#endif
}

void thread_join(thread_handle thread) {
    THREAD_CALL(pthread_join(thread, NULL), thread);
}

void thread_mutex_init(thread_mutex *mutex) {
    THREAD_CALL(pthread_mutex_init(mutex, NULL), mutex);
}

void thread_mutex_destroy(thread_mutex *mutex) {
    THREAD_CALL(pthread_mutex_destroy(mutex), mutex);
}

void thread_lock(thread_mutex *mutex) {
    THREAD_CALL(pthread_mutex_lock(mutex), mutex);
}

bool thread_try_lock(thread_mutex *mutex) {
#ifdef ARRAYDB_NO_THREADS
    (void)mutex;
    return true;
#else
    return pthread_mutex_trylock(mutex) == 0;
#endif
}

void thread_unlock(thread_mutex *mutex) {
    THREAD_CALL(pthread_mutex_unlock(mutex), mutex);
}

void thread_condition_init(thread_condition *condition) {
    THREAD_CALL(pthread_cond_init(condition, NULL), condition);
}

void thread_condition_destroy(thread_condition *condition) {
    THREAD_CALL(pthread_cond_destroy(condition), condition);
}

void thread_wait(thread_condition *condition, thread_mutex *mutex) {
    THREAD_CALL(pthread_cond_wait(condition, mutex), condition == mutex);
}

void thread_wake_all(thread_condition *condition) {
    THREAD_CALL(pthread_cond_broadcast(condition), condition);
}
