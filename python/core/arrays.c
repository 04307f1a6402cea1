/* arrays.c: stored arrays, and their cells to and from NumPy's memory. */
#include "core.h"

PyObject *arrays_names(core_handle *h, PyObject *arguments) {
    int of_records;
    if (!PyArg_ParseTuple(arguments, "p", &of_records) || !core_enter_without_sql(h)) return NULL;
    char **names = NULL;
    int rc;
    CORE_WITHOUT_GIL(rc = (of_records ? arraydb_records_list : arraydb_list)(h->db, &names));
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && names && names[i]; i++) {
        list = core_push(list, core_text(names[i], strlen(names[i])));
    }
    arraydb_free(h->db, (void *)names);
    return core_leave(h, rc, list);
}

PyObject *arrays_drop(core_handle *h, PyObject *arguments) {
    const char *name;
    if (!PyArg_ParseTuple(arguments, "s", &name) || !core_enter_without_sql(h)) return NULL;
    int rc;
    CORE_WITHOUT_GIL(rc = arraydb_drop(h->db, name));
    return core_leave(h, rc, NULL);
}

PyObject *arrays_resize(core_handle *h, PyObject *arguments) {
    const char *name;
    PyObject *origin;
    PyObject *shape;
    arraydb_box domain;
    if (!PyArg_ParseTuple(arguments, "sOO", &name, &origin, &shape) ||
        !schema_read_box(origin, shape, &domain) || !core_enter_without_sql(h)) {
        return NULL;
    }
    int rc;
    CORE_WITHOUT_GIL(rc = arraydb_resize(h->db, name, &domain));
    return core_leave(h, rc, NULL);
}

/* ---- Selections ---- */

typedef struct arrays_choice {
    core_handle *h;
    PyObject *choose; /* takes an outline, and gives the picks, the cells, the nulls and more */
    PyObject *chosen;
    int is_full;
} arrays_choice;

/* Each is a range, as (first, step, count), or int64 indexes. */
static void arrays_read_picks(core_handle *h, PyObject *picks, int rank, arraydb_selection *out) {
    for (int axis = 0; axis < rank && !PyErr_Occurred(); axis++) {
        PyObject *item = PyList_GetItem(picks, axis);
        arraydb_pick *pick = &out->axes[axis];
        long long range[3];
        size_t size;
        if (item && !PyTuple_Check(item)) {
            pick->indexes = core_borrow(h, item, &size);
            pick->count = (int64_t)(size / sizeof *pick->indexes);
        } else if (item && PyArg_ParseTuple(item, "LLL", &range[0], &range[1], &range[2])) {
            *pick = (arraydb_pick){range[0], range[1], range[2], NULL};
        }
    }
}

static int arrays_select(void *context, const arraydb_schema *schema, arraydb_selection *out) {
    arrays_choice *choice = context;
    PyGILState_STATE state = PyGILState_Ensure();
    choice->chosen = PyObject_CallFunction(choice->choose, "(N)", schema_outline(schema));
    PyObject *picks;
    PyObject *cells;
    PyObject *nulls;
    PyObject *rest;
    if (choice->chosen &&
        PyArg_ParseTuple(choice->chosen, "OOO|O", &picks, &cells, &nulls, &rest)) {
        arrays_read_picks(choice->h, picks, schema->domain.rank, out);
        out->cells = core_borrow(choice->h, cells, &out->size);
        out->nulls = core_borrow_sized(choice->h, nulls, schema_nulls_size(schema, out->size));
    }
    out->is_full = &choice->is_full;
    bool failed = PyErr_Occurred();
    PyGILState_Release(state);
    return failed;
}

/* Gives what was chosen, and whether a read is known to have met no null. */
static PyObject *arrays_move(core_handle *h, PyObject *arguments,
                             int (*move)(arraydb *, const char *, arraydb_selector, void *)) {
    const char *name;
    arrays_choice choice = {.h = h};
    if (!PyArg_ParseTuple(arguments, "sO", &name, &choice.choose) || !core_enter_without_sql(h))
        return NULL;
    int rc;
    CORE_WITHOUT_GIL(rc = move(h->db, name, arrays_select, &choice));
    PyObject *result = rc == ARRAYDB_OK
                           ? PyTuple_Pack(2, choice.chosen, choice.is_full ? Py_True : Py_False)
                           : NULL;
    Py_XDECREF(choice.chosen);
    return core_leave(h, rc, result);
}

PyObject *arrays_gather(core_handle *h, PyObject *arguments) {
    return arrays_move(h, arguments, arraydb_gather);
}

PyObject *arrays_scatter(core_handle *h, PyObject *arguments) {
    return arrays_move(h, arguments, arraydb_scatter);
}

/* ---- Frames and coordinates ---- */

PyObject *arrays_append(core_handle *h, PyObject *arguments) {
    const char *name;
    int axis;
    long long count;
    PyObject *given[3];
    if (!PyArg_ParseTuple(arguments, "siLOOO", &name, &axis, &count, &given[0], &given[1],
                          &given[2]) ||
        !core_enter_without_sql(h)) {
        return NULL;
    }
    size_t size;
    const void *cells = core_borrow(h, given[0], &size);
    const uint8_t *nulls = core_borrow(h, given[1], NULL);
    const double *coordinates = core_borrow_sized(h, given[2], (size_t)count * sizeof(double));
    int rc = ARRAYDB_OK;
    if (!PyErr_Occurred()) {
        CORE_WITHOUT_GIL(
            rc = arraydb_append(h->db, name, axis, count, cells, size, nulls, coordinates));
    }
    return core_leave(h, rc, NULL);
}

PyObject *arrays_coordinates(core_handle *h, PyObject *arguments) {
    const char *name;
    int axis;
    long long lo;
    PyObject *given;
    int writes;
    if (!PyArg_ParseTuple(arguments, "siLOp", &name, &axis, &lo, &given, &writes) ||
        !core_enter_without_sql(h)) {
        return NULL;
    }
    size_t size;
    double *numbers = core_borrow(h, given, &size);
    int64_t hi = lo + (int64_t)(size / sizeof *numbers) - 1;
    int rc = ARRAYDB_OK;
    if (numbers && writes) {
        CORE_WITHOUT_GIL(rc = arraydb_write_coordinates(h->db, name, axis, lo, hi, numbers));
    } else if (numbers) {
        CORE_WITHOUT_GIL(rc = arraydb_read_coordinates(h->db, name, axis, lo, hi, numbers));
    }
    return core_leave(h, rc, NULL);
}
