/* folder.c: the folder that holds a map's tiles.
 *
 *     NAME_tiles/.arraydb-map            says that the folder is ours; locked by whoever writes
 *     NAME_tiles/v7/0-0-3-5-2.png        version 7: layer, step, level, column and row
 *
 * Only files with such names, in such a folder, are ever removed. No link is followed. */
#include "draw.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_MARK ".arraydb-map"
#define FOLDER_DIGITS "0123456789"
#define FOLDER_TILE_NUMBERS 5
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static bool folder_names_version(const char *name) {
    return name[0] == 'v' && name[1] && !name[1 + strspn(name + 1, FOLDER_DIGITS)];
}

static bool folder_names_tile(const char *name) {
    for (int i = 0; i < FOLDER_TILE_NUMBERS; i++) {
        if (i > 0 && *name++ != '-') return false;
        size_t digits = strspn(name, FOLDER_DIGITS);
        if (digits == 0) return false;
        name += digits;
    }
    return strcmp(name, ".png") == 0;
}

static DIR *folder_list(int parent, const char *name) {
    int handle = openat(parent, name, FOLDER_FLAGS);
    DIR *entries = handle >= 0 ? fdopendir(handle) : NULL;
    if (!entries && handle >= 0) close(handle);
    return entries;
}

static void folder_remove_version(int parent, const char *version) {
    DIR *entries = folder_list(parent, version);
    if (!entries) return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (folder_names_tile(entry->d_name)) unlinkat(dirfd(entries), entry->d_name, 0);
    }
    closedir(entries);
    unlinkat(parent, version, AT_REMOVEDIR);
}

static void folder_remove_others(const draw_folder *folder) {
    DIR *entries = folder_list(folder->handle, ".");
    if (!entries) return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (folder_names_version(entry->d_name) && strcmp(entry->d_name, folder->version) != 0)
            folder_remove_version(folder->handle, entry->d_name);
    }
    closedir(entries);
}

static int folder_claim(draw_folder *folder) {
    folder->is_new = mkdir(folder->path, 0777) == 0;
    if (!folder->is_new && errno != EEXIST) return errno;
    folder->handle = open(folder->path, FOLDER_FLAGS);
    if (folder->handle < 0) return errno == ENOTDIR || errno == ELOOP ? ENOTEMPTY : errno;
    int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC | (folder->is_new ? O_CREAT : 0);
    folder->lock = openat(folder->handle, FOLDER_MARK, flags, 0666);
    if (folder->lock < 0) return errno == ENOENT ? ENOTEMPTY : errno;

    /* A file system that has no locks is no reason to refuse. */
    return flock(folder->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK ? EAGAIN : 0;
}

/* A number is never used again, so that a browser cannot mix tiles from its cache with new ones. */
static int folder_make_version(draw_folder *folder) {
    unsigned long long number = 0;
    if (pread(folder->lock, &number, sizeof number, 0) < 0) return errno;
    char version[sizeof folder->version];
    for (;;) {
        (void)snprintf(version, sizeof version, "v%llu", ++number);
        if (mkdirat(folder->handle, version, 0777) == 0) break;
        if (errno != EEXIST) return errno;
    }
    memcpy(folder->version, version, sizeof version);
    return pwrite(folder->lock, &number, sizeof number, 0) < 0 ? errno : 0;
}

int folder_start(draw_folder *folder) {
    *folder = (draw_folder){.path = folder->path, .handle = -1, .lock = -1};
    int error = folder_claim(folder);
    if (!error) error = folder_make_version(folder);
    if (error) folder_end(folder, DRAW_KEEP_OLD);
    return error;
}

/* One call for all the tiles, since a sync of each would take longer than drawing them. */
int folder_sync(const draw_folder *folder) {
#ifdef __linux__
    return syncfs(folder->handle) == 0 ? 0 : errno;
#else
    (void)folder;
    sync();
    return 0;
#endif
}

void folder_end(draw_folder *folder, draw_kept kept) {
    if (kept == DRAW_KEEP_NEW) folder_remove_others(folder);
    if (kept == DRAW_KEEP_OLD && folder->version[0])
        folder_remove_version(folder->handle, folder->version);
    if (kept == DRAW_KEEP_OLD && folder->is_new) {
        unlinkat(folder->handle, FOLDER_MARK, 0);
        rmdir(folder->path);
    }
    if (folder->lock >= 0) close(folder->lock);
    if (folder->handle >= 0) close(folder->handle);
}
