/* store_twin.c: values that verify themselves, and the hooks of their owner. */
#include "store_twin.h"

#include "../src/base/bytes.h"

#define TWIN_GROUP 64
#define TWIN_LARGEST 40000

/* A value is this, then filler. It has no padding. */
typedef struct twin_head {
    store_extent extent; /* of size 0 for none */
    uint32_t version;
    uint32_t checksum; /* of the extent */
} twin_head;

typedef struct twin_plan {
    uint64_t seed;
    size_t value_size;
    size_t data_size;
    size_t skipped; /* bytes before the data, which are freed at once as its padding is */
    store_lifetime lifetime;
} twin_plan;

span text_span(const char *text) {
    return (span){(const uint8_t *)text, strlen(text)};
}

/* Some groups share a long prefix, which makes the tree deep. */
span twin_key(int id, uint8_t *bytes) {
    int group = id / TWIN_GROUP;
    size_t size = group % 3 == 1 ? 480 : (size_t)group % 12 + 1;
    memset(bytes, group, size);
    bytes[size++] = (uint8_t)(id % TWIN_GROUP);
    memset(bytes + size, 0xff, (size_t)id % 32);
    return (span){bytes, size + (size_t)id % 32};
}

static int twin_id(span key) {
    size_t at = key.size - 1;
    while (key.bytes[at] == 0xff) {
        at--;
    }
    return key.bytes[0] * TWIN_GROUP + key.bytes[at];
}

static twin_plan twin_plan_for(int id, uint32_t version) {
    static const int64_t largest[] = {0, 20, 20, 200, 200, 600, 1900, 2100, 2100, 6000, 20000};
    test_random random = {(uint64_t)id << 32 | version};
    twin_plan plan = {.seed = test_random_bits(&random)};
    int64_t most = largest[test_random_between(&random, 0, BASE_COUNT(largest) - 1)];
    plan.value_size = sizeof(twin_head) + (size_t)test_random_between(&random, 0, most);
    if (test_random_between(&random, 0, 5) > 0) return plan;
    plan.data_size = (size_t)test_random_between(&random, 1, 20000);
    plan.skipped = (size_t)(test_random_between(&random, 0, 3) / 3 * 5000);
    plan.lifetime = (store_lifetime)test_random_between(&random, 0, 1);
    return plan;
}

static void twin_fill(uint8_t *bytes, size_t size, uint64_t seed) {
    for (size_t at = 0; at < size; at += 8) {
        bytes_store64(bytes + at, seed + at * UINT64_C(0x0101010101010101));
    }
}

static int twin_write_data(worker *w, store_txn *txn, const twin_plan *plan, twin_head *head) {
    uint8_t bytes[TWIN_LARGEST];
    memset(bytes, 0, plan->skipped);
    twin_fill(bytes + plan->skipped, plan->data_size, ~plan->seed);
    head->checksum = store_checksum(w, bytes + plan->skipped, plan->data_size);
    size_t size = plan->skipped + plan->data_size;
    store_extent whole;
    int rc = store_write_extent(w, txn, (span){bytes, size}, plan->lifetime, &whole);
    if (rc != ARRAYDB_OK) return rc;
    head->extent = (store_extent){whole.offset + plan->skipped, plan->data_size, whole.birth};
    rc = store_free_extent(w, txn, (store_extent){whole.offset, plan->skipped, whole.birth});
    if (rc != ARRAYDB_OK) return rc;
    return store_free_extent(w, txn,
                             (store_extent){whole.offset + size, whole.size - size, whole.birth});
}

static twin_head twin_head_of(span value) {
    twin_head head = {0};
    if (value.bytes) memcpy(&head, value.bytes, BASE_MIN(sizeof head, value.size));
    return head;
}

static int twin_put(worker *w, store_txn *txn, span key, uint32_t version) {
    twin_plan plan = twin_plan_for(twin_id(key), version);
    twin_head head = {.version = version};
    int rc = plan.data_size ? twin_write_data(w, txn, &plan, &head) : ARRAYDB_OK;
    uint8_t value[TWIN_LARGEST];
    twin_fill(value, plan.value_size, plan.seed);
    memcpy(value, &head, sizeof head);
    return rc == ARRAYDB_OK ? store_put(w, txn, key, (span){value, plan.value_size}) : rc;
}

int twin_set(worker *w, store_txn *txn, twin *m, int id, uint32_t version) {
    uint8_t bytes[STORE_MAX_KEY];
    span key = twin_key(id, bytes);
    span value;
    scratch_mark mark = scratch_save(w);
    int rc = store_get(w, txn, key, &value);
    twin_head old = twin_head_of(value);
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK) return rc;
    assert_int_equal(old.version, m->versions[id]);
    m->versions[id] = version;
    rc = store_free_extent(w, txn, old.extent);
    if (rc != ARRAYDB_OK) return rc;
    return version ? twin_put(w, txn, key, version) : store_delete(w, txn, key);
}

/* Runs of neighbours, and rounds of mostly deleting, make pages split and merge. */
int twin_change(worker *w, store_txn *txn, twin *m, test_random *random, int keys, int count) {
    static const double deleting[] = {0, 0.1, 0.3, 1};
    double deletes = deleting[test_random_between(random, 0, BASE_COUNT(deleting) - 1)];
    int step = (int)test_random_between(random, -1, 1);
    int id = (int)test_random_between(random, 0, keys - 1);
    int rc = ARRAYDB_OK;
    for (int i = 0; i < count && rc == ARRAYDB_OK; i++) {
        id = step ? (id + keys + step) % keys : (int)test_random_between(random, 0, keys - 1);
        uint32_t version = (uint32_t)test_random_between(random, 1, UINT32_MAX);
        rc = twin_set(w, txn, m, id, test_random_unit(random) < deletes ? 0 : version);
    }
    return rc;
}

int twin_identify(worker *w, store_txn *txn, span key, span value, int *id, uint32_t *version) {
    uint8_t expected[TWIN_LARGEST];
    twin_head head = twin_head_of(value);
    *id = twin_id(key);
    *version = head.version;
    assert_int_equal(key.size, twin_key(*id, expected).size);
    assert_true(memcmp(key.bytes, expected, key.size) == 0);
    twin_plan plan = twin_plan_for(*id, head.version);
    assert_int_equal(value.size, plan.value_size);
    assert_int_equal(head.extent.size, plan.data_size);
    twin_fill(expected, plan.value_size, plan.seed);
    assert_true(
        memcmp(value.bytes + sizeof head, expected + sizeof head, value.size - sizeof head) == 0);
    if (plan.data_size == 0) return ARRAYDB_OK;
    uint8_t data[TWIN_LARGEST];
    int rc = store_read(w, txn, head.extent.offset, plan.data_size, data);
    if (rc != ARRAYDB_OK) return rc;
    if (store_checksum(w, data, plan.data_size) != head.checksum) {
        return worker_fail(w, ARRAYDB_CORRUPT, "the extent of key %d is damaged", *id);
    }
    twin_fill(expected, plan.data_size, ~plan.seed);
    assert_true(memcmp(data, expected, plan.data_size) == 0);
    return ARRAYDB_OK;
}

int twin_read(worker *w, store_txn *txn, twin *out) {
    *out = (twin){0};
    uint8_t next[STORE_MAX_KEY + 1];
    span from = {next, 0};
    for (;;) {
        scratch_mark mark = scratch_save(w);
        span key;
        span value;
        int rc = store_seek(w, txn, from, &key, &value);
        if (rc == ARRAYDB_OK && key.bytes) {
            int id;
            uint32_t version;
            rc = twin_identify(w, txn, key, value, &id, &version);
            out->versions[id] = version;
            memcpy(next, key.bytes, key.size);
            next[key.size] = 0;
            from.size = key.size + 1;
        }
        scratch_restore(w, mark);
        if (rc != ARRAYDB_OK || !key.bytes) return rc;
    }
}

void twin_assert(worker *w, store_txn *txn, const twin *expected) {
    twin found;
    assert_done(w, twin_read(w, txn, &found));
    assert_true(memcmp(&found, expected, sizeof found) == 0);
}

uint64_t twin_extent_pages(const twin *m) {
    uint64_t pages = 0;
    for (int id = 0; id < TWIN_KEYS; id++) {
        twin_plan plan = twin_plan_for(id, m->versions[id]);
        if (m->versions[id])
            pages += (plan.skipped + plan.data_size + STORE_PAGE_SIZE - 1) / STORE_PAGE_SIZE;
    }
    return pages;
}

static int twin_visit(worker *w, void *context, store_txn *txn, store_checker *checker, span key,
                      span value) {
    (void)context;
    int id;
    uint32_t version;
    int rc = store_claim(w, checker, twin_head_of(value).extent);
    return rc == ARRAYDB_OK ? twin_identify(w, txn, key, value, &id, &version) : rc;
}

static int twin_problem(worker *w, void *context, const char *text) {
    (void)w;
    twin_findings *findings = context;
    findings->problems++;
    snprintf(findings->last_problem, sizeof findings->last_problem, "%s", text);
    return ARRAYDB_OK;
}

int twin_check(worker *w, store *s, twin_findings *out) {
    *out = (twin_findings){0};
    store_check_hooks hooks = {out, twin_visit, twin_problem};
    return store_check(w, s, &hooks, &out->usage);
}

static int twin_move(worker *w, void *context, store_txn *txn, uint64_t limit) {
    (void)context;
    int rc = ARRAYDB_OK;
    for (int id = 0; id < TWIN_KEYS && rc == ARRAYDB_OK; id++) {
        uint8_t bytes[STORE_MAX_KEY];
        span key = twin_key(id, bytes);
        span value;
        scratch_mark mark = scratch_save(w);
        rc = store_get(w, txn, key, &value);
        twin_head head = twin_head_of(value);
        scratch_restore(w, mark);
        if (rc != ARRAYDB_OK || head.extent.offset + head.extent.size <= limit) continue;
        rc = store_free_extent(w, txn, head.extent);
        if (rc == ARRAYDB_OK) rc = twin_put(w, txn, key, head.version);
    }
    return rc;
}

int twin_compact(worker *w, store *s) {
    return store_compact(w, s, twin_move, NULL);
}

/* ---- Rigs ---- */

void rig_start(rig *r, simulated_disk *disk) {
    *r = (rig){.w = &r->runtime.caller};
    arraydb_allocator allocator = failing_allocator_table(&r->memory);
    arraydb_os os = disk ? simulated_disk_os(disk) : *arraydb_default_os();
    runtime_init(&r->runtime, &allocator, &os);
    r->runtime.budget = WORKER_LEAST_BUDGET;
}

void rig_open(rig *r, simulated_disk *disk, const char *path) {
    rig_start(r, disk);
    assert_done(r->w, store_open(r->w, path, ARRAYDB_OPEN_CREATE, &r->store));
}

store_txn *rig_begin(rig *r, bool write) {
    store_txn *txn;
    assert_done(r->w, store_begin(r->w, r->store, write, &txn));
    return txn;
}

void rig_stop(rig *r) {
    assert_done(r->w, store_close(r->w, r->store));
    runtime_destroy(&r->runtime);
    assert_int_equal(r->memory.live_blocks, 0);
}

store_usage rig_verify(rig *r, const twin *expected) {
    store_txn *txn = rig_begin(r, false);
    twin_assert(r->w, txn, expected);
    store_end(r->w, txn);
    twin_findings findings;
    assert_done(r->w, twin_check(r->w, r->store, &findings));
    assert_string_equal(findings.last_problem, "");
    store_usage usage = findings.usage;
    assert_int_equal(usage.size, 4 * STORE_PAGE_SIZE + usage.tree + usage.owned + usage.unused);
    return usage;
}

void rig_commit_changes(rig *r, twin *m, test_random *random, int keys, int count) {
    store_txn *txn = rig_begin(r, true);
    assert_done(r->w, twin_change(r->w, txn, m, random, keys, count));
    assert_done(r->w, store_commit(r->w, txn));
}

size_t rig_file_size(simulated_disk *disk) {
    size_t size;
    simulated_disk_bytes(disk, TWIN_PATH, &size);
    return size;
}

int fixture_set_up(void **state) {
    fixture *f = malloc(sizeof *f);
    if (!f) return -1;
    f->random = test_random_start();
    f->disk = simulated_disk_new();
    rig_open(&f->rig, f->disk, TWIN_PATH);
    f->w = f->rig.w;
    *state = f;
    return 0;
}

int fixture_tear_down(void **state) {
    fixture *f = *state;
    rig_stop(&f->rig);
    simulated_disk_free(f->disk);
    free(f);
    return 0;
}
