/* stored.h: a stored array that is open: its entry in the catalogue, and its fields as sources. */
#ifndef ARRAY_STORED_H
#define ARRAY_STORED_H

#include "tile.h"

/* It lives in its arena, and each source of its view is a stored_field. */
typedef struct stored_array {
    array_txn txn;
    arena *a;
    const char *name;
    uint64_t id;
    view view;
} stored_array;

INTERNAL int stored_open(worker *w, array_txn txn, arena *a, const char *name, stored_array *out);

/* Opens an array whose entry is lost, with a domain of all indexes. */
INTERNAL int stored_open_by_id(worker *w, array_txn txn, arena *a, uint64_t id, const char *name,
                               stored_array *out);

/* Enters a new array in the catalogue, with its tiling chosen. The schema must outlive it. */
INTERNAL int stored_create(worker *w, array_txn txn, arena *a, const char *name,
                           const arraydb_schema *schema, stored_array *out);

/* Refuses an array whose cells lie in other files. */
INTERNAL int stored_check_writable(worker *w, const stored_array *array);

/* These change the catalogue and give the array new sources, but leave its tiles alone. */
INTERNAL int stored_set_domain(worker *w, stored_array *array, const box *domain);
INTERNAL int stored_set_schema(worker *w, stored_array *array, const arraydb_schema *schema);

/* The fields by position: those of the cells; the coordinates of each axis, which are NULL unless
 * they are listed; and with a pyramid the layers of each field, of which some may be NULL. */
INTERNAL int stored_field_count(const stored_array *array);
INTERNAL const stored_field *stored_field_at(const stored_array *array, int position);

/* The position of a field's first layer. */
INTERNAL int stored_first_layer(const stored_array *array, int field);

/* The methods of a stored_field. */
INTERNAL const source_methods *field_methods(void);

/* The method `place` of any source that has one. *is_full tells that no cell is null, where the
 * counts of a stored_field's tiles show it. */
INTERNAL int field_place_counted(worker *w, const source *s, const box *b, const box *frame,
                                 cell_buffer *out, bool *is_full);

/* The tiles' records must have been read before their blocks can be hinted at. */
typedef enum field_stage {
    FIELD_RECORDS,
    FIELD_BLOCKS
} field_stage;

/* Hints that a box will soon be read, if the source is a stored_field. */
INTERNAL int field_foresee(worker *w, const source *s, const box *b, field_stage stage,
                           store_hints *hints);

/* The decoded block that the worker's last small read was from, if that was of this source. */
INTERNAL const struct cache_block *field_recent_block(const worker *w, const source *s);

/* The decoded block around a point of the domain. It is NULL if the source must be read instead. */
INTERNAL int field_block_at(worker *w, const source *s, const int64_t *point,
                            const struct cache_block **out);

#endif
