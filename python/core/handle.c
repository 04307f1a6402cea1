/* handle.c: opening and closing, Ctrl-C, and the calls about a whole file. */
#include "core.h"

#define HANDLE_SIGNAL_MICROSECONDS 50000
#define HANDLE_SQL_STEPS 10000 /* of SQLite's machine, between looks at the clock */

/* ---- Callbacks, which come without the GIL ---- */

static int handle_on_sql_progress(void *context) {
    core_handle *h = context;
    if (!h->takes_signals) return 0;
    const arraydb_os *os = arraydb_default_os();
    uint64_t now = os->now(os->context);
    if (now - h->signal_time < HANDLE_SIGNAL_MICROSECONDS) return 0;
    h->signal_time = now;
    PyGILState_STATE state = PyGILState_Ensure();
    bool stops = PyErr_Occurred() || PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return stops;
}

static int handle_on_progress(void *context, double share) {
    (void)share;
    return handle_on_sql_progress(context);
}

static void handle_on_notice(void *context, const char *text) {
    sqlite3_str_appendf(((core_handle *)context)->notices, "%s\n", text);
}

static int handle_on_report(void *context, const char *text) {
    sqlite3_str_appendf(context, "%s\n", text);
    return 0;
}

/* ---- Opening ---- */

static int handle_disconnect(core_handle *h) {
    sqlite3_close(h->sql);
    int rc = arraydb_close(h->db);
    h->sql = NULL;
    h->db = NULL;
    return rc;
}

int handle_connect(core_handle *h) {
    int rc = arraydb_sqlite_connect(h->db, &h->sql);
    if (h->sql) sqlite3_progress_handler(h->sql, HANDLE_SQL_STEPS, handle_on_sql_progress, h);
    return rc;
}

int handle_open(PyObject *self, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    core_handle *h = (core_handle *)self;
    const char *path;
    int flags;
    if (!PyArg_ParseTuple(arguments, "yi", &path, &flags)) return -1;
    if (h->borrowed) {
        core_raise(ARRAYDB_MISUSE, "a handle is opened only once", -1);
        return -1;
    }
    h->borrowed = PyList_New(0);
    if (!h->borrowed) return -1;
    h->notices = sqlite3_str_new(NULL);
    int rc;
    h->is_busy = true;
    CORE_WITHOUT_GIL(rc = arraydb_open(path, flags, &h->db));
    h->is_busy = false;
    if (rc != ARRAYDB_OK) {
        core_raise(rc, arraydb_errmsg(h->db), -1);
        handle_disconnect(h);
        return -1;
    }
    arraydb_progress(h->db, handle_on_progress, h);
    arraydb_notices(h->db, handle_on_notice, h);
    return 0;
}

PyObject *handle_close(core_handle *h, PyObject *arguments) {
    (void)arguments;
    if (!h->db && !h->is_busy) return Py_NewRef(Py_None);
    if (!core_enter_without_sql(h)) return NULL;
    int rc;
    CORE_WITHOUT_GIL(rc = handle_disconnect(h));
    if (rc != ARRAYDB_OK) core_raise(rc, "the last commits could not be made durable", -1);
    return core_leave(h, ARRAYDB_OK, NULL);
}

void handle_free(PyObject *self) {
    core_handle *h = (core_handle *)self;
    PyTypeObject *type = Py_TYPE(self);
    h->takes_signals = false;
    if (!h->is_busy) handle_disconnect(h); /* else a fork has left its call half done */
    sqlite3_free(sqlite3_str_finish(h->notices));
    Py_XDECREF(h->borrowed);
    PyObject_Free(self);
    Py_DECREF(type);
}

/* ---- The rest ---- */

PyObject *handle_option(core_handle *h, PyObject *arguments) {
    int option;
    long long value;
    if (!PyArg_ParseTuple(arguments, "iL", &option, &value) || !core_enter_without_sql(h))
        return NULL;
    int rc;
    CORE_WITHOUT_GIL(rc = arraydb_set_option(h->db, (arraydb_option)option, value));
    if (h->sql) sqlite3_busy_timeout(h->sql, (int)arraydb_get_option(h->db, ARRAYDB_BUSY_TIMEOUT));
    return core_leave(h, rc, NULL);
}

PyObject *handle_wait(core_handle *h, PyObject *arguments) {
    long long milliseconds;
    if (!PyArg_ParseTuple(arguments, "L", &milliseconds) || !core_enter_without_sql(h)) return NULL;
    int rc;
    CORE_WITHOUT_GIL(rc = arraydb_wait(h->db, milliseconds));
    return core_leave(h, rc == ARRAYDB_BUSY ? ARRAYDB_OK : rc, PyBool_FromLong(rc == ARRAYDB_OK));
}

/* Takes the words that would follow ".import". */
PyObject *handle_import(core_handle *h, PyObject *arguments) {
    if (!core_enter(h)) return NULL;
    int count = (int)PyTuple_Size(arguments);
    char **words = core_allocate(h, (size_t)count, sizeof *words);
    for (int i = 0; words && i < count; i++) {
        if (!PyArg_Parse(PyTuple_GetItem(arguments, i), "y", &words[i])) words = NULL;
    }
    arraydb_import_command command;
    int rc = words ? arraydb_import_parse(words, count, &command) : ARRAYDB_ERROR;
    if (words && rc != ARRAYDB_OK) core_raise(rc, command.error, -1);
    if (rc == ARRAYDB_OK) {
        CORE_WITHOUT_GIL(rc = arraydb_import_files(h->db, command.paths, command.path_count,
                                                   command.name, &command.options));
    }
    return core_leave(h, rc, NULL);
}

static PyObject *handle_write_file(core_handle *h, PyObject *arguments,
                                   int (*write)(arraydb *, const char *, const char *)) {
    const char *path;
    const char *query;
    if (!PyArg_ParseTuple(arguments, "ys", &path, &query) || !core_enter(h)) return NULL;
    int rc;
    CORE_WITHOUT_GIL(rc = write(h->db, path, query));
    return core_leave(h, rc, NULL);
}

PyObject *handle_export(core_handle *h, PyObject *arguments) {
    return handle_write_file(h, arguments, arraydb_export);
}

PyObject *handle_plot(core_handle *h, PyObject *arguments) {
    return handle_write_file(h, arguments, arraydb_plot);
}

PyObject *handle_backup(core_handle *h, PyObject *arguments) {
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path) || !core_enter(h)) return NULL;
    int rc;
    CORE_WITHOUT_GIL(rc = arraydb_backup(h->db, path));
    return core_leave(h, rc, NULL);
}

PyObject *handle_check(core_handle *h, PyObject *arguments) {
    (void)arguments;
    if (!core_enter(h)) return NULL;
    sqlite3_str *problems = sqlite3_str_new(NULL);
    int rc;
    CORE_WITHOUT_GIL(rc = arraydb_check(h->db, handle_on_report, problems));
    char *lines = sqlite3_str_finish(problems);
    if (rc == ARRAYDB_CORRUPT && lines) core_raise(rc, lines, -1);
    sqlite3_free(lines);
    return core_leave(h, rc, NULL);
}

PyObject *handle_inspect(core_handle *h, PyObject *arguments) {
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path) || !core_enter(h)) return NULL;
    sqlite3_str *report = sqlite3_str_new(NULL);
    int rc;
    CORE_WITHOUT_GIL(rc = arraydb_inspect(h->db, path, handle_on_report, report));
    char *lines = sqlite3_str_finish(report);
    PyObject *text = core_text(lines ? lines : "", lines ? strlen(lines) : 0);
    sqlite3_free(lines);
    return core_leave(h, rc, text);
}

PyObject *handle_compact(core_handle *h, PyObject *arguments) {
    (void)arguments;
    if (!core_enter(h)) return NULL;
    int rc;
    CORE_WITHOUT_GIL(rc = arraydb_compact(h->db));
    return core_leave(h, rc, NULL);
}
