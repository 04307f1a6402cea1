/* vector_time.c: the times of features. GDAL holds their seconds in a float, which is good for
 * milliseconds, so finer ones are read from their text where a driver can give that. */
#include "vector.h"

#include <time.h>

#define VECTOR_SCANNED_BYTES 65536
#define VECTOR_FINE_TIME ":00.0000" /* where 0 is any digit */
#define VECTOR_FLOAT_ERROR 0.005    /* milliseconds, in the seconds of a minute */

int64_t vector_time_of(const OGRField *field) {
    struct tm parts = {.tm_year = field->Date.Year - 1900,
                       .tm_mon = field->Date.Month - 1,
                       .tm_mday = field->Date.Day,
                       .tm_hour = field->Date.Hour,
                       .tm_min = field->Date.Minute};
    int64_t seconds = timegm(&parts);
    if (field->Date.TZFlag > 1) seconds -= (field->Date.TZFlag - VECTOR_DATE_IN_UTC) * 15 * 60;
    double milliseconds = (double)field->Date.Second * 1000;
    if (fabs(milliseconds - rint(milliseconds)) > VECTOR_FLOAT_ERROR) {
        CPLError(CE_Warning, CPLE_AppDefined, "GDAL rounds this format's times to milliseconds");
    }
    return (seconds * 1000 + llrint(milliseconds)) * 1000;
}

bool vector_parse_time(const char *text, int64_t *out) {
    size_t before = strcspn(text, ".");
    const char *fraction = text + before + (text[before] != '\0');
    size_t digits = strspn(fraction, "0123456789");
    char whole[64];
    snprintf(whole, sizeof whole, "%.*s%s", (int)MIN(before, 32), text, fraction + digits);
    OGRField field;
    *out = 0;
    if (!OGRParseDate(whole, &field, 0)) return false;
    int64_t microseconds = 0;
    for (size_t i = 0; i < 6; i++) {
        microseconds = 10 * microseconds + (i < digits ? fraction[i] - '0' : 0);
    }
    if (digits > 6 && strspn(fraction + 6, "0") < digits - 6) {
        CPLError(CE_Warning, CPLE_AppDefined, "times are cut to microseconds");
    }
    *out = vector_time_of(&field) + microseconds;
    return true;
}

/* This takes a hundredth of the time that a second opening does. */
static bool vector_has_fine_times(const char *path) {
    char bytes[VECTOR_SCANNED_BYTES];
    VSILFILE *file = VSIFOpenL(path, "rb");
    const char *wanted = VECTOR_FINE_TIME;
    for (size_t size; file && *wanted && (size = VSIFReadL(bytes, 1, sizeof bytes, file)) > 0;) {
        for (size_t i = 0; i < size && *wanted; i++) {
            bool fits = *wanted == '0' ? bytes[i] >= '0' && bytes[i] <= '9' : bytes[i] == *wanted;
            wanted = fits ? wanted + 1 : &VECTOR_FINE_TIME[bytes[i] == ':'];
        }
    }
    if (file) VSIFCloseL(file);
    return !*wanted;
}

int vector_keep_fine_times(plugin_call *call, vector_reader *r) {
    if (!EQUAL(GDALGetDriverShortName(GDALGetDatasetDriver(r->dataset)), "GeoJSON")) {
        return ARRAYDB_OK;
    }
    OGRFeatureDefnH definition = OGR_L_GetLayerDefn(GDALDatasetGetLayer(r->dataset, 0));
    char **names = NULL;
    for (int i = 0; i < OGR_FD_GetFieldCount(definition); i++) {
        OGRFieldDefnH field = OGR_FD_GetFieldDefn(definition, i);
        if (OGR_Fld_GetType(field) != OFTDateTime && OGR_Fld_GetType(field) != OFTDate) continue;
        names = CSLAddString(names, OGR_Fld_GetNameRef(field));
    }
    if (names && vector_has_fine_times(r->open_path)) {
        r->text_times = names;
        return vector_open_dataset(call, r, r->open_path);
    }
    CSLDestroy(names);
    return ARRAYDB_OK;
}
