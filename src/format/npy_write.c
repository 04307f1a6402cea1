/* npy_write.c: writes a view as NumPy would: little-endian, last axis fastest, and in the
 * earliest version of the format that can hold it. */
#include "npy.h"

#include "../base/bytes.h"
#include "dense.h"
#include "slab.h"

#define NPY_ALIGNMENT 64                       /* of the first cell */
#define NPY_WRITE_BACK_BYTES ((size_t)1 << 19) /* a run this long goes to the disk at once */

typedef struct npy_target {
    const os_file *file;
    const box *domain;
    uint64_t start;
    size_t cell_size;
} npy_target;

static void npy_put_type(worker *w, buffer *text, arraydb_type type) {
    size_t size = type_size(type);
    buffer_format(w, text, "'%c%c%zu'", size == 1 ? '|' : '<', npy_type_letter(type), size);
}

static void npy_put_struct(worker *w, buffer *text, const arraydb_schema *schema) {
    for (int f = 0; f < schema->field_count; f++) {
        buffer_format(w, text, "%s('", f == 0 ? "[" : ", ");
        for (const char *c = schema->fields[f].name; *c; c++) {
            if ((uint8_t)*c < ' ') {
                buffer_format(w, text, "\\x%02x", (unsigned)*c);
            } else {
                buffer_format(w, text, "%s%c", *c == '\\' || *c == '\'' ? "\\" : "", *c);
            }
        }
        buffer_format(w, text, "', ");
        npy_put_type(w, text, schema->fields[f].type);
        buffer_format(w, text, ")");
    }
    buffer_format(w, text, "]");
}

static void npy_put_dictionary(worker *w, buffer *text, const arraydb_schema *schema) {
    const box *domain = &schema->domain;
    buffer_format(w, text, "{'descr': ");
    if (schema->fields[0].name) {
        npy_put_struct(w, text, schema);
    } else {
        npy_put_type(w, text, schema->fields[0].type);
    }
    buffer_format(w, text, ", 'fortran_order': False, 'shape': (");
    for (int axis = 0; axis < domain->rank; axis++) {
        buffer_format(w, text, "%s%" PRId64, axis == 0 ? "" : ", ", box_extent(domain, axis));
    }
    buffer_format(w, text, "%s), }", domain->rank == 1 ? "," : "");
}

static uint8_t npy_version(const buffer *text) {
    for (size_t i = 0; i < text->size; i++) {
        if (text->bytes[i] >= 0x80) return 3;
    }
    return text->size + NPY_ALIGNMENT > UINT16_MAX ? 2 : 1;
}

int npy_put_header(worker *w, const arraydb_schema *schema, buffer *out) {
    buffer text = {0};
    npy_put_dictionary(w, &text, schema);
    uint8_t version[2] = {npy_version(&text), 0};
    size_t length_size = version[0] == 1 ? 2 : 4;
    size_t used = NPY_MAGIC_SIZE + sizeof version + length_size + text.size + 1;
    buffer_format(w, &text, "%*s\n", (int)(NPY_ALIGNMENT - used % NPY_ALIGNMENT), "");
    int rc = buffer_status(&text);
    if (rc == ARRAYDB_OK) {
        uint8_t length[4];
        bytes_store32(length, (uint32_t)text.size);
        buffer_append(w, out, NPY_MAGIC, NPY_MAGIC_SIZE);
        buffer_append(w, out, version, sizeof version);
        buffer_append(w, out, length, length_size);
        buffer_append(w, out, text.bytes, text.size);
        rc = buffer_status(out);
    }
    buffer_free(w, &text);
    return rc;
}

static int npy_put_cells(worker *w, const view *v, buffer *out) {
    const box *domain = &v->schema.domain;
    if (box_is_empty(domain)) return ARRAYDB_OK;
    uint64_t size = box_cells(domain) * view_cell_size(&v->schema);
    void *cells = buffer_extend(w, out, size);
    return cells ? view_read(w, v, domain, cells, (size_t)size, NULL) : ARRAYDB_NOMEM;
}

int npy_write_buffer(worker *w, const view *v, buffer *out) {
    arena a = {0};
    view dense;
    int rc = dense_with_nan(w, &a, v, &dense);
    if (rc == ARRAYDB_OK) rc = npy_put_header(w, &dense.schema, out);
    if (rc == ARRAYDB_OK) rc = npy_put_cells(w, &dense, out);
    arena_free(w, &a);
    return rc;
}

static uint64_t npy_place(const npy_target *target, const int64_t *point) {
    uint64_t cell = 0;
    for (int axis = 0; axis < target->domain->rank; axis++) {
        cell *= (uint64_t)box_extent(target->domain, axis);
        cell += (uint64_t)(point[axis] - target->domain->lo[axis]);
    }
    return target->start + cell * target->cell_size;
}

/* Writes each run of the slab that is unbroken in the file. */
static int npy_write_slab(worker *w, void *context, const slab *part) {
    const npy_target *target = context;
    grid runs = slab_single_cells();
    size_t size = target->cell_size;
    for (int axis = part->box.rank - 1; axis >= 0; axis--) {
        runs.origin[axis] = part->box.lo[axis];
        runs.step[axis] = box_extent(&part->box, axis);
        size *= (size_t)runs.step[axis];
        if (runs.step[axis] < box_extent(target->domain, axis)) break;
    }
    int rc = ARRAYDB_OK;
    for (size_t n = 0; n < part->count * target->cell_size / size && rc == ARRAYDB_OK; n++) {
        box run;
        grid_part(&runs, &part->box, n, &run);
        uint64_t place = npy_place(target, run.lo);
        rc = os_write(w, target->file, part->cells + n * size, size, place);
        if (size >= NPY_WRITE_BACK_BYTES) os_write_back(target->file, place, size);
    }
    return rc;
}

int npy_write_file(worker *w, const view *v, const os_file *file) {
    arena a = {0};
    buffer header = {0};
    view dense;
    int rc = dense_with_nan(w, &a, v, &dense);
    if (rc == ARRAYDB_OK) rc = npy_put_header(w, &dense.schema, &header);
    if (rc == ARRAYDB_OK) rc = os_write(w, file, header.bytes, header.size, 0);
    if (rc == ARRAYDB_OK) {
        npy_target target = {file, &v->schema.domain, header.size, view_cell_size(&dense.schema)};
        rc = slab_each(w, &dense, SLAB_ALL_CORES, npy_write_slab, &target);
    }
    buffer_free(w, &header);
    arena_free(w, &a);
    return rc;
}
