/* plugin.h: finds plug-ins, and frames the calls to arraydb_formats.so. */
#ifndef FORMAT_PLUGIN_H
#define FORMAT_PLUGIN_H

#include "../base/memory.h"
#include "plugin_table.h"

typedef struct plugin_identity {
    const char *file;
    const char *symbol; /* of its table, which starts with an int that is the version */
    int version;
    const char *uses;
} plugin_identity;

INTERNAL bool plugin_exists(const char *file);
INTERNAL int plugin_open(worker *w, const plugin_identity *which, const char *task,
                         const void **table);

/* Opens that for formats on first use. Without it, the message says what the format needs. */
INTERNAL int plugin_load(worker *w, plugin_format format, const plugin_table **out);
INTERNAL int plugin_load_for(worker *w, const char *name, const plugin_table **out); /* of a task */

/* The path of the arraydb shell, which is found as a plug-in is. */
INTERNAL int plugin_find_shell(worker *w, arena *a, const char **out);

/* Whether two texts, each WKT or "EPSG:n", mean one coordinate system. Equal texts need no plug-in.
 */
INTERNAL int plugin_same_crs(worker *w, const char *first, const char *second, bool *same);

/* One call:
 *
 *     plugin_frame frame;
 *     int rc = plugin_leave(&frame, table->close(plugin_enter(w, NULL, &frame), file)); */
typedef struct plugin_frame {
    plugin_call call;
    worker *worker;
    arena *arena;
} plugin_frame;

/* The arena is for the calls that allocate. */
INTERNAL plugin_call *plugin_enter(worker *w, arena *a, plugin_frame *frame);

/* Makes the plug-in's messages ours, and returns rc. */
INTERNAL int plugin_leave(const plugin_frame *frame, int rc);

#endif
