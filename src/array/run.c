/* run.c: cuts a run into blocks, encodes them, and reads back those that a box needs.
 *
 * A run has one block for each cell of its tile's block grid that it touches, last axis fastest,
 * clipped to the run. Blank blocks have the size 0. */
#include "run.h"

#include "../codec/codec.h"

#include <math.h>

/* One read may pass over so many bytes that are not needed: copying them costs less than a call. */
#define RUN_LARGEST_GAP 4096

/* Longer reads would push the cells out of the second-level cache. */
#define RUN_LARGEST_FETCH ((size_t)128 << 10)

/* The kernel copies a sixth faster if bytes keep their place within a line. */
#define RUN_CACHE_LINE 64

#define RUN_CHECKSUM_SIZE 4

/* ---- Blocks and their shapes ---- */

/* How the codec sees a block. */
typedef struct run_layout {
    codec_format format;
    size_t row_stride;
    size_t plane_stride;
    bool fits; /* whether those strides describe it in its frame; they always do in its own */
} run_layout;

/* Axes of one cell are left out. The last of the others gives the columns, the one before it the
 * rows, and the rest the planes. */
static run_layout run_lay_out(const stored_field *field, const box *block, const box *frame) {
    assert(block->rank > 0 && block->rank <= ARRAYDB_MAX_RANK);
    uint32_t sizes[3] = {1, 1, 1};
    size_t strides[3] = {1, 0, 0};
    int level = -1;
    bool fits = true;
    size_t stride = 1;
    for (int axis = block->rank - 1; axis >= 0; axis--) {
        uint32_t extent = (uint32_t)box_extent(block, axis);
        if (extent > 1 && level < 2) {
            strides[++level] = stride;
            sizes[level] = extent;
        } else if (extent > 1) {
            fits = fits && stride == strides[level] * sizes[level];
            sizes[level] *= extent;
        }
        stride *= (size_t)box_extent(frame, axis);
    }
    if (level < 1) strides[1] = sizes[0];
    if (level < 2) strides[2] = strides[1] * sizes[1];
    return (run_layout){
        .format = {field->base.type, sizes[2], sizes[1], sizes[0], field->scale, field->offset},
        .row_stride = strides[1],
        .plane_stride = strides[2],
        .fits = fits && strides[0] == 1,
    };
}

static codec_cells run_cells_at(const run_layout *layout, const box *block, const box *frame,
                                void *values, uint8_t *nulls) {
    size_t offset = box_offset(frame, block->lo);
    return (codec_cells){(uint8_t *)values + offset * type_size(layout->format.type),
                         nulls ? nulls + offset : NULL, layout->row_stride, layout->plane_stride};
}

/* Room for any one block of the field, taken when it is first needed. */
static int run_need_spare(worker *w, const stored_field *field, cell_buffer *spare) {
    if (spare->values) return ARRAYDB_OK;
    uint64_t count = 1;
    for (int axis = 0; axis < field->base.domain.rank; axis++) {
        count *= (uint64_t)field->tiling.block[axis];
    }
    return cell_buffer_allocate(w, field->base.type, count, spare);
}

/* ---- Encoding ---- */

bool run_is_blank(arraydb_type type, const box *part, const box *frame, const cell_buffer *cells) {
    uint8_t blank[sizeof(number)] = {1};
    const uint8_t *bytes = cells->nulls;
    size_t size = 1;
    if (type_is_float(type)) {
        number_store(type, (number){.f = NAN}, blank);
        bytes = cells->values;
        size = type_size(type);
    } else if (!cells->has_nulls) {
        return false;
    }
    if (memcmp(bytes + box_offset(frame, part->hi) * size, blank, size) != 0) return false;
    box rows = *part;
    int last = part->rank - 1;
    rows.hi[last] = rows.lo[last];
    size_t row_size = (size_t)box_extent(part, last) * size;
    int64_t point[ARRAYDB_MAX_RANK];
    memcpy(point, part->lo, sizeof point);
    do {
        const uint8_t *row = bytes + box_offset(frame, point) * size;
        if (memcmp(row, blank, size) != 0) return false;
        if (memcmp(row, row + size, row_size - size) != 0) return false;
    } while (box_next_point(&rows, point));
    return true;
}

static arraydb_codec run_choose_codec(const tile_storage *storage, const box *block) {
    for (int i = storage->region_count - 1; i >= 0; i--) {
        box both;
        if (box_intersect(&storage->regions[i].box, block, &both)) return storage->regions[i].codec;
    }
    return storage->codec;
}

static int run_encode_block(worker *w, const stored_field *field, const box *block,
                            const box *frame, cell_buffer cells, cell_buffer *spare,
                            buffer *bytes) {
    run_layout layout = run_lay_out(field, block, frame);
    if (!layout.fits) {
        int rc = run_need_spare(w, field, spare);
        if (rc != ARRAYDB_OK) return rc;
        box_copy(block, type_size(field->base.type), frame, cells.values, block, spare->values);
        if (cells.has_nulls) box_copy(block, 1, frame, cells.nulls, block, spare->nulls);
        cells = (cell_buffer){spare->values, spare->nulls, cells.has_nulls};
        frame = block;
        layout = run_lay_out(field, block, frame);
    }
    codec_cells place =
        run_cells_at(&layout, block, frame, cells.values, cells.has_nulls ? cells.nulls : NULL);
    size_t start = bytes->size;
    uint8_t *room = buffer_extend(w, bytes, codec_bound(&layout.format));
    if (!room) return ARRAYDB_NOMEM;
    size_t size = 0;
    arraydb_codec codec = run_choose_codec(&field->storage, block);
    int rc = codec_encode_as(w, codec, &layout.format, &place, room, &size);
    bytes->size = start + size;
    return rc;
}

int run_encode(worker *w, const stored_field *field, const tile *t, const box *run,
               const box *frame, const cell_buffer *cells, buffer *directory, buffer *bytes) {
    cell_buffer spare = {0};
    tiling_cursor c;
    tiling_cursor_start(&c, &field->tiling, &t->frame, run, run);
    do {
        size_t start = bytes->size;
        if (!run_is_blank(field->base.type, &c.block, frame, cells)) {
            int rc = run_encode_block(w, field, &c.block, frame, *cells, &spare, bytes);
            if (rc != ARRAYDB_OK) return rc;
        }
        size_t size = bytes->size - start;
        uint8_t entry[BYTES_VARINT_MAX + RUN_CHECKSUM_SIZE];
        size_t entry_size = bytes_store_varint(entry, size);
        if (size > 0) {
            bytes_store32(entry + entry_size, store_checksum(w, bytes->bytes + start, size));
            entry_size += RUN_CHECKSUM_SIZE;
        }
        buffer_append(w, directory, entry, entry_size);
    } while (tiling_cursor_next(&c));
    return buffer_status(directory);
}

/* ---- Fetching ---- */

typedef struct run_entry {
    uint64_t start; /* in the run's bytes */
    uint32_t size;
    uint32_t checksum;
} run_entry;

/* Steps from one block's entry to the next, starting from all zero. */
static void run_take_entry(bytes_reader *in, run_entry *entry) {
    uint64_t size = bytes_read_varint(in);
    if (size > RUN_LARGEST_FETCH) in->failed = true;
    entry->start += entry->size;
    entry->size = (uint32_t)size;
    entry->checksum = size ? (uint32_t)bytes_read(in, RUN_CHECKSUM_SIZE) : 0;
}

uint64_t run_used_size(const tile_run *run) {
    bytes_reader in = {run->directory.bytes, run->directory.size, false};
    run_entry entry = {0};
    while (in.left > 0) {
        run_take_entry(&in, &entry);
    }
    return BASE_MIN(entry.start + entry.size, run->extent.size);
}

/* Lists the entries of the blocks that the cursor will visit, in scratch memory. */
static int run_list_entries(worker *w, const tile_run *run, const tiling_cursor *c, run_entry **out,
                            size_t *count) {
    run_entry *entries = scratch_allocate(w, box_cells(&c->wanted) * sizeof *entries);
    if (!entries) return ARRAYDB_NOMEM;
    bytes_reader in = {run->directory.bytes, run->directory.size, false};
    int64_t index[ARRAYDB_MAX_RANK];
    memcpy(index, c->wanted.lo, sizeof index);
    run_entry entry = {0};
    size_t passed = 0;
    *out = entries;
    *count = 0;
    do {
        for (size_t wanted = box_offset(&c->all, index); passed <= wanted; passed++) {
            run_take_entry(&in, &entry);
        }
        entries[(*count)++] = entry;
    } while (box_next_point(&c->wanted, index));
    if (in.failed || entry.start + entry.size > run->extent.size) {
        return worker_fail(w, ARRAYDB_CORRUPT, "the directory of a run is damaged");
    }
    return ARRAYDB_OK;
}

static int run_fetch(worker *w, const stored_field *field, const tile_run *run, uint64_t start,
                     size_t size, uint8_t *out) {
    if (size == 0) return ARRAYDB_OK;
    if (!run->bytes) return store_read(w, field->txn.store, run->extent.offset + start, size, out);
    memcpy(out, run->bytes + start, size);
    return ARRAYDB_OK;
}

static int run_verify(worker *w, const tile_run *run, const run_entry *entry,
                      const uint8_t *bytes) {
    if (entry->size == 0 || store_checksum(w, bytes, entry->size) == entry->checksum) {
        return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_CORRUPT, "the block at byte %" PRIu64 " fails its checksum",
                       run->extent.offset + entry->start);
}

int run_copy(worker *w, const stored_field *field, const tile *t, const tile_run *run,
             buffer *bytes) {
    tiling_cursor c;
    tiling_cursor_start(&c, &field->tiling, &t->frame, &run->cells, &run->cells);
    run_entry *entries = NULL;
    size_t count = 0;
    int rc = run_list_entries(w, run, &c, &entries, &count);
    if (rc == ARRAYDB_OK) {
        uint64_t size = entries[count - 1].start + entries[count - 1].size;
        uint8_t *copy = buffer_extend(w, bytes, size);
        rc = copy ? run_fetch(w, field, run, 0, (size_t)size, copy) : ARRAYDB_NOMEM;
        for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            rc = run_verify(w, run, &entries[i], copy + entries[i].start);
        }
    }
    if (rc == ARRAYDB_CORRUPT || rc == ARRAYDB_IOERR) tile_add_context(w, field, &run->cells);
    return rc;
}

/* ---- Decoding ---- */

typedef struct run_reader {
    const stored_field *field;
    const run_target *target;
    bool overlays; /* whether cells that this run gives may have been set to null before */
    cell_buffer spare;
    run_layout layout;                 /* of the last block, which the next mostly shares */
    int64_t extents[ARRAYDB_MAX_RANK]; /* of that block */
} run_reader;

/* The mask is written only from the first null on, so then all the rest must be cleared. */
static void run_expect_nulls(arraydb_type type, const run_target *target) {
    static const uint8_t zero = 0;
    cell_buffer *cells = target->cells;
    if (cells->has_nulls || type_is_float(type)) return;
    cells->has_nulls = true;
    if (cells->nulls) box_fill(target->whole, 1, &zero, target->frame, cells->nulls);
}

static void run_fill_blank(arraydb_type type, const box *part, const run_target *target) {
    run_expect_nulls(type, target);
    cell_buffer_fill_null(type, part, target->frame, target->cells);
}

/* The axis of the block's columns, if `part` has only some of them, and else -1. */
static int run_find_cut_columns(const box *block, const box *part) {
    int axis = block->rank - 1;
    while (axis > 0 && box_extent(block, axis) == 1) {
        axis--;
    }
    return box_extent(part, axis) < box_extent(block, axis) ? axis : -1;
}

/* Copies a part of a decoded block, which holds one slice after another along `axis`, or with -1
 * has the usual order. */
static void run_copy_part(const box *part, size_t size, const box *block, int axis,
                          const uint8_t *from, const box *frame, void *to) {
    if (axis < 0) {
        box_copy(part, size, block, from, frame, to);
        return;
    }
    box slice = *block;
    box wanted = *part;
    for (int64_t at = part->lo[axis]; at <= part->hi[axis]; at++) {
        slice.lo[axis] = slice.hi[axis] = wanted.lo[axis] = wanted.hi[axis] = at;
        size_t start = (size_t)(at - block->lo[axis]) * (size_t)box_cells(&slice);
        box_copy(&wanted, size, &slice, from + start * size, frame, to);
    }
}

static const run_layout *run_recall_layout(run_reader *r, const box *block) {
    bool is_same = true;
    for (int axis = 0; axis < block->rank; axis++) {
        int64_t extent = block->hi[axis] - block->lo[axis] + 1;
        is_same &= r->extents[axis] == extent;
        r->extents[axis] = extent;
    }
    if (!is_same) r->layout = run_lay_out(r->field, block, r->target->frame);
    return &r->layout;
}

/* Decodes a block, of which `part` is wanted. */
static int run_decode_block(worker *w, run_reader *r, const box *block, const box *part,
                            span bytes) {
    static const uint8_t zero = 0;
    const box *frame = r->target->frame;
    cell_buffer *cells = r->target->cells;
    const run_layout *layout = run_recall_layout(r, block);
    bool has_nulls = codec_has_nulls(&layout->format, bytes);
    if (has_nulls) run_expect_nulls(layout->format.type, r->target);
    if (!has_nulls && r->overlays && cells->has_nulls && cells->nulls) {
        box_fill(part, 1, &zero, frame, cells->nulls);
    }
    if (layout->fits && (part == block || box_equal(part, block)) && (cells->nulls || !has_nulls)) {
        codec_cells place = run_cells_at(layout, block, frame, cells->values, cells->nulls);
        return codec_decode(w, &layout->format, bytes, &place);
    }
    int rc = run_need_spare(w, r->field, &r->spare);
    if (rc != ARRAYDB_OK) return rc;
    codec_format split;
    int axis =
        codec_split_channels(&layout->format, &split) ? run_find_cut_columns(block, part) : -1;
    const codec_format *format = axis < 0 ? &layout->format : &split;
    codec_cells place = {r->spare.values, r->spare.nulls, format->columns,
                         (size_t)format->columns * format->rows};
    rc = codec_decode(w, format, bytes, &place);
    if (rc != ARRAYDB_OK) return rc;
    run_copy_part(part, type_size(format->type), block, axis, r->spare.values, frame,
                  cells->values);
    if (has_nulls && cells->nulls) {
        run_copy_part(part, 1, block, axis, r->spare.nulls, frame, cells->nulls);
    }
    return ARRAYDB_OK;
}

/* The bytes that one read should bring, from the first of these blocks on. */
static size_t run_fetch_size(const run_entry *entries, size_t count) {
    uint64_t end = entries[0].start + entries[0].size;
    for (size_t i = 1; i < count && entries[i].start - end <= RUN_LARGEST_GAP; i++) {
        if (entries[i].start + entries[i].size - entries[0].start > RUN_LARGEST_FETCH) break;
        end = entries[i].start + entries[i].size;
    }
    return (size_t)(end - entries[0].start);
}

/* Reads a part of one run. */
static int run_read(worker *w, run_reader *r, const tile *t, const tile_run *run, const box *part) {
    tiling_cursor c;
    tiling_cursor_start(&c, &r->field->tiling, &t->frame, &run->cells, part);
    run_entry *entries = NULL;
    size_t count = 0;
    int rc = run_list_entries(w, run, &c, &entries, &count);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t spanned = entries[count - 1].start + entries[count - 1].size - entries[0].start;
    uint8_t *room =
        scratch_allocate(w, BASE_MIN(spanned, RUN_LARGEST_FETCH) + RUN_CACHE_LINE + CODEC_PADDING);
    if (!room) return ARRAYDB_NOMEM;
    uint8_t *fetched = room;
    bool wants_all = box_equal(part, &run->cells);
    uint64_t fetched_start = 0;
    size_t fetched_size = 0;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++, tiling_cursor_next(&c)) {
        const run_entry *entry = &entries[i];
        box some;
        if (!wants_all) box_intersect(&c.block, part, &some);
        const box *wanted = wants_all ? &c.block : &some;
        if (entry->size == 0) {
            run_fill_blank(r->field->base.type, wanted, r->target);
            continue;
        }
        if (entry->start >= fetched_start + fetched_size) {
            fetched_start = entry->start;
            fetched_size = run_fetch_size(entry, count - i);
            fetched = room + (run->extent.offset + fetched_start) % RUN_CACHE_LINE;
            rc = run_fetch(w, r->field, run, fetched_start, fetched_size, fetched);
        }
        span bytes = {fetched + (entry->start - fetched_start), entry->size};
        if (rc == ARRAYDB_OK) rc = run_verify(w, run, entry, bytes.bytes);
        if (rc == ARRAYDB_OK) rc = run_decode_block(w, r, &c.block, wanted, bytes);
    }
    return rc;
}

/* Sets shown[i] to what a read of `part` must take from run i, which is empty if later runs hide
 * it. Returns whether those are sure to give every cell. */
static bool run_find_shown(const tile *t, const box *part, box *shown, bool *overlapping) {
    uint64_t cells = 0;
    bool covered = false;
    *overlapping = false;
    for (int i = t->run_count - 1; i >= 0; i--) {
        bool needed = box_intersect(&t->runs[i].cells, part, &shown[i]);
        for (int later = i + 1; later < t->run_count && needed; later++) {
            box both;
            if (!box_intersect(&shown[later], &shown[i], &both)) continue;
            needed = !box_equal(&both, &shown[i]);
            *overlapping = *overlapping || needed;
        }
        if (!needed) shown[i].hi[0] = shown[i].lo[0] - 1;
        covered = covered || box_equal(&shown[i], part);
        cells += box_cells(&shown[i]);
    }
    return covered || (!*overlapping && cells == box_cells(part));
}

int run_read_tile(worker *w, const stored_field *field, const tile *t, const box *part,
                  const run_target *target) {
    run_reader r = {.field = field, .target = target};
    box shown[TILE_MAX_RUNS];
    if (!run_find_shown(t, part, shown, &r.overlays)) {
        run_fill_blank(field->base.type, part, target);
        r.overlays = true;
    }
    int rc = ARRAYDB_OK;
    for (int i = 0; i < t->run_count && rc == ARRAYDB_OK; i++) {
        if (box_is_empty(&shown[i])) continue;
        scratch_mark mark = scratch_save(w);
        r.spare = (cell_buffer){0};
        rc = run_read(w, &r, t, &t->runs[i], &shown[i]);
        scratch_restore(w, mark);
    }
    if (rc == ARRAYDB_CORRUPT || rc == ARRAYDB_IOERR) tile_add_context(w, field, part);
    return rc;
}

static int run_foresee(worker *w, const stored_field *field, const tile *t, const tile_run *run,
                       const box *part, store_hints *hints) {
    tiling_cursor c;
    tiling_cursor_start(&c, &field->tiling, &t->frame, &run->cells, part);
    run_entry *entries = NULL;
    size_t count = 0;
    int rc = run_list_entries(w, run, &c, &entries, &count);
    uint64_t end = 0;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        if (entries[i].size == 0 || entries[i].start < end) continue;
        size_t size = run_fetch_size(&entries[i], count - i);
        store_hint_read(w, field->txn.store, run->extent.offset + entries[i].start, size, hints);
        end = entries[i].start + size;
    }
    return rc;
}

int run_foresee_tile(worker *w, const stored_field *field, const tile *t, const box *part,
                     store_hints *hints) {
    box shown[TILE_MAX_RUNS];
    bool overlapping;
    run_find_shown(t, part, shown, &overlapping);
    int rc = ARRAYDB_OK;
    for (int i = 0; i < t->run_count && rc == ARRAYDB_OK; i++) {
        if (box_is_empty(&shown[i]) || t->runs[i].bytes) continue;
        rc = run_foresee(w, field, t, &t->runs[i], &shown[i], hints);
    }
    return rc;
}
