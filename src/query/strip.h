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
    int count;
    arraydb_type operand_types[3];
    cpu_isa isa;
    kernel run;
} strip_operation;

INTERNAL strip_operation strip_prepare(cpu_isa isa, operation op, arraydb_type type, int count,
                                       const arraydb_type *operand_types);

/* Whether a null in any operand makes the result null. */
INTERNAL bool strip_is_strict(operation op);

/* Whether the kernel's flags are faults, rather than nulls. */
INTERNAL bool strip_can_fault(operation op);

INTERNAL strip strip_apply(const strip_operation *o, const strip *const *operands, strip_room room,
                           size_t count);

/* Fills the room with one value, or with null. */
INTERNAL strip strip_fill(arraydb_type type, number value, bool is_null, strip_room room,
                          size_t count);

#endif
