/* hdf5_file.c: opens HDF5 so that it reads no other file.
 *
 * A file can name others in external links, external storage and virtual data sets. */
#include "hdf5_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static pthread_mutex_t hdf5_mutex = PTHREAD_MUTEX_INITIALIZER;

void hdf5_lock(void) {
    pthread_mutex_lock(&hdf5_mutex);
    /* HDF5 prints its errors unless each thread tells it not to. */
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

void hdf5_unlock(void) {
    pthread_mutex_unlock(&hdf5_mutex);
}

void hdf5_release(hid_t id) {
    if (id > 0) H5Idec_ref(id);
}

static herr_t hdf5_refuse_link(const char *file, const char *group, const char *target,
                               const char *object, unsigned *flags, hid_t access, void *context) {
    (void)file;
    (void)group;
    (void)target;
    (void)object;
    (void)access;
    (void)context;
    *flags = H5F_ACC_RDONLY;
    return -1;
}

/* Not with H5LTopen_file_image(), which leaks. A file that netCDF has open already must be opened
 * with the same rule for closing it, which differs between its versions. */
bool hdf5_open(const plugin_file *file, hdf5_file *out) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    *out = (hdf5_file){.links = H5Pcreate(H5P_DATASET_ACCESS)};
    bool is_set = H5Pset_elink_cb(out->links, hdf5_refuse_link, NULL) >= 0;
    if (is_set && file->lent.data) {
        is_set = H5Pset_fapl_core(access, 1, false) >= 0 &&
                 H5Pset_file_image(access, (void *)file->lent.data, file->lent.size) >= 0;
    }
    out->id = is_set ? H5Fopen(file->path, H5F_ACC_RDONLY, access) : -1;
    if (is_set && out->id < 0 && H5Pset_fclose_degree(access, H5F_CLOSE_SEMI) >= 0) {
        out->id = H5Fopen(file->path, H5F_ACC_RDONLY, access);
    }
    hdf5_release(access);
    return out->id > 0;
}

void hdf5_close(hdf5_file *h) {
    hdf5_release(h->set);
    hdf5_release(h->links);
    hdf5_release(h->id);
    *h = (hdf5_file){0};
}

hid_t hdf5_data_set(hdf5_file *h, const char *path) {
    if (h->set_path == path) return h->set;
    hdf5_release(h->set);
    h->set_path = path;
    h->set = h->id > 0 ? H5Dopen2(h->id, path, h->links) : -1;
    return h->set;
}

bool hdf5_lies_outside(hid_t set) {
    hid_t properties = H5Dget_create_plist(set);
    bool lies_outside =
        H5Pget_external_count(properties) != 0 || H5Pget_layout(properties) == H5D_VIRTUAL;
    hdf5_release(properties);
    return lies_outside;
}

static herr_t hdf5_survey_link(hid_t group, const char *name, const H5L_info_t *link,
                               void *context) {
    hdf5_survey *survey = context;
    if (link->type != H5L_TYPE_HARD) {
        survey->leads_outside |= link->type != H5L_TYPE_SOFT;
        return 0;
    }
    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    if (object < 0) return -1;
    if (H5Iget_type(object) == H5I_DATASET) {
        survey->leads_outside |= hdf5_lies_outside(object);
        survey->is_netcdf |=
            H5Aexists(object, "_Netcdf4Dimid") > 0 || H5Aexists(object, "_Netcdf4Coordinates") > 0;
    }
    hdf5_release(object);
    return 0;
}

int hdf5_take_survey(plugin_call *call, const plugin_file *file, hdf5_survey *out) {
    hdf5_file h;
    bool is_whole = hdf5_open(file, &h);
    *out = (hdf5_survey){.is_netcdf = is_whole && H5Aexists(h.id, "_NCProperties") > 0};
    is_whole =
        is_whole && H5Lvisit(h.id, H5_INDEX_NAME, H5_ITER_NATIVE, hdf5_survey_link, out) >= 0;
    hdf5_close(&h);
    if (is_whole) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR,
                        "the HDF5 or netCDF-4 file is damaged or truncated, or is being written");
}

/* ---- A file that netCDF is writing ---- */

/* Gives -1 unless the file is that one, and is written with plain system calls. */
static int hdf5_descriptor(hid_t file, const struct stat *wanted) {
    hid_t access = H5Fget_access_plist(file);
    bool is_plain = H5Pget_driver(access) == H5FD_SEC2;
    hdf5_release(access);
    void *handle = NULL;
    struct stat status;
    if (!is_plain || H5Fget_vfd_handle(file, H5P_DEFAULT, &handle) < 0) return -1;
    int descriptor = *(int *)handle;
    bool is_same = fstat(descriptor, &status) == 0 && status.st_dev == wanted->st_dev &&
                   status.st_ino == wanted->st_ino;
    return is_same ? descriptor : -1;
}

static void hdf5_divert_to_memory(int descriptor) {
#ifdef MFD_CLOEXEC
    int memory = memfd_create("arraydb", MFD_CLOEXEC);
#else
    char name[32];
    snprintf(name, sizeof name, "/arraydb-%ld", (long)getpid());
    int memory = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (memory >= 0) shm_unlink(name);
#endif
    if (memory < 0) return;
    dup2(memory, descriptor);
    close(memory);
}

bool hdf5_prepare_to_close(const char *path, bool has_failed) {
    struct stat status;
    ssize_t count = stat(path, &status) == 0 ? H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE) : 0;
    hid_t *files = count > 0 ? VSICalloc((size_t)count, sizeof *files) : NULL;
    count = files ? H5Fget_obj_ids(H5F_OBJ_ALL, H5F_OBJ_FILE, (size_t)count, files) : 0;
    for (ssize_t i = 0; i < count; i++) {
        int descriptor = hdf5_descriptor(files[i], &status);
        if (descriptor < 0) continue;
        has_failed = has_failed || H5Fflush(files[i], H5F_SCOPE_LOCAL) < 0;
        if (has_failed) hdf5_divert_to_memory(descriptor);
    }
    VSIFree(files);
    return !has_failed;
}
