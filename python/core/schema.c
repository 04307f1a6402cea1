/* schema.c: an array's schema as tuples, and back. */
#include "core.h"

/* ---- To Python ---- */

static PyObject *schema_freeze(PyObject *list) {
    PyObject *tuple = list ? PyList_AsTuple(list) : NULL;
    Py_XDECREF(list);
    return tuple;
}

PyObject *schema_outline(const arraydb_schema *schema) {
    const arraydb_box *domain = &schema->domain;
    PyObject *origin = PyList_New(0);
    PyObject *shape = PyList_New(0);
    PyObject *fields = PyList_New(0);
    for (int axis = 0; axis < domain->rank; axis++) {
        origin = core_push(origin, PyLong_FromLongLong(domain->lo[axis]));
        shape = core_push(shape, PyLong_FromLongLong(domain->hi[axis] - domain->lo[axis] + 1));
    }
    for (int i = 0; i < schema->field_count; i++) {
        const arraydb_field *field = &schema->fields[i];
        fields = core_push(fields, Py_BuildValue("zi", field->name, field->type));
    }
    return Py_BuildValue("NNN", schema_freeze(origin), schema_freeze(shape), schema_freeze(fields));
}

static size_t schema_attribute_unit(arraydb_type type) {
    return type == ARRAYDB_TEXT ? 1 : arraydb_type_size(type);
}

PyObject *schema_to_python(const arraydb_schema *schema) {
    PyObject *axes = PyList_New(0);
    PyObject *attributes = PyList_New(0);
    for (int i = 0; axes && i < schema->domain.rank; i++) {
        const arraydb_axis *axis = &schema->axes[i];
        axes =
            core_push(axes, Py_BuildValue("ziiddzz", axis->name, axis->open, axis->coordinates,
                                          axis->origin, axis->step, axis->units, axis->calendar));
    }
    for (int i = 0; attributes && i < schema->attribute_count; i++) {
        const arraydb_attribute *a = &schema->attributes[i];
        Py_ssize_t size = (Py_ssize_t)(a->count * schema_attribute_unit(a->type));
        attributes = core_push(attributes,
                               Py_BuildValue("siy#", a->name, a->type, size ? a->value : "", size));
    }
    return Py_BuildValue("NNN", schema_outline(schema), axes, attributes);
}

size_t schema_nulls_size(const arraydb_schema *schema, size_t cell_bytes) {
    size_t cell_size = 0;
    for (int i = 0; i < schema->field_count; i++) {
        cell_size += arraydb_type_size(schema->fields[i].type);
    }
    return cell_size ? cell_bytes / cell_size * (size_t)schema->field_count : 0;
}

/* ---- From Python. The texts belong to the call's arguments. ---- */

bool schema_read_box(PyObject *origin, PyObject *shape, arraydb_box *out) {
    Py_ssize_t rank = PyTuple_Size(shape);
    if (rank > ARRAYDB_MAX_RANK) core_raise(ARRAYDB_TOOBIG, "an array has at most 8 axes", -1);
    out->rank = (int)rank;
    for (int axis = 0; axis < out->rank && !PyErr_Occurred(); axis++) {
        PyObject *first = PyTuple_GetItem(origin, axis);
        long long lo = first ? PyLong_AsLongLong(first) : 0;
        long long length = PyErr_Occurred() ? 0 : PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
        out->lo[axis] = lo;
        out->hi[axis] = (int64_t)((uint64_t)lo + (uint64_t)length - 1);
    }
    return !PyErr_Occurred();
}

static bool schema_read_fields(core_handle *h, PyObject *list, double scale, double offset,
                               arraydb_schema *out) {
    out->field_count = (int)PyTuple_Size(list);
    arraydb_field *fields = core_allocate(h, (size_t)out->field_count, sizeof *fields);
    out->fields = fields;
    for (int i = 0; fields && i < out->field_count; i++) {
        fields[i] = (arraydb_field){.scale = scale, .offset = offset};
        int type;
        if (!PyArg_ParseTuple(PyTuple_GetItem(list, i), "zi", &fields[i].name, &type)) return false;
        fields[i].type = (arraydb_type)type;
    }
    return fields;
}

static bool schema_read_axes(PyObject *list, arraydb_schema *out) {
    for (int i = 0; i < out->domain.rank; i++) {
        arraydb_axis *axis = &out->axes[i];
        PyObject *item = PyTuple_GetItem(list, i);
        int coordinates;
        if (!item || !PyArg_ParseTuple(item, "ziiddzz", &axis->name, &axis->open, &coordinates,
                                       &axis->origin, &axis->step, &axis->units, &axis->calendar)) {
            return false;
        }
        axis->coordinates = (arraydb_coordinates)coordinates;
        axis->role = coordinates ? ARRAYDB_ROLE_BY_CF : ARRAYDB_ROLE_NONE;
    }
    return true;
}

static bool schema_read_attributes(core_handle *h, PyObject *list, arraydb_schema *out) {
    out->attribute_count = (int)PyTuple_Size(list);
    arraydb_attribute *all = core_allocate(h, (size_t)out->attribute_count, sizeof *all);
    out->attributes = all;
    for (int i = 0; all && i < out->attribute_count; i++) {
        int type;
        const char *bytes;
        Py_ssize_t size;
        if (!PyArg_ParseTuple(PyTuple_GetItem(list, i), "siy#", &all[i].name, &type, &bytes,
                              &size)) {
            return false;
        }
        all[i].type = (arraydb_type)type;
        all[i].count = (size_t)size / schema_attribute_unit(all[i].type);
        all[i].value = bytes;
    }
    return all;
}

PyObject *arrays_create(core_handle *h, PyObject *arguments) {
    const char *name;
    PyObject *origin;
    PyObject *shape;
    PyObject *fields;
    PyObject *axes;
    PyObject *attributes;
    double scale;
    double offset;
    if (!PyArg_ParseTuple(arguments, "s(OOO)OO(dd)", &name, &origin, &shape, &fields, &axes,
                          &attributes, &scale, &offset) ||
        !core_enter_without_sql(h)) {
        return NULL;
    }
    arraydb_schema schema = {0};
    int rc = ARRAYDB_OK;
    if (schema_read_box(origin, shape, &schema.domain) && schema_read_axes(axes, &schema) &&
        schema_read_fields(h, fields, scale, offset, &schema) &&
        schema_read_attributes(h, attributes, &schema)) {
        CORE_WITHOUT_GIL(rc = arraydb_create(h->db, name, &schema));
    }
    return core_leave(h, rc, NULL);
}

PyObject *arrays_describe(core_handle *h, PyObject *arguments) {
    const char *name;
    if (!PyArg_ParseTuple(arguments, "s", &name) || !core_enter_without_sql(h)) return NULL;
    arraydb_schema *schema = NULL;
    int rc = arraydb_describe(h->db, name, &schema);
    PyObject *result = rc == ARRAYDB_OK ? schema_to_python(schema) : NULL;
    arraydb_free(h->db, schema);
    return core_leave(h, rc, result);
}
