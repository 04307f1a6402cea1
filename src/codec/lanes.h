/* lanes.h: one table of kernels. kernel.c includes it once for each CODEC_BITS (of a lane) and
 * CODEC_VECTOR_SIZE (in bytes), so it and its parts have no include guards.
 *
 * Vectors are always the CPU's own size, since GCC turns shuffles of wider ones into scalar
 * code. A group of 16 lanes is CODEC_PARTS of them. */
#include "lanes_vector.h"

#include "lanes_cells.h"
#include "lanes_pack.h"
#include "lanes_predict.h"

#include "lanes_choose.h"

static const codec_kernels CODEC_OWN(table) = {
    .size = sizeof(codec_lane),
    .measure = CODEC_OWN(measure),
    .pack = CODEC_OWN(pack),
    .unpack = CODEC_OWN(unpack),
    .choose = CODEC_OWN(choose),
    .predict = CODEC_OWN(predict),
    .restore = CODEC_OWN(restore),
    .flag_beyond = CODEC_OWN(flag_beyond),
    .compact = CODEC_OWN(compact),
    .expand = CODEC_OWN(expand),
    .bridge_nulls = CODEC_OWN(bridge_nulls),
    .set_nulls = CODEC_OWN(set_nulls),
    .survey = CODEC_OWN(survey),
    .fill = CODEC_OWN(fill),
    .rotate = CODEC_OWN(rotate),
    .reduce = CODEC_OWN(reduce),
    .enlarge = CODEC_OWN(enlarge),
    .find_errors = CODEC_OWN(find_errors),
    .add_errors = CODEC_OWN(add_errors),
};

#undef CODEC_BITS
#undef CODEC_LANES
