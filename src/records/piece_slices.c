/* piece_slices.c: doubles that use their whole mantissa share only their highest bits, so
 * prediction saves little, and takes a third of the time of a scan. They are stored as differences
 * from the least, in slices of 4, 2 and 1 bytes.
 *
 * Doubles of one sign and exponent are evenly spaced. So for such points the highest 16 bits of the
 * differences are a sketch, which is stored apart. */
#include "piece.h"

#define PIECE_MANTISSA_BITS 52
#define PIECE_INFINITE_EXPONENT 2047
#define PIECE_MARK_BITS 16
#define PIECE_LEAST_WIDTH 3
#define PIECE_SKETCH_HEAD (sizeof(double) + 1) /* of each axis: its origin and its shift */

/* A double's bits are (base + (mark << shift | slices)) ^ flip. */
typedef struct piece_slicing {
    uint64_t base;
    uint64_t flip; /* all ones makes negative numbers rise with their marks */
    unsigned shift;
    size_t width; /* of the slices, in bytes */
} piece_slicing;

/* ---- Kernels ---- */

CPU_INLINE void piece_survey(const uint8_t *doubles, size_t count, uint64_t ends[2]) {
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = bytes_load64(doubles + i * sizeof bits);
        least = BASE_MIN(least, bits);
        most = BASE_MAX(most, bits);
    }
    ends[0] = least;
    ends[1] = most;
}

CPU_VARIANTS(void, piece_survey, (const uint8_t *doubles, size_t count, uint64_t ends[2]),
             piece_survey(doubles, count, ends))

CPU_INLINE void piece_cut_width(const uint8_t *restrict doubles, piece_slicing s, size_t width,
                                size_t count, uint8_t *restrict marks, uint8_t *restrict slices) {
    uint8_t *middle = slices + (width & 4) * count;
    uint8_t *last = slices + (width & 6) * count;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = (bytes_load64(doubles + i * sizeof value) ^ s.flip) - s.base;
        bytes_store16(marks + 2 * i, (uint16_t)(value >> s.shift));
        if (width & 4) bytes_store32(slices + 4 * i, (uint32_t)value);
        if (width & 2) bytes_store16(middle + 2 * i, (uint16_t)(value >> 8 * (width & 4)));
        if (width & 1) last[i] = (uint8_t)(value >> 8 * (width & 6));
    }
}

CPU_INLINE void piece_join_width(const uint8_t *restrict marks, const uint8_t *restrict slices,
                                 piece_slicing s, size_t width, size_t count,
                                 uint8_t *restrict doubles) {
    const uint8_t *middle = slices + (width & 4) * count;
    const uint8_t *last = slices + (width & 6) * count;
    for (size_t i = 0; i < count; i++) {
        uint32_t high = width & 2 ? bytes_load16(middle + 2 * i) : 0;
        if (width & 1) high |= (uint32_t)last[i] << 8 * (width & 2);
        uint64_t value = width & 4 ? (uint64_t)high << 32 | bytes_load32(slices + 4 * i) : high;
        value |= (uint64_t)bytes_load16(marks + 2 * i) << s.shift;
        bytes_store64(doubles + i * sizeof value, (s.base + value) ^ s.flip);
    }
}

CPU_INLINE void piece_cut(const uint8_t *doubles, piece_slicing s, size_t count, uint8_t *marks,
                          uint8_t *slices) {
    if (s.width == 3) piece_cut_width(doubles, s, 3, count, marks, slices);
    if (s.width == 4) piece_cut_width(doubles, s, 4, count, marks, slices);
    if (s.width == 5) piece_cut_width(doubles, s, 5, count, marks, slices);
    if (s.width == 6) piece_cut_width(doubles, s, 6, count, marks, slices);
    if (s.width == 7) piece_cut_width(doubles, s, 7, count, marks, slices);
}

CPU_VARIANTS(void, piece_cut,
             (const uint8_t *doubles, const piece_slicing *s, size_t count, uint8_t *marks,
              uint8_t *slices),
             piece_cut(doubles, *s, count, marks, slices))

CPU_INLINE void piece_join(const uint8_t *marks, const uint8_t *slices, piece_slicing s,
                           size_t count, uint8_t *doubles) {
    if (s.width == 3) piece_join_width(marks, slices, s, 3, count, doubles);
    if (s.width == 4) piece_join_width(marks, slices, s, 4, count, doubles);
    if (s.width == 5) piece_join_width(marks, slices, s, 5, count, doubles);
    if (s.width == 6) piece_join_width(marks, slices, s, 6, count, doubles);
    if (s.width == 7) piece_join_width(marks, slices, s, 7, count, doubles);
}

CPU_VARIANTS(void, piece_join,
             (const uint8_t *marks, const uint8_t *slices, const piece_slicing *s, size_t count,
              uint8_t *doubles),
             piece_join(marks, slices, *s, count, doubles))

static const struct {
    void (*survey[CPU_ISA_COUNT])(const uint8_t *, size_t, uint64_t *);
    void (*cut[CPU_ISA_COUNT])(const uint8_t *, const piece_slicing *, size_t, uint8_t *,
                               uint8_t *);
    void (*join[CPU_ISA_COUNT])(const uint8_t *, const uint8_t *, const piece_slicing *, size_t,
                                uint8_t *);
} piece_kernels = {CPU_TABLE(piece_survey), CPU_TABLE(piece_cut), CPU_TABLE(piece_join)};

static unsigned piece_bits_in(uint64_t value) {
    return 64 - (unsigned)__builtin_clzll(value | 1);
}

static size_t piece_width_of(unsigned bits) {
    return BASE_MAX((bits + 7) / 8, PIECE_LEAST_WIDTH);
}

/* ---- Streams ---- */

size_t piece_put_slices(const worker *w, const void *doubles, size_t count, size_t allowed,
                        uint8_t *stream) {
    uint64_t ends[2];
    piece_kernels.survey[w->runtime->isa](doubles, count, ends);
    piece_slicing s = {.base = ends[0], .width = piece_width_of(piece_bits_in(ends[1] - ends[0]))};
    size_t head = sizeof(uint16_t) + sizeof s.base;
    if (s.width == sizeof s.base || head + count * s.width > allowed) return 0;
    bytes_store16(stream, (uint16_t)(PIECE_SLICED | s.width));
    bytes_store64(stream + sizeof(uint16_t), s.base);
    uint8_t unused[2 * PIECE_ROWS];
    assert(count <= PIECE_ROWS);
    piece_kernels.cut[w->runtime->isa](doubles, &s, count, unused, stream + head);
    return head + count * s.width;
}

int piece_get_slices(worker *w, bytes_reader *in, size_t width, size_t count, void *out) {
    static const uint8_t no_marks[2 * PIECE_ROWS] = {0};
    piece_slicing s = {.base = bytes_read(in, sizeof s.base), .width = width};
    const uint8_t *slices = bytes_take(in, count * width);
    if (in->failed || width < PIECE_LEAST_WIDTH || width >= sizeof s.base || count > PIECE_ROWS) {
        return piece_malformed(w);
    }
    piece_kernels.join[w->runtime->isa](no_marks, slices, &s, count, out);
    return ARRAYDB_OK;
}

/* ---- Sketches ---- */

static uint64_t piece_exponent_of(uint64_t bits) {
    return bits << 1 >> (PIECE_MANTISSA_BITS + 1);
}

/* Whether the doubles around this one are finite, and the step between them is a normal number. */
static bool piece_is_ordinary(uint64_t bits) {
    uint64_t exponent = piece_exponent_of(bits);
    return exponent > PIECE_MANTISSA_BITS && exponent < PIECE_INFINITE_EXPONENT;
}

static piece_slicing piece_slicing_from(uint64_t origin, unsigned shift) {
    uint64_t flip = 0 - (origin >> 63);
    return (piece_slicing){origin ^ flip, flip, shift, piece_width_of(shift)};
}

static bool piece_plan_axis(const worker *w, const uint8_t *doubles, size_t count,
                            piece_slicing *out) {
    uint64_t ends[2];
    piece_kernels.survey[w->runtime->isa](doubles, count, ends);
    unsigned bits = BASE_MAX(piece_bits_in(ends[1] - ends[0]), PIECE_MARK_BITS);
    *out = piece_slicing_from(ends[ends[0] >> 63], bits - PIECE_MARK_BITS);
    return (ends[0] ^ ends[1]) >> PIECE_MANTISSA_BITS == 0 && piece_is_ordinary(ends[0]);
}

void piece_try_sketch(worker *w, const piece_lanes *lanes, size_t first, size_t count, size_t start,
                      buffer *out, buffer *sketch) {
    const uint8_t *doubles[2];
    piece_slicing s[2];
    for (int axis = 0; axis < 2; axis++) {
        doubles[axis] = lanes->values[axis] + first * sizeof(double);
        if (!piece_plan_axis(w, doubles[axis], count, &s[axis])) return;
    }
    if (count * (2 * sizeof(uint16_t) + s[0].width + s[1].width) > out->size - start) return;
    out->size = start;
    for (int axis = 0; axis < 2; axis++) {
        uint8_t *head = buffer_extend(w, sketch, PIECE_SKETCH_HEAD + count * sizeof(uint16_t));
        uint8_t *slices = buffer_extend(w, out, count * s[axis].width);
        if (!head || !slices) return;
        bytes_store64(head, s[axis].base ^ s[axis].flip);
        head[sizeof(double)] = (uint8_t)s[axis].shift;
        piece_kernels.cut[w->runtime->isa](doubles[axis], &s[axis], count, head + PIECE_SKETCH_HEAD,
                                           slices);
    }
}

/* Gives the marks, or NULL for bytes that are no axis of a sketch. */
static const uint8_t *piece_get_axis(bytes_reader *sketch, size_t count, piece_slicing *out) {
    uint64_t origin = bytes_read(sketch, sizeof origin);
    *out = piece_slicing_from(origin, (unsigned)bytes_read(sketch, 1));
    const uint8_t *marks = bytes_take(sketch, count * sizeof(uint16_t));
    bool is_sound =
        piece_is_ordinary(origin) && out->shift <= PIECE_MANTISSA_BITS - PIECE_MARK_BITS;
    return is_sound && !sketch->failed ? marks : NULL;
}

int piece_get_sketch(worker *w, bytes_reader *sketch, size_t count, row_sketch *out) {
    for (int axis = 0; axis < 2; axis++) {
        piece_slicing s;
        const uint8_t *marks = piece_get_axis(sketch, count, &s);
        if (!marks) return piece_malformed(w);
        uint64_t origin = s.base ^ s.flip;
        uint64_t exponent = piece_exponent_of(origin) - PIECE_MANTISSA_BITS + s.shift;
        uint64_t step = exponent << PIECE_MANTISSA_BITS;
        row_sketch_axis *to = &out->axes[axis];
        memcpy(&to->origin, &origin, sizeof origin);
        memcpy(&to->step, &step, sizeof step);
        memcpy(to->marks, marks, count * sizeof *to->marks);
        memset(to->marks + count, 0, (PIECE_ROWS - count) * sizeof *to->marks);
    }
    return ARRAYDB_OK;
}

int piece_get_sketched(worker *w, bytes_reader *sketch, bytes_reader *in, const piece_lanes *lanes,
                       size_t first, size_t count) {
    size_t offset = first * sizeof(double);
    for (int axis = 0; axis < 2; axis++) {
        piece_slicing s;
        const uint8_t *marks = piece_get_axis(sketch, count, &s);
        const uint8_t *slices = bytes_take(in, count * s.width);
        if (!marks || in->failed) return piece_malformed(w);
        piece_kernels.join[w->runtime->isa](marks, slices, &s, count, lanes->values[axis] + offset);
    }
    if (lanes->count == 2) return ARRAYDB_OK;
    return piece_get_stream(w, in, ARRAYDB_FLOAT64, count, lanes->values[2] + offset, NULL, NULL);
}
