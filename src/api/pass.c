/* pass.c: hands each key of a file to the module that owns its kind. */
#include "pass.h"

/* A range of keys that salvage did not find. */
typedef struct api_loss {
    span first;
    span end;
    const char *cause;
} api_loss;

/* ---- The kinds of key ---- */

static int api_visit_last_id(worker *w, api_pass *pass, span key, span value) {
    (void)key;
    return upkeep_absorb(w, &pass->shared, upkeep_last_id(w, &pass->shared, value));
}

static int api_visit_name(worker *w, api_pass *pass, span key, span value) {
    upkeep_object object;
    int rc = upkeep_name(w, &pass->shared, key, value, &object);
    if (rc != ARRAYDB_OK) return upkeep_absorb(w, &pass->shared, rc);
    switch (object.kind) {
    case CATALOG_ARRAY:
        return sweep_array(w, &pass->arrays, object);
    case CATALOG_RECORDS:
        return custody_table(w, &pass->records, object);
    case CATALOG_COLLECTION:
        rc = upkeep_collection(w, &pass->shared, object.name, value);
        break;
    case CATALOG_EXTERNAL_ARRAY:
    case CATALOG_EXTERNAL_RECORDS:
    case CATALOG_SHARDED_RECORDS:
    case CATALOG_SHARDED_TABLE:
        rc = upkeep_add_object(w, &pass->shared, object);
        if (rc == ARRAYDB_OK) rc = upkeep_plain_object(w, &pass->shared, object.name, value);
        break;
    default:
        rc = worker_fail(w, ARRAYDB_CORRUPT, "'%s' is of an unknown kind", object.name);
    }
    return upkeep_absorb(w, &pass->shared, rc);
}

static int api_salvage_nameless(worker *w, api_pass *pass, uint64_t id) {
    span definition;
    int rc = catalog_get_definition(w, pass->shared.from, id, &definition);
    if (rc != ARRAYDB_OK && !upkeep_tolerates(&pass->shared, rc)) return rc;
    if (rc != ARRAYDB_OK || !ledger_is_definition(definition)) {
        return sweep_nameless(w, &pass->arrays, id);
    }
    upkeep_object object = {id, CATALOG_RECORDS, .nameless = true};
    rc = upkeep_choose_name(w, &pass->shared, id, &object.name);
    return rc == ARRAYDB_OK ? custody_table(w, &pass->records, object) : rc;
}

static int api_visit_definition(worker *w, api_pass *pass, span key, span value) {
    (void)value;
    bytes_reader in = {key.bytes + 1, key.size - 1, false};
    uint64_t id = key_read_number(&in);
    const upkeep_object *object = upkeep_find_object(&pass->shared, id);
    if (pass->shared.doubtful && key.bytes[0] == KEY_SPARE && object && !object->nameless) {
        return ARRAYDB_OK;
    }
    if (pass->shared.doubtful) {
        worker_describe(w, "the definition of %s is " UPKEEP_DOUBT,
                        object && object->name ? object->name : "an object");
        int rc = upkeep_report(w, &pass->shared, w->message);
        if (rc != ARRAYDB_OK) return rc;
    }
    if (object) return ARRAYDB_OK;
    if (pass->shared.task == UPKEEP_SALVAGE) return api_salvage_nameless(w, pass, id);
    worker_describe(w, "object number %" PRIu64 " has no name", id);
    return upkeep_absorb(w, &pass->shared, ARRAYDB_CORRUPT);
}

static int api_visit_tile(worker *w, api_pass *pass, span key, span value) {
    return sweep_tile(w, &pass->arrays, key, value);
}

static int api_visit_record(worker *w, api_pass *pass, span key, span value) {
    return custody_key(w, &pass->records, key, value);
}

static int api_visit_text(worker *w, api_pass *pass, span key, span value) {
    return upkeep_absorb(w, &pass->shared, upkeep_text(w, &pass->shared, key, value));
}

/* What is in a page is for SQLite to check. The pages of two files cannot be mixed. */
static int api_visit_page(worker *w, api_pass *pass, span key, span value) {
    if (pass->shared.task != UPKEEP_SALVAGE) return ARRAYDB_OK;
    int rc = ARRAYDB_OK;
    if (!pass->has_pages) {
        span there;
        rc = store_seek(w, pass->shared.to, (span){key.bytes, 1}, &there, NULL);
        if (rc == ARRAYDB_OK && key_has_prefix(there, (span){key.bytes, 1})) {
            return worker_fail(w, ARRAYDB_ERROR, "cannot recover tables into a file that has some");
        }
        pass->has_pages = true;
    }
    if (rc == ARRAYDB_OK && pass->shared.doubtful && !pass->has_doubtful_pages) {
        pass->has_doubtful_pages = true;
        rc = upkeep_report(w, &pass->shared, "pages of the SQL tables are " UPKEEP_DOUBT);
    }
    return rc == ARRAYDB_OK ? store_put(w, pass->shared.to, key, value) : rc;
}

int api_pass_visit(worker *w, void *context, span key, span value) {
    static const struct {
        int (*visit)(worker *w, api_pass *pass, span key, span value);
        bool is_plain; /* owns no extent, so a backup copies it as it is */
    } kinds[KEY_KIND_LIMIT] = {
        [KEY_LAST_ID] = {api_visit_last_id, true},
        [KEY_NAME] = {api_visit_name, true},
        [KEY_DEFINITION] = {api_visit_definition, true},
        [KEY_TILE] = {api_visit_tile, false},
        [KEY_TYPE] = {api_visit_text, true},
        [KEY_FUNCTION] = {api_visit_text, true},
        [KEY_SQL_NAME] = {api_visit_text, true},
        [KEY_SQL_PAGE] = {api_visit_page, true},
        [KEY_RECORD_STATE] = {api_visit_record, true},
        [KEY_RECORD_BLOCK] = {api_visit_record, false},
        [KEY_RECORD_NODE] = {api_visit_record, true},
        [KEY_RECORD_IDS] = {api_visit_record, true},
        [KEY_RECORD_DEAD] = {api_visit_record, true},
        [KEY_RECORD_TAIL] = {api_visit_record, true},
        [KEY_SPARE] = {api_visit_definition, true},
    };
    api_pass *pass = context;
    size_t kind = key.size > 0 ? key.bytes[0] : 0;
    if (!kinds[kind].visit) {
        worker_describe(w, "a key is of the unknown kind %d", (int)kind);
        return upkeep_absorb(w, &pass->shared, ARRAYDB_CORRUPT);
    }
    int rc = kinds[kind].visit(w, pass, key, value);
    bool copies = kinds[kind].is_plain && pass->shared.task == UPKEEP_COPY;
    return rc == ARRAYDB_OK && copies ? store_put(w, pass->shared.to, key, value) : rc;
}

/* ---- The pass ---- */

int api_pass_start(worker *w, api_pass *pass) {
    pass->records.pass = &pass->shared;
    return sweep_start(w, &pass->arrays, &pass->shared);
}

int api_pass_note_loss(worker *w, void *context, span first, span end, const char *cause) {
    api_pass *pass = context;
    arena *a = &pass->shared.names;
    api_loss loss = {{arena_copy(w, a, first.bytes, first.size), first.size},
                     {end.bytes ? arena_copy(w, a, end.bytes, end.size) : NULL, end.size},
                     arena_text(w, a, cause)};
    if (!loss.first.bytes || (end.bytes && !loss.end.bytes) || !loss.cause) return ARRAYDB_NOMEM;
    buffer_append(w, &pass->losses, &loss, sizeof loss);
    return buffer_status(&pass->losses);
}

static int api_report_lost_pages(worker *w, api_pass *pass, api_loss loss) {
    static const uint8_t kind[] = {KEY_SQL_PAGE};
    bool starts_after = loss.first.size > 0 && loss.first.bytes[0] > KEY_SQL_PAGE;
    bool ends_before = loss.end.bytes && key_compare(loss.end, (span){kind, 1}) <= 0;
    if (starts_after || ends_before) return ARRAYDB_OK;
    worker_describe(w, "pages of %s SQL tables: %s", pass->has_pages ? "the" : "any", loss.cause);
    return upkeep_report(w, &pass->shared, w->message);
}

/* What lay in a range is known only once all objects and their domains are. */
static int api_report_losses(worker *w, api_pass *pass) {
    const api_loss *losses = (const api_loss *)pass->losses.bytes;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < pass->losses.size / sizeof *losses && rc == ARRAYDB_OK; i++) {
        api_loss loss = losses[i];
        rc = upkeep_lost_names(w, &pass->shared, loss.first, loss.end, loss.cause);
        if (rc == ARRAYDB_OK) rc = api_report_lost_pages(w, pass, loss);
        if (rc == ARRAYDB_OK) rc = sweep_lost(w, &pass->arrays, loss.first, loss.end, loss.cause);
    }
    return rc;
}

int api_pass_end(worker *w, api_pass *pass, int rc) {
    if (rc == ARRAYDB_OK) rc = sweep_finish(w, &pass->arrays);
    rc = custody_end(w, &pass->records, rc);
    if (rc == ARRAYDB_OK) rc = api_report_losses(w, pass);
    sweep_end(w, &pass->arrays);
    buffer_free(w, &pass->losses);
    upkeep_free(w, &pass->shared);
    return rc;
}

int api_pass_run(worker *w, api_pass *pass) {
    static const uint8_t nothing[1];
    span any_key = {nothing, 0};
    scratch_mark mark = scratch_save(w);
    int rc = api_pass_start(w, pass);
    if (rc == ARRAYDB_OK) rc = catalog_scan(w, pass->shared.from, any_key, api_pass_visit, pass);
    rc = api_pass_end(w, pass, rc);
    scratch_restore(w, mark);
    return rc;
}
