/* tile.c: the bytes of a tile's key and value. doc/format-arrays.md lays them out. */
#include "tile.h"

enum { /* flags of a tile */
    TILE_HAS_SUM = 1
};

void tile_add_context(worker *w, const stored_field *field, const box *cells) {
    box inside;
    if (!box_intersect(cells, &field->base.domain, &inside)) inside = *cells;
    if (field->number >= TILE_COORDINATES) {
        worker_add_context(w, "array '%s', coordinates %s of axis %d", field->array_name,
                           box_format(&inside).text, field->number - TILE_COORDINATES);
    } else if (field->layer > 0) {
        worker_add_context(w, "array '%s', cells %s of layer %d in the pyramid of field %d",
                           field->array_name, box_format(&inside).text, field->layer,
                           field->number);
    } else if (field->number > 0) {
        worker_add_context(w, "array '%s', cells %s of field %d", field->array_name,
                           box_format(&inside).text, field->number);
    } else {
        worker_add_context(w, "array '%s', cells %s", field->array_name, box_format(&inside).text);
    }
}

span tile_make_key(const stored_field *field, const int64_t *index, tile_key *key) {
    size_t size = 0;
    key->bytes[size++] = KEY_TILE;
    size += key_store_number(key->bytes + size, field->array_id);
    size += key_store_number(key->bytes + size, (uint64_t)field->number);
    key->bytes[size++] = (uint8_t)field->layer;
    if (index) size += zorder_encode(field->base.domain.rank, index, key->bytes + size);
    return (span){key->bytes, size};
}

/* ---- Writing ---- */

static void tile_put_number(worker *w, uint64_t number, buffer *value) {
    uint8_t bytes[BYTES_VARINT_MAX];
    buffer_append(w, value, bytes, bytes_store_varint(bytes, number));
}

static void tile_put_cell(worker *w, arraydb_type type, number cell, buffer *value) {
    uint8_t bytes[sizeof cell];
    number_store(type, cell, bytes);
    buffer_append(w, value, bytes, type_size(type));
}

void tile_put_head(worker *w, arraydb_type type, const summary *s, bool has_sum, int run_count,
                   buffer *value) {
    tile_put_number(w, has_sum ? TILE_HAS_SUM : 0, value);
    tile_put_number(w, s->count, value);
    tile_put_cell(w, type, s->min, value);
    tile_put_cell(w, type, s->max, value);
    if (has_sum && type_is_float(type)) {
        buffer_append(w, value, &s->sum.real, sizeof s->sum.real);
    } else if (has_sum) {
        int64_t low = (int64_t)s->sum.integer.low;
        tile_put_number(w, bytes_zigzag(low), value);
        tile_put_number(w, bytes_zigzag((int64_t)((uint64_t)s->sum.integer.high + (low < 0))),
                        value);
    }
    tile_put_number(w, (uint64_t)run_count, value);
}

void tile_put_run(worker *w, const box *frame, const box *cells, span directory, buffer *value) {
    for (int axis = 0; axis < frame->rank; axis++) {
        tile_put_number(w, (uint64_t)(cells->lo[axis] - frame->lo[axis]), value);
        tile_put_number(w, (uint64_t)(cells->hi[axis] - cells->lo[axis]), value);
    }
    tile_put_number(w, directory.size, value);
    buffer_append(w, value, directory.bytes, directory.size);
}

void tile_put_extent(worker *w, store_extent extent, buffer *value) {
    tile_put_number(w, extent.offset, value);
    tile_put_number(w, extent.size, value);
    tile_put_number(w, extent.birth, value);
}

void tile_put_inline(worker *w, span bytes, buffer *value) {
    tile_put_number(w, 0, value);
    tile_put_number(w, bytes.size, value);
    buffer_append(w, value, bytes.bytes, bytes.size);
}

/* ---- Parsing ---- */

static number tile_take_cell(bytes_reader *in, arraydb_type type) {
    const uint8_t *bytes = bytes_take(in, type_size(type));
    return bytes ? number_load(type, bytes) : (number){0};
}

static void tile_take_summary(bytes_reader *in, arraydb_type type, tile *out) {
    uint64_t flags = bytes_read_varint(in);
    if (flags > TILE_HAS_SUM) in->failed = true;
    out->has_sum = flags == TILE_HAS_SUM;
    out->summary.count = bytes_read_varint(in);
    out->summary.min = tile_take_cell(in, type);
    out->summary.max = tile_take_cell(in, type);
    if (out->has_sum && type_is_float(type)) {
        out->summary.sum.real = tile_take_cell(in, ARRAYDB_FLOAT64).f;
    } else if (out->has_sum) {
        int64_t low = bytes_unzigzag(bytes_read_varint(in));
        uint64_t high = (uint64_t)bytes_unzigzag(bytes_read_varint(in)) - (low < 0);
        out->summary.sum.integer = (wide_integer){(uint64_t)low, (int64_t)high};
    }
}

static void tile_take_run(bytes_reader *in, const box *frame, tile_run *run) {
    const uint8_t *start = in->at;
    run->cells.rank = frame->rank;
    for (int axis = 0; axis < frame->rank; axis++) {
        uint64_t skipped = bytes_read_varint(in);
        uint64_t further = bytes_read_varint(in);
        if (size_add(skipped, further) >= (uint64_t)box_extent(frame, axis)) {
            in->failed = true;
            skipped = further = 0;
        }
        run->cells.lo[axis] = frame->lo[axis] + (int64_t)skipped;
        run->cells.hi[axis] = run->cells.lo[axis] + (int64_t)further;
    }
    uint64_t directory_size = bytes_read_varint(in);
    run->directory = (span){bytes_take(in, directory_size), (size_t)directory_size};
    run->extent.offset = bytes_read_varint(in);
    run->extent.size = bytes_read_varint(in);
    run->extent.birth = run->extent.offset ? bytes_read_varint(in) : 0;
    run->bytes = run->extent.offset ? NULL : bytes_take(in, run->extent.size);
    if (size_add(run->extent.offset, run->extent.size) > INT64_MAX) in->failed = true;
    run->encoded = (span){start, (size_t)(in->at - start)};
}

/* Makes the tile at out->index, with no runs. */
static int tile_start(worker *w, const stored_field *field, tile *out) {
    out->summary = (summary){0};
    out->has_sum = true;
    out->run_count = 0;
    if (tiling_frame(&field->tiling, field->base.domain.rank, out->index, &out->frame)) {
        return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_CORRUPT, "array '%s' has a tile beyond all indexes",
                       field->array_name);
}

static int tile_parse_value(worker *w, const stored_field *field, span value, tile *out) {
    bytes_reader in = {value.bytes, value.size, false};
    tile_take_summary(&in, field->base.type, out);
    uint64_t run_count = bytes_read_varint(&in);
    if (run_count == 0 || run_count > TILE_MAX_RUNS) in.failed = true;
    for (uint64_t i = 0; i < run_count && !in.failed; i++) {
        tile_take_run(&in, &out->frame, &out->runs[i]);
        if (i == 0) out->bounds = out->runs[0].cells;
        box_include(&out->bounds, &out->runs[i].cells);
    }
    if (in.failed || in.left > 0 || out->summary.count > box_cells(&out->bounds)) {
        worker_describe(w, "the tile's record is damaged");
        tile_add_context(w, field, &out->frame);
        return ARRAYDB_CORRUPT;
    }
    out->run_count = (int)run_count;
    return ARRAYDB_OK;
}

int tile_parse(worker *w, const stored_field *field, span key, span value, tile *out) {
    tile_key own;
    span prefix = tile_make_key(field, NULL, &own);
    out->run_count = 0;
    if (!key_has_prefix(key, prefix) ||
        !zorder_decode(field->base.domain.rank,
                       (span){key.bytes + prefix.size, key.size - prefix.size}, out->index)) {
        return worker_fail(w, ARRAYDB_CORRUPT, "array '%s' has a tile with a damaged key",
                           field->array_name);
    }
    int rc = tile_start(w, field, out);
    return rc == ARRAYDB_OK ? tile_parse_value(w, field, value, out) : rc;
}

/* ---- Finding ---- */

int tile_load(worker *w, const stored_field *field, const int64_t *index, tile *out) {
    memcpy(out->index, index, (size_t)field->base.domain.rank * sizeof *index);
    int rc = tile_start(w, field, out);
    if (rc != ARRAYDB_OK) return rc;
    tile_key key;
    span value;
    rc = store_get(w, field->txn.store, tile_make_key(field, index, &key), &value);
    if (rc == ARRAYDB_CORRUPT) tile_add_context(w, field, &out->frame);
    return rc == ARRAYDB_OK && value.bytes ? tile_parse_value(w, field, value, out) : rc;
}

void tile_search_start(tile_search *search, const stored_field *field, const box *cells) {
    search->field = field;
    search->after = false;
    search->finished = box_is_empty(cells);
    if (search->finished) return;
    tiling_cover(&field->tiling, cells, &search->range);
    memcpy(search->index, search->range.lo, sizeof search->index);
}

int tile_search_step(worker *w, tile_search *search, tile *out) {
    const stored_field *field = search->field;
    size_t index_size = (size_t)search->range.rank * sizeof search->index[0];
    tile_key from;
    tile_key prefix;
    span key = tile_make_key(field, search->index, &from);
    if (search->after) from.bytes[key.size++] = 0;
    span found;
    span value;
    out->run_count = 0;
    search->finished = true;
    int rc = store_seek(w, field->txn.store, key, &found, &value);
    if (rc != ARRAYDB_OK || !key_has_prefix(found, tile_make_key(field, NULL, &prefix))) return rc;
    rc = tile_parse(w, field, found, value, out);
    if (rc != ARRAYDB_OK) return rc;

    memcpy(search->index, out->index, index_size);
    bool more = zorder_advance(&search->range, search->index);
    search->after = more && memcmp(search->index, out->index, index_size) == 0;
    if (!search->after) out->run_count = 0;
    bool was_last = search->after && memcmp(search->index, search->range.hi, index_size) == 0;
    search->finished = !more || was_last;
    return ARRAYDB_OK;
}
