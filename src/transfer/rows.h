/* rows.h: record tables and ordinary tables to and from other files. */
#ifndef TRANSFER_ROWS_H
#define TRANSFER_ROWS_H

#include "../format/csv.h"
#include "../format/vector.h"
#include "../format/unzip.h"
#include "../array/array.h"
#include "wildcard.h"

/* ---- For import.c and export.c ---- */

/* Whether a file that is no grid has the content of a table or of features. */
INTERNAL int transfer_recognise_rows(worker *w, const char *path, bool *has_rows);

INTERNAL int transfer_import_rows(worker *w, array_txn txn, const wildcard_list *files,
                                  const char *name, const arraydb_import_options *options);

/* Tells of each layer as "name|shape|count|columns". */
INTERNAL int transfer_inspect_rows(worker *w, arena *a, const char *path, arraydb_reporter report,
                                   void *context);

/* Does nothing, and clears *has_rows, if it is for an array: by the extension, or by the text. */
INTERNAL int transfer_export_rows(worker *w, arena *a, array_txn txn, const char *path,
                                  const char *text, bool *has_rows);

/* Whether any word of a text is the name of an array or a collection. */
INTERNAL int transfer_names_array(worker *w, array_txn txn, const char *text, bool *found);

/* ---- file_rows.c: a file of rows in any format ---- */

typedef struct tabular_file {
    const char *path;
    bool is_csv;
    bool is_gzipped;
    bool is_zipped_csv;
    vector_format format; /* unless it is CSV */
    csv_file *csv;        /* one of these two, while it is open */
    vector_file *features;
} tabular_file;

/* One table in a file. */
typedef struct tabular_layer {
    row_stream *rows;
    geo_box bounds; /* if the file states no system */
    bool is_stated; /* the table's system is the file's, be it a plane */
    int64_t count;  /* or -1 */
} tabular_layer;

/* Tells the format, and refuses a file that has none of ours. */
INTERNAL int tabular_identify(worker *w, const char *path, tabular_file *out);

/* A CSV file holds nothing open, so any number can wait in one arena. */
INTERNAL int tabular_open(worker *w, arena *a, const arraydb_import_options *options,
                          tabular_file *file);

/* The layer of a name, or else -1 after a description of those that there are. */
INTERNAL int tabular_find_layer(worker *w, const tabular_file *file, const char *name);

/* Its rows last until the file is started again. A CSV file is started only once. */
INTERNAL int tabular_start(worker *w, const tabular_file *file, const vector_request *request,
                           tabular_layer *out);

/* Gives a table the system that the user states, or one for bounds that state none. */
INTERNAL int tabular_choose_system(worker *w, int srid, bool is_stated, const geo_box *bounds,
                                   arraydb_table *table);

/* ---- zipped_rows.c ---- */

/* Those of the members that are its CSV files; NULL if it has none, or has features. */
INTERNAL const char *tabular_zipped_extensions(const unzip_archive *zip);
INTERNAL bool tabular_is_zipped(const plugin_member *member, const char *extensions);

/* Opens the only one, or that which the option `variable` names. */
INTERNAL int tabular_open_zipped(worker *w, arena *a, const arraydb_import_options *options,
                                 tabular_file *file);

/* ---- merge_rows.c: the same layer of several files as one stream ---- */

typedef struct tabular_part {
    tabular_file file;
    const char *layer; /* NULL for the first */
} tabular_part;

/* Its columns are those of `target`, found by name; or with NULL all that the files have, each
 * in a type that holds all its values. A file may be open already. */
INTERNAL int tabular_merge(worker *w, arena *a, tabular_part *parts, size_t count,
                           const arraydb_import_options *options, const arraydb_table *target,
                           row_stream **out);

/* ---- external_rows.c ---- */

INTERNAL int tabular_register(worker *w, arena *a, array_txn txn, const char *path,
                              const char *name, const arraydb_import_options *options);

/* ---- order_rows.c ---- */

/* The same rows in the order of their ids, if they fit a part of the budget, and then
 * tabular_rewind() starts them again and returns true. */
INTERNAL int tabular_order(worker *w, arena *a, row_stream *rows, row_stream **out);
INTERNAL bool tabular_rewind(row_stream *ordered);

#endif
