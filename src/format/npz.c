/* npz.c: lists the arrays by their headers, and reads one where it lies unless it is deflated. */
#include "npz.h"

#include "../base/bytes.h"
#include "npy.h"

#define NPZ_MOST_ARRAYS 10000
#define NPZ_SUFFIX ".npy"
#define NPZ_SUFFIX_SIZE 4

/* The first member's header has the size of its name at byte 26, and the name at byte 30. */
bool npz_recognise(span head) {
    if (head.size < 30 || !raw_has(head, 0, "PK\x03\x04", 4)) return false;
    size_t end = 30 + (size_t)bytes_load16(head.bytes + 26);
    return raw_has(head, end - NPZ_SUFFIX_SIZE, NPZ_SUFFIX, NPZ_SUFFIX_SIZE);
}

plugin_variable npz_outline(const char *name, const arraydb_schema *schema) {
    static const plugin_band plain = {0};
    plugin_variable v = {.path = name,
                         .type = schema->fields[0].type,
                         .rank = schema->domain.rank,
                         .band_count = schema->field_count,
                         .bands = &plain};
    for (int axis = 0; axis < v.rank; axis++) {
        v.dimensions[axis].length = box_extent(&schema->domain, axis);
    }
    return v;
}

static int npz_load_head(worker *w, const unzip_archive *zip, const plugin_member *member,
                         buffer *out) {
    int rc = unzip_peek(w, zip, member, NPY_FIRST_BYTES, out);
    if (rc != ARRAYDB_OK || out->size < NPY_FIRST_BYTES) return rc;
    size_t size = npy_head_size(out->bytes);
    if (size <= out->size) return ARRAYDB_OK;
    out->size = 0;
    return unzip_peek(w, zip, member, size, out);
}

/* One whose values cannot be cells has no type, and a remark that says why. */
static int npz_describe(worker *w, arena *a, const unzip_archive *zip, const plugin_member *member,
                        plugin_variable *out) {
    static const arraydb_field untyped = {.type = ARRAYDB_NULL};
    view cells = {.schema = {.domain = {1, {0}, {-1}}, .field_count = 1, .fields = &untyped}};
    const char *name = arena_copy(w, a, member->name, strlen(member->name) - NPZ_SUFFIX_SIZE);
    buffer head = {0};
    arena own = {0};
    bool is_unfit = false;
    int rc = name ? npz_load_head(w, zip, member, &head) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) {
        raw_input whole = {.bytes = head.bytes, .size = member->size};
        rc = npy_view_at(w, &own, &whole, 0, &cells, &is_unfit);
    }
    *out = npz_outline(name, &cells.schema);
    out->handle = (void *)member;
    if (is_unfit) {
        out->remark = arena_text(w, a, w->message);
        rc = out->remark ? ARRAYDB_OK : ARRAYDB_NOMEM;
    }
    if (rc != ARRAYDB_OK) worker_add_context(w, "'%s'", member->name);
    arena_free(w, &own);
    buffer_free(w, &head);
    return rc;
}

int npz_open(worker *w, arena *a, const raw_input *input, npz_file **out) {
    npz_file *file = *out = arena_allocate(w, a, sizeof *file);
    int rc = file ? unzip_open(w, a, input->file->path, &file->zip) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    if (file->zip->contents.count > NPZ_MOST_ARRAYS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "it has over %d arrays", NPZ_MOST_ARRAYS);
    }
    plugin_variable *variables =
        arena_allocate(w, a, (size_t)file->zip->contents.count * sizeof *variables);
    if (!variables) return ARRAYDB_NOMEM;
    file->input = *input;
    file->contents.variables = variables;
    for (int i = 0; i < file->zip->contents.count && rc == ARRAYDB_OK; i++) {
        const plugin_member *member = &file->zip->contents.members[i];
        if (unzip_has_extension(member, NPZ_SUFFIX)) {
            rc = npz_describe(w, a, file->zip, member, &variables[file->contents.variable_count++]);
        } else {
            worker_notice(w, "'%s' is no .npy file, and is left out", member->name);
        }
    }
    return rc;
}

int npz_view(worker *w, arena *a, const npz_file *file, const plugin_variable *v, view *out) {
    if (v->remark) return worker_fail(w, ARRAYDB_ERROR, "%s", v->remark);
    const plugin_member *member = v->handle;
    os_file *copy = NULL;
    int rc = member->is_deflated ? raw_make_temporary(w, a, false, &copy) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK) rc = unzip_unpack(w, file->zip, member, copy);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t start = copy ? 0 : member->start;
    raw_input input = {.file = copy ? copy : file->input.file, .size = start + member->size};
    bool is_unfit;
    return npy_view_at(w, a, &input, start, out, &is_unfit);
}
