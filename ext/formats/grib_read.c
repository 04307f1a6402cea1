/* grib_read.c: stacks the fields of a GRIB file, which GDAL gives as bands, into a variable for
 * each parameter and kind of level. */
#include "grib_check.h"

#include <math.h>
#include <pthread.h>

#define GRIB_MOST_GAPS 1000 /* places in a stack for each field that it has */

typedef enum grib_axis {
    GRIB_TIME,
    GRIB_STEP,
    GRIB_MEMBER,
    GRIB_LEVEL,
    GRIB_AXES
} grib_axis;

/* Where a field's cells come from. */
typedef struct grib_origin {
    int number;      /* of its band, or 0 if there is no field */
    uint64_t bitmap; /* its start, or 0 */
} grib_origin;

typedef struct grib_field {
    grib_origin origin;
    const char *element;
    const char *level_kind;
    double issued;
    double at[GRIB_AXES];
} grib_field;

/* The handle of a variable. */
typedef struct grib_stack {
    GDALDatasetH dataset;
    const grib_grid *grid;
    grib_origin origins[]; /* at each place */
} grib_stack;

typedef struct grib_input {
    plugin_file base;
    grib_facts facts;
    GDALDatasetH datasets[GRIB_MOST_GRIDS];
    formats_variables variables;

    /* The grid whose fields are being stacked */
    const grib_grid *grid;
    GDALDatasetH dataset;
    plugin_dimension plane[2];
    const char *group; /* before the names of its variables */
} grib_input;

/* GDAL's decoder has state of its own. */
static pthread_mutex_t grib_mutex = PTHREAD_MUTEX_INITIALIZER;

/* Values and longitudes are to stay the file's own, and the library has a cache. */
static char **grib_enter(void) {
    pthread_mutex_lock(&grib_mutex);
    char **settings = CPLGetThreadLocalConfigOptions();
    CPLSetThreadLocalConfigOption("GRIB_NORMALIZE_UNITS", "NO");
    CPLSetThreadLocalConfigOption("GRIB_ADJUST_LONGITUDE_RANGE", "NO");
    CPLSetThreadLocalConfigOption("GRIB_CACHEMAX", "0");
    return settings;
}

static void grib_leave(char **settings) {
    CPLSetThreadLocalConfigOptions((const char *const *)settings);
    CSLDestroy(settings);
    pthread_mutex_unlock(&grib_mutex);
}

/* ---- Fields ---- */

static const char *grib_item(GDALRasterBandH band, const char *key) {
    const char *text = GDALGetMetadataItem(band, key, NULL);
    return text ? text : "";
}

/* As "50000-ISBL", or "0-0.1-DBLL" for a layer, whose level is its middle. */
static const char *grib_parse_level(const char *text, double *level) {
    char *end = NULL;
    *level = CPLStrtod(text, &end);
    const char *rest = end + (*end == '-');
    double second = CPLStrtod(rest, &end);
    if (end != rest && *end == '-') {
        *level = (*level + second) / 2;
        rest = end + 1;
    }
    if (!isfinite(*level)) *level = 0;
    return rest;
}

/* Templates 4.1 and 4.11 have the number in the ensemble as their 17th value. */
static double grib_member(GDALRasterBandH band) {
    const char *form = grib_item(band, "GRIB_PDS_PDTN");
    if (strcmp(form, "1") != 0 && strcmp(form, "11") != 0) return 0;
    const char *at = grib_item(band, "GRIB_PDS_TEMPLATE_ASSEMBLED_VALUES");
    for (int i = 0; i < 16 && at; i++) {
        at = strchr(at + (*at != '\0'), ' ');
    }
    return at ? CPLAtof(at) : 0;
}

static int grib_describe_field(plugin_call *call, GDALRasterBandH band, grib_field *out) {
    const char *kind = grib_parse_level(grib_item(band, "GRIB_SHORT_NAME"), &out->at[GRIB_LEVEL]);
    out->origin.number = GDALGetBandNumber(band);
    out->level_kind = formats_text(call, "%s", kind);
    out->element = formats_text(call, "%s", grib_item(band, "GRIB_ELEMENT"));
    out->issued = CPLAtof(grib_item(band, "GRIB_REF_TIME"));
    out->at[GRIB_TIME] = CPLAtof(grib_item(band, "GRIB_VALID_TIME"));
    out->at[GRIB_MEMBER] = grib_member(band);
    return out->level_kind && out->element ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int grib_compare_kinds(const grib_field *a, const grib_field *b) {
    int order = strcmp(a->element, b->element);
    return order ? order : strcmp(a->level_kind, b->level_kind);
}

static int grib_compare_numbers(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int grib_compare_places(const grib_field *a, const grib_field *b) {
    int order = grib_compare_kinds(a, b);
    for (int axis = 0; axis < GRIB_AXES && !order; axis++) {
        order = grib_compare_numbers(&a->at[axis], &b->at[axis]);
    }
    return order;
}

static int grib_compare_fields(const void *first, const void *second) {
    int order = grib_compare_places(first, second);
    return order ? order
                 : ((const grib_field *)first)->origin.number -
                       ((const grib_field *)second)->origin.number;
}

/* Forecasts of several runs for one time need the run's time and the step as axes. Fields that are
 * alike even then are taken for members of an ensemble. Returns whether there are such. */
static bool grib_tell_apart(grib_field *fields, size_t count) {
    bool runs_overlap = false;
    for (size_t i = 1; i < count; i++) {
        runs_overlap |= grib_compare_places(&fields[i - 1], &fields[i]) == 0 &&
                        fields[i - 1].issued != fields[i].issued;
    }
    for (size_t i = 0; i < count && runs_overlap; i++) {
        fields[i].at[GRIB_STEP] = (fields[i].at[GRIB_TIME] - fields[i].issued) / 3600;
        fields[i].at[GRIB_TIME] = fields[i].issued;
    }
    if (runs_overlap) qsort(fields, count, sizeof *fields, grib_compare_fields);
    bool has_twins = false;
    for (size_t first = 0, i = 1; i < count; i++) {
        if (grib_compare_places(&fields[first], &fields[i]) != 0) first = i;
        fields[i].at[GRIB_MEMBER] += (double)(i - first);
        has_twins |= i != first;
    }
    return has_twins;
}

/* ---- Stacks ---- */

/* The text between the last brackets, as in "Temperature [K]", or NULL. */
static const char *grib_units(plugin_call *call, const char *text, bool is_first) {
    const char *open = is_first ? strchr(text, '[') : strrchr(text, '[');
    if (!open || STARTS_WITH(open, "[-]")) return NULL;
    return formats_text(call, "%.*s", (int)strcspn(open + 1, "]"), open + 1);
}

static int grib_list_axis(plugin_call *call, const grib_field *fields, size_t count, grib_axis axis,
                          plugin_dimension *out) {
    static const char *const names[] = {"time", "step", "member", "level"};
    double *values = formats_allocate(call, count, sizeof *values);
    if (!values) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        values[i] = fields[i].at[axis];
    }
    qsort(values, count, sizeof *values, grib_compare_numbers);
    int64_t length = 1;
    for (size_t i = 1; i < count; i++) {
        if (values[i] != values[length - 1]) values[length++] = values[i];
    }
    *out = (plugin_dimension){
        names[axis], length, 1, {.coordinates = ARRAYDB_COORDINATES_LISTED}, values};
    return ARRAYDB_OK;
}

static int grib_fill_stack(plugin_call *call, const grib_input *in, const grib_field *fields,
                           size_t count, const plugin_dimension *axes, plugin_variable *v) {
    double places = 1;
    for (int axis = 0; axis < GRIB_AXES; axis++) {
        places *= (double)axes[axis].length;
    }
    if (places > (double)count * GRIB_MOST_GAPS) {
        v->type = ARRAYDB_NULL;
        v->remark = "its fields share too few times and levels to be stacked";
        return ARRAYDB_OK;
    }
    grib_stack *stack =
        formats_allocate(call, 1, sizeof *stack + (size_t)places * sizeof(grib_origin));
    if (!stack) return ARRAYDB_NOMEM;
    stack->dataset = in->dataset;
    stack->grid = in->grid;
    v->handle = stack;
    for (size_t i = 0; i < count; i++) {
        int64_t place = 0;
        for (int axis = 0; axis < GRIB_AXES; axis++) {
            const double *values = axes[axis].coordinates;
            const double *found = bsearch(&fields[i].at[axis], values, (size_t)axes[axis].length,
                                          sizeof *values, grib_compare_numbers);
            place = place * axes[axis].length + (found ? found - values : 0);
        }
        stack->origins[place] = fields[i].origin;
    }
    return ARRAYDB_OK;
}

static int grib_describe_stack(plugin_call *call, GDALRasterBandH first,
                               const plugin_dimension *level, plugin_variable *v) {
    plugin_band *band = formats_allocate(call, 1, sizeof *band);
    if (!band) return ARRAYDB_NOMEM;
    v->bands = band;
    formats_list list = {.call = call};
    const char *title = grib_item(first, "GRIB_COMMENT");
    const char *units = strrchr(title, '[');
    size_t size = units && units > title ? (size_t)(units - title - 1) : strlen(title);
    formats_add(&list, "long_name", ARRAYDB_TEXT, size, title);
    formats_add_text(&list, "units", grib_units(call, grib_item(first, "GRIB_UNIT"), false));
    const char *kind = strchr(GDALGetDescription(first), ' ');
    formats_add_text(&list, "level_type", kind ? kind + 1 : NULL);
    if (level->length == 1) {
        formats_add(&list, "level", ARRAYDB_FLOAT64, 1, level->coordinates);
        formats_add_text(&list, "level_units", level->axis.units);
    }
    return formats_end_list(&list, &band->attributes);
}

static int grib_add_stack(plugin_call *call, grib_input *in, grib_field *fields, size_t count,
                          bool is_only_kind) {
    const char *name = CPLSPrintf("%s%s%s%s", in->group, fields->element, is_only_kind ? "" : "_",
                                  is_only_kind ? "" : fields->level_kind);
    plugin_variable *v = formats_add_variable(call, &in->variables, name);
    if (!v) return ARRAYDB_NOMEM;
    v->type = ARRAYDB_FLOAT32;
    if (grib_tell_apart(fields, count)) {
        v->remark = "fields of one time and level lie along the axis 'member', in the file's order";
    }
    plugin_dimension axes[GRIB_AXES];
    for (int axis = 0; axis < GRIB_AXES; axis++) {
        int rc = grib_list_axis(call, fields, count, (grib_axis)axis, &axes[axis]);
        if (rc != ARRAYDB_OK) return rc;
    }
    GDALRasterBandH first = GDALGetRasterBand(in->dataset, fields->origin.number);
    axes[GRIB_TIME].axis.role = ARRAYDB_ROLE_TIME;
    axes[GRIB_TIME].axis.units = "seconds since 1970-01-01";
    axes[GRIB_STEP].axis.units = "hours";
    axes[GRIB_LEVEL].axis.units = grib_units(call, GDALGetDescription(first), true);
    for (int axis = 0; axis < GRIB_AXES; axis++) {
        if (axis == GRIB_TIME || axes[axis].length > 1) v->dimensions[v->rank++] = axes[axis];
    }
    v->dimensions[v->rank++] = in->plane[0];
    v->dimensions[v->rank++] = in->plane[1];
    int rc = grib_describe_stack(call, first, &axes[GRIB_LEVEL], v);
    return rc == ARRAYDB_OK ? grib_fill_stack(call, in, fields, count, axes, v) : rc;
}

static int grib_add_stacks(plugin_call *call, grib_input *in) {
    size_t count = (size_t)GDALGetRasterCount(in->dataset);
    grib_field *fields = formats_allocate(call, count, sizeof *fields);
    int rc = fields ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = grib_describe_field(call, GDALGetRasterBand(in->dataset, (int)i + 1), &fields[i]);
    }
    for (const grib_bitmap *b = in->grid->bitmaps; b && rc == ARRAYDB_OK; b = b->next) {
        if ((size_t)b->field < count) fields[b->field].origin.bitmap = b->start;
    }
    if (rc == ARRAYDB_OK) qsort(fields, count, sizeof *fields, grib_compare_fields);
    for (size_t first = 0, end = 0; first < count && rc == ARRAYDB_OK; first = end) {
        while (end < count && grib_compare_kinds(&fields[first], &fields[end]) == 0) {
            end++;
        }
        const char *element = fields[first].element;
        bool has_kin = (first > 0 && strcmp(fields[first - 1].element, element) == 0) ||
                       (end < count && strcmp(fields[end].element, element) == 0);
        rc = grib_add_stack(call, in, fields + first, end - first, !has_kin);
    }
    return rc;
}

/* ---- The file ---- */

static int grib_describe_plane(plugin_call *call, grib_input *in, const grib_grid *grid) {
    plugin_dimension *y = &in->plane[0];
    plugin_dimension *x = &in->plane[1];
    *y = (plugin_dimension){.path = "y", .length = GDALGetRasterYSize(in->dataset)};
    *x = (plugin_dimension){.path = "x", .length = GDALGetRasterXSize(in->dataset)};
    y->chunk = y->length;
    x->chunk = x->length;
    int rc = tiff_describe_axes(call, in->dataset, in->plane);
    if (rc != ARRAYDB_OK || y->length > 2 * (int64_t)grid->gaussian) return rc;
    double *latitudes = formats_allocate(call, (size_t)y->length, sizeof *latitudes);
    if (!latitudes) return ARRAYDB_NOMEM;
    for (int64_t i = 0; i < y->length; i++) {
        latitudes[i] = grib_gaussian_latitude(grid, i);
    }
    y->coordinates = latitudes;
    y->axis = (arraydb_axis){
        .coordinates = ARRAYDB_COORDINATES_LISTED, .role = y->axis.role, .units = y->axis.units};
    return ARRAYDB_OK;
}

/* A grid that cannot be read is a variable of no type, which says why. */
static int grib_add_grid(plugin_call *call, grib_input *in, int index) {
    static const char *const drivers[] = {"GRIB", NULL};
    static const char *const options[] = {"USE_IDX=NO", NULL};
    static const char *const no_side_files[] = {"", NULL};
    const grib_grid *grid = &in->facts.grids[index];
    if (grid->flaw) {
        plugin_variable *v =
            formats_add_variable(call, &in->variables, CPLSPrintf("grid%d", index + 1));
        if (!v) return ARRAYDB_NOMEM;
        v->rank = 1;
        v->remark = grid->flaw;
        return ARRAYDB_OK;
    }
    in->group = in->facts.count == 1 ? "" : formats_text(call, "grid%d/", index + 1);
    if (!in->group) return ARRAYDB_NOMEM;
    in->grid = grid;
    in->dataset = in->datasets[index] =
        GDALOpenEx(grid->name, GDAL_OF_RASTER | GDAL_OF_INTERNAL, drivers, options, no_side_files);
    if (!in->dataset || GDALGetRasterCount(in->dataset) != grid->field_count) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "the GRIB file is damaged, or has a grid that GDAL lacks");
    }
    int rc = grib_describe_plane(call, in, grid);
    return rc == ARRAYDB_OK ? grib_add_stacks(call, in) : rc;
}

static int grib_open(plugin_call *call, plugin_file *file, plugin_contents *contents) {
    grib_input *in = (grib_input *)file;
    int rc = grib_check(call, file->path, &in->facts);
    char **settings = grib_enter();
    for (int i = 0; i < in->facts.count && rc == ARRAYDB_OK; i++) {
        rc = grib_add_grid(call, in, i);
    }
    grib_leave(settings);
    contents->variable_count = in->variables.count;
    contents->variables = in->variables.items;
    return rc;
}

static int grib_crs(plugin_call *call, plugin_file *file, const plugin_variable *v,
                    const char **wkt) {
    (void)file;
    const grib_stack *stack = v->handle;
    return formats_crs_text(call, GDALGetSpatialRef(stack->dataset), wkt);
}

static float grib_nodata(GDALRasterBandH band) {
    int is_present = 0;
    double nodata = GDALGetRasterNoDataValue(band, &is_present);
    return is_present ? (float)nodata : NAN;
}

/* The box of one field after another. */
typedef struct grib_window {
    const char *path;
    const grib_stack *stack;
    int64_t height; /* these two are the grid's */
    int64_t width;
    const int64_t *lo;
    const int64_t *hi;
    double *row;
    uint8_t *bitmap;
    size_t bitmap_size;
} grib_window;

static bool grib_load_bitmap(const grib_window *w, uint64_t start) {
    VSILFILE *file = VSIFOpenL(w->path, "rb");
    bool is_read = file && VSIFSeekL(file, start, SEEK_SET) == 0 &&
                   VSIFReadL(w->bitmap, 1, w->bitmap_size, file) == w->bitmap_size;
    if (file) VSIFCloseL(file);
    return is_read;
}

static bool grib_bitmap_has(const grib_window *w, int64_t y, int64_t x) {
    int64_t point = grib_point_of_cell(w->stack->grid, w->height, w->width, y, x);
    return w->bitmap[point / 8] & (0x80 >> point % 8);
}

/* A block is a row of doubles. Reading those passes by GDAL's cache. */
static bool grib_read_field(const grib_window *w, grib_origin origin, float *out) {
    GDALRasterBandH band =
        origin.number ? GDALGetRasterBand(w->stack->dataset, origin.number) : NULL;
    if (origin.bitmap && !grib_load_bitmap(w, origin.bitmap)) return false;
    float nodata = NAN;
    for (int64_t y = w->lo[0]; y <= w->hi[0]; y++) {
        if (band && GDALReadBlock(band, 0, (int)y, w->row) != CE_None) return false;
        if (band && y == w->lo[0]) nodata = grib_nodata(band);
        for (int64_t x = w->lo[1]; x <= w->hi[1]; x++) {
            float value = (float)w->row[x];
            bool is_gap = value == nodata && !(origin.bitmap && grib_bitmap_has(w, y, x));
            *out++ = !band || is_gap ? NAN : value;
        }
    }
    return true;
}

static int grib_read(plugin_call *call, plugin_file *file, const plugin_variable *v, int first_band,
                     int band_count, const arraydb_box *box, void *values) {
    (void)first_band;
    (void)band_count;
    grib_window w = {.path = file->path,
                     .stack = v->handle,
                     .height = v->dimensions[v->rank - 2].length,
                     .width = v->dimensions[v->rank - 1].length,
                     .lo = &box->lo[v->rank - 2],
                     .hi = &box->hi[v->rank - 2]};
    size_t cells = (size_t)((w.hi[0] - w.lo[0] + 1) * (w.hi[1] - w.lo[1] + 1));
    w.bitmap_size = w.stack->grid->bitmaps ? (size_t)((w.height * w.width + 7) / 8) : 0;
    w.row = VSICalloc((size_t)w.width * sizeof *w.row + w.bitmap_size, 1);
    if (!w.row) return ARRAYDB_NOMEM;
    w.bitmap = (uint8_t *)(w.row + w.width);
    char **settings = grib_enter();
    grib_origin origin = {0};
    bool is_read = true;
    for (int64_t n = 0; is_read && n < formats_count_planes(box); n++) {
        origin = w.stack->origins[formats_find_plane(v, box, n)];
        is_read = grib_read_field(&w, origin, (float *)values + (size_t)n * cells);
    }
    grib_leave(settings);
    VSIFree(w.row);
    if (is_read && !call->error[0]) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "GRIB field %d is damaged", origin.number);
}

static int grib_close(plugin_call *call, plugin_file *file) {
    grib_input *in = (grib_input *)file;
    for (int i = 0; i < in->facts.count; i++) {
        if (in->datasets[i]) GDALClose(in->datasets[i]);
        if (in->facts.grids[i].draft)
            memory_file_end(call, in->facts.grids[i].draft, ARRAYDB_OK, NULL);
    }
    VSIFree(in->variables.items);
    return ARRAYDB_OK;
}

const formats_driver grib_reader = {
    .file_size = sizeof(grib_input),
    .open = grib_open,
    .crs = grib_crs,
    .read = grib_read,
    .close = grib_close,
};
