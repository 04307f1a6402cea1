/* hdf5_axes.c: the two conventions by which HDF5 files say what their axes are. */
#include "hdf5_file.h"

#define HDF5_PATH_SIZE 1024
#define HDF5_MOST_EDGES (1 << 24)

/* ---- Dimension scales ---- */

static int hdf5_name_after_scale(plugin_call *call, hid_t set, const hvl_t *scales,
                                 plugin_dimension *dimension) {
    char path[HDF5_PATH_SIZE];
    ssize_t size = scales->len > 0 ? H5Rget_name(set, H5R_OBJECT, scales->p, path, sizeof path) : 0;
    if (size < 2 || size >= (ssize_t)sizeof path) return ARRAYDB_OK;
    dimension->path = formats_text(call, "%s", path + 1);
    return dimension->path ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int hdf5_read_scales(plugin_call *call, hid_t set, plugin_variable *v) {
    hvl_t scales[ARRAYDB_MAX_RANK] = {0};
    hid_t attribute = H5Aopen(set, "DIMENSION_LIST", H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    hid_t type = H5Tvlen_create(H5T_STD_REF_OBJ);
    int rc = ARRAYDB_OK;
    if (H5Sget_simple_extent_npoints(space) == v->rank && H5Aread(attribute, type, scales) >= 0) {
        for (int axis = 0; axis < v->rank; axis++) {
            if (rc == ARRAYDB_OK) {
                rc = hdf5_name_after_scale(call, set, &scales[axis], &v->dimensions[axis]);
            }
            H5free_memory(scales[axis].p);
        }
    }
    hdf5_release(type);
    hdf5_release(space);
    hdf5_release(attribute);
    return rc;
}

int hdf5_follow_scales(plugin_call *call, hid_t set, plugin_variable *v) {
    if (v->rank > ARRAYDB_MAX_RANK) return ARRAYDB_OK;
    const char *label = formats_find_text(v->bands[0].attributes, "DIMENSION_LABELS");
    for (int axis = 0; label && *label && axis < v->rank; axis++) {
        int size = (int)strcspn(label, "\n");
        if (size > 0) v->dimensions[axis].path = formats_text(call, "%.*s", size, label);
        if (size > 0 && !v->dimensions[axis].path) return ARRAYDB_NOMEM;
        label += size + (label[size] != '\0');
    }
    const char *kind = formats_find_text(v->bands[0].attributes, "CLASS");
    if (v->rank == 1 && kind && strcmp(kind, "DIMENSION_SCALE") == 0) {
        v->dimensions[0].path = v->path;
    }
    return H5Aexists(set, "DIMENSION_LIST") > 0 ? hdf5_read_scales(call, set, v) : ARRAYDB_OK;
}

/* ---- NeXus ---- */

typedef struct hdf5_nexus {
    plugin_call *call;
    hdf5_file *file;
    const char *group;
    plugin_variable *variables;
    int count;
} hdf5_nexus;

/* The name of a variable in the group itself, or NULL. */
static const char *hdf5_name_in_group(const hdf5_nexus *n, const plugin_variable *v) {
    size_t size = strlen(n->group);
    if (size > 0 && (strncmp(v->path, n->group, size) != 0 || v->path[size] != '/')) return NULL;
    const char *name = v->path + size + (size > 0);
    return strchr(name, '/') ? NULL : name;
}

static plugin_variable *hdf5_find_member(const hdf5_nexus *n, const char *wanted, size_t size) {
    for (int i = 0; i < n->count; i++) {
        const char *name = hdf5_name_in_group(n, &n->variables[i]);
        if (name && strlen(name) == size && memcmp(name, wanted, size) == 0)
            return &n->variables[i];
    }
    return NULL;
}

/* Older files mark the data set itself, with signal = 1 as a number or as text. */
static plugin_variable *hdf5_find_marked_signal(const hdf5_nexus *n) {
    for (int i = 0; i < n->count; i++) {
        plugin_variable *v = &n->variables[i];
        const arraydb_attribute *mark =
            hdf5_name_in_group(n, v) ? formats_find(v->bands[0].attributes, "signal") : NULL;
        if (mark && *(const char *)mark->value == (mark->type == ARRAYDB_TEXT ? '1' : 1)) return v;
    }
    return NULL;
}

/* A histogram's axis lists the edges of its bins, and a coordinate is the middle of one. */
static int hdf5_take_edges(const hdf5_nexus *n, const plugin_variable *edges,
                           plugin_dimension *dimension) {
    double *values = formats_allocate(n->call, (size_t)dimension->length + 1, sizeof *values);
    if (!values) return ARRAYDB_NOMEM;
    hid_t set = hdf5_data_set(n->file, edges->path);
    if (H5Dread(set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0) {
        return formats_fail(n->call, ARRAYDB_ERROR, "the axis '%s' is damaged", edges->path);
    }
    for (int64_t i = 0; i < dimension->length; i++) {
        values[i] = (values[i] + values[i + 1]) / 2;
    }
    dimension->coordinates = values;
    dimension->axis.coordinates = ARRAYDB_COORDINATES_LISTED;
    dimension->axis.units = formats_find_text(edges->bands[0].attributes, "units");
    return ARRAYDB_OK;
}

static int hdf5_take_axis(const hdf5_nexus *n, plugin_variable *line, plugin_dimension *dimension) {
    if (!line || line->rank != 1 || line->type == ARRAYDB_NULL || line->bands[0].type) {
        return ARRAYDB_OK;
    }
    int64_t surplus = line->dimensions[0].length - dimension->length;
    if (surplus != 0 && (surplus != 1 || dimension->length > HDF5_MOST_EDGES)) return ARRAYDB_OK;
    dimension->path = line->path;
    line->dimensions[0].path = line->path;
    return surplus == 1 ? hdf5_take_edges(n, line, dimension) : ARRAYDB_OK;
}

int hdf5_follow_nexus(plugin_call *call, hdf5_file *h, const char *group,
                      plugin_attributes attributes, plugin_variable *variables, int count,
                      plugin_variable **signal) {
    static const char separators[] = "\n:,[] ";
    hdf5_nexus n = {call, h, group, variables, count};
    const char *kind = formats_find_text(attributes, "NX_class");
    const char *name = formats_find_text(attributes, "signal");
    *signal = NULL;
    if (!kind || strcmp(kind, "NXdata") != 0) return ARRAYDB_OK;
    plugin_variable *v =
        name ? hdf5_find_member(&n, name, strlen(name)) : hdf5_find_marked_signal(&n);
    *signal = v;
    if (!v || v->rank > ARRAYDB_MAX_RANK) return ARRAYDB_OK;
    const char *axes = formats_find_text(attributes, "axes");
    if (!axes) axes = formats_find_text(v->bands[0].attributes, "axes");
    int rc = ARRAYDB_OK;
    for (int axis = 0; axes && axis < v->rank && rc == ARRAYDB_OK; axis++) {
        axes += strspn(axes, separators);
        size_t size = strcspn(axes, separators);
        plugin_variable *line = hdf5_find_member(&n, axes, size);
        if (line != v) rc = hdf5_take_axis(&n, line, &v->dimensions[axis]);
        axes += size;
    }
    return rc;
}
