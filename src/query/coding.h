/* coding.h: the formats and options that encode and decode share. */
#ifndef QUERY_CODING_H
#define QUERY_CODING_H

#include "../format/json.h"
#include "../format/plugin_table.h"
#include "geometry.h"

typedef enum coding_kind {
    CODING_CSV,
    CODING_JSON,
    CODING_NPY,
    CODING_PICTURE, /* written as a PNG, which the plug-in converts if it is to be another */
    CODING_GRID     /* written by the plug-in, with its coordinates */
} coding_kind;

typedef struct coding_format {
    const char *names;
    coding_kind kind;
    plugin_format foreign;
} coding_format;

typedef struct coding {
    const coding_format *format; /* NULL if the call names none */
    const json *options;         /* each may be NULL */
    const json *parameters;      /* formatParameters */
} coding;

static inline bool coding_is_text(const coding_format *format) {
    return format && (format->kind == CODING_CSV || format->kind == CODING_JSON);
}

/* The format, unless `name` is given, and the options, from the arguments after the first. */
INTERNAL bool coding_bind(binder *b, const syntax *call, const char *name, coding *out);

/* Fails if an object, which may be NULL, has a key that is not among these words. */
INTERNAL bool coding_check_keys(graph *g, const json *object, const char *keys);

/* A member that is a string or a word, or NULL. */
INTERNAL const char *coding_option(graph *g, const json *object, const char *key);

/* What "nodata" gives for a field: one value for all, or one each. NULL if there is none. */
INTERNAL node *coding_nodata(graph *g, const coding *c, const value *v, int field);

/* Makes null the cells that have that value. */
INTERNAL const value *coding_mark_nulls(graph *g, const coding *c, const value *v);

/* Swaps the two axes that "transpose" names, if it is there. */
INTERNAL const value *coding_transpose(graph *g, const coding *c, const value *v);

#endif
