/* cf.h: what the attributes of the CF conventions mean. */
#ifndef FORMAT_CF_H
#define FORMAT_CF_H

#include "plugin_table.h"
#include "unpack.h"

/* NULL if there is none. */
INTERNAL const arraydb_attribute *cf_find(plugin_attributes list, const char *name);

/* NULL unless it is text, and not empty. */
INTERNAL const char *cf_text(plugin_attributes list, const char *name);

/* The same for a schema, whose texts need not have a zero after them. */
INTERNAL int cf_schema_text(worker *w, arena *a, const arraydb_schema *schema, const char *name,
                            const char **out);

/* Whether an attribute is used up by reading the cells, and would be false afterwards. */
INTERNAL bool cf_describes_storage(const char *name);

/* Whether an attribute says that `name` is a variable of bounds, coordinates or a grid mapping. */
INTERNAL bool cf_refers_to(plugin_attributes list, const char *name);

/* Whether a list of names, such as the attribute "coordinates", has this one. It may be NULL. */
INTERNAL bool cf_lists(const char *list, const char *name);

/* The type of the stored numbers, which _Unsigned may change. */
INTERNAL arraydb_type cf_stored_type(const plugin_variable *v, int band);

INTERNAL int cf_unpack_rules(worker *w, const plugin_variable *v, int band, unpack_rules *out);

/* The role of an axis, from its name and the attributes of its coordinates. */
INTERNAL arraydb_role cf_role(const char *name, plugin_attributes list);

/* Compares ASCII letters without regard to case or locale. */
INTERNAL bool cf_same_word(const char *a, const char *b);

/* Whether a text, which may be NULL, is one of the words of a list with spaces between them. */
INTERNAL bool cf_is_one_of(const char *text, const char *words);

#endif
