/* strip.h: one operation over a strip of cells, with its nulls and its errors.
 *
 * A kernel that overflows does not stop the query. It marks the cell as faulty, which is a null
 * that remembers its cause, and the mark travels with the cell. It is dropped where a `case` picks
 * another branch, or where a true null would have made the result null anyway. Only a fault that
 * reaches the result is an error, so shared subexpressions need no knowledge of who wants them. */
#ifndef QUERY_STRIP_H
#define QUERY_STRIP_H

#include "kernel.h"

/* The most cells in a strip: a few strips of doubles stay in the first-level cache. */
#define STRIP_CELLS 1024

/* A mask is a byte for each cell, or NULL if it would be all 0. Floats have no `nulls`. */
typedef struct strip {
    const void *values;
    const uint8_t *nulls;
    const uint8_t *faults;
} strip;

/* Memory for a result, which may not be that of an operand. */
typedef struct strip_room {
    void *values;
    uint8_t *nulls;
    uint8_t *faults;
} strip_room;

typedef struct strip_operation {
    operation op;
    arraydb_type type; /* of the result */
    arraydb_type operand_types[3];
    cpu_isa isa;
    kernel run;
    bool is_strict;
} strip_operation;

INTERNAL strip_operation strip_prepare(cpu_isa isa, operation op, arraydb_type type,
                                       const arraydb_type *operand_types);

/* Whether a null in any operand makes the result null. */
INTERNAL bool strip_is_strict(operation op);

/* The parts of strip_apply() that deal with masks. The first follows a strict kernel. */
INTERNAL strip strip_finish_strict(const strip_operation *o, const strip *const *operands,
                                   bool flagged, const strip_room *room, size_t count);
INTERNAL strip strip_apply_lenient(const strip_operation *o, const strip *const *operands,
                                   const strip_room *room, size_t count);

/* There are three operands: an operation that has fewer repeats its last. */
static inline void strip_apply(const strip_operation *o, const strip *const *operands,
                               const strip_room *room, size_t count, strip *out) {
    if (!o->is_strict) {
        *out = strip_apply_lenient(o, operands, room, count);
        return;
    }
    const strip *x = operands[0];
    const strip *y = operands[1];
    bool flagged = o->run(room->values, x->values, y->values, operands[2]->values, count, NULL);
    if (flagged || x->nulls || y->nulls || x->faults || y->faults) {
        *out = strip_finish_strict(o, operands, flagged, room, count);
    } else {
        *out = (strip){.values = room->values};
    }
}

/* Puts NaN into the cells of a float type that a mask marks, however many there are. */
INTERNAL void strip_set_nan(cpu_isa isa, arraydb_type type, void *values, const uint8_t *nulls,
                            size_t count);

/* Fills the room with one value, or with null. */
INTERNAL strip strip_fill(arraydb_type type, number value, bool is_null, strip_room room,
                          size_t count);

#endif
