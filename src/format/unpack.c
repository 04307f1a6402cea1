/* unpack.c: the source that applies a file's nodata, valid range, mask, scale and offset. */
#include "unpack.h"

#include "convert.h"

#include <math.h>

#define UNPACK_RUN 4096 /* cells that stay in the first-level cache through all steps */

typedef struct unpack_reader {
    source base;
    const source *stored;
    unpack_rules rules;
} unpack_reader;

/* Sets the null of each value that the rules reject. */
#define UNPACK_FIND(code, name, T)                                                          \
    CPU_INLINE void unpack_find_##name(const unpack_rules *rules, const T *restrict values, \
                                       size_t count, uint8_t *restrict nulls) {             \
        T least;                                                                            \
        T greatest;                                                                         \
        number_store(code, rules->least, &least);                                           \
        number_store(code, rules->greatest, &greatest);                                     \
        for (size_t i = 0; rules->limited && i < count; i++) {                              \
            nulls[i] |= (uint8_t)((values[i] < least) | (values[i] > greatest));            \
        }                                                                                   \
        for (int m = 0; m < rules->mark_count; m++) {                                       \
            T mark;                                                                         \
            number_store(code, rules->marks[m], &mark);                                     \
            for (size_t i = 0; i < count; i++) {                                            \
                nulls[i] |= (uint8_t)(values[i] == mark);                                   \
            }                                                                               \
        }                                                                                   \
    }
TYPE_NUMBERS(UNPACK_FIND)
#undef UNPACK_FIND

/* Unpacks one run, and returns whether it has a null. `values` may be `stored`. */
CPU_INLINE bool unpack_run_body(const unpack_reader *u, const void *stored, size_t count,
                                void *values, uint8_t *restrict nulls) {
    const unpack_rules rules = u->rules;
#define UNPACK_CASE(code, name, T) \
    if (u->stored->type == (code)) unpack_find_##name(&rules, stored, count, nulls);
    TYPE_NUMBERS(UNPACK_CASE)
#undef UNPACK_CASE
    if (rules.to_double) {
        double *scaled = values;
        convert_to_doubles(u->stored->type, stored, count, scaled);
        for (size_t i = 0; i < count; i++) {
            scaled[i] = scaled[i] * rules.scale + rules.offset;
        }
    }
    if (!memchr(nulls, 1, count)) return false;
    if (type_is_float(u->base.type)) {
        convert_fill(u->base.type, (number){.f = NAN}, nulls, count, values);
    }
    return true;
}

CPU_VARIANTS(bool, unpack_run,
             (const unpack_reader *u, const void *stored, size_t count, void *values,
              uint8_t *nulls),
             return unpack_run_body(u, stored, count, values, nulls))

/* Starts the nulls off with what the mask says. */
static int unpack_read_mask(worker *w, const source *mask, const box *b, uint8_t *nulls) {
    size_t count = (size_t)box_cells(b);
    memset(nulls, 0, count);
    if (!mask) return ARRAYDB_OK;
    cell_buffer valid;
    int rc = cell_buffer_allocate(w, mask->type, count, &valid);
    if (rc == ARRAYDB_OK) rc = source_read(w, mask, b, &valid);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        nulls[i] = ((const uint8_t *)valid.values)[i] == 0;
    }
    return rc;
}

static int unpack_box(worker *w, const unpack_reader *u, const box *b, cell_buffer *out) {
    static bool (*const run[])(const unpack_reader *, const void *, size_t, void *, uint8_t *) =
        CPU_TABLE(unpack_run);
    size_t count = (size_t)box_cells(b);
    bool is_float = type_is_float(u->base.type);
    uint8_t *nulls = is_float ? scratch_allocate(w, count) : out->nulls;
    cell_buffer stored = *out;
    int rc = nulls ? unpack_read_mask(w, u->rules.mask, b, nulls) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK && u->rules.to_double) {
        rc = cell_buffer_allocate(w, u->stored->type, count, &stored);
    }
    if (rc == ARRAYDB_OK) rc = source_read(w, u->stored, b, &stored);
    bool any = false;
    for (size_t first = 0; rc == ARRAYDB_OK && first < count; first += UNPACK_RUN) {
        const uint8_t *from = (const uint8_t *)stored.values + first * type_size(u->stored->type);
        uint8_t *to = (uint8_t *)out->values + first * type_size(u->base.type);
        any |=
            run[w->runtime->isa](u, from, BASE_MIN(count - first, UNPACK_RUN), to, nulls + first);
    }
    out->has_nulls = any && !is_float;
    return rc;
}

static int unpack_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    scratch_mark mark = scratch_save(w);
    int rc = unpack_box(w, (const unpack_reader *)s, b, out);
    scratch_restore(w, mark);
    return rc;
}

int unpack_source(worker *w, arena *a, const source *stored, const unpack_rules *rules,
                  const source **out) {
    static const source_methods methods = {.read = unpack_read};
    *out = stored;
    bool finds_nulls = rules->mark_count > 0 || rules->limited || rules->mask;
    if (!finds_nulls && !rules->to_double) return ARRAYDB_OK;
    unpack_reader *u = arena_allocate(w, a, sizeof *u);
    if (!u) return ARRAYDB_NOMEM;
    arraydb_type type = rules->to_double ? ARRAYDB_FLOAT64 : stored->type;
    *u = (unpack_reader){{&methods, type, stored->domain, stored->tiles}, stored, *rules};
    *out = &u->base;
    return ARRAYDB_OK;
}
