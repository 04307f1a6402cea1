/* cf.c: reads missing values, packing and the roles of axes from attributes. */
#include "cf.h"

#include "../catalog/schema.h"
#include "convert.h"
#include "text.h"

#include <float.h>
#include <math.h>

#define CF_DEFAULT_FLOAT_FILL 9.9692099683868690e+36

/* A number of an attribute, with its own type. */
typedef struct cf_value {
    arraydb_type type;
    number number;
} cf_value;

typedef struct cf_values {
    int count;
    cf_value items[UNPACK_MAX_MARKS];
} cf_values;

/* One band's attributes, while they become rules. */
typedef struct cf_reading {
    worker *w;
    plugin_attributes list;
    arraydb_type type;
    bool made_unsigned;
    unpack_rules *rules;
} cf_reading;

const arraydb_attribute *cf_find(plugin_attributes list, const char *name) {
    arraydb_schema holder = {.attribute_count = list.count, .attributes = list.items};
    return schema_attribute(&holder, name);
}

const char *cf_text(plugin_attributes list, const char *name) {
    const arraydb_attribute *found = cf_find(list, name);
    return found && found->type == ARRAYDB_TEXT && found->count > 0 ? found->value : NULL;
}

int cf_schema_text(worker *w, arena *a, const arraydb_schema *schema, const char *name,
                   const char **out) {
    const arraydb_attribute *found = schema_attribute(schema, name);
    *out = NULL;
    if (!found || found->type != ARRAYDB_TEXT || found->count == 0) return ARRAYDB_OK;
    *out = arena_copy(w, a, found->value, found->count);
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static bool cf_same_letters(const char *a, const char *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        bool is_letter = (a[i] | 0x20) >= 'a' && (a[i] | 0x20) <= 'z';
        if (a[i] != b[i] && !(is_letter && (a[i] ^ b[i]) == 0x20)) return false;
    }
    return true;
}

bool cf_same_word(const char *a, const char *b) {
    return cf_same_letters(a, b, strlen(a) + 1);
}

/* Finds the next word, and returns its length. */
static size_t cf_next_word(const char **at, const char *separators) {
    *at += strspn(*at, separators);
    return strcspn(*at, separators);
}

bool cf_is_one_of(const char *text, const char *words) {
    size_t length = text ? cf_next_word(&text, " ") : 0;
    if (length == 0 || text[length + strspn(text + length, " ")]) return false;
    for (size_t size; (size = cf_next_word(&words, " ")) > 0; words += size) {
        if (size == length && cf_same_letters(text, words, size)) return true;
    }
    return false;
}

bool cf_lists(const char *list, const char *name) {
    for (size_t size; list && (size = cf_next_word(&list, " :,")) > 0; list += size) {
        const char *start = list + size;
        while (start > list && start[-1] != '/') {
            start--;
        }
        size_t length = (size_t)(list + size - start);
        if (length == strlen(name) && memcmp(start, name, length) == 0) return true;
    }
    return false;
}

bool cf_describes_storage(const char *name) {
    return cf_is_one_of(name, "_FillValue missing_value valid_range valid_min valid_max "
                              "scale_factor add_offset _Unsigned grid_mapping coordinates bounds "
                              "_ChunkSizes Conventions DIMENSION_LABELS _xarray " SCHEMA_EXTERNAL);
}

bool cf_refers_to(plugin_attributes list, const char *name) {
    static const char *const pointers[] = {"bounds", "climatology", "edges", "grid_mapping",
                                           "coordinates"};
    for (size_t i = 0; i < BASE_COUNT(pointers); i++) {
        if (cf_lists(cf_text(list, pointers[i]), name)) return true;
    }
    return false;
}

arraydb_type cf_stored_type(const plugin_variable *v, int band) {
    arraydb_type type = v->bands[band].type ? v->bands[band].type : v->type;
    bool is_unsigned = cf_is_one_of(cf_text(v->bands[0].attributes, "_Unsigned"), "true");
    return is_unsigned && type_is_signed(type) ? type + 1 : type;
}

/* ---- Missing values and packing ---- */

/* Some writers give numbers as text, with the suffix that they have in CDL. */
static bool cf_parse_values(const char *text, cf_values *out) {
    for (size_t size; (size = cf_next_word(&text, " ,")) > 0; text += size) {
        double value;
        bool suffixed = size > 1 && strchr("fFsSbBlLdD", text[size - 1]);
        bool parsed = text_to_double(text, size, &value) ||
                      (suffixed && text_to_double(text, size - 1, &value));
        if (!parsed || out->count == UNPACK_MAX_MARKS) return false;
        out->items[out->count++] = (cf_value){ARRAYDB_FLOAT64, {.f = value}};
    }
    return true;
}

/* Gives no values if the attribute is missing. */
static int cf_read_values(const cf_reading *r, const char *name, int most, cf_values *out) {
    const arraydb_attribute *found = cf_find(r->list, name);
    out->count = 0;
    if (!found) return ARRAYDB_OK;
    bool is_text = found->type == ARRAYDB_TEXT;
    if (is_text && !cf_parse_values(found->value, out)) {
        return worker_fail(r->w, ARRAYDB_ERROR, "the attribute %s is \"%.40s\", not a number", name,
                           (const char *)found->value);
    }
    if ((is_text ? (size_t)out->count : found->count) > (size_t)most) {
        return worker_fail(r->w, ARRAYDB_ERROR, "the attribute %s has more values than %d", name,
                           most);
    }
    for (size_t i = 0; !is_text && i < found->count; i++) {
        const uint8_t *at = (const uint8_t *)found->value + i * type_size(found->type);
        cf_value value = {found->type, number_load(found->type, at)};
        if (r->made_unsigned && type_is_signed(value.type) && value.number.i < 0) {
            value = (cf_value){r->type, {.u = value.number.u & convert_greatest(r->type).u}};
        }
        out->items[out->count++] = value;
    }
    return ARRAYDB_OK;
}

static double cf_double(cf_value value) {
    return number_to_double(value.type, value.number);
}

/* Gives the nearest number of the stored type, and returns whether it stands for the value. */
static bool cf_as_stored(arraydb_type type, cf_value value, number *out) {
    double real = cf_double(value);
    if (type_is_float(type)) {
        double largest = type == ARRAYDB_FLOAT32 && isfinite(real) ? FLT_MAX : INFINITY;
        real = BASE_MAX(-largest, BASE_MIN(largest, real));
        out->f = type == ARRAYDB_FLOAT32 ? (float)real : real;
        return !isnan(real);
    }
    number least = convert_least(type);
    number greatest = convert_greatest(type);
    if (!type_is_float(value.type)) {
        bool negative = type_is_signed(value.type) && value.number.i < 0;
        bool fits = negative ? value.number.i >= least.i : value.number.u <= greatest.u;
        *out = fits ? value.number : negative ? least : greatest;
        return fits;
    }
    *out = real > 0 ? greatest : least;
    if (real > (double)least.i && real < (double)greatest.u) {
        *out = real < 0 ? (number){.i = (int64_t)real} : (number){.u = (uint64_t)real};
    }
    return number_to_double(type, *out) == real;
}

static int cf_add_marks(const cf_reading *r, const char *name) {
    unpack_rules *rules = r->rules;
    cf_values values;
    int rc = cf_read_values(r, name, UNPACK_MAX_MARKS - rules->mark_count, &values);
    for (int i = 0; rc == ARRAYDB_OK && i < values.count; i++) {
        number mark;
        if (!cf_as_stored(r->type, values.items[i], &mark)) continue;
        bool repeated = rules->mark_count > 0 && rules->marks[0].u == mark.u;
        if (!repeated) rules->marks[rules->mark_count++] = mark;
    }
    return rc;
}

/* Makes one end of the valid range a limit on stored numbers. */
static void cf_add_limit(const cf_reading *r, cf_value limit, bool is_upper, bool is_unpacked) {
    unpack_rules *rules = r->rules;
    if (type_is_float(limit.type) && isnan(limit.number.f)) return;
    if (is_unpacked) {
        limit.number.f = round((limit.number.f - rules->offset) / rules->scale);
        is_upper ^= rules->scale < 0;
    } else if (type_is_float(limit.type) && !type_is_float(r->type)) {
        limit.number.f = is_upper ? floor(limit.number.f) : ceil(limit.number.f);
    }
    cf_as_stored(r->type, limit, is_upper ? &rules->greatest : &rules->least);
    rules->limited = true;
}

static int cf_add_limits(const cf_reading *r, const char *name, int count, bool starts_upper) {
    cf_values values;
    int rc = cf_read_values(r, name, count, &values);
    if (rc != ARRAYDB_OK || values.count < count) return rc;

    /* CF wants limits of the stored type. Floats beside packed integers limit the values. */
    bool is_unpacked = r->rules->to_double && !type_is_float(r->type) &&
                       type_is_float(cf_find(r->list, name)->type);
    bool reversed = count == 2 && cf_double(values.items[0]) > cf_double(values.items[1]);
    for (int i = 0; i < count; i++) {
        cf_add_limit(r, values.items[i], (starts_upper || i == 1) != reversed, is_unpacked);
    }
    return ARRAYDB_OK;
}

static int cf_add_packing(const cf_reading *r) {
    cf_values scale;
    cf_values offset;
    int rc = cf_read_values(r, "scale_factor", 1, &scale);
    if (rc == ARRAYDB_OK) rc = cf_read_values(r, "add_offset", 1, &offset);
    if (rc != ARRAYDB_OK) return rc;
    unpack_rules *rules = r->rules;
    rules->scale = scale.count > 0 ? cf_double(scale.items[0]) : 1;
    rules->offset = offset.count > 0 ? cf_double(offset.items[0]) : 0;
    rules->to_double = rules->scale != 1 || rules->offset != 0;
    if (isfinite(rules->scale) && isfinite(rules->offset)) return ARRAYDB_OK;
    return worker_fail(r->w, ARRAYDB_ERROR, "the scale or the offset is not a finite number");
}

/* With no _FillValue, cells that were never written hold netCDF's default. In bytes, in unsigned or
 * packed integers, and in integers with other marks, that is too likely to be a measurement. */
static void cf_add_default_fill(const cf_reading *r) {
    unpack_rules *rules = r->rules;
    if (rules->mark_count == UNPACK_MAX_MARKS || cf_find(r->list, "_FillValue")) return;
    bool is_plain = !rules->limited && rules->mark_count == 0 && !rules->to_double;
    if (type_is_float(r->type)) {
        rules->marks[rules->mark_count++].f = CF_DEFAULT_FLOAT_FILL;
    } else if (type_is_signed(r->type) && r->type != ARRAYDB_INT8 && is_plain) {
        int64_t above_least = r->type == ARRAYDB_INT64 ? 2 : 1;
        rules->marks[rules->mark_count++].i = convert_least(r->type).i + above_least;
    }
}

int cf_unpack_rules(worker *w, const plugin_variable *v, int band, unpack_rules *out) {
    plugin_attributes list = v->bands[band].attributes;
    arraydb_type type = cf_stored_type(v, band);
    cf_reading r = {w, list, type, !type_is_float(type) && !type_is_signed(type), out};
    r.made_unsigned &= cf_is_one_of(cf_text(list, "_Unsigned"), "true");
    *out = (unpack_rules){
        .least = type_is_float(type) ? (number){.f = -INFINITY} : convert_least(type),
        .greatest = type_is_float(type) ? (number){.f = INFINITY} : convert_greatest(type),
    };
    int rc = cf_add_packing(&r);
    if (rc == ARRAYDB_OK) rc = cf_add_marks(&r, "_FillValue");
    if (rc == ARRAYDB_OK) rc = cf_add_marks(&r, "missing_value");
    if (rc == ARRAYDB_OK) rc = cf_add_limits(&r, "valid_min", 1, false);
    if (rc == ARRAYDB_OK) rc = cf_add_limits(&r, "valid_max", 1, true);
    if (rc == ARRAYDB_OK) rc = cf_add_limits(&r, "valid_range", 2, false);
    if (rc == ARRAYDB_OK && v->has_default_fill) cf_add_default_fill(&r);
    return rc;
}

/* ---- Axes ---- */

arraydb_role cf_role(const char *name, plugin_attributes list) {
    static const struct {
        arraydb_role role;
        const char *attribute; /* NULL for the axis's name */
        const char *words;
    } signs[] = {
        {ARRAYDB_ROLE_LATITUDE, "units",
         "degrees_north degree_north degrees_N degree_N degreesN degreeN"},
        {ARRAYDB_ROLE_LONGITUDE, "units",
         "degrees_east degree_east degrees_E degree_E degreesE degreeE"},
        {ARRAYDB_ROLE_LATITUDE, "standard_name", "latitude"},
        {ARRAYDB_ROLE_LONGITUDE, "standard_name", "longitude"},
        {ARRAYDB_ROLE_TIME, "standard_name", "time"},
        {ARRAYDB_ROLE_NORTHING, "standard_name", "projection_y_coordinate grid_latitude"},
        {ARRAYDB_ROLE_EASTING, "standard_name", "projection_x_coordinate grid_longitude"},
        {ARRAYDB_ROLE_LATITUDE, NULL, "lat latitude"},
        {ARRAYDB_ROLE_LONGITUDE, NULL, "lon longitude"},
        {ARRAYDB_ROLE_TIME, NULL, "time"},
        {ARRAYDB_ROLE_TIME, "axis", "T"},
        {ARRAYDB_ROLE_NORTHING, "axis", "Y"},
        {ARRAYDB_ROLE_EASTING, "axis", "X"},
    };
    const char *units = cf_text(list, "units");
    if (units && strstr(units, " since ")) return ARRAYDB_ROLE_TIME;
    for (size_t i = 0; i < BASE_COUNT(signs); i++) {
        const char *text = signs[i].attribute ? cf_text(list, signs[i].attribute) : name;
        if (cf_is_one_of(text, signs[i].words)) return signs[i].role;
    }
    return ARRAYDB_ROLE_NONE;
}
