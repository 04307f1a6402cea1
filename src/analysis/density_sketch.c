/* density_sketch.c: a mark stands for a short stretch of an axis. If both ends of that lie in one
 * cell, with room for all rounding, so does the point. */
#include "density_sketch.h"

#define DENSITY_MARKS 65536.0
#define DENSITY_FLOAT_ERROR 0x1p-21 /* relative, of the few steps from a mark to a cell */

/* As a share of a cell. With longer stretches, most sketches would leave some point in doubt. */
#define DENSITY_LONGEST_STRETCH (1.0 / 256)

/* A stretch runs from low + mark * step to high + mark * step, in cells after `base`. Those are
 * few, so that floats will do, and more than 0, so that a cast rounds down. */
typedef struct density_scale {
    float low;
    float high;
    float step;
    uint32_t base; /* from the window's first cell, modulo 2^32 as the rest */
    uint32_t cells;
    uint32_t stride;
} density_scale;

static bool density_scale_of(const ruler *r, const row_sketch_axis *axis, double shift,
                             density_scale *out) {
    double start = ruler_scale(r, axis->origin + shift);
    double step = axis->step * r->inverse;
    double error = 4 * r->slack + DENSITY_FLOAT_ERROR * (2 + DENSITY_MARKS * step);
    /* The last cell has an upper edge of its own. */
    bool is_within = start > -DENSITY_MARKS && start + DENSITY_MARKS * step + error < r->count;
    if (!is_within || !(step + error < DENSITY_LONGEST_STRETCH)) return false;
    int32_t base = (int32_t)start - 1 - (start < 0);
    out->low = (float)(start - base - error);
    out->high = (float)(start - base + step + error);
    out->step = (float)step;
    out->base = (uint32_t)base;
    return true;
}

CPU_INLINE bool density_place_marks(density_scale x, density_scale y, uint32_t corner,
                                    const uint16_t *restrict x_marks,
                                    const uint16_t *restrict y_marks, size_t groups,
                                    int32_t *restrict out) {
    int32_t doubt = 0;
    for (size_t i = 0; i < groups * ROW_GROUP; i++) {
        float across = (float)x_marks[i] * x.step;
        float up = (float)y_marks[i] * y.step;
        int32_t x_cell = (int32_t)(across + x.low);
        int32_t y_cell = (int32_t)(up + y.low);
        doubt |= (x_cell ^ (int32_t)(across + x.high)) | (y_cell ^ (int32_t)(up + y.high));
        uint32_t column = (uint32_t)x_cell + x.base;
        uint32_t row = (uint32_t)y_cell + y.base;
        int32_t offset = (int32_t)(corner + column * x.stride + row * y.stride);
        bool is_inside = (column < x.cells) & (row < y.cells);
        out[i] = is_inside ? offset : DENSITY_NOWHERE;
    }
    return doubt == 0;
}

CPU_VARIANTS(bool, density_place_marks,
             (const density_scale *scales, uint32_t corner, const uint16_t *x, const uint16_t *y,
              size_t groups, int32_t *out),
             return density_place_marks(scales[0], scales[1], corner, x, y, groups, out))

bool density_place_sketch(const worker *w, const placing *p, const placing_window *v, double shift,
                          const row_sketch *sketch, search_run groups, int32_t *out) {
    static bool (*const kernels[CPU_ISA_COUNT])(const density_scale *, uint32_t, const uint16_t *,
                                                const uint16_t *, size_t, int32_t *) =
        CPU_TABLE(density_place_marks);
    density_scale scales[] = {
        {.cells = (uint32_t)(v->x1 - v->x0 + 1), .stride = (uint32_t)v->x_stride},
        {.cells = (uint32_t)(v->y1 - v->y0 + 1), .stride = (uint32_t)v->y_stride}};
    if (!density_scale_of(&p->x, &sketch->axes[0], shift, &scales[0]) ||
        !density_scale_of(&p->y, &sketch->axes[1], 0, &scales[1])) {
        return false;
    }
    scales[0].base -= (uint32_t)v->x0;
    scales[1].base -= (uint32_t)v->y0;
    size_t first = groups.first * ROW_GROUP;
    return kernels[w->runtime->isa](scales, (uint32_t)v->corner, sketch->axes[0].marks + first,
                                    sketch->axes[1].marks + first, groups.count, out);
}
