/* csv_parts.h: what the parts of the CSV reader share. */
#ifndef FORMAT_CSV_PARTS_H
#define FORMAT_CSV_PARTS_H

#include "csv.h"

#define CSV_MAX_COLUMNS 2000
#define CSV_MAX_ROW ((size_t)128 << 20) /* bytes */
#define CSV_SHOWN 40                    /* bytes of a value in a message */
#define CSV_TIME_PARTS 6

/* ---- csv_input.c: a file as UTF-8, without gzip and without a byte-order mark ---- */

typedef struct csv_input csv_input;

INTERNAL int csv_input_open(worker *w, arena *a, const char *path, const char *encoding,
                            csv_input **out);

/* Appends `size` bytes, give or take a character, and none only at the end. */
INTERNAL int csv_input_read(worker *w, csv_input *in, size_t size, buffer *out);
INTERNAL double csv_input_progress(const csv_input *in);

/* ---- csv_split.c: rows and fields ---- */

typedef struct csv_field {
    span text; /* without the quotes or blanks around it */
    bool is_quoted;
    bool has_pairs; /* of quotes, which each stand for one */
} csv_field;

/* Some whole rows, which end with a line end, and a place among them. */
typedef struct csv_cursor {
    span text;
    uint64_t first_line;
    uint64_t offset; /* of the text, from the file's first row */
    uint8_t separator;
    size_t row; /* where the last row that was taken starts */
    size_t next;
} csv_cursor;

INTERNAL uint64_t csv_count_lines(span text);
INTERNAL uint64_t csv_line_at(const csv_cursor *c, size_t offset);

/* Refuses the first `size` bytes of a cursor's text unless they are UTF-8. */
INTERNAL int csv_check_text(worker *w, const csv_cursor *c, size_t size);

/* The size of the whole rows at the start of a text that goes on. */
INTERNAL size_t csv_whole_rows(span text, uint8_t separator);

/* Takes the next row that is not empty, and gives its first `room` fields. *count is all that it
 * has, and 0 at the end. */
INTERNAL int csv_split(worker *w, csv_cursor *c, csv_field *fields, size_t room, size_t *count);

/* The same for a row that must have `width` fields. */
INTERNAL int csv_split_exactly(worker *w, csv_cursor *c, csv_field *fields, size_t width,
                               bool *found);

/* Whether a text would be a formula to a spreadsheet, but for any apostrophes before it. */
INTERNAL bool csv_needs_guard(span text);

/* Appends the text that a field stands for. */
INTERNAL void csv_append_text(worker *w, const csv_field *field, buffer *out);

/* For "%.*s": the start of a value, in whole characters. */
INTERNAL int csv_shown(span text);

/* ---- csv_value.c and csv_time.c: what one field can mean ---- */

enum { /* readings: a column has those that all its values have */
    CSV_WHOLE_POINT = 1,
    CSV_WHOLE_COMMA = 2,
    CSV_REAL_POINT = 4, /* with a decimal point, so that commas can only group digits */
    CSV_REAL_COMMA = 8,
    CSV_TRUTH = 16,
    CSV_DAY_FIRST = 32,
    CSV_MONTH_FIRST = 64,
    CSV_SHAPE = 128,
    CSV_NUMBER = CSV_REAL_POINT | CSV_REAL_COMMA,
    CSV_TIME = CSV_DAY_FIRST | CSV_MONTH_FIRST,
    CSV_ANY_READING = 255
};

enum { /* traits: a column has those that any of its values has */
    CSV_HAS_POINT = 1,
    CSV_HAS_COMMA = 2,
    CSV_IS_CODE = 4,      /* 007, or more digits than an integer holds */
    CSV_LIKE_CODE = 8,    /* 0E8 */
    CSV_IS_LONG = 16,     /* an integer that a double would round */
    CSV_HAS_ORDER = 32,   /* a date whose day and month could change places */
    CSV_IS_TOO_FINE = 64, /* a time with parts of a microsecond */
    CSV_IS_BARE = 128,    /* a value that is not in quotes */
    CSV_IS_MISSING = 256
};

typedef struct csv_meaning {
    unsigned readings;
    unsigned traits;
} csv_meaning;

/* For a text that is not empty. A word for a missing value has every reading. */
INTERNAL csv_meaning csv_classify(span text);

/* `mark` is the decimal one. */
INTERNAL bool csv_read_whole(span text, char mark, int64_t *out);
INTERNAL bool csv_read_real(span text, char mark, double *out);
INTERNAL bool csv_read_truth(span text, bool *out);

/* Whether a text is one of some words, which are in lower case with a blank after each. */
INTERNAL bool csv_is_one_of(span text, const char *words);

INTERNAL csv_meaning csv_classify_time(span text);

/* `order` is CSV_DAY_FIRST or CSV_MONTH_FIRST. */
INTERNAL bool csv_read_time(span text, unsigned order, int64_t *out);

/* A date and a time of day, or a year and as many of month, day, hour, minute and second. */
INTERNAL bool csv_join_time(const span *parts, int count, unsigned order, char mark, int64_t *out);

/* ---- A file ---- */

typedef struct csv_example {
    uint64_t line; /* 0 for none */
    char text[CSV_SHOWN + 1];
} csv_example;

/* What the first pass learns of a column of the file. */
typedef struct csv_tally {
    csv_meaning meaning;
    uint64_t numbers; /* these count the values that have such a reading */
    uint64_t times;
    uint64_t shapes;
    uint64_t others;
    csv_example first; /* value with a mark, or with a day and month to tell apart */
    csv_example other; /* the first that has no reading */
    double least[2];   /* of a coordinate, with a decimal point and a decimal comma */
    double greatest[2];
    geo_facts geometry; /* of all its WKT, with the first shape and system */
    bool has_several_shapes;
} csv_tally;

typedef enum csv_origin {
    CSV_FROM_FIELD,
    CSV_FROM_COORDINATES,
    CSV_FROM_TIME_PARTS
} csv_origin;

/* How a column of the table is made. */
typedef struct csv_recipe {
    csv_origin origin;
    int field;
    unsigned order; /* of its dates */
} csv_recipe;

struct csv_file {
    row_stream stream;
    const char *path;
    const char *name;
    const arraydb_import_options *options;

    /* From the header */
    uint8_t separator;
    int width;
    const char **names; /* NULL for an empty one */
    size_t start;       /* of the first row, in the text */
    uint64_t start_line;
    int x; /* fields, or -1 */
    int y;
    int time_parts[CSV_TIME_PARTS];
    int time_part_count;

    /* From the first pass */
    uint64_t size; /* of the rows, without any totals below them; UINT64_MAX for all */
    csv_tally *tallies;
    bool quotes_all; /* so "" is a null, and "1" a number */
    char mark;
    geo_box bounds;
    arraydb_column *columns;
    csv_recipe *recipes;

    /* The second pass */
    arena reading;
    struct csv_pass *pass;
    struct csv_output *outputs;
    size_t next_output;
    size_t output_count;
    bool has_ended;
};

/* ---- csv_pass.c: one trip through a file's rows ---- */

typedef struct csv_pass csv_pass;

/* Works on one chunk. `slot` is below csv_pass_slots(), and no two at once share it. */
typedef int (*csv_task)(worker *w, void *job, size_t slot, csv_cursor *rows);

INTERNAL int csv_pass_start(worker *w, arena *a, const csv_file *file, csv_pass **out);
INTERNAL size_t csv_pass_slots(const csv_pass *pass);
INTERNAL double csv_pass_progress(const csv_pass *pass);

/* Gives the next chunks to the first *count slots, in order. There are none only at the end. */
INTERNAL int csv_pass_run(worker *w, csv_pass *pass, csv_task task, void *job, size_t *count);

/* ---- The steps of csv_open(), which each fill in their part of the file ---- */

INTERNAL int csv_read_header(worker *w, arena *a, csv_file *file);
INTERNAL int csv_find_roles(worker *w, csv_file *file);
INTERNAL int csv_survey(worker *w, arena *a, csv_file *file);
INTERNAL int csv_plan(worker *w, arena *a, csv_file *file);

/* ---- csv_totals.c ---- */

INTERNAL bool csv_names_totals(const csv_field *fields, size_t count);

/* Whether the last row, which starts at an offset, has the sum of some column above it. */
INTERNAL int csv_check_totals(worker *w, const csv_file *file, uint64_t offset, bool *are_sums);

/* Whether a name is one of some words, but for its case, punctuation and a unit in brackets. */
INTERNAL bool csv_name_is(const char *name, const char *words);

#endif
