/* tiff_pages.c: the pages of a TIFF as leading axes.
 *
 * GDAL finds page n by walking past all before it, unless it is given the page's offset. So the
 * chain of directories is followed here once: each is a count, its entries, and the next offset. */
#include "formats.h"

static uint64_t tiff_load_number(VSILFILE *file, uint64_t at, size_t size, bool big_endian) {
    uint8_t bytes[8] = {0};
    uint64_t value = 0;
    if (VSIFSeekL(file, at, SEEK_SET) != 0 || VSIFReadL(bytes, 1, size, file) != size) return 0;
    for (size_t i = 0; i < size; i++) {
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    }
    return value;
}

/* GDAL's list names the directories that are pages, and not overviews or masks, as
 * "SUBDATASET_1_NAME=GTIFF_DIR:1:path". */
static bool tiff_follow_chain(VSILFILE *file, CSLConstList names, tiff_pages *pages) {
    bool big_endian = tiff_load_number(file, 0, 1, false) == 'M';
    bool is_big = tiff_load_number(file, 2, 2, big_endian) == 43;
    size_t offset_size = is_big ? 8 : 4;
    size_t count_size = is_big ? 8 : 2;
    uint64_t at = tiff_load_number(file, offset_size, offset_size, big_endian);
    long directory = 1;
    for (size_t page = 0; page < (size_t)pages->count; page++) {
        const char *colon = strchr(names[2 * page], ':');
        for (long wanted = colon ? strtol(colon + 1, NULL, 10) : 0; directory < wanted;
             directory++) {
            uint64_t entries = tiff_load_number(file, at, count_size, big_endian);
            at = tiff_load_number(file, at + count_size + entries * (is_big ? 20 : 12), offset_size,
                                  big_endian);
        }
        if (at == 0) return false;
        pages->offsets[page] = at;
    }
    return true;
}

int tiff_find_pages(plugin_call *call, const char *path, GDALDatasetH dataset, tiff_pages *out) {
    CSLConstList names = (CSLConstList)GDALGetMetadata(dataset, "SUBDATASETS");
    *out = (tiff_pages){.count = MAX(CSLCount(names) / 2, 1)};
    if (call->error[0])
        return formats_fail(call, ARRAYDB_ERROR, "the TIFF is damaged or truncated");
    if (out->count == 1) return ARRAYDB_OK;
    out->offsets = formats_allocate(call, (size_t)out->count, sizeof *out->offsets);
    if (!out->offsets) return ARRAYDB_NOMEM;
    VSILFILE *file = VSIFOpenL(path, "rb");
    bool is_whole = file && tiff_follow_chain(file, names, out);
    if (file) VSIFCloseL(file);
    if (is_whole) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "the pages of the TIFF are damaged or truncated");
}

/* ImageJ says in the description how its pages make up times, depths and channels. */
void tiff_add_page_axes(const tiff_pages *pages, GDALDatasetH dataset, plugin_variable *v) {
    static const char *const keys[] = {"\nframes=", "\nslices=", "\nchannels="};
    static const char *const names[] = {"t", "z", "channel"};
    if (pages->count == 1) return;
    const char *text = GDALGetMetadataItem(dataset, "TIFFTAG_IMAGEDESCRIPTION", NULL);
    plugin_dimension axes[3];
    int count = 0;
    double product = 1;
    for (int i = 0; i < 3 && text && STARTS_WITH(text, "ImageJ="); i++) {
        const char *found = strstr(text, keys[i]);
        int64_t length = found ? strtoll(found + strlen(keys[i]), NULL, 10) : 1;
        if (length < 2) continue;
        axes[count++] = (plugin_dimension){.path = names[i], .length = length, .chunk = 1};
        product *= (double)length;
    }
    if (product != pages->count) {
        axes[0] = (plugin_dimension){.path = "page", .length = pages->count, .chunk = 1};
        count = 1;
    }
    memmove(v->dimensions + count, v->dimensions, 2 * sizeof *axes);
    memcpy(v->dimensions, axes, (size_t)count * sizeof *axes);
    v->rank += count;
}
