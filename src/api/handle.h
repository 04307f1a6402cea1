/* handle.h: what an arraydb handle holds, and the frame around each call of the API. */
#ifndef API_HANDLE_H
#define API_HANDLE_H

#include "../array/array.h"

typedef struct api_savepoint_name {
    char text[ARRAYDB_MAX_NAME + 1];
} api_savepoint_name;

/* A SQLite connection that owns a handle's transactions. It sets `txn` and `txn_writes`. */
typedef struct api_owner {
    /* Makes `txn` what a call must use; for a read it may stay NULL. *began is set if this has
     * opened a transaction for that call alone, which the caller must end. */
    int (*enter)(arraydb *db, bool writes, bool *began);
    int (*begin)(arraydb *db, bool writes);
    int (*end)(arraydb *db, bool commits); /* a rollback leaves the message alone */
    int (*savepoint)(arraydb *db, const char *verb, int level);
    bool (*is_inside)(arraydb *db);
    /* After an import: enters a record table in SQL's schema, if it can. */
    int (*declare)(arraydb *db, const char *name);
} api_owner;

struct arraydb {
    runtime runtime;
    store *store; /* NULL if the open failed */
    array_cache *cache;
    store_txn *txn; /* from arraydb_begin(), or NULL */
    bool txn_writes;
    int savepoint_count;    /* those from arraydb_savepoint() */
    buffer savepoint_names; /* api_savepoint_name, by level */
    int statement_count;
    bool in_script; /* arraydb_exec() is making other calls, so an interruption is not stale */
    int64_t busy_timeout;
    int64_t group_commit;
    const api_owner *owner; /* or NULL */
    void *owner_context;
    int borrowers; /* each of them calls arraydb_close() too, and the last call frees */
};

/* One call that touches the database:
 *
 *     api_call call;
 *     int rc = api_enter(db, ARRAYDB_WRITE, &call);
 *     if (rc == ARRAYDB_OK) rc = array_drop(call.worker, call.txn, name);
 *     return api_leave(&call, rc); */
typedef struct api_call {
    arraydb *db;
    worker *worker;
    array_txn txn;
    bool writes;
    arena arena;   /* freed by api_leave() */
    int savepoint; /* -1 unless it writes inside the handle's transaction */
    bool owns_txn; /* it began `txn`, or had the handle's owner begin it */
    scratch_mark scratch;
} api_call;

/* Clears the last error and any stale interruption, and returns the caller's worker. */
INTERNAL worker *api_start(arraydb *db);

/* api_start() for a call that needs an open database and no transaction. `db` may be NULL. */
INTERNAL int api_start_outside(arraydb *db, const char *action);

/* api_start(), then the handle's transaction or a new one. api_leave() must follow either way. */
INTERNAL int api_enter(arraydb *db, int mode, api_call *call);

/* Keeps the call's changes if rc is ARRAYDB_OK, and else undoes them. Returns the final status. */
INTERNAL int api_leave(api_call *call, int rc);

/* Refuses an argument that is NULL. */
static inline int api_require(api_call *call, const void *argument, const char *what) {
    return argument ? ARRAYDB_OK : worker_fail(call->worker, ARRAYDB_MISUSE, "%s is NULL", what);
}

/* api_enter() for a call about a named object. */
static inline int api_enter_named(arraydb *db, int mode, const char *name, api_call *call) {
    int rc = api_enter(db, mode, call);
    return rc == ARRAYDB_OK ? api_require(call, name, "the name") : rc;
}

/* arraydb_list() for any kind of object. */
typedef int (*api_lister)(worker *w, array_txn txn, arena *a, const char ***names, size_t *count);
INTERNAL int api_list(arraydb *db, api_lister list, char ***names);

/* A reader of what the handle sees now, which outlives the call. End it with store_end(). */
INTERNAL int api_snapshot(arraydb *db, array_txn *out);

#endif
