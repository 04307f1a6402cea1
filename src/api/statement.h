/* statement.h: what a prepared statement holds. */
#ifndef API_STATEMENT_H
#define API_STATEMENT_H

#include "../query/query.h"
#include "handle.h"

struct arraydb_stmt {
    arraydb *db;
    arena parsed;
    const statement *statement;
    int parameter_count;
    query_value *parameters;
    arena *parameter_memory; /* one for each */

    /* These last from the first step to the reset. */
    store_txn *snapshot;
    arena run;
    query *query;
    query_row row;
    arena conversions; /* the row's columns as text or bytes */
};

#endif
