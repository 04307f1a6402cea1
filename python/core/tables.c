/* tables.c: record tables, column by column. */
#include "core.h"

PyObject *tables_create(core_handle *h, PyObject *arguments) {
    const char *name;
    PyObject *list;
    int shape;
    arraydb_table table;
    if (!PyArg_ParseTuple(arguments, "s(Oiiz)", &name, &list, &shape, &table.srid, &table.crs) ||
        !core_enter(h)) {
        return NULL;
    }
    table.shape = (arraydb_shape)shape;
    table.column_count = (int)PyTuple_Size(list);
    arraydb_column *columns = core_allocate(h, (size_t)table.column_count, sizeof *columns);
    table.columns = columns;
    for (int i = 0; columns && i < table.column_count && !PyErr_Occurred(); i++) {
        int type = 0;
        PyArg_ParseTuple(PyTuple_GetItem(list, i), "si", &columns[i].name, &type);
        columns[i].type = (arraydb_type)type;
    }
    int rc = ARRAYDB_OK;
    if (!PyErr_Occurred()) CORE_WITHOUT_GIL(rc = arraydb_records_create(h->db, name, &table));
    return core_leave(h, rc, NULL);
}

PyObject *tables_describe(core_handle *h, PyObject *arguments) {
    const char *name;
    if (!PyArg_ParseTuple(arguments, "s", &name) || !core_enter(h)) return NULL;
    arraydb_table *table = NULL;
    int rc = arraydb_records_describe(h->db, name, &table);
    if (rc != ARRAYDB_OK) return core_leave(h, rc, NULL);
    PyObject *columns = PyList_New(0);
    for (int i = 0; columns && i < table->column_count; i++) {
        const arraydb_column *column = &table->columns[i];
        columns = core_push(columns, Py_BuildValue("si", column->name, column->type));
    }
    PyObject *result = Py_BuildValue("Niiz", columns, table->shape, table->srid, table->crs);
    arraydb_free(h->db, table);
    return core_leave(h, rc, result);
}

/* Each column is the members of an arraydb_values, as buffers or None. */
PyObject *tables_append(core_handle *h, PyObject *arguments) {
    const char *name;
    Py_ssize_t count;
    PyObject *list;
    if (!PyArg_ParseTuple(arguments, "snO", &name, &count, &list) || !core_enter(h)) return NULL;
    Py_ssize_t column_count = PyList_Size(list);
    arraydb_values *columns = core_allocate(h, (size_t)column_count, sizeof *columns);
    for (Py_ssize_t i = 0; columns && i < column_count && !PyErr_Occurred(); i++) {
        PyObject *given[5];
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "OOOOO", &given[0], &given[1], &given[2],
                              &given[3], &given[4])) {
            break;
        }
        columns[i].values = core_borrow(h, given[0], NULL);
        columns[i].nulls = core_borrow_sized(h, given[1], (size_t)count);
        columns[i].offsets = core_borrow_sized(h, given[2], (size_t)(count + 1) * sizeof(uint64_t));
        columns[i].x = core_borrow_sized(h, given[3], (size_t)count * sizeof(double));
        columns[i].y = core_borrow_sized(h, given[4], (size_t)count * sizeof(double));
    }
    arraydb_rows rows = {.count = (size_t)count, .columns = columns};
    int rc = ARRAYDB_OK;
    if (!PyErr_Occurred()) CORE_WITHOUT_GIL(rc = arraydb_records_append(h->db, name, &rows, NULL));
    return core_leave(h, rc, NULL);
}

/* ---- Searching ---- */

static PyObject *tables_copy(const void *values, size_t count, size_t size) {
    if (!values) return Py_NewRef(Py_None);
    return PyBytes_FromStringAndSize(values, (Py_ssize_t)(count * size));
}

static PyObject *tables_split(const arraydb_values *column, size_t count, bool is_text) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        size_t size = (size_t)(column->offsets[i + 1] - column->offsets[i]);
        const char *bytes = size ? (const char *)column->values + column->offsets[i] : "";
        if (column->nulls && column->nulls[i]) {
            list = core_push(list, Py_NewRef(Py_None));
        } else {
            list = core_push(list, is_text ? core_text(bytes, size) : tables_copy(bytes, size, 1));
        }
    }
    return list;
}

/* The values, as a list if they vary in size, then the nulls, x, y and z. */
static PyObject *tables_column(const arraydb_values *column, size_t count, arraydb_type type) {
    size_t size = type == ARRAYDB_TIME ? sizeof(int64_t) : arraydb_type_size(type);
    PyObject *values = column->offsets ? tables_split(column, count, type == ARRAYDB_TEXT)
                                       : tables_copy(column->values, count, size);
    return Py_BuildValue("NNNNN", values, tables_copy(column->nulls, count, 1),
                         tables_copy(column->x, count, sizeof(double)),
                         tables_copy(column->y, count, sizeof(double)),
                         tables_copy(column->z, count, sizeof(double)));
}

static PyObject *tables_batch(const arraydb_table *table, const arraydb_rows *rows) {
    PyObject *columns = PyList_New(0);
    for (int i = 0; columns && i < table->column_count; i++) {
        columns = core_push(columns,
                            tables_column(&rows->columns[i], rows->count, table->columns[i].type));
    }
    return Py_BuildValue("NNN", tables_copy(rows->ids, rows->count, sizeof *rows->ids),
                         tables_copy(rows->distances, rows->count, sizeof(double)), columns);
}

static int tables_read_batches(const arraydb_table *table, arraydb_cursor *cursor,
                               PyObject **batches) {
    *batches = PyList_New(0);
    while (*batches && PyErr_CheckSignals() == 0) {
        arraydb_rows rows;
        int rc;
        CORE_WITHOUT_GIL(rc = arraydb_cursor_next(cursor, &rows));
        if (rc != ARRAYDB_ROW) return rc == ARRAYDB_DONE ? ARRAYDB_OK : rc;
        *batches = core_push(*batches, tables_batch(table, &rows));
    }
    return ARRAYDB_OK;
}

static const char *const *tables_read_names(core_handle *h, PyObject *tuple) {
    Py_ssize_t count = PyTuple_Size(tuple);
    const char **names = core_allocate(h, (size_t)count, sizeof *names);
    for (Py_ssize_t i = 0; names && i < count; i++) {
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &names[i])) return NULL;
    }
    return names;
}

/* It runs in a transaction, so that the table is the one that it describes. */
PyObject *tables_search(core_handle *h, PyObject *arguments) {
    const char *name;
    arraydb_search search = {0};
    PyObject *given[4];
    unsigned long long limit;
    if (!PyArg_ParseTuple(arguments, "sOzOOOK", &name, &given[0], &search.where, &given[1],
                          &given[2], &given[3], &limit) ||
        !core_enter(h)) {
        return NULL;
    }
    search.limit = limit;
    search.columns = tables_read_names(h, given[0]);
    search.window = core_borrow_sized(h, given[1], 4 * sizeof(double));
    search.around = core_borrow_sized(h, given[2], 2 * sizeof(double));
    search.radius = core_borrow_sized(h, given[3], sizeof(double));
    arraydb_table *table = NULL;
    arraydb_cursor *cursor = NULL;
    PyObject *batches = NULL;
    int rc = PyErr_Occurred() ? ARRAYDB_ERROR : arraydb_records_describe(h->db, name, &table);
    if (rc == ARRAYDB_OK)
        CORE_WITHOUT_GIL(rc = arraydb_records_search(h->db, name, &search, &cursor));
    if (rc == ARRAYDB_OK) rc = tables_read_batches(table, cursor, &batches);
    if (rc != ARRAYDB_OK) core_raise(rc, arraydb_errmsg(h->db), -1);
    arraydb_cursor_close(cursor);
    arraydb_free(h->db, table);
    return core_leave(h, ARRAYDB_OK, batches);
}
