/* test_os.c: the platform's table, and the messages for its failures. */
#include "../src/base/os.h"
#include "store_twin.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#define FAR_BYTE (UINT64_C(1) << 62)

static void files_are_written_read_renamed_and_removed(void **state) {
    (void)state;
    rig r;
    rig_start(&r, NULL);
    const arraydb_os *os = &r.runtime.os;
    const char *first = test_path("first");
    const char *second = test_path("second");
    const int new_file = ARRAYDB_FILE_CREATE | ARRAYDB_FILE_EXCLUSIVE;
    os_file file;
    assert_done(r.w, os_open(r.w, first, new_file, &file));
    assert_done(r.w, os_write(r.w, &file, "abcdef", 6, 2));
    os_write_back(&file, 0, 8);
    assert_done(r.w, os_truncate(r.w, &file, 6));
    assert_done(r.w, os_sync(r.w, &file));
    os_close(&file);
    assert_fails(r.w, os_open(r.w, first, new_file, &file), ARRAYDB_CANTOPEN, first);
    assert_int_equal(os->rename(os->context, first, second), 0);
    assert_int_equal(os->rename(os->context, first, second), ENOENT);

    char bytes[8];
    size_t done;
    assert_done(r.w, os_open(r.w, second, 0, &file));
    assert_done(r.w, os_read_some(r.w, &file, bytes, sizeof bytes, 0, &done));
    assert_int_equal(done, 6);
    assert_memory_equal(bytes, "\0\0abcd", 6);
    assert_fails(r.w, os_read(r.w, &file, bytes, 7, 0), ARRAYDB_CORRUPT, "is truncated");
    assert_fails(r.w, os_write(r.w, &file, "x", 1, 0), ARRAYDB_IOERR, "cannot write");
    os_close(&file);
    assert_int_equal(os->remove(os->context, second), 0);
    assert_int_equal(os->remove(os->context, second), ENOENT);

    uint64_t size;
    assert_done(r.w, os_open(r.w, NULL, ARRAYDB_FILE_TEMPORARY, &file));
    assert_done(r.w, os_write(r.w, &file, "x", 1, 9));
    assert_done(r.w, os_size(r.w, &file, &size));
    assert_int_equal(size, 10);
    os_close(&file);
    assert_fails(r.w, os_fail(r.w, EDQUOT, "write", NULL), ARRAYDB_FULL, "a temporary file");
    rig_stop(&r);
}

static void *open_file(const char *path, int flags) {
    void *file = NULL;
    assert_int_equal(arraydb_default_os()->open(NULL, path, flags, &file), 0);
    return file;
}

static bool is_locked(void *file, uint64_t offset, uint64_t size) {
    int locked = 0;
    assert_int_equal(arraydb_default_os()->probe(file, offset, size, &locked), 0);
    return locked != 0;
}

static bool another_process_can_lock(const char *path, uint64_t offset) {
    pid_t child = fork();
    if (child == 0) {
        void *file = open_file(path, ARRAYDB_FILE_WRITE);
        _exit(arraydb_default_os()->lock(file, offset, ARRAYDB_LOCK_EXCLUSIVE));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && (WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == EAGAIN));
    return WEXITSTATUS(status) == 0;
}

static void locks_belong_to_their_file(void **state) {
    (void)state;
    const arraydb_os *os = arraydb_default_os();
    const char *path = test_path("locks");
    void *writer = open_file(path, ARRAYDB_FILE_CREATE);
    void *reader = open_file(path, 0);
    void *second = open_file(path, 0);
    assert_int_equal(os->lock(writer, FAR_BYTE, ARRAYDB_LOCK_EXCLUSIVE), 0);
    assert_int_equal(os->lock(reader, FAR_BYTE, ARRAYDB_LOCK_SHARED), EAGAIN);
    assert_int_equal(os->lock(reader, FAR_BYTE + 5, ARRAYDB_LOCK_SHARED), 0);
    assert_int_equal(os->lock(second, FAR_BYTE + 5, ARRAYDB_LOCK_SHARED), 0);
    assert_int_equal(os->lock(writer, FAR_BYTE + 5, ARRAYDB_LOCK_EXCLUSIVE), EAGAIN);
    assert_true(is_locked(writer, FAR_BYTE + 1, 5));
    assert_false(is_locked(writer, FAR_BYTE + 1, 4));

    /* More opens than a process has descriptors, and no close drops a lock. */
    for (int i = 0; i < 3000; i++) {
        os->close(open_file(path, i % 2 ? ARRAYDB_FILE_WRITE : 0));
    }
    assert_int_equal(os->lock(second, FAR_BYTE + 5, ARRAYDB_UNLOCK), 0);
    os->close(second);
    assert_false(another_process_can_lock(path, FAR_BYTE));
    assert_false(another_process_can_lock(path, FAR_BYTE + 5));

    os->close(reader);
    assert_true(another_process_can_lock(path, FAR_BYTE + 5));
    assert_false(is_locked(writer, FAR_BYTE + 1, 100)); /* the child's lock died with it */
    assert_false(another_process_can_lock(path, FAR_BYTE));
    os->close(writer);
    assert_true(another_process_can_lock(path, FAR_BYTE));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_are_written_read_renamed_and_removed),
        cmocka_unit_test(locks_belong_to_their_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
