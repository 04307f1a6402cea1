/* zipped_rows.c: CSV files in a zip file. One is unpacked to a temporary file, to be read twice. */
#include "rows.h"

#include "../format/cf.h"
#include "../format/foreign.h"

#define ZIPPED_LISTED_BYTES 600 /* of names in a message */

/* Notes for the reader would often pass for a table. */
bool tabular_is_zipped(const plugin_member *member, const char *extensions) {
    return unzip_has_extension(member, extensions) &&
           !cf_is_one_of(foreign_name(member->name), "readme.txt license.txt licence.txt");
}

static int zipped_count(const unzip_archive *zip, const char *extensions) {
    int count = 0;
    for (int i = 0; i < zip->contents.count; i++) {
        count += tabular_is_zipped(&zip->contents.members[i], extensions);
    }
    return count;
}

/* A .txt beside a .csv is its manual. */
const char *tabular_zipped_extensions(const unzip_archive *zip) {
    if (zipped_count(zip, ".shp .kml") > 0) return NULL;
    if (zipped_count(zip, ".csv .tsv") > 0) return ".csv .tsv";
    return zipped_count(zip, ".txt") > 0 ? ".txt" : NULL;
}

static bool zipped_is_named(const char *path, const char *wanted) {
    const char *name = foreign_name(path);
    size_t size = strlen(wanted);
    return strcmp(path, wanted) == 0 ||
           (strncmp(name, wanted, size) == 0 && (!name[size] || name + size == strrchr(name, '.')));
}

static int zipped_choose(worker *w, const unzip_archive *zip, const char *wanted,
                         const plugin_member **out) {
    const char *extensions = tabular_zipped_extensions(zip);
    buffer names = {0};
    int matches = 0;
    for (int i = 0; extensions && i < zip->contents.count; i++) {
        const plugin_member *member = &zip->contents.members[i];
        if (!tabular_is_zipped(member, extensions)) continue;
        if (names.size < ZIPPED_LISTED_BYTES) {
            buffer_format(w, &names, "%s%s", names.size ? ", " : "", member->name);
        }
        if (wanted && !zipped_is_named(member->name, wanted)) continue;
        *out = member;
        matches = wanted && strcmp(member->name, wanted) == 0 ? 1 : matches + 1;
        if (wanted && strcmp(member->name, wanted) == 0) break;
    }
    int rc = buffer_status(&names);
    if (rc == ARRAYDB_OK && matches != 1) {
        rc = worker_fail(w, ARRAYDB_ERROR, "choose one of its tables with --var: %s%s",
                         names.size ? (const char *)names.bytes : "it has none",
                         names.size < ZIPPED_LISTED_BYTES ? "" : " and more");
    }
    buffer_free(w, &names);
    return rc;
}

/* The zip file is closed again, since an import may describe thousands before it reads any. */
int tabular_open_zipped(worker *w, arena *a, const arraydb_import_options *options,
                        tabular_file *file) {
    arena own = {0};
    const unzip_archive *zip = NULL;
    const plugin_member *member = NULL;
    os_file *copy = NULL;
    int rc = unzip_open(w, &own, file->path, &zip);
    if (rc == ARRAYDB_OK) rc = zipped_choose(w, zip, options->variable, &member);
    if (rc == ARRAYDB_OK && !options->variable && zip->contents.count > 1) {
        worker_notice(w, "of the files in '%s', only '%s' is read", file->path, member->name);
    }
    if (rc == ARRAYDB_OK) rc = raw_make_temporary(w, a, true, &copy);
    if (rc == ARRAYDB_OK) rc = unzip_unpack(w, zip, member, copy);
    const char *name = rc == ARRAYDB_OK ? arena_text(w, a, member->name) : NULL;
    arena_free(w, &own);
    if (!name) return rc == ARRAYDB_OK ? ARRAYDB_NOMEM : rc;
    const char *path = copy->path;
    os_close(copy);
    return csv_open(w, a, path, name, options, &file->csv);
}
