/* core.h: the module arraydb._core, which turns Python's values into the C API's and back.
 *
 * P1. One call at a time uses a handle. Another thread's call, or one from a signal handler or a
 *     callback meanwhile, raises an exception; so nothing in use can be closed.
 * P2. Whatever may take long runs without the GIL, on memory that the call has borrowed. */
#ifndef PYTHON_CORE_H
#define PYTHON_CORE_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "../../arraydb.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <string.h>

typedef struct core_handle {
    PyObject base;
    arraydb *db;    /* NULL once it is closed */
    sqlite3 *sql;   /* NULL until a call needs it */
    bool is_inside; /* a transaction that began without `sql` */
    bool is_busy;
    bool takes_signals;   /* the call is on the main thread */
    uint64_t signal_time; /* when it last looked for one */
    PyObject *borrowed;   /* a list of what must outlast the call */
    sqlite3_str *notices; /* a line each */
} core_handle;

#define CORE_WITHOUT_GIL(statement)                  \
    do {                                             \
        PyThreadState *thread = PyEval_SaveThread(); \
        statement;                                   \
        PyEval_RestoreThread(thread);                \
    } while (0)

/* Around each call. core_leave() takes over `result`, and returns it unless there is an exception
 * or rc is an error of the library's. NULL stands for None. */
bool core_enter(core_handle *h);
bool core_enter_without_sql(core_handle *h);
PyObject *core_leave(core_handle *h, int rc, PyObject *result);

/* Raises the exception for a code, unless one is raised already. */
void core_raise(int code, const char *message, int offset);

/* The bytes of an object until core_leave(), or NULL for None. `size` may be NULL. After a failure
 * an exception is set, so a caller borrows all that it needs and then asks PyErr_Occurred(). */
void *core_borrow(core_handle *h, PyObject *object, size_t *size);

/* The same for an object that must have just `size` bytes, since the library takes that on trust.
 */
void *core_borrow_sized(core_handle *h, PyObject *object, size_t size);

/* Zeroed memory until core_leave(), likewise. */
void *core_allocate(core_handle *h, size_t count, size_t size);

/* These take over `item`, and pass a NULL on: after a failure they free the list and return NULL.
 */
PyObject *core_push(PyObject *list, PyObject *item);
PyObject *core_text(const char *text, size_t size);

/* ---- Schemas, as in arraydb/schema.py ---- */

PyObject *schema_outline(const arraydb_schema *schema);
PyObject *schema_to_python(const arraydb_schema *schema);
size_t schema_nulls_size(const arraydb_schema *schema, size_t cell_bytes);
bool schema_read_box(PyObject *origin, PyObject *shape, arraydb_box *out);

/* ---- The methods of a handle ---- */

typedef PyObject *core_method(core_handle *h, PyObject *arguments);

core_method handle_close, handle_option, handle_wait, handle_inspect;
core_method handle_import, handle_export, handle_plot, handle_backup, handle_check, handle_compact;
core_method arrays_names, arrays_create, arrays_describe, arrays_drop, arrays_resize;
core_method arrays_gather, arrays_scatter, slices_move, arrays_append, arrays_coordinates;
core_method query_run, sql_run;
core_method tables_create, tables_describe, tables_append, tables_search;

/* The type Turn, which is given the type Handle to check its arguments. */
PyObject *turn_new_type(PyObject *handle_type);

int handle_open(PyObject *self, PyObject *arguments, PyObject *keywords);
int handle_connect(core_handle *h); /* gives a code of SQLite's */
void handle_free(PyObject *self);
PyObject *handle_set_main_thread(PyObject *module, PyObject *ident);

#endif
