/* sample_files.c: writers of .npy, classic netCDF and GeoTIFF that share nothing with the
 * library's readers. */
#include "sample_files.h"

#define SAMPLE_MAX_BYTES 8192
#define SAMPLE_MAX_TEXT 65536

typedef struct sample_writer {
    bool big_endian;
    size_t size;
    uint8_t bytes[SAMPLE_MAX_BYTES];
} sample_writer;

static void put_bytes(sample_writer *out, const void *bytes, size_t size) {
    assert_true(out->size + size <= SAMPLE_MAX_BYTES);
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

static void put_integer(sample_writer *out, uint64_t value, size_t size) {
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)(value >> 8 * (out->big_endian ? size - 1 - i : i));
        put_bytes(out, &byte, 1);
    }
}

static void put_values(sample_writer *out, arraydb_type type, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        if (type == ARRAYDB_FLOAT32) {
            memcpy(&bits, &(float){(float)values[i]}, sizeof(float));
        } else if (type == ARRAYDB_FLOAT64) {
            memcpy(&bits, &values[i], sizeof bits);
        } else {
            bits = (uint64_t)(int64_t)values[i];
        }
        put_integer(out, bits, arraydb_type_size(type));
    }
}

static void put_padding(sample_writer *out) {
    put_integer(out, 0, (4 - out->size % 4) % 4);
}

static void patch(sample_writer *out, size_t place, size_t value) {
    size_t size = out->size;
    out->size = place;
    put_integer(out, value, 4);
    out->size = size;
}

static const char *save(const char *name, const void *head, size_t head_size, const void *rest,
                        size_t rest_size) {
    const char *path = test_path(name);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(head, 1, head_size, file), head_size);
    assert_int_equal(fwrite(rest, 1, rest_size, file), rest_size);
    assert_int_equal(fclose(file), 0);
    return path;
}

const char *sample_bytes(const char *name, const void *bytes, size_t size) {
    return save(name, bytes, size, "", 0);
}

uint8_t *sample_load(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    fseek(file, 0, SEEK_END);
    *size = (size_t)ftell(file);
    fseek(file, 0, SEEK_SET);
    uint8_t *bytes = calloc(*size + 1, 1);
    assert_non_null(bytes);
    assert_int_equal(fread(bytes, 1, *size, file), *size);
    fclose(file);
    return bytes;
}

const char *sample_npy(const char *name, int version, const char *header, const void *cells,
                       size_t size) {
    sample_writer out = {0};
    put_bytes(&out, "\x93NUMPY", 6);
    put_integer(&out, (uint64_t)version, 2);
    put_integer(&out, strlen(header), version == 1 ? 2 : 4);
    put_bytes(&out, header, strlen(header));
    return save(name, out.bytes, out.size, cells, size);
}

/* ---- netCDF ---- */

static void put_counted_text(sample_writer *out, const char *text) {
    put_integer(out, strlen(text), 4);
    put_bytes(out, text, strlen(text));
    put_padding(out);
}

static void put_netcdf_type(sample_writer *out, arraydb_type type) {
    static const uint8_t codes[] = {
        [ARRAYDB_INT8] = 1,  [ARRAYDB_TEXT] = 2,    [ARRAYDB_INT16] = 3,
        [ARRAYDB_INT32] = 4, [ARRAYDB_FLOAT32] = 5, [ARRAYDB_FLOAT64] = 6};
    put_integer(out, codes[type], 4);
}

/* Starts a list of structs that each begin with a name, and returns how many there are. */
static size_t put_list(sample_writer *out, uint32_t tag, const void *items, size_t item_size) {
    size_t count = 0;
    while (*(const char *const *)((const char *)items + count * item_size)) {
        count++;
    }
    put_integer(out, count > 0 ? tag : 0, 4);
    put_integer(out, count, 4);
    return count;
}

static void put_variable(sample_writer *out, const sample_variable *v) {
    put_counted_text(out, v->name);
    put_integer(out, strlen(v->dimensions), 4);
    for (const char *id = v->dimensions; *id; id++) {
        put_integer(out, (uint64_t)(*id - '0'), 4);
    }
    size_t count = put_list(out, 12, v->attributes, sizeof v->attributes[0]);
    for (const sample_attribute *a = v->attributes; a < v->attributes + count; a++) {
        put_counted_text(out, a->name);
        put_netcdf_type(out, a->type);
        if (a->type == ARRAYDB_TEXT) {
            put_counted_text(out, a->value);
            continue;
        }
        put_integer(out, a->count, 4);
        put_values(out, a->type, a->value, a->count);
        put_padding(out);
    }
    put_netcdf_type(out, v->type);
    put_integer(out, (v->count * arraydb_type_size(v->type) + 3) / 4 * 4, 4);
    put_integer(out, 0, 4);
}

const char *sample_netcdf(const char *name, const sample_netcdf_file *file) {
    sample_writer out = {.big_endian = true};
    put_bytes(&out, "CDF\1\0\0\0\0", 8);
    size_t count = put_list(&out, 10, file->dimensions, sizeof file->dimensions[0]);
    for (size_t i = 0; i < count; i++) {
        put_counted_text(&out, file->dimensions[i].name);
        put_integer(&out, file->dimensions[i].length, 4);
    }
    put_integer(&out, 0, 8);
    size_t starts[BASE_COUNT(file->variables)];
    count = put_list(&out, 11, file->variables, sizeof file->variables[0]);
    for (size_t i = 0; i < count; i++) {
        put_variable(&out, &file->variables[i]);
        starts[i] = out.size - 4;
    }
    for (size_t i = 0; i < count; i++) {
        patch(&out, starts[i], out.size);
        put_values(&out, file->variables[i].type, file->variables[i].values,
                   file->variables[i].count);
        put_padding(&out);
    }
    return sample_bytes(name, out.bytes, out.size);
}

/* ---- GeoTIFF: the directory, then the values of its longer tags, then the cells ---- */

#define TIFF_VALUES_START 256

typedef struct tiff_builder {
    sample_writer directory;
    sample_writer values;
} tiff_builder;

static void put_tag(tiff_builder *t, uint16_t tag, arraydb_type type, const void *values,
                    size_t count) {
    static const uint8_t codes[] = {
        [ARRAYDB_TEXT] = 2, [ARRAYDB_UINT16] = 3, [ARRAYDB_UINT32] = 4, [ARRAYDB_FLOAT64] = 12};
    put_integer(&t->directory, tag, 2);
    put_integer(&t->directory, codes[type], 2);
    put_integer(&t->directory, count, 4);
    sample_writer *out = &t->directory;
    size_t size = type == ARRAYDB_TEXT ? count : count * arraydb_type_size(type);
    if (size > 4) {
        put_integer(&t->directory, TIFF_VALUES_START + t->values.size, 4);
        out = &t->values;
    }
    if (type == ARRAYDB_TEXT) {
        put_bytes(out, values, count);
    } else {
        put_values(out, type, values, count);
    }
    put_integer(out, 0, (4 - size % 4) % 4);
    t->directory.bytes[8]++;
}

static void put_placement(tiff_builder *t, const sample_tiff_file *f) {
    double size = f->cell_size;
    if (f->shear == 0) {
        put_tag(t, 33550, ARRAYDB_FLOAT64, NUMBERS(size, size, 0));
        put_tag(t, 33922, ARRAYDB_FLOAT64, NUMBERS(0, 0, 0, f->x, f->y, 0));
    } else {
        put_tag(t, 34264, ARRAYDB_FLOAT64,
                NUMBERS(size, f->shear, 0, f->x, 0, -size, 0, f->y, 0, 0, 0, 0, 0, 0, 0, 1));
    }
    put_tag(
        t, 34735, ARRAYDB_UINT16,
        NUMBERS(1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1 + f->pixel_is_point, 3072, 0, 1, f->epsg));
}

const char *sample_tiff(const char *name, const sample_tiff_file *f) {
    const double cells_start = 2048;
    double size = (double)arraydb_type_size(f->type);
    double height = (double)f->count / f->width;
    double format = f->type >= ARRAYDB_FLOAT32 ? 3 : arraydb_type_name(f->type)[0] == 'i' ? 2 : 1;
    tiff_builder t = {0};
    put_bytes(&t.directory, "II*\0\x08\0\0\0\0\0", 10);
    put_tag(&t, 256, ARRAYDB_UINT32, NUMBERS(f->width));
    put_tag(&t, 257, ARRAYDB_UINT32, NUMBERS(height));
    put_tag(&t, 258, ARRAYDB_UINT16, NUMBERS(8 * size));
    put_tag(&t, 262, ARRAYDB_UINT16, NUMBERS(1));
    put_tag(&t, 273, ARRAYDB_UINT32, NUMBERS(cells_start));
    put_tag(&t, 278, ARRAYDB_UINT32, NUMBERS(height));
    put_tag(&t, 279, ARRAYDB_UINT32, NUMBERS((double)f->count * size));
    put_tag(&t, 339, ARRAYDB_UINT16, NUMBERS(format));
    if (f->epsg) put_placement(&t, f);
    if (f->metadata) put_tag(&t, 42112, ARRAYDB_TEXT, f->metadata, strlen(f->metadata) + 1);
    if (f->nodata) put_tag(&t, 42113, ARRAYDB_TEXT, f->nodata, strlen(f->nodata) + 1);
    t.values.size = (size_t)cells_start - TIFF_VALUES_START;
    put_values(&t.values, f->type, f->values, f->count);
    return save(name, t.directory.bytes, TIFF_VALUES_START, t.values.bytes, t.values.size);
}

/* ---- Running things ---- */

const char *sample_run(const char *format, ...) {
    static char text[SAMPLE_MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    FILE *output = popen(text, "r");
    assert_non_null(output);
    text[fread(text, 1, sizeof text - 1, output)] = '\0';
    assert_int_equal(pclose(output), 0);
    return text;
}

static char heard[SAMPLE_MAX_TEXT];

static void hear(void *context, const char *text) {
    (void)context;
    snprintf(heard + strlen(heard), sizeof heard - strlen(heard), "%s\n", text);
}

const char *sample_notices(void) {
    static char told[SAMPLE_MAX_TEXT];
    memcpy(told, heard, sizeof told);
    heard[0] = '\0';
    return told;
}

int sample_open(void **state) {
    arraydb *db = NULL;
    int rc = arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db);
    arraydb_notices(db, hear, NULL);
    heard[0] = '\0';
    *state = db;
    return rc;
}

int sample_close(void **state) {
    return arraydb_close(*state);
}

const char *sample_select(arraydb *db, const char *statement) {
    static char text[SAMPLE_MAX_TEXT];
    arraydb_stmt *stmt = NULL;
    assert_ok(db, arraydb_prepare(db, statement, &stmt, NULL));
    if (arraydb_step(stmt) != ARRAYDB_ROW) fail_msg("%s: %s", statement, arraydb_errmsg(db));
    const char *column = arraydb_column_text(stmt, 0);
    snprintf(text, sizeof text, "%s", column ? column : "null");
    arraydb_finalize(stmt);
    return text;
}

const char *sample_attribute_text(const arraydb_schema *schema, const char *name) {
    for (int i = 0; i < schema->attribute_count; i++) {
        const arraydb_attribute *a = &schema->attributes[i];
        if (strcmp(a->name, name) == 0 && a->type == ARRAYDB_TEXT) return a->value;
    }
    return "";
}
