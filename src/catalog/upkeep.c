/* upkeep.c: what the visitors of a pass share: its reports, and the objects by id. */
#include "upkeep.h"

#include "collection.h"

#include <stdio.h>
#include <stdlib.h>

void upkeep_free(worker *w, upkeep *u) {
    arena_free(w, &u->names);
    buffer_free(w, &u->objects);
    u->sorted_size = 0;
}

bool upkeep_tolerates(const upkeep *u, int rc) {
    if (u->task == UPKEEP_SALVAGE) return rc == ARRAYDB_CORRUPT || rc == ARRAYDB_IOERR;
    return u->task == UPKEEP_CHECK && rc == ARRAYDB_CORRUPT;
}

int upkeep_report(worker *w, upkeep *u, const char *text) {
    if (u->problem_count++ == 0) snprintf(u->first_problem, sizeof u->first_problem, "%s", text);
    if (!u->reporter || u->reporter(u->reporter_context, text) == 0) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_INTERRUPT, "interrupted");
}

int upkeep_absorb(worker *w, upkeep *u, int rc) {
    return upkeep_tolerates(u, rc) ? upkeep_report(w, u, w->message) : rc;
}

/* ---- Objects ---- */

static int upkeep_compare_objects(const void *a, const void *b) {
    uint64_t left = ((const upkeep_object *)a)->id;
    uint64_t right = ((const upkeep_object *)b)->id;
    return (left > right) - (left < right);
}

int upkeep_add_object(worker *w, upkeep *u, upkeep_object object) {
    buffer_append(w, &u->objects, &object, sizeof object);
    return buffer_status(&u->objects);
}

upkeep_object *upkeep_objects(upkeep *u, size_t *count) {
    upkeep_object *objects = (upkeep_object *)u->objects.bytes;
    *count = u->objects.size / sizeof *objects;
    if (u->sorted_size < u->objects.size) {
        qsort(objects, *count, sizeof *objects, upkeep_compare_objects);
        u->sorted_size = u->objects.size;
    }
    return objects;
}

upkeep_object *upkeep_find_object(upkeep *u, uint64_t id) {
    size_t count;
    upkeep_object *objects = upkeep_objects(u, &count);
    upkeep_object wanted = {.id = id};
    return count ? bsearch(&wanted, objects, count, sizeof wanted, upkeep_compare_objects) : NULL;
}

int upkeep_choose_name(worker *w, upkeep *pass, uint64_t id, const char **name) {
    span spare = {0};
    int rc = catalog_get_spare_name(w, pass->from, id, &spare);
    if (rc != ARRAYDB_OK && !upkeep_tolerates(pass, rc)) return rc;
    if (spare.size > 0) {
        *name = arena_copy(w, &pass->names, spare.bytes, spare.size);
        catalog_entry taken;
        rc = *name ? catalog_find(w, pass->to, *name, &taken) : ARRAYDB_NOMEM;
        if (rc != ARRAYDB_OK || taken.kind == CATALOG_NOTHING) return rc;
    }
    *name = arena_format(w, &pass->names, "recovered_%" PRIu64, id);
    return *name ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* ---- The catalogue's keys ---- */

int upkeep_last_id(worker *w, upkeep *u, span value) {
    bytes_reader in = {value.bytes, value.size, false};
    u->last_id = bytes_read_varint(&in);
    if (in.failed || in.left > 0) {
        return worker_fail(w, ARRAYDB_CORRUPT, "the catalogue's count of ids is damaged");
    }
    /* The members of collections keep their oids, which must not be given out again. */
    uint64_t id;
    return u->task == UPKEEP_SALVAGE ? catalog_take_id(w, u->to, u->last_id, &id) : ARRAYDB_OK;
}

static int upkeep_copy_name(worker *w, upkeep *u, span key, const char **out) {
    size_t size = key.size - 1;
    if (size == 0 || size > ARRAYDB_MAX_NAME || memchr(key.bytes + 1, 0, size)) {
        return worker_fail(w, ARRAYDB_CORRUPT, "a name in the catalogue is damaged");
    }
    *out = arena_copy(w, &u->names, key.bytes + 1, size);
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int upkeep_check_text(worker *w, const char *name, span text) {
    if (text.size > 0 && !memchr(text.bytes, 0, text.size)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_CORRUPT, "the definition of '%s' is damaged", name);
}

static int upkeep_report_doubt(worker *w, upkeep *u, const char *name) {
    if (!u->doubtful) return ARRAYDB_OK;
    worker_describe(w, "'%s': " UPKEEP_DOUBT, name);
    return upkeep_report(w, u, w->message);
}

int upkeep_text(worker *w, upkeep *u, span key, span value) {
    const char *name;
    int rc = upkeep_copy_name(w, u, key, &name);
    if (rc == ARRAYDB_OK) rc = upkeep_check_text(w, name, value);
    if (rc == ARRAYDB_OK) rc = upkeep_report_doubt(w, u, name);
    if (rc != ARRAYDB_OK || u->task != UPKEEP_SALVAGE) return rc;
    span there;
    rc = store_get(w, u->to, key, &there);
    if (rc == ARRAYDB_OK && there.bytes && key_compare(there, value) != 0) {
        return worker_fail(w, ARRAYDB_ERROR, "the name '%s' is already in use", name);
    }
    return rc == ARRAYDB_OK ? store_put(w, u->to, key, value) : rc;
}

int upkeep_collection(worker *w, upkeep *u, const char *name, span value) {
    catalog_entry entry;
    int rc = catalog_parse_entry(w, value, &entry);
    if (rc == ARRAYDB_OK) rc = upkeep_check_text(w, name, entry.state);
    if (rc == ARRAYDB_OK) rc = upkeep_report_doubt(w, u, name);
    if (rc != ARRAYDB_OK || u->task != UPKEEP_SALVAGE) return rc;
    return collection_create(w, u->to, name, entry.state);
}

int upkeep_plain_object(worker *w, upkeep *u, const char *name, span value) {
    catalog_entry entry;
    span definition;
    int rc = catalog_parse_entry(w, value, &entry);
    if (rc == ARRAYDB_OK) rc = catalog_get_definition(w, u->from, entry.id, &definition);
    if (rc == ARRAYDB_OK) rc = upkeep_report_doubt(w, u, name);
    if (rc != ARRAYDB_OK || u->task != UPKEEP_SALVAGE) return rc;
    rc = catalog_reserve(w, u->to, name, &entry.id);
    if (rc == ARRAYDB_OK) rc = catalog_put_definition(w, u->to, entry.id, definition);
    return rc == ARRAYDB_OK ? catalog_put(w, u->to, name, &entry) : rc;
}

int upkeep_name(worker *w, upkeep *u, span key, span value, upkeep_object *out) {
    const char *name;
    catalog_entry entry;
    int rc = upkeep_copy_name(w, u, key, &name);
    if (rc == ARRAYDB_OK) rc = catalog_parse_entry(w, value, &entry);
    if (rc != ARRAYDB_OK) return rc;
    *out = (upkeep_object){entry.id, entry.kind, name, .doubtful = u->doubtful};
    if (u->task == UPKEEP_CHECK && u->last_id > 0 && entry.id > u->last_id) {
        return worker_fail(w, ARRAYDB_CORRUPT, "'%s' has an id that was never given out",
                           out->name);
    }
    return ARRAYDB_OK;
}

/* The name in a key that bounds a range, or `otherwise` if it is a key of another kind. */
static span upkeep_bounding_name(span key, key_kind kind, const char *otherwise) {
    if (key.bytes && key.size > 1 && key.bytes[0] == kind)
        return (span){key.bytes + 1, key.size - 1};
    return (span){(const uint8_t *)otherwise, strlen(otherwise)};
}

int upkeep_lost_names(worker *w, upkeep *u, span first, span end, const char *cause) {
    static const struct {
        key_kind kind;
        const char *what;
    } named[] = {{KEY_NAME, "the catalogue's names"},
                 {KEY_TYPE, "any stored types"},
                 {KEY_FUNCTION, "any stored functions"}};
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < BASE_COUNT(named) && rc == ARRAYDB_OK; i++) {
        key_kind kind = named[i].kind;
        bool starts_after = first.size > 0 && first.bytes[0] > kind;
        bool ends_before = end.bytes && (end.size == 0 || end.bytes[0] < kind);
        if (starts_after || ends_before) continue;
        span from = upkeep_bounding_name(first, kind, "the first");
        span to = upkeep_bounding_name(end, kind, "the last");
        worker_describe(w, "%s from %.*s to %.*s: %s", named[i].what, (int)from.size, from.bytes,
                        (int)to.size, to.bytes, cause);
        rc = upkeep_report(w, u, w->message);
    }
    return rc;
}
