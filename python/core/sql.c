/* sql.c: runs SQL on the handle's connection. */
#include "core.h"

#define SQL_BATCH_BYTES (1 << 20)
#define SQL_STALE ": call arraydb_refresh()"

typedef struct sql_job {
    core_handle *h;
    sqlite3_stmt *stmt;
    PyObject *adapt; /* turns any other parameter into one that SQLite takes */
    PyObject *rows;
    bool may_refresh;
    bool is_stale; /* the statement met a table whose array or records have been made anew */
} sql_job;

static void sql_check(sql_job *job, int rc) {
    if (rc == SQLITE_OK || rc == SQLITE_ROW || rc == SQLITE_DONE) return;
    job->is_stale = job->may_refresh && strstr(sqlite3_errmsg(job->h->sql), SQL_STALE);
    if (job->is_stale) return;
    core_raise(rc & 0xff, sqlite3_errmsg(job->h->sql), sqlite3_error_offset(job->h->sql));
}

/* ---- Parameters ---- */

static bool sql_is_plain(PyObject *value) {
    return value == Py_None || PyLong_Check(value) || PyFloat_Check(value) ||
           PyUnicode_Check(value) || PyBytes_Check(value);
}

static int sql_bind_plain(sqlite3_stmt *stmt, int index, PyObject *value) {
    if (value == Py_None) return sqlite3_bind_null(stmt, index);
    if (PyLong_Check(value)) return sqlite3_bind_int64(stmt, index, PyLong_AsLongLong(value));
    if (PyFloat_Check(value)) return sqlite3_bind_double(stmt, index, PyFloat_AsDouble(value));
    const char *bytes;
    Py_ssize_t size;
    if (!PyArg_Parse(value, "s#", &bytes, &size)) return SQLITE_ERROR;
    if (PyBytes_Check(value)) {
        return sqlite3_bind_blob64(stmt, index, bytes, (size_t)size, SQLITE_TRANSIENT);
    }
    return sqlite3_bind_text64(stmt, index, bytes, (size_t)size, SQLITE_TRANSIENT, SQLITE_UTF8);
}

static PyObject *sql_parameter(sqlite3_stmt *stmt, int index, PyObject *given) {
    if (!PyDict_Check(given)) return PySequence_GetItem(given, index - 1);
    const char *name = sqlite3_bind_parameter_name(stmt, index);
    return PyMapping_GetItemString(given, name ? name + 1 : "?");
}

static void sql_bind(sql_job *job, PyObject *given) {
    int count = sqlite3_bind_parameter_count(job->stmt);
    if (count > 0 && !PyDict_Check(given) && PySequence_Size(given) != count) {
        core_raise(ARRAYDB_ERROR, "the statement has another number of parameters", -1);
    }
    for (int index = 1; index <= count && !PyErr_Occurred(); index++) {
        PyObject *value = sql_parameter(job->stmt, index, given);
        PyObject *plain = value && !sql_is_plain(value)
                              ? PyObject_CallFunctionObjArgs(job->adapt, value, NULL)
                              : Py_XNewRef(value);
        if (plain) sql_check(job, sql_bind_plain(job->stmt, index, plain));
        Py_XDECREF(plain);
        Py_XDECREF(value);
    }
}

/* ---- Results ---- */

/* One value of a batch. The bytes of a text or blob follow it. */
typedef struct sql_value {
    int type;
    int size;
    union {
        sqlite3_int64 integer;
        double real;
    };
} sql_value;

/* Runs without the GIL. Taking that back for each row would starve the other threads. */
static int sql_fill_batch(sqlite3_stmt *stmt, sqlite3_str *batch) {
    int rc = SQLITE_ROW;
    while (sqlite3_str_length(batch) < SQL_BATCH_BYTES && sqlite3_str_errcode(batch) == SQLITE_OK &&
           (rc = sqlite3_step(stmt)) == SQLITE_ROW) {
        for (int column = 0; column < sqlite3_column_count(stmt); column++) {
            sql_value value = {.type = sqlite3_column_type(stmt, column)};
            const char *bytes = NULL;
            if (value.type == SQLITE_INTEGER) {
                value.integer = sqlite3_column_int64(stmt, column);
            } else if (value.type == SQLITE_FLOAT) {
                value.real = sqlite3_column_double(stmt, column);
            } else if ((bytes = sqlite3_column_blob(stmt, column))) {
                value.size = sqlite3_column_bytes(stmt, column);
            }
            sqlite3_str_append(batch, (const char *)&value, sizeof value);
            if (bytes) sqlite3_str_append(batch, bytes, value.size);
        }
    }
    return rc;
}

static PyObject *sql_take_value(const char **at) {
    sql_value value;
    memcpy(&value, *at, sizeof value);
    const char *bytes = *at + sizeof value;
    *at = bytes + value.size;
    if (value.type == SQLITE_NULL) return Py_NewRef(Py_None);
    if (value.type == SQLITE_INTEGER) return PyLong_FromLongLong(value.integer);
    if (value.type == SQLITE_FLOAT) return PyFloat_FromDouble(value.real);
    if (value.type == SQLITE_TEXT) return core_text(bytes, (size_t)value.size);
    return PyBytes_FromStringAndSize(bytes, value.size);
}

static void sql_take_batch(sql_job *job, sqlite3_str *batch) {
    if (sqlite3_str_errcode(batch) != SQLITE_OK) PyErr_NoMemory();
    const char *at = sqlite3_str_value(batch);
    const char *end = at ? at + sqlite3_str_length(batch) : NULL;
    int count = sqlite3_column_count(job->stmt);
    while (at != end && !PyErr_Occurred()) {
        PyObject *row = PyTuple_New(count);
        for (int column = 0; row && column < count; column++) {
            PyObject *value = sql_take_value(&at);
            if (!value || PyTuple_SetItem(row, column, value) != 0) Py_CLEAR(row);
        }
        job->rows = core_push(job->rows, row);
    }
    sqlite3_str_reset(batch);
}

/* The name and the declared type of each. */
static PyObject *sql_columns(sqlite3_stmt *stmt) {
    PyObject *columns = PyList_New(0);
    for (int i = 0; columns && i < sqlite3_column_count(stmt); i++) {
        columns = core_push(columns, Py_BuildValue("zz", sqlite3_column_name(stmt, i),
                                                   sqlite3_column_decltype(stmt, i)));
    }
    return columns;
}

/* ---- Running ---- */

static void sql_step_all(sql_job *job) {
    sqlite3_str *batch = sqlite3_str_new(NULL);
    int rc = SQLITE_ROW;
    while (rc == SQLITE_ROW && !PyErr_Occurred()) {
        CORE_WITHOUT_GIL(rc = sql_fill_batch(job->stmt, batch));
        sql_check(job, rc);
        if (!PyErr_Occurred() && PyErr_CheckSignals() == 0) sql_take_batch(job, batch);
    }
    sqlite3_free(sqlite3_str_finish(batch));
    sqlite3_reset(job->stmt);
}

static void sql_run_for_each(sql_job *job, PyObject *parameter_sets) {
    PyObject *iterator = PyObject_GetIter(parameter_sets);
    while (iterator && !job->is_stale && !PyErr_Occurred()) {
        PyObject *given = PyIter_Next(iterator);
        if (!given) break;
        sql_bind(job, given);
        Py_DECREF(given);
        if (!PyErr_Occurred()) sql_step_all(job);
        job->may_refresh = false; /* a second try would repeat this set */
    }
    Py_XDECREF(iterator);
}

static void sql_refresh(sql_job *job) {
    (void)sqlite3_exec(job->h->sql, "SELECT arraydb_refresh()", NULL, NULL, NULL);
}

/* The tables NAME_cells and the stored functions are looked for only when a name is missing. */
static int sql_prepare(sql_job *job, const char *text, const char **rest) {
    sqlite3 *sql = job->h->sql;
    job->may_refresh = !job->is_stale;
    if (job->is_stale) sql_refresh(job);
    job->is_stale = false;
    int rc = sqlite3_prepare_v2(sql, text, -1, &job->stmt, rest);
    if (rc != SQLITE_ERROR || !job->may_refresh) return rc;
    job->may_refresh = false;
    sql_refresh(job);
    return sqlite3_prepare_v2(sql, text, -1, &job->stmt, rest);
}

/* Runs each statement for each set of parameters, and gives the columns and rows of the last. */
PyObject *sql_run(core_handle *h, PyObject *arguments) {
    const char *text;
    PyObject *parameter_sets;
    sql_job job = {.h = h};
    if (!PyArg_ParseTuple(arguments, "sOO", &text, &parameter_sets, &job.adapt) || !core_enter(h)) {
        return NULL;
    }
    PyObject *result = Py_BuildValue("[][]");
    while (*text && !PyErr_Occurred()) {
        const char *start = text;
        int rc;
        CORE_WITHOUT_GIL(rc = sql_prepare(&job, text, &text));
        sql_check(&job, rc);
        if (!job.stmt) continue;
        job.rows = PyList_New(0);
        if (job.rows) sql_run_for_each(&job, parameter_sets);
        Py_CLEAR(result);
        if (!PyErr_Occurred()) result = Py_BuildValue("NO", sql_columns(job.stmt), job.rows);
        Py_XDECREF(job.rows);
        sqlite3_finalize(job.stmt);
        if (job.is_stale) text = start;
    }
    return core_leave(h, ARRAYDB_OK, result);
}
