/* external.c: an external array is a stored one with no tiles, and with a reference to its file in
 * the attribute SCHEMA_EXTERNAL: a line for each external_part.
 *
 * A database may come from anyone, and its views, triggers and functions can read any array. So:
 *
 * X1. A reference is followed only in the very file in which it was made, and only for the user
 *     who owns that. A copy has another inode and time of birth, which its author cannot know. A
 *     backup's references name the backup too, unless they were not followed in the original.
 * X2. Nothing is read of the other file unless it has the size, inode and time of its last change
 *     that the reference gives. */
#include "external.h"

#include "../array/cache.h"
#include "../catalog/catalog.h"
#include "../catalog/collection.h"
#include "../catalog/schema.h"
#include "../format/cf.h"
#include "../records/afar.h"
#include "intake.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define EXTERNAL_PATH_SIZE 4096

typedef enum external_part {
    EXTERNAL_HOME,  /* X1; one, or two with a comma between them */
    EXTERNAL_STAMP, /* X2 */
    EXTERNAL_PATH,
    EXTERNAL_VARIABLE, /* this and the next may be empty */
    EXTERNAL_RAW,
    EXTERNAL_PARTS
} external_part;

/* ---- Telling files apart ---- */

#ifdef _WIN32
#define EXTERNAL_ABSOLUTE(path, out) _fullpath(out, path, EXTERNAL_PATH_SIZE)
#else
#define EXTERNAL_ABSOLUTE(path, out) realpath(path, out)
#endif

static uint64_t external_nanoseconds(int64_t seconds, int64_t nanoseconds) {
    return (uint64_t)seconds * 1000000000 + (uint64_t)nanoseconds;
}

/* 0 where the system does not keep it. */
static uint64_t external_birth(const char *path, const struct stat *status) {
    (void)path;
    (void)status;
#if defined(STATX_BTIME)
    struct statx more;
    if (statx(AT_FDCWD, path, 0, STATX_BTIME, &more) != 0) return 0;
    if (!(more.stx_mask & STATX_BTIME)) return 0;
    return external_nanoseconds(more.stx_btime.tv_sec, more.stx_btime.tv_nsec);
#elif defined(__APPLE__)
    return external_nanoseconds(status->st_birthtime, status->st_birthtimespec.tv_nsec);
#elif defined(_WIN32)
    return external_nanoseconds(status->st_ctime, 0);
#else
    return 0;
#endif
}

static uint64_t external_last_change(const struct stat *status) {
#if defined(__APPLE__)
    return external_nanoseconds(status->st_mtime, status->st_mtimespec.tv_nsec);
#elif defined(_WIN32)
    return external_nanoseconds(status->st_mtime, 0);
#else
    return external_nanoseconds(status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
#endif
}

static bool external_is_ours(const struct stat *status) {
#ifdef _WIN32
    return status != NULL;
#else
    return status->st_uid == geteuid();
#endif
}

static int external_stamp(worker *w, arena *a, const char *path, const char **out) {
    struct stat status;
    if (stat(path, &status) != 0) return os_fail(w, errno, "open", path);
    *out = arena_format(w, a, "%" PRIu64 " %" PRIu64 " %" PRIu64, (uint64_t)status.st_size,
                        (uint64_t)status.st_ino, external_last_change(&status));
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* Gives nothing, and returns false, unless it is a file of the user's own. */
static bool external_find_home(const char *database, char *out, size_t size) {
    struct stat status;
    if (strcmp(database, ":memory:") == 0 || stat(database, &status) != 0 ||
        !external_is_ours(&status))
        return false;
    (void)snprintf(out, size, "%" PRIu64 " %" PRIu64, (uint64_t)status.st_ino,
                   external_birth(database, &status));
    return true;
}

static bool external_is_at_home(const cache_external *handle, const char *homes) {
    size_t size = strcspn(homes, ",");
    return (size == strlen(handle->home) && memcmp(homes, handle->home, size) == 0) ||
           (homes[size] && strcmp(homes + size + 1, handle->home) == 0);
}

/* ---- Reading ---- */

static int external_parse(worker *w, arena *a, const arraydb_schema *schema, const char **parts) {
    const char *text = NULL;
    int rc = cf_schema_text(w, a, schema, SCHEMA_EXTERNAL, &text);
    for (int i = 0; i < EXTERNAL_PARTS && rc == ARRAYDB_OK; i++) {
        const char *end = text ? strchr(text, '\n') : NULL;
        if (!end) return worker_fail(w, ARRAYDB_ERROR, "its reference is damaged");
        parts[i] = arena_copy(w, a, text, (size_t)(end - text));
        if (!parts[i]) return ARRAYDB_NOMEM;
        text = end + 1;
    }
    return rc;
}

static int external_read(worker *w, arena *a, const char *const *parts, view *out) {
    const char *raw = parts[EXTERNAL_RAW];
    const char *variable = parts[EXTERNAL_VARIABLE];
    intake *in = NULL;
    int rc = intake_open(w, a, parts[EXTERNAL_PATH], raw[0] ? raw : NULL, &in);
    if (rc == ARRAYDB_OK && !in->is_one_plain_file) {
        rc = worker_fail(w, ARRAYDB_ERROR,
                         "a folder, a pair, .npz or a gzipped file cannot be external");
    }
    if (rc == ARRAYDB_OK) rc = intake_choose(w, a, in, variable[0] ? variable : NULL);
    if (rc == ARRAYDB_OK && in->count > 1) {
        rc = worker_fail(w, ARRAYDB_ERROR, "it has %d variables: choose one with --var", in->count);
    }
    return rc == ARRAYDB_OK ? intake_view(w, a, in, 0, out) : rc;
}

static int external_check(worker *w, arena *a, const cache_external *handle,
                          const char *const *parts) {
    const char *path = parts[EXTERNAL_PATH];
    if (!external_is_at_home(handle, parts[EXTERNAL_HOME])) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "it was registered in another copy of the database or by another user, "
                           "so '%s' is not read; .import --external registers it here",
                           path);
    }
    const char *stamp = "";
    int rc = external_stamp(w, a, path, &stamp);
    if (rc != ARRAYDB_OK || strcmp(stamp, parts[EXTERNAL_STAMP]) == 0) return rc;
    return worker_fail(w, ARRAYDB_ERROR,
                       "'%s' has changed since it was registered; .import --external registers it "
                       "anew",
                       path);
}

/* Adds to the advice to register it again what only the reference still knows. */
static void external_recall_options(worker *w, const char *const *parts) {
    const char *raw = parts[EXTERNAL_RAW];
    if (!raw[0] && !parts[EXTERNAL_VARIABLE][0]) return;
    char advice[WORKER_MESSAGE_SIZE];
    memcpy(advice, w->message, sizeof advice);
    worker_describe(w, "%s, with %s '%s'", advice, raw[0] ? "--raw" : "--var",
                    raw[0] ? raw : parts[EXTERNAL_VARIABLE]);
}

/* The user may have changed attributes, and the reference itself must not pass to copies. */
static int external_take_attributes(worker *w, arena *a, const arraydb_schema *own,
                                    arraydb_schema *out) {
    arraydb_attribute *kept = arena_allocate(w, a, (size_t)own->attribute_count * sizeof *kept);
    if (!kept) return ARRAYDB_NOMEM;
    out->attributes = kept;
    out->attribute_count = 0;
    for (int i = 0; i < own->attribute_count; i++) {
        if (strcmp(own->attributes[i].name, SCHEMA_EXTERNAL) == 0) continue;
        kept[out->attribute_count++] = own->attributes[i];
    }
    return ARRAYDB_OK;
}

static int external_open(worker *w, arena *a, const cache_external *handle, view *v) {
    const char *parts[EXTERNAL_PARTS];
    view cells;
    int rc = external_parse(w, a, &v->schema, parts);
    if (rc != ARRAYDB_OK) return rc;
    rc = external_check(w, a, handle, parts);
    if (rc == ARRAYDB_ERROR) external_recall_options(w, parts);
    if (rc != ARRAYDB_OK) return rc;

    /* The user heard the file's notices when it was registered. */
    void (*notice)(void *, const char *) = w->runtime->notice;
    w->runtime->notice = NULL;
    rc = external_read(w, a, parts, &cells);
    w->runtime->notice = notice;
    if (rc == ARRAYDB_OK) rc = external_take_attributes(w, a, &v->schema, &cells.schema);
    if (rc == ARRAYDB_OK) *v = cells;
    return rc;
}

void external_enable(array_cache *cache, const char *database) {
    cache_external *handle = cache_external_of(cache);
    handle->open = external_open;
    handle->check = external_check;
    if (!external_find_home(database, handle->home, sizeof handle->home)) {
        /* In memory, or in another's file, a reference serves this handle alone. */
        (void)snprintf(handle->home, sizeof handle->home, "%p %" PRIu64, (void *)cache,
                       arraydb_default_os()->now(arraydb_default_os()->context));
    }
}

/* ---- Registering ---- */

static int external_make_way(worker *w, array_txn txn, const char *name) {
    arraydb_schema *old = NULL;
    int rc = array_describe(w, txn, name, &old);
    bool is_external = rc == ARRAYDB_OK && schema_attribute(old, SCHEMA_EXTERNAL);
    memory_free(w, old);
    if (!is_external) return rc == ARRAYDB_NOTFOUND ? collection_check_not_member(w, name) : rc;
    worker_notice(w, "the external array %s is registered anew", name);
    return array_drop(w, txn, name);
}

static int external_put(worker *w, array_txn txn, const char *name, const char *const *parts) {
    buffer text = {0};
    for (int i = 0; i < EXTERNAL_PARTS; i++) {
        buffer_format(w, &text, "%s\n", parts[i]);
    }
    arraydb_attribute reference = {SCHEMA_EXTERNAL, ARRAYDB_TEXT, text.size, text.bytes};
    int rc = buffer_status(&text);
    if (rc == ARRAYDB_OK) rc = array_set_attribute(w, txn, name, &reference);
    buffer_free(w, &text);
    return rc;
}

static int external_enter(worker *w, array_txn txn, const char *name, const char *const *parts,
                          const arraydb_schema *schema) {
    for (int i = 0; i < EXTERNAL_PARTS; i++) {
        if (!strchr(parts[i], '\n')) continue;
        return worker_fail(w, ARRAYDB_ERROR,
                           "an external array's path and variable have no line break");
    }
    int rc = external_make_way(w, txn, name);
    if (rc == ARRAYDB_OK) rc = array_create(w, txn, name, schema);
    return rc == ARRAYDB_OK ? external_put(w, txn, name, parts) : rc;
}

int external_refer(worker *w, arena *a, array_txn txn, const char *path, const char **origin) {
    char absolute[EXTERNAL_PATH_SIZE];
    if (!EXTERNAL_ABSOLUTE(path, absolute)) return os_fail(w, errno, "open", path);
    origin[EXTERNAL_HOME] = cache_external_of(txn.cache)->home;
    origin[EXTERNAL_PATH] = arena_text(w, a, absolute);
    if (!origin[EXTERNAL_PATH]) return ARRAYDB_NOMEM;
    return external_stamp(w, a, absolute, &origin[EXTERNAL_STAMP]);
}

int external_register(worker *w, array_txn txn, const char *path, const char *name,
                      const arraydb_import_options *options) {
    const char *parts[EXTERNAL_PARTS] = {
        [EXTERNAL_HOME] = "",
        [EXTERNAL_STAMP] = "",
        [EXTERNAL_PATH] = "",
        [EXTERNAL_VARIABLE] = options->variable ? options->variable : "",
        [EXTERNAL_RAW] = options->raw ? options->raw : "",
    };
    arena a = {0};
    view cells;
    int rc = external_refer(w, &a, txn, path, parts);
    if (rc == ARRAYDB_OK) rc = external_read(w, &a, parts, &cells);
    if (rc == ARRAYDB_OK) rc = external_enter(w, txn, name, parts, &cells.schema);
    if (rc != ARRAYDB_OK) worker_add_context(w, "cannot import '%s'", path);
    arena_free(w, &a);
    return rc;
}

/* ---- Backups ---- */

typedef struct external_heir {
    const cache_external *original;
    array_txn txn;
    const char *homes; /* the original's stays, for a backup that is copied back over it */
} external_heir;

/* A damaged reference is copied as it is. */
static int external_pass_array(worker *w, arena *a, const external_heir *heir, const char *name) {
    arraydb_schema *schema = NULL;
    const char *parts[EXTERNAL_PARTS];
    int rc = array_describe(w, heir->txn, name, &schema);
    if (rc != ARRAYDB_OK) return rc;
    bool is_external = schema_attribute(schema, SCHEMA_EXTERNAL);
    if (is_external) rc = external_parse(w, a, schema, parts);
    memory_free(w, schema);
    if (!is_external || rc != ARRAYDB_OK) return rc == ARRAYDB_ERROR ? ARRAYDB_OK : rc;
    if (!external_is_at_home(heir->original, parts[EXTERNAL_HOME])) return ARRAYDB_OK;
    parts[EXTERNAL_HOME] = heir->homes;
    return external_put(w, heir->txn, name, parts);
}

static int external_pass_table(worker *w, arena *a, const external_heir *heir, const char *name) {
    afar_reference reference;
    int rc = afar_get_reference(w, heir->txn, a, name, &reference);
    const char **homes = &reference.origin[EXTERNAL_HOME];
    if (rc != ARRAYDB_OK || !*homes || !external_is_at_home(heir->original, *homes)) return rc;
    *homes = heir->homes;
    return afar_put_reference(w, heir->txn, name, &reference);
}

static int external_pass_all(worker *w, arena *a, const external_heir *heir, catalog_kind kind) {
    const char **names = NULL;
    size_t count = 0;
    int rc = catalog_list(w, heir->txn.store, kind, a, &names, &count);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = (kind == CATALOG_ARRAY ? external_pass_array : external_pass_table)(w, a, heir,
                                                                                 names[i]);
    }
    return rc;
}

int external_pass_on(worker *w, array_cache *original, store_txn *backup, const char *path) {
    external_heir heir = {cache_external_of(original), {backup, NULL}, NULL};
    char home[sizeof heir.original->home];
    if (!external_find_home(path, home, sizeof home)) return ARRAYDB_OK;
    arena a = {0};
    heir.homes = arena_format(w, &a, "%s,%s", home, heir.original->home);
    int rc = heir.homes ? array_cache_new(w, &heir.txn.cache) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = external_pass_all(w, &a, &heir, CATALOG_ARRAY);
    if (rc == ARRAYDB_OK) rc = external_pass_all(w, &a, &heir, CATALOG_RECORDS);
    array_cache_free(w, heir.txn.cache);
    arena_free(w, &a);
    return rc;
}
