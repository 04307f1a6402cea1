/* pyramid.h: reduced copies of a stored array, which every change keeps current. */
#ifndef ARRAY_PYRAMID_H
#define ARRAY_PYRAMID_H

#include "stored.h"

/* A bit for each of the last two axes that are neither time nor colours. */
INTERNAL unsigned pyramid_usual_axes(const arraydb_schema *schema);

#endif
