/* geometry.h: what the operators that move cells have in common. */
#ifndef QUERY_GEOMETRY_H
#define QUERY_GEOMETRY_H

#include "bind.h"

/* An argument of a call, as an array whose domain is the same in every turn of the loops. */
INTERNAL const value *geometry_array(binder *b, const syntax *call, int argument);

/* Binds the first argument, and copies its frame. Returns the one axis after `along`, or -1. */
INTERNAL int geometry_along(binder *b, const syntax *call, const value **array, frame **copy);

/* bind_domain(), which must have the rank of the frame. */
INTERNAL bool geometry_domain(binder *b, const syntax *s, const frame *f, box *out);

/* The fields of `v`, with their packing, in another frame; the caller replaces their nodes. */
INTERNAL value *geometry_like(graph *g, const value *v, const frame *f);

/* Axis i of the result is axis order[i]. A NULL order reverses them all. */
INTERNAL const value *geometry_permute(graph *g, const value *v, const int *order);

/* A node with one variable replaced. */
INTERNAL node *geometry_replace(graph *g, node *n, int variable, affine index);

/* A box of the operand's own axes, with the lifted loops before them. */
INTERNAL box geometry_lift_box(const bind_lifted *lifted, const box *own);

/* mosaic_node() for pieces that may use loop variables. It changes them. */
INTERNAL node *geometry_mosaic(binder *b, const box *domain, operand *pieces, int count);

/* Fails, naming both, if two frames state coordinate systems that differ. Latitudes and longitudes
 * pass for one system, since models put them on spheres of their own. */
INTERNAL bool geometry_check_crs(graph *g, const frame *a, const frame *b);

/* Puts the coordinates of an axis into the units of another, or fails if they cannot be. */
INTERNAL bool geometry_match_units(graph *g, frame *f, int axis, const arraydb_axis *wanted);

/* Gives an axis listed coordinates, or none if `listed` is NULL. */
INTERNAL void geometry_set_listed(frame *f, int axis, node *listed);

#endif
