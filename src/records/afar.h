/* afar.h: external record tables, whose rows stay in a file of features. */
#ifndef RECORDS_AFAR_H
#define RECORDS_AFAR_H

#include "../format/vector.h"
#include "records.h"

typedef struct afar_reference {
    const char *origin[3]; /* what cache_external's `check` is shown; the path is last */
    const char *where;     /* this and the next may be empty */
    const char *encoding;
    vector_format format;
    int layer;
    uint64_t count;
    geo_box bounds;
} afar_reference;

/* It may take the place of another external table. */
INTERNAL int afar_create(worker *w, array_txn txn, const char *name, const arraydb_table *table,
                         const afar_reference *reference);

/* The reference of an external table, in the arena. It is all zero for any other name. */
INTERNAL int afar_get_reference(worker *w, array_txn txn, arena *a, const char *name,
                                afar_reference *out);
INTERNAL int afar_put_reference(worker *w, array_txn txn, const char *name,
                                const afar_reference *reference);

/* The file of an external table, in the arena. It is NULL for any other name. */
INTERNAL int afar_path(worker *w, array_txn txn, arena *a, const char *name, const char **out);

/* As records_open(). The file is not touched until rows are asked for. */
INTERNAL int afar_open(worker *w, array_txn txn, arena *a, const char *name,
                       const row_source **out);

#endif
