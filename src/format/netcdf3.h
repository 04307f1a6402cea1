/* netcdf3.h: finds out whether a classic netCDF file is whole.
 *
 * The netCDF library gives zeros for the cells that a truncated file lacks, and does not tell
 * where a variable lies, so this one fact is read from the header here. */
#ifndef FORMAT_NETCDF3_H
#define FORMAT_NETCDF3_H

#include "raw.h"

INTERNAL bool netcdf3_recognise(span bytes);
INTERNAL int netcdf3_check_size(worker *w, const raw_input *in);

#endif
