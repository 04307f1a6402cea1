/* grib_gaussian.c: where the points of Gaussian grids lie. */
#include "grib.h"

#include <math.h>

/* They are the roots of the Legendre polynomial whose degree is the number of rows on the globe,
 * found by Newton's method. */
double grib_gaussian_latitude(const grib_grid *grid, int64_t row) {
    int degree = 2 * grid->gaussian;
    double index = round((90 - grid->north) / 180 * (degree + 0.5) + 0.25) + (double)row;
    double x = cos(M_PI * (fmin(fmax(index, 1), degree) - 0.25) / (degree + 0.5));
    for (int step = 0; step < 4; step++) {
        double before = 1;
        double value = x;
        for (int k = 2; k <= degree; k++) {
            double next = ((2 * k - 1) * x * value - (k - 1) * before) / k;
            before = value;
            value = next;
        }
        x -= value * (x * x - 1) / (degree * (x * value - before));
    }
    return asin(x) * 180 / M_PI;
}

/* Its rows run from north to south, and each goes evenly round from Greenwich. */
int grib_place_points(plugin_call *call, const char *path, const grib_grid *grid, bool is_latitude,
                      const arraydb_box *box, double *out) {
    VSILFILE *file = VSIFOpenL(path, "rb");
    if (!file) return formats_fail(call, ARRAYDB_CANTOPEN, "cannot open '%s'", path);
    int rows = 2 * grid->gaussian;
    int64_t point = box->lo[0];
    int64_t first = 0;
    for (int row = 0; row < rows && point <= box->hi[0]; row++) {
        uint8_t bytes[2];
        grib_load(file, grid->row_lengths + sizeof bytes * (size_t)row, bytes, sizeof bytes);
        int64_t length = (int64_t)grib_number(bytes, sizeof bytes);
        bool is_wanted = is_latitude && point < first + length;
        double latitude = is_wanted ? grib_gaussian_latitude(grid, row) : 0;
        for (; point < first + length && point <= box->hi[0]; point++) {
            *out++ = is_latitude ? latitude : 360 * (double)(point - first) / (double)length;
        }
        first += length;
    }
    VSIFCloseL(file);
    return point > box->hi[0] ? ARRAYDB_OK
                              : formats_fail(call, ARRAYDB_ERROR, "the GRIB file is truncated");
}
