/* instant.h: collations under which ISO 8601 texts compare as the instants at which they start.
 * Any other text comes after them, in byte order. */
#ifndef SQL_INSTANT_H
#define SQL_INSTANT_H

#include "sql.h"

#include "../format/cf_time.h"

INTERNAL const char *instant_collation(cf_calendar calendar);
INTERNAL int instant_register(sqlite3 *db);

/* Reads text that need not end in a zero, as the collation does. */
INTERNAL bool instant_read(const void *text, int size, cf_calendar calendar, cf_instant *out);

#endif
