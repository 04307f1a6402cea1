/* fits_table.c: a table of FITS as a variable of structs along its rows. A column with several
 * numbers in each row, such as a spectrum, is a variable of its own. */
#include "fits_file.h"

#include <math.h>

/* cfitsio's code for what a column stands for, once scaled, and for the values that it is read as.
 */
static const struct {
    int column;
    int code;
    arraydb_type type;
} sky_column_types[] = {
    {TLOGICAL, TLOGICAL, ARRAYDB_BOOL},       {TBYTE, TBYTE, ARRAYDB_UINT8},
    {TSBYTE, TSBYTE, ARRAYDB_INT8},           {TSHORT, TSHORT, ARRAYDB_INT16},
    {TUSHORT, TUSHORT, ARRAYDB_UINT16},       {TLONG, TINT, ARRAYDB_INT32},
    {TULONG, TUINT, ARRAYDB_UINT32},          {TLONGLONG, TLONGLONG, ARRAYDB_INT64},
    {TULONGLONG, TULONGLONG, ARRAYDB_UINT64}, {TFLOAT, TFLOAT, ARRAYDB_FLOAT32},
    {TDOUBLE, TDOUBLE, ARRAYDB_FLOAT64},
};

#define SKY_COLUMN_TYPES (sizeof sky_column_types / sizeof sky_column_types[0])

/* It has no type if it holds text, bits, complex numbers or lists of different lengths. */
static int sky_describe_column(plugin_call *call, fitsfile *file, int number, plugin_band *out,
                               LONGLONG *repeat) {
    char text[FLEN_VALUE];
    int code = 0;
    int stored = 0;
    LONGLONG width = 0;
    int status = 0;
    fits_get_coltypell(file, number, &stored, repeat, &width, &status);
    fits_get_eqcoltypell(file, number, &code, repeat, &width, &status);
    int kind = 0;
    fits_get_hdu_type(file, &kind, &status);
    bool is_single = stored == TFLOAT && kind == BINARY_TBL;
    if (code == TFLOAT && !is_single) code = TDOUBLE; /* scaled integers, or decimals in text */
    const char *name = sky_text(file, CPLSPrintf("TTYPE%d", number), text);
    *out = (plugin_band){.name = formats_text(call, "%s", name ? name : CPLSPrintf("c%d", number))};
    for (size_t i = 0; i < SKY_COLUMN_TYPES && status == 0 && *repeat > 0; i++) {
        if (sky_column_types[i].column == code) out->type = sky_column_types[i].type;
    }
    formats_list list = {.call = call, .rc = out->name ? ARRAYDB_OK : ARRAYDB_NOMEM};
    formats_add_text(&list, "units", sky_text(file, CPLSPrintf("TUNIT%d", number), text));
    LONGLONG mark = 0;
    if (fits_read_key(file, TLONGLONG, CPLSPrintf("TNULL%d", number), &mark, NULL, &status) == 0) {
        double scale = sky_number(file, CPLSPrintf("TSCAL%d", number), 1);
        double zero = sky_number(file, CPLSPrintf("TZERO%d", number), 0);
        double scaled = (double)mark * scale + zero;
        bool is_scaled = scale != 1 || zero != 0;
        formats_add(&list, "_FillValue", is_scaled ? ARRAYDB_FLOAT64 : ARRAYDB_INT64, 1,
                    is_scaled ? (void *)&scaled : (void *)&mark);
    }
    return formats_end_list(&list, &out->attributes);
}

/* With room for `most` columns, and none yet. */
static plugin_variable *sky_add_rows(plugin_call *call, fitsfile *file, const char *name, int most,
                                     formats_variables *all) {
    plugin_variable *v = formats_add_variable(call, all, name);
    sky_handle *handle = formats_allocate(call, 1, sizeof *handle);
    int *columns = formats_allocate(call, (size_t)most + 1, sizeof *columns);
    plugin_band *bands = formats_allocate(call, (size_t)most + 1, sizeof *bands);
    if (!v || !handle || !columns || !bands) return NULL;
    fits_get_hdu_num(file, &handle->unit);
    handle->columns = columns;
    v->handle = handle;
    v->bands = bands;
    v->rank = 1;
    v->dimensions[0].path = "row";
    v->dimensions[0].length = (int64_t)fmin(sky_number(file, "NAXIS2", 0), 0x1p62);
    return v;
}

static void sky_add_column(plugin_variable *v, int number, const plugin_band *band) {
    if (v->type == ARRAYDB_NULL) {
        v->type = band->type;
        v->band_count = 0;
    }
    ((sky_handle *)v->handle)->columns[v->band_count] = number;
    ((plugin_band *)v->bands)[v->band_count++] = *band;
}

int sky_add_table(plugin_call *call, fitsfile *file, const char *name, formats_variables *all) {
    char left_out[PLUGIN_MESSAGE_SIZE / 2] = "";
    int count = 0;
    int status = 0;
    fits_get_num_cols(file, &count, &status);
    int own = all->count;
    if (!sky_add_rows(call, file, name, count, all)) return ARRAYDB_NOMEM;
    for (int number = 1; number <= count; number++) {
        plugin_band band;
        LONGLONG repeat = 0;
        int rc = sky_describe_column(call, file, number, &band, &repeat);
        if (rc != ARRAYDB_OK) return rc;
        plugin_variable *v = &all->items[own];
        if (!band.type) {
            CPLStrlcat(left_out, CPLSPrintf("%s%s", left_out[0] ? ", " : "", band.name),
                       sizeof left_out);
            continue;
        }
        if (repeat > 1) {
            v = sky_add_rows(call, file, CPLSPrintf("%s/%s", v->path, band.name), 1, all);
            if (!v) return ARRAYDB_NOMEM;
            v->dimensions[v->rank++] = (plugin_dimension){.path = "item", .length = repeat};
        }
        sky_add_column(v, number, &band);
    }
    plugin_variable *table = &all->items[own];
    table->is_auxiliary = table->type == ARRAYDB_NULL && !left_out[0];
    if (!left_out[0]) return ARRAYDB_OK;
    table->remark = formats_text(call, "columns of '%s' that are not numbers are left out: %s",
                                 table->path, left_out);
    return table->remark ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* Whole rows are one run to cfitsio. */
void sky_read_column(fitsfile *file, const plugin_variable *v, int band, const arraydb_box *box,
                     void *values, int *status) {
    arraydb_type type = v->bands[band].type;
    int code = 0;
    for (size_t i = 0; i < SKY_COLUMN_TYPES; i++) {
        if (sky_column_types[i].type == type) code = sky_column_types[i].code;
    }
    int64_t first = v->rank > 1 ? box->lo[1] : 0;
    int64_t width = v->rank > 1 ? box->hi[1] - first + 1 : 1;
    bool is_run = v->rank == 1 || width == v->dimensions[1].length;
    int64_t step = is_run ? box->hi[0] - box->lo[0] + 1 : 1;
    int number = ((const sky_handle *)v->handle)->columns[band];
    int has_nulls = 0;
    char *to = values;
    for (int64_t row = box->lo[0]; row <= box->hi[0]; row += step) {
        fits_read_col(file, code, number, row + 1, first + 1, step * width, NULL, to, &has_nulls,
                      status);
        to += (size_t)(step * width) * formats_type_size(type);
    }
}
