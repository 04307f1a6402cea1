/* test_store_damage.c: files that are not ours, not whole, or wrong under a right checksum.
 * Offsets are those of doc/format.md. */
#include "../src/base/bytes.h"
#include "../src/store/store.h"
#include "store_twin.h"

#define PAGE ((size_t)STORE_PAGE_SIZE)
#define COPY_PATH "copy.adb"

/* A copy of the fixture's file to damage, and a rig of its own to open it with. */
typedef struct specimen {
    simulated_disk *disk;
    uint8_t *bytes;
    size_t size;
    rig rig;
    worker *w;
} specimen;

static void specimen_start(specimen *s, const fixture *f, size_t largest) {
    const uint8_t *bytes = simulated_disk_bytes(f->disk, TWIN_PATH, &s->size);
    s->disk = simulated_disk_new();
    simulated_disk_put(s->disk, COPY_PATH, bytes, BASE_MIN(s->size, largest));
    s->bytes = simulated_disk_bytes(s->disk, COPY_PATH, &s->size);
    rig_start(&s->rig, s->disk);
    s->w = s->rig.w;
}

static int specimen_open(specimen *s) {
    return store_open(s->w, COPY_PATH, ARRAYDB_OPEN_CREATE, &s->rig.store);
}

static void specimen_stop(specimen *s) {
    rig_stop(&s->rig);
    simulated_disk_free(s->disk);
}

static uint8_t *newest_record(const specimen *s) {
    uint8_t *other = s->bytes + 2 * PAGE;
    return bytes_load64(other + 64) > bytes_load64(s->bytes + 64) ? other : s->bytes;
}

static void seal_record(const specimen *s, uint8_t *record) {
    bytes_store32(record + 8, store_checksum(s->w, record + 12, 496) ^
                                  store_checksum(s->w, record + 512, PAGE - 512));
    memcpy(record + PAGE, record, PAGE);
}

static uint8_t *pointed_to(const specimen *s, const uint8_t *pointer) {
    return s->bytes + bytes_load64(pointer);
}

static void seal_pointer(const specimen *s, uint8_t *pointer) {
    bytes_store32(pointer + 16, store_checksum(s->w, pointed_to(s, pointer), PAGE));
}

static void fill(fixture *f, twin *m, int first, int count) {
    for (uint32_t version = 1; version <= 3; version++) {
        store_txn *txn = rig_begin(&f->rig, true);
        for (int id = first; id < first + count; id += (int)version) {
            assert_done(f->w, twin_set(f->w, txn, m, id, version));
        }
        assert_done(f->w, store_commit(f->w, txn));
    }
}

/* ---- Opening ---- */

static void missing_files_and_folders(void **state) {
    (void)state;
    rig r;
    rig_start(&r, NULL);
    const char *path = test_path("missing.adb");
    assert_fails(r.w, store_open(r.w, path, ARRAYDB_OPEN_READWRITE, &r.store), ARRAYDB_CANTOPEN,
                 path);
    assert_fails(r.w, store_open(r.w, path, ARRAYDB_OPEN_READONLY, &r.store), ARRAYDB_CANTOPEN,
                 "No such file");
    assert_fails(r.w, store_open(r.w, ".", ARRAYDB_OPEN_READONLY, &r.store), ARRAYDB_CANTOPEN,
                 "directory");
    bool older;
    assert_fails(r.w, store_open_damaged(r.w, path, &r.store, &older), ARRAYDB_CANTOPEN, path);
    rig_stop(&r);
}

static void a_foreign_file_is_left_alone(void **state) {
    fixture *f = *state;
    static const size_t sizes[] = {1, 100, PAGE, 4 * PAGE, 4 * PAGE + 1, 100000};
    static uint8_t bytes[100000];
    simulated_controls *controls = simulated_disk_controls(f->disk);
    controls->writes = 0;
    for (size_t i = 0; i < BASE_COUNT(sizes); i++) {
        bytes[0] = sizes[i] == 4 * PAGE ? 'S' : 0;
        simulated_disk_put(f->disk, COPY_PATH, bytes, sizes[i]);
        store *s;
        bool older;
        assert_fails(f->w, store_open(f->w, COPY_PATH, ARRAYDB_OPEN_CREATE, &s), ARRAYDB_NOTADB,
                     "'copy.adb' is not an arraydb file");
        assert_int_equal(store_open_damaged(f->w, COPY_PATH, &s, &older), ARRAYDB_NOTADB);
        size_t size;
        simulated_disk_bytes(f->disk, COPY_PATH, &size);
        assert_int_equal(size, sizes[i]);
    }
    assert_int_equal(controls->writes, 0);
}

static void an_empty_file_is_a_new_database(void **state) {
    fixture *f = *state;
    specimen s;
    specimen_start(&s, f, 0);
    twin m = {0};
    assert_done(s.w, store_open(s.w, COPY_PATH, ARRAYDB_OPEN_READONLY, &s.rig.store));
    rig_verify(&s.rig, &m);
    rig writer;
    rig_open(&writer, s.disk, COPY_PATH);
    rig_commit_changes(&writer, &m, &f->random, 20, 40);
    rig_stop(&writer);
    rig_verify(&s.rig, &m);
    specimen_stop(&s);
}

static void read_only_media_can_be_read(void **state) {
    fixture *f = *state;
    twin m = {0};
    fill(f, &m, 0, 20);
    specimen s;
    specimen_start(&s, f, SIZE_MAX);
    simulated_disk_controls(s.disk)->read_only = true;
    assert_fails(s.w, store_open(s.w, "new.adb", ARRAYDB_OPEN_CREATE, &s.rig.store),
                 ARRAYDB_CANTOPEN, "Read-only");
    assert_done(s.w, specimen_open(&s));
    assert_done(s.w, store_set_group_commit(s.w, s.rig.store, 10));
    rig_verify(&s.rig, &m);
    store_txn *txn;
    assert_fails(s.w, store_begin(s.w, s.rig.store, true, &txn), ARRAYDB_READONLY,
                 "only for reading");
    specimen_stop(&s);
}

static void headers_that_are_refused(void **state) {
    fixture *f = *state;
    static const struct {
        size_t at;
        const char *bytes;
        int code;
        const char *message;
    } cases[] = {
        {12, "\2", ARRAYDB_NOTADB, "later version of arraydb: it has format 2"},
        {16, "\1\1\1\1\1\1\1\1ciphers\n\377", ARRAYDB_NOTADB, "lacks: ciphers?? (bits"},
        {71, "\177", ARRAYDB_CORRUPT, "impossible"},
        {72, "\1", ARRAYDB_CORRUPT, "impossible"},
        {73, "\20", ARRAYDB_CORRUPT, "impossible"},
        {79, "\177", ARRAYDB_CORRUPT, "impossible"},
        {120, "\4", ARRAYDB_CORRUPT, "impossible"},
        {137, "\20", ARRAYDB_CORRUPT, "impossible"},
        {73, "\120", ARRAYDB_CORRUPT, "truncated: it has 16384 bytes and needs 20480"},
    };
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        specimen s;
        specimen_start(&s, f, SIZE_MAX);
        memcpy(s.bytes + cases[i].at, cases[i].bytes, strlen(cases[i].bytes));
        seal_record(&s, s.bytes);
        assert_fails(s.w, specimen_open(&s), cases[i].code, cases[i].message);
        specimen_stop(&s);
    }
}

static void count_notice(void *context, const char *text) {
    assert_contains(text, "of the header");
    ++*(int *)context;
}

static void one_copy_of_the_header_is_enough_and_is_mended(void **state) {
    fixture *f = *state;
    twin m = {0};
    fill(f, &m, 0, 10);
    specimen s;
    specimen_start(&s, f, SIZE_MAX);
    int notices = 0;
    s.rig.runtime.notice = count_notice;
    s.rig.runtime.notice_context = &notices;
    uint8_t *record = newest_record(&s);
    memset(record, 0, PAGE);
    assert_done(s.w, specimen_open(&s));
    rig_verify(&s.rig, &m);
    assert_int_equal(notices, 1);
    store_end(s.w, rig_begin(&s.rig, true));
    assert_memory_equal(record, record + PAGE, PAGE);

    store_txn *txn;
    record[200] ^= 1;
    record[PAGE + 200] ^= 1;
    assert_fails(s.w, store_begin(s.w, s.rig.store, true, &txn), ARRAYDB_CORRUPT,
                 "header is unreadable");
    store *again;
    bool older;
    assert_fails(s.w, store_open(s.w, COPY_PATH, ARRAYDB_OPEN_READONLY, &again), ARRAYDB_CORRUPT,
                 "header is unreadable");
    assert_done(s.w, store_open_damaged(s.w, COPY_PATH, &again, &older));
    assert_true(older);
    assert_done(s.w, store_close(s.w, again));
    specimen_stop(&s);
}

/* Two crashes in a row may each stop inside a sector, in another copy. */
static void a_torn_header_is_never_taken_for_damage(void **state) {
    fixture *f = *state;
    twin m = {0};
    fill(f, &m, 0, 10);
    specimen s;
    specimen_start(&s, f, SIZE_MAX);
    uint8_t *newest = newest_record(&s);
    uint8_t *torn = newest == s.bytes ? s.bytes + 2 * PAGE : s.bytes;
    for (size_t copy = 0; copy < 2; copy++) {
        memcpy(torn + copy * PAGE, newest, 70);
        assert_done(s.w, specimen_open(&s));
        store_end(s.w, rig_begin(&s.rig, true));
        rig_verify(&s.rig, &m);
        assert_done(s.w, store_close(s.w, s.rig.store));
        s.rig.store = NULL;
    }
    specimen_stop(&s);
}

/* ---- Flips and cuts ---- */

typedef struct salvage {
    store_txn *txn;
    const twin *expected;
    twin accounted; /* what was visited, or named as lost */
    int losses;
} salvage;

static int compare_keys(span a, span b) {
    int order = memcmp(a.bytes, b.bytes, BASE_MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int salvage_lost(worker *w, void *context, span first, span end, const char *cause);

static int salvage_doubt(worker *w, salvage *found, span key) {
    uint8_t next[STORE_MAX_KEY + 1] = {0};
    memcpy(next, key.bytes, key.size);
    return salvage_lost(w, found, key, (span){next, key.size + 1}, COPY_PATH);
}

static int salvage_visit(worker *w, void *context, span key, span value, bool doubtful) {
    salvage *found = context;
    if (doubtful) return salvage_doubt(w, found, key);
    int id;
    uint32_t version;
    int rc = twin_identify(w, found->txn, key, value, &id, &version);
    assert_int_equal(found->accounted.versions[id], 0);
    found->accounted.versions[id] = version;
    found->losses += rc == ARRAYDB_CORRUPT;
    return rc == ARRAYDB_CORRUPT ? ARRAYDB_OK : rc;
}

static int salvage_lost(worker *w, void *context, span first, span end, const char *cause) {
    (void)w;
    salvage *found = context;
    assert_contains(cause, COPY_PATH);
    found->losses++;
    for (int id = 0; id < TWIN_KEYS; id++) {
        uint8_t bytes[STORE_MAX_KEY];
        if (!found->expected->versions[id]) continue;
        span key = twin_key(id, bytes);
        if (compare_keys(key, first) < 0 || (end.bytes && compare_keys(key, end) >= 0)) continue;
        assert_int_equal(found->accounted.versions[id], 0);
        found->accounted.versions[id] = found->expected->versions[id];
    }
    return ARRAYDB_OK;
}

/* Every key is given or named as lost, once. Returns whether any was lost. */
static bool assert_salvages(specimen *s, const twin *newest, const twin *previous) {
    store *damaged;
    bool older;
    assert_done(s->w, store_open_damaged(s->w, COPY_PATH, &damaged, &older));
    salvage found = {.expected = older ? previous : newest};
    store_salvage_hooks hooks = {&found, salvage_visit, salvage_lost};
    assert_done(s->w, store_begin(s->w, damaged, false, &found.txn));
    assert_done(s->w, store_salvage(s->w, found.txn, &hooks));
    assert_true(memcmp(&found.accounted, found.expected, sizeof(twin)) == 0);
    store_end(s->w, found.txn);
    assert_done(s->w, store_close(s->w, damaged));
    return older || found.losses > 0;
}

static void fill_two_states(fixture *f, twin *newest, twin *previous) {
    fill(f, newest, 50, 36);
    *previous = *newest;
    store_txn *txn = rig_begin(&f->rig, true);
    assert_done(f->w, twin_set(f->w, txn, newest, 60, 9));
    assert_done(f->w, store_commit(f->w, txn));
}

static void a_flipped_byte_gives_the_right_answer_or_an_error(void **state) {
    fixture *f = *state;
    twin m = {0};
    twin previous;
    fill_two_states(f, &m, &previous);
    specimen s;
    specimen_start(&s, f, SIZE_MAX);
    int errors = 0;
    for (size_t at = 0; at < s.size;) {
        uint8_t flip = (uint8_t)test_random_between(&f->random, 1, 255);
        s.bytes[at] ^= flip;
        assert_done(s.w, specimen_open(&s));
        store_txn *txn = rig_begin(&s.rig, false);
        twin found;
        int rc = twin_read(s.w, txn, &found);
        store_end(s.w, txn);
        assert_true(rc == ARRAYDB_CORRUPT ||
                    (rc == ARRAYDB_OK && memcmp(&found, &m, sizeof m) == 0));
        if (at >= 4 * PAGE) {
            twin_findings findings;
            assert_done(s.w, twin_check(s.w, s.rig.store, &findings));
            assert_int_equal(findings.problems, rc == ARRAYDB_CORRUPT);
        }
        assert_int_equal(assert_salvages(&s, &m, &previous), rc == ARRAYDB_CORRUPT);
        errors += rc == ARRAYDB_CORRUPT;
        assert_done(s.w, store_close(s.w, s.rig.store));
        s.rig.store = NULL;
        s.bytes[at] ^= flip;
        bool in_record = at < 4 * PAGE && at % PAGE < 160;
        size_t step =
            in_record ? 1 : (size_t)test_random_between(&f->random, 1, 1 + 1000 / test_rounds(1));
        at = BASE_MIN(at + step, (at / PAGE + 1) * PAGE);
    }
    assert_true(errors > 0);
    specimen_stop(&s);
}

static void a_cut_file_is_refused_and_can_be_salvaged(void **state) {
    fixture *f = *state;
    twin m = {0};
    twin previous;
    fill_two_states(f, &m, &previous);
    for (size_t size = 1; size < rig_file_size(f->disk);
         size += size < 16 ? 1 : 1024 - size % 1024) {
        specimen s;
        specimen_start(&s, f, size);
        if (size < strlen("arraydb")) {
            assert_int_equal(specimen_open(&s), ARRAYDB_NOTADB);
        } else {
            assert_fails(s.w, specimen_open(&s), ARRAYDB_CORRUPT, "'copy.adb' is truncated");
        }
        if (size >= 4 * PAGE) assert_salvages(&s, &m, &previous);
        specimen_stop(&s);
    }
}

/* ---- Wrong bytes under right checksums ---- */

static int ignore_value(worker *w, void *context, store_txn *txn, store_checker *checker, span key,
                        span value) {
    (void)w;
    (void)context;
    (void)txn;
    (void)checker;
    (void)key;
    (void)value;
    return ARRAYDB_OK;
}

static int stop_at_problem(worker *w, void *context, const char *text) {
    (void)context;
    return worker_fail(w, ARRAYDB_CORRUPT, "%s", text);
}

static int check_structure(worker *w, store *s) {
    store_check_hooks hooks = {NULL, ignore_value, stop_at_problem};
    return store_check(w, s, &hooks, NULL);
}

static int put_numbered(worker *w, store_txn *txn, int number, size_t size) {
    static const uint8_t zeros[3000];
    char key[8];
    snprintf(key, sizeof key, "k%03d", number % 1000);
    return size ? store_put(w, txn, text_span(key), (span){zeros, size})
                : store_delete(w, txn, text_span(key));
}

static void put_all_numbered(fixture *f) {
    for (int round = 0; round < 2; round++) {
        store_txn *txn = rig_begin(&f->rig, true);
        for (int i = round; i < 60; i += round + 1) {
            assert_done(f->w, put_numbered(f->w, txn, i, i % 7 ? 300 : 3000));
        }
        assert_done(f->w, store_commit(f->w, txn));
    }
}

/* Reads all, and changes all, for as long as the store allows. */
static int exercise(specimen *s) {
    store_txn *txn = NULL;
    int rc = specimen_open(s);
    if (rc != ARRAYDB_OK) return rc;
    int verdict = check_structure(s->w, s->rig.store);
    rc = store_begin(s->w, s->rig.store, true, &txn);
    uint8_t next[STORE_MAX_KEY + 1] = {0};
    for (span from = {next, 0}, key = from, value; rc == ARRAYDB_OK && key.bytes;) {
        rc = store_seek(s->w, txn, from, &key, &value);
        if (rc != ARRAYDB_OK || !key.bytes) break;
        assert_true(compare_keys(key, from) >= 0);
        memcpy(next, key.bytes, key.size);
        next[key.size] = 0;
        from.size = key.size + 1;
    }
    for (int i = 0; i < 120 && rc == ARRAYDB_OK; i++) {
        rc = put_numbered(s->w, txn, i % 60, i < 60 ? 900 : 0);
    }
    if (rc != ARRAYDB_OK) store_end(s->w, txn);
    if (rc == ARRAYDB_OK) rc = store_commit(s->w, txn);
    if (verdict == ARRAYDB_OK) assert_done(s->w, rc); /* what the check passes is sound */
    return verdict;
}

/* Changes bytes where a page has its structure: its start, and the ends of a cell. */
static void scramble_page(uint8_t *page, test_random *random) {
    int64_t count = bytes_load16(page + 2);
    int64_t cell = bytes_load16(page + 16 + 2 * test_random_between(random, 0, count - 1));
    int64_t at = test_random_between(random, 0, 1) ? test_random_between(random, 0, 15 + 2 * count)
                                                   : cell + test_random_between(random, 0, 29);
    uint8_t *byte = page + BASE_MIN(at, (int64_t)PAGE - 1);
    *byte ^= (uint8_t)(1 << test_random_between(random, 0, 7));
    if (test_random_between(random, 0, 3) == 0) *byte = 0;
}

static void no_content_crashes_or_hangs_the_store(void **state) {
    fixture *f = *state;
    put_all_numbered(f);
    int refusals = 0;
    for (int round = 0; round < test_rounds(3000); round++) {
        specimen s;
        specimen_start(&s, f, SIZE_MAX);
        uint8_t *record = newest_record(&s);
        uint8_t *root = pointed_to(&s, record + 80);
        if (round % 3 == 0) {
            int64_t at = test_random_between(&f->random, 80, 144 + bytes_load16(record + 136));
            record[at] ^= (uint8_t)(1 << test_random_between(&f->random, 0, 7));
        } else if (round % 3 == 1) {
            scramble_page(root, &f->random);
        } else {
            int64_t child = test_random_between(&f->random, 0, bytes_load16(root + 2) - 1);
            uint8_t *pointer = root + (child ? bytes_load16(root + 14 + 2 * child) : PAGE) - 20;
            scramble_page(pointed_to(&s, pointer), &f->random);
            seal_pointer(&s, pointer);
        }
        if (round % 3 != 0) seal_pointer(&s, record + 80);
        seal_record(&s, record);
        int rc = exercise(&s);
        assert_true(rc == ARRAYDB_OK || rc == ARRAYDB_CORRUPT);
        refusals += rc == ARRAYDB_CORRUPT;
        specimen_stop(&s);
    }
    assert_true(refusals > 0);
}

static void the_check_finds_space_with_no_owner_or_two(void **state) {
    fixture *f = *state;
    twin m = {0};
    fill(f, &m, 0, 40);
    assert_fails(f->w, check_structure(f->w, f->rig.store), ARRAYDB_CORRUPT,
                 "neither used nor free");
    store_txn *txn = rig_begin(&f->rig, true);
    store_extent extent = {0};
    for (int id = 0; extent.size == 0; id++) {
        uint8_t bytes[STORE_MAX_KEY];
        span value;
        assert_done(f->w, store_get(f->w, txn, twin_key(id, bytes), &value));
        memcpy(&extent, value.bytes, sizeof extent);
    }
    assert_done(f->w, store_free_extent(f->w, txn, extent));
    assert_done(f->w, store_commit(f->w, txn));
    twin_findings findings;
    assert_done(f->w, twin_check(f->w, f->rig.store, &findings));
    assert_int_equal(findings.problems, 1);
    assert_contains(findings.last_problem, "both used and free");
}

/* ---- Wrong calls ---- */

static void sizes_at_and_past_the_limits(void **state) {
    fixture *f = *state;
    static uint8_t bytes[100000];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (uint8_t)test_random_bits(&f->random);
    }
    static const size_t sizes[] = {0, 1, 1524, 1525, 2036, 2037, PAGE, PAGE + 1, sizeof bytes};
    store_txn *txn = rig_begin(&f->rig, true);
    for (size_t i = 0; i < 2 * BASE_COUNT(sizes); i++) {
        span key = i % 2 ? (span){bytes, STORE_MAX_KEY} : (span){0};
        span value;
        assert_done(f->w, store_put(f->w, txn, key, (span){bytes, sizes[i / 2]}));
        assert_done(f->w, store_get(f->w, txn, key, &value));
        assert_non_null(value.bytes);
        assert_int_equal(value.size, sizes[i / 2]);
        assert_memory_equal(value.bytes, bytes, value.size);
        assert_done(f->w, store_seek(f->w, txn, key, &value, NULL));
        assert_int_equal(value.size, key.size);
    }
    assert_fails(f->w, store_put(f->w, txn, (span){bytes, STORE_MAX_KEY + 1}, (span){0}),
                 ARRAYDB_TOOBIG, "513 bytes");
    assert_int_equal(store_put(f->w, txn, (span){0}, (span){bytes, STORE_MAX_VALUE + 1}),
                     ARRAYDB_TOOBIG);
    assert_fails(f->w, store_read(f->w, txn, 0, 1, bytes), ARRAYDB_CORRUPT, "outside");
    assert_fails(f->w, store_read(f->w, txn, UINT64_MAX, 2, bytes), ARRAYDB_CORRUPT, "outside");
    assert_int_equal(store_release(f->w, txn, 0), ARRAYDB_MISUSE);
    assert_int_equal(store_rollback_to(f->w, txn, -1), ARRAYDB_MISUSE);
    assert_done(f->w, store_commit(f->w, txn));
    assert_done(f->w, check_structure(f->w, f->rig.store));
}

static void a_reader_cannot_write(void **state) {
    fixture *f = *state;
    store_txn *txn = rig_begin(&f->rig, false);
    span text = text_span("a");
    store_extent extent;
    int level;
    assert_fails(f->w, store_put(f->w, txn, text, text), ARRAYDB_READONLY, "only reads");
    assert_int_equal(store_delete(f->w, txn, text), ARRAYDB_READONLY);
    assert_int_equal(store_write_extent(f->w, txn, text, STORE_LASTING, &extent), ARRAYDB_READONLY);
    assert_int_equal(store_free_extent(f->w, txn, extent), ARRAYDB_READONLY);
    assert_int_equal(store_savepoint(f->w, txn, &level), ARRAYDB_READONLY);
    assert_int_equal(store_release(f->w, txn, 0), ARRAYDB_READONLY);
    store_end(f->w, txn);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_files_and_folders),
        fixture_test(a_foreign_file_is_left_alone),
        fixture_test(an_empty_file_is_a_new_database),
        fixture_test(read_only_media_can_be_read),
        fixture_test(headers_that_are_refused),
        fixture_test(one_copy_of_the_header_is_enough_and_is_mended),
        fixture_test(a_torn_header_is_never_taken_for_damage),
        fixture_test(a_flipped_byte_gives_the_right_answer_or_an_error),
        fixture_test(a_cut_file_is_refused_and_can_be_salvaged),
        fixture_test(no_content_crashes_or_hangs_the_store),
        fixture_test(the_check_finds_space_with_no_owner_or_two),
        fixture_test(sizes_at_and_past_the_limits),
        fixture_test(a_reader_cannot_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
