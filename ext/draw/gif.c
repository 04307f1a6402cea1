/* gif.c: animations, by giflib. */
#include "draw.h"

#include <gif_lib.h>
#include <stdlib.h>

#define GIF_COLOURS 256

struct draw_gif {
    GifFileType *file;
    draw_writer write;
    void *context;
};

static int gif_write_bytes(GifFileType *file, const GifByteType *bytes, int size) {
    const draw_gif *gif = file->UserData;
    return gif->write(gif->context, bytes, (size_t)size) ? size : 0;
}

static bool gif_repeat_for_ever(GifFileType *file) {
    static const char application[] = "NETSCAPE2.0";
    static const uint8_t endless[] = {1, 0, 0};
    return EGifPutExtensionLeader(file, APPLICATION_EXT_FUNC_CODE) == GIF_OK &&
           EGifPutExtensionBlock(file, sizeof application - 1, application) == GIF_OK &&
           EGifPutExtensionBlock(file, sizeof endless, endless) == GIF_OK &&
           EGifPutExtensionTrailer(file) == GIF_OK;
}

draw_gif *gif_open(int width, int height, const uint8_t *colours, draw_writer write,
                   void *context) {
    draw_gif *gif = malloc(sizeof *gif);
    if (!gif) return NULL;
    *gif = (draw_gif){.write = write, .context = context};
    int error;
    gif->file = EGifOpen(gif, gif_write_bytes, &error);
    ColorMapObject *map = GifMakeMapObject(GIF_COLOURS, (const GifColorType *)colours);
    if (gif->file) EGifSetGifVersion(gif->file, true);
    bool is_open = gif->file && map &&
                   EGifPutScreenDesc(gif->file, width, height, 8, 0, map) == GIF_OK &&
                   gif_repeat_for_ever(gif->file);
    GifFreeMapObject(map);
    if (is_open) return gif;
    gif_close(gif);
    return NULL;
}

bool gif_start_frame(draw_gif *gif, int hundredths) {
    GifFileType *file = gif->file;
    GraphicsControlBlock control = {
        .DisposalMode = DISPOSE_DO_NOT, .DelayTime = hundredths, .TransparentColor = 0};
    GifByteType bytes[4];
    int size = (int)EGifGCBToExtension(&control, bytes);
    return EGifPutExtension(file, GRAPHICS_EXT_FUNC_CODE, size, bytes) == GIF_OK &&
           EGifPutImageDesc(file, 0, 0, file->SWidth, file->SHeight, false, NULL) == GIF_OK;
}

bool gif_write_row(draw_gif *gif, uint8_t *indexes) {
    return EGifPutLine(gif->file, indexes, gif->file->SWidth) == GIF_OK;
}

bool gif_close(draw_gif *gif) {
    int error;
    bool is_closed = gif->file && EGifCloseFile(gif->file, &error) == GIF_OK;
    free(gif);
    return is_closed;
}
