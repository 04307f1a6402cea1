/* space_log.c: keeps the map of free space in the file, as a log of changes.
 *
 * The log's newest bytes lie in the meta record and older ones in a chain of pages, so most
 * commits write no page for it. When it outgrows the map, it starts again with a full list, which
 * the records before it have paid for. */
#include "space.h"

#include "list.h"

#define SPACE_LOG_PAYLOAD (STORE_PAGE_SIZE - PAGE_REF_SIZE)
#define SPACE_LOG_MAX_RECORD (1 + 4 * BYTES_VARINT_MAX)
#define SPACE_LOG_BYTES_PER_RANGE 48

enum { /* the first byte of a record; the first two are also store_lifetime */
    SPACE_LOG_WRITABLE,
    SPACE_LOG_WRITABLE_SHORT,
    SPACE_LOG_WAITING,
    SPACE_LOG_TAKEN,
    SPACE_LOG_PADDING
};

/* ---- Writing ---- */

static int space_log_append(worker *w, space *sp, const rangemap_entry *entry, bool taken) {
    uint8_t record[SPACE_LOG_MAX_RECORD] = {(uint8_t)entry->lifetime};
    size_t size = 1;
    size += bytes_store_varint(record + size, entry->offset);
    size += bytes_store_varint(record + size, entry->size);
    if (taken) {
        record[0] = SPACE_LOG_TAKEN;
    } else if (entry->death != 0) {
        record[0] = SPACE_LOG_WAITING;
        size += bytes_store_varint(record + size, entry->birth);
        size += bytes_store_varint(record + size, entry->death);
    }
    return store_list_add(w, &sp->log_tail, record, size);
}

static bool space_log_is_long(const space *sp) {
    uint64_t size = sp->log.page_count * SPACE_LOG_PAYLOAD + sp->log_tail.size;
    return size > META_TAIL_CAPACITY && size > (uint64_t)sp->map.count * SPACE_LOG_BYTES_PER_RANGE;
}

static int space_log_note(worker *w, space *sp, const rangemap_entry *entry, bool taken) {
    if (sp->log_restarts) return ARRAYDB_OK;
    int rc = space_log_append(w, sp, entry, taken);
    sp->log_restarts = space_log_is_long(sp);
    return rc;
}

int space_log_take(worker *w, space *sp, uint64_t offset, uint64_t size) {
    rangemap_entry entry = {.offset = offset, .size = size};
    int rc = rangemap_clear(w, &sp->map, offset, size);
    return rc == ARRAYDB_OK ? space_log_note(w, sp, &entry, true) : rc;
}

int space_log_set(worker *w, space *sp, rangemap_entry entry) {
    int rc = rangemap_set(w, &sp->map, entry);
    return rc == ARRAYDB_OK ? space_log_note(w, sp, &entry, false) : rc;
}

static int space_log_restart(worker *w, space *sp) {
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < sp->log.page_count && rc == ARRAYDB_OK; i++) {
        page_ref page = STORE_LIST_ITEMS(sp->log_pages, page_ref)[i];
        rc = space_free(w, sp, page_ref_extent(page, STORE_PAGE_SIZE));
    }
    sp->log = (meta_log){.start = sp->commit};
    sp->log_pages.size = 0;
    sp->log_tail.size = 0;
    rangemap_entry entry = {0};
    while (rc == ARRAYDB_OK && rangemap_next(&sp->map, rangemap_end(&entry), &entry)) {
        rc = space_log_append(w, sp, &entry, false);
    }
    return rc;
}

/* Moves bytes of the tail to a new page. Taking the page adds a record, which must be kept. */
static int space_log_write_page(worker *w, space *sp, size_t *written) {
    uint8_t page[STORE_PAGE_SIZE] = {0};
    size_t size = BASE_MIN(sp->log_tail.size - *written, SPACE_LOG_PAYLOAD);
    page_ref_encode(page, sp->log.last_page);
    memcpy(page + PAGE_REF_SIZE, sp->log_tail.bytes + *written, size);
    memset(page + PAGE_REF_SIZE + size, SPACE_LOG_PADDING, SPACE_LOG_PAYLOAD - size);
    *written += size;
    sp->log_restarts = false;
    int rc = space_place_page(w, sp, page, false, &sp->log.last_page);
    if (rc == ARRAYDB_OK)
        rc = os_write(w, &sp->pager->file, page, STORE_PAGE_SIZE, sp->log.last_page.offset);
    if (rc != ARRAYDB_OK) return rc;
    sp->log.page_count++;
    return store_list_add(w, &sp->log_pages, &sp->log.last_page, sizeof(page_ref));
}

int space_log_save(worker *w, space *sp, meta_record *record) {
    int rc = sp->log_restarts ? space_log_restart(w, sp) : ARRAYDB_OK;
    size_t written = 0;
    while (rc == ARRAYDB_OK && sp->log_tail.size - written > META_TAIL_CAPACITY) {
        rc = space_log_write_page(w, sp, &written);
    }
    if (rc != ARRAYDB_OK) return rc;
    sp->log.tail_size = sp->log_tail.size - written;
    record->log = sp->log;
    if (sp->log.tail_size) memcpy(record->tail, sp->log_tail.bytes + written, sp->log.tail_size);
    return ARRAYDB_OK;
}

/* ---- Reading ---- */

static int space_log_damaged(worker *w, const space *sp) {
    return worker_fail(w, ARRAYDB_CORRUPT, "'%s' is damaged: its list of free space is malformed",
                       sp->pager->file.path);
}

static int space_log_replay_record(worker *w, space *sp, bytes_reader *reader, uint64_t commit) {
    uint64_t kind = bytes_read(reader, 1);
    if (kind == SPACE_LOG_PADDING) return ARRAYDB_OK;
    rangemap_entry entry = {.lifetime = kind == SPACE_LOG_WRITABLE_SHORT ? STORE_SHORT_LIVED
                                                                         : STORE_LASTING};
    entry.offset = bytes_read_varint(reader);
    entry.size = bytes_read_varint(reader);
    bool sound = kind <= SPACE_LOG_TAKEN && entry.offset >= META_HEADER_SIZE && entry.size > 0 &&
                 size_add(entry.offset, entry.size) <= META_MAX_SIZE;
    if (kind == SPACE_LOG_WAITING) {
        entry.birth = bytes_read_varint(reader);
        entry.death = bytes_read_varint(reader);
        entry.pin = SPACE_UNJUDGED;
        sound = sound && space_birth_commit(entry.birth) < entry.death && entry.death <= commit + 1;
    }
    if (!sound || reader->failed) return space_log_damaged(w, sp);
    if (kind == SPACE_LOG_TAKEN) return rangemap_clear(w, &sp->map, entry.offset, entry.size);
    return rangemap_set(w, &sp->map, entry);
}

/* Reads the pages that are new to the map, and the tail, into `bytes`. */
static int space_log_fetch(worker *w, space *sp, const meta_record *record, buffer *bytes) {
    uint64_t count = record->log.page_count - sp->log.page_count;
    uint8_t *payloads = buffer_extend(w, bytes, count * SPACE_LOG_PAYLOAD + record->log.tail_size);
    page_ref *refs = payloads ? buffer_extend(w, &sp->log_pages, count * sizeof *refs) : NULL;
    sp->log_pages.failed = false;
    if (!refs) return ARRAYDB_NOMEM;
    memcpy(payloads + count * SPACE_LOG_PAYLOAD, record->tail, record->log.tail_size);
    page_ref ref = record->log.last_page;
    for (size_t i = (size_t)count; i-- > 0;) {
        uint8_t page[STORE_PAGE_SIZE];
        int rc = pager_read(w, sp->pager, record->size, ref, sizeof page, page);
        if (rc != ARRAYDB_OK) return rc;
        memcpy(payloads + i * SPACE_LOG_PAYLOAD, page + PAGE_REF_SIZE, SPACE_LOG_PAYLOAD);
        refs[i] = ref;
        ref = page_ref_decode(page);
    }
    return ARRAYDB_OK;
}

int space_log_load(worker *w, space *sp, const meta_record *record) {
    if (!sp->loaded || sp->log.start != record->log.start ||
        sp->log.page_count > record->log.page_count) {
        rangemap_reset(&sp->map);
        sp->log = (meta_log){0};
        sp->log_pages.size = 0;
    }
    buffer bytes = {0};
    int rc = space_log_fetch(w, sp, record, &bytes);
    bytes_reader reader = {bytes.bytes, bytes.size, false};
    if (rc == ARRAYDB_OK) bytes_take(&reader, sp->log.tail_size);
    while (rc == ARRAYDB_OK && reader.left > 0) {
        rc = space_log_replay_record(w, sp, &reader, record->commit);
    }
    buffer_free(w, &bytes);
    if (rc != ARRAYDB_OK) return rc;
    if (reader.failed || rangemap_overlaps(&sp->map, record->size, META_MAX_SIZE)) {
        return space_log_damaged(w, sp);
    }
    sp->end = record->size;
    sp->log = record->log;
    sp->log_restarts = false;
    sp->log_tail.size = 0;
    return store_list_add(w, &sp->log_tail, record->tail, record->log.tail_size);
}
