/* arrays.c: the calls of the API that move boxes of cells, with no query text. */
#include "../array/selection.h"
#include "../catalog/catalog.h"
#include "../catalog/schema.h"
#include "../format/cf.h"
#include "../query/layout.h"
#include "../records/records.h"
#include "handle.h"

static int arrays_enter_open(arraydb *db, int mode, const char *name, api_call *call, view *out) {
    int rc = api_enter_named(db, mode, name, call);
    return rc == ARRAYDB_OK ? array_open(call->worker, call->txn, &call->arena, name, out) : rc;
}

static int arrays_role_by_cf(api_call *call, const arraydb_schema *schema, const arraydb_axis *axis,
                             arraydb_role *out) {
    arraydb_attribute signs[] = {{"units", ARRAYDB_TEXT, 0, axis->units},
                                 {"standard_name", ARRAYDB_TEXT, 0, NULL},
                                 {"axis", ARRAYDB_TEXT, 0, NULL}};
    for (size_t i = 0; i < BASE_COUNT(signs); i++) {
        const char *text = signs[i].value;
        if (i > 0 && axis->name) {
            char *name =
                arena_format(call->worker, &call->arena, "%s:%s", axis->name, signs[i].name);
            int rc = name ? cf_schema_text(call->worker, &call->arena, schema, name, &text)
                          : ARRAYDB_NOMEM;
            if (rc != ARRAYDB_OK) return rc;
        }
        signs[i].value = text;
        signs[i].count = text ? strlen(text) : 0;
    }
    *out = cf_role(axis->name, (plugin_attributes){BASE_COUNT(signs), signs});
    return ARRAYDB_OK;
}

/* The schema is checked first, and so its attributes are safe to read. */
static int arrays_settle_roles(api_call *call, const char *name, const arraydb_schema *given,
                               arraydb_schema *out) {
    *out = *given;
    for (int axis = 0; axis < ARRAYDB_MAX_RANK; axis++) {
        if (out->axes[axis].role == ARRAYDB_ROLE_BY_CF) out->axes[axis].role = ARRAYDB_ROLE_NONE;
    }
    int rc = schema_check(call->worker, out);
    if (rc != ARRAYDB_OK) worker_add_context(call->worker, "cannot create '%s'", name);
    for (int axis = 0; rc == ARRAYDB_OK && axis < out->domain.rank; axis++) {
        if (given->axes[axis].role != ARRAYDB_ROLE_BY_CF) continue;
        arraydb_role role = ARRAYDB_ROLE_NONE;
        rc = arrays_role_by_cf(call, given, &given->axes[axis], &role);
        for (int other = 0; other < out->domain.rank; other++) {
            if (out->axes[other].role == role) role = ARRAYDB_ROLE_NONE;
        }
        out->axes[axis].role = role;
    }
    return rc;
}

int arraydb_create(arraydb *db, const char *name, const arraydb_schema *schema) {
    api_call call;
    int rc = api_enter_named(db, ARRAYDB_WRITE, name, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, schema, "the schema");
    if (rc == ARRAYDB_OK) rc = collection_check_not_member(call.worker, name);
    arraydb_schema settled;
    if (rc == ARRAYDB_OK) rc = arrays_settle_roles(&call, name, schema, &settled);
    if (rc == ARRAYDB_OK) rc = array_create(call.worker, call.txn, name, &settled);
    return api_leave(&call, rc);
}

int arraydb_drop(arraydb *db, const char *name) {
    api_call call;
    int rc = api_enter_named(db, ARRAYDB_WRITE, name, &call);
    catalog_entry entry;
    if (rc == ARRAYDB_OK) rc = catalog_find(call.worker, call.txn.store, name, &entry);
    if (rc == ARRAYDB_OK) {
        bool has_rows = catalog_is_records(entry.kind);
        rc = (has_rows ? records_drop : array_drop)(call.worker, call.txn, name);
    }
    return api_leave(&call, rc);
}

/* Copies a list of texts into one block. */
static int arrays_copy_names(worker *w, const char **names, size_t count, char ***out) {
    size_t size = (count + 1) * sizeof(char *);
    for (size_t i = 0; i < count; i++) {
        size += strlen(names[i]) + 1;
    }
    char **list = (char **)memory_allocate(w, size);
    if (!list) return ARRAYDB_NOMEM;
    char *text = (char *)(list + count + 1);
    for (size_t i = 0; i < count; i++) {
        size_t name_size = strlen(names[i]) + 1;
        list[i] = memcpy(text, names[i], name_size);
        text += name_size;
    }
    list[count] = NULL;
    *out = list;
    return ARRAYDB_OK;
}

int api_list(arraydb *db, api_lister list, char ***names) {
    if (names) *names = NULL;
    api_call call;
    const char **found;
    size_t count;
    int rc = api_enter(db, ARRAYDB_READ, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, (const void *)names, "the place for the list");
    if (rc == ARRAYDB_OK) rc = list(call.worker, call.txn, &call.arena, &found, &count);
    if (rc == ARRAYDB_OK) rc = arrays_copy_names(call.worker, found, count, names);
    return api_leave(&call, rc);
}

int arraydb_list(arraydb *db, char ***names) {
    return api_list(db, array_list, names);
}

int arraydb_describe(arraydb *db, const char *name, arraydb_schema **schema) {
    if (schema) *schema = NULL;
    api_call call;
    int rc = api_enter_named(db, ARRAYDB_READ, name, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, (const void *)schema, "the place for the schema");
    if (rc == ARRAYDB_OK) rc = array_describe(call.worker, call.txn, name, schema);
    return api_leave(&call, rc);
}

int arraydb_layout(arraydb *db, const char *name, char **text) {
    if (text) *text = NULL;
    api_call call;
    arraydb_schema *schema = NULL;
    int rc = api_enter_named(db, ARRAYDB_READ, name, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, (const void *)text, "the place for the text");
    if (rc == ARRAYDB_OK) rc = array_describe(call.worker, call.txn, name, &schema);
    if (rc != ARRAYDB_OK) return api_leave(&call, rc);
    buffer clause = {0};
    layout_print(call.worker, &clause, schema);
    memory_free(call.worker, schema);
    rc = buffer_status(&clause);
    if (rc != ARRAYDB_OK) buffer_free(call.worker, &clause);
    *text = (char *)clause.bytes;
    return api_leave(&call, rc);
}

static int arrays_view_cells(api_call *call, const view *array, const box *b, const void *cells,
                             size_t size, const uint8_t *nulls, view *out) {
    int rc = view_check_memory(call->worker, &array->schema, b, cells, size);
    if (rc != ARRAYDB_OK) return rc;
    return view_of_cells(call->worker, &call->arena, &array->schema, b, cells, nulls, out);
}

int arraydb_write(arraydb *db, const char *name, const arraydb_box *b, const void *cells,
                  size_t size, const uint8_t *nulls) {
    api_call call;
    view array;
    view given;
    int rc = arrays_enter_open(db, ARRAYDB_WRITE, name, &call, &array);
    if (!b) b = &array.schema.domain;
    if (rc == ARRAYDB_OK) rc = arrays_view_cells(&call, &array, b, cells, size, nulls, &given);
    if (rc == ARRAYDB_OK) rc = array_write(call.worker, call.txn, name, &given);
    return api_leave(&call, rc);
}

/* The box of `count` frames, counted from 0 along the axis. */
static int arrays_frames(worker *w, const char *name, const arraydb_schema *schema, int axis,
                         int64_t count, box *frames) {
    *frames = schema->domain;
    if (axis < 0 || axis >= frames->rank) {
        return worker_fail(w, ARRAYDB_RANGE, "no axis %d in an array of %d", axis, frames->rank);
    }
    if (!(schema->axes[axis].open & ARRAYDB_OPEN_HI)) {
        return worker_fail(w, ARRAYDB_RANGE, "axis %d of '%s' is not open at its end", axis, name);
    }
    if (count < 0) return worker_fail(w, ARRAYDB_MISUSE, "cannot append %" PRId64 " frames", count);
    frames->lo[axis] = 0;
    frames->hi[axis] = count - 1;
    return ARRAYDB_OK;
}

static int arrays_view_coordinates(api_call *call, int64_t lo, int64_t hi,
                                   const double *coordinates, const source **out) {
    box range = {1, {lo}, {hi}};
    int rc = box_check(call->worker, &range);
    if (rc == ARRAYDB_OK && lo <= hi) rc = api_require(call, coordinates, "the buffer");
    if (rc != ARRAYDB_OK) return rc;
    return source_of_memory(call->worker, &call->arena, ARRAYDB_FLOAT64, &range, coordinates, NULL,
                            out);
}

int arraydb_append(arraydb *db, const char *name, int axis, int64_t count, const void *cells,
                   size_t size, const uint8_t *nulls, const double *coordinates) {
    api_call call;
    view array;
    view given;
    box b;
    int rc = arrays_enter_open(db, ARRAYDB_WRITE, name, &call, &array);
    if (rc == ARRAYDB_OK) rc = arrays_frames(call.worker, name, &array.schema, axis, count, &b);
    if (rc == ARRAYDB_OK) rc = arrays_view_cells(&call, &array, &b, cells, size, nulls, &given);
    if (rc == ARRAYDB_OK && coordinates) {
        given.schema.axes[axis].coordinates = ARRAYDB_COORDINATES_LISTED;
        rc = arrays_view_coordinates(&call, 0, count - 1, coordinates, &given.coordinates[axis]);
    }
    if (rc == ARRAYDB_OK) rc = array_append(call.worker, call.txn, name, axis, &given);
    return api_leave(&call, rc);
}

int arraydb_resize(arraydb *db, const char *name, const arraydb_box *domain) {
    api_call call;
    int rc = api_enter_named(db, ARRAYDB_WRITE, name, &call);
    if (rc == ARRAYDB_OK) rc = api_require(&call, domain, "the domain");
    if (rc == ARRAYDB_OK) rc = array_resize(call.worker, call.txn, name, domain);
    return api_leave(&call, rc);
}

int arraydb_read(arraydb *db, const char *name, const arraydb_box *b, void *cells, size_t size,
                 uint8_t *nulls) {
    api_call call;
    view array;
    int rc = arrays_enter_open(db, ARRAYDB_READ, name, &call, &array);
    if (rc == ARRAYDB_OK) rc = view_read(call.worker, &array, b, cells, size, nulls);
    return api_leave(&call, rc);
}

static int arrays_enter_to_select(arraydb *db, int mode, const char *name, arraydb_selector select,
                                  void *context, api_call *call, view *array,
                                  arraydb_selection *out) {
    *out = (arraydb_selection){0};
    int rc = arrays_enter_open(db, mode, name, call, array);
    if (rc != ARRAYDB_OK) return rc;
    if (!select) return api_require(call, NULL, "the selector");
    if (select(context, &array->schema, out) == 0) return ARRAYDB_OK;
    return worker_fail(call->worker, ARRAYDB_INTERRUPT, "the selector has refused");
}

int arraydb_gather(arraydb *db, const char *name, arraydb_selector select, void *context) {
    api_call call;
    view array;
    arraydb_selection s;
    int rc = arrays_enter_to_select(db, ARRAYDB_READ, name, select, context, &call, &array, &s);
    if (rc == ARRAYDB_OK) rc = selection_read(call.worker, &array, &s);
    return api_leave(&call, rc);
}

int arraydb_scatter(arraydb *db, const char *name, arraydb_selector select, void *context) {
    api_call call;
    view array;
    arraydb_selection s;
    int rc = arrays_enter_to_select(db, ARRAYDB_WRITE, name, select, context, &call, &array, &s);
    if (rc == ARRAYDB_OK) rc = selection_write(call.worker, call.txn, name, &array, &s);
    return api_leave(&call, rc);
}

int arraydb_write_coordinates(arraydb *db, const char *name, int axis, int64_t lo, int64_t hi,
                              const double *coordinates) {
    api_call call;
    const source *given;
    int rc = api_enter_named(db, ARRAYDB_WRITE, name, &call);
    if (rc == ARRAYDB_OK) rc = arrays_view_coordinates(&call, lo, hi, coordinates, &given);
    if (rc == ARRAYDB_OK) rc = array_write_coordinates(call.worker, call.txn, name, axis, given);
    return api_leave(&call, rc);
}

int arraydb_read_coordinates(arraydb *db, const char *name, int axis, int64_t lo, int64_t hi,
                             double *coordinates) {
    api_call call;
    view array;
    int rc = arrays_enter_open(db, ARRAYDB_READ, name, &call, &array);
    if (rc == ARRAYDB_OK)
        rc = view_read_coordinates(call.worker, &array, axis, lo, hi, coordinates);
    return api_leave(&call, rc);
}
