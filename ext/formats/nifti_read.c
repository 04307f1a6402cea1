/* nifti_read.c: a NIfTI-1 or NIfTI-2 image, with the axes x, y, z, t as nibabel shows them. Only
 * the header is read here: the cells are plain. */
#include "formats.h"

#include <math.h>
#include <nifti2_io.h>

#undef DT_UNKNOWN /* <dirent.h> has one too, further on in the amalgamation */

static const struct {
    int code;
    arraydb_type type;
    const char *bands[4];
} brain_types[] = {
    {DT_UINT8, ARRAYDB_UINT8, {0}},
    {DT_INT8, ARRAYDB_INT8, {0}},
    {DT_INT16, ARRAYDB_INT16, {0}},
    {DT_UINT16, ARRAYDB_UINT16, {0}},
    {DT_INT32, ARRAYDB_INT32, {0}},
    {DT_UINT32, ARRAYDB_UINT32, {0}},
    {DT_INT64, ARRAYDB_INT64, {0}},
    {DT_UINT64, ARRAYDB_UINT64, {0}},
    {DT_FLOAT32, ARRAYDB_FLOAT32, {0}},
    {DT_FLOAT64, ARRAYDB_FLOAT64, {0}},
    {DT_COMPLEX64, ARRAYDB_FLOAT32, {"re", "im"}},
    {DT_COMPLEX128, ARRAYDB_FLOAT64, {"re", "im"}},
    {DT_RGB24, ARRAYDB_UINT8, {"r", "g", "b"}},
    {DT_RGBA32, ARRAYDB_UINT8, {"r", "g", "b", "a"}},
};

#define BRAIN_TYPE_COUNT (sizeof brain_types / sizeof brain_types[0])

typedef union brain_header {
    nifti_1_header one;
    nifti_2_header two;
} brain_header;

typedef struct brain_input {
    plugin_file base;
    plugin_variable image;
    plugin_band bands[4];
    bool big_endian;
    size_t kind; /* in brain_types */
} brain_input;

/* The library would print what is wrong, and takes any length below 1 for 1. */
static int brain_check(plugin_call *call, brain_input *in, const brain_header *h, bool is_two) {
    int code = is_two ? h->two.datatype : h->one.datatype;
    int64_t rank = is_two ? h->two.dim[0] : h->one.dim[0];
    bool is_sound = rank >= 1 && rank <= 7;
    double cells = 1;
    for (int64_t i = 1; is_sound && i <= rank; i++) {
        double length = is_two ? (double)h->two.dim[i] : h->one.dim[i];
        cells *= length;
        is_sound = length >= 1 && cells < 0x1p56;
    }
    double start = is_two ? (double)h->two.vox_offset : h->one.vox_offset;
    if (!is_sound || !(start >= 0 && start < 0x1p31)) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "the NIfTI header gives an absurd shape or offset");
    }
    while (in->kind < BRAIN_TYPE_COUNT && brain_types[in->kind].code != code) {
        in->kind++;
    }
    if (in->kind < BRAIN_TYPE_COUNT) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "no cell holds NIfTI's data type %d", code);
}

static int brain_read_header(plugin_call *call, brain_input *in, nifti_image **out) {
    brain_header h = {0};
    VSILFILE *file = VSIFOpenL(in->base.path, "rb");
    size_t size = file ? VSIFReadL(&h, 1, sizeof h, file) : 0;
    if (file) VSIFCloseL(file);
    bool is_two = h.two.magic[0] == 'n' && h.two.magic[2] == '2';
    size_t needed = is_two ? sizeof h.two : sizeof h.one;
    in->big_endian = (size_t)h.one.sizeof_hdr != needed;
    if (in->big_endian) swap_nifti_header(&h, is_two ? 2 : 1);
    if (size < needed || (size_t)h.one.sizeof_hdr != needed) {
        return formats_fail(call, ARRAYDB_ERROR, "the NIfTI header is damaged or truncated");
    }
    int rc = brain_check(call, in, &h, is_two);
    if (rc != ARRAYDB_OK) return rc;
    *out = is_two ? nifti_convert_n2hdr2nim(h.two, NULL) : nifti_convert_n1hdr2nim(h.one, NULL);
    return *out ? ARRAYDB_OK : formats_fail(call, ARRAYDB_ERROR, "the NIfTI header is damaged");
}

static arraydb_axis brain_axis(double origin, double step, int units) {
    if (!isfinite(origin) || !isfinite(step) || step == 0) return (arraydb_axis){0};
    return (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR,
                          .origin = origin,
                          .step = step,
                          .units = units ? nifti_units_string(units) : NULL};
}

/* An oblique image has no coordinates along its axes, only its affine matrix. */
static void brain_describe_axes(const nifti_image *image, const nifti_dmat44 *affine,
                                plugin_variable *v) {
    static const char *const names[] = {"x", "y", "z", "t", "u", "v", "w"};
    bool is_straight = true;
    for (int i = 0; i < 9; i++) {
        double drift = fabs(affine->m[i / 3][i % 3]) * (double)image->dim[i % 3 + 1];
        is_straight &= i / 3 == i % 3 || drift <= 1e-4 * fabs(affine->m[i / 3][i / 3]);
    }
    v->rank = (int)image->dim[0];
    for (int axis = 0; axis < v->rank; axis++) {
        plugin_dimension *d = &v->dimensions[axis];
        *d = (plugin_dimension){.path = names[axis], .length = image->dim[axis + 1]};
        if (axis < 3 && is_straight) {
            d->axis = brain_axis(affine->m[axis][3], affine->m[axis][axis], image->xyz_units);
        }
        if (axis == 3) d->axis = brain_axis(image->toffset, image->dt, image->time_units);
    }
}

static int brain_describe(plugin_call *call, brain_input *in, const nifti_image *image) {
    plugin_variable *v = &in->image;
    *v = (plugin_variable){
        .path = "image",
        .type = brain_types[in->kind].type,
        .bands = in->bands,
        .plain = {(uint64_t)image->nbyper, (uint64_t)image->iname_offset, true},
    };
    size_t size = formats_type_size(v->type);
    v->band_count = image->nbyper / (int)size;
    const nifti_dmat44 *affine = image->sform_code > 0 ? &image->sto_xyz : &image->qto_xyz;
    brain_describe_axes(image, affine, v);
    formats_list list = {.call = call};
    bool is_colour = v->type == ARRAYDB_UINT8 && v->band_count > 1;
    if (image->scl_slope != 0 && !is_colour) {
        formats_add(&list, "scale_factor", ARRAYDB_FLOAT64, 1, &image->scl_slope);
        formats_add(&list, "add_offset", ARRAYDB_FLOAT64, 1, &image->scl_inter);
    }
    int rc = formats_end_list(&list, &in->bands[0].attributes);
    for (int i = 0; i < v->band_count; i++) {
        in->bands[i] = (plugin_band){.name = brain_types[in->kind].bands[i],
                                     .attributes = in->bands[0].attributes,
                                     .offset = (size_t)i * size,
                                     .big_endian = in->big_endian};
    }
    return rc;
}

static int brain_open(plugin_call *call, plugin_file *file, plugin_contents *contents) {
    brain_input *in = (brain_input *)file;
    nifti_image *image = NULL;
    int rc = brain_read_header(call, in, &image);
    if (rc != ARRAYDB_OK) return rc;
    formats_list list = {.call = call, .rc = brain_describe(call, in, image)};
    const nifti_dmat44 *affine = image->sform_code > 0 ? &image->sto_xyz : &image->qto_xyz;
    formats_add(&list, "affine", ARRAYDB_FLOAT64, 16, affine->m);
    formats_add(&list, "pixdim", ARRAYDB_FLOAT64, (size_t)in->image.rank, image->pixdim + 1);
    formats_add_text(&list, "description", image->descrip);
    if (image->intent_code)
        formats_add_text(&list, "intent", nifti_intent_string(image->intent_code));
    nifti_image_free(image);
    *contents = (plugin_contents){.variable_count = 1, .variables = &in->image};
    return formats_end_list(&list, &contents->attributes);
}

const formats_driver brain_reader = {
    .file_size = sizeof(brain_input),
    .open = brain_open,
};
