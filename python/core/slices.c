/* slices.c: the quick way to the cells of a plain array, for a key of integers, forward slices and
 * an ellipsis. It declines all else, mistakes too, which arraydb/indexing.py then sees to. */
#include "core.h"

typedef struct slices_item {
    bool is_integer;
    Py_ssize_t start;
    Py_ssize_t stop;
    Py_ssize_t step;
} slices_item;

typedef struct slices_job {
    core_handle *h;
    slices_item items[ARRAYDB_MAX_RANK];
    int count;
    int ellipsis;      /* the number of items before it, or -1 */
    PyObject *provide; /* takes a type's code and a shape, and gives the cells or None */
    PyObject *cells;
    bool declines;
    int is_full;
} slices_job;

static bool slices_add_item(slices_job *job, PyObject *given) {
    if (given == Py_Ellipsis && job->ellipsis < 0) {
        job->ellipsis = job->count;
        return true;
    }
    if (job->count == ARRAYDB_MAX_RANK) return false;
    slices_item *item = &job->items[job->count++];
    item->is_integer = PyLong_CheckExact(given);
    if (item->is_integer) {
        item->start = PyLong_AsSsize_t(given);
        return !PyErr_Occurred();
    }
    return PySlice_Check(given) &&
           PySlice_Unpack(given, &item->start, &item->stop, &item->step) == 0 && item->step > 0;
}

static bool slices_read_key(slices_job *job, PyObject *key) {
    if (!PyTuple_CheckExact(key)) return slices_add_item(job, key);
    for (Py_ssize_t i = 0; i < PyTuple_Size(key); i++) {
        if (!slices_add_item(job, PyTuple_GetItem(key, i))) return false;
    }
    return true;
}

static slices_item slices_item_of_axis(const slices_job *job, int axis, int rank) {
    int before = job->ellipsis < 0 ? job->count : job->ellipsis;
    int skipped = rank - job->count;
    if (axis < before) return job->items[axis];
    if (axis >= before + skipped) return job->items[axis - skipped];
    return (slices_item){.stop = PY_SSIZE_T_MAX, .step = 1};
}

/* Fills the picks, and gives the number of axes in the result's shape, or -1 to decline. */
static int slices_pick(const slices_job *job, const arraydb_box *domain, arraydb_pick *picks,
                       Py_ssize_t *shape) {
    if (job->count > domain->rank) return -1;
    int kept = 0;
    for (int axis = 0; axis < domain->rank; axis++) {
        int64_t length = domain->hi[axis] - domain->lo[axis] + 1;
        if (length >= PY_SSIZE_T_MAX) return -1;
        slices_item item = slices_item_of_axis(job, axis, domain->rank);
        if (item.is_integer) {
            int64_t index = item.start < 0 ? item.start + length : item.start;
            if (index < 0 || index >= length) return -1;
            picks[axis] = (arraydb_pick){domain->lo[axis] + index, 1, 1, NULL};
        } else {
            Py_ssize_t count =
                PySlice_AdjustIndices((Py_ssize_t)length, &item.start, &item.stop, item.step);
            picks[axis] = (arraydb_pick){domain->lo[axis] + item.start, count > 1 ? item.step : 1,
                                         count, NULL};
            shape[kept++] = count;
        }
    }
    return kept;
}

static PyObject *slices_make_shape(const Py_ssize_t *lengths, int rank) {
    PyObject *shape = PyTuple_New(rank);
    for (int axis = 0; shape && axis < rank; axis++) {
        PyObject *length = PyLong_FromSsize_t(lengths[axis]);
        if (!length || PyTuple_SetItem(shape, axis, length) != 0) Py_CLEAR(shape);
    }
    return shape;
}

static int slices_select(void *context, const arraydb_schema *schema, arraydb_selection *out) {
    slices_job *job = context;
    PyGILState_STATE state = PyGILState_Ensure();
    Py_ssize_t lengths[ARRAYDB_MAX_RANK];
    bool is_plain = schema->field_count == 1 && !schema->fields[0].name;
    int rank = is_plain ? slices_pick(job, &schema->domain, out->axes, lengths) : -1;
    if (rank >= 0) {
        job->cells = PyObject_CallFunction(job->provide, "iN", schema->fields[0].type,
                                           slices_make_shape(lengths, rank));
    }
    job->declines = rank < 0 || job->cells == Py_None;
    if (job->cells) out->cells = core_borrow(job->h, job->cells, &out->size);
    out->is_full = &job->is_full;
    bool stops = job->declines || PyErr_Occurred();
    PyGILState_Release(state);
    return stops;
}

/* Gives the cells and whether it is known that none is null, or None if it declines. */
PyObject *slices_move(core_handle *h, PyObject *arguments) {
    const char *name;
    PyObject *key;
    int writes;
    slices_job job = {.h = h, .ellipsis = -1};
    if (!PyArg_ParseTuple(arguments, "sOpO", &name, &key, &writes, &job.provide)) return NULL;
    if (!slices_read_key(&job, key)) {
        if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_OverflowError)) return NULL;
        PyErr_Clear();
        return Py_NewRef(Py_None);
    }
    if (!core_enter_without_sql(h)) return NULL;
    int rc;
    CORE_WITHOUT_GIL(
        rc = (writes ? arraydb_scatter : arraydb_gather)(h->db, name, slices_select, &job));
    PyObject *result =
        rc == ARRAYDB_OK ? PyTuple_Pack(2, job.cells, job.is_full ? Py_True : Py_False) : NULL;
    Py_XDECREF(job.cells);
    return core_leave(h, job.declines ? ARRAYDB_OK : rc, result);
}
