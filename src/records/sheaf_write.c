/* sheaf_write.c: rows to blocks. */
#include "sheaf.h"

#include "piece.h"

/* Values that are longer than this on average get a piece for each group. */
#define SHEAF_LONG_VALUE 64

int sheaf_put_link(worker *w, store_txn *txn, span key, const sheaf_link *link) {
    uint64_t numbers[] = {link->extent.offset, link->extent.size, link->extent.birth, link->size,
                          link->head_size,     link->count,       link->memory};
    uint8_t value[24 + BASE_COUNT(numbers) * BYTES_VARINT_MAX];
    bytes_store32(value, link->checksum);
    bytes_store32(value + 4, link->head_checksum);
    bytes_store64(value + 8, link->least_key.high);
    bytes_store64(value + 16, link->least_key.low);
    size_t size = 24;
    for (size_t i = 0; i < BASE_COUNT(numbers); i++) {
        size += bytes_store_varint(value + size, numbers[i]);
    }
    return store_put(w, txn, key, (span){value, size});
}

int sheaf_write(worker *w, store_txn *txn, span bytes, store_lifetime lifetime, sheaf_link *links,
                size_t count) {
    store_extent rest;
    int rc = store_write_extent(w, txn, bytes, lifetime, &rest);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        links[i].extent = rest;
        if (i + 1 < count) links[i].extent.size = links[i].size;
        rest.offset += links[i].size;
        rest.size -= links[i].size;
        store_expect_put(txn, sizeof(ledger_key), sizeof *links);
    }
    return rc;
}

/* ---- Gathering ---- */

typedef struct sheaf_picks {
    const uint32_t *rows;
    size_t count;
    const uint8_t *nulls; /* of the picked rows, in the column at hand */
} sheaf_picks;

#define SHEAF_GATHER(T)                               \
    for (size_t i = 0; i < p->count; i++) {           \
        ((T *)to)[i] = ((const T *)from)[p->rows[i]]; \
    }

static const void *sheaf_gather_numbers(worker *w, arraydb_type type, const void *from,
                                        const sheaf_picks *p) {
    size_t size = type_size(type);
    void *to = scratch_allocate(w, size * p->count);
    if (!to) return NULL;
    if (type == ARRAYDB_BOOL) {
        for (size_t i = 0; i < p->count; i++) {
            ((uint8_t *)to)[i] = ((const uint8_t *)from)[p->rows[i]] != 0;
        }
    } else if (size == 1) {
        SHEAF_GATHER(uint8_t)
    } else if (size == 2) {
        SHEAF_GATHER(uint16_t)
    } else if (size == 4) {
        SHEAF_GATHER(uint32_t)
    } else {
        SHEAF_GATHER(uint64_t)
    }
    number none = type_is_float(type) ? (number){.f = NAN} : (number){0};
    for (size_t i = 0; p->nulls && i < p->count; i++) {
        if (p->nulls[i]) number_store(type, none, (uint8_t *)to + i * size);
    }
    return to;
}

static int sheaf_gather_bytes(worker *w, const arraydb_values *from, const sheaf_picks *p,
                              arraydb_values *out) {
    uint64_t *offsets = scratch_allocate(w, (p->count + 1) * sizeof *offsets);
    if (!offsets) return ARRAYDB_NOMEM;
    offsets[0] = 0;
    for (size_t i = 0; i < p->count; i++) {
        const uint64_t *own = &from->offsets[p->rows[i]];
        offsets[i + 1] = offsets[i] + (p->nulls && p->nulls[i] ? 0 : own[1] - own[0]);
    }
    uint8_t *bytes = scratch_allocate(w, offsets[p->count]);
    if (!bytes) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < p->count; i++) {
        size_t size = (size_t)(offsets[i + 1] - offsets[i]);
        if (size == 0) continue;
        memcpy(bytes + offsets[i], (const uint8_t *)from->values + from->offsets[p->rows[i]], size);
    }
    out->values = bytes;
    out->offsets = offsets;
    return ARRAYDB_OK;
}

static int sheaf_gather_column(worker *w, arraydb_type declared, const arraydb_values *from,
                               sheaf_picks p, arraydb_values *out) {
    arraydb_type type = row_number_type(declared);
    if (from->nulls) {
        p.nulls = sheaf_gather_numbers(w, ARRAYDB_BOOL, from->nulls, &p);
        if (!p.nulls) return ARRAYDB_NOMEM;
        if (!memchr(p.nulls, 1, p.count)) p.nulls = NULL;
    }
    *out = (arraydb_values){.nulls = type_is_float(type) ? NULL : p.nulls};
    if (type != ARRAYDB_NULL) {
        out->values = sheaf_gather_numbers(w, type, from->values, &p);
        return out->values ? ARRAYDB_OK : ARRAYDB_NOMEM;
    }
    if (!from->x) return sheaf_gather_bytes(w, from, &p, out);
    out->x = sheaf_gather_numbers(w, ARRAYDB_FLOAT64, from->x, &p);
    out->y = sheaf_gather_numbers(w, ARRAYDB_FLOAT64, from->y, &p);
    if (from->z) out->z = sheaf_gather_numbers(w, ARRAYDB_FLOAT64, from->z, &p);
    return out->x && out->y && (out->z || !from->z) ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static const geo_box *sheaf_gather_boxes(worker *w, const geo_box *from, const sheaf_picks *p) {
    geo_box *to = scratch_allocate(w, p->count * sizeof *to);
    if (!to) return NULL;
    SHEAF_GATHER(geo_box)
    return to;
}

#undef SHEAF_GATHER

/* Copies rows into the form that reading gives: a null is a 1, with NaN or no bytes under it. It
 * replaces any *boxes by theirs. */
static int sheaf_gather(worker *w, const ledger *t, const arraydb_rows *rows, const uint32_t *picks,
                        size_t count, arraydb_rows *out, const geo_box **boxes) {
    sheaf_picks p = {picks, count, NULL};
    arraydb_values *columns = scratch_allocate(w, (size_t)t->table.column_count * sizeof *columns);
    *out =
        (arraydb_rows){count, columns, sheaf_gather_numbers(w, ARRAYDB_INT64, rows->ids, &p), NULL};
    int rc = columns && out->ids ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (int c = 0; c < t->table.column_count && rc == ARRAYDB_OK; c++) {
        rc = sheaf_gather_column(w, t->table.columns[c].type, &rows->columns[c], p, &columns[c]);
    }
    if (rc != ARRAYDB_OK || !*boxes) return rc;
    *boxes = sheaf_gather_boxes(w, *boxes, &p);
    return *boxes ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* ---- Encoding ---- */

typedef struct sheaf_encoder {
    size_t count;
    buffer *out;
    buffer head;
    uint64_t memory;
    /* Points are encoded first, since their sketches go with the rowids. */
    buffer points;
    buffer sketches;
    size_t point_ends[SHEAF_MOST_PIECES + 1];
    size_t sketch_ends[SHEAF_MOST_PIECES + 1];
} sheaf_encoder;

static piece_lanes sheaf_lanes_of(arraydb_type type, const arraydb_values *v) {
    uint8_t *nulls = (uint8_t *)v->nulls;
    if (!v->x) return (piece_lanes){type, 1, {(uint8_t *)v->values}, nulls};
    return (piece_lanes){
        ARRAYDB_FLOAT64, v->z ? 3 : 2, {(uint8_t *)v->x, (uint8_t *)v->y, (uint8_t *)v->z}, nulls};
}

static int sheaf_encode_points(worker *w, sheaf_encoder *e, const arraydb_values *g,
                               bool may_sketch) {
    piece_lanes lanes = sheaf_lanes_of(ARRAYDB_NULL, g);
    uint16_t sketched = 0;
    int rc = ARRAYDB_OK;
    for (size_t i = 0, first = 0; first < e->count && rc == ARRAYDB_OK; i++, first += PIECE_ROWS) {
        rc = piece_put_lanes(w, &lanes, first, BASE_MIN(PIECE_ROWS, e->count - first), &e->points,
                             may_sketch ? &e->sketches : NULL);
        e->point_ends[i + 1] = e->points.size;
        e->sketch_ends[i + 1] = e->sketches.size;
        if (e->sketches.size > e->sketch_ends[i]) sketched |= (uint16_t)(1U << i);
    }
    ledger_put_varint(w, &e->head, lanes.count);
    buffer_append(w, &e->head, &sketched, sizeof sketched);
    return rc == ARRAYDB_OK ? buffer_status(&e->points) : rc;
}

static void sheaf_copy_piece(worker *w, const buffer *from, const size_t *ends, buffer *out) {
    if (ends[1] > ends[0]) buffer_append(w, out, from->bytes + ends[0], ends[1] - ends[0]);
}

static int sheaf_encode_column(worker *w, sheaf_encoder *e, arraydb_type type,
                               const arraydb_values *v, const geo_box *boxes, bool is_ids) {
    piece_lanes lanes = sheaf_lanes_of(type, v);
    uint64_t size = v->offsets ? v->offsets[e->count] : 0;
    size_t rows = size > e->count * SHEAF_LONG_VALUE ? ROW_GROUP : PIECE_ROWS;
    e->memory += size + e->count * (v->offsets ? sizeof size : lanes.count * type_size(lanes.type));
    ledger_put_varint(w, &e->head, rows / ROW_GROUP);
    for (size_t first = 0; first < e->count; first += rows) {
        size_t count = BASE_MIN(rows, e->count - first);
        size_t start = e->out->size;
        int rc = boxes ? piece_put_boxes(w, boxes + first, count, e->out) : ARRAYDB_OK;
        if (rc != ARRAYDB_OK) return rc;
        if (v->x) {
            sheaf_copy_piece(w, &e->points, &e->point_ends[first / rows], e->out);
        } else if (v->offsets) {
            rc = piece_put_bytes(w, v, first, count, e->out);
        } else {
            rc = piece_put_lanes(w, &lanes, first, count, e->out, NULL);
        }
        if (is_ids) sheaf_copy_piece(w, &e->sketches, &e->sketch_ends[first / rows], e->out);
        if (rc == ARRAYDB_OK) rc = buffer_status(e->out);
        if (rc != ARRAYDB_OK) return rc;
        uint32_t checksum = store_checksum(w, e->out->bytes + start, e->out->size - start);
        buffer_append(w, &e->head, &checksum, sizeof checksum);
        ledger_put_varint(w, &e->head, e->out->size - start);
    }
    return ARRAYDB_OK;
}

static int sheaf_encode_rows(worker *w, const ledger *t, sheaf_encoder *e, const arraydb_rows *rows,
                             const geo_box *boxes, bounds *entry) {
    const arraydb_values *g = &rows->columns[t->geometry];
    if (!g->x) ledger_put_varint(w, &e->head, SHEAF_WKB);
    int rc = g->x ? sheaf_encode_points(w, e, g, entry != NULL) : ARRAYDB_OK;
    arraydb_values ids = {.values = rows->ids};
    if (rc == ARRAYDB_OK) rc = sheaf_encode_column(w, e, ARRAYDB_INT64, &ids, NULL, true);
    for (int c = 0; c < t->table.column_count && rc == ARRAYDB_OK; c++) {
        rc = sheaf_encode_column(w, e, row_number_type(t->table.columns[c].type), &rows->columns[c],
                                 c == t->geometry ? boxes : NULL, false);
    }
    if (rc != ARRAYDB_OK) return rc;
    geo_box groups[SHEAF_GROUPS] = {0};
    if (entry) bounds_of_rows(t, rows, boxes, entry, groups);
    rc = piece_put_boxes(w, groups, (rows->count + ROW_GROUP - 1) / ROW_GROUP, &e->head);
    if (rc != ARRAYDB_OK) return rc;
    buffer_append(w, e->out, e->head.bytes, e->head.size);
    return buffer_status(e->out);
}

int sheaf_encode(worker *w, const ledger *t, const arraydb_rows *rows, const geo_box *boxes,
                 const uint32_t *picks, size_t count, buffer *out, sheaf_link *link,
                 bounds *entry) {
    scratch_mark mark = scratch_save(w);
    size_t start = out->size;
    sheaf_encoder e = {.count = count, .out = out};
    arraydb_rows own;
    int rc = sheaf_gather(w, t, rows, picks, count, &own, &boxes);
    if (rc == ARRAYDB_OK) rc = sheaf_encode_rows(w, t, &e, &own, boxes, entry);
    if (rc == ARRAYDB_OK) {
        *link = (sheaf_link){.size = (uint32_t)(out->size - start),
                             .head_size = (uint32_t)e.head.size,
                             .checksum = store_checksum(w, out->bytes + start, out->size - start),
                             .head_checksum = store_checksum(w, e.head.bytes, e.head.size),
                             .count = (uint32_t)count,
                             .memory = (uint32_t)e.memory};
    }
    buffer_free(w, &e.head);
    buffer_free(w, &e.points);
    buffer_free(w, &e.sketches);
    scratch_restore(w, mark);
    return rc;
}
