/* codec_sample.c: a shape, a surface of whole numbers, cells made from those, and nulls. */
#include "codec_sample.h"

#include <math.h>

static uint32_t pick(test_random *random, uint32_t count) {
    return (uint32_t)test_random_between(random, 0, count - 1);
}

static void make_shape(test_random *random, codec_format *format) {
    static const uint32_t shapes[][3] = {
        {4, 16, 16}, {4, 16, 16}, {1, 64, 64}, {1, 16, 16}, {1, 1, 4096}, {4, 9, 16},
        {4, 16, 9},  {1, 37, 49}, {16, 16, 3}, {2, 64, 64}, {1, 1, 8192}, {8192, 1, 1},
        {3, 8, 32},  {3, 5, 48},  {20, 4, 8},  {1, 1, 1},   {2, 1, 96},   {4, 4, 64}};
    const uint32_t *usual = shapes[pick(random, BASE_COUNT(shapes))];
    bool odd = pick(random, 2);
    format->planes = odd ? 1 + pick(random, 5) : usual[0];
    format->rows = odd ? 1 + pick(random, 1 + pick(random, 20)) : usual[1];
    format->columns = odd ? 1 + pick(random, 1 + pick(random, 80)) : usual[2];
}

static int64_t noise(test_random *random, int bits) {
    return (int64_t)(test_random_bits(random) >> 1 >> (63 - bits));
}

/* Each term is there or not, at a size of its own, so that every predictor is the best for some.
 * Terms depend on any subset of the axes: bit 0 for columns, 1 for rows and 2 for planes. */
static void make_surface(test_random *random, const codec_format *format, int bits,
                         int64_t *surface) {
    static int64_t term[CODEC_MAX_CELLS];
    size_t count = sample_count(format);
    size_t plane = (size_t)format->rows * format->columns;
    memset(surface, 0, count * sizeof *surface);
    for (unsigned axes = 0; axes < 8; axes++) {
        if (pick(random, 3)) continue;
        int size = (int)pick(random, (uint32_t)(axes == 7 ? bits / 2 : bits) + 1);
        int64_t middle = ((int64_t)1 << size) / 2;
        for (size_t i = 0; i < count; i++) {
            size_t source = (axes & 1 ? i % format->columns : 0) +
                            (axes & 2 ? i % plane - i % format->columns : 0) +
                            (axes & 4 ? i - i % plane : 0);
            term[i] = source == i ? noise(random, size) - middle : term[source];
            surface[i] += term[i];
        }
    }
    int64_t slope = pick(random, 3) ? 0 : noise(random, bits / 2);
    if (pick(random, 2)) slope = -slope;
    int64_t factor = pick(random, 4) ? 1 : 8;
    int64_t plane_step = pick(random, 2);
    bool spikes = pick(random, 4) == 0;
    for (size_t i = 0; i < count; i++) {
        if (spikes && pick(random, 60) == 0) surface[i] += noise(random, bits);
        surface[i] = (surface[i] + slope * (int64_t)i) * factor + (int64_t)(i / plane) * plane_step;
    }
}

static double make_float(const codec_format *format, uint32_t kind, int exponent, double m) {
    switch (kind) {
    case 0:
        return m;
    case 1:
        return ldexp(m, exponent);
    case 2:
        return m / pow(10, abs(exponent) % 6);
    case 3:
        return m * 0.01 + 10 - 10; /* decimals that are a little off */
    case 4:
        return m * format->scale + format->offset;
    case 5:
        return 280 + m / 7001;
    case 6:
        return m / 7001;
    default:
        return ldexp(m / 7, exponent * 7); /* up to infinities, and down to subnormals */
    }
}

static void make_floats(test_random *random, const int64_t *surface, sample *s) {
    static const double strays[] = {-0.0, 0.0, INFINITY, -INFINITY, 1e20, 0.1234567, 5e-324, 0.5};
    static const double scales[] = {0.01F, -1.7250274674967954, 1e300, 5e-324, INFINITY, 1e-9};
    size_t size = type_size(s->format.type);
    uint32_t kind = pick(random, 8);
    int exponent = (int)pick(random, 300) - 150;
    if (kind == 4 || pick(random, 10) == 0) {
        s->format.scale = scales[pick(random, pick(random, 3) ? 2 : BASE_COUNT(scales))];
        s->format.offset = pick(random, 2) ? 0 : pick(random, 20) ? 66825.5 : INFINITY;
    }
    bool single = pick(random, 4) == 0;
    uint32_t stray_every = pick(random, 3) ? 0 : 1U << pick(random, 10);
    for (size_t i = 0; i < sample_count(&s->format); i++) {
        double value = make_float(&s->format, kind, exponent, (double)surface[i]);
        if (stray_every && pick(random, stray_every) == 0) {
            value = strays[pick(random, BASE_COUNT(strays))];
        }
        s->cells.bits[i] = twin_float_bits(single ? (float)value : value, size);
    }
}

static bool make_null(test_random *random, const codec_format *format, uint32_t kind, size_t i) {
    size_t row = i / format->columns % format->rows;
    switch (kind) {
    case 0:
        return true;
    case 1:
        return pick(random, 100) == 0;
    case 2:
        return pick(random, 2);
    case 3:
        return pick(random, 50) > 0;
    case 4:
        return i % format->columns < 2 * row; /* a coast */
    default:
        return i < sample_count(format) / 2;
    }
}

static void make_nulls(test_random *random, sample *s) {
    size_t size = type_size(s->format.type);
    uint32_t kind = pick(random, 6);
    uint32_t payloads = pick(random, 4);
    uint64_t payload = payloads ? test_random_bits(random) | 1 : twin_float_bits(NAN, size);
    for (size_t i = 0; i < sample_count(&s->format); i++) {
        if (!make_null(random, &s->format, kind, i)) continue;
        if (!type_is_float(s->format.type)) {
            s->cells.nulls[i] = 1;
            s->cells.bits[i] = twin_cut(test_random_bits(random), size);
            continue;
        }
        if (payloads == 2 || (payloads == 3 && pick(random, 30) == 0)) {
            payload = test_random_bits(random) | 1;
        }
        s->cells.bits[i] = twin_cut(payload, size) | twin_float_bits(INFINITY, size);
    }
}

void sample_make(test_random *random, arraydb_type type, sample *s) {
    static int64_t surface[CODEC_MAX_CELLS];
    s->format = (codec_format){.type = type};
    make_shape(random, &s->format);
    size_t count = sample_count(&s->format);
    size_t size = type_size(type);
    bool as_floats = type_is_float(type) && pick(random, 5);
    make_surface(random, &s->format, as_floats ? 18 : (int)BASE_MIN(8 * size, 56), surface);
    uint64_t base = pick(random, 2) ? test_random_bits(random) : 0;
    uint32_t wild_every = pick(random, 8) ? 0 : 1U << 3 * pick(random, 3);
    for (size_t i = 0; i < count; i++) {
        bool wild = wild_every && pick(random, wild_every) == 0;
        uint64_t bits = wild ? test_random_bits(random) : base + (uint64_t)surface[i];
        s->cells.bits[i] = type == ARRAYDB_BOOL ? bits & 1 : twin_cut(bits, size);
    }
    if (as_floats) make_floats(random, surface, s);
    memset(s->cells.nulls, 0, count);
    if (pick(random, 5) < 2) make_nulls(random, s);
}
