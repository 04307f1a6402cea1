/* frontier.h: the search for the outermost vertices of a row source, as a hull or a skyline.
 *
 * A frontier is a partial state: that of the points of several frontiers is that of all their rows.
 * Whatever it covers cannot change it, and so is never read. */
#ifndef ANALYSIS_FRONTIER_H
#define ANALYSIS_FRONTIER_H

#include "../records/row_source.h"

typedef struct frontier_point {
    double xy[2];
    double z; /* NaN for none. It is only carried along. */
    int64_t id;
} frontier_point;

/* All zero is one of no points. */
typedef struct frontier {
    buffer points; /* those that were kept, and then any that were added since */
    size_t count;  /* of the first */
    size_t turn;   /* of a hull: its greatest point, where the lower chain ends */
} frontier;

static inline frontier_point *frontier_points(const frontier *f) {
    return (frontier_point *)f->points.bytes;
}

typedef struct frontier_rule {
    double signs[2]; /* by which x and y are multiplied before the rule sees them */
    /* Sets `count` and `turn`, and puts the points to keep first. It gets them by x, y and id. */
    int (*reduce)(worker *w, frontier *f, size_t count);
    bool (*covers)(const frontier *f, const geo_box *b);
    /* Boxes with more of this are read first. */
    double (*promise)(const geo_box *b, const geo_box *extent);
} frontier_rule;

/* Adds the vertices of a geometry, and takes them in now and then. */
INTERNAL int frontier_add_shape(worker *w, const frontier_rule *rule, frontier *f, span wkb,
                                int64_t id);

/* Takes in the points that were added. */
INTERNAL int frontier_reduce(worker *w, const frontier_rule *rule, frontier *f);

/* The caller frees out->points either way. */
INTERNAL int frontier_search(worker *w, const row_source *rows, const frontier_rule *rule,
                             frontier *out);

#endif
