/* netcdf3.h: where the variables of a classic netCDF file lie.
 *
 * The netCDF library does not tell. It gives zeros for the cells that a truncated file lacks, and
 * reads the others on one core, so this one fact is taken from the header here. */
#ifndef FORMAT_NETCDF3_H
#define FORMAT_NETCDF3_H

#include "raw.h"

typedef struct netcdf3_place {
    const char *name;
    uint64_t value_size;
    uint64_t start;
    bool has_records;
    const struct netcdf3_place *next;
} netcdf3_place;

typedef struct netcdf3_file {
    const netcdf3_place *places;
    uint64_t record_size;
} netcdf3_file;

INTERNAL bool netcdf3_recognise(span bytes);

/* Fails unless the file is whole. */
INTERNAL int netcdf3_survey(worker *w, arena *a, const raw_input *in, netcdf3_file *out);

#endif
