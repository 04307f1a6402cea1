/* encode.c: takes a block apart: nulls, then the form of its floats, a line, and prediction. */
#include "block.h"
#include "deflated.h"

/* The most that the fields outside the mask and the streams take. */
#define CODEC_FIELDS_BOUND (16 + (CODEC_MAX_BASES + 2) * BYTES_VARINT_MAX)

size_t codec_bound(const codec_format *format) {
    size_t count = (size_t)format->planes * format->rows * format->columns;
    return CODEC_FIELDS_BOUND + codec_mask_bound(count) + count * type_size(format->type) +
           CODEC_OVERRUN;
}

typedef struct codec_encoder {
    worker *w;
    int status;
    arraydb_codec codec;
    bool predicts; /* if not, zlib sees values that recur */
    codec_block block;
    codec_survey survey; /* of block.values */
    const codec_cells *cells;
    uint64_t nan; /* to which any payloads are added */
    codec_writer writer;
} codec_encoder;

static uint64_t codec_encode_cell(const codec_encoder *e, size_t size, size_t index) {
    return codec_lane_get(e->block.values, size, index);
}

static void codec_encode_survey(codec_encoder *e, const codec_kernels *kernels) {
    kernels->survey(e->block.values, e->block.layout.count, codec_infinity(kernels->size),
                    &e->survey);
}

/* ---- Nulls ---- */

static void codec_encode_gather(codec_encoder *e) {
    codec_block *b = &e->block;
    codec_gather(b->isa, &b->layout, b->size, e->cells->values, b->values);
    if (b->size == 1) {
        bool is_signed = type_is_signed(b->format->type);
        codec_block_convert(b, is_signed ? CODEC_INT8_TO_LANES : CODEC_UINT8_TO_LANES);
    }
    codec_encode_survey(e, b->kernels);
    if (type_is_float(b->format->type)) {
        if (!e->survey.beyond) return;
        b->kernels->flag_beyond(b->values, b->layout.count, codec_infinity(b->size), b->spare);
    } else {
        if (!e->cells->nulls) return;
        codec_gather(b->isa, &b->layout, 1, e->cells->nulls, b->spare);
        if (!memchr(b->spare, 1, b->layout.count)) return;
    }
    codec_mask_from_flags(&b->mask, b->spare, b->layout.count);
}

/* Collects the caller's NaNs at the start of `spare`. */
static void codec_encode_collect_nans(codec_encoder *e) {
    codec_block *b = &e->block;
    codec_gather(b->isa, &b->layout, b->size, e->cells->values, b->spare);
    codec_mask_invert(&b->mask, b->layout.count);
    b->kernels->compact(b->spare, b->mask.words, b->groups);
    codec_mask_invert(&b->mask, b->layout.count);
}

static void codec_encode_nan(codec_encoder *e) {
    codec_block *b = &e->block;
    codec_encode_collect_nans(e);
    codec_survey survey;
    b->kernels->survey(b->spare, b->mask.nulls, 0, &survey);
    e->nan = survey.least;
    if (survey.varying) b->flags |= CODEC_HAS_PAYLOADS;
    if (e->nan == codec_usual_nan(b->size)) return;
    b->flags |= CODEC_HAS_NAN;
    codec_write(&e->writer, e->nan, b->size);
}

static void codec_encode_payloads(codec_encoder *e) {
    codec_block *b = &e->block;
    codec_encode_collect_nans(e);
    b->kernels->reduce(b->spare, b->mask.nulls, e->nan, 0, 0);
    codec_stream_write(b->kernels, b->spare, b->mask.nulls, &e->writer);
}

/* Writes where the nulls are, and puts harmless values in their place. */
static void codec_encode_nulls(codec_encoder *e) {
    codec_block *b = &e->block;
    bool is_float = type_is_float(b->format->type);
    bool empty = b->mask.nulls == b->layout.count;
    if (empty) {
        b->flags |= CODEC_EMPTY;
    } else {
        b->flags |= CODEC_HAS_MASK;
        uint8_t *start = e->writer.at;
        codec_mask_write(&b->mask, &b->layout, &e->writer);
        if (!is_float) e->writer.limit += e->writer.at - start; /* a raw block needs it too */
    }
    if (is_float) codec_encode_nan(e);
    if (empty) return;
    uint64_t first = codec_encode_cell(e, b->kernels->size, codec_mask_first_live(&b->mask));
    b->kernels->bridge_nulls(b->values, b->mask.words, b->groups, first);
    codec_encode_survey(e, b->kernels);
}

/* ---- Floats ---- */

/* Turns doubles into floats if none of them changes. */
static void codec_encode_narrow(codec_encoder *e) {
    codec_block *b = &e->block;
    const uint64_t dropped_bits = ((uint64_t)1 << 29) - 1;
    if ((e->survey.varying | codec_encode_cell(e, b->size, 0)) & dropped_bits) return;
    codec_convert(b->isa, CODEC_DOUBLES_TO_FLOATS, b->values, b->layout.count, b->spare);
    codec_convert(b->isa, CODEC_FLOATS_TO_DOUBLES, b->spare, b->layout.count, b->extra);
    if (memcmp(b->values, b->extra, b->layout.count * b->size) != 0) return;
    b->flags |= CODEC_IS_NARROW;
    codec_block_swap(b);
    codec_encode_survey(e, codec_block_lanes(b));
}

static codec_floats codec_encode_floats_of(const codec_block *b) {
    return (codec_floats){b->isa, b->values, codec_block_inner_size(b), b->layout.count, b->spare};
}

/* Replaces floats by the integers in `spare`, and leaves in `extra` what those get wrong. */
static void codec_encode_integers(codec_encoder *e) {
    codec_block *b = &e->block;
    size_t size = codec_block_inner_size(b);
    codec_grid grid;
    codec_grid_of(b->format, b->form, b->exponent, size, &grid);
    codec_integers_to_floats(b->isa, &grid, size, b->spare, b->layout.count, b->extra);
    if (codec_kernels_for(b->isa, size)->find_errors(b->values, b->extra, b->layout.count)) {
        b->flags |= CODEC_HAS_ERRORS;
    }
    codec_block_swap(b);
}

static void codec_encode_form(codec_encoder *e) {
    codec_block *b = &e->block;
    codec_floats floats = codec_encode_floats_of(b);
    if (codec_grid_try_scaled(&floats, b->format)) {
        b->form = CODEC_FORM_SCALED;
    } else {
        if (b->size == sizeof(double)) codec_encode_narrow(e);
        floats = codec_encode_floats_of(b);
        b->form = codec_grid_search(&floats, &b->exponent);
    }
    if (b->form != CODEC_FORM_BITS) {
        codec_encode_integers(e);
    } else if (e->survey.varying >> (8 * floats.size - 1)) {
        b->form = CODEC_FORM_ROTATED;
        codec_block_lanes(b)->rotate(b->values, b->layout.count, 1);
    } else {
        return;
    }
    codec_encode_survey(e, codec_block_lanes(b));
}

/* ---- Lanes ---- */

/* The step of a single row that climbs steadily, as times and coordinates do; or 0. */
static uint64_t codec_encode_slope(const codec_encoder *e, size_t size) {
    enum {
        PROBES = 8
    };
    const codec_layout *layout = &e->block.layout;
    if (layout->shape.rows > 1 || layout->count <= PROBES) return 0;
    int64_t least = INT64_MAX;
    int64_t most = INT64_MIN;
    for (size_t probe = 0; probe < PROBES; probe++) {
        size_t i = probe * (layout->count - 1) / PROBES;
        uint64_t step = codec_encode_cell(e, size, i + 1) - codec_encode_cell(e, size, i);
        least = BASE_MIN(least, codec_lane_signed(step, size));
        most = BASE_MAX(most, codec_lane_signed(step, size));
    }
    if (least <= 0 && most >= 0) return 0;
    return (uint64_t)(least + (most - least) / 2);
}

/* The bits that vary within some plane, where that may be worth a look; else all that vary.
 * Maps that were packed one by one, as in GRIB files, each have low bits of their own. */
static uint64_t codec_encode_plane_bits(const codec_encoder *e, const codec_kernels *lanes) {
    const codec_block *b = &e->block;
    size_t planes = b->layout.shape.planes;
    size_t count = b->layout.shape.rows * b->layout.shape.columns;
    uint64_t all = e->survey.varying;
    if (planes == 1 || planes > CODEC_MAX_BASES || b->mask.nulls) return all;
    uint64_t varying = 0;
    for (size_t plane = 0; plane < planes; plane++) {
        codec_survey survey;
        lanes->survey((const uint8_t *)b->values + plane * count * lanes->size, count, 0, &survey);
        varying |= survey.varying;
        if (varying & all & -all) return all;
    }
    return varying ? varying : all;
}

/* Takes out a steady climb, and the low bits that lanes share. */
static void codec_encode_line(codec_encoder *e, const codec_kernels *lanes) {
    codec_block *b = &e->block;
    codec_line *line = &b->line;
    line->slope = codec_encode_slope(e, lanes->size);
    if (line->slope) {
        lanes->reduce(b->values, b->layout.count, 0, line->slope, 0);
        codec_encode_survey(e, lanes);
    }
    uint64_t varying = codec_encode_plane_bits(e, lanes);
    line->shift = varying ? (unsigned)__builtin_ctzll(varying) : 0;
    if (!line->slope && !line->shift) return;
    b->flags |= CODEC_HAS_LINE;
    line->parts = varying == e->survey.varying ? 1 : b->layout.shape.planes;
    size_t count = b->layout.count / line->parts;
    for (size_t part = 0; part < line->parts; part++) {
        line->bases[part] = codec_encode_cell(e, lanes->size, part * count);
        lanes->reduce((uint8_t *)b->values + part * count * lanes->size, count, line->bases[part],
                      0, line->shift);
    }
    codec_encode_survey(e, lanes);
}

static void codec_encode_signed(codec_encoder *e, uint64_t value, size_t size) {
    codec_write_varint(&e->writer, bytes_zigzag(codec_lane_signed(value, size)));
}

static void codec_encode_fields(codec_encoder *e, size_t lane_size) {
    const codec_block *b = &e->block;
    unsigned method = b->predictor.planar | (b->predictor.deep ? CODEC_IS_DEEP : 0U);
    codec_write(&e->writer, method | (unsigned)b->form << CODEC_FORM_SHIFT, 1);
    if (b->form == CODEC_FORM_BINARY || b->form == CODEC_FORM_DECIMAL) {
        codec_write(&e->writer, (uint8_t)b->exponent, 1);
    }
    if (b->flags & CODEC_HAS_LINE) {
        codec_write(&e->writer, b->line.shift | (b->line.parts > 1 ? CODEC_LINE_BY_PLANE : 0), 1);
        codec_encode_signed(e, b->line.slope, lane_size);
        for (size_t part = 0; part < b->line.parts; part++) {
            codec_encode_signed(e, b->line.bases[part] - (part ? b->line.bases[part - 1] : 0),
                                lane_size);
        }
    }
    codec_encode_signed(e, b->predictor.origin, lane_size);
}

/* Writes the lanes of the cells that are not null. */
static void codec_encode_live(codec_encoder *e, const codec_kernels *kernels, void *lanes) {
    const codec_block *b = &e->block;
    if (b->mask.nulls) kernels->compact(lanes, b->mask.words, b->groups);
    size_t live = b->layout.count - b->mask.nulls;
    if (e->codec != ARRAYDB_CODEC_COMPACT) {
        codec_stream_write(kernels, lanes, live, &e->writer);
    } else if (e->status == ARRAYDB_OK) {
        e->status = codec_deflated_write(e->w, kernels, lanes, live, &e->writer);
    }
}

static void codec_encode_packed(codec_encoder *e) {
    codec_block *b = &e->block;
    b->flags |= CODEC_PACKED;
    if (type_is_float(b->format->type)) codec_encode_form(e);
    const codec_kernels *lanes = codec_block_lanes(b);
    codec_encode_line(e, lanes);
    const uint16_t *mask = b->mask.nulls ? b->mask.words : NULL;
    b->predictor = (codec_predictor){CODEC_FROM_ORIGIN, false, e->survey.least};
    if (e->predicts)
        lanes->choose(&b->layout.shape, b->values, mask, e->survey.least, &b->predictor);
    lanes->predict(&b->layout.shape, &b->predictor, b->values, mask, b->row, b->spare);
    codec_encode_fields(e, lanes->size);
    codec_encode_live(e, lanes, b->spare);
    if (b->flags & CODEC_HAS_ERRORS) {
        codec_encode_live(e, codec_kernels_for(b->isa, codec_block_inner_size(b)), b->extra);
    }
}

/* Starts over, after any mask that must stay. */
static void codec_encode_raw(codec_encoder *e) {
    codec_block *b = &e->block;
    size_t size = b->layout.count * b->size;
    uint8_t *out = e->writer.limit - size;
    codec_gather(b->isa, &b->layout, b->size, e->cells->values, out);
    e->writer.at = e->writer.limit;
    b->flags = CODEC_RAW;
    if (type_is_float(b->format->type) || !b->mask.nulls) return;
    b->flags |= CODEC_HAS_MASK;
    for (size_t group = 0; group < b->groups; group++) {
        for (unsigned nulls = b->mask.words[group]; nulls; nulls &= nulls - 1) {
            memset(out + (group * CODEC_GROUP + (size_t)__builtin_ctz(nulls)) * b->size, 0,
                   b->size);
        }
    }
}

static size_t codec_encode_block(codec_encoder *e, uint8_t *out) {
    codec_block *b = &e->block;
    e->writer = (codec_writer){out + 1, out + 1 + b->layout.count * b->size};
    codec_encode_gather(e);
    if (b->mask.nulls) codec_encode_nulls(e);
    if (b->mask.nulls < b->layout.count) {
        if (e->codec == ARRAYDB_CODEC_NONE) {
            e->writer.at = e->writer.limit + 1;
        } else if (e->survey.varying) {
            codec_encode_packed(e);
        } else {
            b->flags |= CODEC_CONSTANT;
            codec_write(&e->writer, codec_encode_cell(e, b->kernels->size, 0), b->size);
        }
    }
    if (b->flags & CODEC_HAS_PAYLOADS) codec_encode_payloads(e);
    if (e->writer.at > e->writer.limit) codec_encode_raw(e);
    out[0] = (uint8_t)b->flags;
    return (size_t)(e->writer.at - out);
}

static int codec_encode_once(codec_encoder *e, const codec_format *format, uint8_t *out,
                             size_t *size) {
    scratch_mark mark = scratch_save(e->w);
    e->status = codec_block_start(e->w, format, e->cells, &e->block);
    *size = e->status == ARRAYDB_OK ? codec_encode_block(e, out) : 0;
    scratch_restore(e->w, mark);
    return e->status;
}

int codec_encode_as(worker *w, arraydb_codec codec, const codec_format *format,
                    const codec_cells *cells, uint8_t *out, size_t *size) {
    codec_encoder e;
    e.w = w;
    e.codec = codec;
    e.predicts = true;
    e.cells = cells;
    int rc = codec_encode_once(&e, format, out, size);
    if (rc != ARRAYDB_OK || codec != ARRAYDB_CODEC_COMPACT) return rc;
    scratch_mark mark = scratch_save(w);
    uint8_t *other = scratch_allocate(w, codec_bound(format));
    size_t other_size = 0;
    e.predicts = false;
    rc = other ? codec_encode_once(&e, format, other, &other_size) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK && other_size < *size) {
        memcpy(out, other, other_size);
        *size = other_size;
    }
    scratch_restore(w, mark);
    return rc;
}
