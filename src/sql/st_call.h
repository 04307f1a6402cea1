/* st_call.h: how an ST_ function is declared and called.
 *
 * Each is a row in a table. One dispatcher checks and decodes the arguments by the row's signature,
 * gives NULL if any is NULL, and turns a failure into SQLite's. */
#ifndef SQL_ST_CALL_H
#define SQL_ST_CALL_H

#include "st.h"

#include "../format/projection.h"

#define ST_MOST_ARGUMENTS 5
#define ST_MOST_AGGREGATES 8
#define ST_PREPARED_LISTS 1024
#define ST_FLAGS (SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS)

typedef struct st_geometry {
    span wkb;
    geo_facts facts;
} st_geometry;

typedef struct st_call {
    sqlite3_context *context;
    st_state *state;
    worker *w;
    int option;
    int count;
    sqlite3_value **values;
    st_geometry geometries[2];         /* these two are by the number of the argument */
    double numbers[ST_MOST_ARGUMENTS]; /* 0 for one that is left out */
    buffer *out;                       /* empty, for the result */
} st_call;

typedef struct st_function {
    const char *name;
    /* A letter for each argument: g a geometry, n a finite number, i an integer, t text, v any
     * value, and ? any value or NULL. Those after a | may be left out. */
    const char *signature;
    int (*run)(st_call *c); /* returns an arraydb status, and may leave scratch memory taken */
    int option;
} st_function;

/* Each ends with a row that has no name. */
INTERNAL const st_function *st_constructors(void);
INTERNAL const st_function *st_accessors(void);
INTERNAL const st_function *st_operations(void);
INTERNAL const st_function *st_relations(void);
INTERNAL const st_function *st_courses(void);

/* The user data of a function. */
typedef struct st_binding {
    st_state *state;
    const st_function *function;
} st_binding;

struct st_state {
    int references;
    sql_connection *connection; /* or NULL */
    runtime runtime;
    buffer spares[2]; /* for arguments that are text */
    buffer out;
    st_binding *bindings;
    size_t binding_count;

    /* of st_prepared.c */
    struct st_prepared *prepared[ST_PREPARED_LISTS];
    struct st_prepared *constants[2];
    size_t prepared_size;
    uintptr_t serial;

    /* of st_operation.c */
    arena transform_arena;
    struct st_transform *transforms;
};

/* A binding that holds a reference to the state, for st_unbind(). */
INTERNAL st_binding *st_bind(st_state *state, const st_function *function);
INTERNAL void st_unbind(void *binding);

/* Names the rows of record tables from which the arguments of a failed call came. It returns rc. */
INTERNAL int st_blame(st_state *state, int count, sqlite3_value **values, int rc);

/* Makes a failure SQLite's, and frees memory that is too much to keep for the next call. */
INTERNAL void st_finish(sqlite3_context *context, const st_binding *binding, int rc);

/* Decodes an argument that was declared as any value. */
INTERNAL int st_decode(st_call *c, int argument, char letter);

/* Refuses a geometry argument of another shape. */
INTERNAL int st_require_shape(st_call *c, int argument, arraydb_shape shape);

/* These give what is in c->out if rc is ARRAYDB_OK, and return a status. The last first inspects
 * it, and checks it against its system. */
INTERNAL int st_give_geometry(st_call *c, int rc);
INTERNAL int st_give_text(st_call *c, int rc);
INTERNAL int st_give_checked(st_call *c, int rc);

/* The box as a polygon, or as a line or a point if it has no area. */
INTERNAL int st_write_extent(worker *w, const geo_box *b, int srid, buffer *out);

/* ---- Aggregates, and their forms of two arguments ---- */

INTERNAL int st_register_aggregates(sqlite3 *db, st_state *state);
INTERNAL int st_collect_pair(st_call *c);
INTERNAL int st_make_line_pair(st_call *c);

/* ---- The first two arguments, one of them prepared ---- */

typedef struct st_pair {
    const geo_index *index;
    int prepared; /* which argument that is */
    span other;
} st_pair;

/* The pair lasts until the end of the call. */
INTERNAL int st_prepare_pair(st_call *c, st_pair *out);
INTERNAL void st_forget_prepared(st_state *state);

#endif
