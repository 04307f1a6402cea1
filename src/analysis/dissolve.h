/* dissolve.h: the union of all polygons of a row source. */
#ifndef ANALYSIS_DISSOLVE_H
#define ANALYSIS_DISSOLVE_H

#include "../geo/bridge.h"
#include "../records/row_source.h"

/* One row of `geom`, which is null if there is no polygon. Any other shape, and a polygon that is
 * not valid, is an error that names its row. It has Z if all polygons do. */
INTERNAL int dissolve_stream(worker *w, arena *a, const row_source *rows, row_stream **out);

/* Appends the union of the members of one value, which may be of any shape. Its polygons must be
 * valid. */
INTERNAL int dissolve_value(worker *w, span wkb, buffer *out);

#ifdef ARRAYDB_WITH_GEOS

/* ---- dissolve_merge.c. A list is a buffer of pointers to geometries, which it owns. ---- */

static inline GEOSGeometry **dissolve_items(const buffer *list) {
    return (GEOSGeometry **)list->bytes;
}

static inline size_t dissolve_count(const buffer *list) {
    return list->size / sizeof(GEOSGeometry *);
}

/* Takes what GEOS returned, also if it fails. */
INTERNAL int dissolve_append(bridge *b, buffer *list, GEOSGeometry *g);
INTERNAL void dissolve_clear(bridge *b, buffer *list);

/* Moves the geometries of a list into one collection of a GEOS type. */
INTERNAL int dissolve_collect(bridge *b, buffer *list, int type, GEOSGeometry **out);

/* Takes a list of valid polygons, and appends those of their union to another. */
INTERNAL int dissolve_merge(bridge *b, buffer *polygons, buffer *out);

#endif

#endif
