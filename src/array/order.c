/* order.c: one pass over an axis's coordinates. */
#include "order.h"

#include "cache.h"
#include "stored.h"

#include <math.h>

#define ORDER_BATCH 4096

static int order_scan(worker *w, const source *s, order_kind *out) {
    scratch_mark mark = scratch_save(w);
    double *values = scratch_allocate(w, (ORDER_BATCH + 1) * sizeof *values);
    int rc = values ? ARRAYDB_OK : ARRAYDB_NOMEM;
    bool rises = true;
    bool falls = true;
    for (int64_t lo = s->domain.lo[0]; lo <= s->domain.hi[0] && rc == ARRAYDB_OK;) {
        int64_t count = BASE_MIN(ORDER_BATCH, s->domain.hi[0] - lo + 1);
        rc = source_read(w, s, &(box){1, {lo}, {lo + count - 1}},
                         &(cell_buffer){.values = values + 1});
        if (rc != ARRAYDB_OK) break;
        if (lo == s->domain.lo[0]) values[0] = values[1];
        for (int64_t i = 0; i < count; i++) {
            rises &= values[i] <= values[i + 1];
            falls &= values[i] >= values[i + 1];
        }
        if (!rises && !falls) break;
        values[0] = values[count];
        lo += count;
        rc = worker_check_interrupt(w);
    }
    scratch_restore(w, mark);
    *out = rises ? ORDER_RISING : falls ? ORDER_FALLING : ORDER_NONE;
    return rc;
}

int order_of_coordinates(worker *w, const source *s, order_kind *out) {
    const stored_field *field = s->methods == field_methods() ? (const stored_field *)s : NULL;
    int axis = field ? field->number - TILE_COORDINATES : -1;
    cache_schema *cached = axis >= 0 ? cache_find_schema(field->txn, field->array_name) : NULL;
    *out = cached ? cached->orders[axis] : ORDER_UNKNOWN;
    int rc = *out == ORDER_UNKNOWN ? order_scan(w, s, out) : ARRAYDB_OK;
    if (cached && rc == ARRAYDB_OK) cached->orders[axis] = *out;
    cache_release_schema(w, cached);
    return rc;
}
