/* hdf5_read.c: the data sets of an HDF5 file as variables, with a band for each member of a
 * compound type. In a NeXus file, only the signals count as data. */
#include "hdf5_file.h"

static const char hdf5_outside[] = "it takes data from other files, which are never opened";

typedef struct hdf5_group {
    const char *path;
    plugin_attributes attributes;
    struct hdf5_group *next;
} hdf5_group;

typedef struct hdf5_input {
    plugin_file base;
    hdf5_file file;
    formats_variables variables;
    hdf5_group *groups;
    plugin_call *call; /* these two while the file is walked */
    int rc;
} hdf5_input;

static void hdf5_describe_shape(hid_t set, plugin_variable *v) {
    hsize_t lengths[H5S_MAX_RANK];
    hsize_t chunk[H5S_MAX_RANK] = {0};
    hid_t space = H5Dget_space(set);
    hid_t properties = H5Dget_create_plist(set);
    int rank = H5Sget_simple_extent_dims(space, lengths, NULL);
    v->rank = MAX(rank, 0);
    if (H5Pget_layout(properties) == H5D_CHUNKED) H5Pget_chunk(properties, H5S_MAX_RANK, chunk);
    for (int axis = 0; axis < v->rank && v->rank <= ARRAYDB_MAX_RANK; axis++) {
        v->dimensions[axis].length = lengths[axis] > INT64_MAX ? INT64_MAX : (int64_t)lengths[axis];
        v->dimensions[axis].chunk = (int64_t)(chunk[axis] & INT64_MAX);
    }
    hdf5_release(properties);
    hdf5_release(space);
}

/* The attributes go with the first member. */
static int hdf5_describe_members(plugin_call *call, hid_t type, plugin_variable *v,
                                 plugin_band *bands) {
    int count = 0;
    for (int i = 0; i < H5Tget_nmembers(type); i++) {
        hid_t member = H5Tget_member_type(type, (unsigned)i);
        char *name = H5Tget_member_name(type, (unsigned)i);
        arraydb_type number = name ? hdf5_type_of(member) : ARRAYDB_NULL;
        const char *kept = formats_text(call, "%s", name ? name : "");
        H5free_memory(name);
        hdf5_release(member);
        if (!kept) return ARRAYDB_NOMEM;
        if (number == ARRAYDB_NULL) {
            v->remark = formats_text(call, "the member '%s' of '%s' is no number, and is left out",
                                     kept, v->path);
            continue;
        }
        bands[count].name = kept;
        bands[count++].type = number;
    }
    v->band_count = MAX(count, 1);
    v->type = count > 0 ? bands[0].type : ARRAYDB_NULL;
    return ARRAYDB_OK;
}

static int hdf5_describe_set(plugin_call *call, hid_t set, plugin_variable *v) {
    hid_t type = H5Dget_type(set);
    int members = H5Tget_class(type) == H5T_COMPOUND ? H5Tget_nmembers(type) : 0;
    plugin_band *bands = formats_allocate(call, (size_t)MAX(members, 1), sizeof *bands);
    int rc = bands ? hdf5_attributes(call, set, &bands[0].attributes) : ARRAYDB_NOMEM;
    v->type = hdf5_type_of(type);
    if (rc == ARRAYDB_OK && members > 0) rc = hdf5_describe_members(call, type, v, bands);
    hdf5_release(type);
    if (rc != ARRAYDB_OK) return rc;
    v->bands = bands;
    hdf5_describe_shape(set, v);
    if (v->type != ARRAYDB_NULL) hdf5_find_plain(set, v, bands);
    return hdf5_follow_scales(call, set, v);
}

static int hdf5_add_group(hdf5_input *in, hid_t object, const char *path) {
    hdf5_group *group = formats_allocate(in->call, 1, sizeof *group);
    if (!group) return ARRAYDB_NOMEM;
    *group = (hdf5_group){.path = formats_text(in->call, "%s", path), .next = in->groups};
    in->groups = group;
    return group->path ? hdf5_attributes(in->call, object, &group->attributes) : ARRAYDB_NOMEM;
}

/* `set` is negative for a link that leads nowhere in this file. */
static int hdf5_add_variable(hdf5_input *in, hid_t set, const char *path, bool is_alias) {
    plugin_variable *v = formats_add_variable(in->call, &in->variables, path);
    if (!v) return ARRAYDB_NOMEM;
    v->is_auxiliary = is_alias;
    if (set > 0 && !hdf5_lies_outside(set)) return hdf5_describe_set(in->call, set, v);
    v->rank = 1;
    v->remark = hdf5_outside;
    return ARRAYDB_OK;
}

static herr_t hdf5_add_link(hid_t root, const char *path, const H5L_info_t *link, void *context) {
    hdf5_input *in = context;
    bool is_alias = link->type == H5L_TYPE_SOFT;
    bool is_inside = is_alias || link->type == H5L_TYPE_HARD;
    hid_t object = is_inside ? H5Oopen(root, path, in->file.links) : -1;
    H5I_type_t kind = object > 0 ? H5Iget_type(object) : H5I_DATASET;
    if (kind == H5I_DATASET) in->rc = hdf5_add_variable(in, object, path, is_alias);
    if (kind == H5I_GROUP && !is_alias) in->rc = hdf5_add_group(in, object, path);
    hdf5_release(object);
    return in->rc != ARRAYDB_OK;
}

static int hdf5_find_signals(plugin_call *call, hdf5_input *in) {
    formats_variables *all = &in->variables;
    bool has_signals = false;
    for (const hdf5_group *group = in->groups; group; group = group->next) {
        plugin_variable *signal = NULL;
        int rc = hdf5_follow_nexus(call, &in->file, group->path, group->attributes, all->items,
                                   all->count, &signal);
        if (rc != ARRAYDB_OK) return rc;
        if (!signal) continue;
        for (int i = 0; i < all->count && !has_signals; i++) {
            all->items[i].is_auxiliary = true;
        }
        signal->is_auxiliary = false;
        has_signals = true;
    }
    return ARRAYDB_OK;
}

static int hdf5_open_input(plugin_call *call, plugin_file *file, plugin_contents *contents) {
    hdf5_input *in = (hdf5_input *)file;
    in->call = call;
    hid_t root = hdf5_open(file, &in->file) ? H5Gopen2(in->file.id, "/", H5P_DEFAULT) : -1;
    int rc = root > 0 ? hdf5_add_group(in, root, "") : ARRAYDB_OK;
    if (rc == ARRAYDB_OK && root > 0) contents->attributes = in->groups->attributes;
    if (rc == ARRAYDB_OK && H5Lvisit(root, H5_INDEX_NAME, H5_ITER_INC, hdf5_add_link, in) < 0) {
        rc = formats_fail(call, ARRAYDB_ERROR, "the HDF5 file is damaged or truncated");
    }
    hdf5_release(root);
    if (rc == ARRAYDB_OK) rc = in->rc;
    if (rc == ARRAYDB_OK) rc = hdf5_find_signals(call, in);
    contents->variable_count = in->variables.count;
    contents->variables = in->variables.items;
    return rc;
}

/* HDF5 itself has no convention for it. */
static int hdf5_crs(plugin_call *call, plugin_file *file, const plugin_variable *v,
                    const char **wkt) {
    const formats_variables *all = &((const hdf5_input *)file)->variables;
    const char *mapping = formats_find_text(v->bands[0].attributes, "grid_mapping");
    const char *text = formats_find_text(v->bands[0].attributes, "crs");
    for (int i = 0; mapping && !text && i < all->count; i++) {
        if (strcmp(CPLGetFilename(all->items[i].path), mapping) != 0) continue;
        text = formats_find_text(all->items[i].bands[0].attributes, "crs_wkt");
    }
    return formats_stated_crs(call, text, wkt);
}

static bool hdf5_read_band(hid_t set, const plugin_variable *v, const plugin_band *band,
                           const arraydb_box *box, void *values) {
    hsize_t start[ARRAYDB_MAX_RANK] = {0};
    hsize_t count[ARRAYDB_MAX_RANK] = {0};
    for (int axis = 0; axis < box->rank; axis++) {
        start[axis] = (hsize_t)box->lo[axis];
        count[axis] = (hsize_t)(box->hi[axis] - box->lo[axis] + 1);
    }
    hid_t number = hdf5_memory_type(band->type ? band->type : v->type);
    hid_t type = band->type ? H5Tcreate(H5T_COMPOUND, H5Tget_size(number)) : H5Tcopy(number);
    hid_t memory = H5Screate_simple(box->rank, count, NULL);
    hid_t part = H5Dget_space(set);
    bool is_read = (!band->type || H5Tinsert(type, band->name, 0, number) >= 0) &&
                   (box->rank == 0 ||
                    H5Sselect_hyperslab(part, H5S_SELECT_SET, start, NULL, count, NULL) >= 0) &&
                   H5Dread(set, type, memory, part, H5P_DEFAULT, values) >= 0;
    hdf5_release(part);
    hdf5_release(memory);
    hdf5_release(type);
    return is_read;
}

/* The library asks for the members of a compound one at a time. */
static int hdf5_read(plugin_call *call, plugin_file *file, const plugin_variable *v, int first_band,
                     int band_count, const arraydb_box *box, void *values) {
    (void)band_count;
    hdf5_file *h = &((hdf5_input *)file)->file;
    if (hdf5_inflate_box(h, v, box, values)) return ARRAYDB_OK;
    hdf5_lock();
    bool is_read = hdf5_read_band(hdf5_data_set(h, v->path), v, &v->bands[first_band], box, values);
    hdf5_unlock();
    if (is_read) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR,
                        "the cells of '%s' are damaged, or need a filter that HDF5 does not find "
                        "under HDF5_PLUGIN_PATH",
                        v->path);
}

static int hdf5_close_input(plugin_call *call, plugin_file *file) {
    (void)call;
    hdf5_input *in = (hdf5_input *)file;
    hdf5_close(&in->file);
    VSIFree(in->variables.items);
    return ARRAYDB_OK;
}

const formats_driver hdf5_reader = {
    .file_size = sizeof(hdf5_input),
    .uses_hdf5 = true,
    .open = hdf5_open_input,
    .crs = hdf5_crs,
    .read = hdf5_read,
    .close = hdf5_close_input,
};
