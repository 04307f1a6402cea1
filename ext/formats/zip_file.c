/* zip_file.c: minizip finds the members of a zip file, and ISA-L inflates and checks them. */
#include "formats.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <minizip/unzip.h>

#define ZIP_MOST_MEMBERS 100000
#define ZIP_LONGEST_NAME 1024
#define ZIP_BUFFER_BYTES ((size_t)256 << 10)
#define ZIP_ENCRYPTED 1 /* of a member's flags */

static int zip_refuse(plugin_call *call) {
    return formats_fail(call, ARRAYDB_ERROR, "the zip file is truncated or damaged");
}

/* ---- The directory ---- */

static int zip_describe_member(plugin_call *call, unzFile zip, plugin_member *out) {
    unz_file_info64 info;
    char name[ZIP_LONGEST_NAME + 1] = "";
    if (unzGetCurrentFileInfo64(zip, &info, name, ZIP_LONGEST_NAME, NULL, 0, NULL, 0) != UNZ_OK) {
        return zip_refuse(call);
    }
    *out = (plugin_member){.name = formats_text(call, "%s", name),
                           .size = info.uncompressed_size,
                           .packed_size = info.compressed_size,
                           .crc = (uint32_t)info.crc,
                           .is_deflated = info.compression_method == Z_DEFLATED};
    if (!out->name) return ARRAYDB_NOMEM;
    if ((info.flag & ZIP_ENCRYPTED) || (info.compression_method != 0 && !out->is_deflated)) {
        return ARRAYDB_OK;
    }
    if (unzOpenCurrentFile2(zip, NULL, NULL, true) != UNZ_OK) return zip_refuse(call);
    out->start = unzGetCurrentFileZStreamPos64(zip);
    unzCloseCurrentFile(zip);
    return out->is_deflated || out->size == out->packed_size ? ARRAYDB_OK : zip_refuse(call);
}

int zip_list_members(plugin_call *call, const char *path, const plugin_member **out, int *count) {
    unzFile zip = unzOpen64(path);
    if (!zip) return zip_refuse(call);
    unz_global_info64 info = {0};
    unzGetGlobalInfo64(zip, &info);
    *count = (int)MIN(info.number_entry, ZIP_MOST_MEMBERS);
    plugin_member *members = formats_allocate(call, (size_t)*count, sizeof *members);
    *out = members;
    int rc = members ? ARRAYDB_OK : ARRAYDB_NOMEM;
    if (info.number_entry > ZIP_MOST_MEMBERS) {
        rc = formats_fail(call, ARRAYDB_TOOBIG, "the zip file has over %d members", *count);
    }
    for (int i = 0; i < *count && rc == ARRAYDB_OK; i++) {
        bool is_there = i == 0 || unzGoToNextFile(zip) == UNZ_OK;
        rc = is_there ? zip_describe_member(call, zip, &members[i]) : zip_refuse(call);
    }
    unzClose(zip);
    return rc;
}

/* ---- A member's bytes ---- */

typedef struct zip_stream {
    VSILFILE *file;
    uint64_t unread;
    struct inflate_state state;
    uint8_t packed[ZIP_BUFFER_BYTES];
    uint8_t plain[ZIP_BUFFER_BYTES];
} zip_stream;

static bool zip_fetch(zip_stream *s, uint8_t *out, size_t size) {
    s->unread -= size;
    return size > 0 && VSIFReadL(out, 1, size, s->file) == size;
}

static bool zip_inflate(zip_stream *s, size_t size) {
    s->state.next_out = s->plain;
    s->state.avail_out = (uint32_t)size;
    while (isal_inflate(&s->state) == ISAL_DECOMP_OK) {
        if (s->state.avail_out == 0) return true;
        if (s->state.block_state == ISAL_BLOCK_FINISH) break;
        if (s->state.avail_in > 0) continue;
        s->state.next_in = s->packed;
        s->state.avail_in = (uint32_t)MIN(s->unread, sizeof s->packed);
        if (!zip_fetch(s, s->packed, s->state.avail_in)) break;
    }
    return false;
}

static int zip_pass_bytes(plugin_call *call, zip_stream *s, const plugin_member *member,
                          plugin_taker take, void *context) {
    uint32_t crc = 0;
    s->unread = member->packed_size;
    isal_inflate_init(&s->state);
    if (VSIFSeekL(s->file, member->start, SEEK_SET) != 0) return zip_refuse(call);
    for (uint64_t left = member->size; left > 0;) {
        size_t size = (size_t)MIN(left, sizeof s->plain);
        if (!(member->is_deflated ? zip_inflate(s, size) : zip_fetch(s, s->plain, size))) {
            return zip_refuse(call);
        }
        crc = crc32_gzip_refl(crc, s->plain, size);
        left -= size;
        if (left == 0 && crc != member->crc) return zip_refuse(call);
        if (!take(context, (plugin_bytes){s->plain, size})) break;
    }
    return ARRAYDB_OK;
}

int zip_read_member(plugin_call *call, const char *path, const plugin_member *member,
                    plugin_taker take, void *context) {
    if (member->start == 0) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "'%s' is encrypted, or compressed otherwise than by deflate: unpack it "
                            "first",
                            member->name);
    }
    zip_stream *s = VSIMalloc(sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    s->file = VSIFOpenL(path, "rb");
    int rc = s->file ? zip_pass_bytes(call, s, member, take, context)
                     : formats_fail(call, ARRAYDB_CANTOPEN, "cannot open '%s'", path);
    if (s->file) VSIFCloseL(s->file);
    VSIFree(s);
    return rc;
}
