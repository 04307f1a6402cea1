/* picture.h: an array's own cells as the pixels of a PNG. */
#ifndef FORMAT_PICTURE_H
#define FORMAT_PICTURE_H

#include "../array/view.h"
#include "sink.h"

/* Axis 0 is the row. There are 1 to 4 channels, as fields or along a third axis: grey, grey and
 * alpha, RGB or RGBA. All are uint8 or all uint16, and a bool is a uint8 of 0 or 255. A null is 0,
 * and with `shows_nulls` its pixel is transparent, for which alpha is added if need be. */
INTERNAL int picture_write(worker *w, arena *a, const view *v, bool shows_nulls, buffer *out);

/* The same, streamed. To add alpha it has `rewind` discard what the sink has had. */
INTERNAL int picture_stream(worker *w, arena *a, const view *v, bool shows_nulls, sink out,
                            int (*rewind)(worker *w, void *context));

#endif
