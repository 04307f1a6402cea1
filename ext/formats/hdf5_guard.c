/* hdf5_guard.c: refuses a netCDF-4 file that takes anything from other files.
 *
 * HDF5 has three ways to name one: external links, external storage and virtual data sets. The
 * netCDF library would follow each, and neither it nor GDAL tells of them, so the HDF5 library
 * under them is asked here. Its numbers and these signatures are those of 1.10 and later. */
#include "formats.h"

enum {
    HDF5_HARD_LINK = 0,
    HDF5_SOFT_LINK = 1,
    HDF5_DATA_SET = 5,
    HDF5_VIRTUAL_LAYOUT = 3
};

typedef int64_t hdf5_id;
typedef int (*hdf5_visitor)(hdf5_id group, const char *name, const int *link_kind, void *context);

typedef struct hdf5_library {
    hdf5_id (*open_file)(const char *path, unsigned flags, hdf5_id access);
    int (*start)(void);
    const hdf5_id *access_class;
    hdf5_id (*new_properties)(hdf5_id of_class);
    int (*use_memory)(hdf5_id access, size_t increment, bool is_kept);
    int (*use_image)(hdf5_id access, const void *bytes, size_t size);
    int (*visit)(hdf5_id group, int index, int order, hdf5_visitor visitor, void *context);
    hdf5_id (*open_object)(hdf5_id group, const char *name, hdf5_id access);
    int (*kind)(hdf5_id object);
    hdf5_id (*properties)(hdf5_id data_set);
    int (*external_count)(hdf5_id properties);
    int (*layout)(hdf5_id properties);
    int (*release)(hdf5_id anything);
} hdf5_library;

static bool hdf5_load(hdf5_library *h) {
    formats_find_function("H5Fopen", (void *)&h->open_file);
    formats_find_function("H5open", (void *)&h->start);
    formats_find_function("H5P_CLS_FILE_ACCESS_ID_g", (void *)&h->access_class);
    formats_find_function("H5Pcreate", (void *)&h->new_properties);
    formats_find_function("H5Pset_fapl_core", (void *)&h->use_memory);
    formats_find_function("H5Pset_file_image", (void *)&h->use_image);
    formats_find_function("H5Lvisit2", (void *)&h->visit);
    if (!h->visit) formats_find_function("H5Lvisit", (void *)&h->visit);
    formats_find_function("H5Oopen", (void *)&h->open_object);
    formats_find_function("H5Iget_type", (void *)&h->kind);
    formats_find_function("H5Dget_create_plist", (void *)&h->properties);
    formats_find_function("H5Pget_external_count", (void *)&h->external_count);
    formats_find_function("H5Pget_layout", (void *)&h->layout);
    formats_find_function("H5Idec_ref", (void *)&h->release);
    return h->open_file && h->start && h->access_class && h->new_properties && h->use_memory &&
           h->use_image && h->visit && h->open_object && h->kind && h->properties &&
           h->external_count && h->layout && h->release;
}

/* Not with H5LTopen_file_image(), which leaks. */
static hdf5_id hdf5_open(const hdf5_library *h, const plugin_file *file) {
    if (!file->lent.data) return h->open_file(file->path, 0, 0);
    hdf5_id access = h->start() >= 0 ? h->new_properties(*h->access_class) : -1;
    if (access < 0) return -1;
    bool is_set = h->use_memory(access, 1, false) >= 0 &&
                  h->use_image(access, file->lent.data, file->lent.size) >= 0;
    hdf5_id id = is_set ? h->open_file(file->path, 0, access) : -1;
    h->release(access);
    return id;
}

/* Returns 1 if the link leads outside, and -1 if that cannot be told. */
static int hdf5_check_link(hdf5_id group, const char *name, const int *link_kind, void *context) {
    const hdf5_library *h = context;
    if (*link_kind != HDF5_HARD_LINK) return *link_kind != HDF5_SOFT_LINK;
    hdf5_id object = h->open_object(group, name, 0);
    if (object < 0) return -1;
    int verdict = 0;
    if (h->kind(object) == HDF5_DATA_SET) {
        hdf5_id properties = h->properties(object);
        verdict =
            h->external_count(properties) != 0 || h->layout(properties) == HDF5_VIRTUAL_LAYOUT;
        if (properties >= 0) h->release(properties);
    }
    h->release(object);
    return verdict;
}

int hdf5_guard(plugin_call *call, const plugin_file *file) {
    char head[4] = "";
    VSILFILE *in = VSIFOpenL(file->path, "rb");
    bool is_classic =
        in && VSIFReadL(head, 1, sizeof head, in) == sizeof head && memcmp(head, "CDF", 3) == 0;
    if (in) VSIFCloseL(in);
    if (is_classic) return ARRAYDB_OK;
    hdf5_library h;
    if (!hdf5_load(&h))
        return formats_fail(call, ARRAYDB_ERROR, "netCDF-4 needs a GDAL that has HDF5");
    hdf5_id id = hdf5_open(&h, file);
    int verdict = id >= 0 ? h.visit(id, 0, 0, hdf5_check_link, &h) : -1;
    if (id >= 0) h.release(id);
    if (verdict == 0) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "%s",
                        verdict < 0
                            ? "the file is damaged, truncated or not netCDF"
                            : "the file takes data from other files, which are never opened");
}
