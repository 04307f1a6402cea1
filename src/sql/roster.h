/* roster.h: eponymous tables whose rows are all made at the start of a scan. */
#ifndef SQL_ROSTER_H
#define SQL_ROSTER_H

#include "call.h"

typedef struct roster roster;

/* Results are SQLite's. */
typedef struct roster_kind {
    const char *name;
    const char *declaration;
    int column_count; /* any after these are CALL_ARGUMENT_COLUMNS */
    int (*fill)(roster *rows, sql_connection *connection, int count, sqlite3_value **arguments,
                char **message);
    /* NULL, or an xUpdate. The key of such a table is its first column. */
    int (*update)(sql_connection *connection, int count, sqlite3_value **values, char **message);
} roster_kind;

INTERNAL int roster_register(sql_connection *connection, const roster_kind *kind);

/* Each copies the next column's value. The scan fails if memory has run out. */
INTERNAL void roster_add(roster *rows, query_value value);
INTERNAL void roster_add_text(roster *rows, const char *text); /* accepts NULL */
INTERNAL void roster_add_integer(roster *rows, int64_t value);

#endif
