/* scanline.c: boxes of bands, from libjpeg's rows of pixels. That library can report a failure only
 * by a jump, which ends in the function of this file that called it. */
#include "scanline.h"

#include <jpeglib.h>
#include <setjmp.h>

#define SCANLINE_PACKED_BYTES 65536
#define SCANLINE_MOST_CHANNELS 4

struct scanline_reader {
    struct jpeg_decompress_struct state;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    jmp_buf failure;
    bool has_failed;
    VSILFILE *file;
    uint8_t *row; /* the last of those that were decoded */
    uint8_t packed[SCANLINE_PACKED_BYTES];
};

/* ---- What libjpeg calls ---- */

static void scanline_fail(j_common_ptr state) {
    scanline_reader *r = (scanline_reader *)state;
    r->has_failed = true;
    longjmp(r->failure, 1);
}

/* After a warning, libjpeg would fill in grey. */
static void scanline_hear(j_common_ptr state, int level) {
    if (level < 0) scanline_fail(state);
}

static void scanline_idle(j_decompress_ptr state) {
    (void)state;
}

static boolean scanline_refill(j_decompress_ptr state) {
    scanline_reader *r = (scanline_reader *)state;
    r->source.next_input_byte = r->packed;
    r->source.bytes_in_buffer = VSIFReadL(r->packed, 1, sizeof r->packed, r->file);
    if (r->source.bytes_in_buffer == 0) scanline_fail((j_common_ptr)state);
    return TRUE;
}

static void scanline_skip(j_decompress_ptr state, long count) {
    struct jpeg_source_mgr *source = state->src;
    size_t left = (size_t)MAX(count, 0);
    while (left > source->bytes_in_buffer) {
        left -= source->bytes_in_buffer;
        scanline_refill(state);
    }
    source->next_input_byte += left;
    source->bytes_in_buffer -= left;
}

/* ---- The reader ---- */

static bool scanline_start(scanline_reader *r) {
    jpeg_destroy_decompress(&r->state);
    r->state.err = jpeg_std_error(&r->errors);
    r->errors.error_exit = scanline_fail;
    r->errors.emit_message = scanline_hear;
    r->source = (struct jpeg_source_mgr){.init_source = scanline_idle,
                                         .fill_input_buffer = scanline_refill,
                                         .skip_input_data = scanline_skip,
                                         .resync_to_restart = jpeg_resync_to_restart,
                                         .term_source = scanline_idle};
    VSIRewindL(r->file);
    if (setjmp(r->failure)) return false;
    jpeg_create_decompress(&r->state);
    r->state.src = &r->source;
    jpeg_read_header(&r->state, TRUE);
    return !jpeg_has_multiple_scans(&r->state) && jpeg_start_decompress(&r->state);
}

scanline_reader *scanline_open(const plugin_file *file, const plugin_variable *v) {
    if (file->format != PLUGIN_JPEG || v->type != ARRAYDB_UINT8) return NULL;
    scanline_reader *r = VSICalloc(1, sizeof *r);
    if (!r) return NULL;
    r->file = VSIFOpenL(file->path, "rb");
    r->row = VSIMalloc2((size_t)v->dimensions[1].length, (size_t)v->band_count);
    if (r->file && r->row && scanline_start(r) &&
        r->state.output_width == v->dimensions[1].length &&
        r->state.output_components == v->band_count) {
        return r;
    }
    scanline_close(r);
    return NULL;
}

void scanline_close(scanline_reader *r) {
    if (!r) return;
    jpeg_destroy_decompress(&r->state);
    if (r->file) VSIFCloseL(r->file);
    VSIFree(r->row);
    VSIFree(r);
}

/* Fails also if the file has changed, so that its rows no longer fit. */
static bool scanline_go_to(scanline_reader *r, int64_t y) {
    if (!r->has_failed && y + 1 < r->state.output_scanline) {
        JDIMENSION width = r->state.output_width;
        int channels = r->state.output_components;
        r->has_failed = !scanline_start(r) || r->state.output_width != width ||
                        r->state.output_components != channels;
    }
    if (setjmp(r->failure)) return false;
    while (!r->has_failed && r->state.output_scanline <= y) {
        r->has_failed = jpeg_read_scanlines(&r->state, &r->row, 1) != 1;
    }
    return !r->has_failed;
}

bool scanline_read(scanline_reader *r, int first_band, int band_count, const arraydb_box *box,
                   uint8_t *values) {
    size_t width = (size_t)(box->hi[1] - box->lo[1] + 1);
    size_t height = (size_t)(box->hi[0] - box->lo[0] + 1);
    for (size_t y = 0; y < height; y++) {
        if (!scanline_go_to(r, box->lo[0] + (int64_t)y)) return false;
        int channels = r->state.output_components;
        const uint8_t *from = r->row + box->lo[1] * channels + first_band;
        void *to[SCANLINE_MOST_CHANNELS];
        for (int i = 0; i < band_count; i++) {
            to[i] = values + ((size_t)i * height + y) * width;
        }
        bool takes_all = band_count == channels && channels > 2;
        if (takes_all) GDALDeinterleave(from, GDT_Byte, channels, to, GDT_Byte, width);
        for (int i = 0; i < band_count && !takes_all; i++) {
            GDALCopyWords(from + i, GDT_Byte, channels, to[i], GDT_Byte, 1, (int)width);
        }
    }
    return true;
}
