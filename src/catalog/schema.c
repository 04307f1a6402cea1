/* schema.c: checks schemas, and turns them into bytes and back. */
#include "schema.h"

#include "../base/bytes.h"

#include <math.h>
#include <stdlib.h>

static uint64_t schema_attribute_size(const arraydb_attribute *attribute) {
    bool is_number = type_is_cell(attribute->type);
    return size_multiply(attribute->count, is_number ? type_size(attribute->type) : 1);
}

const arraydb_attribute *schema_attribute(const arraydb_schema *schema, const char *name) {
    for (int i = 0; i < schema->attribute_count; i++) {
        if (strcmp(schema->attributes[i].name, name) == 0) return &schema->attributes[i];
    }
    return NULL;
}

/* ---- Rules ---- */

static int schema_compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Checks the names of axes, fields or attributes, each of which starts with its name. */
static int schema_check_names(worker *w, const char *what, const void *items, size_t item_size,
                              int count, bool required) {
    const char **names = (const char **)scratch_allocate(w, (size_t)count * sizeof *names);
    if (!names) return ARRAYDB_NOMEM;
    size_t named = 0;
    for (int i = 0; i < count; i++) {
        const char *name = *(const char *const *)((const uint8_t *)items + (size_t)i * item_size);
        if (name ? !*name : required) {
            return worker_fail(w, ARRAYDB_ERROR, "%s %d has no name", what, i);
        }
        if (name && strlen(name) > ARRAYDB_MAX_NAME) {
            return worker_fail(w, ARRAYDB_TOOBIG, "the name of %s %d is longer than %d bytes", what,
                               i, ARRAYDB_MAX_NAME);
        }
        if (name) names[named++] = name;
    }
    qsort((void *)names, named, sizeof *names, schema_compare_names);
    for (size_t i = 1; i < named; i++) {
        if (strcmp(names[i - 1], names[i]) == 0) {
            return worker_fail(w, ARRAYDB_ERROR, "more than one %s is named '%s'", what, names[i]);
        }
    }
    return ARRAYDB_OK;
}

static int schema_check_cuts(worker *w, const arraydb_axis *axis, int index) {
    if (axis->cut_count > ARRAYDB_MAX_CUTS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "axis %d has %d cuts: the limit is %d", index,
                           axis->cut_count, ARRAYDB_MAX_CUTS);
    }
    if (axis->cut_count < 0 || (axis->cut_count > 0 && !axis->cuts)) {
        return worker_fail(w, ARRAYDB_MISUSE, "cut_count is %d, without such a list",
                           axis->cut_count);
    }
    if (axis->cut_step < 0 || axis->cut_step > ARRAYDB_MAX_INDEX) {
        return worker_fail(w, ARRAYDB_ERROR, "axis %d is cut every %" PRId64 " cells", index,
                           axis->cut_step);
    }
    for (int i = 0; i < axis->cut_count; i++) {
        int64_t before = i > 0 ? axis->cuts[i - 1] : -ARRAYDB_MAX_INDEX;
        if (axis->cuts[i] > before && axis->cuts[i] <= ARRAYDB_MAX_INDEX) continue;
        return worker_fail(w, ARRAYDB_ERROR, "the cuts of axis %d must be indexes that rise",
                           index);
    }
    return ARRAYDB_OK;
}

static int schema_check_storage(worker *w, const arraydb_schema *schema) {
    int count = schema->region_count;
    if (count > ARRAYDB_MAX_REGIONS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "more than %d regions have a codec of their own",
                           ARRAYDB_MAX_REGIONS);
    }
    if (count < 0 || (count > 0 && !schema->regions)) {
        return worker_fail(w, ARRAYDB_MISUSE, "region_count is %d, without such a list", count);
    }
    bool is_known = (unsigned)schema->codec <= ARRAYDB_CODEC_COMPACT;
    for (int i = 0; i < count; i++) {
        is_known = is_known && (unsigned)schema->regions[i].codec <= ARRAYDB_CODEC_COMPACT;
        if (schema->regions[i].box.rank == schema->domain.rank) continue;
        return worker_fail(w, ARRAYDB_ERROR, "region %d has %d axes, but the array has %d", i,
                           schema->regions[i].box.rank, schema->domain.rank);
    }
    if (!is_known) return worker_fail(w, ARRAYDB_ERROR, "a codec is not none, fast or compact");
    if (schema->pyramid_axes >> schema->domain.rank == 0) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "the pyramid reduces an axis that the array lacks");
}

static int schema_check_axis(worker *w, const arraydb_axis *axis, int index) {
    if ((axis->open & ~(ARRAYDB_OPEN_LO | ARRAYDB_OPEN_HI)) != 0 ||
        (unsigned)axis->coordinates > ARRAYDB_COORDINATES_LISTED ||
        (unsigned)axis->role > ARRAYDB_ROLE_EASTING) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "axis %d has an unknown value of `open`, `coordinates` or `role`",
                           index);
    }
    bool spaced = isfinite(axis->origin) && isfinite(axis->step) && axis->step != 0;
    if (axis->coordinates == ARRAYDB_COORDINATES_REGULAR && !spaced) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "the regular coordinates of axis %d have origin %g and step %g", index,
                           axis->origin, axis->step);
    }
    return schema_check_cuts(w, axis, index);
}

static int schema_check_fields(worker *w, const arraydb_schema *schema) {
    if (schema->field_count < 1 || !schema->fields) {
        return worker_fail(w, ARRAYDB_ERROR, "an array needs at least one field");
    }
    if (schema->field_count > ARRAYDB_MAX_FIELDS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "%d fields: the limit is %d", schema->field_count,
                           ARRAYDB_MAX_FIELDS);
    }
    for (int i = 0; i < schema->field_count; i++) {
        const arraydb_field *field = &schema->fields[i];
        if (!type_is_cell(field->type)) {
            return worker_fail(w, ARRAYDB_ERROR, "the type of field %d is not a cell type", i);
        }
        if (!isfinite(field->scale) || !isfinite(field->offset)) {
            return worker_fail(w, ARRAYDB_ERROR, "field %d has scale %g and offset %g", i,
                               field->scale, field->offset);
        }
    }
    return schema_check_names(w, "field", schema->fields, sizeof *schema->fields,
                              schema->field_count, schema->field_count > 1);
}

static int schema_check_attributes(worker *w, const arraydb_schema *schema) {
    int count = schema->attribute_count;
    if (count < 0 || (count > 0 && !schema->attributes)) {
        return worker_fail(w, ARRAYDB_MISUSE, "attribute_count is %d, without such a list", count);
    }
    if (count > SCHEMA_MAX_ATTRIBUTES) {
        return worker_fail(w, ARRAYDB_TOOBIG, "%d attributes: the limit is %d", count,
                           SCHEMA_MAX_ATTRIBUTES);
    }
    int rc = schema_check_names(w, "attribute", schema->attributes, sizeof *schema->attributes,
                                count, true);
    uint64_t size = 0;
    for (int i = 0; i < count && rc == ARRAYDB_OK; i++) {
        const arraydb_attribute *attribute = &schema->attributes[i];
        size = size_add(size, schema_attribute_size(attribute));
        if (!type_is_cell(attribute->type) && attribute->type != ARRAYDB_TEXT) {
            rc = worker_fail(w, ARRAYDB_ERROR, "attribute '%s' is neither numbers nor text",
                             attribute->name);
        } else if (attribute->count > 0 && !attribute->value) {
            rc = worker_fail(w, ARRAYDB_MISUSE, "attribute '%s' has no value", attribute->name);
        } else if (size > SCHEMA_MAX_SIZE) {
            rc = worker_fail(w, ARRAYDB_TOOBIG, "the attributes take more than %d MiB",
                             (int)(SCHEMA_MAX_SIZE >> 20));
        }
    }
    return rc;
}

int schema_check(worker *w, const arraydb_schema *schema) {
    int rank = schema->domain.rank;
    if (rank < 1 || rank > ARRAYDB_MAX_RANK) {
        return worker_fail(w, rank < 1 ? ARRAYDB_ERROR : ARRAYDB_TOOBIG,
                           "an array has 1 to %d axes, not %d", ARRAYDB_MAX_RANK, rank);
    }
    scratch_mark mark = scratch_save(w);
    int rc = schema_check_names(w, "axis", schema->axes, sizeof schema->axes[0], rank, false);
    for (int axis = 0; axis < rank && rc == ARRAYDB_OK; axis++) {
        rc = schema_check_axis(w, &schema->axes[axis], axis);
    }
    if (rc == ARRAYDB_OK) rc = schema_check_storage(w, schema);
    if (rc == ARRAYDB_OK) rc = schema_check_fields(w, schema);
    if (rc == ARRAYDB_OK) rc = schema_check_attributes(w, schema);
    scratch_restore(w, mark);
    return rc;
}

/* ---- To bytes ---- */

static void schema_put_number(worker *w, buffer *out, uint64_t value) {
    uint8_t bytes[BYTES_VARINT_MAX];
    buffer_append(w, out, bytes, bytes_store_varint(bytes, value));
}

static void schema_put_text(worker *w, buffer *out, const char *text) {
    schema_put_number(w, out, text ? strlen(text) + 1 : 0);
    if (text) buffer_append(w, out, text, strlen(text));
}

static void schema_put_axis(worker *w, buffer *out, const arraydb_axis *axis) {
    schema_put_text(w, out, axis->name);
    schema_put_number(w, out, (uint64_t)axis->open);
    schema_put_number(w, out, axis->coordinates);
    buffer_append(w, out, &axis->origin, sizeof axis->origin);
    buffer_append(w, out, &axis->step, sizeof axis->step);
    schema_put_number(w, out, axis->role);
    schema_put_text(w, out, axis->units);
    schema_put_text(w, out, axis->calendar);
    schema_put_number(w, out, (uint64_t)axis->tile);
    schema_put_number(w, out, (uint64_t)axis->block);
    schema_put_number(w, out, (uint64_t)axis->cut_step);
    schema_put_number(w, out, (uint64_t)axis->cut_count);
    buffer_append(w, out, axis->cuts, (size_t)axis->cut_count * sizeof *axis->cuts);
}

static void schema_put_region(worker *w, buffer *out, const arraydb_region *region) {
    schema_put_number(w, out, region->codec);
    for (int axis = 0; axis < region->box.rank; axis++) {
        schema_put_number(w, out, bytes_zigzag(region->box.lo[axis]));
        schema_put_number(w, out, bytes_zigzag(region->box.hi[axis]));
    }
}

int schema_encode(worker *w, const arraydb_schema *schema, buffer *out) {
    schema_put_number(w, out, (uint64_t)schema->domain.rank);
    schema_put_number(w, out, (uint64_t)schema->field_count);
    schema_put_number(w, out, (uint64_t)schema->attribute_count);
    schema_put_number(w, out, (uint64_t)schema->region_count);
    schema_put_number(w, out, schema->codec);
    schema_put_number(w, out, schema->pyramid_axes);
    for (int i = 0; i < schema->region_count; i++) {
        schema_put_region(w, out, &schema->regions[i]);
    }
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        schema_put_axis(w, out, &schema->axes[axis]);
    }
    for (int i = 0; i < schema->field_count; i++) {
        const arraydb_field *field = &schema->fields[i];
        schema_put_text(w, out, field->name);
        schema_put_number(w, out, field->type);
        buffer_append(w, out, &field->scale, sizeof field->scale);
        buffer_append(w, out, &field->offset, sizeof field->offset);
    }
    for (int i = 0; i < schema->attribute_count; i++) {
        const arraydb_attribute *attribute = &schema->attributes[i];
        schema_put_text(w, out, attribute->name);
        schema_put_number(w, out, attribute->type);
        schema_put_number(w, out, attribute->count);
        buffer_append(w, out, attribute->value, (size_t)schema_attribute_size(attribute));
    }
    return buffer_status(out);
}

/* ---- From bytes ---- */

/* Texts and values move to `room`. Each takes at most as many bytes there as it had in the input,
 * where a length stood for its terminating zero, and a value may need padding too. */
typedef struct schema_parser {
    bytes_reader in;
    uint8_t *room;
} schema_parser;

static int schema_take_small(schema_parser *p) {
    uint64_t value = bytes_read_varint(&p->in);
    if (value <= INT32_MAX) return (int)value;
    p->in.failed = true;
    return 0;
}

static double schema_take_double(schema_parser *p) {
    return (number){.u = bytes_read(&p->in, sizeof(double))}.f;
}

static const void *schema_take_bytes(schema_parser *p, uint64_t size) {
    const uint8_t *bytes = bytes_take(&p->in, size);
    if (p->in.failed) return NULL;
    uint8_t *copy = memcpy(p->room, bytes, (size_t)size);
    p->room += size + 1;
    return copy;
}

static const void *schema_take_numbers(schema_parser *p, uint64_t size) {
    p->room += -(uintptr_t)p->room % sizeof(number);
    return schema_take_bytes(p, size);
}

static const char *schema_take_text(schema_parser *p) {
    uint64_t size = bytes_read_varint(&p->in);
    return size ? schema_take_bytes(p, size - 1) : NULL;
}

static void schema_take_axis(schema_parser *p, arraydb_axis *axis) {
    axis->name = schema_take_text(p);
    axis->open = schema_take_small(p);
    axis->coordinates = (arraydb_coordinates)schema_take_small(p);
    axis->origin = schema_take_double(p);
    axis->step = schema_take_double(p);
    axis->role = (arraydb_role)schema_take_small(p);
    axis->units = schema_take_text(p);
    axis->calendar = schema_take_text(p);
    axis->tile = schema_take_small(p);
    axis->block = schema_take_small(p);
    axis->cut_step = (int64_t)bytes_read_varint(&p->in);
    axis->cut_count = schema_take_small(p);
    if (axis->cut_count > 0) {
        axis->cuts = schema_take_numbers(p, (uint64_t)axis->cut_count * sizeof *axis->cuts);
    }
}

static void schema_take_region(schema_parser *p, int rank, arraydb_region *region) {
    region->codec = (arraydb_codec)schema_take_small(p);
    region->box.rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        region->box.lo[axis] = bytes_unzigzag(bytes_read_varint(&p->in));
        region->box.hi[axis] = bytes_unzigzag(bytes_read_varint(&p->in));
    }
}

static void schema_take_field(schema_parser *p, arraydb_field *field) {
    field->name = schema_take_text(p);
    field->type = (arraydb_type)schema_take_small(p);
    field->scale = schema_take_double(p);
    field->offset = schema_take_double(p);
}

static void schema_take_attribute(schema_parser *p, arraydb_attribute *attribute) {
    attribute->name = schema_take_text(p);
    attribute->type = (arraydb_type)schema_take_small(p);
    attribute->count = (size_t)schema_take_small(p);
    attribute->value = schema_take_numbers(p, schema_attribute_size(attribute));
}

int schema_decode(worker *w, span bytes, arraydb_schema **out) {
    schema_parser p = {.in = {bytes.bytes, bytes.size, false}};
    *out = NULL;
    int rank = schema_take_small(&p);
    int field_count = schema_take_small(&p);
    int attribute_count = schema_take_small(&p);
    int region_count = schema_take_small(&p);
    if (rank > ARRAYDB_MAX_RANK || region_count > ARRAYDB_MAX_REGIONS ||
        field_count > ARRAYDB_MAX_FIELDS || attribute_count > SCHEMA_MAX_ATTRIBUTES) {
        return worker_fail(w, ARRAYDB_CORRUPT, "the schema is damaged");
    }
    size_t lists = (size_t)region_count * sizeof(arraydb_region) + (size_t)rank * sizeof(number) +
                   (size_t)field_count * sizeof(arraydb_field) +
                   (size_t)attribute_count * (sizeof(arraydb_attribute) + sizeof(number));
    arraydb_schema *schema = memory_allocate_zeroed(w, sizeof *schema + lists + bytes.size);
    if (!schema) return ARRAYDB_NOMEM;
    arraydb_region *regions = (arraydb_region *)(schema + 1);
    arraydb_field *fields = (arraydb_field *)(regions + region_count);
    arraydb_attribute *attributes = (arraydb_attribute *)(fields + field_count);
    p.room = (uint8_t *)(attributes + attribute_count);
    schema->domain.rank = rank;
    schema->field_count = field_count;
    schema->fields = fields;
    schema->attribute_count = attribute_count;
    schema->attributes = attributes;
    schema->region_count = region_count;
    schema->regions = regions;
    schema->codec = (arraydb_codec)schema_take_small(&p);
    schema->pyramid_axes = (unsigned)schema_take_small(&p);
    for (int i = 0; i < region_count; i++) {
        schema_take_region(&p, rank, &regions[i]);
    }
    for (int axis = 0; axis < rank; axis++) {
        schema_take_axis(&p, &schema->axes[axis]);
    }
    for (int i = 0; i < field_count; i++) {
        schema_take_field(&p, &fields[i]);
    }
    for (int i = 0; i < attribute_count; i++) {
        schema_take_attribute(&p, &attributes[i]);
    }
    int rc = p.in.failed || p.in.left > 0 ? ARRAYDB_CORRUPT : schema_check(w, schema);
    if (rc == ARRAYDB_OK) {
        *out = schema;
        return ARRAYDB_OK;
    }
    memory_free(w, schema);
    return rc == ARRAYDB_NOMEM ? rc : worker_fail(w, ARRAYDB_CORRUPT, "the schema is damaged");
}

void schema_remove_attribute(arraydb_schema *schema, const char *name) {
    arraydb_attribute *found = (arraydb_attribute *)schema_attribute(schema, name);
    if (!found) return;
    size_t after = (size_t)(schema->attributes + --schema->attribute_count - found);
    memmove(found, found + 1, after * sizeof *found);
}
