/* lanes_choose.h: the part of lanes.h that picks a predictor, by trying each on a few groups. */

#ifndef CODEC_CANDIDATES
/* The planar predictors in their order, then all but the first again as deep ones. */
#define CODEC_CANDIDATES (2 * CODEC_PLANAR_COUNT - 1)
#define CODEC_SAMPLE_BATCH 8
#define CODEC_CELLS_PER_BATCH 1024

/* A place to try the predictors, and how far back the three rows above it are. */
typedef struct codec_sample {
    size_t at;
    size_t up[3];
    unsigned live;
} codec_sample;

/* Spreads samples evenly by three irrational steps, off the first row and the first plane. */
static inline codec_sample codec_sample_place(const codec_shape *shape, const uint16_t *mask,
                                              size_t index) {
    size_t skipped_planes = shape->planes > 1;
    size_t skipped_rows = shape->rows > 1;
    size_t plane = (uint16_t)(index * 53685) * (shape->planes - skipped_planes) >> 16;
    size_t row = (uint16_t)(index * 40503 + 32768) * (shape->rows - skipped_rows) >> 16;
    size_t x = ((uint16_t)(index * 27146) * codec_groups(shape->columns) >> 16) * CODEC_GROUP;
    row += skipped_rows;
    codec_sample sample;
    sample.at = ((plane + skipped_planes) * shape->rows + row) * shape->columns + x;
    for (size_t i = 0; i < BASE_COUNT(sample.up); i++) {
        sample.up[i] = BASE_MIN(i + 1, row) * shape->columns;
    }
    sample.live = codec_mask_within(shape->columns - x);
    if (x == 0) sample.live &= ~1U; /* it has no left */
    if (mask) sample.live &= ~codec_mask_at(mask, sample.at);
    return sample;
}
#endif

/* The residuals of one vector under each planar predictor but the first. */
CODEC_INLINE void CODEC_OWN(try_planar)(const codec_lane *at, const size_t up[3],
                                        codec_vector residuals[CODEC_PLANAR_COUNT]) {
    codec_vector v = codec_load(at);
    codec_vector above = codec_load(at - up[0]);
    codec_vector higher = codec_load(at - up[1]);
    codec_vector older = higher + codec_halve(codec_load(at - up[2]) - higher);
    residuals[CODEC_FROM_LEFT] = v - codec_load(at - 1);
    residuals[CODEC_FROM_ABOVE] = v - above;
    residuals[CODEC_FROM_BOTH] = v - codec_load(at - 1) - above + codec_load(at - up[0] - 1);
    residuals[CODEC_FROM_AVERAGE] = v - above - codec_halve(older - above);
}

/* Writes a group for each candidate, `stride` lanes apart. */
CODEC_INLINE void CODEC_OWN(try_sample)(const codec_lane *values, const codec_sample *sample,
                                        size_t back, uint64_t least, codec_lane *out,
                                        size_t stride) {
    for (size_t lane = 0; lane < CODEC_GROUP; lane += CODEC_LANES) {
        const codec_lane *at = values + sample->at + lane;
        codec_vector live = CODEC_OWN(select)(sample->live >> lane);
        codec_vector here[CODEC_PLANAR_COUNT];
        codec_vector behind[CODEC_PLANAR_COUNT];
        CODEC_OWN(try_planar)(at, sample->up, here);
        codec_store(out + lane, (codec_load(at) - codec_splat(least)) & live);
#pragma GCC unroll 4
        for (size_t i = CODEC_FROM_LEFT; i < CODEC_PLANAR_COUNT; i++) {
            codec_store(out + i * stride + lane, codec_zigzag(here[i]) & live);
        }
        if (!back) continue;
        CODEC_OWN(try_planar)(at - back, sample->up, behind);
#pragma GCC unroll 4
        for (size_t i = CODEC_FROM_LEFT; i < CODEC_PLANAR_COUNT; i++) {
            codec_store(out + (CODEC_PLANAR_COUNT - 1 + i) * stride + lane,
                        codec_zigzag(here[i] - behind[i]) & live);
        }
    }
}

/* Adds to each candidate's cost the widths of a batch of samples. */
CODEC_KERNEL void CODEC_OWN(try_batch)(const codec_shape *shape, const codec_lane *values,
                                       const uint16_t *mask, uint64_t least, size_t candidates,
                                       size_t *next_sample, unsigned *costs) {
    enum {
        STRIDE = CODEC_SAMPLE_BATCH * CODEC_GROUP,
        RETRIES = 4
    };
    _Alignas(CODEC_VECTOR_SIZE) codec_lane residuals[CODEC_CANDIDATES * STRIDE];
    size_t back = shape->planes > 1 ? shape->rows * shape->columns : 0;
    for (size_t i = 0; i < CODEC_SAMPLE_BATCH; i++) {
        codec_sample sample;
        int tries = 0;
        do {
            sample = codec_sample_place(shape, mask, (*next_sample)++);
        } while (!sample.live && tries++ < RETRIES);
        CODEC_OWN(try_sample)(values, &sample, back, least, residuals + i * CODEC_GROUP, STRIDE);
    }
    uint8_t widths[CODEC_CANDIDATES * CODEC_SAMPLE_BATCH];
    CODEC_OWN(measure)(residuals, candidates * CODEC_SAMPLE_BATCH, widths);
    for (size_t candidate = 0; candidate < candidates; candidate++) {
        costs[candidate] += codec_sum_bytes(bytes_load64(widths + candidate * CODEC_SAMPLE_BATCH));
    }
}

CODEC_KERNEL void CODEC_OWN(choose)(const codec_shape *shape, const void *values,
                                    const uint16_t *mask, uint64_t least,
                                    codec_predictor *predictor) {
    size_t count = shape->planes * shape->rows * shape->columns;
    size_t candidates = shape->rows == 1     ? CODEC_FROM_LEFT + 1
                        : shape->planes == 1 ? CODEC_PLANAR_COUNT
                                             : CODEC_CANDIDATES;
    unsigned costs[CODEC_CANDIDATES] = {0};
    size_t next_sample = 0;
    size_t batches = (count + CODEC_CELLS_PER_BATCH - 1) / CODEC_CELLS_PER_BATCH;
    for (size_t batch = 0; batch < batches; batch++) {
        CODEC_OWN(try_batch)(shape, values, mask, least, candidates, &next_sample, costs);
    }
    /* So few samples often hide the small lead that these two have on noise. */
    unsigned lead = BASE_MIN(costs[CODEC_FROM_AVERAGE] / 48, (unsigned)batches);
    costs[CODEC_FROM_AVERAGE] -= lead;
    costs[CODEC_FROM_ORIGIN] -= BASE_MIN(lead, costs[CODEC_FROM_ORIGIN]);
    /* Running sums along a row take a third of the time to decode, so they must pay for it. */
    for (size_t candidate = 0; candidate < candidates && shape->rows > 1; candidate++) {
        size_t planar =
            candidate < CODEC_PLANAR_COUNT ? candidate : candidate - CODEC_PLANAR_COUNT + 1;
        if (codec_looks_left((codec_planar)planar, false))
            costs[candidate] += costs[candidate] / 16;
    }
    size_t best = 0;
    for (size_t candidate = 1; candidate < candidates; candidate++) {
        if (costs[candidate] < costs[best]) best = candidate;
    }
    predictor->deep = best >= CODEC_PLANAR_COUNT;
    predictor->planar = (codec_planar)(predictor->deep ? best - CODEC_PLANAR_COUNT + 1 : best);
    predictor->origin = best == CODEC_FROM_ORIGIN ? least : *(const codec_lane *)values;
}
