/* strip.c: the rules for nulls and faults, around the kernels. */
#include "strip.h"

#include <math.h>

static const uint8_t strip_zeros[STRIP_CELLS] __attribute__((aligned(64)));

/* What the steps on masks share. A step's result is in `out`, or is one of its operands. */
typedef struct strip_masks {
    cpu_isa isa;
    size_t count;
} strip_masks;

typedef struct strip_mask {
    _Alignas(64) uint8_t bytes[STRIP_CELLS];
} strip_mask;

static const uint8_t *strip_combine(strip_masks m, operation op, const uint8_t *x, const uint8_t *y,
                                    uint8_t *out) {
    kernel_find(m.isa, op, ARRAYDB_BOOL)(out, x, y, x, m.count, NULL);
    return out;
}

static const uint8_t *strip_or(strip_masks m, const uint8_t *x, const uint8_t *y, uint8_t *out) {
    if (!x || !y) return x ? x : y;
    return strip_combine(m, OPERATION_OR, x, y, out);
}

static const uint8_t *strip_and(strip_masks m, const uint8_t *x, const uint8_t *y, uint8_t *out) {
    return x && y ? strip_combine(m, OPERATION_AND, x, y, out) : NULL;
}

static const uint8_t *strip_and_not(strip_masks m, const uint8_t *x, const uint8_t *y,
                                    uint8_t *out) {
    return x && y ? strip_combine(m, OPERATION_AND_NOT, x, y, out) : x;
}

static const uint8_t *strip_pick(strip_masks m, const uint8_t *choice, const uint8_t *yes,
                                 const uint8_t *no, uint8_t *out) {
    if (!yes && !no) return NULL;
    kernel select = kernel_find(m.isa, OPERATION_SELECT, ARRAYDB_BOOL);
    select(out, choice, yes ? yes : strip_zeros, no ? no : strip_zeros, m.count, NULL);
    return out;
}

/* Moves a mask into the result's room, or drops it if it marks nothing. */
static const uint8_t *strip_keep(strip_masks m, const uint8_t *mask, uint8_t *room) {
    if (!mask || !memchr(mask, 1, m.count)) return NULL;
    if (mask != room) memcpy(room, mask, m.count);
    return room;
}

static const uint8_t *strip_nulls(strip_masks m, arraydb_type type, const strip *s, uint8_t *out) {
    if (!type_is_float(type)) return s->nulls;
    kernel_find(m.isa, OPERATION_IS_NULL, type)(out, s->values, s->values, s->values, m.count,
                                                NULL);
    return out;
}

#define STRIP_SET_NAN(name, T)                                                            \
    CPU_INLINE void name##_loop(T *restrict values, const uint8_t *nulls, size_t count) { \
        for (size_t i = 0; i < count; i++) {                                              \
            T value = values[i];                                                          \
            values[i] = nulls[i] ? (T)NAN : value;                                        \
        }                                                                                 \
    }                                                                                     \
    CPU_VARIANTS(void, name, (void *values, const uint8_t *nulls, size_t count),          \
                 name##_loop(values, nulls, count))
STRIP_SET_NAN(strip_set_nan32, float)
STRIP_SET_NAN(strip_set_nan64, double)

void strip_set_nan(cpu_isa isa, arraydb_type type, void *values, const uint8_t *nulls,
                   size_t count) {
    static void (*const set_nan[2][CPU_ISA_COUNT])(void *, const uint8_t *, size_t) = {
        CPU_TABLE(strip_set_nan32), CPU_TABLE(strip_set_nan64)};
    set_nan[type == ARRAYDB_FLOAT64][isa](values, nulls, count);
}

static strip strip_finish(strip_masks m, arraydb_type type, strip_room room, const uint8_t *nulls,
                          const uint8_t *faults) {
    strip out = {.values = room.values, .faults = strip_keep(m, faults, room.faults)};
    if (!type_is_float(type)) {
        out.nulls = strip_keep(m, nulls, room.nulls);
    } else if (nulls) {
        strip_set_nan(m.isa, type, room.values, nulls, m.count);
    }
    return out;
}

/* The faults of a strict operation: its operands' and its own, but not under a true null. */
static const uint8_t *strip_strict_faults(strip_masks m, const strip_operation *o, const strip *x,
                                          const strip *y, const uint8_t *own, uint8_t *out) {
    strip_mask work[7];
    const uint8_t *x_nulls = strip_nulls(m, o->operand_types[0], x, work[0].bytes);
    const uint8_t *y_nulls = strip_nulls(m, o->operand_types[1], y, work[1].bytes);
    x_nulls = strip_and_not(m, x_nulls, x->faults, work[2].bytes);
    y_nulls = strip_and_not(m, y_nulls, y->faults, work[3].bytes);
    const uint8_t *true_nulls = strip_or(m, x_nulls, y_nulls, work[4].bytes);
    const uint8_t *inherited = strip_or(m, x->faults, y->faults, work[5].bytes);
    const uint8_t *faults = strip_or(m, inherited, own, work[6].bytes);
    return strip_keep(m, strip_and_not(m, faults, true_nulls, out), out);
}

/* Whether the kernel's flags are faults, rather than nulls. */
static bool strip_can_fault(operation op) {
    return op == OPERATION_ADD_CHECKED || op == OPERATION_SUBTRACT_CHECKED ||
           op == OPERATION_MULTIPLY_CHECKED || op == OPERATION_QUOTIENT || op == OPERATION_REQUIRE;
}

strip strip_finish_strict(const strip_operation *o, const strip *const *operands, bool flagged,
                          const strip_room *room, size_t count) {
    strip_masks m = {o->isa, count};
    const strip *x = operands[0];
    const strip *y = operands[1];
    strip_mask work[2];
    const uint8_t *flags = flagged ? work[0].bytes : NULL;
    if (flagged)
        o->run(room->values, x->values, y->values, operands[2]->values, count, work[0].bytes);
    const uint8_t *nulls = strip_or(m, x->nulls, x == y ? NULL : y->nulls, work[1].bytes);
    nulls = strip_or(m, nulls, flags, room->nulls);
    const uint8_t *own = strip_can_fault(o->op) ? flags : NULL;
    const uint8_t *faults = NULL;
    if (own || x->faults || y->faults) faults = strip_strict_faults(m, o, x, y, own, room->faults);
    return strip_finish(m, o->type, *room, nulls, faults);
}

/* As in SQL, one false decides an `and` and one true an `or`, whatever the other operand is. */
static strip strip_logic(strip_masks m, const strip_operation *o, const strip *x, const strip *y,
                         strip_room room) {
    strip_mask work[4];
    bool is_and = o->op == OPERATION_AND;
    const uint8_t *left =
        (is_and ? strip_or : strip_and_not)(m, x->values, x->nulls, work[0].bytes);
    const uint8_t *right =
        (is_and ? strip_or : strip_and_not)(m, y->values, y->nulls, work[1].bytes);
    o->run(room.values, left, right, left, m.count, NULL);
    const uint8_t *nulls = strip_or(m, x->nulls, y->nulls, work[2].bytes);
    nulls = (is_and ? strip_and : strip_and_not)(m, nulls, room.values, room.nulls);
    const uint8_t *faults = strip_or(m, x->faults, y->faults, work[3].bytes);
    return strip_finish(m, o->type, room, nulls, strip_and(m, faults, nulls, room.faults));
}

static strip strip_is_null(strip_masks m, const strip_operation *o, const strip *x,
                           strip_room room) {
    const uint8_t *nulls = strip_nulls(m, o->operand_types[0], x, room.values);
    if (nulls != room.values) memcpy(room.values, nulls ? nulls : strip_zeros, m.count);
    return strip_finish(m, o->type, room, x->faults, x->faults);
}

/* A null condition picks the second branch. */
static strip strip_select(strip_masks m, const strip_operation *o, const strip *condition,
                          const strip *yes, const strip *no, strip_room room) {
    strip_mask work[3];
    const uint8_t *choice = strip_and_not(m, condition->values, condition->nulls, work[0].bytes);
    o->run(room.values, choice, yes->values, no->values, m.count, NULL);
    const uint8_t *nulls = strip_pick(m, choice, yes->nulls, no->nulls, work[1].bytes);
    const uint8_t *faults = strip_pick(m, choice, yes->faults, no->faults, work[2].bytes);
    nulls = strip_or(m, nulls, condition->faults, room.nulls);
    faults = strip_or(m, faults, condition->faults, room.faults);
    return strip_finish(m, o->type, room, nulls, faults);
}

static const void *strip_zero_nulls(strip_masks m, arraydb_type type, const strip *s, void *out) {
    static const uint64_t zeros[STRIP_CELLS];
    if (!s->nulls) return s->values;
    kernel_find(m.isa, OPERATION_SELECT, type)(out, s->nulls, zeros, s->values, m.count, NULL);
    return out;
}

/* Apart, for the stack that it takes. */
__attribute__((noinline)) static void strip_add_masked(strip_masks m, const strip_operation *o,
                                                       const strip *x, const strip *y, void *out) {
    uint64_t work[2][STRIP_CELLS];
    const void *left = strip_zero_nulls(m, o->type, x, work[0]);
    o->run(out, left, strip_zero_nulls(m, o->type, y, work[1]), left, m.count, NULL);
}

static strip strip_add_present(strip_masks m, const strip_operation *o, const strip *x,
                               const strip *y, strip_room room) {
    if (x->nulls || y->nulls) {
        strip_add_masked(m, o, x, y, room.values);
    } else {
        o->run(room.values, x->values, y->values, x->values, m.count, NULL);
    }
    strip_mask work;
    const uint8_t *faults = strip_or(m, x->faults, y->faults, room.faults);
    const uint8_t *nulls =
        strip_or(m, strip_and(m, x->nulls, y->nulls, work.bytes), faults, room.nulls);
    return strip_finish(m, o->type, room, nulls, faults);
}

bool strip_is_strict(operation op) {
    return op != OPERATION_AND && op != OPERATION_OR && op != OPERATION_IS_NULL &&
           op != OPERATION_SELECT && op != OPERATION_ADD_PRESENT;
}

static kernel strip_find_kernel(cpu_isa isa, operation op, arraydb_type type, arraydb_type first) {
    if (op == OPERATION_CAST) return kernel_find_cast(isa, first, type);
    if (op == OPERATION_SELECT) return kernel_find(isa, op, type);
    bool widens = type_size(type) > type_size(first);
    return widens ? kernel_find_widening(isa, op, first) : kernel_find(isa, op, first);
}

strip_operation strip_prepare(cpu_isa isa, operation op, arraydb_type type,
                              const arraydb_type *operand_types) {
    strip_operation o = {.op = op, .type = type, .isa = isa, .is_strict = strip_is_strict(op)};
    memcpy(o.operand_types, operand_types, sizeof o.operand_types);
    o.run = strip_find_kernel(isa, op, type, operand_types[0]);
    assert(o.run || op == OPERATION_IS_NULL);
    return o;
}

strip strip_apply_lenient(const strip_operation *o, const strip *const *operands,
                          const strip_room *room, size_t count) {
    strip_masks m = {o->isa, count};
    switch (o->op) {
    case OPERATION_SELECT:
        return strip_select(m, o, operands[0], operands[1], operands[2], *room);
    case OPERATION_IS_NULL:
        return strip_is_null(m, o, operands[0], *room);
    case OPERATION_ADD_PRESENT:
        return strip_add_present(m, o, operands[0], operands[1], *room);
    default:
        return strip_logic(m, o, operands[0], operands[1], *room);
    }
}

strip strip_fill(arraydb_type type, number value, bool is_null, strip_room room, size_t count) {
    size_t size = type_size(type);
    if (is_null && type_is_float(type)) value.f = NAN;
    number_store(type, value, room.values);
    for (size_t done = 1; done < count; done *= 2) {
        memcpy((uint8_t *)room.values + done * size, room.values,
               BASE_MIN(done, count - done) * size);
    }
    bool has_mask = is_null && !type_is_float(type);
    return (strip){.values = room.values, .nulls = has_mask ? memset(room.nulls, 1, count) : NULL};
}
