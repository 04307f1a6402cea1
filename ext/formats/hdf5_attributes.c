/* hdf5_attributes.c: the attributes of an HDF5 group or data set that are numbers or text. */
#include "hdf5_file.h"

#define HDF5_MOST_ATTRIBUTE_BYTES (16 << 20)

/* Several strings become the lines of one text. Each has at most `most` bytes. */
static void hdf5_add_lines(formats_list *list, const char *name, const char *const *strings,
                           size_t count, size_t most) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += (strings[i] ? CPLStrnlen(strings[i], most) : 0) + 1;
    }
    char *text = VSIMalloc(size + 1);
    if (!text) {
        list->rc = ARRAYDB_NOMEM;
        return;
    }
    size = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = strings[i] ? CPLStrnlen(strings[i], most) : 0;
        while (length > 0 && strings[i][length - 1] == ' ') {
            length--;
        }
        if (i > 0) text[size++] = '\n';
        if (length > 0) memcpy(text + size, strings[i], length);
        size += length;
    }
    text[size] = '\0';
    formats_add_text(list, name, text);
    VSIFree(text);
}

static void hdf5_add_strings(formats_list *list, const char *name, hid_t attribute, hid_t type,
                             size_t count) {
    bool varies = H5Tis_variable_str(type) > 0;
    size_t size = H5Tget_size(type);
    char **strings = (char **)VSICalloc(count, sizeof *strings);
    char *fixed = varies ? NULL : VSICalloc(count, size);
    if (!strings || (!varies && !fixed)) {
        list->rc = ARRAYDB_NOMEM;
    } else if (H5Aread(attribute, type, varies ? (void *)strings : fixed) >= 0) {
        for (size_t i = 0; !varies && i < count; i++) {
            strings[i] = fixed + i * size;
        }
        hdf5_add_lines(list, name, (const char *const *)strings, count, varies ? INT32_MAX : size);
        for (size_t i = 0; varies && i < count; i++) {
            H5free_memory(strings[i]);
        }
    }
    VSIFree(fixed);
    VSIFree((void *)strings);
}

static void hdf5_add_numbers(formats_list *list, const char *name, hid_t attribute,
                             arraydb_type type, size_t count) {
    void *values = VSICalloc(count, sizeof(double));
    if (!values) {
        list->rc = ARRAYDB_NOMEM;
    } else if (H5Aread(attribute, hdf5_memory_type(type), values) >= 0) {
        formats_add(list, name, type, count, values);
    }
    VSIFree(values);
}

static herr_t hdf5_add_attribute(hid_t object, const char *name, const H5A_info_t *info,
                                 void *context) {
    formats_list *list = context;
    if (info->data_size > HDF5_MOST_ATTRIBUTE_BYTES || strlen(name) > ARRAYDB_MAX_NAME / 2)
        return 0;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    hid_t type = H5Aget_type(attribute);
    hid_t space = H5Aget_space(attribute);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    if (count > 0 && H5Tget_class(type) == H5T_STRING) {
        hdf5_add_strings(list, name, attribute, type, (size_t)count);
    } else if (count > 0 && hdf5_type_of(type) != ARRAYDB_NULL) {
        hdf5_add_numbers(list, name, attribute, hdf5_type_of(type), (size_t)count);
    }
    hdf5_release(space);
    hdf5_release(type);
    hdf5_release(attribute);
    return list->rc != ARRAYDB_OK;
}

int hdf5_attributes(plugin_call *call, hid_t object, plugin_attributes *out) {
    formats_list list = {.call = call};
    if (H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, hdf5_add_attribute, &list) < 0) {
        return formats_fail(call, ARRAYDB_ERROR, "the attributes in the HDF5 file are damaged");
    }
    return formats_end_list(&list, out);
}
