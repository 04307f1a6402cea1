/* colour.c: colour maps, and a range that outliers do not decide. */
#include "colour.h"

#include "../format/cf.h"

#include <math.h>

#define COLOUR_HALF 127        /* colours below the middle one, and above it; 0 is for nulls */
#define COLOUR_TAIL_SHARE 50   /* one value in this many, at each end, may be an outlier */
#define COLOUR_LEAST_SAMPLE 10 /* among fewer, none is */

/* Values diverge from zero if the shorter side is at least this share of the longer. */
#define COLOUR_DIVERGING_SHARE 0.2

#define COLOUR_STOPS 5

/* Each half is spread evenly over its stops. */
typedef struct colour_map {
    uint32_t below[COLOUR_STOPS];
    uint32_t above[COLOUR_STOPS];
} colour_map;

/* Viridis, by Stefan van der Walt and Nathaniel Smith (CC0). */
static const colour_map colour_sequential = {{0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c},
                                             {0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725}};

static const colour_map colour_diverging = {{0x0b3566, 0x2a6fb0, 0x6faed2, 0xc4dfec, 0xf6f5f3},
                                            {0xf6f5f3, 0xf9cdb4, 0xe8876a, 0xbb3436, 0x6b0620}};

/* Sea and land each grow lighter upwards, with a step at the coast. */
static const colour_map colour_relief = {{0x071a40, 0x123b73, 0x2a69a5, 0x62a3d1, 0xc2e4f2},
                                         {0x35703c, 0x93994f, 0xc9ab72, 0xe0cdb0, 0xfbf9f5}};

static void colour_blend(const uint32_t *stops, int step, uint8_t *out) {
    double place = (double)step / COLOUR_HALF * (COLOUR_STOPS - 1);
    int stop = BASE_MIN((int)place, COLOUR_STOPS - 2);
    for (int channel = 0; channel < 3; channel++) {
        double from = stops[stop] >> (16 - 8 * channel) & 0xff;
        double to = stops[stop + 1] >> (16 - 8 * channel) & 0xff;
        out[channel] = (uint8_t)lround(from + (to - from) * (place - stop));
    }
}

static void colour_fill_palette(const colour_map *map, png_palette *palette) {
    for (int step = 0; step <= COLOUR_HALF; step++) {
        colour_blend(map->below, step, palette->colours[1 + step]);
    }
    for (int step = 0; step <= COLOUR_HALF; step++) {
        colour_blend(map->above, step, palette->colours[1 + COLOUR_HALF + step]);
    }
}

/* The value that would be at `rank` if they were sorted, by Hoare's selection. */
static double colour_select(double *values, size_t count, size_t rank) {
    ptrdiff_t wanted = (ptrdiff_t)rank;
    for (ptrdiff_t lo = 0, hi = (ptrdiff_t)count - 1; lo < hi;) {
        double pivot = values[lo + (hi - lo) / 2];
        ptrdiff_t up = lo;
        ptrdiff_t down = hi;
        while (up <= down) {
            if (values[up] < pivot) {
                up++;
            } else if (values[down] > pivot) {
                down--;
            } else {
                double moved = values[up];
                values[up++] = values[down];
                values[down--] = moved;
            }
        }
        if (wanted > down) lo = up;
        if (wanted < up) hi = down;
    }
    return values[rank];
}

/* The range of the values that lie no further from the bulk than half of its width. */
static void colour_find_range(double *sample, size_t count, colour_scale *out) {
    size_t tail = count < COLOUR_LEAST_SAMPLE ? 0 : (count - 1) / COLOUR_TAIL_SHARE + 1;
    out->low = colour_select(sample, count, tail);
    out->high = colour_select(sample, count, count - 1 - tail);
    double reach = out->high > out->low ? out->high / 2 - out->low / 2 : INFINITY;
    double least = out->low - reach;
    double most = out->high + reach;
    for (size_t i = 0; i < count; i++) {
        if (sample[i] < least || sample[i] > most) continue;
        out->low = BASE_MIN(out->low, sample[i]);
        out->high = BASE_MAX(out->high, sample[i]);
    }
}

void colour_choose(double *sample, size_t count, const char *units, colour_scale *out) {
    *out = (colour_scale){0};
    if (count > 0) colour_find_range(sample, count, out);
    double longer = BASE_MAX(-out->low, out->high);
    double shorter = BASE_MIN(-out->low, out->high);
    if (shorter <= 0 || shorter < COLOUR_DIVERGING_SHARE * longer) {
        out->middle = out->low / 2 + out->high / 2;
        colour_fill_palette(&colour_sequential, &out->palette);
    } else if (cf_is_one_of(units, "m meter meters metre metres km ft feet")) {
        colour_fill_palette(&colour_relief, &out->palette);
    } else {
        out->low = -longer;
        out->high = longer;
        colour_fill_palette(&colour_diverging, &out->palette);
    }
}

void colour_apply(const colour_scale *scale, const double *values, size_t stride, size_t count,
                  uint8_t *colours) {
    double middle = scale->middle;
    double below = COLOUR_HALF / (middle - scale->low);
    double above = COLOUR_HALF / (scale->high - middle);
    for (size_t i = 0; i < count; i++) {
        double value = values[i * stride];
        double distance = value - middle;
        double steps = distance == 0 ? 0 : distance * (distance < 0 ? below : above);
        steps = steps > -COLOUR_HALF ? steps : -COLOUR_HALF;
        steps = steps < COLOUR_HALF ? steps : COLOUR_HALF;
        colours[i] = value == value ? (uint8_t)(int)(steps + (1 + COLOUR_HALF)) : 0;
    }
}
