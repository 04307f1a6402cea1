/* bare.h: a file of cells with no header, whose type and shape the user states. */
#ifndef FORMAT_BARE_H
#define FORMAT_BARE_H

#include "../array/view.h"
#include "raw.h"

/* The layout is as in "uint16[100,512,512]", where one length may be * for as many as the file
 * holds. After commas or blanks may follow: big, little, fortran, offset=BYTES. */
INTERNAL int bare_view(worker *w, arena *a, const raw_input *in, const char *layout, view *out);

#endif
