/* value.h: what an expression stands for once its names are bound. Values never change. */
#ifndef QUERY_VALUE_H
#define QUERY_VALUE_H

#include "../array/view.h"
#include "cellwise.h"
#include "stage.h"

/* All that an array has besides its cells. Many values share one. */
typedef struct frame {
    box domain;
    arraydb_axis axes[ARRAYDB_MAX_RANK];
    node *listed[ARRAYDB_MAX_RANK]; /* listed coordinates, as a function of variable 0 */
    int attribute_count;
    const arraydb_attribute *attributes;
    /* Where an axis moves with a loop, as in a[i:i+2], its true first index. Its domain then starts
     * at 0, which serves whatever only looks at the cells. */
    node *moving_lo[ARRAYDB_MAX_RANK];
} frame;

typedef struct value_field {
    const char *name; /* NULL unless the value is a struct */
    node *node;
    double scale; /* as in arraydb_field, while the cells are those that were stored */
    double offset;
} value_field;

/* One entry between square brackets: a single index is `lo` alone. A NULL bound is `*`. */
typedef struct value_bounds {
    node *lo;
    node *hi;
    bool is_range;
    bool may_miss; /* it came from coordinates, so finding no cell is no error */
} value_bounds;

typedef enum value_kind {
    VALUE_CELLS,    /* an array, or with a frame of rank 0 a scalar: `count` fields */
    VALUE_INTERVAL, /* one entry of `bounds` */
    VALUE_LIST,     /* `count` of them: a domain if all are ranges, a point if none is */
    VALUE_TEXT,
    VALUE_BLOB
} value_kind;

typedef struct value {
    value_kind kind;
    int count;
    const frame *frame;
    value_field *fields;
    value_bounds *bounds;
    span bytes; /* text has a zero after it */
} value;

/* As with nodes, whatever makes a value returns NULL after an error, and accepts NULL. */

/* Cells whose fields are still to be filled in. A NULL frame is that of a scalar. */
INTERNAL value *value_new(graph *g, const frame *f, int field_count);
INTERNAL value *value_of_node(graph *g, const frame *f, node *n);

/* The fields of `v`, with their names, in another frame; the caller replaces their nodes. */
INTERNAL value *value_like(graph *g, const value *v, const frame *f);

/* Returns `v` if nothing has failed, for the end of a function that fills it. */
INTERNAL value *value_done(const graph *g, value *v);

INTERNAL value *value_list(graph *g, value_kind kind, int count);
INTERNAL value *value_of_domain(graph *g, const box *domain);
INTERNAL value *value_of_bytes(graph *g, value_kind kind, span bytes);
INTERNAL value *value_of_view(graph *g, const char *name, const view *v);

static inline int value_rank(const value *v) {
    return v->frame->domain.rank;
}

static inline bool value_is_struct(const value *v) {
    return v->fields[0].name != NULL;
}

static inline bool value_is_number(const value *v) {
    return v->kind == VALUE_CELLS && value_rank(v) == 0 && !value_is_struct(v);
}

/* The variables that its nodes use. */
INTERNAL unsigned value_variables(const value *v);

/* As "an array of uint8" or "text", for messages. */
INTERNAL const char *value_describe(graph *g, const value *v);

/* These return `v`, or fail with "WHAT must be ..., not ...". */
INTERNAL const value *value_need_cells(graph *g, const value *v, const char *what);
INTERNAL const value *value_need_array(graph *g, const value *v, const char *what);
INTERNAL node *value_need_number(graph *g, const value *v, const char *what);
INTERNAL const char *value_need_text(graph *g, const value *v, const char *what);

/* The same cells in another frame, with each variable replaced. */
INTERNAL value *value_substitute(graph *g, const value *v, const frame *f, const substitution *s);

/* Plans cells that use no loop variable. */
INTERNAL const view *value_to_view(graph *g, const value *v);

/* ---- Complex numbers. Operands are aligned, and one of two may be real. ---- */

INTERNAL bool value_is_complex(const value *v);
INTERNAL value *value_of_complex(graph *g, const frame *f, node *re, node *im);
INTERNAL const value *complex_arithmetic(graph *g, operation op, const frame *f, const value *left,
                                         const value *right);
INTERNAL node *complex_size(graph *g, const value *v);

/* A real number as a complex one. A struct stays as it is. */
INTERNAL const value *complex_widen(graph *g, const value *v);

/* Returns `v` unless it is complex, for a function that would be wrong on each part alone. */
INTERNAL const value *complex_need_real(graph *g, const value *v, const char *name);

/* Fails, for an operation that they do not have. */
INTERNAL void *complex_refuse(graph *g);

/* ---- Frames ---- */

/* A copy to change. NULL gives that of a scalar. */
INTERNAL frame *frame_copy(graph *g, const frame *f);

/* One with this domain, and no names or coordinates. */
INTERNAL frame *frame_of_domain(graph *g, const box *domain);

/* The loop variables that its axes move with. */
INTERNAL unsigned frame_variables(const frame *f);

/* Adds an axis of another frame after the last of `f`. */
INTERNAL void frame_add_axis(frame *f, const frame *from, int axis);

/* Moves an axis's indexes by `distance`. Its cells keep their coordinates. */
INTERNAL void frame_shift_axis(graph *g, frame *f, int axis, int64_t distance);

/* NULL unless it is text, and not empty. */
INTERNAL const char *frame_attribute_text(graph *g, const frame *f, const char *name);

/* Takes the attributes of the frame that `f` was cut or reduced from, but the CRS only if `f` still
 * has all the axes that it is about. */
INTERNAL void frame_inherit_attributes(graph *g, frame *f, const frame *from);

/* Drops all attributes but the CRS, and the units and calendar if they are to be kept. */
INTERNAL void frame_keep_attributes(graph *g, frame *f, bool keep_units);

/* The axis of that name, or of the role that `lat`, `lon` or `time` stand for; or -1. */
INTERNAL int frame_find_axis(const frame *f, const char *name);

/* Whether an axis has coordinates of latitude, longitude or a projection; or of time. */
INTERNAL bool frame_is_spatial(const frame *f, int axis);
INTERNAL bool frame_is_time(const frame *f, int axis);

/* The first axis with coordinates of time, or -1. */
INTERNAL int frame_find_time(const frame *f);

/* Fails if the dates of one axis mean nothing in the other's calendar. */
INTERNAL bool frame_check_calendars(graph *g, const arraydb_axis *a, const arraydb_axis *b);

/* As "lat" or "1", and as "(time, lat, lon) [0:11,0:89,0:179]", for messages. */
INTERNAL const char *frame_axis_label(graph *g, const frame *f, int axis);
INTERNAL const char *frame_describe(graph *g, const frame *f);

/* The coordinates of an axis as float64, a function of `variable`; NULL if it has none. */
INTERNAL node *frame_coordinate(graph *g, const frame *f, int axis, int variable);

/* The same as a source of rank 1. */
INTERNAL const source *frame_coordinate_source(graph *g, const frame *f, int axis);

/* Finds for each axis of `f` its twin in the target, or -1. Returns how many have one. */
INTERNAL int align_by_name(const frame *f, const frame *target, int *places);

/* For two axes of one length that both have coordinates. */
INTERNAL bool align_coordinates_agree(graph *g, const frame *a, int a_axis, const frame *b,
                                      int b_axis);

/* Brings operands into one frame, which it returns: that of the first with the most axes, with
 * the names and coordinates that only the others have, and no attribute but the CRS. */
INTERNAL const frame *align_values(graph *g, const value **values, int count);

#endif
