/* zip_member.c: libzip finds the members of a zip file, and ISA-L inflates and checks them. */
#include "formats.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zip.h>

#define MEMBER_MOST_COUNT 100000
#define MEMBER_BUFFER_BYTES ((size_t)256 << 10)

static int member_refuse(plugin_call *call) {
    return formats_fail(call, ARRAYDB_ERROR, "the zip file is truncated or damaged");
}

/* ---- The directory ---- */

/* libzip does not tell where a member starts, but reading its first byte leaves the file there. */
static int member_describe(plugin_call *call, zip_t *zip, FILE *file, zip_uint64_t index,
                           plugin_member *out) {
    zip_stat_t status;
    if (zip_stat_index(zip, index, 0, &status) != 0) return member_refuse(call);
    *out = (plugin_member){.name = formats_text(call, "%s", status.name),
                           .size = status.size,
                           .packed_size = status.comp_size,
                           .crc = status.crc,
                           .is_deflated = status.comp_method == ZIP_CM_DEFLATE};
    if (!out->name) return ARRAYDB_NOMEM;
    bool is_stored = status.comp_method == ZIP_CM_STORE;
    out->is_readable = status.encryption_method == ZIP_EM_NONE && (is_stored || out->is_deflated);
    if (!out->is_readable || out->size == 0) return ARRAYDB_OK;
    zip_file_t *member = zip_fopen_index(zip, index, ZIP_FL_COMPRESSED);
    bool is_found = member && zip_fread(member, &(char){0}, 1) == 1;
    out->start = (uint64_t)ftello(file) - 1;
    if (member) zip_fclose(member);
    return is_found && (!is_stored || out->size == out->packed_size) ? ARRAYDB_OK
                                                                     : member_refuse(call);
}

static int member_describe_all(plugin_call *call, zip_t *zip, FILE *file, const plugin_member **out,
                               int *count) {
    if (zip_get_num_entries(zip, 0) > MEMBER_MOST_COUNT) {
        return formats_fail(call, ARRAYDB_TOOBIG, "the zip file has over %d members",
                            MEMBER_MOST_COUNT);
    }
    *count = (int)zip_get_num_entries(zip, 0);
    plugin_member *members = formats_allocate(call, (size_t)*count, sizeof *members);
    *out = members;
    int rc = members ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (int i = 0; i < *count && rc == ARRAYDB_OK; i++) {
        rc = member_describe(call, zip, file, (zip_uint64_t)i, &members[i]);
    }
    return rc;
}

/* The source takes over the file, and the archive the source. */
int member_list(plugin_call *call, const char *path, const plugin_member **out, int *count) {
    FILE *file = fopen(path, "rbe");
    if (!file) return formats_fail(call, ARRAYDB_CANTOPEN, "cannot open '%s'", path);
    zip_source_t *source = zip_source_filep_create(file, 0, -1, NULL);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;
    int rc = zip ? member_describe_all(call, zip, file, out, count) : member_refuse(call);
    if (zip) {
        zip_discard(zip);
    } else if (source) {
        zip_source_free(source);
    } else {
        (void)fclose(file);
    }
    return rc;
}

/* ---- A member's bytes ---- */

typedef struct member_stream {
    VSILFILE *file;
    uint64_t unread;
    struct inflate_state state;
    uint8_t packed[MEMBER_BUFFER_BYTES];
    uint8_t plain[MEMBER_BUFFER_BYTES];
} member_stream;

static bool member_fetch(member_stream *s, uint8_t *out, size_t size) {
    s->unread -= size;
    return size > 0 && VSIFReadL(out, 1, size, s->file) == size;
}

static bool member_inflate(member_stream *s, size_t size) {
    s->state.next_out = s->plain;
    s->state.avail_out = (uint32_t)size;
    while (isal_inflate(&s->state) == ISAL_DECOMP_OK) {
        if (s->state.avail_out == 0) return true;
        if (s->state.block_state == ISAL_BLOCK_FINISH) break;
        if (s->state.avail_in > 0) continue;
        s->state.next_in = s->packed;
        s->state.avail_in = (uint32_t)MIN(s->unread, sizeof s->packed);
        if (!member_fetch(s, s->packed, s->state.avail_in)) break;
    }
    return false;
}

static int member_pass_bytes(plugin_call *call, member_stream *s, const plugin_member *member,
                             plugin_taker take, void *context) {
    uint32_t crc = 0;
    s->unread = member->packed_size;
    isal_inflate_init(&s->state);
    if (VSIFSeekL(s->file, member->start, SEEK_SET) != 0) return member_refuse(call);
    for (uint64_t left = member->size; left > 0;) {
        size_t size = (size_t)MIN(left, sizeof s->plain);
        if (!(member->is_deflated ? member_inflate(s, size) : member_fetch(s, s->plain, size))) {
            return member_refuse(call);
        }
        crc = crc32_gzip_refl(crc, s->plain, size);
        left -= size;
        if (left == 0 && crc != member->crc) return member_refuse(call);
        if (!take(context, (plugin_bytes){s->plain, size})) break;
    }
    return ARRAYDB_OK;
}

int member_read(plugin_call *call, const char *path, const plugin_member *member, plugin_taker take,
                void *context) {
    if (!member->is_readable) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "'%s' is encrypted, or compressed otherwise than by deflate: unpack it "
                            "first",
                            member->name);
    }
    member_stream *s = VSIMalloc(sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    s->file = VSIFOpenL(path, "rb");
    int rc = s->file ? member_pass_bytes(call, s, member, take, context)
                     : formats_fail(call, ARRAYDB_CANTOPEN, "cannot open '%s'", path);
    if (s->file) VSIFCloseL(s->file);
    VSIFree(s);
    return rc;
}
