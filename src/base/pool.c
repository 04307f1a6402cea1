/* pool.c: the threads behind pool_run().
 *
 * P1. Threads start with the first job that can use them, and one that fails to start is done
 *     without: the caller alone can finish any job.
 * P2. A thread joins a job only under the mutex and while it is open. The caller closes the job
 *     and then waits only for those that joined, never for one that is still waking.
 * P3. A forked child has none of the threads, and leaves what they may have locked alone. */
#include "pool.h"

#include "memory.h"
#include "thread.h"

/* Waking a sleeping thread takes longer than a small job, so threads first spin this often. */
#define POOL_SPINS 2000

/* The least part of the memory budget that is worth a thread. */
#define POOL_BUDGET_PER_THREAD ((size_t)4 << 20)

typedef struct pool_job {
    pool_task task;
    void *argument;
    size_t count;
    atomic_size_t next;
    size_t failed_index; /* this and the next two are under the mutex */
    int status;
    worker *failed_worker;
} pool_job;

typedef struct pool_thread {
    worker worker;
    thread_handle handle;
} pool_thread;

typedef struct pool {
    thread_mutex mutex;
    thread_condition job_posted;
    thread_condition job_left;
    pool_job *job;          /* NULL unless one is open */
    atomic_uint generation; /* changes when there is news for the threads */
    atomic_int joined;
    bool stopping;
    bool busy; /* only the caller's thread uses it */
    long process;
    int thread_count;
    pool_thread threads[];
} pool;

static void pool_pause(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* It is held only for a moment, and mostly just when a spinning thread hears of a job. */
static void pool_lock(pool *p) {
    for (int spin = 0; spin < POOL_SPINS; spin++) {
        if (thread_try_lock(&p->mutex)) return;
        pool_pause();
    }
    thread_lock(&p->mutex);
}

static int pool_run_task(worker *w, pool_task task, void *argument, size_t index) {
    int rc = worker_check_interrupt(w);
    if (rc != ARRAYDB_OK) return rc;
    scratch_mark mark = scratch_save(w);
    rc = task(w, argument, index);
    scratch_restore(w, mark);
    return rc;
}

static void pool_take_tasks(pool *p, pool_job *job, worker *w) {
    for (;;) {
        size_t index = atomic_fetch_add_explicit(&job->next, 1, memory_order_relaxed);
        if (index >= job->count) return;
        int rc = pool_run_task(w, job->task, job->argument, index);
        if (rc == ARRAYDB_OK) continue;
        atomic_store(&job->next, job->count);
        pool_lock(p);
        if (index < job->failed_index) {
            job->failed_index = index;
            job->status = rc;
            job->failed_worker = w;
        }
        thread_unlock(&p->mutex);
        return;
    }
}

static void *pool_thread_main(void *argument) {
    worker *w = argument;
    pool *p = w->runtime->pool;
    unsigned seen = 0;
    for (;;) {
        for (int spin = 0; spin < POOL_SPINS && atomic_load(&p->generation) == seen; spin++) {
            pool_pause();
        }
        pool_lock(p);
        while (atomic_load(&p->generation) == seen) {
            thread_wait(&p->job_posted, &p->mutex);
        }
        seen = atomic_load(&p->generation);
        pool_job *job = p->job;
        bool stopping = p->stopping;
        if (job) atomic_fetch_add(&p->joined, 1);
        thread_unlock(&p->mutex);
        if (stopping) return NULL;
        if (!job) continue;
        pool_take_tasks(p, job, w);
        pool_lock(p);
        if (atomic_fetch_sub(&p->joined, 1) == 1) thread_wake_all(&p->job_left);
        thread_unlock(&p->mutex);
    }
}

static int pool_start(worker *w) {
    runtime *rt = w->runtime;
    int wanted = pool_width(rt) - 1;
    pool *p = memory_allocate_zeroed(w, sizeof *p + (size_t)wanted * sizeof p->threads[0]);
    if (!p) return ARRAYDB_NOMEM;
    thread_mutex_init(&p->mutex);
    thread_condition_init(&p->job_posted);
    thread_condition_init(&p->job_left);
    p->process = thread_process();
    rt->pool = p;
    while (p->thread_count < wanted) {
        pool_thread *thread = &p->threads[p->thread_count];
        thread->worker.runtime = rt;
        thread->worker.index = p->thread_count + 1;
        if (!thread_start(&thread->handle, pool_thread_main, &thread->worker)) break;
        p->thread_count++;
    }
    return ARRAYDB_OK;
}

static void pool_open_job(pool *p, pool_job *job) {
    p->busy = true;
    pool_lock(p);
    p->job = job;
    atomic_fetch_add(&p->generation, 1);
    thread_unlock(&p->mutex);
    thread_wake_all(&p->job_posted);
}

static void pool_close_job(pool *p) {
    for (int spin = 0; spin < POOL_SPINS && atomic_load(&p->joined) > 0; spin++) {
        pool_pause();
    }
    pool_lock(p);
    p->job = NULL;
    while (atomic_load(&p->joined) > 0) {
        thread_wait(&p->job_left, &p->mutex);
    }
    thread_unlock(&p->mutex);
    p->busy = false;
}

static bool pool_is_inherited(const pool *p) {
    return p->process != thread_process();
}

int pool_width(const runtime *rt) {
    size_t fed = BASE_MAX(rt->budget / POOL_BUDGET_PER_THREAD, 1);
    return (int)BASE_MIN((size_t)rt->threads, fed);
}

int pool_available(const worker *w) {
    const runtime *rt = w->runtime;
    bool inside_task = w->index > 0 || (rt->pool && rt->pool->busy);
    return inside_task ? 1 : pool_width(rt);
}

int pool_run(worker *w, size_t count, pool_task task, void *job) {
    int rc = ARRAYDB_OK;
    if (count < 2 || pool_available(w) == 1) {
        for (size_t index = 0; index < count && rc == ARRAYDB_OK; index++) {
            rc = pool_run_task(w, task, job, index);
        }
        return rc;
    }
    if (w->runtime->pool && pool_is_inherited(w->runtime->pool)) pool_stop(w->runtime);
    if (!w->runtime->pool) rc = pool_start(w);
    if (rc != ARRAYDB_OK) return rc;
    pool *p = w->runtime->pool;
    pool_job shared = {.task = task, .argument = job, .count = count, .failed_index = SIZE_MAX};
    pool_open_job(p, &shared);
    pool_take_tasks(p, &shared, w);
    pool_close_job(p);
    if (shared.failed_worker && shared.failed_worker != w) {
        worker_describe(w, "%s", shared.failed_worker->message);
        w->error_offset = shared.failed_worker->error_offset;
    }
    return shared.status;
}

static void pool_end_threads(pool *p) {
    pool_lock(p);
    p->stopping = true;
    atomic_fetch_add(&p->generation, 1);
    thread_unlock(&p->mutex);
    thread_wake_all(&p->job_posted);
    for (int i = 0; i < p->thread_count; i++) {
        thread_join(p->threads[i].handle);
    }
    thread_condition_destroy(&p->job_left);
    thread_condition_destroy(&p->job_posted);
    thread_mutex_destroy(&p->mutex);
}

void pool_stop(runtime *rt) {
    pool *p = rt->pool;
    if (!p) return;
    if (!pool_is_inherited(p)) pool_end_threads(p); /* P3 */
    for (int i = 0; i < p->thread_count; i++) {
        scratch_free(&p->threads[i].worker);
    }
    memory_free(&rt->caller, p);
    rt->pool = NULL;
}
