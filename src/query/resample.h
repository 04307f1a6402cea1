/* resample.h: the stage behind scale, regrid and sort. Each axis is resampled on its own.
 *
 * An axis has a map, which gives each cell of the result its taps: a run of the operand's cells,
 * with weights. A result is the sum over the product of its axes' taps. */
#ifndef QUERY_RESAMPLE_H
#define QUERY_RESAMPLE_H

#include "geometry.h"

typedef enum resample_method {
    RESAMPLE_NEAREST,  /* one tap; keeps the type */
    RESAMPLE_BILINEAR, /* weights that add up to 1; a null tap gives null */
    RESAMPLE_MEAN,     /* divides by the weight of the taps that are not null */
    RESAMPLE_SUM       /* the mean before that division, but null if no tap has a value */
} resample_method;

/* The operand's indexes `first` to `last`, or none if last < first, which gives null. No weight
 * is 0. Those of the taps between the ends come from the map. */
typedef struct resample_taps {
    int64_t first;
    int64_t last;
    double first_weight;
    double last_weight;
} resample_taps;

/* The first member of each kind of map. Any number of workers may call it at once. */
typedef struct resample_map resample_map;
struct resample_map {
    int64_t lo; /* the result's indexes */
    int64_t hi;
    double stride;   /* about how many of the operand's cells lie between two of the result's */
    bool is_ordered; /* whether every cell has taps, and they never go back */
    stage *needs;    /* NULL, or a stage that is planned before the first call */
    int (*find)(worker *w, const resample_map *map, int64_t lo, size_t count, resample_taps *out);
    double (*weight)(const resample_map *map, int64_t index); /* only a mean needs it */
};

/* Where cells are weighted, as that of a division: the narrower float, if it holds their values. */
INTERNAL arraydb_type resample_result_type(arraydb_type type, resample_method method);

/* `maps` has NULL for each axis that stays as it is. The cells may use loop variables. */
INTERNAL node *resample_node(binder *b, node *cells, const box *domain,
                             const resample_map *const *maps, resample_method method);

/* The same for each field of an array, as the cells of a frame that has the result's domain. */
INTERNAL const value *resample_value(binder *b, const value *array, frame *f,
                                     const resample_map *const *maps, resample_method method);

/* The method that a call names as its third argument, or else `usual`. */
INTERNAL resample_method resample_bind_method(binder *b, const syntax *call, resample_method usual);

#endif
