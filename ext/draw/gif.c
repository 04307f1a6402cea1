/* gif.c: animations, by giflib. Each frame is written as a file of its own, less that file's header
 * and end, so that several threads can write them. */
#include "draw.h"

#include <gif_lib.h>

#define GIF_COLOURS 256

typedef struct gif_output {
    draw_writer write;
    void *context;
    bool is_muted;
} gif_output;

static int gif_write_bytes(GifFileType *file, const GifByteType *bytes, int size) {
    const gif_output *out = file->UserData;
    return out->is_muted || out->write(out->context, bytes, (size_t)size) ? size : 0;
}

static bool gif_repeat_for_ever(GifFileType *file) {
    static const char application[] = "NETSCAPE2.0";
    static const uint8_t endless[] = {1, 0, 0};
    return EGifPutExtensionLeader(file, APPLICATION_EXT_FUNC_CODE) == GIF_OK &&
           EGifPutExtensionBlock(file, sizeof application - 1, application) == GIF_OK &&
           EGifPutExtensionBlock(file, sizeof endless, endless) == GIF_OK &&
           EGifPutExtensionTrailer(file) == GIF_OK;
}

/* Writes the file's header. NULL after a failure. */
static GifFileType *gif_begin(gif_output *out, const draw_film *film) {
    int error;
    GifFileType *file = EGifOpen(out, gif_write_bytes, &error);
    ColorMapObject *map = GifMakeMapObject(GIF_COLOURS, (const GifColorType *)film->colours);
    if (file) EGifSetGifVersion(file, true);
    bool is_open =
        file && map && EGifPutScreenDesc(file, film->width, film->height, 8, 0, map) == GIF_OK;
    GifFreeMapObject(map);
    if (file && !is_open) EGifCloseFile(file, &error);
    return is_open ? file : NULL;
}

static bool gif_end(GifFileType *file, gif_output *out, bool is_sound) {
    int error;
    out->is_muted = true;
    return file && EGifCloseFile(file, &error) == GIF_OK && is_sound;
}

bool gif_write_start(const draw_film *film, draw_writer write, void *context) {
    gif_output out = {write, context, false};
    GifFileType *file = gif_begin(&out, film);
    return gif_end(file, &out, file && gif_repeat_for_ever(file));
}

bool gif_write_frame(const draw_film *film, uint8_t *indexes, draw_writer write, void *context) {
    gif_output out = {write, context, true};
    GifFileType *file = gif_begin(&out, film);
    out.is_muted = false;
    GraphicsControlBlock control = {
        .DisposalMode = DISPOSE_DO_NOT, .DelayTime = film->hundredths, .TransparentColor = 0};
    GifByteType bytes[4];
    int size = (int)EGifGCBToExtension(&control, bytes);
    bool is_sound = file && EGifPutExtension(file, GRAPHICS_EXT_FUNC_CODE, size, bytes) == GIF_OK &&
                    EGifPutImageDesc(file, 0, 0, film->width, film->height, false, NULL) == GIF_OK;
    for (int row = 0; row < film->height && is_sound; row++, indexes += film->width) {
        is_sound = EGifPutLine(file, indexes, film->width) == GIF_OK;
    }
    return gif_end(file, &out, is_sound);
}
