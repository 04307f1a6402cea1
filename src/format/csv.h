/* csv.h: tables as CSV and TSV text. doc/files-records.md gives the rules.
 *
 * A file is read twice, each time in chunks on all cores: first to learn its columns' types from
 * every value, and then to convert it. */
#ifndef FORMAT_CSV_H
#define FORMAT_CSV_H

#include "row.h"
#include "sink.h"

typedef struct csv_file csv_file;

/* Whether the first bytes of a file could be text. */
INTERNAL bool csv_recognise(span head);

/* Makes the first pass. It borrows the path, the name that the user knows it by and the options,
 * and keeps the file open only while it is being read. The table's srid is 0 unless the file states
 * one. */
INTERNAL int csv_open(worker *w, arena *a, const char *path, const char *name,
                      const arraydb_import_options *options, csv_file **out);
INTERNAL row_stream *csv_rows(csv_file *file);
INTERNAL geo_box csv_bounds(const csv_file *file);

/* Whether a column of the table is text only because it has no value that could tell. */
INTERNAL bool csv_is_vacant(const csv_file *file, int column);

/* Has a column given as the text in the file, if it is one of the file's own. */
INTERNAL void csv_keep_text(csv_file *file, int column);

/* Has a vacant column given as numbers, so that NA is a null. */
INTERNAL void csv_expect_numbers(csv_file *file, int column);

/* Whether a text is one of the words for a missing number, such as NA. */
INTERNAL bool csv_is_missing(span text);

/* The length of the part of a text that is UTF-8. */
INTERNAL size_t csv_valid_size(span text);

/* As arraydb_csv_field(). */
INTERNAL size_t csv_write_field(span text, const char *separator, uint8_t *out);
INTERNAL void csv_put_text(worker *w, span text, buffer *out);

INTERNAL int csv_write(worker *w, row_stream *rows, char separator, sink out);

#endif
