/* unpack.h: from the numbers that a file stores to the values and nulls that they stand for. */
#ifndef FORMAT_UNPACK_H
#define FORMAT_UNPACK_H

#include "../array/source.h"

#define UNPACK_MAX_MARKS 16

/* Marks and limits are numbers of the stored type, and are tested before scaling. */
typedef struct unpack_rules {
    int mark_count;
    number marks[UNPACK_MAX_MARKS]; /* each stands for null */
    bool limited;
    number least; /* if limited, all outside these is null */
    number greatest;
    const source *mask; /* NULL, or of uint8 with 0 for null */
    bool to_double;     /* the value is stored * scale + offset */
    double scale;
    double offset;
} unpack_rules;

/* `stored` has no nulls. It is itself the result if the rules change nothing. */
INTERNAL int unpack_source(worker *w, arena *a, const source *stored, const unpack_rules *rules,
                           const source **out);

#endif
