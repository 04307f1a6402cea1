/* search_bits.c: the vector loops that turn columns into bits. */
#include "search_bits.h"

#include "piece.h"

search_run search_take_groups(const row_source *rows, int column, uint64_t *groups) {
    bool is_packed = column == rows->geometry
                         ? rows->table.shape == ARRAYDB_POINT
                         : column == ROW_IDS ||
                               row_number_type(rows->table.columns[column].type) != ARRAYDB_NULL;
    search_run run = search_bits_take_run(groups);
    while (is_packed && *groups &&
           search_bits_first(*groups) < run.first + run.count + PIECE_ROWS / ROW_GROUP) {
        search_run more = search_bits_take_run(groups);
        run.count = more.first + more.count - run.first;
    }
    return run;
}

int search_survey(worker *w, const row_source *rows, row_node *out) {
    scratch_mark mark = scratch_save(w);
    const row_node *nodes;
    size_t count;
    *out = (row_node){.box = GEO_NO_BOX};
    int rc = rows->methods->children(w, rows, NULL, &nodes, &count);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        geo_box_extend(&out->box, &nodes[i].box);
        out->count += nodes[i].count;
    }
    scratch_restore(w, mark);
    return rc;
}

uint64_t search_expected_rows(const row_node *all, const geo_box *b) {
    if (!geo_box_meets(&all->box, b)) return 0;
    double across = (b->xmax - b->xmin) / (all->box.xmax - all->box.xmin);
    double up = (b->ymax - b->ymin) / (all->box.ymax - all->box.ymin);
    return (uint64_t)((double)all->count * (across < 1 ? across : 1) * (up < 1 ? up : 1));
}

uint64_t search_live_groups(const uint64_t *live, size_t group_count) {
    uint64_t groups = 0;
    for (size_t g = group_count; g-- > 0;) {
        groups = 2 * groups + (live[g] != 0);
    }
    return groups;
}

row_part search_part_from(const row_part *part, arraydb_type type, size_t row) {
    row_part out = *part;
    arraydb_values *v = &out.values;
    arraydb_type cells = row_number_type(type);
    if (cells != ARRAYDB_NULL) v->values = (const uint8_t *)v->values + row * type_size(cells);
    if (v->nulls) v->nulls += row;
    if (v->offsets) v->offsets += row;
    if (v->x) v->x += row;
    if (v->y) v->y += row;
    if (v->z) v->z += row;
    if (out.boxes) out.boxes += row;
    return out;
}

uint64_t search_bits_null(const row_part *part, arraydb_type type, size_t count) {
    const arraydb_values *v = &part->values;
    uint64_t bits = 0;
    for (size_t i = 0; v->nulls && i < count; i++) {
        bits |= (uint64_t)(v->nulls[i] != 0) << i;
    }
    for (size_t i = 0; type == ARRAYDB_FLOAT32 && i < count; i++) {
        bits |= (uint64_t)(isnan(((const float *)v->values)[i]) != 0) << i;
    }
    for (size_t i = 0; type == ARRAYDB_FLOAT64 && i < count; i++) {
        bits |= (uint64_t)(isnan(((const double *)v->values)[i]) != 0) << i;
    }
    return bits;
}

/* ---- Ranges ---- */

#define SEARCH_RANGE_CASE(code, T, W, member)                                        \
    case code:                                                                       \
        for (uint64_t i = 0; i < count; i++) {                                       \
            W value = (W)((const T *)values)[i];                                     \
            bits |= (uint64_t)((value >= low.member) & (value <= high.member)) << i; \
        }                                                                            \
        break;
#define SEARCH_RANGE_SIGNED(code, name, T) SEARCH_RANGE_CASE(code, T, int64_t, i)
#define SEARCH_RANGE_UNSIGNED(code, name, T) SEARCH_RANGE_CASE(code, T, uint64_t, u)
#define SEARCH_RANGE_FLOAT(code, name, T) SEARCH_RANGE_CASE(code, T, double, f)

CPU_INLINE uint64_t search_range_loop(arraydb_type type, const void *values, size_t count,
                                      number low, number high) {
    uint64_t bits = 0;
    switch (type) {
        TYPE_SIGNED(SEARCH_RANGE_SIGNED)
        TYPE_UNSIGNED(SEARCH_RANGE_UNSIGNED)
        TYPE_FLOATS(SEARCH_RANGE_FLOAT)
    default:
        break;
    }
    return bits;
}

CPU_VARIANTS(uint64_t, search_range,
             (arraydb_type type, const void *values, size_t count, number low, number high),
             return search_range_loop(type, values, count, low, high))

uint64_t search_bits_in_range(const worker *w, arraydb_type type, const void *values, size_t count,
                              number low, number high) {
    static uint64_t (*const kernels[])(arraydb_type, const void *, size_t, number, number) =
        CPU_TABLE(search_range);
    return kernels[w->runtime->isa](type_storage(type), values, count, low, high);
}

/* ---- Boxes ---- */

search_area search_area_around(geo_metric metric, const geo_box *b, double distance) {
    search_area area = {0};
    if (geo_box_is_empty(b) || !(distance >= 0)) return area;
    area.count = geo_box_reach(metric, b, distance, area.boxes);
    return area;
}

CPU_INLINE uint64_t search_meeting_loop(search_boxes b, size_t count, geo_box with) {
    uint64_t bits = 0;
    for (uint64_t i = 0; i < count; i++) {
        bits |= (uint64_t)search_boxes_meet(search_box_at(&b, (size_t)i), with) << i;
    }
    return bits;
}

CPU_VARIANTS(uint64_t, search_meeting, (const search_boxes *b, size_t count, const geo_box *with),
             return search_meeting_loop(*b, count, *with))

uint64_t search_bits_meeting(const worker *w, const search_boxes *boxes, size_t count,
                             const search_area *area) {
    static uint64_t (*const kernels[])(const search_boxes *, size_t, const geo_box *) =
        CPU_TABLE(search_meeting);
    uint64_t bits = 0;
    for (int i = 0; i < area->count; i++) {
        bits |= kernels[w->runtime->isa](boxes, count, &area->boxes[i]);
    }
    return bits;
}

CPU_INLINE uint64_t search_groups_loop(const geo_box *b, size_t count, geo_box with) {
    uint64_t bits = 0;
    for (uint64_t i = 0; i < count; i++) {
        bits |= (uint64_t)search_boxes_meet(b[i], with) << i;
    }
    return bits;
}

CPU_VARIANTS(uint64_t, search_groups, (const geo_box *b, size_t count, const geo_box *with),
             return search_groups_loop(b, count, *with))

uint64_t search_groups_meeting(const worker *w, const row_block *block, const search_area *area) {
    static uint64_t (*const kernels[])(const geo_box *, size_t, const geo_box *) =
        CPU_TABLE(search_groups);
    uint64_t bits = 0;
    for (int i = 0; i < area->count; i++) {
        bits |= kernels[w->runtime->isa](block->boxes, block->group_count, &area->boxes[i]);
    }
    return bits;
}

/* ---- Sketches ---- */

/* It never falls as the coordinate rises, so a point with a greater mark lies beyond it. */
static int32_t search_mark_of(const row_sketch_axis *axis, double coordinate) {
    double steps = (coordinate - axis->origin) / axis->step;
    return steps < 0 ? -1 : (int32_t)BASE_MIN(steps, UINT16_MAX + 1);
}

/* Sets the bits of the points whose marks are between the edges', and of those between or on. */
CPU_INLINE void search_marks_loop(const uint16_t *x, const uint16_t *y, const int32_t edges[4],
                                  uint64_t out[2]) {
    out[0] = out[1] = 0;
    for (uint32_t half = 0; half < ROW_GROUP; half += 32, x += 32, y += 32) {
        uint32_t inside = 0;
        uint32_t near = 0;
        for (uint32_t i = 0; i < 32; i++) {
            int32_t across = BASE_MIN(x[i] - edges[0], edges[2] - x[i]);
            int32_t up = BASE_MIN(y[i] - edges[1], edges[3] - y[i]);
            int32_t margin = BASE_MIN(across, up);
            inside |= (uint32_t)(margin > 0) << i;
            near |= (uint32_t)(margin >= 0) << i;
        }
        out[0] |= (uint64_t)inside << half;
        out[1] |= (uint64_t)near << half;
    }
}

CPU_VARIANTS(void, search_marks,
             (const uint16_t *x, const uint16_t *y, const int32_t edges[4], uint64_t out[2]),
             search_marks_loop(x, y, edges, out))

bool search_bits_by_sketch(const worker *w, const row_sketch *sketch, size_t group,
                           const search_area *area, uint64_t *live) {
    static void (*const kernels[])(const uint16_t *, const uint16_t *, const int32_t *,
                                   uint64_t *) = CPU_TABLE(search_marks);
    const row_sketch_axis *x = &sketch->axes[0];
    const row_sketch_axis *y = &sketch->axes[1];
    uint64_t inside = 0;
    uint64_t near = 0;
    for (const geo_box *b = area->boxes; b < area->boxes + area->count; b++) {
        int32_t edges[] = {search_mark_of(x, b->xmin), search_mark_of(y, b->ymin),
                           search_mark_of(x, b->xmax), search_mark_of(y, b->ymax)};
        uint64_t found[2];
        kernels[w->runtime->isa](x->marks + group * ROW_GROUP, y->marks + group * ROW_GROUP, edges,
                                 found);
        inside |= found[0];
        near |= found[1];
    }
    *live &= near;
    return !(*live & ~inside);
}
