/* csv_totals.c: tells a spreadsheet's row of totals from a row that only has that name. */
#include "csv_parts.h"

#define CSV_MARKS 2          /* the decimal one is not yet known */
#define CSV_TOTAL_SLACK 1e-3 /* of the sum, since a spreadsheet saves its numbers rounded */

typedef struct csv_sum {
    double above;
    double last;
} csv_sum;

typedef struct csv_totals_job {
    size_t width;
    uint64_t offset;
    csv_sum *sums; /* for each slot, field and mark */
} csv_totals_job;

bool csv_names_totals(const csv_field *fields, size_t count) {
    size_t first = 0;
    while (first + 1 < count && fields[first].text.size == 0) {
        first++;
    }
    span word = fields[first].text;
    size_t grand = strlen("grand ");
    if (word.size > grand && csv_is_one_of((span){word.bytes, grand - 1}, "grand ")) {
        word = (span){word.bytes + grand, word.size - grand};
    }
    return csv_is_one_of(word, "total totals total: sum sum: summe gesamt totale totaal ");
}

static int csv_sum_chunk(worker *w, void *context, size_t slot, csv_cursor *rows) {
    const csv_totals_job *job = context;
    csv_sum *sums = job->sums + slot * job->width * CSV_MARKS;
    csv_field *fields = scratch_allocate(w, job->width * sizeof *fields);
    if (!fields) return ARRAYDB_NOMEM;
    for (;;) {
        bool found;
        int rc = csv_split_exactly(w, rows, fields, job->width, &found);
        if (rc != ARRAYDB_OK || !found) return rc;
        bool is_last = rows->offset + rows->row == job->offset;
        for (size_t i = 0; i < job->width * CSV_MARKS; i++) {
            double value;
            if (!csv_read_real(fields[i / CSV_MARKS].text, ".,"[i % CSV_MARKS], &value)) continue;
            *(is_last ? &sums[i].last : &sums[i].above) += value;
        }
    }
}

static bool csv_has_sum(const csv_totals_job *job, size_t slots) {
    size_t count = job->width * CSV_MARKS;
    for (size_t i = 0; i < count; i++) {
        csv_sum all = {0};
        for (size_t slot = 0; slot < slots; slot++) {
            all.above += job->sums[slot * count + i].above;
            all.last += job->sums[slot * count + i].last;
        }
        if (fabs(all.last - all.above) < CSV_TOTAL_SLACK * fabs(all.above)) return true;
    }
    return false;
}

int csv_check_totals(worker *w, const csv_file *file, uint64_t offset, bool *are_sums) {
    arena a = {0};
    csv_pass *pass = NULL;
    csv_totals_job job = {(size_t)file->width, offset, NULL};
    int rc = csv_pass_start(w, &a, file, &pass);
    size_t slots = rc == ARRAYDB_OK ? csv_pass_slots(pass) : 0;
    if (rc == ARRAYDB_OK) {
        job.sums = arena_allocate(w, &a, slots * job.width * CSV_MARKS * sizeof *job.sums);
        if (!job.sums) rc = ARRAYDB_NOMEM;
    }
    for (size_t count = slots; rc == ARRAYDB_OK && count > 0;) {
        rc = csv_pass_run(w, pass, csv_sum_chunk, &job, &count);
    }
    *are_sums = rc == ARRAYDB_OK && csv_has_sum(&job, slots);
    arena_free(w, &a);
    return rc;
}
