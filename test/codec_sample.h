/* codec_sample.h: random blocks, of the kinds that the codec tells apart. */
#ifndef TEST_CODEC_SAMPLE_H
#define TEST_CODEC_SAMPLE_H

#include "codec_twin.h"
#include "support.h"

/* The values under integers' nulls are random. */
typedef struct sample {
    codec_format format;
    twin_cells cells;
} sample;

static inline size_t sample_count(const codec_format *format) {
    return (size_t)format->planes * format->rows * format->columns;
}

void sample_make(test_random *random, arraydb_type type, sample *s);

#endif
