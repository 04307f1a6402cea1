/* memory_file.c: files that are only bytes to the caller, and pictures that are converted there. */
#include "formats.h"

#include <errno.h>
#include <unistd.h>

const char *memory_file_name(plugin_call *call) {
    /* The address of something that lasts as long as the file makes its name unique. */
    const void *own = formats_allocate(call, 1, 1);
    return own ? formats_text(call, "/vsimem/arraydb-%p/file", own) : NULL;
}

int memory_file_lend(plugin_call *call, const char *name, plugin_bytes bytes) {
    VSILFILE *file = VSIFileFromMemBuffer(name, (GByte *)bytes.data, bytes.size, FALSE);
    if (!file) return formats_fail(call, ARRAYDB_ERROR, "cannot make a file in memory");
    VSIFCloseL(file);
    return ARRAYDB_OK;
}

int memory_file_on_disk(plugin_call *call, const char **name) {
    const char *parent = getenv("TMPDIR");
    char *folder =
        formats_text(call, "%s/arraydb-XXXXXX", parent && parent[0] == '/' ? parent : "/tmp");
    if (!folder) return ARRAYDB_NOMEM;
    if (!mkdtemp(folder))
        return formats_fail(call, ARRAYDB_IOERR, "cannot make the folder '%s': %s", folder,
                            strerror(errno));
    *name = formats_text(call, "/.%s/file", folder);
    if (!*name) rmdir(folder);
    return *name ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int memory_file_read(plugin_call *call, const char *name, plugin_bytes *out) {
    VSIStatBufL status;
    VSILFILE *file = VSIStatL(name, &status) == 0 ? VSIFOpenL(name, "rb") : NULL;
    if (!file) return formats_fail(call, ARRAYDB_IOERR, "the file was not written");
    size_t size = (size_t)status.st_size;
    void *data = formats_allocate(call, size, 1);
    bool is_whole = data && VSIFReadL(data, 1, size, file) == size;
    VSIFCloseL(file);
    *out = (plugin_bytes){data, size};
    if (!data) return ARRAYDB_NOMEM;
    return is_whole ? ARRAYDB_OK : formats_fail(call, ARRAYDB_IOERR, "cannot read the file back");
}

int memory_file_end(plugin_call *call, const char *name, int rc, plugin_bytes *out) {
    if (rc == ARRAYDB_OK && out) rc = memory_file_read(call, name, out);
    VSIUnlink(name);
    VSIUnlink(CPLSPrintf("%s.aux.xml", name));
    VSIRmdir(CPLGetDirname(name));
    return rc;
}

static int memory_file_copy(plugin_call *call, GDALDatasetH picture, plugin_format format,
                            plugin_bytes *out) {
    static const char *const jpeg_options[] = {"QUALITY=90", NULL};
    int bands = GDALGetRasterCount(picture);
    bool takes_colour = format != PLUGIN_GIF;
    if (GDALGetRasterDataType(GDALGetRasterBand(picture, 1)) != GDT_Byte ||
        !(bands == 1 || (bands == 3 && takes_colour))) {
        return formats_fail(call, ARRAYDB_ERROR, "a %s has %s of uint8", plugin_format_name(format),
                            takes_colour ? "1 or 3 channels" : "1 channel");
    }
    const char *name = memory_file_name(call);
    if (!name) return ARRAYDB_NOMEM;
    GDALDatasetH copy =
        GDALCreateCopy(GDALGetDriverByName(formats_driver_name(format)), name, picture, FALSE,
                       format == PLUGIN_JPEG ? (CSLConstList)jpeg_options : NULL, NULL, NULL);
    int rc =
        copy ? ARRAYDB_OK
             : formats_fail(call, ARRAYDB_ERROR, "cannot write the %s", plugin_format_name(format));
    if (copy) GDALClose(copy);
    return memory_file_end(call, name, rc, out);
}

int memory_file_convert(plugin_call *call, plugin_bytes png, plugin_format format,
                        plugin_bytes *out) {
    const char *const drivers[] = {formats_driver_name(PLUGIN_PNG), NULL};
    const char *name = memory_file_name(call);
    int rc = name ? memory_file_lend(call, name, png) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    GDALDatasetH picture = GDALOpenEx(name, GDAL_OF_RASTER | GDAL_OF_INTERNAL, drivers, NULL, NULL);
    rc = picture ? memory_file_copy(call, picture, format, out)
                 : formats_fail(call, ARRAYDB_ERROR, "GDAL cannot read the picture");
    if (picture) GDALClose(picture);
    return memory_file_end(call, name, rc, NULL);
}
