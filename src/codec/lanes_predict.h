/* lanes_predict.h: the part of lanes.h that turns cells into residuals and back.
 *
 * A predictor takes up to three differences in turn: from the plane behind, from the row above
 * (or the running average of the rows), and from the left. The first row of a plane always takes
 * the last of these. At the start of a row, "the left" is the start of the row before: with
 * nothing there, one large residual would widen the whole group. */

#ifndef codec_sweep
#define codec_sweep CODEC_OWN(sweep)

static inline bool codec_looks_left(codec_planar planar, bool top) {
    return top || planar == CODEC_FROM_LEFT || planar == CODEC_FROM_BOTH;
}

static inline bool codec_looks_up(codec_planar planar, bool top) {
    return !top && planar != CODEC_FROM_LEFT;
}

/* Calls a function with the predictor as a constant, so that each has a loop of its own. */
#define CODEC_FOR_PLANAR(planar, function, ...)        \
    do {                                               \
        if ((planar) == CODEC_FROM_LEFT) {             \
            function(CODEC_FROM_LEFT, __VA_ARGS__);    \
        } else if ((planar) == CODEC_FROM_ABOVE) {     \
            function(CODEC_FROM_ABOVE, __VA_ARGS__);   \
        } else if ((planar) == CODEC_FROM_BOTH) {      \
            function(CODEC_FROM_BOTH, __VA_ARGS__);    \
        } else {                                       \
            function(CODEC_FROM_AVERAGE, __VA_ARGS__); \
        }                                              \
    } while (0)

/* The same, and with constant rows for the usual blocks if they are few vectors long. The row
 * above then stays in registers: through memory, each row would wait for the one before. */
#define CODEC_FOR_SHAPE(shape, may_hold, row, planar, function, ...)                             \
    do {                                                                                         \
        codec_vector held[CODEC_BITS == 16 || CODEC_VECTOR_SIZE == 16 ? 4 : 2];                  \
        if ((may_hold) && CODEC_ROW_FITS(16, held) && (shape).columns <= 16) {                   \
            codec_shape narrow = {(shape).planes, (shape).rows, ((shape).columns - 1) % 16 + 1}; \
            CODEC_FOR_PLANAR(planar, function, narrow, 16, held, __VA_ARGS__);                   \
        } else if ((may_hold) && CODEC_ROW_FITS(32, held) && (shape).columns == 32) {            \
            codec_shape middle = {(shape).planes, (shape).rows, 32};                             \
            CODEC_FOR_PLANAR(planar, function, middle, 32, held, __VA_ARGS__);                   \
        } else if ((may_hold) && CODEC_ROW_FITS(64, held) && (shape).columns == 64) {            \
            codec_shape wide = {(shape).planes, (shape).rows, 64};                               \
            CODEC_FOR_PLANAR(planar, function, wide, 64, held, __VA_ARGS__);                     \
        } else {                                                                                 \
            CODEC_FOR_PLANAR(planar, function, shape, CODEC_LANES, row, __VA_ARGS__);            \
        }                                                                                        \
    } while (0)
#define CODEC_ROW_FITS(count, held) \
    ((count) >= CODEC_LANES && (count) * sizeof(codec_lane) <= sizeof(held))
#endif

/* The state of a pass down one plane. */
typedef struct {
    codec_vector lead;   /* in every lane, what lies left of the next row */
    codec_vector *above; /* what the next row is predicted from */
    size_t columns;
    size_t chunk; /* a constant number of columns to take at once */
    bool deep;
    size_t back; /* lanes to the plane behind, if deep */
} codec_sweep;

/* ---- Decoding ---- */

CODEC_INLINE void CODEC_OWN(restore_row)(codec_planar planar, bool top, codec_sweep *sweep,
                                         const codec_lane *residuals, codec_lane *out) {
    codec_vector left = sweep->lead;
    if (codec_looks_left(planar, top)) {
        sweep->lead += CODEC_OWN(splat_first)(codec_unzigzag(codec_load(residuals)));
    }
    for (size_t x = 0; x < sweep->columns; x += sweep->chunk) {
        CODEC_EACH_VECTOR(lane, sweep->chunk) {
            codec_vector *above = &sweep->above[(x + lane) / CODEC_LANES];
            codec_vector step = codec_unzigzag(codec_load(residuals + x + lane));
            if (codec_looks_left(planar, top)) {
                codec_vector sums = CODEC_OWN(running_sum)(step);
                step = sums + left;
                left += CODEC_OWN(splat_last)(sums);
            }
            codec_vector v = codec_looks_up(planar, top) ? *above + step : step;
            if (planar != CODEC_FROM_LEFT) {
                *above = planar == CODEC_FROM_AVERAGE && !top ? *above + codec_halve(step) : v;
            }
            if (sweep->deep) v += codec_load(out - sweep->back + x + lane);
            codec_store(out + x + lane, v);
        }
    }
}

CODEC_INLINE void CODEC_OWN(restore_plane)(codec_planar planar, codec_sweep sweep, size_t rows,
                                           const codec_lane *residuals, codec_lane *out,
                                           size_t row_stride) {
    CODEC_OWN(restore_row)(planar, true, &sweep, residuals, out);
    if (planar == CODEC_FROM_BOTH) sweep.lead = codec_splat(0);
    for (size_t row = 1; row < rows; row++) {
        residuals += sweep.columns;
        out += row_stride;
        CODEC_OWN(restore_row)(planar, false, &sweep, residuals, out);
    }
}

CODEC_INLINE void CODEC_OWN(restore_planes)(codec_planar planar, codec_shape shape, size_t chunk,
                                            codec_vector *above, codec_predictor predictor,
                                            const codec_lane *residuals, codec_lane *values,
                                            codec_strides strides) {
    for (size_t plane = 0; plane < shape.planes; plane++) {
        codec_lane *out = values + plane * strides.plane;
        codec_sweep sweep = {codec_splat(0), above, shape.columns, chunk, true, strides.plane};
        /* Two calls, so that `deep` is a constant in each. */
        if (predictor.deep && plane > 0) {
            CODEC_OWN(restore_plane)(planar, sweep, shape.rows, residuals, out, strides.row);
        } else {
            sweep.lead = codec_splat(predictor.origin);
            sweep.deep = false;
            CODEC_OWN(restore_plane)(planar, sweep, shape.rows, residuals, out, strides.row);
        }
        residuals += shape.rows * shape.columns;
    }
}

CODEC_INLINE void CODEC_OWN(restore_origin)(codec_shape shape, uint64_t origin,
                                            const codec_lane *residuals, codec_lane *values,
                                            codec_strides strides) {
    for (size_t plane = 0; plane < shape.planes; plane++) {
        for (size_t row = 0; row < shape.rows; row++, residuals += shape.columns) {
            codec_lane *out = values + plane * strides.plane + row * strides.row;
            for (size_t x = 0; x < shape.columns; x += CODEC_LANES) {
                codec_store(out + x, codec_load(residuals + x) + codec_splat(origin));
            }
        }
    }
}

CODEC_KERNEL void CODEC_OWN(restore)(const codec_shape *shape, const codec_predictor *predictor,
                                     const void *residuals, void *row, void *values,
                                     const codec_strides *strides) {
#if CODEC_LANES > CODEC_GROUP
    if (shape->columns % CODEC_LANES) {
        codec_restore_16_32(shape, predictor, residuals, row, values, strides);
        return;
    }
#endif
    if (predictor->planar == CODEC_FROM_ORIGIN) {
        CODEC_OWN(restore_origin)(*shape, predictor->origin, residuals, values, *strides);
    } else {
        CODEC_FOR_SHAPE(*shape, true, row, predictor->planar, CODEC_OWN(restore_planes), *predictor,
                        residuals, values, *strides);
    }
}

/* ---- Encoding ---- */

/* Gives the nulls of a row the values that the decoder will reach with residuals of 0. */
CODEC_KERNEL void CODEC_OWN(predict_nulls)(codec_planar planar, bool top, const codec_sweep *sweep,
                                           const uint16_t *mask, size_t first, codec_lane *row) {
    const codec_lane *above = (const codec_lane *)sweep->above;
    const codec_lane *behind = row - sweep->back;
    const codec_lane use_above = codec_looks_up(planar, top) ? (codec_lane)-1 : 0;
    const codec_lane use_left = codec_looks_left(planar, top) ? (codec_lane)-1 : 0;
    const codec_lane use_behind = sweep->deep ? (codec_lane)-1 : 0;
    for (size_t x = 0; x < sweep->columns; x += CODEC_GROUP) {
        unsigned nulls = codec_mask_at(mask, first + x) & codec_mask_within(sweep->columns - x);
        while (nulls) {
            unsigned rest = nulls & (nulls + (nulls & -nulls)); /* without its first run */
            size_t i = x + (size_t)__builtin_ctz(nulls);
            size_t end = x + codec_bit_length(nulls ^ rest);
            codec_lane step = sweep->lead[0];
            if (i > 0) {
                step = (codec_lane)(row[i - 1] - (above[i - 1] & use_above) -
                                    (behind[i - 1] & use_behind));
            }
            for (; i < end; i++) {
                row[i] = (codec_lane)((step & use_left) + (above[i] & use_above) +
                                      (behind[i] & use_behind));
            }
            nulls = rest;
        }
    }
}

CODEC_INLINE void CODEC_OWN(predict_row)(codec_planar planar, bool top, codec_sweep *sweep,
                                         const codec_lane *row, codec_lane *residuals) {
    codec_vector before = sweep->lead;
    for (size_t first = 0; first < sweep->columns; first += sweep->chunk) {
        CODEC_EACH_VECTOR(lane, sweep->chunk) {
            size_t x = first + lane;
            codec_vector *above = &sweep->above[x / CODEC_LANES];
            codec_vector v = codec_load(row + x);
            if (sweep->deep) v -= codec_load(row - sweep->back + x);
            codec_vector step = codec_looks_up(planar, top) ? v - *above : v;
            if (planar != CODEC_FROM_LEFT) {
                *above = planar == CODEC_FROM_AVERAGE && !top ? *above + codec_halve(step) : v;
            }
            codec_vector residual = step;
            if (codec_looks_left(planar, top)) {
                if (x == 0) sweep->lead = CODEC_OWN(splat_first)(step);
                residual -= CODEC_OWN(left_of)(before, step);
                before = step;
            }
            codec_store(residuals + x, codec_zigzag(residual));
        }
    }
}

CODEC_INLINE void CODEC_OWN(predict_planes)(codec_planar planar, codec_shape shape, size_t chunk,
                                            codec_vector *above, codec_predictor predictor,
                                            codec_lane *values, const uint16_t *mask,
                                            codec_lane *residuals) {
    size_t at = 0;
    for (size_t plane = 0; plane < shape.planes; plane++) {
        size_t back = predictor.deep && plane > 0 ? shape.rows * shape.columns : 0;
        codec_sweep sweep = {
            codec_splat(back ? 0 : predictor.origin), above, shape.columns, chunk, back > 0, back};
        for (size_t row = 0; row < shape.rows; row++, at += shape.columns) {
            if (mask) {
                codec_sweep copy = sweep; /* leaves the original in registers */
                CODEC_OWN(predict_nulls)(planar, row == 0, &copy, mask, at, values + at);
            }
            if (row > 0) {
                CODEC_OWN(predict_row)(planar, false, &sweep, values + at, residuals + at);
                continue;
            }
            CODEC_OWN(predict_row)(planar, true, &sweep, values + at, residuals + at);
            if (planar == CODEC_FROM_BOTH) sweep.lead = codec_splat(0);
        }
    }
}

CODEC_KERNEL void CODEC_OWN(predict)(const codec_shape *shape, const codec_predictor *predictor,
                                     void *values, const uint16_t *mask, void *row,
                                     void *residuals) {
    if (predictor->planar == CODEC_FROM_ORIGIN) {
        codec_shape flat = {1, 1, shape->planes * shape->rows * shape->columns};
        CODEC_OWN(restore_origin)(flat, -predictor->origin, values, residuals, (codec_strides){0});
    } else {
        CODEC_FOR_SHAPE(*shape, !mask, row, predictor->planar, CODEC_OWN(predict_planes),
                        *predictor, values, mask, residuals);
    }
}
