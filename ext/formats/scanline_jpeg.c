/* scanline_jpeg.c: a JPEG of one scan, in grey or colour, through libjpeg. That library can report
 * a failure only by a jump, which ends in the function of this file that called it. */
#include "scanline.h"

#include <jpeglib.h>
#include <setjmp.h>

#define JFIF_PACKED_BYTES 65536

typedef struct jfif_decoder {
    struct jpeg_decompress_struct state;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    jmp_buf failure;
    VSILFILE *file;
    uint8_t *row;
    uint8_t packed[JFIF_PACKED_BYTES];
} jfif_decoder;

static void jfif_fail(j_common_ptr state) {
    longjmp(((jfif_decoder *)state)->failure, 1);
}

/* After a warning, libjpeg would fill in grey. */
static void jfif_hear(j_common_ptr state, int level) {
    if (level < 0) jfif_fail(state);
}

static void jfif_idle(j_decompress_ptr state) {
    (void)state;
}

static boolean jfif_refill(j_decompress_ptr state) {
    jfif_decoder *d = (jfif_decoder *)state;
    d->source.next_input_byte = d->packed;
    d->source.bytes_in_buffer = VSIFReadL(d->packed, 1, sizeof d->packed, d->file);
    if (d->source.bytes_in_buffer == 0) jfif_fail((j_common_ptr)state);
    return TRUE;
}

static void jfif_skip(j_decompress_ptr state, long count) {
    struct jpeg_source_mgr *source = state->src;
    size_t left = (size_t)MAX(count, 0);
    while (left > source->bytes_in_buffer) {
        left -= source->bytes_in_buffer;
        jfif_refill(state);
    }
    source->next_input_byte += left;
    source->bytes_in_buffer -= left;
}

static bool jfif_start(void *decoder, VSILFILE *file, const scanline_shape *shape) {
    jfif_decoder *d = decoder;
    d->file = file;
    d->state.err = jpeg_std_error(&d->errors);
    d->errors.error_exit = jfif_fail;
    d->errors.emit_message = jfif_hear;
    d->source = (struct jpeg_source_mgr){.init_source = jfif_idle,
                                         .fill_input_buffer = jfif_refill,
                                         .skip_input_data = jfif_skip,
                                         .resync_to_restart = jpeg_resync_to_restart,
                                         .term_source = jfif_idle};
    if (setjmp(d->failure)) return false;
    jpeg_create_decompress(&d->state);
    d->state.src = &d->source;
    jpeg_read_header(&d->state, TRUE);
    if (jpeg_has_multiple_scans(&d->state) || shape->sample_size != 1) return false;
    jpeg_start_decompress(&d->state);
    d->row = VSIMalloc2(shape->width, shape->channels);
    return d->row && d->state.output_width == shape->width &&
           (size_t)d->state.output_components == shape->channels;
}

static const uint8_t *jfif_next(void *decoder) {
    jfif_decoder *d = decoder;
    if (setjmp(d->failure)) return NULL;
    return jpeg_read_scanlines(&d->state, &d->row, 1) == 1 ? d->row : NULL;
}

static void jfif_end(void *decoder) {
    jfif_decoder *d = decoder;
    jpeg_destroy_decompress(&d->state);
    VSIFree(d->row);
}

const scanline_format scanline_jpeg = {sizeof(jfif_decoder), jfif_start, jfif_next, jfif_end};
