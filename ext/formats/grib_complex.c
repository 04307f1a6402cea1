/* grib_complex.c: NOAA's usual packing, templates 5.2 and 5.3. The integers, or their first or
 * second differences, lie in groups, and each group has a reference and a width of its own:
 *
 *     first integers and least difference | references | widths | lengths | the groups' bits
 *
 * Each part is padded to a whole byte. */
#include "grib.h"

#define GRIB_MOST_WIDTH 31

typedef struct grib_groups {
    const uint8_t *bytes;
    uint64_t end; /* this and the next four count bits */
    uint64_t references;
    uint64_t widths;
    uint64_t lengths;
    uint64_t values;
    unsigned marks; /* so many of the greatest numbers of a width stand for missing values */
    unsigned order;
    uint32_t first[2];
    uint32_t least;
} grib_groups;

static uint32_t grib_take(const grib_groups *g, uint64_t *at, unsigned bits) {
    *at += bits;
    return grib_bits(g->bytes, *at - bits, bits);
}

static uint64_t grib_padded(uint64_t bits) {
    return (bits + 7) / 8 * 8;
}

static bool grib_find_parts(const grib_packing *p, uint64_t group_count, grib_groups *g) {
    const uint8_t *section = p->section;
    g->marks = section[22];
    g->order = section[10] == 3 ? section[47] : 0;
    unsigned bits = g->order ? 8U * section[48] : 0;
    g->references = (uint64_t)(g->order + 1) * bits;
    g->widths = g->references + grib_padded(group_count * p->bits);
    g->lengths = g->widths + grib_padded(group_count * section[36]);
    g->values = g->lengths + grib_padded(group_count * section[46]);
    if (g->marks > 2 || g->order > 2 || g->values > g->end || MAX(bits, p->bits) > 32 ||
        MAX(section[36], section[46]) > 32) {
        return false;
    }
    uint64_t at = 0;
    for (unsigned i = 0; i < g->order; i++) {
        g->first[i] = grib_take(g, &at, bits);
    }
    if (bits == 0) return true;
    bool is_negative = grib_take(g, &at, 1);
    uint32_t magnitude = grib_take(g, &at, bits - 1);
    g->least = is_negative ? 0 - magnitude : magnitude;
    return true;
}

static void grib_take_group(grib_groups *g, uint32_t reference, unsigned reference_bits,
                            unsigned width, size_t length, uint32_t *restrict out) {
    uint64_t at = g->values;
    uint64_t numbers = (uint64_t)1 << (width ? width : reference_bits);
    for (size_t i = 0; i < length; i++, at += width) {
        uint32_t own = grib_bits(g->bytes, at, width);
        bool is_missing = (uint64_t)(width ? own : reference) + g->marks >= numbers;
        out[i] = is_missing ? GRIB_MISSING : reference + own;
    }
    g->values = at;
}

/* The differences pass over missing values. */
static void grib_add_up(const grib_groups *g, size_t count, uint32_t *integers) {
    uint32_t value = 0;
    uint32_t slope = 0;
    for (size_t i = 0, seen = 0; i < count; i++) {
        if (integers[i] == GRIB_MISSING) continue;
        if (seen < g->order) {
            slope = g->first[seen++] - value;
        } else {
            slope = (g->order == 2 ? slope : 0) + integers[i] + g->least;
        }
        value += slope;
        integers[i] = value;
    }
}

bool grib_expand_groups(const grib_packing *p, const uint8_t *bytes, size_t count, uint32_t *out) {
    const uint8_t *section = p->section;
    uint64_t group_count = grib_number(section + 31, 4);
    uint64_t least_length = grib_number(section + 37, 4);
    grib_groups g = {.bytes = bytes, .end = 8 * p->size};
    if (group_count > (uint64_t)count + 1 || !grib_find_parts(p, group_count, &g)) return false;
    size_t done = 0;
    for (uint64_t n = 1; n <= group_count; n++) {
        uint32_t reference = grib_take(&g, &g.references, p->bits);
        uint64_t width = (uint64_t)section[35] + grib_take(&g, &g.widths, section[36]);
        uint64_t length =
            least_length + (uint64_t)section[41] * grib_take(&g, &g.lengths, section[46]);
        if (n == group_count) length = grib_number(section + 42, 4);
        if (width > GRIB_MOST_WIDTH || length > count - done || length * width > g.end - g.values) {
            return false;
        }
        grib_take_group(&g, reference, p->bits, (unsigned)width, (size_t)length, out + done);
        done += (size_t)length;
    }
    if (g.order > 0) grib_add_up(&g, done, out);
    return done == count;
}
