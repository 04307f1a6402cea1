/* vfs.h: the VFS "arraydb", which keeps SQLite's pages in the store. doc/sql-files.md is its
 * manual.
 *
 * V1. SHARED takes a snapshot, RESERVED the writer, and COMMIT_PHASETWO publishes. A lock that
 *     falls below RESERVED without that aborts, so no journal is needed after a crash.
 * V2. Changed pages wait outside the store until they are published. SQLite undoes pages by its
 *     journal and the store undoes arrays by its savepoints, and neither disturbs the other.
 * V3. The change counter that SQLite sees moves with every commit by others, of arrays too, and
 *     around a lock that is watched. The stored one moves only with pages. */
#ifndef SQL_VFS_H
#define SQL_VFS_H

#include "../base/os.h"
#include "../catalog/catalog.h"
#include "share.h"

#define VFS_NAME "arraydb"
#define VFS_SEALED "arraydb_sealed" /* in the URI of a shard, which is read without locks */
#define VFS_PAGE_SIZE 4096

enum { /* places in SQLite's header */
    VFS_AT_PAGE_SIZE = 16,
    VFS_AT_VERSIONS = 18,
    VFS_AT_COUNTER = 24,
    VFS_AT_PAGE_COUNT = 28,
    VFS_AT_COOKIE = 40,
    VFS_AT_MARK = 72, /* unused by SQLite */
    VFS_AT_VALID_FOR = 92,
    VFS_HEADER_SIZE = 100
};

/* SQLite stores the highest byte first. */
static inline uint32_t vfs_load(const uint8_t *at, int size) {
    uint32_t value = 0;
    for (int i = 0; i < size; i++) {
        value = value << 8 | at[i];
    }
    return value;
}

static inline void vfs_store(uint8_t *at, int size, uint32_t value) {
    for (int i = 0; i < size; i++) {
        at[i] = (uint8_t)(value >> (8 * (size - 1 - i)));
    }
}

/* ---- vfs_spool.c: bytes in memory, and past a share of the budget in a temporary file ---- */

/* All zero is an empty one. */
typedef struct vfs_spool {
    buffer memory;
    os_file file;
    uint64_t size;
} vfs_spool;

INTERNAL int vfs_spool_write(worker *w, vfs_spool *spool, span bytes, uint64_t offset);
INTERNAL int vfs_spool_read(worker *w, vfs_spool *spool, void *out, size_t size, uint64_t offset);
INTERNAL void vfs_spool_free(worker *w, vfs_spool *spool);

/* ---- vfs_pages.c: SQLite's database as a transaction sees it ---- */

typedef struct vfs_pages {
    sql_share *share;
    uint8_t first[VFS_PAGE_SIZE]; /* page 1 as it is stored */
    uint64_t stamp;               /* of the snapshot that `first` is from, or 0 */
    uint32_t counter;             /* V3 */
    uint64_t mark;                /* tells page 1 of this file from that of another */
    uint32_t count;
    vfs_spool changed;
    struct vfs_slot *slots; /* a hash table of the changed pages */
    size_t capacity;
    struct vfs_known *known; /* where stored pages lie, once there have been many reads */
    uint32_t reads;
    sqlite3 **connection; /* where SQLite keeps the one that is calling, or NULL */
    bool is_watched;      /* the latest lock may be a backup's */
    bool has_served;      /* under such a lock, SQLite has cached more than page 1 */
} vfs_pages;

/* *differs tells whether `txn` has other pages. If it is the share's reader, they are adopted. */
INTERNAL int vfs_pages_follow(vfs_pages *pages, store_txn *txn, bool *differs);

/* Pages count from 1. One that was never written is zeros. */
INTERNAL int vfs_pages_read(vfs_pages *pages, uint32_t number, uint8_t *out);
INTERNAL int vfs_pages_write(vfs_pages *pages, uint32_t number, const uint8_t *bytes);

/* Both forget the changes and end the share's writer. */
INTERNAL int vfs_pages_publish(vfs_pages *pages);
INTERNAL void vfs_pages_abort(vfs_pages *pages);

/* ---- vfs_copy.c ---- */

/* Whether the file has anything with a name that SQLite's pages do not hold. */
INTERNAL int vfs_holds_objects(worker *w, store_txn *txn, bool *holds);

/* After SHARED is taken, before a page is read, and before RESERVED is taken. Results are SQLite's.
 */
INTERNAL int vfs_copy_check_lock(vfs_pages *pages);
INTERNAL int vfs_copy_check_read(vfs_pages *pages, uint64_t number);
INTERNAL int vfs_copy_check_write(vfs_pages *pages);

/* ---- vfs_schema.c: SQLite's table of tables ---- */

/* Page 1 of a file that has stored none: a database with only the anchor. */
INTERNAL void vfs_schema_start(uint8_t *page);

/* If the schema has changed, enters its tables and views in the catalogue. It is ARRAYDB_ERROR if
 * an array has the name of one. */
INTERNAL int vfs_schema_claim_names(vfs_pages *pages);

/* ---- names.c: the names of tables and views in the catalogue ---- */

#define NAMES_VIRTUAL "virtual table"

/* All are forgotten before the present ones are claimed. `kind` is "table", "view" or
 * NAMES_VIRTUAL, which may have the name of the record table that it declares. */
INTERNAL int names_forget(worker *w, store_txn *txn);
INTERNAL int names_claim(worker *w, store_txn *txn, const char *name, const char *kind);

INTERNAL int names_register(sqlite3 *connection); /* gives a code of SQLite's */

/* ---- vfs_file.c and vfs_journal.c. Results are SQLite's codes. ---- */

/* Has the next file that this thread opens use a handle that is open already. NULL cancels it. */
INTERNAL void vfs_file_lend(arraydb *db);

INTERNAL size_t vfs_file_size(void);
INTERNAL int vfs_file_open(const char *name, int flags, const arraydb_os *os, sqlite3_file *out);
INTERNAL sql_share *vfs_file_share(sqlite3_file *base);
INTERNAL int vfs_file_sync(sqlite3_file *base, int flags); /* does nothing, by V1 */
INTERNAL int vfs_file_characteristics(sqlite3_file *base);

/* Keeps and logs the worker's message, and gives `otherwise` for a failure that has no code of its
 * own. */
INTERNAL int vfs_report(sql_share *share, int rc, int otherwise);

INTERNAL void vfs_journal_open(sql_share *share, sqlite3_file *out);

/* ---- vfs.c ---- */

/* Describes a VFS that reaches files through `os`, or with NULL as usual. Both must outlive it. */
typedef struct vfs_instance {
    sqlite3_vfs base;
    sqlite3_vfs *host;
    const arraydb_os *os;
} vfs_instance;

INTERNAL void vfs_describe(vfs_instance *vfs, const char *name, const arraydb_os *os);

/* Another copy of the library in this process may have taken VFS_NAME. This copy's own connections
 * then go by another name, which vfs_name() gives once it is registered. */
INTERNAL int vfs_register(void);
INTERNAL const char *vfs_name(void);

#endif
