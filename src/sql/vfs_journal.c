/* vfs_journal.c: SQLite's rollback journal, which undoes savepoints and statements but by V1 need
 * not outlive its process. */
#include "vfs.h"

typedef struct vfs_journal {
    sqlite3_file base;
    sql_share *share;
    vfs_spool spool;
} vfs_journal;

static int vfs_journal_close(sqlite3_file *base) {
    vfs_journal *journal = (vfs_journal *)base;
    vfs_spool_free(&journal->share->worker, &journal->spool);
    return SQLITE_OK;
}

static int vfs_journal_read(sqlite3_file *base, void *out, int size, sqlite3_int64 offset) {
    vfs_journal *journal = (vfs_journal *)base;
    worker *w = &journal->share->worker;
    uint64_t start = BASE_MIN((uint64_t)offset, journal->spool.size);
    size_t present = (size_t)BASE_MIN((uint64_t)size, journal->spool.size - start);
    memset((uint8_t *)out + present, 0, (size_t)size - present);
    int rc = vfs_spool_read(w, &journal->spool, out, present, start);
    if (rc == ARRAYDB_OK && present < (size_t)size) return SQLITE_IOERR_SHORT_READ;
    return vfs_report(journal->share, rc, SQLITE_IOERR_READ);
}

static int vfs_journal_write(sqlite3_file *base, const void *bytes, int size,
                             sqlite3_int64 offset) {
    vfs_journal *journal = (vfs_journal *)base;
    worker *w = &journal->share->worker;
    int rc = vfs_spool_write(w, &journal->spool, (span){bytes, (size_t)size}, (uint64_t)offset);
    return vfs_report(journal->share, rc, SQLITE_IOERR_WRITE);
}

static int vfs_journal_truncate(sqlite3_file *base, sqlite3_int64 size) {
    vfs_journal *journal = (vfs_journal *)base;
    journal->spool.size = BASE_MIN(journal->spool.size, (uint64_t)size);
    return size == 0 ? vfs_journal_close(base) : SQLITE_OK;
}

static int vfs_journal_size(sqlite3_file *base, sqlite3_int64 *size) {
    *size = (sqlite3_int64)((vfs_journal *)base)->spool.size;
    return SQLITE_OK;
}

static int vfs_journal_control(sqlite3_file *base, int operation, void *argument) {
    (void)base;
    (void)operation;
    (void)argument;
    return SQLITE_NOTFOUND;
}

void vfs_journal_open(sql_share *share, sqlite3_file *out) {
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = vfs_journal_close,
        .xRead = vfs_journal_read,
        .xWrite = vfs_journal_write,
        .xTruncate = vfs_journal_truncate,
        .xSync = vfs_file_sync,
        .xFileSize = vfs_journal_size,
        .xFileControl = vfs_journal_control,
        .xDeviceCharacteristics = vfs_file_characteristics,
    };
    *(vfs_journal *)out = (vfs_journal){.base.pMethods = &methods, .share = share};
}
