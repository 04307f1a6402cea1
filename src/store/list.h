/* list.h: a buffer as a list that stays usable after a failure, as a rollback needs. */
#ifndef STORE_LIST_H
#define STORE_LIST_H

#include "../base/memory.h"

#define STORE_LIST_ITEMS(list, type) ((type *)(void *)(list).bytes)
#define STORE_LIST_COUNT(list, type) ((list).size / sizeof(type))

static inline int store_list_add(worker *w, buffer *list, const void *item, size_t size) {
    buffer_append(w, list, item, size);
    int rc = buffer_status(list);
    list->failed = false;
    return rc;
}

#endif
