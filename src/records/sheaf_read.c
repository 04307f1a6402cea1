/* sheaf_read.c: blocks to rows. */
#include "sheaf.h"

#include "piece.h"
#include "search_bits.h"
#include "stash.h"

int sheaf_parse_link(worker *w, const ledger *t, span value, sheaf_link *out) {
    bytes_reader in = {value.bytes, value.size, false};
    if (!value.bytes) return ledger_damaged(w, t, "its list of blocks");
    out->checksum = (uint32_t)bytes_read(&in, 4);
    out->head_checksum = (uint32_t)bytes_read(&in, 4);
    out->least_key.high = bytes_read(&in, 8);
    out->least_key.low = bytes_read(&in, 8);
    out->extent.offset = bytes_read_varint(&in);
    out->extent.size = bytes_read_varint(&in);
    out->extent.birth = bytes_read_varint(&in);
    out->size = (uint32_t)bytes_read_varint(&in);
    out->head_size = (uint32_t)bytes_read_varint(&in);
    out->count = (uint32_t)bytes_read_varint(&in);
    out->memory = (uint32_t)bytes_read_varint(&in);
    bool is_sound = out->head_size <= out->size && out->size <= out->extent.size &&
                    out->size <= 2 * RECORDS_MAX_ROW && out->count > 0 &&
                    out->count <= ROW_BLOCK_MAX;
    if (!in.failed && in.left == 0 && is_sound) return ARRAYDB_OK;
    return ledger_damaged(w, t, "its list of blocks");
}

int sheaf_get_link(worker *w, const ledger *t, uint64_t run, uint64_t block, sheaf_link *out) {
    ledger_key key;
    span value;
    int rc =
        store_get(w, t->txn.store, ledger_item_key(t, KEY_RECORD_BLOCK, run, block, &key), &value);
    return rc == ARRAYDB_OK ? sheaf_parse_link(w, t, value, out) : rc;
}

int sheaf_explain(worker *w, const ledger *t, uint64_t run, uint64_t block, int rc) {
    if (rc == ARRAYDB_CORRUPT || rc == ARRAYDB_IOERR) {
        worker_add_context(w, "table '%s', block %" PRIu64 " of run %" PRIu64, t->name, block, run);
    }
    return rc;
}

static int sheaf_read_bytes(worker *w, const ledger *t, uint64_t offset, size_t size,
                            const uint8_t **out) {
    uint8_t *bytes = scratch_allocate(w, (uint64_t)size + CODEC_PADDING);
    *out = bytes;
    return bytes ? store_read(w, t->txn.store, offset, size, bytes) : ARRAYDB_NOMEM;
}

int sheaf_verify(worker *w, const uint8_t *bytes, size_t size, uint32_t checksum) {
    if (store_checksum(w, bytes, size) == checksum) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_CORRUPT, "its bytes do not match their checksum");
}

int sheaf_copy(worker *w, const ledger *t, const sheaf_link *link, uint8_t *out) {
    int rc = store_read(w, t->txn.store, link->extent.offset, link->size, out);
    return rc == ARRAYDB_OK ? sheaf_verify(w, out, link->size, link->checksum) : rc;
}

/* ---- The head ---- */

/* 0 for text and the like. */
static size_t sheaf_lane_count(const ledger *t, const sheaf_head *head, int column) {
    if (column == t->geometry) return head->form;
    return column == ROW_IDS || row_number_type(t->table.columns[column].type) != ARRAYDB_NULL;
}

/* Returns false for bytes that are no directory. */
static bool sheaf_read_directory(const ledger *t, const sheaf_link *link, bytes_reader *in,
                                 sheaf_head *head) {
    uint32_t *index = head->directory;
    uint32_t used = 2 * ((uint32_t)t->table.column_count + 1);
    uint64_t end = 0;
    for (int column = ROW_IDS; column < t->table.column_count; column++) {
        uint32_t groups = (uint32_t)bytes_read(in, 1);
        bool may_be_short = sheaf_lane_count(t, head, column) == 0;
        if (groups != PIECE_ROWS / ROW_GROUP && !(groups == 1 && may_be_short)) return false;
        *index++ = groups;
        *index++ = used;
        head->directory[used++] = (uint32_t)end;
        for (uint32_t group = 0; group < head->group_count; group += groups) {
            head->directory[used++] = (uint32_t)bytes_read(in, 4);
            end = size_add(end, bytes_read_varint(in));
            head->directory[used++] = (uint32_t)end;
        }
        if (column == ROW_IDS && end > SHEAF_FRONT_MAX) return false;
    }
    head->size = sizeof *head + used * sizeof *head->directory;
    return !in->failed && end == link->size - link->head_size;
}

static int sheaf_decode_head(worker *w, const ledger *t, const sheaf_link *link, sheaf_head *head) {
    const uint8_t *bytes;
    uint64_t offset = link->extent.offset + link->size - link->head_size;
    int rc = sheaf_read_bytes(w, t, offset, link->head_size, &bytes);
    if (rc == ARRAYDB_OK) rc = sheaf_verify(w, bytes, link->head_size, link->head_checksum);
    if (rc != ARRAYDB_OK) return rc;
    bytes_reader in = {bytes, link->head_size, false};
    head->form = (uint32_t)bytes_read(&in, 1);
    head->sketched = head->form == SHEAF_WKB ? 0 : bytes_read(&in, sizeof(uint16_t));
    if (head->form == 1 || head->form > PIECE_LANES || !sheaf_read_directory(t, link, &in, head)) {
        return worker_fail(w, ARRAYDB_CORRUPT, "its head is malformed");
    }
    return piece_get_boxes(w, &in, head->group_count, head->boxes);
}

static int sheaf_read_live(worker *w, const ledger *t, const ledger_run *run, sheaf_head *head) {
    span dead = {0};
    if (run->dead > 0) {
        ledger_key room;
        span key = ledger_item_key(t, KEY_RECORD_DEAD, run->number, head->block, &room);
        int rc = store_get(w, t->txn.store, key, &dead);
        if (rc != ARRAYDB_OK) return rc;
    }
    head->dead = 0;
    for (size_t g = 0; g < head->group_count; g++) {
        size_t left = head->count - g * ROW_GROUP;
        head->live[g] = left < ROW_GROUP ? ((uint64_t)1 << left) - 1 : UINT64_MAX;
        if (dead.size < (g + 1) * sizeof *head->live) continue;
        uint64_t gone = head->live[g] & bytes_load64(dead.bytes + g * sizeof *head->live);
        head->live[g] ^= gone;
        head->dead += (uint32_t)__builtin_popcountll(gone);
    }
    return ARRAYDB_OK;
}

int sheaf_read_head(worker *w, const ledger *t, const ledger_run *run, uint64_t block,
                    sheaf_head **out) {
    size_t most = ((size_t)t->table.column_count + 1) * (3 + 2 * SHEAF_GROUPS);
    sheaf_head *head = scratch_allocate(w, sizeof *head + most * sizeof *head->directory);
    *out = head;
    if (!head) return ARRAYDB_NOMEM;
    scratch_mark mark = scratch_save(w);
    sheaf_link link;
    int rc = sheaf_get_link(w, t, run->number, block, &link);
    if (rc == ARRAYDB_OK) {
        head->run = run->number;
        head->block = block;
        head->offset = link.extent.offset;
        head->count = link.count;
        head->group_count = (link.count + ROW_GROUP - 1) / ROW_GROUP;
        rc = sheaf_decode_head(w, t, &link, head);
    }
    if (rc == ARRAYDB_OK) rc = sheaf_read_live(w, t, run, head);
    scratch_restore(w, mark);
    return sheaf_explain(w, t, run->number, block, rc);
}

/* ---- Fetching ---- */

/* Adjacent pieces of one column. Rows count from the first of the first piece. */
typedef struct sheaf_request {
    const ledger *t;
    const sheaf_head *head;
    int column;
    const uint32_t *list; /* as in the directory, from the first piece */
    size_t first_piece;
    size_t piece_count;
    size_t piece_rows;
    size_t row_count;
    size_t wanted_first;
    size_t wanted_end;
    const uint8_t *bytes; /* from `start` in the block, once they are read */
    uint32_t start;
    const uint8_t *front; /* likewise */
    uint8_t *nulls;
    bool has_nulls;
} sheaf_request;

static size_t sheaf_rows_in(const sheaf_request *r, size_t piece) {
    return BASE_MIN(r->piece_rows, r->row_count - piece * r->piece_rows);
}

/* One read serves this piece and all that follow. */
static int sheaf_open_piece(worker *w, sheaf_request *r, size_t piece, bytes_reader *in) {
    const uint32_t *own = r->list + 2 * piece;
    if (!r->bytes) {
        r->start = own[0];
        int rc = sheaf_read_bytes(w, r->t, r->head->offset + r->start,
                                  r->list[2 * r->piece_count] - r->start, &r->bytes);
        if (rc != ARRAYDB_OK) return rc;
    }
    *in = (bytes_reader){r->bytes + (own[0] - r->start), own[2] - own[0], false};
    return sheaf_verify(w, in->at, in->left, own[1]);
}

/* Keeps `nulls` whole from the first piece that has some. */
static void sheaf_note_nulls(sheaf_request *r, size_t piece, bool has_nulls) {
    size_t first = piece * r->piece_rows;
    if (has_nulls && !r->has_nulls) memset(r->nulls, 0, first);
    if (!has_nulls && r->has_nulls) memset(r->nulls + first, 0, sheaf_rows_in(r, piece));
    r->has_nulls |= has_nulls;
}

/* In the cache a piece is a word that says whether it has nulls, its lanes, and any nulls. */
static bool sheaf_recall(const sheaf_request *r, size_t piece, const uint8_t *kept,
                         const piece_lanes *lanes) {
    size_t size = type_size(lanes->type);
    size_t base = piece * r->piece_rows;
    size_t rows = sheaf_rows_in(r, piece);
    size_t first = BASE_MAX(base, r->wanted_first);
    size_t count = BASE_MIN(base + rows, r->wanted_end) - first;
    bool has_nulls = bytes_load64(kept);
    kept += sizeof(uint64_t);
    for (size_t i = 0; i < lanes->count; i++, kept += rows * size) {
        memcpy(lanes->values[i] + first * size, kept + (first - base) * size, count * size);
    }
    if (has_nulls) memcpy(r->nulls + base, kept, rows);
    return has_nulls;
}

static int sheaf_remember(worker *w, const sheaf_request *r, size_t piece, const stash_key *key,
                          const piece_lanes *lanes, bool has_nulls) {
    size_t size = type_size(lanes->type);
    size_t base = piece * r->piece_rows;
    size_t rows = sheaf_rows_in(r, piece);
    void *room;
    int rc = stash_add(w, r->t, STASH_ROWS, key,
                       sizeof(uint64_t) + rows * (lanes->count * size + has_nulls), &room);
    if (!room) return rc;
    bytes_store64(room, has_nulls);
    uint8_t *kept = (uint8_t *)room + sizeof(uint64_t);
    for (size_t i = 0; i < lanes->count; i++, kept += rows * size) {
        memcpy(kept, lanes->values[i] + base * size, rows * size);
    }
    if (has_nulls) memcpy(kept, r->nulls + base, rows);
    return ARRAYDB_OK;
}

/* One read of the front serves this piece and all that follow. */
static int sheaf_need_front(worker *w, sheaf_request *r, size_t piece) {
    if (r->front) return ARRAYDB_OK;
    uint64_t pieces = search_bits_below(r->piece_count - piece) << (r->first_piece + piece);
    return sheaf_read_front(w, r->t, r->head, pieces, &r->front);
}

static int sheaf_decode_piece(worker *w, sheaf_request *r, size_t piece, const piece_lanes *lanes,
                              bool *has_nulls) {
    size_t own = r->first_piece + piece;
    size_t first = piece * r->piece_rows;
    size_t count = sheaf_rows_in(r, piece);
    bool is_sketched = r->column == r->t->geometry && r->head->sketched & search_bit(own);
    bytes_reader in;
    int rc = is_sketched || r->column == ROW_IDS ? sheaf_need_front(w, r, piece) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK && r->column != ROW_IDS) rc = sheaf_open_piece(w, r, piece, &in);
    if (rc != ARRAYDB_OK) return rc;
    if (r->column == ROW_IDS) in = sheaf_open_ids(r->head, r->front, own);
    if (!is_sketched) return piece_get_lanes(w, &in, lanes, first, count, has_nulls);
    bytes_reader sketch = sheaf_open_sketch(r->head, r->front, own);
    return piece_get_sketched(w, &sketch, &in, lanes, first, count);
}

static int sheaf_fetch_piece(worker *w, sheaf_request *r, size_t piece, const piece_lanes *lanes) {
    bool is_cached = r->piece_count <= SHEAF_CACHED_PIECES && r->column != ROW_IDS;
    uint64_t detail = (uint64_t)(r->column + 1) * SHEAF_MOST_PIECES + r->first_piece + piece;
    stash_key key = stash_key_of(r->t, r->head->run, r->head->block, detail);
    const uint8_t *kept = is_cached ? stash_find(w, r->t, STASH_ROWS, &key) : NULL;
    if (kept) {
        sheaf_note_nulls(r, piece, sheaf_recall(r, piece, kept, lanes));
        return ARRAYDB_OK;
    }
    bool has_nulls = false;
    int rc = sheaf_decode_piece(w, r, piece, lanes, &has_nulls);
    if (rc != ARRAYDB_OK) return rc;
    sheaf_note_nulls(r, piece, has_nulls);
    return is_cached ? sheaf_remember(w, r, piece, &key, lanes, has_nulls) : ARRAYDB_OK;
}

static int sheaf_fetch_lanes(worker *w, sheaf_request *r, piece_lanes lanes, row_part *out) {
    size_t size = type_size(lanes.type);
    const void *wanted[PIECE_LANES] = {NULL};
    for (size_t i = 0; i < lanes.count; i++) {
        lanes.values[i] = scratch_allocate(w, r->row_count * size);
        if (!lanes.values[i]) return ARRAYDB_NOMEM;
        wanted[i] = lanes.values[i] + r->wanted_first * size;
    }
    scratch_mark mark = scratch_save(w);
    int rc = ARRAYDB_OK;
    for (size_t piece = 0; piece < r->piece_count && rc == ARRAYDB_OK; piece++) {
        rc = sheaf_fetch_piece(w, r, piece, &lanes);
    }
    scratch_restore(w, mark);
    out->values = lanes.count == 1
                      ? (arraydb_values){.values = wanted[0]}
                      : (arraydb_values){.x = wanted[0], .y = wanted[1], .z = wanted[2]};
    return rc;
}

static int sheaf_join_values(worker *w, const span *values, size_t count, arraydb_values *out) {
    uint64_t *offsets = scratch_allocate(w, (count + 1) * sizeof *offsets);
    if (!offsets) return ARRAYDB_NOMEM;
    offsets[0] = 0;
    for (size_t i = 0; i < count; i++) {
        offsets[i + 1] = offsets[i] + values[i].size;
    }
    uint8_t *bytes = scratch_allocate(w, offsets[count]);
    if (!bytes) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        memcpy(bytes + offsets[i], values[i].bytes, values[i].size);
    }
    *out = (arraydb_values){.values = bytes, .offsets = offsets};
    return ARRAYDB_OK;
}

static int sheaf_fetch_bytes(worker *w, sheaf_request *r, row_part *out) {
    bool has_boxes = r->column == r->t->geometry;
    span *values = scratch_allocate(w, r->row_count * sizeof *values);
    geo_box *boxes = has_boxes ? scratch_allocate(w, r->row_count * sizeof *boxes) : NULL;
    if (!values || (has_boxes && !boxes)) return ARRAYDB_NOMEM;
    for (size_t piece = 0; piece < r->piece_count; piece++) {
        size_t first = piece * r->piece_rows;
        size_t count = sheaf_rows_in(r, piece);
        bytes_reader in;
        bool has_nulls = false;
        int rc = sheaf_open_piece(w, r, piece, &in);
        if (rc == ARRAYDB_OK && has_boxes) rc = piece_get_boxes(w, &in, count, boxes + first);
        if (rc != ARRAYDB_OK) return rc;
        rc = piece_get_bytes(w, &in, count, values + first, r->nulls + first, &has_nulls);
        if (rc != ARRAYDB_OK) return rc;
        sheaf_note_nulls(r, piece, has_nulls);
    }
    if (has_boxes) out->boxes = boxes + r->wanted_first;
    return sheaf_join_values(w, values + r->wanted_first, r->wanted_end - r->wanted_first,
                             &out->values);
}

int sheaf_fetch(worker *w, const ledger *t, const sheaf_head *head, int column, size_t first_group,
                size_t group_count, row_part *out) {
    assert(group_count > 0 && first_group + group_count <= head->group_count);
    const uint32_t *index = head->directory + 2 * (size_t)(column + 1);
    size_t groups = index[0];
    sheaf_request r = {.t = t, .head = head, .column = column, .piece_rows = groups * ROW_GROUP};
    r.first_piece = first_group / groups;
    r.piece_count = (first_group + group_count - 1) / groups + 1 - r.first_piece;
    r.list = head->directory + index[1] + 2 * r.first_piece;
    size_t base = r.first_piece * r.piece_rows;
    r.row_count = BASE_MIN(r.piece_count * r.piece_rows, head->count - base);
    r.wanted_first = first_group * ROW_GROUP - base;
    r.wanted_end = BASE_MIN(r.wanted_first + group_count * ROW_GROUP, r.row_count);
    r.nulls = scratch_allocate(w, r.row_count);
    if (!r.nulls) return ARRAYDB_NOMEM;

    *out = (row_part){0};
    piece_lanes lanes = {ARRAYDB_INT64, sheaf_lane_count(t, head, column), {NULL}, r.nulls};
    if (column != ROW_IDS) lanes.type = row_number_type(t->table.columns[column].type);
    if (column == t->geometry) lanes.type = ARRAYDB_FLOAT64;
    int rc = type_is_cell(lanes.type) && lanes.count > 0 ? sheaf_fetch_lanes(w, &r, lanes, out)
                                                         : sheaf_fetch_bytes(w, &r, out);
    if (r.has_nulls) out->values.nulls = r.nulls + r.wanted_first;
    return sheaf_explain(w, t, head->run, head->block, rc);
}

/* ---- Whole rows ---- */

int sheaf_read_rows(worker *w, const ledger *t, const sheaf_head *head, size_t first_group,
                    size_t group_count, arraydb_rows *out, const geo_box **boxes) {
    arraydb_values *columns = scratch_allocate(w, (size_t)t->table.column_count * sizeof *columns);
    if (!columns) return ARRAYDB_NOMEM;
    size_t count = BASE_MIN(group_count * ROW_GROUP, head->count - first_group * ROW_GROUP);
    *out = (arraydb_rows){count, columns, NULL, NULL};
    for (int column = ROW_IDS; column < t->table.column_count; column++) {
        row_part part;
        int rc = sheaf_fetch(w, t, head, column, first_group, group_count, &part);
        if (rc != ARRAYDB_OK) return rc;
        if (column == t->geometry && boxes) *boxes = part.boxes;
        if (column == ROW_IDS) {
            out->ids = part.values.values;
        } else {
            columns[column] = part.values;
        }
    }
    return ARRAYDB_OK;
}

void sheaf_add_rows(worker *w, const arraydb_table *table, row_builder *to,
                    const arraydb_rows *rows, const uint32_t *picks, size_t count) {
    if (rows->ids) row_add_ids(w, to, rows->ids, picks, count);
    for (int c = 0; c < table->column_count; c++) {
        row_add_picked(w, to, c, &rows->columns[c], picks, count);
    }
}

int sheaf_add_live(worker *w, const ledger *t, const sheaf_head *head, size_t first_group,
                   size_t group_count, row_builder *to) {
    const uint64_t *live = head->live + first_group;
    uint32_t *picks = NULL;
    size_t count = 0;
    if (head->dead > 0) {
        picks = scratch_allocate(w, group_count * ROW_GROUP * sizeof *picks);
        if (!picks) return ARRAYDB_NOMEM;
        for (uint32_t row = 0; row < group_count * ROW_GROUP; row++) {
            if (live[row / ROW_GROUP] >> row % ROW_GROUP & 1) picks[count++] = row;
        }
        if (count == 0) return ARRAYDB_OK;
    }
    arraydb_rows rows;
    int rc = sheaf_read_rows(w, t, head, first_group, group_count, &rows, NULL);
    if (rc == ARRAYDB_OK)
        sheaf_add_rows(w, &t->table, to, &rows, picks, picks ? count : rows.count);
    return rc;
}

arraydb_values sheaf_skip(arraydb_type type, const arraydb_values *values, size_t rows) {
    arraydb_values out = {0};
    if (values->nulls) out.nulls = values->nulls + rows;
    if (row_number_type(type) != ARRAYDB_NULL) {
        size_t size = type_size(row_number_type(type));
        if (values->values) out.values = (const uint8_t *)values->values + rows * size;
    } else if (type == ARRAYDB_GEOMETRY && values->x) {
        out.x = values->x + rows;
        out.y = values->y + rows;
        if (values->z) out.z = values->z + rows;
    } else if (values->offsets) {
        out.values = values->values;
        out.offsets = values->offsets + rows;
    }
    return out;
}
