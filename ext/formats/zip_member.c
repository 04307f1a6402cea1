/* zip_member.c: the members of a zip file, through libzip. */
#include "formats.h"

#include <zip.h>

#define MEMBER_MOST_COUNT 100000
#define MEMBER_MOST_RATIO 1032 /* which deflate cannot exceed */

static int member_refuse(plugin_call *call) {
    return formats_fail(call, ARRAYDB_ERROR, "the zip file is truncated or damaged");
}

/* ---- The directory ---- */

typedef struct member_directory {
    zip_t *zip;
    FILE *file;
    uint64_t room; /* of the file, that no member has claimed: those of a zip bomb overlap */
} member_directory;

/* libzip does not tell where a member starts, but reading its first byte leaves the file there. */
static int member_find_start(plugin_call *call, const member_directory *d, plugin_member *out) {
    zip_file_t *member = zip_fopen_index(d->zip, out->index, 0);
    bool is_found = member && zip_fread(member, &(char){0}, 1) == 1;
    out->start = (uint64_t)ftello(d->file) - 1;
    if (member) zip_fclose(member);
    return is_found ? ARRAYDB_OK : member_refuse(call);
}

static int member_describe(plugin_call *call, member_directory *d, zip_uint64_t index,
                           plugin_member *out) {
    zip_stat_t status;
    if (zip_stat_index(d->zip, index, 0, &status) != 0) return member_refuse(call);
    bool is_stored = status.comp_method == ZIP_CM_STORE;
    *out = (plugin_member){.name = status.name,
                           .index = index,
                           .size = status.size,
                           .is_deflated = status.comp_method == ZIP_CM_DEFLATE};
    out->is_readable = status.encryption_method == ZIP_EM_NONE && (is_stored || out->is_deflated);
    if (!out->is_readable || out->size == 0) return ARRAYDB_OK;
    if (status.comp_size > d->room ||
        out->size / (is_stored ? 1 : MEMBER_MOST_RATIO) > status.comp_size) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "the zip file is damaged: '%s' claims more bytes than it can hold",
                            out->name);
    }
    d->room -= status.comp_size;
    return is_stored ? member_find_start(call, d, out) : ARRAYDB_OK;
}

static int member_describe_all(plugin_call *call, member_directory *d, plugin_zip *out) {
    if (zip_get_num_entries(d->zip, 0) > MEMBER_MOST_COUNT) {
        return formats_fail(call, ARRAYDB_TOOBIG, "the zip file has over %d members",
                            MEMBER_MOST_COUNT);
    }
    out->count = (int)zip_get_num_entries(d->zip, 0);
    plugin_member *members = formats_allocate(call, (size_t)out->count, sizeof *members);
    out->members = members;
    int rc = members ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (int i = 0; i < out->count && rc == ARRAYDB_OK; i++) {
        rc = member_describe(call, d, (zip_uint64_t)i, &members[i]);
    }
    return rc;
}

/* The source takes over the file, and the archive the source. */
int member_open_zip(plugin_call *call, const char *path, plugin_zip *out) {
    member_directory d = {.file = fopen(path, "rbe")};
    if (!d.file) return formats_fail(call, ARRAYDB_CANTOPEN, "cannot open '%s'", path);
    if (fseeko(d.file, 0, SEEK_END) == 0) d.room = (uint64_t)ftello(d.file);
    zip_source_t *source = zip_source_filep_create(d.file, 0, -1, NULL);
    out->handle = d.zip = source ? zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;
    if (d.zip) return member_describe_all(call, &d, out);
    if (source) {
        zip_source_free(source);
    } else {
        (void)fclose(d.file);
    }
    return member_refuse(call);
}

void member_close_zip(const plugin_zip *zip) {
    if (zip->handle) zip_discard(zip->handle);
}

/* ---- A member's bytes ---- */

#define MEMBER_FIRST_BYTES 512 /* the parts grow, since the caller may want only a header */
#define MEMBER_BUFFER_BYTES ((size_t)256 << 10)

/* libzip checks the CRC when it is asked for more than there is. */
static int member_pass_bytes(plugin_call *call, zip_file_t *file, uint64_t left, uint8_t *bytes,
                             plugin_taker take, void *context) {
    for (size_t wanted = MEMBER_FIRST_BYTES;; wanted = MIN(2 * wanted, MEMBER_BUFFER_BYTES)) {
        zip_int64_t size = zip_fread(file, bytes, wanted);
        if (size == 0 && left == 0) return ARRAYDB_OK;
        if (size <= 0 || (uint64_t)size > left) return member_refuse(call);
        left -= (uint64_t)size;
        if (!take(context, (plugin_bytes){bytes, (size_t)size})) return ARRAYDB_OK;
    }
}

int member_read(plugin_call *call, const plugin_zip *zip, const plugin_member *member,
                plugin_taker take, void *context) {
    if (!member->is_readable) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "'%s' is encrypted, or compressed otherwise than by deflate: unpack it "
                            "first",
                            member->name);
    }
    uint8_t *bytes = VSIMalloc(MEMBER_BUFFER_BYTES);
    if (!bytes) return ARRAYDB_NOMEM;
    zip_file_t *file = zip_fopen_index(zip->handle, member->index, 0);
    int rc = file ? member_pass_bytes(call, file, member->size, bytes, take, context)
                  : member_refuse(call);
    if (file) zip_fclose(file);
    VSIFree(bytes);
    return rc;
}
