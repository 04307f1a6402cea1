/* wkt.h: geometry values as text: WKT, EWKT, hexadecimal WKB and GeoJSON. None needs GEOS.
 *
 * Readers append EWKB that has passed geo_inspect(). Writers append text, with a zero after it
 * that the buffer's size does not count. Z is kept, and M is refused by name. */
#ifndef FORMAT_WKT_H
#define FORMAT_WKT_H

#include "../geo/geo.h"

#define WKT_ALL_DIGITS (-1) /* the shortest form that reads back exactly */

/* Reads WKT, "SRID=n;" and WKT, or (E)WKB in hexadecimal. `srid` is for text that names none. */
INTERNAL int wkt_read(worker *w, span text, int srid, buffer *out);

/* As PostGIS spells it: "POINT Z (1 2 3)", or if extended "SRID=4326;POINT(1 2 3)". */
INTERNAL int wkt_write(worker *w, span wkb, bool is_extended, int decimals, buffer *out);

/* Reads a geometry object, or a Feature's. Its system is that of its "crs", or else 4326. */
INTERNAL int geojson_read(worker *w, const char *text, buffer *out);

/* A system other than 4326 is named in a "crs". */
INTERNAL int geojson_write(worker *w, span wkb, int decimals, buffer *out);

/* For those two writers: text, and the coordinates of a position with `separator` between them. */
INTERNAL void wkt_put_text(worker *w, buffer *out, const char *text);
INTERNAL void wkt_put_position(worker *w, buffer *out, const double xyz[3], char separator,
                               int decimals);

#endif
