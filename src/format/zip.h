/* zip.h: the members of a zip file, which the plug-in unpacks. */
#ifndef FORMAT_ZIP_H
#define FORMAT_ZIP_H

#include "plugin.h"
#include "raw.h"

/* It lives in its arena, and holds nothing open. */
typedef struct zip_archive {
    const plugin_table *table;
    const char *path;
    const plugin_member *members;
    int count;
} zip_archive;

INTERNAL int zip_open(worker *w, arena *a, const char *path, zip_archive *out);

/* Whether a member has one of some extensions, as ".csv .tsv". What macOS adds has none. */
INTERNAL bool zip_has_extension(const plugin_member *member, const char *extensions);

/* Appends the start of a member: `size` bytes or more, or all that it has. */
INTERNAL int zip_peek(worker *w, const zip_archive *zip, const plugin_member *member, size_t size,
                      buffer *out);

/* Checks all of a member against its CRC, and writes it to a file unless that is NULL. */
INTERNAL int zip_unpack(worker *w, const zip_archive *zip, const plugin_member *member,
                        const os_file *file);

#endif
