/* row_builder.c: collects rows in columns.
 *
 * B1. A column's `nulls`, and a geometry's `z`, are empty until the first row that needs them, and
 *     from then on have an entry for each row.
 * B2. A geometry column is coordinates as long as it has no `offsets`. */
#include "row.h"

#include "../base/bytes.h"

#define ROW_WKB_Z 0x80000000U
#define ROW_WKB_SRID 0x20000000U

typedef struct row_pile {
    size_t count;
    bool was_used; /* before a clear; wide tables have many that never are */
    buffer values;
    buffer nulls;
    buffer offsets;
    buffer x;
    buffer y;
    buffer z;
} row_pile;

#define ROW_PILE_BUFFERS(p) \
    { &(p)->values, &(p)->nulls, &(p)->offsets, &(p)->x, &(p)->y, &(p)->z }

struct row_builder {
    const arraydb_table *table;
    row_pile *piles;
    arraydb_values *columns;
    int column_count;
    buffer ids;
};

static void row_builder_free(worker *w, void *object) {
    row_builder *b = object;
    for (int c = 0; c < b->column_count; c++) {
        if (b->piles[c].count == 0 && !b->piles[c].was_used) continue;
        buffer *buffers[] = ROW_PILE_BUFFERS(&b->piles[c]);
        for (size_t i = 0; i < BASE_COUNT(buffers); i++) {
            if (buffers[i]->bytes) buffer_free(w, buffers[i]);
        }
    }
    buffer_free(w, &b->ids);
}

int row_builder_new(worker *w, arena *a, const arraydb_table *table, row_builder **out) {
    size_t count = (size_t)table->column_count;
    *out = NULL;
    row_builder *b = arena_allocate(w, a, sizeof *b);
    row_pile *piles = arena_allocate(w, a, count * sizeof *piles);
    arraydb_values *columns = arena_allocate(w, a, count * sizeof *columns);
    if (!b || !piles || !columns) return ARRAYDB_NOMEM;
    *b = (row_builder){table, piles, columns, table->column_count, {0}};
    int rc = arena_defer(w, a, row_builder_free, b);
    if (rc == ARRAYDB_OK) *out = b;
    return rc;
}

/* ---- One value ---- */

/* buffer_extend() without a call, where there is room. */
static inline void *row_room(worker *w, buffer *b, size_t size) {
    if (size >= b->capacity - b->size) return buffer_extend(w, b, size);
    b->size += size;
    return b->bytes + b->size - size;
}

static inline void row_push(worker *w, buffer *b, const void *bytes, size_t size) {
    void *end = row_room(w, b, size);
    if (end && size > 0) memcpy(end, bytes, size);
}

/* Gives `nulls` an entry for each row so far. */
static void row_pile_pad_nulls(worker *w, row_pile *p) {
    size_t missing = p->count - p->nulls.size;
    void *end = row_room(w, &p->nulls, missing);
    if (end) memset(end, 0, missing);
}

static inline void row_pile_count(worker *w, row_pile *p, bool is_null) {
    p->count++;
    if (!is_null && p->nulls.size == 0) return;
    row_pile_pad_nulls(w, p);
    if (p->nulls.size == p->count) p->nulls.bytes[p->count - 1] = is_null;
}

static void row_pile_add_bytes(worker *w, row_pile *p, span bytes) {
    uint64_t end = 0;
    if (p->offsets.size == 0) row_push(w, &p->offsets, &end, sizeof end);
    row_push(w, &p->values, bytes.bytes, bytes.size);
    end = p->values.size;
    row_push(w, &p->offsets, &end, sizeof end);
}

static inline void row_pile_add_coordinates(worker *w, row_pile *p, double x, double y, double z) {
    row_push(w, &p->x, &x, sizeof x);
    row_push(w, &p->y, &y, sizeof y);
    if (isnan(z) && p->z.size == 0) return;
    double none = NAN;
    for (size_t i = p->z.size / sizeof z; i < p->count; i++) {
        row_push(w, &p->z, &none, sizeof none);
    }
    row_push(w, &p->z, &z, sizeof z);
}

static bool row_pile_failed(const row_pile *p) {
    const buffer *buffers[] = ROW_PILE_BUFFERS(p);
    bool failed = false;
    for (size_t i = 0; i < BASE_COUNT(buffers); i++) {
        failed |= buffers[i]->failed;
    }
    return failed;
}

static arraydb_values row_pile_values(const row_pile *p) {
    arraydb_values out = {0};
    if (p->count == 0) return out;
    if (p->nulls.size > 0) out.nulls = p->nulls.bytes;
    if (p->x.size == 0) out.values = p->values.bytes;
    if (p->offsets.size > 0) out.offsets = (const void *)p->offsets.bytes;
    if (p->x.size > 0) out.x = (const void *)p->x.bytes;
    if (p->y.size > 0) out.y = (const void *)p->y.bytes;
    if (p->z.size > 0) out.z = (const void *)p->z.bytes;
    return out;
}

static void row_rewrite_points(worker *w, row_builder *b, int column) {
    row_pile *p = &b->piles[column];
    arraydb_values points = row_pile_values(p);
    size_t count = row_pile_failed(p) ? 0 : p->count;
    for (size_t i = 0; i < count; i++) {
        row_value value;
        row_get(b->table, column, &points, i, &value);
        row_pile_add_bytes(w, p, value.bytes);
    }
    p->x.size = 0;
    p->y.size = 0;
    p->z.size = 0;
}

bool row_plain_point(span wkb, int srid, double xyz[3]) {
    bytes_reader reader = {wkb.bytes, wkb.size, false};
    if (bytes_read(&reader, 1) != 1) return false;
    uint64_t kind = bytes_read(&reader, 4);
    if ((kind & ~(ROW_WKB_Z | ROW_WKB_SRID)) != ARRAYDB_POINT) return false;
    if ((kind & ROW_WKB_SRID) && bytes_read(&reader, 4) != (uint32_t)srid) return false;
    bool has_z = kind & ROW_WKB_Z;
    if (reader.left != (has_z ? 3 : 2) * sizeof *xyz) return false;
    memcpy(xyz, reader.at, 2 * sizeof *xyz);
    xyz[2] = NAN;
    if (has_z) memcpy(&xyz[2], reader.at + 2 * sizeof *xyz, sizeof *xyz);
    if (isnan(xyz[0]) && isnan(xyz[1])) {
        if (has_z) xyz[2] = 0; /* NaN would say that it has none */
        return true;
    }
    return isfinite(xyz[0]) && isfinite(xyz[1]) && (!has_z || isfinite(xyz[2]));
}

void row_add(worker *w, row_builder *b, int column, const row_value *value) {
    row_pile *p = &b->piles[column];
    arraydb_type declared = b->table->columns[column].type;
    arraydb_type type = row_number_type(declared);
    double xyz[3] = {NAN, NAN, NAN};
    if (type != ARRAYDB_NULL) {
        number n = value->is_null ? (number){0} : value->number;
        if (value->is_null && type_is_float(type)) n.f = NAN;
        if (type_size(type) == sizeof n) {
            row_push(w, &p->values, &n, sizeof n);
        } else {
            void *end = row_room(w, &p->values, type_size(type));
            if (end) number_store(type, n, end);
        }
    } else if (declared == ARRAYDB_GEOMETRY && p->offsets.size == 0 &&
               (value->is_null || row_plain_point(value->bytes, b->table->srid, xyz))) {
        row_pile_add_coordinates(w, p, xyz[0], xyz[1], xyz[2]);
    } else {
        if (p->x.size > 0) row_rewrite_points(w, b, column);
        row_pile_add_bytes(w, p, value->is_null ? (span){0} : value->bytes);
    }
    row_pile_count(w, p, value->is_null);
}

/* ---- Many values ---- */

static inline void row_gather_sized(uint8_t *restrict to, const uint8_t *from, size_t size,
                                    const uint32_t *picks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        memcpy(to + i * size, from + picks[i] * size, size);
    }
}

static void row_gather(worker *w, buffer *b, const void *from, size_t size, const uint32_t *picks,
                       size_t count) {
    uint8_t *to = row_room(w, b, size * count);
    if (!to) return;
    if (!picks) {
        memcpy(to, from, size * count);
    } else if (size == 8) {
        row_gather_sized(to, from, 8, picks, count);
    } else if (size == 4) {
        row_gather_sized(to, from, 4, picks, count);
    } else if (size == 2) {
        row_gather_sized(to, from, 2, picks, count);
    } else {
        row_gather_sized(to, from, 1, picks, count);
    }
}

/* Adds values of one size all at once, if the column and the pile have the same form. */
static bool row_pile_gather(worker *w, row_pile *p, arraydb_type type, const arraydb_values *values,
                            const uint32_t *picks, size_t count) {
    if (type != ARRAYDB_NULL && values->values) {
        row_gather(w, &p->values, values->values, type_size(type), picks, count);
    } else if (values->x && !values->z && p->z.size == 0 && p->offsets.size == 0) {
        row_gather(w, &p->x, values->x, sizeof(double), picks, count);
        row_gather(w, &p->y, values->y, sizeof(double), picks, count);
    } else {
        return false;
    }
    if (values->nulls) {
        row_pile_pad_nulls(w, p);
        row_gather(w, &p->nulls, values->nulls, 1, picks, count);
    }
    p->count += count;
    if (p->nulls.size > 0) row_pile_pad_nulls(w, p);
    return true;
}

/* The same for the first rows of text, blobs or WKB, none of which is null. */
static void row_pile_append(worker *w, row_pile *p, const arraydb_values *values, size_t count) {
    const uint64_t *from = values->offsets;
    uint64_t shift = p->values.size - from[0];
    if (p->offsets.size == 0) row_push(w, &p->offsets, &(uint64_t){0}, sizeof shift);
    row_push(w, &p->values, (const uint8_t *)values->values + from[0],
             (size_t)(from[count] - from[0]));
    uint64_t *to = row_room(w, &p->offsets, count * sizeof *to);
    for (size_t i = 0; to && i < count; i++) {
        to[i] = from[i + 1] + shift;
    }
    p->count += count;
    if (p->nulls.size > 0) row_pile_pad_nulls(w, p);
}

void row_add_picked(worker *w, row_builder *b, int column, const arraydb_values *values,
                    const uint32_t *picks, size_t count) {
    arraydb_type type = row_number_type(b->table->columns[column].type);
    row_pile *p = &b->piles[column];
    if (count == 0 || row_pile_gather(w, p, type, values, picks, count)) return;
    bool is_bytes = b->table->columns[column].type != ARRAYDB_GEOMETRY || p->offsets.size > 0;
    if (is_bytes && !picks && values->offsets && values->values && !values->nulls && !values->x) {
        row_pile_append(w, p, values, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        row_value value;
        row_get(b->table, column, values, picks ? picks[i] : i, &value);
        row_add(w, b, column, &value);
    }
}

void row_add_ids(worker *w, row_builder *b, const int64_t *ids, const uint32_t *picks,
                 size_t count) {
    if (count > 0) row_gather(w, &b->ids, ids, sizeof *ids, picks, count);
}

/* ---- The rows ---- */

static void row_reserve(worker *w, buffer *b, double times) {
    size_t size = b->size;
    uint64_t wanted = (uint64_t)((double)size * times);
    if (wanted > b->capacity && buffer_extend(w, b, wanted - size)) b->size = size;
}

void row_builder_reserve(worker *w, row_builder *b, double times) {
    row_reserve(w, &b->ids, times);
    for (int c = 0; c < b->column_count; c++) {
        buffer *buffers[] = ROW_PILE_BUFFERS(&b->piles[c]);
        for (size_t i = 0; i < BASE_COUNT(buffers); i++) {
            row_reserve(w, buffers[i], times);
        }
    }
}

size_t row_builder_size(const row_builder *b) {
    size_t size = b->ids.size;
    for (int c = 0; c < b->column_count; c++) {
        if (b->piles[c].count == 0) continue;
        const buffer *buffers[] = ROW_PILE_BUFFERS(&b->piles[c]);
        for (size_t i = 0; i < BASE_COUNT(buffers); i++) {
            size += buffers[i]->size;
        }
    }
    return size;
}

int row_builder_rows(worker *w, row_builder *b, arraydb_rows *out) {
    bool failed = b->ids.failed;
    *out = (arraydb_rows){.count = b->ids.size / sizeof *out->ids, .columns = b->columns};
    if (out->count > 0) out->ids = (const void *)b->ids.bytes;
    for (int c = 0; c < b->column_count; c++) {
        if (b->piles[c].count == 0 && !b->piles[c].was_used) continue;
        failed |= row_pile_failed(&b->piles[c]);
        b->columns[c] = row_pile_values(&b->piles[c]);
        out->count = BASE_MAX(out->count, b->piles[c].count);
    }
    if (!failed) return ARRAYDB_OK;
    *out = (arraydb_rows){0};
    return worker_fail(w, ARRAYDB_NOMEM, "out of memory for rows");
}

void row_builder_clear(row_builder *b) {
    for (int c = 0; c < b->column_count; c++) {
        if (b->piles[c].count == 0) continue;
        b->piles[c].was_used = true;
        buffer *buffers[] = ROW_PILE_BUFFERS(&b->piles[c]);
        for (size_t i = 0; i < BASE_COUNT(buffers); i++) {
            buffers[i]->size = 0;
        }
        b->piles[c].count = 0;
    }
    b->ids.size = 0;
}
