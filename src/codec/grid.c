/* grid.c: guesses a grid from a few cells, then tries it on all.
 *
 * A guess decides only the size of a block, never its cells: the encoder compares what the
 * decoder will compute with the real bits, and stores the differences. */
#include "grid.h"

#include <float.h>
#include <math.h>

#define CODEC_GRID_SAMPLES 16
#define CODEC_GRID_ROUNDS 3

/* A grid is worth its differences if one cell in this many misses it, and worth no further
 * search at the second figure. */
#define CODEC_GRID_USABLE 16
#define CODEC_GRID_GOOD 256

/* In steps. A cell that is no nearer than this to the grid might be there by chance. */
#define CODEC_GRID_MAX_TOLERANCE 0.125

static const double codec_powers_of_ten[CODEC_MAX_DECIMALS + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

CODEC_TARGET_BASELINE static double codec_power_of_two(int exponent) {
    union {
        uint64_t bits;
        double value;
    } power = {(uint64_t)(exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1)};
    return power.value;
}

CODEC_TARGET_BASELINE bool codec_grid_of(const codec_format *format, codec_form form, int exponent,
                                         size_t size, codec_grid *grid) {
    *grid = (codec_grid){0};
    if (form == CODEC_FORM_SCALED) {
        grid->scale = format->scale;
        grid->offset = format->offset;
    } else if (form == CODEC_FORM_BINARY) {
        grid->scale = codec_power_of_two(exponent);
        if (grid->scale >= FLT_MIN) grid->step = (float)grid->scale;
    } else if (exponent < 0 || exponent > CODEC_MAX_DECIMALS) {
        return false;
    } else if (size == sizeof(float)) {
        /* Quicker than dividing, and the error is almost always lost in rounding to a float. */
        grid->scale = 1 / codec_powers_of_ten[exponent];
    } else {
        grid->divisor = codec_powers_of_ten[exponent];
    }
    return true;
}

typedef struct codec_samples {
    double values[CODEC_GRID_SAMPLES * CODEC_GRID_ROUNDS];
    size_t count;
    double largest; /* in magnitude */
    int lowest_bit; /* the exponent of the lowest bit that any has set */
} codec_samples;

CODEC_TARGET_BASELINE static double codec_floats_get(const codec_floats *floats, size_t index) {
    const uint8_t *at = (const uint8_t *)floats->values + index * floats->size;
    if (floats->size == sizeof(float)) {
        float value;
        memcpy(&value, at, sizeof value);
        return value;
    }
    double value;
    memcpy(&value, at, sizeof value);
    return value;
}

CODEC_TARGET_BASELINE CPU_INLINE void codec_samples_add(codec_samples *samples, double value) {
    double magnitude = fabs(value);
    if (magnitude == 0 || magnitude > DBL_MAX) return;
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    const int fraction_bits = DBL_MANT_DIG - 1;
    int last_place = (int)(bits >> fraction_bits) - (DBL_MAX_EXP - 1) - fraction_bits;
    int lowest_bit = last_place + __builtin_ctzll(bits | (uint64_t)1 << fraction_bits);
    samples->values[samples->count++] = value;
    samples->largest = BASE_MAX(samples->largest, magnitude);
    samples->lowest_bit = BASE_MIN(samples->lowest_bit, lowest_bit);
}

CODEC_TARGET_BASELINE static void codec_samples_start(codec_samples *samples,
                                                      const codec_floats *floats) {
    samples->count = 0;
    samples->largest = 0;
    samples->lowest_bit = INT8_MAX;
    for (size_t i = 0; i < CODEC_GRID_SAMPLES; i++) {
        size_t golden_step = (uint16_t)(i * 40503);
        codec_samples_add(samples, codec_floats_get(floats, golden_step * floats->count >> 16));
    }
}

CODEC_TARGET_BASELINE static void codec_samples_add_misses(codec_samples *samples,
                                                           const codec_floats *floats,
                                                           codec_rounding rounding) {
    size_t enough = samples->count + CODEC_GRID_SAMPLES;
    for (size_t i = 0; i < floats->count && samples->count < enough; i++) {
        double value = codec_floats_get(floats, i);
        if (codec_misses(rounding, value)) codec_samples_add(samples, value);
    }
}

CODEC_TARGET_BASELINE static bool codec_samples_fit(const codec_samples *samples,
                                                    codec_rounding rounding) {
    size_t misses = 0;
    for (size_t i = 0; i < samples->count; i++) {
        misses += codec_misses(rounding, samples->values[i]);
        if (misses > samples->count / CODEC_GRID_USABLE) return false;
    }
    return true;
}

/* Allows for a few roundings of the largest sample, as arithmetic on decimals leaves them. */
CODEC_TARGET_BASELINE static codec_rounding
codec_samples_rounding(const codec_samples *samples, size_t size, double inverse, double offset) {
    double epsilon = size == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;
    double error = 2 * epsilon * (samples->largest + fabs(offset));
    return (codec_rounding){offset, inverse, error * fabs(inverse)};
}

CODEC_TARGET_BASELINE static size_t codec_grid_round(const codec_floats *floats,
                                                     const codec_rounding *rounding) {
    return codec_floats_to_integers(floats->isa, rounding, floats->size, floats->values,
                                    floats->count, floats->integers);
}

CODEC_TARGET_BASELINE bool codec_grid_try_scaled(const codec_floats *floats,
                                                 const codec_format *format) {
    if (!isnormal(format->scale) || !isfinite(format->offset)) return false;
    codec_samples samples;
    codec_samples_start(&samples, floats);
    codec_rounding rounding =
        codec_samples_rounding(&samples, floats->size, 1 / format->scale, format->offset);
    /* Samples near 0 say nothing of the rounding of larger cells. */
    rounding.tolerance = BASE_MAX(rounding.tolerance, CODEC_GRID_MAX_TOLERANCE / 16);
    return rounding.tolerance < 1 && codec_samples_fit(&samples, rounding) &&
           codec_grid_round(floats, &rounding) <= floats->count / CODEC_GRID_USABLE;
}

typedef struct codec_guess {
    codec_form form;
    int exponent;
    codec_rounding rounding;
} codec_guess;

/* The fewest decimals that fit, up to a step of 1 / `finest`; or -1. */
CODEC_TARGET_BASELINE static int codec_grid_count_decimals(const codec_samples *samples,
                                                           size_t size, double finest) {
    double unit_tolerance = codec_samples_rounding(samples, size, 1, 0).tolerance;
    int most = -1;
    while (most < CODEC_MAX_DECIMALS) {
        double power = codec_powers_of_ten[most + 1];
        if (power >= finest || power * unit_tolerance > CODEC_GRID_MAX_TOLERANCE) break;
        if (power * samples->largest > INT32_MAX) break;
        most++;
    }
    /* What fits a grid fits every finer one, so most blocks are turned down at the first try. */
    int decimals = most;
    for (; decimals >= 0; decimals--) {
        double power = codec_powers_of_ten[decimals];
        if (!codec_samples_fit(samples, (codec_rounding){0, power, power * unit_tolerance})) break;
    }
    return decimals == most ? -1 : decimals + 1;
}

/* The coarsest grid that the samples lie on. */
CODEC_TARGET_BASELINE static codec_guess codec_grid_guess(const codec_samples *samples,
                                                          size_t size) {
    codec_guess guess = {CODEC_FORM_BITS, 0, {0, INFINITY, 0}};
    if (samples->lowest_bit >= INT8_MIN) {
        /* Integers that fill a float's mantissa are no shorter than its bits. */
        double most = size == sizeof(float) ? 1.0 / FLT_EPSILON : INT32_MAX;
        double inverse = codec_power_of_two(-samples->lowest_bit);
        if (samples->largest * inverse < most) {
            guess = (codec_guess){CODEC_FORM_BINARY, samples->lowest_bit, {0, inverse, 0}};
        }
    }
    int decimals = codec_grid_count_decimals(samples, size, guess.rounding.inverse);
    if (decimals < 0) return guess;
    double power = codec_powers_of_ten[decimals];
    return (codec_guess){CODEC_FORM_DECIMAL, decimals,
                         codec_samples_rounding(samples, size, power, 0)};
}

CODEC_TARGET_BASELINE codec_form codec_grid_search(const codec_floats *floats, int *exponent) {
    codec_samples samples;
    codec_samples_start(&samples, floats);
    codec_guess usable = {CODEC_FORM_BITS, 0, {0, 0, 0}};
    for (int round = 1; round <= CODEC_GRID_ROUNDS; round++) {
        codec_guess guess = codec_grid_guess(&samples, floats->size);
        if (guess.form == CODEC_FORM_BITS) break;
        size_t misses = codec_grid_round(floats, &guess.rounding);
        *exponent = guess.exponent;
        if (samples.count > 0 && misses <= floats->count / CODEC_GRID_GOOD) return guess.form;
        if (samples.count > 0 && misses <= floats->count / CODEC_GRID_USABLE) usable = guess;
        if (round < CODEC_GRID_ROUNDS) codec_samples_add_misses(&samples, floats, guess.rounding);
    }
    if (usable.form != CODEC_FORM_BITS) codec_grid_round(floats, &usable.rounding);
    *exponent = usable.exponent;
    return usable.form;
}
