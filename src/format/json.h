/* json.h: small JSON texts, such as options, as trees. */
#ifndef FORMAT_JSON_H
#define FORMAT_JSON_H

#include "../base/memory.h"

#define JSON_DEEPEST 32

typedef enum json_kind {
    JSON_KIND_WORD, /* a number, true, false or null, as it was written */
    JSON_KIND_STRING,
    JSON_KIND_ARRAY,
    JSON_KIND_OBJECT
} json_kind;

typedef struct json {
    json_kind kind;
    const char *key;          /* in an object */
    const char *text;         /* of a word or a string */
    const struct json *first; /* of an array or an object */
    const struct json *next;
} json;

/* The tree lives in the arena. */
INTERNAL int json_parse(worker *w, arena *a, const char *text, const json **out);

/* The member of an object, or NULL. It accepts NULL. */
INTERNAL const json *json_find(const json *object, const char *key);

#endif
