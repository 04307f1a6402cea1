/* search_ids.c: folds the list into the bits whenever it has grown as long as they are. */
#include "search_ids.h"

#include "ledger.h"
#include "search_bits.h"

#include <stdlib.h>

#define SEARCH_LEAST_FOLDED 4096 /* ids */

/* It leaves the list as it is if the bits would take more room than a list of all. */
static int search_ids_fold(worker *w, search_ids *s) {
    const int64_t *ids = (const void *)s->listed.bytes;
    size_t count = s->listed.size / sizeof *ids;
    uint64_t first = s->bits ? s->first_word : UINT64_MAX;
    uint64_t end = s->first_word + s->word_count;
    for (size_t i = 0; i < count; i++) {
        first = BASE_MIN(first, ledger_bias(ids[i]) / 64);
        end = BASE_MAX(end, ledger_bias(ids[i]) / 64 + 1);
    }
    s->patience = 2 * count;
    if (end - first > s->count) return ARRAYDB_OK;
    uint64_t *bits = memory_allocate_zeroed(w, (end - first) * sizeof *bits);
    if (!bits) return ARRAYDB_NOMEM;
    if (s->bits) memcpy(bits + (s->first_word - first), s->bits, s->word_count * sizeof *bits);
    for (size_t i = 0; i < count; i++) {
        bits[ledger_bias(ids[i]) / 64 - first] |= search_bit(ledger_bias(ids[i]) % 64);
    }
    memory_free(w, s->bits);
    s->bits = bits;
    s->first_word = first;
    s->word_count = s->patience = (size_t)(end - first);
    s->listed.size = 0;
    return ARRAYDB_OK;
}

int search_ids_add(worker *w, search_ids *s, const int64_t *ids, size_t count) {
    buffer_append(w, &s->listed, ids, count * sizeof *ids);
    s->count += count;
    bool is_due = s->listed.size / sizeof *ids >= BASE_MAX(s->patience, SEARCH_LEAST_FOLDED);
    return is_due && !s->listed.failed ? search_ids_fold(w, s) : buffer_status(&s->listed);
}

static int search_compare_ids(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

int search_ids_finish(worker *w, search_ids *s, search_condition *out) {
    *out = (search_condition){.test = SEARCH_IDS};
    int rc = s->bits ? search_ids_fold(w, s) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    if (s->bits && s->listed.size == 0) {
        out->id_bits = s->bits;
        out->low.i = ledger_unbias(s->first_word * 64);
        out->high.i = ledger_unbias((s->first_word + s->word_count) * 64 - 1);
        return ARRAYDB_OK;
    }
    for (size_t i = 0; s->bits && i < s->word_count; i++) {
        for (uint64_t rest = s->bits[i]; rest;) {
            int64_t id = ledger_unbias((s->first_word + i) * 64 + search_bits_take(&rest));
            buffer_append(w, &s->listed, &id, sizeof id);
        }
    }
    out->ids = (const void *)s->listed.bytes;
    out->id_count = s->listed.size / sizeof *out->ids;
    if (out->ids) qsort(s->listed.bytes, out->id_count, sizeof *out->ids, search_compare_ids);
    return buffer_status(&s->listed);
}

void search_ids_free(worker *w, search_ids *s) {
    buffer_free(w, &s->listed);
    memory_free(w, s->bits);
}
