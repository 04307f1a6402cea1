/* relation.h: the predicates of the DE-9IM between one fixed geometry and many others. The SQL
 * functions, the index and the joins all ask here, so they cannot disagree. */
#ifndef GEO_RELATION_H
#define GEO_RELATION_H

#include "geo.h"

typedef enum relation_kind {
    RELATION_INTERSECTS,
    RELATION_DISJOINT,
    RELATION_WITHIN,
    RELATION_CONTAINS,
    RELATION_COVERED_BY,
    RELATION_COVERS,
    RELATION_TOUCHES,
    RELATION_CROSSES,
    RELATION_OVERLAPS,
    RELATION_EQUALS,
    RELATION_COUNT
} relation_kind;

/* As PostGIS names it after "ST_". Parsing ignores case, underscores and that prefix. */
INTERNAL const char *relation_name(relation_kind kind);
INTERNAL bool relation_parse(const char *name, relation_kind *out);

/* The same with its operands swapped. */
INTERNAL relation_kind relation_converse(relation_kind kind);

/* Whether `other` stands in that relation to the indexed figure: other WITHIN index. */
INTERNAL int relation_test(worker *w, const geo_index *index, relation_kind kind, span other,
                           bool *holds);

/* The same for up to 64 points, with a bit for each in *holds. NaN is POINT EMPTY. */
INTERNAL int relation_test_points(worker *w, const geo_index *index, relation_kind kind,
                                  const double *x, const double *y, size_t count, uint64_t *holds);

typedef enum relation_verdict {
    RELATION_NONE,
    RELATION_SOME, /* or it cannot tell */
    RELATION_ALL
} relation_verdict;

/* The same for all geometries, not empty, that could lie in a box. */
INTERNAL relation_verdict relation_test_box(const geo_index *index, relation_kind kind,
                                            const geo_box *b);

#endif
