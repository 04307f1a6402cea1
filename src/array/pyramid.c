/* pyramid.c: computes the levels of a pyramid, each from the one before. */
#include "pyramid.h"

unsigned pyramid_usual_axes(const arraydb_schema *schema) {
    int last = schema->domain.rank - 1;
    unsigned axes = 0;
    for (int axis = last; axis >= 0 && __builtin_popcount(axes) < 2; axis--) {
        int64_t extent = box_extent(&schema->domain, axis);
        bool is_short = extent <= TILING_MAX_CHANNELS && !schema->axes[axis].open;
        if (!is_short && schema->axes[axis].role != ARRAYDB_ROLE_TIME) axes |= 1u << axis;
    }
    return axes ? axes : 1u << last;
}
