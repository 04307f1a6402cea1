/* view.c: moves cells between sources and the caller's layout: structs interleaved, any alignment,
 * and a null mask for every type. */
#include "view.h"

#include "../base/os.h"
#include "../base/pool.h"
#include "../codec/weave.h"
#include "stored.h"

#include <math.h>

/* A read of fewer cells, from few tiles, is over before another thread could join it. */
#define VIEW_LEAST_SHARED_CELLS 16384
#define VIEW_LEAST_SHARED_PARTS 8

/* Threads that first touch one huge page of the result together would each clear one. So each takes
 * long stretches, but enough of them to end at about the same time. */
#define VIEW_STRETCHES_PER_THREAD 16

/* How far the disk is asked to run ahead of a read that had to wait for it. */
#define VIEW_PARTS_AHEAD 128
#define VIEW_PARTS_HINTED_TOGETHER 64

size_t view_cell_size(const arraydb_schema *schema) {
    size_t size = 0;
    for (int i = 0; i < schema->field_count; i++) {
        size += type_size(schema->fields[i].type);
    }
    return size;
}

/* ---- Kernels ---- */

/* Turns each byte into 0 or 1, and returns whether any is 1. */
static bool view_normalise(uint8_t *bytes, size_t count) {
    uint8_t any = 0;
    for (size_t i = 0; i < count; i++) {
        any |= bytes[i];
        bytes[i] = bytes[i] != 0;
    }
    return any != 0;
}

/* A NaN under a null keeps its bits. */
#define VIEW_FLOAT_KERNELS(code, name, T)                                                          \
    static void view_mask_##name(void *restrict values, const uint8_t *restrict nulls, size_t n) { \
        for (size_t i = 0; i < n; i++) {                                                           \
            T value = ((T *)values)[i];                                                            \
            ((T *)values)[i] = ((nulls[i] != 0) & !isnan(value)) ? (T)NAN : value;                 \
        }                                                                                          \
    }                                                                                              \
    static void view_nulls_##name(const void *restrict values, uint8_t *restrict nulls,            \
                                  size_t n) {                                                      \
        for (size_t i = 0; i < n; i++) {                                                           \
            nulls[i] = (uint8_t)(isnan(((const T *)values)[i]) != 0);                              \
        }                                                                                          \
    }
TYPE_FLOATS(VIEW_FLOAT_KERNELS)
#undef VIEW_FLOAT_KERNELS

#define VIEW_INTEGER_KERNEL(code, name, T)                                                         \
    static void view_mask_##name(void *restrict values, const uint8_t *restrict nulls, size_t n) { \
        for (size_t i = 0; i < n; i++) {                                                           \
            T value = ((T *)values)[i];                                                            \
            ((T *)values)[i] = nulls[i] ? 0 : value;                                               \
        }                                                                                          \
    }
TYPE_INTEGERS(VIEW_INTEGER_KERNEL)
#undef VIEW_INTEGER_KERNEL

/* Puts NaN or 0 under each null. */
static void view_mask(arraydb_type type, void *values, const uint8_t *nulls, size_t count) {
#define VIEW_MASK_ENTRY(code, name, T) [code] = view_mask_##name,
    static void (*const kernels[TYPE_LIMIT])(void *restrict, const uint8_t *restrict,
                                             size_t) = {TYPE_NUMBERS(VIEW_MASK_ENTRY)};
#undef VIEW_MASK_ENTRY
    kernels[type_storage(type)](values, nulls, count);
}

/* ---- Views of memory ---- */

typedef struct view_memory {
    source base;
    const uint8_t *values;
    const uint8_t *nulls;
    size_t value_pitch;
    size_t null_pitch;
} view_memory;

static int view_memory_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const view_memory *memory = (const view_memory *)s;
    size_t count = (size_t)box_cells(b);
    size_t size = type_size(s->type);
    box_copy_field(b, size, &s->domain, memory->values, memory->value_pitch, b, out->values, size);
    if (s->type == ARRAYDB_BOOL) view_normalise(out->values, count);
    out->has_nulls = false;
    if (!memory->nulls) return ARRAYDB_OK;

    scratch_mark mark = scratch_save(w);
    uint8_t *nulls = type_is_float(s->type) ? scratch_allocate(w, count) : out->nulls;
    if (!nulls) return ARRAYDB_NOMEM;
    box_copy_field(b, 1, &s->domain, memory->nulls, memory->null_pitch, b, nulls, 1);
    bool any = view_normalise(nulls, count);
    if (any && type_is_float(s->type)) view_mask(s->type, out->values, nulls, count);
    out->has_nulls = any && !type_is_float(s->type);
    scratch_restore(w, mark);
    return ARRAYDB_OK;
}

static const source_methods view_memory_methods = {.read = view_memory_read};

int view_of_memory(worker *w, arena *a, const arraydb_schema *schema, const void *cells,
                   const uint8_t *nulls, view *out) {
    size_t field_count = (size_t)schema->field_count;
    *out = (view){.schema = *schema};
    out->fields = arena_allocate(w, a, field_count * sizeof(const source *));
    view_memory *fields = arena_allocate(w, a, field_count * sizeof *fields);
    if (!out->fields || !fields) return ARRAYDB_NOMEM;
    grid tiles = tiling_choose(&schema->domain, schema->axes, tiling_value_size(schema)).tiles;
    size_t cell_size = view_cell_size(schema);
    size_t offset = 0;
    for (size_t i = 0; i < field_count; i++) {
        fields[i] = (view_memory){
            .base = {&view_memory_methods, schema->fields[i].type, schema->domain, tiles},
            .values = cells ? (const uint8_t *)cells + offset : NULL,
            .nulls = nulls ? nulls + i : NULL,
            .value_pitch = cell_size,
            .null_pitch = field_count,
        };
        out->fields[i] = &fields[i].base;
        offset += type_size(schema->fields[i].type);
    }
    return ARRAYDB_OK;
}

int view_of_cells(worker *w, arena *a, const arraydb_schema *array, const box *b, const void *cells,
                  const uint8_t *nulls, view *out) {
    arraydb_schema schema = *array;
    schema.domain = *b;
    for (int axis = 0; axis < b->rank; axis++) {
        schema.axes[axis].coordinates = ARRAYDB_COORDINATES_NONE;
    }
    return view_of_memory(w, a, &schema, cells, nulls, out);
}

int source_of_memory(worker *w, arena *a, arraydb_type type, const box *domain, const void *values,
                     const uint8_t *nulls, const source **out) {
    arraydb_field field = {.type = type};
    arraydb_schema schema = {.domain = *domain, .field_count = 1, .fields = &field};
    view plain;
    int rc = view_of_memory(w, a, &schema, values, nulls, &plain);
    *out = rc == ARRAYDB_OK ? plain.fields[0] : NULL;
    return rc;
}

/* ---- Reading into memory ---- */

typedef struct view_reading {
    const view *v;
    const box *frame;
    uint8_t *cells;
    uint8_t *nulls;
    size_t cell_size;
    bool in_place; /* whether the source can put its cells where they belong */
    bool weaves;   /* whether the fields are few and of one size */
    grid parts;
    size_t part_count;
    size_t stretch_parts; /* that one thread takes in a row */
    atomic_bool may_have_nulls;
    atomic_size_t hinted; /* the parts before this; 0 until a read waits for the disk */
} view_reading;

static int view_refuse_null(worker *w, const box *part, const uint8_t *nulls) {
    static const grid cells = {.step = {1, 1, 1, 1, 1, 1, 1, 1}};
    const uint8_t *first = memchr(nulls, 1, (size_t)box_cells(part));
    if (!first) return ARRAYDB_OK;
    box cell;
    grid_part(&cells, part, (uint64_t)(first - nulls), &cell);
    return worker_fail(w, ARRAYDB_ERROR,
                       "the cell at %s is null, and there is no `nulls` buffer to say so",
                       box_format(&cell).text);
}

/* Reads a part of one field into scratch memory, with the nulls as the caller will get them. */
static int view_fetch(worker *w, const view_reading *job, int field, const box *part,
                      cell_buffer *out) {
    const source *s = job->v->fields[field];
    size_t count = (size_t)box_cells(part);
    int rc = cell_buffer_allocate(w, s->type, count, out);
    if (rc == ARRAYDB_OK) rc = source_read(w, s, part, out);
    if (rc != ARRAYDB_OK) return rc;
    if (out->has_nulls) view_mask(s->type, out->values, out->nulls, count);
    if (!job->nulls) return out->has_nulls ? view_refuse_null(w, part, out->nulls) : ARRAYDB_OK;
    if (!type_is_float(s->type)) {
        if (!out->has_nulls) memset(out->nulls, 0, count);
        return ARRAYDB_OK;
    }
    out->nulls = scratch_allocate(w, count);
    if (!out->nulls) return ARRAYDB_NOMEM;
    if (s->type == ARRAYDB_FLOAT32) view_nulls_float32(out->values, out->nulls, count);
    if (s->type == ARRAYDB_FLOAT64) view_nulls_float64(out->values, out->nulls, count);
    return ARRAYDB_OK;
}

static int view_copy_fields(worker *w, const view_reading *job, const box *part) {
    int field_count = job->v->schema.field_count;
    uint8_t *to = job->cells;
    for (int field = 0; field < field_count; field++) {
        scratch_mark mark = scratch_save(w);
        size_t size = type_size(job->v->fields[field]->type);
        cell_buffer cells;
        int rc = view_fetch(w, job, field, part, &cells);
        if (rc != ARRAYDB_OK) return rc;
        box_copy_field(part, size, part, cells.values, size, job->frame, to, job->cell_size);
        if (job->nulls) {
            box_copy_field(part, 1, part, cells.nulls, 1, job->frame, job->nulls + field,
                           (size_t)field_count);
        }
        to += size;
        scratch_restore(w, mark);
    }
    return ARRAYDB_OK;
}

static int view_weave_fields(worker *w, const view_reading *job, const box *part) {
    int field_count = job->v->schema.field_count;
    size_t count = (size_t)box_cells(part);
    const void *values[WEAVE_MAX_FIELDS];
    const void *nulls[WEAVE_MAX_FIELDS];
    for (int field = 0; field < field_count; field++) {
        cell_buffer cells;
        int rc = view_fetch(w, job, field, part, &cells);
        if (rc != ARRAYDB_OK) return rc;
        values[field] = cells.values;
        nulls[field] = cells.nulls;
    }
    void *woven = scratch_allocate(w, size_multiply(count, job->cell_size));
    if (!woven) return ARRAYDB_NOMEM;
    weave(w->runtime->isa, values, field_count, type_size(job->v->fields[0]->type), count, woven);
    box_copy(part, job->cell_size, part, woven, job->frame, job->cells);
    if (!job->nulls) return ARRAYDB_OK;
    weave(w->runtime->isa, nulls, field_count, 1, count, woven);
    box_copy(part, (size_t)field_count, part, woven, job->frame, job->nulls);
    return ARRAYDB_OK;
}

static bool view_can_weave(const worker *w, const view_reading *job, uint64_t part_cells) {
    const arraydb_schema *schema = &job->v->schema;
    if (schema->field_count < 2 || schema->field_count > WEAVE_MAX_FIELDS) return false;
    for (int field = 1; field < schema->field_count; field++) {
        if (type_size(schema->fields[field].type) != type_size(schema->fields[0].type))
            return false;
    }
    return size_multiply(part_cells, 3 * job->cell_size) <= worker_budget(w) / 2;
}

static int view_read_part(worker *w, view_reading *job, size_t index) {
    static const uint8_t zero = 0;
    box part;
    grid_part(&job->parts, job->frame, index, &part);
    int rc =
        index ? worker_report_progress(w, (double)index / (double)job->part_count) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK && job->in_place) {
        const source *s = job->v->fields[0];
        cell_buffer out = {job->cells, job->nulls, false};
        bool is_full;
        rc = field_place_counted(w, s, &part, job->frame, &out, &is_full);
        if (!is_full && !job->may_have_nulls) job->may_have_nulls = true;
        if (job->nulls && !out.has_nulls) box_fill(&part, 1, &zero, job->frame, job->nulls);
        bool null_to_name = out.has_nulls && !job->nulls;
        if (!null_to_name) return rc;
    }
    if (rc != ARRAYDB_OK) return rc;
    return job->weaves ? view_weave_fields(w, job, &part) : view_copy_fields(w, job, &part);
}

/* A failure is left for the read of that part, so that the first is the one reported. */
static void view_foresee(worker *w, const view_reading *job, size_t first, size_t end,
                         field_stage stage) {
    store_hints hints = {0};
    for (size_t index = first; index < end; index++) {
        box part;
        grid_part(&job->parts, job->frame, index, &part);
        for (int field = 0; field < job->v->schema.field_count; field++) {
            if (field_foresee(w, job->v->fields[field], &part, stage, &hints) != ARRAYDB_OK) return;
        }
    }
    store_send_hints(w, &hints);
}

/* Precedes the reading of a part. Once a thread has waited for the disk, all join in hinting at the
 * next parts, since finding those waits too. */
static void view_look_ahead(worker *w, view_reading *job, size_t index) {
    size_t hinted = job->hinted;
    if (hinted == 0 && !os_is_cold(w)) return;
    while (hinted < BASE_MIN(index + VIEW_PARTS_AHEAD, job->part_count)) {
        size_t first = hinted ? hinted : index;
        size_t end = BASE_MIN(first + VIEW_PARTS_HINTED_TOGETHER, job->part_count);
        if (!atomic_compare_exchange_strong(&job->hinted, &hinted, end)) continue;
        view_foresee(w, job, first, end, FIELD_RECORDS);
        view_foresee(w, job, first, end, FIELD_BLOCKS);
        hinted = job->hinted;
    }
}

static int view_read_stretch(worker *w, void *argument, size_t stretch) {
    view_reading *job = argument;
    size_t end = BASE_MIN((stretch + 1) * job->stretch_parts, job->part_count);
    int rc = ARRAYDB_OK;
    for (size_t index = stretch * job->stretch_parts; index < end && rc == ARRAYDB_OK; index++) {
        scratch_mark mark = scratch_save(w);
        view_look_ahead(w, job, index);
        rc = view_read_part(w, job, index);
        scratch_restore(w, mark);
    }
    return rc;
}

/* The source's own tiles, joined if they are tiny, and cut if the budget does not hold one. */
static grid view_choose_parts(const worker *w, const source *s, const box *b) {
    grid parts = s->tiles;
    grid_coarsen(&parts, &s->domain, SOURCE_TILE_CELLS / 4);
    grid_refine(&parts, b, BASE_MAX(worker_budget(w) / 32, 2 * (size_t)SOURCE_TILE_CELLS));
    return parts;
}

int view_check_memory(worker *w, const arraydb_schema *schema, const box *b, const void *cells,
                      size_t size) {
    int rc = box_check(w, b);
    if (rc != ARRAYDB_OK) return rc;
    if (b->rank != schema->domain.rank) {
        return worker_fail(w, ARRAYDB_RANGE, "the box %s has %d axes, but the array has %d",
                           box_format(b).text, b->rank, schema->domain.rank);
    }
    uint64_t needed = size_multiply(box_cells(b), view_cell_size(schema));
    if (needed != size || needed == UINT64_MAX) {
        return worker_fail(w, ARRAYDB_MISUSE,
                           "the cells of %s take %" PRIu64 " bytes, but the buffer has %" PRIu64,
                           box_format(b).text, needed, (uint64_t)size);
    }
    if (size > 0 && !cells) return worker_fail(w, ARRAYDB_MISUSE, "the buffer is NULL");
    return ARRAYDB_OK;
}

int view_read_counted(worker *w, const view *v, const box *b, void *cells, size_t size,
                      uint8_t *nulls, bool *is_full) {
    *is_full = false;
    if (!b) b = &v->schema.domain;
    int rc = view_check_memory(w, &v->schema, b, cells, size);
    if (rc != ARRAYDB_OK || size == 0) return rc;
    if (!box_contains(&v->schema.domain, b)) {
        return worker_fail(w, ARRAYDB_RANGE, "the box %s is not inside the domain %s",
                           box_format(b).text, box_format(&v->schema.domain).text);
    }
    const source *first = v->fields[0];
    view_reading job = {.v = v, .frame = b, .cells = cells, .nulls = nulls};
    job.cell_size = view_cell_size(&v->schema);
    job.in_place = v->schema.field_count == 1 && first->methods->place &&
                   (uintptr_t)cells % type_size(first->type) == 0 &&
                   !(nulls && type_is_float(first->type));
    job.parts = view_choose_parts(w, first, b);
    job.weaves = view_can_weave(w, &job, grid_tile_cells(&job.parts, b));
    job.part_count = (size_t)grid_part_count(&job.parts, b);
    bool is_shared =
        box_cells(b) >= VIEW_LEAST_SHARED_CELLS || job.part_count >= VIEW_LEAST_SHARED_PARTS;
    size_t stretches = is_shared ? VIEW_STRETCHES_PER_THREAD * (size_t)pool_available(w) : 1;
    job.stretch_parts = BASE_MAX(job.part_count / stretches, 1);
    rc = pool_run(w, (job.part_count - 1) / job.stretch_parts + 1, view_read_stretch, &job);
    *is_full = job.in_place && !job.may_have_nulls;
    return rc;
}

int view_read(worker *w, const view *v, const box *b, void *cells, size_t size, uint8_t *nulls) {
    bool is_full;
    return view_read_counted(w, v, b, cells, size, nulls, &is_full);
}

int view_check_coordinates(worker *w, const view *v, int axis, int64_t lo, int64_t hi) {
    const box *domain = &v->schema.domain;
    if (axis < 0 || axis >= domain->rank) {
        return worker_fail(w, ARRAYDB_RANGE, "no axis %d in an array of %d", axis, domain->rank);
    }
    if (v->schema.axes[axis].coordinates != ARRAYDB_COORDINATES_REGULAR && !v->coordinates[axis]) {
        return worker_fail(w, ARRAYDB_ERROR, "axis %d has no coordinates", axis);
    }
    if (lo < domain->lo[axis] || hi > domain->hi[axis] || hi < lo - 1) {
        return worker_fail(w, ARRAYDB_RANGE,
                           "the indexes %" PRId64 ":%" PRId64 " are not inside axis %d of %s", lo,
                           hi, axis, box_format(domain).text);
    }
    return ARRAYDB_OK;
}

int view_read_coordinates(worker *w, const view *v, int axis, int64_t lo, int64_t hi, double *out) {
    int rc = view_check_coordinates(w, v, axis, lo, hi);
    if (rc != ARRAYDB_OK) return rc;
    if (lo <= hi && !out) return worker_fail(w, ARRAYDB_MISUSE, "the buffer is NULL");
    const arraydb_axis *described = &v->schema.axes[axis];
    if (described->coordinates == ARRAYDB_COORDINATES_REGULAR) {
        for (int64_t i = lo; i <= hi; i++) {
            out[i - lo] = described->origin + (double)i * described->step;
        }
        return ARRAYDB_OK;
    }
    const source *listed = v->coordinates[axis];
    arraydb_field field = {.type = ARRAYDB_FLOAT64};
    view line = {{.domain = listed->domain, .field_count = 1, .fields = &field}, &listed, {NULL}};
    box range = {1, {lo}, {hi}};
    return view_read(w, &line, &range, out, (size_t)box_cells(&range) * sizeof *out, NULL);
}
