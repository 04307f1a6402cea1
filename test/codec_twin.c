/* codec_twin.c: doc/format-codec.md, a cell and a bit at a time. */
#include "codec_twin.h"

#include "../src/codec/kernel.h" /* only for CODEC_TARGET_BASELINE */

#include <math.h>
#include <zlib.h>

enum {
    MASK = 4,
    NAN_GIVEN = 8,
    PAYLOADS = 16,
    NARROW = 32,
    LINE = 64,
    ERRORS = 128
};

typedef struct twin {
    const codec_format *format;
    span bytes;
    size_t at;
    bool bad;
    uint32_t features;

    size_t planes, rows, columns, n;
    size_t steps[3]; /* of those axes, in the caller's order */
    unsigned flags;
    size_t size;      /* of a cell */
    size_t lane_size; /* B / 8 */
    size_t null_count;
    bool nulls[CODEC_MAX_CELLS];
    uint64_t values[CODEC_MAX_CELLS];
    uint64_t numbers[CODEC_MAX_CELLS]; /* of the latest stream */
} twin;

uint64_t twin_cut(uint64_t bits, size_t size) {
    return size >= 8 ? bits : bits & (((uint64_t)1 << 8 * size) - 1);
}

uint64_t twin_float_bits(double value, size_t size) {
    float single = (float)value;
    uint64_t bits = 0;
    memcpy(&bits, size == sizeof single ? (void *)&single : (void *)&value, size);
    return bits;
}

double twin_float_value(uint64_t bits, size_t size) {
    float single;
    double value;
    memcpy(&single, &bits, sizeof single);
    memcpy(&value, &bits, sizeof value);
    return size == sizeof single ? single : value;
}

static void must(twin *t, bool condition) {
    if (!condition) t->bad = true;
}

static void note(twin *t, unsigned feature, bool present) {
    if (present) t->features |= TWIN_BIT(feature);
}

static uint64_t read_number(twin *t, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++, t->at++) {
        must(t, t->at < t->bytes.size);
        if (t->at < t->bytes.size) value |= (uint64_t)t->bytes.bytes[t->at] << 8 * i;
    }
    return value;
}

static uint64_t read_varint(twin *t) {
    uint64_t value = 0;
    for (int i = 0; i < 10; i++) {
        uint64_t byte = read_number(t, 1);
        value |= (byte & 127) << 7 * i;
        if (byte < 128) return value;
    }
    t->bad = true;
    return 0;
}

static uint64_t unzigzag(uint64_t value) {
    return value % 2 ? ~(value / 2) : value / 2;
}

static uint64_t bit_at(const twin *t, size_t byte, size_t bit) {
    byte += bit / 8;
    return byte < t->bytes.size ? (uint64_t)t->bytes.bytes[byte] >> bit % 8 & 1 : 0;
}

static void order_axes(twin *t) {
    size_t sizes[3] = {t->format->planes, t->format->rows, t->format->columns};
    size_t steps[3] = {sizes[1] * sizes[2], sizes[2], 1};
    size_t axes[3] = {0, 1, 2};
    while (sizes[axes[2]] < 8 && sizes[axes[2]] < BASE_MAX(sizes[axes[0]], sizes[axes[1]])) {
        memcpy(axes, (size_t[]){axes[2], axes[0], axes[1]}, sizeof axes);
        note(t, TWIN_TURNED, true);
    }
    if (sizes[axes[1]] == 1) memcpy(axes, (size_t[]){axes[1], axes[0], axes[2]}, sizeof axes);
    t->planes = sizes[axes[0]];
    t->rows = sizes[axes[1]];
    t->columns = sizes[axes[2]];
    t->n = t->planes * t->rows * t->columns;
    for (size_t i = 0; i < 3; i++) {
        t->steps[i] = steps[axes[i]];
    }
}

static void read_flags(twin *t) {
    t->flags = (unsigned)read_number(t, 1);
    unsigned mode = t->flags & 3;
    bool floats = type_is_float(t->format->type);
    if (t->flags & MASK) must(t, mode != 3 && !(floats && mode == 0));
    if (t->flags & (NAN_GIVEN | PAYLOADS)) must(t, floats && ((t->flags & MASK) || mode == 3));
    if (t->flags & NARROW) must(t, t->format->type == ARRAYDB_FLOAT64);
    if (t->flags & (NARROW | LINE | ERRORS)) must(t, mode == 2);
    note(t, TWIN_RAW + mode, true);
    note(t, TWIN_MASK, t->flags & MASK);
    note(t, TWIN_NAN, t->flags & NAN_GIVEN);
    note(t, TWIN_PAYLOADS, t->flags & PAYLOADS);
    note(t, TWIN_NARROW, t->flags & NARROW);
    note(t, TWIN_ERRORS, t->flags & ERRORS);
}

static void read_mask(twin *t) {
    uint64_t words[CODEC_MAX_CELLS / 16] = {0};
    size_t count = (t->n + 15) / 16;
    size_t top_size = ((count + 15) / 16 + 7) / 8;
    uint64_t top = read_number(t, top_size);
    for (size_t run = 0; run < 8 * top_size; run++) {
        uint64_t stored = top >> run & 1 ? read_number(t, 2) : 0;
        for (size_t i = 0; i < 16; i++) {
            if (!(stored >> i & 1)) continue;
            must(t, run * 16 + i < count);
            words[run * 16 + i] = read_number(t, 2);
        }
    }
    size_t plane = t->rows * t->columns;
    size_t row = t->rows > 1 && t->columns % 16 == 0 ? t->columns / 16 : 1;
    for (size_t i = 0; i < count; i++) {
        if (plane % 16 == 0 && i >= plane / 16) {
            words[i] ^= words[i - plane / 16];
        } else if (i >= row) {
            words[i] ^= words[i - row];
        }
    }
    for (size_t i = 0; i < t->n; i++) {
        t->nulls[i] = words[i / 16] >> i % 16 & 1;
        t->null_count += t->nulls[i];
    }
    must(t, t->null_count > 0 && t->null_count < t->n);
}

/* Bit `position` of one of the 16 strings. */
static uint64_t packed_bit(const twin *t, size_t size, size_t total, size_t string,
                           size_t position) {
    size_t bits = 8 * size;
    if (position >= total / bits * bits) {
        return bit_at(t, t->at + position / 8 * 16 + string, position % 8);
    }
    return bit_at(t, t->at + (position / bits * 16 + string) * size, position % bits);
}

static void read_patches(twin *t, size_t count, size_t size, const size_t *widths) {
    uint64_t next = 0;
    for (uint64_t gap = read_varint(t); gap; gap = read_varint(t)) {
        must(t, gap <= count - next && widths[(next + gap - 1) / 16] < 8 * size);
        if (t->bad) return;
        next += gap;
        t->numbers[next - 1] |= twin_cut(read_varint(t) << widths[(next - 1) / 16], size);
        note(t, TWIN_PATCHES, true);
    }
}

static void read_stream(twin *t, size_t count, size_t size) {
    uint64_t first = read_number(t, 1);
    size_t k = (size_t)read_number(t, 1);
    must(t, k <= 7);
    size_t groups = (count + 15) / 16;
    size_t widths[CODEC_MAX_CELLS / 16] = {0};
    size_t total = 0;
    for (size_t group = 0; group < groups && !t->bad; group++) {
        widths[group] = first & 127;
        for (size_t bit = 0; bit < k; bit++) {
            widths[group] += (size_t)bit_at(t, t->at, group * k + bit) << bit;
        }
        must(t, widths[group] <= 8 * size);
        total += widths[group];
    }
    if (t->bad) return;
    t->at += (groups * k + 7) / 8;
    size_t position = 0;
    for (size_t i = 0; i < count; i++) {
        t->numbers[i] = 0;
        for (size_t bit = 0; bit < widths[i / 16]; bit++) {
            t->numbers[i] |= packed_bit(t, size, total, i % 16, position + bit) << bit;
        }
        if (i % 16 == 15) position += widths[i / 16];
    }
    t->at += 16 * ((total + 7) / 8);
    if (first & 128) read_patches(t, count, size, widths);
}

static void read_deflated_stream(twin *t, size_t count, size_t size) {
    static uint8_t symbols[CODEC_MAX_CELLS];
    uint64_t shift = read_number(t, 2) & 255;
    size_t length = (size_t)read_number(t, 2);
    must(t, shift < 8 * size && t->at + length <= t->bytes.size);
    if (t->bad) return;
    z_stream zlib = {.next_in = (Bytef *)t->bytes.bytes + t->at, .avail_in = (uInt)length};
    zlib.next_out = symbols;
    zlib.avail_out = (uInt)count;
    must(t, inflateInit2(&zlib, -14) == Z_OK);
    must(t, inflate(&zlib, Z_FINISH) == Z_STREAM_END && !zlib.avail_in && !zlib.avail_out);
    inflateEnd(&zlib);
    t->at += length;
    read_stream(t, count, size);
    for (size_t i = 0; i < count; i++) {
        t->numbers[i] = twin_cut(t->numbers[i] + ((uint64_t)symbols[i] << shift), size);
    }
}

/* Leaves a number for each cell, with 0 for the nulls. */
static void read_live_stream(twin *t, size_t size) {
    size_t live = t->n - t->null_count;
    if (t->at + 1 < t->bytes.size && t->bytes.bytes[t->at + 1] == 128) {
        read_deflated_stream(t, live, size);
    } else {
        read_stream(t, live, size);
    }
    for (size_t i = t->n; i-- > 0;) {
        t->numbers[i] = t->nulls[i] ? 0 : t->numbers[--live];
    }
}

static void predict_plane(twin *t, unsigned predictor, uint64_t start, size_t first) {
    static uint64_t u[CODEC_MAX_CELLS];
    static uint64_t a[CODEC_MAX_CELLS];
    uint64_t *v = t->values + first;
    size_t width = t->columns;
    u[0] = 0;
    for (size_t i = 0, x = 0; i < t->rows * width; i++, x = x + 1 < width ? x + 1 : 0) {
        size_t before = x > 0 ? i - 1 : i - width;
        uint64_t r = unzigzag(t->numbers[first + i]);
        if (i < width) {
            v[i] = r + (x > 0 ? v[before] : start);
            a[x] = v[i];
        } else if (predictor == 1) {
            v[i] = r + v[before];
        } else if (predictor == 2) {
            v[i] = r + v[i - width];
        } else if (predictor == 3) {
            u[i] = r + u[before];
            v[i] = u[i] + v[i - width];
        } else {
            v[i] = r + a[x];
            a[x] += (uint64_t)((int64_t)(r - r % 2) / 2);
        }
    }
}

static void predict(twin *t, unsigned predictor, bool deep, uint64_t origin) {
    size_t plane = t->rows * t->columns;
    for (size_t first = 0; first < t->n; first += plane) {
        bool behind = deep && first > 0;
        if (predictor > 0) predict_plane(t, predictor, behind ? 0 : origin, first);
        for (size_t i = first; i < first + plane; i++) {
            if (predictor == 0) t->values[i] = origin + t->numbers[i];
            if (behind) t->values[i] += t->values[i - plane];
        }
    }
}

typedef struct twin_line {
    unsigned shift;
    uint64_t slope;
    size_t parts;
    uint64_t bases[16];
} twin_line;

static twin_line read_line(twin *t) {
    twin_line line = {.parts = 1};
    if (!(t->flags & LINE)) return line;
    unsigned first = (unsigned)read_number(t, 1);
    line.shift = first & 127;
    if (first & 128) line.parts = t->planes;
    must(t, line.shift < 8 * t->lane_size && line.parts <= 16);
    line.slope = unzigzag(read_varint(t));
    uint64_t base = 0;
    for (size_t part = 0; part < line.parts && !t->bad; part++) {
        base += unzigzag(read_varint(t));
        line.bases[part] = base;
    }
    note(t, TWIN_SHIFT, line.shift > 0);
    note(t, TWIN_SLOPE, line.slope != 0);
    note(t, TWIN_PLANE_BASES, line.parts > 1);
    return line;
}

CODEC_TARGET_BASELINE static uint64_t apply_form(const twin *t, unsigned form, int e, size_t size,
                                                 uint64_t lane) {
    if (form == 0) return lane;
    if (form == 1) return lane >> 1 | (lane & 1) << (8 * size - 1);
    double m = (int32_t)(uint32_t)lane;
    if (form == 2) return twin_float_bits(ldexp(m, e), size);
    if (form == 4) {
        double product = m * t->format->scale;
        return twin_float_bits(product + t->format->offset, size);
    }
    double power = 1;
    for (int i = 0; i < e; i++) {
        power *= 10;
    }
    return twin_float_bits(size == 8 ? m / power : m * (1 / power), size);
}

static void read_packed(twin *t) {
    unsigned method = (unsigned)read_number(t, 1);
    unsigned predictor = method & 7;
    bool deep = method & 8;
    unsigned form = method >> 4;
    int e = form == 2 || form == 3 ? (int)(read_number(t, 1) ^ 128) - 128 : 0;
    must(t, predictor <= 4 && form <= 4 && !(deep && predictor == 0));
    must(t, form == 0 || type_is_float(t->format->type));
    must(t, form >= 2 || !(t->flags & ERRORS));
    must(t, form != 3 || (e >= 0 && e <= 22));
    size_t size = t->flags & NARROW ? 4 : t->size;
    t->lane_size = form >= 2 ? 4 : BASE_MAX(size, 2);
    twin_line line = read_line(t);
    uint64_t origin = unzigzag(read_varint(t));
    read_live_stream(t, t->lane_size);
    if (t->bad) return;
    note(t, TWIN_BITS + form, true);
    note(t, TWIN_ORIGIN + predictor + (deep ? 4 : 0), true);

    predict(t, predictor, deep, origin);
    if (t->flags & ERRORS) read_live_stream(t, size);
    size_t part = t->n / line.parts;
    for (size_t i = 0; i < t->n; i++) {
        uint64_t lane = (t->values[i] << line.shift) + line.bases[i / part] + i % part * line.slope;
        uint64_t bits = apply_form(t, form, e, size, twin_cut(lane, t->lane_size));
        if (t->flags & ERRORS) bits += unzigzag(t->numbers[i]);
        t->values[i] = t->flags & NARROW ? twin_float_bits(twin_float_value(bits, 4), 8) : bits;
    }
}

static void read_block(twin *t) {
    read_flags(t);
    unsigned mode = t->flags & 3;
    for (size_t i = 0; i < t->n; i++) {
        t->nulls[i] = mode == 3;
    }
    t->null_count = mode == 3 ? t->n : 0;
    if ((t->flags & MASK) && !t->bad) read_mask(t);
    if (t->bad) return;

    uint64_t null = 0;
    if (type_is_float(t->format->type)) null = t->size == 4 ? 0x7FC00000 : 0x7FF8000000000000;
    if (t->flags & NAN_GIVEN) null = read_number(t, t->size);
    if (mode == 2) read_packed(t);
    for (size_t i = 0; i < t->n && mode < 2; i++) {
        t->values[i] = mode == 0 || i == 0 ? read_number(t, t->size) : t->values[0];
    }
    if (t->flags & PAYLOADS) read_stream(t, t->null_count, t->size);
    size_t next = 0;
    for (size_t i = 0; i < t->n; i++) {
        if (t->nulls[i]) t->values[i] = null + (t->flags & PAYLOADS ? t->numbers[next++] : 0);
    }
    must(t, t->at == t->bytes.size);
}

uint32_t twin_decode(const codec_format *format, span bytes, twin_cells *cells) {
    static twin t;
    t.format = format;
    t.bytes = bytes;
    t.at = 0;
    t.bad = false;
    t.features = 0;
    t.size = type_size(format->type);
    order_axes(&t);
    read_block(&t);
    if (t.bad) return 0;
    for (size_t i = 0; i < t.n; i++) {
        size_t place = i / t.columns / t.rows * t.steps[0] + i / t.columns % t.rows * t.steps[1] +
                       i % t.columns * t.steps[2];
        cells->bits[place] =
            format->type == ARRAYDB_BOOL ? t.values[i] & 1 : twin_cut(t.values[i], t.size);
        cells->nulls[place] = t.nulls[i] && !type_is_float(format->type);
    }
    return t.features;
}
