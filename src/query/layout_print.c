/* layout_print.c: a schema's layout as the clause that gives it. */
#include "layout.h"

static const char *layout_codec_name(arraydb_codec codec) {
    return codec == ARRAYDB_CODEC_FAST ? "fast" : codec == ARRAYDB_CODEC_NONE ? "none" : "compact";
}

static void layout_print_words(worker *w, buffer *out, size_t start, const char *words) {
    buffer_format(w, out, "%s%s", out->size > start ? " " : "", words);
}

static void layout_print_bound(worker *w, buffer *out, const char *before, int64_t bound) {
    if (bound <= -ARRAYDB_MAX_INDEX || bound >= ARRAYDB_MAX_INDEX) {
        buffer_format(w, out, "%s*", before);
    } else {
        buffer_format(w, out, "%s%" PRId64, before, bound);
    }
}

static void layout_print_box(worker *w, buffer *out, const box *b) {
    for (int axis = 0; axis < b->rank; axis++) {
        layout_print_bound(w, out, axis ? "," : " [", b->lo[axis]);
        layout_print_bound(w, out, ":", b->hi[axis]);
    }
    buffer_format(w, out, "]");
}

static void layout_print_cuts(worker *w, buffer *out, const arraydb_axis *axis) {
    for (int i = 0; i < axis->cut_count; i++) {
        bool ends_tile = i > 0 && i == axis->cut_count - 1;
        buffer_format(w, out, "%s%" PRId64, i ? "," : "[", axis->cuts[i] - ends_tile);
    }
    buffer_format(w, out, axis->cut_count ? "]" : "[*]");
}

static void layout_print_tiling(worker *w, buffer *out, const arraydb_schema *schema) {
    box shape = {.rank = schema->domain.rank};
    bool has_steps = false;
    bool has_cuts = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        const arraydb_axis *own = &schema->axes[axis];
        shape.hi[axis] = own->cut_step ? own->cut_step - 1 : ARRAYDB_MAX_INDEX;
        has_steps = has_steps || own->cut_step > 0;
        has_cuts = has_cuts || own->cut_count > 0;
    }
    for (int axis = 0; has_cuts && axis < shape.rank; axis++) {
        buffer_format(w, out, axis ? "," : "tiling directional ");
        layout_print_cuts(w, out, &schema->axes[axis]);
    }
    if (has_cuts || !has_steps) return;
    buffer_format(w, out, "tiling regular");
    layout_print_box(w, out, &shape);
}

void layout_print(worker *w, buffer *out, const arraydb_schema *schema) {
    size_t start = out->size;
    buffer_format(w, out, "%s", "");
    layout_print_tiling(w, out, schema);
    if (schema->codec != ARRAYDB_CODEC_FAST) {
        layout_print_words(w, out, start, "storage ");
        buffer_format(w, out, "%s", layout_codec_name(schema->codec));
    }
    for (int i = 0; i < schema->region_count; i++) {
        layout_print_words(w, out, start, "storage ");
        buffer_format(w, out, "%s", layout_codec_name(schema->regions[i].codec));
        layout_print_box(w, out, &schema->regions[i].box);
    }
    if (schema->pyramid_axes) layout_print_words(w, out, start, "pyramid along");
    for (unsigned axes = schema->pyramid_axes; axes; axes &= axes - 1) {
        buffer_format(w, out, " %d%s", __builtin_ctz(axes), axes & (axes - 1) ? "," : "");
    }
}
