/* meta.h: the file's header: two slots that take turns to hold a commit, each in two copies. */
#ifndef STORE_META_H
#define STORE_META_H

#include "page.h"

#include "../base/os.h"

#define META_SLOT_SIZE ((size_t)2 * STORE_PAGE_SIZE)
#define META_HEADER_SIZE (2 * META_SLOT_SIZE)
#define META_COPIES 4
#define META_ALL_COPIES ((1U << META_COPIES) - 1)
#define META_FIXED_SIZE 144
#define META_SECTOR_SIZE 512
#define META_SECTOR_PAYLOAD (META_SECTOR_SIZE - 4) /* before its checksum */
#define META_TAIL_CAPACITY \
    (STORE_PAGE_SIZE / META_SECTOR_SIZE * META_SECTOR_PAYLOAD - META_FIXED_SIZE)

/* Both keep sums of offsets, and the bytes that readers lock, far from overflow. */
#define META_MAX_COMMIT (UINT64_C(1) << 60)
#define META_MAX_SIZE (UINT64_C(1) << 60)

/* Where the log of free space stands. */
typedef struct meta_log {
    uint64_t start; /* the commit that began it with a full list */
    uint64_t page_count;
    page_ref last_page;
    size_t tail_size; /* the newest bytes, which lie in the meta record */
} meta_log;

typedef struct meta_record {
    uint64_t commit;
    uint64_t size; /* of the file */
    page_ref root;
    meta_log log;
    uint8_t tail[META_TAIL_CAPACITY];
} meta_record;

/* What reading the header found, apart from the newest record. */
typedef struct meta_survey {
    bool blank;       /* the file is empty, or its creation was cut short */
    int slot;         /* that of the newest record */
    unsigned valid;   /* a bit for each copy that is sound */
    unsigned current; /* a bit for each copy of the newest record */
    unsigned broken;  /* a bit for each copy with a sector that is neither old nor new */
    bool can_watch;   /* the next commit will change the bytes in `watched` */
    uint8_t watched[META_FIXED_SIZE];
} meta_survey;

/* Finds the newest commit, or says what is wrong with the file. */
INTERNAL int meta_read(worker *w, const os_file *file, meta_record *out, meta_survey *survey);

/* Finds the newest sound record whatever else is wrong, and counts the slots that have one. With
 * none it leaves `out` and the worker's message alone. */
INTERNAL int meta_read_damaged(worker *w, const os_file *file, meta_record *out, int *slots);

/* Tells by one short read that there has been no commit since a survey. False means perhaps. */
INTERNAL int meta_unchanged(worker *w, const os_file *file, const meta_survey *survey, bool *same);

/* Makes the bytes of a slot, both copies. */
INTERNAL void meta_encode(const worker *w, const meta_record *record, uint8_t *slot);

/* Writes part of the header, and syncs it. */
INTERNAL int meta_write(worker *w, const os_file *file, const uint8_t *bytes, size_t size,
                        uint64_t offset);

/* Gives a blank file its header, durably. */
INTERNAL int meta_create(worker *w, const os_file *file);

/* Rewrites a copy of the newest record that is spoiled, and a broken copy in the other slot. */
INTERNAL int meta_mend(worker *w, const os_file *file, const meta_record *record,
                       const meta_survey *survey);

#endif
