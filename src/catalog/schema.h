/* schema.h: an array's axes, fields and attributes: their rules and their bytes. */
#ifndef CATALOG_SCHEMA_H
#define CATALOG_SCHEMA_H

#include "../base/memory.h"
#include "../base/type.h"

#define SCHEMA_MAX_ATTRIBUTES 65536
#define SCHEMA_MAX_SIZE ((size_t)64 << 20) /* of the attributes, in bytes */

/* An array with this attribute has its cells in another file, and cannot be written. */
#define SCHEMA_EXTERNAL "arraydb_external"

/* An array with this one has its cells in shards. The bytes are their index, which users neither
 * see nor set. */
#define SCHEMA_SHARDS "arraydb_shards"

/* Checks all but the bounds of the domain and the sizes of tiles and blocks. */
INTERNAL int schema_check(worker *w, const arraydb_schema *schema);

/* Appends a checked schema, all but its domain's bounds. */
INTERNAL int schema_encode(worker *w, const arraydb_schema *schema, buffer *out);

/* Gives a checked schema whose bounds are 0, as one block for memory_free(). */
INTERNAL int schema_decode(worker *w, span bytes, arraydb_schema **out);

/* NULL if there is none of that name. */
INTERNAL const arraydb_attribute *schema_attribute(const arraydb_schema *schema, const char *name);

/* Takes an attribute, if it is there, out of a schema whose list may be written. */
INTERNAL void schema_remove_attribute(arraydb_schema *schema, const char *name);

#endif
