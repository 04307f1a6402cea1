/* scanline.c: boxes of bands, from a decoder's rows of pixels. */
#include "scanline.h"

#define SCANLINE_MOST_CHANNELS 4

struct scanline_reader {
    const scanline_format *format;
    scanline_shape shape;
    VSILFILE *file;
    void *decoder;
    const uint8_t *row; /* the last of those that were decoded; NULL before them, or if it failed */
    int64_t row_count;
};

static bool scanline_start(scanline_reader *r) {
    r->format->end(r->decoder);
    memset(r->decoder, 0, r->format->decoder_size);
    r->row = NULL;
    r->row_count = 0;
    return VSIFSeekL(r->file, 0, SEEK_SET) == 0 && r->format->start(r->decoder, r->file, &r->shape);
}

scanline_reader *scanline_open(const plugin_file *file, const plugin_variable *v) {
    if (file->format != PLUGIN_PNG && file->format != PLUGIN_JPEG) return NULL;
    scanline_reader *r = VSICalloc(1, sizeof *r);
    if (!r) return NULL;
    r->format = file->format == PLUGIN_PNG ? &scanline_png : &scanline_jpeg;
    r->shape = (scanline_shape){(size_t)v->dimensions[0].length, (size_t)v->dimensions[1].length,
                                (size_t)v->band_count, formats_type_size(v->type)};
    r->file = VSIFOpenL(file->path, "rb");
    r->decoder = VSICalloc(1, r->format->decoder_size);
    if (r->file && r->decoder && scanline_start(r)) return r;
    scanline_close(r);
    return NULL;
}

void scanline_close(scanline_reader *r) {
    if (!r) return;
    if (r->decoder) r->format->end(r->decoder);
    if (r->file) VSIFCloseL(r->file);
    VSIFree(r->decoder);
    VSIFree(r);
}

static bool scanline_go_to(scanline_reader *r, int64_t y) {
    bool has_failed = r->row_count > 0 && !r->row;
    if ((has_failed || y + 1 < r->row_count) && !scanline_start(r)) {
        r->row_count = 1;
        return false;
    }
    while (r->row_count <= y) {
        r->row = r->format->next(r->decoder);
        r->row_count++;
        if (!r->row) return false;
    }
    return true;
}

bool scanline_read(scanline_reader *r, int first_band, int band_count, const arraydb_box *box,
                   void *values) {
    int size = (int)r->shape.sample_size;
    int channels = (int)r->shape.channels;
    GDALDataType type = size == 1 ? GDT_Byte : GDT_UInt16;
    size_t width = (size_t)(box->hi[1] - box->lo[1] + 1);
    size_t height = (size_t)(box->hi[0] - box->lo[0] + 1);
    for (size_t y = 0; y < height; y++) {
        if (!scanline_go_to(r, box->lo[0] + (int64_t)y)) return false;
        const uint8_t *from = r->row + (box->lo[1] * channels + first_band) * size;
        void *to[SCANLINE_MOST_CHANNELS];
        for (int i = 0; i < band_count; i++) {
            to[i] = (uint8_t *)values + ((size_t)i * height + y) * width * (size_t)size;
        }
        bool takes_all = band_count == channels && channels > 2;
        if (takes_all) GDALDeinterleave(from, type, channels, to, type, width);
        for (int i = 0; i < band_count && !takes_all; i++) {
            GDALCopyWords(from + (ptrdiff_t)i * size, type, channels * size, to[i], type, size,
                          (int)width);
        }
    }
    uint16_t *samples = values;
    for (size_t i = 0; size == 2 && i < (size_t)band_count * height * width; i++) {
        samples[i] = CPL_MSBWORD16(samples[i]);
    }
    return true;
}
