/* locator.c: sorts a run's rowids, and stores them in chunks under the last id of each. */
#include "locator.h"

#include "../base/pool.h"
#include "piece.h"

#define LOCATOR_SHARE 5 /* of the budget */
#define LOCATOR_DIRECT_SHARE 4
#define LOCATOR_DIRECT_SPARSENESS 4
#define LOCATOR_AHEAD 48
#define LOCATOR_MOST ((size_t)4 << 20)
#define LOCATOR_LEAST_WINDOW 64
#define LOCATOR_TASK_ENTRIES ((size_t)8192)
#define LOCATOR_WAVE_TASKS 16 /* their entries stay in the cache, and need no fresh memory */
#define LOCATOR_AIM (STORE_MAX_INLINE - 40) /* bytes, so that two chunks fill a page */

/* An entry has a spare, and a buffer may be half empty. */
static size_t locator_capacity(const worker *w) {
    return BASE_MIN(w->runtime->budget / LOCATOR_SHARE / (3 * sizeof(radix_entry)), LOCATOR_MOST);
}

static radix_entry *locator_entries(const buffer *b, size_t *count) {
    *count = b->size / sizeof(radix_entry);
    return (radix_entry *)b->bytes;
}

static int locator_sort(worker *w, locator *l) {
    size_t count;
    radix_entry *entries = locator_entries(&l->entries, &count);
    if (l->entries.size > l->spare.capacity) buffer_free(w, &l->spare);
    l->spare.size = 0;
    radix_entry *spare = buffer_extend(w, &l->spare, l->entries.size);
    return spare ? radix_sort(w, entries, spare, count) : ARRAYDB_NOMEM;
}

/* ---- Chunks ---- */

static int locator_encode(worker *w, const radix_entry *entries, size_t count, buffer *out) {
    scratch_mark mark = scratch_save(w);
    locator_cursor *c = scratch_allocate(w, sizeof *c);
    if (!c) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        c->ids[i] = ledger_unbias(entries[i].high);
        c->places[i] = entries[i].low;
    }
    ledger_put_varint(w, out, count);
    int rc = piece_put_stream(w, ARRAYDB_INT64, c->ids, NULL, count, out);
    if (rc == ARRAYDB_OK) rc = piece_put_stream(w, ARRAYDB_UINT64, c->places, NULL, count, out);
    scratch_restore(w, mark);
    return rc;
}

int locator_decode(worker *w, const ledger *t, span value, locator_cursor *out) {
    uint8_t padded[STORE_MAX_INLINE + CODEC_PADDING];
    out->count = 0;
    if (value.size > STORE_MAX_INLINE) return ledger_damaged(w, t, "its column of rowids");
    bytes_reader in = {memcpy(padded, value.bytes, value.size), value.size, false};
    uint64_t count = bytes_read_varint(&in);
    if (count == 0 || count > LOCATOR_CHUNK) return ledger_damaged(w, t, "its column of rowids");
    int rc = piece_get_stream(w, &in, ARRAYDB_INT64, (size_t)count, out->ids, NULL, NULL);
    if (rc != ARRAYDB_OK) return rc;
    rc = piece_get_stream(w, &in, ARRAYDB_UINT64, (size_t)count, out->places, NULL, NULL);
    if (rc == ARRAYDB_OK) out->count = (size_t)count;
    return rc;
}

int locator_find(worker *w, const ledger *t, const ledger_run *run, locator_cursor *c, int64_t id,
                 uint64_t *place) {
    *place = LOCATOR_NOWHERE;
    if (id < run->least_id || id > run->greatest_id) return ARRAYDB_OK;
    if (c->count == 0 || id < c->from || id > c->ids[c->count - 1]) {
        scratch_mark mark = scratch_save(w);
        ledger_key room;
        span found;
        span value;
        span key = ledger_item_key(t, KEY_RECORD_IDS, run->number, ledger_bias(id), &room);
        int rc = store_seek(w, t->txn.store, key, &found, &value);
        span prefix = ledger_run_key(t, KEY_RECORD_IDS, run->number, &room);
        if (rc == ARRAYDB_OK && !key_has_prefix(found, prefix)) {
            rc = ledger_damaged(w, t, "its column of rowids");
        }
        if (rc == ARRAYDB_OK) rc = locator_decode(w, t, value, c);
        scratch_restore(w, mark);
        if (rc != ARRAYDB_OK) return rc;
        c->from = BASE_MIN(id, c->ids[0]);
    }
    size_t at = 0;
    for (size_t left = c->count; left > 1; left -= left / 2) {
        if (c->ids[at + left / 2] <= id) at += left / 2;
    }
    if (c->ids[at] != id) return ARRAYDB_OK;
    *place = c->places[at];
    if (*place / ROW_BLOCK_MAX < run->blocks) return ARRAYDB_OK;
    return ledger_damaged(w, t, "its column of rowids");
}

int locator_find_live(worker *w, const ledger *t, const ledger_run *run, locator_cursor *c,
                      int64_t id, uint64_t *place) {
    int rc = locator_find(w, t, run, c, id, place);
    if (rc != ARRAYDB_OK || *place == LOCATOR_NOWHERE || run->dead == 0) return rc;
    scratch_mark mark = scratch_save(w);
    ledger_key room;
    span key = ledger_item_key(t, KEY_RECORD_DEAD, run->number, *place / ROW_BLOCK_MAX, &room);
    span dead;
    rc = store_get(w, t->txn.store, key, &dead);
    size_t row = *place % ROW_BLOCK_MAX;
    if (row / 8 < dead.size && dead.bytes[row / 8] >> row % 8 & 1) *place = LOCATOR_NOWHERE;
    scratch_restore(w, mark);
    return rc;
}

/* ---- Writing sorted entries ---- */

int locator_refuse_twin(worker *w, int64_t id) {
    return worker_fail(w, ARRAYDB_ERROR, "two rows have the rowid %" PRId64, id);
}

typedef struct locator_job {
    const radix_entry *entries;
    size_t count;
    buffer *chunks; /* for each task: a last id, a size of 4 bytes and a value, again and again */
} locator_job;

#define LOCATOR_PREFIX 12

/* Each chunk gets as many entries as the one before suggests will fit. */
static int locator_task(worker *w, void *context, size_t index) {
    const locator_job *job = context;
    buffer *out = &job->chunks[index];
    size_t end = BASE_MIN(job->count, (index + 1) * LOCATOR_TASK_ENTRIES);
    size_t guess = LOCATOR_CHUNK / 4;
    for (size_t first = index * LOCATOR_TASK_ENTRIES; first < end;) {
        size_t count = BASE_MIN(guess, end - first);
        size_t start = out->size;
        if (!buffer_extend(w, out, LOCATOR_PREFIX)) return ARRAYDB_NOMEM;
        int rc = locator_encode(w, job->entries + first, count, out);
        if (rc != ARRAYDB_OK) return rc;
        size_t size = out->size - start - LOCATOR_PREFIX;
        guess = BASE_MIN(count * LOCATOR_AIM / size, LOCATOR_CHUNK);
        if (size > STORE_MAX_INLINE) {
            out->size = start;
            continue;
        }
        first += count;
        bytes_store64(out->bytes + start, job->entries[first - 1].high);
        bytes_store32(out->bytes + start + 8, (uint32_t)size);
    }
    return ARRAYDB_OK;
}

static int locator_put_chunks(worker *w, const ledger *t, uint64_t run, const buffer *chunks) {
    int rc = ARRAYDB_OK;
    for (size_t at = 0; at < chunks->size && rc == ARRAYDB_OK;) {
        const uint8_t *chunk = chunks->bytes + at;
        span value = {chunk + LOCATOR_PREFIX, bytes_load32(chunk + 8)};
        ledger_key room;
        span key = ledger_item_key(t, KEY_RECORD_IDS, run, bytes_load64(chunk), &room);
        rc = store_put(w, t->txn.store, key, value);
        at += LOCATOR_PREFIX + value.size;
    }
    return rc;
}

/* Stores the sorted entries that are in memory, after all that came before. */
static int locator_write(worker *w, locator *l, const ledger *t, ledger_run *run) {
    locator_job job = {0};
    job.entries = locator_entries(&l->entries, &job.count);
    if (job.count == 0) return ARRAYDB_OK;
    if (l->written == 0) run->least_id = ledger_unbias(job.entries[0].high);
    for (size_t i = 0; i < job.count; i++) {
        if (job.entries[i].high == l->last && l->written + i > 0) {
            return locator_refuse_twin(w, ledger_unbias(l->last));
        }
        l->last = job.entries[i].high;
    }
    run->greatest_id = ledger_unbias(l->last);
    l->written += job.count;
    l->entries.size = 0;

    size_t tasks = (job.count + LOCATOR_TASK_ENTRIES - 1) / LOCATOR_TASK_ENTRIES;
    job.chunks = memory_allocate_zeroed(w, tasks * sizeof *job.chunks);
    if (!job.chunks) return ARRAYDB_NOMEM;
    int rc = pool_run(w, tasks, locator_task, &job);
    for (size_t i = 0; i < tasks; i++) {
        if (rc == ARRAYDB_OK) rc = locator_put_chunks(w, t, run->number, &job.chunks[i]);
        buffer_free(w, &job.chunks[i]);
    }
    memory_free(w, job.chunks);
    return rc;
}

/* ---- Out of core ---- */

/* Sorted entries in the file, and a window on the first of those that are left. */
typedef struct locator_batch {
    uint64_t next;
    uint64_t end;
    radix_entry *window;
    size_t held;
} locator_batch;

static int locator_spill(worker *w, locator *l) {
    int rc = l->file.os ? ARRAYDB_OK : os_open(w, NULL, ARRAYDB_FILE_TEMPORARY, &l->file);
    if (rc == ARRAYDB_OK) rc = locator_sort(w, l);
    if (rc != ARRAYDB_OK) return rc;
    locator_batch batch = {l->spilled, l->spilled + l->entries.size / sizeof(radix_entry), NULL, 0};
    rc = os_write(w, &l->file, l->entries.bytes, l->entries.size, batch.next * sizeof(radix_entry));
    buffer_append(w, &l->batches, &batch, sizeof batch);
    l->spilled = batch.end;
    l->entries.size = 0;
    return rc == ARRAYDB_OK ? buffer_status(&l->batches) : rc;
}

static int locator_collect(worker *w, locator *l, const radix_entry *entries, size_t count) {
    int rc = ARRAYDB_OK;
    while (count > 0 && rc == ARRAYDB_OK) {
        size_t room = locator_capacity(w) - l->entries.size / sizeof *entries;
        size_t taken = BASE_MIN(room, count);
        buffer_append(w, &l->entries, entries, taken * sizeof *entries);
        rc = buffer_status(&l->entries);
        if (rc == ARRAYDB_OK && taken < count) rc = locator_spill(w, l);
        entries += taken;
        count -= taken;
    }
    return rc;
}

/* Fills a window, and lowers `limit` to the greatest id that nothing behind it comes before. */
static int locator_refill(worker *w, locator *l, locator_batch *b, size_t size, uint64_t *limit) {
    size_t count = (size_t)BASE_MIN(size - b->held, b->end - b->next);
    if (count > 0 && b->held <= size / 2) {
        int rc = os_read(w, &l->file, b->window + b->held, count * sizeof *b->window,
                         b->next * sizeof *b->window);
        if (rc != ARRAYDB_OK) return rc;
        b->held += count;
        b->next += count;
    }
    if (b->next < b->end) *limit = BASE_MIN(*limit, b->window[b->held - 1].high);
    return ARRAYDB_OK;
}

static void locator_take(worker *w, locator *l, locator_batch *b, uint64_t limit) {
    size_t count = 0;
    while (count < b->held && b->window[count].high <= limit) {
        count++;
    }
    if (count == 0) return;
    buffer_append(w, &l->entries, b->window, count * sizeof *b->window);
    b->held -= count;
    memmove(b->window, b->window + count, b->held * sizeof *b->window);
}

static int locator_merge(worker *w, locator *l, const ledger *t, ledger_run *run) {
    locator_batch *batches = (locator_batch *)l->batches.bytes;
    size_t count = l->batches.size / sizeof *batches;
    size_t size = BASE_MAX(locator_capacity(w) / 4 / count, LOCATOR_LEAST_WINDOW);
    radix_entry *windows = memory_allocate(w, (uint64_t)count * size * sizeof *windows);
    int rc = windows ? ARRAYDB_OK : ARRAYDB_NOMEM;
    while (rc == ARRAYDB_OK && l->written < l->spilled) {
        uint64_t limit = UINT64_MAX;
        rc = worker_check_interrupt(w);
        for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            batches[i].window = windows + i * size;
            rc = locator_refill(w, l, &batches[i], size, &limit);
        }
        for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            locator_take(w, l, &batches[i], limit);
        }
        if (rc == ARRAYDB_OK) rc = buffer_status(&l->entries);
        size_t ready = l->entries.size / sizeof *windows;
        bool is_enough = ready >= locator_capacity(w) / 2 || l->written + ready == l->spilled;
        if (rc == ARRAYDB_OK && is_enough) rc = locator_sort(w, l);
        if (rc == ARRAYDB_OK && is_enough) rc = locator_write(w, l, t, run);
    }
    memory_free(w, windows);
    return rc;
}

/* ---- Ids that need no sort ---- */

int locator_expect(worker *w, locator *l, const ledger_run *plan) {
    uint64_t count = size_add(ledger_bias(plan->greatest_id) - ledger_bias(plan->least_id), 1);
    if (count > size_multiply(plan->rows, LOCATOR_DIRECT_SPARSENESS) ||
        count > w->runtime->budget / LOCATOR_DIRECT_SHARE / sizeof *l->direct) {
        return ARRAYDB_OK;
    }
    l->direct = memory_allocate_zeroed(w, count * sizeof *l->direct);
    if (!l->direct) return ARRAYDB_NOMEM;
    l->direct_count = (size_t)count;
    l->direct_first = ledger_bias(plan->least_id);
    return ARRAYDB_OK;
}

int locator_add(worker *w, locator *l, const radix_entry *entries, size_t count) {
    size_t i = 0;
    for (; i < count; i++) {
        uint64_t index = entries[i].high - l->direct_first;
        uint64_t later = entries[BASE_MIN(i + LOCATOR_AHEAD, count - 1)].high - l->direct_first;
        if (later < l->direct_count) __builtin_prefetch(&l->direct[later], 1);
        if (index >= l->direct_count || entries[i].low >= UINT32_MAX || l->direct[index]) break;
        l->direct[index] = (uint32_t)entries[i].low + 1;
    }
    return locator_collect(w, l, entries + i, count - i);
}

/* Stores the direct entries if there are no others, and else puts them among those. */
static int locator_drain(worker *w, locator *l, const ledger *t, ledger_run *run) {
    bool is_alone = l->entries.size == 0 && l->spilled == 0;
    size_t wave = LOCATOR_TASK_ENTRIES * LOCATOR_WAVE_TASKS;
    size_t step = BASE_MIN(BASE_MIN(locator_capacity(w) / 4, wave), l->direct_count);
    radix_entry *entries = scratch_allocate(w, step * sizeof *entries);
    int rc = entries ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (size_t next = 0; next < l->direct_count && rc == ARRAYDB_OK;) {
        size_t count = 0;
        for (; count < step && next < l->direct_count; next++) {
            entries[count] = (radix_entry){l->direct_first + next, l->direct[next] - 1};
            count += l->direct[next] != 0;
        }
        rc = locator_collect(w, l, entries, count);
        if (rc == ARRAYDB_OK && is_alone) rc = locator_write(w, l, t, run);
    }
    return rc;
}

int locator_finish(worker *w, locator *l, const ledger *t, ledger_run *run) {
    scratch_mark mark = scratch_save(w);
    int rc = locator_drain(w, l, t, run);
    scratch_restore(w, mark);
    if (rc == ARRAYDB_OK) rc = l->spilled > 0 ? locator_spill(w, l) : locator_sort(w, l);
    if (rc != ARRAYDB_OK) return rc;
    return l->spilled > 0 ? locator_merge(w, l, t, run) : locator_write(w, l, t, run);
}

void locator_free(worker *w, locator *l) {
    memory_free(w, l->direct);
    buffer_free(w, &l->entries);
    buffer_free(w, &l->spare);
    buffer_free(w, &l->batches);
    os_close(&l->file);
}
