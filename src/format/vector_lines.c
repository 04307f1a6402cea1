/* vector_lines.c: turns rows into text on all cores, since spelling floats is what an export of
 * text spends its time on. */
#include "vector.h"

#include "../base/pool.h"

#define VECTOR_LINES_PER_TASK 256
#define VECTOR_LINE_TASKS 32

typedef struct vector_lines {
    vector_row_writer put;
    const void *context;
    arraydb_rows rows;
    size_t first;    /* of the rows, for the first task */
    uint64_t passed; /* before them */
    buffer texts[VECTOR_LINE_TASKS];
} vector_lines;

static int vector_lines_task(worker *w, void *context, size_t index) {
    vector_lines *job = context;
    buffer text = job->texts[index]; /* its neighbours share its cache line */
    size_t first = job->first + index * VECTOR_LINES_PER_TASK;
    size_t end = BASE_MIN(first + VECTOR_LINES_PER_TASK, job->rows.count);
    int rc = ARRAYDB_OK;
    text.size = 0;
    for (size_t row = first; row < end && rc == ARRAYDB_OK; row++) {
        rc = job->put(w, job->context, &job->rows, row, job->passed + row, &text);
        if (rc != ARRAYDB_OK) worker_add_context(w, "row %" PRIu64, job->passed + row + 1);
    }
    job->texts[index] = text;
    return rc == ARRAYDB_OK ? buffer_status(&text) : rc;
}

static int vector_lines_write(worker *w, vector_lines *job, sink out) {
    int rc = ARRAYDB_OK;
    for (job->first = 0; job->first < job->rows.count && rc == ARRAYDB_OK;) {
        size_t tasks = (job->rows.count - job->first - 1) / VECTOR_LINES_PER_TASK + 1;
        tasks = BASE_MIN(tasks, VECTOR_LINE_TASKS);
        rc = pool_run(w, tasks, vector_lines_task, job);
        for (size_t i = 0; i < tasks && rc == ARRAYDB_OK; i++) {
            rc = out.write(w, out.context, job->texts[i].bytes, job->texts[i].size);
        }
        job->first += tasks * VECTOR_LINES_PER_TASK;
    }
    job->passed += job->rows.count;
    return rc;
}

int vector_write_lines(worker *w, row_stream *rows, vector_row_writer put, const void *context,
                       sink out) {
    vector_lines job = {.put = put, .context = context};
    int rc;
    do {
        rc = rows->next(w, rows, &job.rows);
        if (rc == ARRAYDB_OK) rc = vector_lines_write(w, &job, out);
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, rows->progress);
    } while (rc == ARRAYDB_OK && job.rows.count > 0);
    for (size_t i = 0; i < VECTOR_LINE_TASKS; i++) {
        buffer_free(w, &job.texts[i]);
    }
    return rc;
}
