/* vfs.c: the VFS itself. What is neither a database nor its journal goes to the host's VFS. */
#include "vfs.h"

static sqlite3_vfs *vfs_host(sqlite3_vfs *vfs) {
    return ((vfs_instance *)vfs)->host;
}

static int vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                    int *granted) {
    file->pMethods = NULL;
    if (flags & SQLITE_OPEN_WAL) return SQLITE_CANTOPEN;
    if (!name || !(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_MAIN_JOURNAL))) {
        return vfs_host(vfs)->xOpen(vfs_host(vfs), name, file, flags, granted);
    }
    if (flags & SQLITE_OPEN_MAIN_JOURNAL) {
        if (granted) *granted = flags;
        vfs_journal_open(vfs_file_share(sqlite3_database_file_object(name)), file);
        return SQLITE_OK;
    }
    /* MEMORY says that no journal of ours outlives a crash. SQLite then does not count this file
     * when it asks whether a commit needs a super-journal. */
    if (granted) *granted = flags | SQLITE_OPEN_MEMORY;
    return vfs_file_open(name, flags, ((vfs_instance *)vfs)->os, file);
}

/* Of the files that SQLite asks about, only a super-journal is real. */
static bool vfs_is_side_file(const char *name) {
    return sqlite3_strglob("*-journal", name) == 0 || sqlite3_strglob("*-wal", name) == 0;
}

static int vfs_delete(sqlite3_vfs *vfs, const char *name, int syncs) {
    return vfs_is_side_file(name) ? SQLITE_OK : vfs_host(vfs)->xDelete(vfs_host(vfs), name, syncs);
}

static int vfs_access(sqlite3_vfs *vfs, const char *name, int flags, int *result) {
    *result = 0;
    if (vfs_is_side_file(name)) return SQLITE_OK;
    return vfs_host(vfs)->xAccess(vfs_host(vfs), name, flags, result);
}

/* A host that wraps another finds it through its own object, so each call is passed on with that.
 */

static int vfs_full_path(sqlite3_vfs *vfs, const char *name, int size, char *out) {
    return vfs_host(vfs)->xFullPathname(vfs_host(vfs), name, size, out);
}

static void *vfs_library_open(sqlite3_vfs *vfs, const char *name) {
    return vfs_host(vfs)->xDlOpen(vfs_host(vfs), name);
}

static void vfs_library_error(sqlite3_vfs *vfs, int size, char *out) {
    vfs_host(vfs)->xDlError(vfs_host(vfs), size, out);
}

static void (*vfs_library_symbol(sqlite3_vfs *vfs, void *library, const char *name))(void) {
    return vfs_host(vfs)->xDlSym(vfs_host(vfs), library, name);
}

static void vfs_library_close(sqlite3_vfs *vfs, void *library) {
    vfs_host(vfs)->xDlClose(vfs_host(vfs), library);
}

static int vfs_randomness(sqlite3_vfs *vfs, int size, char *out) {
    return vfs_host(vfs)->xRandomness(vfs_host(vfs), size, out);
}

static int vfs_sleep(sqlite3_vfs *vfs, int microseconds) {
    return vfs_host(vfs)->xSleep(vfs_host(vfs), microseconds);
}

static int vfs_current_time(sqlite3_vfs *vfs, sqlite3_int64 *milliseconds) {
    return vfs_host(vfs)->xCurrentTimeInt64(vfs_host(vfs), milliseconds);
}

void vfs_describe(vfs_instance *vfs, const char *name, const arraydb_os *os) {
    sqlite3_vfs *host = sqlite3_vfs_find(NULL);
    sqlite3_vfs base = {
        .iVersion = 2,
        .szOsFile = BASE_MAX(host->szOsFile, (int)vfs_file_size()),
        .mxPathname = host->mxPathname,
        .zName = name,
        .xOpen = vfs_open,
        .xDelete = vfs_delete,
        .xAccess = vfs_access,
        .xFullPathname = vfs_full_path,
        .xDlOpen = vfs_library_open,
        .xDlError = vfs_library_error,
        .xDlSym = vfs_library_symbol,
        .xDlClose = vfs_library_close,
        .xRandomness = vfs_randomness,
        .xSleep = vfs_sleep,
        .xCurrentTimeInt64 = vfs_current_time,
    };
    *vfs = (vfs_instance){base, host, os};
}

static vfs_instance vfs_own;
static char vfs_own_name[32];

int vfs_register(void) {
    if (!sqlite3_vfs_find(NULL)) return SQLITE_NOMEM; /* it starts SQLite, which can fail */
    sqlite3_mutex *mutex = sqlite3_mutex_alloc(SQLITE_MUTEX_STATIC_VFS2);
    sqlite3_mutex_enter(mutex);
    int rc = SQLITE_OK;
    if (sqlite3_vfs_find(vfs_own_name) != &vfs_own.base) {
        bool is_taken = sqlite3_vfs_find(VFS_NAME) != NULL;
        sqlite3_snprintf(sizeof vfs_own_name, vfs_own_name, is_taken ? VFS_NAME "-%p" : VFS_NAME,
                         (void *)&vfs_own);
        vfs_describe(&vfs_own, vfs_own_name, NULL);
        rc = sqlite3_vfs_register(&vfs_own.base, 0);
    }
    sqlite3_mutex_leave(mutex);
    return rc;
}

const char *vfs_name(void) {
    return vfs_own_name;
}
