/* csv_header.c: finds a file's separator, the titles and comments above its table, and the names of
 * its columns, from the first rows. */
#include "csv_parts.h"

#define CSV_SAMPLE ((size_t)1 << 20)
#define CSV_SAMPLE_ROWS 200
#define CSV_MOST_UNIT_ROWS 2
#define CSV_SEPARATORS "\t;|," /* the first wins a tie: commas are also decimal marks */

typedef struct csv_outline {
    size_t start;
    size_t count;  /* of fields */
    size_t filled; /* those that are not empty */
    size_t used;   /* up to the last of those */
    size_t typed;  /* numbers, times and the like */
    size_t years;
} csv_outline;

/* The first rows, as one separator would cut them. */
typedef struct csv_sample {
    csv_cursor cursor;
    csv_field *fields; /* room for two rows */
    csv_outline rows[CSV_SAMPLE_ROWS];
    size_t row_count;
    size_t width; /* of most rows that have several fields, or else 1 */
    size_t votes;
    size_t first; /* row of that width */
} csv_sample;

static bool csv_is_typed(const csv_field *field) {
    csv_meaning m = field->text.size > 0 ? csv_classify(field->text) : (csv_meaning){0};
    return m.readings && !(m.traits & CSV_IS_MISSING);
}

static int csv_sample_row(worker *w, csv_sample *s, size_t start, csv_field *fields,
                          csv_outline *out) {
    s->cursor.next = start;
    *out = (csv_outline){0};
    int rc = csv_split(w, &s->cursor, fields, CSV_MAX_COLUMNS, &out->count);
    out->start = s->cursor.row;
    for (size_t i = 0; i < BASE_MIN(out->count, CSV_MAX_COLUMNS); i++) {
        int64_t whole;
        if (fields[i].text.size == 0) continue;
        out->filled++;
        out->used = i + 1;
        out->typed += csv_is_typed(&fields[i]);
        out->years += csv_read_whole(fields[i].text, '.', &whole) && whole > 1500 && whole < 2500;
    }
    return rc;
}

/* A fault in a row only ends the sample. The first pass will name it. */
static void csv_take_sample(worker *w, csv_sample *s, size_t start, uint8_t separator) {
    s->cursor.separator = separator;
    for (s->row_count = 0; s->row_count < CSV_SAMPLE_ROWS; s->row_count++) {
        csv_outline *row = &s->rows[s->row_count];
        if (csv_sample_row(w, s, start, s->fields, row) != ARRAYDB_OK || row->count == 0) break;
        start = s->cursor.next;
    }
    s->width = 1;
    s->votes = 0;
    s->first = 0;
    for (size_t i = 0; i < s->row_count; i++) {
        size_t width = s->rows[i].count;
        size_t votes = 0;
        for (size_t j = i; j < s->row_count; j++) {
            votes += s->rows[j].count == width;
        }
        if (width == 1 || votes * width <= s->votes * s->width || (i > 0 && votes == 1)) continue;
        s->width = width;
        s->votes = votes;
        s->first = i;
    }
}

/* Any prose has blanks, so they separate only rows of one width that are mostly numbers. */
static bool csv_has_blanks_between(worker *w, csv_sample *s, size_t start) {
    csv_take_sample(w, s, start, ' ');
    if (s->votes == 0 || s->votes < s->row_count - s->first) return false;
    const csv_outline *last = &s->rows[s->row_count - 1];
    return 2 * last->typed > last->count && (s->first == 0 || s->rows[s->first - 1].count > 1);
}

static uint8_t csv_choose_separator(worker *w, csv_sample *s, size_t start) {
    uint8_t best = ',';
    size_t most_votes = 0;
    size_t earliest = 0;
    for (const char *separator = CSV_SEPARATORS; *separator; separator++) {
        csv_take_sample(w, s, start, (uint8_t)*separator);
        if (s->votes < most_votes || (s->votes == most_votes && s->first >= earliest)) continue;
        best = (uint8_t)*separator;
        most_votes = s->votes;
        earliest = s->first;
    }
    return most_votes == 0 && csv_has_blanks_between(w, s, start) ? ' ' : best;
}

static size_t csv_after_line(span text, size_t at) {
    while (text.bytes[at] != '\n' && text.bytes[at] != '\r') {
        at++;
    }
    return at + 1;
}

/* Passes empty lines and those that start with #. *comment is the last of these, or SIZE_MAX. */
static size_t csv_skip_comments(span text, size_t at, size_t *comment) {
    *comment = SIZE_MAX;
    while (at < text.size && text.bytes[at] && strchr("#\r\n", text.bytes[at])) {
        if (text.bytes[at] == '#') *comment = at;
        at = csv_after_line(text, at);
    }
    return at;
}

/* Whether a row holds values, not names. Years are names, as is a word above a number. */
static bool csv_holds_values(worker *w, csv_sample *s, size_t index) {
    csv_outline row = s->rows[index];
    if (row.typed == 0 || (row.typed == row.years && row.typed < row.count)) return false;
    if (index + 1 == s->row_count) return true;
    csv_field *below = s->fields + CSV_MAX_COLUMNS;
    csv_outline next;
    (void)csv_sample_row(w, s, row.start, s->fields, &row);
    (void)csv_sample_row(w, s, s->rows[index + 1].start, below, &next);
    for (size_t i = 0; i < BASE_MIN(row.used, next.used); i++) {
        span text = s->fields[i].text;
        bool is_word = text.size > 0 ? !csv_classify(text).readings : i == 0;
        if (is_word && csv_is_typed(&below[i])) return false;
    }
    return true;
}

/* A spreadsheet pads a title with separators to the table's width. */
static size_t csv_pass_padded_titles(const csv_sample *s) {
    size_t at = s->first;
    while (at + 1 < s->row_count && s->rows[at].used < s->width &&
           (s->rows[at].filled <= 2 || 2 * s->rows[at].filled <= s->width)) {
        at++;
    }
    const csv_outline *row = &s->rows[at];
    bool is_header = row->count == s->width && row->typed == row->years &&
                     row->filled > s->rows[s->first].filled && at + 1 < s->row_count;
    return is_header ? at : s->first;
}

/* Gives where the header starts, or SIZE_MAX if there is none, and settles the width. */
static size_t csv_find_header(worker *w, csv_sample *s, size_t comment) {
    size_t index = csv_pass_padded_titles(s);
    const csv_outline *row = &s->rows[index];
    bool holds_values = csv_holds_values(w, s, index);
    if (index > 0) {
        const csv_outline *above = row - 1;
        bool differs_by_padding = above->count > s->width
                                      ? above->used == s->width
                                      : above->count + 1 == s->width && row->used < s->width;
        if (!holds_values && !differs_by_padding) return row->start;
        if (!differs_by_padding) s->width = above->count; /* so the row is ragged */
        return above->start;
    }
    csv_outline above;
    if (comment != SIZE_MAX && s->cursor.separator == ' ' && holds_values) comment++;
    if (comment != SIZE_MAX && csv_sample_row(w, s, comment, s->fields, &above) == ARRAYDB_OK &&
        above.count == s->width && s->cursor.next <= row->start &&
        (holds_values || (s->width > 1 && s->cursor.text.bytes[comment + 1] != ' '))) {
        return comment;
    }
    return holds_values ? SIZE_MAX : row->start;
}

static int csv_take_names(worker *w, arena *a, csv_sample *s, size_t start, csv_file *file) {
    csv_outline row;
    buffer name = {0};
    int rc = csv_sample_row(w, s, start, s->fields, &row);
    span *first = &s->fields[0].text;
    if (s->cursor.text.bytes[start] == '#' && first->size > 1) {
        do {
            *first = (span){first->bytes + 1, first->size - 1};
        } while (first->size > 0 && first->bytes[0] == ' ');
    }
    for (size_t i = 0; i < BASE_MIN(row.count, s->width) && rc == ARRAYDB_OK; i++) {
        name.size = 0;
        csv_append_text(w, &s->fields[i], &name);
        rc = buffer_status(&name);
        if (rc != ARRAYDB_OK || name.size == 0) continue;
        file->names[i] = arena_copy(w, a, name.bytes, name.size);
        if (!file->names[i]) rc = ARRAYDB_NOMEM;
    }
    buffer_free(w, &name);
    file->start = s->cursor.next;
    file->quotes_all = s->fields[0].is_quoted;
    return rc;
}

/* Whether a row of words has some where the row `first` has values. A row such as "Oslo,unknown"
 * has a name as the others do, and is data. */
static bool csv_holds_units(worker *w, csv_sample *s, size_t index, size_t first) {
    csv_field *below = s->fields + CSV_MAX_COLUMNS;
    csv_outline row;
    csv_outline values;
    (void)csv_sample_row(w, s, s->rows[index].start, s->fields, &row);
    (void)csv_sample_row(w, s, s->rows[first].start, below, &values);
    if (row.count > s->width || values.count != s->width) return false;
    size_t units = 0;
    size_t names = 0;
    bool is_sure = false;
    for (size_t i = 0; i < row.count; i++) {
        span text = s->fields[i].text;
        units += csv_is_one_of(text, "- "); /* that of a pure number */
        if (csv_is_missing(text)) continue;
        bool is_unit = csv_is_typed(&below[i]);
        units += is_unit;
        names += !is_unit;
        is_sure |= is_unit && (i == 0 || text.bytes[0] == '(' || text.bytes[0] == '[');
    }
    return is_sure || (units > 0 && names == 0);
}

/* Passes the rows between the header and the first that has a value, if they hold units. */
static void csv_pass_units(worker *w, csv_sample *s, csv_file *file) {
    size_t index = 0;
    while (index < s->row_count && s->rows[index].start < file->start) {
        index++;
    }
    size_t first = index;
    while (first < s->row_count && s->rows[first].typed == 0) {
        first++;
    }
    if (s->width == 1 || first == s->row_count || first - index > CSV_MOST_UNIT_ROWS) return;
    for (; index < first && csv_holds_units(w, s, index, first); index++) {
        worker_notice(w, "line %" PRIu64 " of '%s' holds units and no value, and is left out",
                      csv_line_at(&s->cursor, s->rows[index].start), file->name);
        file->start = s->rows[index + 1].start;
    }
}

/* Any prose is a table of one column, so that needs a name that says so. */
static bool csv_is_named_as_table(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && csv_is_one_of((span){(const uint8_t *)dot, strlen(dot)}, ".csv .tsv .txt .gz ");
}

static int csv_refuse_other_text(worker *w, span text) {
    if (!csv_recognise((span){text.bytes, BASE_MIN(text.size, 4096)})) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "it does not hold text in UTF-8: unpack any other "
                           "format first, or name the encoding with --encoding");
    }
    bool is_markup = text.bytes[0] == '<';
    bool is_json =
        text.bytes[0] == '{' || (text.bytes[0] == '[' && strchr("{[\r\n", text.bytes[1]));
    if (!is_markup && !is_json) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "it holds %s",
                       is_markup ? "XML or HTML, and no GPX, KML or OpenStreetMap"
                                 : "JSON, and no GeoJSON");
}

static int csv_study(worker *w, arena *a, csv_sample *s, csv_file *file) {
    span text = s->cursor.text;
    bool states_separator = text.size > 5 && csv_is_one_of((span){text.bytes, 4}, "sep= ") &&
                            csv_after_line(text, 0) == 6 && text.bytes[4] > 0 &&
                            strchr(CSV_SEPARATORS, text.bytes[4]);
    size_t comment;
    size_t start = csv_skip_comments(text, states_separator ? 6 : 0, &comment);
    file->separator = states_separator ? text.bytes[4] : csv_choose_separator(w, s, start);
    csv_take_sample(w, s, start, file->separator);
    if (s->row_count == 0) {
        int rc = csv_sample_row(w, s, start, s->fields, s->rows);
        return rc != ARRAYDB_OK ? rc : worker_fail(w, ARRAYDB_ERROR, "it has no rows");
    }
    size_t header = csv_find_header(w, s, comment);
    if (s->width > CSV_MAX_COLUMNS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "it has %zu columns, and the limit is %d", s->width,
                           CSV_MAX_COLUMNS);
    }
    if (s->width == 1 && !csv_is_named_as_table(file->name)) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "it is text, but no table with commas, semicolons, "
                           "tabs, bars or blanks between its fields");
    }
    file->width = (int)s->width;
    file->names = arena_allocate(w, a, s->width * sizeof *file->names);
    if (!file->names) return ARRAYDB_NOMEM;
    file->start = s->rows[0].start;
    if (header == SIZE_MAX) {
        worker_notice(w, "'%s' has no header, so its columns are c1, c2 and so on", file->name);
    } else if (header > s->rows[0].start) {
        worker_notice(w, "the header of '%s' is in line %" PRIu64 "; what is above it is left out",
                      file->name, csv_line_at(&s->cursor, header));
    }
    int rc = header == SIZE_MAX ? ARRAYDB_OK : csv_take_names(w, a, s, header, file);
    if (rc == ARRAYDB_OK && header != SIZE_MAX) csv_pass_units(w, s, file);
    file->start_line = csv_line_at(&s->cursor, file->start);
    return rc == ARRAYDB_OK ? csv_check_text(w, &s->cursor, file->start) : rc;
}

int csv_read_header(worker *w, arena *a, csv_file *file) {
    arena own = {0};
    buffer text = {0};
    csv_input *input = NULL;
    csv_sample *s = arena_allocate(w, &own, sizeof *s);
    if (s) s->fields = arena_allocate(w, &own, 2 * CSV_MAX_COLUMNS * sizeof *s->fields);
    int rc = s && s->fields ? ARRAYDB_OK : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = csv_input_open(w, &own, file->path, file->options->encoding, &input);
    if (rc == ARRAYDB_OK) rc = csv_input_read(w, input, CSV_SAMPLE, &text);
    if (rc == ARRAYDB_OK) buffer_append(w, &text, "\n\n", 2);
    if (rc == ARRAYDB_OK) rc = buffer_status(&text);
    if (rc == ARRAYDB_OK) {
        s->cursor = (csv_cursor){.text = {text.bytes, text.size}, .first_line = 1};
        rc = csv_refuse_other_text(w, s->cursor.text);
    }
    if (rc == ARRAYDB_OK) rc = csv_study(w, a, s, file);
    buffer_free(w, &text);
    arena_free(w, &own);
    return rc;
}
