/* worker.h: the state behind a handle, and one thread's share of it.
 *
 * Nearly every internal function takes the worker of the thread that calls it, and finds there
 * its allocator, its scratch memory and the place for an error message.
 *
 * W1. A worker is used by one thread at a time. Worker 0 is the caller's.
 * W2. Whoever first returns an error code has described it with worker_fail().
 * W3. A runtime's settings change only between calls of the API. */
#ifndef BASE_WORKER_H
#define BASE_WORKER_H

#include "cpu.h"

#include <stdatomic.h>

#define WORKER_MAX_THREADS 256
#define WORKER_MESSAGE_SIZE 1024
#define WORKER_DEFAULT_BUDGET ((size_t)256 << 20)
#define WORKER_LEAST_BUDGET ((size_t)4 << 20)

typedef struct runtime runtime;

typedef struct worker {
    runtime *runtime;
    int index; /* below WORKER_MAX_THREADS; lets other modules keep state for each thread */
    struct scratch_chunk *scratch;
    struct scratch_chunk *spare_scratch;
    unsigned slow_reads; /* how many of its latest reads in a row waited for the disk */
    unsigned wary_reads; /* for how many more it expects that to happen again */
    int error_offset;    /* in the statement's text, or -1 */
    char message[WORKER_MESSAGE_SIZE];
} worker;

struct runtime {
    arraydb_allocator allocator;
    arraydb_os os;
    cpu_isa isa;
    int threads; /* at least 1 */
    size_t budget;
    bool use_summaries;
    bool use_rewrites;
    atomic_bool interrupted;
    int (*progress)(void *context, double share);
    void *progress_context;
    uint64_t progress_time;
    double progress_share;
    void (*notice)(void *context, const char *text);
    void *notice_context;
    struct tally *tally; /* these two are set while `explain` runs */
    struct explanation *explanation;
    const struct row_host *host; /* NULL unless the handle belongs to a SQLite connection */
    struct pool *pool;
    worker caller;
};

/* Sets every default. `allocator` may be NULL for malloc. The runtime must not move afterwards. */
INTERNAL void runtime_init(runtime *rt, const arraydb_allocator *allocator, const arraydb_os *os);
INTERNAL void runtime_destroy(runtime *rt);
INTERNAL arraydb_allocator runtime_default_allocator(void);

/* The memory that one thread may use for boxes and buffers: half the budget, divided among the
 * threads. The other half is for caches and for what a whole job holds. */
INTERNAL size_t worker_budget(const worker *w);

/* Describes an error and evaluates to its code. A macro, so that analysers see the code. */
#define worker_fail(w, code, ...) (worker_describe(w, __VA_ARGS__), (code))
INTERNAL void worker_describe(worker *w, const char *format, ...) BASE_PRINTF(2, 3);

/* Puts "text: " before the present message. */
INTERNAL void worker_add_context(worker *w, const char *format, ...) BASE_PRINTF(2, 3);

/* Tells the user of a choice made for them. Only worker 0 may call it. */
INTERNAL void worker_notice(worker *w, const char *format, ...) BASE_PRINTF(2, 3);

/* Long loops call one of these every millisecond or so, and stop unless it gives ARRAYDB_OK. */
INTERNAL int worker_check_interrupt(worker *w);
INTERNAL int worker_report_progress(worker *w, double share);

#endif
