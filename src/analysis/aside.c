/* aside.c: a log of items, and the walk through tokens that stand for parts of it. */
#include "aside.h"

#define ASIDE_BUDGET_SHARE 16

typedef struct aside_item {
    uint32_t count;
    uint32_t mark; /* UINT32_MAX in a token, which gives the other two a meaning */
    uint64_t offset;
} aside_item;

_Static_assert(sizeof(aside_item) == ASIDE_ITEM_SIZE, "an item has no padding");

int aside_put(worker *w, aside *a, const void *items, size_t count, void *token) {
    if (count > UINT32_MAX)
        return worker_fail(w, ARRAYDB_TOOBIG, "a shape has 2^32 corners or more");
    aside_item own = {(uint32_t)count, UINT32_MAX, a->written + a->rest.size};
    buffer_append(w, &a->rest, items, count * sizeof own);
    memcpy(token, &own, sizeof own);
    int rc = buffer_status(&a->rest);
    if (rc != ARRAYDB_OK || a->rest.size < w->runtime->budget / ASIDE_BUDGET_SHARE) return rc;
    if (!a->file.os) rc = os_open(w, NULL, ARRAYDB_FILE_TEMPORARY, &a->file);
    if (rc == ARRAYDB_OK) rc = os_write(w, &a->file, a->rest.bytes, a->rest.size, a->written);
    if (rc != ARRAYDB_OK) return rc;
    a->written += a->rest.size;
    a->rest.size = 0;
    return ARRAYDB_OK;
}

static int aside_read(worker *w, const aside *a, aside_item token, buffer *out) {
    size_t size = token.count * sizeof token;
    void *room = buffer_extend(w, out, size);
    if (!room) return ARRAYDB_NOMEM;
    if (token.offset < a->written) return os_read(w, &a->file, room, size, token.offset);
    memcpy(room, a->rest.bytes + (token.offset - a->written), size);
    return ARRAYDB_OK;
}

/* Turns round the items from a byte on, so that the first is on top. */
static void aside_reverse(buffer *stack, size_t start) {
    aside_item *items = (aside_item *)stack->bytes;
    for (size_t i = start / sizeof *items, k = stack->size / sizeof *items; i + 1 < k; i++, k--) {
        aside_item swapped = items[i];
        items[i] = items[k - 1];
        items[k - 1] = swapped;
    }
}

int aside_expand(worker *w, const aside *a, const void *items, size_t count, buffer *out) {
    size_t plain = 0;
    for (aside_item item; plain < count; plain++) {
        memcpy(&item, (const uint8_t *)items + plain * sizeof item, sizeof item);
        if (item.mark == UINT32_MAX) break;
    }
    buffer_append(w, out, items, plain * ASIDE_ITEM_SIZE);
    if (plain == count) return buffer_status(out);
    buffer stack = {0};
    buffer_append(w, &stack, (const uint8_t *)items + plain * ASIDE_ITEM_SIZE,
                  (count - plain) * ASIDE_ITEM_SIZE);
    int rc = buffer_status(&stack);
    aside_reverse(&stack, 0);
    while (rc == ARRAYDB_OK && stack.size > 0) {
        aside_item item;
        size_t top = stack.size -= sizeof item;
        memcpy(&item, stack.bytes + top, sizeof item);
        if (item.mark != UINT32_MAX) {
            buffer_append(w, out, &item, sizeof item);
            continue;
        }
        rc = aside_read(w, a, item, &stack);
        if (rc == ARRAYDB_OK) aside_reverse(&stack, top);
    }
    buffer_free(w, &stack);
    return rc == ARRAYDB_OK ? buffer_status(out) : rc;
}

void aside_free(worker *w, aside *a) {
    os_close(&a->file);
    buffer_free(w, &a->rest);
}
