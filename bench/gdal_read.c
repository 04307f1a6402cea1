/* gdal_read.c: the least that any import through the system's GDAL must do. It reads a file, and
 * prints its number of features or cells, and the milliseconds that this took. */
#define _POSIX_C_SOURCE 200809L

#include <cpl_conv.h>
#include <gdal.h>
#include <gdal_frmts.h>
#include <ogr_api.h>
#include <stdio.h>
#include <time.h>

void RegisterOGRShape(void);
void RegisterOGRGeoJSON(void);
void RegisterOGRGeoPackage(void);
void RegisterOGRFlatGeobuf(void);

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static long read_features(OGRLayerH layer) {
    long count = 0;
    for (OGRFeatureH feature; (feature = OGR_L_GetNextFeature(layer)); count++) {
        OGR_F_Destroy(feature);
    }
    return count;
}

/* Block by block, which passes by GDAL's cache, into one buffer. */
static long read_cells(GDALRasterBandH band) {
    int width;
    int height;
    GDALGetBlockSize(band, &width, &height);
    void *block = CPLMalloc((size_t)width * (size_t)height * sizeof(double));
    long count = 0;
    for (int y = 0; y * height < GDALGetRasterBandYSize(band); y++) {
        for (int x = 0; x * width < GDALGetRasterBandXSize(band); x++) {
            if (GDALReadBlock(band, x, y, block) == CE_None) count += (long)width * height;
        }
    }
    CPLFree(block);
    return count;
}

int main(int count, char **arguments) {
    RegisterOGRShape();
    RegisterOGRGeoJSON();
    RegisterOGRGeoPackage();
    RegisterOGRFlatGeobuf();
    GDALRegister_PNG();
    GDALRegister_JPEG();
    GDALRegister_GRIB();
    CPLSetConfigOption("GRIB_NORMALIZE_UNITS", "NO");
    CPLSetConfigOption("GRIB_ADJUST_LONGITUDE_RANGE", "NO");
    CPLSetConfigOption("GRIB_CACHEMAX", "0");
    double start = milliseconds();
    GDALDatasetH file = count == 2 ? GDALOpenEx(arguments[1], 0, NULL, NULL, NULL) : NULL;
    if (!file) return 1;
    long items = GDALGetRasterCount(file) == 0 ? read_features(GDALDatasetGetLayer(file, 0)) : 0;
    for (int band = 1; band <= GDALGetRasterCount(file); band++) {
        items += read_cells(GDALGetRasterBand(file, band));
    }
    GDALClose(file);
    printf("%ld %f\n", items, milliseconds() - start);
    return 0;
}
