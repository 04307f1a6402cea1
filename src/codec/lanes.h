/* lanes.h: one table of kernels. kernel.c includes it once for each CODEC_BITS (of a lane) and
 * CODEC_VECTOR_SIZE (in bytes), so it and its parts have no include guards.
 *
 * Vectors are always the CPU's own size, since GCC turns shuffles of wider ones into scalar
 * code. A group of 16 lanes may take several. */
#include "lanes_vector.h"

#include "lanes_cells.h"
#include "lanes_predict.h"
#include "lanes_widths.h"

/* Kernels that go group by group cannot use a vector of two groups, and are borrowed. */
#if CODEC_LANES > CODEC_GROUP
#define CODEC_GROUPWISE(name) codec_##name##_16_32
#else
#define CODEC_GROUPWISE(name) CODEC_OWN(name)
#include "lanes_nulls.h"
#include "lanes_pack.h"

#include "lanes_choose.h"
#include "lanes_outliers.h"
#endif

static const codec_kernels CODEC_OWN(table) = {
    .size = sizeof(codec_lane),
    .measure = CODEC_OWN(measure),
    .read_widths = CODEC_OWN(read_widths),
    .pack = CODEC_GROUPWISE(pack),
    .unpack = CODEC_GROUPWISE(unpack),
    .narrow = CODEC_GROUPWISE(narrow),
    .outliers = CODEC_GROUPWISE(outliers),
    .choose = CODEC_GROUPWISE(choose),
    .predict = CODEC_OWN(predict),
    .restore = CODEC_OWN(restore),
    .flag_beyond = CODEC_OWN(flag_beyond),
    .compact = CODEC_GROUPWISE(compact),
    .expand = CODEC_GROUPWISE(expand),
    .bridge_nulls = CODEC_GROUPWISE(bridge_nulls),
    .set_nulls = CODEC_GROUPWISE(set_nulls),
    .survey = CODEC_OWN(survey),
    .fill = CODEC_OWN(fill),
    .rotate = CODEC_OWN(rotate),
    .reduce = CODEC_OWN(reduce),
    .enlarge = CODEC_OWN(enlarge),
    .find_errors = CODEC_OWN(find_errors),
    .add_errors = CODEC_OWN(add_errors),
};

#undef CODEC_GROUPWISE
#undef CODEC_BITS
#undef CODEC_LANES
