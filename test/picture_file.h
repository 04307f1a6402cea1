/* picture_file.h: a plot's pixels, decoded by the PNG specification. */
#ifndef TEST_PICTURE_FILE_H
#define TEST_PICTURE_FILE_H

#include "sample_files.h"

/* As red, green, blue and alpha. The first three are viridis at 0, 0.5 and 1. */
#define LOWEST 0x440154ff
#define MIDDLE 0x21918cff
#define HIGHEST 0xfde725ff
#define WHITE 0xffffffff
#define CLEAR 0

typedef struct picture_file {
    uint32_t width;
    uint32_t height;
    uint32_t pixels[2048 * 1024];
} picture_file;

/* The one that was read last. */
extern picture_file test_picture;

void picture_file_read(const char *path);

/* Draws a PNG, and reads it. */
void picture_file_plot(arraydb *db, const char *text);

/* At shares of the height and the width. */
uint32_t picture_file_at(double down, double across);

/* The box around the pixels of a colour, as left, top, right and bottom. Returns their number. */
size_t picture_file_find(uint32_t colour, int ends[4]);

#endif
