/* gdal_read.c: the least that any import through GDAL must do. Prints a file's number of features.
 */
#include <gdal.h>
#include <ogr_api.h>
#include <stdio.h>

void RegisterOGRShape(void);
void RegisterOGRGeoJSON(void);
void RegisterOGRGeoPackage(void);
void RegisterOGRFlatGeobuf(void);

int main(int count, char **arguments) {
    RegisterOGRShape();
    RegisterOGRGeoJSON();
    RegisterOGRGeoPackage();
    RegisterOGRFlatGeobuf();
    GDALDatasetH file =
        count == 2 ? GDALOpenEx(arguments[1], GDAL_OF_VECTOR, NULL, NULL, NULL) : NULL;
    if (!file) return 1;
    OGRLayerH layer = GDALDatasetGetLayer(file, 0);
    long features = 0;
    for (OGRFeatureH feature; (feature = OGR_L_GetNextFeature(layer)); features++) {
        OGR_F_Destroy(feature);
    }
    GDALClose(file);
    printf("%ld\n", features);
    return 0;
}
