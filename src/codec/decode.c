/* decode.c: puts a block together again. Functions that return a bool give false for bytes
 * that are no block. */
#include "block.h"
#include "deflated.h"

typedef struct codec_decoder {
    worker *w;
    int status; /* of the last deflated stream */
    codec_block block;
    const codec_cells *cells;
    bytes_reader reader;
    uint64_t null; /* the value of a null, to which any payload is added */
} codec_decoder;

static bool codec_flags_have_nulls(unsigned flags) {
    return (flags & CODEC_HAS_MASK) || (flags & CODEC_MODE_BITS) == CODEC_EMPTY;
}

bool codec_has_nulls(const codec_format *format, span block) {
    return !type_is_float(format->type) && block.size > 0 && codec_flags_have_nulls(block.bytes[0]);
}

static bool codec_decode_flags(codec_decoder *d) {
    codec_block *b = &d->block;
    b->flags = (unsigned)bytes_read(&d->reader, 1);
    unsigned mode = b->flags & CODEC_MODE_BITS;
    bool is_float = type_is_float(b->format->type);
    unsigned allowed = CODEC_MODE_BITS;
    if (mode != CODEC_EMPTY && !(mode == CODEC_RAW && is_float)) allowed |= CODEC_HAS_MASK;
    if (is_float && codec_flags_have_nulls(b->flags)) allowed |= CODEC_HAS_NAN | CODEC_HAS_PAYLOADS;
    if (mode == CODEC_PACKED) {
        allowed |= CODEC_HAS_LINE;
        if (is_float) allowed |= CODEC_HAS_ERRORS;
        if (b->format->type == ARRAYDB_FLOAT64) allowed |= CODEC_IS_NARROW;
    }
    return !(b->flags & ~allowed);
}

/* ---- Nulls ---- */

/* Reads a lane for each cell that is not null into `lanes`, by way of `room`. */
static bool codec_decode_live(codec_decoder *d, const codec_kernels *kernels, void *room,
                              void *lanes) {
    const codec_block *b = &d->block;
    size_t live = b->layout.count - b->mask.nulls;
    void *values = b->mask.nulls ? room : lanes;
    if (codec_is_deflated(&d->reader)) {
        d->status = codec_deflated_read(d->w, kernels, &d->reader, live, values);
        if (d->status != ARRAYDB_OK) return false;
    } else if (!codec_stream_read(kernels, &d->reader, live, values)) {
        return false;
    }
    if (b->mask.nulls) kernels->expand(room, b->mask.words, b->groups, lanes);
    return true;
}

static bool codec_decode_nulls(codec_decoder *d) {
    codec_block *b = &d->block;
    size_t count = b->layout.count;
    if (!(b->flags & CODEC_HAS_MASK)) {
        codec_mask_set_all(&b->mask, count);
    } else if (!codec_mask_read(&b->mask, &b->layout, &d->reader) || b->mask.nulls % count == 0) {
        return false;
    }
    if (!type_is_float(b->format->type)) {
        codec_mask_to_flags(&b->mask, count, b->spare);
        codec_scatter(b->isa, &b->layout, 1, b->spare, d->cells->nulls);
        return true;
    }
    d->null = b->flags & CODEC_HAS_NAN ? bytes_read(&d->reader, b->size) : codec_usual_nan(b->size);
    return true;
}

static bool codec_decode_payloads(codec_decoder *d) {
    codec_block *b = &d->block;
    if (!codec_stream_read(b->kernels, &d->reader, b->mask.nulls, b->spare)) return false;
    size_t next = 0;
    for (size_t group = 0; group < b->groups; group++) {
        for (unsigned nulls = b->mask.words[group]; nulls; nulls &= nulls - 1) {
            codec_lane_set(b->values, b->size, group * CODEC_GROUP + (size_t)__builtin_ctz(nulls),
                           d->null + codec_lane_get(b->spare, b->size, next++));
        }
    }
    return true;
}

/* Puts the nulls among the values, and hands the cells over. */
static bool codec_decode_finish(codec_decoder *d) {
    codec_block *b = &d->block;
    if (b->flags & CODEC_HAS_PAYLOADS) {
        if (!codec_decode_payloads(d)) return false;
    } else if (b->mask.nulls) {
        b->kernels->set_nulls(b->values, b->mask.words, b->groups, d->null);
    }
    if (b->size == 1) {
        bool is_bool = b->format->type == ARRAYDB_BOOL;
        codec_block_convert(b, is_bool ? CODEC_LANES_TO_BOOLS : CODEC_LANES_TO_BYTES);
    }
    codec_scatter(b->isa, &b->layout, b->size, b->values, d->cells->values);
    return true;
}

/* ---- Modes ---- */

static bool codec_decode_raw(codec_decoder *d) {
    codec_block *b = &d->block;
    const uint8_t *bytes = bytes_take(&d->reader, b->layout.count * b->size);
    if (!bytes) return false;
    if (!b->mask.nulls && b->format->type != ARRAYDB_BOOL) {
        codec_scatter(b->isa, &b->layout, b->size, bytes, d->cells->values);
        return true;
    }
    memcpy(b->values, bytes, b->layout.count * b->size);
    if (b->size == 1) codec_block_convert(b, CODEC_UINT8_TO_LANES);
    return codec_decode_finish(d);
}

static bool codec_decode_constant(codec_decoder *d, uint64_t value) {
    codec_block *b = &d->block;
    if (b->flags & (CODEC_HAS_MASK | CODEC_HAS_PAYLOADS)) {
        b->kernels->fill(b->values, b->layout.count, value);
        return codec_decode_finish(d);
    }
    if (b->format->type == ARRAYDB_BOOL) value &= 1;
    b->kernels->fill(b->values, b->layout.shape.columns, b->size == 1 ? value * 0x0101 : value);
    codec_repeat_row(b->isa, &b->layout, b->size, b->values, d->cells->values);
    return true;
}

static uint64_t codec_decode_signed(codec_decoder *d) {
    return (uint64_t)bytes_unzigzag(bytes_read_varint(&d->reader));
}

static bool codec_decode_line(codec_decoder *d) {
    codec_line *line = &d->block.line;
    unsigned first = (unsigned)bytes_read(&d->reader, 1);
    line->shift = first & (CODEC_LINE_BY_PLANE - 1);
    line->parts = first & CODEC_LINE_BY_PLANE ? d->block.layout.shape.planes : 1;
    if (line->shift >= 8 * codec_block_lanes(&d->block)->size) return false;
    if (line->parts > CODEC_MAX_BASES) return false;
    line->slope = codec_decode_signed(d);
    for (size_t part = 0; part < line->parts; part++) {
        line->bases[part] = codec_decode_signed(d) + (part ? line->bases[part - 1] : 0);
    }
    return true;
}

/* Adds the origin to lanes that were not predicted, and follows the line. */
static void codec_decode_enlarge(codec_block *b, const codec_kernels *lanes, void *out) {
    uint64_t origin = b->predictor.planar == CODEC_FROM_ORIGIN ? b->predictor.origin : 0;
    if (!origin && !(b->flags & CODEC_HAS_LINE)) return;
    static const codec_line none = {.parts = 1};
    const codec_line *line = b->flags & CODEC_HAS_LINE ? &b->line : &none;
    size_t count = b->layout.count / line->parts;
    for (size_t part = 0; part < line->parts; part++) {
        size_t start = part * count * lanes->size;
        lanes->enlarge((uint8_t *)b->values + start, count,
                       line->bases[part] + (origin << line->shift), line->slope, line->shift,
                       (uint8_t *)out + start);
    }
}

static bool codec_decode_fields(codec_decoder *d) {
    codec_block *b = &d->block;
    unsigned method = (unsigned)bytes_read(&d->reader, 1);
    unsigned planar = method & CODEC_PLANAR_BITS;
    unsigned form = method >> CODEC_FORM_SHIFT;
    unsigned forms = type_is_float(b->format->type) ? CODEC_FORM_COUNT : CODEC_FORM_BITS + 1;
    bool deep = method & CODEC_IS_DEEP;
    if (planar >= CODEC_PLANAR_COUNT || form >= forms) return false;
    if (deep && planar == CODEC_FROM_ORIGIN) return false;
    if ((b->flags & CODEC_HAS_ERRORS) && form < CODEC_FORM_BINARY) return false;
    b->form = (codec_form)form;
    if (form == CODEC_FORM_BINARY || form == CODEC_FORM_DECIMAL) {
        b->exponent = (int)codec_lane_signed(bytes_read(&d->reader, 1), 1);
    }
    if ((b->flags & CODEC_HAS_LINE) && !codec_decode_line(d)) return false;
    b->predictor = (codec_predictor){(codec_planar)planar, deep, codec_decode_signed(d)};
    return true;
}

static bool codec_decode_integers(codec_decoder *d) {
    codec_block *b = &d->block;
    size_t size = codec_block_inner_size(b);
    codec_grid grid;
    if (!codec_grid_of(b->format, b->form, b->exponent, size, &grid)) return false;
    codec_integers_to_floats(b->isa, &grid, size, b->values, b->layout.count, b->spare);
    codec_block_swap(b);
    if (!(b->flags & CODEC_HAS_ERRORS)) return true;
    const codec_kernels *kernels = codec_kernels_for(b->isa, size);
    if (!codec_decode_live(d, kernels, b->extra, b->spare)) return false;
    kernels->add_errors(b->values, b->spare, b->layout.count);
    return true;
}

/* Whether the lanes are the cells, and whole groups of them fit the caller's rows. */
static bool codec_decode_is_direct(const codec_block *b) {
    return b->flags == CODEC_PACKED && b->form == CODEC_FORM_BITS && b->size > 1 &&
           b->layout.strides.column == 1 && b->layout.shape.columns % CODEC_GROUP == 0;
}

/* Whether the line gives the cells of a single row, as of times, and can write them itself. */
static bool codec_decode_ends_with_line(const codec_block *b) {
    return b->flags == (CODEC_PACKED | CODEC_HAS_LINE) && b->form == CODEC_FORM_BITS &&
           b->size > 1 && b->layout.strides.column == 1 &&
           b->layout.count == b->layout.shape.columns &&
           b->layout.count % (2 * (size_t)CODEC_GROUP) == 0;
}

/* From the residuals in `spare` to the lanes in `values`: in place, where that can be. */
static void codec_decode_lanes(codec_block *b, const codec_kernels *lanes) {
    const codec_shape *shape = &b->layout.shape;
    const void *residuals = b->spare;
    bool is_predicted = b->predictor.planar != CODEC_FROM_ORIGIN;
    if (!is_predicted || shape->columns % CODEC_GROUP == 0) codec_block_swap(b);
    if (is_predicted) {
        codec_strides dense = codec_dense_strides(shape);
        lanes->restore(shape, &b->predictor, residuals, b->row, b->values, &dense);
    }
}

static bool codec_decode_packed(codec_decoder *d) {
    codec_block *b = &d->block;
    const codec_shape *shape = &b->layout.shape;
    if (!codec_decode_fields(d)) return false;
    const codec_kernels *lanes = codec_block_lanes(b);
    if (!codec_decode_live(d, lanes, b->values, b->spare)) return false;
    if (codec_decode_is_direct(b)) {
        lanes->restore(shape, &b->predictor, b->spare, b->row, d->cells->values,
                       &b->layout.strides);
        return true;
    }
    codec_decode_lanes(b, lanes);
    if (codec_decode_ends_with_line(b)) {
        codec_decode_enlarge(b, lanes, d->cells->values);
        return true;
    }
    codec_decode_enlarge(b, lanes, b->values);
    if (b->form == CODEC_FORM_ROTATED) {
        lanes->rotate(b->values, b->layout.count, 8 * (unsigned)lanes->size - 1);
    } else if (b->form != CODEC_FORM_BITS && !codec_decode_integers(d)) {
        return false;
    }
    if (b->flags & CODEC_IS_NARROW) codec_block_convert(b, CODEC_FLOATS_TO_DOUBLES);
    return codec_decode_finish(d);
}

static bool codec_decode_block(codec_decoder *d) {
    codec_block *b = &d->block;
    if (!codec_decode_flags(d)) return false;
    if (codec_flags_have_nulls(b->flags) && !codec_decode_nulls(d)) return false;
    switch (b->flags & CODEC_MODE_BITS) {
    case CODEC_PACKED:
        return codec_decode_packed(d);
    case CODEC_CONSTANT:
        return codec_decode_constant(d, bytes_read(&d->reader, b->size));
    case CODEC_EMPTY:
        return codec_decode_constant(d, d->null);
    default:
        return codec_decode_raw(d);
    }
}

int codec_decode(worker *w, const codec_format *format, span block, const codec_cells *cells) {
    if (!cells->nulls && codec_has_nulls(format, block)) {
        return worker_fail(w, ARRAYDB_CORRUPT, "a block has nulls where there can be none");
    }
    scratch_mark mark = scratch_save(w);
    codec_decoder d;
    d.w = w;
    d.status = ARRAYDB_OK;
    d.cells = cells;
    d.reader = (bytes_reader){block.bytes, block.size, false};
    d.null = 0;
    int rc = codec_block_start(w, format, cells, &d.block);
    if (rc == ARRAYDB_OK && (!codec_decode_block(&d) || d.reader.failed || d.reader.left > 0)) {
        rc = d.status == ARRAYDB_NOMEM
                 ? d.status
                 : worker_fail(w, ARRAYDB_CORRUPT,
                               "a block of %s cells, %zu bytes long, is malformed",
                               type_name(format->type), block.size);
    }
    scratch_restore(w, mark);
    return rc;
}
