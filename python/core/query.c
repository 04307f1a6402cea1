/* query.c: runs statements of the array language. */
#include "core.h"

typedef struct query_job {
    core_handle *h;
    PyObject *parameters;
    PyObject *allocate; /* takes a schema, and gives cells, nulls, coordinates and more */
    arraydb_stmt *stmt;
    int rc;
} query_job;

static bool query_is_going(const query_job *job) {
    return job->rc == ARRAYDB_OK && !PyErr_Occurred();
}

/* ---- Parameters ---- */

static int query_bind_array(query_job *job, int index, PyObject *value) {
    int type;
    PyObject *origin;
    PyObject *shape;
    PyObject *given[2];
    arraydb_box domain;
    if (!PyArg_ParseTuple(value, "iOOOO", &type, &origin, &shape, &given[0], &given[1]) ||
        !schema_read_box(origin, shape, &domain)) {
        return ARRAYDB_ERROR;
    }
    size_t size;
    const void *cells = core_borrow(job->h, given[0], &size);
    const uint8_t *nulls = core_borrow(job->h, given[1], NULL);
    return arraydb_bind_array(job->stmt, index, (arraydb_type)type, &domain, cells, size, nulls);
}

static int query_bind(query_job *job, int index, PyObject *value) {
    if (value == Py_None) return arraydb_bind_null(job->stmt, index);
    if (PyLong_Check(value)) return arraydb_bind_int64(job->stmt, index, PyLong_AsLongLong(value));
    if (PyFloat_Check(value)) return arraydb_bind_double(job->stmt, index, PyFloat_AsDouble(value));
    if (PyTuple_Check(value)) return query_bind_array(job, index, value);
    const char *text;
    if (PyUnicode_Check(value)) {
        return PyArg_Parse(value, "s", &text) ? arraydb_bind_text(job->stmt, index, text)
                                              : ARRAYDB_ERROR;
    }
    size_t size;
    const void *bytes = core_borrow(job->h, value, &size);
    return arraydb_bind_blob(job->stmt, index, bytes, size);
}

static void query_bind_all(query_job *job) {
    int count = arraydb_bind_count(job->stmt);
    if (count > PyTuple_Size(job->parameters)) {
        core_raise(ARRAYDB_ERROR, "the query has more parameters than were given", -1);
    }
    for (int i = 0; i < count && query_is_going(job); i++) {
        job->rc = query_bind(job, i + 1, PyTuple_GetItem(job->parameters, i));
    }
}

/* ---- Results ---- */

static void query_read_coordinates(query_job *job, int column, const arraydb_box *domain,
                                   PyObject *list) {
    for (int axis = 0; axis < PyList_Size(list) && query_is_going(job); axis++) {
        double *numbers = core_borrow(job->h, PyList_GetItem(list, axis), NULL);
        if (!numbers) continue;
        CORE_WITHOUT_GIL(job->rc = arraydb_column_coordinates(
                             job->stmt, column, axis, domain->lo[axis], domain->hi[axis], numbers));
    }
}

static PyObject *query_read_array(query_job *job, int column) {
    const arraydb_schema *schema = arraydb_column_schema(job->stmt, column);
    PyObject *result = PyObject_CallFunction(job->allocate, "(N)", schema_to_python(schema));
    PyObject *given[4];
    if (!result || !PyArg_ParseTuple(result, "OOOO", &given[0], &given[1], &given[2], &given[3])) {
        return result;
    }
    size_t size;
    void *cells = core_borrow(job->h, given[0], &size);
    uint8_t *nulls = core_borrow_sized(job->h, given[1], schema_nulls_size(schema, size));
    if (query_is_going(job)) {
        CORE_WITHOUT_GIL(job->rc =
                             arraydb_column_read(job->stmt, column, NULL, cells, size, nulls));
    }
    query_read_coordinates(job, column, &schema->domain, given[2]);
    return result;
}

static PyObject *query_read_bytes(query_job *job, int column, bool is_text) {
    size_t size = 0;
    const char *bytes;
    CORE_WITHOUT_GIL(bytes = arraydb_column_blob(job->stmt, column, &size));
    if (!bytes) job->rc = ARRAYDB_ERROR;
    if (!bytes) return NULL;
    return is_text ? core_text(bytes, size) : PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
}

static PyObject *query_read_value(query_job *job, int column) {
    arraydb_type type = arraydb_column_type(job->stmt, column);
    switch (type) {
    case ARRAYDB_NULL:
        return Py_NewRef(Py_None);
    case ARRAYDB_ARRAY:
        return query_read_array(job, column);
    case ARRAYDB_TEXT:
    case ARRAYDB_BLOB:
        return query_read_bytes(job, column, type == ARRAYDB_TEXT);
    case ARRAYDB_BOOL:
        return PyBool_FromLong((long)arraydb_column_int64(job->stmt, column));
    case ARRAYDB_FLOAT32:
    case ARRAYDB_FLOAT64:
        return PyFloat_FromDouble(arraydb_column_double(job->stmt, column));
    case ARRAYDB_UINT64: {
        const char *digits = arraydb_column_text(job->stmt, column);
        return digits ? PyLong_FromString(digits, NULL, 10) : PyErr_NoMemory();
    }
    default:
        return PyLong_FromLongLong(arraydb_column_int64(job->stmt, column));
    }
}

static PyObject *query_read_rows(query_job *job) {
    PyObject *rows = PyList_New(0);
    while (query_is_going(job)) {
        int rc;
        CORE_WITHOUT_GIL(rc = arraydb_step(job->stmt));
        if (rc != ARRAYDB_ROW) {
            job->rc = rc == ARRAYDB_DONE ? ARRAYDB_OK : rc;
            break;
        }
        PyObject *row = PyList_New(0);
        for (int i = 0; query_is_going(job) && i < arraydb_column_count(job->stmt); i++) {
            row = core_push(row, query_read_value(job, i));
        }
        rows = core_push(rows, row);
    }
    return rows;
}

/* Gives the rows of the last statement. */
PyObject *query_run(core_handle *h, PyObject *arguments) {
    const char *text;
    query_job job = {.h = h};
    if (!PyArg_ParseTuple(arguments, "sOO", &text, &job.parameters, &job.allocate) ||
        !core_enter(h)) {
        return NULL;
    }
    PyObject *rows = PyList_New(0);
    for (const char *rest = text; query_is_going(&job) && *rest;) {
        int start = (int)(rest - text);
        job.rc = arraydb_prepare(h->db, rest, &job.stmt, &rest);
        if (job.stmt) {
            query_bind_all(&job);
            Py_XDECREF(rows);
            rows = query_is_going(&job) ? query_read_rows(&job) : NULL;
        }
        int offset = arraydb_error_offset(h->db);
        if (job.rc != ARRAYDB_OK) {
            core_raise(job.rc, arraydb_errmsg(h->db), offset < 0 ? -1 : start + offset);
        }
        arraydb_finalize(job.stmt);
    }
    return core_leave(h, ARRAYDB_OK, rows);
}
