/* module.c: the module's table of contents, and what its methods share. */
#include "core.h"

/* ---- The frame of a call ---- */

static unsigned long core_main_thread;

PyObject *handle_set_main_thread(PyObject *module, PyObject *ident) {
    (void)module;
    core_main_thread = PyLong_AsUnsignedLong(ident);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *core_call_errors(const char *function, PyObject *arguments) {
    PyObject *errors = arguments ? PyImport_ImportModule("arraydb.errors") : NULL;
    PyObject *result = errors ? PyObject_CallMethod(errors, function, "O", arguments) : NULL;
    Py_XDECREF(errors);
    Py_XDECREF(arguments);
    return result;
}

void core_raise(int code, const char *message, int offset) {
    if (PyErr_Occurred()) return;
    PyObject *text = core_text(message, strlen(message));
    Py_XDECREF(core_call_errors("raise_error", Py_BuildValue("iNi", code, text, offset)));
}

bool core_enter_without_sql(core_handle *h) {
    if (!h->db || h->is_busy) {
        core_raise(ARRAYDB_MISUSE,
                   h->db ? "the database is in the middle of a call" : "the database is closed",
                   -1);
        return false;
    }
    h->is_busy = true;
    h->takes_signals = PyThread_get_thread_ident() == core_main_thread;
    return true;
}

bool core_enter(core_handle *h) {
    if (!core_enter_without_sql(h)) return false;
    int rc = SQLITE_OK;
    if (!h->sql) CORE_WITHOUT_GIL(rc = handle_connect(h));
    if (rc == SQLITE_OK) return true;
    h->is_busy = false;
    core_raise(rc & 0xff,
               h->is_inside ? "the database is in the middle of a call" : sqlite3_errstr(rc), -1);
    return false;
}

static void core_give_notices(core_handle *h) {
    const char *lines = sqlite3_str_value(h->notices);
    if (!lines) return;
    PyObject *text = core_text(lines, strlen(lines));
    sqlite3_str_reset(h->notices);
    Py_XDECREF(core_call_errors("give_notices", Py_BuildValue("(N)", text)));
}

PyObject *core_leave(core_handle *h, int rc, PyObject *result) {
    if (rc != ARRAYDB_OK) core_raise(rc, arraydb_errmsg(h->db), arraydb_error_offset(h->db));
    PyList_SetSlice(h->borrowed, 0, PY_SSIZE_T_MAX, NULL);
    h->is_busy = false;
    if (!PyErr_Occurred()) core_give_notices(h);
    if (!PyErr_Occurred()) return result ? result : Py_NewRef(Py_None);
    sqlite3_str_reset(h->notices);
    Py_XDECREF(result);
    return NULL;
}

/* ---- Memory ---- */

void *core_borrow(core_handle *h, PyObject *object, size_t *size) {
    if (size) *size = 0;
    if (object == Py_None || PyErr_Occurred()) return NULL;
    /* While the view lives, the object can be neither freed nor resized. */
    PyObject *view = PyMemoryView_FromObject(object);
    Py_buffer buffer;
    bool ok = view && PyList_Append(h->borrowed, view) == 0 &&
              PyObject_GetBuffer(view, &buffer, PyBUF_SIMPLE) == 0;
    Py_XDECREF(view);
    if (!ok) return NULL;
    void *bytes = buffer.buf;
    if (size) *size = (size_t)buffer.len;
    PyBuffer_Release(&buffer);
    return bytes;
}

void *core_borrow_sized(core_handle *h, PyObject *object, size_t size) {
    size_t found;
    void *bytes = core_borrow(h, object, &found);
    if (!bytes || found == size) return bytes;
    core_raise(ARRAYDB_MISUSE, "a buffer does not have the size of what it is to hold", -1);
    return NULL;
}

void *core_allocate(core_handle *h, size_t count, size_t size) {
    if (PyErr_Occurred()) return NULL;
    Py_ssize_t total = (Py_ssize_t)((count + 1) * size);
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, total);
    void *memory = bytes ? core_borrow(h, bytes, NULL) : NULL;
    Py_XDECREF(bytes);
    return memory ? memset(memory, 0, (size_t)total) : NULL;
}

PyObject *core_push(PyObject *list, PyObject *item) {
    if (!list || !item || PyList_Append(list, item) != 0) Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

/* A stray byte in someone else's file must not make the rest unreadable. */
PyObject *core_text(const char *text, size_t size) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "surrogateescape");
}

/* ---- The module ---- */

#define CORE_METHOD(name, function) \
    { name, (PyCFunction)(function), METH_VARARGS, NULL }

static PyMethodDef core_methods[] = {
    CORE_METHOD("close", handle_close),
    CORE_METHOD("option", handle_option),
    CORE_METHOD("wait", handle_wait),
    CORE_METHOD("import_files", handle_import),
    CORE_METHOD("inspect", handle_inspect),
    CORE_METHOD("export", handle_export),
    CORE_METHOD("plot", handle_plot),
    CORE_METHOD("backup", handle_backup),
    CORE_METHOD("check", handle_check),
    CORE_METHOD("compact", handle_compact),
    CORE_METHOD("names", arrays_names),
    CORE_METHOD("create", arrays_create),
    CORE_METHOD("describe", arrays_describe),
    CORE_METHOD("drop", arrays_drop),
    CORE_METHOD("resize", arrays_resize),
    CORE_METHOD("gather", arrays_gather),
    CORE_METHOD("scatter", arrays_scatter),
    CORE_METHOD("move_slice", slices_move),
    CORE_METHOD("append", arrays_append),
    CORE_METHOD("coordinates", arrays_coordinates),
    CORE_METHOD("query", query_run),
    CORE_METHOD("sql", sql_run),
    CORE_METHOD("create_records", tables_create),
    CORE_METHOD("describe_records", tables_describe),
    CORE_METHOD("append_records", tables_append),
    CORE_METHOD("search_records", tables_search),
    {NULL, NULL, 0, NULL},
};

static PyType_Slot core_slots[] = {
    {Py_tp_init, (void *)handle_open},
    {Py_tp_dealloc, (void *)handle_free},
    {Py_tp_methods, core_methods},
    {0, NULL},
};

static PyType_Spec core_type = {"arraydb._core.Handle", sizeof(core_handle), 0, Py_TPFLAGS_DEFAULT,
                                core_slots};

static PyMethodDef core_functions[] = {
    {"set_main_thread", handle_set_main_thread, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef core_module = {PyModuleDef_HEAD_INIT, .m_name = "arraydb._core", .m_size = -1,
                                  .m_methods = core_functions};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&core_module);
    PyObject *type = module ? PyType_FromSpec(&core_type) : NULL;
    PyObject *turn = type ? turn_new_type(type) : NULL;
    bool ok = turn && PyModule_AddObjectRef(module, "Handle", type) == 0 &&
              PyModule_AddObjectRef(module, "Turn", turn) == 0 &&
              PyModule_AddStringConstant(module, "version", arraydb_version()) == 0;
    Py_XDECREF(turn);
    Py_XDECREF(type);
    if (!ok) Py_CLEAR(module);
    return module;
}
