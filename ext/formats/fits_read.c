/* fits_read.c: each image of a FITS file as a variable, with its axes as astropy shows them: the
 * last is NAXIS1, and row 0 is the first in the file. */
#include "fits_file.h"

#include <math.h>
#include <pthread.h>

/* cfitsio's codes for how an image is stored, or what that stands for, and for values in memory. */
static const struct {
    int bits;
    int code;
    arraydb_type type;
} sky_types[] = {
    {BYTE_IMG, TBYTE, ARRAYDB_UINT8},         {SBYTE_IMG, TSBYTE, ARRAYDB_INT8},
    {SHORT_IMG, TSHORT, ARRAYDB_INT16},       {USHORT_IMG, TUSHORT, ARRAYDB_UINT16},
    {LONG_IMG, TINT, ARRAYDB_INT32},          {ULONG_IMG, TUINT, ARRAYDB_UINT32},
    {LONGLONG_IMG, TLONGLONG, ARRAYDB_INT64}, {ULONGLONG_IMG, TULONGLONG, ARRAYDB_UINT64},
    {FLOAT_IMG, TFLOAT, ARRAYDB_FLOAT32},     {DOUBLE_IMG, TDOUBLE, ARRAYDB_FLOAT64},
};

typedef struct sky_input {
    plugin_file base;
    fitsfile *file;
    formats_variables variables;
} sky_input;

/* cfitsio need not be built for threads, and shares what it knows of a file among its handles. */
static pthread_mutex_t sky_mutex = PTHREAD_MUTEX_INITIALIZER;

static int sky_fail(plugin_call *call, int status) {
    char cause[FLEN_STATUS];
    fits_get_errstatus(status, cause);
    fits_clear_errmsg();
    if (status == MEMORY_ALLOCATION) return ARRAYDB_NOMEM;
    return formats_fail(call, ARRAYDB_ERROR, "the FITS file is damaged or truncated: %s", cause);
}

double sky_number(fitsfile *file, const char *key, double usual) {
    int status = 0;
    double value = 0;
    return fits_read_key(file, TDOUBLE, key, &value, NULL, &status) == 0 ? value : usual;
}

const char *sky_text(fitsfile *file, const char *key, char text[FLEN_VALUE]) {
    int status = 0;
    return fits_read_key(file, TSTRING, key, text, NULL, &status) == 0 && text[0] ? text : NULL;
}

/* ---- Attributes ---- */

static void sky_add_card(formats_list *list, fitsfile *file, int number) {
    char card[FLEN_CARD];
    char key[FLEN_KEYWORD];
    char value[FLEN_VALUE];
    char comment[FLEN_COMMENT];
    char kind = 0;
    int status = 0;
    fits_read_record(file, number, card, &status);
    fits_read_keyn(file, number, key, value, comment, &status);
    if (fits_get_keytype(value, &kind, &status) != 0) return;
    int group = fits_get_keyclass(card);
    if (group == TYP_STRUC_KEY || group == TYP_CMPRS_KEY || group == TYP_SCAL_KEY ||
        group == TYP_NULL_KEY || group == TYP_CKSUM_KEY || strcmp(key, "BUNIT") == 0) {
        return;
    }
    if (kind == 'F' || kind == 'I') {
        double real = sky_number(file, key, NAN);
        int64_t whole = CPLAtoGIntBig(value);
        formats_add(list, key, kind == 'F' ? ARRAYDB_FLOAT64 : ARRAYDB_INT64, 1,
                    kind == 'F' ? (void *)&real : (void *)&whole);
        return;
    }
    char *text = NULL;
    if (fits_read_key_longstr(file, key, &text, NULL, &status) == 0)
        formats_add_text(list, key, text);
    status = 0;
    fits_free_memory(text, &status);
}

static int sky_add_header(formats_list *list, fitsfile *file, plugin_attributes *out) {
    char text[FLEN_VALUE];
    int count = 0;
    int status = 0;
    formats_add_text(list, "units", sky_text(file, "BUNIT", text));
    fits_get_hdrspace(file, &count, NULL, &status);
    for (int number = 1; number <= count; number++) {
        sky_add_card(list, file, number);
    }
    return formats_end_list(list, out);
}

/* ---- Axes ---- */

/* Of the sky's projections, only the plate carree about the equator is linear. */
static bool sky_is_linear(fitsfile *file, const char *kind, int rank) {
    if (!kind || strlen(kind) <= 4 || kind[4] != '-') return true;
    if (strcmp(kind + 4, "-CAR") != 0 || sky_number(file, "LONPOLE", 0) != 0) return false;
    for (int n = 1; n <= rank; n++) {
        char text[FLEN_VALUE];
        const char *other = sky_text(file, CPLSPrintf("CTYPE%d", n), text);
        bool is_latitude = other && (STARTS_WITH(other, "DEC-") || STARTS_WITH(other + 1, "LAT-"));
        if (is_latitude) return sky_number(file, CPLSPrintf("CRVAL%d", n), 0) == 0;
    }
    return false;
}

/* An axis has coordinates if they are linear in its index alone. Others stay in the attributes. */
static int sky_describe_axis(plugin_call *call, fitsfile *file, int n, int rank,
                             plugin_dimension *out) {
    char text[FLEN_VALUE];
    const char *kind = sky_text(file, CPLSPrintf("CTYPE%d", n), text);
    if (!sky_is_linear(file, kind, rank)) return ARRAYDB_OK;
    bool is_mixed = sky_number(file, "CROTA2", 0) != 0 && n <= 2;
    for (int other = 1; other <= rank; other++) {
        is_mixed |= other != n && (sky_number(file, CPLSPrintf("PC%d_%d", n, other), 0) != 0 ||
                                   sky_number(file, CPLSPrintf("CD%d_%d", n, other), 0) != 0);
    }
    double step = sky_number(file, CPLSPrintf("CDELT%d", n), NAN) *
                  sky_number(file, CPLSPrintf("PC%d_%d", n, n), 1);
    step = sky_number(file, CPLSPrintf("CD%d_%d", n, n), step);
    double origin = sky_number(file, CPLSPrintf("CRVAL%d", n), 0) +
                    (1 - sky_number(file, CPLSPrintf("CRPIX%d", n), 0)) * step;
    if (is_mixed || !isfinite(origin) || step == 0) return ARRAYDB_OK;
    out->axis =
        (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR, .origin = origin, .step = step};
    if (!sky_text(file, CPLSPrintf("CUNIT%d", n), text)) return ARRAYDB_OK;
    out->axis.units = formats_text(call, "%s", text);
    return out->axis.units ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int sky_describe_axes(plugin_call *call, fitsfile *file, const LONGLONG *lengths,
                             plugin_variable *v) {
    static const char *const names[] = {"x", "y", "z", "axis4", "axis5", "axis6", "axis7", "axis8"};
    int rc = ARRAYDB_OK;
    for (int n = 1; n <= v->rank && v->rank <= ARRAYDB_MAX_RANK && rc == ARRAYDB_OK; n++) {
        plugin_dimension *d = &v->dimensions[v->rank - n];
        double tile = sky_number(file, CPLSPrintf("ZTILE%d", n), n == 1 ? (double)lengths[0] : 1);
        *d = (plugin_dimension){.path = names[n - 1],
                                .length = lengths[n - 1],
                                .chunk = tile >= 1 && tile < 0x1p31 ? (int64_t)tile : 1};
        rc = sky_describe_axis(call, file, n, v->rank, d);
    }
    return rc;
}

/* ---- Images ---- */

/* An offset of half the range, and no scale, is FITS's way to say unsigned. */
static void sky_describe_cells(formats_list *list, fitsfile *file, int bits, plugin_variable *v,
                               sky_handle *image) {
    double scale = sky_number(file, "BSCALE", 1);
    double zero = sky_number(file, "BZERO", 0);
    bool flips_sign = bits > 0 && scale == 1 && zero == (bits == 8 ? -128 : ldexp(1, bits - 1));
    for (size_t i = 0; i < sizeof sky_types / sizeof sky_types[0]; i++) {
        if (sky_types[i].bits != bits) continue;
        v->type = sky_types[i + flips_sign].type;
        image->code = sky_types[i + flips_sign].code;
        break;
    }
    image->zero = flips_sign ? zero : 0;
    if (!flips_sign) {
        formats_add(list, "scale_factor", ARRAYDB_FLOAT64, 1, &scale);
        formats_add(list, "add_offset", ARRAYDB_FLOAT64, 1, &zero);
    }
    double blank = sky_number(file, "BLANK", sky_number(file, "ZBLANK", NAN)) + image->zero;
    if (bits > 0) formats_add(list, "_FillValue", ARRAYDB_FLOAT64, 1, &blank);
}

static const char *sky_name(sky_input *in, int unit, char text[FLEN_VALUE]) {
    const char *name = sky_text(in->file, "EXTNAME", text);
    if (!name) return unit == 1 ? "PRIMARY" : CPLSPrintf("HDU%d", unit - 1);
    for (int i = 0; i < in->variables.count; i++) {
        if (strcmp(in->variables.items[i].path, name) == 0)
            return CPLSPrintf("%s_%d", name, unit - 1);
    }
    return name;
}

static int sky_add_image(plugin_call *call, sky_input *in, int unit, uint64_t start) {
    LONGLONG lengths[ARRAYDB_MAX_RANK] = {0};
    char text[FLEN_VALUE];
    int bits = 0;
    int rank = 0;
    int status = 0;
    if (fits_get_img_paramll(in->file, ARRAYDB_MAX_RANK, &bits, &rank, lengths, &status)) {
        return sky_fail(call, status);
    }
    if (rank == 0) return ARRAYDB_OK;
    plugin_variable *v = formats_add_variable(call, &in->variables, sky_name(in, unit, text));
    plugin_band *band = formats_allocate(call, 1, sizeof *band);
    sky_handle *image = formats_allocate(call, 1, sizeof *image);
    if (!v || !band || !image) return ARRAYDB_NOMEM;
    image->unit = unit;
    band->big_endian = true;
    v->rank = rank;
    v->bands = band;
    v->handle = image;
    formats_list list = {.call = call};
    sky_describe_cells(&list, in->file, bits, v, image);
    if (!fits_is_compressed_image(in->file, &status) && image->zero == 0) {
        v->plain = (plugin_plain){.cell_size = (uint64_t)abs(bits) / 8, .start = start};
    }
    int rc = sky_add_header(&list, in->file, &band->attributes);
    return rc == ARRAYDB_OK ? sky_describe_axes(call, in->file, lengths, v) : rc;
}

/* cfitsio takes a header that is cut off for the end of the file. */
static int sky_add_units(plugin_call *call, sky_input *in, plugin_contents *contents) {
    const LONGLONG record = 2880;
    VSIStatBufL file;
    LONGLONG size = VSIStatL(in->base.path, &file) == 0 ? file.st_size : 0;
    LONGLONG end = 0;
    int kind = 0;
    int status = 0;
    int rc = ARRAYDB_OK;
    for (int unit = 1; rc == ARRAYDB_OK && end < size; unit++) {
        LONGLONG start = 0;
        char text[FLEN_VALUE];
        fits_movabs_hdu(in->file, unit, &kind, &status);
        fits_get_hduaddrll(in->file, NULL, &start, &end, &status);
        if (status == END_OF_FILE && unit > 1 && size % record == 0) break;
        if (status || end - record >= size) return sky_fail(call, status ? status : END_OF_FILE);
        rc = kind == IMAGE_HDU
                 ? sky_add_image(call, in, unit, (uint64_t)start)
                 : sky_add_table(call, in->file, sky_name(in, unit, text), &in->variables);
        if (rc == ARRAYDB_OK && unit == 1 && in->variables.count == 0) {
            rc = sky_add_header(&(formats_list){.call = call}, in->file, &contents->attributes);
        }
    }
    fits_clear_errmsg();
    return rc;
}

/* Unlike fits_open_file(), this gives no meaning to brackets or addresses in a name. */
static int sky_open(plugin_call *call, plugin_file *file, plugin_contents *contents) {
    sky_input *in = (sky_input *)file;
    int status = 0;
    pthread_mutex_lock(&sky_mutex);
    int rc = fits_open_diskfile(&in->file, file->path, READONLY, &status)
                 ? sky_fail(call, status)
                 : sky_add_units(call, in, contents);
    pthread_mutex_unlock(&sky_mutex);
    contents->variable_count = in->variables.count;
    contents->variables = in->variables.items;
    return rc;
}

static void sky_read_image(fitsfile *file, const sky_handle *image, const arraydb_box *box,
                           void *values, int *status) {
    long first[ARRAYDB_MAX_RANK];
    long last[ARRAYDB_MAX_RANK];
    long steps[ARRAYDB_MAX_RANK];
    for (int n = 0; n < box->rank; n++) {
        first[n] = (long)box->lo[box->rank - 1 - n] + 1;
        last[n] = (long)box->hi[box->rank - 1 - n] + 1;
        steps[n] = 1;
    }
    float nan32 = NAN; /* for the nulls of floats that were quantised */
    double nan64 = NAN;
    void *null = image->code == TFLOAT ? (void *)&nan32 : image->code == TDOUBLE ? &nan64 : NULL;
    int has_nulls = 0;
    fits_set_bscale(file, 1, image->zero, status);
    fits_read_subset(file, image->code, first, last, steps, null, values, &has_nulls, status);
}

/* The library asks for the columns of a table one at a time. */
static int sky_read(plugin_call *call, plugin_file *file, const plugin_variable *v, int first_band,
                    int band_count, const arraydb_box *box, void *values) {
    (void)band_count;
    fitsfile *in = ((sky_input *)file)->file;
    const sky_handle *handle = v->handle;
    int status = 0;
    pthread_mutex_lock(&sky_mutex);
    fits_movabs_hdu(in, handle->unit, NULL, &status);
    if (handle->columns) {
        sky_read_column(in, v, first_band, box, values, &status);
    } else {
        sky_read_image(in, handle, box, values, &status);
    }
    int rc = status ? sky_fail(call, status) : ARRAYDB_OK;
    pthread_mutex_unlock(&sky_mutex);
    return rc;
}

static int sky_close(plugin_call *call, plugin_file *file) {
    (void)call;
    sky_input *in = (sky_input *)file;
    int status = 0;
    pthread_mutex_lock(&sky_mutex);
    if (in->file) fits_close_file(in->file, &status);
    pthread_mutex_unlock(&sky_mutex);
    VSIFree(in->variables.items);
    return ARRAYDB_OK;
}

const formats_driver sky_reader = {
    .file_size = sizeof(sky_input),
    .open = sky_open,
    .read = sky_read,
    .close = sky_close,
};
