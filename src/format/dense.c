/* dense.c: finds which fields have nulls, chooses what stands for them, and fills them in. */
#include "dense.h"

#include "../base/pool.h"
#include "convert.h"
#include "slab.h"

#include <float.h>
#include <math.h>

#define DENSE_MAX_BYTES (UINT64_C(1) << 48)
#define DENSE_BATCH 256 /* tiles that are surveyed side by side */
#define DENSE_RUN 1024  /* cells that are converted at a time */

/* What integer fields hold. The range always includes 0, which keeps signs apart. */
typedef struct dense_survey {
    bool has_nulls;
    int64_t least;
    uint64_t greatest;
    bool has_zero;
} dense_survey;

typedef struct dense_nodata {
    bool used;
    number value;
} dense_nodata;

typedef struct dense_batch {
    const source *field;
    box parts[DENSE_BATCH];
    summary summaries[DENSE_BATCH];
} dense_batch;

typedef struct dense_source {
    source base;
    const source *from;
    number fill;
} dense_source;

static int dense_summarise(worker *w, void *job, size_t index) {
    dense_batch *batch = job;
    return source_summarise(w, batch->field, &batch->parts[index], SUMMARY_RANGE,
                            &batch->summaries[index]);
}

static int dense_summarise_all(worker *w, const source *field, summary *total) {
    grid tiles = slab_tiles(w, field);
    dense_batch *batch = scratch_allocate(w, sizeof *batch);
    if (!batch) return ARRAYDB_NOMEM;
    batch->field = field;
    source_walk *walk = NULL;
    int rc = source_walk_start(w, &batch->field, 1, &tiles, &field->domain, &walk);
    for (size_t count = DENSE_BATCH; rc == ARRAYDB_OK && count == DENSE_BATCH;) {
        rc = source_walk_next(w, walk, batch->parts, DENSE_BATCH, &count);
        if (rc == ARRAYDB_OK) rc = pool_run(w, count, dense_summarise, batch);
        for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
            summary_merge(field->type, total, &batch->summaries[i]);
        }
    }
    return rc;
}

/* Adds an integer field to a survey. */
static int dense_survey_add(worker *w, const source *field, dense_survey *survey) {
    if (box_is_empty(&field->domain)) return ARRAYDB_OK;
    summary total = {0};
    scratch_mark mark = scratch_save(w);
    int rc = dense_summarise_all(w, field, &total);
    scratch_restore(w, mark);
    survey->has_nulls |= total.count < box_cells(&field->domain);
    if (total.count == 0) return rc;
    bool is_signed = type_is_signed(field->type);
    if (is_signed) survey->least = BASE_MIN(survey->least, total.min.i);
    if (!is_signed || total.max.i > 0) survey->greatest = BASE_MAX(survey->greatest, total.max.u);
    survey->has_zero |= total.min.u == 0;
    return rc;
}

static bool dense_is_within(const dense_survey *survey, int bits) {
    return survey->least >= -(INT64_C(1) << bits) && survey->greatest <= UINT64_C(1) << bits;
}

/* The smallest float that holds the values. */
static int dense_choose_float(worker *w, const dense_survey *survey, arraydb_type *type) {
    *type = dense_is_within(survey, FLT_MANT_DIG) ? ARRAYDB_FLOAT32 : ARRAYDB_FLOAT64;
    if (dense_is_within(survey, DBL_MANT_DIG)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "the format needs floats for these cells, and no float holds integers "
                       "beyond 2^53 exactly: cast them to float64 to accept the rounding");
}

static void dense_convert(arraydb_type from_type, const cell_buffer *from, size_t count,
                          arraydb_type to_type, uint8_t *to) {
    double run[DENSE_RUN];
    for (size_t first = 0; first < count; first += DENSE_RUN) {
        size_t length = BASE_MIN(count - first, DENSE_RUN);
        const uint8_t *values = (const uint8_t *)from->values + first * type_size(from_type);
        convert_to_doubles(from_type, values, length, run);
        for (size_t i = 0; from->has_nulls && i < length; i++) {
            run[i] = from->nulls[first + i] ? 0 : run[i];
        }
        convert_from_doubles(to_type, run, length, to + first * type_size(to_type));
    }
}

static int dense_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const dense_source *d = (const dense_source *)s;
    size_t count = (size_t)box_cells(b);
    bool converts = type_storage(d->from->type) != type_storage(s->type);
    scratch_mark mark = scratch_save(w);
    cell_buffer cells = *out;
    int rc = converts ? cell_buffer_allocate(w, d->from->type, count, &cells) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK) rc = source_read(w, d->from, b, &cells);
    if (rc == ARRAYDB_OK) {
        if (converts) dense_convert(d->from->type, &cells, count, s->type, out->values);
        if (cells.has_nulls) convert_fill(s->type, d->fill, cells.nulls, count, out->values);
    }
    out->has_nulls = false;
    scratch_restore(w, mark);
    return rc;
}

/* Gives field f of the view another type, and a value for its nulls. */
static int dense_replace(worker *w, arena *a, view *v, arraydb_field *fields, int f,
                         arraydb_type type, number fill) {
    static const source_methods methods = {.read = dense_read};
    dense_source *d = arena_allocate(w, a, sizeof *d);
    if (!d) return ARRAYDB_NOMEM;
    const source *from = v->fields[f];
    *d = (dense_source){{&methods, type, from->domain, from->tiles}, from, fill};
    v->fields[f] = &d->base;
    if (type != from->type) {
        const char *name = fields[f].name;
        worker_notice(w, "the %s cells%s%s are written as %s%s", type_name(from->type),
                      name ? " of " : "", name ? name : "", type_name(type),
                      type_is_float(type) ? ", with NaN for null" : "");
    }
    fields[f].type = type;
    return ARRAYDB_OK;
}

/* Copies a view, so that its fields can be replaced. */
static int dense_copy(worker *w, arena *a, const view *v, view *out, arraydb_field **fields) {
    const arraydb_schema *schema = &v->schema;
    if (size_multiply(box_cells(&schema->domain), view_cell_size(schema)) > DENSE_MAX_BYTES) {
        return worker_fail(w, ARRAYDB_TOOBIG,
                           "the domain %s is too large to write cell by cell: take a part of it",
                           box_format(&schema->domain).text);
    }
    size_t count = (size_t)schema->field_count;
    *out = *v;
    *fields = arena_copy(w, a, schema->fields, count * sizeof **fields);
    out->schema.fields = *fields;
    out->fields = arena_copy(w, a, v->fields, count * sizeof(const source *));
    return *fields && out->fields ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

int dense_with_nan(worker *w, arena *a, const view *v, view *out) {
    arraydb_field *fields = NULL;
    int rc = dense_copy(w, a, v, out, &fields);
    for (int f = 0; f < v->schema.field_count && rc == ARRAYDB_OK; f++) {
        dense_survey survey = {0};
        if (!type_is_float(fields[f].type)) rc = dense_survey_add(w, v->fields[f], &survey);
        if (rc != ARRAYDB_OK || !survey.has_nulls) continue;
        arraydb_type type;
        rc = dense_choose_float(w, &survey, &type);
        if (rc == ARRAYDB_OK) rc = dense_replace(w, a, out, fields, f, type, (number){.f = NAN});
    }
    return rc;
}

/* Whether an integer type holds the values, and a mark for their nulls. */
static bool dense_fits(const dense_survey *survey, arraydb_type type, dense_nodata *nodata) {
    number least = convert_least(type);
    number greatest = convert_greatest(type);
    if (survey->least < least.i || survey->greatest > greatest.u) return false;
    bool least_is_free = type_is_signed(type) ? survey->least > least.i : !survey->has_zero;
    *nodata = (dense_nodata){survey->has_nulls, least_is_free ? least : greatest};
    return !survey->has_nulls || least_is_free || survey->greatest < greatest.u;
}

/* Chooses one type and one mark for some fields. */
static int dense_choose(worker *w, const source *const *fields, int count, int flags,
                        arraydb_type *type, dense_nodata *nodata) {
    dense_survey survey = {0};
    arraydb_type widest = ARRAYDB_BOOL;
    for (int f = 0; f < count; f++) {
        widest = BASE_MAX(widest, fields[f]->type);
        if (type_is_float(fields[f]->type)) continue;
        int rc = dense_survey_add(w, fields[f], &survey);
        if (rc != ARRAYDB_OK) return rc;
    }
    if (type_is_float(widest)) {
        *nodata = (dense_nodata){true, {.f = NAN}};
        int rc = dense_choose_float(w, &survey, type);
        *type = BASE_MAX(*type, widest);
        return rc;
    }
    for (*type = type_storage(widest); *type <= ARRAYDB_UINT64; (*type)++) {
        if (*type == ARRAYDB_INT8 && (flags & DENSE_NO_INT8)) continue;
        bool exact = dense_is_within(&survey, DBL_MANT_DIG); /* conversions go through doubles */
        for (int f = 0; !exact && f < count && fields[f]->type == *type; f++) {
            exact = f == count - 1;
        }
        if (exact && dense_fits(&survey, *type, nodata)) return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_ERROR,
                       "no integer type holds these cells and a value to mark nulls: cast them "
                       "to float64 to accept the rounding");
}

int dense_with_nodata(worker *w, arena *a, const view *v, int flags, view *out,
                      const void *const **nodata) {
    int count = v->schema.field_count;
    int together = flags & DENSE_ONE_TYPE ? count : 1;
    const void **marks = arena_allocate(w, a, (size_t)count * sizeof *marks);
    number *values = arena_allocate(w, a, (size_t)count * sizeof *values);
    if (!marks || !values) return ARRAYDB_NOMEM;
    *nodata = marks;
    arraydb_field *fields = NULL;
    arraydb_type type = ARRAYDB_UINT8;
    dense_nodata mark = {0};
    int rc = dense_copy(w, a, v, out, &fields);
    for (int f = 0; f < count && rc == ARRAYDB_OK; f++) {
        if (f % together == 0) rc = dense_choose(w, &v->fields[f], together, flags, &type, &mark);
        if (rc != ARRAYDB_OK) return rc;
        number_store(type, mark.value, &values[f]);
        marks[f] = mark.used ? &values[f] : NULL;
        rc = dense_replace(w, a, out, fields, f, type, mark.value);
    }
    return rc;
}
