/* vfs_file.c: an arraydb file as SQLite's main database file. */
#include "vfs.h"

/* SQLite's busy handler decides how long to wait. Each try queues for this many milliseconds,
 * without which a writer that never rests would never give way. */
#define VFS_QUEUE_TIME 20

typedef struct vfs_file {
    sqlite3_file base;
    vfs_pages pages;
} vfs_file;

static vfs_pages *vfs_file_pages(sqlite3_file *base) {
    return &((vfs_file *)base)->pages;
}

size_t vfs_file_size(void) {
    return sizeof(vfs_file);
}

sql_share *vfs_file_share(sqlite3_file *base) {
    return vfs_file_pages(base)->share;
}

int vfs_report(sql_share *share, int rc, int otherwise) {
    if (rc == ARRAYDB_OK) return SQLITE_OK;
    int code = otherwise;
    if (rc == ARRAYDB_FULL) code = SQLITE_FULL;
    if (rc == ARRAYDB_NOMEM) code = SQLITE_IOERR_NOMEM;
    if (rc == ARRAYDB_CORRUPT) code = SQLITE_IOERR_CORRUPTFS;
    memcpy(share->cause, share->worker.message, sizeof share->cause);
    sqlite3_log(code, "arraydb: %s", share->cause);
    return code;
}

/* ---- Locks ---- */

static int vfs_file_take_snapshot(vfs_pages *pages) {
    sql_share *share = pages->share;
    bool differs;
    int rc = share_begin_reading(share);
    if (rc == ARRAYDB_OK) rc = vfs_pages_follow(pages, share->reader, &differs);
    int code =
        rc == ARRAYDB_OK ? vfs_copy_check_lock(pages) : vfs_report(share, rc, SQLITE_IOERR_RDLOCK);
    if (code != SQLITE_OK) share_end_reading(share);
    return code;
}

/* Commits since the snapshot do no harm if they have changed nothing that was read. */
static int vfs_file_catch_up(vfs_pages *pages) {
    bool differs;
    int rc = vfs_pages_follow(pages, pages->share->writer, &differs);
    pages->share->arrays_were_read = pages->share->arrays_were_read || differs;
    if (rc == ARRAYDB_OK) rc = share_catch_up(pages->share);
    if (rc != ARRAYDB_OK) share_abort(pages->share);
    return rc;
}

static int vfs_file_reserve(vfs_pages *pages) {
    sql_share *share = pages->share;
    if (share->writer) return SQLITE_OK;
    int code = vfs_copy_check_write(pages);
    if (code != SQLITE_OK) return code;
    arraydb *db = share->db;
    /* An interruption of an earlier array query is not meant for this transaction. */
    atomic_store_explicit(&db->runtime.interrupted, false, memory_order_relaxed);
    bool is_stale;
    store_set_busy_timeout(db->store, BASE_MIN(db->busy_timeout, VFS_QUEUE_TIME));
    int rc = share_reserve(share, &is_stale);
    store_set_busy_timeout(db->store, db->busy_timeout);
    if (is_stale) rc = vfs_file_catch_up(pages);
    if (rc == ARRAYDB_BUSY) return is_stale ? SQLITE_BUSY_SNAPSHOT : SQLITE_BUSY;
    if (rc == ARRAYDB_READONLY) return SQLITE_READONLY;
    return vfs_report(share, rc, SQLITE_IOERR_LOCK);
}

static int vfs_file_lock(sqlite3_file *base, int level) {
    vfs_pages *pages = vfs_file_pages(base);
    pages->share->worker.message[0] = '\0';
    int rc = pages->share->reader ? SQLITE_OK : vfs_file_take_snapshot(pages);
    return rc == SQLITE_OK && level >= SQLITE_LOCK_RESERVED ? vfs_file_reserve(pages) : rc;
}

static int vfs_file_unlock(sqlite3_file *base, int level) {
    vfs_pages *pages = vfs_file_pages(base);
    vfs_pages_abort(pages); /* V1 */
    if (level == SQLITE_LOCK_NONE) share_end_reading(pages->share);
    return SQLITE_OK;
}

static int vfs_file_check_reserved(sqlite3_file *base, int *reserved) {
    *reserved = vfs_file_share(base)->writer != NULL;
    return SQLITE_OK;
}

static int vfs_file_close(sqlite3_file *base) {
    sql_share *share = vfs_file_share(base);
    (void)vfs_file_unlock(base, SQLITE_LOCK_NONE);
    memory_free(&share->worker, vfs_file_pages(base)->known);
    share_disown(share);
    share_release(share);
    return SQLITE_OK;
}

/* ---- Bytes ---- */

static int vfs_file_read_locked(vfs_pages *pages, uint8_t *out, size_t size, uint64_t offset) {
    uint64_t number = offset / VFS_PAGE_SIZE + 1;
    size_t start = (size_t)(offset % VFS_PAGE_SIZE);
    if (start + size > VFS_PAGE_SIZE) return SQLITE_IOERR_READ;
    if (number > pages->count) {
        memset(out, 0, size);
        return SQLITE_IOERR_SHORT_READ;
    }
    int code = vfs_copy_check_read(pages, number);
    if (code != SQLITE_OK) return code;
    uint8_t page[VFS_PAGE_SIZE];
    int rc = vfs_pages_read(pages, (uint32_t)number, size == sizeof page ? out : page);
    if (rc == ARRAYDB_OK && size < sizeof page) memcpy(out, page + start, size);
    return vfs_report(pages->share, rc, SQLITE_IOERR_READ);
}

static int vfs_file_read(sqlite3_file *base, void *out, int size, sqlite3_int64 offset) {
    vfs_pages *pages = vfs_file_pages(base);
    if (pages->share->reader) {
        return vfs_file_read_locked(pages, out, (size_t)size, (uint64_t)offset);
    }
    /* On opening, SQLite looks for the page size without a lock. That is the same in every file,
     * and so damage to the tables does not keep the arrays from opening. */
    if (offset + size > VFS_HEADER_SIZE) return SQLITE_IOERR_READ;
    uint8_t page[VFS_PAGE_SIZE];
    vfs_schema_start(page);
    memcpy(out, page + offset, (size_t)size);
    return SQLITE_OK;
}

static int vfs_file_write(sqlite3_file *base, const void *bytes, int size, sqlite3_int64 offset) {
    vfs_pages *pages = vfs_file_pages(base);
    /* There is no writer if a PRAGMA that named no schema has made SQLite keep its locks. */
    if (!pages->share->writer || size != VFS_PAGE_SIZE || offset % VFS_PAGE_SIZE != 0) {
        return SQLITE_IOERR_WRITE;
    }
    int rc = vfs_pages_write(pages, (uint32_t)(offset / VFS_PAGE_SIZE + 1), bytes);
    return vfs_report(pages->share, rc, SQLITE_IOERR_WRITE);
}

static int vfs_file_truncate(sqlite3_file *base, sqlite3_int64 size) {
    vfs_file_pages(base)->count = (uint32_t)(size / VFS_PAGE_SIZE);
    return SQLITE_OK;
}

static int vfs_file_length(sqlite3_file *base, sqlite3_int64 *size) {
    *size = (sqlite3_int64)vfs_file_pages(base)->count * VFS_PAGE_SIZE;
    return SQLITE_OK;
}

int vfs_file_sync(sqlite3_file *base, int flags) {
    (void)base;
    (void)flags;
    return SQLITE_OK;
}

int vfs_file_characteristics(sqlite3_file *base) {
    (void)base;
    return SQLITE_IOCAP_POWERSAFE_OVERWRITE | SQLITE_IOCAP_SAFE_APPEND | SQLITE_IOCAP_SEQUENTIAL;
}

/* ---- Controls ---- */

/* As SQLite takes the first letters of a journal mode for all of it. */
static bool vfs_abbreviates(const char *value, const char *word) {
    return *value && sqlite3_strnicmp(value, word, (int)strlen(value)) == 0;
}

/* words[0] takes a message, and the name and the value follow. */
static int vfs_file_pragma(const sql_share *share, char **words) {
    const char *name = words[1];
    const char *value = words[2];
    if (sqlite3_stricmp(name, "arraydb_error") == 0) {
        words[0] = sqlite3_mprintf("%s", share->cause);
        return words[0] ? SQLITE_OK : SQLITE_NOMEM;
    }
    if (!value) return SQLITE_NOTFOUND;
    bool is_refused = false;
    if (sqlite3_stricmp(name, "journal_mode") == 0) {
        is_refused = vfs_abbreviates(value, "off") || vfs_abbreviates(value, "wal");
    } else if (sqlite3_stricmp(name, "locking_mode") == 0) {
        is_refused = sqlite3_stricmp(value, "exclusive") == 0;
    } else if (sqlite3_stricmp(name, "page_size") == 0) {
        is_refused = strcmp(value, "4096") != 0;
    }
    if (!is_refused) return SQLITE_NOTFOUND;
    words[0] = sqlite3_mprintf("an arraydb file cannot have %s = %s", name, value);
    return SQLITE_ERROR;
}

/* The last point at which SQLite rolls back cleanly whatever the code. */
static int vfs_file_prepare_commit(vfs_pages *pages, const char *super_journal) {
    worker *w = &pages->share->worker;
    int rc = super_journal ? worker_fail(w, ARRAYDB_ERROR, SHARE_TOO_MANY_FILES)
                           : vfs_schema_claim_names(pages);
    return vfs_report(pages->share, rc,
                      rc == ARRAYDB_ERROR ? SQLITE_CONSTRAINT : SQLITE_IOERR_FSYNC);
}

static int vfs_file_give_share(sql_share *share, share_request *request) {
    if (strcmp(request->version, ARRAYDB_VERSION) != 0) return SQLITE_NOTFOUND;
    request->share = share;
    return SQLITE_OK;
}

static int vfs_file_control(sqlite3_file *base, int operation, void *argument) {
    vfs_pages *pages = vfs_file_pages(base);
    switch (operation) {
    case SHARE_FILE_CONTROL:
        return vfs_file_give_share(pages->share, argument);
    case SQLITE_FCNTL_PDB:
        pages->connection = (sqlite3 **)argument;
        return SQLITE_OK;
    case SQLITE_FCNTL_VFSNAME:
        *(char **)argument = sqlite3_mprintf(VFS_NAME);
        return SQLITE_OK;
    case SQLITE_FCNTL_PRAGMA:
        return vfs_file_pragma(pages->share, (char **)argument);
    case SQLITE_FCNTL_SYNC:
        return vfs_file_prepare_commit(pages, argument);
    case SQLITE_FCNTL_COMMIT_PHASETWO:
        /* Only IOERR and FULL make SQLite drop the pages that it takes to be committed. */
        return vfs_report(pages->share, vfs_pages_publish(pages), SQLITE_IOERR_FSYNC);
    default:
        return SQLITE_NOTFOUND;
    }
}

/* ---- Opening ---- */

/* SQLite passes only a name on to the VFS, and an address in that could be forged from SQL. */
static _Thread_local arraydb *vfs_file_lent;

void vfs_file_lend(arraydb *db) {
    vfs_file_lent = db;
}

static int vfs_file_find_share(const char *name, int flags, const arraydb_os *os, sql_share **out) {
    if (vfs_file_lent) {
        *out = share_borrow(vfs_file_lent);
        vfs_file_lent = NULL;
        return *out ? SQLITE_OK : SQLITE_NOMEM;
    }
    if (sqlite3_uri_boolean(name, "nolock", 0) || sqlite3_uri_boolean(name, "immutable", 0)) {
        sqlite3_log(SQLITE_CANTOPEN, "arraydb: a file cannot be opened without locks");
        return SQLITE_CANTOPEN;
    }
    int mode = flags & SQLITE_OPEN_READWRITE ? ARRAYDB_OPEN_READWRITE : ARRAYDB_OPEN_READONLY;
    if (flags & SQLITE_OPEN_CREATE) mode = ARRAYDB_OPEN_CREATE;
    const char *path = sqlite3_uri_boolean(name, "memory", 0) ? ":memory:" : name;
    char *message = NULL;
    arraydb_os unlocked = store_os_without_locks(os ? os : arraydb_default_os());
    if (mode == ARRAYDB_OPEN_READONLY && sqlite3_uri_boolean(name, VFS_SEALED, 0)) os = &unlocked;
    int rc = share_open(path, mode, os, out, &message);
    if (rc != ARRAYDB_OK) sqlite3_log(rc, "%s", message);
    sqlite3_free(message);
    return rc;
}

int vfs_file_open(const char *name, int flags, const arraydb_os *os, sqlite3_file *out) {
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = vfs_file_close,
        .xRead = vfs_file_read,
        .xWrite = vfs_file_write,
        .xTruncate = vfs_file_truncate,
        .xSync = vfs_file_sync,
        .xFileSize = vfs_file_length,
        .xLock = vfs_file_lock,
        .xUnlock = vfs_file_unlock,
        .xCheckReservedLock = vfs_file_check_reserved,
        .xFileControl = vfs_file_control,
        .xDeviceCharacteristics = vfs_file_characteristics,
    };
    sql_share *share = NULL;
    int rc = vfs_file_find_share(name, flags, os, &share);
    if (rc != SQLITE_OK) return rc;
    vfs_file *file = (vfs_file *)out;
    *file = (vfs_file){.base.pMethods = &methods, .pages = {.share = share, .count = 1}};
    sqlite3_randomness(sizeof file->pages.mark, &file->pages.mark);
    return SQLITE_OK;
}
