/* draw_table.h: all that the library and arraydb_draw.so know of each other.
 *
 * The plug-in makes marks, and the library decides which. A colour is 0xAARRGGBB, and a pixel is
 * the same with its alpha multiplied in. Any change to this file raises DRAW_VERSION. */
#ifndef PLOT_DRAW_TABLE_H
#define PLOT_DRAW_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DRAW_VERSION 3
#define DRAW_FILE "arraydb_draw.so"
#define DRAW_SYMBOL "arraydb_draw"

/* Pixels, counted from the top left corner of a picture. */
typedef struct draw_window {
    int32_t x;
    int32_t y;
    int32_t width;
    int32_t height;
} draw_window;

typedef struct draw_text {
    const char *text; /* UTF-8 */
    double size;
    uint32_t colour;
    double x;
    double y;     /* of the middle of a capital letter */
    double align; /* the share of the text that lies before x and y */
    bool runs_up;
} draw_text;

typedef struct draw_surface draw_surface;

/* An animation that repeats. */
typedef struct draw_film {
    int width;
    int height;
    int hundredths;          /* of a second, for each frame */
    uint8_t colours[256][3]; /* red, green and blue */
} draw_film;

#define DRAW_GIF_END ";"

/* Returns whether it wrote all the bytes. */
typedef bool (*draw_writer)(void *context, const void *bytes, size_t size);

/* The folder of a map's tiles. Each version of the map has a folder of its own inside it. */
typedef struct draw_folder {
    const char *path;
    char version[24];
    int handle;
    int lock;
    bool is_new;
} draw_folder;

/* The versions of a map's tiles that stay. */
typedef enum draw_kept {
    DRAW_KEEP_OLD,
    DRAW_KEEP_NEW,
    DRAW_KEEP_ALL
} draw_kept;

typedef struct draw_table {
    int version;

    /* A surface is for one thread. Failures stick, and `close` returns false after any. */
    draw_surface *(*open)(uint32_t *pixels, draw_window window);
    bool (*close)(draw_surface *s);
    void (*add_line)(draw_surface *s, const double *x, const double *y, size_t count);
    void (*add_circle)(draw_surface *s, double x, double y, double radius);
    /* Fills what was added by the even-odd rule, outlines it, and forgets it. 0 is no colour. */
    void (*paint)(draw_surface *s, uint32_t fill, uint32_t outline, double width);
    void (*write)(draw_surface *s, const draw_text *text);
    double (*measure)(const char *text, double size);

    /* A GIF is its start, its frames and DRAW_GIF_END. Any threads may write frames at once. The
     * index 0 leaves a pixel as the frame before had it. */
    bool (*gif_write_start)(const draw_film *film, draw_writer write, void *context);
    bool (*gif_write_frame)(const draw_film *film, uint8_t *indexes, draw_writer write,
                            void *context);

    /* These return an errno value: ENOTEMPTY if something else has the folder's name, and EAGAIN if
     * a map is being written to it. folder_end() must follow a start that succeeded. */
    int (*folder_start)(draw_folder *folder);
    int (*folder_sync)(const draw_folder *folder);
    void (*folder_end)(draw_folder *folder, draw_kept kept);

    /* For the page of a map: Leaflet's and our own. */
    const char *styles;
    const char *script;
} draw_table;

#endif
