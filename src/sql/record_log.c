/* record_log.c: chunks of whole rows. A chunk starts with its size in 8 bytes. A row is its id less
 * the one before, and for each cell its kind and a varint, a double, or a size and bytes. */
#include "record_log.h"

#include "../base/bytes.h"

#define RECORD_LOG_CHUNK ((size_t)128 << 10)
#define RECORD_LOG_HEADER sizeof(uint64_t)

/* ---- Writing ---- */

/* Room after the chunk's end, which the caller then moves. */
static inline uint8_t *record_log_room(worker *w, buffer *chunk, size_t size) {
    if (size > chunk->capacity - chunk->size) {
        if (!buffer_extend(w, chunk, size)) return NULL;
        chunk->size -= size;
    }
    return chunk->bytes + chunk->size;
}

static int record_log_spill(worker *w, record_log *log) {
    buffer *chunk = &log->chunk;
    bytes_store64(chunk->bytes, chunk->size);
    int rc = vfs_spool_write(w, &log->spool, (span){chunk->bytes, chunk->size}, log->spooled);
    if (rc != ARRAYDB_OK) return rc;
    log->spooled += chunk->size;
    chunk->size = 0;
    return ARRAYDB_OK;
}

int record_log_start_row(worker *w, record_log *log, int64_t id) {
    buffer *chunk = &log->chunk;
    int rc = chunk->size >= RECORD_LOG_CHUNK ? record_log_spill(w, log) : ARRAYDB_OK;
    log->row_start = chunk->size;
    if (rc != ARRAYDB_OK) return rc;
    if (!record_log_room(w, chunk, RECORD_LOG_HEADER + BYTES_VARINT_MAX)) return ARRAYDB_NOMEM;
    if (chunk->size == 0) chunk->size = RECORD_LOG_HEADER;
    int64_t step = (int64_t)((uint64_t)id - (uint64_t)log->last_id);
    chunk->size += bytes_store_varint(chunk->bytes + chunk->size, bytes_zigzag(step));
    return ARRAYDB_OK;
}

void record_log_put(worker *w, record_log *log, const record_cell *cell) {
    size_t size = cell->kind == SQLITE_TEXT || cell->kind == SQLITE_BLOB ? cell->bytes.size : 0;
    uint8_t *at = record_log_room(w, &log->chunk, 1 + BYTES_VARINT_MAX + size);
    if (!at) return;
    *at++ = (uint8_t)cell->kind;
    if (cell->kind == SQLITE_INTEGER) {
        at += bytes_store_varint(at, bytes_zigzag(cell->number.i));
    } else if (cell->kind == SQLITE_FLOAT) {
        bytes_store64(at, cell->number.u);
        at += sizeof cell->number;
    } else if (cell->kind != SQLITE_NULL) {
        at += bytes_store_varint(at, size);
        memcpy(at, cell->bytes.bytes, size);
        at += size;
    }
    log->chunk.size = (size_t)(at - log->chunk.bytes);
}

int record_log_end_row(record_log *log, int64_t id, int rc) {
    if (rc == ARRAYDB_OK) rc = buffer_status(&log->chunk);
    if (rc == ARRAYDB_OK) {
        log->last_id = id;
        log->count++;
    } else {
        log->chunk.size = log->row_start;
        log->chunk.failed = false;
    }
    return rc;
}

void record_log_free(worker *w, record_log *log) {
    vfs_spool_free(w, &log->spool);
    buffer_free(w, &log->chunk);
}

/* ---- Reading ---- */

typedef struct record_replay {
    row_stream stream;
    record_log *log;
    row_builder *builder;
    bool has_ids;
    uint64_t offset;
    uint64_t given;
    int64_t id;
} record_replay;

static record_cell record_log_take(bytes_reader *in) {
    record_cell cell = {.kind = (int)bytes_read(in, 1)};
    if (cell.kind == SQLITE_INTEGER) {
        cell.number.i = bytes_unzigzag(bytes_read_varint(in));
    } else if (cell.kind == SQLITE_FLOAT) {
        cell.number.u = bytes_read(in, sizeof cell.number);
    } else if (cell.kind != SQLITE_NULL) {
        uint64_t size = bytes_read_varint(in);
        cell.bytes.bytes = bytes_take(in, size);
        cell.bytes.size = cell.bytes.bytes ? (size_t)size : 0;
    }
    return cell;
}

static int record_replay_cell(worker *w, record_replay *replay, int column, bytes_reader *in) {
    arraydb_type type = replay->stream.table.columns[column].type;
    record_cell cell = record_log_take(in);
    bool is_number = cell.kind == SQLITE_INTEGER || cell.kind == SQLITE_FLOAT;
    char text[TEXT_NUMBER_SIZE];
    row_value value;
    value.is_null = cell.kind == SQLITE_NULL;
    value.number = cell.number;
    value.bytes = cell.bytes;
    int rc = ARRAYDB_OK;
    if (type_is_float(type) && cell.kind == SQLITE_INTEGER) {
        value.number.f = (double)cell.number.i;
    } else if (type == ARRAYDB_TIME && cell.kind == SQLITE_TEXT) {
        rc = row_time_read(w, cell.bytes, &value.number.i);
    } else if (is_number && row_number_type(type) == ARRAYDB_NULL) {
        value.bytes = record_spell(&cell, text);
    }
    row_add(w, replay->builder, column, &value);
    return rc;
}

/* The next chunk's rows, which may be in scratch memory. */
static int record_replay_chunk(worker *w, record_replay *replay, bytes_reader *out) {
    record_log *log = replay->log;
    uint8_t *bytes = log->chunk.bytes;
    uint64_t size = log->chunk.size;
    if (replay->offset < log->spooled) {
        int rc = vfs_spool_read(w, &log->spool, &size, sizeof size, replay->offset);
        if (rc != ARRAYDB_OK) return rc;
        bytes = scratch_allocate(w, size);
        if (!bytes) return ARRAYDB_NOMEM;
        rc = vfs_spool_read(w, &log->spool, bytes, (size_t)size, replay->offset);
        if (rc != ARRAYDB_OK) return rc;
        replay->offset += size;
    }
    *out = (bytes_reader){bytes, (size_t)size, false};
    (void)bytes_take(out, RECORD_LOG_HEADER);
    return ARRAYDB_OK;
}

static int record_replay_next(worker *w, row_stream *s, arraydb_rows *out) {
    record_replay *replay = (record_replay *)s;
    *out = (arraydb_rows){0};
    if (replay->given == replay->log->count) return ARRAYDB_OK;
    row_builder_clear(replay->builder);
    scratch_mark mark = scratch_save(w);
    bytes_reader in = {0};
    int rc = worker_check_interrupt(w);
    if (rc == ARRAYDB_OK) rc = record_replay_chunk(w, replay, &in);
    while (rc == ARRAYDB_OK && in.left > 0) {
        uint64_t step = (uint64_t)bytes_unzigzag(bytes_read_varint(&in));
        replay->id = (int64_t)((uint64_t)replay->id + step);
        if (replay->has_ids) row_add_ids(w, replay->builder, &replay->id, NULL, 1);
        for (int column = 0; column < s->table.column_count && rc == ARRAYDB_OK; column++) {
            rc = record_replay_cell(w, replay, column, &in);
        }
        replay->given++;
    }
    scratch_restore(w, mark);
    if (in.failed) return worker_fail(w, ARRAYDB_IOERR, "a temporary file of rows is damaged");
    s->progress = (double)replay->given / (double)replay->log->count;
    return rc == ARRAYDB_OK ? row_builder_rows(w, replay->builder, out) : rc;
}

int record_log_stream(worker *w, arena *a, record_log *log, const arraydb_table *table,
                      bool has_ids, row_stream **out) {
    record_replay *replay = arena_allocate(w, a, sizeof *replay);
    if (!replay) return ARRAYDB_NOMEM;
    *replay = (record_replay){{*table, record_replay_next, 0}, .log = log, .has_ids = has_ids};
    *out = &replay->stream;
    return row_builder_new(w, a, &replay->stream.table, &replay->builder);
}
