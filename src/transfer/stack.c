/* stack.c: first surveys the files, to find how they belong together and in what order. Then it
 * stores one after another, so that one is open at a time. */
#include "stack.h"

#include "../format/cf.h"
#include "../format/cf_time.h"
#include "intake.h"
#include "quilt.h"
#include "transfer.h"

#include <math.h>
#include <stdlib.h>

#define STACK_NEW_AXIS "frame"
#define STACK_HEARD 16

typedef struct stack_member {
    const char *path;
    size_t position; /* as given */
    double key;      /* where it starts on the axis that grows */
    quilt_patch patch;
} stack_member;

typedef struct stack_job {
    worker *w;
    arena arena;
    array_txn txn;
    const char *name;
    arraydb_import_options options;
    stack_member *members;
    size_t count;
    size_t current;
    bool has_time;
    transfer_order order;
    bool is_mosaic;
    quilt mosaic;
    int variable_count;
    int (*progress)(void *context, double share); /* these are the user's */
    void *progress_context;
    void (*notice)(void *context, const char *text);
    void *notice_context;
    const char *heard[STACK_HEARD];
    size_t heard_count;
} stack_job;

typedef int (*stack_visitor)(stack_job *job, arena *a, const intake *in);

/* ---- What the user hears ---- */

static int stack_report_progress(void *context, double share) {
    const stack_job *job = context;
    return job->progress(job->progress_context,
                         ((double)job->current + share) / (double)job->count);
}

/* Every file of a series tends to give the same notices. */
static void stack_pass_notice(void *context, const char *text) {
    stack_job *job = context;
    for (size_t i = 0; i < job->heard_count; i++) {
        if (strcmp(job->heard[i], text) == 0) return;
    }
    const char *kept =
        job->heard_count < STACK_HEARD ? arena_text(job->w, &job->arena, text) : NULL;
    if (kept) job->heard[job->heard_count++] = kept;
    job->notice(job->notice_context, text);
}

static void stack_listen(stack_job *job) {
    runtime *rt = job->w->runtime;
    job->progress = rt->progress;
    job->progress_context = rt->progress_context;
    job->notice = rt->notice;
    job->notice_context = rt->notice_context;
    if (rt->progress) rt->progress = stack_report_progress;
    if (rt->notice && job->count > 1) rt->notice = stack_pass_notice;
    if (job->count > 1) rt->notice_context = job;
    rt->progress_context = job;
}

static void stack_stop_listening(const stack_job *job) {
    runtime *rt = job->w->runtime;
    rt->progress = job->progress;
    rt->progress_context = job->progress_context;
    rt->notice = job->notice;
    rt->notice_context = job->notice_context;
}

static int stack_visit(stack_job *job, size_t index, stack_visitor visit) {
    arena a = {0};
    intake *in = NULL;
    const char *path = job->members[index].path;
    int rc = worker_check_interrupt(job->w);
    if (rc == ARRAYDB_OK) rc = intake_open(job->w, &a, path, job->options.raw, &in);
    if (rc == ARRAYDB_OK) rc = intake_choose(job->w, &a, in, job->options.variable);
    job->current = index;
    if (rc == ARRAYDB_OK && in->container) in->container->is_read_once = true;
    if (rc == ARRAYDB_OK) rc = visit(job, &a, in);
    if (rc != ARRAYDB_OK && rc != ARRAYDB_CANTOPEN) {
        worker_add_context(job->w, "cannot import '%s'", path);
    }
    arena_free(job->w, &a);
    return rc;
}

/* ---- The survey ---- */

static int stack_find_key(stack_job *job, arena *a, const view *v, double *key) {
    const char *along = job->options.along;
    if (!along && !job->options.append) along = "time";
    return transfer_find_key(job->w, a, v, along, &job->order, key);
}

/* The variable with the most axes is the likeliest to have them all. */
static int stack_survey_file(stack_job *job, arena *a, const intake *in) {
    stack_member *member = &job->members[job->current];
    int best = 0;
    for (int i = 1; i < in->count; i++) {
        if (in->chosen[i]->rank > in->chosen[best]->rank) best = i;
    }
    view v;
    int rc = intake_view(job->w, a, in, best, &v);
    if (rc == ARRAYDB_OK) rc = stack_find_key(job, a, &v, &member->key);
    if (rc == ARRAYDB_OK) rc = quilt_measure(job->w, &v, &member->patch);
    if (job->current == 0 && !job->options.along && !job->options.append) {
        view line;
        int axis = -1;
        if (rc == ARRAYDB_OK) rc = transfer_growing_axis(job->w, a, &v, "time", &line, &axis);
        job->has_time = axis >= 0;
    }
    return rc;
}

static int stack_compare(const void *first, const void *second) {
    const stack_member *a = first;
    const stack_member *b = second;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* Only times, and what runs one way within a file, are known to have an order. */
static void stack_sort(stack_job *job) {
    for (size_t i = 0; i < job->count; i++) {
        if (isnan(job->members[i].key)) return;
    }
    for (size_t i = 0; i < job->count && job->order.runs_down; i++) {
        job->members[i].key = -job->members[i].key;
    }
    qsort(job->members, job->count, sizeof *job->members, stack_compare);
}

static int stack_lay_out(stack_job *job) {
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < job->count && rc == ARRAYDB_OK; i++) {
        stack_member *member = &job->members[i];
        rc = quilt_add(job->w, &job->arena, &job->mosaic, &member->patch, member->path);
        if (rc != ARRAYDB_OK) worker_add_context(job->w, "cannot import '%s'", member->path);
    }
    return rc;
}

/* Files at different places and one time are a mosaic. All others follow each other on an axis. */
static int stack_survey(stack_job *job) {
    const stack_member *members = job->members;
    bool is_free = !job->options.along && !job->options.append;
    int rc = stack_visit(job, 0, stack_survey_file);
    bool has_signs = !isnan(members[0].key) || (is_free && members[0].patch.is_placed);
    bool times_differ = false;
    for (size_t i = 1; i < job->count && has_signs && rc == ARRAYDB_OK; i++) {
        rc = stack_visit(job, i, stack_survey_file);
        job->is_mosaic |= is_free && quilt_lies_apart(&members[0].patch, &members[i].patch);
        times_differ |= fabs(members[i].key - members[0].key) > 0;
    }
    if (rc != ARRAYDB_OK) return rc;
    job->is_mosaic &= !times_differ;
    if (job->is_mosaic) return stack_lay_out(job);
    stack_sort(job);
    if (is_free) job->options.along = job->has_time ? "time" : STACK_NEW_AXIS;
    return ARRAYDB_OK;
}

/* ---- Storing ---- */

/* NAME_variable, with an underscore for whatever a query would have to quote. */
static const char *stack_long_name(const stack_job *job, arena *a, const plugin_variable *v) {
    char *name = arena_format(job->w, a, "%s_%s", job->name, v->path);
    for (char *c = name ? name + strlen(job->name) : NULL; c && *c; c++) {
        if (strchr("/ -.+@:()", *c)) *c = '_';
    }
    return name;
}

static int stack_store_view(stack_job *job, arena *a, const char *name, const view *v) {
    if (job->is_mosaic)
        return quilt_store(job->w, a, job->txn, &job->mosaic, job->current, name, v);
    arraydb_import_options options = job->options;
    if (job->current > 0) {
        options.append = 1;
        arraydb_schema *made = NULL;
        int rc = array_describe(job->w, job->txn, name, &made);
        memory_free(job->w, made);
        if (rc == ARRAYDB_NOTFOUND)
            return worker_fail(job->w, ARRAYDB_ERROR, "the first file lacks it");
    }
    return transfer_store(job->w, a, job->txn, name, v, &options);
}

static int stack_store_variable(stack_job *job, const intake *in, int index) {
    arena a = {0};
    view cells;
    const plugin_variable *v = in->chosen ? in->chosen[index] : NULL;
    bool is_one_of_several = v && in->count > 1;
    const char *name = is_one_of_several ? stack_long_name(job, &a, v) : job->name;
    int rc = name ? intake_view(job->w, &a, in, index, &cells) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = stack_store_view(job, &a, name, &cells);
    if (rc == ARRAYDB_OK && is_one_of_several && job->current == 0 && !job->options.append) {
        worker_notice(job->w, "the variable '%s' is now the array %s", v->path, name);
    }
    if (rc != ARRAYDB_OK && v && in->container && in->container->contents.variable_count > 1) {
        worker_add_context(job->w, "variable '%s'", v->path);
    }
    arena_free(job->w, &a);
    return rc;
}

static int stack_store_file(stack_job *job, arena *a, const intake *in) {
    (void)a;
    if (job->current == 0) job->variable_count = in->count;
    if (in->count != job->variable_count) {
        return worker_fail(job->w, ARRAYDB_ERROR,
                           "it has %d variables, and '%s' has %d: choose one with --var", in->count,
                           job->members[0].path, job->variable_count);
    }
    int rc = ARRAYDB_OK;
    for (int i = 0; i < in->count && rc == ARRAYDB_OK; i++) {
        rc = stack_store_variable(job, in, i);
    }
    return rc;
}

int stack_import(worker *w, array_txn txn, const wildcard_list *files, const char *name,
                 const arraydb_import_options *options) {
    stack_job job = {.w = w, .txn = txn, .name = name, .options = *options, .count = files->count};
    job.members = arena_allocate(w, &job.arena, size_multiply(job.count, sizeof *job.members));
    if (!job.members) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < job.count; i++) {
        job.members[i] = (stack_member){.path = files->paths[i], .position = i, .key = NAN};
    }
    stack_listen(&job);
    int rc = job.count > 1 ? stack_survey(&job) : ARRAYDB_OK;
    for (size_t i = 0; i < job.count && rc == ARRAYDB_OK; i++) {
        rc = stack_visit(&job, i, stack_store_file);
    }
    stack_stop_listening(&job);
    arena_free(w, &job.arena);
    return rc;
}
