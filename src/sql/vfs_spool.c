/* vfs_spool.c: bytes that last for a transaction, and so are never synced. */
#include "vfs.h"

#define VFS_SPOOL_SHARE 16 /* of the memory budget */

/* Past this size it takes its whole share, which costs nothing until it is used, and never moves.
 */
#define VFS_SPOOL_SMALL ((size_t)256 << 10)

/* How much of a range lies in memory. */
static size_t vfs_spool_head(const vfs_spool *spool, size_t size, uint64_t offset) {
    return offset < spool->memory.size ? (size_t)BASE_MIN(size, spool->memory.size - offset) : 0;
}

static int vfs_spool_grow(worker *w, vfs_spool *spool, uint64_t offset, uint64_t end) {
    if (spool->file.handle || end <= spool->memory.size) return ARRAYDB_OK;
    if (end > w->runtime->budget / VFS_SPOOL_SHARE) {
        return os_open(w, NULL, ARRAYDB_FILE_TEMPORARY, &spool->file);
    }
    size_t size = spool->memory.size;
    uint64_t room = end > VFS_SPOOL_SMALL ? w->runtime->budget / VFS_SPOOL_SHARE : end;
    uint8_t *added = buffer_extend(w, &spool->memory, room - size);
    if (!added) return ARRAYDB_NOMEM;
    spool->memory.size = (size_t)end;
    if (offset > size) memset(added, 0, (size_t)offset - size);
    return ARRAYDB_OK;
}

int vfs_spool_write(worker *w, vfs_spool *spool, span bytes, uint64_t offset) {
    int rc = vfs_spool_grow(w, spool, offset, offset + bytes.size);
    if (rc != ARRAYDB_OK) return rc;
    size_t head = vfs_spool_head(spool, bytes.size, offset);
    if (head > 0) memcpy(spool->memory.bytes + offset, bytes.bytes, head);
    if (head < bytes.size) {
        rc = os_write(w, &spool->file, bytes.bytes + head, bytes.size - head,
                      offset + head - spool->memory.size);
    }
    if (rc == ARRAYDB_OK) spool->size = BASE_MAX(spool->size, offset + bytes.size);
    return rc;
}

int vfs_spool_read(worker *w, vfs_spool *spool, void *out, size_t size, uint64_t offset) {
    size_t head = vfs_spool_head(spool, size, offset);
    if (head > 0) memcpy(out, spool->memory.bytes + offset, head);
    if (head == size) return ARRAYDB_OK;
    return os_read(w, &spool->file, (uint8_t *)out + head, size - head,
                   offset + head - spool->memory.size);
}

void vfs_spool_free(worker *w, vfs_spool *spool) {
    buffer_free(w, &spool->memory);
    os_close(&spool->file);
    *spool = (vfs_spool){0};
}
