/* upkeep.h: one pass over all keys, in order, to check, copy, compact or salvage a file. Each kind
 * of key has a visitor that does all of those; api/upkeep.c lists them. */
#ifndef CATALOG_UPKEEP_H
#define CATALOG_UPKEEP_H

#include "catalog.h"

typedef enum upkeep_task {
    UPKEEP_CHECK,  /* verify `from`, and claim its extents */
    UPKEEP_COPY,   /* to an empty store, under the same keys */
    UPKEEP_MERGE,  /* in place: rewrite what is fragmented */
    UPKEEP_MOVE,   /* in place: rewrite what lies past `limit` */
    UPKEEP_SALVAGE /* what is readable, to a store that may hold other objects */
} upkeep_task;

#define UPKEEP_DOUBT "taken from an old page of the index, and so perhaps out of date"

/* An object that the pass has met. */
typedef struct upkeep_object {
    uint64_t id;
    catalog_kind kind; /* CATALOG_NOTHING if it is unreadable, which has been reported */
    const char *name;
    bool nameless; /* its entry is lost, so salvage has chosen the name */
    bool doubtful; /* its entry is from an old page */
} upkeep_object;

typedef struct upkeep {
    upkeep_task task;
    store_txn *from;
    store_txn *to; /* NULL for a check, and `from` in place */
    store_checker *checker;
    uint64_t limit;
    arraydb_reporter reporter;
    void *reporter_context;
    uint64_t problem_count;
    char first_problem[WORKER_MESSAGE_SIZE];
    uint64_t used; /* bytes of extents that a merge left alone, and the padding in them */
    uint64_t padding;
    uint64_t last_id;
    bool doubtful; /* the key that salvage is visiting is from an old page */
    arena names;
    buffer objects;
    size_t sorted_size; /* of the objects that are known to be in the order of their ids */
} upkeep;

INTERNAL void upkeep_free(worker *w, upkeep *u);

/* Whether a failure is damage that the task reports and goes on from. */
INTERNAL bool upkeep_tolerates(const upkeep *u, int rc);

/* Tells of a problem. Only worker 0 may. */
INTERNAL int upkeep_report(worker *w, upkeep *u, const char *text);

/* Reports the worker's message if the task tolerates the failure, and else returns it. */
INTERNAL int upkeep_absorb(worker *w, upkeep *u, int rc);

INTERNAL int upkeep_add_object(worker *w, upkeep *u, upkeep_object object);

/* The objects met so far, by id. They stay in place until one is added. */
INTERNAL upkeep_object *upkeep_objects(upkeep *u, size_t *count);
INTERNAL upkeep_object *upkeep_find_object(upkeep *u, uint64_t id);

/* For an object whose entry is lost: its spare name if that is readable and free, or a new one. */
INTERNAL int upkeep_choose_name(worker *w, upkeep *pass, uint64_t id, const char **name);

/* The catalogue's own keys. A name gives its object, for that kind's visitor to add. */
INTERNAL int upkeep_last_id(worker *w, upkeep *u, span value);
INTERNAL int upkeep_name(worker *w, upkeep *u, span key, span value, upkeep_object *out);
INTERNAL int upkeep_collection(worker *w, upkeep *u, const char *name, span value);
INTERNAL int upkeep_text(worker *w, upkeep *u, span key, span value);

/* The same for an object that is only an entry and a definition, with no keys of its own. */
INTERNAL int upkeep_plain_object(worker *w, upkeep *u, const char *name, span value);

/* Reports a lost range of keys, as store_salvage() gives it, if names lay in it. */
INTERNAL int upkeep_lost_names(worker *w, upkeep *u, span first, span end, const char *cause);

#endif
