/* table.c: the one name that the plug-in exports. */
#include "draw.h"

__attribute__((visibility("default"))) const draw_table arraydb_draw = {
    .version = DRAW_VERSION,
    .open = surface_open,
    .close = surface_close,
    .add_line = surface_add_line,
    .add_circle = surface_add_circle,
    .paint = surface_paint,
    .write = surface_write,
    .measure = surface_measure,
    .gif_write_start = gif_write_start,
    .gif_write_frame = gif_write_frame,
    .folder_start = folder_start,
    .folder_sync = folder_sync,
    .folder_end = folder_end,
    .styles = asset_styles,
    .script = asset_script,
};
