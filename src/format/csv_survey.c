/* csv_survey.c: the first pass, which checks every row and tallies what each column could be. */
#include "csv_parts.h"

#include "wkt.h"

/* A value in a chunk. Its line is counted only if it becomes a column's example. */
typedef struct csv_sighting {
    span text;
    size_t row;
} csv_sighting;

typedef struct csv_chunk_tally {
    csv_tally tally;
    csv_sighting first;
    csv_sighting other;
} csv_chunk_tally;

typedef struct csv_survey_slot {
    csv_cursor rows;
    csv_chunk_tally *columns;
    bool has_bare_field;
    size_t last_row; /* or SIZE_MAX if it has none */
    bool ends_in_totals;
} csv_survey_slot;

typedef struct csv_survey_job {
    const csv_file *file;
    csv_survey_slot *slots;
    uint64_t totals_line; /* of the last row if that is named so, or else 0 */
    uint64_t totals_offset;
} csv_survey_job;

static csv_tally csv_empty_tally(void) {
    return (csv_tally){.meaning = {CSV_ANY_READING, 0},
                       .least = {INFINITY, INFINITY},
                       .greatest = {-INFINITY, -INFINITY},
                       .geometry = {.box = GEO_NO_BOX}};
}

static void csv_merge_geometry(csv_tally *t, const geo_facts *facts) {
    geo_facts *all = &t->geometry;
    if (facts->shape == ARRAYDB_ANY_SHAPE) return;
    if (all->shape == ARRAYDB_ANY_SHAPE) all->shape = facts->shape;
    if (all->srid == 0) all->srid = facts->srid;
    t->has_several_shapes |= all->shape != facts->shape;
    geo_box_extend(&all->box, &facts->box);
}

/* WKT with a fault counts as a shape, so that the second pass names the fault. */
static int csv_tally_shape(worker *w, span text, buffer *wkb, csv_tally *t) {
    geo_facts facts;
    wkb->size = 0;
    t->shapes++;
    int rc = wkt_read(w, text, 0, wkb);
    if (rc == ARRAYDB_OK) rc = geo_inspect(w, (span){wkb->bytes, wkb->size}, &facts);
    if (rc == ARRAYDB_OK) csv_merge_geometry(t, &facts);
    return rc == ARRAYDB_NOMEM ? rc : ARRAYDB_OK;
}

static void csv_tally_coordinate(span text, unsigned readings, csv_tally *t) {
    for (int i = 0; i < 2; i++) {
        double value;
        if (!(readings & t->meaning.readings & (i ? CSV_REAL_COMMA : CSV_REAL_POINT))) continue;
        if (!csv_read_real(text, i ? ',' : '.', &value)) continue;
        t->least[i] = BASE_MIN(value, t->least[i]);
        t->greatest[i] = BASE_MAX(value, t->greatest[i]);
    }
}

static int csv_tally_field(worker *w, const csv_field *field, size_t row, bool is_coordinate,
                           buffer *wkb, csv_chunk_tally *column) {
    csv_tally *t = &column->tally;
    csv_meaning m = csv_classify(field->text);
    t->meaning.readings &= m.readings;
    t->meaning.traits |= m.traits;
    if (m.traits & CSV_IS_MISSING) return ARRAYDB_OK;
    if (!field->is_quoted) t->meaning.traits |= CSV_IS_BARE;
    if (!column->first.text.size && (m.traits & (CSV_HAS_POINT | CSV_HAS_COMMA | CSV_HAS_ORDER))) {
        column->first = (csv_sighting){field->text, row};
    }
    if (m.readings & CSV_NUMBER) {
        t->numbers++;
        if (is_coordinate) csv_tally_coordinate(field->text, m.readings, t);
    } else if (m.readings & CSV_TIME) {
        t->times++;
    } else if (m.readings & CSV_SHAPE) {
        return csv_tally_shape(w, field->text, wkb, t);
    } else if (t->others++ == 0) {
        column->other = (csv_sighting){field->text, row};
    }
    return ARRAYDB_OK;
}

static int csv_survey_chunk(worker *w, void *context, size_t index, csv_cursor *rows) {
    const csv_survey_job *job = context;
    const csv_file *file = job->file;
    csv_survey_slot *slot = &job->slots[index];
    csv_field *fields = scratch_allocate(w, (size_t)file->width * sizeof *fields);
    if (!fields) return ARRAYDB_NOMEM;
    for (int i = 0; i < file->width; i++) {
        slot->columns[i] = (csv_chunk_tally){.tally = csv_empty_tally()};
    }
    slot->rows = *rows;
    buffer wkb = {0};
    bool has_bare_field = false;
    size_t last_row = SIZE_MAX;
    int rc = csv_check_text(w, rows, rows->text.size);
    for (bool found = true; rc == ARRAYDB_OK && found;) {
        rc = csv_split_exactly(w, rows, fields, (size_t)file->width, &found);
        if (found) last_row = rows->row;
        for (int i = 0; i < file->width && found && rc == ARRAYDB_OK; i++) {
            has_bare_field |= !fields[i].is_quoted;
            if (fields[i].text.size == 0) continue;
            rc = csv_tally_field(w, &fields[i], rows->row, i == file->x || i == file->y, &wkb,
                                 &slot->columns[i]);
        }
    }
    slot->has_bare_field = has_bare_field;
    slot->last_row = last_row;
    if (rc == ARRAYDB_OK && last_row != SIZE_MAX) {
        bool found;
        rows->next = last_row;
        rc = csv_split_exactly(w, rows, fields, (size_t)file->width, &found);
        slot->ends_in_totals = csv_names_totals(fields, (size_t)file->width);
    }
    buffer_free(w, &wkb);
    return rc;
}

static void csv_keep_example(const csv_cursor *rows, csv_sighting seen, csv_example *example) {
    if (example->line > 0 || seen.text.size == 0) return;
    example->line = csv_line_at(rows, seen.row);
    memcpy(example->text, seen.text.bytes, (size_t)csv_shown(seen.text));
}

static void csv_merge_tally(const csv_cursor *rows, const csv_chunk_tally *chunk, csv_tally *all) {
    const csv_tally *t = &chunk->tally;
    all->meaning.readings &= t->meaning.readings;
    all->meaning.traits |= t->meaning.traits;
    all->numbers += t->numbers;
    all->times += t->times;
    all->shapes += t->shapes;
    all->others += t->others;
    for (int i = 0; i < 2; i++) {
        all->least[i] = BASE_MIN(t->least[i], all->least[i]);
        all->greatest[i] = BASE_MAX(t->greatest[i], all->greatest[i]);
    }
    csv_merge_geometry(all, &t->geometry);
    all->has_several_shapes |= t->has_several_shapes;
    csv_keep_example(rows, chunk->first, &all->first);
    csv_keep_example(rows, chunk->other, &all->other);
}

static void csv_merge_slot(const csv_survey_slot *slot, csv_survey_job *job, csv_file *file) {
    file->quotes_all &= !slot->has_bare_field;
    if (slot->last_row != SIZE_MAX) {
        job->totals_line = slot->ends_in_totals ? csv_line_at(&slot->rows, slot->last_row) : 0;
        job->totals_offset = slot->rows.offset + slot->last_row;
    }
    for (int i = 0; i < file->width; i++) {
        csv_merge_tally(&slot->rows, &slot->columns[i], &file->tallies[i]);
    }
}

static int csv_survey_rows(worker *w, arena *own, csv_file *file, csv_survey_job *job) {
    csv_pass *pass = NULL;
    int rc = csv_pass_start(w, own, file, &pass);
    if (rc != ARRAYDB_OK) return rc;
    size_t count = csv_pass_slots(pass);
    job->slots = arena_allocate(w, own, count * sizeof *job->slots);
    if (!job->slots) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        job->slots[i].columns =
            arena_allocate(w, own, (size_t)file->width * sizeof(csv_chunk_tally));
        if (!job->slots[i].columns) return ARRAYDB_NOMEM;
    }
    while (rc == ARRAYDB_OK && count > 0) {
        rc = csv_pass_run(w, pass, csv_survey_chunk, job, &count);
        for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            csv_merge_slot(&job->slots[i], job, file);
        }
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, csv_pass_progress(pass));
    }
    return rc;
}

static int csv_survey_afresh(worker *w, csv_file *file, csv_survey_job *job) {
    *job = (csv_survey_job){.file = file};
    for (int i = 0; i < file->width; i++) {
        file->tallies[i] = csv_empty_tally();
    }
    arena own = {0};
    int rc = csv_survey_rows(w, &own, file, job);
    arena_free(w, &own);
    return rc;
}

int csv_survey(worker *w, arena *a, csv_file *file) {
    file->tallies = arena_allocate(w, a, (size_t)file->width * sizeof *file->tallies);
    if (!file->tallies) return ARRAYDB_NOMEM;
    csv_survey_job job;
    int rc = csv_survey_afresh(w, file, &job);
    if (rc != ARRAYDB_OK || job.totals_line == 0) return rc;
    bool are_sums;
    rc = csv_check_totals(w, file, job.totals_offset, &are_sums);
    if (rc != ARRAYDB_OK) return rc;
    worker_notice(w, "line %" PRIu64 " %s", job.totals_line,
                  are_sums ? "holds the totals of the rows above it, and is left out"
                           : "is named like totals but sums no column, so it is stored as a row");
    if (!are_sums) return ARRAYDB_OK;
    file->size = job.totals_offset;
    return csv_survey_afresh(w, file, &job);
}
