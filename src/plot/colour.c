/* colour.c: the colour maps, and the choice among them. */
#include "colour.h"

#include "../format/cf.h"
#include "caption.h"

#include <stdlib.h>

#define COLOUR_HALF 111 /* steps below the middle one, and above it */
#define COLOUR_STOPS 9  /* in each half, evenly spread */
#define COLOUR_OPAQUE 0xff000000U
#define COLOUR_CUBE_SIDE 6
#define COLOUR_LOG_COUNT 20 /* a heat map with higher counts is logarithmic */

/* Values diverge from zero if the shorter side is at least this share of the longer. */
#define COLOUR_DIVERGING_SHARE 0.2
#define COLOUR_ANOMALY 10 /* degrees, within which temperatures of both signs are differences */

_Static_assert(COLOUR_STEPS == 2 * COLOUR_HALF + 1, "a map has a middle step");

typedef enum colour_centre {
    COLOUR_SEQUENTIAL,
    COLOUR_DIVERGING, /* as far to each side of 0 */
    COLOUR_SPLIT      /* at 0, with each half as long as its values */
} colour_centre;

typedef struct colour_map {
    const char *name;
    colour_centre centre;
    uint32_t halves[2][COLOUR_STOPS];
} colour_map;

/* Viridis, magma, inferno and plasma are by Stefan van der Walt, Nathaniel Smith and Eric Firing
 * (CC0). Cividis is by Jamie Nunez, Christopher Anderton and Ryan Renslow (BSD). Blue-red is RdBu
 * of ColorBrewer, by Cynthia Brewer (Apache 2.0). Heat is the darker part of inferno, reversed. */
static const colour_map colour_maps[] = {
    {"viridis",
     COLOUR_SEQUENTIAL,
     {{0x440154, 0x48186a, 0x472d7b, 0x424086, 0x3b528b, 0x33638d, 0x2c728e, 0x26828e, 0x21918c},
      {0x21918c, 0x1fa088, 0x28ae80, 0x3fbc73, 0x5ec962, 0x84d44b, 0xaddc30, 0xd8e219, 0xfde725}}},
    {"magma",
     COLOUR_SEQUENTIAL,
     {{0x000004, 0x0a0822, 0x1d1147, 0x36106b, 0x51127c, 0x6a1c81, 0x832681, 0x9c2e7f, 0xb73779},
      {0xb73779, 0xd0416f, 0xe75263, 0xf56b5c, 0xfc8961, 0xfea772, 0xfec488, 0xfde2a3, 0xfcfdbf}}},
    {"inferno",
     COLOUR_SEQUENTIAL,
     {{0x000004, 0x0b0724, 0x210c4a, 0x3d0965, 0x57106e, 0x71196e, 0x8a226a, 0xa32c61, 0xbc3754},
      {0xbc3754, 0xd24644, 0xe45a31, 0xf1731d, 0xf98e09, 0xfcac11, 0xf9cb35, 0xf2ea69, 0xfcffa4}}},
    {"plasma",
     COLOUR_SEQUENTIAL,
     {{0x0d0887, 0x310597, 0x4c02a1, 0x6600a7, 0x7e03a8, 0x9511a1, 0xaa2395, 0xbc3587, 0xcc4778},
      {0xcc4778, 0xda5a6a, 0xe66c5c, 0xf0804e, 0xf89540, 0xfdac33, 0xfdc527, 0xf8df25, 0xf0f921}}},
    {"cividis",
     COLOUR_SEQUENTIAL,
     {{0x00224e, 0x002e6a, 0x1a386f, 0x32436d, 0x434e6c, 0x535a6d, 0x61656f, 0x6f7073, 0x7d7c78},
      {0x7d7c78, 0x8c8878, 0x9b9476, 0xaba072, 0xbcae6c, 0xcdbb63, 0xdec958, 0xf0d846, 0xfee838}}},
    {"heat",
     COLOUR_SEQUENTIAL,
     {{0xfcb418, 0xfb9d07, 0xf8850f, 0xf06f20, 0xe45a31, 0xd74b3f, 0xc73e4c, 0xb43359, 0xa02a63},
      {0xa02a63, 0x8c2369, 0x781c6d, 0x64156e, 0x4f0d6c, 0x3b0964, 0x240c4f, 0x10092d, 0x02020c}}},
    {"greys grays",
     COLOUR_SEQUENTIAL,
     {{0x000000, 0x101010, 0x202020, 0x303030, 0x404040, 0x505050, 0x606060, 0x707070, 0x808080},
      {0x808080, 0x909090, 0xa0a0a0, 0xb0b0b0, 0xc0c0c0, 0xd0d0d0, 0xe0e0e0, 0xf0f0f0, 0xffffff}}},
    {"blue-red",
     COLOUR_DIVERGING,
     {{0x053061, 0x175290, 0x2a71b2, 0x3f8ec0, 0x6bacd1, 0x9bc9e0, 0xc2ddec, 0xe0ecf3, 0xf7f6f6},
      {0xf7f6f6, 0xfbe5d8, 0xfbccb4, 0xf5aa89, 0xe48066, 0xd05548, 0xba2832, 0x930e26, 0x67001f}}},
    /* Sea and land each grow lighter upwards, with a step at the coast. */
    {"relief",
     COLOUR_SPLIT,
     {{0x071a40, 0x0c2a59, 0x123b73, 0x1e528c, 0x2a69a5, 0x4686bb, 0x62a3d1, 0x92c3e1, 0xc2e4f2},
      {0x35703c, 0x648445, 0x93994f, 0xaea260, 0xc9ab72, 0xd4bc91, 0xe0cdb0, 0xede3d2, 0xfbf9f5}}},
};

/* Several are from the schemes of Paul Tol, which the colour-blind can tell apart. */
static const struct {
    const char *name;
    uint32_t colour;
} colour_inks[] = {
    {"blue", 0x2f6fb0},   {"orange", 0xe8862a}, {"green", 0x228833},     {"red", 0xcc3b44},
    {"purple", 0xaa4499}, {"cyan", 0x66ccee},   {"yellow", 0xccbb44},    {"teal", 0x44aa99},
    {"pink", 0xee8fa8},   {"indigo", 0x332288}, {"brown", 0x8a5a3c},     {"olive", 0x999933},
    {"black", 0x000000},  {"white", 0xffffff},  {"grey gray", 0x808080},
};

/* ---- Names ---- */

bool colour_of_name(const char *name, uint32_t *out) {
    for (size_t i = 0; i < BASE_COUNT(colour_inks); i++) {
        if (!cf_is_one_of(name, colour_inks[i].name)) continue;
        *out = COLOUR_OPAQUE | colour_inks[i].colour;
        return true;
    }
    if (!name || name[0] != '#' || strspn(name + 1, "0123456789abcdefABCDEF") != 6 || name[7])
        return false;
    *out = COLOUR_OPAQUE | (uint32_t)strtoul(name + 1, NULL, 16);
    return true;
}

uint32_t colour_ink(size_t index) {
    return COLOUR_OPAQUE | colour_inks[index % COLOUR_INKS].colour;
}

/* A minus sign before the name reverses the map. */
static const colour_map *colour_find_map(const char *name) {
    for (size_t i = 0; name && i < BASE_COUNT(colour_maps); i++) {
        if (cf_is_one_of(name + (name[0] == '-'), colour_maps[i].name)) return &colour_maps[i];
    }
    return NULL;
}

int colour_check_name(worker *w, const char *name) {
    uint32_t colour;
    if (!name || colour_find_map(name) || colour_of_name(name, &colour)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "--colours takes viridis, magma, inferno, plasma, cividis, heat, greys, "
                       "blue-red or relief, or one colour such as red or #1f78b4, not \"%s\"",
                       name);
}

/* ---- Palettes ---- */

uint32_t colour_mix(uint32_t from, uint32_t to, double share) {
    uint32_t mixed = COLOUR_OPAQUE;
    for (int shift = 0; shift < 24; shift += 8) {
        double start = from >> shift & 0xff;
        mixed |= (uint32_t)lround(start + ((to >> shift & 0xff) - start) * share) << shift;
    }
    return mixed;
}

static void colour_add_greys(uint32_t colours[256]) {
    for (int i = COLOUR_STEPS + 1; i < 256; i++) {
        colours[i] = colour_mix(COLOUR_WHITE, 0, (255.0 - i) / (254 - COLOUR_STEPS));
    }
}

void colour_general_palette(uint32_t colours[256]) {
    const uint32_t side = COLOUR_CUBE_SIDE;
    colours[0] = 0;
    for (uint32_t i = 0; i < COLOUR_STEPS; i++) {
        uint32_t levels = (i / side / side) << 16 | (i / side % side) << 8 | i % side;
        colours[1 + i] = i < side * side * side ? COLOUR_OPAQUE | levels * (255 / (side - 1))
                                                : colour_ink(COLOUR_STEPS - 1 - i);
    }
    colour_add_greys(colours);
}

/* Without a map, it runs from nearly white to the colour of that name. */
static void colour_fill(const colour_map *map, const char *name, uint32_t colours[256]) {
    uint32_t ink = 0;
    (void)colour_of_name(name, &ink);
    for (int step = 0; step < COLOUR_STEPS; step++) {
        int half = step >= COLOUR_HALF;
        double place = (double)(step - half * COLOUR_HALF) / COLOUR_HALF * (COLOUR_STOPS - 1);
        int stop = BASE_MIN((int)place, COLOUR_STOPS - 2);
        colours[name[0] == '-' ? COLOUR_STEPS - step : 1 + step] =
            map ? colour_mix(map->halves[half][stop], map->halves[half][stop + 1], place - stop)
                : colour_mix(COLOUR_WHITE, ink, 0.15 + 0.85 * step / (COLOUR_STEPS - 1));
    }
    colour_add_greys(colours);
}

/* ---- Scales ---- */

void colour_stretch(double low, double high, bool is_log, colour_scale *out) {
    *out = (colour_scale){.is_log = is_log};
    out->low = is_log ? log10(low) : low;
    out->high = is_log ? log10(high) : high;
    out->middle = out->low / 2 + out->high / 2;
}

/* Zero is no middle of a temperature, though it is of a difference, which has lost its units
 * or is small. */
static const char *colour_usual_name(double low, double high, const char *units) {
    double shorter = BASE_MIN(-low, high);
    bool is_temperature = cf_is_one_of(units, "C " CAPTION_CELSIUS " " CAPTION_FAHRENHEIT);
    if (shorter <= 0 || shorter < COLOUR_DIVERGING_SHARE * BASE_MAX(-low, high)) return "viridis";
    if (is_temperature && BASE_MAX(-low, high) > COLOUR_ANOMALY &&
        shorter < BASE_MAX(-low, high) * (1 - COLOUR_DIVERGING_SHARE))
        return "viridis";
    return cf_is_one_of(units, "m km ft") ? "relief" : "blue-red";
}

void colour_choose(const style_layer *asked, const survey_range *range, const char *units,
                   colour_scale *out) {
    double low = asked->has_range ? asked->low : range->is_empty ? 1 : range->low;
    double high = asked->has_range ? asked->high : range->is_empty ? 1 : range->high;
    const char *name = asked->colours ? asked->colours : colour_usual_name(low, high, units);
    const colour_map *map = colour_find_map(name);
    if (map && map->centre == COLOUR_DIVERGING && !asked->has_range && low < 0 && high > 0) {
        high = BASE_MAX(-low, high);
        low = -high;
    }
    colour_stretch(low, high, asked->is_log, out);
    if (map && map->centre != COLOUR_SEQUENTIAL && low < 0 && high > 0) out->middle = 0;
    if (map && map->centre == COLOUR_SPLIT && !asked->is_log)
        out->middle = BASE_MIN(BASE_MAX(low, 0), high);
    out->clips_low = !range->is_empty && range->least < low;
    out->clips_high = !range->is_empty && range->greatest > high;
    colour_fill(map, name, out->colours);

    /* The bar of a constant shows no colour that stands for nothing. */
    for (int i = 1; low == high && i <= COLOUR_STEPS; i++) {
        out->colours[i] = out->colours[1 + COLOUR_HALF];
    }
}

void colour_choose_for_counts(const style_layer *asked, double most, colour_scale *out) {
    style_layer counts = *asked;
    survey_range range = {.least = 1, .greatest = most, .low = 1, .high = BASE_MAX(most, 2)};
    if (!counts.colours) counts.colours = "heat";
    bool is_steep = counts.has_range ? counts.low > 0 && counts.high > COLOUR_LOG_COUNT * counts.low
                                     : most > COLOUR_LOG_COUNT;
    counts.is_log |= is_steep && !counts.is_linear;
    colour_choose(&counts, &range, NULL, out);
}

double colour_share(const colour_scale *scale, double value) {
    if (value == scale->middle) return 0.5;
    double end = value < scale->middle ? scale->low : scale->high;
    return 0.5 + (value - scale->middle) / fabs(end - scale->middle) / 2;
}

CPU_INLINE void colour_index_body(const colour_scale *scale, const double *restrict values,
                                  size_t count, uint8_t *restrict indexes) {
    double middle = scale->middle;
    double below = COLOUR_HALF / (middle - scale->low);
    double above = COLOUR_HALF / (scale->high - middle);
    for (size_t i = 0; i < count; i++) {
        double distance = values[i] - middle;
        double steps = distance * (distance < 0 ? below : above);
        steps = distance == 0 ? 0 : steps;
        steps = steps > -COLOUR_HALF ? steps : -COLOUR_HALF;
        steps = steps < COLOUR_HALF ? steps : COLOUR_HALF;
        indexes[i] = (uint8_t)(int)(distance == distance ? steps + (1 + COLOUR_HALF) : 0);
    }
}

CPU_VARIANTS(void, colour_index,
             (const colour_scale *scale, const double *values, size_t count, uint8_t *indexes),
             colour_index_body(scale, values, count, indexes))

void colour_apply(const worker *w, const colour_scale *scale, double *values, size_t count,
                  uint8_t *indexes) {
    static void (*const index[])(const colour_scale *, const double *, size_t, uint8_t *) =
        CPU_TABLE(colour_index);
    for (size_t i = 0; scale->is_log && i < count; i++) {
        if (!isnan(values[i])) values[i] = values[i] > 0 ? log10(values[i]) : NAN;
    }
    index[w->runtime->isa](scale, values, count, indexes);
}
