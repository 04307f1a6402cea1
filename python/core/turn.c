/* turn.c: the context manager that gives a thread its turn at a handle, and a transaction.
 *
 * It is in C because Ctrl-C can stop Python between any two steps. That would leave a transaction
 * open, and every later write would join it and be lost. */
#include "core.h"

#include <unistd.h>

/* Levels besides those of savepoints. */
enum {
    TURN_OUTERMOST = -1,
    TURN_NOTHING_BEGUN = -2
};

typedef struct turn {
    PyObject base;
    PyObject *lock;
    core_handle *h;
    PyObject *writes; /* True or False for a transaction, and None for none */
    PyObject *value;  /* of the `with` */
    int runs_sql;     /* the block may; a connection cannot join a transaction later */
    int level;
    bool is_open;
    pid_t process; /* that began the transaction */
} turn;

static PyTypeObject *turn_handle_type;

static int turn_start(PyObject *self, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    turn *t = (turn *)self;
    PyObject *given[4];
    if (t->lock) core_raise(ARRAYDB_MISUSE, "a turn is made only once", -1);
    if (t->lock || !PyArg_ParseTuple(arguments, "OO!OO|p", &given[0], turn_handle_type, &given[1],
                                     &given[2], &given[3], &t->runs_sql)) {
        return -1;
    }
    t->lock = Py_NewRef(given[0]);
    t->h = (core_handle *)Py_NewRef(given[1]);
    t->writes = Py_NewRef(given[2]);
    t->value = Py_NewRef(given[3]);
    return 0;
}

static void turn_free(PyObject *self) {
    turn *t = (turn *)self;
    PyTypeObject *type = Py_TYPE(self);
    Py_XDECREF(t->lock);
    Py_XDECREF((PyObject *)t->h);
    Py_XDECREF(t->writes);
    Py_XDECREF(t->value);
    PyObject_Free(self);
    Py_DECREF(type);
}

/* Gives the lock back, whether an exception is raised or not. */
static void turn_release(turn *t) {
    PyObject *error[3];
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    Py_XDECREF(PyObject_CallMethod(t->lock, "release", NULL));
    if (error[0]) PyErr_Restore(error[0], error[1], error[2]);
}

/* ---- Beginning ---- */

static bool turn_is_inside(const core_handle *h) {
    return h->sql ? !sqlite3_get_autocommit(h->sql) : h->is_inside;
}

static int turn_begin(turn *t) {
    bool writes = t->writes == Py_True;
    t->process = getpid();
    if (turn_is_inside(t->h)) {
        return writes ? arraydb_savepoint(t->h->db, &t->level) : ARRAYDB_OK;
    }
    t->level = TURN_OUTERMOST;
    int rc = arraydb_begin(t->h->db, writes ? ARRAYDB_WRITE : ARRAYDB_READ);
    t->h->is_inside = rc == ARRAYDB_OK && !t->h->sql;
    return rc;
}

static PyObject *turn_enter(turn *t, PyObject *unused) {
    (void)unused;
    PyObject *acquired = t->lock ? PyObject_CallMethod(t->lock, "acquire", NULL) : NULL;
    if (!acquired || t->is_open) core_raise(ARRAYDB_MISUSE, "this block is open already", -1);
    if (!acquired) return NULL;
    Py_DECREF(acquired);
    if (!t->is_open) t->level = TURN_NOTHING_BEGUN;
    if (!t->is_open && t->writes != Py_None &&
        (t->runs_sql ? core_enter : core_enter_without_sql)(t->h)) {
        int rc;
        CORE_WITHOUT_GIL(rc = turn_begin(t));
        Py_XDECREF(core_leave(t->h, rc, NULL));
    }
    if (PyErr_Occurred()) {
        turn_release(t);
        return NULL;
    }
    t->is_open = true;
    return Py_NewRef(t->value);
}

/* ---- Ending ---- */

static int turn_undo(const turn *t) {
    /* After some failures SQLite has rolled everything back already. */
    if (!turn_is_inside(t->h)) return ARRAYDB_OK;
    if (t->level == TURN_OUTERMOST) return arraydb_rollback(t->h->db);
    int rc = arraydb_rollback_to(t->h->db, t->level);
    return rc == ARRAYDB_OK ? arraydb_release(t->h->db, t->level) : rc;
}

static void turn_end(const turn *t, bool keeps) {
    core_handle *h = t->h;
    if (!h->db && !keeps) return; /* closing has rolled it back */
    if (!core_enter_without_sql(h)) return;
    int rc = ARRAYDB_OK;
    if (keeps) {
        CORE_WITHOUT_GIL(rc = t->level == TURN_OUTERMOST ? arraydb_commit(h->db)
                                                         : arraydb_release(h->db, t->level));
        if (rc != ARRAYDB_OK) core_raise(rc, arraydb_errmsg(h->db), -1);
        if (t->level == TURN_OUTERMOST) h->is_inside = false; /* even if the commit failed */
    }
    if (!keeps || rc != ARRAYDB_OK) {
        h->takes_signals = false;
        CORE_WITHOUT_GIL(rc = turn_undo(t));
    }
    if (t->level == TURN_OUTERMOST) h->is_inside = false;
    Py_XDECREF(core_leave(h, rc, NULL));
}

static PyObject *turn_exit(turn *t, PyObject *arguments) {
    PyObject *error = PyTuple_GetItem(arguments, 0);
    if (!t->is_open) core_raise(ARRAYDB_MISUSE, "this block is not open", -1);
    if (PyErr_Occurred()) return NULL;
    if (t->level != TURN_NOTHING_BEGUN && t->process == getpid()) {
        turn_end(t, error == Py_None);
    } else if (t->level != TURN_NOTHING_BEGUN && error == Py_None) {
        core_raise(ARRAYDB_MISUSE, "a transaction belongs to the process that began it", -1);
    }
    t->is_open = false;
    turn_release(t);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* ---- The type ---- */

static PyMethodDef turn_methods[] = {
    {"__enter__", (PyCFunction)turn_enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)turn_exit, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot turn_slots[] = {
    {Py_tp_init, (void *)turn_start},
    {Py_tp_dealloc, (void *)turn_free},
    {Py_tp_methods, turn_methods},
    {0, NULL},
};

PyObject *turn_new_type(PyObject *handle_type) {
    static PyType_Spec spec = {"arraydb._core.Turn", sizeof(turn), 0, Py_TPFLAGS_DEFAULT,
                               turn_slots};
    turn_handle_type = (PyTypeObject *)Py_NewRef(handle_type);
    return PyType_FromSpec(&spec);
}
