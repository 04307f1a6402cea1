/* unzip.h: the members of a zip file, which the plug-in unpacks. */
#ifndef FORMAT_UNZIP_H
#define FORMAT_UNZIP_H

#include "plugin.h"
#include "raw.h"

typedef struct unzip_archive {
    const plugin_table *table;
    plugin_zip contents;
} unzip_archive;

/* It is open until the arena ends, and serves one thread at a time. */
INTERNAL int unzip_open(worker *w, arena *a, const char *path, const unzip_archive **out);

/* Whether a member has one of some extensions, as ".csv .tsv". What macOS adds has none. */
INTERNAL bool unzip_has_extension(const plugin_member *member, const char *extensions);

/* Appends the start of a member: `size` bytes or more, or all that it has. */
INTERNAL int unzip_peek(worker *w, const unzip_archive *zip, const plugin_member *member,
                        size_t size, buffer *out);

/* Checks all of a member against its CRC, and writes it to a file unless that is NULL. */
INTERNAL int unzip_unpack(worker *w, const unzip_archive *zip, const plugin_member *member,
                          const os_file *file);

#endif
