/* publish.h: makes commits durable, at once or in groups, and holds the writer's lock meanwhile.
 *
 * D1. A record is written only after a sync of all that it points to, and is then synced itself.
 * D2. The lock is held while a transaction writes, and while a commit is not yet durable.
 * D3. The durable commit and the one being synced count as live snapshots, and the file is never
 *     cut below them.
 * D4. After a failed sync or a failed write of a record, nothing more is done to the file. */
#ifndef STORE_PUBLISH_H
#define STORE_PUBLISH_H

#include "lock.h"

#include "../base/thread.h"

typedef struct publish_commit {
    bool exists;
    uint64_t number;
    uint64_t size;
} publish_commit;

typedef struct publisher {
    const os_file *file;
    bool has_thread; /* which syncs a group when it is due */
    thread_handle thread;

    thread_mutex mutex; /* guards all that follows */
    thread_condition changed;
    uint64_t interval; /* in microseconds; 0 syncs each commit */
    bool stopping;
    bool locked;
    bool writing;
    int slot;               /* that of the durable commit */
    publish_commit durable; /* from one holding of the lock to the next, only `exists` is cleared */
    publish_commit syncing;
    publish_commit waiting;
    uint64_t due; /* when `waiting` is to be synced */
    uint8_t waiting_slot[META_SLOT_SIZE];
    int failure;
    bool lost_commits; /* the failure took commits that had been acknowledged */
    char cause[WORKER_MESSAGE_SIZE];
} publisher;

/* `p` must be all zero. */
INTERNAL void publish_init(publisher *p, const os_file *file);

/* Syncs what waits. Fails if acknowledged commits may have been lost, now or earlier. */
INTERNAL int publish_destroy(worker *w, publisher *p);

INTERNAL int publish_set_interval(worker *w, publisher *p, int64_t milliseconds);

/* Fails under D4. *locked tells that no other handle can have committed since this one. */
INTERNAL int publish_status(worker *w, publisher *p, bool *locked);

/* Takes the lock for a transaction. If *fresh is set the lock had been free, and the caller must
 * read the header and call publish_adopt(). publish_leave() must follow a success. */
INTERNAL int publish_enter(worker *w, publisher *p, int64_t busy_timeout, bool *fresh);
INTERNAL void publish_leave(publisher *p);

/* Makes sure that the commit found in the file is durable, before its free space is written. */
INTERNAL int publish_adopt(worker *w, publisher *p, const meta_record *record,
                           const meta_survey *survey);

/* Adds the commits of D3 to a list of uint64_t. */
INTERNAL int publish_list_snapshots(worker *w, publisher *p, buffer *list);

/* Takes a commit whose data has been written, and syncs it unless commits are grouped. */
INTERNAL int publish_submit(worker *w, publisher *p, const meta_record *record);
INTERNAL int publish_flush(worker *w, publisher *p);

#endif
