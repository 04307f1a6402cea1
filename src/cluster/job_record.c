/* job_record.c: the latest round of a job, as a file in its folder.
 *
 * It gives a sentry what the tables hold, and tells the user's process what a sentry has done. Each
 * field is a line: a number, or a text after its length and a colon, or a dash for no text. */
#include "job_folder.h"

#ifndef _WIN32

#define JOB_RECORD "round"
#define JOB_RECORD_END "end"
#define JOB_RECORD_SIZE ((size_t)2 * JOB_TEXT_SIZE * JOB_MOST_TASKS)

static void job_put_field(job *j, buffer *out, const char *text) {
    if (text) {
        buffer_format(j->w, out, "%zu:%s\n", strlen(text), text);
    } else {
        buffer_format(j->w, out, "-\n");
    }
}

int job_write_record(job *j) {
    buffer text = {0};
    buffer_format(j->w, &text, "%d\n%" PRId64 "\n", j->round, j->time_limit);
    const char *fields[] = {j->scheduler_ids, j->partition, j->account, j->memory};
    for (size_t i = 0; i < BASE_COUNT(fields); i++) {
        job_put_field(j, &text, fields[i]);
    }
    for (size_t task = 0; task <= j->task_count; task++) {
        buffer_format(j->w, &text, "%d\n", j->tasks[task].attempts);
        job_put_field(j, &text, j->tasks[task].error);
    }
    buffer_format(j->w, &text, JOB_RECORD_END "\n");
    job_place place = job_place_of(j);
    int rc = buffer_status(&text);
    if (rc == ARRAYDB_OK)
        rc = job_write_text(&place, job_path(&place, JOB_RECORD), (const char *)text.bytes);
    buffer_free(j->w, &text);
    return rc;
}

/* Takes the record's fields in turn. After a failure `text` is NULL. */
typedef struct job_fields {
    job *job;
    const char *text;
    bool lacks_memory;
} job_fields;

static const char *job_take_field(job_fields *in) {
    if (in->text && strncmp(in->text, "\n-", 2) == 0) {
        in->text += 2;
        return NULL;
    }
    size_t size = job_take_number(&in->text, 0, JOB_RECORD_SIZE);
    const char *start = in->text && *in->text == ':' ? in->text + 1 : NULL;
    in->text = start && strnlen(start, size) == size ? start + size : NULL;
    if (!in->text) return NULL;
    const char *field = arena_copy(in->job->w, &in->job->arena, start, size);
    in->lacks_memory |= !field;
    return field;
}

/* `out` starts as a copy of the job. */
static void job_take_record(job_fields *in, job *out, job_task *tasks) {
    out->round = (int)job_take_number(&in->text, 1, INT16_MAX);
    out->time_limit = (int64_t)job_take_number(&in->text, 0, JOB_MOST_SECONDS);
    out->scheduler_ids = job_take_field(in);
    out->partition = job_take_field(in);
    out->account = job_take_field(in);
    out->memory = job_take_field(in);
    for (size_t n = 0; n <= out->task_count; n++) {
        const job_task *known = &out->tasks[n];
        tasks[n] = (job_task){JOB_QUEUED, .shards = known->shards, .has_changed = true};
        tasks[n].attempts = (int)job_take_number(&in->text, 0, INT16_MAX);
        tasks[n].error = job_take_field(in);
        if (known->state == JOB_DONE) tasks[n] = *known;
    }
    out->tasks = tasks;
    out->has_changed = true;
}

/* A record that a loss of power has damaged costs at most a round that is started twice. */
int job_catch_up(job *j, bool *is_news) {
    *is_news = false;
    job_place place = job_place_of(j);
    job_fields in = {.job = j};
    job_task *tasks = arena_allocate(j->w, &j->arena, (j->task_count + 1) * sizeof *tasks);
    if (!tasks) return ARRAYDB_NOMEM;
    job_look_afresh(&place);
    int rc = job_read_text(&place, job_path(&place, JOB_RECORD), JOB_RECORD_SIZE, &in.text);
    if (rc != ARRAYDB_OK) return rc;
    job recorded = *j;
    job_take_record(&in, &recorded, tasks);
    if (in.lacks_memory) return ARRAYDB_NOMEM;
    if (!in.text || strcmp(in.text, "\n" JOB_RECORD_END) != 0) return ARRAYDB_OK;
    *is_news = recorded.round > j->round;
    if (*is_news) {
        recorded.arena = j->arena; /* which has grown since the copy */
        *j = recorded;
    } else if (recorded.round == j->round && recorded.scheduler_ids && !j->scheduler_ids) {
        j->scheduler_ids = recorded.scheduler_ids;
        j->has_changed = true;
    }
    return ARRAYDB_OK;
}

#endif
