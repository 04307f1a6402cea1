/* csv_pass.c: reads a file's rows in chunks, and has all cores work on a few of them at a time. */
#include "csv_parts.h"

#include "../base/pool.h"

#define CSV_CHUNK ((size_t)256 << 10)
#define CSV_CHUNKS_PER_THREAD 4
#define CSV_BUDGET_PER_CHUNK ((size_t)16 << 20) /* its values may be 17 times its text */

typedef struct csv_chunk {
    buffer text;
    uint64_t first_line;
    uint64_t offset;
} csv_chunk;

struct csv_pass {
    const csv_file *file;
    csv_input *input;
    buffer rest; /* read, and in no chunk yet */
    uint64_t line;
    uint64_t offset;
    csv_task task;
    void *job;
    size_t slot_count;
    csv_chunk chunks[];
};

static void csv_pass_free(worker *w, void *object) {
    csv_pass *pass = object;
    buffer_free(w, &pass->rest);
    for (size_t i = 0; i < pass->slot_count; i++) {
        buffer_free(w, &pass->chunks[i].text);
    }
}

int csv_pass_start(worker *w, arena *a, const csv_file *file, csv_pass **out) {
    size_t threads = (size_t)pool_width(w->runtime);
    size_t afforded = BASE_MAX(w->runtime->budget / CSV_BUDGET_PER_CHUNK, threads);
    size_t slots = BASE_MIN(threads * CSV_CHUNKS_PER_THREAD, afforded);
    csv_pass *pass = arena_allocate(w, a, sizeof *pass + slots * sizeof pass->chunks[0]);
    if (!pass) return ARRAYDB_NOMEM;
    *pass = (csv_pass){.file = file, .line = file->start_line, .slot_count = slots};
    *out = pass;
    int rc = arena_defer(w, a, csv_pass_free, pass);
    if (rc == ARRAYDB_OK)
        rc = csv_input_open(w, a, file->path, file->options->encoding, &pass->input);
    buffer *rest = &pass->rest;
    for (size_t before = SIZE_MAX; rc == ARRAYDB_OK && rest->size < file->start;) {
        if (rest->size == before) break; /* the header has no line end */
        before = rest->size;
        rc = csv_input_read(w, pass->input, CSV_CHUNK, rest);
    }
    if (rc != ARRAYDB_OK || rest->size == 0) return rc;
    size_t skipped = BASE_MIN(file->start, rest->size);
    rest->size -= skipped;
    memmove(rest->bytes, rest->bytes + skipped, rest->size);
    return ARRAYDB_OK;
}

size_t csv_pass_slots(const csv_pass *pass) {
    return pass->slot_count;
}

double csv_pass_progress(const csv_pass *pass) {
    return csv_input_progress(pass->input);
}

/* Reads until the text has a whole row, doubling the step so that a long one costs linear time. */
static int csv_fill_chunk(worker *w, csv_pass *pass, csv_chunk *chunk) {
    buffer *text = &chunk->text;
    text->size = 0;
    if (pass->rest.size > 0) buffer_append(w, text, pass->rest.bytes, pass->rest.size);
    size_t whole = 0;
    while (whole == 0) {
        if (text->size > CSV_MAX_ROW) {
            return worker_fail(w, ARRAYDB_TOOBIG,
                               "the row in line %" PRIu64 " is longer than %zu MiB, or opens a "
                               "quote that never closes",
                               pass->line, CSV_MAX_ROW >> 20);
        }
        size_t before = text->size;
        int rc = csv_input_read(w, pass->input, BASE_MAX(before / 2, CSV_CHUNK), text);
        if (rc != ARRAYDB_OK || text->size == 0) return rc;
        bool has_ended = text->size == before;
        if (has_ended) buffer_append(w, text, "\n", 1);
        whole = has_ended ? text->size
                          : csv_whole_rows((span){text->bytes, text->size}, pass->file->separator);
    }
    pass->rest.size = 0;
    buffer_append(w, &pass->rest, text->bytes + whole, text->size - whole);
    whole = (size_t)BASE_MIN(whole, pass->file->size - pass->offset);
    text->size = whole;
    chunk->offset = pass->offset;
    pass->offset += whole;
    chunk->first_line = pass->line;
    pass->line += csv_count_lines((span){text->bytes, whole});
    return text->failed ? ARRAYDB_NOMEM : buffer_status(&pass->rest);
}

static int csv_pass_task(worker *w, void *job, size_t slot) {
    csv_pass *pass = job;
    const csv_chunk *chunk = &pass->chunks[slot];
    csv_cursor rows = {.text = {chunk->text.bytes, chunk->text.size},
                       .first_line = chunk->first_line,
                       .offset = chunk->offset,
                       .separator = pass->file->separator};
    return pass->task(w, pass->job, slot, &rows);
}

int csv_pass_run(worker *w, csv_pass *pass, csv_task task, void *job, size_t *count) {
    size_t size = 0;
    for (*count = 0; *count < pass->slot_count && size < 2 * pass->slot_count * CSV_CHUNK;) {
        csv_chunk *chunk = &pass->chunks[*count];
        int rc = csv_fill_chunk(w, pass, chunk);
        if (rc != ARRAYDB_OK) return rc;
        if (chunk->text.size == 0) break;
        size += chunk->text.size;
        ++*count;
    }
    pass->task = task;
    pass->job = job;
    return pool_run(w, *count, csv_pass_task, pass);
}
