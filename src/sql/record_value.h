/* record_value.h: the columns of rows as SQL declares, shows and gives them. */
#ifndef SQL_RECORD_VALUE_H
#define SQL_RECORD_VALUE_H

#include "sql.h"

#include "../format/row.h"
#include "../format/text.h"

/* ---- Declarations ---- */

/* The type that the first word of a declaration stands for, or ARRAYDB_NULL. `shape` may be NULL.
 */
INTERNAL arraydb_type record_type_named(const char *declared, arraydb_shape *shape);

/* Appends the columns of a CREATE TABLE, with the affinities and collations that their types need.
 */
INTERNAL void record_declare(sqlite3_str *out, const arraydb_column *columns, int count);

/* ---- Values. Results are arraydb's, except from record_bind(). ---- */

INTERNAL void record_result(sqlite3_context *context, const arraydb_table *table, int column,
                            const arraydb_values *values, size_t row);
INTERNAL void record_result_value(sqlite3_context *context, arraydb_type type,
                                  const row_value *value);
INTERNAL int record_bind(sqlite3_stmt *stmt, const arraydb_table *table, int column,
                         const arraydb_values *values, size_t row);

/* A value in one of SQLite's five classes. */
typedef struct record_cell {
    int kind;
    number number;
    span bytes;
} record_cell;

/* Its bytes last as long as the value. */
INTERNAL int record_cell_of(worker *w, sqlite3_value *value, record_cell *out);

/* The same as a column of a type holds it, with a time as an integer, or an error if that would
 * lose anything. A geometry is not inspected. New bytes are appended to `spare`. */
INTERNAL int record_convert(worker *w, sqlite3_value *value, arraydb_type type, buffer *spare,
                            record_cell *out);

/* Spells a number so that it reads back exactly. */
INTERNAL span record_spell(const record_cell *cell, char text[TEXT_NUMBER_SIZE]);

#endif
