/* tiff_pages.c: the pages of a TIFF as leading axes.
 *
 * To open page n, GDAL walks past all before it. So the chain of directories is followed here once
 * (each is a count, its entries, and the next offset), and GDAL is shown a file whose header points
 * straight to the page. */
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
    pages->big_endian = big_endian;
    pages->offset_size = offset_size;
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
    VSIFSeekL(file, 0, SEEK_END);
    pages->file_size = VSIFTellL(file);
    return true;
}

static void tiff_map_range(VSILFILE *map, const tiff_pages *pages, uint64_t start, uint64_t end) {
    VSIFPrintfL(map,
                "<SubfileRegion><Filename relative='0'>%s</Filename><DestinationOffset>%llu"
                "</DestinationOffset><SourceOffset>%llu</SourceOffset><RegionLength>%llu"
                "</RegionLength></SubfileRegion>",
                pages->escaped_path, (unsigned long long)start, (unsigned long long)start,
                (unsigned long long)(end - start));
}

bool tiff_map_page(const tiff_pages *pages, int64_t page, const char *name) {
    size_t size = pages->offset_size; /* which is also where the header has it */
    VSILFILE *map = VSIFOpenL(name, "wb");
    if (!map) return false;
    VSIFPrintfL(map, "<VSISparseFile><Length>%llu</Length>", (unsigned long long)pages->file_size);
    tiff_map_range(map, pages, 2 * size, pages->file_size);
    tiff_map_range(map, pages, 0, size);
    for (size_t i = 0; i < size; i++) {
        size_t shift = 8 * (pages->big_endian ? size - 1 - i : i);
        VSIFPrintfL(map,
                    "<ConstantRegion><DestinationOffset>%d</DestinationOffset><RegionLength>1"
                    "</RegionLength><Value>%d</Value></ConstantRegion>",
                    (int)(size + i), (int)(pages->offsets[page] >> shift & 0xff));
    }
    VSIFPrintfL(map, "</VSISparseFile>");
    return VSIFCloseL(map) == 0;
}

/* A number in the description that ImageJ writes, or 1. */
static int64_t tiff_imagej_count(GDALDatasetH dataset, const char *key) {
    const char *text = GDALGetMetadataItem(dataset, "TIFFTAG_IMAGEDESCRIPTION", NULL);
    const char *found = text && STARTS_WITH(text, "ImageJ=") ? strstr(text, key) : NULL;
    return found ? strtoll(found + strlen(key), NULL, 10) : 1;
}

int tiff_find_pages(plugin_call *call, const char *path, GDALDatasetH dataset, tiff_pages *out) {
    CSLConstList names = (CSLConstList)GDALGetMetadata(dataset, "SUBDATASETS");
    *out = (tiff_pages){.count = MAX(CSLCount(names) / 2, 1)};
    if (call->error[0])
        return formats_fail(call, ARRAYDB_ERROR, "the TIFF is damaged or truncated");
    int64_t images = tiff_imagej_count(dataset, "\nimages=");
    if (out->count == 1 && images > GDALGetRasterCount(dataset)) {
        snprintf(call->warning, sizeof call->warning,
                 "the TIFF has one page, though ImageJ speaks of %lld images: if the others follow "
                 "it bare, --raw reads them",
                 (long long)images);
    }
    if (out->count == 1) return ARRAYDB_OK;
    out->offsets = formats_allocate(call, (size_t)out->count, sizeof *out->offsets);
    char *escaped = CPLEscapeString(path, -1, CPLES_XML);
    out->escaped_path = formats_text(call, "%s", escaped);
    CPLFree(escaped);
    if (!out->offsets || !out->escaped_path) return ARRAYDB_NOMEM;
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
    plugin_dimension axes[3];
    int count = 0;
    double product = 1;
    for (int i = 0; i < 3; i++) {
        int64_t length = tiff_imagej_count(dataset, keys[i]);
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
