/* worker.c: a runtime's defaults, error messages, interruption and progress. */
#include "worker.h"

#include "memory.h"
#include "pool.h"
#include "thread.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define WORKER_PROGRESS_MICROSECONDS 100000

static void *runtime_malloc(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void runtime_free(void *context, void *memory) {
    (void)context;
    free(memory);
}

arraydb_allocator runtime_default_allocator(void) {
    return (arraydb_allocator){.allocate = runtime_malloc, .release = runtime_free};
}

void runtime_init(runtime *rt, const arraydb_allocator *allocator, const arraydb_os *os) {
    *rt = (runtime){
        .allocator = allocator ? *allocator : runtime_default_allocator(),
        .isa = cpu_detect(),
        .threads = BASE_MIN(thread_core_count(), WORKER_MAX_THREADS),
        .budget = WORKER_DEFAULT_BUDGET,
        .use_summaries = true,
        .use_rewrites = true,
        .caller = {.runtime = rt, .error_offset = -1},
    };
    if (os) rt->os = *os;
}

void runtime_destroy(runtime *rt) {
    pool_stop(rt);
    scratch_free(&rt->caller);
}

size_t worker_budget(const worker *w) {
    return w->runtime->budget / 2 / (size_t)pool_width(w->runtime);
}

void worker_describe(worker *w, const char *format, ...) {
    char text[WORKER_MESSAGE_SIZE]; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(w->message, text, strlen(text) + 1);
    w->error_offset = -1;
}

void worker_add_context(worker *w, const char *format, ...) {
    char context[WORKER_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    int offset = w->error_offset;
    worker_describe(w, "%s: %s", context, w->message);
    w->error_offset = offset;
}

void worker_notice(worker *w, const char *format, ...) {
    if (!w->runtime->notice) return;
    char text[WORKER_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    w->runtime->notice(w->runtime->notice_context, text);
}

/* The callback is asked here too, as it may be a caller's only way to interrupt. */
int worker_check_interrupt(worker *w) {
    runtime *rt = w->runtime;
    if (w->index == 0 && rt->progress) {
        uint64_t now = rt->os.now(rt->os.context);
        if (now - rt->progress_time >= WORKER_PROGRESS_MICROSECONDS) {
            rt->progress_time = now;
            if (rt->progress(rt->progress_context, rt->progress_share)) {
                atomic_store(&rt->interrupted, true);
            }
        }
    }
    if (!atomic_load_explicit(&rt->interrupted, memory_order_relaxed)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_INTERRUPT, "interrupted");
}

int worker_report_progress(worker *w, double share) {
    if (w->index == 0) w->runtime->progress_share = share;
    return worker_check_interrupt(w);
}
