/* meta.c: reads and writes the header, and tells our files from all others.
 *
 * M1. A commit overwrites only the slot that does not hold the newest durable commit.
 * M2. So a crash can spoil both copies of that slot, and then the other slot is the newest. But
 *     it stops in the middle of at most one sector, and each sector has a checksum. So a slot with
 *     a broken sector in both copies is damage, and may have held the newest commit.
 * M3. A creation that was cut short leaves an empty file, or one of the header's size in which
 *     each byte is zero or what it was to be. */
#include "meta.h"

#define META_VERSION 1
#define META_READ_ATTEMPTS 100

enum { /* where the fields lie */
    META_AT_CHECKSUM = 8,
    META_AT_VERSION = 12,
    META_AT_FEATURES = 16,
    META_AT_FEATURE_NAMES = 24,
    META_AT_COMMIT = 64,
    META_AT_SIZE = 72,
    META_AT_ROOT = 80,
    META_AT_LOG_PAGE = 100,
    META_AT_LOG_PAGE_COUNT = 120,
    META_AT_LOG_START = 128,
    META_AT_TAIL_SIZE = 136
};

/* The header as it was read, with zeros for what the file lacks. */
typedef struct meta_image {
    uint8_t copies[META_COPIES][STORE_PAGE_SIZE];
    size_t size;
} meta_image;

/* Leaves out the checksum of the first sector, which covers this one. */
static uint32_t meta_checksum(const worker *w, const uint8_t *copy) {
    return store_checksum(w, copy + META_AT_VERSION, META_SECTOR_PAYLOAD - META_AT_VERSION) ^
           store_checksum(w, copy + META_SECTOR_SIZE, STORE_PAGE_SIZE - META_SECTOR_SIZE);
}

static void meta_seal_sector(const worker *w, uint8_t *sector) {
    bytes_store32(sector + META_SECTOR_PAYLOAD,
                  page_inner_checksum(w, sector, META_SECTOR_PAYLOAD));
}

static bool meta_is_broken(const worker *w, const uint8_t *copy) {
    for (const uint8_t *at = copy; at < copy + STORE_PAGE_SIZE; at += META_SECTOR_SIZE) {
        uint32_t expected = page_inner_checksum(w, at, META_SECTOR_PAYLOAD);
        if (bytes_load32(at + META_SECTOR_PAYLOAD) != expected) return true;
    }
    return false;
}

/* Where byte `index` of a tail lies in a copy, and how many more of `size` follow it there. */
static size_t meta_tail_piece(size_t index, size_t size, size_t *at) {
    size_t sector = (META_FIXED_SIZE + index) / META_SECTOR_PAYLOAD;
    size_t inside = (META_FIXED_SIZE + index) % META_SECTOR_PAYLOAD;
    *at = sector * META_SECTOR_SIZE + inside;
    return BASE_MIN(size - index, META_SECTOR_PAYLOAD - inside);
}

static bool meta_has_magic(const uint8_t *copy) {
    return memcmp(copy, STORE_MAGIC, sizeof STORE_MAGIC) == 0;
}

static uint64_t meta_commit_of(const uint8_t *copy) {
    return bytes_load64(copy + META_AT_COMMIT);
}

void meta_encode(const worker *w, const meta_record *record, uint8_t *slot) {
    memset(slot, 0, STORE_PAGE_SIZE);
    memcpy(slot, STORE_MAGIC, sizeof STORE_MAGIC);
    bytes_store32(slot + META_AT_VERSION, META_VERSION);
    bytes_store64(slot + META_AT_COMMIT, record->commit);
    bytes_store64(slot + META_AT_SIZE, record->size);
    page_ref_encode(slot + META_AT_ROOT, record->root);
    page_ref_encode(slot + META_AT_LOG_PAGE, record->log.last_page);
    bytes_store64(slot + META_AT_LOG_PAGE_COUNT, record->log.page_count);
    bytes_store64(slot + META_AT_LOG_START, record->log.start);
    bytes_store64(slot + META_AT_TAIL_SIZE, record->log.tail_size);
    for (size_t done = 0, at; done < record->log.tail_size;) {
        size_t size = meta_tail_piece(done, record->log.tail_size, &at);
        memcpy(slot + at, record->tail + done, size);
        done += size;
    }
    for (size_t at = META_SECTOR_SIZE; at < STORE_PAGE_SIZE; at += META_SECTOR_SIZE) {
        meta_seal_sector(w, slot + at);
    }
    bytes_store32(slot + META_AT_CHECKSUM, meta_checksum(w, slot));
    meta_seal_sector(w, slot);
    memcpy(slot + STORE_PAGE_SIZE, slot, STORE_PAGE_SIZE);
}

static int meta_check_version(worker *w, const os_file *file, const uint8_t *copy) {
    uint32_t version = bytes_load32(copy + META_AT_VERSION);
    if (version != META_VERSION) {
        return worker_fail(w, ARRAYDB_NOTADB,
                           "'%s' needs a later version of arraydb: it has format %" PRIu32
                           ", and this is format %d",
                           file->path, version, META_VERSION);
    }
    uint64_t features = bytes_load64(copy + META_AT_FEATURES);
    if (features == 0) return ARRAYDB_OK;
    char names[META_AT_COMMIT - META_AT_FEATURE_NAMES + 1] = "";
    for (size_t i = 0; i + 1 < sizeof names && copy[META_AT_FEATURE_NAMES + i]; i++) {
        uint8_t letter = copy[META_AT_FEATURE_NAMES + i];
        names[i] = (char)(letter >= ' ' && letter <= '~' ? letter : '?');
    }
    return worker_fail(w, ARRAYDB_NOTADB,
                       "'%s' uses features that this version of arraydb lacks: %s (bits %#" PRIx64
                       ")",
                       file->path, names, features);
}

static int meta_decode(worker *w, const os_file *file, const uint8_t *copy, meta_record *out) {
    int rc = meta_check_version(w, file, copy);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t tail_size = bytes_load64(copy + META_AT_TAIL_SIZE);
    out->commit = meta_commit_of(copy);
    out->size = bytes_load64(copy + META_AT_SIZE);
    out->root = page_ref_decode(copy + META_AT_ROOT);
    out->log = (meta_log){.start = bytes_load64(copy + META_AT_LOG_START),
                          .page_count = bytes_load64(copy + META_AT_LOG_PAGE_COUNT),
                          .last_page = page_ref_decode(copy + META_AT_LOG_PAGE),
                          .tail_size = (size_t)tail_size};
    bool possible = out->commit < META_MAX_COMMIT && out->size >= META_HEADER_SIZE &&
                    out->size <= META_MAX_SIZE && out->size % STORE_PAGE_SIZE == 0 &&
                    out->log.page_count < out->size / STORE_PAGE_SIZE &&
                    tail_size <= META_TAIL_CAPACITY;
    if (!possible) {
        return worker_fail(w, ARRAYDB_CORRUPT, "'%s' is damaged: its header is impossible",
                           file->path);
    }
    for (size_t done = 0, at; done < out->log.tail_size;) {
        size_t size = meta_tail_piece(done, out->log.tail_size, &at);
        memcpy(out->tail + done, copy + at, size);
        done += size;
    }
    return ARRAYDB_OK;
}

static int meta_read_image(worker *w, const os_file *file, meta_image *image) {
    uint8_t *bytes = (uint8_t *)image->copies;
    int rc = os_read_some(w, file, bytes, META_HEADER_SIZE, 0, &image->size);
    if (rc == ARRAYDB_OK) memset(bytes + image->size, 0, META_HEADER_SIZE - image->size);
    return rc;
}

static unsigned meta_valid_copies(const worker *w, const meta_image *image) {
    unsigned valid = 0;
    for (int i = 0; i < META_COPIES; i++) {
        const uint8_t *copy = image->copies[i];
        bool sound =
            meta_has_magic(copy) && bytes_load32(copy + META_AT_CHECKSUM) == meta_checksum(w, copy);
        valid |= (unsigned)sound << i;
    }
    return valid;
}

/* The newest of a set of copies, or -1. */
static int meta_newest(const meta_image *image, unsigned copies) {
    int newest = -1;
    for (int i = 0; i < META_COPIES; i++) {
        if (!(copies >> i & 1)) continue;
        if (newest < 0 ||
            meta_commit_of(image->copies[i]) > meta_commit_of(image->copies[newest])) {
            newest = i;
        }
    }
    return newest;
}

static void meta_first_record(meta_record *out) {
    *out = (meta_record){.size = META_HEADER_SIZE};
}

/* M3. */
static bool meta_is_blank(const worker *w, const meta_image *image, uint64_t file_size) {
    if (image->size == 0) return true;
    if (file_size != META_HEADER_SIZE) return false;
    meta_record first;
    uint8_t intended[META_SLOT_SIZE];
    meta_first_record(&first);
    meta_encode(w, &first, intended);
    for (int i = 0; i < META_COPIES; i++) {
        for (size_t at = 0; at < STORE_PAGE_SIZE; at++) {
            if (image->copies[i][at] != 0 && image->copies[i][at] != intended[at]) return false;
        }
    }
    return true;
}

static int meta_truncated(worker *w, const os_file *file, uint64_t size, uint64_t needed) {
    return worker_fail(w, ARRAYDB_CORRUPT,
                       "'%s' is truncated: it has %" PRIu64 " bytes and needs %" PRIu64, file->path,
                       size, needed);
}

static bool meta_slot_has_magic(const meta_image *image, size_t slot) {
    return meta_has_magic(image->copies[2 * slot]) || meta_has_magic(image->copies[2 * slot + 1]);
}

/* Says why a header cannot be used. */
static int meta_refuse(worker *w, const os_file *file, const meta_image *image) {
    bool ours = meta_slot_has_magic(image, 0) || meta_slot_has_magic(image, 1);
    if (!ours) return worker_fail(w, ARRAYDB_NOTADB, "'%s' is not an arraydb file", file->path);
    if (image->size < META_HEADER_SIZE)
        return meta_truncated(w, file, image->size, META_HEADER_SIZE);
    return worker_fail(w, ARRAYDB_CORRUPT, "'%s' is damaged: its header is unreadable", file->path);
}

static void meta_note_newest(const meta_image *image, int newest, meta_survey *survey) {
    survey->slot = newest / 2;
    int twin = newest ^ 1;
    bool twin_agrees = memcmp(image->copies[twin], image->copies[newest], STORE_PAGE_SIZE) == 0;
    survey->current = 1U << newest | (unsigned)twin_agrees << twin;
    /* A copy that is being written may already begin with its final bytes. */
    int watched = 2 * (1 - survey->slot);
    survey->can_watch = survey->valid >> watched & 1;
    memcpy(survey->watched, image->copies[watched], META_FIXED_SIZE);
}

static int meta_judge(worker *w, const os_file *file, const meta_image *image, meta_record *out,
                      meta_survey *survey) {
    uint64_t size;
    int rc = os_size(w, file, &size);
    if (rc != ARRAYDB_OK) return rc;
    *survey = (meta_survey){.valid = meta_valid_copies(w, image)};
    survey->blank = survey->valid != META_ALL_COPIES && meta_is_blank(w, image, size);
    if (survey->blank) {
        meta_first_record(out);
        return ARRAYDB_OK;
    }
    int newest = meta_newest(image, survey->valid);
    if (newest < 0) return meta_refuse(w, file, image);
    rc = meta_decode(w, file, image->copies[newest], out);
    if (rc != ARRAYDB_OK) return rc;
    if (size < out->size) return meta_truncated(w, file, size, out->size);
    meta_note_newest(image, newest, survey);
    for (int i = 0; i < META_COPIES; i++) {
        bool is_broken = !(survey->valid >> i & 1) && meta_is_broken(w, image->copies[i]);
        survey->broken |= (unsigned)is_broken << i;
    }
    bool other_is_lost = (survey->broken >> 2 * (1 - survey->slot) & 3) == 3; /* M2 */
    return other_is_lost ? meta_refuse(w, file, image) : ARRAYDB_OK;
}

/* A writer can make a sound file look damaged for a moment, or hide its newest record, but not
 * twice in the same way. */
static int meta_read_until_stable(worker *w, const os_file *file, meta_image images[2],
                                  meta_record *out, meta_survey *survey) {
    int rc = meta_read_image(w, file, &images[0]);
    for (int attempt = 1; rc == ARRAYDB_OK; attempt++) {
        int verdict = meta_judge(w, file, &images[(attempt - 1) % 2], out, survey);
        bool refused = verdict == ARRAYDB_CORRUPT || verdict == ARRAYDB_NOTADB;
        bool doubtful = refused || (verdict == ARRAYDB_OK && survey->valid != META_ALL_COPIES);
        if (!doubtful || attempt == META_READ_ATTEMPTS) return verdict;
        rc = meta_read_image(w, file, &images[attempt % 2]);
        if (rc == ARRAYDB_OK && memcmp(images[0].copies, images[1].copies, META_HEADER_SIZE) == 0) {
            return verdict;
        }
    }
    return rc;
}

int meta_read(worker *w, const os_file *file, meta_record *out, meta_survey *survey) {
    scratch_mark mark = scratch_save(w);
    meta_image *images = scratch_allocate(w, 2 * sizeof *images);
    int rc = images ? meta_read_until_stable(w, file, images, out, survey) : ARRAYDB_NOMEM;
    scratch_restore(w, mark);
    return rc;
}

int meta_read_damaged(worker *w, const os_file *file, meta_record *out, int *slots) {
    *slots = 0;
    meta_image image;
    int rc = meta_read_image(w, file, &image);
    if (rc != ARRAYDB_OK) return rc;
    unsigned copies = meta_valid_copies(w, &image);
    *slots = ((copies & 3) != 0) + (copies >> 2 != 0);
    return copies ? meta_decode(w, file, image.copies[meta_newest(&image, copies)], out) : rc;
}

int meta_unchanged(worker *w, const os_file *file, const meta_survey *survey, bool *same) {
    *same = false;
    if (!survey->can_watch) return ARRAYDB_OK;
    uint8_t bytes[META_FIXED_SIZE];
    int rc = os_read(w, file, bytes, sizeof bytes, (uint64_t)(1 - survey->slot) * META_SLOT_SIZE);
    *same = rc == ARRAYDB_OK && memcmp(bytes, survey->watched, sizeof bytes) == 0;
    return rc;
}

int meta_write(worker *w, const os_file *file, const uint8_t *bytes, size_t size, uint64_t offset) {
    int rc = os_write(w, file, bytes, size, offset);
    if (rc != ARRAYDB_OK) return rc;
    rc = os_sync(w, file);
    /* The kernel may now hold the bytes as clean though the disk lacks them. Written again, they
     * are covered by the sync of the next writer, which will build on them. */
    if (rc != ARRAYDB_OK) file->os->write(file->handle, bytes, size, offset);
    return rc;
}

int meta_create(worker *w, const os_file *file) {
    meta_record first;
    uint8_t header[META_HEADER_SIZE];
    meta_first_record(&first);
    meta_encode(w, &first, header);
    memcpy(header + META_SLOT_SIZE, header, META_SLOT_SIZE);
    /* The size goes first, so that a short file is never a crash, and always a truncation. */
    int rc = os_truncate(w, file, META_HEADER_SIZE);
    if (rc == ARRAYDB_OK) rc = os_sync(w, file);
    if (rc != ARRAYDB_OK) return rc;
    int error = file->os->sync_name(file->os->context, file->path);
    if (error) return os_fail(w, error, "sync the folder of", file->path);
    return meta_write(w, file, header, sizeof header, 0);
}

/* Left broken, a copy would make a second crash look like damage. It gets commit 0. */
int meta_mend(worker *w, const os_file *file, const meta_record *record,
              const meta_survey *survey) {
    int rc = ARRAYDB_OK;
    for (int i = 0; i < META_COPIES && rc == ARRAYDB_OK; i++) {
        bool holds_newest = i / 2 == survey->slot;
        if (!((holds_newest ? ~survey->current : survey->broken) >> i & 1)) continue;
        meta_record first;
        uint8_t slot[META_SLOT_SIZE];
        meta_first_record(&first);
        meta_encode(w, holds_newest ? record : &first, slot);
        rc = os_write(w, file, slot, STORE_PAGE_SIZE, (uint64_t)i * STORE_PAGE_SIZE);
    }
    return rc;
}
